//! Lifting byte-addressed memory onto arrays of words, and the 4×4 tiles onto plain arithmetic.

use smallvec::smallvec;
use wave_isa::{Action, Instruction, Op, Scope, Space, TileOp, Type};

use super::Lifter;
use crate::{ArrayId, Builder, Exit, Input, Operation, Value, Values, abi};

impl Lifter<'_> {
    fn memory(&mut self, space: Space) -> Memory<'_> {
        let (array, scope, size) = match space {
            Space::Device => (abi::flat_memory(self.kernel), Scope::Device, self.builder.input(Input::FlatBytes)),
            Space::Local => {
                let size = self.builder.constant(Type::I64, self.kernel.local_bytes().into());
                (ArrayId(abi::report_buffer(self.kernel).0 + 1), Scope::Workgroup, size)
            }
        };
        Memory { builder: self.builder, array, scope, size }
    }

    pub(super) fn zero_local_memory(&mut self) {
        let words = self.kernel.local_bytes().div_ceil(4);
        let Memory { builder, array, .. } = self.memory(Space::Local);
        let (thread, threads) = builder.flat_thread();
        builder.repeat(&[thread], |builder, body, params| {
            let done = builder.with_constant(Op::IcmpGe, params[0], words.into());
            builder.exit_if(done, Exit::Break(body, Values::new()));
            let zero = builder.word(0);
            builder.store(array, params[0], zero);
            smallvec![builder.pure(Op::Iadd, &[params[0], threads])]
        });
        builder.effect(Operation::Barrier, &[]);
    }

    /// Lifts a flat access, and gives the words of its result.
    pub(super) fn flat(&mut self, instruction: &Instruction, args: &[Value]) -> Values {
        match instruction.op.action() {
            Action::FlatLoad(space, bytes) => return self.memory(space).load(args[0], bytes.into()),
            Action::FlatStore(space, bytes) => {
                let words: Vec<Value> = args[1..].iter().flat_map(|&value| self.builder.words(value)).collect();
                self.memory(space).store(args[0], bytes.into(), &words);
            }
            Action::FlatAtomic(space, op) => {
                let mut memory = self.memory(space);
                let aligned = memory.is_aligned(args[0]);
                memory.builder.effect(Operation::Require, &[aligned, args[0]]);
                memory.require(args[0], 4);
                let operands = [&[memory.offset(args[0], 0)], &args[1..]].concat();
                let scope = if space == Space::Local { memory.scope } else { instruction.scope };
                return smallvec![memory.builder.atomic(memory.array, op, scope, &operands)];
            }
            Action::Tile(op) => self.tile(op, instruction, args),
            _ => {}
        }
        Values::new()
    }

    fn tile(&mut self, op: TileOp, instruction: &Instruction, args: &[Value]) {
        let tiles: Vec<usize> = instruction.tiles().into_iter().map(|tile| self.cells.tile(tile)).collect();
        for element in 0..Instruction::TILE_ELEMENTS {
            let (row, column, cell) = (element / 4, element % 4, tiles[tiles.len() - 1] + element);
            let mut value = self.cells.read(self.builder, cell, Type::F32);
            if op == TileOp::Compute {
                for inner in 0..4 {
                    let factors = [tiles[0] + 4 * row + inner, tiles[1] + 4 * inner + column];
                    let factors = factors.map(|cell| self.cells.read(self.builder, cell, Type::F32));
                    let product = self.builder.pure(Op::Fmul, &factors);
                    value = self.builder.pure(Op::Fadd, &[value, product]);
                }
            } else {
                let down = self.builder.with_constant(Op::Imul, args[1], row as u64);
                let start = self.builder.pure(Op::Iadd, &[args[0], down]);
                let address = self.builder.with_constant(Op::Iadd, start, 4 * column as u64);
                if op == TileOp::StoreC {
                    let words = self.builder.words(value);
                    self.memory(Space::Local).store(address, 4, &words);
                } else {
                    value = self.memory(Space::Local).load(address, 4)[0];
                }
            }
            self.cells.write(self.builder, cell, value);
        }
    }
}

struct Memory<'a> {
    builder: &'a mut Builder,
    array: ArrayId,
    scope: Scope,
    /// In bytes; an `I64`.
    size: Value,
}

