//! Where the elements of an array lie, relative to the one whose indices are all 0.

use std::ops::Range;

use smallvec::SmallVec;
use wave_isa::DType;
use wave_isa::launch::View;
use wave_isa::limits::RANK;

use crate::{Error, Result, ensure};

/// An element type, a shape and strides. Its size and every offset in it fit an `isize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    dtype: DType,
    rank: u8,
    shape: [usize; RANK],
    /// In bytes, since a field of a NumPy record array need not step by whole elements.
    strides: [isize; RANK],
    measures: Measures,
}

/// What follows from the rest of a layout. A launch asks for each of these several times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Measures {
    len: usize,
    span: (isize, isize),
    needs_wide_indices: bool,
}

impl Layout {
    /// Row-major, with no gaps.
    pub fn contiguous(dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::build(dtype, shape, |_, packed| Some(packed))
    }

    /// With strides that count elements, as DLPack's do.
    pub fn strided(dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Self> {
        ensure!(strides.len() == shape.len(), Value, "{} strides do not suit {} axes", strides.len(), shape.len());
        Self::build(dtype, shape, |axis, _| strides[axis].checked_mul(dtype.size() as isize))
    }

    /// With strides that count bytes, as NumPy's do.
    pub fn with_byte_strides(dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Self> {
        ensure!(strides.len() == shape.len(), Value, "{} strides do not suit {} axes", strides.len(), shape.len());
        Self::build(dtype, shape, |axis, _| Some(strides[axis]))
    }

    /// A stride that is never stepped along may be anything in other libraries. Here it becomes the row-major one.
    fn build(dtype: DType, shape: &[usize], stride: impl Fn(usize, isize) -> Option<isize>) -> Result<Self> {
        ensure!(shape.len() <= RANK, Value, "an array has at most {RANK} axes, not {}", shape.len());
        let mut layout = Self::blank(dtype, shape.len() as u8);
        let is_empty = shape.contains(&0);
        let (mut packed, mut span) = (dtype.size() as isize, dtype.size() as isize);
        let mut add_axis = |axis: usize| {
            let extent = isize::try_from(shape[axis].max(1)).ok()?;
            let stride = if extent == 1 || is_empty { packed } else { stride(axis, packed)? };
            (layout.shape[axis], layout.strides[axis]) = (shape[axis], stride);
            span = span.checked_add(stride.checked_abs()?.checked_mul(extent - 1)?)?;
            packed = packed.checked_mul(extent)?;
            Some(())
        };
        match (0..shape.len()).rev().try_for_each(&mut add_axis) {
            Some(()) => Ok(layout.measured()),
            None => Err(Error::Value(format!("an array of shape {shape:?} and type {dtype} is too large"))),
        }
    }

    /// One axis over a slice, whose size always fits.
    pub(crate) fn of_slice(dtype: DType, len: usize) -> Self {
        let mut layout = Self::blank(dtype, 1);
        (layout.shape[0], layout.strides[0]) = (len, dtype.size() as isize);
        layout.measured()
    }

    fn blank(dtype: DType, rank: u8) -> Self {
        Self { dtype, rank, shape: [0; RANK], strides: [0; RANK], measures: Measures::default() }
    }

    /// Ends every change to the shape or the strides.
    #[inline]
    fn measured(mut self) -> Self {
        let (size, len) = (self.dtype.size(), self.shape().iter().product());
        let widen = |(start, end): (isize, isize), (extent, stride): (usize, isize)| {
            let reach = stride * (extent as isize - 1);
            (start + reach.min(0), end + reach.max(0))
        };
        let span = if len == 0 { (0, 0) } else { self.axes().fold((0, size as isize), widen) };
        let count: usize = self.shape().iter().map(|&extent| extent.max(1)).product();
        let farthest = span.1.unsigned_abs().max(span.0.unsigned_abs()) >> size.trailing_zeros();
        self.measures = Measures { len, span, needs_wide_indices: count.max(farthest) > i32::MAX as usize };
        self
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank.into()
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank()]
    }

    /// The step along each axis, in bytes.
    #[inline]
    pub fn byte_strides(&self) -> &[isize] {
        &self.strides[..self.rank()]
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.measures.len
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that the elements would take side by side.
    pub fn packed_bytes(&self) -> usize {
        self.len() * self.dtype.size()
    }

    /// The byte offsets from the lowest that is reached to just past the highest.
    #[inline]
    pub fn span(&self) -> Range<isize> {
        self.measures.span.0..self.measures.span.1
    }

    /// Whether it is row-major, with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.innermost_run().0 == 0 || self.is_empty()
    }

    /// Whether no two indices can reach the same byte. This may be false of an unusual layout where none do.
    pub fn is_unique(&self) -> bool {
        let stepped = self.axes().filter(|&(extent, _)| extent > 1);
        let mut axes: SmallVec<[_; RANK]> = stepped.map(|(extent, stride)| (stride.unsigned_abs(), extent)).collect();
        axes.sort_unstable();
        let widen = |span: usize, (stride, extent)| (stride >= span).then(|| span + stride * (extent - 1usize));
        axes.into_iter().try_fold(self.dtype.size(), widen).is_some()
    }

    /// Whether its elements cover its span exactly, in any order.
    pub(crate) fn is_dense(&self) -> bool {
        self.span().len() == self.packed_bytes() && self.is_unique()
    }

    /// Whether every element is aligned when the first is at `address`.
    #[inline]
    pub fn is_aligned_at(&self, address: u64) -> bool {
        let bits = self.byte_strides().iter().fold(address as usize, |bits, &stride| bits | stride as usize);
        bits & (self.dtype.size() - 1) == 0 || self.is_empty()
    }

    /// Whether a kernel needs 64-bit indices for it.
    #[inline]
    pub fn needs_wide_indices(&self) -> bool {
        self.measures.needs_wide_indices
    }

    /// With one element left of each axis whose stride is 0.
    pub(crate) fn without_repeats(&self) -> Self {
        let mut layout = *self;
        for axis in (0..self.rank()).filter(|&axis| self.strides[axis] == 0) {
            layout.shape[axis] = 1;
        }
        layout.measured()
    }

    /// The layout of a row-major copy that stores repeated elements once.
    pub(crate) fn packed(&self) -> Self {
        let (mut layout, mut step) = (*self, self.dtype.size() as isize);
        for axis in (0..self.rank()).rev().filter(|&axis| self.strides[axis] != 0) {
            layout.strides[axis] = step;
            step *= self.shape[axis] as isize;
        }
        layout.measured()
    }

    /// Visits the offset and size of each run of adjacent elements, in row-major order.
    pub(crate) fn for_each_run(&self, mut visit: impl FnMut(isize, usize)) {
        if self.is_empty() {
            return;
        }
        let (outer, run) = self.innermost_run();
        let (mut index, mut offset) = ([0; RANK], 0);
        'runs: loop {
            visit(offset, run);
            for axis in (0..outer).rev() {
                if index[axis] + 1 < self.shape[axis] {
                    index[axis] += 1;
                    offset += self.strides[axis];
                    continue 'runs;
                }
                offset -= self.strides[axis] * std::mem::take(&mut index[axis]) as isize;
            }
            return;
        }
    }

    /// The number of axes outside the contiguous innermost ones, and the bytes that those cover.
    fn innermost_run(&self) -> (usize, usize) {
        let (mut outer, mut run) = (self.rank(), self.dtype.size());
        while outer > 0 && (self.shape[outer - 1] == 1 || self.strides[outer - 1] == run as isize) {
            outer -= 1;
            run *= self.shape[outer];
        }
        (outer, run)
    }

    /// What a kernel is given, for aligned elements.
    #[inline]
    #[doc(hidden)]
    pub fn view_at(&self, address: u64) -> View {
        let shift = self.dtype.size().trailing_zeros();
        let address = if self.is_empty() { address & !15 } else { address };
        let mut strides = self.strides.map(|step| step as i64 >> shift);
        // Translators take such an axis for contiguous, so every device must see it so.
        if let [.., 0 | 1] = self.shape() {
            strides[self.rank() - 1] = 1;
        }
        View { address, shape: self.shape.map(|extent| extent as i64), strides }
    }

    #[inline]
    fn axes(&self) -> impl Iterator<Item = (usize, isize)> {
        self.shape().iter().copied().zip(self.strides)
    }
}
