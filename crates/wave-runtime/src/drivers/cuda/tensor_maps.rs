//! Tensor maps, which describe arrays to Hopper's TMA. Each launch encodes them anew.

use std::ffi::c_int;

use wave_isa::launch::{Argument, Arguments};
use wave_isa::{ParamKind, ValidKernel, limits};
use wave_tile::TensorMap;

use super::api::{Api, Descriptor};
use crate::drivers::cuda_like::Calls;
use crate::{Error, Result};

/// `CU_TENSOR_MAP_L2_PROMOTION_L2_128B`.
const PROMOTION: c_int = 2;

/// A box of one parameter.
pub struct Tensor {
    param: usize,
    element_bytes: u32,
    axes: Vec<(u8, u32)>,
}

impl Tensor {
    pub fn new(kernel: &ValidKernel, map: &TensorMap) -> Option<Self> {
        let param = kernel.params.iter().position(|param| param.kind == ParamKind::Array(map.array))?;
        let element_bytes = kernel.arrays[usize::from(map.array)].element.size() as u32;
        Some(Self { param, element_bytes, axes: map.axes.clone() })
    }

    pub fn describe(&self, api: &Api, arguments: &Arguments) -> Result<Descriptor> {
        let argument = if let Arguments::Named(arguments) = arguments { arguments.get(self.param) } else { None };
        let (Some(encode), Some(Argument::Array(view))) = (api.cuTensorMapEncodeTiled, argument) else {
            return Err(Error::Device("TMA needs CUDA 12".into()));
        };
        let (mut lengths, mut strides, mut boxed) = ([0; limits::RANK], [0; limits::RANK], [0; limits::RANK]);
        for (at, &(axis, length)) in self.axes.iter().enumerate() {
            (lengths[at], boxed[at]) = (view.shape[usize::from(axis)] as u64, length);
            // The stride of an axis with one element is never used, but must still be aligned.
            let bytes = view.strides[usize::from(axis)] as u64 * u64::from(self.element_bytes);
            strides[at] = if lengths[at] > 1 { bytes } else { 16 };
        }
        // The unsigned types of 1, 2 and 4 bytes are 0, 1 and 2; swizzles of 32, 64 and 128 bytes are 1, 2 and 3.
        let (ty, swizzle) = (self.element_bytes.ilog2() as c_int, (boxed[0] * self.element_bytes).ilog2() as c_int - 4);
        let (mut descriptor, rank, steps) = (Descriptor([0; 16]), self.axes.len() as u32, [1; limits::RANK]);
        let (lengths, strides, boxed) = (lengths.as_ptr(), strides[1..].as_ptr(), boxed.as_ptr());
        // SAFETY: each array has an entry for every axis, and the address is only recorded.
        let status = unsafe {
            encode(
                &mut descriptor,
                ty,
                rank,
                view.address,
                lengths,
                strides,
                boxed,
                steps.as_ptr(),
                0,
                swizzle,
                PROMOTION,
                0,
            )
        };
        api.check("cuTensorMapEncodeTiled", status).map(|()| descriptor)
    }
}
