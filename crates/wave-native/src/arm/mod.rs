//! AArch64, with NEON.

mod emit;
mod neon;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use emit::emit;
pub(crate) use neon::Neon;
pub(crate) use table::A;

/// The others hold the context, the frame and the constants' address, stand in for values that have no register, or
/// belong to the caller.
pub(crate) const REGISTERS: crate::allocate::Registers = [0x1FFC, 0x1FFF_FFFF, 0];
