//! The barriers that keep a workgroup's accesses in the order of its instructions.

use rustc_hash::FxHashSet;
use wave_ir::{ArrayId, Intrinsic, Operation};
use wave_isa::tile::{self, Index, View};
use wave_isa::{Order, Scope};

use super::Emitter;
use crate::plan::Plan;

/// The accesses since the last barrier.
#[derive(Clone, Default)]
pub(super) struct Pending {
    /// The arguments that different threads may access at the same place. They count as one array.
    contended: Vec<bool>,
    reads: FxHashSet<ArrayId>,
    writes: FxHashSet<ArrayId>,
    /// Any array may have been read.
    reads_all: bool,
}

impl Pending {
    pub fn of(plan: &Plan) -> Self {
        let analysis = plan.analysis;
        // Each time that such a view meets an element, it is at the same coordinates, and so in the same thread.
        let is_on_lattice = |view: &View| {
            let aligned = view.indices.iter().try_fold(0, |axes, index| match *index {
                Index::Span(span) => {
                    (plan.alignment(span.start) >= plan.shape.log_extent(span.axis)).then_some(axes | 1 << span.axis)
                }
                Index::At(value) => (plan.bits(value) == 0).then_some(axes),
            });
            // Along an axis that only the mask has, every coordinate names the same element.
            aligned.is_some_and(|axes| plan.shape.bits(analysis.program.axes_of(view) & !axes) == 0)
        };
        let contended = (0..).zip(&analysis.kernel.summary().access).map(|(array, access)| {
            let is_own = |view: &&View| view.array == array;
            let repeats = analysis.views().filter(is_own).count() > 1
                || analysis.views_in_loops().filter(is_own).any(|view| !is_on_lattice(view));
            !analysis.arrays[usize::from(array)].is_unaliased || access.writes && repeats
        });
        Self { contended: contended.collect(), ..Self::default() }
    }

    pub fn merge(&mut self, other: &Self) {
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
        self.reads_all |= other.reads_all;
    }

    pub fn forget_write(&mut self, array: ArrayId) {
        self.writes.remove(&array);
    }

    /// The name under which accesses to an array are followed, if they need to be.
    pub fn name(&self, array: ArrayId) -> Option<ArrayId> {
        self.contended.get(array.index()).map_or(Some(array), |contended| contended.then_some(ArrayId(0)))
    }
}

impl Emitter<'_> {
    pub(super) fn barrier(&mut self) {
        if self.plan.is_hopper() {
            let number = self.builder.word(1);
            self.builder.intrinsic(Intrinsic::NamedBarrier(self.plan.schedule.threads as u16), &[number], &[]);
        } else {
            self.builder.effect(Operation::Barrier, &[]);
        }
        self.pending = Pending { contended: std::mem::take(&mut self.pending.contended), ..Pending::default() };
    }

    pub(super) fn before_read(&mut self, array: ArrayId) {
        let Some(name) = self.pending.name(array) else { return };
        if self.pending.writes.contains(&name) {
            self.barrier();
        }
        self.pending.reads.insert(name);
    }

    pub(super) fn before_write(&mut self, array: ArrayId) {
        let Some(name) = self.pending.name(array) else { return };
        if self.pending.reads_all || self.pending.reads.contains(&name) || self.pending.writes.contains(&name) {
            self.barrier();
        }
        self.note_write(name);
    }

    /// Notes a write to a part of shared memory that nothing else is using.
    pub(super) fn note_write(&mut self, array: ArrayId) {
        self.pending.writes.insert(array);
    }

    pub(super) fn flush_writes(&mut self) {
        if !self.pending.writes.is_empty() {
            self.barrier();
        }
    }

    /// Reaches the state that holds at each start of a loop's body.
    pub(super) fn settle(&mut self) {
        self.flush_writes();
        self.forget_accesses();
    }

    /// Assumes that anything may have been read, and nothing written.
    pub(super) fn forget_accesses(&mut self) {
        self.pending.writes.clear();
        self.pending.reads_all = true;
        self.scratch.used = u32::MAX;
    }

    /// Ends one position of the grid. Positions are not ordered, so only shared memory matters.
    pub(super) fn end_position(&mut self) {
        self.pending.writes.remove(&ArrayId(0));
        self.flush_writes();
    }

    /// Each thread publishes its own accesses, and then sees what any of them has learned.
    pub(super) fn fence(&mut self) {
        self.builder.effect(Operation::Fence(Order::AcqRel, Scope::Device), &[]);
        self.barrier();
        self.builder.effect(Operation::Fence(Order::AcqRel, Scope::Device), &[]);
    }

    pub(super) fn has_fence(&self) -> bool {
        self.plan.analysis.instructions.iter().any(|each| each.operation == tile::Operation::Fence)
    }
}
