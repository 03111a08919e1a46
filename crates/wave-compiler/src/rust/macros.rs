//! `println!`, `assert!` and their kin.

use syn::punctuated::Punctuated;

use super::tokens::{place, span, syntax_error, whole};
use super::{Rust, Typed, name_of};
use crate::construct::{Result, fail};
use crate::syntax::{CompareOp, Expr, ExprKind, FormatPart, Span, StatementKind};

impl Rust<'_> {
    pub(super) fn macro_call(&mut self, call: &syn::Macro) -> Result<Typed> {
        let at = whole(&call.path).to(span(call.delimiter.span().close()));
        let name = call.path.segments.last().map(|last| name_of(&last.ident)).unwrap_or_default();
        if !["print", "println", "panic", "unreachable", "assert", "assert_eq", "assert_ne"].contains(&&*name) {
            fail!(self, at, "kernels do not support the macro `{name}!`";
                "they have print, println, assert, assert_eq, assert_ne, panic and unreachable");
        }
        let arguments = call.parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        let arguments: Vec<_> = arguments.map_err(|error| syntax_error(&self.source, &error))?.into_iter().collect();
        let (condition, rest) = match (&*name, &arguments[..]) {
            ("print" | "println", _) => {
                let text = self.format(&arguments, if name == "println" { "\n" } else { "" }, at)?;
                return Ok(Typed { value: at.print(text), ty: self.types.unit() });
            }
            ("panic" | "unreachable", _) => {
                let message = if arguments.is_empty() { at.text(&name) } else { self.format(&arguments, "", at)? };
                return Ok(
                    self.diverge(at, StatementKind::Assert { condition: at.boolean(false), message: Some(message) })
                );
            }
            ("assert", [condition, rest @ ..]) => (self.condition(condition)?, rest),
            ("assert_eq" | "assert_ne", [left, right, rest @ ..]) => {
                let (left, right) = self.pair(left, right)?;
                let op = if name == "assert_eq" { CompareOp::Equal } else { CompareOp::NotEqual };
                (self.comparison(op, left, right, at)?, rest)
            }
            _ => fail!(self, at, "`{name}!` needs more arguments"),
        };
        let mark = self.code.mark();
        let message = (!rest.is_empty()).then(|| self.format(rest, "", at)).transpose()?;
        if self.code.mark() != mark {
            fail!(self, at, "the message of an assertion cannot hold statements");
        }
        self.code.emit(at, StatementKind::Assert { condition, message });
        Ok(self.unit(at))
    }

    /// A format string with its arguments.
    fn format(&mut self, arguments: &[syn::Expr], ending: &str, at: Span) -> Result<Expr> {
        let (template, at, operands) = match arguments {
            [] => (String::new(), at, arguments),
            [syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }), rest @ ..] => {
                (text.value(), whole(text), rest)
            }
            [other, ..] => fail!(self, place(other), "expected a format string"),
        };
        let mut operands = self.operands(operands)?.into_iter();
        let (mut parts, mut rest) = (Vec::new(), &*template);
        while let Some(start) = rest.find(['{', '}']) {
            let (text, field) = rest.split_at(start);
            parts.push(FormatPart::Text(text.into()));
            if field.starts_with("{{") || field.starts_with("}}") {
                parts.push(FormatPart::Text(field[..1].into()));
                rest = &field[2..];
                continue;
            }
            let Some((field, after)) = field.strip_prefix('{').and_then(|field| field.split_once('}')) else {
                fail!(self, at, "this format string has an unmatched brace");
            };
            let (name, format) = field.split_once(':').unwrap_or((field, ""));
            let operand = if name.is_empty() { operands.next() } else { Some(self.name(name, at)?.typed) };
            let Some(operand) = operand else { fail!(self, at, "this format string needs more arguments") };
            let format = format.trim_end_matches('?');
            let is_fixed = format.contains('.') && format.ends_with(|last: char| last.is_ascii_digit());
            parts.push(FormatPart::Value(
                self.dereferenced(operand).value,
                format!("{format}{}", if is_fixed { "f" } else { "" }),
            ));
            rest = after;
        }
        if let Some(unused) = operands.next() {
            fail!(self, unused.value.span, "the format string does not use this argument");
        }
        parts.push(FormatPart::Text(format!("{rest}{ending}")));
        Ok(at.expr(ExprKind::Format(parts)))
    }
}
