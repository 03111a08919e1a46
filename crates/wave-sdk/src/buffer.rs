//! Arrays whose element type and rank are part of their Rust type.

use std::marker::PhantomData;

use wave_runtime::ensure;
use zerocopy::FromBytes;

use crate::{Arg, Array, ArrayRef, Device, Element, Error, Result};

/// Elements of type `T` in a device's memory, along `RANK` axes.
///
/// ```
/// use wave_sdk::{Buffer, device};
///
/// let device = device::detect()?;
/// let mut matrix = Buffer::from_slice(&device, &[1u8, 2, 3, 4, 5, 6])?.reshape([2, 3])?;
/// assert_eq!(matrix.shape(), [2, 3]);
/// matrix.fill(7)?;
/// assert_eq!(matrix.to_vec()?, [7; 6]);
/// # Ok::<(), wave_sdk::Error>(())
/// ```
#[derive(Debug)]
pub struct Buffer<T: Element, const RANK: usize = 1> {
    array: Array,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// A copy of a slice.
    pub fn from_slice(device: &Device, elements: &[T]) -> Result<Self> {
        Array::from_slice(device, elements)?.try_into()
    }

    /// This many zeros. [`reshape`](Self::reshape) gives them more axes.
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        Array::zeros(device, &[len], T::DTYPE)?.try_into()
    }
}

impl<T: Element, const RANK: usize> Buffer<T, RANK> {
    /// The same elements, in row-major order, under another shape.
    pub fn reshape<const NEW: usize>(self, shape: [usize; NEW]) -> Result<Buffer<T, NEW>> {
        self.array.reshape(&shape.map(|extent| isize::try_from(extent).unwrap_or(isize::MAX)))?.try_into()
    }

    /// Where it lives.
    pub fn device(&self) -> &Device {
        self.array.device()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        std::array::from_fn(|axis| self.array.shape()[axis])
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.array.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.array.is_empty()
    }

    /// Waits, and gives the elements in row-major order, or the error of a kernel that has failed.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.array.to_vec()
    }

    /// Replaces the elements with as many others, in row-major order.
    pub fn copy_from_slice(&mut self, elements: &[T]) -> Result<()> {
        ensure!(elements.len() == self.len(), Value, "the buffer has {} elements, not {}", self.len(), elements.len());
        self.array.assign_host(&ArrayRef::from(elements).reshape(self.array.shape())?)
    }

    /// Sets every element.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.array.fill(value)
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        self.array.copy()?.try_into()
    }

    /// The same memory without its static type, for views, conversions and other libraries.
    pub fn as_array(&self) -> &Array {
        &self.array
    }
}

impl<T: Element, const RANK: usize> TryFrom<Array> for Buffer<T, RANK> {
    type Error = Error;

    fn try_from(array: Array) -> Result<Self> {
        ensure!(array.dtype() == T::DTYPE, Type, "the array holds {}, not {}", array.dtype(), T::DTYPE);
        ensure!(array.rank() == RANK, Type, "the array has {} axes, not {RANK}", array.rank());
        Ok(Self { array, element: PhantomData })
    }
}

impl<T: Element, const RANK: usize> From<Buffer<T, RANK>> for Array {
    fn from(buffer: Buffer<T, RANK>) -> Self {
        buffer.array
    }
}

impl<'a, T: Element, const RANK: usize> From<&'a Buffer<T, RANK>> for Arg<'a> {
    #[inline]
    fn from(buffer: &'a Buffer<T, RANK>) -> Self {
        (&buffer.array).into()
    }
}

/// What a typed launch function takes for an array that its kernel only reads: a [`Buffer`], or host elements.
#[diagnostic::on_unimplemented(message = "the kernel takes a {RANK}-d array of `{T}` here, not `{Self}`")]
pub trait Input<T: Element, const RANK: usize> {
    /// The array as an argument.
    fn to_input(&self) -> ArrayRef<'_>;
}

/// What a typed launch function takes for an array that its kernel may write: a [`Buffer`], or host elements.
#[diagnostic::on_unimplemented(message = "the kernel writes a {RANK}-d array of `{T}` here, not `{Self}`")]
pub trait Output<T: Element, const RANK: usize> {
    /// The array as an argument.
    fn to_output(&mut self) -> ArrayRef<'_>;
}

impl<T: Element, const RANK: usize> Input<T, RANK> for Buffer<T, RANK> {
    #[inline]
    fn to_input(&self) -> ArrayRef<'_> {
        self.array.to_ref()
    }
}

impl<T: Element, const RANK: usize> Output<T, RANK> for Buffer<T, RANK> {
    #[inline]
    fn to_output(&mut self) -> ArrayRef<'_> {
        self.array.to_ref()
    }
}

macro_rules! host_elements {
    ($($container:ty $(where const $len:ident)?),+) => {$(
        impl<T: Element $(, const $len: usize)?> Input<T, 1> for $container {
            fn to_input(&self) -> ArrayRef<'_> {
                self[..].into()
            }
        }

        impl<T: Element + FromBytes $(, const $len: usize)?> Output<T, 1> for $container {
            fn to_output(&mut self) -> ArrayRef<'_> {
                (&mut self[..]).into()
            }
        }
    )+};
}

host_elements!([T], Vec<T>, [T; LEN] where const LEN);
