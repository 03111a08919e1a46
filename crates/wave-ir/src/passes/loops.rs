//! What can be told about a loop before it is copied.

use rustc_hash::FxHashMap;

use super::Rewriter;
use crate::builder::Range;
use crate::{Block, Builder, Exit, Operation, Value};

/// The most iterations that a loop completes, if running its constant part shows that to be `most` or fewer.
pub(super) fn trip_count(rewriter: &Rewriter, body: Block, initial: &[Value], most: usize) -> Option<usize> {
    let (source, copy) = (rewriter.source, &rewriter.builder.function);
    let data = &source[body];
    let only_continue = rewriter.liveness.edges[body.index()].continues.len() == 1;
    let Exit::Continue(target, next) = &data.exit else { return None };
    if most == 0 || !only_continue || *target != body {
        return None;
    }
    let live = rewriter.live(&data.params).into_iter().zip(initial);
    let mut known: FxHashMap<Value, u64> =
        live.filter_map(|(param, &first)| Some((param, copy.constant(first)?))).collect();
    for trip in 0..=most {
        let read = |known: &FxHashMap<Value, u64>, value: Value| {
            let outside = || copy.constant(rewriter.copied_before(value, body)?);
            known.get(&value).copied().or_else(|| source.constant(value)).or_else(outside)
        };
        for inst in &data.insts {
            let Some(args) = inst.args.iter().map(|&arg| read(&known, arg)).collect::<Option<Vec<u64>>>() else {
                continue;
            };
            let result = match (inst.operation, source.as_guard(inst)) {
                (Operation::Pure(op), _) => op.evaluate(&args),
                (Operation::Select, _) => Some(args[if args[0] != 0 { 1 } else { 2 }]),
                (_, Some((leaves, _))) if leaves == (args[0] != 0) => return Some(trip),
                _ => None,
            };
            known.extend(result.map(|bits| (inst.results[0], bits)));
        }
        let carried = data.params.iter().zip(next);
        known = carried.filter_map(|(&param, &value)| Some((param, read(&known, value)?))).collect();
    }
    None
}

/// How a loop's parameter moves.
pub(super) enum Induction {
    Unchanged,
    Within(Range),
    Unknown,
}

/// Follows the parameter at `position`, whose first value in the copy is `first`.
pub(super) fn induction(rewriter: &Rewriter, body: Block, position: usize, first: Value) -> Induction {
    let source = rewriter.source;
    let param = source[body].params[position];
    let nexts = || rewriter.liveness.edges[body.index()].continues.iter().map(|values| values[position]);
    if nexts().all(|next| next == param) {
        return Induction::Unchanged;
    }
    let step_of = |next| source.as_offset(next).filter(|&(base, _)| base == param).map(|(_, step)| i128::from(step));
    let Some(step) = nexts().next().and_then(step_of).filter(|&step| nexts().all(|next| step_of(next) == Some(step)))
    else {
        return Induction::Unknown;
    };
    // The test must come before anything that continues, so that it bounds every step.
    let guard = source[body].insts.iter().find(|inst| inst.operation.blocks().next().is_some());
    let stays = guard.and_then(|inst| {
        let (leaves, arm) = source.as_guard(inst)?;
        let is_plain =
            source[arm].insts.is_empty() && !matches!(source[arm].exit, Exit::Continue(target, _) if target == body);
        Builder::as_less(source, inst.args[0], !leaves).filter(|_| is_plain)
    });
    let full = Range::full(source.ty(param));
    let range_of = |limit: Value| match (source.integer(limit), rewriter.copied_before(limit, body)) {
        (Some(limit), _) => Range::new(limit.into(), limit.into()),
        (_, Some(copy)) => rewriter.builder.range(copy),
        _ => full,
    };
    let start = rewriter.builder.range(first);
    match stays {
        Some((counter, limit)) if counter == param && step > 0 && range_of(limit).high - 1 + step <= full.high => {
            Induction::Within(Range { low: start.low, ..full })
        }
        Some((limit, counter)) if counter == param && step < 0 && range_of(limit).low + 1 + step >= full.low => {
            Induction::Within(Range { high: start.high, ..full })
        }
        _ => Induction::Unknown,
    }
}
