//! Launches of tile kernels, whose threads follow from their arguments.

use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wave_isa::ValidKernel;
use wave_isa::launch::{Argument, Geometry};
use wave_tile::{Key, Keys, Machine, Split, SplitLaunch};

use super::INLINE;
use super::tuning::{Effort, Trial, Winners, effort};
use crate::command::{Command, Values};
use crate::drivers::emulator::as_threads;
use crate::reports::Loaded;
use crate::{Buffer, Device, Error, Kernel, Result, Stream, message};

/// Past this many shapes of arguments, a kernel forgets their plans. It keeps its programs.
const PLANS: usize = 1024;
/// The emulator has far more shared memory, but its tiles should stay in the processor's cache.
const EMULATOR_SHARED_BYTES: u64 = 256 << 10;

/// One way to run a launch.
pub(super) struct Candidate {
    /// The kernel, or its split form.
    pub kernel: Kernel,
    pub launch: wave_tile::Launch,
    pub split: Option<SplitLaunch>,
}

impl Candidate {
    pub fn describe(&self) -> String {
        let parts = self.split.as_ref().map_or_else(String::new, |split| format!(", in {} parts", split.parts));
        self.launch.describe(self.kernel.code()) + &parts
    }

    pub fn load(&self, device: &Device) -> Result<Planned> {
        let program = self.kernel.program_for(device, &(self.launch.variant, None))?;
        Ok(Planned { geometry: self.launch.geometry, program, split: self.split.clone() })
    }
}

/// What to run for one shape of arguments.
pub(super) struct Planned {
    geometry: Geometry,
    program: Arc<Loaded>,
    /// Present if the program is the kernel's split form.
    split: Option<SplitLaunch>,
}

impl Planned {
    pub fn submit(
        &self,
        device: &Device,
        stream: Option<&Stream>,
        arguments: &[Argument],
        buffers: &[&Buffer],
    ) -> Result<()> {
        let submit = |arguments: &[Argument], buffers: &[&Buffer]| {
            let (program, values) = (self.program.clone(), Values::Named(arguments.into()));
            device.submit(stream, buffers, Command::Launch { program, geometry: self.geometry, values })
        };
        let Some(split) = &self.split else { return submit(arguments, buffers) };
        device.with_workspace(stream, split.workspace_bytes, &|address, buffer| {
            let arguments: SmallVec<[_; INLINE]> = arguments.iter().copied().chain(split.arguments(address)).collect();
            submit(&arguments, &buffers.iter().copied().chain(buffer).collect::<SmallVec<[_; INLINE]>>())
        })
    }
}

/// A device, the effort that was spent, and the plan. An empty launch has no plan.
type Entry = (Device, Effort, Option<Arc<Planned>>);

/// How a tile kernel has been launched.
pub(crate) struct Plans {
    keys: Keys,
    known: RwLock<FxHashMap<Key, Vec<Entry>>>,
    split: OnceLock<Option<(Split, Kernel)>>,
    winners: Winners,
}

impl Plans {
    pub fn of(kernel: &ValidKernel) -> Option<Self> {
        Some(Self {
            keys: Keys::of(kernel)?,
            known: RwLock::default(),
            split: OnceLock::new(),
            winners: Winners::default(),
        })
    }

    pub fn submit(
        &self,
        kernel: &Kernel,
        device: &Device,
        stream: Option<&Stream>,
        arguments: &[Argument],
        buffers: &[&Buffer],
    ) -> Result<()> {
        let planned = self.find(Trial { kernel, device, stream, arguments })?;
        planned.map_or(Ok(()), |planned| planned.submit(device, stream, arguments, buffers))
    }

    fn find(&self, trial: Trial) -> Result<Option<Arc<Planned>>> {
        let (Trial { kernel, device, arguments, .. }, effort) = (trial, effort());
        let key = self.keys.of_launch(kernel.code(), arguments);
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        let is_own = |entry: &&Entry| entry.0 == *device && entry.1 == effort;
        if let Some((.., planned)) = known.get(&key).into_iter().flatten().find(is_own) {
            return Ok(planned.clone());
        }
        drop(known);
        let mut planned = None;
        if let Some(mut candidate) = self.plan(kernel, device, arguments)? {
            if effort == Effort::Hasty && candidate.split.is_none() && !crate::environment::flag("WAVE_AUTOTUNE")? {
                candidate.launch = hasty(trial, candidate.launch);
            }
            let (candidate, is_settled) = self.winners.choose(trial, candidate)?;
            log_tiles(|| candidate.describe())?;
            planned = Some(Arc::new(candidate.load(device)?));
            if !is_settled {
                return Ok(planned);
            }
        }
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= PLANS {
            known.clear();
        }
        known.entry(key).or_default().push((device.clone(), effort, planned.clone()));
        Ok(planned)
    }

