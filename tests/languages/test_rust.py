"""Rust's own rules. `test_rustc_agrees` checks the expected values against the real compiler."""

import shutil
import subprocess

import numpy as np
import pytest
from kernel_text import evaluate, refusal

import wave_gpu as wg

PRELUDE = """
const PRIMES: [u8; 4] = [2, 3, 5, 7];
const LIMIT: i32 = 3 + 4;
fn split(x: i32) -> (i32, bool) { if x < 0 { return (-x, true); } (x, false) }
fn bump(a: &mut [i32]) -> i32 { a[0] += 1; a[0] }
"""

VALUES = {
    "(-seven / 2) as i64": -3,
    "(-seven % 4) as i64": -3,
    "(-seven).rem_euclid(4) as i64 * 10 + (-seven).div_euclid(-4) as i64": 12,
    "(-7.5 * half % 2.0) as f64": -1.75,
    "(seven as u8 * 40) as i64": 24,
    "let mut x = 250; x += seven as u8; x as i64": 1,
    "let x = 1; let y = x << 40; y": 1 << 40,
    "let x = 0.1; let y = x + 0.2; y": 0.1 + 0.2,
    "let mut x = 0.1; x += half; x as f64": float(np.float32(0.1) + np.float32(0.5)),
    "let x = 0.1; (x * 3.0) as f64": 0.1 * 3.0,
    "(1i32 << (seven + 26)) as i64": 2,
    "(1u8 << (seven as u64 + 2)) as i64": 2,
    "(-64 >> seven - 4) as i64": -8,
    "(seven & 3 == 3) as i64 + (!seven) as i64 + !(seven > 0) as i64": -7,
    "(half * 1000.0) as u8 as i64 + (-half) as u32 as i64 + (f32::NAN * half) as i64": 255,
    "(-seven) as u32 as i64": 2**32 - 7,
    "(seven * 37) as i8 as i64": 3,
    "let x = seven; { let x = x * 2; let _ = x; } let x = x as i64 + 1; x": 8,
    "let mut x = seven; (x + { x = 100; x }) as i64": 107,
    "let mut n = 0; for i in (0..=seven).rev() { if i == 3 { continue; } n = n * 10 + i as i64; } n": 7654210,
    "let mut n = 0; for i in (1..seven).step_by(2) { n = n * 10 + i as i64; } n": 135,
    "let mut n = 0; for i in 250..=255u8 { n += (i + 1) as i64; } n": 251 + 252 + 253 + 254 + 255,
    "let mut i = 0; loop { i += 3; if i > seven { break i as i64 * 2; } }": 18,
    "let mut i = 0; while { i += 1; i < seven } {} i as i64": 7,
    "match seven { 0 | 1 => 1, 2..=6 => 2, n if n > 7 => 3, LIMIT => 4, _ => 5 }": 4,
    "match (seven, half > 0.0) { (_, false) => 0, (n, true) => { let m = n + 1; m as i64 } }": 8,
    "let (size, is_negative) = split(-seven); if is_negative { size as i64 } else { return 0 }": 7,
    "let mut a = [[1, 2], [3, 4]]; a[1][0] += seven; a[1].swap(0, 1); (a[1][1] * 10 + a[1][0]) as i64": 104,
    "let mut a = [seven; 3]; a[0] += bump(&mut a); a[0] as i64": 16,
    "let mut n = 0; for (i, &p) in PRIMES[1..].iter().enumerate() { n += i as i64 * p as i64; } n": 19,
    "PRIMES[(seven - 4) as usize] as i64 + PRIMES.len() as i64": 11,
    "(half * 5.0).round() as f64 + (half * 5.0).round_ties_even() as f64 + half.powi(-2) as f64": 9.0,
    "(seven as u32).rotate_right(1) as i64 + (seven * 8).trailing_zeros() as i64": 0x8000_0003 + 3,
    "(seven as u8).saturating_sub(9) as i64 + i32::MAX.saturating_add(seven) as i64": 2**31 - 1,
    "half.to_bits() as i64 + seven.abs_diff(-3) as i64": 0x3F00_0000 + 10,
    "let (mut a, mut b) = (seven, 1); (a, b) = (b, a); let c; if a < b { c = 1 } else { c = 2 } c": 1,
}

REFUSALS = {
    "fn k(a: &mut [f32], n: i32) { a[0] = «n»; }": "expected `f32`, found `i32`",
    "fn k(a: &[f32]) { «a[0]» = 1.0; }": "cannot be changed",
    "fn k() { let x = 1; «x» += 1; }": "cannot be changed",
    "fn k(a: &mut [u8]) { a[0] = «256»; }": "does not fit `u8`",
    "fn k(a: &mut [u32]) { a[0] = -«a[1]»; }": "a signed number",
    "fn k() { let a = [1, 2]; let b = «a»; }": "cannot copy an array",
    "fn k(a: «[f32; 2]») {}": "by value",
    "fn k(n: i32) { if «n» {} }": "expected `bool`",
    "fn k() { 'a: loop { loop { break «'a»; } } }": "innermost loop",
    "fn k() { let f = «|x| x»; }": "closures",
    "fn k() { «vec![1]»; }": "macro `vec!`",
    "fn k() { #[«cfg»(test)] barrier(); }": "`cfg`",
    "«static N: i32 = 1;»": "this item",
    "#[kernel] fn «k»<T>() {}": "generic",
    "/* é */ fn k() {\r\n  let é = «barier»();\r\n}": "did you mean `barrier`",
    "fn k() { { let x = 1; } let y = «x»; }": "`x` is not defined",
    "fn k() { let «=» 1; }": "expected",
    "#[kernel(«thread = 4»)] fn k() {}": "no such setting",
    "fn f() { «f()» } #[kernel] fn k() { f() }": "recursion",
    "fn k() { if local_id() < 4 { «barrier()»; } }": "not every thread",
}


