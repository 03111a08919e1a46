"""Rust's structs, enums, generics and vectors. rustc runs the same code, and NumPy the same algebra."""

import shutil
import subprocess

import numpy as np
import pytest
from kernel_text import evaluate, refusal

import wave_gpu as wg

PRELUDE = """
use std::ops::{Add, AddAssign, Mul, Neg};
use Turn::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Point<T = i32> { x: T, y: T }
#[derive(Clone, Copy, Default, PartialEq)]
struct Body { at: Point, mass: u8, turn: Turn }
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
enum Turn { Left = -1, #[default] Ahead, Right = (1 << 3) - 1, Back }
struct Metres(i32, bool);
struct Nothing;
struct Window<'a> { values: &'a [i32], from: usize }
struct Parity(i32);
struct Counter { count: i64 }
type Pair = Point<i64>;

const CORNERS: [Body; 2] = [Body::at(1, 2), Body { mass: 9, ..Body::at(3, 4) }];

impl<T: Copy + Add<Output = T> + Mul<Output = T>> Point<T> {
    fn dot(self, other: Self) -> T { self.x * other.x + self.y * other.y }
    fn flip(&mut self) { std::mem::swap(&mut self.x, &mut self.y) }
}
impl<T: Add<Output = T>> Add for Point<T> {
    type Output = Self;
    fn add(self, other: Self) -> Self::Output { Point { x: self.x + other.x, y: self.y + other.y } }
}
impl Mul<i32> for Point {
    type Output = Point; fn mul(self, k: i32) -> Point { Point { x: self.x * k, y: self.y * k } }
}
impl Mul for Point { type Output = i32; fn mul(self, other: Point) -> Self::Output { self.dot(other) } }
impl Mul<Point> for i32 { type Output = Point; fn mul(self, p: Point) -> Point { p * (self + 1) } }
impl Neg for Point { type Output = Self; fn neg(self) -> Self { self * -1 } }
impl AddAssign for Point { fn add_assign(&mut self, other: Self) { *self = *self + other + other; } }
impl From<i32> for Metres { fn from(x: i32) -> Self { Metres(x * 2, true) } }
impl PartialEq for Parity { fn eq(&self, other: &Self) -> bool { (self.0 - other.0) % 2 == 0 } }
impl Default for Counter { fn default() -> Self { Self { count: 40 } } }
impl Counter { fn next(&mut self) -> i64 { self.count += 1; self.count } }
impl Body {
    const HEAVY: u8 = 200;
    const fn at(x: i32, y: i32) -> Self { Self { at: Point { x, y }, mass: 1, turn: Left } }
    fn place(&mut self) -> &mut Point { &mut self.at }
    fn feed(&mut self, by: u8) -> bool { if by == 0 { return false; } self.mass += by; self.at.flip(); true }
    fn turned(mut self) -> Self { self.turn = self.turn.next(); self }
}
impl Turn { fn next(&self) -> Self { match self { Left => Ahead, Self::Ahead => Turn::Right, _ => Back } } }
impl Window<'_> { fn first(&self) -> i32 { self.values[self.from] } }

trait Area { const SIDES: i64 = 4; fn area(&self) -> i64; fn twice(&self) -> i64 { 2 * self.area() + Self::SIDES } }
impl Area for Point { fn area(&self) -> i64 { (self.x * self.y) as i64 } }
impl Area for Nothing { const SIDES: i64 = 0; fn area(&self) -> i64 { 1 } fn twice(&self) -> i64 { 50 } }
trait Size: Copy { fn abs(self) -> Self; }
impl Size for i32 { fn abs(self) -> i32 { i32::abs(self) + 100 } }

fn larger<T: PartialOrd>(a: T, b: T) -> T { if a > b { a } else { b } }
fn total<T: Copy + Default + Add<Output = T>>(all: &[T]) -> T {
    let mut sum = T::default(); for &x in all { sum = sum + x; } sum
}
fn last<const N: usize>(all: &[i32; N]) -> i64 { all[N - 1] as i64 * N as i64 }
fn times<const K: i32>(x: i32) -> i32 { K * x }
fn both(a: &impl Area, b: &impl Area) -> i64 { a.twice() * 100 + b.twice() }
fn size<T: Size>(x: T) -> T { x.abs() }
fn raise(x: &mut i32, by: i32) { for _ in 0..by { if *x < 10 { *x += 2; } } }
"""

