//! Any GPU with a Vulkan 1.3 driver, through the system's loader. No SDK is needed.

mod adapter;
mod events;
mod fma_probe;
mod heap;
mod instance;
mod matrices;
mod process;
mod program;
mod timeline;
mod transfer;

use std::sync::{Mutex, OnceLock};

use ash::vk;
use wave_ir::abi::{Units, Variant};
use wave_spirv::Target;
use wave_tile::Machine;

use self::adapter::{Adapter, Disabled};
use self::events::Events;
use self::heap::Heap;
use self::instance::Called;
use self::timeline::Timeline;
use self::transfer::Staging;
use super::batching::Budget;
use super::common::is_forced;
use super::trial;
use crate::driver::{Driver, Program, Queue, Queues, Source};
use crate::registry::{Probed, Unavailable};
use crate::{Backend, DeviceInfo, Error, Result, Vendor, lock};

/// Kinds of device, best first.
const KINDS: [vk::PhysicalDeviceType; 5] = {
    use vk::PhysicalDeviceType as Kind;
    [Kind::DISCRETE_GPU, Kind::INTEGRATED_GPU, Kind::VIRTUAL_GPU, Kind::OTHER, Kind::CPU]
};

/// Lavapipe takes a tenth of a second to compile each matrix instruction, so its tiles are kept small.
const CPU_REGISTERS: u16 = 96;

pub(crate) fn probe() -> Probed {
    trial::guarded("the Vulkan loader or one of its drivers", &[instance::loader()], open_all)
}

fn open_all() -> Probed {
    let misused = |error: Error| Unavailable::Misused(error.to_string());
    let disabled = Disabled::from_environment().map_err(misused)?;
    let instance = instance::create()?;
    process::OWNER.claim();
    // SAFETY: the instance is live.
    let handles = unsafe { instance.enumerate_physical_devices() }.called("vkEnumeratePhysicalDevices");
    let takes_cpu = is_forced(Backend::Vulkan);
    let (mut usable, mut refusals, mut has_gpu) = (Vec::new(), Vec::new(), false);
    for handle in handles.map_err(|error| Unavailable::Absent(error.to_string()))? {
        let mut properties = vk::PhysicalDeviceProperties2::default();
        // SAFETY: the instance gave the handle.
        unsafe { instance.get_physical_device_properties2(handle, &mut properties) };
        has_gpu |= properties.properties.device_type != vk::PhysicalDeviceType::CPU;
        match Adapter::examine(instance, handle, disabled) {
            Ok(adapter) if adapter.kind == vk::PhysicalDeviceType::CPU && !takes_cpu => {
                refusals.push(format!("{} runs on the CPU, so only WAVE_BACKEND=vulkan selects it", adapter.info.name));
            }
            Ok(adapter) => usable.push(adapter),
            Err(error) => refusals.push(error.to_string()),
        }
    }
    if usable.is_empty() && !refusals.is_empty() {
        let kind = if has_gpu { Unavailable::Refused } else { Unavailable::Absent };
        return Err(kind(refusals.join("; ")));
    }
    usable.sort_by_key(|adapter| KINDS.iter().position(|&kind| kind == adapter.kind).unwrap_or(KINDS.len()));
    let driver = |(index, mut adapter): (usize, Adapter)| {
        adapter.info.index = index;
        Box::new(Vulkan { adapter, gpu: Lazy::default(), target: Lazy::default(), units: Lazy::default() })
            as Box<dyn Driver>
    };
    Ok(usable.into_iter().enumerate().map(driver).collect())
}

/// What is made at first use, or why it could not be.
struct Lazy<T>(OnceLock<Result<T, String>>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T: Copy> Lazy<T> {
    #[inline]
    fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.get_or_init(|| make().map_err(|error| error.to_string())).clone().map_err(Error::Device)
    }
}

struct Vulkan {
    adapter: Adapter,
    /// Listing devices should not cost a context on each.
    gpu: Lazy<&'static Gpu>,
    target: Lazy<Target>,
    units: Lazy<Option<Units>>,
}

