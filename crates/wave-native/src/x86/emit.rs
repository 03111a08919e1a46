//! Writes out a listing whose registers have homes, as a function of the System V convention.

use super::encode::{Assembler, Fields, Place, condition};
use super::table::X;
use crate::Isa;
use crate::abi::frame;
use crate::allocate::Allocation;
use crate::machine::{Address, Class, Code, Home, Inst, Label, Listing, Native, Reg, Scalar, Test};

const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;
const FRAME: u8 = 6;
const CONTEXT: u8 = 7;
const PRESERVED: [u8; 6] = [3, 5, 12, 13, 14, 15];
/// Vectors that hold nothing from one instruction of the listing to the next.
const SPARE: [u8; 3] = [13, 14, 15];
/// The same among masks, by an operand's position. Only a third operand is a write mask, which `k0` cannot be.
const SPARE_MASKS: [u8; 3] = [0, 7, 7];

/// The bytes, and where in them the function starts.
pub(crate) fn emit(listing: &Listing, allocation: &Allocation) -> (Vec<u8>, usize) {
    let mut out = Assembler::new(listing.isa, listing.pool_bytes(), listing.labels);
    let exit = out.label();
    let mut emitter = Emitter { listing, allocation, out, exit };
    listing.laid_out().into_iter().for_each(|(at, inst)| emitter.inst(at, inst));
    emitter.out.place(exit);
    PRESERVED.into_iter().rev().for_each(|register| emitter.plain(X::Pop, false, 0, Place::Register(register)));
    emitter.out.leave();
    let entry = emitter.out.bytes.len();
    PRESERVED.into_iter().for_each(|register| emitter.plain(X::Push, false, 0, Place::Register(register)));
    emitter.plain(X::Jmp, false, 0, Place::at(FRAME, frame::RESUME));
    (emitter.out.finish(), entry)
}

/// The instructions that load a register of a class, and that store it.
fn moves(class: Class) -> [X; 2] {
    [[X::Mov, X::MovStore], [X::Vmovups, X::VmovupsStore], [X::Kmovw, X::KmovwStore]][class as usize]
}

struct Emitter<'a> {
    listing: &'a Listing,
    allocation: &'a Allocation,
    out: Assembler,
    exit: Label,
}

