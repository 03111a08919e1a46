//! The block sizes that products choose among, by kind of matrix unit.
//!
//! Large blocks reuse their operands best, and small ones fill a device that would otherwise idle. The planner takes
//! the one with the least `waves of workgroups × elements of a block / efficiency`.
//!
//! Most efficiencies in [`PADDED`] are from a product of 4096 cubed, through Vulkan on an H200. The rest are estimates,
//! and none was checked on an AMD or Apple GPU. To test one, pin its extents with constraints, and time a product that fills the device.

/// A tile configuration for a product. Its sizes are powers of two.
#[derive(Clone, Copy)]
pub(crate) struct Blocking {
    /// M.
    pub rows: u16,
    /// N. Chained products ignore it.
    pub columns: u16,
    /// K, for one iteration.
    pub depth: u16,
    /// The threads that hold the block, unless the matrix unit or a larger tile decides.
    pub threads: u16,
    /// The depth of the pipeline, as far as shared memory allows.
    pub stages: u8,
    /// The throughput of a compute unit, relative to the other rows of its table.
    pub efficiency: f64,
}

/// `wgmma`, fed by TMA. A warpgroup takes 64 rows, so 128 rows have two consumers.
pub(crate) const HOPPER: &[Blocking] = &[
    Blocking { rows: 128, columns: 256, depth: 64, threads: 256, stages: 4, efficiency: 1.0 },
    Blocking { rows: 128, columns: 128, depth: 64, threads: 256, stages: 6, efficiency: 0.88 },
    Blocking { rows: 128, columns: 64, depth: 64, threads: 256, stages: 8, efficiency: 0.62 },
    Blocking { rows: 64, columns: 128, depth: 64, threads: 128, stages: 8, efficiency: 0.6 },
    Blocking { rows: 64, columns: 64, depth: 128, threads: 128, stages: 8, efficiency: 0.42 },
    Blocking { rows: 64, columns: 32, depth: 128, threads: 128, stages: 8, efficiency: 0.25 },
];

/// The same, where one product's result is an operand of the next, as in attention.
pub(crate) const HOPPER_CHAINED: &[Blocking] = &[
    Blocking { rows: 128, columns: 128, depth: 128, threads: 256, stages: 3, efficiency: 1.0 },
    Blocking { rows: 128, columns: 64, depth: 64, threads: 256, stages: 4, efficiency: 0.85 },
    Blocking { rows: 64, columns: 64, depth: 64, threads: 128, stages: 4, efficiency: 0.55 },
];

/// `mma.sync`.
pub(crate) const MATRIX: &[Blocking] = &[
    Blocking { rows: 128, columns: 128, depth: 32, threads: 128, stages: 4, efficiency: 1.0 },
    Blocking { rows: 128, columns: 64, depth: 32, threads: 128, stages: 4, efficiency: 0.8 },
    Blocking { rows: 64, columns: 64, depth: 32, threads: 128, stages: 4, efficiency: 0.6 },
    Blocking { rows: 32, columns: 32, depth: 64, threads: 128, stages: 4, efficiency: 0.3 },
];

/// The same, for chained products.
pub(crate) const MATRIX_CHAINED: &[Blocking] = &[
    Blocking { rows: 128, columns: 64, depth: 64, threads: 256, stages: 2, efficiency: 1.0 },
    Blocking { rows: 64, columns: 64, depth: 64, threads: 128, stages: 2, efficiency: 0.9 },
    Blocking { rows: 64, columns: 32, depth: 32, threads: 128, stages: 2, efficiency: 0.7 },
];

/// Every other matrix unit, whose operands pass through registers. Threads count for waves of up to 32.
///
/// NVIDIA's Vulkan compiler does not overlap a workgroup's loads with its products, so a second stage would only keep out
/// another workgroup.
pub(crate) const PADDED: &[Blocking] = &[
    Blocking { rows: 128, columns: 128, depth: 32, threads: 128, stages: 1, efficiency: 1.0 },
    Blocking { rows: 128, columns: 256, depth: 32, threads: 256, stages: 2, efficiency: 0.89 },
    Blocking { rows: 128, columns: 128, depth: 64, threads: 256, stages: 2, efficiency: 0.86 },
    Blocking { rows: 128, columns: 64, depth: 32, threads: 128, stages: 1, efficiency: 0.75 },
    Blocking { rows: 128, columns: 128, depth: 32, threads: 256, stages: 1, efficiency: 0.63 },
    Blocking { rows: 128, columns: 64, depth: 32, threads: 256, stages: 1, efficiency: 0.62 },
    Blocking { rows: 64, columns: 64, depth: 32, threads: 128, stages: 1, efficiency: 0.6 },
    Blocking { rows: 64, columns: 64, depth: 32, threads: 256, stages: 1, efficiency: 0.52 },
    Blocking { rows: 32, columns: 32, depth: 64, threads: 128, stages: 2, efficiency: 0.3 },
];

