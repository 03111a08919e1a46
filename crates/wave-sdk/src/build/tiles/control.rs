//! Instructions that hold bodies: loops, branches, and reductions and scans of the kernel's own.

use wave_isa::tile::{Body, NESTING, Operation};

use super::{Axis, Open, TileBuilder, Value};
use crate::build::{Built, Index};
use crate::{CompileError, DType};

impl TileBuilder {
    fn begin(&mut self, head: Vec<Value>) -> Built<()> {
        if self.open.len() == NESTING {
            return Err(CompileError::new(format!("loops and conditionals can nest at most {} deep", NESTING - 1)));
        }
        self.open.push(Open { head, ..Open::default() });
        Ok(())
    }

    /// Closes the present body, and adds the instruction that holds it.
    fn end(&mut self, yields: &[Value], like: &[Value], holder: impl FnOnce(Body) -> Operation) -> Built<Vec<Value>> {
        let has_outer = self.open.len() > 1;
        let closed = self.open.pop_if(|_| has_outer).ok_or_else(|| CompileError::new("no loop or branch is open"))?;
        closed.keys.iter().for_each(|key| _ = self.known.remove(key));
        let results: Vec<_> = like.iter().map(|like| self.new_value(like.dtype, like.axes, self.depth())).collect();
        let body = Body { yields: yields.iter().map(|&value| self.number(value)).collect(), ..closed.body };
        self.push(self.depth(), holder(body), &closed.head, &results);
        Ok(results)
    }

    /// Opens a loop from `start` up to `end`. Gives its counter, and what it carries from one iteration to the next.
    pub fn begin_loop(&mut self, [start, end, step]: [&Index; 3], initial: &[Value]) -> Built<(Value, Vec<Value>)> {
        let head = [self.integer(start)?, self.integer(end)?, self.integer(step)?];
        self.begin([&head, initial].concat())?;
        let depth = self.depth();
        let counter = self.new_value(DType::I32, 0, depth);
        self.facts[counter.id as usize].is_natural = self.is_natural(start);
        let carried: Vec<_> = initial.iter().map(|first| self.new_value(first.dtype, first.axes, depth)).collect();
        self.open[depth].body.params =
            [&counter].into_iter().chain(&carried).map(|&value| self.number(value)).collect();
        Ok((counter, carried))
    }

    /// Leaves the present loop with these results, if a condition holds.
    pub fn break_if(&mut self, condition: &Index, results: &[Value]) -> Built<()> {
        let condition = self.condition(condition)?;
        self.effect(Operation::Break, &[&[condition], results].concat());
        Ok(())
    }

    /// Closes a loop, given what it carries next. Gives what it carried last.
    pub fn end_loop(&mut self, next: &[Value]) -> Built<Vec<Value>> {
        self.end(next, next, Operation::For)
    }

    /// Opens the body of a reduction or a scan of tiles that have the same axes. Gives a scalar of each for some
    /// elements, and then one of each for those that follow them.
    pub fn begin_combining(&mut self, tiles: &[Value]) -> Built<Vec<Value>> {
        self.begin(tiles.to_vec())?;
        let depth = self.depth();
        let scalars: Vec<_> = tiles.iter().chain(tiles).map(|tile| self.new_value(tile.dtype, 0, depth)).collect();
        self.open[depth].body.params = scalars.iter().map(|&value| self.number(value)).collect();
        Ok(scalars)
    }

    /// Closes it, given the scalars that stand for both. Gives the totals along an axis, or the inclusive prefixes.
    pub fn end_combining(&mut self, axis: Axis, is_scan: bool, combined: &[Value]) -> Built<Vec<Value>> {
        let (removed, axis) = (if is_scan { 0 } else { axis.bit() }, self.declare(axis)?);
        let tiles = &self.open[self.depth()].head;
        let like: Vec<_> = tiles.iter().map(|&tile| Value { axes: tile.axes & !removed, ..tile }).collect();
        self.end(combined, &like, |body| Operation::Combine { axis, is_scan, body })
    }

    /// Opens a branch on a scalar condition.
    pub fn begin_if(&mut self, condition: &Index) -> Built<()> {
        let condition = self.condition(condition)?;
        self.begin(vec![condition])
    }

    /// Closes a branch, and gives its own values if it was taken, or else the others.
    pub fn end_if(&mut self, own: &[Value], others: &[Value]) -> Built<Vec<Value>> {
        let otherwise = Body { yields: others.iter().map(|&value| self.number(value)).collect(), ..Body::default() };
        self.end(own, others, |taken| Operation::If(Box::new([taken, otherwise])))
    }
}
