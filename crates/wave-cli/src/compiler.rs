//! `wave-compiler`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Parser;
use wave_compiler::{Compiled, Language, Options};
use wave_isa::{Type, limits};

use crate::emu::flags::triple;
use crate::files::{Output, with_text};
use crate::{Outcome, Tool};

/// Compiles the kernels of a source file, whose parameters are annotated, to a .wbin.
///
/// A kernel's decorator overrides these flags.
#[derive(Parser)]
#[command(name = "wave-compiler", version)]
pub struct Arguments {
    /// The source file
    input: PathBuf,
    /// The file to write
    #[arg(short, long, required_unless_present_any = ["dump_hir", "dump_mir", "dump_lir"])]
    output: Option<PathBuf>,
    /// The source's language [default: by its extension]
    #[arg(short, long)]
    lang: Option<String>,
    /// From 0 to 3; results do not depend on it
    #[arg(short = 'O', long, default_value_t = Options::default().opt_level, value_parser = clap::value_parser!(u8).range(0..=3))]
    opt_level: u8,
    /// The registers that a thread may use; further values are spilled
    #[arg(long, default_value_t = limits::REGISTERS)]
    max_registers: u32,
    /// The workgroup size [default: 256]
    #[arg(long, value_name = "X,Y,Z", value_parser = triple::<u32>)]
    threads: Option<[u32; 3]>,
    /// Allow the device's approximate division, square roots and maths functions
    #[arg(long)]
    fast_math: bool,
    /// Leave out bounds checks
    #[arg(long)]
    no_bounds_check: bool,
    /// The type of ids and indices
    #[arg(long, default_value = "i32", value_parser = ["i32", "i64"])]
    index_type: String,
    /// The type of a float that meets no other [default: f64 in a kernel with an array of those, else f32]
    #[arg(long, value_parser = ["f32", "f64"])]
    default_float: Option<String>,
    /// For C++: a folder that #include searches
    #[arg(short = 'I', value_name = "FOLDER")]
    include_dirs: Vec<PathBuf>,
    /// For C++: a macro to define, as 1 if it is given no value
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// For C++: a template kernel to compile, such as 'sum<int, 32>'
    #[arg(long, value_name = "KERNEL")]
    instantiate: Vec<String>,
    /// Write a Makefile rule here that lists the headers which the output depends on
    #[arg(long, value_name = "FILE", requires = "output")]
    depfile: Option<PathBuf>,
    /// Has no effect: a binary runs at every wave width
    #[arg(long)]
    wave_width: Option<u32>,
    /// Add a backward kernel, NAME_backward, for each kernel that writes floats
    #[arg(long)]
    backward: bool,
    /// Print the syntax tree
    #[arg(long)]
    dump_hir: bool,
    /// Print the typed IR, before optimisation
    #[arg(long)]
    dump_mir: bool,
    /// Print the assembly
    #[arg(long)]
    dump_lir: bool,
}

impl Arguments {
    fn language(&self) -> Outcome<Language> {
        let extension = self.input.extension().and_then(|extension| extension.to_str());
        let found = self.lang.as_deref().or(extension).and_then(|name| Language::from_name(&name.to_ascii_lowercase()));
        Ok(found.ok_or_else(|| match &self.lang {
            Some(name) => format!("this release does not compile the language {name:?}"),
            None => format!("cannot tell the language of {}; give it with --lang", self.input.display()),
        })?)
    }
}

fn for_make(path: &Path) -> Outcome<String> {
    Ok(std::path::absolute(path)?.to_string_lossy().replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#"))
}

impl Tool for Arguments {
    fn run(self, out: &mut Output) -> Outcome {
        let (language, file) = (self.language()?, self.input.to_string_lossy());
        let source = with_text(&self.input, wave_compiler::limits::SOURCE_BYTES, |text| Ok(text.to_owned()))?;
        let options = Options {
            threads: self.threads,
            fast_math: self.fast_math,
            bounds_check: !self.no_bounds_check,
            max_registers: Some(self.max_registers).filter(|&count| count != limits::REGISTERS),
            opt_level: self.opt_level,
            index_type: Type::from_name(&self.index_type).unwrap_or(Type::I32),
            default_float: self.default_float.as_deref().and_then(wave_isa::DType::from_name),
            include_dirs: self.include_dirs,
            defines: self.defines.iter().map(|text| Options::define(text)).collect(),
            instantiate: self.instantiate,
        };
        if self.dump_hir {
            writeln!(out, "{}", wave_compiler::dump_tree(&source, &file, language, &options)?.trim_end())?;
        }
        if self.dump_mir {
            writeln!(out, "{}", wave_compiler::dump_ir(&source, &file, language, &options)?.trim_end())?;
        }
        let Compiled { mut binary, headers } = wave_compiler::compile_with_headers(&source, &file, language, &options)?;
        if self.backward {
            let module = wave_sdk::Module::compile_with(&source, &file, language.to_string().parse()?, &options)?;
            binary = module.with_backward()?.binary().clone();
        }
        if self.dump_lir {
            out.write_all(wave_asm::disassemble(&binary, &Default::default()).as_bytes())?;
        }
        if let (Some(depfile), Some(output)) = (&self.depfile, &self.output) {
            let sources = headers.iter().flatten().chain([&self.input]).map(|path| for_make(path));
            let rule = format!("{}: {}\n", for_make(output)?, sources.collect::<Outcome<Vec<_>>>()?.join(" "));
            out.deliver(rule.as_bytes(), Some(depfile), &self.input)?;
        }
        self.output.map_or(Ok(()), |output| out.deliver(binary.bytes(), Some(&output), &self.input))
    }
}
