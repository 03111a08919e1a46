//! Who is told of a kernel's failure.
//!
//! The thread that launched the kernel always is, at its next wait. So is the first other thread to wait before then,
//! which may be about to read what the kernel left unwritten, and may be the only one that ever waits.

use std::sync::{Arc, Mutex, Weak};

use wave_ir::abi::report::SLOTS;

use crate::{KernelError, Result, lock};

/// A thread that launches kernels, and which of a device's fault records is its own.
pub(crate) struct Launcher {
    slot: u8,
}

struct Slots {
    launchers: [Weak<Launcher>; SLOTS],
    /// Slots go round in turn, so that one whose thread has ended is read long before it is given out again.
    last: u8,
}

static GIVEN: Mutex<Slots> = Mutex::new(Slots { launchers: [const { Weak::new() }; SLOTS], last: u8::MAX });

thread_local! {
    static OWN: Arc<Launcher> = Launcher::claim();
}

impl Launcher {
    /// When every slot is taken, a new thread counts as one with an older thread.
    fn claim() -> Arc<Self> {
        let mut slots = lock(&GIVEN);
        let next = slots.last.wrapping_add(1);
        let mut in_turn = (0..=u8::MAX).map(|step| next.wrapping_add(step));
        let slot = in_turn.find(|&slot| slots.launchers[usize::from(slot)].strong_count() == 0).unwrap_or(next);
        let launcher = slots.launchers[usize::from(slot)].upgrade().unwrap_or_else(|| Arc::new(Self { slot }));
        (slots.last, slots.launchers[usize::from(slot)]) = (slot, Arc::downgrade(&launcher));
        launcher
    }

    /// This thread's slot. A thread that is ending has given its own up.
    #[inline]
    pub fn slot() -> u8 {
        OWN.try_with(|own| own.slot).unwrap_or(0)
    }

    pub fn current() -> Weak<Self> {
        OWN.try_with(Arc::downgrade).unwrap_or_default()
    }

    pub fn of_slot(slot: u8) -> Weak<Self> {
        lock(&GIVEN).launchers[usize::from(slot)].clone()
    }
}

struct Pending {
    launcher: Weak<Launcher>,
    error: KernelError,
    /// Whether another thread has been told.
    is_told: bool,
    /// A forked child is not told of its parent's faults.
    process: u32,
}

/// The errors of one device that someone has yet to be told of, oldest first.
#[derive(Default)]
pub(crate) struct Faults(Mutex<Vec<Pending>>);

impl Faults {
    /// Keeps an error, unless an earlier one of the same thread is still news.
    pub fn keep(&self, launcher: Weak<Launcher>, error: KernelError) {
        let (mut pending, process) = (lock(&self.0), std::process::id());
        pending.retain(|each| each.process == process);
        if pending.iter().all(|each| each.is_told || !each.launcher.ptr_eq(&launcher)) {
            pending.push(Pending { launcher, error, is_told: false, process });
        }
    }

    /// This thread's first error, or else the first that nobody has been told of.
    pub fn take(&self) -> Result<()> {
        let mut pending = lock(&self.0);
        if pending.is_empty() {
            return Ok(());
        }
        let (current, process) = (Launcher::current(), std::process::id());
        pending.retain(|each| each.process == process && !(each.is_told && each.launcher.strong_count() == 0));
        let own: Vec<_> = pending.extract_if(.., |each| each.launcher.ptr_eq(&current)).collect();
        if let Some(first) = own.into_iter().next() {
            return Err(first.error.into());
        }
        let Some(position) = pending.iter().position(|each| !each.is_told) else { return Ok(()) };
        let (launcher, error) = (pending[position].launcher.clone(), pending[position].error.clone());
        pending[position].is_told = true;
        if pending[..position].iter().any(|earlier| earlier.launcher.ptr_eq(&launcher)) {
            pending.remove(position);
        }
        Err(error.into())
    }
}
