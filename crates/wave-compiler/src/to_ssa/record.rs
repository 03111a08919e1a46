//! Named tuples: making them, and their members, methods and operators.

use std::sync::Arc;

use super::call::Arguments;
use super::value::{Form, Unit, Value};
use super::{Checker, Flow, Site};
use crate::syntax::{BinaryOp, UnaryOp};
use crate::{Method, Record};

/// The special method of each operator, without its underscores.
const OPERATORS: [(BinaryOp, &str); 12] = [
    (BinaryOp::Add, "add"),
    (BinaryOp::Subtract, "sub"),
    (BinaryOp::Multiply, "mul"),
    (BinaryOp::Divide, "truediv"),
    (BinaryOp::FloorDivide, "floordiv"),
    (BinaryOp::Modulo, "mod"),
    (BinaryOp::Power, "pow"),
    (BinaryOp::ShiftLeft, "lshift"),
    (BinaryOp::ShiftRight, "rshift"),
    (BinaryOp::And, "and"),
    (BinaryOp::Or, "or"),
    (BinaryOp::Xor, "xor"),
];

/// Special methods that would change what a kernel already does with any tuple.
const NOT_HONOURED: [&str; 10] =
    ["new", "init", "getitem", "getattribute", "len", "iter", "bool", "contains", "eq", "ne"];

fn record_of(value: &Value) -> Option<&Arc<Record>> {
    let Value::Group(group) = value else { return None };
    if let Form::Tuple(record) = &group.form { record.as_ref() } else { None }
}

fn method<'a>(value: &'a Value, name: &str) -> Option<&'a Method> {
    record_of(value)?.methods.iter().find(|method| method.name == name)
}

/// An instance of a named tuple, unless kernels would have to ignore a part of its class.
pub(super) fn instance(record: &Arc<Record>, members: Vec<Value>) -> Flow<Value> {
    for Method { name, .. } in &record.methods {
        let bare = name.strip_prefix("__").and_then(|name| name.strip_suffix("__")).unwrap_or_default();
        let updates_in_place = OPERATORS.iter().any(|(_, operator)| bare.strip_prefix('i') == Some(operator));
        if updates_in_place || NOT_HONOURED.contains(&bare) {
            bail!("`{}` defines `{name}`, which kernels do not support", record.name; "give the method a plain name");
        }
    }
    Ok(Value::group(Form::Tuple(Some(record.clone())), members))
}

impl Checker<'_> {
    /// Makes a named tuple, whose other members are those of `old` if there is one, or else their defaults.
    pub(super) fn construct(&mut self, record: &Arc<Record>, given: Arguments, old: Option<&[Value]>) -> Flow<Value> {
        let parameters: Vec<_> = record.fields.iter().map(|field| (&**field, old.is_none(), true)).collect();
        let mut members = given.bind(if old.is_some() { "_replace" } else { &record.name }, &parameters)?;
        for (at, member) in members.iter_mut().enumerate().filter(|(_, member)| matches!(member, Value::Absent)) {
            let default = (at + record.defaults.len()).checked_sub(record.fields.len());
            *member = match (old.and_then(|old| old.get(at)), default) {
                (Some(old), _) => old.clone(),
                (None, Some(default)) => self.value_of(&record.defaults[default], Unit::User)?,
                (None, None) => bail!("`{}` was not given `{}`", record.name, record.fields[at]),
            };
        }
        instance(record, members)
    }

    /// A member, a property's value or a bound method, if the value is a named tuple.
    pub(super) fn member(&mut self, value: &Value, name: &str) -> Flow<Option<Value>> {
        let (Some(record), Some(members)) = (record_of(value), value.as_tuple()) else { return Ok(None) };
        let field = record.fields.iter().position(|field| field == name).and_then(|at| members.get(at));
        let bound = |function| Ok(Some(Value::group(Form::Method, vec![function, value.clone()])));
        match (method(value, name), field) {
            (Some(Method { is_property: true, .. }), _) => self.special_method(value, name, None),
            (Some(method), _) => bound(self.value_of(&method.function, Unit::User)?),
            (None, Some(member)) => Ok(Some(member.clone())),
            (None, None) if name == "_replace" => bound(Value::Record(record.clone())),
            (None, None) => bail!("`{}` has no member `{name}`", record.name; "it has {}", record.fields.join(", ")),
        }
    }

    /// Calls a method that no call expression names, if the value has it.
    pub(super) fn special_method(&mut self, value: &Value, name: &str, other: Option<&Value>) -> Flow<Option<Value>> {
        let Some(method) = method(value, name) else { return Ok(None) };
        let Value::Function(callee) = self.value_of(&method.function, Unit::User)? else {
            bail!("`{name}` is not a plain function");
        };
        self.site = Site::SpecialMethod { steps: self.steps };
        let positional = [value].into_iter().chain(other).cloned().collect();
        self.inline(callee, Arguments { positional, keywords: Vec::new() }).map(Some)
    }

    pub(super) fn overloaded_unary(&mut self, op: UnaryOp, value: &Value) -> Flow<Option<Value>> {
        match op {
            UnaryOp::Plus => self.special_method(value, "__pos__", None),
            UnaryOp::Negate => self.special_method(value, "__neg__", None),
            UnaryOp::Invert => self.special_method(value, "__invert__", None),
            UnaryOp::Not => Ok(None),
        }
    }

    pub(super) fn overloaded_binary(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Flow<Option<Value>> {
        let operator = OPERATORS.iter().find(|operator| operator.0 == op);
        let Some((_, name)) = operator.filter(|_| record_of(a).or(record_of(b)).is_some()) else { return Ok(None) };
        match self.special_method(a, &format!("__{name}__"), Some(b))? {
            None => self.special_method(b, &format!("__r{name}__"), Some(a)),
            result => Ok(result),
        }
    }
}
