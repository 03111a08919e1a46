//! Splitting a counted loop in two. The first runs while the counter is sure to pass the loop's tests and checks, so
//! it has none of them, and it may take several iterations at a time, which lets a target overlap their loads. The
//! second is the original loop, which does what is left, and faults if the program does.
//!
//! A check of loaded data would put a branch between one iteration's loads and the next's. If the loop has no effect,
//! the first loop makes those checks at the end of a trip, and leaves a trip that fails them to the second.

use wave_isa::Op;

use super::{Pass, Rewriter};
use crate::{Block, Exit, Function, Inst, Operation, Value, Values};

/// Iterations in one trip of the unrolled loop.
const COPIES: u64 = 4;
/// The same for a short body with no load or store, beside which the loop's own instructions would show.
const MANY_COPIES: u64 = 16;
const SHORT_BODY: usize = 6;
/// The longest body that is unrolled, and the longest that is copied once to be rid of its checks.
const MOST_UNROLLED: usize = 64;
const MOST_COPIED: usize = 256;
/// How far a condition is taken apart. Its parts may be shared, so the work could double with each level.
const LOGIC_DEPTH: u32 = 5;

/// Puts a loop that takes four iterations at once, while as many are left, before each innermost counted loop.
pub fn unroll_partly(function: &Function) -> Function {
    split_loops(function, COPIES)
}

/// Puts a loop without the checks of its counter, or of what does not change, before each innermost counted loop.
pub fn hoist_checks(function: &Function) -> Function {
    split_loops(function, 1)
}

fn split_loops(function: &Function, copies: u64) -> Function {
    let unsuited = function.blocks_holding(|inst| {
        inst.operation.is_wave()
            || matches!(inst.operation, Operation::Loop(_) | Operation::Barrier | Operation::Print(_))
    });
    Rewriter::new(function, true).run(&mut Split { unsuited, copies })
}

struct Split {
    unsuited: Vec<bool>,
    copies: u64,
}

/// Something that must hold for an iteration to run to its end.
enum Need {
    /// A condition that does not change has this value.
    Fixed(Value, bool),
    /// A value that moves with the counter is below a fixed one, by this comparison.
    Below(Op, Value, Value),
}

struct Plan<'a> {
    body: Block,
    counter: Value,
    /// The counter's next value.
    next: Value,
    needs: Vec<Need>,
    /// The guards and checks that the needs answer for.
    dropped: Vec<&'a Inst>,
    copies: u64,
}

impl Pass for Split {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let Some(plan) = self.plan(rewriter, inst) else { return rewriter.copy(self, inst) };
        let initial = rewriter.args(inst);
        let rest = self.leading_loop(rewriter, &plan, &initial);
        if rewriter.builder.is_closed() {
            return;
        }
        let copy = rewriter.open_loop(plan.body, &rest);
        rewriter.block(self, plan.body, &[]);
        let results = rewriter.close_loop(inst, copy, &rest);
        rewriter.bind(&inst.results, &results);
    }
}

