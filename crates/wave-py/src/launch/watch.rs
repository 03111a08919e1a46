//! Tells `wave_gpu._gradients` of launches and writes, for as long as a tape exists.

use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering};

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use wave_sdk::{ArrayRef, Kernel};

use super::signature::Settings;
use crate::interpreter::from_package;

static TAPES: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    /// Whether this thread is doing a tape's own work.
    static UNWATCHED: Cell<bool> = const { Cell::new(false) };
}

/// Adds to the number of tapes.
#[pyfunction]
pub fn count_tapes(change: isize) {
    TAPES.fetch_add(change, Ordering::Relaxed);
}

/// Sets whether this thread's work is hidden from the tapes, and gives the earlier setting.
#[pyfunction]
pub fn set_unwatched(is_hidden: bool) -> bool {
    UNWATCHED.replace(is_hidden)
}

#[inline]
pub fn is_on() -> bool {
    TAPES.load(Ordering::Relaxed) > 0 && !UNWATCHED.get()
}

/// Does some work, after a function of `watching.py` has heard of it. What that returns is called if the work succeeds.
#[inline]
pub fn around<'py, Details: PyCallArgs<'py>>(
    py: Python<'py>,
    event: &str,
    details: impl FnOnce() -> PyResult<Details>,
    work: impl FnOnce() -> PyResult<()>,
) -> PyResult<()> {
    if !is_on() {
        return work();
    }
    UNWATCHED.set(true);
    let heard = from_package!(py, "_gradients", "watching").and_then(|module| module.call_method1(event, details()?));
    UNWATCHED.set(false);
    let succeeded = heard?;
    work()?;
    succeeded.call0().map(drop)
}

/// A `wave_gpu._gradients.launches.Call`.
#[cold]
pub fn call<'py>(
    module: Bound<'py, PyAny>,
    kernel: &Kernel,
    given: Vec<Option<Bound<'py, PyAny>>>,
    settings: &Settings<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, keywords) = (module.py(), PyDict::new(module.py()));
    for (name, dims) in [("size", settings.size), ("grid", settings.grid), ("workgroup", settings.workgroup)] {
        dims.map_or(Ok(()), |dims| keywords.set_item(name, PyTuple::new(py, dims.shape())?))?;
    }
    settings.shared_bytes.map_or(Ok(()), |bytes| keywords.set_item("shared_bytes", bytes))?;
    from_package!(py, "_gradients.launches", "Call")?.call1((module, kernel.name(), given, keywords, &settings.stream))
}

/// The addresses that an array reaches, with its memory's number above them. The emulator's is the host's.
pub fn span_of(array: &ArrayRef<'_>) -> (u128, u128) {
    let device = array.device().filter(|device| !device.is_emulator());
    let memory = device.map_or(0, |device| (1 + device.backend() as u128) << 16 | device.info().index as u128) << 64;
    (memory | u128::from(array.span().start), memory | u128::from(array.span().end))
}
