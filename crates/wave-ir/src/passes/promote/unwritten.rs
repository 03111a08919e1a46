//! Finding the arrays with a cell that some path reads before it has been written.

use super::cells::Cells;
use crate::{Block, Exit, Function, Operation};

/// A bit for each cell that has been written on every path to a point; nothing where no path leads.
type Written = Option<Vec<u64>>;

fn meet(a: Written, b: Written) -> Written {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.into_iter().zip(b).map(|(a, b)| a & b).collect()),
        (a, b) => a.or(b),
    }
}

/// Marks those arrays, by root.
pub(super) fn read_early(function: &Function, cells: &Cells) -> Vec<bool> {
    let (breaks, found) = (vec![None; function.block_count()], vec![false; function.kernel.arrays.len()]);
    let mut search = Search { function, cells, breaks, found };
    search.block(Block::ENTRY, vec![0; cells.types.len().div_ceil(64)]);
    search.found
}

struct Search<'a> {
    function: &'a Function,
    cells: &'a Cells,
    /// By loop body.
    breaks: Vec<Written>,
    found: Vec<bool>,
}

impl Search<'_> {
    /// Gives what is written where the block yields. A later iteration has written no less than the first.
    fn block(&mut self, block: Block, mut written: Vec<u64>) -> Written {
        let function = self.function;
        for inst in &function[block].insts {
            let mut cells = self.cells.accessed(function, inst).into_iter().flatten();
            match inst.operation {
                Operation::If { then, otherwise } => {
                    written = meet(self.block(then, written.clone()), self.block(otherwise, written))?;
                }
                Operation::Loop(body) => {
                    self.block(body, written);
                    written = self.breaks[body.index()].take()?;
                }
                Operation::Store(_) => cells.for_each(|cell| written[cell / 64] |= 1 << (cell % 64)),
                Operation::Load(array) => {
                    self.found[function.root(array).index()] |=
                        cells.any(|cell| written[cell / 64] >> (cell % 64) & 1 == 0);
                }
                _ => {}
            }
        }
        match function[block].exit {
            Exit::Yield(_) => return Some(written),
            Exit::Break(body, _) => self.breaks[body.index()] = meet(self.breaks[body.index()].take(), Some(written)),
            _ => {}
        }
        None
    }
}
