//! Warp specialisation on Hopper: a producer that drives TMA, and consumer warpgroups that multiply with `wgmma`.
//!
//! The program is written twice. The producer's copy has only the loops, branches and scalars that lead to its loads,
//! and the consumers' has everything else. Each load has a ring of stages, and each stage two mbarriers:
//! one says that it is full, and one that every consumer wave has finished with it. So the producer runs as far ahead
//! as the rings allow, across loops and across positions of the grid.

use wave_ir::abi::Bit;
use wave_ir::{ArrayId, Intrinsic, Operation, Panels, Value};
use wave_isa::tile::{self, Body, Index, View};
use wave_isa::{DType, Op, Shuffle};

use super::{Emitter, Tile, shared};
use crate::analysis::Product;
use crate::layout::{Bits, Layout, counting, each, position, set_of, subsets};
use crate::matrix::Matrix;
use crate::plan::WARPGROUP_WAVE_BITS;
use crate::staging::{Feed, Staging, bounded_spans, is_known_ahead, suits_tma};

/// What a thread of each role keeps of a multiprocessor's 64 Ki registers, when there are 256 consumers.
const PRODUCER_REGISTERS: u8 = 40;
const CONSUMER_REGISTERS: u8 = 232;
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
    pub epilogue_buffer: Option<(ArrayId, u32)>,
    maps: Vec<TensorMap>,
}

impl<'a> Emitter<'a> {
    pub(super) fn hopper(&mut self) -> &mut Hopper {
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
                    self.prefetch(instruction.results[0], view);
                }
                _ => {}
            }
        }
    }

    /// The number of a view's map for a box, and the positions of the tile along its axes.
    pub(super) fn tensor_map(&mut self, view: &View, columns: u32, rows: u32) -> (u8, Vec<Value>) {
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
        let bytes = self.builder.word(staging.element.size() as u32 * staging.placement.len);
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

    /// Brings an operand of the epilogue into the cache, while the consumers are still multiplying.
    fn prefetch(&mut self, load: tile::Value, view: &View) {
        let (plan, size) = (self.plan, self.plan.analysis.element(view).size() as u32);
        // Of a split product's parts, only the last to finish runs the epilogue.
        let suits = plan.is_epilogue_operand(view) && size <= 4 && !self.has_fence();
        let fastest = plan.contiguous(view).filter(|_| suits && suits_tma(plan, view) && is_known_ahead(plan, load));
        let Some((span, _)) = fastest else { return };
        let length = plan.shape.extent(span.axis);
        let (columns, rows) = (length.min(128 / size), (1 << plan.bits(load).count_ones()) / length);
        let (map, mut positions) = self.tensor_map(view, columns, rows);
        for _ in 0..length / columns {
            self.builder.intrinsic(Intrinsic::TmaPrefetch(map), &positions, &[]);
            positions[0] = self.builder.offset_by(positions[0], columns.into());
        }
    }

    pub(super) fn await_tma_load(&mut self, ring: usize) {
        let (mbarriers, [stage, parity], full) =
            (self.hopper().mbarriers, self.hopper().rings[ring], self.full_barrier(ring));
        self.builder.intrinsic(Intrinsic::MbarrierWait(mbarriers), &[full, parity], &[]);
        self.select_stage(ring, stage);
        let (plan, staging) = (self.plan, &self.plan.stagings.all[ring]);
        for (span, end) in plan.analysis.as_load(staging.value).into_iter().flat_map(bounded_spans) {
            let (start, end) = (self.scalar(span.start), self.scalar(end));
            let end = self.builder.with_constant(Op::Imax, end, 0);
            let last_whole = self.builder.offset_by(end, -i64::from(plan.shape.extent(span.axis)));
            let is_cut = self.builder.pure(Op::IcmpGt, &[start, last_whole]);
            self.when(is_cut, |this| this.clear_rows(ring, span.axis, start, end));
        }
    }

    /// Zeroes the rows of a stage that lie at or past `end` along an axis. TMA knows only where the array ends.
    fn clear_rows(&mut self, ring: usize, axis: u8, start: Value, end: Value) {
        let (plan, staging, place) = (self.plan, &self.plan.stagings.all[ring], self.place(ring));
        let vector = 4 - staging.element.size().ilog2() as usize;
        let layout = Layout::blocked(&[&staging.along[..], &staging.across].concat(), vector, plan.thread_bits);
        let within = layout.registers() & set_of(staging.along.iter().copied().take(vector));
        let zeros = vec![self.builder.constant(staging.element.register(), 0); 1 << within.count_ones()];
        let own = self.thread_coordinate(&layout, axis);
        let first = self.builder.pure(Op::Iadd, &[start, own]);
        for element in subsets(layout.registers() & !within) {
            let position = self.builder.offset_by(first, plan.shape.coordinate(element, axis).into());
            let (is_past, offset) =
                (self.builder.pure(Op::UcmpGe, &[position, end]), self.offset_in(place, &layout, element));
            self.when(is_past, |this| this.builder.store_vector(place.array, offset, &zeros));
        }
        self.builder.intrinsic(Intrinsic::FenceAsyncProxy, &[], &[]);
        self.barrier();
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
        let steps = set_of(plan.shape.field(product.depth).skip(matrix.bits()[2].into()));
        let mut order = matrix.elements(&matrix.unit.sums);
        let spare = layout.registers() & !set_of(order.iter().copied());
        let (columns, blocks) = (spare & plan.shape.bits(product.columns), spare & plan.shape.bits(product.rows));
        order.extend(each(columns).chain(each(blocks)));
        let mut args = Vec::new();
        for element in subsets(blocks).flat_map(|block| subsets(steps).map(move |step| block | step)) {
            if let Some(staging) = stagings[0] {
                args.push(self.warpgroup_offset(staging, &layout, element));
                continue;
            }
            let fragment = matrix.known_fragment(0);
            let own = matrix.elements(fragment);
            let tile = self.get(product.a, matrix.operand(fragment, plan.bits(product.a), &layout));
            let (packed, numbered) = own.split_at(matrix.packed_bits());
            let words = self.pack(&tile, packed, Layout::new(set_of(own.iter().copied()), []), element);
            args.extend(counting(numbered).map(|word| words[&word]));
        }
        let b = stagings[1].unwrap_or_default();
        args.extend(subsets(steps).map(|step| self.warpgroup_offset(b, &layout, step)).collect::<Vec<_>>());
        args.extend(counting(&order).map(|element| sums.at(element)));
        let panels = |at: usize| {
            let staging = &plan.stagings.all[at];
            Panels {
                array: self.staged[at].0,
                row_bytes: (staging.element.size() as u8) << staging.row_bits(),
                rows: 1 << staging.across.len(),
                transposed: Some(staging.along[0]) != matrix.bit(Bit::K(0)),
            }
        };
        let (columns, steps) = (8 << columns.count_ones(), 1 << steps.count_ones());
        let mma = Intrinsic::WarpgroupMma {
            elements: [product.a, product.b].map(|operand| self.element(operand)),
            columns,
            steps,
            a: stagings[0].map(panels),
            b: panels(b),
        };
        let mut values = sums.values.to_vec();
        for (element, result) in counting(&order).zip(self.builder.intrinsic(
            mma,
            &args,
            &vec![product.accumulator.register(); values.len()],
        )) {
            values[position(element, layout.registers())] = result;
        }
        values
    }
}
