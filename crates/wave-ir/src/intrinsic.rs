//! Instructions of matrix units, asynchronous copies and TMA. Lowering a tile kernel makes them.
//!
//! Each acts on memory or involves a whole wave, so no pass moves, merges or drops one.

use wave_isa::DType;

use crate::ArrayId;
use crate::abi::{MatrixShape, Operand};

/// An operand of [`Intrinsic::WarpgroupMma`] in shared memory: panels of swizzled rows, one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Panels {
    /// Where they are.
    pub array: ArrayId,
    /// The bytes of a row: 32, 64 or 128.
    pub row_bytes: u8,
    /// The rows of a panel.
    pub rows: u16,
    /// Whether the axis that is summed runs across rows, and not along them.
    pub transposed: bool,
}

/// Each lists its arguments, then its results. A word is an `I32` full of narrow elements, the first in its low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// `low, high → word`.
    PackHalves,
    /// `four bytes… → word`.
    PackBytes,
    /// `words of A…, words of B…, elements of C… → elements of D…`: one matrix instruction. On `f64`, every argument is
    /// one element. With cooperative matrices, A and B are one handle each.
    Mma(MatrixShape),
    /// The same for a unit's one instruction on 8-bit floats, of which A and B may have different kinds.
    Float8Mma([DType; 2]),
    /// `offset → handle`: a cooperative matrix from shared memory. The offset is the same in every lane, and it and the
    /// stride are multiples of 16 bytes. A handle is an `I32` that only [`Intrinsic::Mma`] may take.
    LoadOperand {
        /// Where it is.
        array: ArrayId,
        /// The product that it is for.
        shape: MatrixShape,
        /// Its part in that.
        operand: Operand,
        /// The elements from one row to the next.
        stride: u32,
        /// Whether the axis that is summed runs across rows, and not along them.
        transposed: bool,
    },
    /// `elements… → handle`: a cooperative matrix from the lane's share. An `f16` is its bits, and a `bf16` is an `F32`
    /// that is rounded to the nearest.
    MakeOperand(MatrixShape, Operand),
    /// `offset → words…`: one, two or four 8×8 matrices from shared memory. Each eight lanes give the rows of one.
    LoadMatrices {
        /// Where they are.
        array: ArrayId,
        /// Whether each is transposed. Bytes are, in pairs of matrices, whose rows give a word's first and last two
        /// bytes. The pair's two words are then its even and its odd columns.
        transposed: bool,
    },
    /// `offset, words… →`: the reverse of [`Intrinsic::LoadMatrices`], untransposed.
    StoreMatrices(ArrayId),
    /// `offset to, offset from, condition →`: starts a copy of 16 bytes, or of zeros where the condition is false.
    CopyAsync {
        /// A shared array.
        to: ArrayId,
        /// An argument.
        from: ArrayId,
    },
    /// Makes one group of the thread's copies since the last.
    CommitCopies,
    /// Waits until at most this many of the thread's groups of copies are unfinished.
    AwaitCopies(u8),
    /// `offset, count →`: makes a `u64` an mbarrier, whose phases each take this many arrivals.
    MbarrierInit(ArrayId),
    /// `offset →`: arrives at an mbarrier. With a second argument its phase also awaits that many bytes.
    MbarrierArrive(ArrayId),
    /// `offset, parity →`: waits for the end of an mbarrier's phase.
    MbarrierWait(ArrayId),
    /// `offset to, offset of a barrier, positions… →`: starts a TMA copy of a box of a tensor map.
    TmaLoad {
        /// A shared array.
        to: ArrayId,
        /// The mbarriers.
        mbarriers: ArrayId,
        /// A position among the kernel's tensor maps.
        map: u8,
    },
    /// `positions… →`: asks for a box of this tensor map to be brought into the cache.
    TmaPrefetch(u8),
    /// `offset from, positions… →`: the reverse of [`Intrinsic::TmaLoad`], as one group of stores.
    TmaStore {
        /// A shared array.
        from: ArrayId,
        /// A position among the kernel's tensor maps.
        map: u8,
    },
    /// Waits until at most this many of the thread's groups of stores have yet to read shared memory.
    AwaitTmaStores(u8),
    /// Orders the thread's accesses to shared memory before those of TMA and of `WarpgroupMma`.
    FenceAsyncProxy,
    /// `A…, B…, C… → D…`: a warpgroup multiplies blocks of 64 rows, in steps of 32 bytes, and waits for that.
    /// A has an offset, or else four words, for each step of each block; B has an offset for each step.
    WarpgroupMma {
        /// The types of A and B.
        elements: [DType; 2],
        /// The columns.
        columns: u16,
        /// The steps.
        steps: u8,
        /// A, unless it is in registers.
        a: Option<Panels>,
        /// B.
        b: Panels,
    },
    /// A warpgroup gives up registers, down to this many for each thread.
    GiveRegisters(u8),
    /// A warpgroup takes registers, up to this many for each thread.
    TakeRegisters(u8),
    /// `number →`: one of 16 barriers, each for this many threads.
    NamedBarrier(u16),
}
