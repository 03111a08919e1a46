//! The one algebra of sizes, positions and conditions.

mod fraction;
mod operator;
mod size;
mod sum;

use std::fmt;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use self::Operator::*;
pub use self::operator::Operator;
use self::operator::{Bounds, UNBOUNDED};
pub use self::size::Size;
pub use self::sum::Sum;
use super::Value;
use super::graph::{Graph, Head, Table, operators};

/// A message shows this many operators of an index, and then an ellipsis.
const SHOWN_OPERATORS: usize = 40;

/// An integer or a condition. Two are equal if they are written alike, once constants are folded.
pub type Index = Graph<Form>;

/// An unknown. What its parts mean is up to its maker.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// What messages call it.
    pub name: Arc<str>,
    /// With `number`, it tells apart symbols of one name.
    pub kind: Arc<str>,
    #[allow(missing_docs)]
    pub number: u64,
    /// Whether it is true or false.
    pub is_condition: bool,
    /// Its least and greatest values, if they are known.
    pub bounds: Option<(i64, i64)>,
    /// Whether it is a size, which is the same throughout a launch. A [`Sum`] has those in its factors.
    pub is_size: bool,
    /// For a position that starts at 0, a size that it is less than. This takes the place of `bounds`.
    pub below: Option<Index>,
    /// Bits that every index which holds it has among its [`Index::tags`].
    pub tags: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form {
    Number(i128),
    Truth(bool),
    Symbol(Symbol),
    Value(Value),
    Apply(Operator),
}

pub struct Facts {
    is_condition: bool,
    is_fraction: bool,
    has_exact_division: bool,
    is_size: bool,
    has_sizes: bool,
    bounds: Bounds,
    fits: bool,
    tags: u64,
}

impl Head for Form {
    type Facts = Facts;

    fn facts(&self, operands: &[Index]) -> Facts {
        let all = |fact: fn(&Facts) -> bool| operands.iter().all(|operand| fact(operand.facts()));
        let (is_condition, bounds, tags) = match *self {
            Self::Number(number) => {
                (false, (number.clamp(UNBOUNDED.0, UNBOUNDED.1), number.clamp(UNBOUNDED.0, UNBOUNDED.1)), 0)
            }
            Self::Truth(truth) => (true, (truth.into(), truth.into()), 0),
            Self::Symbol(Symbol { below: Some(ref size), tags, .. }) => (false, (0, size.bounds().1 - 1), tags),
            Self::Symbol(Symbol { is_condition, bounds, tags, .. }) => {
                (is_condition, bounds.map_or(UNBOUNDED, |(low, high)| (low.into(), high.into())), tags)
            }
            Self::Value(value) => (value.dtype == crate::DType::Bool, UNBOUNDED, value.axes),
            Self::Apply(op) => {
                let [a, b] = [operands.len().saturating_sub(2), operands.len() - 1].map(|at| operands[at].bounds());
                let is_condition = op == Not || op.is_comparison() || op.is_bitwise() && all(|each| each.is_condition);
                (is_condition, op.bounds(a, b), operands.iter().fold(0, |tags, operand| tags | operand.tags()))
            }
        };
        let is_exact_division = *self == Self::Apply(Divide);
        let keeps_fractions = matches!(self, Self::Apply(Add | Subtract | Multiply | Modulo | Min | Max));
        let (is_size, has_sizes) = match self {
            Self::Number(_) | Self::Truth(_) => (true, false),
            Self::Symbol(it) => {
                (it.is_size, it.is_size || it.below.as_ref().is_some_and(|size| size.facts().has_sizes))
            }
            Self::Value(_) => (false, false),
            Self::Apply(_) => (all(|each| each.is_size), !all(|each| !each.has_sizes)),
        };
        Facts {
            is_condition,
            is_size,
            has_sizes,
            is_fraction: is_exact_division || keeps_fractions && !all(|each| !each.is_fraction),
            has_exact_division: is_exact_division || !all(|each| !each.has_exact_division),
            bounds,
            fits: bounds.0 >= i32::MIN.into() && bounds.1 <= i32::MAX.into() && all(|each| each.fits),
            tags,
        }
    }

    fn table() -> &'static Mutex<Table<Self>> {
        static TABLE: Mutex<Table<Form>> = Mutex::new(Table::EMPTY);
        &TABLE
    }
}

impl Index {
    /// Applies an operator, and folds what is constant, apart from a fraction or a division by zero.
    ///
    /// # Panics
    /// If the operator takes another number of operands.
    pub fn apply(op: Operator, operands: &[Self]) -> Self {
        assert_eq!(operands.len(), op.arity(), "the operands of `{}`", op.symbol());
        let numbers: Option<SmallVec<[i128; 3]>> = operands.iter().map(Self::number).collect();
        let conditions = operands.iter().filter(|operand| operand.is_condition()).count();
        let folded = match (numbers, operands) {
            (Some(numbers), _) => op.evaluate(&numbers).map(|number| {
                let is_truth = op == Not || op.is_comparison() || op.is_bitwise() && conditions == 2;
                if is_truth { (number != 0).into() } else { number.into() }
            }),
            (None, [a, b]) if conditions == 2 && matches!(op, And | Or) => {
                [(a, b), (b, a)].into_iter().find_map(|(known, other)| {
                    Some(if (known.number()? != 0) == (op == And) { other } else { known }.clone())
                })
            }
            (None, [a, b]) if conditions == 0 => match (op, a.number(), b.number()) {
                (Add | Subtract, _, Some(0)) | (Multiply | Divide, _, Some(1)) => Some(a.clone()),
                (FloorDivide | CeilDivide, _, Some(1)) if !a.is_fraction() => Some(a.clone()),
                (Modulo, _, Some(1)) if !a.is_fraction() => Some(0.into()),
                (Add, Some(0), _) | (Multiply, Some(1), _) => Some(b.clone()),
                (Multiply, Some(0), _) | (Multiply, _, Some(0)) => Some(0.into()),
                (Min | Max, ..) if a == b => Some(a.clone()),
                _ => None,
            },
            _ => None,
        };
        folded.unwrap_or_else(|| Self::node(Form::Apply(op), operands))
    }

