//! Source to modules, through a cache in memory and one on disk.

use std::collections::VecDeque;
use std::fmt;
use std::hash::Hash;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use wave_compiler::{ArgumentType, Compiled, Program};
use wave_isa::Binary;
use wave_runtime::cache::Key;

use crate::backward::Origin;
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
    /// Rust.
    Rust,
    /// C++, in WAVE's spelling or CUDA's.
    Cpp,
    /// TypeScript.
    TypeScript,
    /// WAVE assembly.
    WaveAsm,
}

impl Language {
    const ALL: [Self; 5] = [Self::Python, Self::Rust, Self::Cpp, Self::TypeScript, Self::WaveAsm];

    /// The front end that compiles it. Assembly has none.
    fn front_end(self) -> Option<wave_compiler::Language> {
        match self {
            Self::Python => Some(wave_compiler::Language::Python),
            Self::Rust => Some(wave_compiler::Language::Rust),
            Self::Cpp => Some(wave_compiler::Language::Cpp),
            Self::TypeScript => Some(wave_compiler::Language::TypeScript),
            Self::WaveAsm => None,
        }
    }
}

impl FromStr for Language {
    type Err = Error;

    /// From its name, or from the extension of its files.
    fn from_str(name: &str) -> Result<Self> {
        let is_named = |language: &Self| match language.front_end() {
            None => matches!(name, "asm" | "wave"),
            front_end => front_end == wave_compiler::Language::from_name(name),
        };
        Self::ALL.into_iter().find(is_named).ok_or_else(|| {
            let names = Self::ALL.map(|language| language.to_string()).join(", ");
            Error::Value(format!("cannot compile the language '{name}'; the languages are {names}"))
        })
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
        let Some(language) = language.front_end() else {
            return Ok(wave_asm::assemble_binary(source, file_name)?.into());
        };
        let module = cached(&("source", source, file_name, language, options), || {
            wave_compiler::compile_with_headers(source, file_name, language, options)
        })?;
        Ok(module.made_from(Origin::Source(source.into(), file_name.into(), language, options.clone())))
    }

    /// Compiles a function whose names a binding has resolved, for arguments of these types.
    pub fn compile_program(program: &Program, arguments: &[ArgumentType], options: &Options) -> Result<Self> {
        let module = cached(&("program", program, arguments, options), || {
            wave_compiler::compile(program, arguments, options).map(Compiled::from)
        })?;
        Ok(module.made_from(Origin::Program(program.clone(), arguments.into(), options.clone())))
    }
}

/// The name of a [`Cache`] entry that depends on `inputs` and on the compiler, which the runtime's keys do not cover.
pub fn cache_key(inputs: &impl Hash) -> Key {
    Key::of(&(env!("WAVE_SOURCE_FINGERPRINT"), inputs))
}

/// `inputs` must be everything that `compile` depends on, but for headers. What depends on those is never kept.
pub(crate) fn cached(inputs: &impl Hash, compile: impl FnOnce() -> Result<Compiled, CompileError>) -> Result<Module> {
    let (key, recent) = (cache_key(inputs), || RECENT.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some((_, module)) = recent().iter().find(|(known, _)| *known == key) {
        return Ok(module.clone());
    }
    let cache = Cache::from_environment()?;
    let module = Module::from(match cache.get(&key).and_then(|bytes| Binary::from_bytes(&bytes).ok()) {
        Some(binary) => binary,
        None => match compile()? {
            Compiled { binary, headers: Some(_) } => return Ok(binary.into()),
            Compiled { binary, headers: None } => {
                cache.put(&key, binary.bytes());
                binary
            }
        },
    });
    // Each caller must have globals of its own.
    if !module.globals().is_empty() {
        return Ok(module);
    }
    let mut recent = recent();
    recent.truncate(RECENT_MODULES - 1);
    recent.push_front((key, module.clone()));
    Ok(module)
}
