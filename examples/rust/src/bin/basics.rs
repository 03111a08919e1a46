//! Runs four kernels that were compiled with this program, and checks each against the host.

use wave_sdk::{Buffer, Launch, Result, device};

#[wave_sdk::kernel(threads = 256)]
fn vector_add(a: &[f32], b: &[f32], out: &mut [f32], n: u32) {
    let i = thread_id();
    if i < n as usize {
        out[i] = a[i] + b[i];
    }
}

mod reduction {
    wave_sdk::include_kernels!("../kernels/reduction.rs");
}

mod histogram {
    wave_sdk::include_kernels!("../kernels/histogram.rs");
}

mod matmul {
    wave_sdk::include_kernels!("../kernels/matmul.rs");
}

/// Small whole numbers, whose sums are exact in any order.
fn pattern<T: From<u8>>(count: usize, period: u8) -> Vec<T> {
    (0..period).cycle().take(count).map(T::from).collect()
}

fn main() -> Result<()> {
    let device = device::detect()?;
    println!("Rust on {}", device.name());

    let (a, b) = (pattern::<f32>(1000, 7), pattern::<f32>(1000, 11));
    let mut out = Buffer::zeros(&device, 1000)?;
    vector_add(&device, Launch::size(1000), &a, &b, &mut out, 1000)?;
    assert_eq!(out.to_vec()?, a.iter().zip(&b).map(|(a, b)| a + b).collect::<Vec<_>>());
    println!("vector add matches the host");

    let (values, mut sums) = (pattern::<f32>(100_000, 13), [0.0; 8]);
    reduction::block_sums(&device, Launch::grid(8), &values, &mut sums)?;
    assert_eq!(sums.iter().sum::<f32>(), values.iter().sum());
    println!("reduction matches the host");

    let (data, mut counts, mut expected) = (pattern::<u8>(100_000, 251), [0; 256], [0; 256]);
    histogram::count_bytes(&device, Launch::grid(8), &data, &mut counts)?;
    data.iter().for_each(|&byte| expected[usize::from(byte)] += 1);
    assert_eq!(counts, expected);
    println!("histogram matches the host");

    let (rows, depth, columns) = (37, 50, 21);
    let (a, b) = (pattern::<f32>(rows * depth, 7), pattern::<f32>(depth * columns, 11));
    let (mut c, launch) = (vec![0.0; rows * columns], Launch::size([columns, rows]));
    matmul::tiled_product(&device, launch, &a, &b, &mut c, rows as u32, depth as u32, columns as u32)?;
    let element = |i: usize| (0..depth).map(|k| a[i / columns * depth + k] * b[k * columns + i % columns]).sum();
    assert_eq!(c, (0..rows * columns).map(element).collect::<Vec<f32>>());
    println!("matmul matches the host");
    Ok(())
}
