//! Checks each access: for races, for alignment, and that what it reads has been written.

use std::cmp::Reverse;

use wave_isa::{Action, AtomicOp, Scope, Space, Storage, TileOp};

use super::Checker;
use super::order::{Order, Stamp};
use super::shadow::{PAGE, made};
use crate::launch::Launch;
use crate::machine::Stepped;
use crate::mask::{CHUNK, bits};
use crate::step::{Access, Memory, Step, Work};
use crate::{AccessKind, Finding, Location, Program, Site};

const KINDS: [AccessKind; 3] = [AccessKind::Write, AccessKind::Atomic, AccessKind::Read];

/// One lane's access, which is inside its region and is about to happen.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub kind: AccessKind,
    pub lane: usize,
    pub offset: i64,
    pub address: usize,
}

/// Marks each load that comes before a compare-and-swap on the same array with no barrier between them. That is how a
/// compare-and-swap loop starts, and a stale value only costs it a turn.
pub(super) fn guesses(program: &Program) -> Vec<bool> {
    let mut guesses = vec![false; program.kernel.code.len()];
    let mut is_swapped_later = vec![false; program.kernel.arrays.len() + 2];
    for step in program.code.steps.iter().rev() {
        match step.work {
            Work::Barrier(_) => is_swapped_later.fill(false),
            Work::Atomic(access, AtomicOp::Cas, _) => is_swapped_later[usize::from(access.region)] = true,
            Work::Load(access) => guesses[step.instruction as usize] |= is_swapped_later[usize::from(access.region)],
            _ => {}
        }
    }
    guesses
}

