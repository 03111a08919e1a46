//! Lexing, the limits that keep the parser's recursion within the stack, and the places of nodes.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::spanned::Spanned;

use crate::construct::Result;
use crate::height::Height;
use crate::syntax::{Source, Span};
use crate::{CompileError, limits};

/// Keeps the work of finding places linear in a long chain of operators.
const PLACE_DEPTH: usize = 12;

pub(super) fn span(span: proc_macro2::Span) -> Span {
    let bytes = span.byte_range();
    Span { start: bytes.start as u32, end: bytes.end as u32 }
}

/// This visits every token of the node, so it is for small nodes and for errors.
pub(super) fn whole(node: &impl Spanned) -> Span {
    span(node.span())
}

pub(super) fn syntax_error(source: &Source, error: &syn::Error) -> CompileError {
    let place = Some(span(error.span())).filter(|place| place.end > 0);
    let end = source.text.trim_end().len() as u32;
    CompileError::new(error.to_string()).at(source, place.unwrap_or(Span { start: end, end }))
}

pub(super) fn parse(source: &Source) -> Result<syn::File> {
    let tokens: TokenStream = source.text.parse().map_err(|error: proc_macro2::LexError| {
        CompileError::new("an unmatched bracket, or a character or literal that Rust does not have")
            .at(source, span(error.span()))
    })?;
    check_depth(source, tokens.clone(), 0, &mut Height::default())?;
    syn::parse2(tokens).map_err(|error| syntax_error(source, &error))
}

/// Each token of a statement, but for literals, may cost the parser a level of recursion.
fn check_depth(source: &Source, tokens: TokenStream, brackets: usize, height: &mut Height) -> Result<()> {
    // Generic arguments and the parameters of closures have commas but no group of their own.
    let (mut spans_commas, mut follows_block, mut follows_hash) = (false, false, false);
    for token in tokens {
        // The tree keeps attributes in every kind of node, so this is the one place that sees them all.
        if let TokenTree::Group(group) = &token
            && follows_hash
            && let Some(TokenTree::Ident(name)) = group.stream().into_iter().next()
            && (name == "cfg" || name == "cfg_attr")
        {
            return Err(CompileError::new("kernels do not support `cfg`").at(source, span(name.span())));
        }
        follows_hash =
            matches!(&token, TokenTree::Punct(it) if it.as_char() == '#' || follows_hash && it.as_char() == '!');
        let is_new = match &token {
            TokenTree::Punct(punct) => match punct.as_char() {
                ',' => !spans_commas,
                other => other == ';' || other == '#' && follows_block,
            },
            TokenTree::Ident(word) => follows_block && word != "else" && word != "as" && word != "in",
            _ => false,
        };
        if is_new {
            height.end_statement();
            spans_commas = false;
        }
        spans_commas |= matches!(&token, TokenTree::Punct(punct) if matches!(punct.as_char(), '<' | '|'));
        follows_block = matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        match (&token, span(token.span())) {
            // A doc comment arrives as a literal.
            (TokenTree::Literal(_), at) if source.text.as_bytes().get(at.start as usize) == Some(&b'/') => {}
            (TokenTree::Literal(_), at) => source.require_decoded(at)?,
            _ => height.grow(),
        }
        let refuse = |message| Err(CompileError::new(message).at(source, span(token.span())));
        match &token {
            _ if height.is_excessive() => {
                return refuse(format!("a statement has more than {} names and operators", limits::OPERATORS));
            }
            TokenTree::Group(_) if brackets == limits::BRACKETS => {
                return refuse(format!("more than {} brackets inside one another", limits::BRACKETS));
            }
            TokenTree::Group(group) => {
                let mut inside = height.open();
                check_depth(source, group.stream(), brackets + 1, &mut inside)?;
                height.close(&inside);
            }
            _ => {}
        }
    }
    Ok(())
}

/// The place of an expression, which is the keyword or the brace of one that holds statements.
pub(super) fn place(expression: &syn::Expr) -> Span {
    place_within(expression, PLACE_DEPTH)
}

/// `depth` is how many more levels of operands to take in.
fn place_within(expression: &syn::Expr, depth: usize) -> Span {
    use syn::Expr::*;
    let with = |own: Span, operand| if depth == 0 { own } else { own.to(place_within(operand, depth - 1)) };
    let is_operand = depth < PLACE_DEPTH;
    match expression {
        Assign(it) => span(it.eq_token.span),
        Binary(it) => with(with(whole(&it.op), &it.left), &it.right),
        Cast(it) => with(whole(&it.ty), &it.expr),
        Call(it) => with(span(it.paren_token.span.close()), &it.func),
        MethodCall(it) if is_operand => with(span(it.paren_token.span.close()), &it.receiver),
        MethodCall(it) => span(it.method.span()).to(span(it.paren_token.span.close())),
        Index(it) => with(span(it.bracket_token.span.close()), &it.expr),
        Field(it) => with(whole(&it.member), &it.base),
        Unary(it) => with(whole(&it.op), &it.expr),
        Reference(it) => with(span(it.and_token.span), &it.expr),
        Paren(it) => span(it.paren_token.span.join()),
        Tuple(it) => span(it.paren_token.span.join()),
        Array(it) => span(it.bracket_token.span.join()),
        Repeat(it) => span(it.bracket_token.span.join()),
        Block(it) => span(it.block.brace_token.span.open()),
        If(it) => span(it.if_token.span),
        Match(it) => span(it.match_token.span),
        While(it) => span(it.while_token.span),
        Loop(it) => span(it.loop_token.span),
        ForLoop(it) => span(it.for_token.span),
        Return(it) => span(it.return_token.span),
        Break(it) => span(it.break_token.span),
        _ => whole(expression),
    }
}
