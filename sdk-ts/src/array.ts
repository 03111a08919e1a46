import { getHeapStatistics } from "node:v8";
import { currentDevice, Device } from "./device.js";
import { DeviceError } from "./errors.js";
import { type Handle, native } from "./native.js";

/** The typed array that holds each element type on the host. The 16-bit floats widen, and `bool` is 0 or 1. */
export interface TypedArrays {
  bool: Uint8Array;
  i8: Int8Array;
  u8: Uint8Array;
  i16: Int16Array;
  u16: Uint16Array;
  i32: Int32Array;
  u32: Uint32Array;
  i64: BigInt64Array;
  u64: BigUint64Array;
  f8e4m3fn: Float32Array;
  f8e5m2: Float32Array;
  f16: Float32Array;
  bf16: Float32Array;
  f32: Float32Array;
  f64: Float64Array;
}

export type DType = keyof TypedArrays;
export type Scalar = number | bigint | boolean;
export type Element<D extends DType> = D extends "i64" | "u64" ? bigint : number;
export type HostData = readonly Scalar[] | TypedArrays[DType] | Uint8ClampedArray;

/** The element types that a typed array holds bit for bit. */
const EXACT = {
  i8: Int8Array,
  u8: Uint8Array,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
  f32: Float32Array,
  f64: Float64Array,
};
type Exact = keyof typeof EXACT;
const WIDENED: Record<Exclude<DType, Exact>, Exact> = {
  bool: "u8",
  f8e4m3fn: "f32",
  f8e5m2: "f32",
  f16: "f32",
  bf16: "f32",
};

/** Elements that are converted at a time. */
const BATCH = 1 << 14;
/** What an element of a plain array may take of the heap, and how many such an array can have. */
const PLAIN_ELEMENT_BYTES = 32;
const MOST_PLAIN_ELEMENTS = 100_000_000;

/** The element type that `array` gives some data unless told otherwise. */
export type DTypeOf<Data> = Data extends readonly Scalar[]
  ? "f32"
  : Data extends Uint8ClampedArray
    ? "u8"
    : { [D in Exact]: Data extends TypedArrays[D] ? D : never }[Exact];

export interface ArrayOptions {
  /** The extent of each axis, for data in row-major order. By default there is one axis. */
  shape?: readonly number[];
  /** By default the current device. */
  device?: Device;
}

function exactType(data: HostData): Exact | undefined {
  if (Array.isArray(data)) return undefined;
  if (data instanceof Uint8ClampedArray) return "u8";
  const found = (Object.keys(EXACT) as Exact[]).find((dtype) => data instanceof EXACT[dtype]);
  if (found === undefined) throw new TypeError("expected an array of numbers, or a typed array");
  return found;
}

function sizeOf(dtype: DType): number {
  return native.encodeElements([0], dtype, true).length;
}

/** Node aborts when its heap is full, so the elements never pass through it all at once. */
function bytesOf(data: HostData, dtype: DType, mayRound: boolean): Uint8Array {
  if (exactType(data) === dtype && ArrayBuffer.isView(data)) {
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  }
  const size = sizeOf(dtype);
  const bytes = new Uint8Array(data.length * size);
  for (let start = 0; start < data.length; start += BATCH) {
    const values = Array.from<Scalar>(data.slice(start, start + BATCH));
    const wrong = values.findIndex((value) => !isScalar(value));
    if (wrong >= 0) {
      throw new TypeError(`element ${start + wrong} is not a number; give flat data, and a shape if it has one`);
    }
    bytes.set(native.encodeElements(values, dtype, mayRound), start * size);
  }
  return bytes;
}

/** @internal */
export function isScalar(value: unknown): value is Scalar {
  return typeof value === "number" || typeof value === "bigint" || typeof value === "boolean";
}

/**
 * Elements in a device's memory, in row-major order.
 *
 * `read` gives a promise. The other ways to read or write block until earlier launches have finished.
 */
export class WaveArray<D extends DType = DType> {
  readonly dtype: D;
  readonly shape: readonly number[];
  readonly device: Device;
  /** The number of elements. */
  readonly length: number;
  readonly #handle: Handle<"array">;

