//! Branches and loops. Lanes that go ahead wait, as bits of a scalar, until the others are done.

use smallvec::smallvec;
use wave_ir::{Block, Exit, Inst, Operation, Value};

use super::Selector;
use super::pure::comparison;
use crate::machine::{Class, Code, Label, Reg, Scalar, Test};
use crate::simd::Vectors;

/// The registers that hold each of some values that are given on more than one path.
type Variables = Vec<(Value, Vectors)>;

pub(super) struct Loop {
    params: Variables,
    results: Variables,
    again: Label,
    after: Label,
    /// The lanes that wait for its end, and for its next turn, if they can part.
    broken: Option<Reg>,
    continued: Option<Reg>,
}

impl Selector<'_> {
    fn variables(&mut self, values: &[Value]) -> Variables {
        let variable = |&value: &Value| match self.shapes.get(value).step() {
            Some(_) if self.function.ty(value).is_float() => (value, smallvec![self.code.reg(Class::Vector)]),
            Some(_) => (value, smallvec![self.code.reg(Class::Scalar)]),
            None => (value, (0..self.parts(self.is_wide(value))).map(|_| self.code.reg(self.class(value))).collect()),
        };
        values.iter().map(variable).collect()
    }

    fn define_all(&mut self, variables: &Variables) {
        for (value, regs) in variables {
            match self.code.class(regs[0]) {
                Class::Scalar => self.define_scalar(*value, regs[0]),
                _ => self.define_vectors(*value, regs.clone()),
            }
        }
    }

    /// Gives values to variables, all at once: by a kind of move, or else in the active lanes alone.
    fn give(&mut self, values: &[Value], variables: &Variables, by: Option<Code>) {
        let targets: rustc_hash::FxHashSet<Reg> = variables.iter().flat_map(|(_, regs)| regs).copied().collect();
        let mut moves = Vec::new();
        for (&value, (_, regs)) in values.iter().zip(variables) {
            let is_scalar = self.code.class(regs[0]) == Class::Scalar;
            let sources = if is_scalar { smallvec![self.scalar(value)] } else { self.vectors(value) };
            for (part, (&target, source)) in regs.iter().zip(sources).enumerate() {
                // A move to itself costs nothing, and shows that the value is still needed.
                let source =
                    if source != target && targets.contains(&source) { self.code.copy(source) } else { source };
                moves.push((target, source, self.is_wide(value), part));
            }
        }
        let masks = if by.is_none() { [false, true].map(|wide| self.active_masks(wide)) } else { Default::default() };
        for (target, source, wide, part) in moves {
            match by {
                Some(code) => self.code.assign(target, code, &[source]),
                None => self.lanes().blend_into(target, wide, masks[usize::from(wide)][part], [source, target]),
            }
        }
    }

    /// Builds a block, and its exit unless that is a yield.
    pub(super) fn block(&mut self, block: Block) {
        let (data, pointers, checks) = (&self.function[block], self.pointers.len(), self.checks.len());
        data.insts.iter().for_each(|inst| self.inst(inst));
        self.pointers.truncate(pointers);
        self.checks.truncate(checks);
        let waiting = match &data.exit {
            Exit::Yield(_) | Exit::Unreachable => return,
            Exit::Halt => None,
            exit @ (Exit::Break(body, values) | Exit::Continue(body, values)) => {
                let open = self.loops[body].clone();
                let (variables, label, waiting, by) = match exit {
                    Exit::Break(..) => (&open.results, open.after, open.broken, Code::Move),
                    _ => (
                        &open.params,
                        open.again,
                        open.continued,
                        if block == *body { Code::Carry } else { Code::Move },
                    ),
                };
                self.give(values, variables, waiting.is_none().then_some(by));
                if waiting.is_none() {
                    return self.code.jump(label);
                }
                waiting
            }
        };
        if let Some(waiting) = waiting {
            self.code.assign(waiting, Code::Scalar(Scalar::Or, true), &[waiting, self.active]);
        }
        self.code.assign(self.active, Code::Move, &[Reg::ZERO]);
        self.code.jump(self.nobody);
    }

    /// Builds a block after which the code goes on here, whether or not any lane is left.
    fn enclosed(&mut self, build: impl FnOnce(&mut Self)) {
        let end = self.code.label();
        let outer = std::mem::replace(&mut self.nobody, end);
        build(self);
        self.nobody = outer;
        self.code.place(end);
    }

    pub(super) fn leave_if_empty(&mut self) {
        self.code.branch(Test::Disjoint, self.active, self.active, self.nobody);
    }

    /// Jumps if a uniform predicate has this value.
    pub(super) fn jump_when(&mut self, predicate: Value, when: bool, label: Label) {
        let fused = self.function.definition(predicate).and_then(|inst| match inst.operation {
            Operation::Pure(op) => Some((comparison(op)?, inst.args[0], inst.args[1])),
            _ => None,
        });
        let (test, wide, operands) = match fused {
            Some((test, a, b)) => (test, self.is_wide(a), [self.scalar(a), self.scalar(b)]),
            None => (Test::Unequal, false, [self.scalar(predicate), Reg::ZERO]),
        };
        self.code.effect(Code::Branch(if when { test } else { test.negated() }, wide, label), &operands);
    }

    fn arm(&mut self, arm: Block, results: &Variables, by: Option<Code>) {
        self.block(arm);
        if let Exit::Yield(values) = &self.function[arm].exit {
            self.give(values, results, by);
        }
    }

    pub(super) fn branch(&mut self, inst: &Inst, then: Block, otherwise: Block) {
        let (condition, results, after) = (inst.args[0], self.variables(&inst.results), self.code.label());
        let is_empty = |arm: Block| self.function[arm].insts.is_empty() && self.function[arm].yields();
        let sides = [(true, then, otherwise), (false, otherwise, then)];
        let only = sides.into_iter().find(|&(_, _, other)| results.is_empty() && is_empty(other));
        match (self.shapes.is_uniform(condition), only) {
            (true, Some((when, arm, _))) => {
                self.jump_when(condition, !when, after);
                self.block(arm);
            }
            (true, None) => {
                let second = self.code.label();
                self.jump_when(condition, false, second);
                self.arm(then, &results, Some(Code::Move));
                self.code.jump(after);
                self.code.place(second);
                self.arm(otherwise, &results, Some(Code::Move));
            }
            (false, Some((when, arm, _))) => {
                let entering = self.lanes_where(condition, when);
                self.code.branch(Test::Disjoint, entering, entering, after);
                let others = self.code.scalar(Scalar::Xor, true, &[self.active, entering]);
                self.code.assign(self.active, Code::Move, &[entering]);
                self.enclosed(|this| this.block(arm));
                self.rejoin(others);
            }
            (false, None) => {
                let entering = self.lanes_where(condition, true);
                let others = self.code.scalar(Scalar::Xor, true, &[self.active, entering]);
                let mut run = |lanes: Reg, arm: Block, by: Option<Code>| {
                    self.code.assign(self.active, Code::Move, &[lanes]);
                    self.enclosed(|this| {
                        this.leave_if_empty();
                        this.arm(arm, &results, by);
                    });
                    self.code.copy(self.active)
                };
                let through = run(entering, then, Some(Code::Move));
                run(others, otherwise, None);
                self.rejoin(through);
            }
        }
        self.code.place(after);
        self.define_all(&results);
    }

    fn rejoin(&mut self, lanes: Reg) {
        self.code.assign(self.active, Code::Scalar(Scalar::Or, true), &[self.active, lanes]);
        self.leave_if_empty();
    }

    pub(super) fn enter_loop(&mut self, inst: &Inst, body: Block) {
        let (data, parting) = (&self.function[body], self.shapes.parting(body));
        let (params, results, after) = (self.variables(&data.params), self.variables(&inst.results), self.code.label());
        self.give(&inst.args, &params, Some(Code::Move));
        let [broken, continued] =
            [parting.breaks, parting.continues].map(|parts| parts.then(|| self.code.copy(Reg::ZERO)));
        if parting.breaks {
            // They are given lane by lane, in any turn, so their lives must start here.
            for &reg in results.iter().flat_map(|(_, regs)| regs) {
                self.code.assign(reg, Code::Broadcast(false), &[Reg::ZERO]);
            }
        }
        let turn = |this: &mut Self, again: Label| {
            this.define_all(&params);
            this.loops.insert(body, Loop { params, results: results.clone(), again, after, broken, continued }.into());
            if data.repeats {
                this.spend(body);
            }
            if parting.breaks {
                this.enclosed(|this| this.block(body))
            } else {
                this.block(body)
            }
            if let Some(continued) = continued {
                this.code.assign(this.active, Code::Move, &[continued]);
                this.code.assign(continued, Code::Move, &[Reg::ZERO]);
                this.code.branch(Test::Overlap, this.active, this.active, again);
            }
        };
        self.loops_open += usize::from(data.repeats);
        if data.repeats {
            self.repeat(turn)
        } else {
            turn(self, after)
        }
        self.loops_open -= usize::from(data.repeats);
        if let Some(broken) = broken {
            self.code.assign(self.active, Code::Move, &[broken]);
            self.leave_if_empty();
        }
        self.code.place(after);
        self.define_all(&results);
    }
}
