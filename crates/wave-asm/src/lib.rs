//! WAVE assembly text to modules, and binaries back to text. `spec/assembly.md` gives the syntax.
//!
//! ```
//! let source = ".kernel double\n    iadd r0, r0, r0\n.end\n";
//! let binary = wave_asm::assemble_binary(source, "double.wave")?;
//! let text = wave_asm::disassemble(&binary, &Default::default());
//! assert_eq!(wave_asm::assemble_binary(&text, "again.wave")?.bytes(), binary.bytes());
//! # Ok::<(), wave_asm::CompileError>(())
//! ```

mod directive;
mod disassemble;
mod error;
mod instruction;
mod lexer;
mod literal;
mod parser;
mod tile;

pub use disassemble::{Options, disassemble, disassemble_instruction};
pub use literal::{format_element, parse_element, parse_immediate};
pub use wave_diagnostic::CompileError;

use wave_isa::{Binary, Module};

/// The most bytes of assembly text in one file.
pub const SOURCE_BYTES: usize = 256 << 20;

/// Assembles and validates a module, in the first container version that holds it.
///
/// Its kernels have line tables even in version 1, which drops them when it is written. Set the version to 2 to keep
/// them.
pub fn assemble(source: &str, file_name: &str) -> Result<Module, CompileError> {
    build(source, file_name).map(|(module, _)| module)
}

/// As [`assemble`], and writes the module out.
pub fn assemble_binary(source: &str, file_name: &str) -> Result<Binary, CompileError> {
    build(source, file_name).map(|(_, binary)| binary)
}

fn build(source: &str, file_name: &str) -> Result<(Module, Binary), CompileError> {
    parser::build(source, file_name).map_err(|problem| problem.in_source(source, file_name))
}
