//! Numbers on the host, and their bits on a device.

use std::fmt;

use half::{bf16, f16};
use wave_isa::DType;
use wave_isa::scalar::{decode_float, decode_integer, encode_float};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{f8e4m3fn, f8e5m2, message};

/// A number of no particular width.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool(bool),
    Int(i128),
    Float(f64),
}

impl Scalar {
    /// The value of an element or register of a type.
    pub fn from_bits(bits: u64, dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Bool(dtype.extend(bits) != 0),
            float if float.is_float() => Self::Float(decode_float(bits, float)),
            integer => Self::Int(decode_integer(bits, integer)),
        }
    }

    /// The register bits of this value as a type, converted as a kernel's store would. `None` for an integer that an
    /// integer type cannot hold.
    pub fn to_bits(self, dtype: DType) -> Option<u64> {
        let unsigned_max = (1i128 << dtype.bits()) - 1;
        let (min, max) = if dtype.is_signed() { (!(unsigned_max >> 1), unsigned_max >> 1) } else { (0, unsigned_max) };
        match self {
            Self::Bool(value) => Self::Int(value.into()).to_bits(dtype),
            Self::Int(value) if dtype == DType::Bool => Some((value != 0).into()),
            Self::Float(value) if dtype == DType::Bool => Some((value != 0.0).into()),
            Self::Int(value) if dtype == DType::F64 => Some((value as f64).to_bits()),
            Self::Int(value) if dtype.is_float() => Some(encode_float(round_to_odd(value), dtype)),
            Self::Float(value) if dtype.is_float() => Some(encode_float(value, dtype)),
            Self::Int(value) => (min..=max).contains(&value).then(|| dtype.extend(value as u64)),
            Self::Float(value) => Some(dtype.extend((value as i128).clamp(min, max) as u64)),
        }
    }
}

/// Converts so that a second, coarser rounding gives what a single one would.
fn round_to_odd(value: i128) -> f64 {
    let magnitude = value.unsigned_abs();
    let dropped = (u128::BITS - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let kept = (magnitude >> dropped) | u128::from(magnitude.trailing_zeros() < dropped);
    ((kept << dropped) as f64).copysign(value as f64)
}

/// As Python prints it.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&message::format_number(*self, DType::F64, ""))
    }
}

/// A Rust type that is one of the 15 element types.
pub trait Element: Copy + IntoBytes + Immutable + Into<Scalar> + Send + Sync + sealed::Sealed + 'static {
    /// Which one.
    const DTYPE: DType;

    /// A type of the same size for which any bytes are a value.
    #[doc(hidden)]
    type Stored: Element + FromBytes;

    #[doc(hidden)]
    fn from_stored(stored: Self::Stored) -> Self;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($ty:ident $dtype:ident $kind:ident),+) => {$(
        impl sealed::Sealed for $ty {}

        impl Element for $ty {
            const DTYPE: DType = DType::$dtype;
            type Stored = Self;

            fn from_stored(stored: Self) -> Self {
                stored
            }
        }

        impl From<$ty> for Scalar {
            fn from(value: $ty) -> Self {
                Self::$kind(value.into())
            }
        }
    )+};
}

elements!(
    i8 I8 Int, u8 U8 Int, i16 I16 Int, u16 U16 Int, i32 I32 Int, u32 U32 Int, i64 I64 Int, u64 U64 Int,
    f16 F16 Float, bf16 BF16 Float, f32 F32 Float, f64 F64 Float, f8e4m3fn F8E4M3 Float, f8e5m2 F8E5M2 Float
);

impl sealed::Sealed for bool {}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
    type Stored = u8;

    fn from_stored(stored: u8) -> Self {
        stored != 0
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<usize> for Scalar {
    fn from(value: usize) -> Self {
        Self::Int(value as i128)
    }
}
