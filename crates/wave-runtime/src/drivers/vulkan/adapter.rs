//! A physical device: whether it can run WAVE, what it promises, and the logical device that has all of that.

use std::ffi::CStr;

use ash::vk;
use wave_ir::abi::MatrixShape;
use wave_isa::{Capabilities, limits};
use wave_spirv::{FloatModes, Fusion, Target};

use super::fma_probe::{FmaFeatures, SHADER_FMA};
use super::instance::Called;
use super::{heap, matrices, timeline};
use crate::{Backend, DeviceInfo, Error, Limits, Result, Vendor, ensure, environment};

/// More push constants than this cost more than they save.
const MOST_PUSH_BYTES: u32 = 256;

/// What `WAVE_VULKAN_DISABLE` may list. Each has a slower fallback.
#[derive(Clone, Copy, Default)]
pub(super) struct Disabled {
    fma: bool,
    f16: bool,
    f64: bool,
    float_atomics: bool,
    matrices: bool,
    reconvergence: bool,
}

impl Disabled {
    pub fn from_environment() -> Result<Self> {
        let parse = |text: &str| {
            let mut disabled = Self::default();
            for name in text.split(',') {
                *match name.trim() {
                    "fma" => &mut disabled.fma,
                    "f16" => &mut disabled.f16,
                    "f64" => &mut disabled.f64,
                    "float_atomics" => &mut disabled.float_atomics,
                    "matrices" => &mut disabled.matrices,
                    "reconvergence" => &mut disabled.reconvergence,
                    _ => return None,
                } = true;
            }
            Some(disabled)
        };
        let expected = "a list of fma, f16, f64, float_atomics, matrices and reconvergence, with commas between";
        Ok(environment::read("WAVE_VULKAN_DISABLE", expected, parse)?.unwrap_or_default())
    }
}

#[derive(Default)]
struct Features {
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    fma: FmaFeatures,
    float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
}

const FLOAT_ATOMICS: &CStr = ash::ext::shader_atomic_float::NAME;
const RECONVERGENCE: &CStr = ash::khr::shader_maximal_reconvergence::NAME;

impl Features {
    /// Those that every device must have.
    fn required(&mut self) -> [(&'static str, &mut vk::Bool32); 9] {
        [
            ("shaderInt64", &mut self.core.shader_int64),
            ("shaderInt16", &mut self.core.shader_int16),
            ("shaderInt8", &mut self.v12.shader_int8),
            ("storageBuffer16BitAccess", &mut self.v11.storage_buffer16_bit_access),
            ("storageBuffer8BitAccess", &mut self.v12.storage_buffer8_bit_access),
            ("bufferDeviceAddress", &mut self.v12.buffer_device_address),
            ("timelineSemaphore", &mut self.v12.timeline_semaphore),
            ("vulkanMemoryModel", &mut self.v12.vulkan_memory_model),
            ("computeFullSubgroups", &mut self.v13.compute_full_subgroups),
        ]
    }

    fn chain(&mut self, extensions: &[&CStr]) -> vk::PhysicalDeviceFeatures2<'_> {
        let chain = vk::PhysicalDeviceFeatures2::default().features(self.core);
        let mut chain = chain.push_next(&mut self.v11).push_next(&mut self.v12).push_next(&mut self.v13);
        if extensions.contains(&SHADER_FMA) {
            chain = chain.push_next(&mut self.fma);
        }
        if extensions.contains(&FLOAT_ATOMICS) {
            chain = chain.push_next(&mut self.float_atomics);
        }
        if extensions.contains(&RECONVERGENCE) { chain.push_next(&mut self.reconvergence) } else { chain }
    }
}

