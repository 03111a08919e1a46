//! How many threads a launch has.

use wave_isa::launch::Geometry;
use wave_isa::{Convention, Type, ValidKernel, limits};

use crate::{Arg, Device, Error, Result, Stream, ensure};

const DEFAULT_WORKGROUP: [u32; 3] = [256, 1, 1];
const AXES: [char; 3] = ['x', 'y', 'z'];

/// Extents along x, y and z. A number or a shorter array converts, with 1 for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dims(pub [u64; 3]);

impl From<usize> for Dims {
    fn from(x: usize) -> Self {
        [x].into()
    }
}

impl<const N: usize> From<[usize; N]> for Dims {
    fn from(extents: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a launch has one to three axes") };
        Self([0, 1, 2].map(|axis| extents.get(axis).map_or(1, |&extent| extent as u64)))
    }
}

/// The threads of a launch, and its stream. With neither `size` nor `grid` there is one thread for each element of
/// the largest array, along x.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch<'a> {
    /// Exactly this many threads; whole workgroups if the kernel's threads cooperate.
    pub size: Option<[u64; 3]>,
    /// This many workgroups.
    pub grid: Option<[u64; 3]>,
    /// Threads in a workgroup, in place of what the kernel declares. A version 1 kernel keeps its own.
    pub workgroup: Option<[u64; 3]>,
    /// Where to queue it, if not on the default stream.
    pub stream: Option<&'a Stream>,
}

impl<'a> Launch<'a> {
    /// This many threads.
    pub fn size(size: impl Into<Dims>) -> Self {
        Self { size: Some(size.into().0), ..Self::default() }
    }

    /// This many workgroups.
    pub fn grid(grid: impl Into<Dims>) -> Self {
        Self { grid: Some(grid.into().0), ..Self::default() }
    }

    /// With workgroups of this size.
    pub fn workgroup(self, workgroup: impl Into<Dims>) -> Self {
        Self { workgroup: Some(workgroup.into().0), ..self }
    }

    /// On this stream.
    pub fn on(self, stream: &'a Stream) -> Self {
        Self { stream: Some(stream), ..self }
    }

    /// The threads, or `None` if there are none. `largest` is the length of the largest array.
    #[doc(hidden)]
    pub fn geometry(&self, kernel: &ValidKernel, device: &Device, largest: Option<u64>) -> Result<Option<Geometry>> {
        let name = &kernel.name;
        if kernel.tiles.is_some() {
            let is_bare = self.size.is_none() && self.grid.is_none() && self.workgroup.is_none();
            ensure!(is_bare, Value, "kernel '{name}' works on tiles, and takes no size, grid or workgroup");
            // Its plan replaces this, once its arrays are on the device.
            return Ok(Some(Geometry::whole([1; 3], [1; 3])));
        }
        let workgroup = self.checked_workgroup(kernel, device)?;
        let size = match (self.size, self.grid) {
            (Some(_), Some(_)) => return Err(Error::Value(format!("kernel '{name}': give size or grid, not both"))),
            (Some(size), None) => size,
            (None, Some(grid)) => [0, 1, 2].map(|axis| grid[axis].saturating_mul(workgroup[axis].into())),
            (None, None) => {
                if let Some(axis) = (1..3).find(|&axis| kernel.summary().axes[axis]) {
                    return Err(Error::Value(format!("kernel '{name}' reads axis {axis}, so it needs size or grid")));
                }
                let unknown =
                    || Error::Value(format!("kernel '{name}' has no array argument, so it needs size or grid"));
                [largest.ok_or_else(unknown)?, 1, 1]
            }
        };
        if size.contains(&0) {
            return Ok(None);
        }
        let mut grid = [0; 3];
        for axis in 0..3 {
            let groups = match self.grid {
                Some(grid) => grid[axis],
                // A 64-bit division is slow enough to show in the cost of a launch.
                None if size[axis] <= workgroup[axis].into() => 1,
                None => size[axis].div_ceil(workgroup[axis].into()),
            };
            let limit = device.info().limits.grid[axis];
            ensure!(
                groups <= limit.into(),
                Value,
                "kernel '{name}': the grid has {groups} workgroups along {}, and {device} allows {limit}",
                AXES[axis]
            );
            grid[axis] = groups as u32;
        }
        let whole = Geometry::whole(grid, workgroup);
        let longest = whole.size.into_iter().max().unwrap_or(0);
        ensure!(
            longest <= 1 << 31 || kernel.index_type == Type::I64 || kernel.convention != Convention::Named,
            Value,
            "kernel '{name}' has i32 indices, too few for {longest} threads along an axis: compile it with index_type i64"
        );
        Ok(Some(if kernel.summary().cooperates { whole } else { Geometry { size, ..whole } }))
    }

    fn checked_workgroup(&self, kernel: &ValidKernel, device: &Device) -> Result<[u32; 3]> {
        let (name, limits) = (&kernel.name, &device.info().limits);
        let declared = kernel.declared_workgroup();
        let chosen = self.workgroup.filter(|_| kernel.convention == Convention::Named || declared.is_none());
        let sizes = chosen.unwrap_or_else(|| declared.unwrap_or(DEFAULT_WORKGROUP).map(u64::from));
        let threads = sizes.iter().fold(1u64, |product, &size| product.saturating_mul(size));
        let most = limits.workgroup_threads;
        ensure!(
            (1..=most.into()).contains(&threads),
            Value,
            "kernel '{name}': a workgroup on {device} has 1 to {most} threads, not {threads}"
        );
        for axis in 0..3 {
            let (size, limit) = (sizes[axis], limits.workgroup[axis]);
            ensure!(
                size <= limit.into(),
                Value,
                "kernel '{name}': the workgroup has {size} threads along {}, and {device} allows {limit}",
                AXES[axis]
            );
        }
        Ok(sizes.map(|size| size as u32))
    }
}

/// Whether a kernel must be compiled with i64 indices for this launch. `threads` is its declared workgroup.
pub fn needs_wide_indices(args: &[Arg<'_>], launch: &Launch<'_>, threads: [u32; 3]) -> bool {
    let workgroup = launch.workgroup.unwrap_or(threads.map(u64::from));
    // The last workgroup's ids must fit too.
    let is_long = |threads: u64| threads > (1 << 31) - u64::from(limits::WORKGROUP_THREADS);
    let is_long_launch = match (launch.size, launch.grid) {
        (Some(size), _) => size.into_iter().any(is_long),
        (None, Some(grid)) => (0..3).any(|axis| is_long(grid[axis].saturating_mul(workgroup[axis]))),
        (None, None) => false,
    };
    let is_large = |layout: &crate::Layout| is_long(layout.len() as u64) || layout.needs_wide_indices();
    is_long_launch || Arg::find_array(args, &mut |array| is_large(array.layout()).then_some(())).is_some()
}
