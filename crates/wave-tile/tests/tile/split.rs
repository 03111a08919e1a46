//! Split kernels give the sums that plain Rust does, under the emulator's race checker, and are chosen when they pay.

use wave_ir::abi::Units;
use wave_isa::launch::{Argument, View};
use wave_tile::{Machine, Split, TICKET_BYTES};

use crate::{H100, PRODUCT, array, kernel, product_of_halves};

const SMALL: Machine = Machine {
    wave_width: 32,
    threads: 64,
    shared_bytes: 32 << 10,
    registers: None,
    compute_units: 4,
    workgroups: 5,
    units: None,
    is_cpu: false,
    has_few_vectors: false,
};
/// Sums of a loop's counters, less 1 for each; their least and greatest; and a float sum from an inner loop. Each of
/// two workgroups, whose dimension follows the loop, adds them to its row.
const COUNTERS: &str = ".kernel counters
.param start, i32
.param end, i32
.param step, i32
.param out, i32[:, :]
.tiles
.axis K, 4, 4
    %start: i32 = tile_param start
    %end: i32 = tile_param end
    %step: i32 = tile_param step
    %fives: i32[K] = tile_constant 5
    %top: u32 = tile_constant 4000000000
    %sums: i32[K], %least: u32, %most: i32, %real: f32 = tile_for %start, %end, %step, %fives, %top, -100,
            0.5 (%i: i32, %s: i32[K], %l: u32, %m: i32, %r: f32) {
        %more: i32[K] = iadd %i, %s
        %s1: i32[K] = isub %more, 1
        %l1: u32 = umin %l, %i
        %m1: i32 = imax %i, %m
        %r1: f32 = tile_for 0, 3, 1, %r (%j: i32, %inner: f32) {
            %next: f32 = fma 0.5, 2.0, %inner
            yield %next
        }
        yield %s1, %l1, %m1, %r1
    }
    %row: i32 = tile_group 2
    %sum: i32 = tile_reduce_add K, %sums
    %signed: i32 = mov %least
    %doubled: f32 = fadd %real, %real
    %whole: i32 = cvt_i32_f32 %doubled
    tile_atomic_add out[%row, 0], %sum
    tile_atomic_add out[%row, 1], %signed
    tile_atomic_add out[%row, 2], %most
    tile_atomic_add out[%row, 3], %whole
.end";

const SUM: &str = ".kernel sum
.param x, f32[:]
.param out, f32[]
.tiles
.axis K, %k, auto
    %k: i32 = tile_dim x, 0
    %bk: i32 = tile_extent K
    %total: f32 = tile_for 0, %k, %bk, 0.0 (%k0: i32, %sum: f32) {
        %x: f32[K] = tile_load x[K(%k0)]
        %part: f32 = tile_reduce_add K, %x
        %next: f32 = fadd %sum, %part
        yield %next
    }
    tile_store out[], %total
.end";

/// Runs a kernel in parts, on memory of 32-bit words that is followed by a dirty workspace.
fn run(source: &str, parts: u32, words: &[i32], arguments: &[Argument]) -> Vec<i32> {
    let split = Split::of(&kernel(source)).unwrap();
    let planned = split.plan_parts(&SMALL, arguments, parts).unwrap();
    let threads = wave_ir::with_deep_stack(|| {
        let function = wave_tile::to_threads(split.kernel(), 32, &planned.launch.variant).unwrap();
        wave_emit::emit_function(function).unwrap()
    });
    let mut memory: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let workspace = memory.len().next_multiple_of(256);
    let tickets = workspace..workspace + TICKET_BYTES as usize;
    memory.resize(tickets.end, 0);
    memory.resize(workspace + planned.workspace_bytes as usize, 0x5A);
    let arguments: Vec<Argument> = arguments.iter().copied().chain(planned.arguments(workspace as u64)).collect();
    let (threads, options) = (&threads.kernels()[0], wave_emu::Options { check: true, ..Default::default() });
    let outcome =
        wave_emu::Program::new(threads.clone()).run_named(&planned.launch.geometry, &mut memory, &arguments, options);
    outcome.unwrap_or_else(|error| panic!("{}", error.describe(threads)));
    assert!(memory[tickets].iter().all(|&byte| byte == 0), "a ticket was left taken");
    memory.chunks(4).take(words.len()).map(|bytes| i32::from_le_bytes(bytes.try_into().unwrap())).collect()
}

