//! What a thread keeps of a loop's iterations, in private memory.

use wave_ir::{ArrayId, Value};
use wave_isa::{Array, DType, Op, Storage, Type};

use super::Sweep;
use crate::gradient::tree::{Loop, Node};

/// A loop of up to this many iterations keeps them all.
pub const CHECKPOINTS: u32 = 48;
/// How many of them bisection takes, for the longest loop.
pub const BISECTION: u32 = 32;

/// A private array of rows: an iteration's number, and then the words of its state.
#[derive(Clone)]
pub struct Stack {
    array: ArrayId,
    types: Vec<Type>,
    width: u32,
}

/// What is done with the results of a loop, in an iteration of the loop around it.
#[derive(Clone, Copy)]
pub enum Recall {
    Keep(Value),
    Reuse { iteration: Value, is_held: Value },
}

impl Sweep<'_> {
    /// Sets the checkpoint of an iteration that is starting, if there is room.
    pub(super) fn fill_checkpoint(&mut self, node: &Node, inner: &Loop, iteration: Value) {
        let stored = self.plan.replays[&node.position].stored(inner);
        let mut state: Vec<_> = stored.iter().map(|&at| self.value(inner.params[at])).collect();
        state.extend(self.plan.logs(node).then(|| self.log_position()));
        self.keep(node, iteration, &state);
    }

    /// Runs a loop's body, in which the loops that are not reversed keep or reuse their results.
    pub(super) fn recalling(&mut self, node: &Node, inner: &Loop, recall: Recall, run: impl FnOnce(&mut Self)) {
        let (replay, mut nested) = (&self.plan.replays[&node.position], Vec::new());
        self.plan.remembered(self.activity, &inner.body, replay, &mut nested);
        for each in &nested {
            let results = each.results.iter().copied().filter(|result| replay.vars.contains(result));
            self.recalls.insert(each.position, (recall, results.collect()));
        }
        run(self);
        nested.iter().for_each(|each| _ = self.recalls.remove(&each.position));
    }

    pub(super) fn run_or_recall(&mut self, node: &Node, mut run: impl FnMut(&mut Self)) {
        let Some((recall, results)) = self.recalls.get(&node.position).cloned() else { return run(self) };
        let mut computed = |this: &mut Self| {
            run(this);
            this.values(&results)
        };
        match recall {
            Recall::Keep(iteration) => {
                let values = computed(self);
                self.keep(node, iteration, &values);
            }
            Recall::Reuse { iteration, is_held } => {
                let stack = self.stacks[&node.position].clone();
                let values =
                    self.branch(
                        is_held,
                        |this, is_held| if is_held { this.checkpoint(&stack, iteration).1 } else { computed(this) },
                    );
                self.bind(&results, &values);
            }
        }
    }

    fn keep(&mut self, node: &Node, iteration: Value, state: &[Value]) {
        let (stack, fits) =
            (self.stack_of(node, state), self.builder.with_constant(Op::UcmpLt, iteration, CHECKPOINTS.into()));
        self.when(fits, |this| this.set_checkpoint(&stack, iteration, iteration, state));
    }

    /// The stack of a loop, for states like this one.
    pub(super) fn stack_of(&mut self, node: &Node, state: &[Value]) -> Stack {
        let declare = || {
            let types = self.builder.types(state);
            let width = 1 + types.iter().map(|ty| 1 + u32::from(ty.is_wide())).sum::<u32>();
            let storage = Storage::Private { len: CHECKPOINTS * width };
            let array = self.builder.declare(Array { name: "checkpoints".into(), element: DType::U32, storage });
            Stack { array, types, width }
        };
        self.stacks.entry(node.position).or_insert_with(declare).clone()
    }

    pub(super) fn checkpoint(&mut self, stack: &Stack, row: Value) -> (Value, Vec<Value>) {
        let (start, mut column) = (self.builder.with_constant(Op::Imul, row, stack.width.into()), 0);
        let mut next = |this: &mut Self| {
            column += 1;
            let offset = this.builder.offset_by(start, column);
            this.builder.load(stack.array, offset)
        };
        let state = stack.types.iter().map(|&ty| self.join(ty, &mut next)).collect();
        (self.builder.load(stack.array, start), state)
    }

    pub(super) fn set_checkpoint(&mut self, stack: &Stack, row: Value, iteration: Value, state: &[Value]) {
        let start = self.builder.with_constant(Op::Imul, row, stack.width.into());
        let words: Vec<_> = [iteration].iter().chain(state).flat_map(|&value| self.as_words(value)).collect();
        for (column, word) in (0..).zip(words) {
            let offset = self.builder.offset_by(start, column);
            self.builder.store(stack.array, offset, word);
        }
    }
}
