//! A thread's registers, predicates, spill slots and tiles as one row of 32-bit cells.

use rustc_hash::FxHashMap;
use wave_isa::{Instruction, Op, Type, ValidKernel, limits};

use crate::{Builder, Value, Values};

/// What a cell holds: a narrow value, or one half of a wide one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cell {
    pub value: Value,
    is_high: bool,
}

impl Cell {
    pub fn whole(value: Value) -> Self {
        Self { value, is_high: false }
    }
}

/// The values that pass along an edge: for each, a position among the cells that the construct writes, and a type.
pub(super) type Shape = Vec<(usize, Type)>;

const PREDICATES: usize = 1;
const REGISTERS: usize = PREDICATES + limits::PREDICATES as usize;

pub(super) struct Cells {
    cells: Vec<Cell>,
    slots: usize,
    /// The first cell of each tile, by its bank (a, b or c) and number.
    tiles: FxHashMap<(u8, u8), usize>,
}

impl Cells {
    /// Where an inlined routine leaves its result.
    pub const RESULT: usize = 0;

    pub fn new(kernel: &ValidKernel, builder: &mut Builder) -> Self {
        let slots = REGISTERS + kernel.summary().registers as usize;
        let (mut count, mut tiles) = (slots + kernel.spill_slots as usize, FxHashMap::default());
        for tile in kernel.code.iter().flat_map(Instruction::tiles) {
            tiles.entry(tile).or_insert_with(|| {
                count += Instruction::TILE_ELEMENTS;
                count - Instruction::TILE_ELEMENTS
            });
        }
        let mut cells = vec![Cell::whole(builder.word(0)); count];
        cells[PREDICATES..REGISTERS].fill(Cell::whole(builder.truth(false)));
        Self { cells, slots, tiles }
    }

    pub fn predicate(&self, number: u32) -> usize {
        PREDICATES + number as usize
    }

    pub fn register(&self, number: u32) -> usize {
        REGISTERS + number as usize
    }

    pub fn slot(&self, number: usize) -> usize {
        self.slots + number
    }

    pub fn tile(&self, tile: (u8, u8)) -> usize {
        self.tiles[&tile]
    }

    pub fn get(&self, cell: usize) -> Cell {
        self.cells[cell]
    }

    pub fn set(&mut self, cell: usize, contents: Cell) {
        self.cells[cell] = contents;
    }

    pub fn copy(&mut self, to: usize, from: usize, count: usize) {
        self.cells.copy_within(from..from + count, to);
    }

    pub fn read(&self, builder: &mut Builder, cell: usize, ty: Type) -> Value {
        read(builder, &self.cells[cell..], ty)
    }

    pub fn write(&mut self, builder: &Builder, cell: usize, value: Value) {
        self.cells[cell] = Cell::whole(value);
        if builder.ty(value).is_wide() {
            self.cells[cell + 1] = Cell { value, is_high: true };
        }
    }

    pub fn snapshot(&self, written: &[usize]) -> Vec<Cell> {
        written.iter().map(|&cell| self.cells[cell]).collect()
    }

    pub fn restore(&mut self, written: &[usize], snapshot: &[Cell]) {
        written.iter().zip(snapshot).for_each(|(&cell, &contents)| self.cells[cell] = contents);
    }

    /// Puts the values that arrived along an edge into their cells.
    pub fn receive(&mut self, builder: &Builder, written: &[usize], shape: &Shape, values: &[Value]) {
        shape.iter().zip(values).for_each(|(&(at, _), &value)| self.write(builder, written[at], value));
    }
}

/// The wide value whose halves are the first two cells.
fn wide(builder: &Builder, cells: &[Cell]) -> Option<Value> {
    match *cells {
        [low, high, ..] if !low.is_high && high.is_high && low.value == high.value => {
            builder.ty(low.value).is_wide().then_some(low.value)
        }
        _ => None,
    }
}

/// The first cell, or the first two, as a value of some type.
fn read(builder: &mut Builder, cells: &[Cell], ty: Type) -> Value {
    if ty.is_wide() {
        if let Some(value) = wide(builder, cells) {
            return builder.bitcast(value, ty);
        }
        let words = [0, 1].map(|at| read(builder, &cells[at..], Type::I32));
        return builder.join_words(&words, ty);
    }
    let Cell { value, is_high } = cells[0];
    let word = match builder.ty(value) {
        held if held == ty => return value,
        Type::Pred => builder.storable(value),
        Type::I64 | Type::F64 if is_high => builder.high(value),
        Type::I64 | Type::F64 => builder.low(value),
        _ => value,
    };
    if ty != Type::Pred {
        return builder.bitcast(word, ty);
    }
    let word = builder.bitcast(word, Type::I32);
    builder.with_constant(Op::IcmpNe, word, 0)
}

/// Chooses types for the written cells that `differs` picks, from what the edges hold. Any choice keeps every bit.
pub(super) fn shape(builder: &Builder, written: &[usize], edges: &[&[Cell]], differs: impl Fn(usize) -> bool) -> Shape {
    let (mut shape, mut at) = (Shape::new(), 0);
    while at < written.len() {
        let is_pair = written.get(at + 1) == Some(&(written[at] + 1));
        let wides = edges.iter().filter_map(|edge| wide(builder, &edge[at..]).filter(|_| is_pair));
        let ty = wides.map(|value| builder.ty(value)).max().unwrap_or_else(|| {
            if (PREDICATES..REGISTERS).contains(&written[at]) {
                Type::Pred
            } else if edges.iter().any(|edge| builder.ty(edge[at].value) == Type::F32) {
                Type::F32
            } else {
                Type::I32
            }
        });
        let words = ty.words() as usize;
        if (at..at + words).any(&differs) {
            shape.push((at, ty));
        }
        at += words;
    }
    shape
}

/// The values that an edge passes.
pub(super) fn pass(builder: &mut Builder, edge: &[Cell], shape: &Shape) -> Values {
    shape.iter().map(|&(at, ty)| read(builder, &edge[at..], ty)).collect()
}
