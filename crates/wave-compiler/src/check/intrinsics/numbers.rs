//! Conversions, rounding, extremes and bit counting.

use wave_isa::{DType, Op};

use super::real::{ABS, CEIL, FLOOR, MAX, MIN, RINT, Real, TRUNC};
use super::{Intrinsic, core, rust};
use crate::check::convert::{for_integer, for_width};
use crate::check::names::as_dtype;
use crate::check::promote::{Mix, at_least_32_bits, range_of};
use crate::check::value::{Scalar, Value, with_article};
use crate::check::{Checker, Flow};
use crate::syntax::{BinaryOp, CompareOp, UnaryOp};

pub(super) static ALL: &[Intrinsic] = &[
    rust("b", "bool", "x", |c, a| c.truth(&a[0]).map(Value::from)),
    rust("b", "int", "x", |c, a| c.int(&a[0])),
    rust("b", "float", "x", |c, a| c.builtin_float(&a[0])),
    rust("bwn", "abs", "x", |c, a| c.abs(&a[0])),
    rust("b", "min", "*", |c, a| c.extreme_of(false, &a[0])),
    rust("b", "max", "*", |c, a| c.extreme_of(true, &a[0])),
    rust("wn", "fmin", "x y", |c, a| c.extreme(false, a)),
    rust("wn", "fmax", "x y", |c, a| c.extreme(true, a)),
    core("wn", "minimum", "x y", "minimum"),
    core("wn", "maximum", "x y", "maximum"),
    core("wn", "clip", "x low high", "clip"),
    core("wn", "sign", "x", "sign"),
    core("n", "square", "x", "square"),
    core("n", "where", "condition x y", "where"),
    rust("b", "round", "x digits?", |c, a| match a[1] {
        Value::Absent | Value::None => c.whole(&RINT, &a[0]).and_then(|whole| c.int(&whole)),
        _ => c.round_to_digits(&a[0], &a[1]),
    }),
    rust("m", "floor", "x", |c, a| c.whole(&FLOOR, &a[0]).and_then(|whole| c.int(&whole))),
    rust("m", "ceil", "x", |c, a| c.whole(&CEIL, &a[0]).and_then(|whole| c.int(&whole))),
    rust("m", "trunc", "x", |c, a| c.int(&a[0])),
    rust("wn", "floor", "x", |c, a| c.whole(&FLOOR, &a[0])),
    rust("wn", "ceil", "x", |c, a| c.whole(&CEIL, &a[0])),
    rust("wn", "trunc", "x", |c, a| c.whole(&TRUNC, &a[0])),
    rust("wn", "rint", "x", |c, a| c.whole(&RINT, &a[0])),
    rust("n", "round", "x", |c, a| c.whole(&RINT, &a[0])),
    core("wmn", "isnan", "x", "isnan"),
    core("wmn", "isinf", "x", "isinf"),
    core("wmn", "isfinite", "x", "isfinite"),
    core("wn", "signbit", "x", "signbit"),
    core("bn", "divmod", "x y", "divide_with_remainder"),
    core("w", "cdiv", "x y", "cdiv"),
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
    core("n", "logaddexp", "x y", "logaddexp"),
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
    core("m", "isclose", "a b rel_tol? abs_tol?", "isclose"),
    core("m", "dist", "p q", "distance"),
    rust("w", "bitcast", "x dtype", |c, a| c.bitcast(&a[0], required_dtype(&a[1])?)),
    rust("w", "popcount", "x", |c, a| c.count_bits([Op::Bitcount, Op::Lbitcount], &a[0])),
    rust("w", "clz", "x", |c, a| c.count_bits([Op::Clz, Op::Lclz], &a[0])),
    rust("w", "mul_hi", "x y", |c, a| c.mul_hi(a)),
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

    fn on_integers(&mut self, routine: &str, arguments: &[Value]) -> Flow<Value> {
        arguments.iter().try_for_each(|argument| self.require_integer(argument))?;
        self.core(routine, arguments)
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
        value.dtype().map_or(Ok(rounded.clone()), |dtype| self.convert(&rounded, dtype).map(Value::from))
    }

    /// An integer gives the first of `i32`, `i64` and `u64` that holds its type. An `f64` gives an `i64`, and
    /// anything else an `i32`.
    fn int(&mut self, value: &Value) -> Flow<Value> {
        let dtype = match (value, value.dtype()) {
            (Value::Int(_), _) => return Ok(value.clone()),
            (&Value::Float(literal), _) if literal.abs() < 2f64.powi(127) => return Ok(Value::Int(literal as i128)),
            (_, Some(DType::Bool)) if let Some(known) = self.known_integer(value) => return Ok(Value::Int(known)),
            (_, Some(DType::U64)) => DType::U64,
            (_, Some(DType::U32 | DType::I64 | DType::F64)) => DType::I64,
            _ => DType::I32,
        };
        self.convert(value, dtype).map(Value::from)
    }

    /// An integer as it is, and a `bool` as an integer.
    fn counted(&mut self, value: &Value) -> Flow<Value> {
        if value.dtype() == Some(DType::Bool) { self.int(value) } else { Ok(value.clone()) }
    }

    fn builtin_float(&mut self, value: &Value) -> Flow<Value> {
        match value {
            Value::Str(text) => match text.trim().parse() {
                Ok(number) => Ok(Value::Float(number)),
                Err(_) => bail!("\"{text}\" is not a float"),
            },
            Value::Weak(_) => Ok(value.clone()),
            _ if let Some(literal) = value.as_float() => Ok(Value::Float(literal)),
            _ => self.convert(value, at_least_32_bits(Mix::of([value]).real())).map(Value::from),
        }
    }

    /// Rounds a float to a whole number of the same type. An integer is one already.
    fn whole(&mut self, rounding: &'static Real, value: &Value) -> Flow<Value> {
        if value.is_integral() { Ok(value.clone()) } else { self.real(rounding, std::slice::from_ref(value)) }
    }

    fn abs(&mut self, value: &Value) -> Flow<Value> {
        match *value {
            Value::Int(literal) => Ok(Value::Int(literal.saturating_abs())),
            Value::Scalar(Scalar { dtype, id, .. }) if dtype.is_signed() => {
                let id = self.op(for_width(dtype, [Op::Iabs, Op::Labs]), &[id]);
                Ok(self.wrap(dtype, id).into())
            }
            _ if value.is_integral() => self.counted(value),
            _ => match self.special_method(value, "__abs__", None)? {
                Some(result) => Ok(result),
                None => self.real(&ABS, std::slice::from_ref(value)),
            },
        }
    }

    /// `min` or `max`, of several arguments or of the items of one.
    fn extreme_of(&mut self, is_max: bool, arguments: &Value) -> Flow<Value> {
        match arguments.as_tuple().unwrap_or_default() {
            [one] if let Some(items) = one.as_tuple() => self.extreme(is_max, items),
            [one] => {
                let is_max = self.boolean(is_max).into();
                self.core("extreme", &[one.clone(), is_max])
            }
            several => self.extreme(is_max, several),
        }
    }

    /// The least or the greatest number, skipping any NaN.
    pub(in crate::check) fn extreme(&mut self, is_max: bool, numbers: &[Value]) -> Flow<Value> {
        self.spend(numbers.len())?;
        numbers.iter().try_for_each(|number| self.require_number(number))?;
        let Some((first, rest)) = numbers.split_first() else { bail!("there must be at least one value") };
        let mix = Mix::of(numbers);
        let first = if mix.is_weak() { first.clone() } else { self.convert(first, mix.operation()?)?.into() };
        rest.iter().try_fold(first, |best, next| match (&best, next) {
            (&Value::Int(a), &Value::Int(b)) => Ok(Value::Int(if is_max { a.max(b) } else { a.min(b) })),
            (&Value::Scalar(Scalar { dtype, id, .. }), _) if !dtype.is_float() => {
                let op = match (dtype, is_max) {
                    (DType::Bool, false) => Op::Pand,
                    (DType::Bool, true) => Op::Por,
                    (_, false) => for_integer(dtype, [Op::Imin, Op::Umin, Op::Lmin, Op::Ulmin]),
                    (_, true) => for_integer(dtype, [Op::Imax, Op::Umax, Op::Lmax, Op::Ulmax]),
                };
                let next = self.convert(next, dtype)?;
                Ok(Scalar::new(dtype, self.op(op, &[id, next.id])).into())
            }
            _ => self.real(if is_max { &MAX } else { &MIN }, &[best, next.clone()]),
        })
    }

    fn bitcast(&mut self, value: &Value, to: DType) -> Flow<Value> {
        self.require_number(value)?;
        // A literal has no width of its own, and takes the one that is asked for.
        let from = match (value.dtype(), value.is_float(), to.size()) {
            (Some(dtype), ..) => dtype,
            (None, true, 8) => DType::F64,
            (None, true, _) => DType::F32,
            (None, false, size) => match [DType::U8, DType::U16, DType::U32, DType::U64][size.ilog2() as usize] {
                dtype if self.known_integer(value).is_some_and(|n| matches!(n >> dtype.bits(), 0 | -1)) => dtype,
                _ => Mix::of([value]).operation()?,
            },
        };
        if from.size() != to.size() {
            bail!("cannot take the bits of {} as {}", with_article(from), with_article(to); "the two must have one width");
        }
        let source = self.convert(value, from)?;
        let id = self.stored(source);
        let id = self.reinterpret(id, to.register());
        Ok(if to == DType::Bool { self.loaded(to, id) } else { self.wrap(to, id) }.into())
    }

    /// Counts within the width of the value's own type.
    fn count_bits(&mut self, forms: [Op; 2], value: &Value) -> Flow<Value> {
        self.require_integer(value)?;
        let value = self.counted(value)?;
        let Scalar { dtype, id, .. } = self.alone(&value)?;
        let spare = u64::from(32u32.saturating_sub(dtype.bits()));
        let bits = if spare == 0 { id } else { self.op_with(Op::And, id, u64::from(u32::MAX) >> spare) };
        let count = self.op(for_width(dtype, forms), &[bits]);
        let count = if forms[0] == Op::Clz && spare != 0 { self.op_with(Op::Isub, count, spare) } else { count };
        Ok(Scalar::new(DType::I32, count).into())
    }

    /// The upper half of the full product.
    fn mul_hi(&mut self, factors: &[Value]) -> Flow<Value> {
        factors.iter().try_for_each(|factor| self.require_integer(factor))?;
        let dtype = Mix::of(factors).operation()?;
        if dtype.size() < 4 {
            bail!("`mul_hi` takes integers of 32 or 64 bits, not {dtype}");
        }
        let (a, b) = (self.convert(&factors[0], dtype)?, self.convert(&factors[1], dtype)?);
        let mut high = self.op(for_integer(dtype, [Op::SmulHi, Op::ImulHi, Op::LmulHi, Op::LmulHi]), &[a.id, b.id]);
        if dtype == DType::I64 {
            // Read as unsigned, a negative factor is 2^64 too large.
            for (factor, other) in [(a, b), (b, a)] {
                let is_negative = self.compare(CompareOp::Less, &factor.into(), &Value::Int(0))?;
                let corrected = self.op(Op::Lsub, &[high, other.id]);
                high = self.select(is_negative.id, corrected, high);
            }
        }
        Ok(Scalar::new(dtype, high).into())
    }
}
