//! Decides whether to split a launch, and into how many parts.
//!
//! A workgroup's time is taken to follow the bytes that it moves. That also ranks tile sizes rightly, since a small
//! tile of a product loads more for each multiplication.

use wave_isa::launch::{Argument, View};
use wave_isa::tile::{AXES, Body, Operation, Program, TileType, members};
use wave_isa::{ValidKernel, limits};

use super::Split;
use crate::launch::{Launch, evaluate, plan};
use crate::machine::Machine;

/// The tickets take the first bytes of every workspace, so that no other use of it leaves them dirty.
pub const TICKET_BYTES: u64 = 16 << 10;
/// Workgroups that only stream keep a compute unit's memory busy when there are this many.
const STREAMS_PER_UNIT: u64 = 4;
/// An iteration takes at least as long as moving this many bytes: it waits for memory.
const LEAST_ITERATION_BYTES: u64 = 8 << 10;
/// The fences and the ticket take as long as this many iterations.
const OVERHEAD_ITERATIONS: u64 = 4;
/// One in this many of the workgroups that a device holds is enough to draw all that its memory can give.
const SATURATING_SHARE: u64 = 4;
const WORKSPACE_BYTES: u64 = 64 << 20;
/// Where plans take the workspace to be: aligned, and apart from every array.
const NOMINAL_ADDRESS: u64 = 1 << 62;
const ALIGNMENT: u64 = 256;

/// How to launch a split kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SplitLaunch {
    /// Its schedule and grid.
    pub launch: Launch,
    /// The workgroups that share each loop.
    pub parts: u32,
    /// The size of the workspace, whose first [`TICKET_BYTES`] must be zero.
    pub workspace_bytes: u64,
    /// The tickets and the partial tiles, with addresses that count from the start of the workspace.
    arrays: Vec<View>,
}

impl SplitLaunch {
    /// The arguments that follow the original's, for a workspace at a multiple of 256.
    pub fn arguments(&self, workspace: u64) -> impl Iterator<Item = Argument> + '_ {
        added_arguments(self.parts, &self.arrays, workspace)
    }
}

fn added_arguments(parts: u32, arrays: &[View], workspace: u64) -> impl Iterator<Item = Argument> + '_ {
    let arrays = arrays.iter().map(move |view| Argument::Array(View { address: workspace + view.address, ..*view }));
    [Argument::Scalar(parts.into())].into_iter().chain(arrays)
}

impl Split {
    /// A launch that should be clearly faster than `whole`, which is the plan for the `original` kernel.
    pub fn plan(
        &self,
        original: &ValidKernel,
        machine: &Machine,
        arguments: &[Argument],
        whole: &Launch,
    ) -> Option<SplitLaunch> {
        let slots = u64::from(machine.compute_units) * if self.part_axis.is_some() { STREAMS_PER_UNIT } else { 1 };
        if whole.groups >= 2 * slots || machine.compute_units < 2 {
            return None;
        }
        let extents = whole.variant.tiles?.extents;
        let each = iteration_bytes(original.tiles.as_deref()?, self.original_loop, &extents);
        let iterations = self.count(arguments, &extents).filter(|&count| count > 2 * OVERHEAD_ITERATIONS)?;
        let floor = bytes_read(original, arguments) / slots.div_ceil(SATURATING_SHARE);
        let to_beat = whole.groups.div_ceil(slots).saturating_mul(iterations).saturating_mul(each) / 5 * 4;
        if to_beat <= floor {
            return None;
        }
        let costed = |parts: u64| {
            let split = self.plan_parts(machine, arguments, parts as u32)?;
            Some((self.cost(&split, arguments, slots, floor)?, split))
        };
        let powers = (1..=slots.min(iterations).ilog2()).map(|log| 1 << log);
        let best = powers.filter_map(costed).min_by_key(|&(cost, _)| cost)?;
        // The same tiles may fill the device better with a number of parts that is no power of two.
        let filling = slots / (best.1.launch.groups / u64::from(best.1.parts));
        let filled = (filling >= 2).then(|| costed(filling)).flatten();
        let (cost, best) = [best].into_iter().chain(filled).min_by_key(|&(cost, _)| cost)?;
        (cost < to_beat).then_some(best)
    }

