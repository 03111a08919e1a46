//! What must be computed again for the way back.
//!
//! The kernel is run once more, with its effects on memory. A loop is then reversed one iteration at a time, and each
//! is first replayed with no effects. What a replay cannot compute, such as an element that has since been overwritten,
//! it reads from a log that the first run wrote.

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
}

struct Planner<'a> {
    activity: &'a Activity,
    plan: Plan,
    /// For each array, the first of those that may share its memory.
    memories: Vec<usize>,
    /// By memory, the last position that writes it, and the last whose read the first run needs.
    last_write: Vec<Option<usize>>,
    last_read: Vec<Option<usize>>,
}

impl Plan {
    pub(super) fn of(tree: &Tree, activity: &Activity, kernel: &Kernel, wanted: &Gradients) -> Result<Self, Refusal> {
        let (count, shared) = (kernel.arrays.len(), Vec::from_iter(arrays_among(kernel, &wanted.overlapping)));
        let memories = (0..count).map(|array| if shared.contains(&array) { shared[0] } else { array }).collect();
        let (last_write, last_read) = (vec![None; count], vec![None; count]);
        let mut planner = Planner { activity, plan: Self::default(), memories, last_write, last_read };
        let mut nodes = Vec::new();
        tree.body.walk(&mut |node| nodes.push(node));
        for node in &nodes {
            if let Some(array) = node.operation().and_then(Operation::written_array) {
                planner.last_write[planner.memories[array.index()]] = Some(node.position);
            }
        }
        // Every replay must step over all the entries of the log, whichever of them needed each.
        loop {
            let logged = planner.plan.logged.len();
            planner.plan.first = planner.scope(&tree.body, None);
            if planner.plan.logged.len() == logged {
                break;
            }
        }
        nodes.into_iter().try_for_each(|node| planner.admit(node, tree, kernel))?;
        Ok(planner.plan)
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
        self.demand(body, &mut needs.kept);
        needs.vars = needs.kept.clone();
        loop {
            let before = needs.vars.len() + needs.nodes.len();
            self.close(body, &mut needs, replayed.is_some());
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

    /// Adds the values that reversing a body reads.
    fn demand(&mut self, body: &Body, kept: &mut FxHashSet<Var>) {
        let activity = self.activity;
        for node in body.nodes.iter().filter(|node| activity.reverses(node)) {
            let (args, results) = (&node.args, &node.results);
            match &node.kind {
                Kind::If(arms) => {
                    kept.insert(args[0]);
                    arms.iter().filter(|arm| !arm.halts).for_each(|arm| self.demand(arm, kept));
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
                    self.plan.replays.insert(node.position, needs);
                }
                Kind::Rule(rule) => kept.extend(rule.body.free(&rule.seeds)),
                Kind::Plain(Operation::Load(_) | Operation::Store(_) | Operation::Atomic(..)) => {
                    kept.extend(&args[..1])
                }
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

    /// Adds what the needed values of a body are computed from. Gives whether any of it must run.
    fn close(&mut self, body: &Body, needs: &mut Needs, is_replay: bool) -> bool {
        let mut any = body.halts;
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
                        runs |= self.close(arm, needs, is_replay);
                    }
                    needs.vars.extend(node.args.iter().filter(|_| runs));
                }
                Kind::Loop(inner) => {
                    runs |= needs.vars.contains(&inner.trips) || needs.nodes.contains(&node.position);
                    needs.vars.extend(runs.then_some(inner.again()));
                    pass(needs, inner.outs(), &node.results);
                    pass(needs, inner.next(), &inner.params);
                    runs |= self.close(&inner.body, needs, is_replay);
                    pass(needs, &node.args, &inner.params);
                }
                Kind::Rule(_) => pass(needs, node.rule_args().1, &node.results),
                &Kind::Plain(operation) => {
                    if is_replay && runs && !self.can_replay(node, operation) {
                        self.plan.logged.insert(node.position);
                    }
                    let is_logged = self.plan.logged.contains(&node.position);
                    runs |= is_logged || !is_replay && self.must_run(node, operation);
                    if runs && !(is_replay && is_logged) {
                        needs.vars.extend(node.args.iter().chain(node.results.iter().filter(|_| is_logged)));
                    }
                    if let Operation::Load(array) = operation
                        && runs
                        && !is_replay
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

    fn can_replay(&self, node: &Node, operation: Operation) -> bool {
        match operation {
            Operation::Load(array) => self.last_write[self.memories[array.index()]] < Some(node.horizon),
            other => other.is_pure(),
        }
    }

    fn must_run(&self, node: &Node, operation: Operation) -> bool {
        match operation.written_array() {
            Some(array) => self.last_read[self.memories[array.index()]] > Some(node.horizon),
            None => operation.has_effect() && !matches!(operation, Operation::Print(_)),
        }
    }
}
