//! An index as a sum of multiples, in which strides can be read off and a division can cancel.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Operator::*;
use super::{Index, Size};

/// Multiples of distinct terms, and an offset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    /// Each with its factor, which is not zero.
    pub terms: Vec<(Index, Size)>,
    /// What is left where every term is zero.
    pub offset: Size,
}

/// `whole // below % modulus`.
#[derive(Clone)]
struct Digit {
    whole: Index,
    below: Size,
    modulus: Option<Size>,
}

/// The operands of which an index is a sum of multiples.
fn addends(index: &Index) -> &[Index] {
    match (index.operator(), index.operands()) {
        _ if index.is_size() => &[],
        (Some(Add | Subtract), both) => both,
        (Some(Multiply), [a, b]) if b.is_size() => std::slice::from_ref(a),
        (Some(Multiply), [a, b]) if a.is_size() => std::slice::from_ref(b),
        _ => &[],
    }
}

impl Sum {
    /// The sum of some multiples, with like terms collected in the order in which they first appear.
    pub fn of<'a>(multiples: impl IntoIterator<Item = (&'a Index, Size)>, offset: Size) -> Self {
        let (mut sum, mut positions) = (Self { terms: Vec::new(), offset }, FxHashMap::default());
        for (index, factor) in multiples {
            let parts = index.walk(addends);
            // Each part is reached once, with all that its users bring.
            let mut factors = FxHashMap::from_iter([(index, factor)]);
            for part in parts.iter().rev() {
                for (position, operand) in addends(part).iter().enumerate() {
                    let brought = match part.operator() {
                        Some(Multiply) => {
                            &factors[part] * &part.operands().iter().find_map(Size::of).unwrap_or_default()
                        }
                        Some(Subtract) if position == 1 => -&factors[part],
                        _ => factors[part].clone(),
                    };
                    let total = factors.entry(operand).or_default();
                    *total = &*total + &brought;
                }
            }
            for part in parts.into_iter().filter(|part| addends(part).is_empty()) {
                if let Some(size) = Size::of(part) {
                    sum.offset = &sum.offset + &(&size * &factors[part]);
                    continue;
                }
                let at = *positions.entry(part).or_insert(sum.terms.len());
                if at == sum.terms.len() {
                    sum.terms.push((part.clone(), Size::default()));
                }
                sum.terms[at].1 = &sum.terms[at].1 + &factors[part];
            }
        }
        sum.terms.retain(|(_, factor)| factor.number() != Some(0));
        sum
    }

    /// The index that it stands for.
    pub fn total(&self) -> Index {
        if self.terms.is_empty() {
            return self.offset.index();
        }
        let last = (Index::from(1), self.offset.clone());
        self.terms.iter().chain([&last]).fold(0.into(), |total: Index, (term, factor)| {
            if factor.rank() < (0, 0) { total - term * (-factor).index() } else { total + term * factor.index() }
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
            let (Some(modulus), factor) = (&lower.modulus, &self.terms[*low].1) else { continue };
            if upper.whole == lower.whole
                && upper.below == &lower.below * modulus
                && self.terms[*high].1 == factor * modulus
            {
                let joined = lower.whole.quotient(&lower.below);
                let joined =
                    upper.modulus.as_ref().map_or(joined.clone(), |above| joined.remainder(&(modulus * above)));
                let others = self.terms.iter().enumerate().filter(|(at, _)| at != low && at != high);
                let others = others.map(|(_, (term, factor))| (term, factor.clone()));
                return Self::of(others.chain([(&joined, factor.clone())]), self.offset.clone()).normal();
            }
        }
        self.terms.sort_by_key(|(term, factor)| (Reverse(factor.rank()), term.tags(), term.fingerprint()));
        self.total()
    }

    /// `q` and `r`, where it is `q * divisor + r`, and no factor of `r` is a multiple of the divisor.
    fn split(&self, divisor: &Size) -> [Index; 2] {
        let [mut whole, mut rest] =
            <[_; 2]>::from(self.offset.divide(divisor)).map(|offset| Self { terms: Vec::new(), offset });
        for (term, factor) in &self.terms {
            match factor.exact_quotient(divisor) {
                Some(quotient) => whole.terms.push((term.clone(), quotient)),
                None => rest.terms.push((term.clone(), factor.clone())),
            }
        }
        [whole.normal(), rest.normal()]
    }

    /// A factor of the divisor that divides it with no new digit, what is left of the divisor, the quotient and the
    /// remainder.
    fn factor(&self, divisor: &Size) -> Option<(Size, Size, Index, Index)> {
        let common = |factor: &Size| {
            if divisor.exact_quotient(factor).is_some() && Size::default().is_below(factor) {
                factor.clone()
            } else {
                factor.common_factor(divisor)
            }
        };
        let mut factors: Vec<_> = self.terms.iter().map(|(_, factor)| common(factor)).collect();
        factors.sort_by_key(|factor| Reverse(factor.rank()));
        factors.into_iter().filter(|factor| factor.number() != Some(1)).find_map(|factor| {
            let ([whole, rest], left) = (self.split(&factor), divisor.exact_quotient(&factor)?);
            rest.is_within(&factor).then_some((factor, left, whole, rest))
        })
    }
}

impl Index {
    /// It as a sum of multiples.
    pub fn sum(&self) -> Sum {
        Sum::of([(self, 1.into())], 0.into())
    }

