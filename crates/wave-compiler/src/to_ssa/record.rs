//! Named tuples and dataclasses: making them, and their members, methods and operators.

use std::sync::Arc;

use super::call::{Arguments, about};
use super::objects::Identity;
use super::value::{Form, Unit, Value};
use super::{Checker, Flow, Site};
use crate::syntax::{BinaryOp, CompareOp, UnaryOp};
use crate::{Class, Method, Record};

/// The special method of each operator, without its underscores.
const OPERATORS: [(BinaryOp, &str); 13] = [
    (BinaryOp::Add, "add"),
    (BinaryOp::Subtract, "sub"),
    (BinaryOp::Multiply, "mul"),
    (BinaryOp::MatrixMultiply, "matmul"),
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

/// The special method of each comparison, and the one that its right operand is asked for.
const COMPARISONS: [(CompareOp, [&str; 2]); 6] = [
    (CompareOp::Equal, ["__eq__", "__eq__"]),
    (CompareOp::NotEqual, ["__ne__", "__ne__"]),
    (CompareOp::Less, ["__lt__", "__gt__"]),
    (CompareOp::LessEqual, ["__le__", "__ge__"]),
    (CompareOp::Greater, ["__gt__", "__lt__"]),
    (CompareOp::GreaterEqual, ["__ge__", "__le__"]),
];

/// Special methods that would change what a kernel does with any instance.
const NOT_HONOURED: [&str; 3] = ["__getattribute__", "__setattr__", "__iter__"];

pub(super) fn record_of(value: &Value) -> Option<&Arc<Record>> {
    match value.form()? {
        Form::Tuple(record) => record.as_ref(),
        Form::Struct(record, _) => Some(record),
        _ => None,
    }
}

pub(super) fn is_enum_member(value: &Value) -> bool {
    record_of(value).is_some_and(|record| record.class == Class::Frozen && record.ancestors == ["Enum"])
}

fn method<'a>(record: &'a Record, name: &str) -> Option<&'a Method> {
    record.methods.iter().find(|method| method.name == name)
}

fn refuse_methods(record: &Record, names: &[&str]) -> Flow<()> {
    match names.iter().find(|name| method(record, name).is_some()) {
        Some(name) => {
            bail!("`{}` defines `{name}`, which kernels do not support", record.name; "give the method a plain name")
        }
        None => Ok(()),
    }
}

/// An instance, unless kernels would have to ignore a part of its class. It has the identity if it can change.
pub(super) fn instance(record: &Arc<Record>, members: Vec<Value>, identity: Identity) -> Flow<Value> {
    refuse_methods(record, &NOT_HONOURED)?;
    let form = match record.class {
        Class::NamedTuple => Form::Tuple(Some(record.clone())),
        Class::Dataclass | Class::Object => Form::Struct(record.clone(), identity),
        Class::Frozen | Class::Value => Form::Struct(record.clone(), Identity::default()),
    };
    Ok(Value::group(form, members))
}

