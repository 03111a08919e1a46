//! Writing the instructions of a function whose variables have homes, and whose jumps name their innermost loops.

use wave_ir::{Block, Exit, Function, Input, Inst, Operation, Value};
use wave_isa::{Action, Guard, Instruction, Kernel, Kind, Location, Op, Type};

use crate::allocate::{Allocation, Place, SCRATCH_PREDICATE};
use crate::intervals::{Intervals, VariableId};
use crate::moves::{Move, Source, sequence};

pub(crate) fn emit(
    function: &Function,
    intervals: &Intervals,
    allocation: &Allocation,
    must_cooperate: bool,
) -> Kernel {
    let mut kernel = function.kernel.clone();
    kernel.lines.locations.clear();
    kernel.spill_slots = allocation.spill_slots;
    let mut emitter = Emitter {
        function,
        intervals,
        allocation,
        kernel,
        location: Location::default(),
        held: &[],
        loops: Vec::new(),
    };
    if must_cooperate {
        emitter.push(Op::WaveBarrier, &[]);
    }
    emitter.block(Block::ENTRY, &[]);
    let mut kernel = emitter.kernel;
    kernel.registers = kernel.registers_named().max(1);
    kernel
}

struct Emitter<'a> {
    function: &'a Function,
    intervals: &'a Intervals,
    allocation: &'a Allocation,
    kernel: Kernel,
    location: Location,
    /// The constants that have variables here.
    held: &'a [(Value, VariableId)],
    /// The results of each open loop.
    loops: Vec<&'a [Value]>,
}

fn op_for(action: Action) -> Op {
    Op::with_action(action).expect("the table has an instruction for each operation of the compiler")
}

impl<'a> Emitter<'a> {
    fn push(&mut self, op: Op, operands: &[u32]) {
        self.kernel.code.push(Instruction::new(op, operands));
        self.kernel.lines.locations.push(self.location);
    }

    fn place(&self, value: Value) -> Option<Place> {
        let held = || self.held.iter().find(|(constant, _)| *constant == value).map(|&(_, id)| id);
        self.allocation.places[self.intervals.variable(value).or_else(held)?]
    }

    /// Where one word of a value can be read.
    fn word(&self, value: Value, word: u32) -> Source {
        match (self.place(value), self.function.constant(value)) {
            (Some(place), _) => Source::Place(place.offset(word)),
            (_, bits) => Source::Constant((bits.expect("only a constant has no home") >> (32 * word)) as u32),
        }
    }

    fn moves_to(&self, to: Place, value: Value) -> impl Iterator<Item = Move> + use<'_, 'a> {
        let ty = self.function.ty(value);
        (0..ty.words()).map(move |word| Move {
            to: to.offset(word),
            from: self.word(value, word),
            is_predicate: ty == Type::Pred,
        })
    }

    fn home(&self, value: Value) -> Place {
        self.place(value).expect("every result and parameter has a home")
    }

    fn scratch(&self, is_predicate: bool, number: u32) -> Place {
        match is_predicate {
            true => Place::Predicate(SCRATCH_PREDICATE + number),
            false => Place::Register(self.allocation.scratch + number),
        }
    }

    fn ordered(&self, moves: Vec<Move>) -> Vec<Move> {
        sequence(moves, |is_predicate| self.scratch(is_predicate, 1))
    }

    fn passing(&self, values: &[Value], receivers: &[Value]) -> Vec<Move> {
        let pairs = values.iter().zip(receivers);
        self.ordered(pairs.flat_map(|(&value, &receiver)| self.moves_to(self.home(receiver), value)).collect())
    }

    fn perform(&mut self, moves: Vec<Move>) {
        moves.into_iter().for_each(|step| self.single_move(step));
    }

    fn single_move(&mut self, step: Move) {
        use Place::*;
        match (step.to, step.from) {
            (Register(to), Source::Constant(bits)) => self.push(Op::MovImm, &[to, bits]),
            (Predicate(to), Source::Constant(bits)) => self.push(Op::PmovImm, &[to, bits]),
            (Register(to), Source::Place(Slot(from))) => self.push(Op::SpillLoad, &[to, from]),
            (Predicate(to), Source::Place(Slot(from))) => self.push(Op::SpillLoadPred, &[to, from]),
            (Register(to), Source::Place(Register(from) | Predicate(from))) => self.push(Op::Mov, &[to, from]),
            (Predicate(to), Source::Place(Register(from) | Predicate(from))) => self.push(Op::Pmov, &[to, from]),
            (Slot(to), Source::Place(Register(from))) => self.push(Op::SpillStore, &[to, from]),
            (Slot(to), Source::Place(Predicate(from))) => self.push(Op::SpillStorePred, &[to, from]),
            (Slot(_), _) => {
                let through = self.scratch(step.is_predicate, 0);
                self.single_move(Move { to: through, ..step });
                self.single_move(Move { from: Source::Place(through), ..step });
            }
        }
    }

