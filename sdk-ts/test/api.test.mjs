import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import * as wave from "wave-gpu";

const { array, compile, device, kernel, load, ones, WaveArray, zeros } = wave;
const require = createRequire(import.meta.url);
process.env.WAVE_CACHE_SIZE = "0";

const AXPY = `
def axpy(factor: f32, x: f32[:], y: f32[:], n: u32):
    if thread_id() < n:
        y[thread_id()] += factor * x[thread_id()]
`;
const axpy = kernel(AXPY, "python", { fileName: "axpy.py" });
const error = (name, message) => ({ name, message });

test("both module systems give the same objects", () => {
  const imported = { ...wave };
  for (const [name, value] of Object.entries(require("wave-gpu"))) assert.equal(imported[name], value, name);
});

test("the package has the version of the crates", () => {
  const manifest = readFileSync(new URL("../../Cargo.toml", import.meta.url), "utf8");
  assert.equal(require("wave-gpu/package.json").version, manifest.match(/^version = "(.*)"/m)[1]);
});

test("launch interleaves buffers and scalars as the parameters do", async () => {
  const y = ones(3);
  await axpy.launch(await device(), [array([1, 2, 3]), y], [0.5, 3], [1, 1, 1], [256, 1, 1]);
  assert.deepEqual(y.toArray(), [1.5, 2, 2.5]);
});

test("a launch sizes shared memory, and a module keeps its globals", async () => {
  const source = `import wave_gpu as wg
def count():
    wg._global("total", wg.i32, 2, (5,))[1] += len(wg.shared(None, wg.f32))
`;
  const counter = await compile(source, "python");
  await counter.kernel().run([], { grid: 1, workgroup: 1, sharedBytes: 40 });
  await counter.kernel().run([], { grid: 1, workgroup: 1 });
  assert.deepEqual(counter.global("total").toArray(), [5, 2058]);
  assert.throws(() => counter.global("sum"), error("RangeError", /no global 'sum'/));
  await assert.rejects(counter.kernel().run([], { grid: 1, sharedBytes: -1 }), error("RangeError", /sharedBytes/));
});

test("CUDA takes folders, macros and instances", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "wave-"));
  context.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "value.h"), "#define VALUE 300");
  const source = `#include <value.h>
template <int N> __global__ void k(float* out) { *out = VALUE + TENS + ONE + N; }`;
  const options = { defines: { TENS: 20, ONE: true }, instantiate: ["k<4000>"] };
  const [module, out] = [await compile(source, "cpp", { ...options, includeDirs: [folder] }), zeros(1)];
  await module.kernel("k<4000>").run([out]);
  assert.deepEqual(out.toArray(), [4321]);
  await assert.rejects(compile(source, "cpp", options), /value\.h/);
});

test("a launch has the threads that it asks for", async () => {
  const [x, y] = [array([1, 2, 3]), zeros(3)];
  await axpy.run([1, x, y, 3]);
  await axpy.run([10, x, y, 3], { size: 2 });
  await axpy.run([100, x, y, 3n], { grid: 1, workgroup: [1] });
  await axpy.run([1000, x, y, 3], { size: 0 });
  await axpy.run([1000, x, y, Math.round(-0.2)]);
  assert.deepEqual(await y.read(), Float32Array.of(111, 22, 3));
});

test("a tile kernel needs no size or grid", async () => {
  const module = await load(new URL("../../tests/fixtures/lookup.wbin", import.meta.url));
  const [table, rows] = [array([1, 2, 3, 4, 5, 6], "i32", { shape: [3, 2] }), zeros([2, 2], "i32")];
  await module.kernel().run([table, array([2, 0], "i32"), rows]);
  // The running sums of each row that is looked up, xor its greatest element.
  assert.deepEqual(rows.toArray(), [5 ^ 6, 11 ^ 6, 1 ^ 2, 3 ^ 2]);
});

