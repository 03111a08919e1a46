//! Giving tiles their layouts, for one schedule.
//!
//! Products, reductions, scans and what loops carry have a home layout, and elementwise work on them stays there.
//! Anything else is free: it is computed from its operands in whichever layout asks for it.

use wave_ir::abi::{Bit, Schedule, Units};
use wave_isa::Op;
use wave_isa::tile::{Axes, Body, Index, Instruction, Operation, Span, Value, View, members};

use crate::analysis::{Analysis, Product};
use crate::fragments::unit_for;
use crate::layout::{Bits, Layout, Shape, each, set_of};
use crate::matrix::Matrix;
use crate::staging::Stagings;

/// The most elements of one tile that a thread may hold.
const MOST_ELEMENTS: usize = 256;
/// The waves of a warpgroup, which runs one `wgmma`, as bits.
pub(crate) const WARPGROUP_WAVE_BITS: usize = 2;

/// How a product is computed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Method {
    /// Its matrix instruction, unless it is made of `fma`.
    pub matrix: Option<Matrix>,
    pub accumulator: Layout,
}

pub(crate) struct Plan<'a> {
    pub analysis: &'a Analysis<'a>,
    pub schedule: Schedule,
    pub shape: Shape,
    pub thread_bits: usize,
    pub lane_bits: usize,
    /// By product.
    pub methods: Vec<Method>,
    pub stagings: Stagings,
    /// By value.
    homes: Vec<Option<Layout>>,
    /// By value: an integer scalar is a multiple of two to this power.
    alignments: Vec<u8>,
}

impl<'a> Plan<'a> {
    /// Fails if the schedule does not suit the program, or does not fit.
    pub fn new(analysis: &'a Analysis<'a>, schedule: Schedule, wave_width: u32) -> Result<Self, String> {
        let values = analysis.program.types.len();
        let mut plan = Self {
            analysis,
            schedule,
            shape: Shape::new(&schedule.extents)?,
            thread_bits: schedule.threads.ilog2() as usize,
            lane_bits: wave_width.ilog2() as usize,
            methods: Vec::new(),
            stagings: Stagings::default(),
            homes: vec![None; values],
            alignments: vec![0; values],
        };
        let largest = analysis.shapes().map(|axes| plan.shape.bits(axes).count_ones()).max();
        if largest.unwrap_or(0) as usize > plan.thread_bits + MOST_ELEMENTS.ilog2() as usize {
            return Err("a tile is too large for a workgroup's registers".into());
        }
        plan.find_alignments();
        plan.methods = analysis.products.iter().map(|product| plan.method(product)).collect::<Result<_, _>>()?;
        // The first sweep finds what loops carry, and the second what follows from that.
        for _ in 0..2 {
            plan.assign_homes(&analysis.program.body);
        }
        if plan.homes.iter().flatten().any(|home| home.count() > MOST_ELEMENTS) {
            return Err("a tile is too large for a workgroup's registers".into());
        }
        let may_hold = plan.has_padded_operands() && analysis.is_chained;
        plan.stagings = Stagings::of(&plan, may_hold)?;
        if !plan.stagings.held.is_empty() && !plan.is_within_registers() {
            plan.stagings = Stagings::of(&plan, false)?;
        }
        Ok(plan)
    }

    pub fn is_hopper(&self) -> bool {
        self.schedule.units == Some(Units::Hopper)
    }

    /// Whether its matrix units read operands with a plain stride between rows, as all do but those of PTX.
    pub fn has_padded_operands(&self) -> bool {
        self.schedule.units.is_some_and(|units| !units.is_ptx())
    }

    /// The threads of a workgroup: on Hopper four more waves feed the others.
    pub fn workgroup(&self) -> u32 {
        self.schedule.threads + if self.is_hopper() { 128 } else { 0 }
    }

    pub fn bits(&self, value: Value) -> Bits {
        self.shape.bits(self.analysis.program.ty(value).axes)
    }

    pub fn home(&self, value: Value) -> Option<Layout> {
        self.homes[value.index()]
    }

