//! Steps that every GPU driver takes alike.

use std::fmt::Display;

use smallvec::{SmallVec, smallvec};
use wave_ir::abi::Layout;
use wave_isa::ValidKernel;
use zerocopy::IntoBytes;

use crate::driver::Call;
use crate::{Backend, Error, environment};

/// Whether `WAVE_BACKEND` names a backend, which may then run on a CPU.
pub fn is_forced(backend: Backend) -> bool {
    environment::backend().is_ok_and(|chosen| chosen.is_some_and(|(chosen, _)| chosen == backend))
}

pub fn cannot_load(kernel: &ValidKernel, why: impl Display) -> Error {
    Error::Device(format!("kernel '{}' cannot be loaded: {why}", kernel.name))
}

/// The struct that a kernel takes.
#[inline]
pub fn pack(layout: &Layout, call: &Call<'_>) -> SmallVec<[u64; 64]> {
    let mut block: SmallVec<[u64; 64]> = smallvec![0; layout.size() / 8];
    layout.pack(call.geometry, &call.arguments, call.report, call.tag, block[..].as_mut_bytes());
    block
}

/// The bytes of a fill's pattern, as a number.
pub fn pattern_word(pattern: &[u8]) -> u32 {
    pattern.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
}
