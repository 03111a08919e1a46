//! One method for each common operation, so that callers need not state result types.

use wave_isa::{Array, AtomicOp, DType, Op, Scope, Special, Type};

use super::Range;
use crate::{ArrayId, Builder, Exit, Input, Operation, Value, Values};

impl Builder {
    /// Adds an array to the kernel.
    pub fn declare(&mut self, array: Array) -> ArrayId {
        let arrays = &mut self.function.kernel.arrays;
        arrays.push(array);
        ArrayId(arrays.len() as u32 - 1)
    }

    /// The mask of every lane in a wave of this width.
    pub fn all_lanes(&mut self, width: u32) -> Value {
        self.constant(if width > 32 { Type::I64 } else { Type::I32 }, u64::MAX >> (64 - width))
    }

    /// A predicate as the word 0 or 1. Any other value stays as it is.
    pub fn storable(&mut self, value: Value) -> Value {
        if self.ty(value) != Type::Pred {
            return value;
        }
        let (one, zero) = (self.word(1), self.word(0));
        self.select(value, one, zero)
    }

    /// Whether a bounds check of an index and an extent fails.
    pub fn is_outside(&mut self, index: DType, args: &[Value]) -> Value {
        self.pure(if index.size() == 8 { Op::UlcmpGe } else { Op::UcmpGe }, args)
    }

    /// An `I32` constant.
    pub fn word(&mut self, value: u32) -> Value {
        self.constant(Type::I32, value.into())
    }

    /// An `F32` constant.
    pub fn float(&mut self, value: f32) -> Value {
        self.constant(Type::F32, value.to_bits().into())
    }

    /// A `Pred` constant.
    pub fn truth(&mut self, value: bool) -> Value {
        self.constant(Type::Pred, value.into())
    }

    /// Appends an operation with one result.
    pub fn value(&mut self, operation: Operation, args: &[Value], ty: Type) -> Value {
        self.push(operation, args, Some(ty)).expect("a result was asked for")
    }

    /// Appends an operation with no result.
    pub fn effect(&mut self, operation: Operation, args: &[Value]) {
        self.push(operation, args, None);
    }

    /// Applies a two-operand instruction to a value and the bits of a constant.
    pub fn with_constant(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.constant(op.argument_types().nth(1).expect("the instruction has two operands"), bits);
        self.pure(op, &[value, constant])
    }

    /// Reads an input.
    pub fn input(&mut self, input: Input) -> Value {
        self.value(Operation::Input(input), &[], input.ty(&self.function.kernel))
    }

    /// Reads a special register.
    pub fn special(&mut self, register: Special) -> Value {
        self.input(Input::Special(register))
    }

