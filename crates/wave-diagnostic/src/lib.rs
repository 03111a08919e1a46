//! Why source does not compile. The front ends, the assembler and the bindings all report through this one type.

mod place;

use std::fmt;

pub use place::{Locate, Place};

/// A report leaves out the middle of a longer chain, such as a runaway template leaves.
const STEPS_AT_EACH_END: usize = 8;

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
    /// What else led there, innermost first, each with words such as "included from".
    pub origins: Vec<(String, Place)>,
}

impl CompileError {
    /// An error with no place.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None, hint: None, callers: Vec::new(), origins: Vec::new() }
    }

    /// Gives the error a place, unless it has one.
    pub fn at<S: Locate>(mut self, source: &S, span: S::Span) -> Self {
        self.place.get_or_insert_with(|| Box::new(Place::of(source, span)));
        self
    }

    /// Says what to do about it.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}{}", self.message, place.snippet())?,
            None => f.write_str(&self.message)?,
        }
        let callers = self.callers.iter().map(|caller| ("called from", caller));
        let steps: Vec<_> = callers.chain(self.origins.iter().map(|(how, place)| (&**how, place))).collect();
        let hidden = STEPS_AT_EACH_END..steps.len().saturating_sub(STEPS_AT_EACH_END);
        for (position, (how, place)) in steps.into_iter().enumerate() {
            if !hidden.contains(&position) {
                write!(f, "\n{how} {place}{}", place.snippet())?;
            } else if position == hidden.start {
                write!(f, "\n... and {} more steps", hidden.len())?;
            }
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for CompileError {}