impl Checker<'_> {
    /// Whether each lane's access must be shown to [`Checker::touch`].
    #[inline]
    pub fn watches(&mut self, access: Access) -> bool {
        matches!(access.memory, Memory::Flat(_)) || self.shadows.of(access).is_some()
    }

    /// Records the accesses of 16 lanes at once, if they are plainly in order; otherwise each lane must be shown to
    /// [`Checker::touch`]. `first` is the lowest lane's. They go to neighbouring elements, or else all read one.
    pub fn touch_chunk(&mut self, step: &Step, access: Access, first: Touch, is_dense: bool) -> bool {
        if !is_dense {
            // What conflicts with any of them conflicts with one of two, unless they know different things.
            let ends = [first, Touch { lane: first.lane + CHUNK - 1, ..first }];
            return self.order.is_simple()
                && ends.into_iter().all(|end| self.touch(step, access, end, || true).is_ok());
        }
        let size = usize::from(access.size);
        if matches!(access.memory, Memory::Flat(_)) && first.offset as usize & (size - 1) != 0 {
            return false;
        }
        let Some(shadow) = self.shadows.of(access) else { return true };
        let Some((page, cells)) = shadow.cells(first.address, CHUNK * size) else { return false };
        if cells.len() != CHUNK || cells.end > PAGE {
            return false;
        }
        let (order, is_own_memory) = (&self.order, is_own(access));
        let is_read = first.kind == AccessKind::Read;
        // The lanes whose access must be kept beside an earlier read, not in its place.
        let mut beside = 0;
        for kind in KINDS {
            for (slot, plane) in page[kind as usize].iter().enumerate() {
                let Some(plane) = plane else { break };
                let unsettled = || unsettled_lanes(order, &plane[cells.clone()], first.lane, is_own_memory);
                if !(is_read && kind == AccessKind::Read) {
                    if unsettled() != 0 {
                        return false;
                    }
                } else if slot == 0 {
                    beside = unsettled();
                }
            }
        }
        let is_written = |plane: &[Stamp; PAGE]| {
            plane[cells.clone()].iter().fold(true, |all, &stamp| all & order.is_from_this_workgroup(stamp))
        };
        let may_be_unwritten =
            is_read && is_own_memory && !page[AccessKind::Write as usize][0].as_deref().is_some_and(is_written);
        if may_be_unwritten || beside != 0 && !order.is_simple() {
            return false;
        }
        for (plane, lanes) in page[first.kind as usize].iter_mut().zip([!beside, beside]) {
            if lanes == 0 {
                continue;
            }
            let Some(plane) = made(plane) else { return false };
            let stamps = &mut plane[cells.start..][..CHUNK];
            let stamp = |at| order.stamp(step.instruction, first.lane + at);
            if lanes == u16::MAX {
                stamps.iter_mut().enumerate().for_each(|(at, kept)| *kept = stamp(at));
            } else {
                bits(lanes.into()).for_each(|at| stamps[at] = stamp(at));
            }
        }
        true
    }

    /// `changes` says whether a store would alter the memory.
    #[inline(always)]
    pub fn touch(&mut self, step: &Step, access: Access, touch: Touch, changes: impl Fn() -> bool) -> Stepped {
        if access.size <= 8 {
            return self.touch_part(step, access, touch, &changes);
        }
        // Sixteen bytes are two accesses: no device promises to move them at once.
        let (half, upper) =
            (Access { size: 8, ..access }, Touch { offset: touch.offset + 8, address: touch.address + 8, ..touch });
        [touch, upper].into_iter().try_for_each(|touch| self.touch_part(step, half, touch, &changes))
    }

    #[inline(always)]
    fn touch_part(&mut self, step: &Step, access: Access, touch: Touch, changes: impl Fn() -> bool) -> Stepped {
        let Touch { kind, lane, offset, address } = touch;
        if matches!(access.memory, Memory::Flat(_)) && offset & (i64::from(access.size) - 1) != 0 {
            let (site, location) = (self.site(step.instruction, lane), self.location(access, offset));
            return Err(Finding::Misaligned { site, location, size: access.size.into() }.into());
        }
        let Some(shadow) = self.shadows.of(access) else { return Ok(()) };
        let Some((page, cells)) = shadow.cells(address, access.size.into()) else { return Err(self.out_of_memory()) };
        let order = &self.order;
        let now = order.stamp(step.instruction, lane);
        let is_own_memory = is_own(access);
        // Each workgroup has fresh memory of its own, so what earlier ones did there does not count.
        let is_settled =
            |earlier| order.precedes(earlier, lane) || is_own_memory && !order.is_from_this_workgroup(earlier);
        let rules = Rules { launch: self.launch, order, guesses: &self.guesses };
        for cell in cells {
            let mut is_written = false;
            for earlier_kind in KINDS {
                if kind == AccessKind::Read && earlier_kind == AccessKind::Read {
                    continue;
                }
                for plane in &page[earlier_kind as usize] {
                    let Some(plane) = plane else { break };
                    let earlier = plane[cell % PAGE];
                    is_written |= earlier_kind != AccessKind::Read && order.is_from_this_workgroup(earlier);
                    let may_overlap = || match (earlier_kind, kind) {
                        (AccessKind::Write, AccessKind::Write) => !changes(),
                        (AccessKind::Write, _) | (_, AccessKind::Write) => false,
                        (AccessKind::Atomic, AccessKind::Atomic) => rules.are_coherent(earlier, now),
                        (AccessKind::Read, _) => rules.is_guess_for(earlier, now),
                        (_, AccessKind::Read) => rules.is_guess_for(now, earlier),
                    };
                    if !is_settled(earlier) && !may_overlap() {
                        return Err(self.race(step, access, touch, earlier, earlier_kind).into());
                    }
                }
            }
            if is_own_memory && !is_written && needs_old_value(step.work) {
                let (site, location) = (self.site(step.instruction, lane), self.location(access, offset));
                return Err(Finding::Uninitialised { site, location }.into());
            }
            let [first, second] = &mut page[kind as usize];
            let plane = if first.as_ref().is_none_or(|first| is_settled(first[cell % PAGE])) { first } else { second };
            let Some(plane) = made(plane) else { return Err(self.out_of_memory()) };
            plane[cell % PAGE] = now;
        }
        Ok(())
    }

    #[cold]
    fn race(&self, step: &Step, access: Access, touch: Touch, earlier: Stamp, earlier_kind: AccessKind) -> Finding {
        let workgroup = match self.order.is_from_this_workgroup(earlier) {
            true => self.workgroup,
            false => self.launch.workgroup(self.order.workgroup_of(earlier)),
        };
        Finding::Race {
            site: self.site(step.instruction, touch.lane),
            kind: touch.kind,
            location: self.location(access, touch.offset),
            earlier: Site { instruction: earlier.instruction(), thread: self.launch.thread(workgroup, earlier.lane()) },
            earlier_kind,
        }
    }

    #[cold]
    fn location(&self, access: Access, offset: i64) -> Location {
        if let Memory::Flat(space) = access.memory {
            return Location::Address { space, address: offset as u64 };
        }
        let array = usize::from(access.region);
        let index = match self.launch.program.kernel.arrays[array].storage {
            Storage::Argument { rank } => self.index_of(array, rank.into(), offset),
            _ => None,
        };
        Location::Element { array, index: index.unwrap_or(vec![offset]) }
    }

    /// The indices at which a view has an offset, if taking the longest strides first finds them.
    fn index_of(&self, array: usize, rank: usize, offset: i64) -> Option<Vec<i64>> {
        let view = &self.launch.views[array];
        let mut axes: Vec<usize> = (0..rank).filter(|&axis| view.strides[axis] != 0).collect();
        axes.sort_by_key(|&axis| Reverse(view.strides[axis].unsigned_abs()));
        let (mut index, mut rest) = (vec![0; rank], offset - view.reach(rank).start);
        for axis in axes {
            let (last, stride) = (view.shape[axis] - 1, view.strides[axis]);
            let steps = last.min(rest / stride.checked_abs()?);
            rest -= steps * stride.abs();
            index[axis] = if stride < 0 { last - steps } else { steps };
        }
        (rest == 0).then_some(index)
    }
}

