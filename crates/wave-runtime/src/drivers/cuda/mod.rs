//! NVIDIA GPUs, through the driver's own library. No toolkit is needed: the driver compiles PTX.

mod api;
mod context;
mod graphs;
mod module;
mod program;
mod tensor_maps;

use std::ffi::c_int;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use wave_ir::abi::Variant;
use wave_isa::Capabilities;
use wave_tile::Machine;

use self::api::{Api, attribute};
use self::context::Context;
use super::cuda_like::{self, Calls, Card, Graphs, call};
use super::fork::Owner;
use super::library::text;
use crate::driver::{Program, Source};
use crate::registry::{Probed, Unavailable};
use crate::{Backend, DeviceInfo, Error, Limits, Result, Vendor, ensure, environment};

/// Turing.
const OLDEST_SM: u32 = 75;
/// Hopper has programmatic dependent launch, and from CUDA 12.3 a graph can capture it.
const DEPENDENT_LAUNCH_SINCE: (u32, c_int) = (90, 12_030);

static OWNER: Owner = Owner::new("CUDA");
static API: OnceLock<Result<Api, Unavailable>> = OnceLock::new();

struct Cuda {
    context: Arc<Context>,
    info: DeviceInfo,
    /// The architecture that PTX is generated for.
    sm: u32,
    /// Of CUDA, as 1000 times the major number and 10 times the minor.
    version: c_int,
}

pub(crate) fn probe() -> Probed {
    let api = API.get_or_init(Api::load).as_ref().map_err(Unavailable::clone)?;
    // SAFETY: the function takes no pointer.
    match unsafe { (api.cuInit)(0) } {
        // Another library started CUDA in the parent process.
        api::NOT_INITIALIZED => return Err(Unavailable::Misused(OWNER.refusal().to_string())),
        api::STUB_LIBRARY => return Err(Unavailable::Absent("libcuda is the toolkit's stub, not a driver".into())),
        status => api.started("cuInit", status)?,
    }
    OWNER.claim();
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    api.started("cuDeviceGetCount", unsafe { (api.cuDeviceGetCount)(&mut count) })?;
    let mut cards: Vec<_> = (0..count).map(|ordinal| Cuda::open(api, ordinal)).collect();
    cards.iter_mut().flatten().try_for_each(Cuda::retarget).map_err(|error| Unavailable::Misused(error.to_string()))?;
    cuda_like::drivers(cards)
}

/// The device that owns an address.
pub(crate) fn ordinal_of(address: u64) -> Result<usize> {
    OWNER.refuse_after_fork()?;
    let ordinal = API.get().into_iter().flatten().find_map(|api| api.ordinal_of(address));
    ordinal.ok_or_else(|| Error::Value(format!("{address:#x} is not the address of CUDA memory")))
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
        Ok(Self { context: Arc::new(Context::new(api, device)), info, sm, version })
    }

    /// Applies `WAVE_PTX_SM`, which has a new card run the PTX of an older one.
    fn retarget(&mut self) -> Result<()> {
        let allowed = OLDEST_SM..=self.sm;
        let expected = format!("a number from {OLDEST_SM} to {} for the {}", allowed.end(), self.info.name);
        let parse = |given: &str| given.trim_start_matches("sm_").parse().ok().filter(|sm| allowed.contains(sm));
        if let Some(sm) = environment::read("WAVE_PTX_SM", &expected, parse)? {
            (self.sm, self.info.architecture) = (sm, format!("sm_{sm}"));
        }
        Ok(())
    }
}

impl Card for Cuda {
    type Api = Api;

    fn enter(&self) -> Result<impl Deref<Target = Api>> {
        self.context.enter()
    }

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn ready(&self) -> Result<()> {
        OWNER.refuse_after_fork()
    }

    fn for_tiles(&self, machine: Machine) -> Machine {
        let has_tensor_maps = API.get().into_iter().flatten().any(|api| api.cuTensorMapEncodeTiled.is_some());
        let version = if has_tensor_maps { self.version as u32 } else { 0 };
        // Hopper's schedules were chosen by timing them.
        let registers = (self.sm != 90).then_some(Machine::NVIDIA_REGISTERS);
        Machine { registers, units: Some(wave_ptx::matrix_units(self.sm, version)), ..machine }
    }

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        Ok(Box::new(program::load(&self.context, self.sm, source, variant)?))
    }

    fn has_dependent_launch(&self) -> bool {
        self.sm >= DEPENDENT_LAUNCH_SINCE.0 && self.version >= DEPENDENT_LAUNCH_SINCE.1
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        Some(self)
    }
}
