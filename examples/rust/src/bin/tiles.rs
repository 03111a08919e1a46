//! Builds a tile kernel at run time, `out = relu(a @ b)`, and checks it against the host.

use wave_sdk::build::{Built, Extent, Formula, Schedule, TileBuilder};
use wave_sdk::{Array, DType, Launch, Module, Result, device};

fn product_with_relu() -> Built<Module> {
    let mut kernel = TileBuilder::new("product_with_relu");
    let [a, b, out] = ["a", "b", "out"].map(|name| kernel.array(name, DType::F32, 2));
    let (rows, columns, depth) = (kernel.length(out, 0), kernel.length(out, 1), kernel.length(a, 1));

    // Each launch chooses the tiles' sizes. A workgroup takes one tile of the result.
    let m = kernel.axis("M", Some(rows.clone()), Extent::Auto)?;
    let n = kernel.axis("N", Some(columns.clone()), Extent::Auto)?;
    let k = kernel.axis("K", Some(depth.clone()), Extent::Auto)?;
    let (first_row, first_column) = (kernel.share_out(m, &rows)?, kernel.share_out(n, &columns)?);
    let (own_rows, own_columns) = (kernel.span(m, &first_row, None)?, kernel.span(n, &first_column, None)?);

    let (zeros, step) = (kernel.constant(0.0, DType::F32, &[m, n])?, kernel.extent(k)?);
    let (start, sums) = kernel.begin_loop([&0.into(), &depth, &step], &[zeros])?;
    // Positions past an array's edge read as zero, so any size works.
    let slice = kernel.span(k, &start.into(), None)?;
    let left = kernel.view(a, &[own_rows.into(), slice.into()], None)?;
    let right = kernel.view(b, &[slice.into(), own_columns.into()], None)?;
    let (left, right) = (kernel.load(&left), kernel.load(&right));
    let next = kernel.mma(left, right, sums[0]);
    let sums = kernel.end_loop(&[next])?;

    let relu = Formula::call("wave_gpu.maximum", &[Formula::operand(0), 0.into()]);
    let result = kernel.map(&relu.into(), &sums, DType::F32)?;
    let target = kernel.view(out, &[own_rows.into(), own_columns.into()], None)?;
    kernel.store(&target, result);
    kernel.finish(Schedule::default())
}

fn main() -> Result<()> {
    let (device, module) = (device::detect()?, product_with_relu()?);
    let (rows, columns, depth) = (70, 45, 33);
    // Small whole numbers, whose sums are exact in any order.
    let pattern = |count: usize, period: i8| -> Vec<f32> { (-3..period).cycle().take(count).map(f32::from).collect() };
    let (a, b) = (pattern(rows * depth, 4), pattern(depth * columns, 5));

    let left = Array::from_slice(&device, &a)?.reshape(&[rows as isize, depth as isize])?;
    let right = Array::from_slice(&device, &b)?.reshape(&[depth as isize, columns as isize])?;
    let out = Array::zeros(&device, &[rows, columns], DType::F32)?;
    module.only_kernel()?.launch(&device, &[(&left).into(), (&right).into(), (&out).into()], &Launch::default())?;

    let sum = |at: usize| (0..depth).map(|k| a[at / columns * depth + k] * b[k * columns + at % columns]).sum::<f32>();
    assert_eq!(out.to_vec::<f32>()?, (0..rows * columns).map(|at| sum(at).max(0.0)).collect::<Vec<_>>());
    println!("the tile kernel matches the host on {}", device.name());
    Ok(())
}
