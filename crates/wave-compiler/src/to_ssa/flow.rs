//! Branches, scopes and loops in SSA, and the variables that they carry.

use std::rc::Rc;

use wave_ir::{Block, Exit, Value as Id};

use super::divergence::Split;
use super::join::{Join, Shape, agreed};
use super::liveness::Effects;
use super::value::{Form, Memory, Scalar, Value};
use super::{Checker, Flow, Stop, reached};
use crate::syntax::Slot;
use crate::{CompileError, limits};

/// After this many passes over a loop, every number that it assigns is taken to change, which bounds a long chain of
/// copies from one variable to the next.
const OPTIMISTIC_PASSES: usize = 8;

/// A path that ends in a join: its last block, and the live variables followed by its result.
pub(super) struct Edge {
    block: Block,
    values: Vec<Value>,
    /// The variables that may hold [objects](super::objects), by position.
    holders: Vec<(usize, Value)>,
}

impl Edge {
    /// What it brings to a join that carries these holders of objects too. They come first.
    fn carried<'a>(&'a self, held: &'a [usize]) -> impl Iterator<Item = &'a Value> {
        let value = |position: &usize| self.holders.iter().find(|holder| holder.0 == *position).map(|holder| &holder.1);
        held.iter().map(move |position| value(position).unwrap_or(&Value::Absent)).chain(&self.values)
    }
}

/// What a join carries beside its result.
#[derive(Clone, Copy)]
struct Carried<'a> {
    /// The variables of any call that held objects when the construct began.
    held: &'a [usize],
    live: &'a [Slot],
}

impl Carried<'_> {
    fn len(self) -> usize {
        self.held.len() + self.live.len() + 1
    }
}

/// Nested branches whose arms are built but not yet joined. A chain of `elif` joins all its paths at once, so that a
/// literal in one arm takes its type from all the others.
pub(super) enum Arms {
    Ended,
    Leaf(Edge),
    Fork {
        block: Block,
        origin: u32,
        first_inner: usize,
        held: Vec<usize>,
        condition: Id,
        arms: Box<[(Block, Arms); 2]>,
    },
}

impl Arms {
    fn edges<'a>(&'a self, found: &mut Vec<&'a Edge>) {
        match self {
            Self::Ended => {}
            Self::Leaf(edge) => found.push(edge),
            Self::Fork { arms, .. } => arms.iter().for_each(|(_, arm)| arm.edges(found)),
        }
    }
}

/// An open scope or loop, which jumps may leave.
pub(super) struct Region {
    slots: Rc<[Slot]>,
    exits: Vec<Edge>,
    pub repeats: bool,
    /// A condition under which some threads have left it.
    pub left_by: Option<Split>,
    /// The line of a barrier inside it.
    pub barrier: Option<u32>,
}

/// What becomes of a read of a variable that nothing has assigned. An earlier iteration may yet turn out to have, so a
/// loop that meets one makes a scouting pass, which finds what its other paths assign and is then thrown away.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unassigned {
    /// It would be an error, and there has been none.
    Unread,
    /// One has been an error.
    Refused,
    /// A loop is scouting.
    EndsPath,
}

/// What a loop needs beside its body.
pub(super) struct Repetition<'a> {
    /// The loop's identity in the syntax tree.
    pub node: usize,
    pub effects: &'a Effects,
    /// The first value of a counter that the body is given, and whose next value it gives back.
    pub counter: Option<Scalar>,
}