#[test]
fn a_product_is_the_same_in_any_number_of_parts() {
    let (m, n, k) = (5, 11, 26);
    let words: Vec<i32> = (0..1024).map(|at| at * 37 % 19 - 9).collect();
    let arguments = [array(0, &[m, k]), array(1024, &[k, n]), array(3072, &[m, n])];
    let mut expected = words.clone();
    for (row, column) in (0..m).flat_map(|row| (0..n).map(move |column| (row, column))) {
        let terms = (0..k).map(|at| words[(row * k + at) as usize] * words[(256 + at * n + column) as usize]);
        expected[(768 + row * n + column) as usize] = 2 * (7 + terms.sum::<i32>());
    }
    for parts in [1, 3, 9, 14] {
        assert_eq!(run(PRODUCT, parts, &words, &arguments), expected, "{parts} parts");
    }
}

#[test]
fn every_iteration_runs_once_and_the_rest_runs_once() {
    let (max, min) = (i32::MAX, i32::MIN);
    for (start, end, step, parts) in
        [(-7, 30, 3, 5), (0, 2, 1, 7), (4, 4, 1, 2), (0, 9, -1, 2), (max - 9, max, 4, 3), (min, max, 1 << 30, 6)]
    {
        let counters: Vec<i32> = if step > 0 { (start..end).step_by(step as usize).collect() } else { Vec::new() };
        let expected = [
            counters.iter().fold(5i32, |sum, &i| sum.wrapping_add(i).wrapping_sub(1)).wrapping_mul(4),
            counters.iter().fold(4_000_000_000, |least, &i| u32::min(least, i as u32)) as i32,
            counters.iter().fold(-100, |most, &i| most.max(i)),
            1 + 6 * counters.len() as i32,
        ];
        let [a, b, c] = [start, end, step].map(|bound| Argument::Scalar((bound as u32).into()));
        let out = run(COUNTERS, parts, &[0; 8], &[a, b, c, array(0, &[2, 4])]);
        assert_eq!(out, [expected; 2].concat(), "{start}..{end} by {step}");
    }
}

#[test]
fn float_identities_leave_signed_zeros_and_nans_alone() {
    let total = |source: &str, value: f32| {
        let words = [value.to_bits() as i32; 129];
        f32::from_bits(run(source, 5, &words, &[array(0, &[128]), array(512, &[])])[128] as u32)
    };
    let sum = SUM.replace("auto", "32");
    assert_eq!(total(&sum, 1.5), 192.0);
    assert!(total(&sum.replace("0.0 (", "-0.0 ("), -0.0).is_sign_negative());
    let most = sum.replace("reduce_add", "reduce_max").replace("fadd", "fmax").replace("0.0 (", "nan (");
    assert!(total(&most, f32::NAN).is_nan());
    assert_eq!(total(&most, -3.0), -3.0);
}

