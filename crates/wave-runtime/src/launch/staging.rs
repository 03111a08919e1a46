//! Carries host arrays to a device and back.
//!
//! Arrays whose address ranges overlap form a group. A group travels as one range, which keeps every alias, unless
//! that range is mostly gaps or its members cannot all be aligned. Then each member is packed by itself, provided that
//! no written byte belongs to two elements. The emulator uses aligned arrays in place.

use std::ops::Range;

use smallvec::SmallVec;
use wave_isa::ValidKernel;
use wave_isa::launch::View;

use super::INLINE;
use super::arguments::Subject;
use crate::drivers::host_memory;
use crate::{ArrayRef, Buffer, Device, Result};

/// A range that is at most this much longer than twice its elements is cheaper to copy than to pack.
const SMALL_GAPS: u64 = 16 << 10;
/// Vector accesses need this alignment.
const VECTOR_BYTES: u64 = 16;

/// An argument in host memory.
#[derive(Clone, Copy)]
pub(super) struct Hosted<'a> {
    pub param: usize,
    pub array: &'a ArrayRef<'a>,
    pub written: bool,
    /// The size of the widest elements that the kernel takes its bytes as.
    pub alignment: u64,
}

impl Hosted<'_> {
    /// Whether the kernel can use it where the host address `origin` is aligned.
    fn is_aligned_from(&self, origin: u64) -> bool {
        let address = self.array.address().wrapping_sub(origin);
        self.array.layout().is_aligned_at(address) && address & (self.alignment - 1) == 0
    }

    fn is_same_array(&self, other: &Self) -> bool {
        self.array.address() == other.array.address() && self.array.layout() == other.array.layout()
    }
}

/// The device's copies.
#[derive(Default)]
pub(super) struct Staged<'a>(Vec<Copy<'a>>);

struct Copy<'a> {
    buffer: Buffer,
    /// The host address that the buffer's first byte stands for, unless the copy is packed.
    origin: Option<u64>,
    written: Vec<&'a ArrayRef<'a>>,
}