@pytest.mark.parametrize("body", VALUES)
def test_value(device, body):
    assert evaluate("rust", body, VALUES[body], PRELUDE) == VALUES[body]


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
def test_rustc_agrees(tmp_path):
    functions = [
        f"fn f{i}(seven: i32, half: f32) -> {'f64' if isinstance(value, float) else 'i64'} {{ {body} }}"
        for i, (body, value) in enumerate(VALUES.items())
    ]
    calls = "".join(f'println!("{{:?}}", f{i}(7, 0.5));' for i in range(len(VALUES)))
    (tmp_path / "main.rs").write_text(PRELUDE + "\n".join(functions) + f"fn main() {{ {calls} }}")
    subprocess.run(
        ["rustc", "--edition=2021", "-Awarnings", "-Coverflow-checks=off", "main.rs"], cwd=tmp_path, check=True
    )
    printed = subprocess.check_output([tmp_path / "main"], text=True).split()
    assert printed == [repr(value) for value in VALUES.values()]


@pytest.mark.parametrize("marked", REFUSALS)
def test_refusal(marked):
    assert REFUSALS[marked] in refusal("rust", marked)


def test_inner_items_axes_and_element_types(device):
    source = """
        use wave_sdk::kernel::*;
        /// Documented.
        #[wave_sdk::kernel(threads = [2, 2, 2], index_type = i64)]
        pub fn k(out: &mut [[[f16]]], scale: (f32, usize)) {
            const TEN: usize = 10;
            fn digits(x: usize, y: usize, z: usize) -> usize { (z * TEN + y) * TEN + x }
            let (x, y, z) = (thread_id_x(), thread_id(1), thread_id_z());
            out[z][y][x] = f16::from_f32((digits(x, y, z) + (scale.1 >> 32)) as f32 * scale.0);
        }"""
    out = np.zeros((2, 3, 4), np.float16)
    wg.compile(source, "rust")["k"](out, (0.5, 2**33), size=(4, 3, 2))
    z, y, x = np.indices(out.shape)
    np.testing.assert_array_equal(out, (z * 100 + y * 10 + x + 2) / 2)


@pytest.mark.parametrize(
    ("body", "message"),
    [("let b = &a[1..n];", "1..9 is outside"), ('assert!(n < 3, "n is {n}");', "n is 9"), ("a[n];", "index 9")],
)
def test_what_panics_in_rust_is_a_kernel_error(device, body, message):
    kernel = wg.compile(f"fn k(a: &[f32], n: usize) {{ {body} }}", "rust")["k"]
    with pytest.raises(wg.KernelError, match=message):
        kernel(np.zeros(4, np.float32), 9, size=1)
        wg.synchronize()


def test_println(device, capfd):
    wg.compile('fn k(n: i32) { println!("{{{n}}} {:.2} {:#x}", 0.5f32, n); }', "rust")["k"](26, size=1)
    wg.synchronize()
    assert capfd.readouterr().out == "{26} 0.50 0x1a\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("let n = seven as usize * 100_000; (n * n) as i64", 700_000**2),
        ("((thread_id() + 3).wrapping_mul(2654435761) >> 16) as i64", 3 * 2654435761 >> 16),
        ("((1usize << (seven + 33)) + 5_000_000_000) as i64", 2**40 + 5_000_000_000),
        ("(usize::MAX >> usize::BITS - 40) as i64", 2**40 - 1),
    ],
)
def test_usize_has_64_bits(device, body, expected):
    assert evaluate("rust", body, 0) == expected


def test_the_lengths_in_array_types_are_checked(device):
    kernel = wg.compile("fn k(points: &[[f32; 3]], out: &mut [f32; 2]) { out[0] = points[1][2]; }", "rust")["k"]
    out = np.zeros(2, np.float32)
    kernel(np.arange(6, dtype=np.float32).reshape(2, 3), out, size=1)
    assert out[0] == 5
    with pytest.raises(wg.KernelError, match="length of 3, and the array has 4"):
        kernel(np.zeros((2, 4), np.float32), out, size=1)
    for source in ("fn k() { let a: «[i32; 4]» = [0; 3]; }", "const T: «[i32; 4]» = [1, 2, 3]; fn k() { T[0]; }"):
        assert "length of 4, and the array has 3" in refusal("rust", source)
