//! What a backend implements.
//!
//! A driver is called only by the [`Device`](crate::Device) that owns it, from any thread. That device has already
//! checked every range, limit and capability, so a driver just does as it is told. Device memory is named by 64-bit
//! addresses, to which offsets are added; a driver whose API has buffer objects maps addresses back to them.

use std::sync::{Arc, OnceLock};

use wave_ir::abi::Variant;
use wave_isa::launch::{Arguments, Geometry};
use wave_isa::{Binary, ValidKernel};
use wave_tile::Machine;

use crate::cache::Key;
pub use crate::launch::{EmulatedTiles, emulated_tiles};
use crate::{DeviceInfo, Engine, Result};

/// The driver's handle of a queue of work that runs in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Queue(pub u64);

impl Queue {
    /// The queue that every device has. Its work waits for earlier work on each queue from
    /// [`Queues::create_queue`], and later work on those waits for it.
    pub const DEFAULT: Self = Self(0);
}

/// One device of a backend.
pub trait Driver: Send + Sync {
    /// The facts about the device.
    fn info(&self) -> DeviceInfo;

    /// How it runs kernels, if it is the emulator.
    fn engine(&self) -> Option<Engine> {
        None
    }

    /// Fails if this process can no longer use the device, as after a fork. Asked before work that might otherwise
    /// not reach the driver until later.
    fn ready(&self) -> Result<()> {
        Ok(())
    }

    /// The address of new memory, a multiple of 64, or `None` if there is not enough.
    fn allocate(&self, bytes: u64) -> Result<Option<u64>>;

    /// Gives back an allocation that no queued work uses.
    fn free(&self, address: u64, bytes: u64);

    /// Copies from the host on the default queue. `from` may change once this returns.
    fn upload(&self, to: u64, from: &[u8]) -> Result<()>;

    /// Copies to the host on the default queue, and waits for that.
    fn download(&self, from: u64, to: &mut [u8]) -> Result<()>;

    /// Queues a copy between ranges that do not overlap.
    fn copy(&self, queue: Queue, to: u64, from: u64, bytes: u64) -> Result<()>;

    /// Queues `count` repeats of a pattern of 1, 2 or 4 bytes, at an address aligned to it. A driver that has
    /// [`Queues`] must replace this fallback.
    fn fill(&self, _queue: Queue, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        let chunk = pattern.repeat(count.min(1 << 18) as usize);
        let bytes = count * pattern.len() as u64;
        for done in (0..bytes).step_by(chunk.len().max(1)) {
            self.upload(to + done, &chunk[..(bytes - done).min(chunk.len() as u64) as usize])?;
        }
        Ok(())
    }

    /// What tile kernels are scheduled for: `machine` has the device's limits, and this adds its registers and matrix units.
    fn for_tiles(&self, machine: Machine) -> Machine {
        machine
    }

    /// Makes a kernel ready for the launches that a variant describes.
    fn load(&self, source: &Source, variant: &Variant) -> Result<Box<dyn Program>>;

    /// Whether [`Driver::load`] heeds the variant, so that it may be given a coarsened one.
    fn coarsens(&self) -> bool {
        false
    }

    /// Whether it has [programmatic dependent launch](Variant::dependent_launch), which costs less to queue.
    fn has_dependent_launch(&self) -> bool {
        false
    }

    /// Whether a program runs only with the workgroup size that it was loaded for, so that no variant may leave it open.
    fn fixes_workgroup(&self) -> bool {
        false
    }

    /// Compiles kernels ahead of their first launches, if doing many at once saves time.
    fn precompile(&self, _sources: &[Source]) -> Result<()> {
        Ok(())
    }

    /// Waits for all work on the device.
    fn synchronize(&self) -> Result<()>;

    /// The bytes that no process has allocated, if the driver can tell.
    fn free_bytes(&self) -> Option<u64> {
        None
    }

    /// Concurrent queues and events. Without them every stream is the default queue, events read the host's clock,
    /// and a graph queues its commands one by one.
    fn queues(&self) -> Option<&dyn Queues> {
        None
    }
}

