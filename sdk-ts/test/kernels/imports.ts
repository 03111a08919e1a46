// Never run: `tsc` checks that a kernel file may import what it uses.

import * as wg from "wave-gpu/kernel";
import { threadId as id, u32 } from "wave-gpu/kernel";

export function number(out: wg.u32[]): void {
  const value: u32 = u32(id());
  out[wg.threadId()] = value;
  // @ts-expect-error: there are three axes
  wg.threadId(3);
}