test("typed arrays keep their type and bits", () => {
  const samples = {
    i8: Int8Array.of(-128, 127),
    u8: Uint8Array.of(0, 255),
    i16: Int16Array.of(-32768, 1),
    u16: Uint16Array.of(65535, 1),
    i32: Int32Array.of(-(2 ** 31), 1),
    u32: Uint32Array.of(2 ** 32 - 1, 1),
    i64: BigInt64Array.of(-(2n ** 63n), 1n),
    u64: BigUint64Array.of(2n ** 64n - 1n, 1n),
    f32: Float32Array.of(-0, Number.NaN),
    f64: Float64Array.of(0.1, 1e300),
  };
  for (const [dtype, data] of Object.entries(samples)) {
    assert.equal(array(data).dtype, dtype);
    assert.deepEqual(array(data).toTypedArray(), data);
    assert.deepEqual(array([...data], dtype).toTypedArray(), data);
    assert.deepEqual(array(data.subarray(1)).toArray(), [data[1]]);
    assert.deepEqual(array(data.subarray(2)).toArray(), []);
    assert.deepEqual(WaveArray.fromBuffer(array(data).toBuffer(), 1, dtype).data, [data[0]]);
  }
});

test("types without a typed array are converted", () => {
  assert.equal(array([1.5], "f16").toBuffer().readUInt16LE(), 0x3e00);
  assert.equal(array([1.5], "bf16").toBuffer().readUInt16LE(), 0x3fc0);
  assert.deepEqual(array(Float32Array.of(1.5), "f16").toArray(), [1.5]);
  assert.deepEqual(array([true, 0, 7], "bool").toArray(), [1, 0, 1]);
  assert.deepEqual(array([3], "i64").toFloat32Array(), Float32Array.of(3));
});

test("arrays have shapes", async () => {
  const transpose = kernel(
    "def t(a: f32[:, :], b: f32[:, :]):\n    b[thread_id(0), thread_id(1)] = a[thread_id(1), thread_id(0)]",
    "python",
    { threads: [4, 4] },
  );
  const b = zeros([3, 2]);
  await transpose.run([array([1, 2, 3, 4, 5, 6], "f32", { shape: [2, 3] }), b], { size: [3, 2] });
  assert.deepEqual(b.toArray(), [1, 4, 2, 5, 3, 6]);
  await assert.rejects(transpose.run([b, b], { size: 2 }), error("RangeError", /size needs 2 axes/));
  await transpose.run([b, b], { size: [1, 1] });
});

test("work that nobody awaits still runs in order", async () => {
  const step = kernel("def step(a: u32[:], i: u32):\n    a[0] = a[0] * 31 + i", "python");
  const a = zeros(1, "u32");
  const launches = Array.from({ length: 200 }, (_, i) => step.run([a, i]));
  const before = a.read();
  a.set([1]);
  launches.push(step.run([a, 2]));
  assert.deepEqual(a.toArray(), [33]);
  assert.equal(
    (await before)[0],
    launches.slice(0, 200).reduce((hash, _, i) => (Math.imul(hash, 31) + i) >>> 0, 0),
  );
  await Promise.all(launches);
});

test("the event loop turns while a kernel runs", async () => {
  const spin = kernel("def spin(a: u32[:]):\n    for i in range(90_000_000):\n        a[0] = a[0] * 31 + 1", "python");
  let isRunning = true;
  const launch = spin.run([zeros(1, "u32")]).then(() => {
    isRunning = false;
  });
  let turns = 0;
  for (; isRunning; turns++) await new Promise(setImmediate);
  await launch;
  assert.ok(turns > 2, `${turns} turns`);
});

test("a kernel error names its line, and leaves the device usable", async () => {
  const [x, y] = [ones(3), zeros(3)];
  await assert.rejects(axpy.run([0, x, y, 4], { size: 4 }), { name: "KernelError", file: "axpy.py", line: 4 });
  await axpy.run([1, x, y, 3]);
  assert.deepEqual(y.toArray(), [1, 1, 1]);
});

