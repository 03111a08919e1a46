//! Unary and binary operators.

use wave_ir::Operation;
use wave_isa::{DType, Op};

use super::convert::for_width;
use super::intrinsics::{FMA, FMOD, POW};
use super::promote::at_least_32_bits;
use super::tensor::{is_array_like, is_complex};
use super::value::{Scalar, Value};
use super::weak::Step;
use super::{Checker, Flow, fold};
use crate::syntax::BinaryOp::{self, *};
use crate::syntax::UnaryOp;

/// An operand of `+` or `-`.
pub(super) enum Term {
    Plain(Value),
    /// A product of numbers or of vectors, written in place and not yet rounded.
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
        if is_array_like(value) {
            return self.elementwise(std::slice::from_ref(value), |this, part| match (op, part[0].dtype()) {
                (UnaryOp::Invert, Some(DType::Bool)) => this.unary(UnaryOp::Not, &part[0]),
                _ => this.unary(op, &part[0]),
            });
        } else if is_complex(value) && op != UnaryOp::Invert {
            return Ok(value.with_items(value.items().iter().map(|part| self.unary(op, part)).collect::<Flow<_>>()?));
        }
        self.require_number(value)?;
        if op == UnaryOp::Invert && value.is_float() {
            bail!("`~` needs an integer, not {}", value.describe());
        }
        match (op, value) {
            (UnaryOp::Invert, &Value::Int(value)) => return Ok(Value::Int(!value)),
            (UnaryOp::Negate, &Value::Int(_)) => return self.binary(Subtract, &Value::Int(0), value),
            (UnaryOp::Negate | UnaryOp::Invert, Value::Scalar(Scalar { plain: Some(DType::U64), .. })) => {
                let from = Value::Int(if op == UnaryOp::Negate { 0 } else { -1 });
                return self.binary(Subtract, &from, value);
            }
            (UnaryOp::Negate, &Value::Float(value)) => return Ok(Value::Float(-value)),
            (UnaryOp::Negate, Value::Weak(_)) => return Ok(self.plain_float(Step::Negate, std::slice::from_ref(value))),
            (_, Value::Scalar(_)) => {}
            _ => return Ok(value.clone()),
        }
        let mix = self.mix([value]);
        let kind = if op == UnaryOp::Invert || value.is_float() { mix.operation()? } else { mix.arithmetic()? };
        let scalar @ Scalar { dtype, id, .. } = self.convert_to(value, kind)?;
        let id = match (op, dtype) {
            // Python gives -1 or -2 here, and NumPy the other truth value.
            (UnaryOp::Invert, DType::Bool) => bail!("`~` on a bool is ambiguous"; "write `not x`, or `~int(x)`"),
            // A gradient cannot pass through bits.
            (UnaryOp::Negate, _) if dtype.conversions().is_some() && self.derivatives.is_some() => {
                let wide = self.widen(scalar);
                let negated = self.op(Op::Fneg, &[wide.id]);
                self.round_to(dtype, negated).id
            }
            (UnaryOp::Negate, _) if dtype.conversions().is_some() => self.op_with(Op::Xor, id, 1 << (dtype.bits() - 1)),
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
        if let Some(tensor) = self.tensor_operator(op, a, b)? {
            return Ok(tensor);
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
        let gives_float = a.is_float() || b.is_float() || op == Divide || op == Power && self.is_inverse(b);
        if !gives_float {
            return self.integer_operator(op, a, b).map(Value::from);
        }
        let mix = self.mix([a, b]);
        // Python's own numbers raise here, where NumPy's give an infinity.
        let is_plain = |side: &Value| matches!(side.dtype(), None | Some(DType::Bool)) || side.is_plain_integer();
        if op == Divide && self.is_python() && is_plain(a) && is_plain(b) && !b.is_float() {
            self.require_divisor(b)?;
        }
        if mix.gives_plain_float() {
            return Ok(self.plain_float(Step::Binary(op), &[a.clone(), b.clone()]));
        }
        let result = self.float_binary(op, a, b, mix.real())?;
        if op == Divide && a.is_integral() && b.is_integral() && self.bits(result).is_none() && self.is_python() {
            self.quotients.insert(result.id, [a.clone(), b.clone()]);
        }
        Ok(result.into())
    }

    /// Whether an integer exponent is written as a negative one, as in `2 ** -1` or `2 ** -k`.
    fn is_inverse(&self, exponent: &Value) -> bool {
        match (self.known_integer(exponent), exponent) {
            (Some(known), _) => known < 0,
            (None, &Value::Scalar(Scalar { id, plain: Some(_), .. })) => {
                self.builder.function.defined_by(id, Operation::Pure(Op::Lneg)).is_some()
            }
            _ => false,
        }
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

    fn float_binary(&mut self, op: BinaryOp, a: &Value, b: &Value, dtype: DType) -> Flow<Scalar> {
        let (left, right) = (self.convert(a, at_least_32_bits(dtype))?, self.convert(b, at_least_32_bits(dtype))?);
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
        self.convert(&result, dtype)
    }

    /// Whether the device's approximations may be used here.
    pub(super) fn is_fast(&self) -> bool {
        self.options.fast_math && !self.in_library()
    }

    /// `+` or `-`. A product of floats written as an operand is fused with it, the left one first.
    pub(super) fn sum(&mut self, op: BinaryOp, left: Term, right: Term) -> Flow<Value> {
        if let Some(tensor) = self.tensor_sum(op, [&left, &right])? {
            return Ok(tensor);
        }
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

    pub(super) fn settle(&mut self, term: &Term) -> Flow<Value> {
        match term {
            Term::Plain(value) => Ok(value.clone()),
            Term::Product(a, b) => self.binary(Multiply, a, b),
        }
    }

    /// `±a * b ± addend`, unless the product is a constant, an integer, or of a narrower type than the sum.
    fn fuse(&mut self, product: &Term, addend: &Value, negate: [bool; 2]) -> Flow<Option<Value>> {
        let Term::Product(a, b) = product else { return Ok(None) };
        let (factors, mut all) = (self.mix([a, b]), self.mix([a, b, addend]));
        if !factors.gives_plain_float() {
            // The product has its own type before it meets the addend, even if that is narrower.
            all.add_type(factors.real());
        }
        let is_literal = a.as_float().is_some() && b.as_float().is_some();
        let has_sum_type = factors.gives_plain_float() || factors.real() == all.real();
        if is_literal || !(a.is_float() || b.is_float()) || !addend.is_number() || !has_sum_type {
            return Ok(None);
        }
        let mut operands = Vec::with_capacity(3);
        for (operand, negate) in [(a, negate[0]), (b, false), (addend, negate[1])] {
            let operand = match all.gives_plain_float() {
                true => self.float(operand)?,
                false => self.convert(operand, at_least_32_bits(all.real()))?.into(),
            };
            operands.push(if negate { self.unary(UnaryOp::Negate, &operand)? } else { operand });
        }
        let sum = self.real(&FMA, &operands)?;
        Ok(Some(if all.gives_plain_float() { sum } else { self.convert(&sum, all.real())?.into() }))
    }
}
