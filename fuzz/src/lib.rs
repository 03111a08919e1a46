//! What must hold for any input at all. The fuzz targets and the seeded mutation tests of `wave-cli` both call these.
//!
//! Each function says whether its input was accepted, and panics if a tool does or breaks a promise.

mod native;

use std::sync::Arc;

use wave_compiler::Language;
use wave_emu::{Options, Program};
use wave_isa::launch::{Argument, Geometry, View};
use wave_isa::{Binary, Convention, ParamKind, Storage, ValidKernel, Version};
use wave_tile::{Launch, Machine, Split};

const INSTRUCTION_LIMIT: u64 = 3000;
const MEMORY_BYTES: usize = 1 << 16;

/// Puts a version 2 file's size and checksum right, so that a change reaches what lies behind them.
pub fn resealed(bytes: &[u8]) -> Vec<u8> {
    let mut sealed = bytes.to_vec();
    if bytes.len() >= 16 && bytes[4] == 2 {
        sealed[8..12].copy_from_slice(&(bytes.len() as u32).to_le_bytes());
        sealed[12..16].copy_from_slice(&crc32fast::hash(&bytes[16..]).to_le_bytes());
    }
    sealed
}

/// Reads a `.wbin`, and gives it to every tool.
pub fn wbin(bytes: &[u8]) -> bool {
    let Ok(binary) = Binary::from_bytes(bytes) else { return false };
    // A file from elsewhere may lose what readers ignore, but never its kernels' meaning.
    let again = reassemble(&binary);
    assert_eq!(again.kernels().len(), binary.kernels().len());
    for (before, after) in binary.kernels().iter().zip(again.kernels()) {
        match binary.version() {
            Version::V1 => assert_eq!((&before.name, &before.code), (&after.name, &after.code)),
            Version::V2 => assert_eq!(***before, ***after),
        }
    }
    use_binary(&again);
    true
}

/// Assembles text, and gives the binary to every tool.
pub fn assembly(source: &str) -> bool {
    accepted(wave_asm::assemble_binary(source, "fuzz.wave"))
}

/// Compiles Python, and gives the binary to every tool.
pub fn python(source: &str) -> bool {
    accepted(wave_compiler::compile_source(source, "fuzz.py", Language::Python, &Default::default()))
}

/// Compiles C++, and gives the binary to every tool.
pub fn cpp(source: &str) -> bool {
    accepted(wave_compiler::compile_source(source, "fuzz.cpp", Language::Cpp, &Default::default()))
}

/// Compiles Rust, and gives the binary to every tool.
pub fn rust(source: &str) -> bool {
    accepted(wave_compiler::compile_source(source, "fuzz.rs", Language::Rust, &Default::default()))
}

/// Compiles TypeScript, and gives the binary to every tool.
pub fn typescript(source: &str) -> bool {
    accepted(wave_compiler::compile_source(source, "fuzz.ts", Language::TypeScript, &Default::default()))
}

fn accepted(built: Result<Binary, impl ToString>) -> bool {
    match &built {
        Ok(binary) => use_binary(binary),
        Err(error) => assert!(error.to_string().contains("fuzz."), "this names no file: {}", error.to_string()),
    }
    built.is_ok()
}

fn reassemble(binary: &Binary) -> Binary {
    let text = wave_asm::disassemble(binary, &Default::default());
    wave_asm::assemble_binary(&text, "again.wave").unwrap_or_else(|error| panic!("{error}"))
}

