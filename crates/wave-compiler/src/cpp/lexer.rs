//! Text to tokens.

use crate::CompileError;
use crate::construct::Result;
use crate::syntax::{Source, Span};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Number,
    /// The name of a macro inside its own expansion, which is never expanded.
    Spent,
    /// A string or a character, with its quotes.
    Quoted,
    Mark,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    /// Where it is, or where the macro that gave it was used.
    pub span: Span,
    pub starts_line: bool,
}

const LONG_MARKS: [&str; 24] = [
    "<<=", ">>=", "...", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=",
    "&=", "|=", "^=", "->", "::", "##",
];

/// The length of a backslash and the line ending that it cancels.
fn continuation(text: &str) -> Option<usize> {
    ["\\\r\n", "\\\n", "\\\r"].into_iter().find(|ending| text.starts_with(ending)).map(str::len)
}

/// The length of the text up to the end of its line, or to just after the first `closer` that is not escaped.
fn within_line(text: &str, closer: Option<u8>) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\n' | b'\r' => break,
            b'\\' => at += continuation(&text[at..]).unwrap_or(1 + usize::from(closer.is_some())),
            _ if Some(byte) == closer => return at + 1,
            _ => at += 1,
        }
    }
    at.min(text.len())
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let goes_on = |&at: &usize| match bytes[at] {
        b'+' | b'-' => b"eEpP".contains(&bytes[at - 1]),
        b'\'' => bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric),
        other => other.is_ascii_alphanumeric() || other == b'.' || other == b'_',
    };
    1 + (1..bytes.len()).take_while(goes_on).count()
}

/// The last token is of the kind `End`.
pub(super) fn tokens(source: &Source) -> Result<Vec<Token<'_>>> {
    let (mut tokens, mut at, mut starts_line) = (Vec::new(), 0, true);
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    while let Some(first) = source.text[at..].chars().next() {
        let rest = &source.text[at..];
        let span = |length: usize| Span { start: at as u32, end: (at + length) as u32 };
        let (kind, length) = match first {
            _ if first.is_whitespace() => (None, first.len_utf8()),
            '\\' if let Some(length) = continuation(rest) => (None, length),
            '/' if rest.starts_with("//") => (None, within_line(rest, None)),
            '/' if rest.starts_with("/*") => match rest[2..].find("*/") {
                Some(inner) => (None, inner + 4),
                None => return Err(CompileError::new("this comment never ends").at(source, span(2))),
            },
            '"' | '\'' => (Some(Kind::Quoted), within_line(rest, Some(first as u8))),
            _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|digit: char| digit.is_ascii_digit()) => {
                (Some(Kind::Number), number_length(rest))
            }
            _ if is_word(first) => (Some(Kind::Word), rest.find(|letter| !is_word(letter)).unwrap_or(rest.len())),
            _ => {
                let long = LONG_MARKS.into_iter().find(|mark| rest.starts_with(mark));
                (Some(Kind::Mark), long.map_or(first.len_utf8(), str::len))
            }
        };
        kind.map_or(Ok(()), |_| source.require_decoded(span(length)))?;
        tokens.extend(kind.map(|kind| Token { kind, text: &rest[..length], span: span(length), starts_line }));
        starts_line = kind.is_none() && (starts_line || matches!(first, '\n' | '\r'));
        at += length;
    }
    let end = source.text.trim_end().len() as u32;
    tokens.push(Token { kind: Kind::End, text: "", span: Span { start: end, end }, starts_line: true });
    Ok(tokens)
}

/// What lies between a token's quotes, unless it is unfinished or has an escape that kernels lack.
pub(super) fn unquote(quoted: &str) -> Option<String> {
    let mut letters = quoted.get(1..)?.strip_suffix(&quoted[..1])?.chars();
    let mut text = String::new();
    while let Some(letter) = letters.next() {
        text.push(match letter {
            '\\' => match letters.next()? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                '0' if !letters.as_str().starts_with(|digit: char| digit.is_ascii_digit()) => '\0',
                same @ ('\\' | '\'' | '"' | '?') => same,
                _ => return None,
            },
            _ => letter,
        });
    }
    Some(text)
}