impl Checker<'_> {
    pub(super) fn field_annotation(&mut self, record: &Record, position: usize) -> Value {
        self.annotation(record.annotations.get(position), Unit::User)
    }

    /// A value for a field. That of a dataclass has the field's type.
    pub(super) fn as_field(&mut self, record: &Record, position: usize, value: Value) -> Flow<Value> {
        let annotation = self.field_annotation(record, position);
        match (record.class, &annotation) {
            (Class::NamedTuple, Value::DType(_) | Value::ArrayType(crate::ElementType::Number(_), _))
            | (_, Value::Intrinsic(_)) => Ok(value),
            _ => self.annotate(value, &annotation).map_err(|stop| about("field", &record.fields[position], stop)),
        }
    }

    /// Makes an instance, whose other members are those of `old` if there is one, or else their defaults.
    pub(super) fn construct(&mut self, record: &Arc<Record>, given: Arguments, old: Option<&[Value]>) -> Flow<Value> {
        if old.is_none() || record.class != Class::NamedTuple {
            refuse_methods(record, &["__new__", "__init__"])?;
        }
        let parameters: Vec<_> = record.fields.iter().map(|field| (&**field, old.is_none(), true)).collect();
        let mut members = given.bind(if old.is_some() { "_replace" } else { &record.name }, &parameters)?;
        for (at, member) in members.iter_mut().enumerate() {
            let default = (at + record.defaults.len()).checked_sub(record.fields.len());
            let value = match (&member, old.and_then(|old| old.get(at)), default) {
                (Value::Absent, Some(old), _) => old.clone(),
                (Value::Absent, None, Some(default)) => self.value_of(&record.defaults[default], Unit::User)?,
                (Value::Absent, None, None) => bail!("`{}` was not given `{}`", record.name, record.fields[at]),
                _ => member.clone(),
            };
            *member = self.as_field(record, at, value)?;
        }
        let made = instance(record, members, self.new_object())?;
        if method(record, "__post_init__").is_none() {
            return Ok(made);
        }
        self.holding(made.clone(), |this, position| {
            this.special_method(&made, "__post_init__", &[])?;
            super::join::agreed(this.variables[position].clone(), || format!("the new `{}`", record.name))
        })
    }

    /// A member, a property's value or a bound method, if the value is an instance.
    pub(super) fn member(&mut self, value: &Value, name: &str) -> Flow<Option<Value>> {
        let Some(record) = record_of(value) else { return Ok(None) };
        let field = record.fields.iter().position(|field| field == name).and_then(|at| value.items().get(at));
        let bound = |function| Ok(Some(Value::group(Form::Method, vec![function, value.clone()])));
        match (method(record, name), field) {
            (Some(Method { is_property: true, .. }), _) => self.special_method(value, name, &[]),
            (Some(method), _) => bound(self.value_of(&method.function, Unit::User)?),
            (None, Some(member)) => Ok(Some(member.clone())),
            (None, None) if name == "_replace" && record.class == Class::NamedTuple => {
                bound(Value::Record(record.clone()))
            }
            (None, None) => bail!("`{}` has no member `{name}`", record.name; "it has {}", record.fields.join(", ")),
        }
    }

    pub(super) fn with_field(&mut self, value: &Value, name: &str, member: Value) -> Flow<Value> {
        let (record, mut members) = (record_of(value).expect("it is an instance"), value.items().to_vec());
        let Some(position) = record.fields.iter().position(|field| field == name) else {
            bail!("`{}` has no field `{name}`", record.name; "it has {}", record.fields.join(", "));
        };
        members[position] = self.as_field(record, position, member)?;
        Ok(value.with_items(members))
    }

    /// What a value gives each field of a struct: an instance by name, a tuple by position, and a zero to all.
    pub(super) fn members_for(&mut self, record: &Record, value: &Value) -> Flow<Vec<Value>> {
        match (record_of(value), value.as_tuple()) {
            (Some(own), _) if own.fields.len() == record.fields.len() => {
                let member = |name: &String| match own.fields.iter().position(|field| field == name) {
                    Some(position) => Ok(value.items()[position].clone()),
                    None => bail!("`{}` has no field `{name}`, which `{}` needs", own.name, record.name),
                };
                record.fields.iter().map(member).collect()
            }
            (None, Some(items)) if items.len() == record.fields.len() => Ok(items.into()),
            _ if value.as_float() == Some(0.0) => Ok(vec![value.clone(); record.fields.len()]),
            _ => bail!("expected a `{}`, not {}", record.name, value.describe(); "it has {}", record.fields.join(", ")),
        }
    }

    /// Calls a method that no call expression names, if the value has it and it does not give `NotImplemented`.
    pub(super) fn special_method(&mut self, value: &Value, name: &str, others: &[Value]) -> Flow<Option<Value>> {
        let Some(method) = record_of(value).and_then(|record| method(record, name)) else { return Ok(None) };
        let Value::Function(callee) = self.value_of(&method.function, Unit::User)? else {
            bail!("`{name}` is not a plain function");
        };
        self.site = Site::Implied { steps: self.steps };
        let positional = [value].into_iter().chain(others).cloned().collect();
        let result = self.inline(callee, Arguments { positional, keywords: Vec::new() })?;
        Ok(Some(result).filter(|result| !matches!(result, Value::Intrinsic(it) if it.name == "NotImplemented")))
    }

    pub(super) fn overloaded_unary(&mut self, op: UnaryOp, value: &Value) -> Flow<Option<Value>> {
        match op {
            UnaryOp::Plus => self.special_method(value, "__pos__", &[]),
            UnaryOp::Negate => self.special_method(value, "__neg__", &[]),
            UnaryOp::Invert => self.special_method(value, "__invert__", &[]),
            UnaryOp::Not => Ok(None),
        }
    }

    /// Asks the left operand and then the right one. An instance of a subclass on the right is asked first, if
    /// `overrides` says so of its class and the other's.
    fn either_method(
        &mut self,
        [a, b]: [&Value; 2],
        names: [&str; 2],
        overrides: impl FnOnce(&Record, &Record) -> bool,
    ) -> Flow<Option<Value>> {
        let mut order = [(a, names[0], b), (b, names[1], a)];
        if record_of(b).zip(record_of(a)).is_some_and(|(b, a)| b.ancestors.contains(&a.name) && overrides(b, a)) {
            order.reverse();
        }
        for (receiver, name, other) in order {
            if let Some(result) = self.special_method(receiver, name, std::slice::from_ref(other))? {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    pub(super) fn overloaded_binary(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Flow<Option<Value>> {
        let operator = OPERATORS.iter().find(|operator| operator.0 == op);
        let Some((_, name)) = operator.filter(|_| record_of(a).or(record_of(b)).is_some()) else { return Ok(None) };
        // Python does not reflect between instances of one class.
        let reflected = if record_of(a) == record_of(b) { String::new() } else { format!("__r{name}__") };
        let overrides = |b: &Record, a: &Record| method(b, &reflected) != method(a, &reflected);
        let result = self.either_method([a, b], [&format!("__{name}__"), &reflected], overrides)?;
        let refused = record_of(a).is_some_and(|record| method(record, &format!("__{name}__")).is_some());
        if result.is_none() && refused {
            bail!("`{}` cannot take {} and {}", op.symbol(), a.describe(), b.describe());
        }
        Ok(result)
    }

    /// `target op= operand`, if the target's class has a method for just that.
    pub(super) fn overloaded_update(&mut self, op: BinaryOp, target: &Value, operand: &Value) -> Flow<Option<Value>> {
        let Some((_, name)) = OPERATORS.iter().find(|operator| operator.0 == op) else { return Ok(None) };
        self.special_method(target, &format!("__i{name}__"), std::slice::from_ref(operand))
    }

    pub(super) fn overloaded_comparison(&mut self, op: CompareOp, a: &Value, b: &Value) -> Flow<Option<Value>> {
        let comparison = COMPARISONS.iter().find(|comparison| comparison.0 == op);
        let Some(&(_, names)) = comparison.filter(|_| record_of(a).or(record_of(b)).is_some()) else { return Ok(None) };
        // A named tuple has the comparisons of a tuple, unless its class replaces them.
        let inherits = |own: &Record| method(own, names[0]).is_none() && own.class == Class::NamedTuple;
        let is_asked_first = |own: &Record| record_of(b).is_some_and(|other| other.ancestors.contains(&own.name));
        if let Some(items) = b.as_tuple()
            && record_of(a).is_some_and(|own| inherits(own) && !is_asked_first(own))
        {
            return self
                .compare(op, &Value::tuple(a.items().into()), &Value::tuple(items.into()))
                .map(|it| Some(it.into()));
        }
        self.either_method([a, b], names, |_, _| true)
    }
}
