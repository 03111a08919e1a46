//! Integer arithmetic that is exact to 64 bits, and is done in 32 wherever its range allows.

use wave_isa::Op;
use wave_isa::tile::{Extent, Operation};

use super::indices::{instructions, logarithm};
use super::{Key, TileBuilder, Value};
use crate::build::Operator::{self, *};
use crate::build::{Built, Index, Size};
use crate::{DType, Scalar};

const LEAST: i128 = i32::MIN as i128;
const MOST: i128 = i32::MAX as i128;
const WIDEST: (i128, i128) = (i64::MIN as i128, i64::MAX as i128);

/// An index of values, and bounds on it. Computed in 32 bits, the index gives the number's low bits.
#[derive(Clone, Debug)]
pub struct Integer {
    #[allow(missing_docs)]
    pub index: Index,
    /// Its least and greatest values.
    pub bounds: (i128, i128),
    /// `i32`, which wraps, or `i64`. A plain integer or a condition has none.
    pub dtype: Option<DType>,
    /// Whether computing the index in 64 bits might give another number.
    has_wrapped: bool,
}

impl Integer {
    /// A plain integer.
    pub fn new(index: Index, bounds: (i128, i128)) -> Self {
        Self { index, bounds, dtype: None, has_wrapped: false }
    }

    /// A number, wrapped to its type or to 64 bits.
    pub fn constant(number: i128, dtype: Option<DType>) -> Self {
        let number: i128 = if dtype == Some(DType::I32) { (number as i32).into() } else { (number as i64).into() };
        Self { dtype, ..Self::new(number.into(), (number, number)) }
    }

    /// Whether `i32` holds it.
    pub fn fits(&self) -> bool {
        self.bounds.0 >= LEAST && self.bounds.1 <= MOST
    }

    fn is_unsigned(&self) -> bool {
        self.bounds.0 >= 0 && self.bounds.1 <= u32::MAX.into()
    }
}

/// Whether the low bits of an operator's result follow from those of its operands.
fn is_modular(op: Operator) -> bool {
    matches!(op, Add | Subtract | Multiply) || op.is_bitwise()
}

impl TileBuilder {
    /// A value of any integer type, or a `bool`. A `u64` is read as signed.
    pub fn integer_of(&mut self, value: Value, is_plain: bool) -> Integer {
        let bounds = match value.dtype {
            DType::Bool => return Integer::new(value.into(), (0, 1)),
            DType::U64 => WIDEST,
            dtype if dtype.is_signed() => (-1 << (dtype.bits() - 1), (1 << (dtype.bits() - 1)) - 1),
            dtype => (0, (1 << dtype.bits()) - 1),
        };
        let value = match value.dtype {
            DType::I32 | DType::I64 => value,
            DType::U64 => self.in_64_bits(Op::Mov64, &[value]),
            DType::U32 => self.in_64_bits(Op::CvtI64U32, &[value]),
            _ => self.pure(Operation::Apply(Op::Mov), &[value], DType::I32),
        };
        Integer { dtype: (!is_plain).then_some(value.dtype), ..Integer::new(value.into(), bounds) }
    }

    fn in_64_bits(&mut self, op: Op, operands: &[Value]) -> Value {
        self.pure(Operation::Apply(op), operands, DType::I64)
    }

    /// Computes it, in its own type. A plain one has 32 bits if those hold it.
    pub fn integer_value(&mut self, number: &Integer) -> Built<Value> {
        if number.fits() && number.dtype != Some(DType::I64) { self.value(&number.index) } else { self.wide(number) }
    }

    /// The same number, as a single value.
    pub fn settled(&mut self, number: &Integer) -> Built<Integer> {
        let value = if number.fits() { self.value(&number.index)? } else { self.wide(number)? };
        Ok(Integer { index: value.into(), has_wrapped: false, ..number.clone() })
    }

    /// It as an `i32`, an `i64` or a plain integer.
    pub fn cast(&mut self, number: &Integer, dtype: Option<DType>) -> Built<Integer> {
        Ok(match number.index.number() {
            Some(known) => Integer::constant(known, dtype),
            None if dtype == Some(DType::I32) && !number.fits() => {
                let index = if self.is_natural(&number.index) { number.index.wrapped() } else { number.index.clone() };
                Integer { index, bounds: (LEAST, MOST), dtype, has_wrapped: true }
            }
            None if dtype != Some(DType::I32) && number.has_wrapped => Integer { dtype, ..self.settled(number)? },
            None => Integer { dtype, ..number.clone() },
        })
    }

