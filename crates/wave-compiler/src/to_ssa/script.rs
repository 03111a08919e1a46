//! JavaScript's objects and vectors.
//!
//! An object is one as a dataclass is. An element of an array of them is a reference to that memory, so a change through
//! any name reaches the array. JavaScript would keep the old object alive when the element is replaced, which memory
//! cannot, so the references to it then become errors to read. Vectors never change.

use std::rc::Rc;
use std::sync::Arc;

use super::call::about;
use super::compound::{is_memory, type_of, views};
use super::place::{Key, referent};
use super::record::{instance, record_of};
use super::tensor::position_of;
use super::value::{Form, Memory, Unit, Value};
use super::view::View;
use super::{Checker, Flow};
use crate::{Class, CompileError, ElementType, Layout, Record};

const PART_NAMES: [&str; 4] = ["x", "y", "z", "w"];

/// The type of an object, wherever it lives.
fn class_of(value: &Value) -> Option<Arc<Record>> {
    match referent(value).and_then(type_of) {
        Some((ElementType::Struct(record), _)) => Some(record),
        _ => record_of(value).cloned(),
    }
}

fn names_of_parts(layout: Layout) -> Vec<String> {
    PART_NAMES.into_iter().filter(|name| position_of(layout, name).is_some()).map(String::from).collect()
}

/// Whether a value refers to something that replacing an element of this array may replace.
fn refers_into(value: &Value, array: &Value) -> bool {
    let Some(element) = referent(value) else {
        return value.holds_objects() && value.items().iter().any(|item| refers_into(item, array));
    };
    let ids = |view: &View| if let Memory::Arrays(_, ids) = &view.memory { ids.clone() } else { Vec::new() };
    let replaced: Vec<_> = views(array).iter().flat_map(ids).collect();
    element.depth() <= array.depth() && views(element).iter().flat_map(ids).any(|id| replaced.contains(&id))
}

/// A value whose objects can no longer change.
pub(super) fn frozen(value: &Value) -> Value {
    match value.holds_objects() {
        true => value.with_items(value.items().iter().map(frozen).collect()).with_identity(Default::default()),
        false => value.clone(),
    }
}

