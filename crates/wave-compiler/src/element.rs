//! Functions of single elements, which tile programs apply. They follow the rules of Python kernels.

use wave_ir::with_deep_stack;
use wave_isa::{DType, Kernel, LineTable};

use crate::syntax::BUILT;
use crate::{CompileError, Constant, Language, Options, Program, link, to_ssa};

/// The type of an operand or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    /// For a plain integer, `i32` or `i64` as it acts beside a typed one. A plain result has `i64`.
    pub dtype: DType,
    /// Whether it takes the type of what it meets.
    pub is_plain: bool,
}

/// What the checker makes of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Typing {
    /// The type of its result.
    pub result: Element,
    /// The positions of the operands that it reads as `f64`, plain floats among them.
    pub doubles: Vec<usize>,
}

/// A function of numbers, and all that it refers to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ElementFunction {
    program: Program,
    index: usize,
}

impl From<Program> for ElementFunction {
    /// The first function of a program.
    fn from(program: Program) -> Self {
        Self { program, index: 0 }
    }
}

impl ElementFunction {
    /// A Python `lambda`, or the last `def` of some source.
    pub fn parse(text: &str) -> Result<Self, CompileError> {
        let items = with_deep_stack(|| crate::parse_file(text, BUILT, Language::Python, &Options::default()));
        let items = items.map_err(unplaced)?;
        let last = items.last().map(|item| item.name.clone()).unwrap_or_default();
        let linked = link::link(items, false);
        match linked.names.get(&last) {
            Some(&Constant::Function(index)) => Ok(Self { program: linked.program, index }),
            _ => Err(CompileError::new("the function's text must be a `lambda`, or end with a `def`")),
        }
    }

    /// The types that it has for these operands.
    pub fn typing(&self, operands: &[Element], default_float: DType) -> Result<Typing, CompileError> {
        let options = Options { default_float: Some(default_float), ..Options::default() };
        with_deep_stack(|| to_ssa::type_element(self.program()?, self.index, operands, &options)).map_err(unplaced)
    }

    /// It in the form that a tile program holds. No operand may be a plain float, since each is read in one type.
    pub fn compile(&self, operands: &[Element], result: DType, options: &Options) -> Result<Kernel, CompileError> {
        let kernel = with_deep_stack(|| {
            let function = to_ssa::lower_element(self.program()?, self.index, operands, result, options)?;
            crate::emit_kernel(function, options)
        });
        Ok(Kernel { workgroup: [0; 3], lines: LineTable::default(), ..kernel.map_err(unplaced)? })
    }

    fn program(&self) -> Result<&Program, CompileError> {
        let has_function = self.index < self.program.functions.len();
        has_function.then_some(&self.program).ok_or_else(|| CompileError::new("the program has no function"))
    }
}

/// What has no file of its own is the caller's to place.
fn unplaced(error: CompileError) -> CompileError {
    match &error.place {
        Some(place) if place.file == BUILT => {
            let within =
                if place.line > 1 { format!(", on line {} of the function's text", place.line) } else { String::new() };
            CompileError { message: error.message + &within, place: None, callers: Vec::new(), ..error }
        }
        _ => error,
    }
}
