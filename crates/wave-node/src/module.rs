//! Modules, and launches of their kernels.

use std::sync::{Arc, LazyLock};

use napi::Env;
use napi::bindgen_prelude::{Either, External, Object, Uint8Array};
use napi_derive::napi;
use wave_sdk::isa::{Type, limits};
use wave_sdk::{Arg, Array, Device, Dims, Error, Kernel, Launch, Module, Options, Result, Scalar, kernel};

use crate::array::Slot;
use crate::failure::{Outcome, throwing};
use crate::number::{self, Number};
use crate::{arguments, queue};

type Build = Box<dyn FnOnce() -> Outcome<Module> + Send>;

/// A module that is compiled or validated by the first job that needs it.
#[derive(Clone)]
pub struct Lazy(Arc<LazyLock<Outcome<Module>, Build>>);

impl Lazy {
    fn new(build: impl FnOnce() -> Result<Module> + Send + 'static) -> External<Self> {
        External::new(Self(Arc::new(LazyLock::new(Box::new(|| Ok(build()?))))))
    }

    fn get(&self) -> Outcome<&Module> {
        self.0.as_ref().as_ref().map_err(Clone::clone)
    }

    fn kernel(&self, name: Option<&str>) -> Outcome<&Kernel> {
        let module = self.get()?;
        Ok(name.map_or_else(|| module.only_kernel(), |name| module.kernel(name))?)
    }
}

#[napi(object, object_to_js = false)]
pub struct Settings {
    pub file_name: Option<String>,
    pub threads: Option<Vec<f64>>,
    pub fast_math: Option<bool>,
    pub bounds_check: Option<bool>,
    pub wide_indices: Option<bool>,
    pub include_dirs: Option<Vec<String>>,
    /// Each as `NAME=VALUE`.
    pub macros: Option<Vec<String>>,
    pub instantiate: Option<Vec<String>>,
}

#[napi(object, object_to_js = false)]
pub struct Threads {
    pub size: Option<Vec<f64>>,
    pub grid: Option<Vec<f64>>,
    pub workgroup: Option<Vec<f64>>,
    pub shared_bytes: Option<f64>,
}

impl Threads {
    fn launch(self) -> Result<Launch<'static>> {
        let axes = self.size.as_ref().map_or(0, Vec::len);
        let size = number::axes(self.size, "size")?.and_then(|extents| Dims::new(&extents[..axes]));
        let grid = number::axes(self.grid, "grid")?;
        let shared_bytes =
            number::axes(self.shared_bytes.map(|bytes| vec![bytes]), "sharedBytes")?.map(|[bytes, ..]| bytes);
        Ok(Launch { size, grid, workgroup: number::axes(self.workgroup, "workgroup")?, shared_bytes, stream: None })
    }
}

#[napi(catch_unwind)]
pub fn source_module(source: String, language: String, settings: Settings) -> External<Lazy> {
    Lazy::new(move || {
        let default = Options::default();
        let options = Options {
            threads: number::axes(settings.threads, "threads")?,
            fast_math: settings.fast_math.unwrap_or(default.fast_math),
            bounds_check: settings.bounds_check.unwrap_or(default.bounds_check),
            index_type: if settings.wide_indices == Some(true) { Type::I64 } else { default.index_type },
            include_dirs: settings.include_dirs.into_iter().flatten().map(Into::into).collect(),
            defines: settings.macros.iter().flatten().map(|text| Options::define(text)).collect(),
            instantiate: settings.instantiate.unwrap_or_default(),
            ..default
        };
        Module::compile_with(&source, settings.file_name.as_deref().unwrap_or("<source>"), language.parse()?, &options)
    })
}

fn copy_of(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = wave_sdk::scratch(bytes.len())?;
    copy.copy_from_slice(bytes);
    Ok(copy)
}

#[napi(catch_unwind)]
pub fn binary_module(bytes: &[u8]) -> External<Lazy> {
    // One byte past the limit is enough to have it refused.
    let bytes = copy_of(&bytes[..bytes.len().min(limits::FILE_BYTES + 1)]);
    Lazy::new(move || Module::from_bytes(&bytes?))
}

#[napi(catch_unwind)]
pub fn file_module(path: String) -> External<Lazy> {
    Lazy::new(|| Module::load(path))
}

