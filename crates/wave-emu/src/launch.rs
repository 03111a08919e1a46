//! One launch: binds its arguments, and shares its workgroups among host threads.

use wave_isa::launch::{Argument, Arguments, Geometry, Thread, View};
use wave_isa::scalar::read_parameter;
use wave_isa::{Convention, ParamKind, Special, Storage, limits};

use crate::crew::{Crew, Outcome};
use crate::machine::{Hooks, Machine};
use crate::regroup::regroup;
use crate::step::Provided;
use crate::{Error, Options, Program, Stats, WAVE_WIDTHS};

/// What all the host threads of a launch share.
pub(crate) struct Launch<'a> {
    pub program: &'a Program,
    /// The launch as the kernel and its user see it.
    declared: Geometry,
    /// The launch as it is run: see [`regroup`].
    pub geometry: Geometry,
    /// The threads of a workgroup.
    pub lanes: usize,
    pub wave_width: usize,
    /// The view of each array; empty unless it is an argument.
    pub views: Vec<View>,
    scalars: &'a [Argument],
    pub first_registers: &'a [u32],
    /// The address and size of flat device memory.
    pub flat: (u64, u64),
    pub local_bytes: usize,
    pub check: bool,
    pub stats: bool,
    pub instruction_limit: Option<u64>,
    pub crew: Crew,
}

fn require(condition: bool, reason: impl FnOnce() -> String) -> Result<(), Error> {
    if condition { Ok(()) } else { Err(Error::Launch(reason())) }
}

fn product(sizes: [u32; 3]) -> u128 {
    sizes.into_iter().map(u128::from).product()
}

impl<'a> Launch<'a> {
    pub fn new(
        program: &'a Program,
        geometry: &Geometry,
        arguments: Arguments<'a>,
        options: &Options,
    ) -> Result<Self, Error> {
        let kernel = &program.kernel;
        let (width, lanes, workgroups) = (options.wave_width, product(geometry.workgroup), product(geometry.grid));
        require(kernel.tiles.is_none(), || "a tile kernel must first be lowered to threads".into())?;
        require(WAVE_WIDTHS.contains(&width), || format!("the wave width must be 8, 16, 32 or 64, not {width}"))?;
        require((1..=limits::WORKGROUP_THREADS.into()).contains(&lanes), || {
            format!("a workgroup must have 1 to {} threads, not {lanes}", limits::WORKGROUP_THREADS)
        })?;
        require(workgroups < 1 << 52, || format!("{workgroups} workgroups are too many"))?;
        let local_bytes = match (kernel.convention, options.local_bytes) {
            (Convention::Flat { local_bytes: 0 }, Some(bytes)) => bytes,
            _ => kernel.local_bytes(),
        };
        require(u64::from(local_bytes) <= limits::SHARED_BYTES, || {
            format!("{local_bytes} bytes of local memory are over the limit of {}", limits::SHARED_BYTES)
        })?;
        let in_order = options.check
            || options.trace.is_some()
            || options.dump_registers.is_some()
            || options.print.is_some() && kernel.summary().prints;
        let is_watched = in_order || options.stats || options.instruction_limit.is_some();
        let declared =
            if kernel.summary().cooperates { Geometry::whole(geometry.grid, geometry.workgroup) } else { *geometry };
        let preferred_lanes = program.preferred_lanes.filter(|_| !is_watched);
        let geometry = preferred_lanes.and_then(|lanes| regroup(&declared, lanes, options.threads)).unwrap_or(declared);
        let (lanes, workgroups) = (product(geometry.workgroup), product(geometry.grid));
        let mut launch = Self {
            program,
            declared,
            geometry,
            lanes: lanes as usize,
            wave_width: width as usize,
            views: vec![View::default(); kernel.arrays.len()],
            scalars: &[],
            first_registers: &[],
            flat: (0, 0),
            local_bytes: if kernel.summary().uses_local { local_bytes as usize } else { 0 },
            check: options.check,
            stats: options.stats,
            instruction_limit: options.instruction_limit,
            crew: Crew::new(workgroups as u64, if in_order { 1 } else { options.threads }),
        };
        launch.bind(arguments)?;
        Ok(launch)
    }

    fn bind(&mut self, arguments: Arguments<'a>) -> Result<(), Error> {
        let kernel = &self.program.kernel;
        match (kernel.convention, arguments) {
            (Convention::Flat { .. }, Arguments::Flat { address, bytes, registers }) => {
                require(address.is_multiple_of(4), || "its memory is not aligned".into())?;
                self.flat = (address, bytes);
                self.first_registers = &registers[..registers.len().min(kernel.summary().registers as usize)];
            }
            (Convention::Named, Arguments::Named(arguments)) => {
                let (wanted, given) = (kernel.params.len(), arguments.len());
                require(wanted == given, || format!("it takes {wanted} arguments, not {given}"))?;
                for (param, argument) in kernel.params.iter().zip(arguments) {
                    match (&param.kind, argument) {
                        (ParamKind::Scalar(_), Argument::Scalar(_)) | (ParamKind::Fixed(_), _) => {}
                        (&ParamKind::Array(array), Argument::Array(view)) => {
                            let size = kernel.arrays[usize::from(array)].element.size() as u64;
                            self.views[usize::from(array)] = *view;
                            let is_empty = self.reach(array.into()).is_empty();
                            require(is_empty || view.address.is_multiple_of(size), || {
                                format!("array '{}' is not aligned", param.name)
                            })?;
                        }
                        _ => return Err(Error::Launch(format!("argument '{}' is of the wrong kind", param.name))),
                    }
                }
                self.scalars = arguments;
            }
            _ => return Err(Error::Launch("the arguments are not in its convention".into())),
        }
        Ok(())
    }

