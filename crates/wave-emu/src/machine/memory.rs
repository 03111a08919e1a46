//! Loads, stores and atomics. Every access is tested against its region first, whatever checks the kernel has.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::{copy_nonoverlapping, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering};

use wave_isa::launch::Cause;
use wave_isa::{AtomicOp, Op, Space, Storage, TileOp};

use super::{Machine, Stepped};
use crate::Error;
use crate::launch::Launch;
use crate::mask::{Active, Mask};
use crate::step::{Access, Memory, Place, Shape, Step};

/// An array or a flat memory.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    /// The address of offset 0.
    pub base: *mut u8,
    /// Its offsets: elements of an array, or bytes of a flat memory.
    pub reach: Range<i64>,
}

/// The regions that a kernel can name, and the memory behind those that belong to a workgroup.
pub(crate) struct Memories {
    pub regions: Vec<Region>,
    lanes: usize,
    local: (*mut u8, usize),
    _owned: Vec<Vec<u64>>,
}

impl Memories {
    pub fn new(launch: &Launch) -> Self {
        let mut owned = Vec::new();
        let mut allocate = |bytes: usize| {
            let mut words = vec![0u64; bytes.div_ceil(8)];
            let base = words.as_mut_ptr().cast::<u8>();
            owned.push(words);
            base
        };
        let mut regions = Vec::new();
        for (position, array) in launch.program.kernel.arrays.iter().enumerate() {
            let base = match &array.storage {
                Storage::Argument { .. } => with_exposed_provenance_mut(launch.views[position].address as usize),
                Storage::Shared { .. } => allocate(array.fixed_bytes() as usize),
                Storage::Private { .. } => allocate(array.fixed_bytes() as usize * launch.lanes),
                // The validator lets nothing write to it.
                Storage::Constant { bytes } => bytes.as_ptr().cast_mut(),
            };
            regions.push(Region { base, reach: launch.reach(position) });
        }
        let local = (allocate(launch.local_bytes), launch.local_bytes);
        regions.push(Region { base: local.0, reach: 0..local.1 as i64 });
        let (address, bytes) = launch.flat;
        regions.push(Region { base: with_exposed_provenance_mut(address as usize), reach: 0..bytes as i64 });
        Self { regions, lanes: launch.lanes, local, _owned: owned }
    }

    pub fn clear_local(&mut self) {
        if self.local.1 != 0 {
            // SAFETY: `_owned` holds these bytes.
            unsafe { self.local.0.write_bytes(0, self.local.1) };
        }
    }

    /// Where a lane's access goes, if all of it is inside its region.
    #[inline(always)]
    pub fn locate(&self, access: Access, offset: i64, lane: usize) -> Option<*mut u8> {
        let Region { base, reach } = &self.regions[usize::from(access.region)];
        let size = i64::from(access.size);
        let (last, bytes) = match access.memory {
            Memory::Flat(_) => (offset.saturating_add(size - 1), offset),
            // The lanes of each element lie together, so that a uniform index is a block copy.
            Memory::Private => {
                (offset, offset.wrapping_mul(self.lanes as i64).wrapping_add(lane as i64).wrapping_mul(size))
            }
            _ => (offset, offset.wrapping_mul(size)),
        };
        (offset >= reach.start && last < reach.end).then(|| base.wrapping_offset(bytes as isize))
    }
}

/// The offset that the bits of an access's first input stand for.
#[inline(always)]
pub(crate) fn offset_of(access: Access, place: Place, bits: u64) -> i64 {
    let is_signed_word = place.shape == Shape::Narrow && !matches!(access.memory, Memory::Flat(_));
    if is_signed_word { (bits as i32).into() } else { bits as i64 }
}

/// The register bits of the element at `pointer`, which must be readable.
#[inline(always)]
unsafe fn read(pointer: *const u8, access: Access) -> u64 {
    // SAFETY: the caller vouches for the pointer.
    unsafe {
        match access.size {
            1 => access.element.extend(pointer.read().into()),
            2 => access.element.extend(pointer.cast::<u16>().read_unaligned().into()),
            4 => pointer.cast::<u32>().read_unaligned().into(),
            _ => pointer.cast::<u64>().read_unaligned(),
        }
    }
}

