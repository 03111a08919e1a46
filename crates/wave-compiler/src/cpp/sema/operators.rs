//! Operators: the file's own overloads first, and then the built-in ones.

use wave_isa::DType;

use super::overloads::{Callee, Candidates, Rules};
use super::ranking::is_null_constant;
use super::{BOOL, CONST, Category, Form, Found, INT, Kind, Node, Overloads, Type, Unit};
use crate::cpp::Result;
use crate::syntax::{BinaryOp, CompareOp, Span, UnaryOp};

#[derive(Clone, Copy)]
pub(in crate::cpp) enum Operator {
    Arithmetic(BinaryOp),
    Compare(CompareOp),
    Logical { is_and: bool },
}

impl Operator {
    pub fn is_shift(self) -> bool {
        matches!(self, Self::Arithmetic(BinaryOp::ShiftLeft | BinaryOp::ShiftRight))
    }
}

impl<'a> Unit<'a> {
    /// The call of an operator that the file defines for these operands.
    pub fn overloaded(&mut self, name: &'a str, operands: &[Node<'a>], span: Span) -> Result<Option<Node<'a>>> {
        // In CUDA a half is a class, so a file may give it operators.
        let is_half = |it: &Node| matches!(it.ty.form, Form::Number { dtype: DType::F16 | DType::BF16, .. });
        if !operands.iter().any(|it| matches!(it.ty.form, Form::Class(_) | Form::Enum(_)) || is_half(it)) {
            return Ok(None);
        }
        let functions =
            |found| if let Some(Found::Functions(Overloads { items, .. })) = found { items } else { Vec::new() };
        let (mut items, position) = (Vec::new(), self.cursor.at);
        if let Some(class) = operands[0].ty.class() {
            items = functions(self.members(class).and_then(|scope| self.lookup_in(scope, name, position))?);
        }
        if !matches!(name, "=" | "[]" | "->") {
            let is_namespace = |&scope: &usize| self.scopes[scope].kind == super::ScopeKind::Namespace;
            let namespace = self.outwards(self.cursor.scope).find(is_namespace).unwrap_or(super::GLOBAL);
            // The operators of the class around this one hide nothing.
            let in_class = self.outwards(self.cursor.scope).any(|scope| self.class_of(scope).is_some());
            let scope = if in_class { namespace } else { self.cursor.scope };
            items.extend(functions(self.reading(position, scope, |this| this.lookup(name, position, false))?));
            items.extend(self.associated(name, position, operands)?);
            items.sort_unstable();
            items.dedup();
        }
        let (mut found, overloads) = (Candidates::default(), Overloads::of(name, items));
        self.consider(&overloads, (Some(&operands[0]), &operands[1..]), (Rules::DIRECT, span), &mut found)?;
        let Some(best) = self.best(&mut found, name, span)? else { return Ok(None) };
        let Callee::Function(function) = best.callee else { return Ok(None) };
        // Where it too needs a conversion for every object, the built-in operator is at least as good.
        let mut beats_built_in = operands.iter().any(is_half)
            && operands
                .iter()
                .zip(best.ranks.iter().flatten())
                .all(|(operand, rank)| rank.is_exact() || !is_half(operand) && rank.through.is_none());
        for (operand, rank) in operands.iter().zip(&best.ranks) {
            let is_converted = rank.is_some_and(|rank| rank.through.is_some());
            beats_built_in |= match operand.ty.form {
                Form::Class(_) => !is_converted || self.built_in_conversion(operand)?.is_none(),
                Form::Enum(_) => !is_converted,
                _ => false,
            };
        }
        let item = &self.items[self.functions[function].item];
        if !beats_built_in || item.is_defaulted {
            return Ok(None);
        }
        let (object, arguments) = operands.split_at(usize::from(self.functions[function].this.is_some()));
        self.call_function(function, object.first().cloned(), arguments.into(), span).map(Some)
    }

    fn unsuited<T>(&self, name: &str, operands: &[&Node], span: Span) -> Result<T> {
        let types: Vec<_> = operands.iter().map(|operand| format!("`{}`", self.spell(operand.ty))).collect();
        refuse!(span, "`{name}` cannot take {}", types.join(" and "))
    }

    pub fn binary(
        &mut self,
        (name, operator): (&'a str, Operator),
        left: Node<'a>,
        right: Node<'a>,
    ) -> Result<Node<'a>> {
        let (span, operands) = (left.span.to(right.span), [left, right]);
        if let Some(call) = self.overloaded(name, &operands, span)? {
            return Ok(call);
        }
        let [left, right] = operands;
        let op = match operator {
            Operator::Logical { is_and } => {
                return Ok(Node::value(
                    Kind::Logical { is_and, left: self.truth(left)?, right: self.truth(right)? },
                    BOOL,
                    span,
                ));
            }
            Operator::Compare(op) => {
                let (left, right) = (self.as_built_in(left)?, self.as_built_in(right)?);
                let (left, right) = self.balance(name, left, right)?;
                return Ok(Node::value(Kind::Compare(op, left, right), BOOL, span));
            }
            Operator::Arithmetic(op) => op,
        };
        let (left, right) = (self.as_built_in(left)?, self.as_built_in(right)?);
        match (op, left.ty.pointee(), right.ty.pointee()) {
            (BinaryOp::Subtract, Some(a), Some(b)) if a.form == b.form => {
                Ok(Node::value(Kind::Distance(left, right), Type::number(DType::I64), span))
            }
            (BinaryOp::Add, None, Some(_)) => self.arithmetic(name, op, right, left, span),
            _ => self.arithmetic(name, op, left, right, span),
        }
    }

    fn arithmetic(
        &mut self,
        name: &str,
        op: BinaryOp,
        left: Node<'a>,
        right: Node<'a>,
        span: Span,
    ) -> Result<Node<'a>> {
        let right = self.right_operand(name, op, &left, right, span)?;
        let ty = if left.ty.pointee().is_some() { left.ty } else { right.ty };
        Ok(Node::value(Kind::Binary(op, left.converted(ty), right), ty, span))
    }

    /// The right operand of arithmetic in the type that it is done in, or the count that a pointer moves by.
    fn right_operand(
        &mut self,
        name: &str,
        op: BinaryOp,
        left: &Node<'a>,
        right: Node<'a>,
        span: Span,
    ) -> Result<Node<'a>> {
        if let (Some(element), BinaryOp::Add | BinaryOp::Subtract) = (left.ty.pointee(), op) {
            self.shape(element, span)?;
            return self.integer(right);
        }
        let Some(common) = self.common(left.ty, right.ty) else { return self.unsuited(name, &[left, &right], span) };
        let takes_floats = matches!(op, BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Quotient);
        if !takes_floats && self.dtype(common).is_some_and(DType::is_float) {
            refuse!(span, "`{name}` needs integers, not `{}`", self.spell(common));
        }
        Ok(right.converted(self.promoted(left.ty).filter(|_| Operator::Arithmetic(op).is_shift()).unwrap_or(common)))
    }

    /// Two values in one type, as a comparison and `?:` need them.
    fn balance(&mut self, name: &str, left: Node<'a>, right: Node<'a>) -> Result<(Node<'a>, Node<'a>)> {
        let ty = match (left.ty.pointee(), right.ty.pointee()) {
            _ if left.ty == right.ty && (name == "?:" || self.promoted(left.ty).is_none()) => Some(left.ty),
            (Some(a), Some(b)) => {
                let is_wider = b.form == Form::Void || self.distance_to_base(a, b)?.is_some();
                Some(self.pointer_to(if is_wider { b } else { a }.with(a.cv | b.cv)))
            }
            (Some(_), None) if is_null_constant(&right) => Some(left.ty),
            (None, Some(_)) if is_null_constant(&left) => Some(right.ty),
            _ => self.common(left.ty, right.ty),
        };
        match ty.filter(|ty| !ty.is_aggregate() && ty.form != Form::Void) {
            Some(ty) => Ok((self.convert(left, ty)?, self.convert(right, ty)?)),
            None => self.unsuited(name, &[&left, &right], left.span.to(right.span)),
        }
    }

    pub fn choice(&mut self, test: Node<'a>, mut then: Node<'a>, mut otherwise: Node<'a>) -> Result<Node<'a>> {
        let (span, test) = (test.span.to(otherwise.span), self.truth(test)?);
        let is_alike = then.ty.form == otherwise.ty.form && then.ty.form != Form::Untyped;
        if is_alike && (then.ty.form == Form::Void || then.category == otherwise.category && !then.is_value()) {
            let (ty, category) = (then.ty.with(otherwise.ty.cv), then.category);
            return Ok(Node { category, ..Node::value(Kind::Conditional(test, then, otherwise), ty, span) });
        }
        let class = [(&then, &otherwise), (&otherwise, &then)].into_iter().find_map(|(to, from)| {
            to.ty.class().filter(|_| matches!(self.rank(from, to.ty.plain(), true), Ok(Some(_)))).map(|_| to.ty.plain())
        });
        (then, otherwise) = match class {
            Some(ty) => (self.initialise(then, ty)?, self.initialise(otherwise, ty)?),
            None => {
                let (then, otherwise) = (self.as_built_in(then)?, self.as_built_in(otherwise)?);
                self.balance("?:", then, otherwise)?
            }
        };
        let ty = then.ty;
        Ok(Node::value(Kind::Conditional(test, then, otherwise), ty, span))
    }

    pub fn sequence(&mut self, left: Node<'a>, right: Node<'a>) -> Result<Node<'a>> {
        let (span, operands) = (left.span.to(right.span), [self.discarded(left)?, self.discarded(right)?]);
        let call = self.overloaded(",", &operands, span)?;
        let [left, right] = operands;
        Ok(call.unwrap_or_else(|| self.comma(left, right).at(span)))
    }

    fn assignable(&mut self, target: Node<'a>) -> Result<Node<'a>> {
        let target = if target.ty.form == Form::Untyped { self.read(target)? } else { target };
        let is_object = target.category == Category::Lvalue || target.ty.class().is_some();
        if !is_object || target.ty.cv & CONST != 0 || target.ty.element().is_some() {
            refuse!(target.span, "this cannot be assigned to"; "it must be a variable or an element, and not `const`");
        }
        Ok(self.as_object(target))
    }

    /// `=`, or with an operator `+=` and its like.
    pub fn assign(
        &mut self,
        name: &'a str,
        op: Option<BinaryOp>,
        target: Node<'a>,
        value: Node<'a>,
    ) -> Result<Node<'a>> {
        let (span, operands) = (target.span.to(value.span), [target, value]);
        let is_plain_copy = match (operands[0].ty.class(), op) {
            (Some(class), None) => self.is_plain_copy(class, "=", &operands[1])?,
            _ => false,
        };
        if !is_plain_copy && let Some(call) = self.overloaded(name, &operands, span)? {
            return Ok(call);
        }
        let [target, value] = operands;
        if let Some(op) = op {
            return self.update(name, op, target, value, false, span);
        }
        let (ty, target) = (target.ty, self.assignable(target)?);
        let value = match ty.class() {
            Some(class) => {
                self.require_plain_parts(class, "=", span)?;
                let is_related = self.distance_to_base(value.ty, ty)?.is_some();
                if is_related {
                    self.as_base(value, ty).and_then(|it| self.read(it))?
                } else {
                    self.initialise(value, ty)?
                }
            }
            None => self.initialise(value, ty)?,
        };
        Ok(Node::object(Kind::Assign(target, value), ty, span))
    }

    fn update(
        &mut self,
        name: &str,
        op: BinaryOp,
        target: Node<'a>,
        value: Node<'a>,
        gives_old: bool,
        span: Span,
    ) -> Result<Node<'a>> {
        let (target, value) = (self.assignable(target)?, self.as_built_in(value)?);
        let (ty, operand) = (target.ty, self.right_operand(name, op, &target, value, span)?);
        let kind = Kind::Update { target, op, operand, gives_old };
        Ok(if gives_old { Node::value(kind, ty.plain(), span) } else { Node::object(kind, ty, span) })
    }

    /// `++` or `--`.
    pub fn step(&mut self, name: &'a str, target: Node<'a>, is_postfix: bool, span: Span) -> Result<Node<'a>> {
        let operands = [target, Node::integer(0, INT, span)];
        if let Some(call) = self.overloaded(name, &operands[..1 + usize::from(is_postfix)], span)? {
            return Ok(call);
        }
        let ([target, _], op) = (operands, if name == "++" { BinaryOp::Add } else { BinaryOp::Subtract });
        self.update(name, op, target, Node::integer(1, INT, span), is_postfix, span)
    }

    pub fn prefix(&mut self, name: &'a str, operand: Node<'a>, span: Span) -> Result<Node<'a>> {
        if matches!(name, "++" | "--") {
            return self.step(name, operand, false, span);
        } else if let Some(call) = self.overloaded(name, std::slice::from_ref(&operand), span)? {
            return Ok(call);
        }
        let (op, value) = match name {
            "&" if operand.ty.form == Form::Untyped => return self.read(operand),
            "&" if operand.category == Category::Lvalue => return Ok(self.address(operand).at(span)),
            "&" => refuse!(span, "only a variable or an element has an address"),
            "*" => return self.dereference(operand, span),
            "!" => (UnaryOp::Not, self.truth(operand)?),
            "~" => (UnaryOp::Invert, self.integer(operand)?),
            _ => {
                let value = self.as_built_in(operand)?;
                let Some(ty) = self.promoted(value.ty) else { return self.unsuited(name, &[&value], span) };
                (if name == "-" { UnaryOp::Negate } else { UnaryOp::Plus }, value.converted(ty))
            }
        };
        let ty = value.ty;
        Ok(Node::value(Kind::Unary(op, value), ty, span))
    }

    pub fn dereference(&mut self, pointer: Node<'a>, span: Span) -> Result<Node<'a>> {
        let pointer = self.as_built_in(pointer)?;
        match pointer.ty.pointee().filter(|to| to.form != Form::Void) {
            Some(to) => Ok(Node::object(Kind::Dereference(pointer), to, span)),
            None => refuse!(pointer.span, "expected a pointer, not `{}`", self.spell(pointer.ty)),
        }
    }

    pub fn subscript(&mut self, array: Node<'a>, index: Node<'a>, span: Span) -> Result<Node<'a>> {
        let operands = [array, index];
        if let Some(call) = self.overloaded("[]", &operands, span)? {
            return Ok(call);
        }
        let [array, index] = operands;
        let (mut pointer, mut index) = (self.as_built_in(array)?, self.as_built_in(index)?);
        if index.ty.pointee().is_some() {
            std::mem::swap(&mut pointer, &mut index);
        } else if pointer.ty.pointee().is_none() {
            refuse!(pointer.span, "expected a pointer, not `{}`", self.spell(pointer.ty));
        }
        let element = self.arithmetic("[]", BinaryOp::Add, pointer, index, span)?;
        self.dereference(element, span)
    }
}
