//! Strides and extents, which may be known only at launch.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};

use super::Index;
use super::Operator::*;
use super::fraction::gcd;

/// A product of unknowns, in the order of their fingerprints.
type Monomial = Vec<Index>;

/// A polynomial in sizes. Its unknowns are symbols that are [sizes](super::Symbol::is_size), and what is no polynomial
/// in those, such as a quotient. Coefficients wrap, which keeps their low bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// The greatest first. No coefficient is zero.
    terms: Vec<(Monomial, i128)>,
    constant: i128,
}

/// An order that multiplying keeps, as long division needs.
fn order(a: &Monomial, b: &Monomial) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.iter().map(Index::fingerprint).cmp(b.iter().map(Index::fingerprint)))
}

/// What is left of a product without some of its factors, if it has them all.
fn without(whole: &Monomial, factors: &Monomial) -> Option<Monomial> {
    let mut rest = whole.clone();
    for factor in factors {
        rest.remove(rest.iter().position(|each| each == factor)?);
    }
    Some(rest)
}

impl From<i128> for Size {
    fn from(constant: i128) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl Size {
    /// An index that holds only numbers and sizes, multiplied out.
    pub fn of(index: &Index) -> Option<Self> {
        if let Some(number) = index.number() {
            return Some(number.into());
        }
        index.is_size().then(|| {
            index.map(|part, operands: &[Self]| match (part.number(), part.operator(), operands) {
                (Some(number), ..) => number.into(),
                (_, Some(Add), [a, b]) => a + b,
                (_, Some(Subtract), [a, b]) => a - b,
                (_, Some(Multiply), [a, b]) => a * b,
                _ => Self::unknown(part.clone()),
            })
        })
    }

    fn unknown(index: Index) -> Self {
        index.number().map_or_else(|| Self { terms: vec![(vec![index], 1)], constant: 0 }, Self::from)
    }

    fn collected(terms: impl IntoIterator<Item = (Monomial, i128)>) -> Self {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_by(|a, b| order(&b.0, &a.0));
        terms.dedup_by(|later, earlier| {
            earlier.1 = earlier.1.wrapping_add(if later.0 == earlier.0 { later.1 } else { 0 });
            later.0 == earlier.0
        });
        let constant = terms.pop_if(|(monomial, _)| monomial.is_empty()).map_or(0, |(_, constant)| constant);
        terms.retain(|&(_, coefficient)| coefficient != 0);
        Self { terms, constant }
    }

    fn all_terms(&self) -> impl Iterator<Item = (Monomial, i128)> + '_ {
        self.terms.iter().cloned().chain((self.constant != 0).then(|| (Vec::new(), self.constant)))
    }

