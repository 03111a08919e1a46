//! From the arguments of a launch to a schedule and a grid.

use smallvec::{SmallVec, smallvec};
use wave_ir::abi::{ArrayFacts, Schedule, Units, Variant};
use wave_isa::launch::{Argument, Arguments, Filled, Geometry, View};
use wave_isa::tile::{AXES, Extent, Instruction, Operation, Value};
use wave_isa::{ParamKind, ValidKernel, tile};

use crate::analysis::Analysis;
use crate::choose::{choose, promising, should_swap_operands};
use crate::hoist::hoisted;
use crate::machine::Machine;

/// The length that a size is taken to have when no launch is known.
const NOMINAL_SIZE: u32 = 4096;
/// With more blocks of rows, as in long causal attention, the device's own dealing of workgroups gains more than their starts cost.
const MOST_UNEVEN_BLOCKS: u64 = 8;

/// How to launch a tile kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// What to translate it for.
    pub variant: Variant,
    /// Its threads.
    pub geometry: Geometry,
    /// The positions of the kernel's own grid.
    pub groups: u64,
}

impl Launch {
    /// The schedule, in one line.
    pub fn describe(&self, kernel: &ValidKernel) -> String {
        let (Some(program), Some(schedule)) = (&kernel.tiles, self.variant.tiles) else { return String::new() };
        let extents =
            program.axes.iter().zip(schedule.extents).map(|(axis, log)| format!("{}={} ", axis.name, 1 << log));
        let units = match schedule.units {
            None => "no".into(),
            Some(Units::Cooperative(_)) => "cooperative".into(),
            Some(units) => format!("{units:?}"),
        };
        let ([workgroups, ..], [threads, ..]) = (self.geometry.grid, self.geometry.workgroup);
        let (name, extents, groups, stages) = (&kernel.name, extents.collect::<String>(), self.groups, schedule.stages);
        format!(
            "{name}: {extents}tiles={groups} workgroups={workgroups} threads={threads} stages={stages}, {units} matrix units"
        )
    }
}

/// The message of the first `tile_require` that some arguments fail, once they suit the kernel's parameters.
pub fn unmet_requirement(kernel: &ValidKernel, arguments: &[Argument]) -> Option<Filled> {
    let program = kernel.tiles.as_deref()?;
    let known = known_bits(kernel, program, Some(arguments), &[0; AXES]);
    program.body.code.iter().find_map(|instruction| {
        let Operation::Require(message) = instruction.operation else { return None };
        let mut values = instruction.args.iter().map(|arg| known[arg.index()].unwrap_or(0));
        (values.next()? == 0).then(|| Filled { message: message.into(), values: values.collect() })
    })
}

/// Schedules a launch whose arguments have been checked against the kernel's parameters. `None` if it is empty.
pub fn plan(kernel: &ValidKernel, machine: &Machine, arguments: &[Argument]) -> Result<Option<Launch>, String> {
    Ok(launches(kernel, machine, arguments, |known| Ok(vec![choose(known, machine)?]))?.pop())
}

/// Up to `most` ways to launch a kernel with products, for an autotuner to time. A reproducible kernel has none.
pub fn alternatives(kernel: &ValidKernel, machine: &Machine, arguments: &[Argument], most: usize) -> Vec<Launch> {
    let schedules = |known: &Known| match known.analysis.program.reproducible || known.analysis.products.is_empty() {
        true => Ok(Vec::new()),
        false => promising(known, machine, most),
    };
    launches(kernel, machine, arguments, schedules).unwrap_or_default()
}

/// A launch for each of some schedules and their threads, unless it is empty.
fn launches(
    kernel: &ValidKernel,
    machine: &Machine,
    arguments: &[Argument],
    schedules: impl FnOnce(&Known) -> Result<Vec<(Schedule, u32)>, String>,
) -> Result<Vec<Launch>, String> {
    for (array, rank, view) in kernel.views(arguments) {
        if let Some(length) = view.shape[..rank].iter().find(|&&length| length > i32::MAX.into()) {
            let name = &kernel.arrays[array].name;
            return Err(format!("'{name}' has an axis of {length} elements, and a tile kernel takes fewer than 2^31"));
        }
    }
    let mut arrays = [ArrayFacts::default(); tile::ARRAYS];
    let [overlapping, ..] = kernel.overlapping(arguments);
    for (array, rank, view) in kernel.views(arguments) {
        arrays[array] = facts(kernel, array, rank, view, overlapping >> array & 1 == 0);
    }
    let program = hoisted(kernel, &arrays)?;
    let mut analysis = Analysis::of(kernel, &program, &arrays);
    if should_swap_operands(&Known::of(&analysis, arguments), machine) {
        analysis.swap_operands();
    }
    let known = Known::of(&analysis, arguments);
    if known.groups(&[0; AXES]) == 0 && analysis.groups().any(|group| known.is_empty(group.args[0])) {
        return Ok(Vec::new());
    }
    let each = |(schedule, threads)| launch_of(&known, machine, arguments, schedule, threads).transpose();
    schedules(&known)?.into_iter().filter_map(each).collect()
}

