//! Writes the split form of a program.

use wave_isa::scalar::encode_float;
use wave_isa::tile::{
    self, Axis, Body, Extent, Fold, Index, Instruction, Operation, Program, Span, TileType, Value, View, members,
};
use wave_isa::{Array, AtomicOp, DType, Kernel, Location, Op, Param, ParamKind, ReduceOp, Storage, Type, limits};

use super::accumulation::{Candidate, known_at_launch};
use super::{Split, validated};

const INDEX: TileType = TileType { element: DType::I32, axes: 0 };
const TRUTH: TileType = TileType { element: DType::Bool, axes: 0 };
/// Nothing else hides the latency of reading a product's parts, so the reads of so many overlap,
const GROUPED_PARTS: u32 = 4;
/// if their tiles have no more elements than this.
const GROUPED_ELEMENTS: u32 = 64 * 64;

/// One accumulator on its way through the workspace.
struct Partial {
    op: Fold,
    /// The reductions that follow the loop.
    folds: Vec<Instruction>,
    initial: Value,
    /// What the rest of the program reads.
    result: Value,
    array: u8,
    order: Vec<u8>,
}

pub(super) fn rewrite(original: &Kernel, program: &Program, candidate: &Candidate) -> Option<Split> {
    let added = candidate.accumulators.len() + 1;
    if original.arrays.len() + added > tile::ARRAYS
        || original.params.len() + added + 2 > limits::PARAMS
        || program.axes.len() == tile::AXES
    {
        return None;
    }
    let (code, mut shared) = (&program.body.code, program.body.code[candidate.position].clone());
    let mut out = Writer {
        kernel: original.clone(),
        types: program.types.clone(),
        code: code[..candidate.position].to_vec(),
        location: shared.location,
    };
    let rest = out.lift_from_rest(program, candidate);

    let parts_at = out.param("split.parts", ParamKind::Scalar(DType::I32));
    let cluster_at = out.param("split.cluster", ParamKind::Scalar(DType::I32));
    let tickets = out.array("split.tickets", DType::I32, 1);
    let tile = out.position_in_grid();
    let parts = out.emit(Operation::Param(parts_at), &[], INDEX);
    let part = out.emit(Operation::Group, &[parts], INDEX);
    let count = out.iterations(&shared.args);
    let iterations = out.code.len() - 1;
    let bounds = out.share(&shared.args, count, part, parts);
    shared.args[..2].copy_from_slice(&bounds);

    let mut partials = Vec::new();
    for (at, accumulator) in candidate.accumulators.iter().enumerate() {
        let folds: Vec<Instruction> = accumulator.folds.iter().map(|&position| code[position].clone()).collect();
        let result = folds.last().map_or(shared.results[at], |last| last.results[0]);
        let (carried, stored) = (program.ty(shared.results[at]), program.ty(result));
        let order = storage_order(stored, &rest);
        let array = out.array(&format!("split.partial{at}"), stored.element, order.len() as u8 + 2);
        let initial = std::mem::replace(&mut shared.args[3 + at], out.identity(accumulator.op, carried));
        shared.results[at] = out.fresh(carried);
        partials.push(Partial { op: accumulator.op, folds, initial, result, array, order });
    }
    let (shared_loop, finals) = (out.code.len(), shared.results.clone());
    out.code.push(shared);

    // Products have few, large parts. Other reductions have many small ones, which are best read several at a time.
    let part_axis = (!candidate.has_products).then_some(program.axes.len() as u8);
    let place = Place { tickets, zero: out.index(0), one: out.index(1), part_axis };
    let cluster = out.emit(Operation::Param(cluster_at), &[], INDEX);
    let last_part = out.apply(Op::Isub, &[parts, place.one]);
    let last_cluster = out.apply(Op::Udiv, &[last_part, cluster]);
    let clusters = out.apply(Op::Iadd, &[last_cluster, place.one]);
    let own = out.apply(Op::Udiv, &[part, cluster]);
    let before = out.apply(Op::Imul, &[own, cluster]);
    let within = out.apply(Op::Isub, &[part, before]);

    // Each tile has a row for each cluster, and a last row for their totals. Without clusters it has only that one.
    let has_clusters = out.apply(Op::IcmpGt, &[cluster, place.one]);
    let cluster_rows = out.apply(Op::Select, &[has_clusters, clusters, place.zero]);
    let rows = out.apply(Op::Iadd, &[cluster_rows, place.one]);
    let [own_row, last_row] = [own, cluster_rows].map(|row| out.apply(Op::Imad, &[tile, rows, row]));
    let [row, slot] = [[own_row, last_row], [within, part]].map(|[a, b]| out.apply(Op::Select, &[has_clusters, a, b]));
    let folded: Vec<Value> = partials.iter().zip(finals).map(|(partial, last)| out.fold(partial, last)).collect();
    out.store(&partials, &place, row, slot, &folded);

    let in_cluster = out.body(Vec::new(), |out| {
        let left = out.apply(Op::Isub, &[parts, before]);
        let count = out.apply(Op::Imin, &[left, cluster]);
        vec![out.when_last(&place, own_row, count, |out| {
            let totals = out.combine(&partials, &place, own_row, count);
            out.store(&partials, &place, last_row, own, &totals);
        })]
    });
    let alone = out.body(Vec::new(), |out| vec![out.emit(Operation::Constant(1), &[], TRUTH)]);
    let has_total = out.emit(Operation::If(Box::new([in_cluster, alone])), &[has_clusters], TRUTH);
    out.when(has_total, |out| {
        out.when_last(&place, last_row, clusters, |out| {
            for (partial, total) in partials.iter().zip(out.combine(&partials, &place, last_row, clusters)) {
                let initial = out.fold(partial, partial.initial);
                out.push(
                    partial.op.operation(program.ty(partial.result).element),
                    &[initial, total],
                    &[partial.result],
                );
            }
            out.code.extend(rest);
        });
    });

    let mut axes = program.axes.clone();
    axes.extend(part_axis.map(|_| Axis { name: "split.part".into(), size: parts, extent: Extent::Auto }));
    let (body, functions) = (Body { code: out.code, ..Body::default() }, program.functions.clone());
    out.kernel.tiles = Some(Box::new(Program { axes, types: out.types, functions, body, ..*program }));
    let partials = partials.into_iter().map(|partial| (program.ty(partial.result), partial.order)).collect();
    let binary = validated(out.kernel)?;
    Some(Split {
        binary,
        original_loop: candidate.position,
        shared_loop,
        iterations,
        partials,
        part_axis,
        stored: candidate.stored.clone(),
        loops_again: candidate.loops_again,
    })
}

