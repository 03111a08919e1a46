//! Loads, stores and their bounds.

use wave_emu::{Error, Options};
use wave_isa::Space;
use wave_isa::launch::{Cause, View};

use crate::{each, launch, program, row, run, try_run, view};

#[test]
fn a_failed_check_ends_its_thread_and_the_first_fault_is_kept() {
    let body = "mov_imm r2, 70 | check_i32 r0, r2, out, 0 | barrier | store out, r0, r1";
    for threads in [1, 2] {
        let (out, result) = try_run(body, row(400, 32), Options { threads, ..Options::default() });
        assert_eq!(out, each(12800, |i| (i < 70).into()));
        assert_eq!(
            result.unwrap_err(),
            "kernel 'k': Index { array: 0, axis: 0, index: 70, extent: 70 }, in thread 70 (workgroup 2) at k.wave:6"
        );
    }
}

#[test]
fn an_unchecked_access_never_leaves_its_array() {
    // A known line of offsets, then the same offsets as a plain vector.
    for hide in ["nop", "xor r0, r0, r9"] {
        for (shift, offset) in [(1, 64), (-1, -1), (i32::MIN, i32::MIN)] {
            for access in ["store a, r0, r0", "load r2, a, r0", "array_atomic_add r2, a, r0, r0, device"] {
                let body = format!(
                    ".param a, u32[:] | global_id r0, 0 | mov_imm r1, {shift} | iadd r0, r0, r1 | {hide} | {access}"
                );
                let mut memory = [0u32; 66];
                let error = launch(&program(&body), row(1, 64), &[view(&mut memory[1..65])], Options::default());
                assert!(matches!(error, Err(Error::OutOfBounds { offset: at, .. }) if at == offset.into()), "{body}");
                assert_eq!([memory[0], memory[65]], [0, 0]);
            }
        }
    }
    let (_, result) = try_run(".private own, u32[4] | store own, r0, r0", row(1, 32), Options::default());
    assert_eq!(
        result.unwrap_err(),
        "kernel 'k': offset 4 is outside array 'own', in thread 4 (workgroup 0) at k.wave:6"
    );
}

#[test]
fn a_reversed_view_has_negative_offsets() {
    let program =
        program(".param a, u32[:] | global_id r0, 0 | array_stride r1, a, 0 | imul r1, r1, r0 | store a, r1, r0");
    let mut memory = [0u32; 40];
    let mut reversed = View { address: view(&mut memory).address + 39 * 4, ..view(&mut memory) };
    reversed.strides[0] = -1;
    launch(&program, row(1, 40), &[reversed], Options::default()).unwrap();
    assert_eq!(memory[..], each(40, |i| 39 - i));
}

#[test]
fn narrow_elements_are_extended_and_wide_ones_keep_both_halves() {
    for hide in ["nop", "xor r0, r0, r9"] {
        let program = program(&format!(
            ".param a, i8[:] | .param wide, i64[:] | .param flags, bool[:] | global_id r0, 0 | {hide}
             load r1, a, r0 | cvt_i64_i32 r2, r1 | store wide, r0, r2 | load r4, wide, r0 | store flags, r0, r5"
        ));
        let mut a: Vec<i8> = (-20..20).collect();
        let (mut wide, mut flags) = ([0i64; 40], [9u8; 40]);
        launch(&program, row(1, 40), &[view(&mut a), view(&mut wide), view(&mut flags)], Options::default()).unwrap();
        assert!(wide.into_iter().eq(-20..20));
        // A store of a bool keeps the register's low byte, as any other does.
        assert!(flags.into_iter().eq((-20..20).map(|value| if value < 0 { 0xFF } else { 0 })));
    }
}

#[test]
fn each_thread_has_its_own_private_array() {
    let body = ".private own, u32[2] | store own, r9, r0 | not r2, r0 | store own, r1, r2
        and r3, r0, r1 | load r4, own, r3 | load r5, own, r9 | xor r4, r4, r5 | store out, r0, r4";
    assert_eq!(run(body, row(2, 50)), each(100, |i| (i & 1).wrapping_neg()));
}

#[test]
fn the_highest_lane_wins_a_store() {
    assert_eq!(run("store out, r9, r0", row(1, 100))[0], 99);
}

#[test]
fn flat_accesses_may_be_unaligned_but_must_fit() {
    let mut memory = [0; 8];
    let mut attempt = |body: &str, address| match program(body).run_flat(
        &row(1, 1),
        &mut memory[1..],
        &[address, 0x0403_0201],
        Options::default(),
    ) {
        Err(Error::Fault(fault)) => Some(fault.cause),
        other => other.map(|_| None).unwrap(),
    };
    let refused = |address| Some(Cause::Address { space: Space::Device, address });
    assert_eq!(attempt("device_store_u32 r0, r1", 3), None);
    assert_eq!(attempt("device_store_u32 r0, r1", 4), refused(4));
    assert_eq!(attempt("device_load_u128 r4, r0", 0), refused(0));
    assert_eq!(attempt("device_load_u16 r4, r0", u32::MAX), refused(u32::MAX.into()));
    assert_eq!(attempt("atomic_add r0, r1, device", 1), refused(1));
    assert_eq!(memory, [0, 0, 0, 0, 1, 2, 3, 4]);
}

#[test]
fn local_memory_is_zero_in_each_workgroup_and_its_size_can_be_chosen() {
    let program = program("local_atomic_add r2, r0, r1 | atomic_add r3, r2, device");
    let mut memory = [0; 4];
    let mut attempt = |local_bytes| {
        program.run_flat(&row(3, 2), &mut memory, &[20_000, 1], Options { local_bytes, ..Options::default() })
    };
    assert!(matches!(attempt(None), Err(Error::Fault(_))));
    attempt(Some(20_004)).unwrap();
    assert_eq!(u32::from_le_bytes(memory), 3);
}
