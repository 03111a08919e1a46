//! Arrays of vectors and structs, which a kernel sees as one array of numbers for each field.

use std::marker::PhantomData;

use wave_runtime::{ensure, scratch};
use zerocopy::IntoBytes;

use crate::{Arg, Array, ArrayRef, DType, Device, Element, Error, Layout, Result, Scalar, bf16, f8e4m3fn, f8e5m2, f16};

/// A value that a kernel takes apart into numbers.
///
/// Numbers, tuples and the [vectors](crate::vectors) have it. [`macro@crate::kernel`] gives it to each `pub` struct and
/// enum of a module.
pub trait Compound: Sized {
    /// Adds the type and the inner axes of each array that holds these. A number or a vector needs one.
    fn fields(all: &mut Vec<(DType, Vec<usize>)>);

    /// Gives each of its numbers in order, as a scalar and as bytes.
    fn take_apart(&self, visit: &mut impl FnMut(Scalar, &[u8]));

    /// The reverse, from a function that fills the bytes of the next number.
    fn put_together(next: &mut impl FnMut(&mut [u8])) -> Result<Self>;

    /// Its numbers, as the arguments of a launch.
    fn to_args(&self) -> Vec<Arg<'static>> {
        let mut args = Vec::new();
        self.take_apart(&mut |scalar, _| args.push(Arg::Scalar(scalar)));
        args
    }
}

pub(crate) fn read_number<T: Element>(next: &mut impl FnMut(&mut [u8])) -> T {
    let mut stored: T::Stored = zerocopy::FromZeros::new_zeroed();
    next(IntoBytes::as_mut_bytes(&mut stored));
    T::from_stored(stored)
}

macro_rules! numbers {
    ($($ty:ty),+) => {$(
        impl Compound for $ty {
            fn fields(all: &mut Vec<(DType, Vec<usize>)>) {
                all.push((Self::DTYPE, Vec::new()));
            }

            fn take_apart(&self, visit: &mut impl FnMut(Scalar, &[u8])) {
                visit((*self).into(), self.as_bytes());
            }

            fn put_together(next: &mut impl FnMut(&mut [u8])) -> Result<Self> {
                Ok(read_number(next))
            }
        }
    )+};
}

numbers!(bool, i8, u8, i16, u16, i32, u32, i64, u64, f8e4m3fn, f8e5m2, f16, bf16, f32, f64);

/// In a kernel it has 64 bits.
impl Compound for usize {
    fn fields(all: &mut Vec<(DType, Vec<usize>)>) {
        u64::fields(all);
    }

    fn take_apart(&self, visit: &mut impl FnMut(Scalar, &[u8])) {
        (*self as u64).take_apart(visit);
    }

    fn put_together(next: &mut impl FnMut(&mut [u8])) -> Result<Self> {
        let wide = u64::put_together(next)?;
        wide.try_into().map_err(|_| Error::Value(format!("{wide} does not fit usize")))
    }
}

