//! Warp specialisation on Hopper: a producer that drives TMA, and consumer warpgroups that multiply with `wgmma`.
//!
//! The program is written twice. The producer's copy has only the loops, branches and scalars that lead to its loads,
//! and the consumers' has everything else. Each load has a ring of stages, and each stage two mbarriers:
//! one says that it is full, and one that every consumer wave has finished with it. So the producer runs as far ahead
//! as the rings allow, across loops and across positions of the grid.

use wave_ir::{ArrayId, Intrinsic, Operation, Panels, Value};
use wave_isa::tile::{self, Body, Index, View};
use wave_isa::{DType, Op, Shuffle, Type};

use super::exchange::Place;
use super::{Emitter, Tile, shared};
use crate::analysis::Product;
use crate::fragments::Bit;
use crate::layout::{Bits, Layout, counting, each, position, set_of, subsets};
use crate::placement::Placement;
use crate::plan::{Matrix, WARPGROUP_WAVE_BITS};
use crate::staging::{Feed, Staging, suits_tma};

/// What a thread of each role keeps of a multiprocessor's 64 Ki registers, when there are 256 consumers.
const PRODUCER_REGISTERS: u8 = 40;
const CONSUMER_REGISTERS: u8 = 232;
/// A wave stores this much at a time: 16 rows of 128 bytes.
const EPILOGUE_STAGE_BYTES: u32 = 2048;
/// What a kernel's arguments and tensor maps may take together, on every CUDA driver.
pub const CUDA_PARAMETER_BYTES: usize = 4096;

/// A box of an array argument that TMA moves at once. Its rows are swizzled by their own length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorMap {
    /// A position in the kernel's arrays.
    pub array: u8,
    /// Each axis of the array with the box's length along it. The first is contiguous.
    pub axes: Vec<(u8, u32)>,
}

impl TensorMap {
    /// The size of a `CUtensorMap`.
    pub const BYTES: usize = 128;
}

pub(super) struct Hopper {
    is_producer: bool,
    /// For each stage of each ring, the barrier for full and then that for empty.
    mbarriers: ArrayId,
    /// By staging: the stage that comes next, and the parity of its phase.
    rings: Vec<[Value; 2]>,
    /// The thread's number with its lane bits clear, which the target's compiler knows to be the same in a wave.
    wave: Value,
    /// Where the epilogue puts what TMA is to store, and the stages that each wave has there.
    epilogue_buffer: Option<(ArrayId, u32)>,
    maps: Vec<TensorMap>,
}

impl<'a> Emitter<'a> {
    fn hopper(&mut self) -> &mut Hopper {
        self.hopper.as_mut().expect("only a Hopper plan has a producer")
    }

    pub(super) fn is_producer(&self) -> bool {
        self.hopper.as_ref().is_some_and(|hopper| hopper.is_producer)
    }

    pub(super) fn tensor_maps(&self) -> Vec<TensorMap> {
        self.hopper.as_ref().map_or_else(Vec::new, |hopper| hopper.maps.clone())
    }

    /// The state that loops and branches must carry.
    pub(super) fn rings(&self) -> Vec<Value> {
        self.hopper.iter().flat_map(|hopper| hopper.rings.concat()).collect()
    }

