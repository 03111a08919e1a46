//! A device's cooperative matrices: those that it offers, and those that a probe shows tile kernels can use.

use std::cmp::Reverse;
use std::ffi::{CStr, c_void};

use ash::vk;
use wave_ir::abi::{Layout, MatrixShape, MatrixUnit, Units};
use wave_isa::launch::{Argument, Arguments, Geometry, View};
use wave_isa::{Binary, DType, Module, Version, limits};
use wave_spirv::{MatrixProbe, Target};
use zerocopy::IntoBytes;

use super::program::Pipeline;
use super::{Gpu, instance};
use crate::driver::{Call, Program, Queue};
use crate::launch::log_tiles;
use crate::{Error, Result, lock};

const MATRICES: &CStr = ash::khr::cooperative_matrix::NAME;
/// This extension is newer than `ash`. Its structure and its component type have the same number.
const BFLOAT16: &CStr = c"VK_KHR_shader_bfloat16";
const BFLOAT16_NUMBER: i32 = 1_000_141_000;

/// `VkPhysicalDeviceShaderBfloat16FeaturesKHR`.
#[repr(C)]
struct Bfloat16Features {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    scalars: vk::Bool32,
    dot_products: vk::Bool32,
    matrices: vk::Bool32,
}

// SAFETY: it starts as every structure of a chain does, and the extension adds it to this one.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Bfloat16Features {}

/// What a device must enable for its matrices.
pub(super) struct Features {
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    bfloat16: Bfloat16Features,
    pub extensions: Vec<&'static CStr>,
}

impl Features {
    fn new(extensions: Vec<&'static CStr>, wanted: bool) -> Self {
        let (s_type, on) = (vk::StructureType::from_raw(BFLOAT16_NUMBER), wanted.into());
        Self {
            matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(wanted),
            bfloat16: Bfloat16Features {
                s_type,
                p_next: std::ptr::null_mut(),
                scalars: on,
                dot_products: vk::FALSE,
                matrices: on,
            },
            extensions,
        }
    }

    pub fn for_shapes(shapes: &[MatrixShape]) -> Self {
        let has_bfloat16 = shapes.iter().any(|shape| shape.operand == DType::BF16);
        let extensions = [(!shapes.is_empty()).then_some(MATRICES), has_bfloat16.then_some(BFLOAT16)];
        Self::new(extensions.into_iter().flatten().collect(), true)
    }

    pub fn add_to<'a>(&'a mut self, mut chain: vk::PhysicalDeviceFeatures2<'a>) -> vk::PhysicalDeviceFeatures2<'a> {
        if self.extensions.contains(&MATRICES) {
            chain = chain.push_next(&mut self.matrices);
        }
        if self.extensions.contains(&BFLOAT16) { chain.push_next(&mut self.bfloat16) } else { chain }
    }
}

