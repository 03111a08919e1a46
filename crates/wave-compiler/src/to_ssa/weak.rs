//! Plain floats that are known only at run time, yet take the type of what they meet.
//!
//! A Python float argument is one, and so is an entry of a constant tuple, or a float computed from those, literals
//! and integers alone. Each is kept as a recipe, which is followed once for each type that it meets.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wave_ir::{Block, Input};
use wave_isa::DType;

use super::intrinsics::Real;
use super::promote::promote;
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
    /// The operand, as a float.
    Integer,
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
    /// Where it is followed: where it was written, or ahead of all control flow if it needs no SSA value.
    home: Block,
    /// Whether it computes with an integer that is not a literal.
    has_integer: bool,
    /// Whether it is a product of arguments and literals alone, of which another such is made.
    is_factor: bool,
}

impl Recipe {
    fn is_product_of_arguments(&self) -> bool {
        use BinaryOp::{Divide, Multiply, Power};
        matches!(self.step, Step::Binary(Multiply | Divide | Power)) && self.newest.is_none()
    }
}

#[derive(Default)]
pub(super) struct WeakFloats {
    recipes: Vec<Recipe>,
    /// The values that have been computed in their homes.
    followed: FxHashMap<(Weak, DType), Scalar>,
}

impl WeakFloats {
    pub fn newest(&self, weak: Weak) -> Option<usize> {
        self.recipes[weak.0].newest
    }

    pub fn recipe(&self, weak: Weak) -> (&Step, &[Value]) {
        (&self.recipes[weak.0].step, &self.recipes[weak.0].operands)
    }
}

impl Checker<'_> {
    pub(super) fn plain_float(&mut self, step: Step, operands: &[Value]) -> Value {
        let needs = operands.iter().map(|operand| match *operand {
            Value::Scalar(scalar) if self.bits(scalar).is_none() => {
                (Some(scalar.id.index()), !matches!(step, Step::Entry(_)))
            }
            Value::Scalar(_) => (None, true),
            Value::Weak(weak) => (self.weak.newest(weak), self.weak.recipes[weak.0].has_integer),
            _ => (None, false),
        });
        let (newest, has_integer) = needs.fold((None, false), |all, one| (all.0.max(one.0), all.1 | one.1));
        let home = if newest.is_some() { self.builder.current() } else { Block::ENTRY };
        let recipe = Recipe { step, operands: operands.into(), newest, home, has_integer, is_factor: false };
        for operand in operands.iter().filter(|_| recipe.is_product_of_arguments()) {
            if let Value::Weak(Weak(at)) = *operand {
                self.weak.recipes[at].is_factor = self.weak.recipes[at].is_product_of_arguments();
            }
        }
        self.weak.recipes.push(recipe);
        Value::Weak(Weak(self.weak.recipes.len() - 1))
    }

    /// The value, on its way to an integer. What arguments and literals alone give has all of Python's digits.
    pub(super) fn materialize_for_integer(&mut self, weak: Weak) -> Flow<Scalar> {
        let has_integer = self.weak.recipes[weak.0].has_integer;
        self.materialize(weak, if has_integer { self.frame.rules.default_float } else { DType::F64 })
    }

    /// The value in a float type. Arithmetic on the way has at least the default float, and is rounded at the end.
    pub(super) fn materialize(&mut self, wanted: Weak, to: DType) -> Flow<Scalar> {
        let is_leaf = matches!(self.weak.recipes[wanted.0].step, Step::Parameter(_) | Step::Entry(_) | Step::Integer);
        let dtype = if is_leaf { to } else { promote(to, self.frame.rules.default_float) };
        // The home of a recipe that has outlived it takes no more instructions, so it is followed at each use.
        let mut local = FxHashMap::default();
        // A recipe may be as deep as the kernel is long, so this keeps its own stack.
        let mut pending = vec![wanted];
        while let Some(&weak) = pending.last() {
            self.spend(1)?;
            let is_home_open = |weak: Weak| self.open_blocks.binary_search(&self.weak.recipes[weak.0].home).is_ok();
            let at_home = |weak| self.weak.followed.get(&(weak, dtype)).filter(|_| is_home_open(weak));
            let done = |weak| at_home(weak).or(local.get(&weak)).copied();
            if let Some(scalar) = done(weak) {
                pending.pop();
                if pending.is_empty() {
                    return self.convert(&scalar.into(), to);
                }
                continue;
            }
            let Recipe { step, mut operands, home, .. } = self.weak.recipes[weak.0].clone();
            let mut goes_home = is_home_open(weak);
            for operand in &mut operands {
                if let Value::Weak(inner) = *operand {
                    goes_home &= at_home(inner).is_some();
                    done(inner).map_or_else(|| pending.push(inner), |scalar| *operand = scalar.into());
                }
            }
            if pending.last() != Some(&weak) {
                continue;
            }
            let here = self.builder.current();
            self.builder.switch_to(if goes_home { home } else { here });
            let scalar = self.follow(&step, operands.clone(), dtype);
            let scalar = scalar.and_then(|scalar| self.keep_digits(weak, &operands, scalar));
            self.builder.switch_to(here);
            if goes_home {
                self.weak.followed.insert((weak, dtype), scalar?)
            } else {
                local.insert(weak, scalar?)
            };
        }
        unreachable!("the loop returns when the wanted value is done")
    }

    /// Mends or checks a step that was done in `f32`. `operands` are its own, once followed.
    fn keep_digits(&mut self, weak: Weak, operands: &[Value], result: Scalar) -> Flow<Scalar> {
        let Recipe { step, operands: given, is_factor, .. } = self.weak.recipes[weak.0].clone();
        match step {
            _ if result.dtype != DType::F32 => Ok(result),
            Step::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract)) if self.may_cancel(&given) => {
                self.compensate(op, &given, result)
            }
            _ if is_factor => self.require_in_range(&result.into(), operands).map(|()| result),
            _ => Ok(result),
        }
    }

    fn follow(&mut self, step: &Step, mut operands: Vec<Value>, dtype: DType) -> Flow<Scalar> {
        for operand in
            operands.iter_mut().filter(|operand| operand.dtype().is_some() && !matches!(step, Step::Entry(_)))
        {
            *operand = self.convert(operand, dtype)?.into();
        }
        let value = match step {
            Step::Parameter(number) => Scalar::new(dtype, self.builder.input(Input::Param(*number, dtype))).into(),
            Step::Entry(table) => self.load_rounded(table, &operands[0], dtype)?.into(),
            Step::Integer => operands.remove(0),
            Step::Negate => self.unary(UnaryOp::Negate, &operands[0])?,
            Step::Binary(op) => self.binary(*op, &operands[0], &operands[1])?,
            Step::Real(function) => self.real(function, &operands)?,
        };
        self.convert(&value, dtype)
    }
}
