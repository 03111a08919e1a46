//! The reuse of device memory.

use wave_sdk::{Array, DType, Error, Launch, RawBuffer, Stream};

use crate::{devices, ints, kernel, mock, read};

const SET: &str = "def set(a: wg.i32[:], value: wg.i32):\n    a[0] = value";
const COPY: &str = "def copy(source: wg.i32[:], target: wg.i32[:]):\n    target[0] = source[0]";

#[test]
fn freed_memory_is_reused_without_the_driver() {
    let (device, gpu) = mock::gpu();
    for bytes in (0..1000).map(|round| 100_000 + round) {
        drop(RawBuffer::new(&device, bytes).unwrap());
    }
    let usage = device.memory_usage();
    assert!(usage.in_use == 0 && (101_000..113_000).contains(&usage.cached), "{usage:?}");
    let counts = |state: &mock::State| (state.allocations, state.synchronizations, state.memory.len());
    assert_eq!(counts(&gpu.state()), (1, 0, 1));
    device.release_memory().unwrap();
    assert_eq!((counts(&gpu.state()), device.memory_usage().cached), ((1, 1, 0), 0));
}

#[test]
fn the_pool_gives_way_before_memory_runs_out() {
    let (device, gpu) = mock::gpu_with(|gpu| gpu.memory_bytes = 16 << 20);
    Array::zeros(&device, &[3 << 20], DType::U8).unwrap();
    assert_eq!(device.memory_usage().cached, 3 << 20);
    let large = RawBuffer::new(&device, 14 << 20).unwrap();
    let error = RawBuffer::new(&device, 3 << 20).unwrap_err();
    assert_eq!(
        error.to_string(),
        "out of memory on vulkan:0 (mock): cannot allocate 3.0 MiB with 14.0 MiB in use by WAVE"
    );
    drop(large);
    assert!(gpu.state().memory.is_empty(), "the pool kept most of the device");
}

#[test]
fn absurd_sizes_are_errors() {
    for device in devices() {
        for bytes in [1 << 60, u64::MAX] {
            assert!(matches!(RawBuffer::new(&device, bytes), Err(Error::OutOfMemory { .. })));
        }
        assert!(matches!(Array::empty(&device, &[1 << 40, 1 << 40], DType::F32), Err(Error::Value(_))));
        assert_eq!(read(&ints(&device, &[1])), [1]);
    }
}

#[test]
fn a_block_is_not_reused_under_work_on_another_stream() {
    let (device, _) = mock::gpu();
    // SAFETY: the mock has a stream at every handle.
    let foreign = |handle| unsafe { Stream::from_raw(&device, mock::FOREIGN + handle) }.unwrap();
    let streams =
        [device.default_stream(), Stream::new(&device).unwrap(), Stream::new(&device).unwrap(), foreign(0), foreign(1)];
    for (first, second) in streams.iter().flat_map(|first| streams.iter().map(move |second| (first, second))) {
        let (old, result) = (ints(&device, &[1]), ints(&device, &[0]));
        kernel(COPY).launch(&device, &[(&old).into(), (&result).into()], &Launch::size(1).on(first)).unwrap();
        let address = old.address();
        drop(old);
        let new = Array::empty(&device, &[1], DType::I32).unwrap();
        assert_eq!(new.address(), address);
        kernel(SET).launch(&device, &[(&new).into(), 2.into()], &Launch::size(1).on(second)).unwrap();
        second.synchronize().unwrap();
        assert_eq!((read(&result), read(&new)), (vec![1], vec![2]), "{first:?} then {second:?}");
    }
}

#[test]
fn exported_memory_is_ready_for_its_consumer_and_outlasts_its_work() {
    let (device, _) = mock::gpu();
    // SAFETY: the mock has a stream at every handle.
    let theirs = unsafe { Stream::from_raw(&device, mock::FOREIGN) }.unwrap();
    let (result, shared) = (ints(&device, &[0]), ints(&device, &[7]));
    kernel(COPY).launch(&device, &[(&result).into(), (&result).into()], &Launch::size(1)).unwrap();
    shared.export(Some(&theirs)).unwrap();
    // SAFETY: the mock panics if the memory has gone when the kernel runs.
    let raw =
        |array: &Array| unsafe { wave_sdk::ArrayRef::from_raw(Some(&device), array.address(), *array.layout(), true) };
    kernel(COPY).launch(&device, &[raw(&shared).into(), raw(&result).into()], &Launch::size(1).on(&theirs)).unwrap();
    drop(shared);
    assert_eq!(read(&ints(&device, &[8])), [8]);
    theirs.synchronize().unwrap();
    assert_eq!(read(&result), [7]);
}

#[test]
fn a_dropped_device_leaves_nothing_allocated() {
    let (device, gpu) = mock::gpu();
    let module = wave_sdk::Module::from(kernel(SET).binary().clone());
    module.kernels()[0].launch(&device, &[(&ints(&device, &[0])).into(), 1.into()], &Launch::default()).unwrap();
    drop((module, device));
    assert!(gpu.state().memory.is_empty());
}
