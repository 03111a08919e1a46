//! From a `.wbin` kernel to the few operations that a target has to print.
//!
//! [`lower`] runs every step but the last, [`make_exact`], which tile kernels share.
//! What it leaves holds no check, assertion or print, no wave operation but the raw ones,
//! and no global id, wave id, wave count or wave width. A divisor is never 0, nor −1 if it is signed, and a shift
//! count is below the width. An instruction that [`expand`] can write with others remains only if the target has it.

mod coarsen;
mod converge;
mod divisors;
mod exact;
mod expand;
mod float8;
mod isolate;
mod magnitudes;
mod masks;
mod reports;
mod specialise;
mod swap_axes;
mod vectors;
mod views;
mod wave;

use wave_isa::{Array, AtomicOp, Capabilities, DType, Op, ReduceOp, ValidKernel};

pub use coarsen::{Eagerness, choose_coarsening, coarsen};
pub use converge::converge;
pub(crate) use exact::bits_type;
pub use exact::{called, make_exact, routine};
pub use expand::{expand, primitives};
pub use magnitudes::{Narrower, lift_narrowed};
pub use masks::lower_waves;
pub use reports::lower_reports;
pub use specialise::specialise;
pub use vectors::join_vectors;
pub use views::merge_views;

use crate::abi::Variant;
use crate::passes::{
    gather_checks, hoist_checks, isolate_guarded_loads, optimise, overlap_loads, promote_all, unroll_partly,
};
use crate::{Function, TranslateError};

/// How a target does an atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicSupport {
    /// Exactly.
    Native,
    /// An `f32` addition that flushes subnormals, which serves only for operands too large for that to show.
    FlushesSubnormals,
    /// Only by compare-and-swap, which every target must have.
    Missing,
}

/// Which operations a target can do only with every thread present, those that have ended included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// None of them.
    Any,
    /// Workgroup barriers.
    Barriers,
    /// Workgroup barriers, and wave operations.
    BarriersAndWaves,
    /// The same, but a wave operation too needs the whole workgroup.
    WholeWorkgroup,
}

/// What lowering needs to know of a target.
pub trait Target {
    /// Lanes in a wave: a power of two, up to 64. Masks are `I32` up to 32 lanes, and `I64` beyond.
    fn wave_width(&self) -> u32;

    /// Whether wave operations must be told their members. If not, a ballot gives the active lanes.
    fn needs_members(&self) -> bool;

    /// Where every thread must be present. A target that needs members must answer [`Presence::Any`].
    fn presence(&self) -> Presence {
        Presence::Any
    }

    /// Whether its own compiler unrolls loops whose length it does not know.
    fn unrolls_loops(&self) -> bool {
        true
    }

    /// Whether its own compiler keeps each load on its side of a branch, and waits only where the value is used.
    fn overlaps_loads(&self) -> bool {
        false
    }

    /// Whether its own compiler turns a division by a constant into a product.
    fn reduces_divisions(&self) -> bool {
        true
    }

    /// Whether it fills a partial last wave with extra threads, which must end at once. They are told by the wave id,
    /// which such a target must then provide.
    fn pads_waves(&self) -> bool {
        false
    }

    /// Whether it provides global ids itself, so that [`expand`] leaves them.
    fn has_global_ids(&self) -> bool {
        false
    }

    /// Whether it has, exactly, an instruction that [`is_composite`] lists.
    fn has(&self, _op: Op) -> bool {
        false
    }

    /// Whether [`make_exact`] must spell out an instruction that the target has only roughly, or not at all.
    fn lacks(&self, _op: Op) -> bool {
        false
    }

    /// Whether it has `f64`. If not, [`make_exact`] leaves no value and no element of that type.
    fn has_f64(&self) -> bool {
        true
    }

    /// Whether its own compiler may copy a [`routine`] to each of its calls.
    fn inlines_routines(&self) -> bool {
        false
    }

    /// Whether it has an exact reduction over any set of members.
    fn has_reduction(&self, _op: ReduceOp, _dtype: DType) -> bool {
        false
    }

    /// Whether it has vector loads and stores for an array. If not, they become one access for each element.
    fn has_vectors(&self, _array: &Array) -> bool {
        false
    }

    /// Whether two shared arrays of different types can have the same memory. If not, [`merge_views`] leaves no such pair.
    fn aliases_shared_arrays(&self) -> bool {
        true
    }

    /// How it does an atomic other than subtraction, which becomes addition.
    fn atomic(&self, array: &Array, op: AtomicOp) -> AtomicSupport;
}

/// Lifts, specialises, optimises and lowers a kernel. Call it under [`with_deep_stack`](crate::with_deep_stack).
pub fn lower(kernel: &ValidKernel, target: &impl Target, variant: &Variant) -> Result<Function, TranslateError> {
    let mut function = optimise(&specialise(&lift_narrowed(kernel, &variant.magnitudes)?, target, variant), 2);
    function = promote_all(function);
    function = match variant.coarsening {
        Some(plan) => coarsen(&function, kernel, plan)
            .ok_or_else(|| TranslateError::new(kernel, "its threads cannot be coarsened as the variant asks"))?,
        // Beside such arithmetic a check costs nothing, and a second copy of a loop costs much.
        None if !target.has_f64() && kernel.summary().capabilities.contains(Capabilities::F64) => function,
        None if target.unrolls_loops() => isolate_guarded_loads(&hoist_checks(&function)),
        None => isolate_guarded_loads(&unroll_partly(&function)),
    };
    if kernel.flattens {
        if target.overlaps_loads() && variant.coarsening.is_none() {
            function = gather_checks(function);
        }
        function = join_vectors(function, target, variant);
    }
    let function = optimise(&merge_views(expand(&lower_waves(function, target), target), target), 1);
    let function = if target.overlaps_loads() { overlap_loads(function) } else { function };
    let (function, fault_scope) = lower_reports(&function, kernel, target.needs_members());
    Ok(swap_axes::swap_grid_axes(converge(function, target, fault_scope), variant.swapped_axis))
}