/// A partial tile's axes in the order of the first store, so that one layout suits both.
fn storage_order(ty: TileType, rest: &[Instruction]) -> Vec<u8> {
    let stored =
        rest.iter().find_map(|each| if let Operation::Store(view) = &each.operation { Some(view) } else { None });
    let mut order: Vec<u8> = members(ty.axes).collect();
    order.sort_by_key(|&axis| {
        stored?.indices.iter().position(|index| matches!(index, Index::Span(span) if span.axis == axis))
    });
    order
}

/// Where parts meet. Those that are combined together share a row of the workspace, and its ticket.
struct Place {
    tickets: u8,
    zero: Value,
    one: Value,
    part_axis: Option<u8>,
}

impl Place {
    /// Parts that are read together lie together.
    fn view(&self, partial: &Partial, row: Value, part: Index) -> View {
        let spans = partial.order.iter().map(|&axis| Index::Span(Span { axis, start: self.zero, end: None }));
        let mut indices: Vec<Index> = [Index::At(row)].into_iter().chain(spans).collect();
        indices.insert(if self.part_axis.is_some() { indices.len() } else { 1 }, part);
        View { array: partial.array, indices, mask: None }
    }
}

struct Writer {
    kernel: Kernel,
    types: Vec<TileType>,
    code: Vec<Instruction>,
    location: Location,
}