impl Checker<'_> {
    fn snapshot(&self, slots: &[Slot]) -> Vec<Value> {
        slots.iter().map(|&slot| self.variables[self.frame.base + slot].clone()).collect()
    }

    fn restore(&mut self, slots: &[Slot], values: impl IntoIterator<Item = Value>) {
        slots.iter().zip(values).for_each(|(&slot, value)| self.set_variable(self.frame.base + slot, value));
    }

    /// Forgets the holders of objects that a construct added, whose values have ended with it.
    fn restore_held(&mut self, held: &[usize], values: impl IntoIterator<Item = Value>) {
        self.holders = held.into();
        held.iter().zip(values).for_each(|(&position, value)| self.variables[position] = value);
    }

    fn edge(&self, slots: &[Slot], result: Value) -> Edge {
        let mut values = self.snapshot(slots);
        values.push(result);
        let holders = self.holders.iter().map(|&position| (position, self.variables[position].clone())).collect();
        Edge { block: self.builder.current(), values, holders }
    }

    /// Builds the inside of a construct in a new block, then comes back.
    pub(super) fn nested<T>(&mut self, inside: impl FnOnce(&mut Self, Block) -> Flow<T>) -> Flow<(Block, Option<T>)> {
        if self.open_blocks.len() > limits::NESTING {
            bail!("more than {} branches and loops inside one another", limits::NESTING;
                "each `elif` counts as one, and so do those of the functions called");
        }
        let (outside, block) = (self.builder.current(), self.builder.new_block());
        self.builder.switch_to(block);
        self.open_blocks.push(block);
        let result = inside(self, block);
        self.open_blocks.pop();
        self.builder.switch_to(outside);
        Ok((block, reached(result)?))
    }

    /// The end of one path of a branch.
    pub(super) fn leaf(&self, live: &[Slot], result: Value) -> Arms {
        Arms::Leaf(self.edge(live, result))
    }

    /// Builds both arms of a branch, or only the one that a constant picks. The arms may assign to `assigned`.
    pub(super) fn fork(
        &mut self,
        condition: Scalar,
        split: Option<Split>,
        assigned: &[Slot],
        mut arm: impl FnMut(&mut Self, bool) -> Flow<Arms>,
    ) -> Flow<Arms> {
        if let Some(bits) = self.bits(condition) {
            return arm(self, bits != 0);
        }
        self.spend(assigned.len() / 8)?;
        let (origin, first_inner) = (self.builder.origin, self.builder.function.value_count());
        let (before, held) = (self.snapshot(assigned), self.held());
        let objects: Vec<_> = held.iter().map(|&position| self.variables[position].clone()).collect();
        self.splits.extend(split);
        let then = self.nested(|this, _| arm(this, true));
        let both = then.and_then(|then| {
            self.restore_held(&held, objects);
            self.restore(assigned, before);
            Ok([then, self.nested(|this, _| arm(this, false))?])
        });
        self.splits.truncate(self.splits.len() - usize::from(split.is_some()));
        let arms = Box::new(both?.map(|(block, arms)| (block, arms.unwrap_or(Arms::Ended))));
        Ok(Arms::Fork { block: self.builder.current(), origin, first_inner, held, condition: condition.id, arms })
    }

    /// Joins the paths of a branch, and gives their result.
    pub(super) fn merge(&mut self, arms: Arms, live: &[Slot]) -> Flow<Value> {
        self.join_arms(arms, live, self.is_python())
    }

    fn join_arms(&mut self, arms: Arms, live: &[Slot], tolerant: bool) -> Flow<Value> {
        match arms {
            Arms::Ended => Err(Stop::Ended),
            Arms::Leaf(mut edge) => Ok(edge.values.pop().unwrap_or(Value::None)),
            Arms::Fork { first_inner, ref held, .. } => {
                let (mut edges, carried) = (Vec::new(), Carried { held, live });
                arms.edges(&mut edges);
                let shapes = self.shapes(edges, carried, Join { first_inner, tolerant });
                let results = self.close_arms(&arms, held, &shapes)?.ok_or(Stop::Ended)?;
                self.resume(&shapes, carried, &results)
            }
        }
    }

    /// Gives what the arm's block passes on, or nothing if it never reaches its end.
    fn close_arms(&mut self, arms: &Arms, held: &[usize], shapes: &[Shape]) -> Flow<Option<Vec<Id>>> {
        let (block, origin, condition, arms) = match arms {
            Arms::Ended => return Ok(None),
            Arms::Leaf(edge) => return self.carry_edge(edge, held, shapes).map(Some),
            Arms::Fork { block, origin, condition, arms, .. } => (*block, *origin, *condition, arms),
        };
        let mut yields = false;
        for (block, arm) in arms.iter() {
            if let Some(ids) = self.close_arms(arm, held, shapes)? {
                self.builder.set_exit(*block, Exit::Yield(ids.into()));
                yields = true;
            }
        }
        self.builder.switch_to(block);
        self.builder.origin = origin;
        let results = self.builder.push_if(condition, arms[0].0, arms[1].0);
        Ok(yields.then(|| results.to_vec()))
    }

    /// A branch inside an expression.
    pub(super) fn choose(
        &mut self,
        condition: Scalar,
        mut arm: impl FnMut(&mut Self, bool) -> Flow<Value>,
    ) -> Flow<Value> {
        let analysis = self.frame.analysis.clone();
        let slots = &analysis.bound_inline;
        let arms =
            self.fork(condition, None, slots, |this, taken| arm(this, taken).map(|value| this.leaf(slots, value)))?;
        // `if a and (y := f()):` is the usual way to write `:=`, so reading such a variable is checked at run time.
        self.join_arms(arms, slots, true)
    }

    fn shapes<'e>(&mut self, edges: impl IntoIterator<Item = &'e Edge>, carried: Carried, join: Join) -> Vec<Shape> {
        let mut shapes = vec![Shape::Empty; carried.len()];
        for edge in edges {
            shapes
                .iter_mut()
                .zip(edge.carried(carried.held))
                .for_each(|(shape, value)| _ = self.absorb(shape, value, join));
        }
        shapes
    }

    /// Appends the conversions that an edge needs to its block.
    fn carry_edge(&mut self, edge: &Edge, held: &[usize], shapes: &[Shape]) -> Flow<Vec<Id>> {
        let (here, mut ids) = (self.builder.current(), Vec::new());
        self.builder.switch_to(edge.block);
        let done =
            shapes.iter().zip(edge.carried(held)).try_for_each(|(shape, value)| self.carry(shape, value, &mut ids));
        self.builder.switch_to(here);
        done.map(|()| ids)
    }

    /// Gives the live variables their joined values, and returns the result that follows them.
    fn resume(&mut self, shapes: &[Shape], Carried { held, live }: Carried, ids: &[Id]) -> Flow<Value> {
        let mut ids = ids.iter().copied();
        let mut values = shapes.iter().map(|shape| shape.fill(&mut ids)).collect::<Flow<Vec<_>>>()?;
        let result = values.pop().unwrap_or(Value::None);
        self.restore_held(held, values.drain(..held.len()));
        self.restore(live, values);
        agreed(result, || "the result".into())
    }

    /// Leaves an open region with a result.
    pub(super) fn leave<T>(&mut self, region: usize, result: Value) -> Flow<T> {
        self.admit_exit(region)?;
        let edge = self.edge(&self.regions[region].slots, result);
        self.regions[region].exits.push(edge);
        Err(Stop::Ended)
    }

    /// Leaves an open region unless the condition holds.
    pub(super) fn leave_unless(&mut self, condition: Scalar, split: Option<Split>, region: usize) -> Flow<()> {
        let arms = self.fork(condition, split, &[], |this, holds| match holds {
            true => Ok(this.leaf(&[], Value::None)),
            false => this.leave(region, Value::None),
        })?;
        self.merge(arms, &[]).map(drop)
    }

    /// Builds the body of a new region, and gives the edges that leave it.
    fn region<T>(
        &mut self,
        live: &Rc<[Slot]>,
        repeats: bool,
        body: impl FnOnce(&mut Self, Block, usize) -> Flow<T>,
    ) -> Flow<(Block, Option<T>, Vec<Edge>)> {
        let number = self.regions.len();
        self.regions.push(Region { slots: live.clone(), exits: Vec::new(), repeats, left_by: None, barrier: None });
        let built = self.nested(|this, block| body(this, block, number));
        let exits = self.regions.pop().map(|region| region.exits).unwrap_or_default();
        built.map(|(block, result)| (block, result, exits))
    }

    fn close_region(
        &mut self,
        body: Block,
        initial: &[Id],
        exits: &[Edge],
        carried: Carried,
        join: Join,
    ) -> Flow<Value> {
        let shapes = self.shapes(exits, carried, join);
        for edge in exits {
            let ids = self.carry_edge(edge, carried.held, &shapes)?;
            self.builder.set_exit(edge.block, Exit::Break(body, ids.into()));
        }
        let results = self.builder.push_loop(body, initial);
        if exits.is_empty() { Err(Stop::Ended) } else { self.resume(&shapes, carried, &results) }
    }

    /// Builds code that runs once and may be left early. The body is given its region's number.
    pub(super) fn scope(
        &mut self,
        live: &Rc<[Slot]>,
        body: impl FnOnce(&mut Self, usize) -> Flow<Value>,
    ) -> Flow<Value> {
        let join = Join { first_inner: self.builder.function.value_count(), tolerant: true };
        let held = self.held();
        let (block, _, exits) = self.region(live, false, |this, _, region| {
            body(this, region).and_then(|result| this.leave::<()>(region, result))
        })?;
        self.close_region(block, &[], &exits, Carried { held: &held, live }, join)
    }

    /// Builds a loop. Its body is checked first with the variables as they arrive, literals and all, and again
    /// whenever its end gives one of them a value that its top did not allow for. Only the last pass is kept.
    pub(super) fn repeat(
        &mut self,
        Repetition { node, effects, counter }: Repetition,
        mut body: impl FnMut(&mut Self, usize, Option<Scalar>) -> Flow<Option<Scalar>>,
    ) -> Flow<()> {
        let (key, slots) = ((self.frame.copy, node), &effects.head);
        let join = Join { first_inner: self.builder.function.value_count(), tolerant: true };
        let (entry, held) = (self.edge(slots, Value::None), &self.held());
        let mut shapes = vec![Shape::Empty; held.len()];
        shapes.extend(self.loop_heads.remove(&key).unwrap_or_else(|| vec![Shape::Empty; slots.len() + 1]));
        shapes.iter_mut().zip(entry.carried(held)).for_each(|(shape, value)| _ = self.absorb(shape, value, join));
        let outer_exits: Vec<_> = self.regions.iter().map(|region| region.exits.len()).collect();
        let (origin, first_made, mut first_error) = (self.builder.origin, self.made.len(), None);
        let (mut passes, mut is_scouting, mut may_scout) = (0, false, true);
        let last_pass = loop {
            passes += 1;
            self.regions.iter_mut().zip(&outer_exits).for_each(|(region, &count)| region.exits.truncate(count));
            let outer = self.unassigned;
            self.unassigned =
                if is_scouting || outer == Unassigned::EndsPath { Unassigned::EndsPath } else { Unassigned::Unread };
            let pass = self.region(&effects.finish, true, |this, block, region| {
                let counter = counter.map(|first| Scalar::new(first.dtype, this.parameter(block, first.id)));
                let mut types = Vec::new();
                shapes.iter().try_for_each(|shape| shape.registers(&mut types))?;
                let parameters: Vec<_> = types.into_iter().map(|ty| this.builder.add_param(block, ty)).collect();
                this.resume(&shapes, Carried { held, live: slots }, &parameters)?;
                let next = body(this, region, counter)?;
                Ok((next, this.edge(slots, Value::None)))
            });
            let read_too_soon = self.unassigned == Unassigned::Refused && pass.is_err();
            self.unassigned = outer;
            let mut changed = false;
            match &pass {
                Ok((_, Some((_, back)), _)) => {
                    for (shape, value) in shapes.iter_mut().zip(back.carried(held)) {
                        changed |= self.absorb(shape, &self.unless_remade(value, first_made), join);
                    }
                }
                Ok(_) | Err(Stop::Ended) => {}
                // A literal that the loop changes may have been wrong in a branch that the first iteration never takes.
                Err(Stop::Error(error)) => _ = first_error.get_or_insert_with(|| error.clone()),
            }
            if std::mem::take(&mut is_scouting) {
                may_scout = changed;
                first_error = first_error.filter(|_| !changed);
                continue;
            } else if read_too_soon && may_scout {
                is_scouting = true;
                continue;
            }
            if pass.is_err() || changed && passes >= OPTIMISTIC_PASSES {
                shapes.iter_mut().for_each(|shape| changed |= shape.loosen(self));
            }
            if !changed {
                if read_too_soon {
                    self.unassigned = Unassigned::Refused;
                }
                break pass;
            }
        };
        if !self.in_library() {
            self.loop_heads.insert(key, shapes[held.len()..].iter().map(Shape::without_values).collect());
        }
        let (block, back, exits) = last_pass.map_err(|stop| first_error.map_or(stop, Stop::Error))?;
        self.builder.origin = origin;
        if let Some((next, back)) = back {
            let ids = next.map(|next| next.id).into_iter().chain(self.carry_edge(&back, held, &shapes)?);
            self.builder.set_exit(back.block, Exit::Continue(block, ids.collect()));
        }
        let initial: Vec<_> =
            counter.map(|first| first.id).into_iter().chain(self.carry_edge(&entry, held, &shapes)?).collect();
        self.close_region(block, &initial, &exits, Carried { held, live: &effects.finish }, join).map(drop)
    }

    fn parameter(&mut self, block: Block, like: Id) -> Id {
        self.builder.add_param(block, self.builder.ty(like))
    }

    /// An array made inside a loop is the same memory in every iteration, so the last one's cannot be kept.
    fn unless_remade(&self, value: &Value, first_made: usize) -> Value {
        fn mentions(value: &Value, made: &[wave_ir::ArrayId]) -> bool {
            let Value::Group(group) = value else { return false };
            match &group.form {
                Form::View(Memory::Arrays(_, arrays)) => arrays.iter().any(|array| made.contains(array)),
                _ => group.items.iter().any(|item| mentions(item, made)),
            }
        }
        if self.made.len() == first_made || !mentions(value, &self.made[first_made..]) {
            return value.clone();
        }
        let error = CompileError::new("may be an array that an earlier iteration made");
        Value::Conflict(Rc::new(error.hint("make the array before the loop")))
    }
}
