//! Floats that are known only at run time, yet take the type of what they meet.
//!
//! A Python float argument is one, and so is an entry of a constant tuple, or anything computed from those and from
//! literals alone. Each is kept as a recipe, which is followed once for each type that it meets.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wave_ir::{Block, Input};
use wave_isa::DType;

use super::intrinsics::Real;
use super::promote::at_least_32_bits;
use super::value::{Scalar, Value};
use super::{Checker, Flow};
use crate::Table;
use crate::syntax::{BinaryOp, UnaryOp};

/// A position among the recipes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Weak(usize);

#[derive(Clone)]
pub(super) enum Step {
    Parameter(u8),
    /// The entry at the offset that is the operand.
    Entry(Arc<Table>),
    Negate,
    Binary(BinaryOp),
    Real(&'static Real),
}

#[derive(Clone)]
struct Recipe {
    step: Step,
    operands: Vec<Value>,
    /// The number of the latest SSA value that it needs.
    newest: Option<usize>,
}

#[derive(Default)]
pub(super) struct WeakFloats {
    recipes: Vec<Recipe>,
    /// Those that need no SSA value are computed once, ahead of all control flow.
    hoisted: FxHashMap<(Weak, DType), Scalar>,
}

impl WeakFloats {
    pub fn add(&mut self, step: Step, operands: &[Value]) -> Value {
        let needs = operands.iter().filter_map(|operand| match *operand {
            Value::Scalar(scalar) => Some(scalar.id.index()),
            Value::Weak(weak) => self.newest(weak),
            _ => None,
        });
        let newest = needs.max();
        self.recipes.push(Recipe { step, operands: operands.into(), newest });
        Value::Weak(Weak(self.recipes.len() - 1))
    }

    pub fn newest(&self, weak: Weak) -> Option<usize> {
        self.recipes[weak.0].newest
    }
}

impl Checker<'_> {
    /// The value in a float type. Arithmetic on the way to a half is done in `f32`, and rounded at the end.
    pub(super) fn materialize(&mut self, wanted: Weak, to: DType) -> Flow<Scalar> {
        let is_leaf = matches!(self.weak.recipes[wanted.0].step, Step::Parameter(_) | Step::Entry(_));
        let dtype = if is_leaf { to } else { at_least_32_bits(to) };
        let mut local = FxHashMap::default();
        // A recipe may be as deep as the kernel is long, so this keeps its own stack.
        let mut pending = vec![wanted];
        while let Some(&weak) = pending.last() {
            self.spend(1)?;
            let done = |weak| self.weak.hoisted.get(&(weak, dtype)).or(local.get(&weak)).copied();
            if let Some(scalar) = done(weak) {
                pending.pop();
                if pending.is_empty() {
                    return self.convert(&scalar.into(), to);
                }
                continue;
            }
            let Recipe { step, mut operands, newest } = self.weak.recipes[weak.0].clone();
            for operand in &mut operands {
                if let Value::Weak(inner) = *operand {
                    done(inner).map_or_else(|| pending.push(inner), |scalar| *operand = scalar.into());
                }
            }
            if pending.last() != Some(&weak) {
                continue;
            }
            let here = self.builder.current();
            self.builder.switch_to(if newest.is_none() { Block::ENTRY } else { here });
            let scalar = self.follow(&step, &operands, dtype);
            self.builder.switch_to(here);
            if newest.is_none() {
                self.weak.hoisted.insert((weak, dtype), scalar?)
            } else {
                local.insert(weak, scalar?)
            };
        }
        unreachable!("the loop returns when the wanted value is done")
    }

    fn follow(&mut self, step: &Step, operands: &[Value], dtype: DType) -> Flow<Scalar> {
        let value = match step {
            Step::Parameter(number) => Scalar::new(dtype, self.builder.input(Input::Param(*number, dtype))).into(),
            Step::Entry(table) => self.load_rounded(table, &operands[0], dtype)?.into(),
            Step::Negate => self.unary(UnaryOp::Negate, &operands[0])?,
            Step::Binary(op) => self.binary(*op, &operands[0], &operands[1])?,
            Step::Real(function) => self.real(function, operands)?,
        };
        self.convert(&value, dtype)
    }
}
