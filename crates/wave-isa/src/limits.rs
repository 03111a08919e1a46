//! What a `.wbin` may hold. Input past a limit is refused before any work is done on it.

/// Bytes in one file.
pub const FILE_BYTES: usize = 64 << 20;
/// Kernels in one file.
pub const KERNELS: usize = 4096;
/// Instructions in one kernel, counting a subroutine once for each call.
pub const INSTRUCTIONS: usize = 1 << 20;
/// Instructions in one file, counted in the same way.
pub const FILE_INSTRUCTIONS: usize = 1 << 23;
/// Open `if` and `loop` constructs, counted through calls.
pub const NESTING: usize = 256;
/// Calls in progress.
pub const CALL_DEPTH: usize = 32;
/// General registers of a thread.
pub const REGISTERS: u32 = 256;
/// Predicate registers of a thread.
pub const PREDICATES: u8 = 4;
/// 32-bit spill slots of a thread.
pub const SPILL_SLOTS: u32 = 16_384;
/// Parameters of a kernel.
pub const PARAMS: usize = 256;
/// Arrays of a kernel.
pub const ARRAYS: usize = 256;
/// Axes of an array argument.
pub const RANK: usize = 8;
/// Threads in a workgroup.
pub const WORKGROUP_THREADS: u32 = 1024;
/// Bytes of shared arrays, or of local memory, in a workgroup. A device may have fewer.
pub const SHARED_BYTES: u64 = 1 << 20;
/// Bytes of private arrays in a thread.
pub const PRIVATE_BYTES: u64 = 64 << 10;
/// Bytes of constant arrays in a kernel.
pub const CONSTANT_BYTES: u64 = 1 << 20;
/// Bytes of the globals that a kernel names.
pub const GLOBAL_BYTES: u64 = 1 << 30;
/// Messages of a kernel.
pub const MESSAGES: usize = 65_536;
/// Values in one message.
pub const MESSAGE_VALUES: usize = 32;
/// The width, and the precision, of a value in a message. A larger one is cut to this.
pub const FORMAT_WIDTH: usize = 1100;
/// Bytes in a name or a piece of text.
pub const TEXT_BYTES: usize = 65_535;
