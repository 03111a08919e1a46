//! Tile kernels: their text, their section and their rules.

use wave_asm::{assemble, assemble_binary};
use wave_isa::tile::{self, Operation, Value};
use wave_isa::{AtomicOp, Binary, Capabilities, Location, Module, codec};

use crate::{assembled, assert_round_trips};

const HEAD: &str = ".kernel k
.param a, f32[:, :]
.param rows, i32[:]
.param s, f16
.tiles
.axis M, %m, prefer 8
.axis N, %m, auto
.axis K, %m, 4
%m: i32 = tile_dim a, 0
%x: f32[M, N] = tile_load a[M(0), N(0)]
%i: i32[M] = tile_coordinate M
%p: bool = icmp_lt %m, 3
";
const FUNCTION: &str = ".function f\n.param out, f32[]\n.param x, f16\n";

/// One of everything.
const ALL: &str = r#".kernel "all of it"
.param a, f32[:, :]
.param n, const "3"
.param counts, u64[]
.param s, i8
.index_type i64
.message odd, "m is ", i32
.file "a.py"
.file "b.py"
.tiles
.axis M, %m, prefer 8
.axis "N N", 7, whole
.axis K, %m, 4
.axis K, %m, auto
.reproducible
.split
.waves 2
.stages 3
.function twice
.param out, f16[]
.param x, i8
.constant table, f16, 1, 2
    param r0, x, i8
    cvt_f64_f32 r2, r0
    load r1, table, r0
    store out, r4, r1
    halt
.end
    %m: i32 = tile_dim a, 0
.line 3
    %s: i8 = tile_param s
    %e: i32 = tile_extent 3
    %g: i32 = tile_group %e
    %low: i8[M] = tile_constant -128
    %nan: bf16 = tile_constant 0xFFC1
    %yes: bool[M] = tile_constant true
    %chosen: i8[M] = select %yes, %low, %s
.line 4, "b.py"
    %h: f16[M] = tile_map twice, %chosen
    %wide: f16["N N", M] = tile_broadcast %h
    %i: i32[M] = tile_coordinate M
    %x: f32[M, 2] = tile_load a[%i, 2(%g, %m)] where %yes
    %y: f32[1, 2] = tile_load a[2(0), 1(-1)]
    %c: f32[M, 1] = tile_constant -inf
    %d: f32[M, 1], %count: i32 = tile_for 0, %m, %e, %c, 0 (%k: i32, %sum: f32[M, 1], %seen: i32) {
.line 0, 9
        %padded: f32[M, 2] = tile_pad 2(%k, %m), %x, nan
        %next: f32[M, 1] = tile_mma %padded, %y, %sum
        %done: bool = icmp_gt %k, 5
        tile_break %done, %next, %seen
        tile_if %done { tile_fence }
        %next.1: f32[M, 1] = tile_if %done {
            %next.1: f32[M, 1] = tile_scan M, %next
            yield %next.1
        } else {
            yield %next
        }
        yield %next.1, 1
    }
    %r: f32[M] = tile_reduce_max 1, %d
    tile_store a[M(0), %count], %r
    %one: u64 = tile_constant 0xFFFFFFFFFFFFFFFF
    tile_atomic_xor counts[], %one
    %word: i32 = tile_narrow %one
    %even: bool = icmp_eq %word, %m
    tile_require odd, %even, %m
    %top: f32 = tile_reduce_maximum M, %r
    %least: f32[M] = tile_minimum %r, %top
    tile_check a, 1, %yes, %one
    tile_assert twice, %yes, %chosen
.end
"#;

fn refusal(source: &str) -> (u32, String) {
    let error = assemble_binary(source, "k.wave").expect_err(source);
    (error.place.unwrap().line, error.message)
}

/// Each case's last line that ends in `;` is the one at fault.
#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    for (text, message) in cases {
        let source = format!("{HEAD}{}\n.end\n", text.replace("FUNCTION\n", FUNCTION));
        let line = source.lines().position(|line| line.ends_with(';')).unwrap() as u32 + 1;
        assert_eq!(refusal(&source), (line, message.to_string()), "{text}");
    }
}

#[test]
fn everything_survives_the_file_and_the_text() {
    let unplaced = ALL.lines().filter(|line| !line.starts_with(".line") && !line.starts_with(".file"));
    let unplaced = unplaced.collect::<Vec<_>>().join("\n");
    for source in [ALL, &unplaced, &unplaced.replace(".tiles", ".no_lines\n.tiles"), ".kernel k\n.tiles\n.end"] {
        let binary = assembled(source);
        assert_round_trips(&binary);
        assert_eq!(codec::decode(binary.bytes()).unwrap(), assemble(source, "test.wave").unwrap());
    }
}

