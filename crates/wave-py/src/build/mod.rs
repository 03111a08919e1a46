//! `wave_sdk::build` for Python.

mod formula;
mod handles;
mod index;
mod threads;
mod tiles;

use pyo3::intern;
use pyo3::prelude::*;
use wave_sdk::{CompileError, DType};

pub use self::formula::{ElementFunction, Formula};
pub use self::handles::{Axis, Call, Integer, Span, Value, View};
pub use self::index::Index;
pub use self::threads::KernelBuilder;
pub use self::tiles::TileBuilder;
use crate::errors::OrRaise;
use crate::interpreter::from_package;
use crate::numbers::dtype_named;

/// An element type, from a `wave_gpu.DType` or its name.
#[derive(Clone, Copy)]
pub struct Type(DType);

impl FromPyObject<'_, '_> for Type {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let name = given.getattr_opt(intern!(given.py(), "name"))?;
        dtype_named(name.as_ref().unwrap_or(&given).extract()?).map(Self)
    }
}

impl<'py> IntoPyObject<'py> for Type {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        from_package!(py, "_dtypes", "BY_NAME")?.get_item(self.0.name())
    }
}

fn mistake<T>(message: String) -> PyResult<T> {
    Err(CompileError::new(message)).or_raise()
}

fn literal(integer: &Bound<'_, PyAny>) -> PyResult<i128> {
    integer.extract().or_else(|_| mistake(format!("{integer} does not fit in 64 bits")))
}
