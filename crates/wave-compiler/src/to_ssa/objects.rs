//! Objects that can change, such as lists: every variable that holds one sees the change, as in Python.
//!
//! They live in variables, like all other values, each with a mark of its identity. A change replaces the object
//! wherever that mark is found. After paths have joined, a variable may or may not be the changed object, and reading
//! it is then an error.

use std::rc::Rc;

use super::join::agreed;
use super::value::{Form, Value};
use super::{Checker, Flow};
use crate::CompileError;
use crate::syntax::Expr;

/// The passes over a loop after which one more object at its top tells nothing new.
const MERGES: u8 = 2;

/// Which object a value is. The default is that of a value which is copied instead, or cannot change.
#[derive(Clone, Default)]
pub(super) struct Identity {
    /// The objects that it may be. Two values are certainly one object if they share this allocation.
    candidates: Option<Rc<[u32]>>,
    /// How many other identities the join in progress has added.
    merges: u8,
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.candidates.as_ref().map(Rc::as_ptr) == other.candidates.as_ref().map(Rc::as_ptr)
    }
}

impl Identity {
    pub fn is_object(&self) -> bool {
        self.candidates.is_some()
    }

    pub fn candidates(&self) -> &[u32] {
        self.candidates.as_deref().unwrap_or_default()
    }

    pub fn may_be(&self, other: &Self) -> bool {
        self.candidates().iter().any(|object| other.candidates().binary_search(object).is_ok())
    }

    /// Widens it to cover another path. Gives whether code that assumed the old one must be checked again.
    pub fn cover(&mut self, other: &Self) -> bool {
        if self == other {
            return false;
        }
        let mut both = [self.candidates(), other.candidates()].concat();
        both.sort_unstable();
        both.dedup();
        *self = Self { candidates: Some(both.into()), merges: self.merges.saturating_add(1) };
        self.merges <= MERGES
    }

    /// The identity of a view of some of it. Neither sees a change of the other, so each makes the other unreadable.
    pub fn part(&self) -> Self {
        Self { candidates: self.candidates.as_deref().map(Rc::from), merges: 0 }
    }

    /// Itself, once its join is over.
    pub fn settled(&self) -> Self {
        Self { merges: 0, ..self.clone() }
    }
}

/// A value with the changed objects in it replaced, or nothing if it holds one that only may have changed.
fn updated(value: &Value, changes: &[Value], is_trusted: bool) -> Option<Value> {
    let Value::Group(group) = value else { return Some(value.clone()) };
    if !group.holds_objects {
        return Some(value.clone());
    }
    let own = value.identity();
    let (group, is_trusted) = match changes.iter().find(|changed| own.is_object() && changed.identity() == own) {
        Some(Value::Group(new)) => (new, true),
        _ if !is_trusted && changes.iter().any(|changed| changed.identity().may_be(&own)) => return None,
        _ => (group, is_trusted),
    };
    let items = group.items.iter().map(|item| updated(item, changes, is_trusted)).collect::<Option<_>>()?;
    Some(Value::group(group.form.clone(), items))
}

/// Whether a value is, or holds, what may be this object.
pub(super) fn may_hold(value: &Value, object: &Identity) -> bool {
    let Value::Group(group) = value else { return false };
    group.holds_objects && (value.identity().may_be(object) || group.items.iter().any(|item| may_hold(item, object)))
}

impl Checker<'_> {
    pub(super) fn new_object(&mut self) -> Identity {
        self.objects += 1;
        Identity { candidates: Some(Rc::new([self.objects])), merges: 0 }
    }

    pub(super) fn list(&mut self, items: Vec<Value>) -> Value {
        Value::group(Form::List(self.new_object()), items)
    }

    /// Gives a value to the variable at a position of [`Checker::variables`].
    pub(super) fn set_variable(&mut self, position: usize, value: Value) {
        if value.holds_objects() && !self.holders.contains(&position) {
            self.holders.push(position);
        }
        self.variables[position] = value;
    }

    /// The variables of all open calls that hold objects. Any code may change them, so every join carries them.
    pub(super) fn held(&self) -> Vec<usize> {
        self.holders.iter().copied().filter(|&position| self.variables[position].holds_objects()).collect()
    }

    /// Holds a value in a variable of no function while some work is done, so that it sees changes to its objects.
    pub(super) fn holding<T>(&mut self, value: Value, work: impl FnOnce(&mut Self, usize) -> Flow<T>) -> Flow<T> {
        let position = self.variables.len();
        self.variables.push(Value::None);
        self.set_variable(position, value);
        let done = work(self, position);
        self.drop_variables(position);
        done
    }

    /// Evaluates operands from left to right. An object among them sees what the later ones do to it.
    pub(super) fn in_order<'e>(&mut self, operands: impl Iterator<Item = &'e Expr>) -> Flow<Vec<Value>> {
        let (first, mut operands, mut values) = (self.variables.len(), operands.peekable(), Vec::new());
        let mut held = Vec::new();
        let mut evaluate = || {
            while let Some(operand) = operands.next() {
                let value = self.expression(operand)?;
                if value.holds_objects() && operands.peek().is_some() {
                    self.variables.push(Value::None);
                    self.set_variable(first + held.len(), value.clone());
                    held.push(values.len());
                }
                values.push(value);
            }
            for (&at, value) in held.iter().zip(&self.variables[first..]) {
                values[at] = agreed(value.clone(), || "an operand".into())?;
            }
            Flow::Ok(())
        };
        let done = evaluate();
        self.drop_variables(first);
        done.map(|()| values)
    }

    pub(super) fn drop_variables(&mut self, first: usize) {
        self.variables.truncate(first);
        self.holders.retain(|&position| position < first);
    }

    /// Shows every variable the new states of some objects, the outermost first. `own` has been given them already.
    pub(super) fn publish(&mut self, changes: &[Value], own: Option<usize>) -> Flow<()> {
        for changed in changes {
            self.element_copies.note_change(changed);
            let Value::Group(group) = changed else { continue };
            let holds_itself = |item: &Value| may_hold(item, &changed.identity());
            if group.items.iter().any(holds_itself) {
                bail!("{} cannot hold itself", changed.describe());
            }
        }
        for position in self.held() {
            self.spend(self.variables[position].size() / 4)?;
            let value = updated(&self.variables[position], changes, own == Some(position));
            self.variables[position] = value.unwrap_or_else(|| {
                let error = CompileError::new("may or may not be an object that was changed under another name");
                Value::Conflict(Rc::new(error.hint("change it through this variable, or work on a copy")))
            });
        }
        Ok(())
    }
}
