//! Runs one workgroup after another on one host thread.

mod access;
mod observe;
mod wave;

use wave_isa::launch::{Cause, Fault, Filled};
use wave_isa::scalar::decode_integer;
use wave_isa::{DType, Guard, Kind, Special};

use crate::check::Checker;
use crate::crew::{Outcome, rank};
use crate::lanes::Compiled;
use crate::launch::Launch;
use crate::mask::{Active, Mask};
use crate::memory::Memories;
use crate::registers::Registers;
use crate::schedule::{PATIENCE, Schedule};
use crate::step::{Place, Provided, Shape, Step, Work};
use crate::{Error, Print, RegisterDump, Site, Stats, Trace};

pub(crate) use wave::shuffle_source;

/// Steps between two calls of [`Hooks::must_stop`].
const TICK: u32 = 128;

/// An error stops the launch. It is boxed to keep the result of each step in a register.
pub(crate) type Stepped<T = ()> = Result<T, Box<Error>>;

pub(crate) struct Hooks<'a> {
    must_stop: &'a mut dyn FnMut() -> bool,
    pub print: Option<&'a mut dyn FnMut(Print)>,
    pub trace: Option<&'a mut dyn FnMut(Trace)>,
    pub dump_registers: Option<&'a mut dyn FnMut(RegisterDump)>,
}

impl<'a> Hooks<'a> {
    pub fn new(must_stop: &'a mut dyn FnMut() -> bool) -> Self {
        Self { must_stop, print: None, trace: None, dump_registers: None }
    }
}

pub(crate) struct Machine<'a, 'h> {
    launch: &'a Launch<'a>,
    hooks: Hooks<'h>,
    registers: Registers,
    memories: Memories,
    schedule: Schedule,
    /// See [`PATIENCE`].
    suspicion: u32,
    /// Room for operands that a result may overwrite.
    scratch: Vec<u32>,
    checker: Option<Box<Checker<'a>>>,
    /// The provided values that differ between workgroups, with their rows.
    positions: Vec<(usize, Provided)>,
    everyone: Mask,
    workgroup: [u32; 3],
    /// The lanes whose registers still matter.
    needed: Mask,
    /// The lanes that have faulted in this step.
    failed: Option<Mask>,
    fault: Option<Fault>,
    /// Whether anything wants to see each step.
    observed: bool,
    until_tick: u32,
    wave_instructions: u64,
    stats: Stats,
}

impl<'a, 'h> Machine<'a, 'h> {
    pub fn new(launch: &'a Launch<'a>, hooks: Hooks<'h>) -> Result<Self, Error> {
        use Special::*;
        let code = &launch.program.code;
        let mut registers = Registers::new(code.rows(), launch.lanes, launch.program.loops)?;
        let is_one_row = launch.geometry.workgroup[0] as usize == launch.lanes;
        let mut positions = Vec::new();
        for (row, &provided) in (code.variable_rows..).step_by(2).zip(&code.provided) {
            match provided {
                Provided::Origin(_) | Provided::Special(WorkgroupIdX | WorkgroupIdY | WorkgroupIdZ) => {
                    positions.push((row, provided));
                }
                Provided::Special(id @ (ThreadIdX | ThreadIdY | ThreadIdZ)) if is_one_row => {
                    registers.provide_line(row, (id == ThreadIdX).into());
                }
                Provided::Special(ThreadIdX | ThreadIdY | ThreadIdZ | WaveId | LaneId) => {
                    registers.provide_each(row, |lane| launch.value(provided, [0; 3], lane) as u32);
                }
                _ => registers.provide(row, launch.value(provided, [0; 3], 0)),
            }
        }
        let memories = Memories::new(launch)?;
        Ok(Self {
            checker: launch.check.then(|| Checker::new(launch, &memories).map(Box::new)).transpose()?,
            observed: launch.check || launch.stats || launch.instruction_limit.is_some() || hooks.trace.is_some(),
            launch,
            hooks,
            registers,
            memories,
            schedule: Schedule::default(),
            suspicion: 0,
            scratch: Vec::new(),
            positions,
            everyone: Mask::first(launch.lanes),
            workgroup: [0; 3],
            needed: Mask::EMPTY,
            failed: None,
            fault: None,
            until_tick: TICK,
            wave_instructions: 0,
            stats: Stats::default(),
        })
    }

    pub fn finish(self, error: Option<Error>) -> Outcome {
        Outcome { stats: self.stats, fault: self.fault, error }
    }

