//! Getting the operands of products into shared memory, and starting a loop's loads ahead of their iterations.

use rustc_hash::FxHashMap;
use wave_ir::{ArrayId, Intrinsic, Value};
use wave_isa::tile::{self, Body, View};
use wave_isa::{DType, Op};

use super::control::Progress;
use super::exchange::Place;
use super::{Emitter, Tile};
use crate::layout::{Layout, position};
use crate::staging::{Feed, Staging};

/// The most elements of one load of scales that a thread carries to the next iteration.
const MOST_SCALES: usize = 4;

/// The loads that a loop starts ahead. All have the same feed and stages.
pub(super) struct Pipeline<'a> {
    counter: tile::Value,
    loads: Vec<(usize, &'a Staging, &'a View)>,
    /// Beside TMA's loads: those of the scales of a product's rows or columns, which wait in registers.
    scales: Vec<(tile::Value, Layout)>,
}

impl Pipeline<'_> {
    fn kind(&self) -> Option<(Feed, u32)> {
        self.loads.first().map(|(_, staging, _)| (staging.feed, staging.stages))
    }
}

impl<'a> Emitter<'a> {
    /// Where a staging's tile is now.
    pub(super) fn place(&self, staging: usize) -> Place<'a> {
        let (array, base) = self.staged[staging];
        Place { array, base, placement: &self.plan.stagings.all[staging].placement }
    }

    pub(super) fn select_stage(&mut self, staging: usize, stage: Value) {
        let pitch = self.plan.stagings.all[staging].pitch();
        self.staged[staging].1 = self.builder.with_constant(Op::Imul, stage, pitch.into());
    }

    /// Makes a value that has just been defined ready for the products that read it from shared memory.
    pub(super) fn stage(&mut self, value: tile::Value) {
        let plan = self.plan;
        for &product in plan.stagings.held.iter().filter(|&&product| plan.analysis.products[product].a == value) {
            self.hold(product);
        }
        for (at, staging) in plan.stagings.all.iter().enumerate().filter(|(_, staging)| staging.value == value) {
            match staging.feed {
                Feed::Direct => {
                    let tile = self.get(value, plan.staged_from(value));
                    self.before_write(self.staged[at].0);
                    self.write_stage(at, &tile);
                }
                Feed::Tma => self.await_tma_load(at),
                Feed::Prefetched | Feed::Asynchronous => {}
            }
        }
    }

    fn write_stage(&mut self, at: usize, tile: &Tile) {
        let staging = &self.plan.stagings.all[at];
        let own = self.element(staging.value);
        let widen = |&value: &Value| match (own.conversions().filter(|_| own != staging.element), staging.element) {
            (None, _) => value,
            (Some(_), DType::F16) if own == DType::F8E5M2 => self.builder.with_constant(Op::Shl, value, 8),
            (Some([widen, _]), DType::F16) => {
                let single = self.builder.pure(widen, &[value]);
                self.builder.pure(Op::CvtF16F32, &[single])
            }
            (Some([widen, _]), _) => self.builder.pure(widen, &[value]),
        };
        let values: Vec<Value> = tile.values.iter().map(widen).collect();
        let (tile, is_owner) = (Tile::new(tile.layout, values), self.is_owner(&tile.layout));
        self.when(is_owner, |this| this.write_shared(this.place(at), &tile, &tile.layout, 0));
        if self.plan.is_hopper() {
            self.builder.intrinsic(Intrinsic::FenceAsyncProxy, &[], &[]);
        }
    }

    pub(super) fn pipeline(&self, body: &Body) -> Pipeline<'a> {
        let (analysis, counter) = (self.plan.analysis, body.params[0]);
        let loads = self.plan.stagings.all.iter().enumerate().filter_map(|(at, staging)| {
            let is_ahead = matches!(staging.feed, Feed::Prefetched | Feed::Asynchronous);
            let is_here = analysis.scope_of(staging.value) == analysis.scope_of(counter);
            Some((at, staging, analysis.as_load(staging.value).filter(|_| is_ahead && is_here)?))
        });
        Pipeline { counter, loads: loads.collect(), scales: self.scales(body) }
    }

    /// A load that misses the first-level cache takes longer than an iteration's `wgmma`.
    fn scales(&self, body: &Body) -> Vec<(tile::Value, Layout)> {
        let (plan, analysis, scope) = (self.plan, self.plan.analysis, self.plan.analysis.scope_of(body.params[0]));
        let own = analysis.products.iter().position(|product| analysis.scope_of(product.result) == scope);
        let Some(at) = own.filter(|_| plan.is_hopper() && !analysis.is_chained && !self.is_producer()) else {
            return Vec::new();
        };
        let loads = body.code.iter().filter(|each| matches!(each.operation, tile::Operation::Load(_)));
        let loads = loads.map(|load| load.results[0]).filter(|&load| analysis.program.ty(load).element == DType::F32);
        let scales = loads.map(|load| (load, plan.methods[at].accumulator.project(plan.bits(load))));
        let is_small = |load, layout: Layout| layout.bits == plan.bits(load) && layout.count() <= MOST_SCALES;
        scales.filter(|&(load, layout)| is_small(load, layout) && plan.is_foreseen(load, scope)).collect()
    }

    fn fetch_scales(&mut self, pipeline: &Pipeline, now: Progress, by: u32) -> Vec<Value> {
        if pipeline.scales.is_empty() {
            return Vec::new();
        }
        self.ahead(pipeline, now, by, |this| {
            pipeline.scales.iter().flat_map(|&(value, layout)| this.get(value, layout).values.to_vec()).collect()
        })
    }

    /// Defines an iteration's scales from what was fetched for it.
    fn take_scales(&mut self, pipeline: &Pipeline, mut fetched: &[Value]) {
        for &(value, layout) in &pipeline.scales {
            let own;
            (own, fetched) = fetched.split_at(layout.count());
            self.define(value, Tile::new(layout, own));
        }
    }

    /// At the end of an iteration, fetches the next one's. Any sooner, ptxas would wait for them to move them.
    pub(super) fn next_scales(&mut self, pipeline: &Pipeline, now: Progress) -> Vec<Value> {
        let (present, whole) = (self.known.pop(), std::mem::take(&mut self.whole_spans));
        let fetched = self.fetch_scales(pipeline, now, 1);
        self.known.extend(present);
        self.whole_spans = whole;
        fetched
    }

    /// Runs `work` as if the loop were some iterations further on. Nothing of the present one may be known yet.
    pub(super) fn ahead<T>(
        &mut self,
        pipeline: &Pipeline,
        now: Progress,
        by: u32,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let distance = self.builder.with_constant(Op::Imul, now.step, by.into());
        let counter = self.builder.pure(Op::Iadd, &[now.counter, distance]);
        self.known.push(FxHashMap::default());
        self.define(pipeline.counter, Tile::new(Layout::SCALAR, [counter]));
        let result = work(self);
        self.known.pop();
        result
    }

    /// Loads an iteration's operands into registers. Past the last iteration that is harmless, since loads are masked.
    fn fetch(&mut self, pipeline: &Pipeline, now: Progress, by: u32) -> Vec<Value> {
        self.ahead(pipeline, now, by, |this| {
            let load = |&(_, staging, view): &(usize, &Staging, &View)| {
                let layout = staging.fetched(this.plan, view);
                match staging.packed_bits(this.plan, view) {
                    0 => this.load(view, layout).values.to_vec(),
                    bits => this.load_words(view, layout, bits),
                }
            };
            pipeline.loads.iter().flat_map(load).collect()
        })
    }

    /// Takes one operand from the start of what [`Emitter::fetch`] gave.
    fn take_fetched(&mut self, staging: &Staging, view: &View, fetched: &mut &[Value]) -> Tile {
        let (layout, packed) = (staging.fetched(self.plan, view), staging.packed_bits(self.plan, view));
        let words = layout.project(!packed);
        let (own, rest) = fetched.split_at(words.count());
        *fetched = rest;
        // A store takes only the low bits of a register.
        let words = Tile::new(words, own);
        let element = |at| match position(at, packed) as u32 * self.plan.analysis.element(view).bits() {
            0 => words.at(at),
            shift => self.builder.with_constant(Op::Shr, words.at(at), shift.into()),
        };
        Tile::new(layout, layout.elements().map(element).collect::<Vec<_>>())
    }

    /// Starts the copies of an iteration's operands to a stage, if there is such an iteration.
    fn start_copies(&mut self, pipeline: &Pipeline, now: Progress, by: u32, stage: Value) {
        self.ahead(pipeline, now, by, |this| {
            for (_, _, view) in &pipeline.loads {
                view.values().into_iter().for_each(|value| drop(this.get(value, this.plan.in_vectors(view))));
            }
            let exists = this.builder.with_constant(Op::UcmpGt, now.remaining, by.into());
            this.when(exists, |this| pipeline.loads.iter().for_each(|&(at, _, view)| this.copy(at, view, stage)));
        });
        self.builder.intrinsic(Intrinsic::CommitCopies, &[], &[]);
    }

    fn copy(&mut self, staging: usize, view: &View, stage: Value) {
        self.select_stage(staging, stage);
        let (place, layout) = (self.place(staging), self.plan.in_vectors(view));
        let (copy, is_owner) =
            (Intrinsic::CopyAsync { to: place.array, from: ArrayId(view.array.into()) }, self.is_owner(&layout));
        self.when(is_owner, |this| {
            this.access(view, layout, 4, |this, run| {
                let to = this.offset_in(place, &layout, run.elements[0]);
                this.builder.intrinsic(copy, &[to, run.offset, run.is_inside], &[]).into_vec()
            });
        });
    }

    /// Starts the first loads, and gives the state that the loop must carry: a stage, and any registers.
    pub(super) fn fill(&mut self, pipeline: &Pipeline, first: Progress) -> Vec<Value> {
        let Some((feed, stages)) = pipeline.kind() else { return self.fetch_scales(pipeline, first, 0) };
        let zero = self.builder.word(0);
        let fetched = if feed == Feed::Prefetched { self.fetch(pipeline, first, 0) } else { Vec::new() };
        pipeline.loads.iter().for_each(|&(staging, ..)| self.await_readers(staging));
        for by in (0..stages - 1).filter(|_| feed == Feed::Asynchronous) {
            let stage = self.builder.word(by);
            self.start_copies(pipeline, first, by, stage);
        }
        [vec![zero], fetched].concat()
    }

    /// Waits for any threads that are still reading an earlier run of the loop.
    fn await_readers(&mut self, staging: usize) {
        self.before_write(self.staged[staging].0);
        self.pending.forget_write(self.staged[staging].0);
    }

    /// At the start of an iteration: completes its operands, starts later loads, and gives the next state.
    pub(super) fn advance(&mut self, pipeline: &Pipeline, now: Progress, state: &[Value]) -> Vec<Value> {
        let Some((feed, stages)) = pipeline.kind() else {
            self.take_scales(pipeline, state);
            return Vec::new();
        };
        let (stage, mut fetched) = (state[0], &state[1..]);
        let mut next = vec![self.rotate(stage, 1, stages)];
        if feed == Feed::Asynchronous {
            self.builder.intrinsic(Intrinsic::AwaitCopies(stages as u8 - 2), &[], &[]);
            self.barrier();
            let vacated = self.rotate(stage, stages - 1, stages);
            self.start_copies(pipeline, now, stages - 1, vacated);
            pipeline.loads.iter().for_each(|&(at, ..)| self.select_stage(at, stage));
            return next;
        }
        // With two stages, the last iteration's barrier has already seen off the readers of this one.
        if stages == 1 {
            self.barrier();
        }
        for &(at, staging, view) in &pipeline.loads {
            let tile = self.take_fetched(staging, view, &mut fetched);
            self.select_stage(at, stage);
            self.write_stage(at, &tile);
        }
        self.barrier();
        next.extend(self.fetch(pipeline, now, 1));
        next
    }

    /// `(stage + by) % stages`.
    pub(super) fn rotate(&mut self, stage: Value, by: u32, stages: u32) -> Value {
        let further = self.builder.offset_by(stage, by.into());
        if stages.is_power_of_two() {
            return self.builder.with_constant(Op::And, further, (stages - 1).into());
        }
        let wrapped = self.builder.offset_by(further, -i64::from(stages));
        self.builder.pure(Op::Umin, &[further, wrapped])
    }

    /// A loop that was left early may still have copies under way.
    pub(super) fn drain(&mut self, pipeline: &Pipeline) {
        if matches!(pipeline.kind(), Some((Feed::Asynchronous, _))) {
            self.builder.intrinsic(Intrinsic::AwaitCopies(0), &[], &[]);
        }
    }
}
