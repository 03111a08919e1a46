//! A module and its kernels, as plain data.

use std::collections::BTreeMap;

use crate::{DType, Instruction, Kind, Role, Ty, Type};

/// A container version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Version {
    /// What the original WAVE tools write: no signatures, and one flat memory.
    V1 = 1,
    /// Adds signatures, capabilities, line tables, a checksum and more instructions.
    V2 = 2,
}

/// The contents of a `.wbin`, not yet validated.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// The container that it is written in.
    pub version: Version,
    /// Its kernels.
    pub kernels: Vec<Kernel>,
}

/// One kernel. Registers, predicates and spill slots start at zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    /// Any text; empty in a version 1 file without symbols.
    pub name: String,
    /// General registers per thread; 0 allows all 256.
    pub registers: u32,
    /// 32-bit spill slots per thread.
    pub spill_slots: u32,
    /// The workgroup size, or zeros to leave it to the launch. With named arguments a launch may choose another.
    pub workgroup: [u32; 3],
    /// How arguments arrive.
    pub convention: Convention,
    /// The type of global ids and of offsets, extents and strides of array arguments: `I32` or `I64`.
    pub index_type: Type,
    /// Whether an argument with one axis takes a row-major array of any rank, as a pointer would.
    pub flattens: bool,
    /// What it takes for granted of the shapes of its arrays and of its launch.
    pub shapes: Shapes,
    /// What the kernel declares that it needs, beside what its instructions imply.
    pub capabilities: Capabilities,
    /// The parameters, in order.
    pub params: Vec<Param>,
    /// Every array that an instruction can name.
    pub arrays: Vec<Array>,
    /// What is special about some of them, by their positions.
    pub roles: BTreeMap<usize, Role>,
    /// The texts of `print` and `assert`.
    pub messages: Vec<Message>,
    /// The instructions. Running past the last one is a `halt`.
    pub code: Vec<Instruction>,
    /// Where the instructions came from.
    pub lines: LineTable,
    /// What a tile kernel has in place of `code`.
    pub tiles: Option<Box<crate::tile::Program>>,
}

/// What a host must know to check a launch, and to give it a size.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shapes {
    /// The axes of a size that is written as an array's shape is, with the last one along x; or 0 for one along x, y
    /// and z. Past three, the leading axes share z, and the implied scalar parameters are the extents of all but the first of them.
    pub index_axes: u8,
    /// The axes that make up single elements, such as vectors. They do not count toward a default size.
    pub fixed: Vec<FixedExtent>,
}

/// An axis of an array argument that must have one length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct FixedExtent {
    pub array: u8,
    pub axis: u8,
    pub extent: u32,
}

impl Shapes {
    /// Whether nothing is taken for granted.
    pub fn is_empty(&self) -> bool {
        self.index_axes == 0 && self.fixed.is_empty()
    }

    /// The length that an axis of an array must have.
    pub fn extent(&self, array: usize, axis: usize) -> Option<u32> {
        let is_wanted = |fixed: &&FixedExtent| (usize::from(fixed.array), usize::from(fixed.axis)) == (array, axis);
        self.fixed.iter().find(is_wanted).map(|fixed| fixed.extent)
    }

    /// How many parameters the host fills in from the size.
    pub fn implied_params(&self) -> usize {
        self.index_axes.saturating_sub(3).into()
    }
}

/// How a kernel receives its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convention {
    /// The original's: the launch sets registers, which hold byte offsets into one device memory.
    Flat {
        /// Bytes of local memory, zeroed at the start; 0 asks for [`Convention::DEFAULT_LOCAL_BYTES`].
        local_bytes: u32,
    },
    /// Typed parameters and named arrays.
    Named,
}

impl Convention {
    /// The local memory of a flat kernel that declares none.
    pub const DEFAULT_LOCAL_BYTES: u32 = 16 << 10;
}

