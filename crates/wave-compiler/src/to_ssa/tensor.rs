//! Vectors, matrices, quaternions and complex numbers as values: making them, and reaching their parts.
//!
//! The code calls all four tensors. One that stands for a NumPy array, as the sum of two rows does, is an
//! [object](super::objects). Any other is copied when it is assigned.

use wave_isa::DType;

use super::objects::Identity;
use super::place::Key;
use super::value::{Form, Unit, Value};
use super::view::{View, indices};
use super::{Checker, Flow};
use crate::{Layout, limits};

/// Which part an attribute such as `y` or `imag` names.
pub(super) fn position_of(layout: Layout, name: &str) -> Option<usize> {
    let names: &[&str] = match layout {
        Layout::Vector(_) | Layout::Quaternion => &["x", "y", "z", "w"],
        Layout::Complex => &["real", "imag"],
        Layout::Matrix(..) => &[],
    };
    names.iter().take(layout.parts()).position(|part| *part == name)
}

/// Which parts an attribute such as `xy` or `zyx` names.
pub(super) fn swizzle(layout: Layout, name: &str) -> Option<Vec<usize>> {
    let positions = name.split_inclusive(|_| true).map(|letter| position_of(layout, letter));
    positions.collect::<Option<_>>().filter(|_| (2..=4).contains(&name.len()))
}

/// Whether arithmetic works on each of a value's numbers: it is a vector, a matrix, a quaternion or an array with axes.
pub(super) fn is_array_like(value: &Value) -> bool {
    match value.form() {
        Some(Form::Tensor(layout, _)) => *layout != Layout::Complex,
        Some(Form::View(_)) => super::view::rank_of(value.items().len()) > 0,
        _ => false,
    }
}

pub(super) fn is_complex(value: &Value) -> bool {
    value.layout() == Some(Layout::Complex)
}

pub(super) fn layout_of(shape: &[usize]) -> Flow<Layout> {
    match Layout::of_shape(shape) {
        Some(layout) => Ok(layout),
        None => {
            bail!("a vector or a matrix has one or two axes of 1 to {} numbers, not {shape:?}", limits::VECTOR_LENGTH)
        }
    }
}

/// The numbers of a vector, or the rows of a matrix.
pub(super) fn rows(tensor: &Value) -> Vec<Value> {
    let Some(Layout::Matrix(_, columns)) = tensor.layout() else { return tensor.items().into() };
    let row =
        |parts: &[Value]| Value::group(Form::Tensor(Layout::Vector(columns), tensor.identity().part()), parts.into());
    tensor.items().chunks(columns.into()).map(row).collect()
}

