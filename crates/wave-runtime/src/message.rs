//! The texts of `print` and `assert`, with numbers as Python formats them.

use wave_isa::launch::Filled;
use wave_isa::scalar::encode_float;
use wave_isa::{DType, Format, Kernel, Piece, limits};

use crate::Scalar;

/// A kernel's message with a thread's values in it.
pub fn render(kernel: &Kernel, filled: &Filled) -> String {
    let mut values = filled.values.iter().copied();
    let mut text = String::new();
    let message = kernel.with_functions().flat_map(|each| &each.messages).nth(filled.message);
    for piece in message.map_or(&[][..], |message| &message.pieces) {
        match piece {
            Piece::Text(part) => text += part,
            Piece::Value { dtype, format } => {
                text += &format_number(Scalar::from_bits(values.next().unwrap_or(0), *dtype), *dtype, format);
            }
        }
    }
    text
}

/// Python's `format(value, spec)`. Where Python would print all of a float's digits, this prints the fewest that
/// identify it among the values of `dtype`. What Python would refuse in `spec` is ignored.
pub fn format_number(value: Scalar, dtype: DType, spec: &str) -> String {
    let parsed = Spec::parse(spec);
    match value {
        Scalar::Bool(value) if spec.is_empty() => if value { "True" } else { "False" }.into(),
        Scalar::Bool(value) => parsed.integer(value.into()),
        Scalar::Int(value) => parsed.integer(value),
        // The fewest digits that tell 448 from its neighbours would say 450.
        Scalar::Float(value) => parsed.float(value, if dtype.is_float8() { DType::F64 } else { dtype }),
    }
}

/// A format, whose width and precision are cut so that a file cannot ask for gigabytes of padding.
struct Spec(Format);

impl Spec {
    fn parse(text: &str) -> Self {
        let format = Format::parse(text).unwrap_or_default();
        let cut = |number: usize| number.min(limits::FORMAT_WIDTH);
        Self(Format { width: cut(format.width), precision: format.precision.map(cut), ..format })
    }

    fn integer(&self, value: i128) -> String {
        let magnitude = value.unsigned_abs();
        let (prefix, digits) = match self.0.kind {
            Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%') => return self.float(value as f64, DType::F64),
            Some('c') => {
                let character = u32::try_from(value).ok().and_then(char::from_u32);
                return self.pad("", &character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string());
            }
            Some('b') => ("0b", format!("{magnitude:b}")),
            Some('o') => ("0o", format!("{magnitude:o}")),
            Some('x') => ("0x", format!("{magnitude:x}")),
            Some('X') => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        let lead = format!("{}{}", self.sign(value < 0), if self.0.alternate { prefix } else { "" });
        self.pad(&lead, &self.group(&digits, if prefix.is_empty() { 3 } else { 4 }, lead.len()))
    }

    fn float(&self, value: f64, dtype: DType) -> String {
        let is_percentage = self.0.kind == Some('%');
        let magnitude = value.abs() * if is_percentage { 100.0 } else { 1.0 };
        let mut body = match magnitude.is_finite() {
            true => self.finite(magnitude, dtype),
            false => if value.is_nan() { "nan" } else { "inf" }.into(),
        };
        let loses_sign = value.is_nan() || self.0.positive_zero && body.parse() == Ok(0.0);
        let lead = self.sign(value.is_sign_negative() && !loses_sign);
        body.extend(is_percentage.then_some('%'));
        if self.0.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            body.make_ascii_uppercase();
        }
        let (whole, rest) = body.split_at(body.find(|c: char| !c.is_ascii_digit()).unwrap_or(body.len()));
        self.pad(lead, &(self.group(whole, 3, lead.len() + rest.len()) + rest))
    }

