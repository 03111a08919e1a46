//! The optimiser: rounds of copying through a simplifying builder, which also reshape branches and loops.

use wave_isa::{Op, Type};

use super::loops::{self, Induction};
use super::{Jump, Pass, Rewriter};
use crate::{Block, Exit, Function, Inst, Operation, Values};

/// Both arms of an `If` are computed, and their results selected, up to this many cheap instructions.
const SPECULATED_INSTS: usize = 6;
/// A scope becomes nested `If`s up to this many breaks.
const TAIL_BREAKS: usize = 5;
/// Instructions that unrolling may add to one loop, and to a whole function in one round.
const UNROLLED_PER_LOOP: usize = 1024;
const UNROLLED_PER_ROUND: usize = 8192;
/// A loop that compares its counter with this many constants may take all of a round's instructions.
const FEWEST_CHOICES: usize = 4;
/// The iterations of one loop, and the instructions of all, that may be unrolled so that arrays become values.
const CHOSEN_TRIPS: usize = 512;
const UNROLLED_IF_CHOSEN: usize = 32_768;

/// Copies a function without its dead code, and changes nothing else.
pub fn remove_dead_code(function: &Function) -> Function {
    struct Copy;
    impl Pass for Copy {}
    Rewriter::new(function, false).run(&mut Copy)
}

/// Optimises a function. Level 0 only drops dead code; 1 folds, numbers values, hoists and proves checks; 2 also
/// unrolls loops with few iterations; 3 unrolls longer ones. Results are the same at every level.
pub fn optimise(function: &Function, level: u8) -> Function {
    if level == 0 {
        return remove_dead_code(function);
    }
    let round = |function: &Function, trips| {
        Rewriter::new(function, true).run(&mut Optimiser {
            trips,
            budget: UNROLLED_PER_ROUND,
            speculated: SPECULATED_INSTS,
            chosen: None,
        })
    };
    // Loops are measured for unrolling only once their bodies have been simplified.
    let mut function = round(function, 0);
    if function.block_count() > 1 {
        function = round(&function, [0, 32, 128][usize::from(level.min(3)) - 1]);
        function = round(&function, 0);
    }
    remove_dead_code(&function)
}

/// Optimises a function, and turns branches of up to `most` cheap instructions into selects, nested ones too.
pub fn straighten(function: &Function, most: usize) -> Function {
    let round = |function: Function, _| {
        Rewriter::new(&function, true).run(&mut Optimiser { trips: 0, budget: 0, speculated: most, chosen: None })
    };
    remove_dead_code(&(0..3).fold(optimise(function, 1), round))
}

/// Unrolls the loops that `chosen` marks by their bodies, even long ones.
pub(super) fn unroll_chosen(function: &Function, chosen: Vec<bool>) -> Function {
    let (trips, budget) = (CHOSEN_TRIPS, UNROLLED_IF_CHOSEN);
    let mut unroller = Optimiser { trips, budget, speculated: SPECULATED_INSTS, chosen: Some(chosen) };
    optimise(&Rewriter::new(function, true).run(&mut unroller), 1)
}

struct Optimiser {
    /// The most iterations that are unrolled.
    trips: usize,
    budget: usize,
    /// The most cheap instructions of an `If` that become selects.
    speculated: usize,
    /// By body, the only loops to unroll. Each may take the whole budget.
    chosen: Option<Vec<bool>>,
}

impl Pass for Optimiser {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let results = match inst.operation {
            Operation::If { then, otherwise } => self.speculate(rewriter, inst, [then, otherwise]),
            Operation::Loop(body) if rewriter.source[body].repeats => Some(self.repeating(rewriter, inst, body)),
            Operation::Loop(body) => self.dissolve(rewriter, inst, body),
            _ => None,
        };
        match results {
            Some(results) => rewriter.bind(&inst.results, &results),
            None => rewriter.copy(self, inst),
        }
    }
}

/// Whether a loop holds one that starts where memory says. Copies of that would gain nothing, and crowd the instruction cache.
fn holds_loop_over_data(function: &Function, body: Block) -> bool {
    let is_loaded = |&value: &crate::Value| {
        function.definition(value).is_some_and(|inst| matches!(inst.operation, Operation::Load(_)))
    };
    function[body].insts.iter().any(|inst| {
        matches!(inst.operation, Operation::Loop(inner) if function[inner].repeats)
            && inst.args.iter().any(|value| is_loaded(value) && !function.ty(*value).is_float())
    })
}

pub(super) fn is_cheap(function: &Function, inst: &Inst) -> bool {
    use Op::*;
    let slow = matches!(inst.operation, Operation::Pure(Fdiv | Fsqrt | Frsqrt | Frcp | Ddiv | Dsqrt | Lmul | LmulHi));
    let on_doubles = inst.results.iter().any(|&result| function.ty(result) == Type::F64);
    match inst.operation {
        Operation::Pure(_) => !(slow || on_doubles || inst.operation.is_division()),
        other => other.is_pure(),
    }
}

