//! Division by a constant as a product and shifts, after Granlund and Montgomery.

use wave_isa::Op::{self, *};

use crate::{Builder, Value};

/// The quotient or the remainder, for a divisor from 2 up to 2³¹. With 64 bits, it must be a power of two.
pub(super) fn divide_by_constant(builder: &mut Builder, op: Op, a: Value, b: Value) -> Option<Value> {
    let divisor = builder.function.integer(b).filter(|divisor| (2..1 << 31).contains(divisor))? as u64;
    let (is_signed, is_wide) = (matches!(op, Idiv | Imod | Ldiv | Lmod), builder.ty(a).is_wide());
    let [add, subtract, multiply, and, shift] =
        if is_wide { [Ladd, Lsub, Lmul, Land, Lsar] } else { [Iadd, Isub, Imul, And, Sar] };
    let bits = u64::from(divisor.next_power_of_two().ilog2());
    let quotient = match (divisor.is_power_of_two(), is_signed) {
        (true, true) => {
            // A shift rounds down, so a negative number first moves up.
            let sign = builder.with_constant(shift, a, if is_wide { 63 } else { 31 });
            let bias = builder.with_constant(and, sign, divisor - 1);
            let moved = builder.pure(add, &[a, bias]);
            builder.with_constant(shift, moved, bits)
        }
        (false, _) if !is_wide => by_reciprocal(builder, a, divisor, bits, is_signed),
        _ => return None,
    };
    if matches!(op, Idiv | Udiv | Ldiv) {
        return Some(quotient);
    }
    let product = builder.with_constant(multiply, quotient, divisor);
    Some(builder.pure(subtract, &[a, product]))
}

/// The quotient of 32 bits by a divisor of so many `bits`, which is no power of two.
fn by_reciprocal(builder: &mut Builder, a: Value, divisor: u64, bits: u64, is_signed: bool) -> Value {
    // This is exact for 31 bits. A number of 32 needs a reciprocal of 33, whose top bit is added apart.
    let reciprocal = (1 << (31 + bits)) / divisor + 1;
    if builder.range(a).is_natural() {
        let high = builder.with_constant(ImulHi, a, reciprocal);
        builder.with_constant(Shr, high, bits - 1)
    } else if is_signed {
        let high = builder.with_constant(SmulHi, a, reciprocal);
        let high = builder.pure(Iadd, &[high, a]);
        let parts = [builder.with_constant(Sar, high, bits - 1), builder.with_constant(Shr, a, 31)];
        builder.pure(Iadd, &parts)
    } else {
        let high = builder.with_constant(ImulHi, a, (((1 << bits) - divisor) << 32) / divisor + 1);
        let rest = builder.pure(Isub, &[a, high]);
        let half = builder.with_constant(Shr, rest, 1);
        let sum = builder.pure(Iadd, &[half, high]);
        builder.with_constant(Shr, sum, bits - 1)
    }
}
