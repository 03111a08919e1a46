//! Expressions and functions of single elements.

// In slots that a macro names, the lint takes pyo3's generated calls for ours.
#![allow(unsafe_op_in_unsafe_fn)]

use std::collections::HashMap;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use wave_sdk::build::{self, BinaryOp, CompareOp, Element, Function, Typing, UnaryOp};
use wave_sdk::compiler::{Constant, element};

use super::{Index, Type, literal};
use crate::errors::OrRaise;
use crate::interpreter::detached;
use crate::program::program;

/// `==` asks whether two are written alike, and a call replaces the operands. The other operators make new ones.
#[pyclass(frozen, skip_from_py_object, module = "wave_gpu._native")]
#[derive(Clone)]
pub struct Formula(pub build::Formula);

/// A formula, a number of Python's own, or an element type.
impl FromPyObject<'_, '_> for Formula {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let constant = match () {
            () if let Ok(formula) = given.cast::<Self>() => return Ok(formula.get().clone()),
            () if let Ok(truth) = given.cast::<PyBool>() => Constant::Bool(truth.is_true()),
            () if let Ok(float) = given.cast::<PyFloat>() => float.value().into(),
            () if given.is_instance_of::<PyInt>() => Constant::Int(literal(&given)?),
            () => Constant::DType(given.extract::<Type>()?.0),
        };
        Ok(Self(constant.into()))
    }
}

fn inner(formulas: Vec<Formula>) -> Vec<build::Formula> {
    formulas.into_iter().map(|formula| formula.0).collect()
}

macro_rules! methods {
    ([$($method:ident $($reflected:ident)? => $symbol:literal),+] $($rest:tt)+) => {
        #[pymethods]
        impl Formula {
            $(
                fn $method(&self, other: Self) -> PyResult<Self> {
                    self.apply($symbol, other)
                }

                $(fn $reflected(&self, other: Self) -> PyResult<Self> {
                    other.apply($symbol, self.clone())
                })?
            )+

            $($rest)+
        }
    };
}

