// The addon, which crates/wave-node builds, with its errors turned into this package's classes.

import { CompileError, DeviceError, FormatError, KernelError, WaveError } from "./errors.js";

export interface Handle<Kind> {
  readonly kind: Kind;
}

export interface Described {
  handle: Handle<"device">;
  backend: string;
  vendor: string;
  name: string;
  index: number;
  waveWidth: number;
}

type Scalar = number | bigint | boolean;
type Shape = readonly number[];

interface Addon {
  detectDevice(): Described;
  openDevice(choice: object): Promise<Described>;
  allDevices(): Promise<Described[]>;
  createArray(device: Handle<"device">, dtype: string, shape: Shape, contents: Uint8Array): Handle<"array">;
  fullArray(device: Handle<"device">, dtype: string, shape: Shape, value: Scalar): Handle<"array">;
  writeArray(array: Handle<"array">, contents: Uint8Array): void;
  encodeElements(values: readonly Scalar[], dtype: string, mayRound: boolean): Uint8Array;
  readArray(array: Handle<"array">, dtype: string): Promise<Uint8Array<ArrayBuffer>>;
  readArrayNow(array: Handle<"array">, dtype: string): Uint8Array<ArrayBuffer>;
  disposeArray(array: Handle<"array">): void;
  sourceModule(source: string, language: string, settings: object): Handle<"module">;
  binaryModule(bytes: Uint8Array): Handle<"module">;
  fileModule(path: string): Handle<"module">;
  buildModule(module: Handle<"module">): Promise<string[]>;
  moduleBytes(module: Handle<"module">): Uint8Array<ArrayBuffer>;
  saveModule(module: Handle<"module">, path: string): Promise<void>;
  disassemble(module: Handle<"module">): string;
  moduleGlobals(module: Handle<"module">): { name: string; dtype: string; length: number }[];
  moduleGlobal(module: Handle<"module">, device: Handle<"device">, name: string): Handle<"array">;
  requireKernel(module: Handle<"module">, name: string | undefined): void;
  launch(
    module: Handle<"module">,
    name: string | undefined,
    device: Handle<"device">,
    values: readonly (Handle<"array"> | Scalar)[],
    paths: readonly (readonly string[])[] | undefined,
    isSplit: boolean,
    threads: Record<"size" | "grid" | "workgroup", Shape | undefined> & { sharedBytes: number | undefined },
  ): Promise<void>;
}

const OWN_ERRORS: Record<string, typeof WaveError> = {
  compile: CompileError,
  format: FormatError,
  device: DeviceError,
  kernel: KernelError,
};

function rethrow(error: unknown): never {
  const { kind, message, file, line } = error as { kind?: string; message: string; file?: string; line?: number };
  // An error of no kind comes from converting an argument.
  if (kind === undefined || kind === "type") throw new TypeError(message);
  if (kind === "value") throw new RangeError(message);
  throw new (OWN_ERRORS[kind] ?? WaveError)(message, file, line);
}

function loadAddon(): Addon {
  const platform = `${process.platform}-${process.arch}`;
  let functions: Record<string, (...args: unknown[]) => unknown>;
  try {
    functions = require(`./wave.${platform}.node`);
  } catch (cause) {
    throw new Error(`this copy of wave-gpu has no working addon for ${platform}; build it on this machine`, { cause });
  }
  const wrapped = Object.entries(functions).map(([name, call]) => [
    name,
    (...args: unknown[]) => {
      try {
        const result = call(...args);
        return result instanceof Promise ? result.catch(rethrow) : result;
      } catch (error) {
        rethrow(error);
      }
    },
  ]);
  return Object.fromEntries(wrapped);
}

export const native: Addon = loadAddon();
