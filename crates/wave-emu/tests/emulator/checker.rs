//! Each bug that the checker reports, beside the nearest correct kernel.

use wave_emu::{Error, Finding, Location, Options, WAVE_WIDTHS};
use wave_isa::launch::{Geometry, View};

use crate::{launch, program, row, try_run, view};

fn checked() -> Options<'static> {
    Options { check: true, ..Options::default() }
}

#[track_caller]
fn passes(body: &str, geometry: Geometry) {
    let (out, result) = try_run(body, geometry, checked());
    assert_eq!(result.err(), None);
    assert_eq!(out, crate::run(body, geometry));
}

#[track_caller]
fn reports(body: &str, geometry: Geometry, expected: &str) {
    let report = try_run(body, geometry, checked()).1.expect_err("the checker was silent");
    assert!(report.contains(expected), "{report}");
}

/// Each thread writes its own slot, and after `between` reads that of the thread whose id differs by `bit`.
fn exchange(bit: u32, between: &str) -> String {
    format!(
        ".shared s, u32[64] | mov_sr r2, sr_thread_id_x | mov_imm r3, {bit} | xor r3, r3, r2
         store s, r2, r0 | {between} | load r4, s, r3 | store out, r0, r4"
    )
}

#[test]
fn a_race_names_the_element_both_threads_and_both_lines() {
    assert_eq!(
        try_run(&exchange(1, "nop"), row(1, 64), checked()).1.unwrap_err(),
        "kernel 'k': data race on s[1]: a write by thread 1 (workgroup 0) at k.wave:9, \
         and a read by thread 0 (workgroup 0) at k.wave:11; no barrier lies between them"
    );
}

#[test]
fn barriers_order_a_workgroup_and_wave_barriers_their_lanes() {
    passes(&exchange(32, "barrier"), row(3, 64));
    passes(&exchange(1, "wave_barrier"), row(3, 64));
    reports(&exchange(32, "wave_barrier"), row(1, 64), "race");
    reports(&exchange(1, "icmp_ne p1, r2, r1 | @p1 wave_barrier"), row(1, 64), "race");
    reports(&exchange(1, "fence_acq_rel device"), row(1, 64), "race");
    // Lane 0 meets lane 1, which then meets lane 2.
    let relay = ".shared s, u32[1] | icmp_eq p1, r0, r9 | @p1 store s, r9, r1 | icmp_le p2, r0, r1 | @p2 wave_barrier
        @!p1 wave_barrier | @!p2 load r2, s, r9";
    passes(relay, row(1, 3));
}

#[test]
fn a_write_races_with_any_of_many_readers() {
    for writer in [0, 17, 63] {
        let body = |between| {
            format!("load r2, out, r9 | {between} | mov_imm r3, {writer} | icmp_eq p1, r0, r3 | @p1 store out, r9, r1")
        };
        reports(&body("nop"), row(1, 64), "a read by");
        passes(&body("barrier"), row(1, 64));
    }
}

#[test]
fn neighbouring_accesses_race_at_any_shift() {
    for shift in [1, 16, 500, 512, 1024] {
        let body = format!(
            "mov_imm r2, {shift} | isub r3, r0, r2 | icmp_ge p1, r0, r2 | @p1 load r4, out, r3 | store out, r0, r0"
        );
        reports(&body, row(8, 256), "race on out[0]");
    }
    passes("load r4, out, r0 | iadd r4, r4, r0 | store out, r0, r4 | store out, r0, r1", row(8, 250));
}

#[test]
fn barriers_do_not_order_workgroups() {
    // Workgroups take different numbers of barriers, which the report must see through to name the first thread.
    let body =
        "mov_sr r2, sr_workgroup_id_x | and r3, r2, r1 | icmp_eq p1, r3, r1 | @p1 barrier | store out, r0, r0 | barrier
        mov_imm r4, 75 | icmp_eq p1, r0, r4 | mov_imm r5, 43 | @p1 load r6, out, r5";
    reports(
        body,
        row(10, 8),
        "out[43]: a write by thread 43 (workgroup 5) at k.wave:9, and a read by thread 75 (workgroup 9)",
    );
}

