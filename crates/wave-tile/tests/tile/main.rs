//! What the planner chooses, and what its tests share.

mod split;
mod stand_in;

use std::sync::Arc;

use wave_ir::abi::Units;
use wave_isa::ValidKernel;
use wave_isa::launch::{Argument, View};
use wave_tile::Machine;

const H100: Machine = Machine {
    wave_width: 32,
    threads: 1024,
    shared_bytes: 227 << 10,
    compute_units: 132,
    workgroups: i32::MAX as u32,
    registers: None,
    units: Some(Units::Hopper),
    is_cpu: false,
    has_few_vectors: false,
};

/// c = 2 (7 + a × b), with the size of an axis defined after the loop.
const PRODUCT: &str = ".kernel product
.param a, i32[:, :]
.param b, i32[:, :]
.param c, i32[:, :]
.tiles
.axis M, %m, prefer 4
.axis N, %n, prefer 8
.axis K, %late, prefer 4
    %m: i32 = tile_dim a, 0
    %k: i32 = tile_dim a, 1
    %n: i32 = tile_dim b, 1
    %bm: i32 = tile_extent M
    %bn: i32 = tile_extent N
    %bk: i32 = tile_extent K
    %m1: i32 = isub %m, 1
    %m2: i32 = iadd %m1, %bm
    %rows: i32 = idiv %m2, %bm
    %n1: i32 = isub %n, 1
    %n2: i32 = iadd %n1, %bn
    %columns: i32 = idiv %n2, %bn
    %row: i32 = tile_group %rows
    %column: i32 = tile_group %columns
    %m0: i32 = imul %row, %bm
    %n0: i32 = imul %column, %bn
    %first: i32[M, N] = tile_constant 7
    %total: i32[M, N] = tile_for 0, %k, %bk, %first (%k0: i32, %sum: i32[M, N]) {
        %x: i32[M, K] = tile_load a[M(%m0), K(%k0)]
        %y: i32[N, K] = tile_load b[K(%k0), N(%n0)]
        %next: i32[M, N] = tile_mma %x, %y, %sum
        yield %next
    }
    %late: i32 = tile_dim b, 0
    %twice: i32[M, N] = iadd %total, %total
    tile_store c[M(%m0), N(%n0)], %twice
.end";

fn kernel(source: &str) -> Arc<ValidKernel> {
    wave_asm::assemble_binary(source, "test.wave").unwrap_or_else(|error| panic!("{error}")).kernels()[0].clone()
}

fn array(address: u64, shape: &[i64]) -> Argument {
    let mut view = View { address, ..View::default() };
    for (axis, &length) in shape.iter().enumerate() {
        (view.shape[axis], view.strides[axis]) = (length, shape[axis + 1..].iter().product());
    }
    Argument::Array(view)
}

fn product_of_halves() -> String {
    let halves =
        PRODUCT.replace("i32[:, :]", "f16[:, :]").replace("c, f16", "c, f32").replace("i32[M, N]", "f32[M, N]");
    let halves = halves.replace("i32[M, K]", "f16[M, K]").replace("i32[N, K]", "f16[N, K]");
    halves.replace("iadd %total", "fadd %total").replace("prefer 4", "auto").replace("prefer 8", "auto")
}
