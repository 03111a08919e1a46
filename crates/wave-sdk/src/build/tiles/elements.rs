//! Arithmetic on tiles.

use wave_isa::scalar::encode_float;
use wave_isa::tile::{FUNCTIONS, Fold, Operation};
use wave_isa::{Kernel, Op, Summary};

use super::{Axis, Span, TileBuilder, Value};
use crate::build::{Built, Element, Function, Index};
use crate::{CompileError, DType, Options, Scalar};

/// A function that has been compiled into a program, and its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    function: u16,
    operands: Vec<Value>,
    result: DType,
    can_fail: bool,
}

impl Call {
    /// Whether it has a check, which only [`TileBuilder::assert`] makes.
    pub fn can_fail(&self) -> bool {
        self.can_fail
    }

    /// What it applies to.
    pub fn operands(&self) -> &[Value] {
        &self.operands
    }
}

impl TileBuilder {
    /// A tile of one number. A float is rounded to its type, and an integer wraps.
    pub fn constant(&mut self, number: impl Into<Scalar>, dtype: DType, axes: &[Axis]) -> Built<Value> {
        let axes = self.declare_all(axes)?;
        Ok(self.filled(number.into(), dtype, axes))
    }

    pub(super) fn filled(&mut self, number: Scalar, dtype: DType, axes: u64) -> Value {
        let (float, integer) = match number {
            Scalar::Bool(truth) => (truth.into(), truth.into()),
            Scalar::Int(integer) => (integer as f64, integer),
            Scalar::Float(float) => (float, float as i128),
        };
        let bits = dtype.extend(if dtype.is_float() { encode_float(float, dtype) } else { integer as u64 });
        let constant = self.pure_along(Operation::Constant(bits), &[], dtype, axes);
        self.facts[constant.id as usize].is_natural = dtype == DType::I32 && bits as i32 >= 0;
        constant
    }

    /// A value with these axes too.
    pub fn broadcast(&mut self, value: Value, axes: &[Axis]) -> Built<Value> {
        let axes = self.declare_all(axes)?;
        Ok(self.spread(value, axes))
    }

    pub(super) fn spread(&mut self, value: Value, axes: u64) -> Value {
        if axes & !value.axes == 0 {
            return value;
        }
        self.pure_along(Operation::Broadcast, &[value], value.dtype, value.axes | axes)
    }

    /// Compiles a function for some operands, each with whether it is a plain integer. Of the options, it follows
    /// `fast_math`, `bounds_check` and `default_float`.
    pub fn prepare(
        &mut self,
        function: &Function,
        operands: &[(Value, bool)],
        result: DType,
        options: &Options,
    ) -> Built<Call> {
        let elements: Vec<_> =
            operands.iter().map(|&(value, is_plain)| Element { dtype: value.dtype, is_plain }).collect();
        let (kernel, functions) = (function.compile(&elements, result, options)?, &mut self.program.functions);
        let position = functions.iter().position(|known| *known == *kernel).unwrap_or_else(|| {
            functions.push(Kernel::clone(&kernel));
            functions.len() - 1
        });
        if position >= FUNCTIONS {
            return Err(CompileError::new(format!(
                "a kernel may apply at most {FUNCTIONS} different functions to its tiles"
            ))
            .hint("each number that is written into an operation makes another function: pass it in a tile instead"));
        }
        let operands = operands.iter().map(|&(value, _)| value).collect();
        Ok(Call { function: position as u16, operands, result, can_fail: Summary::of(&kernel).can_fault })
    }

    /// The result for each element, which is 0 where the function fails.
    pub fn call(&mut self, call: &Call) -> Value {
        self.pure(Operation::Map(call.function), &call.operands, call.result)
    }

    /// Faults if the function fails on an element for which the condition holds.
    pub fn assert(&mut self, call: &Call, is_used: &Index) -> Built<()> {
        self.check(Operation::Assert(call.function), is_used, &call.operands)
    }

    /// Applies a function to each element, and faults wherever it fails. Padding counts too.
    pub fn map(&mut self, function: &Function, operands: &[Value], result: DType) -> Built<Value> {
        let operands: Vec<_> = operands.iter().map(|&operand| (operand, false)).collect();
        let call = self.prepare(function, &operands, result, &Options::default())?;
        if call.can_fail {
            self.assert(&call, &true.into())?;
        }
        Ok(self.call(&call))
    }

    /// For each element, that of one tile or the other.
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let op = if then.dtype.size() == 8 { Op::Select64 } else { Op::Select };
        self.pure(Operation::Apply(op), &[condition, then, otherwise], then.dtype)
    }

    /// Combines two tiles of one type of 32 or 64 bits, as a reduction would.
    pub fn combine(&mut self, fold: Fold, a: Value, b: Value) -> Value {
        self.pure(fold.operation(a.dtype), &[a, b], a.dtype)
    }

    /// A value with `fill` in place of what a span leaves out.
    pub fn pad(&mut self, span: Span, value: Value, fill: impl Into<Scalar>) -> Value {
        let fill = self.filled(fill.into(), value.dtype, 0);
        self.pure(Operation::Pad(span.positions), &[value, fill], value.dtype)
    }

    /// Combines the elements along an axis.
    pub fn reduce(&mut self, fold: Fold, axis: Axis, value: Value) -> Built<Value> {
        let operation = Operation::Reduce(fold, self.declare(axis)?);
        Ok(self.emit(operation, &[value], value.dtype, value.axes & !axis.bit()))
    }

    /// The inclusive sums along an axis.
    pub fn scan(&mut self, axis: Axis, value: Value) -> Built<Value> {
        let operation = Operation::Scan(self.declare(axis)?);
        Ok(self.emit(operation, &[value], value.dtype, value.axes))
    }

    /// `c` plus the product of `a` and `b` along the axis that it lacks, on matrix units where there are any.
    pub fn mma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.emit(Operation::Mma, &[a, b, c], c.dtype, c.axes)
    }
}