#[test]
fn threads_may_store_the_same_value_but_not_different_ones() {
    passes("store out, r9, r1", row(3, 64));
    reports("store out, r9, r0", row(1, 2), "race");
    reports("store out, r9, r1 | icmp_eq p1, r0, r9 | @p1 store out, r9, r9", row(1, 64), "race");
    reports("load r2, out, r9 | iadd r2, r2, r1 | store out, r9, r2", row(1, 2), "race");
}

#[test]
fn atomics_race_with_plain_accesses_and_outside_their_scope() {
    let add = |scope| format!("array_atomic_add r2, out, r9, r1, {scope}");
    passes(&add("device"), row(3, 64));
    passes(&add("workgroup"), row(1, 64));
    reports(&add("workgroup"), row(2, 64), "race");
    reports(&format!("{} | load r3, out, r9", add("device")), row(1, 2), "an atomic by");
    reports(&format!("store out, r9, r9 | {}", add("device")), row(1, 2), "a write by");
    let swap_loop = "load r2, out, r9 | loop | iadd r3, r2, r1 | array_atomic_cas r4, out, r9, r2, r3, device
        icmp_eq p1, r4, r2 | break p1 | mov r2, r4 | endloop";
    passes(swap_loop, row(3, 40));
}

#[test]
fn a_fence_on_each_side_of_an_atomic_passes_data_between_workgroups() {
    // Each thread but the first fills its slot; the workgroup that counts itself last reads slot 1.
    let last_one_reads = |release: &str, late: &str, acquire: &str| {
        format!(
            ".shared ticket, u32[1] | icmp_ne p1, r0, r9 | @p1 store out, r0, r0 | {release} | {late} | mov_sr r2, sr_thread_id_x
             icmp_eq p2, r2, r9 | if p2 | array_atomic_add r3, out, r9, r1, device | store ticket, r9, r3 | {acquire} | endif
             barrier | load r3, ticket, r9 | mov_imm r4, 3 | icmp_eq p3, r3, r4 | @p3 load r5, out, r1"
        )
    };
    let (release, acquire) = ("fence_release device", "fence_acquire device");
    passes(&last_one_reads(release, "barrier", acquire), row(4, 64));
    passes(&last_one_reads("barrier", release, acquire), row(4, 64));
    for (release, late, acquire) in [
        ("nop", "barrier", acquire),
        (release, "barrier", "nop"),
        (release, "nop", acquire),
        ("fence_release workgroup", "barrier", acquire),
        (release, "barrier | @p1 store out, r0, r1", acquire),
    ] {
        reports(&last_one_reads(release, late, acquire), row(4, 64), "race on out[1]");
    }
}

#[test]
fn a_lock_protects_its_data_if_it_has_fences() {
    let locked = |fence: &str| {
        format!(
            "loop | array_atomic_cas r2, out, r9, r9, r1, device | icmp_eq p1, r2, r9 | if p1 | {fence}
             load r3, out, r1 | iadd r3, r3, r1 | store out, r1, r3 | {fence}
             array_atomic_exchange r2, out, r9, r9, device | endif | break p1 | endloop"
        )
    };
    passes(&locked("fence_acq_rel device"), row(3, 40));
    reports(&locked("nop"), row(1, 40), "race on out[1]");
}

#[test]
fn overlapping_arguments_are_one_memory() {
    let program = program(".param a, u8[:] | .param b, u32[:] | global_id r0, 0 | load r1, a, r0 | store b, r0, r0");
    let mut words = [0u32; 16];
    let bytes = View { shape: [64; 8], ..view(&mut words) };
    let error = launch(&program, row(1, 8), &[bytes, view(&mut words)], checked()).unwrap_err();
    assert!(error.describe(program.kernel()).contains("race on b[0]: a read by thread 1"));
    launch(&program, row(1, 8), &[bytes, view(&mut words[2..])], checked()).unwrap();
}

