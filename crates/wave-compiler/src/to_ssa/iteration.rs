//! Sequences: the length and the items of tuples, arrays, ranges, `enumerate`, `zip` and their like.

use super::compound::views;
use super::value::{Form, Value};
use super::view::View;
use super::{Checker, Flow};
use crate::Layout;
use crate::syntax::{BinaryOp, CompareOp};

/// Whether some of a sequence's items come from a tuple.
pub(super) fn holds_tuple(sequence: &Value) -> bool {
    let Value::Group(group) = sequence else { return false };
    match group.form {
        Form::Tuple(_) | Form::List(_) | Form::Tensor(..) | Form::Dict => true,
        Form::Enumerate | Form::Zip | Form::Reversed | Form::Product => group.items.iter().any(holds_tuple),
        _ => false,
    }
}

impl Checker<'_> {
    pub(super) fn length(&mut self, sequence: &Value) -> Flow<Value> {
        let Value::Group(group) = sequence else {
            match sequence.is_integral() {
                true => bail!("{} has no length or items", sequence.describe(); "loop over `range(n)`"),
                false => bail!("{} has no length or items", sequence.describe()),
            }
        };
        match (&group.form, View::of(sequence)) {
            (Form::Tuple(_) | Form::List(_), _) => Ok(Value::Int(group.items.len() as i128)),
            (Form::Tensor(layout, _), _) if *layout != Layout::Complex => Ok(Value::Int(layout.shape()[0] as i128)),
            (Form::Dict, _) => self.length(&group.items[0]),
            (Form::Compound(_, 1..), _) => self.plain(views(sequence)[0].axes[0].extent.clone()),
            (Form::Product, _) => group.items.iter().try_fold(Value::Int(1), |product, factor| {
                self.length(factor).and_then(|length| self.binary(BinaryOp::Multiply, &product, &length))
            }),
            (_, Some(view)) if !view.axes.is_empty() => self.plain(view.axes[0].extent.clone()),
            (Form::Range, _) => {
                let range = self.typed_bounds(&group.items)?;
                self.core("range_length", &range).and_then(|length| self.range_item(length, &group.items))
            }
            (Form::Enumerate | Form::Reversed, _) => self.length(&group.items[0]),
            (Form::Zip, _) => {
                let lengths = group.items.iter().map(|item| self.length(item)).collect::<Flow<Vec<_>>>()?;
                lengths[1..]
                    .iter()
                    .try_fold(lengths[0].clone(), |least, next| self.integer_extreme(false, &least, next))
            }
            _ => bail!("{} has no length or items", sequence.describe()),
        }
    }

    /// A range whose start and stop are literals, or else both of the type of its items.
    fn typed_bounds(&mut self, range: &[Value]) -> Flow<[Value; 3]> {
        if range.iter().all(|part| matches!(part, Value::Int(_))) {
            return Ok([range[0].clone(), range[1].clone(), range[2].clone()]);
        }
        let dtype = self.counter_type(range)?;
        Ok([self.convert(&range[0], dtype)?.into(), self.convert(&range[1], dtype)?.into(), self.unwidened(&range[2])])
    }

    /// The item at a position that is known to be in range.
    pub(super) fn item(&mut self, sequence: &Value, position: &Value) -> Flow<Value> {
        if let Some(view) = View::of(sequence) {
            let row = self.advance(view, 0, position)?;
            return self.element_or_view(row);
        }
        let Value::Group(group) = sequence else { bail!("{} has no items", sequence.describe()) };
        let parts = &group.items;
        match group.form {
            Form::Range => {
                let distance = self.binary(BinaryOp::Multiply, position, &parts[2])?;
                let item = self.binary(BinaryOp::Add, &parts[0], &distance)?;
                if item.is_plain_integer() {
                    Ok(item)
                } else {
                    Ok(self.convert(&item, self.counter_type(parts)?)?.into())
                }
            }
            Form::Enumerate => Ok(Value::tuple(vec![
                self.binary(BinaryOp::Add, position, &parts[1])?,
                self.item(&parts[0], position)?,
            ])),
            Form::Zip => Ok(Value::tuple(parts.iter().map(|part| self.item(part, position)).collect::<Flow<_>>()?)),
            Form::Reversed => {
                let length = self.length(&parts[0])?;
                let last = self.binary(BinaryOp::Subtract, &length, &Value::Int(1))?;
                let position = self.binary(BinaryOp::Subtract, &last, position)?;
                self.item(&parts[0], &position)
            }
            Form::Product => {
                let (mut rest, mut items) = (position.clone(), Vec::new());
                for (at, factor) in parts.iter().enumerate().rev() {
                    let length = self.length(factor)?;
                    let within = if at == 0 { rest.clone() } else { self.binary(BinaryOp::Modulo, &rest, &length)? };
                    items.insert(0, self.item(factor, &within)?);
                    if at > 0 {
                        rest = self.binary(BinaryOp::FloorDivide, &rest, &length)?;
                    }
                }
                Ok(Value::tuple(items))
            }
            Form::Compound(_, rank) => self.compound_item(sequence, rank, position),
            Form::Tensor(..) => self.index_tensor(sequence, std::slice::from_ref(position)),
            Form::Dict => self.item(&parts[0], position),
            _ => self.index_tuple(sequence, position),
        }
    }

    /// The items of a sequence that must have exactly this many.
    pub(super) fn unpack(&mut self, sequence: &Value, count: usize) -> Flow<Vec<Value>> {
        if !matches!(sequence, Value::Group(_)) {
            bail!("cannot unpack {} into {count} values", sequence.describe());
        }
        let length = self.length(sequence)?;
        let wanted = Value::Int(count as i128);
        match self.known_integer(&length) {
            Some(length) if length != count as i128 => bail!("cannot unpack {length} values into {count}"),
            Some(_) => {}
            None => {
                let fits = self.compare(CompareOp::Equal, &length, &wanted)?;
                self.require(fits, &[text("cannot unpack "), length, text(" values into "), wanted])?;
            }
        }
        (0..count).map(|position| self.item(sequence, &Value::Int(position as i128))).collect()
    }
}

pub(super) fn text(text: &str) -> Value {
    Value::Str(text.into())
}
