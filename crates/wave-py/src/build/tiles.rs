//! Tile kernels under construction. Arrays go by their names.

use std::collections::HashMap;

use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use wave_sdk::build::{self, Built, Extent, Fold, Part, Position, Schedule};
use wave_sdk::isa::{AtomicOp, ReduceOp};
use wave_sdk::{DType, Options};

use super::{Axis, Call, Index, Integer, Span, Type, Value, View, formula, index};
use crate::errors::OrRaise;
use crate::interpreter::detached;
use crate::module::Module;
use crate::numbers::require_number;

#[pyclass(subclass, module = "wave_gpu._native")]
pub struct TileBuilder {
    builder: build::TileBuilder,
    arrays: HashMap<String, build::Array>,
    axes: Vec<Py<Axis>>,
}

fn fold(name: &str) -> PyResult<Fold> {
    Ok(match name {
        "add" => Fold::Simple(ReduceOp::Add),
        "min" => Fold::Simple(ReduceOp::Min),
        "max" => Fold::Simple(ReduceOp::Max),
        "minimum" => Fold::Minimum,
        "maximum" => Fold::Maximum,
        _ => return Err(PyValueError::new_err(format!("'{name}' is no way to combine elements"))),
    })
}

fn axes(given: &Bound<'_, PyAny>) -> PyResult<Vec<build::Axis>> {
    given.try_iter()?.map(|axis| Ok(axis?.cast::<Axis>()?.get().axis)).collect()
}

