//! `printf`.

use wave_isa::DType;

use super::lexer::unquote;
use super::types::Type;
use super::{Operand, Parser};
use crate::construct::{Result, fail};
use crate::syntax::{ExprKind, FormatPart, Span};

/// The Python format that means the same as a conversion such as `-8.3lf`, and the type that it shows.
fn translate(conversion: &str) -> Option<(String, DType)> {
    let (rest, letter) = conversion.split_at_checked(conversion.len().checked_sub(1)?)?;
    let (rest, length) = rest.split_at(rest.trim_end_matches(['l', 'z']).len());
    let (flags, size) = rest.split_at(rest.len() - rest.trim_start_matches(['-', '+', ' ', '0']).len());
    let (letter, dtype) = match (letter, length.is_empty()) {
        ("d" | "i", true) => ("d", DType::I32),
        ("d" | "i", false) => ("d", DType::I64),
        ("u" | "x" | "X" | "o" | "c", true) => (letter, DType::U32),
        ("u" | "x" | "X" | "o", false) => (letter, DType::U64),
        ("f" | "F" | "e" | "E" | "g" | "G", _) => (letter, DType::F64),
        _ => return None,
    };
    let flag = |flag, text| if flags.contains(flag) { text } else { "" };
    let sign = if flags.contains('+') { "+" } else { flag(' ', " ") };
    let zeros = if flags.contains('-') { "" } else { flag('0', "0") };
    let format = format!("{}{sign}{zeros}{size}{}", flag('-', "<"), letter.replace('u', "d"));
    size.chars().all(|digit| digit.is_ascii_digit() || digit == '.').then_some((format, dtype))
}

impl Parser<'_> {
    /// The rest of a call, after its opening parenthesis.
    pub(super) fn printf(&mut self, start: Span) -> Result<Operand> {
        let (at, mut template) = (self.peek().span, None::<String>);
        while self.peek().text.starts_with('"') {
            let token = self.advance();
            let Some(text) = unquote(token.text) else { fail!(self, token.span, "kernels cannot use this string") };
            template.get_or_insert_default().push_str(&text);
        }
        let Some(template) = template else { return self.unexpected("a format string") };
        let mut arguments =
            if self.eat(",") { self.arguments()? } else { self.expect(")").map(|_| Vec::new())? }.into_iter();
        let (mut parts, mut rest) = (Vec::new(), &*template);
        while let Some((text, after)) = rest.split_once('%') {
            parts.push(FormatPart::Text(text.into()));
            let end =
                after.find(|letter: char| letter == '%' || letter.is_ascii_alphabetic() && !"lz".contains(letter));
            let conversion;
            (conversion, rest) = after.split_at(end.map_or(after.len(), |end| end + 1));
            if conversion == "%" {
                parts.push(FormatPart::Text("%".into()));
                continue;
            }
            let Some((format, shown)) = translate(conversion) else {
                fail!(self, at, "kernels do not support `%{}`", conversion.escape_debug())
            };
            let Some(argument) = arguments.next() else { fail!(self, at, "this format needs more arguments") };
            let (value, dtype) = self.number(argument)?;
            if dtype.is_float() != shown.is_float() {
                fail!(self, value.span, "`%{conversion}` cannot show a `{}`", Type::Number(dtype));
            }
            parts.push(FormatPart::Value(if dtype.is_float() { value } else { value.cast(shown) }, format));
        }
        if let Some(unused) = arguments.next() {
            fail!(self, unused.value.span, "the format does not use this argument");
        }
        parts.push(FormatPart::Text(rest.into()));
        let span = self.since(start);
        Ok(Operand::of(span.print(span.expr(ExprKind::Format(parts))), Type::Void))
    }
}
