//! What a fork and the end of the process mean for Vulkan.

use std::ffi::c_int;
use std::sync::{Mutex, Once};

use super::timeline::Timeline;
use crate::drivers::fork::Owner;
use crate::lock;

pub(super) static OWNER: Owner = Owner::new("Vulkan");
static TIMELINES: Mutex<Vec<&Timeline>> = Mutex::new(Vec::new());

/// Handlers run last first, so this comes before those that the driver registered as it was loaded.
pub(super) fn stop_at_exit(timeline: &'static Timeline) {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn stop() {
        if OWNER.refuse_after_fork().is_ok() {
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
