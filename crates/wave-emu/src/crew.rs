//! The host threads of one launch, whichever engine runs its tasks.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};
use std::{process, thread};

use wave_isa::launch::{Fault, Thread};

use crate::helpers::Helpers;
use crate::{Error, Stats};

/// How often the cancel hook is asked.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A launch that ends sooner than this is not worth other threads.
const SOLO_TIME: Duration = Duration::from_micros(50);
/// Tasks for each host thread, so that all stay busy to the end.
pub const TASKS_PER_THREAD: u64 = 64;

/// The crews of this process.
static CREWS: AtomicUsize = AtomicUsize::new(0);
/// The process's id while a crew has claimed memory, so that a forked child does not wait for its parent's.
static CLAIMANT: AtomicU32 = AtomicU32::new(0);

/// Sorts threads by workgroup, and then within it.
pub fn rank(thread: Thread) -> [[u32; 3]; 2] {
    [thread.workgroup, thread.local].map(|[x, y, z]| [z, y, x])
}

/// What one host thread did.
#[derive(Default)]
pub struct Outcome {
    /// Its counts.
    pub stats: Stats,
    /// That of its lowest thread.
    pub fault: Option<Fault>,
    /// What stopped it.
    pub error: Option<Error>,
}

/// Shares numbered tasks among threads.
pub struct Crew {
    tasks: u64,
    threads: usize,
    next: AtomicU64,
    stop: AtomicBool,
    has_claim: AtomicBool,
}

impl Crew {
    /// For up to so many threads. It waits until any other crew has given up its claim on memory.
    pub fn new(tasks: u64, threads: usize) -> Self {
        CREWS.fetch_add(1, SeqCst);
        while matches!(CLAIMANT.load(SeqCst), id @ 1.. if id == process::id()) {
            thread::yield_now();
        }
        let threads = (threads as u64).min(tasks).max(1) as usize;
        Self { tasks, threads, next: 0.into(), stop: false.into(), has_claim: false.into() }
    }

    /// The most threads that it uses.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Says whether no other thread of the process will run a kernel until [`Crew::share_memory`], which must come soon.
    /// Atomics of the device's scope can then be plain updates, which are several times as fast.
    pub fn claim_memory(&self) -> bool {
        if self.threads == 1 && CREWS.load(SeqCst) == 1 {
            CLAIMANT.store(process::id(), SeqCst);
            self.has_claim.store(true, Relaxed);
            if CREWS.load(SeqCst) == 1 {
                return true;
            }
        }
        self.share_memory();
        false
    }

    /// Gives up any claim.
    pub fn share_memory(&self) {
        if self.has_claim.load(Relaxed) {
            self.has_claim.store(false, Relaxed);
            CLAIMANT.store(0, SeqCst);
        }
    }

    /// Runs tasks until none is left. They start in order, so one may wait for an earlier one.
    pub fn take_tasks<E>(&self, mut run: impl FnMut(u64) -> Result<(), E>) -> Result<(), E> {
        let batch = (self.tasks / TASKS_PER_THREAD.saturating_mul(self.threads as u64)).clamp(1, 64);
        loop {
            let first = self.next.fetch_add(batch, Relaxed);
            if first >= self.tasks {
                return Ok(());
            }
            (first..self.tasks.min(first + batch)).try_for_each(&mut run)?;
        }
    }

    /// Calls `lead` on this thread, and `help` on the others. Each must often ask its argument whether to stop.
    pub fn run(
        &self,
        cancel: Option<&dyn Fn() -> bool>,
        lead: impl FnOnce(&mut dyn FnMut() -> bool) -> Outcome,
        help: impl Fn(&mut dyn FnMut() -> bool) -> Outcome + Sync,
    ) -> Result<Stats, Error> {
        let start = Instant::now();
        let mut next_poll = start + POLL_INTERVAL;
        let mut must_stop = |now: Instant| {
            if now >= next_poll {
                next_poll = now + POLL_INTERVAL;
                self.stop.fetch_or(cancel.is_some_and(|cancel| cancel()), Relaxed);
            }
            self.stop.load(Relaxed)
        };
        let noted = |outcome: Outcome| {
            self.stop.fetch_or(outcome.error.is_some(), Relaxed);
            outcome
        };
        if self.threads == 1 {
            return self.conclude([noted(lead(&mut || must_stop(Instant::now())))]);
        }
        let (helpers, mut wanted) = (Helpers::new(), self.threads - 1);
        let own = noted(lead(&mut || {
            let now = Instant::now();
            while wanted > 0 && now - start > SOLO_TIME && self.next.load(Relaxed) < self.tasks {
                helpers.offer(|| noted(help(&mut || self.stop.load(Relaxed))));
                wanted -= 1;
            }
            must_stop(now)
        }));
        let theirs = helpers.finish(POLL_INTERVAL, || _ = must_stop(Instant::now()));
        self.conclude([own].into_iter().chain(theirs))
    }

    fn conclude(&self, outcomes: impl IntoIterator<Item = Outcome>) -> Result<Stats, Error> {
        let mut stats = Stats::default();
        let (mut faults, mut errors) = (Vec::new(), Vec::new());
        for outcome in outcomes {
            stats.add(&outcome.stats);
            faults.extend(outcome.fault.map(Error::Fault));
            errors.extend(outcome.error.filter(|error| *error != Error::Cancelled));
        }
        if errors.is_empty() && self.stop.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        // A fault comes first, since the thread that it ended may be the cause of whatever followed.
        let position = |error: &Error| error.site().map(|site| rank(site.thread));
        let first = faults.into_iter().min_by_key(position).or(errors.into_iter().min_by_key(position));
        first.map_or(Ok(stats), Err)
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.share_memory();
        CREWS.fetch_sub(1, SeqCst);
    }
}
