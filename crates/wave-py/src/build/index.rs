//! Sizes, positions and conditions.

use std::collections::HashMap;

use pyo3::IntoPyObjectExt;
use pyo3::basic::CompareOp;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt};
use wave_sdk::build::{self, Operator, Size, Sum, Symbol};

use super::{Value, literal};
use crate::errors::OrRaise;

/// `==` asks whether two are written alike. The other operators make new ones.
#[pyclass(frozen, skip_from_py_object, module = "wave_gpu._native")]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Index(pub build::Index);

/// An index, a program's value, an `int` or a `bool`.
impl FromPyObject<'_, '_> for Index {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(match () {
            () if let Ok(index) = given.cast::<Self>() => index.get().0.clone(),
            () if let Ok(truth) = given.cast::<PyBool>() => truth.is_true().into(),
            () if given.is_instance_of::<PyInt>() => literal(&given)?.into(),
            () => given.cast::<Value>()?.get().value.into(),
        }))
    }
}

pub fn operator(symbol: &str, operands: usize) -> PyResult<Operator> {
    let found = Operator::from_symbol(symbol).filter(|op| op.arity() == operands);
    found.ok_or_else(|| PyTypeError::new_err(format!("`{symbol}` is no operator of {operands} indices")))
}

fn all<'a>(indices: impl IntoIterator<Item = &'a build::Index>) -> Vec<Index> {
    indices.into_iter().cloned().map(Index).collect()
}

fn size(index: &Index) -> PyResult<Size> {
    Size::of(&index.0).ok_or_else(|| PyTypeError::new_err(format!("`{}` is not a size", index.0)))
}

fn positive(divisor: &Index) -> PyResult<Size> {
    let is_refused = divisor.0.bounds().1 <= 0;
    if is_refused { Err(PyValueError::new_err("the divisor must be positive")) } else { size(divisor) }
}

#[pymethods]
impl Index {
    #[new]
    fn new(value: Self) -> Self {
        value
    }

    #[staticmethod]
    #[pyo3(signature = (kind, name, number = 0, *, is_condition = false, below = None, tags = 0))]
    fn symbol(kind: &str, name: &str, number: u64, is_condition: bool, below: Option<Self>, tags: u64) -> Self {
        let (kind, name, below) = (kind.into(), name.into(), below.map(|size| size.0));
        Self(Symbol { kind, name, number, is_condition, below, tags, ..Symbol::default() }.into())
    }

    /// A symbol that is a size, of the kind `size`.
    #[staticmethod]
    fn size(name: &str, bounds: (i64, i64)) -> Self {
        Self(
            Symbol { kind: "size".into(), name: name.into(), is_size: true, bounds: Some(bounds), ..Symbol::default() }
                .into(),
        )
    }

    #[staticmethod]
    #[pyo3(signature = (op, *operands))]
    fn apply(op: &str, operands: Vec<Self>) -> PyResult<Self> {
        let operands: Vec<_> = operands.into_iter().map(|operand| operand.0).collect();
        Ok(Self(build::Index::apply(operator(op, operands.len())?, &operands)))
    }

    /// The sum of some multiples and an offset, in normal form.
    #[staticmethod]
    fn combination(multiples: Vec<(Self, Self)>, offset: Self) -> PyResult<Self> {
        let multiples = multiples.iter().map(|(index, factor)| Ok((&index.0, size(factor)?)));
        Ok(Self(Sum::of(multiples.collect::<PyResult<Vec<_>>>()?, size(&offset)?).normal()))
    }

    /// Its operator, or a symbol's kind, or `number` or `value`.
    #[getter]
    fn op(&self) -> &str {
        let of_leaf =
            || self.0.symbol().map_or(if self.0.number().is_some() { "number" } else { "value" }, |it| &it.kind);
        self.0.operator().map_or_else(of_leaf, |op| op.symbol())
    }

