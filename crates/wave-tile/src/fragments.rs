//! Which lane and register holds each element of a matrix instruction's operands, by vendor.

use wave_ir::abi::Bit::{self, K, M, N, Same};
use wave_ir::abi::{Fragment, MatrixShape, MatrixUnit, Units};
use wave_isa::DType;

/// The bits of m, n and k, and then A, B and C.
type Fragments = ([u8; 3], [Fragment; 3]);

const fn fragment(lanes: &'static [Bit], elements: &'static [Bit]) -> Fragment {
    Fragment { lanes, elements }
}

const fn unit((bits, [a, b, sums]): Fragments, operand: DType) -> MatrixUnit {
    let accumulator = match operand {
        DType::F64 => DType::F64,
        _ if operand.is_float() => DType::F32,
        _ => DType::I32,
    };
    MatrixUnit { shape: MatrixShape { operand, accumulator, bits }, operands: [Some(a), Some(b)], sums }
}

const fn for_halves(fragments: Fragments) -> [MatrixUnit; 2] {
    [unit(fragments, DType::F16), unit(fragments, DType::BF16)]
}

/// Integers come first, for the devices that have only those.
const fn for_bytes(each: Fragments) -> [MatrixUnit; 4] {
    [unit(each, DType::I8), unit(each, DType::U8), unit(each, DType::F8E4M3), unit(each, DType::F8E5M2)]
}

const NVIDIA_A: &[Bit] = &[K(1), K(2), M(0), M(1), M(2)];
const NVIDIA_B: &[Bit] = &[K(1), K(2), N(0), N(1), N(2)];
const NVIDIA_C: Fragment = fragment(&[N(1), N(2), M(0), M(1), M(2)], &[N(0), M(3)]);

/// `mma.sync.m16n8k8`.
const TURING: Fragments = ([4, 3, 3], [fragment(NVIDIA_A, &[K(0), M(3)]), fragment(NVIDIA_B, &[K(0)]), NVIDIA_C]);

/// `mma.sync.m16n8k16`. Each wave's share of `wgmma` is a row of these.
const AMPERE: Fragments =
    ([4, 3, 4], [fragment(NVIDIA_A, &[K(0), M(3), K(3)]), fragment(NVIDIA_B, &[K(0), K(3)]), NVIDIA_C]);

/// `mma.sync.m16n8k32` on 8-bit elements, and a wave's share of `wgmma`. On sm_75 it is four of `m8n8k16`.
const BYTES: Fragments = (
    [4, 3, 5],
    [
        fragment(&[K(2), K(3), M(0), M(1), M(2)], &[K(0), K(1), M(3), K(4)]),
        fragment(&[K(2), K(3), N(0), N(1), N(2)], &[K(0), K(1), K(4)]),
        NVIDIA_C,
    ],
);

/// `mma.sync.m16n8k8` on `f64`. Before sm_90 it is four of `m8n8k4`.
const DOUBLE: Fragments = (
    [4, 3, 3],
    [
        fragment(&[K(0), K(1), M(0), M(1), M(2)], &[M(3), K(2)]),
        fragment(&[K(0), K(1), N(0), N(1), N(2)], &[K(2)]),
        NVIDIA_C,
    ],
);

/// `v_mfma_f32_16x16x16`.
const CDNA: Fragments = (
    [4, 4, 4],
    [
        fragment(&[M(0), M(1), M(2), M(3), K(2), K(3)], &[K(0), K(1)]),
        fragment(&[N(0), N(1), N(2), N(3), K(2), K(3)], &[K(0), K(1)]),
        fragment(&[N(0), N(1), N(2), N(3), M(2), M(3)], &[M(0), M(1)]),
    ],
);

/// `v_mfma_i32_16x16x32_i8`. On CDNA 2 it is two of `16x16x16`.
const CDNA_BYTES: Fragments = (
    [4, 4, 5],
    [
        fragment(&[M(0), M(1), M(2), M(3), K(3), K(4)], &[K(0), K(1), K(2)]),
        fragment(&[N(0), N(1), N(2), N(3), K(3), K(4)], &[K(0), K(1), K(2)]),
        CDNA.1[2],
    ],
);

/// `v_wmma_f32_16x16x16`, and its twins on bytes.
const RDNA3: Fragments = (
    [4, 4, 4],
    [
        fragment(&[M(0), M(1), M(2), M(3), Same], &[K(0), K(1), K(2), K(3)]),
        fragment(&[N(0), N(1), N(2), N(3), Same], &[K(0), K(1), K(2), K(3)]),
        fragment(&[N(0), N(1), N(2), N(3), M(0)], &[M(1), M(2), M(3)]),
    ],
);

