//! Source to modules, through a cache in memory and one on disk.

use std::collections::VecDeque;
use std::fmt;
use std::hash::Hash;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use wave_asm::AsmError;
use wave_compiler::{ArgumentType, Place, Program};
use wave_isa::Binary;
use wave_runtime::cache::Key;

use crate::{Cache, CompileError, Error, Module, Options, Result};

/// Modules that stay loaded, so that a kernel which is defined again in a loop is not loaded again.
const RECENT_MODULES: usize = 128;

static RECENT: Mutex<VecDeque<(Key, Module)>> = Mutex::new(VecDeque::new());

/// What source is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// Python, with annotated parameters.
    Python,
    /// WAVE assembly.
    WaveAsm,
}

impl Language {
    fn front_end(self) -> Option<wave_compiler::Language> {
        match self {
            Self::Python => Some(wave_compiler::Language::Python),
            Self::WaveAsm => None,
        }
    }
}

impl FromStr for Language {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "python" | "py" => Ok(Self::Python),
            "asm" | "wave" => Ok(Self::WaveAsm),
            _ => Err(Error::Value(format!("cannot compile the language '{name}'; the languages are python and asm"))),
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.front_end() {
            Some(language) => language.fmt(f),
            None => f.pad("asm"),
        }
    }
}

impl Module {
    /// Compiles every kernel of some source, with the default options.
    pub fn compile(source: &str, language: Language) -> Result<Self> {
        Self::compile_with(source, "<source>", language, &Options::default())
    }

    /// Compiles every kernel of some source. Errors and reports call it `file_name`, and a kernel's own settings
    /// override `options`.
    pub fn compile_with(source: &str, file_name: &str, language: Language, options: &Options) -> Result<Self> {
        match language.front_end() {
            Some(language) => cached(&("source", source, file_name, language, options), || {
                wave_compiler::compile_source(source, file_name, language, options)
            }),
            None => Ok(wave_asm::assemble_binary(source, file_name).map_err(|error| describe(error, source))?.into()),
        }
    }

    /// Compiles a function whose names a binding has resolved, for arguments of these types.
    pub fn compile_program(program: &Program, arguments: &[ArgumentType], options: &Options) -> Result<Self> {
        cached(&("program", program, arguments, options), || wave_compiler::compile(program, arguments, options))
    }
}

/// `inputs` must be everything that `compile` depends on.
fn cached(inputs: &impl Hash, compile: impl FnOnce() -> Result<Binary, CompileError>) -> Result<Module> {
    let (key, recent) = (Key::of(inputs), || RECENT.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some((_, module)) = recent().iter().find(|(known, _)| *known == key) {
        return Ok(module.clone());
    }
    let cache = Cache::from_environment()?;
    let module = Module::from(match cache.get(&key).and_then(|bytes| Binary::from_bytes(&bytes).ok()) {
        Some(binary) => binary,
        None => compile().inspect(|binary| cache.put(&key, binary.bytes()))?,
    });
    let mut recent = recent();
    recent.truncate(RECENT_MODULES - 1);
    recent.push_front((key, module.clone()));
    Ok(module)
}

fn describe(error: AsmError, source: &str) -> CompileError {
    let AsmError { message, file, line, column, width, excerpt, .. } = error;
    let whole_line = source.trim_start_matches('\u{feff}').lines().nth(line.saturating_sub(1) as usize);
    let excerpt = whole_line.filter(|text| !text.contains('\r')).map_or(excerpt, str::to_owned);
    let place = Place { file, line, column: column as u32, width: width.max(1) as u32, excerpt };
    CompileError { place: Some(Box::new(place)), ..CompileError::new(message) }
}
