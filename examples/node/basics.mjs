// Compiles four kernels from TypeScript, runs them, and checks each against the host.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { array, device, kernel, zeros } from "wave-gpu";

async function kernelFrom(fileName) {
  const source = await readFile(new URL(`../kernels/${fileName}`, import.meta.url), "utf8");
  return kernel(source, "typescript", { fileName });
}

// Small whole numbers, whose sums are exact in any order.
const pattern = (length, period) => Array.from({ length }, (_, i) => i % period);
const sum = (values) => values.reduce((total, value) => total + value, 0);

console.log(`Node on ${(await device()).name}`);

{
  const [a, b, out] = [pattern(1000, 7), pattern(1000, 11), zeros(1000)];
  await (await kernelFrom("vector_add.ts")).run([array(a), array(b), out, 1000]);
  assert.deepEqual(
    await out.read(),
    Float32Array.from(a, (value, i) => value + b[i]),
  );
  console.log("vector add matches the host");
}

{
  const [values, sums] = [pattern(100_000, 13), zeros(8)];
  await (await kernelFrom("reduction.ts")).run([array(values), sums], { grid: 8 });
  assert.equal(sum(await sums.read()), sum(values));
  console.log("reduction matches the host");
}

{
  const [data, counts, expected] = [pattern(100_000, 251), zeros(256, "u32"), new Uint32Array(256)];
  await (await kernelFrom("histogram.ts")).run([array(data, "u8"), counts], { grid: 8 });
  for (const byte of data) expected[byte]++;
  assert.deepEqual(await counts.read(), expected);
  console.log("histogram matches the host");
}

{
  const [rows, depth, columns] = [37, 50, 21];
  const [a, b, c] = [pattern(rows * depth, 7), pattern(depth * columns, 11), zeros(rows * columns)];
  await (await kernelFrom("matmul.ts")).run([array(a), array(b), c, rows, depth, columns], { size: [columns, rows] });
  const element = (row, column) =>
    sum(Array.from({ length: depth }, (_, k) => a[row * depth + k] * b[k * columns + column]));
  assert.deepEqual(
    await c.read(),
    Float32Array.from({ length: c.length }, (_, i) => element(Math.floor(i / columns), i % columns)),
  );
  console.log("matmul matches the host");
}
