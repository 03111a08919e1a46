//! A device's primary context, which PyTorch, CuPy and the CUDA runtime use too.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::OnceLock;

use super::OWNER;
use super::api::{Api, Handle};
use crate::Result;
use crate::drivers::cuda_like::{Calls, call};

pub struct Context {
    api: &'static Api,
    device: c_int,
    /// Retained at first use and never released, since listing devices should not cost a context on each.
    primary: OnceLock<Handle>,
}

impl Context {
    pub fn new(api: &'static Api, device: c_int) -> Self {
        Self { api, device, primary: OnceLock::new() }
    }

    /// Makes this context current on this thread until the result is dropped.
    #[inline]
    pub fn enter(&self) -> Result<Entered> {
        OWNER.refuse_after_fork()?;
        let (api, mut current) = (self.api, Handle::default());
        let primary = self.primary.get().copied().map_or_else(|| self.retain(), Ok)?;
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, cuCtxGetCurrent(&mut current)) }?;
        // A thread with no context is on device 0 for every other library, so that context may stay.
        let stays = current == Handle::default() && self.device == 0;
        if stays {
            // SAFETY: the context is retained.
            unsafe { call!(api, cuCtxSetCurrent(primary)) }?;
        } else if current != primary {
            // SAFETY: the context is retained.
            unsafe { call!(api, cuCtxPushCurrent_v2(primary)) }?;
        }
        Ok(Entered { api, is_pushed: !stays && current != primary, _on_this_thread: PhantomData })
    }

    #[cold]
    fn retain(&self) -> Result<Handle> {
        let mut primary = Handle::default();
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.api, cuDevicePrimaryCtxRetain(&mut primary, self.device)) }?;
        Ok(*self.primary.get_or_init(|| primary))
    }
}

/// The API, with a context current.
pub struct Entered {
    api: &'static Api,
    is_pushed: bool,
    _on_this_thread: PhantomData<*const ()>,
}

impl Deref for Entered {
    type Target = Api;

    fn deref(&self) -> &Api {
        self.api
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if self.is_pushed {
            // SAFETY: `enter` pushed a context on this thread, and the pointer is to a temporary.
            let _ = unsafe { (self.api.cuCtxPopCurrent_v2)(&mut Handle::default()) };
        }
    }
}
