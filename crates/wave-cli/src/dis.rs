//! `wave-dis`.

use std::path::PathBuf;

use clap::Parser;

use crate::files::{Output, read_binary};
use crate::{Outcome, Tool};

/// Disassembles a .wbin to text that assembles to the same bytes.
#[derive(Parser)]
#[command(name = "wave-dis", version)]
pub struct Arguments {
    /// The .wbin file
    input: PathBuf,
    /// The file to write [default: standard output]
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Show each instruction's byte offset
    #[arg(long)]
    offsets: bool,
    /// Show each instruction's words in hex
    #[arg(long)]
    raw: bool,
    /// Show only labels and instructions
    #[arg(long)]
    no_directives: bool,
}

impl Tool for Arguments {
    fn run(self, out: &mut Output) -> Outcome {
        let options = wave_asm::Options { offsets: self.offsets, raw: self.raw, no_directives: self.no_directives };
        let text = wave_asm::disassemble(&read_binary(&self.input)?, &options);
        out.deliver(text.as_bytes(), self.output.as_deref(), &self.input)
    }
}
