//! NEON. Predicates and masks fill their lanes of a vector.

use wave_isa::{DType, Op};

use super::table::A::{self, *};
use crate::machine::{Class, Code, Listing, Native, Reg, Scalar};
use crate::simd::{Group, Lanes, Location, Piece, Simd, Vectors};

pub(crate) struct Neon;

/// The one instruction that does the work.
fn direct(op: Op) -> Option<A> {
    Some(match op {
        Op::Iadd => Add32,
        Op::Ladd => Add64,
        Op::Isub => Sub32,
        Op::Lsub => Sub64,
        Op::Imul => Mul32,
        Op::Iabs => Abs32,
        Op::Labs => Abs64,
        Op::Ineg => Neg32,
        Op::Lneg => Neg64,
        Op::Imin => Smin32,
        Op::Imax => Smax32,
        Op::Umin => Umin32,
        Op::Umax => Umax32,
        Op::And | Op::Land | Op::Pand => AndBits,
        Op::Or | Op::Lor | Op::Por => OrrBits,
        Op::Xor | Op::Lxor | Op::Pxor => EorBits,
        Op::Shl => Ushl32,
        Op::Clz => Clz32,
        Op::Fadd => Fadd32,
        Op::Dadd => Fadd64,
        Op::Fsub => Fsub32,
        Op::Dsub => Fsub64,
        Op::Fmul => Fmul32,
        Op::Dmul => Fmul64,
        Op::Fdiv => Fdiv32,
        Op::Ddiv => Fdiv64,
        Op::Fsqrt => Fsqrt32,
        Op::Dsqrt => Fsqrt64,
        Op::Fround => Frintn32,
        Op::Dround => Frintn64,
        Op::Ffloor => Frintm32,
        Op::Dfloor => Frintm64,
        Op::Fceil => Frintp32,
        Op::Dceil => Frintp64,
        Op::Ftrunc => Frintz32,
        Op::Dtrunc => Frintz64,
        Op::CvtF32I32 => Scvtf32,
        Op::CvtF64I64 => Scvtf64,
        Op::CvtF32U32 => Ucvtf32,
        Op::CvtF64U64 => Ucvtf64,
        Op::CvtI32F32 => Fcvtzs32,
        Op::CvtI64F64 => Fcvtzs64,
        Op::CvtU32F32 => Fcvtzu32,
        Op::CvtU64F64 => Fcvtzu64,
        Op::IcmpEq => Cmeq32,
        Op::IcmpGt => Cmgt32,
        Op::IcmpGe => Cmge32,
        Op::UcmpGt => Cmhi32,
        Op::UcmpGe => Cmhs32,
        Op::FcmpEq => Fcmeq32,
        Op::FcmpGt => Fcmgt32,
        Op::FcmpGe => Fcmge32,
        _ => return None,
    })
}

fn wide_comparison(op: Op) -> Option<A> {
    Some(match op {
        Op::LcmpEq => Cmeq64,
        Op::LcmpGt => Cmgt64,
        Op::LcmpGe => Cmge64,
        Op::UlcmpGt => Cmhi64,
        Op::UlcmpGe => Cmhs64,
        Op::DcmpEq => Fcmeq64,
        Op::DcmpGt => Fcmgt64,
        Op::DcmpGe => Fcmge64,
        _ => return None,
    })
}

/// Applies a pair of instructions that double the width of the lower lanes, and of the upper.
fn widen(lanes: &mut Lanes, ops: [A; 2], args: &[Group]) -> Group {
    ops.map(|op| lanes.op(op, args)[0])
}

/// Applies a pair that halve it.
fn narrow(lanes: &mut Lanes, [lower, upper]: [A; 2], a: Group) -> Group {
    let half = lanes.code.vector(lower, &a[..1]);
    [lanes.code.vector(upper, &[half, a[1]]); 2]
}

/// A shift to the right is one to the left by a negative count.
fn shift_count(lanes: &mut Lanes, count: Group, wide: bool, is_right: bool) -> Group {
    if let Some(count) = lanes.code.splat_of(count[0]).map(u64::from) {
        let count = if is_right { count.wrapping_neg() } else { count };
        return if wide { lanes.long(count) } else { lanes.word(count) };
    }
    let count = if is_right { lanes.op(Neg32, &[count]) } else { count };
    if wide { widen(lanes, [Sxtl, Sxtl2], &[count]) } else { count }
}

