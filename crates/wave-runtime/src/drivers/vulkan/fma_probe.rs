//! Whether the driver's `fma` rounds once. Without `VK_KHR_shader_fma`, only running a kernel can tell.

use std::ffi::{CStr, c_void};

use ash::vk;
use wave_ir::abi::Variant;
use wave_isa::launch::{Argument, Arguments, Geometry, View};
use wave_isa::scalar::encode_float;
use wave_isa::{
    Array, Binary, Convention, DType, Instruction, Kernel, Module, Op, Param, ParamKind, Storage, Version, limits,
};
use wave_spirv::{Fusion, Target};
use zerocopy::IntoBytes;

use super::Gpu;
use super::program::{Pipeline, translate};
use crate::driver::{Call, Program, Queue};
use crate::{Error, Result, lock};

pub(super) const SHADER_FMA: &CStr = c"VK_KHR_shader_fma";

/// `VkPhysicalDeviceShaderFmaFeaturesKHR`, which is newer than `ash`.
#[repr(C)]
pub(super) struct FmaFeatures {
    kind: vk::StructureType,
    next: *mut c_void,
    float16: vk::Bool32,
    pub float32: vk::Bool32,
    pub float64: vk::Bool32,
}

impl Default for FmaFeatures {
    fn default() -> Self {
        let kind = vk::StructureType::from_raw(1_000_579_000);
        Self { kind, next: std::ptr::null_mut(), float16: vk::FALSE, float32: vk::FALSE, float64: vk::FALSE }
    }
}

// SAFETY: it has the layout of the specification's structure, which extends this one.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for FmaFeatures {}

pub(super) fn measured_target(gpu: &'static Gpu) -> Result<Target> {
    let mut target = gpu.adapter.target;
    for (fma, dtype) in target.fma.iter_mut().zip([DType::F32, DType::F64]) {
        if *fma == Fusion::Observed && !fuses(gpu, dtype)? {
            *fma = Fusion::Missing;
        }
    }
    Ok(target)
}

/// Whether (1 + ε)(1 − ε) − 1 is −ε², and not 0.
fn fuses(gpu: &'static Gpu, dtype: DType) -> Result<bool> {
    let (fma, epsilon) = if dtype == DType::F32 { (Op::Fma, f32::EPSILON.into()) } else { (Op::Dma, f64::EPSILON) };
    let binary = probe(fma, dtype)?;
    let (kernel, target, geometry) = (&binary.kernels()[0], &gpu.adapter.target, Geometry::whole([1; 3], [1; 3]));
    let variant = Variant { workgroup: Some(geometry.workgroup), ..Variant::general(kernel) };
    let pipeline = Pipeline::new(gpu, target, kernel, &translate(kernel, target, &variant)?)?;

    let element = |value| encode_float(value, dtype).as_bytes()[..dtype.size()].to_vec();
    let mut values = [1.0 + epsilon, 1.0 - epsilon, -1.0].map(element).concat();
    let bytes = values.len() as u64;
    let address = gpu.allocate(bytes)?.ok_or_else(|| Error::Device(format!("{} has no memory", gpu.adapter.info)))?;
    let arguments = [Argument::Array(View { address, shape: [3; limits::RANK], strides: [1; limits::RANK] })];
    gpu.upload(address, &values)?;
    let call = Call { geometry: &geometry, arguments: Arguments::Named(&arguments), report: 0, tag: 0 };
    pipeline.launch(Queue::DEFAULT, &call)?;
    gpu.download(address, &mut values)?;
    lock(&gpu.heap).free(gpu.device, address, bytes);
    Ok(values.starts_with(&element(-epsilon * epsilon)))
}

/// `values[0] = fma(values[0], values[1], values[2])`.
fn probe(fma: Op, element: DType) -> Result<Binary> {
    let (values, [index, a, b, c]) = (0, [0, 2, 4, 6]);
    let kernel = Kernel {
        params: vec![Param { name: "values".into(), kind: ParamKind::Array(0) }],
        arrays: vec![Array { name: "values".into(), element, storage: Storage::Argument { rank: 1 } }],
        code: vec![
            Instruction::new(Op::MovImm, &[index, 2]),
            Instruction::new(Op::Load, &[c, values, index]),
            Instruction::new(Op::MovImm, &[index, 1]),
            Instruction::new(Op::Load, &[b, values, index]),
            Instruction::new(Op::MovImm, &[index, 0]),
            Instruction::new(Op::Load, &[a, values, index]),
            Instruction::new(fma, &[a, a, b, c]),
            Instruction::new(Op::Store, &[values, index, a]),
        ],
        ..Kernel::new("probe", Convention::Named)
    };
    Ok(Binary::from_module(&Module { version: Version::V2, kernels: vec![kernel] })?)
}
