//! Which kernels are coarsened and how, and which checks leave their loops. `tests/backends` runs the results.

use wave_ir::abi::{Alignment, Variant};
use wave_ir::lower::{AtomicSupport, Eagerness, Target, choose_coarsening, lower, specialise};
use wave_ir::passes::{hoist_checks, isolate_guarded_loads, optimise};
use wave_ir::{Block, Function, Operation, lift};
use wave_isa::launch::{Argument, Arguments, Geometry, View};
use wave_isa::{Array, AtomicOp, ValidKernel};

use crate::kernel;
use crate::optimiser::count;

struct Vectors(bool);

impl Target for Vectors {
    fn wave_width(&self) -> u32 {
        32
    }

    fn needs_members(&self) -> bool {
        false
    }

    fn has_vectors(&self, _: &Array) -> bool {
        self.0
    }

    fn atomic(&self, _: &Array, _: AtomicOp) -> AtomicSupport {
        AtomicSupport::Native
    }
}

/// A kernel in which `r0` is the thread, `r1` is 1 and `r10` is the extent of `a`.
fn with_arrays(element: &str, body: &str) -> std::sync::Arc<ValidKernel> {
    kernel(&format!(
        ".param a, {element}[:] | .param out, {element}[:] | global_id r0, 0 | mov r1, 1 | array_dim r10, a, 0 | {body}"
    ))
}

/// The variant for arrays of this length that start this many bytes past a boundary.
fn variant(kernel: &ValidKernel, length: i64, skew: u64) -> Variant {
    let arguments = [1 << 32, 2 << 32].map(|address: u64| {
        let mut view = View { address: address + skew, ..View::default() };
        (view.shape[0], view.strides[0]) = (length, 1);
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
        variant(&with_arrays(element, COPY), 1 << 20, skew).coarsening.map(|plan| (plan.factor, plan.interleaved))
    };
    let aligned = ["u8", "f16", "f32", "f64"].map(|element| plan(element, 0));
    assert_eq!(aligned, [16, 8, 4, 2].map(|factor| Some((factor, false))));
    assert_eq!(plan("f32", 8), Some((4, true)));
}

#[test]
fn vectors_remain_only_for_a_target_that_has_them() {
    let kernel = with_arrays("f32", COPY);
    let accesses = |has_vectors| {
        let function = lower(&kernel, &Vectors(has_vectors), &variant(&kernel, 1 << 20, 0)).unwrap();
        let vectors = |operation| {
            matches!(operation, Operation::LoadVector { count: 4, .. } | Operation::StoreVector { count: 4, .. })
        };
        (count(&function, vectors), count(&function, |operation| matches!(operation, Operation::Load(_))))
    };
    assert_eq!([accesses(true), accesses(false)], [(2, 1), (0, 5)]);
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
        assert_eq!(variant(&with_arrays("i32", &body), 1 << 20, 0).coarsening, None, "{why}");
    }
}

#[test]
fn a_vast_chain_of_positions_is_not_probed_however_eagerly() {
    let plan = |links| {
        let chain = "imul r2, r2, r2 | xor r2, r2, r0 | ".repeat(links);
        let kernel = with_arrays("i32", &format!("mov r2, r0 | {chain} store out, r0, r2"));
        let variant = variant(&kernel, 1 << 20, 0);
        choose_coarsening(&kernel, &variant, Alignment::default(), Eagerness::Always)
    };
    assert!(plan(10).is_some());
    assert_eq!(plan(10_000), None);
}

fn specialised(body: &str, length: i64) -> Function {
    let kernel = with_arrays("i32", body);
    let variant = Variant { coarsening: None, ..variant(&kernel, length, 0) };
    optimise(&specialise(&lift(&kernel).unwrap(), &Vectors(true), &variant), 2)
}

/// The checks directly inside each block that the function's body holds.
fn inner_checks(function: &Function) -> Vec<usize> {
    let inner = function[Block::ENTRY].insts.iter().flat_map(|inst| inst.operation.blocks());
    inner.map(|block| function[block].insts.iter().filter(|inst| inst.operation.can_fault()).count()).collect()
}

#[test]
fn a_clamped_index_needs_no_check_unless_the_array_may_be_empty() {
    let body = format!("load r0, out, r0 | mov r2, 0 | imax r0, r0, r2 | isub r2, r10, r1 | imin r0, r0, r2 | {COPY}");
    assert_eq!([1, 0].map(|length| count(&specialised(&body, length), Operation::can_fault)), [0, 1]);
}

#[test]
fn the_checks_of_a_loop_with_any_step_are_left_to_its_remainder() {
    let body = format!(
        "load r3, a, r1 | load r4, out, r1 | loop | icmp_ge p0, r0, r3 | break p0 | check_i32 r4, r10, a, 0 | {COPY} | iadd r0, r0, r4 | endloop"
    );
    assert_eq!(inner_checks(&hoist_checks(&specialised(&body, 8))), [0, 2]);
}

#[test]
fn a_conditional_load_is_checked_ahead_of_its_branch() {
    let body = "load r2, a, r1 | icmp_lt p0, r0, r2 | if p0 | check_i32 r0, r10, a, 0 | load r2, a, r0 | endif | store out, r0, r2";
    let checks = |length| {
        let function = isolate_guarded_loads(&specialised(body, length));
        (count(&function, Operation::can_fault), inner_checks(&function).into_iter().sum::<usize>())
    };
    assert_eq!([checks(8), checks(0)], [(1, 0), (1, 1)]);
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
        let function = lower(&kernel, &Vectors(true), &variant(&kernel, 1 << 20, 0)).unwrap();
        assert!(count(&function, |operation| operation.written_array().is_some()) > 0);
    }
}
