//! Signed intervals of integer values.

use wave_isa::{DType, Op, Special, Type, limits};

use crate::{Input, Operation};

/// The values from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub fn full(ty: Type) -> Self {
        if ty.is_wide() {
            Self::new(i64::MIN.into(), i64::MAX.into())
        } else {
            Self::new(i32::MIN.into(), i32::MAX.into())
        }
    }

    /// What a load gives, if the element is narrower than its register.
    pub fn of_element(element: DType) -> Option<Self> {
        let count = 1i128 << if element == DType::Bool { 1 } else { element.bits() };
        let low = if element.is_signed() { -count / 2 } else { 0 };
        (element.size() < 4).then(|| Self::new(low, low + count - 1))
    }

    pub fn is_natural(self) -> bool {
        self.low >= 0
    }

    pub fn fits(self, ty: Type) -> bool {
        self.is_within(Self::full(ty))
    }

    pub fn is_within(self, other: Self) -> bool {
        self.meet(other) == self
    }

    /// The values in both, unless there are none.
    pub fn overlap(self, other: Self) -> Option<Self> {
        Some(self.meet(other)).filter(|both| both.low <= both.high)
    }

    pub fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The range of an integer result, from those of its arguments, or `None` if nothing is known.
    pub fn of(operation: Operation, args: &[Self], ty: Type) -> Option<Self> {
        let range = match (operation, args) {
            (Operation::Input(input), _) => Self::of_input(input, ty)?,
            (Operation::Select, &[_, a, b]) => a.join(b),
            (Operation::Low, &[a]) => a,
            (Operation::Pure(op), &[a]) => Self::of_unary(op, a)?,
            (Operation::Pure(op), &[a, b]) => Self::of_binary(op, a, b, ty)?,
            _ => return None,
        };
        range.fits(ty).then_some(range)
    }

    fn of_input(input: Input, ty: Type) -> Option<Self> {
        let (threads, most) = (i128::from(limits::WORKGROUP_THREADS), Self::full(ty).high);
        Some(match input {
            Input::Special(register) if Special::THREAD_ID.contains(&register) => Self::new(0, threads - 1),
            Input::Special(register) if Special::WORKGROUP_SIZE.contains(&register) => Self::new(1, threads),
            Input::Special(register) if Special::WORKGROUP_ID.contains(&register) => Self::new(0, most - 1),
            Input::Special(register) if Special::GRID_SIZE.contains(&register) => Self::new(1, most),
            Input::Special(Special::LaneId) => Self::new(0, 63),
            Input::Special(Special::WaveWidth) => Self::new(1, 64),
            Input::Special(Special::WaveId) => Self::new(0, threads - 1),
            Input::Special(Special::NumWaves) => Self::new(1, threads),
            Input::GlobalId(_) | Input::Dim(..) => Self::new(0, most),
            _ => return None,
        })
    }

    fn of_unary(op: Op, a: Self) -> Option<Self> {
        Some(match op {
            Op::CvtI64I32 => a,
            Op::CvtI64U32 if a.is_natural() => a,
            Op::CvtI64U32 => Self::new(0, u32::MAX.into()),
            Op::Ineg | Op::Lneg => Self::new(-a.high, -a.low),
            Op::Not | Op::Lnot => Self::new(!a.high, !a.low),
            Op::Iabs | Op::Labs => Self::new(0, a.high.max(-a.low)),
            Op::Bitcount | Op::Clz => Self::new(0, 32),
            Op::Lbitcount | Op::Lclz => Self::new(0, 64),
            _ => return None,
        })
    }

    fn of_binary(op: Op, a: Self, b: Self, ty: Type) -> Option<Self> {
        let bits = i128::from(32 * ty.words());
        let counts = b.is_within(Self::new(0, bits - 1)).then_some([b.low as u32, b.high as u32]);
        let shifted = |shift: fn(i128, u32) -> i128| {
            counts?.map(|count| Self::new(shift(a.low, count), shift(a.high, count))).into_iter().reduce(Self::join)
        };
        // The least power of two that is above both sides, and whose negation is not.
        let next_bit =
            ([a.high, b.high, !a.low, !b.low].into_iter().max()?.max(0) as u128 + 1).next_power_of_two() as i128;
        let natural = a.is_natural() && b.is_natural();
        Some(match op {
            Op::Iadd | Op::Ladd => Self::new(a.low + b.low, a.high + b.high),
            Op::Isub | Op::Lsub => Self::new(a.low - b.high, a.high - b.low),
            Op::Imul | Op::Lmul => {
                let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
                Self::new(corners.into_iter().min()?, corners.into_iter().max()?)
            }
            Op::Imin | Op::Lmin => Self::new(a.low.min(b.low), a.high.min(b.high)),
            Op::Imax | Op::Lmax => Self::new(a.low.max(b.low), a.high.max(b.high)),
            Op::And | Op::Land if !a.is_natural() && !b.is_natural() => Self::new(-next_bit, next_bit - 1),
            Op::Umax | Op::Ulmax if natural => Self::new(a.low.max(b.low), a.high.max(b.high)),
            Op::And | Op::Land | Op::Umin | Op::Ulmin => {
                Self::new(0, [a, b].into_iter().filter(|side| side.is_natural()).map(|side| side.high).min()?)
            }
            Op::Or | Op::Lor | Op::Xor | Op::Lxor => Self::new(if natural { 0 } else { -next_bit }, next_bit - 1),
            Op::Shl | Op::Lshl => shifted(|value, count| value << count)?,
            Op::Sar | Op::Lsar => shifted(|value, count| value >> count).unwrap_or(a.join(Self::new(0, 0))),
            Op::Shr | Op::Lshr if a.is_natural() => {
                shifted(|value, count| value >> count).unwrap_or(Self::new(0, a.high))
            }
            Op::Shr | Op::Lshr => Self::new(0, i128::from(ty.mask() >> counts?[0])),
            Op::Udiv | Op::Uldiv | Op::Idiv | Op::Ldiv if natural => Self::new(0, a.high / b.low.max(1)),
            Op::Idiv | Op::Ldiv if b.is_natural() => {
                Self::new(a.low.min(0) / b.low.max(1), a.high.max(0) / b.low.max(1))
            }
            Op::Idiv | Op::Ldiv => Self::new(a.low.min(-a.high), a.high.max(-a.low)),
            Op::Umod | Op::Ulmod if b.is_natural() => Self::new(0, (b.high - 1).max(0)),
            Op::Umod | Op::Ulmod if a.is_natural() => Self::new(0, a.high),
            Op::Imod | Op::Lmod => {
                let most = (b.high.max(-b.low) - 1).max(0);
                Self::new(a.low.clamp(-most, 0), a.high.clamp(0, most))
            }
            _ => return None,
        })
    }
}
