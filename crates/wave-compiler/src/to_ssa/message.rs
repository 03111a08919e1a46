//! `print` and `assert`.

use wave_ir::{Operation, Value as Id};
use wave_isa::{DType, Format, Message, Piece, limits};

use super::value::{Form, Scalar, Value, with_article};
use super::{Checker, Flow};
use crate::program::float_text;
use crate::syntax::Expr;

/// Text counts toward the limit on steps at this rate, which keeps a kernel's messages within the size of a file.
const BYTES_IN_A_STEP: usize = 16;

/// A message, and the SSA values that fill it.
#[derive(Default)]
struct Composed {
    message: Message,
    values: Vec<Id>,
}

impl Composed {
    fn text(&mut self, text: &str) {
        match self.message.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.message.pieces.push(Piece::Text(text.into())),
        }
    }
}

impl Checker<'_> {
    /// Adds what Python's `str` shows of a value, or its `repr` inside a tuple.
    fn compose(&mut self, out: &mut Composed, value: &Value, in_tuple: bool) -> Flow<()> {
        self.spend(1)?;
        match value {
            Value::Int(value) => out.text(&value.to_string()),
            Value::Float(value) => out.text(&float_text(*value)),
            Value::Weak(_) | Value::Scalar(_) => self.field(out, value, "")?,
            Value::None => out.text("None"),
            Value::Str(text) if in_tuple => out.text(&format!("'{}'", text.escape_debug())),
            Value::Str(text) => out.text(text),
            Value::DType(dtype) => out.text(dtype.name()),
            Value::Group(group) => match (&group.form, &group.items[..]) {
                (Form::Text, parts) => parts.iter().try_for_each(|part| self.compose(out, part, false))?,
                (Form::Field, [value, Value::Str(format)]) if format.is_empty() => self.compose(out, value, false)?,
                (Form::Field, [value, Value::Str(format)]) if &**format == "!r" => self.compose(out, value, true)?,
                (Form::Field, [value, Value::Str(format)]) => self.field(out, value, format)?,
                (Form::Tensor(crate::Layout::Complex, _), [real, imaginary]) => {
                    out.text("(");
                    self.compose(out, real, true)?;
                    self.field(out, imaginary, "+")?;
                    out.text("j)");
                }
                (Form::List(_) | Form::Tensor(..), _) => {
                    out.text("[");
                    for (position, item) in super::tensor::rows(value).iter().enumerate() {
                        out.text(if position == 0 { "" } else { ", " });
                        self.compose(out, item, true)?;
                    }
                    out.text("]");
                }
                (Form::Tuple(_) | Form::Struct(..), items) => {
                    let record = super::record::record_of(value);
                    out.text(&format!("{}(", record.as_ref().map_or("", |record| &record.name)));
                    for (position, item) in items.iter().enumerate() {
                        out.text(if position == 0 { "" } else { ", " });
                        let name = record.as_ref().and_then(|record| record.fields.get(position));
                        name.iter().for_each(|name| out.text(&format!("{name}=")));
                        self.compose(out, item, true)?;
                    }
                    out.text(if items.len() == 1 && record.is_none() { ",)" } else { ")" });
                }
                _ => bail!("{} cannot be printed", value.describe(); "print one element at a time"),
            },
            _ => bail!("{} cannot be printed", value.describe()),
        }
        if matches!(out.message.pieces.last(), Some(Piece::Text(text)) if text.len() > limits::TEXT_BYTES) {
            bail!("a message may have at most {} bytes of text in a row", limits::TEXT_BYTES; "print it in parts");
        }
        Ok(())
    }

    fn field(&mut self, out: &mut Composed, value: &Value, format: &str) -> Flow<()> {
        self.need_whole(value);
        let scalar = match *value {
            Value::Float(exact) if f64::from(exact as f32) != exact => self.convert(value, DType::F64)?,
            _ => self.alone(&self.unwidened(value))?,
        };
        let Some(parsed) = Format::parse(format).filter(|parsed| parsed.suits(scalar.dtype)) else {
            bail!("`{format}` is not a format for {}", with_article(scalar.dtype));
        };
        if parsed.width.max(parsed.precision.unwrap_or(0)) > limits::FORMAT_WIDTH {
            bail!("a format's width and precision may be at most {}", limits::FORMAT_WIDTH);
        }
        out.message.pieces.push(Piece::Value { dtype: scalar.dtype, format: format.into() });
        out.values.push(self.stored(scalar));
        Ok(())
    }

    /// Declares a message, and gives its number and its values.
    fn message(&mut self, parts: &[Value]) -> Flow<(u32, Vec<Id>)> {
        let mut composed = Composed::default();
        parts.iter().try_for_each(|part| self.compose(&mut composed, part, false))?;
        if composed.values.len() > limits::MESSAGE_VALUES {
            bail!("a message may show at most {} values", limits::MESSAGE_VALUES; "print it in parts");
        }
        let bytes =
            composed.message.pieces.iter().map(|piece| if let Piece::Text(text) = piece { text.len() } else { 0 });
        self.spend(bytes.sum::<usize>() / BYTES_IN_A_STEP)?;
        let count = self.kernel().messages.len() as u32;
        let number = *self.declarations.messages.entry(composed.message.clone()).or_insert(count);
        if number == count {
            self.kernel().messages.push(composed.message);
        }
        Ok((number, composed.values))
    }

    /// The text of parts, with a mark in place of each value that only a thread knows.
    pub(super) fn text_of(&mut self, parts: &[Value]) -> Flow<String> {
        let mut composed = Composed::default();
        parts.iter().try_for_each(|part| self.compose(&mut composed, part, false))?;
        Ok(composed.message.pieces.iter().map(|piece| if let Piece::Text(text) = piece { text } else { "?" }).collect())
    }

    pub(super) fn print(&mut self, parts: &[Value]) -> Flow<()> {
        let (message, values) = self.message(parts)?;
        self.builder.effect(Operation::Print(message), &values);
        Ok(())
    }

    /// Makes the thread fail, with a message of these parts, unless the condition holds.
    pub(super) fn require(&mut self, condition: Scalar, parts: &[Value]) -> Flow<()> {
        if self.bits(condition) != Some(1) {
            let (message, mut values) = self.message(parts)?;
            values.insert(0, condition.id);
            self.builder.effect(Operation::Assert(message), &values);
        }
        Ok(())
    }

    pub(super) fn assertion(&mut self, condition: &Expr, message: Option<&Expr>) -> Flow<()> {
        let truth = self.condition(condition)?;
        let fail = |this: &mut Self, truth, message: Value| {
            this.locate(condition.span);
            this.require(truth, &[message])
        };
        match message {
            None => {
                let source =
                    &self.frame.function.source.text[condition.span.start as usize..condition.span.end as usize];
                let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
                fail(self, truth, Value::Str(source[..source.floor_char_boundary(1000)].into()))?;
            }
            Some(message) if matches!(message.kind, crate::syntax::ExprKind::Literal(_)) => {
                let message = self.expression(message)?;
                fail(self, truth, message)?;
            }
            // As in Python, the message is evaluated only on failure, so it may index what the test has not.
            Some(message) => {
                self.choose(truth, |this, holds| {
                    if !holds {
                        let (never, message) = (this.boolean(false), this.expression(message)?);
                        fail(this, never, message)?;
                    }
                    Ok(Value::None)
                })?;
            }
        }
        if self.bits(truth) == Some(0) { self.halt() } else { Ok(()) }
    }
}
