import { type ArrayOptions, array, type DType, isScalar, type Scalar, type WaveArray, zeros } from "./array.js";

type Size = 2 | 3 | 4;
type TensorName = `vec${Size}` | `mat${Size}${Size}` | "quat";

/** A vector, a matrix or a quaternion. Its parts are `f32` unless it says otherwise, as `"vec3<i32>"` does. */
export type TensorType = TensorName | `${TensorName}<${DType}>`;

/** The type of each property of an object. */
export interface ObjectType {
  readonly [property: string]: DType | TensorType | ObjectType;
}

/** An element of a type, on the host. A matrix is an array of rows. */
export type ValueOf<T> = T extends ObjectType
  ? { -readonly [K in keyof T]: ValueOf<T[K]> }
  : T extends `${infer Name}<${infer Part}>`
    ? TensorOf<Name, ValueOf<Part>>
    : T extends TensorName
      ? TensorOf<T, number>
      : T extends "i64" | "u64"
        ? bigint
        : T extends "bool"
          ? boolean
          : number;

type TensorOf<Name, Part> = Name extends `mat${string}`
  ? Part[][]
  : Record<Name extends "vec2" ? "x" | "y" : Name extends "vec3" ? "x" | "y" | "z" : "x" | "y" | "z" | "w", Part>;

/** The arrays of numbers that hold elements of a type. A vector's parts are the last axis of one. */
export type PartsOf<T> = T extends ObjectType ? { readonly [K in keyof T]: PartsOf<T[K]> } : WaveArray;

type Type = DType | TensorType | ObjectType;
type Parts = WaveArray | { readonly [property: string]: Parts };

const PART_NAMES = ["x", "y", "z", "w"];

/** The type of number, and the axes that an element adds. */
function layoutOf(type: string): { dtype: DType; inner: number[] } {
  const match = /^(?:vec([2-4])|mat([2-4]{2})|quat)(?:<(\w+)>)?$/.exec(type);
  if (match === null) return { dtype: type as DType, inner: [] };
  return { dtype: (match[3] ?? "f32") as DType, inner: Array.from(match[1] ?? match[2] ?? "4", Number) };
}

function mapProperties<T>(type: ObjectType, map: (name: string, type: Type) => T): Record<string, T> {
  if (typeof type !== "object" || type === null || Object.keys(type).length === 0) {
    throw new TypeError('a type is a name such as "vec3", or an object with the type of each property');
  }
  return Object.fromEntries(Object.entries(type).map(([name, inner]) => [name, map(name, inner)]));
}

function propertyOf(value: unknown, name: string): unknown {
  return (value as Record<string, unknown> | null | undefined)?.[name];
}

/** The numbers of one element, or nothing if it has another shape. */
function numbersOf(value: unknown, [length, ...rest]: readonly number[]): Scalar[] | undefined {
  if (length === undefined) return isScalar(value) ? [value] : undefined;
  const named = PART_NAMES.map((name) => propertyOf(value, name));
  const items = Array.isArray(value) ? value : named.slice(0, named.filter((part) => part !== undefined).length);
  const numbers = Array.from(items, (item) => numbersOf(item, rest));
  return numbers.length === length && !numbers.includes(undefined) ? (numbers as Scalar[][]).flat() : undefined;
}

function upload(values: readonly unknown[], type: Type, path: string, options: ArrayOptions): Parts {
  if (typeof type !== "string") {
    return mapProperties(type, (name, inner) => {
      const column = Array.from(values, (value) => propertyOf(value, name));
      return upload(column, inner, `${path}.${name}`, options);
    });
  }
  const { dtype, inner } = layoutOf(type);
  const numbers = Array.from(values).flatMap((value, position) => {
    const own = numbersOf(value, inner);
    if (own === undefined) throw new TypeError(`values[${position}]${path} is not of the type ${type}`);
    return own;
  });
  return array(numbers, dtype, { ...options, shape: [...(options.shape ?? [values.length]), ...inner] });
}

/** Queues every copy at once, so that they all see the same launches. Gives a function from a position to its element. */
async function download(parts: Parts, type: Type): Promise<(position: number) => unknown> {
  if (typeof type !== "string") {
    const read = async ([name, inner]: [string, Type]) =>
      [name, await download(propertyOf(parts, name) as Parts, inner)] as const;
    const columns = await Promise.all(Object.entries(type).map(read));
    return (position) => Object.fromEntries(columns.map(([name, column]) => [name, column(position)]));
  }
  const { dtype, inner } = layoutOf(type);
  const numbers = await (parts as WaveArray).read();
  const at = (position: number) => (dtype === "bool" ? numbers[position] !== 0 : numbers[position]);
  const row = (position: number, length: number) => Array.from({ length }, (_, k) => at(position * length + k));
  const [rows, columns] = inner;
  if (rows === undefined) return at;
  if (columns === undefined)
    return (position) => Object.fromEntries(row(position, rows).map((x, k) => [PART_NAMES[k], x]));
  return (position) => Array.from({ length: rows }, (_, k) => row(position * rows + k, columns));
}

function arraysOf(parts: Parts, type: Type): WaveArray[] {
  if (typeof type === "string") return [parts as WaveArray];
  return Object.entries(type).flatMap(([name, inner]) => arraysOf(propertyOf(parts, name) as Parts, inner));
}

/** Vectors or objects in a device's memory. Each property is an array of its own. */
export class CompoundArray<T extends TensorType | ObjectType = TensorType | ObjectType> {
  readonly type: T;
  readonly shape: readonly number[];
  /** The number of elements. */
  readonly length: number;
  readonly parts: PartsOf<T>;

  /** @internal */
  constructor(type: T, shape: readonly number[], parts: Parts) {
    this.type = structuredClone(type);
    this.shape = Object.freeze([...shape]);
    this.length = shape.reduce((count, extent) => count * extent, 1);
    this.parts = parts as PartsOf<T>;
  }

  /** A copy of the elements in row-major order, once earlier launches have finished. */
  async read(): Promise<ValueOf<T>[]> {
    const element = await download(this.parts as Parts, this.type);
    return Array.from({ length: this.length }, (_, position) => element(position) as ValueOf<T>);
  }

  /** Frees the memory as soon as earlier launches have finished. */
  dispose(): void {
    for (const part of arraysOf(this.parts as Parts, this.type)) part.dispose();
  }
}

/** A copy of some vectors or objects, as in `compoundArray(particles, { position: "vec3", mass: "f32" })`. */
export function compoundArray<const T extends TensorType | ObjectType>(
  values: readonly ValueOf<T>[],
  type: T,
  options: ArrayOptions = {},
): CompoundArray<T> {
  if (!Array.isArray(values)) throw new TypeError("expected an array of vectors or objects");
  return new CompoundArray(type, options.shape ?? [values.length], upload(values, type, "", options));
}

/** Vectors or objects whose numbers are all zero. */
export function compoundZeros<const T extends TensorType | ObjectType>(
  shape: number | readonly number[],
  type: T,
  options: Pick<ArrayOptions, "device"> = {},
): CompoundArray<T> {
  const extents = typeof shape === "number" ? [shape] : shape;
  const make = (inner: Type): Parts =>
    typeof inner === "string"
      ? zeros([...extents, ...layoutOf(inner).inner], layoutOf(inner).dtype, options)
      : mapProperties(inner, (_, property) => make(property));
  return new CompoundArray(type, extents, make(type));
}
