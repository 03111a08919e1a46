//! Bringing every thread to every barrier, and every lane to every wave operation, for targets that need it.
//!
//! A thread that would branch away, leave a loop, halt or fault stays with the others instead, and notes in a private
//! variable the place that it is waiting for. Ordinary instructions are skipped while it waits; collective ones are
//! not. Values that cross such a place go through private variables too, which the target's compiler makes registers.

use rustc_hash::{FxHashMap, FxHashSet};
use wave_isa::{Array, AtomicOp, DType, Op, Scope, Special, Storage, Type};

use super::expand::divide;
use super::{Presence, Target};
use crate::passes::{Jump, Pass, Rewriter, remove_dead_code};
use crate::{ArrayId, Block, Builder, Exit, Function, Input, Inst, Operation, Value, Values};

/// What a thread waits for while it is running, and once it has ended. Other places are numbered from 2.
const RUNNING: u32 = 0;
const ENDED: u32 = 1;

/// Predicates the control flow around collective operations. Jumps to `fault_scope` are taken to be rare.
pub fn converge(function: Function, target: &impl Target, fault_scope: Option<Block>) -> Function {
    let is_barrier = |inst: &Inst| {
        matches!(inst.operation, Operation::Barrier | Operation::DivergentBarrier)
            || inst.operation.is_wave() && target.presence() == Presence::WholeWorkgroup
    };
    let is_collective = |inst: &Inst| match target.presence() {
        Presence::Any => false,
        Presence::Barriers | Presence::WholeWorkgroup => is_barrier(inst),
        Presence::BarriersAndWaves => is_barrier(inst) || inst.operation.is_wave(),
    };
    let collective = function.blocks_holding(is_collective);
    if !collective[Block::ENTRY.index()] {
        return function;
    }
    let attempt = |polls: bool| {
        let mut rewriter = Rewriter::new(&function, false);
        let waiting = variable(&mut rewriter.builder, Type::I32);
        let mut pass = Converge {
            is_collective: &is_collective,
            collective: collective.clone(),
            barriers: function.blocks_holding(is_barrier),
            wave_width: target.wave_width(),
            fault_scope,
            waiting,
            poll: None,
            lacks_poll: false,
            uniform: FxHashSet::default(),
            places: FxHashMap::default(),
            place_count: ENDED,
            run: None,
            may_all_wait: false,
        };
        pass.wait_for(&mut rewriter.builder, RUNNING);
        if polls {
            pass.prepare_poll(&mut rewriter.builder);
        }
        pass.block(&mut rewriter, Block::ENTRY, None);
        (!pass.lacks_poll).then(|| remove_dead_code(&rewriter.finish()))
    };
    // Polling takes a word of shared memory, which a kernel may have none to spare of.
    attempt(false).or_else(|| attempt(true)).expect("the second attempt can poll")
}

fn declare(builder: &mut Builder, element: DType, storage: Storage) -> ArrayId {
    builder.declare(Array { name: "state".to_owned(), element, storage })
}

fn variable(builder: &mut Builder, ty: Type) -> ArrayId {
    let element = match ty {
        Type::Pred | Type::I32 => DType::U32,
        Type::I64 => DType::U64,
        Type::F32 => DType::F32,
        Type::F64 => DType::F64,
    };
    declare(builder, element, Storage::Private { len: 1 })
}

fn set(builder: &mut Builder, variable: ArrayId, value: Value) {
    let (zero, value) = (builder.word(0), builder.storable(value));
    builder.store(variable, zero, value);
}

fn get(builder: &mut Builder, variable: ArrayId, ty: Type) -> Value {
    let zero = builder.word(0);
    let value = builder.load(variable, zero);
    if ty == Type::Pred { builder.with_constant(Op::IcmpNe, value, 0) } else { value }
}

/// Where waiting threads go on, and the variables that hold what they bring.
#[derive(Clone)]
struct Place {
    number: u32,
    variables: Vec<(ArrayId, Type)>,
}

