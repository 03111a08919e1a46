//! Unary and binary operators.

use wave_ir::Value as Id;
use wave_isa::{DType, Op};

use super::convert::{for_integer, for_width};
use super::intrinsics::{FMA, FMOD, POW};
use super::promote::{Mix, holds};
use super::value::{Scalar, Value};
use super::weak::Step;
use super::{Checker, Flow, divergence, fold};
use crate::syntax::BinaryOp::{self, *};
use crate::syntax::UnaryOp;

/// An operand of `+` or `-`.
pub(super) enum Term {
    Plain(Value),
    /// A product of two numbers, written in place and not yet rounded.
    Product(Value, Value),
}

impl Checker<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, value: &Value) -> Flow<Value> {
        if op == UnaryOp::Not {
            let truth = self.truth(value)?;
            return Ok(self.not(truth).into());
        }
        if let Some(result) = self.overloaded_unary(op, value)? {
            return Ok(result);
        }
        self.require_number(value)?;
        if op == UnaryOp::Invert && value.is_float() {
            bail!("`~` needs an integer, not {}", value.describe());
        }
        let scalar = match (op, value) {
            (UnaryOp::Invert, &Value::Int(value)) => return Ok(Value::Int(!value)),
            (UnaryOp::Negate, &Value::Int(_)) => return self.binary(Subtract, &Value::Int(0), value),
            (UnaryOp::Negate, &Value::Float(value)) => return Ok(Value::Float(-value)),
            (UnaryOp::Negate, Value::Weak(_)) => return Ok(self.weak.add(Step::Negate, std::slice::from_ref(value))),
            (_, &Value::Scalar(scalar)) => scalar,
            _ => return Ok(value.clone()),
        };
        let Scalar { dtype, id, .. } = scalar;
        let id = match (op, dtype) {
            // Python gives -1 or -2 here, and NumPy the other truth value.
            (UnaryOp::Invert, DType::Bool) => bail!("`~` on a bool is ambiguous"; "write `not x`, or `~int(x)`"),
            (_, DType::Bool) => {
                let number = self.convert(value, DType::I32)?;
                return self.unary(op, &number.into());
            }
            (UnaryOp::Negate, DType::F16 | DType::BF16) => self.op_with(Op::Xor, id, 0x8000),
            (UnaryOp::Negate, DType::F32 | DType::F64) => self.op(for_width(dtype, [Op::Fneg, Op::Dneg]), &[id]),
            (UnaryOp::Negate | UnaryOp::Invert, _) => {
                let forms = if op == UnaryOp::Negate { [Op::Ineg, Op::Lneg] } else { [Op::Not, Op::Lnot] };
                let id = self.op(for_width(dtype, forms), &[id]);
                self.wrap(dtype, id).id
            }
            _ => id,
        };
        Ok(Scalar { id, ..scalar }.into())
    }

    pub(super) fn not(&mut self, truth: Scalar) -> Scalar {
        Scalar { id: self.op(Op::Pnot, &[truth.id]), ..truth }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Flow<Value> {
        if let Some(result) = self.overloaded_binary(op, a, b)? {
            return Ok(result);
        }
        if let Some(tuple) = self.tuple_operator(op, a, b)? {
            return Ok(tuple);
        }
        self.require_number(a)?;
        self.require_number(b)?;
        let is_bitwise = matches!(op, ShiftLeft | ShiftRight | And | Or | Xor);
        if let Some(float) = [a, b].into_iter().find(|operand| is_bitwise && operand.is_float()) {
            bail!("`{}` needs integers, not {}", op.symbol(), float.describe();
                "convert it with `int(x)`, or take its bits with `wave_gpu.bitcast`");
        }
        if let Some(folded) = self.fold(op, a, b)? {
            return Ok(folded);
        }
        let mix = Mix::of([a, b]);
        let is_inverse = op == Power && self.known_integer(b).is_some_and(|exponent| exponent < 0);
        if a.is_float() || b.is_float() || op == Divide || is_inverse {
            return match mix.is_weak() {
                true => Ok(self.weak.add(Step::Binary(op), &[a.clone(), b.clone()])),
                false => self.float_binary(op, a, b, mix.real()),
            };
        }
        let dtype = match mix.operation()? {
            DType::Bool if !matches!(op, And | Or | Xor) => DType::I32,
            dtype => dtype,
        };
        let (left, right) = (self.convert(a, dtype)?, self.convert(b, dtype)?);
        let result = self.integer_binary(op, left, right, b)?;
        let spread = divergence::after_operator(op, [left, right].map(|side| (side.spread, self.bits(side))), dtype);
        Ok(Scalar { spread, ..result }.into())
    }

    fn fold(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Flow<Option<Value>> {
        // Beside a literal, `True` and `False` are literals too.
        let literal = |value: &Value, other: &Value| match value.dtype() {
            Some(DType::Bool) if other.dtype().is_none() => self.known_integer(value).map(Value::Int),
            _ => value.as_float().map(|_| value.clone()),
        };
        Ok(match (literal(a, b), literal(b, a)) {
            (Some(Value::Int(a)), Some(Value::Int(b))) => fold::integers(op, a, b)?,
            (Some(a), Some(b)) => a.as_float().zip(b.as_float()).and_then(|(a, b)| fold::floats(op, a, b)),
            _ => None,
        })
    }

    fn float_binary(&mut self, op: BinaryOp, a: &Value, b: &Value, dtype: DType) -> Flow<Value> {
        let (left, right) = (self.convert(a, dtype)?, self.convert(b, dtype)?);
        let (left, right) = (self.widen(left), self.widen(right));
        let operands = [left.into(), right.into()];
        let mut instruction = |forms| Scalar::new(left.dtype, self.op(for_width(dtype, forms), &[left.id, right.id]));
        let result: Value = match op {
            Add => instruction([Op::Fadd, Op::Dadd]).into(),
            Subtract => instruction([Op::Fsub, Op::Dsub]).into(),
            Multiply => instruction([Op::Fmul, Op::Dmul]).into(),
            Divide | Quotient => {
                let single = if self.is_fast() { Op::FastDiv } else { Op::Fdiv };
                Scalar::new(left.dtype, self.op(for_width(dtype, [single, Op::Ddiv]), &[left.id, right.id])).into()
            }
            FloorDivide => self.core("float_floor_divide", &operands)?,
            Modulo => self.core("float_modulo", &operands)?,
            Remainder => self.real(&FMOD, &operands)?,
            _ => match b.as_float().filter(|exponent| [-1.0, 0.0, 0.5, 1.0, 2.0, 3.0, 4.0].contains(exponent)) {
                Some(exponent) => self.core("small_power", &[left.into(), Value::Float(exponent)])?,
                None => self.real(&POW, &operands)?,
            },
        };
        Ok(self.convert(&result, dtype)?.into())
    }

    /// Whether the device's approximations may be used here.
    pub(super) fn is_fast(&self) -> bool {
        self.options.fast_math && !self.in_library()
    }

    /// `written` is the right operand before it took the operation's type.
    fn integer_binary(&mut self, op: BinaryOp, left: Scalar, right: Scalar, written: &Value) -> Flow<Scalar> {
        let dtype = left.dtype;
        let operands = [left.id, right.id];
        let id = match op {
            And | Or | Xor => {
                let [predicate, narrow, wide] = match op {
                    And => [Op::Pand, Op::And, Op::Land],
                    Or => [Op::Por, Op::Or, Op::Lor],
                    _ => [Op::Pxor, Op::Xor, Op::Lxor],
                };
                let op = if dtype == DType::Bool { predicate } else { for_width(dtype, [narrow, wide]) };
                return Ok(Scalar::new(dtype, self.op(op, &operands)));
            }
            Add => self.op(for_width(dtype, [Op::Iadd, Op::Ladd]), &operands),
            Subtract => self.op(for_width(dtype, [Op::Isub, Op::Lsub]), &operands),
            Multiply => self.op(for_width(dtype, [Op::Imul, Op::Lmul]), &operands),
            Quotient | Divide => self.op(for_integer(dtype, [Op::Idiv, Op::Udiv, Op::Ldiv, Op::Uldiv]), &operands),
            Remainder => self.op(for_integer(dtype, [Op::Imod, Op::Umod, Op::Lmod, Op::Ulmod]), &operands),
            FloorDivide | Modulo => return self.floor_division(op, left, right),
            ShiftLeft | ShiftRight => self.shift(op, left, right)?,
            Power => {
                let result = match self.known_integer(written) {
                    Some(exponent) => self.core("constant_power", &[left.into(), Value::Int(exponent)])?,
                    None => self.core("integer_power", &[left.into(), written.clone()])?,
                };
                return self.convert(&result, dtype);
            }
        };
        Ok(if op == ShiftRight { Scalar::new(dtype, id) } else { self.wrap(dtype, id) })
    }

    fn floor_division(&mut self, op: BinaryOp, left: Scalar, right: Scalar) -> Flow<Scalar> {
        let (dtype, wants_quotient) = (left.dtype, op == FloorDivide);
        let divisor = self.known_integer(&right.into()).filter(|&divisor| divisor > 0);
        if let Some(divisor) = divisor.filter(|divisor| divisor.count_ones() == 1) {
            let (op, bits) = match wants_quotient {
                true => (for_integer(dtype, [Op::Sar, Op::Shr, Op::Lsar, Op::Lshr]), divisor.ilog2().into()),
                false => (for_width(dtype, [Op::And, Op::Land]), divisor as u64 - 1),
            };
            return Ok(Scalar::new(dtype, self.op_with(op, left.id, bits)));
        }
        if !dtype.is_signed() {
            return self.integer_binary(if wants_quotient { Quotient } else { Remainder }, left, right, &Value::Absent);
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
        Ok(self.wrap(dtype, id))
    }

    /// A count past the width, or below zero, shifts every bit out.
    fn shift(&mut self, op: BinaryOp, left: Scalar, count: Scalar) -> Flow<Id> {
        let dtype = left.dtype;
        let last = if dtype.size() == 8 { 63 } else { 31 };
        let instruction = match op {
            ShiftLeft => for_width(dtype, [Op::Shl, Op::Lshl]),
            _ => for_integer(dtype, [Op::Sar, Op::Shr, Op::Lsar, Op::Lshr]),
        };
        let in_range = self.op_with(for_width(dtype, [Op::UcmpLe, Op::UlcmpLe]), count.id, last);
        let count = if holds(DType::I32, dtype) { count.id } else { self.convert(&count.into(), DType::U32)?.id };
        if op == ShiftRight && dtype.is_signed() {
            let last = self.builder.word(last as u32);
            let count = self.select(in_range, count, last);
            return Ok(self.op(instruction, &[left.id, count]));
        }
        let (shifted, zero) = (self.op(instruction, &[left.id, count]), self.constant(dtype, 0));
        Ok(self.select(in_range, shifted, zero.id))
    }

    /// `+` or `-`. A product of floats written as an operand is fused with it, the left one first.
    pub(super) fn sum(&mut self, op: BinaryOp, left: Term, right: Term) -> Flow<Value> {
        // A weak product on the left has no type until the right operand has been computed, and a product on the right
        // must stay unrounded until the left one is known not to fuse; an unused product costs nothing.
        let right_value = self.settle(&right)?;
        if let Some(fused) = self.fuse(&left, &right_value, [false, op == Subtract])? {
            return Ok(fused);
        }
        let left_value = self.settle(&left)?;
        match self.fuse(&right, &left_value, [op == Subtract, false])? {
            Some(fused) => Ok(fused),
            None => self.binary(op, &left_value, &right_value),
        }
    }

    fn settle(&mut self, term: &Term) -> Flow<Value> {
        match term {
            Term::Plain(value) => Ok(value.clone()),
            Term::Product(a, b) => self.binary(Multiply, a, b),
        }
    }

    /// `±a * b ± addend`, unless the product is a constant, an integer, or of a narrower type than the sum.
    fn fuse(&mut self, product: &Term, addend: &Value, negate: [bool; 2]) -> Flow<Option<Value>> {
        let Term::Product(a, b) = product else { return Ok(None) };
        let (factors, mut all) = (Mix::of([a, b]), Mix::of([a, b, addend]));
        if !factors.is_weak() {
            // An integer times a literal is an `f32` before it meets the addend, even if that is a half.
            all.add_type(factors.real());
        }
        let is_literal = a.as_float().is_some() && b.as_float().is_some();
        let has_sum_type = factors.is_weak() || factors.real() == all.real();
        if is_literal || !(a.is_float() || b.is_float()) || !addend.is_number() || !has_sum_type {
            return Ok(None);
        }
        let mut operands = Vec::with_capacity(3);
        for (operand, negate) in [(a, negate[0]), (b, false), (addend, negate[1])] {
            let operand = match all.is_weak() {
                true => operand.as_float().map_or_else(|| operand.clone(), Value::Float),
                false => self.convert(operand, all.real())?.into(),
            };
            operands.push(if negate { self.unary(UnaryOp::Negate, &operand)? } else { operand });
        }
        self.real(&FMA, &operands).map(Some)
    }
}
