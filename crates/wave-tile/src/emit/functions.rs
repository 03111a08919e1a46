//! Inlining a program's thread-level functions, once for each element.

use wave_ir::passes::{Pass, Rewriter, straighten};
use wave_ir::{ArrayId, Block, Builder, Exit, Function, Input, Inst, Operation, Value, lift};
use wave_isa::tile::{self, Program};
use wave_isa::{Binary, DType, Module, Op, ParamKind, Type, ValidKernel, Version, routines};

use super::Emitter;
use super::faults::{Faults, Site, Watch};

/// Both arms of a branch up to this size are computed, so that the work on a thread's elements can overlap.
const STRAIGHTENED: usize = 48;

/// A function in SSA form. The program's own come first, then the standard routines.
pub(super) struct Prepared {
    function: Function,
    /// What each of its arrays has become; nothing for the one that takes its result.
    arrays: Vec<Option<ArrayId>>,
    /// The number that its first message has become.
    first_message: u32,
    can_fault: bool,
}

impl Prepared {
    fn result_type(&self) -> Type {
        self.function.kernel.arrays[0].element.register()
    }
}

pub(super) fn prepare(program: &Program, builder: &mut Builder) -> Result<Vec<Prepared>, String> {
    let module = Module { version: Version::V2, kernels: program.functions.clone() };
    let binary = Binary::from_module(&module).map_err(|error| error.to_string())?;
    let mut has_routines = false;
    program.body.walk(&mut |each| {
        has_routines |= matches!(each.operation, tile::Operation::Apply(op) if routines::OPS.contains(&op));
    });
    let routines = routines::OPS.into_iter().filter(|_| has_routines).filter_map(|op| routines::kernel(op));
    binary.kernels().iter().map(|kernel| &**kernel).chain(routines).map(|kernel| prepare_one(kernel, builder)).collect()
}

fn prepare_one(kernel: &ValidKernel, builder: &mut Builder) -> Result<Prepared, String> {
    let function = straighten(&lift(kernel).map_err(|error| error.cause)?, STRAIGHTENED);
    let entry = &function[Block::ENTRY];
    if entry.exit != Exit::Halt || entry.insts.last().is_none_or(|last| last.operation != Operation::Store(ArrayId(0)))
    {
        return Err(format!("its function {:?} never gives a result", kernel.name));
    }
    if builder.function.kernel.arrays.len() + kernel.arrays.len() > 200 {
        return Err("its functions have too many tables".into());
    }
    // Functions that use the same routine of the maths library share its tables.
    let arrays = kernel.arrays.iter().map(|array| {
        let is_table = matches!(array.storage, wave_isa::Storage::Constant { .. });
        let same = builder.function.kernel.arrays.iter().position(|other| is_table && other == array);
        (!array.is_argument()).then(|| same.map_or_else(|| builder.declare(array.clone()), |at| ArrayId(at as u32)))
    });
    let (arrays, messages) = (arrays.collect(), &mut builder.function.kernel.messages);
    let first_message = messages.len() as u32;
    messages.extend_from_slice(&kernel.messages);
    Ok(Prepared { arrays, function, first_message, can_fault: kernel.summary().can_fault })
}

struct Inline<'p> {
    prepared: &'p Prepared,
    args: &'p [Value],
    origin: u32,
    result: Option<Value>,
    faults: &'p mut Faults,
    /// The `tile_assert` that heeds the function's checks, and this element of its mask.
    watch: Option<(Watch, Value)>,
    /// What a failure breaks out of, if the function can fail.
    scope: Option<Block>,
}

impl Inline<'_> {
    /// What follows a check relies on it, to stay in its table or to end its loop, so a failure leaves the function.
    fn check(&mut self, rewriter: &mut Rewriter, inst: &Inst, operation: Operation) {
        let (args, builder) = (rewriter.args(inst), &mut rewriter.builder);
        let (fails, values) = match operation {
            Operation::Check { index, .. } => (builder.is_outside(index, &args), &args[..]),
            _ => (builder.pure(Op::Pnot, &args[..1]), &args[1..]),
        };
        builder.when(fails, |builder| {
            if let Some((watch, mask)) = self.watch {
                self.faults.note(builder, Site { watch, detail: inst.origin, operation }, mask, values);
            }
            let zero = builder.constant(self.prepared.result_type(), 0);
            self.scope.into_iter().for_each(|scope| builder.exit(Exit::Break(scope, [zero][..].into())));
        });
    }
}

