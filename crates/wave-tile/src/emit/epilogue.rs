//! Hopper's epilogue, in which each wave moves its own rows of a product's result through a buffer of its own.

use wave_ir::abi::Bit;
use wave_ir::{ArrayId, Intrinsic, Operation, Value};
use wave_isa::tile::View;
use wave_isa::{DType, Op, Type};

use super::exchange::Place;
use super::{Emitter, Tile, shared};
use crate::layout::{Bits, Layout, counting, position, set_of, subsets};
use crate::placement::Placement;
use crate::plan::Plan;
use crate::staging::suits_tma;

/// The size of a [`Piece`].
const EPILOGUE_STAGE_BYTES: u32 = 2048;

/// The coordinate bits of what a wave moves at a time: 16 rows of 128 bytes.
pub(super) struct Piece {
    along: Vec<u8>,
    across: Vec<u8>,
}

impl Piece {
    /// `None` unless the layout is an accumulator's, and each wave has such pieces of the view to itself.
    fn of(plan: &Plan, view: &View, layout: &Layout) -> Option<Self> {
        let matrix = plan.methods.iter().find(|method| method.accumulator == *layout && plan.is_hopper())?.matrix?;
        let (size, (span, _)) = (plan.analysis.element(view).size(), plan.contiguous(view)?);
        let along: Vec<u8> = plan.shape.field(span.axis).take(7 - size.ilog2() as usize).collect();
        let suits = size << along.len() == 128
            && matrix.bit(Bit::N(0)) == Some(along[0])
            && along.iter().all(|&bit| layout.holder(bit) < Some(plan.lane_bits))
            && layout.copies(plan.thread_bits) == 0;
        suits.then(|| Self { along, across: (0..4).filter_map(|at| matrix.bit(Bit::M(at))).collect() })
    }
}

