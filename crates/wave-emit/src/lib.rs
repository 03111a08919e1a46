//! Register allocation and emission: from SSA to the instructions of a `.wbin`.
//!
//! Call these functions under [`with_deep_stack`](wave_ir::with_deep_stack).

mod allocate;
mod emit;
mod intervals;
mod moves;

use wave_ir::{Block, Function, Inst, Operation, passes};
use wave_isa::{Binary, Kernel, Module, Param, ParamKind, Type, Version, limits};

/// Optimises a function, gives its values registers and spill slots, and writes its instructions.
pub fn emit_kernel(function: Function, opt_level: u8, max_registers: Option<u32>) -> Result<Kernel, String> {
    let registers = max_registers.unwrap_or(limits::REGISTERS);
    if !(allocate::FEWEST_REGISTERS..=limits::REGISTERS).contains(&registers) {
        let (fewest, most) = (allocate::FEWEST_REGISTERS, limits::REGISTERS);
        return Err(format!("max_registers must be from {fewest} to {most}, not {registers}"));
    }
    if cfg!(debug_assertions) {
        wave_ir::verify(&function)?;
    }
    let is_wide = |inst: &Inst| inst.args.iter().chain(&inst.results).any(|&value| function.ty(value) == Type::I64);
    let narrowed = (opt_level > 0 && function.blocks_holding(is_wide)[Block::ENTRY.index()])
        .then(|| passes::narrow(&passes::optimise(&function, 1)));
    let mut optimised = passes::optimise(narrowed.as_ref().unwrap_or(&function), opt_level);
    if opt_level > 0 {
        optimised = passes::prune_arrays(passes::promote(optimised, opt_level > 1));
    }
    imply_parameters(&mut optimised.kernel)?;
    let optimised = passes::flatten_exits(&optimised, |_| true);
    let intervals = intervals::Intervals::of(&optimised);
    let allocation = allocate::allocate(&optimised, &intervals, registers)?;
    // Whether a kernel cooperates decides which threads run, so it must not depend on what was optimised away.
    let keep_cooperating = cooperates(&function) && !cooperates(&optimised);
    Ok(emit::emit(&optimised, &intervals, &allocation, keep_cooperating))
}

/// A binary of one function that uses only the instruction set's operations, with no further optimisation.
pub fn emit_function(function: Function) -> Result<Binary, String> {
    let name = function.kernel.name.clone();
    let kernel = emit_kernel(function, 0, None).map_err(|cause| format!("kernel `{name}`: {cause}"))?;
    Binary::from_module(&Module { version: Version::V2, kernels: vec![kernel] }).map_err(|error| error.to_string())
}

/// Gives a parameter to each global and each view of an argument, now that their positions are settled.
fn imply_parameters(kernel: &mut Kernel) -> Result<(), String> {
    if kernel.arrays.len() > limits::ARRAYS {
        return Err(format!("it has {} arrays, and a kernel may have at most {}", kernel.arrays.len(), limits::ARRAYS));
    }
    for array in 0..kernel.arrays.len() {
        let kind = ParamKind::Array(array as u8);
        if kernel.is_implied(array) && kernel.params.iter().all(|param| param.kind != kind) {
            kernel.params.push(Param { name: format!("<array {array}>"), kind });
        }
    }
    Ok(())
}

fn cooperates(function: &Function) -> bool {
    function.blocks_holding(|inst| inst.operation.is_wave() || inst.operation == Operation::Barrier)
        [Block::ENTRY.index()]
}
