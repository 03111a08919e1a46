//! Which kernels are coarsened and how, and kernels that could make tuning take for ever.

use wave_ir::Block;
use wave_ir::abi::{Alignment, Variant};
use wave_ir::lower::{Eagerness, Presence, choose_coarsening, lower};
use wave_isa::ValidKernel;
use wave_isa::launch::{Argument, Arguments, Geometry, View};

use crate::kernel;
use crate::model::Model;

/// A kernel in which `r0` is the thread, `r1` is 1 and `r10` is the extent of `a`.
fn with_arrays(element: &str, body: &str) -> std::sync::Arc<ValidKernel> {
    kernel(&format!(
        ".param a, {element}[:] | .param out, {element}[:] | global_id r0, 0 | mov r1, 1 | array_dim r10, a, 0 | {body}"
    ))
}

/// The variant for arrays that start this many bytes past a boundary.
fn variant(kernel: &ValidKernel, skew: u64) -> Variant {
    let arguments = [1 << 32, 2 << 32].map(|address: u64| {
        let mut view = View { address: address + skew, ..View::default() };
        (view.shape[0], view.strides[0]) = (1 << 20, 1);
        Argument::Array(view)
    });
    let arguments = Arguments::Named(&arguments);
    let variant = Variant::for_launch(kernel, &Geometry::whole([4096, 1, 1], [256, 1, 1]), &arguments);
    let coarsening = choose_coarsening(kernel, &variant, Alignment::of(kernel, &arguments), Eagerness::Profitable);
    Variant { coarsening, ..variant }
}

const COPY: &str = "check_i32 r0, r10, a, 0 | load r2, a, r0 | store out, r0, r2";

#[test]
fn aligned_neighbours_share_sixteen_bytes_and_others_are_interleaved() {
    let plan = |element, skew| {
        variant(&with_arrays(element, COPY), skew).coarsening.map(|plan| (plan.factor, plan.interleaved))
    };
    let aligned = ["u8", "f16", "f32", "f64"].map(|element| plan(element, 0));
    assert_eq!(aligned, [16, 8, 4, 2].map(|factor| Some((factor, false))));
    assert_eq!(plan("f32", 8), Some((4, true)));
}

#[test]
fn threads_that_cannot_keep_step_or_would_not_gain_are_left_alone() {
    for (why, body) in [
        ("a barrier", format!("barrier | {COPY}")),
        ("the lane", "mov_sr r2, sr_lane_id | store out, r0, r2".to_owned()),
        (
            "an exit that depends on data",
            "load r2, a, r0 | icmp_lt p0, r2, r1 | @p0 halt | store out, r0, r2".to_owned(),
        ),
        ("a check of data after a store", "store out, r0, r1 | load r2, a, r0 | check_i32 r2, r10, a, 0".to_owned()),
        (
            "a loop",
            "load r2, a, r0 | loop | icmp_lt p0, r2, r1 | break p0 | sar r2, r2, r1 | endloop | store out, r0, r2"
                .to_owned(),
        ),
    ] {
        assert_eq!(variant(&with_arrays("i32", &body), 0).coarsening, None, "{why}");
    }
}

#[test]
fn a_vast_chain_of_positions_is_not_probed_however_eagerly() {
    let plan = |links| {
        let chain = "imul r2, r2, r2 | xor r2, r2, r0 | ".repeat(links);
        let kernel = with_arrays("i32", &format!("mov r2, r0 | {chain} store out, r0, r2"));
        let variant = variant(&kernel, 0);
        choose_coarsening(&kernel, &variant, Alignment::default(), Eagerness::Always)
    };
    assert!(plan(10).is_some());
    assert_eq!(plan(10_000), None);
}

#[test]
fn a_condition_with_exponentially_many_paths_is_translated() {
    let link = "icmp_lt p1, r0, r10 | iadd r10, r10, r1 | pand p1, p1, p0 | pand p0, p0, p1 |".repeat(50);
    let tangle = format!("icmp_lt p0, r0, r10 | {link}");
    for body in [
        format!("{tangle} @p0 store out, r0, r0"),
        format!("loop | array_dim r10, a, 0 | {tangle} break !p0 | {COPY} | iadd r0, r0, r1 | endloop"),
    ] {
        let kernel = with_arrays("i32", &body);
        let function = lower(&kernel, &Model::new(32, Presence::Any), &variant(&kernel, 0)).unwrap();
        assert!(function.blocks_holding(|inst| inst.operation.written_array().is_some())[Block::ENTRY.index()]);
    }
}
