//! The grammar. C++ cannot be parsed without knowing what its names mean, so the parser asks the semantic analysis as
//! it goes, and hands it each construct.

mod declaration;
mod declarator;
mod expression;
mod function;
mod lambda;
mod name;
mod outline;
mod specifiers;
mod statement;
mod tag;
mod template;
mod tokens;

pub(super) use self::declarator::Parameter;
pub(super) use self::expression::binary_operator;
pub(super) use self::outline::{Item, ItemKind};
pub(super) use self::specifiers::Specifiers;
pub(super) use self::template::TemplateParameter;
pub(super) use self::tokens::Tokens;
use super::Result;
use super::preprocess::{Kind, Token};
use super::sema::{ScopeId, ScopeKind, Unit};
use crate::limits;
use crate::syntax::Span;

// The names of special members. That of any other operator is its mark.
pub(super) const CONSTRUCTOR: &str = "<constructor>";
pub(super) const DESTRUCTOR: &str = "<destructor>";
pub(super) const CONVERSION: &str = "<conversion>";

#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    pub at: usize,
    pub scope: ScopeId,
    /// Whether `>` ends a list of template arguments here.
    pub in_angles: bool,
}

impl<'a> Unit<'a> {
    /// Reads from another position, and comes back.
    pub fn reading<T>(&mut self, at: usize, scope: ScopeId, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.cursor, Cursor { at, scope, in_angles: false });
        let result = self.deeper(read);
        self.cursor = outer;
        result
    }

    fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nested(self.peek().span, read)
    }

    fn in_block<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.cursor.scope;
        self.cursor.scope = self.new_scope(ScopeKind::Block, "", outer);
        let result = read(self);
        self.cursor.scope = outer;
        result
    }

    fn with_angles<T>(&mut self, in_angles: bool, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.cursor.in_angles, in_angles);
        let result = self.deeper(read);
        self.cursor.in_angles = outer;
        result
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens.get(self.cursor.at)
    }

    fn ahead(&self, distance: usize) -> &'a str {
        self.tokens.text(self.cursor.at + distance)
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.cursor.at += usize::from(token.kind != Kind::End);
        token
    }

    /// Passes over a token, or the whole of a pair of brackets.
    fn skip(&mut self) {
        self.cursor.at = self.tokens.after(self.cursor.at);
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        self.cursor.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, text: &str) -> Result<Token<'a>> {
        if self.peek().text == text { Ok(self.advance()) } else { self.unexpected(&format!("`{text}`")) }
    }

    /// Takes a name, and gives its position.
    fn word(&mut self) -> Result<usize> {
        if self.peek().kind != Kind::Word || specifiers::is_keyword(self.peek().text) {
            return self.unexpected("a name");
        }
        self.cursor.at += 1;
        Ok(self.cursor.at - 1)
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        let Token { kind, text, span, .. } = self.peek();
        match text {
            _ if kind == Kind::End => refuse!(span, "expected {wanted}, but the text ends"),
            "..." => {
                refuse!(span, "kernels do not support variadic functions and templates"; "write an overload for each count")
            }
            _ => refuse!(span, "expected {wanted}, not `{}`", text.escape_debug()),
        }
    }

    /// From a place to the last token taken.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.tokens.get(self.cursor.at.saturating_sub(1)).span)
    }

    /// Counts operators afresh, unless this is a part of an expression that is still growing.
    fn start_expression(&mut self) {
        if !self.frame.is_in_expression {
            self.frame.operators = 0;
        }
    }

    /// Takes an operator. Each makes the tree deeper, even where the parser only loops.
    fn operator(&mut self) -> Result<Token<'a>> {
        self.frame.operators += 1;
        if self.frame.operators > limits::OPERATORS {
            refuse!(self.peek().span, "more than {} operators are in this expression", limits::OPERATORS);
        }
        Ok(self.advance())
    }

    /// Items between commas, up to and with a closing mark.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.with_angles(close == ">", |this| {
            let mut items = Vec::new();
            while !this.eat(close) {
                items.push(item(this)?);
                if this.peek().text != close && !this.eat(",") {
                    return this.unexpected(&format!("`,` or `{close}`"));
                }
            }
            Ok(items)
        })
    }
}
