//! Turns a kernel's instructions into steps: calls are written out, and every operand becomes a row.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use wave_isa::{
    Action, DType, Guard, Instruction, Kind, Op, ReduceOp, Space, Special, Storage, TileOp, Ty, Type, ValidKernel,
};

use crate::lanes::{Compiled, Loops};
use crate::schedule::{ATOMIC_SUSPICION, LOAD_SUSPICION};
use crate::step::{Access, Linearity, Memory, Place, Provided, SPARE_PREDICATE, Shape, Step, Work};

/// The rows of one 4×4 tile.
const TILE_ROWS: u32 = Instruction::TILE_ELEMENTS as u32;

/// A kernel's steps, and the layout of its rows.
#[derive(Debug, Default)]
pub(crate) struct Code {
    pub steps: Vec<Step>,
    /// The steps of each arm, loop body and subroutine.
    pub blocks: Vec<Range<u32>>,
    /// The row of spill slot 0, if it is used. Only slots that the code names have rows.
    pub first_slot: u32,
    /// The rows that start at zero in each workgroup. Those of `provided` follow, two for each.
    pub variable_rows: usize,
    pub provided: Vec<Provided>,
}

impl Code {
    pub fn rows(&self) -> usize {
        self.variable_rows + 2 * self.provided.len()
    }
}

pub(crate) fn decode(kernel: &ValidKernel, loops: Loops) -> Code {
    let (mut slots, mut tiles) = (BTreeSet::new(), BTreeSet::new());
    for instruction in &kernel.code {
        match instruction.op.action() {
            Action::SpillLoad | Action::SpillStore => slots.extend([instruction.immediate, instruction.immediate + 1]),
            Action::Print | Action::Assert => slots.extend(0..kernel.messages[instruction.immediate as usize].words()),
            Action::Tile(_) => tiles.extend(instruction.tiles()),
            _ => {}
        }
    }
    let first_slot = kernel.summary().registers;
    let variable_rows = first_slot as usize + slots.len() + tiles.len() * TILE_ROWS as usize;
    let mut decoder = Decoder {
        kernel,
        loops,
        code: Code { first_slot, variable_rows, ..Code::default() },
        slots: slots.into_iter().collect(),
        tiles: tiles.into_iter().collect(),
        provided: HashMap::new(),
        open_loops: Vec::new(),
    };
    decoder.routine(0, false);
    decoder.code
}

struct Decoder<'a> {
    kernel: &'a ValidKernel,
    loops: Loops,
    code: Code,
    /// The spill slots and tiles in use, sorted.
    slots: Vec<u32>,
    tiles: Vec<(u8, u8)>,
    provided: HashMap<Provided, u32>,
    open_loops: Vec<OpenLoop>,
}

/// A loop whose end has not been reached, with the steps that wait to learn where that is.
#[derive(Default)]
struct OpenLoop {
    start: u32,
    breaks: Vec<u32>,
    continues: Vec<u32>,
    suspicion: u16,
}

