//! Binary operators on integers.

use wave_ir::Value as Id;
use wave_ir::passes::overflow::Risk;
use wave_isa::{DType, Op};

use super::convert::{for_integer, for_width};
use super::iteration::text;
use super::promote::{Kind, at_least_32_bits, range_of};
use super::value::{Scalar, Value};
use super::{Checker, Flow, divergence};
use crate::syntax::BinaryOp::{self, *};
use crate::syntax::CompareOp;

impl Checker<'_> {
    pub(super) fn integer_operator(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Flow<Scalar> {
        // Hashes reduce products that have passed 64 bits this way, and the low bits of those are right.
        if let (Modulo, true, &Value::Int(modulus @ 2..)) = (op, a.is_plain_integer(), b)
            && modulus.count_ones() == 1
        {
            return self.integer_operator(And, a, &Value::Int(modulus - 1));
        }
        let mix = self.mix([a, b]);
        let kind = if matches!(op, And | Or | Xor) { mix.operation()? } else { mix.arithmetic()? };
        if op == Power {
            return self.integer_power(a, b, kind);
        }
        let divides = matches!(op, FloorDivide | Modulo | Quotient | Remainder);
        if divides {
            self.require_divisor(b)?;
        } else if matches!(op, ShiftLeft | ShiftRight) && a.is_plain_integer() && b.is_plain_integer() {
            let is_natural = self.compare(CompareOp::GreaterEqual, b, &Value::Int(0))?;
            self.require_operand(is_natural, &[text("negative shift count")])?;
        }
        let count = self.known_integer(b).filter(|&count| count > 0);
        let is_shift = op == FloorDivide && count.is_some_and(|divisor| divisor.count_ones() == 1);
        if divides && !is_shift || op == ShiftRight && count.is_some_and(|count| count >= 64) {
            self.need_whole(a);
        }
        // The low bits of these results depend on the high bits of their operands, so a plain one must not be cut.
        let is_cut = |side: &Value| self.may_outgrow(side, kind.dtype) && self.frame.rules.has_plain_numbers();
        let cut = [(divides || op == ShiftRight) && is_cut(a), divides && is_cut(b)];
        let dtype = if cut.contains(&true) && kind.dtype.size() < 8 { DType::I64 } else { kind.dtype };
        let mut operand = |side, is_cut| match is_cut {
            true => self.fitted(side, dtype, "the type of the other operand"),
            false => self.convert(side, dtype),
        };
        let (left, right) = (operand(a, cut[0])?, operand(b, cut[1])?);
        let result = match op {
            ShiftLeft | ShiftRight => {
                let count = self.unwidened(b);
                let own = count.dtype().filter(|_| b.is_plain_integer());
                let count = self.convert(&count, own.unwrap_or(dtype))?;
                self.shift(op, left, count, kind.plain.and(Some([a, b])))
            }
            _ => self.integer_binary(op, left, right),
        };
        let result = match dtype == kind.dtype {
            true => self.kind_of_result(op, kind, [a, b]).of(result.id),
            false => self.fitted(&result.into(), kind.dtype, "the type of its typed operand")?,
        };
        if kind.plain.is_some() && op != ShiftLeft {
            self.note_result(op, [a, b], [left.id, right.id], result);
            if is_shift {
                self.note_right_shift(result.id);
            }
        }
        let spread = divergence::after_operator(op, [left, right].map(|side| (side.spread, self.bits(side))), dtype);
        Ok(Scalar { spread, ..result })
    }

    pub(super) fn require_divisor(&mut self, divisor: &Value) -> Flow<()> {
        let is_nonzero = self.truth(divisor)?;
        self.require_operand(is_nonzero, &[text("integer division by zero")])
    }

    /// A plain integer acts as a wide type only while it may need that type's bits.
    fn kind_of_result(&self, op: BinaryOp, kind: Kind, [a, b]: [&Value; 2]) -> Kind {
        let Some(acts_as) = kind.plain else { return kind };
        let [known_a, known_b] = [a, b].map(|side| self.known_integer(side));
        let greatest = match op {
            And => known_a.or(known_b).filter(|&mask| mask >= 0),
            Modulo => known_b.filter(|&modulus| modulus > 0).map(|modulus| modulus - 1),
            _ => None,
        };
        let holds_it = |&dtype: &DType| greatest.is_some_and(|greatest| range_of(dtype).contains(&greatest));
        let is_signed_again = match op {
            ShiftRight => known_b >= Some(1),
            FloorDivide => known_b >= Some(2),
            Modulo => b.dtype() == Some(DType::I64),
            Subtract => known_b > Some(i64::MAX.into()) || known_a.is_some_and(|from| from <= i64::MAX.into()),
            _ => false,
        };
        match [DType::I32, DType::U32, DType::I64].into_iter().find(holds_it) {
            Some(narrowest) => Kind::plain(narrowest),
            None if is_signed_again && acts_as == DType::U64 => Kind::plain(DType::I64),
            None => kind,
        }
    }

    fn integer_power(&mut self, base: &Value, exponent: &Value, kind: Kind) -> Flow<Scalar> {
        let base: Value = self.convert_to(base, kind)?.into();
        let result = match self.known_integer(exponent) {
            Some(0) => Value::Int(1),
            Some(known) => (0..known.ilog2()).rev().try_fold(base.clone(), |power: Value, bit| {
                let square = self.integer_operator(Multiply, &power, &power)?.into();
                if known >> bit & 1 == 0 { Ok(square) } else { self.binary(Multiply, &square, &base) }
            })?,
            None => {
                self.need_whole(&base);
                let must_fit = self.boolean(kind.plain.is_some() && kind.dtype == DType::I64);
                self.core("integer_power", &[base, exponent.clone(), must_fit.into()])?
            }
        };
        self.convert_to(&result, kind)
    }

    /// An operator other than `**` and the shifts, on operands of one type.
    fn integer_binary(&mut self, op: BinaryOp, left: Scalar, right: Scalar) -> Scalar {
        let dtype = left.dtype;
        let instruction = match op {
            And | Or | Xor => {
                let [predicate, narrow, wide] = match op {
                    And => [Op::Pand, Op::And, Op::Land],
                    Or => [Op::Por, Op::Or, Op::Lor],
                    _ => [Op::Pxor, Op::Xor, Op::Lxor],
                };
                let op = if dtype == DType::Bool { predicate } else { for_width(dtype, [narrow, wide]) };
                return Scalar::new(dtype, self.op(op, &[left.id, right.id]));
            }
            FloorDivide | Modulo => return self.floor_division(op, left, right),
            Add => for_width(dtype, [Op::Iadd, Op::Ladd]),
            Subtract => for_width(dtype, [Op::Isub, Op::Lsub]),
            Multiply => for_width(dtype, [Op::Imul, Op::Lmul]),
            Remainder => for_integer(dtype, [Op::Imod, Op::Umod, Op::Lmod, Op::Ulmod]),
            _ => for_integer(dtype, [Op::Idiv, Op::Udiv, Op::Ldiv, Op::Uldiv]),
        };
        let id = self.op(instruction, &[left.id, right.id]);
        self.wrap(dtype, id)
    }

    fn floor_division(&mut self, op: BinaryOp, left: Scalar, right: Scalar) -> Scalar {
        let (dtype, wants_quotient) = (left.dtype, op == FloorDivide);
        let divisor = self.known_integer(&right.into()).filter(|&divisor| divisor > 0);
        if let Some(divisor) = divisor.filter(|divisor| divisor.count_ones() == 1) {
            let (op, bits) = match wants_quotient {
                true => (for_integer(dtype, [Op::Sar, Op::Shr, Op::Lsar, Op::Lshr]), divisor.ilog2().into()),
                false => (for_width(dtype, [Op::And, Op::Land]), divisor as u64 - 1),
            };
            return Scalar::new(dtype, self.op_with(op, left.id, bits));
        }
        if !dtype.is_signed() {
            return self.integer_binary(if wants_quotient { Quotient } else { Remainder }, left, right);
        }
        let (less, add) = (for_width(dtype, [Op::IcmpLt, Op::LcmpLt]), for_width(dtype, [Op::Iadd, Op::Ladd]));
        let rest = self.op(for_width(dtype, [Op::Imod, Op::Lmod]), &[left.id, right.id]);
        // Truncation overshot if a remainder is left whose sign is not the divisor's. Written this way, range analysis
        // removes the whole test where it knows that neither operand is negative.
        let mut overshot = self.op_with(less, rest, 0);
        if divisor.is_none() {
            let is_negative = self.op_with(less, right.id, 0);
            let is_positive = self.op_with(for_width(dtype, [Op::IcmpGt, Op::LcmpGt]), rest, 0);
            overshot = self.select(is_negative, is_positive, overshot);
        }
        let (truncated, adjusted) = if wants_quotient {
            let quotient = self.op(for_width(dtype, [Op::Idiv, Op::Ldiv]), &[left.id, right.id]);
            (quotient, self.op_with(add, quotient, u64::MAX))
        } else {
            (rest, self.op(add, &[rest, right.id]))
        };
        let id = self.select(overshot, adjusted, truncated);
        self.wrap(dtype, id)
    }

    /// A count past the width, or below zero, shifts every bit out. `plain` holds the operands of a plain result.
    fn shift(&mut self, op: BinaryOp, left: Scalar, count: Scalar, plain: Option<[&Value; 2]>) -> Scalar {
        let dtype = left.dtype;
        let last = u64::from(at_least_32_bits(dtype).bits()) - 1;
        let in_range = self.op_with(for_width(count.dtype, [Op::UcmpLe, Op::UlcmpLe]), count.id, last);
        let mut count: Id = if count.dtype.size() == 8 { self.low_word(count.id) } else { count.id };
        let keeps_sign = op == ShiftRight && dtype.is_signed();
        if keeps_sign {
            let last = self.builder.word(last as u32);
            count = self.select(in_range, count, last);
        }
        let instruction = match op {
            ShiftLeft => for_width(dtype, [Op::Shl, Op::Lshl]),
            _ => for_integer(dtype, [Op::Sar, Op::Shr, Op::Lsar, Op::Lshr]),
        };
        let (shifted, zero) = (self.op(instruction, &[left.id, count]), self.constant(dtype, 0));
        let id = if keeps_sign { shifted } else { self.select(in_range, shifted, zero.id) };
        let result = if op == ShiftLeft { self.wrap(dtype, id) } else { Scalar::new(dtype, id) };
        match plain {
            Some(operands) if op == ShiftLeft => {
                self.note_left_shift(operands, Risk::Shift(left.id, count, in_range), result)
            }
            Some(_) => self.note_right_shift(shifted),
            None => {}
        }
        result
    }
}
