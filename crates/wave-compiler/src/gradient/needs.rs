//! What must be computed again for the way back.
//!
//! The kernel is run once more, with its effects on memory. A loop is then reversed one iteration at a time, and each
//! is first replayed with no effects. What a replay cannot compute, such as an element that has since been overwritten,
//! it reads from a log that the first run wrote. Where a loop only reads a shared or private array, the later stores are
//! logged instead, and undone: a tile is read far more often than it is written.

use rustc_hash::{FxHashMap, FxHashSet};
use wave_ir::{ArrayId, Operation};
use wave_isa::{AtomicOp, Kernel, ReduceOp, Storage};

use super::activity::{Activity, Slope, refuse_order};
use super::tree::{Body, Kind, Loop, Node, Tree, Var};
use super::{Gradients, Refusal, arrays_among, refuse};

/// What the first run computes, or the replay of one loop's body.
#[derive(Default)]
pub struct Needs {
    pub vars: FxHashSet<Var>,
    /// By position.
    pub nodes: FxHashSet<usize>,
    /// The values that the way back reads, which must outlast the arms that define them.
    pub kept: FxHashSet<Var>,
}

#[derive(Default)]
pub struct Plan {
    pub first: Needs,
    /// By the position of the loop.
    pub replays: FxHashMap<usize, Needs>,
    /// The positions of the nodes whose results are logged.
    pub logged: FxHashSet<usize>,
    /// The positions of the stores that the way back undoes.
    pub undone: FxHashSet<usize>,
    /// The positions of the loops whose first checkpoints are set by the run that counts their iterations.
    pub filled: FxHashSet<usize>,
}

struct Planner<'a> {
    activity: &'a Activity,
    plan: Plan,
    /// For each array, the first of those that may share its memory.
    memories: Vec<usize>,
    /// By memory, the last position that writes it, and the last whose read the first run or a replay needs.
    last_write: Vec<Option<usize>>,
    last_read: Vec<Option<usize>>,
    /// By memory, whether all its writes can be undone, and the first position from which they must be.
    can_undo: Vec<bool>,
    undone_from: Vec<usize>,
}

impl Plan {
    pub(super) fn of(tree: &Tree, activity: &Activity, kernel: &Kernel, wanted: &Gradients) -> Result<Self, Refusal> {
        let (count, shared) = (kernel.arrays.len(), Vec::from_iter(arrays_among(kernel, &wanted.overlapping)));
        let memories = (0..count).map(|array| if shared.contains(&array) { shared[0] } else { array }).collect();
        let (last_write, last_read) = (vec![None; count], vec![None; count]);
        let can_undo = kernel.arrays.iter().map(|array| !array.is_argument()).collect();
        let (plan, undone_from) = (Self::default(), vec![usize::MAX; count]);
        let mut planner = Planner { activity, plan, memories, last_write, last_read, can_undo, undone_from };
        let mut nodes = Vec::new();
        tree.body.walk(&mut |node| nodes.push(node));
        for node in &nodes {
            if let Some(array) = node.operation().and_then(Operation::written_array) {
                planner.last_write[planner.memories[array.index()]] = Some(node.position);
                planner.can_undo[array.index()] &=
                    node.operation() == Some(Operation::Store(array)) && !node.results.is_empty();
            }
        }
        // Every replay must step over all the entries of the log, whichever of them needed each.
        loop {
            let before = (planner.plan.logged.len(), planner.plan.undone.len(), planner.last_read.clone());
            planner.plan.first = planner.scope(&tree.body, None);
            planner.plan.undone =
                nodes.iter().filter(|node| planner.must_undo(node)).map(|node| node.position).collect();
            if before == (planner.plan.logged.len(), planner.plan.undone.len(), planner.last_read.clone()) {
                break;
            }
        }
        nodes.into_iter().try_for_each(|node| planner.admit(node, tree, kernel))?;
        Ok(planner.plan)
    }

    /// Whether the way back does anything for a node.
    pub fn reverses(&self, activity: &Activity, node: &Node) -> bool {
        activity.reverses(node) || node.holds(&|it| self.undone.contains(&it.position))
    }

    /// The loops in a body that its replay runs only for their results. A checkpoint can hold those instead.
    pub fn remembered<'a>(&self, activity: &Activity, body: &'a Body, replay: &Needs, found: &mut Vec<&'a Node>) {
        for node in body.nodes.iter().filter(|node| replay.nodes.contains(&node.position)) {
            match &node.kind {
                Kind::If(arms) => arms.iter().for_each(|arm| self.remembered(activity, arm, replay, found)),
                Kind::Loop(_) if !self.reverses(activity, node) && !self.logs(node) => {
                    found.extend(node.results.iter().any(|result| replay.vars.contains(result)).then_some(node));
                }
                _ => {}
            }
        }
    }

    /// Whether a node has entries in the log.
    pub fn logs(&self, node: &Node) -> bool {
        node.holds(&|it| self.logged.contains(&it.position))
    }
}

