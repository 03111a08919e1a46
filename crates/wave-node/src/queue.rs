//! The thread that does the slow work. Node's own pool would let two launches overtake each other.

use std::sync::{LazyLock, mpsc};
use std::thread;

use napi::Env;
use napi::bindgen_prelude::{Object, ToNapiValue};

use crate::failure::{Failure, Outcome, caught, throwing};

type Job = Box<dyn FnOnce() + Send>;

static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel::<Job>();
    // If no thread can start, the receiver is dropped and every submission fails.
    let _ = thread::Builder::new().name("wave".into()).spawn(|| receiver.into_iter().for_each(|job| job()));
    sender
});

fn submit<T>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
    deliver: impl FnOnce(Outcome<T>) + Send + 'static,
) -> napi::Result<()> {
    let job = || deliver(caught(work));
    JOBS.send(Box::new(job)).map_err(|_| napi::Error::from_reason("WAVE's thread could not be started"))
}

/// Queues work, and gives a promise of its result.
pub fn promise<T: ToNapiValue + Send + 'static>(
    env: &Env,
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> napi::Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    submit(work, move |outcome| deferred.resolve(move |env: Env| throwing(&env, || outcome)))?;
    Ok(promise)
}

/// Queues work, and blocks until it is done.
pub fn wait<T: Send + 'static>(env: &Env, work: impl FnOnce() -> Outcome<T> + Send + 'static) -> napi::Result<T> {
    let (sender, receiver) = mpsc::channel();
    submit(work, move |outcome| drop(sender.send(outcome)))?;
    throwing(env, || receiver.recv().unwrap_or_else(|_| Err(Failure::other("WAVE's thread has stopped".into()))))
}
