//! Places in source, and their excerpts.

use std::fmt;
use std::ops::{Deref, Range};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// The renderer elides what does not fit a terminal, but takes many times a line's size to do so. It gets at most this
/// many bytes on each side of a fault.
const CONTEXT_BYTES: usize = 1000;
/// The most characters that are underlined.
const CARETS: u32 = 100;

/// A part of one line of source. It displays as `file:line:column`.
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

/// Source that knows where its spans are.
pub trait Locate {
    /// A run of its text.
    type Span;

    /// The place of a span, as far as it is on its first line.
    fn locate(&self, span: Self::Span) -> Place;
}

impl<S: Locate, P: Deref<Target = S>> Locate for P {
    type Span = S::Span;

    fn locate(&self, span: S::Span) -> Place {
        S::locate(self, span)
    }
}

impl Place {
    /// The place of `bytes`, on a line that starts at the offset `line_start`. `rest` is the source from there on.
    pub fn new(file: &str, line: u32, rest: &str, line_start: u32, bytes: Range<u32>) -> Self {
        let text = rest.split(['\r', '\n']).next().unwrap_or_default();
        let [start, end] = [bytes.start, bytes.end].map(|offset| {
            text[..text.ceil_char_boundary(offset.saturating_sub(line_start) as usize)].chars().count() as u32
        });
        let width = end.saturating_sub(start).max(1);
        Self { file: file.to_owned(), line, column: start + 1, width, bytes, excerpt: text.to_owned() }
    }

    /// The place of a span of some source.
    pub fn of<S: Locate>(source: &S, span: S::Span) -> Self {
        source.locate(span)
    }

    /// The numbered line and a row of carets, after a line break. Nothing if there is no text to show.
    pub(crate) fn snippet(&self) -> String {
        let text = &self.excerpt;
        if text.is_empty() {
            return String::new();
        }
        let offset = |characters: u32| text.char_indices().nth(characters as usize).map_or(text.len(), |(at, _)| at);
        let before = self.column.saturating_sub(1);
        let (start, end) = (offset(before), offset(before.saturating_add(self.width.min(CARETS))));
        let first = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES));
        let snippet = Snippet::source(&text[first..text.floor_char_boundary(end + CONTEXT_BYTES)])
            .line_start(self.line as usize)
            .annotation(AnnotationKind::Primary.span(start - first..end - first));
        format!("\n{}", Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(line: &str, bytes: Range<usize>) -> String {
        Place::new("k", 7, line, 0, bytes.start as u32..bytes.end as u32).snippet()
    }

    #[test]
    fn carets_follow_tabs_and_wide_characters() {
        assert_eq!(shown("\t変 = bad\r\nnext", 7..10), "\n  |\n7 |     変 = bad\n  |          ^^^");
    }

    #[test]
    fn a_fault_past_the_end_points_at_the_end() {
        assert_eq!(shown("a = (", 9..9), "\n  |\n7 | a = (\n  |      ^");
        assert_eq!(shown("", 0..0), "");
    }

    #[test]
    fn any_part_of_a_long_line_is_shown_briefly() {
        let edges = [0, 1, 25, 139, 150, 290, 301, 1500, 4000, 1 << 20];
        for piece in ["x", " ", "\t", "é", "変", "a変\u{301}\t😀\u{200d}\0 ", "\u{3000}", "\u{a0}", "\x0c"] {
            for line in [30, 300, 4000].map(|bytes| piece.repeat(bytes / piece.len())) {
                for (start, width) in edges.into_iter().flat_map(|start| edges.map(|width| (start, width))) {
                    let text = shown(&line, start..start + width);
                    assert!(text.contains('^') && text.chars().count() < 700, "{piece:?} at {start}+{width}:{text}");
                }
            }
        }
    }
}
