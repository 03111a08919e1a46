//! A launch on the emulator, with its prints, trace, registers and counts written out.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Arc;

use wave_emu::{Error, Options, Print, RegisterDump, Stats, Trace};
use wave_isa::ValidKernel;
use wave_runtime::driver::emulated_tiles;
use wave_runtime::{Device, message};

use super::flags::Arguments;
use crate::Outcome;
use crate::files::Output;
use crate::job::{Job, allocate};

const DEFAULT_INSTRUCTION_LIMIT: u64 = 10_000_000;

/// Output for hooks that cannot fail: the first error is kept, and stops the launch.
struct Log<'a>(RefCell<(&'a mut Output, io::Result<()>)>);

impl Log<'_> {
    fn write(&self, text: std::fmt::Arguments) {
        let (out, status) = &mut *self.0.borrow_mut();
        if status.is_ok() {
            *status = out.write_fmt(text);
        }
    }
}

pub fn emulate(
    flags: &Arguments,
    job: &mut Job,
    kernel: &Arc<ValidKernel>,
    device: &Device,
    out: &mut Output,
) -> Outcome {
    let (mut arguments, own_bytes) = (job.arguments(), job.memory.len());
    let (kernel, geometry) = &match job.geometry {
        Some(geometry) => {
            job.imply(kernel, &mut arguments)?;
            (kernel.clone(), geometry)
        }
        None => {
            let Some(tiles) = emulated_tiles(kernel, device, &arguments)? else { return Ok(()) };
            if let Some(split) = tiles.split {
                arguments.extend(split.arguments(allocate(&mut job.memory, split.workspace_bytes as usize)? as u64));
            }
            (tiles.kernel, tiles.geometry)
        }
    };
    let log = Log(RefCell::new((&mut *out, Ok(()))));
    let mut print = |print: Print| log.write(format_args!("{}", message::render(kernel, &print.filled)));
    let mut texts = vec![None; if flags.trace { kernel.code.len() } else { 0 }];
    let digits = device.wave_width as usize / 4;
    let mut trace = |Trace { workgroup: [x, y, z], wave, instruction, lanes }| {
        let text = texts[instruction].get_or_insert_with(|| wave_asm::disassemble_instruction(kernel, instruction));
        log.write(format_args!("workgroup {x},{y},{z} wave {wave} lanes {lanes:0digits$x} {instruction:5}  {text}\n"));
    };
    let mut dump = |RegisterDump { thread, registers, predicates }| {
        let [x, y, z] = thread.global;
        log.write(format_args!("thread {x},{y},{z}:"));
        registers.iter().enumerate().for_each(|(at, bits)| log.write(format_args!(" r{at}={bits:#x}")));
        predicates.iter().enumerate().for_each(|(at, &value)| log.write(format_args!(" p{at}={}", u8::from(value))));
        log.write(format_args!("\n"));
    };
    let options = Options {
        wave_width: device.wave_width,
        threads: device.compute_units as usize,
        check: device.check,
        instruction_limit: Some(flags.max_instructions.unwrap_or(DEFAULT_INSTRUCTION_LIMIT))
            .filter(|&limit| limit != 0),
        local_bytes: flags.local_memory,
        stats: flags.stats,
        cancel: Some(&|| log.0.borrow().1.is_err()),
        print: Some(&mut print),
        trace: if flags.trace { Some(&mut trace) } else { None },
        dump_registers: if flags.dump_regs { Some(&mut dump) } else { None },
    };
    let outcome = job.emulate(kernel.clone(), geometry, &arguments, options);
    job.memory.truncate(own_bytes);
    log.0.into_inner().1?;
    let stats = outcome.map_err(|error| describe(&error, kernel))?;
    if flags.stats {
        write_stats(&stats, out)?;
    }
    Ok(())
}

fn describe(error: &Error, kernel: &ValidKernel) -> String {
    match error {
        Error::InstructionLimit { .. } => error.describe(kernel) + "; --max-instructions changes the limit",
        Error::Fault(fault) => wave_runtime::KernelError::from_fault(kernel, fault.clone()).to_string(),
        _ => error.describe(kernel),
    }
}

fn write_stats(stats: &Stats, out: &mut Output) -> io::Result<()> {
    let mut row = |name: &str, count: u64| writeln!(out, "{name:<24}{count:>12}");
    row("workgroups", stats.workgroups)?;
    row("waves", stats.waves)?;
    row("thread instructions", stats.thread_instructions)?;
    row("wave instructions", stats.wave_instructions)?;
    for (&category, &count) in &stats.categories {
        row(&format!("  {}", crate::conformance::category_name(category)), count)?;
    }
    row("divergent branches", stats.divergent_branches)?;
    row("barriers", stats.barriers)?;
    for (memory, traffic) in [("device", stats.device), ("local", stats.local)] {
        row(&format!("{memory} loads"), traffic.loads)?;
        row(&format!("{memory} stores"), traffic.stores)?;
        row(&format!("{memory} atomics"), traffic.atomics)?;
        row(&format!("{memory} bytes loaded"), traffic.bytes_loaded)?;
        row(&format!("{memory} bytes stored"), traffic.bytes_stored)?;
    }
    Ok(())
}
