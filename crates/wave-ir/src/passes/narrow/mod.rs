//! Doing 64-bit integer arithmetic in 32 bits, wherever that gives the same results.
//!
//! A value is narrowed if its [range](ranges) fits, or if [nothing reads](demand) its high word. The copy computes the
//! low word and extends it, so every other instruction stays as it is, and an extension that nothing needs is dropped.

mod demand;
mod forms;
mod loops;
mod ranges;

use rustc_hash::FxHashMap;
use wave_isa::{DType, Op, Type};

pub(crate) use self::forms::has_narrow_form;
use super::{Jump, Pass, Rewriter};
use crate::builder::Range;
use crate::{Builder, Function, Input, Inst, Operation, Value, Values};

/// What becomes of one value or check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Narrowing {
    /// It works on low words, as signed numbers.
    Signed,
    Unsigned,
    /// It is a comparison that needs all 64 bits, but whose result the ranges settle.
    Known(bool),
}

/// What can be narrowed in one function. Equal plans give equal copies, whatever ranges they came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    values: Vec<Option<Narrowing>>,
    /// By the address of the instruction.
    checks: FxHashMap<usize, Option<Narrowing>>,
}

impl Plan {
    /// `inputs` gives what is known of an input beyond its kind.
    pub fn of(function: &Function, inputs: &dyn Fn(Input) -> Option<Range>) -> Self {
        let (mut plan, short_shifts) = ranges::analyse(function, inputs);
        demand::narrow_unread(function, &short_shifts, &mut plan);
        plan
    }

    pub fn is_empty(&self) -> bool {
        self.values.iter().chain(self.checks.values()).all(Option::is_none)
    }

    pub fn apply(&self, function: &Function) -> Function {
        Rewriter::new(function, true).run(&mut &*self)
    }

    fn of_inst(&self, inst: &Inst) -> Option<Narrowing> {
        match inst.results[..] {
            [result] => self.values[result.index()],
            _ => self.checks.get(&std::ptr::from_ref(inst).addr()).copied().flatten(),
        }
    }

    /// The values passed to the live ones of some parameters or results, with low words for those that are narrowed.
    fn send(&self, rewriter: &mut Rewriter, values: &[Value], receivers: &[Value]) -> Values {
        let pairs = values.iter().zip(rewriter.live(receivers));
        pairs.map(|(&value, to)| self.values[to.index()].map_or(value, |_| rewriter.builder.low(value))).collect()
    }

    /// The reverse of [`Plan::send`], which also binds them.
    fn receive(&self, rewriter: &mut Rewriter, copies: &[Value], receivers: &[Value]) {
        let pairs = copies.iter().zip(rewriter.live(receivers));
        let extended = |(&copy, to): (&Value, Value)| {
            self.values[to.index()].map_or(copy, |how| extend(&mut rewriter.builder, copy, how))
        };
        let copies: Values = pairs.map(extended).collect();
        rewriter.bind(receivers, &copies);
    }
}

/// Narrows what can be narrowed for any launch. The function should have been optimised, and should be again.
pub fn narrow(function: &Function) -> Function {
    Plan::of(function, &|_| None).apply(function)
}

fn extend(builder: &mut Builder, word: Value, how: Narrowing) -> Value {
    builder.pure(if how == Narrowing::Unsigned { Op::CvtI64U32 } else { Op::CvtI64I32 }, &[word])
}

impl Pass for &Plan {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let source = rewriter.source;
        match (inst.operation, self.of_inst(inst)) {
            (Operation::Loop(body), _) => {
                let initial = rewriter.args(inst);
                let initial = self.send(rewriter, &initial, &source[body].params);
                let copy = rewriter.open_loop(body, &initial);
                let params = rewriter.builder.function[copy].params.clone();
                self.receive(rewriter, &params, &source[body].params);
                rewriter.block(self, body, &[]);
                let results = rewriter.close_loop(inst, copy, &initial);
                self.receive(rewriter, &results, &inst.results);
            }
            (Operation::If { then, otherwise }, _) if inst.results.iter().any(|r| self.values[r.index()].is_some()) => {
                let condition = rewriter.map(inst.args[0]);
                let results = rewriter.branch(condition, |rewriter, when| {
                    let values = rewriter.block(self, if when { then } else { otherwise }, &inst.results);
                    self.send(rewriter, &values, &inst.results)
                });
                self.receive(rewriter, &results, &inst.results);
            }
            (_, None) => rewriter.copy(self, inst),
            (_, Some(Narrowing::Known(truth))) => {
                let truth = rewriter.builder.truth(truth);
                rewriter.bind(&inst.results, &[truth]);
            }
            (operation, Some(how)) => {
                let (args, builder) = (rewriter.args(inst), &mut rewriter.builder);
                let words: Values =
                    args.iter().map(|&arg| if builder.ty(arg) == Type::I64 { builder.low(arg) } else { arg }).collect();
                let word_type = if how == Narrowing::Unsigned { DType::U32 } else { DType::I32 };
                let ty = inst.results.first().map(|&result| source.ty(result));
                let result = match operation {
                    Operation::Pack => Some(words[0]),
                    _ => {
                        let narrow = forms::narrow_form(operation, word_type).expect("only what has a form is planned");
                        builder.push(narrow, &words, ty.map(|ty| if ty == Type::I64 { Type::I32 } else { ty }))
                    }
                };
                let result =
                    result.map(|result| if ty == Some(Type::I64) { extend(builder, result, how) } else { result });
                rewriter.bind(&inst.results, result.as_slice());
            }
        }
    }

    fn jump(&mut self, rewriter: &mut Rewriter, jump: Jump, values: Values) {
        let values = self.send(rewriter, &values, rewriter.receivers(jump));
        rewriter.copy_jump(jump, values);
    }
}
