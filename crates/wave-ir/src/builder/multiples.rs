//! Which integers are multiples of a power of two, and what follows for quotients and remainders.

use wave_isa::{Op, Storage};

use super::Builder;
use crate::abi::VECTOR_BYTES;
use crate::{Function, Input, Operation, Value};

/// How far back through its operands a value is followed.
const DEPTH: u32 = 10;

impl Function {
    /// How many of an integer's lowest bits are sure to be 0.
    pub(crate) fn zero_bits(&self, value: Value) -> u32 {
        self.zero_bits_within(value, DEPTH)
    }

    fn zero_bits_within(&self, value: Value, depth: u32) -> u32 {
        use Op::*;
        let Some(inst) = self.definition(value).filter(|_| depth > 0) else {
            return self.constant(value).map_or(0, u64::trailing_zeros);
        };
        let of = |at: usize| self.zero_bits_within(inst.args[at], depth - 1);
        let second = || self.constant(inst.args[1]);
        let count = || second().map(|count| count as u32 % (32 * self.ty(value).words()));
        match inst.operation {
            Operation::Pure(Iadd | Ladd | Isub | Lsub | Umod | Ulmod) => of(0).min(of(1)),
            Operation::Pure(Shl | Lshl) => (of(0) + count().unwrap_or(0)).min(64),
            Operation::Pure(Shr | Lshr | Sar | Lsar) => count().map_or(0, |count| of(0).saturating_sub(count)),
            Operation::Pure(Idiv | Ldiv) => {
                second().filter(|bits| bits.is_power_of_two()).map_or(0, |bits| of(0).saturating_sub(bits.ilog2()))
            }
            Operation::Pure(Imul | Lmul) => (of(0) + of(1)).min(64),
            Operation::Pure(And | Land) => of(0).max(of(1)),
            Operation::Pure(CvtI64I32 | CvtI64U32) | Operation::Low => of(0),
            Operation::Input(Input::Stride(array, axis))
                if self.alignment.holds_for(array)
                    && self.array(array).storage != (Storage::Argument { rank: axis + 1 }) =>
            {
                (VECTOR_BYTES / self.array(array).element.size()).ilog2()
            }
            _ => 0,
        }
    }
}

impl Builder {
    /// `4x & 3` as 0, and `4x & ~3` as `4x`. A constant that a mask does not touch moves out of it.
    pub(super) fn mask_multiple(&mut self, op: Op, a: Value, bits: u64) -> Option<Value> {
        let (ty, cleared) = (self.ty(a), !bits & self.ty(a).mask());
        let is_low = |mask: u64| mask < VECTOR_BYTES as u64 && mask & (mask + 1) == 0;
        let low = [bits, cleared].into_iter().find(|&mask| matches!(op, Op::And | Op::Land) && is_low(mask))?;
        if self.function.zero_bits(a) >= low.count_ones() {
            return Some(if low == bits { self.constant(ty, 0) } else { a });
        }
        let (base, offset) = self.function.as_offset(a).filter(|parts| parts.1 as u64 & low == 0)?;
        let masked = self.with_constant(op, base, bits);
        Some(if low == bits { masked } else { self.offset_by(masked, offset) })
    }

    /// `(4x + 1) / 12` as `4x / 12`, and `(4x + 1) % 12` as `4x % 12 + 1`. Neighbouring threads then share a
    /// division, and their remainders are side by side.
    pub(super) fn divide_multiple(&mut self, op: Op, a: Value, bits: u64) -> Option<Value> {
        use Op::*;
        let (divisor_zeros, is_remainder) = match op {
            Udiv | Uldiv | Umod | Ulmod if bits != 0 => (bits.trailing_zeros(), matches!(op, Umod | Ulmod)),
            Shr | Sar | Lshr | Lsar if bits < 32 => (bits as u32, false),
            And | Land if bits & bits.wrapping_add(1) == 0 => (bits.trailing_ones(), true),
            _ => return None,
        };
        let (base, offset) = self.function.as_offset(a)?;
        let excess = offset & ((1 << divisor_zeros.min(self.function.zero_bits(base)).min(4)) - 1);
        let multiple = (excess != 0).then(|| self.offset_by(a, -excess))?;
        let result = self.with_constant(op, multiple, bits);
        Some(if is_remainder { self.offset_by(result, excess) } else { result })
    }
}
