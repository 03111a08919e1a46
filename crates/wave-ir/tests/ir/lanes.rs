//! Runs one workgroup of a lowered function as the least helpful hardware would: each thread goes as far as it can
//! by itself, and meets others only where an operation names them. Breaking a target's rule is a panic.

use wave_ir::abi::report;
use wave_ir::lower::{Presence, Target};
use wave_ir::{Block, Exit, Function, Input, Inst, Operation, Value};
use wave_isa::{AtomicOp, Shuffle, Special, Storage};

const GARBAGE: u64 = 0xDEAD_BEEF;

struct Thread {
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
    fn advance(&mut self, function: &Function, id: u64, width: u64, shared: &mut [Vec<u64>]) {
        while let Some(&(block, _)) = self.frames.last() {
            let Some(inst) = self.next(function) else {
                self.leave(function, &function[block].exit);
                continue;
            };
            let args: Vec<u64> = inst.args.iter().map(|&arg| self.get(function, arg)).collect();
            let result = match inst.operation {
                Operation::If { then, otherwise } => {
                    self.frames.push((if args[0] != 0 { then } else { otherwise }, 0));
                    continue;
                }
                Operation::Loop(body) => {
                    self.assign(&function[body].params, &args);
                    self.frames.push((body, 0));
                    continue;
                }
                Operation::Pure(op) => op.evaluate(&args).unwrap(),
                Operation::Select => args[if args[0] != 0 { 1 } else { 2 }],
                Operation::Bitcast => args[0],
                Operation::Low => args[0] & 0xFFFF_FFFF,
                Operation::High => args[0] >> 32,
                Operation::Pack => args[1] << 32 | args[0],
                Operation::Input(Input::Special(Special::ThreadIdX)) => id,
                Operation::Input(Input::Special(Special::LaneId)) => id % width,
                Operation::Input(_) => 0,
                Operation::Load(array) | Operation::Store(array) | Operation::Atomic(array, AtomicOp::Exchange, _) => {
                    let is_private = matches!(function.array(array).storage, Storage::Private { .. });
                    let element = &mut if is_private { &mut self.private[..] } else { &mut *shared }[array.index()]
                        [args[0] as usize];
                    std::mem::replace(element, args.get(1).copied().unwrap_or(*element))
                }
                _ => return,
            };
            self.finish(function, &[result]);
        }
    }
}

/// Gives the first `words` elements of array 0, which start at zero.
pub fn run(function: &Function, target: &impl Target, count: usize, words: usize) -> Vec<u32> {
    let width = target.wave_width() as usize;
    let fresh = function.kernel.arrays.iter().map(|array| {
        array
            .fixed_len()
            .map_or(vec![0; words.max(report::FAULTS + report::FAULT_WORDS)], |len| vec![GARBAGE; len as usize])
    });
    let mut shared: Vec<Vec<u64>> = fresh.collect();
    let thread = || Thread {
        values: vec![GARBAGE; function.value_count()],
        frames: vec![(Block::ENTRY, 0)],
        private: shared.clone(),
    };
    let mut threads: Vec<Thread> = (0..count).map(|_| thread()).collect();
    loop {
        for (id, thread) in threads.iter_mut().enumerate() {
            thread.advance(function, id as u64, width as u64, &mut shared);
        }
        if threads.iter().all(|thread| thread.frames.is_empty()) {
            return shared[0][..words].iter().map(|&word| word as u32).collect();
        }
        let met = threads.chunks_mut(width).any(|wave| (0..wave.len()).any(|lane| meet(function, target, wave, lane)));
        if !met {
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
        _ => 0,
    };
    let results: Vec<u64> = members.iter().map(result).collect();
    members.iter().zip(results).for_each(|(&lane, result)| wave[lane].finish(function, &[result]));
    true
}
