// Never run: `tsc` checks that a kernel file may import what it uses.

import * as wg from "wave-gpu/kernel";
import { threadId as id, u32 } from "wave-gpu/kernel";

export function number(out: wg.u32[]): void {
  const value: u32 = u32(id());
  out[wg.threadId()] = value;
  // @ts-expect-error: there are three axes
  wg.threadId(3);
}

interface Particle {
  position: wg.vec3;
  spin: wg.quat;
  strain: wg.mat33;
  mass: wg.f32;
}

export function vectors(particles: Particle[], cells: wg.vec3<wg.i32>[]): void {
  const p = particles[id()];
  const [left, values, right] = wg.svd3(p.strain);
  p.strain = wg.matmul(wg.matmul(left, wg.diag(wg.sqrt(values))), wg.transpose(right));
  p.position = wg.add(wg.matmul(p.strain, p.position), wg.mul(wg.quatRotate(p.spin, wg.vec3(0, 1, 0)), p.mass));
  p.mass = wg.length(wg.cross(p.position, { ...p.position, y: 0 })) + p.strain[1][2];
  wg.shared<Particle>(8)[0] = p;
  wg.shared(8, wg.vec3)[0] = wg.atomicAdd(cells, 0, wg.vec3(1));
  wg.atomicAdd(particles[0], "mass", 1);
  // @ts-expect-error: a vector never changes
  p.position.x = 1;
  // @ts-expect-error: a part is missing
  p.position = wg.vec2(1, 2);
}
