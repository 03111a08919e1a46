//! Launches that have too few threads, because their size is the default.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wave_ir::Operation;
use wave_isa::scalar::{decode_float, decode_integer};
use wave_isa::{DType, Op, Type};

use super::formula::{CheckSlots, Formula, Passed, Results, Situation, Slot, any_may_hold};
use super::terms::{GROUP, Id, Kind, LOCAL, Order, Term, Terms, along};
use super::trace::{Action, Trace};
use crate::{Result, ensure};

/// A comparison of the thread's position along x with something that the launch settles.
struct Bound {
    dtype: DType,
    /// In the short formula: the comparison, its lesser side and its greater.
    slots: [Slot; 3],
    /// The comparison in the long formula.
    condition: Slot,
    /// Whether it is like `i < n`: the position alone on one side, and an argument on the other.
    is_against_argument: bool,
}

/// Finds a guard such as `if i < n` that lets in more threads than the default launch has.
pub struct Guards {
    bounds: Vec<Bound>,
    /// Computes the bounds alone, which is all that a right launch needs.
    short: Formula,
    long: Formula,
    /// Whether each side is taken, of each branch that depends on a bound.
    sides: Vec<Slot>,
    /// Whether each store is reached, each whose index varies with the thread, and each other thing that has an effect.
    stores: Vec<Slot>,
    own_stores: Vec<Slot>,
    other_effects: Vec<Slot>,
    /// The checks of indices that vary with the thread.
    checks: Vec<CheckSlots>,
    /// Whether each access is reached whose index follows the id, and has no check that the host can compute.
    unchecked: Vec<Slot>,
    /// Tests that pick scattered threads, as `i % 3 == 0` and random draws do. Some thread may pass each.
    chances: Vec<Slot>,
    passed: [Passed; 2],
}

/// The conditions that decide whether a thread has an effect, or adds anything to a sum.
fn deciding(trace: &Trace) -> FxHashSet<Id> {
    let terms = &trace.terms;
    let is_select = |id: Id| terms[id].kind == Kind::Apply(Operation::Select);
    let may_be_zero = |&&id: &&Id| is_select(id) && terms[id].operands[1..].contains(&Terms::FALSE);
    let mut pending: Vec<_> = trace.reaching(|access, _| !matches!(access.action, Action::Load(_))).collect();
    pending.extend(&trace.other_effects);
    pending.extend(trace.summands.iter().filter(may_be_zero).map(|&id| terms[id].operands[0]));
    let mut found = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if found.insert(id) && (terms[id].is_logic() || is_select(id)) {
            pending.extend(&terms[id].operands);
        }
    }
    found
}

/// The comparisons that may be bounds, the simplest first, and whether each is against an argument.
fn find_bounds(trace: &Trace) -> Vec<(Id, Order, bool)> {
    let (terms, decisive, mut bounds) = (&trace.terms, LazyCell::new(|| deciding(trace)), Vec::new());
    for (id, term) in terms.iter().filter(|(_, term)| !term.sources.data && !term.sources.carried) {
        let Some(order) = term.as_order() else { continue };
        let sides = [order.lesser, order.greater].map(|side| terms[side].sources);
        let Some(moving) = sides.iter().position(|side| side.follows & along(0) & GROUP != 0) else { continue };
        let is_against_argument = !sides[moving].argument && sides[1 - moving].argument;
        // The maths library is full of comparisons of floats, which only choose a value.
        if is_against_argument || order.dtype.is_integer() || decisive.contains(&id) {
            bounds.push((id, order, is_against_argument));
        }
    }
    bounds.sort_by_key(|&(id, ..)| terms[id].sources.depth);
    bounds
}

