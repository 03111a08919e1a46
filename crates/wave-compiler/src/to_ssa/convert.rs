//! Constants, single instructions, and conversions between types.

use wave_ir::Value as Id;
use wave_isa::scalar::{decode_float, decode_integer, encode_float};
use wave_isa::{DType, Op, Type};

use super::promote::{Kind, holds, range_of};
use super::value::{Form, Scalar, Value};
use super::{Checker, Flow};

/// What holds a [`Scalar`] of this type.
pub(super) fn register(dtype: DType) -> Type {
    if dtype == DType::Bool { Type::Pred } else { dtype.register() }
}

/// The form of an integer instruction that suits a type, among those for `i32`, `u32`, `i64` and `u64`.
pub(super) fn for_integer(dtype: DType, forms: [Op; 4]) -> Op {
    forms[2 * usize::from(dtype.size() == 8) + usize::from(!dtype.is_signed())]
}

/// The form of an instruction that suits a type, among those for up to 32 bits and for 64.
pub(super) fn for_width(dtype: DType, [narrow, wide]: [Op; 2]) -> Op {
    if dtype.size() == 8 { wide } else { narrow }
}

impl Checker<'_> {
    pub(super) fn constant(&mut self, dtype: DType, bits: u64) -> Scalar {
        Scalar::new(dtype, self.builder.constant(register(dtype), dtype.extend(bits)))
    }

    pub(super) fn boolean(&mut self, value: bool) -> Scalar {
        self.constant(DType::Bool, value.into())
    }

    /// The bits of a scalar that is known at compile time.
    pub(super) fn bits(&self, scalar: Scalar) -> Option<u64> {
        self.builder.function.constant(scalar.id)
    }

    /// The value of an integer or a `bool` that is known at compile time.
    pub(super) fn known_integer(&self, value: &Value) -> Option<i128> {
        match *value {
            Value::Int(value) => Some(value),
            Value::Scalar(scalar) if !scalar.dtype.is_float() => Some(decode_integer(self.bits(scalar)?, scalar.dtype)),
            _ => None,
        }
    }

    /// Applies a pure instruction, or evaluates it if its arguments are constants.
    pub(super) fn op(&mut self, op: Op, arguments: &[Id]) -> Id {
        match self.evaluate(op, arguments) {
            Some((ty, bits)) => self.builder.constant(ty, bits),
            None => self.builder.pure(op, arguments),
        }
    }

    fn evaluate(&self, op: Op, arguments: &[Id]) -> Option<(Type, u64)> {
        let mut bits = [0; 3];
        for (bits, &argument) in bits.iter_mut().zip(arguments) {
            *bits = self.builder.function.constant(argument)?;
        }
        let (ty, result) = (op.result_type()?, op.evaluate(&bits)?);
        // The checker must see a zero divisor, hosts differ in the NaN that they make, and devices in approximations.
        let is_nan = |dtype| decode_float(result, dtype).is_nan();
        let left_to_run = wave_ir::Operation::Pure(op).is_division() && bits[1] == 0
            || ty == Type::F32 && is_nan(DType::F32)
            || ty == Type::F64 && is_nan(DType::F64)
            || op.mnemonic().starts_with("fast_");
        (!left_to_run).then_some((ty, result))
    }

    /// Applies an instruction to a value and the bits of a constant.
    pub(super) fn op_with(&mut self, op: Op, value: Id, bits: u64) -> Id {
        let constant = self.builder.constant(op.argument_types().last().unwrap_or(Type::I32), bits);
        self.op(op, &[value, constant])
    }

    pub(super) fn select(&mut self, condition: Id, a: Id, b: Id) -> Id {
        match self.builder.function.constant(condition) {
            Some(0) => b,
            Some(_) => a,
            None => self.builder.select(condition, a, b),
        }
    }

    /// The same bits in another type of the same width.
    pub(super) fn reinterpret(&mut self, id: Id, ty: Type) -> Id {
        match self.builder.function.constant(id) {
            Some(bits) => self.builder.constant(ty, bits),
            None => self.builder.bitcast(id, ty),
        }
    }

    pub(super) fn low_word(&mut self, id: Id) -> Id {
        match self.builder.function.constant(id) {
            Some(bits) => self.builder.word(bits as u32),
            None => self.builder.low(id),
        }
    }

    /// Wraps the result of a 32-bit instruction to a type that may be narrower.
    pub(super) fn wrap(&mut self, dtype: DType, id: Id) -> Scalar {
        let spare = u64::from(32u32.saturating_sub(dtype.bits()));
        let id = match spare {
            0 => id,
            _ if dtype.is_signed() => {
                let raised = self.op_with(Op::Shl, id, spare);
                self.op_with(Op::Sar, raised, spare)
            }
            _ => self.op_with(Op::And, id, u64::from(u32::MAX) >> spare),
        };
        Scalar::new(dtype, id)
    }

    /// What arithmetic reads: a narrower float as an `f32`, and anything else as it is.
    pub(super) fn widen(&mut self, scalar: Scalar) -> Scalar {
        scalar.dtype.conversions().map_or(scalar, |[widen, _]| Scalar::new(DType::F32, self.op(widen, &[scalar.id])))
    }

    /// The reverse of [`Checker::widen`].
    pub(super) fn round_to(&mut self, dtype: DType, id: Id) -> Scalar {
        Scalar::new(dtype, dtype.conversions().map_or(id, |[_, round]| self.op(round, &[id])))
    }

    /// What memory and messages hold of a scalar.
    pub(super) fn stored(&mut self, scalar: Scalar) -> Id {
        if scalar.dtype != DType::Bool {
            return scalar.id;
        }
        let (one, zero) = (self.builder.word(1), self.builder.word(0));
        self.select(scalar.id, one, zero)
    }

    /// The reverse of [`Checker::stored`].
    pub(super) fn loaded(&mut self, dtype: DType, id: Id) -> Scalar {
        Scalar::new(dtype, if dtype == DType::Bool { self.op_with(Op::IcmpNe, id, 0) } else { id })
    }

    pub(super) fn require_number(&self, value: &Value) -> Flow<()> {
        match value {
            _ if value.is_number() => Ok(()),
            Value::Group(group) if matches!(group.form, Form::View(_)) => {
                let index = if super::view::rank_of(group.items.len()) == 0 { "()" } else { "i" };
                bail!("expected a number, not {}", value.describe(); "work on one element at a time, as in `a[{index}]`")
            }
            Value::Function(_) | Value::Intrinsic(_) => {
                bail!("expected a number, not a function"; "call it, with `()`")
            }
            _ => bail!("expected a number, not {}", value.describe()),
        }
    }

    /// A number in the type that it has when it meets no other.
    pub(super) fn alone(&mut self, value: &Value) -> Flow<Scalar> {
        self.require_number(value)?;
        self.convert_to(value, self.mix([value]).operation()?)
    }

    pub(super) fn convert_to(&mut self, value: &Value, kind: Kind) -> Flow<Scalar> {
        Ok(Scalar { plain: kind.plain, ..self.convert(value, kind.dtype)? })
    }

    /// A cast: integers wrap, floats round once to nearest, and a float saturates as an integer.
    pub(super) fn convert(&mut self, value: &Value, to: DType) -> Flow<Scalar> {
        self.require_number(value)?;
        let bits = match *value {
            _ if to == DType::Bool => return self.truth(value),
            _ if !to.is_float()
                && let Some(sides) = self.as_quotient(value) =>
            {
                return self.cast_quotient(sides, to);
            }
            Value::Scalar(scalar) => {
                if to.is_float() {
                    self.need_whole(value);
                }
                let source = match self.unwidened(value) {
                    Value::Scalar(narrow) if scalar.dtype != to => narrow,
                    _ => scalar,
                };
                return Ok(Scalar { spread: scalar.spread, plain: None, ..self.convert_scalar(source, to)? });
            }
            Value::Weak(weak) if to.is_float() => return self.materialize(weak, to),
            Value::Weak(weak) => {
                let exact = self.materialize_for_integer(weak)?;
                return self.convert_scalar(exact, to);
            }
            Value::Int(value) if to == DType::F32 => (value as f32).to_bits().into(),
            Value::Int(value) if to == DType::BF16 => encode_float(round_to_odd(value), to),
            Value::Int(value) if to.is_float() => encode_float(value as f64, to),
            Value::Int(value) => value as u64,
            Value::Float(value) if to.is_float() => encode_float(value, to),
            _ => (value.as_float().unwrap_or(0.0) as i128).clamp(*range_of(to).start(), *range_of(to).end()) as u64,
        };
        Ok(self.constant(to, bits))
    }

    fn convert_scalar(&mut self, scalar: Scalar, to: DType) -> Flow<Scalar> {
        use DType::{BF16, Bool, F32, F64};
        if scalar.dtype == to {
            return Ok(scalar);
        }
        let Scalar { dtype: from, id, .. } = self.widen(scalar);
        let id = match (from, to) {
            (Bool, _) => {
                let (one, zero) = (self.convert(&Value::Int(1), to)?, self.convert(&Value::Int(0), to)?);
                self.select(id, one.id, zero.id)
            }
            _ if to.conversions().is_some() => {
                // An integer that `f32` would round is already too large for the others.
                let rounds_twice = from == F64 || to == BF16 && from.is_integer() && from.size() >= 4;
                let source = Value::from(Scalar::new(from, id));
                let source = if rounds_twice { self.core("round_to_odd", &[source])? } else { source };
                let single = self.convert(&source, F32)?;
                return Ok(self.round_to(to, single.id));
            }
            (F32, F32) => id,
            (F32, F64) => self.op(Op::CvtF64F32, &[id]),
            (F64, F32) => self.op(Op::CvtF32F64, &[id]),
            (_, F32) => self.op(for_integer(from, [Op::CvtF32I32, Op::CvtF32U32, Op::CvtF32I64, Op::CvtF32U64]), &[id]),
            (_, F64) => self.op(for_integer(from, [Op::CvtF64I32, Op::CvtF64U32, Op::CvtF64I64, Op::CvtF64U64]), &[id]),
            (F32 | F64, _) => self.saturate(from, id, to),
            _ if holds(to, from) && from.register() == to.register() => id,
            _ if to.size() == 8 && from.size() == 8 => id,
            _ if to.size() == 8 => self.op(if from.is_signed() { Op::CvtI64I32 } else { Op::CvtI64U32 }, &[id]),
            _ => {
                let low = if from.size() == 8 { self.low_word(id) } else { id };
                return Ok(self.wrap(to, low));
            }
        };
        Ok(Scalar::new(to, id))
    }

    fn saturate(&mut self, from: DType, id: Id, to: DType) -> Id {
        let forms = match from {
            DType::F32 => [Op::CvtI32F32, Op::CvtU32F32, Op::CvtI64F32, Op::CvtU64F32],
            _ => [Op::CvtI32F64, Op::CvtU32F64, Op::CvtI64F64, Op::CvtU64F64],
        };
        let whole = self.op(for_integer(to, forms), &[id]);
        let (least, greatest) = range_of(to).into_inner();
        match to {
            _ if to.size() >= 4 => whole,
            _ if to.is_signed() => {
                let raised = self.op_with(Op::Imax, whole, least as u64);
                self.op_with(Op::Imin, raised, greatest as u64)
            }
            _ => self.op_with(Op::Umin, whole, greatest as u64),
        }
    }
}

/// An integer as an `f64` whose last bit records any that were lost, so that rounding it again is like rounding once.
fn round_to_odd(value: i128) -> f64 {
    let lost = (128 - value.unsigned_abs().leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let kept = value >> lost;
    ((kept | i128::from(kept << lost != value)) << lost) as f64
}
