//! Ranges of device memory.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};

use crate::command::Command;
use crate::pool::Block;
use crate::reports::Waited;
use crate::{ArrayRef, Device, Result, Stream, ensure};

/// Bytes on a device. Clones share them, and the last one frees them. Every operation is on the default stream.
#[derive(Clone)]
pub struct Buffer(Arc<Allocation>);

struct Allocation {
    device: Device,
    address: u64,
    bytes: u64,
    origin: Origin,
}

enum Origin {
    Pool { block: Block, escaped: AtomicBool, loans: AtomicIsize },
    Foreign { owner: Arc<dyn Any + Send + Sync> },
}

impl Buffer {
    /// New memory, with unspecified contents.
    pub fn new(device: &Device, bytes: u64) -> Result<Self> {
        let block = device.state().pool.allocate(device, bytes)?;
        let origin = Origin::Pool { block, escaped: AtomicBool::new(false), loans: AtomicIsize::new(0) };
        Ok(Self(Arc::new(Allocation { device: device.clone(), address: block.address, bytes, origin })))
    }

    /// New memory, filled with zeros.
    pub fn zeroed(device: &Device, bytes: u64) -> Result<Self> {
        let buffer = Self::new(device, bytes)?;
        // The emulator's memory starts as zeros, and pages that are never touched cost nothing.
        if !device.is_emulator() || device.is_capturing() {
            // The block has room for whole words, and some drivers fill less than a word only after a wait.
            let (to, count) = (buffer.address(), bytes.next_multiple_of(4));
            device.submit(None, &[&buffer], Command::Fill { to, pattern: [0][..].into(), count })?;
        }
        Ok(buffer)
    }

    /// Memory that another library allocated.
    ///
    /// # Safety
    /// The range must be memory of `device` for as long as `owner` lives, and writable if it is ever written.
    #[allow(unsafe_code)]
    pub unsafe fn from_raw(device: &Device, address: u64, bytes: u64, owner: Arc<dyn Any + Send + Sync>) -> Self {
        Self(Arc::new(Allocation { device: device.clone(), address, bytes, origin: Origin::Foreign { owner } }))
    }

    /// Where it lives.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The device address of its first byte. On the emulator this is a host pointer.
    #[inline]
    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// What keeps it alive, if another library allocated it.
    #[inline]
    pub fn owner(&self) -> Option<&(dyn Any + Send + Sync)> {
        if let Origin::Foreign { owner } = &self.0.origin { Some(&**owner) } else { None }
    }

    /// Its size.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.0.bytes
    }

    /// Prepares for another library to use this memory on `stream`, or with `None` on streams that it will not name.
    /// That stream's later work waits for ours, and the memory is not reused until the device has been idle.
    pub fn export(&self, stream: Option<&Stream>) -> Result<()> {
        if let Some(stream) = stream {
            if stream.is_default() {
                return Ok(());
            }
            stream.wait_for_stream(&self.device().default_stream())?;
        }
        if let Origin::Pool { escaped, .. } = &self.0.origin {
            escaped.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Adds to the number of other libraries' arrays over this memory.
    pub fn count_loans(&self, change: isize) {
        if let Origin::Pool { loans, .. } = &self.0.origin {
            loans.fetch_add(change, Ordering::Relaxed);
        }
    }

    /// Whether another library owns it, or has it on loan.
    pub fn is_shared(&self) -> bool {
        !matches!(&self.0.origin, Origin::Pool { loans, .. } if loans.load(Ordering::Relaxed) == 0)
    }

    /// Copies bytes from the host.
    pub fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        let to = self.range(offset, from.len() as u64)?;
        if from.is_empty() {
            return Ok(());
        }
        let device = self.device();
        if !device.is_capturing() {
            return device.driver().upload(to, from);
        }
        // The write must happen at its place in each replay, when `from` is gone.
        let kept = Self::new(device, from.len() as u64)?;
        device.driver().upload(kept.address(), from)?;
        self.copy_from(offset, &kept, 0, kept.bytes())
    }

    /// Waits, copies bytes to the host, and returns any pending kernel error.
    pub fn read(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        self.device().wait(Waited::DefaultQueue, || self.download(offset, to))
    }

    /// Copies bytes to the host, and leaves kernel errors pending.
    pub(crate) fn download(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        let from = self.range(offset, to.len() as u64)?;
        if to.is_empty() { self.device().default_stream().block() } else { self.device().driver().download(from, to) }
    }

    /// Copies the elements of a host array, in row-major order.
    pub fn write_elements(&self, offset: u64, from: &ArrayRef<'_>) -> Result<()> {
        from.read_packed(|bytes| self.write(offset, bytes))
    }

    /// Like [`read`](Self::read), into the elements of a host array in row-major order.
    pub fn read_elements(&self, offset: u64, to: &ArrayRef<'_>) -> Result<()> {
        self.device().wait(Waited::DefaultQueue, || to.write_packed(|bytes| self.download(offset, bytes)))
    }

    /// Repeats a pattern of 1, 2 or 4 bytes, from an address that is a multiple of its size.
    pub fn fill(&self, offset: u64, pattern: &[u8], count: u64) -> Result<()> {
        let width = pattern.len();
        ensure!(matches!(width, 1 | 2 | 4), Value, "a pattern has 1, 2 or 4 bytes, not {width}");
        let to = self.range(offset, count.saturating_mul(width as u64))?;
        ensure!(to.is_multiple_of(width as u64), Value, "a fill must start at a multiple of its pattern's size");
        self.device().submit(None, &[self], Command::Fill { to, pattern: pattern.into(), count })
    }

    /// Copies from a buffer of the same device. The ranges may overlap.
    pub fn copy_from(&self, offset: u64, source: &Self, source_offset: u64, bytes: u64) -> Result<()> {
        let device = self.device();
        ensure!(device.shares_memory_with(source.device()), Value, "cannot copy from {} to {device}", source.device());
        let (to, from) = (self.range(offset, bytes)?, source.range(source_offset, bytes)?);
        if to.abs_diff(from) < bytes {
            let between = Self::new(device, bytes)?;
            between.copy_from(0, source, source_offset, bytes)?;
            return self.copy_from(offset, &between, 0, bytes);
        }
        device.submit(None, &[self, source], Command::Copy { to, from, bytes })
    }

    /// The address of a range that lies inside.
    fn range(&self, offset: u64, bytes: u64) -> Result<u64> {
        let size = self.bytes();
        ensure!(
            offset <= size && bytes <= size - offset,
            Value,
            "{bytes} bytes at {offset} do not fit a buffer of {size}"
        );
        Ok(self.address() + offset)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Origin::Pool { block, escaped, .. } = &mut self.origin {
            self.device.state().pool.free(&self.device, *block, *escaped.get_mut());
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes on {})", self.bytes(), self.device())
    }
}
