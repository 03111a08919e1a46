//! Moving out of loops what is the same in every iteration, so that such an operand is staged once.

use rustc_hash::FxHashSet;
use wave_ir::abi::ArrayFacts;
use wave_isa::ValidKernel;
use wave_isa::tile::{Body, Instruction, Operation, Program, Value};

/// Whether an instruction gives the same whenever, and however often, it runs.
pub(crate) fn is_pure(kernel: &ValidKernel, arrays: &[ArrayFacts], instruction: &Instruction) -> bool {
    use Operation::*;
    match &instruction.operation {
        Load(view) => {
            arrays[usize::from(view.array)].is_unaliased && !kernel.summary().access[usize::from(view.array)].writes
        }
        Constant(_) | Param(_) | Dim { .. } | Extent(_) | Coordinate(_) | Apply(_) | Map(_) | Broadcast | Pad(_) => {
            true
        }
        Narrow | Minimum | Maximum => true,
        _ => false,
    }
}

/// A kernel's program, with each pure instruction outside the loops that it does not depend on.
pub(crate) fn hoisted(kernel: &ValidKernel, arrays: &[ArrayFacts]) -> Result<Program, String> {
    let mut program = kernel.tiles.as_deref().ok_or("it has no tiles")?.clone();
    hoist(&mut program.body, &|instruction| is_pure(kernel, arrays, instruction));
    Ok(program)
}

fn hoist(body: &mut Body, is_pure: &impl Fn(&Instruction) -> bool) {
    for mut instruction in std::mem::take(&mut body.code) {
        instruction.operation.bodies_mut().iter_mut().for_each(|inner| hoist(inner, is_pure));
        if let Operation::For(inner) = &mut instruction.operation {
            let mut varying: FxHashSet<Value> = inner.params.iter().copied().collect();
            body.code.extend(inner.code.extract_if(.., |each| {
                let stays = !is_pure(each) || each.operands().iter().any(|operand| varying.contains(operand));
                varying.extend(each.results.iter().filter(|_| stays));
                !stays
            }));
        }
        body.code.push(instruction);
    }
}
