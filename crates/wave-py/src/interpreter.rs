//! Leaves the interpreter for long calls, and comes back to it for printing and Ctrl-C.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use pyo3::prelude::*;

use crate::errors::{self, OrRaise};

thread_local! {
    /// What Python raised inside a hook. It stops the emulator, and is raised when the call returns.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// An object of the Python half of the package, looked up once.
macro_rules! from_package {
    ($py:expr, $module:literal, $name:literal) => {{
        static FOUND: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        FOUND.import($py, concat!("wave_gpu.", $module), $name)
    }};
}
pub(crate) use from_package;

/// Runs something that may wait, compile or emulate, while other Python threads go on.
pub fn detached<T: Send>(py: Python<'_>, call: impl FnOnce() -> wave_sdk::Result<T> + Send) -> PyResult<T> {
    let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(call)));
    match RAISED.take() {
        Some(raised) => Err(raised),
        None => outcome.map_err(|panic| errors::internal(py, &*panic))?.or_raise(),
    }
}

pub fn install_hooks() {
    wave_sdk::set_interrupt_check(Some(|| in_python(|py| py.check_signals())));
    wave_sdk::set_output(Some(Arc::new(|text: &str| {
        in_python(|py| match py.import("sys")?.getattr("stdout")? {
            stdout if stdout.is_none() => Ok(()),
            stdout => stdout.call_method1("write", (text,)).map(drop),
        });
    })));
}

/// Runs a hook unless one has raised already, and says whether one has now.
fn in_python(hook: impl FnOnce(Python<'_>) -> PyResult<()>) -> bool {
    let raised = RAISED.take().or_else(|| Python::try_attach(hook)?.err());
    let has_raised = raised.is_some();
    RAISED.set(raised);
    has_raised
}

/// Makes the exit status 1, which an `atexit` function cannot do without skipping the others.
#[pyfunction]
pub fn fail_at_exit() {
    extern "C" fn fail() {
        std::process::exit(1)
    }
    // SAFETY: `fail` runs after the interpreter has been finalised, and does not use it.
    unsafe { pyo3::ffi::Py_AtExit(Some(fail)) };
}