impl Optimiser {
    /// Turns a small `If` into selects.
    fn speculate<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst, arms: [Block; 2]) -> Option<Values> {
        let source = rewriter.source;
        let insts = || arms.iter().flat_map(|&arm| &source[arm].insts);
        let small = insts().count() <= self.speculated && insts().all(|inst| is_cheap(source, inst));
        if !small || !arms.iter().all(|&arm| source[arm].yields()) {
            return None;
        }
        let condition = rewriter.map(inst.args[0]);
        let [a, b] = arms.map(|arm| rewriter.block(self, arm, &inst.results));
        rewriter.builder.origin = inst.origin;
        Some(a.into_iter().zip(b).map(|(a, b)| rewriter.builder.select(condition, a, b)).collect())
    }

    /// Turns a scope whose breaks all end it, or end its guards, into plain code and `If`s.
    fn dissolve<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst, body: Block) -> Option<Values> {
        let breaks = rewriter.liveness.edges[body.index()].breaks.len();
        if breaks > TAIL_BREAKS || tail_breaks(rewriter.source, body, body) != breaks {
            return None;
        }
        let initial = rewriter.args(inst);
        rewriter.bind(&rewriter.source[body].params, &initial);
        Some(self.tail(rewriter, body, 0, body))
    }

    /// Copies a block from one of its instructions on, and gives the values with which it breaks `scope`.
    fn tail(&mut self, rewriter: &mut Rewriter, block: Block, from: usize, scope: Block) -> Values {
        let source = rewriter.source;
        let rest = &source[block].insts[from..];
        let breaking =
            |(at, inst)| Some((at, source.as_guard(inst).filter(|guard| tail_breaks(source, guard.1, scope) > 0)?));
        let split = rest.iter().enumerate().find_map(breaking);
        if !rewriter.insts(self, &rest[..split.map_or(rest.len(), |(at, _)| at)]) {
            return Values::new();
        }
        match (split, &source[block].exit) {
            (Some((at, (leaves, arm))), _) => {
                let condition = rewriter.map(rest[at].args[0]);
                rewriter.branch(condition, |rewriter, when| {
                    let (block, from) = if when == leaves { (arm, 0) } else { (block, from + at + 1) };
                    self.tail(rewriter, block, from, scope)
                })
            }
            (None, Exit::Break(target, values)) if *target == scope => {
                rewriter.passed(values, rewriter.receivers(Jump { target: scope, repeats: false }))
            }
            (None, exit) => rewriter.exit(self, exit, &[]),
        }
    }

    fn repeating<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst, body: Block) -> Values {
        let source = rewriter.source;
        let mut carried = rewriter.args(inst);
        let Some(trips) = self.trips_to_unroll(rewriter, body, &carried) else {
            return self.keep(rewriter, inst, body, &carried);
        };
        let (scope, _) = rewriter.builder.open_loop(&[], false);
        // The last copy holds only the test that ends the loop.
        for _ in 0..=trips {
            rewriter.bind_loop(body, scope);
            rewriter.bind(&source[body].params, &carried);
            if !rewriter.insts(self, &source[body].insts) {
                break;
            }
            carried = rewriter.passed(source[body].exit.values(), &source[body].params);
        }
        if !rewriter.builder.is_closed() {
            let results = self.keep(rewriter, inst, body, &carried);
            rewriter.builder.exit(Exit::Break(scope, results));
        }
        rewriter.close_loop(inst, scope, &[])
    }

    fn trips_to_unroll(&mut self, rewriter: &mut Rewriter, body: Block, initial: &[crate::Value]) -> Option<usize> {
        let size = rewriter.source.size(body).max(1);
        let allowed = match &self.chosen {
            Some(chosen) => usize::from(chosen[body.index()]) * self.budget,
            None if selects_by_counter(rewriter.source, body) => self.budget,
            None if holds_loop_over_data(rewriter.source, body) => 0,
            None => UNROLLED_PER_LOOP.min(self.budget),
        };
        let most = self.trips.min(allowed / size);
        let trips = loops::trip_count(rewriter, body, initial, most)?;
        // Even with no trips the body is copied once, to find its exit.
        self.budget -= trips.max(1) * size;
        Some(trips)
    }

    /// Copies a loop as a loop, noting the ranges of its counters.
    fn keep(&mut self, rewriter: &mut Rewriter, inst: &Inst, body: Block, initial: &[crate::Value]) -> Values {
        let params = &rewriter.source[body].params;
        let copy = rewriter.open_loop(body, initial);
        let live = (0..params.len()).filter(|&at| rewriter.liveness.is_live(params[at])).collect::<Vec<_>>();
        for (at, &first) in live.into_iter().zip(initial) {
            match loops::induction(rewriter, body, at, first) {
                Induction::Unchanged => rewriter.bind(&params[at..=at], &[first]),
                Induction::Within(range) => {
                    let param = rewriter.map(params[at]);
                    rewriter.builder.assume_range(param, range);
                }
                Induction::Unknown => {}
            }
        }
        rewriter.block(self, body, &[]);
        rewriter.close_loop(inst, copy, initial)
    }
}

/// Whether a loop picks among values by its counter, as indexing a variable in registers does. Unrolling ends that.
fn selects_by_counter(function: &Function, body: Block) -> bool {
    let data = &function[body];
    let is_choice = |inst: &&Inst| {
        matches!(inst.operation, Operation::Pure(Op::IcmpEq | Op::LcmpEq))
            && data.params.contains(&inst.args[0])
            && function.constant(inst.args[1]).is_some()
    };
    data.insts.iter().filter(is_choice).count() >= FEWEST_CHOICES
}

/// The breaks of `scope` that end a block, or end guards in it.
fn tail_breaks(function: &Function, block: Block, scope: Block) -> usize {
    let guards = function[block].insts.iter().filter_map(|inst| function.as_guard(inst));
    usize::from(function[block].exit.target() == Some(scope))
        + guards.map(|(_, arm)| tail_breaks(function, arm, scope)).sum::<usize>()
}