struct Converge<'c> {
    is_collective: &'c dyn Fn(&Inst) -> bool,
    /// By block: it holds a collective operation; it holds a barrier.
    collective: Vec<bool>,
    barriers: Vec<bool>,
    wave_width: u32,
    fault_scope: Option<Block>,
    waiting: ArrayId,
    /// The shared word and the private count through which a workgroup learns whether any thread is running.
    poll: Option<(ArrayId, ArrayId)>,
    /// Whether something needed that, and there was none.
    lacks_poll: bool,
    /// Source values that are the same in all threads, waiting ones included.
    uniform: FxHashSet<Value>,
    places: FxHashMap<Jump, Place>,
    place_count: u32,
    /// The scope around the ordinary instructions being copied, and the types that it gives.
    run: Option<(Block, Vec<Type>)>,
    /// Whether every thread may be waiting here, faults aside.
    may_all_wait: bool,
}

impl Converge<'_> {
    fn wait_for(&self, builder: &mut Builder, place: u32) {
        let number = builder.word(place);
        set(builder, self.waiting, number);
    }

    fn is_at(&self, builder: &mut Builder, place: u32) -> Value {
        let waiting = get(builder, self.waiting, Type::I32);
        builder.with_constant(Op::IcmpEq, waiting, place.into())
    }

    fn new_place(&mut self, rewriter: &mut Rewriter, receivers: &[Value]) -> Place {
        self.place_count += 1;
        let types = rewriter.live(receivers).into_iter().map(|value| rewriter.source.ty(value));
        let types: Vec<Type> = types.collect();
        let variables = types.into_iter().map(|ty| {
            let builder = &mut rewriter.builder;
            let (array, zero) = (variable(builder, ty), builder.constant(ty, 0));
            set(builder, array, zero);
            (array, ty)
        });
        Place { number: self.place_count, variables: variables.collect() }
    }

    fn send(&self, builder: &mut Builder, place: &Place, values: &[Value]) {
        place.variables.iter().zip(values).for_each(|(&(variable, _), &value)| set(builder, variable, value));
        self.wait_for(builder, place.number);
    }

    fn wake(&self, builder: &mut Builder, place: &Place) {
        let arrived = self.is_at(builder, place.number);
        builder.when(arrived, |builder| self.wait_for(builder, RUNNING));
    }

    fn receive(&self, rewriter: &mut Rewriter, place: &Place, receivers: &[Value]) {
        let values: Values =
            place.variables.iter().map(|&(variable, ty)| get(&mut rewriter.builder, variable, ty)).collect();
        rewriter.bind(receivers, &values);
    }

    fn prepare_poll(&mut self, builder: &mut Builder) {
        let (word, count) = (declare(builder, DType::U32, Storage::Shared { len: 1 }), variable(builder, Type::I32));
        let zero = builder.word(0);
        set(builder, count, zero);
        builder.atomic(word, AtomicOp::Exchange, Scope::Workgroup, &[zero, zero]);
        builder.effect(Operation::Barrier, &[]);
        self.poll = Some((word, count));
    }

    /// Whether any of the threads that must go through a block together is running.
    fn any_running(&mut self, builder: &mut Builder, block: Block) -> Value {
        self.lacks_poll |= self.poll.is_none() && self.barriers[block.index()];
        let running = self.is_at(builder, RUNNING);
        let Some((word, count)) = self.poll.filter(|_| self.barriers[block.index()]) else {
            let all = builder.all_lanes(self.wave_width);
            let lanes = builder.value(Operation::RawBallot, &[running, all], builder.ty(all));
            return builder.with_constant(if builder.ty(all).is_wide() { Op::LcmpNe } else { Op::IcmpNe }, lanes, 0);
        };
        let (last, zero) = (get(builder, count, Type::I32), builder.word(0));
        let round = builder.with_constant(Op::Iadd, last, 1);
        set(builder, count, round);
        builder.when(running, |builder| {
            builder.atomic(word, AtomicOp::Exchange, Scope::Workgroup, &[zero, round]);
        });
        builder.effect(Operation::Barrier, &[]);
        let latest = builder.load(word, zero);
        builder.effect(Operation::Barrier, &[]);
        builder.pure(Op::IcmpEq, &[latest, round])
    }

    fn is_uniform(&self, source: &Function, value: Value) -> bool {
        self.uniform.contains(&value) || source.constant(value).is_some()
    }

    /// Notes whether an instruction is pure and gives the same in all threads.
    fn note_uniform(&mut self, source: &Function, inst: &Inst) -> bool {
        let is_own = matches!(inst.operation, Operation::Input(Input::Special(register))
            if matches!(register, Special::LaneId | Special::WaveId) || Special::THREAD_ID.contains(&register));
        let is_uniform =
            inst.operation.is_pure() && !is_own && inst.args.iter().all(|&arg| self.is_uniform(source, arg));
        for result in &inst.results {
            if is_uniform {
                self.uniform.insert(*result)
            } else {
                self.uniform.remove(result)
            };
        }
        is_uniform
    }

    fn involves_all(&self, inst: &Inst) -> bool {
        (self.is_collective)(inst) || inst.operation.blocks().any(|block| self.collective[block.index()])
    }

    /// Copies a block that holds collective operations. `join` is where it yields to, with the results of its `If`.
    fn block(&mut self, rewriter: &mut Rewriter, block: Block, join: Option<(&Place, &[Value])>) {
        let data = &rewriter.source[block];
        let rest = self.insts(rewriter, &data.insts, None);
        self.ordinary(rewriter, rest, |this, rewriter| match (&data.exit, join) {
            (Exit::Yield(values), Some((place, results))) => {
                let values = rewriter.passed(values, results);
                this.send(&mut rewriter.builder, place, &values);
            }
            (Exit::Unreachable, _) => {}
            (exit, _) => drop(rewriter.exit(this, exit, &[])),
        });
    }

    /// Copies instructions up to the last that involves all threads, and gives the ordinary ones after it. In a
    /// regular loop's body, its guards involve all threads.
    fn insts<'a>(&mut self, rewriter: &mut Rewriter<'a>, insts: &'a [Inst], regular: Option<Block>) -> Vec<&'a Inst> {
        let (source, mut pending) = (rewriter.source, Vec::new());
        for inst in insts {
            if !rewriter.liveness.keeps(source, inst) {
                continue;
            }
            let ends_loop =
                regular.is_some() && source.as_guard(inst).is_some_and(|(_, arm)| source[arm].exit.target() == regular);
            if self.note_uniform(source, inst) {
                self.copy_for_all(rewriter, inst);
            } else if ends_loop || self.involves_all(inst) {
                self.ordinary(rewriter, std::mem::take(&mut pending), |_, _| {});
                match inst.operation {
                    _ if ends_loop => rewriter.copy(self, inst),
                    Operation::If { then, otherwise } => self.branch(rewriter, inst, [then, otherwise]),
                    Operation::Loop(body) => self.repeat(rewriter, inst, body),
                    _ => self.collective_operation(rewriter, inst),
                }
            } else {
                pending.push(inst);
            }
        }
        pending
    }

    /// Copies a pure instruction that waiting threads run too. They may not have passed the branch that made a
    /// division's guard needless.
    fn copy_for_all<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        match inst.operation {
            Operation::Pure(op) if inst.operation.is_division() && rewriter.source.constant(inst.args[1]).is_none() => {
                let args = rewriter.args(inst);
                let result = divide(&mut rewriter.builder, op, args[0], args[1]);
                rewriter.bind(&inst.results, &[result]);
            }
            _ => rewriter.copy(self, inst),
        }
    }

    /// Copies ordinary instructions, and then whatever `finish` builds, for the threads that are running.
    fn ordinary<'a>(
        &mut self,
        rewriter: &mut Rewriter<'a>,
        insts: Vec<&'a Inst>,
        finish: impl FnOnce(&mut Self, &mut Rewriter<'a>),
    ) {
        let defined: Vec<Value> = insts.iter().flat_map(|inst| rewriter.live(&inst.results)).collect();
        let (scope, _) = rewriter.builder.open_loop(&[], false);
        self.run = Some((scope, defined.iter().map(|&value| rewriter.source.ty(value)).collect()));
        let running = self.is_at(&mut rewriter.builder, RUNNING);
        let waits = rewriter.builder.pure(Op::Pnot, &[running]);
        rewriter.builder.when(waits, |builder| self.leave_run(builder));
        if insts.into_iter().all(|inst| rewriter.insts(self, std::slice::from_ref(inst))) {
            finish(self, rewriter);
        }
        if !rewriter.builder.is_closed() {
            let values = rewriter.passed(&defined, &defined);
            rewriter.builder.exit(Exit::Break(scope, values));
        }
        self.run = None;
        rewriter.builder.close();
        let values = rewriter.builder.push_loop(scope, &[]);
        rewriter.bind(&defined, &values);
    }

    fn leave_run(&self, builder: &mut Builder) {
        let (scope, types) = self.run.as_ref().expect("ordinary instructions are being copied");
        let zeros = types.iter().map(|&ty| builder.constant(ty, 0)).collect();
        builder.exit(Exit::Break(*scope, zeros));
    }

    fn collective_operation(&mut self, rewriter: &mut Rewriter, inst: &Inst) {
        let (mut args, builder) = (rewriter.args(inst), &mut rewriter.builder);
        if inst.operation == Operation::RawBallot {
            let running = self.is_at(builder, RUNNING);
            args[0] = builder.pure(Op::Pand, &[args[0], running]);
        }
        let operation = if inst.operation == Operation::DivergentBarrier { Operation::Barrier } else { inst.operation };
        let result = builder.push(operation, &args, inst.results.first().map(|&result| rewriter.source.ty(result)));
        rewriter.bind(&inst.results, result.as_slice());
    }

    /// Both arms run, one after the other, unless it is cheap to tell that nobody takes one.
    fn branch(&mut self, rewriter: &mut Rewriter, inst: &Inst, arms: [Block; 2]) {
        let condition = rewriter.map(inst.args[0]);
        let is_uniform = self.is_uniform(rewriter.source, inst.args[0]);
        let (second, join) = (self.new_place(rewriter, &[]), self.new_place(rewriter, &inst.results));
        let (fails, running) =
            (rewriter.builder.pure(Op::Pnot, &[condition]), self.is_at(&mut rewriter.builder, RUNNING));
        let turns_away = rewriter.builder.pure(Op::Pand, &[fails, running]);
        rewriter.builder.when(turns_away, |builder| self.send(builder, &second, &[]));
        self.may_all_wait |= !is_uniform;
        for (arm, taken) in arms.into_iter().zip([condition, fails]) {
            let entered = match () {
                () if is_uniform => taken,
                () if self.collective[arm.index()] && !self.barriers[arm.index()] => {
                    self.any_running(&mut rewriter.builder, arm)
                }
                () => rewriter.builder.truth(true),
            };
            rewriter.branch(entered, |rewriter, entered| {
                if entered {
                    self.block(rewriter, arm, Some((&join, &inst.results)));
                }
                Values::new()
            });
            self.wake(&mut rewriter.builder, if arm == arms[0] { &second } else { &join });
        }
        self.receive(rewriter, &join, &inst.results);
    }

    /// Whether all threads can follow a loop as it stands: it ends only at guards that are the same for all.
    fn is_regular(&mut self, source: &Function, inst: &Inst, body: Block) -> bool {
        let data = &source[body];
        let Exit::Continue(target, next) = &data.exit else { return false };
        let mut steady: Vec<bool> = inst.args.iter().map(|&first| self.is_uniform(source, first)).collect();
        loop {
            for (param, &is_steady) in data.params.iter().zip(&steady) {
                if is_steady {
                    self.uniform.insert(*param)
                } else {
                    self.uniform.remove(param)
                };
            }
            for inst in &data.insts {
                self.note_uniform(source, inst);
            }
            let still: Vec<bool> =
                steady.iter().zip(next).map(|(&was, &value)| was && self.is_uniform(source, value)).collect();
            if std::mem::replace(&mut steady, still) == steady {
                break;
            }
        }
        let guards = data.insts.iter().filter(|inst| {
            let is_plain_break = |(_, arm): (bool, Block)| {
                source[arm].insts.is_empty()
                    && Jump::of(&source[arm].exit) == Some(Jump { target: body, repeats: false })
            };
            source.as_guard(inst).is_some_and(is_plain_break) && self.is_uniform(source, inst.args[0])
        });
        let (guards, mut inner, mut ways_out) = (guards.count(), FxHashSet::default(), 0);
        source.walk(body, &mut |block, data| {
            inner.extend((block != body).then_some(block));
            let leaves = data.exit.target().is_some_and(|to| !inner.contains(&to) && Some(to) != self.fault_scope);
            ways_out += usize::from(leaves || data.exit == Exit::Halt);
        });
        let is_regular = *target == body && guards > 0 && ways_out == guards + 1;
        if !is_regular {
            for param in &data.params {
                self.uniform.remove(param);
            }
        }
        is_regular
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, inst: &Inst, body: Block) {
        let (source, initial) = (rewriter.source, rewriter.args(inst));
        if self.is_regular(source, inst, body) {
            // Its bounds may be nonsense if no thread meant to run it.
            let entered = if self.may_all_wait {
                self.any_running(&mut rewriter.builder, body)
            } else {
                rewriter.builder.truth(true)
            };
            let results = rewriter.branch(entered, |rewriter, entered| {
                if !entered {
                    return rewriter
                        .live(&inst.results)
                        .iter()
                        .map(|&result| rewriter.builder.constant(source.ty(result), 0))
                        .collect();
                }
                let copy = rewriter.open_loop(body, &initial);
                let rest = self.insts(rewriter, &source[body].insts, Some(body));
                self.ordinary(rewriter, rest, |_, _| {});
                rewriter.exit(self, &source[body].exit, &[]);
                rewriter.close_loop(inst, copy, &initial)
            });
            return rewriter.bind(&inst.results, &results);
        }
        let (top, end) = (self.new_place(rewriter, &source[body].params), self.new_place(rewriter, &inst.results));
        self.places.insert(Jump { target: body, repeats: true }, top.clone());
        self.places.insert(Jump { target: body, repeats: false }, end.clone());
        if source[body].repeats {
            let running = self.is_at(&mut rewriter.builder, RUNNING);
            rewriter.builder.when(running, |builder| self.send(builder, &top, &initial));
            let (copy, _) = rewriter.builder.open_loop(&[], true);
            self.wake(&mut rewriter.builder, &top);
            let goes_on = self.any_running(&mut rewriter.builder, body);
            let is_over = rewriter.builder.pure(Op::Pnot, &[goes_on]);
            rewriter.builder.exit_if(is_over, Exit::Break(copy, Values::new()));
            self.receive(rewriter, &top, &source[body].params);
            self.block(rewriter, body, None);
            rewriter.builder.exit(Exit::Continue(copy, Values::new()));
            rewriter.close_loop(inst, copy, &[]);
        } else {
            rewriter.bind(&source[body].params, &initial);
            self.block(rewriter, body, None);
        }
        self.wake(&mut rewriter.builder, &end);
        self.receive(rewriter, &end, &inst.results);
    }
}

impl Pass for Converge<'_> {
    fn jump(&mut self, rewriter: &mut Rewriter, jump: Jump, values: Values) {
        let Some(place) = self.places.get(&jump) else { return rewriter.copy_jump(jump, values) };
        self.send(&mut rewriter.builder, place, &values);
        self.leave_run(&mut rewriter.builder);
        self.may_all_wait |= Some(jump.target) != self.fault_scope;
    }

    fn halt(&mut self, rewriter: &mut Rewriter) {
        self.wait_for(&mut rewriter.builder, ENDED);
        self.leave_run(&mut rewriter.builder);
        self.may_all_wait = true;
    }
}
