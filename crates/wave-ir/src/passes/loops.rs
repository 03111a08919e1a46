//! What can be told about a loop before it is copied.

use rustc_hash::FxHashMap;

use super::Rewriter;
use crate::builder::{Range, folded};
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
                (Operation::Pure(op), _) => folded(op, &args),
                (Operation::Low, _) => Some(args[0] & u64::from(u32::MAX)),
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

/// A parameter that moves by a constant step toward a limit, which is tested before anything continues.
struct Counter {
    step: i64,
    /// The loop goes on only while the counter is strictly short of this.
    limit: Value,
}

/// The parameter at `position`, if it is a counter.
fn counter(rewriter: &Rewriter, body: Block, position: usize) -> Option<Counter> {
    let source = rewriter.source;
    let param = source[body].params[position];
    let step_of =
        |values: &&[Value]| source.as_offset(values[position]).filter(|split| split.0 == param).map(|split| split.1);
    let mut steps = rewriter.liveness.edges[body.index()].continues.iter().map(step_of);
    let step = steps.next()?.filter(|&first| steps.all(|step| step == Some(first)))?;
    let guard = source[body].insts.iter().find(|inst| inst.operation.blocks().next().is_some())?;
    let (leaves, arm) = source.as_guard(guard)?;
    let (lesser, greater) = Builder::as_less(source, guard.args[0], !leaves)?;
    let (tested, limit) = if step > 0 { (lesser, greater) } else { (greater, lesser) };
    let continues = matches!(source[arm].exit, Exit::Continue(target, _) if target == body);
    (tested == param && source[arm].insts.is_empty() && !continues).then_some(Counter { step, limit })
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
    if rewriter.liveness.edges[body.index()].continues.iter().all(|values| values[position] == param) {
        return Induction::Unchanged;
    }
    let Some(Counter { step, limit }) = counter(rewriter, body, position) else { return Induction::Unknown };
    let (full, start, step) = (Range::full(source.ty(param)), rewriter.builder.range(first), i128::from(step));
    let limit = match (source.integer(limit), rewriter.copied_before(limit, body)) {
        (Some(limit), _) => Range::new(limit.into(), limit.into()),
        (_, Some(copy)) => rewriter.builder.range(copy),
        _ => full,
    };
    // It stays on one side of its start unless a step can wrap.
    if step > 0 && limit.high - 1 + step <= full.high {
        Induction::Within(Range { low: start.low, ..full })
    } else if step < 0 && limit.low + 1 + step >= full.low {
        Induction::Within(Range { high: start.high, ..full })
    } else {
        Induction::Unknown
    }
}
