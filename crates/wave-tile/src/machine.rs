//! What scheduling needs to know of a device.

use wave_ir::abi::Units;
use wave_isa::tile::Program;

/// The facts about a device that a schedule depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    /// Lanes in a wave.
    pub wave_width: u32,
    /// The most threads in a workgroup.
    pub threads: u32,
    /// The most shared memory in a workgroup.
    pub shared_bytes: u32,
    /// The 32-bit registers that a thread has before it spills. Without a figure only accumulators are counted, by a
    /// rule that was tuned on an H100.
    pub registers: Option<u16>,
    /// Multiprocessors.
    pub compute_units: u32,
    /// The most workgroups along x.
    pub workgroups: u32,
    /// Its matrix units.
    pub units: Option<Units>,
    /// Whether it is a CPU, whose lanes are those of its vector registers.
    pub is_cpu: bool,
    /// Whether it is a CPU with only 16 of those.
    pub has_few_vectors: bool,
}

/// The compute units that a split by shape is meant to fill: an H100's. Saved programs' bits depend on it.
pub(crate) const NOMINAL_UNITS: u32 = 132;

impl Machine {
    /// A thread's registers on NVIDIA's GPUs.
    pub const NVIDIA_REGISTERS: u16 = 255;
    /// On AMD's. CDNA has as many again, for accumulators alone.
    pub const AMD_REGISTERS: u16 = 256;
    /// On Apple's.
    pub const APPLE_REGISTERS: u16 = 128;
    /// On Intel's, in their narrowest waves. Wider waves share the same registers among more lanes.
    pub const INTEL_REGISTERS: u16 = 128;

    /// What every device with these waves and units has.
    pub fn least(wave_width: u32, units: Option<Units>) -> Self {
        let (threads, shared_bytes, compute_units, workgroups) = (256, 32 << 10, 32, 65_535);
        let registers = match units {
            Some(Units::Cdna | Units::Rdna3 | Units::Rdna4) => Some(Self::AMD_REGISTERS),
            Some(Units::Apple) => Some(Self::APPLE_REGISTERS),
            _ => None,
        };
        Self {
            wave_width,
            threads,
            shared_bytes,
            registers,
            compute_units,
            workgroups,
            units,
            is_cpu: false,
            has_few_vectors: false,
        }
    }

    /// What a reproducible program is scheduled for, whatever the device has.
    pub(crate) fn for_reproducible(program: &Program, wave_width: u32) -> Self {
        let least = Self::least(wave_width, None);
        if program.split { Self { compute_units: NOMINAL_UNITS, ..least } } else { least }
    }
}
