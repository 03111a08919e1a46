//! Keeps `wave-isa`'s standard routines equal to the maths library's. `WAVE_UPDATE_ROUTINES=1` rewrites them.

use wave_compiler::{Language, Options, compile_source};
use wave_isa::{Binary, Kernel, Module, routines};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../wave-isa/src/routines.wbin");

#[test]
fn the_standard_routines_are_current() {
    let mut source = String::from("import wave_gpu as wg\n");
    for name in routines::OPS.map(|op| op.mnemonic()) {
        let function = &name[1..];
        source += &format!("@wg.kernel\ndef {name}(x: wg.f32, out: wg.f32[:]):\n    out[0] = wg.{function}(x)\n");
    }
    let options = Options { threads: Some([256, 1, 1]), bounds_check: false, ..Options::default() };
    let compiled = compile_source(&source, "routines.py", Language::Python, &options).unwrap();
    let kernels = compiled.kernels().iter().map(|kernel| Kernel { lines: Default::default(), ..Kernel::clone(kernel) });
    let binary = Binary::from_module(&Module { version: compiled.version(), kernels: kernels.collect() }).unwrap();
    assert!(binary.kernels().iter().all(|kernel| kernel.arrays.len() == 1), "a routine has no memory");

    if std::env::var_os("WAVE_UPDATE_ROUTINES").is_some() {
        std::fs::write(PATH, binary.bytes()).unwrap();
    }
    let is_current = std::fs::read(PATH).unwrap() == binary.bytes();
    assert!(is_current, "routines.wbin is out of date: run this test with WAVE_UPDATE_ROUTINES=1");
}
