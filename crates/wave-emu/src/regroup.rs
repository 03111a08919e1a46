//! Regroups a launch's threads into those that the emulator runs together.
//!
//! Those are its workgroups, unless the kernel cannot tell. Then long rows along x serve better: each step is shared by
//! more lanes, and ids and addresses are consecutive throughout.

use wave_isa::launch::Geometry;
use wave_isa::{Action, Special, Storage};

use crate::Program;
use crate::mask::{CHUNK, LANES};
use crate::step::Work;

/// The bytes of registers and private arrays that a group should keep within, so as to stay in cache.
const WORKING_SET: usize = 128 << 10;
/// A row this long is worth running alone.
const LONG_ROW: u64 = 128;
/// Groups for each host thread, so that all stay busy to the end.
const GROUPS_PER_THREAD: u64 = 8;

/// The most lanes that suit a kernel, if it does not depend on how its threads are grouped.
pub(crate) fn preferred_lanes(program: &Program) -> Option<usize> {
    use Special::*;
    let (kernel, steps) = (&program.kernel, &program.code.steps);
    let reads_its_place = kernel.code.iter().any(|instruction| {
        let special = || Special::ALL[usize::from(instruction.fields[1])];
        instruction.op.action() == Action::ReadSpecial
            && matches!(
                special(),
                ThreadIdX | ThreadIdY | ThreadIdZ | WaveId | LaneId | WorkgroupIdX | WorkgroupIdY | WorkgroupIdZ
            )
    });
    let may_wait = steps.iter().any(|step| matches!(step.work, Work::Atomic(..)))
        && steps.iter().any(|step| matches!(step.work, Work::Repeat { suspicion: 1.., .. }));
    let summary = kernel.summary();
    let private = kernel.arrays.iter().filter(|array| matches!(array.storage, Storage::Private { .. }));
    let bytes = 4 * program.code.variable_rows + private.map(|array| array.fixed_bytes() as usize).sum::<usize>();
    let lanes = (WORKING_SET / bytes.max(1)).clamp(LANES / 4, LANES) / CHUNK * CHUNK;
    (!(summary.cooperates || summary.prints || reads_its_place || may_wait)).then_some(lanes)
}

/// The same threads, in groups of at most `lanes`.
pub(crate) fn regroup(geometry: &Geometry, lanes: usize, threads: usize) -> Option<Geometry> {
    let whole = Geometry::whole(geometry.grid, geometry.workgroup).size;
    let size = [0, 1, 2].map(|axis| geometry.size[axis].min(whole[axis]));
    let total = size.into_iter().fold(1, u64::saturating_mul);
    let share = if threads > 1 { total / GROUPS_PER_THREAD.saturating_mul(threads as u64) } else { total };
    let mut room = (lanes as u64).min(share.max(CHUNK as u64));
    let (mut grid, mut workgroup) = ([1; 3], [1; 3]);
    for axis in 0..3 {
        let groups = size[axis].div_ceil(room);
        let even = (groups > 0).then(|| size[axis].div_ceil(groups))?;
        let side = if axis == 0 && groups > 1 { even.next_multiple_of(CHUNK as u64).min(room) } else { even };
        (grid[axis], workgroup[axis]) = (size[axis].div_ceil(side).try_into().ok()?, side as u32);
        room = if side >= LONG_ROW { 1 } else { room / side };
    }
    Some(Geometry { grid, workgroup, size })
}
