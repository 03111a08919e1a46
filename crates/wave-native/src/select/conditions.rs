//! The lanes in which a predicate holds. Where it only compares their positions with limits, they are counted out in
//! scalars, which costs the same however wide the gang is.

use wave_ir::{Operation, Value};
use wave_isa::Op;

use super::Selector;
use super::pure::comparison;
use crate::machine::{Code, Label, Reg, Scalar, Test};

/// How many levels of `and`, `or` and `not` are looked through.
const DEEPEST: usize = 6;

/// A comparison of a value that counts by one through the lanes with one that they agree on.
#[derive(Clone, Copy)]
struct Threshold {
    op: Op,
    sides: [Value; 2],
    position: Value,
    limit: Value,
    is_signed: bool,
    /// The limit itself goes with the positions below it.
    is_inclusive: bool,
    holds_below: bool,
}

impl Selector<'_> {
    /// The active lanes in which a predicate has this value.
    pub(super) fn lanes_where(&mut self, predicate: Value, when: bool) -> Reg {
        let bits = match self.function.defined_by(predicate, Operation::Pure(Op::Pnot)) {
            _ if self.is_countable(predicate, DEEPEST) => self.count_out(predicate, when),
            Some(&[negated]) => return self.lanes_where(negated, !when),
            _ => {
                let vectors = self.vectors(predicate);
                let bits = self.bits(&vectors);
                self.inverted_unless(when, bits)
            }
        };
        self.code.scalar(Scalar::And, true, &[bits, self.active])
    }

    pub(super) fn inverted_unless(&mut self, keeps: bool, bits: Reg) -> Reg {
        if keeps { bits } else { self.code.scalar_with(Scalar::Xor, bits, u64::MAX) }
    }

    fn is_countable(&self, predicate: Value, depth: usize) -> bool {
        let is_made_of_such = |inst: &wave_ir::Inst| {
            matches!(inst.operation, Operation::Pure(Op::Pand | Op::Por | Op::Pnot))
                && inst.args.iter().all(|&arg| self.is_countable(arg, depth - 1))
        };
        self.shapes.is_uniform(predicate)
            || self.threshold(predicate).is_some()
            || depth > 0 && self.function.definition(predicate).is_some_and(is_made_of_such)
    }

    fn count_out(&mut self, predicate: Value, when: bool) -> Reg {
        if self.shapes.is_uniform(predicate) {
            let scalar = self.scalar(predicate);
            let bits = self.code.scalar(Scalar::SignExtend, true, &[scalar]);
            return self.inverted_unless(when, bits);
        }
        match self.threshold(predicate) {
            Some(threshold) if matches!(threshold.op, Op::IcmpEq | Op::IcmpNe) => return self.lane_at(threshold, when),
            Some(threshold) => return self.lanes_beside(threshold, when),
            None => {}
        }
        let inst = self.function.definition(predicate).expect("it is countable");
        let &[a, b] = &inst.args[..] else { return self.count_out(inst.args[0], !when) };
        let sides = [a, b].map(|side| self.count_out(side, when));
        let needs_both = (inst.operation == Operation::Pure(Op::Pand)) == when;
        self.code.scalar(if needs_both { Scalar::And } else { Scalar::Or }, true, &sides)
    }

    fn threshold(&self, predicate: Value) -> Option<Threshold> {
        let inst = self.function.definition(predicate)?;
        let (Operation::Pure(op), &[a, b]) = (inst.operation, &inst.args[..]) else { return None };
        let (is_signed, is_less, is_strict) = match comparison(op).filter(|_| !self.is_wide(a))? {
            Test::Less => (true, true, true),
            Test::AtMost => (true, true, false),
            Test::Greater => (true, false, true),
            Test::AtLeast => (true, false, false),
            Test::Below | Test::Equal | Test::Unequal => (false, true, true),
            Test::NotAbove => (false, true, false),
            Test::Above => (false, false, true),
            Test::NotBelow => (false, false, false),
            _ => return None,
        };
        let (position, limit, holds_below) = match [a, b].map(|side| self.shapes.get(side).step()) {
            [Some(1), Some(0)] => (a, b, is_less),
            [Some(0), Some(1)] => (b, a, !is_less),
            _ => return None,
        };
        let is_inclusive = holds_below != is_strict;
        Some(Threshold { op, sides: [a, b], position, limit, is_signed, is_inclusive, holds_below })
    }

    /// The lanes in which a test of equality has this value.
    fn lane_at(&mut self, Threshold { op, position, limit, .. }: Threshold, when: bool) -> Reg {
        let (sides, done) = ([limit, position].map(|side| self.scalar(side)), self.code.label());
        let (lane, bits) = (self.code.scalar(Scalar::Subtract, false, &sides), self.code.copy(Reg::ZERO));
        let [one, lanes] = [1, self.gangs.lanes as u64].map(|bits| self.code.immediate(bits));
        self.code.branch(Test::NotBelow, lane, lanes, done);
        self.code.assign(bits, Code::Scalar(Scalar::ShiftLeft, true), &[one, lane]);
        self.code.place(done);
        self.inverted_unless(when == (op == Op::IcmpEq), bits)
    }

    /// The lanes in which a test of order has this value.
    fn lanes_beside(&mut self, threshold: Threshold, when: bool) -> Reg {
        let Threshold { op, sides, position, limit, is_signed, is_inclusive, holds_below } = threshold;
        let [limit, first] = [limit, position].map(|side| match (self.function.integer(side), self.scalar(side)) {
            (_, scalar) if !is_signed => scalar,
            (Some(constant), _) => self.code.immediate(constant as u64),
            (None, scalar) => self.code.scalar(Scalar::SignExtend, true, &[scalar]),
        });
        let mut count = self.code.scalar(Scalar::Subtract, true, &[limit, first]);
        if is_inclusive {
            count = self.code.scalar_with(Scalar::Add, count, 1);
        }
        let wants_below = when == holds_below;
        let [below, above] = if wants_below { [u64::MAX, 0] } else { [0, u64::MAX] };
        let [below, above, lanes] = [below, above, self.gangs.lanes as u64].map(|bits| self.code.immediate(bits));
        let (bits, done) = (self.code.copy(above), self.code.label());
        self.code.branch(Test::AtMost, count, Reg::ZERO, done);
        self.code.assign(bits, Code::Move, &[below]);
        self.rarely(Test::Less, count, lanes, |this| {
            this.assign_low_bits(bits, count);
            this.code.assign(bits, Code::Scalar(Scalar::Xor, true), &[bits, above]);
        });
        self.code.place(done);
        if !self.shapes.is_block(position) {
            // The positions may wrap round within the gang.
            let greatest = u64::from(u32::MAX >> u32::from(is_signed));
            let last_start = self.code.immediate(greatest - (self.gangs.lanes as u64 - 1));
            self.rarely(Test::Greater, first, last_start, |this| {
                let sides = sides.map(|side| this.vectors(side));
                let holding = this.on_vectors(op, &[&sides[0], &sides[1]]);
                let holding = this.bits(&holding);
                let wanted = this.inverted_unless(when, holding);
                this.code.assign(bits, Code::Move, &[wanted]);
            });
        }
        bits
    }

    /// Jumps if any lane's value is not below a limit that they agree on, as unsigned numbers. It may also jump if none is,
    /// or only an inactive lane's.
    pub(super) fn jump_if_any_reaches(&mut self, values: &[Reg], limit: Reg, wide: bool, label: Label) {
        let limit = [limit; 2];
        let reaching = if wide {
            // Below a limit, neither a value nor its distance from the last is negative.
            let (mut lanes, mut signs) = (self.lanes(), None);
            let last = lanes.known_with(Op::Lsub, limit, 1);
            for &group in values.as_chunks::<2>().0 {
                let distance = lanes.known(Op::Lsub, &[last, group]);
                let own = lanes.known(Op::Lor, &[group, distance]);
                signs = Some(signs.map_or(own, |earlier| lanes.known(Op::Lor, &[earlier, own])));
            }
            lanes.known_with(Op::LcmpLt, signs.expect("a gang has lanes"), 0)
        } else {
            let groups = values.iter().map(|&vector| [vector; 2]);
            let greatest = groups.reduce(|a, b| self.lanes().known(Op::Umax, &[a, b])).expect("a gang has lanes");
            self.lanes().known(Op::UcmpGe, &[greatest, limit])
        };
        let bits = self.bits(&reaching[..1]);
        self.code.branch(Test::Overlap, bits, bits, label);
    }
}
