//! What AVX2 and AVX-512 do alike.

use wave_isa::{DType, Op};

use super::table::X::{self, *};
use crate::Isa;
use crate::machine::{Code, Listing, Reg};
use crate::simd::{Group, Lanes, Location, NARROW_SIGN, Piece};

pub(super) const EQUAL: u8 = 0;
pub(super) const UNORDERED: u8 = 3;
pub(super) const TOWARD_ZERO: u8 = 11;

/// The one instruction that does the work, with its immediate.
fn direct(op: Op) -> Option<(X, u8)> {
    use Op::*;
    let plain = match op {
        Iadd => Vpaddd,
        Isub => Vpsubd,
        Imul => Vpmulld,
        Iabs => Vpabsd,
        Imin => Vpminsd,
        Imax => Vpmaxsd,
        Umin => Vpminud,
        Umax => Vpmaxud,
        Ladd => Vpaddq,
        Lsub => Vpsubq,
        Op::And | Land | Pand => Vpand,
        Op::Or | Lor | Por => Vpor,
        Op::Xor | Lxor | Pxor => Vpxor,
        Shl => Vpsllvd,
        Shr => Vpsrlvd,
        Sar => Vpsravd,
        Fadd => Vaddps,
        Fsub => Vsubps,
        Fmul => Vmulps,
        Fdiv => Vdivps,
        Fsqrt => Vsqrtps,
        Dadd => Vaddpd,
        Dsub => Vsubpd,
        Dmul => Vmulpd,
        Ddiv => Vdivpd,
        Dsqrt => Vsqrtpd,
        CvtF32I32 => Vcvtdq2ps,
        _ => {
            let roundings = [(Vroundps, [Fround, Ffloor, Fceil, Ftrunc]), (Vroundpd, [Dround, Dfloor, Dceil, Dtrunc])];
            return among(op, &roundings, [8, 9, 10, TOWARD_ZERO]);
        }
    };
    Some((plain, 0))
}

/// Finds an instruction in families whose members differ in their immediates.
pub(super) fn among<const N: usize>(op: Op, families: &[(X, [Op; N])], immediates: [u8; N]) -> Option<(X, u8)> {
    families.iter().find_map(|(family, ops)| Some((*family, immediates[ops.iter().position(|&each| each == op)?])))
}

pub(super) fn float_comparison(op: Op) -> Option<(X, u8)> {
    use Op::*;
    let families = [
        (Vcmpps, [FcmpEq, FcmpNe, FcmpLt, FcmpLe, FcmpGt, FcmpGe, FcmpOrd, FcmpUnord]),
        (Vcmppd, [DcmpEq, DcmpNe, DcmpLt, DcmpLe, DcmpGt, DcmpGe, DcmpOrd, DcmpUnord]),
    ];
    among(op, &families, [EQUAL, 4, 0x11, 0x12, 0x1E, 0x1D, 7, UNORDERED])
}

/// Applies an instruction that doubles the width of half a vector's lanes.
pub(super) fn widen(lanes: &mut Lanes, op: X, a: Group) -> Group {
    let extract = if lanes.code.isa == Isa::Avx512 { Vextracti64x4 } else { Vextracti128 };
    let upper = lanes.code.vector_with(extract, &[a[0]], 1);
    lanes.op(op, &[[a[0], upper]])
}

/// Applies an instruction that halves it.
pub(super) fn narrow(lanes: &mut Lanes, op: X, a: Group) -> Group {
    let (halves, insert) = (lanes.op(op, &[a]), if lanes.code.isa == Isa::Avx512 { Vinserti64x4 } else { Vinserti128 });
    [lanes.code.vector_with(insert, &halves, 1); 2]
}

/// A shift's count for 64-bit lanes.
pub(super) fn wide_count(lanes: &mut Lanes, count: Group) -> Group {
    match lanes.code.splat_of(count[0]) {
        Some(count) => lanes.long(count.into()),
        None => widen(lanes, Vpmovzxdq, count),
    }
}

