//! The instruction table. Everything that encodes, prints, checks or evaluates an instruction reads it from here.

use super::Action::*;
use super::Kind::{Array, Axis, Def, Immediate, Label, Message, OptionalDef, Scope, Special, SpillSlot, Use};
use super::Space::{Device, Local};
use super::Ty::{Element, Index, Quad, Stated};
use super::evaluate::Arguments;
use super::{
    Action, AtomicOp, Category, Function, Kind, Lane, OpInfo, Operand, Order, ReduceOp, Shuffle, Slot, TileOp, Ty,
    Visitor,
};
use crate::float8::{E4M3, E5M2};
use crate::scalar::*;
use crate::{DType, Type, Version, routines};

const PRED: Ty = Ty::Fixed(Type::Pred);
const I32: Ty = Ty::Fixed(Type::I32);
const I64: Ty = Ty::Fixed(Type::I64);

instructions! {
    Integer {
        Iadd "iadd" [0x00 0 V1] {|b: u32, c: u32| -> u32 { b.wrapping_add(c) }} "B + C; wraps.";
        Isub "isub" [0x01 0 V1] {|b: u32, c: u32| -> u32 { b.wrapping_sub(c) }} "B − C; wraps.";
        Imul "imul" [0x02 0 V1] {|b: u32, c: u32| -> u32 { b.wrapping_mul(c) }} "The low 32 bits of B × C.";
        ImulHi "imul_hi" [0x03 0 V1] {|b: u32, c: u32| -> u32 { ((u64::from(b) * u64::from(c)) >> 32) as u32 }}
            "The high 32 bits of B × C, unsigned.";
        Imad "imad" [0x04 0 V1] {|b: u32, c: u32, d: u32| -> u32 { b.wrapping_mul(c).wrapping_add(d) }}
            "B × C + D; wraps.";
        Idiv "idiv" [0x05 0 V1] {|b: i32, c: i32| -> i32 { if c == 0 { 0 } else { b.wrapping_div(c) } }}
            "B / C, signed, toward zero. A zero divisor gives 0, and MIN / −1 gives MIN.";
        Imod "imod" [0x06 0 V1] {|b: i32, c: i32| -> i32 { b.checked_rem(c).unwrap_or(0) }}
            "The remainder of `idiv`, with the sign of B. A zero divisor gives 0.";
        Ineg "ineg" [0x07 0 V1] {|b: i32| -> i32 { b.wrapping_neg() }} "−B; wraps.";
        Iabs "iabs" [0x08 0 V1] {|b: i32| -> i32 { b.wrapping_abs() }} "The magnitude of B; MIN stays MIN.";
        Imin "imin" [0x09 0 V1] {|b: i32, c: i32| -> i32 { b.min(c) }} "The lesser, signed.";
        Imax "imax" [0x0A 0 V1] {|b: i32, c: i32| -> i32 { b.max(c) }} "The greater, signed.";
        Iclamp "iclamp" [0x0B 0 V1] {|b: i32, c: i32, d: i32| -> i32 { b.max(c).min(d) }} "`imin(imax(B, C), D)`.";
        Umin "umin" [0x0C 0 V2] {|b: u32, c: u32| -> u32 { b.min(c) }} "The lesser, unsigned.";
        Umax "umax" [0x0D 0 V2] {|b: u32, c: u32| -> u32 { b.max(c) }} "The greater, unsigned.";
        Udiv "udiv" [0x0E 0 V2] {|b: u32, c: u32| -> u32 { b.checked_div(c).unwrap_or(0) }}
            "B / C, unsigned. A zero divisor gives 0.";
        Umod "umod" [0x0F 0 V2] {|b: u32, c: u32| -> u32 { b.checked_rem(c).unwrap_or(0) }}
            "The remainder of `udiv`. A zero divisor gives 0.";
        SmulHi "smul_hi" [0x2F 0 V2] {|b: i32, c: i32| -> i32 { ((i64::from(b) * i64::from(c)) >> 32) as i32 }}
            "The high 32 bits of B × C, signed.";
        Ladd "ladd" [0x42 0 V2] {|b: u64, c: u64| -> u64 { b.wrapping_add(c) }} "`iadd` on 64 bits.";
        Lsub "lsub" [0x42 1 V2] {|b: u64, c: u64| -> u64 { b.wrapping_sub(c) }} "`isub` on 64 bits.";
        Lmul "lmul" [0x42 2 V2] {|b: u64, c: u64| -> u64 { b.wrapping_mul(c) }} "`imul` on 64 bits.";
        LmulHi "lmul_hi" [0x42 3 V2] {|b: u64, c: u64| -> u64 { ((u128::from(b) * u128::from(c)) >> 64) as u64 }}
            "`imul_hi` on 64 bits.";
        Ldiv "ldiv" [0x42 4 V2] {|b: i64, c: i64| -> i64 { if c == 0 { 0 } else { b.wrapping_div(c) } }}
            "`idiv` on 64 bits.";
        Lmod "lmod" [0x42 5 V2] {|b: i64, c: i64| -> i64 { b.checked_rem(c).unwrap_or(0) }} "`imod` on 64 bits.";
        Uldiv "uldiv" [0x42 6 V2] {|b: u64, c: u64| -> u64 { b.checked_div(c).unwrap_or(0) }} "`udiv` on 64 bits.";
        Ulmod "ulmod" [0x42 7 V2] {|b: u64, c: u64| -> u64 { b.checked_rem(c).unwrap_or(0) }} "`umod` on 64 bits.";
        Lmin "lmin" [0x42 8 V2] {|b: i64, c: i64| -> i64 { b.min(c) }} "`imin` on 64 bits.";
        Lmax "lmax" [0x42 9 V2] {|b: i64, c: i64| -> i64 { b.max(c) }} "`imax` on 64 bits.";
        Ulmin "ulmin" [0x42 10 V2] {|b: u64, c: u64| -> u64 { b.min(c) }} "`umin` on 64 bits.";
        Ulmax "ulmax" [0x42 11 V2] {|b: u64, c: u64| -> u64 { b.max(c) }} "`umax` on 64 bits.";
        Lneg "lneg" [0x42 12 V2] {|b: i64| -> i64 { b.wrapping_neg() }} "`ineg` on 64 bits.";
        Labs "labs" [0x42 13 V2] {|b: i64| -> i64 { b.wrapping_abs() }} "`iabs` on 64 bits.";
    }
    Float {
        Fadd "fadd" [0x10 0 V1] {|b: f32, c: f32| -> f32 { b + c }} "B + C.";
        Fsub "fsub" [0x11 0 V1] {|b: f32, c: f32| -> f32 { b - c }} "B − C.";
        Fmul "fmul" [0x12 0 V1] {|b: f32, c: f32| -> f32 { b * c }} "B × C.";
        Fma "fma" [0x13 0 V1] {|b: f32, c: f32, d: f32| -> f32 { b.mul_add(c, d) }} "B × C + D, rounded once.";
        Fdiv "fdiv" [0x14 0 V1] {|b: f32, c: f32| -> f32 { b / c }} "B / C, correctly rounded.";
        Fneg "fneg" [0x15 0 V1] {|b: f32| -> f32 { -b }} "B with its sign flipped.";
        Fabs "fabs" [0x16 0 V1] {|b: f32| -> f32 { b.abs() }} "B with its sign cleared.";
        Fmin "fmin" [0x17 0 V1] {|b: f32, c: f32| -> f32 { min_f32(b, c) }}
            "The lesser. A NaN is skipped, and −0 is below +0.";
        Fmax "fmax" [0x18 0 V1] {|b: f32, c: f32| -> f32 { max_f32(b, c) }}
            "The greater. A NaN is skipped, and −0 is below +0.";
        Fclamp "fclamp" [0x19 0 V1] {|b: f32, c: f32, d: f32| -> f32 { min_f32(max_f32(b, c), d) }}
            "`fmin(fmax(B, C), D)`.";
        Fsqrt "fsqrt" [0x1A 0 V1] {|b: f32| -> f32 { b.sqrt() }} "The square root, correctly rounded.";
        Frsqrt "frsqrt" [0x1B 0 V1] {|b: f32| -> f32 { 1.0 / b.sqrt() }} "`fdiv(1, fsqrt(B))`.";
        Frcp "frcp" [0x1B 1 V1] {|b: f32| -> f32 { 1.0 / b }} "`fdiv(1, B)`.";
        Ffloor "ffloor" [0x1B 2 V1] {|b: f32| -> f32 { b.floor() }} "B rounded down to a whole number.";
        Fceil "fceil" [0x1B 3 V1] {|b: f32| -> f32 { b.ceil() }} "B rounded up to a whole number.";
        Fround "fround" [0x1B 4 V1] {|b: f32| -> f32 { b.round_ties_even() }}
            "The nearest whole number; ties go to even.";
        Ftrunc "ftrunc" [0x1B 5 V1] {|b: f32| -> f32 { b.trunc() }} "B rounded toward zero to a whole number.";
        Ffract "ffract" [0x1B 6 V1] {|b: f32| -> f32 { b - b.floor() }} "`fsub(B, ffloor(B))`.";
        Fsat "fsat" [0x1B 7 V1] {|b: f32| -> f32 { if b.is_nan() { b } else { min_f32(max_f32(b, 0.0), 1.0) } }}
            "`fclamp(B, 0, 1)`, but a NaN stays.";
        Fsin "fsin" [0x1B 8 V1] {|b: f32| -> f32 { routines::run(Op::Fsin, b) }}
            "The sine of B radians, by the standard routine.";
        Fcos "fcos" [0x1B 9 V1] {|b: f32| -> f32 { routines::run(Op::Fcos, b) }}
            "The cosine of B radians, by the standard routine.";
        Fexp2 "fexp2" [0x1B 10 V1] {|b: f32| -> f32 { routines::run(Op::Fexp2, b) }}
            "2 to the power B, by the standard routine.";
        Flog2 "flog2" [0x1B 11 V1] {|b: f32| -> f32 { routines::run(Op::Flog2, b) }}
            "The base-2 logarithm, by the standard routine.";
        Hadd "hadd" [0x1C 0 V1] {|b: u32, c: u32| -> u32 { round_f16(widen_f16(b) + widen_f16(c)) }}
            "`fadd` of the f16 values in bits 15:0, rounded to nearest even; bits 31:16 become 0.";
        Hsub "hsub" [0x1C 1 V1] {|b: u32, c: u32| -> u32 { round_f16(widen_f16(b) - widen_f16(c)) }}
            "`fsub` of the f16 values in bits 15:0, rounded to nearest even; bits 31:16 become 0.";
        Hmul "hmul" [0x1C 2 V1] {|b: u32, c: u32| -> u32 { round_f16(widen_f16(b) * widen_f16(c)) }}
            "`fmul` of the f16 values in bits 15:0, rounded to nearest even; bits 31:16 become 0.";
        Hma "hma" [0x1C 3 V1]
            {|b: u32, c: u32, d: u32| -> u32 { round_f16(widen_f16(b).mul_add(widen_f16(c), widen_f16(d))) }}
            "`fma` of the f16 values in bits 15:0, rounded to nearest even; bits 31:16 become 0.";
        Hadd2 "hadd2" [0x1D 0 V1]
            {|b: u32, c: u32| -> u32 { halves([b, c], |[b, c]| round_f16(widen_f16(b) + widen_f16(c))) }}
            "`hadd` on each half.";
        Hmul2 "hmul2" [0x1D 1 V1]
            {|b: u32, c: u32| -> u32 { halves([b, c], |[b, c]| round_f16(widen_f16(b) * widen_f16(c))) }}
            "`hmul` on each half.";
        Hma2 "hma2" [0x1D 2 V1]
            {|b: u32, c: u32, d: u32| -> u32 { halves([b, c, d], |[b, c, d]| round_f16(widen_f16(b).mul_add(widen_f16(c), widen_f16(d)))) }}
            "`hma` on each half.";
        Badd "badd" [0x2D 0 V1] {|b: u32, c: u32| -> u32 { truncate_bf16(widen_bf16(b) + widen_bf16(c)) }}
            "`fadd` of the bf16 values in bits 15:0, truncated; bits 31:16 become 0.";
        Bsub "bsub" [0x2D 1 V1] {|b: u32, c: u32| -> u32 { truncate_bf16(widen_bf16(b) - widen_bf16(c)) }}
            "`fsub` of the bf16 values in bits 15:0, truncated; bits 31:16 become 0.";
        Bmul "bmul" [0x2D 2 V1] {|b: u32, c: u32| -> u32 { truncate_bf16(widen_bf16(b) * widen_bf16(c)) }}
            "`fmul` of the bf16 values in bits 15:0, truncated; bits 31:16 become 0.";
        Bma "bma" [0x2D 3 V1]
            {|b: u32, c: u32, d: u32| -> u32 { truncate_bf16(widen_bf16(b).mul_add(widen_bf16(c), widen_bf16(d))) }}
            "`fma` of the bf16 values in bits 15:0, truncated; bits 31:16 become 0.";
        Badd2 "badd2" [0x2E 0 V1]
            {|b: u32, c: u32| -> u32 { halves([b, c], |[b, c]| truncate_bf16(widen_bf16(b) + widen_bf16(c))) }}
            "`badd` on each half.";
        Bmul2 "bmul2" [0x2E 1 V1]
            {|b: u32, c: u32| -> u32 { halves([b, c], |[b, c]| truncate_bf16(widen_bf16(b) * widen_bf16(c))) }}
            "`bmul` on each half.";
        Bma2 "bma2" [0x2E 2 V1]
            {|b: u32, c: u32, d: u32| -> u32 { halves([b, c, d], |[b, c, d]| truncate_bf16(widen_bf16(b).mul_add(widen_bf16(c), widen_bf16(d)))) }}
            "`bma` on each half.";
        Dadd "dadd" [0x1E 0 V1] {|b: f64, c: f64| -> f64 { b + c }} "`fadd` on f64.";
        Dsub "dsub" [0x1E 1 V1] {|b: f64, c: f64| -> f64 { b - c }} "`fsub` on f64.";
        Dmul "dmul" [0x1E 2 V1] {|b: f64, c: f64| -> f64 { b * c }} "`fmul` on f64.";
        Dma "dma" [0x1E 3 V1] {|b: f64, c: f64, d: f64| -> f64 { b.mul_add(c, d) }} "`fma` on f64.";
        Ddiv "ddiv" [0x1F 0 V1] {|b: f64, c: f64| -> f64 { b / c }} "`fdiv` on f64.";
        Dsqrt "dsqrt" [0x1F 1 V1] {|b: f64| -> f64 { b.sqrt() }} "`fsqrt` on f64.";
        Dneg "dneg" [0x45 0 V2] {|b: f64| -> f64 { -b }} "`fneg` on f64.";
        Dabs "dabs" [0x45 1 V2] {|b: f64| -> f64 { b.abs() }} "`fabs` on f64.";
        Dmin "dmin" [0x45 2 V2] {|b: f64, c: f64| -> f64 { min_f64(b, c) }} "`fmin` on f64.";
        Dmax "dmax" [0x45 3 V2] {|b: f64, c: f64| -> f64 { max_f64(b, c) }} "`fmax` on f64.";
        Dfloor "dfloor" [0x45 4 V2] {|b: f64| -> f64 { b.floor() }} "`ffloor` on f64.";
        Dceil "dceil" [0x45 5 V2] {|b: f64| -> f64 { b.ceil() }} "`fceil` on f64.";
        Dround "dround" [0x45 6 V2] {|b: f64| -> f64 { b.round_ties_even() }} "`fround` on f64.";
        Dtrunc "dtrunc" [0x45 7 V2] {|b: f64| -> f64 { b.trunc() }} "`ftrunc` on f64.";
        FastDiv "fast_div" [0x4A 0 V2] {|b: f32, c: f32| -> f32 { b / c }} "The device's own approximate B / C.";
        FastSqrt "fast_sqrt" [0x4A 1 V2] {|b: f32| -> f32 { b.sqrt() }} "The device's own approximate square root.";
        FastRsqrt "fast_rsqrt" [0x4A 2 V2] {|b: f32| -> f32 { 1.0 / b.sqrt() }}
            "The device's own approximate reciprocal square root.";
        FastSin "fast_sin" [0x4A 3 V2] {|b: f32| -> f32 { routines::run(Op::Fsin, b) }}
            "The device's own approximate sine.";
        FastCos "fast_cos" [0x4A 4 V2] {|b: f32| -> f32 { routines::run(Op::Fcos, b) }}
            "The device's own approximate cosine.";
        FastExp2 "fast_exp2" [0x4A 5 V2] {|b: f32| -> f32 { routines::run(Op::Fexp2, b) }}
            "The device's own approximate power of 2.";
        FastLog2 "fast_log2" [0x4A 6 V2] {|b: f32| -> f32 { routines::run(Op::Flog2, b) }}
            "The device's own approximate base-2 logarithm.";
        FastTanh "fast_tanh" [0x4A 7 V2] {|b: f32| -> f32 { libm::tanhf(b) }}
            "The device's own approximate hyperbolic tangent.";
    }
    Bitwise {
        And "and" [0x20 0 V1] {|b: u32, c: u32| -> u32 { b & c }} "Bitwise and.";
        Or "or" [0x21 0 V1] {|b: u32, c: u32| -> u32 { b | c }} "Bitwise or.";
        Xor "xor" [0x22 0 V1] {|b: u32, c: u32| -> u32 { b ^ c }} "Bitwise exclusive or.";
        Not "not" [0x23 0 V1] {|b: u32| -> u32 { !b }} "Bitwise complement.";
        Shl "shl" [0x24 0 V1] {|b: u32, c: u32| -> u32 { b.wrapping_shl(c) }} "B shifted left by C mod 32.";
        Shr "shr" [0x25 0 V1] {|b: u32, c: u32| -> u32 { b.wrapping_shr(c) }}
            "B shifted right by C mod 32, filling with zeros.";
        Sar "sar" [0x26 0 V1] {|b: i32, c: u32| -> i32 { b.wrapping_shr(c) }}
            "B shifted right by C mod 32, filling with its sign.";
        Bitcount "bitcount" [0x27 0 V1] {|b: u32| -> u32 { b.count_ones() }} "The number of set bits.";
        Bitfind "bitfind" [0x27 1 V1] {|b: u32| -> u32 { if b == 0 { u32::MAX } else { b.leading_zeros() } }}
            "The number of leading zeros; 0 gives 0xFFFFFFFF.";
        Bitrev "bitrev" [0x27 2 V1] {|b: u32| -> u32 { b.reverse_bits() }} "The bits in reverse order.";
        Bfe "bfe" [0x27 3 V1] {|b: u32, c: u32, d: u32| -> u32 { b.wrapping_shr(c) & low_bits(d) }}
            "The D mod 32 bits of B from bit C mod 32, zero-extended.";
        Bfi "bfi" [0x27 4 V1]
            {|b: u32, c: u32, d: u32, e: u32| -> u32 { (b & !low_bits(e).wrapping_shl(d)) | (c & low_bits(e)).wrapping_shl(d) }}
            "B with the low E mod 32 bits of C put in from bit D mod 32.";
        Clz "clz" [0x2F 1 V2] {|b: u32| -> u32 { b.leading_zeros() }} "The number of leading zeros; 0 gives 32.";
        Land "land" [0x43 0 V2] {|b: u64, c: u64| -> u64 { b & c }} "`and` on 64 bits.";
        Lor "lor" [0x43 1 V2] {|b: u64, c: u64| -> u64 { b | c }} "`or` on 64 bits.";
        Lxor "lxor" [0x43 2 V2] {|b: u64, c: u64| -> u64 { b ^ c }} "`xor` on 64 bits.";
        Lnot "lnot" [0x43 3 V2] {|b: u64| -> u64 { !b }} "`not` on 64 bits.";
        Lshl "lshl" [0x43 4 V2] {|b: u64, c: u32| -> u64 { b.wrapping_shl(c) }} "`shl` on 64 bits, by C mod 64.";
        Lshr "lshr" [0x43 5 V2] {|b: u64, c: u32| -> u64 { b.wrapping_shr(c) }} "`shr` on 64 bits, by C mod 64.";
        Lsar "lsar" [0x43 6 V2] {|b: i64, c: u32| -> i64 { b.wrapping_shr(c) }} "`sar` on 64 bits, by C mod 64.";
        Lbitcount "lbitcount" [0x43 7 V2] {|b: u64| -> u32 { b.count_ones() }} "The number of set bits among 64.";
        Lclz "lclz" [0x43 8 V2] {|b: u64| -> u32 { b.leading_zeros() }}
            "The number of leading zeros among 64 bits; 0 gives 64.";
    }
    Compare {
        IcmpEq "icmp_eq" [0x28 0 V1] {|b: i32, c: i32| -> bool { b == c }} "B = C.";
        IcmpNe "icmp_ne" [0x28 1 V1] {|b: i32, c: i32| -> bool { b != c }} "B ≠ C.";
        IcmpLt "icmp_lt" [0x28 2 V1] {|b: i32, c: i32| -> bool { b < c }} "B < C, signed.";
        IcmpLe "icmp_le" [0x28 3 V1] {|b: i32, c: i32| -> bool { b <= c }} "B ≤ C, signed.";
        IcmpGt "icmp_gt" [0x28 4 V1] {|b: i32, c: i32| -> bool { b > c }} "B > C, signed.";
        IcmpGe "icmp_ge" [0x28 5 V1] {|b: i32, c: i32| -> bool { b >= c }} "B ≥ C, signed.";
        UcmpEq "ucmp_eq" [0x29 0 V2] {|b: u32, c: u32| -> bool { b == c }} "B = C.";
        UcmpNe "ucmp_ne" [0x29 1 V2] {|b: u32, c: u32| -> bool { b != c }} "B ≠ C.";
        UcmpLt "ucmp_lt" [0x29 2 V1] {|b: u32, c: u32| -> bool { b < c }} "B < C, unsigned.";
        UcmpLe "ucmp_le" [0x29 3 V1] {|b: u32, c: u32| -> bool { b <= c }} "B ≤ C, unsigned.";
        UcmpGt "ucmp_gt" [0x29 4 V2] {|b: u32, c: u32| -> bool { b > c }} "B > C, unsigned.";
        UcmpGe "ucmp_ge" [0x29 5 V2] {|b: u32, c: u32| -> bool { b >= c }} "B ≥ C, unsigned.";
        FcmpEq "fcmp_eq" [0x2A 0 V1] {|b: f32, c: f32| -> bool { b == c }} "B = C; false with a NaN.";
        FcmpNe "fcmp_ne" [0x2A 1 V1] {|b: f32, c: f32| -> bool { b != c }} "B ≠ C; true with a NaN.";
        FcmpLt "fcmp_lt" [0x2A 2 V1] {|b: f32, c: f32| -> bool { b < c }} "B < C; false with a NaN.";
        FcmpLe "fcmp_le" [0x2A 3 V1] {|b: f32, c: f32| -> bool { b <= c }} "B ≤ C; false with a NaN.";
        FcmpGt "fcmp_gt" [0x2A 4 V1] {|b: f32, c: f32| -> bool { b > c }} "B > C; false with a NaN.";
        FcmpGe "fcmp_ge" [0x2A 5 V2] {|b: f32, c: f32| -> bool { b >= c }} "B ≥ C; false with a NaN.";
        FcmpOrd "fcmp_ord" [0x2A 6 V1] {|b: f32, c: f32| -> bool { !b.is_nan() && !c.is_nan() }} "Neither is a NaN.";
        FcmpUnord "fcmp_unord" [0x2A 7 V1] {|b: f32, c: f32| -> bool { b.is_nan() || c.is_nan() }} "Either is a NaN.";
        DcmpEq "dcmp_eq" [0x46 0 V2] {|b: f64, c: f64| -> bool { b == c }} "`fcmp_eq` on f64.";
        DcmpNe "dcmp_ne" [0x46 1 V2] {|b: f64, c: f64| -> bool { b != c }} "`fcmp_ne` on f64.";
        DcmpLt "dcmp_lt" [0x46 2 V2] {|b: f64, c: f64| -> bool { b < c }} "`fcmp_lt` on f64.";
        DcmpLe "dcmp_le" [0x46 3 V2] {|b: f64, c: f64| -> bool { b <= c }} "`fcmp_le` on f64.";
        DcmpGt "dcmp_gt" [0x46 4 V2] {|b: f64, c: f64| -> bool { b > c }} "`fcmp_gt` on f64.";
        DcmpGe "dcmp_ge" [0x46 5 V2] {|b: f64, c: f64| -> bool { b >= c }} "`fcmp_ge` on f64.";
        DcmpOrd "dcmp_ord" [0x46 6 V2] {|b: f64, c: f64| -> bool { !b.is_nan() && !c.is_nan() }} "`fcmp_ord` on f64.";
        DcmpUnord "dcmp_unord" [0x46 7 V2] {|b: f64, c: f64| -> bool { b.is_nan() || c.is_nan() }}
            "`fcmp_unord` on f64.";
        LcmpEq "lcmp_eq" [0x44 0 V2] {|b: i64, c: i64| -> bool { b == c }} "`icmp_eq` on 64 bits.";
        LcmpNe "lcmp_ne" [0x44 1 V2] {|b: i64, c: i64| -> bool { b != c }} "`icmp_ne` on 64 bits.";
        LcmpLt "lcmp_lt" [0x44 2 V2] {|b: i64, c: i64| -> bool { b < c }} "`icmp_lt` on 64 bits.";
        LcmpLe "lcmp_le" [0x44 3 V2] {|b: i64, c: i64| -> bool { b <= c }} "`icmp_le` on 64 bits.";
        LcmpGt "lcmp_gt" [0x44 4 V2] {|b: i64, c: i64| -> bool { b > c }} "`icmp_gt` on 64 bits.";
        LcmpGe "lcmp_ge" [0x44 5 V2] {|b: i64, c: i64| -> bool { b >= c }} "`icmp_ge` on 64 bits.";
        UlcmpLt "ulcmp_lt" [0x44 6 V2] {|b: u64, c: u64| -> bool { b < c }} "`ucmp_lt` on 64 bits.";
        UlcmpLe "ulcmp_le" [0x44 7 V2] {|b: u64, c: u64| -> bool { b <= c }} "`ucmp_le` on 64 bits.";
        UlcmpGt "ulcmp_gt" [0x44 8 V2] {|b: u64, c: u64| -> bool { b > c }} "`ucmp_gt` on 64 bits.";
        UlcmpGe "ulcmp_ge" [0x44 9 V2] {|b: u64, c: u64| -> bool { b >= c }} "`ucmp_ge` on 64 bits.";
        Select "select" [0x2B 0 V1] {|b: bool, c: u32, d: u32| -> u32 { if b { c } else { d } }}
            "C if B is true, else D.";
        Select64 "select64" [0x49 0 V2] {|b: bool, c: u64, d: u64| -> u64 { if b { c } else { d } }}
            "`select` on 64 bits.";
        Pand "pand" [0x48 0 V2] {|b: bool, c: bool| -> bool { b & c }} "Both predicates are true.";
        Por "por" [0x48 1 V2] {|b: bool, c: bool| -> bool { b | c }} "Either predicate is true.";
        Pxor "pxor" [0x48 2 V2] {|b: bool, c: bool| -> bool { b ^ c }} "The predicates differ.";
        Pnot "pnot" [0x48 3 V2] {|b: bool| -> bool { !b }} "The predicate is false.";
    }
    Conversion {
        CvtF32I32 "cvt_f32_i32" [0x2C 0 V1] {|b: i32| -> f32 { b as f32 }} "Rounds to nearest even.";
        CvtF32U32 "cvt_f32_u32" [0x2C 1 V1] {|b: u32| -> f32 { b as f32 }} "Rounds to nearest even.";
        CvtI32F32 "cvt_i32_f32" [0x2C 2 V1] {|b: f32| -> i32 { b as i32 }}
            "Rounds toward zero and saturates; a NaN gives 0.";
        CvtU32F32 "cvt_u32_f32" [0x2C 3 V1] {|b: f32| -> u32 { b as u32 }}
            "Rounds toward zero and saturates; a NaN gives 0.";
        CvtF32F16 "cvt_f32_f16" [0x2C 4 V1] {|b: u32| -> f32 { widen_f16(b) }} "Exact; reads bits 15:0.";
        CvtF16F32 "cvt_f16_f32" [0x2C 5 V1] {|b: f32| -> u32 { round_f16(b) }}
            "Rounds to nearest even; bits 31:16 become 0.";
        CvtF32F64 "cvt_f32_f64" [0x2C 6 V1] {|b: f64| -> f32 { b as f32 }} "Rounds to nearest even.";
        CvtF64F32 "cvt_f64_f32" [0x2C 7 V1] {|b: f32| -> f64 { b.into() }} "Exact.";
        CvtF32Bf16 "cvt_f32_bf16" [0x2C 8 V1] {|b: u32| -> f32 { widen_bf16(b) }} "Exact; reads bits 15:0.";
        CvtBf16F32 "cvt_bf16_f32" [0x2C 9 V1] {|b: f32| -> u32 { truncate_bf16(b) }}
            "Keeps the high 16 bits of B, in bits 15:0.";
        CvtI64I32 "cvt_i64_i32" [0x47 0 V2] {|b: i32| -> i64 { b.into() }} "Extends the sign.";
        CvtI64U32 "cvt_i64_u32" [0x47 1 V2] {|b: u32| -> i64 { b.into() }} "Extends with zeros.";
        CvtF32I64 "cvt_f32_i64" [0x47 2 V2] {|b: i64| -> f32 { b as f32 }} "Rounds to nearest even.";
        CvtF32U64 "cvt_f32_u64" [0x47 3 V2] {|b: u64| -> f32 { b as f32 }} "Rounds to nearest even.";
        CvtI64F32 "cvt_i64_f32" [0x47 4 V2] {|b: f32| -> i64 { b as i64 }}
            "Rounds toward zero and saturates; a NaN gives 0.";
        CvtU64F32 "cvt_u64_f32" [0x47 5 V2] {|b: f32| -> u64 { b as u64 }}
            "Rounds toward zero and saturates; a NaN gives 0.";
        CvtF64I32 "cvt_f64_i32" [0x47 6 V2] {|b: i32| -> f64 { b.into() }} "Exact.";
        CvtF64U32 "cvt_f64_u32" [0x47 7 V2] {|b: u32| -> f64 { b.into() }} "Exact.";
        CvtI32F64 "cvt_i32_f64" [0x47 8 V2] {|b: f64| -> i32 { b as i32 }}
            "Rounds toward zero and saturates; a NaN gives 0.";
        CvtU32F64 "cvt_u32_f64" [0x47 9 V2] {|b: f64| -> u32 { b as u32 }}
            "Rounds toward zero and saturates; a NaN gives 0.";
        CvtF64I64 "cvt_f64_i64" [0x47 10 V2] {|b: i64| -> f64 { b as f64 }} "Rounds to nearest even.";
        CvtF64U64 "cvt_f64_u64" [0x47 11 V2] {|b: u64| -> f64 { b as f64 }} "Rounds to nearest even.";
        CvtI64F64 "cvt_i64_f64" [0x47 12 V2] {|b: f64| -> i64 { b as i64 }}
            "Rounds toward zero and saturates; a NaN gives 0.";
        CvtU64F64 "cvt_u64_f64" [0x47 13 V2] {|b: f64| -> u64 { b as u64 }}
            "Rounds toward zero and saturates; a NaN gives 0.";
        CvtBf16F32Rn "cvt_bf16_f32_rn" [0x47 14 V2] {|b: f32| -> u32 { round_bf16(b) }}
            "Rounds to nearest even; bits 31:16 become 0.";
        CvtF32E4m3 "cvt_f32_f8e4m3fn" [0x51 0 V2] {|b: u32| -> f32 { E4M3.widen(b) }} "Exact; reads bits 7:0.";
        CvtE4m3F32 "cvt_f8e4m3fn_f32" [0x51 1 V2] {|b: f32| -> u32 { E4M3.round(b) }}
            "Rounds to nearest even, and a magnitude above 464 to a NaN; bits 31:8 become 0.";
        CvtF32E5m2 "cvt_f32_f8e5m2" [0x51 2 V2] {|b: u32| -> f32 { E5M2.widen(b) }} "Exact; reads bits 7:0.";
        CvtE5m2F32 "cvt_f8e5m2_f32" [0x51 3 V2] {|b: f32| -> u32 { E5M2.round(b) }}
            "Rounds to nearest even; bits 31:8 become 0.";
    }
    LocalMemory {
        LocalLoadU8 "local_load_u8" [0x30 0 V1] {A: Def(I32), B: Use(I32) => FlatLoad(Local, 1)}
            "Reads the byte at address B, zero-extended.";
        LocalLoadU16 "local_load_u16" [0x30 1 V1] {A: Def(I32), B: Use(I32) => FlatLoad(Local, 2)}
            "Reads the 2 bytes at address B, zero-extended.";
        LocalLoadU32 "local_load_u32" [0x30 2 V1] {A: Def(I32), B: Use(I32) => FlatLoad(Local, 4)}
            "Reads the 4 bytes at address B.";
        LocalLoadU64 "local_load_u64" [0x30 3 V1] {A: Def(I64), B: Use(I32) => FlatLoad(Local, 8)}
            "Reads the 8 bytes at address B.";
        LocalStoreU8 "local_store_u8" [0x31 0 V1] {B: Use(I32), C: Use(I32) => FlatStore(Local, 1)}
            "Writes the byte at address B from C.";
        LocalStoreU16 "local_store_u16" [0x31 1 V1] {B: Use(I32), C: Use(I32) => FlatStore(Local, 2)}
            "Writes the 2 bytes at address B from C.";
        LocalStoreU32 "local_store_u32" [0x31 2 V1] {B: Use(I32), C: Use(I32) => FlatStore(Local, 4)}
            "Writes the 4 bytes at address B from C.";
        LocalStoreU64 "local_store_u64" [0x31 3 V1] {B: Use(I32), C: Use(I64) => FlatStore(Local, 8)}
            "Writes the 8 bytes at address B from C.";
    }
    DeviceMemory {
        DeviceLoadU8 "device_load_u8" [0x38 0 V1] {A: Def(I32), B: Use(I32) => FlatLoad(Device, 1)}
            "Reads the byte at address B, zero-extended.";
        DeviceLoadU16 "device_load_u16" [0x38 1 V1] {A: Def(I32), B: Use(I32) => FlatLoad(Device, 2)}
            "Reads the 2 bytes at address B, zero-extended.";
        DeviceLoadU32 "device_load_u32" [0x38 2 V1] {A: Def(I32), B: Use(I32) => FlatLoad(Device, 4)}
            "Reads the 4 bytes at address B.";
        DeviceLoadU64 "device_load_u64" [0x38 3 V1] {A: Def(I64), B: Use(I32) => FlatLoad(Device, 8)}
            "Reads the 8 bytes at address B.";
        DeviceLoadU128 "device_load_u128" [0x38 4 V1] {A: Def(Quad), B: Use(I32) => FlatLoad(Device, 16)}
            "Reads the 16 bytes at address B.";
        DeviceStoreU8 "device_store_u8" [0x39 0 V1] {B: Use(I32), C: Use(I32) => FlatStore(Device, 1)}
            "Writes the byte at address B from C.";
        DeviceStoreU16 "device_store_u16" [0x39 1 V1] {B: Use(I32), C: Use(I32) => FlatStore(Device, 2)}
            "Writes the 2 bytes at address B from C.";
        DeviceStoreU32 "device_store_u32" [0x39 2 V1] {B: Use(I32), C: Use(I32) => FlatStore(Device, 4)}
            "Writes the 4 bytes at address B from C.";
        DeviceStoreU64 "device_store_u64" [0x39 3 V1] {B: Use(I32), C: Use(I64) => FlatStore(Device, 8)}
            "Writes the 8 bytes at address B from C.";
        DeviceStoreU128 "device_store_u128" [0x39 4 V1] {B: Use(I32), C: Use(Quad) => FlatStore(Device, 16)}
            "Writes the 16 bytes at address B from C.";
        Load "load" [0x4C 0 V2] {A: Def(Element), B: Array, C: Use(Index) => Load}
            "Reads the element at offset C of array B.";
        Store "store" [0x4C 1 V2] {B: Array, C: Use(Index), D: Use(Element) => Store}
            "Writes D to the element at offset C of array B.";
        ArrayDim "array_dim" [0x4C 2 V2] {A: Def(Index), B: Array, C: Axis => Dim}
            "The extent of an array along an axis. One that is not an argument has one axis.";
        ArrayStride "array_stride" [0x4C 3 V2] {A: Def(Index), B: Array, C: Axis => Stride}
            "The stride of an array argument along an axis, in elements.";
        CheckI32 "check_i32" [0x4C 4 V2] {A: Use(I32), B: Use(I32), C: Array, D: Axis => Check(DType::I32)}
            "Faults unless index A is below extent B, both read as unsigned. The report shows A as i32.";
        CheckU32 "check_u32" [0x4C 5 V2] {A: Use(I32), B: Use(I32), C: Array, D: Axis => Check(DType::U32)}
            "Faults unless index A is below extent B, both read as unsigned. The report shows A as u32.";
        CheckI64 "check_i64" [0x4C 6 V2] {A: Use(I64), B: Use(I64), C: Array, D: Axis => Check(DType::I64)}
            "Faults unless index A is below extent B, both read as unsigned. The report shows A as i64.";
        CheckU64 "check_u64" [0x4C 7 V2] {A: Use(I64), B: Use(I64), C: Array, D: Axis => Check(DType::U64)}
            "Faults unless index A is below extent B, both read as unsigned. The report shows A as u64.";
    }
    Atomic {
        LocalAtomicAdd "local_atomic_add" [0x3C 0 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32) => FlatAtomic(Local, AtomicOp::Add)}
            "Adds C to the u32 at B; gives the old value.";
        LocalAtomicSub "local_atomic_sub" [0x3C 1 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32) => FlatAtomic(Local, AtomicOp::Sub)}
            "Subtracts C from the u32 at B; gives the old value.";
        LocalAtomicMin "local_atomic_min" [0x3C 2 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32) => FlatAtomic(Local, AtomicOp::Min)}
            "Keeps the lesser of C and the u32 at B; gives the old value.";
        LocalAtomicMax "local_atomic_max" [0x3C 3 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32) => FlatAtomic(Local, AtomicOp::Max)}
            "Keeps the greater of C and the u32 at B; gives the old value.";
        LocalAtomicAnd "local_atomic_and" [0x3C 4 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32) => FlatAtomic(Local, AtomicOp::And)}
            "Ands C into the u32 at B; gives the old value.";
        LocalAtomicOr "local_atomic_or" [0x3C 5 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32) => FlatAtomic(Local, AtomicOp::Or)}
            "Ors C into the u32 at B; gives the old value.";
        LocalAtomicXor "local_atomic_xor" [0x3C 6 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32) => FlatAtomic(Local, AtomicOp::Xor)}
            "Xors C into the u32 at B; gives the old value.";
        LocalAtomicExchange "local_atomic_exchange" [0x3C 7 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32) => FlatAtomic(Local, AtomicOp::Exchange)}
            "Writes C to the u32 at B; gives the old value.";
        LocalAtomicCas "local_atomic_cas" [0x3C 8 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), D: Use(I32) => FlatAtomic(Local, AtomicOp::Cas)}
            "Writes D to the u32 at B if its bits equal C; gives the old value.";
        AtomicAdd "atomic_add" [0x3D 0 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), S: Scope => FlatAtomic(Device, AtomicOp::Add)}
            "Adds C to the u32 at B; gives the old value.";
        AtomicSub "atomic_sub" [0x3D 1 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), S: Scope => FlatAtomic(Device, AtomicOp::Sub)}
            "Subtracts C from the u32 at B; gives the old value.";
        AtomicMin "atomic_min" [0x3D 2 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), S: Scope => FlatAtomic(Device, AtomicOp::Min)}
            "Keeps the lesser of C and the u32 at B; gives the old value.";
        AtomicMax "atomic_max" [0x3D 3 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), S: Scope => FlatAtomic(Device, AtomicOp::Max)}
            "Keeps the greater of C and the u32 at B; gives the old value.";
        AtomicAnd "atomic_and" [0x3D 4 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), S: Scope => FlatAtomic(Device, AtomicOp::And)}
            "Ands C into the u32 at B; gives the old value.";
        AtomicOr "atomic_or" [0x3D 5 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), S: Scope => FlatAtomic(Device, AtomicOp::Or)}
            "Ors C into the u32 at B; gives the old value.";
        AtomicXor "atomic_xor" [0x3D 6 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), S: Scope => FlatAtomic(Device, AtomicOp::Xor)}
            "Xors C into the u32 at B; gives the old value.";
        AtomicExchange "atomic_exchange" [0x3D 7 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), S: Scope => FlatAtomic(Device, AtomicOp::Exchange)}
            "Writes C to the u32 at B; gives the old value.";
        AtomicCas "atomic_cas" [0x3D 8 V1]
            {A: OptionalDef, B: Use(I32), C: Use(I32), D: Use(I32), S: Scope => FlatAtomic(Device, AtomicOp::Cas)}
            "Writes D to the u32 at B if its bits equal C; gives the old value.";
        ArrayAtomicAdd "array_atomic_add" [0x4D 0 V2]
            {A: Def(Element), B: Array, C: Use(Index), D: Use(Element), S: Scope => Atomic(AtomicOp::Add)}
            "Adds D to element C of array B; gives the old value.";
        ArrayAtomicSub "array_atomic_sub" [0x4D 1 V2]
            {A: Def(Element), B: Array, C: Use(Index), D: Use(Element), S: Scope => Atomic(AtomicOp::Sub)}
            "Subtracts D from element C of array B; gives the old value.";
        ArrayAtomicMin "array_atomic_min" [0x4D 2 V2]
            {A: Def(Element), B: Array, C: Use(Index), D: Use(Element), S: Scope => Atomic(AtomicOp::Min)}
            "Keeps the lesser of D and element C of array B; gives the old value.";
        ArrayAtomicMax "array_atomic_max" [0x4D 3 V2]
            {A: Def(Element), B: Array, C: Use(Index), D: Use(Element), S: Scope => Atomic(AtomicOp::Max)}
            "Keeps the greater of D and element C of array B; gives the old value.";
        ArrayAtomicAnd "array_atomic_and" [0x4D 4 V2]
            {A: Def(Element), B: Array, C: Use(Index), D: Use(Element), S: Scope => Atomic(AtomicOp::And)}
            "Ands D into element C of array B; gives the old value.";
        ArrayAtomicOr "array_atomic_or" [0x4D 5 V2]
            {A: Def(Element), B: Array, C: Use(Index), D: Use(Element), S: Scope => Atomic(AtomicOp::Or)}
            "Ors D into element C of array B; gives the old value.";
        ArrayAtomicXor "array_atomic_xor" [0x4D 6 V2]
            {A: Def(Element), B: Array, C: Use(Index), D: Use(Element), S: Scope => Atomic(AtomicOp::Xor)}
            "Xors D into element C of array B; gives the old value.";
        ArrayAtomicExchange "array_atomic_exchange" [0x4D 7 V2]
            {A: Def(Element), B: Array, C: Use(Index), D: Use(Element), S: Scope => Atomic(AtomicOp::Exchange)}
            "Writes D to element C of array B; gives the old value.";
        ArrayAtomicCas "array_atomic_cas" [0x4D 8 V2]
            {A: Def(Element), B: Array, C: Use(Index), D: Use(Element), E: Use(Element), S: Scope => Atomic(AtomicOp::Cas)}
            "Writes E to element C of array B if its bits equal D; gives the old value.";
    }
    Wave {
        WaveShuffle "wave_shuffle" [0x3E 0 V1]
            {A: Def(I32), B: Use(I32), C: Use(I32) => Action::Shuffle(Shuffle::Index)}
            "B of lane C; 0 if that lane is inactive or absent.";
        WaveShuffleUp "wave_shuffle_up" [0x3E 1 V1]
            {A: Def(I32), B: Use(I32), C: Use(I32) => Action::Shuffle(Shuffle::Up)}
            "B of lane (this lane − C); 0 if that lane is inactive or absent.";
        WaveShuffleDown "wave_shuffle_down" [0x3E 2 V1]
            {A: Def(I32), B: Use(I32), C: Use(I32) => Action::Shuffle(Shuffle::Down)}
            "B of lane (this lane + C); 0 if that lane is inactive or absent.";
        WaveShuffleXor "wave_shuffle_xor" [0x3E 3 V1]
            {A: Def(I32), B: Use(I32), C: Use(I32) => Action::Shuffle(Shuffle::Xor)}
            "B of lane (this lane xor C); 0 if that lane is inactive or absent.";
        WaveBroadcast "wave_broadcast" [0x3E 4 V1]
            {A: Def(I32), B: Use(I32), C: Use(I32) => Action::Shuffle(Shuffle::Broadcast)}
            "B of lane C, by the lowest active lane's C; 0 if that lane is inactive or absent.";
        WaveBallot "wave_ballot" [0x3E 5 V1] {A: Def(I32), B: Use(PRED) => Ballot}
            "A bit for each active lane below 32 whose predicate is true.";
        WaveAny "wave_any" [0x3E 6 V1] {A: Def(PRED), B: Use(PRED) => Any} "The predicate is true in some active lane.";
        WaveAll "wave_all" [0x3E 7 V1] {A: Def(PRED), B: Use(PRED) => All}
            "The predicate is true in every active lane.";
        WavePrefixSum "wave_prefix_sum" [0x3E 8 V1] {A: Def(I32), B: Use(I32) => Scan} "`wave_scan` on u32.";
        WaveReduceAdd "wave_reduce_add" [0x3E 9 V1] {A: Def(I32), B: Use(I32) => Reduce(ReduceOp::Add)}
            "`wave_sum` on u32.";
        WaveReduceMin "wave_reduce_min" [0x3E 10 V1] {A: Def(I32), B: Use(I32) => Reduce(ReduceOp::Min)}
            "`wave_min` on u32.";
        WaveReduceMax "wave_reduce_max" [0x3E 11 V1] {A: Def(I32), B: Use(I32) => Reduce(ReduceOp::Max)}
            "`wave_max` on u32.";
        WaveBallot64 "wave_ballot64" [0x50 0 V2] {A: Def(I64), B: Use(PRED) => Ballot}
            "A bit for each active lane whose predicate is true.";
        WaveScan "wave_scan" [0x50 1 V2] {A: Def(Stated), B: Use(Stated), C: Kind::DType => Scan}
            "The sum of B over the active lanes below this one.";
        WaveSum "wave_sum" [0x50 2 V2] {A: Def(Stated), B: Use(Stated), C: Kind::DType => Reduce(ReduceOp::Add)}
            "The sum of B over the active lanes.";
        WaveMin "wave_min" [0x50 3 V2] {A: Def(Stated), B: Use(Stated), C: Kind::DType => Reduce(ReduceOp::Min)}
            "The least B over the active lanes.";
        WaveMax "wave_max" [0x50 4 V2] {A: Def(Stated), B: Use(Stated), C: Kind::DType => Reduce(ReduceOp::Max)}
            "The greatest B over the active lanes.";
    }
    Control {
        If "if" [0x3F 0 V1] {B: Use(PRED) => If(true)} "Lanes whose predicate is true run up to the `else` or `endif`.";
        Else "else" [0x3F 1 V1] {=> Else} "The other lanes that reached the `if` run up to the `endif`.";
        Endif "endif" [0x3F 2 V1] {=> EndIf} "The lanes of both arms go on together.";
        Loop "loop" [0x3F 3 V1] {=> Loop} "Starts a loop.";
        Break "break" [0x3F 4 V1] {B: Use(PRED) => Break(true)}
            "Lanes whose predicate is true leave the innermost loop.";
        Continue "continue" [0x3F 5 V1] {B: Use(PRED) => Continue(true)}
            "Lanes whose predicate is true wait at the `endloop`.";
        Endloop "endloop" [0x3F 6 V1] {=> EndLoop}
            "Lanes still in the loop start it again together; when none is, those that left go on together.";
        Call "call" [0x3F 7 V1] {I: Label => Call} "Runs a subroutine; its lanes go on together afterwards.";
        Return "return" [0x3F 8 V1] {=> Return} "Leaves the subroutine; outside one, as `halt`.";
        Halt "halt" [0x3F 9 V1] {=> Halt} "Ends the thread.";
        Nop "nop" [0x3F 15 V1] {=> Nop} "Does nothing.";
        IfNot "if_not" [0x4B 0 V2] {B: Use(PRED) => If(false)} "`if` on a predicate that is false.";
        BreakNot "break_not" [0x4B 1 V2] {B: Use(PRED) => Break(false)} "`break` on a predicate that is false.";
        ContinueNot "continue_not" [0x4B 2 V2] {B: Use(PRED) => Continue(false)}
            "`continue` on a predicate that is false.";
        Assert "assert" [0x4B 4 V2] {B: Use(PRED), I: Message => Assert}
            "Faults with the message unless the predicate is true. Its values are in the spill slots from 0.";
        Print "print" [0x4B 5 V2] {I: Message => Print}
            "Sends the message to the host. Its values are in the spill slots from 0.";
    }
    Sync {
        Barrier "barrier" [0x3F 10 V1] {=> Barrier}
            "Waits for every thread of the workgroup that has not ended, and orders their accesses.";
        FenceAcquire "fence_acquire" [0x3F 11 V1] {S: Scope => Fence(Order::Acquire)}
            "Orders later accesses after earlier atomics.";
        FenceRelease "fence_release" [0x3F 12 V1] {S: Scope => Fence(Order::Release)}
            "Orders earlier accesses before later atomics.";
        FenceAcqRel "fence_acq_rel" [0x3F 13 V1] {S: Scope => Fence(Order::AcqRel)}
            "Both `fence_acquire` and `fence_release`.";
        Wait "wait" [0x3F 14 V1] {=> Nop} "Does nothing: a thread always sees its own accesses.";
        WaveBarrier "wave_barrier" [0x4B 3 V2] {=> WaveBarrier} "Orders the accesses of the active lanes.";
    }
    Register {
        Mov "mov" [0x41 0 V1] {|b: u32| -> u32 { b }} "Copies B.";
        MovImm "mov_imm" [0x41 1 V1] {A: Def(I32), I: Immediate => Constant} "The immediate.";
        MovSr "mov_sr" [0x41 2 V1] {A: Def(I32), B: Special => ReadSpecial} "Reads a special register.";
        Mov64 "mov64" [0x49 1 V2] {|b: u64| -> u64 { b }} "Copies a pair of registers.";
        Pmov "pmov" [0x48 4 V2] {|b: bool| -> bool { b }} "Copies a predicate.";
        PmovImm "pmov_imm" [0x48 5 V2] {A: Def(PRED), I: Immediate => Constant} "Whether the immediate is not 0.";
        GlobalId "global_id" [0x4E 0 V2] {A: Def(Index), B: Axis => GlobalId}
            "The thread's position in the whole launch along an axis.";
        Param "param" [0x4E 1 V2] {A: Def(Stated), B: Kind::Param, C: Kind::DType => Action::Param}
            "A scalar parameter. A float one may be read as any float type, rounded once, and the \
            bits of an `f64` as `u64`.";
        SpillLoad "spill_load" [0x4F 0 V2] {A: Def(I32), I: SpillSlot => SpillLoad} "Reads a spill slot.";
        SpillStore "spill_store" [0x4F 4 V2] {I: SpillSlot, B: Use(I32) => SpillStore} "Writes B to a spill slot.";
        SpillLoad64 "spill_load64" [0x4F 1 V2] {A: Def(I64), I: SpillSlot => SpillLoad} "Reads two spill slots.";
        SpillStore64 "spill_store64" [0x4F 5 V2] {I: SpillSlot, B: Use(I64) => SpillStore}
            "Writes B to two spill slots.";
        SpillLoadPred "spill_load_pred" [0x4F 2 V2] {A: Def(PRED), I: SpillSlot => SpillLoad}
            "Whether a spill slot is not 0.";
        SpillStorePred "spill_store_pred" [0x4F 6 V2] {I: SpillSlot, B: Use(PRED) => SpillStore}
            "Writes B to a spill slot, as 0 or 1.";
    }
    Matrix {
        MmaLoadA "mma_load_a" [0x40 0 V1] {A: Kind::Tile, B: Use(I32), C: Use(I32) => Action::Tile(TileOp::LoadA)}
            "Reads a-tile A from local address B, with rows C bytes apart.";
        MmaLoadB "mma_load_b" [0x40 1 V1] {A: Kind::Tile, B: Use(I32), C: Use(I32) => Action::Tile(TileOp::LoadB)}
            "Reads b-tile A from local address B, with rows C bytes apart.";
        MmaStoreC "mma_store_c" [0x40 2 V1] {A: Use(I32), B: Use(I32), C: Kind::Tile => Action::Tile(TileOp::StoreC)}
            "Writes c-tile C to local address A, with rows B bytes apart.";
        MmaCompute "mma_compute" [0x40 3 V1]
            {A: Kind::Tile, B: Kind::Tile, C: Kind::Tile => Action::Tile(TileOp::Compute)}
            "Adds a-tile A × b-tile B to c-tile C, by `fmul` then `fadd`, inner index ascending.";
    }
}
