//! Printing a lowered function: its values, and the instructions that are neither memory nor control flow.

use std::fmt::Write;

use wave_ir::abi::{Layout, Source, Variant};
use wave_ir::{Block, Function, Input, Inst, Operation, TranslateError, Value, with_deep_stack};
use wave_isa::{Op, ReduceOp, Shuffle, Special, Type, ValidKernel};
use wave_lower::CUDA_PARAMETER_BYTES;

use crate::Program;
use crate::arithmetic::{self, Form};
use crate::target::Ptx;

/// Appends one statement.
macro_rules! emit {
    ($printer:expr, $($format:tt)+) => {{
        let statement = format!($($format)+);
        $printer.statement(&statement)
    }};
}
pub(crate) use emit;

pub(crate) fn print(
    kernel: &ValidKernel,
    entry: String,
    target: Ptx,
    variant: &Variant,
) -> Result<Program, TranslateError> {
    let layout = Layout::of(kernel);
    if layout.size() > CUDA_PARAMETER_BYTES {
        let cause = format!("its arguments take {} bytes, and CUDA allows {CUDA_PARAMETER_BYTES}", layout.size());
        return Err(TranslateError::new(kernel, cause));
    }
    with_deep_stack(|| {
        let lowered = wave_lower::lower(kernel, &target, Some(crate::matrix_units(target.sm, 0)), variant)?;
        let mut printer = Printer::new(&lowered.function, &layout, variant, entry, target);
        printer.block(Block::ENTRY, &[], None).map_err(|cause| TranslateError::new(kernel, cause))?;
        Ok(printer.into_program(&lowered))
    })
}

pub(crate) struct Printer<'a> {
    pub function: &'a Function,
    pub layout: &'a Layout,
    pub variant: &'a Variant,
    pub entry: String,
    pub target: Ptx,
    pub body: String,
    /// Code that seldom runs, which goes after the body.
    pub cold: String,
    /// The number of each value's register, among those of its class.
    pub numbers: Vec<u32>,
    /// The registers used of each class: predicates, 32 bits and 64 bits.
    pub counts: [u32; 3],
    /// By value.
    pub is_used: Vec<bool>,
    /// By array.
    pub is_accessed: Vec<bool>,
    /// By array: nothing changes it while the kernel runs.
    pub is_unchanging: Vec<bool>,
    /// The results of each open loop.
    pub loops: Vec<(Block, &'a [Value])>,
}

/// The class of a type's registers, their prefix and their PTX type.
pub(crate) fn class(ty: Type) -> (usize, &'static str, &'static str) {
    match ty {
        Type::Pred => (0, "%p", "pred"),
        Type::I32 | Type::F32 => (1, "%r", "b32"),
        Type::I64 | Type::F64 => (2, "%d", "b64"),
    }
}

impl<'a> Printer<'a> {
    fn new(function: &'a Function, layout: &'a Layout, variant: &'a Variant, entry: String, target: Ptx) -> Self {
        let arrays = function.kernel.arrays.len();
        let mut printer = Self {
            function,
            layout,
            variant,
            entry,
            target,
            body: String::new(),
            cold: String::new(),
            numbers: vec![0; function.value_count()],
            counts: [0; 3],
            is_used: vec![false; function.value_count()],
            is_accessed: vec![false; arrays],
            // The previous kernel may still be writing, and ptxas moves read-only loads above the wait for it.
            is_unchanging: vec![variant.disjoint && !variant.dependent_launch; arrays],
            loops: Vec::new(),
        };
        function.walk(Block::ENTRY, &mut |_, data| {
            for &value in data.params.iter().chain(data.insts.iter().flat_map(|inst| &inst.results)) {
                let count = &mut printer.counts[class(function.ty(value)).0];
                printer.numbers[value.index()] = *count;
                *count += 1;
            }
            for value in data.insts.iter().flat_map(|inst| &inst.args).chain(data.exit.values()) {
                printer.is_used[value.index()] = true;
            }
            for inst in &data.insts {
                match (inst.operation, inst.operation.written_array()) {
                    (_, Some(array)) => printer.is_unchanging[function.root(array).index()] = false,
                    // A fence may be waiting for another kernel, or the host, to write.
                    (Operation::Fence(..), _) => printer.is_unchanging.fill(false),
                    _ => {}
                }
            }
        });
        printer.share_accumulators();
        printer
    }

    pub fn statement(&mut self, statement: &str) {
        writeln!(self.body, "    {statement};").expect("a string takes any text");
    }

    /// A new register.
    pub fn temporary(&mut self, ty: Type) -> String {
        let (class, prefix, _) = class(ty);
        self.counts[class] += 1;
        format!("{prefix}{}", self.counts[class] - 1)
    }

