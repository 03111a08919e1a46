//! From the IR to a listing of machine instructions for one gang.
//!
//! The active lanes are bits of a scalar, and no code runs without one. The other lanes of a vector hold anything, so
//! masks are needed only where memory is touched and where paths meet.

mod access;
mod atomic;
mod checked;
mod conditions;
mod control;
mod lane_by_lane;
mod memory;
mod pure;
mod report;
mod turns;
mod values;
mod wave;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wave_ir::abi::Variant;
use wave_ir::{ArrayId, Block, Function, Input, Inst, Operation, Value};
use wave_isa::{Op, Special, Storage};

use crate::Isa;
use crate::abi::{Gangs, Interface, Request, context, frame};
use crate::bounds::Bounds;
use crate::machine::{Address, Class, Code, Home, Label, Listing, Reg, Scalar, Test};
use crate::shape::Shapes;
use crate::simd::Simd;

/// What a loop is taken to make, if its length is not known.
const USUAL_TURNS: u8 = 8;

struct Selector<'a> {
    function: &'a Function,
    variant: &'a Variant,
    shapes: Shapes<'a>,
    bounds: Bounds<'a>,
    /// By value.
    is_read: Vec<bool>,
    gangs: Gangs,
    code: Listing,
    held: Vec<values::Held>,
    active: Reg,
    /// Counts down by about one for each instruction.
    fuel: Reg,
    /// Where to go, with `active` at 0, once no lane is left.
    nobody: Label,
    loops: FxHashMap<Block, Rc<control::Loop>>,
    /// The kernel's own loops that the code is within.
    loops_open: usize,
    /// When running by rows: the global id along the row of the gang's first thread, and by value, whether it is the
    /// same all along the row, and so has been computed before the first gang.
    column: Reg,
    is_hoisted: Vec<bool>,
    /// The lanes that one turn visits, in a loop over a whole gang.
    unrolled_lanes: usize,
    /// Where each private array is in the frame.
    private: Vec<usize>,
    /// The addresses of offsets in arrays that are known at this point.
    pointers: Vec<((ArrayId, Option<Value>), Reg)>,
    /// The indices and extents of the checks that the active lanes have passed.
    checks: Vec<[Value; 2]>,
    requests: Vec<Request>,
    inputs: Vec<Input>,
}

pub(crate) fn select(
    function: &Function,
    variant: &Variant,
    isa: Isa,
    gangs: Gangs,
) -> Result<(Listing, Interface), &'static str> {
    let (mut code, mut frame_bytes) = (Listing::new(isa), gangs.row(frame::ROW_COUNT));
    let place_array = |array: &wave_isa::Array| {
        let start = frame_bytes;
        if matches!(array.storage, Storage::Private { .. }) {
            frame_bytes += (array.fixed_bytes() as usize * gangs.lanes).next_multiple_of(64);
        }
        start
    };
    let mut is_read = vec![false; function.value_count()];
    function.walk(Block::ENTRY, &mut |_, data| {
        let args = data.insts.iter().flat_map(|inst| &inst.args).chain(data.exit.values());
        args.for_each(|arg| is_read[arg.index()] = true);
    });
    let mut selector = Selector {
        function,
        variant,
        checks: Vec::new(),
        shapes: Shapes::of(function, gangs)?,
        bounds: Bounds::of(function, gangs),
        is_read,
        is_hoisted: vec![false; function.value_count()],
        gangs,
        fuel: code.reg(Class::Scalar),
        pointers: Vec::new(),
        loops_open: 0,
        unrolled_lanes: if function.size(Block::ENTRY) < crate::SHORT { 8 } else { 4 },
        held: vec![values::Held::default(); function.value_count()],
        active: code.reg(Class::Scalar),
        nobody: code.label(),
        loops: FxHashMap::default(),
        column: code.reg(Class::Scalar),
        private: function.kernel.arrays.iter().map(place_array).collect(),
        requests: Vec::new(),
        inputs: Vec::new(),
        code,
    };
    selector.kernel();
    let Selector { code, requests, inputs, .. } = selector;
    let arrays = function.kernel.arrays.clone();
    let roots = (0..arrays.len()).map(|array| function.kernel.root(array)).collect();
    Ok((code, Interface { isa, gangs, requests, inputs, arrays, roots, frame_bytes }))
}

