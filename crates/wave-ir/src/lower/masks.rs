//! Following which lanes structured control flow brings to each wave operation.
//!
//! Hardware that schedules lanes apart has no register that says so, so the mask is carried as a value: a ballot
//! splits it at each branch. Lanes that halt or fault take part in no later ballot, so one more ballot drops them.

use wave_isa::{Op, Scope, Special};

use super::Target;
use super::isolate::isolate;
use super::wave::Wave;
use crate::passes::{Jump, Pass, Rewriter, Uniformity, flatten_exits, remove_dead_code};
use crate::{Block, Exit, Function, Inst, Operation, Value, Values};

fn holding_waves(function: &Function) -> Vec<bool> {
    function.blocks_holding(|inst| inst.operation.is_wave())
}

/// Replaces wave operations by raw ballots and shuffles, and marks the barriers that threads may reach apart.
pub fn lower_waves(function: Function, target: &impl Target) -> Function {
    let mut function = mark_barriers(function);
    if !holding_waves(&function)[Block::ENTRY.index()] {
        return function;
    }
    if target.needs_members() {
        function = isolate(&function, &holding_waves(&function));
        let chosen = holding_waves(&function);
        function = remove_dead_code(&flatten_exits(&function, |body| chosen[body.index()]));
    }
    let ends_threads = function.blocks_holding(|inst| {
        inst.operation.can_fault() || inst.operation.blocks().any(|block| function[block].exit == Exit::Halt)
    });
    let mut rewriter = Rewriter::new(&function, false);
    let lanes = Lanes { mask: first_mask(&mut rewriter, target), is_stale: false };
    let (uniformity, has_waves) = (Uniformity::of(&function, Scope::Wave), holding_waves(&function));
    let mut masks = Masks { target, uniformity, has_waves, ends_threads, lanes, arms: Vec::new() };
    remove_dead_code(&rewriter.run(&mut masks))
}

fn mark_barriers(function: Function) -> Function {
    struct Mark;
    impl Pass for Mark {
        fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
            match inst.operation {
                Operation::Barrier => rewriter.builder.effect(Operation::DivergentBarrier, &[]),
                _ => rewriter.copy(self, inst),
            }
        }
    }
    let mut barriers = Vec::new();
    function.walk(Block::ENTRY, &mut |block, data| {
        barriers.extend(data.insts.iter().any(|inst| inst.operation == Operation::Barrier).then_some(block));
    });
    if barriers.is_empty() {
        return function;
    }
    // Threads that skip one barrier may meet the others at any, so all are marked or none.
    let uniformity = Uniformity::of(&function, Scope::Workgroup);
    if barriers.into_iter().all(|block| uniformity.is_converged(block)) {
        return function;
    }
    Rewriter::new(&function, false).run(&mut Mark)
}

/// The lanes that a wave starts with; fewer than all in a partial last wave.
fn first_mask(rewriter: &mut Rewriter, target: &impl Target) -> Value {
    let (builder, width) = (&mut rewriter.builder, target.wave_width());
    let all = builder.all_lanes(width);
    let is_whole = builder.function.fixed_workgroup.is_some_and(|size| size.iter().product::<u32>() % width == 0);
    if is_whole || !target.needs_members() {
        return all;
    }
    let ((thread, threads), lane) = (builder.flat_thread(), builder.special(Special::LaneId));
    let first = builder.pure(Op::Isub, &[thread, lane]);
    let end = builder.with_constant(Op::Iadd, first, width.into());
    let excess = builder.pure(Op::Isub, &[end, threads]);
    let absent = builder.with_constant(Op::Imax, excess, 0);
    builder.pure(if width > 32 { Op::Lshr } else { Op::Shr }, &[all, absent])
}

#[derive(Clone, Copy)]
struct Lanes {
    mask: Value,
    /// Whether the mask may still hold lanes that have ended.
    is_stale: bool,
}

struct Masks<'t, T> {
    target: &'t T,
    uniformity: Uniformity,
    has_waves: Vec<bool>,
    ends_threads: Vec<bool>,
    lanes: Lanes,
    /// For each open `If`, the lanes of its arms, by the condition's value.
    arms: Vec<[Lanes; 2]>,
}

impl<T: Target> Masks<'_, T> {
    fn ballot(&self, rewriter: &mut Rewriter, condition: Value) -> Lanes {
        let (builder, members) = (&mut rewriter.builder, self.lanes.mask);
        Lanes { mask: builder.value(Operation::RawBallot, &[condition, members], builder.ty(members)), is_stale: false }
    }

    fn wave_operation(&mut self, rewriter: &mut Rewriter, inst: &Inst) {
        let (tracked, everyone) = (self.target.needs_members(), rewriter.builder.truth(true));
        let active = if self.lanes.is_stale || !tracked { self.ballot(rewriter, everyone) } else { self.lanes };
        if tracked {
            self.lanes = active;
        }
        let args = rewriter.args(inst);
        let mut wave = Wave { builder: &mut rewriter.builder, width: self.target.wave_width(), active: active.mask };
        let result = wave.lower(inst.operation, &args, self.target);
        rewriter.bind(&inst.results, result.as_slice());
    }

    fn may_end_threads(&self, function: &Function, inst: &Inst) -> bool {
        let ends = |block: Block| self.ends_threads[block.index()] || function[block].exit == Exit::Halt;
        inst.operation.can_fault() || inst.operation.blocks().any(ends)
    }
}

impl<T: Target> Pass for Masks<'_, T> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        if inst.operation.is_wave() {
            return self.wave_operation(rewriter, inst);
        }
        let (source, before) = (rewriter.source, self.lanes);
        let after = Lanes { is_stale: before.is_stale || self.may_end_threads(source, inst), ..before };
        match inst.operation {
            // Ballots that no wave operation needs are dead, and go: inside a loop without one they would be wrong.
            Operation::If { then, otherwise } if self.target.needs_members() => {
                let condition = rewriter.map(inst.args[0]);
                let sides = [rewriter.builder.pure(Op::Pnot, &[condition]), condition];
                let is_uniform = self.uniformity.is_uniform(inst.args[0]);
                let arms = sides.map(|side| if is_uniform { before } else { self.ballot(rewriter, side) });
                self.arms.push(arms);
                rewriter.copy(self, inst);
                self.arms.pop();
                if source[then].yields() && source[otherwise].yields() {
                    self.lanes = after;
                }
                return;
            }
            Operation::Loop(body)
                if self.target.needs_members() && self.has_waves[body.index()] && source[body].repeats =>
            {
                let mut initial = rewriter.args(inst);
                initial.push(before.mask);
                let copy = rewriter.open_loop(body, &initial);
                self.lanes = Lanes { mask: rewriter.builder.function[copy].params[initial.len() - 1], ..after };
                rewriter.block(self, body, &[]);
                let results = rewriter.close_loop(inst, copy, &initial);
                rewriter.bind(&inst.results, &results);
            }
            _ => rewriter.copy(self, inst),
        }
        self.lanes = after;
    }

    fn jump(&mut self, rewriter: &mut Rewriter, jump: Jump, mut values: Values) {
        if jump.repeats && self.target.needs_members() && self.has_waves[jump.target.index()] {
            values.push(self.lanes.mask);
        }
        rewriter.copy_jump(jump, values);
    }

    fn enter_arm(&mut self, _rewriter: &mut Rewriter, _condition: Value, when: bool) {
        if let Some(arms) = self.arms.last() {
            self.lanes = arms[usize::from(when)];
        }
    }
}
