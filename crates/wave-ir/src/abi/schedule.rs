//! What a launch settles about a tile kernel.

use wave_isa::tile;

use super::Units;

/// What is known of an array argument. The default knows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ArrayFacts {
    /// An axis whose stride is 1.
    pub unit_axis: Option<u8>,
    /// Each row along that axis starts at a multiple of two to this power of elements; of 16 bytes at most.
    pub row_alignment: u8,
    /// The length of those rows is a multiple of two to this power.
    pub length_alignment: u8,
    /// It is not empty, and its strides are positive.
    pub ascends: bool,
    /// It shares no memory with another array, unless the kernel only reads both.
    pub is_unaliased: bool,
}

/// The choices and facts for which a tile kernel is lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// The base 2 logarithm of each axis's extent.
    pub extents: [u8; tile::AXES],
    /// The threads that hold tiles: a power of two, and whole waves.
    pub threads: u32,
    /// The copies of a loop's staged operands that shared memory holds.
    pub stages: u8,
    /// The matrix units to use.
    pub units: Option<Units>,
    /// Whether it is for a CPU, where a wave's accesses are quick only to one element, or to one run of neighbours.
    pub for_cpu: bool,
    /// Whether products swap A and B, and so compute their transposes.
    pub operands_swapped: bool,
    /// The most shared memory to use.
    pub shared_bytes: u32,
    /// The 32-bit registers of a thread, if the schedule must be fitted to them.
    pub registers: Option<u16>,
    /// Whether it is a persistent kernel, whose workgroups may each run more than one position of the kernel's grid.
    pub persistent: bool,
    /// By array.
    pub arrays: [ArrayFacts; tile::ARRAYS],
}