impl Decoder<'_> {
    fn here(&self) -> u32 {
        self.code.steps.len() as u32
    }

    fn land(&mut self, skips: impl IntoIterator<Item = u32>, at: u32) {
        for skip in skips {
            if let Work::Skip(_, target) = &mut self.code.steps[skip as usize].work {
                *target = at;
            }
        }
    }

    fn open_block(&mut self, start: u32) -> u32 {
        self.code.blocks.push(start..start);
        self.code.blocks.len() as u32 - 1
    }

    /// Writes out the code from `start` to its end. The validator bounds the depth of calls and the total length.
    fn routine(&mut self, start: usize, is_called: bool) {
        let outermost = self.open_block(self.here());
        let mut block = outermost;
        // For each open construct, the block around it and the step that opened it.
        let mut open: Vec<(u32, u32)> = Vec::new();
        let mut returns = Vec::new();
        for at in start.. {
            let here = self.here();
            let instruction = self.kernel.code.get(at).copied().unwrap_or_else(|| Instruction::new(Op::Halt, &[]));
            let mut step = self.step(&instruction, at as u32, block);
            let action = instruction.op.action();
            let condition = |when| Some(Guard { predicate: instruction.fields[1], when });
            let depth = self.open_loops.len() as u16;
            if matches!(action, Action::Else | Action::EndIf | Action::EndLoop) {
                let (outer, opener) = open.pop().expect("control flow nests");
                self.code.blocks[block as usize].end = here + 1;
                self.land([opener], here + u32::from(action == Action::Else));
                block = outer;
            }
            if matches!(action, Action::If(_) | Action::Else | Action::Loop) {
                open.push((block, here));
                block = self.open_block(here + 1);
            }
            match action {
                Action::If(when) => step.work = Work::Skip(condition(!when), 0),
                Action::Else => step.work = Work::Skip(None, 0),
                Action::EndIf => step.block = block,
                Action::Loop => {
                    step.work = Work::Enter(depth);
                    self.open_loops.push(OpenLoop { start: here + 1, ..OpenLoop::default() });
                }
                Action::Break(when) | Action::Continue(when) => {
                    step.work = Work::Skip(condition(when), 0);
                    let open = self.open_loops.last_mut().expect("control flow nests");
                    if matches!(action, Action::Break(_)) { &mut open.breaks } else { &mut open.continues }.push(here);
                }
                Action::EndLoop => {
                    let closed = self.open_loops.pop().expect("control flow nests");
                    step.work = Work::Repeat { target: closed.start, depth: depth - 1, suspicion: closed.suspicion };
                    self.land(closed.breaks, here + 1);
                    self.land(closed.continues, here);
                    self.suspect(closed.suspicion);
                }
                Action::Call => {
                    if let Some(guard) = step.guard.take() {
                        step.work = Work::Skip(Some(Guard { when: !guard.when, ..guard }), 0);
                    }
                }
                Action::Return if is_called => {
                    step.work = Work::Skip(None, 0);
                    returns.push(here);
                }
                Action::Return | Action::Halt => step.work = Work::Halt,
                Action::Barrier => step.work = Work::Barrier(depth),
                Action::Atomic(_) | Action::FlatAtomic(..) => self.suspect(ATOMIC_SUSPICION),
                Action::Load | Action::FlatLoad(..) => self.suspect(LOAD_SUSPICION),
                _ => {}
            }
            self.code.steps.push(step);
            match action {
                Action::Call => {
                    self.routine(instruction.immediate as usize, true);
                    self.land([here], self.here());
                }
                Action::Return | Action::Halt if open.is_empty() && instruction.guard.is_none() => break,
                _ => {}
            }
        }
        self.land(returns, self.here());
        self.code.blocks[outermost as usize].end = self.here();
    }

    fn suspect(&mut self, suspicion: u16) {
        if let Some(open) = self.open_loops.last_mut() {
            open.suspicion = open.suspicion.max(suspicion);
        }
    }

    fn provide(&mut self, value: Provided, shape: Shape) -> Place {
        let code = &mut self.code;
        let row = *self.provided.entry(value).or_insert_with(|| {
            code.provided.push(value);
            (code.variable_rows + 2 * (code.provided.len() - 1)) as u32
        });
        Place { shape, row }
    }

    fn compiled(&self, op: Op) -> Compiled {
        (self.loops.compile)(op).expect("the instruction is pure")
    }

    fn pure(&self, step: &mut Step, op: Op, inputs: &[Place]) {
        step.inputs = [Place::default(); 4];
        step.inputs[..inputs.len()].copy_from_slice(inputs);
        step.work = if op.argument_types().chain(op.result_type()).all(|ty| ty == Type::Pred) {
            step.inputs[1] = inputs[inputs.len().min(op.argument_types().count()) - 1];
            Work::Logic([0, 1].map(|b| [0, 1].map(|c| op.evaluate(&[b, c]) == Some(1))))
        } else {
            Work::Pure(op, self.compiled(op), linearity(op))
        };
    }

    fn copy(&self, step: &mut Step, from: Place) {
        self.pure(step, if from.shape == Shape::Wide { Op::Mov64 } else { Op::Mov }, &[from]);
    }

    /// Decodes all but control flow.
    fn step(&mut self, instruction: &Instruction, at: u32, block: u32) -> Step {
        let (result, inputs) = self.places(instruction);
        let mut step = Step { work: Work::Nothing, guard: instruction.guard, result, inputs, instruction: at, block };
        let [_, b, c, ..] = instruction.fields.map(usize::from);
        let mut read = |decoder: &mut Self, value| {
            let from = decoder.provide(value, result.shape);
            decoder.copy(&mut step, from);
        };
        match instruction.op.action() {
            Action::ReadSpecial => read(self, Provided::Special(Special::ALL[b])),
            Action::Param => read(self, Provided::Param(b, instruction.stated_type())),
            Action::Dim => read(self, Provided::Dim(b, c)),
            Action::Stride => read(self, Provided::Stride(b, c)),
            Action::Pure => self.pure(&mut step, instruction.op, &inputs),
            Action::GlobalId => {
                let parts = [Provided::Origin(b), Provided::Special(Special::THREAD_ID[b])];
                let parts = parts.map(|part| self.provide(part, result.shape));
                self.pure(&mut step, if result.shape == Shape::Wide { Op::Ladd } else { Op::Iadd }, &parts);
            }
            Action::Check(dtype) => {
                step.work = Work::Check(dtype, self.compiled(if dtype.size() == 8 { Op::UlcmpLt } else { Op::UcmpLt }));
                step.result = Place::predicate(SPARE_PREDICATE);
            }
            Action::SpillLoad | Action::SpillStore => self.spill(&mut step, instruction),
            Action::Tile(op) => {
                step.work = Work::Tile(op, self.flat(Space::Local, 4));
                let first = self.code.first_slot + self.slots.len() as u32;
                let row = |tile| first + self.tiles.partition_point(|&other| other < tile) as u32 * TILE_ROWS;
                match instruction.tiles().into_iter().map(row).map(Place::narrow).collect::<Vec<_>>()[..] {
                    [a, b, c] => (step.inputs[0], step.inputs[1], step.result) = (a, b, c),
                    ref tiles if op == TileOp::StoreC => step.inputs[2] = tiles[0],
                    ref tiles => step.result = tiles[0],
                }
            }
            action => step.work = self.work(action, instruction),
        }
        step
    }

    fn work(&self, action: Action, instruction: &Instruction) -> Work {
        let combiner = |op: ReduceOp| self.compiled(op.instruction(instruction.stated_type()));
        match action {
            Action::Constant => Work::Constant(instruction.immediate),
            Action::FlatLoad(space, size) => Work::Load(self.flat(space, size)),
            Action::FlatStore(space, size) => Work::Store(self.flat(space, size)),
            Action::FlatAtomic(space, op) => {
                let scope = if space == Space::Local { wave_isa::Scope::Workgroup } else { instruction.scope };
                Work::Atomic(self.flat(space, 4), op, scope)
            }
            Action::Load => Work::Load(self.named(instruction)),
            Action::Store => Work::Store(self.named(instruction)),
            Action::Atomic(op) => Work::Atomic(self.named(instruction), op, instruction.scope),

            Action::Assert => Work::Assert,
            Action::Print => Work::Print,
            Action::Shuffle(shuffle) => Work::Shuffle(shuffle),
            Action::Ballot => Work::Ballot,
            Action::Any => Work::Vote(true),
            Action::All => Work::Vote(false),
            Action::Reduce(op) => Work::Reduce(combiner(op)),
            Action::Scan => Work::Scan(combiner(ReduceOp::Add)),
            Action::WaveBarrier => Work::WaveBarrier,
            Action::Fence(order) => Work::Fence(order, instruction.scope),
            _ => Work::Nothing,
        }
    }

    fn places(&self, instruction: &Instruction) -> (Place, [Place; 4]) {
        let place = |ty, row| {
            let shape = match self.kernel.operand_type(instruction, ty) {
                _ if ty == Ty::Quad => Shape::Quad,
                Type::Pred => Shape::Predicate,
                Type::I32 | Type::F32 => Shape::Narrow,
                Type::I64 | Type::F64 => Shape::Wide,
            };
            Place { shape, row }
        };
        let (mut result, mut inputs, mut count) = (Place::default(), [Place::default(); 4], 0);
        for (kind, number) in instruction.operands() {
            match kind {
                Kind::Def(ty) => result = place(ty, number),
                Kind::OptionalDef if number != 0 => result = Place::narrow(number),
                Kind::Use(ty) => {
                    inputs[count] = place(ty, number);
                    count += 1;
                }
                _ => {}
            }
        }
        (result, inputs)
    }

    fn spill(&mut self, step: &mut Step, instruction: &Instruction) {
        let row = self.code.first_slot + self.slots.partition_point(|&slot| slot < instruction.immediate) as u32;
        let [zero, one] = [0, 1].map(|value| self.provide(Provided::Constant(value), Shape::Narrow));
        let stored = step.inputs[0];
        match (step.result.shape, stored.shape) {
            (Shape::Predicate, _) => self.pure(step, Op::IcmpNe, &[Place::narrow(row), zero]),
            (_, Shape::Predicate) => {
                step.result = Place::narrow(row);
                self.pure(step, Op::Select, &[stored, one, zero]);
            }
            (Shape::Absent, shape) => {
                step.result = Place { shape, row };
                self.copy(step, stored);
            }
            (shape, _) => self.copy(step, Place { shape, row }),
        }
    }

    fn flat(&self, space: Space, size: u8) -> Access {
        let element = match size {
            1 => DType::U8,
            2 => DType::U16,
            4 => DType::U32,
            _ => DType::U64,
        };
        Access { memory: Memory::Flat(space), region: self.kernel.arrays.len() as u16 + space as u16, size, element }
    }

    fn named(&self, instruction: &Instruction) -> Access {
        let region = instruction.fields[1];
        let array = &self.kernel.arrays[usize::from(region)];
        let memory = match array.storage {
            Storage::Argument { .. } => Memory::Argument,
            Storage::Shared { .. } => Memory::Shared,
            Storage::Private { .. } => Memory::Private,
            Storage::Constant { .. } => Memory::Constant,
        };
        Access { memory, region: region.into(), size: array.element.size() as u8, element: array.element }
    }
}

fn linearity(op: Op) -> Linearity {
    use Op::*;
    match op {
        Mov | Mov64 | Iadd | Isub | Ineg | Ladd | Lsub | Lneg | CvtI64I32 | CvtI64U32 => Linearity::Sum,
        Imul | Imad | Lmul => Linearity::Product,
        Shl | Lshl => Linearity::Shift,
        IcmpLt | IcmpLe | IcmpGt | IcmpGe | UcmpLt | UcmpLe | UcmpGt | UcmpGe | LcmpLt | LcmpLe | LcmpGt | LcmpGe
        | UlcmpLt | UlcmpLe | UlcmpGt | UlcmpGe => Linearity::Ordering,
        _ => Linearity::Unknown,
    }
}