#[derive(Clone)]
pub(super) struct Adapter {
    instance: &'static ash::Instance,
    handle: vk::PhysicalDevice,
    pub kind: vk::PhysicalDeviceType,
    pub info: DeviceInfo,
    /// An `fma` that it calls observed is a hope until it has been probed.
    pub target: Target,
    pub limits: vk::PhysicalDeviceLimits,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub largest_buffer: u64,
    pub family: u32,
    pub timestamp_bits: u32,
    /// Whether a pipeline must ask for the wave width. If not, it is the one that the device gives unasked.
    pub chooses_width: bool,
    /// The wave width of tile kernels. Intel's lanes share their thread's registers, so there it is the narrowest.
    pub tile_width: u32,
    pub matrices: Vec<MatrixShape>,
    extensions: Vec<&'static CStr>,
}

impl Adapter {
    pub fn examine(instance: &'static ash::Instance, handle: vk::PhysicalDevice, disabled: Disabled) -> Result<Self> {
        let mut properties = vk::PhysicalDeviceProperties2::default();
        // SAFETY: the instance gave the handle.
        unsafe { instance.get_physical_device_properties2(handle, &mut properties) };
        let core = properties.properties;
        let name = core.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned();
        ensure!(core.api_version >= vk::API_VERSION_1_3, Device, "the driver of the {name} is older than Vulkan 1.3");

        let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Properties::default();
        let mut features = Features::default();
        // SAFETY: the instance gave the handle, and each chain holds only structures that the device knows.
        let (extensions, compute_units, memory, families) = unsafe {
            let chain = &mut properties.push_next(&mut v11).push_next(&mut v12).push_next(&mut v13);
            instance.get_physical_device_properties2(handle, chain);
            let offered = instance
                .enumerate_device_extension_properties(handle)
                .called("vkEnumerateDeviceExtensionProperties")?;
            let offers = |name: &CStr| offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
            let extensions: Vec<_> =
                [SHADER_FMA, FLOAT_ATOMICS, RECONVERGENCE].into_iter().filter(|name| offers(name)).collect();
            let mut chain = features.chain(&extensions);
            instance.get_physical_device_features2(handle, &mut chain);
            features.core = chain.features;
            let families = instance.get_physical_device_queue_family_properties(handle);
            (
                extensions,
                compute_units(instance, handle, offers),
                instance.get_physical_device_memory_properties(handle),
                families,
            )
        };

        let lacks = |what: &str| Error::Device(format!("the {name} lacks {what}"));
        if let Some((feature, _)) = features.required().into_iter().find(|(_, has)| **has == vk::FALSE) {
            return Err(lacks(feature));
        }
        use vk::SubgroupFeatureFlags as Subgroup;
        let needed = Subgroup::BASIC | Subgroup::BALLOT | Subgroup::SHUFFLE | Subgroup::ARITHMETIC;
        if !v11.subgroup_supported_operations.contains(needed) {
            return Err(lacks("subgroup ballots, shuffles or arithmetic"));
        }
        let float_modes = float_modes(&v12);
        if !float_modes[1].special_values {
            return Err(lacks("shaderSignedZeroInfNanPreserveFloat32"));
        }
        let family = timeline::choose_family(&families, core.vendor_id).ok_or_else(|| lacks("a compute queue"))?;
        let chooses_width = v13.min_subgroup_size < v13.max_subgroup_size
            && features.v13.subgroup_size_control == vk::TRUE
            && v13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        let wave_width =
            if chooses_width { 32.min(v13.max_subgroup_size).max(v13.min_subgroup_size) } else { v11.subgroup_size };
        ensure!(
            (8..=64).contains(&wave_width),
            Device,
            "the {name} has subgroups of {wave_width}, and WAVE needs 8 to 64"
        );

        let vendor = match core.vendor_id {
            0x10DE => Vendor::Nvidia,
            0x1002 => Vendor::Amd,
            0x8086 => Vendor::Intel,
            0x106B => Vendor::Apple,
            _ => Vendor::Unknown,
        };
        let mut capabilities = Capabilities::empty();
        let has_f64 = features.core.shader_float64 == vk::TRUE && float_modes[2].special_values && !disabled.f64;
        capabilities.set(Capabilities::F64, has_f64);
        let atomics = features.v12.shader_buffer_int64_atomics & features.v12.shader_shared_int64_atomics;
        capabilities.set(Capabilities::ATOMICS_64, atomics == vk::TRUE);
        capabilities.set(Capabilities::WAVE_32, wave_width >= 32);
        // Vulkan promises none; NVIDIA's hardware does.
        capabilities.set(Capabilities::FORWARD_PROGRESS, vendor == Vendor::Nvidia);

        let (limits, adds) = (core.limits, features.float_atomics);
        let every_mode = FloatModes { special_values: true, subnormals: true, nearest_even: true };
        let fusion = |has_type: bool, promised| match promised {
            _ if disabled.fma || !has_type => Fusion::Missing,
            vk::TRUE => Fusion::Promised,
            _ => Fusion::Observed,
        };
        let target = Target {
            wave_width,
            push_bytes: limits.max_push_constants_size.min(MOST_PUSH_BYTES),
            shared_bytes: limits.max_compute_shared_memory_size.into(),
            float_modes,
            has_f64,
            fma: [fusion(true, features.fma.float32), fusion(has_f64, features.fma.float64)],
            converts_f16: features.v12.shader_float16 == vk::TRUE && float_modes[0] == every_mode && !disabled.f16,
            adds_floats: [adds.shader_buffer_float32_atomic_add, adds.shader_buffer_float64_atomic_add]
                .map(|has| has == vk::TRUE && !disabled.float_atomics),
            reconverges: features.reconvergence.shader_maximal_reconvergence == vk::TRUE && !disabled.reconvergence,
            loads_when_idle: v12.driver_id == vk::DriverId::MESA_LLVMPIPE,
            nesting: (v12.driver_id == vk::DriverId::MESA_LLVMPIPE).then_some(72),
            misfuses_integers: v12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY,
            tables_in_memory: true,
        };
        let threads = (limits.max_compute_work_group_invocations.min(limits.max_compute_work_group_size[0])
            / wave_width)
            .min(if chooses_width { v13.max_compute_workgroup_subgroups } else { u32::MAX })
            .min(limits::WORKGROUP_THREADS / wave_width)
            * wave_width;
        // A CPU's matrices are far slower than its plain arithmetic, so only tests want them.
        let has_matrices = features.v12.shader_float16 == vk::TRUE
            && !disabled.matrices
            && (core.device_type != vk::PhysicalDeviceType::CPU || environment::flag("WAVE_VULKAN_CPU_MATRICES")?);
        let info = DeviceInfo {
            backend: Backend::Vulkan,
            index: 0,
            vendor,
            name,
            architecture: format!("wave{wave_width}"),
            wave_width,
            compute_units,
            memory_bytes: heap::capacity(core.device_type, &memory),
            limits: Limits {
                workgroup_threads: threads,
                workgroup: [threads; 3],
                grid: [i32::MAX as u32; 3],
                shared_bytes: target.shared_bytes,
            },
            capabilities,
            flushes_subnormals: !float_modes[1].subnormals || has_f64 && !float_modes[2].subnormals,
            check: false,
        };
        Ok(Self {
            instance,
            handle,
            kind: core.device_type,
            info,
            target,
            limits,
            memory,
            largest_buffer: v11.max_memory_allocation_size.min(v13.max_buffer_size),
            family: family as u32,
            timestamp_bits: families[family].timestamp_valid_bits,
            chooses_width,
            tile_width: if chooses_width && vendor == Vendor::Intel {
                v13.min_subgroup_size.max(8)
            } else {
                wave_width
            },
            matrices: if has_matrices { matrices::offered(instance, handle) } else { Vec::new() },
            extensions,
        })
    }

