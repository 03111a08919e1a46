//! How many threads a launch has.

use wave_isa::launch::{Argument, Geometry};
use wave_isa::{Convention, Type, ValidKernel, limits};

use super::rules::{Asked, Situation};
use super::shapes::{Arrays, along_xyz};
use crate::{Arg, Device, Error, Kernel, Limits, Result, Stream, ensure};

/// The threads of a workgroup whose size nobody has chosen.
const DEFAULT_THREADS: u64 = 256;
/// A row of a workgroup is cut no shorter than this to save idle threads, so that a wave's accesses stay together.
const SHORTEST_CUT: u64 = 32;
pub(super) const AXES: [char; 3] = ['x', 'y', 'z'];

/// Extents along one, two or three axes, or for the size of a kernel that calls `index` up to eight. A number or an
/// array converts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dims {
    extents: [u64; limits::RANK],
    axes: u8,
}

impl Dims {
    /// These extents, if there are one to eight.
    pub fn new(extents: &[u64]) -> Option<Self> {
        let padded = std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1));
        (1..=limits::RANK).contains(&extents.len()).then_some(Self { extents: padded, axes: extents.len() as u8 })
    }

    /// Along x, y and z, with 1 for those left out.
    pub fn extents(self) -> [u64; 3] {
        [self.extents[0], self.extents[1], self.extents[2]]
    }

    fn xyz(self) -> [u64; 3] {
        assert!(self.axes <= 3, "a grid or a workgroup has one to three axes");
        self.extents()
    }

    /// The extents that were given.
    pub fn shape(&self) -> &[u64] {
        &self.extents[..self.axes.into()]
    }
}

impl From<usize> for Dims {
    fn from(x: usize) -> Self {
        [x].into()
    }
}

impl<const N: usize> From<[usize; N]> for Dims {
    fn from(extents: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= limits::RANK, "a launch has one to eight axes") };
        Self::new(&extents.map(|extent| extent as u64)).expect("the axes were counted")
    }
}

/// The threads of a launch, and its stream. With neither `size` nor `grid` there is one thread for each element of
/// the largest array, along x.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch<'a> {
    /// Exactly this many threads; whole workgroups if the kernel cooperates or reads the grid's size. It must have
    /// every axis that the kernel reads.
    pub size: Option<Dims>,
    /// This many workgroups.
    pub grid: Option<[u64; 3]>,
    /// Threads in a workgroup, in place of what the kernel declares. A version 1 kernel keeps its own.
    pub workgroup: Option<[u64; 3]>,
    /// The size of the shared memory that the kernel leaves to its launch, if it has any.
    pub shared_bytes: Option<u64>,
    /// Where to queue it, if not on the default stream.
    pub stream: Option<&'a Stream>,
}

impl<'a> Launch<'a> {
    /// This many threads.
    pub fn size(size: impl Into<Dims>) -> Self {
        Self { size: Some(size.into()), ..Self::default() }
    }

    /// This many workgroups.
    pub fn grid(grid: impl Into<Dims>) -> Self {
        Self { grid: Some(grid.into().xyz()), ..Self::default() }
    }

    /// With workgroups of this size.
    pub fn workgroup(self, workgroup: impl Into<Dims>) -> Self {
        Self { workgroup: Some(workgroup.into().xyz()), ..self }
    }

    /// With this many bytes of launch-sized shared memory.
    pub fn shared_bytes(self, bytes: u64) -> Self {
        Self { shared_bytes: Some(bytes), ..self }
    }

    /// On this stream.
    pub fn on(self, stream: &'a Stream) -> Self {
        Self { stream: Some(stream), ..self }
    }

