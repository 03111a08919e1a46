//! Other ways to see the same elements, by NumPy's rules.

use std::ops::{Range, RangeFull};

use wave_runtime::ensure;

use super::Array;
use crate::{DType, Error, Layout, Result};

/// One entry between the brackets of `a[...]`. Negative positions count from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// One position, which removes the axis.
    At(isize),
    /// Python's `start:stop:step`.
    Slice {
        /// The first position; by default the end that the step starts from.
        start: Option<isize>,
        /// The position to stop before; by default past the other end.
        stop: Option<isize>,
        /// Not 0.
        step: isize,
    },
    /// A new axis of extent 1.
    NewAxis,
    /// All of the axes that the other entries leave.
    Ellipsis,
}

impl From<isize> for Index {
    fn from(position: isize) -> Self {
        Self::At(position)
    }
}

impl From<Range<isize>> for Index {
    fn from(range: Range<isize>) -> Self {
        Self::Slice { start: Some(range.start), stop: Some(range.end), step: 1 }
    }
}

impl From<RangeFull> for Index {
    fn from(_: RangeFull) -> Self {
        Self::Slice { start: None, stop: None, step: 1 }
    }
}

/// The first position of a slice, and its length.
fn resolve(start: Option<isize>, stop: Option<isize>, step: isize, extent: isize) -> (isize, usize) {
    let (lowest, highest) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
    let clamp = |position: isize| (if position < 0 { position + extent } else { position }).clamp(lowest, highest);
    let (from, to) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
    let (start, stop) = (start.map_or(from, clamp), stop.map_or(to, clamp));
    let distance = ((stop - start) * step.signum()).max(0) as usize;
    (start, distance.div_ceil(step.unsigned_abs()))
}

impl Array {
    /// A view of part of the array.
    pub fn index(&self, indices: &[Index]) -> Result<Self> {
        let named = indices.iter().filter(|index| matches!(index, Index::At(_) | Index::Slice { .. })).count();
        ensure!(named <= self.rank(), Index, "too many indices: the array has {} axes, not {named}", self.rank());
        let ellipses = indices.iter().filter(|&&index| index == Index::Ellipsis).count();
        ensure!(ellipses <= 1, Index, "an index can have only one ellipsis");

        let own = self.axes();
        let (mut axes, mut axis, mut shift) = (Vec::new(), 0, 0);
        for &index in indices {
            match index {
                Index::NewAxis => axes.push((1, 0)),
                Index::Ellipsis => {
                    axes.extend(&own[axis..][..self.rank() - named]);
                    axis += self.rank() - named;
                }
                Index::At(position) => {
                    let (extent, stride) = (own[axis].0 as isize, own[axis].1);
                    let is_inside = (-extent..extent).contains(&position);
                    ensure!(
                        is_inside,
                        Index,
                        "index {position} is out of bounds for axis {axis}, whose extent is {extent}"
                    );
                    shift += position.rem_euclid(extent) * stride;
                    axis += 1;
                }
                Index::Slice { start, stop, step } => {
                    ensure!(step != 0, Value, "the step of a slice cannot be 0");
                    let (extent, stride) = own[axis];
                    let (first, len) = resolve(start, stop, step, extent as isize);
                    axes.push((len, stride.saturating_mul(step)));
                    shift += if len == 0 { 0 } else { first * stride };
                    axis += 1;
                }
            }
        }
        axes.extend(&own[axis..]);
        self.with_axes(&axes, shift)
    }

    /// The same elements in row-major order under another shape, one of whose extents may be -1. It is a view where
    /// strides can express it, and otherwise a copy.
    pub fn reshape(&self, shape: &[isize]) -> Result<Self> {
        let unsuitable =
            || Error::Value(format!("an array of shape {:?} cannot take the shape {shape:?}", self.shape()));
        let mut stated = shape.iter().filter(|&&extent| extent != -1);
        let known = stated.try_fold(1usize, |product, &extent| product.checked_mul(extent.try_into().ok()?));
        let inferred = match (known, shape.iter().filter(|&&extent| extent == -1).count()) {
            (Some(known), 0) if known == self.len() => 0,
            (Some(known @ 1..), 1) if self.len().is_multiple_of(known) => self.len() / known,
            _ => return Err(unsuitable()),
        };
        let shape: Vec<usize> = shape.iter().map(|&extent| extent.try_into().unwrap_or(inferred)).collect();
        match self.reshaped_axes(&shape) {
            Some(axes) => self.with_axes(&axes, 0),
            None => Ok(Self { layout: Layout::contiguous(self.dtype(), &shape)?, ..self.copy()? }),
        }
    }

