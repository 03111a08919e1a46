//! The emulator as a device. Its memory is the host's, and its work is done before a call returns.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use wave_emu::{Options, Print};
use wave_ir::abi::Variant;
use wave_isa::{Capabilities, ValidKernel, limits};
use wave_native::Isa;
use wave_tile::Machine;

use super::host_memory;
use crate::driver::{Call, Driver, Program, Queue, Source};
use crate::{
    Backend, DeviceInfo, Engine, Error, Failure, KernelError, Limits, Result, Vendor, environment, hooks, message,
};

/// Printed text is passed on once there is this much, and whenever the emulator looks for an interrupt.
const PRINT_BATCH: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Emulator {
    pub index: usize,
    pub wave_width: u32,
    pub check: bool,
    pub threads: usize,
    /// What native code is generated for, unless everything is interpreted.
    pub isa: Option<Isa>,
}

impl Driver for Emulator {
    fn info(&self) -> DeviceInfo {
        let lacking = if self.wave_width < 32 { Capabilities::WAVE_32 } else { Capabilities::empty() };
        DeviceInfo {
            backend: Backend::Emulator,
            index: self.index,
            vendor: Vendor::Emulator,
            name: "WAVE emulator".into(),
            architecture: self.isa.map_or_else(wave_emu::vector_extension, Isa::name).into(),
            wave_width: self.wave_width,
            compute_units: self.threads.try_into().unwrap_or(u32::MAX),
            memory_bytes: None,
            limits: Limits {
                workgroup_threads: limits::WORKGROUP_THREADS,
                workgroup: [limits::WORKGROUP_THREADS; 3],
                // A GPU's, so that a launch that is too large fails here first.
                grid: [i32::MAX as u32, 65_535, 65_535],
                shared_bytes: limits::SHARED_BYTES,
            },
            capabilities: Capabilities::all() - lacking,
            flushes_subnormals: false,
            check: self.check,
        }
    }

    fn allocate(&self, bytes: u64) -> Result<Option<u64>> {
        Ok(host_memory::allocate(bytes))
    }

    fn free(&self, address: u64, bytes: u64) {
        host_memory::free(address, bytes);
    }

    fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        host_memory::write(to, from);
        Ok(())
    }

    fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        host_memory::read(from, to);
        Ok(())
    }

    fn copy(&self, _: Queue, to: u64, from: u64, bytes: u64) -> Result<()> {
        host_memory::copy(to, from, bytes as usize);
        Ok(())
    }

    fn engine(&self) -> Option<Engine> {
        Some(if self.isa.is_some() { Engine::Native } else { Engine::Interpreter })
    }

    fn fixes_workgroup(&self) -> bool {
        self.isa.is_some()
    }

    /// The checker is shown what a GPU would run.
    fn for_tiles(&self, machine: Machine) -> Machine {
        Machine { is_cpu: !self.check, has_few_vectors: self.isa == Some(Isa::Avx2), ..machine }
    }

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        let kernel = source.kernel();
        let kernel =
            if kernel.tiles.is_some() { as_threads(kernel, self.wave_width, variant)? } else { kernel.clone() };
        let native = self.isa.map(|isa| {
            let translation =
                wave_native::translate(&kernel, isa, self.wave_width, variant).map_err(|error| error.cause)?;
            wave_native::Program::new(kernel.clone(), translation)
        });
        if let Some(native) = &native {
            environment::log("WAVE_LOG_NATIVE", || match native {
                Ok(program) => format!("{}: {program}", kernel.name),
                Err(cause) => format!("{}: interpreted, since {cause}", kernel.name),
            })?;
        }
        let native = native.and_then(Result::ok);
        Ok(Box::new(Ready { kernel, native, decoded: OnceLock::new(), emulator: *self }))
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

/// The plain lowering of a tile kernel, as a thread-level kernel with the same parameters.
pub(crate) fn as_threads(kernel: &ValidKernel, wave_width: u32, variant: &Variant) -> Result<Arc<ValidKernel>> {
    let binary = wave_ir::with_deep_stack(|| {
        let function = wave_tile::to_threads(kernel, wave_width, variant).map_err(|error| error.to_string())?;
        wave_emit::emit_function(function)
    });
    Ok(binary.map_err(Error::Device)?.kernels()[0].clone())
}

struct Ready {
    kernel: Arc<ValidKernel>,
    native: Option<wave_native::Program>,
    /// For whatever native code cannot run.
    decoded: OnceLock<wave_emu::Program>,
    emulator: Emulator,
}

impl Program for Ready {
    fn launch(&self, _: Queue, call: &Call<'_>) -> Result<()> {
        let (kernel, Emulator { wave_width, check, threads, .. }) = (&self.kernel, self.emulator);
        let printed = RefCell::new(String::new());
        let flush = || hooks::print(&printed.take());
        let mut print = |print: Print| {
            printed.borrow_mut().push_str(&message::render(kernel, &print.filled));
            if printed.borrow().len() >= PRINT_BATCH {
                flush();
            }
        };
        let cancel = || {
            flush();
            hooks::is_interrupted()
        };
        let print = if kernel.summary().prints { Some(&mut print as &mut dyn FnMut(Print)) } else { None };
        let options = Options { wave_width, threads, check, cancel: Some(&cancel), print, ..Options::default() };
        // SAFETY: each view is the span of an `ArrayRef` or a staged copy that the launch or its graph keeps alive,
        // and the launch has refused read-only arrays that the kernel writes.
        let result = unsafe {
            match self.native.as_ref().filter(|native| native.suits(call.geometry, &call.arguments)) {
                Some(native) => native.run(call.geometry, call.arguments, options),
                None => {
                    let decoded = self.decoded.get_or_init(|| wave_emu::Program::new(kernel.clone()));
                    decoded.run(call.geometry, call.arguments, options).map(drop)
                }
            }
        };
        flush();
        result.map_err(|error| convert(kernel, error))
    }
}

fn convert(kernel: &ValidKernel, error: wave_emu::Error) -> Error {
    let (site, failure) = match (error.site(), error) {
        (_, wave_emu::Error::Cancelled) => return Error::Interrupted,
        (_, wave_emu::Error::OutOfMemory { requested, checker }) => {
            let device = if checker == 0 { "the host" } else { "the host, in the emulator's checker" };
            return Error::OutOfMemory { device: device.into(), requested, in_use: checker };
        }
        (_, wave_emu::Error::Fault(fault)) => return KernelError::from_fault(kernel, fault).into(),
        (_, wave_emu::Error::OutOfBounds { site, array, offset }) => {
            (site, Failure::Offset { array: kernel.arrays[array].name.clone(), offset })
        }
        (Some(site), other) => (site, Failure::Diagnosis { description: other.describe(kernel) }),
        (None, other) => return Error::Device(other.describe(kernel)),
    };
    KernelError::new(kernel, site.instruction, site.thread, failure).into()
}