    fn plan(&self, kernel: &Kernel, device: &Device, arguments: &[Argument]) -> Result<Option<Candidate>> {
        let Some(whole) = plan_whole(kernel.code(), device, arguments)? else { return Ok(None) };
        let form = self.split.get_or_init(|| {
            let split = Split::of(kernel.code())?;
            let kernel = Kernel::all(split.binary()).pop()?;
            Some((split, kernel))
        });
        Ok(Some(match form {
            Some((form, split_kernel))
                if let Some(split) = plan_split(kernel.code(), form, device, arguments, &whole)? =>
            {
                Candidate { kernel: split_kernel.clone(), launch: split.launch, split: Some(split) }
            }
            _ => Candidate { kernel: kernel.clone(), launch: whole, split: None },
        }))
    }
}

/// The best launch if it is compiled, or if nothing that is compiled can stand in for it.
fn hasty(Trial { kernel, device, arguments, .. }: Trial, best: wave_tile::Launch) -> wave_tile::Launch {
    let compiled = kernel.variants(device);
    if compiled.contains(&best.variant) {
        return best;
    }
    wave_tile::stand_in(kernel.code(), &device.machine(), arguments, &best, &compiled).unwrap_or(best)
}

/// Shows a line under `WAVE_LOG_TILES`.
pub(crate) fn log_tiles(line: impl FnOnce() -> String) -> Result<()> {
    crate::environment::log("WAVE_LOG_TILES", line)
}

fn plan_whole(kernel: &ValidKernel, device: &Device, arguments: &[Argument]) -> Result<Option<wave_tile::Launch>> {
    if let Some(complaint) = wave_tile::unmet_requirement(kernel, arguments) {
        return Err(Error::Value(format!("kernel '{}': {}", kernel.name, message::render(kernel, &complaint))));
    }
    wave_tile::plan(kernel, &device.machine(), arguments).map_err(|cause| unfit(kernel, device, &cause))
}

fn plan_split(
    kernel: &ValidKernel,
    form: &Split,
    device: &Device,
    arguments: &[Argument],
    whole: &wave_tile::Launch,
) -> Result<Option<SplitLaunch>> {
    form.plan(kernel, &device.machine(), arguments, whole).map_err(|cause| unfit(kernel, device, &cause))
}

fn unfit(kernel: &ValidKernel, device: &Device, cause: &str) -> Error {
    Error::Value(format!("kernel '{}' cannot run on {device}: {cause}", kernel.name))
}

/// What an emulator runs for a tile kernel.
pub struct EmulatedTiles {
    /// The thread-level kernel.
    pub kernel: Arc<ValidKernel>,
    /// Its threads.
    pub geometry: Geometry,
    /// If it is split, the workspace that it needs and the arguments that follow the tile kernel's.
    pub split: Option<SplitLaunch>,
}

/// For arguments that suit the kernel's parameters. `None` if the launch is empty. This is for tools that drive the
/// emulator themselves.
pub fn emulated_tiles(
    kernel: &ValidKernel,
    emulator: &Device,
    arguments: &[Argument],
) -> Result<Option<EmulatedTiles>> {
    let Some(whole) = plan_whole(kernel, emulator, arguments)? else { return Ok(None) };
    let form = Split::of(kernel);
    let (kernel, launch, split) = match &form {
        Some(form) if let Some(split) = plan_split(kernel, form, emulator, arguments, &whole)? => {
            (form.kernel(), split.launch, Some(split))
        }
        _ => (kernel, whole, None),
    };
    let kernel = as_threads(kernel, emulator.info().wave_width, &launch.variant)?;
    Ok(Some(EmulatedTiles { kernel, geometry: launch.geometry, split }))
}

impl Device {
    /// What tile kernels are scheduled for.
    pub(crate) fn machine(&self) -> Machine {
        let (info, limits) = (self.info(), self.info().limits);
        self.driver().for_tiles(Machine {
            wave_width: info.wave_width,
            threads: limits.workgroup_threads.min(limits.workgroup[0]),
            shared_bytes: limits.shared_bytes.min(EMULATOR_SHARED_BYTES) as u32,
            compute_units: info.compute_units,
            workgroups: limits.grid[0],
            registers: None,
            units: None,
            is_cpu: false,
            has_few_vectors: false,
        })
    }
}
