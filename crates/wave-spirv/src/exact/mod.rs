//! Spells out each instruction whose result Vulkan does not promise, in ones that it does.

mod soft;
mod term;

use std::cell::RefCell;

use wave_ir::passes::{Pass, Rewriter};
use wave_ir::{Function, Inst, Operation};
use wave_isa::Op::{self, *};
use wave_isa::Type;

use self::term::Term;
use crate::Target;

pub(crate) fn expand(function: &Function, target: &Target) -> Function {
    // A simplifying builder would hoist the slow paths out of their branches.
    Rewriter::new(function, false).run(&mut Exact(target))
}

struct Exact<'t>(&'t Target);

impl Pass for Exact<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let Operation::Pure(op) = inst.operation else { return rewriter.copy(self, inst) };
        let args = rewriter.args(inst);
        let builder = RefCell::new(&mut rewriter.builder);
        let terms: Vec<Term> = args.iter().map(|&value| Term { builder: &builder, value }).collect();
        match self.spell(op, &terms).map(|term| term.value) {
            Some(value) => rewriter.bind(&inst.results, &[value]),
            None => rewriter.copy(self, inst),
        }
    }
}

impl Exact<'_> {
    fn spell<'a>(&self, op: Op, args: &[Term<'a>]) -> Option<Term<'a>> {
        let x = args[0];
        let fuses = self.0.fuses[usize::from(x.ty().is_wide())];
        Some(match op {
            Fma | Dma if !fuses => soft::fma(x, args[1], args[2]),
            Fdiv | Ddiv if !fuses => soft::divide(x, args[1]),
            Fsqrt | Dsqrt if !fuses => soft::square_root(x),
            Fdiv | Ddiv => divide(x, args[1]),
            Fsqrt | Dsqrt => square_root(x),
            Fmin | Dmin | Fmax | Dmax => extremum(op, x, args[1]),
            FcmpOrd | DcmpOrd => !x.binary(&[FcmpUnord, DcmpUnord], args[1]),
            // Drivers form it from exponentials, which overflow.
            FastTanh => x.abs().above(10.0).select(x.below(0.0).select(x.like(-1.0), 1.0), x.unary(&[op])),
            CvtI32F32 | CvtI64F32 | CvtI32F64 | CvtI64F64 => saturate(op, x, true),
            CvtU32F32 | CvtU64F32 | CvtU32F64 | CvtU64F64 => saturate(op, x, false),
            CvtF32F16 if !self.0.converts_f16 => widen_f16(x),
            CvtF16F32 if !self.0.converts_f16 => round_f16(x),
            // Vulkan leaves a remainder undefined if an operand is negative.
            Imod | Lmod => x - x.binary(&[Idiv, Ldiv], args[1]) * args[1],
            LmulHi => x.high_product(args[1]),
            Lclz => x.leading_zeros(),
            Lbitcount => x.low().unary(&[Bitcount]) + x.high().unary(&[Bitcount]),
            _ => return None,
        })
    }
}

/// What the quick paths may assume of a float type.
struct Bounds {
    /// Well above the relative error of an estimate: Vulkan promises 2.5 ULP of an `f32`, and for `f64` a Newton
    /// step squares that.
    error: f64,
    /// From here up, a correction large enough to change the rounding is not subnormal.
    smallest: f64,
}

impl Bounds {
    fn of(x: Term) -> Self {
        let (error, smallest) = if x.ty().is_wide() { (-37, -960) } else { (-18, -96) };
        Self { error: 2f64.powi(error), smallest: 2f64.powi(smallest) }
    }

    /// Rounds `estimate + scale × correction` at both ends of the correction's error. Rounding is monotonic, so if
    /// they agree that is how the true value rounds. They disagree about once in 2^17, and after any overflow or NaN.
    fn settle<'a>(&self, estimate: Term<'a>, correction: Term<'a>, scale: f64) -> (Term<'a>, Term<'a>) {
        let [under, over] = [-self.error, self.error].map(|error| correction.fma(scale * (1.0 + error), estimate));
        (under, under.equals(over))
    }
}

