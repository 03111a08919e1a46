//! Runs a function as the least helpful hardware would: each thread goes as far as it can by itself, and meets others
//! only where an operation names them. Breaking a target's rule is a panic. Wave operations must have been lowered.

use wave_ir::abi::report;
use wave_ir::lower::{Presence, Target};
use wave_ir::{Block, Exit, Function, Input, Inst, Operation, Value};
use wave_isa::launch::{self, Cause, Fault, Filled};
use wave_isa::scalar::decode_integer;
use wave_isa::{Op, ParamKind, Shuffle, Special, Storage};

use crate::launch::{Launch, Outcome};
use crate::model::Model;

const GARBAGE: u64 = 0xDEAD_BEEF;

pub struct Machine<'a> {
    pub function: &'a Function,
    pub target: &'a Model,
    /// Whether the function must keep clear of what hardware leaves undefined.
    pub is_expanded: bool,
}

/// What the threads of a launch share.
struct Device<'a> {
    launch: &'a Launch,
    /// The elements of each array.
    memory: Vec<Vec<u64>>,
    fault: Option<Fault>,
    prints: Vec<Filled>,
}

struct Thread {
    place: launch::Thread,
    values: Vec<u64>,
    /// Each open block and the position in it, or nothing once the thread has ended.
    frames: Vec<(Block, usize)>,
    private: Vec<Vec<u64>>,
}

impl Thread {
    fn get(&self, function: &Function, value: Value) -> u64 {
        function.constant(value).unwrap_or(self.values[value.index()])
    }

    fn next<'f>(&self, function: &'f Function) -> Option<&'f Inst> {
        self.frames.last().and_then(|&(block, at)| function[block].insts.get(at))
    }

    fn assign(&mut self, receivers: &[Value], bits: &[u64]) {
        receivers.iter().zip(bits).for_each(|(receiver, &bits)| self.values[receiver.index()] = bits);
    }

    fn finish(&mut self, function: &Function, results: &[u64]) {
        self.assign(&self.next(function).unwrap().results, results);
        self.frames.last_mut().unwrap().1 += 1;
    }

    fn leave(&mut self, function: &Function, exit: &Exit) {
        let values: Vec<u64> = exit.values().iter().map(|&value| self.get(function, value)).collect();
        while exit.target().is_some_and(|target| self.frames.last().unwrap().0 != target) {
            self.frames.pop();
        }
        match exit {
            Exit::Continue(body, _) => {
                self.assign(&function[*body].params, &values);
                self.frames.last_mut().unwrap().1 = 0;
            }
            Exit::Yield(_) | Exit::Break(..) => {
                self.frames.pop();
                self.finish(function, &values);
            }
            Exit::Halt => self.frames.clear(),
            Exit::Unreachable => panic!("the unreachable was reached"),
        }
    }

    /// Runs until the thread ends or needs others.
    fn advance(&mut self, machine: &Machine, device: &mut Device) {
        let function = machine.function;
        while let Some(&(block, _)) = self.frames.last() {
            let Some(inst) = self.next(function) else {
                self.leave(function, &function[block].exit);
                continue;
            };
            let args: Vec<u64> = inst.args.iter().map(|&arg| self.get(function, arg)).collect();
            match inst.operation {
                Operation::If { then, otherwise } => self.frames.push((if args[0] != 0 { then } else { otherwise }, 0)),
                Operation::Loop(body) => {
                    self.assign(&function[body].params, &args);
                    self.frames.push((body, 0));
                }
                Operation::Barrier | Operation::DivergentBarrier => return,
                operation if operation.is_wave() => return,
                operation if let Some(cause) = failure(operation, &args) => {
                    device.fault.get_or_insert(Fault { instruction: inst.origin as usize, thread: self.place, cause });
                    self.frames.clear();
                }
                _ => {
                    let results = self.execute(machine, device, inst, &args);
                    self.finish(function, &results);
                }
            }
        }
    }

    /// The results of an instruction that involves no other thread, and does not fault.
    fn execute(&mut self, machine: &Machine, device: &mut Device, inst: &Inst, args: &[u64]) -> Vec<u64> {
        vec![match inst.operation {
            Operation::Pure(op) => {
                assert!(!machine.is_expanded || is_defined(op, args), "{} is undefined for {args:?}", op.mnemonic());
                op.evaluate(args).unwrap()
            }
            Operation::Select => args[if args[0] != 0 { 1 } else { 2 }],
            Operation::Bitcast => args[0],
            Operation::Low => args[0] & 0xFFFF_FFFF,
            Operation::High => args[0] >> 32,
            Operation::Pack => args[1] << 32 | args[0],
            Operation::Input(input) => self.input(machine, device, input),
            Operation::Print(message) => {
                device.prints.push(Filled { message: message as usize, values: args.into() });
                return Vec::new();
            }
            Operation::Check { .. } | Operation::Assert(_) | Operation::Fence(..) => return Vec::new(),
            _ => return self.access(machine.function, device, inst.operation, args),
        }]
    }

    fn input(&self, machine: &Machine, device: &Device, input: Input) -> u64 {
        let (geometry, width) = (device.launch.geometry, machine.target.wave_width);
        match input {
            Input::GlobalId(axis) => self.place.global[usize::from(axis)],
            Input::Size(axis) => geometry.size[usize::from(axis)],
            Input::Param(param, _) => device.launch.values[usize::from(param)][0],
            Input::Dim(array, _) => device.memory[array.index()].len() as u64,
            Input::Stride(..) => 1,
            Input::ReportTag => 0,
            Input::Special(Special::LaneId) => (self.place.local[0] % width).into(),
            Input::Special(Special::WaveId) => (self.place.local[0] / width).into(),
            Input::Special(register) if let Some(axis) = register.axis() => u64::from(match register {
                _ if Special::THREAD_ID.contains(&register) => self.place.local[axis],
                _ if Special::WORKGROUP_ID.contains(&register) => self.place.workgroup[axis],
                _ if Special::WORKGROUP_SIZE.contains(&register) => geometry.workgroup[axis],
                _ => geometry.grid[axis],
            }),
            _ => panic!("{input:?} is not modelled"),
        }
    }

    /// Loads, stores or updates memory, and gives what was there.
    fn access(&mut self, function: &Function, device: &mut Device, operation: Operation, args: &[u64]) -> Vec<u64> {
        use Operation::{Atomic, AtomicLoad, Load, LoadVector, Store, StoreVector};
        let (array, count) = match operation {
            Load(array) | AtomicLoad(array, _) | Store(array) | Atomic(array, ..) => (array, 1),
            LoadVector { array, count } | StoreVector { array, count } => (array, usize::from(count)),
            _ => panic!("{operation:?} is not modelled"),
        };
        let (offset, dtype) = (args[0] as usize, function.array(array).element);
        assert!(offset.is_multiple_of(count), "a vector is not aligned");
        let is_private = matches!(function.array(array).storage, Storage::Private { .. });
        let memory = if is_private { &mut self.private } else { &mut device.memory };
        let elements = &mut memory[array.index()][offset..offset + count];
        let old = elements.to_vec();
        match operation {
            Atomic(_, op, _) => elements[0] = op.apply(dtype, old[0], args[1], args[args.len() - 1]),
            _ => elements.iter_mut().zip(&args[1..]).for_each(|(element, &bits)| *element = dtype.extend(bits)),
        }
        old
    }
}

