//! Where in the launch each thread is that a device thread stands for, and how their values relate.

use wave_isa::{Op, Special, Type};

use crate::abi::Coarsening;
use crate::builder::Range;
use crate::{Builder, Function, Input, Value};

/// The position of one thread along x.
#[derive(Clone, Copy)]
pub(super) struct Position {
    global: Value,
    local: Value,
    workgroup: Value,
    width: u64,
}

impl Position {
    /// The position of a `member`, an `I32` below the factor.
    pub fn of(builder: &mut Builder, plan: Coarsening, member: Value) -> Self {
        let sizes = builder.function.fixed_workgroup.expect("a coarsened kernel has a fixed workgroup");
        let (width, factor, ty) = (u64::from(sizes[0]), u64::from(plan.factor), builder.function.kernel.index_type);
        let [group, thread] = [Special::WORKGROUP_ID[0], Special::THREAD_ID[0]].map(|id| builder.special(id));
        builder
            .assume_range(group, Range::new(0, Coarsening::most_workgroups(ty, sizes[0]).div_ceil(factor) as i128 - 1));
        builder.assume_range(member, Range::new(0, i128::from(factor) - 1));

        let first_group = builder.with_constant(Op::Imul, group, factor);
        let (start, step) = if plan.interleaved { (1, width) } else { (factor, 1) };
        let (first, distance) =
            (builder.with_constant(Op::Imul, thread, start), builder.with_constant(Op::Imul, member, step));
        let (groups_on, local) = if plan.interleaved {
            (member, thread)
        } else {
            let first_local = builder.with_constant(Op::Umod, first, width);
            (builder.with_constant(Op::Udiv, first, width), builder.pure(Op::Iadd, &[first_local, member]))
        };
        let [add, multiply] = if ty.is_wide() { [Op::Ladd, Op::Lmul] } else { [Op::Iadd, Op::Imul] };
        let [group, first, distance] = [group, first, distance].map(|value| builder.widen(value, ty));
        let origin = builder.with_constant(multiply, group, factor * width);
        let first = builder.pure(add, &[origin, first]);
        let (global, workgroup) =
            (builder.pure(add, &[first, distance]), builder.pure(Op::Iadd, &[first_group, groups_on]));
        Self { global, local, workgroup, width }
    }

    /// An input as this thread sees it.
    pub fn read(&self, builder: &mut Builder, input: Input) -> Value {
        match input {
            Input::GlobalId(0) => self.global,
            Input::Special(register) if register == Special::THREAD_ID[0] => self.local,
            Input::Special(register) if register == Special::WORKGROUP_ID[0] => self.workgroup,
            Input::Special(register) if register == Special::GRID_SIZE[0] => {
                let threads = builder.input(Input::Size(0));
                let padded = builder.offset_by(threads, self.width as i64 - 1);
                if builder.ty(padded) == Type::I32 {
                    return builder.with_constant(Op::Udiv, padded, self.width);
                }
                let groups = builder.with_constant(Op::Uldiv, padded, self.width);
                builder.low(groups)
            }
            _ => builder.input(input),
        }
    }
}

/// Whether all the threads have one value.
pub(super) fn are_same(values: &[Value]) -> bool {
    values.iter().all(|&value| value == values[0])
}

/// The small constant by which each thread's integer exceeds the one before, if there is one.
pub(super) fn step(function: &Function, values: &[Value]) -> Option<i64> {
    let split = |value| function.as_offset(value).unwrap_or((value, 0));
    let difference = |pair: &[Value]| {
        let ((base, low), (same, high)) = (split(pair[0]), split(pair[1]));
        high.checked_sub(low).filter(|step| base == same && step.unsigned_abs() < 1 << 20)
    };
    let mut steps = values.windows(2).map(difference);
    steps.next()?.filter(|&first| steps.all(|step| step == Some(first)))
}