    /// Its home, or else the layout that tiles of its shape take when nothing asks for another.
    pub fn layout(&self, value: Value) -> Layout {
        self.home(value).unwrap_or_else(|| {
            let mut accumulators = self.methods.iter().map(|method| method.accumulator);
            accumulators.find(|layout| layout.bits == self.bits(value)).unwrap_or_else(|| self.blocked(value))
        })
    }

    /// The layout from which threads write an operand to shared memory.
    pub fn staged_from(&self, value: Value) -> Layout {
        let loaded = self.analysis.as_load(value).map(|view| self.coalesced(view));
        self.home(value).or(loaded).unwrap_or_else(|| self.blocked(value))
    }

    /// The layout that suits the first access to a tile of this shape.
    pub fn blocked(&self, value: Value) -> Layout {
        let (analysis, bits) = (self.analysis, self.bits(value));
        let view_bits = |view: &View| self.shape.bits(analysis.program.axes_of(view));
        let mut views: Vec<&View> = analysis.views().collect();
        if analysis.program.reproducible {
            // Which access is first depends on hoisting, and so on whether the arguments overlap.
            views.sort_by_cached_key(|view| (view.array, analysis.order(view)));
        }
        if let Some(first) = views.iter().find(|view| view_bits(view) == bits) {
            let order = self.order(first);
            let alike = analysis.views().filter(|view| view_bits(view) == bits && self.order(view) == order);
            return Layout::blocked(&order, alike.map(|view| self.vector(view)).max().unwrap_or(0), self.thread_bits);
        }
        let closest = views.into_iter().max_by_key(|view| (view_bits(view) & bits).count_ones());
        let mut order = closest.map_or_else(Vec::new, |view| self.order(view));
        order.retain(|&bit| bits >> bit & 1 != 0);
        order.extend(each(bits & !closest.map_or(0, view_bits)));
        Layout::blocked(&order, 0, self.thread_bits)
    }

    /// The layout in which a view is quickest to access.
    pub fn coalesced(&self, view: &View) -> Layout {
        Layout::blocked(&self.order(view), self.vector(view), self.thread_bits)
    }

    /// Like [`Plan::coalesced`], but with whole vectors even if that leaves threads idle.
    pub fn in_vectors(&self, view: &View) -> Layout {
        let (order, vector) = (self.order(view), self.vector(view));
        Layout::blocked(&order, vector, self.thread_bits.min(order.len() - vector))
    }

    fn order(&self, view: &View) -> Vec<u8> {
        self.analysis.order(view).into_iter().flat_map(|axis| self.shape.field(axis)).collect()
    }

    /// The bits of the vectors that layouts should give a view.
    fn vector(&self, view: &View) -> usize {
        if self.schedule.for_cpu {
            return 0;
        }
        if !self.analysis.program.reproducible {
            return self.contiguous(view).map_or(0, |(_, bits)| bits);
        }
        let most = 4 - self.analysis.element(view).size().ilog2() as u8;
        self.analysis.fastest_span(view).map_or(0, |span| self.shape.log_extent(span.axis).min(most).into())
    }

    /// The span whose elements are neighbours in memory, and the bits of the aligned vectors that they make.
    pub fn contiguous(&self, view: &View) -> Option<(Span, usize)> {
        let facts = self.analysis.facts(view);
        let Index::Span(span) = view.indices[usize::from(facts.unit_axis?)] else { return None };
        let varies = view.values().into_iter().any(|value| self.analysis.program.ty(value).axes >> span.axis & 1 != 0);
        let bits = facts.row_alignment.min(self.alignment(span.start)).min(self.shape.log_extent(span.axis));
        Some((span, if varies { 0 } else { bits.into() }))
    }

    /// The bits of the vectors that are wholly inside a view or wholly outside it, even at its edge.
    pub fn whole_vector_bits(&self, view: &View) -> usize {
        self.contiguous(view).map_or(0, |(span, bits)| {
            let end = span.end.map_or(u8::MAX, |end| self.alignment(end));
            bits.min(self.analysis.facts(view).length_alignment.min(end).into())
        })
    }

