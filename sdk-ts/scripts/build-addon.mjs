// Builds the addon with Cargo and copies it into dist/. WAVE_CARGO_ARGS replaces Cargo's arguments.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync } from "node:fs";

const args = (process.env.WAVE_CARGO_ARGS ?? "--release -p wave-node").split(" ");
const messages = execFileSync("cargo", ["build", "--message-format=json-render-diagnostics", ...args], {
  encoding: "utf8",
  maxBuffer: Number.POSITIVE_INFINITY,
  stdio: ["ignore", "pipe", "inherit"],
});
const artifacts = messages.trim().split("\n").map(JSON.parse);
const { filenames } = artifacts.find(({ target, executable }) => target?.name === "wave_node" && !executable);

// Replacing the file, not rewriting it, spares processes that have it loaded.
const addon = `dist/wave.${process.platform}-${process.arch}.node`;
mkdirSync("dist", { recursive: true });
rmSync(addon, { force: true });
copyFileSync(
  filenames.find((name) => /\.(so|dylib|dll)$/.test(name)),
  addon,
);
copyFileSync("../LICENSE", "dist/LICENSE");
