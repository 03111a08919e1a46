//! Barriers, reconvergence and progress.

use wave_emu::Options;

use crate::{each, row, run, try_run};

#[test]
fn threads_that_have_ended_count_as_arrived() {
    let out = run(
        ".shared s, u32[64] | mov_imm r2, 39 | icmp_gt p1, r0, r2 | if p1 | halt | endif
         store s, r0, r0 | barrier | isub r3, r2, r0 | load r4, s, r3 | store out, r0, r4",
        row(1, 64),
    );
    assert_eq!(out, each(64, |i| 39u32.saturating_sub(i)));
}

#[test]
fn threads_at_different_barriers_meet_and_then_reconverge() {
    let out = run(
        ".shared s, u32[32] | and r2, r0, r1 | icmp_eq p1, r2, r1 | xor r3, r0, r1
         if p1 | store s, r0, r0 | barrier | load r4, s, r3
         else | store s, r0, r0 | barrier | load r4, s, r3 | endif
         wave_reduce_add r5, r1 | iadd r4, r4, r5 | store out, r0, r4",
        row(1, 32),
    );
    assert_eq!(out, each(32, |i| (i ^ 1) + 32));
}

#[test]
fn a_barrier_in_loops_of_different_lengths_does_not_hang() {
    let body = "loop | icmp_ge p1, r2, r0 | break p1 | barrier | iadd r2, r2, r1 | endloop | store out, r0, r2";
    assert_eq!(run(body, row(1, 70)), each(70, |i| i));
}

#[test]
fn lanes_that_leave_a_loop_at_different_times_go_on_together() {
    let out = run(
        "loop | iadd r2, r2, r1 | icmp_gt p1, r2, r0 | break p1 | and r3, r2, r1 | icmp_eq p2, r3, r1 | continue p2
         wave_reduce_add r4, r1 | endloop | wave_reduce_add r5, r1 | imul r5, r5, r5 | iadd r4, r4, r5 | store out, r0, r4",
        row(1, 32),
    );
    // A thread's last sum is taken on the last even turn that it makes, with every thread from that number up.
    assert_eq!(out, each(32, |i| 1024 + if i < 2 { 0 } else { 32 - (i & !1) }));
}

#[test]
fn running_off_the_end_of_a_subroutine_halts() {
    let body =
        "and r2, r0, r1 | icmp_eq p1, r2, r1 | @p1 call tail | store out, r0, r1 | halt | tail: | store out, r0, r0";
    assert_eq!(run(body, row(1, 8)), [1, 1, 1, 3, 1, 5, 1, 7]);
}

#[test]
fn each_wave_may_wait_for_the_one_above_it() {
    // Lane 0 of each wave waits for the count of waves that have finished to reach its turn.
    let body = "mov_sr r2, sr_lane_id | icmp_ne p1, r2, r9 | @p1 halt
        mov_sr r3, sr_num_waves | mov_sr r4, sr_wave_id | isub r3, r3, r4 | isub r3, r3, r1
        loop | array_atomic_add r5, out, r1, r9, device | icmp_eq p1, r5, r3 | break p1 | endloop
        store out, r0, r3 | array_atomic_add r5, out, r1, r1, device";
    let out = run(body, row(1, 128));
    assert_eq!([out[1], out[0], out[32], out[64], out[96]], [4, 3, 2, 1, 0]);
}

#[test]
fn a_wave_may_wait_for_one_in_the_other_arm() {
    let body = "mov_sr r2, sr_wave_id | icmp_eq p1, r2, r9
        if p1 | loop | load r3, out, r9 | icmp_ne p2, r3, r9 | break p2 | endloop
        else | array_atomic_exchange r3, out, r9, r1, device | endif | wave_reduce_add r4, r1 | barrier | store out, r0, r4";
    assert_eq!(run(body, row(1, 64)), [32; 64]);
}

#[test]
fn a_wave_that_diverges_while_it_waits_still_gives_way() {
    let body = "mov_sr r2, sr_wave_id | icmp_eq p1, r2, r9 | icmp_eq p3, r0, r9
        if p1 | loop | if p3 | array_atomic_add r3, out, r9, r9, device | else | nop | endif
        icmp_ne p2, r3, r9 | wave_any p2, p2 | break p2 | endloop | endif | array_atomic_add r3, out, r9, r1, device";
    let (out, result) = try_run(body, row(1, 64), Options { instruction_limit: Some(100_000), ..Options::default() });
    assert_eq!((out[0], result.err()), (64, None));
}

#[test]
fn a_workgroup_may_wait_for_an_earlier_one_on_any_number_of_threads() {
    let body = "loop | array_atomic_add r5, out, r9, r9, device | icmp_eq p1, r5, r0 | break p1 | endloop
        array_atomic_add r5, out, r9, r1, device";
    for threads in [1, 3] {
        let (out, result) = try_run(body, row(2000, 1), Options { threads, ..Options::default() });
        assert_eq!((out[0], result.is_ok()), (2000, true));
    }
}