#[test]
fn a_loop_that_does_more_than_accumulate_stays_whole() {
    assert!(Split::of(&kernel(SUM)).is_some());
    let step = "%next: f32 = fadd %sum, %part";
    for (right, wrong) in [
        (".tiles", ".tiles\n.reproducible"),
        (step, "%next: f32 = fmul %sum, %part"),
        (step, "%next: f32 = fadd %sum, %sum"),
        (step, "%next: f32 = fsub %part, %sum"),
        (step, "%next: f32 = fma %sum, %part, %part"),
        (step, "%next: f32 = fadd %part, %part"),
        (step, "%more: f32 = fadd %sum, %part\n%next: f32 = fmax %more, 0.0"),
        (step, "%scaled: f32 = fmul %sum, %part\n%next: f32 = fadd %sum, %scaled"),
        ("yield", "%stop: bool = fcmp_gt %part, 9.0\ntile_break %stop, 0.0\nyield"),
        ("yield", "tile_store x[0], %part\nyield"),
        ("yield", "tile_store x[K(%k0)], %x\nyield"),
        ("%total: f32 =", "tile_atomic_add out[], 1.0\n%total: f32 ="),
        (
            "%total: f32 = tile_for 0",
            "%at: f32 = tile_load x[0]\n%from: i32 = cvt_i32_f32 %at\n%total: f32 = tile_for %from",
        ),
    ] {
        assert!(Split::of(&kernel(&SUM.replace(right, wrong))).is_none(), "{wrong}");
    }
}

#[test]
fn an_accumulator_is_followed_through_functions_and_choices() {
    let with = |code: &str| {
        let function = format!(
            ".function f\n.param out, f32[]\n.param x, f32\n.param sum, f32
            param r0, sum, f32\nparam r1, x, f32\nfcmp_lt p0, r1, r9\n{code}\nstore out, r9, r0\n.end"
        );
        let step = "%more: f32 = tile_map f, %part, %sum\n%skip: bool = icmp_eq %k0, 32\n%next: f32 = select %skip, %sum, %more";
        SUM.replace("auto", &format!("32\n{function}")).replace("%next: f32 = fadd %sum, %part", step)
    };
    let words = [(-0.5f32).to_bits() as i32; 129];
    for (code, expected) in [
        ("fma r0, r1, r1, r0", 3.0 * 256.0),
        ("if p0\nfneg r1, r1\nendif\nfadd r2, r1, r0\nmov r0, r2", 3.0 * 16.0),
        ("fmin r2, r0, r1\nselect r0, p0, r2, r0", -16.0),
    ] {
        assert_eq!(
            f32::from_bits(run(&with(code), 3, &words, &[array(0, &[128]), array(512, &[])])[128] as u32),
            expected
        );
    }
    for code in [
        "fma r0, r0, r1, r1",
        "iadd r0, r0, r1",
        "mov r0, r1",
        "fadd r0, r0, r1\n@p0 mov r0, r1",
        "fadd r0, r0, r1\nif p0\nmov_imm r0, 0\nendif",
        "fcmp_lt p1, r0, r1\n@p1 fneg r1, r1\nfadd r0, r0, r1",
        "fadd r2, r0, r1\nselect r0, p0, r2, r1",
        "dadd r0, r0, r2",
    ] {
        assert!(Split::of(&kernel(&with(code))).is_none(), "{code}");
    }
}

/// The workgroups and the parts that the planner picks, if it splits.
fn chosen(source: &str, machine: &Machine, shapes: &[&[i64]]) -> Option<(u64, u32)> {
    let arguments: Vec<Argument> = shapes.iter().zip(1..).map(|(shape, at)| array(at << 40, shape)).collect();
    let kernel = kernel(source);
    let whole = wave_tile::plan(&kernel, machine, &arguments).unwrap().unwrap();
    let split = Split::of(&kernel).unwrap().plan(&kernel, machine, &arguments, &whole).unwrap()?;
    Some((split.launch.groups, split.parts))
}