impl Guards {
    pub fn of(trace: &Trace) -> Option<Self> {
        // Where every thread takes an element of its own, there can be no more threads than elements.
        let mut by_id = trace.reaching(|access, offset| !access.is_shared && offset.distinct == along(0));
        if by_id.any(|reached| reached == Terms::TRUE) {
            return None;
        }
        let found = find_bounds(trace);
        if found.is_empty() {
            return None;
        }
        let (terms, mut short, mut long) = (&trace.terms, Formula::default(), Formula::default());
        let own = along(0) & LOCAL;
        // The simplest bound goes first, and then the checks, which are what lets a right launch through.
        long.add(terms, found[0].0);
        let checks = long.add_checks(terms, trace.checks.iter().filter(|check| terms[check.index].sources.varies != 0));
        let bound = |&(id, Order { dtype, lesser, greater }, is_against_argument): &(Id, Order, bool)| {
            let slots = [id, lesser, greater].map(|id| short.add(terms, id));
            Bound { dtype, slots, condition: long.add(terms, id), is_against_argument }
        };
        let bounds = found.iter().map(bound).collect();

        let has_checks = trace.checks.iter().any(|check| check.index != Terms::FALSE);
        let unchecked = trace
            .reaching(|access, offset| !access.is_shared && offset.follows & own != 0 && (offset.data || !has_checks));
        let stores = trace.reaching(|access, _| matches!(access.action, Action::Store(_)));
        let own_stores = trace.reaching(|access, offset| {
            matches!(access.action, Action::Store(_)) && !access.is_shared && offset.varies & own != 0
        });
        let atomics = trace.reaching(|access, _| access.action == Action::Atomic);
        let other_effects = long.add_all(terms, atomics.chain(trace.other_effects.iter().copied()));
        let (stores, own_stores) = (long.add_all(terms, stores), long.add_all(terms, own_stores));
        let unchecked = long.add_all(terms, unchecked);

        let mut is_bounded = vec![false; terms.iter().count()];
        found.iter().for_each(|&(id, ..)| is_bounded[id] = true);
        for (id, term) in terms.iter() {
            is_bounded[id] |= term.operands.iter().any(|&operand| is_bounded[operand]);
        }
        let bounded = trace.sides.iter().filter(|&&(condition, _)| is_bounded[condition]);
        let sides = long.add_all(terms, bounded.flat_map(|&(_, sides)| sides));
        let is_chance = |&id: &Id| {
            let Term { operands, sources, .. } = &terms[id];
            let compares =
                |op: Op| op.result_type() == Some(Type::Pred) && op.argument_types().all(|ty| ty != Type::Pred);
            let is_scattered = sources.varies != 0 && operands.iter().all(|&side| terms[side].sources.follows == 0);
            terms[id].op().is_some_and(compares) && is_scattered && short.find(id).is_none()
        };
        let chances = long.terms().into_iter().filter(is_chance).filter_map(|id| long.find(id)).collect();
        let passed = [Passed::new([&short]), Passed::new([&long])];
        Some(Self { bounds, short, long, sides, stores, own_stores, other_effects, checks, unchecked, chances, passed })
    }

    #[inline]
    pub fn check(&self, launch: &Situation<'_>, largest: u64) -> Result<()> {
        // A kernel that reads the grid's size may count on the threads that fill out its last workgroup.
        let threads = if launch.kernel.summary().reads_grid { launch.geometry.size[0] } else { largest };
        let size = [threads, 1, 1];
        let is_enough = self.passed[0].or_test(launch, size, || self.bounds_ahead(launch, threads).is_empty())
            || self.passed[1].or_test(launch, size, || !self.misses_work(launch, threads));
        ensure!(
            is_enough,
            Value,
            "kernel '{}' guards its thread id with a bound beyond its largest array, whose length of {largest} is the \
             default number of threads: say how many should run with size=",
            launch.kernel.name
        );
        Ok(())
    }