    fn finite(&self, magnitude: f64, dtype: DType) -> String {
        let precision = self.0.precision.unwrap_or(6);
        let point = if self.0.alternate { "." } else { "" };
        match self.0.kind {
            Some('f' | 'F' | '%') => format!("{magnitude:.precision$}{}", if precision == 0 { point } else { "" }),
            Some('e' | 'E') => Decimal::rounded(magnitude, precision + 1).scientific(point),
            kind => {
                let is_general = matches!(kind, Some('g' | 'G' | 'n'));
                let significant = precision.max(1);
                let (mut decimal, limit) = if is_general || self.0.precision.is_some() {
                    (Decimal::rounded(magnitude, significant), significant as i32 - i32::from(!is_general))
                } else {
                    (Decimal::shortest(magnitude, dtype), 16)
                };
                if !self.0.alternate {
                    decimal.digits.truncate(decimal.digits.trim_end_matches('0').len().max(1));
                }
                if (-4..limit).contains(&decimal.exponent) {
                    decimal.positional(if is_general { point } else { ".0" })
                } else {
                    decimal.scientific(point)
                }
            }
        }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match self.0.sign {
            _ if is_negative => "-",
            Some('+') => "+",
            Some(' ') => " ",
            _ => "",
        }
    }

    /// Separates digits. Padding with zeros is separated too, so this adds it, beside `others` more characters.
    fn group(&self, digits: &str, every: usize, others: usize) -> String {
        let Some(separator) = self.0.grouping.filter(|_| !digits.is_empty()) else { return digits.into() };
        let pads_zeros = (self.0.fill, self.0.align) == (Some('0'), Some('='));
        let mut count = digits.len();
        while pads_zeros && count + (count - 1) / every + others < self.0.width {
            count += 1;
        }
        let mut grouped = String::new();
        for (position, digit) in format!("{digits:0>count$}").char_indices() {
            grouped.extend((position > 0 && (count - position).is_multiple_of(every)).then_some(separator));
            grouped.push(digit);
        }
        grouped
    }

    fn pad(&self, lead: &str, body: &str) -> String {
        let missing = self.0.width.saturating_sub(lead.len() + body.chars().count());
        let counts = match self.0.align {
            Some('<') => [0, 0, missing],
            Some('^') => [missing / 2, 0, missing - missing / 2],
            Some('=') => [0, missing, 0],
            _ => [missing, 0, 0],
        };
        let [before, inside, after] = counts.map(|count| self.0.fill.unwrap_or(' ').to_string().repeat(count));
        format!("{before}{lead}{inside}{body}{after}")
    }
}

/// Significant digits, and the power of ten of the first.
struct Decimal {
    digits: String,
    exponent: i32,
}

impl Decimal {
    fn parse(scientific: &str) -> Self {
        let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
        Self { digits: mantissa.replace('.', ""), exponent: exponent.parse().unwrap_or(0) }
    }

    fn rounded(magnitude: f64, significant: usize) -> Self {
        Self::parse(&format!("{magnitude:.*e}", significant - 1))
    }

    fn shortest(magnitude: f64, dtype: DType) -> Self {
        let bits = encode_float(magnitude, dtype);
        let identifies =
            |decimal: &Self| decimal.scientific("").parse().is_ok_and(|read| encode_float(read, dtype) == bits);
        // Above a power of two the values are twice as far apart, so the next decimal may do where the nearest fails.
        let candidates = (1..17).map(|count| Self::rounded(magnitude, count)).flat_map(|nearest| {
            let next = nearest.next();
            [Some(nearest), next]
        });
        candidates.flatten().find(identifies).unwrap_or_else(|| Self::rounded(magnitude, 17))
    }

    fn next(&self) -> Option<Self> {
        let digits = (self.digits.parse::<u64>().ok()? + 1).to_string();
        (digits.len() == self.digits.len()).then_some(Self { digits, exponent: self.exponent })
    }

    /// `whole` ends the mantissa if it has no fraction.
    fn scientific(&self, whole: &str) -> String {
        let (first, fraction) = self.digits.split_at(1);
        format!("{first}{}{fraction}e{:+03}", if fraction.is_empty() { whole } else { "." }, self.exponent)
    }

    fn positional(&self, whole: &str) -> String {
        let Self { digits, exponent } = self;
        match usize::try_from(*exponent).map(|exponent| exponent + 1) {
            Ok(point) if point >= digits.len() => format!("{digits:0<point$}{whole}"),
            Ok(point) => format!("{}.{}", &digits[..point], &digits[point..]),
            Err(_) => format!("0.{}{digits}", "0".repeat(exponent.unsigned_abs() as usize - 1)),
        }
    }
}