/// Why an operation faults, if it does.
fn failure(operation: Operation, args: &[u64]) -> Option<Cause> {
    match operation {
        Operation::Check { array, axis, index } => {
            let cause = |index| Cause::Index { array: array.index(), axis, index, extent: args[1] };
            Some(decode_integer(args[0], index)).filter(|index| !(0..args[1].into()).contains(index)).map(cause)
        }
        Operation::Assert(message) if args[0] == 0 => {
            Some(Cause::Assertion(Filled { message: message as usize, values: args[1..].into() }))
        }
        _ => None,
    }
}

/// Whether every GPU agrees on an instruction's result.
fn is_defined(op: Op, args: &[u64]) -> bool {
    use Op::*;
    match op {
        Idiv | Imod => !matches!(args[1] as i32, 0 | -1),
        Ldiv | Lmod => !matches!(args[1] as i64, 0 | -1),
        Udiv | Umod | Uldiv | Ulmod => args[1] != 0,
        Shl | Shr | Sar => args[1] < 32,
        Lshl | Lshr | Lsar => args[1] < 64,
        _ => true,
    }
}

/// Gives the outcome, and the elements of every array. An argument that the launch lacks is a fresh report buffer.
pub fn run(machine: &Machine, launch: &Launch) -> (Outcome, Vec<Vec<u64>>) {
    let kernel = &machine.function.kernel;
    let bound = |param: usize| match kernel.params[param].kind {
        ParamKind::Array(array) => Some(usize::from(array)),
        _ => None,
    };
    let first = kernel.arrays.iter().enumerate().map(|(at, array)| match &array.storage {
        Storage::Argument { .. } => match (0..launch.values.len()).find(|&param| bound(param) == Some(at)) {
            Some(param) => launch.values[param].clone(),
            None => vec![0; report::WORDS],
        },
        Storage::Constant { bytes } => array.element.elements(bytes).map(|bits| array.element.extend(bits)).collect(),
        Storage::Shared { len } | Storage::Private { len } => vec![GARBAGE; *len as usize],
    });
    let mut device = Device { launch, memory: first.collect(), fault: None, prints: Vec::new() };
    for workgroup in 0..launch.geometry.grid[0] {
        run_workgroup(machine, &mut device, workgroup);
    }
    let Device { memory, fault, prints, .. } = device;
    let last = |param| bound(param).map_or(&launch.values[param], |array| &memory[array]).clone();
    (Outcome { values: (0..launch.values.len()).map(last).collect(), fault, prints }, memory)
}

