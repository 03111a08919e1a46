//! AVX2. A predicate fills its lanes of a vector, and a mask need only have their signs.

use wave_isa::Op::{self, *};

use super::common::{self, EQUAL, TOWARD_ZERO, UNORDERED, float_comparison, narrow, wide_count, widen};
use super::table::X::{self, *};
use crate::machine::{Class, Code, Listing, Native, Reg, Scalar};
use crate::simd::{Group, Lanes, Location, NARROW_SIGN, Piece, SIGN, Simd, Vectors};

/// Added to a whole `f64` below 2^32, it leaves that number in the low word.
const TWO_TO_52: u64 = 0x4330 << 48;

pub(crate) struct Avx2;

impl Simd for Avx2 {
    fn pure(&self, lanes: &mut Lanes, op: Op, args: &[Group]) -> Option<Group> {
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        Some(match op {
            Fmin => extreme(lanes, [Vminps, Vcmpps, Vpor], a, b),
            Fmax => extreme(lanes, [Vmaxps, Vcmpps, Vpand], a, b),
            Dmin => extreme(lanes, [Vminpd, Vcmppd, Vpor], a, b),
            Dmax => extreme(lanes, [Vmaxpd, Vcmppd, Vpand], a, b),
            _ => {
                let own = compare(lanes, op, a, b).or_else(|| integer(lanes, op, a, b));
                return own.or_else(|| convert(lanes, op, a)).or_else(|| common::pure(lanes, op, args));
            }
        })
    }

    fn blend(&self, _: bool) -> Native {
        Vblendvps.into()
    }

    fn widen_predicate(&self, lanes: &mut Lanes, predicate: Group) -> Group {
        widen(lanes, Vpmovsxdq, predicate)
    }

    fn words(&self, lanes: &mut Lanes, group: Group, high: bool) -> Reg {
        let mixed = lanes.code.vector_with(Vshufps, &group, if high { 0xDD } else { 0x88 });
        lanes.code.vector_with(Vpermq, &[mixed], 0xD8)
    }

    fn masks(&self, code: &mut Listing, bits: Reg, lanes: usize, wide: bool) -> Vectors {
        let (words, mut masks) = (if wide { 2 } else { 1 }, Vectors::new());
        for first in (0..lanes).step_by(32) {
            let bits = if first == 0 { bits } else { code.scalar_with(Scalar::ShiftRight, bits, 32) };
            let splat = code.broadcast(false, bits);
            for lane in (0..lanes.min(32)).step_by(8 / words) {
                let shifts = code.constant(false, |word| (31 - lane - word / words) as u64);
                masks.push(code.vector(Vpsllvd, &[splat, shifts]));
            }
        }
        masks
    }

    fn bits(&self, code: &mut Listing, predicates: &[Reg]) -> Reg {
        let low = code.value(Class::Scalar, Code::Signs, &predicates[..1]);
        let Some(&upper) = predicates.get(1) else { return low };
        let high = code.value(Class::Scalar, Code::Signs, &[upper]);
        let high = code.scalar_with(Scalar::ShiftLeft, high, 8);
        code.scalar(Scalar::Or, true, &[low, high])
    }

    fn permute(&self, code: &mut Listing, vector: Reg, source: &dyn Fn(usize) -> usize) -> Reg {
        common::permute(code, vector, source)
    }

    fn load(&self, code: &mut Listing, result: Reg, piece: Piece, from: Location) {
        common::load(code, result, piece, from);
    }

    fn masks_stores(&self, size: usize) -> bool {
        size >= 4
    }

    fn store(&self, code: &mut Listing, vector: Reg, piece: Piece, to: Location, mask: Option<Reg>) {
        let (op, vector) = match piece {
            _ if mask.is_some() => (Vpmaskmovd, vector),
            Piece::Run(element) if element.size() == 1 => (VmovqStore, compress(code, vector, 1)),
            Piece::Run(element) if element.size() == 2 => (VmovupsStoreHalf, compress(code, vector, 2)),
            Piece::Run(_) => (VmovupsStore, vector),
            Piece::First(wide) | Piece::Splat(wide) => (if wide { VmovqStore } else { VmovdStore }, vector),
        };
        common::store(code, op, vector, to, mask);
    }
}

/// The low `size` bytes of each 32-bit lane, together at the start of a vector.
fn compress(code: &mut Listing, vector: Reg, size: usize) -> Reg {
    let byte = |at: usize| (at / size * 4 + at % size) as u64 & 15;
    let bytes = code.constant(false, |word| (0..4).map(|at| byte(word % 4 * 4 + at) << (8 * at)).sum());
    let in_halves = code.vector(Vpshufb, &[vector, bytes]);
    common::permute(code, in_halves, &|word| (word / size * 4 + word % size) & 7)
}

/// The instruction gives `b` if either is a NaN, or if both are zeros.
fn extreme(lanes: &mut Lanes, [pick, compare, merge]: [X; 3], a: Group, b: Group) -> Group {
    let picked = lanes.op(pick, &[a, b]);
    let (is_nan, is_equal) = (lanes.with(compare, &[b, b], UNORDERED), lanes.with(compare, &[a, b], EQUAL));
    let (unequal, merged) = (lanes.op(Vblendvps, &[picked, a, is_nan]), lanes.op(merge, &[a, b]));
    lanes.op(Vblendvps, &[unequal, merged, is_equal])
}

