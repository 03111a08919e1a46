//! JavaScript's numbers.

use napi::bindgen_prelude::{BigInt, Either3};
use wave_sdk::{Error, Result, Scalar};

pub type Number = Either3<f64, BigInt, bool>;

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// A `number` that is a safe integer counts as an integer. Negative zero does not, so that it keeps its sign.
pub fn scalar(number: &Number) -> Result<Scalar> {
    Ok(match *number {
        Either3::A(value) if value.abs() <= MAX_SAFE_INTEGER && (value as i64 as f64).to_bits() == value.to_bits() => {
            (value as i64).into()
        }
        Either3::A(value) => value.into(),
        Either3::B(ref value) => match value.get_i128() {
            (value, true) => Scalar::Int(value),
            _ => return Err(Error::Value("a bigint is too large for any element type".into())),
        },
        Either3::C(value) => value.into(),
    })
}

pub fn count(value: f64, name: &str) -> Result<usize> {
    if (0.0..=MAX_SAFE_INTEGER).contains(&value) && value.fract() == 0.0 {
        return Ok(value as usize);
    }
    Err(Error::Value(format!("{name} must be a whole number from 0 up, not {value}")))
}

pub fn shape(extents: &[f64]) -> Result<Vec<usize>> {
    extents.iter().map(|&extent| count(extent, "an extent")).collect()
}

/// Extents along x, y and z, with 1 for those left out.
pub fn axes<T: TryFrom<usize>>(extents: Option<Vec<f64>>, name: &str) -> Result<Option<[T; 3]>> {
    let Some(extents) = extents else { return Ok(None) };
    if !(1..=3).contains(&extents.len()) {
        return Err(Error::Value(format!("{name} must have one to three axes, not {}", extents.len())));
    }
    let too_large = |_| Error::Value(format!("{name} is too large"));
    let extent = |axis: usize| count(extents.get(axis).copied().unwrap_or(1.0), name)?.try_into().map_err(too_large);
    Ok(Some([extent(0)?, extent(1)?, extent(2)?]))
}