    fn checked_workgroup(&self, kernel: &ValidKernel, device: &Device, asked: Asked) -> Result<[u32; 3]> {
        let (name, limits) = (&kernel.name, &device.info().limits);
        let declared = kernel.declared_workgroup().map(|sizes| sizes.map(u64::from));
        let chosen = self.workgroup.filter(|_| kernel.convention == Convention::Named || declared.is_none());
        let sizes = chosen.or(declared).unwrap_or_else(|| match asked {
            Asked::Size(size) if !kernel.summary().sees_workgroups => fitted_workgroup(size, limits),
            _ => [DEFAULT_THREADS, 1, 1],
        });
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

    fn asked_by_shapes(&self, kernel: &ValidKernel, arguments: &[Argument]) -> Result<Asked> {
        let (name, arrays) = (&kernel.name, Arrays::of(kernel, arguments)?);
        if kernel.shapes.index_axes == 0 {
            return self.asked(kernel, arrays.largest());
        }
        let is_whole = kernel.shapes.implied_params() == 0 || arguments.len() == kernel.params.len();
        ensure!(is_whole, Value, "kernel '{name}' has an index of more than three axes, which cannot be traced");
        Self { size: arrays.index_shape(kernel, self)?.map(|shape| along_xyz(&shape)), ..*self }.asked(kernel, None)
    }

    fn asked(&self, kernel: &ValidKernel, largest: Option<u64>) -> Result<Asked> {
        let name = &kernel.name;
        let missing = |given: u8| (usize::from(given)..3).rfind(|&axis| kernel.summary().axes[axis]);
        Err(Error::Value(match (self.size, self.grid) {
            (Some(_), Some(_)) => format!("kernel '{name}': give size or grid, not both"),
            (None, Some(_)) => return Ok(Asked::Grid),
            (Some(Dims { axes: axes @ 4.., .. }), None) => {
                format!("kernel '{name}' does not call index, so its size must have one to three axes, not {axes}")
            }
            (Some(size), None) => match missing(size.axes) {
                Some(axis) => {
                    format!("kernel '{name}' reads axis {axis}, so its size needs {} axes, not {}", axis + 1, size.axes)
                }
                None => return Ok(Asked::Size(size.extents())),
            },
            (None, None) => match (missing(1), largest) {
                (Some(axis), _) => format!("kernel '{name}' reads axis {axis}, so it needs size or grid"),
                (None, None) => format!("kernel '{name}' has no array argument, so it needs size or grid"),
                (None, Some(largest)) => return Ok(Asked::Default(largest)),
            },
        }))
    }
}

/// A workgroup that leaves few threads idle. Its sides are powers of two, so that a kernel has few variants.
fn fitted_workgroup(size: [u64; 3], limits: &Limits) -> [u64; 3] {
    if size[1] == 1 && size[2] == 1 {
        return [DEFAULT_THREADS, 1, 1];
    }
    let side = |axis: usize, room: u64| size[axis].min(room).next_power_of_two().min(limits.workgroup[axis].into());
    let is_wasteful = |axis: usize, side: u64| size[axis].wrapping_neg() & (side - 1) > size[axis] / 8;
    // A stencil's rows share their loads, and a narrow workgroup leaves more of a row for coarsening.
    let rows = [8, 4, 2].into_iter().find(|&rows| !is_wasteful(1, rows)).unwrap_or(1);
    let mut x = side(0, DEFAULT_THREADS / rows);
    while x > SHORTEST_CUT && is_wasteful(0, x) {
        x /= 2;
    }
    let y = side(1, DEFAULT_THREADS / x);
    [x, y, side(2, DEFAULT_THREADS / (x * y))]
}

/// The axis, y or z, along which a grid has more workgroups than a device allows. It must trade places with x.
#[inline]
pub(crate) fn long_axis(grid: [u64; 3], limits: &Limits) -> Option<usize> {
    (1..3).find(|&axis| grid[axis] > limits.grid[axis].into())
}

fn checked_grid(grid: [u64; 3], kernel: &ValidKernel, device: &Device) -> Result<[u32; 3]> {
    let (name, mut allowed) = (&kernel.name, device.info().limits.grid);
    let long = long_axis(grid, &device.info().limits);
    allowed.swap(0, long.unwrap_or(0));
    let Some(axis) = (0..3).find(|&axis| grid[axis] > allowed[axis].into()) else {
        return Ok(grid.map(|groups| groups as u32));
    };
    let beside = long.filter(|&long| long != axis).map(|long| format!(" beside {} along {}", grid[long], AXES[long]));
    Err(Error::Value(format!(
        "kernel '{name}': the grid has {} workgroups along {}, and {device} allows {}{}",
        grid[axis],
        AXES[axis],
        allowed[axis],
        beside.unwrap_or_default()
    )))
}

impl Kernel {
    /// The threads of a launch that keeps every rule, or `None` if there are none. The arguments suit the parameters,
    /// and `largest` is the length of the largest array.
    #[doc(hidden)]
    pub fn geometry(
        &self,
        device: &Device,
        launch: &Launch<'_>,
        arguments: &[Argument],
        largest: Option<u64>,
    ) -> Result<Option<Geometry>> {
        let (kernel, name) = (self.code(), self.name());
        if kernel.tiles.is_some() {
            let is_bare = launch.size.is_none() && launch.grid.is_none() && launch.workgroup.is_none();
            ensure!(is_bare, Value, "kernel '{name}' works on tiles, and takes no size, grid or workgroup");
            // Its plan replaces this, once its arrays are on the device.
            return Ok(Some(Geometry::whole([1; 3], [1; 3])));
        }
        let asked = match kernel.shapes.is_empty() {
            true => launch.asked(kernel, largest)?,
            false => launch.asked_by_shapes(kernel, arguments)?,
        };
        let workgroup = launch.checked_workgroup(kernel, device, asked)?;
        let size = match asked {
            Asked::Default(largest) => Some([largest, 1, 1]),
            Asked::Size(size) => Some(size),
            Asked::Grid => None,
        };
        let groups = |size: u64, threads: u64| match size {
            // A 64-bit division is slow enough to show in the cost of a launch.
            1.. if size <= threads => 1,
            _ => size.div_ceil(threads),
        };
        let grid = size.map(|size| [0, 1, 2].map(|axis| groups(size[axis], workgroup[axis].into()))).or(launch.grid);
        let Some(grid) = grid.filter(|grid| !grid.contains(&0)) else { return Ok(None) };
        let whole = Geometry::whole(checked_grid(grid, kernel, device)?, workgroup);
        let longest = whole.size.into_iter().max().unwrap_or(0);
        ensure!(
            longest <= 1 << 31 || kernel.index_type == Type::I64 || kernel.convention != Convention::Named,
            Value,
            "kernel '{name}' has i32 indices, too few for {longest} threads along an axis: compile it with index_type i64"
        );
        let size = size.filter(|_| !self.rules().rounds_up(kernel, asked)).unwrap_or(whole.size);
        let geometry = Geometry { size, ..whole };
        self.rules()
            .check(&Situation { kernel, geometry: &geometry, arguments, wave_width: device.wave_width }, asked)?;
        Ok(Some(geometry))
    }
}

/// Whether a kernel must be compiled with i64 indices for this launch. `threads` is its declared workgroup.
pub fn needs_wide_indices(args: &[Arg<'_>], launch: &Launch<'_>, threads: [u32; 3]) -> bool {
    let workgroup = launch.workgroup.unwrap_or(threads.map(u64::from));
    // The last workgroup's ids must fit too.
    let is_long = |threads: u64| threads > (1 << 31) - u64::from(limits::WORKGROUP_THREADS);
    let is_long_launch = match (launch.size, launch.grid) {
        (Some(size), _) => {
            // With more than three axes, the leading ones share z.
            size.shape().iter().any(|&extent| is_long(extent))
                || size.axes > 3 && is_long(along_xyz(size.shape()).extents[2])
        }
        (None, Some(grid)) => (0..3).any(|axis| is_long(grid[axis].saturating_mul(workgroup[axis]))),
        (None, None) => false,
    };
    let is_large = |layout: &crate::Layout| is_long(layout.len() as u64) || layout.needs_wide_indices();
    is_long_launch || Arg::find_array(args, &mut |array| is_large(array.layout()).then_some(())).is_some()
}
