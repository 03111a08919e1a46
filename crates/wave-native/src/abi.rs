//! The agreement between generated code and its host.
//!
//! The code is one function of a *context*, which a host thread has to itself, and a *frame*, which holds one gang. It
//! returns the position of a [`Request`], and when called again goes on from there.

use wave_ir::{Input, Operation};
use wave_isa::{Op, Type};

use crate::Isa;

/// The instructions between looks at the clock: some tens of microseconds.
pub(crate) const FUEL: u64 = 1 << 16;

/// The bytes before and after a shared array that nothing uses. A gang's inactive lanes may reach into them.
pub(crate) const MARGIN: usize = 64 * 8;

/// How threads are put into gangs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gangs {
    /// 8 to 64, or 1 where vectors do not pay.
    pub lanes: usize,
    /// The kernel cannot tell its workgroups apart, so one call runs gang after gang along a row of the launch.
    /// Otherwise a gang is consecutive threads of a workgroup, and gangs take turns.
    pub by_rows: bool,
    /// The axis that rows lie along.
    pub axis: usize,
    /// A thread may wait for another, so turns end when the fuel does.
    pub may_wait: bool,
    /// A gang does so much between its loads that the processor cannot run ahead to the next one's.
    pub prefetches: bool,
    pub workgroup: [u32; 3],
    pub wave_width: u32,
    /// With fewer host threads than this, one is faster.
    pub fewest_threads: usize,
}

impl Gangs {
    /// Whether a gang's threads differ along one axis alone.
    pub fn are_straight(&self) -> bool {
        self.by_rows || self.workgroup[1..] == [1, 1] || (self.workgroup[0] as usize).is_multiple_of(self.lanes)
    }

    /// The axes, from the one that tasks count along first.
    pub fn axes(&self) -> [usize; 3] {
        [[0, 1, 2], [1, 0, 2], [2, 1, 0]][self.axis]
    }

    /// The gangs of a task.
    pub fn count(&self) -> usize {
        if self.by_rows { 1 } else { (self.workgroup.iter().product::<u32>() as usize).div_ceil(self.lanes) }
    }

    /// A bit for each lane.
    pub fn everyone(&self) -> u64 {
        u64::MAX >> (64 - self.lanes)
    }

    /// Where a row is in a frame. It has room for a 64-bit value in each lane; narrower values lie together.
    pub fn row(&self, row: usize) -> usize {
        frame::ROWS + row * 8 * self.lanes.max(8)
    }
}

/// Why the code has returned.
#[derive(Clone, Debug)]
pub(crate) enum Request {
    Done,
    /// The fuel has run out.
    Poll,
    /// Apply an instruction to the first group of lanes in rows 0 onwards, and leave the results in row 0.
    Evaluate(Op),
    /// The lanes of [`frame::LANES`] fault or print, with values of these types in rows 0 onwards.
    Report {
        instruction: usize,
        operation: Operation,
        types: Vec<Type>,
    },
    /// The lowest of those lanes would have left an array, at [`frame::OFFSET`]. It must not be resumed.
    Outside {
        instruction: usize,
        array: usize,
    },
}

/// What the host needs to know of a translation.
#[derive(Debug)]
pub(crate) struct Interface {
    pub isa: Isa,
    pub gangs: Gangs,
    pub requests: Vec<Request>,
    /// What the context holds after its arrays.
    pub inputs: Vec<Input>,
    /// The declarations of the lifted kernel's arrays.
    pub arrays: Vec<wave_isa::Array>,
    /// For each, the array whose memory it is in.
    pub roots: Vec<usize>,
    pub frame_bytes: usize,
}

/// Positions among the context's 64-bit words.
pub(crate) mod context {
    /// Not 0 while no other thread of the process runs a kernel.
    pub const ALONE: usize = 0;
    /// By axis, the global id of the workgroup's first thread, or of the row's.
    pub const ORIGIN: usize = 1;
    pub const WORKGROUP: usize = 4;
    /// The global id just past the row.
    pub const END: usize = 7;
    /// The address of the frame whose turn it is.
    pub const FRAME: usize = 8;
    /// The gangs of the workgroup that have not ended.
    pub const UNFINISHED: usize = 9;
    /// If gangs may wait for each other: those at a barrier, and the barriers that have been passed.
    pub const ARRIVED: usize = 10;
    pub const ROUND: usize = 11;
    /// What the last gang left for the next.
    pub const FUEL: usize = 12;

    /// The words of one array.
    #[derive(Clone, Copy)]
    pub enum Field {
        /// The address of offset 0.
        Base,
        /// The lowest offset.
        First,
        /// The number of offsets.
        Count,
        /// The number of offsets from which there is an element for every lane.
        Runs,
        /// Of the offsets that an `i32` can hold: the first, its address, their number, and that less one.
        NearFirst,
        NearBase,
        NearCount,
        NearLast,
    }

    pub const fn array(array: usize, field: Field) -> usize {
        13 + 8 * array + field as usize
    }

    pub const fn input(arrays: usize, input: usize) -> usize {
        array(arrays, Field::Base) + input
    }
}

/// Byte offsets in a frame. Private arrays follow the rows, and then values that have no register.
pub(crate) mod frame {
    /// The address at which to go on.
    pub const RESUME: usize = 0;
    /// The lanes that start, and then those that a request is about.
    pub const LANES: usize = 8;
    pub const OFFSET: usize = 16;
    /// The lane of its wave that the gang starts at.
    pub const FIRST_LANE: usize = 24;
    /// When running by rows, the global id along the row of the gang that a request is about.
    pub const COLUMN: usize = 32;
    /// The address of the next frame of the ring.
    pub const NEXT: usize = 40;
    /// Registers, during a request or another gang's turn.
    pub const SAVED: usize = 64;
    /// For each axis, the position in the workgroup of each of 64 lanes, in 32 bits.
    pub const THREAD_IDS: usize = SAVED + 32 * 64 + 24 * 8;
    pub const ROWS: usize = THREAD_IDS + 3 * 256;
    pub const ROW_COUNT: usize = wave_isa::limits::MESSAGE_VALUES;
}
