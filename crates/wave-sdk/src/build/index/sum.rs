//! An index as a sum of multiples, in which strides can be read off and a division can cancel.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Index;
use super::Operator::*;
use super::fraction::gcd;

/// Multiples of distinct terms, and a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    /// Each with its factor, which is not zero.
    pub terms: Vec<(Index, i128)>,
    /// The constant.
    pub offset: i128,
}

/// `whole // below % modulus`.
#[derive(Clone)]
struct Digit {
    whole: Index,
    below: i128,
    modulus: Option<i128>,
}

/// The operands of which an index is a sum of multiples, with their factors.
fn addends(index: &Index) -> (&[Index], [i128; 2]) {
    match (index.operator(), index.operands()) {
        (Some(Add), both) => (both, [1, 1]),
        (Some(Subtract), both) => (both, [1, -1]),
        (Some(Multiply), [a, b]) if let Some(factor) = b.number() => (std::slice::from_ref(a), [factor, 0]),
        (Some(Multiply), [a, b]) if let Some(factor) = a.number() => (std::slice::from_ref(b), [factor, 0]),
        _ => (&[], [0, 0]),
    }
}

impl Sum {
    /// The sum of some multiples and a constant, with like terms collected in the order in which they first appear.
    pub fn of<'a>(multiples: impl IntoIterator<Item = (&'a Index, i128)>, offset: i128) -> Self {
        let (mut sum, mut positions) = (Self { terms: Vec::new(), offset }, FxHashMap::default());
        for (index, factor) in multiples {
            let parts = index.walk(|part| addends(part).0);
            // Each part is reached once, with all that its users bring. Factors wrap, which keeps their low bits.
            let mut factors = FxHashMap::from_iter([(index, factor)]);
            for part in parts.iter().rev() {
                let ((operands, scales), factor) = (addends(part), factors[part]);
                for (operand, scale) in operands.iter().zip(scales) {
                    let total = factors.entry(operand).or_insert(0);
                    *total = total.wrapping_add(factor.wrapping_mul(scale));
                }
            }
            for part in parts.into_iter().filter(|part| addends(part).0.is_empty()) {
                let (total, factor) = match part.number() {
                    Some(number) => (&mut sum.offset, number.wrapping_mul(factors[part])),
                    None => {
                        let at = *positions.entry(part).or_insert(sum.terms.len());
                        if at == sum.terms.len() {
                            sum.terms.push((part.clone(), 0));
                        }
                        (&mut sum.terms[at].1, factors[part])
                    }
                };
                *total = total.wrapping_add(factor);
            }
        }
        sum.terms.retain(|&(_, factor)| factor != 0);
        sum
    }

    /// The index that it stands for.
    pub fn total(&self) -> Index {
        let constant = (Index::from(1), self.offset);
        self.terms.iter().chain([&constant]).fold(0.into(), |total: Index, (term, factor)| match factor.checked_neg() {
            Some(size @ 1..) => total - term * size,
            _ => total + term * *factor,
        })
    }

    /// The total in one form for equal addresses: digits of one number are joined, and greater factors come first. It
    /// takes the arithmetic to be exact.
    pub fn normal(mut self) -> Index {
        let digits: Vec<_> =
            self.terms.iter().enumerate().filter_map(|(at, (term, _))| Some((at, Digit::of(term)?))).collect();
        for ((low, lower), (high, upper)) in
            digits.iter().flat_map(|lower| digits.iter().map(move |upper| (lower, upper)))
        {
            let (Some(modulus), factor) = (lower.modulus, self.terms[*low].1) else { continue };
            if upper.whole == lower.whole
                && (upper.below, self.terms[*high].1) == (lower.below * modulus, factor * modulus)
            {
                let joined = lower.whole.quotient(lower.below);
                let joined = upper.modulus.map_or(joined.clone(), |above| joined.remainder(modulus * above));
                let others = self.terms.iter().enumerate().filter(|(at, _)| at != low && at != high);
                let others = others.map(|(_, (term, factor))| (term, *factor));
                return Self::of(others.chain([(&joined, factor)]), self.offset).normal();
            }
        }
        self.terms.sort_by_key(|(term, factor)| (Reverse(*factor), term.tags(), term.fingerprint()));
        self.total()
    }

    /// `q` and `r`, where it is `q * divisor + r`, and no factor of `r` is a multiple of the divisor.
    fn split(&self, divisor: i128) -> [Index; 2] {
        let (whole, rest): (Vec<_>, _) = self.terms.iter().cloned().partition(|(_, factor)| factor % divisor == 0);
        let terms = whole.into_iter().map(|(term, factor)| (term, factor / divisor)).collect();
        [
            Self { terms, offset: self.offset.div_euclid(divisor) },
            Self { terms: rest, offset: self.offset.rem_euclid(divisor) },
        ]
        .map(Self::normal)
    }

    /// A factor of the divisor that divides it with no new digit, the quotient and the remainder.
    fn factor(&self, divisor: i128) -> Option<(i128, Index, Index)> {
        let mut factors: Vec<i128> = self.terms.iter().map(|(_, factor)| gcd(factor.abs(), divisor)).collect();
        factors.sort_by_key(|&factor| Reverse(factor));
        factors.into_iter().filter(|&factor| factor > 1).find_map(|factor| {
            let [whole, rest] = self.split(factor);
            (rest.bounds().0 >= 0 && rest.bounds().1 < factor).then_some((factor, whole, rest))
        })
    }
}