fn launch_of(
    known: &Known,
    machine: &Machine,
    arguments: &[Argument],
    mut schedule: Schedule,
    threads: u32,
) -> Result<Option<Launch>, String> {
    let kernel = known.analysis.kernel;
    let groups = known.groups(&schedule.extents);
    if groups > i32::MAX as u64 {
        return Err(format!("its grid has {groups} positions, and the most is {}", i32::MAX));
    }
    let workgroups = workgroups(known, machine, &schedule);
    schedule.persistent = workgroups < groups;
    let geometry = Geometry::whole([workgroups as u32, 1, 1], [threads, 1, 1]);
    let variant =
        Variant { tiles: Some(schedule), ..Variant::for_launch(kernel, &geometry, &Arguments::Named(arguments)) };
    Ok((groups > 0).then_some(Launch { variant, geometry, groups }))
}

/// How many workgroups share out the grid. On Hopper one fills its multiprocessor, so a persistent one overlaps a
/// tile's loads with the last epilogue.
pub(crate) fn workgroups(known: &Known, machine: &Machine, schedule: &Schedule) -> u64 {
    let (groups, units) = (known.groups(&schedule.extents), u64::from(machine.compute_units));
    if schedule.units != Some(Units::Hopper) {
        return groups.min(machine.workgroups.into());
    }
    if !known.analysis.is_uneven() {
        return groups.min(units);
    }
    // Loops that differ from block to block of rows still even out, if each workgroup takes every block in turn.
    let sizes = known.sizes();
    let blocks_of = |axis: u8| u64::from(sizes[usize::from(axis)]).div_ceil(1 << schedule.extents[usize::from(axis)]);
    let blocks = known.analysis.products.iter().flat_map(|each| tile::members(each.rows)).map(blocks_of).max();
    let blocks = blocks.filter(|&blocks| blocks <= MOST_UNEVEN_BLOCKS && groups >= blocks * units);
    let is_coprime =
        |count: &u64, blocks: u64| (2..=blocks).all(|d| !count.is_multiple_of(d) || !blocks.is_multiple_of(d));
    let count = blocks.and_then(|blocks| (1..=units).rev().find(|count| is_coprime(count, blocks)));
    count.unwrap_or(groups.min(machine.workgroups.into()))
}

/// A schedule that assumes nothing of the arrays, and runs with any number of workgroups.
pub(crate) fn for_any_launch(kernel: &ValidKernel, machine: &Machine) -> Result<Schedule, String> {
    let arrays = [ArrayFacts::default(); tile::ARRAYS];
    let program = hoisted(kernel, &arrays)?;
    let analysis = Analysis::of(kernel, &program, &arrays);
    let known = Known { analysis: &analysis, arguments: None };
    for axis in analysis.program.axes.iter().filter(|axis| axis.extent == Extent::Whole) {
        if known.evaluate(&[axis.size], &[0; AXES])[0].is_none() {
            return Err(format!(
                "its tiles cover all of {}, whose length only a launch knows: fix it with `subs`",
                axis.name
            ));
        }
    }
    Ok(Schedule { persistent: true, ..choose(&known, machine)?.0 })
}

/// All that [`plan`] and [`unmet_requirement`] read of some arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key(SmallVec<[u64; 32]>);

/// Makes the keys of one kernel's launches.
#[derive(Clone, Debug)]
pub struct Keys {
    /// The scalar parameters that sizes, requirements, the grid and the number of parts depend on.
    params: Vec<usize>,
}

impl Keys {
    /// For a tile kernel.
    pub fn of(kernel: &ValidKernel) -> Option<Self> {
        let analysis = Analysis::of(kernel, kernel.tiles.as_deref()?, &[ArrayFacts::default(); tile::ARRAYS]);
        let sizes = analysis.program.axes.iter().map(|axis| axis.size);
        let sizes = sizes.chain(crate::split::bounds(analysis.program));
        let requirements = analysis.instructions.iter().filter(|each| matches!(each.operation, Operation::Require(_)));
        let sizes = sizes.chain(requirements.map(|each| each.args[0]));
        let roots: Vec<Value> = sizes.chain(analysis.groups().map(|group| group.args[0])).collect();
        let definitions = analysis.sources(&roots, |_| true).into_iter().filter_map(|value| analysis.definition(value));
        let param = |each: &Instruction| if let Operation::Param(at) = each.operation { Some(at.into()) } else { None };
        Some(Self { params: definitions.filter_map(param).collect() })
    }

    /// The key of some arguments that have been checked against the kernel's parameters.
    pub fn of_launch(&self, kernel: &ValidKernel, arguments: &[Argument]) -> Key {
        let mut key = smallvec![kernel.overlapping(arguments)[0]];
        for (_, rank, view) in kernel.views(arguments) {
            let axes = view.shape.iter().zip(&view.strides).take(rank);
            key.push(view.address % 16);
            key.extend(axes.flat_map(|(&length, &stride)| [length as u64, stride as u64]));
        }
        key.extend(self.params.iter().map(|&at| if let Argument::Scalar(bits) = arguments[at] { bits } else { 0 }));
        Key(key)
    }
}

