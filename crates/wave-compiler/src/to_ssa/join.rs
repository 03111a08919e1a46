//! What a value looks like where paths join: which parts are the same on all of them, and the types of the rest.

use std::rc::Rc;

use wave_ir::Value as Id;
use wave_isa::Type;

use super::convert::register;
use super::promote::Mix;
use super::value::{Form, Memory, Value};
use super::{Checker, Flow};
use crate::{Class, CompileError, Layout};

#[derive(Clone, Default)]
pub(super) enum Shape {
    /// No path has given it anything yet.
    #[default]
    Empty,
    /// The same on every path, and still visible after the join.
    Same(Value),
    /// A number that the join must carry.
    Number(Mix),
    Group(Form, Vec<Shape>),
    Conflict(Rc<CompileError>),
}

/// Where paths join.
#[derive(Clone, Copy)]
pub(super) struct Join {
    /// SSA values numbered from here on were made inside the construct, and end with it.
    pub first_inner: usize,
    /// Whether a variable may be assigned on some paths only. Reading it is then checked at run time.
    pub tolerant: bool,
}

impl Shape {
    /// What stays true in a later pass over an enclosing loop, whose SSA values will be new.
    pub fn without_values(&self) -> Self {
        match self {
            Self::Same(_) => Self::Empty,
            Self::Group(form, _) if form.identity().is_some_and(|identity| identity.is_object()) => Self::Empty,
            Self::Group(form, items) => Self::Group(form.clone(), items.iter().map(Self::without_values).collect()),
            other => other.clone(),
        }
    }

    /// Makes a number that has been the same so far a run-time one. Gives whether it was one.
    pub fn loosen(&mut self, checker: &Checker) -> bool {
        match self {
            Self::Same(value) if value.is_number() => *self = Self::Number(checker.mix([&*value])),
            _ => return false,
        }
        true
    }

    /// The registers that carry it.
    pub fn registers(&self, types: &mut Vec<Type>) -> Flow<()> {
        match self {
            Self::Number(mix) => types.push(register(mix.joined()?.dtype)),
            Self::Group(_, items) => items.iter().try_for_each(|item| item.registers(types))?,
            _ => {}
        }
        Ok(())
    }

    /// The value after the join, from the SSA values that carry it.
    pub fn fill(&self, ids: &mut impl Iterator<Item = Id>) -> Flow<Value> {
        Ok(match self {
            Self::Empty => Value::Absent,
            Self::Same(value) => value.clone(),
            Self::Number(mix) => mix.joined()?.of(ids.next().expect("a join carries each number")).into(),
            Self::Group(form, items) => {
                let form = form.identity().map_or(form.clone(), |identity| form.with_identity(identity.settled()));
                Value::group(form, items.iter().map(|item| item.fill(ids)).collect::<Flow<_>>()?)
            }
            Self::Conflict(error) => Value::Conflict(error.clone()),
        })
    }

    fn form(&self) -> Option<&Form> {
        match self {
            Self::Same(value) => value.form(),
            Self::Group(form, _) => Some(form),
            _ => None,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Same(value) => value.describe(),
            Self::Group(form, items) => form.describe(items.len()),
            _ => "a number".into(),
        }
    }
}

/// Each message follows the name of a variable, or the words "the result".
fn conflict(shape: &Shape, value: &Value) -> Shape {
    let error = if matches!((shape, value), (Shape::Same(Value::Unbound), _) | (_, Value::Unbound)) {
        CompileError::new("is not assigned on every path that leads here").hint("give it a value before the branch")
    } else {
        let (one, other) = (shape.describe(), if value.is_number() { "a number".into() } else { value.describe() });
        let message = match one == other {
            true => format!("is {one} that depends on the path taken"),
            false => format!("is {one} on one path and {other} on another"),
        };
        CompileError::new(message).hint(match [shape.form(), value.form()] {
            [Some(Form::View(_)), Some(Form::Tensor(..))] | [Some(Form::Tensor(..)), Some(Form::View(_))] => {
                "a row of an array is a view of it: take its numbers with `.copy()`"
            }
            _ => "paths may differ in numbers, in arrays of one type and rank, and in tuples of those",
        })
    };
    Shape::Conflict(Rc::new(error))
}

