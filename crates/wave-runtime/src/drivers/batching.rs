//! How much work Vulkan and Metal put in one submission.
//!
//! A submission costs far more than a command, so commands are batched. But a watchdog times the whole submission, and
//! AMD's allows 2 s. So a batch also ends once its work may be long. That is a guess from sizes, since the trip count
//! of a loop is not known.

use std::time::Duration;

use wave_isa::ValidKernel;
use wave_isa::launch::Arguments;

use crate::driver::Call;

/// How long a batch that is not full waits for more commands.
pub const LINGER: Duration = Duration::from_micros(100);

const MOST_COMMANDS: u64 = 256;
const MOST_WITH_LOOPS: u64 = 32;
const BYTES_PER_UNIT: u64 = 4 << 20;
/// Also for a device that does not tell how many it has.
const FEWEST_UNITS: u32 = 8;
/// What a thread that has a loop counts as.
const LOOP_BYTES: u64 = 256;

/// The size of a command.
#[derive(Clone, Copy, Default)]
pub struct Work {
    bytes: u64,
    loops: bool,
}

impl Work {
    pub fn of_transfer(bytes: u64) -> Self {
        Self { bytes, loops: false }
    }

    #[inline]
    pub fn of_launch(kernel: &ValidKernel, call: &Call<'_>) -> Self {
        let loops = kernel.summary().repeats || kernel.tiles.is_some();
        let threads = call.geometry.size.into_iter().fold(if loops { LOOP_BYTES } else { 1 }, u64::saturating_mul);
        let bytes = match call.arguments {
            Arguments::Flat { bytes, .. } => bytes.saturating_add(threads),
            Arguments::Named(arguments) => kernel.views(arguments).fold(threads, |sum, (array, rank, view)| {
                let extents = view.shape[..rank].iter().map(|&extent| extent as u64);
                sum.saturating_add(extents.fold(kernel.arrays[array].element.size() as u64, u64::saturating_mul))
            }),
        };
        Self { bytes, loops }
    }
}

/// What the open batch may hold, and what it does.
pub struct Budget {
    whole: u64,
    spent: u64,
}

impl Budget {
    pub fn new(compute_units: u32) -> Self {
        Self { whole: u64::from(compute_units.max(FEWEST_UNITS)) * BYTES_PER_UNIT, spent: 0 }
    }

    /// Counts a command, and says whether the batch is now full.
    #[inline]
    pub fn spend(&mut self, work: Work) -> bool {
        let least = self.whole / if work.loops { MOST_WITH_LOOPS } else { MOST_COMMANDS };
        self.spent = self.spent.saturating_add(work.bytes.max(least));
        self.spent >= self.whole
    }

    pub fn renew(&mut self) {
        self.spent = 0;
    }
}