    /// The launch with this many parts, at least 1, unless it is empty or does not fit.
    pub fn plan_parts(&self, machine: &Machine, arguments: &[Argument], parts: u32) -> Option<SplitLaunch> {
        // The workspace's shape follows from the schedule, and the schedule may depend on its alignment.
        let (mut extents, mut tiles) = ([4; AXES], 2);
        for _ in 0..3 {
            let (arrays, workspace_bytes) = self.workspace(&extents, tiles, parts)?;
            let all: Vec<Argument> =
                arguments.iter().copied().chain(added_arguments(parts, &arrays, NOMINAL_ADDRESS)).collect();
            let launch = plan(self.kernel(), machine, &all).ok()??;
            let planned = (launch.variant.tiles?.extents, launch.groups / u64::from(parts));
            if planned == (extents, tiles) {
                let fits = workspace_bytes <= WORKSPACE_BYTES && 4 * tiles <= TICKET_BYTES;
                return fits.then_some(SplitLaunch { launch, parts, workspace_bytes, arrays });
            }
            (extents, tiles) = planned;
        }
        None
    }

    /// The tickets and the partial tiles, and the bytes that they take.
    fn workspace(&self, extents: &[u8; AXES], tiles: u64, parts: u32) -> Option<(Vec<View>, u64)> {
        let (mut arrays, mut end) = (vec![packed(0, &[tiles])?.0], TICKET_BYTES);
        for (ty, order) in &self.partials {
            let mut shape = vec![tiles];
            shape.extend(order.iter().map(|&axis| 1 << extents[usize::from(axis)]));
            shape.insert(if self.part_axis.is_some() { shape.len() } else { 1 }, parts.into());
            let (view, elements) = packed(end, &shape)?;
            arrays.push(view);
            end = (end + elements * ty.element.size() as u64).next_multiple_of(ALIGNMENT);
        }
        Some((arrays, end))
    }

    /// The iterations of the whole loop, which do not depend on the number of parts.
    fn count(&self, arguments: &[Argument], extents: &[u8; AXES]) -> Option<u64> {
        let program = self.kernel().tiles.as_deref()?;
        let count = program.body.code[self.iterations].results[0];
        let arguments: Vec<Argument> = arguments.iter().copied().chain([Argument::Scalar(1)]).collect();
        evaluate(self.kernel(), program, Some(&arguments), &[count], extents)[0].map(u64::from)
    }

    /// `floor` is the least that the loop can cost, however it is shared out.
    fn cost(&self, split: &SplitLaunch, arguments: &[Argument], slots: u64, floor: u64) -> Option<u64> {
        let (extents, parts) = (split.launch.variant.tiles?.extents, u64::from(split.parts));
        let each = iteration_bytes(self.kernel().tiles.as_deref()?, self.shared_loop, &extents);
        let iterations = self.count(arguments, &extents)?.div_ceil(parts);
        let partial: u64 = self.partials.iter().map(|&(ty, _)| bytes(ty, &extents)).sum();
        // Parts that lie side by side take a 32-byte sector for each element, however few are read at once.
        let at_once = self.part_axis.map_or(1, |axis| 1 << extents[usize::from(axis)]);
        let moved = partial * if self.part_axis.is_some() { at_once.max(8) } else { 1 };
        let combining = (parts.div_ceil(at_once) + 1) * moved.max(LEAST_ITERATION_BYTES);
        let looping = split.launch.groups.div_ceil(slots).saturating_mul(iterations).saturating_mul(each);
        // Of plans that memory bounds alike, the one that fills the device hides its latency best.
        let bounded = looping.max(floor).saturating_add(looping.min(floor) / 4);
        Some(bounded.saturating_add(OVERHEAD_ITERATIONS * each + combining))
    }
}

/// A row-major array and its number of elements, if 32-bit offsets reach them all.
fn packed(address: u64, shape: &[u64]) -> Option<(View, u64)> {
    let (mut view, mut elements) = (View { address, ..View::default() }, 1u64);
    for (axis, &length) in shape.iter().enumerate().take(limits::RANK).rev() {
        (view.shape[axis], view.strides[axis]) = (length as i64, elements as i64);
        elements = elements.checked_mul(length).filter(|&elements| elements < 1 << 30)?;
    }
    Some((view, elements))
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

fn bytes(ty: TileType, extents: &[u8; AXES]) -> u64 {
    let bits: u32 = members(ty.axes).map(|axis| u32::from(extents[usize::from(axis)])).sum();
    (ty.element.size() as u64) << bits.min(32)
}

/// What one iteration of the loop at this position costs, in bytes.
fn iteration_bytes(program: &Program, position: usize, extents: &[u8; AXES]) -> u64 {
    let mut loaded = 0;
    program.body.code[position].operation.bodies().iter().for_each(|body: &Body| {
        body.walk(&mut |instruction| {
            if let Operation::Load(_) = instruction.operation {
                loaded += bytes(program.ty(instruction.results[0]), extents);
            }
        });
    });
    loaded.max(LEAST_ITERATION_BYTES)
}