/// The same, for chained products. A wave with 32 rows uses each operand that it reads twice.
pub(crate) const PADDED_CHAINED: &[Blocking] = &[
    Blocking { rows: 64, columns: 32, depth: 32, threads: 128, stages: 1, efficiency: 1.05 },
    Blocking { rows: 128, columns: 64, depth: 64, threads: 256, stages: 2, efficiency: 1.0 },
    Blocking { rows: 128, columns: 32, depth: 32, threads: 128, stages: 2, efficiency: 0.95 },
    Blocking { rows: 64, columns: 64, depth: 64, threads: 128, stages: 2, efficiency: 0.9 },
    Blocking { rows: 128, columns: 32, depth: 32, threads: 256, stages: 2, efficiency: 0.85 },
    Blocking { rows: 64, columns: 32, depth: 32, threads: 128, stages: 2, efficiency: 0.8 },
    Blocking { rows: 64, columns: 16, depth: 16, threads: 128, stages: 2, efficiency: 0.55 },
    Blocking { rows: 64, columns: 32, depth: 32, threads: 256, stages: 2, efficiency: 0.5 },
    Blocking { rows: 32, columns: 32, depth: 32, threads: 256, stages: 2, efficiency: 0.3 },
];

/// `mma.sync` on `f64`, whose sums take two registers each.
pub(crate) const DOUBLE: &[Blocking] = &[
    Blocking { rows: 128, columns: 128, depth: 16, threads: 256, stages: 4, efficiency: 1.0 },
    Blocking { rows: 128, columns: 64, depth: 16, threads: 128, stages: 3, efficiency: 0.97 },
    Blocking { rows: 64, columns: 64, depth: 16, threads: 128, stages: 3, efficiency: 0.85 },
    Blocking { rows: 32, columns: 32, depth: 32, threads: 128, stages: 3, efficiency: 0.45 },
];

/// A block of `fma` in each thread. The first is for NVIDIA alone, whose threads can have 255 registers.
pub(crate) const PLAIN: &[Blocking] = &[
    Blocking { rows: 256, columns: 128, depth: 8, threads: 256, stages: 2, efficiency: 1.06 },
    Blocking { rows: 128, columns: 128, depth: 16, threads: 256, stages: 2, efficiency: 1.0 },
    Blocking { rows: 128, columns: 64, depth: 16, threads: 128, stages: 2, efficiency: 0.9 },
    Blocking { rows: 64, columns: 64, depth: 16, threads: 256, stages: 2, efficiency: 0.65 },
    Blocking { rows: 32, columns: 32, depth: 32, threads: 256, stages: 2, efficiency: 0.3 },
];

/// The same, where a thread has too few registers for 64 sums.
pub(crate) const PLAIN_SMALL: &[Blocking] = &[
    Blocking { rows: 128, columns: 64, depth: 16, threads: 256, stages: 2, efficiency: 0.8 },
    Blocking { rows: 64, columns: 64, depth: 16, threads: 128, stages: 2, efficiency: 0.7 },
    Blocking { rows: 64, columns: 64, depth: 16, threads: 256, stages: 2, efficiency: 0.65 },
    Blocking { rows: 32, columns: 32, depth: 32, threads: 256, stages: 2, efficiency: 0.3 },
];

/// `fma` for chained products.
pub(crate) const PLAIN_CHAINED: &[Blocking] = &[
    Blocking { rows: 64, columns: 64, depth: 64, threads: 256, stages: 1, efficiency: 1.0 },
    Blocking { rows: 32, columns: 32, depth: 32, threads: 256, stages: 1, efficiency: 0.6 },
];

/// A CPU's vectors. A wave's share of B stays in the first-level cache, and the whole block in the second.
pub(crate) const CPU: &[Blocking] = &[
    Blocking { rows: 128, columns: 64, depth: 128, threads: 1024, stages: 1, efficiency: 1.0 },
    Blocking { rows: 64, columns: 32, depth: 128, threads: 256, stages: 1, efficiency: 0.7 },
];

/// The same for threads with half as many sums. The depth decides the bits, so it is that of [`CPU`].
pub(crate) const CPU_SMALL: &[Blocking] = &[
    Blocking { rows: 64, columns: 64, depth: 128, threads: 1024, stages: 1, efficiency: 1.0 },
    Blocking { rows: 64, columns: 32, depth: 128, threads: 512, stages: 1, efficiency: 0.7 },
];
