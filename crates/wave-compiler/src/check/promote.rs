//! The type that numbers take when they meet.

use std::ops::RangeInclusive;

use wave_isa::DType;
use wave_isa::scalar::{decode_float, encode_float};

use super::Flow;
use super::value::Value;

/// Float beats integer, wider beats narrower, and at equal width unsigned wins.
pub(crate) fn promote(a: DType, b: DType) -> DType {
    match (a, b) {
        (DType::F16, DType::BF16) | (DType::BF16, DType::F16) => DType::F32,
        _ => std::cmp::max_by_key(a, b, |&t| (t.is_float(), t != DType::Bool, t.size(), !t.is_signed())),
    }
}

/// The values of an integer type or of `bool`.
pub(crate) fn range_of(dtype: DType) -> RangeInclusive<i128> {
    match dtype {
        DType::Bool => 0..=1,
        _ if dtype.is_signed() => -(1 << (dtype.bits() - 1))..=(1 << (dtype.bits() - 1)) - 1,
        _ => 0..=(1 << dtype.bits()) - 1,
    }
}

/// Whether every value of one integer type is a value of another.
pub(super) fn holds(outer: DType, inner: DType) -> bool {
    let (outer, inner) = (range_of(outer), range_of(inner));
    outer.contains(inner.start()) && outer.contains(inner.end())
}

/// The type of 32 or 64 bits that arithmetic on this one is done in.
pub(super) fn at_least_32_bits(dtype: DType) -> DType {
    match dtype {
        _ if dtype.size() >= 4 => dtype,
        _ if dtype.is_float() => DType::F32,
        _ => DType::I32,
    }
}

/// Some numbers that meet. The order in which they are added does not matter.
#[derive(Clone, Copy, Default)]
pub(super) struct Mix {
    /// The promotion of those that have a type.
    typed: Option<DType>,
    /// The least and the greatest integer literal.
    integers: Option<(i128, i128)>,
    has_weak_float: bool,
    /// The greatest finite magnitude among the literals, and the least that is not zero.
    magnitudes: Option<(f64, f64)>,
}

impl Mix {
    pub fn of<'a>(numbers: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut mix = Self::default();
        numbers.into_iter().for_each(|number| mix.add(number));
        mix
    }

    pub fn add(&mut self, number: &Value) {
        match *number {
            Value::Scalar(scalar) => self.add_type(scalar.dtype),
            Value::Int(value) => {
                let (least, greatest) = self.integers.unwrap_or((value, value));
                self.integers = Some((least.min(value), greatest.max(value)));
            }
            _ => self.has_weak_float = true,
        }
        if let Some(size) = number.as_float().map(f64::abs).filter(|size| size.is_finite() && *size != 0.0) {
            let (greatest, least) = self.magnitudes.unwrap_or((size, size));
            self.magnitudes = Some((greatest.max(size), least.min(size)));
        }
    }

    pub fn add_type(&mut self, dtype: DType) {
        self.typed = Some(self.typed.map_or(dtype, |typed| promote(typed, dtype)));
    }

    /// Whether none of the numbers has a type of its own.
    pub fn is_weak(&self) -> bool {
        self.typed.is_none()
    }

    /// The type of an operation on the numbers.
    pub fn operation(&self) -> Flow<DType> {
        let dtype = self.typed.unwrap_or(DType::I32);
        if dtype.is_float() || self.has_weak_float {
            return Ok(self.real());
        }
        let Some((least, greatest)) = self.integers else { return Ok(dtype) };
        let dtype = if dtype == DType::Bool { DType::I32 } else { dtype };
        let has_literals = |dtype| range_of(dtype).contains(&least) && range_of(dtype).contains(&greatest);
        let wide_enough = |&wider: &DType| holds(wider, dtype) && has_literals(wider);
        match [dtype, DType::I32, DType::I64].into_iter().find(wide_enough) {
            Some(dtype) => Ok(dtype),
            // Nothing holds them all, so the rule for equal widths decides.
            None if least >= i64::MIN.into() && greatest <= u64::MAX.into() => Ok(DType::U64),
            None => {
                let literal = if greatest > u64::MAX.into() { greatest } else { least };
                bail!("{literal} does not fit in 64 bits"; "mask it with `& 0xFFFF_FFFF_FFFF_FFFF`, or make it a float")
            }
        }
    }

    /// The type of an operation that gives a float whatever it is given.
    pub fn real(&self) -> DType {
        let dtype = self.typed.filter(|dtype| dtype.is_float()).unwrap_or(DType::F32);
        let Some((greatest, least)) = self.magnitudes else { return dtype };
        let fits = |&dtype: &DType| {
            let rounded = |value| decode_float(encode_float(value, dtype), dtype);
            rounded(greatest).is_finite() && rounded(least) != 0.0
        };
        [dtype, DType::F32].into_iter().find(fits).unwrap_or(DType::F64)
    }

    /// The type of a variable that holds any of the numbers: a literal joins as at least 32 bits.
    pub fn joined(&self) -> Flow<DType> {
        let has_literal = self.integers.is_some() || self.has_weak_float;
        let typed = if has_literal { self.typed.map(at_least_32_bits) } else { self.typed };
        Self { typed, ..*self }.operation()
    }
}
