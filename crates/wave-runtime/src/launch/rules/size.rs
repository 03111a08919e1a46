//! Launches whose threads are not those that the kernel expects: too few by default, or too many in whole workgroups.

use smallvec::SmallVec;
use wave_isa::scalar::{decode_float, decode_integer};
use wave_isa::{DType, Op, Type};

use super::formula::{Formula, Passed, Results, Situation, Slot, any_may_hold};
use super::terms::{GROUP, Id, LOCAL, Order, Sources, Term, Terms, along, is_extreme};
use super::trace::{Access, Action, Trace};
use crate::launch::geometry::AXES;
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
    /// Whether each side of each branch is taken.
    sides: Vec<Slot>,
    /// Whether each thing that has an effect is reached.
    effects: Vec<Slot>,
    /// The same for accesses whose index is the thread's own, and for those whose index is linear in its id.
    own_accesses: Vec<Slot>,
    linear_accesses: Vec<Slot>,
    /// Tests that pick scattered threads, as `i % 3 == 0` and random draws do. Some thread may pass each.
    chances: Vec<Slot>,
    passed: [Passed; 2],
}

/// Whether each of the chosen accesses is reached.
fn reaching(trace: &Trace, is_chosen: impl Fn(&Access, Sources) -> bool) -> impl Iterator<Item = Id> {
    let chosen = trace.accesses.iter().filter(move |access| is_chosen(access, trace.terms[access.offset].sources));
    chosen.map(|access| access.reached)
}

impl Guards {
    pub fn of(trace: &Trace) -> Option<Self> {
        let (terms, mut short, mut long) = (&trace.terms, Formula::default(), Formula::default());
        let mut bounds = Vec::new();
        for (id, term) in terms.iter().filter(|(_, term)| !term.sources.data && !term.sources.carried) {
            let Some(Order { dtype, lesser, greater }) = term.as_order() else { continue };
            let sides = [lesser, greater].map(|side| terms[side].sources);
            let Some(moving) = sides.iter().position(|side| side.follows & along(0) & GROUP != 0) else { continue };
            let is_against_argument = !sides[moving].argument && sides[1 - moving].argument;
            // The maths library is full of the other comparisons of floats.
            if is_against_argument || dtype.is_integer() {
                let slots = [short.add(terms, id)?, short.add(terms, lesser)?, short.add(terms, greater)?];
                bounds.push(Bound { dtype, slots, condition: long.add(terms, id)?, is_against_argument });
            }
        }
        if bounds.is_empty() {
            return None;
        }
        let writes = reaching(trace, |access, _| !matches!(access.action, Action::Load(_)));
        let own = along(0) & LOCAL;
        let own_accesses = reaching(trace, |access, offset| !access.is_shared && offset.varies & own != 0);
        let linear_accesses = reaching(trace, |access, offset| !access.is_shared && offset.linear & own != 0);
        let sides = long.add_all(terms, trace.sides.iter().copied())?;
        let effects = long.add_all(terms, writes.chain(trace.other_effects.iter().copied()))?;
        let (own_accesses, linear_accesses) =
            (long.add_all(terms, own_accesses)?, long.add_all(terms, linear_accesses)?);
        let is_chance = |&id: &Id| {
            let Term { operands, sources, .. } = &terms[id];
            let compares =
                |op: Op| op.result_type() == Some(Type::Pred) && op.argument_types().all(|ty| ty != Type::Pred);
            let is_scattered = sources.varies != 0 && operands.iter().all(|&side| terms[side].sources.follows == 0);
            terms[id].op().is_some_and(compares) && is_scattered && short.find(id).is_none()
        };
        let chances = long.terms().into_iter().filter(is_chance).filter_map(|id| long.find(id)).collect();
        let passed = [Passed::new([&short]), Passed::new([&long])];
        Some(Self { bounds, short, long, sides, effects, own_accesses, linear_accesses, chances, passed })
    }