fn divide<'a>(a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let (bounds, one) = (Bounds::of(a), a.like(1.0));
    let mut inverse = one.binary(&[FastDiv, Ddiv], b);
    if a.ty().is_wide() {
        inverse = inverse.fma((-b).fma(inverse, 1.0), inverse);
    }
    let is_reciprocal = a.value == one.value;
    let estimate = if is_reciprocal { inverse } else { a * inverse };
    let (quotient, mut is_right) = bounds.settle(estimate, (-b).fma(estimate, a) * inverse, 1.0);
    for term in [inverse, a, estimate].into_iter().take(if is_reciprocal { 1 } else { 3 }) {
        is_right = is_right & term.abs().at_least(bounds.smallest);
    }
    is_right.branch(|| quotient, || soft::divide(a, b))
}

fn square_root(x: Term) -> Term {
    let bounds = Bounds::of(x);
    let inverse = if x.ty().is_wide() {
        let rough = x.like(1.0).binary(&[Ddiv], x.unary(&[Dsqrt]));
        (rough * 0.5).fma((-(x * rough)).fma(rough, 1.0), rough)
    } else {
        x.unary(&[FastRsqrt])
    };
    let estimate = x * inverse;
    let (root, is_right) = bounds.settle(estimate, (-estimate).fma(estimate, x) * inverse, 0.5);
    (is_right & x.at_least(bounds.smallest)).branch(|| root, || soft::square_root(x))
}

/// Vulkan's own may give either of two zeros.
fn extremum<'a>(op: Op, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let either = a.binary(&[op], b);
    if [a, b].iter().any(|side| side.known_bits().is_some_and(|bits| bits & side.ty().mask() >> 1 != 0)) {
        return either;
    }
    let zero = if matches!(op, Fmin | Dmin) { a.bits() | b.bits() } else { a.bits() & b.bits() };
    a.equals(b).select(zero.cast(a.ty()), either)
}

fn saturate(op: Op, x: Term, is_signed: bool) -> Term {
    let ty = op.result_type().expect("a conversion has a result");
    let greatest = ty.mask() >> u32::from(is_signed);
    let end = 2f64.powi(greatest.count_ones() as i32);
    let (start, least) = if is_signed { (-end, !greatest) } else { (0.0, 0) };
    let converted = (x.above(start) & x.below(end)).select(x, 0.0).unary(&[op]);
    x.at_least(end).select(converted.like(greatest), x.at_most(start).select(converted.like(least), converted))
}

/// The difference between the exponent biases of `f32` and `f16`, in place.
const REBIAS: u64 = (127 - 15) << 23;

fn widen_f16(bits: Term) -> Term {
    let magnitude = bits & 0x7FFF;
    let normal = (magnitude << 13) + magnitude.at_least(0x7C00).select(bits.like(2 * REBIAS), REBIAS);
    let subnormal = (magnitude.unary(&[CvtF32U32]) * 2f64.powi(-24)).bits();
    (magnitude.below(0x400).select(subnormal, normal) | ((bits & 0x8000) << 16)).cast(Type::F32)
}

fn round_f16(x: Term) -> Term {
    let magnitude = x.bits() & 0x7FFF_FFFF;
    let normal = ((magnitude - REBIAS + 0xFFF + ((magnitude >> 13) & 1)) >> 13).min(0x7C00);
    // Beside a half, the last bit of an `f32` is worth the least `f16`, so the addition does the rounding.
    let subnormal = (magnitude.cast(Type::F32) + 0.5).bits() - u64::from(0.5f32.to_bits());
    let number = magnitude.below(REBIAS + (1 << 23)).select(subnormal, normal);
    magnitude.above(0x7F80_0000).select(number.like(0x7E00), number) | ((x.bits() >> 16) & 0x8000)
}
