//! The typed tree. Every conversion in it is explicit, and a reference is a pointer.

use std::rc::Rc;

use super::{FunctionId, Overloads, Scalar, Type};
use crate::syntax::{BinaryOp, CompareOp, Span, UnaryOp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cpp) enum Category {
    Lvalue,
    /// An object whose life is about to end, such as a temporary.
    Xvalue,
    /// A value that is in no object.
    Prvalue,
}

#[derive(Clone)]
pub(in crate::cpp) struct Node<'a> {
    pub kind: Rc<Kind<'a>>,
    pub ty: Type<'a>,
    pub category: Category,
    pub span: Span,
}

pub(in crate::cpp) enum Kind<'a> {
    // Objects.
    Local(usize),
    Static(usize),
    /// A variable, as its own initialiser sees it. It has a size, but no value yet.
    Unborn,
    Text(Vec<u8>),
    Temporary(Node<'a>),
    /// A member or a base, so many bytes into an object.
    Part(Node<'a>, u64),
    Dereference(Node<'a>),
    Assign(Node<'a>, Node<'a>),
    /// `target op= operand`, computed in the operand's type. With `gives_old`, it is a value.
    Update {
        target: Node<'a>,
        op: BinaryOp,
        operand: Node<'a>,
        gives_old: bool,
    },

    // Either, as their operands are.
    Conditional(Node<'a>, Node<'a>, Node<'a>),
    Comma(Node<'a>, Node<'a>),

    // Values.
    Constant(Scalar),
    Read(Node<'a>),
    /// The address of an object, or of an array's first element.
    Address(Node<'a>),
    /// From a number to a number, from a pointer to a pointer or to a number, or from anything to `void`.
    Convert(Node<'a>),
    Unary(UnaryOp, Node<'a>),
    /// Of two numbers, or of a pointer and a count of its elements.
    Binary(BinaryOp, Node<'a>, Node<'a>),
    Compare(CompareOp, Node<'a>, Node<'a>),
    Logical {
        is_and: bool,
        left: Node<'a>,
        right: Node<'a>,
    },
    /// The elements from the second pointer to the first.
    Distance(Node<'a>, Node<'a>),
    /// Calls a pointer to a function. A method's first argument is `this`.
    Call(Node<'a>, Vec<Node<'a>>),
    /// The object that a constructor leaves.
    Construct(FunctionId, Vec<Node<'a>>),
    /// Parts at their offsets, in the order of evaluation. The rest is zero, or else has no value yet.
    Aggregate {
        parts: Vec<(u64, Node<'a>)>,
        is_zeroed: bool,
    },
    /// Calls what a path such as `wave_gpu.sqrt` names in the kernel language.
    Intrinsic(String, Vec<Node<'a>>),
    /// Such a path, as an argument of an intrinsic.
    Path(String),
    /// Its own type, as an argument of an intrinsic.
    TypeName,
    /// GNU's `({ statements; value; })`.
    Statements(Vec<Statement<'a>>, Node<'a>),
    Print(Vec<Piece<'a>>),
    Assert(Node<'a>),

    // What only a call or an initialisation can take.
    List(Vec<Node<'a>>),
    /// `.name = value`, in a list.
    Designated(&'a str, Node<'a>),
    /// The functions of one name, and the object that they were named on.
    Functions(Overloads<'a>, Option<Node<'a>>),
}

/// A part of what `printf` shows.
pub(in crate::cpp) enum Piece<'a> {
    Text(String),
    /// A value, and its Python format.
    Value(Node<'a>, String),
}

pub(in crate::cpp) enum Statement<'a> {
    Evaluate(Node<'a>),
    Declare(usize, Node<'a>),
    /// Gives a member its first value, in a constructor.
    Initialise(Node<'a>, Node<'a>),
    Block(Vec<Statement<'a>>),
    If(Node<'a>, Vec<Statement<'a>>, Vec<Statement<'a>>),
    Loop {
        condition: Node<'a>,
        tests_first: bool,
        body: Vec<Statement<'a>>,
        step: Option<Node<'a>>,
    },
    /// Each label, or nothing for `default`, and the statements up to the next.
    Switch(Node<'a>, Vec<(Option<Node<'a>>, Vec<Statement<'a>>)>),
    Break(Span),
    Continue(Span),
    Return(Option<Node<'a>>, Span),
}

pub(in crate::cpp) struct Body<'a> {
    /// The local of each parameter, after that of `this`.
    pub parameters: Vec<usize>,
    pub statements: Vec<Statement<'a>>,
    /// Its closing brace.
    pub end: Span,
}

impl<'a> Node<'a> {
    pub fn value(kind: Kind<'a>, ty: Type<'a>, span: Span) -> Self {
        Self { kind: Rc::new(kind), ty, category: Category::Prvalue, span }
    }

    pub fn object(kind: Kind<'a>, ty: Type<'a>, span: Span) -> Self {
        Self { kind: Rc::new(kind), ty, category: Category::Lvalue, span }
    }

    pub fn integer(value: i128, ty: Type<'a>, span: Span) -> Self {
        Self::value(Kind::Constant(Scalar::Integer(value)), ty, span)
    }

    pub fn is_value(&self) -> bool {
        self.category == Category::Prvalue
    }

    pub fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    /// The same value in another type, which may be the same.
    pub fn converted(self, to: Type<'a>) -> Self {
        let span = self.span;
        if self.ty.form == to.form { self } else { Self::value(Kind::Convert(self), to.plain(), span) }
    }
}
