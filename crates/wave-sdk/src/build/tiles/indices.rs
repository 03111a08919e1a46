//! Computes indices in 32 bits, and tells which are consecutive.

use rustc_hash::FxHashMap;
use wave_isa::Op;
use wave_isa::tile::Operation;

use super::{Axis, Key, TileBuilder, Value};
use crate::build::Operator::{self, *};
use crate::build::{Built, Index};
use crate::{CompileError, DType, Scalar};

/// An operator's instructions for `i32` and for `i64`. Division truncates.
pub(super) fn instructions(op: Operator) -> [Op; 2] {
    match op {
        Add => [Op::Iadd, Op::Ladd],
        Subtract => [Op::Isub, Op::Lsub],
        Multiply => [Op::Imul, Op::Lmul],
        Divide | FloorDivide | CeilDivide => [Op::Idiv, Op::Ldiv],
        Modulo => [Op::Imod, Op::Lmod],
        Min => [Op::Imin, Op::Lmin],
        Max => [Op::Imax, Op::Lmax],
        And => [Op::And, Op::Land],
        Or => [Op::Or, Op::Lor],
        Xor => [Op::Xor, Op::Lxor],
        Not => [Op::Not, Op::Lnot],
        Select => [Op::Select, Op::Select64],
        Equal => [Op::IcmpEq, Op::LcmpEq],
        NotEqual => [Op::IcmpNe, Op::LcmpNe],
        Less => [Op::IcmpLt, Op::LcmpLt],
        LessEqual => [Op::IcmpLe, Op::LcmpLe],
        Greater => [Op::IcmpGt, Op::LcmpGt],
        GreaterEqual => [Op::IcmpGe, Op::LcmpGe],
    }
}

/// The exponent, if an index is a constant power of two.
pub(super) fn logarithm(index: &Index) -> Option<i128> {
    index.number().filter(|&number| number > 0 && number.count_ones() == 1).map(|number| number.ilog2().into())
}

impl TileBuilder {
    /// An index as a `bool`.
    pub fn condition(&mut self, index: &Index) -> Built<Value> {
        self.value(&if index.is_condition() { index.clone() } else { index.with(NotEqual, 0) })
    }

    /// An index as an `i32`.
    pub fn integer(&mut self, index: &Index) -> Built<Value> {
        self.value(&if index.is_condition() { index.select(1, 0) } else { index.clone() })
    }

    /// Computes an index in 32 bits, which wrap. [`Integer`](super::Integer) is exact to 64.
    pub fn value(&mut self, index: &Index) -> Built<Value> {
        let parts = index.walk(|part| if self.computed(part).is_some() { &[] } else { part.operands() });
        // Constants are made where they are used, since many are only a shift's count.
        for part in parts.into_iter().filter(|part| part.operator().is_some() && *part != index) {
            self.part(part)?;
        }
        self.part(index)
    }

    fn computed(&self, index: &Index) -> Option<Value> {
        index.value().or_else(|| self.known.get(&Key::Narrow(index.clone())).copied())
    }

    /// Computes an index whose operands are at hand.
    fn part(&mut self, index: &Index) -> Built<Value> {
        let op = match (self.computed(index), index.number(), index.operator()) {
            (Some(value), ..) if value.dtype == DType::I64 => {
                return Ok(self.pure(Operation::Narrow, &[value], DType::I32));
            }
            (Some(value), ..) => return Ok(value),
            (_, Some(number), _) => {
                return Ok(self.filled(
                    Scalar::Int(number),
                    if index.is_condition() { DType::Bool } else { DType::I32 },
                    0,
                ));
            }
            (.., Some(op)) if op != Divide => op,
            _ => return Err(CompileError::new(format!("`{index}` has no value as an integer"))),
        };
        let is_natural = self.is_natural(index);
        let value = match (op, index.operands()) {
            (Select, [condition, a, b]) => {
                let (condition, a, b) = (self.condition(condition)?, self.integer(a)?, self.integer(b)?);
                self.select(condition, a, b)
            }
            (_, [a, b]) if op.is_division() => self.divide(op, a, b)?,
            (_, [a, b]) if op.is_comparison() => self.on_words(instructions(op)[0], a, b, DType::Bool)?,
            (_, [a, b]) if !index.is_condition() => self.on_words(instructions(op)[0], a, b, DType::I32)?,
            (_, conditions) => {
                let conditions = conditions.iter().map(|each| self.condition(each)).collect::<Built<Vec<_>>>()?;
                let logic = [(And, Op::Pand), (Or, Op::Por), (Xor, Op::Pxor)].into_iter().find(|(each, _)| *each == op);
                self.pure(Operation::Apply(logic.map_or(Op::Pnot, |(_, logic)| logic)), &conditions, DType::Bool)
            }
        };
        self.facts[value.id as usize].is_natural |= is_natural;
        Ok(self.remember(Key::Narrow(index.clone()), value, self.facts(value).depth))
    }

