//! The launch for a number of parts, and the memory in which they meet.

use wave_isa::launch::{Argument, View};
use wave_isa::limits;
use wave_isa::tile::{AXES, Axes, TileType, members};

use super::Split;
use crate::launch::{Launch, evaluate, plan};
use crate::machine::Machine;

/// The tickets take the first bytes of every workspace, so that no other use of it leaves them dirty.
pub const TICKET_BYTES: u64 = 16 << 10;
const WORKSPACE_BYTES: u64 = 64 << 20;
/// Where plans take the workspace to be: aligned, and apart from every array.
const NOMINAL_ADDRESS: u64 = 1 << 62;
const ALIGNMENT: u64 = 256;
/// With fewer parts, clusters would not repay their own tickets. Saved programs' bits depend on this and the next.
const CLUSTERED_PARTS: u32 = 12;
/// Nor would they with fewer bytes than this, where many parts are read at once.
const CLUSTERED_BYTES: u64 = 128 << 10;

/// How to launch a split kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SplitLaunch {
    /// Its schedule and grid.
    pub launch: Launch,
    /// The workgroups that share each loop.
    pub parts: u32,
    /// The parts that are combined first, as a cluster; 1 if all are combined at once.
    pub cluster: u32,
    /// The size of the workspace, whose first [`TICKET_BYTES`] must be zero.
    pub workspace_bytes: u64,
    /// The tickets and the partial tiles, with addresses that count from the start of the workspace.
    arrays: Vec<View>,
}

impl SplitLaunch {
    /// The arguments that follow the original's, for a workspace at a multiple of 256.
    pub fn arguments(&self, workspace: u64) -> impl Iterator<Item = Argument> + '_ {
        added_arguments([self.parts, self.cluster], &self.arrays, workspace)
    }

    /// The positions of the original grid.
    pub(super) fn tiles(&self) -> u64 {
        self.launch.groups / u64::from(self.parts)
    }

    pub(super) fn extents(&self) -> [u8; AXES] {
        extents_of(&self.launch)
    }
}

pub(super) fn extents_of(launch: &Launch) -> [u8; AXES] {
    launch.variant.tiles.expect("a tile kernel's launch has a schedule").extents
}

fn added_arguments(counts: [u32; 2], arrays: &[View], workspace: u64) -> impl Iterator<Item = Argument> + '_ {
    let arrays = arrays.iter().map(move |view| Argument::Array(View { address: workspace + view.address, ..*view }));
    counts.map(|count| Argument::Scalar(count.into())).into_iter().chain(arrays)
}

impl Split {
    /// The launch with this many parts, at least 1, unless it is empty or does not fit.
    pub fn plan_parts(&self, machine: &Machine, arguments: &[Argument], parts: u32) -> Option<SplitLaunch> {
        // The workspace's shape follows from the schedule, and the schedule may depend on its alignment.
        let mut guess = self.probe(machine, arguments, parts)?;
        for _ in 0..2 {
            let split = self.plan_with(machine, arguments, parts, &guess.extents(), guess.tiles())?;
            if (split.extents(), split.tiles()) == (guess.extents(), guess.tiles()) {
                let tickets = split.arrays[0].shape[0] as u64;
                return (split.workspace_bytes <= WORKSPACE_BYTES && 4 * tickets <= TICKET_BYTES).then_some(split);
            }
            guess = split;
        }
        None
    }

    /// The schedule for this many parts. Its workspace is only a stand-in.
    pub(super) fn probe(&self, machine: &Machine, arguments: &[Argument], parts: u32) -> Option<SplitLaunch> {
        self.plan_with(machine, arguments, parts, &[2; AXES], 2)
    }

    /// The launch whose workspace suits these extents and tiles.
    fn plan_with(
        &self,
        machine: &Machine,
        arguments: &[Argument],
        parts: u32,
        extents: &[u8; AXES],
        tiles: u64,
    ) -> Option<SplitLaunch> {
        let is_slow = self.has_products() || u64::from(parts) * self.partial_bytes(extents) >= CLUSTERED_BYTES;
        let cluster = if parts >= CLUSTERED_PARTS && is_slow { (parts - 1).isqrt() + 1 } else { 1 };
        let (rows, slots) = if cluster > 1 { (parts.div_ceil(cluster) + 1, cluster) } else { (1, parts) };
        let rows = tiles * u64::from(rows);
        let (mut arrays, mut workspace_bytes) = (vec![packed(0, &[rows])?.0], TICKET_BYTES);
        for (ty, order) in &self.partials {
            let mut shape = vec![rows];
            shape.extend(order.iter().map(|&axis| 1 << extents[usize::from(axis)]));
            match self.part_axis {
                // Whole vectors keep the combining from taking more registers than the loop does.
                Some(_) => shape.push(slots.next_multiple_of(4).into()),
                None => shape.insert(1, slots.into()),
            }
            let (view, elements) = packed(workspace_bytes, &shape)?;
            arrays.push(view);
            workspace_bytes = (workspace_bytes + elements * ty.element.size() as u64).next_multiple_of(ALIGNMENT);
        }
        let added = added_arguments([parts, cluster], &arrays, NOMINAL_ADDRESS);
        let launch =
            plan(self.kernel(), machine, &arguments.iter().copied().chain(added).collect::<Vec<_>>()).ok()??;
        Some(SplitLaunch { launch, parts, cluster, workspace_bytes, arrays })
    }

    /// The iterations of the whole loop, which do not depend on the number of parts.
    pub(super) fn count(&self, arguments: &[Argument], extents: &[u8; AXES]) -> Option<u64> {
        let program = self.kernel().tiles.as_deref()?;
        let count = program.body.code[self.iterations].results[0];
        let arguments: Vec<Argument> = arguments.iter().copied().chain(added_arguments([1, 1], &[], 0)).collect();
        evaluate(self.kernel(), program, Some(&arguments), &[count], extents)[0].map(u64::from)
    }

    /// What each part stores.
    pub(super) fn partial_bytes(&self, extents: &[u8; AXES]) -> u64 {
        self.partials.iter().map(|&(ty, _)| bytes(ty, extents)).sum()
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

pub(super) fn elements(axes: Axes, extents: &[u8; AXES]) -> u64 {
    1 << members(axes).map(|axis| u32::from(extents[usize::from(axis)])).sum::<u32>().min(32)
}

pub(super) fn bytes(ty: TileType, extents: &[u8; AXES]) -> u64 {
    ty.element.size() as u64 * elements(ty.axes, extents)
}
