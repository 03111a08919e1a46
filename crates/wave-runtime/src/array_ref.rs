//! An array that is lent to a launch or a transfer.

use std::ops::Range;

use zerocopy::FromBytes;

use crate::drivers::host_memory;
use crate::{Buffer, Device, Element, Layout, Result, ensure};

/// Borrowed elements, on the host or on a device. Making one allocates nothing.
#[derive(Debug)]
pub struct ArrayRef<'a> {
    address: u64,
    layout: Layout,
    writable: bool,
    place: Place<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Place<'a> {
    Host,
    Buffer(&'a Buffer),
    Foreign(&'a Device),
}

impl<'a> ArrayRef<'a> {
    /// Part of a buffer. `offset` is that of the element whose indices are all 0.
    #[inline]
    pub fn in_buffer(buffer: &'a Buffer, offset: u64, layout: Layout, writable: bool) -> Result<Self> {
        let (span, start) = (layout.span(), i128::from(offset));
        let fits = start + span.start as i128 >= 0 && start + span.end as i128 <= buffer.bytes().into();
        ensure!(fits, Value, "an array of shape {:?} reaches outside its {} bytes", layout.shape(), buffer.bytes());
        Ok(Self { address: buffer.address() + offset, layout, writable, place: Place::Buffer(buffer) })
    }

    /// Memory that another library allocated, on `device` or with `None` on the host. `address` is that of the element
    /// whose indices are all 0. Host memory need not be aligned.
    ///
    /// # Safety
    /// All of the layout's [span](Layout::span) must be readable, and its elements writable if `writable`, until the
    /// work that uses it has finished. Work on host memory finishes within the call.
    #[allow(unsafe_code)]
    #[inline]
    pub unsafe fn from_raw(device: Option<&'a Device>, address: u64, layout: Layout, writable: bool) -> Self {
        Self { address, layout, writable, place: device.map_or(Place::Host, Place::Foreign) }
    }

    /// Host bytes as row-major elements, read-only.
    pub fn from_bytes(bytes: &'a [u8], dtype: wave_isa::DType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(dtype, shape)?;
        let needed = layout.packed_bytes();
        ensure!(needed == bytes.len(), Value, "shape {shape:?} of {dtype} takes {needed} bytes, not {}", bytes.len());
        Ok(Self { layout, ..Self::from(bytes) })
    }

    /// The same contiguous elements under another shape.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(self.layout.dtype(), shape)?;
        ensure!(self.layout.is_contiguous(), Value, "only contiguous elements can take another shape");
        ensure!(
            layout.len() == self.layout.len(),
            Value,
            "{} elements cannot take the shape {shape:?}",
            self.layout.len()
        );
        Ok(Self { layout, ..self })
    }

    /// The address of the element whose indices are all 0.
    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its element type, shape and strides.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether a kernel may write to it.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Where it lives; `None` for the host.
    #[inline]
    pub fn device(&self) -> Option<&'a Device> {
        match self.place {
            Place::Host => None,
            Place::Buffer(buffer) => Some(buffer.device()),
            Place::Foreign(device) => Some(device),
        }
    }

    #[inline]
    pub(crate) fn buffer(&self) -> Option<&'a Buffer> {
        if let Place::Buffer(buffer) = self.place { Some(buffer) } else { None }
    }

    /// The addresses from the lowest that it reaches to just past the highest.
    pub fn span(&self) -> Range<u64> {
        let span = self.layout.span();
        self.at(span.start)..self.at(span.end)
    }

    /// Whether the spans of two arrays in one memory meet.
    pub fn overlaps(&self, other: &ArrayRef<'_>) -> bool {
        let (own, other) = (self.span(), other.span());
        own.start.max(other.start) < own.end.min(other.end)
    }

    pub(crate) fn at(&self, offset: isize) -> u64 {
        self.address.wrapping_add_signed(offset as i64)
    }

    pub(crate) fn without_repeats(&self) -> Self {
        Self { layout: self.layout.without_repeats(), ..*self }
    }

    /// Shows `read` the elements of a host array in row-major order.
    pub(crate) fn read_packed<T>(&self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        ensure!(self.device().is_none(), Value, "the array must be in host memory");
        if self.layout.is_contiguous() {
            return host_memory::with_bytes(self.span(), read);
        }
        let mut packed = host_memory::scratch(self.layout.packed_bytes())?;
        let mut done = 0;
        self.layout.for_each_run(|offset, bytes| {
            host_memory::read(self.at(offset), &mut packed[done..][..bytes]);
            done += bytes;
        });
        read(&packed)
    }

    /// Has `write` produce the elements of a host array in row-major order.
    pub(crate) fn write_packed(&self, write: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        ensure!(self.device().is_none() && self.writable, Value, "the array must be in writable host memory");
        if self.layout.is_contiguous() {
            return host_memory::with_bytes_mut(self.span(), write);
        }
        let mut packed = host_memory::scratch(self.layout.packed_bytes())?;
        write(&mut packed)?;
        let mut done = 0;
        self.layout.for_each_run(|offset, bytes| {
            host_memory::write(self.at(offset), &packed[done..][..bytes]);
            done += bytes;
        });
        Ok(())
    }
}

impl<'a, T: Element> From<&'a [T]> for ArrayRef<'a> {
    fn from(elements: &'a [T]) -> Self {
        let address = elements.as_ptr().expose_provenance() as u64;
        Self { address, layout: Layout::of_slice(T::DTYPE, elements.len()), writable: false, place: Place::Host }
    }
}

/// Not for `bool`, where a kernel could leave a byte that is neither 0 nor 1.
impl<'a, T: Element + FromBytes> From<&'a mut [T]> for ArrayRef<'a> {
    fn from(elements: &'a mut [T]) -> Self {
        let address = elements.as_mut_ptr().expose_provenance() as u64;
        Self { address, layout: Layout::of_slice(T::DTYPE, elements.len()), writable: true, place: Place::Host }
    }
}
