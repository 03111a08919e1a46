//! Running a product with a schedule that is already compiled, in place of its best.
//!
//! A driver takes as long to compile a schedule as to run it thousands of times, which a size that is met once cannot
//! repay. A stand-in gives the same bits: it sums in the same order.

use wave_ir::abi::{ArrayFacts, Schedule, Variant};
use wave_isa::ValidKernel;
use wave_isa::launch::{Argument, Geometry};
use wave_isa::tile::{Operation, members};

use crate::analysis::Analysis;
use crate::hoist::hoisted;
use crate::launch::{Known, Launch, workgroups};
use crate::machine::Machine;

/// How many times the best schedule's time a stand-in may be expected to take.
const MOST_COST: f64 = 1.5;

/// The fastest of some variants that can stand in for a launch, if there is one.
pub fn stand_in(
    kernel: &ValidKernel,
    machine: &Machine,
    arguments: &[Argument],
    best: &Launch,
    compiled: &[Variant],
) -> Option<Launch> {
    let wanted = best.variant.tiles?;
    let program = hoisted(kernel, &wanted.arrays).ok()?;
    let analysis = Analysis::of(kernel, &program, &wanted.arrays);
    let (known, fixed) = (Known::of(&analysis, arguments), fixed_axes(&analysis)?);
    let sums_alike = |other: &Schedule| {
        let is_same = |axis: u8| other.extents[usize::from(axis)] == wanted.extents[usize::from(axis)];
        (other.units, other.operands_swapped) == (wanted.units, wanted.operands_swapped)
            && members(fixed).all(is_same)
            && (other.threads == wanted.threads || other.extents != wanted.extents)
            && other.arrays.iter().zip(&wanted.arrays).all(|(assumed, facts)| follows(assumed, facts))
    };
    // A product is bound by what its workgroups load, which grows with the sides of a tile.
    let cost = |schedule: &Schedule| {
        let sides: u64 = members(analysis.split_axes()).map(|axis| 1 << schedule.extents[usize::from(axis)]).sum();
        known.groups(&schedule.extents).div_ceil(machine.compute_units.max(1).into()).saturating_mul(sides)
    };
    let untiled = |variant: &Variant| Variant { tiles: None, workgroup: None, ..*variant };
    let launch = |variant: &Variant| {
        let schedule = variant.tiles.filter(|each| untiled(variant) == untiled(&best.variant) && sums_alike(each))?;
        let groups = known.groups(&schedule.extents);
        let count = if schedule.persistent { workgroups(&known, machine, &schedule) } else { groups };
        let geometry = Geometry::whole([count as u32, 1, 1], variant.workgroup?);
        let fits = groups <= i32::MAX as u64 && (1..=machine.workgroups.into()).contains(&count);
        fits.then(|| (cost(&schedule), Launch { variant: *variant, geometry, groups }))
    };
    let (least, chosen) = compiled.iter().filter_map(launch).min_by_key(|&(cost, _)| cost)?;
    (least as f64 <= MOST_COST * cost(&wanted) as f64).then_some(chosen)
}

/// The axes whose extents a stand-in must keep, unless alignment too could change a result.
fn fixed_axes(analysis: &Analysis) -> Option<wave_isa::tile::Axes> {
    let (program, mut has_reductions) = (analysis.program, false);
    for instruction in &analysis.instructions {
        if matches!(instruction.operation, Operation::Reduce(..) | Operation::Scan(_) | Operation::Combine { .. }) {
            // A tile with the axes of an accumulator has its layout, however the arrays lie.
            let axes = program.ty(instruction.args[0]).axes;
            analysis.products.iter().find(|product| program.ty(product.result).axes == axes)?;
            has_reductions = true;
        }
    }
    let free = if has_reductions || analysis.is_chained { 0 } else { analysis.split_axes() };
    let all = (0..program.axes.len()).fold(0, |all, axis| all | 1 << axis);
    (!analysis.products.is_empty() && !program.reproducible).then_some(all & !free)
}

fn follows(assumed: &ArrayFacts, facts: &ArrayFacts) -> bool {
    let ArrayFacts { row_alignment, length_alignment, .. } = *facts;
    assumed.row_alignment <= row_alignment
        && assumed.length_alignment <= length_alignment
        && ArrayFacts { row_alignment, length_alignment, ..*assumed } == *facts
}
