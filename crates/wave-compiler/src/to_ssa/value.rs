//! What the type checker knows about a value.

use std::rc::Rc;
use std::sync::Arc;

use wave_ir::ArrayId;
use wave_isa::DType;

use super::divergence::Spread;
use super::intrinsics::Intrinsic;
use super::objects::Identity;
use super::pointer::Target;
use super::promote::Kind;
use super::weak::Weak;
use crate::{CompileError, ElementType, Layout, Record, Table};

/// The program that a function belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    User,
    Core,
    Generic,
    Maths,
    Dialects,
    Algebra,
    Complex,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Callee {
    pub unit: Unit,
    pub index: usize,
    /// A position among the functions defined inside that one, if it is one of those.
    pub nested: Option<usize>,
}

impl Callee {
    pub fn of(unit: Unit, index: usize) -> Self {
        Self { unit, index, nested: None }
    }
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
    TensorType(Layout, Option<DType>),
    ArrayType(ElementType, u8),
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
    /// Whether it is an [object](super::objects) or a reference, or has one inside.
    pub holds_objects: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Form {
    Tuple(Option<Arc<Record>>),
    List(Identity),
    /// An instance of a dataclass.
    Struct(Arc<Record>, Identity),
    /// The numbers of a [vector, matrix, quaternion or complex number](super::tensor).
    Tensor(Layout, Identity),
    /// A tuple of keys, and one of values.
    Dict,
    /// The arrays that make up [one of these elements and this rank](super::compound).
    Compound(ElementType, usize),
    /// A nested function, and the number of the call that defined it. Its defaults, its annotations, and once that call
    /// has returned the variables that it reads.
    Closure(Callee, usize),
    /// A closure, and what it iterates.
    Generator,
    /// The sequences of `itertools.product`.
    Product,
    /// A seed, a stream, and a private array that counts the draws.
    Random,
    /// The parts of a [`View`](super::view::View).
    View(Memory),
    /// The root of a [place](super::place), and the steps from it.
    Reference,
    /// The number of the target and the offset of a [pointer](super::pointer) into one of these, in ascending order.
    Pointer(Vec<Target>),
    /// Start, stop and step.
    Range,
    /// Start, stop and step, each perhaps `None`.
    Slice,
    /// The items, and the first number.
    Enumerate,
    Zip,
    Reversed,
    /// A method, and the value that it is bound to. The class itself stands for `_replace`.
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

impl From<ElementType> for Value {
    fn from(element: ElementType) -> Self {
        match element {
            ElementType::Number(dtype) => Self::DType(dtype),
            ElementType::Tensor(layout, part) => Self::TensorType(layout, part),
            ElementType::Struct(record) => Self::Record(record),
        }
    }
}

impl Value {
    pub fn group(form: Form, items: Vec<Value>) -> Self {
        let size = items.iter().map(Self::size).fold(1, usize::saturating_add);
        let depth = 1 + items.iter().map(Self::depth).max().unwrap_or(0);
        let is_object = matches!(form, Form::Reference) || form.identity().is_some_and(Identity::is_object);
        let holds_objects = is_object || items.iter().any(Self::holds_objects);
        Self::Group(Rc::new(Group { form, items, size, depth, holds_objects }))
    }

    pub fn form(&self) -> Option<&Form> {
        if let Self::Group(group) = self { Some(&group.form) } else { None }
    }

    /// The parts of a group of any form. Anything else has none.
    pub fn items(&self) -> &[Value] {
        if let Self::Group(group) = self { &group.items } else { &[] }
    }

    /// A group of the same form.
    pub fn with_items(&self, items: Vec<Value>) -> Self {
        self.form().map_or_else(|| self.clone(), |form| Self::group(form.clone(), items))
    }

    pub fn identity(&self) -> Identity {
        self.form().and_then(Form::identity).cloned().unwrap_or_default()
    }

    pub fn with_identity(&self, identity: Identity) -> Self {
        self.form().map_or_else(|| self.clone(), |form| Self::group(form.with_identity(identity), self.items().into()))
    }

    pub fn holds_objects(&self) -> bool {
        matches!(self, Self::Group(group) if group.holds_objects)
    }

    pub fn layout(&self) -> Option<Layout> {
        if let Some(Form::Tensor(layout, _)) = self.form() { Some(*layout) } else { None }
    }

    pub fn is_function(&self) -> bool {
        matches!(self, Self::Function(_) | Self::Intrinsic(_))
            || matches!(self.form(), Some(Form::Closure(..) | Form::Method))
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

    /// The items of a tuple or a list.
    pub fn as_tuple(&self) -> Option<&[Value]> {
        match self {
            Self::Group(group) if matches!(group.form, Form::Tuple(_) | Form::List(_)) => Some(&group.items),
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
            (Self::TensorType(a, s), Self::TensorType(b, t)) => (a, s) == (b, t),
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
            Self::DType(_) | Self::TensorType(..) | Self::ArrayType(..) | Self::Record(_) => "a type",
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
    pub fn identity(&self) -> Option<&Identity> {
        match self {
            Self::List(identity) | Self::Struct(_, identity) | Self::Tensor(_, identity) => Some(identity),
            _ => None,
        }
    }

    pub fn with_identity(&self, identity: Identity) -> Self {
        match self {
            Self::List(_) => Self::List(identity),
            Self::Struct(record, _) => Self::Struct(record.clone(), identity),
            Self::Tensor(layout, _) => Self::Tensor(*layout, identity),
            other => other.clone(),
        }
    }

    /// What a group of this form and this many parts is, with an article.
    pub fn describe(&self, parts: usize) -> String {
        match self {
            Self::Tuple(Some(record)) => format!("a named tuple `{}`", record.name),
            Self::Tuple(None) => format!("a tuple of {parts}"),
            Self::View(memory) => {
                let kind = if matches!(memory, Memory::Table { .. }) { "table" } else { "array" };
                format!("a {}-d {kind} of {}", super::view::rank_of(parts), memory.element())
            }
            Self::List(_) => format!("a list of {parts}"),
            Self::Struct(record, _) => format!("a `{}`", record.name),
            Self::Tensor(layout, _) => format!("a {layout}"),
            Self::Dict => "a dictionary".into(),
            Self::Compound(element, rank) => format!("a {rank}-d array of {element}"),
            Self::Closure(..) => "a function".into(),
            Self::Random => "a random generator".into(),
            Self::Method => "a method".into(),
            Self::Reference => "a reference to an element".into(),
            Self::Pointer(_) => "a pointer".into(),
            Self::Range => "a range".into(),
            Self::Slice => "a slice".into(),
            Self::Enumerate | Self::Zip | Self::Reversed | Self::Product | Self::Generator => "an iterator".into(),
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
