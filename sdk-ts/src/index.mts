// Both module systems share one copy, so that a program which mixes them has one current device and one of each class.
export * from "./index.js";