    /// A logical device with one queue, and only the features that we use: others, such as robustness, cost speed.
    pub fn connect(&self) -> Result<ash::Device> {
        let (mut features, target) = (Features::default(), &self.target);
        features.required().into_iter().for_each(|(_, feature)| *feature = vk::TRUE);
        let has = |capability| vk::Bool32::from(self.info.capabilities.contains(capability));
        features.core.shader_float64 = has(Capabilities::F64);
        features.v12.shader_buffer_int64_atomics = has(Capabilities::ATOMICS_64);
        features.v12.shader_shared_int64_atomics = has(Capabilities::ATOMICS_64);
        features.v12.shader_float16 = (target.converts_f16 || !self.matrices.is_empty()).into();
        [features.fma.float32, features.fma.float64] = target.fma.map(|fma| (fma == Fusion::Promised).into());
        features.v13.subgroup_size_control = self.chooses_width.into();
        features.float_atomics.shader_buffer_float32_atomic_add = target.adds_floats[0].into();
        features.float_atomics.shader_buffer_float64_atomic_add = target.adds_floats[1].into();
        features.reconvergence.shader_maximal_reconvergence = target.reconverges.into();
        let mut matrices = matrices::Features::for_shapes(&self.matrices);
        let extensions: Vec<_> = self.extensions.iter().chain(&matrices.extensions).map(|name| name.as_ptr()).collect();
        let mut features = matrices.add_to(features.chain(&self.extensions));
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(self.family).queue_priorities(&[1.0])];
        let request = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        // SAFETY: the device has each of these features and extensions, and the request points only to locals.
        unsafe { self.instance.create_device(self.handle, &request.push_next(&mut features), None) }
            .called("vkCreateDevice")
    }
}