impl Emitter<'_> {
    /// Each wave's stages in the epilogue's buffer, which takes what the exchanges can spare.
    fn epilogue_buffer(&mut self) -> Option<(ArrayId, u32)> {
        if self.hopper().epilogue_buffer.is_none() {
            let (threads, spare) = (self.plan.schedule.threads, self.plan.stagings.spare_bytes);
            let kept = self.scratch_bytes().max(8 * threads).next_multiple_of(1024);
            let stages = (spare.saturating_sub(kept) / (threads / 32 * EPILOGUE_STAGE_BYTES)).min(2);
            let bytes = stages * threads / 32 * EPILOGUE_STAGE_BYTES;
            self.scratch.capacity = self.scratch.capacity.min((spare - bytes) / 4);
            self.hopper().epilogue_buffer =
                (stages > 0).then(|| (shared(&mut self.builder, "epilogue", DType::U32, bytes / 4), stages));
        }
        self.hopper().epilogue_buffer
    }

    /// The offset of this wave's first stage.
    fn first_stage(&mut self, stages: u32) -> Value {
        let wave = self.builder.with_constant(Op::Shr, self.thread, 5);
        self.builder.with_constant(Op::Imul, wave, (stages * EPILOGUE_STAGE_BYTES / 4).into())
    }

    /// For 16-bit floats in an accumulator's layout, where an access would touch 16 bytes of each of eight rows: the
    /// layout in which each wave has the same elements, and its lanes lie along the rows of a view.
    pub(super) fn along_rows(&mut self, view: &View, layout: &Layout) -> Option<(Layout, Piece)> {
        let plan = self.plan;
        let is_half = matches!(plan.analysis.element(view), DType::F16 | DType::BF16);
        let is_plain = view.values().into_iter().all(|value| plan.bits(value) == 0);
        let piece = Piece::of(plan, view, layout).filter(|_| is_half && is_plain)?;
        let (mut rows, (_, vector)) = (*layout, plan.contiguous(view)?);
        let lanes = piece.along[vector..].iter().chain(&piece.across);
        rows.threads[..plan.lane_bits].iter_mut().zip(lanes).for_each(|(slot, &bit)| *slot = Some(bit));
        self.epilogue_buffer().map(|_| (rows, piece))
    }

    /// Changes between the two layouts of [`Emitter::along_rows`]. Each thread must start with pairs of neighbours.
    pub(super) fn within_waves(&mut self, tile: &Tile, to: Layout, piece: &Piece) -> Tile {
        let (array, stages) = self.epilogue_buffer().expect("the layout along rows has a buffer");
        let (pair, bits) = (piece.along[0], set_of(piece.along.iter().chain(&piece.across).copied()));
        let [from, words] = [tile.layout, to].map(|layout| layout.project(!(1 << pair)));
        let packed = self.pack(tile, &[pair], tile.layout, 0);
        let packed = Tile::new(from, from.elements().map(|first| packed[&first]).collect::<Vec<_>>());
        let placement = Placement::panels(&piece.along[1..], &piece.across, 2);
        let (place, all) =
            (Place { array, base: self.first_stage(stages), placement: &placement }, self.builder.word(u32::MAX));
        // Two lanes that are to have one element each read the same word.
        let paired = Layout { bits: to.bits, ..words };
        let mut values = vec![self.thread; paired.count()];
        self.builder.intrinsic(Intrinsic::AwaitTmaStores(0), &[], &[]);
        for fixed in subsets(from.registers() & !bits) {
            self.builder.effect(Operation::WaveBarrier, &[all]);
            self.write_shared(place, &packed, &from.project(bits), fixed);
            self.builder.effect(Operation::WaveBarrier, &[all]);
            let read = self.read_shared(place, words.project(bits), 0);
            for (first, &word) in read.layout.elements().zip(read.values.iter()) {
                let at = |element: Bits| position(fixed | element, paired.registers());
                values[at(first)] = self.builder.with_constant(Op::And, word, 0xFFFF);
                values[at(first | 1 << pair)] = self.builder.with_constant(Op::Shr, word, 16);
            }
        }
        self.convert(&Tile::new(paired, values), to)
    }

    /// Stores a product's result through TMA, if it can. Each wave works alone, and does not wait.
    pub(super) fn tma_store(&mut self, view: &View, tile: &Tile) -> bool {
        let (plan, layout, size) = (self.plan, tile.layout, self.plan.analysis.element(view).size());
        let (Some(Piece { along, across }), Some((span, _))) = (Piece::of(plan, view, &layout), plan.contiguous(view))
        else {
            return false;
        };
        // TMA's stores are ordered with no other access, not even its own of a loop's last iteration.
        let is_ordered = self.pending.name(ArrayId(view.array.into())).is_some()
            || self.has_fence()
            || plan.analysis.views_in_loops().any(|other| other.array == view.array);
        // TMA faults if a store starts before an array's near edges. It clips at the far ones, but only to 16
        // bytes: it would overwrite what follows a row that ends sooner.
        let suits = matches!(size, 2 | 4)
            && size << plan.whole_vector_bits(view) == 16
            && view.values().into_iter().all(|value| plan.analysis.is_natural(value))
            && !is_ordered
            && suits_tma(plan, view);
        let Some((epilogue_buffer, stages)) = suits.then(|| self.epilogue_buffer()).flatten() else { return false };

        // In words, of which 16-bit elements make one from two.
        let placement = Placement::panels(&along[along.len() - 5..], &across, 2);
        let piece = layout.project(set_of(along.iter().chain(&across).copied()));
        let (map, first) = self.tensor_map(view, 1 << along.len(), 16);
        let mut waves = layout;
        waves.threads[..plan.lane_bits].fill(None);
        let row_axis = plan.shape.axis_of(across[0]);
        let corner = [span.axis, row_axis].map(|axis| self.thread_coordinate(&waves, axis));
        let own = self.first_stage(stages);
        let (is_first, all) = (self.thread_matches(31, 0), self.builder.word(u32::MAX));
        for (number, fixed) in (0..).zip(subsets(layout.registers() & !piece.bits)) {
            let base = self.builder.offset_by(own, (number % stages * EPILOGUE_STAGE_BYTES / 4).into());
            let place = Place { array: epilogue_buffer, base, placement: &placement };
            let unfinished = if number == 0 { 0 } else { stages as u8 - 1 };
            self.builder.intrinsic(Intrinsic::AwaitTmaStores(unfinished), &[], &[]);
            self.builder.effect(Operation::WaveBarrier, &[all]);
            if size == 2 {
                self.store_matrices(place, tile, piece, fixed, [along[0], across[3], along[3]]);
            } else {
                let words: Vec<Value> =
                    tile.values.iter().map(|&value| self.builder.bitcast(value, Type::I32)).collect();
                self.write_shared(place, &Tile::new(layout, words), &piece, fixed);
            }
            self.builder.intrinsic(Intrinsic::FenceAsyncProxy, &[], &[]);
            self.builder.effect(Operation::WaveBarrier, &[all]);
            let mut args = [&[base], &first[..]].concat();
            for (at, axis) in [span.axis, row_axis].into_iter().enumerate() {
                let start = self.builder.pure(Op::Iadd, &[first[at], corner[at]]);
                args[at + 1] = self.builder.offset_by(start, plan.shape.coordinate(fixed, axis).into());
            }
            self.when(is_first, |this| {
                drop(this.builder.intrinsic(Intrinsic::TmaStore { from: epilogue_buffer, map }, &args, &[]))
            });
        }
        true
    }

    /// Writes 16-bit elements, four 8×8 matrices at a time. `bits` pair them, and then number the four.
    fn store_matrices(&mut self, place: Place, tile: &Tile, piece: Layout, fixed: Bits, bits: [u8; 3]) {
        let words = self.pack(tile, &bits[..1], piece, fixed);
        let rows = Layout::new(piece.bits, piece.threads[2..5].iter().copied().chain([Some(bits[1]), Some(bits[2])]));
        for first in subsets(piece.registers() & !set_of(bits)) {
            let mut args = vec![self.offset_in(place, &rows, first)];
            args.extend(counting(&bits[1..]).map(|rest| words[&(first | rest)]));
            self.builder.intrinsic(Intrinsic::StoreMatrices(place.array), &args, &[]);
        }
    }
}
