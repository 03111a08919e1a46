//! The fast path: each instruction for all the threads before the next, with their accesses joined into vectors.

use wave_isa::Op;

use super::position::{Position, are_same, step};
use super::probe::{Findings, Traffic};
use crate::abi::VECTOR_BYTES;
use crate::passes::{Pass, Rewriter};
use crate::{ArrayId, Block, Exit, Inst, Operation, Value, Values};

/// Builds the body of the function, or gives `None` if its threads cannot be kept together. They leave `scope` to
/// start again one by one, which they may do only until one has stored something.
pub(super) fn run(
    rewriter: &mut Rewriter,
    positions: &[Position],
    findings: Findings,
    scope: Block,
) -> Option<Traffic> {
    let mut lockstep = Lockstep {
        positions,
        findings,
        scope,
        stores: rewriter.source.blocks_holding(|inst| inst.operation.changes_memory()),
        copies: vec![vec![None; rewriter.source.value_count()]; positions.len()],
        member: 0,
        is_apart: false,
        has_stored: false,
        is_refused: false,
    };
    lockstep.together(rewriter, Block::ENTRY, &[]);
    (!lockstep.is_refused).then_some(lockstep.findings.traffic)
}

struct Lockstep<'p> {
    positions: &'p [Position],
    findings: Findings,
    scope: Block,
    /// By block.
    stores: Vec<bool>,
    /// Each thread's copies of the source's values.
    copies: Vec<Vec<Option<Value>>>,
    /// The thread whose copies the rewriter holds.
    member: usize,
    /// Whether this is inside a branch that each thread takes for itself.
    is_apart: bool,
    has_stored: bool,
    is_refused: bool,
}

impl Lockstep<'_> {
    fn each<'a, T>(
        &mut self,
        rewriter: &mut Rewriter<'a>,
        mut act: impl FnMut(&mut Self, &mut Rewriter<'a>) -> T,
    ) -> Vec<T> {
        let members = 0..self.positions.len();
        let one = |member: usize| {
            self.member = member;
            rewriter.swap_copies(&mut self.copies[member]);
            let result = act(self, rewriter);
            rewriter.swap_copies(&mut self.copies[member]);
            result
        };
        members.map(one).collect()
    }

    fn map(&mut self, rewriter: &mut Rewriter, value: Value) -> Vec<Value> {
        self.each(rewriter, |_, rewriter| rewriter.map(value))
    }

    /// Binds live results from the copies of the first thread, then of the second, and so on.
    fn bind(&mut self, rewriter: &mut Rewriter, results: &[Value], copies: &[Value]) {
        let count = copies.len() / self.positions.len();
        self.each(rewriter, |this, rewriter| rewriter.bind(results, &copies[this.member * count..][..count]));
    }

    /// Copies a block that all the threads run, and gives what each yields.
    fn together<'a>(&mut self, rewriter: &mut Rewriter<'a>, block: Block, results: &[Value]) -> Values {
        let data = &rewriter.source[block];
        for inst in &data.insts {
            if rewriter.builder.is_closed() || !rewriter.liveness.keeps(rewriter.source, inst) {
                continue;
            }
            rewriter.builder.origin = inst.origin;
            match inst.operation {
                Operation::If { then, otherwise } if let Some(condition) = self.shared_condition(rewriter, inst) => {
                    let copies = rewriter.branch(condition, |rewriter, when| {
                        self.together(rewriter, if when { then } else { otherwise }, &inst.results)
                    });
                    self.bind(rewriter, &inst.results, &copies);
                }
                Operation::Load(array) if let Some((offsets, count)) = self.as_vectors(rewriter, inst, array) => {
                    let load = |&offset: &Value| rewriter.builder.load_vector(array, offset, count as u8);
                    let elements: Vec<Value> = offsets.iter().step_by(count).flat_map(load).collect();
                    self.bind(rewriter, &inst.results, &elements);
                }
                Operation::Store(array) if let Some((offsets, count)) = self.as_vectors(rewriter, inst, array) => {
                    for (&offset, elements) in
                        offsets.iter().step_by(count).zip(self.map(rewriter, inst.args[1]).chunks(count))
                    {
                        rewriter.builder.store_vector(array, offset, elements);
                    }
                    self.has_stored = true;
                }
                _ => drop(self.each(rewriter, |this, rewriter| rewriter.insts(this, std::slice::from_ref(inst)))),
            }
        }
        match &data.exit {
            Exit::Yield(values) if !rewriter.builder.is_closed() => {
                return self
                    .each(rewriter, |_, rewriter| rewriter.passed(values, results))
                    .into_iter()
                    .flatten()
                    .collect();
            }
            _ => rewriter.builder.exit(Exit::Halt),
        }
        Values::new()
    }

    fn shared_condition(&mut self, rewriter: &mut Rewriter, inst: &Inst) -> Option<Value> {
        let conditions = self.map(rewriter, inst.args[0]);
        (are_same(&conditions) || self.is_settled(inst)).then_some(conditions[0])
    }

    fn is_settled(&self, inst: &Inst) -> bool {
        self.findings.settled.contains(&std::ptr::from_ref(inst))
    }

    /// The offsets of an access, and how many of them make a vector, if they are side by side and aligned.
    fn as_vectors(&mut self, rewriter: &mut Rewriter, inst: &Inst, array: ArrayId) -> Option<(Vec<Value>, usize)> {
        let offsets = self.map(rewriter, inst.args[0]);
        let function = &rewriter.builder.function;
        let count = offsets.len().min(VECTOR_BYTES / function.array(array).element.size());
        let is_aligned = function.alignment.holds_for(array) && function.zero_bits(offsets[0]) >= count.ilog2();
        if step(function, &offsets) != Some(1) || !is_aligned {
            return None;
        }
        let traffic = &mut self.findings.traffic;
        let scalars = if inst.results.is_empty() { &mut traffic.scalar_stores } else { &mut traffic.scalar_loads };
        (*scalars, traffic.vectors) = (scalars.saturating_sub(1), traffic.vectors + 1);
        Some((offsets, count))
    }
}

/// Copies an instruction, and all that it holds, for one thread.
impl Pass for Lockstep<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let was_apart = self.is_apart;
        match inst.operation {
            Operation::Input(input) => {
                let value = self.positions[self.member].read(&mut rewriter.builder, input);
                return rewriter.bind(&inst.results, &[value]);
            }
            operation if operation.can_fault() => {
                if !self.is_settled(inst) {
                    self.is_refused |= self.has_stored;
                    let args = rewriter.args(inst);
                    let fails = match operation {
                        Operation::Check { index, .. } => rewriter.builder.is_outside(index, &args),
                        _ => rewriter.builder.pure(Op::Pnot, &args[..1]),
                    };
                    rewriter.builder.exit_if(fails, Exit::Break(self.scope, Values::new()));
                }
                return;
            }
            Operation::Store(_) => self.has_stored = true,
            Operation::If { .. } => self.is_apart = true,
            // Where every thread loops, the work is in the loop, and taking turns at it gains nothing.
            Operation::Loop(body) if rewriter.source[body].repeats => {
                self.is_refused |= !self.is_apart || self.stores[body.index()];
            }
            _ => {}
        }
        rewriter.copy(self, inst);
        self.is_apart = was_apart;
    }

    fn halt(&mut self, rewriter: &mut Rewriter) {
        self.is_refused = true;
        rewriter.builder.exit(Exit::Halt);
    }
}
