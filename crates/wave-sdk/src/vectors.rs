//! The host's twins of the vectors, matrices and quaternions of Rust kernels. They only hold numbers.

use zerocopy::IntoBytes;

use crate::compound::read_number;
use crate::{Compound, DType, Element, Result, Scalar};

macro_rules! vectors {
    ($($(#[$doc:meta])* $name:ident $length:literal { $($part:ident),+ })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[allow(missing_docs)]
        #[repr(C)]
        pub struct $name<T = f32> {
            $(pub $part: T),+
        }

        impl<T> $name<T> {
            /// From its parts.
            pub const fn new($($part: T),+) -> Self {
                Self { $($part),+ }
            }
        }

        impl<T> From<[T; $length]> for $name<T> {
            fn from([$($part),+]: [T; $length]) -> Self {
                Self { $($part),+ }
            }
        }

        impl<T> From<$name<T>> for [T; $length] {
            fn from(vector: $name<T>) -> Self {
                [$(vector.$part),+]
            }
        }

        impl<T: Element> Compound for $name<T> {
            fn fields(all: &mut Vec<(DType, Vec<usize>)>) {
                all.push((T::DTYPE, vec![$length]));
            }

            fn take_apart(&self, visit: &mut impl FnMut(Scalar, &[u8])) {
                $(visit(self.$part.into(), IntoBytes::as_bytes(&self.$part));)+
            }

            fn put_together(next: &mut impl FnMut(&mut [u8])) -> Result<Self> {
                Ok(Self { $($part: read_number(next)),+ })
            }
        }
    )+};
}

vectors! {
    /// A vector of 2.
    Vec2 2 { x, y }
    /// A vector of 3.
    Vec3 3 { x, y, z }
    /// A vector of 4.
    Vec4 4 { x, y, z, w }
    /// A quaternion, whose real part is `w`.
    Quat 4 { x, y, z, w }
}

/// A matrix, row after row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Matrix<T, const ROWS: usize, const COLUMNS: usize>(pub [[T; COLUMNS]; ROWS]);

impl<T: Copy + Default, const ROWS: usize, const COLUMNS: usize> Default for Matrix<T, ROWS, COLUMNS> {
    fn default() -> Self {
        Self([[T::default(); COLUMNS]; ROWS])
    }
}

impl<T: Element, const ROWS: usize, const COLUMNS: usize> Compound for Matrix<T, ROWS, COLUMNS> {
    fn fields(all: &mut Vec<(DType, Vec<usize>)>) {
        all.push((T::DTYPE, vec![ROWS, COLUMNS]));
    }

    fn take_apart(&self, visit: &mut impl FnMut(Scalar, &[u8])) {
        self.0.as_flattened().iter().for_each(|part| visit((*part).into(), IntoBytes::as_bytes(part)));
    }

    fn put_together(next: &mut impl FnMut(&mut [u8])) -> Result<Self> {
        Ok(Self(std::array::from_fn(|_| std::array::from_fn(|_| read_number(next)))))
    }
}

macro_rules! matrices {
    ($($name:ident $rows:literal $columns:literal),+) => {$(
        #[doc = concat!("A matrix of ", $rows, " rows and ", $columns, " columns.")]
        pub type $name<T = f32> = Matrix<T, $rows, $columns>;
    )+};
}

matrices!(Mat22 2 2, Mat23 2 3, Mat24 2 4, Mat32 3 2, Mat33 3 3, Mat34 3 4, Mat42 4 2, Mat43 4 3, Mat44 4 4);