/// The same on RDNA 4. AMD's manual swaps bits 2 and 3 of k in both operands, which gives the same sum.
const RDNA4: Fragments = (
    [4, 4, 4],
    [
        fragment(&[M(0), M(1), M(2), M(3), K(3)], &[K(0), K(1), K(2)]),
        fragment(&[N(0), N(1), N(2), N(3), K(3)], &[K(0), K(1), K(2)]),
        fragment(&[N(0), N(1), N(2), N(3), M(3)], &[M(0), M(1), M(2)]),
    ],
);

/// `simdgroup_multiply_accumulate` on 8×8 matrices, whose right operand has k as its rows.
const APPLE: Fragments = (
    [3, 3, 3],
    [
        fragment(&[K(1), M(0), M(1), K(2), M(2)], &[K(0)]),
        fragment(&[N(1), K(0), K(1), N(2), K(2)], &[N(0)]),
        fragment(&[N(1), M(0), M(1), N(2), M(2)], &[N(0)]),
    ],
);

/// The instruction that multiplies elements of one type into sums of another, if there is one. For 8-bit floats it may
/// be that of `f16`, which holds them exactly.
pub(crate) fn unit_for(units: Units, operand: DType, accumulator: DType) -> Option<&'static MatrixUnit> {
    let all: &'static [MatrixUnit] = match units {
        Units::Turing => &const { [unit(TURING, DType::F16)] },
        Units::Ampere | Units::Ada => {
            &const { [unit(AMPERE, DType::F16), unit(AMPERE, DType::BF16), unit(DOUBLE, DType::F64)] }
        }
        Units::Hopper => &const { for_halves(AMPERE) },
        Units::Cdna => &const { for_halves(CDNA) },
        Units::Rdna3 => &const { for_halves(RDNA3) },
        Units::Rdna4 => &const { for_halves(RDNA4) },
        Units::Apple => &const { for_halves(APPLE) },
        Units::Cooperative(measured) => measured,
    };
    let (bytes, count): (&'static [MatrixUnit], _) = match units {
        Units::Turing | Units::Ampere => (&const { for_bytes(BYTES) }, 2),
        Units::Ada | Units::Hopper => (&const { for_bytes(BYTES) }, 4),
        Units::Cdna => (&const { for_bytes(CDNA_BYTES) }, 1),
        Units::Rdna3 => (&const { for_bytes(RDNA3) }, 2),
        Units::Rdna4 => (&const { for_bytes(RDNA4) }, 4),
        Units::Apple | Units::Cooperative(_) => (&[], 0),
    };
    let find = |operand: DType| {
        all.iter()
            .chain(&bytes[..count])
            .find(|unit| (unit.shape.operand, unit.shape.accumulator) == (operand, accumulator))
    };
    find(operand).or_else(|| find(DType::F16).filter(|_| operand.is_float8()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The m, n and k of one element of one lane.
    fn coordinates(fragment: &Fragment, lane: usize, element: usize) -> [usize; 3] {
        let mut found = [0; 3];
        for (bits, number) in [(fragment.lanes, lane), (fragment.elements, element)] {
            for (at, bit) in bits.iter().enumerate() {
                match *bit {
                    M(to) => found[0] |= (number >> at & 1) << to,
                    N(to) => found[1] |= (number >> at & 1) << to,
                    K(to) => found[2] |= (number >> at & 1) << to,
                    Same => {}
                }
            }
        }
        found
    }

    #[test]
    fn fragments_of_bytes_follow_the_ptx_manual() {
        let (_, [a, b, _]) = BYTES;
        for (lane, i) in (0..32).flat_map(|lane| (0..16).map(move |i| (lane, i))) {
            let (group, k) = (lane / 4, 4 * (lane % 4) + i % 4);
            assert_eq!(coordinates(&a, lane, i), [group + 8 * (i / 4 % 2), 0, k + 16 * (i / 8)]);
            assert_eq!(coordinates(&b, lane, i % 8), [0, group, k + 16 * (i / 4 % 2)]);
        }
    }

    #[test]
    fn fragments_of_doubles_follow_the_ptx_manual() {
        let (_, [a, b, c]) = DOUBLE;
        for (lane, i) in (0..32).flat_map(|lane| (0..4).map(move |i| (lane, i))) {
            let (group, member) = (lane / 4, lane % 4);
            assert_eq!(coordinates(&a, lane, i), [group + 8 * (i % 2), 0, member + 4 * (i / 2)]);
            assert_eq!(coordinates(&b, lane, i % 2), [0, group, member + 4 * (i % 2)]);
            assert_eq!(coordinates(&c, lane, i), [group + 8 * (i / 2), 2 * member + i % 2, 0]);
        }
    }
}
