//! The operators of indices: their values on numbers, and on ranges.

use Operator::*;

/// The least and the greatest value of something.
pub type Bounds = (i128, i128);

/// Stands for no bound, and leaves room to add and negate.
pub const UNBOUNDED: Bounds = (-(1 << 120), 1 << 120);

macro_rules! operators {
    ($($(#[$doc:meta])? $name:ident $symbol:literal,)+) => {
        /// An operator on indices. Division rounds as in Python.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Operator { $($(#[$doc])? $name),+ }

        impl Operator {
            /// Its symbol or name, as Python writes it.
            pub fn symbol(self) -> &'static str {
                match self { $($name => $symbol),+ }
            }

            /// The reverse of [`Operator::symbol`].
            pub fn from_symbol(symbol: &str) -> Option<Self> {
                match symbol { $($symbol => Some($name),)+ _ => None }
            }
        }
    };
}

operators! {
    Add "+", Subtract "-", Multiply "*",
    /// Exact, so it may give a fraction.
    Divide "/",
    FloorDivide "//", Modulo "%", CeilDivide "cdiv", Min "min", Max "max",
    And "&", Or "|", Xor "^", Not "not",
    /// Takes a condition, then the values where it is true and false.
    Select "select",
    Equal "==", NotEqual "!=", Less "<", LessEqual "<=", Greater ">", GreaterEqual ">=",
}

impl Operator {
    /// How many operands it takes.
    pub fn arity(self) -> usize {
        match self {
            Not => 1,
            Select => 3,
            _ => 2,
        }
    }

    /// Whether its second operand must not be zero.
    pub fn is_division(self) -> bool {
        matches!(self, Divide | FloorDivide | Modulo | CeilDivide)
    }

    /// Whether it compares its operands.
    pub fn is_comparison(self) -> bool {
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }

    pub(in crate::build) fn is_bitwise(self) -> bool {
        matches!(self, And | Or | Xor)
    }

    /// Its value, unless that is no integer of 128 bits.
    pub(in crate::build) fn evaluate(self, operands: &[i128]) -> Option<i128> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let floor = |a: i128| Some(a.checked_div(b)? - i128::from(a % b != 0 && (a < 0) != (b < 0)));
        Some(match self {
            Add => a.checked_add(b)?,
            Subtract => a.checked_sub(b)?,
            Multiply => a.checked_mul(b)?,
            Divide => a.checked_div(b).filter(|_| a % b == 0)?,
            FloorDivide => floor(a)?,
            Modulo => a.wrapping_sub(floor(a)?.wrapping_mul(b)),
            CeilDivide => floor(a)? + i128::from(a % b != 0),
            Min => a.min(b),
            Max => a.max(b),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Not => (a == 0).into(),
            Select => operands[if a != 0 { 1 } else { 2 }],
            Equal => (a == b).into(),
            NotEqual => (a != b).into(),
            Less => (a < b).into(),
            LessEqual => (a <= b).into(),
            Greater => (a > b).into(),
            GreaterEqual => (a >= b).into(),
        })
    }

    /// The bounds of its value, from those of its last two operands.
    pub(in crate::build) fn bounds(self, a: Bounds, b: Bounds) -> Bounds {
        match self {
            _ if self == Not || self.is_comparison() => (0, 1),
            Select => (a.0.min(b.0), a.1.max(b.1)),
            Modulo => ((b.0 + 1).min(0), (b.1 - 1).max(0)),
            _ if self.is_division() && b.0 == 0 => (a.0.min(0), a.1.max(0)),
            _ if self.is_division() && b.0 < 0 && b.1 >= 0 => (a.0.min(-a.1), a.1.max(-a.0)),
            And if a.0.max(b.0) >= 0 => {
                (0, [a, b].iter().filter(|side| side.0 >= 0).fold(i128::MAX, |m, s| m.min(s.1)))
            }
            And | Or | Xor => {
                let size = 1 << (128 - (!a.0).max(a.1).max(!b.0).max(b.1).leading_zeros()).min(120);
                (if a.0.min(b.0) >= 0 { 0 } else { -size }, size - 1)
            }
            _ => {
                let corners = [[a.0, b.0], [a.0, b.1], [a.1, b.0], [a.1, b.1]].map(|corner| self.evaluate(&corner));
                let widen = |all: Bounds, corner: Option<i128>| corner.map(|at| (all.0.min(at), all.1.max(at)));
                let (low, high) = corners.into_iter().try_fold((i128::MAX, i128::MIN), widen).unwrap_or(UNBOUNDED);
                (low.clamp(UNBOUNDED.0, UNBOUNDED.1), high.clamp(UNBOUNDED.0, UNBOUNDED.1))
            }
        }
    }
}