BODIES = [
    "let mut a = Point { y: seven, x: 1 }; let b = a; a.x = 5; (a.x * 100 + b.x * 10 + b.y) as i64",
    "let mut a = Body::at(seven, 2); let b = a.turned(); a.at.y += 1; "
    "(a.at.y * 100 + b.at.y * 10 + b.turn as i32) as i64",
    "let mut a = Body::at(seven, 2); a.feed(Body::HEAVY); a.feed(seven as u8 * 20); a.mass as i64 * 10 + a.at.x as i64",
    "let mut a = Body::at(1, 2); for i in 0..seven { if a.feed(i as u8 % 3) { a.at.x += i; "
    "} } (a.at.x * 99 + a.at.y) as i64",
    "let mut a = Body::default(); let p = a.place(); p.y = seven; *p += Point { x: 1, y: 1 }; (a.at.x + a.at.y) as i64",
    "let mut all = [Body::at(1, 2); 3]; let k = seven as usize % 3; let old = all[k]; all[k].feed(3); all[0].at.x = 8;"
    "let p = &mut all[2]; p.mass = 6; all.swap(0, 1); "
    "(all[0].at.x * 100 + all[1].at.x * 10 + old.at.x + all[2].mass as i32) as i64",
    "let all = [[Point { x: 1, y: seven }; 2], [Point { x: 3, y: 4 }, Point { x: 5, y: 6 }]]; "
    "let sum = total(&all[0]) + total(&all[1]);"
    "(sum.x * 100 + sum.y) as i64",
    "let b = CORNERS[seven as usize % 2]; let mut n = 0; for c in &CORNERS { n += c.at.y; "
    "} (b.mass as i32 * 10 + n) as i64",
    "let (mut x, mut t) = (seven - 6, (1, 2)); raise(&mut x, seven); raise(&mut t.1, 2); t.0 = 4; "
    "(x * 100 + t.0 * 10 + t.1) as i64",
    "let p = Point { x: seven, y: 2 }; let q = -(p * 2) + seven * p; (q * p) as i64",
    "let p = Point { x: half, y: 2.0 }; "
    "(p.dot(p + p) * 4.0) as i64 + Pair { x: 1 << 20, y: 0 }.dot(Pair { x: 1 << 20, y: 1 })",
    "let Body { at: Point { x, y: other }, .. } = Body::at(seven, 3); let Metres(m, _) = seven.into(); "
    "(x * 100 + other + m) as i64",
    "match Body::at(seven, 0) { Body { turn: Back, .. } => 1, Body { at: Point { x, y: 0 "
    "}, .. } if x > 3 => x as i64, _ => 2 }",
    "let mut t = Left; let mut n = 0; for _ in 0..seven - 3 { n = n * 10 + t as i64; t = t.next(); "
    "} n * 2 + (t > Right) as i64",
    "let a = Body::at(seven, 1); "
    "(a == Body::at(7, 1)) as i64 + 2 * (a != a.turned()) as i64 + 4 * ((Parity(seven), 1) == (Parity(1), 1)) as i64",
    "larger(seven, 9) as i64 + larger(half, 0.25) as i64 + larger::<u8>(200, seven as u8) as i64 "
    "+ total(&[1u8 << 7, 129]) as i64",
    "let mut all = [Body::at(1, 2); 3]; let mut n = [1u8, 2, 3]; for x in &mut n[1..] { *x *= seven as u8; }"
    "for (i, (b, x)) in all.iter_mut().rev().zip(n.iter_mut()).enumerate() { b.feed(*x); *x = i as u8; }"
    "all[0].mass as i64 * 100 + all[2].mass as i64 * 10 + n[2] as i64",
    "let mut rows = [[1, 2], [3, 4]]; for row in rows.iter_mut() { for x in row.iter_mut() { *x += seven; } }"
    "(rows[0][1] * 100 + rows[1][0]) as i64",
    "let x = larger(1, 2); let y = x << 40; y",
    "last(&[1, 2, seven]) + times::<3>(seven) as i64 * 100",
    "both(&Point { x: seven, y: 2 }, &Nothing) + Area::area(&Nothing)",
    "(size(-seven) * 10 + (-seven).abs()) as i64",
    "let values = [4, seven, 6]; Window { values: &values, from: 1 }.first() as i64",
    "let mut c: Counter = Default::default(); let p = Pair { y: c.next(), x: c.next() }; "
    "p.x * 100 + p.y + Counter::default().next()",
    "let b = Body { mass: seven as u8, ..Default::default() }; b.mass as i64 + b.turn as i64 + b.clone().at.x as i64",
]