    /// Applies an operator of two operands.
    pub fn with(&self, op: Operator, other: impl Into<Self>) -> Self {
        Self::apply(op, &[self.clone(), other.into()])
    }

    /// One of two values, as this condition is true or false.
    pub fn select(&self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        Self::apply(Select, &[self.clone(), then.into(), otherwise.into()])
    }

    /// The same index, in a form that says that it may have wrapped, so that no sum in it passes for natural.
    pub(super) fn wrapped(&self) -> Self {
        Self::node(Form::Apply(Multiply), &[self.clone(), 1.into()])
    }

    /// Its value, if it is a constant. A truth is 0 or 1.
    pub fn number(&self) -> Option<i128> {
        match *self.head() {
            Form::Number(number) => Some(number),
            Form::Truth(truth) => Some(truth.into()),
            _ => None,
        }
    }

    /// The symbol that it is, if it is one.
    pub fn symbol(&self) -> Option<&Symbol> {
        if let Form::Symbol(symbol) = self.head() { Some(symbol) } else { None }
    }

    /// Its outermost operator, if it has one.
    pub fn operator(&self) -> Option<Operator> {
        if let Form::Apply(op) = *self.head() { Some(op) } else { None }
    }

    pub(super) fn value(&self) -> Option<Value> {
        if let Form::Value(value) = *self.head() { Some(value) } else { None }
    }

    /// Whether it is true or false.
    pub fn is_condition(&self) -> bool {
        self.facts().is_condition
    }

    /// Whether it holds only numbers and symbols that are sizes.
    pub fn is_size(&self) -> bool {
        self.facts().is_size
    }

    /// Whether it depends on the exact result of a [`Operator::Divide`].
    pub fn is_fraction(&self) -> bool {
        self.facts().is_fraction
    }

    /// Its least and greatest values, as far as its symbols' bounds settle them.
    pub fn bounds(&self) -> Bounds {
        self.facts().bounds
    }

    /// Whether those bounds show that `i32` holds it and each of its parts.
    pub fn fits(&self) -> bool {
        self.facts().fits
    }

    /// The tags of all its symbols.
    pub fn tags(&self) -> u64 {
        self.facts().tags
    }

    /// Its distinct symbols, from left to right.
    pub fn symbols(&self) -> impl Iterator<Item = &Self> {
        self.parts().into_iter().filter(|part| part.symbol().is_some())
    }

    /// It with some symbols replaced.
    pub fn substitute(&self, mut replacement: impl FnMut(&Self) -> Option<Self>) -> Self {
        self.map(|part, operands| match part.operator() {
            Some(op) => Self::apply(op, operands),
            None => replacement(part).unwrap_or_else(|| part.clone()),
        })
    }

    fn show(&self, f: &mut fmt::Formatter<'_>, room: &mut usize) -> fmt::Result {
        let op = match self.head() {
            Form::Number(number) => return write!(f, "{number}"),
            Form::Truth(truth) => return f.write_str(if *truth { "True" } else { "False" }),
            Form::Symbol(symbol) => return f.write_str(&symbol.name),
            Form::Value(value) => return write!(f, "%{}", value.id),
            Form::Apply(_) if *room == 0 => return f.write_str("…"),
            Form::Apply(op) => op.symbol(),
        };
        *room -= 1;
        let is_infix = |op: &str| !op.starts_with(char::is_alphabetic);
        if !is_infix(op) {
            write!(f, "{op}(")?;
        }
        for (at, operand) in self.operands().iter().enumerate() {
            match (at, is_infix(op)) {
                (0, _) => {}
                (_, true) => write!(f, " {op} ")?,
                (_, false) => f.write_str(", ")?,
            }
            let is_bracketed = is_infix(op) && operand.operator().is_some_and(|inner| is_infix(inner.symbol()));
            f.write_str(if is_bracketed { "(" } else { "" })?;
            operand.show(f, room)?;
            f.write_str(if is_bracketed { ")" } else { "" })?;
        }
        f.write_str(if is_infix(op) { "" } else { ")" })
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.show(f, &mut { SHOWN_OPERATORS })
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

macro_rules! leaves {
    ($($from:ty => $form:ident),+) => {$(
        impl From<$from> for Index {
            fn from(leaf: $from) -> Self {
                Self::node(Form::$form(leaf.into()), &[])
            }
        }
    )+};
}

leaves!(i32 => Number, i128 => Number, bool => Truth, Symbol => Symbol, Value => Value);

operators! {
    Index, with:
    Add add Add;
    Sub sub Subtract;
    Mul mul Multiply;
    Rem rem Modulo;
    BitAnd bitand And;
    BitOr bitor Or;
    BitXor bitxor Xor;
}
