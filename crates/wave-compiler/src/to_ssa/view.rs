//! Views of arrays: indices, slices and bounds checks. A view costs nothing at run time but its arithmetic.

use wave_ir::{ArrayId, Operation};
use wave_isa::DType;

use super::promote::{at_least_32_bits, holds};
use super::value::{Form, Memory, Scalar, Unit, Value};
use super::{Checker, Flow};
use crate::syntax::{BinaryOp, CompareOp};

/// Some elements of an array. Each part is a literal, or an integer of the type of the array's offsets.
#[derive(Clone)]
pub(super) struct View {
    pub memory: Memory,
    /// The number of the array, where the memory is one of several.
    pub array: Value,
    pub offset: Value,
    pub axes: Vec<Axis>,
}

#[derive(Clone)]
pub(super) struct Axis {
    pub extent: Value,
    pub stride: Value,
    /// The axis of the whole array that this one runs along, for reports.
    pub number: Value,
}

/// The rank of a view that has this many parts as a value.
pub(super) fn rank_of(parts: usize) -> usize {
    (parts - 2) / 3
}

impl View {
    /// The whole of an array whose last axis varies fastest.
    pub fn dense(memory: Memory, array: usize, shape: &[usize]) -> Self {
        let axes = (0..shape.len()).map(|axis| Axis {
            extent: Value::Int(shape[axis] as i128),
            stride: Value::Int(
                shape[axis + 1..].iter().fold(1, |stride: i128, &extent| stride.saturating_mul(extent as i128)),
            ),
            number: Value::Int(axis as i128),
        });
        Self { memory, array: Value::Int(array as i128), offset: Value::Int(0), axes: axes.collect() }
    }

    pub fn of(value: &Value) -> Option<Self> {
        let Value::Group(group) = value else { return None };
        let (Form::View(memory), [array, offset, axes @ ..]) = (&group.form, &group.items[..]) else { return None };
        let axes =
            axes.as_chunks::<3>().0.iter().cloned().map(|[extent, stride, number]| Axis { extent, stride, number });
        Some(Self { memory: memory.clone(), array: array.clone(), offset: offset.clone(), axes: axes.collect() })
    }

    pub fn into_value(self) -> Value {
        let axes = self.axes.into_iter().flat_map(|axis| [axis.extent, axis.stride, axis.number]);
        Value::group(Form::View(self.memory), [self.array, self.offset].into_iter().chain(axes).collect())
    }
}

/// An index for each axis. A vector of integers gives several, as a tuple does.
pub(super) fn indices(index: &Value) -> Flow<&[Value]> {
    match index.form() {
        Some(Form::List(_) | Form::Tensor(..)) if index.identity().is_object() => {
            bail!("an index cannot be a list or a NumPy array"; "for one index on each axis, write `a[tuple(i)]`")
        }
        Some(Form::Tuple(_) | Form::Tensor(crate::Layout::Vector(_), _)) => Ok(index.items()),
        _ => Ok(std::slice::from_ref(index)),
    }
}

pub(super) fn refuse_new_axis(index: &Value) -> Flow<()> {
    if matches!(index, Value::None) {
        bail!("an index cannot be `None`";
            "the element of a 0-d array is `a[()]`, `reshape` adds an axis, and `wave_gpu.outer` multiplies a column by a row");
    }
    Ok(())
}

pub(super) fn require_index(index: &Value) -> Flow<()> {
    match index {
        _ if index.is_integral() => Ok(()),
        _ if index.is_float() => {
            bail!("an index must be an integer, not {}", index.describe(); "divide with `//`, or convert with `int(x)`")
        }
        _ => bail!("an index must be an integer, not {}", index.describe()),
    }
}