impl<'a> Staged<'a> {
    /// Copies what the device cannot use in place, and tells `relocate` where each such parameter now is.
    pub fn upload(
        kernel: &ValidKernel,
        device: &Device,
        hosted: &[Hosted<'a>],
        mut relocate: impl FnMut(usize, View),
    ) -> Result<Self> {
        let mut staged = Self::default();
        let mut rest: SmallVec<[_; INLINE]> =
            hosted.iter().filter(|one| !one.array.layout().is_empty()).copied().collect();
        rest.sort_by_key(|one| one.array.span().start);
        let mut rest = &rest[..];
        while !rest.is_empty() {
            let (count, span) = first_group(rest);
            let (group, later) = rest.split_at(count);
            rest = later;
            if device.is_emulator() && group.iter().all(|one| one.is_aligned_from(0)) {
                continue;
            }
            let distinct = distinct(group);
            let bytes: u64 =
                distinct.iter().map(|one| one.array.layout().without_repeats().packed_bytes() as u64).sum();
            let is_sparse = span.end - span.start > bytes.saturating_mul(2).saturating_add(SMALL_GAPS);
            let origin = aligning_origin(group, span.start);
            let alias = if is_sparse || origin.is_none() { find_alias(&distinct, &span)? } else { None };
            match (origin, alias) {
                (Some(origin), _) if !is_sparse || alias.is_some() => {
                    let buffer = Buffer::new(device, span.end.wrapping_sub(origin))?;
                    host_memory::with_bytes(span.clone(), |bytes| {
                        buffer.write(span.start.wrapping_sub(origin), bytes)
                    })?;
                    for Hosted { param, array, .. } in group {
                        relocate(
                            *param,
                            array.layout().view_at(buffer.address() + array.address().wrapping_sub(origin)),
                        );
                    }
                    staged.add(buffer, Some(origin), &distinct);
                }
                (_, Some(param)) => {
                    return Err(Subject { kernel, name: &kernel.params[param].name }.value_error(format_args!(
                        "overlaps written memory in a way that cannot be aligned: pass a copy"
                    )));
                }
                (_, None) => {
                    for one in &distinct {
                        let elements = one.array.without_repeats();
                        let buffer = Buffer::new(device, elements.layout().packed_bytes() as u64)?;
                        buffer.write_elements(0, &elements)?;
                        let view = one.array.layout().packed().view_at(buffer.address());
                        group.iter().filter(|twin| twin.is_same_array(one)).for_each(|twin| relocate(twin.param, view));
                        staged.add(buffer, None, &[*one]);
                    }
                }
            }
        }
        Ok(staged)
    }

    fn add(&mut self, buffer: Buffer, origin: Option<u64>, members: &[Hosted<'a>]) {
        let written = members.iter().filter(|one| one.written).map(|one| one.array).collect();
        self.0.push(Copy { buffer, origin, written });
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.0.iter().map(|copy| &copy.buffer)
    }

    /// Brings back the elements of written arrays, and no byte between them.
    pub fn download(&self) -> Result<()> {
        for Copy { buffer, origin, written } in &self.0 {
            for array in written.iter().map(|array| array.without_repeats()) {
                match origin {
                    Some(origin) => download_in_place(buffer, array.span().start.wrapping_sub(*origin), &array)?,
                    None => array.write_packed(|bytes| buffer.download(0, bytes))?,
                }
            }
        }
        Ok(())
    }
}

/// Brings back an array whose span starts at `offset` in the buffer, with the host's strides.
fn download_in_place(buffer: &Buffer, offset: u64, array: &ArrayRef) -> Result<()> {
    let layout = array.layout();
    if layout.is_dense() {
        return host_memory::with_bytes_mut(array.span(), |bytes| buffer.download(offset, bytes));
    }
    let span = layout.span();
    let mut copy = host_memory::scratch(span.len())?;
    buffer.download(offset, &mut copy)?;
    layout.for_each_run(|at, bytes| host_memory::write(array.at(at), &copy[(at - span.start) as usize..][..bytes]));
    Ok(())
}

/// How many of these arrays, which are sorted by address, overlap the first or one another; and the range of those.
fn first_group(sorted: &[Hosted]) -> (usize, Range<u64>) {
    let (mut count, mut span) = (1, sorted[0].array.span());
    while let Some(next) = sorted.get(count).map(|one| one.array.span()).filter(|next| next.start < span.end) {
        span.end = span.end.max(next.end);
        count += 1;
    }
    (count, span)
}

/// Each array once, written if any of its parameters is, with the written ones first.
fn distinct<'a>(group: &[Hosted<'a>]) -> Vec<Hosted<'a>> {
    let mut distinct = group.to_vec();
    distinct.sort_by_key(|one| !one.written);
    let mut kept: Vec<Hosted> = Vec::new();
    for one in distinct {
        if !kept.iter().any(|earlier| earlier.is_same_array(&one)) {
            kept.push(one);
        }
    }
    kept
}

/// A host address just at or before `start` such that, if it becomes aligned, every member does.
fn aligning_origin(group: &[Hosted], start: u64) -> Option<u64> {
    let widest = group
        .iter()
        .max_by_key(|one| (one.alignment.max(one.array.layout().dtype().size() as u64), one.written))?
        .array
        .address();
    let origin = start.wrapping_sub(start.wrapping_sub(widest) % VECTOR_BYTES);
    group.iter().all(|one| one.is_aligned_from(origin)).then_some(origin)
}

/// A parameter that shares a byte with another element that is written. The written arrays come first.
fn find_alias(distinct: &[Hosted], span: &Range<u64>) -> Result<Option<usize>> {
    match distinct {
        [first, ..] if !first.written => return Ok(None),
        [only] if only.array.layout().without_repeats().is_unique() => return Ok(None),
        _ => {}
    }
    let mut is_written: Vec<u8> = host_memory::scratch((span.end - span.start).div_ceil(8) as usize)?;
    let collides = |one: &&Hosted| {
        let mut collides = false;
        one.array.layout().without_repeats().for_each_run(|offset, bytes| {
            let first = (one.array.at(offset) - span.start) as usize;
            for byte in first..first + bytes {
                collides |= is_written[byte / 8] & (1 << (byte % 8)) != 0;
                is_written[byte / 8] |= u8::from(one.written) << (byte % 8);
            }
        });
        collides
    };
    Ok(distinct.iter().find(collides).map(|one| one.param))
}
