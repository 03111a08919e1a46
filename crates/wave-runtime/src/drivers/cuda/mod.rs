//! NVIDIA GPUs, through the driver's own library. No toolkit is needed: the driver compiles PTX.

mod api;
mod context;
mod program;
mod queues;
mod tensors;

use std::ffi::c_int;
use std::sync::{Arc, OnceLock};

use wave_ir::abi::Variant;
use wave_isa::Capabilities;

use self::api::{Api, Handle, Status, attribute, call};
use self::context::Context;
use super::common::pattern_word;
use super::fork;
use super::library::text;
use crate::driver::{Driver, Program, Queue, Queues, Source};
use crate::registry::{Probed, Unavailable};
use crate::{Backend, DeviceInfo, Error, Limits, Result, Vendor, ensure, environment};

/// Turing.
const OLDEST_SM: u32 = 75;
/// Hopper has programmatic dependent launch, and from CUDA 12.3 a graph can capture it.
const EARLY_START: (u32, c_int) = (90, 12_030);

static API: OnceLock<Result<Api, String>> = OnceLock::new();

struct Cuda {
    context: Arc<Context>,
    info: DeviceInfo,
    /// The architecture that PTX is generated for.
    sm: u32,
    /// Of CUDA, as 1000 times the major number and 10 times the minor.
    version: c_int,
    /// A stream that is ordered with no other, made when first needed.
    unordered: OnceLock<Handle>,
}

pub(crate) fn probe() -> Probed {
    let api = API.get_or_init(Api::load).as_ref().map_err(|reason| Unavailable::Absent(reason.clone()))?;
    // SAFETY: the function takes no pointer.
    match unsafe { (api.cuInit)(0) } {
        Status::SUCCESS => context::watch_for_fork(),
        // Another library started CUDA in the parent process.
        Status::NOT_INITIALIZED => return Err(Unavailable::Misused(fork::refusal("CUDA").to_string())),
        status => return Err(Unavailable::Absent(api.error("cuInit", status).to_string())),
    }
    let absent = |error: Error| Unavailable::Absent(error.to_string());
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(api, cuDeviceGetCount(&mut count)) }.map_err(absent)?;
    let (mut usable, mut refusal) = (Vec::new(), None);
    for ordinal in 0..count {
        match Cuda::open(api, ordinal) {
            Ok(cuda) => usable.push(cuda.retarget().map_err(|error| Unavailable::Misused(error.to_string()))?),
            Err(error) => refusal = Some(absent(error)),
        }
    }
    match refusal {
        Some(refusal) if usable.is_empty() => Err(refusal),
        _ => Ok(usable.into_iter().map(|cuda| Box::new(cuda) as Box<dyn Driver>).collect()),
    }
}

