//! Arrays of vectors, matrices, complex numbers and structs, which are taken apart into arrays of numbers.
//!
//! The parts of a vector are the last axes of one array. Each field of a struct is an array of its own, which may
//! be a strided view of the same records as the others.

use wave_isa::{AtomicOp, DType};

use super::place::Key;
use super::record::instance;
use super::value::{Form, Value};
use super::view::View;
use super::{Checker, Flow};
use crate::syntax::CompareOp;
use crate::{Class, ElementType, Layout, Record, limits};

/// Whether a value is an array of any kind, or a part of one.
pub(super) fn is_memory(value: &Value) -> bool {
    matches!(value.form(), Some(Form::View(_) | Form::Compound(..)))
}

/// The type of an array's elements, and its rank.
pub(super) fn type_of(memory: &Value) -> Option<(ElementType, usize)> {
    match memory.form()? {
        Form::Compound(element, rank) => Some((element.clone(), *rank)),
        _ => View::of(memory).map(|view| (view.memory.element().into(), view.axes.len())),
    }
}

/// The arrays of numbers that make it up.
pub(super) fn views(memory: &Value) -> Vec<View> {
    match memory.form() {
        Some(Form::Compound(..)) => memory.items().iter().flat_map(views).collect(),
        _ => View::of(memory).into_iter().collect(),
    }
}

/// The same kind of array, made of other views.
fn rebuilt(memory: &Value, rank: usize, views: &mut impl Iterator<Item = View>) -> Value {
    match memory.form() {
        Some(Form::Compound(element, _)) => {
            let parts = memory.items().iter().map(|part| rebuilt(part, rank, views)).collect();
            Value::group(Form::Compound(element.clone(), rank), parts)
        }
        _ => views.next().expect("there is one for each that was taken").into_value(),
    }
}

/// Nested tuples, with a function applied to what lies so deep in them.
pub(super) fn each_element(rows: &Value, rank: usize, map: &mut impl FnMut(&Value) -> Flow<Value>) -> Flow<Value> {
    match (rank, rows.as_tuple()) {
        (0, _) => map(rows),
        (_, Some(rows)) => {
            rows.iter().map(|row| each_element(row, rank - 1, map)).collect::<Flow<_>>().map(Value::tuple)
        }
        _ => bail!("expected an array literal, not {}", rows.describe()),
    }
}

/// A vector or a matrix as tuples.
fn nested(value: &Value) -> Value {
    if value.is_number() {
        value.clone()
    } else {
        Value::tuple(super::tensor::rows(value).iter().map(nested).collect())
    }
}

/// Whether elements of one type will do where another is asked for.
fn is_alike(found: &ElementType, wanted: &ElementType) -> bool {
    match (found, wanted) {
        (ElementType::Tensor(found, part), ElementType::Tensor(wanted, other)) => {
            found == wanted && part.unwrap_or(DType::F32) == other.unwrap_or(DType::F32)
        }
        _ => found == wanted,
    }
}

