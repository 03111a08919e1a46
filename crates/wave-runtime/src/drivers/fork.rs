//! Keeps a forked child out of its parent's drivers. There the vendor's threads are gone, and a call could hang.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Error, Result};

/// How many forks lie between this process and the first that opened a driver.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// The process that opened a driver.
pub struct Owner {
    api: &'static str,
    generation: OnceLock<u32>,
}

impl Owner {
    pub const fn new(api: &'static str) -> Self {
        Self { api, generation: OnceLock::new() }
    }

    /// Notes that this process has opened the driver, unless its parent had.
    pub fn claim(&self) {
        #[cfg(unix)]
        count_forks();
        self.generation.get_or_init(|| GENERATION.load(Ordering::Relaxed));
    }

    #[inline]
    pub fn refuse_after_fork(&self) -> Result<()> {
        let is_own = self.generation.get().is_none_or(|&claimed| claimed == GENERATION.load(Ordering::Relaxed));
        if is_own { Ok(()) } else { Err(self.refusal()) }
    }

    #[cold]
    pub fn refusal(&self) -> Error {
        let api = self.api;
        Error::Device(format!(
            "{api} cannot be used in a forked child of a process that has used it: start workers with the 'spawn' method, \
         as in multiprocessing.get_context('spawn'), or set WAVE_BACKEND=emulator"
        ))
    }
}

/// Asking for the process's number instead would cost each launch a system call.
#[cfg(unix)]
fn count_forks() {
    type Handler = Option<extern "C" fn()>;
    unsafe extern "C" {
        fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> std::ffi::c_int;
    }
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handler only changes an atomic, which is allowed between fork and exec.
    REGISTERED.call_once(|| _ = unsafe { pthread_atfork(None, None, Some(in_child)) });
}