/// The device that owns an address.
pub(crate) fn ordinal_of(address: u64) -> Result<usize> {
    context::refuse_after_fork()?;
    let api = API.get_or_init(Api::load).as_ref().map_err(|reason| Error::Device(reason.clone()))?;
    let mut ordinal: c_int = -1;
    // SAFETY: this attribute is an int, and the address is only looked up.
    let status = unsafe {
        (api.cuPointerGetAttribute)((&raw mut ordinal).cast(), api::POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
    };
    ensure!(status == Status::SUCCESS && ordinal >= 0, Value, "{address:#x} is not the address of CUDA memory");
    Ok(ordinal as usize)
}

impl Cuda {
    fn open(api: &'static Api, ordinal: c_int) -> Result<Self> {
        let (mut version, mut device, mut memory_bytes, mut name) = (0, 0, 0, [0u8; 256]);
        // SAFETY: the pointers are to locals, and the name's length leaves room for its terminator.
        unsafe {
            call!(api, cuDriverGetVersion(&mut version))?;
            call!(api, cuDeviceGet(&mut device, ordinal))?;
            call!(api, cuDeviceTotalMem_v2(&mut memory_bytes, device))?;
            call!(api, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, device))?;
        }
        let name = text(&name);
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the pointer is to a local.
            unsafe { call!(api, cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value as u32)
        };
        let get_axes = |[x, y, z]: [c_int; 3]| Ok::<_, Error>([get(x)?, get(y)?, get(z)?]);
        let sm = get(attribute::COMPUTE_CAPABILITY_MAJOR)? * 10 + get(attribute::COMPUTE_CAPABILITY_MINOR)?;
        ensure!(sm >= OLDEST_SM, Device, "the {name} is sm_{sm}, and WAVE needs sm_{OLDEST_SM} (Turing) or newer");
        let info = DeviceInfo {
            backend: Backend::Ptx,
            index: ordinal as usize,
            vendor: Vendor::Nvidia,
            name,
            architecture: format!("sm_{sm}"),
            wave_width: get(attribute::WARP_SIZE)?,
            compute_units: get(attribute::MULTIPROCESSOR_COUNT)?,
            memory_bytes: Some(memory_bytes as u64),
            limits: Limits {
                workgroup_threads: get(attribute::MAX_THREADS_PER_BLOCK)?,
                workgroup: get_axes(attribute::MAX_BLOCK_DIM)?,
                grid: get_axes(attribute::MAX_GRID_DIM)?,
                shared_bytes: get(attribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?.into(),
            },
            capabilities: Capabilities::all(),
            flushes_subnormals: false,
            check: false,
        };
        Ok(Self { context: Arc::new(Context::new(api, device)), info, sm, version, unordered: OnceLock::new() })
    }

    /// Applies `WAVE_PTX_SM`, which has a new card run the PTX of an older one.
    fn retarget(mut self) -> Result<Self> {
        let allowed = OLDEST_SM..=self.sm;
        let expected = format!("a number from {OLDEST_SM} to {} for the {}", allowed.end(), self.info.name);
        let parse = |given: &str| given.trim_start_matches("sm_").parse().ok().filter(|sm| allowed.contains(sm));
        if let Some(sm) = environment::read("WAVE_PTX_SM", &expected, parse)? {
            (self.sm, self.info.architecture) = (sm, format!("sm_{sm}"));
        }
        Ok(self)
    }
}

/// The null handle is CUDA's legacy default stream, as [`Queue::DEFAULT`] must be.
fn stream(queue: Queue) -> Handle {
    Handle(queue.0 as usize)
}

impl Driver for Cuda {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn matrix_units(&self) -> Option<wave_ir::abi::Units> {
        let has_tensor_maps = API.get().into_iter().flatten().any(|api| api.cuTensorMapEncodeTiled.is_some());
        Some(wave_ptx::matrix_units(self.sm, has_tensor_maps))
    }

    fn ready(&self) -> Result<()> {
        context::refuse_after_fork()
    }

    fn allocate(&self, bytes: u64) -> Result<Option<u64>> {
        let mut address = 0;
        if Some(bytes) > self.info.memory_bytes {
            return Ok(None);
        }
        // SAFETY: the pointer is to a local.
        self.context.beside_capture(|api| match unsafe { (api.cuMemAlloc_v2)(&mut address, bytes as usize) } {
            Status::OUT_OF_MEMORY => Ok(None),
            status => api.check("cuMemAlloc", status).map(|()| Some(address)),
        })
    }

    fn free(&self, address: u64, _: u64) {
        // SAFETY: the address came from `allocate`, and is freed once.
        let _ = self.context.enter().map(|api| unsafe { (api.cuMemFree_v2)(address) });
    }

    fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the device checked the range, and the driver has read the slice when it returns.
        self.context.beside_capture(|api| unsafe { call!(api, cuMemcpyHtoD_v2(to, from.as_ptr().cast(), from.len())) })
    }

    fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the device checked the range, and the driver has written the slice when it returns.
        self.context
            .beside_capture(|api| unsafe { call!(api, cuMemcpyDtoH_v2(to.as_mut_ptr().cast(), from, to.len())) })
    }

    fn copy(&self, queue: Queue, to: u64, from: u64, bytes: u64) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the device checked both ranges.
        unsafe { call!(api, cuMemcpyDtoDAsync_v2(to, from, bytes as usize, stream(queue))) }
    }

    fn fill(&self, queue: Queue, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        let (api, count, stream) = (self.context.enter()?, count as usize, stream(queue));
        let word = pattern_word(pattern);
        // SAFETY: the device checked the range and its alignment.
        unsafe {
            match pattern.len() {
                1 => call!(api, cuMemsetD8Async(to, word as u8, count, stream)),
                2 => call!(api, cuMemsetD16Async(to, word as u16, count, stream)),
                _ => call!(api, cuMemsetD32Async(to, word, count, stream)),
            }
        }
    }

    fn coarsens(&self) -> bool {
        true
    }

    fn starts_early(&self) -> bool {
        self.sm >= EARLY_START.0 && self.version >= EARLY_START.1
    }

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        Ok(Box::new(program::load(&self.context, self.sm, source, variant)?))
    }

    fn synchronize(&self) -> Result<()> {
        let api = self.context.enter()?;
        // SAFETY: the function takes no pointer.
        unsafe { call!(api, cuCtxSynchronize()) }
    }

    fn free_bytes(&self) -> Option<u64> {
        let (api, mut free, mut total) = (self.context.enter().ok()?, 0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(api, cuMemGetInfo_v2(&mut free, &mut total)) }.ok().map(|()| free as u64)
    }

    fn queues(&self) -> Option<&dyn Queues> {
        Some(self)
    }
}
