//! Host threads that outlast a launch for a moment, since starting one takes as long as a short launch does.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SendError, Sender, TryRecvError};
use std::time::{Duration, Instant};
use std::{process, thread};

/// A thread that waits stays awake this long, since a core is slow to wake.
const AWAKE: Duration = Duration::from_micros(300);
/// A thread with no job ends after this long asleep.
const ASLEEP: Duration = Duration::from_millis(50);

type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Threads that wait for a job, each with its process. Nobody waits for the lock, which a fork may leave held.
static IDLE: Mutex<Vec<(u32, Sender<Job<'static>>)>> = Mutex::new(Vec::new());

fn receive<T>(receiver: &Receiver<T>, asleep: Duration) -> Result<T, RecvTimeoutError> {
    let start = Instant::now();
    while start.elapsed() < AWAKE {
        match receiver.try_recv() {
            Ok(message) => return Ok(message),
            Err(TryRecvError::Disconnected) => break,
            Err(TryRecvError::Empty) => thread::yield_now(),
        }
    }
    receiver.recv_timeout(asleep)
}

fn serve(first: Job) {
    first();
    loop {
        let (sender, receiver) = mpsc::channel();
        let Ok(()) = IDLE.try_lock().map(|mut idle| idle.push((process::id(), sender))) else { return };
        let Ok(job) = receive(&receiver, ASLEEP) else { return };
        job();
    }
}

/// Jobs on other threads, which may borrow for `'a`. Dropping it waits for them, so it must never be leaked.
pub(crate) struct Helpers<'a, T> {
    sender: Option<Sender<thread::Result<T>>>,
    receiver: Receiver<thread::Result<T>>,
    borrows: PhantomData<fn(&'a ()) -> &'a ()>,
}

impl<'a, T: Send + 'a> Helpers<'a, T> {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender: Some(sender), receiver, borrows: PhantomData }
    }

    /// The work may never be done, as when the system has no more threads to give.
    pub fn offer(&self, work: impl FnOnce() -> T + Send + 'a) {
        let Some(sender) = self.sender.clone() else { return };
        let job: Job<'a> = Box::new(move || _ = sender.send(catch_unwind(AssertUnwindSafe(work))));
        // SAFETY: this value is not gone until the job's sender is, and so until the job has ended or been dropped.
        let mut job = unsafe { std::mem::transmute::<Job<'a>, Job<'static>>(job) };
        while let Some((owner, idle)) = IDLE.try_lock().ok().and_then(|mut idle| idle.pop()) {
            if owner != process::id() {
                std::mem::forget(idle);
                continue;
            }
            let Err(SendError(refused)) = idle.send(job) else { return };
            job = refused;
        }
        _ = thread::Builder::new().spawn(|| serve(job));
    }

    /// What the work gave. While it waits, it calls `meanwhile` at this interval.
    pub fn finish(mut self, interval: Duration, mut meanwhile: impl FnMut()) -> Vec<T> {
        self.sender = None;
        let mut results = Vec::new();
        loop {
            match receive(&self.receiver, interval) {
                Ok(result) => results.push(result.unwrap_or_else(|panic| resume_unwind(panic))),
                Err(RecvTimeoutError::Timeout) => meanwhile(),
                Err(RecvTimeoutError::Disconnected) => return results,
            }
        }
    }
}

impl<T> Drop for Helpers<'_, T> {
    fn drop(&mut self) {
        self.sender = None;
        self.receiver.iter().for_each(drop);
    }
}
