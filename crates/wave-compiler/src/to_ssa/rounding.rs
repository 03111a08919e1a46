//! From a float to a whole number. A quotient of integers is rounded in integers, since a float may lack its digits.

use wave_isa::{DType, Op};

use super::convert::for_width;
use super::intrinsics::{CEIL, FLOOR, LOG2, LOG10, RINT, Real, SQRT, TRUNC};
use super::iteration::text;
use super::promote::{Kind, range_of};
use super::value::{Scalar, Unit, Value};
use super::weak::Step;
use super::{Checker, Flow};
use crate::syntax::{BinaryOp, CompareOp};

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    Down,
    Up,
    TowardZero,
    /// To the even neighbour on a tie.
    Nearest,
}

impl Rounding {
    fn of_floats(self) -> &'static Real {
        match self {
            Self::Down => &FLOOR,
            Self::Up => &CEIL,
            Self::TowardZero => &TRUNC,
            Self::Nearest => &RINT,
        }
    }
}

impl Checker<'_> {
    /// The integer that a number is sure to be. A float stands for one only where it would be an `f32`, since an
    /// `f64` is what Python has.
    fn as_integer(&self, value: &Value) -> Option<Value> {
        match *value {
            _ if value.is_integral() => Some(value.clone()),
            _ if self.frame.rules.default_float != DType::F32 => None,
            Value::Float(literal) if literal.fract() == 0.0 && literal.abs() <= 2f64.powi(53) && literal != 0.0 => {
                Some(Value::Int(literal as i128))
            }
            Value::Weak(weak) if let (Step::Integer, [integer]) = self.weak.recipe(weak) => Some(integer.clone()),
            _ => None,
        }
    }

    /// The integers whose quotient a float is.
    pub(super) fn as_quotient(&self, value: &Value) -> Option<[Value; 2]> {
        let sides = match *value {
            Value::Scalar(scalar) => self.quotients.get(&scalar.id)?.clone(),
            Value::Weak(weak) if let (Step::Binary(BinaryOp::Divide), [a, b]) = self.weak.recipe(weak) => {
                [self.as_integer(a)?, self.as_integer(b)?]
            }
            Value::Weak(_) => [self.as_integer(value)?, Value::Int(1)],
            _ => return None,
        };
        self.mix(&sides).integer().is_ok().then_some(sides)
    }

    pub(super) fn round_quotient(&mut self, rounding: Rounding, sides: [Value; 2]) -> Flow<Value> {
        // What has 64 bits by its type keeps it, as it does in `int`.
        let [a, b] = sides;
        let (a, b) = (self.int(&a)?, self.int(&b)?);
        match rounding {
            _ if matches!(b, Value::Int(1)) => Ok(a),
            Rounding::Down => self.binary(BinaryOp::FloorDivide, &a, &b),
            Rounding::TowardZero => self.binary(BinaryOp::Quotient, &a, &b),
            Rounding::Up => self.library(Unit::Generic, "cdiv", &[a, b]),
            Rounding::Nearest => self.library(Unit::Generic, "nearest_quotient", &[a, b]),
        }
    }

    /// The same where a zero divisor is no error: it counts as 1. Also gives whether the divisor was another.
    fn round_any_quotient(&mut self, rounding: Rounding, [a, b]: [Value; 2]) -> Flow<(Value, Scalar)> {
        if self.divides_safely(&a, &b) {
            return Ok((self.round_quotient(rounding, [a, b])?, self.boolean(true)));
        }
        let is_finite = self.truth(&b)?;
        let is_zero = self.not(is_finite).into();
        let divisor = self.binary(BinaryOp::Or, &b, &is_zero)?;
        Ok((self.round_quotient(rounding, [a, divisor])?, is_finite))
    }

    /// A cast of a quotient to an integer type. It saturates, as that of any float does.
    pub(super) fn cast_quotient(&mut self, sides: [Value; 2], to: DType) -> Flow<Scalar> {
        let (exact, is_finite) = self.round_any_quotient(Rounding::TowardZero, sides)?;
        let (least, greatest) = range_of(to).into_inner();
        let raised = self.integer_extreme(true, &exact, &Value::Int(least))?;
        let saturated = self.integer_extreme(false, &raised, &Value::Int(greatest.min(i64::MAX.into())))?;
        let mut result = self.convert(if to == DType::U64 { &raised } else { &saturated }, to)?;
        for (op, limit) in [(CompareOp::Less, least), (CompareOp::Greater, greatest)] {
            let (is_that_way, limit) = (self.compare(op, &exact, &Value::Int(0))?, self.constant(to, limit as u64));
            let of_infinity = self.select(is_that_way.id, limit.id, result.id);
            result.id = self.select(is_finite.id, result.id, of_infinity);
        }
        Ok(result)
    }

    /// The rounded square root or base-2 logarithm of an integer, where an `f32` could land on the wrong side.
    fn round_function(&mut self, rounding: Rounding, value: &Value) -> Flow<Option<Value>> {
        let Value::Weak(weak) = *value else { return Ok(None) };
        let (Step::Real(function), [operand]) = self.weak.recipe(weak) else { return Ok(None) };
        let routine = match rounding {
            _ if self.frame.rules.default_float != DType::F32 => return Ok(None),
            Rounding::Down | Rounding::TowardZero if function.is(&SQRT) => "root_below",
            Rounding::Up if function.is(&SQRT) => "root_above",
            Rounding::Down | Rounding::TowardZero if function.is(&LOG2) => "log2_below",
            Rounding::Up if function.is(&LOG2) => "log2_above",
            Rounding::Down | Rounding::TowardZero if function.is(&LOG10) => "log10_below",
            Rounding::Up if function.is(&LOG10) => "log10_above",
            _ => return Ok(None),
        };
        let Some(integer) = self.as_integer(operand) else { return Ok(None) };
        self.int(&integer).and_then(|integer| self.library(Unit::Generic, routine, &[integer])).map(Some)
    }

    /// Rounds a float to a whole number that is still a float. An integer is one already.
    pub(super) fn whole(&mut self, rounding: Rounding, value: &Value) -> Flow<Value> {
        match self.as_quotient(value) {
            _ if value.is_integral() => Ok(value.clone()),
            Some(sides) => match self.round_any_quotient(rounding, sides)? {
                (integer, is_finite) if self.bits(is_finite) == Some(1) => self.float(&integer),
                // A typed zero divides to an infinity, where a false bool raises.
                (integer, is_finite) => {
                    let divisor = self.convert(&is_finite.into(), DType::I32)?;
                    self.binary(BinaryOp::Divide, &integer, &divisor.into())
                }
            },
            None => self.real(rounding.of_floats(), std::slice::from_ref(value)),
        }
    }

    /// Python's `math.floor`, `math.ceil` and `round`.
    pub(super) fn rounded(&mut self, rounding: Rounding, value: &Value) -> Flow<Value> {
        match self.as_quotient(value) {
            Some(sides) => self.round_quotient(rounding, sides),
            None if let Some(exact) = self.round_function(rounding, value)? => Ok(exact),
            None => self.whole(rounding, value).and_then(|whole| self.int(&whole)),
        }
    }

    /// Python's `int`. The result is plain, unless the operand is a typed integer of 64 bits.
    pub(super) fn int(&mut self, value: &Value) -> Flow<Value> {
        self.require_number(value)?;
        let float = match *value {
            Value::Float(literal) if literal.abs() < 2f64.powi(127) => return Ok(Value::Int(literal as i128)),
            Value::Scalar(Scalar { dtype: DType::I64 | DType::U64, .. }) => return Ok(value.clone()),
            _ if value.is_integral() => return self.plain(value.clone()),
            _ if let Some(sides) = self.as_quotient(value) => return self.round_quotient(Rounding::TowardZero, sides),
            _ if let Some(exact) = self.round_function(Rounding::TowardZero, value)? => return Ok(exact),
            Value::Weak(weak) => self.materialize_for_integer(weak)?,
            _ => self.alone(value).map(|scalar| self.widen(scalar))?,
        };
        let least = *range_of(DType::I64).start() as f64;
        let bounds =
            [self.convert(&Value::Float(least), float.dtype)?, self.convert(&Value::Float(-least), float.dtype)?];
        let above = self.op(for_width(float.dtype, [Op::FcmpGe, Op::DcmpGe]), &[float.id, bounds[0].id]);
        let below = self.op(for_width(float.dtype, [Op::FcmpLt, Op::DcmpLt]), &[float.id, bounds[1].id]);
        let fits = Scalar::new(DType::Bool, self.op(Op::Pand, &[above, below]));
        self.require_operand(fits, &[text("cannot convert "), float.into(), text(" to an integer of 64 bits")])?;
        if matches!(value, Value::Weak(_)) {
            self.require_whole_digits(float)?;
        }
        let beside_typed = if value.dtype() == Some(DType::F64) { DType::I64 } else { DType::I32 };
        self.convert_to(&float.into(), Kind::plain(beside_typed)).map(Value::from)
    }

    /// Python's `float`, of a number.
    pub(super) fn float(&mut self, value: &Value) -> Flow<Value> {
        self.require_number(value)?;
        let mut mix = self.mix([value]);
        match value {
            Value::Weak(_) => Ok(value.clone()),
            _ if let Some(literal) = value.as_float() => Ok(Value::Float(literal)),
            _ if mix.gives_plain_float() => Ok(self.plain_float(Step::Integer, std::slice::from_ref(value))),
            _ => {
                let wider =
                    if self.frame.rules.has_plain_numbers() { self.frame.rules.default_float } else { DType::F32 };
                mix.add_type(mix.real());
                mix.add_type(wider);
                self.convert(value, mix.real()).map(Value::from)
            }
        }
    }
}
