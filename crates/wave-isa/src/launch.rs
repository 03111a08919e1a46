//! What a launch gives a kernel, and what a kernel reports back. Every backend uses these types.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Kernel, ParamKind, Space, Storage, ValidKernel, limits};

/// The threads of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// Workgroups along each axis.
    pub grid: [u32; 3],
    /// Threads of a workgroup along each axis.
    pub workgroup: [u32; 3],
    /// A thread runs only if its global id is below this on each axis. Ignored for a kernel that cooperates.
    pub size: [u64; 3],
}

impl Geometry {
    /// Whole workgroups.
    pub fn whole(grid: [u32; 3], workgroup: [u32; 3]) -> Self {
        Self { grid, workgroup, size: [0, 1, 2].map(|axis| u64::from(grid[axis]) * u64::from(workgroup[axis])) }
    }

    /// The axes along which the last workgroup reaches past `size`.
    pub fn ragged(&self) -> [bool; 3] {
        let whole = Self::whole(self.grid, self.workgroup).size;
        [0, 1, 2].map(|axis| self.size[axis] < whole[axis])
    }
}

/// An array in a device's memory. Entries past its rank are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct View {
    /// The address of the element whose indices are all 0; a multiple of the element size.
    pub address: u64,
    /// The extent of each axis.
    pub shape: [i64; limits::RANK],
    /// The stride of each axis, in elements.
    pub strides: [i64; limits::RANK],
}

impl View {
    /// Contiguous elements as one axis.
    #[inline]
    pub fn flat(address: u64, len: usize) -> Self {
        let mut view = Self { address, ..Self::default() };
        (view.shape[0], view.strides[0]) = (len as i64, 1);
        view
    }

    /// The element offsets from the lowest that the view reaches to just past the highest; empty if the view is.
    #[inline]
    pub fn reach(&self, rank: usize) -> Range<i64> {
        let mut reach = 0..1i64;
        for (&extent, &stride) in self.shape[..rank].iter().zip(&self.strides) {
            if extent <= 0 {
                return 0..0;
            }
            let end = if stride < 0 { &mut reach.start } else { &mut reach.end };
            *end = end.saturating_add((extent - 1).saturating_mul(stride));
        }
        reach
    }

    /// The addresses of that reach, for elements of this size.
    #[inline]
    pub fn bytes(&self, rank: usize, size: usize) -> Range<i128> {
        let (reach, address) =
            (self.reach(rank), |offset: i64| i128::from(self.address) + i128::from(offset) * size as i128);
        address(reach.start)..address(reach.end)
    }
}

impl Kernel {
    /// For each array argument: its position among the kernel's arrays, its rank and its view.
    #[inline]
    pub fn views<'a>(&'a self, arguments: &'a [Argument]) -> impl Iterator<Item = (usize, usize, &'a View)> {
        self.params.iter().zip(arguments).filter_map(|(param, argument)| {
            let (&ParamKind::Array(array), Argument::Array(view)) = (&param.kind, argument) else { return None };
            let Storage::Argument { rank } = self.arrays[usize::from(array)].storage else { return None };
            Some((array.into(), rank.into(), view))
        })
    }
}

impl ValidKernel {
    /// A bit for each array that shares memory with another, where the kernel writes either. A root stands for its views.
    #[inline]
    pub fn overlapping(&self, arguments: &[Argument]) -> [u64; limits::ARRAYS / 64] {
        let (mut earlier, mut found) = (SmallVec::<[(usize, Range<i128>); 16]>::new(), [0; _]);
        let writes = |array: usize| self.summary().access[array].writes;
        for (array, rank, view) in self.views(arguments).filter(|&(array, ..)| self.root(array) == array) {
            let own = view.bytes(rank, self.arrays[array].element.size());
            for (other, theirs) in &earlier {
                if own.start < theirs.end && theirs.start < own.end && (writes(array) || writes(*other)) {
                    [array, *other].into_iter().for_each(|each| found[each / 64] |= 1 << (each % 64));
                }
            }
            earlier.push((array, own));
        }
        found
    }
}

/// The value of one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// The register bits of a value of the declared type.
    Scalar(u64),
    /// An array.
    Array(View),
    /// Stands for a parameter whose value was compiled in.
    Fixed,
}

/// The arguments of a launch, in the kernel's convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arguments<'a> {
    /// One for each parameter.
    Named(&'a [Argument]),
    /// One memory, and the first registers.
    Flat {
        /// Where the memory starts; a multiple of 16. It is readable up to the next multiple of 4 bytes.
        address: u64,
        /// Its size, at most 2^32.
        bytes: u64,
        /// The values of `r0` onwards in every thread. The others are 0.
        registers: &'a [u32],
    },
}

/// One thread of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The position of its workgroup.
    pub workgroup: [u32; 3],
    /// Its position in that workgroup.
    pub local: [u32; 3],
    /// Its position in the launch.
    pub global: [u64; 3],
}

/// A thread's failure. That thread ends at once; the others go on, and only one fault is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The position of the instruction in its kernel.
    pub instruction: usize,
    /// Who failed.
    pub thread: Thread,
    /// Why.
    pub cause: Cause,
}

/// Why a thread failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Cause {
    /// A bounds check failed.
    Index { array: usize, axis: u8, index: i128, extent: u64 },
    /// An assertion failed.
    Assertion(Filled),
    /// A flat access reached outside its memory.
    Address { space: Space, address: u64 },
}

/// A message, with what a thread put in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filled {
    /// A position among the kernel's messages.
    pub message: usize,
    /// The register bits of each value.
    pub values: Vec<u64>,
}
