//! Conversions, rounding, and the functions of whole numbers.

use wave_isa::{DType, Op};

use super::real::ABS;
use crate::to_ssa::convert::for_width;
use crate::to_ssa::names::as_dtype;
use crate::to_ssa::promote::range_of;
use crate::to_ssa::value::{Scalar, Value};
use crate::to_ssa::{Checker, Flow};

pub(super) fn required_dtype(value: &Value) -> Flow<DType> {
    match as_dtype(value) {
        Some(dtype) => Ok(dtype),
        None => bail!("expected an element type, not {}", value.describe(); "write `wave_gpu.f32` or `a.dtype`, say"),
    }
}

impl Checker<'_> {
    pub(super) fn require_integer(&self, value: &Value) -> Flow<()> {
        if !value.is_integral() {
            bail!("expected an integer, not {}", value.describe());
        }
        Ok(())
    }

    /// A function that takes Python's integers, and gives one.
    pub(super) fn on_integers(&mut self, routine: &str, arguments: &[Value]) -> Flow<Value> {
        arguments.iter().try_for_each(|argument| self.require_integer(argument))?;
        let arguments = arguments.iter().map(|argument| self.int(argument)).collect::<Flow<Vec<_>>>()?;
        arguments.iter().for_each(|argument| self.need_whole(argument));
        let result = self.core(routine, &arguments)?;
        match result.dtype() {
            Some(_) if !self.mix(&arguments).gives_plain_float() => Ok(result),
            Some(DType::I64) => self.convert_to(&result, self.mix(&arguments).operation()?).map(Value::from),
            _ => self.plain(result),
        }
    }

    pub(super) fn round_to_digits(&mut self, value: &Value, digits: &Value) -> Flow<Value> {
        self.require_number(value)?;
        let value = if matches!(value, Value::Weak(_)) { self.alone(value)?.into() } else { value.clone() };
        // The power of ten must be exact.
        let (most, whole_from) = match value.dtype() {
            Some(dtype) if dtype.is_float() && dtype != DType::F64 => (10, 24),
            _ if value.is_float() => (22, 53),
            _ => (18, 0),
        };
        let Some(digits) = self.known_integer(digits).filter(|digits| digits.saturating_abs() <= most) else {
            bail!("the digits of `round` must be a constant from -{most} to {most}");
        };
        let rounded = match whole_from {
            0 => self.core("round_integer", &[value.clone(), Value::Int(digits)])?,
            _ => self.core("round_float", &[value.clone(), Value::Int(digits), Value::Int(1 << whole_from)])?,
        };
        match value.dtype() {
            Some(_) => self.convert_to(&rounded, self.mix([&value]).operation()?).map(Value::from),
            None => Ok(rounded),
        }
    }

    pub(super) fn float_limits(&mut self, of: &Value) -> Flow<Value> {
        match required_dtype(of)? {
            _ if matches!(of, Value::Intrinsic(_)) => bail!("name the width, as in `finfo(np.float32)`"),
            dtype if dtype.is_float() => self.core("float_limits", &[Value::DType(dtype)]),
            dtype => bail!("`finfo` takes a float type, not {dtype}"),
        }
    }

    pub(super) fn integer_limits(&mut self, of: &Value) -> Flow<Value> {
        match required_dtype(of)? {
            _ if matches!(of, Value::Intrinsic(_)) || matches!(of, Value::Str(name) if name.len() == 2) => {
                bail!("name the width, as in `iinfo(np.int32)`")
            }
            dtype if dtype.is_integer() => {
                let (least, greatest) = range_of(dtype).into_inner();
                self.core("integer_limits", &[dtype.bits().into(), least, greatest].map(Value::Int))
            }
            dtype => bail!("`iinfo` takes an integer type, not {dtype}"),
        }
    }

    pub(super) fn builtin_float(&mut self, value: &Value) -> Flow<Value> {
        match value {
            Value::Str(text) => match text.trim().parse() {
                Ok(number) => Ok(Value::Float(number)),
                Err(_) => bail!("\"{text}\" is not a float"),
            },
            _ => self.float(value),
        }
    }

    pub(super) fn abs(&mut self, value: &Value) -> Flow<Value> {
        match *value {
            Value::Int(literal) => Ok(Value::Int(literal.saturating_abs())),
            _ if value.is_integral() => {
                self.need_whole(value);
                let scalar @ Scalar { dtype, id, .. } = self.convert_to(value, self.mix([value]).arithmetic()?)?;
                let id = if dtype.is_signed() { self.op(for_width(dtype, [Op::Iabs, Op::Labs]), &[id]) } else { id };
                Ok(Scalar { plain: scalar.plain, ..self.wrap(dtype, id) }.into())
            }
            _ => match self.special_method(value, "__abs__", &[])? {
                Some(result) => Ok(result),
                None => self.real(&ABS, std::slice::from_ref(value)),
            },
        }
    }
}