/// For a binary that these tools wrote.
fn use_binary(binary: &Binary) {
    assert!(reassemble(binary).bytes() == binary.bytes(), "the disassembly assembles to other bytes");
    for kernel in binary.kernels().iter().take(4) {
        if kernel.tiles.is_some() {
            use_tiles(kernel);
            continue;
        }
        let (geometry, arguments) = (Geometry::whole([2, 1, 1], [13, 3, 1]), arguments(kernel));
        emulate(kernel, &geometry, &arguments, Options { wave_width: 16, ..Options::default() });
        emulate(kernel, &geometry, &arguments, Options { check: true, stats: true, ..Options::default() });
        let (geometry, wave_width) = match binary.bytes().iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte)) % 8 {
            0 => (geometry, 16),
            1 | 2 => (Geometry::whole([1; 3], [1; 3]), 32),
            3 => (Geometry { size: [45, 1, 1], ..Geometry::whole([2, 1, 1], [32, 1, 1]) }, 8),
            4 => (Geometry::whole([1; 3], [96, 1, 1]), 64),
            5 => (Geometry::whole([2, 1, 1], [20, 1, 1]), 16),
            _ => (Geometry::whole([1; 3], [48, 1, 1]), 32),
        };
        native::compare(kernel, &geometry, wave_width);
    }
    if let Err(error) = wave_ptx::translate_module(binary, 80) {
        // Only its size, or that of its tiles, may keep a valid kernel off a GPU.
        let reasons = ["too large", "CUDA allows", "its tiles", "a tile "];
        assert!(reasons.iter().any(|reason| error.cause.contains(reason)), "{error}");
    }
}

/// A plan may be refused, but one that is given must lower and start.
fn use_tiles(kernel: &ValidKernel) {
    let (machine, arguments) = (Machine { workgroups: 2, ..Machine::least(16, None) }, arguments(kernel));
    let run = |kernel: &ValidKernel, launch: &Launch, arguments: &[Argument]| {
        let threads = wave_ir::with_deep_stack(|| {
            let function = wave_tile::to_threads(kernel, machine.wave_width, &launch.variant);
            wave_emit::emit_function(function.unwrap_or_else(|error| panic!("{error}")))
        });
        match threads {
            Ok(threads) => {
                let options = Options { wave_width: machine.wave_width, ..Options::default() };
                emulate(&threads.kernels()[0], &launch.geometry, arguments, options);
            }
            Err(error) => assert!(error.to_string().contains("limit"), "{error}"),
        }
    };
    if let Ok(Some(launch)) = wave_tile::plan(kernel, &machine, &arguments) {
        run(kernel, &launch, &arguments);
    }
    let Some(split) = Split::of(kernel) else { return };
    let workspace = MEMORY_BYTES as u64 / 2;
    if let Some(planned) = split.plan_parts(&machine, &arguments, 2).filter(|plan| plan.workspace_bytes <= workspace) {
        run(split.kernel(), &planned.launch, &[arguments, planned.arguments(workspace).collect()].concat());
    }
}

fn arguments(kernel: &ValidKernel) -> Vec<Argument> {
    let arguments = kernel.params.iter().map(|param| match param.kind {
        ParamKind::Scalar(_) => Argument::Scalar(1),
        ParamKind::Fixed(_) => Argument::Fixed,
        ParamKind::Array(array) => {
            let is_row = kernel.arrays[usize::from(array)].storage == Storage::Argument { rank: 1 };
            let shape = [if is_row { 4096 } else { 8 }; _];
            Argument::Array(View { address: u64::from(array) * 64, shape, strides: [1; _] })
        }
    });
    arguments.collect()
}

fn emulate(kernel: &Arc<ValidKernel>, geometry: &Geometry, arguments: &[Argument], options: Options) {
    let options = Options { instruction_limit: Some(INSTRUCTION_LIMIT), ..options };
    let (program, mut memory) = (Program::new(kernel.clone()), [3, 0, 0, 0].repeat(MEMORY_BYTES / 4));
    let outcome = match kernel.convention {
        Convention::Flat { .. } => program.run_flat(geometry, &mut memory, &[0, 16384], options),
        Convention::Named => program.run_named(geometry, &mut memory, arguments, options),
    };
    if let Err(error) = outcome {
        assert!(!matches!(error, wave_emu::Error::Launch(_)), "{}", error.describe(kernel));
        assert!(!error.describe(kernel).is_empty());
    }
}