test("a compile error rejects every launch", async () => {
  const broken = kernel("def k(a: f32[:]):\n    a[0] = absent", "python");
  await assert.rejects(broken.run([zeros(1)]), { name: "CompileError", line: 2, message: /absent/ });
  await assert.rejects(broken.module(), wave.WaveError);
  await assert.rejects(compile("", "cobol"), error("RangeError", /cobol/));
});

test("wrong arguments reject", async () => {
  const [x, y, here] = [ones(3), zeros(3), await device()];
  await assert.rejects(axpy.run([1, x, y]), error("TypeError", /'n' is missing/));
  await assert.rejects(axpy.run([1, x, zeros(3, "u32"), 3]), error("TypeError", /'y' must be a 1-d array of f32/));
  await assert.rejects(axpy.run([1, x, y, 2.5]), error("TypeError", /'n' must be an integer/));
  await assert.rejects(axpy.run([1, x, y, -1]), error("RangeError", /does not fit u32/));
  await assert.rejects(axpy.run([1, x, y, 2n ** 200n]), error("RangeError", /too large/));
  await assert.rejects(axpy.run([1, null, y, 3]), error("TypeError", /argument 1/));
  await assert.rejects(axpy.run([1, new Float32Array(3), y, 3]), error("TypeError", /array\(\) makes one/));
  await assert.rejects(axpy.run(x), error("TypeError", /one array/));
  await assert.rejects(axpy.run([1, x, y, 3], { size: -1 }), error("RangeError", /size must be a whole number/));
  await assert.rejects(axpy.run([1, x, y, 3], { grid: [1, 1, 1, 1] }), error("RangeError", /one to three axes/));
  await assert.rejects(axpy.run([1, x, y, 3], { grid: "one" }), TypeError);
  await assert.rejects(axpy.launch(here, [x], [1, 3]), error("TypeError", /2 buffers and 2 scalars, not 1 and 2/));
  await assert.rejects(axpy.launch(device(), [x, y], [1, 3]), error("TypeError", /await device/));
  await assert.rejects(device({ backend: "abacus" }), error("DeviceError", /unknown backend/));
});

test("wrong data throws", () => {
  assert.throws(() => array(null), TypeError);
  assert.throws(() => array([[1], [2]]), error("TypeError", /element 0/));
  assert.throws(() => array([300.5], "u8"), error("RangeError", /does not fit u8/));
  assert.throws(() => array([300], "u8"), error("RangeError", /300 does not fit u8/));
  assert.throws(() => array([1], "f128"), error("TypeError", /not an element type/));
  assert.throws(() => array([1, 2, 3], "f32", { shape: [2, 2] }), RangeError);
  assert.throws(() => array(new Float32Array(3), "f32", { shape: [2, 2] }), RangeError);
  assert.throws(() => zeros(1.5), RangeError);
  assert.throws(() => zeros([2 ** 40, 2 ** 40]), RangeError);
  assert.throws(() => zeros(2).set([1]), RangeError);
  assert.throws(() => WaveArray.fromBuffer(Buffer.alloc(7), 2), RangeError);
});

test("an array of another device is refused", async () => {
  const here = await device();
  const there = await device({ backend: "emulator", index: 1, waveWidth: 8 });
  const foreign = ones(3);
  await device({ backend: here.backend });
  assert.equal(foreign.device, there);
  assert.equal(there.waveWidth, 8);
  await assert.rejects(axpy.run([1, ones(3), foreign, 3]), error("RangeError", /'y' is on the device emulator:1/));
});

test("disposing spares queued work, and refuses later work", async () => {
  const [x, y] = [ones(3), zeros(3)];
  const launch = axpy.run([2, x, y, 3]);
  x.dispose();
  await launch;
  assert.deepEqual(y.toArray(), [2, 2, 2]);
  await assert.rejects(axpy.run([2, x, y, 3]), error("RangeError", /disposed/));
  assert.throws(() => x.toArray(), error("RangeError", /disposed/));
});