#[test]
fn the_summary_comes_from_views_and_functions() {
    let binary = assembled(ALL);
    let summary = binary.kernels()[0].summary();
    let access: Vec<_> = summary.access.iter().map(|access| (access.reads, access.writes, access.atomic)).collect();
    assert_eq!(access, [(true, true, false), (true, true, true)]);
    assert_eq!(summary.capabilities, Capabilities::F64 | Capabilities::ATOMICS_64);
    assert!(summary.cooperates && summary.can_fault);
    let binary = assembled(&format!("{HEAD}.end"));
    let summary = binary.kernels()[0].summary();
    assert!(summary.access[0].reads && !summary.access[0].writes && !summary.access[1].reads);
    assert!(summary.capabilities.is_empty() && !summary.can_fault);
}

#[test]
fn mistakes_of_form_point_at_their_line() {
    assert_refused(&[
        ("%y: f32 = fneg %q ;", "no value `%q` is defined above, in this body or one around it"),
        (
            "tile_if %p {\n%y: i32 = ineg 1\n}\n%z: i32 = ineg %y ;",
            "no value `%y` is defined above, in this body or one around it",
        ),
        ("%m: i32 = ineg 1 ;", "`%m` is already defined"),
        ("%y = ineg 1 ;", "expected `:` and the type of `%y`, found `=`"),
        ("%y: f32[M, M] = tile_constant 0 ;", "this type has axis `M` twice"),
        ("%y: f32[Z] = tile_constant 0 ;", "no tile axis `Z` is declared above"),
        ("%y: u8 = tile_constant 256 ;", "256 does not fit u8"),
        ("tile_constant 0 ;", "`tile_constant` needs a result"),
        ("tile_fense ;", "unknown instruction `tile_fense`; did you mean `tile_fence`?"),
        ("barrier ;", "barrier is not pure, and takes no tiles"),
        ("%y: i32 = iadd %m %m ;", "expected the end of the instruction, found `%m`"),
        ("tile_if %p { ;", "this body has no `}`"),
        ("} ;", "expected an instruction, found `}`"),
        ("yield %m ;", "the outermost body yields nothing"),
        ("tile_if %p {\nyield\ntile_fence ;\n}", "expected `}` after `yield`, found `tile_fence`"),
        (".shared t, f32[4] ;", "a tile kernel has no `.shared` outside its functions"),
        (".axis Z, %z, auto ;", "the outermost body defines no `%z`"),
        (".waves 1\n.waves 2 ;", "this kernel already has `.waves`"),
        ("FUNCTION\n.tiles ;", "`.tiles` stands in a kernel, above any instruction"),
    ]);
    let missing = "`%x` belongs to a tile kernel, after its `.tiles` and outside functions";
    assert_eq!(refusal(".kernel k\n%x: i32 = ineg 1\n.end"), (2, missing.into()));
}

