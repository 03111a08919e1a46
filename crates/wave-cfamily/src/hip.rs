//! HIP, for AMD GPUs.

use wave_ir::abi::Units;
use wave_isa::Capabilities;

use crate::dialect::{Parts, Syntax};

pub(crate) static SYNTAX: Syntax = Syntax {
    name: "HIP",
    prelude: include_str!("prelude/hip.h"),
    matrix_prelude: include_str!("prelude/hip_matrix.h"),
    capabilities: Capabilities::all(),
    argument_bytes: 4096,
    positions: ["threadIdx", "blockIdx", "blockDim", "gridDim"],
    device: "",
    shared: "",
    fenced_device: "",
    table: "static __device__ const ",
    has_shared_float_add: true,
    has_opaque: false,
    kernel,
};

/// GCN and CDNA have waves of 64, and HIP runs RDNA with waves of 32.
pub(crate) fn wave_width(architecture: &str) -> Option<u32> {
    let number = architecture.split(':').next()?.strip_prefix("gfx")?;
    let is_number = number.chars().all(|c| c.is_ascii_hexdigit());
    match number.as_bytes() {
        [b'9', _, _] if is_number => Some(64),
        [b'1', _, _, _] if is_number => Some(32),
        _ => None,
    }
}

/// CDNA 1 lacks the `bf16` instruction, gfx117x has only RDNA 4's, and gfx125x has others again.
pub(crate) fn matrix_units(architecture: &str) -> Option<Units> {
    match architecture.split(':').next()? {
        "gfx90a" | "gfx940" | "gfx941" | "gfx942" | "gfx950" => Some(Units::Cdna),
        name => match name.get(..6)? {
            "gfx110" | "gfx115" => Some(Units::Rdna3),
            "gfx117" | "gfx120" => Some(Units::Rdna4),
            _ => None,
        },
    }
}

fn kernel(Parts { entry, arguments, threads, shared_words, body, .. }: &Parts) -> String {
    let shared = if *shared_words > 0 {
        format!("    __shared__ u64 shared[{shared_words}] __attribute__((aligned(16)));\n")
    } else {
        String::new()
    };
    format!(
        "extern \"C\" __global__ void __launch_bounds__({threads}) {entry}(const {arguments} arguments) {{\n\
         {shared}{body}}}\n"
    )
}