    /// The registers that hold some values, after loading those that have none into scratch registers.
    fn operands(&mut self, values: &[Value]) -> Vec<u32> {
        let mut used = [0, 0];
        let mut numbers = Vec::new();
        for &value in values {
            let ty = self.function.ty(value);
            let mut place = self.place(value);
            if matches!(place, None | Some(Place::Slot(_))) {
                let used = &mut used[usize::from(ty == Type::Pred)];
                let scratch = self.scratch(ty == Type::Pred, *used);
                *used += ty.words();
                self.perform(self.moves_to(scratch, value).collect());
                place = Some(scratch);
            }
            numbers.extend(place.map(Place::number));
        }
        numbers
    }

    /// Writes an instruction whose registers are the results and arguments, and whose other operands are `rest`.
    fn apply(&mut self, op: Op, results: &[Value], args: &[Value], rest: &[u32]) {
        let (mut args, mut rest) = (self.operands(args).into_iter(), rest.iter().copied());
        let result = results.first().map(|&value| (self.function.ty(value), self.home(value)));
        let written =
            result.map(|(ty, home)| if let Place::Slot(_) = home { self.scratch(ty == Type::Pred, 0) } else { home });
        let operand = |operand: &wave_isa::Operand| match operand.kind {
            Kind::Def(_) => written.map(Place::number),
            Kind::Use(_) => args.next(),
            _ => rest.next(),
        };
        let operands: Vec<u32> = op.info().operands.iter().filter_map(operand).collect();
        self.push(op, &operands);
        if let (Some((ty, home @ Place::Slot(_))), Some(written)) = (result, written) {
            for word in 0..ty.words() {
                let from = Source::Place(written.offset(word));
                self.single_move(Move { to: home.offset(word), from, is_predicate: ty == Type::Pred });
            }
        }
    }

    fn block(&mut self, block: Block, results: &'a [Value]) {
        let data = &self.function[block];
        data.insts.iter().for_each(|inst| self.inst(inst));
        self.perform(self.exit_moves(&data.exit, results));
        let always = SCRATCH_PREDICATE;
        let jump = match data.exit {
            Exit::Halt => return self.push(Op::Halt, &[]),
            Exit::Break(..) => Op::Break,
            Exit::Continue(target, _) if target != block => Op::Continue,
            _ => return,
        };
        self.push(Op::PmovImm, &[always, 1]);
        self.push(jump, &[always]);
    }

    fn exit_moves(&self, exit: &Exit, results: &[Value]) -> Vec<Move> {
        let receivers = match exit {
            Exit::Break(..) => self.loops.last().copied().unwrap_or_default(),
            Exit::Continue(target, _) => &self.function[*target].params,
            _ => results,
        };
        self.passing(exit.values(), receivers)
    }

    fn inst(&mut self, inst: &'a Inst) {
        self.location = self.function.kernel.lines.locations.get(inst.origin as usize).copied().unwrap_or_default();
        let (args, results) = (&inst.args[..], &inst.results[..]);
        let (op, rest): (Op, &[u32]) = match inst.operation {
            Operation::If { then, otherwise } => return self.branch(inst, then, otherwise),
            Operation::Loop(body) => return self.repeat(inst, body),
            Operation::Bitcast | Operation::Low | Operation::High | Operation::Pack => return self.rearrange(inst),
            Operation::Select if self.function.ty(args[1]) == Type::Pred => return self.select_predicate(inst),
            Operation::Select => (if self.function.ty(args[1]).is_wide() { Op::Select64 } else { Op::Select }, &[]),
            Operation::Assert(message) | Operation::Print(message) => return self.message(inst, message),
            Operation::Pure(op) => (op, &[]),
            Operation::Input(Input::Special(register)) => (Op::MovSr, &[register as u32]),
            Operation::Input(Input::GlobalId(axis)) => (Op::GlobalId, &[axis.into()]),
            Operation::Input(Input::Param(param, dtype)) => (Op::Param, &[param.into(), dtype as u32]),
            Operation::Input(Input::Dim(array, axis)) => (Op::ArrayDim, &[array.0, axis.into()]),
            Operation::Input(Input::Stride(array, axis)) => (Op::ArrayStride, &[array.0, axis.into()]),
            Operation::Load(array) => (Op::Load, &[array.0]),
            Operation::Store(array) => (Op::Store, &[array.0]),
            Operation::Atomic(array, op, scope) => (op_for(Action::Atomic(op)), &[array.0, scope as u32]),
            Operation::Check { array, axis, index } => (op_for(Action::Check(index)), &[array.0, axis.into()]),
            Operation::Shuffle(kind) => (op_for(Action::Shuffle(kind)), &[]),
            Operation::Ballot => (Op::WaveBallot64, &[]),
            Operation::Any => (Op::WaveAny, &[]),
            Operation::All => (Op::WaveAll, &[]),
            Operation::Reduce(op, dtype) => (op_for(Action::Reduce(op)), &[dtype as u32]),
            Operation::Scan(dtype) => (Op::WaveScan, &[dtype as u32]),
            Operation::Barrier => (Op::Barrier, &[]),
            Operation::WaveBarrier => (Op::WaveBarrier, &[]),
            Operation::Fence(order, scope) => (op_for(Action::Fence(order)), &[scope as u32]),
            other => unreachable!("{other:?} appears only after lifting"),
        };
        self.apply(op, results, args, rest);
    }