    /// `self // divisor` for a positive divisor, in [normal](Sum::normal) form.
    pub fn quotient(&self, divisor: &Size) -> Self {
        let [whole, rest] = self.sum().split(divisor);
        let more = match rest.constant_quotient(divisor) {
            Some(known) => known.index(),
            None if let Some((_, left, part, _)) = rest.sum().factor(divisor) => part.quotient(&left),
            None => {
                let Digit { whole, below, modulus } = rest.as_digit(divisor);
                Digit { whole, below: &below * divisor, modulus: modulus.map(|modulus| modulus.divide(divisor).0) }
                    .index()
            }
        };
        (whole + more).sum().normal()
    }

    /// `self % divisor` for a positive divisor, in [normal](Sum::normal) form.
    pub fn remainder(&self, divisor: &Size) -> Self {
        let [_, rest] = self.sum().split(divisor);
        let found = match rest.constant_quotient(divisor) {
            _ if rest.is_size() && rest.number().is_none() && !rest.is_within(divisor) => rest % divisor.index(),
            Some(known) => rest - (&known * divisor).index(),
            None if let Some((factor, left, part, rest)) = rest.sum().factor(divisor) => {
                part.remainder(&left) * factor.index() + rest
            }
            None => Digit { modulus: Some(divisor.clone()), ..rest.as_digit(divisor) }.index(),
        };
        found.sum().normal()
    }

    fn constant_quotient(&self, divisor: &Size) -> Option<Size> {
        let [low, high] = self.limits().map(|limit| limit.floor_quotient(divisor));
        (low == high).then_some(low)
    }

    fn is_within(&self, size: &Size) -> bool {
        let [low, high] = self.limits();
        low.is_natural() && high.is_below(size)
    }

    /// It as a digit whose modulus, if it has one, is a multiple of the divisor.
    fn as_digit(&self, divisor: &Size) -> Digit {
        let is_multiple = |modulus: &Size| modulus.exact_quotient(divisor).is_some();
        let digit = Digit::of(self).filter(|digit| digit.modulus.as_ref().is_none_or(is_multiple));
        digit.unwrap_or_else(|| Digit { whole: self.clone(), below: 1.into(), modulus: None })
    }

    /// Its least and greatest values, in terms of sizes. A size that divides in it must be positive.
    pub fn limits(&self) -> [Size; 2] {
        let as_numbers = |part: &Self| <[_; 2]>::from(part.bounds()).map(Size::from);
        if !self.facts().has_sizes {
            return as_numbers(self);
        }
        let mut done: FxHashMap<&Self, [Size; 2]> = FxHashMap::default();
        for part in self.walk(|part| if part.is_size() || !part.facts().has_sizes { &[] } else { part.operands() }) {
            let limits = match (Size::of(part), part.operator(), part.operands()) {
                (Some(size), ..) => Some([size.clone(), size]),
                _ if !part.facts().has_sizes => None,
                (_, Some(op), [a, b]) => limits_of(op, &done[a], &done[b]),
                _ => {
                    part.symbol().and_then(|it| Size::of(it.below.as_ref()?)).map(|size| [0.into(), &size - &1.into()])
                }
            };
            done.insert(part, limits.unwrap_or_else(|| as_numbers(part)));
        }
        done[self].clone()
    }
}

fn limits_of(op: super::Operator, [a, b]: &[Size; 2], [c, d]: &[Size; 2]) -> Option<[Size; 2]> {
    Some(match op {
        Add => [a + c, b + d],
        Subtract => [a - d, b - c],
        Multiply if c == d && c.is_natural() => [a * c, b * c],
        Multiply if c == d => [(a * c).extreme(&(b * c), false), (a * c).extreme(&(b * c), true)],
        FloorDivide if c == d && c.number().is_none_or(|number| number > 0) => {
            [a.floor_quotient(c), b.floor_quotient(c)]
        }
        Modulo if c == d && c.number().is_none_or(|number| number > 0) => [0.into(), c - &1.into()],
        // A clamp's own bound is the simpler one, where neither is known to be tighter.
        Min => [a.extreme(c, false), if (d - b).is_natural() { b } else { d }.clone()],
        Max => [if (a - c).is_natural() { a } else { c }.clone(), b.extreme(d, true)],
        _ => return None,
    })
}

impl Digit {
    fn of(index: &Index) -> Option<Self> {
        let by_size = |index: &Index, op| match index.operands() {
            [a, b] if index.operator() == Some(op) && b.number().is_none_or(|number| number > 0) => {
                Some((a.clone(), Size::of(b)?))
            }
            _ => None,
        };
        let Some((inner, modulus)) = by_size(index, Modulo) else {
            return by_size(index, FloorDivide).map(|(whole, below)| Self { whole, below, modulus: None });
        };
        let (whole, below) = by_size(&inner, FloorDivide).unwrap_or((inner, 1.into()));
        Some(Self { whole, below, modulus: Some(modulus) })
    }

    fn index(self) -> Index {
        let quotient = self.whole.with(FloorDivide, self.below.index());
        match (quotient.limits(), self.modulus) {
            (_, Some(modulus)) if !quotient.is_within(&modulus) => quotient % modulus.index(),
            ([low, high], _) if low == high => low.index(),
            _ => quotient,
        }
    }
}
