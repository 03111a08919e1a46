//! What a simplifying builder knows at the point where it is building, and where it puts each value.

use rustc_hash::FxHashMap;
use wave_isa::{Op, Special, Storage, Type};

use super::{Builder, Comparison, Range, Relation};
use crate::{Block, Exit, Input, Intrinsic, Operation, Value, Values};

/// How far back through its operands an index is followed: enough for a clamp around a difference.
const PROOF_DEPTH: u32 = 3;

/// Why a block is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Nest {
    Arm,
    Loop,
    Scope,
}

/// An operation, its arguments and its result type; for a load, also the state of memory.
type Expression = (Operation, Values, Type, u32);

#[derive(Clone, Debug)]
enum Undo {
    Expression(Expression),
    Truth(Value),
    Gap(Value, Value, Option<i128>),
    Range(Value, Option<Range>),
}

#[derive(Clone, Debug)]
struct Level {
    block: Block,
    nest: Nest,
    /// What stops being known when this block ends.
    undo: Vec<Undo>,
}

#[derive(Clone, Debug)]
pub(super) struct Facts {
    levels: Vec<Level>,
    /// The level that defines each value. Constants are at level 0.
    depths: FxHashMap<Value, usize>,
    expressions: FxHashMap<Expression, Value>,
    truths: FxHashMap<Value, bool>,
    /// For pairs of signed integers, the least by which the second exceeds the first.
    gaps: FxHashMap<(Value, Value), i128>,
    ranges: FxHashMap<Value, Range>,
    /// Counts the points where memory may have changed.
    memory: u32,
}

impl Facts {
    pub fn new() -> Self {
        Self {
            levels: vec![Level { block: Block::ENTRY, nest: Nest::Scope, undo: Vec::new() }],
            depths: FxHashMap::default(),
            expressions: FxHashMap::default(),
            truths: FxHashMap::default(),
            gaps: FxHashMap::default(),
            ranges: FxHashMap::default(),
            memory: 0,
        }
    }

    pub fn enter(&mut self, block: Block, nest: Nest) {
        self.memory += u32::from(nest == Nest::Loop);
        self.levels.push(Level { block, nest, undo: Vec::new() });
    }

    pub fn leave(&mut self) {
        for undo in self.levels.pop().expect("a block is open").undo.into_iter().rev() {
            match undo {
                Undo::Expression(expression) => drop(self.expressions.remove(&expression)),
                Undo::Truth(condition) => drop(self.truths.remove(&condition)),
                Undo::Gap(a, b, Some(gap)) => drop(self.gaps.insert((a, b), gap)),
                Undo::Gap(a, b, None) => drop(self.gaps.remove(&(a, b))),
                Undo::Range(value, Some(range)) => drop(self.ranges.insert(value, range)),
                Undo::Range(value, None) => drop(self.ranges.remove(&value)),
            }
        }
    }

    fn depth(&self) -> usize {
        self.levels.len() - 1
    }

    fn until_block_ends(&mut self, undo: Undo) {
        let depth = self.depth();
        self.levels[depth].undo.push(undo);
    }

    /// The level just outside the outermost loop that the arguments do not depend on. Nothing leaves an arm, which
    /// may seldom run.
    fn hoisted_depth(&self, args: &[Value]) -> usize {
        let floor = args.iter().filter_map(|arg| self.depths.get(arg)).copied().max().unwrap_or(0);
        let outward = (floor + 1..self.levels.len()).rev().take_while(|&depth| self.levels[depth].nest != Nest::Arm);
        outward.filter(|&depth| self.levels[depth].nest == Nest::Loop).last().map_or(self.depth(), |depth| depth - 1)
    }
}

impl Builder {
    fn facts(&mut self) -> &mut Facts {
        self.facts.as_mut().expect("only a simplifying builder has facts")
    }

    pub(super) fn defined_here(&mut self, values: &[Value]) {
        if let Some(facts) = &mut self.facts {
            let depth = facts.depth();
            facts.depths.extend(values.iter().map(|&value| (value, depth)));
        }
    }

