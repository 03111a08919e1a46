//! `printf`.

use wave_isa::DType;

use super::{Kind, Node, Piece, Type, Unit, VOID};
use crate::cpp::Result;
use crate::syntax::Span;

/// The Python format that means the same as a conversion such as `-8.3lf`, and the type that it shows.
fn translate(conversion: &str) -> Option<(String, DType)> {
    let (rest, letter) = conversion.split_at_checked(conversion.len().checked_sub(1)?)?;
    let (rest, length) = rest.split_at(rest.trim_end_matches(['l', 'z', 'h']).len());
    let (flags, size) = rest.split_at(rest.len() - rest.trim_start_matches(['-', '+', ' ', '0']).len());
    let (signed, unsigned) = match length {
        "hh" => (DType::I8, DType::U8),
        "h" => (DType::I16, DType::U16),
        "" => (DType::I32, DType::U32),
        _ => (DType::I64, DType::U64),
    };
    let (letter, dtype) = match (letter, length.is_empty()) {
        ("d" | "i", _) => ("d", signed),
        ("u" | "x" | "X" | "o", _) | ("c", true) => (letter, unsigned),
        ("f" | "F" | "e" | "E" | "g" | "G", _) => (letter, DType::F64),
        _ => return None,
    };
    let flag = |flag, text| if flags.contains(flag) { text } else { "" };
    let sign = if flags.contains('+') { "+" } else { flag(' ', " ") };
    let zeros = if flags.contains('-') { "" } else { flag('0', "0") };
    let size = if size.ends_with('.') { &format!("{size}0") } else { size };
    let format = format!("{}{sign}{zeros}{size}{}", flag('-', "<"), letter.replace('u', "d"));
    size.chars().all(|digit| digit.is_ascii_digit() || digit == '.').then_some((format, dtype))
}

fn literal_text(node: &Node) -> Result<String> {
    match &*node.kind {
        Kind::Address(array) if matches!(*array.kind, Kind::Text(_)) => literal_text(array),
        Kind::Text(bytes) => Ok(String::from_utf8_lossy(bytes).into()),
        _ => refuse!(node.span, "kernels do not support printing a string that is not a literal"),
    }
}

impl<'a> Unit<'a> {
    pub(super) fn printf(&mut self, format: &Node<'a>, arguments: &[Node<'a>], span: Span) -> Result<Node<'a>> {
        // A choice between strings is one between calls.
        let all = [std::slice::from_ref(format), arguments].concat();
        for (position, argument) in
            all.iter().enumerate().filter(|(_, it)| it.ty.pointee().or(it.ty.element()).is_some())
        {
            let Kind::Conditional(test, then, otherwise) = &*argument.kind else { continue };
            let mut call = |text: &Node<'a>| {
                let mut all = all.clone();
                all[position] = text.clone();
                self.spend(all.len() * all.len(), span)?;
                self.nested(span, |this| this.printf(&all[0], &all[1..], span))
            };
            return Ok(Node::value(Kind::Conditional(test.clone(), call(then)?, call(otherwise)?), VOID, span));
        }
        let (template, mut arguments, at) = (literal_text(format)?, arguments.iter(), format.span);
        let (mut pieces, mut rest) = (Vec::new(), &*template);
        while let Some((text, after)) = rest.split_once('%') {
            pieces.push(Piece::Text(text.into()));
            let end =
                after.find(|letter: char| letter == '%' || letter.is_ascii_alphabetic() && !"lzh".contains(letter));
            let conversion;
            (conversion, rest) = after.split_at(end.map_or(after.len(), |end| end + 1));
            if conversion == "%" {
                pieces.push(Piece::Text("%".into()));
                continue;
            }
            let Some(argument) = arguments.next() else { refuse!(at, "this format needs more arguments") };
            if conversion == "s" {
                pieces.push(Piece::Text(literal_text(argument)?));
                continue;
            }
            let Some((format, shown)) = translate(conversion) else {
                refuse!(at, "kernels do not support `%{}`", conversion.escape_debug())
            };
            let value = self.read(argument.clone())?;
            if self.dtype(value.ty).is_none_or(|dtype| dtype.is_float() != shown.is_float()) {
                refuse!(value.span, "`%{conversion}` cannot show a `{}`", self.spell(value.ty));
            }
            pieces.push(Piece::Value(
                if shown.is_float() { value } else { value.converted(Type::number(shown)) },
                format,
            ));
        }
        if let Some(unused) = arguments.next() {
            refuse!(unused.span, "the format does not use this argument");
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Node::value(Kind::Print(pieces), VOID, span))
    }
}
