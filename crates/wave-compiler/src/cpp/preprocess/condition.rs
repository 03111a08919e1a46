//! The condition of an `#if`.

use wave_isa::DType;

use super::{Kind, Preprocessor, Token, operator_named};
use crate::cpp::Result;
use crate::cpp::literal::{self, Number};
use crate::cpp::parse::binary_operator;
use crate::cpp::sema::{Operator, fold};

/// A value, which is an `i64` or a `u64`. A division by zero has none, and is an error only if the result needs it.
type Integer = (Option<i128>, DType);

fn truth(holds: bool) -> Integer {
    (Some(holds.into()), DType::I64)
}

impl<'a> Preprocessor<'a, '_> {
    pub(super) fn holds(&mut self, name: Token<'a>, test: &[Token<'a>]) -> Result<bool> {
        if name.text.ends_with("def") {
            let Some(word) = test.first() else { refuse!(name.span, "this needs the name of a macro") };
            return Ok(self.is_defined(word.text) != name.text.ends_with("ndef"));
        }
        self.push_alone(test, name.span);
        let (value, _) = self.conditional()?;
        self.expect("")?;
        match value {
            Some(value) => Ok(value != 0),
            None => refuse!(name.span, "this condition divides by zero, or shifts too far"),
        }
    }

    fn is_defined(&self, name: &str) -> bool {
        self.macros.contains_key(name) || matches!(name, "__LINE__" | "__FILE__" | "__COUNTER__" | "__has_include")
    }

    /// The next token, which stays the next. It has been expanded, and must not be again.
    fn peek(&mut self) -> Result<&'a str> {
        let token = self.next_expanded()?;
        self.pending.push(Token { kind: if token.kind == Kind::Word { Kind::Spent } else { token.kind }, ..token });
        Ok(operator_named(token.text).unwrap_or(token.text))
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        match self.next_expanded()? {
            token if token.text == text => Ok(()),
            token => unexpected(token),
        }
    }

    fn conditional(&mut self) -> Result<Integer> {
        let (condition, dtype) = self.binary(1)?;
        if self.peek()? != "?" {
            return Ok((condition, dtype));
        }
        let span = self.next_expanded()?.span;
        let (then, (), otherwise) =
            self.nested(span, |it| Ok((it.conditional()?, it.expect(":")?, it.conditional()?)))?;
        let (chosen, dtype) =
            (condition.and_then(|it| if it != 0 { then.0 } else { otherwise.0 }), common(then, otherwise));
        Ok((chosen.map(|value| fold::wrapped(value, dtype)), dtype))
    }

    fn binary(&mut self, loosest: u8) -> Result<Integer> {
        let mut left = self.unary()?;
        while let Some((binding, operator)) = binary_operator(self.peek()?).filter(|found| found.0 >= loosest) {
            let (_, right) = (self.next_expanded()?, self.binary(binding + 1)?);
            let dtype = if operator.is_shift() { left.1 } else { common(left, right) };
            let both = left.0.zip(right.0).map(|(a, b)| (fold::wrapped(a, dtype), fold::wrapped(b, dtype)));
            left = match operator {
                Operator::Logical { is_and } if left.0.is_some_and(|it| (it != 0) != is_and) => truth(!is_and),
                Operator::Logical { .. } => (both.map(|(_, b)| (b != 0).into()), DType::I64),
                Operator::Compare(op) => (both.map(|(a, b)| fold::holds(op, Some(a.cmp(&b))).into()), DType::I64),
                Operator::Arithmetic(op) => (both.and_then(|(a, b)| fold::integers(op, a, b, dtype)), dtype),
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Integer> {
        let token = self.next_expanded()?;
        Ok(match (token.kind, operator_named(token.text).unwrap_or(token.text)) {
            (_, "(") => self.nested(token.span, |this| Ok((this.conditional()?, this.expect(")")?)))?.0,
            (_, mark @ ("+" | "-" | "~" | "!")) => match (mark, self.nested(token.span, Self::unary)?) {
                ("+", operand) => operand,
                ("!", (value, _)) => (value.map(|value| (value == 0).into()), DType::I64),
                (_, (value, dtype)) => {
                    (value.map(|it| fold::wrapped(if mark == "-" { -it } else { !it }, dtype)), dtype)
                }
            },
            (_, "defined") => {
                let next = self.next_unexpanded()?;
                let name = if next.text == "(" { (self.next_unexpanded()?, self.expect(")")?).0 } else { next };
                if name.kind == Kind::End { unexpected(name)? } else { truth(self.is_defined(name.text)) }
            }
            (Kind::Number, text) if let Some(Number::Integer(value, ..)) = literal::number(text) => {
                let is_unsigned = text.contains(['u', 'U']) || value > i64::MAX.into();
                (Some(value), if is_unsigned { DType::U64 } else { DType::I64 })
            }
            (Kind::Character, text) if let Some(&[byte]) = literal::unquote(text).as_deref() => {
                (Some(byte.cast_signed().into()), DType::I64)
            }
            (Kind::Word | Kind::Spent, name) if name.starts_with("__has_") => {
                let mut argument = vec![];
                self.expect("(")?;
                loop {
                    match self.next_unexpanded()? {
                        close if close.text == ")" => break,
                        end if end.kind == Kind::End => return unexpected(end),
                        token => argument.push(token),
                    }
                }
                truth(name == "__has_include" && self.has_header(&argument))
            }
            (Kind::Word | Kind::Spent, name) if self.peek()? == "(" => {
                refuse!(token.span, "`{name}` is not defined"; "give the folder of its header with `-I` or `include_dirs`")
            }
            (Kind::Word | Kind::Spent, name) => truth(name == "true"),
            _ => unexpected(token)?,
        })
    }
}

fn common(a: Integer, b: Integer) -> DType {
    if a.1 == DType::U64 { a.1 } else { b.1 }
}

fn unexpected<T>(token: Token) -> Result<T> {
    match token.kind {
        Kind::End => refuse!(token.span, "this condition is not finished"),
        _ => refuse!(token.span, "a condition cannot have `{}` here", token.text.escape_debug()),
    }
}
