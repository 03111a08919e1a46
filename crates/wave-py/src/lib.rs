//! `wave_gpu._native`: `wave-sdk` for Python. `python/wave_gpu/_native.pyi` lists what it offers.
//!
//! The classes that users see are written in Python over these handles. Only a launch stays in Rust from end to end.

#![allow(unsafe_code, reason = "a binding passes other libraries' memory by address")]

mod array;
mod build;
mod device;
mod diagnostic;
mod dlpack;
mod errors;
mod exchange;
mod guards;
mod host;
mod interpreter;
mod launch;
mod module;
mod numbers;
mod program;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        array::{Array, from_capsule, from_cuda_address},
        build::{Axis, Call, ElementFunction, Formula, Index, Integer, KernelBuilder, Span, TileBuilder, Value, View},
        device::{Capture, Device, Event, Graph, Stream, synchronize_all},
        diagnostic::compile_error,
        guards::Guards,
        host::HostArray,
        interpreter::fail_at_exit,
        launch::{
            Launcher,
            autograd::meet_autograd,
            meet_cupy, meet_torch,
            watch::{count_tapes, set_unwatched},
        },
        module::{Module, Options, cache_read, cache_write, clear_cache, intrinsic_names},
        numbers::float_bits,
        numbers::float_value,
        numbers::round_float,
        program::Function,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const TUPLE_ITEMS: usize = wave_sdk::compiler::limits::TUPLE_ITEMS;
    #[pymodule_export]
    const VECTOR_LENGTH: usize = wave_sdk::compiler::limits::VECTOR_LENGTH;
    #[pymodule_export]
    const PARAMS: usize = wave_sdk::isa::limits::PARAMS;
    #[pymodule_export]
    const CONSTANT_BYTES: u64 = wave_sdk::isa::limits::CONSTANT_BYTES;

    /// Runs a command such as `wave-asm`, and gives its exit code.
    #[pyfunction]
    fn run_tool(py: Python<'_>, tool: &str, arguments: Vec<std::ffi::OsString>) -> PyResult<u8> {
        let code = crate::interpreter::detached(py, || Ok(wave_cli::run(tool, arguments)));
        crate::interpreter::install_hooks();
        code
    }

    /// Calls a function whose tile kernels have their schedules timed, or else take ones that are compiled already.
    #[pyfunction]
    #[pyo3(signature = (is_tuned, function, *arguments))]
    fn with_effort<'py>(
        is_tuned: bool,
        function: &Bound<'py, PyAny>,
        arguments: &Bound<'py, pyo3::types::PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let before = wave_sdk::set_effort(if is_tuned { wave_sdk::Effort::Tuned } else { wave_sdk::Effort::Hasty });
        let result = function.call1(arguments);
        wave_sdk::set_effort(before);
        result
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let path = module.py().import("sys")?.getattr("path")?;
        let folders = path.try_iter()?.filter_map(|entry| entry.ok()?.extract::<std::path::PathBuf>().ok());
        wave_sdk::set_package_folders(folders.filter(|folder| folder.is_absolute()).collect());
        crate::interpreter::install_hooks();
        Ok(())
    }
}
