//! Positions, memory, synchronisation, atomics and wave operations.

use wave_ir::{Input, Operation};
use wave_isa::{AtomicOp, DType, ReduceOp, Scope, Shuffle, Special, Storage, Type};

use super::numbers::required_dtype;
use crate::to_ssa::compound::is_memory;
use crate::to_ssa::divergence::Spread;
use crate::to_ssa::liveness::may_return;
use crate::to_ssa::promote::{Kind, at_least_32_bits};
use crate::to_ssa::value::{Form, Scalar, Value};
use crate::to_ssa::view::View;
use crate::to_ssa::{Checker, Flow};
use crate::{ElementType, Layout};

pub(super) fn scope(value: &Value) -> Flow<Scope> {
    match value {
        Value::Str(name) if let Some(scope) = Scope::from_name(name) => Ok(scope),
        _ => bail!("a scope is \"wave\", \"workgroup\", \"device\" or \"system\""),
    }
}

impl Checker<'_> {
    pub(super) fn effect(&mut self, operation: Operation) -> Value {
        self.builder.effect(operation, &[]);
        Value::None
    }

    /// The elements of a new array. Python's own types keep the digits that plain numbers have.
    pub(in crate::to_ssa) fn element_type(&self, given: &Value) -> Flow<ElementType> {
        let float = self.frame.rules.default_float;
        Ok(match given {
            Value::Intrinsic(builtin) if builtin.name == "int" => DType::I64.into(),
            Value::Intrinsic(builtin) if builtin.name == "float" => float.into(),
            Value::Intrinsic(builtin) if builtin.name == "complex" => ElementType::Tensor(Layout::Complex, Some(float)),
            Value::None => float.into(),
            &Value::TensorType(layout, part) => ElementType::Tensor(layout, part),
            Value::Record(record) => ElementType::Struct(record.clone()),
            _ => required_dtype(given)?.into(),
        })
    }

    /// `shared`. With no shape, it is the memory that the launch sizes.
    pub(super) fn shared(&mut self, shape: &Value, element: &ElementType) -> Flow<Value> {
        match (shape, element) {
            (Value::None, &ElementType::Number(dtype)) => self.sized_at_launch(dtype),
            (Value::None, _) => bail!("a shared array that the launch sizes holds numbers, not {element}"),
            _ => self.make_compound(true, shape, element),
        }
    }

    fn axis(&self, axis: &Value) -> Flow<usize> {
        match self.known_integer(axis) {
            Some(axis @ 0..=2) => Ok(axis as usize),
            Some(axis) => bail!("a launch has axes 0, 1 and 2, but no axis {axis}"),
            None => bail!("the axis must be an integer that is known at compile time"),
        }
    }

    /// How a position spreads along an axis, which it does not where the workgroup is declared one thread thick.
    fn along(&self, axis: usize, spread: Spread) -> Spread {
        if self.options.workgroup()[axis] > 1 { spread } else { Spread::Unknown }
    }

    pub(in crate::to_ssa) fn thread_id(&mut self, axis: &Value) -> Flow<Value> {
        let axis = self.axis(axis)?;
        let id = self.builder.input(Input::GlobalId(axis as u8));
        self.plain(Scalar { spread: self.along(axis, Spread::Global), ..Scalar::new(self.index_type(), id) })
    }

    pub(super) fn special(&mut self, register: Special, spread: Spread) -> Flow<Value> {
        let id = self.builder.special(register);
        self.plain(Scalar { spread, ..Scalar::new(DType::I32, id) })
    }

    /// These have the index type, so that `workgroup_id() * 1024` does not wrap in a large launch.
    pub(super) fn position(&mut self, registers: [Special; 3], axis: &Value) -> Flow<Value> {
        let axis = self.axis(axis)?;
        let spread = if registers == Special::THREAD_ID { self.along(axis, Spread::Local) } else { Spread::Unknown };
        let position = Scalar { spread, ..Scalar::new(DType::U32, self.builder.special(registers[axis])) };
        self.convert(&position.into(), self.index_type()).and_then(|position| self.plain(position))
    }

    pub(in crate::to_ssa) fn atomic(&mut self, op: AtomicOp, arguments: &[Value]) -> Flow<Value> {
        let [array, index, operands @ .., given_scope] = arguments else { unreachable!("the table names them") };
        if is_memory(array) && (View::of(array).is_none() || operands.iter().any(|operand| operand.form().is_some())) {
            return self.atomic_on_parts(op, arguments);
        }
        let Some(view) = View::of(array) else {
            bail!("an atomic takes an array, not {}", array.describe(); "write `atomic_add(a, i, x)`, not `a[i]`");
        };
        let (element, rank, scope) = (view.memory.element(), view.axes.len(), scope(given_scope)?);
        self.require_writable(&view)?;
        if !op.supports(element) {
            let wanted = if element.size() == 1 { "elements of 16 bits or more" } else { "integers" };
            bail!("this atomic needs {wanted}, not {element}");
        }
        let view = self.subscript(view, index)?;
        if !view.axes.is_empty() {
            bail!("an atomic needs one index for each axis of a {rank}-d array"; "give them as a tuple");
        }
        let operands =
            operands.iter().map(|operand| Ok(self.convert(operand, element)?.id)).collect::<Flow<Vec<_>>>()?;
        self.with_written_array(&view, |this, array| {
            if matches!(this.builder.function.array(array).storage, Storage::Private { .. }) {
                bail!("a private array takes no atomics"; "only this thread sees it, so `a[i] += x` is safe");
            }
            let arguments = [&[this.offset_in(array, &view.offset)?], &operands[..]].concat();
            Ok(Scalar::new(element, this.builder.atomic(array, op, scope, &arguments)).into())
        })
    }

    pub(super) fn shuffle(&mut self, kind: Shuffle, value: &Value, operand: &Value) -> Flow<Value> {
        if matches!(value.form(), Some(Form::Tuple(_) | Form::List(_) | Form::Struct(..) | Form::Tensor(..))) {
            self.spend(value.items().len())?;
            let items = value.items().iter().map(|item| self.shuffle(kind, item, operand)).collect::<Flow<_>>()?;
            let moved = value.with_items(items);
            return Ok(if value.identity().is_object() { moved.with_identity(self.new_object()) } else { moved });
        }
        let (own, operand) = (self.alone(value)?.kind(), self.convert(operand, DType::U32)?);
        let narrow = self.unwidened(value);
        let scalar = self.convert(&narrow, self.mix_as_in_c([&narrow]).operation()?.dtype)?;
        let whole = self.stored(scalar);
        let words = self.builder.words(whole).into_iter();
        let moved = words.map(|word| self.builder.value(Operation::Shuffle(kind), &[word, operand.id], Type::I32));
        let moved: Vec<_> = moved.collect();
        let id = self.builder.join_words(&moved, scalar.dtype.register());
        let moved = self.loaded(scalar.dtype, id);
        self.convert_to(&moved.into(), own).map(Value::from)
    }

    pub(super) fn vote(&mut self, operation: Operation, condition: &Value, dtype: DType) -> Flow<Value> {
        let condition = self.truth(condition)?;
        let id = self.builder.value(operation, &[condition.id], crate::to_ssa::convert::register(dtype));
        Ok(Scalar::new(dtype, id).into())
    }

    fn across(&mut self, operation: Operation, value: Scalar) -> Value {
        Scalar::new(value.dtype, self.builder.value(operation, &[value.id], value.dtype.register())).into()
    }

    /// Combines a number across threads in 32 bits or more. A sum stays that wide, and an extreme keeps its type.
    fn gather(
        &mut self,
        op: ReduceOp,
        value: &Value,
        combine: impl FnOnce(&mut Self, Scalar) -> Flow<Value>,
    ) -> Flow<Value> {
        let own = self.alone(value)?;
        let wide = self.convert(&own.into(), at_least_32_bits(own.dtype))?;
        let combined = combine(self, wide)?;
        let kind = match op {
            ReduceOp::Add if own.dtype == DType::Bool => self.mix([value]).arithmetic()?,
            ReduceOp::Add => Kind { dtype: wide.dtype, ..own.kind() },
            _ => own.kind(),
        };
        self.convert_to(&combined, kind).map(Value::from)
    }

    pub(super) fn prefix_sum(&mut self, value: &Value) -> Flow<Value> {
        self.gather(ReduceOp::Add, value, |this, value| Ok(this.across(Operation::Scan(value.dtype), value)))
    }

    pub(super) fn wave_reduce(&mut self, op: ReduceOp, value: &Value) -> Flow<Value> {
        self.gather(op, value, |this, value| Ok(this.across(Operation::Reduce(op, value.dtype), value)))
    }

    pub(super) fn workgroup_reduce(&mut self, op: ReduceOp, routine: &str, value: &Value) -> Flow<Value> {
        let kernel = &self.closure(self.calls[0].callee)?.function;
        let some_return = self.boolean(may_return(&kernel.body));
        self.gather(op, value, |this, value| this.core(routine, &[value.into(), some_return.into()]))
    }
}
