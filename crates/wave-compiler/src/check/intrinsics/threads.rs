//! Positions, memory, synchronisation, atomics and wave operations.

use wave_ir::{Input, Operation};
use wave_isa::{AtomicOp, DType, Order, ReduceOp, Scope, Shuffle, Special, Storage, Type};

use super::builtins::or;
use super::numbers::required_dtype;
use super::{Intrinsic, rust};
use crate::check::divergence::Spread;
use crate::check::iteration::text;
use crate::check::liveness::may_return;
use crate::check::promote::{Kind, at_least_32_bits};
use crate::check::value::{Scalar, Value};
use crate::check::view::View;
use crate::check::{Checker, Flow};

const ATOMIC: &str = "array index value scope?";

pub(super) static ALL: &[Intrinsic] = &[
    rust("w", "thread_id", "axis?", |c, a| c.thread_id(&a[0])),
    rust("w", "local_id", "axis?", |c, a| c.position(Special::THREAD_ID, &a[0])),
    rust("w", "workgroup_id", "axis?", |c, a| c.position(Special::WORKGROUP_ID, &a[0])),
    rust("w", "workgroup_size", "axis?", |c, a| c.position(Special::WORKGROUP_SIZE, &a[0])),
    rust("w", "grid_size", "axis?", |c, a| c.position(Special::GRID_SIZE, &a[0])),
    // The original WAVE's spellings.
    rust("w", "thread_id_x", "", |c, _| c.thread_id(&Value::Int(0))),
    rust("w", "thread_id_y", "", |c, _| c.thread_id(&Value::Int(1))),
    rust("w", "thread_id_z", "", |c, _| c.thread_id(&Value::Int(2))),
    rust("w", "workgroup_id_x", "", |c, _| c.position(Special::WORKGROUP_ID, &Value::Int(0))),
    rust("w", "workgroup_size_x", "", |c, _| c.position(Special::WORKGROUP_SIZE, &Value::Int(0))),
    rust("w", "lane_id", "", |c, _| c.special(Special::LaneId, Spread::Local)),
    rust("w", "wave_id", "", |c, _| c.special(Special::WaveId, Spread::Local)),
    rust("w", "wave_width", "", |c, _| c.special(Special::WaveWidth, Spread::Unknown)),
    rust("w", "num_waves", "", |c, _| c.special(Special::NumWaves, Spread::Unknown)),
    rust("w", "shared", "shape dtype?", |c, a| c.make_array(true, &a[0], c.element_type(&a[1])?)),
    rust("w", "private", "shape dtype?", |c, a| c.make_array(false, &a[0], c.element_type(&a[1])?)),
    rust("w", "barrier", "", |c, _| c.admit_barrier().map(|()| c.effect(Operation::Barrier))),
    rust("w", "wave_barrier", "", |c, _| Ok(c.effect(Operation::WaveBarrier))),
    rust("w", "fence", "scope?", |c, a| Ok(c.effect(Operation::Fence(Order::AcqRel, scope(&a[0])?)))),
    rust("w", "atomic_add", ATOMIC, |c, a| c.atomic(AtomicOp::Add, a)),
    rust("w", "atomic_sub", ATOMIC, |c, a| c.atomic(AtomicOp::Sub, a)),
    rust("w", "atomic_min", ATOMIC, |c, a| c.atomic(AtomicOp::Min, a)),
    rust("w", "atomic_max", ATOMIC, |c, a| c.atomic(AtomicOp::Max, a)),
    rust("w", "atomic_and", ATOMIC, |c, a| c.atomic(AtomicOp::And, a)),
    rust("w", "atomic_or", ATOMIC, |c, a| c.atomic(AtomicOp::Or, a)),
    rust("w", "atomic_xor", ATOMIC, |c, a| c.atomic(AtomicOp::Xor, a)),
    rust("w", "atomic_exchange", ATOMIC, |c, a| c.atomic(AtomicOp::Exchange, a)),
    rust("w", "atomic_cas", "array index expected new scope?", |c, a| c.atomic(AtomicOp::Cas, a)),
    rust("w", "wave_shuffle", "value lane", |c, a| c.shuffle(Shuffle::Index, &a[0], &a[1])),
    rust("w", "wave_shuffle_up", "value delta", |c, a| c.shuffle(Shuffle::Up, &a[0], &a[1])),
    rust("w", "wave_shuffle_down", "value delta", |c, a| c.shuffle(Shuffle::Down, &a[0], &a[1])),
    rust("w", "wave_shuffle_xor", "value mask", |c, a| c.shuffle(Shuffle::Xor, &a[0], &a[1])),
    rust("w", "wave_broadcast", "value lane?", |c, a| c.shuffle(Shuffle::Broadcast, &a[0], &or(&a[1], Value::Int(0)))),
    rust("w", "wave_ballot", "condition", |c, a| c.vote(Operation::Ballot, &a[0], DType::U64)),
    rust("w", "wave_any", "condition", |c, a| c.vote(Operation::Any, &a[0], DType::Bool)),
    rust("w", "wave_all", "condition", |c, a| c.vote(Operation::All, &a[0], DType::Bool)),
    rust("w", "wave_prefix_sum", "value", |c, a| {
        c.gather(ReduceOp::Add, &a[0], |c, x| Ok(c.across(Operation::Scan(x.dtype), x)))
    }),
    rust("w", "wave_reduce_add", "value", |c, a| c.wave_reduce(ReduceOp::Add, &a[0])),
    rust("w", "wave_reduce_min", "value", |c, a| c.wave_reduce(ReduceOp::Min, &a[0])),
    rust("w", "wave_reduce_max", "value", |c, a| c.wave_reduce(ReduceOp::Max, &a[0])),
    rust("w", "workgroup_reduce_add", "value", |c, a| c.workgroup_reduce(ReduceOp::Add, "workgroup_add", &a[0])),
    rust("w", "workgroup_reduce_min", "value", |c, a| c.workgroup_reduce(ReduceOp::Min, "workgroup_min", &a[0])),
    rust("w", "workgroup_reduce_max", "value", |c, a| c.workgroup_reduce(ReduceOp::Max, "workgroup_max", &a[0])),
];