    #[getter]
    fn args(&self) -> Vec<Self> {
        all(self.0.operands())
    }

    #[getter]
    fn number(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match self.0.number() {
            Some(truth) if self.0.is_condition() => (truth != 0).into_py_any(py),
            number => number.into_py_any(py),
        }
    }

    /// A symbol's name and number.
    #[getter]
    fn label(&self) -> (&str, u64) {
        self.0.symbol().map_or(("", 0), |symbol| (&symbol.name, symbol.number))
    }

    #[getter]
    fn is_condition(&self) -> bool {
        self.0.is_condition()
    }

    #[getter]
    fn is_fraction(&self) -> bool {
        self.0.is_fraction()
    }

    #[getter]
    fn bounds(&self) -> (i128, i128) {
        self.0.bounds()
    }

    #[getter]
    fn fits(&self) -> bool {
        self.0.fits()
    }

    #[getter]
    fn tags(&self) -> u64 {
        self.0.tags()
    }

    fn parts(&self) -> Vec<Self> {
        all(self.0.parts())
    }

    fn symbols(&self) -> Vec<Self> {
        all(self.0.symbols())
    }

    fn substitute(&self, values: HashMap<Self, Self>) -> Self {
        Self(self.0.substitute(|leaf| Some(values.get(&Self(leaf.clone()))?.0.clone())))
    }

    fn as_quotient(&self) -> PyResult<(Self, Self)> {
        self.0.as_quotient().map(|parts| parts.map(Self).into()).or_raise()
    }

    /// It as a sum: each term with its factor, and the offset.
    fn terms(&self) -> (Vec<(Self, Self)>, Self) {
        let Sum { terms, offset } = self.0.sum();
        (terms.into_iter().map(|(term, factor)| (Self(term), Self(factor.index()))).collect(), Self(offset.index()))
    }

    fn limits(&self) -> (Self, Self) {
        self.0.limits().map(|limit| Self(limit.index())).into()
    }

    /// Whether it is known never to be negative.
    fn is_natural(&self) -> bool {
        self.0.limits()[0].is_natural()
    }

    /// It with like terms collected.
    fn collected(&self) -> Self {
        Self(self.0.sum().total())
    }

    fn quotient(&self, divisor: Self) -> PyResult<Self> {
        Ok(Self(self.0.quotient(&positive(&divisor)?)))
    }

    fn remainder(&self, divisor: Self) -> PyResult<Self> {
        Ok(Self(self.0.remainder(&positive(&divisor)?)))
    }

    fn __add__(&self, other: Self) -> Self {
        Self(&self.0 + other.0)
    }

    fn __sub__(&self, other: Self) -> Self {
        Self(&self.0 - other.0)
    }

    fn __mul__(&self, other: Self) -> Self {
        Self(&self.0 * other.0)
    }

    fn __mod__(&self, other: Self) -> Self {
        Self(&self.0 % other.0)
    }

    fn __and__(&self, other: Self) -> Self {
        Self(&self.0 & other.0)
    }

    fn __or__(&self, other: Self) -> Self {
        Self(&self.0 | other.0)
    }

    fn __invert__(&self) -> Self {
        Self(build::Index::apply(Operator::Not, std::slice::from_ref(&self.0)))
    }

    fn __richcmp__(&self, py: Python<'_>, other: Self, op: CompareOp) -> PyResult<Py<PyAny>> {
        let op = match op {
            CompareOp::Eq | CompareOp::Ne => return ((*self == other) == matches!(op, CompareOp::Eq)).into_py_any(py),
            CompareOp::Lt => Operator::Less,
            CompareOp::Le => Operator::LessEqual,
            CompareOp::Gt => Operator::Greater,
            CompareOp::Ge => Operator::GreaterEqual,
        };
        Self(self.0.with(op, other.0)).into_py_any(py)
    }

    fn __hash__(&self) -> u64 {
        self.0.fingerprint()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}
