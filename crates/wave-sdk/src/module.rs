//! A `.wbin`, and its kernels.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use wave_cfamily::Dialect;
use wave_isa::{Binary, limits};
use wave_runtime::{ensure, files};

use crate::backward::Origin;
use crate::{Array, Device, Error, Global, Kernel, Result};

const TARGETS: &str = "ptx, hip, metal, sycl and spirv";

/// Compiled kernels that run on any device. Clones share them, and their globals.
#[derive(Clone, Debug)]
pub struct Module(Arc<(Binary, Vec<Kernel>)>, pub(crate) Option<Arc<Origin>>);

/// A module in a vendor's language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Translation {
    /// Source or assembly.
    Text(String),
    /// A binary format.
    Bytes(Vec<u8>),
}

impl From<Binary> for Module {
    fn from(binary: Binary) -> Self {
        let kernels = Kernel::all(&binary);
        Self(Arc::new((binary, kernels)), None)
    }
}

impl Module {
    /// The module that a kernel is from, with the same globals.
    pub(crate) fn around(kernel: &Kernel) -> Self {
        Self(Arc::new((kernel.binary().clone(), kernel.siblings())), None)
    }

    /// Validates the contents of a `.wbin`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Binary::from_bytes(bytes)?.into())
    }

    /// Reads and validates a `.wbin`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let mut bytes = Vec::new();
        // One byte past the limit is enough to have a file refused.
        let read = File::open(&path).and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|source| Error::Io { path: path.as_ref().into(), source })?;
        Self::from_bytes(&bytes)
    }

    /// Writes the `.wbin`. If that fails, a file that was there is left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::replace(path.as_ref(), self.bytes()).map_err(|source| Error::Io { path: path.as_ref().into(), source })
    }

    /// The contents of the `.wbin`.
    pub fn bytes(&self) -> &[u8] {
        self.binary().bytes()
    }

    /// The `.wbin`, decoded.
    pub fn binary(&self) -> &Binary {
        &self.0.0
    }

    /// Its kernels, in the order of the file.
    pub fn kernels(&self) -> &[Kernel] {
        &self.0.1
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<&Kernel> {
        let absent = || Error::Value(format!("the module has no kernel '{name}'; it has {}", self.names()));
        self.kernels().iter().find(|kernel| kernel.name() == name).ok_or_else(absent)
    }

    /// Its kernel, if it has exactly one.
    pub fn only_kernel(&self) -> Result<&Kernel> {
        match self.kernels() {
            [kernel] => Ok(kernel),
            _ => Err(Error::Value(format!("expected one kernel, and the module has {}", self.names()))),
        }
    }

    /// The arrays that its kernels share, such as CUDA's `__device__` variables.
    pub fn globals(&self) -> &[Global] {
        self.kernels().first().map_or(&[], Kernel::globals)
    }

    /// The global with this name, as an array with one axis. Each device has its own.
    pub fn global(&self, device: &Device, name: &str) -> Result<Array> {
        let Some(global) = self.globals().iter().find(|global| global.name() == name) else {
            let names = listed(self.globals().iter().map(Global::name));
            return Err(Error::Value(format!("the module has no global '{name}'; it has {names}")));
        };
        Array::over(global.on(device)?, global.dtype())
    }

    /// Assembly text that assembles to the same bytes.
    pub fn disassemble(&self) -> String {
        wave_asm::disassemble(self.binary(), &wave_asm::Options::default())
    }

    /// The module in a backend's language. No GPU is needed.
    ///
    /// | `target` | `architecture` | By default |
    /// |---|---|---|
    /// | `ptx` | `sm_75` or later | `sm_75` |
    /// | `hip` | such as `gfx942` or `gfx1100` | `gfx90a` |
    /// | `sycl` | the sub-group size: `simd8`, `simd16` or `simd32` | `simd32` |
    /// | `metal` | none | |
    /// | `spirv` | the subgroup size: `wave8`, `wave16`, `wave32` or `wave64` | `wave32` |
    pub fn translate(&self, target: &str, architecture: Option<&str>) -> Result<Translation> {
        let number = |prefix: &str, default: u32| {
            let Some(name) = architecture else { return Ok(default) };
            let unknown = |_| Error::Value(format!("the architecture must be like {prefix}{default}, not '{name}'"));
            name.trim_start_matches(prefix).parse().map_err(unknown)
        };
        let source = |dialect: Result<Dialect, String>| {
            dialect.map(|dialect| wave_cfamily::translate_module(self.binary(), dialect)).map_err(Error::Value)
        };
        let translation = match target {
            "ptx" => wave_ptx::translate_module(self.binary(), number("sm_", 75)?).map(Translation::Text),
            "hip" => source(Dialect::hip(architecture.unwrap_or("gfx90a")))?.map(Translation::Text),
            "sycl" => source(Dialect::sycl(number("simd", 32)?))?.map(Translation::Text),
            "metal" => {
                ensure!(architecture.is_none(), Value, "metal takes no architecture: its source suits every Apple GPU");
                source(Ok(Dialect::METAL))?.map(Translation::Text)
            }
            "spirv" => wave_spirv::translate_module(self.binary(), &wave_spirv::Target::portable(number("wave", 32)?))
                .map(|words| Translation::Bytes(words.into_iter().flat_map(u32::to_le_bytes).collect())),
            _ => return Err(Error::Value(format!("cannot translate to '{target}'; the targets are {TARGETS}"))),
        };
        translation.map_err(|error| Error::Value(error.to_string()))
    }

    fn names(&self) -> String {
        listed(self.kernels().iter().map(Kernel::name))
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.map(|name| format!("'{name}'")).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// A `.wbin` inside the program, which is validated at its first use.
#[derive(Debug)]
pub struct Embedded {
    bytes: &'static [u8],
    module: OnceLock<Module>,
}

impl Embedded {
    /// For a `static`, from bytes such as those of `include_bytes!`.
    pub const fn new(bytes: &'static [u8]) -> Self {
        Self { bytes, module: OnceLock::new() }
    }

    /// The contents of the `.wbin`.
    pub const fn bytes(&self) -> &'static [u8] {
        self.bytes
    }

    /// Its kernels.
    #[inline]
    pub fn load(&self) -> Result<&Module> {
        match self.module.get() {
            Some(module) => Ok(module),
            None => Module::from_bytes(self.bytes).map(|module| self.module.get_or_init(|| module)),
        }
    }
}