/// The scalars that the host can compute.
pub(crate) struct Known<'a> {
    pub analysis: &'a Analysis<'a>,
    arguments: Option<&'a [Argument]>,
}

impl<'a> Known<'a> {
    pub fn of(analysis: &'a Analysis<'a>, arguments: &'a [Argument]) -> Self {
        Self { analysis, arguments: Some(arguments) }
    }

    /// The length that each axis runs along.
    pub fn sizes(&self) -> Vec<u32> {
        let sizes: Vec<Value> = self.analysis.program.axes.iter().map(|axis| axis.size).collect();
        self.evaluate(&sizes, &[0; AXES]).into_iter().map(|size| size.unwrap_or(NOMINAL_SIZE).max(1)).collect()
    }

    /// The positions of the grid, given the extents.
    pub fn groups(&self, extents: &[u8; AXES]) -> u64 {
        let counts: Vec<Value> = self.analysis.groups().map(|group| group.args[0]).collect();
        let counts = self.evaluate(&counts, extents).into_iter().map(|count| count.unwrap_or(NOMINAL_SIZE));
        counts.fold(1, |product, count| product.saturating_mul(count.into()))
    }

    /// Whether a count is 0 whatever the extents, as far as its two extremes show.
    fn is_empty(&self, count: Value) -> bool {
        [0, tile::EXTENT.ilog2() as u8].into_iter().all(|log| self.evaluate(&[count], &[log; AXES])[0] == Some(0))
    }

    fn evaluate(&self, wanted: &[Value], extents: &[u8; AXES]) -> Vec<Option<u32>> {
        evaluate(self.analysis.kernel, self.analysis.program, self.arguments, wanted, extents)
    }
}

/// Some `i32` scalars of the outermost body, with 0 for a negative one.
pub(crate) fn evaluate(
    kernel: &ValidKernel,
    program: &tile::Program,
    arguments: Option<&[Argument]>,
    wanted: &[Value],
    extents: &[u8; AXES],
) -> Vec<Option<u32>> {
    let values = known_bits(kernel, program, arguments, extents);
    wanted.iter().map(|value| values[value.index()].map(|bits| (bits as i32).max(0) as u32)).collect()
}

/// By value: its bits, if the host can compute them.
fn known_bits(
    kernel: &ValidKernel,
    program: &tile::Program,
    arguments: Option<&[Argument]>,
    extents: &[u8; AXES],
) -> Vec<Option<u64>> {
    let mut values: Vec<Option<u64>> = vec![None; program.types.len()];
    for instruction in &program.body.code {
        let bits = || match instruction.operation {
            Operation::Constant(bits) => Some(bits),
            Operation::Extent(axis) => Some(1 << extents[usize::from(axis)]),
            Operation::Param(at) => match arguments?[usize::from(at)] {
                Argument::Scalar(bits) => Some(program.ty(instruction.results[0]).element.extend(bits)),
                _ => None,
            },
            Operation::Dim { array, axis } => {
                let at = kernel.params.iter().position(|param| param.kind == ParamKind::Array(array))?;
                let Argument::Array(view) = &arguments?[at] else { return None };
                Some(view.shape[usize::from(axis)] as u64)
            }
            Operation::Apply(op) => {
                op.evaluate(&instruction.args.iter().map(|arg| values[arg.index()]).collect::<Option<Vec<_>>>()?)
            }
            Operation::Narrow => Some(values[instruction.args[0].index()]? & u64::from(u32::MAX)),
            _ => None,
        };
        if let (Some(bits), [result]) = (bits(), &instruction.results[..]) {
            values[result.index()] = Some(bits);
        }
    }
    values
}

fn facts(kernel: &ValidKernel, array: usize, rank: usize, view: &View, is_unaliased: bool) -> ArrayFacts {
    // The stride of an axis with one element is never used.
    let axes = 0..rank;
    let long = || axes.clone().filter(|&axis| view.shape[axis] > 1);
    let unit = long().rfind(|&axis| view.strides[axis] == 1).or_else(|| axes.clone().rfind(|&at| view.shape[at] <= 1));
    let log_size = kernel.arrays[array].element.size().ilog2();
    let strides = long().filter(|&axis| Some(axis) != unit).map(|axis| view.strides[axis] as u64);
    let row_alignment = strides.fold((view.address | 16) >> log_size, |all, stride| all | stride).trailing_zeros();
    ArrayFacts {
        unit_axis: unit.map(|axis| axis as u8),
        row_alignment: row_alignment as u8,
        length_alignment: unit.map_or(0, |axis| view.shape[axis].trailing_zeros().min(row_alignment) as u8),
        ascends: axes.clone().all(|axis| view.shape[axis] > 0) && long().all(|axis| view.strides[axis] > 0),
        is_unaliased,
    }
}
