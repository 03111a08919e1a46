//! Elementwise values, computed in the layout that asks for them.

use wave_ir::{ArrayId, Input, Value};
use wave_isa::tile::{self, Fold, Instruction, Operation, Span};
use wave_isa::{DType, Op, Type};

use super::{Emitter, Tile};
use crate::layout::Layout;

impl Emitter<'_> {
    /// A value, in the layout in which it meets a tile that has this one.
    pub(super) fn get(&mut self, value: tile::Value, within: Layout) -> Tile {
        let layout = within.project(self.plan.bits(value));
        if let Some(tile) = self.find(value, layout) {
            return tile;
        }
        let at_home = self.plan.home(value).and_then(|home| self.find(value, home));
        let tile = match (at_home, self.plan.analysis.definition(value)) {
            (Some(tile), _) => self.convert(&tile, layout),
            (None, Some(instruction)) if !self.is_too_large() => self.compute(instruction, layout),
            _ => self.filled(self.element(value), 0, layout),
        };
        self.define(value, tile.clone());
        tile
    }

    fn find(&self, value: tile::Value, layout: Layout) -> Option<Tile> {
        self.known.iter().rev().find_map(|known| known.get(&(value, layout))).cloned()
    }

    pub(super) fn scalar(&mut self, value: tile::Value) -> Value {
        self.get(value, Layout::SCALAR).values[0]
    }

    fn filled(&mut self, element: DType, bits: u64, layout: Layout) -> Tile {
        let ty = if element == DType::Bool { Type::Pred } else { element.register() };
        Tile::new(layout, vec![self.builder.constant(ty, element.extend(bits)); layout.count()])
    }

    /// An element as tiles hold it, from its form in a general register.
    pub(super) fn unspilled(&mut self, element: DType, value: Value) -> Value {
        if element == DType::Bool { self.builder.with_constant(Op::IcmpNe, value, 0) } else { value }
    }

    /// The length of an array argument along one of its axes.
    pub(super) fn dim(&mut self, array: u8, axis: u8) -> Value {
        let length = self.builder.input(Input::Dim(ArrayId(array.into()), axis));
        if self.builder.ty(length).is_wide() { self.builder.low(length) } else { length }
    }

    /// The result of an elementwise instruction or a load.
    pub(super) fn compute(&mut self, instruction: &Instruction, layout: Layout) -> Tile {
        let operands: Vec<Tile> = instruction.args.iter().map(|&arg| self.get(arg, layout)).collect();
        let (element, shape) = (self.element(instruction.results[0]), self.plan.shape);
        let rows = || layout.elements().map(|at| operands.iter().map(|operand| operand.at(at)).collect::<Vec<_>>());
        self.builder.locate(instruction.location);
        let values: Vec<Value> = match instruction.operation {
            Operation::Constant(bits) => return self.filled(element, bits, layout),
            Operation::Load(ref view) => return self.load(view, layout),
            Operation::Pad(span) => return self.pad(span, &operands[0], operands[1].values[0]),
            Operation::Param(at) => {
                let value = self.builder.input(Input::Param(at, element));
                vec![self.unspilled(element, value)]
            }
            Operation::Dim { array, axis } => vec![self.dim(array, axis)],
            Operation::Extent(axis) => vec![self.builder.word(shape.extent(axis))],
            Operation::Coordinate(axis) => {
                let own = self.thread_coordinate(&layout, axis);
                layout.elements().map(|at| self.builder.offset_by(own, shape.coordinate(at, axis).into())).collect()
            }
            Operation::Apply(op) => rows().map(|row| self.apply(op, &row)).collect(),
            Operation::Map(function) => self.map(function, element, rows().collect()),
            Operation::Narrow => rows().map(|row| self.builder.low(row[0])).collect(),
            Operation::Minimum => rows().map(|row| self.fold(Fold::Minimum, element, &row)).collect(),
            Operation::Maximum => rows().map(|row| self.fold(Fold::Maximum, element, &row)).collect(),
            _ => rows().map(|row| row[0]).collect(),
        };
        Tile::new(layout, values)
    }

    /// Applies a pure instruction. One that stands for a standard routine is that routine.
    fn apply(&mut self, op: Op, args: &[Value]) -> Value {
        if let Some(routine) = self.routine(op) {
            return self.map(routine, DType::F32, vec![args.to_vec()])[0];
        }
        if matches!(op, Op::Select | Op::Select64) {
            return self.builder.pure(op, args);
        }
        let takes = op.argument_types().zip(args);
        let args: Vec<Value> =
            takes.map(|(ty, &arg)| if ty == Type::Pred { arg } else { self.builder.storable(arg) }).collect();
        if op.is_division() && self.faults.hides_zero_divisors() {
            return super::faults::divide_quietly(&mut self.builder, op, &args);
        }
        self.builder.pure(op, &args)
    }

    /// The positions from a span's start to its end, unsigned.
    pub(super) fn length_inside(&mut self, span: Span) -> Value {
        let (start, end) = (self.scalar(span.start), self.scalar(span.end.unwrap_or(span.start)));
        let stop = self.builder.pure(Op::Imax, &[start, end]);
        self.builder.pure(Op::Isub, &[stop, start])
    }

    /// Only a tile that reaches past the span's end is masked.
    fn pad(&mut self, span: Span, tile: &Tile, fill: Value) -> Tile {
        if self.whole_spans.contains(&span) {
            return tile.clone();
        }
        let (inside, shape) = (self.length_inside(span), self.plan.shape);
        let (own, extent) = (self.thread_coordinate(&tile.layout, span.axis), shape.extent(span.axis).into());
        let masked = |this: &mut Self, inside: Value| {
            let room = this.builder.pure(Op::Isub, &[inside, own]);
            let masked = tile.layout.elements().map(|at| {
                let is_inside = this.builder.with_constant(Op::IcmpGt, room, shape.coordinate(at, span.axis).into());
                this.builder.select(is_inside, tile.at(at), fill)
            });
            masked.collect::<Vec<_>>()
        };
        // Beside products, registers are too few for a branch.
        if !self.plan.methods.is_empty() {
            let inside = self.builder.with_constant(Op::Umin, inside, extent);
            return Tile::new(tile.layout, masked(self, inside));
        }
        let is_whole = self.builder.with_constant(Op::UcmpGe, inside, extent);
        let values =
            self.branch(is_whole, |this, is_whole| if is_whole { tile.values.to_vec() } else { masked(this, inside) });
        Tile::new(tile.layout, values)
    }
}