/// Only some vendors' extensions tell. A grid sized by this must not be empty, so it is 1 for the rest.
fn compute_units(instance: &ash::Instance, handle: vk::PhysicalDevice, offers: impl Fn(&CStr) -> bool) -> u32 {
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
    let mut chain = vk::PhysicalDeviceProperties2::default();
    if offers(ash::nv::shader_sm_builtins::NAME) {
        chain = chain.push_next(&mut nvidia);
    }
    if offers(ash::amd::shader_core_properties2::NAME) {
        chain = chain.push_next(&mut amd);
    }
    // SAFETY: the instance gave the handle, and the chain holds only structures that the device knows.
    unsafe { instance.get_physical_device_properties2(handle, &mut chain) };
    nvidia.shader_sm_count.max(amd.active_compute_unit_count).max(1)
}

/// The modes for 16, 32 and 64 bits, less those that a device cannot set for one width alone.
fn float_modes(device: &vk::PhysicalDeviceVulkan12Properties) -> [FloatModes; 3] {
    let settable = |independence, widths: [vk::Bool32; 3]| {
        let [half, single, double] = widths.map(|has| has == vk::TRUE);
        match independence {
            vk::ShaderFloatControlsIndependence::ALL => [half, single, double],
            vk::ShaderFloatControlsIndependence::TYPE_32_ONLY => [half && double, single, half && double],
            _ => [half && single && double; 3],
        }
    };
    let special_values = [
        device.shader_signed_zero_inf_nan_preserve_float16,
        device.shader_signed_zero_inf_nan_preserve_float32,
        device.shader_signed_zero_inf_nan_preserve_float64,
    ];
    let subnormals = settable(
        device.denorm_behavior_independence,
        [
            device.shader_denorm_preserve_float16,
            device.shader_denorm_preserve_float32,
            device.shader_denorm_preserve_float64,
        ],
    );
    let nearest_even = settable(
        device.rounding_mode_independence,
        [
            device.shader_rounding_mode_rte_float16,
            device.shader_rounding_mode_rte_float32,
            device.shader_rounding_mode_rte_float64,
        ],
    );
    [0, 1, 2].map(|at| FloatModes {
        special_values: special_values[at] == vk::TRUE,
        subnormals: subnormals[at],
        nearest_even: nearest_even[at],
    })
}
