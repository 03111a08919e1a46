//! Which operands of products wait in shared memory, in what form, and how they get there.

use std::ops::RangeInclusive;

use wave_ir::abi::{self, Units};
use wave_isa::DType;
use wave_isa::tile::{Index, Operation, Span, Value, View};

use crate::analysis::Product;
use crate::layout::{Bits, Layout, each, has, set_of};
use crate::matrix::Matrix;
use crate::placement::Placement;
use crate::plan::{Method, Plan};
use crate::{CUDA_PARAMETER_BYTES, TensorMap};

/// TMA's limits: the axes of an array, and the length of a box along each.
const TMA_RANK: usize = 5;
const BOX_LENGTH: u32 = 256;
/// Swizzles repeat after this many bytes, so on Hopper each array starts at a multiple of it.
const HOPPER_ALIGNMENT: u32 = 1024;

/// How a tile reaches shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feed {
    /// The threads write it where it is defined.
    Direct,
    /// The threads load it into registers one iteration ahead.
    Prefetched,
    /// The threads start copies some iterations ahead.
    Asynchronous,
    /// Waves of their own run ahead, and drive TMA.
    Tma,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Staging {
    pub value: Value,
    /// The type that it is kept as.
    pub element: DType,
    pub placement: Placement,
    /// The coordinate bits along a row, and across rows.
    pub along: Vec<u8>,
    pub across: Vec<u8>,
    pub feed: Feed,
    /// Its copies in shared memory.
    pub stages: u32,
}

impl Staging {
    /// The elements from one stage to the next.
    pub fn pitch(&self) -> u32 {
        self.placement.len.next_multiple_of(16)
    }

    /// The layout in which threads load it one iteration ahead.
    pub fn fetched(&self, plan: &Plan, view: &View) -> Layout {
        let mut layout = plan.coalesced(view);
        // Eight lanes store 16 bytes each at once. Padded rows start an odd number of such pieces apart, so where those
        // lanes span several rows, rows that are further apart meet no bank twice.
        let in_piece = 4 - self.element.size().ilog2() as usize;
        if let Some(pieces @ 1..3) = self.along.len().checked_sub(in_piece).filter(|_| self.is_padded_for_units(plan))
            && self.across.iter().take(3).map(|&bit| Some(bit)).eq(layout.threads[pieces..][..3].iter().copied())
        {
            layout.threads[pieces..][..3].rotate_left(pieces);
        }
        layout
    }

    /// The bits along which elements are loaded as whole words, and wait in one register. Taking them apart would take
    /// more registers, and would wait for the load.
    pub fn packed_bits(&self, plan: &Plan, view: &View) -> Bits {
        let size = plan.analysis.element(view).size();
        let is_packed = self.is_padded_for_units(plan) || (size == 1 && self.element.size() <= 2);
        let Some((span, _)) = plan.contiguous(view).filter(|_| is_packed) else { return 0 };
        let count = 2 - size.ilog2() as usize;
        let in_thread = self.fetched(plan, view).leading_registers(plan.shape.field(span.axis));
        if plan.whole_vector_bits(view).min(in_thread) < count {
            return 0;
        }
        set_of(plan.shape.field(span.axis).take(count))
    }

    fn is_padded_for_units(&self, plan: &Plan) -> bool {
        plan.has_padded_operands() && self.element.size() <= 2
    }

    /// The bits along one panel's rows.
    pub fn row_bits(&self) -> usize {
        self.along.len().min(7 - self.element.size().ilog2() as usize)
    }
}

#[derive(Default)]
pub(crate) struct Stagings {
    pub all: Vec<Staging>,
    /// By product: the position of each operand's staging, unless it stays in registers.
    pub operands: Vec<[Option<usize>; 2]>,
    /// The products whose first operand is loaded before their loop, and stays in registers all through it.
    pub held: Vec<usize>,
    /// The element and the length of each array in shared memory.
    pub arrays: Vec<(DType, u32)>,
    /// By staging: the position of its array.
    pub homes: Vec<usize>,
    /// The shared memory that is left for threads to exchange values through.
    pub spare_bytes: u32,
}

