//! Numbers in `print` and `assert`.

use wave_runtime::message::format_number;
use wave_sdk::{DType, Scalar};

/// Each line is a type, the value's bits, a specification and what Python 3's `format` gives, between bars. The shortest
/// digits of `f16` and `f32` are NumPy's.
const FORMATS: &str = include_str!("formats.txt");

#[test]
fn numbers_are_formatted_as_python_does() {
    for line in FORMATS.lines() {
        let [dtype, bits, spec, expected, ""] = line.split('|').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (dtype, bits) = (DType::from_name(dtype).unwrap(), u64::from_str_radix(bits, 16).unwrap());
        assert_eq!(format_number(Scalar::from_bits(bits, dtype), dtype, spec), expected, "{line}");
    }
}

#[test]
fn a_senseless_specification_does_no_harm() {
    for spec in ["q", ".", "é", "..3f", "<<<"] {
        assert_eq!(format_number(1.5.into(), DType::F32, spec), "1.5");
    }
    assert!(format_number(1.5.into(), DType::F32, "99999999999999999999999.99999999999999999999f").len() < 2000);
}