    /// Computes it as an `i64`.
    pub fn wide(&mut self, number: &Integer) -> Built<Value> {
        if number.fits() && number.index.number().is_none() {
            return self.extended(&number.index);
        }
        let parts = number.index.walk(|part| match part.operator() {
            _ if self.known.contains_key(&Key::Wide(part.clone())) => &[],
            Some(Select) => &part.operands()[1..],
            Some(op) if is_modular(op) && !part.is_condition() => part.operands(),
            _ => &[],
        });
        let wide = |this: &Self, part: &Index| this.known.get(&Key::Wide(part.clone())).copied();
        let mut last = None;
        for part in parts {
            let operands: Vec<_> =
                part.operands().iter().rev().take(2).rev().filter_map(|each| wide(self, each)).collect();
            let value = match (wide(self, part), part.number(), part.value(), part.operator()) {
                (Some(value), ..) | (_, _, Some(value @ Value { dtype: DType::I64, .. }), _) => value,
                (_, Some(number), ..) => self.filled(Scalar::Int(number), DType::I64, 0),
                (.., Some(Select)) => {
                    self.condition(&part.operands()[0]).map(|test| self.select(test, operands[0], operands[1]))?
                }
                (.., Some(op)) if is_modular(op) && !part.is_condition() => {
                    self.in_64_bits(instructions(op)[1], &operands)
                }
                _ => self.extended(part)?,
            };
            last = Some(self.remember(Key::Wide(part.clone()), value, self.facts(value).depth));
        }
        Ok(last.expect("an index is one of its own parts"))
    }

    fn extended(&mut self, index: &Index) -> Built<Value> {
        let word = self.integer(index)?;
        Ok(self.in_64_bits(Op::CvtI64I32, &[word]))
    }

    /// Applies an operator. The result has the widest type among its operands, and is plain if they all are.
    pub fn apply(&mut self, op: Operator, operands: &[Integer]) -> Built<Integer> {
        let mut operands = operands.to_vec();
        if op == Select && !operands[0].index.is_condition() {
            operands[0] = self.apply(NotEqual, &[operands[0].clone(), Integer::constant(0, None)])?;
        }
        let dtype =
            [DType::I64, DType::I32].into_iter().find(|&wide| operands.iter().any(|each| each.dtype == Some(wide)));
        if dtype == Some(DType::I64) {
            operands = operands.iter().map(|each| self.cast(each, dtype)).collect::<Built<_>>()?;
        }
        let index = Index::apply(op, &operands.iter().map(|each| each.index.clone()).collect::<Vec<_>>());
        if let Some(number) = index.number() {
            return Ok(if index.is_condition() {
                Integer::new(index, (number, number))
            } else {
                Integer::constant(number, dtype)
            });
        }
        let (a, b) = (&operands[operands.len().saturating_sub(2)], &operands[operands.len() - 1]);
        let bounds = Some(op.bounds(a.bounds, b.bounds)).filter(|bounds| bounds.0 >= WIDEST.0 && bounds.1 <= WIDEST.1);
        let has_wrapped = operands.iter().any(|each| each.has_wrapped);
        let mut found = Integer { has_wrapped, ..Integer::new(index.clone(), bounds.unwrap_or(WIDEST)) };
        if !is_modular(op) && !matches!(op, Select | Not) {
            if !(a.fits() && b.fits() && (found.fits() || dtype == Some(DType::I32))) {
                let mut value = self.apply_wide(op, a, b)?;
                if found.fits() {
                    value = self.value(&value.into())?;
                    self.facts[value.id as usize].is_natural |= found.bounds.0 >= 0;
                }
                found = Integer::new(value.into(), found.bounds);
            } else if let Some(in_page) = self.divide_aligned(op, &a.index, &b.index) {
                found.index = in_page;
            }
        }
        if index.is_condition() { Ok(Integer::new(found.index, (0, 1))) } else { self.cast(&found, dtype) }
    }

