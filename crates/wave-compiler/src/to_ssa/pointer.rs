//! C++'s pointers. Each knows what it may point into, so every access is checked against that array or variable.
//!
//! A pointer is the number of its target, and an offset. The front end knows its type, and so says with each operation
//! how many bytes the offset counts in.

use wave_ir::{ArrayId, Operation};
use wave_isa::{Capabilities, DType, Op, Order, Scope, Storage};

use super::call::Arguments;
use super::iteration::text;
use super::value::{Form, Scalar, Value};
use super::view::View;
use super::{Checker, Flow};
use crate::syntax::{BinaryOp, CompareOp};

const MISALIGNED: &str = "misaligned address: it is not a multiple of its type's alignment";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Null,
    /// What a cast gives if its address does not suit its type. Only using it is a fault.
    Misaligned,
    Array(ArrayId),
    /// A [variable in registers](super::variable), by its key.
    Variable(usize),
}

impl Target {
    fn number(self) -> Value {
        Value::Int(match self {
            Self::Array(array) => array.0.into(),
            Self::Null => -1,
            Self::Misaligned => -2,
            Self::Variable(key) => -3 - key as i128,
        })
    }

    pub fn pointer(self) -> Value {
        Value::group(Form::Pointer(vec![self]), vec![self.number(), Value::Int(0)])
    }
}

#[derive(Clone, Copy)]
struct Pointer<'v> {
    targets: &'v [Target],
    number: &'v Value,
    offset: &'v Value,
}

fn pointer(value: &Value) -> Flow<Pointer<'_>> {
    match (value.form(), value.items()) {
        (Some(Form::Pointer(targets)), [number, offset]) => Ok(Pointer { targets, number, offset }),
        _ => bail!("expected a pointer to data, not {}", value.describe()),
    }
}

/// A number, or with no type a pointer, so many bytes into an object.
pub(super) type Leaf = (i128, Option<DType>);

pub(super) fn leaves(layout: &Value) -> Flow<Vec<Leaf>> {
    let leaf = |leaf: &Value| match *leaf.items() {
        [Value::Int(bytes @ 0..=0xFFFF_FFFF), Value::DType(dtype)] => Ok((bytes, Some(dtype))),
        [Value::Int(bytes @ 0..=0xFFFF_FFFF), Value::None] => Ok((bytes, None)),
        _ => bail!("expected an offset and a type"),
    };
    layout.items().iter().map(leaf).collect()
}

