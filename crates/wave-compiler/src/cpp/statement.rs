//! Statements.

use super::Parser;
use super::types::{BOOL, Type};
use crate::construct::{Case, Result, Staged, fail};
use crate::syntax::{Expr, Span, Statement, StatementKind};

impl Parser<'_> {
    /// The rest of a block, with its closing brace.
    pub(super) fn statements(&mut self) -> Result<()> {
        while !self.eat("}") {
            self.statement()?;
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        self.operators = 0;
        self.nested(Self::any_statement)
    }

    /// A statement in a scope of its own, taken out of the current block.
    fn inner(&mut self) -> Result<Vec<Statement>> {
        let mark = self.code.mark();
        self.scoped(Self::statement)?;
        Ok(self.code.since(mark))
    }

    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.code.enter_scope();
        let result = parse(self);
        self.code.leave_scope();
        result
    }

    fn loop_body(&mut self) -> Result<Vec<Statement>> {
        self.loops += 1;
        let body = self.inner();
        self.loops -= 1;
        body
    }

    /// A truth value, and the mark that ends it.
    fn condition(&mut self, close: &str) -> Result<Expr> {
        let condition = self.expression().and_then(|condition| self.convert(condition, BOOL))?;
        self.expect(close).map(|_| condition)
    }

    fn staged_condition(&mut self, close: &str) -> Result<Staged> {
        let (mark, condition) = (self.code.mark(), self.condition(close)?);
        Ok((self.code.since(mark), condition))
    }

    /// An expression that may be left out, and the mark that ends it.
    fn effects(&mut self, close: &str) -> Result<()> {
        if self.peek().text != close {
            let value = self.expression()?.value;
            self.code.discard(value);
        }
        self.expect(close).map(drop)
    }

    fn simple_statement(&mut self) -> Result<()> {
        if self.starts_type(0) { self.declaration() } else { self.effects(";") }
    }

    fn any_statement(&mut self) -> Result<()> {
        let (word, span) = (self.peek().text, self.peek().span);
        if !["{", "if", "while", "do", "for", "switch", "break", "continue", "return"].contains(&word) {
            return self.simple_statement();
        }
        self.advance();
        match word {
            "{" => self.scoped(Self::statements)?,
            "if" => {
                self.eat("constexpr");
                let (_, condition, then) = (self.expect("(")?, self.condition(")")?, self.inner()?);
                let otherwise = if self.eat("else") { self.inner()? } else { Vec::new() };
                self.code.branch(condition, then, otherwise);
            }
            "while" => {
                let (_, test, body) = (self.expect("(")?, self.staged_condition(")")?, self.loop_body()?);
                self.code.repeat(span, test, body, Vec::new());
            }
            "do" => {
                let (body, _, _) = (self.loop_body()?, self.expect("while")?, self.expect("(")?);
                let (test, _) = (self.staged_condition(")")?, self.expect(";")?);
                self.code.repeat_after(span, body, test);
            }
            "for" => self.scoped(|this| this.for_loop(span))?,
            "switch" => self.scoped(|this| this.switch(span))?,
            "return" => {
                let value = if self.peek().text == ";" { None } else { Some(self.expression()?) };
                let value = match (value, self.returns) {
                    (None, Type::Void) => None,
                    (None, wanted) => fail!(self, span, "this must return a `{wanted}`"),
                    (Some(value), wanted) => Some(self.convert(value, wanted)?),
                };
                self.expect(";")?;
                self.code.emit(span, StatementKind::Return(value));
            }
            _ => {
                let is_break = word == "break";
                if self.loops == 0 && !(is_break && self.switches > 0) {
                    fail!(self, span, "this is not inside a loop");
                }
                self.expect(";")?;
                self.code.emit(span, if is_break { StatementKind::Break } else { StatementKind::Continue });
            }
        }
        Ok(())
    }

    fn for_loop(&mut self, span: Span) -> Result<()> {
        self.expect("(")?;
        self.simple_statement()?;
        let test = if self.eat(";") { (Vec::new(), span.boolean(true)) } else { self.staged_condition(";")? };
        let mark = self.code.mark();
        self.effects(")")?;
        let (step, body) = (self.code.since(mark), self.loop_body()?);
        self.code.repeat(span, test, body, step);
        Ok(())
    }

    fn switch(&mut self, span: Span) -> Result<()> {
        self.expect("(")?;
        let (subject, dtype) = self.expression().and_then(|subject| self.integer(subject))?;
        let (subject, _, _) = (self.code.pin(subject), self.expect(")")?, self.expect("{")?);
        let mut cases = Vec::new();
        self.switches += 1;
        while !self.eat("}") {
            self.operators = 0;
            let label = if self.eat("default") {
                None
            } else {
                self.expect("case")?;
                Some(self.conditional().and_then(|label| self.convert(label, Type::Number(dtype)))?)
            };
            let (_, mark) = (self.expect(":")?, self.code.mark());
            while !matches!(self.peek().text, "case" | "default" | "}") {
                self.statement()?;
            }
            cases.push(Case { label, body: self.code.since(mark) });
        }
        self.switches -= 1;
        self.code.switch(span, subject, cases);
        Ok(())
    }
}
