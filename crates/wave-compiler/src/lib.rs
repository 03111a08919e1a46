//! Compiles kernels from source to a `.wbin`.
//!
//! A whole annotated file goes through [`compile_source`]. A binding that holds live functions works in two pure
//! phases: [`parse_python`] reads one function and lists its free names; the binding resolves those to [`Constant`]s,
//! which closes a [`Program`]; and [`compile`] turns the program and its argument types into a binary. All the inputs
//! of [`compile`] are `Hash` and `Eq`, so together they are a cache key.

mod construct;
mod cpp;
pub mod element;
mod element_type;
mod gradient;
mod height;
pub mod limits;
mod link;
mod options;
mod program;
mod python;
mod rust;
mod source;
pub mod syntax;
mod to_ssa;
mod typescript;

use std::path::PathBuf;
use std::sync::Arc;

use wave_ir::{Function, with_deep_stack};
use wave_isa::limits::{FILE_INSTRUCTIONS, KERNELS};
use wave_isa::{Binary, Kernel, Module, Summary, Version};

use crate::link::Linked;

pub use element_type::{ElementType, Layout};
pub use gradient::Gradients;
pub use options::{Language, Options};
pub use program::{ArgumentType, Class, Closure, Constant, Method, Program, Record, Table};
pub use to_ssa::intrinsics;
pub use wave_diagnostic::{CompileError, Place};

/// Parses one Python `def`, with or without decorators and indentation, or one `lambda`.
///
/// `first_line` is the line of `file_name` on which `source` starts. Syntax that kernels lack is reported by
/// [`compile`], if it is reached.
pub fn parse_python(source: &str, file_name: &str, first_line: u32) -> Result<Arc<syntax::Function>, CompileError> {
    let source = syntax::Source::new(source, file_name, first_line, Language::Python)?;
    with_deep_stack(|| {
        let function = python::parse_function(&source)?;
        function.require_few_variables().map(|()| Arc::new(function))
    })
}

/// Compiles the program's first function as a kernel, given the type of the argument of each of its parameters.
pub fn compile(program: &Program, arguments: &[ArgumentType], options: &Options) -> Result<Binary, CompileError> {
    if program.functions.is_empty() {
        return Err(CompileError::new("the program has no kernel"));
    }
    with_deep_stack(|| emit(vec![(to_ssa::lower_kernel(program, 0, arguments, options)?, options.clone())]))
}

/// Compiles every kernel of a file, whose parameters must be annotated. A decorator's settings override `options`.
///
/// The kernels are the functions decorated with `kernel`, or if there are none, those that no other refers to.
pub fn compile_source(
    source: &str,
    file_name: &str,
    language: Language,
    options: &Options,
) -> Result<Binary, CompileError> {
    compile_with_headers(source, file_name, language, options).map(|compiled| compiled.binary)
}

/// A binary, and what it was made from beside its source and its options.
pub struct Compiled {
    /// The binary.
    pub binary: Binary,
    /// The headers that C++ included. It is `None` if no folder was searched, so that the files there cannot matter.
    pub headers: Option<Vec<PathBuf>>,
}

impl From<Binary> for Compiled {
    fn from(binary: Binary) -> Self {
        Self { binary, headers: None }
    }
}

impl Linked {
    fn headers(&self) -> Option<Vec<PathBuf>> {
        self.program.functions[0].function.source.headers()
    }
}

/// [`compile_source`], for a cache or a build system.
pub fn compile_with_headers(
    source: &str,
    file_name: &str,
    language: Language,
    options: &Options,
) -> Result<Compiled, CompileError> {
    with_deep_stack(|| {
        let linked = link_file(source, file_name, language, options)?;
        Ok(Compiled { binary: emit(lower_file(&linked, options)?)?, headers: linked.headers() })
    })
}

/// The backward kernel of what [`compile`] gives, named `NAME_backward`.
///
/// It takes the same arguments, as they were before the launch, and then an array for each gradient.
pub fn compile_backward(
    program: &Program,
    arguments: &[ArgumentType],
    options: &Options,
    wanted: &Gradients,
) -> Result<Binary, CompileError> {
    if program.functions.is_empty() {
        return Err(CompileError::new("the program has no kernel"));
    }
    with_deep_stack(|| {
        emit(vec![(to_ssa::lower_backward(program, 0, options, Some(arguments), wanted)?, options.clone())])
    })
}

/// [`compile_backward`] for the kernel at a position in what [`compile_source`] gives.
pub fn compile_source_backward(
    source: &str,
    file_name: &str,
    language: Language,
    options: &Options,
    position: usize,
    wanted: &Gradients,
) -> Result<Compiled, CompileError> {
    with_deep_stack(|| {
        let linked = link_file(source, file_name, language, options)?;
        let absent = || CompileError::new(format!("{file_name} has no kernel {position}"));
        let entry = linked.kernels.get(position).ok_or_else(absent)?;
        let options = to_ssa::entry_options(&linked.program, entry, options)?;
        let mut function = to_ssa::lower_backward(&linked.program, entry.function, &options, None, wanted)?;
        function.kernel.flattens = language != Language::Python;
        Ok(Compiled { binary: emit(vec![(function, options)])?, headers: linked.headers() })
    })
}

