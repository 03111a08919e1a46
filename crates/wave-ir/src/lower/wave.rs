//! Wave operations in terms of raw ballots and shuffles, given the mask of active lanes.

use smallvec::smallvec;
use wave_isa::{Op, ReduceOp, Shuffle, Special, Type};

use super::Target;
use crate::{Builder, Exit, Operation, Value, Values};

pub(super) struct Wave<'a> {
    pub builder: &'a mut Builder,
    pub width: u32,
    pub active: Value,
}

impl Wave<'_> {
    /// The first instruction for a 32-bit mask, or the second for a 64-bit one.
    fn sized(&self, narrow: Op, wide: Op) -> Op {
        if self.width > 32 { wide } else { narrow }
    }

    pub fn lower(&mut self, operation: Operation, args: &[Value], target: &impl Target) -> Option<Value> {
        Some(match operation {
            Operation::Ballot => {
                let lanes = self.ballot(args[0]);
                if self.width > 32 { lanes } else { self.builder.widen(lanes, Type::I64) }
            }
            Operation::Any => {
                let lanes = self.ballot(args[0]);
                self.builder.with_constant(self.sized(Op::IcmpNe, Op::LcmpNe), lanes, 0)
            }
            Operation::All => {
                let fails = self.builder.pure(Op::Pnot, args);
                let lanes = self.ballot(fails);
                self.builder.with_constant(self.sized(Op::IcmpEq, Op::LcmpEq), lanes, 0)
            }
            Operation::Shuffle(kind) => self.shuffle(kind, args[0], args[1]),
            Operation::Reduce(op, dtype) if target.has_reduction(op, dtype) => {
                self.builder.value(operation, &[args[0], self.active], dtype.register())
            }
            Operation::Reduce(op, dtype) => self.combine(op.instruction(dtype), args[0])[0],
            Operation::Scan(dtype) => self.combine(ReduceOp::Add.instruction(dtype), args[0])[1],
            _ => return self.builder.push(operation, &[self.active], None),
        })
    }

    fn ballot(&mut self, condition: Value) -> Value {
        self.builder.value(Operation::RawBallot, &[condition, self.active], self.builder.ty(self.active))
    }

    fn raw_shuffle(&mut self, kind: Shuffle, value: Value, operand: Value) -> Value {
        let mut words = self.builder.words(value);
        for word in &mut words {
            *word = self.builder.value(Operation::RawShuffle(kind), &[*word, operand, self.active], Type::I32);
        }
        self.builder.join_words(&words, self.builder.ty(value))
    }

    /// Up to 32 bits of a mask, from bit `first`.
    fn bits_from(&mut self, mask: Value, first: Value) -> Value {
        let shifted = self.builder.pure(self.sized(Op::Shr, Op::Lshr), &[mask, first]);
        if self.width > 32 { self.builder.low(shifted) } else { shifted }
    }

    fn shuffle(&mut self, kind: Shuffle, value: Value, operand: Value) -> Value {
        let (active, lane) = (self.active, self.builder.special(Special::LaneId));
        let (mask, position) = match kind {
            Shuffle::Broadcast => {
                let [above, others] = [self.sized(Op::Ineg, Op::Lneg), self.sized(Op::Not, Op::Lnot)]
                    .map(|op| self.builder.pure(op, &[active]));
                let not_above = self.builder.pure(self.sized(Op::Not, Op::Lnot), &[above]);
                let below = self.builder.pure(self.sized(Op::And, Op::Land), &[not_above, others]);
                let lowest = self.builder.pure(self.sized(Op::Bitcount, Op::Lbitcount), &[below]);
                let source = self.raw_shuffle(Shuffle::Index, operand, lowest);
                return self.shuffle(Shuffle::Index, value, source);
            }
            Shuffle::Index => (active, operand),
            Shuffle::Xor => (active, self.builder.pure(Op::Xor, &[lane, operand])),
            Shuffle::Up => (self.builder.pure(self.sized(Op::Shl, Op::Lshl), &[active, operand]), lane),
            Shuffle::Down => (self.builder.pure(self.sized(Op::Shr, Op::Lshr), &[active, lane]), operand),
        };
        let mut exists = self.builder.with_constant(Op::UcmpLt, operand, self.width.into());
        if active != self.builder.all_lanes(self.width) || matches!(kind, Shuffle::Up | Shuffle::Down) {
            let bits = self.bits_from(mask, position);
            let bit = self.builder.with_constant(Op::And, bits, 1);
            let is_active = self.builder.with_constant(Op::IcmpNe, bit, 0);
            exists = self.builder.pure(Op::Pand, &[exists, is_active]);
        }
        let (read, zero) = (self.raw_shuffle(kind, value, operand), self.builder.word(0));
        self.builder.select(exists, read, zero)
    }

    /// The total and the exclusive prefix. At each step a lane holds the total of its block of `step` lanes, and
    /// combines it with that of the neighbouring block.
    fn combine(&mut self, op: Op, value: Value) -> Values {
        let (width, active, lane) = (self.width, self.active, self.builder.special(Special::LaneId));
        let first = [value, self.builder.constant(self.builder.ty(value), 0)];
        let all = self.builder.all_lanes(width);
        let is_full = self.builder.pure(self.sized(Op::IcmpEq, Op::LcmpEq), &[active, all]);
        self.builder.branch(is_full, |builder, is_full| {
            if is_full {
                let mut wave = Wave { builder, width, active: all };
                return (0..width.ilog2()).fold(first[..].into(), |state: Values, power| {
                    let (step, exists) = (wave.builder.word(1 << power), wave.builder.truth(true));
                    let other = wave.raw_shuffle(Shuffle::Xor, state[0], step);
                    wave.absorb(op, &state, other, exists, step)
                });
            }
            let one = builder.word(1);
            builder.repeat(&[first[0], first[1], one], |builder, body, params| {
                let (state, step) = (&params[..2], params[2]);
                let done = builder.with_constant(Op::IcmpGe, step, width.into());
                builder.exit_if(done, Exit::Break(body, state.into()));
                let mut wave = Wave { builder, width, active };
                let (source, exists) = wave.neighbour(lane, step);
                let other = wave.raw_shuffle(Shuffle::Index, state[0], source);
                let mut next = wave.absorb(op, state, other, exists, step);
                next.push(wave.builder.with_constant(Op::Shl, step, 1));
                next
            })
        })
    }

    /// An active lane of the neighbouring block of `step` lanes, or else this lane; and whether there is one.
    fn neighbour(&mut self, lane: Value, step: Value) -> (Value, Value) {
        let (across, alignment) = (self.builder.pure(Op::Xor, &[lane, step]), self.builder.pure(Op::Ineg, &[step]));
        let start = self.builder.pure(Op::And, &[across, alignment]);
        let onward = self.bits_from(self.active, start);
        // Shifting left by 32 − step keeps only the block, with its last lane in the top bit.
        let block = self.builder.pure(Op::Shl, &[onward, alignment]);
        let (exists, gap) = (self.builder.with_constant(Op::IcmpNe, block, 0), self.builder.pure(Op::Clz, &[block]));
        let (end, back) = (self.builder.pure(Op::Iadd, &[start, step]), self.builder.pure(Op::Not, &[gap]));
        let highest = self.builder.pure(Op::Iadd, &[end, back]);
        (self.builder.select(exists, highest, lane), exists)
    }

    fn absorb(&mut self, op: Op, state: &[Value], other: Value, exists: Value, step: Value) -> Values {
        let builder = &mut *self.builder;
        let lane = builder.special(Special::LaneId);
        let side = builder.pure(Op::And, &[lane, step]);
        let is_upper = builder.with_constant(Op::IcmpNe, side, 0);
        let follows = builder.pure(Op::Pand, &[is_upper, exists]);
        let (total, prefix) = (builder.pure(op, &[state[0], other]), builder.pure(op, &[other, state[1]]));
        smallvec![builder.select(exists, total, state[0]), builder.select(follows, prefix, state[1])]
    }
}
