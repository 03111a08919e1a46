//! What launches cost the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use wave_sdk::{Array, DType, Launch, Stream};

use crate::{emulator, increment, ints, kernel, mock, read};

thread_local! {
    /// This thread's allocations, and its live bytes.
    static HEAP: Cell<(u64, i64)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(allocations: u64, bytes: i64) {
    HEAP.set((HEAP.get().0 + allocations, HEAP.get().1 + bytes));
}

/// A request that was refused holds no bytes.
fn counted(pointer: *mut u8, layout: Layout) -> *mut u8 {
    count(1, if pointer.is_null() { 0 } else { layout.size() as i64 });
    pointer
}

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        counted(unsafe { System.alloc(layout) }, layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        counted(unsafe { System.alloc_zeroed(layout) }, layout)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, -(layout.size() as i64));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn a_launch_on_a_gpu_allocates_nothing() {
    let (device, _) = mock::gpu_with(|gpu| gpu.ignores_launches = true);
    let add = kernel("def add(a: wg.i32[:], b: wg.i32[:], n: wg.i32):\n    a[wg.thread_id()] += b[0] + n");
    let (a, b, stream) = (ints(&device, &[1; 100]), ints(&device, &[2]), Stream::new(&device).unwrap());
    let guarded = kernel(
        "def guarded(a: wg.i32[:], n: wg.i32):\n    if wg.thread_id() < n:\n        a[wg.thread_id() % len(a)] += 1",
    );
    let launch = || {
        for launch in [Launch::default(), Launch::grid(1).on(&stream)] {
            guarded.launch(&device, &[(&a).into(), 100.into()], &launch).unwrap();
            add.launch(&device, &[(&a).into(), (&b).into(), 3.into()], &launch).unwrap();
        }
    };
    launch();
    let before = HEAP.get();
    (0..1000).for_each(|_| launch());
    assert_eq!(HEAP.get(), before);
}

#[test]
fn launches_and_temporary_arrays_leave_the_heap_as_it_was() {
    let (device, increment) = (emulator(), increment());
    let round = || {
        let a = Array::zeros(&device, &[10], DType::I32).unwrap();
        increment.launch(&device, &[(&a).into()], &Launch::default()).unwrap();
        increment.launch(&device, &[(&a).into()], &Launch::size(11)).unwrap();
        assert!(device.synchronize().is_err());
        assert_eq!(read(&a), [2; 10]);
    };
    (0..10).for_each(|_| round());
    let before = HEAP.get().1;
    (0..2000).for_each(|_| round());
    assert_eq!(HEAP.get().1, before);
}