macro_rules! tuples {
    ($(($($ty:ident $position:tt),+))+) => {$(
        impl<$($ty: Compound),+> Compound for ($($ty,)+) {
            fn fields(all: &mut Vec<(DType, Vec<usize>)>) {
                $($ty::fields(all);)+
            }

            fn take_apart(&self, visit: &mut impl FnMut(Scalar, &[u8])) {
                $(self.$position.take_apart(visit);)+
            }

            fn put_together(next: &mut impl FnMut(&mut [u8])) -> Result<Self> {
                Ok(($($ty::put_together(next)?,)+))
            }
        }
    )+};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// Vectors, structs or enums in a device's memory, along `RANK` axes.
///
/// Each field is an array of its own, so that neighbouring threads read neighbouring memory.
///
/// ```
/// use wave_sdk::vectors::Vec2;
/// use wave_sdk::{CompoundBuffer, device};
///
/// let points = CompoundBuffer::from_slice(&device::detect()?, &[Vec2::new(1.0f32, 2.0); 3])?;
/// assert_eq!(points.fields()[0].shape(), [3, 2]);
/// assert_eq!(points.to_vec()?[2].y, 2.0);
/// # Ok::<(), wave_sdk::Error>(())
/// ```
#[derive(Debug)]
pub struct CompoundBuffer<T: Compound, const RANK: usize = 1> {
    fields: Vec<Array>,
    shape: [usize; RANK],
    element: PhantomData<T>,
}

fn fields_of<T: Compound>() -> Vec<(DType, Vec<usize>)> {
    let mut all = Vec::new();
    T::fields(&mut all);
    all
}

/// The field that each of an element's numbers belongs to, for one element after another.
fn owners<T: Compound>() -> impl Iterator<Item = usize> {
    let fields = fields_of::<T>().into_iter().enumerate();
    fields.flat_map(|(field, (_, inner))| vec![field; inner.iter().product()]).collect::<Vec<_>>().into_iter().cycle()
}

impl<T: Compound> CompoundBuffer<T> {
    /// A copy of a slice.
    pub fn from_slice(device: &Device, elements: &[T]) -> Result<Self> {
        let mut buffer = Self::zeros(device, elements.len())?;
        buffer.copy_from_slice(elements).map(|()| buffer)
    }

    /// This many elements whose numbers are all zero. [`reshape`](Self::reshape) gives them more axes.
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        let zeros = |(dtype, inner): (DType, Vec<usize>)| Array::zeros(device, &[vec![len], inner].concat(), dtype);
        let fields = fields_of::<T>().into_iter().map(zeros).collect::<Result<_>>()?;
        Ok(Self { fields, shape: [len], element: PhantomData })
    }
}

impl<T: Compound, const RANK: usize> CompoundBuffer<T, RANK> {
    /// The same elements, in row-major order, under another shape.
    pub fn reshape<const NEW: usize>(self, shape: [usize; NEW]) -> Result<CompoundBuffer<T, NEW>> {
        let count = Layout::contiguous(DType::U8, &shape)?.len();
        ensure!(count == self.len(), Value, "{} elements cannot take the shape {shape:?}", self.len());
        let fields = self.fields.iter().map(|field| {
            let extents = shape.iter().chain(&field.shape()[RANK..]);
            field.reshape(&extents.map(|extent| extent.cast_signed()).collect::<Vec<_>>())
        });
        Ok(CompoundBuffer { fields: fields.collect::<Result<_>>()?, shape, element: PhantomData })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The array of each field, in order. The parts of a vector are its last axes.
    pub fn fields(&self) -> &[Array] {
        &self.fields
    }

    /// Those arrays, as the arguments of a launch.
    pub fn to_args(&self) -> Vec<Arg<'_>> {
        self.fields.iter().map(Arg::from).collect()
    }

    /// Waits, and gives the elements in row-major order, or the error of a kernel that has failed.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let columns = self.fields.iter().map(Array::to_bytes).collect::<Result<Vec<_>>>()?;
        let (mut unread, mut owners): (Vec<_>, _) = (columns.iter().map(Vec::as_slice).collect(), owners::<T>());
        let mut next = |number: &mut [u8]| {
            let column = &mut unread[owners.next().expect("each number has a field")];
            number.copy_from_slice(column.split_off(..number.len()).expect("each field has every element"));
        };
        (0..self.len()).map(|_| T::put_together(&mut next)).collect()
    }

    /// Replaces the elements with as many others, in row-major order.
    pub fn copy_from_slice(&mut self, elements: &[T]) -> Result<()> {
        ensure!(elements.len() == self.len(), Value, "the buffer has {} elements, not {}", self.len(), elements.len());
        let columns = self.fields.iter().map(|field| scratch::<u8>(field.layout().packed_bytes()));
        let (mut columns, mut owners) = (columns.collect::<Result<Vec<_>>>()?, owners::<T>());
        columns.iter_mut().for_each(Vec::clear);
        for element in elements {
            element
                .take_apart(&mut |_, number| columns[owners.next().expect("each number has a field")].extend(number));
        }
        let mut pairs = self.fields.iter().zip(&columns);
        pairs.try_for_each(|(field, bytes)| {
            field.assign_host(&ArrayRef::from_bytes(bytes, field.dtype(), field.shape())?)
        })
    }
}
