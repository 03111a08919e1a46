//! Split-K: shares a loop that only accumulates among several workgroups, when a launch has too few tiles to fill a device.
//!
//! Each part runs its share of the iterations, stores its partial tiles in a workspace, and takes a ticket. The
//! workgroup that takes the last one resets it, combines the parts and runs the rest of the program. One workgroup reads
//! slowly, so many parts first meet in clusters, in the same way. No workgroup waits for another, and the order of
//! combining is fixed, so the result does not depend on who finishes first.

mod accumulation;
mod cost;
mod flow;
mod parts;
mod rewrite;
mod workspace;

use wave_isa::tile::{Program, TileType, Value};
use wave_isa::{Binary, Kernel, Module, ValidKernel, Version};

pub use workspace::{SplitLaunch, TICKET_BYTES};

/// A tile kernel whose loop is shared out.
///
/// After the original's parameters it takes the number of parts, the parts in a cluster, an array of `i32` tickets,
/// and an array for each accumulator. The tickets are zero before a launch and after it.
#[derive(Debug)]
pub struct Split {
    binary: Binary,
    /// The position of the loop in the original's outermost body.
    original_loop: usize,
    /// The position of the loop in the new outermost body.
    shared_loop: usize,
    /// The position there of the instruction that counts the whole loop's iterations.
    iterations: usize,
    /// The type of each partial tile, and its axes in the order of its array's.
    partials: Vec<(TileType, Vec<u8>)>,
    /// The axis along which several parts are combined at once. Without one they are combined in ascending order.
    part_axis: Option<u8>,
    /// The arrays that the loop stores to.
    stored: Vec<u8>,
    /// Whether another loop follows, which only one workgroup of each tile runs.
    loops_again: bool,
}

impl Split {
    /// The split form of a kernel, if it has one. A reproducible program has none unless it is marked as split.
    pub fn of(kernel: &ValidKernel) -> Option<Self> {
        let program = kernel.tiles.as_deref()?;
        rewrite::rewrite(kernel, program, &accumulation::find(program)?)
    }

    /// The file that holds the new kernel.
    pub fn binary(&self) -> &Binary {
        &self.binary
    }

    /// The new kernel.
    pub fn kernel(&self) -> &ValidKernel {
        &self.binary.kernels()[0]
    }

    fn has_products(&self) -> bool {
        self.part_axis.is_none()
    }
}

/// The start, end and step of the loop that may be shared out, if there is one.
pub(crate) fn bounds(program: &Program) -> impl Iterator<Item = Value> {
    let shared = accumulation::find(program).map(|candidate| &program.body.code[candidate.position]);
    shared.into_iter().flat_map(|shared| shared.args[..3].iter().copied())
}

/// `None` if the rewrite went past a limit of the format.
fn validated(kernel: Kernel) -> Option<Binary> {
    Binary::from_module(&Module { version: Version::V2, kernels: vec![kernel] }).ok()
}
