//! Numbers, names and quoted text, read and written.

use std::fmt::Write;

use wave_isa::scalar::{decode_float, decode_integer, encode_float};
use wave_isa::{DType, limits};

use crate::error::Parsed;
use crate::lexer::{Lexeme, Token, continues_word, starts_word};

/// An integer, and whether it was written in decimal. One too large for any type saturates.
fn integer(text: &str) -> Option<(i128, bool)> {
    if text.starts_with('_') {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, unsigned),
    };
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return None;
    }
    let magnitude = i128::from_str_radix(digits, radix).unwrap_or(i128::MAX);
    Some((if text.starts_with('-') { -magnitude } else { magnitude }, radix == 10))
}

pub(crate) fn is_integer(text: &str) -> bool {
    integer(text).is_some()
}

fn float(text: &str, dtype: DType) -> Result<u64, String> {
    let plain = if text.starts_with('_') { text.to_owned() } else { text.replace('_', "").to_ascii_lowercase() };
    let has_digits = plain.contains(|c: char| c.is_ascii_digit());
    let plain = plain.strip_suffix('f').filter(|_| has_digits).unwrap_or(&plain);
    let bits = match dtype {
        // Reading it as f64 first would round twice.
        DType::F32 => plain.parse::<f32>().map(|value| value.to_bits().into()),
        _ => plain.parse().map(|value| encode_float(value, dtype)),
    };
    match bits {
        Ok(bits) if has_digits && !decode_float(bits, dtype).is_finite() => {
            Err(format!("{text:.60} is too large for {dtype}"))
        }
        Ok(bits) => Ok(bits),
        Err(_) => Err(format!("`{text:.60}` is not a number")),
    }
}

/// The bits of an element written as assembly writes it: in decimal as its value, in hex or binary as its bits.
pub fn parse_element(text: &str, dtype: DType) -> Result<u64, String> {
    let all_bits = u64::MAX >> (64 - dtype.bits());
    let (value, low, high) = match integer(text) {
        Some((bits, false)) if bits >= 0 || !dtype.is_signed() => (bits, 0, all_bits.into()),
        _ if dtype.is_float() => return float(text, dtype),
        Some((value, _)) if dtype.is_signed() => (value, -i128::from(all_bits / 2) - 1, (all_bits / 2).into()),
        Some((value, _)) => (value, 0, all_bits.into()),
        None if dtype == DType::Bool && text.eq_ignore_ascii_case("true") => return Ok(1),
        None if dtype == DType::Bool && text.eq_ignore_ascii_case("false") => return Ok(0),
        None => return Err(format!("`{text:.60}` is not a whole number")),
    };
    if (low..=high).contains(&value) {
        Ok(value as u64 & all_bits)
    } else {
        Err(format!("{text:.60} does not fit {dtype}"))
    }
}

/// The 32 bits of an integer of either sign, or of an `f32`.
pub fn parse_immediate(text: &str) -> Result<u32, String> {
    match integer(text) {
        Some((value @ -0x8000_0000..=0xFFFF_FFFF, _)) => Ok(value as u32),
        Some(_) => Err(format!("{text:.60} does not fit 32 bits")),
        None => float(text, DType::F32).map(|bits| bits as u32),
    }
}

/// The shortest text that [`parse_element`] reads back as these bits.
pub fn format_element(bits: u64, dtype: DType) -> String {
    let value = decode_float(bits, dtype);
    match dtype {
        DType::Bool => bits.to_string(),
        _ if !dtype.is_float() => decode_integer(bits, dtype).to_string(),
        _ if value.is_nan() => format!("{bits:#X}"),
        DType::F64 => format!("{value:?}"),
        _ => format!("{:?}", value as f32),
    }
}

/// The name as it stands if it is a word, else in quotes.
pub(crate) fn spell_name(name: &str) -> String {
    if name.starts_with(starts_word) && name.chars().all(continues_word) { name.to_owned() } else { quote(name) }
}

pub(crate) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        let _ = if c == '\'' { quoted.write_char(c) } else { write!(quoted, "{}", c.escape_debug()) };
    }
    quoted + "\""
}

impl Token<'_> {
    /// A whole number from 0 to `limit`.
    pub fn count(self, what: &str, limit: u32) -> Parsed<u32> {
        match integer(self.text).filter(|_| self.lexeme == Lexeme::Number) {
            Some((value, _)) if value > limit.into() => Err(self.span.error(format!("{what} may be at most {limit}"))),
            Some((value @ 0.., _)) => Ok(value as u32),
            _ => Err(self.unexpected(&format!("{what}, as a whole number from 0"))),
        }
    }

    pub fn immediate(self) -> Parsed<u32> {
        self.number(parse_immediate)
    }

    pub fn element(self, dtype: DType) -> Parsed<u64> {
        self.number(|text| parse_element(text, dtype))
    }

    fn number<T>(self, parse: impl Fn(&str) -> Result<T, String>) -> Parsed<T> {
        match self.lexeme {
            Lexeme::Number | Lexeme::Word => parse(self.text).map_err(|cause| self.span.error(cause)),
            _ => Err(self.unexpected("a number")),
        }
    }

    pub fn dtype(self) -> Parsed<DType> {
        DType::from_name(&self.keyword()).ok_or_else(|| self.unexpected("a type such as `f32` or `u8`"))
    }

    /// A word, or any text in quotes.
    pub fn name(self) -> Parsed<String> {
        match self.lexeme {
            Lexeme::Word if !self.text.starts_with('.') => Ok(self.text.to_owned()),
            Lexeme::Quoted => self.quoted(),
            _ => Err(self.unexpected("a name")),
        }
    }

    pub fn quoted(self) -> Parsed<String> {
        if self.lexeme != Lexeme::Quoted {
            return Err(self.unexpected("text in double quotes"));
        }
        let mut rest = &self.text[1..self.text.len() - 1];
        let mut text = String::new();
        while let Some((plain, escaped)) = rest.split_once('\\') {
            let unknown = r#"this text has an unknown escape; use \n, \r, \t, \0, \", \\ or \u{HEX}"#;
            let (c, after) = unescape(escaped).ok_or_else(|| self.span.error(unknown))?;
            text.extend(plain.chars().chain([c]));
            rest = after;
        }
        text += rest;
        if text.len() > limits::TEXT_BYTES {
            return Err(self.span.error(format!("this text is over the limit of {} bytes", limits::TEXT_BYTES)));
        }
        Ok(text)
    }
}

/// The character that follows a backslash, and the text after it.
fn unescape(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = text.split_at_checked(1)?;
    let c = match letter {
        "n" => '\n',
        "r" => '\r',
        "t" => '\t',
        "0" => '\0',
        "\"" => '"',
        "\\" => '\\',
        "u" => {
            let (digits, rest) = rest.strip_prefix('{')?.split_once('}')?;
            return Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest));
        }
        _ => return None,
    };
    Some((c, rest))
}