    /// Its value, if it is a constant.
    pub fn number(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// It as an index, which is the same for equal polynomials.
    pub fn index(&self) -> Index {
        self.all_terms().fold(0.into(), |total: Index, (monomial, coefficient)| {
            let product = monomial.iter().fold(Index::from(1), |product, factor| product * factor);
            match coefficient.checked_neg() {
                Some(size @ 1..) if total.number().is_none() => total - product * size,
                _ => total + product * coefficient,
            }
        })
    }

    /// Puts sizes in the order that they have when their unknowns are large.
    pub fn rank(&self) -> (isize, i128) {
        let leading = |(monomial, coefficient): &(Monomial, i128)| {
            (monomial.len() as isize * coefficient.signum() as isize, *coefficient)
        };
        self.terms.first().map_or((0, self.constant), leading)
    }

    /// Whether the least values of its unknowns show that it is never negative.
    pub fn is_natural(&self) -> bool {
        if self.terms.is_empty() {
            return self.constant >= 0;
        }
        // Each unknown is counted from its least value.
        let shifted = self.all_terms().try_fold(Self::default(), |total, (monomial, coefficient)| {
            let product = monomial.into_iter().try_fold(Self::from(coefficient), |product, factor| {
                let least = Some(factor.bounds().0).filter(|least| least.abs() < 1 << 32)?;
                Some(&product * &(&Self::unknown(factor) + &least.into()))
            });
            Some(&total + &product?)
        });
        shifted.is_some_and(|shifted| shifted.all_terms().all(|(_, coefficient)| coefficient >= 0))
    }

    /// Whether it is known to be less than another.
    pub fn is_below(&self, other: &Self) -> bool {
        (&(other - self) - &1.into()).is_natural()
    }

    /// `q` and `r`, where it is `q * divisor + r`. The divisor is positive.
    pub fn divide(&self, divisor: &Self) -> (Self, Self) {
        let (mut quotient, mut rest) = (Self::default(), self.clone());
        let Some((leading, scale)) = divisor.all_terms().next() else { return (quotient, rest) };
        let step = |rest: &Self| {
            let multiples = rest.terms.iter().filter(|(_, coefficient)| coefficient % scale == 0);
            multiples
                .filter_map(|(monomial, coefficient)| Some((without(monomial, &leading)?, coefficient / scale)))
                .next()
        };
        while let Some(term) = step(&rest) {
            let term = Self::collected([term]);
            (quotient, rest) = (&quotient + &term, &rest - &(&term * divisor));
        }
        if leading.is_empty() {
            quotient.constant += rest.constant.div_euclid(scale);
            rest.constant = rest.constant.rem_euclid(scale);
        }
        (quotient, rest)
    }

    /// The quotient, if it leaves nothing over.
    pub fn exact_quotient(&self, divisor: &Self) -> Option<Self> {
        let (quotient, rest) = self.divide(divisor);
        (rest.number() == Some(0)).then_some(quotient)
    }

    /// `self // divisor`, for a positive divisor.
    pub fn floor_quotient(&self, divisor: &Self) -> Self {
        let (quotient, rest) = self.divide(divisor);
        let more = match () {
            () if rest.is_natural() && rest.is_below(divisor) => 0.into(),
            () if rest.is_below(&0.into()) && (&rest + divisor).is_natural() => (-1).into(),
            () => Self::unknown(rest.index().with(FloorDivide, divisor.index())),
        };
        &quotient + &more
    }

    /// A common factor: the greatest, unless they share only a part of a sum. The other is positive.
    pub fn common_factor(&self, other: &Self) -> Self {
        let [(own, own_rest), (theirs, their_rest)] = [self, other].map(|size| {
            let factor = size.all_terms().reduce(common_term).unwrap_or((Vec::new(), 1));
            let rest = size.divide(&Self::collected([(factor.0.clone(), factor.1.abs())])).0;
            (factor, rest)
        });
        let shared = Self::collected([common_term(own, theirs)]);
        let whole = if own_rest == their_rest || own_rest == -&their_rest { &shared * &their_rest } else { shared };
        if Self::default().is_below(&whole) { whole } else { 1.into() }
    }

    /// The lesser or the greater of two.
    pub(super) fn extreme(&self, other: &Self, is_max: bool) -> Self {
        match ((other - self).is_natural(), (self - other).is_natural()) {
            (false, false) => Self::unknown(self.index().with(if is_max { Max } else { Min }, other.index())),
            (is_less, _) => if is_less == is_max { other } else { self }.clone(),
        }
    }
}

fn common_term((a, x): (Monomial, i128), (mut b, y): (Monomial, i128)) -> (Monomial, i128) {
    let is_shared = |factor: &Index| b.iter().position(|each| each == factor).map(|at| b.remove(at)).is_some();
    (a.into_iter().filter(is_shared).collect(), gcd(x.abs(), y.abs()))
}

impl Add for &Size {
    type Output = Size;

    fn add(self, other: Self) -> Size {
        match (self.number(), other.number()) {
            (Some(a), Some(b)) => a.wrapping_add(b).into(),
            _ => Size::collected(self.all_terms().chain(other.all_terms())),
        }
    }
}

impl Neg for &Size {
    type Output = Size;

    fn neg(self) -> Size {
        self * &Size::from(-1)
    }
}

impl Sub for &Size {
    type Output = Size;

    fn sub(self, other: Self) -> Size {
        self + &-other
    }
}

impl Mul for &Size {
    type Output = Size;

    fn mul(self, other: Self) -> Size {
        if let (Some(a), Some(b)) = (self.number(), other.number()) {
            return a.wrapping_mul(b).into();
        }
        Size::collected(self.all_terms().flat_map(|(a, x)| {
            other.all_terms().map(move |(mut product, y)| {
                product.extend(a.iter().cloned());
                product.sort_by_key(Index::fingerprint);
                (product, x.wrapping_mul(y))
            })
        }))
    }
}
