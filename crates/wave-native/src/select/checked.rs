//! Offsets that the kernel's own checks have put inside an array argument, in the active lanes.

use wave_ir::{ArrayId, Input, Operation, Value};
use wave_isa::{Op, Storage};

use super::Selector;

/// How many of the latest checks are searched.
const RECENT: usize = 64;

impl Selector<'_> {
    /// Whether an offset is the sum of a checked index times its stride, for each axis.
    pub(super) fn is_checked(&self, array: ArrayId, offset: Value) -> bool {
        let Storage::Argument { rank: rank @ 1.. } = self.function.array(array).storage else { return false };
        let axes = self.checked_axes(array, rank, offset, rank).filter(|_| self.variant.headroom);
        axes.is_some_and(|axes| self.variant.non_empty || axes.count_ones() == rank.into())
    }

    /// A bit for each axis that a sum of up to so many terms steps along.
    fn checked_axes(&self, array: ArrayId, rank: u8, sum: Value, terms: u8) -> Option<u32> {
        let is_input = |value: Value, input: Input| self.function.defined_by(value, Operation::Input(input)).is_some();
        let is_index = |value: Value, axis: u8| {
            let mut checks = self.checks.iter().rev().take(RECENT);
            checks.any(|&[index, extent]| index == value && is_input(extent, Input::Dim(array, axis)))
        };
        let known = |axis: u8| self.variant.stride(array, rank, axis);
        let is_stride = |value: Value, axis: u8| {
            is_input(value, Input::Stride(array, axis))
                || known(axis).is_some() && known(axis) == self.function.constant(value)
        };
        let steps_along = |&axis: &u8| match self.function.definition(sum).map(|inst| (inst.operation, &inst.args[..]))
        {
            _ if known(axis) == Some(1) => is_index(sum, axis),
            Some((Operation::Pure(Op::Imul), &[a, b])) => {
                is_stride(a, axis) && is_index(b, axis) || is_stride(b, axis) && is_index(a, axis)
            }
            Some((Operation::Pure(Op::Shl), &[index, count])) => {
                matches!(self.function.constant(count), Some(count @ 1..=2) if known(axis) == Some(1 << count))
                    && is_index(index, axis)
            }
            _ => false,
        };
        if let Some(axis) = (0..rank).find(steps_along) {
            return Some(1 << axis);
        }
        let sides = self.function.defined_by(sum, Operation::Pure(Op::Iadd)).filter(|_| terms > 1)?;
        let [a, b] = [0, 1].map(|at| self.checked_axes(array, rank, sides[at], terms - 1));
        a.zip(b).filter(|(a, b)| a & b == 0).map(|(a, b)| a | b)
    }
}
