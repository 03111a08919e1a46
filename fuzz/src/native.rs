//! Native code touches only its arrays, and does what the interpreter does with any run that the checker passes.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::Arc;

use wave_emu::{Error, Options};
use wave_ir::abi::Variant;
use wave_ir::lower::Narrower;
use wave_isa::launch::{Argument, Arguments, Geometry, View};
use wave_isa::{Action, Binary, Convention, Kernel, Module, Op, ParamKind, Storage, Type, ValidKernel, Version};
use wave_native::Isa;

use super::INSTRUCTION_LIMIT;

/// Each array has so many words, and leaves its first and last few alone.
const REGION: usize = 512;
const MARGIN: usize = 64;
/// A launch that the interpreter finished has hung if it is asked this often whether to stop.
const POLLS: u32 = 100;

/// Small integers, and floats near 1 whose words are large integers.
fn first_memory(kernel: &ValidKernel) -> Vec<u64> {
    let word = |at: u64| if at % 5 == 4 { 0x3FC0_0000 + (at << 12) } else { at * 7 % 23 };
    (0..(REGION * kernel.arrays.len().max(1)) as u64)
        .map(|at| word(2 * at) | word(2 * at + 1) << 32 << (at % 2 * 31))
        .collect()
}

fn named_arguments(kernel: &ValidKernel, memory: u64) -> Vec<Argument> {
    let argument = |(position, param): (u64, &wave_isa::Param)| match param.kind {
        ParamKind::Scalar(_) => Argument::Scalar(position % 4 + 2),
        ParamKind::Fixed(_) => Argument::Fixed,
        ParamKind::Array(array) => {
            let declared = &kernel.arrays[usize::from(array)];
            let address = memory + 8 * (usize::from(array) * REGION + MARGIN) as u64;
            let (mut shape, mut strides) = ([3; _], [2; _]);
            match (declared.storage == Storage::Argument { rank: 1 }, position % 4) {
                (true, 3) => {
                    let last = address + 99 * 3 * declared.element.size() as u64;
                    return Argument::Array(View { address: last, shape: [100; _], strides: [-3; _] });
                }
                (true, 2) => (shape[0], strides[0]) = (128, 3),
                (false, 1) => (shape[0], shape[1], strides[0], strides[1]) = (96, 3, 3, 1),
                (true, _) => (shape[0], strides[0]) = (200, 1),
                (false, _) => (shape[0], shape[1], strides[0], strides[1]) = (50, 5, 6, 1),
            }
            Argument::Array(View { address, shape, strides })
        }
    };
    (0..).zip(&kernel.params).map(argument).collect()
}

/// What a run gives, and what it leaves in memory.
fn outcome(kernel: &ValidKernel, run: impl FnOnce(Arguments) -> Result<(), Error>) -> (Result<(), Error>, Vec<u64>) {
    let mut memory = first_memory(kernel);
    let start = memory.as_mut_ptr().expose_provenance() as u64;
    let named = named_arguments(kernel, start);
    let result = run(match kernel.convention {
        Convention::Named => Arguments::Named(&named),
        Convention::Flat { .. } => Arguments::Flat {
            address: start + 8 * MARGIN as u64,
            bytes: 8 * (REGION - 2 * MARGIN) as u64,
            registers: &[0, 1024, 2048, 40],
        },
    });
    let is_margin = |at: &usize| !(MARGIN..REGION - MARGIN).contains(&(at % REGION));
    let first = first_memory(kernel);
    assert!((0..memory.len()).filter(is_margin).all(|at| memory[at] == first[at]), "it wrote outside its arrays");
    (result, memory)
}

