//! Brings the faults and prints of kernels to the host.
//!
//! Translated kernels write them to one buffer on their device, signed with the number of their program. The buffer is
//! read at a synchronisation, and only if a kernel that can report was launched since it was last read.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use wave_ir::abi::{Coarsening, Variant, report};
use wave_isa::ValidKernel;
use wave_isa::launch::Geometry;
use zerocopy::IntoBytes;

use crate::driver::{Call, Driver, Program, Queue, Source};
use crate::faults::Launcher;
use crate::{Device, Error, KernelError, Result, ensure, hooks, lock, message};

const BUFFER_BYTES: u64 = 4 * report::WORDS as u64;
/// With this many programs waiting to be unloaded, the next load waits for the device.
const MOST_RETIRED: usize = 64;

/// How much of a device's work a wait covered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waited {
    /// One stream or event.
    Part,
    /// All but that of foreign streams.
    DefaultQueue,
    Device,
}

#[derive(Default)]
pub(crate) struct Reports {
    /// Launches that can report, on our streams and on foreign ones.
    launched: [AtomicU64; 2],
    /// How many of those are known to have nothing more to say.
    collected: [AtomicU64; 2],
    /// Shared while such a launch is queued, and exclusive while the buffer is emptied.
    gate: RwLock<()>,
    programs: Mutex<Programs>,
}

#[derive(Default)]
struct Programs {
    /// The address of the report buffer, or 0 until a kernel needs it.
    buffer: u64,
    last_id: u32,
    kernels: FxHashMap<u32, Arc<ValidKernel>>,
    /// Programs that nobody can launch again, and that may still be running.
    retired: Vec<(u32, Box<dyn Program>)>,
}

impl Reports {
    /// Queues work that can report.
    #[inline]
    pub fn track(&self, is_foreign: bool, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        let _shared = self.gate.read().unwrap_or_else(PoisonError::into_inner);
        let result = enqueue();
        self.launched[usize::from(is_foreign)].fetch_add(1, Ordering::AcqRel);
        result
    }

    /// Runs `block`, which waits, and then delivers prints and keeps any fault.
    pub fn collect(&self, device: &Device, waited: Waited, block: impl FnOnce() -> Result<()>) -> Result<()> {
        // Both are taken before the wait, so that it covers them.
        let launched = [0, 1].map(|kind| self.launched[kind].load(Ordering::Acquire));
        let retired =
            if waited == Waited::Device { std::mem::take(&mut lock(&self.programs).retired) } else { Vec::new() };
        block()?;
        // Another library may have captured a launch on its stream, and replays it without our knowing.
        let may_be_replayed = waited == Waited::Device && launched[1] > 0;
        if may_be_replayed || (0..2).any(|kind| launched[kind] > self.collected[kind].load(Ordering::Acquire)) {
            self.read(device, waited)?;
            for kind in (0..2).filter(|&kind| [waited != Waited::Part, waited == Waited::Device][kind]) {
                self.collected[kind].fetch_max(launched[kind], Ordering::AcqRel);
            }
        }
        for (id, _program) in retired {
            lock(&self.programs).kernels.remove(&id);
        }
        Ok(())
    }

    fn read(&self, device: &Device, waited: Waited) -> Result<()> {
        let (driver, buffer) = (device.driver(), lock(&self.programs).buffer);
        let mut header = [0; report::HEADER_WORDS];
        let shared = self.gate.read().unwrap_or_else(PoisonError::into_inner);
        match driver.queues() {
            // A download would wait for every other stream too.
            Some(queues) if waited == Waited::Part => queues.peek(buffer, header.as_mut_bytes())?,
            _ => driver.download(buffer, header.as_mut_bytes())?,
        }
        drop(shared);
        if report::is_quiet(&header) {
            return Ok(());
        }
        // A kernel on another stream may be half way through a record.
        let exclusive = self.gate.write().unwrap_or_else(PoisonError::into_inner);
        driver.synchronize()?;
        driver.download(buffer, header.as_mut_bytes())?;
        let mut words = vec![0u32; report::used_words(&header)];
        driver.download(buffer, words.as_mut_bytes())?;
        clear_header(driver, buffer)?;

        let programs = lock(&self.programs);
        let found = report::decode(&words, |id| programs.kernels.get(&id).map(|kernel| &***kernel));
        let mut text: String =
            found.prints.iter().map(|(id, print)| message::render(&programs.kernels[id], print)).collect();
        if found.dropped > 0 {
            text +=
                &format!("[{} more prints did not fit the device's buffer; synchronise more often]\n", found.dropped);
        }
        for (slot, id, fault) in found.faults {
            device.state().faults.keep(Launcher::of_slot(slot), KernelError::from_fault(&programs.kernels[&id], fault));
        }
        drop((programs, exclusive));
        hooks::print(&text);
        ensure!(!found.damaged, Device, "a kernel without bounds checks wrote over the device's report buffer");
        Ok(())
    }

