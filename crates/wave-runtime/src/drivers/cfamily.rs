//! What the HIP, Metal and SYCL drivers share.

use std::ffi::CStr;
use std::fmt::Display;

use smallvec::{SmallVec, smallvec};
use wave_cfamily::{Dialect, Entry};
use wave_ir::abi::{Layout, Variant};
use wave_isa::ValidKernel;
use wave_isa::launch::Geometry;
use zerocopy::IntoBytes;

use crate::driver::Call;
use crate::{Backend, DeviceInfo, Error, Result, ensure, environment};

/// The process that opened a driver. In a forked child the vendor's threads are gone, and a call could hang.
#[derive(Clone, Copy)]
pub struct Owner {
    backend: Backend,
    process: u32,
}

impl Owner {
    pub fn new(backend: Backend) -> Self {
        Self { backend, process: std::process::id() }
    }

    pub fn refuse_after_fork(self) -> Result<()> {
        ensure!(
            self.process == std::process::id(),
            Device,
            "the {} backend cannot be used in a forked child of a process that has used it: start workers with the \
             'spawn' method, as in multiprocessing.get_context('spawn'), or set WAVE_BACKEND=emulator",
            self.backend
        );
        Ok(())
    }
}

/// Whether `WAVE_BACKEND` names a backend, which may then run on a CPU.
pub fn is_forced(backend: Backend) -> bool {
    environment::backend().is_ok_and(|chosen| chosen == Some(backend))
}

pub fn cannot_load(kernel: &ValidKernel, why: impl Display) -> Error {
    Error::Device(format!("kernel '{}' cannot be loaded: {why}", kernel.name))
}

/// The source of one kernel, and the name of its entry.
pub fn translate(
    dialect: Dialect,
    info: &DeviceInfo,
    kernel: &ValidKernel,
    variant: &Variant,
) -> Result<(String, String)> {
    let mut unit =
        wave_cfamily::translate(dialect, &[(kernel, *variant)]).map_err(|error| cannot_load(kernel, error.cause))?;
    let Entry { name, shared_bytes } = unit.entries.remove(0);
    ensure!(
        shared_bytes <= info.limits.shared_bytes,
        Device,
        "kernel '{}' needs {shared_bytes} bytes of shared memory, a word to keep its threads together included, and \
         {info} has {}",
        kernel.name,
        info.limits.shared_bytes
    );
    Ok((unit.text, name))
}

/// The struct that a kernel takes.
pub fn pack(layout: &Layout, call: &Call<'_>) -> SmallVec<[u64; 64]> {
    let mut block: SmallVec<[u64; 64]> = smallvec![0; layout.size() / 8];
    layout.pack(call.geometry, &call.arguments, call.report, call.kernel_id, block[..].as_mut_bytes());
    block
}

/// For hardware that counts the threads along an axis in 32 bits.
pub fn require_short_axes(backend: Backend, geometry: &Geometry) -> Result<()> {
    let threads = Geometry::whole(geometry.grid, geometry.workgroup).size.into_iter().max().unwrap_or(0);
    ensure!(
        threads >> 32 == 0,
        Value,
        "{backend} runs fewer than 2^32 threads along an axis, and the launch has {threads}"
    );
    Ok(())
}

/// The C string in a buffer.
pub fn text(buffer: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(buffer).map_or(buffer, CStr::to_bytes)).trim().to_owned()
}

/// What the system's loader said.
pub fn loader_message(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

/// Declares a table of a library's C functions, which `bind` fills or else names the first that is missing.
macro_rules! function_table {
    ($table:ident { $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)+ }) => {
        #[allow(non_snake_case)]
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)+
        }

        impl $table {
            pub fn bind(library: libloading::Library) -> Result<Self, &'static str> {
                // Unloading a library that may have started threads is not safe.
                let library = std::mem::ManuallyDrop::new(library);
                // SAFETY: each type is the one that the library's header declares, and its code stays loaded.
                Ok(unsafe { Self { $($name: *library.get(stringify!($name)).map_err(|_| stringify!($name))?,)+ } })
            }
        }
    };
}
pub(super) use function_table;
