//! Statements.

use oxc_ast::ast;

use super::{Type, TypeScript, Variable, place};
use crate::construct::{Case, Result, Staged, fail};
use crate::syntax::{Expr, Statement, StatementKind};

impl TypeScript {
    pub(super) fn bind(&mut self, name: &ast::BindingIdentifier, variable: Variable) -> Result<()> {
        if !self.code.bind(&name.name, variable) {
            fail!(self, place(name), "`{}` is declared twice in this scope", name.name);
        }
        Ok(())
    }

    /// A name is in scope in the whole of its block, and has no value until it is declared.
    pub(super) fn block(&mut self, statements: &[ast::Statement]) -> Result<()> {
        self.code.enter_scope();
        for statement in statements {
            let ast::Statement::VariableDeclaration(declaration) = statement else { continue };
            for name in declaration.declarations.iter().flat_map(|declarator| declarator.id.get_binding_identifiers()) {
                let slot = self.code.slot(&name.name);
                self.code.bind(&name.name, Variable { slot, declared: None, is_const: true });
            }
        }
        self.scoped(|this| this.statements(statements)).map(|()| self.code.leave_scope())
    }

    fn statements(&mut self, statements: &[ast::Statement]) -> Result<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn scoped(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.code.enter_scope();
        work(self).map(|()| self.code.leave_scope())
    }

    /// A statement that is taken out of the current block.
    fn inner(&mut self, statement: &ast::Statement) -> Result<Vec<Statement>> {
        let mark = self.code.mark();
        self.statement(statement).map(|()| self.code.since(mark))
    }

    pub(super) fn staged_condition(&mut self, test: &ast::Expression) -> Result<Staged> {
        let (mark, condition) = (self.code.mark(), self.condition(test)?);
        Ok((self.code.since(mark), condition))
    }

    fn effects(&mut self, expression: &ast::Expression) -> Result<()> {
        self.expression(expression).map(|value| self.code.discard(value))
    }

    fn statement(&mut self, statement: &ast::Statement) -> Result<()> {
        use ast::Statement::*;
        let at = place(statement);
        match statement {
            EmptyStatement(_) => {}
            BlockStatement(block) => self.block(&block.body)?,
            ExpressionStatement(inner) => self.effects(&inner.expression)?,
            VariableDeclaration(declaration) => self.declaration(declaration)?,
            IfStatement(branch) => {
                let (condition, then) = (self.condition(&branch.test)?, self.inner(&branch.consequent)?);
                let otherwise = branch.alternate.as_ref().map_or(Ok(Vec::new()), |otherwise| self.inner(otherwise))?;
                self.code.branch(condition, then, otherwise);
            }
            WhileStatement(repeat) => {
                let (test, body) = (self.staged_condition(&repeat.test)?, self.inner(&repeat.body)?);
                self.code.repeat(at, test, body, Vec::new());
            }
            DoWhileStatement(repeat) => {
                let (body, test) = (self.inner(&repeat.body)?, self.staged_condition(&repeat.test)?);
                self.code.repeat_after(at, body, test);
            }
            ForStatement(repeat) => self.scoped(|this| this.for_loop(repeat))?,
            ForOfStatement(repeat) if !repeat.r#await => self.scoped(|this| this.for_of(repeat))?,
            SwitchStatement(switch) => self.scoped(|this| this.switch(switch))?,
            BreakStatement(exit) if exit.label.is_none() => self.code.emit(at, StatementKind::Break),
            ContinueStatement(next) if next.label.is_none() => self.code.emit(at, StatementKind::Continue),
            ReturnStatement(exit) => {
                let (value, declared) = (exit.argument.as_ref().map(|it| self.expression(it)), self.returns.clone());
                let value = value.transpose()?.map(|value| self.convert(value, declared.as_ref()));
                self.code.emit(at, StatementKind::Return(value));
            }
            LabeledStatement(labelled) => fail!(self, place(&labelled.label), "kernels do not support labels";
                "move the loops to a function, and `return`"),
            FunctionDeclaration(_) => fail!(self, at, "a function must be at the top of the file"),
            ThrowStatement(_) | TryStatement(_) => fail!(self, at, "kernels do not support exceptions"; "use `assert`"),
            _ => fail!(self, at, "kernels do not support this statement"),
        }
        Ok(())
    }

    fn is_const(&self, declaration: &ast::VariableDeclaration) -> Result<bool> {
        match declaration.kind {
            ast::VariableDeclarationKind::Const | ast::VariableDeclarationKind::Let => Ok(declaration.kind.is_const()),
            other => fail!(self, place(declaration), "kernels do not support `{}`", other.as_str(); "use `let`"),
        }
    }