impl Needs {
    /// The positions of the parameters that a replay of this loop takes from a checkpoint.
    pub fn stored(&self, inner: &Loop) -> Vec<usize> {
        (0..inner.params.len())
            .filter(|&at| self.vars.contains(&inner.params[at]) && inner.steps[at].is_none())
            .collect()
    }
}

impl Planner<'_> {
    fn admit(&self, node: &Node, tree: &Tree, kernel: &Kernel) -> Result<(), Refusal> {
        match &node.kind {
            // Another thread may win when it runs again.
            Kind::Plain(Operation::Atomic(_, AtomicOp::Exchange | AtomicOp::Cas, _))
                if self.plan.first.nodes.contains(&node.position)
                    && node.args[1..].iter().any(|&arg| tree.constants[arg].is_none()) =>
            {
                refuse_order(node.origin)
            }
            Kind::Plain(Operation::Atomic(..)) if self.plan.first.vars.contains(&node.results[0]) => {
                refuse_order(node.origin)
            }
            Kind::Rule(rule) if self.activity.reverses(node) => {
                let is_written = |array: ArrayId| self.last_write[self.memories[array.index()]].is_some();
                let is_private =
                    |array: ArrayId| matches!(kernel.arrays[array.index()].storage, Storage::Private { .. });
                let is_impure = |node: &Node| match node.operation() {
                    Some(Operation::Load(array)) => is_written(array),
                    Some(Operation::Store(array)) => is_written(array) || !is_private(array),
                    Some(Operation::Atomic(..) | Operation::Barrier) => true,
                    other => other.is_some_and(Operation::is_wave),
                };
                match rule.body.nodes.iter().find(|node| node.holds(&is_impure)) {
                    Some(node) => refuse(
                        node.origin,
                        "a custom gradient writes memory, reads an array that the kernel writes, or involves other threads",
                        "read what it needs in the helper, and let it use those values",
                    ),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// The needs of the kernel's body, or of a replay of this loop's.
    fn scope(&mut self, body: &Body, replayed: Option<&Loop>) -> Needs {
        let mut needs = Needs::default();
        self.demand(body, &mut needs.kept, &mut needs.vars);
        needs.vars.extend(&needs.kept);
        loop {
            let before = needs.vars.len() + needs.nodes.len();
            self.close(body, &mut needs, replayed);
            if let Some(inner) = replayed {
                for ((param, step), &next) in inner.params.iter().zip(&inner.steps).zip(inner.next()) {
                    if needs.vars.contains(param) {
                        needs.vars.insert(step.unwrap_or(next));
                    }
                }
            }
            if needs.vars.len() + needs.nodes.len() == before {
                return needs;
            }
        }
    }

    /// Adds the values that reversing a body reads, and those that fill its loops' checkpoints.
    fn demand(&mut self, body: &Body, kept: &mut FxHashSet<Var>, filling: &mut FxHashSet<Var>) {
        let activity = self.activity;
        for node in &body.nodes {
            if !self.plan.reverses(activity, node) {
                continue;
            }
            let (args, results) = (&node.args, &node.results);
            match &node.kind {
                Kind::If(arms) => {
                    kept.insert(args[0]);
                    arms.iter().filter(|arm| !arm.halts).for_each(|arm| self.demand(arm, kept, filling));
                }
                Kind::Loop(inner) => {
                    let needs = self.scope(&inner.body, Some(inner));
                    let mut own = FxHashSet::from_iter(inner.params.iter().copied());
                    inner.body.walk(&mut |node| {
                        own.extend(&node.results);
                        if let Kind::Loop(nested) = &node.kind {
                            own.extend(nested.params.iter().chain([&nested.trips, &nested.mark]));
                        }
                    });
                    kept.extend(needs.vars.difference(&own).chain([&inner.trips, &inner.mark]));
                    kept.extend(inner.params.iter().zip(args).filter(|it| needs.vars.contains(it.0)).map(|it| it.1));
                    self.fill(node, inner, &needs, filling);
                    self.plan.replays.insert(node.position, needs);
                }
                Kind::Rule(rule) => kept.extend(rule.body.free(&rule.seeds)),
                Kind::Plain(Operation::Load(_) | Operation::Store(_) | Operation::Atomic(..)) => kept.extend(
                    args[..1].iter().chain(results.iter().filter(|_| self.plan.undone.contains(&node.position))),
                ),
                Kind::Plain(Operation::Shuffle(_)) => kept.extend(&args[1..]),
                Kind::Plain(Operation::Reduce(ReduceOp::Min | ReduceOp::Max, _)) => kept.extend([args[0], results[0]]),
                &Kind::Plain(operation) => match Slope::of(operation) {
                    Slope::Select | Slope::Abs => kept.extend(&args[..1]),
                    Slope::Multiply | Slope::Fma => {
                        kept.extend((0..2).filter(|&side| activity.has(args[side])).map(|side| args[1 - side]));
                    }
                    Slope::Divide => {
                        kept.extend([args[1]].into_iter().chain(activity.has(args[1]).then_some(results[0])))
                    }
                    Slope::Extreme => kept.extend([args[0], args[1], results[0]]),
                    Slope::Sqrt | Slope::Rsqrt => kept.extend(results),
                    _ => {}
                },
            }
        }
    }

    /// Has a loop set its checkpoints on the way forward, unless the loads behind them would then have to be logged.
    fn fill(&mut self, node: &Node, inner: &Loop, replay: &Needs, filling: &mut FxHashSet<Var>) {
        let stored = replay.stored(inner);
        let is_rewritten =
            |it: &Node| matches!(it.operation(), Some(Operation::Load(array)) if !self.is_final(it, array));
        if stored.is_empty() || node.holds(&is_rewritten) {
            return;
        }
        let mut nested = Vec::new();
        self.plan.remembered(self.activity, &inner.body, replay, &mut nested);
        filling.extend(stored.iter().map(|&at| inner.params[at]));
        filling.extend(nested.iter().flat_map(|it| &it.results).filter(|result| replay.vars.contains(result)));
        self.plan.filled.insert(node.position);
    }

    /// Adds what the needed values of a body are computed from. Gives whether any of it must run.
    fn close(&mut self, body: &Body, needs: &mut Needs, replayed: Option<&Loop>) -> bool {
        let (mut any, is_replay) = (body.halts, replayed.is_some());
        for node in body.nodes.iter().rev() {
            let pass = |needs: &mut Needs, from: &[Var], to: &[Var]| {
                for (&from, to) in from.iter().zip(to) {
                    if needs.vars.contains(to) {
                        needs.vars.insert(from);
                    }
                }
            };
            let mut runs = node.results.iter().any(|result| needs.vars.contains(result));
            match &node.kind {
                Kind::If(arms) => {
                    for arm in arms.iter() {
                        pass(needs, &arm.yields, &node.results);
                        runs |= self.close(arm, needs, replayed);
                    }
                    needs.vars.extend(node.args.iter().filter(|_| runs));
                }
                Kind::Loop(inner) => {
                    runs |= needs.vars.contains(&inner.trips) || needs.nodes.contains(&node.position);
                    needs.vars.extend(runs.then_some(inner.again()));
                    pass(needs, inner.outs(), &node.results);
                    pass(needs, inner.next(), &inner.params);
                    runs |= self.close(&inner.body, needs, replayed);
                    pass(needs, &node.args, &inner.params);
                }
                Kind::Rule(_) => pass(needs, node.rule_args().1, &node.results),
                &Kind::Plain(operation) => {
                    if runs && replayed.is_some_and(|inner| !self.arrange_replay(node, operation, inner)) {
                        self.plan.logged.insert(node.position);
                    }
                    let is_logged = self.plan.logged.contains(&node.position);
                    runs |= is_logged || !is_replay && self.must_run(node, operation);
                    if runs && !(is_replay && is_logged) {
                        needs.vars.extend(node.args.iter().chain(node.results.iter().filter(|_| is_logged)));
                    }
                    if let Operation::Load(array) = operation
                        && runs
                    {
                        let last = &mut self.last_read[self.memories[array.index()]];
                        *last = Some(node.position).max(*last);
                    }
                }
            }
            needs.nodes.extend(runs.then_some(node.position));
            any |= runs;
        }
        any
    }

    /// Whether nothing writes an array once a node has first run.
    fn is_final(&self, node: &Node, array: ArrayId) -> bool {
        self.last_write[self.memories[array.index()]] < Some(node.horizon)
    }

    /// Lets the replay of a loop run a node again, if it can.
    fn arrange_replay(&mut self, node: &Node, operation: Operation, replayed: &Loop) -> bool {
        let Operation::Load(array) = operation else { return operation.is_pure() };
        if self.is_final(node, array) {
            return true;
        }
        let writes = |it: &Node| it.operation().and_then(Operation::written_array) == Some(array);
        let can_rewind = self.can_undo[array.index()] && !replayed.body.nodes.iter().any(|it| it.holds(&writes));
        if can_rewind {
            self.undone_from[array.index()] = self.undone_from[array.index()].min(node.horizon);
        }
        can_rewind
    }

    fn must_undo(&self, node: &Node) -> bool {
        matches!(node.operation(), Some(store @ Operation::Store(array))
            if node.position > self.undone_from[array.index()] && self.must_run(node, store))
    }

    fn must_run(&self, node: &Node, operation: Operation) -> bool {
        match operation.written_array() {
            Some(array) => self.last_read[self.memories[array.index()]] > Some(node.horizon),
            None => operation.has_effect() && !matches!(operation, Operation::Print(_)),
        }
    }
}
