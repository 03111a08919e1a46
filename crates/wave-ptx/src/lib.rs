//! Translates a `.wbin` to NVIDIA PTX, for sm_75 and later. It loads no driver.
//!
//! Every float instruction states its rounding, which stops the driver's compiler from fusing or approximating.

mod arithmetic;
mod control;
mod declarations;
mod intrinsics;
mod matrices;
mod memory;
mod printer;
mod target;
mod vectors;

pub use wave_ir::TranslateError;
use wave_ir::abi::{Units, Variant};
use wave_isa::{Binary, ValidKernel};

use crate::target::Ptx;

/// One kernel as a PTX module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// The module.
    pub text: String,
    /// The name of its entry, whose one parameter is the kernel's [`Layout`](wave_ir::abi::Layout).
    pub entry: String,
    /// The shared memory that a launch must ask for.
    pub dynamic_shared_bytes: u32,
    /// If there are any, the entry has a second parameter: a `CUtensorMap` for each.
    pub tensor_maps: Vec<wave_lower::TensorMap>,
}

/// Translates one kernel for launches of one variant, on a GPU of compute capability `sm` (90 for 9.0).
pub fn translate(kernel: &ValidKernel, sm: u32, variant: &Variant) -> Result<Program, TranslateError> {
    let target = Ptx::new(sm).map_err(|cause| TranslateError::new(kernel, cause))?;
    let mut program = printer::print(kernel, entry_name(&kernel.name), target, variant)?;
    program.text.insert_str(0, &target.header(variant.tiles.and_then(|schedule| schedule.units)));
    Ok(program)
}

/// The matrix units that tile kernels can use on a GPU, with a driver of this version: 12040 for CUDA 12.4.
pub fn matrix_units(sm: u32, version: u32) -> Units {
    match sm {
        ..80 => Units::Turing,
        90 if version >= 12000 => Units::Hopper,
        89.. if version >= 12040 => Units::Ada,
        _ => Units::Ampere,
    }
}

/// Translates every kernel of a binary, for any launch, into one module.
pub fn translate_module(binary: &Binary, sm: u32) -> Result<String, TranslateError> {
    let first_name = binary.kernels().first().map(|kernel| kernel.name.clone()).unwrap_or_default();
    let target = Ptx::new(sm).map_err(|cause| TranslateError { kernel: first_name, cause })?;
    let (mut text, mut entries) = (target.header(None), std::collections::HashSet::new());
    for (position, kernel) in binary.kernels().iter().enumerate() {
        let mut entry = entry_name(&kernel.name);
        if !entries.insert(entry.clone()) {
            entry = format!("{entry}${position}");
        }
        text += &printer::print(kernel, entry, target, &Variant::general(kernel))?.text;
    }
    Ok(text)
}

/// A kernel's own name where PTX allows it, since that is what a profiler shows. It never holds a `$`, as all our
/// other symbols do.
fn entry_name(name: &str) -> String {
    let safe = wave_ir::abi::plain_name(name);
    let is_reserved = ["WARP_SZ", "function_name", "inlined_at", "A7"].contains(&safe.as_str());
    if safe.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_reserved { safe } else { format!("wave_{safe}") }
}
