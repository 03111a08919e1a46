//! Launches of tile kernels, whose threads follow from their arguments.

use std::io::Write;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wave_isa::ValidKernel;
use wave_isa::launch::{Argument, Geometry};
use wave_tile::{Key, Keys, Machine, Split, SplitLaunch};

use super::INLINE;
use crate::command::{Command, Values};
use crate::drivers::emulator::as_threads;
use crate::reports::Loaded;
use crate::{Buffer, Device, Error, Kernel, Result, Stream, message};

/// Past this many shapes of arguments, a kernel forgets their plans. It keeps its programs.
const PLANS: usize = 1024;
/// The emulator has far more shared memory, but its tiles should stay in the processor's cache.
const EMULATOR_SHARED_BYTES: u64 = 256 << 10;

/// What to run for one shape of arguments.
struct Planned {
    geometry: Geometry,
    program: Arc<Loaded>,
    /// Present if the program is the kernel's split form.
    split: Option<SplitLaunch>,
}

/// A plan for a device, and whether it could have had a workspace. An empty launch has no plan.
type Entry = (Device, bool, Option<Arc<Planned>>);

/// How a tile kernel has been launched.
pub(crate) struct Plans {
    keys: Keys,
    known: RwLock<FxHashMap<Key, Vec<Entry>>>,
    split: OnceLock<Option<(Split, Kernel)>>,
}

impl Plans {
    pub fn of(kernel: &ValidKernel) -> Option<Self> {
        Some(Self { keys: Keys::of(kernel)?, known: RwLock::default(), split: OnceLock::new() })
    }

    pub fn submit(
        &self,
        kernel: &Kernel,
        device: &Device,
        stream: Option<&Stream>,
        arguments: &[Argument],
        buffers: &[&Buffer],
    ) -> Result<()> {
        let Some(planned) = self.find(kernel, device, device.has_workspace(stream), arguments)? else { return Ok(()) };
        let submit = |arguments: &[Argument], buffers: &[&Buffer]| {
            let (program, values) = (planned.program.clone(), Values::Named(arguments.into()));
            device.submit(stream, buffers, Command::Launch { program, geometry: planned.geometry, values })
        };
        let Some(split) = &planned.split else { return submit(arguments, buffers) };
        device.with_workspace(stream, split.workspace_bytes, &|address, buffer| {
            let arguments: SmallVec<[_; INLINE]> = arguments.iter().copied().chain(split.arguments(address)).collect();
            submit(&arguments, &buffers.iter().copied().chain(buffer).collect::<SmallVec<[_; INLINE]>>())
        })
    }

    fn find(
        &self,
        kernel: &Kernel,
        device: &Device,
        may_split: bool,
        arguments: &[Argument],
    ) -> Result<Option<Arc<Planned>>> {
        let key = self.keys.of_launch(kernel.code(), arguments);
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        let suits = |entry: &&Entry| entry.0 == *device && entry.1 == may_split;
        if let Some((.., planned)) = known.get(&key).into_iter().flatten().find(suits) {
            return Ok(planned.clone());
        }
        drop(known);
        let planned = self.plan(kernel, device, may_split, arguments)?.map(Arc::new);
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= PLANS {
            known.clear();
        }
        known.entry(key).or_default().push((device.clone(), may_split, planned.clone()));
        Ok(planned)
    }

    fn plan(
        &self,
        kernel: &Kernel,
        device: &Device,
        may_split: bool,
        arguments: &[Argument],
    ) -> Result<Option<Planned>> {
        let Some(whole) = plan_whole(kernel.code(), device, arguments)? else { return Ok(None) };
        let form = self.split.get_or_init(|| {
            let split = Split::of(kernel.code())?;
            let kernel = Kernel::all(split.binary()).pop()?;
            Some((split, kernel))
        });
        let chosen = form.as_ref().filter(|_| may_split).and_then(|(form, split_kernel)| {
            let split = form.plan(kernel.code(), &device.machine(), arguments, &whole)?;
            Some((split_kernel, split.launch, Some(split)))
        });
        let (kernel, launch, split) = chosen.unwrap_or((kernel, whole, None));
        if crate::environment::flag("WAVE_LOG_TILES")? {
            // A closed pipe must not fail the launch.
            let _ = writeln!(std::io::stderr(), "{}", launch.describe(kernel.code()));
        }
        let program = kernel.program_for(device, &(launch.variant, None))?;
        Ok(Some(Planned { geometry: launch.geometry, program, split }))
    }
}

fn plan_whole(kernel: &ValidKernel, device: &Device, arguments: &[Argument]) -> Result<Option<wave_tile::Launch>> {
    if let Some(complaint) = wave_tile::unmet_requirement(kernel, arguments) {
        return Err(Error::Value(format!("kernel '{}': {}", kernel.name, message::render(kernel, &complaint))));
    }
    wave_tile::plan(kernel, &device.machine(), arguments)
        .map_err(|cause| Error::Value(format!("kernel '{}' cannot run on {device}: {cause}", kernel.name)))
}

/// The thread-level kernel that an emulator runs for a tile kernel and arguments that suit its parameters, and the
/// threads that run it. `None` if the launch is empty. This is for tools that drive the emulator themselves.
pub fn emulated_tiles(
    kernel: &ValidKernel,
    emulator: &Device,
    arguments: &[Argument],
) -> Result<Option<(Arc<ValidKernel>, Geometry)>> {
    let Some(launch) = plan_whole(kernel, emulator, arguments)? else { return Ok(None) };
    Ok(Some((as_threads(kernel, emulator.info().wave_width, &launch.variant)?, launch.geometry)))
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