/// Saved programs' bits depend on these numbers.
#[test]
fn a_reproducible_program_has_the_same_parts_on_every_machine() {
    let marked = |source: &str| source.replace(".tiles", ".tiles\n.reproducible\n.split");
    let (sum, product) = (marked(SUM), marked(&product_of_halves()));
    let narrow = Machine { wave_width: 8, threads: 256, compute_units: 1, ..SMALL };
    for machine in [H100, narrow, Machine::least(64, Some(Units::Cdna))] {
        let of_sum = |length: i64| chosen(&sum, &machine, &[&[length], &[]]).map(|(_, parts)| parts);
        assert_eq!([1 << 15, 1 << 16, 1 << 22, 1 << 27].map(of_sum), [None, Some(4), Some(256), Some(2112)]);
        let of_product = |[m, n, k]: [i64; 3]| chosen(&product, &machine, &[&[m, k], &[k, n], &[m, n]]);
        let shapes = [[128, 128, 1 << 16], [768, 768, 1 << 15], [1024, 1024, 1 << 15], [64, 64, 512]];
        assert_eq!(shapes.map(of_product), [Some((132, 132)), Some((108, 3)), None, None]);
    }
}

#[test]
fn a_loop_may_store_where_its_iterations_cannot_meet() {
    let copying = SUM.replace("auto", "32").replace(".tiles", ".param copy, f32[:]\n.tiles");
    let copying = copying.replace("yield", "tile_store copy[K(%k0)], %x\nyield");
    let mut words: Vec<i32> = (0..512).map(|at| (at as f32).to_bits() as i32).collect();
    let found = run(&copying, 3, &words, &[array(0, &[200]), array(800, &[]), array(1024, &[200])]);
    words.copy_within(..200, 256);
    words[200] = 19_900f32.to_bits() as i32;
    assert_eq!(found, words);

    let (original, x) = (kernel(&copying), array(1 << 30, &[1 << 20]));
    let is_split = |copy: Argument| {
        let arguments = [x, array(0, &[]), copy];
        let whole = wave_tile::plan(&original, &H100, &arguments).unwrap().unwrap();
        Split::of(&original).unwrap().plan(&original, &H100, &arguments, &whole).unwrap().is_some()
    };
    let repeated = Argument::Array(View { address: 256, shape: [1 << 20; _], ..View::default() });
    assert_eq!(
        [array(256, &[1 << 20]), array((1 << 30) + 4, &[1 << 20]), repeated].map(is_split),
        [true, false, false]
    );
    for (right, wrong) in
        [("copy[K(%k0)]", "copy[K(0)]"), ("%k, %bk,", "%k, 16,"), (".tiles", ".tiles\n.reproducible\n.split")]
    {
        assert!(Split::of(&kernel(&copying.replace(right, wrong))).is_none(), "{wrong}");
    }
}

#[test]
fn the_planner_splits_only_where_tiles_are_few_and_loops_long() {
    let (groups, _) = chosen(SUM, &H100, &[&[1 << 26], &[]]).unwrap();
    assert!(groups >= 2 * 132, "{groups}");
    assert_eq!(chosen(SUM, &H100, &[&[10_000], &[]]), None);
    let one_core = Machine { compute_units: 1, ..SMALL };
    assert_eq!(chosen(SUM, &one_core, &[&[1 << 16], &[]]), None);
    assert!(chosen(SUM, &one_core, &[&[1 << 26], &[]]).is_some(), "one running sum would lose digits");

    let halves = product_of_halves();
    let product = |m, n, k| chosen(&halves, &H100, &[&[m, k], &[k, n], &[m, n]]);
    let (groups, parts) = product(128, 128, 1 << 16).unwrap();
    assert!((64..=132).contains(&groups) && parts > 4, "{groups} workgroups in {parts} parts");
    assert!(product(16, 1024, 4096).is_some());
    assert_eq!(product(3072, 768, 8192), None, "a second round would cost more than it saves");
    let (groups, _) = product(3072, 768, 1 << 15).unwrap();
    assert!(groups > 132 && groups % 132 > 66, "72 tiles fill the device only in several rounds, not as {groups}");
    assert_eq!(product(16, 4096, 4096), None, "memory bounds it already");
    assert_eq!([product(4096, 4096, 4096), product(1024, 1024, 1024), product(64, 64, 256)], [None; 3]);
}
