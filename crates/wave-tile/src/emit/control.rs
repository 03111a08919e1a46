//! Loops and branches.

use rustc_hash::FxHashMap;
use wave_ir::abi::Units;
use wave_ir::{Block, Exit, Value};
use wave_isa::Op;
use wave_isa::tile::{self, Body, Instruction, Operation, Span};

use super::{Emitter, Tile};
use crate::layout::Layout;

/// How to break out of a loop.
pub(super) struct Leave<'a> {
    block: Block,
    results: &'a [tile::Value],
}

/// Where a loop's counter is, how it moves, and the iterations that are left, this one included.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub counter: Value,
    pub step: Value,
    pub remaining: Value,
}

impl<'a> Emitter<'a> {
    /// Builds an `If`. What an arm computes is forgotten at its end.
    pub(super) fn branch(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(taken) = self.builder.known(condition) {
            return arm(self, taken);
        }
        let [then, otherwise] = [true, false].map(|when| {
            let block = self.builder.open_arm(condition, when);
            self.known.push(FxHashMap::default());
            let values = arm(self, when);
            self.known.pop();
            self.builder.exit(Exit::Yield(values.into()));
            self.builder.close();
            block
        });
        self.builder.push_if(condition, then, otherwise).into_vec()
    }

    pub(super) fn when(&mut self, condition: Value, mut then: impl FnMut(&mut Self)) {
        self.branch(condition, |this, taken| {
            taken.then(|| then(this));
            Vec::new()
        });
    }

    /// The start of a loop from `start` up to `end`. Counting its iterations keeps the counter from wrapping.
    pub(super) fn progress(&mut self, start: Value, end: Value, step: Value) -> Progress {
        let builder = &mut self.builder;
        let (is_ahead, moves) = (builder.pure(Op::IcmpLt, &[start, end]), builder.with_constant(Op::IcmpGt, step, 0));
        let (runs, distance) = (builder.pure(Op::Pand, &[is_ahead, moves]), builder.pure(Op::Isub, &[end, start]));
        let (last, divisor) = (builder.offset_by(distance, -1), builder.with_constant(Op::Imax, step, 1));
        let others = builder.pure(Op::Udiv, &[last, divisor]);
        let (all, none) = (builder.offset_by(others, 1), builder.word(0));
        Progress { counter: start, step, remaining: builder.select(runs, all, none) }
    }

