// What a kernel file may use, for editors and `tsc`. Start the file with:
//
//   /// <reference types="wave-gpu/kernel" />
//
// To TypeScript every numeric type is `number`. WAVE's compiler checks them exactly.

type bool = boolean;
type i8 = number;
type u8 = number;
type i16 = number;
type u16 = number;
type i32 = number;
type u32 = number;
type i64 = number;
type u64 = number;
type f16 = number;
type bf16 = number;
type f32 = number;
type f64 = number;

/** A conversion, which also names its type as an argument of `shared`, `privateArray` and `bitcast`. */
type WaveType<T> = (value: number | boolean) => T;
type WaveAxis = 0 | 1 | 2;
type WaveScope = "wave" | "workgroup" | "device" | "system";
type WaveElements = number[] | number[][] | number[][][];
type WaveIndex = number | readonly number[];

declare const bool: WaveType<bool>;
declare const i8: WaveType<i8>;
declare const u8: WaveType<u8>;
declare const i16: WaveType<i16>;
declare const u16: WaveType<u16>;
declare const i32: WaveType<i32>;
declare const u32: WaveType<u32>;
declare const i64: WaveType<i64>;
declare const u64: WaveType<u64>;
declare const f16: WaveType<f16>;
declare const bf16: WaveType<bf16>;
declare const f32: WaveType<f32>;
declare const f64: WaveType<f64>;

/** The thread's position in the whole launch. */
declare function threadId(axis?: WaveAxis): i32;
/** The thread's position in its workgroup. */
declare function localId(axis?: WaveAxis): i32;
/** The workgroup's position in the launch. */
declare function workgroupId(axis?: WaveAxis): i32;
/** Threads in a workgroup. */
declare function workgroupSize(axis?: WaveAxis): i32;
/** Workgroups in the launch. */
declare function gridSize(axis?: WaveAxis): i32;
/** The thread's position in its wave. */
declare function laneId(): i32;
/** The wave's position in its workgroup. */
declare function waveId(): i32;
/** Lanes in a wave, which depends on the device. */
declare function waveWidth(): i32;
/** Waves in a workgroup. */
declare function numWaves(): i32;

/** An array for the workgroup, undefined at first. */
declare function shared<T = f32>(shape: number | readonly [number], type?: WaveType<T>): T[];
declare function shared<T = f32>(shape: readonly [number, number], type?: WaveType<T>): T[][];
declare function shared<T = f32>(shape: readonly [number, number, number], type?: WaveType<T>): T[][][];
/** An array for the thread, undefined at first. */
declare function privateArray<T = f32>(shape: number | readonly [number], type?: WaveType<T>): T[];
declare function privateArray<T = f32>(shape: readonly [number, number], type?: WaveType<T>): T[][];
declare function privateArray<T = f32>(shape: readonly [number, number, number], type?: WaveType<T>): T[][][];
/** Waits for the workgroup's threads, and orders their accesses. */
declare function barrier(): void;
/** Waits for the wave's lanes, and orders their accesses. */
declare function waveBarrier(): void;
/** With an atomic, orders this thread's accesses for others. */
declare function fence(scope?: WaveScope): void;

// Atomics return the old value.
declare function atomicAdd(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
declare function atomicSub(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
declare function atomicMin(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
declare function atomicMax(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
declare function atomicAnd(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
declare function atomicOr(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
declare function atomicXor(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
declare function atomicExchange(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
declare function atomicCas(
  array: WaveElements,
  index: WaveIndex,
  expected: number,
  value: number,
  scope?: WaveScope,
): number;

// A shuffle from an inactive or absent lane gives 0.
declare function waveShuffle(value: number, lane: number): number;
declare function waveShuffleUp(value: number, delta: number): number;
declare function waveShuffleDown(value: number, delta: number): number;
declare function waveShuffleXor(value: number, mask: number): number;
declare function waveBroadcast(value: number, lane?: number): number;
/** One bit for each lane. */
declare function waveBallot(condition: boolean): u64;
declare function waveAny(condition: boolean): boolean;
declare function waveAll(condition: boolean): boolean;
/** The sum over the lanes before this one. */
declare function wavePrefixSum(value: number): number;
declare function waveReduceAdd(value: number): number;
declare function waveReduceMin(value: number): number;
declare function waveReduceMax(value: number): number;
declare function workgroupReduceAdd(value: number): number;
declare function workgroupReduceMin(value: number): number;
declare function workgroupReduceMax(value: number): number;

/** The same bits as another type of the same size. */
declare function bitcast<T>(value: number, type: WaveType<T>): T;
/** `a * b + c`, rounded once. */
declare function fma(a: number, b: number, c: number): number;
/** The quotient, rounded up. */
declare function cdiv(a: number, b: number): number;
declare function popcount(value: number): number;
declare function clz(value: number): number;
/** Unlike `max` and `min`, these two keep a NaN. */
declare function maximum(a: number, b: number): number;
declare function minimum(a: number, b: number): number;
declare function max(a: number, b: number): number;
declare function min(a: number, b: number): number;
declare function abs(x: number): number;
declare function floor(x: number): number;
declare function ceil(x: number): number;
declare function trunc(x: number): number;
declare function sqrt(x: number): number;
declare function rsqrt(x: number): number;
declare function cbrt(x: number): number;
declare function exp(x: number): number;
declare function exp2(x: number): number;
declare function expm1(x: number): number;
declare function log(x: number): number;
declare function log2(x: number): number;
declare function log10(x: number): number;
declare function log1p(x: number): number;
declare function sin(x: number): number;
declare function cos(x: number): number;
declare function tan(x: number): number;
declare function asin(x: number): number;
declare function acos(x: number): number;
declare function atan(x: number): number;
declare function sinh(x: number): number;
declare function cosh(x: number): number;
declare function tanh(x: number): number;
declare function asinh(x: number): number;
declare function acosh(x: number): number;
declare function atanh(x: number): number;
declare function erf(x: number): number;
declare function erfc(x: number): number;
declare function pow(a: number, b: number): number;
declare function atan2(a: number, b: number): number;
declare function hypot(a: number, b: number): number;
declare function copysign(a: number, b: number): number;
declare function fmod(a: number, b: number): number;
/** Fails the launch, naming this line, unless the condition holds. */
declare function assert(condition: boolean, message?: string): void;

/** Numbers that depend only on a seed and a counter. */
declare const random: {
  uniform(seed: number, counter: number): f32;
  normal(seed: number, counter: number): f32;
};