/// A kernel loaded on a device. It is dropped only after its launches have finished.
pub trait Program: Send + Sync {
    /// Queues a launch that is not empty.
    fn launch(&self, queue: Queue, call: &Call<'_>) -> Result<()>;
}

/// One launch.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The threads.
    pub geometry: &'a Geometry,
    /// The arguments, with the device's addresses.
    pub arguments: Arguments<'a>,
    /// The address of the device's report buffer, or 0 for a kernel that neither faults nor prints.
    pub report: u64,
    /// What the kernel signs its reports with.
    pub tag: u32,
}

/// The driver's handle of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker(pub u64);

/// Queues beside the default one, with events between them.
pub trait Queues: Send + Sync {
    /// A new queue, which lasts as long as the device.
    fn create_queue(&self) -> Result<Queue>;

    /// Whether another library's stream handle can stand as a [`Queue`].
    fn takes_foreign(&self) -> bool {
        true
    }

    /// Whether another library is capturing this queue.
    fn is_captured(&self, _queue: Queue) -> Result<bool> {
        Ok(false)
    }

    /// If another library is capturing this queue, calls `enqueue` with the address of memory that will belong to that
    /// library's graph. Says whether it did.
    fn lend_to_capture(&self, _queue: Queue, _bytes: u64, _enqueue: &dyn Fn(u64) -> Result<()>) -> Result<bool> {
        Ok(false)
    }

    /// Waits for a queue's work.
    fn wait_for_queue(&self, queue: Queue) -> Result<()>;

    /// Whether a queue's work has finished.
    fn is_queue_done(&self, queue: Queue) -> Result<bool>;

    /// Copies to the host at once, behind no queue's work.
    fn peek(&self, from: u64, to: &mut [u8]) -> Result<()>;

    /// A new event, which keeps the time if asked to.
    fn create_marker(&self, timed: bool) -> Result<Marker>;

    /// Destroys an event, which may still be pending.
    fn destroy_marker(&self, marker: Marker);

    /// Places an event after the work that a queue has now.
    fn record(&self, marker: Marker, queue: Queue) -> Result<()>;

    /// Makes a queue's later work wait for the latest record of an event.
    fn queue_after(&self, queue: Queue, marker: Marker) -> Result<()>;

    /// Waits for an event.
    fn wait_for_marker(&self, marker: Marker) -> Result<()>;

    /// Whether an event has been reached.
    fn is_marker_done(&self, marker: Marker) -> Result<bool>;

    /// The milliseconds between two timed events that have been reached.
    fn elapsed(&self, start: Marker, end: Marker) -> Result<f64>;

    /// Records what `enqueue` puts on the queue that it is given, without running it. `None` if the driver cannot.
    fn build_graph(&self, _enqueue: &dyn Fn(Queue) -> Result<()>) -> Result<Option<Box<dyn Replay>>> {
        Ok(None)
    }
}

/// A sequence of commands that the driver queues as one.
pub trait Replay: Send + Sync {
    /// Queues it.
    fn replay(&self, queue: Queue) -> Result<()>;
}

/// A kernel, and the binary that it is part of.
#[derive(Clone, Debug)]
pub struct Source {
    file: Arc<(Binary, OnceLock<Key>)>,
    position: usize,
}

impl Source {
    pub(crate) fn all(binary: &Binary) -> impl Iterator<Item = Self> {
        let file = Arc::new((binary.clone(), OnceLock::new()));
        (0..binary.kernels().len()).map(move |position| Self { file: file.clone(), position })
    }

    /// The whole file.
    pub fn binary(&self) -> &Binary {
        &self.file.0
    }

    /// The kernel.
    pub fn kernel(&self) -> &Arc<ValidKernel> {
        &self.binary().kernels()[self.position]
    }

    /// The cache key of code made from this kernel. `target` is everything else that the code depends on.
    pub fn cache_key(&self, target: &impl std::hash::Hash) -> Key {
        let file = self.file.1.get_or_init(|| Key::of(&self.binary().bytes()));
        Key::of(&(file, self.position, target))
    }
}