impl Checker<'_> {
    /// The type of each of a struct's fields.
    pub(super) fn field_types(&mut self, record: &Record) -> Flow<Vec<ElementType>> {
        if record.fields.is_empty() {
            bail!("`{}` has no fields", record.name);
        }
        let field_type = |(position, name)| match self.field_annotation(record, position) {
            Value::Intrinsic(builtin) if builtin.name == "float" => Ok(DType::F64.into()),
            Value::Intrinsic(builtin) if builtin.name == "complex" => {
                Ok(ElementType::Tensor(Layout::Complex, Some(DType::F64)))
            }
            annotation @ (Value::DType(_) | Value::TensorType(..) | Value::Record(_) | Value::Intrinsic(_)) => {
                self.element_type(&annotation)
            }
            _ => bail!("an array of `{}` needs a type for the field `{name}`", record.name;
                "annotate it, as in `{name}: wave_gpu.f32`"),
        };
        record.fields.iter().enumerate().map(field_type).collect()
    }

    /// A shared or private array of any elements.
    pub(super) fn make_compound(&mut self, is_shared: bool, shape: &Value, element: &ElementType) -> Flow<Value> {
        let shape = shape.as_tuple().unwrap_or(std::slice::from_ref(shape));
        self.make_parts(is_shared, shape, element, &mut 0)
    }

    fn make_parts(&mut self, is_shared: bool, shape: &[Value], element: &ElementType, made: &mut usize) -> Flow<Value> {
        *made += 1;
        if *made > limits::BRACKETS {
            bail!("a struct may have at most {} fields, counting those inside them", limits::BRACKETS);
        }
        let parts = match element {
            &ElementType::Number(dtype) => return self.make_array(is_shared, shape, dtype, *made),
            ElementType::Tensor(layout, part) => {
                let inner = layout.shape().into_iter().map(|extent| Value::Int(extent as i128));
                let whole: Vec<_> = shape.iter().cloned().chain(inner).collect();
                vec![self.make_array(is_shared, &whole, part.unwrap_or(DType::F32), *made)?]
            }
            ElementType::Struct(record) => {
                let types = self.field_types(record)?;
                types.iter().map(|field| self.make_parts(is_shared, shape, field, made)).collect::<Flow<_>>()?
            }
        };
        Ok(Value::group(Form::Compound(element.clone(), shape.len()), parts))
    }

    /// A constant array of any elements, from rows that are nested as deep as its rank.
    pub(super) fn compound_table(&mut self, rows: &Value, element: &ElementType, rank: usize) -> Flow<Value> {
        self.spend(rows.size())?;
        let parts = match element {
            &ElementType::Number(dtype) => match self.tabulate(rows, Some(dtype))? {
                Some(view) => return Ok(view.into_value()),
                None => bail!("a constant array needs rows of one length, all known at compile time"),
            },
            ElementType::Tensor(_, part) => {
                let numbers = each_element(rows, rank, &mut |tensor| Ok(nested(tensor)))?;
                vec![self.compound_table(&numbers, &part.unwrap_or(DType::F32).into(), rank)?]
            }
            ElementType::Struct(record) => {
                let fields = self.field_types(record)?.into_iter().enumerate().map(|(position, field)| {
                    let column = each_element(rows, rank, &mut |item| Ok(item.items()[position].clone()))?;
                    self.compound_table(&column, &field, rank)
                });
                fields.collect::<Flow<_>>()?
            }
        };
        Ok(Value::group(Form::Compound(element.clone(), rank), parts))
    }

    /// An array as one of this type and rank. It may come as its numbers, or as a tuple with an array for each field.
    pub(super) fn as_array_of(&mut self, value: &Value, element: &ElementType, rank: usize) -> Flow<Value> {
        let found = type_of(value);
        if found.as_ref().is_some_and(|(found, axes)| is_alike(found, element) && *axes == rank) {
            return Ok(value.clone());
        }
        let parts = match (element, View::of(value), &found) {
            (ElementType::Tensor(layout, part), Some(mut view), _)
                if view.memory.element() == part.unwrap_or(DType::F32)
                    && view.axes.len() == rank + layout.shape().len() =>
            {
                for (axis, extent) in (rank..).zip(layout.shape()) {
                    self.fix_extent(&mut view, axis, extent)?;
                }
                vec![view.into_value()]
            }
            (ElementType::Struct(record), _, Some((ElementType::Struct(own), axes))) if *axes == rank => {
                let field = |name: &String| match own.fields.iter().position(|field| field == name) {
                    Some(position) => Ok(value.items()[position].clone()),
                    None => bail!("the array has no field `{name}`, which `{}` needs", record.name;
                        "it has {}", own.fields.join(", ")),
                };
                record.fields.iter().map(field).collect::<Flow<_>>()?
            }
            (ElementType::Struct(record), ..) if value.as_tuple().is_some_and(|it| it.len() == record.fields.len()) => {
                let fields = value.items().iter().zip(self.field_types(record)?);
                let fields = fields.map(|(field, element)| self.as_array_of(field, &element, rank));
                let fields = Value::group(Form::Compound(element.clone(), rank), fields.collect::<Flow<_>>()?);
                return self.with_one_shape(&fields, rank);
            }
            _ => bail!("expected a {rank}-d array of {element}, not {}", value.describe()),
        };
        Ok(Value::group(Form::Compound(element.clone(), rank), parts))
    }

    /// An index is checked against the first field alone, so the others must be as long.
    fn with_one_shape(&mut self, fields: &Value, rank: usize) -> Flow<Value> {
        let mut all = views(fields);
        let first = all[0].axes[..rank].to_vec();
        for (own, shared) in all[1..].iter_mut().flat_map(|view| view.axes.iter_mut().zip(&first)) {
            let agree = self.compare(CompareOp::Equal, &own.extent, &shared.extent)?;
            self.require(agree, &[super::iteration::text("the fields of an array of structs differ in shape")])?;
            own.extent = shared.extent.clone();
        }
        Ok(rebuilt(fields, rank, &mut all.into_iter()))
    }

    /// A part of an array, which is not yet read.
    pub(super) fn select_in_memory(&mut self, memory: &Value, key: &Key) -> Flow<Value> {
        let Some(Form::Compound(element, rank)) = memory.form() else {
            let view = View::of(memory).expect("memory is a view or a compound");
            return match key {
                Key::Index(index) => self.subscript(view, index).map(View::into_value),
                Key::Field(name) if name == "T" => self.view_attribute(view, name),
                Key::Field(name) => bail!("{} has no field `{name}`", memory.describe();
                    "an array of vectors is made with a type such as `wave_gpu.vec3`, or annotated `wave_gpu.vec3[:]`"),
            };
        };
        let name = match key {
            Key::Index(Value::Str(name)) => name,
            // As in NumPy, one record gives its fields by position too.
            Key::Index(index @ Value::Int(_)) if *rank == 0 && matches!(element, ElementType::Struct(_)) => {
                return self.index_tuple(&Value::tuple(memory.items().into()), index);
            }
            Key::Index(index) => return self.subscript_compound(memory, element, *rank, index),
            Key::Field(name) => &**name,
        };
        match element {
            ElementType::Struct(record) => match record.fields.iter().position(|field| field == name) {
                Some(position) => Ok(memory.items()[position].clone()),
                None => bail!("`{}` has no field `{name}`", record.name; "it has {}", record.fields.join(", ")),
            },
            ElementType::Tensor(layout, _) if let Some(position) = super::tensor::position_of(*layout, name) => {
                self.advance(views(memory).remove(0), *rank, &Value::Int(position as i128)).map(View::into_value)
            }
            _ => bail!("{} has no field `{name}`", memory.describe()),
        }
    }

    fn subscript_compound(&mut self, memory: &Value, element: &ElementType, rank: usize, index: &Value) -> Flow<Value> {
        let (indices, mut all) = (super::view::indices(index)?, views(memory));
        let is_inside = indices.len() > rank;
        if is_inside && matches!(element, ElementType::Struct(_) | ElementType::Tensor(Layout::Complex, _)) {
            bail!("{} indices are too many for {}", indices.len(), memory.describe());
        }
        self.subscript_all(&mut all, indices)?;
        let left = rank - indices.iter().take(rank).filter(|index| index.parts(Form::Slice).is_none()).count();
        if !is_inside {
            return Ok(rebuilt(memory, left, &mut all.into_iter()));
        }
        // A row of one matrix is a vector, and so a value when it is read.
        let view = all.remove(0);
        let shape: Option<Vec<_>> = view.axes.iter().map(|axis| self.known_length(&axis.extent)).collect();
        Ok(match shape.filter(|_| left == 0).and_then(|shape| Layout::of_shape(&shape)) {
            Some(layout) => {
                let row = ElementType::Tensor(layout, Some(view.memory.element()));
                Value::group(Form::Compound(row, 0), vec![view.into_value()])
            }
            None => view.into_value(),
        })
    }

    /// The row or the element at a position that is known to be in range.
    pub(super) fn compound_item(&mut self, memory: &Value, rank: usize, position: &Value) -> Flow<Value> {
        let rows = views(memory).into_iter().map(|view| self.advance(view, 0, position)).collect::<Flow<Vec<_>>>()?;
        self.fetch(&rebuilt(memory, rank - 1, &mut rows.into_iter()))
    }

    /// The element that a part of an array with no axes left names, or else that part.
    pub(super) fn fetch(&mut self, memory: &Value) -> Flow<Value> {
        match memory.form() {
            Some(Form::Compound(ElementType::Tensor(layout, _), 0)) => {
                let parts = self.load_all(&views(memory)[0], &layout.shape())?;
                Ok(Value::group(Form::Tensor(*layout, Default::default()), parts))
            }
            Some(Form::Compound(ElementType::Struct(record), 0)) if record.class == Class::Object => {
                Ok(Value::group(Form::Reference, vec![memory.clone()]))
            }
            Some(Form::Compound(ElementType::Struct(record), 0)) => {
                let members = memory.items().iter().map(|field| self.fetch(field)).collect::<Flow<_>>()?;
                instance(record, members, self.new_element_copy())
            }
            _ => View::of(memory).map_or(Ok(memory.clone()), |view| self.element_or_view(view)),
        }
    }

    /// Each element of a view of this shape, in row-major order.
    fn elements(&mut self, view: &View, shape: &[usize]) -> Flow<Vec<View>> {
        let Some((&extent, inner)) = shape.split_first() else { return Ok(vec![view.clone()]) };
        self.spend(extent)?;
        let mut found = Vec::new();
        for position in 0..extent {
            let row = self.advance(view.clone(), 0, &Value::Int(position as i128))?;
            found.extend(self.elements(&row, inner)?);
        }
        Ok(found)
    }

    pub(super) fn load_all(&mut self, view: &View, shape: &[usize]) -> Flow<Vec<Value>> {
        self.elements(view, shape)?.into_iter().map(|element| self.element_or_view(element)).collect()
    }

    /// Writes to an element, or to every element of a larger part.
    pub(super) fn store_in_memory(&mut self, memory: &Value, value: &Value) -> Flow<()> {
        self.element_copies.stores += 1;
        match memory.form() {
            Some(Form::Compound(ElementType::Tensor(layout, _), 0)) => {
                let tensor = self.as_layout(value, *layout)?;
                self.store_tensor(views(memory).remove(0), &tensor)
            }
            Some(Form::Compound(ElementType::Struct(record), 0)) => {
                let value = self.fetch(value)?;
                let members = self.members_for(record, &value)?;
                memory.items().iter().zip(&members).try_for_each(|(field, member)| self.store_in_memory(field, member))
            }
            Some(Form::Compound(..)) if is_memory(value) || matches!(value.form(), Some(Form::List(_))) => {
                bail!("{} cannot be stored in {}", value.describe(), memory.describe(); "copy one element at a time")
            }
            Some(Form::Compound(..)) => {
                self.library(super::Unit::Generic, "fill", &[memory.clone(), value.clone()]).map(drop)
            }
            _ => {
                let view = View::of(memory).expect("memory is a view or a compound");
                if view.axes.is_empty() || !super::tensor::is_array_like(value) {
                    return self.store(&view, value);
                }
                let shape: Option<Vec<_>> =
                    view.axes.iter().map(|axis| self.likely_length(&axis.extent, false)).collect();
                let tensor = self.as_tensor(value, shape.as_deref())?;
                self.store_tensor(view, &tensor)
            }
        }
    }

    /// The elements of a view that the parts of a tensor go to.
    fn places_for(&mut self, mut view: View, tensor: &Value) -> Flow<Vec<View>> {
        let shape = tensor.layout().expect("it was made a tensor").shape();
        if view.axes.len() != shape.len() {
            bail!("{} does not fit {}", tensor.describe(), view.into_value().describe());
        }
        shape.iter().enumerate().try_for_each(|(axis, &extent)| self.fix_extent(&mut view, axis, extent))?;
        self.elements(&view, &shape)
    }

    fn store_tensor(&mut self, view: View, tensor: &Value) -> Flow<()> {
        let places = self.places_for(view, tensor)?;
        places.iter().zip(tensor.items()).try_for_each(|(place, part)| self.store(place, part))
    }

    /// An atomic on each part of an element, or of a row. It gives their old values.
    pub(super) fn atomic_on_parts(&mut self, op: AtomicOp, arguments: &[Value]) -> Flow<Value> {
        let [array, index, operands @ .., scope] = arguments else { unreachable!("the table names them") };
        let target = self.select_in_memory(array, &Key::Index(index.clone()))?;
        let tensors = operands.iter().map(|operand| match target.form() {
            Some(Form::Compound(ElementType::Tensor(Layout::Complex, _), 0))
                if !matches!(op, AtomicOp::Add | AtomicOp::Sub) =>
            {
                bail!("complex numbers take only `atomic_add` and `atomic_sub`")
            }
            Some(Form::Compound(ElementType::Tensor(layout, _), 0)) => self.as_layout(operand, *layout),
            Some(Form::Compound(ElementType::Struct(_), _)) => {
                bail!("an atomic works on one field of a struct"; "write `atomic_add(particles.mass, i, x)`")
            }
            Some(Form::Compound(..)) => bail!("an atomic needs one index for each axis of {}", array.describe()),
            _ if super::tensor::is_array_like(operand) || operand.as_tuple().is_some() => self.as_tensor(operand, None),
            _ => self.require_number(operand).map(|()| operand.clone()),
        });
        let tensors = tensors.collect::<Flow<Vec<_>>>()?;
        let whole = |view: View, operands: &[Value]| {
            [&[view.into_value(), Value::tuple(Vec::new())], operands, std::slice::from_ref(scope)].concat()
        };
        let (view, Some(layout)) = (views(&target).remove(0), tensors[0].layout()) else {
            return self.atomic(op, &whole(views(&target).remove(0), &tensors));
        };
        if tensors.iter().any(|tensor| tensor.layout() != Some(layout)) {
            bail!("the operands of this atomic differ in shape");
        }
        let mut old = Vec::new();
        for (position, place) in self.places_for(view, &tensors[0])?.into_iter().enumerate() {
            let parts: Vec<_> = tensors.iter().map(|tensor| tensor.items()[position].clone()).collect();
            old.push(self.atomic(op, &whole(place, &parts))?);
        }
        Ok(Value::group(Form::Tensor(layout, Default::default()), old))
    }

    pub(super) fn compound_attribute(&mut self, memory: &Value, name: &str) -> Flow<Value> {
        let (element, rank) = type_of(memory).expect("it is memory");
        let is_field = matches!(&element, ElementType::Struct(record) if record.fields.iter().any(|it| it == name));
        match name {
            "dtype" if !is_field => Ok(element.into()),
            "shape" | "size" | "ndim" if !is_field => {
                let mut first = views(memory).remove(0);
                first.axes.truncate(rank);
                self.view_attribute(first, name)
            }
            _ => self.select_in_memory(memory, &Key::Field(name.into())).and_then(|part| self.fetch(&part)),
        }
    }
}
