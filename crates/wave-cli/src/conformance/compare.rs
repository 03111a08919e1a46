//! Whether what a launch did is what a check expects.

use std::collections::HashMap;

use wave_isa::DType;
use wave_isa::scalar::decode_float;
use wave_sdk::{Failure, KernelError};

use super::case::{Check, Fault, Stored};

/// Wrong values shown for one check.
const SHOWN: usize = 4;

/// What a launch left behind.
pub struct Observed<'a> {
    pub memory: &'a [u8],
    pub arrays: &'a HashMap<String, Stored>,
    pub printed: &'a str,
    pub fault: Option<&'a KernelError>,
    pub refusal: Option<&'a str>,
    pub flushes_subnormals: bool,
}

impl Check {
    /// Says what is wrong, if anything is.
    pub fn judge(&self, observed: &Observed) -> Result<(), String> {
        if let Some(expected) = &self.refusal {
            let refusal = observed.refusal.ok_or("the launch was not refused")?;
            return if refusal.ends_with(expected) {
                Ok(())
            } else {
                Err(format!("expected {expected:?}, got: {refusal}"))
            };
        }
        match (&self.fault, &self.prints) {
            (Some(expected), _) => match observed.fault {
                Some(error) if expected.describes(error) => Ok(()),
                Some(error) => Err(format!("expected {expected:?}, got: {error}")),
                None => Err("no thread faulted".into()),
            },
            (_, Some(expected)) => {
                let (expected, lines) = (sorted(expected.iter().map(String::as_str)), sorted(observed.printed.lines()));
                if lines == expected { Ok(()) } else { Err(format!("expected the lines {expected:?}, got {lines:?}")) }
            }
            _ => self.judge_values(observed),
        }
    }

    fn judge_values(&self, observed: &Observed) -> Result<(), String> {
        let array = observed.arrays.get(&self.array).ok_or("the check names no array")?;
        let mut expected = self.values.0.clone();
        let mut actual: Vec<u64> = array
            .dtype
            .elements(&observed.memory[array.bytes.clone()])
            .skip(self.offset)
            .take(expected.len())
            .collect();
        if expected.is_empty() || actual.len() != expected.len() {
            return Err("the check's values do not lie in its array".into());
        }
        if self.unordered {
            (expected, actual) = (sorted(expected), sorted(actual));
        }
        let is_excused = |at: usize| observed.flushes_subnormals && self.subnormal.0.contains(&(at as u64));
        let wrong: Vec<usize> =
            (0..expected.len()).filter(|&at| !self.matches(expected[at], actual[at]) && !is_excused(at)).collect();
        if wrong.is_empty() {
            return Ok(());
        }
        let shown = wrong.iter().take(SHOWN).map(|&at| format!("[{at}] is {:#x}, not {:#x}", actual[at], expected[at]));
        Err(format!("{} of {} values are wrong: {}", wrong.len(), expected.len(), shown.collect::<Vec<_>>().join("; ")))
    }

    fn matches(&self, expected: u64, actual: u64) -> bool {
        let Some(dtype) = self.float.as_deref().and_then(DType::from_name) else { return expected == actual };
        let floats =
            |bits: u64| (0..u64::BITS).step_by(dtype.bits() as usize).map(move |shift| dtype.extend(bits >> shift));
        floats(expected).zip(floats(actual)).all(|(expected, actual)| {
            let (wanted, got) = (decode_float(expected, dtype), decode_float(actual, dtype));
            match self.tolerance {
                _ if wanted.is_nan() || got.is_nan() => wanted.is_nan() && got.is_nan(),
                _ if wanted.is_infinite() => wanted == got,
                Some(tolerance) => (wanted - got).abs() <= tolerance * wanted.abs().max(1.0),
                None => expected.abs_diff(actual) <= self.ulps,
            }
        })
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}

impl Fault {
    fn describes(&self, error: &KernelError) -> bool {
        let found = Self::from(error);
        *self == Self { thread: self.thread.and(found.thread), ..found }
    }
}

impl From<&KernelError> for Fault {
    fn from(error: &KernelError) -> Self {
        let bare = Self { thread: Some(error.thread.global[0]), ..Self::default() };
        match error.failure.clone() {
            Failure::Index { array, axis, index, extent } => Self {
                array: Some(array),
                axis: Some(axis),
                index: Some(index.to_string()),
                extent: Some(extent),
                ..bare
            },
            Failure::Assertion(message) => Self { message: Some(message), ..bare },
            Failure::Address { address, .. } => Self { address: Some(address), ..bare },
            _ => bare,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_match_only_as_the_check_allows() {
        let exact = Check { float: Some("f16".into()), ..Check::default() };
        assert!(exact.matches(0x7E00_3C00, 0xFFFF_3C00));
        for wrong in [0x7E00_3C01, 0x7C00_3C00, 0x1_7E00_3C00] {
            assert!(!exact.matches(0x7E00_3C00, wrong));
        }
        assert!(!exact.matches(0, 0x8000));
        let near = Check { float: Some("f32".into()), ulps: 2, ..Check::default() };
        assert!(near.matches(0x3F80_0000, 0x3F7F_FFFE) && !near.matches(0x3F80_0000, 0x3F80_0003));
        assert!(!near.matches(0x7F80_0000, 0x7F7F_FFFF));
        let rough = Check { tolerance: Some(0.01), ..near };
        assert!(rough.matches(100f32.to_bits().into(), 100.9f32.to_bits().into()));
        assert!(!rough.matches(0, 0.011f32.to_bits().into()));
    }
}