test("a module survives as bytes", async () => {
  const bytes = (await axpy.module()).toBytes();
  const module = await load(bytes);
  assert.deepEqual(module.names, ["axpy"]);
  assert.deepEqual((await compile(module.disassemble(), "asm")).toBytes(), bytes);
  assert.throws(() => module.kernel("other"), error("RangeError", /no kernel 'other'/));
  await assert.rejects(load(bytes.subarray(1)), wave.FormatError);
  await assert.rejects(load("absent.wbin"), error("WaveError", /absent.wbin/));
});

test("a failed save keeps the old file", { skip: process.platform === "win32" }, async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "wave-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const [path, module] = [join(folder, "k.wbin"), await axpy.module()];
  await module.save(path);
  const script = `require("wave-gpu").load(process.argv[1]).then((it) => it.save(process.argv[1])).catch(console.log)`;
  const onFullDisk = ["-c", `trap "" XFSZ; ulimit -f 0; exec "$@"`, "sh", process.execPath, "-e", script, path];
  assert.match(String(execFileSync("sh", onFullDisk)), /k\.wbin: File too large/);
  assert.deepEqual([readdirSync(folder), (await load(path)).toBytes()], [["k.wbin"], module.toBytes()]);
});

test("a plain array is not rounded in silence", () => {
  for (const value of [123456789, 2n ** 53n + 1n, 1e39]) {
    assert.throws(() => array([0.5, value]), error("RangeError", /f32 would change/));
    assert.throws(() => zeros(1).set([value]), error("RangeError", /f32 would change/));
  }
  assert.deepEqual(array([123456789], "f32").toArray(), [123456792]);
  assert.deepEqual(
    array([2 ** 40, 0.1, 1e30, -Infinity]).toTypedArray(),
    Float32Array.of(2 ** 40, 0.1, 1e30, -Infinity),
  );
});

test("large arrays do not exhaust Node's heap", () => {
  const script = `
    const { array, zeros } = require("wave-gpu");
    const converted = array(new Float64Array(1_500_000).fill(0.5), "f32");
    console.log(converted.toTypedArray().at(-1));
    try { zeros(20_000_000).toArray() } catch (error) { console.log(error.name) }`;
  const printed = execFileSync(process.execPath, ["--max-old-space-size=10", "-e", script], { env: { NO_COLOR: "1" } });
  assert.equal(String(printed), "0.5\nDeviceError\n");
});

test("WAVE_BACKEND is honoured", () => {
  const script = `try { console.log(require("wave-gpu").detectBackend()) } catch (error) { console.log(error.name) }`;
  const detect = (WAVE_BACKEND) => execFileSync(process.execPath, ["-e", script], { env: { WAVE_BACKEND } });
  assert.equal(String(detect("emulator")), "emulator\n");
  assert.equal(String(detect("abacus")), "DeviceError\n");
});

test("a worker may end with work queued", async () => {
  const script = `
    const { kernel, zeros } = require(${JSON.stringify(require.resolve("wave-gpu"))});
    const spin = kernel("def spin(a: u32[:]):\\n    for i in range(90_000_000):\\n        a[0] += 1", "python");
    const a = zeros(1, "u32");
    spin.run([a]);
    a.read();
    require("node:worker_threads").parentPort.postMessage("queued");`;
  const worker = new Worker(script, { eval: true });
  await once(worker, "message");
  await worker.terminate();
  assert.deepEqual(await ones(1).read(), Float32Array.of(1));
});

