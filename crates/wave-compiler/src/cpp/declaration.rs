//! Variables and arrays inside a function.

use super::lexer::Token;
use super::types::{Declarator, Element, Specifiers, Type};
use super::{Operand, Parser};
use crate::construct::{Result, fail};
use crate::syntax::{Expr, ExprKind};

impl<'s> Parser<'s> {
    pub(super) fn bind(&mut self, name: Token, operand: Operand) -> Result<()> {
        if !self.code.bind(name.text, operand) {
            fail!(self, name.span, "`{}` is declared twice in this scope", name.text);
        }
        Ok(())
    }

    /// A declaration, with its semicolon.
    pub(super) fn declaration(&mut self) -> Result<()> {
        let specifiers = self.specifiers()?;
        let is_lasting = specifiers.has("static") && !specifiers.is_const() || specifiers.has("extern");
        if is_lasting && !specifiers.has("__shared__") {
            fail!(self, specifiers.span, "kernels do not support variables that outlive a call"; "pass an array");
        }
        loop {
            let (declarator, name, extents) = (self.declarator(&specifiers)?, self.name()?, self.extents()?);
            let operand = match (specifiers.has("__shared__"), extents.is_empty()) {
                (true, _) => self.shared(&specifiers, &declarator, name, extents)?,
                (false, true) => self.variable(&declarator, name)?,
                (false, false) => self.private(&declarator, name, extents)?,
            };
            self.bind(name, operand)?;
            if !self.eat(",") {
                return self.expect(";").map(drop);
            }
        }
    }

    fn new_variable(&mut self, name: Token, value: Expr) -> Expr {
        let variable = name.span.local(self.code.slot(name.text));
        self.code.assign(variable.clone(), value);
        variable
    }

    pub(super) fn element_of(&self, declarator: &Declarator, name: Token) -> Result<Element> {
        match *declarator {
            Declarator { ty: Some(Type::Number(dtype)), is_const, is_reference: false } => {
                Ok(Element { dtype, is_const })
            }
            _ => fail!(self, name.span, "`{}` must hold numbers", name.text),
        }
    }

    /// `= value`, `{value}` or `(value)`, converted to the declared type if there is one.
    pub(super) fn initial_value(&mut self, declared: Option<Type>) -> Result<(Expr, Type)> {
        let has_equals = self.eat("=");
        let operand = match self.peek() {
            open if open.text == "{" || open.text == "(" && !has_equals => {
                let close = if self.advance().text == "{" { "}" } else { ")" };
                let zero = Operand::of(open.span.int(0).cast(wave_isa::DType::I32), super::types::INT);
                let operand = if close == "}" && self.peek().text == close { zero } else { self.assignment()? };
                self.expect(close).map(|_| operand)?
            }
            _ => self.assignment()?,
        };
        let operand = self.decay(operand);
        match declared.unwrap_or(operand.ty) {
            Type::Void => fail!(self, operand.value.span, "a variable cannot be `void`"),
            ty => Ok((self.convert(operand, ty)?, ty)),
        }
    }

    fn variable(&mut self, declarator: &Declarator, name: Token) -> Result<Operand> {
        let is_mutable = !declarator.is_const;
        if declarator.is_reference {
            let (_, target) = (self.expect("=")?, self.assignment()?);
            let (ty, is_mutable) = (target.ty, is_mutable && target.is_mutable);
            let is_place = matches!(target.value.kind, ExprKind::Local(_) | ExprKind::Index(..));
            if !is_place || declarator.ty.is_some_and(|declared| declared != ty) {
                fail!(self, target.value.span, "a reference must be to a variable or an element of its own type");
            }
            let value = match target.value.kind {
                ExprKind::Index(array, index) => name.span.index(self.code.pin(*array), self.code.pin(*index)),
                _ => target.value,
            };
            return Ok(Operand { value, ty, is_mutable });
        }
        let (value, ty) = match declarator.ty {
            declared if matches!(self.peek().text, "=" | "{" | "(") => self.initial_value(declared)?,
            Some(ty @ Type::Number(dtype)) if is_mutable => (name.span.int(0).cast(dtype), ty),
            Some(ty @ Type::Pointer(_)) if is_mutable => {
                return Ok(Operand { value: name.span.local(self.code.slot(name.text)), ty, is_mutable });
            }
            _ => fail!(self, name.span, "`{}` needs a value", name.text),
        };
        Ok(Operand { value: self.new_variable(name, value), ty, is_mutable })
    }

