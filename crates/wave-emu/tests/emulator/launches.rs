//! Geometry, threads, limits and hooks.

use std::cell::Cell;

use wave_emu::{Error, Options, Traffic};
use wave_isa::launch::{Geometry, Thread};

use crate::{Random, each, launch, program, row, run, try_run, view};

#[test]
fn size_trims_only_a_kernel_that_does_not_cooperate() {
    let geometry = Geometry { size: [37, 1, 1], ..row(3, 32) };
    assert_eq!(run("store out, r0, r1", geometry), each(96, |i| (i < 37).into()));
    assert_eq!(run("barrier | store out, r0, r1", geometry), [1; 96]);
}

#[test]
fn ids_follow_all_three_axes() {
    let program = program(
        ".param out, u32[:] | global_id r0, 0 | global_id r1, 1 | global_id r2, 2 | mov_imm r3, 10
         imad r1, r2, r3, r1 | imad r0, r1, r3, r0 | array_atomic_add r4, out, r0, r3, device",
    );
    let mut out = [0u32; 1000];
    let geometry = Geometry { grid: [2, 3, 4], workgroup: [5, 3, 2], size: [9, 7, 8] };
    launch(&program, geometry, &[view(&mut out)], Options::default()).unwrap();
    assert_eq!(out[..], each(1000, |i| if i % 10 < 9 && i / 10 % 10 < 7 && i / 100 < 8 { 10 } else { 0 }));
}

#[test]
fn threads_run_once_each_and_keep_their_names_however_they_are_grouped() {
    let program = program(
        ".param out, u32[:] | global_id r0, 0 | global_id r1, 1 | global_id r2, 2 | mov_imm r3, 6 | imad r1, r2, r3, r1
         mov_imm r3, 2400 | imad r1, r1, r3, r0 | load r4, out, r1 | mov_sr r5, sr_workgroup_size_x | iadd r4, r4, r5
         mov_sr r5, sr_grid_size_x | iadd r4, r4, r5 | store out, r1, r4 | mov_imm r3, 100 | check_i32 r0, r3, out, 0",
    );
    let mut random = Random(1);
    for _ in 0..100 {
        let grid = [60, 3, 2].map(|most| random.below(most) + 1);
        let workgroup = [40, 2, 2].map(|most| random.below(most) + 1);
        let size = Geometry::whole(grid, workgroup).size.map(|whole| whole - u64::from(random.below(whole.min(5))));
        let mut out = vec![0u32; 2400 * 6 * 4];
        let options = Options { threads: random.pick(&[1, 2, 7]), ..Options::default() };
        let result = launch(&program, Geometry { grid, workgroup, size }, &[view(&mut out)], options);
        let runs = |i: u32| [i % 2400, i / 2400 % 6, i / 14400].into_iter().zip(size).all(|(id, end)| end > id.into());
        assert!(
            out == each(57600, |i| if runs(i) { workgroup[0] + grid[0] } else { 0 }),
            "{grid:?} {workgroup:?} {size:?}"
        );
        let first =
            Thread { workgroup: [100 / workgroup[0], 0, 0], local: [100 % workgroup[0], 0, 0], global: [100, 0, 0] };
        assert_eq!(
            result.err().and_then(|error| error.site()).map(|site| site.thread),
            (size[0] > 100).then_some(first)
        );
    }
}

#[test]
fn atomics_lose_nothing_between_host_threads() {
    let body = "and r2, r0, r1 | array_atomic_add r3, out, r2, r1, device";
    let (out, stats) = try_run(body, row(4000, 100), Options { threads: 4, stats: true, ..Options::default() });
    assert_eq!(out[..3], [200_000, 200_000, 0]);
    assert_eq!(stats.unwrap().device.atomics, 400_000);
}