    pub(super) fn on_words(&mut self, op: Op, a: &Index, b: &Index, dtype: DType) -> Built<Value> {
        let operands = [self.integer(a)?, self.integer(b)?];
        Ok(self.pure(Operation::Apply(op), &operands, dtype))
    }

    fn divide(&mut self, op: Operator, a: &Index, b: &Index) -> Built<Value> {
        let are_natural = self.is_natural(a) && self.is_natural(b);
        let (instruction, a, b) = match (op, logarithm(b)) {
            // Read as unsigned, the sum of two sizes cannot wrap.
            (CeilDivide, _) if are_natural => (Op::Udiv, a + (b - 1), b.clone()),
            (CeilDivide, _) => return self.integer(&(a.with(FloorDivide, b) + (a % b).with(NotEqual, 0))),
            (Modulo, Some(_)) => (Op::And, a.clone(), b - 1),
            (_, Some(count)) => (Op::Sar, a.clone(), count.into()),
            _ if are_natural => (if op == Modulo { Op::Umod } else { Op::Udiv }, a.clone(), b.clone()),
            _ => {
                let truncated = Index::from(self.on_words(instructions(op)[0], a, b, DType::I32)?);
                let remainder = Index::from(self.on_words(Op::Imod, a, b, DType::I32)?);
                let went_up = remainder.with(NotEqual, 0) & (remainder ^ b).with(Less, 0);
                let step = if op == Modulo { b.clone() } else { (-1).into() };
                return self.integer(&went_up.select(&truncated + step, truncated));
            }
        };
        self.on_words(instruction, &a, &b, DType::I32)
    }

    /// Whether an index is known never to be negative. A product of values may be meant to wrap, as in a hash.
    pub fn is_natural(&self, index: &Index) -> bool {
        let mut are_natural: FxHashMap<&Index, bool> = FxHashMap::default();
        for part in index.walk(|part| if self.computed(part).is_some() { &[] } else { part.operands() }) {
            let mut operands = part.operands().iter().map(|operand| are_natural[operand]);
            let is_natural = match (self.computed(part), part.operator()) {
                _ if part.fits() && part.bounds().0 >= 0 => true,
                (Some(value), _) => self.facts(value).is_natural,
                (_, Some(Add | FloorDivide | CeilDivide | Min)) => operands.all(|each| each),
                (_, Some(Max)) => operands.any(|each| each),
                (_, Some(Modulo)) => operands.next_back() == Some(true),
                _ => false,
            };
            are_natural.insert(part, is_natural);
        }
        are_natural[index]
    }

    /// The axis and the start, if an index of values is a scalar plus a coordinate.
    pub fn consecutive(&self, index: &Index) -> Option<(Axis, Index)> {
        let mut sum = index.sum();
        let varying: Vec<_> = sum.terms.extract_if(.., |(term, _)| term.tags() != 0).collect();
        let [(coordinate, factor)] = &varying[..] else { return None };
        let axis = self.facts(coordinate.value()?).coordinate_of?;
        (factor.number() == Some(1)).then(|| (axis, sum.total()))
    }
}