    /// A value as an operand of an instruction of its own type.
    pub fn name(&self, value: Value) -> String {
        match (self.function.ty(value), self.function.constant(value)) {
            (ty, None) => format!("{}{}", class(ty).1, self.numbers[value.index()]),
            (Type::Pred, Some(bits)) => (if bits == 0 { "%false" } else { "%true" }).to_owned(),
            (Type::F32, Some(bits)) => format!("0f{bits:08X}"),
            (Type::F64, Some(bits)) => format!("0d{bits:016X}"),
            (_, Some(_)) => self.bits(value),
        }
    }

    /// A value as an operand of an untyped instruction.
    pub fn bits(&self, value: Value) -> String {
        match self.function.constant(value).filter(|_| self.function.ty(value) != Type::Pred) {
            Some(bits) if bits < 1 << 16 => bits.to_string(),
            Some(bits) => format!("{bits:#X}"),
            None => self.name(value),
        }
    }

    fn plain(&mut self, mnemonic: &str, inst: &Inst) {
        let operands: Vec<String> = inst.results.iter().chain(&inst.args).map(|&value| self.name(value)).collect();
        emit!(self, "{mnemonic} {}", operands.join(", "));
    }

    /// Prints an instruction that holds no block.
    pub fn simple(&mut self, inst: &Inst) -> Result<(), String> {
        let result = inst.results.first().map(|&value| self.name(value)).unwrap_or_default();
        let ty = inst.results.first().map_or(Type::I32, |&value| self.function.ty(value));
        let (args, width): (Vec<String>, _) = (inst.args.iter().map(|&arg| self.bits(arg)).collect(), class(ty).2);
        match inst.operation {
            Operation::Pure(op) => return self.pure(op, inst),
            Operation::Select if ty == Type::Pred => {
                emit!(self, "@{} mov.pred {result}, {}", args[0], args[1]);
                emit!(self, "@!{} mov.pred {result}, {}", args[0], args[2]);
            }
            Operation::Select => emit!(self, "selp.{width} {result}, {}, {}, {}", args[1], args[2], args[0]),
            Operation::Bitcast => emit!(self, "mov.{width} {result}, {}", args[0]),
            Operation::Low => emit!(self, "cvt.u32.u64 {result}, {}", args[0]),
            Operation::High => {
                let whole = self.temporary(Type::I64);
                emit!(self, "mov.b64 {whole}, {}", args[0]);
                emit!(self, "mov.b64 {{_, {result}}}, {whole}");
            }
            Operation::Pack => emit!(self, "mov.b64 {result}, {{{}, {}}}", args[0], args[1]),
            Operation::Input(Input::Special(register)) => emit!(self, "mov.u32 {result}, {}", special(register)?),
            Operation::Input(input) => {
                let field =
                    self.layout.find(Source::Input(input)).ok_or_else(|| format!("{input:?} is not an argument"))?;
                emit!(self, "ld.param.{width} {result}, [{}$arguments+{}]", self.entry, field.offset);
            }
            Operation::RawBallot => emit!(self, "vote.sync.ballot.b32 {result}, {}, {}", args[0], args[1]),
            Operation::RawShuffle(kind) => {
                let (mode, limit) = match kind {
                    Shuffle::Up => ("up", 0),
                    Shuffle::Down => ("down", 31),
                    Shuffle::Xor => ("bfly", 31),
                    Shuffle::Index | Shuffle::Broadcast => ("idx", 31),
                };
                emit!(self, "shfl.sync.{mode}.b32 {result}, {}, {}, {limit}, {}", args[0], args[1], args[2]);
            }
            Operation::Reduce(op, dtype) => {
                let op = match op {
                    ReduceOp::Add => "add",
                    ReduceOp::Min => "min",
                    ReduceOp::Max => "max",
                };
                self.plain(&format!("redux.sync.{op}.{}", crate::memory::typed(dtype)), inst);
            }
            Operation::Barrier => self.statement("barrier.sync.aligned 0"),
            Operation::DivergentBarrier => self.statement("barrier.sync 0"),
            Operation::WaveBarrier => self.plain("bar.warp.sync", inst),
            Operation::Fence(_, scope) => emit!(self, "fence.acq_rel.{}", crate::memory::scope(scope)),
            Operation::Load(array) => self.load(inst, array, None, ""),
            Operation::AtomicLoad(array, scope) => self.load(inst, array, Some(scope), ""),
            Operation::Store(array) => self.store(inst, array),
            Operation::LoadVector { array, .. } => self.load_vector(inst, array),
            Operation::StoreVector { array, .. } => self.store_vector(inst, array),
            Operation::Atomic(array, op, scope) => self.atomic(inst, array, op, scope),
            Operation::Intrinsic(intrinsic) => self.intrinsic(intrinsic, inst),
            other => return Err(format!("PTX has no {other:?}")),
        }
        Ok(())
    }

