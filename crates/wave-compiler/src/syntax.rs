//! The syntax tree that every front end builds.
//!
//! Names are already resolved: a variable is a slot of its function, so a front end expresses block scopes and
//! shadowing by handing out new slots. Where languages differ, as in division, each meaning has a node of its own.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use wave_isa::DType;

pub(crate) use crate::source::Origin;
pub use crate::source::Source;
use crate::{CompileError, Constant, Language, limits};

/// Stands for the file of a function that comes from none.
pub(crate) const BUILT: &str = "<built>";

/// Bytes of a [`Source`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.start, self.end)
    }
}

/// A variable of a function, by its number. The parameters come first.
pub type Slot = usize;

/// A kernel or a helper. Two are equal when they are the same part of the same text, or were built alike.
#[derive(Debug)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// The text that its spans refer to.
    pub source: Arc<Source>,
    /// Its name in that text.
    pub span: Span,
    /// Its parameters, which have the first slots.
    pub parameters: Vec<Parameter>,
    /// The name of each variable.
    pub(crate) locals: Vec<String>,
    /// The names that it reads and does not define, each with all the attributes taken of it: `wg.random.uniform`.
    pub free_names: Vec<String>,
    /// Its statements.
    pub(crate) body: Vec<Statement>,
    /// The functions defined inside it, at any depth. They share its free names.
    pub(crate) nested: Vec<Function>,
    /// For one of those: each variable that it reads of the function around it, and the slot that it has here.
    pub(crate) captures: Vec<(Slot, Slot)>,
}

impl Function {
    /// A Python function that was built, and has no text. It has so many slots, the parameters among them.
    pub fn built(name: &str, parameters: Vec<String>, slots: usize, body: Vec<Statement>) -> Self {
        let source = Source::new("", BUILT, 1, Language::Python).expect("no text is too long");
        let variables = (parameters.len()..slots).map(|slot| format!("v{slot}"));
        let (locals, span) = (parameters.iter().cloned().chain(variables).collect(), Span::default());
        let parameters = parameters.into_iter().map(|name| Parameter { name, span, positional: true, keyword: true });
        let (parameters, (free_names, nested, captures)) = (parameters.collect(), Default::default());
        Self { name: name.into(), source, span, parameters, locals, free_names, body, nested, captures }
    }

    /// What tells it from any other.
    fn identity(&self) -> impl Eq + Hash {
        (self.span, &self.source, self.source.text.is_empty().then_some((&self.name, &self.locals, &self.body)))
    }