/// A number as the parts of what it joins, so that `total = 0` can sum vectors or complex numbers.
fn spread<T: Clone>(layout: Layout, number: T, zero: T) -> Vec<T> {
    if layout == Layout::Complex { vec![number, zero] } else { vec![number; layout.parts()] }
}

/// Adds to a sorted set. Gives whether it grew.
fn unite<T: Copy + Ord>(all: &mut Vec<T>, more: &[T]) -> bool {
    let before = all.len();
    all.extend(more);
    all.sort_unstable();
    all.dedup();
    all.len() > before
}

/// Widens a form to cover another. Gives whether it changed, or nothing if the two cannot join.
fn cover(form: &mut Form, other: &Form) -> Option<bool> {
    match (form, other) {
        (Form::View(Memory::Arrays(element, arrays)), Form::View(Memory::Arrays(other, more))) if element == other => {
            Some(unite(arrays, more))
        }
        (Form::Pointer(targets), Form::Pointer(more)) => Some(unite(targets, more)),
        (Form::List(own), Form::List(other)) => Some(own.cover(other)),
        (Form::Struct(record, own), Form::Struct(class, other))
            if record == class || record.class == Class::Object && record.fields == class.fields =>
        {
            Some(own.cover(other))
        }
        (Form::Tensor(layout, own), Form::Tensor(same, other)) if layout == same => Some(own.cover(other)),
        (form, other) => (form == other).then_some(false),
    }
}

