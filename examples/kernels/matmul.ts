const TILE = 16;

/**
 * `a` is `rows` by `depth` and `b` is `depth` by `columns`, each stored row after row.
 * @kernel threads=TILE,TILE
 */
export function tiled_product(a: readonly f32[], b: readonly f32[], c: f32[], rows: u32, depth: u32, columns: u32): void {
  const aTile = shared([TILE, TILE], f32);
  const bTile = shared([TILE, TILE], f32);
  const [x, y] = [localId(0), localId(1)];
  const [column, row] = [threadId(0), threadId(1)];

  let total: f32 = 0;
  for (let start = 0; start < depth; start += TILE) {
    aTile[y][x] = row < rows && start + x < depth ? a[row * depth + start + x] : 0;
    bTile[y][x] = start + y < depth && column < columns ? b[(start + y) * columns + column] : 0;
    barrier();
    for (let k = 0; k < TILE; k++) {
      total += aTile[y][k] * bTile[k][x];
    }
    barrier();
  }
  if (row < rows && column < columns) {
    c[row * columns + column] = total;
  }
}
