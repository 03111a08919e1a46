const THREADS = 256;
const NARROWEST_WAVE = 8;

/** The sum over a wave, in its first lane. The wave's width is the device's, not a constant. */
function waveTotal(value: f32): f32 {
  for (let distance = waveWidth() >> 1; distance > 0; distance >>= 1) {
    value += waveShuffleDown(value, distance);
  }
  return value;
}

/** @kernel threads=THREADS */
export function block_sums(values: readonly f32[], sums: f32[]): void {
  let total: f32 = 0;
  for (let i = threadId(); i < values.length; i += gridSize() * THREADS) {
    total += values[i];
  }

  const byWave = shared(THREADS / NARROWEST_WAVE, f32);
  total = waveTotal(total);
  if (laneId() === 0) {
    byWave[waveId()] = total;
  }
  barrier();
  if (localId() === 0) {
    for (let wave = 1; wave < numWaves(); wave++) {
      total += byWave[wave];
    }
    sums[workgroupId()] = total;
  }
}
