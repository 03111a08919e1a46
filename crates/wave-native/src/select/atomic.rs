//! Atomics, lane by lane. They need the processor's atomic instructions only where another host thread could interfere.

use wave_ir::{ArrayId, Inst};
use wave_isa::{AtomicOp, Scope};

use super::Selector;
use super::access::Access;
use super::lane_by_lane::{ByLane, Lane, Number};
use crate::abi::context;
use crate::machine::{Class, Code, Reg, Scalar, Test};
use crate::simd::{Location, Piece};

/// Operands are in the rows before it.
const RESULT_ROW: usize = 3;

impl Selector<'_> {
    pub(super) fn atomic(&mut self, inst: &Inst, array: ArrayId, op: AtomicOp, scope: Scope) {
        let (access, result) = (self.access(inst, array), inst.results[0]);
        let operands: Vec<ByLane> = (1..inst.args.len()).map(|row| self.by_lane(inst.args[row], row)).collect();
        let is_read = self.is_read[result.index()];
        let keep = |this: &mut Self, number: Number, old: Reg| {
            if is_read {
                this.set_lane(RESULT_ROW, access.is_wide(), number, old);
            }
        };
        let plainly = |this: &mut Self| {
            if this.gangs.lanes > 1 && this.shapes.is_uniform(access.offset) {
                // They all update one element, which can stay in a register meanwhile.
                let element = this.common_element(access);
                let total = this.load_operand(access, op, element);
                this.each_active(|this, number| {
                    let [old, new] = this.update(access, op, total, operands[0], number);
                    keep(this, number, old);
                    this.code.assign(total, Code::Move, &[new]);
                });
                return this.store_operand(access, element, total);
            }
            this.each_lane(access, |this, Lane { number, element }| {
                if op == AtomicOp::Add && access.element.is_integer() && !is_read {
                    let ((address, [base, index]), amount) = (element, this.scalar_of_lane(operands[0], number));
                    return this.code.effect(Code::Increase(address, access.size()), &[base, index, amount]);
                }
                let held = this.load_operand(access, op, element);
                let [old, new] = this.update(access, op, held, operands[0], number);
                this.store_operand(access, element, new);
                keep(this, number, old);
            });
        };
        let locked = |this: &mut Self| {
            this.each_lane_tested(access, |this, lane| {
                let old = this.update_locked(access, op, lane, &operands);
                keep(this, lane.number, old);
            });
        };
        // A loop may be waiting for the host, whose store a plain update could undo.
        let is_argument = self.function.array(array).is_argument();
        if op == AtomicOp::Cas || is_argument && (scope == Scope::System || self.gangs.may_wait) {
            locked(self);
        } else if is_argument {
            let (is_alone, accompanied) = (self.word(context::ALONE), self.code.label());
            self.code.branch(Test::Equal, is_alone, Reg::ZERO, accompanied);
            plainly(self);
            self.aside(accompanied, locked);
        } else {
            plainly(self);
        }
        let results = self.new_vectors(access.is_wide());
        self.read_row(RESULT_ROW, &results);
        self.define_vectors(result, results);
    }

    /// What replaces an old value, as a scalar.
    fn combine(&mut self, access: Access, op: AtomicOp, old: Reg, operand: Reg) -> Reg {
        let Some(op) = op.instruction(access.element) else { return operand };
        self.on_scalars(op, &[old, operand]).unwrap_or_else(|| {
            let sides = [old, operand].map(|side| [self.code.broadcast(access.is_wide(), side); 2]);
            let new = self.on_group(op, &sides, None);
            self.code.value(Class::Scalar, Code::FirstLane(access.is_wide()), &new[..1])
        })
    }

    /// An element, in the first lane of a vector if there is float arithmetic to do on it, and else in a scalar.
    fn load_operand(&mut self, access: Access, op: AtomicOp, element: Location) -> Reg {
        match op.instruction(access.element).filter(|_| access.element.is_float()) {
            Some(_) => self.load_piece(Piece::First(access.is_wide()), element),
            None => self.load_scalar(access, element),
        }
    }

    fn store_operand(&mut self, access: Access, element: Location, value: Reg) {
        match self.code.class(value) {
            Class::Scalar => self.store_scalar(access.size(), element, value),
            _ => self.simd().store(&mut self.code, value, Piece::First(access.is_wide()), element, None),
        }
    }

    /// Gives the old value as a scalar, and the new one in the same class of register as `held`.
    fn update(&mut self, access: Access, op: AtomicOp, held: Reg, operand: ByLane, lane: Number) -> [Reg; 2] {
        if let Some(op) = op.instruction(access.element).filter(|_| self.code.class(held) == Class::Vector) {
            let old = self.code.value(Class::Scalar, Code::FirstLane(access.is_wide()), &[held]);
            let operand = self.vector_of_lane(operand, lane);
            return [old, self.on_group(op, &[[held; 2], [operand; 2]], None)[0]];
        }
        let operand = self.scalar_of_lane(operand, lane);
        [held, self.combine(access, op, held, operand)]
    }

    /// Of the atomics on 16 bits, only compare-and-swap is left by now.
    fn update_locked(&mut self, access: Access, op: AtomicOp, lane: Lane, operands: &[ByLane]) -> Reg {
        let ((address, [base, index]), size) = (lane.element, access.size());
        let operand = self.scalar_of_lane(operands[0], lane.number);
        let swap = |this: &mut Self, expected, new| {
            this.code.value(Class::Scalar, Code::CompareSwap(address, size), &[base, index, expected, new])
        };
        if op == AtomicOp::Cas {
            let new = self.scalar_of_lane(operands[1], lane.number);
            let old = swap(self, operand, new);
            if size > 2 {
                return old;
            }
            let shift = self.code.immediate(16);
            let high = self.code.scalar(Scalar::ShiftLeft, false, &[old, shift]);
            let back = if access.element.is_signed() { Scalar::ShiftSigned } else { Scalar::ShiftRight };
            return self.code.scalar(back, false, &[high, shift]);
        }
        if op == AtomicOp::Add && access.element.is_integer() {
            return self.code.value(Class::Scalar, Code::FetchAdd(address, size), &[base, index, operand]);
        }
        let old = self.code.reg(Class::Scalar);
        self.repeat(|this, again| {
            this.code.assign(old, Code::Load(address, size, false), &[base, index]);
            let new = this.combine(access, op, old, operand);
            let seen = swap(this, old, new);
            this.code.branch(Test::Unequal, seen, old, again);
        });
        old
    }
}
