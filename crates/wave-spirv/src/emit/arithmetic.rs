//! The SPIR-V for each pure instruction that lowering leaves.
//!
//! By now a division or a square root is only an estimate, a float converted to an integer is in range, and a
//! minimum or a maximum is never of two zeros.

use spirv::{Capability, Decoration, GlslStd450Op as Glsl, Op as Spv};
use wave_isa::{Op, Type};

use super::Emitter;
use crate::Fusion;
use crate::module::Id;

enum Form {
    Core(Spv),
    Extended(Glsl),
}

fn form(op: Op) -> Option<Form> {
    use Form::*;
    use Op::*;
    Some(match op {
        Iadd | Ladd => Core(Spv::IAdd),
        Isub | Lsub => Core(Spv::ISub),
        Imul | Lmul => Core(Spv::IMul),
        Idiv => Core(Spv::SDiv),
        Udiv | Uldiv => Core(Spv::UDiv),
        Umod | Ulmod => Core(Spv::UMod),
        Ineg | Lneg => Core(Spv::SNegate),
        Iabs | Labs => Extended(Glsl::SAbs),
        Imin | Lmin => Extended(Glsl::SMin),
        Imax | Lmax => Extended(Glsl::SMax),
        Umin | Ulmin => Extended(Glsl::UMin),
        Umax | Ulmax => Extended(Glsl::UMax),

        Fadd | Dadd => Core(Spv::FAdd),
        Fsub | Dsub => Core(Spv::FSub),
        Fmul | Dmul => Core(Spv::FMul),
        Fma | Dma => Extended(Glsl::Fma),
        Ddiv => Core(Spv::FDiv),
        FastSqrt | Dsqrt => Extended(Glsl::Sqrt),
        Fneg | Dneg => Core(Spv::FNegate),
        Fabs | Dabs => Extended(Glsl::FAbs),
        Fmin | Dmin => Extended(Glsl::NMin),
        Fmax | Dmax => Extended(Glsl::NMax),
        Ffloor => Extended(Glsl::Floor),
        Fceil => Extended(Glsl::Ceil),
        Fround => Extended(Glsl::RoundEven),
        Ftrunc => Extended(Glsl::Trunc),
        FastRsqrt => Extended(Glsl::InverseSqrt),
        FastSin => Extended(Glsl::Sin),
        FastCos => Extended(Glsl::Cos),
        FastExp2 => Extended(Glsl::Exp2),
        FastLog2 => Extended(Glsl::Log2),
        FastTanh => Extended(Glsl::Tanh),

        And | Land => Core(Spv::BitwiseAnd),
        Or | Lor => Core(Spv::BitwiseOr),
        Xor | Lxor => Core(Spv::BitwiseXor),
        Not | Lnot => Core(Spv::Not),
        Shl | Lshl => Core(Spv::ShiftLeftLogical),
        Shr | Lshr => Core(Spv::ShiftRightLogical),
        Sar | Lsar => Core(Spv::ShiftRightArithmetic),
        Bitcount => Core(Spv::BitCount),
        Bitrev => Core(Spv::BitReverse),
        Pand => Core(Spv::LogicalAnd),
        Por => Core(Spv::LogicalOr),
        Pxor => Core(Spv::LogicalNotEqual),
        Pnot => Core(Spv::LogicalNot),

        IcmpEq | LcmpEq => Core(Spv::IEqual),
        IcmpNe | LcmpNe => Core(Spv::INotEqual),
        IcmpLt | LcmpLt => Core(Spv::SLessThan),
        IcmpLe | LcmpLe => Core(Spv::SLessThanEqual),
        IcmpGt | LcmpGt => Core(Spv::SGreaterThan),
        IcmpGe | LcmpGe => Core(Spv::SGreaterThanEqual),
        UcmpLt | UlcmpLt => Core(Spv::ULessThan),
        UcmpLe | UlcmpLe => Core(Spv::ULessThanEqual),
        UcmpGt | UlcmpGt => Core(Spv::UGreaterThan),
        UcmpGe | UlcmpGe => Core(Spv::UGreaterThanEqual),
        FcmpEq | DcmpEq => Core(Spv::FOrdEqual),
        FcmpNe | DcmpNe => Core(Spv::FUnordNotEqual),
        FcmpLt | DcmpLt => Core(Spv::FOrdLessThan),
        FcmpLe | DcmpLe => Core(Spv::FOrdLessThanEqual),
        FcmpGt | DcmpGt => Core(Spv::FOrdGreaterThan),
        FcmpGe | DcmpGe => Core(Spv::FOrdGreaterThanEqual),

        CvtF32I32 | CvtF32I64 | CvtF64I32 | CvtF64I64 => Core(Spv::ConvertSToF),
        CvtF32U32 | CvtF32U64 | CvtF64U32 | CvtF64U64 => Core(Spv::ConvertUToF),
        CvtI32F32 | CvtI64F32 | CvtI32F64 | CvtI64F64 => Core(Spv::ConvertFToS),
        CvtU32F32 | CvtU64F32 | CvtU32F64 | CvtU64F64 => Core(Spv::ConvertFToU),
        CvtF32F64 | CvtF64F32 => Core(Spv::FConvert),
        CvtI64I32 => Core(Spv::SConvert),
        CvtI64U32 => Core(Spv::UConvert),
        _ => return None,
    })
}

