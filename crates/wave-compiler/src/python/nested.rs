//! Functions inside functions: `def`, `lambda`, and the loops of comprehensions.

use ruff_python_ast::{self as ast, Expr as Py};

use super::statement::{assigned_names, target_names};
use super::{Level, Parsed, Scope, named_parameters};
use crate::syntax::{Argument, Expr, ExprKind, Nested, Parameter, Slot, Span, Statement, StatementKind, UnaryOp};

/// The parameters of a generator's function, as [`ExprKind::Generator`] lists them. No Python name is like these.
const GENERATOR: [&str; 5] = ["<items>", "<prepare>", "<step>", "<stops>", "<state>"];

impl Scope<'_> {
    /// The slot of a variable of this function, or of one around it.
    pub(super) fn variable(&mut self, name: &str) -> Option<Slot> {
        if let Some(&slot) = self.own.locals.numbers.get(name) {
            return Some(slot);
        }
        let owner = self.outer.iter().rposition(|level| level.locals.numbers.contains_key(name))?;
        let mut slot = self.outer[owner].locals.numbers[name];
        for level in self.outer[owner + 1..].iter_mut().chain([&mut self.own]) {
            let inner = level.locals.number(name);
            level.captures.push((slot, inner));
            slot = inner;
        }
        Some(slot)
    }

    fn nest(
        &mut self,
        name: &str,
        span: Span,
        body: impl FnOnce(&mut Self) -> Parsed<Vec<Statement>>,
    ) -> Parsed<Nested> {
        self.outer.push(std::mem::take(&mut self.own));
        let was_constant = std::mem::take(&mut self.is_constant);
        let body = body(self);
        self.is_constant = was_constant;
        let level: Level = std::mem::replace(&mut self.own, self.outer.pop().expect("it was just pushed"));
        let captured = level.captures.iter().map(|&(outer, _)| span.expr(ExprKind::Local(outer))).collect();
        self.nested.push(self.function(level, name, span, body?));
        Ok(Nested { function: self.nested.len() - 1, captured, defaults: Vec::new(), annotations: Vec::new() })
    }

    fn with_signature(
        &mut self,
        mut nested: Nested,
        given: Option<&ast::Parameters>,
        returns: Option<&Py>,
    ) -> Parsed<ExprKind> {
        for parameter in given.into_iter().flat_map(named_parameters) {
            nested.defaults.push(self.optional(parameter.default.as_deref())?);
            nested.annotations.push(self.optional(parameter.parameter.annotation.as_deref())?);
        }
        nested.annotations.extend(given.and_then(|given| given.vararg.as_ref()).map(|_| None));
        nested.annotations.push(self.optional(returns)?);
        Ok(ExprKind::Function(Box::new(nested)))
    }

    pub(super) fn lambda(&mut self, lambda: &ast::ExprLambda) -> Parsed<ExprKind> {
        let (span, parameters) = (self.text.span(lambda), lambda.parameters.as_deref());
        let nested = self.nest("lambda", span, |this| {
            this.declare_parameters(parameters)?;
            target_names(&lambda.body).iter().for_each(|name| _ = this.declare(name));
            Ok(vec![Statement { kind: StatementKind::Return(Some(this.expression(&lambda.body)?)), span }])
        })?;
        self.with_signature(nested, parameters, None)
    }

    /// `def`, as an assignment to its name.
    pub(super) fn definition(&mut self, definition: &ast::StmtFunctionDef) -> Parsed<StatementKind> {
        let span = self.text.span(&definition.name);
        let nested = self.nest(&definition.name, span, |this| {
            this.declare_parameters(Some(&definition.parameters))?;
            assigned_names(&definition.body).iter().for_each(|name| _ = this.declare(name));
            this.block(&definition.body)
        })?;
        let mut value =
            span.expr(self.with_signature(nested, Some(&definition.parameters), definition.returns.as_deref())?);
        for decorator in definition.decorator_list.iter().rev() {
            let callee = Box::new(self.expression(&decorator.expression)?);
            value = callee.span.expr(ExprKind::Call(callee.clone(), vec![Argument::Positional(value)]));
        }
        Ok(StatementKind::Assign { targets: vec![span.expr(ExprKind::Local(self.declare(&definition.name)))], value })
    }

    /// A generator of one expression, or of tuples of several.
    pub(super) fn generator(&mut self, span: Span, item: &[&Py], loops: &[ast::Comprehension]) -> Parsed<Expr> {
        let first = self.sequence(&loops[0].iter)?;
        let nested = self.nest("<comprehension>", span, |this| {
            this.own.is_comprehension = true;
            let [items, prepare, step, stops, state] = GENERATOR.map(|name| {
                this.own.parameters.push(Parameter { name: name.into(), span, positional: true, keyword: false });
                span.expr(ExprKind::Local(this.declare(name)))
            });
            loops.iter().flat_map(|each| target_names(&each.target)).for_each(|name| _ = this.declare(name));
            let call = |at: Span, callee: &Expr, arguments: Vec<Expr>| {
                at.expr(ExprKind::Call(
                    Box::new(callee.clone()),
                    arguments.into_iter().map(Argument::Positional).collect(),
                ))
            };
            let only_if = |condition, then| {
                vec![Statement { kind: StatementKind::If { condition, then, otherwise: Vec::new() }, span }]
            };
            let mut parts = item.iter().map(|part| this.expression(part)).collect::<Parsed<Vec<_>>>()?;
            let item = if parts.len() == 1 { parts.remove(0) } else { span.expr(ExprKind::Tuple(parts)) };
            let value = call(item.span, &step, vec![state.clone(), item]);
            let mut body =
                vec![Statement { kind: StatementKind::Assign { targets: vec![state.clone()], value }, span }];
            for (depth, each) in loops.iter().enumerate().rev() {
                for condition in each.ifs.iter().rev() {
                    body = only_if(this.expression(condition)?, body);
                }
                let has_stopped = call(span, &stops, vec![state.clone()]);
                body = only_if(span.expr(ExprKind::Unary(UnaryOp::Not, Box::new(has_stopped))), body);
                let iterable = if depth == 0 { items.clone() } else { this.sequence(&each.iter)? };
                let (target, items) =
                    (this.sequence(&each.target)?, call(this.text.span(&each.iter), &prepare, vec![iterable]));
                body =
                    vec![Statement { kind: StatementKind::For { target, items, body, otherwise: Vec::new() }, span }];
            }
            body.push(Statement { kind: StatementKind::Return(Some(state)), span });
            Ok(body)
        })?;
        Ok(span.expr(ExprKind::Generator(Box::new(nested), Box::new(first))))
    }
}
