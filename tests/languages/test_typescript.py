"""TypeScript's own rules. `test_node_agrees` checks the expected values against JavaScript itself."""

import shutil
import subprocess

import numpy as np
import pytest
from kernel_text import evaluate, refusal

import wave_gpu as wg

# These hold no types, so that any version of Node runs them.
PRELUDE = """
const PRIMES = [2, 3, 5, 7];
function order(a, b) { if (a < b) return [a, b]; return [b, a]; }
"""

VALUES = {
    "return seven / 2 + 1 / 4;": 3.75,
    "return seven / 3;": 7 / 3,
    "return -seven % 4 + (-15 * half) % 2;": -4.5,
    "return Math.floor(-seven / 2) * 100 + Math.trunc(-seven / 2) * 10 + Math.ceil(seven / 2);": -426,
    "return Math.floor((seven * 300000001) / 3);": 700000002,
    "return Math.floor(-seven / (2 >>> 0)) * 10 + (-seven % (4 >>> 0));": -43,
    "return ((-seven / 2) | 0) + ~~(half * 9);": 1,
    "return (half * 2 ** 33 + 1024) | 0;": 1024,
    "return (seven << 33) + (-64 >> (seven - 4));": 6,
    "return -seven >>> 0;": 2**32 - 7,
    "return (-seven >>> 0) & 0xffffffff;": -7,
    "let n = 0; for (let i = 0; i < 100000; i += 1000) n += i * i; return n;": 328_350_000_000,
    "return (seven << 20) * (seven << 20) + ((1 >>> 0) - (seven >>> 0));": 49 * 2**40 - 6,
    "return Math.pow(10, seven + 13) / 2 ** -seven;": 1.28e22,
    "const a = new Int32Array(9).fill(3); a[2 ** (seven - 4)] = 5; return a[8] + ((seven / (seven - 7)) | 0);": 5,
    "const a = new Int32Array([seven << 20]), b = new Uint32Array([3]); let n = b[0]; "
    "for (let i = 0; i < seven; i++) n -= a[0] * a[0]; return n + (b[0] - 4);": 2 - 7 * 49 * 2**40,
    "return 1 << (seven + 24);": -(2**31),
    "return Math.imul(seven, 0x9e3779b1) + Math.clz32(seven);": 7 * 0x9E3779B1 % 2**32 + 29,
    "return Number((BigInt(seven) << 40n) & 0x3ffffffffffn);": 3 << 40,
    "return 2 ** 3 ** 2 + (seven & (3 === 3)) + (3 > seven > -1);": 514,
    "return Math.round(5 * half) * 10 + Math.round(-5 * half);": 28.0,
    "return (half * NaN ? 1 : 2) + (!(half * NaN) ? 10 : 20) + (isNaN(Math.max(1, half * NaN, 3)) ? 100 : 0);": 112,
    "return (0 || seven) * 10 + (seven && 3) + (seven - 7 && 5);": 73,
    "const a = new Uint8Array(3); a[0] = 200; a[1] = seven * 50; a[2] = -3 * half; return a[0] + a[1] + a[2];": 549,
    "const a = new Int32Array(3).fill(seven); let i = 0; a[i++] = i; a[i] += i++; return a[0] * 10 + a[1];": 18,
    "let x = seven; return x + (x = 100) + x++ + ++x;": 309,
    "const a = new Uint8Array([seven * 50, -3 * half]), b = new Int32Array([5]); b[0] += a[0]; "
    "return a[1] * 1000 + b[0] + b.length;": 255_100,
    "let x = seven; const t = [x, x++, x, ++x * 2, x--, x]; return t[0] + t[1] + t[2] * t[3] + t[4] * t[5];": 230,
    "let x = seven; x += x *= 2; return x;": 21,
    "let x = seven; { let x = 1; x++; } for (let x = 0; x < 3; x++); return x;": 7,
    "let n = 0, i = seven; do { if (i & 1) continue; n += i; } while (--i > 0); return n;": 12,
    "let n = 0; for (let i = 0; i < seven; i++) { switch (i) { case 0: n += 1; case 1: n += 10; break; "
    "default: if (i === 3) continue; if (i === 4) break; case 6: n += 100; } n += 1000; } return n;": 6321,
    "let [a, b] = order(seven, 2); [a, b] = [b, a]; return a * 10 + b;": 72,
    "let n = PRIMES.length; for (const p of PRIMES) n += p; return n + PRIMES[seven - 4];": 28,
}

