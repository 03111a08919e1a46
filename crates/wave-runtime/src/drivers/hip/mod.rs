//! AMD GPUs, through ROCm's HIP runtime and hiprtc.

mod api;
mod compiler;
mod program;
mod queues;

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Mutex;

use wave_cfamily::Dialect;
use wave_ir::abi::{Units, Variant};
use zerocopy::FromZeros;

use self::api::{Handle, Properties, Runtime, Status, call};
use self::compiler::Compiler;
use super::common::pattern_word;
use super::fork::Owner;
use super::library::text;
use super::trial;
use crate::driver::{Driver, Program, Queue, Queues, Source};
use crate::registry::{Probed, Unavailable};
use crate::{Backend, DeviceInfo, Error, Limits, Result, Vendor, ensure};

/// The major versions of ROCm, in the order that they are tried.
const VERSIONS: [i32; 2] = [7, 6];

struct Rocm {
    runtime: Runtime,
    compiler: Compiler,
    version: c_int,
    owner: Owner,
}

struct Hip {
    context: Context,
    info: DeviceInfo,
    dialect: Dialect,
    /// A stream that waits for no other, made when it is first needed.
    side_stream: Mutex<Option<Handle>>,
}

pub(crate) fn probe() -> Probed {
    // PyTorch's own copy of HIP may have started the layer under it, which then fails in a forked child.
    let libraries = [api::places("amdhip64", &VERSIONS), vec!["libhsa-runtime64.so.1".into()]].concat();
    trial::guarded("ROCm", &libraries, open_all)
}

fn open_all() -> Probed {
    let absent = |error: Error| Unavailable::Absent(error.to_string());
    let runtime = api::load("amdhip64", &VERSIONS, Runtime::bind).map_err(Unavailable::Absent)?;
    let (mut count, mut version) = (0, 0);
    // SAFETY: the pointers are to locals.
    unsafe {
        call!(runtime, hipGetDeviceCount(&mut count)).map_err(absent)?;
        call!(runtime, hipRuntimeGetVersion(&mut version)).map_err(absent)?;
    }
    let compiler = Compiler::load(version).map_err(Unavailable::Absent)?;
    let rocm = &*Box::leak(Box::new(Rocm { runtime, compiler, version, owner: Owner::new("HIP") }));
    let (mut usable, mut refusal) = (Vec::new(), None);
    for ordinal in 0..count {
        match Hip::open(Context { rocm, ordinal }) {
            Ok(hip) => usable.push(Box::new(hip) as Box<dyn Driver>),
            Err(error) => refusal = Some(absent(error)),
        }
    }
    refusal.filter(|_| usable.is_empty()).map_or(Ok(usable), Err)
}

impl Hip {
    fn open(context: Context) -> Result<Self> {
        let (rocm, mut properties) = (context.rocm, Properties::new_zeroed());
        // SAFETY: the struct has the header's layout.
        unsafe { call!(rocm.runtime, hipGetDevicePropertiesR0600(&mut properties, context.ordinal)) }?;
        let (name, architecture) = (text(&properties.name), text(&properties.architecture));
        let dialect = Dialect::hip(&architecture).map_err(Error::Device)?;
        ensure!(
            rocm.compiler.knows(&architecture),
            Device,
            "the {name} is {architecture}, which this hiprtc does not know: install a newer ROCm"
        );
        let info = DeviceInfo {
            backend: Backend::Hip,
            index: context.ordinal as usize,
            vendor: Vendor::Amd,
            name,
            architecture,
            wave_width: dialect.wave_width(),
            compute_units: properties.compute_units,
            memory_bytes: Some(properties.memory_bytes as u64),
            limits: Limits {
                workgroup_threads: properties.workgroup_threads,
                workgroup: properties.workgroup,
                grid: properties.grid,
                shared_bytes: properties.shared_bytes as u64,
            },
            capabilities: dialect.capabilities(),
            flushes_subnormals: false,
            check: false,
        };
        Ok(Self { context, info, dialect, side_stream: Mutex::default() })
    }
}

