//! Runs one task after another on one host thread, and serves the code's requests.

use wave_emu::crew::rank;
use wave_emu::{Error, Print, Site};
use wave_ir::Operation;
use wave_isa::launch::{Cause, Fault, Filled, Thread};
use wave_isa::scalar::decode_integer;
use wave_isa::{Action, Op, Space, Storage, Type};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::launch::Launch;
use crate::abi::context::{self, Field};
use crate::abi::{FUEL, Gangs, MARGIN, Request, frame};

/// Keeps vectors from straddling the lines of the cache.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

fn zeroed(bytes: usize) -> Result<Vec<Line>, Error> {
    Line::new_vec_zeroed(bytes.div_ceil(64)).map_err(|_| Error::OutOfMemory { requested: bytes as u64, checker: 0 })
}

pub(super) struct Worker<'a> {
    launch: &'a Launch<'a>,
    gangs: Gangs,
    must_stop: &'a mut dyn FnMut() -> bool,
    print: Option<&'a mut dyn FnMut(Print)>,
    /// That of the lowest thread so far.
    fault: &'a mut Option<Fault>,
    context: Vec<u64>,
    /// A frame for each gang of a task.
    frames: Vec<Line>,
    frame_bytes: usize,
    /// The lanes of each gang in a whole workgroup.
    present: Vec<u64>,
    /// The address of the first frame.
    ring: u64,
    _shared: Vec<Vec<Line>>,
}

impl<'a> Worker<'a> {
    pub fn new(
        launch: &'a Launch<'a>,
        must_stop: &'a mut dyn FnMut() -> bool,
        print: Option<&'a mut dyn FnMut(Print)>,
        fault: &'a mut Option<Fault>,
    ) -> Result<Self, Error> {
        let (interface, mut context, mut _shared) = (&launch.program.interface, launch.context.clone(), Vec::new());
        for (position, (array, &root)) in interface.arrays.iter().zip(&interface.roots).enumerate() {
            context[context::array(position, Field::Base)] = match array.storage {
                // The validator keeps a view within its root.
                Storage::Shared { .. } if root != position => context[context::array(root, Field::Base)],
                Storage::Shared { .. } => {
                    let mut lines = zeroed(array.fixed_bytes() as usize + 2 * MARGIN)?;
                    let address = (lines.as_mut_ptr().expose_provenance() + MARGIN) as u64;
                    _shared.push(lines);
                    address
                }
                _ => continue,
            };
        }
        context[context::FUEL] = FUEL;
        let gangs = interface.gangs;
        let threads = if gangs.by_rows { gangs.lanes } else { launch.task.iter().product::<u64>() as usize };
        let lanes_from = |first: usize| gangs.everyone() >> (first + gangs.lanes).saturating_sub(threads);
        let present: Vec<u64> = (0..threads).step_by(gangs.lanes).map(lanes_from).collect();
        // An odd number of lines spreads the frames over the sets of the cache.
        let frame_bytes = (interface.frame_bytes.div_ceil(64) | 1) * 64;
        let mut frames = zeroed(present.len() * frame_bytes)?;
        let ring = frames.as_mut_ptr().expose_provenance() as u64;
        let mut worker =
            Self { launch, gangs, must_stop, print, fault, context, frames, frame_bytes, present, ring, _shared };
        for thread in 0..if gangs.by_rows { 0 } else { threads } {
            let (gang, lane) = (thread / gangs.lanes, thread % gangs.lanes);
            for (axis, id) in worker.local_id(gang, lane).into_iter().enumerate() {
                worker.write(gang, frame::THREAD_IDS + 256 * axis + 4 * lane, id as u32);
            }
            worker.write(gang, frame::FIRST_LANE, ((thread - lane) % gangs.wave_width as usize) as u64);
        }
        for gang in 0..gangs.count() {
            worker.write(gang, frame::NEXT, ring + ((gang + 1) % gangs.count() * frame_bytes) as u64);
        }
        worker.claim_memory();
        Ok(worker)
    }

    #[inline(always)]
    fn write<T: IntoBytes + Immutable>(&mut self, gang: usize, offset: usize, value: T) {
        self.frames.as_mut_bytes()[gang * self.frame_bytes + offset..][..size_of::<T>()]
            .copy_from_slice(value.as_bytes());
    }

    fn read<T: FromBytes>(&self, gang: usize, offset: usize) -> T {
        T::read_from_prefix(&self.frames.as_bytes()[gang * self.frame_bytes + offset..]).expect("it is in the frame").0
    }

    fn read_lane(&self, gang: usize, row: usize, lane: usize, ty: Type) -> u64 {
        let row = self.gangs.row(row);
        if ty.is_wide() { self.read(gang, row + 8 * lane) } else { self.read::<u32>(gang, row + 4 * lane).into() }
    }

    fn local_id(&self, gang: usize, lane: usize) -> [u64; 3] {
        let ([x, y, _], thread) = (self.launch.task, (gang * self.gangs.lanes + lane) as u64);
        [thread % x, thread / x % y, thread / x / y]
    }

    /// The thread in a lane of a gang that has made a request.
    fn thread(&self, gang: usize, lane: usize) -> Thread {
        let origin = |axis: usize| self.context[context::ORIGIN + axis];
        let global = [0, 1, 2].map(|axis| match self.gangs.by_rows {
            true if axis == self.gangs.axis => self.read::<u64>(gang, frame::COLUMN) + lane as u64,
            true => origin(axis),
            false => origin(axis) + self.local_id(gang, lane)[axis],
        });
        let sides = self.gangs.workgroup.map(u64::from);
        Thread {
            workgroup: [0, 1, 2].map(|axis| (global[axis] / sides[axis]) as u32),
            local: [0, 1, 2].map(|axis| (global[axis] % sides[axis]) as u32),
            global,
        }
    }