/// A bit for each of 16 lanes that is not plainly ordered after its stamp.
#[inline(always)]
fn unsettled_lanes(order: &Order, stamps: &[Stamp], first_lane: usize, is_own_memory: bool) -> u16 {
    let stamps = &stamps[..CHUNK];
    if stamps.iter().fold(true, |all, &stamp| all & (stamp == Stamp::default())) {
        return 0;
    }
    stamps.iter().enumerate().fold(0, |lanes, (at, &earlier)| {
        let is_stale = is_own_memory & !order.is_from_this_workgroup(earlier);
        lanes | u16::from(!(order.plainly_precedes(earlier, first_lane + at) | is_stale)) << at
    })
}

/// Whether the memory belongs to one workgroup.
#[inline(always)]
fn is_own(access: Access) -> bool {
    !matches!(access.memory, Memory::Argument | Memory::Flat(Space::Device))
}

#[inline(always)]
fn needs_old_value(work: Work) -> bool {
    !matches!(work, Work::Store(_) | Work::Tile(TileOp::StoreC, _) | Work::Atomic(_, AtomicOp::Exchange, _))
}

/// When unordered accesses are not a race.
struct Rules<'a> {
    launch: &'a Launch<'a>,
    order: &'a Order,
    guesses: &'a [bool],
}

impl Rules<'_> {
    /// Whether the scope of each of two atomics takes in the other's thread.
    fn are_coherent(&self, earlier: Stamp, now: Stamp) -> bool {
        let needed = match self.order.is_from_this_workgroup(earlier) {
            true if (earlier.lane() ^ now.lane()) < self.launch.wave_width => Scope::Wave,
            true => Scope::Workgroup,
            false => Scope::Device,
        };
        [earlier, now].iter().all(|stamp| {
            let atomic = &self.launch.program.kernel.code[stamp.instruction()];
            atomic.scope >= needed || matches!(atomic.op.action(), Action::FlatAtomic(Space::Local, _))
        })
    }

    fn is_guess_for(&self, read: Stamp, atomic: Stamp) -> bool {
        let action = self.launch.program.kernel.code[atomic.instruction()].op.action();
        self.guesses[read.instruction()]
            && matches!(action, Action::Atomic(AtomicOp::Cas) | Action::FlatAtomic(_, AtomicOp::Cas))
    }
}
