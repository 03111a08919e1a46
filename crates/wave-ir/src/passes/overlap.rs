//! Putting off the use of what was loaded until the loads that follow have begun.
//!
//! A check becomes a branch, which a target does not schedule across. So in `a[i] + a[j] + a[k]` the first sum would
//! wait for memory before the third load could start.

use rustc_hash::FxHashSet;

use crate::function::Definition;
use crate::{Block, Function, Inst, Operation};

/// The most loaded values that wait in registers.
const MOST_WAITING: usize = 16;

/// Moves arithmetic on loaded values below the checks and loads that do not need it.
pub fn overlap_loads(mut function: Function) -> Function {
    let mut checking = Vec::new();
    function.walk(Block::ENTRY, &mut |block, data| {
        checking
            .extend(data.insts.iter().any(|inst| matches!(inst.operation, Operation::Check { .. })).then_some(block));
    });
    for block in checking {
        let insts = reordered(std::mem::take(&mut function.blocks[block.index()].insts));
        for (at, inst) in insts.iter().enumerate() {
            for result in &inst.results {
                function.values[result.index()].1 = Definition::Result(block, at as u32);
            }
        }
        function.blocks[block.index()].insts = insts;
    }
    function
}

fn reordered(insts: Vec<Inst>) -> Vec<Inst> {
    let (mut order, mut put_off) = (Vec::with_capacity(insts.len()), Vec::new());
    let (mut waiting, mut loaded) = (FxHashSet::default(), 0);
    for inst in insts {
        let waits = inst.args.iter().any(|arg| waiting.contains(arg));
        if inst.operation.is_pure() {
            waiting.extend(inst.results.iter().copied().filter(|_| waits));
            if waits { &mut put_off } else { &mut order }.push(inst);
            continue;
        }
        let is_load = matches!(inst.operation, Operation::Load(_) | Operation::LoadVector { .. });
        if waits || loaded >= MOST_WAITING || !(is_load || matches!(inst.operation, Operation::Check { .. })) {
            order.append(&mut put_off);
            waiting.clear();
            loaded = 0;
        }
        if is_load {
            waiting.extend(inst.results.iter().copied());
            loaded += inst.results.len();
        }
        order.push(inst);
    }
    order.append(&mut put_off);
    order
}
