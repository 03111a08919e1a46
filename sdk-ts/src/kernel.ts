import { fileURLToPath } from "node:url";
import { type DType, isScalar, type Scalar, WaveArray } from "./array.js";
import { CompoundArray } from "./compound.js";
import { currentDevice, Device } from "./device.js";
import { type Handle, native } from "./native.js";

export type Language = "typescript" | "python" | "rust" | "cpp" | "asm";

/** Extents along x, y and z; those left out are 1. */
export type Extents = number | readonly number[];

/** A kernel's own settings override these. */
export interface CompileOptions {
  /** What errors call the source. */
  fileName?: string;
  /** The workgroup size; by default 256, or what fits each launch if the kernel cannot tell. */
  threads?: Extents;
  fastMath?: boolean;
  boundsCheck?: boolean;
  /** Whether ids and indices have 64 bits. */
  wideIndices?: boolean;
  /** For C++: the folders that `#include` searches, after that of `fileName`. */
  includeDirs?: readonly string[];
  /** For C++: macros to define. */
  defines?: Readonly<Record<string, string | number | boolean>>;
  /** For C++: template kernels to compile, such as `"sum<int, 32>"`. */
  instantiate?: readonly string[];
}

/**
 * With neither `size` nor `grid`, there is one thread for each element of the largest array, or for a tile kernel those
 * that its tiles need.
 */
export interface RunOptions {
  /** This many threads, along every axis that the kernel reads. */
  size?: Extents | undefined;
  /** Or this many workgroups. */
  grid?: Extents | undefined;
  /** In place of the kernel's own. */
  workgroup?: Extents | undefined;
  /** The size of the shared memory that the kernel leaves to its launch. */
  sharedBytes?: number | undefined;
  /** By default that of the first array, or else the current device. */
  device?: Device | undefined;
}

function axes(extents: Extents | undefined): readonly number[] | undefined {
  return typeof extents === "number" ? [extents] : extents;
}

function pathOf(file: string | URL): string {
  return typeof file === "string" ? file : fileURLToPath(file);
}

/** An object stands for a struct, a vector or an array of objects, and a plain array for a tuple or a matrix. */
export type Argument = WaveArray | Scalar | object;

const DEEPEST_OBJECT = 64;

/** The numbers and arrays in an argument, each with the keys that lead to it. */
function leavesOf(value: unknown, path: readonly string[]): [readonly string[], WaveArray | Scalar][] {
  if (value instanceof WaveArray || isScalar(value)) return [[path, value]];
  if (value instanceof CompoundArray) return leavesOf(value.parts, path);
  const hasParts = typeof value === "object" && value !== null && !ArrayBuffer.isView(value);
  const leaves =
    hasParts && path.length < DEEPEST_OBJECT
      ? Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, [...path, key]))
      : [];
  if (leaves.length > 0) return leaves;
  throw new TypeError(`argument ${path.join(".")} must be a number or a WaveArray; array() makes one from host data`);
}

/** One kernel. Launches run in the order of their calls, off the event loop. */
export class Kernel {
  readonly #module: Handle<"module">;
  readonly #name: string | undefined;

  /** @internal */
  constructor(module: Handle<"module">, name?: string) {
    this.#module = module;
    this.#name = name;
  }

  /** Runs it with one argument for each parameter. The promise settles when it has finished. */
  async run(args: readonly Argument[], options: RunOptions = {}): Promise<void> {
    if (!Array.isArray(args)) throw new TypeError("the arguments go in one array: run([a, b, n])");
    return this.#queue(args, false, options);
  }

  /** Runs `grid` workgroups, with its arrays and its numbers each in the order of its parameters. */
  async launch(
    device: Device,
    buffers: readonly WaveArray[],
    scalars: readonly Scalar[] = [],
    grid: Extents = 1,
    workgroup?: Extents,
  ): Promise<void> {
    return this.#queue([...buffers, ...scalars], true, { grid, workgroup, device });
  }

  /** The module that it is in, compiled. */
  module(): Promise<Module> {
    return build(this.#module);
  }

  #queue(args: readonly Argument[], isSplit: boolean, options: RunOptions): Promise<void> {
    const { size, grid, workgroup, sharedBytes } = options;
    const threads = { size: axes(size), grid: axes(grid), workgroup: axes(workgroup), sharedBytes };
    const leaves = Array.from(args).flatMap((arg, position) => leavesOf(arg, [`${position}`]));
    const given = leaves.map(([, value]) => value);
    const device = options.device ?? given.find((value) => value instanceof WaveArray)?.device ?? currentDevice();
    const values = given.map((value) => (value instanceof WaveArray ? WaveArray.handleOf(value) : value));
    const paths = leaves.some(([path]) => path.length > 1) ? leaves.map(([path]) => path) : undefined;
    return native.launch(this.#module, this.#name, Device.handleOf(device), values, paths, isSplit, threads);
  }
}

/** The kernels of one `.wbin`. */
export class Module {
  readonly names: readonly string[];
  readonly #handle: Handle<"module">;

  /** @internal */
  constructor(handle: Handle<"module">, names: string[]) {
    this.names = names;
    this.#handle = handle;
  }

  /** The kernel with a name, or else the only one. */
  kernel(name?: string): Kernel {
    native.requireKernel(this.#handle, name);
    return new Kernel(this.#handle, name);
  }

  /** One of the arrays that its kernels share, such as a `__device__` variable. Each device has its own. */
  global(name: string, device: Device = currentDevice()): WaveArray {
    const handle = native.moduleGlobal(this.#handle, Device.handleOf(device), name);
    const facts = native.moduleGlobals(this.#handle).find((each) => each.name === name);
    return new WaveArray(handle, facts?.dtype as DType, [facts?.length ?? 0], device);
  }

  toBytes(): Uint8Array {
    return native.moduleBytes(this.#handle);
  }

  /** Writes the `.wbin`. If that fails, a file that was there is left as it was. */
  async save(path: string | URL): Promise<void> {
    return native.saveModule(this.#handle, pathOf(path));
  }

  disassemble(): string {
    return native.disassemble(this.#handle);
  }
}

async function build(handle: Handle<"module">): Promise<Module> {
  return new Module(handle, await native.buildModule(handle));
}

function fromSource(source: string, language: Language, options: CompileOptions): Handle<"module"> {
  const macros = Object.entries(options.defines ?? {}).map(
    ([name, value]) => `${name}=${String(typeof value === "boolean" ? Number(value) : value)}`,
  );
  return native.sourceModule(source, language, { ...options, macros, threads: axes(options.threads) });
}

/** The only kernel of some source. It compiles at its first launch. */
export function kernel(source: string, language: Language = "typescript", options: CompileOptions = {}): Kernel {
  return new Kernel(fromSource(source, language, options));
}

/** Compiles every kernel of some source. */
export async function compile(
  source: string,
  language: Language = "typescript",
  options: CompileOptions = {},
): Promise<Module> {
  return build(fromSource(source, language, options));
}

/** Validates a `.wbin`, from a file or from its bytes. */
export async function load(from: string | URL | Uint8Array): Promise<Module> {
  if (from instanceof Uint8Array) return build(native.binaryModule(from));
  return build(native.fileModule(pathOf(from)));
}
