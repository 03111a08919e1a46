//! The text that spans refer to, and its files and lines.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use wave_diagnostic::{Locate, Place};
use wave_isa::source::{UNDECODED, UNDECODED_MESSAGE};

use crate::syntax::Span;
use crate::{CompileError, Language, limits};

/// A file, or the part of one that holds a function. The headers of a C++ file follow its own text.
#[derive(PartialEq, Eq, Hash)]
pub struct Source {
    /// The name in reports.
    pub file: String,
    /// The text.
    pub text: String,
    /// The language of the text.
    pub language: Language,
    first_line: u32,
    line_starts: Vec<u32>,
    appended: Vec<Appended>,
    /// Whether a header was looked for in a folder, found or not.
    pub(crate) searched_folders: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct Appended {
    file: String,
    start: u32,
    origin: Origin,
}

/// Why a text was added to a source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// It is ours, so its errors and its instructions belong to the line that uses it.
    BuiltIn,
    Option,
    Included(Span),
}

impl Source {
    pub(crate) fn new(text: &str, file: &str, first_line: u32, language: Language) -> Result<Arc<Self>, CompileError> {
        Self::unshared(text, file, first_line, language).map(Arc::new)
    }

    pub(crate) fn unshared(text: &str, file: &str, first_line: u32, language: Language) -> Result<Self, CompileError> {
        if text.len() > limits::SOURCE_BYTES {
            let (size, limit) = (text.len(), limits::SOURCE_BYTES);
            return Err(CompileError::new(format!("{file}: {size} bytes of source are over the limit of {limit}")));
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // Not every parser ends a comment at a carriage return alone. A line feed in its place keeps every offset.
        let is_lone_return = |at: usize| text[at..].starts_with('\r') && !text[at..].starts_with("\r\n");
        let text: String = text.char_indices().map(|(at, c)| if is_lone_return(at) { '\n' } else { c }).collect();
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
        Ok(Self {
            file: file.into(),
            text,
            language,
            first_line,
            line_starts,
            appended: Vec::new(),
            searched_folders: false,
        })
    }

    /// Adds another file, and gives the offset of its first byte.
    pub(crate) fn append(&mut self, text: &str, file: &str, origin: Origin) -> Result<u32, CompileError> {
        let (added, start) = (Self::unshared(text, file, 1, self.language)?, self.text.len() as u32 + 1);
        if self.text.len() + added.text.len() > limits::INCLUDED_BYTES {
            return Err(CompileError::new(format!("more than {} bytes are included", limits::INCLUDED_BYTES)));
        }
        self.text.extend(["\n", &added.text]);
        self.line_starts.extend(added.line_starts.iter().map(|offset| start + offset));
        self.appended.push(Appended { file: added.file, start, origin });
        Ok(start)
    }

    /// The paths of the headers that were read, unless none was even looked for.
    pub(crate) fn headers(&self) -> Option<Vec<PathBuf>> {
        let included = self.appended.iter().filter(|part| matches!(part.origin, Origin::Included(_)));
        self.searched_folders.then(|| included.map(|part| part.file.clone().into()).collect())
    }

    fn appended_at(&self, offset: u32) -> Option<&Appended> {
        self.appended[..self.appended.partition_point(|part| part.start <= offset)].last()
    }

    fn file_at(&self, offset: u32) -> &str {
        self.appended_at(offset).map_or(&self.file, |part| &part.file)
    }

    /// The name of the file at an offset without its folders, which no binary may hold.
    pub(crate) fn base_name_at(&self, offset: u32) -> &str {
        self.file_at(offset).rsplit(['/', '\\']).next().unwrap_or_default()
    }

    pub(crate) fn is_built_in(&self, span: Span) -> bool {
        self.appended_at(span.start).is_some_and(|part| part.origin == Origin::BuiltIn)
    }

    /// Refuses bytes that were not text, in a span that is not a comment.
    pub(crate) fn require_decoded(&self, span: Span) -> Result<(), CompileError> {
        let code = self.text.get(span.start as usize..span.end as usize).unwrap_or_default();
        let Some(offset) = code.find(UNDECODED) else { return Ok(()) };
        let start = span.start + offset as u32;
        Err(CompileError::new(UNDECODED_MESSAGE).at(self, Span { start, end: start + UNDECODED.len_utf8() as u32 }))
    }

    /// The same for all the text between these comments, which are in order.
    pub(crate) fn require_decoded_around(&self, comments: impl Iterator<Item = Span>) -> Result<(), CompileError> {
        let last = { comments }.try_fold(0, |start, comment| {
            self.require_decoded(Span { start, end: comment.start }).map(|()| comment.end)
        })?;
        self.require_decoded(Span { start: last, end: self.text.len() as u32 })
    }

    /// An error with the includes that led to it, or its real cause if it stopped at bytes that were not text.
    pub(crate) fn explain(&self, error: CompileError) -> CompileError {
        let start = error.place.as_ref().map_or(u32::MAX, |place| place.bytes.start);
        let first = Span { start, end: start.saturating_add(UNDECODED.len_utf8() as u32) };
        let mut error = self.require_decoded(first).err().unwrap_or(error);
        let chain = error.callers.iter().chain(error.origins.iter().map(|origin| &origin.1));
        let mut outermost = chain.last().or(error.place.as_deref()).map_or(0, |place| place.bytes.start);
        while let Some(&Appended { origin: Origin::Included(at), .. }) = self.appended_at(outermost) {
            error.origins.push(("included from".into(), self.locate(at)));
            outermost = at.start;
        }
        error
    }

    /// The number and the first byte of the line that holds an offset.
    pub(crate) fn line_at(&self, offset: u32) -> (u32, u32) {
        let index_at = |offset: u32| self.line_starts.partition_point(|&start| start <= offset) - 1;
        let index = index_at(offset.min(self.text.len().saturating_sub(1) as u32));
        let number = match self.appended_at(offset) {
            Some(part) => 1 + index.saturating_sub(index_at(part.start)) as u32,
            None => self.first_line.saturating_add(index as u32),
        };
        (number, self.line_starts[index])
    }
}

impl Locate for Source {
    type Span = Span;

    fn locate(&self, span: Span) -> Place {
        let (line, start) = self.line_at(span.start);
        Place::new(self.file_at(span.start), line, &self.text[start as usize..], start, span.start..span.end)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(f)
    }
}
