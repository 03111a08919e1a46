//! x86-64, with AVX2 or AVX-512.

mod avx2;
mod avx512;
mod common;
mod emit;
mod encode;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use avx2::Avx2;
pub(crate) use avx512::Avx512;
pub(crate) use emit::emit;
pub(crate) use table::X;

use crate::Isa;
use crate::allocate::Registers;

/// The others hold the context, the frame and the stack, or stand in for values that have no register.
pub(crate) fn registers(isa: Isa) -> Registers {
    [0xFF28, if isa == Isa::Avx512 { 0xFFFF_1FFF } else { 0x1FFF }, 0x7E]
}
