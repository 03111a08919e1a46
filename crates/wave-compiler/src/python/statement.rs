//! Python's statements.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::expression::binary_operator;
use super::{Parsed, Scope};
use crate::limits;
use crate::syntax::{Expr, ExprKind, FormatPart, Statement, StatementKind};

/// The names that the statements bind, in order, with repeats.
pub(super) fn assigned_names(statements: &[Stmt]) -> Vec<&str> {
    bound_names(statements, None)
}

/// The same for a target, or for any other expression.
pub(super) fn target_names(target: &ast::Expr) -> Vec<&str> {
    bound_names(&[], Some(target))
}

fn bound_names<'a>(statements: &'a [Stmt], expression: Option<&'a ast::Expr>) -> Vec<&'a str> {
    struct Collector<'a>(Vec<&'a str>);

    impl<'a> Visitor<'a> for Collector<'a> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            match statement {
                Stmt::FunctionDef(function) => {
                    function.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
                    self.visit_parameters(&function.parameters);
                    self.0.push(&function.name);
                }
                Stmt::ClassDef(class) => self.0.push(&class.name),
                _ => visitor::walk_stmt(self, statement),
            }
        }

        fn visit_expr(&mut self, expression: &'a ast::Expr) {
            match expression {
                ast::Expr::Name(name) if !name.ctx.is_load() => self.0.push(&name.id),
                _ => visitor::walk_expr(self, expression),
            }
        }

        fn visit_comprehension(&mut self, each: &'a ast::Comprehension) {
            each.ifs.iter().for_each(|condition| self.visit_expr(condition));
        }

        fn visit_except_handler(&mut self, handler: &'a ast::ExceptHandler) {
            let ast::ExceptHandler::ExceptHandler(caught) = handler;
            self.0.extend(caught.name.as_deref());
            visitor::walk_except_handler(self, handler);
        }

        fn visit_pattern(&mut self, pattern: &'a ast::Pattern) {
            self.0.extend(match pattern {
                ast::Pattern::MatchAs(capture) => capture.name.as_deref(),
                ast::Pattern::MatchStar(capture) => capture.name.as_deref(),
                ast::Pattern::MatchMapping(mapping) => mapping.rest.as_deref(),
                _ => None,
            });
            visitor::walk_pattern(self, pattern);
        }
    }

    let mut collector = Collector(Vec::new());
    collector.visit_body(statements);
    expression.into_iter().for_each(|expression| collector.visit_expr(expression));
    collector.0
}

fn has_star(target: &ast::Expr) -> bool {
    target.is_starred_expr() || target.as_tuple_expr().is_some_and(|tuple| tuple.elts.iter().any(has_star))
}