impl Pass for Inline<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        rewriter.builder.origin = self.origin;
        let value = match inst.operation {
            Operation::Input(Input::Param(at, _)) => {
                let before = rewriter.source.kernel.params[..at.into()].iter();
                self.args[before.filter(|param| matches!(param.kind, ParamKind::Scalar(_))).count()]
            }
            Operation::Input(_) => rewriter.builder.constant(rewriter.source.ty(inst.results[0]), 1),
            Operation::Load(array) | Operation::Store(array) => {
                let args = rewriter.args(inst);
                match (self.prepared.arrays[array.index()], args.get(1)) {
                    (Some(array), None) => rewriter.builder.load(array, args[0]),
                    (Some(array), Some(&value)) => return rewriter.builder.store(array, args[0], value),
                    (None, Some(&value)) => return self.result = Some(value),
                    (None, None) => rewriter.builder.constant(rewriter.source.ty(inst.results[0]), 0),
                }
            }
            Operation::Assert(message) => {
                return self.check(rewriter, inst, Operation::Assert(self.prepared.first_message + message));
            }
            Operation::Check { array, axis, index } => {
                let Some(array) = self.prepared.arrays[array.index()] else { return };
                return self.check(rewriter, inst, Operation::Check { array, axis, index });
            }
            _ => return rewriter.copy(self, inst),
        };
        rewriter.bind(&inst.results, &[value]);
    }

    fn halt(&mut self, _: &mut Rewriter) {}
}

impl<'a> Emitter<'a> {
    /// The function that an instruction stands for, if it stands for one.
    pub(super) fn routine(&self, op: Op) -> Option<u16> {
        let at = routines::OPS.iter().position(|&other| other == op)?;
        Some((self.plan.analysis.program.functions.len() + at) as u16)
    }

    /// A function's result, of type `element`, for each row of arguments.
    pub(super) fn map(&mut self, function: u16, element: DType, rows: Vec<Vec<Value>>) -> Vec<Value> {
        let mut rewriter = self.rewriter(function);
        let results = rows.into_iter().map(|row| {
            let result = self.inline(&mut rewriter, function, &row, None);
            // With these arguments it may never end, and then nothing follows.
            let result = result.unwrap_or_else(|| self.builder.constant(element.register(), 0));
            self.stored(element, result)
        });
        results.collect()
    }

    /// Runs a function for its checks alone, on rows of a mask and arguments.
    pub(super) fn try_out(&mut self, function: u16, watch: Watch, rows: Vec<Vec<Value>>) {
        let mut rewriter = self.rewriter(function);
        for row in rows {
            self.inline(&mut rewriter, function, &row[1..], Some((watch, row[0])));
        }
    }

    fn rewriter(&self, function: u16) -> Rewriter<'a> {
        Rewriter::new(&self.functions[usize::from(function)].function, true)
    }

    fn inline(
        &mut self,
        rewriter: &mut Rewriter,
        function: u16,
        args: &[Value],
        watch: Option<(Watch, Value)>,
    ) -> Option<Value> {
        let (prepared, origin) = (&self.functions[usize::from(function)], self.builder.origin);
        let args: Vec<Value> = args.iter().map(|&arg| self.builder.storable(arg)).collect();
        if self.is_too_large() {
            return None;
        }
        let scope = prepared.can_fault.then(|| self.builder.open_loop(&[], false).0);
        let mut inline = Inline { prepared, args: &args, origin, result: None, faults: &mut self.faults, watch, scope };
        std::mem::swap(&mut self.builder, &mut rewriter.builder);
        rewriter.block(&mut inline, Block::ENTRY, &[]);
        std::mem::swap(&mut self.builder, &mut rewriter.builder);
        self.builder.origin = origin;
        let Some(scope) = scope else { return inline.result };
        if !self.builder.is_closed() {
            let result = inline.result.unwrap_or_else(|| self.builder.constant(prepared.result_type(), 0));
            self.builder.exit(Exit::Break(scope, [result][..].into()));
        }
        self.builder.close();
        self.builder.push_loop(scope, &[]).first().copied()
    }

    /// What a load would give, after a store of this register.
    fn stored(&mut self, element: DType, value: Value) -> Value {
        let spare = u64::from(32u32.saturating_sub(element.bits()));
        match element {
            _ if spare == 0 => value,
            _ if element.is_signed() => {
                let raised = self.builder.with_constant(Op::Shl, value, spare);
                self.builder.with_constant(Op::Sar, raised, spare)
            }
            _ => {
                let low = self.builder.with_constant(Op::And, value, u64::from(u32::MAX) >> spare);
                self.unspilled(element, low)
            }
        }
    }
}
