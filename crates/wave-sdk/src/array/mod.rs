//! Arrays whose element type and rank are known at run time.

mod copy;
mod host;
mod view;

use std::any::Any;
use std::sync::Arc;

use wave_runtime::{Buffer, ensure, scratch};
use zerocopy::IntoBytes;

pub use host::{DeviceBuffer, from_f32, from_u32, zeros_f32, zeros_u32};
pub use view::Index;

pub use crate::ElementType;
use crate::{Arg, ArrayRef, DType, Device, Element, Layout, Result, Scalar, Stream};

/// An array of up to eight axes on a device. A clone or a view shares its elements; [`Array::copy`] makes new ones.
///
/// Its operations are queued on the default stream. Those that bring values to the host wait, and return the error of
/// any kernel that has failed.
#[derive(Clone, Debug)]
pub struct Array {
    buffer: Buffer,
    /// Where in the buffer the element whose indices are all 0 lies. The layout's span is inside the buffer.
    offset: u64,
    layout: Layout,
    writable: bool,
}

impl Array {
    /// A row-major array with unspecified contents.
    pub fn empty(device: &Device, shape: &[usize], dtype: DType) -> Result<Self> {
        let layout = Layout::contiguous(dtype, shape)?;
        Ok(Self { buffer: Buffer::new(device, layout.packed_bytes() as u64)?, offset: 0, layout, writable: true })
    }

    /// All of a buffer, with one axis.
    pub(crate) fn over(buffer: Buffer, dtype: DType) -> Result<Self> {
        let layout = Layout::contiguous(dtype, &[buffer.bytes() as usize / dtype.size()])?;
        Ok(Self { buffer, offset: 0, layout, writable: true })
    }

    /// An array of one value.
    pub fn full(device: &Device, shape: &[usize], dtype: DType, value: impl Into<Scalar>) -> Result<Self> {
        let array = Self::empty(device, shape, dtype)?;
        array.fill(value).map(|()| array)
    }

    /// An array of zeros.
    pub fn zeros(device: &Device, shape: &[usize], dtype: DType) -> Result<Self> {
        let layout = Layout::contiguous(dtype, shape)?;
        Ok(Self { buffer: Buffer::zeroed(device, layout.packed_bytes() as u64)?, offset: 0, layout, writable: true })
    }

    /// An array of ones.
    pub fn ones(device: &Device, shape: &[usize], dtype: DType) -> Result<Self> {
        Self::full(device, shape, dtype, 1)
    }

    /// A copy of a slice, with one axis.
    pub fn from_slice<T: Element>(device: &Device, elements: &[T]) -> Result<Self> {
        Self::from_host(device, &elements.into())
    }

    /// An array of values in row-major order, each of which must fit an integer type once its fraction is dropped.
    pub fn from_scalars(device: &Device, shape: &[usize], dtype: DType, values: &[Scalar]) -> Result<Self> {
        let count = Layout::contiguous(dtype, shape)?.len();
        ensure!(values.len() == count, Value, "the shape {shape:?} has {count} elements, not {}", values.len());
        Self::from_host(device, &ArrayRef::from_bytes(&bytes_of(values, dtype)?, dtype, shape)?)
    }

    /// A row-major copy of a host array of any strides.
    pub fn from_host(device: &Device, host: &ArrayRef<'_>) -> Result<Self> {
        let array = Self::empty(device, host.layout().shape(), host.layout().dtype())?;
        array.buffer.write_elements(0, host).map(|()| array)
    }

    /// Wraps memory that another library allocated, with no copy. `address` is that of the element whose indices are
    /// all 0, and on the emulator is a host pointer. `owner` is dropped with the last view.
    ///
    /// # Safety
    /// For as long as `owner` lives, the layout's [span](Layout::span) must be memory of `device`, and writable if
    /// `writable`.
    #[allow(unsafe_code)]
    pub unsafe fn from_raw(
        device: &Device,
        address: u64,
        layout: Layout,
        writable: bool,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        ensure!(layout.is_aligned_at(address), Value, "the array is not aligned to its {} elements", layout.dtype());
        let span = layout.span();
        let offset = span.start.unsigned_abs() as u64;
        // SAFETY: the buffer is exactly the span that the caller vouches for.
        let buffer = unsafe { Buffer::from_raw(device, address.wrapping_sub(offset), span.len() as u64, owner) };
        Ok(Self { buffer, offset, layout, writable })
    }

    /// Where it lives.
    #[inline]
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// The owner that was given to [`Array::from_raw`], for that array and its views.
    #[inline]
    pub fn owner(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.buffer.owner()
    }

