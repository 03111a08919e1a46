//! The way back through a loop, from its last iteration to its first.
//!
//! Each iteration is replayed from the values that it began with. A counter is computed from the iteration's number.
//! Anything else comes from a stack of checkpoints, which is refilled by bisection: `n` iterations cost `n log n`
//! replays at most, in a fixed amount of memory.

use wave_ir::{ArrayId, Operation, Value};
use wave_isa::{Array, DType, Op, ReduceOp, Storage, Type};

use super::Sweep;
use super::forward::Run;
use crate::gradient::needs::Needs;
use crate::gradient::tree::{Loop, Node};

/// Bisection takes 32 for the longest loop. With the rest, a short run keeps every iteration.
const CHECKPOINTS: u32 = 48;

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

/// A private array of rows: an iteration's number, and then the words of its state.
struct Stack {
    array: ArrayId,
    types: Vec<Type>,
    width: u32,
}

impl Sweep<'_> {
    pub(super) fn reverse_loop(&mut self, node: &Node, inner: &Loop) {
        let (plan, activity) = (self.plan, self.activity);
        let needs = &plan.replays[&node.position];
        let is_stored = |&at: &usize| needs.vars.contains(&inner.params[at]) && inner.steps[at].is_none();
        let (stored, logs) =
            ((0..inner.params.len()).filter(is_stored).collect(), node.holds(&|it| plan.logged.contains(&it.position)));
        let replay = Replay { node, inner, needs, stored, logs };
        let mut state: Vec<_> = replay.stored.iter().map(|&at| self.value(node.args[at])).collect();
        state.extend(logs.then(|| self.value(inner.mark)));
        let stack = (!state.is_empty()).then(|| self.new_stack(&state));

        // Lanes must meet in the same iteration as they did on the way forward, however many each ran.
        let meets = node.holds(&|it| it.operation().is_some_and(Operation::is_wave) && activity.reverses(it));
        let (trips, zero) = (self.value(inner.trips), self.builder.word(0));
        let most = Operation::Reduce(ReduceOp::Max, DType::U32);
        let start = if meets { self.builder.value(most, &[trips], Type::I32) } else { trips };

        let (params, outer) = (self.active(inner.params.iter().copied()), self.active(inner.body.free(&inner.params)));
        let seeds: Vec<_> = node.results.iter().map(|&result| self.adjoints[result].take()).collect();
        let carried = [&params[..], &outer].concat();
        let initial = [vec![start, zero], self.take(&carried)].concat();
        let finals = self.repeat(&initial, |this, block, now| {
            this.break_at(block, [now[0], zero], &now[2..]);
            let iteration = this.builder.offset_by(now[0], -1);
            let back = |this: &mut Self| {
                let (top, state) = match &stack {
                    Some(stack) => this.seek(&replay, stack, now[1], iteration),
                    None => (zero, Vec::new()),
                };
                this.replay(&replay, iteration, &state);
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

    fn new_stack(&mut self, first: &[Value]) -> Stack {
        let types = self.builder.types(first);
        let width = 1 + types.iter().map(|ty| 1 + u32::from(ty.is_wide())).sum::<u32>();
        let storage = Storage::Private { len: CHECKPOINTS * width };
        let array = self.builder.declare(Array { name: "checkpoints".into(), element: DType::U32, storage });
        let (stack, zero) = (Stack { array, types, width }, self.builder.word(0));
        self.set_checkpoint(&stack, zero, zero, first);
        stack
    }

    fn checkpoint(&mut self, stack: &Stack, row: Value) -> (Value, Vec<Value>) {
        let (start, mut column) = (self.builder.with_constant(Op::Imul, row, stack.width.into()), 0);
        let mut next = |this: &mut Self| {
            column += 1;
            let offset = this.builder.offset_by(start, column);
            this.builder.load(stack.array, offset)
        };
        let state = stack.types.iter().map(|&ty| self.join(ty, &mut next)).collect();
        (self.builder.load(stack.array, start), state)
    }

    fn set_checkpoint(&mut self, stack: &Stack, row: Value, iteration: Value, state: &[Value]) {
        let start = self.builder.with_constant(Op::Imul, row, stack.width.into());
        let words: Vec<_> = [iteration].iter().chain(state).flat_map(|&value| self.as_words(value)).collect();
        for (column, word) in (0..).zip(words) {
            let offset = self.builder.offset_by(start, column);
            self.builder.store(stack.array, offset, word);
        }
    }
}
