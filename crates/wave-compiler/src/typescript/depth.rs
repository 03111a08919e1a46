//! Refuses source that would take the parser's recursion past the stack.
//!
//! Whether `/` starts a regular expression decides what the text after it means. Kernels have none, so this refuses
//! every `/` that does not plainly follow an operand, and otherwise sees the same tokens as the parser.

use crate::construct::Result;
use crate::height::Height;
use crate::syntax::{Source, Span};
use crate::{CompileError, limits};

/// Words that need something more after them.
const OPEN_WORDS: &str = "abstract as assert asserts async await break case class const continue debugger declare \
    default delete do else export extends for function if implements import in infer instanceof is keyof let module \
    namespace new of readonly return satisfies throw typeof unique using var void while with yield";
/// Words that carry on what looked complete.
const CONTINUATIONS: [&str; 9] = ["else", "while", "as", "satisfies", "in", "instanceof", "of", "extends", "is"];
const HEADS: [&str; 6] = ["if", "while", "for", "with", "await", "switch"];

/// The parser tries what follows `<` as a type and then as a value, which doubles its work at each level.
const GUESSES: usize = 8;

/// The inside of one pair of brackets.
#[derive(Default)]
struct Level {
    opener: char,
    /// Whether this is the head of a statement, such as the condition of an `if`.
    is_head: bool,
    /// Each token of a statement may cost a level of recursion.
    height: Height,
    /// Whether its current statement has had a `<`.
    has_less: bool,
    /// The brackets around it that opened after a `<`.
    guesses: usize,
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

fn is_line_break(letter: char) -> bool {
    matches!(letter, '\n' | '\r' | '\u{2028}' | '\u{2029}')
}

/// The length of a quoted text up to and with its closer, or with the `${` of a template.
fn quoted_length(text: &str, closer: char) -> Option<usize> {
    let mut letters = text.char_indices().skip(1).peekable();
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' if letters.next()?.1 == '\r' => _ = letters.next_if(|next| next.1 == '\n'),
            '$' if closer == '`' && text[at..].starts_with("${") => return Some(at + 2),
            '\n' | '\r' if closer != '`' => return None,
            _ if letter == closer => return Some(at + 1),
            _ => {}
        }
    }
    None
}

pub(super) fn check(source: &Source) -> Result<()> {
    let (mut levels, mut level) = (Vec::new(), Level::default());
    let (mut at, mut previous, mut follows_operand, mut starts_line) = (0, "", false, true);
    while let Some(first) = source.text[at..].chars().next() {
        let (rest, span) = (&source.text[at..], Span { start: at as u32, end: (at + first.len_utf8()) as u32 });
        let refuse = |message: &str| CompileError::new(message).at(source, span);
        let skipped = match first {
            _ if first.is_whitespace() || matches!(first, '\u{feff}' | '\u{200b}') => first.len_utf8(),
            '/' if rest.starts_with("//") => rest.find(is_line_break).unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => rest[2..].find("*/").ok_or_else(|| refuse("this comment never ends"))? + 4,
            _ => 0,
        };
        if skipped > 0 {
            (at, starts_line) = (at + skipped, starts_line || rest[..skipped].contains(is_line_break));
            continue;
        }
        let resumes_template = first == '}' && level.opener == '`';
        let length = match first {
            '"' | '\'' | '`' => quoted_length(rest, first).ok_or_else(|| refuse("this text never ends"))?,
            _ if resumes_template => quoted_length(rest, '`').ok_or_else(|| refuse("this text never ends"))?,
            '/' if !follows_operand => return Err(refuse("kernels do not support regular expressions")),
            '\\' | '#' => return Err(refuse("kernels do not support this character here")),
            _ if is_word(first) => rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token = &rest[..length];
        let is_complete =
            previous == ";" || previous == "}" && is_word(first) || starts_line && follows_operand && is_word(first);
        if is_complete && !CONTINUATIONS.contains(&token) {
            level.height.end_statement();
            level.has_less = false;
        }
        // No type goes on past these.
        level.has_less = token == "<" || level.has_less && !rest.starts_with("&&") && !rest.starts_with("||");
        if token == "," {
            level.height.comma()
        } else {
            level.height.grow()
        }
        if matches!(token, "<" | ":" | "else" | "do") || HEADS.contains(&token) {
            level.height.span_commas();
        }
        if level.height.is_excessive() {
            return Err(refuse(&format!("a statement has more than {} names and operators", limits::OPERATORS)));
        }
        follows_operand = match first {
            ')' | ']' | '}' => {
                let inside = std::mem::replace(&mut level, levels.pop().unwrap_or_default());
                level.height.close(&inside.height);
                !inside.is_head && token != "}"
            }
            '!' => follows_operand && !starts_line,
            '.' => previous.starts_with(|digit: char| digit.is_ascii_digit()),
            '"' | '\'' | '`' => true,
            _ => is_word(first) && OPEN_WORDS.split(' ').all(|word| word != token),
        };
        let opens_field = token.ends_with("${");
        if opens_field || matches!(first, '(' | '[' | '{') {
            if levels.len() == limits::BRACKETS {
                return Err(refuse(&format!("more than {} brackets inside one another", limits::BRACKETS)));
            }
            let guesses = level.guesses + usize::from(level.has_less);
            if guesses > GUESSES {
                return Err(refuse(&format!("more than {GUESSES} brackets after `<` inside one another")));
            }
            let (opener, is_head) = (if opens_field { '`' } else { first }, HEADS.contains(&previous));
            let inner = Level { opener, is_head, guesses, height: level.height.open(), has_less: false };
            levels.push(std::mem::replace(&mut level, inner));
            follows_operand = false;
        }
        (at, previous, starts_line) = (at + length, token, false);
    }
    Ok(())
}
