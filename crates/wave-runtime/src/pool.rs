//! Keeps freed device memory for reuse, since a GPU's own allocator takes long and waits for the device.
//!
//! A block is reused while work that touches it may still be queued. That is safe as long as the new owner's work
//! queues behind the old owner's. The default queue is ordered with every stream of ours, and a launch on a foreign
//! stream is fenced against it, so the only gap is between two of our streams. One command on the default queue
//! closes it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::driver::{Driver, Queue};
use crate::{Device, Error, Result, lock};

/// The pool keeps at most one part in this many of a device's memory, which other libraries also need.
const CACHED_SHARE: u64 = 4;

/// The memory of one device, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// Held by live arrays.
    pub in_use: u64,
    /// Freed, and kept for reuse.
    pub cached: u64,
    /// Not allocated by any process, if the driver can tell.
    pub free: Option<u64>,
    /// The size of the device's memory, unless that is the host's.
    pub total: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub address: u64,
    bytes: u64,
}

#[derive(Default)]
pub(crate) struct Pool {
    cached: Mutex<Cached>,
    in_use: AtomicU64,
    streams_unfenced: AtomicBool,
}

#[derive(Default)]
struct Cached {
    by_size: FxHashMap<u64, Vec<u64>>,
    bytes: u64,
}

/// Rounds up by at most an eighth and at most 32 MiB, so that arrays of similar sizes share blocks.
fn size_class(bytes: u64) -> Option<u64> {
    let bytes = bytes.max(1);
    bytes.checked_next_multiple_of(((1 << bytes.ilog2()) / 8).clamp(512, 32 << 20))
}

impl Pool {
    pub fn allocate(&self, device: &Device, requested: u64) -> Result<Block> {
        device.driver().ready()?;
        let block = match size_class(requested) {
            Some(bytes) => self.find(device.driver(), bytes)?.map(|address| Block { address, bytes }),
            None => None,
        };
        let exhausted = || Error::OutOfMemory { device: device.to_string(), requested, in_use: self.in_use() };
        let block = block.ok_or_else(exhausted)?;
        self.in_use.fetch_add(block.bytes, Ordering::Relaxed);
        Ok(block)
    }

    fn find(&self, driver: &dyn Driver, bytes: u64) -> Result<Option<u64>> {
        if let Some(address) = self.reuse(driver, bytes)? {
            return Ok(Some(address));
        }
        self.allocate_new(driver, bytes)
    }

    /// Asks the driver, and once more after giving it the cached blocks.
    pub fn allocate_new(&self, driver: &dyn Driver, bytes: u64) -> Result<Option<u64>> {
        if let Some(address) = driver.allocate(bytes)? {
            return Ok(Some(address));
        }
        self.release(driver)?;
        driver.allocate(bytes)
    }

    fn reuse(&self, driver: &dyn Driver, bytes: u64) -> Result<Option<u64>> {
        let mut cached = lock(&self.cached);
        let Some(address) = cached.by_size.get_mut(&bytes).and_then(Vec::pop) else { return Ok(None) };
        cached.bytes -= bytes;
        // Under the lock, so that no other thread takes a block between the flag and the fence.
        if self.streams_unfenced.swap(false, Ordering::AcqRel) {
            driver.fill(Queue::DEFAULT, address, &[0], 1)?;
        }
        Ok(Some(address))
    }

    /// Takes a block back. One that `escaped` may be in use on streams that the runtime knows nothing of.
    pub fn free(&self, device: &Device, block: Block, escaped: bool) {
        self.in_use.fetch_sub(block.bytes, Ordering::Relaxed);
        let driver = device.driver();
        if device.is_emulator() {
            return driver.free(block.address, block.bytes);
        }
        // The memory of a device that is lost goes with it.
        if driver.ready().is_err() || escaped && driver.synchronize().is_err() {
            return;
        }
        let mut cached = lock(&self.cached);
        cached.by_size.entry(block.bytes).or_default().push(block.address);
        cached.bytes += block.bytes;
        let is_over = device.info().memory_bytes.is_some_and(|total| cached.bytes > total / CACHED_SHARE);
        drop(cached);
        if is_over {
            let _ = self.release(driver);
        }
    }

    pub fn release(&self, driver: &dyn Driver) -> Result<()> {
        let cached = std::mem::take(&mut *lock(&self.cached));
        if cached.bytes > 0 {
            driver.synchronize()?;
        }
        for (bytes, addresses) in cached.by_size {
            addresses.into_iter().for_each(|address| driver.free(address, bytes));
        }
        Ok(())
    }

    /// Notes that work has been queued on one of our streams.
    #[inline]
    pub fn note_stream_work(&self) {
        self.streams_unfenced.store(true, Ordering::Release);
    }

    pub fn in_use(&self) -> u64 {
        self.in_use.load(Ordering::Relaxed)
    }

    /// Work may still be queued on a block that has been freed.
    pub fn holds_memory(&self) -> bool {
        self.in_use() > 0 || lock(&self.cached).bytes > 0
    }

    pub fn usage(&self, device: &Device) -> MemoryUsage {
        let cached = lock(&self.cached).bytes;
        MemoryUsage {
            in_use: self.in_use(),
            cached,
            free: device.driver().free_bytes(),
            total: device.info().memory_bytes,
        }
    }
}