    /// `a` where the condition is true, else `b`.
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.value(Operation::Select, &[condition, a, b], self.ty(a))
    }

    /// The same bits as another type of the same width.
    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        match self.function.constant(value) {
            _ if self.ty(value) == ty => value,
            Some(bits) => self.constant(ty, bits),
            None => self.value(Operation::Bitcast, &[value], ty),
        }
    }

    /// The low word of a 64-bit value.
    pub fn low(&mut self, value: Value) -> Value {
        let bits = self.bitcast(value, Type::I64);
        self.value(Operation::Low, &[bits], Type::I32)
    }

    /// The high word of a 64-bit value.
    pub fn high(&mut self, value: Value) -> Value {
        let bits = self.bitcast(value, Type::I64);
        self.value(Operation::High, &[bits], Type::I32)
    }

    /// An `I64` from two words.
    pub fn pack(&mut self, low: Value, high: Value) -> Value {
        match (self.function.constant(low), self.function.constant(high)) {
            (Some(low), Some(high)) => self.constant(Type::I64, high << 32 | low),
            _ => self.value(Operation::Pack, &[low, high], Type::I64),
        }
    }

    /// The bits of a value that is not a predicate, as one or two `I32`, low first.
    pub fn words(&mut self, value: Value) -> Vec<Value> {
        if self.ty(value).is_wide() {
            vec![self.low(value), self.high(value)]
        } else {
            vec![self.bitcast(value, Type::I32)]
        }
    }

    /// The reverse of [`Builder::words`].
    pub fn join_words(&mut self, words: &[Value], ty: Type) -> Value {
        let bits = if ty.is_wide() { self.pack(words[0], words[1]) } else { words[0] };
        self.bitcast(bits, ty)
    }

    /// An unsigned `I32` as an integer of this type.
    pub fn widen(&mut self, value: Value, ty: Type) -> Value {
        if ty == Type::I64 { self.pure(Op::CvtI64U32, &[value]) } else { value }
    }

    /// The position of the thread in its workgroup, counted along x first, and the number of threads there.
    pub fn flat_thread(&mut self) -> (Value, Value) {
        let (mut position, mut count) = (self.word(0), self.word(1));
        for axis in (0..3).rev() {
            let (id, size) = (self.special(Special::THREAD_ID[axis]), self.special(Special::WORKGROUP_SIZE[axis]));
            let scaled = self.pure(Op::Imul, &[position, size]);
            position = self.pure(Op::Iadd, &[scaled, id]);
            count = self.pure(Op::Imul, &[count, size]);
        }
        (position, count)
    }

    /// Replaces an element by a function of itself, atomically, with compare-and-swap. Gives the old value.
    pub fn update(
        &mut self,
        array: ArrayId,
        scope: Scope,
        offset: Value,
        new: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let ty = self.function.array(array).element.register();
        let first = self.value(Operation::AtomicLoad(array, scope), &[offset], ty);
        self.update_from(first, array, scope, offset, new)
    }

    /// The same, from a guess at the element. Unless the guess is right, `new` must change it.
    pub(crate) fn update_from(
        &mut self,
        first: Value,
        array: ArrayId,
        scope: Scope,
        offset: Value,
        new: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let ty = self.ty(first);
        self.repeat(&[first], |builder, body, params| {
            let old = params[0];
            let done_if_same = |builder: &mut Self, other: Value| {
                let (bits, equal) = if ty.is_wide() { (Type::I64, Op::LcmpEq) } else { (Type::I32, Op::IcmpEq) };
                let sides = [old, other].map(|side| builder.bitcast(side, bits));
                let same = builder.pure(equal, &sides);
                builder.exit_if(same, Exit::Break(body, params.into()));
            };
            let new = new(builder, old);
            // A maximum that does not rise, or a sum with zero, need not contend for the element.
            done_if_same(builder, new);
            let seen = builder.atomic(array, AtomicOp::Cas, scope, &[offset, old, new]);
            done_if_same(builder, seen);
            Values::from_elem(seen, 1)
        })[0]
    }

    /// Reads an element.
    pub fn load(&mut self, array: ArrayId, offset: Value) -> Value {
        self.value(Operation::Load(array), &[offset], self.function.array(array).element.register())
    }

    /// Writes an element.
    pub fn store(&mut self, array: ArrayId, offset: Value, value: Value) {
        self.effect(Operation::Store(array), &[offset, value]);
    }

    /// Reads `count` neighbouring elements, whose address is a multiple of their size. One is a plain load.
    pub fn load_vector(&mut self, array: ArrayId, offset: Value, count: u8) -> Values {
        if count == 1 {
            return Values::from_elem(self.load(array, offset), 1);
        }
        let (offset, ty) = (self.resolve(offset), self.function.array(array).element.register());
        let operation = Operation::LoadVector { array, count };
        let elements = self.append(self.current, operation, &[offset], &vec![ty; count.into()]);
        self.defined_here(&elements);
        if let Some(range) = Range::of_element(self.function.array(array).element) {
            elements.iter().for_each(|&element| self.assume_range(element, range));
        }
        elements
    }

    /// Writes neighbouring elements, whose address is a multiple of their size. One is a plain store.
    pub fn store_vector(&mut self, array: ArrayId, offset: Value, elements: &[Value]) {
        match *elements {
            [element] => self.store(array, offset, element),
            _ => self
                .effect(Operation::StoreVector { array, count: elements.len() as u8 }, &[&[offset], elements].concat()),
        }
    }

    /// `value + amount`, for an integer of either width.
    pub fn offset_by(&mut self, value: Value, amount: i64) -> Value {
        self.with_constant(if self.ty(value).is_wide() { Op::Ladd } else { Op::Iadd }, value, amount as u64)
    }

    /// An atomic, from its offset and operands; gives the old value.
    pub fn atomic(&mut self, array: ArrayId, op: AtomicOp, scope: Scope, args: &[Value]) -> Value {
        self.value(Operation::Atomic(array, op, scope), args, self.function.array(array).element.register())
    }
}
