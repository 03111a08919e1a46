//! What the type checker knows about a value.

use std::rc::Rc;
use std::sync::Arc;

use wave_ir::ArrayId;
use wave_isa::DType;

use super::divergence::Spread;
use super::intrinsics::Intrinsic;
use super::promote::Kind;
use super::weak::Weak;
use crate::{CompileError, Record, Table};

/// The program that a function belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    User,
    Core,
    Generic,
    Maths,
    Dialects,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Callee {
    pub unit: Unit,
    pub index: usize,
}

/// A number in a register. A `bool` is a predicate, and the other narrow types fill an `I32` as they do
/// when loaded.
#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub dtype: DType,
    pub id: wave_ir::Value,
    pub spread: Spread,
    /// For a plain integer, which has 64 bits: the type that it acts as beside a typed one.
    pub plain: Option<DType>,
}

impl Scalar {
    pub fn new(dtype: DType, id: wave_ir::Value) -> Self {
        Self { dtype, id, spread: Spread::Unknown, plain: None }
    }

    pub fn kind(self) -> Kind {
        Kind { dtype: self.dtype, plain: self.plain }
    }
}

#[derive(Clone)]
pub(super) enum Value {
    /// An integer that takes the type of what it meets.
    Int(i128),
    /// A float that takes the type of what it meets.
    Float(f64),
    /// The same, but known only at run time.
    Weak(Weak),
    Scalar(Scalar),
    None,
    Str(Arc<str>),
    DType(DType),
    ArrayType(DType, u8),
    Record(Arc<Record>),
    Function(Callee),
    Intrinsic(&'static Intrinsic),
    Group(Rc<Group>),
    /// A variable that has not been assigned.
    Unbound,
    /// A variable whose paths disagree. Reading it is this error.
    Conflict(Rc<CompileError>),
    /// An optional argument that was left out, or a part of a value that will never be read.
    Absent,
}

/// A value made of others. Paths join one part at a time, whatever the form.
pub(super) struct Group {
    pub form: Form,
    pub items: Vec<Value>,
    /// The values inside it at any depth.
    pub size: usize,
    /// The groups inside one another, counting this one.
    pub depth: usize,
}

#[derive(Clone, PartialEq)]
pub(super) enum Form {
    Tuple(Option<Arc<Record>>),
    /// The parts of a [`View`](super::view::View).
    View(Memory),
    /// Start, stop and step.
    Range,
    /// Start, stop and step, each perhaps `None`.
    Slice,
    /// The items, and the first number.
    Enumerate,
    Zip,
    Reversed,
    /// A method, and the named tuple that it is bound to. The class itself stands for `_replace`.
    Method,
    /// The parts of an f-string.
    Text,
    /// A value and its format specification.
    Field,
    /// Whether a loop has assigned a variable, and its value if so.
    Maybe,
}

/// What a view reads and writes.
#[derive(Clone, PartialEq)]
pub(super) enum Memory {
    /// One of these arrays, in ascending order. There are several after paths that hold different ones have joined.
    Arrays(DType, Vec<ArrayId>),
    /// Constants. Those that are `weak` are plain numbers, and the floats among them are kept as `f64`.
    Table { table: Arc<Table>, weak: bool },
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl Value {
    pub fn group(form: Form, items: Vec<Value>) -> Self {
        let size = items.iter().map(Self::size).fold(1, usize::saturating_add);
        let depth = 1 + items.iter().map(Self::depth).max().unwrap_or(0);
        Self::Group(Rc::new(Group { form, items, size, depth }))
    }

    pub fn tuple(items: Vec<Value>) -> Self {
        Self::group(Form::Tuple(None), items)
    }

    pub fn size(&self) -> usize {
        if let Self::Group(group) = self { group.size } else { 1 }
    }

    pub fn depth(&self) -> usize {
        if let Self::Group(group) = self { group.depth } else { 0 }
    }

    pub fn as_tuple(&self) -> Option<&[Value]> {
        match self {
            Self::Group(group) if matches!(group.form, Form::Tuple(_)) => Some(&group.items),
            _ => None,
        }
    }

    /// The parts of a group of this form.
    pub fn parts(&self, form: Form) -> Option<&[Value]> {
        match self {
            Self::Group(group) if group.form == form => Some(&group.items),
            _ => None,
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_) | Self::Weak(_) | Self::Scalar(_))
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float(_) | Self::Weak(_)) || self.dtype().is_some_and(DType::is_float)
    }

