//! The greatest that each 32-bit value can be, in any lane. It takes nothing on trust, so that an access which it places
//! inside a fixed array needs no test.

use wave_ir::{Block, BlockData, Exit, Function, Input, Inst, Operation, Value};
use wave_isa::{Op, Special, Type};

use crate::abi::Gangs;

const UNKNOWN: u64 = u32::MAX as u64;
/// The longest loop whose counter is followed.
const MOST_TURNS: u64 = 1024;

pub(crate) struct Bounds<'a> {
    function: &'a Function,
    greatest: Vec<u32>,
}

impl<'a> Bounds<'a> {
    pub fn of(function: &'a Function, gangs: Gangs) -> Self {
        let mut this = Self { function, greatest: vec![u32::MAX; function.value_count()] };
        let mut continued_within = rustc_hash::FxHashSet::default();
        function.walk(Block::ENTRY, &mut |block, data| match data.exit {
            Exit::Continue(body, _) if body != block => _ = continued_within.insert(body),
            _ => {}
        });
        this.block(Block::ENTRY, gangs, &|body| !continued_within.contains(&body));
        this
    }

    /// As an unsigned number.
    pub fn greatest(&self, value: Value) -> u64 {
        self.function.constant(value).unwrap_or(self.greatest[value.index()].into())
    }

    fn set(&mut self, value: Value, greatest: Option<u64>) {
        if self.function.ty(value) == Type::I32 {
            self.greatest[value.index()] = greatest.unwrap_or(UNKNOWN).min(UNKNOWN) as u32;
        }
    }

    fn block(&mut self, block: Block, gangs: Gangs, is_simple: &dyn Fn(Block) -> bool) {
        for inst in &self.function[block].insts {
            match (inst.operation, &inst.results[..]) {
                (Operation::Loop(body), _) if is_simple(body) => _ = self.count(inst, body),
                (_, &[result]) => self.set(result, self.result(inst, gangs)),
                _ => {}
            }
            inst.operation.blocks().for_each(|inner| self.block(inner, gangs, is_simple));
        }
    }

    fn result(&self, inst: &Inst, gangs: Gangs) -> Option<u64> {
        let of = |at: usize| self.greatest(inst.args[at]);
        let count = || self.function.constant(inst.args[1]).filter(|&count| count < 32);
        Some(match inst.operation {
            Operation::Input(Input::Special(Special::LaneId)) => u64::from(gangs.wave_width) - 1,
            Operation::Input(Input::Special(id)) => {
                let axis = Special::THREAD_ID.iter().position(|&each| each == id)?;
                // The last gang counts on past the end of its workgroup.
                u64::from(gangs.workgroup[axis]).next_multiple_of(if axis == 0 { gangs.lanes as u64 } else { 1 }) - 1
            }
            // In an inactive lane, a blend may take some bits from each side.
            Operation::Select => ((of(1) | of(2)).min(UNKNOWN) + 1).next_power_of_two() - 1,
            Operation::Pure(Op::Iadd) => of(0) + of(1),
            Operation::Pure(Op::Imul) => of(0) * of(1),
            Operation::Pure(Op::Shl) => of(0) << count()?,
            Operation::Pure(Op::Shr) => of(0) >> count()?,
            Operation::Pure(Op::And | Op::Umin) => of(0).min(of(1)),
            Operation::Pure(Op::Or | Op::Xor) => ((of(0) | of(1)) + 1).next_power_of_two().min(of(0) + of(1) + 1) - 1,
            _ => return None,
        })
    }

    /// Bounds the counters of a loop that starts by testing one of them. The bounds hold in the turns that pass that test.
    fn count(&mut self, inst: &Inst, body: Block) -> Option<()> {
        let function = self.function;
        let BlockData { params, insts, exit: Exit::Continue(target, next), .. } = &function[body] else { return None };
        let counter = |((&param, &first), &next): ((&Value, &Value), &Value)| {
            let (_, step) = function.as_offset(next).filter(|split| split.0 == param)?;
            Some((param, function.constant(first)? as i64, step)).filter(|_| function.ty(param) == Type::I32)
        };
        let counters: Vec<_> = params.iter().zip(&inst.args).zip(next).filter_map(counter).collect();
        let guard = insts.iter().find(|inst| !inst.operation.is_pure()).filter(|_| *target == body)?;
        let (leaves, arm) = function.as_guard(guard).filter(|&(_, arm)| function[arm].insts.is_empty())?;
        let test = function.definition(guard.args[0]).filter(|_| !function[arm].yields())?;
        let (Operation::Pure(op), &[a, b]) = (test.operation, &test.args[..]) else { return None };
        let value_in = |turn: u64, value: Value| {
            let counter = counters.iter().find(|counter| counter.0 == value);
            function.constant(value).or(counter.map(|&(_, first, step)| u64::from((first + step * turn as i64) as u32)))
        };
        for turn in 0..=MOST_TURNS {
            if (op.evaluate(&[value_in(turn, a)?, value_in(turn, b)?, 0, 0])? != 0) == leaves {
                for &(param, first, step) in &counters {
                    let last = first + step * (turn as i64 - 1).max(0);
                    self.set(param, u64::try_from(last).ok().map(|last| last.max(first as u64)));
                }
                break;
            }
        }
        Some(())
    }
}
