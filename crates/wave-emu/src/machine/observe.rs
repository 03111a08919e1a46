//! Watches steps go by: the checker, the instruction limit, the trace, statistics and register dumps.

use wave_isa::Space;

use super::{Machine, Stepped};
use crate::mask::Mask;
use crate::step::{Access, Memory, Step, Work};
use crate::{Error, RegisterDump, Trace, Traffic};

impl Machine<'_, '_> {
    pub(super) fn observe_start(&mut self, number: u64, started: &Mask) -> Stepped {
        self.wave_instructions = 0;
        if self.launch.stats {
            self.stats.workgroups += 1;
            self.stats.waves += started.waves(self.launch.wave_width).count() as u64;
        }
        self.checker.as_mut().map_or(Ok(()), |checker| checker.start_workgroup(number))
    }

    pub(super) fn observe_release(&mut self) {
        self.stats.barriers += u64::from(self.launch.stats);
        if let Some(checker) = &mut self.checker {
            checker.release_barrier();
        }
    }

    /// Sees a step before it runs. `lanes` have reached it, and may yet fail its guard.
    #[inline(never)]
    pub(super) fn observe(&mut self, at: u32, step: &Step, lanes: &Mask) -> Stepped {
        let passing = step.guard.map_or(*lanes, |guard| self.passing(lanes, guard));
        self.record(step, lanes, &passing)?;
        match &mut self.checker {
            Some(checker) => checker.before(at, step, lanes, &passing, &self.registers),
            None => Ok(()),
        }
    }

    fn record(&mut self, step: &Step, lanes: &Mask, passing: &Mask) -> Stepped {
        let launch = self.launch;
        let instruction = step.instruction as usize;
        let Some(source) = launch.program.kernel.code.get(instruction) else { return Ok(()) };

        if launch.stats || launch.instruction_limit.is_some() {
            let waves = lanes.waves(launch.wave_width).count() as u64;
            self.wave_instructions += waves;
            if let Some(limit) = launch.instruction_limit.filter(|&limit| self.wave_instructions > limit) {
                return Err(Error::InstructionLimit { site: self.site(step, lanes.lowest()), limit }.into());
            }
            if launch.stats {
                self.stats.wave_instructions += waves;
                *self.stats.categories.entry(source.op.info().category).or_default() += waves;
                self.count(step, lanes, passing);
            }
        }
        if let Some(trace) = &mut self.hooks.trace {
            for (wave, lanes) in lanes.waves(launch.wave_width) {
                trace(Trace { workgroup: self.workgroup, wave: wave as u32, instruction, lanes });
            }
            self.until_tick = 1;
        }
        Ok(())
    }

    fn count(&mut self, step: &Step, lanes: &Mask, passing: &Mask) {
        self.stats.thread_instructions += lanes.count();
        let (access, count): (Access, fn(&mut Traffic, u64, u64)) = match step.work {
            Work::Load(access) => (access, |traffic, threads, size| {
                traffic.loads += threads;
                traffic.bytes_loaded += threads * size;
            }),
            Work::Store(access) => (access, |traffic, threads, size| {
                traffic.stores += threads;
                traffic.bytes_stored += threads * size;
            }),
            Work::Atomic(access, ..) => (access, |traffic, threads, _| traffic.atomics += threads),
            Work::Skip(condition, _) => {
                let width = self.launch.wave_width;
                let skipping = condition.map_or(*passing, |condition| self.passing(passing, condition));
                let split = skipping.waves(width).filter(|&(wave, skipping)| skipping != lanes.wave(wave, width));
                self.stats.divergent_branches += split.count() as u64;
                return;
            }
            _ => return,
        };
        let traffic = match access.memory {
            Memory::Argument | Memory::Flat(Space::Device) => &mut self.stats.device,
            Memory::Shared | Memory::Flat(Space::Local) => &mut self.stats.local,
            Memory::Private | Memory::Constant => return,
        };
        count(traffic, passing.count(), access.size.into());
    }

    pub(super) fn dump_registers(&mut self, started: &Mask) {
        let Some(dump) = &mut self.hooks.dump_registers else { return };
        let rows = self.launch.program.kernel.summary().registers as usize;
        for lane in started.lanes() {
            dump(RegisterDump {
                thread: self.launch.thread(self.workgroup, lane),
                registers: (0..rows).map(|row| self.registers.word(row, lane)).collect(),
                predicates: std::array::from_fn(|number| self.registers.predicates[number].contains(lane)),
            });
        }
        self.until_tick = 1;
    }
}