impl Split {
    fn plan<'a>(&self, rewriter: &Rewriter<'a>, inst: &Inst) -> Option<Plan<'a>> {
        let (source, Operation::Loop(body)) = (rewriter.source, inst.operation) else { return None };
        let (data, edges) = (&source[body], &rewriter.liveness.edges[body.index()]);
        let is_simple = edges.continues.len() == 1 && matches!(data.exit, Exit::Continue(to, _) if to == body);
        if !is_simple || self.unsuited[body.index()] || source.size(body) > MOST_COPIED {
            return None;
        }
        let only_computes = data.insts.iter().all(|inst| inst.operation.is_pure() || source.as_guard(inst).is_some());
        let copies = match source.size(body) {
            ..=SHORT_BODY if only_computes && self.copies > 1 => MANY_COPIES,
            ..=MOST_UNROLLED => self.copies,
            _ => 1,
        };
        data.params.iter().zip(data.exit.values()).find_map(|(&counter, &next)| {
            let mut plan = Plan { body, counter, next, needs: Vec::new(), dropped: Vec::new(), copies };
            let falls = source.as_offset(next).is_some_and(|(base, step)| base == counter && step < 0);
            if !rewriter.liveness.is_live(counter) || next == counter || falls || !plan.moves(rewriter, next) {
                return None;
            }
            let mut breaks = 0;
            for inst in &data.insts {
                let (needs, arm) = match (inst.operation, source.as_guard(inst)) {
                    (Operation::Check { .. }, _) => (plan.needs_of_check(rewriter, inst), None),
                    (_, Some((leaves, arm))) => {
                        (plan.needs_of(rewriter, inst.args[0], !leaves, LOGIC_DEPTH), Some(arm))
                    }
                    _ => continue,
                };
                let Some(needs) = needs else { continue };
                breaks += usize::from(arm.is_some_and(|arm| source[arm].exit.target() == Some(body)));
                plan.needs.extend(needs);
                plan.dropped.push(inst);
            }
            let is_counted =
                breaks == edges.breaks.len() && plan.needs.iter().any(|need| matches!(need, Need::Below(..)));
            let gains = copies > 1 || plan.dropped.iter().any(|inst| inst.operation.can_fault());
            (is_counted && gains).then_some(plan)
        })
    }

    /// Gives the parameters with which the original loop goes on.
    fn leading_loop(&mut self, rewriter: &mut Rewriter, plan: &Plan, initial: &[Value]) -> Values {
        let data = &rewriter.source[plan.body];
        rewriter.bind(&data.params, initial);
        let (step, room) = plan.step_and_room(rewriter);
        let builder = &mut rewriter.builder;
        let [multiply, subtract, at_most] = if builder.ty(step).is_wide() {
            [Op::Lmul, Op::Lsub, Op::LcmpLe]
        } else {
            [Op::Imul, Op::Isub, Op::IcmpLe]
        };
        let [reach, stride] = [plan.copies - 1, plan.copies].map(|times| builder.with_constant(multiply, step, times));

        let initial = [initial, &[room]].concat();
        let (copy, mut carried) = builder.open_loop(&builder.types(&initial), true);
        let room = carried.pop().expect("the room is carried");
        let done = builder.pure(at_most, &[room, reach]);
        builder.exit_if(done, Exit::Break(copy, carried.clone()));
        let room = builder.pure(subtract, &[room, stride]);
        let (before, defers) = (carried.clone(), plan.can_defer_checks(rewriter.source));
        let mut have_passed = Vec::new();
        for _ in 0..plan.copies {
            rewriter.bind(&data.params, &carried);
            if defers {
                have_passed.extend(self.iteration_without_checks(rewriter, plan));
            } else if !data.insts.split(|inst| plan.drops(inst)).all(|insts| rewriter.insts(self, insts)) {
                break;
            }
            carried = rewriter.passed(data.exit.values(), &data.params);
        }
        if let Some(all) = have_passed.into_iter().reduce(|a, b| rewriter.builder.pure(Op::Pand, &[a, b])) {
            let has_failed = rewriter.builder.pure(Op::Pnot, &[all]);
            rewriter.builder.exit_if(has_failed, Exit::Break(copy, before));
        }
        carried.push(room);
        rewriter.builder.exit(Exit::Continue(copy, carried));
        rewriter.builder.close();
        rewriter.builder.push_loop(copy, &initial)
    }

    /// Copies the body with no load after a check that would have failed, and gives whether none would have.
    fn iteration_without_checks(&mut self, rewriter: &mut Rewriter, plan: &Plan) -> Option<Value> {
        let (source, mut has_passed) = (rewriter.source, None);
        for inst in source[plan.body].insts.iter().filter(|inst| !plan.drops(inst)) {
            match (inst.operation, has_passed) {
                (Operation::Check { .. }, _) => {
                    let (args, builder) = (rewriter.args(inst), &mut rewriter.builder);
                    let passes =
                        builder.pure(if builder.ty(args[0]).is_wide() { Op::UlcmpLt } else { Op::UcmpLt }, &args);
                    has_passed = Some(has_passed.map_or(passes, |before| builder.pure(Op::Pand, &[before, passes])));
                }
                (Operation::Load(_), Some(condition)) if rewriter.liveness.is_live(inst.results[0]) => {
                    let loaded = rewriter.branch(condition, |rewriter, when| {
                        if when {
                            rewriter.copy(self, inst);
                            return rewriter.passed(&inst.results, &inst.results);
                        }
                        [rewriter.builder.constant(source.ty(inst.results[0]), 0)].into_iter().collect()
                    });
                    rewriter.bind(&inst.results, &loaded);
                }
                _ => _ = rewriter.insts(self, std::slice::from_ref(inst)),
            }
        }
        has_passed
    }
}

