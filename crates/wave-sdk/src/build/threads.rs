//! Thread-level kernels, made of formulas. They reach the type checker as a syntax tree.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wave_compiler::syntax::{self, Argument, BinaryOp, Expr, ExprKind, FormatPart, Span, StatementKind};
use wave_compiler::{ArgumentType, Closure, Constant, Program};

use super::Formula;
use super::formula::Form;
use crate::{DType, Module, Options, Result};

/// An expression is cut into statements this deep, so that no recursion over it goes far.
const HEIGHT: usize = 32;

enum Statement {
    Assign(Formula, Formula),
    Evaluate(Formula),
    Return(Formula),
    /// A counter, a count and a body.
    Loop(Formula, Formula, Vec<Self>),
    If(Formula, Vec<Self>),
}

/// A kernel under construction, in which each thread runs the same statements.
pub struct KernelBuilder {
    name: String,
    parameters: Vec<(String, ArgumentType)>,
    variables: usize,
    statements: Vec<Statement>,
    /// For each loop or branch that is open, the statements before it. It is the last of them.
    outer: Vec<Vec<Statement>>,
}

impl KernelBuilder {
    /// A kernel that does nothing.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), parameters: Vec::new(), variables: 0, statements: Vec::new(), outer: Vec::new() }
    }

    /// Adds a parameter.
    pub fn parameter(&mut self, name: impl Into<String>, kind: ArgumentType) -> Formula {
        self.parameters.push((name.into(), kind));
        Formula::operand(self.parameters.len() - 1)
    }

    /// Adds a parameter that is an array with one axis.
    pub fn array(&mut self, name: impl Into<String>, element: DType) -> Formula {
        self.parameter(name, ArgumentType::Array { element, rank: 1 })
    }

    fn new_variable(&mut self) -> Formula {
        self.variables += 1;
        Formula::node(Form::Variable(self.variables - 1), &[])
    }

    /// A new variable that holds a value, as it is at this point.
    pub fn variable(&mut self, value: &Formula) -> Formula {
        let variable = self.new_variable();
        self.assign(&variable, value);
        variable
    }

    /// Assigns to a variable, or to an [item](Formula::item) of an array.
    pub fn assign(&mut self, target: &Formula, value: &Formula) {
        self.statements.push(Statement::Assign(target.clone(), value.clone()));
    }

    /// Evaluates a formula for its effect, as that of an atomic.
    pub fn evaluate(&mut self, effect: &Formula) {
        self.statements.push(Statement::Evaluate(effect.clone()));
    }

    /// Opens a loop, which [`KernelBuilder::end`] closes, and gives its counter.
    pub fn begin_loop(&mut self, count: &Formula) -> Formula {
        let counter = self.new_variable();
        self.open(Statement::Loop(counter.clone(), count.clone(), Vec::new()));
        counter
    }

    /// Opens a branch, which [`KernelBuilder::end`] closes.
    pub fn begin_if(&mut self, condition: &Formula) {
        self.open(Statement::If(condition.clone(), Vec::new()));
    }

    fn open(&mut self, statement: Statement) {
        self.statements.push(statement);
        self.outer.push(std::mem::take(&mut self.statements));
    }

    /// Closes the innermost loop or branch, if one is open.
    pub fn end(&mut self) {
        let Some(outer) = self.outer.pop() else { return };
        let inner = std::mem::replace(&mut self.statements, outer);
        if let Some(Statement::Loop(.., body) | Statement::If(_, body)) = self.statements.last_mut() {
            *body = inner;
        }
    }

    /// Closes whatever is open, and compiles the kernel.
    pub fn finish(mut self, options: &Options) -> Result<Module> {
        while !self.outer.is_empty() {
            self.end();
        }
        let (names, types): (_, Vec<_>) = self.parameters.into_iter().unzip();
        Module::compile_program(&program(&self.name, names, self.variables, &self.statements), &types, options)
    }
}

/// The program whose one function returns a formula of so many operands.
pub(super) fn returning(formula: &Formula, operands: usize) -> Program {
    let names = (0..operands).map(|position| format!("x{position}")).collect();
    program("formula", names, 0, &[Statement::Return(formula.clone())])
}

fn program(name: &str, parameters: Vec<String>, variables: usize, statements: &[Statement]) -> Program {
    let mut writer = Writer { parameters: parameters.len(), slots: parameters.len() + variables, body: Vec::new() };
    let body = writer.block(statements);
    let function = Arc::new(syntax::Function::built(name, parameters, writer.slots, body));
    Program { functions: vec![Closure::alone(function)] }
}

fn expr(kind: ExprKind) -> Expr {
    Expr { kind, span: Span::default() }
}

fn call(function: ExprKind, arguments: impl IntoIterator<Item = Expr>) -> ExprKind {
    ExprKind::Call(Box::new(expr(function)), arguments.into_iter().map(Argument::Positional).collect())
}

