//! Copying the original's code, or as much of it as is needed.

use wave_ir::{Block, Exit, Input, Operation, Value};
use wave_isa::Op;

use super::Sweep;
use super::checkpoints::Recall;
use crate::gradient::needs::Needs;
use crate::gradient::tree::{Body, Kind, Loop, Node, Var};

#[derive(Clone, Copy)]
pub enum Run<'a> {
    /// With effects on memory, and writing the log.
    First(&'a Needs),
    /// With no effects, and reading the log.
    Replay(&'a Needs),
    /// All of a rule.
    Whole,
}

impl<'a> Run<'a> {
    fn needs(self) -> Option<&'a Needs> {
        match self {
            Self::First(needs) | Self::Replay(needs) => Some(needs),
            Self::Whole => None,
        }
    }

    fn wants(self, var: Var) -> bool {
        self.needs().is_none_or(|needs| needs.vars.contains(&var))
    }

    /// Those of `from` whose counterparts in `to` are wanted.
    fn chosen(self, from: &[Var], to: &[Var]) -> Vec<Var> {
        from.iter().zip(to).filter(|pair| self.wants(*pair.1)).map(|pair| *pair.0).collect()
    }

    /// Adds the values of an arm that the way back reads.
    fn kept_in(self, arm: &Body, kept: &mut Vec<Var>) {
        let Some(needs) = self.needs().filter(|_| !arm.halts) else { return };
        for node in &arm.nodes {
            kept.extend(node.results.iter().filter(|result| needs.kept.contains(result)));
            match &node.kind {
                Kind::If(arms) => arms.iter().for_each(|arm| self.kept_in(arm, kept)),
                Kind::Loop(inner) if needs.kept.contains(&inner.trips) => kept.extend([inner.trips, inner.mark]),
                _ => {}
            }
        }
    }
}

