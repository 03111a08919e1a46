//! The range of every integer, from its operands, the conditions that lead to it, and a fixed point over each loop.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wave_isa::scalar::decode_integer;
use wave_isa::{DType, Op, ReduceOp, Storage, Type};

use super::forms::{is_modular, narrow_form};
use super::{Narrowing, Plan};
use crate::builder::{Comparison, Range, Relation};
use crate::passes::liveness::Liveness;
use crate::{ArrayId, Block, Exit, Function, Input, Inst, Operation, Value};

/// How far a condition is taken apart. Its parts may be shared, so the work could double with each level.
const LOGIC_DEPTH: u32 = 8;
const MOST_LANES: i128 = 64;
const TRUTHS: Range = Range { low: 0, high: 1 };

pub(super) type Ranges = SmallVec<[Range; 4]>;

pub(super) struct Analysis<'a> {
    pub function: &'a Function,
    pub liveness: Liveness<'a>,
    inputs: &'a dyn Fn(Input) -> Option<Range>,
    /// What is known here. A condition is 0 or 1.
    current: Vec<Range>,
    /// What was known of each value before a condition said more.
    undo: Vec<(Value, Range)>,
    /// By loop body: what its breaks and its continues have passed in this visit.
    pub breaks: Vec<Option<Ranges>>,
    pub continues: Vec<Option<Ranges>>,
    /// How far each loop parameter has been widened, so that the next visit need not find that out again.
    pub widened: FxHashMap<Value, Range>,
    /// By block: the most loops that are inside one another in it.
    pub heights: Vec<usize>,
    elements: FxHashMap<ArrayId, Option<Range>>,
    /// The last visit to an instruction is the one whose ranges hold.
    plan: Plan,
    short_shifts: Vec<bool>,
}

/// What the ranges allow, and for each value whether it is a shift by less than 32.
pub(super) fn analyse(function: &Function, inputs: &dyn Fn(Input) -> Option<Range>) -> (Plan, Vec<bool>) {
    let (values, blocks) = (function.value_count(), function.block_count());
    let mut analysis = Analysis {
        function,
        liveness: Liveness::of(function),
        inputs,
        current: vec![TRUTHS; values],
        undo: Vec::new(),
        breaks: vec![None; blocks],
        continues: vec![None; blocks],
        widened: FxHashMap::default(),
        heights: super::loops::heights(function),
        elements: FxHashMap::default(),
        plan: Plan { values: vec![None; values], checks: FxHashMap::default() },
        short_shifts: vec![false; values],
    };
    analysis.block(Block::ENTRY, None);
    (analysis.plan, analysis.short_shifts)
}

pub(super) fn anything(ty: Type) -> Range {
    if ty == Type::Pred { TRUTHS } else { Range::full(ty) }
}

pub(super) fn join_into(all: &mut Option<Ranges>, more: Ranges) {
    match all {
        Some(all) => all.iter_mut().zip(more).for_each(|(all, more)| *all = all.join(more)),
        None => *all = Some(more),
    }
}

fn point(value: impl Into<i128> + Copy) -> Range {
    Range::new(value.into(), value.into())
}

fn fits(range: Range, how: Narrowing) -> bool {
    range.is_within(if how == Narrowing::Unsigned { Range::new(0, u32::MAX.into()) } else { Range::full(Type::I32) })
}