  /** @internal */
  constructor(handle: Handle<"array">, dtype: D, shape: readonly number[], device: Device) {
    this.dtype = dtype;
    this.shape = Object.freeze([...shape]);
    this.device = device;
    this.length = shape.reduce((count, extent) => count * extent, 1);
    this.#handle = handle;
  }

  /** @internal */
  static handleOf(array: WaveArray): Handle<"array"> {
    return array.#handle;
  }

  /** The first `count` elements of some little-endian bytes. */
  static fromBuffer<D extends DType = "f32">(bytes: Uint8Array, count: number, dtype: D = "f32" as D): WaveArray<D> {
    if (!(bytes instanceof Uint8Array)) throw new TypeError("expected a Buffer or a Uint8Array");
    return upload(bytes.subarray(0, count * sizeOf(dtype)), dtype, [count], currentDevice());
  }

  /** A copy of the elements, once earlier launches have finished. */
  async read(): Promise<TypedArrays[D]> {
    return this.#typed(await native.readArray(this.#handle, this.#hostType));
  }

  /** A copy of the elements. */
  toTypedArray(): TypedArrays[D] {
    return this.#typed(native.readArrayNow(this.#handle, this.#hostType));
  }

  /** A copy of the elements. */
  toArray(): Element<D>[] {
    const fits = () => this.length * PLAIN_ELEMENT_BYTES < getHeapStatistics().total_available_size;
    if (this.length > BATCH && (this.length > MOST_PLAIN_ELEMENTS || !fits())) {
      throw new DeviceError(`out of memory: Node's heap has no room for ${this.length} elements; use toTypedArray()`);
    }
    return Array.from<Scalar>(this.toTypedArray()) as Element<D>[];
  }

  /** The same as `toArray()`, frozen: use `set` to change the elements. */
  get data(): readonly Element<D>[] {
    return Object.freeze(this.toArray());
  }

  /** A copy of the elements, converted. */
  toFloat32Array(): Float32Array {
    return new Float32Array(native.readArrayNow(this.#handle, "f32").buffer);
  }

  /** A copy of the elements' little-endian bytes. */
  toBuffer(): Buffer {
    return Buffer.from(native.readArrayNow(this.#handle, this.dtype).buffer);
  }

  /** Replaces the elements with as many others. A plain array must fit, as for `array`. */
  set(data: HostData): void {
    native.writeArray(this.#handle, bytesOf(data, this.dtype, !Array.isArray(data)));
  }

  /** Frees the memory as soon as earlier launches have finished, without waiting for the garbage collector. */
  dispose(): void {
    native.disposeArray(this.#handle);
  }

  get #hostType(): Exact {
    return (WIDENED as Partial<Record<DType, Exact>>)[this.dtype] ?? (this.dtype as Exact);
  }

  #typed(bytes: Uint8Array<ArrayBuffer>): TypedArrays[D] {
    return new EXACT[this.#hostType](bytes.buffer) as TypedArrays[D];
  }
}

function upload<D extends DType>(bytes: Uint8Array, dtype: D, shape: readonly number[], device: Device): WaveArray<D> {
  return new WaveArray(native.createArray(Device.handleOf(device), dtype, shape, bytes), dtype, shape, device);
}

/**
 * A copy of some data. A typed array keeps its type. A plain array gives `f32`, but with no `dtype` it must hold no
 * integer that this would change, and no number that would overflow.
 */
export function array<Data extends HostData, D extends DType = DTypeOf<Data>>(
  data: Data,
  dtype?: D,
  options: ArrayOptions = {},
): WaveArray<D> {
  const element = dtype ?? ((exactType(data) ?? "f32") as D);
  const bytes = bytesOf(data, element, dtype !== undefined);
  return upload(bytes, element, options.shape ?? [data.length], options.device ?? currentDevice());
}

function filled(value: number) {
  return <D extends DType = "f32">(
    shape: number | readonly number[],
    dtype: D = "f32" as D,
    { device = currentDevice() }: Pick<ArrayOptions, "device"> = {},
  ): WaveArray<D> => {
    const extents = typeof shape === "number" ? [shape] : shape;
    return new WaveArray(native.fullArray(Device.handleOf(device), dtype, extents, value), dtype, extents, device);
  };
}

/** An array of zeros. */
export const zeros = filled(0);

/** An array of ones. */
export const ones = filled(1);
