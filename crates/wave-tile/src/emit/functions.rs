//! Inlining a program's thread-level functions, once for each element.

use wave_ir::passes::{Pass, Rewriter, straighten};
use wave_ir::{ArrayId, Block, Builder, Exit, Function, Input, Inst, Operation, Value, lift};
use wave_isa::tile::{self, Program};
use wave_isa::{Binary, DType, Module, Op, ParamKind, ValidKernel, Version, routines};

use super::Emitter;

/// Both arms of a branch up to this size are computed, so that the work on a thread's elements can overlap.
const STRAIGHTENED: usize = 48;

/// A function in SSA form. The program's own come first, then the standard routines.
pub(super) struct Prepared {
    function: Function,
    /// What each of its arrays has become; nothing for the one that takes its result.
    arrays: Vec<Option<ArrayId>>,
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
    Ok(Prepared { arrays: arrays.collect(), function })
}

struct Inline<'p> {
    prepared: &'p Prepared,
    args: &'p [Value],
    origin: u32,
    result: Option<Value>,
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
            _ => return rewriter.copy(self, inst),
        };
        rewriter.bind(&inst.results, &[value]);
    }

    fn halt(&mut self, _: &mut Rewriter) {}
}

impl Emitter<'_> {
    /// The function that an instruction stands for, if it stands for one.
    pub(super) fn routine(&self, op: Op) -> Option<u16> {
        let at = routines::OPS.iter().position(|&other| other == op)?;
        Some((self.plan.analysis.program.functions.len() + at) as u16)
    }

    /// A function's result, of type `element`, for each row of arguments.
    pub(super) fn map(&mut self, function: u16, element: DType, rows: Vec<Vec<Value>>) -> Vec<Value> {
        let (prepared, origin) = (&self.functions[usize::from(function)], self.builder.origin);
        let mut rewriter = Rewriter::new(&prepared.function, true);
        let results = rows.into_iter().map(|row| {
            let args: Vec<Value> = row.into_iter().map(|arg| self.builder.storable(arg)).collect();
            let mut inline = Inline { prepared, args: &args, origin, result: None };
            if !self.is_too_large() {
                std::mem::swap(&mut self.builder, &mut rewriter.builder);
                rewriter.block(&mut inline, Block::ENTRY, &[]);
                std::mem::swap(&mut self.builder, &mut rewriter.builder);
                self.builder.origin = origin;
            }
            // With these arguments it may never end, and then nothing follows.
            let result = inline.result.unwrap_or_else(|| self.builder.constant(element.register(), 0));
            self.stored(element, result)
        });
        results.collect()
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
