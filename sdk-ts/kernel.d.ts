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
  type f8e4m3fn = number;
  type f8e5m2 = number;

  /** A conversion, which also names its type as an argument of `shared`, `privateArray` and `bitcast`. */
  type WaveType<T> = (value: number | boolean) => T;
  type WaveAxis = 0 | 1 | 2;
  type WaveScope = "wave" | "workgroup" | "device" | "system";
  /** An array with an index, or one of its objects with the name of a property. */
  type WaveElements = object;
  type WaveIndex = number | readonly number[] | WaveVector | string;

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
  var f8e4m3fn: WaveType<f8e4m3fn>;
  var f8e5m2: WaveType<f8e5m2>;

  // A vector or a matrix never changes. Its type argument is the type of its parts.
  interface vec2<_Part = f32> {
    readonly x: number;
    readonly y: number;
    readonly [part: number]: number;
  }
  interface vec3<_Part = f32> {
    readonly x: number;
    readonly y: number;
    readonly z: number;
    readonly [part: number]: number;
  }
  interface vec4<_Part = f32> {
    readonly x: number;
    readonly y: number;
    readonly z: number;
    readonly w: number;
    readonly [part: number]: number;
  }
  interface quat<_Part = f32> {
    readonly x: number;
    readonly y: number;
    readonly z: number;
    readonly w: number;
    readonly [part: number]: number;
  }
  type mat22<Part = f32> = readonly [vec2<Part>, vec2<Part>];
  type mat23<Part = f32> = readonly [vec3<Part>, vec3<Part>];
  type mat24<Part = f32> = readonly [vec4<Part>, vec4<Part>];
  type mat32<Part = f32> = readonly [vec2<Part>, vec2<Part>, vec2<Part>];
  type mat33<Part = f32> = readonly [vec3<Part>, vec3<Part>, vec3<Part>];
  type mat34<Part = f32> = readonly [vec4<Part>, vec4<Part>, vec4<Part>];
  type mat42<Part = f32> = readonly [vec2<Part>, vec2<Part>, vec2<Part>, vec2<Part>];
  type mat43<Part = f32> = readonly [vec3<Part>, vec3<Part>, vec3<Part>, vec3<Part>];
  type mat44<Part = f32> = readonly [vec4<Part>, vec4<Part>, vec4<Part>, vec4<Part>];
  type WaveVector = vec2 | vec3 | vec4;
  type WaveMatrix = readonly WaveVector[];
  type WaveTensor = WaveVector | WaveMatrix;
  /** Makes one from its numbers, from pieces that hold them in order, or from one number for every part. */
  type WaveMaker<T> = (...parts: (number | boolean | WaveTensor | readonly number[])[]) => T;

  var vec2: WaveMaker<vec2>;
  var vec3: WaveMaker<vec3>;
  var vec4: WaveMaker<vec4>;
  var quat: WaveMaker<quat>;
  var mat22: WaveMaker<mat22>;
  var mat23: WaveMaker<mat23>;
  var mat24: WaveMaker<mat24>;
  var mat32: WaveMaker<mat32>;
  var mat33: WaveMaker<mat33>;
  var mat34: WaveMaker<mat34>;
  var mat42: WaveMaker<mat42>;
  var mat43: WaveMaker<mat43>;
  var mat44: WaveMaker<mat44>;

  /** The sum, part by part. */
  function add<T extends WaveTensor | number>(a: T, b: T | number): T;
  function add<T extends WaveTensor | number>(a: number, b: T): T;
  /** The difference, part by part. */
  function sub<T extends WaveTensor | number>(a: T, b: T | number): T;
  function sub<T extends WaveTensor | number>(a: number, b: T): T;
  /** The product, part by part; of two quaternions, their own product. */
  function mul<T extends WaveTensor | number>(a: T, b: T | number): T;
  function mul<T extends WaveTensor | number>(a: number, b: T): T;
  /** The quotient, part by part. */
  function div<T extends WaveTensor | number>(a: T, b: T | number): T;
  function div<T extends WaveTensor | number>(a: number, b: T): T;
  /** Each part, negated. */
  function neg<T extends WaveTensor | number>(a: T): T;
  /** The matrix product. */
  function matmul(a: readonly [WaveVector, WaveVector], b: WaveVector): vec2;
  function matmul(a: readonly [WaveVector, WaveVector, WaveVector], b: WaveVector): vec3;
  function matmul(a: WaveMatrix, b: WaveVector): vec4;
  function matmul<Row extends WaveVector>(a: WaveVector, b: readonly Row[]): Row;
  function matmul<A extends WaveMatrix, Row extends WaveVector>(
    a: A,
    b: readonly Row[],
  ): { readonly [K in keyof A]: Row };
  /** `x`, held between two limits. */
  function clamp<T extends WaveTensor | number>(x: T, low: T | number, high: T | number): T;
  /** `a` where `t` is 0, `b` where it is 1, and a straight line through those. */
  function lerp<T extends WaveTensor | number>(a: T, b: T, t: T | number): T;
  /** 0 up to `low`, 1 from `high` on, and a smooth cubic between. */
  function smoothstep<T extends WaveTensor | number>(low: T | number, high: T | number, x: T): T;
  /** The sum of the products of the parts. */
  function dot<T extends WaveVector>(a: T, b: T): number;
  /** The cross product. For two vectors of 2, its `z`. */
  function cross(a: vec3, b: vec3): vec3;
  function cross(a: vec2, b: vec2): number;
  /** The matrix of each `a[i] * b[j]`. */
  function outer<Row extends WaveVector>(a: vec4, b: Row): readonly [Row, Row, Row, Row];
  function outer<Row extends WaveVector>(a: vec3, b: Row): readonly [Row, Row, Row];
  function outer<Row extends WaveVector>(a: vec2, b: Row): readonly [Row, Row];
  /** The length. It can be imported as `length`, a global name that browsers have taken. */
  function norm(a: WaveTensor): number;
  /** The sum of the squares of the parts. */
  function lengthSq(a: WaveTensor): number;
  /** `a` divided by its length. A vector of zeros stays as it is. */
  function normalize<T extends WaveTensor>(a: T): T;
  /** The `n` by `n` identity matrix. */
  function identity(n: 2): mat22;
  function identity(n: 3): mat33;
  function identity(n: 4): mat44;
  /** The matrix with a vector on its diagonal, or the diagonal of a matrix. */
  function diag(a: vec4): mat44;
  function diag(a: vec3): mat33;
  function diag(a: vec2): mat22;
  function diag(a: mat44): vec4;
  function diag(a: mat33): vec3;
  function diag(a: mat22): vec2;
  /** A matrix with its rows as columns. */
  function transpose(a: mat24): mat42;
  function transpose(a: mat23): mat32;
  function transpose(a: mat22): mat22;
  function transpose(a: mat34): mat43;
  function transpose(a: mat33): mat33;
  function transpose(a: mat32): mat23;
  function transpose(a: mat44): mat44;
  function transpose(a: mat43): mat34;
  function transpose(a: mat42): mat24;
  /** The sum of a matrix's diagonal. */
  function trace(a: WaveMatrix): number;
  /** The determinant of a square matrix. */
  function determinant(a: WaveMatrix): number;
  /** The inverse of a square matrix. */
  function inverse<T extends WaveMatrix>(a: T): T;
  /** Two rotations and the singular values between them, of which the last may be negative. */
  function svd3(a: mat33): [mat33, vec3, mat33];
  /** The eigenvalues of a symmetric matrix from the least, and their vectors as columns. */
  function eigh3(a: mat33): [vec3, mat33];
  /** The rotation that changes nothing. */
  function quatIdentity(): quat;
  /** The rotation by `angle` radians about `axis`. */
  function quatFromAxisAngle(axis: vec3, angle: number): quat;
  /** A vector, rotated. */
  function quatRotate(q: quat, v: vec3): vec3;
  /** The opposite rotation. */
  function quatInverse(q: quat): quat;
  /** The matrix that rotates as `q` does. */
  function quatToMatrix(q: quat): mat33;
  /** The rotation a fraction `t` of the shorter way from `a` to `b`. */
  function quatSlerp(a: quat, b: quat, t: number): quat;

  /** Fails the launch, naming this line, unless the condition holds. */
  function assert(condition: boolean, message?: string): void;

  // generated from the compiler's table: declarations
  /** This thread's position in the whole launch. */
  function threadId(axis?: WaveAxis): i32;
  /** This thread's position in its workgroup. */
  function localId(axis?: WaveAxis): i32;
  /** The position of this thread's workgroup in the grid. */
  function workgroupId(axis?: WaveAxis): i32;
  /** The number of threads in a workgroup along an axis. */
  function workgroupSize(axis?: WaveAxis): i32;
  /** The number of workgroups along an axis. */
  function gridSize(axis?: WaveAxis): i32;
  /** This thread's position in its wave. */
  function laneId(): i32;
  /** The position of this thread's wave in its workgroup. */
  function waveId(): i32;
  /** The lanes in a wave on this device: 8, 16, 32 or 64. */
  function waveWidth(): i32;
  /** The number of waves in a workgroup. */
  function numWaves(): i32;
  /** An array that the workgroup shares, undefined at first. The shape is a constant, or in Python `None`. */
  function shared<T = f32>(shape: number | readonly [number], dtype?: WaveType<T>): T[];
  function shared<T = f32>(shape: readonly [number, number], dtype?: WaveType<T>): T[][];
  function shared<T = f32>(shape: readonly [number, number, number], dtype?: WaveType<T>): T[][][];
  /** An array of this thread's own, undefined at first. The shape must be known at compile time. */
  function privateArray<T = f32>(shape: number | readonly [number], dtype?: WaveType<T>): T[];
  function privateArray<T = f32>(shape: readonly [number, number], dtype?: WaveType<T>): T[][];
  function privateArray<T = f32>(shape: readonly [number, number, number], dtype?: WaveType<T>): T[][][];
  /** Waits for the whole workgroup, and makes its earlier writes visible. Threads that have returned count. */
  function barrier(): void;
  /** A barrier that gives the number of threads whose condition is true. */
  function barrierCount(condition: boolean): i32;
  /** Waits for the active lanes of the wave, and makes their earlier writes visible. */
  function waveBarrier(): void;
  /** Orders this thread's earlier accesses before its later ones, as the threads of `scope` see them. */
  function fence(scope?: WaveScope): void;
  /** Adds to an element, atomically, and returns its old value. */
  function atomicAdd(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicAdd<T extends WaveTensor>(
    array: WaveElements,
    index: WaveIndex,
    value: T | number,
    scope?: WaveScope,
  ): T;
  /** Subtracts from an element, atomically, and returns its old value. */
  function atomicSub(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicSub<T extends WaveTensor>(
    array: WaveElements,
    index: WaveIndex,
    value: T | number,
    scope?: WaveScope,
  ): T;
  /** Lowers an element to `value` if that is less, atomically, and returns its old value. */
  function atomicMin(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicMin<T extends WaveTensor>(
    array: WaveElements,
    index: WaveIndex,
    value: T | number,
    scope?: WaveScope,
  ): T;
  /** Raises an element to `value` if that is greater, atomically, and returns its old value. */
  function atomicMax(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicMax<T extends WaveTensor>(
    array: WaveElements,
    index: WaveIndex,
    value: T | number,
    scope?: WaveScope,
  ): T;
  /** Applies `&=` to an element, atomically, and returns its old value. */
  function atomicAnd(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicAnd<T extends WaveTensor>(
    array: WaveElements,
    index: WaveIndex,
    value: T | number,
    scope?: WaveScope,
  ): T;
  /** Applies `|=` to an element, atomically, and returns its old value. */
  function atomicOr(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicOr<T extends WaveTensor>(
    array: WaveElements,
    index: WaveIndex,
    value: T | number,
    scope?: WaveScope,
  ): T;
  /** Applies `^=` to an element, atomically, and returns its old value. */
  function atomicXor(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicXor<T extends WaveTensor>(
    array: WaveElements,
    index: WaveIndex,
    value: T | number,
    scope?: WaveScope,
  ): T;
  /** Adds 1 to an element, or makes it 0 if it has reached `limit`, atomically, and returns its old value. */
  function atomicInc(array: WaveElements, index: WaveIndex, limit: number): number;
  /** Takes 1 from an element, or makes it `limit` if it is 0 or above that, atomically, and returns its old value. */
  function atomicDec(array: WaveElements, index: WaveIndex, limit: number): number;
  /** Replaces an element, atomically, and returns its old value. */
  function atomicExchange(array: WaveElements, index: WaveIndex, value: number, scope?: WaveScope): number;
  function atomicExchange<T extends WaveTensor>(
    array: WaveElements,
    index: WaveIndex,
    value: T | number,
    scope?: WaveScope,
  ): T;
  /** Replaces an element with `new` if it equals `expected`, atomically, and returns its old value. */
  function atomicCas(array: WaveElements, index: WaveIndex, expected: number, value: number, scope?: WaveScope): number;
  function atomicCas<T extends WaveTensor>(
    array: WaveElements,
    index: WaveIndex,
    expected: T | number,
    value: T | number,
    scope?: WaveScope,
  ): T;
  /** The value that another lane holds. An inactive or absent lane gives 0. */
  function waveShuffle(value: number, lane: number): number;
  function waveShuffle<T extends WaveTensor>(value: T | number, lane: number): T;
  /** The value of the lane `delta` below this one. An inactive or absent lane gives 0. */
  function waveShuffleUp(value: number, delta: number): number;
  function waveShuffleUp<T extends WaveTensor>(value: T | number, delta: number): T;
  /** The value of the lane `delta` above this one. An inactive or absent lane gives 0. */
  function waveShuffleDown(value: number, delta: number): number;
  function waveShuffleDown<T extends WaveTensor>(value: T | number, delta: number): T;
  /** The value of lane `lane_id() ^ mask`. An inactive or absent lane gives 0. */
  function waveShuffleXor(value: number, mask: number): number;
  function waveShuffleXor<T extends WaveTensor>(value: T | number, mask: number): T;
  /** One lane's value, given to the whole wave. */
  function waveBroadcast(value: number, lane?: number): number;
  function waveBroadcast<T extends WaveTensor>(value: T | number, lane?: number): T;
  /** A `u64` with a bit set for each active lane whose condition is true. */
  function waveBallot(condition: boolean): u64;
  /** A `u64` with a bit set for each active lane that has the same value as this one. */
  function waveMatchAny(value: number): u64;
  /** Whether the condition is true in any active lane. */
  function waveAny(condition: boolean): boolean;
  /** Whether the condition is true in every active lane. */
  function waveAll(condition: boolean): boolean;
  /** The sum over the active lanes below this one, which is left out. */
  function wavePrefixSum(value: number): number;
  function wavePrefixSum<T extends WaveTensor>(value: T | number): T;
  /** The sum over the active lanes of the wave, given to each of them. */
  function waveReduceAdd(value: number): number;
  function waveReduceAdd<T extends WaveTensor>(value: T | number): T;
  /** The least value over the active lanes of the wave, given to each of them. */
  function waveReduceMin(value: number): number;
  function waveReduceMin<T extends WaveTensor>(value: T | number): T;
  /** The greatest value over the active lanes of the wave, given to each of them. */
  function waveReduceMax(value: number): number;
  function waveReduceMax<T extends WaveTensor>(value: T | number): T;
  /** The sum over the workgroup, given to each thread. It is also a barrier. */
  function workgroupReduceAdd(value: number): number;
  function workgroupReduceAdd<T extends WaveTensor>(value: T | number): T;
  /** The least value over the workgroup, given to each thread. It is also a barrier. */
  function workgroupReduceMin(value: number): number;
  function workgroupReduceMin<T extends WaveTensor>(value: T | number): T;
  /** The greatest value over the workgroup, given to each thread. It is also a barrier. */
  function workgroupReduceMax(value: number): number;
  function workgroupReduceMax<T extends WaveTensor>(value: T | number): T;
  /** The same bits, read as another type of the same width. */
  function bitcast<T>(x: number, dtype: WaveType<T>): T;
  /** The number of bits that are set. */
  function popcount(x: number): number;
  /** The number of zero bits above the highest that is set. */
  function clz(x: number): number;
  /** The position of the lowest bit that is set, counting from 1, or 0 if none is. */
  function ffs(x: number): number;
  /** The bits in reverse order. */
  function brev(x: number): number;
  /** The upper half of the product, taken at twice the width. */
  function mulHi(x: number, y: number): number;
  /** The absolute value. */
  function abs(x: number): number;
  function abs<T extends WaveTensor>(x: T | number): T;
  /** The absolute value, as a float. */
  function fabs(x: number): number;
  function fabs<T extends WaveTensor>(x: T | number): T;
  /** -1, 0 or 1. */
  function sign(x: number): number;
  function sign<T extends WaveTensor>(x: T | number): T;
  /** `x` with the sign of `y`. */
  function copysign(x: number, y: number): number;
  function copysign<T extends WaveTensor>(x: T | number, y: T | number): T;
  /** The lesser value, skipping a NaN. */
  function fmin(x: number, y: number): number;
  function fmin<T extends WaveTensor>(x: T | number, y: T | number): T;
  /** The greater value, skipping a NaN. */
  function fmax(x: number, y: number): number;
  function fmax<T extends WaveTensor>(x: T | number, y: T | number): T;
  /** The lesser value, or NaN if either is NaN. */
  function minimum(x: number, y: number): number;
  function minimum<T extends WaveTensor>(x: T | number, y: T | number): T;
  /** The greater value, or NaN if either is NaN. */
  function maximum(x: number, y: number): number;
  function maximum<T extends WaveTensor>(x: T | number, y: T | number): T;
  /** `x`, held between two limits. */
  function clip(x: number, low: number, high: number): number;
  function clip<T extends WaveTensor>(x: T | number, low: T | number, high: T | number): T;
  /** The greatest whole number not above `x`, in the type of `x`. */
  function floor(x: number): number;
  function floor<T extends WaveTensor>(x: T | number): T;
  /** The least whole number not below `x`, in the type of `x`. */
  function ceil(x: number): number;
  function ceil<T extends WaveTensor>(x: T | number): T;
  /** The whole part, in the type of `x`. */
  function trunc(x: number): number;
  function trunc<T extends WaveTensor>(x: T | number): T;
  /** The nearest whole number, with ties to even, in the type of `x`. */
  function rint(x: number): number;
  function rint<T extends WaveTensor>(x: T | number): T;
  /** `x / y`, rounded up. In Python it works on the host too. */
  function cdiv(x: number, y: number): number;
  function cdiv<T extends WaveTensor>(x: T | number, y: T | number): T;
  /** The remainder of `x / y`, with the sign of `x`. */
  function fmod(x: number, y: number): number;
  function fmod<T extends WaveTensor>(x: T | number, y: T | number): T;
  /** `x`, as a float through which no gradient passes. */
  function stopGradient(x: number): number;
  function stopGradient<T extends WaveTensor>(x: T | number): T;
  /** `x * y + z`, rounded once. */
  function fma(x: number, y: number, z: number): number;
  function fma<T extends WaveTensor>(x: T | number, y: T | number, z: T | number): T;
  /** Whether `x` is a NaN. */
  function isnan(x: number): boolean;
  /** Whether `x` is an infinity. */
  function isinf(x: number): boolean;
  /** Whether `x` is neither a NaN nor an infinity. */
  function isfinite(x: number): boolean;
  /** Whether the sign bit is set, as it is in -0.0. */
  function signbit(x: number): boolean;
  /** The float next to `x` in the direction of `y`. */
  function nextafter(x: number, y: number): number;
  function nextafter<T extends WaveTensor>(x: T | number, y: T | number): T;
  /** `x * 2 ** n`. */
  function ldexp(x: number, n: number): number;
  function ldexp<T extends WaveTensor>(x: T | number, n: number): T;
  /** `(m, n)` such that `x == m * 2 ** n`, with the size of `m` from 0.5 up to 1. */
  function frexp(x: number): [number, number];
  /** The fraction and the whole part, both with the sign of `x`. */
  function modf(x: number): [number, number];
  /** The square root, correctly rounded. */
  function sqrt(x: number): number;
  function sqrt<T extends WaveTensor>(x: T | number): T;
  /** `1 / sqrt(x)`. */
  function rsqrt(x: number): number;
  function rsqrt<T extends WaveTensor>(x: T | number): T;
  /** The cube root. */
  function cbrt(x: number): number;
  function cbrt<T extends WaveTensor>(x: T | number): T;
  /** The square root of the sum of the squares, with no overflow on the way. */
  function hypot(...sides: number[]): number;
  function hypot<T extends WaveTensor>(...sides: (T | number)[]): T;
  /** `x ** y`. */
  function pow(x: number, y: number): number;
  function pow<T extends WaveTensor>(x: T | number, y: T | number): T;
  /** `e ** x`. */
  function exp(x: number): number;
  function exp<T extends WaveTensor>(x: T | number): T;
  /** `2 ** x`. */
  function exp2(x: number): number;
  function exp2<T extends WaveTensor>(x: T | number): T;
  /** `exp(x) - 1`, accurate near 0. */
  function expm1(x: number): number;
  function expm1<T extends WaveTensor>(x: T | number): T;
  /** The natural logarithm, or that to a given base. */
  function log(x: number, base?: number): number;
  function log<T extends WaveTensor>(x: T | number, base?: T | number): T;
  /** The logarithm to base 2. */
  function log2(x: number): number;
  function log2<T extends WaveTensor>(x: T | number): T;
  /** The logarithm to base 10. */
  function log10(x: number): number;
  function log10<T extends WaveTensor>(x: T | number): T;
  /** `log(1 + x)`, accurate near 0. */
  function log1p(x: number): number;
  function log1p<T extends WaveTensor>(x: T | number): T;
  /** The sine of an angle in radians. */
  function sin(x: number): number;
  function sin<T extends WaveTensor>(x: T | number): T;
  /** The cosine of an angle in radians. */
  function cos(x: number): number;
  function cos<T extends WaveTensor>(x: T | number): T;
  /** The tangent of an angle in radians. */
  function tan(x: number): number;
  function tan<T extends WaveTensor>(x: T | number): T;
  /** The inverse sine, in radians. */
  function asin(x: number): number;
  function asin<T extends WaveTensor>(x: T | number): T;
  /** The inverse cosine, in radians. */
  function acos(x: number): number;
  function acos<T extends WaveTensor>(x: T | number): T;
  /** The inverse tangent, in radians. */
  function atan(x: number): number;
  function atan<T extends WaveTensor>(x: T | number): T;
  /** The angle of the point `(x, y)`, from -pi to pi. */
  function atan2(y: number, x: number): number;
  function atan2<T extends WaveTensor>(y: T | number, x: T | number): T;
  /** The hyperbolic sine. */
  function sinh(x: number): number;
  function sinh<T extends WaveTensor>(x: T | number): T;
  /** The hyperbolic cosine. */
  function cosh(x: number): number;
  function cosh<T extends WaveTensor>(x: T | number): T;
  /** The hyperbolic tangent. */
  function tanh(x: number): number;
  function tanh<T extends WaveTensor>(x: T | number): T;
  /** The inverse hyperbolic sine. */
  function asinh(x: number): number;
  function asinh<T extends WaveTensor>(x: T | number): T;
  /** The inverse hyperbolic cosine. */
  function acosh(x: number): number;
  function acosh<T extends WaveTensor>(x: T | number): T;
  /** The inverse hyperbolic tangent. */
  function atanh(x: number): number;
  function atanh<T extends WaveTensor>(x: T | number): T;
  /** The error function. */
  function erf(x: number): number;
  function erf<T extends WaveTensor>(x: T | number): T;
  /** `1 - erf(x)`, accurate for large `x`. */
  function erfc(x: number): number;
  function erfc<T extends WaveTensor>(x: T | number): T;
  /** The gamma function. It is computed in `f64`. */
  function gamma(x: number): number;
  function gamma<T extends WaveTensor>(x: T | number): T;
  /** The logarithm of the gamma function's magnitude. It is computed in `f64`. */
  function lgamma(x: number): number;
  function lgamma<T extends WaveTensor>(x: T | number): T;
  /** An angle in radians, converted to degrees. */
  function degrees(x: number): number;
  function degrees<T extends WaveTensor>(x: T | number): T;
  /** An angle in degrees, converted to radians. */
  function radians(x: number): number;
  function radians<T extends WaveTensor>(x: T | number): T;
  /** The original WAVE's spelling of `thread_id(0)`. */
  function threadIdX(): i32;
  /** The original WAVE's spelling of `thread_id(1)`. */
  function threadIdY(): i32;
  /** The original WAVE's spelling of `thread_id(2)`. */
  function threadIdZ(): i32;
  /** The original WAVE's spelling of `workgroup_id(0)`. */
  function workgroupIdX(): i32;
  /** The original WAVE's spelling of `workgroup_size(0)`. */
  function workgroupSizeX(): i32;
  /** The least value. */
  function min(...values: number[]): number;
  function min<T extends WaveTensor>(...values: (T | number)[]): T;
  /** The greatest value. */
  function max(...values: number[]): number;
  function max<T extends WaveTensor>(...values: (T | number)[]): T;
  /** Numbers that depend only on a seed and a counter. */
  var random: {
    /** 32 random bits, as a `u32`. */
    bits(seed: number, counter: number): u32;
    /** A float drawn evenly from 0 up to, but not including, 1. */
    uniform(seed: number, counter: number): f32;
    /** A float from the normal distribution with mean 0 and standard deviation 1. */
    normal(seed: number, counter: number): f32;
    /** `uniform`, as an `f64` with 53 random bits. */
    uniform64(seed: number, counter: number): f64;
    /** A draw from the same distribution as `normal`, with all the digits of an `f64`. */
    normal64(seed: number, counter: number): f64;
  };
  // end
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
export import f8e4m3fn = globalThis.f8e4m3fn;
export import f8e5m2 = globalThis.f8e5m2;
export import vec2 = globalThis.vec2;
export import vec3 = globalThis.vec3;
export import vec4 = globalThis.vec4;
export import quat = globalThis.quat;
export import mat22 = globalThis.mat22;
export import mat23 = globalThis.mat23;
export import mat24 = globalThis.mat24;
export import mat32 = globalThis.mat32;
export import mat33 = globalThis.mat33;
export import mat34 = globalThis.mat34;
export import mat42 = globalThis.mat42;
export import mat43 = globalThis.mat43;
export import mat44 = globalThis.mat44;
export import add = globalThis.add;
export import sub = globalThis.sub;
export import mul = globalThis.mul;
export import div = globalThis.div;
export import neg = globalThis.neg;
export import matmul = globalThis.matmul;
export import clamp = globalThis.clamp;
export import lerp = globalThis.lerp;
export import smoothstep = globalThis.smoothstep;
export import dot = globalThis.dot;
export import cross = globalThis.cross;
export import outer = globalThis.outer;
export import norm = globalThis.norm;
export import lengthSq = globalThis.lengthSq;
export import normalize = globalThis.normalize;
export import identity = globalThis.identity;
export import diag = globalThis.diag;
export import transpose = globalThis.transpose;
export import trace = globalThis.trace;
export import determinant = globalThis.determinant;
export import inverse = globalThis.inverse;
export import svd3 = globalThis.svd3;
export import eigh3 = globalThis.eigh3;
export import quatIdentity = globalThis.quatIdentity;
export import quatFromAxisAngle = globalThis.quatFromAxisAngle;
export import quatRotate = globalThis.quatRotate;
export import quatInverse = globalThis.quatInverse;
export import quatToMatrix = globalThis.quatToMatrix;
export import quatSlerp = globalThis.quatSlerp;
export import length = globalThis.norm;
export import assert = globalThis.assert;
// generated from the compiler's table: exports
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
export import barrierCount = globalThis.barrierCount;
export import waveBarrier = globalThis.waveBarrier;
export import fence = globalThis.fence;
export import atomicAdd = globalThis.atomicAdd;
export import atomicSub = globalThis.atomicSub;
export import atomicMin = globalThis.atomicMin;
export import atomicMax = globalThis.atomicMax;
export import atomicAnd = globalThis.atomicAnd;
export import atomicOr = globalThis.atomicOr;
export import atomicXor = globalThis.atomicXor;
export import atomicInc = globalThis.atomicInc;
export import atomicDec = globalThis.atomicDec;
export import atomicExchange = globalThis.atomicExchange;
export import atomicCas = globalThis.atomicCas;
export import waveShuffle = globalThis.waveShuffle;
export import waveShuffleUp = globalThis.waveShuffleUp;
export import waveShuffleDown = globalThis.waveShuffleDown;
export import waveShuffleXor = globalThis.waveShuffleXor;
export import waveBroadcast = globalThis.waveBroadcast;
export import waveBallot = globalThis.waveBallot;
export import waveMatchAny = globalThis.waveMatchAny;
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
export import popcount = globalThis.popcount;
export import clz = globalThis.clz;
export import ffs = globalThis.ffs;
export import brev = globalThis.brev;
export import mulHi = globalThis.mulHi;
export import abs = globalThis.abs;
export import fabs = globalThis.fabs;
export import sign = globalThis.sign;
export import copysign = globalThis.copysign;
export import fmin = globalThis.fmin;
export import fmax = globalThis.fmax;
export import minimum = globalThis.minimum;
export import maximum = globalThis.maximum;
export import clip = globalThis.clip;
export import floor = globalThis.floor;
export import ceil = globalThis.ceil;
export import trunc = globalThis.trunc;
export import rint = globalThis.rint;
export import cdiv = globalThis.cdiv;
export import fmod = globalThis.fmod;
export import stopGradient = globalThis.stopGradient;
export import fma = globalThis.fma;
export import isnan = globalThis.isnan;
export import isinf = globalThis.isinf;
export import isfinite = globalThis.isfinite;
export import signbit = globalThis.signbit;
export import nextafter = globalThis.nextafter;
export import ldexp = globalThis.ldexp;
export import frexp = globalThis.frexp;
export import modf = globalThis.modf;
export import sqrt = globalThis.sqrt;
export import rsqrt = globalThis.rsqrt;
export import cbrt = globalThis.cbrt;
export import hypot = globalThis.hypot;
export import pow = globalThis.pow;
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
export import atan2 = globalThis.atan2;
export import sinh = globalThis.sinh;
export import cosh = globalThis.cosh;
export import tanh = globalThis.tanh;
export import asinh = globalThis.asinh;
export import acosh = globalThis.acosh;
export import atanh = globalThis.atanh;
export import erf = globalThis.erf;
export import erfc = globalThis.erfc;
export import gamma = globalThis.gamma;
export import lgamma = globalThis.lgamma;
export import degrees = globalThis.degrees;
export import radians = globalThis.radians;
export import threadIdX = globalThis.threadIdX;
export import threadIdY = globalThis.threadIdY;
export import threadIdZ = globalThis.threadIdZ;
export import workgroupIdX = globalThis.workgroupIdX;
export import workgroupSizeX = globalThis.workgroupSizeX;
export import min = globalThis.min;
export import max = globalThis.max;
export import random = globalThis.random;
// end
