//! Device memory by address. Small allocations share a block, since a device may allow only 4096 of its own.
//!
//! `gpu-allocator` does not serve. It shares out memory, but an address comes from a buffer, so each array would need
//! a buffer of its own and the map from addresses would stay. It also never releases its last block, and it
//! maps every block that the host could see, though kernels' memory needs no mapping.

use std::collections::BTreeMap;

use ash::vk;
use rustc_hash::FxHashMap;

use super::adapter::Adapter;
use super::instance::Called;
use crate::{Error, Result, ensure};

const ALIGNMENT: u64 = 64;
/// Larger allocations have blocks of their own. The others take slots, of a power of two, in slabs of one slot size.
const LARGEST_SLOT: u64 = 1 << 20;
/// A slab has at least this many slots, and this many bytes.
const SLAB_SLOTS: u64 = 16;
const SMALLEST_SLAB: u64 = 2 << 20;

/// An integrated GPU's own heap may be as small as 256 MB, and its other heaps are the same memory.
fn uses_every_heap(kind: vk::PhysicalDeviceType) -> bool {
    kind == vk::PhysicalDeviceType::INTEGRATED_GPU
}

/// The bytes that arrays may take.
pub(super) fn capacity(kind: vk::PhysicalDeviceType, memory: &vk::PhysicalDeviceMemoryProperties) -> Option<u64> {
    let heaps = memory.memory_heaps_as_slice().iter();
    if uses_every_heap(kind) {
        return Some(heaps.map(|heap| heap.size).sum());
    }
    heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL)).map(|heap| heap.size).max()
}

/// A buffer with memory of its own.
#[derive(Clone, Copy)]
pub(super) struct Backed {
    pub buffer: vk::Buffer,
    pub memory: vk::DeviceMemory,
}

impl Backed {
    /// `None` if memory is short. Heaps are tried in the order of the `wanted` sets of properties.
    pub fn new(
        device: &ash::Device,
        adapter: &Adapter,
        bytes: u64,
        usage: vk::BufferUsageFlags,
        wanted: &[vk::MemoryPropertyFlags],
    ) -> Result<Option<Self>> {
        use vk::BufferUsageFlags as Usage;
        let request =
            vk::BufferCreateInfo::default().size(bytes).usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if usage.contains(Usage::SHADER_DEVICE_ADDRESS) {
            flags = flags.flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        }
        let mut made = Self { buffer: vk::Buffer::null(), memory: vk::DeviceMemory::null() };
        // SAFETY: the size is within the device's limits, and the memory is of a size and type that the buffer takes.
        let mut make = || unsafe {
            made.buffer = device.create_buffer(&request, None)?;
            let needs = device.get_buffer_memory_requirements(made.buffer);
            let suits = |properties, at: u32, kind: &vk::MemoryType| {
                needs.memory_type_bits >> at & 1 != 0
                    && kind.property_flags.contains(properties)
                    && adapter.memory.memory_heaps[kind.heap_index as usize].size >= needs.size
            };
            let kinds = || (0..).zip(adapter.memory.memory_types_as_slice());
            let suitable =
                wanted.iter().flat_map(|&properties| kinds().filter(move |&(at, kind)| suits(properties, at, kind)));
            let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size).push_next(&mut flags);
            let mut tried = [false; vk::MAX_MEMORY_HEAPS];
            for (at, _) in suitable.filter(|(_, kind)| !std::mem::replace(&mut tried[kind.heap_index as usize], true)) {
                match device.allocate_memory(&request.memory_type_index(at), None) {
                    Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY) => continue,
                    outcome => made.memory = outcome?,
                }
                return device.bind_buffer_memory(made.buffer, made.memory, 0);
            }
            Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)
        };
        match make().inspect_err(|_| made.destroy(device)) {
            Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY) => Ok(None),
            outcome => outcome.map(|()| Some(made)).called("vkAllocateMemory"),
        }
    }

    /// No queued work may use it.
    fn destroy(self, device: &ash::Device) {
        // SAFETY: each handle is null, or live and idle.
        unsafe {
            device.destroy_buffer(self.buffer, None);
            device.free_memory(self.memory, None);
        }
    }
}

