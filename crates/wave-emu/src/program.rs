//! A kernel that is ready to run.
#![allow(unsafe_code)]

use std::sync::Arc;

use wave_isa::launch::{Argument, Arguments, Geometry};
use wave_isa::{Array, Convention, ValidKernel};

use crate::decode::{Code, decode};
use crate::lanes::Loops;
use crate::launch::Launch;
use crate::memory::zeroed;
use crate::regroup::preferred_lanes;
use crate::{Error, Options, Stats};

/// A decoded kernel. It can be launched any number of times, from any number of threads.
#[derive(Debug)]
pub struct Program {
    pub(crate) kernel: Arc<ValidKernel>,
    pub(crate) code: Code,
    pub(crate) loops: Loops,
    /// See [`preferred_lanes`].
    pub(crate) preferred_lanes: Option<usize>,
}

impl Program {
    /// Decodes a kernel.
    pub fn new(kernel: Arc<ValidKernel>) -> Self {
        let loops = Loops::best();
        let program = Self { code: decode(&kernel, loops), kernel, loops, preferred_lanes: None };
        Self { preferred_lanes: preferred_lanes(&program), ..program }
    }

    /// The kernel that it was decoded from.
    pub fn kernel(&self) -> &Arc<ValidKernel> {
        &self.kernel
    }

    /// Runs a launch to its end. Addresses in `arguments` are host pointers.
    ///
    /// # Safety
    /// Until this returns, the flat memory, or the [reach](wave_isa::launch::View::reach) of each array argument,
    /// must be valid to read, and to write if the kernel's summary says that it writes there. Whatever the kernel
    /// does, nothing else is touched.
    pub unsafe fn run(&self, geometry: &Geometry, arguments: Arguments, options: Options) -> Result<Stats, Error> {
        Launch::new(self, geometry, arguments, &options)?.run(options)
    }

    /// Runs a kernel of the named convention whose arrays all lie in `memory`. Each view's address is a byte offset
    /// into it.
    pub fn run_named(
        &self,
        geometry: &Geometry,
        memory: &mut [u8],
        arguments: &[Argument],
        options: Options,
    ) -> Result<Stats, Error> {
        let (base, bytes) = (memory.as_mut_ptr().expose_provenance() as u64, memory.len() as i128);
        for (array, rank, view) in self.kernel.views(arguments) {
            let Array { name, element, .. } = &self.kernel.arrays[array];
            let reached = view.bytes(rank, element.size());
            if reached.start < 0 || reached.end > bytes {
                return Err(Error::Launch(format!("array '{name}' reaches outside the memory")));
            }
        }
        let mut arguments = arguments.to_vec();
        for argument in &mut arguments {
            if let Argument::Array(view) = argument {
                view.address = view.address.wrapping_add(base);
            }
        }
        // SAFETY: every array lies in the memory, which is borrowed for the whole launch.
        unsafe { self.run(geometry, Arguments::Named(&arguments), options) }
    }

    /// Runs a kernel of the flat convention on `memory`, with `registers` as the first values of `r0` onwards.
    pub fn run_flat(
        &self,
        geometry: &Geometry,
        memory: &mut [u8],
        registers: &[u32],
        options: Options,
    ) -> Result<Stats, Error> {
        if self.kernel.convention == Convention::Named {
            return Err(Error::Launch("it takes named arguments, not flat memory".into()));
        }
        if !memory.is_empty() && !memory.as_ptr().cast::<u32>().is_aligned() {
            // Atomics need aligned words.
            let mut padded = zeroed::<u8>(memory.len() + 3)?;
            let start = padded.as_ptr().addr().wrapping_neg() % 4;
            let aligned = &mut padded[start..][..memory.len()];
            aligned.copy_from_slice(memory);
            let result = self.run_flat(geometry, aligned, registers, options);
            memory.copy_from_slice(aligned);
            return result;
        }
        let address = if memory.is_empty() { 0 } else { memory.as_mut_ptr().expose_provenance() as u64 };
        // SAFETY: the memory is borrowed for the whole launch.
        unsafe { self.run(geometry, Arguments::Flat { address, bytes: memory.len() as u64, registers }, options) }
    }
}
