//! Which lane and register holds each element of a matrix instruction's operands, by vendor.

use wave_ir::abi::Units;
use wave_isa::DType;

use self::Bit::{K, M, N, Same};

/// One bit of a coordinate in `D[m, n] = C[m, n] + Σ A[m, k] × B[n, k]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bit {
    M(u8),
    N(u8),
    K(u8),
    /// Lanes that differ here must hold the same elements.
    Same,
}

/// What each bit of the lane's number stands for, and each bit of an element's position in that lane.
#[derive(Debug)]
pub(crate) struct Fragment {
    pub lanes: &'static [Bit],
    pub elements: &'static [Bit],
}

/// One matrix instruction.
#[derive(Debug)]
pub(crate) struct Unit {
    /// The bits of m, n and k.
    pub bits: [u8; 3],
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
}

const NVIDIA_A: &[Bit] = &[K(1), K(2), M(0), M(1), M(2)];
const NVIDIA_B: &[Bit] = &[K(1), K(2), N(0), N(1), N(2)];
const NVIDIA_C: Fragment = Fragment { lanes: &[N(1), N(2), M(0), M(1), M(2)], elements: &[N(0), M(3)] };

/// `mma.sync.m16n8k8`.
static TURING: Unit = Unit {
    bits: [4, 3, 3],
    a: Fragment { lanes: NVIDIA_A, elements: &[K(0), M(3)] },
    b: Fragment { lanes: NVIDIA_B, elements: &[K(0)] },
    c: NVIDIA_C,
};

/// `mma.sync.m16n8k16`. Each wave's share of `wgmma` is a row of these.
static AMPERE: Unit = Unit {
    bits: [4, 3, 4],
    a: Fragment { lanes: NVIDIA_A, elements: &[K(0), M(3), K(3)] },
    b: Fragment { lanes: NVIDIA_B, elements: &[K(0), K(3)] },
    c: NVIDIA_C,
};

/// `mma.sync.m16n8k8` on `f64`. Before sm_90 it is four of `m8n8k4`.
static DOUBLE: Unit = Unit {
    bits: [4, 3, 3],
    a: Fragment { lanes: &[K(0), K(1), M(0), M(1), M(2)], elements: &[M(3), K(2)] },
    b: Fragment { lanes: &[K(0), K(1), N(0), N(1), N(2)], elements: &[K(2)] },
    c: NVIDIA_C,
};

/// `v_mfma_f32_16x16x16`.
static CDNA: Unit = Unit {
    bits: [4, 4, 4],
    a: Fragment { lanes: &[M(0), M(1), M(2), M(3), K(2), K(3)], elements: &[K(0), K(1)] },
    b: Fragment { lanes: &[N(0), N(1), N(2), N(3), K(2), K(3)], elements: &[K(0), K(1)] },
    c: Fragment { lanes: &[N(0), N(1), N(2), N(3), M(2), M(3)], elements: &[M(0), M(1)] },
};

/// `v_wmma_f32_16x16x16`.
static RDNA3: Unit = Unit {
    bits: [4, 4, 4],
    a: Fragment { lanes: &[M(0), M(1), M(2), M(3), Same], elements: &[K(0), K(1), K(2), K(3)] },
    b: Fragment { lanes: &[N(0), N(1), N(2), N(3), Same], elements: &[K(0), K(1), K(2), K(3)] },
    c: Fragment { lanes: &[N(0), N(1), N(2), N(3), M(0)], elements: &[M(1), M(2), M(3)] },
};

/// `simdgroup_multiply_accumulate` on 8×8 matrices, whose right operand has k as its rows.
static APPLE: Unit = Unit {
    bits: [3, 3, 3],
    a: Fragment { lanes: &[K(1), M(0), M(1), K(2), M(2)], elements: &[K(0)] },
    b: Fragment { lanes: &[N(1), K(0), K(1), N(2), K(2)], elements: &[N(0)] },
    c: Fragment { lanes: &[N(1), M(0), M(1), N(2), M(2)], elements: &[N(0)] },
};

impl Unit {
    /// The instruction that multiplies elements of this type, if there is one.
    pub fn of(units: Units, element: DType) -> Option<&'static Self> {
        match (units, element) {
            (Units::Turing, DType::F16) => Some(&TURING),
            (Units::Ampere | Units::Hopper, DType::F16 | DType::BF16) => Some(&AMPERE),
            (Units::Ampere, DType::F64) => Some(&DOUBLE),
            (Units::Cdna, DType::F16 | DType::BF16) => Some(&CDNA),
            (Units::Rdna3, DType::F16 | DType::BF16) => Some(&RDNA3),
            (Units::Apple, DType::F16 | DType::BF16) => Some(&APPLE),
            _ => None,
        }
    }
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
    fn fragments_of_doubles_follow_the_ptx_manual() {
        for (lane, i) in (0..32).flat_map(|lane| (0..4).map(move |i| (lane, i))) {
            let (group, member) = (lane / 4, lane % 4);
            assert_eq!(coordinates(&DOUBLE.a, lane, i), [group + 8 * (i % 2), 0, member + 4 * (i / 2)]);
            assert_eq!(coordinates(&DOUBLE.b, lane, i % 2), [0, group, member + 4 * (i % 2)]);
            assert_eq!(coordinates(&DOUBLE.c, lane, i), [group + 8 * (i / 2), 2 * member + i % 2, 0]);
        }
    }
}