/// Mends a conversion that gives the least integer for a NaN, and for whatever is out of range.
pub(super) fn saturated(lanes: &mut Lanes, wide: bool, raw: Group, a: Group) -> Group {
    let (at_least, ordered, limit, [greatest, zero]) = match wide {
        true => (Op::DcmpGe, Op::DcmpOrd, 2f64.powi(63).to_bits(), [u64::MAX >> 1, 0].map(|bits| lanes.long(bits))),
        false => {
            let ends = [NARROW_SIGN - 1, 0].map(|bits| lanes.word(bits));
            (Op::FcmpGe, Op::FcmpOrd, 2f32.powi(31).to_bits().into(), ends)
        }
    };
    let (is_over, is_number) = (lanes.known_with(at_least, a, limit), lanes.known(ordered, &[a, a]));
    let number = lanes.select(wide, is_number, raw, zero);
    lanes.select(wide, is_over, greatest, number)
}

pub(super) fn pure(lanes: &mut Lanes, op: Op, args: &[Group]) -> Option<Group> {
    use Op::*;
    if let Some((instruction, immediate)) = direct(op) {
        return Some(lanes.with(instruction, args, immediate));
    }
    let a = args[0];
    Some(match op {
        ImulHi | SmulHi => {
            let multiply = if op == ImulHi { Vpmuludq } else { Vpmuldq };
            let odd = [a, args[1]].map(|side| lanes.with(Vpsrlq, &[side], 32));
            let (even, odd) = (lanes.op(multiply, args), lanes.op(multiply, &odd));
            let highs = [lanes.with(Vpsrlq, &[even], 32), lanes.known_with(Land, odd, u64::MAX << 32)];
            lanes.op(Vpor, &highs)
        }
        Lshl | Lshr => {
            let count = wide_count(lanes, args[1]);
            lanes.op(if op == Lshl { Vpsllvq } else { Vpsrlvq }, &[a, count])
        }
        CvtI64I32 => widen(lanes, Vpmovsxdq, a),
        CvtI64U32 => widen(lanes, Vpmovzxdq, a),
        CvtF64F32 => widen(lanes, Vcvtps2pd, a),
        CvtF64I32 => widen(lanes, Vcvtdq2pd, a),
        CvtF32F64 => narrow(lanes, Vcvtpd2ps, a),
        CvtI32F32 => {
            let raw = lanes.op(Vcvttps2dq, args);
            saturated(lanes, false, raw, a)
        }
        CvtI32F64 => {
            // The minimum is its second operand if that is a NaN.
            let limit = lanes.long(f64::from(i32::MAX).to_bits());
            let limited = lanes.op(Vminpd, &[limit, a]);
            let (raw, is_number, zero) =
                (narrow(lanes, Vcvttpd2dq, limited), lanes.known(DcmpOrd, &[a, a]), lanes.word(0));
            lanes.select(false, is_number, raw, zero)
        }
        CvtF16F32 => {
            let halves = lanes.op(Vcvtps2ph, args);
            lanes.op(Vpmovzxwd, &[halves])
        }
        _ => return None,
    })
}

pub(super) fn permute(code: &mut Listing, vector: Reg, source: &dyn Fn(usize) -> usize) -> Reg {
    let sources = code.constant(false, |word| source(word) as u64);
    code.vector(Vpermd, &[sources, vector])
}

pub(super) fn load(code: &mut Listing, result: Reg, piece: Piece, (address, operands): Location) {
    let op = match piece {
        Piece::Run(DType::I8) => Vpmovsxbd,
        Piece::Run(DType::I16) => Vpmovsxwd,
        Piece::Run(element) => [Vpmovzxbd, Vpmovzxwd].get(element.size() - 1).copied().unwrap_or(Vmovups),
        Piece::First(wide) => [Vmovd, Vmovq][usize::from(wide)],
        Piece::Splat(wide) => [Vpbroadcastd, Vpbroadcastq][usize::from(wide)],
    };
    code.assign(result, Code::VectorLoad(op.into(), address), &operands);
}

pub(super) fn store(code: &mut Listing, op: X, vector: Reg, (address, [base, index]): Location, mask: Option<Reg>) {
    let operands: crate::simd::Vectors = [base, index, vector].into_iter().chain(mask).collect();
    code.effect(Code::VectorStore(op.into(), address), &operands);
}