pub fn compare(kernel: &Arc<ValidKernel>, geometry: &Geometry, wave_width: u32) {
    let (interpreter, mut ended) = (wave_emu::Program::new(kernel.clone()), 0);
    let mut count = |_| ended += 1;
    let (instruction_limit, dump_registers) = (Some(INSTRUCTION_LIMIT), Some(&mut count as _));
    let options = Options { wave_width, check: true, instruction_limit, dump_registers, ..Options::default() };
    // SAFETY: the arguments lie in memory that outlives the run.
    let (expected, expected_memory) =
        outcome(kernel, |arguments| unsafe { interpreter.run(geometry, arguments, options) }.map(drop));
    // A fault hides whatever stopped the checker later.
    let size = if kernel.summary().cooperates {
        Geometry::whole(geometry.grid, geometry.workgroup).size
    } else {
        geometry.size
    };
    let is_defined = ended == size.iter().product::<u64>() && matches!(expected, Ok(()) | Err(Error::Fault(_)));
    let (narrower, polls) = (Narrower::of(kernel), Cell::new(0));
    let cancel = || polls.replace(polls.get() + 1) >= if is_defined { POLLS } else { 0 };
    for isa in Isa::ALL {
        let mut has_run = false;
        let (actual, memory) = outcome(kernel, |arguments| {
            let magnitudes = narrower.as_ref().map(|narrower| narrower.magnitudes(geometry, &arguments));
            let variant = Variant {
                magnitudes: magnitudes.unwrap_or_default(),
                ..Variant::for_launch(kernel, geometry, &arguments).for_cpu(kernel, geometry, &arguments)
            };
            let translation =
                wave_native::translate(kernel, isa, wave_width, &variant).ok().filter(|_| isa.is_present());
            let Some(translation) = translation else { return Ok(()) };
            let program = wave_native::Program::new(kernel.clone(), translation).unwrap();
            has_run = true;
            // SAFETY: as above, and the variant is this launch's.
            unsafe { program.run(geometry, arguments, Options { cancel: Some(&cancel), ..Options::default() }) }
        });
        if has_run
            && is_defined
            && (actual != expected || memory != expected_memory)
            && !has_open_results(kernel, geometry)
        {
            let differing = (0..memory.len()).find(|&at| memory[at] != expected_memory[at]);
            let words = differing.map(|at| (at, memory[at], expected_memory[at]));
            assert!(
                computes_nan(kernel, geometry, wave_width),
                "{isa:?} gave {actual:?}, not {expected:?}; word {words:x?}"
            );
        }
    }
}

/// The order of several threads' atomics is open.
fn has_open_results(kernel: &ValidKernel, geometry: &Geometry) -> bool {
    let is_atomic = |op: Op| matches!(op.action(), Action::FlatAtomic(..) | Action::Atomic(_));
    geometry.size != [1; 3] && kernel.code.iter().any(|instruction| is_atomic(instruction.op))
}

/// So are the bits of a NaN that an instruction computes. A copy of the kernel prints whenever one is, or may be.
fn computes_nan(kernel: &ValidKernel, geometry: &Geometry, wave_width: u32) -> bool {
    let alone = Binary::from_module(&Module { version: Version::V2, kernels: vec![Kernel::clone(kernel)] }).unwrap();
    let (text, mut watched) = (wave_asm::disassemble(&alone, &Default::default()), String::new());
    let Some(spare) = ["p3", "p2", "p1", "p0"].into_iter().find(|name| !text.contains(name)) else { return true };
    for line in text.lines() {
        watched += &format!("{line}\n");
        let mut words = line.split([' ', ',']).filter(|word| !word.is_empty() && !word.starts_with('@'));
        let (first, result) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let is_half = ["hadd", "hsub", "hmul", "hma", "badd", "bsub", "bmul", "bma", "cvt_f16", "cvt_bf16"]
            .iter()
            .any(|half| first.starts_with(half));
        watched += &match Op::from_mnemonic(first) {
            _ if first == ".kernel" => ".message nan_seen, \"\"\n".to_owned(),
            Some(op) if op.result_type().is_some_and(Type::is_float) => {
                let test = if op.result_type() == Some(Type::F32) { "fcmp_unord" } else { "dcmp_unord" };
                format!("{test} {spare}, {result}, {result}\n@{spare} print nan_seen\n")
            }
            Some(op)
                if is_half
                    || matches!(op.action(), Action::Tile(_))
                    || line.ends_with("f32")
                    || line.ends_with("f64") =>
            {
                "print nan_seen\n".to_owned()
            }
            _ => continue,
        };
    }
    let watched = wave_asm::assemble_binary(&watched, "watched.wave").unwrap_or_else(|error| panic!("{error}"));
    let (watched, mut is_seen) = (&watched.kernels()[0], false);
    let mut print = |print: wave_emu::Print| is_seen |= print.filled.message == 0;
    let options = Options { wave_width, print: Some(&mut print), ..Options::default() };
    _ = outcome(kernel, |arguments| {
        // SAFETY: the arguments lie in memory that outlives the run.
        unsafe { wave_emu::Program::new(watched.clone()).run(geometry, arguments, options) }.map(drop)
    });
    is_seen
}
