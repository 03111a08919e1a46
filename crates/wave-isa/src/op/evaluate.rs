//! Running pure instructions: one value at a time, or as a type that lane loops are compiled for.

use super::Op;
use crate::Type;

/// A Rust type that a pure instruction reads or writes.
pub trait Lane: Copy + Default + 'static {
    /// The registers that hold it.
    const TYPE: Type;
    /// Reads the low bits.
    fn from_bits(bits: u64) -> Self;
    /// The bits, zero-extended.
    fn to_bits(self) -> u64;
}

macro_rules! lanes {
    ($($rust:ty: $ty:ident, |$bits:ident| $from:expr, |$value:ident| $to:expr;)+) => {$(
        impl Lane for $rust {
            const TYPE: Type = Type::$ty;
            #[inline(always)]
            fn from_bits($bits: u64) -> Self {
                $from
            }
            #[inline(always)]
            fn to_bits(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )+};
}

lanes! {
    bool: Pred, |bits| bits & 1 != 0, |value| value.into();
    u32: I32, |bits| bits as u32, |value| value.into();
    i32: I32, |bits| bits as i32, |value| (value as u32).into();
    u64: I64, |bits| bits, |value| value;
    i64: I64, |bits| bits as i64, |value| value as u64;
    f32: F32, |bits| f32::from_bits(bits as u32), |value| f32::to_bits(value).into();
    f64: F64, |bits| f64::from_bits(bits), |value| f64::to_bits(value);
}

/// A pure instruction as a type.
pub trait Function: 'static {
    /// A tuple of the operands.
    type Args;
    /// The result.
    type Result: Lane;
    /// The instruction's meaning.
    fn apply(args: Self::Args) -> Self::Result;
}

/// Receives a pure instruction from [`Op::visit`], by its number of operands.
#[allow(missing_docs)]
pub trait Visitor {
    type Output;
    fn unary<F: Function<Args = (B,)>, B: Lane>(self) -> Self::Output;
    fn binary<F: Function<Args = (B, C)>, B: Lane, C: Lane>(self) -> Self::Output;
    fn ternary<F: Function<Args = (B, C, D)>, B: Lane, C: Lane, D: Lane>(self) -> Self::Output;
    fn quaternary<F: Function<Args = (B, C, D, E)>, B: Lane, C: Lane, D: Lane, E: Lane>(self) -> Self::Output;
}

/// Picks the [`Visitor`] method that suits a tuple of operands.
pub(super) trait Arguments: Sized {
    fn visit<F: Function<Args = Self>, V: Visitor>(visitor: V) -> V::Output;
}

struct Evaluator<'a>(&'a [u64]);

macro_rules! arities {
    ($($method:ident($($lane:ident $at:literal),+))+) => {
        $(impl<$($lane: Lane),+> Arguments for ($($lane,)+) {
            #[inline(always)]
            fn visit<F: Function<Args = Self>, V: Visitor>(visitor: V) -> V::Output {
                visitor.$method::<F, $($lane),+>()
            }
        })+

        impl Visitor for Evaluator<'_> {
            type Output = u64;
            $(fn $method<F: Function<Args = ($($lane,)+)>, $($lane: Lane),+>(self) -> u64 {
                F::apply(($($lane::from_bits(self.0[$at]),)+)).to_bits()
            })+
        }
    };
}

arities! { unary(B 0) binary(B 0, C 1) ternary(B 0, C 1, D 2) quaternary(B 0, C 1, D 2, E 3) }

impl Op {
    /// The result's bits from the operands' bits, or `None` if the instruction is not pure.
    ///
    /// # Panics
    /// If there are fewer arguments than the instruction reads.
    pub fn evaluate(self, arguments: &[u64]) -> Option<u64> {
        self.visit(Evaluator(arguments))
    }
}
