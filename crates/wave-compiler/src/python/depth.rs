//! Refuses source whose tree would be too deep, from its tokens alone, before anything recurses over it.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer};
use ruff_text_size::{TextRange, TextSize};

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
    // Operators on the way to the current token, and how many of them a comma leaves at each open bracket.
    let (mut operators, mut floor, mut outer_floors, mut indentation) = (0, 0, Vec::new(), 0usize);
    loop {
        match lexer.next_token() {
            EndOfFile => return None,
            Indent => indentation += 1,
            Dedent => indentation = indentation.saturating_sub(1),
            Newline | Semi if outer_floors.is_empty() => (operators, floor) = (0, 0),
            Comma => operators = floor,
            Lpar | Lsqb | Lbrace => {
                operators += 1;
                outer_floors.push((floor, operators));
                floor = operators;
            }
            Rpar | Rsqb | Rbrace => (floor, operators) = outer_floors.pop().unwrap_or((floor, operators)),
            // These nest across commas.
            Lambda | Yield | For => {
                operators += 1;
                floor = operators;
            }
            token if token.is_operator() || token.is_non_soft_keyword() && !token.is_singleton() => operators += 1,
            _ => {}
        }
        let measures = [
            (outer_floors.len(), limits::BRACKETS, "brackets inside one another"),
            (indentation, limits::INDENTATION, "levels of indentation"),
            (operators, limits::OPERATORS, "operators in one expression"),
        ];
        if let Some((_, limit, what)) = measures.iter().find(|(count, limit, _)| count > limit) {
            return Some(format!("more than {limit} {what}"));
        }
    }
}
