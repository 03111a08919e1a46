//! Loads, stores and atomics on arguments. A tile that lies inside its array is not masked.

use wave_ir::{ArrayId, Input, Value};
use wave_isa::tile::{self, Index, Instruction, View};
use wave_isa::{AtomicOp, Op, Scope, Type};

use super::{Emitter, Tile};
use crate::layout::{Bits, Layout, position, set_of, subsets};

/// Neighbouring elements that one instruction accesses.
pub(super) struct Run<'r> {
    /// The register bits of each.
    pub elements: &'r [Bits],
    /// The offset of the first.
    pub offset: Value,
    /// Whether they are in the view.
    pub is_inside: Value,
}

/// The positions along one axis of an array.
struct Reach {
    stride: Value,
    /// Positions are below this.
    limit: Value,
    along: Along,
}

enum Along {
    /// A tile's axis, the position of the tile, and that of the thread's first element.
    Span(u8, Value, Value),
    At(Tile),
}

impl Emitter<'_> {
    fn reaches(&mut self, view: &View, layout: Layout) -> Vec<Reach> {
        let (array, unit) = (ArrayId(view.array.into()), self.plan.analysis.facts(view).unit_axis);
        let reaches = (0..).zip(&view.indices).map(|(axis, index)| {
            let stride = match unit == Some(axis) {
                true => self.builder.constant(self.builder.function.kernel.index_type, 1),
                false => self.builder.input(Input::Stride(array, axis)),
            };
            let mut limit = self.dim(view.array, axis);
            let along = match *index {
                Index::At(value) => Along::At(self.get(value, layout)),
                Index::Span(span) => {
                    if let Some(end) = span.end.map(|end| self.scalar(end)) {
                        let end = self.builder.with_constant(Op::Imax, end, 0);
                        limit = self.builder.pure(Op::Umin, &[limit, end]);
                    }
                    let (start, own) = (self.scalar(span.start), self.thread_coordinate(&layout, span.axis));
                    Along::Span(span.axis, start, self.builder.pure(Op::Iadd, &[start, own]))
                }
            };
            Reach { stride, limit, along }
        });
        reaches.collect()
    }

    /// `offset + position × stride`.
    fn step(&mut self, offset: Value, position: Value, stride: Value) -> Value {
        if self.builder.ty(stride) == Type::I32 {
            let product = self.builder.pure(Op::Imul, &[position, stride]);
            return self.builder.pure(Op::Iadd, &[offset, product]);
        }
        let position = self.builder.pure(Op::CvtI64I32, &[position]);
        let product = self.builder.pure(Op::Lmul, &[position, stride]);
        self.builder.pure(Op::Ladd, &[offset, product])
    }

    fn and(&mut self, a: Value, b: Value) -> Value {
        self.builder.pure(Op::Pand, &[a, b])
    }

    /// Whether the spans and the scalar positions are all inside the array.
    fn is_interior(&mut self, reaches: &[Reach]) -> Value {
        let mut all = self.builder.truth(true);
        for reach in reaches {
            let is_inside = match &reach.along {
                &Along::Span(axis, start, _) => {
                    let starts = self.builder.offset_by(reach.limit, 1 - i64::from(self.plan.shape.extent(axis)));
                    let starts = self.builder.with_constant(Op::Imax, starts, 0);
                    self.builder.pure(Op::UcmpLt, &[start, starts])
                }
                Along::At(tile) if tile.layout.bits == 0 => {
                    self.builder.pure(Op::UcmpLt, &[tile.values[0], reach.limit])
                }
                Along::At(_) => continue,
            };
            all = self.and(all, is_inside);
        }
        all
    }

    /// Visits a thread's elements of a view, in vectors of up to `2^widest`. A visit may give a value for each of its
    /// elements, and those are gathered in the order of registers.
    pub(super) fn access(
        &mut self,
        view: &View,
        layout: Layout,
        widest: usize,
        mut visit: impl FnMut(&mut Self, Run) -> Vec<Value>,
    ) -> Vec<Value> {
        let (plan, reaches) = (self.plan, self.reaches(view, layout));
        let mask = view.mask.map(|mask| self.get(mask, layout));
        let vector: Vec<u8> = plan.contiguous(view).map_or_else(Vec::new, |(span, bits)| {
            let field = plan.shape.field(span.axis);
            field.clone().take(layout.leading_registers(field).min(bits).min(widest)).collect()
        });
        let mut base = self.builder.constant(self.builder.function.kernel.index_type, 0);
        for reach in &reaches {
            match &reach.along {
                Along::Span(.., first) => base = self.step(base, *first, reach.stride),
                Along::At(tile) if tile.values.len() == 1 => base = self.step(base, tile.values[0], reach.stride),
                Along::At(_) => {}
            }
        }
        // After a branch, all of an epilogue's operand would be in registers at once, beside the accumulator.
        // And ptxas starts a scale's loads while `wgmma` runs only if no branch comes between.
        let is_straight = layout.count() == 1 << vector.len() || plan.is_epilogue_operand(view) || plan.is_scale(view);
        let is_straight = is_straight && plan.whole_vector_bits(view) >= vector.len();
        let is_interior = if is_straight { self.builder.truth(false) } else { self.is_interior(&reaches) };
        self.branch(is_interior, |this, is_interior| {
            let within =
                set_of(vector.iter().copied().take(if is_interior { widest } else { plan.whole_vector_bits(view) }));
            let mut gathered = Vec::new();
            for first in subsets(layout.registers() & !within) {
                let (mut offset, mut is_inside) = (base, this.builder.truth(true));
                for reach in &reaches {
                    let (position, is_known) = match &reach.along {
                        &Along::Span(axis, _, own) => {
                            let further = this.builder.word(plan.shape.coordinate(first, axis));
                            offset = this.step(offset, further, reach.stride);
                            (this.builder.pure(Op::Iadd, &[own, further]), is_interior)
                        }
                        Along::At(tile) => {
                            if tile.values.len() > 1 {
                                offset = this.step(offset, tile.at(first), reach.stride);
                            }
                            (tile.at(first), is_interior && tile.layout.bits == 0)
                        }
                    };
                    if !is_known {
                        let is_below = this.builder.pure(Op::UcmpLt, &[position, reach.limit]);
                        is_inside = this.and(is_inside, is_below);
                    }
                }
                let is_inside = mask.iter().fold(is_inside, |all, mask| this.and(all, mask.at(first)));
                let elements: Vec<Bits> = subsets(within).map(|rest| first | rest).collect();
                let values = visit(this, Run { elements: &elements, offset, is_inside });
                gathered.extend(elements.iter().map(|&at| position(at, layout.registers())).zip(values));
            }
            gathered.sort_unstable();
            gathered.into_iter().map(|(_, value)| value).collect()
        })
    }

    pub(super) fn load(&mut self, view: &View, layout: Layout) -> Tile {
        if self.plan.is_scattered(view, &layout) {
            let tile = self.load(view, self.plan.coalesced(view));
            return self.convert(&tile, layout);
        }
        let is_in_epilogue = self.plan.is_epilogue_operand(view);
        let has_pairs = self.plan.whole_vector_bits(view) > 0;
        match (is_in_epilogue && has_pairs).then(|| self.along_rows(view, &layout)).flatten() {
            Some((rows, piece)) => {
                let tile = self.load_directly(view, rows, true);
                self.within_waves(&tile, layout, &piece)
            }
            None => self.load_directly(view, layout, is_in_epilogue),
        }
    }

    /// A load that `is_branchless` reads the array's first elements in place of those outside it, and drops them.
    pub(super) fn load_directly(&mut self, view: &View, layout: Layout, is_branchless: bool) -> Tile {
        let (array, element) = (ArrayId(view.array.into()), self.plan.analysis.element(view));
        self.prepare(view, layout);
        self.before_read(array);
        let zero = self.builder.constant(element.register(), 0);
        let values = self.access(view, layout, self.widest(), |this, run| {
            if is_branchless {
                let first = this.builder.constant(this.builder.ty(run.offset), 0);
                let offset = this.builder.select(run.is_inside, run.offset, first);
                let loaded = this.builder.load_vector(array, offset, run.elements.len() as u8);
                return loaded.into_iter().map(|value| this.builder.select(run.is_inside, value, zero)).collect();
            }
            this.branch(run.is_inside, |this, is_inside| match is_inside {
                true => this.builder.load_vector(array, run.offset, run.elements.len() as u8).into_vec(),
                false => vec![zero; run.elements.len()],
            })
        });
        Tile::new(layout, values.into_iter().map(|value| self.unspilled(element, value)).collect::<Vec<_>>())
    }

    /// Loads narrow elements as words, each with those that differ in `bits`. They must make whole vectors.
    pub(super) fn load_words(&mut self, view: &View, layout: Layout, bits: Bits) -> Vec<Value> {
        let (array, count) = (ArrayId(view.array.into()), 1 << bits.count_ones());
        self.prepare(view, layout);
        self.before_read(array);
        let zero = self.builder.word(0);
        let values = self.access(view, layout, self.widest(), |this, run| {
            let words = this.branch(run.is_inside, |this, is_inside| {
                if !is_inside {
                    return vec![zero; run.elements.len() / count];
                }
                let elements = this.builder.load_vector(array, run.offset, run.elements.len() as u8);
                elements.chunks(count).map(|group| this.word_of(group)).collect()
            });
            words.into_iter().flat_map(|word| vec![word; count]).collect()
        });
        let tile = Tile::new(layout, values);
        layout.project(!bits).elements().map(|first| tile.at(first)).collect()
    }

    /// Loads what other workgroups may be writing. Threads that hold the same element must agree on it, or they
    /// could part at a branch and never meet at a barrier.
    pub(super) fn load_changing(&mut self, view: &View, layout: Layout) -> Tile {
        let tile = self.load(view, layout);
        if layout.copies(self.plan.thread_bits) == 0 { tile } else { self.through_shared(&tile, layout) }
    }

    /// Computes a view's indices, which may take barriers, before its access is noted as pending.
    fn prepare(&mut self, view: &View, layout: Layout) {
        view.values().into_iter().for_each(|value| drop(self.get(value, layout)));
    }

    /// The bits of the longest vector. The instruction set's own threads have none.
    pub(super) fn widest(&self) -> usize {
        if self.shuffles == super::Shuffles::Raw { 4 } else { 0 }
    }

    /// A value that is to be written, in a layout that has all of a view's bits.
    fn for_writing(&mut self, view: &View, value: tile::Value) -> Tile {
        let (own, coalesced) = (self.plan.layout(value), self.plan.coalesced(view));
        if own.bits != coalesced.bits {
            let tile = self.get(value, coalesced);
            return Tile::new(coalesced, coalesced.elements().map(|at| tile.at(at)).collect::<Vec<_>>());
        }
        let tile = self.get(value, own);
        if self.plan.is_scattered(view, &own) { self.convert(&tile, coalesced) } else { tile }
    }

    pub(super) fn store(&mut self, view: &View, value: tile::Value) {
        let (array, tile) = (ArrayId(view.array.into()), self.for_writing(view, value));
        if self.tma_store(view, &tile) {
            return;
        }
        let tile = match self.along_rows(view, &tile.layout) {
            Some((rows, piece)) => self.within_waves(&tile, rows, &piece),
            None => tile,
        };
        self.prepare(view, tile.layout);
        self.before_write(array);
        let is_owner = self.is_owner(&tile.layout);
        self.when(is_owner, |this| {
            this.access(view, tile.layout, this.widest(), |this, run| {
                let values: Vec<Value> = run.elements.iter().map(|&at| this.builder.storable(tile.at(at))).collect();
                this.when(run.is_inside, |this| this.builder.store_vector(array, run.offset, &values));
                Vec::new()
            });
        });
    }

    pub(super) fn atomic(&mut self, view: &View, op: AtomicOp, instruction: &Instruction, home: Layout) -> Tile {
        let (array, tile) = (ArrayId(view.array.into()), self.for_writing(view, instruction.args[0]));
        self.prepare(view, tile.layout);
        self.before_write(array);
        let element = self.plan.analysis.element(view);
        let (is_owner, zero) = (self.is_owner(&tile.layout), self.builder.constant(element.register(), 0));
        let old = self.access(view, tile.layout, 0, |this, run| {
            let (acts, operand) = (this.and(run.is_inside, is_owner), this.builder.storable(tile.at(run.elements[0])));
            this.branch(acts, |this, acts| {
                vec![if acts { this.builder.atomic(array, op, Scope::Device, &[run.offset, operand]) } else { zero }]
            })
        });
        let old =
            Tile::new(tile.layout, old.into_iter().map(|value| self.unspilled(element, value)).collect::<Vec<_>>());
        let (analysis, result) = (self.plan.analysis, instruction.results[0]);
        let is_used = analysis.instructions.iter().any(|each| each.operands().contains(&result))
            || analysis.scopes.iter().any(|scope| scope.body.yields.contains(&result));
        match (is_used, tile.layout.copies(self.plan.thread_bits)) {
            (false, _) => Tile::new(home, vec![zero; home.count()]),
            (true, 0) => self.convert(&old, home),
            (true, _) => self.through_shared(&old, home),
        }
    }
}
