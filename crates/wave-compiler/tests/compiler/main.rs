//! The compiler's interface, messages and limits. What kernels compute is tested from Python, against Python.

mod errors;
mod generated;
mod interface;
mod limits;
mod narrowing;
mod nonsense;
mod routines;

use wave_compiler::{CompileError, Language, Options, compile_source};
use wave_isa::Binary;

fn compile(source: &str) -> Result<Binary, CompileError> {
    compile_source(source, "k.py", Language::Python, &Options::default())
}

/// A file whose kernel has this body, from line 3, and a parameter of each common kind.
fn kernel(body: &str) -> String {
    let body: String = body.lines().map(|line| format!("    {line}\n")).collect();
    format!("@wg.kernel\ndef k(a: f32[:], m: i32[:, :], n: i32, x: f32):\n{body}")
}
