//! Tokens to text for the kernel compiler, and its errors back to tokens.

use std::fmt::Write;
use std::ops::Range;

use proc_macro::{Delimiter, Spacing, Span, TokenStream, TokenTree};
use wave_compiler::{CompileError, Language, Options, Place, compile_source};
use wave_isa::Binary;

use crate::{Refusal, is_mark, is_word};

/// Text in which each token is on the line that it has in its file, so that a kernel's reports name that line.
#[derive(Default)]
pub struct Source {
    text: String,
    finished_lines: usize,
    tokens: Vec<(Range<usize>, Span)>,
}

impl Source {
    pub fn push_kernel_attribute(&mut self, settings: TokenStream) {
        self.push("#[kernel", Span::call_site());
        if !settings.is_empty() {
            self.text.push('(');
            self.push_tokens(settings);
            self.text.push(')');
        }
        self.text.push(']');
    }

    pub fn push_tokens(&mut self, tokens: TokenStream) {
        let mut tokens = tokens.into_iter().peekable();
        while let Some(token) = tokens.next() {
            if is_mark(&token, '#') && tokens.next_if(is_documentation).is_some() {
                continue;
            }
            match &token {
                TokenTree::Group(group) => {
                    let (open, close) = match group.delimiter() {
                        Delimiter::Brace => ("{", "}"),
                        Delimiter::Bracket => ("[", "]"),
                        Delimiter::None if !has_infix_operator(group.stream()) => ("", ""),
                        Delimiter::None | Delimiter::Parenthesis => ("(", ")"),
                    };
                    self.push(open, group.span_open());
                    self.push_tokens(group.stream());
                    self.push(close, group.span_close());
                }
                _ => self.push(&token.to_string(), token.span()),
            }
            if !matches!(&token, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint) {
                self.text.push(' ');
            }
        }
    }

    fn push(&mut self, text: &str, span: Span) {
        while self.finished_lines + 1 < span.line() {
            self.text.push('\n');
            self.finished_lines += 1;
        }
        self.tokens.push((self.text.len()..self.text.len() + text.len(), span));
        self.text.push_str(text);
        self.finished_lines += text.matches('\n').count();
    }

    pub fn compile(&self) -> Result<Binary, Refusal> {
        let file = Span::call_site().file();
        compile_source(&self.text, &file, Language::Rust, &Options::default()).map_err(|error| self.refusal(error))
    }

    fn refusal(&self, error: CompileError) -> Refusal {
        let mut message = error.message;
        for caller in &error.callers {
            let _ = write!(message, "\ncalled from {}:{}", caller.file, caller.line);
        }
        if let Some(hint) = &error.hint {
            let _ = write!(message, "\nhint: {hint}");
        }
        let spans = error.place.as_deref().into_iter().chain(&error.callers).find_map(|place| self.spans(place));
        let (first, last) = spans.unwrap_or((Span::call_site(), Span::call_site()));
        Refusal { first, last, message }
    }

    /// The first and last token of a place, unless it is in another file.
    fn spans(&self, place: &Place) -> Option<(Span, Span)> {
        let bytes = place.bytes.start as usize..place.bytes.end.max(place.bytes.start + 1) as usize;
        let mut inside = self.tokens.iter().filter(|(token, _)| token.start < bytes.end && bytes.start < token.end);
        let first = inside.next().filter(|(_, span)| span.file() == place.file)?;
        Some((first.1, inside.next_back().unwrap_or(first).1))
    }
}

fn is_documentation(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.stream().into_iter().next().is_some_and(|first| is_word(&first, "doc")))
}

/// An expression that `macro_rules!` substituted keeps its precedence, so as text it may need parentheses.
fn has_infix_operator(tokens: TokenStream) -> bool {
    let is_operator =
        |token: TokenTree| "+-*/%^&|<>=".chars().any(|mark| is_mark(&token, mark)) || is_word(&token, "as");
    tokens.into_iter().skip(1).any(is_operator)
}
