//! The way back through loads, stores and atomics.

use wave_ir::{ArrayId, Input, Operation, Value};
use wave_isa::{Array, AtomicOp, DType, Op, ReduceOp, Scope, Special, Storage, Type};

use super::Sweep;
use super::reverse::ADD;
use crate::gradient::Gradients;
use crate::gradient::tree::Node;

impl Sweep<'_> {
    /// The threads that may reach an array, unless it is one thread's own.
    fn scope_of(&self, array: ArrayId) -> Option<Scope> {
        match self.builder.function.array(array).storage {
            Storage::Private { .. } => None,
            Storage::Shared { .. } => Some(Scope::Workgroup),
            _ => Some(Scope::Device),
        }
    }

    pub(super) fn add_to(&mut self, shadow: ArrayId, offset: Value, amount: Value) {
        let amount = self.resized(amount, self.builder.function.array(shadow).element.register());
        let Some(scope) = self.scope_of(shadow) else {
            let old = self.builder.load(shadow, offset);
            let sum = self.float(ADD, &[old, amount]);
            return self.builder.store(shadow, offset, sum);
        };
        let zero = self.like(amount, 0.0);
        let counts = self.float([Op::FcmpNe, Op::DcmpNe], &[amount, zero]);
        self.when(counts, |this| {
            let offset = if this.spread.contains(&shadow) { this.own_share(offset) } else { offset };
            this.builder.atomic(shadow, AtomicOp::Add, scope, &[offset, amount]);
        });
    }

    /// The offset of the thread's part of an element, in a gradient that is spread.
    fn own_share(&mut self, element: Value) -> Value {
        let (builder, shares) = (&mut self.builder, u64::from(Gradients::SHARES));
        let is_wide = builder.function.kernel.index_type.is_wide();
        let [times, and, plus] = if is_wide { [Op::Lmul, Op::Land, Op::Ladd] } else { [Op::Imul, Op::And, Op::Iadd] };
        let thread = builder.input(Input::GlobalId(0));
        let parts = [builder.with_constant(times, element, shares), builder.with_constant(and, thread, shares - 1)];
        builder.pure(plus, &parts)
    }

    /// Notes a gradient that is spread, and checks that it has parts for each offset of a number or of an array.
    pub(super) fn add_spread(&mut self, gradient: ArrayId, of: Option<(ArrayId, u8)>) {
        let (index, builder) = (self.builder.function.kernel.index_type, &mut self.builder);
        let [times, plus, at_least, below, equal, shift] = match index.is_wide() {
            true => [Op::Lmul, Op::Ladd, Op::LcmpGe, Op::LcmpLt, Op::LcmpEq, Op::Lshr],
            false => [Op::Imul, Op::Iadd, Op::IcmpGe, Op::IcmpLt, Op::IcmpEq, Op::Shr],
        };
        let [extent, stride] = [Input::Dim, Input::Stride].map(|input| builder.input(input(gradient, 0)));
        let (mut last, mut fits) = (builder.constant(index, 0), builder.with_constant(equal, stride, 1));
        for (array, axis) in of.into_iter().flat_map(|(array, rank)| (0..rank).map(move |axis| (array, axis))) {
            let [extent, stride] = [Input::Dim, Input::Stride].map(|input| builder.input(input(array, axis)));
            let steps = builder.offset_by(extent, -1);
            let distance = builder.pure(times, &[steps, stride]);
            let rises = builder.with_constant(at_least, distance, 0);
            (last, fits) = (builder.pure(plus, &[last, distance]), builder.pure(Op::Pand, &[fits, rises]));
        }
        let bits = builder.word(Gradients::SHARES.ilog2());
        let elements = builder.pure(shift, &[extent, bits]);
        let reaches = builder.pure(below, &[last, elements]);
        let fits = builder.pure(Op::Pand, &[fits, reaches]);
        self.require(fits, "a spread gradient must be contiguous, with parts for each offset of its array from 0 up");
        self.spread.push(gradient);
    }

    pub(super) fn reverse_load(&mut self, node: &Node, array: ArrayId, gradient: Value) {
        let (shadow, offset) = (self.shadows[&array], self.value(node.args[0]));
        if let Some(&[(sums, sum), (offsets, at)]) = self.running.get(&node.position) {
            let [sum, at] = [sum, at].map(|cell| self.builder.word(cell));
            self.add_to(sums, sum, gradient);
            self.builder.store(offsets, at, offset);
        } else if self.sums.over_waves.contains(&node.position) {
            let (ty, lane) = (self.builder.ty(gradient), self.builder.special(Special::LaneId));
            let dtype = if ty.is_wide() { DType::F64 } else { DType::F32 };
            let total = self.builder.value(Operation::Reduce(ReduceOp::Add, dtype), &[gradient], ty);
            let first = self.builder.value(Operation::Reduce(ReduceOp::Min, DType::U32), &[lane], Type::I32);
            let is_first = self.builder.pure(Op::IcmpEq, &[first, lane]);
            let share = self.or_zero(is_first, total);
            self.add_to(shadow, offset, share);
        } else {
            self.add_to(shadow, offset, gradient);
        }
    }

    /// Reverses a loop, and then adds what it has summed for the elements that every iteration loads.
    pub(super) fn with_running_sums(&mut self, node: &Node, reverse: impl FnOnce(&mut Self)) {
        let sums = self.sums;
        let loads = sums.over_loops.get(&node.position).map_or(&[][..], Vec::as_slice);
        for &(load, array) in loads {
            let (function, shadow) = (&self.builder.function, self.shadows[&array]);
            let index = if function.offset_type(shadow).is_wide() { DType::I64 } else { DType::I32 };
            let cells = [function.array(shadow).element, index].map(|element| self.new_cell(element));
            self.running.insert(load.position, cells);
        }
        reverse(self);
        for &(load, array) in loads {
            let [sum, offset] = self.running[&load.position].map(|(cells, at)| {
                let at = self.builder.word(at);
                self.builder.load(cells, at)
            });
            self.add_to(self.shadows[&array], offset, sum);
        }
    }

    /// An element of a private array, set to zero. The optimiser makes a register of it.
    fn new_cell(&mut self, element: DType) -> (ArrayId, u32) {
        let empty = Array { name: format!("cells_{element}"), element, storage: Storage::Private { len: 0 } };
        let array = *self.cells.entry(element).or_insert_with(|| self.builder.declare(empty));
        let Storage::Private { len } = &mut self.builder.function.kernel.arrays[array.index()].storage else {
            unreachable!("cells are private")
        };
        let cell = std::mem::replace(len, *len + 1);
        let (at, zero) = (self.builder.word(cell), self.builder.constant(element.register(), 0));
        self.builder.store(array, at, zero);
        (array, cell)
    }

    /// Stores an element, and gives the one that it replaces.
    fn exchange(&mut self, array: ArrayId, offset: Value, new: Value) -> Value {
        if let Some(scope) = self.scope_of(array) {
            return self.builder.atomic(array, AtomicOp::Exchange, scope, &[offset, new]);
        }
        let old = self.builder.load(array, offset);
        self.builder.store(array, offset, new);
        old
    }

    /// The bits in which two values of one width differ.
    fn flips(&mut self, sides: [Value; 2]) -> Value {
        let (ty, xor) = if self.builder.ty(sides[0]).is_wide() { (Type::I64, Op::Lxor) } else { (Type::I32, Op::Xor) };
        let sides = sides.map(|side| self.builder.bitcast(side, ty));
        self.builder.pure(xor, &sides)
    }

    /// A store that gives the bits that it flips. Of several threads that store the same value, only one flips any.
    pub(super) fn store_to_undo(&mut self, array: ArrayId, offset: Value, new: Value) -> Value {
        let old = self.exchange(array, offset, new);
        self.flips([old, new])
    }

    fn undo(&mut self, array: ArrayId, offset: Value, flipped: Value) {
        let differs = if self.builder.ty(flipped).is_wide() { Op::LcmpNe } else { Op::IcmpNe };
        let has_changed = self.builder.with_constant(differs, flipped, 0);
        self.when(has_changed, |this| {
            let new = this.builder.load(array, offset);
            let (bits, ty) = (this.flips([new, flipped]), this.builder.ty(new));
            let old = this.builder.bitcast(bits, ty);
            this.builder.store(array, offset, old);
        });
    }

    pub(super) fn reverse_write(&mut self, node: &Node, operation: Operation, array: ArrayId) {
        let offset = self.value(node.args[0]);
        if self.plan.undone.contains(&node.position) {
            let flipped = self.value(node.results[0]);
            self.undo(array, offset, flipped);
        }
        if !self.activity.reverses(node) {
            return;
        }
        let shadow = self.shadows[&array];
        let zero = self.builder.constant(self.builder.function.array(shadow).element.register(), 0);
        let gradient = match operation {
            // Of several threads that stored the same value, only one may take its gradient.
            Operation::Store(_) => self.exchange(shadow, offset, zero),
            _ => self.builder.load(shadow, offset),
        };
        match operation {
            Operation::Atomic(_, AtomicOp::Sub, _) => self.debit(node.args[1], gradient),
            _ => self.credit(node.args[1], gradient),
        }
    }
}
