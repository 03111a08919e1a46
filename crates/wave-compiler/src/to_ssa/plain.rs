//! Plain integers: those that the user never gave a type, such as ids, extents and `range` variables.
//!
//! They are computed in 64 bits. [`wave_ir::passes::narrow`] takes that back wherever 32 will do.

use wave_ir::Operation;
use wave_isa::{DType, Op};

use super::iteration::text;
use super::promote::{Kind, holds, range_of};
use super::value::{Scalar, Value};
use super::{Checker, Flow};
use crate::syntax::CompareOp;

impl Checker<'_> {
    /// An integer as a plain one, if the language has those.
    pub(super) fn plain(&mut self, value: impl Into<Value>) -> Flow<Value> {
        let value = value.into();
        let beside_typed = match value {
            Value::Scalar(Scalar { dtype, plain: None, .. }) if self.frame.rules.has_plain_numbers() => {
                [DType::I32, DType::I64].into_iter().find(|&wider| holds(wider, dtype)).unwrap_or(DType::U64)
            }
            _ => return Ok(value),
        };
        match self.known_integer(&value) {
            Some(known) => Ok(Value::Int(known)),
            None => self.convert_to(&value, Kind::plain(beside_typed)).map(Value::from),
        }
    }

    /// A plain integer that was widened from 32 bits, as it was before. Anything else stays as it is.
    pub(super) fn unwidened(&self, value: &Value) -> Value {
        let &Value::Scalar(scalar @ Scalar { plain: Some(_), .. }) = value else { return value.clone() };
        let source = |(op, dtype)| Some((self.builder.function.defined_by(scalar.id, Operation::Pure(op))?[0], dtype));
        let widenings = [(Op::CvtI64I32, DType::I32), (Op::CvtI64U32, DType::U32)];
        match widenings.into_iter().filter(|_| scalar.dtype == DType::I64).find_map(source) {
            Some((id, dtype)) => Scalar { dtype, id, plain: None, ..scalar }.into(),
            None => value.clone(),
        }
    }

    /// Whether an integer is a plain one that a type may be too narrow for.
    pub(super) fn may_outgrow(&self, value: &Value, dtype: DType) -> bool {
        value.is_plain_integer()
            && match self.known_integer(value) {
                Some(known) => !range_of(dtype).contains(&known),
                None => self.unwidened(value).dtype().is_some_and(|own| !holds(dtype, own)),
            }
    }

    /// An integer in a type that must hold it. `reason` says why it has to.
    pub(super) fn fitted(&mut self, value: &Value, dtype: DType, reason: &str) -> Flow<Scalar> {
        self.require_within(value, range_of(dtype).into_inner(), &format!("{dtype}, {reason}"))?;
        self.convert(value, dtype)
    }

    /// A store casts, but not a plain integer that has outgrown an `i64`, nor the `int` of a float that is too large.
    pub(super) fn storable(&mut self, value: &Value, element: DType) -> Flow<Scalar> {
        let &Value::Scalar(Scalar { id, plain: Some(_), .. }) = value else { return self.convert(value, element) };
        let was_float = |op| self.builder.function.defined_by(id, Operation::Pure(op)).is_some();
        match element {
            DType::I32 if [Op::CvtI64F32, Op::CvtI64F64].into_iter().any(was_float) => {
                return self.fitted(value, element, "the array's type");
            }
            DType::I64 => self.need_whole(value),
            _ => {}
        }
        self.convert(value, element)
    }

    pub(super) fn require_within(&mut self, value: &Value, (least, greatest): (i128, i128), what: &str) -> Flow<()> {
        let above = self.compare(CompareOp::GreaterEqual, value, &Value::Int(least))?;
        let below = self.compare(CompareOp::LessEqual, value, &Value::Int(greatest))?;
        let fits = Scalar::new(DType::Bool, self.select(above.id, below.id, above.id));
        self.require_operand(fits, &[value.clone(), text(&format!(" does not fit in {what}: cast it"))])
    }

    /// Fails the thread where an operation has no result, unless the kernel has done without its checks.
    pub(super) fn require_operand(&mut self, condition: Scalar, message: &[Value]) -> Flow<()> {
        if self.frame.rules.checks_operands { self.require(condition, message) } else { Ok(()) }
    }
}