/// The products of 16-bit floats into `f32`, and of `i8` into `i32`, that a subgroup of a compute shader has, the largest first.
pub(super) fn offered(instance: &ash::Instance, handle: vk::PhysicalDevice) -> Vec<MatrixShape> {
    // SAFETY: the instance gave the handle.
    let extensions = unsafe { instance.enumerate_device_extension_properties(handle) }.unwrap_or_default();
    let offers = |name: &&CStr| extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
    let (true, Ok(entry)) = (offers(&MATRICES), instance::load()) else { return Vec::new() };
    let mut features = Features::new([MATRICES, BFLOAT16].into_iter().filter(offers).collect(), false);
    let mut stages = vk::PhysicalDeviceCooperativeMatrixPropertiesKHR::default();
    let functions = ash::khr::cooperative_matrix::Instance::new(&entry, instance);
    // SAFETY: the instance gave the handle, and the device has the extensions of these structures and this function.
    let listed = unsafe {
        instance.get_physical_device_features2(handle, &mut features.add_to(Default::default()));
        instance.get_physical_device_properties2(
            handle,
            &mut vk::PhysicalDeviceProperties2::default().push_next(&mut stages),
        );
        functions.get_physical_device_cooperative_matrix_properties(handle).unwrap_or_default()
    };
    let is_usable = features.matrices.cooperative_matrix == vk::TRUE
        && stages.cooperative_matrix_supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
    let has_bfloat16 = features.bfloat16.scalars & features.bfloat16.matrices == vk::TRUE;
    let shape = |each: vk::CooperativeMatrixPropertiesKHR| {
        let operand = match each.a_type {
            vk::ComponentTypeKHR::FLOAT16 => DType::F16,
            other if other.as_raw() == BFLOAT16_NUMBER && has_bfloat16 => DType::BF16,
            vk::ComponentTypeKHR::SINT8 => DType::I8,
            _ => return None,
        };
        let (accumulator, of_sums) = match operand {
            DType::I8 => (DType::I32, vk::ComponentTypeKHR::SINT32),
            _ => (DType::F32, vk::ComponentTypeKHR::FLOAT32),
        };
        let sizes = [each.m_size, each.n_size, each.k_size];
        let suits = is_usable
            && each.scope == vk::ScopeKHR::SUBGROUP
            && each.b_type == each.a_type
            && [each.c_type, each.result_type] == [of_sums; 2]
            && each.saturating_accumulation == vk::FALSE
            && sizes.iter().all(|size| size.is_power_of_two());
        suits.then(|| MatrixShape { operand, accumulator, bits: sizes.map(|size| size.ilog2() as u8) })
    };
    let mut shapes: Vec<MatrixShape> = listed.into_iter().filter_map(shape).collect();
    shapes.sort_by_key(|shape| Reverse(shape.bits.iter().sum::<u8>()));
    shapes
}

/// For each type of operand, the first shape that passes its probe. Those with one type of sums have the same sizes.
pub(super) fn measured(gpu: &'static Gpu, target: &Target) -> Result<Option<Units>> {
    let mut units: Vec<MatrixUnit> = Vec::new();
    for &shape in &gpu.adapter.matrices {
        let mut alike = units.iter().map(|unit| unit.shape).filter(|other| other.accumulator == shape.accumulator);
        let is_wanted = alike.all(|other| other.operand != shape.operand && other.bits == shape.bits);
        let Some(probe) = MatrixProbe::new(shape, target).filter(|_| is_wanted) else { continue };
        let outcome = measure(gpu, target, &probe);
        let ([m, n, k], operand) = (shape.bits.map(|bits| 1 << bits), shape.operand);
        log_tiles(|| match &outcome {
            Ok(unit) => {
                format!("{m}x{n}x{k} matrices of {operand}: sums {:?}, operands {:?}", unit.sums, unit.operands)
            }
            Err(cause) => format!("{m}x{n}x{k} matrices of {operand} are not used: {cause}"),
        })?;
        units.extend(outcome);
    }
    Ok((!units.is_empty()).then(|| Units::Cooperative(units.leak())))
}

fn measure(gpu: &'static Gpu, target: &Target, probe: &MatrixProbe) -> Result<MatrixUnit> {
    let binary = Binary::from_module(&Module { version: Version::V2, kernels: vec![MatrixProbe::kernel()] })?;
    let (kernel, geometry) = (&binary.kernels()[0], Geometry::whole([1; 3], [target.wave_width, 1, 1]));
    let pipeline = Pipeline::new(gpu, target, kernel, &probe.program(&Layout::of(kernel)).map_err(Error::Device)?)?;
    let run = |words: &mut [u32]| {
        let (bytes, shape) = (size_of_val(words) as u64, [words.len() as i64; limits::RANK]);
        let address = gpu.allocate(bytes)?.ok_or_else(|| Error::Device("its memory is full".into()))?;
        let arguments = [Argument::Array(View { address, shape, strides: [1; limits::RANK] })];
        gpu.upload(address, words.as_bytes())?;
        let call = Call { geometry: &geometry, arguments: Arguments::Named(&arguments), report: 0, tag: 0 };
        pipeline.launch(Queue::DEFAULT, &call)?;
        gpu.download(address, words.as_mut_bytes())?;
        lock(&gpu.heap).free(gpu.device, address, bytes);
        Ok(())
    };
    probe.measure(|words| run(words).map_err(|error: Error| error.to_string())).map_err(Error::Device)
}
