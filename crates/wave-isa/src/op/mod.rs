//! What the table says about each instruction, and the ways to look it up.

#[macro_use]
mod define;
mod evaluate;
mod table;

use std::sync::LazyLock;

pub use evaluate::{Function, Lane, Visitor};
pub use table::Op;

use crate::{DType, Type, Version};

/// One row of the instruction table.
#[derive(Debug)]
pub struct OpInfo {
    /// The name in assembly.
    pub mnemonic: &'static str,
    /// Bits 31:24 of the first word.
    pub opcode: u8,
    /// Bits 7:4 of the first word.
    pub modifier: u8,
    /// The group that the specification and the conformance report put it in.
    pub category: Category,
    /// The first container version in which it is written.
    pub since: Version,
    /// The operands, in the order of assembly text. The result, if any, is first.
    pub operands: &'static [Operand],
    /// What it does.
    pub action: Action,
    /// One line of meaning, in terms of the fields A to E.
    pub meaning: &'static str,
}

/// A group of related instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Category {
    Integer,
    Float,
    Bitwise,
    Compare,
    LocalMemory,
    DeviceMemory,
    Atomic,
    Wave,
    Control,
    Sync,
    Conversion,
    /// Moves, special registers, parameters and spill slots.
    Register,
    Matrix,
}

/// One operand: where it is encoded, and what it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// Where it is encoded.
    pub slot: Slot,
    /// What it means.
    pub kind: Kind,
}

/// A place in the instruction words. `A` and `B` are in the first word, and the rest in the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Slot {
    A,
    B,
    C,
    D,
    E,
    /// The scope: bits 1:0.
    S,
    /// The whole second word.
    I,
}

/// What an operand's number stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A register that is written.
    Def(Ty),
    /// A 32-bit register that is written, unless it is `r0`; it may be left out of assembly text.
    OptionalDef,
    /// A register that is read.
    Use(Ty),
    /// A [`Special`](crate::Special) register.
    Special,
    /// A [`Scope`](crate::Scope).
    Scope,
    /// 32 literal bits.
    Immediate,
    /// The position of an instruction in the kernel.
    Label,
    /// One of the kernel's arrays.
    Array,
    /// One of the kernel's parameters.
    Param,
    /// An axis of the array, or of the launch.
    Axis,
    /// A [`DType`].
    DType,
    /// One of the kernel's messages.
    Message,
    /// A spill slot.
    SpillSlot,
    /// A 4×4 tile, spelled like a register.
    Tile,
}

/// The type of a register operand. [`Kernel::operand_type`](crate::Kernel::operand_type) resolves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    /// Always this type.
    Fixed(Type),
    /// Four consecutive 32-bit registers.
    Quad,
    /// The element type of the array operand.
    Element,
    /// The kernel's index type; `i32` where the array operand is not an argument.
    Index,
    /// The type that the [`Kind::DType`] operand names.
    Stated,
}

/// A byte-addressed memory of a kernel with the flat convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Space {
    Local,
    Device,
}

/// How an atomic combines its operand with memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum AtomicOp {
    Add,
    Sub,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exchange,
    /// Takes the expected bits, then the new value.
    Cas,
}

/// How a wave reduction combines lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ReduceOp {
    Add,
    Min,
    Max,
}

/// Which lane a shuffle reads, given its operand. The arithmetic is unsigned and does not wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    /// The operand.
    Index,
    /// This lane minus the operand.
    Up,
    /// This lane plus the operand.
    Down,
    /// This lane xor the operand.
    Xor,
    /// The operand of the lowest active lane.
    Broadcast,
}

/// The direction of a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Order {
    Acquire,
    Release,
    AcqRel,
}

/// An operation on a thread's own 4×4 `f32` tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TileOp {
    LoadA,
    LoadB,
    StoreC,
    Compute,
}

