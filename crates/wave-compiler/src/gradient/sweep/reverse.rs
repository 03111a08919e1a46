//! The way back through branches, memory and arithmetic.
//!
//! A gradient of zero stays zero, even through an infinite slope, so a value that nothing used spoils no other.

use std::collections::BTreeSet;

use wave_ir::{Input, Operation, Value};
use wave_isa::scalar::encode_float;
use wave_isa::{DType, Op, Type};

use super::Sweep;
use super::forward::Run;
use crate::gradient::activity::Slope;
use crate::gradient::tree::{Body, Kind, Node, Rule, Var};

pub const ADD: [Op; 2] = [Op::Fadd, Op::Dadd];

pub const EQUAL: [Op; 2] = [Op::FcmpEq, Op::DcmpEq];
const MULTIPLY: [Op; 2] = [Op::Fmul, Op::Dmul];
const DIVIDE: [Op; 2] = [Op::Fdiv, Op::Ddiv];
const NEGATE: [Op; 2] = [Op::Fneg, Op::Dneg];
const LESS: [Op; 2] = [Op::FcmpLt, Op::DcmpLt];

impl Sweep<'_> {
    /// The form of an instruction that suits its first argument.
    pub(super) fn float(&mut self, forms: [Op; 2], args: &[Value]) -> Value {
        self.builder.pure(forms[usize::from(self.builder.ty(args[0]).is_wide())], args)
    }

    /// A constant with the type of a float.
    pub(super) fn like(&mut self, model: Value, number: f64) -> Value {
        let dtype = if self.builder.ty(model).is_wide() { DType::F64 } else { DType::F32 };
        self.builder.constant(dtype.register(), encode_float(number, dtype))
    }

    fn is_zero(&mut self, value: Value) -> Value {
        let zero = self.like(value, 0.0);
        self.float(EQUAL, &[value, zero])
    }

    pub(super) fn or_zero(&mut self, condition: Value, value: Value) -> Value {
        let zero = self.like(value, 0.0);
        self.builder.select(condition, value, zero)
    }

    fn zero_or(&mut self, condition: Value, value: Value) -> Value {
        let zero = self.like(value, 0.0);
        self.builder.select(condition, zero, value)
    }

    pub(super) fn resized(&mut self, value: Value, ty: Type) -> Value {
        match (self.builder.ty(value).is_wide(), ty.is_wide()) {
            (false, true) => self.builder.pure(Op::CvtF64F32, &[value]),
            (true, false) => self.builder.pure(Op::CvtF32F64, &[value]),
            _ => value,
        }
    }

    /// Adds to the gradient of a value, if it has one.
    pub(super) fn credit(&mut self, var: Var, amount: Value) {
        if self.activity.has(var) {
            let amount = self.resized(amount, self.tree.types[var]);
            self.adjoints[var] = Some(self.adjoints[var].map_or(amount, |sum| self.float(ADD, &[sum, amount])));
        }
    }

    /// Takes the gradients of some values, which are zero if nothing has added to them.
    pub(super) fn take(&mut self, vars: &[Var]) -> Vec<Value> {
        let take = |&var: &Var| {
            let ty = if self.tree.types[var].is_wide() { Type::F64 } else { Type::F32 };
            self.adjoints[var].take().unwrap_or_else(|| self.builder.constant(ty, 0))
        };
        vars.iter().map(take).collect()
    }

    pub(super) fn put(&mut self, vars: &[Var], adjoints: &[Value]) {
        vars.iter().zip(adjoints).for_each(|(&var, &adjoint)| self.adjoints[var] = Some(adjoint));
    }

    pub(super) fn active(&self, vars: impl IntoIterator<Item = Var>) -> Vec<Var> {
        vars.into_iter().filter(|&var| self.activity.has(var)).collect()
    }

    pub(super) fn reverse(&mut self, body: &Body) {
        let (activity, plan) = (self.activity, self.plan);
        for node in body.nodes.iter().rev().filter(|node| plan.reverses(activity, node)) {
            self.builder.origin = node.origin;
            match &node.kind {
                Kind::If(arms) => self.reverse_if(node, arms),
                Kind::Loop(inner) => self.with_running_sums(node, |this| this.reverse_loop(node, inner)),
                Kind::Rule(rule) => self.reverse_rule(node, rule),
                &Kind::Plain(barrier @ (Operation::Barrier | Operation::WaveBarrier)) => {
                    self.builder.effect(barrier, &[])
                }
                &Kind::Plain(operation @ (Operation::Store(array) | Operation::Atomic(array, ..))) => {
                    self.reverse_write(node, operation, array)
                }
                &Kind::Plain(operation) => {
                    let Some(gradient) = self.adjoints[node.results[0]].take() else { continue };
                    match operation {
                        Operation::Load(array) => self.reverse_load(node, array, gradient),
                        Operation::Input(Input::Param(number, _)) => {
                            let offset = self.builder.constant(self.builder.function.kernel.index_type, 0);
                            self.add_to(self.totals[&number], offset, gradient);
                        }
                        _ if operation.is_wave() => self.reverse_wave(node, operation, gradient),
                        _ => self.reverse_pure(node, Slope::of(operation), gradient),
                    }
                }
            }
        }
    }

    fn reverse_if(&mut self, node: &Node, arms: &[Body; 2]) {
        let outer = self.active(arms.iter().flat_map(|arm| arm.free(&[])).collect::<BTreeSet<_>>());
        let before: Vec<_> = outer.iter().map(|&var| self.adjoints[var].take()).collect();
        let seeds: Vec<_> = node.results.iter().map(|&result| self.adjoints[result].take()).collect();
        let condition = self.value(node.args[0]);
        let after = self.branch(condition, |this, when| {
            let arm = &arms[usize::from(!when)];
            outer.iter().zip(&before).for_each(|(&var, &adjoint)| this.adjoints[var] = adjoint);
            if !arm.halts {
                arm.yields.iter().zip(&seeds).for_each(|(&var, seed)| seed.iter().for_each(|&it| this.credit(var, it)));
                this.reverse(arm);
            }
            this.take(&outer)
        });
        self.put(&outer, &after);
    }

    fn reverse_rule(&mut self, node: &Node, rule: &Rule) {
        let (seeds, mut is_unused) = (self.take(&node.results), self.builder.truth(true));
        for &seed in &seeds {
            let is_zero = self.is_zero(seed);
            is_unused = self.builder.pure(Op::Pand, &[is_unused, is_zero]);
        }
        self.bind(&rule.seeds, &seeds);
        let gradients = self.branch(is_unused, |this, is_unused| {
            if is_unused {
                return rule.body.yields.iter().map(|&var| this.builder.constant(this.tree.types[var], 0)).collect();
            }
            this.forward(&rule.body, Run::Whole);
            this.values(&rule.body.yields)
        });
        node.rule_args().0.iter().zip(gradients).for_each(|(&input, gradient)| self.credit(input, gradient));
    }

    pub(super) fn debit(&mut self, var: Var, amount: Value) {
        let negated = self.float(NEGATE, &[amount]);
        self.credit(var, negated);
    }

    /// A gradient, times or over a factor.
    fn scaled(&mut self, gradient: Value, forms: [Op; 2], factor: Value) -> Value {
        let (scaled, is_zero) = (self.float(forms, &[gradient, factor]), self.is_zero(gradient));
        self.zero_or(is_zero, scaled)
    }

    fn reverse_pure(&mut self, node: &Node, slope: Slope, gradient: Value) {
        let (args, result) = (&node.args, node.results[0]);
        match slope {
            Slope::Same => args.iter().for_each(|&arg| self.credit(arg, gradient)),
            Slope::Negate => self.debit(args[0], gradient),
            Slope::Subtract => {
                self.credit(args[0], gradient);
                self.debit(args[1], gradient);
            }
            Slope::Multiply | Slope::Fma => {
                for side in 0..2 {
                    if self.activity.has(args[side]) {
                        let other = self.value(args[1 - side]);
                        let share = self.scaled(gradient, MULTIPLY, other);
                        self.credit(args[side], share);
                    }
                }
                args[2..].iter().for_each(|&addend| self.credit(addend, gradient));
            }
            Slope::Divide => {
                let divisor = self.value(args[1]);
                let share = self.scaled(gradient, DIVIDE, divisor);
                self.credit(args[0], share);
                if self.activity.has(args[1]) {
                    let quotient = self.value(result);
                    let share = self.scaled(share, MULTIPLY, quotient);
                    self.debit(args[1], share);
                }
            }
            Slope::Abs => {
                let (x, negated) = (self.value(args[0]), self.float(NEGATE, &[gradient]));
                let zero = self.like(x, 0.0);
                let (is_negative, is_zero) = (self.float(LESS, &[x, zero]), self.is_zero(x));
                let signed = self.builder.select(is_negative, negated, gradient);
                let share = self.zero_or(is_zero, signed);
                self.credit(args[0], share);
            }
            Slope::Extreme => {
                let (sides, result, half) = (self.values(args), self.value(result), self.like(gradient, 0.5));
                let (is_tie, halved) = (self.float(EQUAL, &sides), self.float(MULTIPLY, &[gradient, half]));
                let whole = self.builder.select(is_tie, halved, gradient);
                for (&arg, side) in args.iter().zip(sides) {
                    let is_chosen = self.float(EQUAL, &[side, result]);
                    let share = self.or_zero(is_chosen, whole);
                    self.credit(arg, share);
                }
            }
            Slope::Sqrt => {
                let root = self.value(result);
                let twice = self.float(ADD, &[root, root]);
                let share = self.scaled(gradient, DIVIDE, twice);
                self.credit(args[0], share);
            }
            Slope::Rsqrt => {
                let (y, factor) = (self.value(result), self.like(gradient, -0.5));
                let slope = (0..3).fold(factor, |product, _| self.float(MULTIPLY, &[product, y]));
                let share = self.scaled(gradient, MULTIPLY, slope);
                self.credit(args[0], share);
            }
            Slope::Select => {
                let condition = self.value(args[0]);
                let shares = [self.or_zero(condition, gradient), self.zero_or(condition, gradient)];
                args[1..].iter().zip(shares).for_each(|(&arg, share)| self.credit(arg, share));
            }
            Slope::Flat | Slope::Unknown => unreachable!("such a result is not active, or was refused"),
        }
    }
}
