//! Statements.

use crate::cpp::Result;
use crate::cpp::sema::{Argument, BOOL, Form, Found, Frame, INT, Kind, Length, Node, Operator, Statement, Style};
use crate::cpp::sema::{Type, Unit, VOID};
use crate::syntax::{BinaryOp, CompareOp, Span};

type Statements<'a> = Vec<Statement<'a>>;

impl<'a> Unit<'a> {
    /// The rest of a block, with its closing brace.
    pub(super) fn statements(&mut self) -> Result<Statements<'a>> {
        let mut statements = Vec::new();
        while !self.eat("}") {
            self.statement(&mut statements)?;
        }
        Ok(statements)
    }

    fn statement(&mut self, statements: &mut Statements<'a>) -> Result<()> {
        self.start_expression();
        while self.peek().text == "["
            && let Some(next) = self.tokens.after_attribute(self.cursor.at)
        {
            self.cursor.at = next;
        }
        let (word, span) = (self.peek().text, self.peek().span);
        let statement = self.deeper(|this| {
            let read = match word {
                "using" => return this.using().map(|()| None),
                "namespace" => return this.namespace_statement().map(|()| None),
                "static_assert" => return this.static_assertion().map(|()| None),
                "case" | "default" => {
                    refuse!(span, "kernels do not support a label that is not directly inside its `switch`")
                }
                "return" if this.frame.is_in_expression => {
                    refuse!(span, "kernels do not support `return` inside an expression")
                }
                "{" => |this: &mut Self, _| this.statements().map(Statement::Block),
                "if" => Self::branch,
                "while" | "do" | "for" => Self::repetition,
                "switch" => Self::switch,
                "return" => Self::result_statement,
                "break" | "continue" => Self::jump,
                _ => return this.simple_statement(statements).map(|()| None),
            };
            this.advance();
            this.in_block(|this| read(this, span)).map(Some)
        })?;
        statements.extend(statement);
        Ok(())
    }

    fn simple_statement(&mut self, statements: &mut Statements<'a>) -> Result<()> {
        if self.tokens.is_word(self.cursor.at) && self.ahead(1) == ":" {
            // No `goto` can reach a label.
            self.cursor.at += 2;
            return self.statement(statements);
        } else if self.starts_declaration()? {
            self.declaration(statements)?;
        } else if self.peek().text != ";" {
            let node = self.expression()?;
            statements.push(Statement::Evaluate(self.discarded(node)?));
        }
        self.expect(";").map(drop)
    }

    /// GNU's `({ ... })`, whose value is that of its last statement.
    pub(super) fn statement_expression(&mut self) -> Result<Node<'a>> {
        let (start, _) = (self.advance().span, self.advance());
        if self.frame.function.is_none() {
            refuse!(start, "statements in an expression must be inside a function");
        }
        let frame = Frame {
            function: self.frame.function,
            this: self.frame.this.clone(),
            is_in_expression: true,
            ..Frame::default()
        };
        let (statements, inner) = self.in_frame(frame, |this| this.with_angles(false, Self::statements));
        let mut statements = statements?;
        self.frame.operators += inner.operators;
        let span = self.expect(")").map(|_| self.since(start))?;
        let value = match statements.pop_if(|last| matches!(last, Statement::Evaluate(_))) {
            Some(Statement::Evaluate(last)) if last.ty.form == Form::Void => last,
            Some(Statement::Evaluate(last)) => self.deduced(Type::AUTO, last, Style::Copy)?.1,
            _ => Node::integer(0, INT, span).converted(VOID),
        };
        let ty = value.ty;
        Ok(Node::value(Kind::Statements(statements, value), ty, span))
    }

    /// A statement in a scope of its own.
    fn inner(&mut self) -> Result<Statements<'a>> {
        let mut statements = Vec::new();
        self.in_block(|this| this.statement(&mut statements)).map(|()| statements)
    }

    /// The parenthesis of an `if` or a `switch`. What it declares goes before.
    fn subject(&mut self, before: &mut Statements<'a>) -> Result<Node<'a>> {
        self.expect("(")?;
        if self.tokens.text(self.tokens.find(self.cursor.at, &[";"])) == ";" {
            self.simple_statement(before)?;
        }
        let subject = if self.starts_declaration()? { self.declaration(before)? } else { Some(self.expression()?) };
        let Some(subject) = subject else { return self.unexpected("a condition") };
        self.expect(")").map(|_| subject)
    }

    fn branch(&mut self, _: Span) -> Result<Statement<'a>> {
        let (is_constant, mut all) = (self.eat("constexpr"), Vec::new());
        let test = self.subject(&mut all).and_then(|subject| self.truth(subject))?;
        let taken = if is_constant { Some(self.required_constant(&test)?.is_true()) } else { None };
        let arm = |this: &mut Self, is_then: bool| match taken == Some(!is_then) {
            true => this.skip_statement().map(|()| Vec::new()),
            false => this.inner(),
        };
        let then = arm(self, true)?;
        let otherwise = if self.eat("else") { arm(self, false)? } else { Vec::new() };
        match taken {
            Some(_) => all.extend(then.into_iter().chain(otherwise)),
            None => all.push(Statement::If(test, then, otherwise)),
        }
        Ok(Statement::Block(all))
    }

    /// Passes over the arm that `if constexpr` discards.
    fn skip_statement(&mut self) -> Result<()> {
        let word = self.peek().text;
        if word == "{" {
            self.skip();
        } else if matches!(word, "if" | "for" | "while" | "switch" | "do") {
            self.cursor.at = if word == "do" {
                self.cursor.at + 1
            } else {
                self.tokens.after(self.tokens.find(self.cursor.at, &["("]))
            };
            self.deeper(Self::skip_statement)?;
            if word == "do" || word == "if" && self.eat("else") {
                self.deeper(Self::skip_statement)?;
            }
        } else {
            self.cursor.at = self.tokens.find(self.cursor.at, &[";"]);
            self.expect(";")?;
        }
        Ok(())
    }

    fn loop_body(&mut self) -> Result<Statements<'a>> {
        self.frame.loops += 1;
        let body = self.inner();
        self.frame.loops -= 1;
        body
    }

    /// A truth value, and the mark that ends it.
    fn condition(&mut self, close: &str) -> Result<Node<'a>> {
        let condition = self.expression().and_then(|condition| self.truth(condition))?;
        self.expect(close).map(|_| condition)
    }

    fn repetition(&mut self, span: Span) -> Result<Statement<'a>> {
        let word = self.tokens.text(self.cursor.at - 1);
        if word == "do" {
            let (body, _, _) = (self.loop_body()?, self.expect("while")?, self.expect("(")?);
            let (condition, _) = (self.condition(")")?, self.expect(";")?);
            return Ok(Statement::Loop { condition, tests_first: false, body, step: None });
        }
        self.expect("(")?;
        let (mut all, mut step) = (Vec::new(), None);
        let condition = if word == "while" {
            self.condition(")")?
        } else if self.tokens.text(self.tokens.find(self.cursor.at, &[";"])) != ";" {
            return self.range_loop(span);
        } else {
            self.simple_statement(&mut all)?;
            let condition = if self.eat(";") { Node::integer(1, BOOL, span) } else { self.condition(";")? };
            step =
                (self.peek().text != ")").then(|| self.expression().and_then(|it| self.discarded(it))).transpose()?;
            self.expect(")").map(|_| condition)?
        };
        all.push(Statement::Loop { condition, tests_first: true, body: self.loop_body()?, step });
        Ok(Statement::Block(all))
    }

    /// A variable that the user cannot name.
    fn hidden(&mut self, declared: Type<'a>, value: Node<'a>, statements: &mut Statements<'a>) -> Result<Node<'a>> {
        let (ty, value) = self.deduced(declared, value, Style::Copy)?;
        let (local, node) = self.new_local("", ty, value.span)?;
        statements.push(Statement::Declare(local, value));
        Ok(node)
    }

    fn range_loop(&mut self, span: Span) -> Result<Statement<'a>> {
        let (declaration, mut all) = (self.cursor.at, Vec::new());
        self.cursor.at = self.tokens.find(declaration, &[":"]);
        let (_, mut range, _) = (self.expect(":")?, self.clause()?, self.expect(")")?);
        if let Kind::List(items) = &*range.kind.clone()
            && let Some(first) = items.first()
        {
            let element = self.deduce_auto(Type::AUTO, first)?;
            range = self.initialise(range, self.array_of(element, Length::Unknown))?;
        }
        let range = self.hidden(self.reference_to(Type::AUTO, true), range, &mut all)?;
        let (position, end) = match range.ty.form {
            Form::Array(_, Length::Known(length)) => {
                (Node::integer(0, INT, span), Node::integer(length.into(), INT, span))
            }
            _ => (self.call_method(&range, "begin", span)?, self.call_method(&range, "end", span)?),
        };
        let (position, end) = (self.hidden(Type::AUTO, position, &mut all)?, self.hidden(Type::AUTO, end, &mut all)?);
        let (test, item) = match range.ty.element() {
            Some(_) => (
                ("<", CompareOp::Less),
                self.binary(("+", Operator::Arithmetic(BinaryOp::Add)), range, position.clone())?,
            ),
            None => (("!=", CompareOp::NotEqual), position.clone()),
        };
        let condition =
            self.binary((test.0, Operator::Compare(test.1)), position.clone(), end).and_then(|it| self.truth(it))?;
        let (item, step, mut body) =
            (self.prefix("*", item, span)?, self.step("++", position, false, span)?, Vec::new());
        self.reading(declaration, self.cursor.scope, |this| {
            let declared = this.specifiers().and_then(|(_, base)| this.pointers(base))?;
            if this.peek().text == "[" {
                return this.structured_binding(declared, Some(item), &mut body);
            }
            let (name_at, variable) = (this.word()?, this.hidden(declared, item, &mut body)?);
            this.bind(name_at, Found::Value(variable))
        })?;
        body.extend(self.loop_body()?);
        all.push(Statement::Loop { condition, tests_first: true, body, step: Some(step) });
        Ok(Statement::Block(all))
    }

    fn call_method(&mut self, object: &Node<'a>, name: &'a str, span: Span) -> Result<Node<'a>> {
        let scope = object.ty.class().map(|class| self.members(class)).transpose()?;
        let Some(found) = scope.map(|scope| self.lookup_in(scope, name, usize::MAX)).transpose()?.flatten() else {
            refuse!(object.span, "`{}` is not an array, and has no `{name}`", self.spell(object.ty))
        };
        self.member(object.clone(), found, span).and_then(|method| self.call(method, Vec::new(), span))
    }

    fn switch(&mut self, _: Span) -> Result<Statement<'a>> {
        let (mut all, mut cases) = (Vec::new(), Vec::new());
        let subject = self.subject(&mut all).and_then(|subject| self.as_built_in(subject))?;
        let subject =
            if let Form::Enum(id) = subject.ty.form { subject.converted(self.enums[id].underlying) } else { subject };
        let (subject, _) = (self.integer(subject)?, self.expect("{")?);
        self.frame.switches += 1;
        while !self.eat("}") {
            self.start_expression();
            let mut label = None;
            if !self.eat("default") {
                let (_, value) = (self.expect("case")?, self.conditional()?);
                let value = self
                    .as_built_in(value)
                    .and_then(|value| self.cast(value.clone(), subject.ty, false, value.span))?;
                label = Some(Node::integer(self.integer_constant(value.clone())?, subject.ty, value.span));
            }
            let (_, mut body) = (self.expect(":")?, Vec::new());
            while !matches!(self.peek().text, "case" | "default" | "}") {
                self.statement(&mut body)?;
            }
            cases.push((label, body));
        }
        self.frame.switches -= 1;
        all.push(Statement::Switch(subject, cases));
        Ok(Statement::Block(all))
    }

    fn jump(&mut self, span: Span) -> Result<Statement<'a>> {
        let is_break = self.tokens.text(self.cursor.at - 1) == "break";
        if self.frame.loops == 0 && !(is_break && self.frame.switches > 0) {
            match self.frame.is_in_expression {
                true => refuse!(span, "kernels do not support jumping out of an expression"),
                false => refuse!(span, "this is not inside a loop"),
            }
        }
        self.expect(";").map(|_| if is_break { Statement::Break(span) } else { Statement::Continue(span) })
    }

    fn result_statement(&mut self, span: Span) -> Result<Statement<'a>> {
        let function = self.frame.function.expect("a statement is in a function");
        let value = match self.peek().text {
            ";" => None,
            "{" => Some(self.clause()?),
            _ => Some(self.expression()?),
        };
        self.expect(";")?;
        let mut result = self.functions[function].result;
        if self.is_dependent(Argument::Type(result)) {
            result = value.as_ref().map_or(Ok(VOID), |value| self.deduce_auto(result, value))?;
            self.functions[function].result = result;
        }
        Ok(match (value, result.form == Form::Void) {
            (None, true) => Statement::Return(None, span),
            (None, false) => refuse!(span, "this must return a `{}`", self.spell(result)),
            (Some(value), true) if value.ty.form == Form::Void => {
                Statement::Block(vec![Statement::Evaluate(value), Statement::Return(None, span)])
            }
            (Some(value), _) => Statement::Return(Some(self.initialise(value, result)?), span),
        })
    }
}