    /// Takes that state from the first of some values, and gives the rest.
    pub(super) fn take_rings<'v>(&mut self, values: &'v [Value]) -> &'v [Value] {
        let rings = self.hopper.as_mut().map_or(&mut [][..], |hopper| hopper.rings.as_flattened_mut());
        let (own, rest) = values.split_at(rings.len());
        rings.copy_from_slice(own);
        rest
    }

    fn tma_stagings(&self) -> impl Iterator<Item = (usize, &'a Staging)> + use<'a> {
        self.plan.stagings.all.iter().enumerate().filter(|(_, staging)| staging.feed == Feed::Tma)
    }

    pub(super) fn warp_specialised(&mut self) -> Vec<TensorMap> {
        let (threads, zero) = (self.plan.schedule.threads, self.builder.word(0));
        let count = self.tma_stagings().map(|(_, staging)| 2 * staging.stages).sum();
        let mbarriers = shared(&mut self.builder, "mbarriers", DType::U64, count);
        let is_first = self.builder.with_constant(Op::IcmpEq, self.thread, 0);
        self.when(is_first, |this| {
            for at in 0..count {
                let args = [at, if at % 2 == 0 { 1 } else { threads / 32 }].map(|number| this.builder.word(number));
                this.builder.intrinsic(Intrinsic::MbarrierInit(mbarriers), &args, &[]);
            }
            this.builder.intrinsic(Intrinsic::FenceAsyncProxy, &[], &[]);
        });
        self.builder.effect(Operation::Barrier, &[]);
        let wave = self.shuffle(Shuffle::Index, self.thread, 0);
        let rings = vec![[zero; 2]; self.staged.len()];
        self.hopper =
            Some(Hopper { is_producer: false, mbarriers, rings, wave, epilogue_buffer: None, maps: Vec::new() });
        let is_producer = self.builder.with_constant(Op::UcmpGe, wave, threads.into());
        let (pending, used) = (self.pending.clone(), self.scratch.used);
        self.branch(is_producer, |this, is_producer| {
            (this.hopper().is_producer, this.pending, this.scratch.used) = (is_producer, pending.clone(), used);
            this.hopper().rings.fill([zero; 2]);
            let (give, take) =
                (Intrinsic::GiveRegisters(PRODUCER_REGISTERS), Intrinsic::TakeRegisters(CONSUMER_REGISTERS));
            if threads > 128 {
                this.builder.intrinsic(if is_producer { give } else { take }, &[], &[]);
            }
            if is_producer {
                let drives = this.builder.with_constant(Op::IcmpEq, this.thread, threads.into());
                this.when(drives, |this| drop(this.grid()));
            } else {
                this.grid();
                if this.hopper().epilogue_buffer.is_some() {
                    this.builder.intrinsic(Intrinsic::AwaitTmaStores(0), &[], &[]);
                }
            }
            Vec::new()
        });
        self.tensor_maps()
    }

    /// The offset of the barrier that says that a ring's present stage is full. The next says that it is empty.
    fn full_barrier(&mut self, ring: usize) -> Value {
        let first: u32 =
            self.tma_stagings().take_while(|&(at, _)| at < ring).map(|(_, staging)| 2 * staging.stages).sum();
        let stage = self.hopper().rings[ring][0];
        let own = self.builder.with_constant(Op::Imul, stage, 2);
        self.builder.offset_by(own, first.into())
    }

    fn next_stage(&mut self, ring: usize) {
        let [stage, parity] = self.hopper().rings[ring];
        let stage = self.rotate(stage, 1, self.plan.stagings.all[ring].stages);
        let (wraps, other) =
            (self.builder.with_constant(Op::IcmpEq, stage, 0), self.builder.with_constant(Op::Xor, parity, 1));
        self.hopper().rings[ring] = [stage, self.builder.select(wraps, other, parity)];
    }

    /// Writes the producer's copy of a body.
    pub(super) fn produce(&mut self, body: &'a Body) {
        for instruction in &body.code {
            let mut holds_load = false;
            for inner in instruction.operation.bodies() {
                inner.walk(&mut |each| {
                    holds_load |= self.tma_stagings().any(|(_, staging)| each.results.contains(&staging.value))
                });
            }
            self.builder.locate(instruction.location);
            match &instruction.operation {
                tile::Operation::For(inner) if holds_load => self.for_loop(instruction, inner),
                tile::Operation::If(arms) if holds_load => self.conditional(instruction, arms),
                tile::Operation::Load(view) => {
                    let rings = self.tma_stagings().filter(|(_, staging)| staging.value == instruction.results[0]);
                    rings.for_each(|(ring, staging)| self.tma_load(ring, staging, view));
                }
                _ => {}
            }
        }
    }

    /// The number of a view's map for a box, and the positions of the tile along its axes.
    fn tensor_map(&mut self, view: &View, columns: u32, rows: u32) -> (u8, Vec<Value>) {
        let unit = self.plan.analysis.facts(view).unit_axis;
        let mut axes: Vec<(u8, u32, tile::Value)> = Vec::new();
        for (axis, index) in (0..).zip(&view.indices) {
            axes.push(match *index {
                Index::Span(span) if Some(axis) == unit => (axis, columns, span.start),
                Index::Span(span) => (axis, if self.plan.shape.extent(span.axis) > 1 { rows } else { 1 }, span.start),
                Index::At(value) => (axis, 1, value),
            });
        }
        axes.sort_by_key(|&(axis, length, _)| (Some(axis) != unit, length == 1));
        let map = TensorMap { array: view.array, axes: axes.iter().map(|&(axis, length, _)| (axis, length)).collect() };
        let maps = &mut self.hopper().maps;
        let number = maps.iter().position(|other| *other == map).unwrap_or_else(|| {
            maps.push(map);
            maps.len() - 1
        });
        (number as u8, axes.into_iter().map(|(.., position)| self.scalar(position)).collect())
    }

    fn tma_load(&mut self, ring: usize, staging: &Staging, view: &View) {
        let (columns, rows) = (1u32 << staging.row_bits(), 1u32 << staging.across.len());
        let (map, mut positions) = self.tensor_map(view, columns, rows);
        let (mbarriers, [stage, parity]) = (self.hopper().mbarriers, self.hopper().rings[ring]);
        let (full, first) = (self.full_barrier(ring), positions[0]);
        // The phase before a barrier's first counts as ended, so each stage starts empty.
        let (empty, earlier) = (self.builder.offset_by(full, 1), self.builder.with_constant(Op::Xor, parity, 1));
        self.builder.intrinsic(Intrinsic::MbarrierWait(mbarriers), &[empty, earlier], &[]);
        let bytes = self.builder.word(2 * staging.placement.len);
        self.builder.intrinsic(Intrinsic::MbarrierArrive(mbarriers), &[full, bytes], &[]);
        self.select_stage(ring, stage);
        let (to, base) = self.staged[ring];
        for panel in 0..staging.placement.len / (columns * rows) {
            let offset = self.builder.offset_by(base, (panel * columns * rows).into());
            positions[0] = self.builder.offset_by(first, (panel * columns).into());
            self.builder.intrinsic(
                Intrinsic::TmaLoad { to, mbarriers, map },
                &[&[offset, full], &positions[..]].concat(),
                &[],
            );
        }
        self.next_stage(ring);
    }

    pub(super) fn await_tma_load(&mut self, ring: usize) {
        let (mbarriers, [stage, parity], full) =
            (self.hopper().mbarriers, self.hopper().rings[ring], self.full_barrier(ring));
        self.builder.intrinsic(Intrinsic::MbarrierWait(mbarriers), &[full, parity], &[]);
        self.select_stage(ring, stage);
    }

    /// Hands back the stages of a body's loads that the instruction at `at` was the last to use.
    pub(super) fn release(&mut self, body: &Body, at: usize) {
        for (ring, staging) in self.tma_stagings() {
            let uses =
                |each: &tile::Instruction| each.operation == tile::Operation::Mma && each.args.contains(&staging.value);
            let holds_use = |instruction: &tile::Instruction| {
                let mut found = uses(instruction);
                instruction.operation.bodies().iter().for_each(|inner| inner.walk(&mut |each| found |= uses(each)));
                found
            };
            let analysis = self.plan.analysis;
            if std::ptr::eq(analysis.scopes[analysis.scope_of(staging.value)].body, body)
                && holds_use(&body.code[at])
                && !body.code[at + 1..].iter().any(holds_use)
            {
                let (mbarriers, full, is_first) =
                    (self.hopper().mbarriers, self.full_barrier(ring), self.thread_matches(31, 0));
                let empty = self.builder.offset_by(full, 1);
                self.when(is_first, |this| {
                    drop(this.builder.intrinsic(Intrinsic::MbarrierArrive(mbarriers), &[empty], &[]))
                });
                self.next_stage(ring);
            }
        }
    }

    /// The offset of an element as its warpgroup sees it, in a form that is the same in a wave.
    fn warpgroup_offset(&mut self, staging: usize, layout: &Layout, element: Bits) -> Value {
        let (mut group, wave) = (*layout, self.hopper().wave);
        group.threads[..self.plan.lane_bits + WARPGROUP_WAVE_BITS].fill(None);
        let thread = std::mem::replace(&mut self.thread, wave);
        let offset = self.offset_in(self.place(staging), &group, element);
        self.thread = thread;
        offset
    }

    pub(super) fn warpgroup_product(
        &mut self,
        product: &Product,
        matrix: &Matrix,
        stagings: [Option<usize>; 2],
        sums: &Tile,
    ) -> Vec<Value> {
        let (plan, layout) = (self.plan, sums.layout);
        let steps = set_of(plan.shape.field(product.depth).skip(4));
        let mut order = matrix.elements(&matrix.unit.c);
        let spare = layout.registers() & !set_of(order.iter().copied());
        let (columns, blocks) = (spare & plan.shape.bits(product.columns), spare & plan.shape.bits(product.rows));
        order.extend(each(columns).chain(each(blocks)));
        let mut args = Vec::new();
        for element in subsets(blocks).flat_map(|block| subsets(steps).map(move |step| block | step)) {
            if let Some(staging) = stagings[0] {
                args.push(self.warpgroup_offset(staging, &layout, element));
                continue;
            }
            let own = matrix.elements(&matrix.unit.a);
            let tile = self.get(product.a, matrix.operand(&matrix.unit.a, plan.bits(product.a), &layout));
            let words = self.pack(&tile, own[0], Layout::new(set_of(own.iter().copied()), []), element);
            args.extend(counting(&own[1..]).map(|pair| words[&pair]));
        }
        let b = stagings[1].unwrap_or_default();
        args.extend(subsets(steps).map(|step| self.warpgroup_offset(b, &layout, step)).collect::<Vec<_>>());
        args.extend(counting(&order).map(|element| sums.at(element)));
        let panels = |at: usize| {
            let staging = &plan.stagings.all[at];
            Panels {
                array: self.staged[at].0,
                row_bytes: 2 << staging.row_bits(),
                rows: 1 << staging.across.len(),
                transposed: Some(staging.along[0]) != matrix.bit(Bit::K(0)),
            }
        };
        let (columns, steps) = (8 << columns.count_ones(), 1 << steps.count_ones());
        let mma = Intrinsic::WarpgroupMma {
            element: product.element,
            columns,
            steps,
            a: stagings[0].map(panels),
            b: panels(b),
        };
        let mut values = sums.values.to_vec();
        for (element, result) in
            counting(&order).zip(self.builder.intrinsic(mma, &args, &vec![Type::F32; values.len()]))
        {
            values[position(element, layout.registers())] = result;
        }
        values
    }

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

    /// The epilogue: stores a product's result through TMA, if it can. Each wave works alone, and does not wait.
    pub(super) fn tma_store(&mut self, view: &View, tile: &Tile) -> bool {
        let (plan, layout, size) = (self.plan, tile.layout, self.plan.analysis.element(view).size());
        let method = plan.methods.iter().find(|method| method.accumulator == layout && plan.is_hopper());
        let (Some(matrix), Some((span, _))) = (method.and_then(|method| method.matrix), plan.contiguous(view)) else {
            return false;
        };
        let along: Vec<u8> = plan.shape.field(span.axis).take(7 - size.ilog2() as usize).collect();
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
            && suits_tma(plan, view)
            && matrix.bit(Bit::N(0)) == Some(along[0])
            && size << along.len() == 128
            && along.iter().all(|&bit| layout.holder(bit) < Some(plan.lane_bits))
            && layout.copies(plan.thread_bits) == 0;
        let Some((epilogue_buffer, stages)) = suits.then(|| self.epilogue_buffer()).flatten() else { return false };

        // In words, of which 16-bit elements make one from two.
        let across: Vec<u8> = (0..4).filter_map(|at| matrix.bit(Bit::M(at))).collect();
        let placement = Placement::panels(&along[along.len() - 5..], &across, 2);
        let piece = layout.project(set_of(along.iter().chain(&across).copied()));
        let (map, first) = self.tensor_map(view, 1 << along.len(), 16);
        let mut waves = layout;
        waves.threads[..plan.lane_bits].fill(None);
        let row_axis = plan.shape.axis_of(across[0]);
        let corner = [span.axis, row_axis].map(|axis| self.thread_coordinate(&waves, axis));
        let own = self.builder.with_constant(Op::Shr, self.thread, 5);
        let own = self.builder.with_constant(Op::Imul, own, (stages * EPILOGUE_STAGE_BYTES / 4).into());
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
        let words = self.pack(tile, bits[0], piece, fixed);
        let rows = Layout::new(piece.bits, piece.threads[2..5].iter().copied().chain([Some(bits[1]), Some(bits[2])]));
        for first in subsets(piece.registers() & !set_of(bits)) {
            let mut args = vec![self.offset_in(place, &rows, first)];
            args.extend(counting(&bits[1..]).map(|rest| words[&(first | rest)]));
            self.builder.intrinsic(Intrinsic::StoreMatrices(place.array), &args, &[]);
        }
    }
}
