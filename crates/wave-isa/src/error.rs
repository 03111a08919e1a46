//! Why bytes are not a valid `.wbin`.

/// A `.wbin` that cannot be read, or a module that breaks a rule of the instruction set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", self.place())]
pub struct FormatError {
    /// What is wrong.
    pub cause: String,
    /// The kernel at fault: its position in the module, and its name.
    pub kernel: Option<(usize, String)>,
    /// The position of the instruction at fault in that kernel.
    pub instruction: Option<usize>,
}

impl FormatError {
    /// An error about the file as a whole.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), kernel: None, instruction: None }
    }

    pub(crate) fn at(self, instruction: usize) -> Self {
        Self { instruction: Some(instruction), ..self }
    }

    pub(crate) fn within(self, index: usize, name: &str) -> Self {
        Self { kernel: Some((index, name.to_owned())), ..self }
    }

    fn place(&self) -> String {
        match (&self.kernel, self.instruction) {
            (Some((_, name)), Some(at)) => format!("kernel {name:?}, instruction {at}: "),
            (Some((_, name)), None) => format!("kernel {name:?}: "),
            (None, _) => String::new(),
        }
    }
}

/// Returns a [`FormatError`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($cause:tt)+) => {
        if !$condition {
            return Err($crate::FormatError::new(format!($($cause)+)));
        }
    };
}
pub(crate) use require;
