//! Writes out a listing whose registers have homes. The function keeps no vector register for its caller.

use super::table::{A, WIDE};
use crate::abi::frame;
use crate::allocate::Allocation;
use crate::machine::{Address, Class, Code, Home, Inst, Label, Listing, Native, Reg, Scalar, Test};

const CONTEXT: u8 = 0;
const FRAME: u8 = 1;
const POOL: u8 = 13;
/// Registers that hold nothing from one instruction of the listing to the next.
const SPARE: [u8; 3] = [14, 15, 16];
const SPARE_VECTORS: [u8; 3] = [29, 30, 31];
/// For the offset of a single access, when the instruction cannot hold it.
const FAR: u8 = 17;
const ZERO: u8 = 31;

/// The bytes, and where in them the function starts.
pub(crate) fn emit(listing: &Listing, allocation: &Allocation) -> (Vec<u8>, usize) {
    let mut bytes = listing.pool_bytes();
    let (start, order) = (bytes.len(), listing.laid_out());
    let attempt = |is_long| {
        let labels = vec![0; listing.labels as usize];
        let mut emitter = Emitter { listing, allocation, words: Vec::new(), labels, jumps: Vec::new(), is_long };
        order.iter().for_each(|&(at, inst)| emitter.inst(at, inst));
        let entry = start + 4 * emitter.words.len();
        emitter.put(A::Adr, &[POOL], 0);
        emitter.constant(FAR, entry as u64);
        emitter.put(A::Sub, &[POOL, POOL, FAR], WIDE);
        emitter.resume();
        (emitter.finish(), entry)
    };
    // A conditional branch reaches a megabyte.
    let (words, entry) =
        Some(attempt(false)).filter(|(words, _)| words.len() < 1 << 18).unwrap_or_else(|| attempt(true));
    bytes.extend(words.into_iter().flat_map(u32::to_le_bytes));
    (bytes, entry)
}

fn condition(test: Test) -> u32 {
    match test {
        Test::Equal | Test::Disjoint => 0,
        Test::Unequal | Test::Overlap => 1,
        Test::NotBelow => 2,
        Test::Below => 3,
        Test::Above => 8,
        Test::NotAbove => 9,
        Test::AtLeast => 10,
        Test::Less => 11,
        Test::Greater => 12,
        Test::AtMost => 13,
    }
}

fn width(wide: bool) -> u32 {
    if wide { WIDE } else { 0 }
}

struct Emitter<'a> {
    listing: &'a Listing,
    allocation: &'a Allocation,
    words: Vec<u32>,
    labels: Vec<usize>,
    /// The position of each branch, its label, and whether it is conditional.
    jumps: Vec<(usize, Label, bool)>,
    /// Conditional branches only step over plain ones.
    is_long: bool,
}

