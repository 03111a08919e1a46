//! Which values and instructions matter to what a function does.

use crate::function::Definition;
use crate::{Block, Exit, Function, Inst, Operation, Value, Values};

/// The breaks and continues that name one loop, as the values that each passes.
#[derive(Clone, Default)]
pub(crate) struct Edges<'a> {
    pub inst: Option<&'a Inst>,
    pub breaks: Vec<&'a [Value]>,
    pub continues: Vec<&'a [Value]>,
}

pub(crate) struct Liveness<'a> {
    live: Vec<bool>,
    /// For each block, whether it does more than compute what it yields. A loop that may not end counts.
    acts: Vec<bool>,
    /// By loop body.
    pub edges: Vec<Edges<'a>>,
    /// For each block, the number of blocks around it.
    pub depths: Vec<usize>,
}

impl<'a> Liveness<'a> {
    pub fn of(function: &'a Function) -> Self {
        let acts = function.blocks_holding(|inst| match inst.operation {
            Operation::If { then, otherwise } => !function[then].yields() || !function[otherwise].yields(),
            Operation::Loop(_) => true,
            other => other.has_effect(),
        });
        let edges = vec![Edges::default(); function.block_count()];
        let mut this =
            Self { live: vec![false; function.value_count()], acts, edges, depths: vec![0; function.block_count()] };
        let mut pending: Vec<Value> = Vec::new();
        function.walk(Block::ENTRY, &mut |block, data| {
            for inst in &data.insts {
                inst.operation.blocks().for_each(|inner| this.depths[inner.index()] = this.depths[block.index()] + 1);
                match inst.operation {
                    Operation::Loop(body) => this.edges[body.index()].inst = Some(inst),
                    _ if this.must_run(function, inst) => pending.extend(&inst.args),
                    _ => {}
                }
            }
            match &data.exit {
                Exit::Break(target, values) => this.edges[target.index()].breaks.push(values),
                Exit::Continue(target, values) => this.edges[target.index()].continues.push(values),
                _ => {}
            }
        });
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut this.live[value.index()], true) {
                continue;
            }
            pending.extend(this.sources(function, value));
            let inst = function.definition(value).filter(|inst| !matches!(inst.operation, Operation::Loop(_)));
            pending.extend(inst.iter().flat_map(|inst| &inst.args));
        }
        this
    }

    /// The values that are passed to a loop's parameter, or to a result of an `If` or a loop.
    pub fn sources(&self, function: &Function, value: Value) -> Values {
        if let Definition::Param(body, position) = function.values[value.index()].1 {
            let edges = &self.edges[body.index()];
            let incoming = edges.continues.iter().copied().chain(edges.inst.map(|inst| &inst.args[..]));
            return incoming.map(|values| values[position as usize]).collect();
        }
        let Some(inst) = function.definition(value) else { return Values::new() };
        // Results are numbered consecutively.
        let position = value.index() - inst.results[0].index();
        if let Operation::Loop(body) = inst.operation {
            return self.edges[body.index()].breaks.iter().map(|values| values[position]).collect();
        }
        let yielding = inst.operation.blocks().map(|arm| &function[arm]).filter(|arm| arm.yields());
        yielding.map(|arm| arm.exit.values()[position]).collect()
    }

    fn must_run(&self, function: &Function, inst: &Inst) -> bool {
        inst.operation.has_effect()
            || inst.operation.blocks().any(|block| self.acts[block.index()] || !function[block].yields())
    }

    pub fn depth_of(&self, function: &Function, value: Value) -> usize {
        self.depths[function.defining_block(value).index()]
    }

    pub fn is_live(&self, value: Value) -> bool {
        self.live[value.index()]
    }

    pub fn keeps(&self, function: &Function, inst: &Inst) -> bool {
        self.must_run(function, inst) || inst.results.iter().any(|&result| self.is_live(result))
    }
}