impl Checker<'_> {
    pub(super) fn property(&mut self, value: &Value, name: &str) -> Flow<Value> {
        match (referent(value), value.layout(), name) {
            (Some(element), ..) => {
                self.select_in_memory(element, &Key::Field(name.into())).and_then(|field| self.fetch(&field))
            }
            _ if record_of(value).is_some() => self.attribute(value, name),
            (_, Some(layout), _) if let Some(position) = position_of(layout, name) => {
                Ok(value.items()[position].clone())
            }
            (_, None | Some(Layout::Matrix(..)), "length") => self.length(value),
            (_, None, "shape" | "dtype") => match type_of(value) {
                Some((element, _)) if name == "dtype" => Ok(element.into()),
                Some((_, rank)) => {
                    let mut first = views(value).remove(0);
                    first.axes.truncate(rank);
                    self.view_attribute(first, name)
                }
                None => self.attribute(value, name),
            },
            _ if is_memory(value) => {
                bail!("{} has no property `{name}`", value.describe(); "an array has length, shape and dtype")
            }
            _ => bail!("{} has no property `{name}`", value.describe()),
        }
    }

    /// An object literal. Its entries are names and values in turn, with no name before one that is spread. With no
    /// declared type, one that only changes some properties of what it spreads first has the type of that.
    pub(super) fn object(&mut self, declared: &Value, entries: &[Value]) -> Flow<Value> {
        let (mut properties, mut model) = (Vec::<(String, Value)>::new(), None);
        for entry in entries.chunks(2) {
            let added = match (&entry[0], class_of(&entry[1]), entry[1].layout().map(names_of_parts)) {
                (Value::Str(name), ..) => vec![(name.to_string(), entry[1].clone())],
                (_, Some(record), _) => {
                    let added = self.properties(&entry[1], &record.fields)?;
                    model.get_or_insert((added.len(), Value::Record(record)));
                    added
                }
                (_, _, Some(names)) if !names.is_empty() => {
                    model.get_or_insert((
                        names.len(),
                        Value::TensorType(entry[1].layout().expect("it has parts"), None),
                    ));
                    self.properties(&entry[1], &names)?
                }
                _ => bail!("`...` needs an object or a vector, not {}", entry[1].describe()),
            };
            for (name, value) in added {
                self.spend(1 + properties.len() / 8)?;
                properties.retain(|old| old.0 != name);
                properties.push((name, value));
            }
        }
        let (names, values) = properties.into_iter().unzip();
        let given = Arc::new(Record::plain("object", Class::Object, names, Vec::new()));
        let model = model.filter(|(count, _)| *count == given.fields.len()).map(|(_, model)| model);
        let given = instance(&given, values, self.new_object())?;
        match if matches!(declared, Value::None) { model.as_ref() } else { Some(declared) } {
            Some(Value::Record(record)) => {
                let mut members = Vec::new();
                for (position, (name, value)) in self.required(&given, record)?.into_iter().enumerate() {
                    let annotation = self.field_annotation(record, position);
                    members.push(self.declared(&value, &annotation).map_err(|stop| about("property", &name, stop))?);
                }
                instance(record, members, given.identity())
            }
            Some(&Value::TensorType(layout, part)) => {
                let vector = self.vector_of(&given, layout)?;
                self.declared(&vector, &Value::TensorType(layout, part))
            }
            _ => Ok(given),
        }
    }

    fn properties(&mut self, value: &Value, names: &[String]) -> Flow<Vec<(String, Value)>> {
        names.iter().map(|name| Ok((name.clone(), self.property(value, name)?))).collect()
    }

    fn require_properties(&self, value: &Value, wanted: &Record) -> Flow<()> {
        let Some(own) = class_of(value) else { bail!("expected a `{}`, not {}", wanted.name, value.describe()) };
        match wanted.fields.iter().find(|name| !own.fields.contains(name)) {
            Some(name) => bail!("this object has no property `{name}`, which `{}` needs", wanted.name),
            None => Ok(()),
        }
    }

    fn required(&mut self, value: &Value, wanted: &Record) -> Flow<Vec<(String, Value)>> {
        self.spend(wanted.fields.len())?;
        self.require_properties(value, wanted).and_then(|()| self.properties(value, &wanted.fields))
    }

    /// The vector with an object's `x`, `y` and so on.
    fn vector_of(&mut self, object: &Value, layout: Layout) -> Flow<Value> {
        let (name, parts) = (ElementType::Tensor(layout, None).to_string(), names_of_parts(layout));
        if parts.len() != layout.parts() {
            bail!("expected a {layout}, not {}", object.describe());
        }
        let parts = self.required(object, &Record::plain(&name, Class::Object, parts, Vec::new()))?;
        self.tensor(layout, parts.into_iter().map(|part| part.1).collect(), Default::default())
    }

    /// A value as a variable of a declared type holds it. An object stays the one that it is.
    pub(super) fn declared(&mut self, value: &Value, annotation: &Value) -> Flow<Value> {
        match annotation {
            Value::DType(_) => {
                self.require_number(value)?;
                self.library(Unit::Dialects, "typed", &[value.clone(), annotation.clone()])
            }
            &Value::TensorType(layout, _) if value.layout() != Some(layout) => {
                bail!("expected a {layout}, not {}", value.describe();
                    "make one with `{}(...)`", ElementType::Tensor(layout, None))
            }
            &Value::TensorType(_, Some(part)) => {
                let parts = value.items().iter().map(|item| self.declared(item, &Value::DType(part)));
                Ok(value.with_items(parts.collect::<Flow<_>>()?))
            }
            Value::Record(record) => self.require_properties(value, record).map(|()| value.clone()),
            _ => self.annotate(value.clone(), annotation),
        }
    }

    /// A value that is about to be assigned to an element of a container, or to its property with a name.
    pub(super) fn assigned(&mut self, value: &Value, container: &Value, name: &Value) -> Flow<Value> {
        let memory = match (name, record_of(container), referent(container)) {
            _ if container.layout().is_some() => {
                bail!("a vector or a matrix cannot be changed"; "make a new one, as in `v = {{ ...v, y: 0 }}`")
            }
            (Value::Str(name), Some(record), _) => {
                let position = record.fields.iter().position(|field| **field == **name);
                let annotation = position.map_or(Value::None, |position| self.field_annotation(record, position));
                return self.declared(value, &annotation);
            }
            (Value::Str(name), _, Some(element)) => self.select_in_memory(element, &Key::Field(name.to_string()))?,
            (Value::Str(name), ..) => bail!("{} has no property `{name}` to assign to", container.describe()),
            _ => container.clone(),
        };
        let Some(Form::Compound(element, _)) = memory.form() else {
            return self.library(Unit::Dialects, "stored", &[value.clone(), memory]);
        };
        let copy = self.copied(value, element)?;
        if matches!(element, ElementType::Struct(_)) {
            for position in self.held() {
                self.spend(self.variables[position].size() / 4)?;
                if refers_into(&self.variables[position], &memory) {
                    let error = CompileError::new("may be an element that has been replaced since");
                    self.variables[position] = Value::Conflict(Rc::new(error.hint("keep a copy: `{ ...array[i] }`")));
                }
            }
        }
        Ok(copy)
    }

    /// All the numbers of a value, as an element of this type holds them.
    pub(super) fn copied(&mut self, value: &Value, element: &ElementType) -> Flow<Value> {
        match element {
            ElementType::Struct(record) => {
                let fields = self.required(value, record)?.into_iter().zip(self.field_types(record)?);
                let fields = fields.map(|((name, value), element)| {
                    self.copied(&value, &element).map_err(|stop| about("property", &name, stop))
                });
                instance(record, fields.collect::<Flow<_>>()?, Default::default())
            }
            &ElementType::Tensor(layout, _) if class_of(value).is_some() => {
                self.vector_of(value, layout).and_then(|vector| self.copied(&vector, element))
            }
            _ => self.declared(value, &element.clone().into()),
        }
    }
}