impl Emitter<'_> {
    fn plain(&mut self, op: X, wide: bool, r: u8, m: Place) {
        self.out.put(op, Fields { wide, ..Fields::new(r, m) });
    }

    fn three(&mut self, op: X, wide: bool, r: u8, v: u8, m: Place) {
        self.out.put(op, Fields { wide, v, ..Fields::new(r, m) });
    }

    fn with_constant(&mut self, op: X, wide: bool, m: Place, immediate: i32) {
        self.out.put(op, Fields { wide, immediate, ..Fields::new(0, m) });
    }

    /// Where a value can be read. A scalar constant is put in `spare`.
    fn place(&mut self, reg: Reg, spare: u8) -> Place {
        match self.listing.home(reg) {
            Home::Register(number) => Place::Register(number),
            Home::FramePointer => Place::Register(FRAME),
            Home::ContextPointer => Place::Register(CONTEXT),
            Home::Frame(offset) => Place::at(FRAME, offset),
            Home::Context(word) => Place::at(CONTEXT, 8 * word),
            Home::Pool(position) => Place::Own(self.listing.isa.vector_bytes() * position),
            Home::Immediate(bits) => {
                self.out.constant(spare, bits);
                Place::Register(spare)
            }
            Home::Undecided => unreachable!("every register in use has been allocated"),
        }
    }

    fn load_into(&mut self, register: u8, reg: Reg) {
        let place = self.place(reg, register);
        if place != Place::Register(register) {
            self.plain(moves(self.listing.class(reg))[0], true, register, place);
        }
    }

    /// The register that a value is in, or else `spare`.
    fn register_or(&self, reg: Reg, spare: u8) -> u8 {
        match self.listing.home(reg) {
            Home::Register(number) => number,
            Home::FramePointer => FRAME,
            Home::ContextPointer => CONTEXT,
            _ => spare,
        }
    }

    fn loaded(&mut self, reg: Reg, spare: u8) -> u8 {
        let register = self.register_or(reg, spare);
        self.load_into(register, reg);
        register
    }

    /// Sends a result home.
    fn commit(&mut self, reg: Reg, register: u8) {
        let [load, store] = moves(self.listing.class(reg));
        match self.place(reg, register) {
            Place::Register(home) if home == register => {}
            Place::Register(home) => self.plain(load, true, home, Place::Register(register)),
            place => self.plain(store, true, register, place),
        }
    }

    /// A constant that an instruction of this width can hold.
    fn small(&self, reg: Reg, wide: bool) -> Option<i32> {
        let Home::Immediate(bits) = self.listing.home(reg) else { return None };
        if wide { i32::try_from(bits as i64).ok() } else { Some(bits as i32) }
    }

    /// May use `RCX` and `RDX`.
    fn address(&mut self, Address { scale, offset }: Address, operands: &[Reg]) -> Place {
        let base = self.loaded(operands[0], RCX);
        let index = (operands[1] != Reg::ZERO).then(|| (self.loaded(operands[1], RDX), scale));
        Place::Memory { base, index, offset: offset as i32 }
    }

    fn compare(&mut self, test: Test, wide: bool, a: Reg, b: Reg) {
        let is_mask = matches!(test, Test::Disjoint | Test::Overlap);
        if let Some(constant) = self.small(b, wide).filter(|_| !is_mask) {
            let a = self.place(a, RAX);
            return self.with_constant(X::CmpConstant, wide, a, constant);
        }
        let (a, b) = (self.loaded(a, RAX), self.place(b, RCX));
        self.plain(if is_mask { X::Test } else { X::Cmp }, wide, a, b);
    }

    fn inst(&mut self, at: usize, inst: &Inst) {
        let operands = &inst.operands[..];
        let Some(result) = inst.result else { return self.effect(at, inst.code, operands) };
        let class = self.listing.class(result);
        let target = self.register_or(result, [RAX, SPARE[0], SPARE_MASKS[0]][class as usize]);
        let register = match inst.code {
            Code::Move | Code::Carry if result == operands[0] => return,
            Code::Move | Code::Carry => self.loaded(operands[0], target),
            Code::Scalar(op, wide) => self.scalar(op, wide, target, operands),
            Code::Set(test, wide) => {
                self.compare(test, wide, operands[0], operands[1]);
                self.out.constant(target, 0);
                self.out.constant(RCX, u32::MAX.into());
                self.out
                    .put(X::Cmovo, Fields { condition: condition(test), ..Fields::new(target, Place::Register(RCX)) });
                target
            }
            Code::Choose => {
                self.compare(Test::Unequal, false, operands[0], Reg::ZERO);
                self.load_into(RAX, operands[2]);
                let fields = Fields::new(RAX, self.place(operands[1], RCX));
                self.out.put(X::Cmovo, Fields { condition: condition(Test::Unequal), wide: true, ..fields });
                RAX
            }
            Code::Locate(address) => {
                let place = self.address(address, operands);
                self.plain(X::Lea, true, target, place);
                target
            }
            Code::Load(address, size, signed) => {
                let op = match (size, signed) {
                    (1, false) => X::MovzxByte,
                    (1, true) => X::MovsxByte,
                    (2, false) => X::MovzxWord,
                    (2, true) => X::MovsxWord,
                    _ => X::Mov,
                };
                let place = self.address(address, operands);
                self.plain(op, size == 8, target, place);
                target
            }
            Code::CompareSwap(address, size) => {
                let place = self.address(address, operands);
                self.plain(X::Lea, true, RCX, place);
                self.load_into(RAX, operands[2]);
                let new = self.loaded(operands[3], RDX);
                self.out.lock();
                self.plain(if size == 2 { X::CmpxchgWord } else { X::Cmpxchg }, size == 8, new, Place::at(RCX, 0));
                RAX
            }
            Code::FetchAdd(address, size) => {
                let place = self.address(address, operands);
                self.load_into(RAX, operands[2]);
                self.out.lock();
                self.plain(X::Xadd, size == 8, RAX, place);
                RAX
            }
            Code::Vector(Native::X86(op), immediate) => self.vector(op, immediate, target, operands),
            Code::MultiplyAdd(wide) => self.multiply_add(wide, target, operands),
            Code::VectorLoad(Native::X86(op), address) => {
                let place = self.address(address, operands);
                self.plain(op, false, target, place);
                target
            }
            Code::Gather(address, indices) => self.gather(address, indices, target, operands[0]),
            Code::Broadcast(wide) => self.broadcast(class, wide, target, operands[0]),
            Code::FirstLane(_) if self.listing.class(operands[0]) == Class::Mask => {
                self.signs(target, operands);
                self.plain(X::MovsxWord, false, target, Place::Register(target));
                target
            }
            Code::FirstLane(wide) => {
                let vector = self.loaded(operands[0], SPARE[0]);
                self.plain(if wide { X::VmovqStore } else { X::VmovdStore }, false, vector, Place::Register(target));
                target
            }
            Code::Signs => self.signs(target, operands),
            code => unreachable!("{code:?} has no result"),
        };
        self.commit(result, register);
    }

    fn effect(&mut self, at: usize, code: Code, operands: &[Reg]) {
        match code {
            Code::Store(address, size) => {
                let (place, value) = (self.address(address, operands), self.loaded(operands[2], RAX));
                let op = [X::MovStoreByte, X::MovStoreWord].get(size - 1).copied().unwrap_or(X::MovStore);
                self.plain(op, size == 8, value, place);
            }
            Code::Increase(address, size) => {
                let place = self.address(address, operands);
                if let Some(constant) = self.small(operands[2], size == 8) {
                    return self.with_constant(X::AddConstant, size == 8, place, constant);
                }
                let amount = self.loaded(operands[2], RAX);
                self.plain(X::AddStore, size == 8, amount, place);
            }
            Code::VectorStore(Native::X86(op), address) => {
                let (place, value) = (self.address(address, operands), self.loaded(operands[2], SPARE[0]));
                let mut fields = Fields::new(value, place);
                match operands.get(3) {
                    Some(&mask) if self.has_masks() => fields.mask = self.loaded(mask, SPARE_MASKS[2]),
                    Some(&mask) => fields.v = self.loaded(mask, SPARE[1]),
                    None => {}
                }
                self.out.put(op, fields);
            }
            Code::Prefetch(address) => {
                let place = self.address(address, operands);
                self.plain(X::Prefetcht0, false, 0, place);
            }
            // Every load already acquires, and every store releases.
            Code::Fence => {}
            Code::Label(label) => self.out.place(label),
            Code::Jump(label) => self.out.jump(None, label),
            Code::Branch(test, wide, label) => {
                self.compare(test, wide, operands[0], operands[1]);
                self.out.jump(Some(test), label);
            }
            Code::Yield(_) | Code::Switch => {
                let resume = self.out.label();
                self.transfer_live(at, true);
                self.out.address_of(RAX, resume);
                self.plain(X::MovStore, true, RAX, Place::at(FRAME, frame::RESUME));
                if let Code::Yield(request) = code {
                    self.effect(at, Code::Return(request), &[]);
                } else {
                    self.plain(X::Mov, true, FRAME, Place::at(FRAME, frame::NEXT));
                    self.plain(X::Jmp, false, 0, Place::at(FRAME, frame::RESUME));
                }
                self.out.place(resume);
                self.transfer_live(at, false);
            }
            Code::Return(request) => {
                self.out.constant(RAX, request.into());
                self.out.jump(None, self.exit);
            }
            Code::LoopStart(_) | Code::LoopEnd => {}
            code => unreachable!("{code:?} has a result"),
        }
    }

    fn has_masks(&self) -> bool {
        self.listing.isa == Isa::Avx512
    }

    fn transfer_live(&mut self, at: usize, saves: bool) {
        for (class, number, offset) in self.allocation.saved_at(at, self.listing.isa) {
            self.plain(moves(class)[usize::from(saves)], true, number, Place::at(FRAME, offset));
        }
    }

    fn gather(&mut self, Address { scale, offset }: Address, indices: usize, target: u8, base: Reg) -> u8 {
        let base = self.loaded(base, RCX);
        let element = Place::Memory { base, index: Some((RAX, scale)), offset: offset as i32 };
        let [first, later] = if scale == 8 { [X::Vmovq, X::Vpinsrq] } else { [X::Vmovd, X::Vpinsrd] };
        for lane in 0..self.listing.isa.vector_bytes() / scale {
            let (quarter, within) = (lane * scale / 16, lane % (16 / scale));
            let part = if quarter == 0 { target } else { SPARE[1] };
            self.plain(X::Mov, false, RAX, Place::at(FRAME, indices + 4 * lane));
            match within {
                0 => self.plain(first, false, part, element),
                _ => self.out.put(later, Fields { v: part, immediate: within as i32, ..Fields::new(part, element) }),
            }
            if quarter > 0 && within + 1 == 16 / scale {
                let fields =
                    Fields { v: target, immediate: quarter as i32, ..Fields::new(target, Place::Register(part)) };
                self.out.put(if self.has_masks() { X::Vinserti32x4 } else { X::Vinserti128 }, fields);
            }
        }
        target
    }

    fn broadcast(&mut self, class: Class, wide: bool, target: u8, scalar: Reg) -> u8 {
        let (mut place, pick) = (self.place(scalar, RAX), |ops: [X; 2]| ops[usize::from(wide)]);
        let op = match (class, place) {
            (Class::Mask, Place::Register(_)) => X::KmovwFromScalar,
            (Class::Mask, _) => X::Kmovw,
            (_, Place::Register(_)) if self.has_masks() => pick([X::VpbroadcastdScalar, X::VpbroadcastqScalar]),
            _ => {
                if matches!(place, Place::Register(_)) {
                    self.plain(pick([X::Vmovd, X::Vmovq]), false, target, place);
                    place = Place::Register(target);
                }
                pick([X::Vpbroadcastd, X::Vpbroadcastq])
            }
        };
        self.plain(op, false, target, place);
        target
    }

    fn signs(&mut self, target: u8, operands: &[Reg]) -> u8 {
        let (op, source) = match *operands {
            [low, high] => {
                let [low, high] = [self.loaded(low, SPARE_MASKS[0]), self.loaded(high, SPARE_MASKS[1])];
                self.three(X::Kunpckwd, false, SPARE_MASKS[0], high, Place::Register(low));
                (X::KmovdToScalar, SPARE_MASKS[0])
            }
            _ if self.has_masks() => (X::KmovwToScalar, self.loaded(operands[0], SPARE_MASKS[0])),
            _ => (X::Vmovmskps, self.loaded(operands[0], SPARE[0])),
        };
        self.plain(op, false, target, Place::Register(source));
        target
    }

    fn scalar(&mut self, op: Scalar, wide: bool, target: u8, operands: &[Reg]) -> u8 {
        let (general, with_constant) = match op {
            Scalar::Add => (X::Add, X::AddConstant),
            Scalar::Subtract => (X::Sub, X::SubConstant),
            Scalar::Multiply => (X::Imul, X::ImulConstant),
            Scalar::And => (X::And, X::AndConstant),
            Scalar::Or => (X::Or, X::OrConstant),
            Scalar::Xor => (X::Xor, X::XorConstant),
            Scalar::ShiftLeft => (X::Shlx, X::ShlConstant),
            Scalar::ShiftRight => (X::Shrx, X::ShrConstant),
            Scalar::ShiftSigned => (X::Sarx, X::SarConstant),
            Scalar::Divide | Scalar::DivideSigned | Scalar::MultiplyHigh => return self.on_pair(op, wide, operands),
            unary => {
                let place = self.place(operands[0], RCX);
                match unary {
                    Scalar::TrailingZeros => self.plain(X::Tzcnt, wide, target, place),
                    Scalar::ClearLowestBit => self.three(X::Blsr, wide, 0, target, place),
                    Scalar::SignExtend => self.plain(X::Movsxd, true, target, place),
                    _ => self.plain(X::Mov, false, target, place),
                }
                return target;
            }
        };
        let (mut a, mut b) = (operands[0], operands[1]);
        let commutes = matches!(op, Scalar::Add | Scalar::Multiply | Scalar::And | Scalar::Or | Scalar::Xor);
        if commutes && self.listing.home(b) == Home::Register(target) {
            (a, b) = (b, a);
        }
        match (op, self.small(b, wide), self.listing.home(a)) {
            (Scalar::Multiply, Some(immediate), _) => {
                let fields = Fields::new(target, self.place(a, RCX));
                self.out.put(with_constant, Fields { wide, immediate, ..fields });
            }
            (Scalar::Add, Some(offset), Home::Register(base)) => {
                self.plain(X::Lea, wide, target, Place::Memory { base, index: None, offset });
            }
            (_, Some(constant), _) => {
                self.load_into(target, a);
                self.with_constant(with_constant, wide, Place::Register(target), constant);
            }
            (Scalar::ShiftLeft | Scalar::ShiftRight | Scalar::ShiftSigned, ..) => {
                let (place, count) = (self.place(a, RCX), self.loaded(b, RDX));
                self.three(general, wide, target, count, place);
            }
            _ => {
                let place = self.place(b, RCX);
                let target = if place == Place::Register(target) { RAX } else { target };
                self.load_into(target, a);
                self.plain(general, wide, target, place);
                return target;
            }
        }
        target
    }

    /// An instruction that works on `RDX` and `RAX` together.
    fn on_pair(&mut self, op: Scalar, wide: bool, operands: &[Reg]) -> u8 {
        self.load_into(RAX, operands[0]);
        let other = self.place(operands[1], RCX);
        if op == Scalar::MultiplyHigh {
            self.plain(X::Mul, true, 0, other);
            return RDX;
        }
        if op == Scalar::DivideSigned {
            self.plain(X::Mov, wide, RDX, Place::Register(RAX));
            self.with_constant(X::SarConstant, wide, Place::Register(RDX), if wide { 63 } else { 31 });
        } else {
            self.out.constant(RDX, 0);
        }
        self.plain(if op == Scalar::DivideSigned { X::Idiv } else { X::Div }, wide, 0, other);
        RAX
    }

    fn vector(&mut self, op: X, immediate: u8, target: u8, operands: &[Reg]) -> u8 {
        let mut fields = Fields { immediate: immediate.into(), ..Fields::new(0, Place::Register(target)) };
        let letters = op.row().operands;
        match letters[0] {
            b'r' => fields.r = target,
            b'v' => fields.v = target,
            _ => {}
        }
        for (position, (letter, &operand)) in letters[1..].iter().zip(operands).enumerate() {
            let spare = if self.listing.class(operand) == Class::Mask { SPARE_MASKS } else { SPARE }[position];
            match letter {
                b'r' => fields.r = self.loaded(operand, spare),
                b'v' => fields.v = self.loaded(operand, spare),
                b'k' => fields.mask = self.loaded(operand, spare),
                b'n' => fields.m = Place::Register(self.loaded(operand, spare)),
                b'x' => fields.immediate = i32::from(self.loaded(operand, spare)) << 4,
                _ => fields.m = self.place(operand, spare),
            }
        }
        self.out.put(op, fields);
        target
    }

    fn multiply_add(&mut self, wide: bool, target: u8, operands: &[Reg]) -> u8 {
        let [a, b, c] = [operands[0], operands[1], operands[2]];
        let is_target = |reg| self.listing.home(reg) == Home::Register(target);
        let is_in_register = |reg| matches!(self.listing.home(reg), Home::Register(_));
        let (a, b) = if is_target(b) || !is_in_register(a) { (b, a) } else { (a, b) };
        let (ops, factor, last) = if is_target(a) && !is_target(c) {
            ([X::Vfmadd213ps, X::Vfmadd213pd], b, c)
        } else {
            self.load_into(target, c);
            ([X::Vfmadd231ps, X::Vfmadd231pd], a, b)
        };
        let (factor, last) = (self.loaded(factor, SPARE[1]), self.place(last, SPARE[2]));
        self.three(ops[usize::from(wide)], false, target, factor, last);
        target
    }
}
