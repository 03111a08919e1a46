//! From the registers and instructions of a `.wbin` back to typed SSA.
//!
//! Registers have no types, so the lifter tracks the typed value that each one holds, and casts only where an
//! instruction reads it as something else. What a loop carries is known only at its end, so a kernel with loops is
//! lifted twice, the second time with the types that the first found.

mod cells;
mod control;
mod flat;

use rustc_hash::FxHashMap;
use wave_isa::{Action, Array, DType, Instruction, Kernel, Kind, Op, Storage, Ty, Type, ValidKernel, routines};

use self::cells::{Cell, Cells, Shape};
use self::control::Construct;
use crate::{ArrayId, Builder, Function, Input, Operation, TranslateError, Value};

/// Bounds the work that a hostile file can cause. The longest real kernels use a few hundredths of it.
const WORK_LIMIT: usize = 50_000_000;
const VALUE_LIMIT: usize = 4_000_000;

type Lifted<T = ()> = Result<T, String>;

/// Lifts a kernel. Three `u32` arrays follow its own: [`flat_memory`](crate::abi::flat_memory), the
/// [`report_buffer`](crate::abi::report_buffer), and flat local memory, which is zeroed first if it is used.
pub fn lift(kernel: &ValidKernel) -> Result<Function, TranslateError> {
    if kernel.tiles.is_some() {
        return Err(TranslateError::new(kernel, "a tile kernel must first be lowered to threads"));
    }
    let mut carried = FxHashMap::default();
    let mut attempt = || {
        let mut builder = Builder::new(declarations(kernel));
        let mut lifter = Lifter::new(kernel, &mut builder, std::mem::take(&mut carried), None);
        lifter.enter_flat();
        lifter.sequence(0..kernel.code.len()).map_err(|cause| TranslateError::new(kernel, cause))?;
        carried = lifter.carried;
        Ok(builder.finish())
    };
    let first = attempt()?;
    if kernel.code.iter().any(|instruction| instruction.op == Op::Loop) { attempt() } else { Ok(first) }
}

/// Whether an instruction is lifted to a pure operation of its own name. Moves, selections and routines are not.
pub(crate) fn stays_pure(op: Op) -> bool {
    let is_move = matches!(op, Op::Mov | Op::Mov64 | Op::Pmov | Op::Select | Op::Select64);
    op.action() == Action::Pure && !is_move && routines::kernel(op).is_none()
}

fn declarations(kernel: &ValidKernel) -> Kernel {
    let mut declarations = Kernel { code: Vec::new(), ..Kernel::clone(kernel) };
    let local = Storage::Shared { len: if kernel.summary().uses_local { kernel.local_bytes().div_ceil(4) } else { 0 } };
    let added =
        [("memory", Storage::Argument { rank: 1 }), ("report", Storage::Argument { rank: 1 }), ("local", local)];
    declarations.arrays.extend(added.map(|(name, storage)| Array {
        name: name.to_owned(),
        element: DType::U32,
        storage,
    }));
    declarations
}

struct Lifter<'a> {
    kernel: &'a ValidKernel,
    builder: &'a mut Builder,
    cells: Cells,
    /// The loops and calls that are open.
    open: Vec<Construct>,
    /// The types that each loop carried when it was last lifted, by its position.
    carried: FxHashMap<usize, Shape>,
    /// While a standard routine is inlined: its argument.
    routine: Option<Value>,
    work: usize,
}

impl<'a> Lifter<'a> {
    fn new(
        kernel: &'a ValidKernel,
        builder: &'a mut Builder,
        carried: FxHashMap<usize, Shape>,
        routine: Option<Value>,
    ) -> Self {
        Self { cells: Cells::new(kernel, builder), kernel, builder, open: Vec::new(), carried, routine, work: 0 }
    }

    fn spend(&mut self, work: usize) -> Lifted {
        self.work += work;
        let affordable = self.work <= WORK_LIMIT && self.builder.function.value_count() <= VALUE_LIMIT;
        if affordable { Ok(()) } else { Err("it is too large, for its number of registers and branches".to_owned()) }
    }