#[derive(Clone, Copy)]
struct Context {
    rocm: &'static Rocm,
    ordinal: c_int,
}

impl Context {
    /// Makes this device current on this thread until the result is dropped.
    fn enter(self) -> Result<Entered> {
        self.rocm.owner.refuse_after_fork()?;
        let (api, mut current) = (&self.rocm.runtime, 0);
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, hipGetDevice(&mut current)) }?;
        let previous = (current != self.ordinal).then_some(current);
        if previous.is_some() {
            // SAFETY: the function takes no pointer.
            unsafe { call!(api, hipSetDevice(self.ordinal)) }?;
        }
        Ok(Entered { api, previous, _on_this_thread: PhantomData })
    }
}

/// The API, with a device current.
struct Entered {
    api: &'static Runtime,
    previous: Option<c_int>,
    _on_this_thread: PhantomData<*const ()>,
}

impl Deref for Entered {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        self.api
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: the function takes no pointer.
        let _ = self.previous.map(|device| unsafe { (self.api.hipSetDevice)(device) });
    }
}

/// The null stream waits for every blocking one, as [`Queue::DEFAULT`] must.
fn stream(queue: Queue) -> Handle {
    Handle(queue.0 as usize)
}

impl Driver for Hip {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn ready(&self) -> Result<()> {
        self.context.rocm.owner.refuse_after_fork()
    }

    fn allocate(&self, bytes: u64) -> Result<Option<u64>> {
        let (api, mut address) = (self.context.enter()?, 0);
        if Some(bytes) > self.info.memory_bytes {
            return Ok(None);
        }
        // SAFETY: the pointer is to a local of a pointer's size.
        match unsafe { (api.hipMalloc)(&mut address, bytes as usize) } {
            Status::OUT_OF_MEMORY => {
                api.forget_error();
                Ok(None)
            }
            status => api.check("hipMalloc", status).map(|()| Some(address)),
        }
    }

    fn free(&self, address: u64, _: u64) {
        // SAFETY: the address came from `allocate`, and is freed once.
        let _ = self.context.enter().map(|api| unsafe { (api.hipFree)(address) });
    }

    fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the device checked the range, and HIP has read the slice when it returns.
        unsafe { call!(api, hipMemcpyHtoD(to, from.as_ptr().cast(), from.len())) }
    }

    fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the device checked the range, and HIP has written the slice when it returns.
        unsafe { call!(api, hipMemcpyDtoH(to.as_mut_ptr().cast(), from, to.len())) }
    }

    fn copy(&self, queue: Queue, to: u64, from: u64, bytes: u64) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the device checked both ranges.
        unsafe { call!(api, hipMemcpyDtoDAsync(to, from, bytes as usize, stream(queue))) }
    }

    fn fill(&self, queue: Queue, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        let (api, count, stream) = (self.context.enter()?, count as usize, stream(queue));
        let word = pattern_word(pattern);
        // SAFETY: the device checked the range and its alignment.
        unsafe {
            match pattern.len() {
                1 => call!(api, hipMemsetD8Async(to, word as u8, count, stream)),
                2 => call!(api, hipMemsetD16Async(to, word as u16, count, stream)),
                _ => call!(api, hipMemsetD32Async(to, word as c_int, count, stream)),
            }
        }
    }

    fn coarsens(&self) -> bool {
        true
    }

    fn matrix_units(&self) -> Option<Units> {
        self.dialect.matrix_units()
    }

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        Ok(Box::new(program::load(self, source, variant)?))
    }

    fn synchronize(&self) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the function takes no pointer.
        unsafe { call!(api, hipDeviceSynchronize()) }
    }

    fn free_bytes(&self) -> Option<u64> {
        let (api, mut free, mut total) = (self.context.enter().ok()?, 0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(api, hipMemGetInfo(&mut free, &mut total)) }.ok().map(|()| free as u64)
    }

    fn queues(&self) -> Option<&dyn Queues> {
        Some(self)
    }
}