/// A device in use. It lasts as long as the process.
struct Gpu {
    adapter: Adapter,
    device: &'static ash::Device,
    timeline: &'static Timeline,
    /// Every pipeline's: push constants, and nothing else.
    pipeline_layout: vk::PipelineLayout,
    heap: Mutex<Heap>,
    staging: Mutex<Staging>,
    events: Mutex<Events>,
}

impl Gpu {
    fn start(adapter: &Adapter) -> Result<&'static Self> {
        let device: &'static ash::Device = Box::leak(Box::new(adapter.connect()?));
        let ranges = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .size(adapter.target.push_bytes)];
        let request = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
        // SAFETY: the range is within the device's limit.
        let pipeline_layout =
            unsafe { device.create_pipeline_layout(&request, None) }.called("vkCreatePipelineLayout")?;
        let staging = Mutex::new(Staging::new(device, adapter)?);
        let timeline = Timeline::start(device, adapter.family, Budget::new(adapter.info.compute_units))?;
        process::stop_at_exit(timeline);
        let (adapter, heap, events) = (adapter.clone(), Mutex::default(), Mutex::default());
        Ok(Box::leak(Box::new(Self { adapter, device, timeline, pipeline_layout, heap, staging, events })))
    }

    fn allocate(&self, bytes: u64) -> Result<Option<u64>> {
        lock(&self.heap).allocate(self.device, &self.adapter, bytes)
    }
}

impl Vulkan {
    #[inline]
    fn gpu(&self) -> Result<&'static Gpu> {
        process::OWNER.refuse_after_fork()?;
        self.gpu.get(|| Gpu::start(&self.adapter))
    }

    fn target(&self) -> Result<Target> {
        let gpu = self.gpu()?;
        self.target.get(|| fma_probe::measured_target(gpu))
    }

    fn tile_target(&self) -> Result<Target> {
        Ok(Target { wave_width: self.adapter.tile_width, ..self.target()? })
    }
}

impl Driver for Vulkan {
    fn info(&self) -> DeviceInfo {
        self.adapter.info.clone()
    }

    fn ready(&self) -> Result<()> {
        process::OWNER.refuse_after_fork()
    }

    fn allocate(&self, bytes: u64) -> Result<Option<u64>> {
        self.gpu()?.allocate(bytes)
    }

    fn free(&self, address: u64, bytes: u64) {
        if let Ok(gpu) = self.gpu() {
            lock(&gpu.heap).free(gpu.device, address, bytes);
        }
    }

    fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        self.gpu()?.upload(to, from)
    }

    fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        self.gpu()?.download(from, to)
    }

    fn copy(&self, _: Queue, to: u64, from: u64, bytes: u64) -> Result<()> {
        self.gpu()?.copy(to, from, bytes)
    }

    fn fill(&self, _: Queue, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        self.gpu()?.fill(to, pattern, count)
    }

    fn coarsens(&self) -> bool {
        true
    }

    fn fixes_workgroup(&self) -> bool {
        true
    }

    fn for_tiles(&self, machine: Machine) -> Machine {
        let registers = match self.adapter.info.vendor {
            _ if self.adapter.kind == vk::PhysicalDeviceType::CPU && !self.adapter.matrices.is_empty() => CPU_REGISTERS,
            Vendor::Nvidia => Machine::NVIDIA_REGISTERS,
            Vendor::Amd => Machine::AMD_REGISTERS,
            Vendor::Apple => Machine::APPLE_REGISTERS,
            _ => Machine::INTEL_REGISTERS,
        };
        // A device that cannot start says so when the kernel is loaded.
        let units = self.units.get(|| matrices::measured(self.gpu()?, &self.tile_target()?)).unwrap_or(None);
        let wave_width = self.adapter.tile_width;
        let threads = machine.threads / machine.wave_width * wave_width;
        Machine { wave_width, threads, registers: Some(registers), units, ..machine }
    }

    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>> {
        let target = if source.kernel().tiles.is_some() { self.tile_target() } else { self.target() };
        Ok(Box::new(program::load(self.gpu()?, &target?, source, variant)?))
    }

    fn synchronize(&self) -> Result<()> {
        if self.gpu.0.get().is_some() { self.gpu()?.timeline.wait(None) } else { Ok(()) }
    }

    fn queues(&self) -> Option<&dyn Queues> {
        Some(self)
    }
}
