//! Tuples and lists: their operators, and indices that may be known only at run time.

use std::sync::Arc;

use wave_isa::DType;

use super::join::{Join, Shape, agreed};
use super::record::record_of;
use super::value::{Form, Scalar, Value};
use super::view::{View, require_index};
use super::{Checker, Flow, address};
use crate::syntax::{BinaryOp, CompareOp};
use crate::{Table, limits};

/// Gathers the leaves of nested tuples, if all those at one depth have one length.
fn flatten<'a>(value: &'a Value, shape: &[usize], leaves: &mut Vec<&'a Value>) -> Option<()> {
    let Some((&length, inner)) = shape.split_first() else { return value.is_number().then(|| leaves.push(value)) };
    let items = value.as_tuple().filter(|items| items.len() == length && record_of(value).is_none())?;
    items.iter().try_for_each(|item| flatten(item, inner, leaves))
}

impl Checker<'_> {
    /// Concatenation or repetition, if that is what the operator means here.
    pub(super) fn tuple_operator(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Flow<Option<Value>> {
        let (parts, times) = match (op, a.as_tuple(), b.as_tuple()) {
            (_, None, None) => return Ok(None),
            (BinaryOp::Add, Some(a), Some(b)) => (vec![a, b], 1),
            (BinaryOp::Multiply, Some(items), None) if let Some(times) = self.known_integer(b) => (vec![items], times),
            (BinaryOp::Multiply, None, Some(items)) if let Some(times) = self.known_integer(a) => (vec![items], times),
            _ => bail!("`{}` cannot take {} and {}", op.symbol(), a.describe(), b.describe();
                "work on each member, or give a named tuple a method such as `__sub__`"),
        };
        let (items, times) = (parts.concat(), times.clamp(0, limits::TUPLE_ITEMS as i128 + 1) as usize);
        if items.len() * times > limits::TUPLE_ITEMS {
            bail!("a tuple has more than {} items", limits::TUPLE_ITEMS);
        }
        self.spend(items.len() * times)?;
        let model = if matches!(b.form(), Some(Form::List(_))) { b } else { a };
        Ok(Some(self.like_sequence(model, items.iter().cycle().take(items.len() * times).cloned().collect())))
    }

    /// The positions that a slice takes among so many items.
    pub(super) fn slice_of(&mut self, slice: &Value, length: usize) -> Flow<Vec<usize>> {
        let positions = self.slice_positions(slice.items(), &Value::Int(length as i128))?;
        let [Value::Int(first), Value::Int(count), Value::Int(step)] = positions[..] else {
            bail!("the bounds of a tuple's slice must be known at compile time");
        };
        self.spend(count as usize)?;
        Ok((0..count).map(|at| (first + at * step) as usize).collect())
    }

    /// The position that an index takes among the items of a value, unless only a thread knows it.
    pub(super) fn known_position(&self, index: &Value, length: usize, of: &Value) -> Flow<Option<usize>> {
        require_index(index)?;
        // Only a literal counts from the end.
        let (least, length) = (if matches!(index, Value::Int(_)) { -(length as i128) } else { 0 }, length as i128);
        match self.known_integer(index) {
            Some(at) if (least..length).contains(&at) => Ok(Some(at.rem_euclid(length) as usize)),
            Some(at) => bail!("index {at} is outside {}", of.describe()),
            None if length == 0 => bail!("an empty tuple cannot be indexed"),
            None => Ok(None),
        }
    }

    pub(super) fn index_tuple(&mut self, tuple: &Value, index: &Value) -> Flow<Value> {
        let items = tuple.items();
        if index.parts(Form::Slice).is_some() {
            let chosen = self.slice_of(index, items.len())?.into_iter().map(|at| items[at].clone()).collect();
            return Ok(self.like_sequence(tuple, chosen));
        }
        if self.known_position(index, items.len(), tuple)?.is_none()
            && !items.iter().any(Value::holds_objects)
            && let Some(view) = self.tuple_as_table(tuple)?
        {
            return self.subscript(view, index).and_then(|view| self.element_or_view(view));
        }
        self.index_sequence(items, index, tuple)
    }

    /// A new list if the model is one, and else a tuple.
    fn like_sequence(&mut self, model: &Value, items: Vec<Value>) -> Value {
        if matches!(model.form(), Some(Form::List(_))) { self.list(items) } else { Value::tuple(items) }
    }

    fn tuple_as_table(&mut self, tuple: &Value) -> Flow<Option<View>> {
        let Value::Group(group) = tuple else { return Ok(None) };
        if let Some((view, _)) = self.declarations.tuples.get(&address(&**group)) {
            return Ok(view.clone());
        }
        let view = self.tabulate(tuple, None)?;
        self.declarations.tuples.insert(address(&**group), (view.clone(), tuple.clone()));
        Ok(view)
    }

    /// A table of a rectangular tuple of constants, in this type or else in the one that they have together.
    pub(super) fn tabulate(&mut self, tuple: &Value, element: Option<DType>) -> Flow<Option<View>> {
        let firsts = std::iter::successors(tuple.as_tuple(), |items| items.first()?.as_tuple());
        let (shape, mut leaves): (Vec<_>, _) = (firsts.map(<[_]>::len).collect(), Vec::new());
        let rows = tuple.as_tuple().filter(|_| self.precedes(tuple, 0) && shape.len() <= wave_isa::limits::RANK);
        if rows.is_none_or(|rows| rows.iter().any(|row| flatten(row, &shape[1..], &mut leaves).is_none())) {
            return Ok(None);
        }
        self.spend(leaves.len())?;
        let mix = self.mix(leaves.iter().copied());
        let is_plain = |leaf: &&Value| leaf.dtype().is_none() || leaf.is_plain_integer();
        let (element, weak) = match element {
            Some(element) => (element, false),
            None if leaves.iter().all(is_plain) && leaves.iter().any(|leaf| leaf.is_float()) => (DType::F64, true),
            None if leaves.is_empty() => (DType::I32, false),
            None => mix.joined().map(|kind| (kind.dtype, kind.plain.is_some()))?,
        };
        let is_narrow = weak && element == DType::I64 && !leaves.iter().any(|leaf| self.may_outgrow(leaf, DType::I32));
        let element = if is_narrow && leaves.iter().all(is_plain) { DType::I32 } else { element };
        let mut bytes = Vec::with_capacity(leaves.len() * element.size());
        for leaf in leaves {
            let entry = self.convert(leaf, element)?;
            let Some(bits) = self.bits(entry) else { return Ok(None) };
            bytes.extend_from_slice(&bits.to_le_bytes()[..element.size()]);
        }
        self.table_view(Arc::new(Table { element, shape, bytes }), weak).map(Some)
    }

    /// Checks an index that only a thread knows.
    pub(super) fn check_position(&mut self, index: &Value, length: usize) -> Flow<()> {
        // A check names an array, so the items are checked as a table of their length.
        let stand_in = Table { element: DType::U8, shape: vec![length], bytes: vec![0; length] };
        let stand_in = self.table_view(Arc::new(stand_in), false)?;
        self.checked_index(&stand_in, 0, index).map(drop)
    }

    /// One of the items of a value.
    pub(super) fn index_sequence(&mut self, items: &[Value], index: &Value, of: &Value) -> Flow<Value> {
        if let Some(position) = self.known_position(index, items.len(), of)? {
            return Ok(items[position].clone());
        }
        self.check_position(index, items.len())?;
        let choice = |(position, item): (usize, &Value)| {
            Ok((self.compare(CompareOp::Equal, index, &Value::Int(position as i128))?, item.clone()))
        };
        let choices = items.iter().enumerate().skip(1).map(choice).collect::<Flow<Vec<_>>>()?;
        self.select_among(items[0].clone(), &choices)
    }

    /// The last value whose condition holds, or else the default. They join as if each came by a path of its own.
    pub(super) fn select_among(&mut self, default: Value, choices: &[(Scalar, Value)]) -> Flow<Value> {
        let (mut shape, join) = (Shape::Empty, Join { first_inner: usize::MAX, tolerant: false });
        self.absorb(&mut shape, &default, join);
        choices.iter().for_each(|(_, item)| _ = self.absorb(&mut shape, item, join));
        let mut picked = Vec::new();
        self.carry(&shape, &default, &mut picked)?;
        for (is_wanted, item) in choices {
            let mut ids = Vec::new();
            self.carry(&shape, item, &mut ids)?;
            picked.iter_mut().zip(ids).for_each(|(picked, id)| *picked = self.select(is_wanted.id, id, *picked));
        }
        agreed(shape.fill(&mut picked.into_iter())?, || "the item".into())
    }
}
