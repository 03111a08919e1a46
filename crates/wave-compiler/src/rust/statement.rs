//! Blocks, patterns and control flow.

use super::items::{Code, Global};
use super::places::boxed;
use super::tokens::{span, whole};
use super::types::{Kind, Type};
use super::{Rust, Typed, Variable, name_of};
use crate::construct::{Result, Staged, fail};
use crate::syntax::{BinaryOp, CompareOp, Expr, Span, Statement, StatementKind};

pub(super) struct Loop {
    label: Option<String>,
    /// Where `break` leaves its value, in a `loop`.
    result: Option<(Expr, Type)>,
    is_left: bool,
}

impl Rust<'_> {
    /// What `return` and `break` give: a value of any type, which is never computed.
    fn never(&mut self, at: Span) -> Typed {
        Typed { value: at.none(), ty: self.types.add(Kind::Unknown) }
    }

    pub(super) fn diverge(&mut self, at: Span, kind: StatementKind) -> Typed {
        self.code.emit(at, kind);
        self.never(at)
    }

    /// Statements in a scope of their own, and the value of the last.
    pub(super) fn statements(&mut self, statements: Vec<&syn::Stmt>, end: Span) -> Result<Typed> {
        self.code.enter_scope();
        let (mut result, mut diverges) = (None, false);
        for (position, statement) in statements.iter().enumerate() {
            let (typed, has_semicolon) = match statement {
                syn::Stmt::Local(local) => (self.declaration(local).map(|()| self.unit(end))?, true),
                syn::Stmt::Item(item) => fail!(self, whole(item), "kernels do not support an item this deep";
                    "move it to the top of the file, or of the outermost function"),
                syn::Stmt::Macro(call) => {
                    self.check_attributes(&call.attrs)?;
                    (self.macro_call(&call.mac)?, call.semi_token.is_some())
                }
                syn::Stmt::Expr(expression, semicolon) => (self.expression(expression)?, semicolon.is_some()),
            };
            diverges |= self.types.kind(typed.ty) == Kind::Unknown;
            match has_semicolon || position + 1 < statements.len() {
                true => self.code.discard(typed.value),
                false => result = Some(typed),
            }
        }
        self.code.leave_scope();
        Ok(result.unwrap_or_else(|| if diverges { self.never(end) } else { self.unit(end) }))
    }

    fn block(&mut self, block: &syn::Block) -> Result<Typed> {
        self.statements(block.stmts.iter().collect(), span(block.brace_token.span.close()))
    }

    fn declaration(&mut self, local: &syn::Local) -> Result<()> {
        self.check_attributes(&local.attrs)?;
        let (pattern, declared) = match &local.pat {
            syn::Pat::Type(typed) => (&*typed.pat, Some(self.written_type(&typed.ty)?)),
            pattern => (pattern, None),
        };
        match (&local.init, pattern) {
            (Some(syn::LocalInit { diverge: Some((keyword, _)), .. }), _) => {
                fail!(self, span(keyword.span), "kernels do not support `let`-`else`")
            }
            (Some(init), _) => {
                let found = self.expression(&init.expr)?;
                let ty = declared.unwrap_or(found.ty);
                let mut value = self.coerce(found, ty)?;
                if let syn::Pat::Type(typed) = &local.pat {
                    value = self.require_lengths(value, &typed.ty)?;
                }
                self.bind(pattern, Typed { value, ty })
            }
            (None, syn::Pat::Ident(name)) => {
                let ty = declared.unwrap_or_else(|| self.infer(whole(name), Kind::Unknown));
                self.variable(&name_of(&name.ident), span(name.ident.span()), ty, true);
                Ok(())
            }
            (None, _) => fail!(self, whole(pattern), "this pattern needs a value"),
        }
    }

    pub(super) fn variable(&mut self, name: &str, declared: Span, ty: Type, is_mutable: bool) -> Expr {
        let variable = Variable { slot: self.code.slot(name), ty, is_mutable, declared };
        self.code.bind(name, variable);
        if self.borrowed.contains(&declared) {
            self.code.assign(declared.local(variable.slot), boxed(declared.none()));
        }
        self.home_of(variable, declared)
    }

    /// Gives the names of a pattern that cannot fail their values.
    pub(super) fn bind(&mut self, pattern: &syn::Pat, Typed { value, ty }: Typed) -> Result<()> {
        match (pattern, self.types.kind(ty)) {
            (syn::Pat::Ident(name), _) if name.by_ref.is_none() && name.subpat.is_none() => {
                let variable =
                    self.variable(&name_of(&name.ident), span(name.ident.span()), ty, name.mutability.is_some());
                self.code.assign(variable, value);
            }
            (syn::Pat::Wild(_), _) => self.code.discard(value),
            (syn::Pat::Paren(inner), _) => self.bind(&inner.pat, Typed { value, ty })?,
            (syn::Pat::Reference(inner), kind) if !matches!(kind, Kind::Array(..)) => {
                self.bind(&inner.pat, self.dereferenced(Typed { value, ty }))?
            }
            (syn::Pat::Struct(_) | syn::Pat::TupleStruct(_), _) => {
                let Typed { value, ty } = self.dereferenced(Typed { value, ty });
                let subject = Typed { value: self.code.pin(value), ty };
                self.inner_patterns(pattern, &subject)?
                    .into_iter()
                    .try_for_each(|(inner, part)| self.bind(inner, part))?;
            }
            (syn::Pat::Tuple(patterns), Kind::Tuple(types)) if patterns.elems.len() == types.len() => {
                let tuple = self.code.pin(value);
                for (position, (pattern, ty)) in patterns.elems.iter().zip(types).enumerate() {
                    self.bind(pattern, Typed { value: tuple.clone().member(position), ty })?;
                }
            }
            _ => fail!(self, whole(pattern), "kernels cannot bind `{}` to this pattern", self.types.describe(ty)),
        }
        Ok(())
    }

    pub(super) fn control(&mut self, expression: &syn::Expr, at: Span) -> Result<Typed> {
        use syn::Expr::*;
        match expression {
            Block(block) if block.label.is_none() => self.block(&block.block),
            If(branch) => {
                let (condition, mark) = (self.condition(&branch.cond)?, self.code.mark());
                let then = self.block(&branch.then_branch)?;
                let then = (self.code.since(mark), then);
                let otherwise = match &branch.else_branch {
                    Some((_, otherwise)) => self.expression(otherwise)?,
                    None => self.unit(at),
                };
                let otherwise = (self.code.since(mark), otherwise);
                self.join(at, condition, then, otherwise)
            }
            Match(choice) => {
                let Typed { value, ty } = self.expression(&choice.expr).map(|subject| self.dereferenced(subject))?;
                let subject = Typed { value: self.code.pin(value), ty };
                if choice.arms.len() > crate::limits::NESTING {
                    fail!(self, at, "a `match` may have at most {} arms", crate::limits::NESTING);
                }
                self.arms(&subject, &choice.arms, at)
            }
            While(repeat) => {
                let mark = self.code.mark();
                let condition = self.outside_loops(|this| this.condition(&repeat.cond))?;
                let test = (self.code.since(mark), condition);
                let body = self.body(&repeat.label, None, &repeat.body, mark)?.0;
                self.code.repeat(at, test, body, Vec::new());
                Ok(self.unit(at))
            }
            Loop(repeat) => {
                let (value, ty, mark) = (self.code.temporary(at), self.infer(at, Kind::Unknown), self.code.mark());
                let (body, is_left) = self.body(&repeat.label, Some((value.clone(), ty)), &repeat.body, mark)?;
                self.code.repeat(at, (Vec::new(), at.boolean(true)), body, Vec::new());
                Ok(if is_left { Typed { value, ty } } else { self.never(at) })
            }
            ForLoop(repeat) => {
                let mut lent = Vec::new();
                let (items, ty) = self.iterator(&repeat.expr, &mut lent)?;
                let (target, mark) = (self.code.temporary(at), self.code.mark());
                self.code.enter_scope();
                let item = self.retyped(target.clone(), ty, &mut lent.into_iter());
                self.bind(&repeat.pat, Typed { value: item, ty })?;
                let body = self.body(&repeat.label, None, &repeat.body, mark)?.0;
                self.code.leave_scope();
                self.code.emit(at, StatementKind::For { target, items, body, otherwise: Vec::new() });
                Ok(self.unit(at))
            }
            Break(exit) => {
                let value = match &exit.expr {
                    Some(value) => self.expression(value)?,
                    None => self.unit(at),
                };
                let target = self.target_loop(&exit.label, at)?;
                target.is_left = true;
                match target.result.clone() {
                    Some((result, ty)) => self.coerce(value, ty).map(|value| self.code.assign(result, value))?,
                    None if exit.expr.is_some() => fail!(self, at, "only `loop` can break with a value"),
                    None => {}
                }
                Ok(self.diverge(at, StatementKind::Break))
            }
            Continue(next) => {
                self.target_loop(&next.label, at)?;
                Ok(self.diverge(at, StatementKind::Continue))
            }
            Return(exit) => {
                let result = match &exit.expr {
                    Some(value) => self.expression(value)?,
                    None => self.unit(at),
                };
                self.give(result)?;
                let is_pending = self.types.is_unit(self.returns);
                Ok(if is_pending { self.diverge(at, StatementKind::Return(None)) } else { self.never(at) })
            }
            Closure(_) => fail!(self, at, "kernels do not support closures"; "write a `fn`"),
            Range(_) => fail!(self, at, "kernels take a range only in `for` and in a slice"),
            Let(_) => fail!(self, at, "kernels do not support `if let` or `while let`"; "use `match`"),
            _ => fail!(self, at, "kernels do not support this expression"),
        }
    }

    fn outside_loops<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let loops = std::mem::take(&mut self.loops);
        let result = work(self);
        self.loops = loops;
        result
    }

    fn target_loop(&mut self, label: &Option<syn::Lifetime>, at: Span) -> Result<&mut Loop> {
        let Some(innermost) = self.loops.last_mut() else { fail!(self, at, "this is not inside the body of a loop") };
        match label {
            Some(label) if innermost.label != Some(name_of(&label.ident)) => {
                fail!(self, whole(label), "kernels can leave only the innermost loop";
                    "move the loops to a function, and `return`")
            }
            _ => Ok(innermost),
        }
    }

    /// The statements of a loop since a mark, and whether any `break` leaves it.
    fn body(
        &mut self,
        label: &Option<syn::Label>,
        result: Option<(Expr, Type)>,
        block: &syn::Block,
        mark: usize,
    ) -> Result<(Vec<Statement>, bool)> {
        self.loops.push(Loop { label: label.as_ref().map(|label| name_of(&label.name.ident)), result, is_left: false });
        let last = self.block(block)?;
        self.code.discard(last.value);
        Ok((self.code.since(mark), self.loops.pop().is_some_and(|done| done.is_left)))
    }

    /// The two arms of a branch, as one value.
    fn join(
        &mut self,
        at: Span,
        condition: Expr,
        then: (Vec<Statement>, Typed),
        otherwise: (Vec<Statement>, Typed),
    ) -> Result<Typed> {
        let ty = then.1.ty;
        let otherwise = (otherwise.0, self.coerce(otherwise.1, ty)?);
        let then = (then.0, then.1.value);
        if !self.types.is_unit(ty) && self.types.kind(ty) != Kind::Unknown {
            return Ok(Typed { value: self.code.choose(at, condition, then, otherwise), ty });
        }
        let [then, otherwise] = [then, otherwise].map(|(statements, value): Staged| {
            let mark = self.code.mark();
            self.code.append(statements);
            self.code.discard(value);
            self.code.since(mark)
        });
        self.code.branch(condition, then, otherwise);
        Ok(Typed { value: at.none(), ty })
    }

    fn arms(&mut self, subject: &Typed, arms: &[syn::Arm], at: Span) -> Result<Typed> {
        let Some((arm, rest)) = arms.split_first() else {
            let (condition, message) = (at.boolean(false), Some(at.text("no arm of this `match` fits")));
            return Ok(self.diverge(at, StatementKind::Assert { condition, message }));
        };
        self.check_attributes(&arm.attrs)?;
        self.code.enter_scope();
        let (condition, mark) = (self.test(&arm.pat, subject)?, self.code.mark());
        let then = self.expression(&arm.body)?;
        let then = (self.code.since(mark), then);
        self.code.leave_scope();
        let otherwise = self.arms(subject, rest, at)?;
        let otherwise = (self.code.since(mark), otherwise);
        self.join(at, condition, then, otherwise)
    }

    /// Whether a pattern fits a value. Its names are bound either way.
    fn test(&mut self, pattern: &syn::Pat, subject: &Typed) -> Result<Expr> {
        let at = whole(pattern);
        let against = |this: &mut Self, op, bound: Typed| {
            let is_enum = matches!(this.types.kind(bound.ty), Kind::Enum(..));
            this.require(&bound, is_enum || this.types.is_scalar(bound.ty), "a number")?;
            Ok(at.compare(op, subject.value.clone(), this.coerce(bound, subject.ty)?))
        };
        let (mut tests, mut op) = (Vec::new(), BinaryOp::And);
        match (pattern, self.types.kind(subject.ty)) {
            (syn::Pat::Paren(inner), _) => return self.test(&inner.pat, subject),
            (syn::Pat::Guard(guarded), _) => {
                let (fits, mark) = (self.test(&guarded.pat, subject)?, self.code.mark());
                let guard = self.condition(&guarded.guard)?;
                let guard = (self.code.since(mark), guard);
                return Ok(self.code.logical(at, true, fits, guard));
            }
            (syn::Pat::Lit(literal), _) => {
                return self.literal(&literal.lit, false).and_then(|bound| against(self, CompareOp::Equal, bound));
            }
            (syn::Pat::Path(path), _) => {
                return self.associated(&path.path).and_then(|bound| against(self, CompareOp::Equal, bound));
            }
            (syn::Pat::Ident(name), _)
                if let Some((_, Global::Code(Code::Constant(..)))) = self.global(&name_of(&name.ident)) =>
            {
                return self
                    .name(&name_of(&name.ident), at)
                    .and_then(|bound| against(self, CompareOp::Equal, bound.typed));
            }
            // `use` is not read, so a name like a variant's must not become one that takes every value.
            (syn::Pat::Ident(name), Kind::Enum(owner, _)) => {
                match (name_of(&name.ident), self.variant(subject.ty, &name_of(&name.ident), at)?) {
                    (_, Some(variant)) => return against(self, CompareOp::Equal, variant),
                    (name, _) if name.starts_with(char::is_uppercase) => {
                        fail!(self, at, "`{owner}` has no variant `{name}`")
                    }
                    _ => self.bind(pattern, subject.clone())?,
                }
            }
            (syn::Pat::Reference(inner), _) => return self.test(&inner.pat, subject),
            (syn::Pat::Struct(_) | syn::Pat::TupleStruct(_), _) => {
                for (inner, part) in self.inner_patterns(pattern, subject)? {
                    tests.push(self.test(inner, &part)?);
                }
            }
            (syn::Pat::Range(range), _) => {
                let is_closed = matches!(range.limits, syn::RangeLimits::Closed(_));
                let upper = if is_closed { CompareOp::LessEqual } else { CompareOp::Less };
                for (bound, op) in [(&range.start, CompareOp::GreaterEqual), (&range.end, upper)] {
                    if let Some(bound) = bound {
                        tests.push(self.expression(bound).and_then(|bound| against(self, op, bound))?);
                    }
                }
            }
            (syn::Pat::Or(choices), _) => {
                let mark = self.code.mark();
                tests = choices.cases.iter().map(|choice| self.test(choice, subject)).collect::<Result<_>>()?;
                if self.code.mark() != mark {
                    fail!(self, at, "kernels cannot bind a name inside `|`");
                }
                op = BinaryOp::Or;
            }
            (syn::Pat::Tuple(patterns), Kind::Tuple(types)) if patterns.elems.len() == types.len() => {
                for (position, (pattern, ty)) in patterns.elems.iter().zip(types).enumerate() {
                    tests.push(self.test(pattern, &Typed { value: subject.value.clone().member(position), ty })?);
                }
            }
            _ => self.bind(pattern, Typed { value: subject.value.clone(), ty: subject.ty })?,
        }
        Ok(crate::construct::balanced(tests, &|a, b| at.binary(op, a, b)).unwrap_or(at.boolean(true)))
    }
}