    /// The first cell and the type of a register operand.
    fn locate(&self, instruction: &Instruction, ty: Ty, number: u32) -> (usize, Type) {
        match self.kernel.operand_type(instruction, ty) {
            Type::Pred => (self.cells.predicate(number), Type::Pred),
            ty => (self.cells.register(number), ty),
        }
    }

    /// The registers that an instruction reads; four words for a quad.
    fn arguments(&mut self, instruction: &Instruction) -> Vec<Value> {
        let mut arguments = Vec::new();
        for (kind, number) in instruction.operands() {
            if let Kind::Use(ty) = kind {
                let (cell, read_as) = self.locate(instruction, ty, number);
                let count = if ty == Ty::Quad { 4 } else { 1 };
                arguments.extend((cell..cell + count).map(|cell| self.cells.read(self.builder, cell, read_as)));
            }
        }
        arguments
    }

    /// Where an instruction puts its result, if it has one.
    fn destination(&self, instruction: &Instruction) -> Option<(usize, Type)> {
        match instruction.operands().next()? {
            (Kind::Def(ty), number) => Some(self.locate(instruction, ty, number)),
            (Kind::OptionalDef, number) if number != 0 => Some((self.cells.register(number), Type::I32)),
            _ => None,
        }
    }

    /// Lifts an instruction that is not control flow, ignoring its guard.
    fn plain(&mut self, instruction: &Instruction) -> Lifted {
        let destination = self.destination(instruction);
        let (to, ty) = destination.unwrap_or((0, Type::I32));
        let [_, b, c, d, _] = instruction.fields;
        let slot = self.cells.slot(instruction.immediate as usize);
        // Moves keep the types of what they move.
        let moved = match (instruction.op, instruction.op.action()) {
            (Op::Mov | Op::Mov64, _) => Some((to, self.cells.register(b.into()), ty)),
            (_, Action::SpillLoad) if ty != Type::Pred => Some((to, slot, ty)),
            (Op::SpillStore, _) => Some((slot, self.cells.register(b.into()), Type::I32)),
            (Op::SpillStore64, _) => Some((slot, self.cells.register(b.into()), Type::I64)),
            (Op::SpillStorePred, _) => Some((slot, self.cells.predicate(b.into()), Type::Pred)),
            _ => None,
        };
        if let Some((to, from, ty)) = moved {
            self.cells.copy(to, from, ty.words() as usize);
            return Ok(());
        }
        if matches!(instruction.op, Op::Select | Op::Select64) {
            let sides = [c, d].map(|side| self.cells.register(side.into()));
            let float = if ty.is_wide() { Type::F64 } else { Type::F32 };
            let is_float = sides.iter().any(|&side| self.builder.ty(self.cells.get(side).value) == float);
            let condition = self.cells.read(self.builder, self.cells.predicate(b.into()), Type::Pred);
            let [x, y] = sides.map(|side| self.cells.read(self.builder, side, if is_float { float } else { ty }));
            let selected = self.builder.select(condition, x, y);
            self.cells.write(self.builder, to, selected);
            return Ok(());
        }

        let mut args = self.arguments(instruction);
        let (array, dtype) = (ArrayId(b.into()), instruction.stated_type());
        let operation = match (instruction.op.action(), self.routine) {
            (Action::Param, Some(argument)) => return self.put(destination, &[argument]),
            (Action::Store, Some(_)) => return self.put(Some((Cells::RESULT, Type::F32)), &args[1..]),
            (Action::Dim | Action::Stride | Action::GlobalId, Some(_)) => {
                let one = self.builder.constant(ty, (instruction.op != Op::GlobalId).into());
                return self.put(destination, &[one]);
            }
            (Action::Dim, _) if let Some(len) = self.kernel.arrays[array.index()].fixed_len() => {
                let len = self.builder.constant(ty, len);
                return self.put(destination, &[len]);
            }
            (Action::Pure, _) => {
                let value = match routines::kernel(instruction.op) {
                    Some(routine) => self.inline(routine, args[0])?,
                    None => self.builder.pure(instruction.op, &args),
                };
                return self.put(destination, &[value]);
            }
            (Action::Constant, _) => {
                let bits = if ty == Type::Pred { instruction.immediate.min(1) } else { instruction.immediate };
                let value = self.builder.constant(ty, bits.into());
                return self.put(destination, &[value]);
            }
            (Action::SpillLoad, _) => {
                let value = self.cells.read(self.builder, slot, Type::Pred);
                return self.put(destination, &[value]);
            }
            (Action::Ballot, _) => {
                let lanes = self.builder.value(Operation::Ballot, &args, Type::I64);
                let lanes = if ty.is_wide() { lanes } else { self.builder.low(lanes) };
                return self.put(destination, &[lanes]);
            }
            (Action::FlatLoad(..) | Action::FlatStore(..) | Action::FlatAtomic(..) | Action::Tile(_), _) => {
                let words = self.flat(instruction, &args);
                return self.put(destination, &words);
            }
            (action @ (Action::Assert | Action::Print), _) => {
                let mut slot = self.cells.slot(0);
                for ty in self.kernel.messages[instruction.immediate as usize].values().map(DType::register) {
                    args.push(self.cells.read(self.builder, slot, ty));
                    slot += ty.words() as usize;
                }
                (if action == Action::Assert { Operation::Assert } else { Operation::Print })(instruction.immediate)
            }
            (Action::ReadSpecial, _) => Operation::Input(Input::Special(wave_isa::Special::ALL[usize::from(b)])),
            (Action::GlobalId, _) => Operation::Input(Input::GlobalId(b)),
            (Action::Param, _) => Operation::Input(Input::Param(b, dtype)),
            (Action::Dim, _) => Operation::Input(Input::Dim(array, c)),
            (Action::Stride, _) => Operation::Input(Input::Stride(array, c)),
            (Action::Load, _) => Operation::Load(array),
            (Action::Store, _) => Operation::Store(array),
            (Action::Atomic(op), _) => Operation::Atomic(array, op, instruction.scope),
            (Action::Check(index), _) => Operation::Check { array: ArrayId(c.into()), axis: d, index },
            (Action::Shuffle(kind), _) => Operation::Shuffle(kind),
            (Action::Any, _) => Operation::Any,
            (Action::All, _) => Operation::All,
            (Action::Reduce(op), _) => Operation::Reduce(op, dtype),
            (Action::Scan, _) => Operation::Scan(dtype),
            (Action::Barrier, _) => Operation::Barrier,
            (Action::WaveBarrier, _) => Operation::WaveBarrier,
            (Action::Fence(order), _) => Operation::Fence(order, instruction.scope),
            _ => return Ok(()),
        };
        let result = self.builder.push(operation, &args, destination.map(|(_, ty)| ty));
        self.put(destination, result.as_slice())
    }

    /// Writes values to consecutive cells.
    fn put(&mut self, destination: Option<(usize, Type)>, values: &[Value]) -> Lifted {
        if let Some((first, _)) = destination {
            for (cell, &value) in (first..).zip(values) {
                self.cells.write(self.builder, cell, value);
            }
        }
        self.spend(1)
    }

    fn inline(&mut self, routine: &ValidKernel, argument: Value) -> Lifted<Value> {
        let mut lifter = Lifter::new(routine, self.builder, FxHashMap::default(), Some(argument));
        lifter.call(0)?;
        Ok(lifter.cells.read(lifter.builder, Cells::RESULT, Type::F32))
    }

    /// Gives a flat kernel its first registers and its zeroed local memory.
    fn enter_flat(&mut self) {
        if self.kernel.convention == wave_isa::Convention::Named {
            return;
        }
        for field in crate::abi::Layout::of(self.kernel).fields() {
            if let crate::abi::Source::Input(input @ Input::Register(number)) = field.source {
                let value = self.builder.input(input);
                self.cells.set(self.cells.register(number.into()), Cell::whole(value));
            }
        }
        if self.kernel.summary().uses_local {
            self.zero_local_memory();
        }
    }
}
