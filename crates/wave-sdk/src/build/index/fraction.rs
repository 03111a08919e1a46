//! Takes exact division out of an index.

use super::Index;
use super::Operator::{self, *};
use crate::CompileError;
use crate::build::Built;

/// A numerator and a denominator.
type Quotient = [Index; 2];

impl Index {
    /// A numerator and a denominator that hold no [`Operator::Divide`].
    pub fn as_quotient(&self) -> Built<Quotient> {
        if !self.facts().has_exact_division {
            return Ok([self.clone(), 1.into()]);
        }
        self.fold(|part, operands: &[Quotient]| match part.operator() {
            None => Ok([part.clone(), 1.into()]),
            Some(op) => applied(op, operands).ok_or_else(|| {
                CompileError::new(format!("`{}` needs integers, and `{part}` has a fraction", op.symbol()))
                    .hint("divide with `//`")
            }),
        })
    }
}

pub(super) fn gcd(a: i128, b: i128) -> i128 {
    if a == 0 { b } else { gcd(b % a, a) }
}

fn applied(op: Operator, operands: &[Quotient]) -> Option<Quotient> {
    if op != Divide && operands.iter().all(|[_, denominator]| denominator.number() == Some(1)) {
        let numerators: Vec<Index> = operands.iter().map(|[numerator, _]| numerator.clone()).collect();
        return Some([Index::apply(op, &numerators), 1.into()]);
    }
    let [.., [a, b], [c, d]] = operands else { return None };
    // The least common denominator that is plain to see, since a product of them all would soon pass 64 bits.
    let [to_first, to_second] = match (b.number(), d.number()) {
        _ if b == d => [1.into(), 1.into()],
        (Some(b @ 1..), Some(d @ 1..)) => [d, b].map(|each| Index::from(each / gcd(b, d))),
        _ => [d.clone(), b.clone()],
    };
    let (first, second, common) = (a * &to_first, c * to_second, b * to_first);
    let compared = |op| {
        let sign = common.with(Less, 0).select(-1, 1);
        (&first * &sign).with(op, &second * &sign)
    };
    let is_first = match op {
        Multiply => return Some([a * c, b * d]),
        Divide => return Some([first, second]),
        Add | Subtract | Modulo => return Some([first.with(op, second), common]),
        FloorDivide | CeilDivide => return Some([first.with(op, second), 1.into()]),
        _ if op.is_comparison() => return Some([compared(op), 1.into()]),
        Min => compared(Less),
        Max => compared(Greater),
        Select => operands[0][0].clone(),
        _ => return None,
    };
    Some([is_first.select(a, c), is_first.select(b, d)])
}
