//! Copies and fills. The host's data goes through a ring of staging memory, so that it overlaps with the device's work.
//!
//! A wait may succeed on a device that is lost, and on RADV it does. So a download counts only once the device has
//! written a *receipt* after it.

use std::collections::VecDeque;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ash::vk;

use super::Gpu;
use super::adapter::Adapter;
use super::heap::Backed;
use super::instance::Called;
use super::timeline::{Stage, Ticket};
use crate::drivers::batching::Work;
use crate::{Error, Result, lock};

const SEGMENTS: usize = 4;
const SEGMENT_BYTES: usize = 4 << 20;
const RING_BYTES: usize = SEGMENTS * SEGMENT_BYTES;
/// Receipts take turns in this many words after the ring, which is more than are ever awaited.
const RECEIPTS: usize = 16;
const STAGING_BYTES: usize = RING_BYTES + 4 * RECEIPTS;
/// Less than any watchdog allows.
const CONFIRM_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
struct Receipt {
    number: u32,
    ticket: Ticket,
}

impl Receipt {
    fn offset(number: u32) -> usize {
        RING_BYTES + 4 * (number as usize % RECEIPTS)
    }
}

pub(super) struct Staging {
    buffer: vk::Buffer,
    mapped: AtomicPtr<u8>,
    /// The last command to use each segment.
    tickets: [Ticket; SEGMENTS],
    segment: usize,
    used: usize,
    last_receipt: u32,
    /// When the device was last asked for a receipt in a batch of its own.
    confirmed: Instant,
}

impl Staging {
    pub fn new(device: &ash::Device, adapter: &Adapter) -> Result<Self> {
        use vk::MemoryPropertyFlags as Memory;
        let (bytes, coherent) = (STAGING_BYTES as u64, Memory::HOST_VISIBLE | Memory::HOST_COHERENT);
        let wanted = [coherent | Memory::HOST_CACHED, coherent];
        let backed = Backed::new(device, adapter, bytes, vk::BufferUsageFlags::empty(), &wanted)?;
        let backed =
            backed.ok_or_else(|| Error::Device(format!("{} has no memory for staging copies", adapter.info)))?;
        // SAFETY: the memory is visible to the host, and stays mapped for good.
        let mapped = unsafe { device.map_memory(backed.memory, 0, bytes, vk::MemoryMapFlags::empty()) };
        let mapped = AtomicPtr::new(mapped.called("vkMapMemory")?.cast());
        let (buffer, tickets, confirmed) = (backed.buffer, [0; SEGMENTS], Instant::now());
        let mut staging = Self { buffer, mapped, tickets, segment: 0, used: 0, last_receipt: 0, confirmed };
        staging.bytes(RING_BYTES, 4 * RECEIPTS).fill(0);
        Ok(staging)
    }

    /// Has the device sign for all commands so far, and show their writes to the host.
    fn ask_for_receipt(&mut self, gpu: &Gpu) -> Result<Receipt> {
        self.last_receipt = self.last_receipt.wrapping_add(1);
        let number = self.last_receipt;
        let ticket = gpu.timeline.record(Work::default(), |recorder| {
            recorder.follow(Stage::Transfer);
            let offset = Receipt::offset(number) as u64;
            // SAFETY: the range is a whole word of the buffer.
            unsafe { recorder.device.cmd_fill_buffer(recorder.commands, self.buffer, offset, 4, number) };
            recorder.follow(Stage::Host);
        })?;
        Ok(Receipt { number, ticket: gpu.timeline.send(Some(ticket))? })
    }

    fn receive(&mut self, gpu: &Gpu, Receipt { number, ticket }: Receipt) -> Result<()> {
        gpu.timeline.wait(Some(ticket))?;
        if *self.bytes(Receipt::offset(number), 4) == number.to_ne_bytes() {
            return Ok(());
        }
        Err(gpu.timeline.loss.note("Vulkan dropped its work, as after a reset by the GPU's watchdog"))
    }

    /// AMD's watchdog may end just a kernel and let its batch finish, receipt and all. Only later batches then fail.
    fn confirm(&mut self, gpu: &Gpu) -> Result<()> {
        if self.confirmed.elapsed() < CONFIRM_AFTER {
            return Ok(());
        }
        self.confirmed = Instant::now();
        let receipt = self.ask_for_receipt(gpu)?;
        self.receive(gpu, receipt)
    }

