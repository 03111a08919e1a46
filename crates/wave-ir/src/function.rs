//! Functions, blocks, instructions and values.

use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wave_isa::{Array, Kernel, Op, Type};

use crate::abi::Alignment;
use crate::abi::Variant;
use crate::builder::Range;
use crate::{ArrayId, Input, Operation};

/// An SSA value. It is visible to later instructions of its block and to the blocks that they hold; a constant is
/// visible everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(crate) u32);

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// A sequence of instructions: the function's body, an arm of an `If`, or the body of a `Loop`, which also names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(pub(crate) u32);

impl Value {
    /// A dense number, below [`Function::value_count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Block {
    /// The function's body.
    pub const ENTRY: Self = Self(0);

    /// A dense number, below [`Function::block_count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it does.
    pub operation: Operation,
    /// What it reads.
    pub args: Values,
    /// What it defines.
    pub results: Values,
    /// A position in the kernel's `lines.locations`. After lifting, that is the position of the instruction.
    pub origin: u32,
}

/// How a block ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Ends an arm, giving the results of its `If`.
    Yield(Values),
    /// Leaves an enclosing loop, giving its results.
    Break(Block, Values),
    /// Starts an enclosing loop again, giving its parameters.
    Continue(Block, Values),
    /// Ends the thread.
    Halt,
    /// The last instruction never ends normally.
    Unreachable,
}

impl Exit {
    /// The values that it passes on.
    pub fn values(&self) -> &[Value] {
        match self {
            Self::Yield(values) | Self::Break(_, values) | Self::Continue(_, values) => values,
            Self::Halt | Self::Unreachable => &[],
        }
    }

    /// The loop that it leaves or repeats.
    pub fn target(&self) -> Option<Block> {
        match self {
            Self::Break(target, _) | Self::Continue(target, _) => Some(*target),
            _ => None,
        }
    }
}

/// The contents of a block.
#[derive(Clone, Debug)]
pub struct BlockData {
    /// The values that change from one iteration to the next, if this is a loop's body.
    pub params: Values,
    /// The instructions.
    pub insts: Vec<Inst>,
    /// What follows them.
    pub exit: Exit,
    /// Whether this is the body of a loop that something continues.
    pub repeats: bool,
}

impl BlockData {
    /// Whether this arm can reach the end of its `If`.
    pub fn yields(&self) -> bool {
        matches!(self.exit, Exit::Yield(_))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Definition {
    Constant(u64),
    Param(Block, u32),
    Result(Block, u32),
}

/// A kernel in SSA form.
#[derive(Clone, Debug)]
pub struct Function {
    /// The declarations: name, parameters, arrays, messages and source lines. Its `code` is empty.
    pub kernel: Kernel,
    /// The workgroup size, once the function has been specialised for one.
    pub fixed_workgroup: Option<[u32; 3]>,
    /// What the extent of every axis of every argument is within, once the function has been specialised.
    pub(crate) extents: Option<Range>,
    /// The arguments that are known to be aligned for vectors.
    pub(crate) alignment: Alignment,
    pub(crate) values: Vec<(Type, Definition)>,
    pub(crate) blocks: Vec<BlockData>,
    pub(crate) constants: FxHashMap<(Type, u64), Value>,
}

impl Function {
    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].0
    }

