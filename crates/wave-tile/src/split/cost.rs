//! The parts and tiles that suit a product on one GPU.
//!
//! A workgroup's time is counted in the bytes that it could load meanwhile: about 90 KiB a microsecond on an H100. That
//! also ranks tile sizes rightly, since a small tile loads more for each multiplication.

use wave_ir::abi::Units;
use wave_isa::launch::Argument;
use wave_isa::tile::Operation;
use wave_isa::{DType, ValidKernel};

use super::workspace::{bytes, elements, extents_of};
use super::{Split, SplitLaunch};
use crate::launch::Launch;
use crate::machine::Machine;

/// A shorter loop cannot repay its tickets.
const LEAST_ITERATIONS: u64 = 9;
/// An iteration takes at least this long, though its loads start ahead.
const LEAST_ITERATION_BYTES: u64 = 8 << 10;
/// The same where rows are too ill aligned for any copy that runs ahead by itself, so that an iteration waits for memory.
const UNALIGNED_ITERATION_BYTES: u64 = 56 << 10;
/// That wait is allowed for where tiles fill one in this many compute units. With more, combining parts costs as much.
const UNALIGNED_SHARE: u64 = 8;
/// Reading one part takes at least this long: nothing hides its latency.
const LEAST_PART_BYTES: u64 = 32 << 10;
/// The fences and the ticket.
const MEETING_BYTES: u64 = 128 << 10;
/// Without matrix units, a compute unit does this many `fma` in the time of a byte,
const FMAS_PER_BYTE: u64 = 2;
/// and each byte also passes through registers and shared memory.
const STAGING_PASSES: u64 = 3;
/// One in this many compute units is enough to draw all that memory can give.
const SATURATING_SHARE: u64 = 4;
/// A saving this large outweighs what the estimates leave out, however long the launch.
const SURE_SAVING_BYTES: u64 = 2 << 20;
/// Parts may be chosen to fill up to this many rounds of workgroups.
const MOST_ROUNDS: u64 = 4;
/// Between rounds, a compute unit drains its partial tile and starts again, in the time of loading this many such tiles.
const ROUND_PARTIALS: u64 = 10;

impl Split {
    /// The fastest launch, if it should save a fifth of the time of `whole`, or else enough to be sure of.
    pub(super) fn by_cost(
        &self,
        original: &ValidKernel,
        machine: &Machine,
        arguments: &[Argument],
        whole: &Launch,
    ) -> Option<SplitLaunch> {
        let units = u64::from(machine.compute_units);
        if whole.groups >= 2 * units {
            return None;
        }
        let waits = whole.groups * UNALIGNED_SHARE <= units && is_unaligned(original, self.original_loop, whole);
        let least = if waits { UNALIGNED_ITERATION_BYTES } else { LEAST_ITERATION_BYTES };
        let each = iteration_bytes(original, self.original_loop, whole, least)?;
        let iterations = self.count(arguments, &extents_of(whole)).filter(|&count| count >= LEAST_ITERATIONS)?;
        let floor = bytes_read(original, arguments) / units.div_ceil(SATURATING_SHARE);
        let looping = whole.groups.div_ceil(units).saturating_mul(iterations).saturating_mul(each);
        let unsplit = beside_memory(looping, floor);
        let to_beat = unsplit - (unsplit / 5).min(SURE_SAVING_BYTES.max(unsplit / 12));
        if to_beat <= floor.saturating_add(MEETING_BYTES) {
            return None;
        }
        let costed = |parts: u64| {
            let split = self.plan_parts(machine, arguments, parts as u32)?;
            Some((self.cost(&split, arguments, units, floor, least)?, split))
        };
        let powers = (1..=units.min(iterations).ilog2()).map(|log| 1 << log);
        let mut plans: Vec<(u64, SplitLaunch)> = powers.filter_map(costed).collect();
        // Each size of tile may fill the device better with a number of parts that is no power of two.
        // Tiles that fill over a third of it can do that only in several rounds.
        let fill = |tiles: u64| (1..=if 3 * tiles > units { MOST_ROUNDS } else { 1 }).map(move |n| n * units / tiles);
        let mut filling: Vec<u64> = plans.iter().flat_map(|(_, split)| fill(split.tiles())).collect();
        filling.sort_unstable();
        filling.dedup();
        plans.extend(filling.into_iter().filter(|&parts| parts > 2 && !parts.is_power_of_two()).filter_map(costed));
        plans.into_iter().filter(|&(cost, _)| cost < to_beat).min_by_key(|&(cost, _)| cost).map(|(_, split)| split)
    }

