//! The agreement between translators and drivers: what a kernel is specialised on, how its arguments are laid out,
//! and how it reports to the host.

mod coarsening;
mod layout;
mod matrix;
pub mod report;
mod schedule;
mod variant;

pub use coarsening::{Alignment, Coarsening, VECTOR_BYTES};
pub use layout::{Field, Layout, Source};
pub use matrix::{Bit, Fragment, MatrixShape, MatrixUnit, Operand, Units};
pub use schedule::{ArrayFacts, Schedule};
pub use variant::{Magnitudes, Variant};

use wave_isa::Kernel;

use crate::ArrayId;

/// The start of a kernel's name, with an underscore for whatever is not an ASCII letter or digit.
pub fn plain_name(name: &str) -> String {
    name.chars().take(200).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

/// The `u32` array that lifting adds for flat device memory. It is empty and unused in a kernel with named arguments.
pub fn flat_memory(kernel: &Kernel) -> ArrayId {
    ArrayId(kernel.arrays.len() as u32)
}

/// The `u32` array that lifting adds for the [`report`] buffer.
pub fn report_buffer(kernel: &Kernel) -> ArrayId {
    ArrayId(kernel.arrays.len() as u32 + 1)
}