    #[inline]
    pub fn check(&self, launch: &Situation<'_>, largest: u64) -> Result<()> {
        let size = [largest, 1, 1];
        let is_enough = self.passed[0].or_test(launch, size, || self.bounds_ahead(launch, largest).is_empty())
            || self.passed[1].or_test(launch, size, || !self.misses_work(launch, largest));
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
            // Where threads index arrays whatever the bound says, as in `y[i] = x[i] if i < n else 0`, it is a mask.
            let is_mask = any_may_hold(&beyond, &self.own_accesses);
            let arrays_decide = any_may_hold(&within, &self.linear_accesses)
                && !ahead.iter().any(|(bound, _)| bound.is_against_argument);
            if is_mask || arrays_decide {
                return false;
            }
            let is_guard = self.sides.iter().any(|&side| within[side] != Some(0) && beyond[side] == Some(0));
            if is_guard && any_may_hold(&within, &self.effects) {
                return true;
            }
        }
        false
    }
}

/// Whether every thread indexes an array by its id, and none compares that id with anything. A thread past the largest
/// array could then only fault.
pub fn is_elementwise(trace: &Trace) -> bool {
    let is_test = |term: &Term| {
        term.as_order().is_some() && term.operands.iter().any(|&side| trace.terms[side].sources.follows != 0)
    };
    let mut by_id = reaching(trace, |access, offset| !access.is_shared && offset.linear & along(0) == along(0));
    by_id.any(|reached| reached == Terms::TRUE) && !trace.terms.iter().any(|(_, term)| is_test(term))
}

/// Finds work that the threads which fill out the last workgroup would do as if they belonged to the launch.
pub struct Padding {
    /// The axes along which the kernel compares its position with a bound that may be the launch's.
    is_tested: [bool; 3],
    formula: Formula,
    /// Comparisons of the position in the workgroup with constants. Most are steps of a reduction.
    local_tests: Vec<Slot>,
    /// Whether each thing is reached that one more thread would change the result by doing.
    work: Vec<Slot>,
    passed: Passed,
}

impl Padding {
    pub fn of(trace: &Trace) -> Option<Self> {
        let (terms, mut formula) = (&trace.terms, Formula::default());
        let is_test = |term: &Term| term.as_order().is_some() || term.op().is_some_and(is_extreme);
        let (mut tested, mut local_tests) = (0, Vec::new());
        for (id, term) in terms.iter().filter(|(_, term)| is_test(term)) {
            let follows = term.operands.iter().fold(0, |all, &operand| all | terms[operand].sources.follows);
            let Sources { argument, extent, data, .. } = term.sources;
            tested |= if argument || extent || data { follows } else { follows & GROUP };
            local_tests.extend((follows & LOCAL != 0 && term.as_order().is_some()).then_some(id));
        }
        let accesses = reaching(trace, |access, offset| match access.action {
            Action::Atomic => true,
            _ if access.is_shared => false,
            Action::Load(_) => offset.varies != 0,
            Action::Store(value) => offset.varies | terms[value].sources.varies != 0,
        });
        Some(Self {
            is_tested: [0, 1, 2].map(|axis| tested & along(axis) != 0),
            local_tests: formula.add_all(terms, local_tests)?,
            work: formula.add_all(terms, accesses.chain(trace.other_effects.iter().copied()))?,
            passed: Passed::new([&formula]),
            formula,
        })
    }

    #[inline]
    pub fn check(&self, launch: &Situation<'_>, size: [u64; 3]) -> Result<()> {
        let mut untested = (0..3).filter(|&axis| size[axis] < launch.geometry.size[axis] && !self.is_tested[axis]);
        let mut axis = 0;
        let is_harmless = untested.clone().next().is_none()
            || self.passed.or_test(launch, size, || {
                untested
                    .find(|&axis| self.works_past(launch, axis, size[axis]))
                    .inspect(|&found| axis = found)
                    .is_none()
            });
        ensure!(
            is_harmless,
            Value,
            "kernel '{}' cooperates, so whole workgroups run: {} threads along {} for a size of {}. It never tests its \
             position, so the extra threads would work too: guard them, as in `if thread_id() >= n: return`, or make \
             the size a multiple of {}",
            launch.kernel.name,
            launch.geometry.size[axis],
            AXES[axis],
            size[axis],
            launch.geometry.workgroup[axis]
        );
        Ok(())
    }

    fn works_past(&self, launch: &Situation<'_>, axis: usize, size: u64) -> bool {
        let [last, extra] = [size - 1, size].map(|id| {
            let global = std::array::from_fn(|own| if own == axis { id } else { 0 });
            self.formula.evaluate(launch, &launch.thread(global), &[])
        });
        self.local_tests.iter().all(|&test| last[test] == extra[test]) && any_may_hold(&extra, &self.work)
    }
}
