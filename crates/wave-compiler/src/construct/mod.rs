//! What the front ends of Rust, C++ and TypeScript share: block scopes, and expressions that contain statements.
//!
//! The tree has no assignment or block that is also a value. A front end emits such statements ahead of the expression
//! that holds them, and the [`Builder`] keeps operands in their order of evaluation by saving them in temporaries.

mod control;
mod nodes;
pub(crate) mod signatures;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(crate) use self::control::Case;
use crate::CompileError;
use crate::syntax::{
    BinaryOp, Decorator, Definition, Expr, ExprKind, Function, Item, ItemKind, Parameter, Slot, Source, Span,
    Statement, StatementKind,
};

pub(crate) type Result<T> = std::result::Result<T, CompileError>;

/// Statements, and a value to compute after them.
pub(crate) type Staged = (Vec<Statement>, Expr);

/// Stops with an error at a span of a front end's source.
macro_rules! fail {
    ($front:expr, $span:expr, $message:literal $(, $argument:expr)* $(; $hint:literal $(, $hinted:expr)*)?) => {
        return Err($crate::CompileError::new(format!($message $(, $argument)*))
            $(.hint(format!($hint $(, $hinted)*)))?
            .at(&$front.source, $span))
    };
}
pub(crate) use fail;

/// Joins a list with an associative operation. The tree is balanced, since the limits on depth do not count commas.
pub(crate) fn balanced(mut items: Vec<Expr>, join: &impl Fn(Expr, Expr) -> Expr) -> Option<Expr> {
    if items.len() < 2 {
        return items.pop();
    }
    let later = items.split_off(items.len().div_ceil(2));
    Some(join(balanced(items, join)?, balanced(later, join)?))
}

/// One function under construction. `V` is what its language knows about a name.
pub(crate) struct Builder<V> {
    locals: Vec<String>,
    free_names: Vec<String>,
    parameters: Vec<Parameter>,
    scopes: Vec<FxHashMap<String, V>>,
    block: Vec<Statement>,
}

impl<V> Default for Builder<V> {
    fn default() -> Self {
        let scopes = vec![FxHashMap::default()];
        Self { locals: Vec::new(), free_names: Vec::new(), parameters: Vec::new(), scopes, block: Vec::new() }
    }
}

impl<V> Builder<V> {
    pub fn slot(&mut self, name: &str) -> Slot {
        self.locals.push(name.into());
        self.locals.len() - 1
    }

    /// Parameters come before every other slot.
    pub fn parameter(&mut self, name: &str, span: Span) -> Slot {
        debug_assert_eq!(self.parameters.len(), self.locals.len());
        self.parameters.push(Parameter { name: name.into(), span, positional: true, keyword: false });
        self.slot(name)
    }

    /// Gives whether the name is new to the innermost scope.
    pub fn bind(&mut self, name: &str, meaning: V) -> bool {
        self.scopes.last_mut().is_some_and(|scope| scope.insert(name.into(), meaning).is_none())
    }

    pub fn lookup(&self, name: &str) -> Option<&V> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    pub fn visible_names(&self) -> impl Iterator<Item = &str> {
        self.scopes.iter().flat_map(|scope| scope.keys().map(String::as_str))
    }

    pub fn enter_scope(&mut self) {
        self.scopes.push(FxHashMap::default());
    }

    pub fn leave_scope(&mut self) {
        self.scopes.pop();
    }

