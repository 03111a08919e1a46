//! Tile programs: what a whole workgroup does to tiles, whose layout belongs to the backend.
//!
//! A tile is a function of a *set* of axes. Since axes have names and no order, transposing is free, and operands of
//! an elementwise instruction meet by name. A tile with no axes is a scalar. Values are in SSA form: each is defined
//! once, and is visible to the later instructions of its body and to the bodies inside those.

mod function;
mod table;
mod typing;
mod validate;

use smallvec::SmallVec;

pub use table::{Field, ROWS, Row};
pub(crate) use validate::validate;

use crate::{AtomicOp, DType, Kernel, Location, Op, ReduceOp};

/// Axes of a program.
pub const AXES: usize = 16;
/// Arrays of a tile kernel.
pub const ARRAYS: usize = 64;
/// `tile_group` instructions of a program.
pub const GROUPS: usize = 8;
/// The greatest extent of an axis.
pub const EXTENT: u32 = 1 << 16;
/// Bodies open at once.
pub const NESTING: usize = 16;
/// Instructions of a program, and its values.
pub const INSTRUCTIONS: usize = 1 << 14;
/// Functions of a program.
pub const FUNCTIONS: usize = 1024;

/// The code of a tile kernel. Its [`Kernel`] has parameters, array arguments and source files, and no code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    /// The axes that its tiles have.
    pub axes: Vec<Axis>,
    /// The type of each value.
    pub types: Vec<TileType>,
    /// What [`Operation::Map`] applies. Each is thread-level code with one array argument, the first array, and then
    /// scalar parameters, read as their own types. It ends by storing its result there, and has no other effect. Its
    /// checks and assertions fault only in [`Operation::Assert`]; where one fails, its result is 0.
    pub functions: Vec<Kernel>,
    /// The instructions, which yield nothing.
    pub body: Body,
    /// Whether every device must give the same bits: no matrix units, and a schedule that ignores the device.
    pub reproducible: bool,
    /// Whether a reproducible program's reduction is split among workgroups, in parts that follow from its shapes.
    pub split: bool,
    /// A hint: the waves of a workgroup, or 0.
    pub waves: u8,
    /// A hint: how many iterations' loads are in flight, or 0.
    pub stages: u8,
}

/// An axis of tiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The name in messages.
    pub name: String,
    /// The length of what it runs along: an `i32` scalar known at launch, which does not depend on an extent.
    pub size: Value,
    /// How many elements a tile has along it.
    pub extent: Extent,
}

/// How the extent of an axis is chosen when a kernel is loaded. It is always a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Exactly this.
    Fixed(u32),
    /// This, unless the device or the size calls for less.
    Preferred(u32),
    /// Any.
    Auto,
    /// At least the size.
    Whole,
}

/// A position in [`Program::types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    /// The position.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set of positions in [`Program::axes`], one bit for each.
pub type Axes = u16;

/// The members of a set of axes, ascending.
pub fn members(axes: Axes) -> impl DoubleEndedIterator<Item = u8> + Clone {
    (0..AXES as u8).filter(move |axis| axes >> axis & 1 != 0)
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileType {
    /// The type of its elements.
    pub element: DType,
    /// Its axes; none for a scalar.
    pub axes: Axes,
}

/// A sequence of instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Body {
    /// For a loop, the counter and then the carried values.
    pub params: Vec<Value>,
    /// The instructions.
    pub code: Vec<Instruction>,
    /// The next carried values of a loop, or the results of an arm.
    pub yields: Vec<Value>,
}

/// One tile instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// What it does.
    pub operation: Operation,
    /// What it reads, beside the values in its view.
    pub args: Vec<Value>,
    /// What it defines.
    pub results: Vec<Value>,
    /// Its source line, in one of the kernel's files.
    pub location: Location,
}

/// The positions from `start` on along an axis. All its values are `i32` scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The tile's axis.
    pub axis: u8,
    /// The position of the tile's first element.
    pub start: Value,
    /// Positions from this one on are left out.
    pub end: Option<Value>,
}

/// The positions that an access takes along one axis of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// Consecutive ones.
    Span(Span),
    /// Those in an `i32` value: one if it is a scalar, and otherwise a gather or a scatter.
    At(Value),
}

