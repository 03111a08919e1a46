//! Comparisons of integers, and what they say about ranges.

use wave_isa::Op;

use super::Range;
use crate::Value;

/// A comparison of integers, as `a < b` or `a == b`, perhaps negated.
pub(crate) struct Comparison {
    pub relation: Relation,
    pub a: Value,
    pub b: Value,
    pub negated: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Relation {
    Equal,
    Less,
    /// Less, as unsigned numbers.
    Below,
}

impl Comparison {
    pub fn of(op: Op, args: &[Value]) -> Option<Self> {
        use Op::*;
        let (relation, swapped, negated) = match op {
            IcmpEq | UcmpEq | LcmpEq => (Relation::Equal, false, false),
            IcmpNe | UcmpNe | LcmpNe => (Relation::Equal, false, true),
            IcmpLt | LcmpLt => (Relation::Less, false, false),
            IcmpGe | LcmpGe => (Relation::Less, false, true),
            IcmpGt | LcmpGt => (Relation::Less, true, false),
            IcmpLe | LcmpLe => (Relation::Less, true, true),
            UcmpLt | UlcmpLt => (Relation::Below, false, false),
            UcmpGe | UlcmpGe => (Relation::Below, false, true),
            UcmpGt | UlcmpGt => (Relation::Below, true, false),
            UcmpLe | UlcmpLe => (Relation::Below, true, true),
            _ => return None,
        };
        Some(Self { relation, a: args[usize::from(swapped)], b: args[usize::from(!swapped)], negated })
    }
}

impl Relation {
    /// Whether it holds, if the ranges of its sides settle that.
    pub fn settled(self, a: Range, b: Range) -> Option<bool> {
        match self {
            Self::Equal => a.overlap(b).is_none().then_some(false),
            Self::Below if !a.is_natural() || !b.is_natural() => None,
            _ if a.high < b.low => Some(true),
            _ => (a.low >= b.high).then_some(false),
        }
    }

    /// The ranges of its sides, given whether it holds. One is empty if that cannot be.
    pub fn refined(self, a: Range, b: Range, holds: bool) -> [Range; 2] {
        let without = |range: Range, other: Range| match other.low == other.high {
            true => Range::new(
                range.low + i128::from(range.low == other.low),
                range.high - i128::from(range.high == other.low),
            ),
            false => range,
        };
        match (self, holds) {
            (Self::Equal, true) => [a.meet(b); 2],
            (Self::Equal, false) => [without(a, b), without(b, a)],
            (Self::Less, true) => {
                [Range { high: a.high.min(b.high - 1), ..a }, Range { low: b.low.max(a.low + 1), ..b }]
            }
            (Self::Less, false) => [Range { low: a.low.max(b.low), ..a }, Range { high: b.high.min(a.high), ..b }],
            (Self::Below, true) if b.is_natural() => Self::Less.refined(Range { low: a.low.max(0), ..a }, b, true),
            (Self::Below, false) if a.is_natural() => Self::Less.refined(a, Range { low: b.low.max(0), ..b }, false),
            _ => [a, b],
        }
    }
}
