//! Visiting a gang's lanes one at a time, with their values in rows of the frame.

use wave_ir::Value;

use super::Selector;
use super::access::Access;
use crate::machine::{Address, Class, Code, Label, Reg, Scalar, Test};
use crate::simd::{Location, Piece};

/// Where to find each lane's value.
#[derive(Clone, Copy)]
pub(super) enum ByLane {
    Same(Value),
    /// A row, and whether its values are wide.
    Row(usize, bool),
}

/// A lane's number: a register's value, and a constant more.
pub(super) type Number = (Reg, usize);

/// An active lane, and its element.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub number: Number,
    pub element: Location,
}

impl Selector<'_> {
    pub(super) fn in_row(&self, row: usize, wide: bool, (lane, further): Number) -> Location {
        let scale = if wide { 8 } else { 4 };
        (Address { scale, offset: self.gangs.row(row) + further * scale }, [Reg::FRAME, lane])
    }

    pub(super) fn by_lane(&mut self, value: Value, row: usize) -> ByLane {
        if self.shapes.is_uniform(value) {
            return ByLane::Same(value);
        }
        let vectors = self.vectors(value);
        self.write_row(row, &vectors);
        ByLane::Row(row, self.is_wide(value))
    }

    pub(super) fn scalar_of_lane(&mut self, source: ByLane, lane: Number) -> Reg {
        match source {
            ByLane::Same(value) => self.scalar(value),
            ByLane::Row(row, wide) => {
                let (address, operands) = self.in_row(row, wide, lane);
                self.code.value(Class::Scalar, Code::Load(address, address.scale, false), &operands)
            }
        }
    }

    /// A vector whose first lane has the value.
    pub(super) fn vector_of_lane(&mut self, source: ByLane, lane: Number) -> Reg {
        match source {
            ByLane::Same(value) => self.vectors(value)[0],
            ByLane::Row(row, wide) => self.load_piece(Piece::First(wide), self.in_row(row, wide, lane)),
        }
    }

    pub(super) fn set_lane(&mut self, row: usize, wide: bool, lane: Number, value: Reg) {
        self.store_scalar(if wide { 8 } else { 4 }, self.in_row(row, wide, lane), value);
    }

    /// Jumps unless every lane is active.
    pub(super) fn jump_if_partial(&mut self, label: Label) {
        let everyone = self.code.immediate(self.gangs.everyone());
        self.code.effect(Code::Branch(Test::Unequal, self.gangs.lanes > 32, label), &[self.active, everyone]);
    }

    /// Builds a loop over the active lanes, lowest first. `build` gets a lane's number, and the lanes from it on.
    fn for_lanes(&mut self, build: impl FnOnce(&mut Self, Reg, Reg)) {
        let left = self.code.copy(self.active);
        self.repeat_about(2, |this, again| {
            let number = this.code.scalar(Scalar::TrailingZeros, true, &[left]);
            build(this, number, left);
            this.code.assign(left, Code::Scalar(Scalar::ClearLowestBit, true), &[left]);
            this.code.branch(Test::Overlap, left, left, again);
        });
    }

    /// Visits the active lanes in order, and tests each offset by itself. It uses row 0.
    pub(super) fn each_lane_tested(&mut self, access: Access, visit: impl Fn(&mut Self, Lane)) {
        let offsets = self.by_lane(access.offset, 0);
        self.for_lanes(|this, number, left| {
            let offset = this.scalar_of_lane(offsets, (number, 0));
            let index = this.index_or_stop(access, offset, left);
            let mut index = this.spaced(access, index);
            if access.is_private {
                index = this.code.scalar(Scalar::Add, true, &[index, number]);
            }
            visit(this, Lane { number: (number, 0), element: (access.address, [access.base, index]) });
        });
    }

    /// The same, with one test for all if it can.
    pub(super) fn each_lane(&mut self, access: Access, visit: impl Fn(&mut Self, Lane)) {
        if self.gangs.lanes == 1 {
            let element = self.common_element(access);
            return visit(self, Lane { number: (Reg::ZERO, 0), element });
        }
        let quick = |this: &mut Self, base: Reg| {
            this.each_active(|this, number| {
                let index = this.scalar_of_lane(ByLane::Row(0, false), number);
                visit(this, Lane { number, element: (access.address, [base, index]) });
            });
        };
        self.with_indices(access, false, quick, |this| this.each_lane_tested(access, &visit));
    }

    /// Visits the active lanes in order.
    pub(super) fn each_active(&mut self, visit: impl Fn(&mut Self, Number)) {
        let partial = self.code.label();
        self.jump_if_partial(partial);
        let first = self.code.copy(Reg::ZERO);
        let [step, end] = [self.unrolled_lanes, self.gangs.lanes].map(|lanes| self.code.immediate(lanes as u64));
        self.repeat_about((self.gangs.lanes / self.unrolled_lanes) as u8, |this, again| {
            (0..this.unrolled_lanes).for_each(|further| visit(this, (first, further)));
            this.code.assign(first, Code::Scalar(Scalar::Add, true), &[first, step]);
            this.code.branch(Test::Below, first, end, again);
        });
        let after = self.code.label();
        self.code.jump(after);
        self.code.place(partial);
        self.for_lanes(|this, number, _| visit(this, (number, 0)));
        self.code.place(after);
    }
}
