/** @kernel threads=256 */
export function vector_add(a: readonly f32[], b: readonly f32[], out: f32[], n: u32): void {
  const i = threadId();
  if (i < n) {
    out[i] = a[i] + b[i];
  }
}
