"""TypeScript's objects and vectors. Node runs the same code, and NumPy the same algebra."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from kernel_text import refusal

import wave_gpu as wg

TYPES = """
interface Body extends Weight { at: Point; }
interface Weight { mass: i32 }
type Point = { x: i32; y: i32 };
"""

HELPERS = """
const ORIGIN = { x: 3, y: 4 };
const CORNERS: Body[] = [{ mass: 1, at: ORIGIN }, { at: { y: 6, x: 5 }, mass: 2 }];
function point(x: i32): Point { return { y: 2, x }; }
function push(p: Point, by: i32) { if (by > 2) p.x += by; return p.y++; }
function weigh(w: Weight, extra: i32) { return w.mass + extra; }
function feed(w: Weight) { return (w.mass *= 2); }
"""

# Each is the body of `(bodies: Body[], seven: i32) => i32`. The array is compared afterwards too.
BODIES = [
    "const a = { x: seven, y: 1 }, b = a, c = { ...a }; b.x++; return a.x * 100 + c.x;",
    "const p = point(1); for (let i = 0; i < seven; i++) push(p, i); return p.x * 100 + p.y;",
    "const p = point(seven), b = { mass: 1, at: p }; b.at.y = 9; const c = { ...b, mass: 3 }; c.at.x = 0; "
    "return p.x + p.y + b.mass;",
    "let p = point(1); const q = { y: 5, x: seven }; if (seven > 3) p = q; return p.x * 10 + p.y;",
    "const w = { mass: seven }; return weigh(w, feed(w));",
    "const { at: { x, y: other }, mass } = bodies[seven % 3]; return x * 100 + other * 10 + mass;",
    "const b = bodies[1]; b.mass += seven; bodies[1].at.x = 50; push(b.at, 5); return bodies[1].mass + b.at.x;",
    "for (const b of bodies) feed(b); let n = 0; for (const { mass } of bodies) n += mass; return n + bodies.length;",
    "let best = bodies[0]; for (let i = 1; i < 3; i++) if (bodies[i].at.y < seven) best = bodies[i]; best.mass = -1;"
    " return best.at.x;",
    "const t = { ...bodies[0], at: { ...bodies[0].at } }; bodies[0] = bodies[2]; bodies[2] = t; return t.mass;",
    "const b = bodies[2]; b.at = { x: b.at.y, y: b.at.x }; return b.at.x;",
    "const size = { length: seven, shape: 2 }; return size.length * size.shape + CORNERS[seven % 2].at.y + ORIGIN.x;",
]

P = "type P = { mass: f32; v: vec3 }; "
REFUSALS = {
    P + "function k(a: P[]) { a[0].mass = «a[1].mas»; }": "`P` has no field `mas`",
    P + "function k() { const p: P = «{ mass: 1 }»; }": "no property `v`, which `P` needs",
    P + "function k(a: P[]) { a[0] = «{ mass: 1, v: vec2(1, 2) }»; }": "`v`: expected a vector of 3, not a vector of 2",
    P + "function k(a: P[]) { const t = a[0]; a[0] = a[1]; a[1] = «t»; }": "has been replaced",
    P + "function k(a: P[], n: i32) { const t = a[0]; "
    "for (let i = 0; i < n; i++) a[i] = { ...«t» }; }": "has been replaced",
    P + "function k(p: P) { «p.mass» = 1; }": "comes from outside",
    P + "function k(a: P[]) { a[0].v.x = «1»; }": "a vector or a matrix cannot be changed",
    "function k() { const p = { x: 1 }; «p.y» = 2; }": "no field `y`",
    "function k() { const p = { x: 1 }; if («p === p») {} }": "the same one",
    "function k(u: vec3) { «u» + u; }": "expected a number",
    "function k(u: vec3, v: vec2) { «dot(u, v)»; }": "two vectors of one length",
    "function k(v: vec2) { «v.z»; }": "no property `z`",
    "type L = { next: «L» }; function k() {}": "hold themselves",
    "type L = { «x?: f32» }; function k() {}": "not optional",
    "const C = { x: 1 }; function f() { C.x = 2; } /** @kernel */ function k(a: f32[]) { a[0] = «C».x; }": "may change",
}


@pytest.fixture(scope="module")
def by_node():
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    script = re.sub(r": (i32|Point|Weight|Body\[\])", "", HELPERS)
    for body in BODIES:
        script += f"""{{
            const bodies = [0, 1, 2].map((i) => ({{ mass: 10 + i, at: {{ x: i + 1, y: 4 * i }} }})), seven = 7;
            console.log((() => {{ {body} }})(), ...bodies.flatMap((b) => [b.mass, b.at.x, b.at.y]));
        }}"""
    printed = subprocess.check_output(["node"], input=script, text=True)
    return [list(map(int, line.split())) for line in printed.splitlines()]


@pytest.mark.parametrize("case", range(len(BODIES)))
def test_a_kernel_gives_what_node_gives(device, by_node, case):
    source = f"""{TYPES}{HELPERS}
        function value(bodies: Body[], seven: i32): i32 {{ {BODIES[case]} }}
        /** @kernel */ function k(bodies: Body[], seven: i32, out: i32[]) {{ out[0] = value(bodies, seven); }}"""
    bodies, out = np.int32([[10 + i, i + 1, 4 * i] for i in range(3)]), np.zeros(1, np.int32)
    wg.compile(source, "typescript")["k"]((bodies[:, 0], (bodies[:, 1], bodies[:, 2])), 7, out, size=1)
    assert [*out, *bodies.flat] == by_node[case]


@pytest.mark.parametrize("marked", REFUSALS)
def test_refusal(marked):
    assert REFUSALS[marked] in refusal("typescript", marked)


ALGEBRA = {
    "sub(add(matmul(m, u), mul(2, v)), div(u, 4))": lambda m, u, v: m @ u + 2 * v - u / 4,
    "mul(neg(cross(u, v)), dot(u, v) / norm(u))": lambda m, u, v: -np.cross(u, v) * (u @ v) / np.linalg.norm(u),
    "matmul(inverse(transpose(m)), normalize(v))": lambda m, u, v: np.linalg.solve(m.T, v / np.linalg.norm(v)),
    "add({ ...u, y: m[2].x }, clamp(sqrt(abs(v)), 0.2, 0.9))": lambda m, u, v: (
        np.r_[u[0], m[2, 0], u[2]] + (abs(v) ** 0.5).clip(0.2, 0.9)
    ),
    "{ z: u[1], x: lengthSq(v), y: trace(identity(3)) }": lambda m, u, v: [v @ v, 3, u[1]],
    "quatRotate(quatFromAxisAngle(vec3(0, 0, 1), Math.PI / 2), u)": lambda m, u, v: [-u[1], u[0], u[2]],
}


@pytest.mark.parametrize("expression", ALGEBRA)
def test_algebra(device, expression):
    source = f"""function k(ms: mat33[], us: vec3[], v: vec3, out: vec3[]) {{
        const m = ms[1], u = us[1];
        us[1] = vec3(0);
        out[1] = {expression};
    }}"""
    random = np.random.default_rng(0)
    m, u, v, out = (random.uniform(-1, 1, shape).astype(np.float32) for shape in [(2, 3, 3), (2, 3), 3, (2, 3)])
    expected = ALGEBRA[expression](*(x.astype(float) for x in (m[1], u[1], v)))
    wg.compile(source, "typescript")["k"](m, u, tuple(v), out, size=1)
    np.testing.assert_allclose(out[1], expected, atol=1e-5)


def test_shared_objects_atomics_and_declared_types(device):
    source = """
        type Cell = { flow: vec2<i32>; count: u32; level: u8 };
        /** @kernel threads=8 */
        function k(cells: Cell[]) {
          const i = localId(), seen = shared<Cell>(8), own: Cell = { flow: { x: i, y: 1.5 }, count: 1, level: 0 };
          own.level = 300.5;
          seen[i] = own;
          barrier();
          atomicAdd(cells[0], "flow", seen[7 - i].flow);
          atomicAdd(cells[0], "count", own.level);
        }"""
    cells = np.zeros((1, 2), np.int32), np.zeros(1, np.uint32), np.zeros(1, np.uint8)
    wg.compile(source, "typescript")["k"](cells, size=8)
    assert (cells[0].tolist(), cells[1].tolist()) == ([[28, 8]], [8 * 44])
