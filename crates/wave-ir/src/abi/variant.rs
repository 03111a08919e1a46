//! What a launch knows and the binary does not.

use wave_isa::launch::{Arguments, Geometry};
use wave_isa::{Convention, ValidKernel, limits};

use super::{Alignment, Coarsening, Schedule};
use crate::ArrayId;

/// How many bits a launch's sizes and integer arguments have, in the order in which the kernel reads them. The default
/// says nothing. A [`Narrower`](crate::lower::Narrower) makes the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Magnitudes(pub(crate) [u8; Self::COUNT]);

impl Magnitudes {
    pub(crate) const COUNT: usize = 32;
}

/// The facts that a translation may rely on. A driver keeps one translation for each variant that it meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The workgroup size, if it is known.
    pub workgroup: Option<[u32; 3]>,
    /// The axes along which some threads of the grid may have to stay out of the launch.
    pub ragged: [bool; 3],
    /// A bit for each array whose last axis has stride 1.
    pub unit_stride: [u64; limits::ARRAYS / 64],
    /// For each of the first 32 arrays, two bits: less one, the stride of its [`Variant::interleaved_axis`], if that is 2 to 4.
    pub interleaving: u64,
    /// Every offset in an array argument is from 0 to below 2³¹.
    pub natural_offsets: bool,
    /// For each axis, the most threads that it is worth running side by side along it.
    pub useful_lanes: [u8; 3],
    /// No array that the kernel writes shares memory with another.
    pub disjoint: bool,
    /// What vector accesses may rely on, in a kernel that takes its arrays as pointers.
    pub alignment: Alignment,
    /// Every offset and extent is at least [`Variant::HEADROOM`] away from the limits of the index type.
    pub headroom: bool,
    /// No array argument is empty.
    pub non_empty: bool,
    /// The 64-bit arithmetic that a launch of these magnitudes could do in 32 bits, this one can too.
    pub magnitudes: Magnitudes,
    /// Programmatic dependent launch: it may start before the previous launch's writes land, and must wait for them.
    pub dependent_launch: bool,
    /// How each thread of the device stands for several of the launch, whose geometry must then be changed to suit.
    pub coarsening: Option<Coarsening>,
    /// An axis of the grid that is too long for the device, and so trades places with x in what the device launches.
    pub swapped_axis: Option<u8>,
    /// For a tile kernel, how to lower it. Without one, the translator picks one that suits any launch.
    pub tiles: Option<Schedule>,
}

impl Variant {
    /// The largest constant that may be split off an offset, given `headroom`, without the rest wrapping.
    pub const HEADROOM: i64 = 1 << 20;

    /// The variant that suits any launch of the kernel.
    pub fn general(kernel: &ValidKernel) -> Self {
        let is_flat = kernel.convention != Convention::Named;
        Self {
            workgroup: kernel.declared_workgroup().filter(|_| is_flat),
            ragged: [!kernel.summary().cooperates; 3],
            unit_stride: Default::default(),
            interleaving: 0,
            natural_offsets: false,
            useful_lanes: [64, 1, 1],
            disjoint: false,
            alignment: Alignment::default(),
            headroom: is_flat,
            non_empty: false,
            magnitudes: Magnitudes::default(),
            dependent_launch: false,
            coarsening: None,
            swapped_axis: None,
            tiles: None,
        }
    }

    /// The best variant for one launch, whose arguments have been checked against the kernel's parameters.
    pub fn for_launch(kernel: &ValidKernel, geometry: &Geometry, arguments: &Arguments) -> Self {
        let ragged = if kernel.summary().cooperates { [false; 3] } else { geometry.ragged() };
        let mut variant = Self { workgroup: Some(geometry.workgroup), ragged, ..Self::general(kernel) };
        if kernel.flattens {
            variant.alignment = Alignment::of(kernel, arguments);
        }
        let Arguments::Named(arguments) = arguments else { return variant };
        (variant.headroom, variant.non_empty) = (true, true);
        variant.disjoint = kernel.overlapping(arguments).iter().all(|&arrays| arrays == 0);
        let limit = (kernel.index_type.mask() >> 1) as i64 - Self::HEADROOM;
        for (array, rank, view) in kernel.views(arguments) {
            if rank > 0 && (view.strides[rank - 1] == 1 || view.shape[rank - 1] <= 1) {
                variant.unit_stride[array / 64] |= 1 << (array % 64);
            }
            let reach = view.reach(rank);
            variant.headroom &= -limit < reach.start && reach.end < limit;
            variant.headroom &= view.shape[..rank].iter().all(|&extent| extent < limit);
            variant.non_empty &= !reach.is_empty();
        }
        variant
    }

    /// The same for a CPU's native code. That leaves out the threads beyond a launch by itself, and does not care where
    /// arrays lie. It gains by knowing which interleave a few parts, as vectors and pixels do.
    pub fn for_cpu(mut self, kernel: &ValidKernel, geometry: &Geometry, arguments: &Arguments) -> Self {
        (self.ragged, self.disjoint, self.alignment) = ([false; 3], false, Alignment::default());
        if geometry.size[1..] != [1, 1] && !kernel.summary().cooperates {
            self.useful_lanes = geometry.size.map(|threads| match threads {
                0..=4 => 1,
                5..64 => 16,
                64..256 => 32,
                _ => 64,
            });
        }
        let Arguments::Named(arguments) = arguments else { return self };
        let mut reaches = kernel.views(arguments).map(|(_, rank, view)| view.reach(rank));
        self.natural_offsets = reaches.all(|reach| reach.start == 0 && reach.end <= 1 << 31);
        for (array, rank, view) in kernel.views(arguments).filter(|&(array, rank, _)| array < 32 && rank > 0) {
            if let stride @ 2..=4 = view.strides[self.interleaved_axis(ArrayId(array as u32), rank as u8) as usize] {
                self.interleaving |= (stride as u64 - 1) << (2 * array);
            }
        }
        self
    }

    /// The last axis, unless its stride is 1 and there is one before it.
    fn interleaved_axis(&self, array: ArrayId, rank: u8) -> u8 {
        rank.saturating_sub(1 + u8::from(self.has_unit_stride(array)))
    }

    /// The stride of one of the axes of an array argument, if it is known.
    pub fn stride(&self, array: ArrayId, rank: u8, axis: u8) -> Option<u64> {
        if axis + 1 == rank && self.has_unit_stride(array) {
            return Some(1);
        }
        let further = self.interleaving.checked_shr(2 * array.0)? & 3;
        (further > 0 && axis == self.interleaved_axis(array, rank)).then_some(further + 1)
    }

    /// Whether the last axis of an array has stride 1.
    pub(crate) fn has_unit_stride(&self, array: ArrayId) -> bool {
        self.unit_stride.get(array.index() / 64).is_some_and(|bits| bits >> (array.index() % 64) & 1 != 0)
    }
}