impl Checker<'_> {
    fn bytes(&self, value: &Value) -> Flow<i128> {
        match self.known_integer(value) {
            Some(bytes @ 1..=0xFFFF_FFFF) => Ok(bytes),
            _ => bail!("expected a number of bytes"),
        }
    }

    /// `_pointer`: the start of a whole array, or of a variable.
    pub(super) fn start_of(&mut self, object: &Value) -> Flow<Value> {
        match (View::of(object), super::variable::key_of(object)) {
            (Some(view), _) => {
                self.with_array(&view, |this, array| Ok(Target::Array(this.builder.function.root(array)).pointer()))
            }
            (_, Some(key)) => Ok(Target::Variable(key).pointer()),
            _ => bail!("{} has no address", object.describe()),
        }
    }

    /// An offset that stays a literal if it is known. Otherwise it is signed.
    fn as_distance(&mut self, count: &Value, is_wide: bool) -> Flow<Value> {
        let is_wide = is_wide || count.dtype().is_some_and(|dtype| dtype.size() == 8);
        Ok(match self.known_integer(count) {
            Some(known) => Value::Int((known as i64).into()),
            None => self.convert(count, if is_wide { DType::I64 } else { self.index_type() })?.into(),
        })
    }

    /// `offset + count * step`. A product has 64 bits, so that a wild index cannot wrap into its array.
    pub(super) fn advanced(&mut self, offset: &Value, count: &Value, step: i128) -> Flow<Value> {
        let is_long = |value: &Value| matches!(*value, Value::Int(known) if i32::try_from(known).is_err());
        let mut count = self.as_distance(count, step.abs() != 1 || is_long(offset))?;
        if step != 1 {
            count = self.binary(BinaryOp::Multiply, &count, &Value::Int(step))?;
        }
        let offset = self.as_distance(offset, is_long(&count))?;
        let sum = match (&offset, &count) {
            (Value::Int(0), only) | (only, Value::Int(0)) => only.clone(),
            _ => self.binary(BinaryOp::Add, &offset, &count)?,
        };
        self.as_distance(&sum, false)
    }

    /// `_moved`.
    pub(super) fn moved(&mut self, value: &Value, count: &Value, step: &Value) -> Flow<Value> {
        let (Pointer { number, offset, .. }, step) = (pointer(value)?, self.known_integer(step).unwrap_or(1));
        Ok(value.with_items(vec![number.clone(), self.advanced(offset, count, step)?]))
    }

    /// `_rescaled`: the same address, counted in other units.
    pub(super) fn rescaled(&mut self, value: &Value, from: &Value, to: &Value) -> Flow<Value> {
        let (Pointer { targets, number, offset }, from, to) = (pointer(value)?, self.bytes(from)?, self.bytes(to)?);
        if from >= to {
            return Ok(value.with_items(vec![number.clone(), self.advanced(&Value::Int(0), offset, from / to)?]));
        }
        let spare = self.binary(BinaryOp::And, offset, &Value::Int(to / from - 1))?;
        let is_aligned = self.compare(CompareOp::Equal, &spare, &Value::Int(0))?;
        let offset = self.binary(BinaryOp::ShiftRight, offset, &Value::Int((to / from).ilog2().into()))?;
        let cast = Value::group(Form::Pointer(targets.into()), vec![number.clone(), offset.clone()]);
        if self.bits(is_aligned) == Some(1) {
            return Ok(cast);
        }
        // Both have one offset, so that it is chosen by no test.
        let spoilt = Target::Misaligned.pointer().with_items(vec![Target::Misaligned.number(), offset]);
        self.select_among(spoilt, &[(is_aligned, cast)])
    }

    /// Does something with what a pointer points into, under a branch for each thing that this may be.
    fn with_target(
        &mut self,
        pointer: Pointer,
        mut action: impl FnMut(&mut Self, Target) -> Flow<Value>,
    ) -> Flow<Value> {
        let mut targets = Vec::new();
        for &target in pointer.targets {
            let complaint = match target {
                Target::Null => "this pointer is null",
                Target::Misaligned => MISALIGNED,
                Target::Variable(key) if self.position_of(key).is_none() => "this pointer outlives its variable",
                _ => {
                    targets.push(target);
                    continue;
                }
            };
            let is_other = self.compare(CompareOp::NotEqual, pointer.number, &target.number())?;
            self.require(is_other, &[text(complaint)])?;
        }
        self.among(pointer.number, &targets, &mut action)
    }

    fn among(
        &mut self,
        number: &Value,
        targets: &[Target],
        action: &mut impl FnMut(&mut Self, Target) -> Flow<Value>,
    ) -> Flow<Value> {
        match *targets {
            [] => self.halt().map(|()| Value::None),
            [only] => action(self, only),
            [first, ref rest @ ..] => {
                let is_first = self.compare(CompareOp::Equal, number, &first.number())?;
                self.choose(
                    is_first,
                    |this, taken| if taken { action(this, first) } else { this.among(number, rest, action) },
                )
            }
        }
    }

    /// An array as one type, and the index in it of a number that is some bytes past an offset.
    fn element_at(
        &mut self,
        array: ArrayId,
        (offset, unit): (&Value, i128),
        (bytes, dtype): Leaf,
    ) -> Flow<(Value, Value)> {
        let Some(dtype) = dtype else {
            bail!("kernels do not support pointers in memory"; "keep an index in the pointer's place")
        };
        let size = dtype.size() as i128;
        let (view, index) =
            (self.view_of(array, dtype)?, self.advanced(&Value::Int(bytes / size), offset, unit / size)?);
        // A negative literal would count from the end.
        let index = if matches!(index, Value::Int(..0)) { self.convert(&index, DType::I64)?.into() } else { index };
        Ok((self.whole_row(view), index))
    }

    /// The offset of an object in global or shared memory, where CUDA needs it aligned. The mask tells a translator so.
    fn aligned(&mut self, array: ArrayId, (offset, unit): (&Value, i128), alignment: &Value) -> Flow<Value> {
        let (spare, storage) = (self.bytes(alignment)? / unit - 1, &self.builder.function.array(array).storage);
        if spare <= 0 || !matches!(storage, Storage::Argument { .. } | Storage::Shared { .. }) {
            return Ok(offset.clone());
        }
        let excess = self.binary(BinaryOp::And, offset, &Value::Int(spare))?;
        let is_aligned = self.compare(CompareOp::Equal, &excess, &Value::Int(0))?;
        self.require(is_aligned, &[text(MISALIGNED)])?;
        self.binary(BinaryOp::And, offset, &Value::Int(!spare))
    }

    /// Code that relies on `volatile` expects a warp to run in step, and every access to reach memory.
    fn order_volatile(&mut self, target: Target, is_volatile: &Value) {
        let (Target::Array(array), Some(1)) = (target, self.known_integer(is_volatile)) else { return };
        match self.builder.function.array(array).storage {
            Storage::Shared { .. } => self.kernel().capabilities |= Capabilities::WAVE_32,
            Storage::Argument { .. } => self.builder.effect(Operation::Fence(Order::AcqRel, Scope::Device), &[]),
            _ => return,
        }
        self.builder.effect(Operation::WaveBarrier, &[]);
    }

    /// `_load`: a tuple with the value of each leaf.
    pub(super) fn load_through(&mut self, arguments: &[Value]) -> Flow<Value> {
        let [value, unit, layout, is_volatile, alignment] = arguments else { unreachable!("the table names them") };
        let (pointer, unit, leaves) = (pointer(value)?, self.bytes(unit)?, leaves(layout)?);
        if leaves.is_empty() {
            return Ok(Value::tuple(Vec::new()));
        }
        self.spend(leaves.len())?;
        self.with_target(pointer, |this, target| {
            this.order_volatile(target, is_volatile);
            let Target::Array(array) = target else {
                return this.read_variable(target, (pointer.offset, unit), &leaves);
            };
            let offset = this.aligned(array, (pointer.offset, unit), alignment)?;
            let values = leaves.iter().map(|&leaf| {
                let (view, index) = this.element_at(array, (&offset, unit), leaf)?;
                this.index(&view, &index)
            });
            values.collect::<Flow<_>>().map(Value::tuple)
        })
    }

    /// `_store`.
    pub(super) fn store_through(&mut self, arguments: &[Value]) -> Flow<Value> {
        let [values, value, unit, layout, is_volatile, alignment] = arguments else {
            unreachable!("the table names them")
        };
        let (pointer, unit, leaves) = (pointer(value)?, self.bytes(unit)?, leaves(layout)?);
        if leaves.is_empty() {
            return Ok(Value::None);
        }
        self.spend(leaves.len())?;
        self.with_target(pointer, |this, target| {
            let Target::Array(array) = target else {
                return this
                    .write_variable(target, (pointer.offset, unit), &leaves, values.items())
                    .map(|()| Value::None);
            };
            this.order_volatile(target, is_volatile);
            let offset = this.aligned(array, (pointer.offset, unit), alignment)?;
            for (&leaf, value) in leaves.iter().zip(values.items()) {
                let (view, index) = this.element_at(array, (&offset, unit), leaf)?;
                let element = this.subscript(View::of(&view).expect("it is a row"), &index)?;
                this.store(&element, value)?;
            }
            this.order_volatile(target, is_volatile);
            Ok(Value::None)
        })
    }

    /// `_through`: calls an atomic with the array and the index that a pointer stands for, and then its other arguments.
    pub(super) fn call_through(&mut self, arguments: &[Value]) -> Flow<Value> {
        let [value, Value::DType(dtype), function, rest @ ..] = arguments else {
            bail!("an atomic needs a pointer to a number")
        };
        let pointer = pointer(value)?;
        self.with_target(pointer, |this, target| {
            let Target::Array(array) = target else {
                bail!("a local variable takes no atomics"; "only this thread sees it")
            };
            let (view, index) = this.element_at(array, (pointer.offset, dtype.size() as i128), (0, Some(*dtype)))?;
            this.invoke(function, Arguments { positional: [&[view, index], rest].concat(), keywords: Vec::new() })
        })
    }

    fn extent_of_root(&mut self, array: ArrayId) -> Flow<(Value, i128)> {
        let element = self.builder.function.array(array).element;
        let row = self.view_of(array, element).map(|view| self.whole_row(view))?;
        Ok((View::of(&row).expect("it is a row").axes.remove(0).extent, element.size() as i128))
    }

    /// `_elements_left`: the objects of some size from a pointer to the end of its array.
    pub(super) fn elements_left(&mut self, value: &Value, unit: &Value, size: &Value) -> Flow<Value> {
        let (pointer, unit, size) = (pointer(value)?, self.bytes(unit)?, self.bytes(size)?);
        self.with_target(pointer, |this, target| {
            let Target::Array(array) = target else { bail!("only an array has a length") };
            let (mut extent, element) = this.extent_of_root(array)?;
            if element != unit {
                let bytes = this.advanced(&Value::Int(0), &extent, element)?;
                extent = this.binary(BinaryOp::Quotient, &bytes, &Value::Int(unit))?;
            }
            let left = this.advanced(&extent, pointer.offset, -1)?;
            if size == unit { Ok(left) } else { this.binary(BinaryOp::Quotient, &left, &Value::Int(size / unit)) }
        })
    }

    /// Whether the caller gives an array, and so may give the same memory for another.
    fn is_given(&self, target: Target) -> bool {
        let Target::Array(array) = target else { return false };
        self.builder.function.array(array).is_argument() && !self.builder.function.kernel.is_implied(array.index())
    }

    fn both(&mut self, op: Op, a: Scalar, b: Scalar) -> Scalar {
        Scalar::new(DType::Bool, self.op(op, &[a.id, b.id]))
    }

    /// `_is_null`. A launch passes a null pointer as an empty array.
    pub(super) fn is_null(&mut self, value: &Value) -> Flow<Scalar> {
        let mut is_null = self.boolean(false);
        let Some(Pointer { targets, number, .. }) = (!value.is_function()).then(|| pointer(value)).transpose()? else {
            return Ok(is_null);
        };
        for &target in targets {
            let is_empty = match target {
                Target::Null => self.boolean(true),
                Target::Array(array) if self.is_given(target) => self
                    .extent_of_root(array)
                    .and_then(|(extent, _)| self.compare(CompareOp::Equal, &extent, &Value::Int(0)))?,
                _ => continue,
            };
            let is_it = self.compare(CompareOp::Equal, number, &target.number())?;
            let is_both = self.both(Op::Pand, is_it, is_empty);
            is_null = self.both(Op::Por, is_null, is_both);
        }
        Ok(is_null)
    }

    /// `_is_same`. Two arguments may be one memory, so nothing can be said of pointers into two.
    pub(super) fn is_same(&mut self, left: &Value, right: &Value) -> Flow<Scalar> {
        if left.is_function() || right.is_function() {
            return Ok(self.boolean(left.is(right)));
        }
        let (a, b) = (pointer(left)?, pointer(right)?);
        let may_alias =
            |&one: &Target| b.targets.iter().any(|&other| one != other && self.is_given(one) && self.is_given(other));
        if a.targets.iter().any(may_alias) {
            return self
                .distance(left, right)
                .and_then(|distance| self.compare(CompareOp::Equal, &distance, &Value::Int(0)));
        }
        let parts =
            [self.compare(CompareOp::Equal, a.number, b.number)?, self.compare(CompareOp::Equal, a.offset, b.offset)?];
        let nulls = [self.is_null(left)?, self.is_null(right)?];
        let [is_equal, are_null] = [parts, nulls].map(|[a, b]| self.both(Op::Pand, a, b));
        Ok(self.both(Op::Por, is_equal, are_null))
    }

    /// `_offset`: the units from the start of what a pointer points into. A misaligned one has lost that.
    pub(super) fn offset_in_target(&mut self, value: &Value) -> Flow<Value> {
        let Pointer { targets, number, offset } = pointer(value)?;
        if targets.contains(&Target::Misaligned) {
            let is_aligned = self.compare(CompareOp::NotEqual, number, &Target::Misaligned.number())?;
            self.require(is_aligned, &[text(MISALIGNED)])?;
        }
        self.convert(offset, DType::I64).map(Value::from)
    }

    /// `_distance`: the units from the second pointer to the first.
    pub(super) fn distance(&mut self, left: &Value, right: &Value) -> Flow<Value> {
        let (left, right) = (pointer(left)?, pointer(right)?);
        let is_same = self.compare(CompareOp::Equal, left.number, right.number)?;
        if !left.targets.iter().any(|target| right.targets.contains(target)) {
            bail!("kernels cannot compare or subtract pointers into different arrays");
        }
        self.require(is_same, &[text("these pointers are into different arrays")])?;
        let [left, right] = [self.convert(left.offset, DType::I64)?, self.convert(right.offset, DType::I64)?];
        self.binary(BinaryOp::Subtract, &left.into(), &right.into())
    }
}