impl Emitter<'_> {
    fn put(&mut self, op: A, registers: &[u8], rest: u32) {
        self.words.push(op.encode(registers) | rest);
    }

    fn finish(mut self) -> Vec<u32> {
        for (at, label, is_conditional) in self.jumps {
            let distance = self.labels[label.0 as usize].wrapping_sub(at) as u32;
            self.words[at] |= if is_conditional { (distance & 0x7_FFFF) << 5 } else { distance & 0x3FF_FFFF };
        }
        self.words
    }

    fn jump(&mut self, mut test: Option<Test>, label: Label) {
        if let Some(test) = test.take_if(|_| self.is_long) {
            self.put(A::BranchIf, &[], 2 << 5 | condition(test.negated()));
        }
        self.jumps.push((self.words.len(), label, test.is_some()));
        self.put(if test.is_some() { A::BranchIf } else { A::B }, &[], test.map_or(0, condition));
    }

    fn constant(&mut self, register: u8, bits: u64) {
        let (first, filler) = if (bits as i64) < 0 { (A::Movn, 0xFFFF) } else { (A::Movz, 0) };
        self.put(first, &[register], WIDE | (bits as u32 & 0xFFFF ^ filler) << 5);
        for (at, half) in (1..4).map(|at| (at, (bits >> (16 * at)) as u32 & 0xFFFF)) {
            if half != filler {
                self.put(A::Movk, &[register], WIDE | at << 21 | half << 5);
            }
        }
    }

    /// A load or a store.
    fn access(&mut self, op: A, register: u8, base: u8, offset: usize) {
        let size = if matches!(op, A::LdrQ | A::StrQ) { 16 } else { 1 << (op.encode(&[]) >> 30) };
        if offset.is_multiple_of(size) && offset / size < 1 << 12 {
            return self.put(op, &[register, base], ((offset / size) as u32) << 10);
        }
        self.constant(FAR, offset as u64);
        self.put(A::Add, &[FAR, base, FAR], WIDE);
        self.put(op, &[register, FAR], 0);
    }

    fn copy(&mut self, class: Class, to: u8, from: u8) {
        match class {
            _ if to == from => {}
            Class::Scalar => self.put(A::Orr, &[to, ZERO, from], WIDE),
            _ => self.put(A::OrrBits, &[to, from, from], 0),
        }
    }

    fn transfer(&mut self, class: Class, stores: bool, register: u8, base: u8, offset: usize) {
        let ops = if class == Class::Scalar { [A::LdrX, A::StrX] } else { [A::LdrQ, A::StrQ] };
        self.access(ops[usize::from(stores)], register, base, offset);
    }

    /// The register that a value is in, or else `spare`, to which it is brought.
    fn loaded(&mut self, reg: Reg, spare: u8) -> u8 {
        let (base, offset) = match self.listing.home(reg) {
            Home::Register(number) => return number,
            Home::FramePointer => return FRAME,
            Home::ContextPointer => return CONTEXT,
            Home::Immediate(bits) => {
                self.constant(spare, bits);
                return spare;
            }
            Home::Frame(offset) => (FRAME, offset),
            Home::Context(word) => (CONTEXT, 8 * word),
            Home::Pool(position) => (POOL, 16 * position),
            Home::Undecided => unreachable!("every register in use has been allocated"),
        };
        self.transfer(self.listing.class(reg), false, spare, base, offset);
        spare
    }

    fn load_into(&mut self, register: u8, reg: Reg) {
        let source = self.loaded(reg, register);
        self.copy(self.listing.class(reg), register, source);
    }

    /// A constant that an addition can hold, in its field.
    fn small(&self, reg: Reg) -> Option<u32> {
        if let Home::Immediate(bits @ 0..4096) = self.listing.home(reg) { Some((bits as u32) << 10) } else { None }
    }

    /// `base + index × scale`, in the base's register or the first spare. May use the second.
    fn indexed(&mut self, scale: usize, operands: &[Reg]) -> u8 {
        let base = self.loaded(operands[0], SPARE[0]);
        if operands[1] == Reg::ZERO {
            return base;
        }
        let index = self.loaded(operands[1], SPARE[1]);
        self.put(A::Add, &[SPARE[0], base, index], WIDE | scale.ilog2() << 10);
        SPARE[0]
    }

    fn locate(&mut self, target: u8, Address { scale, offset }: Address, operands: &[Reg]) {
        let base = self.indexed(scale, operands);
        if offset == 0 {
            return self.copy(Class::Scalar, target, base);
        }
        self.constant(FAR, offset as u64);
        self.put(A::Add, &[target, base, FAR], WIDE);
    }

    fn compare(&mut self, test: Test, wide: bool, a: Reg, b: Reg) {
        let (a, is_mask) = (self.loaded(a, SPARE[0]), matches!(test, Test::Disjoint | Test::Overlap));
        if let Some(constant) = self.small(b).filter(|_| !is_mask) {
            return self.put(A::SubsConstant, &[ZERO, a], width(wide) | constant);
        }
        let b = self.loaded(b, SPARE[1]);
        self.put(if is_mask { A::Ands } else { A::Subs }, &[ZERO, a, b], width(wide));
    }

    fn inst(&mut self, at: usize, inst: &Inst) {
        let operands = &inst.operands[..];
        let Some(result) = inst.result else { return self.effect(at, inst.code, operands) };
        let (class, home) = (self.listing.class(result), self.listing.home(result));
        let target = match home {
            Home::Register(number) => number,
            _ if class == Class::Scalar => SPARE[2],
            _ => SPARE_VECTORS[0],
        };
        let mut register = target;
        match inst.code {
            Code::Move | Code::Carry if result == operands[0] => return,
            Code::Move | Code::Carry => register = self.loaded(operands[0], target),
            Code::Scalar(op, wide) => self.scalar(op, wide, target, operands),
            Code::Set(test, wide) => {
                self.compare(test, wide, operands[0], operands[1]);
                self.put(A::Csinv, &[target, ZERO, ZERO], condition(test.negated()) << 12);
            }
            Code::Choose => {
                self.compare(Test::Unequal, false, operands[0], Reg::ZERO);
                let [a, b] = [self.loaded(operands[1], SPARE[0]), self.loaded(operands[2], SPARE[1])];
                self.put(A::Csel, &[target, a, b], WIDE | condition(Test::Unequal) << 12);
            }
            Code::Locate(address) => self.locate(target, address, operands),
            Code::Load(address, size, signed) => {
                let ops =
                    if signed { [A::Ldrsb, A::Ldrsh, A::LdrW, A::LdrX] } else { [A::Ldrb, A::Ldrh, A::LdrW, A::LdrX] };
                let base = self.indexed(address.scale, operands);
                self.access(ops[size.ilog2() as usize], target, base, address.offset);
            }
            Code::CompareSwap(address, size) => {
                self.locate(SPARE[0], address, operands);
                register = SPARE[2];
                self.load_into(register, operands[2]);
                let new = self.loaded(operands[3], SPARE[1]);
                self.put([A::Cash, A::CasW, A::CasX][size / 4], &[register, new, SPARE[0]], 0);
            }
            Code::FetchAdd(address, size) => {
                self.locate(SPARE[0], address, operands);
                let operand = self.loaded(operands[2], SPARE[1]);
                self.put(if size == 8 { A::LdaddX } else { A::LdaddW }, &[operand, target, SPARE[0]], 0);
            }
            Code::Vector(Native::Arm(op), _) => register = self.vector(op, target, operands),
            Code::MultiplyAdd(wide) => {
                let op = if wide { A::Fmla64 } else { A::Fmla32 };
                register = self.vector(op, target, &[operands[2], operands[0], operands[1]]);
            }
            Code::VectorLoad(Native::Arm(op), address) => {
                let base = self.indexed(address.scale, operands);
                self.access(op, target, base, address.offset);
            }
            Code::Gather(address, indices) => self.gather(address, indices, target, operands[0]),
            Code::Broadcast(wide) => {
                let scalar = self.loaded(operands[0], SPARE[0]);
                self.put(if wide { A::Dup64 } else { A::Dup32 }, &[target, scalar], 0);
            }
            Code::FirstLane(wide) => {
                let vector = self.loaded(operands[0], SPARE_VECTORS[0]);
                self.put(if wide { A::Umov64 } else { A::Umov32 }, &[target, vector], 0);
            }
            code => unreachable!("{code:?} has no result here"),
        }
        match home {
            Home::Frame(offset) => self.transfer(class, true, register, FRAME, offset),
            _ => self.copy(class, target, register),
        }
    }

    fn effect(&mut self, at: usize, code: Code, operands: &[Reg]) {
        match code {
            Code::Store(address, size) => {
                let (base, value) = (self.indexed(address.scale, operands), self.loaded(operands[2], SPARE[1]));
                self.access([A::Strb, A::Strh, A::StrW, A::StrX][size.ilog2() as usize], value, base, address.offset);
            }
            Code::Increase(address, size) => {
                let (base, amount) = (self.indexed(address.scale, operands), self.loaded(operands[2], SPARE[1]));
                let [load, store] = if size == 8 { [A::LdrX, A::StrX] } else { [A::LdrW, A::StrW] };
                self.access(load, SPARE[2], base, address.offset);
                self.put(A::Add, &[SPARE[2], SPARE[2], amount], WIDE);
                self.access(store, SPARE[2], base, address.offset);
            }
            Code::VectorStore(Native::Arm(op), address) => {
                let (base, value) = (self.indexed(address.scale, operands), self.loaded(operands[2], SPARE_VECTORS[0]));
                self.access(op, value, base, address.offset);
            }
            Code::Prefetch(address) => {
                let base = self.indexed(address.scale, operands);
                self.access(A::Prfm, 0, base, address.offset);
            }
            Code::Fence => self.put(A::Dmb, &[], 0),
            Code::Label(label) => self.labels[label.0 as usize] = self.words.len(),
            Code::Jump(label) => self.jump(None, label),
            Code::Branch(test, wide, label) => {
                self.compare(test, wide, operands[0], operands[1]);
                self.jump(Some(test), label);
            }
            Code::Yield(_) | Code::Switch => {
                self.transfer_live(at, true);
                let start = self.words.len();
                self.put(A::Adr, &[SPARE[0]], 0);
                self.access(A::StrX, SPARE[0], FRAME, frame::RESUME);
                if let Code::Yield(request) = code {
                    self.effect(at, Code::Return(request), &[]);
                } else {
                    self.access(A::LdrX, FRAME, FRAME, frame::NEXT);
                    self.resume();
                }
                self.words[start] |= ((self.words.len() - start) as u32) << 5;
                self.transfer_live(at, false);
            }
            Code::Return(request) => {
                self.constant(0, request.into());
                self.put(A::Ret, &[], 0);
            }
            Code::LoopStart(_) | Code::LoopEnd => {}
            code => unreachable!("{code:?} has a result"),
        }
    }

    fn resume(&mut self) {
        self.access(A::LdrX, SPARE[0], FRAME, frame::RESUME);
        self.put(A::Br, &[SPARE[0]], 0);
    }

    fn transfer_live(&mut self, at: usize, saves: bool) {
        for (class, number, offset) in self.allocation.saved_at(at, self.listing.isa) {
            self.transfer(class, saves, number, FRAME, offset);
        }
    }

    fn scalar(&mut self, op: Scalar, wide: bool, target: u8, operands: &[Reg]) {
        let (a, width) = (self.loaded(operands[0], SPARE[0]), width(wide));
        let general = match (op, operands.get(1).and_then(|&b| self.small(b))) {
            (Scalar::Add, Some(constant)) => return self.put(A::AddConstant, &[target, a], width | constant),
            (Scalar::Subtract, Some(constant)) => return self.put(A::SubConstant, &[target, a], width | constant),
            (Scalar::SignExtend, _) => return self.put(A::Sxtw, &[target, a], 0),
            (Scalar::Truncate, _) => return self.put(A::Orr, &[target, ZERO, a], 0),
            (Scalar::TrailingZeros, _) => {
                self.put(A::Rbit, &[target, a], width);
                return self.put(A::Clz, &[target, target], width);
            }
            (Scalar::ClearLowestBit, _) => {
                self.put(A::SubConstant, &[SPARE[1], a], width | 1 << 10);
                return self.put(A::And, &[target, a, SPARE[1]], width);
            }
            (Scalar::Add, _) => A::Add,
            (Scalar::Subtract, _) => A::Sub,
            (Scalar::Multiply, _) => A::Mul,
            (Scalar::Divide, _) => A::Udiv,
            (Scalar::DivideSigned, _) => A::Sdiv,
            (Scalar::MultiplyHigh, _) => A::Umulh,
            (Scalar::And, _) => A::And,
            (Scalar::Or, _) => A::Orr,
            (Scalar::Xor, _) => A::Eor,
            (Scalar::ShiftLeft, _) => A::Lsl,
            (Scalar::ShiftRight, _) => A::Lsr,
            (Scalar::ShiftSigned, _) => A::Asr,
        };
        let b = self.loaded(operands[1], SPARE[1]);
        self.put(general, &[target, a, b], width);
    }

    /// Gives the register that has the result.
    fn vector(&mut self, op: A, mut target: u8, operands: &[Reg]) -> u8 {
        let (tied, read) = operands.split_at((op.operands()[0] == b't').into());
        let mut registers = [ZERO; 3];
        for (position, &operand) in (1..).zip(read) {
            registers[position] = self.loaded(operand, SPARE_VECTORS[position]);
        }
        if let &[tied] = tied {
            if registers[1..].contains(&target) && self.listing.home(tied) != Home::Register(target) {
                target = SPARE_VECTORS[0];
            }
            self.load_into(target, tied);
        }
        registers[0] = target;
        self.put(op, &registers, 0);
        target
    }

    fn gather(&mut self, address: Address, indices: usize, target: u8, base: Reg) {
        self.locate(SPARE[0], address, &[base, Reg::ZERO]);
        let [first, later] = if address.scale == 8 { [A::LdrD, A::LoadLane64] } else { [A::LdrS, A::LoadLane32] };
        for (lane, word) in (0..4).step_by(address.scale / 4).enumerate() {
            self.access(A::LdrW, SPARE[1], FRAME, indices + 4 * lane);
            self.put(A::Add, &[SPARE[1], SPARE[0], SPARE[1]], WIDE | address.scale.ilog2() << 10);
            self.put(if lane == 0 { first } else { later }, &[target, SPARE[1]], word >> 1 << 30 | (word & 1) << 12);
        }
    }
}
