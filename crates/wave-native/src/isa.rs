//! The instruction sets that code is generated for.

use crate::allocate::{Allocation, Registers};
use crate::machine::Listing;
use crate::simd::Simd;
use crate::{arm, x86};

/// A processor's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// x86-64 with AVX2, FMA, F16C and BMI2.
    Avx2,
    /// The same, and AVX-512's F, CD, BW, DQ and VL.
    Avx512,
    /// AArch64 with NEON and the LSE atomics.
    Neon,
}

impl Isa {
    /// Each is preferred to those after it.
    pub const ALL: [Self; 3] = [Self::Avx512, Self::Avx2, Self::Neon];

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
        }
    }

    /// Whether this processor has it.
    pub fn is_present(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => {
                use std::arch::is_x86_feature_detected as has;
                has!("avx2") && has!("fma") && has!("f16c") && has!("bmi1") && has!("bmi2")
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                use std::arch::is_x86_feature_detected as has;
                let has_foundation = Self::Avx2.is_present() && has!("avx512f") && has!("avx512cd");
                has_foundation && has!("avx512bw") && has!("avx512dq") && has!("avx512vl")
            }
            #[cfg(target_arch = "aarch64")]
            Self::Neon => std::arch::is_aarch64_feature_detected!("lse"),
            _ => false,
        }
    }

    /// The 32-bit lanes of a vector.
    pub(crate) fn lanes(self) -> usize {
        match self {
            Self::Avx2 => 8,
            Self::Avx512 => 16,
            Self::Neon => 4,
        }
    }

    pub(crate) fn vector_bytes(self) -> usize {
        4 * self.lanes()
    }

    pub(crate) fn simd(self) -> &'static dyn Simd {
        match self {
            Self::Avx2 => &x86::Avx2,
            Self::Avx512 => &x86::Avx512,
            Self::Neon => &arm::Neon,
        }
    }

    pub(crate) fn registers(self) -> Registers {
        if self == Self::Neon { arm::REGISTERS } else { x86::registers(self) }
    }

    /// The constants and then the listing's instructions, and where in those bytes the function is entered.
    pub(crate) fn emit(self, listing: &Listing, allocation: &Allocation) -> (Vec<u8>, usize) {
        if self == Self::Neon { arm::emit(listing, allocation) } else { x86::emit(listing, allocation) }
    }
}