impl Memory<'_> {
    fn require(&mut self, address: Value, bytes: u64) {
        let start = self.builder.widen(address, Type::I64);
        let end = self.builder.with_constant(Op::Ladd, start, bytes);
        let inside = self.builder.pure(Op::LcmpLe, &[end, self.size]);
        self.builder.effect(Operation::Require, &[inside, address]);
    }

    fn is_aligned(&mut self, address: Value) -> Value {
        let within = self.builder.with_constant(Op::And, address, 3);
        self.builder.with_constant(Op::IcmpEq, within, 0)
    }

    /// The offset of a word, counted from the one that holds an address.
    fn offset(&mut self, address: Value, words: usize) -> Value {
        let first = self.builder.with_constant(Op::Shr, address, 2);
        let offset = self.builder.with_constant(Op::Iadd, first, words as u64);
        self.builder.widen(offset, self.builder.function.offset_type(self.array))
    }

    fn word(&mut self, address: Value, words: usize) -> Value {
        let offset = self.offset(address, words);
        self.builder.load(self.array, offset)
    }

    /// The position of an address in its word, in bits. Shifts ignore the higher ones.
    fn shift(&mut self, address: Value) -> Value {
        self.builder.with_constant(Op::Shl, address, 3)
    }

    /// The 32 bits from bit `shift` of two words, for a shift that is not a multiple of 32.
    fn straddle(&mut self, low: Value, high: Value, shift: Value) -> Value {
        let rest = self.builder.pure(Op::Ineg, &[shift]);
        let parts = [self.builder.pure(Op::Shr, &[low, shift]), self.builder.pure(Op::Shl, &[high, rest])];
        self.builder.pure(Op::Or, &parts)
    }

    fn by_alignment(&mut self, address: Value, mut access: impl FnMut(&mut Memory, bool) -> Values) -> Values {
        let (aligned, array, scope, size) = (self.is_aligned(address), self.array, self.scope, self.size);
        self.builder.branch(aligned, |builder, aligned| access(&mut Memory { builder, array, scope, size }, aligned))
    }

    fn load(&mut self, address: Value, bytes: usize) -> Values {
        self.require(address, bytes as u64);
        if bytes < 4 {
            let mut value = self.builder.word(0);
            for byte in 0..bytes as u64 {
                let address = self.builder.with_constant(Op::Iadd, address, byte);
                let (word, shift) = (self.word(address, 0), self.shift(address));
                let shifted = self.builder.pure(Op::Shr, &[word, shift]);
                let alone = self.builder.with_constant(Op::And, shifted, 0xFF);
                let placed = self.builder.with_constant(Op::Shl, alone, 8 * byte);
                value = self.builder.pure(Op::Or, &[value, placed]);
            }
            return smallvec![value];
        }
        self.by_alignment(address, |memory, aligned| {
            let words: Values = (0..bytes / 4 + usize::from(!aligned)).map(|at| memory.word(address, at)).collect();
            let shift = memory.shift(address);
            if aligned {
                words
            } else {
                words.windows(2).map(|pair| memory.straddle(pair[0], pair[1], shift)).collect()
            }
        })
    }

    /// Changes some bits of a word, while other threads may be changing the rest.
    fn merge(&mut self, offset: Value, mask: Value, bits: Value) {
        self.builder.update(self.array, self.scope, offset, |builder, old| {
            let difference = builder.pure(Op::Xor, &[old, bits]);
            let change = builder.pure(Op::And, &[difference, mask]);
            builder.pure(Op::Xor, &[old, change])
        });
    }

    fn store(&mut self, address: Value, bytes: usize, words: &[Value]) {
        self.require(address, bytes as u64);
        if bytes < 4 {
            for byte in 0..bytes as u64 {
                let address = self.builder.with_constant(Op::Iadd, address, byte);
                let (offset, shift) = (self.offset(address, 0), self.shift(address));
                let unshifted = [self.builder.word(0xFF), self.builder.with_constant(Op::Shr, words[0], 8 * byte)];
                let [mask, bits] = unshifted.map(|value| self.builder.pure(Op::Shl, &[value, shift]));
                self.merge(offset, mask, bits);
            }
            return;
        }
        self.by_alignment(address, |memory, aligned| {
            let (shift, zero, ones) = (memory.shift(address), memory.builder.word(0), memory.builder.word(u32::MAX));
            let back = memory.builder.pure(Op::Ineg, &[shift]);
            for at in 0..words.len() + usize::from(!aligned) {
                let offset = memory.offset(address, at);
                let sides = [at.checked_sub(1), Some(at)].map(|at| words.get(at?).copied());
                if aligned {
                    memory.builder.store(memory.array, offset, words[at]);
                    continue;
                }
                let bits = memory.straddle(sides[0].unwrap_or(zero), sides[1].unwrap_or(zero), back);
                let [low, high] = sides.map(|side| side.map_or(zero, |_| ones));
                let mask = memory.straddle(low, high, back);
                memory.merge(offset, mask, bits);
            }
            Values::new()
        });
    }
}
