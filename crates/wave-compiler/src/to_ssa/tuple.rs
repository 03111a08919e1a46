//! Tuples: their operators, and indices that may be known only at run time.

use std::sync::Arc;

use wave_isa::DType;

use super::join::{Join, Shape, agreed};
use super::value::{Form, Value};
use super::view::{View, require_index};
use super::{Checker, Flow, address};
use crate::syntax::{BinaryOp, CompareOp};
use crate::{Table, limits};

/// Gathers the leaves of nested tuples, if all those at one depth have one length.
fn flatten<'a>(value: &'a Value, shape: &[usize], leaves: &mut Vec<&'a Value>) -> Option<()> {
    let Some((&length, inner)) = shape.split_first() else { return value.is_number().then(|| leaves.push(value)) };
    let items = value.parts(Form::Tuple(None)).filter(|items| items.len() == length)?;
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
        Ok(Some(Value::tuple(items.iter().cycle().take(items.len() * times).cloned().collect())))
    }

    pub(super) fn index_tuple(&mut self, tuple: &Value, index: &Value) -> Flow<Value> {
        let items = tuple.as_tuple().unwrap_or_default();
        let length = items.len() as i128;
        if let Some(bounds) = index.parts(Form::Slice) {
            let positions = self.slice_positions(bounds, &Value::Int(length))?;
            let [Value::Int(first), Value::Int(count), Value::Int(step)] = positions[..] else {
                bail!("the bounds of a tuple's slice must be known at compile time");
            };
            self.spend(count as usize)?;
            return Ok(Value::tuple((0..count).map(|at| items[(first + at * step) as usize].clone()).collect()));
        }
        require_index(index)?;
        // Only a literal counts from the end.
        let least = if matches!(index, Value::Int(_)) { -length } else { 0 };
        match self.known_integer(index) {
            Some(at) if (least..length).contains(&at) => return Ok(items[at.rem_euclid(length) as usize].clone()),
            Some(at) => bail!("index {at} is outside a tuple of {length}"),
            None if items.is_empty() => bail!("an empty tuple cannot be indexed"),
            None => {}
        }
        match self.tuple_as_table(tuple)? {
            Some(view) => self.subscript(view, index).and_then(|view| self.element_or_view(view)),
            None => self.pick(items, index),
        }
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

    /// Selects among run-time items, which join as if each came by a path of its own.
    fn pick(&mut self, items: &[Value], index: &Value) -> Flow<Value> {
        // A check names an array, so the tuple is checked as a table of its length.
        let stand_in = Table { element: DType::U8, shape: vec![items.len()], bytes: vec![0; items.len()] };
        let stand_in = self.table_view(Arc::new(stand_in), false)?;
        self.checked_index(&stand_in, 0, index)?;
        let mut shape = Shape::Empty;
        let join = Join { first_inner: usize::MAX, tolerant: false };
        items.iter().for_each(|item| _ = self.absorb(&mut shape, item, join));
        let mut picked = Vec::new();
        self.carry(&shape, &items[0], &mut picked)?;
        for (position, item) in items.iter().enumerate().skip(1) {
            let (is_wanted, mut ids) =
                (self.compare(CompareOp::Equal, index, &Value::Int(position as i128))?, Vec::new());
            self.carry(&shape, item, &mut ids)?;
            picked.iter_mut().zip(ids).for_each(|(picked, id)| *picked = self.select(is_wanted.id, id, *picked));
        }
        agreed(shape.fill(&mut picked.into_iter())?, || "the item".into())
    }
}
