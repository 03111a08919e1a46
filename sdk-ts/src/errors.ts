/** The base of WAVE's own errors. A wrong argument is a `TypeError` or a `RangeError`. */
export class WaveError extends Error {
  /** The source file at fault, if there is one. */
  readonly file: string | undefined;
  /** Its line, from 1. */
  readonly line: number | undefined;

  constructor(message: string, file?: string, line?: number) {
    super(message);
    this.name = new.target.name;
    this.file = file;
    this.line = line;
  }
}

/** Source does not compile. */
export class CompileError extends WaveError {}

/** Bytes are not a valid `.wbin`. */
export class FormatError extends WaveError {}

/** A device is absent, is out of memory, or lacks something that a kernel needs. */
export class DeviceError extends WaveError {}

/** A thread of a kernel failed. The device stays usable. */
export class KernelError extends WaveError {}