/// What an instruction does, for those who execute or translate it. The table's rows give the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Action {
    /// A function of its operands alone: see [`Op::evaluate`] and [`Op::visit`].
    Pure,
    Constant,
    ReadSpecial,
    GlobalId,
    Param,
    Dim,
    Stride,
    SpillLoad,
    SpillStore,
    /// A load of this many bytes from a byte address.
    FlatLoad(Space, u8),
    /// A store of this many bytes to a byte address.
    FlatStore(Space, u8),
    /// An atomic on a `u32` at a byte address.
    FlatAtomic(Space, AtomicOp),
    Load,
    Store,
    Atomic(AtomicOp),
    /// A bounds check on an index of this type.
    Check(DType),
    Assert,
    Print,
    Shuffle(Shuffle),
    Ballot,
    Any,
    All,
    /// On the stated type, or on `u32` if there is none.
    Reduce(ReduceOp),
    /// On the stated type, or on `u32` if there is none.
    Scan,
    /// Taken by lanes whose predicate has this value.
    If(bool),
    Else,
    EndIf,
    Loop,
    /// Taken by lanes whose predicate has this value.
    Break(bool),
    /// Taken by lanes whose predicate has this value.
    Continue(bool),
    EndLoop,
    Call,
    Return,
    Halt,
    Barrier,
    WaveBarrier,
    Fence(Order),
    Nop,
    Tile(TileOp),
}

impl Op {
    /// Whether it divides integers.
    pub fn is_division(self) -> bool {
        use Op::{Idiv, Imod, Ldiv, Lmod, Udiv, Uldiv, Ulmod, Umod};
        matches!(self, Idiv | Imod | Udiv | Umod | Ldiv | Lmod | Uldiv | Ulmod)
    }

    /// This instruction's row of the table.
    pub fn info(self) -> &'static OpInfo {
        &table::ROWS[self as usize]
    }

    /// The name in assembly.
    pub fn mnemonic(self) -> &'static str {
        self.info().mnemonic
    }

    /// What it does.
    pub fn action(self) -> Action {
        self.info().action
    }

    /// The length of the encoding in 32-bit words.
    pub fn words(self) -> usize {
        if self.info().operands.iter().any(|operand| operand.slot > Slot::B) { 2 } else { 1 }
    }

    /// The instruction with this name.
    pub fn from_mnemonic(mnemonic: &str) -> Option<Self> {
        static SORTED: LazyLock<Vec<Op>> = LazyLock::new(|| {
            let mut ops = Op::ALL.to_vec();
            ops.sort_by_key(|op| op.mnemonic());
            ops
        });
        SORTED.binary_search_by_key(&mnemonic, |op| op.mnemonic()).ok().map(|at| SORTED[at])
    }

    /// The instruction with this encoding.
    pub fn from_encoding(opcode: u8, modifier: u8) -> Option<Self> {
        static BY_ENCODING: LazyLock<Vec<[Option<Op>; 16]>> = LazyLock::new(|| {
            let mut ops = vec![[None; 16]; 256];
            for &op in Op::ALL {
                ops[usize::from(op.info().opcode)][usize::from(op.info().modifier)] = Some(op);
            }
            ops
        });
        *BY_ENCODING[usize::from(opcode)].get(usize::from(modifier))?
    }

    /// The first instruction of the table that does this, among those that name a type if any does.
    pub fn with_action(action: Action) -> Option<Self> {
        let matching = || Self::ALL.iter().copied().filter(move |op| op.action() == action);
        matching().find(|op| op.info().operands.iter().any(|o| o.kind == Kind::DType)).or_else(|| matching().next())
    }

    /// The type of the result, where it is fixed.
    pub fn result_type(self) -> Option<Type> {
        match self.info().operands.first()?.kind {
            Kind::Def(Ty::Fixed(ty)) => Some(ty),
            _ => None,
        }
    }

    /// The types of the registers read, where they are fixed.
    pub fn argument_types(self) -> impl Iterator<Item = Type> {
        self.info().operands.iter().filter_map(|operand| match operand.kind {
            Kind::Use(Ty::Fixed(ty)) => Some(ty),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mnemonics_and_encodings_are_unique() {
        for &op in Op::ALL {
            assert_eq!(Op::from_mnemonic(op.mnemonic()), Some(op));
            assert_eq!(Op::from_encoding(op.info().opcode, op.info().modifier), Some(op));
        }
    }

    #[test]
    fn version_1_has_the_164_original_mnemonics() {
        assert_eq!(Op::ALL.iter().filter(|op| op.info().since == Version::V1).count(), 164);
    }
}
