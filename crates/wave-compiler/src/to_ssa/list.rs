//! Changing the items of a list, or of anything else that is held as a row of values.

use super::value::{Form, Value};
use super::{Checker, Flow};
use crate::syntax::CompareOp;

impl Checker<'_> {
    /// Replaces the item at an index, which is taken to be in range if only a thread knows it.
    pub(super) fn replace_item(&mut self, items: &mut [Value], index: &Value, new: &Value, of: &Value) -> Flow<()> {
        if let Some(position) = self.known_position(index, items.len(), of)? {
            items[position] = new.clone();
            return Ok(());
        }
        for (position, item) in items.iter_mut().enumerate() {
            let is_wanted = self.compare(CompareOp::Equal, index, &Value::Int(position as i128))?;
            *item = self.select_among(item.clone(), &[(is_wanted, new.clone())])?;
        }
        Ok(())
    }

    /// A list with an item or a slice replaced. With `is_same`, the new item is a later state of the old one.
    pub(super) fn with_item(&mut self, list: &Value, index: &Value, new: Value, is_same: bool) -> Flow<Value> {
        let (old, mut items) = (list.items(), list.items().to_vec());
        self.spend(items.len())?;
        if let Some(bounds) = index.parts(Form::Slice) {
            if is_same {
                bail!("this would change only a copy of the list");
            }
            let (chosen, new) = (self.slice_of(index, old.len())?, self.collect_tuple(&new)?);
            if matches!(bounds[2], Value::None | Value::Int(1)) {
                let start = self.slice_positions(bounds, &Value::Int(old.len() as i128))?.remove(0);
                let start = self.known_length(&start).unwrap_or_default();
                items.splice(start..start + chosen.len(), new.items().iter().cloned());
            } else if chosen.len() == new.items().len() {
                chosen.into_iter().zip(new.items()).for_each(|(at, item)| items[at] = item.clone());
            } else {
                bail!("cannot store {} values in {} places", new.items().len(), chosen.len());
            }
            return Ok(list.with_items(items));
        }
        let is_known = self.known_position(index, old.len(), list)?.is_some();
        if !is_known && !is_same {
            self.check_position(index, old.len())?;
        }
        self.replace_item(&mut items, index, &new, list)?;
        if !is_known && is_same && old.iter().any(|item| item.identity() != old[0].identity()) {
            let shares = |at: usize| old[..at].iter().any(|other| other.identity().may_be(&old[at].identity()));
            if (0..old.len()).any(shares) {
                bail!("some of these items may be one object, so the index must be known at compile time");
            }
            items = items.iter().zip(old).map(|(item, old)| item.with_identity(old.identity())).collect();
        }
        Ok(list.with_items(items))
    }

    /// Gives a list other items, under every name that it has.
    pub(super) fn refill(&mut self, list: &Value, items: Vec<Value>) -> Flow<Value> {
        if !matches!(list.form(), Some(Form::List(_))) {
            bail!("{} cannot be changed", list.describe());
        } else if items.len() > crate::limits::TUPLE_ITEMS {
            bail!("a list has more than {} items", crate::limits::TUPLE_ITEMS);
        }
        let new = list.with_items(items);
        self.publish(std::slice::from_ref(&new), None).map(|()| new)
    }

    /// `list.pop(index)`.
    pub(super) fn pop_item(&mut self, list: &Value, index: &Value) -> Flow<Value> {
        let mut items = list.items().to_vec();
        let Some(position) = self.known_position(index, items.len(), list)? else {
            bail!("the position to pop must be known at compile time");
        };
        let item = items.remove(position);
        self.refill(list, items).map(|_| item)
    }
}
