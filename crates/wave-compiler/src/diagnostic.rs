//! Why source does not compile.

use std::fmt;
use std::ops::Range;

use crate::syntax::{Source, Span};

/// Characters of a long line that an excerpt keeps on each side of the fault.
const CONTEXT: usize = 100;

/// A part of one line of source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The file, as it was named to the parser.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The first character, from 1.
    pub column: u32,
    /// The number of characters; at least 1.
    pub width: u32,
    /// The bytes of the source, counted after any byte-order mark. They may run past the line.
    pub bytes: Range<u32>,
    /// The whole line, without its ending.
    pub excerpt: String,
}

impl Place {
    pub(crate) fn of(source: &Source, span: Span) -> Self {
        let (line, range) = source.line_at(span.start);
        let text = source.text[range.clone()].trim_end_matches(['\r', '\n']);
        let characters_before = |offset: u32| {
            let offset = (offset as usize).saturating_sub(range.start);
            text.char_indices().take_while(|&(at, _)| at < offset).count() as u32
        };
        let (start, end) = (characters_before(span.start), characters_before(span.end));
        let width = end.saturating_sub(start).max(1);
        Self {
            file: source.file.clone(),
            line,
            column: start + 1,
            width,
            bytes: span.start..span.end,
            excerpt: text.to_owned(),
        }
    }
}

impl fmt::Display for Place {
    /// The excerpt, and a row of carets under it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = self.column.saturating_sub(1) as usize;
        let indentation = self.excerpt.chars().take_while(|c| c.is_whitespace()).count().min(start);
        let first = indentation.max(start.saturating_sub(CONTEXT));
        let width = (self.width as usize).min(CONTEXT);
        let kept = self.excerpt.chars().skip(first).take(start - first + width + CONTEXT);
        let text: String = kept.map(|c| if c == '\t' { ' ' } else { c }).collect();
        write!(f, "    {}\n    {}{}", text.trim_end(), " ".repeat(start - first), "^".repeat(width))
    }
}

/// A kernel that cannot be compiled. Its `Display` is the whole report.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CompileError {
    /// What is wrong.
    pub message: String,
    /// Where, unless it is the kernel as a whole.
    pub place: Option<Box<Place>>,
    /// What to do about it.
    pub hint: Option<String>,
    /// The calls that led there, innermost first.
    pub callers: Vec<Place>,
}

impl CompileError {
    /// An error with no place.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None, hint: None, callers: Vec::new() }
    }

    /// Gives the error a place, unless it has one.
    pub(crate) fn at(mut self, source: &Source, span: Span) -> Self {
        self.place.get_or_insert_with(|| Box::new(Place::of(source, span)));
        self
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{}:{}:{}: {}\n{place}", place.file, place.line, place.column, self.message)?,
            None => f.write_str(&self.message)?,
        }
        for caller in &self.callers {
            write!(f, "\ncalled from {}:{}:{}\n{caller}", caller.file, caller.line, caller.column)?;
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for CompileError {}
