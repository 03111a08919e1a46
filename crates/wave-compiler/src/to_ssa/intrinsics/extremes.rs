//! The least and the greatest of some numbers.

use wave_isa::{DType, Op};

use super::real::{GREATER, LESSER, MAX, MIN, Real};
use crate::syntax::CompareOp;
use crate::to_ssa::convert::for_integer;
use crate::to_ssa::promote::Kind;
use crate::to_ssa::value::{Unit, Value};
use crate::to_ssa::{Checker, Flow};

impl Checker<'_> {
    /// `min` or `max`, of several arguments or of the items of one. Python's keep the first unless a later one beats
    /// it, and those of the other languages skip any NaN.
    pub(super) fn builtin_extreme(&mut self, is_max: bool, arguments: &Value) -> Flow<Value> {
        let of_floats = if self.is_python() { [&LESSER, &GREATER] } else { [&MIN, &MAX] }[usize::from(is_max)];
        match arguments.as_tuple().unwrap_or_default() {
            [one] if let Some(items) = one.as_tuple() => self.extreme(is_max, of_floats, items),
            [one] => {
                let is_max = self.boolean(is_max).into();
                self.library(Unit::Generic, "extreme", &[one.clone(), is_max])
            }
            several => self.extreme(is_max, of_floats, several),
        }
    }

    pub(super) fn extreme(&mut self, is_max: bool, of_floats: &'static Real, numbers: &[Value]) -> Flow<Value> {
        self.spend(numbers.len())?;
        numbers.iter().try_for_each(|number| self.require_number(number))?;
        let Some((first, rest)) = numbers.split_first() else { bail!("there must be at least one value") };
        if !numbers.iter().any(Value::is_float) {
            return rest.iter().try_fold(first.clone(), |best, next| self.integer_extreme(is_max, &best, next));
        }
        let mix = self.mix(numbers);
        numbers.iter().try_for_each(|number| self.require_unrounded(number, mix.real()))?;
        let is_plain = mix.gives_plain_float() || numbers.iter().all(|number| number.as_float().is_some());
        let first = if is_plain { first.clone() } else { self.convert(first, mix.real())?.into() };
        rest.iter().try_fold(first, |best, next| self.real(of_floats, &[best, next.clone()]))
    }

    pub(in crate::to_ssa) fn integer_extreme(&mut self, is_max: bool, a: &Value, b: &Value) -> Flow<Value> {
        if let (&Value::Int(a), &Value::Int(b)) = (a, b) {
            return Ok(Value::Int(if is_max { a.max(b) } else { a.min(b) }));
        }
        self.need_whole(a);
        self.need_whole(b);
        let is_u64 = |side: &Value| match self.known_integer(side) {
            Some(known) if side.dtype().is_none() => known > i64::MAX.into(),
            _ => side.dtype() == Some(DType::U64),
        };
        let has_sign =
            |side: &Value| self.known_integer(side).map_or(side.dtype().is_some_and(DType::is_signed), |n| n < 0);
        if self.frame.rules.has_plain_numbers() && (is_u64(a) && has_sign(b) || is_u64(b) && has_sign(a)) {
            // No type holds both, but the greater is not negative, and the lesser is not above the signed one.
            let (dtype, op) = if is_max { (DType::U64, CompareOp::Greater) } else { (DType::I64, CompareOp::Less) };
            let decides = if is_u64(a) == is_max { a } else { b };
            let kind = if decides.is_plain_integer() { Kind::plain(dtype) } else { Kind::typed(dtype) };
            let (is_first, a, b) = (self.compare(op, a, b)?, self.convert(a, dtype)?, self.convert(b, dtype)?);
            return Ok(kind.of(self.select(is_first.id, a.id, b.id)).into());
        }
        let kind = self.mix([a, b]).extreme()?;
        let op = match (kind.dtype, is_max) {
            (DType::Bool, false) => Op::Pand,
            (DType::Bool, true) => Op::Por,
            (dtype, false) => for_integer(dtype, [Op::Imin, Op::Umin, Op::Lmin, Op::Ulmin]),
            (dtype, true) => for_integer(dtype, [Op::Imax, Op::Umax, Op::Lmax, Op::Ulmax]),
        };
        let operands = [self.convert(a, kind.dtype)?.id, self.convert(b, kind.dtype)?.id];
        Ok(kind.of(self.op(op, &operands)).into())
    }
}