#[test]
fn a_race_in_a_strided_array_gives_its_indices() {
    let program = program(".param a, u32[:, :] | global_id r0, 0 | mov_imm r1, -6 | store a, r1, r0");
    let mut words = [0u32; 12];
    let mut flipped = View { address: view(&mut words).address + 32, ..View::default() };
    flipped.shape[..2].copy_from_slice(&[4, 3]);
    flipped.strides[..2].copy_from_slice(&[1, -4]);
    let Err(Error::Finding(finding)) = launch(&program, row(1, 2), &[flipped], checked()) else { panic!() };
    assert!(matches!(*finding, Finding::Race { location: Location::Element { index, .. }, .. } if index == [2, 2]));
}

#[test]
fn shared_and_private_memory_start_unwritten_in_each_workgroup() {
    let first_only = "icmp_eq p1, r0, r9 | @p1 store s, r9, r1 | barrier | load r2, s, r9";
    passes(&format!(".shared s, u32[1] | {first_only}"), row(1, 4));
    reports(&format!(".shared s, u32[1] | {first_only}"), row(2, 4), "nothing has written s[0], in thread 4 ");
    reports(&format!(".private s, u32[1] | {first_only}"), row(1, 4), "nothing has written s[0], in thread 1 ");
    reports(".shared s, u32[1] | array_atomic_add r2, s, r9, r1, device", row(1, 4), "uninitialised");
}

#[test]
fn a_barrier_is_divergent_unless_the_others_only_end() {
    let odd = "and r2, r0, r1 | icmp_eq p1, r2, r1";
    let check = |body: &str, expected| match expected {
        None => passes(&format!("{odd} | {body}"), row(2, 64)),
        Some(expected) => reports(&format!("{odd} | {body}"), row(2, 64), expected),
    };
    check("if p1 | store out, r0, r1 | halt | endif | barrier | store out, r0, r0", None);
    check("if p1 | barrier | store out, r0, r0 | else | store out, r0, r1 | endif", None);
    check("loop | barrier | break p1 | pnot p1, p1 | endloop", None);
    check("if p1 | barrier | endif | store out, r0, r0", Some("at k.wave:10 has gone past it"));
    check("@p1 barrier | store out, r0, r0", Some("has gone past it"));
    check(
        "if p1 | barrier | else | barrier | endif",
        Some("k.wave:8 waits at a barrier, while thread 0 (workgroup 0) at k.wave:10 waits at another"),
    );
    check("loop | if p1 | barrier | endif | break p1 | pnot p1, p1 | endloop", Some("in another iteration"));
}

#[test]
fn a_shuffle_from_an_inactive_lane_is_reported_where_its_value_is_used() {
    let reduce = "mov r3, r0 | mov_imm r4, 2 | loop | wave_shuffle_down r5, r3, r4 | iadd r3, r3, r5 | shr r4, r4, r1
        icmp_eq p2, r4, r9 | break p2 | endloop";
    let four_lanes = format!("mov_imm r2, 4 | icmp_lt p1, r0, r2 | if p1 | {reduce} | icmp_eq p3, r0, r9");
    passes(&format!("{four_lanes} | @p3 store out, r0, r3 | endif"), row(1, 32));
    passes(&format!("{four_lanes} | select r3, p3, r3, r1 | store out, r0, r3 | endif"), row(1, 32));
    reports(
        &format!("{four_lanes} | store out, r0, r3 | endif"),
        row(1, 32),
        "thread 2 (workgroup 0) at k.wave:11 reads thread 4 ",
    );
    for wave_width in WAVE_WIDTHS {
        let whole = format!("{reduce} | store out, r0, r3");
        assert_eq!(try_run(&whole, row(2, 43), Options { wave_width, ..checked() }).1.err(), None);
    }
}

#[test]
fn zero_divisors_and_misaligned_addresses_are_reported() {
    reports("umod r2, r1, r0", row(1, 8), "integer division by zero, in thread 0 (workgroup 0) at k.wave:5");
    passes("icmp_ne p1, r0, r9 | @p1 idiv r2, r1, r0 | fdiv r2, r1, r0", row(1, 8));
    let program = program("device_load_u64 r2, r0");
    let error = program.run_flat(&row(1, 1), &mut [0; 16], &[4], checked()).unwrap_err();
    assert!(error.describe(program.kernel()).contains("misaligned access: device address 0x4 is not a multiple of 8"));
}
