//! Running a translation.
#![allow(unsafe_code)]

mod executable;
mod launch;
mod worker;

use std::fmt;
use std::sync::Arc;

use wave_emu::{Error, Options};
use wave_isa::ValidKernel;
use wave_isa::launch::{Arguments, Geometry};

use self::executable::Executable;
pub use self::executable::availability;
use crate::Translation;
use crate::abi::Interface;

/// A translation in executable memory, which is freed with it. It can be launched from any number of threads.
pub struct Program {
    kernel: Arc<ValidKernel>,
    code: Executable,
    /// The address at which a gang starts.
    start: u64,
    interface: Interface,
}

impl Program {
    /// Maps the translation of this kernel, or says why the system cannot run it.
    pub fn new(kernel: Arc<ValidKernel>, translation: Translation) -> Result<Self, String> {
        if !translation.interface.isa.is_present() {
            return Err(format!("the processor lacks {}", translation.interface.isa.name()));
        }
        let code = Executable::new(&translation.bytes, translation.entry)?;
        Ok(Self { kernel, start: code.address() + translation.start as u64, code, interface: translation.interface })
    }

    /// Whether it can run a launch: one with the workgroups that it was translated for, and no part of a word of memory.
    pub fn suits(&self, geometry: &Geometry, arguments: &Arguments) -> bool {
        geometry.workgroup == self.interface.gangs.workgroup
            && !matches!(arguments, Arguments::Flat { bytes, .. } if !bytes.is_multiple_of(4))
    }

    /// Runs a launch to its end, as [`wave_emu::Program::run`] does. Of the options, it heeds `threads`, `cancel` and
    /// `print`.
    ///
    /// # Safety
    /// As for [`wave_emu::Program::run`]. Also, what the translation's variant says of the arrays must be true.
    pub unsafe fn run(&self, geometry: &Geometry, arguments: Arguments, options: Options) -> Result<(), Error> {
        launch::Launch::new(self, geometry, arguments, &options)?.run(options)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} threads at a time", self.interface.isa.name(), self.interface.gangs.lanes)
    }
}
