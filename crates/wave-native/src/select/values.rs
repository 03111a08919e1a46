//! The registers that hold values, and moves between their forms.

use wave_ir::Value;
use wave_isa::{Op, Type};

use super::Selector;
use crate::machine::{Address, Class, Code, Reg, Scalar};
use crate::simd::{Lanes, Location, Piece, Vectors};

/// The forms of a value. All are made where it is defined, and those that nothing reads are dropped later.
#[derive(Clone, Default)]
pub(super) struct Held {
    /// What lane 0 has, unless the value is varying. A true predicate has 32 set bits.
    scalar: Option<Reg>,
    vectors: Vectors,
}

impl Selector<'_> {
    pub(super) fn lanes(&mut self) -> Lanes<'_> {
        Lanes::new(&mut self.code)
    }

    pub(super) fn is_wide(&self, value: Value) -> bool {
        self.function.ty(value).is_wide()
    }

    /// The class of a value's vectors.
    pub(super) fn class(&self, value: Value) -> Class {
        if self.function.ty(value) == Type::Pred { self.code.predicate_class() } else { Class::Vector }
    }

    /// The lanes of one vector.
    pub(super) fn width(&self, wide: bool) -> usize {
        self.code.isa.lanes() >> u32::from(wide)
    }

    /// The vectors that a value takes.
    pub(super) fn parts(&self, wide: bool) -> usize {
        self.gangs.lanes.div_ceil(self.width(false)) << u32::from(wide)
    }

    pub(super) fn new_vectors(&mut self, wide: bool) -> Vectors {
        (0..self.parts(wide)).map(|_| self.code.reg(Class::Vector)).collect()
    }

    pub(super) fn scalar(&mut self, value: Value) -> Reg {
        match self.function.constant(value) {
            Some(1) if self.function.ty(value) == Type::Pred => self.code.immediate(u32::MAX.into()),
            Some(bits) => self.code.immediate(bits),
            None => self.held[value.index()].scalar.expect("it is not varying"),
        }
    }

    pub(super) fn vectors(&mut self, value: Value) -> Vectors {
        // A rare path makes its own, so that the common path need not.
        let is_remade = self.code.coldness > 0 && !self.function.ty(value).is_float();
        if self.function.constant(value).is_some() || is_remade && self.shapes.get(value).step().is_some() {
            let base = self.scalar(value);
            return self.spread_value(value, base);
        }
        self.held[value.index()].vectors.clone()
    }

    fn spread_value(&mut self, value: Value, base: Reg) -> Vectors {
        if self.class(value) == Class::Mask {
            return Vectors::from_elem(
                self.code.value(Class::Mask, Code::Broadcast(false), &[base]),
                self.parts(false),
            );
        }
        self.spread(self.is_wide(value), base, self.shapes.get(value).step().unwrap_or(0))
    }

    /// `base + lane × step`.
    pub(super) fn spread(&mut self, wide: bool, base: Reg, step: i64) -> Vectors {
        let (splat, width, parts) = (self.code.broadcast(wide, base), self.width(wide), self.parts(wide));
        let part = |part: usize| {
            let ramp = self.code.constant(wide, |lane| step.wrapping_mul((part * width + lane) as i64) as u64);
            let add = if wide { Op::Ladd } else { Op::Iadd };
            if base == Reg::ZERO { ramp } else { self.lanes().known(add, &[[splat; 2], [ramp; 2]])[0] }
        };
        if step == 0 { Vectors::from_elem(splat, parts) } else { (0..parts).map(part).collect() }
    }

    pub(super) fn splat(&mut self, wide: bool, bits: u64) -> Vectors {
        let scalar = self.code.immediate(bits);
        self.spread(wide, scalar, 0)
    }

    pub(super) fn define_scalar(&mut self, value: Value, scalar: Reg) {
        let vectors = self.spread_value(value, scalar);
        self.held[value.index()] = Held { scalar: Some(scalar), vectors };
    }

    /// Of a uniform value, only the first vector is read.
    pub(super) fn define_vectors(&mut self, value: Value, mut vectors: Vectors) {
        let (wide, mut scalar) = (self.is_wide(value), None);
        if self.shapes.is_uniform(value) {
            scalar = Some(self.code.value(Class::Scalar, Code::FirstLane(wide), &vectors[..1]));
            vectors = Vectors::from_elem(vectors[0], self.parts(wide));
        }
        self.held[value.index()] = Held { scalar, vectors };
    }

    /// A bit for each lane of a predicate.
    pub(super) fn bits(&mut self, predicates: &[Reg]) -> Reg {
        let mut bits = self.simd().bits(&mut self.code, &predicates[..predicates.len().min(2)]);
        for (at, pair) in predicates.chunks(2).enumerate().skip(1) {
            let own = self.simd().bits(&mut self.code, pair);
            let placed = self.code.scalar_with(Scalar::ShiftLeft, own, (2 * at * self.width(false)) as u64);
            bits = self.code.scalar(Scalar::Or, true, &[bits, placed]);
        }
        bits
    }

    /// For a count below 64.
    pub(super) fn assign_low_bits(&mut self, result: Reg, count: Reg) {
        let one = self.code.immediate(1);
        let past = self.code.scalar(Scalar::ShiftLeft, true, &[one, count]);
        self.code.assign(result, Code::Scalar(Scalar::Subtract, true), &[past, one]);
    }

    pub(super) fn active_masks(&mut self, wide: bool) -> Vectors {
        self.simd().masks(&mut self.code, self.active, self.gangs.lanes, wide)
    }

    pub(super) fn load_piece(&mut self, piece: Piece, from: Location) -> Reg {
        let result = self.code.reg(Class::Vector);
        self.simd().load(&mut self.code, result, piece, from);
        result
    }

    fn in_frame(&self, offset: usize, part: usize) -> Location {
        (Address::at(offset + self.code.isa.vector_bytes() * part), [Reg::FRAME, Reg::ZERO])
    }

    pub(super) fn write_row(&mut self, row: usize, vectors: &[Reg]) {
        for (part, &vector) in vectors.iter().enumerate() {
            let to = self.in_frame(self.gangs.row(row), part);
            self.simd().store(&mut self.code, vector, Piece::WHOLE, to, None);
        }
    }

    pub(super) fn read_row(&mut self, row: usize, results: &[Reg]) {
        self.read_frame(self.gangs.row(row), results);
    }

    pub(super) fn read_frame(&mut self, offset: usize, results: &[Reg]) {
        for (part, &result) in results.iter().enumerate() {
            let from = self.in_frame(offset, part);
            self.simd().load(&mut self.code, result, Piece::WHOLE, from);
        }
    }
}
