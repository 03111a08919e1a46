//! Room for recursion over nested code.

use std::hint::black_box;

/// Enough for the deepest nesting that the limits allow, in an unoptimised build. Untouched pages cost nothing.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on the calling thread, but on a stack of its own: the caller's may be a host language's small one.
///
/// It is taken all at once, since parsers and derived code recurse too, and cannot ask for more as they go.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    // `stacker` panics if the address space is short. The caller's stack is then the best there is.
    if can_reserve(STACK_BYTES) { stacker::grow(STACK_BYTES, work) } else { work() }
}

fn can_reserve(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let reserved = trial.try_reserve_exact(bytes);
    // Otherwise the optimiser may drop the allocation, and take it to have succeeded.
    black_box(trial);
    reserved.is_ok()
}
