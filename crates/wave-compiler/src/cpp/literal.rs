//! The values of numbers, characters and strings as they are written.

use wave_isa::DType;

use crate::to_ssa::range_of;

pub(super) enum Number {
    /// Its value, its type, and whether that is spelt `long long`.
    Integer(i128, DType, bool),
    Float(f64, DType),
}

pub(super) fn number(text: &str) -> Option<Number> {
    let text = text.to_ascii_lowercase().replace('\'', "");
    let (radix, digits) = match (text.strip_prefix("0x"), text.strip_prefix("0b")) {
        (Some(digits), _) if digits.contains('p') => return hexadecimal_float(digits),
        (Some(digits), _) => (16, digits),
        (_, Some(digits)) => (2, digits),
        _ if text.contains(['.', 'e']) => {
            return Some(match text.strip_suffix('f') {
                Some(digits) => Number::Float(digits.parse::<f32>().ok()?.into(), DType::F32),
                None => Number::Float(text.strip_suffix('l').unwrap_or(&text).parse().ok()?, DType::F64),
            });
        }
        _ => (if text.starts_with('0') { 8 } else { 10 }, &*text),
    };
    let (digits, suffix) = digits.split_at(digits.trim_end_matches(['u', 'l']).len());
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let is_allowed = |dtype: &DType| {
        let has_sign = if suffix.contains('u') { !dtype.is_signed() } else { dtype.is_signed() || radix != 10 };
        has_sign && (dtype.size() == 8 || !suffix.contains('l')) && range_of(*dtype).contains(&value)
    };
    let dtype = [DType::I32, DType::U32, DType::I64, DType::U64].into_iter().find(is_allowed)?;
    let is_known = ["", "u", "l", "ll", "ul", "lu", "ull", "llu"].contains(&suffix);
    is_known.then_some(Number::Integer(value, dtype, suffix.contains("ll")))
}

/// One that an `f64` holds exactly, so that it is rounded only once.
fn hexadecimal_float(text: &str) -> Option<Number> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (exponent, dtype) = exponent.strip_suffix('f').map_or((exponent, DType::F64), |rest| (rest, DType::F32));
    let significand = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let scale = i32::from(exponent.parse::<i16>().ok()?) - 4 * i32::from(u8::try_from(fraction.len()).ok()?);
    let value = (0..scale.abs()).fold(significand as f64, |value, _| value * if scale < 0 { 0.5 } else { 2.0 });
    let rounded = if dtype == DType::F32 { (value as f32).into() } else { value };
    (significand as f64 as u128 == significand).then_some(Number::Float(rounded, dtype))
}

/// The bytes between a token's quotes, unless it is unfinished or has an escape that kernels lack.
pub(super) fn unquote(quoted: &str) -> Option<Vec<u8>> {
    if let Some(raw) = quoted.strip_prefix("R\"") {
        let (delimiter, rest) = raw.split_once('(')?;
        return Some(rest.strip_suffix(&format!("){delimiter}\""))?.into());
    }
    let quote = quoted.get(..1).filter(|quote| matches!(*quote, "\"" | "'"))?;
    let (mut rest, mut bytes) = (quoted[1..].strip_suffix(quote)?, Vec::new());
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let digits = |text: &str, radix, most| text.chars().take(most).take_while(|it| it.is_digit(radix)).count();
        let (byte, length) = match escape.chars().next()? {
            'x' => {
                let end = 1 + digits(&escape[1..], 16, usize::MAX);
                (Some(u8::from_str_radix(&escape[1..end], 16).ok()?), end)
            }
            '0'..='7' => (Some(u8::from_str_radix(&escape[..digits(escape, 8, 3)], 8).ok()?), digits(escape, 8, 3)),
            '\n' => (None, 1),
            '\r' => (None, 2),
            same @ ('\\' | '\'' | '"' | '?') => (Some(same as u8), 1),
            letter => (Some(7 + "abtnvfr".find(letter)? as u8), 1),
        };
        bytes.extend(byte);
        rest = escape.get(length..)?;
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}
