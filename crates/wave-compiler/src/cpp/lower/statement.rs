//! Statements.

use super::Lowering;
use crate::construct::Case;
use crate::cpp::Result;
use crate::cpp::sema::Statement;
use crate::syntax::{self, StatementKind};

impl<'a> Lowering<'_, 'a> {
    pub(super) fn statements(&mut self, statements: &[Statement<'a>]) -> Result<()> {
        statements.iter().try_for_each(|statement| match statement {
            Statement::Declare(..) => self.statement(statement),
            _ => self.scoped(|this| this.statement(statement)),
        })
    }

    /// Ends the lives of the variables that some work makes, so that no later join carries them.
    fn scoped(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let first = self.current.pointed_to.len();
        work(self)?;
        let ended = self.current.pointed_to.split_off(first);
        if !self.current.code.has_left() {
            ended.into_iter().for_each(|holder| self.current.code.assign(holder.clone(), holder.span.none()));
        }
        Ok(())
    }

    /// Statements that are taken out of the current block. What they make ends with their branch or their loop.
    fn inner(&mut self, statements: &[Statement<'a>]) -> Result<Vec<syntax::Statement>> {
        let (mark, first) = (self.current.code.mark(), self.current.pointed_to.len());
        self.statements(statements)?;
        self.current.pointed_to.truncate(first);
        Ok(self.current.code.since(mark))
    }

    fn statement(&mut self, statement: &Statement<'a>) -> Result<()> {
        match statement {
            Statement::Evaluate(node) => self.discard(node)?,
            Statement::Declare(local, value) => {
                let crate::cpp::sema::Local { name, escapes, .. } = self.unit.locals[*local];
                let place = self.new_object(name, value, escapes)?;
                self.current.places.insert(*local, place);
            }
            Statement::Initialise(target, value) => {
                let place = self.place(target).map(|place| self.pinned(place))?;
                self.initialise(place, value, false)?;
            }
            Statement::Block(statements) => self.statements(statements)?,
            Statement::If(test, then, otherwise) => {
                let (test, then, otherwise) = (self.value(test)?, self.inner(then)?, self.inner(otherwise)?);
                self.current.code.branch(test, then, otherwise);
            }
            Statement::Loop { condition, tests_first, body, step } => {
                let (span, test, body) =
                    (condition.span, self.staged(|this| this.value(condition))?, self.inner(body)?);
                let (step, _) =
                    self.staged(|this| step.iter().try_for_each(|step| this.discard(step)).map(|()| span.none()))?;
                match tests_first {
                    true => self.current.code.repeat(span, test, body, step),
                    false => self.current.code.repeat_after(span, body, test),
                }
            }
            Statement::Switch(subject, cases) => {
                let value = self.value(subject).map(|value| self.current.code.pin(value))?;
                let cases = cases.iter().map(|(label, body)| {
                    Ok(Case {
                        label: label.as_ref().map(|label| self.value(label)).transpose()?,
                        body: self.inner(body)?,
                    })
                });
                let cases = cases.collect::<Result<_>>()?;
                self.current.code.switch(subject.span, value, cases);
            }
            Statement::Break(span) => self.current.code.emit(*span, StatementKind::Break),
            Statement::Continue(span) => self.current.code.emit(*span, StatementKind::Continue),
            Statement::Return(value, span) => {
                let value = value.as_ref().map(|value| self.value(value)).transpose()?;
                self.current.code.emit(*span, StatementKind::Return(value));
            }
        }
        Ok(())
    }
}