#[test]
fn mistakes_of_type_point_at_their_line() {
    assert_refused(&[
        ("%y: f32[M] = fneg %x ;", "fneg gives f32[M, N], not f32[M]"),
        ("%y: f32[M, N] = fadd %x, %i ;", "fadd takes elements of (f32, f32), not (f32[M, N], i32[M])"),
        ("%y: f16[M, N] = cvt_f16_f32 %x ;", "cvt_f16_f32 gives i32[M, N], not f16[M, N]"),
        ("%y: i32 = select %m, 1, 2 ;", "select takes a bool and two tiles of one element type, not (i32, i32, i32)"),
        ("fneg %x ;", "fneg has one result, not 0"),
        ("%y: f32 = tile_param s ;", "tile_param gives f16, not f32"),
        ("%y: f32 = tile_param a ;", "parameter \"a\" is not a scalar"),
        ("%y: i32 = tile_dim rows, 1 ;", "array \"rows\" has no axis 1"),
        ("%y: f32[M, K] = tile_broadcast %x ;", "tile_broadcast gives f32[M, N, K], not f32[M, K]"),
        ("%y: f32[M] = tile_load a[M(0)] ;", "array \"a\" takes 2 indices, not 1"),
        ("%y: f32[M] = tile_load a[M(0), M(0)] ;", "a view has two spans along M"),
        ("%y: f32[M] = tile_load a[M(%i), 0] ;", "a span starts and ends at a scalar i32, not i32[M]"),
        ("%y: f32 = tile_load a[1.0, 0] ;", "an index has i32 elements, and this one is f32"),
        ("%y: f32 = tile_load a[0, 0] where %m ;", "a mask has bool elements, and this one is i32"),
        ("tile_store a[M(0), 0], %x ;", "tile_store cannot write f32[M, N] to a view of f32[M]"),
        ("tile_store a[M(0), 0], %i ;", "tile_store cannot write i32[M] to a view of f32[M]"),
        ("tile_atomic_or a[0, 0], 1.0 ;", "tile_atomic_or does not take f32 elements"),
        ("%y: f32[M, N] = tile_pad M(0), %x, 0.0 ;", "the span of tile_pad needs an end"),
        ("%y: f32[M, N] = tile_pad M(0, 1), %x, 0 ;", "tile_pad takes (f32[M, N], f32), not (f32[M, N], i32)"),
        ("%y: f32[M, N] = tile_scan K, %x ;", "tile_scan works along K, which f32[M, N] lacks"),
        (
            "%h: f16[M] = tile_constant 0\n%y: f16 = tile_reduce_add M, %h ;",
            "tile_reduce_add takes elements of 32 or 64 bits, not f16",
        ),
        (
            "%y: f32 = tile_mma %x, %x, 0.0 ;",
            "tile_mma sums along one axis that both factors have, and the sum has all their others; not (f32[M, N], f32[M, N], f32)",
        ),
        (
            "%y: f32 = tile_mma %i, %i, 0.0 ;",
            "tile_mma adds products of one type: f64 to f64, other floats to f32, and integers of up to 32 bits to i32; not (i32[M], i32[M], f32)",
        ),
        (
            "tile_scan_with M, %x, %i (%a: f32) { ;\n}",
            "tile_scan_with takes tiles that have the same axes, not (f32[M, N], i32[M])",
        ),
        (
            "%y: i32 = tile_reduce_with M, %i (%a: i32, %b: i32) { ;\ntile_fence\nyield %a\n}",
            "the body of tile_reduce_with holds only arithmetic on scalars, which its tile_fence is not",
        ),
        ("tile_for 0, %i, 1 (%k: i32) { ;\n}", "tile_for takes (i32, i32, i32), not (i32, i32[M], i32)"),
        ("tile_for 0, 1, 1 { ;\n}", "the body of tile_for must take i32, not nothing"),
        ("%y: i32 = tile_if %p { ;\nyield 1\n}", "a body of tile_if must yield i32, not nothing"),
        ("tile_for 0, 1, 1 (%k: i32) {\ntile_break %p, 1 ;\n}", "tile_break takes bool, not (bool, i32)"),
        (
            "tile_for 0, 1, 1 (%k: i32) {\ntile_if %p {\ntile_break %p ;\n}\n}",
            "tile_break stands directly in a loop's body",
        ),
        ("%y: i32 = tile_narrow %m ;", "tile_narrow takes 64-bit integers, not i32"),
        ("%y: i32 = tile_maximum %m, %m ;", "tile_maximum takes two tiles of f32 or two of f64, not (i32, i32)"),
        ("%y: i32 = tile_reduce_minimum M, %i ;", "tile_reduce_minimum takes floats, not i32"),
        (".message m, i64\ntile_require m, %p, %m ;", "tile_require takes (bool, i64), not (bool, i32)"),
        ("tile_check rows, 1, %p, %m ;", "array \"rows\" has no axis 1"),
        ("tile_check a, 0, %p, 1.0 ;", "tile_check takes indices of 32 or 64 bits, not f32"),
        (
            "tile_check a, 0, %p, %i ;",
            "tile_check takes first a bool mask with all its operands' axes, not (bool, i32[M])",
        ),
        ("FUNCTION\nstore out, r0, r0\n.end\ntile_assert f, %p, %m ;", "function \"f\" takes elements of f16, not i32"),
        (".file \"mine.py\"\n.line 7\n%y: f32 = ineg 1 ;", "ineg gives i32, not f32 (from mine.py:7)"),
    ]);
}

#[test]
fn the_grid_and_the_sizes_are_known_at_launch() {
    let size = "the size of axis \"Z\" must be an i32 scalar of the outermost body, computed from constants, parameters \
                and dims by pure instructions";
    let count =
        "the count of tile_group must be computed from constants, parameters, dims and extents by pure instructions";
    let required = "tile_require stands in the outermost body, and takes values computed from constants, parameters and \
                    dims by pure instructions";
    assert_refused(&[
        (".message m\ntile_if %p {\ntile_require m, %p ;\n}", required),
        (".message m, i32\n%e: i32 = tile_extent M\ntile_require m, %p, %e ;", required),
        (".axis Z, %e, auto ;\n%e: i32 = tile_extent M", size),
        (".axis Z, %i, auto ;", size),
        (".axis Z, %z, auto ;\n%n: i32 = tile_load rows[0]\n%z: i32 = iadd %n, 1", size),
        (".axis Z, %m, 48 ;", "the extent of axis \"Z\" must be a power of two up to 65536, not 48"),
        ("%g: i32 = tile_group %m\n%h: i32 = tile_group %g ;", count),
        ("tile_if %p {\n%g: i32 = tile_group %m ;\n}", "tile_group stands in the outermost body"),
    ]);
}

