//! From a kernel to PTX, to a cubin that the disk cache keeps, to a function that can be launched.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use wave_ir::abi::{Layout, Variant};
use wave_isa::ValidKernel;
use zerocopy::IntoBytes;

use super::api::{self, Api, Handle, call};
use super::context::Context;
use super::stream;
use crate::cache::Cache;
use crate::driver::{Call, Program, Queue, Source};
use crate::{Error, Result};

/// What a cubin depends on, beside its kernel and variant.
#[derive(Clone, Copy, Hash)]
pub struct Target {
    pub ptx_sm: u32,
    pub card_sm: u32,
    pub driver_version: c_int,
}

/// Machine code, and what a launch must know of it.
struct Image {
    entry: CString,
    dynamic_shared_bytes: u32,
    cubin: Vec<u8>,
}

impl Image {
    fn to_bytes(&self) -> Vec<u8> {
        [&self.dynamic_shared_bytes.to_le_bytes(), self.entry.as_bytes_with_nul(), &self.cubin].concat()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (shared, rest) = bytes.split_first_chunk()?;
        let entry = CStr::from_bytes_until_nul(rest).ok()?;
        let cubin = rest[entry.count_bytes() + 1..].to_vec();
        Some(Self { entry: entry.into(), dynamic_shared_bytes: u32::from_le_bytes(*shared), cubin })
    }

    fn compile(api: &Api, kernel: &ValidKernel, sm: u32, variant: &Variant) -> Result<Self> {
        let refused =
            |why: &dyn std::fmt::Display| Error::Device(format!("kernel '{}' cannot be loaded: {why}", kernel.name));
        let ptx = wave_ptx::translate(kernel, sm, variant).map_err(|error| refused(&error.cause))?;
        let [text, entry] = [ptx.text, ptx.entry].map(|text| CString::new(text).map_err(|error| refused(&error)));
        let cubin = link(api, text?).map_err(|error| refused(&error))?;
        Ok(Self { entry: entry?, dynamic_shared_bytes: ptx.dynamic_shared_bytes, cubin })
    }
}

/// Has the driver compile PTX for the current context's card.
fn link(api: &Api, ptx: CString) -> Result<Vec<u8>> {
    let mut ptx = ptx.into_bytes_with_nul();
    let mut log = vec![0u8; 8 << 10];
    let mut options = [api::JIT_ERROR_LOG_BUFFER, api::JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), without_provenance_mut(log.len() - 1)];
    let (mut linker, mut cubin, mut size) = (Handle::default(), null_mut(), 0);
    // SAFETY: the options and the log outlive the linker, and its cubin is copied before it is destroyed.
    let linked = unsafe {
        call!(api, cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), &mut linker))?;
        let (text, name) = (ptx.as_mut_ptr().cast(), c"kernel.ptx".as_ptr());
        let linked =
            call!(api, cuLinkAddData_v2(linker, api::JIT_INPUT_PTX, text, ptx.len(), name, 0, null_mut(), null_mut()))
                .and_then(|()| call!(api, cuLinkComplete(linker, &mut cubin, &mut size)))
                .map(|()| std::slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec());
        let _ = (api.cuLinkDestroy)(linker);
        linked
    };
    linked.map_err(|error| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        Error::Device(format!("{error}\n{log}").trim_end().to_owned())
    })
}

pub struct Function {
    context: Arc<Context>,
    module: Handle,
    function: Handle,
    layout: Layout,
    dynamic_shared_bytes: u32,
}

pub fn load(context: &Arc<Context>, target: Target, source: &Source, variant: &Variant) -> Result<Function> {
    let (api, cache, kernel) = (context.enter()?, Cache::from_environment()?, source.kernel());
    let key = source.cache_key(&("cubin", target, variant));
    let cached = cache.get(&key).and_then(|bytes| Image::from_bytes(&bytes));
    if let Some(function) = cached.and_then(|image| Function::new(context, kernel, &image).ok()) {
        return Ok(function);
    }
    let image = Image::compile(&api, kernel, target.ptx_sm, variant)?;
    let function = Function::new(context, kernel, &image)?;
    cache.put(&key, &image.to_bytes());
    Ok(function)
}

impl Function {
    fn new(context: &Arc<Context>, kernel: &ValidKernel, image: &Image) -> Result<Self> {
        let (api, mut module) = (context.enter()?, Handle::default());
        // SAFETY: the driver made this image, and a cached one has passed its checksum.
        unsafe { call!(api, cuModuleLoadData(&mut module, image.cubin.as_ptr().cast())) }?;
        let (layout, dynamic_shared_bytes) = (Layout::of(kernel), image.dynamic_shared_bytes);
        let mut loaded =
            Self { context: context.clone(), module, function: Handle::default(), layout, dynamic_shared_bytes };
        // SAFETY: the module is loaded, and the name is a C string.
        unsafe { call!(api, cuModuleGetFunction(&mut loaded.function, module, image.entry.as_ptr())) }?;
        if dynamic_shared_bytes > 0 {
            // A function must ask for more than 48 KiB.
            let attribute = api::FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is loaded.
            unsafe { call!(api, cuFuncSetAttribute(loaded.function, attribute, dynamic_shared_bytes as c_int)) }?;
        }
        Ok(loaded)
    }
}

impl Program for Function {
    fn launch(&self, queue: Queue, call: &Call<'_>) -> Result<()> {
        let mut block: SmallVec<[u64; 64]> = smallvec![0; self.layout.size() / 8];
        self.layout.pack(call.geometry, &call.arguments, call.report, call.kernel_id, block[..].as_mut_bytes());
        let mut parameters = [block.as_mut_ptr().cast::<c_void>()];
        let ([gx, gy, gz], [wx, wy, wz]) = (call.geometry.grid, call.geometry.workgroup);
        let (api, shared, parameters) = (self.context.enter()?, self.dynamic_shared_bytes, parameters.as_mut_ptr());
        // SAFETY: the entry takes one parameter of the layout's size, which the driver copies before it returns.
        unsafe {
            call!(
                api,
                cuLaunchKernel(self.function, gx, gy, gz, wx, wy, wz, shared, stream(queue), parameters, null_mut())
            )
        }
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: the module is loaded, and none of its launches is still running.
        let _ = self.context.enter().map(|api| unsafe { (api.cuModuleUnload)(self.module) });
    }
}