    /// The allocation that it is in.
    #[doc(hidden)]
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// Its element type, shape and strides.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The type of its elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> Vec<isize> {
        self.layout.byte_strides().iter().map(|stride| stride / self.dtype().size() as isize).collect()
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.layout.rank()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.layout.is_empty()
    }

    /// Whether it is row-major, with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// Whether it may be written.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// The device address of the element whose indices are all 0.
    pub fn address(&self) -> u64 {
        self.buffer.address() + self.offset
    }

    /// The array as an argument.
    #[inline]
    pub fn to_ref(&self) -> ArrayRef<'_> {
        ArrayRef::in_buffer(&self.buffer, self.offset, self.layout, self.writable).expect("a view stays in its buffer")
    }

    /// Other elements of the same allocation. Their first lies `offset` bytes from this array's.
    #[doc(hidden)]
    pub fn at_offset(&self, offset: i64, layout: Layout) -> Result<Self> {
        let offset = self.offset.wrapping_add_signed(offset);
        ArrayRef::in_buffer(&self.buffer, offset, layout, self.writable)?;
        let is_aligned = layout.is_aligned_at(self.buffer.address() + offset);
        ensure!(is_aligned, Value, "the array is not aligned to its {} elements", layout.dtype());
        Ok(Self { offset, layout, ..self.clone() })
    }

    /// Call this before giving [`address`](Self::address) to another library, which will use it on `stream` or with
    /// `None` on streams that it does not name.
    pub fn export(&self, stream: Option<&Stream>) -> Result<()> {
        self.buffer.export(stream)
    }

    /// The elements in row-major order. `T` must be their type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        ensure!(T::DTYPE == self.dtype(), Type, "the array holds {}, not {}", self.dtype(), T::DTYPE);
        let mut stored: Vec<T::Stored> = scratch(self.len())?;
        self.read_bytes(stored.as_mut_bytes())?;
        Ok(stored.into_iter().map(T::from_stored).collect())
    }

    /// The elements in row-major order, little-endian.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = scratch(self.layout.packed_bytes())?;
        self.read_bytes(&mut bytes).map(|()| bytes)
    }

    /// Copies the elements, in row-major order, into exactly as many bytes.
    pub fn read_bytes(&self, to: &mut [u8]) -> Result<()> {
        let needed = self.layout.packed_bytes();
        ensure!(to.len() == needed, Value, "the array has {needed} bytes, not {}", to.len());
        let packed = self.contiguous()?;
        packed.buffer.read(packed.offset, to)
    }

    /// Copies into a host array of the same type and shape.
    pub fn read_into(&self, host: &ArrayRef<'_>) -> Result<()> {
        let (dtype, shape) = (host.layout().dtype(), host.layout().shape());
        ensure!(dtype == self.dtype(), Type, "the array holds {}, not {dtype}", self.dtype());
        ensure!(shape == self.shape(), Value, "the array has shape {:?}, not {shape:?}", self.shape());
        let packed = self.contiguous()?;
        packed.buffer.read_elements(packed.offset, host)
    }

    /// The value of an array that has one element.
    pub fn item(&self) -> Result<Scalar> {
        ensure!(self.len() == 1, Value, "the array has {} elements, not one", self.len());
        let mut bytes = [0; 8];
        self.read_bytes(&mut bytes[..self.dtype().size()])?;
        Ok(Scalar::from_bits(u64::from_le_bytes(bytes), self.dtype()))
    }

    /// One element. A negative index counts from the end.
    pub fn get(&self, index: &[isize]) -> Result<Scalar> {
        ensure!(index.len() == self.rank(), Index, "the array has {} axes, not {}", self.rank(), index.len());
        self.index(&index.iter().map(|&at| Index::At(at)).collect::<Vec<_>>())?.item()
    }
}

/// The elements of [`Array::from_scalars`], little-endian.
pub fn bytes_of(values: &[Scalar], dtype: DType) -> Result<Vec<u8>> {
    let mut bytes = scratch(values.len() * dtype.size())?;
    for (element, &value) in bytes.chunks_exact_mut(dtype.size()).zip(values) {
        let value = match value {
            Scalar::Float(float) if dtype.is_integer() => {
                ensure!(float.abs() < 2f64.powi(64), Value, "{value} does not fit {dtype}");
                Scalar::Int(float as i128)
            }
            _ => value,
        };
        element.copy_from_slice(&copy::encode(value, dtype)?[..dtype.size()]);
    }
    Ok(bytes)
}

impl<'a> From<&'a Array> for Arg<'a> {
    #[inline]
    fn from(array: &'a Array) -> Self {
        Self::Array(array.to_ref())
    }
}