    pub fn run(&mut self, task: u64) -> Result<(), Error> {
        let Launch { size, tasks, task: sides, .. } = *self.launch;
        let (mut room, mut rest) = (sides, task);
        for axis in self.gangs.axes() {
            let position;
            (position, rest) = match tasks[axis] {
                1 => (0, rest),
                count if rest < count => (rest, 0),
                count => (rest % count, rest / count),
            };
            self.context[context::WORKGROUP + axis] = position;
            self.context[context::ORIGIN + axis] = position * sides[axis];
            room[axis] = sides[axis].min(size[axis] - position * sides[axis]);
        }
        self.context[context::END] = self.context[context::ORIGIN + self.gangs.axis] + room[self.gangs.axis];
        let is_cut = !self.gangs.by_rows && room != sides;
        for gang in 0..self.present.len() {
            let lanes = if is_cut { self.lanes_within(gang, room) } else { self.present[gang] };
            self.write(gang, frame::RESUME, self.launch.program.start);
            self.write(gang, frame::LANES, lanes);
        }
        self.context[context::UNFINISHED] = self.present.len() as u64;
        self.context[context::FRAME] = self.ring;
        self.serve()
    }

    fn lanes_within(&self, gang: usize, room: [u64; 3]) -> u64 {
        let is_within = |&lane: &usize| self.local_id(gang, lane).into_iter().zip(room).all(|(id, room)| id < room);
        (0..self.gangs.lanes).filter(is_within).map(|lane| 1 << lane).sum()
    }

    /// Runs the code to the end of its task.
    #[inline]
    fn serve(&mut self) -> Result<(), Error> {
        let program = self.launch.program;
        loop {
            let frame = self.context[context::FRAME];
            // SAFETY: the context describes memory that this worker owns or the launch's caller vouches for, and each
            // frame is new or as this code left it.
            let request = &program.interface.requests[unsafe { program.code.call(self.context.as_mut_ptr(), frame) }];
            let gang = (self.context[context::FRAME] - self.ring) as usize / self.frame_bytes;
            match request {
                Request::Done => return Ok(()),
                Request::Poll => self.poll()?,
                &Request::Evaluate(op) => {
                    self.evaluate(gang, op);
                    self.poll()?;
                }
                Request::Report { instruction, operation, types } => {
                    self.report(gang, *instruction, *operation, types)?
                }
                &Request::Outside { instruction, array } => {
                    let thread = self.thread(gang, self.read::<u64>(gang, frame::LANES).trailing_zeros() as usize);
                    let (site, offset) = (Site { instruction, thread }, self.read(gang, frame::OFFSET));
                    return Err(Error::OutOfBounds { site, array, offset });
                }
            }
        }
    }

    fn poll(&mut self) -> Result<(), Error> {
        self.launch.crew.share_memory();
        if (self.must_stop)() {
            return Err(Error::Cancelled);
        }
        self.claim_memory();
        Ok(())
    }

    fn claim_memory(&mut self) {
        self.context[context::ALONE] = self.launch.crew.claim_memory().into();
    }

    fn evaluate(&mut self, gang: usize, op: Op) {
        let mut results = [0; 16];
        let results = &mut results[..self.launch.program.interface.isa.lanes()];
        for (lane, result) in results.iter_mut().enumerate() {
            let mut args = [0; 4];
            op.argument_types().enumerate().for_each(|(row, ty)| args[row] = self.read_lane(gang, row, lane, ty));
            *result = op.evaluate(&args).expect("it is pure");
        }
        for (lane, &result) in results.iter().enumerate() {
            match op.result_type().is_some_and(Type::is_wide) {
                true => self.write(gang, self.gangs.row(0) + 8 * lane, result),
                false => self.write(gang, self.gangs.row(0) + 4 * lane, result as u32),
            }
        }
    }

    #[cold]
    fn report(&mut self, gang: usize, instruction: usize, operation: Operation, types: &[Type]) -> Result<(), Error> {
        // The hook may launch a kernel, or wait for another thread that does.
        self.launch.crew.share_memory();
        let lanes: u64 = self.read(gang, frame::LANES);
        for lane in (0..self.gangs.lanes).filter(|lane| lanes >> lane & 1 != 0) {
            let thread = self.thread(gang, lane);
            let values: Vec<u64> =
                types.iter().enumerate().map(|(row, &ty)| self.read_lane(gang, row, lane, ty)).collect();
            let cause = match operation {
                Operation::Print(message) => {
                    let filled = Filled { message: message as usize, values };
                    if let Some(hook) = &mut self.print {
                        hook(Print { instruction, thread, filled });
                    }
                    continue;
                }
                Operation::Assert(message) => Cause::Assertion(Filled { message: message as usize, values }),
                Operation::Check { array, axis, index } => Cause::Index {
                    array: array.index(),
                    axis,
                    index: decode_integer(values[0], index),
                    extent: values[1],
                },
                _ => match self.launch.program.kernel.code[instruction].op.action() {
                    Action::FlatLoad(space, _) | Action::FlatStore(space, _) | Action::FlatAtomic(space, _) => {
                        Cause::Address { space, address: values[0] }
                    }
                    _ => Cause::Address { space: Space::Local, address: values[0] },
                },
            };
            if self.fault.as_ref().is_none_or(|kept| rank(thread) < rank(kept.thread)) {
                *self.fault = Some(Fault { instruction, thread, cause });
            }
            // The gang's other lanes come after this one.
            break;
        }
        // The hook may be slow.
        self.poll()
    }
}