    /// The analysis of a function keeps a bit for each variable at each branch.
    pub(crate) fn require_few_variables(&self) -> Result<(), CompileError> {
        if self.nested.iter().chain([self]).any(|function| function.locals.len() > limits::VARIABLES) {
            let message = format!("more than {} variables in one function", limits::VARIABLES);
            return Err(CompileError::new(message).at(&self.source, self.span));
        }
        Ok(())
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// A parameter of a function.
#[derive(Debug)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Where it is declared.
    pub span: Span,
    /// Whether an argument may reach it by position.
    pub positional: bool,
    /// Whether an argument may reach it by name.
    pub keyword: bool,
}

impl Parameter {
    /// Whether it is `*args`, which no one argument reaches. That comes last among a function's parameters.
    pub(crate) fn is_variadic(&self) -> bool {
        !self.positional && !self.keyword
    }
}

/// A statement and its place.
#[derive(Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

/// What a statement does.
#[derive(Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum StatementKind {
    Evaluate(Expr),
    /// Evaluates the value, then gives it to each target in order.
    Assign {
        targets: Vec<Expr>,
        value: Expr,
    },
    /// `target op= value`, which evaluates the parts of the target once.
    Update {
        target: Expr,
        op: BinaryOp,
        value: Expr,
    },
    If {
        condition: Expr,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// `step` runs after the body and after a `continue`, as in C's `for`. `otherwise` runs when the condition fails.
    While {
        condition: Expr,
        body: Vec<Statement>,
        step: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// `otherwise` runs when the items run out.
    For {
        target: Expr,
        items: Expr,
        body: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    Break,
    Continue,
    Return(Option<Expr>),
    Assert {
        condition: Expr,
        message: Option<Expr>,
    },
}

/// An expression and its place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

/// What an expression computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ExprKind {
    Literal(Constant),
    Local(Slot),
    /// A position in [`Function::free_names`].
    Free(usize),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// A chain such as `a < b <= c`, which stops at the first false link.
    Compare(Box<Expr>, Vec<(CompareOp, Expr)>),
    /// The left operand if it is false, else the right one.
    And(Box<Expr>, Box<Expr>),
    /// The left operand if it is true, else the right one.
    Or(Box<Expr>, Box<Expr>),
    Conditional {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// An assignment that is also a value.
    Bind(Slot, Box<Expr>),
    /// A conversion that the language spells as syntax, or implies by a declaration.
    Cast(DType, Box<Expr>),
    /// The value, converted or checked as the annotation says.
    Annotated {
        value: Box<Expr>,
        annotation: Box<Expr>,
    },
    Tuple(Vec<Expr>),
    /// A new list, whose items are given as positional arguments are.
    List(Vec<Argument>),
    /// A `def` or a `lambda` inside a function.
    Function(Box<Nested>),
    /// A generator expression: a function that runs its loops, and what the first of them iterates. The function takes
    /// that, then `prepare`, which is applied to each iterable, `step`, `stops` and `state`. It gives the last state,
    /// having done `state = step(state, item)` for each item that comes while `stops(state)` is false.
    Generator(Box<Nested>, Box<Expr>),
    Attribute(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    /// A reference to a place, which must be in memory or inside a list or another object.
    Borrow(Box<Expr>),
    /// The place that a reference names.
    Dereference(Box<Expr>),
    /// Start, stop and step, as part of an index.
    Slice(Box<[Option<Expr>; 3]>),
    Call(Box<Expr>, Vec<Argument>),
    /// Text with values in it, for `print` and `assert`.
    Format(Vec<FormatPart>),
    /// Syntax that kernels lack. It is an error if the type checker reaches it.
    Unsupported {
        what: &'static str,
        hint: &'static str,
    },
}

/// The definition of a function inside another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Nested {
    /// A position among the outermost function's nested ones.
    pub(crate) function: usize,
    /// The variables that it reads.
    pub(crate) captured: Vec<Expr>,
    /// One for each parameter.
    pub(crate) defaults: Vec<Option<Expr>>,
    /// One for each parameter, and then the result's.
    pub(crate) annotations: Vec<Option<Expr>>,
}

/// An argument of a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Argument {
    Positional(Expr),
    /// A tuple, whose items are positional arguments.
    Spread(Expr),
    Keyword(String, Expr),
}

impl Argument {
    pub(crate) fn value(&self) -> &Expr {
        let (Self::Positional(value) | Self::Spread(value) | Self::Keyword(_, value)) = self;
        value
    }
}

/// A part of formatted text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum FormatPart {
    Text(String),
    /// A value and its Python format specification.
    Value(Expr, String),
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum UnaryOp {
    Plus,
    Negate,
    Invert,
    Not,
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    MatrixMultiply,
    /// Gives a float, whatever the operands.
    Divide,
    FloorDivide,
    /// Has the sign of the divisor.
    Modulo,
    /// C's `/`: toward zero on integers, [`BinaryOp::Divide`] on floats.
    Quotient,
    /// C's `%` and `fmod`: has the sign of the dividend.
    Remainder,
    Power,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    /// The operator in source.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::MatrixMultiply => "@",
            Self::Divide | Self::Quotient => "/",
            Self::FloorDivide => "//",
            Self::Modulo | Self::Remainder => "%",
            Self::Power => "**",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
        }
    }
}

/// A link of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum CompareOp {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Is,
    IsNot,
    In,
    NotIn,
}

/// A name that a file defines at its top level. Each expression there is a function with no parameters.
#[derive(Debug)]
pub(crate) struct Item {
    pub name: String,
    pub kind: ItemKind,
}

#[derive(Debug)]
pub(crate) enum ItemKind {
    /// An import, a class, or something that kernels cannot use.
    Known(Constant),
    /// `from module import *`, where the item's name is the module.
    Everything,
    Value(Function),
    /// A class's members, their annotations, the defaults of the last ones, and its methods.
    Record {
        class: crate::Class,
        fields: Vec<String>,
        annotations: Vec<Function>,
        defaults: Vec<Function>,
        methods: Vec<Definition>,
    },
    Function(Box<Definition>),
}

#[derive(Debug)]
pub(crate) struct Definition {
    pub function: Function,
    pub decorators: Vec<Decorator>,
    pub defaults: Vec<Option<Function>>,
    pub annotations: Vec<Option<Function>>,
    pub returns: Option<Function>,
}

#[derive(Debug)]
pub(crate) struct Decorator {
    /// The dotted name; empty if it is some other expression.
    pub name: String,
    pub settings: Vec<(String, Function)>,
}
