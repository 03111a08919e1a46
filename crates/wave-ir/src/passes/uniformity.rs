//! Which values are the same in all the threads that compute them together, and where none has been left behind.
//!
//! Threads that halt or fault are not counted: they never come back.

use wave_isa::{Scope, Special, Storage};

use crate::{Block, Exit, Function, Input, Inst, Operation, Value};

/// Real kernels settle in two or three sweeps. One that does not is taken to differ everywhere.
const SWEEPS: usize = 12;

/// The result of the analysis, across a wave or across a workgroup.
pub struct Uniformity {
    scope: Scope,
    varies: Vec<bool>,
    /// By loop body: some threads may leave while others stay.
    splits: Vec<bool>,
    /// By block: some threads may be elsewhere while others run it.
    diverged: Vec<bool>,
    changed: bool,
}

/// An open construct: a loop with its instruction, or an `If` that may split the threads.
#[derive(Clone, Copy)]
enum Open<'a> {
    Loop(Block, &'a Inst),
    Split,
}

impl Uniformity {
    /// Analyses a function across a wave, or for any other scope across a workgroup.
    pub fn of(function: &Function, scope: Scope) -> Self {
        let by_block = vec![false; function.block_count()];
        let varies = vec![false; function.value_count()];
        let mut this = Self { scope, varies, splits: by_block.clone(), diverged: by_block, changed: false };
        for _ in 0..SWEEPS {
            this.block(function, Block::ENTRY, &[], &mut Vec::new());
            if !std::mem::take(&mut this.changed) {
                return this;
            }
        }
        this.varies.fill(true);
        this.splits.fill(true);
        this.diverged[1..].fill(true);
        this
    }

    /// Whether a value is the same in all threads.
    pub fn is_uniform(&self, value: Value) -> bool {
        !self.varies[value.index()]
    }

    /// Whether all threads run a block together, or none does.
    pub fn is_converged(&self, block: Block) -> bool {
        !self.diverged[block.index()]
    }

    /// Whether some threads may leave a loop while others stay.
    pub fn splits(&self, body: Block) -> bool {
        self.splits[body.index()]
    }

    fn mark(&mut self, value: Value, varies: bool) {
        self.changed |= varies && !self.varies[value.index()];
        self.varies[value.index()] |= varies;
    }

    fn pass(&mut self, values: &[Value], receivers: &[Value], split: bool) {
        for (&value, &receiver) in values.iter().zip(receivers) {
            self.mark(receiver, split || !self.is_uniform(value));
        }
    }

    fn is_split(&self, open: Open) -> bool {
        match open {
            Open::Loop(body, _) => self.splits[body.index()],
            Open::Split => true,
        }
    }

    fn block<'a>(&mut self, function: &'a Function, block: Block, results: &[Value], open: &mut Vec<Open<'a>>) {
        self.diverged[block.index()] = open.iter().any(|&construct| self.is_split(construct));
        let depth = open.len();
        for inst in &function[block].insts {
            let args_vary = inst.args.iter().any(|&arg| !self.is_uniform(arg));
            let varies = match inst.operation {
                Operation::If { .. } => {
                    open.extend(args_vary.then_some(Open::Split));
                    args_vary
                }
                Operation::Loop(body) => {
                    self.pass(&inst.args, &function[body].params, false);
                    open.push(Open::Loop(body, inst));
                    self.splits[body.index()]
                }
                Operation::Input(Input::GlobalId(_) | Input::Special(Special::LaneId)) => true,
                Operation::Input(Input::Special(Special::WaveId)) => self.scope != Scope::Wave,
                Operation::Input(Input::Special(register)) => Special::THREAD_ID.contains(&register),
                Operation::Ballot | Operation::RawBallot | Operation::Any | Operation::All | Operation::Reduce(..) => {
                    self.scope != Scope::Wave
                }
                Operation::Load(array) => {
                    args_vary || !matches!(function.array(array).storage, Storage::Constant { .. })
                }
                other => args_vary || !other.is_pure(),
            };
            inst.operation.blocks().for_each(|inner| self.block(function, inner, &inst.results, open));
            open.truncate(depth);
            inst.results.iter().for_each(|&result| self.mark(result, varies));
        }
        match &function[block].exit {
            Exit::Yield(values) => self.pass(values, results, false),
            exit @ (Exit::Break(target, values) | Exit::Continue(target, values)) => {
                let mut split = false;
                for &construct in open.iter().rev() {
                    let Open::Loop(body, inst) = construct else {
                        split = true;
                        continue;
                    };
                    self.changed |= split && !self.splits[body.index()];
                    self.splits[body.index()] |= split;
                    if body == *target {
                        let repeats = matches!(exit, Exit::Continue(..));
                        return self.pass(values, if repeats { &function[body].params } else { &inst.results }, split);
                    }
                    split = self.splits[body.index()];
                }
            }
            Exit::Halt | Exit::Unreachable => {}
        }
    }
}
