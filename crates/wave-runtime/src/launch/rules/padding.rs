//! Launches of a cooperating kernel that have too many threads, because whole workgroups run.

use rustc_hash::FxHashSet;
use wave_ir::Input;
use wave_isa::{Op, Special};

use super::formula::{Formula, Passed, Situation, Slot, any_may_hold};
use super::terms::{GROUP, Id, Kind, LOCAL, Sources, Term, Terms, along, is_extreme};
use super::trace::{Access, Action, Trace};
use crate::launch::geometry::AXES;
use crate::{Result, ensure};

/// The tests whose direction is looked into, so that a long unrolled kernel takes linear time.
const MOST_TESTS: usize = 64;

/// Finds work that the threads which fill out the last workgroup would do as if they belonged to the launch.
pub struct Padding {
    /// The axes along which the kernel compares its position with an upper bound that may be the launch's.
    is_tested: [bool; 3],
    formula: Formula,
    /// Tests that count only if they fall just at the launch's end. Most are steps of a reduction, or lower bounds.
    exact_tests: Vec<Slot>,
    /// Tests of a position that wraps round, such as the lane, and whether each is against an argument or an extent.
    periodic_tests: Vec<(Slot, bool)>,
    /// Whether a further wave could only do again what the first did.
    waves_repeat: bool,
    /// Whether each thing is reached that one more thread would change the result by doing.
    work: Vec<Slot>,
    passed: Passed,
}

/// Whether one more thread would change the result by making an access.
fn is_work(terms: &Terms, access: &Access) -> bool {
    let varies = terms[access.offset].sources.varies;
    match access.action {
        Action::Atomic => true,
        _ if access.is_shared => false,
        Action::Load(_) => varies != 0,
        Action::Store(value) => varies | terms[value].sources.varies != 0,
    }
}

/// Tells `i > 0` from `i < n` by the side of the test that has the work.
struct Directions<'a> {
    trace: &'a Trace,
    formula: Formula,
    tests_left: usize,
}

impl Directions<'_> {
    /// Whether a test is sure to hold back only early threads.
    fn is_lower_bound(&mut self, test: Id) -> bool {
        let (trace, terms) = (self.trace, &self.trace.terms);
        let term = &terms[test];
        let (moving, fixed) = match term.operands[..] {
            [a, b] if terms[b].sources.varies == 0 => (a, b),
            [a, b] if terms[a].sources.varies == 0 => (b, a),
            _ => return false,
        };
        if terms[moving].sources.falls || self.tests_left == 0 {
            return false;
        }
        let Some(order) = term.as_order() else {
            use Op::*;
            return matches!(term.op(), Some(Imax | Umax | Lmax | Ulmax | Fmax | Dmax));
        };
        self.tests_left -= 1;

        // Two accesses of one element are the same work, on whichever side they are.
        let accesses = trace.accesses.iter().filter(|access| is_work(terms, access)).map(|access| {
            (access.reached, (Some((access.array, matches!(access.action, Action::Load(_)))), access.offset))
        });
        let others = trace.other_effects.iter().chain(&trace.summands).map(|&id| (id, (None, id)));
        let condition = self.formula.add(terms, test);
        let work: Vec<_> = accesses.chain(others).map(|(id, what)| (self.formula.add(terms, id), what)).collect();
        let [early, late] = [order.lesser == moving, order.lesser != moving].map(|holds| {
            let results = self.formula.evaluate_with(|_| None, &[(condition, Some(holds))]);
            work.iter().filter(|(slot, _)| results[*slot] != Some(0)).map(|(_, what)| what).collect::<FxHashSet<_>>()
        });
        let Sources { argument, extent, data, .. } = term.sources;
        let is_at_start = matches!(terms[fixed].kind, Kind::Constant(0 | 1)) && !(argument || extent || data);
        early.is_subset(&late) && (early.len() < late.len() || is_at_start)
    }
}

impl Padding {
    pub fn of(trace: &Trace) -> Self {
        let (terms, mut formula) = (&trace.terms, Formula::default());
        let mut directions = Directions { trace, formula: Formula::default(), tests_left: MOST_TESTS };
        let (mut tested, mut exact_tests, mut periodic_tests) = (0, Vec::new(), Vec::new());
        for (id, term) in terms.iter() {
            let order = term.as_order();
            if order.is_none() && !term.op().is_some_and(is_extreme) {
                continue;
            }
            let follows = term.operands.iter().fold(0, |all, &operand| all | terms[operand].sources.follows);
            let Sources { argument, extent, data, varies, .. } = term.sources;
            let bounded = if argument || extent || data { follows } else { follows & GROUP };
            if bounded & !tested != 0 && !directions.is_lower_bound(id) {
                tested |= bounded;
            }
            match order {
                Some(_) if follows != 0 => exact_tests.push(id),
                Some(order) if varies & LOCAL != 0 && !data && order.dtype.is_integer() => {
                    periodic_tests.push((id, argument || extent));
                }
                _ => {}
            }
        }
        let is_tested = [0, 1, 2].map(|axis| tested & along(axis) != 0);
        let exact_tests = formula.add_all(terms, exact_tests);
        periodic_tests.retain(|&(id, is_given)| !is_given || !directions.is_lower_bound(id));
        let periodic_tests = periodic_tests.iter().map(|&(id, is_given)| (formula.add(terms, id), is_given)).collect();
        let accesses = trace.reaching(|access, _| is_work(terms, access));
        let work = formula.add_all(terms, accesses.chain(trace.other_effects.iter().copied()));
        let tells_waves_apart =
            |term: &Term| term.sources.follows != 0 || term.kind == Kind::Input(Input::Special(Special::WaveId));
        let waves_repeat = !trace.accesses.iter().any(|access| access.is_shared || access.action == Action::Atomic)
            && !terms.iter().any(|(_, term)| tells_waves_apart(term));
        Self { is_tested, exact_tests, periodic_tests, waves_repeat, work, passed: Passed::new([&formula]), formula }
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
             position against the end, so the extra threads would work too: guard them, as in `if thread_id() >= n: return`, or make \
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
        let at = |id: u64| {
            let global = std::array::from_fn(|own| if own == axis { id } else { 0 });
            self.formula.evaluate(launch, &launch.thread(global), &[])
        };
        let (last, extra) = (at(size - 1), at(size));
        if self.exact_tests.iter().any(|&test| last[test] != extra[test]) || !any_may_hold(&extra, &self.work) {
            return false;
        }
        // A periodic test must turn away every extra thread.
        let first = at(0);
        let mut tests = self.periodic_tests.clone();
        tests.retain(|&(test, is_given)| first[test] != extra[test] && (is_given || last[test] != extra[test]));
        let end = if self.waves_repeat { size.next_multiple_of(launch.wave_width.into()) } else { u64::MAX };
        for id in size + 1..end.min(launch.geometry.size[axis]) {
            if tests.is_empty() {
                break;
            }
            let further = at(id);
            tests.retain(|&(test, _)| further[test] == extra[test]);
        }
        tests.is_empty()
    }
}