STRUCT = "struct P { x: f32, v: Vec3 } "
REFUSALS = {
    STRUCT + "fn k(a: &mut [P]) { «a[0].y» = 1.0; }": "`P` has no field `y`",
    STRUCT + "fn k() { let p = «P» { x: 1.0 }; }": "no value for its field `v`",
    STRUCT + "fn k(a: &mut [P]) { a[0].v = «vec2(1.0, 2.0)»; }": "expected `Vec3<f32>`, found `Vec2<",
    STRUCT + "fn k(p: P) { «p.x» = 1.0; }": "cannot be changed",
    STRUCT + "impl P { fn f(&mut self) {} } fn k(a: &[P]) { «a[0]».f(); }": "cannot be changed",
    STRUCT + "fn k(p: P) { p.«f()»; }": "`P` has no function `f`",
    STRUCT + "fn k(p: P) { «p + p»; }": "does not have this operator",
    "fn k(m: Mat23, v: Vec2) { «m * v»; }": "`*` cannot take `Mat23<f32>` and `Vec2<f32>`",
    "fn k(u: Vec3, v: Vec2) { u.«dot(v)»; }": "two vectors of one length",
    "fn k(u: Vec3, v: Vec3<f64>) { u + «v»; }": "expected `Vec3<f32>`, found `Vec3<f64>`",
    "fn k(v: Vec2<i32>) { v.«length()»; }": "needs floats",
    "fn k(v: Vec2) { «v.z»; }": "no field `z`",
    "fn k() { «vec3(1.0, 2.0)»; }": "from 3 numbers, not 2",
    "enum E { «A(i32)» } fn k() {}": "cannot hold data",
    "enum E { A, B } fn k(e: E) { match e { A => {} «C» => {} } }": "no variant `C`",
    "struct S { a: «[f32; 2]» } fn k(s: S) {}": "by value",
    "struct S { s: S } fn k(«s»: S) {}": "holds itself",
    "type A = «A»; fn k(a: A) {}": "holds itself",
    "fn f<T>(x: T) { «f((x, x))» } fn k() { f(1) }": "grows without end",
    "fn f<T>() {} fn k() { «f()» }": "not known here",
    "struct S; «impl» Drop for S { fn drop(&mut self) {} } fn k() {}": "`Drop`",
}


@pytest.fixture(scope="module")
def by_rustc(tmp_path_factory):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    folder = tmp_path_factory.mktemp("rustc")
    functions = [f"fn f{i}(seven: i32, half: f32) -> i64 {{ {body} }}" for i, body in enumerate(BODIES)]
    calls = "".join(f'println!("{{}}", f{i}(7, 0.5));' for i in range(len(BODIES)))
    (folder / "main.rs").write_text(PRELUDE + "\n".join(functions) + f"fn main() {{ {calls} }}")
    subprocess.run(
        ["rustc", "--edition=2021", "-Awarnings", "-Coverflow-checks=off", "main.rs"], cwd=folder, check=True
    )
    return list(map(int, subprocess.check_output([folder / "main"], text=True).split()))


@pytest.mark.parametrize("case", range(len(BODIES)))
def test_a_kernel_gives_what_rustc_gives(device, by_rustc, case):
    assert evaluate("rust", BODIES[case], 0, PRELUDE) == by_rustc[case]


