//! Structured control flow, whose jumps all name the innermost loop, as selection and loop constructs.

use spirv::Op;
use wave_ir::{Block, Exit, Inst, Operation, Value};
use wave_isa::Type;

use super::Emitter;
use crate::module::{Id, MOST_OPERANDS};

/// A block where paths meet, and what each has brought so far.
pub(super) struct Join {
    label: Id,
    arrivals: Vec<(Id, Vec<Id>)>,
}

pub(super) struct OpenLoop {
    header: Id,
    /// What the parameters become for the next turn.
    next: Vec<(Type, Id)>,
    repeat: Join,
    done: Join,
}

impl Join {
    /// Each of its values is one instruction, which names every arrival.
    fn require_few_arrivals(&self, values: usize, what: &str) -> Result<(), String> {
        let count = self.arrivals.len();
        if values > 0 && 2 * count + 2 > MOST_OPERANDS {
            return Err(format!("{count} {what} one loop, too many for SPIR-V"));
        }
        Ok(())
    }
}

impl Emitter<'_> {
    fn join(&mut self) -> Join {
        Join { label: self.module.id(), arrivals: Vec::new() }
    }

    pub(super) fn start(&mut self, label: Id) {
        self.statement(Op::Label, &[label]);
        self.label = label;
    }

    /// Starts a join's block, and defines each receiver from what the paths brought.
    fn enter(&mut self, join: Join, receivers: &[(Type, Id)]) {
        self.start(join.label);
        for (at, &(ty, id)) in receivers.iter().enumerate() {
            let sources = join.arrivals.iter().flat_map(|(from, values)| [values[at], *from]);
            let operands: Vec<u32> = [self.module.ty(ty), id].into_iter().chain(sources).collect();
            self.statement(if join.arrivals.is_empty() { Op::Undef } else { Op::Phi }, &operands);
        }
    }

    fn enter_with_results(&mut self, join: Join, results: &[Value]) -> Result<(), String> {
        join.require_few_arrivals(results.len(), "checks and breaks leave")?;
        let receivers: Vec<_> = results.iter().map(|&result| (self.function.ty(result), self.module.id())).collect();
        self.enter(join, &receivers);
        results.iter().zip(receivers).for_each(|(result, (_, id))| self.ids[result.index()] = id);
        Ok(())
    }

    /// Writes a block, to its terminator. `join` is where it yields to.
    pub(super) fn block(&mut self, block: Block, join: Option<&mut Join>) -> Result<(), String> {
        let data = &self.function[block];
        if let Some(limit) = self.target.nesting.filter(|&limit| self.depth > limit) {
            return Err(format!("its branches and loops nest more than {limit} deep, which this driver gets wrong"));
        }
        let depth = self.depth;
        self.depth += 1;
        for inst in &data.insts {
            match inst.operation {
                Operation::If { then, otherwise } => self.branch(inst, [then, otherwise])?,
                Operation::Loop(body) => self.repeat(inst, body)?,
                Operation::Intrinsic(intrinsic) => self.intrinsic(intrinsic, inst)?,
                _ => self.simple(inst)?,
            }
            // Mesa moves what follows these into the other arm.
            let nests = |(_, arm): (bool, Block)| match self.function[arm].exit {
                Exit::Halt => self.loops.is_empty(),
                ref exit => matches!(exit, Exit::Continue(..)),
            };
            self.depth += u32::from(self.function.as_guard(inst).is_some_and(nests));
        }
        self.depth = depth;
        let is_body = join.is_none() && block != Block::ENTRY;
        if is_body && self.target.nesting.is_some() && !matches!(data.exit, Exit::Continue(..)) {
            self.seem_to_repeat(block);
        } else {
            self.leave(&data.exit, join);
        }
        Ok(())
    }

    /// Ends a loop's body that does not continue as if it might. Otherwise Mesa makes each break before the last, such
    /// as a bounds check, a further level of nesting.
    fn seem_to_repeat(&mut self, body: Block) {
        let (data, zero, [taken, skipped]) =
            (&self.function[body], self.opaque_zero(), [(); 2].map(|()| self.module.id()));
        let operands = [zero, self.module.word(0)];
        let always = self.op(Op::IEqual, Type::Pred, &operands);
        self.statement(Op::SelectionMerge, &[skipped, 0]);
        self.statement(Op::BranchConditional, &[always, taken, skipped]);
        self.start(taken);
        self.leave(if data.exit == Exit::Unreachable { &Exit::Halt } else { &data.exit }, None);
        self.start(skipped);
        // Nor may Mesa see that the next turn would leave at once, because this one set the state that it first reads.
        if let Some(first) = data.insts.first()
            && let Operation::Load(array) = first.operation
        {
            self.overwrite_private_word(array, first.args[0], zero);
        }
        self.leave(&Exit::Continue(body, data.params.clone()), None);
    }

    fn leave(&mut self, exit: &Exit, join: Option<&mut Join>) {
        let values = match exit {
            Exit::Continue(body, values) => self.pass_to_loop(*body, values),
            _ => self.ids(exit.values()),
        };
        let destination = match exit {
            Exit::Yield(_) => join,
            Exit::Break(..) => self.loops.last_mut().map(|open| &mut open.done),
            Exit::Continue(..) => self.loops.last_mut().map(|open| &mut open.repeat),
            Exit::Halt | Exit::Unreachable => None,
        };
        match destination {
            Some(join) => {
                join.arrivals.push((self.label, values));
                self.module.code.push(Op::Branch, &[join.label]);
            }
            None if matches!(exit, Exit::Yield(_)) => self.statement(Op::ReturnValue, &values),
            None => self.statement(if *exit == Exit::Unreachable { Op::Unreachable } else { Op::Return }, &[]),
        }
    }

    fn branch(&mut self, inst: &Inst, arms: [Block; 2]) -> Result<(), String> {
        let (condition, mut join, labels) = (self.id(inst.args[0]), self.join(), arms.map(|_| self.module.id()));
        self.statement(Op::SelectionMerge, &[join.label, 0]);
        self.statement(Op::BranchConditional, &[condition, labels[0], labels[1]]);
        for (arm, label) in arms.into_iter().zip(labels) {
            self.start(label);
            self.block(arm, Some(&mut join))?;
        }
        self.enter_with_results(join, &inst.results)
    }

    fn repeat(&mut self, inst: &Inst, body: Block) -> Result<(), String> {
        let (data, initial) = (&self.function[body], self.pass_to_loop(body, &inst.args));
        let typed = data.params.iter().zip(&initial).map(|(&param, &first)| (self.function.ty(param), first));
        let changing: Vec<_> = typed.filter(|_| data.repeats).collect();
        let (open, params) = self.open_loop(&changing);
        self.bind(&data.params, if data.repeats { &params } else { &initial });
        self.receive_matrices(body);
        if data.repeats {
            self.ordering.enter_loop(body);
        }
        self.loops.push(open);
        self.block(body, None)?;
        let open = self.loops.pop().expect("it was pushed above");
        open.repeat.require_few_arrivals(open.next.len(), "paths continue")?;
        let done = self.close_loop(open);
        self.enter_with_results(done, &inst.results)
    }

    /// Starts a loop's body, and gives its parameters.
    fn open_loop(&mut self, initial: &[(Type, Id)]) -> (OpenLoop, Vec<Id>) {
        let (before, header, body) = (self.label, self.module.id(), self.module.id());
        let next: Vec<_> = initial.iter().map(|&(ty, _)| (ty, self.module.id())).collect();
        let (repeat, done) = (self.join(), self.join());
        self.statement(Op::Branch, &[header]);
        self.start(header);
        let param = |(&(ty, first), &(_, next))| self.op(Op::Phi, ty, &[first, before, next, repeat.label]);
        let params = initial.iter().zip(&next).map(param).collect();
        self.statement(Op::LoopMerge, &[done.label, repeat.label, 0]);
        self.statement(Op::Branch, &[body]);
        self.start(body);
        (OpenLoop { header, next, repeat, done }, params)
    }

    fn close_loop(&mut self, open: OpenLoop) -> Join {
        self.enter(open.repeat, &open.next);
        self.statement(Op::Branch, &[open.header]);
        open.done
    }

    /// Repeats straight-line code on a word. `turn` gives whether it is done, and the next word, which is also the
    /// result.
    pub(super) fn retry(&mut self, first: Id, turn: impl FnOnce(&mut Self, Id) -> (Id, Id)) -> Id {
        let (mut open, params) = self.open_loop(&[(Type::I32, first)]);
        let (is_done, next) = turn(self, params[0]);
        self.statement(Op::BranchConditional, &[is_done, open.done.label, open.repeat.label]);
        open.repeat.arrivals.push((self.label, vec![next]));
        let done = self.close_loop(open);
        self.start(done.label);
        next
    }
}
