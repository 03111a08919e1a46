//! Errors, with the place in the source.

use std::fmt;

use crate::lexer::{BYTE_ORDER_MARK, Span};

/// An error before the source line is looked up.
pub(crate) struct Problem {
    pub span: Span,
    pub message: String,
}

pub(crate) type Parsed<T = ()> = Result<T, Problem>;

/// Why assembly text was refused. It displays as a message, an excerpt and a caret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AsmError {
    /// What is wrong.
    pub message: String,
    /// The file name that the caller gave.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: usize,
    /// The characters at fault.
    pub width: usize,
    /// The line's text, shortened if it is long.
    pub excerpt: String,
    /// The characters of the excerpt before the fault.
    pub indent: usize,
}

/// Characters shown on each side of a fault.
const CONTEXT: usize = 100;

impl AsmError {
    pub(crate) fn new(Problem { span, message }: Problem, source: &str, file: &str) -> Self {
        let (before, after) = source.split_at(span.start as usize);
        let before = before.rsplit(['\n', '\r']).next().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK);
        let after = after.split(['\n', '\r']).next().unwrap_or_default();
        let column = before.chars().count();
        let indent = column.min(CONTEXT);
        let shown = before.chars().skip(column - indent).chain(after.chars().take(CONTEXT));
        let excerpt = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let at_fault = after.char_indices().take_while(|&(at, _)| at < (span.end - span.start) as usize);
        let width = at_fault.take(CONTEXT).count().max(1);
        Self { message, file: file.to_owned(), line: span.line, column: column + 1, width, excerpt, indent }
    }
}

impl fmt::Display for AsmError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}:{}:{}: {}", self.file, self.line, self.column, self.message)?;
        writeln!(f, "    {}", self.excerpt.trim_end())?;
        write!(f, "    {}{}", " ".repeat(self.indent), "^".repeat(self.width))
    }
}

impl std::error::Error for AsmError {}

/// A hint naming the candidate that a misspelt word is closest to, or nothing if none is close.
pub(crate) fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let similar = candidates.into_iter().filter(|other| other.len().abs_diff(word.len()) <= 2 && other.len() <= 64);
    let closest = similar.map(|other| (strsim::levenshtein(word, other), other)).min_by_key(|&(distance, _)| distance);
    match closest {
        Some((distance, other)) if distance <= 2 && distance < word.len() => format!("; did you mean `{other}`?"),
        _ => String::new(),
    }
}
