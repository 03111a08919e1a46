//! `wave-asm`.

use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use wave_isa::{Binary, Kernel, LineTable, Location, Version};

use crate::files::{Output, is_standard, read_assembly};
use crate::{Outcome, Tool, complain};

/// Assembles WAVE assembly to a .wbin.
#[derive(Parser)]
#[command(name = "wave-asm", version)]
pub struct Arguments {
    /// The assembly file
    input: PathBuf,
    /// The file to write [default: INPUT with the extension .wbin]
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Keep source lines for error reports, by writing container version 2
    #[arg(short = 'g', long)]
    lines: bool,
    /// Leave out the kernels' names and line tables
    #[arg(long, conflicts_with = "lines")]
    no_symbols: bool,
    /// Say what was written
    #[arg(short, long)]
    verbose: bool,
    /// Print the parsed module, and write no file
    #[arg(long)]
    dump_ast: bool,
    /// Print each instruction with its words in hex, and write no file
    #[arg(long)]
    dump_hex: bool,
    /// Has no effect: whatever deserves a warning is an error
    #[arg(short = 'W', long, value_parser = ["all", "none", "error"])]
    warn: Option<String>,
}

fn strip(kernel: &mut Kernel) {
    (kernel.name, kernel.lines) = (String::new(), LineTable::default());
    if let Some(program) = &mut kernel.tiles {
        program.functions.iter_mut().for_each(strip);
        program.body.walk_mut(&mut |instruction| instruction.location = Location::default());
    }
}

impl Tool for Arguments {
    fn run(self, out: &mut Output) -> Outcome {
        let mut module = read_assembly(&self.input)?;
        if self.lines {
            module.version = Version::V2;
        }
        if self.no_symbols {
            module.kernels.iter_mut().for_each(strip);
        }
        let binary = Binary::from_module(&module)?;
        if self.dump_ast {
            writeln!(out, "{module:#?}")?;
        }
        if self.dump_hex {
            let options = wave_asm::Options { offsets: true, raw: true, no_directives: true };
            out.write_all(wave_asm::disassemble(&binary, &options).as_bytes())?;
        }
        if self.dump_ast || self.dump_hex {
            return Ok(());
        }
        let output = self.output.or_else(|| (!is_standard(&self.input)).then(|| self.input.with_extension("wbin")));
        out.deliver(binary.bytes(), output.as_deref(), &self.input)?;
        if self.verbose {
            for kernel in binary.kernels() {
                let size = match &kernel.tiles {
                    Some(tiles) => {
                        format!("{} tile instructions, {} functions", tiles.body.count(), tiles.functions.len())
                    }
                    None => format!("{} instructions, {} registers", kernel.code.len(), kernel.summary().registers),
                };
                complain(format_args!("kernel {:?}: {size}", kernel.name));
            }
            complain(format_args!(
                "wrote {} bytes, container version {}",
                binary.bytes().len(),
                binary.version() as u8
            ));
        }
        Ok(())
    }
}
