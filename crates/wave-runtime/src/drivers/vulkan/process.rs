//! What a fork and the end of the process mean for Vulkan.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use super::timeline::Timeline;
use crate::{Result, ensure, lock};

static IS_FORKED_CHILD: AtomicBool = AtomicBool::new(false);
static TIMELINES: Mutex<Vec<&Timeline>> = Mutex::new(Vec::new());

/// Notes any later fork, whose child has none of the driver's threads.
pub(super) fn watch_for_fork() {
    extern "C" fn in_child() {
        IS_FORKED_CHILD.store(true, Ordering::Relaxed);
    }
    crate::drivers::after_fork(in_child);
}

#[inline]
pub(super) fn refuse_after_fork() -> Result<()> {
    ensure!(
        !IS_FORKED_CHILD.load(Ordering::Relaxed),
        Device,
        "Vulkan cannot be used in a forked child of a process that has used it: start workers with the 'spawn' method, \
         as in multiprocessing.get_context('spawn'), or set WAVE_BACKEND=emulator"
    );
    Ok(())
}

/// Handlers run last first, so this comes before those that the driver registered as it was loaded.
pub(super) fn stop_at_exit(timeline: &'static Timeline) {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn stop() {
        if refuse_after_fork().is_ok() {
            lock(&TIMELINES).iter().for_each(|timeline| timeline.stop());
        }
    }
    static REGISTERED: Once = Once::new();
    lock(&TIMELINES).push(timeline);
    // Windows has killed the other threads by then, perhaps with our lock held.
    if cfg!(unix) {
        // SAFETY: the handler does not unwind, and uses only what lasts as long as the process.
        REGISTERED.call_once(|| _ = unsafe { atexit(stop) });
    }
}
