//! Conversions, rounding, and the functions of whole numbers.

use wave_isa::{DType, Op};

use super::real::ABS;
use super::{Intrinsic, core, generic, rust};
use crate::check::convert::for_width;
use crate::check::names::as_dtype;
use crate::check::promote::range_of;
use crate::check::rounding::Rounding::{Down, Nearest, TowardZero, Up};
use crate::check::value::{Scalar, Value};
use crate::check::{Checker, Flow};
use crate::syntax::{BinaryOp, UnaryOp};

pub(super) static ALL: &[Intrinsic] = &[
    rust("b", "bool", "x", |c, a| c.truth(&a[0]).map(Value::from)),
    rust("b", "int", "x", |c, a| c.int(&a[0])),
    rust("b", "float", "x", |c, a| c.builtin_float(&a[0])),
    rust("bwn", "abs", "x", |c, a| c.abs(&a[0])),
    generic("wn", "sign", "x", "sign"),
    generic("n", "square", "x", "square"),
    generic("n", "where", "condition x y", "where"),
    rust("b", "round", "x digits?", |c, a| match a[1] {
        Value::Absent | Value::None => c.rounded(Nearest, &a[0]),
        _ => c.round_to_digits(&a[0], &a[1]),
    }),
    rust("m", "floor", "x", |c, a| c.rounded(Down, &a[0])),
    rust("m", "ceil", "x", |c, a| c.rounded(Up, &a[0])),
    rust("m", "trunc", "x", |c, a| c.int(&a[0])),
    rust("wn", "floor", "x", |c, a| c.whole(Down, &a[0])),
    rust("wn", "ceil", "x", |c, a| c.whole(Up, &a[0])),
    rust("wn", "trunc", "x", |c, a| c.whole(TowardZero, &a[0])),
    rust("wn", "rint", "x", |c, a| c.whole(Nearest, &a[0])),
    rust("n", "round", "x", |c, a| c.whole(Nearest, &a[0])),
    core("wmn", "isnan", "x", "isnan"),
    core("wmn", "isinf", "x", "isinf"),
    core("wmn", "isfinite", "x", "isfinite"),
    core("wn", "signbit", "x", "signbit"),
    generic("bn", "divmod", "x y", "divide_with_remainder"),
    generic("w", "cdiv", "x y", "cdiv"),
    rust("wn", "fmod", "x y", |c, a| c.binary(BinaryOp::Remainder, &a[0], &a[1])),
    rust("wn", "pow", "x y", |c, a| c.binary(BinaryOp::Power, &a[0], &a[1])),
    rust("b", "pow", "base exp mod?", |c, a| match a[2] {
        Value::Absent | Value::None => c.binary(BinaryOp::Power, &a[0], &a[1]),
        _ => c.on_integers("modular_power", a),
    }),
    rust("mn", "gcd", "x y", |c, a| c.on_integers("gcd", a)),
    rust("mn", "lcm", "x y", |c, a| c.on_integers("lcm", a)),
    rust("m", "isqrt", "n", |c, a| c.on_integers("isqrt", a)),
    rust("n", "add", "x y", |c, a| c.binary(BinaryOp::Add, &a[0], &a[1])),
    rust("n", "subtract", "x y", |c, a| c.binary(BinaryOp::Subtract, &a[0], &a[1])),
    rust("n", "multiply", "x y", |c, a| c.binary(BinaryOp::Multiply, &a[0], &a[1])),
    rust("n", "divide", "x y", |c, a| c.binary(BinaryOp::Divide, &a[0], &a[1])),
    rust("n", "floor_divide", "x y", |c, a| c.binary(BinaryOp::FloorDivide, &a[0], &a[1])),
    rust("n", "mod", "x y", |c, a| c.binary(BinaryOp::Modulo, &a[0], &a[1])),
    rust("n", "negative", "x", |c, a| c.unary(UnaryOp::Negate, &a[0])),
    rust("n", "logical_not", "x", |c, a| c.unary(UnaryOp::Not, &a[0])),
    core("n", "logical_and", "x y", "logical_and"),
    core("n", "logical_or", "x y", "logical_or"),
    core("n", "logical_xor", "x y", "logical_xor"),
    generic("n", "logaddexp", "x y", "logaddexp"),
    rust("n", "finfo", "dtype", |c, a| match required_dtype(&a[0])? {
        _ if matches!(a[0], Value::Intrinsic(_)) => bail!("name the width, as in `finfo(np.float32)`"),
        dtype if dtype.is_float() => c.core("float_limits", &[Value::DType(dtype)]),
        dtype => bail!("`finfo` takes a float type, not {dtype}"),
    }),
    rust("n", "iinfo", "dtype", |c, a| match required_dtype(&a[0])? {
        _ if matches!(a[0], Value::Intrinsic(_)) || matches!(&a[0], Value::Str(name) if name.len() == 2) => {
            bail!("name the width, as in `iinfo(np.int32)`")
        }
        dtype if dtype.is_integer() => {
            let (least, greatest) = range_of(dtype).into_inner();
            c.core("integer_limits", &[dtype.bits().into(), least, greatest].map(Value::Int))
        }
        dtype => bail!("`iinfo` takes an integer type, not {dtype}"),
    }),
    rust("m", "factorial", "n", |c, a| c.on_integers("factorial", a)),
    rust("m", "perm", "n k", |c, a| c.on_integers("permutations", a)),
    rust("m", "comb", "n k", |c, a| c.on_integers("combinations", a)),
    generic("m", "isclose", "a b rel_tol? abs_tol?", "isclose"),
    generic("m", "dist", "p q", "distance"),
];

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
    fn on_integers(&mut self, routine: &str, arguments: &[Value]) -> Flow<Value> {
        arguments.iter().try_for_each(|argument| self.require_integer(argument))?;
        let arguments = arguments.iter().map(|argument| self.int(argument)).collect::<Flow<Vec<_>>>()?;
        let result = self.core(routine, &arguments)?;
        match result.dtype() {
            Some(_) if !self.mix(&arguments).gives_plain_float() => Ok(result),
            Some(DType::I64) => self.convert_to(&result, self.mix(&arguments).operation()?).map(Value::from),
            _ => self.plain(result),
        }
    }

    fn round_to_digits(&mut self, value: &Value, digits: &Value) -> Flow<Value> {
        self.require_number(value)?;
        let value = if matches!(value, Value::Weak(_)) { self.alone(value)?.into() } else { value.clone() };
        // The power of ten must be exact.
        let (most, whole_from) = match value.dtype() {
            Some(DType::F16 | DType::BF16 | DType::F32) => (10, 24),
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

    fn builtin_float(&mut self, value: &Value) -> Flow<Value> {
        match value {
            Value::Str(text) => match text.trim().parse() {
                Ok(number) => Ok(Value::Float(number)),
                Err(_) => bail!("\"{text}\" is not a float"),
            },
            _ => self.float(value),
        }
    }

    fn abs(&mut self, value: &Value) -> Flow<Value> {
        match *value {
            Value::Int(literal) => Ok(Value::Int(literal.saturating_abs())),
            _ if value.is_integral() => {
                let scalar @ Scalar { dtype, id, .. } = self.convert_to(value, self.mix([value]).arithmetic()?)?;
                let id = if dtype.is_signed() { self.op(for_width(dtype, [Op::Iabs, Op::Labs]), &[id]) } else { id };
                Ok(Scalar { plain: scalar.plain, ..self.wrap(dtype, id) }.into())
            }
            _ => match self.special_method(value, "__abs__", None)? {
                Some(result) => Ok(result),
                None => self.real(&ABS, std::slice::from_ref(value)),
            },
        }
    }
}