    /// The bounds that a thread has yet to cross, each with its value for that thread.
    fn bounds_ahead(&self, launch: &Situation<'_>, thread: u64) -> SmallVec<[(&Bound, bool); 8]> {
        let at = |id: u64| self.short.evaluate(launch, &launch.thread([id, 0, 0]), &[]);
        // The two ends must lie in different workgroups, for a bound on the workgroup's position.
        let (first, next, far) = (at(0), at(thread), at(thread.max(launch.geometry.workgroup[0].into())));
        let ahead = |bound: &Bound| {
            let number = |results: &Results, slot: Slot| match results[slot]? {
                bits if bound.dtype.is_float() => Some(decode_float(bits, bound.dtype)),
                bits => Some(decode_integer(bits, bound.dtype) as f64),
            };
            let rise = |slot| Some(number(&far, slot)? - number(&first, slot)?);
            let [comparison, lesser, greater] = bound.slots;
            let (holds, closing) = (next[comparison]? != 0, rise(lesser)? - rise(greater)?);
            (if holds { closing > 0.0 } else { closing < 0.0 }).then_some(holds)
        };
        self.bounds.iter().filter_map(|bound| Some((bound, ahead(bound)?))).collect()
    }

    /// Whether a thread past the arrays would do something that a thread past the bounds would not.
    fn misses_work(&self, launch: &Situation<'_>, largest: u64) -> bool {
        let next_workgroup = largest.next_multiple_of(launch.geometry.workgroup[0].into());
        let doubles =
            std::iter::successors(Some(largest), |id| id.checked_mul(2)).skip(1).take_while(|&id| id < 1 << 24);
        for id in [largest, next_workgroup].into_iter().chain(doubles) {
            let (ahead, thread) = (self.bounds_ahead(launch, id), launch.thread([id, 0, 0]));
            if ahead.is_empty() {
                continue;
            }
            let mut assumed: SmallVec<[_; 16]> = self.chances.iter().map(|&chance| (chance, None)).collect();
            let within = self.long.evaluate(launch, &thread, &assumed);
            assumed.extend(ahead.iter().map(|&(bound, holds)| (bound.condition, Some(!holds))));
            let beyond = self.long.evaluate(launch, &thread, &assumed);
            // Where it would fault whatever the bound says, as in `y[i] = x[i] if i < n else 0`, the bound is a mask.
            let is_mask = self.faults(&beyond);
            let arrays_decide = self.faults(&within) && !ahead.iter().any(|(bound, _)| bound.is_against_argument);
            if is_mask || arrays_decide {
                return false;
            }
            let is_guard = self.sides.iter().any(|&side| within[side] != Some(0) && beyond[side] == Some(0));
            // The same goes for stores, if it would store whatever the bound says.
            let stores = any_may_hold(&within, &self.stores) && !any_may_hold(&beyond, &self.own_stores);
            if is_guard && (stores || any_may_hold(&within, &self.other_effects)) {
                return true;
            }
        }
        false
    }

    /// Whether a thread past the arrays may index one of them out of range.
    fn faults(&self, results: &Results) -> bool {
        self.checks.iter().any(|check| check.fails(results)) || any_may_hold(results, &self.unchecked)
    }
}

/// Whether threads share out a range by the grid's size, in a loop or unrolled, and so cover it however few they are.
pub fn strides(trace: &Trace) -> bool {
    let is_shared_out = |&side: &Id| trace.terms[side].sources.grid && trace.terms[side].sources.follows != 0;
    let is_test = |term: &Term| {
        term.as_order().is_some_and(|order| order.dtype.is_integer()) && term.operands.iter().any(is_shared_out)
    };
    trace.loops_by_grid || trace.terms.iter().any(|(_, term)| is_test(term))
}

/// Whether every thread indexes an array by its id, and none compares that id with anything. A thread past the largest
/// array could then only fault.
pub fn is_elementwise(trace: &Trace) -> bool {
    let is_test = |term: &Term| {
        term.as_order().is_some() && term.operands.iter().any(|&side| trace.terms[side].sources.follows != 0)
    };
    let mut by_id = trace.reaching(|access, offset| !access.is_shared && offset.follows & along(0) == along(0));
    by_id.any(|reached| reached == Terms::TRUE) && !trace.terms.iter().any(|(_, term)| is_test(term))
}