/// The elements of an array argument that a tile stands for. One whose position is outside the array, or is left
/// out by a span or the mask, reads as zero and is not written. The view's axes are those of its indices and mask.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// A position in the kernel's arrays.
    pub array: u8,
    /// One for each axis of the array. No two spans have the same axis.
    pub indices: Vec<Index>,
    /// A `bool` value.
    pub mask: Option<Value>,
}

/// How elements are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// As a wave reduction does, whose minimum and maximum skip a NaN.
    Simple(ReduceOp),
    /// The least float, or a NaN if there is one.
    Minimum,
    /// The greatest float, or a NaN if there is one.
    Maximum,
}

impl Fold {
    /// What it does to elements that are not NaNs.
    pub fn op(self) -> ReduceOp {
        match self {
            Self::Simple(op) => op,
            Self::Minimum => ReduceOp::Min,
            Self::Maximum => ReduceOp::Max,
        }
    }

    /// The operation that combines two tiles of these elements.
    pub fn operation(self, element: DType) -> Operation {
        match self {
            Self::Simple(op) => Operation::Apply(op.instruction(element)),
            Self::Minimum => Operation::Minimum,
            Self::Maximum => Operation::Maximum,
        }
    }
}

/// What a tile instruction does. Each lists its arguments, then its results.
///
/// A workgroup's accesses take effect in the order of its instructions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// `→ tile`, every element of which has these register bits.
    Constant(u64),
    /// `→ scalar`: a parameter, of its declared type.
    Param(u8),
    /// `→ i32`: the length of an array argument along one of its axes.
    Dim {
        /// A position in the kernel's arrays.
        array: u8,
        /// One of its axes.
        axis: u8,
    },
    /// `→ i32`: the extent of an axis.
    Extent(u8),
    /// `count → i32`: adds a dimension of `count` positions to the grid, and gives this workgroup's. It stands in the
    /// outermost body. The count is known at launch: it comes from constants, parameters, dims and extents by
    /// [`Operation::Apply`] alone. A count below 1 makes the launch empty.
    Group,
    /// `→ i32` along this axis alone: 0, 1, 2 and so on.
    Coordinate(u8),
    /// `operands… → tile` over all their axes: a pure thread-level instruction on each element. Its predicates are
    /// `bool`, and its other operands have the [`DType::register`] type that it takes. The result has 32 or 64 bits,
    /// or is a `bool`. A select's result has the type of its last two operands, whatever that is.
    Apply(Op),
    /// `operands… → tile` over all their axes: this one of the program's functions on each element.
    Map(u16),
    /// `tile → tile` with the same axes or more.
    Broadcast,
    /// `→ tile` with the view's axes and the array's element type.
    Load(View),
    /// `tile →`, of the array's element type, with some or all of the view's axes.
    Store(View),
    /// `tile → old`: like a store, but combines each element atomically, at device scope. Not compare-and-swap.
    Atomic(View, AtomicOp),
    /// Orders the workgroup's earlier accesses before its later ones, for the whole device.
    Fence,
    /// `tile, scalar → tile`: the scalar replaces the elements that the span, which has an end, leaves out.
    Pad(Span),
    /// `a, b, c → c + Σ a × b` along the one axis that `a` and `b` have and `c` lacks. `c` has their other axes.
    /// `a` and `b` have one type. `c` is `f64` for `f64`, `f32` for other floats, and `i32` for integers of up to 32
    /// bits. Without matrix units each step is one `fma`, in ascending order.
    Mma,
    /// `tile → tile` without this axis. The elements have 32 or 64 bits.
    Reduce(Fold, u8),
    /// `tile → tile`: the inclusive sums along this axis. The elements have 32 or 64 bits.
    Scan(u8),
    /// `tiles… → tiles…`, all with the same axes: reduces or scans them together, in order. The body takes a scalar of
    /// each that stands for some elements, then one of each for those that follow, and yields what stands for both.
    Combine {
        /// The axis to go along.
        axis: u8,
        /// Whether the results keep that axis, and have the inclusive prefixes.
        is_scan: bool,
        /// Arithmetic on scalars, which is taken to be associative.
        body: Body,
    },
    /// `start, end, step, initial… → final…`: runs the body while the `i32` counter is below `end`. A step below 1
    /// runs nothing, and the counter does not wrap.
    For(Body),
    /// `condition, final… →`: leaves the loop if the `bool` scalar is true. It stands directly in that loop's body.
    Break,
    /// `condition → results…`: runs the first body if the `bool` scalar is true, and otherwise the second.
    If(Box<[Body; 2]>),
    /// `tile → tile`: the low 32 bits of each 64-bit integer, as an `i32`.
    Narrow,
    /// `a, b → tile` over all their axes: the lesser `f32` or `f64`, or a NaN if there is one.
    Minimum,
    /// Likewise the greater.
    Maximum,
    /// `condition, values… →`: refuses the launch with this one of the kernel's messages, unless the condition holds.
    /// It stands in the outermost body, and its operands are scalars that follow from the arguments alone.
    Require(u16),
    /// `mask, index →`: faults if an index is outside this axis of the array where the mask is true. The mask has
    /// all the index's axes. The workgroup goes on.
    Check {
        /// A position in the kernel's arrays.
        array: u8,
        /// One of its axes.
        axis: u8,
    },
    /// `mask, operands… →`: faults if a check or an assertion of this function fails for an element where the mask is
    /// true. The mask has all the operands' axes. The workgroup goes on.
    Assert(u16),
}