#[test]
fn functions_only_compute_a_value() {
    let ending = "a function ends by storing its result in its first array, with no guard";
    assert_refused(&[
        ("FUNCTION\nmov r0, r1 ;\n.end", ending),
        ("FUNCTION\n@p0 store out, r0, r0 ;\n.end", ending),
        (
            "FUNCTION\nload r0, out, r0 ;\nstore out, r0, r0\n.end",
            "only a function's last store may name its first array",
        ),
        ("FUNCTION\n@p0 halt ;\nstore out, r0, r0\n.end", "a function may not hold halt: it only computes a value"),
        (
            "FUNCTION\nglobal_id r0, 0 ;\nstore out, r0, r0\n.end",
            "a function may not hold global_id: it only computes a value",
        ),
        (
            "FUNCTION\nparam r0, x, f32 ;\nstore out, r0, r0\n.end",
            "a function reads parameter \"x\" as its declared type, not as f32",
        ),
        ("FUNCTION\nendif ;\n.end", "endif has no if to belong to"),
        (
            ".function f ;\n.param x, f32\n.end",
            "a function's first parameter is its first array, which takes the result",
        ),
        (".function f ;\n.param x, f32[]\n.param y, f32[]\n.end", "a function's parameter \"y\" must be a scalar"),
        (
            "FUNCTION\nstore out, r0, r0\n.end\n%y: f32[M, N] = tile_map f, %x ;",
            "function \"f\" takes elements of f16, not f32[M, N]",
        ),
    ]);
}

#[test]
fn limits_hold() {
    let within = |text: String| refusal(&format!("{HEAD}{text}\n.end")).1;
    assert_eq!(within("tile_if %p {\n".repeat(10_000)), "at most 16 bodies may be open at once");
    assembled(&format!("{HEAD}{}{}.end", "tile_if %p {\n".repeat(15), "}\n".repeat(15)));
    assert_eq!(within("tile_fence\n".repeat(tile::INSTRUCTIONS)), "a tile kernel may have at most 16384 instructions");
    assert_eq!(within(".axis Z, %m, 1\n".repeat(14)), "a kernel may have at most 16 tile axes");
    let groups = (0..9).map(|at| format!("%g{at}: i32 = tile_group 1\n")).collect();
    assert_eq!(within(groups), "9 tile_group instructions are over the limit of 8");
    let uses: String = (0..1024).map(|at| format!("%y{at}: f32 = tile_map f\n")).collect();
    let long = format!(".function f\n.param out, f32[]\n{}store out, r0, r0\n.end\n{uses}", "nop\n".repeat(1024));
    assert!(within(long).ends_with("instructions, with functions written out, are over the limit of 1048576"));
}

#[test]
fn programs_that_no_text_gives_are_refused() {
    let source = format!("{HEAD}tile_if %p {{\n%y: i32 = ineg %m\n}}\ntile_atomic_add rows[%m], %m\n.end");
    let refused = |change: fn(&mut tile::Program)| {
        let mut module: Module = assemble(&source, "k.wave").unwrap();
        change(module.kernels[0].tiles.as_mut().unwrap());
        Binary::from_module(&module).unwrap_err().to_string()
    };
    let last = "kernel \"k\", instruction 9 (k.wave:16): ";
    assert_eq!(refused(|p| p.body.code[8].args[0] = Value(7)), format!("{last}value 7 is used outside its body"));
    assert_eq!(refused(|p| p.body.code[8].args[0] = Value(99)), format!("{last}value 99 is used before it is defined"));
    assert_eq!(refused(|p| p.body.code[8].results[0] = Value(0)), format!("{last}value 0 is defined twice"));
    assert_eq!(refused(|p| p.body.code[8].results[0] = Value(99)), format!("{last}there is no value 99"));
    assert_eq!(refused(|p| p.types[8].axes = 8), format!("{last}there is no tile axis 3"));
    assert_eq!(refused(|p| p.body.code[8].operation = Operation::Map(0)), format!("{last}there is no function 0"));
    let swapped = refused(|p| {
        let Operation::Atomic(_, op) = &mut p.body.code[8].operation else { panic!() };
        *op = AtomicOp::Cas;
    });
    assert_eq!(swapped, format!("{last}there is no compare-and-swap on tiles"));
    let bits = refused(|p| p.body.code[1].operation = Operation::Constant(1 << 32));
    assert!(bits.ends_with("0x100000000 are not the register bits of i32"), "{bits}");
    let file = refused(|p| p.body.code[0].location = Location { file: 1, line: 1 });
    assert!(file.ends_with("the line table names a file that it does not hold"), "{file}");
}