impl Stagings {
    pub fn of(plan: &Plan, may_hold: bool) -> Result<Self, String> {
        let mut this = Self::default();
        for (at, (product, method)) in plan.analysis.products.iter().zip(&plan.methods).enumerate() {
            let is_held = may_hold && can_be_held(plan, product, method);
            this.held.extend(is_held.then_some(at));
            let is_staged = !is_held && !stays_in_registers(plan, product, method);
            let a = is_staged.then(|| this.add(plan, product, method, product.a));
            let b = this.add(plan, product, method, product.b);
            this.operands.push([a, Some(b)]);
        }
        if plan.is_hopper() {
            this.feed_by_tma(plan)?;
        } else if !plan.schedule.for_cpu {
            (0..plan.analysis.scopes.len()).for_each(|scope| this.feed_ahead(plan, scope));
        }
        let alignment = if plan.is_hopper() { HOPPER_ALIGNMENT } else { 16 };
        this.give_arrays(plan);
        let bytes = |&(element, len): &(DType, u32)| u64::from(len) * element.size() as u64;
        let staged: u64 = this.arrays.iter().map(|each| bytes(each).next_multiple_of(alignment.into())).sum();
        // On Hopper the mbarriers take one more array, and the exchange's own is rounded up.
        let used = staged + if plan.is_hopper() { u64::from(HOPPER_ALIGNMENT) } else { 0 };
        let least_spare = (8 * plan.schedule.threads).next_multiple_of(alignment);
        let most = plan.schedule.shared_bytes;
        if used + u64::from(least_spare) > most.into() {
            return Err(format!("its tiles need {} bytes of shared memory, of {most}", used + u64::from(least_spare)));
        }
        this.spare_bytes = (most - used as u32) / alignment * alignment;
        Ok(this)
    }

    /// Padded operands that are never in use together share an array, as those of two loops do.
    fn give_arrays(&mut self, plan: &Plan) {
        let may_share = plan.has_padded_operands();
        let lives: Vec<_> = (0..self.all.len()).filter(|_| may_share).map(|at| self.life(plan, at)).collect();
        for (at, staging) in self.all.iter().enumerate() {
            let is_free = |&array: &usize| {
                let mut users = self.homes.iter().zip(&lives).filter(|&(&home, _)| home == array);
                self.arrays[array].0 == staging.element
                    && users.all(|(_, other)| other.end() < lives[at].start() || lives[at].end() < other.start())
            };
            let len = staging.pitch().saturating_mul(staging.stages);
            let free = (0..self.arrays.len()).filter(|_| may_share).filter(is_free);
            let array = free.min_by_key(|&array| self.arrays[array].1.abs_diff(len)).unwrap_or_else(|| {
                self.arrays.push((staging.element, 0));
                self.arrays.len() - 1
            });
            self.arrays[array].1 = len.max(self.arrays[array].1);
            self.homes.push(array);
        }
    }

    /// The positions of the outermost instructions from the one that defines a staging to the last that reads it.
    fn life(&self, plan: &Plan, staging: usize) -> RangeInclusive<usize> {
        let analysis = plan.analysis;
        let position = |value: Value| {
            let owners = analysis.outward(analysis.scope_of(value)).filter_map(|scope| analysis.scopes[scope].owner);
            let outermost = owners.last().map(|(_, owner)| owner).or(analysis.definition(value));
            let mut code = analysis.program.body.code.iter();
            outermost.and_then(|outermost| code.position(|each| std::ptr::eq(each, outermost))).unwrap_or(0)
        };
        let readers = analysis.products.iter().zip(&self.operands).filter(|(_, own)| own.contains(&Some(staging)));
        let last = readers.map(|(product, _)| position(product.result)).max();
        position(self.all[staging].value)..=last.unwrap_or(usize::MAX)
    }

    fn add(&mut self, plan: &Plan, product: &Product, method: &Method, value: Value) -> usize {
        let depth: Vec<u8> = plan.shape.field(product.depth).collect();
        let free: Vec<u8> = each(plan.bits(value)).filter(|bit| !depth.contains(bit)).collect();
        let (element, along, across, placement);
        if let Some(matrix) = method.matrix {
            let (own, taken) = (plan.analysis.program.ty(value).element, matrix.unit.shape.operand);
            element = if own.size() == taken.size() { own } else { taken };
            (along, across) = rows_for_matrix(plan, &matrix, product, value, depth, free);
            // Half a wave reads four `f64` from each of four rows, which this padding puts in different banks.
            placement = match element {
                DType::F64 => Placement::padded(&along, &across, 4),
                // The same piece of eight rows then meets no bank twice.
                _ if plan.has_padded_operands() => Placement::padded(&along, &across, 16 / element.size() as u32),
                _ => Placement::panels(&along, &across, element.size().ilog2() as usize),
            };
        } else if plan.schedule.for_cpu {
            element = plan.analysis.program.ty(product.result).element;
            let is_lane = |bit: &u8| method.accumulator.holder(*bit).is_some_and(|at| at < plan.lane_bits);
            let (lanes, rest): (Vec<u8>, Vec<u8>) = free.into_iter().partition(is_lane);
            // An operand that lanes share is read an element at a time, so it lies as it is quickest to write.
            let first_written = plan.staged_from(value).threads[0];
            (along, across) = match lanes.is_empty() && first_written.is_some_and(|bit| rest.contains(&bit)) {
                true => (rest, depth),
                false => (lanes, [depth, rest].concat()),
            };
            placement = Placement::padded(&along, &across, 0);
        } else {
            element = plan.analysis.program.ty(product.result).element;
            let batch = plan.shape.bits(product.batch);
            let (own, batch): (Vec<u8>, Vec<u8>) = free.into_iter().partition(|&bit| !has(batch, bit));
            (along, across) = ([own, batch].concat(), depth);
            // Rows that are a little longer spread a column over the banks.
            placement = Placement::padded(&along, &across, if along.len() >= 4 { 4 } else { 0 });
        }
        let staging = Staging { value, element, placement, along, across, feed: Feed::Direct, stages: 1 };
        self.all.iter().position(|other| *other == staging).unwrap_or_else(|| {
            self.all.push(staging);
            self.all.len() - 1
        })
    }

