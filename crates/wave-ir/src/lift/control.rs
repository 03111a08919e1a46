//! Lifting control flow. Each construct passes on only the cells that its instructions write.

use std::ops::Range;

use rustc_hash::FxHashSet;
use wave_isa::{Action, Instruction, Kind, Op, Ty, Type};

use super::cells::{self, Cell, Cells, Shape};
use super::{Lifted, Lifter};
use crate::{Block, Exit, Value, Values};

/// A block that has ended, and what the written cells held then.
type Edge = (Block, Vec<Cell>);

/// An open loop, or the scope of a call.
pub(super) struct Construct {
    body: Block,
    is_call: bool,
    written: Vec<usize>,
    breaks: Vec<Edge>,
    continues: Vec<Edge>,
}

impl Lifter<'_> {
    /// Lifts instructions until they run out or the block ends.
    pub(super) fn sequence(&mut self, range: Range<usize>) -> Lifted {
        let (kernel, mut at) = (self.kernel, range.start);
        while at < range.end && !self.builder.is_closed() {
            let instruction = &kernel.code[at];
            self.originate(at);
            let mut last = at;
            match (instruction.op.action(), instruction.guard) {
                (Action::If(when), _) => {
                    let middle = kernel.partner(at);
                    last = if kernel.code[middle].op == Op::Else { kernel.partner(middle) } else { middle };
                    let (condition, written) = (self.condition(instruction.fields[1]), self.written(at..last)?);
                    self.branch(condition, &written, |this, truth| {
                        this.sequence(if truth == when { at + 1..middle } else { middle + 1..last })
                    })?;
                }
                (Action::Loop, _) => {
                    last = kernel.partner(at);
                    self.repeat(at + 1..last)?;
                }
                (_, Some(guard)) => {
                    let (condition, written) = (self.condition(guard.predicate), self.written(at..at + 1)?);
                    self.branch(condition, &written, |this, truth| {
                        if truth == guard.when { this.step(instruction) } else { Ok(()) }
                    })?;
                }
                (_, None) => self.step(instruction)?,
            }
            at = last + 1;
        }
        Ok(())
    }

    /// An inlined routine keeps the origin of the instruction that stands for it.
    fn originate(&mut self, at: usize) {
        if self.routine.is_none() {
            self.builder.origin = at as u32;
        }
    }

    fn condition(&mut self, predicate: u8) -> Value {
        self.cells.read(self.builder, self.cells.predicate(predicate.into()), Type::Pred)
    }

    fn step(&mut self, instruction: &Instruction) -> Lifted {
        let action = instruction.op.action();
        match action {
            Action::Break(when) | Action::Continue(when) => {
                let (condition, innermost) = (self.condition(instruction.fields[1]), self.open.len() - 1);
                let repeats = matches!(action, Action::Continue(_));
                self.branch(
                    condition,
                    &[],
                    |this, truth| if truth == when { this.jump(innermost, repeats) } else { Ok(()) },
                )
            }
            Action::Call => self.call(instruction.immediate as usize),
            Action::Return | Action::Halt => {
                let ends_call = action == Action::Return || self.routine.is_some();
                match self.open.iter().rposition(|construct| construct.is_call && ends_call) {
                    Some(call) => self.jump(call, false),
                    None => {
                        self.builder.exit(Exit::Halt);
                        Ok(())
                    }
                }
            }
            _ => self.plain(instruction),
        }
    }

    /// Ends the block with a jump whose values are filled in when its construct closes.
    fn jump(&mut self, construct: usize, repeats: bool) -> Lifted {
        let construct = &mut self.open[construct];
        let edge = (self.builder.current(), self.cells.snapshot(&construct.written));
        self.builder.exit(Exit::Break(construct.body, Values::new()));
        let work = edge.1.len();
        if repeats { &mut construct.continues } else { &mut construct.breaks }.push(edge);
        self.spend(work)
    }

    /// Gives each edge its exit, with the values of a shape.
    fn connect(&mut self, edges: &[Edge], shape: &Shape, exit: impl Fn(Values) -> Exit) {
        let current = self.builder.current();
        for (block, held) in edges {
            self.builder.switch_to(*block);
            let values = cells::pass(self.builder, held, shape);
            self.builder.set_exit(*block, exit(values));
        }
        self.builder.switch_to(current);
    }

    /// The shape in which edges meet, of the cells that some edge has changed since `before`.
    fn meet(&self, written: &[usize], before: &[Cell], edges: &[Edge]) -> Shape {
        let edges: Vec<&[Cell]> = edges.iter().map(|edge| &edge.1[..]).collect();
        cells::shape(self.builder, written, &edges, |at| edges.iter().any(|edge| edge[at] != before[at]))
    }

    fn branch(
        &mut self,
        condition: Value,
        written: &[usize],
        mut arm: impl FnMut(&mut Self, bool) -> Lifted,
    ) -> Lifted {
        if let Some(truth) = self.builder.known(condition) {
            return arm(self, truth);
        }
        let (before, origin) = (self.cells.snapshot(written), self.builder.origin);
        let (mut blocks, mut edges) = (Vec::new(), Vec::new());
        for truth in [true, false] {
            let block = self.builder.open_arm(condition, truth);
            arm(self, truth)?;
            if !self.builder.is_closed() {
                edges.push((block, self.cells.snapshot(written)));
            }
            self.builder.close();
            self.cells.restore(written, &before);
            blocks.push(block);
        }
        self.builder.origin = origin;
        let shape = self.meet(written, &before, &edges);
        self.connect(&edges, &shape, Exit::Yield);
        let results = self.builder.push_if(condition, blocks[0], blocks[1]);
        self.cells.receive(self.builder, written, &shape, &results);
        self.spend(written.len())
    }

    fn repeat(&mut self, body: Range<usize>) -> Lifted {
        let written = self.written(body.clone())?;
        let before = self.cells.snapshot(&written);
        let guess = || cells::shape(self.builder, &written, &[&before], |_| true);
        let shape = self.carried.get(&body.start).cloned().unwrap_or_else(guess);
        let construct = self.enclose(body.clone(), written, &shape, false)?;
        // What comes round is a better guide than what goes in, which is often a constant or a dead value.
        let edges: Vec<&[Cell]> = construct.continues.iter().map(|edge| &edge.1[..]).collect();
        self.carried.insert(body.start, cells::shape(self.builder, &construct.written, &edges, |_| true));
        Ok(())
    }

    pub(super) fn call(&mut self, start: usize) -> Lifted {
        let body = start..self.routine_end(start);
        let written = self.written(body.clone())?;
        self.enclose(body, written, &Shape::new(), true).map(drop)
    }

    /// Lifts the body of a loop or a call, with parameters of the given shape.
    fn enclose(&mut self, code: Range<usize>, written: Vec<usize>, shape: &Shape, is_call: bool) -> Lifted<Construct> {
        let (before, origin) = (self.cells.snapshot(&written), self.builder.origin);
        let initial = cells::pass(self.builder, &before, shape);
        let (body, params) = self.builder.open_loop(&self.builder.types(&initial), !is_call);
        self.cells.receive(self.builder, &written, shape, &params);
        self.open.push(Construct { body, is_call, written, breaks: Vec::new(), continues: Vec::new() });
        self.sequence(code)?;
        if is_call {
            self.builder.exit(Exit::Halt);
        } else if !self.builder.is_closed() {
            self.jump(self.open.len() - 1, true)?;
        }
        self.builder.close();
        self.builder.origin = origin;

        let construct = self.open.pop().expect("it was pushed above");
        self.connect(&construct.continues, shape, |values| Exit::Continue(body, values));
        let results_shape = self.meet(&construct.written, &before, &construct.breaks);
        self.connect(&construct.breaks, &results_shape, |values| Exit::Break(body, values));
        let results = self.builder.push_loop(body, &initial);
        self.cells.restore(&construct.written, &before);
        self.cells.receive(self.builder, &construct.written, &results_shape, &results);
        Ok(construct)
    }

    /// Just past the last instruction of the subroutine that starts here.
    fn routine_end(&self, start: usize) -> usize {
        let mut depth = 0;
        let is_last = |instruction: &Instruction| {
            match instruction.op.action() {
                Action::If(_) | Action::Loop => depth += 1,
                Action::EndIf | Action::EndLoop => depth -= 1,
                _ => {}
            }
            depth == 0 && instruction.guard.is_none() && matches!(instruction.op, Op::Return | Op::Halt)
        };
        self.kernel.code[start..].iter().position(is_last).map_or(self.kernel.code.len(), |last| start + last + 1)
    }

    /// The cells that some instructions, and those that they call, may write; in order.
    fn written(&mut self, code: Range<usize>) -> Lifted<Vec<usize>> {
        let (mut cells, mut called) = (FxHashSet::default(), FxHashSet::default());
        let mut pending = vec![code];
        while let Some(code) = pending.pop() {
            self.spend(code.len())?;
            for instruction in &self.kernel.code[code] {
                let target = instruction.immediate as usize;
                let (first, count) = match (instruction.op.action(), self.destination(instruction)) {
                    (_, Some((first, _))) if instruction.find(Kind::Def(Ty::Quad)).is_some() => (first, 4),
                    (_, Some((first, ty))) => (first, ty.words() as usize),
                    (Action::SpillStore, _) => {
                        (self.cells.slot(target), 1 + usize::from(instruction.op == Op::SpillStore64))
                    }
                    (Action::Store, _) if self.routine.is_some() => (Cells::RESULT, 1),
                    (Action::Tile(_), _) => (
                        instruction.tiles().pop().map_or(0, |tile| self.cells.tile(tile)),
                        wave_isa::Instruction::TILE_ELEMENTS,
                    ),
                    (Action::Call, _) if called.insert(target) => {
                        pending.push(target..self.routine_end(target));
                        continue;
                    }
                    _ => continue,
                };
                cells.extend(first..first + count);
            }
        }
        let mut cells: Vec<usize> = cells.into_iter().collect();
        cells.sort_unstable();
        Ok(cells)
    }
}