fn values(given: &[Bound<'_, Value>]) -> Vec<build::Value> {
    given.iter().map(|value| value.get().value).collect()
}

impl TileBuilder {
    fn handles(&self, py: Python<'_>, axes: impl Iterator<Item = build::Axis>) -> PyResult<Py<PyTuple>> {
        let handles: Vec<_> = axes.map(|axis| self.axes[axis.position()].bind(py)).collect();
        PyTuple::new(py, handles).map(Bound::unbind)
    }

    fn given(&self, py: Python<'_>, value: build::Value) -> PyResult<Value> {
        Ok(Value { value, axes: self.handles(py, value.axes())? })
    }

    fn all_given(&self, py: Python<'_>, values: Vec<build::Value>) -> PyResult<Vec<Value>> {
        values.into_iter().map(|value| self.given(py, value)).collect()
    }

    fn make(
        &mut self,
        py: Python<'_>,
        step: impl FnOnce(&mut build::TileBuilder) -> Built<build::Value>,
    ) -> PyResult<Value> {
        let value = step(&mut self.builder).or_raise()?;
        self.given(py, value)
    }

    fn named(&self, array: &str) -> PyResult<build::Array> {
        self.arrays.get(array).copied().ok_or_else(|| PyKeyError::new_err(array.to_owned()))
    }
}

#[pymethods]
impl TileBuilder {
    #[new]
    #[pyo3(signature = (name, *_others, **_keywords))]
    fn new(name: &str, _others: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self { builder: build::TileBuilder::new(name), arrays: HashMap::new(), axes: Vec::new() }
    }

    fn locate(&mut self, file: &Bound<'_, pyo3::types::PyString>, line: u32) {
        self.builder.locate(&file.to_string_lossy(), line);
    }

    fn scalar(&mut self, py: Python<'_>, name: &str, dtype: Type) -> PyResult<Value> {
        self.make(py, |builder| Ok(builder.scalar(name, dtype.0)))
    }

    fn array(&mut self, name: &str, element: Type, rank: u8) {
        self.arrays.insert(name.into(), self.builder.array(name, element.0, rank));
    }

    /// Its extent is at `most` that, and may be asked to be exactly that or the whole size.
    #[pyo3(signature = (dim, size, most = None, is_exact = false))]
    fn axis(
        &mut self,
        dim: Bound<'_, PyAny>,
        size: Option<Index>,
        most: Option<u32>,
        is_exact: bool,
    ) -> PyResult<Py<Axis>> {
        let extent = match is_exact {
            true => most.map_or(Extent::Whole, Extent::Fixed),
            false => most.map_or(Extent::Auto, Extent::Preferred),
        };
        let axis = self.builder.axis(dim.to_string(), size.map(|size| size.0), extent).or_raise()?;
        let py = dim.py();
        self.axes.push(Py::new(py, Axis { axis, extent, dim: dim.unbind() })?);
        Ok(self.axes[axis.position()].clone_ref(py))
    }

    fn axes_of(&self, py: Python<'_>, subject: &Bound<'_, PyAny>) -> PyResult<Py<PyTuple>> {
        match subject.cast::<Call>() {
            Ok(call) => self.handles(py, call.get().0.operands().iter().flat_map(|operand| operand.axes())),
            Err(_) => self.handles(py, build::Axis::of(&subject.extract::<Index>()?.0)),
        }
    }

    fn length(&mut self, array: &str, axis: u8) -> PyResult<Index> {
        Ok(Index(self.builder.length(self.named(array)?, axis)))
    }

    fn extent(&mut self, axis: &Axis) -> PyResult<Index> {
        self.builder.extent(axis.axis).map(Index).or_raise()
    }

    fn coordinate(&mut self, axis: &Axis) -> PyResult<Index> {
        self.builder.coordinate(axis.axis).map(Index).or_raise()
    }

    fn group(&mut self, count: Index) -> PyResult<Index> {
        self.builder.group(&count.0).map(Index).or_raise()
    }

    fn share_out(&mut self, axis: &Axis, size: Index) -> PyResult<Index> {
        self.builder.share_out(axis.axis, &size.0).map(Index).or_raise()
    }

    fn natural(&mut self, value: &Value) {
        self.builder.natural(value.value);
    }

    fn aligned(&mut self, value: &Value, axis: &Axis) {
        self.builder.aligned(value.value, axis.axis);
    }

    fn integer(&mut self, py: Python<'_>, index: Index) -> PyResult<Value> {
        self.make(py, |builder| builder.integer(&index.0))
    }

    fn is_natural(&self, index: Index) -> bool {
        self.builder.is_natural(&index.0)
    }

    fn consecutive(&self, py: Python<'_>, index: Index) -> Option<(Py<Axis>, Index)> {
        self.builder.consecutive(&index.0).map(|(axis, start)| (self.axes[axis.position()].clone_ref(py), Index(start)))
    }

    fn integer_of(&mut self, value: &Value, is_plain: bool) -> Integer {
        Integer(self.builder.integer_of(value.value, is_plain))
    }

    fn integer_value(&mut self, py: Python<'_>, number: Integer) -> PyResult<Value> {
        self.make(py, |builder| builder.integer_value(&number.0))
    }

    fn wide(&mut self, py: Python<'_>, number: Integer) -> PyResult<Value> {
        self.make(py, |builder| builder.wide(&number.0))
    }

    fn settled(&mut self, number: Integer) -> PyResult<Integer> {
        self.builder.settled(&number.0).map(Integer).or_raise()
    }

    fn cast(&mut self, number: Integer, dtype: Option<Type>) -> PyResult<Integer> {
        self.builder.cast(&number.0, dtype.map(|dtype| dtype.0)).map(Integer).or_raise()
    }

    #[pyo3(signature = (op, *operands))]
    fn apply(&mut self, op: &str, operands: Vec<Integer>) -> PyResult<Integer> {
        let operands: Vec<_> = operands.into_iter().map(|operand| operand.0).collect();
        self.builder.apply(index::operator(op, operands.len())?, &operands).map(Integer).or_raise()
    }

    fn narrowed(&mut self, number: Integer, otherwise: Index) -> PyResult<Index> {
        self.builder.narrowed(&number.0, &otherwise.0).map(Index).or_raise()
    }

    fn saturated(&mut self, number: Integer) -> PyResult<Index> {
        self.builder.saturated(&number.0).map(Index).or_raise()
    }

    fn position(&mut self, number: Integer) -> PyResult<Index> {
        self.builder.position(&number.0).map(Index).or_raise()
    }

    #[pyo3(signature = (number, dtype, along = None))]
    fn constant(
        &mut self,
        number: &Bound<'_, PyAny>,
        dtype: Type,
        along: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Value> {
        let (scalar, along) = (require_number(number)?, along.map_or(Ok(Vec::new()), axes)?);
        self.make(number.py(), |builder| builder.constant(scalar, dtype.0, &along))
    }

    fn broadcast(&mut self, value: &Value, along: &Bound<'_, PyAny>) -> PyResult<Value> {
        let all = axes(along)?;
        self.make(along.py(), |builder| builder.broadcast(value.value, &all))
    }

    /// `plain` says of the first operands whether each is a plain integer.
    #[pyo3(signature = (function, operands, result, *, plain = Vec::new(), checks = true, fast_math = false, default_float = Type(DType::F32)))]
    #[allow(clippy::too_many_arguments)]
    fn prepare(
        &mut self,
        function: &Bound<'_, PyAny>,
        operands: Vec<Bound<'_, Value>>,
        result: Type,
        plain: Vec<bool>,
        checks: bool,
        fast_math: bool,
        default_float: Type,
    ) -> PyResult<Call> {
        let options =
            Options { fast_math, bounds_check: checks, default_float: Some(default_float.0), ..Options::default() };
        let operands: Vec<_> =
            values(&operands).into_iter().zip(plain.into_iter().chain(std::iter::repeat(false))).collect();
        let (py, function) = (function.py(), formula::function(function)?);
        detached(py, || Ok(self.builder.prepare(&function, &operands, result.0, &options)?)).map(Call)
    }

    fn call(&mut self, py: Python<'_>, call: &Call) -> PyResult<Value> {
        self.make(py, |builder| Ok(builder.call(&call.0)))
    }

    fn assert_on(&mut self, call: &Call, is_used: Index) -> PyResult<()> {
        self.builder.assert(&call.0, &is_used.0).or_raise()
    }

    fn select(&mut self, py: Python<'_>, condition: Index, then: &Value, otherwise: &Value) -> PyResult<Value> {
        self.make(py, |builder| {
            builder.condition(&condition.0).map(|test| builder.select(test, then.value, otherwise.value))
        })
    }

    fn combine(&mut self, py: Python<'_>, op: &str, a: &Value, b: &Value) -> PyResult<Value> {
        let fold = fold(op)?;
        self.make(py, |builder| Ok(builder.combine(fold, a.value, b.value)))
    }

    fn pad(&mut self, span: &Span, value: &Value, fill: &Bound<'_, PyAny>) -> PyResult<Value> {
        let scalar = require_number(fill)?;
        self.make(fill.py(), |builder| Ok(builder.pad(span.0, value.value, scalar)))
    }

    fn reduce(&mut self, py: Python<'_>, op: &str, axis: &Axis, value: &Value) -> PyResult<Value> {
        let fold = fold(op)?;
        self.make(py, |builder| builder.reduce(fold, axis.axis, value.value))
    }

    fn scan(&mut self, py: Python<'_>, axis: &Axis, value: &Value) -> PyResult<Value> {
        self.make(py, |builder| builder.scan(axis.axis, value.value))
    }

    fn mma(&mut self, py: Python<'_>, a: &Value, b: &Value, c: &Value) -> PyResult<Value> {
        self.make(py, |builder| Ok(builder.mma(a.value, b.value, c.value)))
    }

    #[pyo3(signature = (axis, start, end = None))]
    fn span(&mut self, axis: &Axis, start: Index, end: Option<Index>) -> PyResult<Span> {
        self.builder.span(axis.axis, &start.0, end.as_ref().map(|end| &end.0)).map(Span).or_raise()
    }

    /// Each position is a span or an index.
    #[pyo3(signature = (array, positions, mask = None))]
    fn view(
        &mut self,
        py: Python<'_>,
        array: &str,
        positions: Vec<Bound<'_, PyAny>>,
        mask: Option<Index>,
    ) -> PyResult<View> {
        let position = |given: &Bound<'_, PyAny>| match given.cast::<Span>() {
            Ok(span) => Ok(span.get().0.into()),
            Err(_) => self.builder.integer(&given.extract::<Index>()?.0).map(Position::At).or_raise(),
        };
        let positions = positions.iter().map(position).collect::<PyResult<Vec<_>>>()?;
        let view = self.builder.view(self.named(array)?, &positions, mask.as_ref().map(|mask| &mask.0)).or_raise()?;
        Ok(View { axes: self.handles(py, view.axes())?, view })
    }

    fn load(&mut self, py: Python<'_>, view: &View) -> PyResult<Value> {
        self.make(py, |builder| Ok(builder.load(&view.view)))
    }

    fn store(&mut self, view: &View, value: &Value) {
        self.builder.store(&view.view, value.value);
    }

    fn atomic(&mut self, py: Python<'_>, op: &str, view: &View, value: &Value) -> PyResult<Value> {
        let op = match fold(op)?.op() {
            ReduceOp::Min => AtomicOp::Min,
            ReduceOp::Max => AtomicOp::Max,
            _ => AtomicOp::Add,
        };
        self.make(py, |builder| Ok(builder.atomic(op, &view.view, value.value)))
    }

    fn fence(&mut self) {
        self.builder.fence();
    }

    fn check_index(&mut self, array: &str, axis: u8, is_used: Index, index: &Value) -> PyResult<()> {
        self.builder.check_index(self.named(array)?, axis, &is_used.0, index.value).or_raise()
    }

    /// The message is made of text and values.
    fn require(&mut self, condition: Index, message: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        let part = |given: &Bound<'_, PyAny>| {
            given.cast::<Value>().map_or_else(|_| Part::Text(given.to_string()), |value| Part::Value(value.get().value))
        };
        self.builder.require(&condition.0, &message.iter().map(part).collect::<Vec<_>>()).or_raise()
    }

    fn begin_loop(
        &mut self,
        py: Python<'_>,
        bounds: [Index; 3],
        initial: Vec<Bound<'_, Value>>,
    ) -> PyResult<(Value, Vec<Value>)> {
        let (counter, carried) =
            self.builder.begin_loop(bounds.each_ref().map(|bound| &bound.0), &values(&initial)).or_raise()?;
        Ok((self.given(py, counter)?, self.all_given(py, carried)?))
    }

    fn break_if(&mut self, condition: Index, results: Vec<Bound<'_, Value>>) -> PyResult<()> {
        self.builder.break_if(&condition.0, &values(&results)).or_raise()
    }

    fn end_loop(&mut self, py: Python<'_>, following: Vec<Bound<'_, Value>>) -> PyResult<Vec<Value>> {
        let results = self.builder.end_loop(&values(&following)).or_raise()?;
        self.all_given(py, results)
    }

    fn begin_combining(&mut self, py: Python<'_>, tiles: Vec<Bound<'_, Value>>) -> PyResult<Vec<Value>> {
        let scalars = self.builder.begin_combining(&values(&tiles)).or_raise()?;
        self.all_given(py, scalars)
    }

    fn end_combining(
        &mut self,
        py: Python<'_>,
        axis: &Axis,
        is_scan: bool,
        combined: Vec<Bound<'_, Value>>,
    ) -> PyResult<Vec<Value>> {
        let results = self.builder.end_combining(axis.axis, is_scan, &values(&combined)).or_raise()?;
        self.all_given(py, results)
    }

    fn begin_if(&mut self, condition: Index) -> PyResult<()> {
        self.builder.begin_if(&condition.0).or_raise()
    }

    fn end_if(
        &mut self,
        py: Python<'_>,
        own: Vec<Bound<'_, Value>>,
        others: Vec<Bound<'_, Value>>,
    ) -> PyResult<Vec<Value>> {
        let results = self.builder.end_if(&values(&own), &values(&others)).or_raise()?;
        self.all_given(py, results)
    }

    #[pyo3(signature = (reproducible, wide_indices = false, waves = 0, stages = 0, split = true))]
    fn finish(
        &mut self,
        py: Python<'_>,
        reproducible: bool,
        wide_indices: bool,
        waves: u8,
        stages: u8,
        split: bool,
    ) -> PyResult<Module> {
        let builder = std::mem::replace(&mut self.builder, build::TileBuilder::new(""));
        detached(py, || Ok(builder.finish(Schedule { reproducible, split, wide_indices, waves, stages })?)).map(Module)
    }
}