impl Emitter<'_> {
    pub(super) fn pure(&mut self, op: Op, ty: Type, args: &[Id]) -> Result<Id, String> {
        let result = match (form(op), op) {
            (_, Op::Fma | Op::Dma) if self.target.fma[usize::from(ty.is_wide())] == Fusion::Promised => {
                self.module.require(Capability::FMAKHR);
                self.module.extend_with("SPV_KHR_fma");
                self.op(Spv::FmaKHR, ty, args)
            }
            (Some(Form::Core(instruction)), _) => self.op(instruction, ty, args),
            (Some(Form::Extended(instruction)), _) => self.extended(instruction, ty, args),
            (None, Op::ImulHi | Op::SmulHi) => {
                let word = self.module.ty(ty);
                let pair = self.module.declare_type(Spv::TypeStruct, &[word, word]);
                let product =
                    self.typed(if op == Op::ImulHi { Spv::UMulExtended } else { Spv::SMulExtended }, pair, args);
                self.op(Spv::CompositeExtract, ty, &[product, 1])
            }
            (None, Op::Clz) => {
                let operands = [self.module.word(31), self.extended(Glsl::FindUMsb, ty, args)];
                self.op(Spv::ISub, ty, &operands)
            }
            (None, Op::FcmpUnord | Op::DcmpUnord) => {
                let sides = [args[0], args[1]].map(|side| self.op(Spv::IsNan, ty, &[side]));
                self.op(Spv::LogicalOr, ty, &sides)
            }
            (None, Op::CvtF32F16) => {
                let (short, half) = (self.module.integer(16), self.module.float(16));
                let bits = self.typed(Spv::UConvert, short, args);
                let value = self.typed(Spv::Bitcast, half, &[bits]);
                self.op(Spv::FConvert, ty, &[value])
            }
            (None, Op::CvtF16F32) => {
                let (short, half) = (self.module.integer(16), self.module.float(16));
                // RADV would merge it with the operation before, which then is not rounded to `f32` first.
                let (bits, zero) = (self.op(Spv::Bitcast, ty, args), self.opaque_zero());
                let hidden = self.op(Spv::BitwiseOr, ty, &[bits, zero]);
                let operand = self.op(Spv::Bitcast, Type::F32, &[hidden]);
                let value = self.typed(Spv::FConvert, half, &[operand]);
                self.module.decorate(value, Decoration::NoContraction, &[]);
                let bits = self.typed(Spv::Bitcast, short, &[value]);
                // Even so, NVIDIA's compiler would drop the rounding if it saw the result widened again.
                let parts = [self.op(Spv::UConvert, ty, &[bits]), zero];
                self.op(Spv::BitwiseOr, ty, &parts)
            }
            _ => return Err(format!("SPIR-V has no {}", op.mnemonic())),
        };
        // Without this a driver may fuse, reassociate, or drop a round trip through a narrower type.
        let is_free = matches!(op, Op::Fneg | Op::Dneg | Op::Fabs | Op::Dabs) || op.mnemonic().starts_with("fast_");
        if ty.is_float() && !is_free {
            self.module.decorate(result, Decoration::NoContraction, &[]);
        }
        Ok(result)
    }
}
