//! AVX-512. Predicates and masks are in the mask registers.

use wave_isa::Op::{self, *};

use super::common::{self, among, float_comparison, narrow, saturated, wide_count, widen};
use super::table::X::{self, *};
use crate::machine::{Class, Code, Listing, Native, Reg, Scalar};
use crate::simd::{Group, Lanes, Location, Piece, Simd, Vectors};

/// The immediates of `vrange`, with the sign of the operand that is chosen.
const LESSER: u8 = 4;
const GREATER: u8 = 5;

pub(crate) struct Avx512;

fn comparison(op: Op) -> Option<(X, u8)> {
    let families = [
        (Vpcmpd, [IcmpEq, IcmpNe, IcmpLt, IcmpLe, IcmpGt, IcmpGe]),
        (Vpcmpud, [UcmpEq, UcmpNe, UcmpLt, UcmpLe, UcmpGt, UcmpGe]),
        (Vpcmpq, [LcmpEq, LcmpNe, LcmpLt, LcmpLe, LcmpGt, LcmpGe]),
        (Vpcmpuq, [LcmpEq, LcmpNe, UlcmpLt, UlcmpLe, UlcmpGt, UlcmpGe]),
    ];
    among(op, &families, [0, 4, 1, 2, 6, 5]).or_else(|| float_comparison(op))
}

fn to_mask(lanes: &mut Lanes, op: X, args: &[Group], immediate: u8) -> Group {
    lanes.each(Class::Mask, Code::Vector(op.into(), immediate), args)
}

/// A NaN becomes 0 too.
fn at_least_zero(lanes: &mut Lanes, maximum: X, a: Group) -> Group {
    let zero = lanes.word(0);
    lanes.op(maximum, &[a, zero])
}

impl Simd for Avx512 {
    fn pure(&self, lanes: &mut Lanes, op: Op, args: &[Group]) -> Option<Group> {
        if let Some((instruction, immediate)) = comparison(op) {
            let [low, high] = to_mask(lanes, instruction, args, immediate);
            let is_wide = matches!(instruction, Vpcmpq | Vpcmpuq | Vcmppd);
            return Some(if is_wide { to_mask(lanes, Kunpckbw, &[[high; 2], [low; 2]], 0) } else { [low; 2] });
        }
        let a = args[0];
        Some(match op {
            Pand => to_mask(lanes, Kandw, args, 0),
            Por => to_mask(lanes, Korw, args, 0),
            Pxor => to_mask(lanes, Kxorw, args, 0),
            Pnot => to_mask(lanes, Knotw, args, 0),
            Fmin | Fmax | Dmin | Dmax => {
                let wide = matches!(op, Dmin | Dmax);
                let sides = [a, args[1]].map(|side| lanes.quieted(wide, side));
                let choice = if matches!(op, Fmin | Dmin) { LESSER } else { GREATER };
                lanes.with(if wide { Vrangepd } else { Vrangeps }, &sides, choice)
            }
            Lmul => lanes.op(Vpmullq, args),
            Lmin => lanes.op(Vpminsq, args),
            Lmax => lanes.op(Vpmaxsq, args),
            Ulmin => lanes.op(Vpminuq, args),
            Ulmax => lanes.op(Vpmaxuq, args),
            Labs => lanes.op(Vpabsq, args),
            Clz => lanes.op(Vplzcntd, args),
            Lsar => {
                let count = wide_count(lanes, args[1]);
                lanes.op(Vpsravq, &[a, count])
            }
            CvtF32U32 => lanes.op(Vcvtudq2ps, args),
            CvtF64U32 => widen(lanes, Vcvtudq2pd, a),
            CvtF64I64 => lanes.op(Vcvtqq2pd, args),
            CvtF64U64 => lanes.op(Vcvtuqq2pd, args),
            CvtF32I64 => narrow(lanes, Vcvtqq2ps, a),
            CvtF32U64 => narrow(lanes, Vcvtuqq2ps, a),
            CvtI64F64 => {
                let raw = lanes.op(Vcvttpd2qq, args);
                saturated(lanes, true, raw, a)
            }
            // These instructions give the greatest integer for whatever is out of range.
            CvtU32F32 | CvtU32F64 | CvtU64F64 => {
                let natural = at_least_zero(lanes, if op == CvtU32F32 { Vmaxps } else { Vmaxpd }, a);
                match op {
                    CvtU32F32 => lanes.op(Vcvttps2udq, &[natural]),
                    CvtU32F64 => narrow(lanes, Vcvttpd2udq, natural),
                    _ => lanes.op(Vcvttpd2uqq, &[natural]),
                }
            }
            CvtF32F16 => {
                let halves = lanes.op(Vpmovdw, args);
                lanes.op(Vcvtph2ps, &[halves])
            }
            _ => return common::pure(lanes, op, args),
        })
    }

    fn blend(&self, wide: bool) -> Native {
        if wide { Vpblendmq } else { Vpblendmd }.into()
    }

    fn widen_predicate(&self, lanes: &mut Lanes, predicate: Group) -> Group {
        [predicate[0], to_mask(lanes, Kshiftrw, &[predicate], 8)[0]]
    }

    fn words(&self, lanes: &mut Lanes, group: Group, high: bool) -> Reg {
        let group = if high { lanes.with(Vpsrlq, &[group], 32) } else { group };
        narrow(lanes, Vpmovqd, group)[0]
    }

    fn masks(&self, code: &mut Listing, bits: Reg, lanes: usize, wide: bool) -> Vectors {
        let mask = |first: usize| {
            let own = if first == 0 { bits } else { code.scalar_with(Scalar::ShiftRight, bits, first as u64) };
            code.value(Class::Mask, Code::Broadcast(false), &[own])
        };
        (0..lanes).step_by(if wide { 8 } else { 16 }).map(mask).collect()
    }

    fn bits(&self, code: &mut Listing, predicates: &[Reg]) -> Reg {
        code.value(Class::Scalar, Code::Signs, predicates)
    }

    fn permute(&self, code: &mut Listing, vector: Reg, source: &dyn Fn(usize) -> usize) -> Reg {
        common::permute(code, vector, source)
    }

    fn load(&self, code: &mut Listing, result: Reg, piece: Piece, from: Location) {
        common::load(code, result, piece, from);
    }

    fn masks_stores(&self, _: usize) -> bool {
        true
    }

    fn store(&self, code: &mut Listing, vector: Reg, piece: Piece, to: Location, mask: Option<Reg>) {
        let op = match piece {
            Piece::Run(element) => [Vpmovdb, Vpmovdw, VmovupsStore, VmovupdStore][element.size().ilog2() as usize],
            Piece::First(wide) | Piece::Splat(wide) => [VmovdStore, VmovqStore][usize::from(wide)],
        };
        common::store(code, op, vector, to, mask);
    }
}