    /// Has a loop's loads start early, where their positions follow from its counter alone.
    fn feed_ahead(&mut self, plan: &Plan, scope: usize) {
        let analysis = plan.analysis;
        let is_foreseen = |value: Value| analysis.scope_of(value) == scope && plan.is_foreseen(value, scope);
        let mut ahead: Vec<(&mut Staging, &View)> = Vec::new();
        for staging in self.all.iter_mut().filter(|each| analysis.as_loop(scope).is_some() && is_foreseen(each.value)) {
            ahead.extend(analysis.as_load(staging.value).map(|view| (staging, view)));
        }
        let is_asynchronous = plan.schedule.units.is_some_and(Units::copies_ahead)
            && plan.schedule.stages >= 2
            && ahead.iter().all(|(staging, view)| {
                let vector = 4 - staging.element.size().ilog2() as usize;
                staging.element == analysis.element(view)
                    && plan.whole_vector_bits(view) == vector
                    && plan.contiguous(view).is_some_and(|(span, _)| {
                        plan.shape.field(span.axis).take(vector).eq(staging.along.iter().copied().take(vector))
                    })
            });
        for (staging, _) in ahead {
            (staging.feed, staging.stages) = match is_asynchronous {
                true => (Feed::Asynchronous, plan.schedule.stages.into()),
                false => (Feed::Prefetched, plan.schedule.stages.clamp(1, 2).into()),
            };
        }
    }

    fn feed_by_tma(&mut self, plan: &Plan) -> Result<(), String> {
        let analysis = plan.analysis;
        let arguments = abi::Layout::of(analysis.kernel).size().next_multiple_of(TensorMap::BYTES);
        if arguments + analysis.views().count() * TensorMap::BYTES > CUDA_PARAMETER_BYTES {
            return Err("it has too many loads and stores to pass a tensor map for each".into());
        }
        for staging in &mut self.all {
            let in_loop = analysis.is_in_loop(analysis.scope_of(staging.value));
            let keeps_rows = |view: &View| {
                plan.contiguous(view).is_some_and(|(span, _)| plan.shape.axis_of(staging.along[0]) == span.axis)
            };
            match analysis.as_load(staging.value) {
                Some(view) if has_box(plan, view) && keeps_rows(view) && is_known_ahead(plan, staging.value) => {
                    staging.feed = Feed::Tma;
                    staging.stages = if in_loop { plan.schedule.stages.into() } else { 1 };
                }
                Some(_) if in_loop => return Err("a load does not suit TMA".into()),
                _ => {}
            }
        }
        // A warpgroup must read whole panels of an operand whose rows are shared out.
        for (method, [_, b]) in plan.methods.iter().zip(&self.operands) {
            let splits_row = |b: &Staging| {
                b.along[..b.row_bits()].iter().any(|&bit| method.accumulator.holder(bit) >= Some(plan.lane_bits))
            };
            if b.is_some_and(|b| splits_row(&self.all[b])) {
                return Err("a product does not suit wgmma".into());
            }
        }
        let rings = self.all.iter().filter(|each| each.feed == Feed::Tma).map(|each| each.stages).sum::<u32>();
        if !(1..=HOPPER_ALIGNMENT / 16).contains(&rings) {
            return Err("it has no loads, or too many, for TMA".into());
        }
        Ok(())
    }
}