    /// An operand of `min` or `max`, which ptxas cannot fuse with it even if it comes from another.
    ///
    /// For sm_90, ptxas 13.0 fuses two into one instruction and drops the negation of any operand, including one
    /// that it finds by itself, as in `(c - a) - c`. Adding a zero that it cannot see through keeps them apart.
    fn unfusible(&mut self, operand: Value, op: Op) -> String {
        if self.function.defined_by(operand, Operation::Pure(op)).is_none() {
            return self.name(operand);
        }
        let hidden = self.temporary(Type::I32);
        emit!(self, "mov.u32 {hidden}, %dynamic_smem_size; and.b32 {hidden}, {hidden}, 1");
        emit!(self, "add.s32 {hidden}, {hidden}, {}", self.name(operand));
        hidden
    }

    /// An operand of a float's `min` or `max`, in which ptxas 13.0 takes a constant -0 for +0.
    fn keeping_its_sign(&mut self, operand: Value) -> String {
        let ty = self.function.ty(operand);
        if self.function.constant(operand) != Some(ty.sign_bit()) {
            return self.name(operand);
        }
        let (sign, hidden) = (self.temporary(Type::I32), self.temporary(ty));
        emit!(self, "mov.u32 {sign}, %dynamic_smem_size; and.b32 {sign}, {sign}, 1; or.b32 {sign}, {sign}, 0x80000000");
        if ty.is_wide() {
            emit!(self, "mov.b64 {hidden}, {{0, {sign}}}");
        } else {
            emit!(self, "mov.b32 {hidden}, {sign}");
        }
        hidden
    }

    fn pure(&mut self, op: Op, inst: &Inst) -> Result<(), String> {
        let (result, argument) = (self.name(inst.results[0]), self.name(inst.args[0]));
        match arithmetic::form(op) {
            Some(Form::Plain(mnemonic)) if matches!(op, Op::Imin | Op::Imax) => {
                let [a, b] = [0, 1].map(|at| self.unfusible(inst.args[at], op));
                emit!(self, "{mnemonic} {result}, {a}, {b}");
            }
            Some(Form::Plain(mnemonic)) if matches!(op, Op::Fmin | Op::Fmax | Op::Dmin | Op::Dmax) => {
                let [a, b] = [0, 1].map(|at| self.keeping_its_sign(inst.args[at]));
                emit!(self, "{mnemonic} {result}, {a}, {b}");
            }
            // The root of zero takes a slow subroutine, and `sqrt(max(x, 0))` expects to meet it.
            Some(Form::Plain(mnemonic)) if op == Op::Fsqrt && self.is_clamped_to_zero(inst.args[0]) => {
                let (is_zero, operand) = (self.temporary(Type::Pred), self.temporary(Type::F32));
                emit!(self, "setp.eq.f32 {is_zero}, {argument}, 0f00000000");
                emit!(self, "selp.f32 {operand}, 0f3F800000, {argument}, {is_zero}");
                emit!(self, "{mnemonic} {result}, {operand}");
                emit!(self, "selp.f32 {result}, {argument}, {result}, {is_zero}");
            }
            Some(Form::Plain(mnemonic)) => self.plain(mnemonic, inst),
            Some(Form::Template(text)) => self.statement(&text.replace("#0", &result).replace("#1", &argument)),
            Some(Form::ZeroIfNan(convert, from)) => {
                let (is_nan, width) = (self.temporary(Type::Pred), class(self.function.ty(inst.results[0])).2);
                emit!(self, "{convert}.{from} {result}, {argument}");
                emit!(self, "setp.nan.{from} {is_nan}, {argument}, {argument}");
                emit!(self, "selp.{width} {result}, 0, {result}, {is_nan}");
            }
            None => {
                self.plain(&arithmetic::comparison(op).ok_or_else(|| format!("PTX has no {}", op.mnemonic()))?, inst)
            }
        }
        Ok(())
    }

    fn is_clamped_to_zero(&self, value: Value) -> bool {
        self.function.definition(value).is_some_and(|inst| {
            matches!(inst.operation, Operation::Select | Operation::Pure(Op::Fmax))
                && inst.args.iter().any(|&arg| self.function.constant(arg) == Some(0))
        })
    }
}

fn special(register: Special) -> Result<String, String> {
    let triples = [
        (Special::THREAD_ID, "tid"),
        (Special::WORKGROUP_ID, "ctaid"),
        (Special::WORKGROUP_SIZE, "ntid"),
        (Special::GRID_SIZE, "nctaid"),
    ];
    match (triples.into_iter().find(|(triple, _)| triple.contains(&register)), register.axis()) {
        (Some((_, name)), Some(axis)) => Ok(format!("%{name}.{}", ["x", "y", "z"][axis])),
        _ if register == Special::LaneId => Ok("%laneid".to_owned()),
        _ => Err(format!("PTX has no {register}")),
    }
}
