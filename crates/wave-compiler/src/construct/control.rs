//! Branches and loops whose conditions and operands may need statements of their own.

use super::{Builder, Staged};
use crate::syntax::{CompareOp, Expr, ExprKind, Span, Statement, StatementKind, UnaryOp};

fn branch(condition: Expr, then: Vec<Statement>, otherwise: Vec<Statement>) -> Statement {
    Statement { span: condition.span, kind: StatementKind::If { condition, then, otherwise } }
}

/// A label of a `switch`, and the statements up to the next.
pub(crate) struct Case {
    /// Nothing for `default`.
    pub label: Option<Expr>,
    pub body: Vec<Statement>,
}

/// Makes each `continue` of the enclosing loop set a flag and `break`. Gives whether there was one.
fn defer_continues(statements: &mut Vec<Statement>, flag: &Expr) -> bool {
    let mut found = false;
    for at in 0..statements.len() {
        match &mut statements[at].kind {
            StatementKind::If { then, otherwise, .. } => {
                found |= defer_continues(then, flag) | defer_continues(otherwise, flag);
            }
            kind @ StatementKind::Continue => {
                *kind = StatementKind::Break;
                statements.truncate(at + 1);
                statements.insert(at, flag.clone().assigned(flag.span.boolean(true)));
                return true;
            }
            _ => {}
        }
    }
    found
}

impl<V> Builder<V> {
    pub fn branch(&mut self, condition: Expr, then: Vec<Statement>, otherwise: Vec<Statement>) {
        self.block.push(branch(condition, then, otherwise));
    }

    /// `condition ? then : otherwise`.
    pub fn choose(&mut self, span: Span, condition: Expr, then: Staged, otherwise: Staged) -> Expr {
        if then.0.is_empty() && otherwise.0.is_empty() {
            let (condition, then, otherwise) = (condition.into(), then.1.into(), otherwise.1.into());
            return span.expr(ExprKind::Conditional { condition, then, otherwise });
        }
        let result = self.temporary(span);
        let [then, otherwise] = [then, otherwise].map(|(mut statements, value)| {
            statements.push(result.clone().assigned(value));
            statements
        });
        self.branch(condition, then, otherwise);
        result
    }

    /// `&&` or `||` of two truth values.
    pub fn logical(&mut self, span: Span, is_and: bool, left: Expr, right: Staged) -> Expr {
        let decided = (Vec::new(), span.boolean(!is_and));
        match (right.0.is_empty(), is_and) {
            (true, true) => span.expr(ExprKind::And(left.into(), right.1.into())),
            (true, false) => span.expr(ExprKind::Or(left.into(), right.1.into())),
            (false, true) => self.choose(span, left, right, decided),
            (false, false) => self.choose(span, left, decided, right),
        }
    }

    /// A loop that tests its condition first.
    pub fn repeat(&mut self, span: Span, test: Staged, mut body: Vec<Statement>, step: Vec<Statement>) {
        let (mut before, mut condition) = test;
        if !before.is_empty() {
            let fails = condition.span.unary(UnaryOp::Not, condition);
            before.push(branch(fails, vec![Statement { kind: StatementKind::Break, span }], Vec::new()));
            before.append(&mut body);
            (condition, body) = (span.boolean(true), before);
        }
        self.emit(span, StatementKind::While { condition, body, step, otherwise: Vec::new() });
    }

    /// Ends a function that must already have returned a value.
    pub fn fail_without_result(&mut self, name: &str, span: Span) {
        let message = Some(span.text(&format!("`{name}` ended without returning a value")));
        self.emit(span, StatementKind::Assert { condition: span.boolean(false), message });
    }

    /// `do body while (test)`.
    pub fn repeat_after(&mut self, span: Span, body: Vec<Statement>, (mut step, condition): Staged) {
        let goes_on = self.temporary(span);
        self.assign(goes_on.clone(), span.boolean(true));
        step.push(goes_on.clone().assigned(condition));
        self.repeat(span, (Vec::new(), goes_on), body, step);
    }

    /// A loop that runs once, so that `break` leaves it, through every case from the chosen one on.
    pub fn switch(&mut self, span: Span, subject: Expr, cases: Vec<Case>) {
        let (chosen, continues) = (self.temporary(span), self.temporary(span));
        let fallback = cases.iter().position(|case| case.label.is_none()).unwrap_or(cases.len());
        self.assign(chosen.clone(), span.int(fallback as i128));
        let (mut tests, mut body) = (Vec::new(), Vec::new());
        for (position, case) in cases.into_iter().enumerate() {
            let number = span.int(position as i128);
            tests.extend(case.label.map(|label| {
                let fits = label.span.compare(CompareOp::Equal, subject.clone(), label);
                branch(fits, vec![chosen.clone().assigned(number.clone())], Vec::new())
            }));
            body.push(branch(span.compare(CompareOp::LessEqual, chosen.clone(), number), case.body, Vec::new()));
        }
        // The first label that fits has the last word.
        self.block.extend(tests.into_iter().rev());
        let has_continue = defer_continues(&mut body, &continues);
        body.push(Statement { kind: StatementKind::Break, span });
        self.assign(continues.clone(), span.boolean(false));
        self.repeat(span, (Vec::new(), span.boolean(true)), body, Vec::new());
        if has_continue {
            self.branch(continues, vec![Statement { kind: StatementKind::Continue, span }], Vec::new());
        }
    }
}
