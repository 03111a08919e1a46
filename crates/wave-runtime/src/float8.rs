//! The 8-bit floats on the host. Like the 16-bit ones, they convert to and from wider floats.

use std::fmt;

use wave_isa::float8::{E4M3, E5M2};
use zerocopy::{FromBytes, Immutable, IntoBytes};

macro_rules! float8 {
    ($(#[$doc:meta])* $name:ident $format:ident) => {
        $(#[$doc])*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The value that has these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// Its bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest value, as a kernel's cast gives it.
            pub fn from_f32(value: f32) -> Self {
                Self($format.round(value) as u8)
            }

            /// The same value.
            pub fn to_f32(self) -> f32 {
                $format.widen(self.0.into())
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f32().into()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }
    };
}

float8! {
    /// An 8-bit float with 4 significant bits. It has no infinity, and what rounds past 448 is a NaN.
    f8e4m3fn E4M3
}

float8! {
    /// An 8-bit float with the range of `f16` and 3 significant bits.
    f8e5m2 E5M2
}
