//! Checking 64-bit arithmetic that stands for unbounded integers, but only where a wrapped result would show.
//!
//! A hash masks its products, and their low bits are right however far they overflow. So this finds how many low bits
//! of each value are read, and checks an operation only if that is more than 64.

use rustc_hash::{FxHashMap, FxHashSet};
use wave_isa::{Message, Op, Piece, Type};

use super::liveness::Liveness;
use super::{Pass, Rewriter};
use crate::{Block, Builder, Function, Inst, Operation, Value};

/// More bits than a register has.
const ALL_BITS: u8 = 65;

/// A 64-bit value, and how to read it.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Integer {
    pub value: Value,
    pub is_signed: bool,
}

/// How a result that may have wrapped was computed.
#[derive(Clone, Copy)]
pub enum Risk {
    /// `Ladd`, `Lsub`, `Lmul`, `Lor` or `Lxor`.
    Binary(Op, [Integer; 2]),
    /// A shift to the left, by a count of 32 bits that matters only if the predicate says that it is below 64.
    Shift(Value, Value, Value),
}

/// What a front end knows of a function's unbounded integers.
#[derive(Default)]
pub struct Overflows {
    /// By result, with whether that is signed.
    pub risks: FxHashMap<Value, (Risk, bool)>,
    /// The values that something needs whole, as a comparison or a division does.
    pub needed: Vec<Value>,
    /// The results of shifts to the right that should bring down bits from past the 64th.
    pub unbounded_shifts: FxHashSet<Value>,
}

impl Overflows {
    /// The function, with an assertion of this text after each risk that matters.
    pub fn check(mut self, function: Function, text: &str) -> Function {
        if !self.risks.is_empty() {
            let read = self.bits_read(&function);
            self.risks.retain(|value, _| read[value.index()] == ALL_BITS);
        }
        if self.risks.is_empty() {
            return function;
        }
        let mut rewriter = Rewriter::new(&function, false);
        let messages = &mut rewriter.builder.function.kernel.messages;
        messages.push(Message { pieces: vec![Piece::Text(text.into())] });
        let message = messages.len() as u32 - 1;
        rewriter.run(&mut Checks { risks: &self.risks, message })
    }

    fn bits_read(&self, function: &Function) -> Vec<u8> {
        let mut pending: Vec<(Value, u8)> = self.needed.iter().map(|&value| (value, ALL_BITS)).collect();
        function.walk(Block::ENTRY, &mut |_, data| {
            for inst in data.insts.iter().filter(|inst| self.passed_on(function, inst, 0).is_none()) {
                let bits = if inst.operation == Operation::Low { 32 } else { 64 };
                pending.extend(inst.args.iter().map(|&arg| (arg, bits)));
            }
        });
        let (liveness, mut read) = (Liveness::of(function), vec![0; function.value_count()]);
        while let Some((value, bits)) = pending.pop() {
            if function.ty(value) != Type::I64 || bits <= read[value.index()] {
                continue;
            }
            read[value.index()] = bits;
            pending.extend(liveness.sources(function, value).into_iter().map(|source| (source, bits)));
            if let Some(inst) = function.definition(value).filter(|inst| inst.operation.blocks().next().is_none())
                && let Some(bits) = self.passed_on(function, inst, bits)
            {
                pending.extend(inst.args.iter().map(|&arg| (arg, bits)));
            }
        }
        read
    }

    /// The low bits of its operands that an instruction reads for so many of its result, if that depends on them.
    fn passed_on(&self, function: &Function, inst: &Inst, bits: u8) -> Option<u8> {
        use Op::{Ladd, Land, Lmul, Lneg, Lnot, Lor, Lsar, Lshl, Lshr, Lsub, Lxor, Select64};
        let constant = || inst.args.iter().rev().find_map(|&arg| function.constant(arg));
        match inst.operation {
            Operation::Pure(Ladd | Lsub | Lmul | Lneg | Lnot | Lor | Lxor | Lshl | Select64) => Some(bits),
            Operation::If { .. } | Operation::Loop(_) => Some(bits),
            Operation::Pure(Land) => Some(bits.min(64 - constant().map_or(0, u64::leading_zeros) as u8)),
            Operation::Pure(Lshr | Lsar) if self.unbounded_shifts.contains(&inst.results[0]) => {
                Some(ALL_BITS.min(bits + function.constant(inst.args[1]).map_or(0, |count| count.min(64) as u8)))
            }
            _ => None,
        }
    }
}

