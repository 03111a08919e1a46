//! Reading a struct from an array copies it, where Python would give the element itself. A statement that does nothing
//! but change such a copy, which is never read again, was meant to change the array, and is refused.

use rustc_hash::FxHashMap;

use super::objects::{Identity, may_hold};
use super::value::Value;
use super::{Checker, Flow};
use crate::syntax::Slot;

#[derive(Default)]
pub(super) struct ElementCopies {
    /// For each object that was read from an array, the number of the call that read it.
    readers: FxHashMap<u32, usize>,
    /// Those that have been changed, in order and with repeats.
    changed: Vec<Identity>,
    /// How many stores to arrays there have been.
    pub stores: usize,
}

impl ElementCopies {
    fn readers_of<'a>(&'a self, object: &'a Identity) -> impl Iterator<Item = usize> + 'a {
        object.candidates().iter().filter_map(|number| self.readers.get(number).copied())
    }

    pub fn note_change(&mut self, value: &Value) {
        let object = value.identity();
        if self.readers_of(&object).next().is_some() {
            self.changed.push(object);
        }
    }
}

impl Checker<'_> {
    /// The identity of a struct that is being read from an array.
    pub(super) fn new_element_copy(&mut self) -> Identity {
        let object = self.new_object();
        if self.is_python() {
            self.element_copies.readers.insert(self.objects, self.frame.number);
        }
        object
    }

    /// Checks a statement that is there for its effect, and after which nothing reads the `dying` variables.
    pub(super) fn without_lost_changes(
        &mut self,
        dying: &[Slot],
        check: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        let (first, stores) = (self.element_copies.changed.len(), self.element_copies.stores);
        check(self)?;
        let (copies, frame) = (&self.element_copies, &self.frame);
        let is_own = |object: &&Identity| copies.readers_of(object).any(|reader| reader == frame.number);
        let lives = |position: &&usize| !dying.iter().any(|slot| frame.base + slot == **position);
        let is_kept = |object| self.holders.iter().filter(lives).any(|&at| may_hold(&self.variables[at], object));
        let mut changed = copies.changed[first..].iter().filter(is_own).peekable();
        if copies.stores == stores && changed.peek().is_some() && !changed.any(is_kept) {
            bail!("this changes a copy of an array's element, which is never stored or read again";
                "store it back, as in `p = a[i]; p.move(); a[i] = p`, or assign to `a[i].x`");
        }
        Ok(())
    }
}
