//! What a compilation can be told.

use std::fmt;
use std::path::PathBuf;

use wave_isa::{DType, Type};

/// A language that kernels are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// Python.
    Python,
    /// Rust.
    Rust,
    /// C++, with or without CUDA's spellings.
    Cpp,
    /// TypeScript.
    TypeScript,
}

impl Language {
    /// The language with this name or file extension.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "python" | "py" => Some(Self::Python),
            "rust" | "rs" => Some(Self::Rust),
            "cpp" | "c++" | "c" | "cc" | "cxx" | "cu" | "cuh" | "cuda" => Some(Self::Cpp),
            "typescript" | "ts" | "javascript" | "js" => Some(Self::TypeScript),
            _ => None,
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Python => "python",
            Self::Rust => "rust",
            Self::Cpp => "cpp",
            Self::TypeScript => "typescript",
        })
    }
}

/// The settings of `@wave_gpu.kernel`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// The workgroup size, unless a launch chooses another. Without one it is 256 along x or, for a kernel that cannot
    /// tell, whatever suits each launch.
    pub threads: Option<[u32; 3]>,
    /// Whether division, square roots and the maths library may use the device's approximations.
    pub fast_math: bool,
    /// Whether every index and every integer divisor is checked.
    pub bounds_check: bool,
    /// The general registers that a thread may use; the rest of its values are spilled.
    pub max_registers: Option<u32>,
    /// From 0 to 3. Results do not depend on it.
    pub opt_level: u8,
    /// The type of ids, extents and offsets: `I32` or `I64`.
    pub index_type: Type,
    /// The type of a float that has none of its own and meets no other, in Python and TypeScript: `F32` or `F64`. If
    /// not given, it is `F64` only in a kernel with an array argument of those.
    pub default_float: Option<DType>,
    /// For C++: the folders that `#include` searches, after that of the including file.
    pub include_dirs: Vec<PathBuf>,
    /// For C++: the name and the value of each macro to define.
    pub defines: Vec<(String, String)>,
    /// For C++: template kernels to compile, such as `sum<int, 32>`. Each text is also its kernel's name.
    pub instantiate: Vec<String>,
}

impl Options {
    /// The workgroup size that a kernel may count on.
    pub fn workgroup(&self) -> [u32; 3] {
        self.threads.unwrap_or([256, 1, 1])
    }

    /// One of [`Options::defines`], from `NAME=VALUE` or `NAME` as a compiler's `-D` takes them.
    pub fn define(text: &str) -> (String, String) {
        let (name, value) = text.split_once('=').unwrap_or((text, "1"));
        (name.into(), value.into())
    }

    pub(crate) fn has_cpp_settings(&self) -> bool {
        !(self.include_dirs.is_empty() && self.defines.is_empty() && self.instantiate.is_empty())
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: None,
            fast_math: false,
            bounds_check: true,
            max_registers: None,
            opt_level: 2,
            index_type: Type::I32,
            default_float: None,
            include_dirs: Vec::new(),
            defines: Vec::new(),
            instantiate: Vec::new(),
        }
    }
}
