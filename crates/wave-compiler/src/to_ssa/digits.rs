//! Where the default float is `f32`: keeping the digits that Python would keep, or failing, with no `f64` instruction.

use wave_ir::Input;
use wave_isa::{DType, Op};

use super::iteration::text;
use super::value::{Scalar, Value};
use super::weak::Step;
use super::{Checker, Flow};
use crate::syntax::{BinaryOp, CompareOp};

/// Up to here, an `f32` holds every integer.
const EXACT_INTEGERS: i128 = 1 << f32::MANTISSA_DIGITS;
const CURE: &str = "pass `default_float=\"f64\"`";

impl Checker<'_> {
    /// Whether plain floats are `f32` only because nobody said otherwise.
    fn is_single_by_default(&self) -> bool {
        self.is_python() && self.frame.rules.default_float == DType::F32 && self.options.default_float.is_none()
    }

    /// The bits of the `f64` that was passed, if a value is a float argument.
    pub(super) fn argument_bits(&mut self, value: &Value) -> Option<Value> {
        let &Value::Weak(weak) = value else { return None };
        let (&Step::Parameter(number), _) = self.weak.recipe(weak) else { return None };
        Some(Scalar::new(DType::U64, self.builder.input(Input::Param(number, DType::U64))).into())
    }

    /// What rounding to `f32` takes from a literal, an argument or an integer of the data.
    pub(super) fn rounding_error(&mut self, value: &Value) -> Flow<Value> {
        match (self.argument_bits(value), value.as_float()) {
            (Some(bits), _) => self.core("double_rounding_error", &[bits]),
            (_, Some(exact)) if (exact as f32).is_finite() => Ok(Value::Float(exact - f64::from(exact as f32))),
            (_, Some(_)) => Ok(Value::Float(0.0)),
            _ => self.core("integer_rounding_error", std::slice::from_ref(value)),
        }
    }

    /// Whether a sum or a difference of these may cancel digits that `f32` has already lost, as `t - t0` does.
    pub(super) fn may_cancel(&self, operands: &[Value]) -> bool {
        let is_argument =
            |side: &Value| matches!(*side, Value::Weak(weak) if matches!(self.weak.recipe(weak).0, Step::Parameter(_)));
        let is_data = |side: &Value| matches!(side.dtype(), Some(DType::I32 | DType::U32));
        let is_large = |side: &Value| side.as_float().is_some_and(|size| size.abs() >= EXACT_INTEGERS as f64 / 2.0);
        operands.iter().all(|side| is_argument(side) || is_data(side) || side.as_float().is_some())
            && (operands.iter().any(is_argument) || operands.iter().any(is_data) && operands.iter().any(is_large))
    }

    /// Gives a sum or a difference what the rounding of its operands took from it.
    pub(super) fn compensate(&mut self, op: BinaryOp, operands: &[Value], rough: Scalar) -> Flow<Scalar> {
        let errors = [self.rounding_error(&operands[0])?, self.rounding_error(&operands[1])?];
        let error = self.binary(op, &errors[0], &errors[1])?;
        let error = self.convert(&error, DType::F32)?;
        // Adding a zero could change the sign of one.
        let (is_inexact, sum) = (self.truth(&error.into())?, self.op(Op::Fadd, &[rough.id, error.id]));
        Ok(Scalar::new(DType::F32, self.select(is_inexact.id, sum, rough.id)))
    }

    /// Fails if a product of arguments has left the range of `f32` on its way to another, as `h * h / m` may.
    pub(super) fn require_in_range(&mut self, product: &Value, factors: &[Value]) -> Flow<()> {
        if !self.is_single_by_default() {
            return Ok(());
        }
        let factors = factors.iter().map(|factor| self.convert(factor, DType::F32).map(Value::from));
        let arguments = [Ok(product.clone())].into_iter().chain(factors).collect::<Flow<Vec<_>>>()?;
        let holds = self.core("kept_range", &arguments).and_then(|holds| self.truth(&holds))?;
        let problem =
            format!("a product of float arguments leaves the range of f32: compute it before the launch, or {CURE}");
        self.require_operand(holds, &[text(&problem)])
    }

    /// Fails if an `f32` that stands for a plain float is too large to give Python's integer.
    pub(super) fn require_whole_digits(&mut self, float: Scalar) -> Flow<()> {
        if float.dtype != DType::F32 || !self.is_single_by_default() {
            return Ok(());
        }
        let size = Scalar::new(DType::F32, self.op(Op::Fabs, &[float.id])).into();
        let holds = self.compare(CompareOp::LessEqual, &size, &Value::Float(EXACT_INTEGERS as f64))?;
        self.require_operand(
            holds,
            &[float.into(), text(&format!(" is too large for f32 to give its integer: {CURE}"))],
        )
    }

    /// Fails if an integer is rounded as it stands in for a float, as in `min(math.inf, v)`. A kernel with floats in
    /// its data has only their precision to keep.
    pub(super) fn require_unrounded(&mut self, value: &Value, dtype: DType) -> Flow<()> {
        let has_floats = self.kernel().arrays.iter().any(|array| array.is_argument() && array.element.is_float());
        if has_floats || dtype != DType::F32 || !self.is_single_by_default() {
            return Ok(());
        }
        if !matches!(value.dtype(), Some(DType::I32 | DType::U32)) {
            return Ok(());
        }
        let error = self.rounding_error(value)?;
        let holds = self.compare(CompareOp::Equal, &error, &Value::Float(0.0))?;
        let problem =
            format!(" would be rounded, since it meets a float, which is f32: use an integer there, or {CURE}");
        self.require_operand(holds, &[value.clone(), text(&problem)])
    }
}
