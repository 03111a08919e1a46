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
    /// Multiprocessors.
    pub compute_units: u32,
    /// The most workgroups along x.
    pub workgroups: u32,
    /// Its matrix units.
    pub units: Option<Units>,
}

/// The compute units that a split by shape is meant to fill: an H100's. Saved programs' bits depend on it.
pub(crate) const NOMINAL_UNITS: u32 = 132;

impl Machine {
    /// What every device with these waves and units has.
    pub fn least(wave_width: u32, units: Option<Units>) -> Self {
        Self { wave_width, threads: 256, shared_bytes: 32 << 10, compute_units: 32, workgroups: 65_535, units }
    }

    /// What a reproducible program is scheduled for, whatever the device has.
    pub(crate) fn for_reproducible(program: &Program, wave_width: u32) -> Self {
        let least = Self::least(wave_width, None);
        if program.split { Self { compute_units: NOMINAL_UNITS, ..least } } else { least }
    }
}