@pytest.mark.parametrize("marked", REFUSALS)
def test_refusal(marked):
    assert REFUSALS[marked] in refusal("rust", marked)


ALGEBRA = {
    "m * u + 2.0 * v - u / 4.0": lambda m, u, v: m @ u + 2 * v - u / 4,
    "u * (m * m.transpose())": lambda m, u, v: u @ (m @ m.T),
    "-u.cross(v) * dot(u, v) * v": lambda m, u, v: -np.cross(u, v) * (u @ v) * v,
    "m.inverse() * u.normalize() * m.determinant()": lambda m, u, v: (
        np.linalg.solve(m, u / np.linalg.norm(u)) * np.linalg.det(m)
    ),
    "outer(vec2(u.y, v[2]), v)[1] + diag(m + Mat33::IDENTITY)": lambda m, u, v: v[2] * v + np.diag(m) + 1,
    "{ let (l, s, r) = svd3(m); l * diag(s) * r.transpose() * Vec3::Y }": lambda m, u, v: m[:, 1],
    "u.abs().sqrt().max(v).clamp(0.2, 0.9) + lerp(u, v, 0.25)": lambda m, u, v: (
        np.maximum(abs(u) ** 0.5, v).clip(0.2, 0.9) + (3 * u + v) / 4
    ),
    "(u * 9.0).cast::<i32>().cast::<f32>() + Vec3::splat(v.max_element())": lambda m, u, v: np.trunc(u * 9) + v.max(),
    "{ let mut w = u; w.x = 3.0; w[i % 3] += 1.0; w *= 2.0; w + u }": lambda m, u, v: (
        2 * (np.r_[3, u[1:]] + [0, 1, 0]) + u
    ),
    "{ let q = Quat::from_axis_angle(Vec3::Z, 0.25); "
    "(q * q) * u + q.inverse().to_matrix() * (q * v) }": lambda m, u, v: (
        np.r_[((u[0] + 1j * u[1]) * np.exp(0.5j)).reshape(1).view(float), u[2]] + v
    ),
    "Vec3 { z: u.length(), x: (u == u) as i32 as f32, y: (u == v) as i32 as f32 }": lambda m, u, v: [
        1,
        0,
        np.linalg.norm(u),
    ],
}


@pytest.mark.parametrize("expression", ALGEBRA)
def test_algebra(device, expression):
    source = f"""fn k(ms: &[Mat33], us: &[Vec3], v: Vec3, out: &mut [Vec3], i: usize) {{
        let (m, u) = (ms[i], us[i]);
        out[i] = {expression};
    }}"""
    random = np.random.default_rng(0)
    m, u, v, out = (random.uniform(-1, 1, shape).astype(np.float32) for shape in [(2, 3, 3), (2, 3), 3, (2, 3)])
    wg.compile(source, "rust")["k"](m, u, tuple(v), out, 1, size=1)
    np.testing.assert_allclose(out[1], ALGEBRA[expression](*(x.astype(float) for x in (m[1], u[1], v))), atol=1e-5)


def test_a_reference_into_an_array_writes_only_what_it_changes(device):
    source = """
        struct Cell { flow: Vec2, count: u32 }
        fn mark(count: &mut u32) { if local_id() == 5 { *count += 100; } }
        #[kernel(threads = 8)]
        fn k(cells: &mut [Cell], totals: &mut [Vec2]) {
            let (i, seen) = (local_id(), shared::<[Cell; 8]>());
            seen[i] = Cell { flow: vec2(i as f32, 1.0), count: 1 };
            barrier();
            mark(&mut cells[0].count);
            atomic_add(&mut cells[1].flow, seen[7 - i].flow);
            atomic_add(&mut cells[1].count, seen[i].count);
            atomic_add(totals, 0, wave_shuffle_xor(seen[i].flow, 1));
        }"""
    flow, count, totals = np.zeros((2, 2), np.float32), np.zeros(2, np.uint32), np.zeros((1, 2), np.float32)
    wg.compile(source, "rust")["k"]((flow, count), totals, size=8)
    assert (flow.tolist(), count.tolist(), totals.tolist()) == ([[0, 0], [28, 8]], [100, 8], [[28, 8]])
