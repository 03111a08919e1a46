//! From a kernel to HIP source, to a code object that the disk cache keeps, to a function that can be launched.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use wave_ir::abi::{Layout, Variant};
use wave_isa::ValidKernel;

use super::api::Handle;
use super::{Context, Hip, OWNER};
use crate::cache::Cache;
use crate::driver::{Call, Program, Queue, Source};
use crate::drivers::cfamily::{require_short_axes, translate};
use crate::drivers::common::{cannot_load, pack};
use crate::drivers::cuda_like::{Calls, call, stream};
use crate::{Backend, Result};

pub struct Function {
    context: Context,
    module: Handle,
    function: Handle,
    layout: Layout,
    /// HIP loads a module lazily, and may read its image until it is unloaded.
    _code: Vec<u8>,
}

pub fn load(hip: &Hip, source: &Source, variant: &Variant) -> Result<Function> {
    let (context, cache, kernel) = (hip.context, Cache::from_environment()?, source.kernel());
    OWNER.refuse_after_fork()?;
    let key = source.cache_key(&("hip", context.rocm.version, &hip.info.architecture, variant));
    if let Some(function) = cache.get(&key).and_then(|image| Function::new(context, kernel, &image).ok()) {
        return Ok(function);
    }
    let (text, entry) = translate(hip.dialect, &hip.info, kernel, variant)?;
    let code = context.rocm.compiler.compile(text, &hip.info.architecture).map_err(|why| cannot_load(kernel, why))?;
    let image = [entry.as_bytes(), &[0], &code].concat();
    let function = Function::new(context, kernel, &image)?;
    cache.put(&key, &image);
    Ok(function)
}

impl Function {
    /// `image` is the entry's name as a C string, and then the code object.
    fn new(context: Context, kernel: &ValidKernel, image: &[u8]) -> Result<Self> {
        let entry = CStr::from_bytes_until_nul(image).map_err(|error| cannot_load(kernel, error))?;
        let (api, code, mut module) = (context.enter()?, image[entry.count_bytes() + 1..].to_vec(), Handle::default());
        // SAFETY: hiprtc made this code, a cached copy has passed its checksum, and it outlives the module.
        unsafe { call!(api, hipModuleLoadData(&mut module, code.as_ptr().cast())) }?;
        let mut loaded = Self { context, module, function: Handle::default(), layout: Layout::of(kernel), _code: code };
        // SAFETY: the module is loaded, and the name is a C string.
        unsafe { call!(api, hipModuleGetFunction(&mut loaded.function, module, entry.as_ptr())) }?;
        Ok(loaded)
    }
}

impl Program for Function {
    fn launch(&self, queue: Queue, call: &Call<'_>) -> Result<()> {
        require_short_axes(Backend::Hip, call.geometry)?;
        let mut block = pack(&self.layout, call);
        let mut parameters = [block.as_mut_ptr().cast::<c_void>()];
        let ([gx, gy, gz], [wx, wy, wz]) = (call.geometry.grid, call.geometry.workgroup);
        let (api, stream, parameters) = (self.context.enter()?, stream(queue), parameters.as_mut_ptr());
        // SAFETY: the entry takes one parameter of the layout's size, which HIP copies before it returns.
        unsafe {
            call!(api, hipModuleLaunchKernel(self.function, gx, gy, gz, wx, wy, wz, 0, stream, parameters, null_mut()))
        }
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: the module is loaded, and none of its launches is still running.
        let _ = self.context.enter().map(|api| unsafe { (api.hipModuleUnload)(self.module) });
    }
}
