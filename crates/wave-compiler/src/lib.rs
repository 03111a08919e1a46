//! Compiles kernels from source to a `.wbin`.
//!
//! A whole annotated file goes through [`compile_source`]. A binding that holds live functions works in two pure
//! phases: [`parse_python`] reads one function and lists its free names; the binding resolves those to [`Constant`]s,
//! which closes a [`Program`]; and [`compile`] turns the program and its argument types into a binary. All the inputs
//! of [`compile`] are `Hash` and `Eq`, so together they are a cache key.

mod backend;
mod diagnostic;
pub mod limits;
mod link;
mod options;
mod program;
mod python;
pub mod syntax;

use std::sync::Arc;

use wave_isa::Binary;

pub use diagnostic::{CompileError, Place};
pub use options::{Language, Options};
pub use program::{ArgumentType, Closure, Constant, Program, Record, Table};

/// Parses one Python `def`, with or without decorators and indentation, or one `lambda`.
///
/// `first_line` is the line of `file_name` on which `source` starts. Syntax that kernels lack is reported by
/// [`compile`], if it is reached.
pub fn parse_python(source: &str, file_name: &str, first_line: u32) -> Result<Arc<syntax::Function>, CompileError> {
    let source = syntax::Source::new(source, file_name, first_line, Language::Python)?;
    python::parse_function(&source).map(Arc::new)
}

/// Compiles the program's first function as a kernel, given the type of the argument of each of its parameters.
pub fn compile(_program: &Program, _arguments: &[ArgumentType], _options: &Options) -> Result<Binary, CompileError> {
    Err(CompileError::new("this build has no type checker"))
}

/// Compiles every kernel of a file, whose parameters must be annotated. A decorator's settings override `options`.
pub fn compile_source(
    source: &str,
    file_name: &str,
    language: Language,
    _options: &Options,
) -> Result<Binary, CompileError> {
    let source = syntax::Source::new(source, file_name, 1, language)?;
    link::link(python::parse_file(&source)?);
    Err(CompileError::new("this build has no type checker"))
}

/// The syntax tree of a file, as text.
pub fn dump_tree(source: &str, file_name: &str, language: Language) -> Result<String, CompileError> {
    let source = syntax::Source::new(source, file_name, 1, language)?;
    Ok(format!("{:#?}", python::parse_file(&source)?))
}

/// The IR of a file's kernels as the type checker leaves it, before any optimisation, as text.
pub fn dump_ir(source: &str, file_name: &str, language: Language, options: &Options) -> Result<String, CompileError> {
    compile_source(source, file_name, language, options).map(|_| String::new())
}

/// The names under `wave_gpu` that a kernel may call, such as `thread_id` and `random.uniform`.
pub fn intrinsic_names() -> Vec<&'static str> {
    Vec::new()
}
