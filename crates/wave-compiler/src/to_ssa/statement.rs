//! Statements.

use wave_ir::Exit;

use super::arithmetic::Term;
use super::compound::is_memory;
use super::flow::Arms;
use super::liveness::{Effects, always_returns};
use super::record::record_of;
use super::value::{Form, Value};
use super::{Checker, Flow, Site, Stop, address};
use crate::syntax::{BinaryOp, Expr, ExprKind, Statement, StatementKind};

impl Checker<'_> {
    pub(super) fn block(&mut self, statements: &[Statement]) -> Flow<()> {
        statements.iter().try_for_each(|statement| {
            self.locate(statement.span);
            let analysis = self.frame.analysis.clone();
            let done = self.spend(1).and_then(|()| match analysis.dying(statement) {
                Some(dying) => self.without_lost_changes(dying, |this| this.statement(statement)),
                None => self.statement(statement),
            });
            self.placed(statement.span, done)
        })
    }

    fn statement(&mut self, statement: &Statement) -> Flow<()> {
        match &statement.kind {
            StatementKind::Evaluate(expression) => match self.expression(expression)? {
                Value::Intrinsic(intrinsic) => bail!("`{}` is named but not called", intrinsic.name; "add `()`"),
                _ => Ok(()),
            },
            StatementKind::Assign { targets, value } => {
                let made = self.made.len();
                if let ExprKind::Tuple(names) = &targets[0].kind {
                    self.extents.unpacking = Some((Site::Call(address(value)), names.len()));
                }
                let value = self.expression(value)?;
                if let ExprKind::Local(slot) = targets[0].kind {
                    self.name_array(&value, made, &self.frame.function.locals[slot]);
                }
                targets.iter().try_for_each(|target| self.assign(target, value.clone()))
            }
            StatementKind::Update { target, op, value } => self.update(target, *op, value),
            StatementKind::If { .. } => {
                let analysis = self.frame.analysis.clone();
                let effects = analysis.effects(statement);
                let arms = self.arms(std::slice::from_ref(statement), effects)?;
                self.merge(arms, &effects.after).map(drop)
            }
            StatementKind::While { condition, body, step, otherwise } => {
                self.while_loop(statement, condition, [body, step, otherwise])
            }
            StatementKind::For { target, items, body, otherwise } => {
                self.for_loop(statement, target, items, [body, otherwise])
            }
            StatementKind::Break | StatementKind::Continue => {
                let Some(&targets) = self.frame.loops.last() else { bail!("this is not inside a loop") };
                let is_break = matches!(statement.kind, StatementKind::Break);
                self.leave(if is_break { targets.leave } else { targets.resume }, Value::None)
            }
            StatementKind::Return(value) => {
                let result = self.result(value.as_ref())?;
                match (self.frame.exit, result) {
                    (Some(region), result) => self.leave(region, result),
                    (None, Value::None) => self.halt(),
                    (None, _) => bail!("a kernel cannot return a value"; "write it to an array"),
                }
            }
            StatementKind::Assert { condition, message } => self.assertion(condition, message.as_ref()),
        }
    }

    pub(super) fn halt(&mut self) -> Flow<()> {
        self.builder.exit(Exit::Halt);
        Err(Stop::Ended)
    }

    /// The value of a `return`.
    pub(super) fn result(&mut self, value: Option<&Expr>) -> Flow<Value> {
        let Some(expression) = value else { return Ok(Value::None) };
        let mut value = self.expression(expression)?;
        if !self.closure(self.frame.callee)?.function.nested.is_empty() {
            value = self.kept(value, 0)?;
        }
        let converted = self.annotate(value, &self.frame.returns.clone());
        self.placed(expression.span, converted)
    }

    /// The paths through a block. If it is one `if`, as an `elif` is, they are left for the caller to join.
    fn arms(&mut self, statements: &[Statement], effects: &Effects) -> Flow<Arms> {
        let [Statement { kind: StatementKind::If { condition, then, otherwise }, span }] = statements else {
            return self.block(statements).map(|()| self.leaf(&effects.after, Value::None));
        };
        let truth = self.condition(condition)?;
        self.locate(*span);
        // Threads that have returned from the kernel count as arrived at every barrier.
        let some_return = self.calls.len() == 1 && (always_returns(then) || always_returns(otherwise));
        let split = self.split(truth, condition.span).filter(|_| !some_return);
        let arms = self.fork(truth, split, &effects.assigned, |this, taken| {
            this.arms(if taken { then } else { otherwise }, effects)
        });
        self.placed(*span, arms)
    }

    pub(super) fn assign(&mut self, target: &Expr, value: Value) -> Flow<()> {
        let done = match &target.kind {
            ExprKind::Tuple(targets) => self
                .unpack(&value, targets.len())
                .and_then(|items| targets.iter().zip(items).try_for_each(|(target, item)| self.assign(target, item))),
            _ => self.place(target).and_then(|place| self.write(&place, value)),
        };
        self.placed(target.span, done)
    }

    fn update(&mut self, target: &Expr, op: BinaryOp, operand: &Expr) -> Flow<()> {
        let found = self.place(target).and_then(|place| Ok((self.read(&place)?, place)));
        let (old, place) = self.placed(target.span, found)?;
        let is_list = matches!(old.form(), Some(Form::List(_)));
        let mut new = if matches!(op, BinaryOp::Add | BinaryOp::Subtract) && !is_list && record_of(&old).is_none() {
            let operand = self.term(operand)?;
            self.locate(target.span);
            self.sum(op, Term::Plain(old.clone()), operand)?
        } else {
            let mut operand = self.expression(operand)?;
            self.locate(target.span);
            if is_list && op == BinaryOp::Add {
                operand = self.collect_tuple(&operand)?;
            }
            match self.overloaded_update(op, &old, &operand)? {
                Some(result) => result,
                None => self.binary(op, &old, &operand)?,
            }
        };
        // As in Python, a list and an array are changed in place.
        if is_memory(&old) {
            return self.store_in_memory(&old, &new);
        } else if record_of(&old).is_none() && old.identity().is_object() {
            new = new.with_identity(old.identity());
            if self.read(&place)?.identity() == old.identity() {
                return self.publish(&[new], None);
            }
        }
        self.write(&place, new)
    }
}
