//! Automatic tiling: extents, threads and stages from the sizes and the device.

use wave_ir::abi::{Schedule, Units};
use wave_isa::DType;
use wave_isa::tile::{self, AXES, Axes, EXTENT, Extent, Operation, View, members};

use crate::blocking::{
    Blocking, CPU, CPU_SMALL, DOUBLE, HOPPER, HOPPER_CHAINED, MATRIX, MATRIX_CHAINED, PADDED, PADDED_CHAINED, PLAIN,
    PLAIN_CHAINED, PLAIN_SMALL,
};
use crate::fragments::unit_for;
use crate::launch::Known;
use crate::machine::Machine;
use crate::plan::Plan;
use crate::registers::are_few;

/// Without products, a workgroup's tile has two to this power of elements, and each thread two to the next.
const TILE_BITS: u8 = 12;
const THREAD_ELEMENT_BITS: u8 = 4;
/// A scan's steps between lanes cost more than those within a thread, and those between waves more again.
const SCAN_TILE_BITS: u8 = 9;
const WAVES_THAT_FILL: u64 = 32;
/// The first two on a CPU, where one wave has no need to exchange anything through memory.
const CPU_TILE_BITS: u8 = 10;
const CPU_THREAD_ELEMENT_BITS: u8 = 5;
/// On a CPU a thread has two to this power of sums. With two vectors of lanes for each, they fill half the registers.
const CPU_SUM_BITS: u8 = 3;
/// What NVIDIA's driver keeps of a compute unit's shared memory for each workgroup.
const RESERVED_BYTES: u32 = 1024;

/// Whether products should swap A and B: `wgmma` takes 64 rows at least, and far fewer columns.
pub(crate) fn should_swap_operands(known: &Known, machine: &Machine) -> bool {
    let (analysis, sizes) = (known.analysis, known.sizes());
    let size = |axes: Axes| members(axes).map(|axis| sizes[usize::from(axis)]).max().unwrap_or(1);
    machine.units == Some(Units::Hopper)
        && !(analysis.is_chained || analysis.program.reproducible)
        && analysis.products.first().is_some_and(|each| size(each.rows) <= 32 && size(each.columns) > 32)
}

/// A schedule that fits, and the threads of its workgroups.
pub(crate) fn choose(known: &Known, device: &Machine) -> Result<(Schedule, u32), String> {
    let mut chooser = Chooser::new(known, device)?;
    if let Some(chosen) = chooser.fitting(1).pop() {
        return Ok(chosen);
    }
    // Shrink until it fits in registers, or failing that until it runs at all.
    let first = chooser.candidates()[0];
    let spilling = Schedule { registers: None, ..first };
    let shrunk = chooser.shrink(first, true).or_else(|_| chooser.shrink(spilling, true));
    shrunk.or_else(|_| chooser.shrink(spilling, false))
}

/// Up to `most` schedules that fit as they are, the most promising first.
pub(crate) fn promising(known: &Known, device: &Machine, most: usize) -> Result<Vec<(Schedule, u32)>, String> {
    Ok(Chooser::new(known, device)?.fitting(most))
}

/// The bits of a tile with these axes. One of 32 is already far too large for any device.
fn bits_along(extents: &[u8; AXES], axes: Axes) -> u8 {
    members(axes).fold(0, |bits, axis| (bits + extents[usize::from(axis)]).min(32))
}

struct Chooser<'a> {
    known: &'a Known<'a>,
    machine: Machine,
    /// What the device really has, which is more than the machine of a reproducible program.
    shared_bytes: u32,
    sizes: Vec<u32>,
    units: Option<Units>,
}