#[test]
fn an_endless_kernel_is_cancelled_from_the_calling_thread() {
    // In the second, the calling thread runs out of work and only a helper is stuck.
    let late = "barrier | mov_imm r3, 20000 | loop | iadd r2, r2, r0 | isub r3, r3, r1 | imax r4, r3, r0 | icmp_eq p1, r4, r9 | break p1 | endloop";
    for (body, threads) in [("loop | endloop", 1), ("loop | endloop", 2), (late, 2)] {
        let asked = Cell::new(0);
        let cancel = || asked.replace(asked.get() + 1) == 1;
        let (_, result) = try_run(body, row(2, 1), Options { threads, cancel: Some(&cancel), ..Options::default() });
        assert_eq!(result.unwrap_err(), "kernel 'k': the launch was cancelled");
    }
}

#[test]
fn the_instruction_limit_counts_each_wave_of_one_workgroup() {
    let limited =
        |limit| try_run("nop", row(5, 64), Options { instruction_limit: Some(limit), ..Options::default() }).1;
    assert!(limited(6).is_ok());
    let expected = "kernel 'k': a workgroup passed the instruction limit of 5, in thread 0 (workgroup 0) at k.wave:5";
    assert_eq!(limited(5).unwrap_err(), expected);
}

#[test]
fn hooks_see_prints_waves_and_last_registers() {
    let (mut prints, mut trace, mut dumps) = (Vec::new(), Vec::new(), Vec::new());
    let options = Options {
        wave_width: 8,
        stats: true,
        print: Some(&mut |print| prints.push((print.thread.global[0], print.filled.values))),
        trace: Some(&mut |line| trace.push((line.instruction, line.wave, line.lanes))),
        dump_registers: Some(&mut |dump| dumps.push((dump.registers, dump.predicates[1]))),
        ..Options::default()
    };
    let body = ".spill_slots 1 | .message m, \"id \", u32 | icmp_gt p1, r0, r1 | if p1 | halt | endif
        mov_imm r1, 7 | iadd r0, r0, r1 | spill_store 0, r0 | print m | store out, r1, r1";
    let stats = try_run(body, row(1, 10), options).1.unwrap();
    assert_eq!(prints, [(0, vec![7]), (1, vec![8])]);
    assert_eq!(trace[6..11], [(3, 0, 0xFF), (3, 1, 3), (4, 0, 0xFC), (4, 1, 3), (5, 0, 3)]);
    assert_eq!(dumps[1..3], [(vec![8, 7], false), (vec![2, 1], true)]);
    assert_eq!((stats.waves, stats.wave_instructions, stats.divergent_branches), (2, trace.len() as u64, 1));
    assert_eq!(stats.device, Traffic { stores: 2, bytes_stored: 8, ..Traffic::default() });
}

#[test]
fn an_unsuitable_launch_is_refused_with_its_reason() {
    let program = program(".param out, u32[:]");
    let out = view(&mut [0u32]);
    let refusal = |geometry, views: &[_], wave_width| match launch(
        &program,
        geometry,
        views,
        Options { wave_width, ..Options::default() },
    ) {
        Err(Error::Launch(reason)) => reason,
        other => panic!("{other:?}"),
    };
    assert_eq!(refusal(row(1, 1), &[out], 0), "the wave width must be 8, 16, 32 or 64, not 0");
    assert_eq!(refusal(row(1, 1025), &[out], 32), "a workgroup must have 1 to 1024 threads, not 1025");
    assert_eq!(refusal(row(1, 1), &[], 32), "it takes 1 arguments, not 0");
    assert_eq!(refusal(row(1, 1), &[wave_isa::launch::View { address: 2, ..out }], 32), "array 'out' is not aligned");
    assert!(launch(&program, row(0, 1), &[out], Options::default()).is_ok());
}

#[test]
fn a_tile_kernel_is_not_run_as_an_empty_one() {
    let tiles = crate::program(".param a, i32[] | .tiles | %x: i32 = tile_constant 1 | tile_store a[], %x");
    let outcome = crate::launch(&tiles, crate::row(1, 1), &[crate::view(&mut [0])], Options::default());
    assert!(outcome.unwrap_err().describe(tiles.kernel()).ends_with("must first be lowered to threads"));
}
