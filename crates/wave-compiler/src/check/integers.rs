//! Binary operators on integers.

use wave_ir::Value as Id;
use wave_isa::{DType, Op};

use super::convert::{for_integer, for_width};
use super::iteration::text;
use super::promote::{Kind, at_least_32_bits};
use super::value::{Scalar, Value};
use super::{Checker, Flow, divergence};
use crate::syntax::BinaryOp::{self, *};
use crate::syntax::CompareOp;

impl Checker<'_> {
    pub(super) fn integer_operator(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Flow<Scalar> {
        // Hashes reduce products that have passed 64 bits this way, and the low bits of those are right.
        if let (Modulo, true, &Value::Int(modulus @ 1..)) = (op, a.is_plain_integer(), b)
            && modulus.count_ones() == 1
            && modulus > i64::MAX.into()
        {
            return self.integer_operator(And, a, &Value::Int(modulus - 1));
        }
        let mix = self.mix([a, b]);
        let kind = if matches!(op, And | Or | Xor) { mix.operation()? } else { mix.arithmetic()? };
        let divides = matches!(op, FloorDivide | Modulo | Quotient | Remainder);
        if divides {
            self.require_divisor(b)?;
        } else if matches!(op, ShiftLeft | ShiftRight) && a.is_plain_integer() && b.is_plain_integer() {
            let is_natural = self.compare(CompareOp::GreaterEqual, b, &Value::Int(0))?;
            self.require_operand(is_natural, &[text("negative shift count")])?;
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
            ShiftLeft | ShiftRight if b.is_plain_integer() && b.dtype().is_some() => {
                let count = self.unwidened(b);
                let count = self.convert(&count, count.dtype().unwrap_or(dtype))?;
                self.shift(op, left, count)
            }
            Power => self.integer_power(left, b, kind)?,
            _ => self.integer_binary(op, left, right),
        };
        let result = match dtype == kind.dtype {
            true => self.signed_again(op, kind, [a, b]).of(result.id),
            false => self.fitted(&result.into(), kind.dtype, "the type of its typed operand")?,
        };
        let spread = divergence::after_operator(op, [left, right].map(|side| (side.spread, self.bits(side))), dtype);
        Ok(Scalar { spread, ..result })
    }

    pub(super) fn require_divisor(&mut self, divisor: &Value) -> Flow<()> {
        let is_nonzero = self.truth(divisor)?;
        self.require_operand(is_nonzero, &[text("integer division by zero")])
    }

    /// A plain integer is unsigned only while it may need all 64 bits.
    fn signed_again(&self, op: BinaryOp, kind: Kind, [a, b]: [&Value; 2]) -> Kind {
        let is_within = |side: &Value, least| {
            self.known_integer(side).is_some_and(|known| (least..=i64::MAX.into()).contains(&known))
        };
        let is_small = match op {
            ShiftRight => is_within(b, 1),
            FloorDivide => is_within(b, 2),
            And => is_within(a, 0) || is_within(b, 0),
            Modulo => is_within(b, 0) || b.dtype() == Some(DType::I64),
            _ => false,
        };
        if is_small && kind.plain == Some(DType::U64) { Kind::plain(DType::I64) } else { kind }
    }

    fn integer_power(&mut self, base: Scalar, exponent: &Value, kind: Kind) -> Flow<Scalar> {
        let result = match self.known_integer(exponent) {
            Some(known) => self.core("constant_power", &[base.into(), Value::Int(known)])?,
            None => {
                let must_fit = self.boolean(kind.plain.is_some() && kind.dtype == DType::I64);
                self.core("integer_power", &[base.into(), exponent.clone(), must_fit.into()])?
            }
        };
        self.convert(&result, base.dtype)
    }

    /// An operator other than `**`, on operands of one type.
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
            ShiftLeft | ShiftRight => return self.shift(op, left, right),
            Add => for_width(dtype, [Op::Iadd, Op::Ladd]),
            Subtract => for_width(dtype, [Op::Isub, Op::Lsub]),
            Multiply => for_width(dtype, [Op::Imul, Op::Lmul]),
            Remainder => for_integer(dtype, [Op::Imod, Op::Umod, Op::Lmod, Op::Ulmod]),
            Quotient | Divide | Power => for_integer(dtype, [Op::Idiv, Op::Udiv, Op::Ldiv, Op::Uldiv]),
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

    /// A count past the width, or below zero, shifts every bit out.
    fn shift(&mut self, op: BinaryOp, left: Scalar, count: Scalar) -> Scalar {
        let dtype = left.dtype;
        let last = u64::from(at_least_32_bits(dtype).bits()) - 1;
        let in_range = self.op_with(for_width(count.dtype, [Op::UcmpLe, Op::UlcmpLe]), count.id, last);
        let count: Id = if count.dtype.size() == 8 { self.low_word(count.id) } else { count.id };
        if op == ShiftRight && dtype.is_signed() {
            let last = self.builder.word(last as u32);
            let count = self.select(in_range, count, last);
            return Scalar::new(dtype, self.op(for_width(dtype, [Op::Sar, Op::Lsar]), &[left.id, count]));
        }
        let instruction = for_width(dtype, if op == ShiftLeft { [Op::Shl, Op::Lshl] } else { [Op::Shr, Op::Lshr] });
        let (shifted, zero) = (self.op(instruction, &[left.id, count]), self.constant(dtype, 0));
        let id = self.select(in_range, shifted, zero.id);
        if op == ShiftLeft { self.wrap(dtype, id) } else { Scalar::new(dtype, id) }
    }
}
