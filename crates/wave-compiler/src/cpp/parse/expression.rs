//! Expressions, by precedence.

use wave_isa::DType;

use crate::cpp::Result;
use crate::cpp::literal::{self, Number};
use crate::cpp::preprocess::Kind as TokenKind;
use crate::cpp::sema::{
    BOOL, CONST, Form, Found, Kind, Length, Node, Operator, Overloads, Scalar, Style, Type, Unit, VOID,
};
use crate::syntax::{BinaryOp, CompareOp};

/// A binary operator, and how tightly it binds.
pub(in crate::cpp) fn binary_operator(text: &str) -> Option<(u8, Operator)> {
    use Operator::*;
    Some(match text {
        "||" => (1, Logical { is_and: false }),
        "&&" => (2, Logical { is_and: true }),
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

impl<'a> Unit<'a> {
    pub(super) fn expression(&mut self) -> Result<Node<'a>> {
        let mut node = self.assignment()?;
        while self.peek().text == "," {
            let (_, right) = (self.operator()?, self.assignment()?);
            node = self.sequence(node, right)?;
        }
        Ok(node)
    }

    /// An expression, or a list in braces.
    pub fn clause(&mut self) -> Result<Node<'a>> {
        let start = self.peek().span;
        if !self.eat("{") {
            return self.assignment();
        }
        // The items of a long table are not one long expression.
        let (outer, mut most) = (self.frame.operators, 0);
        let items = self.list("}", |this| {
            most = most.max(std::mem::replace(&mut this.frame.operators, outer));
            let dot = this.peek().span;
            if !this.eat(".") {
                return this.clause();
            }
            let name = this.word().map(|at| this.tokens.text(at))?;
            if this.peek().text != "{" {
                this.expect("=")?;
            }
            Ok(Node::value(Kind::Designated(name, this.clause()?), Type::of(Form::Untyped), this.since(dot)))
        })?;
        self.frame.operators = self.frame.operators.max(most);
        Ok(Node::value(Kind::List(items), Type::of(Form::Untyped), self.since(start)))
    }

    pub fn arguments(&mut self) -> Result<Vec<Node<'a>>> {
        self.expect("(").and_then(|_| self.list(")", Self::clause))
    }

    pub(super) fn assignment(&mut self) -> Result<Node<'a>> {
        let (target, name) = (self.conditional()?, self.peek().text);
        let op = match name.strip_suffix('=').map(|text| (text, binary_operator(text))) {
            Some(("", _)) => None,
            Some((_, Some((_, Operator::Arithmetic(op))))) => Some(op),
            _ => return Ok(target),
        };
        let (_, value) = (self.operator()?, self.deeper(Self::clause)?);
        self.assign(name, op, target, value)
    }

    pub(super) fn conditional(&mut self) -> Result<Node<'a>> {
        let test = self.operands(1)?;
        if self.peek().text != "?" {
            return Ok(test);
        }
        let (_, then, _) = (self.operator()?, self.with_angles(false, Self::expression)?, self.expect(":")?);
        let otherwise = self.deeper(Self::assignment)?;
        self.choice(test, then, otherwise)
    }

    fn operands(&mut self, loosest: u8) -> Result<Node<'a>> {
        let mut left = self.unary()?;
        loop {
            let token = self.peek();
            let name = match token.text {
                ">" if self.cursor.in_angles => return Ok(left),
                "<<" if self.ahead(1) == "<" => refuse!(token.span, "kernels do not support launching other kernels"),
                text => {
                    if token.kind == TokenKind::HalfShift {
                        ">>"
                    } else {
                        text
                    }
                }
            };
            let Some((binding, operator)) = binary_operator(name).filter(|found| found.0 >= loosest) else {
                return Ok(left);
            };
            self.cursor.at += usize::from(token.kind == TokenKind::HalfShift);
            let (_, right) = (self.operator()?, self.operands(binding + 1)?);
            left = self.binary((name, operator), left, right)?;
        }
    }

    fn unary(&mut self) -> Result<Node<'a>> {
        self.deeper(|this| {
            let first = this.peek();
            match first.text {
                "(" if let Some(ty) = this.type_in_parentheses()? => {
                    let operand = if this.peek().text == "{" { this.clause()? } else { this.unary()? };
                    this.cast(operand, ty, false, this.since(first.span))
                }
                "sizeof" | "alignof" | "__alignof__" | "__alignof" => this.size_of(),
                "+" | "-" | "~" | "!" | "*" | "&" | "++" | "--" => {
                    let (_, operand) = (this.operator()?, this.unary()?);
                    this.prefix(first.text, operand, this.since(first.span))
                }
                _ => this.postfix(),
            }
        })
    }

    /// Takes a parenthesis if it holds only a type, and not a value such as `float(x)`.
    fn type_in_parentheses(&mut self) -> Result<Option<Type<'a>>> {
        let (open, scope) = (self.cursor.at, self.cursor.scope);
        let ty = self.reading(open + 1, scope, |this| {
            let ty = this.starts_type()?.then(|| this.type_id()).transpose()?;
            Ok(ty.filter(|_| this.peek().text == ")"))
        })?;
        self.cursor.at = if ty.is_some() { self.tokens.after(open) } else { open };
        Ok(ty)
    }

    fn size_of(&mut self) -> Result<Node<'a>> {
        let word = self.operator()?;
        let ty = match self.peek().text {
            "(" if let Some(ty) = self.type_in_parentheses()? => ty.referee(),
            _ => self.unary()?.ty,
        };
        let span = self.since(word.span);
        let bytes = match word.text {
            "sizeof" => self.shape(ty, span)?.size,
            _ if ty.form == Form::Void => 1,
            _ => self.shape(ty, span)?.alignment,
        };
        Ok(Node::integer(bytes.into(), Type::number(DType::U64), span))
    }

    fn postfix(&mut self) -> Result<Node<'a>> {
        let (start, mut node) = (self.peek().span, self.primary()?);
        loop {
            node = match self.peek().text {
                "[" => {
                    let (_, index, _) =
                        (self.operator()?, self.with_angles(false, Self::expression)?, self.expect("]")?);
                    self.subscript(node, index, self.since(start))?
                }
                "(" => {
                    let (_, arguments) = (self.operator()?, self.list(")", Self::clause)?);
                    self.call(node, arguments, self.since(start))?
                }
                mark @ ("++" | "--") => self.operator().and_then(|_| self.step(mark, node, true, self.since(start)))?,
                "." | "->" => self.member_access(node)?,
                _ => return Ok(node),
            };
        }
    }

    fn member_access(&mut self, mut object: Node<'a>) -> Result<Node<'a>> {
        let (start, mark) = (object.span, self.operator()?);
        if mark.text == "->" {
            for _ in 0..crate::limits::BRACKETS {
                let Some(next) = self.overloaded("->", std::slice::from_ref(&object), mark.span)? else { break };
                object = next;
            }
            object = self.dereference(object, start)?;
        }
        let Some(class) = object.ty.class() else {
            let object = self.discarded(object)?;
            refuse!(mark.span, "`{}` has no members", self.spell(object.ty))
        };
        let scope = self.members(class)?;
        let found = if self.ahead(1) == "::" { self.name()? } else { self.name_in(Some(scope), 0)? };
        self.member(object, found, self.since(start))
    }

    fn primary(&mut self) -> Result<Node<'a>> {
        let first = self.peek();
        match (first.kind, first.text) {
            (TokenKind::Number | TokenKind::Character | TokenKind::Text, _) => self.literal(),
            (_, "true" | "false") => Ok(Node::integer((first.text == "true").into(), BOOL, self.advance().span)),
            (_, "nullptr") => Ok(Node::value(Kind::Constant(Scalar::Null), Type::of(Form::Null), self.advance().span)),
            (_, "this") => match (self.advance(), self.this_object(None, first.span)?) {
                (_, Some(object)) => Ok(self.address(object)),
                _ => refuse!(first.span, "there is no `this` here"),
            },
            (_, "(") if self.ahead(1) == "{" => self.in_block(Self::statement_expression),
            (_, "(") => {
                let (_, mut node, _) = (self.advance(), self.with_angles(false, Self::expression)?, self.expect(")")?);
                // Parentheses keep the namespaces of a call's arguments out of its lookup.
                if let Kind::Functions(all, object) = &*node.kind {
                    node.kind =
                        Kind::Functions(Overloads { unqualified_at: None, ..all.clone() }, object.clone()).into();
                }
                Ok(node)
            }
            (_, "[") => self.lambda(),
            (_, "__wave") if self.tokens.is_built_in(self.cursor.at) => self.hook(),
            (_, "static_cast" | "reinterpret_cast" | "const_cast") => {
                let (_, _, ty, _) = (self.operator()?, self.expect("<")?, self.type_id()?, self.expect(">")?);
                let (_, operand, _) =
                    (self.expect("(")?, self.with_angles(false, Self::expression)?, self.expect(")")?);
                self.cast(operand, ty, first.text == "reinterpret_cast", self.since(first.span))
            }
            _ if self.starts_type()? => self.construction(),
            _ if self.starts_name() => match self.name()? {
                Found::Value(node) => Ok(node.at(self.since(first.span))),
                Found::Functions(unknown) if unknown.items.is_empty() && self.peek().text != "(" => {
                    self.undefined(unknown.name, self.since(first.span))
                }
                Found::Functions(all) => {
                    Ok(Node::value(Kind::Functions(all, None), Type::of(Form::Untyped), self.since(first.span)))
                }
                Found::Field(class, name) => match self.this_object(Some(class), first.span)? {
                    Some(object) => self.field(object, class, name, self.since(first.span)),
                    None => {
                        refuse!(first.span, "kernels do not support using the member `{name}` here, with no object")
                    }
                },
                _ => refuse!(self.since(first.span), "this is not a value"),
            },
            _ => self.unexpected("an expression"),
        }
    }

    /// `T(arguments)` or `T{items}`.
    fn construction(&mut self) -> Result<Node<'a>> {
        let (start, (_, ty)) = (self.peek().span, self.specifiers()?);
        if self.peek().text == "{" {
            return self.clause().and_then(|list| self.initialise_as(list.at(self.since(start)), ty, Style::Direct));
        }
        match self.arguments()? {
            mut one if one.len() == 1 => self.cast(one.remove(0), ty, false, self.since(start)),
            all => self.initialise_with(all, ty, self.since(start)),
        }
    }

    /// `__wave(result, "path", arguments)`, with which the built-in headers call the kernel language.
    fn hook(&mut self) -> Result<Node<'a>> {
        let path = |quoted: &str| match quoted.trim_matches('"').strip_prefix("dialects.") {
            Some(routine) => format!("{}{routine}", crate::to_ssa::DIALECTS),
            None => format!("wave_gpu.{}", quoted.trim_matches('"')),
        };
        let (start, _, ty, _, name) =
            (self.advance().span, self.advance(), self.type_id()?, self.advance(), self.advance());
        self.eat(",");
        let arguments = self.list(")", |this| match this.peek() {
            quoted if quoted.kind == TokenKind::Text => this.literal(),
            mark if this.eat("&") => Ok(Node::value(Kind::Path(path(this.advance().text)), VOID, mark.span)),
            first if this.starts_type()? => Ok(Node::value(Kind::TypeName, this.type_id()?, first.span)),
            _ => this.assignment().and_then(|value| this.read(value)),
        })?;
        Ok(Node::value(Kind::Intrinsic(path(name.text), arguments), ty, self.since(start)))
    }

    fn literal(&mut self) -> Result<Node<'a>> {
        let token = self.advance();
        if let Some(offset) = token.text.find(wave_isa::source::UNDECODED) {
            let start = (token.span.start + offset as u32).min(token.span.end);
            refuse!(crate::syntax::Span { start, ..token.span }, "{}", wave_isa::source::UNDECODED_MESSAGE);
        }
        let value = match token.kind {
            TokenKind::Number => literal::number(token.text).map(|number| match number {
                Number::Integer(value, dtype, is_twin) => {
                    (Scalar::Integer(value), Type::of(Form::Number { dtype, is_twin }))
                }
                Number::Float(value, dtype) => (Scalar::float(value, dtype), Type::number(dtype)),
            }),
            TokenKind::Character if let Some(&[byte]) = literal::unquote(token.text).as_deref() => {
                Some((Scalar::Integer(byte.cast_signed().into()), Type::CHAR))
            }
            TokenKind::Text if let Some(mut bytes) = literal::unquote(token.text) => {
                if self.peek().kind == TokenKind::Text
                    && let Kind::Text(more) = &*self.deeper(Self::literal)?.kind
                {
                    bytes.extend(more);
                }
                let ty = self.array_of(Type::CHAR.with(CONST), Length::Known(bytes.len() as u64 + 1));
                return Ok(Node::object(Kind::Text(bytes), ty, self.since(token.span)));
            }
            _ => None,
        };
        let Some((value, ty)) = value else { refuse!(token.span, "kernels cannot use this literal") };
        Ok(Node::value(Kind::Constant(value), ty, token.span))
    }
}