struct Block {
    backed: Backed,
    bytes: u64,
    live: u64,
}

#[derive(Default)]
pub(super) struct Heap {
    /// By address.
    blocks: BTreeMap<u64, Block>,
    /// The addresses of free slots, by their size.
    slots: FxHashMap<u64, Vec<u64>>,
}

fn slot_size(bytes: u64) -> u64 {
    if bytes > LARGEST_SLOT { bytes.next_multiple_of(ALIGNMENT) } else { bytes.next_power_of_two().max(ALIGNMENT) }
}

impl Heap {
    pub fn allocate(&mut self, device: &ash::Device, adapter: &Adapter, bytes: u64) -> Result<Option<u64>> {
        if Some(bytes) > adapter.info.memory_bytes {
            return Ok(None);
        }
        let (slot, largest) = (slot_size(bytes), adapter.largest_buffer);
        ensure!(slot <= largest, Device, "{} allows {largest} bytes in one array, and this takes {slot}", adapter.info);
        let address = match self.slots.get_mut(&slot).and_then(Vec::pop) {
            Some(address) => address,
            None => {
                let bytes = if slot > LARGEST_SLOT { slot } else { (slot * SLAB_SLOTS).max(SMALLEST_SLAB) };
                let Some(start) = self.grow(device, adapter, bytes)? else { return Ok(None) };
                if bytes > slot {
                    self.slots.entry(slot).or_default().extend((1..bytes / slot).rev().map(|at| start + at * slot));
                }
                start
            }
        };
        self.block(address)?.1.live += 1;
        Ok(Some(address))
    }

    fn grow(&mut self, device: &ash::Device, adapter: &Adapter, bytes: u64) -> Result<Option<u64>> {
        // One of the device's allocations is the staging buffer.
        if self.blocks.len() + 1 >= adapter.limits.max_memory_allocation_count as usize {
            return Ok(None);
        }
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        let (local, any) = (vk::MemoryPropertyFlags::DEVICE_LOCAL, vk::MemoryPropertyFlags::empty());
        let wanted: &[_] = if uses_every_heap(adapter.kind) { &[local, any] } else { &[local] };
        let backed = Backed::new(device, adapter, bytes, usage, wanted)?;
        let Some(backed) = backed else { return Ok(None) };
        // SAFETY: the buffer is bound, and it and its memory were made to have an address.
        let start =
            unsafe { device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(backed.buffer)) };
        if !start.is_multiple_of(ALIGNMENT) {
            backed.destroy(device);
            return Err(Error::Device(format!(
                "{} gave memory that is not aligned to {ALIGNMENT} bytes",
                adapter.info
            )));
        }
        self.blocks.insert(start, Block { backed, bytes, live: 0 });
        Ok(Some(start))
    }

    /// No queued work may use the allocation.
    pub fn free(&mut self, device: &ash::Device, address: u64, bytes: u64) {
        let Ok((start, block)) = self.block(address) else { return };
        block.live -= 1;
        if block.live > 0 {
            return self.slots.entry(slot_size(bytes)).or_default().push(address);
        }
        let range = start..start + block.bytes;
        block.backed.destroy(device);
        self.blocks.remove(&start);
        self.slots.entry(slot_size(bytes)).and_modify(|slots| slots.retain(|slot| !range.contains(slot)));
    }

    fn block(&mut self, address: u64) -> Result<(u64, &mut Block)> {
        let below = self.blocks.range_mut(..=address).next_back().map(|(&start, block)| (start, block));
        let holder = below.filter(|(start, block)| address - start < block.bytes);
        holder.ok_or_else(|| Error::Value(format!("{address:#x} is not an address in this Vulkan device's memory")))
    }

    /// The buffer that holds an address, and the offset there.
    pub fn locate(&mut self, address: u64) -> Result<(vk::Buffer, u64)> {
        self.block(address).map(|(start, block)| (block.backed.buffer, address - start))
    }
}
