//! Why bytes are not a valid `.wbin`.

/// A `.wbin` that cannot be read, or a module that breaks a rule of the instruction set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", self.place())]
pub struct FormatError {
    /// What is wrong.
    pub cause: String,
    /// The kernel at fault: its position in the module, and its name.
    pub kernel: Option<(usize, String)>,
    /// The position of the instruction at fault in that kernel, or in the function that `part` names. Tile
    /// instructions count in the order of text.
    pub instruction: Option<usize>,
    /// The declaration at fault in a tile kernel.
    pub part: Option<Part>,
    /// The source file and line of the instruction at fault in a tile kernel.
    pub line: Option<Box<(String, u32)>>,
}

/// A declaration of a tile program, by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Part {
    Axis(usize),
    Function(usize),
}

impl FormatError {
    /// An error about the file as a whole.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), kernel: None, instruction: None, part: None, line: None }
    }

    pub(crate) fn at(self, instruction: usize) -> Self {
        Self { instruction: Some(instruction), ..self }
    }

    pub(crate) fn in_part(self, part: Part) -> Self {
        Self { part: Some(part), ..self }
    }

    pub(crate) fn on_line(self, line: Option<(&str, u32)>) -> Self {
        Self { line: line.map(|(file, line)| Box::new((file.to_owned(), line))), ..self }
    }

    pub(crate) fn within(self, index: usize, name: &str) -> Self {
        Self { kernel: Some((index, name.to_owned())), ..self }
    }

    fn place(&self) -> String {
        let Some((_, name)) = &self.kernel else { return String::new() };
        let mut place = format!("kernel {name:?}");
        if let Some(Part::Function(position)) = self.part {
            place += &format!(", function {position}");
        }
        if let Some(at) = self.instruction {
            place += &format!(", instruction {at}");
        }
        if let Some((file, line)) = self.line.as_deref() {
            place += &format!(" ({}:{line})", file.escape_debug());
        }
        place + ": "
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
