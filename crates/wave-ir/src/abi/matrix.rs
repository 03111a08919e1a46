//! A device's matrix units, as data.

use wave_isa::DType;

/// The matrix units of a device, with the means of feeding them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Units {
    /// NVIDIA sm_75: `mma.sync` on `f16`, and `ldmatrix`.
    Turing,
    /// NVIDIA sm_80 and later: also `bf16` and `cp.async`.
    Ampere,
    /// NVIDIA sm_89, and all after Hopper: also `mma.sync` on 8-bit floats.
    Ada,
    /// NVIDIA sm_90a: also `wgmma` and the Tensor Memory Accelerator (TMA).
    Hopper,
    /// AMD CDNA 2 and 3: MFMA, in waves of 64.
    Cdna,
    /// AMD RDNA 3: WMMA, in waves of 32.
    Rdna3,
    /// AMD RDNA 4: WMMA whose lanes do not repeat each other's operands.
    Rdna4,
    /// Apple: `simdgroup_matrix`.
    Apple,
    /// Vulkan's cooperative matrices, as they were measured on one device.
    Cooperative(&'static [MatrixUnit]),
}

impl Units {
    /// Whether they are reached through PTX, which has `ldmatrix` for swizzled operands.
    pub fn is_ptx(self) -> bool {
        matches!(self, Self::Turing | Self::Ampere | Self::Ada | Self::Hopper)
    }

    /// Whether they are fed by `cp.async`.
    pub fn copies_ahead(self) -> bool {
        matches!(self, Self::Ampere | Self::Ada)
    }
}

/// The types and sizes of `D[m, n] = C[m, n] + Σ A[m, k] × B[n, k]`, which a wave computes with one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixShape {
    /// Of A and B.
    pub operand: DType,
    /// Of C and D.
    pub accumulator: DType,
    /// The base 2 logarithms of the sizes along m, n and k.
    pub bits: [u8; 3],
}

/// A or B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// It runs along m and k.
    A,
    /// It runs along n and k.
    B,
}

/// One bit of a coordinate of a [`MatrixShape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bit {
    /// Of m.
    M(u8),
    /// Of n.
    N(u8),
    /// Of k.
    K(u8),
    /// Lanes that differ here hold the same elements.
    Same,
}

/// Where a matrix's elements are in a wave's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fragment {
    /// What each bit of the lane's number stands for.
    pub lanes: &'static [Bit],
    /// What each bit of an element's position in its lane stands for.
    pub elements: &'static [Bit],
}

/// One matrix instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixUnit {
    /// What it computes.
    pub shape: MatrixShape,
    /// A and B. One whose layout is not known can only be loaded from shared memory.
    pub operands: [Option<Fragment>; 2],
    /// C and D.
    pub sums: Fragment,
}