impl Checker<'_> {
    /// A number as a part of a view of this memory.
    pub(super) fn as_offset(&mut self, memory: &Memory, value: &Value) -> Flow<Value> {
        let is_argument = |&array: &ArrayId| self.builder.function.array(array).is_argument();
        let dtype = match memory {
            Memory::Arrays(_, arrays) if arrays.iter().any(is_argument) => self.index_type(),
            _ => DType::I32,
        };
        let scalar = self.convert(value, dtype)?.into();
        Ok(self.known_integer(&scalar).map_or(scalar, Value::Int))
    }

    fn scaled(&mut self, memory: &Memory, count: &Value, stride: &Value) -> Flow<Value> {
        let count = self.as_offset(memory, count)?;
        let product = match (&count, stride) {
            (Value::Int(0), _) | (_, Value::Int(1)) => count,
            (Value::Int(1), _) => stride.clone(),
            _ => self.binary(BinaryOp::Multiply, &count, stride)?,
        };
        self.as_offset(memory, &product)
    }

    fn shift_view(&mut self, view: &mut View, axis: usize, index: &Value) -> Flow<()> {
        let distance = self.scaled(&view.memory, index, &view.axes[axis].stride)?;
        view.offset = match (&view.offset, &distance) {
            (_, Value::Int(0)) => return Ok(()),
            (Value::Int(0), _) => distance,
            (offset, _) => self.binary(BinaryOp::Add, offset, &distance)?,
        };
        Ok(())
    }

    /// Fixes an axis at an index that is in range.
    pub(super) fn advance(&mut self, mut view: View, axis: usize, index: &Value) -> Flow<View> {
        self.shift_view(&mut view, axis, index)?;
        view.axes.remove(axis);
        Ok(view)
    }

    /// Applies an index or a slice, or a tuple of them, to the first axes.
    pub(super) fn subscript(&mut self, view: View, index: &Value) -> Flow<View> {
        let mut views = [view];
        self.subscript_all(&mut views, indices(index)?)?;
        let [view] = views;
        Ok(view)
    }

    /// The same for views whose first axes are alike, of which only one is checked.
    pub(super) fn subscript_all(&mut self, views: &mut [View], indices: &[Value]) -> Flow<()> {
        indices.iter().try_for_each(refuse_new_axis)?;
        match views[0].axes.len() {
            0 if !indices.is_empty() => bail!("a 0-d array takes no index"; "its element is `a[()]`"),
            rank if indices.len() > rank => bail!("{} indices are too many for a {rank}-d array", indices.len()),
            _ => {}
        }
        let mut axis = 0;
        for index in indices {
            if let Some(bounds) = index.parts(Form::Slice) {
                views.iter_mut().try_for_each(|view| self.slice(view, axis, bounds))?;
                axis += 1;
            } else {
                let index = self.checked_index(&views[0], axis, index)?;
                for view in views.iter_mut() {
                    self.shift_view(view, axis, &index)?;
                    view.axes.remove(axis);
                }
            }
        }
        Ok(())
    }

    /// Checks an index, and counts a negative literal from the end.
    pub(super) fn checked_index(&mut self, view: &View, axis: usize, written: &Value) -> Flow<Value> {
        require_index(written)?;
        let Axis { extent, number, .. } = &view.axes[axis];
        let from_end = matches!(written, Value::Int(..0));
        let index = if from_end { self.binary(BinaryOp::Add, extent, written)? } else { written.clone() };
        let known = self.known_integer(&index).zip(self.known_integer(extent));
        if !self.options.bounds_check
            || self.in_library()
            || known.is_some_and(|(at, extent)| (0..extent).contains(&at))
        {
            return Ok(index);
        }
        // The check reads both as unsigned, and reports the index in its own type, as it was written.
        let mut in_own_type = |value: &Value| {
            let value = self.unwidened(value);
            self.convert(&value, self.mix_as_in_c([&value]).integer()?)
        };
        let (mut shown, limit) = (in_own_type(&index)?, in_own_type(extent)?);
        if from_end {
            let is_before_start = self.compare(CompareOp::Less, &index, &Value::Int(0))?;
            let original = self.convert(written, shown.dtype)?;
            shown.id = self.select(is_before_start.id, original.id, shown.id);
        }
        let dtype = match at_least_32_bits(shown.dtype) {
            narrow if limit.dtype.size() > narrow.size() && holds(DType::I64, narrow) => DType::I64,
            dtype => dtype,
        };
        let operands = [self.convert(&shown.into(), dtype)?.id, self.convert(extent, dtype)?.id];
        let axis = self.known_integer(number).map_or(axis as u8, |number| number as u8);
        self.with_array(view, |this, array| {
            this.builder.effect(Operation::Check { array, axis, index: dtype }, &operands);
            Ok(Value::None)
        })?;
        Ok(index)
    }

    /// The first position, the length and the step of a slice of `extent` items, by Python's rules.
    pub(super) fn slice_positions(&mut self, bounds: &[Value], extent: &Value) -> Flow<Vec<Value>> {
        let mut arguments = Vec::with_capacity(4);
        for bound in bounds {
            arguments.push(match bound {
                Value::None => Value::None,
                _ if let Some(known) = self.known_integer(bound) => Value::Int(known.clamp(-(1 << 62), 1 << 62)),
                _ => require_index(bound).and_then(|()| self.signed(bound))?.into(),
            });
        }
        if matches!(arguments[2], Value::Int(0)) {
            bail!("the step of a slice must not be zero");
        }
        arguments.push(extent.clone());
        let positions = self.core("slice_positions", &arguments)?;
        self.unpack(&positions, 3)
    }

    /// An integer in a signed type of 32 or 64 bits, saturated if need be.
    fn signed(&mut self, value: &Value) -> Flow<Scalar> {
        let value = match value.dtype() {
            Some(DType::U64) => self.integer_extreme(false, value, &Value::Int(i64::MAX.into()))?,
            _ => self.unwidened(value),
        };
        let fits = value.dtype().is_some_and(|dtype| holds(DType::I32, dtype));
        self.convert(&value, if fits { DType::I32 } else { DType::I64 })
    }

    fn slice(&mut self, view: &mut View, axis: usize, bounds: &[Value]) -> Flow<()> {
        if bounds.iter().all(|bound| matches!(bound, Value::None)) {
            return Ok(());
        }
        let positions = self.slice_positions(bounds, &view.axes[axis].extent)?;
        self.shift_view(view, axis, &positions[0])?;
        let extent = self.as_offset(&view.memory, &positions[1])?;
        self.note_slice(&view.axes[axis].extent, bounds, &extent)?;
        view.axes[axis].extent = extent;
        view.axes[axis].stride = self.scaled(&view.memory, &positions[2], &view.axes[axis].stride)?;
        Ok(())
    }

    /// NumPy's `reshape`, where that needs no copy because the elements are evenly spaced.
    pub(super) fn reshape_view(&mut self, mut view: View, shape: &Value) -> Flow<Value> {
        let mut column = |part: fn(&Axis) -> &Value| {
            view.axes.iter().map(|axis| self.plain(part(axis).clone())).collect::<Flow<_>>().map(Value::tuple)
        };
        let arguments = [column(|axis| &axis.extent)?, column(|axis| &axis.stride)?, shape.clone()];
        let axes = self.library(Unit::Generic, "reshaped_axes", &arguments)?;
        let number = view.axes.first().map_or(Value::Int(0), |axis| axis.number.clone());
        view.axes.clear();
        for axis in axes.items() {
            let [extent, stride] = [0, 1].map(|at| self.as_offset(&view.memory, &axis.items()[at]));
            view.axes.push(Axis { extent: extent?, stride: stride?, number: number.clone() });
        }
        Ok(view.into_value())
    }

    pub(super) fn view_attribute(&mut self, mut view: View, name: &str) -> Flow<Value> {
        let extents = view.axes.iter().map(|axis| self.plain(axis.extent.clone())).collect::<Flow<Vec<_>>>()?;
        Ok(match name {
            "shape" => Value::tuple(extents),
            "size" => {
                extents.iter().try_fold(Value::Int(1), |size, extent| self.binary(BinaryOp::Multiply, &size, extent))?
            }
            "ndim" => Value::Int(view.axes.len() as i128),
            "dtype" => Value::DType(view.memory.element()),
            "itemsize" => Value::Int(view.memory.element().size() as i128),
            "T" => {
                view.axes.reverse();
                view.into_value()
            }
            _ => bail!("inside a kernel, an array has no attribute `{name}`";
                "it has shape, size, ndim, dtype, itemsize and T"),
        })
    }
}