impl<'a> Chooser<'a> {
    fn new(known: &'a Known<'a>, device: &Machine) -> Result<Self, String> {
        let (analysis, sizes) = (known.analysis, known.sizes());
        let machine = if analysis.program.reproducible {
            Machine::for_reproducible(analysis.program, device.wave_width)
        } else {
            *device
        };
        for (axis, &size) in analysis.program.axes.iter().zip(&sizes) {
            if axis.extent == Extent::Whole && size > EXTENT {
                let name = &axis.name;
                return Err(format!(
                    "a tile would cover all {size} of {name}, and the most is {EXTENT}: iterate over it"
                ));
            }
        }
        // In a chain, one `f64` product's result would not suit the next as it lies in registers.
        let products = analysis.products.iter().filter(|each| !(analysis.is_chained && each.element == DType::F64));
        let has_unit =
            |&units: &Units| products.clone().any(|each| unit_for(units, each.element, each.accumulator).is_some());
        let older = (machine.units == Some(Units::Hopper)).then_some(Units::Ampere);
        let units = machine.units.into_iter().chain(older).find(has_unit);
        Ok(Self { known, machine, shared_bytes: device.shared_bytes, sizes, units })
    }

    /// The first candidates that fit. If none suits `wgmma`, it falls back to `mma.sync`.
    fn fitting(&mut self, most: usize) -> Vec<(Schedule, u32)> {
        let mut found = Vec::new();
        for chosen in self.candidates().into_iter().filter_map(|each| self.fit(each, true).ok()) {
            let chosen = self.for_two_workgroups(chosen.0).unwrap_or(chosen);
            found.extend((!found.contains(&chosen)).then_some(chosen));
            if found.len() == most {
                break;
            }
        }
        if found.is_empty() && self.units == Some(Units::Hopper) {
            self.units = Some(Units::Ampere);
            return self.fitting(most);
        }
        found
    }

