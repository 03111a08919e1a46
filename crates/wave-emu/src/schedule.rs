//! Decides which lanes of a workgroup run next.
//!
//! Lanes that branch ahead wait at their target, and the lanes at the earliest step always run first. In structured
//! code that brings lanes together again exactly where their construct ends, with no stack of masks. It also lets the
//! other lanes go on when some stop at a barrier.

use std::collections::VecDeque;

use crate::mask::Mask;

/// What one turn of a loop adds to the suspicion that it waits for another wave.
pub(crate) const ATOMIC_SUSPICION: u16 = 256;
pub(crate) const LOAD_SUSPICION: u16 = 1;
/// The suspicion at which other waves get a turn.
pub(crate) const PATIENCE: u32 = 4096;

/// Lanes by the step that they wait at, latest first.
type Queue = Vec<(u32, Mask)>;

#[derive(Default)]
pub(crate) struct Schedule {
    waiting: Queue,
    /// Groups of whole waves that gave up their turn.
    resting: VecDeque<Queue>,
    at_barrier: Queue,
}

#[inline]
fn insert(queue: &mut Queue, step: u32, lanes: &Mask) {
    let position = queue.iter().rposition(|&(other, _)| other >= step);
    match position {
        Some(position) if queue[position].0 == step => queue[position].1 = queue[position].1 | *lanes,
        _ => queue.insert(position.map_or(0, |position| position + 1), (step, *lanes)),
    }
}

impl Schedule {
    /// The earliest step that lanes wait at.
    #[inline]
    pub fn meeting(&self) -> u32 {
        self.waiting.last().map_or(u32::MAX, |&(step, _)| step)
    }

    #[inline]
    pub fn wait(&mut self, step: u32, lanes: &Mask) {
        insert(&mut self.waiting, step, lanes);
    }

    /// Holds lanes at a barrier; `step` is the one after it.
    pub fn block(&mut self, step: u32, lanes: &Mask) {
        insert(&mut self.at_barrier, step, lanes);
    }

    /// Takes the lanes to run next, unless all have ended or are at a barrier.
    #[inline]
    pub fn take(&mut self) -> Option<(u32, Mask)> {
        if self.waiting.is_empty() {
            self.waiting = self.resting.pop_front()?;
        }
        self.waiting.pop()
    }

    /// Lets the lanes at barriers go on. Returns whether there were any.
    pub fn release(&mut self) -> bool {
        self.waiting.append(&mut self.at_barrier);
        !self.waiting.is_empty()
    }

    /// Sends these whole waves to the back of the line.
    pub fn rest(&mut self, waves: &Mask) {
        let theirs = self.waiting.iter().map(|&(step, lanes)| (step, lanes & *waves));
        self.resting.push_back(theirs.filter(|(_, lanes)| !lanes.is_empty()).collect());
        self.waiting.retain_mut(|(_, lanes)| {
            *lanes = *lanes & !*waves;
            !lanes.is_empty()
        });
    }
}
