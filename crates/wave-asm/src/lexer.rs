//! Text to tokens, one at a time.

use std::fmt;

use wave_isa::limits;
use wave_isa::source::{UNDECODED, UNDECODED_MESSAGE};

use crate::error::{Parsed, Problem};

pub(crate) const BYTE_ORDER_MARK: char = '\u{FEFF}';

/// A run of bytes in the source, and the line where it starts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
    pub line: u32,
}

impl Span {
    pub const START: Self = Self { start: 0, end: 0, line: 1 };

    pub fn error(self, message: impl Into<String>) -> Problem {
        Problem { span: self, message: message.into() }
    }

    pub fn to(self, last: Self) -> Self {
        Self { end: last.end, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lexeme {
    /// A mnemonic, directive, register or name, with any dots in it.
    Word,
    /// Anything that starts with a digit or a sign.
    Number,
    /// Text in double quotes.
    Quoted,
    /// A tile value's name, with its `%`.
    Value,
    Mark(char),
    EndOfLine,
    EndOfFile,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub lexeme: Lexeme,
    pub text: &'a str,
    pub span: Span,
}

impl Token<'_> {
    pub fn ends_line(self) -> bool {
        matches!(self.lexeme, Lexeme::EndOfLine | Lexeme::EndOfFile)
    }

    /// The text as keywords are matched.
    pub fn keyword(self) -> String {
        self.text.to_ascii_lowercase()
    }

    pub fn unexpected(self, wanted: &str) -> Problem {
        self.span.error(format!("expected {wanted}, found {self}"))
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lexeme {
            Lexeme::EndOfLine => f.write_str("the end of the line"),
            Lexeme::EndOfFile => f.write_str("the end of the file"),
            _ => write!(f, "`{:.60}`", self.text.replace(char::is_control, " ")),
        }
    }
}

pub(crate) fn starts_word(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(crate) fn continues_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

pub(crate) struct Lexer<'a> {
    source: &'a str,
    position: usize,
    line: u32,
    /// The token that [`Lexer::take`] gives next.
    pub next: Token<'a>,
    /// Where the token last taken was.
    pub last: Span,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Parsed<Self> {
        let next = Token { lexeme: Lexeme::EndOfLine, text: "", span: Span::START };
        let mut lexer = Self { source, position: 0, line: 1, next, last: Span::START };
        lexer.take()?;
        Ok(lexer)
    }

    pub fn take(&mut self) -> Parsed<Token<'a>> {
        let following = self.scan()?;
        self.last = self.next.span;
        Ok(std::mem::replace(&mut self.next, following))
    }

    /// Takes this mark if it is next. A list may go on to another line after a comma.
    pub fn accept(&mut self, mark: char) -> Parsed<bool> {
        if self.next.lexeme != Lexeme::Mark(mark) {
            return Ok(false);
        }
        self.take()?;
        while mark == ',' && self.next.lexeme == Lexeme::EndOfLine {
            self.take()?;
        }
        Ok(true)
    }

    pub fn expect(&mut self, mark: char) -> Parsed {
        if self.accept(mark)? { Ok(()) } else { Err(self.next.unexpected(&format!("`{mark}`"))) }
    }

    fn rest(&self) -> &'a str {
        &self.source[self.position..]
    }

    fn span(&self, bytes: usize) -> Span {
        Span { start: self.position as u32, end: (self.position + bytes) as u32, line: self.line }
    }

    fn skip_blanks_and_comments(&mut self) -> Parsed {
        loop {
            let is_blank = |c: char| c.is_whitespace() && c != '\n' && c != '\r' || c == BYTE_ORDER_MARK;
            let rest = self.rest().trim_start_matches(is_blank);
            self.position = self.source.len() - rest.len();
            if rest.starts_with([';', '#']) || rest.starts_with("//") {
                self.position += rest.find(['\n', '\r']).unwrap_or(rest.len());
            } else if let Some(inside) = rest.strip_prefix("/*") {
                let (comment, _) =
                    inside.split_once("*/").ok_or_else(|| self.span(2).error("this comment is never closed"))?;
                self.line += (comment.matches(['\n', '\r']).count() - comment.matches("\r\n").count()) as u32;
                self.position += comment.len() + 4;
            } else {
                return Ok(());
            }
        }
    }

    fn scan(&mut self) -> Parsed<Token<'a>> {
        self.skip_blanks_and_comments()?;
        let rest = self.rest();
        let mut chars = rest.chars();
        let (lexeme, bytes) = match (chars.next(), chars.next()) {
            (None, _) => (Lexeme::EndOfFile, 0),
            (Some('\r'), Some('\n')) => (Lexeme::EndOfLine, 2),
            (Some('\r' | '\n'), _) => (Lexeme::EndOfLine, 1),
            (Some('"'), _) => {
                let unclosed = || self.span(1).error("this text has no closing quote");
                (Lexeme::Quoted, quoted_length(rest).ok_or_else(unclosed)?)
            }
            (Some('0'..='9' | '-' | '+'), _) | (Some('.'), Some('0'..='9')) => (Lexeme::Number, number_length(rest)),
            (Some(c), _) if starts_word(c) || c == '.' => {
                (Lexeme::Word, rest.find(|c| !continues_word(c)).unwrap_or(rest.len()))
            }
            (Some('%'), Some(c)) if continues_word(c) => {
                (Lexeme::Value, rest[1..].find(|c| !continues_word(c)).map_or(rest.len(), |length| 1 + length))
            }
            (Some(mark @ (',' | ':' | '@' | '!' | '[' | ']' | '(' | ')' | '{' | '}' | '=')), _) => {
                (Lexeme::Mark(mark), 1)
            }
            (Some(UNDECODED), _) => return Err(self.span(UNDECODED.len_utf8()).error(UNDECODED_MESSAGE)),
            (Some(other), _) => {
                return Err(self.span(other.len_utf8()).error(format!("unexpected character {other:?}")));
            }
        };
        let token = Token { lexeme, text: &rest[..bytes], span: self.span(bytes) };
        if lexeme == Lexeme::Quoted && token.text.contains(UNDECODED) {
            return Err(token.span.error(UNDECODED_MESSAGE));
        }
        if lexeme != Lexeme::Quoted && bytes > limits::TEXT_BYTES {
            return Err(token.span.error(format!("this is over the limit of {} bytes", limits::TEXT_BYTES)));
        }
        self.position += bytes;
        self.line += u32::from(lexeme == Lexeme::EndOfLine);
        Ok(token)
    }
}

fn quoted_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    for (at, byte) in text.bytes().enumerate().skip(1) {
        match byte {
            b'\n' | b'\r' => break,
            b'"' if !escaped => return Some(at + 1),
            _ => escaped = byte == b'\\' && !escaped,
        }
    }
    None
}

fn number_length(text: &str) -> usize {
    let goes_on = |pair: &[u8]| match pair[1] {
        b'+' | b'-' => pair[0].eq_ignore_ascii_case(&b'e'),
        byte => byte.is_ascii() && continues_word(byte.into()),
    };
    1 + text.as_bytes().windows(2).take_while(|pair| goes_on(pair)).count()
}
