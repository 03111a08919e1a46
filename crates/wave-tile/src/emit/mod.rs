//! Writing the thread-level function for a plan.

mod access;
mod combine;
mod control;
mod epilogue;
mod exchange;
mod faults;
mod functions;
mod grid;
mod hopper;
mod operands;
mod ordering;
mod pipeline;
mod product;
mod reduce;
mod values;

use std::rc::Rc;

pub use hopper::{CUDA_PARAMETER_BYTES, TensorMap};
use rustc_hash::FxHashMap;
use wave_ir::{ArrayId, Builder, Function, Value};
use wave_isa::tile::{self, Body, Instruction, Operation};
use wave_isa::{Array, DType, Kernel, Op, Special, Storage};

use self::exchange::Scratch;
use self::faults::Faults;
use self::hopper::Hopper;
use self::ordering::Pending;
use crate::Lowered;
use crate::layout::{Bits, Layout, position};
use crate::plan::Plan;

/// The most values of a lowered function, which bounds the work that a hostile file can cause.
const VALUE_LIMIT: usize = 1 << 20;

/// Which shuffle a function uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shuffles {
    /// The one that lowering leaves.
    Raw,
    /// The instruction set's.
    Portable,
}

/// A thread's share of a tile. A `bool` element is a predicate.
#[derive(Clone)]
struct Tile {
    layout: Layout,
    values: Rc<[Value]>,
}

impl Tile {
    fn new(layout: Layout, values: impl Into<Rc<[Value]>>) -> Self {
        Self { layout, values: values.into() }
    }

    /// The element with these register bits; any other bits are ignored.
    fn at(&self, element: Bits) -> Value {
        self.values[position(element, self.layout.registers())]
    }
}

struct Emitter<'a> {
    plan: &'a Plan<'a>,
    builder: Builder,
    shuffles: Shuffles,
    /// For `f32` and `f64`: whether `fma` costs far more than a multiplication and an addition.
    slow_fma: [bool; 2],
    functions: &'a [functions::Prepared],
    /// The thread's number.
    thread: Value,
    /// What has been computed, for each block that is open.
    known: Vec<FxHashMap<(tile::Value, Layout), Tile>>,
    /// By staging: its array, and the offset of the stage in use.
    staged: Vec<(ArrayId, Value)>,
    /// By product and the register bits of its first element: a fragment of an operand that stays in registers.
    held: FxHashMap<(usize, Bits), Vec<Value>>,
    /// The spans that are known to leave nothing out here.
    whole_spans: Vec<tile::Span>,
    pending: Pending,
    scratch: Scratch,
    hopper: Option<Hopper>,
    faults: Faults,
}

pub(crate) fn emit(plan: &Plan, shuffles: Shuffles, slow_fma: [bool; 2]) -> Result<Lowered, String> {
    let source = plan.analysis.kernel;
    let mut kernel = Kernel { tiles: None, workgroup: [plan.workgroup(), 1, 1], ..Kernel::clone(source) };
    kernel.lines.locations.clear();
    let mut builder = Builder::simplifying(kernel);
    builder.function.fixed_workgroup = Some([plan.workgroup(), 1, 1]);
    let faults = Faults::new(&mut builder, source, shuffles);
    let functions = functions::prepare(plan.analysis.program, &mut builder)?;
    let (thread, zero) = (builder.special(Special::ThreadIdX), builder.word(0));
    let arrays = plan.stagings.arrays.iter().map(|&(element, len)| shared(&mut builder, "staged", element, len));
    let arrays: Vec<ArrayId> = arrays.collect();
    let staged = plan.stagings.homes.iter().map(|&home| (arrays[home], zero)).collect();
    let scratch = Scratch::new(&mut builder, plan.stagings.spare_bytes);
    let mut emitter = Emitter {
        plan,
        builder,
        shuffles,
        slow_fma,
        functions: &functions,
        thread,
        known: vec![FxHashMap::default()],
        staged,
        held: FxHashMap::default(),
        whole_spans: Vec::new(),
        pending: Pending::of(plan),
        scratch,
        hopper: None,
        faults,
    };
    let tensor_maps = if plan.is_hopper() { emitter.warp_specialised() } else { emitter.grid() };
    if emitter.is_too_large() {
        return Err("it is too large, for the size of its tiles".into());
    }
    emitter.faults.report(&mut emitter.builder);
    let has_fence = emitter.has_fence();
    let function: Function = emitter.builder.finish();
    debug_assert_eq!(wave_ir::verify(&function), Ok(()));
    // Left alone, a compiler spends registers on a block of `fma` until only one workgroup fits.
    // Room for 512 threads leaves each 128 of a compute unit's 64 Ki registers: twice the most that it holds.
    // A split product, which has fences, is planned for one workgroup on each.
    let is_plain_block =
        plan.methods.iter().any(|method| method.matrix.is_none()) && plan.held_registers() <= 64 && !has_fence;
    let occupancy = if plan.is_hopper() { Some(1) } else { is_plain_block.then(|| (512 / plan.workgroup()).max(1)) };
    Ok(Lowered { function, tensor_maps, occupancy })
}

