//! `wave-emu`.

mod data;
pub mod flags;
mod watch;

use std::io::Write;
use std::path::Path;

use wave_isa::{Binary, Convention, Module, Version};
use wave_sdk::{Backend, Device, EmulatorOptions, Engine, Kernel, device};

pub use flags::Arguments;

use crate::files::{Output, read_assembly, read_binary};
use crate::{Outcome, Tool, complain};

impl Tool for Arguments {
    fn run(self, out: &mut Output) -> Outcome {
        let Some(path) = self.binary.as_deref().filter(|_| !self.detect) else { return detect(out) };
        let binary = load(path)?;
        let position = self.choose_kernel(&binary, path)?;
        let mut launched = self.with_local_memory(&binary, position)?;
        let device = self.device()?;
        if let Some(bytes) = self.shared_bytes {
            launched = launched.with_shared_bytes(&device, bytes)?;
        }
        let (mut job, reports) = self.prepare(&launched, &device)?;
        if device.is_emulator() {
            watch::emulate(&self, &mut job, &launched.binary().kernels()[0], &device, out)?;
        } else {
            let (printed, outcome) = job.run(&launched, &device);
            out.write_all(printed.as_bytes())?;
            outcome?;
        }
        reports.iter().try_for_each(|report| report.show(&job.memory, path, out))
    }
}

impl Arguments {
    fn choose_kernel(&self, binary: &Binary, path: &Path) -> Outcome<usize> {
        let names: Vec<&str> = binary.kernels().iter().map(|kernel| kernel.name.as_str()).collect();
        let found = names.iter().position(|name| self.kernel.as_ref().is_none_or(|wanted| wanted == name));
        Ok(found.ok_or_else(|| match &self.kernel {
            Some(wanted) => format!("{} has no kernel {wanted:?}; it has {names:?}", path.display()),
            None => format!("{} has no kernel", path.display()),
        })?)
    }

    fn device(&self) -> Outcome<Device> {
        if self.backend == Backend::Emulator {
            let (wave_width, check) = (self.wave_width, self.check.then_some(true));
            return Ok(device::emulator(EmulatorOptions { wave_width, check, ..EmulatorOptions::default() })?);
        }
        let emulator_only = [
            ("--check", self.check),
            ("--trace", self.trace),
            ("--stats", self.stats),
            ("--dump-regs", self.dump_regs),
            ("--max-instructions", self.max_instructions.is_some_and(|limit| limit != 0)),
        ];
        if let Some((flag, _)) = emulator_only.iter().find(|(_, given)| *given) {
            return Err(format!("{flag} works only on the emulator").into());
        }
        let device = device::with_backend(self.backend)?;
        match (self.wave_width, device.info().wave_width) {
            (Some(wanted), actual) if wanted != actual => {
                Err(format!("{device} has waves of {actual} lanes, not {wanted}").into())
            }
            _ => Ok(device),
        }
    }

    /// A GPU learns the size of local memory only from the binary.
    fn with_local_memory(&self, binary: &Binary, position: usize) -> Outcome<Kernel> {
        let mut kernel = wave_isa::Kernel::clone(&binary.kernels()[position]);
        if let (Convention::Flat { local_bytes: 0 }, Some(local_bytes)) = (kernel.convention, self.local_memory) {
            kernel.convention = Convention::Flat { local_bytes };
        }
        let alone = Binary::from_module(&Module { version: Version::V2, kernels: vec![kernel] })?;
        Ok(Kernel::all(&alone).remove(0))
    }
}

/// Assembly is taken as version 2, so that reports give its lines.
fn load(path: &Path) -> Outcome<Binary> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wave")) {
        return read_binary(path);
    }
    Ok(Binary::from_module(&Module { version: Version::V2, ..read_assembly(path)? })?)
}

/// Scripts read the name, so the reasons go to standard error.
fn detect(out: &mut Output) -> Outcome {
    for (backend, found) in device::survey() {
        match found {
            Ok(devices) => {
                for (info, engine) in devices.iter().map(|device| (device.info(), device.engine())) {
                    let engine = match (engine, Engine::obstacle()) {
                        (None, _) => String::new(),
                        (Some(engine), None) => format!(", {} engine", engine.name()),
                        (Some(engine), Some(obstacle)) => format!(", {} engine: {obstacle}", engine.name()),
                    };
                    complain(format!(
                        "{backend:<9} {}, {}, waves of {}{engine}",
                        info.name, info.architecture, info.wave_width
                    ));
                }
            }
            Err(reason) => complain(format!("{backend:<9} none: {reason}")),
        }
    }
    Ok(writeln!(out, "{}", device::detect()?.backend())?)
}
