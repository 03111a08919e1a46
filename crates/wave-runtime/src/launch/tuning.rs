//! Times the schedules that the planner offers for a product, and remembers the fastest.

use std::cell::Cell;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use wave_isa::ParamKind;
use wave_isa::ValidKernel;
use wave_isa::launch::Argument;

use super::tiles::{Candidate, log_tiles};
use crate::cache::{Cache, Key};
use crate::{Buffer, Device, Event, Kernel, Result, Stream, environment, lock};

/// The schedules that are timed beside the planner's own choice.
const ALTERNATIVES: usize = 7;
const ROUNDS: usize = 4;
/// A short launch is repeated to fill about this long.
const SAMPLE_MS: f64 = 1.0;
const MOST_REPEATS: f64 = 32.0;
/// One that has taken this many times as long as another is not timed again.
const HOPELESS: f64 = 2.0;
/// The planner's choice stands unless another takes less than this share of its time.
const CLEAR_GAIN: f64 = 0.97;

/// How much is spent on the schedule of a tile kernel's launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// These sizes may never come again, so a product takes a schedule that is compiled already, if one will do.
    Hasty,
    /// The planner's choice is compiled.
    Usual,
    /// A product's schedules are timed, as `WAVE_AUTOTUNE=1` has every thread's be.
    Tuned,
}

thread_local! {
    static EFFORT: Cell<Effort> = const { Cell::new(Effort::Usual) };
}

/// Sets the effort for this thread's launches, and gives the earlier setting.
pub fn set_effort(effort: Effort) -> Effort {
    EFFORT.replace(effort)
}

pub(super) fn effort() -> Effort {
    EFFORT.get()
}

/// One launch that may be tuned.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub kernel: &'a Kernel,
    pub device: &'a Device,
    pub stream: Option<&'a Stream>,
    pub arguments: &'a [Argument],
}

/// A kernel's fastest schedules, since the disk cache may be off.
#[derive(Default)]
pub(super) struct Winners(Mutex<FxHashMap<Key, Vec<u8>>>);

impl Winners {
    /// The candidate to run, and whether that is settled. It is not where a capture keeps the others from being timed.
    pub fn choose(&self, trial: Trial, planned: Candidate) -> Result<(Candidate, bool)> {
        let Trial { kernel, device, arguments, .. } = trial;
        let is_wanted = effort() == Effort::Tuned || environment::flag("WAVE_AUTOTUNE")?;
        if !is_wanted || device.is_emulator() || !only_fills(kernel.code(), arguments) {
            return Ok((planned, true));
        }
        let mut candidates = vec![planned];
        for launch in wave_tile::alternatives(kernel.code(), &device.machine(), arguments, ALTERNATIVES + 1) {
            if launch != candidates[0].launch && candidates.len() <= ALTERNATIVES {
                candidates.push(Candidate { kernel: kernel.clone(), launch, split: None });
            }
        }
        if candidates.len() == 1 {
            return Ok((candidates.swap_remove(0), true));
        }
        let (cache, key) = (Cache::from_environment()?, trial.key(&candidates[0]));
        let remembered = lock(&self.0).get(&key).cloned().or_else(|| cache.get(&key));
        if let Some(winner) = remembered {
            let at = candidates.iter().position(|candidate| identity(candidate) == winner);
            return Ok((candidates.swap_remove(at.unwrap_or(0)), true));
        }
        let Some(fastest) = trial.fastest(&candidates)? else { return Ok((candidates.swap_remove(0), false)) };
        let winner = candidates.swap_remove(fastest);
        cache.put(&key, &identity(&winner));
        lock(&self.0).insert(key, identity(&winner));
        Ok((winner, true))
    }
}

/// Whether a kernel reads nothing that it writes, so that trials may write elsewhere.
fn only_fills(kernel: &ValidKernel, arguments: &[Argument]) -> bool {
    let mut accesses = kernel.views(arguments).map(|(array, ..)| kernel.summary().access[array]);
    kernel.overlapping(arguments)[0] == 0 && accesses.all(|access| !(access.atomic || access.writes && access.reads))
}

