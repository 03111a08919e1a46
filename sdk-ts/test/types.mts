// Never run: `tsc` checks what the package's declarations accept and refuse.

import { array, device, kernel, type WaveArray, zeros } from "wave-gpu";

const plain = array([1, 2]);
const typed = array(new Int16Array(2));
plain satisfies WaveArray<"f32">;
typed satisfies WaveArray<"i16">;
(await zeros([2, 2], "u32").read()) satisfies Uint32Array;
array([1n], "i64").toArray() satisfies bigint[];

// @ts-expect-error: no such element type
zeros(1, "f128");
// @ts-expect-error: a typed array keeps its type
typed satisfies WaveArray<"f32">;
// @ts-expect-error: the device was not awaited
kernel("").launch(device(), []);
// @ts-expect-error: host data is not an argument
kernel("").run([[1, 2]]);
