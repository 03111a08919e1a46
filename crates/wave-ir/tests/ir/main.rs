//! The IR, through its public interface.

mod filetests;
mod lanes;
mod launch;
mod lowering;
mod model;
mod parse;
mod text;
mod tuning;

use std::sync::Arc;

use wave_isa::{Binary, ValidKernel};

/// Assembles one kernel, whose lines are split at `|`.
fn kernel(body: &str) -> Arc<ValidKernel> {
    let source = format!(".kernel k\n{}\n.end\n", body.replace('|', "\n"));
    let module = wave_asm::assemble(&source, "k.wave").unwrap_or_else(|error| panic!("{error}"));
    Binary::from_module(&module).unwrap().kernels()[0].clone()
}