    pub fn has_programs(&self) -> bool {
        !lock(&self.programs).kernels.is_empty()
    }

    /// Gives everything back to an idle driver.
    pub fn free(&self, driver: &dyn Driver) {
        let programs = std::mem::take(&mut *lock(&self.programs));
        if programs.buffer != 0 {
            driver.free(programs.buffer, BUFFER_BYTES);
        }
    }

    fn buffer(&self, device: &Device) -> Result<u64> {
        let mut programs = lock(&self.programs);
        if programs.buffer == 0 {
            let pool = &device.state().pool;
            let exhausted =
                || Error::OutOfMemory { device: device.to_string(), requested: BUFFER_BYTES, in_use: pool.in_use() };
            let buffer = pool.allocate_new(device.driver(), BUFFER_BYTES)?.ok_or_else(exhausted)?;
            clear_header(device.driver(), buffer)?;
            programs.buffer = buffer;
        }
        Ok(programs.buffer)
    }
}

/// Waits too, since a foreign stream would not queue behind the write.
fn clear_header(driver: &dyn Driver, buffer: u64) -> Result<()> {
    driver.upload(buffer, [0u32; report::CLEARED_WORDS].as_bytes())?;
    driver.download(buffer, [0u32; report::HEADER_WORDS].as_mut_bytes())
}

/// A program, and the number that its reports carry. Once dropped, it is unloaded when the device is next idle.
pub(crate) struct Loaded {
    pub device: Device,
    pub id: u32,
    /// The address of the report buffer, or 0 if the program does not use it.
    pub report: u64,
    coarsening: Option<Coarsening>,
    swapped_axis: Option<u8>,
    program: Option<Box<dyn Program>>,
}

impl Loaded {
    pub fn new(device: &Device, source: &Source, variant: &Variant) -> Result<Self> {
        let (reports, summary) = (&device.state().reports, source.kernel().summary());
        if lock(&reports.programs).retired.len() >= MOST_RETIRED {
            reports.collect(device, Waited::Device, || device.driver().synchronize())?;
        }
        let program = Some(device.driver().load(source, variant)?);
        if device.is_emulator() {
            return Ok(Self {
                device: device.clone(),
                id: 0,
                report: 0,
                coarsening: None,
                swapped_axis: None,
                program,
            });
        }
        let report = if summary.can_fault || summary.prints { reports.buffer(device)? } else { 0 };
        let mut programs = lock(&reports.programs);
        let mut ids = (1..1 << report::KERNEL_BITS).map(|step| (programs.last_id + step) % (1 << report::KERNEL_BITS));
        let id = ids.find(|id| !programs.kernels.contains_key(id));
        let id = id.ok_or_else(|| Error::Device(format!("{device} has too many kernels loaded")))?;
        programs.last_id = id;
        programs.kernels.insert(id, source.kernel().clone());
        Ok(Self {
            device: device.clone(),
            id,
            report,
            coarsening: variant.coarsening,
            swapped_axis: variant.swapped_axis,
            program,
        })
    }

    /// What the device is to launch, so that this program runs a launch's threads.
    #[inline]
    pub fn geometry(&self, launch: Geometry) -> Geometry {
        let mut geometry = self.coarsening.map_or(launch, |coarsening| coarsening.geometry(launch));
        if let Some(axis) = self.swapped_axis {
            geometry.grid.swap(0, axis.into());
        }
        geometry
    }

    #[inline]
    pub fn launch(&self, queue: Queue, call: &Call<'_>) -> Result<()> {
        self.program.as_ref().map_or(Ok(()), |program| program.launch(queue, call))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(program) = self.program.take().filter(|_| !self.device.is_emulator()) {
            lock(&self.device.state().reports.programs).retired.push((self.id, program));
        }
    }
}
