//! Making one test of all the checks in a run of straight code.
//!
//! Each check is a branch, and a target does not move a load above one. So `s[0] = a[i]; s[1] = a[j]` waits for memory
//! twice. Here a thread that would fail any check of a run takes a copy of it, which faults where the program does. The
//! others run it with no check at all.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use wave_isa::Op;

use super::{Pass, Rewriter};
use crate::{Block, Builder, Exit, Function, Inst, Operation, Value};

/// The indices of a run are all computed before it starts, and each takes a register.
const MOST_BASES: usize = 16;
const MOST_INSTS: usize = 768;
const MANY_CHECKS: usize = 4;
/// Indices that differ by a constant are tested at their two ends, up to this constant.
const FURTHEST: u64 = 1 << 20;

/// Puts one test before each run of checks that is long, or has a load of an argument between two of them.
pub fn gather_checks(function: Function) -> Function {
    let mut gather = Gather { runs: FxHashMap::default(), dropped: FxHashSet::default() };
    function.walk(Block::ENTRY, &mut |block, data| {
        let mut rest = &data.insts[..];
        while let Some(first) = rest.iter().position(|inst| inst.operation.can_fault()) {
            let run;
            (run, rest) = rest[first..].split_at(run_length(&function, &rest[first..]));
            let checks = run.iter().filter(|inst| inst.operation.can_fault());
            let is_slow =
                |inst: &Inst| matches!(inst.operation, Operation::Load(it) if function.array(it).is_argument());
            if run.iter().any(is_slow) || checks.clone().count() >= MANY_CHECKS {
                let end = data.insts.len() - rest.len();
                gather.runs.insert(&run[0], (block, end - run.len()..end));
                gather.dropped.extend(checks.map(std::ptr::from_ref));
            }
        }
    });
    if gather.runs.is_empty() { function } else { Rewriter::new(&function, true).run(&mut gather) }
}

/// The operands that decide whether a check or an assertion fails.
fn tested(inst: &Inst) -> &[Value] {
    if matches!(inst.operation, Operation::Check { .. }) { &inst.args } else { &inst.args[..1] }
}

/// An index as a base, if it has one, and a small constant.
fn split(function: &Function, index: Value) -> (Option<Value>, i64) {
    let parts = function.integer(index).map(|it| (None, it)).or(function.as_offset(index).map(|it| (Some(it.0), it.1)));
    parts.filter(|parts| parts.1.unsigned_abs() <= FURTHEST).unwrap_or((Some(index), 0))
}

/// How far, from a check, the checks go that can be decided before any access is made.
fn run_length(function: &Function, insts: &[Inst]) -> usize {
    let (mut late, mut bases, mut length) = (FxHashSet::default(), FxHashSet::default(), 1);
    for (at, inst) in insts.iter().enumerate().take(MOST_INSTS) {
        let is_late = |values: &[Value]| values.iter().any(|value| late.contains(value));
        match inst.operation {
            operation if operation.can_fault() => {
                bases.insert(split(function, inst.args[0]).0);
                if is_late(tested(inst)) || bases.len() > MOST_BASES {
                    break;
                }
                length = at + 1;
            }
            operation if operation.is_pure() => {
                let may_trap = operation.is_division() && function.constant(inst.args[1]).is_none_or(|bits| bits == 0);
                if may_trap || is_late(&inst.args) {
                    late.extend(inst.results.iter().copied());
                }
            }
            Operation::Load(_) | Operation::Store(_) => late.extend(inst.results.iter().copied()),
            _ => break,
        }
    }
    length
}

struct Gather {
    /// By address, the run that each instruction starts. It ends with a check.
    runs: FxHashMap<*const Inst, (Block, Range<usize>)>,
    dropped: FxHashSet<*const Inst>,
}

struct Unchanged;

impl Pass for Unchanged {}

impl Pass for Gather {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        if let Some((block, run)) = self.runs.get(&std::ptr::from_ref(inst)) {
            let source = rewriter.source;
            test_all(rewriter, &source[*block].insts[run.clone()]);
        } else if !self.dropped.contains(&std::ptr::from_ref(inst)) {
            rewriter.copy(self, inst);
        }
    }
}

fn test_all<'a>(rewriter: &mut Rewriter<'a>, run: &'a [Inst]) {
    let checks = || run.iter().filter(|inst| inst.operation.can_fault());
    let mut needed: FxHashSet<Value> = checks().flat_map(tested).copied().collect();
    let mut ahead = Vec::new();
    for inst in run.iter().rev() {
        if inst.results.iter().any(|result| needed.contains(result)) {
            needed.extend(inst.args.iter().copied());
            ahead.push(inst);
        }
    }
    ahead.into_iter().rev().for_each(|inst| rewriter.copy(&mut Unchanged, inst));

    let (mut failures, mut spans) = (Vec::new(), Vec::<Span>::new());
    for check in checks() {
        let args: Vec<_> = tested(check).iter().map(|&value| rewriter.map(value)).collect();
        match check.operation {
            Operation::Check { .. } => add_index(&rewriter.builder, &mut spans, args[0], args[1]),
            _ => failures.push(rewriter.builder.pure(Op::Pnot, &args)),
        }
    }
    let builder = &mut rewriter.builder;
    for Span { base, extent, low, high } in spans {
        // If the last of an aligned group is inside, so is the first.
        let aligned = base.map_or(0, |base| builder.function.zero_bits(base).min(16));
        let outside = if builder.ty(extent).is_wide() { Op::UlcmpGe } else { Op::UcmpGe };
        for (_, index) in [high].into_iter().chain((low.0 >> aligned != high.0 >> aligned).then_some(low)) {
            failures.push(builder.pure(outside, &[index, extent]));
        }
    }
    let fails = failures.into_iter().reduce(|a, b| builder.pure(Op::Por, &[a, b])).expect("a run has checks");
    rewriter.branch(fails, |rewriter, fails| {
        if fails && rewriter.insts(&mut Unchanged, run) {
            rewriter.builder.exit(Exit::Halt);
        }
        Default::default()
    });
}

/// The least and the greatest of the indices with one base that are checked against an extent, each with its constant.
struct Span {
    base: Option<Value>,
    extent: Value,
    low: (i64, Value),
    high: (i64, Value),
}

fn add_index(builder: &Builder, spans: &mut Vec<Span>, index: Value, extent: Value) {
    // Below a larger extent, the indices between two could have wrapped.
    let is_modest = builder.range(extent).is_natural();
    let (base, offset) = if is_modest { split(&builder.function, index) } else { (Some(index), 0) };
    match spans.iter_mut().find(|span| (span.base, span.extent) == (base, extent)) {
        Some(span) => (span.low, span.high) = (span.low.min((offset, index)), span.high.max((offset, index))),
        None => spans.push(Span { base, extent, low: (offset, index), high: (offset, index) }),
    }
}