impl Analysis<'_> {
    pub fn range(&self, value: Value) -> Range {
        if let Some(bits) = self.function.constant(value) {
            return self.function.integer(value).map_or(point(bits != 0), point);
        }
        let own = self.current[value.index()];
        self.same_number(value).and_then(|word| own.overlap(self.current[word.index()])).unwrap_or(own)
    }

    /// The word that a 64-bit value extends, if the two are sure to be one number.
    fn same_number(&self, value: Value) -> Option<Value> {
        let inst = self.function.definition(value)?;
        let word = inst.args.first().copied().filter(|&word| self.function.constant(word).is_none())?;
        let is_natural = || self.current[word.index()].is_natural() || self.current[value.index()].fits(Type::I32);
        match inst.operation {
            Operation::Pure(Op::CvtI64I32) => Some(word),
            Operation::Pure(Op::CvtI64U32) if is_natural() => Some(word),
            _ => None,
        }
    }

    pub fn ranges(&self, values: &[Value]) -> Ranges {
        values.iter().map(|&value| self.range(value)).collect()
    }

    /// Gives some parameters or results their ranges, and narrows those that fit.
    pub fn receive(&mut self, receivers: &[Value], ranges: Option<Ranges>) {
        for (at, &value) in receivers.iter().enumerate() {
            let (ty, mut ways) = (self.function.ty(value), [Narrowing::Signed, Narrowing::Unsigned].into_iter());
            let range = ranges.as_ref().map_or(anything(ty), |ranges| ranges[at]);
            self.current[value.index()] = range;
            self.plan.values[value.index()] = ways.find(|&how| ty == Type::I64 && fits(range, how));
        }
    }

    /// Visits a block that runs where a condition has some value, and gives the ranges of what it yields.
    pub fn block(&mut self, block: Block, when: Option<(Value, bool)>) -> Option<Ranges> {
        let (data, mark) = (&self.function[block], self.undo.len());
        when.into_iter().for_each(|(condition, truth)| self.assume(condition, truth, LOGIC_DEPTH));
        data.insts.iter().for_each(|inst| self.inst(inst));
        let passed = self.ranges(data.exit.values());
        self.forget_since(mark);
        match data.exit {
            Exit::Yield(_) => return Some(passed),
            Exit::Break(target, _) => join_into(&mut self.breaks[target.index()], passed),
            Exit::Continue(target, _) => join_into(&mut self.continues[target.index()], passed),
            Exit::Halt | Exit::Unreachable => {}
        }
        None
    }

    fn forget_since(&mut self, mark: usize) {
        for (value, range) in self.undo.drain(mark..).rev() {
            self.current[value.index()] = range;
        }
    }

    fn inst(&mut self, inst: &Inst) {
        match inst.operation {
            Operation::If { then, otherwise } => {
                let [a, b] =
                    [(then, true), (otherwise, false)].map(|(arm, when)| self.block(arm, Some((inst.args[0], when))));
                if a.is_some() != b.is_some() {
                    self.assume(inst.args[0], a.is_some(), LOGIC_DEPTH);
                }
                let mut results = a;
                b.into_iter().for_each(|b| join_into(&mut results, b));
                self.receive(&inst.results, results);
            }
            Operation::Loop(body) => self.repeat(inst, body),
            Operation::Check { .. } => {
                let how = self.narrowing(inst, &self.ranges(&inst.args), None);
                self.plan.checks.insert(std::ptr::from_ref(inst).addr(), how);
                self.assume_relation(Relation::Below, inst.args[0], inst.args[1], true);
            }
            Operation::Assert(_) | Operation::Require => self.assume(inst.args[0], true, LOGIC_DEPTH),
            _ if let [result] = inst.results[..] => {
                let (ty, args) = (self.function.ty(result), self.ranges(&inst.args));
                let is_counted = matches!(ty, Type::I32 | Type::I64 | Type::Pred);
                let range = is_counted.then(|| self.result(inst, &args, ty)).flatten();
                let range = range.filter(|range| range.is_within(anything(ty))).unwrap_or(anything(ty));
                self.current[result.index()] = range;
                self.short_shifts[result.index()] = args.get(1).is_some_and(|count| count.is_within(Range::new(0, 31)));
                self.plan.values[result.index()] = self.narrowing(inst, &args, Some((result, range)));
            }
            _ => inst
                .results
                .iter()
                .for_each(|&result| self.current[result.index()] = anything(self.function.ty(result))),
        }
    }

    fn narrowing(&self, inst: &Inst, args: &[Range], result: Option<(Value, Range)>) -> Option<Narrowing> {
        let is_wide = |value: Value| self.function.ty(value) == Type::I64;
        let is_shift = matches!(inst.operation, Operation::Pure(Op::Lshl | Op::Lshr | Op::Lsar));
        if is_shift && !result.is_some_and(|(value, _)| self.short_shifts[value.index()]) {
            return None;
        }
        let wide_result = result.filter(|&(value, _)| is_wide(value)).map(|(_, range)| range);
        let mut wide_args = inst.args.iter().zip(args).filter(|(arg, _)| is_wide(**arg)).map(|(_, &range)| range);
        let allows = |how: Narrowing| match is_modular(inst.operation) {
            true => wide_result.is_some_and(|range| fits(range, how)),
            false => {
                let word = if how == Narrowing::Unsigned { DType::U32 } else { DType::I32 };
                narrow_form(inst.operation, word).is_some()
                    && wide_args.clone().chain(wide_result).all(|r| fits(r, how))
            }
        };
        let narrowed = [Narrowing::Signed, Narrowing::Unsigned].into_iter().find(|&how| allows(how));
        let is_known =
            |&(value, range): &(Value, Range)| self.function.ty(value) == Type::Pred && range.low == range.high;
        let known = result.filter(is_known).map(|(_, range)| Narrowing::Known(range.low == 1));
        narrowed.or(known).filter(|_| wide_args.next().is_some() || wide_result.is_some())
    }

    fn result(&mut self, inst: &Inst, args: &[Range], ty: Type) -> Option<Range> {
        let or_zero = |range: Range| range.join(point(0));
        Some(match (inst.operation, args) {
            (Operation::Input(input), _) => {
                let of_its_kind = Range::of(inst.operation, args, ty).unwrap_or(anything(ty));
                (self.inputs)(input).and_then(|range| range.overlap(of_its_kind)).unwrap_or(of_its_kind)
            }
            (Operation::Load(array), _) => self.element(array)?,
            (Operation::Select, &[condition, ..]) => {
                let side = |when: bool| {
                    let mark = self.undo.len();
                    self.assume(inst.args[0], when, LOGIC_DEPTH);
                    let range = self.range(inst.args[if when { 1 } else { 2 }]);
                    self.forget_since(mark);
                    range
                };
                let possible = [false, true].into_iter().filter(|&when| point(when).is_within(condition));
                possible.map(side).reduce(Range::join)?
            }
            (Operation::High, &[a]) => Range::new(a.low >> 32, a.high >> 32),
            (Operation::Pack, &[_, high]) => Range::new(high.low << 32, (high.high << 32) + i128::from(u32::MAX)),
            // The other lanes that take part have come by the same conditions.
            (Operation::Shuffle(_), &[a, _]) => or_zero(a),
            (Operation::Reduce(ReduceOp::Add, _) | Operation::Scan(_), &[a]) => {
                or_zero(Range::new(a.low * MOST_LANES, a.high * MOST_LANES))
            }
            (Operation::Reduce(ReduceOp::Min | ReduceOp::Max, _), &[a]) => a,
            (Operation::Pure(Op::Pnot), &[a]) => Range::new(1 - a.high, 1 - a.low),
            (Operation::Pure(Op::Pand), &[a, b]) => Range::new(a.low & b.low, a.high & b.high),
            (Operation::Pure(Op::Por), &[a, b]) => Range::new(a.low | b.low, a.high | b.high),
            (Operation::Pure(op), _) if let Some(comparison) = Comparison::of(op, &inst.args) => point(
                comparison.relation.settled(self.range(comparison.a), self.range(comparison.b))? != comparison.negated,
            ),
            _ if ty == Type::Pred => return None,
            _ => Range::of(inst.operation, args, ty)?,
        })
    }

    fn element(&mut self, array: ArrayId) -> Option<Range> {
        let declared = self.function.array(array);
        let (element, Storage::Constant { bytes }) = (declared.element, &declared.storage) else {
            return Range::of_element(declared.element);
        };
        let entries = (0..).map_while(|at| element.element_at(bytes, at).filter(|_| element.is_integer()));
        let span = || entries.map(|bits| point(decode_integer(element.extend(bits), element))).reduce(Range::join);
        *self.elements.entry(array).or_insert_with(span)
    }

    /// Notes the value of a condition, until the current block ends.
    fn assume(&mut self, condition: Value, truth: bool, depth: u32) {
        let (Some(inst), Some(depth)) = (self.function.definition(condition), depth.checked_sub(1)) else { return };
        self.refine(condition, point(truth));
        let cannot_be = |this: &Self, side: Value| !point(truth).is_within(this.range(side));
        let sides = match inst.operation {
            Operation::Pure(Op::Pnot) => return self.assume(inst.args[0], !truth, depth),
            Operation::Pure(op @ (Op::Pand | Op::Por)) => {
                for (side, other) in [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])] {
                    if truth == (op == Op::Pand) || cannot_be(self, other) {
                        self.assume(side, truth, depth);
                    }
                }
                return;
            }
            Operation::Pure(op)
                if let Some(Comparison { relation, a, b, negated }) = Comparison::of(op, &inst.args) =>
            {
                return self.assume_relation(relation, a, b, truth != negated);
            }
            Operation::Select => [inst.args[1], inst.args[2]],
            Operation::If { .. } if let [a, b] = self.liveness.sources(self.function, condition)[..] => [a, b],
            _ => return,
        };
        // This is how `and` and `or` look, and the test of a range whose step is a variable.
        let chooser = self.range(inst.args[0]);
        for (when, side, other) in [(true, sides[0], sides[1]), (false, sides[1], sides[0])] {
            if chooser == point(when) || cannot_be(self, other) {
                self.assume(inst.args[0], when, depth);
                return self.assume(side, truth, depth);
            }
        }
    }

    fn assume_relation(&mut self, relation: Relation, a: Value, b: Value, holds: bool) {
        let [left, right] = relation.refined(self.range(a), self.range(b), holds);
        self.refine(a, left);
        self.refine(b, right);
    }

    /// Where nothing would be left, this code never runs, and the old range serves as well.
    fn refine(&mut self, value: Value, range: Range) {
        let before = self.current[value.index()];
        if let Some(after) = before.overlap(range).filter(|&after| after != before)
            && self.function.constant(value).is_none()
        {
            self.undo.push((value, before));
            self.current[value.index()] = after;
            self.same_number(value).into_iter().for_each(|word| self.refine(word, after));
        }
    }
}
