//! Text to tokens.

use oxc_allocator::Allocator;
use wave_isa::source::{UNDECODED, UNDECODED_MESSAGE};

use crate::cpp::Result;
use crate::syntax::Span;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cpp) enum Kind {
    Word,
    Number,
    /// A string, with its quotes.
    Text,
    /// A character, with its quotes.
    Character,
    Mark,
    /// The first half of `>>`, which may also close two lists of template arguments.
    HalfShift,
    /// The name of a macro inside its own expansion, which is never expanded.
    Spent,
    /// Follows the expansion of the macro that it names.
    MacroEnd,
    End,
}

#[derive(Clone, Copy)]
pub(in crate::cpp) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// Where it is, or where the macro that gave it was used.
    pub span: Span,
    pub starts_line: bool,
    pub follows_space: bool,
}

impl<'a> Token<'a> {
    pub fn new(kind: Kind, text: &'a str, span: Span) -> Self {
        Self { kind, text, span, starts_line: false, follows_space: false }
    }
}

fn mark_length(text: &[u8]) -> Option<usize> {
    match *text {
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => Some(3),
        [b'<' | b'>' | b'=' | b'!' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..] => Some(2),
        [first @ (b'<' | b'>' | b'&' | b'|' | b'+' | b'-' | b':' | b'#'), second, ..] if first == second => Some(2),
        [b'-', b'>', ..] => Some(2),
        _ => None,
    }
}

/// The length of a backslash and the line ending that it cancels. Compilers allow spaces between the two.
fn continuation(text: &str) -> Option<usize> {
    let after = text.strip_prefix('\\')?.trim_start_matches([' ', '\t', '\r']).strip_prefix('\n')?;
    Some(text.len() - after.len())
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

fn raw_string_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("R\"")?;
    let closer = format!("){}\"", &rest[..rest.bytes().take(17).position(|byte| byte == b'(')?]);
    Some(text.find(&closer).map_or(text.len(), |at| at + closer.len()))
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

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

/// The tokens of a text whose first byte is at `start` of the source.
pub(super) fn tokens<'a>(text: &'a str, start: u32, arena: &'a Allocator) -> Result<Vec<Token<'a>>> {
    let (mut tokens, mut at) = (Vec::<Token>::new(), 0);
    let (mut starts_line, mut follows_space, mut follows_splice) = (true, true, false);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let span = |length: usize| Span { start: start + at as u32, end: start + (at + length) as u32 };
        let (kind, length) = match first {
            _ if first.is_whitespace() => (None, first.len_utf8()),
            '\\' if let Some(length) = continuation(rest) => {
                (at, follows_splice) = (at + length, !follows_space);
                continue;
            }
            '/' if rest.starts_with("//") => (None, within_line(rest, None)),
            '/' if rest.starts_with("/*") => match rest[2..].find("*/") {
                Some(inner) => (None, inner + 4),
                None => refuse!(span(2), "this comment never ends"),
            },
            'R' if let Some(length) = raw_string_length(rest) => (Some(Kind::Text), length),
            '"' => (Some(Kind::Text), within_line(rest, Some(b'"'))),
            '\'' => (Some(Kind::Character), within_line(rest, Some(b'\''))),
            '0'..='9' => (Some(Kind::Number), number_length(rest)),
            '.' if rest[1..].starts_with(|next: char| next.is_ascii_digit()) => {
                (Some(Kind::Number), number_length(rest))
            }
            _ if is_word(first) => (Some(Kind::Word), rest.find(|letter| !is_word(letter)).unwrap_or(rest.len())),
            UNDECODED => refuse!(span(first.len_utf8()), "{UNDECODED_MESSAGE}"),
            _ => (Some(Kind::Mark), mark_length(rest.as_bytes()).unwrap_or(first.len_utf8())),
        };
        if let Some(kind) = kind {
            let token = Token { kind, text: &rest[..length], span: span(length), starts_line, follows_space };
            match tokens.last_mut().filter(|last| follows_splice && last.text.len() < SPLICED_BYTES) {
                Some(last) if let Some(whole) = joined(*last, token, arena) => *last = whole,
                _ => tokens.push(token),
            }
        }
        starts_line = kind.is_none() && (starts_line || first == '\n');
        (at, follows_space, follows_splice) = (at + length, kind.is_none(), false);
    }
    Ok(tokens)
}

/// A token grows across line continuations and `##` up to this length.
pub(super) const SPLICED_BYTES: usize = 1024;

/// The one token that two make when nothing is between them.
pub(super) fn joined<'a>(left: Token<'a>, right: Token<'a>, arena: &'a Allocator) -> Option<Token<'a>> {
    let text = arena.alloc_concat_strs_array([left.text, right.text]);
    match tokens(text, 0, arena).ok()?[..] {
        [whole] if whole.text.len() == text.len() => Some(Token { kind: whole.kind, text, ..left }),
        _ => None,
    }
}
