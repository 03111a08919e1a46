//! Errors, with the place in the source.

use wave_diagnostic::{CompileError, Place};

use crate::lexer::{BYTE_ORDER_MARK, Span};

/// An error before the source line is looked up.
pub(crate) struct Problem {
    pub span: Span,
    pub message: String,
}

pub(crate) type Parsed<T = ()> = Result<T, Problem>;

impl Problem {
    pub fn in_source(self, source: &str, file: &str) -> CompileError {
        let text = source.trim_start_matches(BYTE_ORDER_MARK);
        let [start, end] =
            [self.span.start, self.span.end].map(|at| at.saturating_sub((source.len() - text.len()) as u32));
        let line_start = text[..start as usize].rfind(['\n', '\r']).map_or(0, |ending| ending + 1);
        let place = Place::new(file, self.span.line, &text[line_start..], line_start as u32, start..end);
        CompileError { place: Some(Box::new(place)), ..CompileError::new(self.message) }
    }
}

/// A hint naming the candidate that a misspelt word is closest to, or nothing if none is close.
pub(crate) fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let similar = candidates.into_iter().filter(|other| other.len().abs_diff(word.len()) <= 2 && other.len() <= 64);
    let closest = similar.map(|other| (strsim::levenshtein(word, other), other)).min_by_key(|&(distance, _)| distance);
    match closest {
        Some((distance, other)) if distance <= 2 && distance < word.len() => format!("; did you mean `{other}`?"),
        _ => String::new(),
    }
}
