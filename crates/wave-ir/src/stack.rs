//! Room for recursion over nested code.

/// Enough for the deepest nesting that the limits allow, in an unoptimised build. Untouched pages cost nothing.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on a stack that does not depend on the caller's, which may be a small one of a host language's thread.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let mut pending = Some(work);
    let finished = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let handle = thread.spawn_scoped(scope, || pending.take().map(|work| work())).ok()?;
        handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    // Where no thread can be started, the caller's stack is the best there is.
    finished.or_else(|| pending.map(|work| work())).expect("the work ran on one stack or the other")
}