    /// Cuts the new axes, innermost first, out of the runs that step evenly.
    fn reshaped_axes(&self, shape: &[usize]) -> Option<Vec<(usize, isize)>> {
        let [mut runs] = merged_axes([self]);
        let mut axes: Vec<_> = shape.iter().map(|&extent| (extent, 0)).collect();
        for (extent, stride) in axes.iter_mut().rev().filter(|(extent, _)| *extent > 1 && !self.is_empty()) {
            let (left, step) = runs.pop().filter(|(left, _)| left.is_multiple_of(*extent))?;
            *stride = step;
            runs.extend((left > *extent).then(|| (left / *extent, step * *extent as isize)));
        }
        Some(axes)
    }

    /// A view with the axes in reverse order.
    pub fn transpose(&self) -> Result<Self> {
        self.permute(&(0..self.rank()).rev().collect::<Vec<_>>())
    }

    /// A view whose axis `i` is this array's axis `order[i]`.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        let is_permutation = order.len() == self.rank() && (0..self.rank()).all(|axis| order.contains(&axis));
        ensure!(is_permutation, Value, "{order:?} is not an order of {} axes", self.rank());
        let own = self.axes();
        self.with_axes(&order.iter().map(|&axis| own[axis]).collect::<Vec<_>>(), 0)
    }

    /// A view with any shape and strides, which starts `offset` elements on. Strides count elements. It must stay
    /// within the memory from this array's first element to its last.
    pub fn restride(&self, shape: &[usize], strides: &[usize], offset: usize) -> Result<Self> {
        ensure!(strides.len() == shape.len(), Value, "{} strides do not suit {} axes", strides.len(), shape.len());
        let bytes =
            |elements: usize| isize::try_from(elements.saturating_mul(self.dtype().size())).unwrap_or(isize::MAX);
        let axes: Vec<_> = shape.iter().zip(strides).map(|(&extent, &stride)| (extent, bytes(stride))).collect();
        let view = self.with_axes(&axes, bytes(offset))?;
        ensure!(
            view.layout.is_empty() || view.layout.span().end.saturating_add(bytes(offset)) <= self.layout.span().end,
            Value,
            "shape {shape:?} with strides {strides:?} from element {offset} reaches outside an array of shape {:?}",
            self.shape()
        );
        Ok(view)
    }

    /// A read-only view that repeats elements along new axes and along those of extent 1.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        let mut own = self.axes();
        let mut axes: Vec<_> = shape.iter().map(|&extent| (extent, 0)).collect();
        let mut fits = true;
        for (extent, stride) in axes.iter_mut().rev() {
            match own.pop() {
                Some((same, step)) if same == *extent => *stride = step,
                other => fits &= other.is_none_or(|(extent, _)| extent == 1),
            }
        }
        fits &= own.iter().all(|&(extent, _)| extent == 1);
        ensure!(fits, Value, "cannot broadcast an array of shape {:?} to {shape:?}", self.shape());
        Ok(self.with_axes(&axes, 0)?.read_only())
    }

    /// A view of the same bits as another type of the same size.
    pub fn bitcast(&self, dtype: DType) -> Result<Self> {
        ensure!(dtype.size() == self.dtype().size(), Value, "{} and {dtype} differ in size", self.dtype());
        Ok(Self { layout: Layout::with_byte_strides(dtype, self.shape(), self.layout.byte_strides())?, ..self.clone() })
    }

    /// A view that cannot be written.
    pub fn read_only(&self) -> Self {
        Self { writable: false, ..self.clone() }
    }

    /// The extent and byte stride of each axis.
    fn axes(&self) -> Vec<(usize, isize)> {
        self.shape().iter().copied().zip(self.layout.byte_strides().iter().copied()).collect()
    }

    pub(super) fn with_axes(&self, axes: &[(usize, isize)], shift: isize) -> Result<Self> {
        let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
        let layout = Layout::with_byte_strides(self.dtype(), &shape, &strides)?;
        let offset = if layout.is_empty() { self.offset } else { self.offset.wrapping_add_signed(shift as i64) };
        Ok(Self { offset, layout, ..self.clone() })
    }
}

/// The axes of arrays of one shape, without those of extent 1, and with neighbours joined where every array steps
/// evenly across both.
pub(super) fn merged_axes<const N: usize>(arrays: [&Array; N]) -> [Vec<(usize, isize)>; N] {
    let mut merged: Vec<(usize, [isize; N])> = Vec::new();
    for (axis, &extent) in arrays[0].shape().iter().enumerate().filter(|(_, extent)| **extent != 1) {
        let strides = arrays.map(|array| array.layout.byte_strides()[axis]);
        let across = strides.map(|stride| stride.saturating_mul(extent as isize));
        match merged.last_mut() {
            Some(outer) if outer.1 == across => *outer = (outer.0 * extent, strides),
            _ => merged.push((extent, strides)),
        }
    }
    std::array::from_fn(|which| merged.iter().map(|(extent, strides)| (*extent, strides[which])).collect())
}
