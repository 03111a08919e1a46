//! The PTX for each pure instruction that lowering leaves.

use wave_isa::Op;

/// How to write an instruction.
pub(crate) enum Form {
    /// One instruction, whose operands are the result and then the arguments.
    Plain(&'static str),
    /// Statements in which `#0` is the result and `#1` onwards the arguments.
    Template(&'static str),
    /// A conversion from a float of this type that does not give 0 for a NaN by itself.
    ZeroIfNan(&'static str, &'static str),
}

pub(crate) fn form(op: Op) -> Option<Form> {
    use Form::*;
    use Op::*;
    Some(Plain(match op {
        Iadd => "add.s32",
        Isub => "sub.s32",
        Imul => "mul.lo.s32",
        ImulHi => "mul.hi.u32",
        SmulHi => "mul.hi.s32",
        Idiv => "div.s32",
        Imod => "rem.s32",
        Udiv => "div.u32",
        Umod => "rem.u32",
        // ptxas can drop a `neg` that feeds a `min` or a `max`: see `Printer::unfusible`.
        Ineg => return Some(Template("not.b32 #0, #1; add.s32 #0, #0, 1")),
        Iabs => "abs.s32",
        Imin => "min.s32",
        Imax => "max.s32",
        Umin => "min.u32",
        Umax => "max.u32",
        Ladd => "add.s64",
        Lsub => "sub.s64",
        Lmul => "mul.lo.s64",
        LmulHi => "mul.hi.u64",
        Ldiv => "div.s64",
        Lmod => "rem.s64",
        Uldiv => "div.u64",
        Ulmod => "rem.u64",
        Lneg => "neg.s64",
        Labs => "abs.s64",
        Lmin => "min.s64",
        Lmax => "max.s64",
        Ulmin => "min.u64",
        Ulmax => "max.u64",

        Fadd => "add.rn.f32",
        Fsub => "sub.rn.f32",
        Fmul => "mul.rn.f32",
        Fma => "fma.rn.f32",
        Fdiv => "div.rn.f32",
        Fneg => "neg.f32",
        Fabs => "abs.f32",
        Fmin => "min.f32",
        Fmax => "max.f32",
        Fsqrt => "sqrt.rn.f32",
        Ffloor => "cvt.rmi.f32.f32",
        Fceil => "cvt.rpi.f32.f32",
        Fround => "cvt.rni.f32.f32",
        Ftrunc => "cvt.rzi.f32.f32",
        Dadd => "add.rn.f64",
        Dsub => "sub.rn.f64",
        Dmul => "mul.rn.f64",
        Dma => "fma.rn.f64",
        Ddiv => "div.rn.f64",
        Dneg => "neg.f64",
        Dabs => "abs.f64",
        Dmin => "min.f64",
        Dmax => "max.f64",
        Dsqrt => "sqrt.rn.f64",
        Dfloor => "cvt.rmi.f64.f64",
        Dceil => "cvt.rpi.f64.f64",
        Dround => "cvt.rni.f64.f64",
        Dtrunc => "cvt.rzi.f64.f64",
        FastDiv => "div.approx.ftz.f32",
        FastSqrt => "sqrt.approx.ftz.f32",
        FastRsqrt => "rsqrt.approx.ftz.f32",
        FastSin => "sin.approx.ftz.f32",
        FastCos => "cos.approx.ftz.f32",
        FastExp2 => "ex2.approx.ftz.f32",
        FastLog2 => "lg2.approx.ftz.f32",
        FastTanh => "tanh.approx.f32",

        And => "and.b32",
        Or => "or.b32",
        Xor => "xor.b32",
        Not => "not.b32",
        Shl => "shl.b32",
        Shr => "shr.u32",
        Sar => "shr.s32",
        Bitcount => "popc.b32",
        Bitrev => "brev.b32",
        Clz => "clz.b32",
        Land => "and.b64",
        Lor => "or.b64",
        Lxor => "xor.b64",
        Lnot => "not.b64",
        Lshl => "shl.b64",
        Lshr => "shr.u64",
        Lsar => "shr.s64",
        Lbitcount => "popc.b64",
        Lclz => "clz.b64",
        Pand => "and.pred",
        Por => "or.pred",
        Pxor => "xor.pred",
        Pnot => "not.pred",

        CvtF32I32 => "cvt.rn.f32.s32",
        CvtF32U32 => "cvt.rn.f32.u32",
        CvtF32I64 => "cvt.rn.f32.s64",
        CvtF32U64 => "cvt.rn.f32.u64",
        CvtF64I32 => "cvt.rn.f64.s32",
        CvtF64U32 => "cvt.rn.f64.u32",
        CvtF64I64 => "cvt.rn.f64.s64",
        CvtF64U64 => "cvt.rn.f64.u64",
        CvtF32F64 => "cvt.rn.f32.f64",
        CvtF64F32 => "cvt.f64.f32",
        CvtI64I32 => "cvt.s64.s32",
        CvtI64U32 => "cvt.u64.u32",
        CvtI32F32 => "cvt.rzi.s32.f32",
        CvtU32F32 => "cvt.rzi.u32.f32",
        CvtI64F32 => return Some(ZeroIfNan("cvt.rzi.s64", "f32")),
        CvtU64F32 => return Some(ZeroIfNan("cvt.rzi.u64", "f32")),
        CvtI32F64 => return Some(ZeroIfNan("cvt.rzi.s32", "f64")),
        CvtU32F64 => return Some(ZeroIfNan("cvt.rzi.u32", "f64")),
        CvtI64F64 => return Some(ZeroIfNan("cvt.rzi.s64", "f64")),
        CvtU64F64 => return Some(ZeroIfNan("cvt.rzi.u64", "f64")),
        CvtF32F16 => return Some(Template("cvt.u16.u32 %half, #1; cvt.f32.f16 #0, %half")),
        CvtF32E4m3 => {
            return Some(Template(
                "cvt.u16.u32 %half, #1; cvt.rn.f16x2.e4m3x2 #0, %half; cvt.u16.u32 %half, #0; cvt.f32.f16 #0, %half",
            ));
        }
        CvtF16F32 => return Some(Template("cvt.rn.f16.f32 %half, #1; cvt.u32.u16 #0, %half")),
        CvtBf16F32Rn => return Some(Template("cvt.rn.bf16.f32 %half, #1; cvt.u32.u16 #0, %half")),
        _ => return None,
    }))
}

/// The `setp` for a comparison, from its mnemonic.
pub(crate) fn comparison(op: Op) -> Option<String> {
    let (family, relation) = op.mnemonic().split_once("cmp_")?;
    let ty = match family {
        // Given `.s32`, ptxas 13.0 for sm_90 fuses `max(min(a, b), 0) == b` into an instruction that tests `a` instead.
        "i" if matches!(relation, "eq" | "ne") => "b32",
        "i" => "s32",
        "u" => "u32",
        "l" => "s64",
        "ul" => "u64",
        "f" => "f32",
        _ => "f64",
    };
    let relation = match relation {
        "ne" if ty.starts_with('f') => "neu",
        "ord" => "num",
        "unord" => "nan",
        other => other,
    };
    Some(format!("setp.{relation}.{ty}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pure_instruction_is_printed_or_gone_before_printing() {
        for op in wave_ir::lower::primitives() {
            assert!(form(op).is_some() || comparison(op).is_some(), "{op:?}");
        }
    }
}
