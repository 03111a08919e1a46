//! The ranges of a loop's parameters.

use wave_isa::{Op, Type};

use super::ranges::{Analysis, Ranges, anything, join_into};
use crate::builder::Range;
use crate::{Block, Function, Inst, Operation, Value};

/// A loop is visited about twice for each visit to the one around it, so past this many levels it is visited once.
const MOST_LEVELS: usize = 6;
/// After this many visits that each found a parameter outside its range, nothing is assumed of any.
const MOST_WIDENINGS: usize = 6;
/// How far back a parameter's next value is followed.
const GROWTH_DEPTH: u32 = 8;

/// A range that a parameter has left is widened to the next of these.
const FLOORS: [i128; 4] = [0, -1, i32::MIN as i128, i64::MIN as i128];
const CEILINGS: [i128; 3] = [i32::MAX as i128, u32::MAX as i128, i64::MAX as i128];

/// By block: the most loops that are inside one another in it.
pub(super) fn heights(function: &Function) -> Vec<usize> {
    let (mut order, mut heights) = (Vec::new(), vec![0; function.block_count()]);
    function.walk(Block::ENTRY, &mut |block, _| order.push(block));
    for block in order.into_iter().rev() {
        let inner = function[block].insts.iter().flat_map(|inst| inst.operation.blocks());
        let height = inner.map(|inner| heights[inner.index()] + usize::from(function[inner].repeats)).max();
        heights[block.index()] = height.unwrap_or(0);
    }
    heights
}

impl Analysis<'_> {
    pub fn repeat(&mut self, inst: &Inst, body: Block) {
        let (params, first) = (&self.function[body].params, self.ranges(&inst.args));
        let unknown: Ranges = params.iter().map(|&param| anything(self.function.ty(param))).collect();
        if !self.function[body].repeats {
            self.visit(body, first.clone(), &first);
        } else if self.heights[body.index()] >= MOST_LEVELS {
            self.visit(body, unknown, &first);
        } else {
            let (assumed, found) = self.widen(body, &first, unknown);
            let tightest = self.bounded_by_trips(body, &first, found);
            if tightest != assumed {
                self.visit(body, tightest, &first);
            }
        }
        let results = self.breaks[body.index()].take();
        self.receive(&inst.results, results);
    }

    /// Visits a body whose parameters have these ranges, and gives the ranges of all that reaches them.
    fn visit(&mut self, body: Block, assumed: Ranges, first: &Ranges) -> Ranges {
        (self.breaks[body.index()], self.continues[body.index()]) = (None, None);
        self.receive(&self.function[body].params, Some(assumed));
        self.block(body, None);
        let mut found = self.continues[body.index()].take();
        join_into(&mut found, first.clone());
        found.unwrap_or_default()
    }

    /// Ranges that no iteration leaves, and the tighter ones that the last visit found within them.
    fn widen(&mut self, body: Block, first: &Ranges, unknown: Ranges) -> (Ranges, Ranges) {
        let params = &self.function[body].params;
        for _ in 0..MOST_WIDENINGS {
            let with_earlier = |(at, param): (usize, &Value)| match self.widened.get(param) {
                Some(&widened) => first[at].join(widened).meet(unknown[at]),
                None => first[at],
            };
            let assumed: Ranges = params.iter().enumerate().map(with_earlier).collect();
            let found = self.visit(body, assumed.clone(), first);
            let mut is_stable = true;
            for ((&param, assumed), found) in params.iter().zip(&assumed).zip(&found) {
                let floor = FLOORS.into_iter().find(|&floor| found.low < assumed.low && floor <= found.low);
                let ceiling = CEILINGS.into_iter().find(|&ceiling| found.high > assumed.high && ceiling >= found.high);
                let wider = Range::new(floor.unwrap_or(i128::MAX), ceiling.unwrap_or(i128::MIN));
                self.widened.entry(param).and_modify(|range| *range = range.join(wider)).or_insert(wider);
                is_stable &= found.is_within(*assumed);
            }
            if is_stable {
                return (assumed, found);
            }
        }
        self.widened.extend(params.iter().copied().zip(unknown.iter().copied()));
        (unknown.clone(), self.visit(body, unknown, first))
    }

    /// A counter that is bounded also bounds the iterations, and so every other parameter that grows by steps.
    fn bounded_by_trips(&self, body: Block, first: &Ranges, mut ranges: Ranges) -> Ranges {
        let params = &self.function[body].params;
        let step_of = |&param: &Value| {
            let is_integer = matches!(self.function.ty(param), Type::I32 | Type::I64);
            let continues = &self.liveness.edges[body.index()].continues;
            let at = params.iter().position(|&each| each == param).filter(|_| is_integer)?;
            self.growth_of_all(continues.iter().map(|values| values[at]), param, GROWTH_DEPTH)
        };
        let steps: Vec<_> = params.iter().map(step_of).collect();
        let trips_of = |at: usize| {
            let (step, range) = (steps[at]?, ranges[at]);
            let cannot_wrap =
                Range::new(range.low + step.low, range.high + step.high).fits(self.function.ty(params[at]));
            match step {
                Range { low: 1.., .. } if cannot_wrap => Some((range.high - first[at].low) / step.low),
                Range { high: ..0, .. } if cannot_wrap => Some((first[at].high - range.low) / -step.high),
                _ => None,
            }
        };
        let Some(trips) = (0..params.len()).filter_map(trips_of).min() else { return ranges };
        for (at, step) in steps.into_iter().enumerate().filter_map(|(at, step)| Some((at, step?))) {
            let [fall, rise] = [step.low.min(0), step.high.max(0)].map(|step| step.saturating_mul(trips));
            let reach = Range::new(first[at].low.saturating_add(fall), first[at].high.saturating_add(rise));
            if reach.fits(self.function.ty(params[at])) {
                ranges[at] = ranges[at].meet(reach);
            }
        }
        ranges
    }

    /// By how much a value exceeds a parameter, if it is made from that by sums.
    fn growth(&self, value: Value, param: Value, depth: u32) -> Option<Range> {
        if value == param {
            return Some(Range::new(0, 0));
        }
        let (inst, depth) = (self.function.definition(value)?, depth.checked_sub(1)?);
        let plus = |moving: usize, sign: i128| {
            let (so_far, more) = (self.growth(inst.args[moving], param, depth)?, self.range(inst.args[1 - moving]));
            let ends = [sign * more.low, sign * more.high];
            Some(Range::new(so_far.low + ends[0].min(ends[1]), so_far.high + ends[0].max(ends[1])))
        };
        match inst.operation {
            Operation::Pure(Op::Iadd | Op::Ladd) => plus(0, 1).or_else(|| plus(1, 1)),
            Operation::Pure(Op::Isub | Op::Lsub) => plus(0, -1),
            Operation::Select => self.growth_of_all(inst.args[1..].iter().copied(), param, depth),
            _ => self.growth_of_all(self.liveness.sources(self.function, value).into_iter(), param, depth),
        }
    }

    fn growth_of_all(&self, values: impl ExactSizeIterator<Item = Value>, param: Value, depth: u32) -> Option<Range> {
        // Each way in may lead to as many again, so a join of many spends the depth that a tree of pairs would.
        let depth = depth.checked_sub(values.len().checked_ilog2()?.saturating_sub(1))?;
        values.map(|value| self.growth(value, param, depth)).reduce(|a, b| Some(a?.join(b?)))?
    }
}