    /// Appends an intrinsic, with results of these types.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value], results: &[Type]) -> Values {
        let results = self.append(self.current, Operation::Intrinsic(intrinsic), args, results);
        self.defined_here(&results);
        if let Some(facts) = &mut self.facts {
            facts.memory += 1;
        }
        results
    }

    pub(super) fn push_simplified(&mut self, operation: Operation, args: &[Value], ty: Option<Type>) -> Option<Value> {
        let mut args: Values = args.iter().map(|&arg| self.resolve(arg)).collect();
        if let Some(ty) = ty.filter(|_| operation.is_pure()) {
            let simpler = self.simplify(operation, &mut args, ty);
            return Some(simpler.unwrap_or_else(|| self.numbered(operation, args, ty)));
        }
        match operation {
            Operation::Load(_) => return ty.map(|ty| self.numbered(operation, args, ty)),
            Operation::Check { .. } if self.compare(Relation::Below, args[0], args[1]) == Some(true) => return None,
            Operation::Assert(_) | Operation::Require if self.known(args[0]) == Some(true) => return None,
            _ => {}
        }
        let results = self.append(self.current, operation, &args, ty.as_slice());
        self.defined_here(&results);
        self.facts().memory += u32::from(operation.changes_memory());
        match operation {
            Operation::Check { .. } => self.assume_relation(Relation::Below, args[0], args[1], true),
            Operation::Assert(_) | Operation::Require => self.assume(args[0], true),
            _ => {}
        }
        results.first().copied()
    }

    /// The value of a pure operation or a load, computed only if no earlier one will do.
    fn numbered(&mut self, operation: Operation, args: Values, ty: Type) -> Value {
        let range = matches!(ty, Type::I32 | Type::I64).then(|| self.result_range(operation, &args, ty)).flatten();
        if let Some(range) = range.filter(|range| range.low == range.high && self.may_speculate(operation, &args)) {
            return self.constant(ty, range.low as u64);
        }
        let memory = match operation {
            Operation::Load(array) if !matches!(self.function.array(array).storage, Storage::Constant { .. }) => {
                self.facts().memory
            }
            _ => 0,
        };
        let expression = (operation, args, ty, memory);
        let value = self.facts().expressions.get(&expression).copied().unwrap_or_else(|| {
            let depth = match operation {
                Operation::Input(_) => {
                    self.facts().levels.iter().position(|level| level.nest == Nest::Loop).map(|at| at - 1)
                }
                _ if self.may_speculate(operation, &expression.1) => Some(self.facts().hoisted_depth(&expression.1)),
                _ => None,
            };
            let depth = depth.unwrap_or(self.facts().depth());
            let block = self.facts().levels[depth].block;
            let value = self.append(block, operation, &expression.1, &[ty])[0];
            let facts = self.facts();
            facts.depths.insert(value, depth);
            facts.expressions.insert(expression.clone(), value);
            facts.levels[depth].undo.push(Undo::Expression(expression));
            value
        });
        // The range may rest on conditions that hold only here, even if the value was hoisted.
        if let Some(range) = range {
            self.assume_range(value, range);
        }
        self.resolve(value)
    }

    fn result_range(&self, operation: Operation, args: &[Value], ty: Type) -> Option<Range> {
        if let (Operation::Input(Input::Special(register)), Some(workgroup)) =
            (operation, self.function.fixed_workgroup)
            && let Some(axis) = register.axis()
        {
            let size = i128::from(workgroup[axis]);
            if register == Special::THREAD_ID[axis] {
                return Some(Range::new(0, size - 1));
            } else if register == Special::WORKGROUP_SIZE[axis] {
                return Some(Range::new(size, size));
            }
        }
        if let (Operation::Input(Input::Dim(..)), Some(extents)) = (operation, self.function.extents) {
            return Some(extents);
        }
        if let Operation::Load(array) = operation {
            return Range::of_element(self.function.array(array).element);
        }
        let ranges: smallvec::SmallVec<[Range; 4]> = args.iter().map(|&arg| self.range(arg)).collect();
        Range::of(operation, &ranges, ty)
    }

    /// Whether an operation may run where the program would not have run it. The checker reports a zero divisor, so
    /// a division may not.
    pub(crate) fn may_speculate(&self, operation: Operation, args: &[Value]) -> bool {
        operation.is_pure()
            && (!operation.is_division() || self.function.constant(args[1]).is_some_and(|bits| bits != 0))
    }

    /// The constant that a value is known to equal here, or else the value.
    pub fn resolve(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let bits = match ty {
            Type::Pred => self.known(value).map(u64::from),
            Type::I32 | Type::I64 => Some(self.range(value)).filter(|r| r.low == r.high).map(|r| r.low as u64),
            _ => None,
        };
        bits.map_or(value, |bits| self.constant(ty, bits))
    }

    /// The value of a condition, if it is known here.
    pub fn known(&self, condition: Value) -> Option<bool> {
        let constant = self.function.constant(condition).map(|bits| bits != 0);
        constant.or_else(|| self.facts.as_ref()?.truths.get(&condition).copied())
    }

    /// The signed range of an integer here.
    pub(crate) fn range(&self, value: Value) -> Range {
        let constant = self.function.integer(value).map(|value| Range::new(value.into(), value.into()));
        let assumed = || self.facts.as_ref()?.ranges.get(&value).copied();
        constant.or_else(assumed).unwrap_or(Range::full(self.ty(value)))
    }

    /// Notes that an integer is within a range, until the current block ends.
    pub(crate) fn assume_range(&mut self, value: Value, range: Range) {
        let (old, is_constant) = (self.range(value), self.function.constant(value).is_some());
        let new = old.meet(range);
        // An empty range means that this code never runs, and then the old one serves as well.
        if let Some(facts) = self.facts.as_mut().filter(|_| new != old && new.low <= new.high && !is_constant) {
            let before = facts.ranges.insert(value, new);
            facts.until_block_ends(Undo::Range(value, before));
        }
    }

    /// Notes the value of a condition, until the current block ends.
    pub(super) fn assume(&mut self, condition: Value, truth: bool) {
        let mut pending = vec![(condition, truth)];
        while let Some((condition, truth)) = pending.pop() {
            if !self.simplifies() || self.known(condition).is_some() {
                continue;
            }
            self.facts().truths.insert(condition, truth);
            self.facts().until_block_ends(Undo::Truth(condition));
            let Some(inst) = self.function.definition(condition) else { continue };
            match (inst.operation, truth) {
                (Operation::Pure(Op::Pnot), _) => pending.push((inst.args[0], !truth)),
                (Operation::Pure(Op::Pand), true) | (Operation::Pure(Op::Por), false) => {
                    pending.extend(inst.args.iter().map(|&side| (side, truth)));
                }
                (Operation::Pure(op), _) => {
                    if let Some(Comparison { relation, a, b, negated }) = Comparison::of(op, &inst.args) {
                        self.assume_relation(relation, a, b, truth != negated);
                    }
                }
                _ => {}
            }
        }
    }

    fn assume_relation(&mut self, relation: Relation, a: Value, b: Value, holds: bool) {
        let (left, right) = (self.range(a), self.range(b));
        match (relation, holds) {
            (Relation::Equal, true) => self.assume_range(a, right),
            (Relation::Below, true) if right.is_natural() => {
                self.assume_range(a, Range { low: 0, ..left });
                self.assume_relation(Relation::Less, a, b, true);
            }
            (Relation::Less, true) => {
                self.assume_range(a, Range { high: right.high - 1, ..left });
                self.assume_range(b, Range { low: left.low + 1, ..right });
                self.assume_gap(a, b, 1);
            }
            (Relation::Less, false) => {
                self.assume_range(a, Range { low: right.low, ..left });
                self.assume_range(b, Range { high: left.high, ..right });
                self.assume_gap(b, a, 0);
            }
            _ => {}
        }
    }

    /// A pair as it is, and without the constants that are added to its sides. Each comes with what those add to its gap.
    fn forms(&self, a: Value, b: Value) -> [((Value, Value), i128); 2] {
        let split = |value| {
            let stays = |&(base, offset): &(Value, i64)| {
                let (range, full, offset) = (self.range(base), Range::full(self.ty(base)), i128::from(offset));
                full.low <= range.low + offset && range.high + offset <= full.high
            };
            self.function.as_offset(value).filter(stays).unwrap_or((value, 0))
        };
        let ((x, to_a), (y, to_b)) = (split(a), split(b));
        [((a, b), 0), ((x, y), i128::from(to_b) - i128::from(to_a))]
    }

    /// Notes that `b - a` is at least `gap`, until the current block ends.
    fn assume_gap(&mut self, a: Value, b: Value, gap: i128) {
        for (pair, added) in self.forms(a, b) {
            let facts = self.facts();
            let before = facts.gaps.get(&pair).copied();
            if before < Some(gap - added) {
                facts.gaps.insert(pair, gap - added);
                facts.until_block_ends(Undo::Gap(pair.0, pair.1, before));
            }
        }
    }

    fn compare(&self, relation: Relation, a: Value, b: Value) -> Option<bool> {
        let (left, right) = (self.range(a), self.range(b));
        let (below, above) = (self.is_less(a, b, PROOF_DEPTH), self.is_less(b, a, PROOF_DEPTH));
        match relation {
            _ if a == b => Some(relation == Relation::Equal),
            Relation::Equal => (below || above).then_some(false),
            Relation::Below if !left.is_natural() || !right.is_natural() => None,
            _ if below => Some(true),
            _ => (above || left.low >= right.high).then_some(false),
        }
    }

    /// Whether `a < b`, signed, follows from what is known here and from up to `depth` of the steps that made `a`.
    fn is_less(&self, a: Value, b: Value, depth: u32) -> bool {
        use Op::*;
        let has_gap = |(pair, added)| {
            self.facts.as_ref().and_then(|facts| facts.gaps.get(&pair)).is_some_and(|gap| gap + added > 0)
        };
        if self.range(a).high < self.range(b).low || self.forms(a, b).into_iter().any(has_gap) {
            return true;
        }
        let Some(inst) = self.function.definition(a).filter(|_| depth > 0) else { return false };
        let (Operation::Pure(op), &[x, y]) = (inst.operation, &inst.args[..]) else { return false };
        let (less, left, right) = (|side| self.is_less(side, b, depth - 1), self.range(x), self.range(y));
        match op {
            Imin | Lmin => less(x) || less(y),
            Imax | Lmax => less(x) && less(y),
            Iadd | Ladd => right.high < 0 && left.low + right.low >= Range::full(self.ty(a)).low && (x == b || less(x)),
            Umod | Ulmod | Imod | Lmod => y == b && right.low > 0,
            Shr | Lshr | Sar | Lsar | Udiv | Uldiv | And | Land => left.is_natural() && less(x),
            _ => false,
        }
    }

    /// The result of an integer comparison, if what is known here settles it.
    pub(super) fn decide(&self, op: Op, args: &[Value]) -> Option<bool> {
        let Comparison { relation, a, b, negated } = Comparison::of(op, args)?;
        self.compare(relation, a, b).map(|holds| holds != negated)
    }

    /// The signed `a < b` that a condition with this value states, if it states one.
    pub(crate) fn as_less(function: &crate::Function, condition: Value, truth: bool) -> Option<(Value, Value)> {
        let inst = function.definition(condition)?;
        let Operation::Pure(op) = inst.operation else { return None };
        let comparison = Comparison::of(op, &inst.args)?;
        (comparison.relation == Relation::Less && truth != comparison.negated).then_some((comparison.a, comparison.b))
    }

    /// Appends an `If` like [`Builder::push_if`], but as selects if its arms are empty, and with the results that
    /// both arms agree on passed straight through.
    pub(crate) fn push_if_simplified(&mut self, condition: Value, then: Block, otherwise: Block) -> Values {
        let (Exit::Yield(a), Exit::Yield(b)) =
            (self.function[then].exit.clone(), self.function[otherwise].exit.clone())
        else {
            return self.push_if(condition, then, otherwise);
        };
        if self.function[then].insts.is_empty() && self.function[otherwise].insts.is_empty() {
            return a.into_iter().zip(b).map(|(a, b)| self.select(condition, a, b)).collect();
        }
        let results = self.push_if(condition, then, otherwise);
        results.into_iter().zip(a.into_iter().zip(b)).map(|(result, (a, b))| if a == b { a } else { result }).collect()
    }
}
