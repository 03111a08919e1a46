//! What a tile builder gives out.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use wave_sdk::build::{self, Extent};

use super::{Index, Type};

#[pyclass(frozen, module = "wave_gpu._native")]
pub struct Axis {
    pub axis: build::Axis,
    pub extent: Extent,
    /// Whatever its maker named it after.
    #[pyo3(get)]
    pub dim: Py<PyAny>,
}

#[pymethods]
impl Axis {
    /// A power of two that its extent does not exceed.
    #[getter]
    fn most(&self) -> Option<u32> {
        if let Extent::Fixed(most) | Extent::Preferred(most) = self.extent { Some(most) } else { None }
    }

    #[getter]
    fn is_whole(&self) -> bool {
        self.extent == Extent::Whole
    }
}

#[pyclass(frozen, module = "wave_gpu._native")]
pub struct Value {
    pub value: build::Value,
    #[pyo3(get)]
    pub axes: Py<PyTuple>,
}

#[pymethods]
impl Value {
    #[getter]
    fn dtype(&self) -> Type {
        Type(self.value.dtype())
    }

    #[getter]
    fn index(&self) -> Index {
        Index(self.value.into())
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.value == other.value
    }

    fn __hash__(&self) -> u64 {
        build::Index::from(self.value).fingerprint()
    }
}

#[pyclass(frozen, eq, hash, module = "wave_gpu._native")]
#[derive(PartialEq, Eq, Hash)]
pub struct Call(pub build::Call);

#[pymethods]
impl Call {
    #[getter]
    fn can_fail(&self) -> bool {
        self.0.can_fail()
    }
}

#[pyclass(frozen, module = "wave_gpu._native")]
pub struct Span(pub build::Span);

#[pyclass(frozen, module = "wave_gpu._native")]
pub struct View {
    pub view: build::View,
    #[pyo3(get)]
    pub axes: Py<PyTuple>,
}

#[pyclass(frozen, skip_from_py_object, module = "wave_gpu._native")]
#[derive(Clone)]
pub struct Integer(pub build::Integer);

/// An integer, or a constant.
impl FromPyObject<'_, '_> for Integer {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        given.cast::<Self>().map(|number| number.get().clone()).or_else(|_| Ok(Self::new(given.extract()?, None)))
    }
}

#[pymethods]
impl Integer {
    /// A plain integer. Only a constant needs no bounds.
    #[new]
    #[pyo3(signature = (index, bounds = None))]
    fn new(index: Index, bounds: Option<(i128, i128)>) -> Self {
        let own = index.0.bounds();
        let bounds = bounds.filter(|_| index.0.number().is_none()).unwrap_or(own);
        Self(build::Integer::new(index.0, bounds))
    }

    #[getter]
    fn index(&self) -> Index {
        Index(self.0.index.clone())
    }

    #[getter]
    fn bounds(&self) -> (i128, i128) {
        self.0.bounds
    }

    #[getter]
    fn dtype(&self) -> Option<Type> {
        self.0.dtype.map(Type)
    }

    #[getter]
    fn fits(&self) -> bool {
        self.0.fits()
    }

    /// It with another index, for which its bounds hold too.
    fn at(&self, index: Index) -> Self {
        let mut moved = self.0.clone();
        moved.index = index.0;
        Self(moved)
    }
}
