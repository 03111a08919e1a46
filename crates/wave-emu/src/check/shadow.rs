//! Remembers the latest accesses to each cell of memory.

use std::ops::Range;

use wave_isa::Space;
use zerocopy::FromZeros;

use super::order::Stamp;
use crate::Error;
use crate::launch::Launch;
use crate::memory::{Memories, zeroed};
use crate::step::{Access, Memory, Work};

/// The cells of a page.
pub(super) const PAGE: usize = 512;

type Plane = Option<Box<[Stamp; PAGE]>>;

pub(super) const PLANE_BYTES: usize = size_of::<[Stamp; PAGE]>();

/// A page or a plane, which is made blank at its first use. `None` if memory is lacking.
#[inline(always)]
pub(super) fn made<T: FromZeros>(slot: &mut Option<Box<T>>) -> Option<&mut T> {
    if slot.is_none() {
        *slot = blank();
    }
    slot.as_deref_mut()
}

#[cold]
fn blank<T: FromZeros>() -> Option<Box<T>> {
    T::new_box_zeroed().ok()
}

/// For each [`AccessKind`](crate::AccessKind), the latest access to each cell, and one more that is not ordered with
/// it. Planes are made on first use, as most arrays need only one or two.
pub(super) type Page = [[Plane; 2]; 3];

/// Covers one region, or several that overlap.
pub(super) struct Shadow {
    bytes: Range<usize>,
    /// A cell has `1 << shift` bytes: as many as the narrowest access.
    shift: u32,
    is_written: bool,
    pages: Vec<Option<Box<Page>>>,
}

impl Shadow {
    /// The page that an aligned access falls in, and its cells there. `None` if memory is lacking.
    #[inline(always)]
    pub fn cells(&mut self, address: usize, size: usize) -> Option<(&mut Page, Range<usize>)> {
        let cell = (address - self.bytes.start) >> self.shift;
        Some((made(self.pages.get_mut(cell / PAGE)?)?, cell % PAGE..cell % PAGE + (size >> self.shift)))
    }
}

pub(super) struct Shadows {
    shadows: Vec<Shadow>,
    /// The shadow of each region that needs one.
    by_region: Vec<Option<usize>>,
}

impl Shadows {
    pub fn new(launch: &Launch, memories: &Memories) -> Result<Self, Error> {
        let regions = launch.program.kernel.arrays.len() + 2;
        let mut wanted: Vec<Option<Shadow>> = (0..regions).map(|_| None).collect();
        for step in &launch.program.code.steps {
            let (Work::Load(access) | Work::Store(access) | Work::Atomic(access, ..) | Work::Tile(_, access)) =
                step.work
            else {
                continue;
            };
            let region = usize::from(access.region);
            let bytes = memories.addresses(access);
            let shadow = wanted[region].get_or_insert(Shadow { bytes, shift: 3, is_written: false, pages: Vec::new() });
            shadow.shift = shadow.shift.min(access.size.ilog2());
            // A workgroup's own memory is watched even if nothing writes it, for reading it is then a bug.
            let is_given = matches!(access.memory, Memory::Argument | Memory::Constant | Memory::Flat(Space::Device));
            shadow.is_written |= !is_given || !matches!(step.work, Work::Load(_));
        }
        let mut wanted: Vec<_> =
            wanted.into_iter().enumerate().filter_map(|(at, shadow)| Some((at, shadow?))).collect();
        wanted.retain(|(_, shadow)| !shadow.bytes.is_empty());
        wanted.sort_by_key(|(_, shadow)| shadow.bytes.start);

        let (mut shadows, mut by_region) = (Vec::<Shadow>::new(), vec![None; regions]);
        for (region, shadow) in wanted {
            match shadows.last_mut() {
                Some(last) if shadow.bytes.start < last.bytes.end => {
                    // Arguments are aligned to their elements, so from here no access straddles two pages.
                    last.bytes = last.bytes.start & !7..last.bytes.end.max(shadow.bytes.end);
                    last.shift = last.shift.min(shadow.shift);
                    last.is_written |= shadow.is_written;
                }
                _ => shadows.push(shadow),
            }
            by_region[region] = Some(shadows.len() - 1);
        }
        for shadow in shadows.iter_mut().filter(|shadow| shadow.is_written) {
            shadow.pages = zeroed((shadow.bytes.len() >> shadow.shift).div_ceil(PAGE))?;
        }
        by_region.iter_mut().for_each(|shadow| *shadow = shadow.filter(|&shadow| shadows[shadow].is_written));
        Ok(Self { shadows, by_region })
    }

    /// Frees every page, and gives the bytes that they held. No page can be made after this.
    pub fn release(&mut self) -> usize {
        let pages = self.shadows.iter_mut().flat_map(|shadow| std::mem::take(&mut shadow.pages)).flatten();
        pages.map(|page| page.as_flattened().iter().flatten().count() * PLANE_BYTES).sum()
    }

    /// `None` for memory that is only read, where nothing can go wrong.
    #[inline(always)]
    pub fn of(&mut self, access: Access) -> Option<&mut Shadow> {
        self.by_region[usize::from(access.region)].map(|shadow| &mut self.shadows[shadow])
    }
}
