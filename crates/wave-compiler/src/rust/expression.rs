//! Literals and operators.

use wave_isa::DType;

use super::tokens::{place, whole};
use super::types::{Access, Kind, Type};
use super::{Rust, Typed, number_named};
use crate::construct::{Result, fail};
use crate::syntax::{BinaryOp, CompareOp, Expr, ExprKind, Span, UnaryOp};
use crate::to_ssa::range_of;

enum Operator {
    Arithmetic(BinaryOp),
    Update(BinaryOp),
    Compare(CompareOp),
    Logical { is_and: bool },
}

fn operator(op: &syn::BinOp) -> Option<Operator> {
    use Operator::*;
    use syn::BinOp as Op;
    Some(match op {
        Op::Add(_) => Arithmetic(BinaryOp::Add),
        Op::Sub(_) => Arithmetic(BinaryOp::Subtract),
        Op::Mul(_) => Arithmetic(BinaryOp::Multiply),
        Op::Div(_) => Arithmetic(BinaryOp::Quotient),
        Op::Rem(_) => Arithmetic(BinaryOp::Remainder),
        Op::BitXor(_) => Arithmetic(BinaryOp::Xor),
        Op::BitAnd(_) => Arithmetic(BinaryOp::And),
        Op::BitOr(_) => Arithmetic(BinaryOp::Or),
        Op::Shl(_) => Arithmetic(BinaryOp::ShiftLeft),
        Op::Shr(_) => Arithmetic(BinaryOp::ShiftRight),
        Op::AddAssign(_) => Update(BinaryOp::Add),
        Op::SubAssign(_) => Update(BinaryOp::Subtract),
        Op::MulAssign(_) => Update(BinaryOp::Multiply),
        Op::DivAssign(_) => Update(BinaryOp::Quotient),
        Op::RemAssign(_) => Update(BinaryOp::Remainder),
        Op::BitXorAssign(_) => Update(BinaryOp::Xor),
        Op::BitAndAssign(_) => Update(BinaryOp::And),
        Op::BitOrAssign(_) => Update(BinaryOp::Or),
        Op::ShlAssign(_) => Update(BinaryOp::ShiftLeft),
        Op::ShrAssign(_) => Update(BinaryOp::ShiftRight),
        Op::Eq(_) => Compare(CompareOp::Equal),
        Op::Ne(_) => Compare(CompareOp::NotEqual),
        Op::Lt(_) => Compare(CompareOp::Less),
        Op::Le(_) => Compare(CompareOp::LessEqual),
        Op::Gt(_) => Compare(CompareOp::Greater),
        Op::Ge(_) => Compare(CompareOp::GreaterEqual),
        Op::And(_) => Logical { is_and: true },
        Op::Or(_) => Logical { is_and: false },
        _ => return None,
    })
}

/// The method of `std::ops` behind an operator.
fn method_of(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Add => "add",
        BinaryOp::Subtract => "sub",
        BinaryOp::Multiply => "mul",
        BinaryOp::Remainder => "rem",
        BinaryOp::And => "bitand",
        BinaryOp::Or => "bitor",
        BinaryOp::Xor => "bitxor",
        BinaryOp::ShiftLeft => "shl",
        BinaryOp::ShiftRight => "shr",
        _ => "div",
    }
}

