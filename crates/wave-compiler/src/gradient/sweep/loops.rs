//! The way back through a loop, from its last iteration to its first.
//!
//! Each iteration is replayed from the values that it began with. A counter is computed from the iteration's number.
//! Anything else comes from a stack of checkpoints, which is refilled by bisection: `n` iterations cost `n log n`
//! replays at most, in a fixed amount of memory.

use wave_ir::{Operation, Value};
use wave_isa::{DType, Op, ReduceOp, Type};

use super::Sweep;
use super::checkpoints::{BISECTION, CHECKPOINTS, Recall, Stack};
use super::forward::Run;
use crate::gradient::needs::Needs;
use crate::gradient::tree::{Loop, Node};

/// What restores the start of an iteration.
struct Replay<'a> {
    node: &'a Node,
    inner: &'a Loop,
    needs: &'a Needs,
    /// The parameters that are checkpointed, by position.
    stored: Vec<usize>,
    /// Whether the position in the log is too, after those.
    logs: bool,
}

impl Sweep<'_> {
    pub(super) fn reverse_loop(&mut self, node: &Node, inner: &Loop) {
        let (plan, activity) = (self.plan, self.activity);
        let needs = &plan.replays[&node.position];
        let replay = Replay { node, inner, needs, stored: needs.stored(inner), logs: plan.logs(node) };
        let (trips, zero) = (self.value(inner.trips), self.builder.word(0));
        let is_short = plan
            .filled
            .contains(&node.position)
            .then(|| self.builder.with_constant(Op::UcmpLe, trips, CHECKPOINTS.into()));
        let top = if let Some(is_short) = is_short {
            let (last, spare) = (self.builder.offset_by(trips, -1), self.builder.word(CHECKPOINTS - BISECTION - 1));
            self.builder.select(is_short, last, spare)
        } else {
            let mut state: Vec<_> = replay.stored.iter().map(|&at| self.value(node.args[at])).collect();
            state.extend(replay.logs.then(|| self.value(inner.mark)));
            if !state.is_empty() {
                let stack = self.stack_of(node, &state);
                self.set_checkpoint(&stack, zero, zero, &state);
            }
            zero
        };
        let stack = self.stacks.get(&node.position).cloned();

        // Lanes must meet in the same iteration as they did on the way forward, however many each ran.
        let is_wave = |it: &Node| it.operation().is_some_and(Operation::is_wave) && activity.reverses(it);
        let meets = node.holds(&|it| is_wave(it) || self.sums.over_waves.contains(&it.position));
        let most = Operation::Reduce(ReduceOp::Max, DType::U32);
        let start = if meets { self.builder.value(most, &[trips], Type::I32) } else { trips };

        let (params, outer) = (self.active(inner.params.iter().copied()), self.active(inner.body.free(&inner.params)));
        let seeds: Vec<_> = node.results.iter().map(|&result| self.adjoints[result].take()).collect();
        let carried = [&params[..], &outer].concat();
        let initial = [vec![start, top], self.take(&carried)].concat();
        let finals = self.repeat(&initial, |this, block, now| {
            this.break_at(block, [now[0], zero], &now[2..]);
            let iteration = this.builder.offset_by(now[0], -1);
            let back = |this: &mut Self| {
                let (top, state) = match &stack {
                    Some(stack) => this.seek(&replay, stack, now[1], iteration),
                    None => (zero, Vec::new()),
                };
                match is_short {
                    Some(is_held) => this.recalling(node, inner, Recall::Reuse { iteration, is_held }, |this| {
                        this.replay(&replay, iteration, &state)
                    }),
                    None => this.replay(&replay, iteration, &state),
                }
                this.builder.origin = node.origin;
                let (of_next, of_outer) = now[2..].split_at(params.len());
                this.put(&outer, of_outer);
                let next = inner.params.iter().zip(inner.next()).filter(|pair| activity.has(*pair.0));
                next.zip(of_next).for_each(|((_, &next), &gradient)| this.credit(next, gradient));
                let is_last = this.builder.pure(Op::IcmpEq, &[now[0], trips]);
                for (&out, seed) in inner.outs().iter().zip(&seeds) {
                    if let &Some(seed) = seed {
                        let share = this.or_zero(is_last, seed);
                        this.credit(out, share);
                    }
                }
                this.reverse(&inner.body);
                [vec![top], this.take(&carried)].concat()
            };
            let next = if meets {
                let has_run = this.builder.pure(Op::UcmpLt, &[iteration, trips]);
                this.branch(has_run, |this, has_run| if has_run { back(this) } else { now[1..].to_vec() })
            } else {
                back(this)
            };
            [vec![iteration], next].concat()
        });
        let (of_params, of_outer) = finals.split_at(params.len());
        self.put(&outer, of_outer);
        let args = inner.params.iter().zip(&node.args).filter(|pair| activity.has(*pair.0));
        args.zip(of_params).for_each(|((_, &arg), &gradient)| self.credit(arg, gradient));
    }

    /// Runs the body again, as in this iteration.
    fn replay(&mut self, replay: &Replay, iteration: Value, state: &[Value]) {
        let Replay { node, inner, needs, .. } = *replay;
        replay.stored.iter().zip(state).for_each(|(&at, &value)| self.values[inner.params[at]] = Some(value));
        state[replay.stored.len()..].iter().for_each(|&row| self.seek_log(row));
        for ((&param, &first), step) in inner.params.iter().zip(&node.args).zip(&inner.steps) {
            if let Some(step) = step.filter(|_| needs.vars.contains(&param)) {
                let (ty, first, step) = (self.tree.types[param], self.value(first), self.value(step));
                let [times, plus] = if ty.is_wide() { [Op::Lmul, Op::Ladd] } else { [Op::Imul, Op::Iadd] };
                let count = self.builder.widen(iteration, ty);
                let distance = self.builder.pure(times, &[count, step]);
                self.values[param] = Some(self.builder.pure(plus, &[first, distance]));
            }
        }
        self.forward(&inner.body, Run::Replay(needs));
    }

    /// Brings the state of an iteration to the top of the stack, where that of the next one was. Gives both.
    fn seek(&mut self, replay: &Replay, stack: &Stack, top: Value, iteration: Value) -> (Value, Vec<Value>) {
        let (held, below) = (self.checkpoint(stack, top).0, self.builder.offset_by(top, -1));
        let is_spent = self.builder.pure(Op::UcmpGt, &[held, iteration]);
        let top = self.builder.select(is_spent, below, top);
        let found = self.repeat(&[top], |this, block, top| {
            let (from, state) = this.checkpoint(stack, top[0]);
            this.break_at(block, [from, iteration], &[top, &state].concat());
            let builder = &mut this.builder;
            let (last, one) = (builder.word(CHECKPOINTS - 1), builder.word(1));
            let (gap, room) = (builder.pure(Op::Isub, &[iteration, from]), builder.pure(Op::Isub, &[last, top[0]]));
            let (all_fit, half) = (builder.pure(Op::UcmpLe, &[gap, room]), builder.pure(Op::Shr, &[gap, one]));
            let (next, middle) = (builder.offset_by(from, 1), builder.pure(Op::Isub, &[iteration, half]));
            let to = builder.select(all_fit, next, middle);
            let state = this.repeat(&[&[from], &state[..]].concat(), |this, block, now| {
                this.break_at(block, [now[0], to], &now[1..]);
                this.replay(replay, now[0], &now[1..]);
                let mut next = vec![this.builder.offset_by(now[0], 1)];
                next.extend(replay.stored.iter().map(|&at| this.value(replay.inner.next()[at])));
                next.extend(replay.logs.then(|| this.log_position()));
                next
            });
            let above = this.builder.offset_by(top[0], 1);
            this.set_checkpoint(stack, above, to, &state);
            vec![above]
        });
        (found[0], found[1..].to_vec())
    }
}
