//! Finding the 64-bit values whose high word nothing reads.

use wave_isa::{Op, Type};

use super::forms::is_modular;
use super::{Narrowing, Plan};
use crate::passes::liveness::Liveness;
use crate::{Block, Function, Inst, Operation, Value};

/// Adds them to a plan. `short_shifts` says of each value whether it is a shift by less than 32.
pub(super) fn narrow_unread(function: &Function, short_shifts: &[bool], plan: &mut Plan) {
    let passes_low_words = |inst: &Inst| match inst.operation {
        Operation::Pure(Op::Lshl) => short_shifts[inst.results[0].index()],
        Operation::If { .. } | Operation::Loop(_) => true,
        other => is_modular(other) && function.ty(inst.results[0]) == Type::I64,
    };
    let (mut pending, mut candidates): (Vec<Value>, Vec<Value>) = Default::default();
    function.walk(Block::ENTRY, &mut |_, data| {
        candidates.extend(&data.params);
        for inst in &data.insts {
            if passes_low_words(inst) {
                candidates.extend(&inst.results);
            } else if inst.operation != Operation::Low && plan.of_inst(inst).is_none() {
                pending.extend(&inst.args);
            }
        }
    });
    let (liveness, mut is_read) = (Liveness::of(function), vec![false; function.value_count()]);
    while let Some(value) = pending.pop() {
        let is_wide = function.ty(value) == Type::I64 && plan.values[value.index()].is_none();
        if is_wide && !std::mem::replace(&mut is_read[value.index()], true) {
            pending.extend(liveness.sources(function, value));
            pending.extend(function.definition(value).iter().flat_map(|inst| match inst.operation {
                Operation::If { .. } | Operation::Loop(_) => &[],
                _ => &inst.args[..],
            }));
        }
    }
    for value in candidates.into_iter().filter(|&value| function.ty(value) == Type::I64 && !is_read[value.index()]) {
        plan.values[value.index()].get_or_insert(Narrowing::Signed);
    }
}
