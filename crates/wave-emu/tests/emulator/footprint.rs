//! The memory that a launch takes.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use wave_emu::Options;

use crate::{launch, program, row, view};

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it only counts, and leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get().wrapping_add(layout.size()));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn allocation_does_not_grow_with_the_grid() {
    let program = program(
        ".param out, u32[:] | .shared s, u32[64] | mov_sr r0, sr_thread_id_x | store s, r0, r0 | barrier
         icmp_eq p1, r0, r9 | if p1 | load r1, s, r0 | array_atomic_add r2, out, r9, r1, device | endif",
    );
    for check in [false, true] {
        let [few, many] = [10, 20_000].map(|workgroups| {
            let before = ALLOCATED.get();
            launch(&program, row(workgroups, 64), &[view(&mut [0u32])], Options { check, ..Options::default() })
                .unwrap();
            ALLOCATED.get() - before
        });
        assert!(few > 0 && many == few, "{few} bytes, then {many}");
    }
}
