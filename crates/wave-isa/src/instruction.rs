//! One decoded instruction.

use crate::{Action, DType, Kind, Op, Scope, Slot, TileOp};

/// Restricts an instruction to the lanes where a predicate has a given value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    /// The predicate register.
    pub predicate: u8,
    /// The value that lets a lane through.
    pub when: bool,
}

/// An instruction with its operands. Those that the instruction does not have are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// Which instruction.
    pub op: Op,
    /// The lanes it applies to, if not all active ones.
    pub guard: Option<Guard>,
    /// Fields A to E.
    pub fields: [u8; 5],
    /// The scope of an atomic or a fence.
    pub scope: Scope,
    /// An immediate, a message, a spill slot, or the position of the instruction that is called.
    pub immediate: u32,
}

impl Instruction {
    /// The elements of one of the 4×4 tiles that the matrix instructions of a thread name.
    pub const TILE_ELEMENTS: usize = 16;

    /// The bank (a, b or c) and number of each such tile that it names. It writes the last, unless it is a store.
    pub fn tiles(&self) -> Vec<(u8, u8)> {
        let [a, b, c, ..] = self.fields;
        match self.op.action() {
            Action::Tile(TileOp::LoadA) => vec![(0, a)],
            Action::Tile(TileOp::LoadB) => vec![(1, a)],
            Action::Tile(TileOp::StoreC) => vec![(2, c)],
            Action::Tile(TileOp::Compute) => vec![(0, a), (1, b), (2, c)],
            _ => Vec::new(),
        }
    }

    /// An unguarded instruction from its operands in the order of assembly text.
    ///
    /// # Panics
    /// If their number is wrong, or one does not fit its slot.
    pub fn new(op: Op, operands: &[u32]) -> Self {
        let slots = op.info().operands;
        assert_eq!(slots.len(), operands.len(), "operands of {}", op.mnemonic());
        let mut instruction = Self { op, guard: None, fields: [0; 5], scope: Scope::Wave, immediate: 0 };
        for (operand, &value) in slots.iter().zip(operands) {
            match operand.slot {
                Slot::I => instruction.immediate = value,
                Slot::S => instruction.scope = Scope::ALL[value as usize],
                field => instruction.fields[field as usize] = u8::try_from(value).expect("a field holds 8 bits"),
            }
        }
        instruction
    }

    /// The number in a slot.
    pub fn get(&self, slot: Slot) -> u32 {
        match slot {
            Slot::I => self.immediate,
            Slot::S => self.scope as u32,
            field => self.fields[field as usize].into(),
        }
    }

    /// Each operand's kind and number, in the order of assembly text.
    pub fn operands(&self) -> impl Iterator<Item = (Kind, u32)> + '_ {
        self.op.info().operands.iter().map(|operand| (operand.kind, self.get(operand.slot)))
    }

    /// The number of the first operand of this kind.
    pub fn find(&self, kind: Kind) -> Option<usize> {
        self.operands().find(|&(other, _)| other == kind).map(|(_, number)| number as usize)
    }

    /// The type that the instruction names; `u32` for the version 1 forms, which name none.
    pub fn stated_type(&self) -> DType {
        self.find(Kind::DType).and_then(|code| DType::from_code(code as u8)).unwrap_or(DType::U32)
    }
}