impl Operation {
    /// Whether it can fault.
    pub fn can_fault(&self) -> bool {
        matches!(self, Self::Check { .. } | Self::Assert(_))
    }

    /// The elements that it accesses.
    pub fn view(&self) -> Option<&View> {
        match self {
            Self::Load(view) | Self::Store(view) | Self::Atomic(view, _) => Some(view),
            _ => None,
        }
    }

    /// The bodies that it holds.
    pub fn bodies(&self) -> &[Body] {
        match self {
            Self::For(body) | Self::Combine { body, .. } => std::slice::from_ref(body),
            Self::If(arms) => &arms[..],
            _ => &[],
        }
    }
}

impl Span {
    /// The values in it.
    pub fn values(self) -> impl Iterator<Item = Value> {
        std::iter::once(self.start).chain(self.end)
    }
}

impl View {
    /// The values in it.
    pub fn values(&self) -> SmallVec<[Value; 8]> {
        let mut values = SmallVec::new();
        for index in &self.indices {
            match *index {
                Index::Span(span) => values.extend(span.values()),
                Index::At(value) => values.push(value),
            }
        }
        values.extend(self.mask);
        values
    }
}

impl Instruction {
    /// Every value that it reads itself, leaving aside its bodies.
    pub fn operands(&self) -> SmallVec<[Value; 8]> {
        let mut values = self.operation.view().map(View::values).unwrap_or_default();
        if let Operation::Pad(span) = self.operation {
            values.extend(span.values());
        }
        values.extend(self.args.iter().copied());
        values
    }
}

impl Body {
    /// Visits its instructions in order, each before those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Instruction)) {
        for instruction in &self.code {
            visit(instruction);
            instruction.operation.bodies().iter().for_each(|body| body.walk(visit));
        }
    }

    /// As [`Body::walk`], to change them.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Instruction)) {
        for instruction in &mut self.code {
            visit(instruction);
            instruction.operation.bodies_mut().iter_mut().for_each(|body| body.walk_mut(visit));
        }
    }

    /// Its instructions, in the order of [`Body::walk`], which is how faults and line tables number them.
    pub fn instructions(&self) -> Vec<&Instruction> {
        let mut all = Vec::new();
        self.walk(&mut |instruction| all.push(instruction));
        all
    }

    /// The number of its instructions, with those inside them.
    pub fn count(&self) -> usize {
        let mut count = 0;
        self.walk(&mut |_| count += 1);
        count
    }
}

impl Program {
    /// The type of a value.
    pub fn ty(&self, value: Value) -> TileType {
        self.types[value.index()]
    }

    /// The axes of a view.
    pub fn axes_of(&self, view: &View) -> Axes {
        let spans = view.indices.iter().map(|index| if let Index::Span(span) = index { 1 << span.axis } else { 0 });
        spans.chain(view.values().into_iter().map(|value| self.ty(value).axes)).fold(0, |all, axes| all | axes)
    }
}
