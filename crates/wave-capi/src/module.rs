//! `wave_module_t` and `wave_kernel_t`.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null;

use wave_sdk::isa::Type;
use wave_sdk::isa::source::decode;
use wave_sdk::{Array, Error, Kernel, Language, Module, Options, Result};

use crate::boundary::{Elements, Text, c_string, create, destructor, enumerator, guard, required, status};
use crate::device::{self, DeviceHandle};

pub struct KernelHandle {
    pub kernel: Kernel,
    name: CString,
}

impl From<&Kernel> for KernelHandle {
    fn from(kernel: &Kernel) -> Self {
        Self { kernel: kernel.clone(), name: c_string(kernel.name()) }
    }
}

/// `wave_compile_options_t`.
#[repr(C)]
struct CompileOptions {
    file_name: Text,
    threads: [u32; 3],
    max_registers: u32,
    flags: u32,
}

impl CompileOptions {
    const FAST_MATH: u32 = 1;
    const NO_BOUNDS_CHECK: u32 = 2;
    const WIDE_INDICES: u32 = 4;

    fn convert(&self) -> Result<Options> {
        let (default, has) = (Options::default(), |flag: u32| self.flags & flag != 0);
        if has(!(Self::FAST_MATH | Self::NO_BOUNDS_CHECK | Self::WIDE_INDICES)) {
            return Err(Error::Value(format!("the flags {:#x} include an unknown one", self.flags)));
        }
        Ok(Options {
            threads: (self.threads != [0; 3]).then(|| self.threads.map(|extent| extent.max(1))),
            fast_math: has(Self::FAST_MATH),
            bounds_check: !has(Self::NO_BOUNDS_CHECK),
            max_registers: Some(self.max_registers).filter(|&count| count != 0),
            index_type: if has(Self::WIDE_INDICES) { Type::I64 } else { Type::I32 },
            ..default
        })
    }
}

/// `wave_cpp_options_t`.
#[repr(C)]
struct CppOptions {
    include_dirs: Elements<Text>,
    include_dir_count: usize,
    defines: Elements<Text>,
    define_count: usize,
    instantiate: Elements<Text>,
    instantiate_count: usize,
}

impl CppOptions {
    fn add_to(&self, options: Options) -> Result<Options> {
        let texts = |all: &Elements<Text>, count, name| {
            // SAFETY: each count goes with its list.
            unsafe { all.get(count, name) }?
                .iter()
                .map(|text| text.get(name).map(String::from))
                .collect::<Result<Vec<_>>>()
        };
        let folders = texts(&self.include_dirs, self.include_dir_count, "include_dirs")?;
        Ok(Options {
            include_dirs: folders.into_iter().map(Into::into).collect(),
            defines: texts(&self.defines, self.define_count, "defines")?.iter().map(|it| Options::define(it)).collect(),
            instantiate: texts(&self.instantiate, self.instantiate_count, "instantiate")?,
            ..options
        })
    }
}

fn compile(
    source: &Text,
    language: c_int,
    options: Option<&CompileOptions>,
    cpp: Option<&CppOptions>,
) -> Result<Module> {
    let languages = [Language::Python, Language::Rust, Language::Cpp, Language::TypeScript, Language::WaveAsm];
    let source = &decode(required(source.bytes(), "source")?);
    let language = enumerator(&languages, language, "wave_language_t")?;
    let file_name = options.map_or(Ok(None), |options| options.file_name.optional("file_name"))?;
    let mut options = options.map_or(Ok(Options::default()), CompileOptions::convert)?;
    if let Some(cpp) = cpp {
        options = cpp.add_to(options)?;
    }
    Module::compile_with(source, file_name.unwrap_or("<source>"), language, &options)
}

destructor!(wave_free_module, Module);
destructor!(wave_free_kernel, KernelHandle);

#[unsafe(no_mangle)]
extern "C" fn wave_compile(source: Text, language: c_int) -> Option<Box<KernelHandle>> {
    create(|| Ok(compile(&source, language, None, None)?.only_kernel()?.into()))
}

#[unsafe(no_mangle)]
extern "C" fn wave_compile_module(
    source: Text,
    language: c_int,
    options: Option<&CompileOptions>,
) -> Option<Box<Module>> {
    create(|| compile(&source, language, options, None))
}

#[unsafe(no_mangle)]
extern "C" fn wave_compile_cpp(
    source: Text,
    options: Option<&CompileOptions>,
    cpp: Option<&CppOptions>,
) -> Option<Box<Module>> {
    const WAVE_LANG_CPP: c_int = 2;
    create(|| compile(&source, WAVE_LANG_CPP, options, cpp))
}

#[unsafe(no_mangle)]
extern "C" fn wave_load_module(bytes: Elements<u8>, size: usize) -> Option<Box<Module>> {
    // SAFETY: `size` goes with `bytes`.
    create(|| Module::from_bytes(unsafe { bytes.get(size, "bytes") }?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_load_module_file(path: Text) -> Option<Box<Module>> {
    create(|| Module::load(path.get("path")?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_save_module(module: Option<&Module>, path: Text) -> c_int {
    status(|| required(module, "module")?.save(path.get("path")?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_module_bytes(module: Option<&Module>, size: Option<&mut usize>) -> *const u8 {
    let start = guard(|| {
        let bytes = required(module, "module")?.bytes();
        *required(size, "size")? = bytes.len();
        Ok(bytes.as_ptr())
    });
    start.unwrap_or(null())
}

#[unsafe(no_mangle)]
extern "C" fn wave_module_kernel_count(module: Option<&Module>) -> usize {
    guard(|| Ok(required(module, "module")?.kernels().len())).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn wave_module_kernel_at(module: Option<&Module>, position: usize) -> Option<Box<KernelHandle>> {
    let absent = || Error::Value(format!("the module has no kernel at position {position}"));
    create(|| Ok(required(module, "module")?.kernels().get(position).ok_or_else(absent)?.into()))
}

#[unsafe(no_mangle)]
extern "C" fn wave_module_kernel(module: Option<&Module>, name: Text) -> Option<Box<KernelHandle>> {
    create(|| {
        let module = required(module, "module")?;
        Ok(name.optional("name")?.map_or_else(|| module.only_kernel(), |name| module.kernel(name))?.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn wave_module_global(
    module: Option<&Module>,
    device: Option<&DeviceHandle>,
    name: Text,
) -> Option<Box<Array>> {
    create(|| required(module, "module")?.global(device::of(device)?, name.get("name")?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_kernel_name(kernel: Option<&KernelHandle>) -> *const c_char {
    guard(|| Ok(required(kernel, "kernel")?.name.as_ptr())).unwrap_or(null())
}