impl Sweep<'_> {
    pub(super) fn forward(&mut self, body: &Body, run: Run) {
        self.forward_nodes(&body.nodes, run);
    }

    fn forward_nodes(&mut self, nodes: &[Node], run: Run) {
        for node in nodes.iter().filter(|node| run.needs().is_none_or(|it| it.nodes.contains(&node.position))) {
            self.builder.origin = node.origin;
            match &node.kind {
                &Kind::Plain(operation) => self.plain(node, operation, run),
                Kind::If(arms) => self.forward_if(node, arms, run),
                Kind::Loop(inner) => self.run_or_recall(node, |this| this.forward_loop(node, inner, run)),
                Kind::Rule(_) => {
                    let values = self.values(&run.chosen(node.rule_args().1, &node.results));
                    self.bind(&run.chosen(&node.results, &node.results), &values);
                }
            }
        }
    }

    fn plain(&mut self, node: &Node, operation: Operation, run: Run) {
        let ty = node.results.first().map(|&result| self.tree.types[result]);
        let is_logged = self.plan.logged.contains(&node.position);
        let result = match (run, ty) {
            (Run::Replay(_), Some(ty)) if is_logged => Some(self.read_log(ty)),
            _ => {
                let args = self.values(&node.args);
                let result = match operation {
                    Operation::Shuffle(kind) => Some(self.shuffle(kind, args[0], args[1])),
                    Operation::Store(array) if self.plan.undone.contains(&node.position) => {
                        Some(self.store_to_undo(array, args[0], args[1]))
                    }
                    Operation::Store(_) => self.builder.push(operation, &args, None),
                    Operation::Input(Input::Param(number, dtype)) if number >= self.moved.0 => {
                        Some(self.builder.input(Input::Param(number + self.moved.1, dtype)))
                    }
                    _ => self.builder.push(operation, &args, ty),
                };
                result.inspect(|&value| {
                    if is_logged {
                        self.write_log(value);
                    }
                })
            }
        };
        self.bind(&node.results, result.as_slice());
    }

    fn forward_if(&mut self, node: &Node, arms: &[Body; 2], run: Run) {
        let mut kept = [Vec::new(), Vec::new()];
        arms.iter().zip(&mut kept).for_each(|(arm, kept)| run.kept_in(arm, kept));
        let condition = self.value(node.args[0]);
        let results = self.branch(condition, |this, when| {
            let side = usize::from(!when);
            this.forward(&arms[side], run);
            if arms[side].halts {
                this.builder.exit(Exit::Halt);
                return Vec::new();
            }
            let mut yields = this.values(&run.chosen(&arms[side].yields, &node.results));
            for (owner, &var) in (0..2).flat_map(|owner| kept[owner].iter().map(move |var| (owner, var))) {
                yields.push(if owner == side {
                    this.value(var)
                } else {
                    this.builder.constant(this.tree.types[var], 0)
                });
            }
            yields
        });
        self.bind(&[run.chosen(&node.results, &node.results), kept.concat()].concat(), &results);
    }

    fn forward_loop(&mut self, node: &Node, inner: &Loop, run: Run) {
        self.values[inner.mark] = Some(self.log_position());
        let mut initial: Vec<Value> = vec![self.builder.word(0)];
        initial.extend(self.values(&run.chosen(&node.args, &inner.params)));
        let is_counted = run.needs().is_some_and(|needs| needs.vars.contains(&inner.trips));
        let is_reversed_next = run.needs().is_some_and(|needs| needs.kept.contains(&inner.trips));
        let is_filled = is_reversed_next && self.plan.filled.contains(&node.position);
        let results = self.repeat(&initial, |this, block, params| {
            this.bind(&run.chosen(&inner.params, &inner.params), &params[1..]);
            let trips = this.builder.offset_by(params[0], 1);
            // It stops short of wrapping, and is checked afterwards: a check in a loop keeps a GPU's lanes apart.
            let trips = this.builder.with_constant(Op::Umin, trips, 1 << 31);
            if is_filled {
                this.fill_checkpoint(node, inner, params[0]);
                this.recalling(node, inner, Recall::Keep(params[0]), |this| {
                    this.iterate(node, inner, run, block, trips)
                });
            } else {
                this.iterate(node, inner, run, block, trips);
            }
            [vec![trips], this.values(&run.chosen(inner.next(), &inner.params))].concat()
        });
        if is_counted && matches!(run, Run::First(_)) {
            let fits = self.builder.with_constant(Op::IcmpGt, results[0], 0);
            self.require(fits, "a loop of 2**31 iterations or more has no gradient: split it between launches");
        }
        self.bind(&[vec![inner.trips], run.chosen(&node.results, &node.results)].concat(), &results);
    }

    /// One iteration, and its ways out. A test that only ends the loop is a jump again, as the optimiser needs it.
    fn iterate(&mut self, node: &Node, inner: &Loop, run: Run, block: Block, trips: Value) {
        let leave_unless = |this: &mut Self, condition: Value, stays: bool| {
            this.builder.origin = node.origin;
            let leaves = if stays { this.builder.pure(Op::Pnot, &[condition]) } else { condition };
            let outs = [vec![trips], this.values(&run.chosen(inner.outs(), &node.results))].concat();
            this.builder.exit_if(leaves, Exit::Break(block, outs.into()));
        };
        let (last, mut nodes) = inner.body.nodes.split_last().expect("a loop's body ends by testing its code");
        let (constants, mut rest) = (&self.tree.constants, None);
        let (mut code, again) = (last.args[0], constants[last.args[1]]);
        let leaves =
            |arm: &Body| arm.nodes.is_empty() && constants[arm.yields[0]].is_some_and(|way| Some(way) != again);
        let yields = |this: &mut Self, test: &Node, arm: &Body| {
            let values = this.values(&run.chosen(&arm.yields, &test.results));
            this.bind(&run.chosen(&test.results, &test.results), &values);
        };
        if let [before @ .., test] = nodes
            && let Kind::If(arms) = &test.kind
            && test.results[0] == code
            && let Some(side) = arms.iter().position(leaves)
        {
            self.forward_nodes(before, run);
            let condition = self.value(test.args[0]);
            yields(self, test, &arms[side]);
            leave_unless(self, condition, side == 1);
            (nodes, code) = (&arms[1 - side].nodes, arms[1 - side].yields[0]);
            rest = Some((test, &arms[1 - side]));
        }
        self.forward_nodes(nodes, run);
        if let Some((test, arm)) = rest {
            yields(self, test, arm);
        }
        if rest.is_none() || constants[code] != again {
            self.forward_nodes(std::slice::from_ref(last), run);
            let goes_on = self.value(inner.again());
            leave_unless(self, goes_on, true);
        }
    }
}
