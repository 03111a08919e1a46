import { type Described, type Handle, native } from "./native.js";

export type Backend = "metal" | "ptx" | "hip" | "sycl" | "vulkan" | "emulator";
export type Vendor = "apple" | "nvidia" | "amd" | "intel" | "emulator" | "unknown";

export interface DeviceOptions {
  /** By default the one that `WAVE_BACKEND` names, or else the first with a GPU, or else the emulator. */
  backend?: Backend;
  /** Which of that backend's devices. */
  index?: number;
  /** For the emulator, which it implies: lanes in a wave. */
  waveWidth?: 8 | 16 | 32 | 64;
  /** For the emulator, which it implies: whether to look for races and other mistakes. */
  check?: boolean;
}

/** The original WAVE's name for what `device()` gives. */
export type DeviceInfo = Device;

/** Something that runs kernels. */
export class Device {
  readonly backend: Backend;
  readonly vendor: Vendor;
  readonly name: string;
  readonly index: number;
  readonly waveWidth: number;
  readonly #handle: Handle<"device">;

  /** @internal */
  constructor(described: Described) {
    this.backend = described.backend as Backend;
    this.vendor = described.vendor as Vendor;
    this.name = described.name;
    this.index = described.index;
    this.waveWidth = described.waveWidth;
    this.#handle = described.handle;
  }

  /** @internal */
  static handleOf(device: Device): Handle<"device"> {
    if (!(device instanceof Device)) throw new TypeError("expected a Device, as `await device()` gives");
    return device.#handle;
  }
}

let selected: Device | undefined;

/** @internal */
export function currentDevice(): Device {
  selected ??= new Device(native.detectDevice());
  return selected;
}

/** The current device. With options, it selects that device for the arrays that are made from here on. */
export async function device(options?: DeviceOptions): Promise<Device> {
  if (options === undefined && selected !== undefined) return selected;
  if (options !== undefined && typeof options !== "object") throw new TypeError("expected options such as { backend }");
  const opened = new Device(await native.openDevice(options ?? {}));
  if (options !== undefined || selected === undefined) selected = opened;
  return selected;
}

/** Every GPU, and then the emulator. */
export async function devices(): Promise<Device[]> {
  return (await native.allDevices()).map((described) => new Device(described));
}

/** The backend of the current device. */
export function detectBackend(): Backend {
  return currentDevice().backend;
}