fn scope(value: &Value) -> Flow<Scope> {
    match or(value, text("device")) {
        Value::Str(name) if let Some(scope) = Scope::from_name(&name) => Ok(scope),
        _ => bail!("a scope is \"wave\", \"workgroup\", \"device\" or \"system\""),
    }
}

impl Checker<'_> {
    fn effect(&mut self, operation: Operation) -> Value {
        self.builder.effect(operation, &[]);
        Value::None
    }

    /// The elements of a new array. Python's own types keep the digits that plain numbers have.
    fn element_type(&self, given: &Value) -> Flow<DType> {
        match given {
            Value::Intrinsic(builtin) if builtin.name == "int" => Ok(DType::I64),
            Value::Intrinsic(builtin) if builtin.name == "float" => Ok(self.frame.rules.default_float),
            _ => required_dtype(&or(given, Value::DType(self.frame.rules.default_float))),
        }
    }

    fn axis(&self, axis: &Value) -> Flow<usize> {
        match self.known_integer(&or(axis, Value::Int(0))) {
            Some(axis @ 0..=2) => Ok(axis as usize),
            Some(axis) => bail!("a launch has axes 0, 1 and 2, but no axis {axis}"),
            None => bail!("the axis must be an integer that is known at compile time"),
        }
    }

    /// How a position spreads along an axis, which it does not where the workgroup is declared one thread thick.
    fn along(&self, axis: usize, spread: Spread) -> Spread {
        if self.options.workgroup()[axis] > 1 { spread } else { Spread::Unknown }
    }

    fn thread_id(&mut self, axis: &Value) -> Flow<Value> {
        let axis = self.axis(axis)?;
        let id = self.builder.input(Input::GlobalId(axis as u8));
        self.plain(Scalar { spread: self.along(axis, Spread::Global), ..Scalar::new(self.index_type(), id) })
    }

    fn special(&mut self, register: Special, spread: Spread) -> Flow<Value> {
        let id = self.builder.special(register);
        self.plain(Scalar { spread, ..Scalar::new(DType::I32, id) })
    }

    /// These have the index type, so that `workgroup_id() * 1024` does not wrap in a large launch.
    fn position(&mut self, registers: [Special; 3], axis: &Value) -> Flow<Value> {
        let axis = self.axis(axis)?;
        let spread = if registers == Special::THREAD_ID { self.along(axis, Spread::Local) } else { Spread::Unknown };
        let position = Scalar { spread, ..Scalar::new(DType::U32, self.builder.special(registers[axis])) };
        self.convert(&position.into(), self.index_type()).and_then(|position| self.plain(position))
    }

    fn atomic(&mut self, op: AtomicOp, arguments: &[Value]) -> Flow<Value> {
        let [array, index, operands @ .., given_scope] = arguments else { unreachable!("the table names them") };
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
        self.with_array(&view, |this, array| {
            if matches!(this.builder.function.array(array).storage, Storage::Private { .. }) {
                bail!("a private array takes no atomics"; "only this thread sees it, so `a[i] += x` is safe");
            }
            let arguments = [&[this.offset_in(array, &view.offset)?], &operands[..]].concat();
            Ok(Scalar::new(element, this.builder.atomic(array, op, scope, &arguments)).into())
        })
    }

    fn shuffle(&mut self, kind: Shuffle, value: &Value, operand: &Value) -> Flow<Value> {
        if let (Value::Group(group), Some(items)) = (value, value.as_tuple()) {
            self.spend(items.len())?;
            let items = items.iter().map(|item| self.shuffle(kind, item, operand)).collect::<Flow<_>>()?;
            return Ok(Value::group(group.form.clone(), items));
        }
        self.require_integer(operand)?;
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

    fn vote(&mut self, operation: Operation, condition: &Value, dtype: DType) -> Flow<Value> {
        let condition = self.truth(condition)?;
        let id = self.builder.value(operation, &[condition.id], crate::check::convert::register(dtype));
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

    fn wave_reduce(&mut self, op: ReduceOp, value: &Value) -> Flow<Value> {
        self.gather(op, value, |this, value| Ok(this.across(Operation::Reduce(op, value.dtype), value)))
    }

    fn workgroup_reduce(&mut self, op: ReduceOp, routine: &str, value: &Value) -> Flow<Value> {
        let kernel = &self.closure(self.calls[0])?.function;
        let some_return = self.boolean(may_return(&kernel.body));
        self.gather(op, value, |this, value| this.core(routine, &[value.into(), some_return.into()]))
    }
}