/// Writes an element at `pointer`, which must be writable.
#[inline(always)]
unsafe fn write(pointer: *mut u8, access: Access, bits: u64) {
    // SAFETY: the caller vouches for the pointer.
    unsafe {
        match access.size {
            1 => pointer.write(access.element.extend(bits) as u8),
            2 => pointer.cast::<u16>().write_unaligned(bits as u16),
            4 => pointer.cast::<u32>().write_unaligned(bits as u32),
            _ => pointer.cast::<u64>().write_unaligned(bits),
        }
    }
}

/// Replaces the element at `pointer`, which must be writable and aligned, in one step. Gives its old bits.
#[inline(always)]
unsafe fn update(pointer: *mut u8, size: u8, new: impl Fn(u64) -> u64) -> u64 {
    macro_rules! through {
        ($atomic:ty) => {{
            // SAFETY: the caller vouches for the pointer.
            let atomic = unsafe { <$atomic>::from_ptr(pointer.cast()) };
            let (Ok(old) | Err(old)) =
                atomic.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |old| Some(new(old.into()) as _));
            old.into()
        }};
    }
    match size {
        2 => through!(AtomicU16),
        4 => through!(AtomicU32),
        _ => through!(AtomicU64),
    }
}

fn upper_half(quad: Place) -> Place {
    Place { row: quad.row + 2, ..quad }
}

impl Machine<'_, '_> {
    /// Where one lane's access goes. `None` means that the lane has faulted.
    #[inline(always)]
    fn address(&mut self, step: &Step, access: Access, offset: i64, lane: usize) -> Stepped<Option<*mut u8>> {
        match self.memories.locate(access, offset, lane) {
            Some(pointer) => Ok(Some(pointer)),
            None => self.refuse(step, access, offset, lane).map(|()| None),
        }
    }

    #[cold]
    fn refuse(&mut self, step: &Step, access: Access, offset: i64, lane: usize) -> Stepped {
        let Memory::Flat(space) = access.memory else {
            return Err(Error::OutOfBounds { site: self.site(step, lane), array: access.region.into(), offset }.into());
        };
        self.fail(step, lane, |_| Cause::Address { space, address: offset as u64 });
        Ok(())
    }

    #[inline(always)]
    fn offset(&self, step: &Step, access: Access, lane: usize) -> i64 {
        offset_of(access, step.inputs[0], self.registers.get(step.inputs[0], lane))
    }

    /// If the accesses of the lanes from the lowest active one to the highest are inside their region and evenly
    /// spaced: the first address, and the bytes from one to the next.
    #[inline(always)]
    fn spacing(&self, step: &Step, access: Access, active: &Active) -> Option<(*mut u8, isize)> {
        let (line, span) = (self.registers.line(step.inputs[0], active)?, active.span());
        let locate = |lane| self.memories.locate(access, offset_of(access, step.inputs[0], line.at(lane)), lane);
        let first = locate(span.start)?;
        locate(span.end - 1)?;
        let second = if span.len() > 1 { locate(span.start + 1)? } else { first };
        Some((first, second.addr().wrapping_sub(first.addr()) as isize))
    }

    pub(super) fn load(&mut self, step: &Step, access: Access, active: &Active) -> Stepped {
        match self.spacing(step, access, active) {
            Some((first, 0)) if access.size <= 8 => {
                // SAFETY: `spacing` located it.
                self.registers.set_all(step.result, unsafe { read(first, access) }, active);
                return Ok(());
            }
            Some((first, 4)) if access.size == 4 && active.whole => {
                let target = &mut self.registers.replace(step.result.row as usize, active)[active.span()];
                // SAFETY: `spacing` located both ends, and registers are not in any region.
                unsafe { copy_nonoverlapping(first, target.as_mut_ptr().cast(), size_of_val(target)) };
                return Ok(());
            }
            _ => {}
        }
        for lane in active.mask.lanes() {
            let Some(pointer) = self.address(step, access, self.offset(step, access, lane), lane)? else { continue };
            // SAFETY: `address` located it.
            self.registers.set(step.result, lane, unsafe { read(pointer, access) });
            if access.size == 16 {
                // SAFETY: as above.
                self.registers.set(upper_half(step.result), lane, unsafe { read(pointer.add(8), access) });
            }
        }
        Ok(())
    }

