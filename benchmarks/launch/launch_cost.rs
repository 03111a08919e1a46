//! The cost of launching a tiny vector add from Rust, beside calling the CUDA driver directly.
//!
//! Run it with `cargo run --release -p wave-launch-cost`. The two take turns at batches of launches. Each figure is the
//! median over batches of the time for one launch: to queue it, and to queue and finish it.

#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::time::Instant;

use libloading::Library;
use wave_sdk::{Backend, Buffer, Launch, device};

const N: u32 = 256;
/// Few enough that the driver's queue never fills.
const BATCH: u32 = 500;
const ROUNDS: usize = 201;

type Handle = *mut c_void;
type LaunchKernel =
    unsafe extern "C" fn(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut Handle, Handle) -> c_int;

#[wave_sdk::kernel]
fn vector_add(a: &[f32], b: &[f32], out: &mut [f32], n: u32) {
    let i = thread_id();
    if i < n as usize {
        out[i] = a[i] + b[i];
    }
}

#[track_caller]
fn check(status: c_int) {
    assert_eq!(status, 0, "a CUDA call failed");
}

/// Microseconds for one launch: queued, and finished.
fn batch(mut launch: impl FnMut(), wait: impl Fn()) -> [f64; 2] {
    let start = Instant::now();
    (0..BATCH).for_each(|_| launch());
    let queued = start.elapsed();
    wait();
    [queued, start.elapsed()].map(|time| time.as_secs_f64() * 1e6 / f64::from(BATCH))
}

fn median(batches: &[[f64; 2]], figure: usize) -> f64 {
    let mut times: Vec<_> = batches.iter().map(|batch| batch[figure]).collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = device::with_backend(Backend::Ptx)?;
    let a = Buffer::from_slice(&device, &[1.0; N as usize])?;
    let b = Buffer::from_slice(&device, &[2.0; N as usize])?;
    let (mut own_out, peer_out) = (Buffer::zeros(&device, N as usize)?, Buffer::zeros(&device, N as usize)?);

    let (mut context, mut module, mut function) = (null_mut(), null_mut(), null_mut());
    // SAFETY: these are the signatures in cuda.h, and the library outlives every call.
    let (_cuda, launch_kernel, synchronize) = unsafe {
        let cuda = Library::new("libcuda.so.1")?;
        let ptx = concat!(include_str!("vector_add.ptx"), "\0");
        let retain = cuda.get::<unsafe extern "C" fn(*mut Handle, c_int) -> c_int>("cuDevicePrimaryCtxRetain")?;
        check(retain(&mut context, 0));
        check(cuda.get::<unsafe extern "C" fn(Handle) -> c_int>("cuCtxSetCurrent")?(context));
        let load = cuda.get::<unsafe extern "C" fn(*mut Handle, *const u8) -> c_int>("cuModuleLoadData")?;
        check(load(&mut module, ptx.as_ptr()));
        let find =
            cuda.get::<unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> c_int>("cuModuleGetFunction")?;
        check(find(&mut function, module, c"vector_add".as_ptr()));
        let launch_kernel = *cuda.get::<LaunchKernel>("cuLaunchKernel")?;
        let synchronize = *cuda.get::<unsafe extern "C" fn() -> c_int>("cuCtxSynchronize")?;
        (cuda, launch_kernel, synchronize)
    };
    let mut values = [a.as_array().address(), b.as_array().address(), peer_out.as_array().address(), N.into()];
    let mut parameters = values.each_mut().map(|value| (&raw mut *value).cast());

    let (mut peer, mut own) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        // SAFETY: the parameters point to the kernel's four values, and the buffers have N elements.
        let mut launch =
            || unsafe { launch_kernel(function, 1, 1, 1, N, 1, 1, 0, null_mut(), parameters.as_mut_ptr(), null_mut()) };
        // SAFETY: the context is current.
        peer.push(batch(|| check(launch()), || check(unsafe { synchronize() })));
        let launch = || vector_add(&device, Launch::size(N as usize), &a, &b, &mut own_out, N).expect("it launches");
        own.push(batch(launch, || device.synchronize().expect("it runs")));
    }

    println!("Rust on {}", device.name());
    for (figure, name) in ["queued", "finished"].into_iter().enumerate() {
        let (peer, own) = (median(&peer, figure), median(&own, figure));
        println!("{name:9} driver {peer:.2} us, WAVE {own:.2} us: {:.2} times the driver's", own / peer);
    }
    assert_eq!([own_out.to_vec()?, peer_out.to_vec()?], [[3.0; N as usize]; 2]);
    Ok(())
}
