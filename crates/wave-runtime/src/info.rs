//! What a device is, and what it can do.

use std::fmt;
use std::str::FromStr;

use wave_isa::{Capabilities, ValidKernel};

use crate::{Error, Result, ensure};

/// A way to run kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Apple GPUs.
    Metal,
    /// NVIDIA GPUs, through the CUDA driver.
    Ptx,
    /// AMD GPUs.
    Hip,
    /// Intel GPUs.
    Sycl,
    /// Any GPU with a Vulkan driver.
    Vulkan,
    /// The CPU.
    Emulator,
}

impl Backend {
    /// Every backend, in the order of detection.
    pub const ALL: &'static [Self] = &[Self::Metal, Self::Ptx, Self::Hip, Self::Sycl, Self::Vulkan, Self::Emulator];

    /// The name that `WAVE_BACKEND` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Metal => "metal",
            Self::Ptx => "ptx",
            Self::Hip => "hip",
            Self::Sycl => "sycl",
            Self::Vulkan => "vulkan",
            Self::Emulator => "emulator",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|backend| backend.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|backend| backend.name()).collect();
            let hint = if name.eq_ignore_ascii_case("cuda") { ". NVIDIA's is ptx" } else { "" };
            Error::Device(format!("unknown backend '{name}'; the backends are {}{hint}", names.join(", ")))
        })
    }
}

/// How the emulator runs kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// As the processor's own vector instructions. What cannot be translated is interpreted.
    Native,
    /// Instruction by instruction.
    Interpreter,
}

impl Engine {
    /// The name that `WAVE_EMU_ENGINE` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Interpreter => "interpreter",
        }
    }

    /// Why native code cannot run on this system, if it cannot.
    pub fn obstacle() -> Option<&'static str> {
        wave_native::availability().err()
    }
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found =
            [Self::Native, Self::Interpreter].into_iter().find(|engine| engine.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::Value(format!("unknown engine '{name}'; the engines are native and interpreter")))
    }
}

/// Who made a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Vendor {
    Apple,
    Nvidia,
    Amd,
    Intel,
    Emulator,
    Unknown,
}

impl Vendor {
    /// The name, in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Apple => "apple",
            Self::Nvidia => "nvidia",
            Self::Amd => "amd",
            Self::Intel => "intel",
            Self::Emulator => "emulator",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The largest launch that a device takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Threads in a workgroup.
    pub workgroup_threads: u32,
    /// Threads of a workgroup along each axis.
    pub workgroup: [u32; 3],
    /// Workgroups along each axis. In a launch, any one axis may have as many as x, if x then fits in its place.
    pub grid: [u32; 3],
    /// Bytes of shared memory in a workgroup.
    pub shared_bytes: u64,
}

/// The facts about one device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// What runs its kernels.
    pub backend: Backend,
    /// Its position among that backend's devices.
    pub index: usize,
    /// Who made it.
    pub vendor: Vendor,
    /// Its model.
    pub name: String,
    /// What code is generated for, such as `sm_90`.
    pub architecture: String,
    /// Lanes in a wave.
    pub wave_width: u32,
    /// Multiprocessors, or the emulator's threads.
    pub compute_units: u32,
    /// The size of its memory, unless that is the host's.
    pub memory_bytes: Option<u64>,
    /// The largest launch.
    pub limits: Limits,
    /// The optional features that it has. Without `F64` it does that arithmetic in integers, slowly.
    pub capabilities: Capabilities,
    /// Whether its `f32` arithmetic may take subnormals for zero.
    pub flushes_subnormals: bool,
    /// Whether kernels run under the emulator's checker.
    pub check: bool,
}

impl DeviceInfo {
    /// Whether a kernel has `f64` arithmetic that this device must do in integers.
    pub(crate) fn emulates_f64_of(&self, kernel: &ValidKernel) -> bool {
        (kernel.summary().capabilities - self.capabilities).contains(Capabilities::F64)
    }

    /// Refuses a kernel that needs more than this device has.
    pub fn admit(&self, kernel: &ValidKernel) -> Result<()> {
        let (name, summary) = (&kernel.name, kernel.summary());
        let missing = summary.capabilities - self.capabilities - Capabilities::F64;
        let names: Vec<_> = missing.iter_names().map(|(name, _)| name.to_lowercase()).collect();
        ensure!(
            missing.is_empty(),
            Device,
            "kernel '{name}' needs the capability {}, which {self} lacks",
            names.join(" and ")
        );
        ensure!(
            summary.shared_bytes <= self.limits.shared_bytes,
            Device,
            "kernel '{name}' needs {} bytes of shared memory, and {self} has {}",
            summary.shared_bytes,
            self.limits.shared_bytes
        );
        Ok(())
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} ({})", self.backend, self.index, self.name)
    }
}
