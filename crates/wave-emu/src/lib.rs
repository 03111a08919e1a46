//! The WAVE emulator: runs a kernel on the CPU, and checks it for races and other bugs.
//!
//! It is an array machine. A kernel is decoded once into a [`Program`]; each register holds the lanes of a whole
//! workgroup; and one dispatch runs an instruction over all of them, with the widest vectors that the CPU has.
//!
//! ```
//! use wave_emu::{Options, Program};
//! use wave_isa::{Binary, Convention, Instruction, Kernel, Module, Op, Version, launch::Geometry};
//!
//! let mut kernel = Kernel::new("count", Convention::Flat { local_bytes: 0 });
//! kernel.code = vec![Instruction::new(Op::AtomicAdd, &[0, 0, 1, 2])];
//! let binary = Binary::from_module(&Module { version: Version::V1, kernels: vec![kernel] }).unwrap();
//!
//! let program = Program::new(binary.kernels()[0].clone());
//! let mut memory = [0; 4];
//! program.run_flat(&Geometry::whole([3, 1, 1], [100, 1, 1]), &mut memory, &[0, 1], Options::default()).unwrap();
//! assert_eq!(u32::from_le_bytes(memory), 300);
//! ```

mod check;
pub mod crew;
mod decode;
mod error;
mod helpers;
mod lanes;
mod launch;
mod machine;
mod mask;
mod memory;
mod options;
mod program;
mod registers;
mod regroup;
mod schedule;
mod step;

pub use error::{AccessKind, Error, Finding, Location, Site};
pub use lanes::vector_extension;
pub use options::{Options, Print, RegisterDump, Stats, Trace, Traffic, WAVE_WIDTHS};
pub use program::Program;