    fn declaration(&mut self, declaration: &ast::VariableDeclaration) -> Result<()> {
        let is_const = self.is_const(declaration)?;
        for declarator in &declaration.declarations {
            let declared = self.declared(&declarator.type_annotation)?;
            let value = match (&declarator.init, &declared) {
                (Some(rows @ ast::Expression::ArrayExpression(_)), Some(Type::Array { .. })) => {
                    fail!(self, place(rows), "an array literal is a tuple, which cannot be changed";
                        "leave out the type, or make an array with `privateArray(length, f32)`")
                }
                (Some(init), _) => Some(self.expression(init).map(|value| self.convert(value, declared.as_ref()))?),
                (None, _) => None,
            };
            let mut later = Vec::new();
            let target = self.pattern(&declarator.id, declared, is_const, &mut later)?;
            value.into_iter().for_each(|value| self.code.assign(target.clone(), value));
            self.code.append(later);
        }
        Ok(())
    }

    /// Declares the names of a pattern, and gives it as a target. Statements to run `later` take its objects apart.
    fn pattern(
        &mut self,
        pattern: &ast::BindingPattern,
        declared: Option<Type>,
        is_const: bool,
        later: &mut Vec<Statement>,
    ) -> Result<Expr> {
        let at = place(pattern);
        match pattern {
            ast::BindingPattern::BindingIdentifier(name) => {
                let slot = self.code.slot(&name.name);
                self.bind(name, Variable { slot, declared, is_const }).map(|()| at.local(slot))
            }
            ast::BindingPattern::ArrayPattern(array) if array.rest.is_none() => {
                let mut types = if let Some(Type::Tuple(types)) = declared { types } else { Vec::new() }.into_iter();
                let items = array.elements.iter().map(|item| match (item, types.next()) {
                    (Some(item), declared) => self.pattern(item, declared, is_const, later),
                    (None, _) => Ok(self.code.temporary(at)),
                });
                Ok(at.tuple(items.collect::<Result<Vec<_>>>()?))
            }
            ast::BindingPattern::ObjectPattern(pattern) if pattern.rest.is_none() => {
                let object = self.code.temporary(at);
                for property in &pattern.properties {
                    let (at, name, mut inner) =
                        (place(property), self.key(&property.key, property.computed)?, Vec::new());
                    let target = self.pattern(&property.value, None, is_const, &mut inner)?;
                    later.push(target.assigned(at.intrinsic("_property", [object.clone(), at.text(&name)])));
                    later.extend(inner);
                }
                Ok(object)
            }
            _ => fail!(self, at, "kernels do not support this pattern"),
        }
    }

    fn for_loop(&mut self, repeat: &ast::ForStatement) -> Result<()> {
        let at = place(repeat);
        match &repeat.init {
            Some(ast::ForStatementInit::VariableDeclaration(declaration)) => self.declaration(declaration)?,
            Some(init) => self.effects(init.to_expression())?,
            None => {}
        }
        let test = repeat.test.as_ref().map_or(Ok((Vec::new(), at.boolean(true))), |it| self.staged_condition(it))?;
        let mark = self.code.mark();
        repeat.update.iter().try_for_each(|update| self.effects(update))?;
        let (step, body) = (self.code.since(mark), self.inner(&repeat.body)?);
        self.code.repeat(at, test, body, step);
        Ok(())
    }

    fn for_of(&mut self, repeat: &ast::ForOfStatement) -> Result<()> {
        let ast::ForStatementLeft::VariableDeclaration(declaration) = &repeat.left else {
            fail!(self, place(&repeat.left), "this loop must declare its variable, with `const` or `let`")
        };
        let [declarator] = &declaration.declarations[..] else {
            fail!(self, place(&**declaration), "this loop must declare one variable")
        };
        let items = self.expression(&repeat.right)?;
        let mut body = Vec::new();
        let target = self.pattern(&declarator.id, None, self.is_const(declaration)?, &mut body)?;
        body.extend(self.inner(&repeat.body)?);
        self.code.emit(place(repeat), StatementKind::For { target, items, body, otherwise: Vec::new() });
        Ok(())
    }

    fn switch(&mut self, switch: &ast::SwitchStatement) -> Result<()> {
        let subject = self.expression(&switch.discriminant).map(|subject| self.code.pin(subject))?;
        let (mut cases, mark) = (Vec::new(), self.code.mark());
        for case in &switch.cases {
            let label = case.test.as_ref().map(|label| self.expression(label)).transpose()?;
            if self.code.mark() != mark {
                fail!(self, place(case), "the label of a `case` cannot change anything");
            }
            self.statements(&case.consequent)?;
            cases.push(Case { label, body: self.code.since(mark) });
        }
        self.code.switch(place(switch), subject, cases);
        Ok(())
    }
}