impl Writer {
    fn param(&mut self, name: &str, kind: ParamKind) -> u8 {
        self.kernel.params.push(Param { name: name.into(), kind });
        (self.kernel.params.len() - 1) as u8
    }

    fn array(&mut self, name: &str, element: DType, rank: u8) -> u8 {
        let position = self.kernel.arrays.len() as u8;
        self.kernel.arrays.push(Array { name: name.into(), element, storage: Storage::Argument { rank } });
        self.param(name, ParamKind::Array(position));
        position
    }

    fn fresh(&mut self, ty: TileType) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    fn push(&mut self, operation: Operation, args: &[Value], results: &[Value]) {
        self.code.push(Instruction {
            operation,
            args: args.to_vec(),
            results: results.to_vec(),
            location: self.location,
        });
    }

    fn effect(&mut self, operation: Operation, args: &[Value]) {
        self.push(operation, args, &[]);
    }

    fn emit(&mut self, operation: Operation, args: &[Value], ty: TileType) -> Value {
        let result = self.fresh(ty);
        self.push(operation, args, &[result]);
        result
    }

    fn index(&mut self, number: u32) -> Value {
        self.emit(Operation::Constant(number.into()), &[], INDEX)
    }

    /// A comparison of scalars, or an instruction whose result has the type of its last operand.
    fn apply(&mut self, op: Op, args: &[Value]) -> Value {
        let like = self.types[args[args.len() - 1].index()];
        let element = if op.result_type() == Some(Type::Pred) { DType::Bool } else { like.element };
        self.emit(Operation::Apply(op), args, TileType { element, ..like })
    }

    fn body(&mut self, params: Vec<Value>, fill: impl FnOnce(&mut Self) -> Vec<Value>) -> Body {
        let outer = std::mem::take(&mut self.code);
        let yields = fill(self);
        Body { params, code: std::mem::replace(&mut self.code, outer), yields }
    }

    /// What combining leaves unchanged: −0 keeps the sign of a zero, and a simple extreme skips a NaN.
    fn identity(&mut self, fold: Fold, ty: TileType) -> Value {
        let all = ty.element.register().mask();
        let bits = match fold.op() {
            _ if fold == Fold::Minimum => encode_float(f64::INFINITY, ty.element),
            _ if fold == Fold::Maximum => encode_float(f64::NEG_INFINITY, ty.element),
            ReduceOp::Add if ty.element.is_float() => encode_float(-0.0, ty.element),
            _ if ty.element.is_float() => encode_float(f64::NAN, ty.element),
            ReduceOp::Min => all >> u32::from(ty.element.is_signed()),
            ReduceOp::Max if ty.element.is_signed() => all ^ (all >> 1),
            ReduceOp::Add | ReduceOp::Max => 0,
        };
        self.emit(Operation::Constant(bits), &[], ty)
    }

    /// Moves what must stay in the outermost body, the grid and what is known at launch, to before the loop. Gives the
    /// other instructions that follow the loop, apart from its folds.
    fn lift_from_rest(&mut self, program: &Program, candidate: &Candidate) -> Vec<Instruction> {
        let (is_known, mut rest) = (known_at_launch(program), Vec::new());
        for (position, instruction) in program.body.code.iter().enumerate() {
            let known = instruction.results.iter().any(|result| is_known[result.index()]);
            let is_fold = candidate.accumulators.iter().any(|each| each.folds.contains(&position));
            if position > candidate.position && !is_fold {
                let stays = known || matches!(instruction.operation, Operation::Group | Operation::Require(_));
                let code = if stays { &mut self.code } else { &mut rest };
                code.push(instruction.clone());
            }
        }
        rest
    }

    /// One number for each position of the grid so far.
    fn position_in_grid(&mut self) -> Value {
        let groups = self.code.iter().filter(|instruction| instruction.operation == Operation::Group);
        let groups: Vec<[Value; 2]> = groups.map(|group| [group.args[0], group.results[0]]).collect();
        let first = self.index(0);
        groups.into_iter().fold(first, |outer, [count, position]| self.apply(Op::Imad, &[outer, count, position]))
    }