    /// Whether a wave would access so little of each line that going through shared memory is quicker.
    pub fn is_scattered(&self, view: &View, layout: &Layout) -> bool {
        let Some(span) = self.analysis.fastest_span(view) else { return false };
        let run_bytes = |layout: &Layout| {
            let in_thread = layout.leading_registers(self.shape.field(span.axis));
            let rest = self.shape.field(span.axis).skip(in_thread);
            let in_wave = rest.take_while(|&bit| layout.holder(bit).is_some_and(|at| at < self.lane_bits)).count();
            self.analysis.element(view).size() << (in_thread + in_wave)
        };
        let enough = if self.methods.iter().any(|method| method.accumulator == *layout) { 16 } else { 32 };
        layout.copies(self.thread_bits) == 0
            && run_bytes(layout) < enough
            && run_bytes(&self.coalesced(view)) >= 4 * run_bytes(layout)
    }

    /// Whether a view is that of a load as large as the result of a lone `wgmma` product, outside its loops.
    pub fn is_epilogue_operand(&self, view: &View) -> bool {
        let analysis = self.analysis;
        let repeats_product = |scope: usize| {
            let mut around = analysis.products.iter().flat_map(|each| analysis.outward(analysis.scope_of(each.result)));
            analysis.as_loop(scope).is_some() && around.any(|other| other == scope)
        };
        let is_own = |each: &Instruction| {
            matches!(&each.operation, Operation::Load(own) if std::ptr::eq(own, view))
                && self.methods.iter().any(|method| method.accumulator.bits == self.bits(each.results[0]))
                && !analysis.outward(analysis.scope_of(each.results[0])).any(repeats_product)
        };
        self.is_hopper()
            && !analysis.is_chained
            && analysis.facts(view).ascends
            && view.values().into_iter().all(|value| self.bits(value) == 0)
            && analysis.instructions.iter().copied().any(is_own)
    }

    /// Whether a view is in the loop of a lone `wgmma` product, and has only the rows or the columns of its result.
    pub fn is_scale(&self, view: &View) -> bool {
        let (analysis, axes) = (self.analysis, self.analysis.program.axes_of(view));
        self.is_hopper()
            && !analysis.is_chained
            && analysis.products.iter().any(|product| axes == product.rows || axes == product.columns)
            && analysis.views_in_loops().any(|other| std::ptr::eq(other, view))
    }

    /// Whether a value can be computed for any iteration of a loop, from its counter and what is outside it.
    pub fn is_foreseen(&self, value: Value, body: usize) -> bool {
        let is_local = |source: Value| self.analysis.scope_of(source) == body;
        let is_known =
            |source| !is_local(source) || self.home(source).is_none() || self.analysis.as_counter(source).is_some();
        self.analysis.sources(&[value], is_local).into_iter().all(is_known)
    }

    pub fn alignment(&self, value: Value) -> u8 {
        self.alignments[value.index()]
    }

    fn find_alignments(&mut self) {
        let analysis = self.analysis;
        for instruction in &analysis.instructions {
            let of = |at: usize| self.alignment(instruction.args[at]);
            let (value, alignment) = match &instruction.operation {
                Operation::For(body) => (Some(&body.params[0]), of(0).min(of(2))),
                operation => (
                    instruction.results.first(),
                    match *operation {
                        Operation::Constant(bits) => bits.trailing_zeros() as u8,
                        Operation::Extent(axis) => self.shape.log_extent(axis),
                        Operation::Dim { array, axis } => {
                            let facts = analysis.arrays[usize::from(array)];
                            if facts.unit_axis == Some(axis) { facts.length_alignment } else { 0 }
                        }
                        Operation::Apply(Op::Iadd | Op::Isub | Op::Imin | Op::Imax) => of(0).min(of(1)),
                        Operation::Apply(Op::Imul) => of(0) + of(1),
                        Operation::Apply(Op::Imad) => (of(0) + of(1)).min(of(2)),
                        Operation::Apply(Op::Select) => of(1).min(of(2)),
                        _ => 0,
                    },
                ),
            };
            value.into_iter().for_each(|value| self.alignments[value.index()] = alignment.min(31));
        }
    }

