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

#[derive(Args)]
pub struct Hip {
    /// The architecture, which decides the wave width: gfx90a, gfx942, gfx1100 and so on
    #[arg(long, default_value = "gfx90a")]
    arch: String,
}

impl Target for Hip {
    const TOOL: &str = "wave-hip";
    const ABOUT: &str = "Translates a .wbin to HIP source, for AMD GPUs";

    fn translate(&self, module: &Module) -> wave_sdk::Result<Translation> {
        module.translate("hip", Some(&self.arch))
    }
}

#[derive(Args)]
pub struct Metal {}

impl Target for Metal {
    const TOOL: &str = "wave-metal";
    const ABOUT: &str = "Translates a .wbin to Metal source, for Apple GPUs";

    fn translate(&self, module: &Module) -> wave_sdk::Result<Translation> {
        module.translate("metal", None)
    }
}

#[derive(Args)]
pub struct Sycl {
    /// The sub-group size: 8, 16 or 32
    #[arg(long, value_name = "N", default_value_t = 32)]
    wave_width: u32,
}

impl Target for Sycl {
    const TOOL: &str = "wave-sycl";
    const ABOUT: &str = "Translates a .wbin to SYCL source, for Intel GPUs";

    fn translate(&self, module: &Module) -> wave_sdk::Result<Translation> {
        module.translate("sycl", Some(&format!("simd{}", self.wave_width)))
    }
}

#[derive(Args)]
pub struct Spirv {
    /// The subgroup size: 8, 16, 32 or 64
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = crate::emu::flags::wave_width)]
    wave_width: u32,
}

impl Target for Spirv {
    const TOOL: &str = "wave-spirv";
    const ABOUT: &str = "Translates a .wbin to SPIR-V, for Vulkan 1.3";

    fn translate(&self, module: &Module) -> wave_sdk::Result<Translation> {
        module.translate("spirv", Some(&format!("wave{}", self.wave_width)))
    }
}
