//! Arrays: where each lives, and its loads, stores and atomics.

use spirv::{Capability, GlslStd450Op, MemoryAccess, Op, StorageClass};
use wave_ir::abi::Source;
use wave_ir::{ArrayId, Block, Intrinsic, Operation, Value};
use wave_isa::{AtomicOp, DType, Scope, Storage, Type};

use super::Emitter;
use crate::module::{Id, MOST_OPERANDS};
use crate::vectors::narrowest;

#[derive(Clone, Copy)]
pub(super) struct Home {
    class: StorageClass,
    /// A variable, or in device memory an address.
    base: Id,
    /// What stands for an element. SPIR-V cannot view a variable as another type, so one that takes atomics holds
    /// integers, of 32 bits at least.
    stored: DType,
    /// The elements that each item of a shared variable holds. With more than one it is an array of words.
    count: u32,
}

/// The integer that holds an element's register.
fn register_bits(element: DType) -> DType {
    if element.size() == 8 { DType::U64 } else { DType::U32 }
}

impl Emitter<'_> {
    fn element_type(&mut self, stored: DType) -> Id {
        if stored.size() < 4 { self.module.integer(stored.bits()) } else { self.module.ty(stored.register()) }
    }

    /// The type that holds some elements: one as it is, and more as words or as half of one.
    fn item_type(&mut self, stored: DType, count: u32) -> Id {
        match count * stored.size() as u32 {
            _ if count == 1 => self.element_type(stored),
            bytes @ ..=4 => self.module.integer(8 * bytes),
            bytes => self.module.word_vector(bytes / 4),
        }
    }

    fn array_type(&mut self, stored: DType, count: u32, len: u64) -> Id {
        let operands = [self.item_type(stored, count), self.module.word(len.div_ceil(count.into()) as u32)];
        self.module.declare_type(Op::TypeArray, &operands)
    }

    /// Gives each accessed array a home, and returns the tables that must be in device memory.
    pub(super) fn declare_arrays(&mut self) -> Result<Vec<u8>, String> {
        let arrays = &self.function.kernel.arrays;
        let mut is_atomic = vec![None; arrays.len()];
        self.function.walk(Block::ENTRY, &mut |_, data| {
            for inst in &data.insts {
                match inst.operation {
                    Operation::Load(array)
                    | Operation::Store(array)
                    | Operation::LoadVector { array, .. }
                    | Operation::Intrinsic(Intrinsic::LoadOperand { array, .. })
                    | Operation::StoreVector { array, .. } => _ = is_atomic[array.index()].get_or_insert(false),
                    Operation::AtomicLoad(array, _) | Operation::Atomic(array, ..) => {
                        is_atomic[array.index()] = Some(true)
                    }
                    _ => {}
                }
            }
        });
        let mut order: Vec<usize> = (0..arrays.len()).filter(|&at| is_atomic[at].is_some()).collect();
        // A function's variables come before its code. Wide elements come first, so that none needs padding.
        let counts: Vec<u32> = narrowest(self.function).into_iter().map(|count| count.unwrap_or(1).into()).collect();
        let width = |at: usize| arrays[at].element.size() * counts[at] as usize;
        let rank = |&at: &usize| (!matches!(arrays[at].storage, Storage::Private { .. }), 16 - width(at));
        order.sort_by_key(rank);
        self.homes = vec![None; arrays.len()];
        let (mut tables, mut shared_bytes) = (Vec::new(), 0u64);
        for at in order {
            let element = arrays[at].element;
            let (len, widened) = ((arrays[at].fixed_bytes() / element.size() as u64).max(1), register_bits(element));
            let in_device = |base| Home { class: StorageClass::PhysicalStorageBuffer, base, stored: element, count: 1 };
            self.homes[at] = Some(match &arrays[at].storage {
                Storage::Argument { .. } => in_device(self.argument(Source::Address(ArrayId(at as u32)), Type::I64)?),
                Storage::Constant { bytes } if self.target.tables_in_memory => {
                    let (address, start) = (self.tables_address(), tables.len());
                    tables.extend(bytes.iter());
                    tables.resize(tables.len().next_multiple_of(8), 0);
                    in_device(self.with_constant(Op::IAdd, Type::I64, address, start as u64))
                }
                Storage::Constant { bytes } => self.embed(element, bytes)?,
                Storage::Shared { .. } => {
                    let stored = if is_atomic[at] == Some(true) { widened } else { element };
                    let size = stored.size() as u64 * u64::from(counts[at]);
                    shared_bytes = shared_bytes.next_multiple_of(size) + len.div_ceil(counts[at].into()) * size;
                    self.global_array(StorageClass::Workgroup, stored, counts[at], len, None)
                }
                Storage::Private { .. } => {
                    let (class, stored) = (StorageClass::Function, if element.size() < 4 { widened } else { element });
                    let ty = self.array_type(stored, 1, len);
                    // An undefined index could pass its check as one value and be used as another.
                    let (pointer, zeros) = (self.module.pointer(class, ty), self.module.zero(ty));
                    Home { class, base: self.typed(Op::Variable, pointer, &[class as u32, zeros]), stored, count: 1 }
                }
            });
        }
        let limit = self.target.shared_bytes;
        if shared_bytes > limit {
            return Err(format!(
                "it needs {shared_bytes} bytes of shared memory on Vulkan, and the device has {limit}"
            ));
        }
        Ok(tables)
    }

    fn global_array(&mut self, class: StorageClass, stored: DType, count: u32, len: u64, initial: Option<Id>) -> Home {
        let ty = self.array_type(stored, count, len);
        let base = self.module.variable(class, ty, initial);
        self.interface.push(base);
        Home { class, base, stored, count }
    }

    fn embed(&mut self, element: DType, bytes: &[u8]) -> Result<Home, String> {
        let (stored, len) = (register_bits(element), (bytes.len() / element.size()).max(1));
        if len + 2 > MOST_OPERANDS {
            return Err(format!("a constant array has {len} elements, and SPIR-V allows {}", MOST_OPERANDS - 2));
        }
        let values = element.elements(bytes).map(|bits| element.extend(bits)).chain([0]).take(len);
        let parts: Vec<Id> = values.map(|bits| self.module.constant(stored.register(), bits)).collect();
        let ty = self.array_type(stored, 1, len as u64);
        let initial = self.module.composite(ty, &parts);
        Ok(self.global_array(StorageClass::Private, stored, 1, len as u64, Some(initial)))
    }

    fn home(&mut self, array: ArrayId) -> Home {
        self.ordering.note_access(array);
        self.homes[array.index()].expect("every accessed array was declared")
    }

    fn scattered(&mut self, offset: Id, ty: Type) -> Id {
        let Some(zero) = self.scatter else { return offset };
        let zero = if ty.is_wide() { self.op(Op::UConvert, ty, &[zero]) } else { zero };
        self.op(Op::IAdd, ty, &[offset, zero])
    }

    /// A pointer to the element at an address.
    pub(super) fn cell(&mut self, address: Id, element: Id, is_unchanging: bool) -> Id {
        let cell = self.module.cell_pointer(element, is_unchanging);
        let operands = [self.typed(Op::ConvertUToPtr, cell, &[address]), self.module.word(0)];
        let pointer = self.module.pointer(StorageClass::PhysicalStorageBuffer, element);
        self.typed(Op::AccessChain, pointer, &operands)
    }

    /// Offsets may be negative, and reach past 4 GiB, so this is not left to an access chain.
    fn address(&mut self, array: ArrayId, base: Id, offset: Value) -> Id {
        let (function, size) = (self.function, self.function.array(array).element.size() as i64);
        let is_wide = function.ty(offset).is_wide();
        let (rest, constant) = function.split_offset(array, offset, self.shape.headroom);
        let rest = self.id(rest);
        let rest = self.scattered(rest, function.ty(offset));
        let rest = if is_wide { rest } else { self.op(Op::SConvert, Type::I64, &[rest]) };
        let bytes = self.with_constant(Op::IMul, Type::I64, rest, size as u64);
        let address = self.op(Op::IAdd, Type::I64, &[base, bytes]);
        if constant == 0 { address } else { self.with_constant(Op::IAdd, Type::I64, address, (constant * size) as u64) }
    }

    /// A pointer to an element, and its alignment if an access must state it.
    fn place(&mut self, array: ArrayId, home: Home, offset: Value, is_unchanging: bool) -> (Id, Option<u32>) {
        let element = self.element_type(home.stored);
        if home.class != StorageClass::PhysicalStorageBuffer {
            let (pointer, id) = (self.module.pointer(home.class, element), self.id(offset));
            let offset = if self.function.constant(offset).is_some() { id } else { self.scattered(id, Type::I32) };
            return (self.typed(Op::AccessChain, pointer, &[home.base, offset]), None);
        }
        match home.stored.size() {
            1 => self.module.require(Capability::StorageBuffer8BitAccess),
            2 => self.module.require(Capability::StorageBuffer16BitAccess),
            _ => {}
        }
        let address = self.address(array, home.base, offset);
        (self.cell(address, element, is_unchanging), Some(home.stored.size() as u32))
    }

    /// The register contents for the narrow element at a bit of a word.
    fn extract(&mut self, element: DType, word: Id, first_bit: Id) -> Id {
        let op = if element.is_signed() { Op::BitFieldSExtract } else { Op::BitFieldUExtract };
        let count = self.module.word(element.bits());
        self.op(op, Type::I32, &[word, first_bit, count])
    }

    fn storable(&mut self, value: Id, element: DType, stored: DType) -> Id {
        if stored.size() < 4 {
            let narrow = self.element_type(stored);
            self.typed(Op::UConvert, narrow, &[value])
        } else if element.size() < 4 {
            let lowest = self.module.word(0);
            self.extract(element, value, lowest)
        } else {
            self.bitcast(value, element.register(), stored.register())
        }
    }

    /// Stores to an element if it is a private `u32`, and otherwise does nothing.
    pub(super) fn overwrite_private_word(&mut self, array: ArrayId, offset: Value, word: Id) {
        let is_private_word = |home: &Home| home.class == StorageClass::Function && home.stored == DType::U32;
        if let Some(home) = self.homes[array.index()].filter(is_private_word) {
            let (place, _) = self.place(array, home, offset, false);
            self.statement(Op::Store, &[place, word]);
        }
    }

    pub(super) fn load(&mut self, array: ArrayId, offset: Value) -> Id {
        let (home, element) = (self.home(array), self.function.array(array).element);
        let (place, alignment) = self.place(array, home, offset, !self.ordering.may_change(array));
        let operands = self.access_operands(array, alignment, MemoryAccess::MAKE_POINTER_VISIBLE);
        let ty = self.element_type(home.stored);
        let loaded = self.typed(Op::Load, ty, &[vec![place], operands].concat());
        let value = match home.stored.size() {
            1 | 2 => self.op(if element.is_signed() { Op::SConvert } else { Op::UConvert }, Type::I32, &[loaded]),
            _ => self.bitcast(loaded, home.stored.register(), element.register()),
        };
        self.as_element(element, value)
    }

    /// Any byte but 0 is a true `bool`.
    fn as_element(&mut self, element: DType, value: Id) -> Id {
        if element != DType::Bool {
            return value;
        }
        let one = self.module.word(1);
        self.extended(GlslStd450Op::UMin, Type::I32, &[value, one])
    }

    pub(super) fn store(&mut self, array: ArrayId, offset: Value, value: Id) {
        let (home, element) = (self.home(array), self.function.array(array).element);
        let (place, alignment) = self.place(array, home, offset, false);
        let value = self.storable(value, element, home.stored);
        let operands = self.access_operands(array, alignment, MemoryAccess::MAKE_POINTER_AVAILABLE);
        self.statement(Op::Store, &[vec![place, value], operands].concat());
    }

    /// A pointer to the item of a shared array that starts at an offset, and the elements of each item.
    pub(super) fn shared_place(&mut self, array: ArrayId, offset: Value) -> (Id, u32) {
        let (home, (rest, constant)) = (self.home(array), self.function.split_offset(array, offset, true));
        let (rest, constant) = if constant % i64::from(home.count) == 0 { (rest, constant) } else { (offset, 0) };
        let (rest, bits) = (self.id(rest), home.count.ilog2());
        let item = self.with_constant(Op::ShiftRightArithmetic, Type::I32, rest, bits.into());
        let item = self.with_constant(Op::IAdd, Type::I32, item, u64::from((constant >> bits) as u32));
        let (item, ty) = (self.scattered(item, Type::I32), self.item_type(home.stored, home.count));
        let pointer = self.module.pointer(home.class, ty);
        (self.typed(Op::AccessChain, pointer, &[home.base, item]), home.count)
    }

    /// A pointer to some elements as words, or as half of one; its type; and their size in bytes.
    fn vector_place(&mut self, array: ArrayId, offset: Value, count: usize, is_unchanging: bool) -> (Id, Id, u32) {
        let (home, bytes) = (self.home(array), (count * self.function.array(array).element.size()) as u32);
        let ty = self.item_type(home.stored, count as u32);
        if home.class == StorageClass::Workgroup {
            return (self.shared_place(array, offset).0, ty, bytes);
        }
        if bytes == 2 {
            self.module.require(Capability::StorageBuffer16BitAccess);
        }
        let address = self.address(array, home.base, offset);
        (self.cell(address, ty, is_unchanging), ty, bytes)
    }

    fn vector_operands(&mut self, array: ArrayId, bytes: u32, publish: MemoryAccess) -> Vec<u32> {
        self.access_operands(array, self.function.array(array).is_argument().then_some(bytes), publish)
    }

    pub(super) fn load_vector(&mut self, array: ArrayId, offset: Value, count: usize) -> Vec<Id> {
        let (place, ty, bytes) = self.vector_place(array, offset, count, !self.ordering.may_change(array));
        let operands = self.vector_operands(array, bytes, MemoryAccess::MAKE_POINTER_VISIBLE);
        let (loaded, element) =
            (self.typed(Op::Load, ty, &[vec![place], operands].concat()), self.function.array(array).element);
        let words = match bytes {
            2 => vec![self.op(Op::UConvert, Type::I32, &[loaded])],
            4 => vec![loaded],
            _ => (0..bytes / 4).map(|at| self.op(Op::CompositeExtract, Type::I32, &[loaded, at])).collect(),
        };
        let one = |byte: usize| {
            let bits = match element.size() {
                8 => self.pack(&words[byte / 4..][..2]),
                4 => words[byte / 4],
                _ => {
                    let first_bit = self.module.word(byte as u32 % 4 * 8);
                    self.extract(element, words[byte / 4], first_bit)
                }
            };
            let value = self.bitcast(bits, register_bits(element).register(), element.register());
            self.as_element(element, value)
        };
        let elements: Vec<Id> = (0..bytes as usize).step_by(element.size()).map(one).collect();
        if element.size() <= 2 && element != DType::Bool && bytes >= 4 {
            self.loaded_words.extend(elements.chunks(4 / element.size()).map(<[Id]>::to_vec).zip(words));
        }
        elements
    }

    /// The word that some narrow elements fill. If they came from one, it is that one, and nothing waits for its load.
    pub(super) fn pack_word(&mut self, elements: &[Value]) -> Id {
        let width = 32 / elements.len() as u32;
        let is_upper_part = |(&part, at): (&Value, u32)| {
            let shifted = self.function.defined_by(part, Operation::Pure(wave_isa::Op::Shr));
            shifted.is_some_and(|args| {
                args[0] == elements[0] && self.function.integer(args[1]) == Some((at * width).into())
            })
        };
        let (is_first, ids) = (elements[1..].iter().zip(1..).all(is_upper_part), self.ids(elements));
        match self.loaded_words.get(&ids) {
            Some(&word) => word,
            None if is_first => ids[0],
            None => ids[1..].iter().zip(1..).fold(ids[0], |word, (&part, at)| {
                let field = [at * width, width].map(|bits| self.module.word(bits));
                self.op(Op::BitFieldInsert, Type::I32, &[word, part, field[0], field[1]])
            }),
        }
    }

    pub(super) fn store_vector(&mut self, array: ArrayId, offset: Value, values: &[Value]) {
        let (element, mut words) = (self.function.array(array).element, Vec::new());
        let (place, ty, bytes) = self.vector_place(array, offset, values.len(), false);
        for group in values.chunks((4 / element.size()).max(1)) {
            if group.len() > 1 && group.len() * element.size() == 4 {
                words.push(self.pack_word(group));
                continue;
            }
            let group = self.ids(group);
            let mut bits = self.bitcast(group[0], element.register(), register_bits(element).register());
            for (at, &value) in (1..).zip(&group[1..]) {
                let field = [at * element.bits(), element.bits()].map(|bits| self.module.word(bits));
                bits = self.op(Op::BitFieldInsert, Type::I32, &[bits, value, field[0], field[1]]);
            }
            if element.size() == 8 {
                let high = self.with_constant(Op::ShiftRightLogical, Type::I64, bits, 32);
                words.extend([bits, high].map(|half| self.op(Op::UConvert, Type::I32, &[half])));
            } else {
                words.push(bits);
            }
        }
        let value = match bytes {
            2 => self.typed(Op::UConvert, ty, &words),
            4 => words[0],
            _ => self.typed(Op::CompositeConstruct, ty, &words),
        };
        let operands = self.vector_operands(array, bytes, MemoryAccess::MAKE_POINTER_AVAILABLE);
        self.statement(Op::Store, &[vec![place, value], operands].concat());
    }

    /// A relaxed atomic, or with no `op` a relaxed load.
    pub(super) fn atomic(
        &mut self,
        array: ArrayId,
        op: Option<AtomicOp>,
        scope: Scope,
        offset: Value,
        args: &[Id],
    ) -> Id {
        let (home, element) = (self.home(array), self.function.array(array).element);
        let is_shared = home.class == StorageClass::Workgroup;
        let scope = self.scope(if is_shared { Scope::Workgroup } else { scope.max(Scope::Workgroup) });
        if element.size() < 4 && !is_shared {
            let address = self.address(array, home.base, offset);
            return self.atomic_on_half(element, address, scope, args);
        }
        let adds_floats = element.is_float() && op == Some(AtomicOp::Add);
        let stored = if adds_floats { element } else { register_bits(element) };
        match stored {
            DType::F32 => self.module.require(Capability::AtomicFloat32AddEXT),
            DType::F64 => self.module.require(Capability::AtomicFloat64AddEXT),
            DType::U64 => self.module.require(Capability::Int64Atomics),
            _ => {}
        }
        let instruction = match op {
            None => Op::AtomicLoad,
            Some(_) if adds_floats => {
                self.module.extend_with("SPV_EXT_shader_atomic_float_add");
                Op::AtomicFAddEXT
            }
            Some(AtomicOp::Add) => Op::AtomicIAdd,
            Some(AtomicOp::Sub) => Op::AtomicISub,
            Some(AtomicOp::Min) if element.is_signed() => Op::AtomicSMin,
            Some(AtomicOp::Max) if element.is_signed() => Op::AtomicSMax,
            Some(AtomicOp::Min) => Op::AtomicUMin,
            Some(AtomicOp::Max) => Op::AtomicUMax,
            Some(AtomicOp::And) => Op::AtomicAnd,
            Some(AtomicOp::Or) => Op::AtomicOr,
            Some(AtomicOp::Xor) => Op::AtomicXor,
            Some(AtomicOp::Exchange) => Op::AtomicExchange,
            Some(AtomicOp::Cas) => Op::AtomicCompareExchange,
        };
        let (place, _) = self.place(array, Home { stored, ..home }, offset, false);
        let args: Vec<Id> = args.iter().map(|&arg| self.storable(arg, element, stored)).collect();
        let old = self.relaxed(instruction, stored.register(), place, scope, &args);
        self.bitcast(old, stored.register(), element.register())
    }

    /// Compare-and-swap is given the expected value and then the new one.
    fn relaxed(&mut self, op: Op, ty: Type, place: Id, scope: Id, args: &[Id]) -> Id {
        let relaxed = self.module.word(0);
        match *args {
            [expected, new] => self.op(op, ty, &[place, scope, relaxed, relaxed, new, expected]),
            _ => self.op(op, ty, &[&[place, scope, relaxed], args].concat()),
        }
    }

    /// A load or a compare-and-swap of 16 bits, through the word that holds them.
    fn atomic_on_half(&mut self, element: DType, address: Id, scope: Id, args: &[Id]) -> Id {
        let low = self.op(Op::UConvert, Type::I32, &[address]);
        let byte = self.with_constant(Op::BitwiseAnd, Type::I32, low, 2);
        let first_bit = self.with_constant(Op::ShiftLeftLogical, Type::I32, byte, 3);
        let (aligned, word) = (self.with_constant(Op::BitwiseAnd, Type::I64, address, !3), self.module.ty(Type::I32));
        let place = self.cell(aligned, word, false);
        let mut seen = self.relaxed(Op::AtomicLoad, Type::I32, place, scope, &[]);
        if let [expected, new] = *args {
            let count = self.module.word(16);
            // Only a change in the other half is a reason to try again.
            seen = self.retry(seen, |this, last| {
                let with = |this: &mut Self, word, half| {
                    this.op(Op::BitFieldInsert, Type::I32, &[word, half, first_bit, count])
                };
                let sides = [with(this, last, expected), with(this, last, new)];
                let seen = this.relaxed(Op::AtomicCompareExchange, Type::I32, place, scope, &sides);
                let rest = with(this, seen, expected);
                let outcomes = [
                    this.op(Op::IEqual, Type::Pred, &[seen, sides[0]]),
                    this.op(Op::INotEqual, Type::Pred, &[seen, rest]),
                ];
                (this.op(Op::LogicalOr, Type::Pred, &outcomes), seen)
            });
        }
        self.extract(element, seen, first_bit)
    }
}