impl Index {
    /// It as a sum of multiples.
    pub fn sum(&self) -> Sum {
        Sum::of([(self, 1)], 0)
    }

    /// `self // divisor` for a positive divisor, in [normal](Sum::normal) form.
    pub fn quotient(&self, divisor: i128) -> Self {
        let [whole, rest] = self.sum().split(divisor);
        let more = match rest.constant_quotient(divisor) {
            Some(known) => known.into(),
            None if let Some((factor, part, _)) = rest.sum().factor(divisor) => part.quotient(divisor / factor),
            None => {
                let Digit { whole, below, modulus } = rest.as_digit(divisor);
                Digit { whole, below: below * divisor, modulus: modulus.map(|modulus| modulus / divisor) }.index()
            }
        };
        (whole + more).sum().normal()
    }

    /// `self % divisor` for a positive divisor, in [normal](Sum::normal) form.
    pub fn remainder(&self, divisor: i128) -> Self {
        let [_, rest] = self.sum().split(divisor);
        let found = match rest.constant_quotient(divisor) {
            Some(known) => rest - known * divisor,
            None if let Some((factor, part, rest)) = rest.sum().factor(divisor) => {
                part.remainder(divisor / factor) * factor + rest
            }
            None => Digit { modulus: Some(divisor), ..rest.as_digit(divisor) }.index(),
        };
        found.sum().normal()
    }

    fn constant_quotient(&self, divisor: i128) -> Option<i128> {
        let (low, high) = self.bounds();
        Some(low.div_euclid(divisor)).filter(|&quotient| quotient == high.div_euclid(divisor))
    }

    /// It as a digit whose modulus, if it has one, is a multiple of the divisor.
    fn as_digit(&self, divisor: i128) -> Digit {
        let digit = Digit::of(self).filter(|digit| digit.modulus.is_none_or(|modulus| modulus % divisor == 0));
        digit.unwrap_or_else(|| Digit { whole: self.clone(), below: 1, modulus: None })
    }
}

impl Digit {
    fn of(index: &Index) -> Option<Self> {
        let by_constant = |index: &Index, op| match index.operands() {
            [a, b] if index.operator() == Some(op) => Some((a.clone(), b.number().filter(|&number| number > 0)?)),
            _ => None,
        };
        let Some((inner, modulus)) = by_constant(index, Modulo) else {
            return by_constant(index, FloorDivide).map(|(whole, below)| Self { whole, below, modulus: None });
        };
        let (whole, below) = by_constant(&inner, FloorDivide).unwrap_or((inner, 1));
        Some(Self { whole, below, modulus: Some(modulus) })
    }

    fn index(self) -> Index {
        let quotient = self.whole.with(FloorDivide, self.below);
        match (quotient.bounds(), self.modulus) {
            ((low, high), Some(modulus)) if low < 0 || high >= modulus => quotient % modulus,
            ((low, high), _) if low == high => low.into(),
            _ => quotient,
        }
    }
}