impl Selector<'_> {
    fn inst(&mut self, inst: &Inst) {
        match inst.operation {
            _ if inst.results.first().is_some_and(|result| self.is_hoisted[result.index()]) => {}
            Operation::Input(input) => self.input(input, inst.results[0]),
            operation if operation.is_pure() => self.pure(inst),
            operation if operation.is_wave() => self.wave(inst),
            Operation::Load(array) | Operation::AtomicLoad(array, _) => self.load(inst, array),
            Operation::Store(array) => self.store(inst, array),
            Operation::Atomic(array, op, scope) => self.atomic(inst, array, op, scope),
            Operation::Check { .. } => self.check(inst),
            Operation::Assert(_) | Operation::Require => self.require(inst),
            Operation::Print(_) => self.report(inst, self.active, &inst.args),
            Operation::Barrier => self.barrier(),
            Operation::Fence(..) => self.code.effect(Code::Fence, &[]),
            Operation::If { then, otherwise } => self.branch(inst, then, otherwise),
            Operation::Loop(body) => self.enter_loop(inst, body),
            other => unreachable!("lifting and expanding leave no {other:?}"),
        }
    }

    fn input(&mut self, input: Input, result: Value) {
        let word = match input {
            Input::GlobalId(axis) if self.gangs.by_rows && usize::from(axis) == self.gangs.axis => {
                return self.define_scalar(result, self.column);
            }
            Input::GlobalId(axis) if self.gangs.by_rows => context::ORIGIN + usize::from(axis),
            Input::GlobalId(axis) => {
                let origin = self.word(context::ORIGIN + usize::from(axis));
                return self.position(result, axis.into(), origin);
            }
            Input::Special(id @ (Special::ThreadIdX | Special::ThreadIdY | Special::ThreadIdZ)) => {
                return self.position(result, id as usize - Special::ThreadIdX as usize, Reg::ZERO);
            }
            Input::Special(id @ (Special::WorkgroupIdX | Special::WorkgroupIdY | Special::WorkgroupIdZ)) => {
                context::WORKGROUP + id as usize - Special::WorkgroupIdX as usize
            }
            Input::Special(Special::LaneId) => {
                let first = self.code.fixed(Home::Frame(frame::FIRST_LANE));
                return self.define_scalar(result, first);
            }
            _ => {
                self.inputs.push(input);
                context::input(self.function.kernel.arrays.len(), self.inputs.len() - 1)
            }
        };
        let scalar = self.word(word);
        self.define_scalar(result, scalar);
    }

    /// Defines a value as the position in the workgroup, plus `origin`.
    fn position(&mut self, result: Value, axis: usize, origin: Reg) {
        let (ids, wide) = (frame::THREAD_IDS + 256 * axis, self.is_wide(result));
        if self.gangs.are_straight() {
            let first =
                self.code.value(Class::Scalar, Code::Load(Address::at(ids), 4, false), &[Reg::FRAME, Reg::ZERO]);
            let first = self.code.scalar(Scalar::Add, wide, &[first, origin]);
            return self.define_scalar(result, first);
        }
        let (origin, mut local) = (self.spread(wide, origin, 0), self.new_vectors(false));
        self.read_frame(ids, &local);
        if wide {
            local = self.on_vectors(Op::CvtI64U32, &[&local]);
        }
        let vectors = self.on_vectors(if wide { Op::Ladd } else { Op::Iadd }, &[&local, &origin]);
        self.define_vectors(result, vectors);
    }

    fn simd(&self) -> &'static dyn Simd {
        self.code.isa.simd()
    }

    /// Builds a rare path that starts at a label, and comes back to here.
    fn aside(&mut self, start: Label, build: impl FnOnce(&mut Self)) {
        let back = self.code.label();
        self.code.coldness += 1;
        self.code.place(start);
        build(self);
        self.code.jump(back);
        self.code.coldness -= 1;
        self.code.place(back);
    }

    fn rarely(&mut self, test: Test, a: Reg, b: Reg, build: impl FnOnce(&mut Self)) {
        let start = self.code.label();
        self.code.branch(test, a, b, start);
        self.aside(start, build);
    }

    /// Builds code that may jump back to its own start.
    fn repeat(&mut self, build: impl FnOnce(&mut Self, Label)) {
        self.repeat_about(USUAL_TURNS, build);
    }

    fn repeat_about(&mut self, turns: u8, build: impl FnOnce(&mut Self, Label)) {
        let again = self.code.label();
        self.code.effect(Code::LoopStart(turns), &[]);
        self.code.place(again);
        build(self, again);
        self.code.effect(Code::LoopEnd, &[]);
    }
}