    /// The operations that only move words.
    fn rearrange(&mut self, inst: &Inst) {
        let first = u32::from(inst.operation == Operation::High);
        let words =
            inst.args.iter().flat_map(|&arg| (first..self.function.ty(arg).words()).map(move |word| (arg, word)));
        let (home, count) = (self.home(inst.results[0]), self.function.ty(inst.results[0]).words());
        let moves = (0..count).zip(words).map(|(to, (arg, word))| Move {
            to: home.offset(to),
            from: self.word(arg, word),
            is_predicate: false,
        });
        self.perform(self.ordered(moves.collect()));
    }

    /// No instruction selects between predicates, and there are too few of them to compute it with logic.
    fn select_predicate(&mut self, inst: &Inst) {
        self.apply(Op::If, &[], &inst.args[..1], &[]);
        for (value, end) in [(inst.args[1], Op::Else), (inst.args[2], Op::Endif)] {
            self.perform(self.passing(&[value], &inst.results));
            self.push(end, &[]);
        }
    }

    fn message(&mut self, inst: &Inst, message: u32) {
        let is_assert = inst.operation.can_fault();
        let (condition, values) = inst.args.split_at(usize::from(is_assert));
        let mut slot = 0;
        for &value in values {
            self.perform(self.moves_to(Place::Slot(slot), value).collect());
            slot += self.function.ty(value).words();
        }
        self.apply(if is_assert { Op::Assert } else { Op::Print }, &[], condition, &[message]);
    }

    fn branch(&mut self, inst: &'a Inst, then: Block, otherwise: Block) {
        let is_bare = |arm: Block| {
            self.function[arm].insts.is_empty() && self.exit_moves(&self.function[arm].exit, &inst.results).is_empty()
        };
        let is_empty = |arm: Block| self.function[arm].yields() && is_bare(arm);
        let (when, first, second) = if is_empty(then) { (false, otherwise, then) } else { (true, then, otherwise) };
        let has_else = !is_empty(second);
        let shortcut = match &self.function[first].exit {
            _ if has_else || !is_bare(first) => None,
            Exit::Break(..) => Some(Action::Break(when)),
            Exit::Continue(..) => Some(Action::Continue(when)),
            Exit::Halt => Some(Action::Halt),
            _ => None,
        };
        match shortcut {
            Some(Action::Halt) => {
                let predicate = self.operands(&inst.args)[0] as u8;
                self.push(Op::Halt, &[]);
                self.kernel.code.last_mut().expect("it was just pushed").guard = Some(Guard { predicate, when });
            }
            Some(jump) => self.apply(op_for(jump), &[], &inst.args, &[]),
            None => {
                self.apply(if when { Op::If } else { Op::IfNot }, &[], &inst.args, &[]);
                self.block(first, &inst.results);
                if has_else {
                    self.push(Op::Else, &[]);
                    self.block(second, &inst.results);
                }
                self.push(Op::Endif, &[]);
            }
        }
    }

    fn repeat(&mut self, inst: &'a Inst, body: Block) {
        let (outer, held) = (self.held, self.intervals.held_constants(body));
        for &(constant, id) in held {
            if let Some(place) = self.allocation.places[id] {
                self.perform(self.moves_to(place, constant).collect());
            }
        }
        if !held.is_empty() {
            self.held = held;
        }
        self.perform(self.passing(&inst.args, &self.function[body].params));
        self.push(Op::Loop, &[]);
        self.loops.push(&inst.results);
        self.block(body, &[]);
        self.loops.pop();
        self.push(Op::Endloop, &[]);
        self.held = outer;
    }
}
