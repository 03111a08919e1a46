//! The format of a value in a message, which is Python's.

use crate::DType;

/// `[[fill]align][sign][z][#][0][width][grouping][.precision][type]`
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Format {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub positive_zero: bool,
    pub alternate: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

impl Format {
    /// `None` if the text has another form.
    pub fn parse(mut text: &str) -> Option<Self> {
        let (text, mut format) = (&mut text, Self::default());
        if text.chars().nth(1).is_some_and(|second| "<>=^".contains(second)) {
            format.fill = text.chars().next();
            *text = &text[format.fill?.len_utf8()..];
        }
        format.align = one_of(text, "<>=^");
        format.sign = one_of(text, "+- ");
        format.positive_zero = one_of(text, "z").is_some();
        format.alternate = one_of(text, "#").is_some();
        if format.fill.is_none() && one_of(text, "0").is_some() {
            (format.fill, format.align) = (Some('0'), format.align.or(Some('=')));
        }
        format.width = number(text).unwrap_or(0);
        format.grouping = one_of(text, ",_");
        if one_of(text, ".").is_some() {
            format.precision = Some(number(text)?);
        }
        format.kind = one_of(text, "bcdeEfFgGnoxX%");
        text.is_empty().then_some(format)
    }

    /// Whether a value of this type can be shown by it. `n` never suits, since it depends on a locale.
    pub fn suits(&self, dtype: DType) -> bool {
        match self.kind {
            Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%') => true,
            Some('n') => false,
            Some(_) => !dtype.is_float() && self.precision.is_none(),
            None => dtype.is_float() || self.precision.is_none(),
        }
    }
}

fn one_of(text: &mut &str, choices: &str) -> Option<char> {
    let first = text.chars().next().filter(|&first| choices.contains(first))?;
    *text = &text[1..];
    Some(first)
}

fn number(text: &mut &str) -> Option<usize> {
    let digits = std::iter::from_fn(|| one_of(text, "0123456789")?.to_digit(10).map(|digit| digit as usize));
    digits.reduce(|number, digit| number.saturating_mul(10).saturating_add(digit))
}