    /// Builds a counted loop. `body` maps what it carries, of which the first `results` are given at the end. The
    /// state of TMA's rings is carried too.
    pub(super) fn repeat(
        &mut self,
        first: Progress,
        carried: &[Value],
        results: usize,
        body: impl FnOnce(&mut Self, Block, Progress, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let rings = self.rings();
        let initial = [&[first.counter, first.remaining], &rings[..], carried].concat();
        let (block, params) = self.builder.open_loop(&self.builder.types(&initial), true);
        let progress = Progress { counter: params[0], remaining: params[1], ..first };
        let done = self.builder.with_constant(Op::IcmpEq, progress.remaining, 0);
        self.builder.exit_if(done, Exit::Break(block, params[2..][..rings.len() + results].into()));
        self.known.push(FxHashMap::default());
        let carried = self.take_rings(&params[2..]);
        let next = body(self, block, progress, carried);
        self.known.pop();
        if !self.builder.is_closed() {
            let Progress { counter, remaining, .. } = self.after(progress);
            let values = [&[counter, remaining], &self.rings()[..], &next].concat();
            self.builder.exit(Exit::Continue(block, values.into()));
        }
        self.builder.close();
        let results = self.builder.push_loop(block, &initial);
        self.take_rings(&results).to_vec()
    }

    /// Whether the compiler keeps a copy of each accumulator for every exit from a loop but one at its end. LLVM for AMD
    /// does, and it also gives a loop a second exit to skip the next one.
    fn copies_accumulators(&self) -> bool {
        matches!(self.plan.schedule.units, Some(Units::Cdna | Units::Rdna3 | Units::Rdna4))
    }

    /// Like [`Emitter::repeat`], but the loop tests its count at its end.
    fn repeat_rotated(
        &mut self,
        first: Progress,
        carried: &[Value],
        results: usize,
        body: impl Fn(&mut Self, Block, Progress, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let is_empty = self.builder.with_constant(Op::IcmpEq, first.remaining, 0);
        self.branch(is_empty, |this, is_empty| {
            if is_empty {
                return carried[..results].to_vec();
            }
            let initial = [&[first.counter, first.remaining], carried].concat();
            let (block, params) = this.builder.open_loop(&this.builder.types(&initial), true);
            let progress = Progress { counter: params[0], remaining: params[1], ..first };
            this.known.push(FxHashMap::default());
            let next = body(this, block, progress, &params[2..]);
            this.known.pop();
            if !this.builder.is_closed() {
                let Progress { counter, remaining, .. } = this.after(progress);
                let is_last = this.builder.with_constant(Op::IcmpEq, remaining, 0);
                this.builder.exit_if(is_last, Exit::Break(block, next[..results].into()));
                this.builder.exit(Exit::Continue(block, [&[counter, remaining], &next[..]].concat().into()));
            }
            this.builder.close();
            this.builder.push_loop(block, &initial).into_vec()
        })
    }

    /// Some values, one after another, in the homes of others.
    fn pass(&mut self, values: &[tile::Value], receivers: &[tile::Value]) -> Vec<Value> {
        let pairs = values.iter().zip(receivers).filter(|_| !self.is_producer()).collect::<Vec<_>>();
        pairs.into_iter().flat_map(|(&value, &to)| self.get(value, self.plan.layout(to)).values.to_vec()).collect()
    }

    /// The reverse of [`Emitter::pass`]. Gives the values that are left over.
    fn receive<'v>(&mut self, receivers: &[tile::Value], mut values: &'v [Value]) -> &'v [Value] {
        for &receiver in if self.is_producer() { &[] } else { receivers } {
            let layout = self.plan.layout(receiver);
            let (own, rest) = values.split_at(layout.count());
            self.define(receiver, Tile::new(layout, own));
            values = rest;
        }
        values
    }

    pub(super) fn for_loop(&mut self, instruction: &'a Instruction, body: &'a Body) {
        let [start, end, step] = [0, 1, 2].map(|at| self.scalar(instruction.args[at]));
        let mut first = self.progress(start, end, step);
        let mut carried = self.pass(&instruction.args[3..], &body.params[1..]);
        let results = carried.len();
        self.hoist_loads(body);
        let pipeline = self.pipeline(body);
        carried.extend(self.fill(&pipeline, first));
        self.settle();
        let iteration = |this: &mut Self, block: Block, progress: Progress, carried: &[Value]| {
            let state = this.advance(&pipeline, progress, &carried[results..]);
            this.define(body.params[0], Tile::new(Layout::SCALAR, [progress.counter]));
            this.receive(&body.params[1..], carried);
            this.body(body, Some(&Leave { block, results: &instruction.results }));
            if this.builder.is_closed() || this.is_too_large() {
                return carried.to_vec();
            }
            let next = this.pass(&body.yields, &body.params[1..]);
            this.settle();
            [next, state, this.next_scales(&pipeline, progress)].concat()
        };
        let pads = self.foreseen_pads(body);
        if !pads.is_empty() {
            // A first loop runs while no tile needs padding. It carries its progress on to the second.
            carried.extend([first.counter, first.remaining]);
            carried = self.repeat(first, &carried, carried.len(), |this, block, progress, carried| {
                let mut needs_padding = this.builder.truth(false);
                for &span in &pads {
                    let inside = this.ahead(&pipeline, progress, 0, |this| this.length_inside(span));
                    let is_short =
                        this.builder.with_constant(Op::UcmpLt, inside, this.plan.shape.extent(span.axis).into());
                    needs_padding = this.builder.pure(Op::Por, &[needs_padding, is_short]);
                }
                this.builder.exit_if(needs_padding, Exit::Break(block, [&this.rings()[..], carried].concat().into()));
                let (own, outer) = (&carried[..carried.len() - 2], this.whole_spans.len());
                this.whole_spans.extend(&pads);
                let next = if this.builder.is_closed() { own.to_vec() } else { iteration(this, block, progress, own) };
                this.whole_spans.truncate(outer);
                let after = this.after(progress);
                [next, vec![after.counter, after.remaining]].concat()
            });
            let rest = carried.split_off(carried.len() - 2);
            (first.counter, first.remaining) = (rest[0], rest[1]);
        }
        let values = match self.copies_accumulators() {
            true => self.repeat_rotated(first, &carried, results, iteration),
            false => self.repeat(first, &carried, results, iteration),
        };
        self.forget_accesses();
        self.drain(&pipeline);
        self.receive(&instruction.results, &values);
    }