impl Rust<'_> {
    pub(super) fn typed(&mut self, value: Expr, kind: Kind) -> Typed {
        let ty = self.types.add(kind);
        self.converted(value, ty)
    }

    pub(super) fn converted(&self, value: Expr, ty: Type) -> Typed {
        Typed { value: self.types.convert(value, ty), ty }
    }

    pub(super) fn unit(&mut self, at: Span) -> Typed {
        Typed { value: at.none(), ty: self.types.unit() }
    }

    /// An expression of a given type.
    pub(super) fn expect(&mut self, expression: &syn::Expr, wanted: Type) -> Result<Expr> {
        let found = self.expression(expression)?;
        self.coerce(found, wanted)
    }

    /// `&mut T` serves as `&T`.
    pub(super) fn as_wanted(&self, found: Typed, wanted: Type) -> Typed {
        if matches!(self.types.kind(wanted), Kind::Reference(_) | Kind::Unknown) {
            found
        } else {
            self.dereferenced(found)
        }
    }

    pub(super) fn coerce(&mut self, found: Typed, wanted: Type) -> Result<Expr> {
        let found = self.as_wanted(found, wanted);
        self.unify(wanted, found.ty, found.value.span)?;
        let is_same = self.types.kind(self.types.split(wanted).1) == self.types.kind(self.types.split(found.ty).1);
        Ok(if is_same { found.value } else { self.types.convert(found.value, wanted) })
    }

    pub(super) fn condition(&mut self, expression: &syn::Expr) -> Result<Expr> {
        let truth = self.types.number(DType::Bool);
        self.expect(expression, truth)
    }

    /// Refuses an operand unless its type passes a test.
    pub(super) fn require(&self, operand: &Typed, passes: bool, wanted: &str) -> Result<()> {
        let is_undecided = self.is_inferring && self.types.kind(operand.ty) == Kind::Unknown;
        if !passes && !is_undecided {
            fail!(self, operand.value.span, "expected {wanted}, found `{}`", self.types.describe(operand.ty));
        }
        Ok(())
    }

    /// An integer of any type, which is `usize` unless something else decides.
    pub(super) fn as_index(&mut self, index: Typed) -> Result<Expr> {
        let usize = self.types.add(Kind::Usize);
        self.types.unify(usize, index.ty);
        self.require(&index, self.types.is_integer(index.ty), "an integer")?;
        Ok(index.value)
    }

    pub(super) fn index(&mut self, index: &syn::Expr) -> Result<Expr> {
        self.expression(index).and_then(|index| self.as_index(index))
    }

    /// Expressions that are evaluated from left to right.
    pub(super) fn operands<'a>(&mut self, all: impl IntoIterator<Item = &'a syn::Expr>) -> Result<Vec<Typed>> {
        let (mut values, mut types) = (Vec::new(), Vec::new());
        for operand in all {
            let Typed { value, ty } = self.expression(operand)?;
            values.push((value, self.code.mark()));
            types.push(ty);
        }
        Ok(self.code.keep_all(values).into_iter().zip(types).map(|(value, ty)| Typed { value, ty }).collect())
    }

    pub(super) fn pair(&mut self, left: &syn::Expr, right: &syn::Expr) -> Result<(Typed, Typed)> {
        let (left, mark) = (self.expression(left)?, self.code.mark());
        let right = self.expression(right)?;
        Ok((Typed { value: self.code.keep(left.value, mark), ty: left.ty }, right))
    }

    pub(super) fn expression(&mut self, expression: &syn::Expr) -> Result<Typed> {
        use syn::Expr::*;
        let at = place(expression);
        match expression {
            Lit(literal) => self.literal(&literal.lit, false),
            Paren(inner) => self.expression(&inner.expr),
            Path(_) | Index(_) | Field(_) | Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), .. }) => {
                let typed = self.inspect(expression)?;
                if matches!(self.types.kind(typed.ty), Kind::Array(_, Access::Owned)) {
                    fail!(self, at, "kernels cannot copy an array"; "borrow it with `&`, or copy its elements in a loop");
                }
                Ok(typed)
            }
            Reference(reference) => {
                self.place(&reference.expr).and_then(|place| self.borrow(place, reference.mutability.is_some()))
            }
            Struct(literal) => self.struct_literal(literal),
            Unary(unary) => self.unary(unary, at),
            Binary(binary) => self.binary(binary, at),
            Assign(assign) => {
                let Typed { value, ty } = self.expression(&assign.right)?;
                let mark = self.code.mark();
                let target = self.target(&assign.left)?;
                let value = self.coerce(Typed { value, ty }, target.ty)?;
                let value = self.code.keep(value, mark);
                self.code.assign(target.value, value);
                Ok(self.unit(at))
            }
            Cast(cast) => {
                let (operand, ty) = (self.expression(&cast.expr)?, self.written_type(&cast.ty)?);
                if !self.types.is_scalar(ty) || self.types.is_bool(ty) {
                    fail!(self, at, "cannot cast to `{}`", self.types.describe(ty));
                }
                // As in Rust, a literal takes the type that it is cast to if it can.
                let is_literal = |it: &syn::Expr| matches!(it, Lit(_));
                if is_literal(&cast.expr) || matches!(&*cast.expr, Unary(it) if is_literal(&it.expr)) {
                    self.types.unify(ty, operand.ty);
                }
                let is_enum = matches!(self.types.kind(operand.ty), Kind::Enum(..));
                self.require(&operand, is_enum || self.types.is_scalar(operand.ty), "a number")?;
                Ok(self.converted(operand.value, ty))
            }
            Tuple(tuple) if tuple.elems.is_empty() => Ok(self.unit(at)),
            Tuple(tuple) => {
                let items = self.operands(&tuple.elems)?;
                if items.iter().any(|item| matches!(self.types.kind(item.ty), Kind::Array(_, Access::Owned))) {
                    fail!(self, at, "a tuple cannot hold an array"; "give the array a `let` of its own");
                }
                let (values, types): (Vec<_>, _) = items.into_iter().map(|item| (item.value, item.ty)).unzip();
                Ok(self.typed(at.tuple(values), Kind::Tuple(types)))
            }
            Array(_) | Repeat(_) => {
                let (Typed { value, ty }, shape) = self.array(expression, false)?;
                let leaf = self.types.leaf(ty).0;
                let array = at.intrinsic("private", [at.tuple(shape), self.spell(leaf, at)?]);
                let routine = if self.types.dtype(leaf).is_some() { "filled" } else { "filled_with_compounds" };
                Ok(Typed { value: at.routine(routine, [array, value]), ty })
            }
            Call(call) => self.call(call, at),
            MethodCall(call) => self.method(call, at),
            Macro(call) => self.macro_call(&call.mac),
            _ => self.control(expression, at),
        }
    }

    pub(super) fn literal(&mut self, literal: &syn::Lit, is_negated: bool) -> Result<Typed> {
        let at = whole(literal);
        let (digits, vague) = match literal {
            syn::Lit::Bool(truth) => return Ok(self.typed(at.boolean(truth.value), Kind::Number(DType::Bool))),
            syn::Lit::Byte(byte) => return Ok(self.typed(at.int(byte.value().into()), Kind::Number(DType::U8))),
            syn::Lit::Int(number) => (number.base10_digits(), Kind::Integer),
            syn::Lit::Float(number) => (number.base10_digits(), Kind::Float),
            _ => fail!(self, at, "kernels do not support text or characters"),
        };
        let ty = match (literal.suffix(), number_named(literal.suffix())) {
            ("", _) => self.infer(at, vague),
            (suffix, Some(kind)) if suffix != "bool" => self.types.add(kind),
            (suffix, _) => fail!(self, at, "kernels do not support the type `{suffix}`"),
        };
        let digits = format!("{}{digits}", if is_negated { "-" } else { "" });
        let value = match self.types.kind(ty) {
            Kind::Number(DType::F32) => {
                digits.parse::<f32>().ok().filter(|x| x.is_finite()).map(|x| f64::from(x).into())
            }
            _ if self.types.is_float(ty) => digits.parse::<f64>().ok().filter(|x| x.is_finite()).map(Into::into),
            kind => {
                let range = match kind {
                    Kind::Number(dtype) => range_of(dtype),
                    Kind::Usize => range_of(DType::U64),
                    _ => i128::MIN..=i128::MAX,
                };
                digits.parse().ok().filter(|value| range.contains(value)).map(crate::Constant::Int)
            }
        };
        let Some(value) = value else { fail!(self, at, "this literal does not fit `{}`", self.types.describe(ty)) };
        Ok(self.converted(at.literal(value), ty))
    }

    fn unary(&mut self, unary: &syn::ExprUnary, at: Span) -> Result<Typed> {
        let is_negation = matches!(unary.op, syn::UnOp::Neg(_));
        if let syn::Expr::Lit(syn::ExprLit { lit: number @ (syn::Lit::Int(_) | syn::Lit::Float(_)), .. }) = &*unary.expr
            && is_negation
        {
            return self.literal(number, true);
        }
        let operand = self.expression(&unary.expr)?;
        if self.types.is_users(operand.ty) {
            return self.overloaded(if is_negation { "neg" } else { "not" }, vec![operand], at);
        }
        let part = self.types.split(operand.ty).1;
        let is_float = self.types.is_float(part);
        let op = if is_negation {
            let kind = self.types.kind(part);
            let is_signed = matches!(kind, Kind::Integer | Kind::Unknown)
                || matches!(kind, Kind::Number(dtype) if dtype.is_signed());
            self.require(&operand, is_signed || is_float, "a signed number").map(|()| UnaryOp::Negate)?
        } else {
            self.require(&operand, self.types.is_scalar(operand.ty) && !is_float, "an integer or a `bool`")?;
            if self.types.is_bool(operand.ty) { UnaryOp::Not } else { UnaryOp::Invert }
        };
        Ok(Typed { value: at.unary(op, operand.value), ty: operand.ty })
    }

    fn binary(&mut self, binary: &syn::ExprBinary, at: Span) -> Result<Typed> {
        let value = match operator(&binary.op) {
            Some(Operator::Arithmetic(op)) => {
                let (left, right) = self.pair(&binary.left, &binary.right)?;
                return self.arithmetic(op, left, right, at);
            }
            Some(Operator::Update(op)) => {
                let (right, mark) = (self.expression(&binary.right)?, self.code.mark());
                let target = self.place(&binary.left)?;
                if self.types.is_users(target.typed.ty) || self.types.is_users(right.ty) {
                    let target = self.borrow(target, true)?;
                    let value = self.code.keep(right.value, mark);
                    let operands = vec![target, Typed { value: self.code.pin(value), ty: right.ty }];
                    return self.overloaded(&format!("{}_assign", method_of(op)), operands, at);
                }
                let Typed { value: target, ty } = self.writable(target, place(&binary.left))?;
                // The right side runs first, and a helper or an atomic there may write to the target.
                let is_element = !matches!(target.kind, ExprKind::Local(_));
                let value = self.code.keep(right.value, mark);
                let value = if is_element { self.code.pin_operand(value) } else { value };
                let target = self.code.pin_target(target);
                let new =
                    self.arithmetic(op, Typed { value: target.clone(), ty }, Typed { value, ty: right.ty }, at)?;
                let new = self.coerce(new, ty)?;
                self.code.assign(target, new);
                return Ok(self.unit(at));
            }
            Some(Operator::Compare(op)) => {
                let (left, right) = self.pair(&binary.left, &binary.right)?;
                self.comparison(op, left, right, at)?
            }
            Some(Operator::Logical { is_and }) => {
                let (left, mark) = (self.condition(&binary.left)?, self.code.mark());
                let right = self.condition(&binary.right)?;
                let right = (self.code.since(mark), right);
                self.code.logical(at, is_and, left, right)
            }
            None => fail!(self, whole(&binary.op), "kernels do not support this operator"),
        };
        Ok(Typed { value, ty: self.types.number(DType::Bool) })
    }

    pub(super) fn arithmetic(&mut self, op: BinaryOp, left: Typed, right: Typed, at: Span) -> Result<Typed> {
        if self.types.is_users(left.ty) || self.types.is_users(right.ty) {
            return self.overloaded(method_of(op), vec![left, right], at);
        } else if self.types.split(left.ty).0.or(self.types.split(right.ty).0).is_some() {
            return self.vector_arithmetic(op, left, right, at);
        } else if matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight) {
            [&left, &right].iter().try_for_each(|it| self.require(it, self.types.is_integer(it.ty), "an integer"))?;
            let routine = if op == BinaryOp::ShiftLeft { "wrapping_shl" } else { "wrapping_shr" };
            return Ok(Typed { value: at.routine(routine, [left.value, right.value]), ty: left.ty });
        }
        self.unify(left.ty, right.ty, right.value.span)?;
        let ty = if self.types.kind(right.ty) == Kind::Usize { right.ty } else { left.ty };
        let is_integer = self.types.is_integer(ty);
        match op {
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                self.require(&left, is_integer || self.types.is_bool(ty), "an integer or a `bool`")?;
            }
            _ => self.require(&left, is_integer || self.types.is_float(ty), "a number")?,
        }
        Ok(Typed { value: at.binary(op, left.value, right.value), ty })
    }
}
