//! The way back through wave operations. The lanes that took part in one take part in its reverse.

use wave_ir::{Operation, Value};
use wave_isa::{DType, Op, ReduceOp, Shuffle, Special, Type};

use super::Sweep;
use super::reverse::{ADD, EQUAL};
use crate::gradient::tree::Node;

impl Sweep<'_> {
    /// A shuffle whose result may be logged or added up. An inactive lane gives 0 anyway, but the checker takes any use
    /// of that for a mistake.
    pub(super) fn shuffle(&mut self, kind: Shuffle, value: Value, operand: Value) -> Value {
        let (moved, (_, is_active)) = (self.raw_shuffle(kind, value, operand), self.source_lane(kind, operand));
        let zero = self.builder.constant(self.builder.ty(value), 0);
        self.builder.select(is_active, moved, zero)
    }

    /// The lane that a shuffle reads, and whether it takes part.
    fn source_lane(&mut self, kind: Shuffle, mut operand: Value) -> (Value, Value) {
        let lane = self.builder.special(Special::LaneId);
        if kind == Shuffle::Broadcast {
            let first = self.builder.value(Operation::Reduce(ReduceOp::Min, DType::U32), &[lane], Type::I32);
            operand = self.raw_shuffle(Shuffle::Index, operand, first);
        }
        let builder = &mut self.builder;
        let source = match kind {
            Shuffle::Index | Shuffle::Broadcast => operand,
            Shuffle::Up => builder.pure(Op::Isub, &[lane, operand]),
            Shuffle::Down => builder.pure(Op::Iadd, &[lane, operand]),
            Shuffle::Xor => builder.pure(Op::Xor, &[lane, operand]),
        };
        let (always, larger) = (builder.truth(true), builder.pure(Op::Umax, &[source, operand]));
        let lanes = builder.value(Operation::Ballot, &[always], Type::I64);
        let shifted = builder.pure(Op::Lshr, &[lanes, source]);
        let bit = builder.with_constant(Op::Land, shifted, 1);
        let tests = [builder.with_constant(Op::LcmpNe, bit, 0), builder.with_constant(Op::UcmpLt, larger, 64)];
        (source, builder.pure(Op::Pand, &tests))
    }

    fn raw_shuffle(&mut self, kind: Shuffle, value: Value, operand: Value) -> Value {
        let mut words = self.as_words(value).into_iter();
        self.join(self.builder.ty(value), |this| {
            let word = words.next().expect("a value keeps its width");
            this.builder.value(Operation::Shuffle(kind), &[word, operand], Type::I32)
        })
    }

    pub(super) fn reverse_wave(&mut self, node: &Node, operation: Operation, gradient: Value) {
        let (lane, ty) = (self.builder.special(Special::LaneId), self.builder.ty(gradient));
        let share = match operation {
            Operation::Reduce(op, dtype) => {
                let total = self.builder.value(Operation::Reduce(ReduceOp::Add, dtype), &[gradient], ty);
                if op == ReduceOp::Add { total } else { self.for_first_extreme(node, lane, total) }
            }
            // The total less a prefix would lose the small sums of the last lanes.
            Operation::Scan(_) => self.collect(gradient, |this, other| this.builder.pure(Op::UcmpGt, &[other, lane])),
            Operation::Shuffle(kind) => {
                let operand = self.value(node.args[1]);
                match (kind, self.builder.function.constant(operand)) {
                    (Shuffle::Xor, Some(_)) => self.shuffle(Shuffle::Xor, gradient, operand),
                    (Shuffle::Up, Some(_)) => self.shuffle(Shuffle::Down, gradient, operand),
                    (Shuffle::Down, Some(_)) => self.shuffle(Shuffle::Up, gradient, operand),
                    _ => {
                        // Counted from 1, since an absent lane gives 0.
                        let (source, is_active) = self.source_lane(kind, operand);
                        let [own, source] = [lane, source].map(|each| self.builder.offset_by(each, 1));
                        let nobody = self.builder.word(0);
                        let read = self.builder.select(is_active, source, nobody);
                        self.collect(gradient, |this, other| {
                            let theirs = this.shuffle(Shuffle::Index, read, other);
                            this.builder.pure(Op::IcmpEq, &[theirs, own])
                        })
                    }
                }
            }
            _ => unreachable!("a vote has no gradient"),
        };
        self.credit(node.args[0], share);
    }

    fn for_first_extreme(&mut self, node: &Node, lane: Value, total: Value) -> Value {
        let sides = self.values(&[node.args[0], node.results[0]]);
        let (is_extreme, nobody) = (self.float(EQUAL, &sides), self.builder.word(u32::MAX));
        let candidate = self.builder.select(is_extreme, lane, nobody);
        let first = self.builder.value(Operation::Reduce(ReduceOp::Min, DType::U32), &[candidate], Type::I32);
        let is_first = self.builder.pure(Op::IcmpEq, &[first, lane]);
        self.or_zero(is_first, total)
    }

    /// The sum of the gradients of the lanes that read this one's value.
    fn collect(&mut self, gradient: Value, has_read: impl FnOnce(&mut Self, Value) -> Value) -> Value {
        let (width, initial) =
            (self.builder.special(Special::WaveWidth), [self.builder.word(0), self.like(gradient, 0.0)]);
        self.repeat(&initial, |this, block, params| {
            let (other, sum) = (params[0], params[1]);
            this.break_at(block, [other, width], &[sum]);
            let (counts, theirs) = (has_read(this, other), this.shuffle(Shuffle::Index, gradient, other));
            let share = this.or_zero(counts, theirs);
            vec![this.builder.offset_by(other, 1), this.float(ADD, &[sum, share])]
        })[0]
    }
}
