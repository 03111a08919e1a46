//! Wave operations under divergence, at every width, with a partial last wave.

use wave_emu::{Options, WAVE_WIDTHS};

use crate::{each, row, try_run};

const THREADS: u32 = 107;

fn takes_part(thread: u32) -> bool {
    thread < THREADS && !thread.is_multiple_of(3)
}

/// Runs `body` in the threads that take part, and compares `r4` with a function of thread and wave.
fn expect(body: &str, value: impl Fn(u32, &[u32], u32) -> u32) {
    for wave_width in WAVE_WIDTHS {
        let source = format!(
            "mov_imm r2, 3 | umod r3, r0, r2 | icmp_ne p1, r3, r9 | if p1 | {body} | store out, r0, r4 | endif"
        );
        let (out, result) = try_run(&source, row(1, THREADS), Options { wave_width, ..Options::default() });
        result.unwrap();
        let expected = each(THREADS, |thread| {
            let first = thread - thread % wave_width;
            let wave: Vec<_> = (first..first + wave_width).filter(|&other| takes_part(other)).collect();
            if takes_part(thread) { value(thread, &wave, wave_width) } else { 0 }
        });
        assert_eq!(out, expected, "{body} at width {wave_width}");
    }
}

#[test]
fn shuffles_give_zero_for_inactive_and_absent_lanes() {
    let from = |source: u32, wave: &[u32]| if wave.contains(&source) { source } else { 0 };
    expect("mov r4, r0 | wave_shuffle_down r4, r4, r1", |thread, wave, _| from(thread + 1, wave));
    expect("wave_shuffle_up r4, r0, r2", |thread, wave, _| from(thread.wrapping_sub(3), wave));
    expect("wave_shuffle_xor r4, r0, r3", |thread, wave, _| from(thread ^ (thread % 3), wave));
    expect("wave_shuffle r4, r0, r3", |thread, wave, width| from(thread / width * width + thread % 3, wave));
    expect("wave_broadcast r4, r0, r3", |thread, wave, width| from(thread / width * width + wave[0] % 3, wave));
    expect("not r5, r9 | wave_shuffle_down r4, r0, r5", |_, _, _| 0);
}

#[test]
fn votes_and_integer_reductions_see_only_active_lanes() {
    expect("wave_reduce_add r4, r0", |_, wave, _| wave.iter().sum());
    expect("ineg r5, r0 | wave_min r4, r5, i32", |_, wave, _| wave[wave.len() - 1].wrapping_neg());
    expect("wave_prefix_sum r4, r0", |thread, wave, _| wave.iter().filter(|&&other| other < thread).sum());
    expect("wave_ballot64 r3, p1", |_, wave, width| {
        (wave.iter().map(|other| 1u64 << (other % width)).sum::<u64>() >> 32) as u32
    });
    expect(
        "icmp_eq p2, r0, r1 | wave_any p2, p2 | select r4, p2, r1, r2",
        |_, wave, _| if wave[0] == 1 { 1 } else { 3 },
    );
    expect(
        "icmp_gt p2, r0, r1 | wave_all p2, p2 | select r4, p2, r1, r2",
        |_, wave, _| if wave[0] == 1 { 3 } else { 1 },
    );
}

/// The total of an aligned block of threads, by halves.
fn total(first: u32, count: u32) -> Option<f32> {
    if count == 1 {
        return takes_part(first).then(|| 1.0 / first as f32);
    }
    match (total(first, count / 2), total(first + count / 2, count / 2)) {
        (Some(low), Some(high)) => Some(low + high),
        (low, high) => low.or(high),
    }
}

#[test]
fn float_sums_follow_the_fixed_tree() {
    let values = "cvt_f32_u32 r5, r0 | frcp r5, r5";
    expect(&format!("{values} | wave_sum r4, r5, f32"), |thread, _, width| {
        total(thread / width * width, width).unwrap().to_bits()
    });
    expect(&format!("{values} | wave_scan r4, r5, f32"), |thread, _, width| {
        let halves = (0..width.ilog2()).map(|level| 1 << level).filter(|half| thread & half != 0);
        let lower = halves.filter_map(|half| total(thread & !(2 * half - 1), half));
        lower.fold(0.0, |prefix, lower| lower + prefix).to_bits()
    });
}