impl Checker<'_> {
    /// Whether a value needs no SSA value numbered `first` or later. With 0, whether it is known at compile time.
    pub(super) fn precedes(&self, value: &Value, first: usize) -> bool {
        match value {
            &Value::Scalar(scalar) => scalar.id.index() < first || self.bits(scalar).is_some(),
            &Value::Weak(weak) => self.weak.newest(weak).unwrap_or(0) < first,
            Value::Group(group) => group.items.iter().all(|item| self.precedes(item, first)),
            _ => true,
        }
    }

    /// A value as a `Maybe`, which says whether it has been assigned.
    fn as_maybe(&mut self, value: &Value) -> Value {
        match value {
            _ if value.parts(Form::Maybe).is_some() => value.clone(),
            Value::Unbound => Value::group(Form::Maybe, vec![self.boolean(false).into(), Value::Absent]),
            _ => Value::group(Form::Maybe, vec![self.boolean(true).into(), value.clone()]),
        }
    }

    /// The shape of one value, with its outermost layer ready to differ.
    fn opened(&mut self, value: &Value, join: Join) -> Shape {
        match value {
            _ if value.is_number() => Shape::Number(self.mix([value])),
            Value::Group(group) => {
                let mut items = vec![Shape::Empty; group.items.len()];
                items.iter_mut().zip(&group.items).for_each(|(shape, item)| _ = self.absorb(shape, item, join));
                Shape::Group(group.form.clone(), items)
            }
            _ => Shape::Same(value.clone()),
        }
    }

    /// Widens a shape to cover one more path. Gives whether code that assumed the old shape must be checked again.
    pub(super) fn absorb(&mut self, shape: &mut Shape, value: &Value, join: Join) -> bool {
        let is_maybe = |value: &Value| value.parts(Form::Maybe).is_some();
        let needs_flag = |value: &Value| is_maybe(value) || join.tolerant && matches!(value, Value::Unbound);
        match (&mut *shape, value) {
            (Shape::Conflict(_), _) | (_, Value::Absent) => return false,
            (_, Value::Conflict(error)) => *shape = Shape::Conflict(error.clone()),
            (Shape::Empty, _) if self.precedes(value, join.first_inner) => *shape = Shape::Same(value.clone()),
            (Shape::Empty, _) => *shape = self.opened(value, join),
            (Shape::Same(same), _) if same.is(value) => return false,
            (Shape::Number(_), _)
                if let Some(layout) = value.layout().filter(|&layout| layout != Layout::Quaternion) =>
            {
                let parts = spread(layout, shape.clone(), Shape::Same(Value::Float(0.0)));
                *shape = Shape::Group(Form::Tensor(layout, value.identity()), parts);
                self.absorb(shape, value, join);
            }
            (Shape::Group(Form::Tensor(layout, identity), _), _)
                if value.is_number() && *layout != Layout::Quaternion =>
            {
                let value = Value::group(
                    Form::Tensor(*layout, identity.clone()),
                    spread(*layout, value.clone(), Value::Float(0.0)),
                );
                return self.absorb(shape, &value, join);
            }
            (Shape::Same(same), _) if needs_flag(same) || same.is_number() || matches!(same, Value::Group(_)) => {
                let same = if needs_flag(same) { self.as_maybe(same) } else { same.clone() };
                *shape = self.opened(&same, join);
                self.absorb(shape, value, join);
            }
            (Shape::Group(Form::Maybe, _), _) if !is_maybe(value) => {
                let value = self.as_maybe(value);
                return self.absorb(shape, &value, join);
            }
            (other, _) if needs_flag(value) && !matches!(other, Shape::Group(Form::Maybe, _)) => {
                *shape = Shape::Group(Form::Maybe, vec![Shape::Same(self.boolean(true).into()), std::mem::take(other)]);
                self.absorb(shape, value, join);
            }
            (Shape::Number(mix), _) if value.is_number() => {
                let before = mix.joined().ok();
                mix.add(value);
                return mix.joined().ok() != before;
            }
            (Shape::Group(form, items), Value::Group(group)) if items.len() == group.items.len() => {
                let Some(mut changed) = cover(form, &group.form) else {
                    *shape = conflict(shape, value);
                    return true;
                };
                items.iter_mut().zip(&group.items).for_each(|(shape, item)| changed |= self.absorb(shape, item, join));
                match items.iter().find(|item| matches!(item, Shape::Conflict(_))) {
                    Some(conflict) => *shape = conflict.clone(),
                    None => return changed,
                }
            }
            _ => *shape = conflict(shape, value),
        }
        true
    }

    /// Converts one path's value to a shape that covers it, in the current block.
    pub(super) fn carry(&mut self, shape: &Shape, value: &Value, ids: &mut Vec<Id>) -> Flow<()> {
        self.spend(1)?;
        match (shape, value) {
            (Shape::Number(mix), Value::Absent) => ids.push(self.constant(mix.joined()?.dtype, 0).id),
            (Shape::Number(mix), _) => {
                let dtype = mix.joined()?.dtype;
                self.require_unrounded(value, dtype)?;
                let carried = match dtype.is_integer() && self.frame.rules.has_plain_numbers() {
                    true if self.may_outgrow(value, dtype) => self.fitted(value, dtype, "its type on another path")?,
                    _ => self.convert(value, dtype)?,
                };
                ids.push(carried.id);
            }
            (Shape::Group(_, items), Value::Absent) => {
                items.iter().try_for_each(|item| self.carry(item, value, ids))?
            }
            (Shape::Group(form, items), _) => {
                let value = match form {
                    Form::Maybe => self.as_maybe(value),
                    Form::Tensor(layout, _) if value.is_number() => {
                        Value::tuple(spread(*layout, value.clone(), Value::Float(0.0)))
                    }
                    _ => value.clone(),
                };
                if let Value::Group(group) = value {
                    items.iter().zip(&group.items).try_for_each(|(shape, item)| self.carry(shape, item, ids))?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// The error of a conflict, if the value is one, about whatever `subject` names.
pub(super) fn agreed(value: Value, subject: impl FnOnce() -> String) -> Flow<Value> {
    match value {
        Value::Conflict(error) => {
            Err(CompileError { message: format!("{} {}", subject(), error.message), ..(*error).clone() }.into())
        }
        value => Ok(value),
    }
}
