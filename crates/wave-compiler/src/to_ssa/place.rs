//! Places: what an assignment can write to. One is in memory, or is a part of a variable.

use super::compound::is_memory;
use super::value::{Form, Value};
use super::{Checker, Flow};
use crate::syntax::{Expr, ExprKind, Slot};
use crate::{Class, Language};

/// One step into a value.
#[derive(Clone)]
pub(super) enum Key {
    Field(String),
    Index(Value),
}

/// A root, and the steps from it. Steps into memory are taken at once, so a root that is memory has none.
pub(super) struct Place {
    root: Root,
    keys: Vec<Key>,
}

enum Root {
    Variable(Slot),
    Memory(Value),
    /// What an expression gave. Only the objects in it can be changed.
    Temporary(Value),
}

/// The memory that a value refers to, if it is a reference to some.
pub(super) fn referent(value: &Value) -> Option<&Value> {
    value.parts(Form::Reference)?.first().filter(|root| is_memory(root))
}

impl Checker<'_> {
    /// A place as a value. It keeps its root, which as an object sees and makes every change.
    pub(super) fn borrow(&mut self, target: &Expr) -> Flow<Value> {
        let Place { root, keys } = self.place(target)?;
        let root = if let Root::Memory(memory) = root { memory } else { self.root(&root)? };
        let keys = keys.into_iter().map(|key| match key {
            Key::Field(name) => Value::Str(name.into()),
            Key::Index(index) => index,
        });
        Ok(Value::group(Form::Reference, [root].into_iter().chain(keys).collect()))
    }

    fn dereference(&mut self, reference: &Expr) -> Flow<Place> {
        let reference = self.expression(reference)?;
        let Some([root, keys @ ..]) = reference.parts(Form::Reference) else {
            bail!("expected a reference, not {}", reference.describe());
        };
        let key = |key: &Value| {
            if let Value::Str(name) = key { Key::Field(name.to_string()) } else { Key::Index(key.clone()) }
        };
        let root = if is_memory(root) { Root::Memory(root.clone()) } else { Root::Temporary(root.clone()) };
        Ok(Place { root, keys: keys.iter().map(key).collect() })
    }

    /// Evaluates the indices of a target, once.
    pub(super) fn place(&mut self, target: &Expr) -> Flow<Place> {
        let (mut place, key) = match &target.kind {
            ExprKind::Local(slot) => return Ok(Place { root: Root::Variable(*slot), keys: Vec::new() }),
            ExprKind::Attribute(container, name) => (self.container(container)?, Key::Field(name.clone())),
            ExprKind::Index(container, index) => (self.container(container)?, Key::Index(self.expression(index)?)),
            ExprKind::Dereference(reference) => return self.dereference(reference),
            ExprKind::Free(_) => bail!("a value from outside the kernel is a constant, and cannot be changed";
                "pass an array as an argument"),
            _ => return self.expression(target).and_then(|_| bail!("this cannot be assigned to")),
        };
        self.locate(target.span);
        match &place.root {
            Root::Memory(memory) => place.root = Root::Memory(self.select_in_memory(memory, &key)?),
            _ => place.keys.push(key),
        }
        Ok(place)
    }

    /// The place of what is indexed. An array is memory, wherever it was found.
    fn container(&mut self, expression: &Expr) -> Flow<Place> {
        let place = match expression.kind {
            ExprKind::Local(_) | ExprKind::Attribute(..) | ExprKind::Index(..) | ExprKind::Dereference(_) => {
                self.visiting(expression, |this| this.place(expression))?
            }
            _ => Place { root: Root::Temporary(self.expression(expression)?), keys: Vec::new() },
        };
        if matches!(place.root, Root::Memory(_)) {
            return Ok(place);
        }
        let value = self.read(&place);
        let value = self.placed(expression.span, value)?;
        let value = referent(&value).unwrap_or(&value).clone();
        Ok(if is_memory(&value) { Place { root: Root::Memory(value), keys: Vec::new() } } else { place })
    }

    fn root(&mut self, root: &Root) -> Flow<Value> {
        match root {
            Root::Variable(slot) => self.variable(*slot),
            Root::Memory(memory) => self.fetch(memory),
            Root::Temporary(value) => Ok(value.clone()),
        }
    }

    pub(super) fn read(&mut self, place: &Place) -> Flow<Value> {
        let root = self.root(&place.root)?;
        place.keys.iter().try_fold(root, |value, key| self.part(&value, key))
    }

    pub(super) fn part(&mut self, value: &Value, key: &Key) -> Flow<Value> {
        match key {
            Key::Field(name) => self.attribute(value, name),
            Key::Index(index) => self.index(value, index),
        }
    }

    pub(super) fn write(&mut self, place: &Place, value: Value) -> Flow<()> {
        let own = match place.root {
            Root::Memory(ref memory) => return self.store_in_memory(memory, &value),
            Root::Variable(slot) if place.keys.is_empty() => {
                self.set_variable(self.frame.base + slot, value);
                return Ok(());
            }
            Root::Variable(slot) => Some(self.frame.base + slot),
            Root::Temporary(_) => None,
        };
        let (root, mut changes) = (self.root(&place.root)?, Vec::new());
        let Some(new) = self.replaced(&root, &place.keys, value, &mut changes)? else { return Ok(()) };
        match own {
            Some(position) => self.set_variable(position, new),
            None if changes.is_empty() => bail!("this would change only a copy of {}", root.describe();
                "assign the value to a variable first, or write to an array"),
            None => {}
        }
        changes.reverse();
        self.publish(&changes, own)
    }

    /// A container with a new value at the end of some steps, unless a method has done the assignment. The objects on
    /// the way are added to `changes`, the innermost first.
    fn replaced(&mut self, whole: &Value, keys: &[Key], value: Value, changes: &mut Vec<Value>) -> Flow<Option<Value>> {
        let new = match keys {
            [] => return Ok(Some(value)),
            [Key::Index(index)]
                if self.special_method(whole, "__setitem__", &[index.clone(), value.clone()])?.is_some() =>
            {
                return Ok(None);
            }
            [key] => self.require_changeable(whole).and_then(|()| self.with_part(whole, key, value, false))?,
            [key, rest @ ..] => {
                let part = self.part(whole, key)?;
                let Some(part) = self.replaced(&part, rest, value, changes)? else { return Ok(None) };
                self.with_part(whole, key, part, true)?
            }
        };
        changes.extend(Some(new.clone()).filter(|new| new.identity().is_object()));
        Ok(Some(new))
    }

    fn require_changeable(&self, value: &Value) -> Flow<()> {
        match value.form() {
            Some(Form::Tensor(crate::Layout::Complex, _)) => {
                bail!("the parts of a complex number cannot be changed"; "make a new one, with `complex(x, y)`")
            }
            Some(Form::Tensor(..) | Form::List(_)) => Ok(()),
            Some(Form::Struct(record, identity)) if identity.is_object() || record.class == Class::Value => Ok(()),
            Some(Form::Tuple(None)) if self.frame.function.source.language == Language::Rust => Ok(()),
            Some(Form::Struct(record, _)) if record.class == Class::Object => {
                bail!("this object comes from outside the kernel, and cannot be changed";
                    "copy it with `{{ ...object }}`, or keep what changes in an array")
            }
            Some(Form::Struct(record, _)) if record.class == Class::Frozen => {
                bail!("`{}` is frozen", record.name; "make a new one, with `dataclasses.replace`")
            }
            Some(Form::Struct(record, _)) => {
                bail!("this `{}` comes from outside the kernel, and cannot be changed", record.name;
                    "copy it with `dataclasses.replace`, or keep what changes in an array")
            }
            Some(Form::Tuple(Some(_))) => {
                bail!("an attribute cannot be assigned to"; "make a new named tuple, as in `p = p._replace(x=1)`")
            }
            Some(Form::Tuple(None)) => {
                bail!("the items of a tuple cannot be changed"; "use a list, or make a new tuple")
            }
            Some(Form::Dict) => bail!("a dictionary in a kernel cannot be changed"; "use a list, or a dataclass"),
            _ => bail!("{} has no elements to assign to", value.describe()),
        }
    }

    /// A container with one part replaced. With `is_same`, the new part is a later state of the old one.
    fn with_part(&mut self, whole: &Value, key: &Key, part: Value, is_same: bool) -> Flow<Value> {
        match (whole.form(), key) {
            (Some(Form::Tensor(..)), _) => self.with_tensor_part(whole, key, &part),
            (Some(Form::Struct(..) | Form::Tuple(Some(_))), Key::Field(name)) => self.with_field(whole, name, part),
            (Some(Form::Struct(..)), Key::Index(Value::Str(name))) => self.with_field(whole, name, part),
            (Some(Form::List(_) | Form::Tuple(_)), Key::Index(index)) => self.with_item(whole, index, part, is_same),
            _ => bail!("this part of {} cannot be assigned to", whole.describe()),
        }
    }
}
