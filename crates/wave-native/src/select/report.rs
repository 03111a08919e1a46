//! Checks, assertions and prints.

use wave_ir::{Inst, Value};
use wave_isa::{Op, Type};

use super::Selector;
use crate::abi::{Request, frame};
use crate::machine::{Address, Code, Reg, Scalar, Test};

impl Selector<'_> {
    /// Tells the host which threads the next request is about.
    pub(super) fn identify(&mut self, lanes: Reg) {
        self.code.effect(Code::Store(Address::at(frame::LANES), 8), &[Reg::FRAME, Reg::ZERO, lanes]);
        if self.gangs.by_rows {
            self.code.effect(Code::Store(Address::at(frame::COLUMN), 8), &[Reg::FRAME, Reg::ZERO, self.column]);
        }
    }

    pub(super) fn report(&mut self, inst: &Inst, lanes: Reg, values: &[Value]) {
        for (row, &value) in values.iter().enumerate() {
            let mut vectors = self.vectors(value);
            if self.function.ty(value) == Type::Pred {
                let sides = [1, 0].map(|bits| self.code.constant(false, |_| bits));
                vectors.iter_mut().for_each(|part| *part = self.lanes().blend(false, *part, sides));
            }
            self.write_row(row, &vectors);
        }
        self.identify(lanes);
        let types = values.iter().map(|&value| self.function.ty(value)).collect();
        self.ask(Request::Report { instruction: inst.origin as usize, operation: inst.operation, types });
    }

    /// Reports some active lanes, and ends them.
    fn fail(&mut self, inst: &Inst, lanes: Reg, values: &[Value]) {
        self.report(inst, lanes, values);
        self.code.assign(self.active, Code::Scalar(Scalar::Xor, true), &[self.active, lanes]);
        self.leave_if_empty();
    }

    pub(super) fn require(&mut self, inst: &Inst) {
        if self.shapes.is_uniform(inst.args[0]) {
            let failed = self.code.label();
            self.jump_when(inst.args[0], false, failed);
            return self.aside(failed, |this| this.fail(inst, this.active, &inst.args[1..]));
        }
        let failing = self.lanes_where(inst.args[0], false);
        self.rarely(Test::Overlap, failing, failing, |this| this.fail(inst, failing, &inst.args[1..]));
    }

    pub(super) fn check(&mut self, inst: &Inst) {
        let (index, extent, wide) = (inst.args[0], inst.args[1], self.is_wide(inst.args[0]));
        self.checks.push([index, extent]);
        let by_lane = |this: &mut Self| {
            let sides = [index, extent].map(|side| this.vectors(side));
            let outside = this.on_vectors(if wide { Op::UlcmpGe } else { Op::UcmpGe }, &[&sides[0], &sides[1]]);
            let outside = this.bits(&outside);
            this.rarely(Test::Overlap, outside, this.active, |this| {
                let failing = this.code.scalar(Scalar::And, true, &[outside, this.active]);
                this.fail(inst, failing, &inst.args);
            });
        };
        if !self.shapes.is_uniform(extent) {
            return by_lane(self);
        }
        let doubt = self.code.label();
        let Some(step) = self.shapes.get(index).step().filter(|step| (0..1 << 24).contains(step)) else {
            let [indices, extents] = [index, extent].map(|side| self.vectors(side));
            self.jump_if_any_reaches(&indices, extents[0], wide, doubt);
            return self.aside(doubt, by_lane);
        };
        // Every lane is inside if the first and the last are. In 64 bits, the last of a narrow line cannot wrap.
        let (first, extent) = (self.scalar(index), self.scalar(extent));
        if wide || step == 0 {
            self.code.branch(Test::NotBelow, first, extent, doubt);
        }
        if step != 0 {
            let last = self.code.scalar_with(Scalar::Add, first, step as u64 * (self.gangs.lanes as u64 - 1));
            self.code.branch(Test::NotBelow, last, extent, doubt);
            if wide {
                self.code.branch(Test::Below, last, first, doubt);
            }
        }
        self.aside(doubt, by_lane);
    }
}