    /// The offsets that an array has.
    pub fn reach(&self, array: usize) -> std::ops::Range<i64> {
        let declared = &self.program.kernel.arrays[array];
        match declared.storage {
            Storage::Argument { rank } => self.views[array].reach(rank.into()),
            _ => 0..declared.fixed_len().unwrap_or(0) as i64,
        }
    }

    pub fn workgroup(&self, number: u64) -> [u32; 3] {
        let [x, y, _] = self.geometry.grid.map(u64::from);
        if number < x { [number, 0, 0] } else { [number % x, number / x % y, number / x / y] }.map(|id| id as u32)
    }

    pub fn local_id(&self, lane: usize) -> [u32; 3] {
        let ([x, y, _], lane) = (self.geometry.workgroup, lane as u32);
        if lane < x { [lane, 0, 0] } else { [lane % x, lane / x % y, lane / x / y] }
    }

    pub fn thread(&self, workgroup: [u32; 3], lane: usize) -> Thread {
        let (local, sides) = (self.local_id(lane), self.declared.workgroup.map(u64::from));
        let global = [0, 1, 2].map(|axis| self.origin(workgroup, axis) + u64::from(local[axis]));
        Thread {
            workgroup: [0, 1, 2].map(|axis| (global[axis] / sides[axis]) as u32),
            local: [0, 1, 2].map(|axis| (global[axis] % sides[axis]) as u32),
            global,
        }
    }

    pub fn origin(&self, workgroup: [u32; 3], axis: usize) -> u64 {
        u64::from(workgroup[axis]) * u64::from(self.geometry.workgroup[axis])
    }

    /// The bits of a provided value in one thread.
    pub fn value(&self, provided: Provided, workgroup: [u32; 3], lane: usize) -> u64 {
        match provided {
            Provided::Constant(value) => value.into(),
            Provided::Special(special) => self.special(special, workgroup, lane).into(),
            Provided::Origin(axis) => self.origin(workgroup, axis),
            Provided::Dim(array, _) if let Some(len) = self.program.kernel.arrays[array].fixed_len() => len,
            Provided::Dim(array, axis) => self.views[array].shape[axis] as u64,
            Provided::Stride(array, axis) => self.views[array].strides[axis] as u64,
            Provided::Param(param, stated) => match (&self.program.kernel.params[param].kind, self.scalars[param]) {
                (&ParamKind::Scalar(declared), Argument::Scalar(bits)) => read_parameter(bits, declared, stated),
                _ => unreachable!("the validator and `bind` make it a scalar"),
            },
        }
    }

    fn special(&self, special: Special, workgroup: [u32; 3], lane: usize) -> u32 {
        use Special::*;
        let along = |triple: [u32; 3], first: Special| triple[special as usize - first as usize];
        match special {
            ThreadIdX | ThreadIdY | ThreadIdZ => along(self.local_id(lane), ThreadIdX),
            WorkgroupIdX | WorkgroupIdY | WorkgroupIdZ => along(workgroup, WorkgroupIdX),
            WorkgroupSizeX | WorkgroupSizeY | WorkgroupSizeZ => along(self.declared.workgroup, WorkgroupSizeX),
            GridSizeX | GridSizeY | GridSizeZ => along(self.declared.grid, GridSizeX),
            WaveId => (lane / self.wave_width) as u32,
            LaneId => (lane % self.wave_width) as u32,
            WaveWidth => self.wave_width as u32,
            NumWaves => (product(self.declared.workgroup) as usize).div_ceil(self.wave_width) as u32,
            MmaSupported | MmaM | MmaN | MmaK => special.constant().unwrap_or(0),
        }
    }

    fn work(&self, hooks: Hooks) -> Outcome {
        match Machine::new(self, hooks) {
            Ok(mut machine) => {
                let error = self.crew.take_tasks(|group| machine.run(group)).err();
                machine.finish(error.map(|error| *error))
            }
            Err(error) => Outcome { error: Some(error), ..Outcome::default() },
        }
    }

    pub fn run(&self, options: Options) -> Result<Stats, Error> {
        let lead = |must_stop: &mut dyn FnMut() -> bool| {
            let mut hooks = Hooks::new(must_stop);
            hooks.print = options.print.map(|hook| hook as _);
            hooks.trace = options.trace.map(|hook| hook as _);
            hooks.dump_registers = options.dump_registers.map(|hook| hook as _);
            self.work(hooks)
        };
        self.crew.run(options.cancel, lead, |must_stop| self.work(Hooks::new(must_stop)))
    }
}
