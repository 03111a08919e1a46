//! Turning private arrays into SSA values, where every access to them and their views is at a constant offset.

mod cells;
mod unwritten;

use self::cells::{Cells, indexing_loops};
use super::optimise::unroll_chosen;
use super::{Jump, Pass, Rewriter, optimise};
use crate::{Block, Function, Inst, Operation, Value, Values};

/// Promotes the arrays of an optimised function. One that may be read before it is written stays, for the checker to
/// report. With `may_unroll`, the loops that index an array are unrolled if that lets it go.
pub fn promote(mut function: Function, may_unroll: bool) -> Function {
    let plan = |function: &Function| Cells::of(function).without(function, unwritten::read_early);
    let mut cells = plan(&function);
    if let Some(loops) = may_unroll.then(|| indexing_loops(&function)).flatten() {
        let unrolled = unroll_chosen(&function, loops);
        let more = plan(&unrolled);
        if more.arrays_left < cells.arrays_left {
            (function, cells) = (unrolled, more);
        }
    }
    apply(function, &cells)
}

/// Promotes the arrays of an optimised function that no checker will see. What has not been written reads as zero.
pub fn promote_all(function: Function) -> Function {
    let cells = Cells::of(&function);
    apply(function, &cells)
}

fn apply(function: Function, cells: &Cells) -> Function {
    if cells.types.is_empty() {
        return function;
    }
    let mut rewriter = Rewriter::new(&function, true);
    let state = cells.types.iter().map(|dtype| rewriter.builder.constant(dtype.register(), 0)).collect();
    let mut pass = Promote { cells, state, written: vec![Vec::new(); function.block_count()] };
    pass.find_written(&function, Block::ENTRY);
    optimise(&rewriter.run(&mut pass), 1)
}

struct Promote<'c> {
    cells: &'c Cells,
    /// What each cell holds here.
    state: Vec<Value>,
    /// By block, the cells that are written in it at any depth, in order. A construct passes those on after its own values.
    written: Vec<Vec<usize>>,
}

impl Promote<'_> {
    fn find_written(&mut self, function: &Function, block: Block) {
        let mut written = Vec::new();
        for inst in &function[block].insts {
            for inner in inst.operation.blocks() {
                self.find_written(function, inner);
                written.extend(&self.written[inner.index()]);
            }
            if let Operation::Store(_) = inst.operation {
                written.extend(self.cells.accessed(function, inst).into_iter().flatten());
            }
        }
        written.sort_unstable();
        written.dedup();
        self.written[block.index()] = written;
    }

    fn get(&self, cells: &[usize]) -> Values {
        cells.iter().map(|&cell| self.state[cell]).collect()
    }

    /// Gives the cells the last of some values.
    fn set(&mut self, cells: &[usize], values: &[Value]) {
        cells.iter().rev().zip(values.iter().rev()).for_each(|(&cell, &value)| self.state[cell] = value);
    }

    fn access(
        &mut self,
        rewriter: &mut Rewriter,
        inst: &Inst,
        element: wave_isa::DType,
        cells: std::ops::Range<usize>,
    ) {
        let held = self.cells.types[cells.start];
        if inst.results.is_empty() {
            let (value, builder) = (rewriter.map(inst.args[1]), &mut rewriter.builder);
            for (cell, piece) in cells.zip(builder.split_element(value, element, held.size())) {
                self.state[cell] = builder.bitcast(piece, held.register());
            }
        } else {
            let builder = &mut rewriter.builder;
            let piece = |cell: usize| {
                if held.is_float() { builder.stored_bits(self.state[cell], held) } else { self.state[cell] }
            };
            let pieces: Values = cells.map(piece).collect();
            let value = builder.join_element(&pieces, element);
            rewriter.bind(&inst.results, &[value]);
        }
    }
}

impl Pass for Promote<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let source = rewriter.source;
        if let Some((array, cells)) = inst.operation.accessed_array().zip(self.cells.accessed(source, inst)) {
            return self.access(rewriter, inst, source.array(array).element, cells);
        }
        let mut written: Vec<usize> =
            inst.operation.blocks().flat_map(|block| &self.written[block.index()]).copied().collect();
        if written.is_empty() {
            return rewriter.copy(self, inst);
        }
        written.sort_unstable();
        written.dedup();
        let (mut args, before) = (rewriter.args(inst), self.get(&written));
        let results = match inst.operation {
            Operation::If { then, otherwise } => rewriter.branch(args[0], |rewriter, when| {
                self.set(&written, &before);
                let mut values = rewriter.block(self, if when { then } else { otherwise }, &inst.results);
                values.extend(self.get(&written));
                values
            }),
            Operation::Loop(body) => {
                args.extend(before);
                let copy = rewriter.open_loop(body, &args);
                self.set(&written, &rewriter.builder.function[copy].params);
                rewriter.block(self, body, &[]);
                rewriter.close_loop(inst, copy, &args)
            }
            _ => unreachable!("only these hold blocks"),
        };
        if !rewriter.builder.is_closed() {
            rewriter.bind(&inst.results, &results);
            self.set(&written, &results);
        }
    }

    fn jump(&mut self, rewriter: &mut Rewriter, jump: Jump, mut values: Values) {
        values.extend(self.get(&self.written[jump.target.index()]));
        rewriter.copy_jump(jump, values);
    }
}
