//! Short ways to write the tree's nodes.

use wave_isa::DType;

use crate::Constant;
use crate::syntax::{Argument, BinaryOp, CompareOp, Expr, ExprKind, Slot, Span, Statement, StatementKind, UnaryOp};

impl Span {
    /// The least span that covers both.
    pub(crate) fn to(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub(crate) fn expr(self, kind: ExprKind) -> Expr {
        Expr { kind, span: self }
    }

    pub(crate) fn literal(self, constant: Constant) -> Expr {
        self.expr(ExprKind::Literal(constant))
    }

    pub(crate) fn none(self) -> Expr {
        self.literal(Constant::None)
    }

    pub(crate) fn boolean(self, value: bool) -> Expr {
        self.literal(Constant::Bool(value))
    }

    pub(crate) fn int(self, value: i128) -> Expr {
        self.literal(Constant::Int(value))
    }

    pub(crate) fn text(self, text: &str) -> Expr {
        self.literal(Constant::Str(text.into()))
    }

    pub(crate) fn dtype(self, dtype: DType) -> Expr {
        self.literal(Constant::DType(dtype))
    }

    pub(crate) fn local(self, slot: Slot) -> Expr {
        self.expr(ExprKind::Local(slot))
    }

    pub(crate) fn tuple(self, items: impl Into<Vec<Expr>>) -> Expr {
        self.expr(ExprKind::Tuple(items.into()))
    }

    pub(crate) fn index(self, container: Expr, index: Expr) -> Expr {
        self.expr(ExprKind::Index(container.into(), index.into()))
    }

    pub(crate) fn unary(self, op: UnaryOp, operand: Expr) -> Expr {
        self.expr(ExprKind::Unary(op, operand.into()))
    }

    pub(crate) fn binary(self, op: BinaryOp, left: Expr, right: Expr) -> Expr {
        self.expr(ExprKind::Binary(op, left.into(), right.into()))
    }

    pub(crate) fn compare(self, op: CompareOp, left: Expr, right: Expr) -> Expr {
        self.expr(ExprKind::Compare(left.into(), vec![(op, right)]))
    }

    pub(crate) fn call(self, callee: Expr, arguments: impl Into<Vec<Expr>>) -> Expr {
        self.expr(ExprKind::Call(callee.into(), arguments.into().into_iter().map(Argument::Positional).collect()))
    }

    /// Calls what a full path such as `builtins.len` names.
    pub(crate) fn builtin(self, path: &str, arguments: impl Into<Vec<Expr>>) -> Expr {
        self.call(self.literal(Constant::Builtin(path.into())), arguments)
    }

    /// Calls one of `wave_gpu`'s functions.
    pub(crate) fn intrinsic(self, name: &str, arguments: impl Into<Vec<Expr>>) -> Expr {
        self.builtin(&format!("wave_gpu.{name}"), arguments)
    }

    /// Calls a routine of `library/dialects.py`.
    pub(crate) fn routine(self, name: &str, arguments: impl Into<Vec<Expr>>) -> Expr {
        self.builtin(&format!("{}{name}", crate::to_ssa::DIALECTS), arguments)
    }

    /// Prints formatted text, with no line ending of its own.
    pub(crate) fn print(self, text: Expr) -> Expr {
        let arguments = vec![Argument::Positional(text), Argument::Keyword("end".into(), self.text(""))];
        self.expr(ExprKind::Call(self.literal(Constant::Builtin("builtins.print".into())).into(), arguments))
    }
}

impl Expr {
    pub(crate) fn cast(self, dtype: DType) -> Self {
        self.span.expr(ExprKind::Cast(dtype, self.into()))
    }

    pub(crate) fn attribute(self, name: &str) -> Self {
        self.span.expr(ExprKind::Attribute(self.into(), name.into()))
    }

    pub(crate) fn member(self, position: usize) -> Self {
        let span = self.span;
        span.index(self, span.int(position as i128))
    }

    /// The statement that gives this target a value.
    pub(crate) fn assigned(self, value: Self) -> Statement {
        Statement { span: self.span, kind: StatementKind::Assign { targets: vec![self], value } }
    }
}
