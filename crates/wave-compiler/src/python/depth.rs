//! Refuses source whose tree would be too deep, from its tokens alone, before anything recurses over it.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer};
use ruff_text_size::{TextRange, TextSize};

use crate::height::Height;
use crate::limits;

/// Gives the character at which the text first passes a limit, and which limit.
pub(super) fn check(text: &str) -> Result<(), (TextRange, String)> {
    let Some(message) = excess(text) else { return Ok(()) };
    // The lexer keeps positions to itself, so the place is the end of the shortest prefix that fails.
    let (mut passes, mut fails) = (0, text.len());
    while fails - passes > 1 {
        let middle = passes.midpoint(fails);
        match excess(&text[..text.floor_char_boundary(middle)]) {
            Some(_) => fails = middle,
            None => passes = middle,
        }
    }
    Err((TextRange::empty(TextSize::new(passes as u32)), message))
}

fn excess(text: &str) -> Option<String> {
    use TokenKind::{Comma, Dedent, EndOfFile, For, Indent, Lambda, Lbrace, Lpar, Lsqb, Newline};
    use TokenKind::{Rbrace, Rpar, Rsqb, Semi, Yield};
    let mut lexer = lexer::lex(text, Mode::Module);
    let (mut height, mut around, mut indentation) = (Height::default(), Vec::new(), 0usize);
    loop {
        match lexer.next_token() {
            EndOfFile => return None,
            Indent => indentation += 1,
            Dedent => indentation = indentation.saturating_sub(1),
            Newline | Semi if around.is_empty() => height.end_statement(),
            Comma => height.comma(),
            Lpar | Lsqb | Lbrace => {
                height.grow();
                let inside = height.open();
                around.push(std::mem::replace(&mut height, inside));
            }
            Rpar | Rsqb | Rbrace if let Some(outside) = around.pop() => {
                let inside = std::mem::replace(&mut height, outside);
                height.close(&inside);
            }
            Lambda | Yield | For => {
                height.grow();
                height.span_commas();
            }
            token if token.is_operator() || token.is_non_soft_keyword() && !token.is_singleton() => height.grow(),
            _ => {}
        }
        let measures = [
            (around.len() > limits::BRACKETS, limits::BRACKETS, "brackets inside one another"),
            (indentation > limits::INDENTATION, limits::INDENTATION, "levels of indentation"),
            (height.is_excessive(), limits::OPERATORS, "operators in one expression"),
        ];
        if let Some((_, limit, what)) = measures.iter().find(|(is_over, ..)| *is_over) {
            return Some(format!("more than {limit} {what}"));
        }
    }
}
