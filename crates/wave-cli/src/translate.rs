//! The translators' commands. Each is a [`Target`], and a row in [`run`](crate::run).

use std::path::PathBuf;

use clap::{Args, Parser};
use wave_sdk::{Module, Translation};

use crate::files::{Output, read_binary};
use crate::{Outcome, Tool};

/// A translator, as the flags that only it takes.
pub trait Target: Args {
    const TOOL: &str;
    const ABOUT: &str;
    fn translate(&self, module: &Module) -> wave_sdk::Result<Translation>;
}

#[derive(Parser)]
#[command(name = T::TOOL, about = T::ABOUT, version)]
pub struct Arguments<T: Target> {
    /// The .wbin file
    input: PathBuf,
    /// The file to write [default: standard output]
    #[arg(short, long)]
    output: Option<PathBuf>,
    #[command(flatten)]
    target: T,
}

impl<T: Target> Tool for Arguments<T> {
    fn run(self, out: &mut Output) -> Outcome {
        let bytes = match self.target.translate(&read_binary(&self.input)?.into())? {
            Translation::Text(text) => text.into_bytes(),
            Translation::Bytes(bytes) => bytes,
        };
        out.deliver(&bytes, self.output.as_deref(), &self.input)
    }
}

#[derive(Args)]
pub struct Ptx {
    /// The compute capability: 75, 80, 90 and so on
    #[arg(long, default_value_t = 75)]
    sm: u32,
}

impl Target for Ptx {
    const TOOL: &str = "wave-ptx";
    const ABOUT: &str = "Translates a .wbin to PTX, for NVIDIA GPUs";

    fn translate(&self, module: &Module) -> wave_sdk::Result<Translation> {
        module.translate("ptx", Some(&format!("sm_{}", self.sm)))
    }
}