    /// How often a loop with these arguments runs, as an unsigned number.
    fn iterations(&mut self, args: &[Value]) -> Value {
        let (start, end, step, zero, one) = (args[0], args[1], args[2], self.index(0), self.index(1));
        let (ascends, begins) = (self.apply(Op::IcmpGt, &[step, zero]), self.apply(Op::IcmpLt, &[start, end]));
        let runs = self.apply(Op::Pand, &[ascends, begins]);
        let length = self.apply(Op::Isub, &[end, start]);
        let last = self.apply(Op::Isub, &[length, one]);
        let steps = self.apply(Op::Udiv, &[last, step]);
        let count = self.apply(Op::Iadd, &[steps, one]);
        self.apply(Op::Select, &[runs, count, zero])
    }

    /// The start and end of a part's iterations. Shares differ by one at most, and the start stays a whole number of
    /// steps from the loop's own, so that its loads stay aligned.
    fn share(&mut self, args: &[Value], count: Value, part: Value, parts: Value) -> [Value; 2] {
        let (start, end, step, one) = (args[0], args[1], args[2], self.index(1));
        let (each, spare) = (self.apply(Op::Udiv, &[count, parts]), self.apply(Op::Umod, &[count, parts]));
        let [first, next] = [part, self.apply(Op::Iadd, &[part, one])].map(|part| {
            let longer = self.apply(Op::Umin, &[part, spare]);
            self.apply(Op::Imad, &[part, each, longer])
        });
        let [from, to] = [first, next].map(|iteration| self.apply(Op::Imad, &[iteration, step, start]));
        // A counter past the last iteration may have wrapped.
        let is_final = self.apply(Op::IcmpEq, &[next, count]);
        let to = self.apply(Op::Select, &[is_final, end, to]);
        let is_empty = self.apply(Op::IcmpEq, &[first, next]);
        [from, self.apply(Op::Select, &[is_empty, from, to])]
    }

    fn fold(&mut self, partial: &Partial, value: Value) -> Value {
        partial
            .folds
            .iter()
            .fold(value, |value, fold| self.emit(fold.operation.clone(), &[value], self.types[fold.results[0].index()]))
    }

    fn when(&mut self, condition: Value, fill: impl FnOnce(&mut Self)) {
        let then = self.body(Vec::new(), |out| {
            fill(out);
            Vec::new()
        });
        self.effect(Operation::If(Box::new([then, Body::default()])), &[condition]);
    }

    /// Takes one of `count` tickets, and says whether it was the last. If so, `fill` sees what the others stored.
    fn when_last(&mut self, place: &Place, row: Value, count: Value, fill: impl FnOnce(&mut Self)) -> Value {
        let ticket = View { array: place.tickets, indices: vec![Index::At(row)], mask: None };
        self.effect(Operation::Fence, &[]);
        let before = self.emit(Operation::Atomic(ticket.clone(), AtomicOp::Add), &[place.one], INDEX);
        let taken = self.apply(Op::Iadd, &[before, place.one]);
        let is_last = self.apply(Op::IcmpEq, &[taken, count]);
        self.when(is_last, |out| {
            out.effect(Operation::Fence, &[]);
            // The fences order what came before the tickets were taken, so a plain store would race with the taking.
            out.emit(Operation::Atomic(ticket, AtomicOp::Exchange), &[place.zero], INDEX);
            fill(out);
        });
        is_last
    }

    fn store(&mut self, partials: &[Partial], place: &Place, row: Value, slot: Value, values: &[Value]) {
        for (partial, &value) in partials.iter().zip(values) {
            self.effect(Operation::Store(place.view(partial, row, Index::At(slot))), &[value]);
        }
    }

