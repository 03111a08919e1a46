//! Leaving nothing but loads in the arms of `a[i] if i < n else 0`.
//!
//! A target can then predicate the load, and overlap it with the next one. A check in the arm would need a branch.

use super::optimise::is_cheap;
use super::{Pass, Rewriter};
use crate::{Block, Function, Input, Inst, Operation, Value};

/// The most instructions that come to run whether or not their arm is taken.
const MOST_MOVED: usize = 10;

/// Moves the arithmetic and checks that lead up to a conditional load ahead of its `If`.
pub fn isolate_guarded_loads(function: &Function) -> Function {
    Rewriter::new(function, true).run(&mut Isolate)
}

struct Isolate;

/// Whether index 0 is sure to pass a check against this extent.
fn is_positive(function: &Function, extent: Value) -> bool {
    let is_dim = |inst: &Inst| matches!(inst.operation, Operation::Input(Input::Dim(..)));
    function.integer(extent).is_some_and(|extent| extent > 0)
        || function.definition(extent).is_some_and(is_dim) && function.extents.is_some_and(|range| range.low > 0)
}

/// The instructions of an arm that can go ahead, and the loads that are all the rest.
fn split(function: &Function, arm: Block) -> Option<(&[Inst], &[Inst])> {
    let can_move = |inst: &&Inst| match inst.operation {
        Operation::Check { .. } => is_positive(function, inst.args[1]),
        _ => is_cheap(function, inst),
    };
    let insts = &function[arm].insts;
    let (ahead, rest) = insts.split_at(insts.iter().take_while(can_move).count());
    let are_loads = rest.iter().all(|inst| matches!(inst.operation, Operation::Load(_)));
    (function[arm].yields() && are_loads && ahead.len() <= MOST_MOVED).then_some((ahead, rest))
}

impl Pass for Isolate {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let (source, Operation::If { then, otherwise }) = (rewriter.source, inst.operation) else {
            return rewriter.copy(self, inst);
        };
        let arms = [otherwise, then];
        let [Some(skipped), Some(taken)] = arms.map(|arm| split(source, arm)) else { return rewriter.copy(self, inst) };
        let (parts, condition) = ([skipped, taken], rewriter.map(inst.args[0]));
        for (when, (ahead, _)) in [false, true].into_iter().zip(parts) {
            for moved in ahead {
                if !moved.operation.can_fault() {
                    rewriter.insts(self, std::slice::from_ref(moved));
                    continue;
                }
                let (args, builder) = (rewriter.args(moved), &mut rewriter.builder);
                builder.origin = moved.origin;
                let zero = builder.constant(builder.ty(args[0]), 0);
                let index = if when {
                    builder.select(condition, args[0], zero)
                } else {
                    builder.select(condition, zero, args[0])
                };
                builder.effect(moved.operation, &[index, args[1]]);
            }
        }
        let results = rewriter.branch(condition, |rewriter, when| {
            rewriter.insts(self, parts[usize::from(when)].1);
            rewriter.passed(source[arms[usize::from(when)]].exit.values(), &inst.results)
        });
        rewriter.bind(&inst.results, &results);
    }
}
