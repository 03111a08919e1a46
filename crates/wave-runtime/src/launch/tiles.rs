//! Launches of tile kernels, whose threads follow from their arguments.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use wave_isa::ValidKernel;
use wave_isa::launch::{Argument, Geometry};
use wave_tile::{Key, Keys, Machine};

use crate::reports::Loaded;
use crate::{Device, Error, Kernel, Result};

/// Past this many shapes of arguments, a kernel forgets their plans. It keeps its programs.
const PLANS: usize = 1024;
/// The emulator has far more shared memory, but its tiles should stay in the processor's cache.
const EMULATOR_SHARED_BYTES: u64 = 256 << 10;

/// The threads and the program, unless the launch is empty.
type Planned = Option<(Geometry, Arc<Loaded>)>;

/// How a tile kernel has been launched.
pub(crate) struct Plans {
    keys: Keys,
    known: RwLock<FxHashMap<Key, Vec<(Device, Planned)>>>,
}

impl Plans {
    pub fn of(kernel: &ValidKernel) -> Option<Self> {
        Some(Self { keys: Keys::of(kernel)?, known: RwLock::default() })
    }

    pub fn find(&self, kernel: &Kernel, device: &Device, arguments: &[Argument]) -> Result<Planned> {
        let key = self.keys.of_launch(kernel.code(), arguments);
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, planned)) = known.get(&key).into_iter().flatten().find(|(other, _)| other == device) {
            return Ok(planned.clone());
        }
        drop(known);
        let launch = wave_tile::plan(kernel.code(), &device.machine(), arguments)
            .map_err(|cause| Error::Value(format!("kernel '{}' cannot run on {device}: {cause}", kernel.name())))?;
        let planned = match launch {
            Some(launch) => Some((launch.geometry, kernel.program_for(device, &(launch.variant, None))?)),
            None => None,
        };
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= PLANS {
            known.clear();
        }
        known.entry(key).or_default().push((device.clone(), planned.clone()));
        Ok(planned)
    }
}

impl Device {
    /// What tile kernels are scheduled for.
    pub(crate) fn machine(&self) -> Machine {
        let (info, limits) = (self.info(), self.info().limits);
        Machine {
            wave_width: info.wave_width,
            threads: limits.workgroup_threads.min(limits.workgroup[0]),
            shared_bytes: limits.shared_bytes.min(EMULATOR_SHARED_BYTES) as u32,
            compute_units: info.compute_units,
            workgroups: limits.grid[0],
            units: self.driver().matrix_units(),
        }
    }
}
