// Never run: `tsc` checks what the package's declarations accept and refuse.

import { array, compoundArray, device, kernel, type WaveArray, zeros } from "wave-gpu";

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
// @ts-expect-error: text is not an argument
kernel("").run(["1"]);

const particles = compoundArray([{ at: { x: 1, y: 2 }, id: 3n }], { at: "vec2", id: "i64" });
(await particles.read()) satisfies { at: { x: number; y: number }; id: bigint }[];
particles.parts.at satisfies WaveArray;
// @ts-expect-error: a part is missing
compoundArray([{ x: 1, y: 2 }], "vec3");
