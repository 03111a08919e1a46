//! What the HIP, Metal and SYCL drivers share.

use wave_cfamily::{Dialect, Entry};
use wave_ir::abi::Variant;
use wave_isa::ValidKernel;
use wave_isa::launch::Geometry;

use super::common::cannot_load;
use crate::{Backend, DeviceInfo, Result, ensure};

/// The source of one kernel, and the name of its entry.
pub fn translate(
    dialect: Dialect,
    info: &DeviceInfo,
    kernel: &ValidKernel,
    variant: &Variant,
) -> Result<(String, String)> {
    let mut unit =
        wave_cfamily::translate(dialect, &[(kernel, *variant)]).map_err(|error| cannot_load(kernel, error.cause))?;
    let Entry { name, shared_bytes } = unit.entries.remove(0);
    ensure!(
        shared_bytes <= info.limits.shared_bytes,
        Device,
        "kernel '{}' needs {shared_bytes} bytes of shared memory, a word to keep its threads together included, and \
         {info} has {}",
        kernel.name,
        info.limits.shared_bytes
    );
    Ok((unit.text, name))
}

/// For hardware that counts the threads along an axis in 32 bits.
pub fn require_short_axes(backend: Backend, geometry: &Geometry) -> Result<()> {
    let threads = Geometry::whole(geometry.grid, geometry.workgroup).size.into_iter().max().unwrap_or(0);
    ensure!(
        threads >> 32 == 0,
        Value,
        "{backend} runs fewer than 2^32 threads along an axis, and the launch has {threads}"
    );
    Ok(())
}
