export type { ArrayOptions, DType, DTypeOf, Element, HostData, Scalar, TypedArrays } from "./array.js";
export { array, ones, WaveArray, zeros } from "./array.js";
export type { ObjectType, PartsOf, TensorType, ValueOf } from "./compound.js";
export { CompoundArray, compoundArray, compoundZeros } from "./compound.js";
export type { Backend, DeviceInfo, DeviceOptions, Vendor } from "./device.js";
export { Device, detectBackend, device, devices } from "./device.js";
export { CompileError, DeviceError, FormatError, KernelError, WaveError } from "./errors.js";
export type { Argument, CompileOptions, Extents, Language, RunOptions } from "./kernel.js";
export { compile, Kernel, kernel, load, Module } from "./kernel.js";
