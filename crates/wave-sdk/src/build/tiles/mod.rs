//! Tile kernels. An instruction with no effect is added once, and a scalar one in the outermost body that can hold it.

mod control;
mod elements;
mod finish;
mod indices;
mod integers;
mod memory;

use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::FxHashMap;
use wave_isa::tile::{self, Extent, Instruction, Operation, TileType};
use wave_isa::{Convention, Kernel, Location, Param, ParamKind};

pub use self::elements::Call;
pub use self::finish::Schedule;
pub use self::integers::Integer;
pub use self::memory::{Array, Part, Position, Span, View};
use super::{Built, Index, Operator};
use crate::{CompileError, DType};

/// A tile, or with no axes a scalar. It belongs to the builder that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    owner: u32,
    pub(super) id: u32,
    pub(super) dtype: DType,
    /// A bit for each [`Axis`].
    pub(super) axes: u64,
}

impl Value {
    /// The type of its elements.
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// The axes along which it may vary.
    pub fn axes(self) -> impl Iterator<Item = Axis> {
        Axis::among(self.axes)
    }
}

/// An axis of tiles. Tiles meet by their axes, which have no order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis(u8);

impl Axis {
    /// How many axes its builder had made before it.
    pub fn position(self) -> usize {
        self.0.into()
    }

    /// The axes along which an index of values varies.
    pub fn of(index: &Index) -> impl Iterator<Item = Self> + use<> {
        Self::among(index.tags())
    }

    fn among(bits: u64) -> impl Iterator<Item = Self> {
        (0..u64::BITS as u8).filter(move |at| bits >> at & 1 != 0).map(Self)
    }

    fn bit(self) -> u64 {
        1 << self.0
    }
}

struct AxisState {
    name: String,
    size: Option<Index>,
    extent: Extent,
    /// Its position in the program, which has only the axes that are used.
    declared: Option<u8>,
}

/// What is known of a value.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// The number of bodies around the one that defines it.
    depth: usize,
    is_natural: bool,
    coordinate_of: Option<Axis>,
    /// An axis whose extent divides it.
    aligned_to: Option<Axis>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Instruction(Operation, Vec<Value>, DType, u64),
    /// An index, computed in 32 bits.
    Narrow(Index),
    Wide(Index),
}

/// A body that is being built.
#[derive(Default)]
struct Open {
    body: tile::Body,
    /// The operands of the loop or the branch that will hold it.
    head: Vec<Value>,
    /// What is forgotten at its end.
    keys: Vec<Key>,
}

/// A tile kernel under construction. It says what a workgroup does to tiles, and each launch chooses the threads.
///
/// # Panics
/// Its methods do, on a value of another builder.
pub struct TileBuilder {
    id: u32,
    kernel: Kernel,
    program: tile::Program,
    axes: Vec<AxisState>,
    facts: Vec<Facts>,
    open: Vec<Open>,
    known: FxHashMap<Key, Value>,
    location: Location,
}

