//! Instructions in terms of others, with the same bits.

use wave_isa::Op::{self, *};

use super::{Group, Lanes, NARROW_SIGN, SIGN};
use crate::machine::{Class, Code};

impl Lanes<'_> {
    pub(super) fn recipe(&mut self, op: Op, args: &[Group]) -> Option<Group> {
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        Some(match op {
            Fma | Dma => self.each(Class::Vector, Code::MultiplyAdd(op == Dma), args),
            Not | Lnot | Pnot => self.known_with(Lxor, a, u64::MAX),
            Ineg | Lneg => {
                let zero = self.word(0);
                self.known(if op == Ineg { Isub } else { Lsub }, &[zero, a])
            }
            Fneg => self.known_with(Xor, a, NARROW_SIGN),
            Fabs => self.known_with(And, a, NARROW_SIGN - 1),
            Dneg => self.known_with(Lxor, a, SIGN),
            Dabs => self.known_with(Land, a, SIGN - 1),
            FastDiv => self.known(Fdiv, args),
            FastSqrt => self.known(Fsqrt, args),
            FastRsqrt => {
                let operands = [self.word(1f32.to_bits().into()), self.known(Fsqrt, args)];
                self.known(Fdiv, &operands)
            }
            CvtF32I64 | CvtF32U64 => {
                let low = self.low(a);
                let again = self.known(if op == CvtF32I64 { CvtI64I32 } else { CvtI64U32 }, &[low]);
                self.doubtful = Some(self.known(LcmpNe, &[a, again])[0]);
                self.known(if op == CvtF32I64 { CvtF32I32 } else { CvtF32U32 }, &[low])
            }
            CvtI64F32 | CvtU64F32 => {
                let wide = self.known(CvtF64F32, args);
                self.known(if op == CvtI64F32 { CvtI64F64 } else { CvtU64F64 }, &[wide])
            }
            _ => return self.comparison(op, a, b).or_else(|| self.integer(op, a, b)).or_else(|| self.on_bits(op, a)),
        })
    }

    fn comparison(&mut self, op: Op, a: Group, b: Group) -> Option<Group> {
        let (other, is_mirrored) = match op {
            IcmpLt => (IcmpGt, true),
            UcmpLt => (UcmpGt, true),
            LcmpLt => (LcmpGt, true),
            UlcmpLt => (UlcmpGt, true),
            FcmpLt => (FcmpGt, true),
            DcmpLt => (DcmpGt, true),
            IcmpLe => (IcmpGe, true),
            UcmpLe => (UcmpGe, true),
            LcmpLe => (LcmpGe, true),
            UlcmpLe => (UlcmpGe, true),
            FcmpLe => (FcmpGe, true),
            DcmpLe => (DcmpGe, true),
            IcmpNe => (IcmpEq, false),
            LcmpNe => (LcmpEq, false),
            FcmpNe => (FcmpEq, false),
            DcmpNe => (DcmpEq, false),
            FcmpUnord => (FcmpOrd, false),
            DcmpUnord => (DcmpOrd, false),
            IcmpGe => (IcmpLt, false),
            UcmpGt => (UcmpLe, false),
            LcmpGe => (LcmpLt, false),
            UlcmpGe => (UlcmpLt, false),
            FcmpOrd | DcmpOrd => {
                let sides = [a, b].map(|side| self.known(if op == FcmpOrd { FcmpEq } else { DcmpEq }, &[side, side]));
                return self.pure(Pand, &sides);
            }
            _ => return None,
        };
        if is_mirrored {
            return self.pure(other, &[b, a]);
        }
        let opposite = self.known(other, &[a, b]);
        self.pure(Pnot, &[opposite])
    }

    fn integer(&mut self, op: Op, a: Group, b: Group) -> Option<Group> {
        Some(match op {
            // A quotient of 32-bit integers is never so near a whole number that an `f64` rounds it there.
            Idiv | Udiv => {
                let sides = [a, b].map(|side| self.known(if op == Idiv { CvtF64I32 } else { CvtF64U32 }, &[side]));
                let quotient = self.known(Ddiv, &sides);
                self.known(if op == Idiv { CvtI32F64 } else { CvtU32F64 }, &[quotient])
            }
            Imod | Umod => {
                let quotient = self.known(if op == Imod { Idiv } else { Udiv }, &[a, b]);
                let product = self.known(Imul, &[quotient, b]);
                self.known(Isub, &[a, product])
            }
            Ldiv | Lmod | Uldiv | Ulmod => {
                let (either, sides) = (self.known(Lor, &[a, b]), [self.low(a), self.low(b)]);
                let high = self.high(either);
                self.doubtful = Some(self.known_with(IcmpNe, high, 0)[0]);
                let narrow = self.known(if matches!(op, Ldiv | Uldiv) { Udiv } else { Umod }, &sides);
                self.known(CvtI64U32, &[narrow])
            }
            Lmul => {
                let (lows, highs) = ([self.low(a), self.low(b)], [self.high(a), self.high(b)]);
                let mut high = self.known(ImulHi, &lows);
                for sides in [[lows[0], highs[1]], [highs[0], lows[1]]] {
                    let crossed = self.known(Imul, &sides);
                    high = self.known(Iadd, &[high, crossed]);
                }
                let low = self.known(Imul, &lows);
                self.pack(low, high)
            }
            Lmin | Lmax | Ulmin | Ulmax => {
                let is_greater = self.known(if matches!(op, Lmin | Lmax) { LcmpGt } else { UlcmpGt }, &[a, b]);
                let (first, second) = if matches!(op, Lmax | Ulmax) { (a, b) } else { (b, a) };
                self.select(true, is_greater, first, second)
            }
            Labs => {
                let negated = self.known(Lneg, &[a]);
                self.known(Lmax, &[a, negated])
            }
            _ => return None,
        })
    }

    fn on_bits(&mut self, op: Op, a: Group) -> Option<Group> {
        Some(match op {
            // Fields of 1, 2, 4, 8 and 16 bits are added to their neighbours, or trade places with them.
            Bitcount | Bitrev => (0..5).fold(a, |fields, level| {
                let (width, lower) = (1 << level, u64::from(u32::MAX) / ((1 << (1 << level)) + 1));
                let (even, shifted) = (self.known_with(And, fields, lower), self.known_with(Shr, fields, width));
                let odd = self.known_with(And, shifted, lower);
                let even = if op == Bitrev { self.known_with(Shl, even, width) } else { even };
                self.known(Iadd, &[even, odd])
            }),
            Lbitcount => {
                let counts = [self.low(a), self.high(a)].map(|half| self.known(Bitcount, &[half]));
                self.known(Iadd, &counts)
            }
            Lclz => {
                let [low, high] = [self.low(a), self.high(a)].map(|half| self.known(Clz, &[half]));
                let (is_short, total) = (self.known_with(IcmpEq, high, 32), self.known(Iadd, &[low, high]));
                self.select(false, is_short, total, high)
            }
            _ => return None,
        })
    }
}