fn compare(lanes: &mut Lanes, op: Op, a: Group, b: Group) -> Option<Group> {
    let (instruction, immediate) = match op {
        IcmpEq => (Vpcmpeqd, 0),
        IcmpGt => (Vpcmpgtd, 0),
        LcmpEq => (Vpcmpeqq, 0),
        LcmpGt => (Vpcmpgtq, 0),
        UlcmpGt => {
            let biased = [a, b].map(|side| lanes.known_with(Lxor, side, SIGN));
            return lanes.pure(LcmpGt, &biased);
        }
        UcmpGe => {
            let greater = lanes.op(Vpmaxud, &[a, b]);
            return lanes.pure(IcmpEq, &[greater, a]);
        }
        _ => float_comparison(op)?,
    };
    let result = lanes.with(instruction, &[a, b], immediate);
    Some(if matches!(instruction, Vcmppd | Vpcmpeqq | Vpcmpgtq) { lanes.low(result) } else { result })
}

fn integer(lanes: &mut Lanes, op: Op, a: Group, b: Group) -> Option<Group> {
    Some(match op {
        Lmul => {
            let [a_high, b_high] = [a, b].map(|side| lanes.with(Vpsrlq, &[side], 32));
            let crossed = [lanes.op(Vpmuludq, &[a_high, b]), lanes.op(Vpmuludq, &[a, b_high])];
            let crossed = lanes.op(Vpaddq, &crossed);
            let parts = [lanes.with(Vpsllq, &[crossed], 32), lanes.op(Vpmuludq, &[a, b])];
            lanes.op(Vpaddq, &parts)
        }
        Lsar => {
            let (count, sign) = (wide_count(lanes, b), lanes.long(SIGN));
            let [shifted, sign] = [a, sign].map(|side| lanes.op(Vpsrlvq, &[side, count]));
            let flipped = lanes.op(Vpxor, &[shifted, sign]);
            lanes.op(Vpsubq, &[flipped, sign])
        }
        // The exponent of a number and a half, which an `f64` holds exactly.
        Clz => {
            let exact = lanes.known(CvtF64U32, &[a]);
            let positive = lanes.known_with(Dadd, exact, 0.5f64.to_bits());
            let exponent = lanes.with(Vpsrlq, &[positive], 52);
            let sides = [lanes.word(1023 + 31), lanes.low(exponent)];
            lanes.op(Vpsubd, &sides)
        }
        _ => return None,
    })
}

fn convert(lanes: &mut Lanes, op: Op, a: Group) -> Option<Group> {
    Some(match op {
        CvtF64U32 => {
            let wide = widen(lanes, Vpmovzxdq, a);
            let shifted = lanes.known_with(Lor, wide, TWO_TO_52);
            lanes.known_with(Dsub, shifted, TWO_TO_52)
        }
        CvtF64I64 | CvtF64U64 => {
            let (high, low) = (lanes.high(a), lanes.low(a));
            let high = lanes.known(if op == CvtF64I64 { CvtF64I32 } else { CvtF64U32 }, &[high]);
            let operands = [high, lanes.long(2f64.powi(32).to_bits()), lanes.known(CvtF64U32, &[low])];
            lanes.known(Dma, &operands)
        }
        // Both halves are exact, so only their sum is rounded.
        CvtF32U32 => {
            let halves = [lanes.known_with(Shr, a, 16), lanes.known_with(Op::And, a, 0xFFFF)];
            let [high, low] = halves.map(|half| lanes.op(Vcvtdq2ps, &[half]));
            let scale = lanes.word(65536f32.to_bits().into());
            lanes.known(Fma, &[high, scale, low])
        }
        CvtU32F32 | CvtU32F64 => {
            let wide = if op == CvtU32F32 { widen(lanes, Vcvtps2pd, a) } else { a };
            let [least, greatest] = [0, f64::from(u32::MAX).to_bits()].map(|bits| lanes.long(bits));
            let natural = lanes.op(Vmaxpd, &[wide, least]);
            let limited = lanes.op(Vminpd, &[natural, greatest]);
            let whole = lanes.with(Vroundpd, &[limited], TOWARD_ZERO);
            let shifted = lanes.known_with(Dadd, whole, TWO_TO_52);
            lanes.low(shifted)
        }
        // The instruction gives the least integer for whatever is out of range.
        CvtI64F32 | CvtI64F64 | CvtU64F32 | CvtU64F64 => {
            let from_single = matches!(op, CvtI64F32 | CvtU64F32);
            let raw = if from_single { lanes.op(Vcvttps2dq, &[a]) } else { narrow(lanes, Vcvttpd2dq, a) };
            let is_signed = matches!(op, CvtI64F32 | CvtI64F64);
            lanes.doubtful = Some(if is_signed { lanes.known_with(IcmpEq, raw, NARROW_SIGN) } else { raw }[0]);
            widen(lanes, Vpmovsxdq, raw)
        }
        CvtF32F16 => {
            let halves = compress(lanes.code, a[0], 2);
            lanes.op(Vcvtph2ps, &[[halves; 2]])
        }
        _ => return None,
    })
}