    /// Runs one workgroup to its end.
    pub fn run(&mut self, number: u64) -> Stepped {
        let launch = self.launch;
        self.tick()?;
        self.workgroup = launch.workgroup(number);
        self.registers.reset(launch.program.code.variable_rows, launch.first_registers);
        for &(row, provided) in &self.positions {
            self.registers.provide(row, launch.value(provided, self.workgroup, 0));
        }
        self.memories.clear_local();
        let started = self.lanes_within_size();
        (self.needed, self.suspicion) = (started, 0);
        if self.observed {
            self.observe_start(number, &started)?;
        }
        let mut next = (!started.is_empty()).then_some((0, started));
        while let Some((at, lanes)) = next {
            self.run_lanes(at, lanes)?;
            next = self.schedule.take();
            if next.is_none() && self.schedule.release() {
                self.observe_release();
                next = self.schedule.take();
            }
        }
        self.dump_registers(&started);
        Ok(())
    }

    fn lanes_within_size(&self) -> Mask {
        let geometry = &self.launch.geometry;
        let room = [0, 1, 2].map(|axis| geometry.size[axis].saturating_sub(self.launch.origin(self.workgroup, axis)));
        let mut lanes = self.everyone;
        let is_cut = [0, 1, 2].map(|axis| room[axis] < geometry.workgroup[axis].into());
        if is_cut == [true, false, false] && geometry.workgroup[0] as usize == self.launch.lanes {
            lanes = Mask::first(room[0] as usize);
        } else if is_cut != [false; 3] {
            for lane in 0..self.launch.lanes {
                lanes.set(lane, self.launch.local_id(lane).into_iter().zip(room).all(|(id, room)| room > id.into()));
            }
        }
        lanes
    }

    #[inline]
    fn tick(&mut self) -> Stepped {
        self.until_tick -= 1;
        if self.until_tick == 0 {
            self.until_tick = TICK;
            if (self.hooks.must_stop)() {
                return Err(Error::Cancelled.into());
            }
        }
        Ok(())
    }

    #[inline]
    fn passing(&self, lanes: &Mask, guard: Guard) -> Mask {
        *lanes & self.registers.predicates[usize::from(guard.predicate)].when(guard.when)
    }

    /// Runs lanes from a step until all have ended or are waiting.
    fn run_lanes(&mut self, mut at: u32, lanes: Mask) -> Stepped {
        let steps = &self.launch.program.code.steps[..];
        let mut active = Active::new(lanes, &self.needed);

        while active.chunks != 0 {
            if at == self.schedule.meeting()
                && let Some((_, joining)) = self.schedule.take()
            {
                active = Active::new(active.mask | joining, &self.needed);
            }
            let step = &steps[at as usize];
            self.tick()?;
            if self.observed {
                self.observe(at, step, &active.mask)?;
            }
            at += 1;
            let guarded;
            let chosen = match step.guard {
                None => &active,
                Some(guard) => {
                    guarded = Active::new(self.passing(&active.mask, guard), &self.needed);
                    if guarded.chunks == 0 {
                        continue;
                    }
                    &guarded
                }
            };
            let leaving = match step.work {
                Work::Pure(_, ref compiled, linearity) => {
                    self.registers.compute(step, compiled, linearity, chosen);
                    continue;
                }
                Work::Nothing | Work::Enter(_) | Work::WaveBarrier => continue,
                Work::Skip(condition, target) => {
                    let skipping = condition.map_or(chosen.mask, |condition| self.passing(&chosen.mask, condition));
                    if skipping.is_empty() {
                        continue;
                    }
                    if target <= self.schedule.meeting() && (active.mask & !skipping).is_empty() {
                        at = target;
                        continue;
                    }
                    self.schedule.wait(target, &skipping);
                    skipping
                }
                Work::Repeat { target, suspicion: more, .. } => {
                    at = target;
                    self.suspicion += u32::from(more);
                    if self.suspicion < PATIENCE {
                        continue;
                    }
                    self.give_way(at, &active.mask);
                    return Ok(());
                }
                Work::Barrier(_) => {
                    self.schedule.block(at, &chosen.mask);
                    chosen.mask
                }
                Work::Halt => self.end(chosen.mask),
                _ => {
                    self.execute(step, chosen)?;
                    if self.failed.is_none() {
                        continue;
                    }
                    self.failed.take().map_or(Mask::EMPTY, |failed| self.end(failed))
                }
            };
            active = Active::new(active.mask & !leaving, &self.needed);
        }
        Ok(())
    }

    /// Lets other waves run, in case these lanes wait for them.
    #[cold]
    fn give_way(&mut self, at: u32, lanes: &Mask) {
        self.suspicion = 0;
        self.schedule.wait(at, lanes);
        self.schedule.rest(&lanes.whole_waves(self.launch.wave_width));
    }

    fn end(&mut self, lanes: Mask) -> Mask {
        if self.hooks.dump_registers.is_none() {
            self.needed = self.needed & !lanes;
        }
        lanes
    }