impl Simd for Neon {
    fn pure(&self, lanes: &mut Lanes, op: Op, args: &[Group]) -> Option<Group> {
        if let Some(instruction) = direct(op) {
            return Some(lanes.op(instruction, args));
        }
        if let Some(instruction) = wide_comparison(op) {
            let masks = lanes.op(instruction, args);
            return Some(lanes.low(masks));
        }
        let a = args[0];
        Some(match op {
            Op::Fmin | Op::Fmax | Op::Dmin | Op::Dmax => {
                let wide = matches!(op, Op::Dmin | Op::Dmax);
                let sides = [a, args[1]].map(|side| lanes.quieted(wide, side));
                let ops = if matches!(op, Op::Fmin | Op::Dmin) { [Fminnm32, Fminnm64] } else { [Fmaxnm32, Fmaxnm64] };
                lanes.op(ops[usize::from(wide)], &sides)
            }
            Op::Shr | Op::Sar | Op::Lshl | Op::Lshr | Op::Lsar => {
                let wide = !matches!(op, Op::Shr | Op::Sar);
                let count = shift_count(lanes, args[1], wide, op != Op::Lshl);
                let ops = if matches!(op, Op::Sar | Op::Lsar) { [Sshl32, Sshl64] } else { [Ushl32, Ushl64] };
                lanes.op(ops[usize::from(wide)], &[a, count])
            }
            Op::ImulHi | Op::SmulHi => {
                let products = widen(lanes, if op == Op::ImulHi { [Umull, Umull2] } else { [Smull, Smull2] }, args);
                lanes.high(products)
            }
            Op::CvtI64I32 => widen(lanes, [Sxtl, Sxtl2], args),
            Op::CvtI64U32 => widen(lanes, [Uxtl, Uxtl2], args),
            Op::CvtF64F32 => widen(lanes, [Fcvtl, Fcvtl2], args),
            Op::CvtF32F64 => narrow(lanes, [Fcvtn, Fcvtn2], a),
            Op::CvtF64I32 | Op::CvtF64U32 => {
                let wide = lanes.known(if op == Op::CvtF64I32 { Op::CvtI64I32 } else { Op::CvtI64U32 }, args);
                lanes.op(Scvtf64, &[wide])
            }
            Op::CvtI32F64 | Op::CvtU32F64 => {
                let is_signed = op == Op::CvtI32F64;
                let wide = lanes.op(if is_signed { Fcvtzs64 } else { Fcvtzu64 }, args);
                narrow(lanes, if is_signed { [Sqxtn, Sqxtn2] } else { [Uqxtn, Uqxtn2] }, wide)
            }
            Op::CvtF32F16 | Op::CvtF16F32 => {
                let [first, second] = if op == Op::CvtF32F16 { [XtnHalf, FcvtlHalf] } else { [FcvtnHalf, UxtlHalf] };
                let halves = lanes.op(first, args);
                lanes.op(second, &[halves])
            }
            _ => return None,
        })
    }

    fn blend(&self, _: bool) -> Native {
        Bit.into()
    }

    fn widen_predicate(&self, lanes: &mut Lanes, predicate: Group) -> Group {
        widen(lanes, [Sxtl, Sxtl2], &[predicate])
    }

    fn words(&self, lanes: &mut Lanes, group: Group, high: bool) -> Reg {
        lanes.code.vector(if high { Uzp2 } else { Uzp1 }, &group)
    }

    fn masks(&self, code: &mut Listing, bits: Reg, lanes: usize, wide: bool) -> Vectors {
        let (words, mut masks) = (if wide { 2 } else { 1 }, Vectors::new());
        for first in (0..lanes).step_by(32) {
            let bits = if first == 0 { bits } else { code.scalar_with(Scalar::ShiftRight, bits, 32) };
            let splat = code.broadcast(false, bits);
            for lane in (0..lanes.min(32)).step_by(4 / words) {
                let own = code.constant(false, |word| 1 << (lane + word / words));
                masks.push(code.vector(Cmtst32, &[splat, own]));
            }
        }
        masks
    }

    fn bits(&self, code: &mut Listing, predicates: &[Reg]) -> Reg {
        let place = |(part, &predicate): (usize, &Reg)| {
            let own = code.constant(false, |word| 1 << (4 * part + word));
            code.vector(AndBits, &[predicate, own])
        };
        let placed: Vectors = predicates.iter().enumerate().map(place).collect();
        let all = if placed.len() == 1 { placed[0] } else { code.vector(OrrBits, &placed) };
        let sum = code.vector(Addv, &[all]);
        code.value(Class::Scalar, Code::FirstLane(false), &[sum])
    }

    fn permute(&self, code: &mut Listing, vector: Reg, source: &dyn Fn(usize) -> usize) -> Reg {
        let bytes = code.constant(false, |word| 0x0302_0100 + 0x0404_0404 * source(word) as u64);
        code.vector(Tbl, &[vector, bytes])
    }

    fn load(&self, code: &mut Listing, result: Reg, piece: Piece, (address, operands): Location) {
        let (load, steps): (A, &[A]) = match piece {
            Piece::Run(DType::I8) => (LdrS, &[SxtlByte, SxtlHalf]),
            Piece::Run(DType::I16) => (LdrD, &[SxtlHalf]),
            Piece::Run(element) if element.size() == 1 => (LdrS, &[UxtlByte, UxtlHalf]),
            Piece::Run(element) if element.size() == 2 => (LdrD, &[UxtlHalf]),
            Piece::Run(_) => (LdrQ, &[]),
            Piece::First(wide) => (if wide { LdrD } else { LdrS }, &[]),
            Piece::Splat(false) => (LdrS, &[DupFirst32]),
            Piece::Splat(true) => (LdrD, &[DupFirst64]),
        };
        code.assign(result, Code::VectorLoad(load.into(), address), &operands);
        steps.iter().for_each(|&step| code.assign(result, Code::Vector(step.into(), 0), &[result]));
    }

    fn masks_stores(&self, _: usize) -> bool {
        false
    }

    fn store(&self, code: &mut Listing, vector: Reg, piece: Piece, (address, [base, index]): Location, _: Option<Reg>) {
        let (steps, store): (&[A], A) = match piece {
            Piece::Run(element) if element.size() == 1 => (&[XtnHalf, XtnByte], StrS),
            Piece::Run(element) if element.size() == 2 => (&[XtnHalf], StrD),
            Piece::Run(_) => (&[], StrQ),
            Piece::First(wide) | Piece::Splat(wide) => (&[], if wide { StrD } else { StrS }),
        };
        let vector = steps.iter().fold(vector, |vector, &step| code.vector(step, &[vector]));
        code.effect(Code::VectorStore(store.into(), address), &[base, index, vector]);
    }
}
