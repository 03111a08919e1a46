//! What scheduling needs to know of a device.

use wave_ir::abi::Units;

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

impl Machine {
    /// What every device with these waves and units has. A reproducible program is scheduled for this one.
    pub fn least(wave_width: u32, units: Option<Units>) -> Self {
        Self { wave_width, threads: 256, shared_bytes: 32 << 10, compute_units: 32, workgroups: 65_535, units }
    }
}
