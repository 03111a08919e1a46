//! Expressions of single elements. Their types and operators are those of a Python kernel.

use std::sync::{Arc, Mutex};

use wave_compiler::Constant;
use wave_compiler::syntax::BinaryOp::{self, *};
use wave_compiler::syntax::{CompareOp, UnaryOp};

use super::graph::{Graph, Head, Table, operators};
use super::{Built, Index, Operator};
use crate::{CompileError, DType};

/// The functions that `fast_math` leaves as they are.
const EXACT: [&str; 5] = ["wave_gpu.abs", "wave_gpu.minimum", "wave_gpu.maximum", "builtins.min", "builtins.max"];

/// An expression of operands. Equal parts are computed once. As in source, a product that is an operand of a sum is
/// fused with it.
pub type Formula = Graph<Form>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form {
    Operand(usize),
    /// A variable of a [`KernelBuilder`](super::KernelBuilder).
    Variable(usize),
    Constant(Constant),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(CompareOp),
    Select,
    Cast(DType),
    /// The first operand, in the type of the second.
    CastLike,
    Call(Arc<str>),
    Item,
    /// The first operand, once the second has been asserted. The others stand in the message.
    Require(Arc<str>),
}

impl Head for Form {
    /// Whether `fast_math` may change it.
    type Facts = bool;

    fn facts(&self, operands: &[Formula]) -> bool {
        let is_small = |exponent: &Formula| matches!(exponent.head(), Self::Constant(Constant::Int(0..=4)));
        operands.iter().any(Formula::feels_fast_math)
            || match self {
                Self::Binary(Power) => !is_small(&operands[1]),
                Self::Binary(op) => matches!(op, Divide | FloorDivide | Modulo | Quotient | Remainder),
                Self::Call(path) => !EXACT.contains(&&**path),
                _ => false,
            }
    }

    fn table() -> &'static Mutex<Table<Self>> {
        static TABLE: Mutex<Table<Form>> = Mutex::new(Table::EMPTY);
        &TABLE
    }
}

impl Formula {
    /// The operand at this position.
    pub fn operand(position: usize) -> Self {
        Self::node(Form::Operand(position), &[])
    }

    /// Calls a function that kernels have, by its whole path: `wave_gpu.exp`, `math.floor` or `builtins.min`.
    pub fn call(path: &str, arguments: &[Self]) -> Self {
        Self::node(Form::Call(path.into()), arguments)
    }

    /// Applies an operator of one operand.
    pub fn unary(&self, op: UnaryOp) -> Self {
        Self::node(Form::Unary(op), std::slice::from_ref(self))
    }

    /// Applies an operator of two operands.
    pub fn binary(&self, op: BinaryOp, other: impl Into<Self>) -> Self {
        Self::node(Form::Binary(op), &[self.clone(), other.into()])
    }

    /// Compares it with another.
    pub fn compare(&self, op: CompareOp, other: impl Into<Self>) -> Self {
        Self::node(Form::Compare(op), &[self.clone(), other.into()])
    }

    /// One of two values, as this condition is true or false. Both are computed, as by NumPy's `where`.
    pub fn select(&self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        Self::node(Form::Select, &[self.clone(), then.into(), otherwise.into()])
    }

    /// Converts it.
    pub fn cast(&self, dtype: DType) -> Self {
        Self::node(Form::Cast(dtype), std::slice::from_ref(self))
    }

    /// Converts it to the type of another.
    pub fn cast_like(&self, other: &Self) -> Self {
        Self::node(Form::CastLike, &[self.clone(), other.clone()])
    }

    /// An item of a tuple, or an element of an array.
    pub fn item(&self, index: impl Into<Self>) -> Self {
        Self::node(Form::Item, &[self.clone(), index.into()])
    }

    /// The same value, but a fault unless the condition holds. Each `{}` in the message stands for one of `shown`.
    pub fn require(&self, condition: &Self, message: &str, shown: &[Self]) -> Self {
        Self::node(Form::Require(message.into()), &[&[self.clone(), condition.clone()], shown].concat())
    }

    /// It with these in place of its first operands.
    pub fn substitute(&self, operands: &[Self]) -> Self {
        self.map(|part, inner| match *part.head() {
            Form::Operand(position) if position < operands.len() => operands[position].clone(),
            ref head => Self::node(head.clone(), inner),
        })
    }

    /// The constant that it is, if it is one.
    pub fn constant(&self) -> Option<&Constant> {
        if let Form::Constant(constant) = self.head() { Some(constant) } else { None }
    }

    /// Whether `fast_math` may change its value.
    pub fn feels_fast_math(&self) -> bool {
        *self.facts()
    }

    /// An index as an `i32`, given one for each of its symbols. Its arithmetic wraps.
    pub fn of_index(index: &Index, mut symbol: impl FnMut(&Index) -> Option<Self>) -> Built<Self> {
        let whole = index.fold(|part, operands: &[Self]| match (part.number(), part.operator(), operands) {
            (Some(number), ..) => Ok(Constant::Int(number).into()),
            (_, Some(Operator::Add), [a, b]) => Ok(a + b),
            (_, Some(Operator::Subtract), [a, b]) => Ok(a - b),
            (_, Some(Operator::Multiply), [a, b]) => Ok(a * b),
            (_, Some(Operator::Min), _) => Ok(Self::call("builtins.min", operands)),
            (_, Some(Operator::Max), _) => Ok(Self::call("builtins.max", operands)),
            (_, Some(op @ (Operator::FloorDivide | Operator::Modulo)), [a, b]) => {
                // Unsigned division needs no correction toward minus infinity.
                let is_natural = part.operands().iter().all(|operand| operand.bounds().0 >= 0);
                let unsigned = |each: &Self| {
                    if is_natural && each.constant().is_none() { each.cast(DType::U32) } else { each.clone() }
                };
                let (a, b) = (unsigned(a), unsigned(b));
                Ok(a.binary(if op == Operator::Modulo { Modulo } else { FloorDivide }, b).cast(DType::I32))
            }
            _ => symbol(part).ok_or_else(|| CompileError::new(format!("`{part}` has no value as an address"))),
        });
        whole.map(|whole| whole.cast(DType::I32))
    }
}

impl From<Constant> for Formula {
    fn from(constant: Constant) -> Self {
        Self::node(Form::Constant(constant), &[])
    }
}

impl From<i32> for Formula {
    fn from(literal: i32) -> Self {
        Constant::Int(literal.into()).into()
    }
}

impl From<f64> for Formula {
    fn from(literal: f64) -> Self {
        Constant::from(literal).into()
    }
}

operators! {
    Formula, binary:
    Add add Add;
    Sub sub Subtract;
    Mul mul Multiply;
    Div div Divide;
}
