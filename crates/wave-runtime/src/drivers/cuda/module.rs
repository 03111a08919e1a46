//! Has the driver compile PTX, and owns the machine code.
//!
//! The driver compiles the PTX as a whole program, and keeps the machine code in a cache of its own. Its linker would
//! hand us a cubin to keep, but of relocatable code, for which ptxas uses more registers (38 for 32 in a tiled matmul).

use std::ffi::{CStr, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use wave_isa::ValidKernel;

use super::api::{self, Api, Handle};
use super::context::Context;
use crate::Result;
use crate::drivers::common::cannot_load;
use crate::drivers::cuda_like::{Calls, Status, call};
use crate::drivers::library::text;

pub struct Module {
    pub context: Arc<Context>,
    pub handle: Handle,
    /// The library that owns the handle, if one does.
    library: Option<Handle>,
}

impl Module {
    /// The driver compiles modules one at a time, and libraries side by side. So a module is only for an old driver,
    /// or to get the compiler's complaint.
    pub fn load(context: &Arc<Context>, kernel: &ValidKernel, ptx: &CStr) -> Result<Self> {
        let api = context.enter()?;
        let (handle, library) = match as_library(&api, ptx) {
            Some((module, library)) => (module, Some(library)),
            None => (as_module(&api, kernel, ptx)?, None),
        };
        Ok(Self { context: context.clone(), handle, library })
    }
}

/// The current context's module, and its library.
fn as_library(api: &Api, ptx: &CStr) -> Option<(Handle, Handle)> {
    let calls = api.libraries.as_ref()?;
    let (mut mode, mut module, mut library) = (0, Handle::default(), Handle::default());
    let (code, options, values) = (ptx.as_ptr().cast(), null_mut(), null_mut());
    // SAFETY: the code is a C string, which the driver copies; there are no options; the rest point to locals.
    unsafe {
        // With eager loading, a library would go to every card, and it may not suit them all.
        let is_loaded = (calls.cuModuleGetLoadingMode)(&mut mode) == Status::SUCCESS
            && mode == api::MODULE_LAZY_LOADING
            && (calls.cuLibraryLoadData)(&mut library, code, options, values, 0, options, values, 0) == Status::SUCCESS;
        if is_loaded && (calls.cuLibraryGetModule)(&mut module, library) != Status::SUCCESS {
            let _ = (calls.cuLibraryUnload)(library);
            return None;
        }
        is_loaded.then_some((module, library))
    }
}

fn as_module(api: &Api, kernel: &ValidKernel, ptx: &CStr) -> Result<Handle> {
    let (mut module, mut log) = (Handle::default(), vec![0u8; 8 << 10]);
    let mut options = [api::JIT_ERROR_LOG_BUFFER, api::JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), without_provenance_mut(log.len() - 1)];
    let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
    // SAFETY: the image is a C string, and each of the two options has its value.
    let loaded = unsafe { call!(api, cuModuleLoadDataEx(&mut module, ptx.as_ptr().cast(), 2, options, values)) };
    let log = text(&log);
    loaded.map(|()| module).map_err(|error| cannot_load(kernel, format!("{error}\n{log}").trim_end()))
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the code is loaded, and none of its launches is still running.
        let _ = self.context.enter().map(|api| unsafe {
            match self.library.zip(api.libraries.as_ref()) {
                Some((library, calls)) => (calls.cuLibraryUnload)(library),
                None => (api.cuModuleUnload)(self.handle),
            }
        });
    }
}