impl Plan<'_> {
    fn drops(&self, inst: &Inst) -> bool {
        self.dropped.iter().any(|&dropped| std::ptr::eq(inst, dropped))
    }

    /// Whether an iteration does no harm after one that has failed, whose carried values are then meaningless.
    fn can_defer_checks(&self, source: &Function) -> bool {
        let data = &source[self.body];
        let mut tainted: Vec<_> = data.params.iter().copied().filter(|&param| param != self.counter).collect();
        self.copies > 1
            && data.insts.iter().filter(|inst| !self.drops(inst)).all(|inst| {
                let is_tainted = inst.args.iter().any(|arg| tainted.contains(arg));
                tainted.extend(inst.results.iter().filter(|_| is_tainted));
                let is_access = matches!(inst.operation, Operation::Load(_) | Operation::Check { .. });
                inst.operation.is_pure() || is_access && !is_tainted
            })
    }

    fn is_fixed(&self, rewriter: &Rewriter, value: Value) -> bool {
        rewriter.source.constant(value).is_some() || rewriter.copied_before(value, self.body).is_some()
    }

    /// Whether a value is the counter plus something fixed.
    fn moves(&self, rewriter: &Rewriter, value: Value) -> bool {
        let Some(inst) = rewriter.source.definition(value) else { return value == self.counter };
        let shifts =
            |moving: usize| self.is_fixed(rewriter, inst.args[1 - moving]) && self.moves(rewriter, inst.args[moving]);
        match inst.operation {
            Operation::Pure(Op::Iadd | Op::Ladd) => shifts(0) || shifts(1),
            Operation::Pure(Op::Isub | Op::Lsub) => shifts(0),
            _ => false,
        }
    }

    /// A value that moves or is fixed, with `counter` for the counter.
    fn evaluate(&self, rewriter: &mut Rewriter, value: Value, counter: Value) -> Value {
        match rewriter.source.definition(value) {
            _ if self.is_fixed(rewriter, value) => rewriter.map(value),
            Some(inst) => {
                let args: Values = inst.args.iter().map(|&arg| self.evaluate(rewriter, arg, counter)).collect();
                rewriter.builder.value(inst.operation, &args, rewriter.source.ty(value))
            }
            None => counter,
        }
    }

    fn needs_of_check(&self, rewriter: &Rewriter, check: &Inst) -> Option<Vec<Need>> {
        let (index, extent) = (check.args[0], check.args[1]);
        let below = if rewriter.source.ty(index).is_wide() { Op::UlcmpLt } else { Op::UcmpLt };
        let is_known = self.is_fixed(rewriter, index) || self.moves(rewriter, index);
        (is_known && self.is_fixed(rewriter, extent)).then(|| vec![Need::Below(below, index, extent)])
    }

    /// What makes sure that a condition has this value.
    fn needs_of(&self, rewriter: &Rewriter, condition: Value, truth: bool, depth: u32) -> Option<Vec<Need>> {
        use Op::*;
        if self.is_fixed(rewriter, condition) {
            return Some(vec![Need::Fixed(condition, truth)]);
        }
        let (inst, depth) = (rewriter.source.definition(condition)?, depth.checked_sub(1)?);
        let both = |first: Option<Vec<Need>>, at: usize| {
            Some(first?.into_iter().chain(self.needs_of(rewriter, inst.args[at], truth, depth)?).collect())
        };
        let (below, is_less) = match (inst.operation, truth) {
            (Operation::Pure(Pnot), _) => return self.needs_of(rewriter, inst.args[0], !truth, depth),
            (Operation::Pure(Pand), true) | (Operation::Pure(Por), false) => {
                return both(self.needs_of(rewriter, inst.args[0], truth, depth), 1);
            }
            // A range whose step is a variable tests one way if it rises, and another if it falls.
            (Operation::Select, _) if self.is_fixed(rewriter, inst.args[0]) => {
                return both(Some(vec![Need::Fixed(inst.args[0], true)]), 1);
            }
            (Operation::Pure(op @ (IcmpLt | IcmpLe | IcmpGt | IcmpGe)), _) => (IcmpLt, matches!(op, IcmpLt | IcmpLe)),
            (Operation::Pure(op @ (UcmpLt | UcmpLe | UcmpGt | UcmpGe)), _) => (UcmpLt, matches!(op, UcmpLt | UcmpLe)),
            (Operation::Pure(op @ (LcmpLt | LcmpLe | LcmpGt | LcmpGe)), _) => (LcmpLt, matches!(op, LcmpLt | LcmpLe)),
            (Operation::Pure(op @ (UlcmpLt | UlcmpLe | UlcmpGt | UlcmpGe)), _) => {
                (UlcmpLt, matches!(op, UlcmpLt | UlcmpLe))
            }
            _ => return None,
        };
        // Where equality is allowed, asking for less only leaves an iteration to the second loop.
        let (lesser, greater) = (inst.args[usize::from(is_less != truth)], inst.args[usize::from(is_less == truth)]);
        (self.moves(rewriter, lesser) && self.is_fixed(rewriter, greater))
            .then(|| vec![Need::Below(below, lesser, greater)])
    }

    /// The counter's step, and how far it may move from its first value with every need met: not at all unless they
    /// are met at the start, and the step is positive and too small for its multiples to wrap.
    fn step_and_room(&self, rewriter: &mut Rewriter) -> (Value, Value) {
        let (first, ty) = (rewriter.map(self.counter), rewriter.source.ty(self.counter));
        let [subtract, least, below] =
            if ty.is_wide() { [Op::Lsub, Op::Ulmin, Op::UlcmpLt] } else { [Op::Isub, Op::Umin, Op::UcmpLt] };
        let [zero, one, mut room] = [0, 1, ty.mask() >> 1].map(|bits| rewriter.builder.constant(ty, bits));
        let step = self.evaluate(rewriter, self.next, zero);
        let lowered = rewriter.builder.offset_by(step, -1);
        let is_modest = rewriter.builder.with_constant(below, lowered, ty.mask() / (4 * self.copies.max(COPIES)));
        let mut is_met = is_modest;
        for need in &self.needs {
            let holds = match *need {
                Need::Fixed(condition, true) => rewriter.map(condition),
                Need::Fixed(condition, false) => {
                    let condition = rewriter.map(condition);
                    rewriter.builder.pure(Op::Pnot, &[condition])
                }
                Need::Below(op, value, limit) => {
                    let [start, limit] = [value, limit].map(|side| self.evaluate(rewriter, side, first));
                    if !self.is_fixed(rewriter, value) {
                        let gap = rewriter.builder.pure(subtract, &[limit, start]);
                        room = rewriter.builder.pure(least, &[room, gap]);
                    }
                    rewriter.builder.pure(op, &[start, limit])
                }
            };
            is_met = rewriter.builder.pure(Op::Pand, &[is_met, holds]);
        }
        (rewriter.builder.select(is_modest, step, one), rewriter.builder.select(is_met, room, zero))
    }
}