fn builtin(path: &str) -> ExprKind {
    ExprKind::Literal(Constant::Builtin(path.into()))
}

/// Turns graphs into trees, with a variable for each part that is used twice.
struct Writer {
    parameters: usize,
    slots: usize,
    body: Vec<syntax::Statement>,
}

impl Writer {
    fn push(&mut self, kind: StatementKind) {
        self.body.push(syntax::Statement { kind, span: Span::default() });
    }

    fn block(&mut self, statements: &[Statement]) -> Vec<syntax::Statement> {
        let outer = std::mem::take(&mut self.body);
        for statement in statements {
            let kind = match statement {
                Statement::Assign(target, value) => {
                    StatementKind::Assign { value: self.expression(value), targets: vec![self.expression(target)] }
                }
                Statement::Evaluate(effect) => StatementKind::Evaluate(self.expression(effect)),
                Statement::Return(value) => StatementKind::Return(Some(self.expression(value))),
                Statement::Loop(counter, count, body) => StatementKind::For {
                    target: self.expression(counter),
                    items: expr(call(builtin("builtins.range"), [self.expression(count)])),
                    body: self.block(body),
                    otherwise: Vec::new(),
                },
                Statement::If(condition, body) => StatementKind::If {
                    condition: self.expression(condition),
                    then: self.block(body),
                    otherwise: Vec::new(),
                },
            };
            self.push(kind);
        }
        std::mem::replace(&mut self.body, outer)
    }

    fn named(&mut self, value: Expr) -> Expr {
        if matches!(value.kind, ExprKind::Local(_) | ExprKind::Literal(_)) {
            return value;
        }
        let variable = expr(ExprKind::Local(self.slots));
        self.slots += 1;
        self.push(StatementKind::Assign { targets: vec![variable.clone()], value });
        variable
    }

    fn expression(&mut self, whole: &Formula) -> Expr {
        let (parts, mut uses) = (whole.parts(), FxHashMap::<&Formula, usize>::default());
        parts.iter().flat_map(|part| part.operands()).for_each(|operand| *uses.entry(operand).or_default() += 1);
        let mut done: FxHashMap<&Formula, (Expr, usize)> = FxHashMap::default();
        for part in parts {
            let height = 1 + part.operands().iter().map(|operand| done[operand].1).max().unwrap_or(0);
            let needs_name = uses.get(part) > Some(&1) || height > HEIGHT;
            // A product with a name would no longer be fused, so its factors get the names.
            let is_product = *part.head() == Form::Binary(BinaryOp::Multiply);
            let operands = part.operands().iter().map(|operand| done[operand].0.clone());
            let operands =
                operands.map(|each| if needs_name && is_product { self.named(each) } else { each }).collect();
            let value = self.part(part.head(), operands);
            let value = if needs_name && !is_product { self.named(value) } else { value };
            done.insert(part, (value, if needs_name { 1 } else { height }));
        }
        done[whole].0.clone()
    }

    fn part(&mut self, head: &Form, operands: Vec<Expr>) -> Expr {
        let mut operands = operands.into_iter();
        let mut next = || Box::new(operands.next().expect("a formula has its operands"));
        expr(match *head {
            Form::Operand(position) if position < self.parameters => ExprKind::Local(position),
            Form::Variable(number) if self.parameters + number < self.slots => {
                ExprKind::Local(self.parameters + number)
            }
            Form::Operand(_) | Form::Variable(_) => ExprKind::Unsupported {
                what: "an operand that was not given",
                hint: "give the formula all of its operands",
            },
            Form::Constant(ref constant) => ExprKind::Literal(constant.clone()),
            Form::Unary(op) => ExprKind::Unary(op, next()),
            Form::Binary(op) => ExprKind::Binary(op, next(), next()),
            Form::Compare(op) => ExprKind::Compare(next(), vec![(op, *next())]),
            Form::Select => {
                let [condition, then, otherwise] = [(); 3].map(|()| Box::new(self.named(*next())));
                ExprKind::Conditional { condition, then, otherwise }
            }
            Form::Cast(dtype) => ExprKind::Cast(dtype, next()),
            Form::CastLike => {
                let value = *next();
                call(ExprKind::Attribute(next(), "dtype".into()), [value])
            }
            Form::Item => ExprKind::Index(next(), next()),
            Form::Call(ref path) => call(builtin(path), operands),
            Form::Require(ref message) => {
                let (value, condition) = (self.named(*next()), *next());
                let parts = message.split("{}").flat_map(|text| {
                    let shown = operands.next().map(|each| FormatPart::Value(each, String::new()));
                    [FormatPart::Text(text.into())].into_iter().chain(shown)
                });
                let message = ExprKind::Format(parts.collect());
                self.push(StatementKind::Assert { condition, message: Some(expr(message)) });
                value.kind
            }
        })
    }
}
