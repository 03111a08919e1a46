//! Division and square root from the device's estimates and a fused `fma`: nearly always correctly rounded, and
//! able to tell when.

use wave_isa::Op::*;

use super::term::Term;

/// What the quick paths may assume of a float type.
struct Bounds {
    /// Well above the relative error of an estimate, which Vulkan keeps within 5 ULP of an `f32`. For `f64` a Newton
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

/// About 1 / `b`. An `f32` goes by way of the inverse square root, since NVIDIA's division is several times slower.
pub(super) fn inverse(b: Term) -> Term {
    if b.ty().is_wide() {
        let rough = b.like(1.0).binary(&[Ddiv], b);
        return rough.fma((-b).fma(rough, 1.0), rough);
    }
    if let Some(bits) = b.known_bits() {
        return b.like(f64::from(f32::from_bits(bits as u32).recip()));
    }
    let root = b.abs().unary(&[FastRsqrt]);
    ((root * root).bits() | (b.bits() & 0x8000_0000)).cast(b.ty())
}

/// The quotient, and whether it is certain.
pub(super) fn divide<'a>(a: Term<'a>, b: Term<'a>) -> (Term<'a>, Term<'a>) {
    let (bounds, inverse) = (Bounds::of(a), inverse(b));
    let is_reciprocal = a.value == a.like(1.0).value;
    let estimate = if is_reciprocal { inverse } else { a * inverse };
    let (quotient, mut is_right) = bounds.settle(estimate, (-b).fma(estimate, a) * inverse, 1.0);
    // An inverse too small to be normal is zero, which shows in the estimate, or else is still close enough.
    for term in [estimate, b, a].into_iter().take(if is_reciprocal { 2 } else { 3 }) {
        is_right = is_right & term.abs().at_least(bounds.smallest);
    }
    (quotient, is_right)
}

/// The root, and whether it is certain.
pub(super) fn square_root(x: Term) -> (Term, Term) {
    let bounds = Bounds::of(x);
    let inverse = if x.ty().is_wide() {
        let rough = x.like(1.0).binary(&[Ddiv], x.unary(&[Dsqrt]));
        (rough * 0.5).fma((-(x * rough)).fma(rough, 1.0), rough)
    } else {
        x.unary(&[FastRsqrt])
    };
    let estimate = x * inverse;
    let (root, is_right) = bounds.settle(estimate, (-estimate).fma(estimate, x) * inverse, 0.5);
    (root, is_right & x.at_least(bounds.smallest))
}