/// What tells a candidate from the others, for any sizes.
fn identity(candidate: &Candidate) -> Vec<u8> {
    let of_schedule =
        |each: wave_ir::abi::Schedule| [&each.extents[..], &[each.threads.ilog2() as u8, each.stages]].concat();
    candidate.launch.variant.tiles.into_iter().flat_map(of_schedule).chain([candidate.split.is_some().into()]).collect()
}

impl Trial<'_> {
    /// Launches share a winner if their arrays are aligned alike, and their extents round up to the same powers of two.
    fn key(&self, planned: &Candidate) -> Key {
        let views = self.kernel.code().views(self.arguments);
        let extents =
            views.flat_map(|(_, rank, view)| &view.shape[..rank]).map(|&extent| (extent as u64).next_power_of_two());
        let facts =
            planned.launch.variant.tiles.map(|schedule| schedule.arrays[..self.kernel.code().arrays.len()].to_vec());
        let device = (self.device.backend().name(), self.device.name(), self.device.machine());
        self.kernel.source().cache_key(&("tuned", device, extents.collect::<Vec<_>>(), facts))
    }

    /// The position of the best candidate, unless none can be timed now.
    fn fastest(&self, candidates: &[Candidate]) -> Result<Option<usize>> {
        let stream = self.stream.cloned().unwrap_or_else(|| self.device.default_stream());
        if stream.is_captured()? {
            return Ok(None);
        }
        let Some((arguments, outputs)) = self.with_spare_outputs() else { return Ok(None) };
        let outputs: Vec<&Buffer> = outputs.iter().collect();
        // They are compiled side by side. One that the driver refuses is passed over.
        let loaded: Vec<_> = std::thread::scope(|scope| {
            let start =
                |at: usize| std::thread::Builder::new().spawn_scoped(scope, move || candidates[at].load(self.device));
            let threads: Vec<_> = (0..candidates.len()).map(start).collect();
            threads.into_iter().map(|thread| thread.ok()?.join().ok()?.ok()).collect()
        });
        let (start, end) = (Event::new(self.device)?, Event::new(self.device)?);
        let mut times = vec![f64::INFINITY; candidates.len()];
        // In turns, since a device's clock rises as it works.
        for round in 0..ROUNDS {
            let best = times.iter().copied().fold(f64::INFINITY, f64::min);
            for (planned, time) in loaded.iter().zip(&mut times) {
                let Some(planned) = planned.as_ref().filter(|_| round < 2 || *time < HOPELESS * best) else { continue };
                let repeats = (SAMPLE_MS / *time).clamp(1.0, MOST_REPEATS).round();
                start.record(&stream)?;
                (0..repeats as usize)
                    .try_for_each(|_| planned.submit(self.device, self.stream, &arguments, &outputs))?;
                end.record(&stream)?;
                *time = time.min(start.elapsed_ms(&end)? / repeats);
            }
        }
        for (candidate, time) in candidates.iter().zip(&times) {
            log_tiles(|| format!("timed {}: {time:.4} ms", candidate.describe()))?;
        }
        times[0] *= CLEAR_GAIN;
        Ok((0..times.len()).min_by(|&a, &b| times[a].total_cmp(&times[b])))
    }

    /// The arguments with new memory for each array that is written, if the device has room.
    fn with_spare_outputs(&self) -> Option<(Vec<Argument>, Vec<Buffer>)> {
        let (code, mut arguments, mut buffers) = (self.kernel.code(), self.arguments.to_vec(), Vec::new());
        for (array, rank, view) in code.views(self.arguments).filter(|&(array, ..)| code.summary().access[array].writes)
        {
            let (reach, size) = (view.reach(rank), code.arrays[array].element.size() as i64);
            // The plan relies on the address's last bits.
            let first = ((-reach.start * size) as u64).next_multiple_of(16) + view.address % 16;
            let buffer = Buffer::new(self.device, first + (reach.end.max(1) * size) as u64).ok()?;
            let at = code.params.iter().position(|param| param.kind == ParamKind::Array(array as u8))?;
            arguments[at] = Argument::Array(wave_isa::launch::View { address: buffer.address() + first, ..*view });
            buffers.push(buffer);
        }
        Some((arguments, buffers))
    }
}
