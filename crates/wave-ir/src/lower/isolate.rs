//! Arranging jumps so that the lanes which stay can tell which ones left.
//!
//! A lane that jumps from deep inside an `If` cannot tell the lanes in the other arm. Once such an `If` is wrapped in
//! a scope and jumps are flattened, it first comes back to the end of that scope, and leaves by a guard that all
//! lanes reach together. Likewise lanes that continue early wait at the end of a scope around the loop's body.

use rustc_hash::FxHashMap;

use crate::passes::{Jump, Pass, Rewriter};
use crate::{Block, Exit, Function, Inst, Operation, Values};

/// Wraps what needs it, for the jumps to the loops that `chosen` marks by their bodies.
pub(super) fn isolate(function: &Function, chosen: &[bool]) -> Function {
    Rewriter::new(function, false).run(&mut Isolate { chosen, iterations: FxHashMap::default() })
}

struct Isolate<'c> {
    chosen: &'c [bool],
    /// For a loop of the source, the scope that was put around its body.
    iterations: FxHashMap<Block, Block>,
}

impl Isolate<'_> {
    /// Whether a jump to a chosen loop leaves a block.
    fn is_left(&self, function: &Function, block: Block) -> bool {
        let (mut inner, mut is_left) = (rustc_hash::FxHashSet::default(), false);
        function.walk(block, &mut |block, data| {
            inner.insert(block);
            is_left |= data.exit.target().is_some_and(|target| self.chosen[target.index()] && !inner.contains(&target));
        });
        is_left
    }
}

fn continues_early(function: &Function, body: Block) -> bool {
    let (own, mut found) = (Some(Jump { target: body, repeats: true }), false);
    function.walk(body, &mut |block, data| found |= block != body && Jump::of(&data.exit) == own);
    found
}

impl Pass for Isolate<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let source = rewriter.source;
        match inst.operation {
            Operation::If { then, otherwise }
                if source[then].yields()
                    && source[otherwise].yields()
                    && (self.is_left(source, then) || self.is_left(source, otherwise)) =>
            {
                let (scope, _) = rewriter.builder.open_loop(&[], false);
                rewriter.copy(self, inst);
                if !rewriter.builder.is_closed() {
                    let results = rewriter.passed(&inst.results, &inst.results);
                    rewriter.builder.exit(Exit::Break(scope, results));
                }
                let results = rewriter.close_loop(inst, scope, &[]);
                rewriter.bind(&inst.results, &results);
            }
            Operation::Loop(body) if self.chosen[body.index()] && continues_early(source, body) => {
                let initial = rewriter.args(inst);
                let copy = rewriter.open_loop(body, &initial);
                let (scope, _) = rewriter.builder.open_loop(&[], false);
                self.iterations.insert(body, scope);
                rewriter.block(self, body, &[]);
                let next = rewriter.close_loop(inst, scope, &[]);
                rewriter.builder.exit(Exit::Continue(copy, next));
                let results = rewriter.close_loop(inst, copy, &initial);
                rewriter.bind(&inst.results, &results);
            }
            _ => rewriter.copy(self, inst),
        }
    }

    fn jump(&mut self, rewriter: &mut Rewriter, jump: Jump, values: Values) {
        match self.iterations.get(&jump.target) {
            Some(&scope) if jump.repeats => rewriter.builder.exit(Exit::Break(scope, values)),
            _ => rewriter.copy_jump(jump, values),
        }
    }
}
