//! Making every jump name the innermost loop around it, as machines and most languages require.
//!
//! A jump that crosses a loop breaks that loop instead, with a code and its values as extra results; a guard after
//! the loop takes it from there.

use wave_isa::{Op, Type};

use super::{Jump, Pass, Rewriter};
use crate::{Block, Function, Inst, Operation, Values};

/// Flattens the jumps to the loops that `chosen` picks by their bodies.
pub fn flatten_exits(function: &Function, chosen: impl Fn(Block) -> bool) -> Function {
    let mut crossing = vec![Vec::new(); function.block_count()];
    find_crossings(function, Block::ENTRY, &chosen, &mut Vec::new(), &mut crossing);
    Rewriter::new(function, false).run(&mut Flatten { crossing, open: Vec::new() })
}

fn find_crossings(
    function: &Function,
    block: Block,
    chosen: &impl Fn(Block) -> bool,
    open: &mut Vec<Block>,
    crossing: &mut [Vec<Jump>],
) {
    for inst in &function[block].insts {
        let depth = open.len();
        if let Operation::Loop(body) = inst.operation {
            open.push(body);
        }
        inst.operation.blocks().for_each(|inner| find_crossings(function, inner, chosen, open, crossing));
        open.truncate(depth);
    }
    if let Some(jump) = Jump::of(&function[block].exit).filter(|jump| chosen(jump.target)) {
        for body in open.iter().rev().take_while(|&&body| body != jump.target) {
            if !crossing[body.index()].contains(&jump) {
                crossing[body.index()].push(jump);
            }
        }
    }
}

struct Flatten {
    /// For each loop body, the jumps that cross it.
    crossing: Vec<Vec<Jump>>,
    open: Vec<Block>,
}

impl Flatten {
    /// The ways out of a loop, each numbered by its position: its own break, if it has one, and the crossing jumps.
    fn ways_out(&self, rewriter: &Rewriter, body: Block) -> Vec<Jump> {
        let is_broken = !rewriter.liveness.edges[body.index()].breaks.is_empty();
        let own = is_broken.then_some(Jump { target: body, repeats: false });
        self.crossing[body.index()].iter().copied().chain(own).collect()
    }
}

impl Pass for Flatten {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let Operation::Loop(body) = inst.operation else { return rewriter.copy(self, inst) };
        let initial = rewriter.args(inst);
        let copy = rewriter.open_loop(body, &initial);
        self.open.push(body);
        rewriter.block(self, body, &[]);
        self.open.pop();
        let results = rewriter.close_loop(inst, copy, &initial);
        if self.crossing[body.index()].is_empty() || rewriter.builder.is_closed() {
            return rewriter.bind(&inst.results, &results);
        }
        let (code, mut rest, ways) = (results[0], &results[1..], self.ways_out(rewriter, body));
        for (number, &way) in ways.iter().enumerate() {
            let values;
            (values, rest) = rest.split_at(rewriter.live(rewriter.receivers(way)).len());
            if way.target == body {
                rewriter.bind(&inst.results, values);
                break;
            }
            let taken = match number + 1 == ways.len() {
                true => rewriter.builder.truth(true),
                false => rewriter.builder.with_constant(Op::IcmpEq, code, number as u64),
            };
            rewriter.branch(taken, |rewriter, when| {
                if when {
                    self.jump(rewriter, way, values.into());
                }
                Values::new()
            });
        }
    }

    fn jump(&mut self, rewriter: &mut Rewriter, jump: Jump, values: Values) {
        // A jump that was not chosen stays as it is, but must still give all of its loop's results.
        let innermost = *self.open.last().expect("a jump is inside a loop");
        let body = if self.crossing[innermost.index()].contains(&jump) { innermost } else { jump.target };
        if self.crossing[body.index()].is_empty() || jump == (Jump { target: body, repeats: true }) {
            return rewriter.copy_jump(jump, values);
        }
        let ways = self.ways_out(rewriter, body);
        let number = ways.iter().position(|&way| way == jump).expect("every way out was listed");
        let mut results = Values::from_elem(rewriter.builder.constant(Type::I32, number as u64), 1);
        for way in ways {
            if way == jump {
                results.extend(values.iter().copied());
            } else {
                for unused in rewriter.live(rewriter.receivers(way)) {
                    results.push(rewriter.builder.constant(rewriter.source.ty(unused), 0));
                }
            }
        }
        rewriter.copy_jump(Jump { target: body, repeats: false }, results);
    }
}