    /// Runs a step that is neither pure nor control flow.
    #[inline]
    fn execute(&mut self, step: &Step, active: &Active) -> Stepped {
        match step.work {
            Work::Constant(bits) => self.registers.set_all(step.result, bits.into(), active),
            Work::Logic(table) => self.logic(step, table, active),
            Work::Load(access) => self.load(step, access, active)?,
            Work::Store(access) => self.store(step, access, active)?,
            Work::Atomic(access, op, _) => self.atomic(step, access, op, active)?,
            Work::Tile(op, access) => self.tile(step, op, access, active)?,
            Work::Check(dtype, ref below) => self.check_bounds(step, dtype, below, active),
            Work::Assert => {
                let failing = active.mask & !self.registers.predicates[step.inputs[0].row as usize];
                for lane in failing.lanes() {
                    self.fail(step, lane, |machine| Cause::Assertion(machine.filled(step, lane)));
                }
            }
            Work::Print => self.print(step, active),
            Work::Shuffle(shuffle) => self.shuffle(step, shuffle, active),
            Work::Ballot => self.ballot(step, active),
            Work::Vote(value) => self.vote(step, value, active),
            Work::Reduce(ref combine) => self.reduce(step, combine, false, active),
            Work::Scan(ref combine) => self.reduce(step, combine, true, active),
            Work::Fence(..) => std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst),
            _ => unreachable!("`run_lanes` runs the other steps"),
        }
        Ok(())
    }

    fn logic(&mut self, step: &Step, table: [[bool; 2]; 2], active: &Active) {
        let predicates = &mut self.registers.predicates;
        let (b, c) = (&predicates[step.inputs[0].row as usize], &predicates[step.inputs[1].row as usize]);
        let [[neither, only_c], [only_b, both]] = table.map(|row| row.map(|value| u16::from(value).wrapping_neg()));
        let result = Mask(std::array::from_fn(|chunk| {
            let (b, c) = (b.0[chunk], c.0[chunk]);
            !b & (!c & neither | c & only_c) | b & (!c & only_b | c & both)
        }));
        predicates[step.result.row as usize].blend(&active.mask, &result);
    }

    fn check_bounds(&mut self, step: &Step, dtype: DType, below: &Compiled, active: &Active) {
        let [index, extent, ..] = step.inputs;
        if let (Some(index), Some(extent)) = (self.registers.line(index, active), self.registers.line(extent, active)) {
            let span = active.span();
            if [span.start, span.end - 1].into_iter().all(|lane| index.at(lane) < extent.at(lane)) {
                return;
            }
        }
        self.registers.compute_lanes(step, below, active);
        for lane in (active.mask & !self.registers.predicates[step.result.row as usize]).lanes() {
            let (index, extent) = (self.registers.get(index, lane), self.registers.get(extent, lane));
            self.fail(step, lane, |machine| {
                let instruction = &machine.launch.program.kernel.code[step.instruction as usize];
                let [array, axis] = [Kind::Array, Kind::Axis].map(|kind| instruction.find(kind).unwrap_or(0));
                Cause::Index { array, axis: axis as u8, index: decode_integer(index, dtype), extent }
            });
        }
    }

    fn site(&self, step: &Step, lane: usize) -> Site {
        Site { instruction: step.instruction as usize, thread: self.launch.thread(self.workgroup, lane) }
    }

    /// Ends a lane when this step is over.
    #[cold]
    fn fail(&mut self, step: &Step, lane: usize, cause: impl FnOnce(&Self) -> Cause) {
        self.failed.get_or_insert(Mask::EMPTY).set(lane, true);
        let Site { instruction, thread } = self.site(step, lane);
        if self.fault.as_ref().is_none_or(|kept| rank(thread) < rank(kept.thread)) {
            self.fault = Some(Fault { instruction, thread, cause: cause(self) });
        }
    }

    fn filled(&self, step: &Step, lane: usize) -> Filled {
        let program = self.launch.program;
        let message = program.kernel.code[step.instruction as usize].immediate as usize;
        let mut row = program.code.first_slot;
        let values = program.kernel.messages[message].values().map(|dtype| {
            let place = Place { shape: if dtype.register().is_wide() { Shape::Wide } else { Shape::Narrow }, row };
            row += dtype.register().words();
            self.registers.get(place, lane)
        });
        Filled { message, values: values.collect() }
    }

    fn print(&mut self, step: &Step, active: &Active) {
        if let Some(hook) = self.hooks.print.take() {
            for lane in active.mask.lanes() {
                let Site { instruction, thread } = self.site(step, lane);
                hook(Print { instruction, thread, filled: self.filled(step, lane) });
            }
            self.hooks.print = Some(hook);
            // The hook may be slow.
            self.until_tick = 1;
        }
    }
}
