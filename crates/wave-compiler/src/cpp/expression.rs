//! Expressions, by precedence.

use wave_isa::DType;

use super::lexer::{Kind, Token};
use super::types::{BOOL, Type, common, promoted};
use super::{Operand, Parser};
use crate::construct::{Result, fail};
use crate::syntax::{BinaryOp, CompareOp, Expr, ExprKind, Span, UnaryOp};

#[derive(Clone, Copy)]
enum Operator {
    Arithmetic(BinaryOp),
    Compare(CompareOp),
    Logical { is_and: bool },
}

/// A binary operator, and how tightly it binds.
fn operator(text: &str) -> Option<(u8, Operator)> {
    use Operator::*;
    Some(match text {
        "||" | "or" => (1, Logical { is_and: false }),
        "&&" | "and" => (2, Logical { is_and: true }),
        "|" => (3, Arithmetic(BinaryOp::Or)),
        "^" => (4, Arithmetic(BinaryOp::Xor)),
        "&" => (5, Arithmetic(BinaryOp::And)),
        "==" => (6, Compare(CompareOp::Equal)),
        "!=" => (6, Compare(CompareOp::NotEqual)),
        "<" => (7, Compare(CompareOp::Less)),
        "<=" => (7, Compare(CompareOp::LessEqual)),
        ">" => (7, Compare(CompareOp::Greater)),
        ">=" => (7, Compare(CompareOp::GreaterEqual)),
        "<<" => (8, Arithmetic(BinaryOp::ShiftLeft)),
        ">>" => (8, Arithmetic(BinaryOp::ShiftRight)),
        "+" => (9, Arithmetic(BinaryOp::Add)),
        "-" => (9, Arithmetic(BinaryOp::Subtract)),
        "*" => (10, Arithmetic(BinaryOp::Multiply)),
        "/" => (10, Arithmetic(BinaryOp::Quotient)),
        "%" => (10, Arithmetic(BinaryOp::Remainder)),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Operand> {
        let mut operand = self.assignment()?;
        while self.eat(",") {
            self.code.discard(operand.value);
            operand = self.assignment()?;
        }
        Ok(operand)
    }

    pub(super) fn assignment(&mut self) -> Result<Operand> {
        let (mark, mut target) = (self.code.mark(), self.conditional()?);
        let op = match self.peek().text.strip_suffix('=').map(|text| (text, operator(text))) {
            Some(("", _)) => None,
            Some((_, Some((_, Operator::Arithmetic(op))))) => Some(op),
            _ => return Ok(target),
        };
        self.operator()?;
        self.require_mutable(&target)?;
        // The right side is evaluated before the left.
        let (left, mut right) = (self.code.since(mark), self.nested(Self::assignment)?);
        let is_element = !matches!(target.value.kind, ExprKind::Local(_));
        if !left.is_empty() || is_element && op.is_some() {
            right.value = self.code.pin_operand(right.value);
        }
        self.code.append(left);
        if let Some(op) = op {
            let span = target.value.span.to(right.value.span);
            target.value = self.code.pin_target(target.value);
            right = self.arithmetic(op, target.clone(), right, span)?;
        }
        self.store(target, right)
    }

    fn require_mutable(&self, target: &Operand) -> Result<()> {
        if !target.is_mutable {
            fail!(self, target.value.span, "this cannot be assigned to"; "it must be a variable or an element, and not `const`");
        }
        Ok(())
    }

    /// Assigns, and gives the value that was assigned.
    fn store(&mut self, target: Operand, value: Operand) -> Result<Operand> {
        let value = self.convert(value, target.ty)?;
        if matches!(target.value.kind, ExprKind::Local(_)) {
            self.code.assign(target.value.clone(), value);
            return Ok(target);
        }
        let value = self.code.pin(value);
        self.code.assign(target.value, value.clone());
        Ok(Operand::of(value, target.ty))
    }

    /// `++` or `--`.
    fn step(&mut self, mut target: Operand, mark: Token, gives_old: bool) -> Result<Operand> {
        self.require_mutable(&target)?;
        target.value = self.code.pin_target(target.value);
        let (span, old) =
            (mark.span.to(target.value.span), Operand::of(self.code.pin(target.value.clone()), target.ty));
        let one = Operand::of(span.int(1).cast(DType::I32), super::types::INT);
        let op = if mark.text == "++" { BinaryOp::Add } else { BinaryOp::Subtract };
        let new = self.arithmetic(op, old.clone(), one, span)?;
        let new = self.store(target, new)?;
        Ok(if gives_old { old } else { new })
    }

    pub(super) fn conditional(&mut self) -> Result<Operand> {
        let condition = self.binary(1)?;
        if self.peek().text != "?" {
            return Ok(condition);
        }
        self.operator()?;
        let (condition, mark) = (self.convert(condition, BOOL)?, self.code.mark());
        let (then, before_then, _) = (self.nested(Self::expression)?, self.code.since(mark), self.expect(":")?);
        let (otherwise, before_otherwise) = (self.nested(Self::assignment)?, self.code.since(mark));
        let (then, otherwise) = (self.decay(then), self.decay(otherwise));
        let ty = match (then.ty, otherwise.ty) {
            (Type::Number(a), Type::Number(b)) if a != b => Type::Number(common(a, b)),
            (Type::Pointer(_), Type::Pointer(element)) if element.is_const => otherwise.ty,
            (ty, _) => ty,
        };
        let (then, otherwise) =
            ((before_then, self.convert(then, ty)?), (before_otherwise, self.convert(otherwise, ty)?));
        Ok(Operand::of(self.code.choose(self.since(condition.span), condition, then, otherwise), ty))
    }

    fn binary(&mut self, loosest: u8) -> Result<Operand> {
        let mut left = self.unary()?;
        while let Some((binding, op)) = operator(self.peek().text).filter(|&(binding, _)| binding >= loosest) {
            let (_, mark, right) = (self.operator()?, self.code.mark(), self.binary(binding + 1)?);
            let span = left.value.span.to(right.value.span);
            left = match op {
                Operator::Logical { is_and } => {
                    let (left, right) =
                        (self.convert(left, BOOL)?, (self.code.since(mark), self.convert(right, BOOL)?));
                    Operand::of(self.code.logical(span, is_and, left, right), BOOL)
                }
                Operator::Arithmetic(op) => {
                    left.value = self.code.keep(left.value, mark);
                    self.arithmetic(op, left, right, span)?
                }
                Operator::Compare(op) => {
                    left.value = self.code.keep(left.value, mark);
                    let (left, right) = match (left.ty, right.ty) {
                        (Type::Number(_), _) | (_, Type::Number(_)) => self.balance(left, right)?.0,
                        _ => (self.distance(left, right, span)?.value, span.int(0)),
                    };
                    Operand::of(span.compare(op, left, right), BOOL)
                }
            };
        }
        Ok(left)
    }

    /// Two numbers in their common type.
    fn balance(&self, left: Operand, right: Operand) -> Result<((Expr, Expr), DType)> {
        let ((left, a), (right, b)) = (self.number(left)?, self.number(right)?);
        let dtype = common(a, b);
        let convert = |value: Expr, from| if from == dtype { value } else { value.cast(dtype) };
        Ok(((convert(left, a), convert(right, b)), dtype))
    }

    fn arithmetic(&mut self, op: BinaryOp, left: Operand, right: Operand, span: Span) -> Result<Operand> {
        let ((left, right), dtype) = match (op, left.ty, right.ty) {
            (BinaryOp::Add | BinaryOp::Subtract, Type::Pointer(_) | Type::Array(..), Type::Number(_)) => {
                return self.offset(op, left, right, span);
            }
            (BinaryOp::Add, Type::Number(_), Type::Pointer(_) | Type::Array(..)) => {
                return self.offset(op, right, left, span);
            }
            (BinaryOp::Subtract, Type::Pointer(_) | Type::Array(..), _) => return self.distance(left, right, span),
            (BinaryOp::ShiftLeft | BinaryOp::ShiftRight, ..) => {
                let ((left, dtype), (count, _)) = (self.integer(left)?, self.integer(right)?);
                ((left, count.cast(dtype)), dtype)
            }
            _ => self.balance(left, right)?,
        };
        if dtype.is_float() && matches!(op, BinaryOp::Remainder | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) {
            fail!(self, span, "`{}` needs integers, not `{}`", op.symbol(), Type::Number(dtype));
        }
        Ok(Operand::of(span.binary(op, left, right), Type::Number(dtype)))
    }

    fn unary(&mut self) -> Result<Operand> {
        self.nested(|this| {
            let first = this.peek();
            if first.text == "(" && this.starts_type(1) && this.is_cast() {
                let (_, ty, _, operand) = (this.operator()?, this.type_name()?, this.expect(")")?, this.unary()?);
                return this.cast(operand, ty, this.since(first.span));
            }
            if first.text == "sizeof" {
                return this.size_of();
            }
            if !["+", "-", "~", "!", "not", "*", "&", "++", "--"].contains(&first.text) {
                return this.postfix();
            }
            let (_, operand) = (this.operator()?, this.unary()?);
            this.prefix(first, operand)
        })
    }

    /// Whether the parenthesis that is next holds only a type, and not a value such as `float(x)`.
    fn is_cast(&self) -> bool {
        let rest = self.tokens[self.at + 1..].iter().map(|token| token.text);
        { rest }.find(|text| matches!(*text, "(" | "{" | ")")) == Some(")")
    }

    fn prefix(&mut self, mark: Token, operand: Operand) -> Result<Operand> {
        let span = self.since(mark.span);
        let (op, (value, dtype)) = match mark.text {
            "++" | "--" => return self.step(operand, mark, false),
            "*" => return self.element(operand, None, span),
            "&" => return self.address(operand, span),
            "!" | "not" => (UnaryOp::Not, (self.convert(operand, BOOL)?, DType::Bool)),
            "~" => (UnaryOp::Invert, self.integer(operand)?),
            _ => {
                let (value, dtype) = self.number(operand)?;
                let op = if mark.text == "-" { UnaryOp::Negate } else { UnaryOp::Plus };
                (op, (value.cast(promoted(dtype)), promoted(dtype)))
            }
        };
        Ok(Operand::of(span.unary(op, value), Type::Number(dtype)))
    }

    fn cast(&mut self, operand: Operand, ty: Type, span: Span) -> Result<Operand> {
        let value = match ty {
            Type::Void => {
                self.code.discard(operand.value);
                span.none()
            }
            Type::Number(dtype) => self.number(operand)?.0.cast(dtype),
            _ => self.convert(operand, ty)?,
        };
        Ok(Operand::of(Expr { span, ..value }, ty))
    }

    fn size_of(&mut self) -> Result<Operand> {
        let (start, mark) = (self.operator()?.span, self.code.mark());
        let operand = if self.peek().text == "(" && self.starts_type(1) && self.is_cast() {
            let (_, ty, _) = (self.advance(), self.type_name()?, self.expect(")")?);
            Operand::of(start.none(), ty)
        } else {
            self.unary()?
        };
        // Its operand is not evaluated.
        self.code.since(mark);
        let span = self.since(start);
        let size = match operand.ty {
            Type::Void => fail!(self, span, "`void` has no size"),
            Type::Number(dtype) => span.int(dtype.size() as i128),
            Type::Pointer(_) => span.int(8),
            Type::Array(element, _) => {
                span.binary(BinaryOp::Multiply, operand.value.attribute("size"), span.int(element.dtype.size() as i128))
            }
        };
        Ok(Operand::of(size.cast(DType::U64), Type::Number(DType::U64)))
    }

    fn postfix(&mut self) -> Result<Operand> {
        let (start, mut operand) = (self.peek().span, self.primary()?);
        loop {
            operand = match self.peek().text {
                "[" => {
                    let (_, mark, index, _) =
                        (self.operator()?, self.code.mark(), self.expression()?, self.expect("]")?);
                    operand.value = self.code.keep(operand.value, mark);
                    self.element(operand, Some(index), self.since(start))?
                }
                "++" | "--" => self.operator().and_then(|mark| self.step(operand, mark, true))?,
                "." | "->" => fail!(self, self.peek().span, "`{}` has no members", operand.ty),
                _ => return Ok(operand),
            };
        }
    }

    fn primary(&mut self) -> Result<Operand> {
        let first = self.peek();
        match (first.kind, first.text) {
            (Kind::Number | Kind::Quoted, _) => self.literal(),
            (_, "true" | "false") => Ok(Operand::of(self.advance().span.boolean(first.text == "true"), BOOL)),
            (_, "(") => {
                let (_, inner, _) = (self.advance(), self.expression()?, self.expect(")")?);
                Ok(inner)
            }
            (_, "static_cast") => {
                let (_, _, ty, _) = (self.advance(), self.expect("<")?, self.type_name()?, self.expect(">")?);
                let (_, operand, _) = (self.expect("(")?, self.expression()?, self.expect(")")?);
                self.cast(operand, ty, self.since(first.span))
            }
            _ if self.starts_type(0) => {
                let ty = self.type_name()?;
                let close = if self.eat("{") { "}" } else { self.expect("(").map(|_| ")")? };
                let (operand, _) = (self.assignment()?, self.expect(close)?);
                self.cast(operand, ty, self.since(first.span))
            }
            (Kind::Word, _) | (_, "::") => self.named(),
            _ => self.unexpected("an expression"),
        }
    }
}
