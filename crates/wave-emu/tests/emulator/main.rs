//! The emulator, through its public interface.

mod checker;
mod control;
mod footprint;
mod hostile;
mod launches;
mod memory;
mod random;
mod waves;

use wave_emu::{Error, Options, Program, Stats};
use wave_isa::launch::{Argument, Arguments, Geometry, View};
use wave_isa::{Binary, Version};

/// Assembles a kernel named `k`. Lines are split at `|`, and the first of `body` is line 2.
fn program(body: &str) -> Program {
    let source = format!(".kernel k\n{}\n.end\n", body.replace('|', "\n"));
    let mut module = wave_asm::assemble(&source, "k.wave").unwrap_or_else(|error| panic!("{error}"));
    module.version = Version::V2;
    Program::new(Binary::from_module(&module).unwrap().kernels()[0].clone())
}

fn row(workgroups: u32, threads: u32) -> Geometry {
    Geometry::whole([workgroups, 1, 1], [threads, 1, 1])
}

fn view<T>(elements: &mut [T]) -> View {
    let mut view = View { address: elements.as_mut_ptr() as u64, ..View::default() };
    (view.shape[0], view.strides[0]) = (elements.len() as i64, 1);
    view
}

#[allow(unsafe_code)]
fn launch(program: &Program, geometry: Geometry, views: &[View], options: Options) -> Result<Stats, Error> {
    let arguments: Vec<_> = views.iter().copied().map(Argument::Array).collect();
    // SAFETY: each test keeps the elements of its views alive.
    unsafe { program.run(&geometry, Arguments::Named(&arguments), options) }
}

/// Runs `body` with the global id in `r0`, 1 in `r1` and a zeroed `u32` array `out`, a word for each thread.
fn try_run(body: &str, geometry: Geometry, options: Options) -> (Vec<u32>, Result<Stats, String>) {
    let program = program(&format!(".param out, u32[:] | global_id r0, 0 | mov_imm r1, 1 | {body}"));
    let mut out = vec![0; (geometry.grid[0] * geometry.workgroup[0]) as usize];
    let result = launch(&program, geometry, &[view(&mut out)], options);
    (out, result.map_err(|error| error.describe(program.kernel())))
}

fn run(body: &str, geometry: Geometry) -> Vec<u32> {
    let (out, result) = try_run(body, geometry, Options::default());
    result.unwrap();
    out
}

fn each(threads: u32, value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..threads).map(value).collect()
}

/// A seeded SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, end: u64) -> u32 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) % end) as u32
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}