fn shared(builder: &mut Builder, name: &str, element: DType, len: u32) -> ArrayId {
    builder.declare(Array { name: name.into(), element, storage: Storage::Shared { len } })
}

impl<'a> Emitter<'a> {
    fn is_too_large(&self) -> bool {
        self.builder.function.value_count() > VALUE_LIMIT
    }

    fn element(&self, value: tile::Value) -> DType {
        self.plan.analysis.program.ty(value).element
    }

    fn define(&mut self, value: tile::Value, tile: Tile) {
        self.known.last_mut().expect("the function's body is open").insert((value, tile.layout), tile);
    }

    /// Writes a body's instructions, once its parameters are defined.
    fn body(&mut self, body: &'a Body, leave: Option<&control::Leave>) {
        if self.is_producer() {
            return self.produce(body);
        }
        body.params.iter().for_each(|&param| self.stage(param));
        for (at, instruction) in body.code.iter().enumerate() {
            if self.builder.is_closed() || self.is_too_large() {
                return;
            }
            self.builder.locate(instruction.location);
            self.instruction(instruction, leave);
            if !self.builder.is_closed() {
                instruction.results.iter().for_each(|&result| self.stage(result));
                self.release(body, at);
            }
        }
    }

    fn instruction(&mut self, instruction: &'a Instruction, leave: Option<&control::Leave>) {
        let (args, result) = (&instruction.args, instruction.results.first().copied());
        let home = result.and_then(|result| self.plan.home(result));
        let tile = match (&instruction.operation, home) {
            (Operation::Store(view), _) => return self.store(view, args[0]),
            (Operation::Fence, _) => return self.fence(),
            (&Operation::Check { array, axis }, _) => return self.check(instruction, array, axis),
            (&Operation::Assert(function), _) => return self.assert(instruction, function),
            (Operation::For(body), _) => return self.for_loop(instruction, body),
            (Operation::If(arms), _) => return self.conditional(instruction, arms),
            (&Operation::Combine { axis, is_scan, ref body }, _) => {
                return self.combine_with(instruction, axis, is_scan, body);
            }
            (Operation::Break, _) => return leave.into_iter().for_each(|leave| self.leave(leave, args)),
            // The grid has defined the first, and the second waits until something asks for it.
            (Operation::Group, _) | (_, None) => return,
            (Operation::Atomic(view, op), Some(home)) => self.atomic(view, *op, instruction, home),
            (Operation::Load(view), Some(home)) => self.load_changing(view, home),
            (Operation::Mma, _) => self.product(instruction),
            (&Operation::Reduce(op, axis), _) => self.reduce(op, axis, args[0]),
            (&Operation::Scan(axis), _) => self.scan(axis, args[0]),
            (_, Some(home)) => self.compute(instruction, home),
        };
        result.into_iter().for_each(|result| self.define(result, tile.clone()));
    }

    /// The sum, or the exclusive or, of the images of the bits that are set in the thread's number.
    fn thread_part(&mut self, images: impl IntoIterator<Item = u32>, combine: Op) -> Value {
        let images: Vec<u32> = images.into_iter().collect();
        let (builder, mut at) = (&mut self.builder, 0);
        let mut total = builder.word(0);
        while let Some(&image) = images.get(at) {
            let doubles = |step: &usize| images.get(at + step) == Some(&(image << step));
            let has_no_carries = combine == Op::Iadd || image.is_power_of_two();
            let run = if has_no_carries { (1..).take_while(doubles).count() + 1 } else { 1 };
            let shifted = builder.with_constant(Op::Shr, self.thread, at as u64);
            let field = builder.with_constant(Op::And, shifted, (1 << run) - 1);
            let part = builder.with_constant(Op::Imul, field, image.into());
            total = builder.pure(combine, &[total, part]);
            at += run;
        }
        total
    }

    /// The part of the coordinate along an axis that the thread's number gives.
    fn thread_coordinate(&mut self, layout: &Layout, axis: u8) -> Value {
        let shape = self.plan.shape;
        self.thread_part(layout.threads.map(|bit| bit.map_or(0, |bit| shape.coordinate(1 << bit, axis))), Op::Iadd)
    }

    /// Whether these bits of the thread's number have these values.
    fn thread_matches(&mut self, mask: u32, wanted: u32) -> Value {
        let bits = self.builder.with_constant(Op::And, self.thread, mask.into());
        self.builder.with_constant(Op::IcmpEq, bits, wanted.into())
    }

    /// Whether this thread is the first of those that hold the same elements.
    fn is_owner(&mut self, layout: &Layout) -> Value {
        self.thread_matches(layout.copies(self.plan.thread_bits), 0)
    }
}