    fn apply_wide(&mut self, op: Operator, a: &Integer, b: &Integer) -> Built<Value> {
        if op == CeilDivide {
            let (zero, a, b) = (Integer::constant(0, None), self.cast(a, None)?, self.cast(b, None)?);
            let negated = self.apply(Subtract, &[zero.clone(), a])?;
            let floor = self.apply(FloorDivide, &[negated, b])?;
            return self.apply(Subtract, &[zero, floor]).and_then(|ceiling| self.wide(&ceiling));
        } else if op.is_division() && a.is_unsigned() && b.is_unsigned() {
            let word = self.on_words(if op == Modulo { Op::Umod } else { Op::Udiv }, &a.index, &b.index, DType::U32)?;
            return Ok(self.in_64_bits(Op::CvtI64U32, &[word]));
        }
        let (x, y) = (self.wide(a)?, self.wide(b)?);
        let mut constant = |number, dtype| self.filled(Scalar::Int(number), dtype, 0);
        let (instruction, y) = match (op, logarithm(&b.index)) {
            _ if op.is_comparison() => {
                return Ok(self.pure(Operation::Apply(instructions(op)[1]), &[x, y], DType::Bool));
            }
            _ if !op.is_division() => (instructions(op)[1], y),
            (Modulo, Some(count)) => (Op::Land, constant((1 << count) - 1, DType::I64)),
            (_, Some(count)) => (Op::Lsar, constant(count, DType::I32)),
            _ if a.bounds.0 >= 0 && b.bounds.0 >= 0 => (if op == Modulo { Op::Ulmod } else { Op::Uldiv }, y),
            _ => {
                let (zero, step) = (constant(0, DType::I64), if op == Modulo { y } else { constant(-1, DType::I64) });
                let [truncated, remainder] = [instructions(op)[1], Op::Lmod].map(|op| self.in_64_bits(op, &[x, y]));
                let signs = self.in_64_bits(Op::Lxor, &[remainder, y]);
                let tests = [(Op::LcmpNe, remainder), (Op::LcmpLt, signs)]
                    .map(|(op, value)| self.pure(Operation::Apply(op), &[value, zero], DType::Bool));
                let went_up = self.pure(Operation::Apply(Op::Pand), &tests, DType::Bool);
                let adjusted = self.in_64_bits(Op::Ladd, &[truncated, step]);
                return Ok(self.select(went_up, adjusted, truncated));
            }
        };
        Ok(self.in_64_bits(instruction, &[x, y]))
    }

    /// An aligned tile lies within one page, so its page is a scalar and its places in the page are consecutive.
    fn divide_aligned(&self, op: Operator, index: &Index, page: &Index) -> Option<Index> {
        let size = page.number().filter(|&size| size > 0 && matches!(op, FloorDivide | Modulo))?;
        let (axis, start) = self.consecutive(index)?;
        let (Extent::Fixed(most) | Extent::Preferred(most)) = self.axes[axis.position()].extent else { return None };
        let first = if self.is_natural(&start) && !self.is_natural(index) { start.wrapped() } else { start.clone() };
        let (most, sum) = (i128::from(most), start.sum());
        let is_multiple = |size: &Size| size.exact_quotient(&most.into()).is_some();
        let is_aligned = |(term, factor): &(Index, Size)| {
            is_multiple(factor) || term.value().is_some_and(|value| self.facts(value).aligned_to == Some(axis))
        };
        (size % most == 0 && is_multiple(&sum.offset) && sum.terms.iter().all(is_aligned)).then(|| match op {
            Modulo => &first % size + (index - &start).sum().total(),
            _ => first.with(op, size),
        })
    }

    /// It as an `i32`, or `otherwise` where it does not fit one.
    pub fn narrowed(&mut self, number: &Integer, otherwise: &Index) -> Built<Index> {
        if number.fits() {
            return Ok(number.index.clone());
        }
        let low_bits = self.cast(number, Some(DType::I32)).and_then(|word| self.cast(&word, None))?;
        Ok(self.apply(Equal, &[number.clone(), low_bits])?.index.select(&number.index, otherwise))
    }

    /// The nearest `i32`.
    pub fn saturated(&mut self, number: &Integer) -> Built<Index> {
        if number.fits() {
            return Ok(number.index.clone());
        }
        let is_negative = self.apply(Less, &[number.clone(), Integer::constant(0, None)])?;
        self.narrowed(number, &is_negative.index.select(LEAST, MOST))
    }

    /// An `i32` that is the same position, or like it is outside every array.
    pub fn position(&mut self, number: &Integer) -> Built<Index> {
        let is_safe = number.bounds.0 >= LEAST && number.bounds.1 <= u32::MAX.into();
        if is_safe { Ok(number.index.clone()) } else { self.narrowed(number, &LEAST.into()) }
    }
}