    fn assign_homes(&mut self, body: &Body) {
        for instruction in &body.code {
            instruction.operation.bodies().iter().for_each(|inner| self.assign_homes(inner));
            for (at, &result) in instruction.results.iter().enumerate() {
                self.homes[result.index()] = None;
                self.homes[result.index()] = self.home_of_result(instruction, at);
                if let Operation::For(inner) = &instruction.operation {
                    self.homes[inner.params[at + 1].index()] = self.home(result);
                }
            }
            if let Operation::For(inner) = &instruction.operation {
                self.homes[inner.params[0].index()] = Some(Layout::SCALAR);
            }
        }
    }

    fn home_of_result(&self, instruction: &Instruction, at: usize) -> Option<Layout> {
        let (result, args) = (instruction.results[at], &instruction.args);
        let bits = self.bits(result);
        Some(match &instruction.operation {
            Operation::Load(_) if self.analysis.is_pure(instruction) => return None,
            _ if self.analysis.is_pure(instruction) => {
                return self.inherited(result, args.iter().copied()).filter(|_| bits != 0);
            }
            Operation::Mma => self.product(result).1.accumulator,
            Operation::Reduce(..) | Operation::Scan(_) | Operation::Combine { .. } => {
                self.layout(args[0]).project(bits)
            }
            Operation::For(body) => self.home(body.params[at + 1]).unwrap_or_else(|| self.layout(body.yields[at])),
            Operation::If(arms) => {
                self.inherited(result, arms.iter().map(|arm| arm.yields[at])).unwrap_or_else(|| self.layout(result))
            }
            _ => self.layout(result),
        })
    }

    /// The home that a result takes from the first of some values that has one of its shape. Whether a load has a
    /// home depends on whether the arguments overlap, so in a reproducible program a load's layout comes last.
    fn inherited(&self, result: Value, values: impl Iterator<Item = Value>) -> Option<Layout> {
        let homes = values.filter_map(|value| self.home(value)).filter(|home| home.bits == self.bits(result));
        homes.min_by_key(|&home| self.analysis.program.reproducible && home == self.layout(result))
    }

    /// The product that gives a value, and its position.
    pub fn product(&self, result: Value) -> (usize, &Method) {
        let at = self.analysis.products.iter().position(|product| product.result == result);
        at.map(|at| (at, &self.methods[at])).expect("every mma is a product")
    }

    /// Of some axes, the one with the greatest extent.
    fn longest(&self, axes: Axes) -> Option<u8> {
        members(axes).max_by_key(|&axis| self.shape.log_extent(axis))
    }

    fn method(&self, product: &Product) -> Result<Method, String> {
        let matrix = self.schedule.units.and_then(|units| {
            let unit = unit_for(units, product.element, product.accumulator)?;
            let axes = [self.longest(product.rows)?, self.longest(product.columns)?, product.depth];
            let transposed = !units.is_ptx() && Matrix::is_better_transposed(unit, self.analysis.is_chained);
            let interleaved = [(product.a, axes[0]), (product.b, axes[1])].map(|(operand, axis)| {
                let fastest = self.analysis.as_load(operand).and_then(|view| self.analysis.fastest_span(view));
                matches!(units, Units::Turing | Units::Ampere | Units::Ada)
                    && unit.shape.operand.size() == 1
                    && fastest.is_some_and(|span| span.axis == axis && self.shape.extent(axis) >= 16)
            });
            let matrix =
                Matrix { unit, starts: axes.map(|axis| self.shape.field(axis).start), transposed, interleaved };
            axes.iter().zip(matrix.bits()).all(|(&axis, bits)| self.shape.log_extent(axis) >= bits).then_some(matrix)
        });
        let accumulator = match matrix {
            Some(matrix) => self.matrix_accumulator(product, &matrix),
            None if self.schedule.for_cpu => self.vector_accumulator(product),
            None => self.plain_accumulator(product),
        };
        if self.is_hopper() {
            let is_one_axis = |axes: Axes| members(axes).filter(|&axis| self.shape.extent(axis) > 1).count() == 1;
            let columns = self.shape.bits(product.columns) & accumulator.registers();
            let waves = &accumulator.threads[self.lane_bits..][..WARPGROUP_WAVE_BITS];
            let suits = matrix.is_some_and(|matrix| waves == [matrix.bit(Bit::M(4)), matrix.bit(Bit::M(5))])
                && [product.rows, product.columns].into_iter().all(is_one_axis)
                && self.shape.bits(product.batch) == 0
                && self.shape.bits(product.rows).count_ones() >= 6
                && (2..=6).contains(&columns.count_ones());
            if !suits {
                return Err("a product does not suit wgmma".into());
            }
        }
        Ok(Method { matrix, accumulator })
    }

