//! Element types, register types, scopes and special registers.

use std::fmt;

use crate::Op;

/// Defines an enum whose variants are numbered in order and have one spelling each.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $spelling:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name {
            $(#[doc = concat!("`", $spelling, "`")] $variant),+
        }

        impl $name {
            /// Every value, in the order of their numbers.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The spelling in text.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $spelling),+ }
            }

            /// The value with this spelling.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }

            /// The value with this number in a binary.
            pub fn from_code(code: u8) -> Option<Self> {
                Self::ALL.get(usize::from(code)).copied()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

spelled! {
    /// The type of an array element or a scalar parameter.
    ///
    /// A value narrower than 32 bits fills its register: signed integers are sign-extended, the others zero-extended,
    /// and a `bool` is 0 or 1 (any non-zero byte loads as 1).
    DType {
        Bool "bool", I8 "i8", U8 "u8", I16 "i16", U16 "u16", I32 "i32", U32 "u32", I64 "i64", U64 "u64",
        F16 "f16", BF16 "bf16", F32 "f32", F64 "f64", F8E4M3 "f8e4m3fn", F8E5M2 "f8e5m2",
    }
}

impl DType {
    /// Bytes in memory.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Bits in memory.
    pub const fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64) || self.is_float8()
    }

    /// Whether this is one of the 8-bit floats.
    pub const fn is_float8(self) -> bool {
        matches!(self, Self::F8E4M3 | Self::F8E5M2)
    }

    /// For a float narrower than `f32`: the instruction that widens it to that, and the one that rounds back.
    pub const fn conversions(self) -> Option<[Op; 2]> {
        match self {
            Self::F16 => Some([Op::CvtF32F16, Op::CvtF16F32]),
            Self::BF16 => Some([Op::CvtF32Bf16, Op::CvtBf16F32Rn]),
            Self::F8E4M3 => Some([Op::CvtF32E4m3, Op::CvtE4m3F32]),
            Self::F8E5M2 => Some([Op::CvtF32E5m2, Op::CvtE5m2F32]),
            _ => None,
        }
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is an integer type; `bool` is not one.
    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool)
    }

    /// What holds a value of this type in registers.
    pub const fn register(self) -> Type {
        match self {
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::I64 | Self::U64 => Type::I64,
            _ => Type::I32,
        }
    }

    /// The bits of each whole element in some little-endian bytes.
    pub fn elements(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        let bits = |element: &[u8]| element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        bytes.chunks_exact(self.size()).map(bits)
    }

    /// The bits of one of those elements.
    pub fn element_at(self, bytes: &[u8], position: usize) -> Option<u64> {
        self.elements(bytes.chunks_exact(self.size()).nth(position)?).next()
    }

    /// The register contents for an element whose bytes are the low ones of `bits`.
    pub const fn extend(self, bits: u64) -> u64 {
        match self {
            Self::Bool => (bits as u8 != 0) as u64,
            Self::I8 => bits as i8 as u32 as u64,
            Self::I16 => bits as i16 as u32 as u64,
            _ => bits & (u64::MAX >> (64 - self.bits())),
        }
    }
}

spelled! {
    /// How an instruction reads or writes a register. A 64-bit value is in two neighbours, low half first.
    Type { Pred "pred", I32 "i32", I64 "i64", F32 "f32", F64 "f64" }
}

impl Type {
    /// Whether a value takes two general registers.
    pub const fn is_wide(self) -> bool {
        matches!(self, Self::I64 | Self::F64)
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The 32-bit words that a value takes in general registers or spill slots.
    pub const fn words(self) -> u32 {
        if self.is_wide() { 2 } else { 1 }
    }

    /// The highest of its bits, which alone make a float's negative zero.
    pub const fn sign_bit(self) -> u64 {
        self.mask() / 2 + 1
    }

    /// The bits that a value may have set.
    pub const fn mask(self) -> u64 {
        match self {
            Self::Pred => 1,
            Self::I32 | Self::F32 => u32::MAX as u64,
            Self::I64 | Self::F64 => u64::MAX,
        }
    }
}

spelled! {
    /// The threads that an atomic or a fence is coherent with.
    Scope { Wave "wave", Workgroup "workgroup", Device "device", System "system" }
}

spelled! {
    /// A read-only register. Thread ids count within the workgroup, and the grid counts workgroups.
    Special {
        ThreadIdX "sr_thread_id_x", ThreadIdY "sr_thread_id_y", ThreadIdZ "sr_thread_id_z",
        WaveId "sr_wave_id", LaneId "sr_lane_id",
        WorkgroupIdX "sr_workgroup_id_x", WorkgroupIdY "sr_workgroup_id_y", WorkgroupIdZ "sr_workgroup_id_z",
        WorkgroupSizeX "sr_workgroup_size_x", WorkgroupSizeY "sr_workgroup_size_y",
        WorkgroupSizeZ "sr_workgroup_size_z",
        GridSizeX "sr_grid_size_x", GridSizeY "sr_grid_size_y", GridSizeZ "sr_grid_size_z",
        WaveWidth "sr_wave_width", NumWaves "sr_num_waves",
        MmaSupported "sr_mma_supported", MmaM "sr_mma_m", MmaN "sr_mma_n", MmaK "sr_mma_k",
    }
}

impl Special {
    /// The position in the workgroup, by axis.
    pub const THREAD_ID: [Self; 3] = [Self::ThreadIdX, Self::ThreadIdY, Self::ThreadIdZ];
    /// The position of the workgroup, by axis.
    pub const WORKGROUP_ID: [Self; 3] = [Self::WorkgroupIdX, Self::WorkgroupIdY, Self::WorkgroupIdZ];
    /// The size of the workgroup, by axis.
    pub const WORKGROUP_SIZE: [Self; 3] = [Self::WorkgroupSizeX, Self::WorkgroupSizeY, Self::WorkgroupSizeZ];
    /// The number of workgroups, by axis.
    pub const GRID_SIZE: [Self; 3] = [Self::GridSizeX, Self::GridSizeY, Self::GridSizeZ];

    /// The axis that this register describes, if it is one of a triple.
    pub fn axis(self) -> Option<usize> {
        [Self::THREAD_ID, Self::WORKGROUP_ID, Self::WORKGROUP_SIZE, Self::GRID_SIZE]
            .iter()
            .find_map(|triple| triple.iter().position(|&register| register == self))
    }

    /// The value, where it is the same on every device.
    pub const fn constant(self) -> Option<u32> {
        match self {
            Self::MmaSupported => Some(1),
            Self::MmaM | Self::MmaN | Self::MmaK => Some(4),
            _ => None,
        }
    }
}
