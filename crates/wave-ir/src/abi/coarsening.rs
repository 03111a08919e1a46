//! How a launch's threads are shared out when each thread of the device runs several.

use wave_isa::launch::{Arguments, Geometry};
use wave_isa::{Type, ValidKernel, limits};

use crate::ArrayId;

/// The size of the widest vector access.
pub const VECTOR_BYTES: usize = 16;

/// The array arguments whose rows all start at a multiple of [`VECTOR_BYTES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Alignment([u64; limits::ARRAYS / 64]);

impl Alignment {
    /// The alignment of arguments that have been checked against the kernel's parameters.
    pub fn of(kernel: &ValidKernel, arguments: &Arguments) -> Self {
        let (mut alignment, Arguments::Named(arguments)) = (Self::default(), arguments) else { return Self::default() };
        for (array, rank, view) in kernel.views(arguments) {
            let size = kernel.arrays[array].element.size() as u64;
            let strides = view.strides[..rank.saturating_sub(1)].iter();
            let bits = strides.fold(view.address, |bits, &stride| bits | (stride as u64).wrapping_mul(size));
            alignment.0[array / 64] |= u64::from(bits.is_multiple_of(VECTOR_BYTES as u64)) << (array % 64);
        }
        alignment
    }

    /// Whether an array is aligned.
    pub fn holds_for(&self, array: ArrayId) -> bool {
        self.0.get(array.index() / 64).is_some_and(|bits| bits >> (array.index() % 64) & 1 != 0)
    }
}

/// Each workgroup of the device stands for `factor` of the launch's, which are neighbours along x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Coarsening {
    /// A power of two, from 2 to 16.
    pub factor: u8,
    /// Whether a device thread runs the same thread of each of those workgroups. If not, it runs threads that are side
    /// by side, and the workgroup's width is a multiple of the factor.
    pub interleaved: bool,
    /// What vector accesses may rely on.
    pub alignment: Alignment,
}

impl Coarsening {
    const LARGEST_FACTOR: u8 = 16;

    /// Whether a launch's ids leave room for the threads that coarsening adds at its end.
    pub fn has_room(kernel: &ValidKernel, geometry: &Geometry) -> bool {
        u64::from(geometry.grid[0]) <= Self::most_workgroups(kernel.index_type, geometry.workgroup[0])
    }

    pub(crate) fn most_workgroups(index_type: Type, width: u32) -> u64 {
        (1 << 31) / if index_type.is_wide() { 1 } else { u64::from(width) } - u64::from(Self::LARGEST_FACTOR)
    }

    pub(crate) fn suits(self, width: u32) -> bool {
        (2..=Self::LARGEST_FACTOR).contains(&self.factor)
            && self.factor.is_power_of_two()
            && (self.interleaved || width.is_multiple_of(self.factor.into()))
    }

    /// What the device is to launch. Its `size` still counts the launch's own threads.
    pub fn geometry(self, launch: Geometry) -> Geometry {
        let [x, y, z] = launch.grid;
        Geometry { grid: [x.div_ceil(self.factor.into()), y, z], ..launch }
    }
}
