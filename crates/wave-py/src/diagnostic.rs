//! The compiler's form of error, for mistakes that Python code finds.

use pyo3::prelude::*;
use pyo3::types::PyString;
use wave_sdk::compiler::{CompileError, Place};

use crate::errors::convert;

/// A `CompileError` at the UTF-8 bytes `span` of `text`, which is that line of the file.
#[pyfunction]
pub fn compile_error(
    py: Python<'_>,
    message: &Bound<'_, PyString>,
    hint: Option<&Bound<'_, PyString>>,
    file: &Bound<'_, PyString>,
    line: u32,
    text: &Bound<'_, PyString>,
    span: (u32, u32),
) -> PyResult<PyErr> {
    // A file's name may hold lone surrogates, which must not hide the error.
    let place = Place::new(&file.to_string_lossy(), line, &text.to_string_lossy(), 0, span.0..span.1);
    let hint = hint.map(|hint| hint.to_string_lossy().into_owned());
    let error = CompileError { place: Some(Box::new(place)), hint, ..CompileError::new(message.to_string_lossy()) };
    let error = convert(py, error.into())?;
    error.value(py).setattr("file", file)?;
    Ok(error)
}