    /// Whether this is an integer or a `bool`.
    pub fn is_integral(&self) -> bool {
        self.is_number() && !self.is_float()
    }

    /// Whether this is an integer that the user never gave a type.
    pub fn is_plain_integer(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Scalar(Scalar { plain: Some(_), .. }))
    }

    /// The type of the register that holds a number.
    pub fn dtype(&self) -> Option<DType> {
        if let Self::Scalar(scalar) = self { Some(scalar.dtype) } else { None }
    }

    /// The value of a literal, as a float.
    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Int(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            _ => None,
        }
    }

    /// Whether the two are certainly the same value.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Weak(a), Self::Weak(b)) => a == b,
            (Self::Scalar(a), Self::Scalar(b)) => (a.dtype, a.plain, a.id) == (b.dtype, b.plain, b.id),
            (Self::None, Self::None) | (Self::Unbound, Self::Unbound) | (Self::Absent, Self::Absent) => true,
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::DType(a), Self::DType(b)) => a == b,
            (Self::ArrayType(a, m), Self::ArrayType(b, n)) => (a, m) == (b, n),
            (Self::Record(a), Self::Record(b)) => a == b,
            (Self::Function(a), Self::Function(b)) => a == b,
            (Self::Intrinsic(a), Self::Intrinsic(b)) => std::ptr::eq(*a, *b),
            (Self::Group(a), Self::Group(b)) => {
                let same_items = || a.items.iter().zip(&b.items).all(|(a, b)| a.is(b));
                Rc::ptr_eq(a, b) || a.form == b.form && a.items.len() == b.items.len() && same_items()
            }
            _ => false,
        }
    }

    /// What it is, with an article, for messages.
    pub fn describe(&self) -> String {
        let text = match self {
            Self::Int(_) | Self::Scalar(Scalar { plain: Some(_), .. }) => "an integer",
            Self::Float(_) | Self::Weak(_) => "a float",
            Self::Scalar(scalar) => return with_article(scalar.dtype),
            Self::None | Self::Unbound | Self::Conflict(_) | Self::Absent => "None",
            Self::Str(_) => "a string",
            Self::DType(_) | Self::ArrayType(..) | Self::Record(_) => "a type",
            Self::Function(_) | Self::Intrinsic(_) => "a function",
            Self::Group(group) => return group.form.describe(group.items.len()),
        };
        text.into()
    }
}

pub(super) fn with_article(dtype: DType) -> String {
    format!("{} {dtype}", if dtype.name().starts_with(['i', 'f']) { "an" } else { "a" })
}

impl Form {
    /// What a group of this form and this many parts is, with an article.
    pub fn describe(&self, parts: usize) -> String {
        match self {
            Self::Tuple(Some(record)) => format!("a named tuple `{}`", record.name),
            Self::Tuple(None) => format!("a tuple of {parts}"),
            Self::View(memory) => {
                let kind = if matches!(memory, Memory::Table { .. }) { "table" } else { "array" };
                format!("a {}-d {kind} of {}", super::view::rank_of(parts), memory.element())
            }
            Self::Method => "a method".into(),
            Self::Range => "a range".into(),
            Self::Slice => "a slice".into(),
            Self::Enumerate | Self::Zip | Self::Reversed => "an iterator".into(),
            Self::Text | Self::Field => "an f-string".into(),
            Self::Maybe => "a variable that may have no value".into(),
        }
    }
}

impl Memory {
    pub fn element(&self) -> DType {
        match self {
            Self::Arrays(element, _) => *element,
            Self::Table { table, .. } => table.element,
        }
    }
}
