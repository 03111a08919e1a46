//! AMD GPUs, through ROCm's HIP runtime and hiprtc.

mod api;
mod compiler;
mod places;
mod program;

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::OnceLock;

use wave_cfamily::Dialect;
use wave_ir::abi::Variant;
use wave_tile::Machine;
use zerocopy::FromZeros;

use self::api::{Properties, Runtime};
use self::compiler::Compiler;
use self::places::{RUNTIME, places};
use super::cuda_like::{self, Calls, Card, call};
use super::fork::Owner;
use super::library::text;
use super::trial;
use crate::driver::{Program, Source};
use crate::registry::{Probed, Unavailable};
use crate::{Backend, DeviceInfo, Error, Limits, Result, Vendor, ensure};

static OWNER: Owner = Owner::new("HIP");
static ROCM: OnceLock<Rocm> = OnceLock::new();

/// The major versions of ROCm, in the order that they are tried.
const VERSIONS: [i32; 2] = [7, 6];

struct Rocm {
    runtime: Runtime,
    compiler: Compiler,
    version: c_int,
}

struct Hip {
    context: Context,
    info: DeviceInfo,
    dialect: Dialect,
}

pub(crate) fn probe() -> Probed {
    // PyTorch's own copy of HIP may have started the layer under it, which then fails in a forked child.
    let libraries = [places(RUNTIME, &VERSIONS), vec!["libhsa-runtime64.so.1".into()]].concat();
    trial::guarded("ROCm", &libraries, open_all)
}

fn open_all() -> Probed {
    let runtime = api::load(RUNTIME, &VERSIONS, Runtime::bind)?;
    let (mut count, mut version) = (0, 0);
    // SAFETY: the pointers are to locals.
    unsafe {
        runtime.started("hipGetDeviceCount", (runtime.hipGetDeviceCount)(&mut count))?;
        runtime.started("hipRuntimeGetVersion", (runtime.hipRuntimeGetVersion)(&mut version))?;
    }
    let compiler = Compiler::load(version).map_err(|why| Unavailable::Refused(why.reason().into()))?;
    OWNER.claim();
    let rocm = ROCM.get_or_init(|| Rocm { runtime, compiler, version });
    cuda_like::drivers((0..count).map(|ordinal| Hip::open(Context { rocm, ordinal })))
}

/// The device that owns an address.
pub(crate) fn ordinal_of(address: u64) -> Result<usize> {
    OWNER.refuse_after_fork()?;
    let ordinal = ROCM.get().and_then(|rocm| rocm.runtime.ordinal_of(address));
    ordinal.ok_or_else(|| Error::Value(format!("{address:#x} is not the address of ROCm's memory")))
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
        Ok(Self { context, info, dialect })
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
        OWNER.refuse_after_fork()?;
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

impl Card for Hip {
    type Api = Runtime;

    fn enter(&self) -> Result<impl Deref<Target = Runtime>> {
        self.context.enter()
    }

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn ready(&self) -> Result<()> {
        OWNER.refuse_after_fork()
    }

    fn for_tiles(&self, machine: Machine) -> Machine {
        Machine { registers: Some(Machine::AMD_REGISTERS), units: self.dialect.matrix_units(), ..machine }
    }

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        Ok(Box::new(program::load(self, source, variant)?))
    }
}
