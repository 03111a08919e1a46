//! What an instruction of the IR does.

use wave_isa::{AtomicOp, DType, Op, Order, ReduceOp, Scope, Shuffle, Special};

use crate::{Block, Intrinsic};

/// A position in the function's arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArrayId(pub u32);

impl ArrayId {
    /// The position.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A value that is fixed for the life of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Input {
    /// A special register; `I32`.
    Special(Special),
    /// The position in the launch along an axis; of the index type.
    GlobalId(u8),
    /// A scalar parameter, read as a type.
    Param(u8, DType),
    /// The extent of an axis of an array; of the type of its offsets. After lifting, the array is an argument.
    Dim(ArrayId, u8),
    /// The stride of an axis of an array argument; of the index type.
    Stride(ArrayId, u8),
    /// After lifting: the number of threads along an axis; of the index type.
    Size(u8),
    /// After lifting: what a register of a flat kernel starts with; `I32`.
    Register(u8),
    /// After lifting: the size of flat device memory; `I64`.
    FlatBytes,
    /// After lifting: the number by which reports name this kernel; `I32`.
    ReportTag,
}

/// An operation. Each lists its arguments, then its results.
///
/// Elements and parameters have their [`DType::register`] type, so a `bool` element is an `I32`. An offset has the
/// function's index type for an array argument, and is `I32` for any other array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A pure instruction of the table, other than its moves and selects.
    Pure(Op),
    /// After lowering: a pure instruction on the bits of floats, done by its [routine](crate::lower::routine).
    Call(Op),
    /// `condition, a, b → a or b`, of any type.
    Select,
    /// `x →` the same bits: `I32` and `F32`, or `I64` and `F64`.
    Bitcast,
    /// `I64 → I32`.
    Low,
    /// `I64 → I32`.
    High,
    /// `low, high → I64`.
    Pack,
    /// `→ value`. For a target with no `f64`, one of that type is read as `I64`.
    Input(Input),
    /// `offset → element`.
    Load(ArrayId),
    /// After lowering: `offset → element`, as a relaxed atomic.
    AtomicLoad(ArrayId, Scope),
    /// `offset, element →`.
    Store(ArrayId),
    /// After lifting: `offset → elements…`, from that offset on. They take 2, 4, 8 or 16 bytes in all, and their
    /// address is a multiple of that size.
    LoadVector {
        /// An argument or a shared array.
        array: ArrayId,
        /// How many elements: at least 2.
        count: u8,
    },
    /// After lifting: `offset, elements… →`, under the rules of [`Operation::LoadVector`].
    StoreVector {
        /// An argument or a shared array.
        array: ArrayId,
        /// How many elements: at least 2.
        count: u8,
    },
    /// `offset, operand → old`; for compare-and-swap `offset, expected, new → old`.
    Atomic(ArrayId, AtomicOp, Scope),
    /// `index, extent →`: faults unless the index is in range. Both are of this type: `i32`, `u32`, `i64` or `u64`.
    Check {
        /// The array that the report names.
        array: ArrayId,
        /// The axis that the report names.
        axis: u8,
        /// How the report shows the index.
        index: DType,
    },
    /// `condition, values… →`, with this message.
    Assert(u32),
    /// `values… →`, with this message.
    Print(u32),
    /// After lifting: `condition, values… →`; faults with the values unless the condition holds.
    Require,
    /// `I32 value, operand → I32`.
    Shuffle(Shuffle),
    /// `condition → I64`.
    Ballot,
    /// `condition → Pred`.
    Any,
    /// `condition → Pred`.
    All,
    /// `value → value`, of a 32-bit or 64-bit type. After lowering it also takes `members`.
    Reduce(ReduceOp, DType),
    /// `value → value`: the exclusive prefix sum.
    Scan(DType),
    /// After lowering: `I32 value, operand, members → I32`. Undefined if the lane read is inactive or absent.
    RawShuffle(Shuffle),
    /// After lowering: `condition, members → mask`.
    RawBallot,
    /// A workgroup barrier.
    Barrier,
    /// After lowering: a workgroup barrier that threads may reach apart, or at different instructions.
    DivergentBarrier,
    /// A wave barrier. After lowering it takes `members`.
    WaveBarrier,
    /// A fence.
    Fence(Order, Scope),
    /// In a lowered tile kernel: an instruction of the target's own.
    Intrinsic(Intrinsic),
    /// `condition →` what the arm yields.
    If {
        /// Runs where the condition is true.
        then: Block,
        /// Runs where it is false.
        otherwise: Block,
    },
    /// `first values of the body's parameters… →` what a break gives. A loop that never continues is a plain scope.
    Loop(Block),
}

impl Operation {
    /// Whether the results depend on the arguments alone, so that it may be repeated, moved or dropped.
    pub fn is_pure(self) -> bool {
        use Operation::*;
        matches!(self, Pure(_) | Call(_) | Select | Bitcast | Low | High | Pack | Input(_))
    }

    /// Whether it divides integers.
    pub fn is_division(self) -> bool {
        matches!(self, Self::Pure(op) if op.is_division())
    }

    /// Whether it involves the other active lanes.
    pub fn is_wave(self) -> bool {
        use Operation::*;
        matches!(self, Shuffle(_) | Ballot | Any | All | Reduce(..) | Scan(_) | RawShuffle(_) | RawBallot | WaveBarrier)
    }

    /// Whether it can end the thread with a fault.
    pub fn can_fault(self) -> bool {
        matches!(self, Self::Check { .. } | Self::Assert(_) | Self::Require)
    }

    /// Whether a load after it may see something that one before it did not.
    pub(crate) fn changes_memory(self) -> bool {
        use Operation::*;
        self.written_array().is_some()
            || matches!(self, AtomicLoad(..) | Barrier | DivergentBarrier | WaveBarrier | Fence(..) | Intrinsic(_))
    }

    /// The array whose elements it reads or writes, unless it is an intrinsic.
    pub fn accessed_array(self) -> Option<ArrayId> {
        match self {
            Self::Load(array) | Self::AtomicLoad(array, _) | Self::LoadVector { array, .. } => Some(array),
            _ => self.written_array(),
        }
    }

    /// The array that it names, unless it is an intrinsic.
    pub(crate) fn array_mut(&mut self) -> Option<&mut ArrayId> {
        use Operation::*;
        match self {
            Load(array) | AtomicLoad(array, _) | Store(array) | Atomic(array, ..) | Check { array, .. } => Some(array),
            LoadVector { array, .. } | StoreVector { array, .. } => Some(array),
            Input(self::Input::Dim(array, _) | self::Input::Stride(array, _)) => Some(array),
            _ => None,
        }
    }

    /// The array that it stores to, plainly or atomically.
    pub fn written_array(self) -> Option<ArrayId> {
        match self {
            Self::Store(array) | Self::StoreVector { array, .. } | Self::Atomic(array, ..) => Some(array),
            _ => None,
        }
    }

    /// Whether it must run even if its results are unused. Control flow is judged by what it holds.
    pub fn has_effect(self) -> bool {
        self.changes_memory() || self.can_fault() || matches!(self, Self::Print(_))
    }

    /// The blocks that it holds.
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        let blocks = match self {
            Self::If { then, otherwise } => [Some(then), Some(otherwise)],
            Self::Loop(body) => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }
}
