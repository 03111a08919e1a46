//! Functions that are defined inside others, and comprehensions, which are such functions too.
//!
//! A call sees the present values of the variables around the definition. Once the defining call has returned, it sees
//! those that they had then.

use super::call::Arguments;
use super::value::{Callee, Form, Unit, Value};
use super::{Checker, Flow, intrinsics, library};
use crate::syntax::{Expr, Nested};

/// Stands for the call that made a closure, once that has returned.
const RETURNED: usize = usize::MAX;
/// The closures that one which is returned may reach, one through another.
const KEPT_DEPTH: usize = 8;

/// The items of a [`Form::Closure`], each a tuple.
pub(super) struct Surroundings<'a> {
    pub defaults: &'a [Value],
    /// Those of the parameters, and then the result's.
    pub annotations: &'a [Value],
}

impl<'a> Surroundings<'a> {
    pub fn of(closure: &'a Value) -> Self {
        Self { defaults: closure.items()[0].items(), annotations: closure.items()[1].items() }
    }
}

/// Whether a closure has outlived the call that defined it.
pub(super) fn is_kept(closure: &Value) -> bool {
    matches!(closure.form(), Some(Form::Closure(_, RETURNED)))
}

impl Checker<'_> {
    pub(super) fn define(&mut self, nested: &Nested) -> Flow<Value> {
        let default =
            |this: &mut Self, it: &Option<Expr>| it.as_ref().map_or(Ok(Value::Absent), |it| this.expression(it));
        let defaults = nested.defaults.iter().map(|it| default(self, it)).collect::<Flow<_>>()?;
        // As in Python, an annotation that means nothing here does no harm.
        let annotations = nested.annotations.iter().map(|it| default(self, it).unwrap_or(Value::None)).collect();
        let callee = Callee { nested: Some(nested.function), ..self.frame.callee };
        let items = vec![Value::tuple(defaults), Value::tuple(annotations), Value::None];
        Ok(Value::group(Form::Closure(callee, self.frame.number), items))
    }

    /// The values of the variables that a closure reads from around it.
    pub(super) fn captured(&self, closure: &Value) -> Flow<Vec<Value>> {
        let Some(&Form::Closure(callee, maker)) = closure.form() else { return Ok(Vec::new()) };
        let function = self.function(callee)?;
        match self.calls.iter().find(|call| call.number == maker) {
            Some(call) => {
                Ok(function.captures.iter().map(|&(outer, _)| self.variables[call.base + outer].clone()).collect())
            }
            None if let Some(kept) = closure.items()[2].as_tuple() => Ok(kept.into()),
            None => bail!("`{}` has outlived the call that defined it", function.name; "return it from that call"),
        }
    }

    /// A result whose closures no longer need the current call.
    pub(super) fn kept(&mut self, value: Value, depth: usize) -> Flow<Value> {
        let Value::Group(group) = &value else { return Ok(value) };
        self.spend(1)?;
        match group.form {
            Form::Closure(callee, maker) if maker == self.frame.number && depth < KEPT_DEPTH => {
                let captured = self.kept(Value::tuple(self.captured(&value)?), depth + 1)?;
                Ok(Value::group(Form::Closure(callee, RETURNED), [&group.items[..2], &[captured]].concat()))
            }
            Form::Closure(..) | Form::View(_) | Form::Tensor(..) => Ok(value),
            _ => {
                Ok(value
                    .with_items(group.items.iter().map(|item| self.kept(item.clone(), depth)).collect::<Flow<_>>()?))
            }
        }
    }

    /// Runs a generator, and gives the last state. `step(state, item)` is the routine that takes each item, and the
    /// routine `stops(state)` says when no more are wanted. With `unrolls`, each loop must have a known length.
    pub(super) fn drain(
        &mut self,
        generator: &Value,
        [step, stops]: [&str; 2],
        state: Value,
        unrolls: bool,
    ) -> Flow<Value> {
        let routine = |name| Value::Function(library::routine(Unit::Generic, name).expect("the library has it"));
        let prepare = if unrolls { intrinsics::builtin("builtins.tuple")? } else { routine("unchanged") };
        let positional = vec![generator.items()[1].clone(), prepare, routine(step), routine(stops), state];
        self.invoke(&generator.items()[0], Arguments { positional, keywords: Vec::new() })
    }

    /// A generator as a tuple of its items. Anything else stays as it is.
    pub(super) fn collected(&mut self, value: Value) -> Flow<Value> {
        match value.form() {
            Some(Form::Generator) => self.drain(&value, ["appended", "never"], Value::tuple(Vec::new()), true),
            _ => Ok(value),
        }
    }
}