methods! {
    [
        __add__ __radd__ => "+", __sub__ __rsub__ => "-", __mul__ __rmul__ => "*", __truediv__ __rtruediv__ => "/",
        __floordiv__ => "//", __mod__ => "%", __and__ => "&", __or__ => "|", __xor__ => "^", __lshift__ => "<<",
        __rshift__ => ">>", __lt__ => "<", __le__ => "<=", __gt__ => ">", __ge__ => ">=", equals => "==", differs => "!="
    ]

    #[new]
    fn new(value: Self) -> Self {
        value
    }

    #[staticmethod]
    fn operand(position: usize) -> Self {
        Self(build::Formula::operand(position))
    }

    #[staticmethod]
    #[pyo3(signature = (path, *arguments))]
    fn call(path: &str, arguments: Vec<Self>) -> Self {
        Self(build::Formula::call(path, &inner(arguments)))
    }

    #[staticmethod]
    fn of_index(index: Index, symbols: HashMap<Index, Self>) -> PyResult<Self> {
        build::Formula::of_index(&index.0, |symbol| Some(symbols.get(&Index(symbol.clone()))?.0.clone())).map(Self).or_raise()
    }

    /// Applies the operator or the comparison that Python writes so.
    fn apply(&self, symbol: &str, other: Self) -> PyResult<Self> {
        use {BinaryOp::*, CompareOp::*};
        let operators = [Add, Subtract, Multiply, Divide, FloorDivide, Modulo, Power, ShiftLeft, ShiftRight, And, Or, Xor];
        let comparisons = [("==", Equal), ("!=", NotEqual), ("<", Less), ("<=", LessEqual), (">", Greater), (">=", GreaterEqual)];
        match (operators.into_iter().find(|op| op.symbol() == symbol), comparisons.iter().find(|each| each.0 == symbol)) {
            (Some(op), _) => Ok(Self(self.0.binary(op, other.0))),
            (_, Some(&(_, op))) => Ok(Self(self.0.compare(op, other.0))),
            _ => Err(PyTypeError::new_err(format!("`{symbol}` is no operator"))),
        }
    }

    fn __pow__(&self, exponent: Self, _modulus: Option<Self>) -> PyResult<Self> {
        self.apply("**", exponent)
    }

    fn __neg__(&self) -> Self {
        Self(self.0.unary(UnaryOp::Negate))
    }

    fn __invert__(&self) -> Self {
        Self(self.0.unary(UnaryOp::Invert))
    }

    fn __abs__(&self) -> Self {
        Self::call("wave_gpu.abs", vec![self.clone()])
    }

    fn is_false(&self) -> Self {
        Self(self.0.unary(UnaryOp::Not))
    }

    fn select(&self, then: Self, otherwise: Self) -> Self {
        Self(self.0.select(then.0, otherwise.0))
    }

    fn cast(&self, dtype: Type) -> Self {
        Self(self.0.cast(dtype.0))
    }

    fn cast_like(&self, other: Self) -> Self {
        Self(self.0.cast_like(&other.0))
    }

    fn item(&self, index: Self) -> Self {
        Self(self.0.item(index.0))
    }

    #[pyo3(signature = (condition, message, *shown))]
    fn require(&self, condition: Self, message: &str, shown: Vec<Self>) -> Self {
        Self(self.0.require(&condition.0, message, &inner(shown)))
    }

    #[pyo3(signature = (*operands))]
    fn __call__(&self, operands: Vec<Self>) -> Self {
        Self(self.0.substitute(&inner(operands)))
    }

    #[getter]
    fn args(&self) -> Vec<Self> {
        self.0.operands().iter().cloned().map(Self).collect()
    }

    /// The number that it is, if it is a literal.
    #[getter]
    fn number(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match self.0.constant() {
            Some(&Constant::Bool(truth)) => truth.into_py_any(py),
            Some(&Constant::Int(integer)) => integer.into_py_any(py),
            Some(&Constant::Float(bits)) => f64::from_bits(bits).into_py_any(py),
            _ => Ok(py.None()),
        }
    }

    #[getter]
    fn feels_fast_math(&self) -> bool {
        self.0.feels_fast_math()
    }

    fn typing(&self, py: Python<'_>, operands: Vec<(Type, bool)>, default_float: Type) -> PyResult<Types> {
        typing(py, &self.0.clone().into(), operands, default_float)
    }

    fn __eq__(&self, other: &Bound<'_, PyAny>) -> bool {
        other.cast::<Self>().is_ok_and(|other| other.get().0 == self.0)
    }

    fn __hash__(&self) -> u64 {
        self.0.fingerprint()
    }

    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err("a formula has no value yet"))
    }
}

/// A function of numbers that a user wrote.
#[pyclass(frozen, module = "wave_gpu._native")]
pub struct ElementFunction(Function);

#[pymethods]
impl ElementFunction {
    /// Takes its text, or the closures that `wave_gpu._resolve` found.
    #[new]
    fn new(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let function = match source.extract() {
            Ok(text) => element::ElementFunction::parse(text).or_raise()?,
            Err(_) => program(source)?.into(),
        };
        Ok(Self(Function::Written(Arc::new(function))))
    }

    fn typing(&self, py: Python<'_>, operands: Vec<(Type, bool)>, default_float: Type) -> PyResult<Types> {
        typing(py, &self.0, operands, default_float)
    }
}

/// The result's type, whether it is plain, and the positions of the operands that are read as `f64`.
type Types = (Type, bool, Vec<usize>);

fn typing(py: Python<'_>, function: &Function, operands: Vec<(Type, bool)>, default_float: Type) -> PyResult<Types> {
    let operands: Vec<_> = operands.into_iter().map(|(Type(dtype), is_plain)| Element { dtype, is_plain }).collect();
    let Typing { result, doubles } = detached(py, || Ok(function.typing(&operands, default_float.0)?))?;
    Ok((Type(result.dtype), result.is_plain, doubles))
}

pub fn function(given: &Bound<'_, PyAny>) -> PyResult<Function> {
    match given.cast::<ElementFunction>() {
        Ok(written) => Ok(written.get().0.clone()),
        Err(_) => Ok(given.extract::<Formula>()?.0.into()),
    }
}
