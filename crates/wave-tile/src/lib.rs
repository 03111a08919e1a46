//! Schedules tile kernels for a device, and lowers them to threads and matrix units.
//!
//! [`plan`] turns a launch's arguments into a [`Schedule`](wave_ir::abi::Schedule) and a grid. [`lower`] then gives
//! every tile a layout, and writes the thread-level function that a translator prints.

mod analysis;
mod blocking;
mod choose;
mod emit;
mod fragments;
mod hoist;
mod launch;
mod layout;
mod machine;
mod matrix;
mod placement;
mod plan;
mod registers;
mod split;
mod staging;
mod stand_in;

pub use emit::{CUDA_PARAMETER_BYTES, TensorMap};
pub use launch::{Key, Keys, Launch, alternatives, plan, unmet_requirement};
pub use machine::Machine;
pub use split::{Split, SplitLaunch, TICKET_BYTES};
pub use stand_in::stand_in;
use wave_ir::abi::{Units, Variant};
use wave_ir::lower::{Target, expand, lower_reports};
use wave_ir::passes::{optimise, remove_dead_code};
use wave_ir::{Function, TranslateError};
use wave_isa::{Op, ValidKernel};

use crate::emit::Shuffles;

/// A kernel, ready for a translator.
#[derive(Clone, Debug)]
pub struct Lowered {
    /// Its code. That of a tile kernel has a fixed workgroup.
    pub function: Function,
    /// What each launch must describe to TMA.
    pub tensor_maps: Vec<TensorMap>,
    /// The occupancy to compile for, if that matters: the workgroups that should fit in a compute unit's registers.
    pub occupancy: Option<u32>,
}

/// Lowers a tile kernel. `units` serve a variant with no schedule.
/// Call it under [`with_deep_stack`](wave_ir::with_deep_stack).
pub fn lower(
    kernel: &ValidKernel,
    target: &impl Target,
    units: Option<Units>,
    variant: &Variant,
) -> Result<Lowered, TranslateError> {
    let slow_fma = [target.lacks(Op::Fma), target.lacks(Op::Dma) && target.has_f64()];
    // Every thread takes the same way through a tile program, so its shuffles and barriers need no lowering.
    let lowered = build(kernel, target.wave_width(), units, variant, Shuffles::Raw, slow_fma)?;
    let function = optimise(&expand(&lowered.function, target), 1);
    // Faults wait for the end of the function, so no barrier misses a thread.
    let function = if kernel.summary().can_fault { lower_reports(&function, kernel, false).0 } else { function };
    Ok(Lowered { function, ..lowered })
}

/// A tile kernel in the operations that a thread-level `.wbin` has, for waves of this width and no matrix units.
/// Call it under [`with_deep_stack`](wave_ir::with_deep_stack).
pub fn to_threads(kernel: &ValidKernel, wave_width: u32, variant: &Variant) -> Result<Function, TranslateError> {
    Ok(remove_dead_code(&build(kernel, wave_width, None, variant, Shuffles::Portable, [false; 2])?.function))
}

fn build(
    kernel: &ValidKernel,
    wave_width: u32,
    units: Option<Units>,
    variant: &Variant,
    shuffles: Shuffles,
    slow_fma: [bool; 2],
) -> Result<Lowered, TranslateError> {
    let attempt = || {
        let schedule = match variant.tiles {
            Some(schedule) => schedule,
            None => launch::for_any_launch(kernel, &Machine::least(wave_width, units))?,
        };
        let program = hoist::hoisted(kernel, &schedule.arrays)?;
        let mut analysis = analysis::Analysis::of(kernel, &program, &schedule.arrays);
        if schedule.operands_swapped {
            analysis.swap_operands();
        }
        emit::emit(&plan::Plan::new(&analysis, schedule, wave_width)?, shuffles, slow_fma)
    };
    attempt().map_err(|cause| TranslateError::new(kernel, cause))
}