impl TileBuilder {
    /// A kernel that does nothing.
    pub fn new(name: impl Into<String>) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Self {
            id: MADE.fetch_add(1, Ordering::Relaxed),
            kernel: Kernel::new(name, Convention::Named),
            program: tile::Program::default(),
            axes: Vec::new(),
            facts: Vec::new(),
            open: vec![Open::default()],
            known: FxHashMap::default(),
            location: Location::default(),
        }
    }

    /// Attributes the next instructions to a line, which a fault will name.
    pub fn locate(&mut self, file: &str, line: u32) {
        let files = &mut self.kernel.lines.files;
        let position = files.iter().position(|known| known == file).unwrap_or_else(|| {
            files.push(file.into());
            files.len() - 1
        });
        self.location = Location { file: position as u32, line };
    }

    /// Adds a parameter that is a number, and gives its value.
    pub fn scalar(&mut self, name: impl Into<String>, dtype: DType) -> Value {
        self.kernel.params.push(Param { name: name.into(), kind: ParamKind::Scalar(dtype) });
        self.pure(Operation::Param((self.kernel.params.len() - 1) as u8), &[], dtype)
    }

    /// An axis that runs along so many positions, if that is known at launch.
    pub fn axis(&mut self, name: impl Into<String>, size: Option<Index>, extent: Extent) -> Built<Axis> {
        if self.axes.len() == u64::BITS as usize {
            return Err(too_many_axes());
        }
        self.axes.push(AxisState { name: name.into(), size, extent, declared: None });
        Ok(Axis(self.axes.len() as u8 - 1))
    }

    fn declare(&mut self, axis: Axis) -> Built<u8> {
        let AxisState { name, size, extent, declared } = &self.axes[axis.position()];
        if let Some(declared) = *declared {
            return Ok(declared);
        } else if self.program.axes.len() == tile::AXES {
            return Err(too_many_axes());
        }
        let (mut name, size, extent) = (name.clone(), size.clone(), *extent);
        while self.program.axes.iter().any(|other| other.name == name) {
            name += "_again";
        }
        let size = self.integer(&size.unwrap_or(i32::MAX.into())).map(|size| self.number(size))?;
        self.program.axes.push(tile::Axis { name, size, extent });
        Ok(*self.axes[axis.position()].declared.insert(self.program.axes.len() as u8 - 1))
    }

    fn declare_all(&mut self, axes: &[Axis]) -> Built<u64> {
        axes.iter().try_fold(0, |bits, &axis| self.declare(axis).map(|_| bits | axis.bit()))
    }

    /// The size of a tile along an axis.
    pub fn extent(&mut self, axis: Axis) -> Built<Index> {
        let extent = self.declare(axis).map(|axis| self.pure(Operation::Extent(axis), &[], DType::I32))?;
        Ok(self.natural(extent))
    }

    /// Each element's position within its tile.
    pub fn coordinate(&mut self, axis: Axis) -> Built<Index> {
        let operation = Operation::Coordinate(self.declare(axis)?);
        let coordinate = self.pure_along(operation, &[], DType::I32, axis.bit());
        self.facts[coordinate.id as usize].coordinate_of = Some(axis);
        Ok(self.natural(coordinate))
    }

    /// Gives the grid another dimension of so many workgroups, and is this one's position along it.
    pub fn group(&mut self, count: &Index) -> Built<Index> {
        let count = self.integer(count)?;
        let position = self.emit(Operation::Group, &[count], DType::I32, 0);
        Ok(self.natural(position))
    }

    /// Gives each workgroup one tile of so many positions along an axis, and is where this one's starts.
    pub fn share_out(&mut self, axis: Axis, size: &Index) -> Built<Index> {
        let extent = self.extent(axis)?;
        Ok(self.group(&size.with(Operator::CeilDivide, &extent))? * extent)
    }

    /// Notes that a value is never negative, which makes dividing it cheaper.
    pub fn natural(&mut self, value: Value) -> Index {
        self.facts[value.id as usize].is_natural = true;
        value.into()
    }

    /// Notes that a value is a multiple of an axis's extent.
    pub fn aligned(&mut self, value: Value, axis: Axis) {
        self.facts[value.id as usize].aligned_to = Some(axis);
    }

    fn facts(&self, value: Value) -> Facts {
        self.facts[self.number(value).index()]
    }

    fn number(&self, value: Value) -> tile::Value {
        assert_eq!(value.owner, self.id, "the value belongs to another builder");
        tile::Value(value.id)
    }

    fn depth(&self) -> usize {
        self.open.len() - 1
    }

    fn new_value(&mut self, dtype: DType, axes: u64, depth: usize) -> Value {
        let declared = Axis::among(axes).filter_map(|axis| self.axes[axis.position()].declared);
        self.program.types.push(TileType { element: dtype, axes: declared.fold(0, |bits, at| bits | 1 << at) });
        self.facts.push(Facts { depth, ..Facts::default() });
        Value { owner: self.id, id: self.facts.len() as u32 - 1, dtype, axes }
    }

    fn push(&mut self, depth: usize, operation: Operation, args: &[Value], results: &[Value]) {
        let [args, results] = [args, results].map(|values| values.iter().map(|&value| self.number(value)).collect());
        self.open[depth].body.code.push(Instruction { operation, args, results, location: self.location });
    }

    /// Adds an instruction with no result to the present body.
    fn effect(&mut self, operation: Operation, args: &[Value]) {
        self.push(self.depth(), operation, args, &[]);
    }

    /// Adds one with a result.
    fn emit(&mut self, operation: Operation, args: &[Value], dtype: DType, axes: u64) -> Value {
        let result = self.new_value(dtype, axes, self.depth());
        self.push(self.depth(), operation, args, &[result]);
        result
    }

    /// Adds one that has no effect, and its operands' axes, unless its value is at hand.
    fn pure(&mut self, operation: Operation, args: &[Value], dtype: DType) -> Value {
        self.pure_along(operation, args, dtype, args.iter().fold(0, |axes, arg| axes | arg.axes))
    }

    fn pure_along(&mut self, operation: Operation, args: &[Value], dtype: DType, axes: u64) -> Value {
        let key = Key::Instruction(operation.clone(), args.into(), dtype, axes);
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let outermost = args.iter().map(|&arg| self.facts(arg).depth).max().unwrap_or(0);
        let depth = if axes == 0 { outermost.min(self.depth()) } else { self.depth() };
        let result = self.new_value(dtype, axes, depth);
        self.push(depth, operation, args, &[result]);
        self.remember(key, result, depth)
    }

    fn remember(&mut self, key: Key, value: Value, depth: usize) -> Value {
        let depth = depth.min(self.depth());
        self.open[depth].keys.push(key.clone());
        self.known.insert(key, value);
        value
    }
}

fn too_many_axes() -> CompileError {
    CompileError::new(format!("a kernel's tiles can have at most {} dimensions", tile::AXES))
}