impl Scope<'_> {
    pub(super) fn block(&mut self, statements: &[Stmt]) -> Parsed<Vec<Statement>> {
        let mut block = Vec::with_capacity(statements.len());
        for statement in statements {
            if let Some(kind) = self.statement(statement)? {
                block.push(Statement { kind, span: self.text.span(statement) });
            }
        }
        Ok(block)
    }

    fn loop_body(&mut self, statements: &[Stmt]) -> Parsed<Vec<Statement>> {
        self.own.loops += 1;
        let body = self.block(statements);
        self.own.loops -= 1;
        body
    }

    /// Gives nothing for a statement that does nothing.
    fn statement(&mut self, statement: &Stmt) -> Parsed<Option<StatementKind>> {
        let span = self.text.span(statement);
        let unsupported =
            |what, hint| StatementKind::Evaluate(Expr { kind: ExprKind::Unsupported { what, hint }, span });
        Ok(Some(match statement {
            Stmt::Pass(_) => return Ok(None),
            Stmt::Expr(line) if line.value.is_string_literal_expr() || line.value.is_ellipsis_literal_expr() => {
                return Ok(None);
            }
            Stmt::Expr(line) => StatementKind::Evaluate(self.expression(&line.value)?),
            Stmt::Assign(assign) if assign.targets.iter().any(has_star) => {
                unsupported("`*` in a target", "name each item")
            }
            Stmt::Assign(assign) => StatementKind::Assign {
                targets: assign.targets.iter().map(|target| self.sequence(target)).collect::<Parsed<_>>()?,
                value: match assign.targets.iter().all(|target| target.is_tuple_expr() || target.is_list_expr()) {
                    true => self.iterable(&assign.value)?,
                    false => self.expression(&assign.value)?,
                },
            },
            Stmt::AnnAssign(assign) => {
                let Some(value) = &assign.value else { return Ok(None) };
                StatementKind::Assign {
                    targets: vec![self.expression(&assign.target)?],
                    value: self.annotated(value, &assign.annotation)?,
                }
            }
            Stmt::AugAssign(update) => StatementKind::Update {
                target: self.expression(&update.target)?,
                op: binary_operator(update.op),
                value: self.expression(&update.value)?,
            },
            Stmt::If(branch) => self.branch(&branch.test, &branch.body, &branch.elif_else_clauses)?,
            Stmt::While(repeat) => StatementKind::While {
                condition: self.expression(&repeat.test)?,
                body: self.loop_body(&repeat.body)?,
                step: Vec::new(),
                otherwise: self.block(&repeat.orelse)?,
            },
            Stmt::For(repeat) if repeat.is_async => unsupported("`async for`", "use a plain `for`"),
            Stmt::For(repeat) => StatementKind::For {
                target: self.sequence(&repeat.target)?,
                items: self.iterable(&repeat.iter)?,
                body: self.loop_body(&repeat.body)?,
                otherwise: self.block(&repeat.orelse)?,
            },
            Stmt::Break(_) | Stmt::Continue(_) if self.own.loops == 0 => {
                return Err(self.text.error(statement, "invalid syntax: this is not inside a loop"));
            }
            Stmt::Break(_) => StatementKind::Break,
            Stmt::Continue(_) => StatementKind::Continue,
            Stmt::Return(result) => StatementKind::Return(self.optional(result.value.as_deref())?),
            Stmt::Assert(assert) => StatementKind::Assert {
                condition: self.expression(&assert.test)?,
                message: self.optional(assert.msg.as_deref())?,
            },
            // These change what the whole function means, even where they are never reached.
            Stmt::Global(_) | Stmt::Nonlocal(_) => {
                let error = self.text.error(statement, "kernels do not support `global` or `nonlocal`");
                return Err(error.hint("outer variables can be read without it; write results to an array"));
            }
            Stmt::FunctionDef(function) if function.is_async => unsupported("`async def`", "use a plain `def`"),
            Stmt::FunctionDef(function) => self.definition(function)?,
            Stmt::ClassDef(_) | Stmt::TypeAlias(_) => unsupported("defining a type", "define it outside the kernel"),
            Stmt::Import(_) | Stmt::ImportFrom(_) => unsupported("`import`", "import it outside the kernel"),
            Stmt::Delete(_) => unsupported("`del`", "remove it: variables cost nothing after their last use"),
            Stmt::With(_) => unsupported("`with`", "keep it in the code that launches the kernel"),
            Stmt::Match(_) => unsupported("`match`", "use `if` and `elif`"),
            Stmt::Raise(ast::StmtRaise { exc: Some(raised), .. }) => {
                StatementKind::Assert { condition: span.boolean(false), message: Some(self.exception(raised)?) }
            }
            Stmt::Raise(_) => unsupported("a bare `raise`", "name an exception, as in `raise ValueError(\"message\")`"),
            Stmt::Try(_) => unsupported("`try`", "nothing raises inside a kernel; test the condition with `if`"),
            Stmt::IpyEscapeCommand(_) => unsupported("IPython commands", "move it outside the kernel"),
        }))
    }

    /// The message of a `raise`: the class as it is written, and its arguments.
    fn exception(&mut self, raised: &ast::Expr) -> Parsed<Expr> {
        let (class, arguments) = match raised {
            ast::Expr::Call(call) => (self.text.span(&*call.func), &call.arguments.args[..]),
            _ => (self.text.span(raised), &[][..]),
        };
        let mut parts = vec![FormatPart::Text(self.text.source.text[class.start as usize..class.end as usize].into())];
        for (position, argument) in arguments.iter().enumerate() {
            parts.push(FormatPart::Text(if position == 0 { ": " } else { ", " }.into()));
            parts.push(FormatPart::Value(self.expression(argument)?, String::new()));
        }
        Ok(self.text.span(raised).expr(ExprKind::Format(parts)))
    }

    fn branch(&mut self, test: &ast::Expr, body: &[Stmt], rest: &[ast::ElifElseClause]) -> Parsed<StatementKind> {
        self.nesting += 1;
        if self.nesting > limits::NESTING {
            let error = self.text.error(test, format!("more than {} branches inside one another", limits::NESTING));
            return Err(error.hint("each `elif` counts as one; a constant tuple can often replace a long chain"));
        }
        let (condition, then) = (self.expression(test)?, self.block(body)?);
        let otherwise = match rest {
            [] => Vec::new(),
            [clause, rest @ ..] => match &clause.test {
                None => self.block(&clause.body)?,
                Some(test) => {
                    let span = self.text.span(TextRange::new(clause.start(), test.end()));
                    vec![Statement { kind: self.branch(test, &clause.body, rest)?, span }]
                }
            },
        };
        self.nesting -= 1;
        Ok(StatementKind::If { condition, then, otherwise })
    }
}