struct Checks<'a> {
    risks: &'a FxHashMap<Value, (Risk, bool)>,
    message: u32,
}

impl Pass for Checks<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        rewriter.copy(self, inst);
        let [result] = inst.results[..] else { return };
        let Some(&(risk, is_signed)) = self.risks.get(&result) else { return };
        let result = Integer { value: rewriter.map(result), is_signed };
        let assert = |builder: &mut Builder, holds| builder.effect(Operation::Assert(self.message), &[holds]);
        match risk {
            Risk::Shift(a, count, is_short) => {
                let [a, count, is_short] = [a, count, is_short].map(|value| rewriter.map(value));
                let builder = &mut rewriter.builder;
                let back = builder.pure(if is_signed { Op::Lsar } else { Op::Lshr }, &[result.value, count]);
                let back = builder.select(is_short, back, result.value);
                let holds = builder.pure(Op::LcmpEq, &[back, a]);
                assert(builder, holds);
            }
            Risk::Binary(op, operands) => {
                let operands = operands.map(|each| Integer { value: rewriter.map(each.value), ..each });
                let check = |builder: &mut Builder| {
                    let (high, expected) = (high_word(builder, op, operands, result.value), extension(builder, result));
                    let holds = builder.pure(Op::LcmpEq, &[high, expected]);
                    assert(builder, holds);
                };
                if is_signed && operands.iter().all(|each| each.is_signed) {
                    let bits = if op == Op::Lmul { 31 } else { 62 };
                    // Ranges settle this test for most launches, and the whole check then goes.
                    let [a, b] = operands.map(|each| is_large(&mut rewriter.builder, each.value, bits));
                    let either = rewriter.builder.pure(Op::Por, &[a, b]);
                    rewriter.builder.when(either, check);
                } else {
                    check(&mut rewriter.builder);
                }
            }
        }
    }
}

fn is_large(builder: &mut Builder, value: Value, bits: u32) -> Value {
    let [below, above] = [(Op::LcmpLt, -1i64 << bits), (Op::LcmpGe, 1 << bits)].map(|(op, bound)| {
        let bound = builder.constant(Type::I64, bound as u64);
        builder.pure(op, &[value, bound])
    });
    builder.pure(Op::Por, &[below, above])
}

/// The upper half of an integer as one of 128 bits.
fn extension(builder: &mut Builder, integer: Integer) -> Value {
    let last = builder.word(63);
    if integer.is_signed { builder.pure(Op::Lsar, &[integer.value, last]) } else { builder.constant(Type::I64, 0) }
}

/// The upper half of the true result, whose lower half is `low`.
fn high_word(builder: &mut Builder, op: Op, operands: [Integer; 2], low: Value) -> Value {
    let ([a, b], [above_a, above_b]) = (operands.map(|each| each.value), operands.map(|each| extension(builder, each)));
    if op == Op::Lmul {
        let corrections = [[above_a, b], [above_b, a]].map(|pair| builder.pure(Op::Land, &pair));
        let unsigned = builder.pure(Op::LmulHi, &[a, b]);
        return corrections.into_iter().fold(unsigned, |high, correction| builder.pure(Op::Lsub, &[high, correction]));
    }
    let high = builder.pure(op, &[above_a, above_b]);
    let carries = match op {
        Op::Ladd => builder.pure(Op::UlcmpLt, &[low, a]),
        Op::Lsub => builder.pure(Op::UlcmpLt, &[a, b]),
        _ => return high,
    };
    let [one, zero] = [1, 0].map(|bits| builder.constant(Type::I64, bits));
    let carry = builder.select(carries, one, zero);
    builder.pure(op, &[high, carry])
}