TYPED_VALUES = {
    "let x: u8 = 250; x += seven; return x;": 1,
    "let x: i32 = seven / 2; return x + u8(1000 * half);": 258,
    "let x: number = 0.1; x += half; return x;": 0.6,
    "const [a, b]: [u8, boolean] = [seven * 40, half]; return a + i32(b);": 25,
}

REFUSALS = {
    "function k() { const t = [5]; new Int32Array(«t») }": "expected a number, not a tuple",
    "function k(a: readonly f32[]) { «a»[0] = 1; }": "readonly",
    "function k() { const x = 1; «x» = 2; }": "is a constant",
    "function k(a: f32[], n: i32) { a[«n / 2»] = 1; }": "Math.floor",
    "function k(a: f32[]) { a[«-1»] = 1; }": "negative",
    "function k(a: f32[]) { const t = [5, 6], i: i32 = 0; a[0] = «t[i - 1]»; }": "index -1 is outside",
    "function k(a: i32[], x: f32) { a[0] = «x as i32»; }": "converts nothing",
    "function k(x: i32) { { const y = «x»; let x = 2; } }": "before it is assigned",
    "function k() { const a = [1, 2]; a[0] = «3»; }": "no elements that can be changed",
    "function k() { «var x = 1;» }": "`var`",
    "function k() { const f = «() => 1»; }": "function values",
    "function k() { «outer»: for (;;) {} }": "labels",
    "function k() { if (1) «/»a/; }": "regular expressions",
    "function k(s: «string») {}": "this type",
    "function k(«n») {}": "type is not known",
    "«class P {}»": "top of a file",
    'import { x } from «"./mine"»;': "import only",
    "/* é */ function k() {\r\n  const é = «threadID»();\r\n}": "did you mean `threadId`",
    "function k() { { let x = 1; } «x»++; }": "`x` is not defined",
    "function k() { «Math.random()»; }": "no `Math.random`",
    "function k() { let x = «;» }": "nexpected",
    "/** «@kernel thread=4» */ function k() {}": "no such setting",
    "/** «@kernel» */ const N = 1;": "just before a function",
    "function k() { if (localId() < 4) «barrier()»; }": "not every thread",
}


@pytest.mark.parametrize(("body", "value"), [*VALUES.items(), *TYPED_VALUES.items()])
def test_value(device, body, value):
    assert evaluate("typescript", body, value, PRELUDE) == value


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_node_agrees():
    script = PRELUDE + "".join(f"console.log(((seven, half) => {{ {body} }})(7, 0.5));\n" for body in VALUES)
    printed = subprocess.check_output(["node"], input=script, text=True)
    assert list(map(float, printed.split())) == list(VALUES.values())


@pytest.mark.parametrize("marked", REFUSALS)
def test_refusal(marked):
    assert REFUSALS[marked] in refusal("typescript", marked)


def test_powers(device):
    out = np.zeros(3)
    body = "for (let k = 0; k < 3; k++) out[k] = Math.pow(10, k + 9) + 2 ** -k;"
    wg.compile(f"export function f(out: number[]): void {{ {body} }}", lang="typescript")["f"](out, size=1)
    np.testing.assert_allclose(out, [1e9 + 1, 1e10 + 0.5, 1e11 + 0.25], rtol=1e-15)


def test_an_index_that_is_not_whole_is_an_error(device):
    with pytest.raises(wg.KernelError, match=r"1\.5 is not a whole number"):
        wg.compile("function k(a: f32[], n: number) { a[n] = 1; }", "typescript")["k"](np.zeros(3, np.float32), 1.5)


def test_imports_axes_and_printing(device, capfd):
    source = """
        import * as wg from "wave-gpu/kernel"
        import { threadId as id } from "wave-gpu/kernel"
        const SIDE = 2
        /** @kernel threads=SIDE,SIDE boundsCheck=true */
        export function k(out: wg.f16[][], counts: Uint32Array) {
          out[id(1)][wg.threadIdX()] = id(1) * 10 + id(0)
          if (wg.atomicAdd(counts, 0, 1) === 0) console.log(`${out.length} rows`, counts.length)
        }"""
    out, counts = np.zeros((2, 4), np.float16), np.zeros(1, np.uint32)
    wg.compile(source, "typescript")["k"](out, counts, size=(4, 2))
    assert (out.tolist(), counts.tolist()) == ([[0, 1, 2, 3], [10, 11, 12, 13]], [8])
    assert capfd.readouterr().out == "2 rows 1\n"