    /// The offset of bytes, at most a segment's, that no queued command uses.
    fn claim(&mut self, gpu: &Gpu, bytes: usize) -> Result<usize> {
        if self.used + bytes > SEGMENT_BYTES {
            let next = (self.segment + 1) % SEGMENTS;
            gpu.timeline.wait(Some(self.tickets[next]))?;
            (self.segment, self.used) = (next, 0);
        }
        let offset = self.segment * SEGMENT_BYTES + self.used;
        self.used += bytes.next_multiple_of(64);
        Ok(offset)
    }

    /// The device must not be using these bytes.
    fn bytes(&mut self, offset: usize, len: usize) -> &mut [u8] {
        assert!(offset + len <= STAGING_BYTES);
        // SAFETY: the range is mapped, and borrowing the ring keeps it from other threads.
        unsafe { std::slice::from_raw_parts_mut(self.mapped.load(Relaxed).add(offset), len) }
    }
}

impl Gpu {
    pub(super) fn locate(&self, address: u64) -> Result<(vk::Buffer, u64)> {
        lock(&self.heap).locate(address)
    }

    fn transfer(&self, to: (vk::Buffer, u64), from: (vk::Buffer, u64), bytes: u64) -> Result<Ticket> {
        self.timeline.record(Work::of_transfer(bytes), |recorder| {
            recorder.follow(Stage::Transfer);
            let region = vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size: bytes };
            // SAFETY: the ranges are not empty, lie in their buffers and do not overlap.
            unsafe { recorder.device.cmd_copy_buffer(recorder.commands, from.0, to.0, &[region]) };
        })
    }

    pub(super) fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<()> {
        self.transfer(self.locate(to)?, self.locate(from)?, bytes).map(drop)
    }

    pub(super) fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        let mut staging = lock(&self.staging);
        for (address, part) in (to..).step_by(SEGMENT_BYTES).zip(from.chunks(SEGMENT_BYTES)) {
            let offset = staging.claim(self, part.len())?;
            staging.bytes(offset, part.len()).copy_from_slice(part);
            let source = (staging.buffer, offset as u64);
            staging.tickets[offset / SEGMENT_BYTES] =
                self.transfer(self.locate(address)?, source, part.len() as u64)?;
        }
        Ok(())
    }

    pub(super) fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        let (mut staging, mut asked) = (lock(&self.staging), VecDeque::new());
        let mut parts = (from..).step_by(SEGMENT_BYTES).zip(to.chunks_mut(SEGMENT_BYTES));
        loop {
            // Claiming more could come round to a segment that has yet to be read.
            for (address, part) in parts.by_ref().take(SEGMENTS - 1 - asked.len()) {
                let offset = staging.claim(self, part.len())?;
                self.transfer((staging.buffer, offset as u64), self.locate(address)?, part.len() as u64)?;
                let receipt = staging.ask_for_receipt(self)?;
                staging.tickets[offset / SEGMENT_BYTES] = receipt.ticket;
                asked.push_back((receipt, offset, part));
            }
            let Some((receipt, offset, part)) = asked.pop_front() else { return Ok(()) };
            staging.receive(self, receipt)?;
            staging.confirm(self)?;
            part.copy_from_slice(staging.bytes(offset, part.len()));
        }
    }

    pub(super) fn fill(&self, to: u64, pattern: &[u8], count: u64) -> Result<()> {
        // Vulkan fills whole words only.
        let word: [u8; 4] = std::array::from_fn(|at| pattern[at % pattern.len()]);
        let end = to + count * pattern.len() as u64;
        let first = to.next_multiple_of(4).min(end);
        let last = (end & !3).max(first);
        self.upload(to, &word[..(first - to) as usize])?;
        self.upload(last, &word[..(end - last) as usize])?;
        if first < last {
            let (buffer, offset) = self.locate(first)?;
            self.timeline.record(Work::of_transfer(last - first), |recorder| {
                recorder.follow(Stage::Transfer);
                // SAFETY: the range is whole words of the buffer.
                unsafe {
                    recorder.device.cmd_fill_buffer(
                        recorder.commands,
                        buffer,
                        offset,
                        last - first,
                        u32::from_le_bytes(word),
                    )
                };
            })?;
        }
        Ok(())
    }
}