    /// Waves take batches first, and then share out rows and columns so that each reads as little as it can. Where a
    /// result stays in registers for another product they take rows first.
    fn matrix_accumulator(&self, product: &Product, matrix: &Matrix) -> Layout {
        let c = &matrix.unit.sums;
        let lanes = c.lanes.iter().map(|&bit| matrix.bit(bit));
        let pairs = matrix.starts.into_iter().zip(matrix.interleaved).filter_map(|(start, is)| is.then_some(start));
        let taken = set_of(lanes.clone().flatten().chain(matrix.elements(c)).chain(pairs));
        let spare = |axes: Axes| each(self.shape.bits(axes) & !taken).collect::<Vec<u8>>();
        let (mut batch, mut rows, mut columns) = (spare(product.batch), spare(product.rows), spare(product.columns));
        rows.reverse();
        let [row_bits, column_bits, _] = matrix.bits().map(usize::from);
        let waves = (self.lane_bits..self.thread_bits).map(|_| {
            let is_tall = rows.len() + row_bits > columns.len() + column_bits;
            match batch.pop() {
                Some(bit) => Some(bit),
                None if self.analysis.is_chained && !self.has_padded_operands() => rows.pop(),
                None if is_tall || self.is_hopper() || self.analysis.is_chained => rows.pop().or_else(|| columns.pop()),
                None => columns.pop().or_else(|| rows.pop()),
            }
        });
        Layout::new(self.bits(product.result), lanes.chain(waves))
    }

    /// Lanes lie along one side, so that each step multiplies a run of one operand by single elements of the other. A
    /// thread has neighbours along the other side, and waves that follow each other share their runs.
    fn vector_accumulator(&self, product: &Product) -> Layout {
        let list = |axes: Axes| each(self.shape.bits(axes)).collect::<Vec<u8>>();
        let (mut along, mut across) = (list(product.columns), list(product.rows));
        if along.len() < self.lane_bits.min(across.len()) {
            (along, across) = (across, along);
        }
        let (lanes, further) = along.split_at(along.len().min(self.lane_bits));
        let own = (self.bits(product.result).count_ones() as usize).saturating_sub(self.thread_bits);
        let threads = [lanes, &across[own.min(across.len())..], further, &list(product.batch)].concat();
        Layout::new(self.bits(product.result), threads.into_iter().take(self.thread_bits).map(Some))
    }

    /// Each thread has a block as square as can be, in vectors of four, and eight by four threads are neighbours.
    fn plain_accumulator(&self, product: &Product) -> Layout {
        let list = |axes: Axes| each(self.shape.bits(axes)).collect::<Vec<u8>>();
        let (batch, sides) = (list(product.batch), [list(product.columns), list(product.rows)]);
        let mut spread = [0, 0];
        for _ in batch.len()..self.thread_bits {
            let side = usize::from(sides[1].len() - spread[1] >= sides[0].len() - spread[0]);
            spread[side] = (spread[side] + 1).min(sides[side].len());
        }
        let [columns, rows] = [0, 1].map(|at| &sides[at][(sides[at].len() - spread[at]).min(2)..][..spread[at]]);
        let (columns, rows) = (columns.split_at(columns.len().min(3)), rows.split_at(rows.len().min(2)));
        let threads = [columns.0, rows.0, columns.1, rows.1, &batch].concat();
        Layout::new(self.bits(product.result), threads.into_iter().take(self.thread_bits).map(Some))
    }
}