bitflags::bitflags! {
    /// What a kernel needs of a device.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Capabilities: u32 {
        /// Arithmetic on `f64`.
        const F64 = 1;
        /// Atomics on 64-bit elements.
        const ATOMICS_64 = 1 << 1;
        /// Waves of at least 32 lanes.
        const WAVE_32 = 1 << 2;
        /// A workgroup may wait for one that has already started.
        const FORWARD_PROGRESS = 1 << 3;
    }
}

/// A kernel's parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// The name. The members of a tuple `p` are separate parameters, named `p.x` or `p.0`.
    pub name: String,
    /// What it takes.
    pub kind: ParamKind,
}

/// What a parameter takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ParamKind {
    /// A number.
    Scalar(DType),
    /// The array at this position of [`Kernel::arrays`].
    Array(u8),
    /// A value that was compiled in, as text. A launch may leave it out, or pass the same value.
    Fixed(String),
}

/// An array that instructions name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    /// The name in reports.
    pub name: String,
    /// The type of its elements.
    pub element: DType,
    /// Where it lives.
    pub storage: Storage,
}

/// Where an array lives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// Device memory given by the launch. Offsets are signed, and count from the element whose indices are all 0.
    Argument {
        /// The number of axes.
        rank: u8,
    },
    /// One per workgroup, undefined at first.
    Shared {
        /// The number of elements.
        len: u32,
    },
    /// One per thread, undefined at first.
    Private {
        /// The number of elements.
        len: u32,
    },
    /// A read-only table in the binary.
    Constant {
        /// The elements, little-endian.
        bytes: Vec<u8>,
    },
}

impl Array {
    /// The number of elements, unless the launch decides it.
    pub fn fixed_len(&self) -> Option<u64> {
        match &self.storage {
            Storage::Argument { .. } => None,
            Storage::Shared { len } | Storage::Private { len } => Some((*len).into()),
            Storage::Constant { bytes } => Some((bytes.len() / self.element.size()) as u64),
        }
    }

    /// The size in bytes; 0 for an argument.
    pub fn fixed_bytes(&self) -> u64 {
        self.fixed_len().unwrap_or(0) * self.element.size() as u64
    }

    /// Whether the launch provides it.
    pub fn is_argument(&self) -> bool {
        matches!(self.storage, Storage::Argument { .. })
    }
}

/// Text with values in it. A `print` adds nothing to it, not even a newline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Message {
    /// The parts, in order.
    pub pieces: Vec<Piece>,
}

/// A part of a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// Shown as it is.
    Text(String),
    /// The next value, which takes one spill slot, or two if it has 64 bits.
    Value {
        /// Its type.
        dtype: DType,
        /// A Python format specification such as `.3f`, or nothing.
        format: String,
    },
}

impl Message {
    /// The types of its values.
    pub fn values(&self) -> impl Iterator<Item = DType> + '_ {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Value { dtype, .. } => Some(*dtype),
        })
    }

    /// The spill slots that its values take.
    pub fn words(&self) -> u32 {
        self.values().map(|dtype| dtype.register().words()).sum()
    }
}

/// A line of a source file. Line 0 means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// A position in [`LineTable::files`].
    pub file: u32,
    /// The line, from 1.
    pub line: u32,
}

/// The source line of each instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineTable {
    /// File names, without folders, so that the same source gives the same bytes anywhere.
    pub files: Vec<String>,
    /// One for each instruction, or none at all.
    pub locations: Vec<Location>,
}

impl LineTable {
    /// The file and line of an instruction, if they are known.
    pub fn find(&self, instruction: usize) -> Option<(&str, u32)> {
        self.place(*self.locations.get(instruction)?)
    }

    /// The file and line that a location stands for, if it is known.
    pub fn place(&self, location: Location) -> Option<(&str, u32)> {
        let file = self.files.get(location.file as usize).filter(|_| location.line != 0)?;
        Some((file, location.line))
    }
}

