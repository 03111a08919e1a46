//! What the optimiser removes, moves and leaves.

use wave_ir::passes::optimise;
use wave_ir::{Block, Function, Operation, lift};
use wave_isa::{Op, Type};

use crate::kernel;

fn optimised(body: &str) -> Function {
    let declarations = ".param a, f32[:] | .param n, i32 | .shared tile, f32[64] | .spill_slots 2";
    let start = "array_dim r10, a, 0 | param r11, n, i32 | mov r12, 1 | mov r0, 0";
    optimise(&lift(&kernel(&format!("{declarations} | {start} | {body}"))).unwrap(), 2)
}

pub fn count(function: &Function, wanted: impl Fn(Operation) -> bool) -> usize {
    let mut count = 0;
    function
        .walk(Block::ENTRY, &mut |_, data| count += data.insts.iter().filter(|inst| wanted(inst.operation)).count());
    count
}

/// A loop that counts `r0` up to a register, by a step.
fn counting(limit: &str, step: u32, body: &str) -> Function {
    optimised(&format!(
        "loop | icmp_lt p0, r0, {limit} | break !p0 | {body} | mov r3, {step} | iadd r0, r0, r3 | endloop"
    ))
}

#[test]
fn a_check_goes_only_when_the_loop_proves_it() {
    let checks =
        |limit, step| count(&counting(limit, step, "check_i32 r0, r10, a, 0 | store a, r0, r0"), Operation::can_fault);
    assert_eq!(checks("r10", 1), 0);
    assert_eq!(checks("r11", 1), 1, "the limit is not the extent");
    assert_eq!(checks("r10", 2), 1, "the counter can wrap");
}

#[test]
fn a_repeated_check_goes_unless_the_first_was_conditional() {
    let check = "check_i32 r11, r10, a, 0";
    assert_eq!(count(&optimised(&format!("{check} | {check}")), Operation::can_fault), 1);
    assert_eq!(count(&optimised(&format!("icmp_lt p1, r10, r12 | @p1 {check} | {check}")), Operation::can_fault), 2);
}

#[test]
fn a_short_loop_is_unrolled() {
    let function = optimised(
        "mov r0, 16 | loop | icmp_lt p0, r0, r12 | break p0 | store tile, r0, r0 | sar r0, r0, r12 | endloop",
    );
    assert_eq!(count(&function, |operation| matches!(operation, Operation::Loop(_))), 0);
    assert_eq!(count(&function, |operation| matches!(operation, Operation::Store(_))), 5);
}

#[test]
fn invariants_leave_a_loop_but_a_division_stays() {
    let function = counting("r11", 1, "imul r1, r10, r11 | idiv r1, r1, r10 | store a, r0, r1");
    let is_outside = |op| function[Block::ENTRY].insts.iter().any(|inst| inst.operation == Operation::Pure(op));
    assert!(is_outside(Op::Imul) && !is_outside(Op::Idiv));
}

#[test]
fn a_load_is_reused_until_memory_may_change() {
    let loads = |between| {
        let function =
            optimised(&format!("load r1, a, r11 | {between} | load r2, a, r11 | fadd r1, r1, r2 | store a, r0, r1"));
        count(&function, |operation| matches!(operation, Operation::Load(_)))
    };
    assert_eq!([loads("nop"), loads("store a, r12, r12"), loads("barrier")], [1, 2, 2]);
}

#[test]
fn a_double_keeps_its_type_through_spills_and_loops() {
    let body = "spill_load r4, 0 | spill_load r5, 1 | cvt_f64_i32 r6, r0 | dadd r4, r4, r6 | spill_store 0, r4 | spill_store 1, r5";
    let function = counting("r11", 1, &format!("{body} | cvt_f32_f64 r4, r4 | store a, r0, r4"));
    assert_eq!(count(&function, |operation| matches!(operation, Operation::Pack | Operation::Bitcast)), 0);
    let mut carried = Vec::new();
    function.walk(Block::ENTRY, &mut |_, data| carried.extend(data.params.iter().map(|&param| function.ty(param))));
    assert_eq!(carried, [Type::I32, Type::F64]);
}
