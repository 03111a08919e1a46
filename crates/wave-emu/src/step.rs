//! The decoded form of an instruction.

use wave_isa::{AtomicOp, DType, Guard, Op, Order, Scope, Shuffle, Space, Special, TileOp};

use crate::lanes::Compiled;

/// The predicate after those of the instruction set.
pub(crate) const SPARE_PREDICATE: u8 = wave_isa::limits::PREDICATES;
pub(crate) const PREDICATES: usize = SPARE_PREDICATE as usize + 1;

/// What kind of registers an operand is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Shape {
    #[default]
    Absent,
    Predicate,
    Narrow,
    Wide,
    Quad,
}

/// A register operand. Spill slots, tiles and what the launch provides are rows after the general registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub shape: Shape,
    /// The predicate's number, or the first row.
    pub row: u32,
}

impl Place {
    pub fn narrow(row: u32) -> Self {
        Self { shape: Shape::Narrow, row }
    }

    pub fn predicate(number: u8) -> Self {
        Self { shape: Shape::Predicate, row: number.into() }
    }

    /// The rows of general registers that it takes.
    #[inline]
    pub fn rows(self) -> std::ops::Range<usize> {
        let count = match self.shape {
            Shape::Absent | Shape::Predicate => 0,
            Shape::Narrow => 1,
            Shape::Wide => 2,
            Shape::Quad => 4,
        };
        self.row as usize..self.row as usize + count
    }
}

/// A value that the launch provides, in a pair of rows that no instruction writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Provided {
    Constant(u32),
    Special(Special),
    /// The global id of the workgroup's first thread along an axis.
    Origin(usize),
    Param(usize, DType),
    Dim(usize, usize),
    Stride(usize, usize),
}

/// What follows for the result when the operands grow evenly from lane to lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Linearity {
    Unknown,
    /// It grows evenly too, unless both of the first two operands grow.
    Product,
    /// It grows evenly too, unless the second operand grows.
    Shift,
    /// It grows evenly too.
    Sum,
    /// It changes at most once.
    Ordering,
}

/// Which memory an access names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Argument,
    Shared,
    Private,
    Constant,
    Flat(Space),
}

/// A memory access. Its first input is the offset.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub memory: Memory,
    /// The array's position; flat local and flat device memory follow the arrays.
    pub region: u16,
    /// The bytes moved.
    pub size: u8,
    /// The type of the value, or of each half of a 16-byte one.
    pub element: DType,
}

/// What a step does. Targets are positions among the steps.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(crate) enum Work {
    Nothing,
    Constant(u32),
    Pure(Op, Compiled, Linearity),
    /// A pure instruction on predicates alone, as its result for each pair of inputs.
    Logic([[bool; 2]; 2]),
    Load(Access),
    Store(Access),
    Atomic(Access, AtomicOp, Scope),
    /// A bounds check, with the comparison that it makes into the spare predicate.
    Check(DType, Compiled),
    Assert,
    Print,
    Shuffle(Shuffle),
    Ballot,
    /// Whether some active lane's predicate has this value (`any`), or else none has (`all`).
    Vote(bool),
    Reduce(Compiled),
    Scan(Compiled),
    /// Lanes that meet the condition go ahead to the target, and wait there for the others.
    Skip(Option<Guard>, u32),
    /// Enters a loop that has this many others around it.
    Enter(u16),
    /// Goes back to the start of a loop. `suspicion` is how much it looks like a wait for another wave.
    Repeat {
        target: u32,
        depth: u16,
        suspicion: u16,
    },
    Halt,
    /// A barrier inside this many loops.
    Barrier(u16),
    WaveBarrier,
    Fence(Order, Scope),
    /// The first row of each tile is in `inputs` or `result`.
    Tile(TileOp, Access),
}

/// One instruction, ready to run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub work: Work,
    pub guard: Option<Guard>,
    pub result: Place,
    pub inputs: [Place; 4],
    /// Its position in the kernel; past the end for the `halt` that follows the last instruction.
    pub instruction: u32,
    /// The innermost arm, loop body or subroutine around it, as a position in `Code::blocks`.
    pub block: u32,
}
