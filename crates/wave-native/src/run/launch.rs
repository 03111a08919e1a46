//! One launch: puts its arguments in a context, and shares its tasks among host threads.

use std::ops::Range;

use wave_emu::crew::{Crew, Outcome, TASKS_PER_THREAD};
use wave_emu::{Error, Options, Print};
use wave_ir::Input;
use wave_isa::launch::{Argument, Arguments, Geometry, View};
use wave_isa::scalar::read_parameter;
use wave_isa::{Convention, ParamKind, Special, Storage};

use super::Program;
use super::worker::Worker;
use crate::abi::context::{self, Field};

/// A task is a workgroup, or a stretch of a row.
pub(super) struct Launch<'a> {
    pub program: &'a Program,
    /// The threads that run along each axis.
    pub size: [u64; 3],
    /// Tasks along each axis, and the threads of one.
    pub tasks: [u64; 3],
    pub task: [u64; 3],
    /// All but what a worker has to itself.
    pub context: Vec<u64>,
    pub crew: Crew,
}

fn unsuited(what: &str) -> Error {
    Error::Launch(format!("native code cannot run it: {what}"))
}

impl<'a> Launch<'a> {
    pub fn new(
        program: &'a Program,
        geometry: &Geometry,
        arguments: Arguments,
        options: &Options,
    ) -> Result<Self, Error> {
        let (gangs, summary) = (program.interface.gangs, program.kernel.summary());
        if !program.suits(geometry, &arguments) {
            return Err(unsuited("it was translated for other launches"));
        }
        let whole = Geometry::whole(geometry.grid, geometry.workgroup).size;
        let size = if summary.cooperates { whole } else { [0, 1, 2].map(|axis| geometry.size[axis].min(whole[axis])) };
        let threads = if summary.prints || options.threads < gangs.fewest_threads { 1 } else { options.threads.max(1) };
        let task = if gangs.by_rows {
            let wanted = if threads == 1 { 1 } else { TASKS_PER_THREAD.saturating_mul(threads as u64) };
            let [along, across, outer] = gangs.axes().map(|axis| size[axis]);
            let stretches = wanted.div_ceil(across.saturating_mul(outer).max(1));
            let stretch = along.div_ceil(stretches).max(1).next_multiple_of(gangs.lanes as u64);
            [0, 1, 2].map(|axis| if axis == gangs.axis { stretch } else { 1 })
        } else {
            geometry.workgroup.map(u64::from)
        };
        let tasks = [0, 1, 2].map(|axis| size[axis].div_ceil(task[axis].max(1)));
        let total = tasks.into_iter().try_fold(1, u64::checked_mul).filter(|&total| total < 1 << 62);
        let total = total.ok_or_else(|| unsuited("it has too many threads"))?;
        let (context, crew) = (bind(program, geometry, arguments)?, Crew::new(total, threads));
        Ok(Self { program, size, tasks, task, context, crew })
    }

    fn work(&self, must_stop: &mut dyn FnMut() -> bool, print: Option<&mut dyn FnMut(Print)>) -> Outcome {
        let mut fault = None;
        let worker = Worker::new(self, must_stop, print.map(|hook| hook as _), &mut fault);
        let error = worker.and_then(|mut worker| self.crew.take_tasks(|task| worker.run(task))).err();
        Outcome { fault, error, ..Outcome::default() }
    }

    pub fn run(&self, options: Options) -> Result<(), Error> {
        let lead = |must_stop: &mut dyn FnMut() -> bool| self.work(must_stop, options.print.map(|hook| hook as _));
        self.crew.run(options.cancel, lead, |must_stop| self.work(must_stop, None)).map(drop)
    }
}

/// The context of a launch, without the addresses of shared arrays.
fn bind(program: &Program, geometry: &Geometry, arguments: Arguments) -> Result<Vec<u64>, Error> {
    let (kernel, interface) = (&program.kernel, &program.interface);
    let mut views = vec![View::default(); interface.arrays.len()];
    let (mut scalars, mut first_registers, mut flat_bytes) = (&[][..], &[][..], 0);
    match (kernel.convention, arguments) {
        (Convention::Named, Arguments::Named(arguments)) if arguments.len() == kernel.params.len() => {
            kernel.views(arguments).for_each(|(array, _, view)| views[array] = *view);
            scalars = arguments;
        }
        // Flat memory is lifted to whole words.
        (Convention::Flat { .. }, Arguments::Flat { address, bytes, registers }) => {
            let view = &mut views[wave_ir::abi::flat_memory(kernel).index()];
            (view.address, view.shape[0], view.strides[0]) = (address, (bytes / 4) as i64, 1);
            (first_registers, flat_bytes) = (registers, bytes);
        }
        _ => return Err(unsuited("the arguments do not suit it")),
    }

    let mut words = vec![0; context::input(interface.arrays.len(), 0)];
    for (position, (array, view)) in interface.arrays.iter().zip(&views).enumerate() {
        let own = 0..array.fixed_len().unwrap_or(0) as i64;
        let (base, reach) = match &array.storage {
            Storage::Argument { rank } => (view.address, view.reach((*rank).into())),
            // The validator lets nothing write to it.
            Storage::Constant { bytes } => (bytes.as_ptr().expose_provenance() as u64, own),
            _ => (0, own),
        };
        if array.is_argument() && !reach.is_empty() && !base.is_multiple_of(array.element.size() as u64) {
            return Err(Error::Launch(format!("array '{}' is not aligned", array.name)));
        }
        for (field, word) in describe(base, array.element.size(), reach, interface.gangs.lanes) {
            words[context::array(position, field)] = word;
        }
    }
    for &input in &interface.inputs {
        let bits = match input {
            Input::Param(param, stated) => match (&kernel.params[usize::from(param)].kind, scalars[usize::from(param)])
            {
                (&ParamKind::Scalar(declared), Argument::Scalar(bits)) => read_parameter(bits, declared, stated),
                _ => return Err(unsuited("the arguments do not suit it")),
            },
            Input::Dim(array, axis) => views[array.index()].shape[usize::from(axis)] as u64,
            Input::Stride(array, axis) => views[array.index()].strides[usize::from(axis)] as u64,
            Input::Register(number) => first_registers.get(usize::from(number)).copied().unwrap_or(0).into(),
            Input::FlatBytes => flat_bytes,
            Input::Special(special) => match special.axis() {
                Some(axis) if special == Special::GRID_SIZE[axis] => geometry.grid[axis].into(),
                Some(axis) => geometry.workgroup[axis].into(),
                None => special.constant().unwrap_or(0).into(),
            },
            Input::GlobalId(_) | Input::Size(_) | Input::ReportTag => {
                unreachable!("the translator asks for no {input:?}")
            }
        };
        words.push(bits & input.ty(kernel).mask());
    }
    Ok(words)
}

fn describe(base: u64, size: usize, reach: Range<i64>, lanes: usize) -> [(Field, u64); 8] {
    let (count, near) = (reach.end.abs_diff(reach.start), reach.start.max(i32::MIN.into()));
    let near_count = (reach.end.min(1 << 31) - near).clamp(0, u32::MAX.into()) as u64;
    [
        (Field::Base, base),
        (Field::First, reach.start as u64),
        (Field::Count, count),
        (Field::Runs, count.saturating_sub(lanes as u64 - 1)),
        (Field::NearFirst, near as u64),
        (Field::NearBase, base.wrapping_add_signed(near * size as i64)),
        (Field::NearCount, near_count),
        (Field::NearLast, near_count.saturating_sub(1)),
    ]
}
