//! The memory that a kernel can name, and the one test that every access passes, whatever checks the kernel has.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use wave_isa::Storage;
use zerocopy::FromZeros;

use crate::Error;
use crate::launch::Launch;
use crate::step::{Access, Memory};

/// Zeroed elements, or an error if the host lacks the memory.
pub(crate) fn zeroed<T: FromZeros>(len: usize) -> Result<Vec<T>, Error> {
    T::new_vec_zeroed(len).map_err(|_| Error::OutOfMemory { requested: (len * size_of::<T>()) as u64, checker: 0 })
}

/// An array or a flat memory.
struct Region {
    /// The address of offset 0.
    base: *mut u8,
    /// Its offsets: elements of an array, or bytes of a flat memory.
    reach: Range<i64>,
    /// For a private array that has views, or is one: the bytes from one lane's copy to the next.
    pitch: Option<usize>,
}

/// The regions of one host thread, and the memory behind those that belong to a workgroup.
pub(crate) struct Memories {
    regions: Vec<Region>,
    lanes: usize,
    local: (*mut u8, usize),
    _owned: Vec<Vec<u64>>,
}

/// Where one instruction's accesses may go.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    base: *mut u8,
    /// The offsets at which the whole access is inside the region.
    first: i64,
    count: u64,
    /// The bytes from one offset to the next, and from one lane's copy of the region to the next.
    pub scale: i64,
    pub lane_scale: i64,
}

impl Window {
    /// Where a lane's access goes, if all of it is inside the region.
    #[inline(always)]
    pub fn locate(&self, offset: i64, lane: usize) -> Option<*mut u8> {
        ((offset.wrapping_sub(self.first) as u64) < self.count).then(|| self.address(offset, lane))
    }

    #[inline(always)]
    fn address(&self, offset: i64, lane: usize) -> *mut u8 {
        let bytes = offset.wrapping_mul(self.scale).wrapping_add(self.lane_scale.wrapping_mul(lane as i64));
        self.base.wrapping_offset(bytes as isize)
    }
}

impl Memories {
    pub fn new(launch: &Launch) -> Result<Self, Error> {
        let mut owned = Vec::new();
        let mut allocate = |bytes: usize| {
            let mut words = zeroed::<u64>(bytes.div_ceil(8))?;
            let base = words.as_mut_ptr().cast::<u8>();
            owned.push(words);
            Ok::<_, Error>(base)
        };
        let (kernel, mut regions) = (&launch.program.kernel, Vec::<Region>::new());
        for (position, array) in kernel.arrays.iter().enumerate() {
            let root = kernel.root(position);
            let pitch = (matches!(array.storage, Storage::Private { .. }) && kernel.views_of(root).next().is_some())
                .then(|| (kernel.arrays[root].fixed_bytes() as usize).max(1).next_multiple_of(8));
            let base = match &array.storage {
                Storage::Argument { .. } => with_exposed_provenance_mut(launch.views[position].address as usize),
                // The validator keeps a view within its root.
                Storage::Shared { .. } | Storage::Private { .. } if root != position => regions[root].base,
                Storage::Shared { .. } => allocate(array.fixed_bytes() as usize)?,
                Storage::Private { .. } => allocate(pitch.unwrap_or(array.fixed_bytes() as usize) * launch.lanes)?,
                // The validator lets nothing write to it.
                Storage::Constant { bytes } => bytes.as_ptr().cast_mut(),
            };
            regions.push(Region { base, reach: launch.reach(position), pitch });
        }
        let local = (allocate(launch.local_bytes)?, launch.local_bytes);
        regions.push(Region { base: local.0, reach: 0..local.1 as i64, pitch: None });
        let (address, bytes) = launch.flat;
        regions.push(Region {
            base: with_exposed_provenance_mut(address as usize),
            reach: 0..bytes as i64,
            pitch: None,
        });
        Ok(Self { regions, lanes: launch.lanes, local, _owned: owned })
    }

    pub fn clear_local(&mut self) {
        if self.local.1 != 0 {
            // SAFETY: `_owned` holds these bytes.
            unsafe { self.local.0.write_bytes(0, self.local.1) };
        }
    }

    #[inline(always)]
    pub fn window(&self, access: Access) -> Window {
        let Region { base, ref reach, pitch } = self.regions[usize::from(access.region)];
        let (size, count) = (i64::from(access.size), reach.end.abs_diff(reach.start));
        let (count, scale, lane_scale) = match access.memory {
            Memory::Flat(_) => (count.saturating_sub(size as u64 - 1), 1, 0),
            Memory::Private if let Some(pitch) = pitch => (count, size, pitch as i64),
            // The lanes of each element lie together, so that a uniform index is a block copy.
            Memory::Private => (count, size * self.lanes as i64, size),
            _ => (count, size, 0),
        };
        Window { base, first: reach.start, count, scale, lane_scale }
    }

    /// The host addresses of the region that an access names.
    pub fn addresses(&self, access: Access) -> Range<usize> {
        let (window, Region { reach, pitch, .. }) = (self.window(access), &self.regions[usize::from(access.region)]);
        let end = if pitch.is_some() { window.address(0, self.lanes) } else { window.address(reach.end, 0) };
        window.address(reach.start, 0).addr()..end.addr()
    }
}