/// Matrix units can read either axis along rows, so a loaded operand keeps the one that it has in memory. Only
/// NVIDIA's need bytes to lie along the depth, or else to be interleaved.
fn rows_for_matrix(
    plan: &Plan,
    matrix: &Matrix,
    product: &Product,
    value: Value,
    mut depth: Vec<u8>,
    mut free: Vec<u8>,
) -> (Vec<u8>, Vec<u8>) {
    let operand = usize::from(value != product.a);
    let start = matrix.starts[operand];
    free.sort_by_key(|&bit| bit < start);
    if matrix.interleaved[operand] {
        // The eight rows that `ldmatrix` reads together are then neighbours, and meet no bank twice.
        depth[1..4].rotate_left(1);
    } else if matrix.unit.shape.operand.size() == 1 && !plan.has_padded_operands() {
        return (depth, free);
    }
    let fastest = plan.analysis.as_load(value).and_then(|view| plan.analysis.fastest_span(view));
    match fastest.map(|span| plan.shape.field(span.axis)).filter(|field| field.contains(&start)) {
        Some(field) => (field.clone().collect(), depth.into_iter().chain(free.split_off(field.len())).collect()),
        None => (depth, free),
    }
}

/// The layout in which a matrix instruction takes a product's first operand from registers, if it can.
pub(crate) fn first_operand(plan: &Plan, product: &Product, method: &Method) -> Option<Layout> {
    let matrix = method.matrix.filter(|matrix| matrix.unit.shape.operand.size() == product.element.size())?;
    Some(matrix.operand(matrix.fragment(0)?, plan.bits(product.a), &method.accumulator))
}

fn can_be_held(plan: &Plan, product: &Product, method: &Method) -> bool {
    let (analysis, defined) = (plan.analysis, plan.analysis.scope_of(product.a));
    let mut between = analysis.outward(analysis.scope_of(product.result)).take_while(|&scope| scope != defined);
    first_operand(plan, product, method).is_some() && between.any(|scope| analysis.as_loop(scope).is_some())
}

fn stays_in_registers(plan: &Plan, product: &Product, method: &Method) -> bool {
    first_operand(plan, product, method).is_some_and(|layout| plan.home(product.a) == Some(layout))
}

/// Whether TMA can move a view: a box of one or two axes, bounded by the array alone.
pub(crate) fn suits_tma(plan: &Plan, view: &View) -> bool {
    has_box(plan, view) && bounded_spans(view).next().is_none()
}

/// The spans that end before their array does, each with that end.
pub(crate) fn bounded_spans(view: &View) -> impl Iterator<Item = (Span, Value)> {
    view.indices.iter().filter_map(|index| if let Index::Span(span) = *index { Some((span, span.end?)) } else { None })
}

/// Whether TMA can move whole rows that cover a view. Those past its end must then be cleared.
fn has_box(plan: &Plan, view: &View) -> bool {
    let Some((inner, vector)) = plan.contiguous(view) else { return false };
    let is_plain = |index: &Index| match *index {
        Index::Span(span) => span.end.is_none() || span.axis != inner.axis,
        Index::At(value) => plan.bits(value) == 0,
    };
    let outer = plan.shape.bits(plan.analysis.program.axes_of(view) & !(1 << inner.axis));
    plan.analysis.element(view).size() << vector == 16
        && plan.analysis.facts(view).ascends
        && view.mask.is_none()
        && view.indices.len() <= TMA_RANK
        && view.indices.iter().all(is_plain)
        && plan.shape.extent(inner.axis) >= 16
        && (3..=BOX_LENGTH.ilog2()).contains(&outer.count_ones())
}

/// Whether waves that compute no tiles can tell where a load reads, and whether it runs.
pub(crate) fn is_known_ahead(plan: &Plan, load: Value) -> bool {
    let analysis = plan.analysis;
    let Some(instruction) = analysis.definition(load).filter(|_| plan.home(load).is_none()) else { return false };
    let mut needed = instruction.operands().to_vec();
    for scope in analysis.outward(analysis.scope_of(load)).map(|at| analysis.scopes[at]) {
        let Some((_, owner)) = scope.owner else { continue };
        if scope.body.code.iter().any(|each| each.operation == Operation::Break) {
            return false;
        }
        needed.extend(owner.args.iter().take(3));
    }
    let is_free = |value: Value| plan.home(value).is_none();
    let is_group = |value: Value| analysis.definition(value).is_some_and(|each| each.operation == Operation::Group);
    let is_known =
        |value| plan.bits(value) == 0 && (is_free(value) || is_group(value) || analysis.as_counter(value).is_some());
    analysis.sources(&needed, is_free).into_iter().all(is_known)
}