    /// Reads an item of the file.
    pub fn global(&mut self, name: &str, span: Span) -> Expr {
        let position = self.free_names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.free_names.push(name.into());
            self.free_names.len() - 1
        });
        span.expr(ExprKind::Free(position))
    }

    pub fn emit(&mut self, span: Span, kind: StatementKind) {
        self.block.push(Statement { kind, span });
    }

    pub fn append(&mut self, statements: Vec<Statement>) {
        self.block.extend(statements);
    }

    pub fn assign(&mut self, target: Expr, value: Expr) {
        self.block.push(target.assigned(value));
    }

    /// Computes a value for its effects alone.
    pub fn discard(&mut self, value: Expr) {
        if !matches!(value.kind, ExprKind::Literal(_) | ExprKind::Local(_)) {
            self.emit(value.span, StatementKind::Evaluate(value));
        }
    }

    /// Whether the last statement is a jump.
    pub fn has_left(&self) -> bool {
        use StatementKind::{Break, Continue, Return};
        matches!(self.block.last(), Some(Statement { kind: Break | Continue | Return(_), .. }))
    }

    /// The position of the next statement.
    pub fn mark(&self) -> usize {
        self.block.len()
    }

    /// Takes back the statements emitted since a mark.
    pub fn since(&mut self, mark: usize) -> Vec<Statement> {
        self.block.split_off(mark)
    }

    pub fn temporary(&mut self, span: Span) -> Expr {
        span.local(self.slot("this value"))
    }

    /// Computes a value now, and gives an expression that may be read any number of times.
    pub fn pin(&mut self, value: Expr) -> Expr {
        if matches!(value.kind, ExprKind::Literal(_)) {
            return value;
        }
        let saved = self.temporary(value.span);
        self.assign(saved.clone(), value);
        saved
    }

    /// The same for an operand of `+` or `-`: a product keeps its form, so that it is still fused with the sum.
    pub fn pin_operand(&mut self, value: Expr) -> Expr {
        match value.kind {
            ExprKind::Binary(BinaryOp::Multiply, a, b) => {
                value.span.binary(BinaryOp::Multiply, self.pin(*a), self.pin(*b))
            }
            _ => self.pin(value),
        }
    }

    /// Computes the indices of a target now, so that it may be both read and written.
    pub fn pin_target(&mut self, target: Expr) -> Expr {
        match target.kind {
            ExprKind::Local(_) => target,
            ExprKind::Index(array, index) => {
                let array = self.pin_target(*array);
                target.span.index(array, self.pin(*index))
            }
            ExprKind::Attribute(whole, name) => Expr { span: target.span, ..self.pin_target(*whole).attribute(&name) },
            ExprKind::Dereference(reference) => target.span.expr(ExprKind::Dereference(self.pin(*reference).into())),
            _ => self.pin(target),
        }
    }

    /// An operand that was complete at a mark, and must not see what has been emitted since.
    pub fn keep(&mut self, operand: Expr, mark: usize) -> Expr {
        if mark == self.mark() {
            return operand;
        }
        let later = self.since(mark);
        let saved = self.pin_operand(operand);
        self.append(later);
        saved
    }

    /// The same for several operands, each with the mark that followed it.
    pub fn keep_all(&mut self, operands: Vec<(Expr, usize)>) -> Vec<Expr> {
        let Some(&(_, first)) = operands.first() else { return Vec::new() };
        let end = self.mark();
        let mut later = self.since(first).into_iter();
        let keep = |(operand, mark)| {
            let done = end - later.len();
            self.block.extend(later.by_ref().take(mark - done));
            if mark == end { operand } else { self.pin_operand(operand) }
        };
        let kept = operands.into_iter().map(keep).collect();
        self.block.extend(later);
        kept
    }

    pub fn finish(self, name: &str, source: &Arc<Source>, span: Span) -> Function {
        let Self { locals, free_names, parameters, block: body, .. } = self;
        Function {
            name: name.into(),
            source: source.clone(),
            span,
            parameters,
            locals,
            free_names,
            body,
            nested: Vec::new(),
            captures: Vec::new(),
        }
    }

    /// A function of no parameters that gives a value: a constant, an annotation or a setting.
    pub fn finish_with(mut self, name: &str, source: &Arc<Source>, value: Expr) -> Function {
        let span = value.span;
        self.emit(span, StatementKind::Return(Some(value)));
        self.finish(name, source, span)
    }
}

/// The item that defines a function, which is a kernel if it has settings, even none.
pub(crate) fn definition(
    name: &str,
    function: Function,
    annotations: Vec<Option<Expr>>,
    settings: Option<Vec<(String, Function)>>,
) -> Item {
    let annotate = |annotation| Builder::<()>::default().finish_with("a type", &function.source, annotation);
    let annotations = annotations.into_iter().map(|annotation| annotation.map(annotate)).collect();
    let decorators = settings.into_iter().map(|settings| Decorator { name: "wave_gpu.kernel".into(), settings });
    let decorators = decorators.collect();
    let definition = Definition { function, decorators, defaults: Vec::new(), annotations, returns: None };
    Item { name: name.into(), kind: ItemKind::Function(Box::new(definition)) }
}

/// The error for a name that means nothing.
pub(crate) fn undefined<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> CompileError {
    let error = CompileError::new(format!("`{name}` is not defined"));
    match crate::to_ssa::closest(name, known) {
        Some(close) => error.hint(format!("did you mean `{close}`?")),
        None => error,
    }
}