    /// `floor` is the least that the loop can cost, however it is shared out, and `least` that of an iteration.
    fn cost(&self, split: &SplitLaunch, arguments: &[Argument], units: u64, floor: u64, least: u64) -> Option<u64> {
        let (extents, parts, cluster) = (split.extents(), u64::from(split.parts), u64::from(split.cluster));
        let each = iteration_bytes(self.kernel(), self.shared_loop, &split.launch, least)?;
        let iterations = self.count(arguments, &extents)?.div_ceil(parts);
        let partial = self.partial_bytes(&extents);
        let meeting = |count: u64| partial + MEETING_BYTES + count * partial.max(LEAST_PART_BYTES);
        let combining = meeting(parts.div_ceil(cluster)) + if cluster > 1 { meeting(cluster) } else { 0 };
        let rounds = split.launch.groups.div_ceil(units);
        let looping = rounds.saturating_mul(iterations).saturating_mul(each);
        let restarting = (rounds - 1) * (ROUND_PARTIALS * partial + MEETING_BYTES);
        Some(beside_memory(looping, floor).saturating_add(combining + restarting))
    }
}

/// The time of a loop that also waits for memory. The shorter of the two is only partly hidden.
fn beside_memory(looping: u64, floor: u64) -> u64 {
    looping.max(floor).saturating_add(looping.min(floor) / 2)
}

/// The size of the arrays that a kernel reads, without what they repeat.
fn bytes_read(kernel: &ValidKernel, arguments: &[Argument]) -> u64 {
    let read = kernel.views(arguments).filter(|&(array, ..)| kernel.summary().access[array].reads);
    let sizes = read.map(|(array, rank, view)| {
        let axes = view.shape.iter().zip(view.strides).take(rank).filter(|&(_, stride)| stride != 0);
        axes.fold(kernel.arrays[array].element.size() as u64, |bytes, (&length, _)| bytes.saturating_mul(length as u64))
    });
    sizes.fold(0, u64::saturating_add)
}

/// Whether the loop at this position feeds `mma.sync` from rows that are not aligned to 16 bytes.
fn is_unaligned(kernel: &ValidKernel, position: usize, launch: &Launch) -> bool {
    let (Some(program), Some(schedule)) = (kernel.tiles.as_deref(), launch.variant.tiles) else { return false };
    let mut found = false;
    program.body.code[position].operation.bodies()[0].walk(&mut |instruction| {
        if let Operation::Load(view) = &instruction.operation {
            let array = usize::from(view.array);
            found |= kernel.arrays[array].element.size() << schedule.arrays[array].row_alignment < 16;
        }
    });
    found && schedule.units.is_some_and(Units::copies_ahead)
}

/// What one iteration of the loop at this position costs.
fn iteration_bytes(kernel: &ValidKernel, position: usize, launch: &Launch, least: u64) -> Option<u64> {
    let (program, schedule) = (kernel.tiles.as_deref()?, launch.variant.tiles?);
    let (mut loaded, mut fmas, mut is_double) = (0, 0, false);
    program.body.code[position].operation.bodies()[0].walk(&mut |instruction| match instruction.operation {
        Operation::Load(_) => loaded += bytes(program.ty(instruction.results[0]), &schedule.extents),
        Operation::Mma => {
            let axes = instruction.args.iter().fold(0, |all, &arg| all | program.ty(arg).axes);
            fmas += elements(axes, &schedule.extents);
            is_double |= program.ty(instruction.args[0]).element == DType::F64;
        }
        _ => {}
    });
    let loaded = loaded.max(least);
    Some(match schedule.units {
        // Matrix units take `f64` at about the rate of plain `f32`.
        Some(_) if is_double => loaded.max(fmas / FMAS_PER_BYTE),
        Some(_) => loaded,
        None => STAGING_PASSES * loaded + fmas / FMAS_PER_BYTE,
    })
}