    /// Four waves alone would leave a compute unit idle at each barrier. So where its shared memory holds only one such
    /// workgroup, as on RTX 30 to 50, a stage makes way for a second.
    fn for_two_workgroups(&self, schedule: Schedule) -> Option<(Schedule, u32)> {
        let half = self.machine.shared_bytes.saturating_sub(RESERVED_BYTES) / 2;
        let is_ours_to_cut = schedule.registers.is_some() && self.known.analysis.program.stages == 0;
        if !is_ours_to_cut
            || !self.units.is_some_and(Units::copies_ahead)
            || schedule.threads > 128
            || schedule.stages < 4
        {
            return None;
        }
        self.fit(Schedule { shared_bytes: half, ..schedule }, true).ok().filter(|(halved, _)| halved.stages >= 3)
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = u8> + Clone + use<> {
        0..self.sizes.len() as u8
    }

    fn rule(&self, axis: u8) -> Extent {
        self.known.analysis.program.axes[usize::from(axis)].extent
    }

    /// The bits of the least extent that covers an axis.
    fn covering(&self, axis: u8) -> u8 {
        self.sizes[usize::from(axis)].min(EXTENT).next_power_of_two().ilog2() as u8
    }

    /// An axis's bits, given those that we would like and the fewest that a matrix instruction takes. If `insists`, ours
    /// also cap those that the program prefers.
    fn extent(&self, axis: u8, wanted: u8, least: u8, insists: bool) -> u8 {
        match self.rule(axis) {
            Extent::Fixed(extent) => extent.ilog2() as u8,
            Extent::Preferred(_) if insists => self.extent(axis, wanted, least, false).min(wanted),
            Extent::Preferred(extent) => (extent.ilog2() as u8).min(self.covering(axis).max(least)),
            Extent::Auto => wanted.min(self.covering(axis)).max(least),
            Extent::Whole => self.covering(axis).max(least),
        }
    }

    fn schedule(&self, extents: [u8; AXES], thread_bits: u8, stages: u8) -> Schedule {
        let (program, machine) = (self.known.analysis.program, &self.machine);
        // A reproducible program's threads may not depend on the wave width, which is at most 64.
        let wave = if program.reproducible { 64 } else { machine.wave_width };
        let threads = if program.waves == 0 { 1 << thread_bits } else { u32::from(program.waves) * wave };
        let (least, most) = if self.units == Some(Units::Hopper) { (128, 256) } else { (wave, machine.threads) };
        Schedule {
            extents,
            threads: 1 << threads.min(most).max(least).ilog2(),
            stages: if program.stages == 0 { stages } else { program.stages.min(8) },
            units: self.units,
            for_cpu: machine.is_cpu,
            operands_swapped: self.known.analysis.operands_swapped,
            shared_bytes: machine.shared_bytes,
            registers: machine.registers.filter(|_| !self.known.analysis.products.is_empty()),
            persistent: false,
            arrays: self.known.analysis.arrays,
        }
    }

    /// Schedules to try, the most promising first.
    fn candidates(&self) -> Vec<Schedule> {
        let analysis = self.known.analysis;
        let blockings = match (self.units, analysis.is_chained) {
            _ if analysis.products.is_empty() => return vec![self.streaming()],
            _ if self.halves_sums() => CPU_SMALL,
            _ if self.machine.is_cpu => CPU,
            (Some(Units::Hopper), false) => HOPPER,
            (Some(Units::Hopper), true) => HOPPER_CHAINED,
            (Some(units), false) if !units.is_ptx() => PADDED,
            (Some(units), true) if !units.is_ptx() => PADDED_CHAINED,
            (Some(_), false) if analysis.products.iter().all(|each| each.element == DType::F64) => DOUBLE,
            (Some(_), false) => MATRIX,
            (Some(_), true) => MATRIX_CHAINED,
            (None, false) if matches!(self.machine.units, Some(Units::Ampere | Units::Ada | Units::Hopper)) => PLAIN,
            (None, false) if are_few(self.machine.registers) => PLAIN_SMALL,
            (None, false) => &PLAIN[1..],
            (None, true) => PLAIN_CHAINED,
        };
        let mut timed: Vec<_> = blockings.iter().map(|each| (self.for_products(each, false), each)).collect();
        timed.sort_by(|((a, _), _), ((b, _), _)| a.total_cmp(b));
        let with_smaller = |((_, schedule), blocking)| {
            let smaller = self.machine.registers.map(|_| self.for_products(blocking, true).1);
            std::iter::once(schedule).chain(smaller.filter(|smaller| *smaller != schedule))
        };
        timed.into_iter().flat_map(with_smaller).collect()
    }

    /// Whether a CPU's threads get half as many sums, to suit its registers. That is done only where it changes no bit.
    fn halves_sums(&self) -> bool {
        self.machine.has_few_vectors && !self.known.analysis.is_chained && self.reduced_axes() == 0
    }

    /// A schedule, and the time that it should take: the waves of workgroups that cover the grid, by one's work.
    fn for_products(&self, blocking: &Blocking, insists: bool) -> (f64, Schedule) {
        let products = &self.known.analysis.products;
        let [rows, columns, depth, threads] =
            [blocking.rows, blocking.columns, blocking.depth, blocking.threads].map(|size| size.ilog2() as u8);
        let mut wanted: [Option<(u8, u8)>; AXES] = [None; AXES];
        let mut want = |axes: Axes, bits: u8, least: u8| {
            if let Some(axis) = members(axes).max_by_key(|&axis| self.sizes[usize::from(axis)]) {
                wanted[usize::from(axis)].get_or_insert((bits, least));
            }
        };
        let least = if self.units.is_some() { 4 } else { 0 };
        let least_rows = if self.units == Some(Units::Hopper) { 6 } else { least };
        products.iter().for_each(|each| want(each.rows, rows, least_rows));
        for each in products {
            let unit = self.units.and_then(|units| unit_for(units, each.element, each.accumulator));
            let least = unit.map_or(least, |unit| least.max(unit.shape.bits[2]));
            // Bytes go twice as deep in the same memory, if they need not wait in a register each.
            let mut loads = [each.a, each.b].into_iter().filter_map(|operand| self.known.analysis.as_load(operand));
            let is_deep = unit.is_some_and(|unit| unit.shape.operand.size() == 1)
                && loads.all(|view| {
                    self.units == Some(Units::Hopper) || self.known.analysis.facts(view).length_alignment >= 2
                });
            want(1 << each.depth, depth + u8::from(is_deep), least);
        }
        // Splitting the last columns of a chain would repeat all the work before them.
        let columns = if self.known.analysis.is_chained { 8 } else { columns };
        products.iter().for_each(|each| want(each.columns, columns, least));
        let mut extents = [0; AXES];
        for axis in self.axes() {
            let own = wanted[usize::from(axis)];
            let (bits, least) = own.unwrap_or_default();
            extents[usize::from(axis)] = self.extent(axis, bits, least, insists && own.is_some());
        }
        let bits = |axes: Axes| bits_along(&extents, axes);
        let tile_bits = products.iter().map(|each| bits(each.rows | each.columns | each.batch)).max().unwrap_or(0);
        // Threads follow the tile, which the program's own sizes may have changed.
        let thread_bits = match self.units {
            _ if self.machine.is_cpu => tile_bits.saturating_sub(CPU_SUM_BITS - u8::from(self.halves_sums())),
            Some(units) if !units.is_ptx() => {
                let threads = threads + u8::from(self.machine.wave_width > 32);
                match self.known.analysis.is_chained {
                    true => (threads + bits(products[0].rows | products[0].batch)).saturating_sub(rows).clamp(7, 8),
                    false => (threads + tile_bits).saturating_sub(rows + columns).clamp(6, 8),
                }
            }
            Some(_) if self.known.analysis.is_chained => {
                let lane_bits = self.machine.wave_width.ilog2() as u8;
                (bits(products[0].rows | products[0].batch).saturating_sub(4) + lane_bits).min(8)
            }
            Some(Units::Hopper) if bits(products[0].rows) > 6 => 8,
            _ => threads.max(tile_bits.saturating_sub(7)).min(tile_bits.max(6)),
        };
        let grid_waves = self.known.groups(&extents).div_ceil(self.machine.compute_units.max(1).into());
        let split = self.known.analysis.split_axes();
        let work = 2f64.powi(bits(split).into()) / blocking.efficiency;
        (grid_waves as f64 * work, self.schedule(extents, thread_bits, blocking.stages))
    }

    /// For a program without products, whose speed is that of memory.
    fn streaming(&self) -> Schedule {
        let analysis = self.known.analysis;
        let mut extents = [0; AXES];
        self.axes().for_each(|axis| extents[usize::from(axis)] = self.extent(axis, 0, 0, false));
        let largest = |extents: &[u8; AXES], among: Axes| {
            // A saved reproducible program's extents may not change, and were chosen from its tiles alone.
            let counted = if analysis.program.reproducible { analysis.program.types.len() } else { usize::MAX };
            let shapes = analysis.shapes().take(counted).filter(|axes| axes & among == among);
            shapes.map(|axes| bits_along(extents, axes)).max().unwrap_or(0)
        };
        let automatic = self.axes().filter(|&axis| self.rule(axis) == Extent::Auto).fold(0, |all, at| all | 1 << at);
        // Only the views with the most axes move enough for their runs to matter.
        let rank = |view: &View| analysis.program.axes_of(view).count_ones();
        let most = analysis.views().map(rank).max();
        let spans =
            analysis.views().filter(|view| Some(rank(view)) == most).filter_map(|view| analysis.fastest_span(view));
        let fastest = spans.fold(0, |all, span| all | 1 << span.axis);
        // A transposition needs long runs along both of its axes.
        let in_one_wave = self.machine.is_cpu && Axes::count_ones(fastest) <= 1;
        let scans_in_a_wave = !self.machine.is_cpu && self.has_many_scans(&extents);
        let tile_bits = if scans_in_a_wave {
            SCAN_TILE_BITS
        } else if in_one_wave {
            CPU_TILE_BITS
        } else {
            TILE_BITS
        };
        let (split, reduced) = (self.known.analysis.split_axes(), self.reduced_axes());
        let grow = |extents: &mut [u8; AXES], axes: Axes, most: u8| loop {
            let can_grow = |&axis: &u8| {
                extents[usize::from(axis)] < self.covering(axis).min(most) && largest(extents, 1 << axis) < tile_bits
            };
            let candidates = members(axes & automatic).rev().filter(can_grow);
            let Some(axis) = candidates.min_by_key(|&axis| extents[usize::from(axis)]) else { break };
            extents[usize::from(axis)] += 1;
        };
        // Long runs of memory come first, but leave room for an axis that is reduced across them.
        grow(&mut extents, fastest, if reduced & !fastest == 0 { tile_bits } else { 7 });
        grow(&mut extents, !split, tile_bits);
        grow(&mut extents, split, tile_bits);
        while self.known.groups(&extents) < 2 * u64::from(self.machine.compute_units) && self.machine.compute_units > 4
        {
            let spare =
                |axis: u8| extents[usize::from(axis)].saturating_sub(if fastest >> axis & 1 != 0 { 4 } else { 0 });
            let Some(axis) = members(split & automatic).max_by_key(|&axis| spare(axis)) else { break };
            if spare(axis) == 0 || largest(&extents, 0) <= 8 {
                break;
            }
            extents[usize::from(axis)] -= 1;
            grow(&mut extents, !split, tile_bits);
        }
        let bits = largest(&extents, 0);
        if in_one_wave {
            return self.schedule(extents, bits.saturating_sub(CPU_THREAD_ELEMENT_BITS), 1);
        }
        if scans_in_a_wave {
            return self.schedule(extents, bits.saturating_sub(THREAD_ELEMENT_BITS), 1);
        }
        // A long row leaves room for more than one workgroup on a compute unit only if each thread takes more.
        let thread_bits = bits.saturating_sub(THREAD_ELEMENT_BITS).min(8.max(bits.saturating_sub(5)));
        self.schedule(extents, thread_bits.max(bits.min(7)), 1)
    }

    /// Whether it scans with a body of its own, tile after tile, in so many workgroups that one wave each fills the device.
    fn has_many_scans(&self, extents: &[u8; AXES]) -> bool {
        let analysis = self.known.analysis;
        let is_scan = |each: &&tile::Instruction| match each.operation {
            Operation::Combine { axis, is_scan, .. } => {
                is_scan && self.rule(axis) == Extent::Auto && analysis.split_axes() >> axis & 1 == 0
            }
            _ => false,
        };
        !analysis.program.reproducible
            && analysis.instructions.iter().any(is_scan)
            && self.known.groups(extents) >= WAVES_THAT_FILL * u64::from(self.machine.compute_units)
    }

    fn reduced_axes(&self) -> Axes {
        self.known.analysis.instructions.iter().fold(0, |all, each| match each.operation {
            Operation::Reduce(_, axis) | Operation::Scan(axis) | Operation::Combine { axis, .. } => all | 1 << axis,
            _ => all,
        })
    }

    /// The schedule with as many of its stages as fit.
    fn fit(&self, mut schedule: Schedule, in_registers: bool) -> Result<(Schedule, u32), String> {
        let least = if self.units == Some(Units::Hopper) { 2 } else { 1 };
        loop {
            match Plan::new(self.known.analysis, schedule, self.machine.wave_width) {
                Ok(plan) if in_registers && !plan.is_within_registers() => {
                    return Err("its tiles do not fit in registers".into());
                }
                Ok(plan) => return Ok((schedule, plan.workgroup())),
                Err(_) if schedule.stages > least => schedule.stages -= 1,
                Err(cause) => return Err(cause),
            }
        }
    }

    /// Halves the longest extent that may change, until the schedule fits.
    fn shrink(&self, mut schedule: Schedule, in_registers: bool) -> Result<(Schedule, u32), String> {
        schedule.threads = schedule.threads.max(self.machine.threads.min(256));
        loop {
            let cause = match self.fit(schedule, in_registers) {
                Ok(chosen) => return Ok(chosen),
                Err(cause) => cause,
            };
            let free = self.axes().filter(|&axis| matches!(self.rule(axis), Extent::Auto | Extent::Preferred(_)));
            let longest = free.map(usize::from).max_by_key(|&axis| schedule.extents[axis]);
            match longest.filter(|&axis| schedule.extents[axis] > if in_registers { 4 } else { 0 }) {
                Some(axis) => schedule.extents[axis] -= 1,
                None if !in_registers && 2 * schedule.threads <= self.machine.threads => schedule.threads *= 2,
                None if !in_registers && schedule.shared_bytes < self.shared_bytes => {
                    schedule.shared_bytes = self.shared_bytes
                }
                None => return Err(format!("{cause}, at their smallest: iterate over its longest dimensions")),
            }
        }
    }
}
