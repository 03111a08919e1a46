//! Decides whether to split a launch, and into how many parts.
//!
//! A product on a GPU is split by its estimated time. Everything else is split by its shapes, as if for one large GPU.
//! That costs a smaller device little, and keeps a long float sum accurate even on one core. The bits of saved
//! reproducible programs depend on the rule by shapes, so its figures are not for tuning.

use wave_isa::ValidKernel;
use wave_isa::launch::{Argument, View};

use super::workspace::{elements, extents_of};
use super::{Split, SplitLaunch};
use crate::launch::{Launch, plan};
use crate::machine::{Machine, NOMINAL_UNITS};

/// How a kind of loop is split by its shapes.
struct Rule {
    /// The workgroups to aim for.
    workgroups: u64,
    /// The fewest parts that repay their tickets.
    least_parts: u64,
    /// The fewest iterations in a part.
    least_share: u64,
}

/// Memory stays busy to the end only if each compute unit takes several rounds of workgroups.
const STREAMING: Rule = Rule { workgroups: 16 * NOMINAL_UNITS as u64, least_parts: 2, least_share: 4 };
/// One workgroup fills a compute unit. Two parts gain no more than smaller tiles do.
const PRODUCTS: Rule = Rule { workgroups: NOMINAL_UNITS as u64, least_parts: 3, least_share: 16 };
/// A loop this short stays whole. It may be this much longer for every two workgroups that a compute unit has.
const SHORT_LOOP: u64 = 8;
/// Partial tiles are scattered, so a part runs at least one iteration for this many of their elements.
const ELEMENTS_PER_ITERATION: u64 = 128;
/// With fewer compute units, an estimate of time would leave a sum in too few parts to be accurate.
const LEAST_TIMED_UNITS: u32 = 16;
/// One compute unit gains only accuracy from parts, and loses little in this many iterations.
const ACCURATE_LOOP: u64 = 64;

impl Split {
    /// The launch to run in place of `whole`, which is the plan for the `original` kernel, if there is a better one.
    /// Fails if a reproducible program's parts cannot run on this machine.
    pub fn plan(
        &self,
        original: &ValidKernel,
        machine: &Machine,
        arguments: &[Argument],
        whole: &Launch,
    ) -> Result<Option<SplitLaunch>, String> {
        if let Some(program) = original.tiles.as_deref().filter(|program| program.reproducible) {
            let (nominal, shapes) = (Machine::for_reproducible(program, 32), shapes_alone(arguments));
            let whole = plan(original, &nominal, &shapes).ok().flatten();
            let Some(wanted) = whole.and_then(|whole| self.by_shapes(&nominal, &shapes, &whole)) else {
                return Ok(None);
            };
            let same =
                self.plan_parts(machine, arguments, wanted.parts).filter(|own| own.extents() == wanted.extents());
            let refusal = || format!("it is reproducible, and cannot be scheduled in its {} parts there", wanted.parts);
            return same.map(Some).ok_or_else(refusal);
        }
        let is_short = || self.count(arguments, &extents_of(whole)) <= Some(ACCURATE_LOOP);
        Ok(if (machine.compute_units < 2 && is_short()) || !self.stores_apart(original, arguments) {
            None
        } else if self.has_products() && machine.compute_units >= LEAST_TIMED_UNITS {
            self.by_cost(original, machine, arguments, whole)
        } else {
            self.by_shapes(machine, arguments, whole)
        })
    }

    fn by_shapes(&self, machine: &Machine, arguments: &[Argument], whole: &Launch) -> Option<SplitLaunch> {
        let rule = if self.has_products() { PRODUCTS } else { STREAMING };
        let short = SHORT_LOOP * (1 + whole.groups / u64::from(2 * NOMINAL_UNITS));
        if whole.groups >= 2 * rule.workgroups || self.count(arguments, &extents_of(whole))? <= short {
            return None;
        }
        // With parts enough to fill the device, tiles are as large as they can be.
        let large = self.probe(machine, arguments, rule.workgroups as u32)?;
        let stored: u64 = self.partials.iter().map(|(ty, _)| elements(ty.axes, &large.extents())).sum();
        let share = rule.least_share.max(if self.has_products() { 0 } else { stored / ELEMENTS_PER_ITERATION });
        let most = (rule.workgroups / large.tiles()).min(self.count(arguments, &large.extents())? / share);
        let halves = std::iter::successors(Some(most), |parts| Some(parts / 2));
        let mut tries = halves.take_while(|&parts| parts >= rule.least_parts);
        let split = tries.find_map(|parts| self.plan_parts(machine, arguments, parts as u32))?;
        // Larger tiles would leave the next loop fewer workgroups.
        (!self.loops_again || split.tiles() >= whole.groups).then_some(split)
    }

    /// Whether each element that the loop stores has memory of its own.
    fn stores_apart(&self, original: &ValidKernel, arguments: &[Argument]) -> bool {
        let [overlapping, ..] = original.overlapping(arguments);
        let mut stored = original.views(arguments).filter(|&(array, ..)| self.stored.contains(&(array as u8)));
        stored.all(|(array, rank, view)| overlapping >> array & 1 == 0 && is_nested(view, rank))
    }
}

/// Whether each of an array's strides passes over all that the shorter ones reach.
fn is_nested(view: &View, rank: usize) -> bool {
    let axes = view.strides.iter().zip(view.shape).take(rank).filter(|&(_, length)| length > 1);
    let mut axes: Vec<(u64, u64)> = axes.map(|(stride, length)| (stride.unsigned_abs(), length as u64)).collect();
    axes.sort_unstable();
    let reach = |reach: u64, (stride, length): (u64, u64)| {
        (stride > reach).then(|| reach.saturating_add(stride.saturating_mul(length - 1)))
    };
    axes.into_iter().try_fold(0, reach).is_some()
}

/// The arguments with no strides, and with each array aligned and apart.
fn shapes_alone(arguments: &[Argument]) -> Vec<Argument> {
    let bare = |(argument, position): (&Argument, u64)| match *argument {
        Argument::Array(View { shape, .. }) => {
            Argument::Array(View { address: position << 8, shape, ..View::default() })
        }
        other => other,
    };
    arguments.iter().zip(1..).map(bare).collect()
}
