const TILE: usize = 16;

/// `a` is `rows` by `depth` and `b` is `depth` by `columns`, each stored row after row.
#[kernel(threads = (TILE, TILE))]
fn tiled_product(a: &[f32], b: &[f32], c: &mut [f32], rows: u32, depth: u32, columns: u32) {
    let (rows, depth, columns) = (rows as usize, depth as usize, columns as usize);
    let a_tile = shared::<[[f32; TILE]; TILE]>();
    let b_tile = shared::<[[f32; TILE]; TILE]>();
    let (x, y) = (local_id_x(), local_id_y());
    let (column, row) = (thread_id_x(), thread_id_y());

    let mut total = 0.0;
    for step in 0..depth.div_ceil(TILE) {
        let start = step * TILE;
        a_tile[y][x] = if row < rows && start + x < depth { a[row * depth + start + x] } else { 0.0 };
        b_tile[y][x] = if start + y < depth && column < columns { b[(start + y) * columns + column] } else { 0.0 };
        barrier();
        for k in 0..TILE {
            total += a_tile[y][k] * b_tile[k][x];
        }
        barrier();
    }
    if row < rows && column < columns {
        c[row * columns + column] = total;
    }
}
