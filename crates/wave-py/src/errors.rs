//! The exception for each error.

use std::any::Any;

use pyo3::exceptions::{PyIndexError, PyKeyboardInterrupt, PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use wave_sdk::{CompileError, Error, Failure, KernelError};

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| Python::attach(|py| convert(py, error.into()).unwrap_or_else(|failed| failed)))
    }
}

/// What a user sees of a panic.
pub fn internal(py: Python<'_>, panic: &(dyn Any + Send)) -> PyErr {
    exception(py, "WaveError", wave_sdk::panic_message(panic), None).unwrap_or_else(|failed| failed)
}

pub fn convert(py: Python<'_>, error: Error) -> PyResult<PyErr> {
    let (message, details) = (error.to_string(), PyDict::new(py));
    let class = match error {
        Error::Type(_) => return Ok(PyTypeError::new_err(message)),
        Error::Value(_) => return Ok(PyValueError::new_err(message)),
        Error::Index(_) => return Ok(PyIndexError::new_err(message)),
        Error::Interrupted => return Ok(PyKeyboardInterrupt::new_err(message)),
        Error::Io { path, source } => {
            let Some(code) = source.raw_os_error().filter(|_| cfg!(unix)) else {
                return Ok(std::io::Error::new(source.kind(), message).into());
            };
            let reason = py.import("os")?.call_method1("strerror", (code,))?;
            return Ok(PyOSError::new_err((code, reason.unbind(), path.into_os_string())));
        }
        Error::Compile(error) => describe_compile_error(&error, &details)?,
        Error::Kernel(error) => describe_kernel_error(&error, &details)?,
        Error::Format(_) => "FormatError",
        Error::Device(_) => "DeviceError",
        Error::OutOfMemory { .. } => "OutOfMemoryError",
        _ => "WaveError",
    };
    exception(py, class, message, Some(&details))
}

fn describe_compile_error(error: &CompileError, details: &Bound<'_, PyDict>) -> PyResult<&'static str> {
    details.set_item("problem", &error.message)?;
    details.set_item("hint", &error.hint)?;
    if let Some(place) = &error.place {
        details.set_item("file", &place.file)?;
        details.set_item("line", place.line)?;
        details.set_item("column", place.column)?;
    }
    Ok("CompileError")
}

fn describe_kernel_error(error: &KernelError, details: &Bound<'_, PyDict>) -> PyResult<&'static str> {
    details.set_item("kernel", &error.kernel)?;
    details.set_item("thread", <(_, _, _)>::from(error.thread.global))?;
    if let Some(source) = &error.source {
        details.set_item("file", &source.file)?;
        details.set_item("line", source.line)?;
    }
    Ok(match &error.failure {
        Failure::Index { array, axis, index, extent } => {
            details.set_item("array", array)?;
            details.set_item("axis", axis)?;
            details.set_item("index", index)?;
            details.set_item("extent", extent)?;
            "KernelIndexError"
        }
        Failure::Address { .. } | Failure::Offset { .. } => "KernelIndexError",
        Failure::Assertion(_) => "KernelAssertionError",
        _ => "KernelError",
    })
}

fn exception(py: Python<'_>, class: &str, message: String, details: Option<&Bound<'_, PyDict>>) -> PyResult<PyErr> {
    let instance = py.import("wave_gpu._errors")?.getattr(class)?.call1((message,))?;
    for (name, value) in details.into_iter().flatten() {
        instance.setattr(name.str()?, value)?;
    }
    Ok(PyErr::from_value(instance))
}
