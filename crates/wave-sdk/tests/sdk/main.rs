//! The runtime through the Rust API: on the emulator, and on a mock GPU for the paths that only a GPU takes.

#![allow(unsafe_code)]

mod allocations;
mod arguments;
mod arrays;
mod buffers;
mod building;
mod cache;
#[cfg(target_os = "linux")]
mod cuda;
mod detection;
mod flat;
mod geometry;
#[cfg(feature = "macros")]
mod macros;
mod messages;
mod mock;
mod pool;
mod reports;
mod staging;
mod streams;

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Once;

use wave_sdk::{Array, Device, EmulatorOptions, Error, Kernel, Language, Module, Options, Result, device};

/// Keeps compiled code out of the user's cache.
fn isolate() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if std::env::var_os("WAVE_CACHE_DIR").is_none() {
            // SAFETY: these tests reach the environment through `std::env`, which locks it.
            unsafe { std::env::set_var("WAVE_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache")) };
        }
    });
}

fn empty_folder(name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// A kernel whose `def` is on line 3 of `test.py`.
fn kernel_with(definition: &str, options: &Options) -> Kernel {
    isolate();
    let source = format!("import wave_gpu as wg\n@wg.kernel\n{}\n", definition.trim());
    let module = Module::compile_with(&source, "test.py", Language::Python, options);
    module.unwrap_or_else(|error| panic!("{error}")).kernels()[0].clone()
}

fn kernel(definition: &str) -> Kernel {
    kernel_with(definition, &Options::default())
}

fn increment() -> Kernel {
    kernel("def increment(a: wg.i32[:]):\n    a[wg.thread_id()] += 1")
}

/// An emulator of its own, so that no other test takes its pending errors.
fn emulator() -> Device {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    isolate();
    device::emulator(EmulatorOptions { index: NEXT.fetch_add(1, Ordering::Relaxed), ..Default::default() }).unwrap()
}

/// The emulator, a GPU with streams, and a GPU with one queue.
fn devices() -> [Device; 3] {
    [emulator(), mock::gpu().0, mock::gpu_with(|gpu| gpu.has_queues = false).0]
}

fn ints(device: &Device, values: &[i32]) -> Array {
    Array::from_slice(device, values).unwrap()
}

fn read(array: &Array) -> Vec<i32> {
    array.to_vec().unwrap()
}

/// An error as Python would show it.
#[track_caller]
fn refusal<T: Debug>(result: Result<T>) -> String {
    match result.unwrap_err() {
        Error::Type(message) => format!("TypeError: {message}"),
        Error::Value(message) => format!("ValueError: {message}"),
        Error::Index(message) => format!("IndexError: {message}"),
        Error::Device(message) => format!("DeviceError: {message}"),
        Error::Kernel(error) => format!("KernelError: {error}"),
        other => format!("{other:?}"),
    }
}

/// A small seeded generator (SplitMix64).
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound
    }
}