    /// Each accumulator's total over the first slots of a row.
    fn combine(&mut self, partials: &[Partial], place: &Place, row: Value, count: Value) -> Vec<Value> {
        let part_axes = place.part_axis.map_or(0, |axis| 1 << axis);
        let identities = partials.iter().map(|partial| {
            let ty = self.types[partial.result.index()];
            self.identity(partial.op, TileType { axes: ty.axes | part_axes, ..ty })
        });
        let identities: Vec<Value> = identities.collect();
        let Some(axis) = place.part_axis else {
            let (is_small, group) = (self.are_small(partials), self.index(GROUPED_PARTS));
            let spare = self.apply(Op::Umod, &[count, group]);
            let whole = self.apply(Op::Isub, &[count, spare]);
            let grouped = self.apply(Op::Select, &[is_small, whole, place.zero]);
            let in_groups = self.body(Vec::new(), |out| {
                out.take_in(partials, place, row, [place.zero, grouped], GROUPED_PARTS, &identities)
            });
            let totals: Vec<Value> = identities.iter().map(|each| self.fresh(self.types[each.index()])).collect();
            let skipped = Body { yields: identities, ..Body::default() };
            self.push(Operation::If(Box::new([in_groups, skipped])), &[is_small], &totals);
            return self.take_in(partials, place, row, [grouped, count], 1, &totals);
        };
        let totals = self.take_in(partials, place, row, [place.zero, count], 1, &identities);
        let reduced = partials.iter().zip(totals).map(|(partial, total)| {
            self.emit(Operation::Reduce(partial.op, axis), &[total], self.types[partial.result.index()])
        });
        reduced.collect()
    }

    /// Whether partial tiles are read several at a time. It is a constant once the kernel is scheduled.
    fn are_small(&mut self, partials: &[Partial]) -> Value {
        let axes = partials.iter().fold(0, |axes, partial| axes | self.types[partial.result.index()].axes);
        let elements = members(axes).fold(self.index(1), |elements, axis| {
            let extent = self.emit(Operation::Extent(axis), &[], INDEX);
            self.apply(Op::Imul, &[elements, extent])
        });
        let most = self.index(GROUPED_ELEMENTS);
        self.apply(Op::UcmpLe, &[elements, most])
    }

    /// A loop that adds a range of slots to some totals, in order, with so many reads in each iteration.
    fn take_in(
        &mut self,
        partials: &[Partial],
        place: &Place,
        row: Value,
        [start, end]: [Value; 2],
        reads: u32,
        initial: &[Value],
    ) -> Vec<Value> {
        let step = match place.part_axis {
            Some(axis) => self.emit(Operation::Extent(axis), &[], INDEX),
            None => self.index(reads),
        };
        let types: Vec<TileType> = initial.iter().map(|value| self.types[value.index()]).collect();
        let [carried, totals] = [(); 2].map(|()| types.iter().map(|&ty| self.fresh(ty)).collect::<Vec<_>>());
        let counter = self.fresh(INDEX);
        let body = self.body([&[counter], &carried[..]].concat(), |out| {
            (0..reads).fold(carried.clone(), |so_far, ahead| {
                let ahead = out.index(ahead);
                let slot = if reads > 1 { out.apply(Op::Iadd, &[counter, ahead]) } else { counter };
                let span = place.part_axis.map(|axis| Span { axis, start: slot, end: Some(end) });
                let next = partials.iter().zip(so_far).zip(&types).map(|((partial, so_far), &ty)| {
                    let view = place.view(partial, row, span.map_or(Index::At(slot), Index::Span));
                    let mut read = out.emit(Operation::Load(view), &[], ty);
                    if let Some(span) = span {
                        let fill = out.identity(partial.op, TileType { axes: 0, ..ty });
                        read = out.emit(Operation::Pad(span), &[read, fill], ty);
                    }
                    out.emit(partial.op.operation(ty.element), &[so_far, read], ty)
                });
                next.collect()
            })
        });
        self.push(Operation::For(body), &[&[start, end, step], initial].concat(), &totals);
        totals
    }
}
