//! The checker. It watches one host thread run the workgroups in order, and stops at the first bug.
//!
//! `docs/debugging.md` says what counts as one.

mod barriers;
mod order;
mod races;
mod shadow;
mod taint;

use crate::launch::Launch;
use crate::machine::Stepped;
use crate::mask::Mask;
use crate::memory::Memories;
use crate::registers::Registers;
use crate::step::{Step, Work};
use crate::{Error, Finding, Site};
use barriers::Barriers;
use order::Order;
pub(crate) use races::Touch;
use shadow::Shadows;
use taint::Taint;

pub(crate) struct Checker<'a> {
    launch: &'a Launch<'a>,
    workgroup: [u32; 3],
    order: Order,
    shadows: Shadows,
    /// For each instruction, whether it is a load that gives a compare-and-swap its first guess.
    guesses: Vec<bool>,
    barriers: Barriers,
    taint: Taint,
    /// The bytes that it let go of when memory ran out.
    released: u64,
}

impl<'a> Checker<'a> {
    pub fn new(launch: &'a Launch<'a>, memories: &Memories) -> Result<Self, Error> {
        let code = &launch.program.code;
        Ok(Self {
            launch,
            workgroup: [0; 3],
            order: Order::new(launch),
            shadows: Shadows::new(launch, memories)?,
            guesses: races::guesses(launch.program),
            barriers: Barriers::new(code, launch.lanes),
            taint: Taint::new(code, launch.lanes),
            released: 0,
        })
    }

    fn site(&self, instruction: u32, lane: usize) -> Site {
        Site { instruction: instruction as usize, thread: self.launch.thread(self.workgroup, lane) }
    }

    pub fn start_workgroup(&mut self, number: u64) -> Stepped {
        self.workgroup = self.launch.workgroup(number);
        self.barriers.release();
        self.taint.clear();
        self.order.start_workgroup(number).ok_or_else(|| self.out_of_memory())
    }

    /// The heap may be so full that not even the error fits, until the checker lets go of what it holds.
    #[cold]
    fn out_of_memory(&mut self) -> Box<Error> {
        self.released += (self.shadows.release() + self.order.release_history()) as u64;
        Box::new(Error::OutOfMemory { requested: shadow::PLANE_BYTES as u64, checker: self.released })
    }

    pub fn release_barrier(&mut self) {
        self.order.barrier();
        self.barriers.release();
    }

    /// Sees a step before it runs. `lanes` have reached it, and `passing` of them pass its guard.
    pub fn before(&mut self, at: u32, step: &Step, lanes: &Mask, passing: &Mask, registers: &Registers) -> Stepped {
        if self.order.is_exhausted() {
            return Err(Error::Launch("the launch has too many workgroups and barriers to be checked".into()).into());
        }
        self.watch_barriers(at, step, lanes, passing)?;
        self.follow_shuffles(step, passing, registers)?;
        match step.work {
            Work::Pure(op, ..) if op.is_division() => {
                if let Some(lane) = passing.lanes().find(|&lane| registers.get(step.inputs[1], lane) == 0) {
                    return Err(Finding::DivisionByZero { site: self.site(step.instruction, lane) }.into());
                }
            }
            Work::WaveBarrier => self.order.wave_barrier(passing),
            Work::Fence(direction, scope) => self.order.fence(direction, scope, passing),
            Work::Atomic(_, _, scope) => self.order.atomic(scope, passing),
            _ => {}
        }
        Ok(())
    }
}

impl From<Finding> for Box<Error> {
    fn from(finding: Finding) -> Self {
        Box::new(finding.into())
    }
}