impl Checker<'_> {
    /// A tensor whose parts are all floats if one is, and have one type unless they are plain.
    pub(super) fn tensor(&mut self, layout: Layout, mut parts: Vec<Value>, identity: Identity) -> Flow<Value> {
        self.spend(parts.len())?;
        parts.iter().try_for_each(|part| self.require_number(part))?;
        if matches!(layout, Layout::Complex | Layout::Quaternion) || parts.iter().any(Value::is_float) {
            let mix = self.mix(&parts);
            for part in &mut parts {
                *part = match part.dtype().is_none() || part.is_plain_integer() || mix.gives_plain_float() {
                    true => self.float(part)?,
                    false => self.convert(part, mix.real())?.into(),
                };
            }
        }
        Ok(Value::group(Form::Tensor(layout, identity), parts))
    }

    /// A tensor from its numbers, or from rows of one length.
    fn stacked(&mut self, rows: &[Value], identity: Identity) -> Flow<Value> {
        if rows.iter().all(Value::is_number) {
            return self.tensor(layout_of(&[rows.len()])?, rows.into(), identity);
        }
        let rows = rows.iter().map(|row| self.as_tensor(row, None)).collect::<Flow<Vec<_>>>()?;
        let shape = |row: &Value| row.layout().map(Layout::shape).unwrap_or_default();
        if let Some(odd) = rows.iter().find(|row| shape(row) != shape(&rows[0])) {
            bail!("the rows of a matrix must be alike, not {} and {}", rows[0].describe(), odd.describe());
        }
        let layout = layout_of(&[vec![rows.len()], shape(&rows[0])].concat())?;
        self.tensor(layout, rows.iter().flat_map(Value::items).cloned().collect(), identity)
    }

    /// A vector or a matrix from one, from a list or a tuple, or from a short array. An array whose length only a launch
    /// knows is given the `expected` one.
    pub(super) fn as_tensor(&mut self, value: &Value, expected: Option<&[usize]>) -> Flow<Value> {
        if let Some(items) = value.as_tuple() {
            return self.stacked(items, Identity::default());
        } else if !is_array_like(value) {
            bail!("expected a vector or a matrix, not {}", value.describe());
        }
        let Some(mut view) = View::of(value) else { return Ok(value.clone()) };
        let expected = expected.filter(|shape| shape.len() == view.axes.len());
        let length = |(at, axis): (usize, &super::view::Axis)| {
            self.likely_length(&axis.extent, false).or(expected.map(|shape| shape[at]))
        };
        let Some(shape) = view.axes.iter().enumerate().map(length).collect::<Option<Vec<_>>>() else {
            bail!("expected a number, not {}", value.describe();
                "work on one element at a time, as in `a[i]`; only short rows, such as `points[i]`, act as vectors");
        };
        let layout = layout_of(&shape)?;
        shape.iter().enumerate().try_for_each(|(axis, &extent)| self.fix_extent(&mut view, axis, extent))?;
        Ok(Value::group(Form::Tensor(layout, self.new_object()), self.load_all(&view, &shape)?))
    }

    /// The same, for a matrix that is a whole argument too.
    pub(super) fn as_whole_tensor(&mut self, value: &Value, expected: Option<&[usize]>) -> Flow<Value> {
        let lengths = |view: View| view.axes.iter().map(|axis| self.likely_length(&axis.extent, true)).collect();
        let shape: Option<Vec<_>> = View::of(value).and_then(lengths);
        self.as_tensor(value, shape.as_deref().or(expected))
    }

    /// A value as a tensor of this layout. A number fills it, or is the real part.
    pub(super) fn as_layout(&mut self, value: &Value, layout: Layout) -> Flow<Value> {
        let parts = match layout {
            Layout::Complex if value.is_number() => vec![value.clone(), Value::Float(0.0)],
            Layout::Complex if is_complex(value) => value.items().into(),
            _ if value.is_number() => vec![value.clone(); layout.parts()],
            _ if layout != Layout::Complex && (is_array_like(value) || value.as_tuple().is_some()) => {
                let tensor = self.as_tensor(value, Some(&layout.shape()))?;
                if tensor.layout().map(Layout::shape) != Some(layout.shape()) {
                    bail!("expected a {layout}, not {}", tensor.describe());
                }
                tensor.items().into()
            }
            _ => bail!("expected a {layout}, not {}", value.describe()),
        };
        self.tensor(layout, parts, Identity::default())
    }

    /// The same, with its parts cast if they are given a type.
    pub(super) fn cast_tensor(&mut self, value: &Value, layout: Layout, part: Option<DType>) -> Flow<Value> {
        let tensor = self.as_layout(value, layout)?;
        let Some(dtype) = part else { return Ok(tensor) };
        let parts = tensor.items().iter().map(|part| self.convert(part, dtype).map(Value::from));
        Ok(tensor.with_items(parts.collect::<Flow<_>>()?))
    }

    /// A call of a type such as `vec3`: with nothing, with one value, or with pieces that hold its numbers in order.
    pub(super) fn construct_tensor(&mut self, layout: Layout, part: Option<DType>, given: &[Value]) -> Flow<Value> {
        let whole = match given {
            [] => Value::Float(0.0),
            [one] => one.clone(),
            _ => {
                let (mut parts, width) = (Vec::new(), *layout.shape().last().expect("a layout has axes"));
                for piece in given {
                    if piece.is_number() {
                        parts.push(piece.clone());
                        continue;
                    }
                    let row = Some([width]).filter(|_| matches!(layout, Layout::Matrix(..)));
                    let piece = self.as_tensor(piece, row.as_ref().map(|row| &row[..]))?;
                    if row.is_some() && piece.items().len() != width {
                        bail!("a row of a {layout} cannot be {}", piece.describe());
                    }
                    parts.extend_from_slice(piece.items());
                }
                if parts.len() != layout.parts() {
                    bail!("a {layout} is made from {} numbers, not {}", layout.parts(), parts.len());
                }
                // Casts come first, so that an integer part never passes through a float.
                if let Some(dtype) = part {
                    parts = parts.iter().map(|part| self.convert(part, dtype).map(Value::from)).collect::<Flow<_>>()?;
                }
                return self.tensor(layout, parts, Identity::default());
            }
        };
        self.cast_tensor(&whole, layout, part)
    }

    pub(super) fn index_tensor(&mut self, tensor: &Value, indices: &[Value]) -> Flow<Value> {
        let Some((first, rest)) = indices.split_first() else { return Ok(tensor.clone()) };
        indices.iter().try_for_each(super::view::refuse_new_axis)?;
        if !is_array_like(tensor) {
            bail!("there are too many indices: {} takes none", tensor.describe());
        }
        let rows = rows(tensor);
        if first.parts(Form::Slice).is_none() {
            let row = self.index_sequence(&rows, first, tensor)?;
            return self.index_tensor(&row, rest);
        }
        let chosen = self.slice_of(first, rows.len())?.into_iter().map(|at| self.index_tensor(&rows[at], rest));
        let chosen = chosen.collect::<Flow<Vec<_>>>()?;
        self.stacked(&chosen, tensor.identity().part())
    }

    pub(super) fn with_tensor_part(&mut self, tensor: &Value, key: &Key, part: &Value) -> Flow<Value> {
        let layout = tensor.layout().expect("it is a tensor");
        let part = &self.as_stored_in(tensor, key, part)?;
        match key {
            Key::Index(index) => self.with_indexed(tensor, indices(index)?, part),
            Key::Field(name) => match position_of(layout, name) {
                Some(position) => self.with_indexed(tensor, &[Value::Int(position as i128)], part),
                None => bail!("{} has no part `{name}` to assign to", tensor.describe()),
            },
        }
    }

    /// What is assigned to a part of a tensor. A NumPy array keeps its kind of number, and casts it to that.
    fn as_stored_in(&mut self, tensor: &Value, key: &Key, part: &Value) -> Flow<Value> {
        let own = tensor.items();
        if !tensor.identity().is_object() || !self.is_python() {
            return Ok(part.clone());
        }
        let float = own.iter().find(|it| it.is_float());
        let dtype =
            own[0].dtype().filter(|&dtype| own.iter().all(|it| !it.is_plain_integer() && it.dtype() == Some(dtype)));
        let cast = |this: &mut Self, number: &[Value]| match (float, dtype) {
            (Some(float), _) => {
                let beside =
                    this.tensor(Layout::Vector(2), vec![number[0].clone(), float.clone()], Identity::default())?;
                Ok(beside.items()[0].clone())
            }
            (None, Some(dtype)) => this.convert(&number[0], dtype).map(Value::from),
            (None, None) => this.int(&number[0]),
        };
        match self.part(tensor, key)?.layout().filter(|_| !part.is_number()) {
            Some(layout) => self.as_layout(part, layout).and_then(|part| self.elementwise(&[part], cast)),
            None => self.require_number(part).and_then(|()| cast(self, std::slice::from_ref(part))),
        }
    }

    fn with_indexed(&mut self, whole: &Value, indices: &[Value], part: &Value) -> Flow<Value> {
        let (Some(layout), Some((first, rest))) = (whole.layout(), indices.split_first()) else {
            return match (whole.layout(), indices) {
                (Some(layout), _) => self.as_layout(part, layout),
                (None, []) => self.require_number(part).map(|()| part.clone()),
                (None, _) => bail!("there are too many indices: {} takes none", whole.describe()),
            };
        };
        let mut rows = rows(whole);
        if first.parts(Form::Slice).is_some() {
            let chosen = self.slice_of(first, rows.len())?;
            let shape = self.index_tensor(whole, indices)?.layout().expect("a slice is a tensor");
            for (at, part) in chosen.into_iter().zip(self::rows(&self.as_layout(part, shape)?)) {
                rows[at] = self.with_indexed(&rows[at], rest, &part)?;
            }
        } else {
            let old = self.index_sequence(&rows, first, whole)?;
            let new = self.with_indexed(&old, rest, part)?;
            self.replace_item(&mut rows, first, &new, whole)?;
        }
        let numbers = |row: &Value| if row.is_number() { vec![row.clone()] } else { row.items().into() };
        self.tensor(layout, rows.iter().flat_map(numbers).collect(), whole.identity())
    }

    pub(super) fn tensor_attribute(&mut self, tensor: &Value, layout: Layout, name: &str) -> Flow<Option<Value>> {
        let shape = if layout == Layout::Complex { Vec::new() } else { layout.shape() };
        Ok(Some(match name {
            _ if let Some(position) = position_of(layout, name) => tensor.items()[position].clone(),
            "shape" => Value::tuple(shape.iter().map(|&extent| Value::Int(extent as i128)).collect()),
            _ if let Some(positions) = swizzle(layout, name) => {
                let parts: Vec<_> = positions.into_iter().map(|at| tensor.items()[at].clone()).collect();
                self.tensor(layout_of(&[parts.len()])?, parts, Identity::default())?
            }
            "ndim" => Value::Int(shape.len() as i128),
            "size" => Value::Int(shape.iter().product::<usize>() as i128),
            "dtype" => match self.mix(tensor.items()).operation()?.dtype {
                part if layout == Layout::Complex => Value::TensorType(layout, Some(part)),
                part => Value::DType(part),
            },
            "T" if layout != Layout::Complex => {
                let turned = self.library(Unit::Algebra, "transpose", std::slice::from_ref(tensor))?;
                turned.with_identity(tensor.identity().part())
            }
            _ => return Ok(None),
        }))
    }
}
