//! Arrays, the accesses to them, and the checks of what a launch was given.

use wave_isa::tile::{self, Operation};
use wave_isa::{AtomicOp, Message, Param, ParamKind, Piece, Storage};

use super::{Axis, Key, TileBuilder, Value};
use crate::DType;
use crate::build::{Built, Index};

/// A parameter that is an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Array(u8);

/// Consecutive positions, one for each element along an axis.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    axis: Axis,
    pub(super) positions: tile::Span,
}

/// The positions that an access takes along one axis of an array.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    /// Consecutive ones.
    Span(Span),
    /// Those in an `i32` value: a gather or a scatter, unless it is a scalar.
    At(Value),
}

impl From<Span> for Position {
    fn from(span: Span) -> Self {
        Self::Span(span)
    }
}

/// The elements of an array that a tile stands for. Those outside it, or masked, read as zero and are not written.
#[derive(Clone, Debug)]
pub struct View {
    elements: tile::View,
    dtype: DType,
    axes: u64,
}

impl View {
    /// The axes of the tile that it stands for.
    pub fn axes(&self) -> impl Iterator<Item = Axis> + use<> {
        Axis::among(self.axes)
    }
}

/// A part of a message.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Part {
    Text(String),
    Value(Value),
}

impl TileBuilder {
    /// Adds a parameter that is an array.
    pub fn array(&mut self, name: impl Into<String>, element: DType, rank: u8) -> Array {
        let (name, array) = (name.into(), Array(self.kernel.arrays.len() as u8));
        self.kernel.params.push(Param { name: name.clone(), kind: ParamKind::Array(array.0) });
        self.kernel.arrays.push(wave_isa::Array { name, element, storage: Storage::Argument { rank } });
        array
    }

    /// The length of one axis of an array.
    pub fn length(&mut self, array: Array, axis: u8) -> Index {
        let length = self.pure(Operation::Dim { array: array.0, axis }, &[], DType::I32);
        self.natural(length)
    }

    /// The positions from `start` on. Those from `end` on are padding.
    pub fn span(&mut self, axis: Axis, start: &Index, end: Option<&Index>) -> Built<Span> {
        let (declared, start) = (self.declare(axis)?, self.integer(start)?);
        let end = end.map(|end| self.integer(end)).transpose()?;
        let (start, end) = (self.number(start), end.map(|end| self.number(end)));
        Ok(Span { axis, positions: tile::Span { axis: declared, start, end } })
    }

    /// The elements at these positions, one for each axis of the array, where the mask holds.
    pub fn view(&mut self, array: Array, positions: &[Position], mask: Option<&Index>) -> Built<View> {
        let mask = mask.filter(|mask| mask.number() != Some(1)).map(|mask| self.condition(mask)).transpose()?;
        let (indices, axes): (_, Vec<u64>) = positions
            .iter()
            .map(|position| match *position {
                Position::Span(span) => (tile::Index::Span(span.positions), span.axis.bit()),
                Position::At(value) => (tile::Index::At(self.number(value)), value.axes),
            })
            .unzip();
        Ok(View {
            elements: tile::View { array: array.0, indices, mask: mask.map(|mask| self.number(mask)) },
            dtype: self.kernel.arrays[usize::from(array.0)].element,
            axes: axes.into_iter().fold(mask.map_or(0, |mask| mask.axes), |all, axes| all | axes),
        })
    }

    /// Reads a tile.
    pub fn load(&mut self, view: &View) -> Value {
        self.emit(Operation::Load(view.elements.clone()), &[], view.dtype, view.axes)
    }

    /// Writes a tile, which has the array's type.
    pub fn store(&mut self, view: &View, value: Value) {
        self.effect(Operation::Store(view.elements.clone()), &[value]);
    }

    /// Combines a tile with what is there, and gives what was there.
    pub fn atomic(&mut self, op: AtomicOp, view: &View, value: Value) -> Value {
        self.emit(Operation::Atomic(view.elements.clone(), op), &[value], view.dtype, view.axes)
    }

    /// Orders the workgroup's earlier accesses before its later ones, for the whole device.
    pub fn fence(&mut self) {
        self.effect(Operation::Fence, &[]);
    }

    /// Faults if an index is outside one axis of an array, where the condition holds.
    pub fn check_index(&mut self, array: Array, axis: u8, is_used: &Index, index: Value) -> Built<()> {
        self.check(Operation::Check { array: array.0, axis }, is_used, &[index])
    }

    pub(super) fn check(&mut self, operation: Operation, is_used: &Index, operands: &[Value]) -> Built<()> {
        let mask = self.condition(is_used)?;
        let mask = self.spread(mask, operands.iter().fold(0, |axes, operand| axes | operand.axes));
        let args = [&[mask], operands].concat();
        let key = Key::Instruction(operation.clone(), args.clone(), mask.dtype, mask.axes);
        if !self.known.contains_key(&key) {
            self.remember(key, mask, self.depth());
            self.effect(operation, &args);
        }
        Ok(())
    }

    /// Refuses a launch, with a message, unless a condition on its arguments holds.
    pub fn require(&mut self, condition: &Index, message: &[Part]) -> Built<()> {
        let mut args = vec![self.condition(condition)?];
        let pieces = message.iter().map(|part| match *part {
            Part::Text(ref text) => Piece::Text(text.clone()),
            Part::Value(value) => {
                args.push(value);
                Piece::Value { dtype: value.dtype, format: String::new() }
            }
        });
        self.kernel.messages.push(Message { pieces: pieces.collect() });
        self.effect(Operation::Require((self.kernel.messages.len() - 1) as u16), &args);
        Ok(())
    }
}
