//! From a kernel to PTX, which the disk cache keeps, to a function that can be launched.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use wave_ir::abi::{Layout, Variant};
use wave_isa::ValidKernel;
use wave_tile::TensorMap;
use zerocopy::IntoBytes;

use super::api::{self, Handle, LaunchAttribute, LaunchConfig};
use super::context::Context;
use super::module::Module;
use super::tensor_maps::Tensor;
use crate::Result;
use crate::cache::Cache;
use crate::driver::{Call, Program, Queue, Source};
use crate::drivers::common::{cannot_load, pack};
use crate::drivers::cuda_like::{Calls, call, stream};

/// Programmatic dependent launch: a kernel may start before the previous one's memory is flushed, which spares the
/// driver a barrier.
static DEPENDENT_LAUNCH: LaunchAttribute = {
    let mut value = [0; 16];
    value[0] = 1;
    LaunchAttribute { id: api::LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, padding: 0, value }
};

/// A translated kernel, and what a launch must know of it.
struct Image {
    entry: CString,
    dynamic_shared_bytes: u32,
    ptx: CString,
    tensor_maps: Vec<TensorMap>,
}

impl Image {
    fn to_bytes(&self) -> Vec<u8> {
        let mut words = vec![self.dynamic_shared_bytes, self.tensor_maps.len() as u32];
        for map in &self.tensor_maps {
            words.extend([map.array.into(), map.axes.len() as u32]);
            words.extend(map.axes.iter().flat_map(|&(axis, length)| [axis.into(), length]));
        }
        [words.as_bytes(), self.entry.as_bytes_with_nul(), self.ptx.as_bytes()].concat()
    }

    fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut word = || Some(u32::from_ne_bytes(bytes.split_off(..4)?.try_into().ok()?));
        let (dynamic_shared_bytes, mut tensor_maps) = (word()?, Vec::new());
        for _ in 0..word()? {
            let array = word()? as u8;
            let axes = (0..word()?).map(|_| Some((word()? as u8, word()?))).collect::<Option<_>>()?;
            tensor_maps.push(TensorMap { array, axes });
        }
        let entry = CStr::from_bytes_until_nul(bytes).ok()?;
        let ptx = CString::new(&bytes[entry.count_bytes() + 1..]).ok()?;
        Some(Self { entry: entry.into(), dynamic_shared_bytes, ptx, tensor_maps })
    }

    fn translate(kernel: &ValidKernel, sm: u32, variant: &Variant) -> Result<Self> {
        let program = wave_ptx::translate(kernel, sm, variant).map_err(|error| cannot_load(kernel, error.cause))?;
        let [ptx, entry] =
            [program.text, program.entry].map(|text| CString::new(text).map_err(|error| cannot_load(kernel, error)));
        Ok(Self {
            entry: entry?,
            dynamic_shared_bytes: program.dynamic_shared_bytes,
            ptx: ptx?,
            tensor_maps: program.tensor_maps,
        })
    }
}

pub struct Function {
    module: Module,
    function: Handle,
    layout: Layout,
    tensors: Vec<Tensor>,
    dynamic_shared_bytes: u32,
    dependent_launch: bool,
}

pub fn load(context: &Arc<Context>, sm: u32, source: &Source, variant: &Variant) -> Result<Function> {
    let (cache, key) = (Cache::from_environment()?, source.cache_key(&("ptx", sm, variant)));
    let image = match cache.get(&key).and_then(|bytes| Image::from_bytes(&bytes)) {
        Some(image) => image,
        None => Image::translate(source.kernel(), sm, variant).inspect(|image| cache.put(&key, &image.to_bytes()))?,
    };
    Function::new(context, source.kernel(), &image, variant.dependent_launch)
}

impl Function {
    fn new(context: &Arc<Context>, kernel: &ValidKernel, image: &Image, dependent_launch: bool) -> Result<Self> {
        let (api, module) = (context.enter()?, Module::load(context, kernel, &image.ptx)?);
        let (layout, dynamic_shared_bytes) = (Layout::of(kernel), image.dynamic_shared_bytes);
        let tensors = image.tensor_maps.iter().filter_map(|map| Tensor::new(kernel, map)).collect();
        let mut function = Handle::default();
        // SAFETY: the module is loaded, and the name is a C string.
        unsafe { call!(api, cuModuleGetFunction(&mut function, module.handle, image.entry.as_ptr())) }?;
        if dynamic_shared_bytes > 0 {
            // A function must ask for more than 48 KiB.
            let attribute = api::FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is loaded.
            unsafe { call!(api, cuFuncSetAttribute(function, attribute, dynamic_shared_bytes as c_int)) }?;
        }
        Ok(Self { module, function, layout, tensors, dynamic_shared_bytes, dependent_launch })
    }
}

impl Program for Function {
    fn launch(&self, queue: Queue, call: &Call<'_>) -> Result<()> {
        let mut block = pack(&self.layout, call);
        let api = self.module.context.enter()?;
        let tensors = self.tensors.iter().map(|tensor| tensor.describe(&api, &call.arguments));
        let mut tensors = tensors.collect::<Result<Vec<_>>>()?;
        let mut parameters = [block.as_mut_ptr().cast::<c_void>(), tensors.as_mut_ptr().cast()];
        let (grid @ [gx, gy, gz], block @ [wx, wy, wz]) = (call.geometry.grid, call.geometry.workgroup);
        let (shared_bytes, stream, parameters) = (self.dynamic_shared_bytes, stream(queue), parameters.as_mut_ptr());
        // SAFETY: the entry takes a block of the layout's size and then any tensor maps, which the driver copies.
        unsafe {
            if let Some(launch) = api.cuLaunchKernelEx.filter(|_| self.dependent_launch) {
                let config = LaunchConfig {
                    grid,
                    block,
                    shared_bytes,
                    stream,
                    attributes: &DEPENDENT_LAUNCH,
                    attribute_count: 1,
                };
                return api.check("cuLaunchKernelEx", launch(&config, self.function, parameters, null_mut()));
            }
            call!(
                api,
                cuLaunchKernel(self.function, gx, gy, gz, wx, wy, wz, shared_bytes, stream, parameters, null_mut())
            )
        }
    }
}
