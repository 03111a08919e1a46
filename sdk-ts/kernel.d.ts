// biome-ignore-all lint/suspicious/noRedeclare: each global is also exported under its own name
// What a kernel file may use, for editors and `tsc`. Import names from "wave-gpu/kernel", or use them as globals after
//
//   /// <reference types="wave-gpu/kernel" />
//
// To TypeScript every numeric type is `number`. WAVE's compiler checks them exactly.

declare global {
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

  var bool: WaveType<bool>;
  var i8: WaveType<i8>;
  var u8: WaveType<u8>;
  var i16: WaveType<i16>;
  var u16: WaveType<u16>;
  var i32: WaveType<i32>;
  var u32: WaveType<u32>;
  var i64: WaveType<i64>;
  var u64: WaveType<u64>;
  var f16: WaveType<f16>;
  var bf16: WaveType<bf16>;
  var f32: WaveType<f32>;
  var f64: WaveType<f64>;

  /** The thread's position in the whole launch. */
  function threadId(axis?: WaveAxis): i32;
  /** The thread's position in its workgroup. */
  function localId(axis?: WaveAxis): i32;
  /** The workgroup's position in the launch. */
  function workgroupId(axis?: WaveAxis): i32;
  /** Threads in a workgroup. */
  function workgroupSize(axis?: WaveAxis): i32;
  /** Workgroups in the launch. */
  function gridSize(axis?: WaveAxis): i32;
  /** The thread's position in its wave. */
  function laneId(): i32;
  /** The wave's position in its workgroup. */
  function waveId(): i32;
  /** Lanes in a wave, which depends on the device. */
  function waveWidth(): i32;
  /** Waves in a workgroup. */
  function numWaves(): i32;

  /** An array for the workgroup, undefined at first. */
  function shared<T = f32>(shape: number | readonly [number], type?: WaveType<T>): T[];
  function shared<T = f32>(shape: readonly [number, number], type?: WaveType<T>): T[][];
  function shared<T = f32>(shape: readonly [number, number, number], type?: WaveType<T>): T[][][];
  /** An array for the thread, undefined at first. */
  function privateArray<T = f32>(shape: number | readonly [number], type?: WaveType<T>): T[];
  function privateArray<T = f32>(shape: readonly [number, number], type?: WaveType<T>): T[][];
  function privateArray<T = f32>(shape: readonly [number, number, number], type?: WaveType<T>): T[][][];
  /** Waits for the workgroup's threads, and orders their accesses. */
  function barrier(): void;
  /** Waits for the wave's lanes, and orders their accesses. */
  function waveBarrier(): void;
  /** With an atomic, orders this thread's accesses for others. */
  function fence(scope?: WaveScope): void;

  // Atomics return the old value.
  function atomicAdd(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicSub(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicMin(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicMax(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicAnd(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicOr(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicXor(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicExchange(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicCas(array: WaveElements, index: WaveIndex, expected: number, value: number, scope?: WaveScope): number;

  // A shuffle from an inactive or absent lane gives 0.
  function waveShuffle(value: number, lane: number): number;
  function waveShuffleUp(value: number, delta: number): number;
  function waveShuffleDown(value: number, delta: number): number;
  function waveShuffleXor(value: number, mask: number): number;
  function waveBroadcast(value: number, lane?: number): number;
  /** One bit for each lane. */
  function waveBallot(condition: boolean): u64;
  function waveAny(condition: boolean): boolean;
  function waveAll(condition: boolean): boolean;
  /** The sum over the lanes before this one. */
  function wavePrefixSum(value: number): number;
  function waveReduceAdd(value: number): number;
  function waveReduceMin(value: number): number;
  function waveReduceMax(value: number): number;
  function workgroupReduceAdd(value: number): number;
  function workgroupReduceMin(value: number): number;
  function workgroupReduceMax(value: number): number;

  /** The same bits as another type of the same size. */
  function bitcast<T>(value: number, type: WaveType<T>): T;
  /** `a * b + c`, rounded once. */
  function fma(a: number, b: number, c: number): number;
  /** The quotient, rounded up. */
  function cdiv(a: number, b: number): number;
  function popcount(value: number): number;
  function clz(value: number): number;
  /** Unlike `max` and `min`, these two keep a NaN. */
  function maximum(a: number, b: number): number;
  function minimum(a: number, b: number): number;
  function max(a: number, b: number): number;
  function min(a: number, b: number): number;
  function abs(x: number): number;
  function floor(x: number): number;
  function ceil(x: number): number;
  function trunc(x: number): number;
  function sqrt(x: number): number;
  function rsqrt(x: number): number;
  function cbrt(x: number): number;
  function exp(x: number): number;
  function exp2(x: number): number;
  function expm1(x: number): number;
  function log(x: number): number;
  function log2(x: number): number;
  function log10(x: number): number;
  function log1p(x: number): number;
  function sin(x: number): number;
  function cos(x: number): number;
  function tan(x: number): number;
  function asin(x: number): number;
  function acos(x: number): number;
  function atan(x: number): number;
  function sinh(x: number): number;
  function cosh(x: number): number;
  function tanh(x: number): number;
  function asinh(x: number): number;
  function acosh(x: number): number;
  function atanh(x: number): number;
  function erf(x: number): number;
  function erfc(x: number): number;
  function pow(a: number, b: number): number;
  function atan2(a: number, b: number): number;
  function hypot(a: number, b: number): number;
  function copysign(a: number, b: number): number;
  function fmod(a: number, b: number): number;
  /** Fails the launch, naming this line, unless the condition holds. */
  function assert(condition: boolean, message?: string): void;

  /** Numbers that depend only on a seed and a counter. */
  var random: {
    uniform(seed: number, counter: number): f32;
    normal(seed: number, counter: number): f32;
  };
}

// One by one, because `export = globalThis` clashes with Node's own declarations.
export import bool = globalThis.bool;
export import i8 = globalThis.i8;
export import u8 = globalThis.u8;
export import i16 = globalThis.i16;
export import u16 = globalThis.u16;
export import i32 = globalThis.i32;
export import u32 = globalThis.u32;
export import i64 = globalThis.i64;
export import u64 = globalThis.u64;
export import f16 = globalThis.f16;
export import bf16 = globalThis.bf16;
export import f32 = globalThis.f32;
export import f64 = globalThis.f64;
export import threadId = globalThis.threadId;
export import localId = globalThis.localId;
export import workgroupId = globalThis.workgroupId;
export import workgroupSize = globalThis.workgroupSize;
export import gridSize = globalThis.gridSize;
export import laneId = globalThis.laneId;
export import waveId = globalThis.waveId;
export import waveWidth = globalThis.waveWidth;
export import numWaves = globalThis.numWaves;
export import shared = globalThis.shared;
export import privateArray = globalThis.privateArray;
export import barrier = globalThis.barrier;
export import waveBarrier = globalThis.waveBarrier;
export import fence = globalThis.fence;
export import atomicAdd = globalThis.atomicAdd;
export import atomicSub = globalThis.atomicSub;
export import atomicMin = globalThis.atomicMin;
export import atomicMax = globalThis.atomicMax;
export import atomicAnd = globalThis.atomicAnd;
export import atomicOr = globalThis.atomicOr;
export import atomicXor = globalThis.atomicXor;
export import atomicExchange = globalThis.atomicExchange;
export import atomicCas = globalThis.atomicCas;
export import waveShuffle = globalThis.waveShuffle;
export import waveShuffleUp = globalThis.waveShuffleUp;
export import waveShuffleDown = globalThis.waveShuffleDown;
export import waveShuffleXor = globalThis.waveShuffleXor;
export import waveBroadcast = globalThis.waveBroadcast;
export import waveBallot = globalThis.waveBallot;
export import waveAny = globalThis.waveAny;
export import waveAll = globalThis.waveAll;
export import wavePrefixSum = globalThis.wavePrefixSum;
export import waveReduceAdd = globalThis.waveReduceAdd;
export import waveReduceMin = globalThis.waveReduceMin;
export import waveReduceMax = globalThis.waveReduceMax;
export import workgroupReduceAdd = globalThis.workgroupReduceAdd;
export import workgroupReduceMin = globalThis.workgroupReduceMin;
export import workgroupReduceMax = globalThis.workgroupReduceMax;
export import bitcast = globalThis.bitcast;
export import fma = globalThis.fma;
export import cdiv = globalThis.cdiv;
export import popcount = globalThis.popcount;
export import clz = globalThis.clz;
export import maximum = globalThis.maximum;
export import minimum = globalThis.minimum;
export import max = globalThis.max;
export import min = globalThis.min;
export import abs = globalThis.abs;
export import floor = globalThis.floor;
export import ceil = globalThis.ceil;
export import trunc = globalThis.trunc;
export import sqrt = globalThis.sqrt;
export import rsqrt = globalThis.rsqrt;
export import cbrt = globalThis.cbrt;
export import exp = globalThis.exp;
export import exp2 = globalThis.exp2;
export import expm1 = globalThis.expm1;
export import log = globalThis.log;
export import log2 = globalThis.log2;
export import log10 = globalThis.log10;
export import log1p = globalThis.log1p;
export import sin = globalThis.sin;
export import cos = globalThis.cos;
export import tan = globalThis.tan;
export import asin = globalThis.asin;
export import acos = globalThis.acos;
export import atan = globalThis.atan;
export import sinh = globalThis.sinh;
export import cosh = globalThis.cosh;
export import tanh = globalThis.tanh;
export import asinh = globalThis.asinh;
export import acosh = globalThis.acosh;
export import atanh = globalThis.atanh;
export import erf = globalThis.erf;
export import erfc = globalThis.erfc;
export import pow = globalThis.pow;
export import atan2 = globalThis.atan2;
export import hypot = globalThis.hypot;
export import copysign = globalThis.copysign;
export import fmod = globalThis.fmod;
export import assert = globalThis.assert;
export import random = globalThis.random;