    /// The bits of a constant.
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.values[value.index()].1 {
            Definition::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The signed value of an integer constant.
    pub fn integer(&self, value: Value) -> Option<i64> {
        match (self.ty(value), self.constant(value)?) {
            (Type::I32, bits) => Some((bits as i32).into()),
            (Type::I64, bits) => Some(bits as i64),
            _ => None,
        }
    }

    /// The instruction that defines a value, unless it is a constant or a loop's parameter.
    pub fn definition(&self, value: Value) -> Option<&Inst> {
        match self.values[value.index()].1 {
            Definition::Result(block, at) => self[block].insts.get(at as usize),
            _ => None,
        }
    }

    /// The block that defines a value; the function's body for a constant.
    pub fn defining_block(&self, value: Value) -> Block {
        match self.values[value.index()].1 {
            Definition::Param(block, _) | Definition::Result(block, _) => block,
            Definition::Constant(_) => Block::ENTRY,
        }
    }

    /// The arguments of the operation that defines a value, if it is this one.
    pub fn defined_by(&self, value: Value, operation: Operation) -> Option<&[Value]> {
        self.definition(value).filter(|inst| inst.operation == operation).map(|inst| &inst.args[..])
    }

    /// `x` and `c`, if the value is the integer `x + c` for a constant `c`.
    pub fn as_offset(&self, value: Value) -> Option<(Value, i64)> {
        let add = if self.ty(value) == Type::I64 { Op::Ladd } else { Op::Iadd };
        let args = self.defined_by(value, Operation::Pure(add))?;
        Some((args[0], self.integer(args[1])?))
    }

    /// If an instruction is an `If` that only leaves: the value of its condition that leaves, and the arm that does.
    pub fn as_guard(&self, inst: &Inst) -> Option<(bool, Block)> {
        let Operation::If { then, otherwise } = inst.operation else { return None };
        let is_empty = |arm: Block| self[arm].insts.is_empty() && self[arm].exit == Exit::Yield(Values::new());
        let sides = [(true, then, otherwise), (false, otherwise, then)];
        sides.into_iter().find(|&(_, arm, other)| !self[arm].yields() && is_empty(other)).map(|side| (side.0, side.1))
    }

    /// The number of instructions in a block and in those inside it.
    pub fn size(&self, block: Block) -> usize {
        let mut size = 0;
        self.walk(block, &mut |_, data| size += data.insts.len());
        size
    }

    /// An array's declaration.
    pub fn array(&self, array: ArrayId) -> &Array {
        &self.kernel.arrays[array.index()]
    }

    /// The array whose memory an array is in.
    pub fn root(&self, array: ArrayId) -> ArrayId {
        ArrayId(self.kernel.root(array.index()) as u32)
    }

    /// Visits every instruction.
    pub fn for_each_inst<'a>(&'a self, mut visit: impl FnMut(&'a Inst)) {
        self.walk(Block::ENTRY, &mut |_, data| data.insts.iter().for_each(&mut visit));
    }

    /// The type of offsets into an array.
    pub fn offset_type(&self, array: ArrayId) -> Type {
        if self.array(array).is_argument() { self.kernel.index_type } else { Type::I32 }
    }

    /// An offset as a value and a small constant, so that neighbouring accesses share one address register. An
    /// argument's 32-bit offset is split only with [`headroom`](Variant::headroom): the rest must not wrap before it is
    /// widened.
    pub fn split_offset(&self, array: ArrayId, offset: Value, headroom: bool) -> (Value, i64) {
        let may_split = headroom || !self.array(array).is_argument() || self.ty(offset).is_wide();
        let is_small = |split: &(Value, i64)| may_split && split.1.unsigned_abs() <= Variant::HEADROOM as u64;
        self.as_offset(offset).filter(is_small).unwrap_or((offset, 0))
    }

    /// The number of values.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// The number of blocks.
    pub(crate) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Visits a block and those inside it, outer ones first.
    pub fn walk<'a>(&'a self, block: Block, visit: &mut impl FnMut(Block, &'a BlockData)) {
        visit(block, &self[block]);
        for inner in self[block].insts.iter().flat_map(|inst| inst.operation.blocks()) {
            self.walk(inner, visit);
        }
    }

    /// For each block, whether it holds such an instruction at any depth.
    pub fn blocks_holding(&self, wanted: impl Fn(&Inst) -> bool) -> Vec<bool> {
        let mut order = Vec::new();
        self.walk(Block::ENTRY, &mut |block, _| order.push(block));
        let mut holds = vec![false; self.block_count()];
        for block in order.into_iter().rev() {
            let found = |inst: &Inst| wanted(inst) || inst.operation.blocks().any(|inner| holds[inner.index()]);
            holds[block.index()] = self[block].insts.iter().any(found);
        }
        holds
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }
}

impl Input {
    /// Its type in this kernel.
    pub fn ty(self, kernel: &Kernel) -> Type {
        match self {
            Self::Special(_) | Self::Register(_) | Self::ReportTag => Type::I32,
            Self::Dim(array, _) if !kernel.arrays[array.index()].is_argument() => Type::I32,
            Self::GlobalId(_) | Self::Dim(..) | Self::Stride(..) | Self::Size(_) => kernel.index_type,
            Self::Param(_, dtype) => dtype.register(),
            Self::FlatBytes => Type::I64,
        }
    }
}
