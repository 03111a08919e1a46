//! The Metal Shading Language, for Apple GPUs.
//!
//! Buffer 0 is an argument buffer, whose pointers are the `gpuAddress` of buffers that the encoder has made resident.
//! Metal does not say which threads share a SIMD-group, so a kernel with wave operations numbers its threads by lane.

use wave_isa::Capabilities;

use crate::dialect::{Parts, Syntax};

pub(crate) static SYNTAX: Syntax = Syntax {
    name: "Metal",
    prelude: include_str!("prelude/metal.h"),
    matrix_prelude: include_str!("prelude/metal_matrix.h"),
    capabilities: Capabilities::WAVE_32,
    // What `setBytes` takes.
    argument_bytes: 4096,
    positions: ["thread_id", "workgroup_id", "workgroup_size", "grid_size"],
    device: "device ",
    shared: "threadgroup ",
    fenced_device: "coherent(device) device ",
    table: "constant ",
    has_shared_float_add: false,
    has_opaque: false,
    kernel,
};

fn kernel(Parts { entry, arguments, threads, shared_words, wave_width, body, .. }: &Parts) -> String {
    let shared =
        if *shared_words > 0 { format!("    threadgroup u64 shared[{shared_words}];\n") } else { String::new() };
    let [place, position] = match wave_width {
        None => ["uint3 thread_id [[thread_position_in_threadgroup]]", ""],
        Some(_) => [
            "uint simdgroup_index [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]",
            "    const uint3 thread_id = wave::in_workgroup(simdgroup_index * WAVE_WIDTH + lane, workgroup_size);\n",
        ],
    };
    format!(
        "[[max_total_threads_per_threadgroup({threads})]] kernel void {entry}(
        constant {arguments}& arguments [[buffer(0)]],
        {place},
        uint3 workgroup_id [[threadgroup_position_in_grid]],
        uint3 workgroup_size [[threads_per_threadgroup]],
        uint3 grid_size [[threadgroups_per_grid]]) {{
{shared}{position}{body}}}
"
    )
}
