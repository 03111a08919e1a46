const BINS = 256;

/** @kernel threads=BINS */
export function count_bytes(data: readonly u8[], counts: u32[]): void {
  const own = shared(BINS, u32);
  own[localId()] = 0;
  barrier();
  for (let i = threadId(); i < data.length; i += gridSize() * BINS) {
    atomicAdd(own, data[i], 1);
  }
  barrier();
  atomicAdd(counts, localId(), own[localId()]);
}