/// Builds the module, and promises the names of its kernels.
#[napi(catch_unwind)]
pub fn build_module<'env>(env: &'env Env, module: &External<Lazy>) -> napi::Result<Object<'env>> {
    let module = Lazy::clone(module);
    queue::promise(env, move || {
        Ok(module.get()?.kernels().iter().map(|each| each.name().to_owned()).collect::<Vec<_>>())
    })
}

#[napi(catch_unwind)]
pub fn module_bytes(env: &Env, module: &External<Lazy>) -> napi::Result<Uint8Array> {
    throwing(env, || Ok(copy_of(module.get()?.bytes())?.into()))
}

#[napi(catch_unwind)]
pub fn save_module<'env>(env: &'env Env, module: &External<Lazy>, path: String) -> napi::Result<Object<'env>> {
    let module = Lazy::clone(module);
    queue::promise(env, move || Ok(module.get()?.save(path)?))
}

#[napi(catch_unwind)]
pub fn disassemble(env: &Env, module: &External<Lazy>) -> napi::Result<String> {
    throwing(env, || Ok(module.get()?.disassemble()))
}

#[napi(object, object_from_js = false)]
pub struct GlobalFacts {
    pub name: String,
    pub dtype: String,
    pub length: u32,
}

#[napi(catch_unwind)]
pub fn module_globals(env: &Env, module: &External<Lazy>) -> napi::Result<Vec<GlobalFacts>> {
    let facts = |global: &wave_sdk::Global| GlobalFacts {
        name: global.name().into(),
        dtype: global.dtype().name().into(),
        length: global.count() as u32,
    };
    throwing(env, || Ok(module.get()?.globals().iter().map(facts).collect()))
}

#[napi(catch_unwind)]
pub fn module_global(
    env: &Env,
    module: &External<Lazy>,
    device: &External<Device>,
    name: String,
) -> napi::Result<External<Slot>> {
    throwing(env, || Ok(Slot::new(module.get()?.global(device, &name)?)))
}

#[napi(catch_unwind)]
pub fn require_kernel(env: &Env, module: &External<Lazy>, name: Option<String>) -> napi::Result<()> {
    throwing(env, || module.kernel(name.as_deref()).map(drop))
}

/// Runs a kernel to its end. With `is_split`, its arrays and its numbers are each in order, and not the two together.
/// If any argument had parts, `paths` says where each value was.
#[napi(catch_unwind)]
#[allow(clippy::too_many_arguments)]
pub fn launch<'env>(
    env: &'env Env,
    module: &External<Lazy>,
    name: Option<String>,
    device: &External<Device>,
    values: Vec<Either<&External<Slot>, Number>>,
    paths: Option<Vec<Vec<String>>>,
    is_split: bool,
    threads: Threads,
) -> napi::Result<Object<'env>> {
    let own = |value: &Either<&External<Slot>, Number>| match value {
        Either::A(slot) => slot.get().map(Either::A),
        Either::B(value) => number::scalar(value).map(Either::B),
    };
    let values: Result<Vec<Either<Array, Scalar>>, Error> = values.iter().map(own).collect();
    let (module, device) = (Lazy::clone(module), Device::clone(device));
    queue::promise(env, move || {
        let (kernel, values, launch) = (module.kernel(name.as_deref())?, values?, threads.launch()?);
        let (mut args, mut arrays, mut scalars) = (Vec::<Arg>::new(), Vec::new(), Vec::new());
        let order = match paths {
            Some(paths) => arguments::order(kernel, &paths)?,
            None => (0..values.len()).map(Some).collect(),
        };
        for position in order {
            let Some(value) = position.and_then(|position| values.get(position)) else {
                args.push(Arg::Omitted);
                continue;
            };
            match value {
                Either::A(array) if is_split => arrays.push(array.to_ref()),
                Either::B(scalar) if is_split => scalars.push(*scalar),
                Either::A(array) => args.push(array.into()),
                Either::B(scalar) => args.push((*scalar).into()),
            }
        }
        if is_split {
            kernel::launch_split(kernel, &device, arrays.into_iter(), &scalars, &launch)?;
        } else {
            kernel.launch(&device, &args, &launch)?;
        }
        Ok(device.synchronize()?)
    })
}