    pub(super) fn store(&mut self, step: &Step, access: Access, active: &Active) -> Stepped {
        let value = step.inputs[1];
        if let Some((first, 4)) = self.spacing(step, access, active)
            && access.size == 4
            && active.mask == Mask::first(active.span().end)
        {
            let source = &self.registers.row(value.row as usize)[active.span()];
            // SAFETY: `spacing` located both ends, and registers are not in any region.
            unsafe { copy_nonoverlapping(source.as_ptr().cast(), first, size_of_val(source)) };
            return Ok(());
        }
        for lane in active.mask.lanes() {
            let Some(pointer) = self.address(step, access, self.offset(step, access, lane), lane)? else { continue };
            // SAFETY: `address` located it.
            unsafe { write(pointer, access, self.registers.get(value, lane)) };
            if access.size == 16 {
                // SAFETY: as above.
                unsafe { write(pointer.add(8), access, self.registers.get(upper_half(value), lane)) };
            }
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, step: &Step, access: Access, op: AtomicOp, active: &Active) -> Stepped {
        let is_contended =
            self.launch.threads > 1 && matches!(access.memory, Memory::Argument | Memory::Flat(Space::Device));
        for lane in active.mask.lanes() {
            let offset = self.offset(step, access, lane);
            let Some(pointer) = self.address(step, access, offset, lane)? else { continue };
            if !pointer.addr().is_multiple_of(access.size.into()) {
                self.refuse(step, access, offset, lane)?;
                continue;
            }
            let [operand, new] = [1, 2].map(|input| self.registers.get(step.inputs[input], lane));
            let apply = |old| op.apply(access.element, old, operand, new);
            // SAFETY: `address` located it, and it is aligned.
            let old = unsafe {
                if is_contended {
                    access.element.extend(update(pointer, access.size, apply))
                } else {
                    let old = read(pointer, access);
                    write(pointer, access, apply(old));
                    old
                }
            };
            self.registers.set(step.result, lane, old);
        }
        Ok(())
    }

    pub(super) fn tile(&mut self, step: &Step, op: TileOp, access: Access, active: &Active) -> Stepped {
        const SIDE: usize = 4;
        let element = |tile: Place, row: usize, column: usize| Place::narrow(tile.row + (row * SIDE + column) as u32);
        for lane in active.mask.lanes() {
            for (row, column) in (0..SIDE * SIDE).map(|at| (at / SIDE, at % SIDE)) {
                let [first, second, stored, _] = step.inputs;
                let target = element(step.result, row, column);
                if op == TileOp::Compute {
                    let get = |place| self.registers.get(place, lane);
                    let sum = (0..SIDE).try_fold(get(target), |sum, inner| {
                        let factors = [element(first, row, inner), element(second, inner, column)].map(get);
                        Op::Fadd.evaluate(&[sum, Op::Fmul.evaluate(&factors)?])
                    });
                    self.registers.set(target, lane, sum.expect("the instructions are pure"));
                    continue;
                }
                let [start, stride] = [first, second].map(|place| self.registers.get(place, lane) as u32);
                let offset = start.wrapping_add(stride.wrapping_mul(row as u32)).wrapping_add(4 * column as u32);
                let Some(pointer) = self.address(step, access, offset.into(), lane)? else { break };
                if op == TileOp::StoreC {
                    // SAFETY: `address` located it.
                    unsafe { write(pointer, access, self.registers.get(element(stored, row, column), lane)) };
                } else {
                    // SAFETY: as above.
                    self.registers.set(target, lane, unsafe { read(pointer, access) });
                }
            }
        }
        Ok(())
    }
}
