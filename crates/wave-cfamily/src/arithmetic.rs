//! The expression for each pure instruction that lowering leaves.
//!
//! Integers are held unsigned, where C++ defines every overflow.

use wave_isa::{Op, Type};

pub(crate) fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Pred => "bool",
        Type::I32 => "u32",
        Type::I64 => "u64",
        Type::F32 => "float",
        Type::F64 => "double",
    }
}

/// A literal that needs no parentheses. A float is in decimal only where every compiler reads that exactly.
pub(crate) fn literal(ty: Type, bits: u64) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    let signed = |text: String| if text.starts_with('-') { format!("({text})") } else { text };
    match ty {
        Type::Pred => (bits != 0).to_string(),
        Type::I32 if bits < 1 << 16 => format!("{bits}u"),
        Type::I32 => format!("{bits:#x}u"),
        Type::I64 => format!("u64({})", literal(Type::I32, bits)),
        Type::F32 if single.is_normal() || bits == 0 => signed(format!("{single:?}f")),
        Type::F64 if double.is_normal() || bits == 0 => signed(format!("{double:?}")),
        Type::F32 => format!("wave::from_bits({})", literal(Type::I32, bits)),
        Type::F64 => format!("wave::from_bits({})", literal(Type::I64, bits)),
    }
}

/// Whether a compiler may turn an operation with this constant into the negation of a float: a sign bit, or −1.
pub(crate) fn can_negate(ty: Type, bits: u64) -> bool {
    match ty {
        Type::F32 if bits == (-1f32).to_bits().into() => true,
        Type::F64 if bits == (-1f64).to_bits() => true,
        _ => ty != Type::Pred && bits == ty.sign_bit(),
    }
}

/// An expression in which `#0` onwards are the arguments, `#u` is the type of the first, and `#s` its signed twin.
pub(crate) fn template(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        Iadd | Ladd | Fadd | Dadd => "#0 + #1",
        Isub | Lsub | Fsub | Dsub => "#0 - #1",
        Imul | Lmul | Fmul | Dmul => "#0 * #1",
        Udiv | Uldiv | Fdiv | Ddiv => "#0 / #1",
        Umod | Ulmod => "#0 % #1",
        Idiv | Ldiv => "#u(#s(#0) / #s(#1))",
        Imod | Lmod => "#u(#s(#0) % #s(#1))",
        ImulHi => "u32(u64(#0) * u64(#1) >> 32)",
        SmulHi => "u32(u64(i64(i32(#0)) * i64(i32(#1))) >> 32)",
        LmulHi => "wave::multiply_high(#0, #1)",
        Ineg | Lneg | Fneg | Dneg => "-#0",
        Iabs | Labs => "#s(#0) < 0 ? -#0 : #0",
        Imin | Lmin => "#s(#0) < #s(#1) ? #0 : #1",
        Imax | Lmax => "#s(#0) > #s(#1) ? #0 : #1",
        Umin | Ulmin => "#0 < #1 ? #0 : #1",
        Umax | Ulmax => "#0 > #1 ? #0 : #1",

        Fma | Dma => "wave::fma(#0, #1, #2)",
        Fabs | Dabs => "wave::abs(#0)",
        Fmin | Dmin => "wave::minimum(#0, #1)",
        Fmax | Dmax => "wave::maximum(#0, #1)",
        Fsqrt | Dsqrt => "wave::sqrt(#0)",
        Ffloor | Dfloor => "wave::floor(#0)",
        Fceil | Dceil => "wave::ceil(#0)",
        Fround | Dround => "wave::rint(#0)",
        Ftrunc | Dtrunc => "wave::trunc(#0)",
        FastDiv => "wave::fast_divide(#0, #1)",
        FastSqrt => "wave::fast_sqrt(#0)",
        FastRsqrt => "wave::fast_rsqrt(#0)",
        FastSin => "wave::fast_sin(#0)",
        FastCos => "wave::fast_cos(#0)",
        FastExp2 => "wave::fast_exp2(#0)",
        FastLog2 => "wave::fast_log2(#0)",
        FastTanh => "wave::fast_tanh(#0)",

        And | Land => "#0 & #1",
        Or | Lor => "#0 | #1",
        Xor | Lxor => "#0 ^ #1",
        Not | Lnot => "~#0",
        // Lowering drops a mask that a branch makes needless, and a waiting thread may not have passed that branch.
        Shl => "#0 << (#1 & 31u)",
        Shr => "#0 >> (#1 & 31u)",
        Sar => "u32(i32(#0) >> (#1 & 31u))",
        Lshl => "#0 << (#1 & 63u)",
        Lshr => "#0 >> (#1 & 63u)",
        Lsar => "u64(i64(#0) >> (#1 & 63u))",
        Bitcount | Lbitcount => "wave::popcount(#0)",
        Clz | Lclz => "wave::clz(#0)",
        Bitrev => "wave::reverse_bits(#0)",
        Pand => "#0 && #1",
        Por => "#0 || #1",
        Pnot => "!#0",

        IcmpEq | LcmpEq | FcmpEq | DcmpEq => "#0 == #1",
        IcmpNe | LcmpNe | FcmpNe | DcmpNe | Pxor => "#0 != #1",
        UcmpLt | UlcmpLt | FcmpLt | DcmpLt => "#0 < #1",
        UcmpLe | UlcmpLe | FcmpLe | DcmpLe => "#0 <= #1",
        UcmpGt | UlcmpGt | FcmpGt | DcmpGt => "#0 > #1",
        UcmpGe | UlcmpGe | FcmpGe | DcmpGe => "#0 >= #1",
        IcmpLt | LcmpLt => "#s(#0) < #s(#1)",
        IcmpLe | LcmpLe => "#s(#0) <= #s(#1)",
        IcmpGt | LcmpGt => "#s(#0) > #s(#1)",
        IcmpGe | LcmpGe => "#s(#0) >= #s(#1)",
        FcmpOrd | DcmpOrd => "#0 == #0 && #1 == #1",
        FcmpUnord | DcmpUnord => "#0 != #0 || #1 != #1",

        CvtF32I32 | CvtF32I64 => "float(#s(#0))",
        CvtF64I32 | CvtF64I64 => "double(#s(#0))",
        CvtF32U32 | CvtF32U64 | CvtF32F64 => "float(#0)",
        CvtF64U32 | CvtF64U64 | CvtF64F32 => "double(#0)",
        CvtI64I32 => "u64(i64(i32(#0)))",
        CvtI64U32 => "u64(#0)",
        CvtI32F32 | CvtI32F64 => "wave::to_signed<u32, i32>(#0)",
        CvtI64F32 | CvtI64F64 => "wave::to_signed<u64, i64>(#0)",
        CvtU32F32 | CvtU32F64 => "wave::to_unsigned<u32>(#0)",
        CvtU64F32 | CvtU64F64 => "wave::to_unsigned<u64>(#0)",
        CvtF32F16 => "wave::widen_f16(u16(#0))",
        CvtF16F32 => "wave::round_f16(#0)",
        _ => return None,
    })
}

/// Fills in a [`template`] whose first argument has this type.
pub(crate) fn fill(template: &str, ty: Type, args: &[String]) -> String {
    let typed = template.replace("#u", type_name(ty)).replace("#s", if ty.is_wide() { "i64" } else { "i32" });
    args.iter().enumerate().fold(typed, |text, (at, arg)| text.replace(&format!("#{at}"), arg))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pure_instruction_is_printed_or_gone_before_printing() {
        for op in wave_ir::lower::primitives() {
            assert!(template(op).is_some(), "{op:?}");
        }
    }
}
