//! Where every translator starts. A thread-level kernel is lowered by `wave-ir`, and a tile kernel by `wave-tile`.

use wave_ir::TranslateError;
use wave_ir::abi::{Units, Variant};
use wave_ir::lower::{Target, make_exact};
use wave_isa::ValidKernel;
pub use wave_tile::{CUDA_PARAMETER_BYTES, Lowered, TensorMap};

/// Takes any kernel to the few operations that a translator prints. `units` serve a tile kernel whose variant has no
/// schedule. Call it under [`with_deep_stack`](wave_ir::with_deep_stack).
pub fn lower(
    kernel: &ValidKernel,
    target: &impl Target,
    units: Option<Units>,
    variant: &Variant,
) -> Result<Lowered, TranslateError> {
    let lowered = match kernel.tiles {
        Some(_) => wave_tile::lower(kernel, target, units, variant)?,
        None => {
            let function = wave_ir::lower::lower(kernel, target, variant)?;
            Lowered { function, tensor_maps: Vec::new(), occupancy: None }
        }
    };
    Ok(Lowered { function: make_exact(lowered.function, target), ..lowered })
}