    /// The spans that a loop with products pads, of those that follow from its counter. A branch around each would
    /// keep two copies of a tile in registers.
    fn foreseen_pads(&self, body: &Body) -> Vec<Span> {
        let holds = |operation: Operation| body.code.iter().any(|each| each.operation == operation);
        if self.is_producer() || self.copies_accumulators() || !holds(Operation::Mma) || holds(Operation::Break) {
            return Vec::new();
        }
        let scope = self.plan.analysis.scope_of(body.params[0]);
        let spans = body
            .code
            .iter()
            .filter_map(|each| if let Operation::Pad(span) = each.operation { Some(span) } else { None });
        spans.filter(|span| span.values().all(|value| self.plan.is_foreseen(value, scope))).collect()
    }

    /// The progress of the next iteration.
    fn after(&mut self, now: Progress) -> Progress {
        let counter = self.builder.pure(Op::Iadd, &[now.counter, now.step]);
        Progress { counter, remaining: self.builder.offset_by(now.remaining, -1), ..now }
    }

    pub(super) fn leave(&mut self, leave: &Leave, args: &[tile::Value]) {
        let (condition, results) = (self.scalar(args[0]), self.pass(&args[1..], leave.results));
        self.flush_writes();
        let values = [self.rings(), results].concat();
        self.builder.exit_if(condition, Exit::Break(leave.block, values.into()));
    }

    pub(super) fn conditional(&mut self, instruction: &'a Instruction, arms: &'a [Body; 2]) {
        let (condition, rings) = (self.scalar(instruction.args[0]), self.rings());
        let (before, mut after) = ((self.pending.clone(), self.scratch.used), Vec::new());
        let values = self.branch(condition, |this, taken| {
            let arm = &arms[usize::from(!taken)];
            (this.pending, this.scratch.used) = before.clone();
            this.take_rings(&rings);
            this.body(arm, None);
            let yields = if this.is_too_large() { &[][..] } else { &arm.yields };
            let results = this.pass(yields, &instruction.results);
            after.push((this.pending.clone(), this.scratch.used));
            [this.rings(), results].concat()
        });
        for (pending, used) in after {
            self.pending.merge(&pending);
            self.scratch.used = self.scratch.used.max(used);
        }
        if !self.is_too_large() && !self.builder.is_closed() {
            let results = self.take_rings(&values);
            self.receive(&instruction.results, results);
        }
    }

    /// Loads before a loop what its body would otherwise load each time. A wrong guess of layout is dead code.
    fn hoist_loads(&mut self, body: &'a Body) {
        let (plan, analysis) = (self.plan, self.plan.analysis);
        let mut used = body.yields.clone();
        body.walk(&mut |each| used.extend(each.operands()));
        used.retain(|&value| plan.stagings.all.iter().all(|staging| staging.value != value));
        let inside = analysis.scope_of(body.params[0]);
        let mut loads: Vec<tile::Value> =
            analysis.sources(&used, |value| plan.home(value).is_none()).into_iter().collect();
        loads.retain(|&value| {
            let is_outside = analysis.outward(analysis.scope_of(value)).all(|scope| scope != inside);
            let is_direct = analysis.as_load(value).is_some_and(|view| !plan.is_scattered(view, &plan.layout(value)));
            is_outside && is_direct && plan.home(value).is_none() && !self.is_producer()
        });
        loads.sort_unstable();
        loads.into_iter().for_each(|load| drop(self.get(load, plan.layout(load))));
    }
}