    fn shape(&self, extents: Vec<Option<Expr>>, name: Token) -> Result<Expr> {
        match extents.into_iter().collect::<Option<Vec<_>>>() {
            Some(extents) => Ok(name.span.tuple(extents)),
            None => fail!(self, name.span, "`{}` needs a length", name.text),
        }
    }

    fn shared(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        name: Token,
        extents: Vec<Option<Expr>>,
    ) -> Result<Operand> {
        let (element, rank, span) = (self.element_of(declarator, name)?, extents.len() as u8, name.span);
        if specifiers.has("extern") {
            if std::mem::replace(&mut self.has_dynamic_shared, true) || !matches!(extents[..], [None]) {
                fail!(self, span, "a function may have one `extern __shared__ T name[]`";
                    "give the others a length, without `extern`");
            }
            let array = self.new_variable(name, span.intrinsic("_extern_shared", [span.dtype(element.dtype)]));
            return Ok(Operand::of(array, Type::Array(element, rank)));
        }
        let shape = if rank == 0 { span.int(1) } else { self.shape(extents, name)? };
        let array = self.new_variable(name, span.intrinsic("shared", [shape, span.dtype(element.dtype)]));
        Ok(match rank {
            0 => Operand { value: array.member(0), ty: Type::Number(element.dtype), is_mutable: !element.is_const },
            _ => Operand::of(array, Type::Array(element, rank)),
        })
    }

    fn private(&mut self, declarator: &Declarator, name: Token, extents: Vec<Option<Expr>>) -> Result<Operand> {
        let (element, rank, span) = (self.element_of(declarator, name)?, extents.len() as u8, name.span);
        let make = |shape| span.intrinsic("private", [shape, span.dtype(element.dtype)]);
        let array = if matches!(self.peek().text, "=" | "{") {
            let (rows, shape) = self.rows(element, extents)?;
            let is_empty = matches!(&rows.kind, ExprKind::Tuple(items) if items.is_empty());
            let contents = if is_empty { span.int(0) } else { span.intrinsic("_padded", [rows, shape.clone()]) };
            span.routine("filled", [make(shape), contents])
        } else {
            make(self.shape(extents, name)?)
        };
        Ok(Operand::of(self.new_variable(name, array), Type::Array(element, rank)))
    }

    /// The initialiser of an array as nested tuples, and the array's shape.
    pub(super) fn rows(&mut self, element: Element, extents: Vec<Option<Expr>>) -> Result<(Expr, Expr)> {
        self.eat("=");
        let start = self.peek().span;
        let is_zero = self.ahead(2).text == "}" && matches!(self.ahead(1).text, "0" | "0.0" | "0.0f" | "0.f");
        let rows = if self.peek().text == "{" && is_zero && extents[0].is_some() {
            self.at += 3;
            Vec::new()
        } else {
            self.row(element, extents.len())?
        };
        let shape = extents.into_iter().map(|extent| extent.unwrap_or(start.int(rows.len() as i128)));
        let shape = start.tuple(shape.collect::<Vec<_>>());
        Ok((self.since(start).tuple(rows), shape))
    }

    fn row(&mut self, element: Element, rank: usize) -> Result<Vec<Expr>> {
        self.expect("{")?;
        let items = self.list("}", |this| {
            this.operators = 0;
            let item = match rank {
                1 => this.assignment().and_then(|item| this.convert(item, Type::Number(element.dtype)))?,
                _ => this.peek().span.tuple(this.row(element, rank - 1)?),
            };
            Ok((item, this.code.mark()))
        })?;
        Ok(self.code.keep_all(items))
    }
}
