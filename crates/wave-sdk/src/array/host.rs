//! Elements that stay on the host between launches.

use wave_runtime::{ensure, scratch};
use zerocopy::IntoBytes;

use crate::{ArrayRef, Element, ElementType, Layout, Result};

/// Elements that belong to no device. Each launch on a GPU copies them there and back, so prefer a
/// [`Buffer`](crate::Buffer) for data that several launches use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceBuffer {
    /// The elements, little-endian.
    pub data: Vec<u8>,
    /// How many there are.
    pub count: usize,
    /// Their type.
    pub element_type: ElementType,
}

impl DeviceBuffer {
    /// A copy of a slice. If memory is lacking, `data` is empty and each use is an error.
    pub fn from_slice<T: Element>(elements: &[T]) -> Self {
        let mut buffer = Self::zeros_or_unusable(T::DTYPE, elements.len());
        if !buffer.data.is_empty() {
            buffer.data.copy_from_slice(elements.as_bytes());
        }
        buffer
    }

    /// A copy of a slice.
    pub fn from_f32(elements: &[f32]) -> Self {
        Self::from_slice(elements)
    }

    /// A copy of a slice.
    pub fn from_u32(elements: &[u32]) -> Self {
        Self::from_slice(elements)
    }

    /// A copy of a slice.
    pub fn from_i32(elements: &[i32]) -> Self {
        Self::from_slice(elements)
    }

    /// This many zeros.
    pub fn zeros(element_type: ElementType, count: usize) -> Result<Self> {
        Ok(Self { data: scratch(Layout::contiguous(element_type, &[count])?.packed_bytes())?, count, element_type })
    }

    /// This many zeros. If memory is lacking, `data` is empty and each use is an error.
    pub fn zeros_f32(count: usize) -> Self {
        Self::zeros_or_unusable(ElementType::F32, count)
    }

    /// This many zeros. If memory is lacking, `data` is empty and each use is an error.
    pub fn zeros_u32(count: usize) -> Self {
        Self::zeros_or_unusable(ElementType::U32, count)
    }

    fn zeros_or_unusable(element_type: ElementType, count: usize) -> Self {
        Self::zeros(element_type, count).unwrap_or(Self { data: Vec::new(), count, element_type })
    }

    /// The size of its elements together.
    pub fn size_bytes(&self) -> usize {
        self.data.len()
    }

    /// Its elements. `T` must be their type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        ensure!(T::DTYPE == self.element_type, Type, "the buffer holds {}, not {}", self.element_type, T::DTYPE);
        self.layout()?;
        let mut stored: Vec<T::Stored> = scratch(self.count)?;
        stored.as_mut_bytes().copy_from_slice(&self.data);
        Ok(stored.into_iter().map(T::from_stored).collect())
    }

    /// Its elements, which must be `f32`.
    pub fn to_f32(&self) -> Result<Vec<f32>> {
        self.to_vec()
    }

    /// Its elements, which must be `u32`.
    pub fn to_u32(&self) -> Result<Vec<u32>> {
        self.to_vec()
    }

    /// The buffer as an argument that a kernel may write.
    #[allow(unsafe_code)]
    pub fn to_mut(&mut self) -> Result<ArrayRef<'_>> {
        let layout = self.layout()?;
        // SAFETY: the layout covers exactly `data`, which stays borrowed, and in which any bytes are valid.
        Ok(unsafe { ArrayRef::from_raw(None, self.data.as_mut_ptr().expose_provenance() as u64, layout, true) })
    }

    /// The fields are public, so they may disagree.
    fn layout(&self) -> Result<Layout> {
        let (count, dtype, bytes) = (self.count, self.element_type, self.data.len());
        ensure!(bytes > 0 || count == 0, Value, "the buffer has no memory for its {count} elements of {dtype}");
        let layout = Layout::contiguous(dtype, &[count])?;
        ensure!(layout.packed_bytes() == bytes, Value, "the buffer's {bytes} bytes are not {count} of {dtype}");
        Ok(layout)
    }
}

/// A host buffer with a copy of a slice.
pub fn from_f32(elements: &[f32]) -> DeviceBuffer {
    DeviceBuffer::from_f32(elements)
}

/// A host buffer with a copy of a slice.
pub fn from_u32(elements: &[u32]) -> DeviceBuffer {
    DeviceBuffer::from_u32(elements)
}

/// A host buffer of zeros.
pub fn zeros_f32(count: usize) -> DeviceBuffer {
    DeviceBuffer::zeros_f32(count)
}

/// A host buffer of zeros.
pub fn zeros_u32(count: usize) -> DeviceBuffer {
    DeviceBuffer::zeros_u32(count)
}