fn run_workgroup(machine: &Machine, device: &mut Device, workgroup: u32) {
    let (&Machine { function, target, .. }, geometry) = (machine, device.launch.geometry);
    let private = function.kernel.arrays.iter().map(|array| vec![GARBAGE; array.fixed_len().unwrap_or(0) as usize]);
    let thread = |local: u32| {
        let global = u64::from(workgroup * geometry.workgroup[0] + local);
        // A specialised function stops the threads outside the launch by itself.
        let runs = global < geometry.size[0] || function.fixed_workgroup.is_some();
        Thread {
            place: launch::Thread { workgroup: [workgroup, 0, 0], local: [local, 0, 0], global: [global, 0, 0] },
            values: vec![GARBAGE; function.value_count()],
            frames: if runs { vec![(Block::ENTRY, 0)] } else { Vec::new() },
            private: private.clone().collect(),
        }
    };
    let mut threads: Vec<Thread> = (0..geometry.workgroup[0]).map(thread).collect();
    loop {
        threads.iter_mut().for_each(|thread| thread.advance(machine, device));
        if threads.iter().all(|thread| thread.frames.is_empty()) {
            return;
        }
        let mut waves = threads.chunks_mut(target.wave_width as usize);
        if !waves.any(|wave| (0..wave.len()).any(|lane| meet(function, target, wave, lane))) {
            barrier(function, target, &mut threads);
        }
    }
}

fn barrier(function: &Function, target: &impl Target, threads: &mut [Thread]) {
    let place = threads.iter().find(|thread| !thread.frames.is_empty()).unwrap().frames.clone();
    for thread in threads {
        match thread.next(function).map(|inst| inst.operation) {
            None => assert_eq!(target.presence(), Presence::Any, "a thread has ended before a barrier"),
            Some(Operation::Barrier) => assert_eq!(thread.frames, place, "threads are at different barriers"),
            Some(Operation::DivergentBarrier) => assert_eq!(target.presence(), Presence::Any),
            Some(other) => panic!("deadlock at {other:?}"),
        }
        if !thread.frames.is_empty() {
            thread.finish(function, &[]);
        }
    }
}

/// Does the wave operation that a lane waits at, if all whom it names are there too.
fn meet(function: &Function, target: &impl Target, wave: &mut [Thread], lane: usize) -> bool {
    let Some(inst) = wave[lane].next(function).filter(|inst| inst.operation.is_wave()) else { return false };
    let named = |thread: &Thread| {
        if target.needs_members() { thread.get(function, inst.args[inst.args.len() - 1]) } else { u64::MAX }
    };
    let (mask, place) = (named(&wave[lane]), &wave[lane].frames);
    assert!(mask >> lane & 1 == 1, "a lane is not among its own members");
    let is_member =
        |other: &usize| mask >> other & 1 == 1 && !(target.needs_members() && wave[*other].frames.is_empty());
    let members: Vec<usize> = (0..wave.len()).filter(is_member).collect();
    if !members.iter().all(|&other| wave[other].frames == *place && named(&wave[other]) == mask) {
        return false;
    }
    let arg = |lane: usize, at: usize| wave[lane].get(function, inst.args[at]);
    let result = |&lane: &usize| match inst.operation {
        Operation::RawBallot => members.iter().map(|&other| arg(other, 0) << other).sum(),
        Operation::RawShuffle(kind) => {
            let operand = arg(lane, 1) as usize;
            let source = match kind {
                Shuffle::Up => lane.wrapping_sub(operand),
                Shuffle::Down => lane + operand,
                Shuffle::Xor => lane ^ operand,
                _ => operand,
            };
            if members.contains(&source) { arg(source, 0) } else { GARBAGE }
        }
        Operation::WaveBarrier => 0,
        other => panic!("{other:?} was not lowered"),
    };
    let results: Vec<u64> = members.iter().map(result).collect();
    members.iter().zip(results).for_each(|(&lane, result)| wave[lane].finish(function, &[result]));
    true
}
