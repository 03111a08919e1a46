//! The C++ front end, which takes CUDA as it is written.
//!
//! The preprocessor gives tokens. An outline finds where each declaration is and what it names, and nothing more is
//! read until a kernel reaches it, so host code is never a reason to refuse a file. The parser then reads a declaration
//! and has the semantic analysis build a typed tree. A template is its tokens, read again for each set of arguments.
//! Lowering turns the typed tree into the syntax tree that all the languages share.

/// Stops with an error at a span.
macro_rules! refuse {
    ($span:expr, $message:literal $(, $argument:expr)* $(; $hint:literal $(, $hinted:expr)*)?) => {
        return Err($crate::cpp::Refusal::at(
            $span,
            $crate::CompileError::new(format!($message $(, $argument)*))$(.hint(format!($hint $(, $hinted)*)))?,
        ))
    };
}

mod literal;
mod lower;
mod parse;
mod preprocess;
mod sema;

use std::sync::Arc;

use oxc_allocator::Allocator;

use crate::syntax::{Item, Source, Span};
use crate::{CompileError, Options, Place};

/// An error whose spans have no lines yet, since files are still being added to the source.
#[derive(Clone)]
struct Refusal {
    error: CompileError,
    span: Span,
    /// What led there, innermost first.
    chain: Vec<(String, Span)>,
    /// Whether it is for a trait that nothing here defines, whose answer cannot be taken for "no".
    lacks_trait: bool,
}

type Result<T> = std::result::Result<T, Box<Refusal>>;

impl Refusal {
    fn at(span: Span, error: CompileError) -> Box<Self> {
        Box::new(Self { error, span, chain: Vec::new(), lacks_trait: false })
    }

    fn reached(mut self: Box<Self>, how: impl Into<String>, span: Span) -> Box<Self> {
        self.chain.push((how.into(), span));
        self
    }

    /// Whether the code may be valid C++. Such an error never merely takes a template out of an overload set.
    fn is_ours(&self) -> bool {
        self.lacks_trait
            || ["kernels do not support", "more than"].iter().any(|start| self.error.message.starts_with(start))
    }

    fn located(self, source: &Source) -> CompileError {
        let steps = [(String::new(), self.span)].into_iter().chain(self.chain);
        let mut steps = steps.filter(|(_, span)| !source.is_built_in(*span));
        let error = self.error.at(source, steps.next().map_or(self.span, |step| step.1));
        CompileError { origins: steps.map(|(how, span)| (how, Place::of(source, span))).collect(), ..error }
    }
}

pub(crate) fn parse_file(mut source: Source, options: &Options) -> std::result::Result<Vec<Item>, CompileError> {
    let arena = Allocator::default();
    let preprocessed = preprocess::run(&mut source, options, &arena);
    let source = Arc::new(source);
    let items = preprocessed.and_then(|preprocessed| {
        let mut unit = sema::Unit::new(preprocessed, options, &arena)?;
        let kernels = unit.kernels()?;
        lower::kernels(&mut unit, &kernels, &source)
    });
    items.map_err(|refusal| source.explain(refusal.located(&source)))
}