impl Kernel {
    /// The kernel, and then the functions of its tile program. A fault numbers arrays and messages through them all.
    pub fn with_functions(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.tiles.iter().flat_map(|program| &program.functions))
    }

    /// The file and line of an instruction, be it a tile instruction, if they are known.
    pub fn line_of(&self, instruction: usize) -> Option<(&str, u32)> {
        match &self.tiles {
            Some(program) => self.lines.place(program.body.instructions().get(instruction)?.location),
            None => self.lines.find(instruction),
        }
    }

    /// One more than the highest general register that its code names.
    pub fn registers_named(&self) -> u32 {
        let named = self.code.iter().flat_map(|instruction| {
            instruction.operands().map(|(kind, number)| self.operand_registers(instruction, kind, number))
        });
        named.filter(|registers| !registers.is_empty()).map(|registers| registers.end).max().unwrap_or(0)
    }

    /// A kernel with no code and nothing declared.
    pub fn new(name: impl Into<String>, convention: Convention) -> Self {
        Self {
            name: name.into(),
            registers: 0,
            spill_slots: 0,
            workgroup: [0; 3],
            convention,
            index_type: Type::I32,
            flattens: false,
            shapes: Shapes::default(),
            capabilities: Capabilities::empty(),
            params: Vec::new(),
            arrays: Vec::new(),
            roles: BTreeMap::new(),
            messages: Vec::new(),
            code: Vec::new(),
            lines: LineTable::default(),
            tiles: None,
        }
    }

    /// The parameters that a caller gives arguments for.
    #[inline]
    pub fn given_params(&self) -> &[Param] {
        &self.params[..self.params.len().saturating_sub(self.implied_count())]
    }

    #[inline]
    pub(crate) fn implied_count(&self) -> usize {
        self.shapes.implied_params() + self.roles.keys().filter(|&&array| self.is_implied(array)).count()
    }

    /// The workgroup size, unless it is left to the launch.
    pub fn declared_workgroup(&self) -> Option<[u32; 3]> {
        (self.workgroup[0] != 0).then(|| self.workgroup.map(|size| size.max(1)))
    }

    /// The bytes of local memory that a flat kernel has.
    pub fn local_bytes(&self) -> u32 {
        match self.convention {
            Convention::Flat { local_bytes: 0 } => Convention::DEFAULT_LOCAL_BYTES,
            Convention::Flat { local_bytes } => local_bytes,
            Convention::Named => 0,
        }
    }

    /// The type of a register operand of this instruction. Each register of a [`Ty::Quad`] is an `I32`.
    pub fn operand_type(&self, instruction: &Instruction, ty: Ty) -> Type {
        let array = || self.arrays.get(instruction.find(Kind::Array)?);
        match ty {
            Ty::Fixed(ty) => ty,
            Ty::Quad => Type::I32,
            Ty::Element => array().map_or(Type::I32, |array| array.element.register()),
            Ty::Index if array().is_none_or(Array::is_argument) => self.index_type,
            Ty::Index => Type::I32,
            Ty::Stated => instruction.stated_type().register(),
        }
    }

    /// The general registers that an operand of this instruction names: none, or a run of one, two or four.
    pub fn operand_registers(&self, instruction: &Instruction, kind: Kind, number: u32) -> std::ops::Range<u32> {
        let count = match kind {
            Kind::Def(Ty::Quad) | Kind::Use(Ty::Quad) => 4,
            Kind::Def(ty) | Kind::Use(ty) => match self.operand_type(instruction, ty) {
                Type::Pred => 0,
                ty => ty.words(),
            },
            Kind::OptionalDef => u32::from(number != 0),
            _ => 0,
        };
        number..number + count
    }

    /// The first container version that can hold this kernel. Its line table is not counted.
    pub fn needed_version(&self) -> Version {
        let original = matches!(self.convention, Convention::Flat { .. })
            && self.tiles.is_none()
            && self.spill_slots == 0
            && self.index_type == Type::I32
            && !self.flattens
            && self.shapes.is_empty()
            && self.capabilities.is_empty()
            && self.arrays.is_empty()
            && self.messages.is_empty()
            && self.code.iter().all(|instruction| {
                instruction.op.info().since == Version::V1
                    && instruction.guard.is_none_or(|guard| guard.predicate != 0 || !guard.when)
            });
        if original { Version::V1 } else { Version::V2 }
    }
}
