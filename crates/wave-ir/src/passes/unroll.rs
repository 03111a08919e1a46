//! Running small counted loops several iterations at a time, which lets a target overlap their loads.

use wave_isa::Op;

use super::loops::{Counter, counter};
use super::{Pass, Rewriter};
use crate::builder::Range;
use crate::{Block, Exit, Function, Inst, Operation, Value, Values};

const COPIES: i64 = 4;
const MOST_INSTS: usize = 64;

/// Puts a loop that takes four iterations at once, while as many are left, before each innermost counted loop.
pub fn unroll_partly(function: &Function) -> Function {
    let unsuited = function.blocks_holding(|inst| {
        inst.operation.is_wave()
            || matches!(inst.operation, Operation::Loop(_) | Operation::Barrier | Operation::Print(_))
    });
    Rewriter::new(function, true).run(&mut Unroll { unsuited })
}

struct Unroll {
    unsuited: Vec<bool>,
}

impl Pass for Unroll {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let Some((body, position, counter)) = self.plan(rewriter, inst) else { return rewriter.copy(self, inst) };
        let initial = rewriter.args(inst);
        let rest = self.leading_loop(rewriter, body, &initial, position, &counter);
        let copy = rewriter.open_loop(body, &rest);
        rewriter.block(self, body, &[]);
        let results = rewriter.close_loop(inst, copy, &rest);
        rewriter.bind(&inst.results, &results);
    }
}

impl Unroll {
    /// The body, and the position among its live parameters of a counter that alone ends the loop.
    fn plan<'a>(&self, rewriter: &Rewriter<'a>, inst: &Inst) -> Option<(Block, usize, Counter<'a>)> {
        let (source, Operation::Loop(body)) = (rewriter.source, inst.operation) else { return None };
        let edges = &rewriter.liveness.edges[body.index()];
        let is_simple = edges.breaks.len() == 1 && edges.continues.len() == 1 && !self.unsuited[body.index()];
        if !is_simple
            || !matches!(source[body].exit, Exit::Continue(to, _) if to == body)
            || source.size(body) > MOST_INSTS
        {
            return None;
        }
        let params = source[body].params.iter().enumerate().filter(|(_, param)| rewriter.liveness.is_live(**param));
        params.enumerate().find_map(|(position, (at, _))| {
            let counter = counter(rewriter, body, at)?;
            let is_fixed =
                source.constant(counter.limit).is_some() || rewriter.copied_before(counter.limit, body).is_some();
            let ends_loop =
                source.as_guard(counter.guard).is_some_and(|(_, arm)| source[arm].exit.target() == Some(body));
            (is_fixed && ends_loop && (1..1 << 20).contains(&counter.step)).then_some((body, position, counter))
        })
    }

    /// Gives the parameters with which the original loop goes on.
    fn leading_loop(
        &mut self,
        rewriter: &mut Rewriter,
        body: Block,
        initial: &[Value],
        position: usize,
        counter: &Counter,
    ) -> Values {
        let (source, limit) = (rewriter.source, rewriter.map(counter.limit));
        let (builder, reach) = (&mut rewriter.builder, (COPIES - 1) * counter.step);
        let ty = builder.ty(limit);
        let [max, subtract, at_least] =
            if ty.is_wide() { [Op::Lmax, Op::Lsub, Op::LcmpGe] } else { [Op::Imax, Op::Isub, Op::IcmpGe] };
        let raised = builder.with_constant(max, limit, (Range::full(ty).low as i64 + reach) as u64);
        let last_start = builder.with_constant(subtract, raised, reach as u64);
        let (copy, mut carried) = builder.open_loop(&builder.types(initial), true);
        let done = builder.pure(at_least, &[carried[position], last_start]);
        builder.exit_if(done, Exit::Break(copy, carried.clone()));
        for _ in 0..COPIES {
            if rewriter.builder.is_closed() {
                break;
            }
            rewriter.bind(&source[body].params, &carried);
            let others = source[body].insts.split(|inst| std::ptr::eq(inst, counter.guard));
            if !others.into_iter().all(|insts| rewriter.insts(self, insts)) {
                break;
            }
            carried = rewriter.passed(source[body].exit.values(), &source[body].params);
        }
        rewriter.builder.exit(Exit::Continue(copy, carried));
        rewriter.builder.close();
        rewriter.builder.push_loop(copy, initial)
    }
}