/// The syntax tree of a file, as text.
pub fn dump_tree(source: &str, file_name: &str, language: Language, options: &Options) -> Result<String, CompileError> {
    with_deep_stack(|| Ok(format!("{:#?}\n", parse_file(source, file_name, language, options)?)))
}

/// The IR of a file's kernels as the type checker leaves it, before any optimisation, as text.
pub fn dump_ir(source: &str, file_name: &str, language: Language, options: &Options) -> Result<String, CompileError> {
    with_deep_stack(|| {
        let kernels = lower_file(&link_file(source, file_name, language, options)?, options)?;
        Ok(kernels.iter().map(|(function, _)| function.to_string()).collect::<Vec<_>>().join("\n"))
    })
}

/// The names under `wave_gpu` that a kernel may call, such as `thread_id` and `random.uniform`.
pub fn intrinsic_names() -> Vec<&'static str> {
    to_ssa::intrinsic_names()
}

fn parse_file(
    source: &str,
    file_name: &str,
    language: Language,
    options: &Options,
) -> Result<Vec<syntax::Item>, CompileError> {
    let source = syntax::Source::unshared(source, file_name, 1, language)?;
    let parse = match language {
        Language::Cpp => return cpp::parse_file(source, options),
        _ if options.has_cpp_settings() => {
            return Err(CompileError::new("`include_dirs`, `defines` and `instantiate` are only for C++"));
        }
        Language::Python => python::parse_file,
        Language::Rust => rust::parse_file,
        Language::TypeScript => typescript::parse_file,
    };
    let source = Arc::new(source);
    parse(&source).map_err(|error| source.explain(error))
}

/// A program that has at least one kernel.
fn link_file(source: &str, file_name: &str, language: Language, options: &Options) -> Result<Linked, CompileError> {
    let mut linked = link::link(parse_file(source, file_name, language, options)?, language != Language::Cpp);
    if language == Language::TypeScript {
        typescript::refuse_changed(&mut linked);
    }
    linked.program.functions.iter().try_for_each(|closure| closure.function.require_few_variables())?;
    if linked.kernels.is_empty() {
        let hint = match language {
            Language::Python => "decorate one with `@wave_gpu.kernel`",
            Language::Rust => "mark one with `#[kernel]`",
            Language::Cpp => "mark one with `__kernel` or `__global__`",
            Language::TypeScript => "put `/** @kernel */` before a function",
        };
        return Err(CompileError::new(format!("{file_name} has no kernel")).hint(hint));
    }
    Ok(linked)
}

fn lower_file(linked: &Linked, options: &Options) -> Result<Vec<(Function, Options)>, CompileError> {
    let syntax::Source { file: file_name, language, .. } = &*linked.program.functions[0].function.source;
    let too_large = |limit, what| Err(CompileError::new(format!("{file_name} has more than {limit} {what}")));
    if linked.kernels.len() > KERNELS {
        return too_large(KERNELS, "kernels");
    }
    let (mut kernels, mut values) = (Vec::new(), 0);
    for entry in &linked.kernels {
        let source = &linked.program.functions[entry.function].function.source;
        let mut lowered = to_ssa::lower_annotated(&linked.program, entry, options).map_err(|it| source.explain(it))?;
        // In Python `a[i]` of a matrix is a row, so there the rank must match.
        lowered.0.kernel.flattens = *language != Language::Python;
        values += lowered.0.value_count();
        if values > FILE_INSTRUCTIONS {
            return too_large(FILE_INSTRUCTIONS, "operations once its calls are inlined");
        }
        kernels.push(lowered);
    }
    Ok(kernels)
}

fn emit(kernels: Vec<(Function, Options)>) -> Result<Binary, CompileError> {
    let kernels = kernels.into_iter().map(|(function, options)| emit_kernel(function, &options));
    let module = Module { version: Version::V2, kernels: kernels.collect::<Result<_, _>>()? };
    Binary::from_module(&module).map_err(|error| CompileError::new(error.to_string()))
}

fn emit_kernel(function: Function, options: &Options) -> Result<Kernel, CompileError> {
    debug_assert_eq!(wave_ir::verify(&function), Ok(()));
    let name = function.kernel.name.clone();
    let mut kernel = wave_emit::emit_kernel(function, options.opt_level, options.max_registers)
        .map_err(|cause| CompileError::new(format!("kernel `{name}`: {cause}")))?;
    if options.threads.is_none() && !Summary::of(&kernel).sees_workgroups {
        kernel.workgroup = [0; 3];
    }
    Ok(kernel)
}