test("the compiler knows every function that kernel.d.ts declares", async () => {
  const declarations = readFileSync(new URL("../kernel.d.ts", import.meta.url), "utf8");
  const samples = { WaveElements: "a", WaveIndex: "0", WaveType: "u32", boolean: "a[0] > 0", number: "a[0]" };
  for (const type of ["T", "Row", "WaveVector", "WaveTensor"]) samples[type] = "v[0]";
  for (const type of ["A", "WaveMatrix", "readonly"]) samples[type] = "mat33(1)";
  const signatures = [...declarations.matchAll(/^ +function (\w+)(<.*?>)?\(([^;]*)\): /gm)];
  assert.ok(signatures.length > 50);
  const unknown = [];
  for (const [, name, generics, parameters] of signatures) {
    const required = [...parameters.matchAll(/(\.\.\.)?(\w+): \(?(\w+)/g)];
    const own = { ...samples };
    if (generics?.includes("T extends")) own.WaveElements = "v";
    if (generics?.includes("T extends WaveMatrix")) own.T = "mat33(1)";
    const sample = (type) => own[type] ?? (Number(type) || `${type}(1)`);
    const args = required.flatMap(([, spread, parameter, type]) =>
      Array(spread ? 2 : 1).fill(parameter === "shape" ? "4" : sample(type)),
    );
    await compile(`function k(a: i32[], v: vec3<i32>[]): void { const r = ${name}(${args}); }`).catch((cause) =>
      unknown.push(cause.message),
    );
  }
  assert.deepEqual(unknown, []);
});

const HEAT = kernel(`
  interface Cell { flow: vec2; inner: { strain: mat23<f64>; id: i64 }; isWet: boolean }
  function heat(cells: Cell[], by: { push: vec2; turn: mat22 }, seen: vec3<i32>[]) {
    const cell = cells[threadId()];
    cell.flow = add(cell.flow, matmul(by.turn, by.push));
    cell.inner = { strain: mul(cell.inner.strain, 2), id: cell.inner.id + 1n };
    cell.isWet = !cell.isWet;
    seen[threadId()] = vec3(threadId(), 5, 6);
  }`);
const CELL = { isWet: "bool", inner: { id: "i64", strain: "mat23<f64>" }, flow: "vec2" };
const TURN = [
  [0, -1],
  [1, 0],
];

function cell(x, y, scale, id, isWet) {
  const strain = [0, 3].map((first) => [1, 2, 3].map((k) => scale * 0.1 * (first + k)));
  return { flow: { x, y }, inner: { strain, id }, isWet };
}

test("arrays of objects and vectors go to a kernel and back, matched by name", async () => {
  const cells = wave.compoundArray([cell(1, 2, 1, 2n ** 60n, true), cell(0, 0, 4, 0n, false)], CELL);
  const seen = wave.compoundZeros(2, "vec3<i32>");
  await HEAT.run([cells, { turn: TURN, push: { y: 4, x: 3 } }, seen]);
  assert.deepEqual(await cells.read(), [cell(-3, 5, 2, 2n ** 60n + 1n, false), cell(-4, 3, 8, 1n, true)]);
  assert.deepEqual((await seen.read())[1], { x: 1, y: 5, z: 6 });
  await HEAT.run([cells.parts, { turn: TURN, push: [1, 0] }, seen.parts]);
  assert.deepEqual(cells.parts.flow.toArray(), [-3, 6, -4, 4]);
});

test("a missing property or a wrong shape is an error that names it", async () => {
  const [cells, seen] = [wave.compoundZeros(2, CELL), wave.compoundZeros(2, "vec3<i32>")];
  const by = { turn: TURN, push: [1, 0] };
  const refused = (args, message) => assert.rejects(HEAT.run(args), { message });
  await refused([{ flow: cells.parts.flow }, by, seen], /'cells' has no 'inner'/);
  await refused([cells, { ...by, push: [1, 2, 3] }, seen], /'by.push' must have 2 parts, not 3/);
  await refused([cells, { ...by, push: { x: 1, y: 2, z: 3 } }, seen], /'by.push' must have 2 parts/);
  await refused([cells, 1, seen], /'by' must have the members push, turn/);
  await refused([cells, by, wave.compoundZeros(2, "vec2<i32>")], /'seen'/);
  await refused([cells, by], /takes 3 arguments/);
  assert.throws(() => wave.compoundArray([{ v: [1, 2] }], { v: "vec3" }), error("TypeError", /values\[0\]\.v/));
});
