//! A kernel with everything that it refers to, as plain data.

use std::fmt;
use std::sync::Arc;

use wave_isa::DType;

use crate::syntax::Function;
use crate::{ElementType, Layout};

/// Functions whose free names all have values. The first is the kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// What [`Constant::Function`] refers to. They may refer to one another in cycles.
    pub functions: Vec<Closure>,
}

/// A function, and the values that its surroundings give it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Closure {
    /// The code.
    pub function: Arc<Function>,
    /// The value of each of [`Function::free_names`].
    pub globals: Vec<Constant>,
    /// The default of each parameter. Missing entries count as `None`.
    pub defaults: Vec<Option<Constant>>,
    /// The annotation of each parameter. Missing entries count as `None`, and those that name no type are ignored.
    pub annotations: Vec<Option<Constant>>,
    /// The annotation of the result.
    pub returns: Option<Constant>,
}

impl Closure {
    /// A function with no surroundings, to which only the libraries' names mean anything.
    pub fn alone(function: Arc<Function>) -> Self {
        Self { function, globals: Vec::new(), defaults: Vec::new(), annotations: Vec::new(), returns: None }
    }
}

/// A value that is known before the kernel is compiled. Its `Display` is close to Python's `repr`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// Python's `None`.
    None,
    /// A truth value.
    Bool(bool),
    /// An integer that takes the type of what it meets.
    Int(i128),
    /// The bits of an `f64` that takes the type of what it meets. `Constant::from(1.5)` makes one.
    Float(u64),
    /// A number with a type of its own, such as `numpy.float32(1)`, as register bits.
    Scalar(DType, u64),
    /// Text.
    Str(Arc<str>),
    /// A tuple or a list.
    Tuple(Vec<Constant>),
    /// A dictionary's keys and values.
    Dict(Vec<[Constant; 2]>),
    /// A vector, a matrix, a quaternion or a complex number.
    Tensor(Layout, Vec<Constant>),
    /// The type of one, as in [`ElementType::Tensor`].
    TensorType(Layout, Option<DType>),
    /// The argument that [`ArgumentType::Captured`] gives this name.
    Captured(String),
    /// Attributes to take of a value, in order.
    Attributes(Box<Constant>, Vec<String>),
    /// An instance of a named tuple or a dataclass.
    Named(Arc<Record>, Vec<Constant>),
    /// The class of one.
    Record(Arc<Record>),
    /// An element type, such as `wave_gpu.f32`.
    DType(DType),
    /// An annotation such as `wave_gpu.f32[:, :]`: the element type and the rank.
    ArrayType(ElementType, u8),
    /// A read-only array.
    Table(Arc<Table>),
    /// A read-only array of these elements and this rank, from a table of their parts, or a tuple with one for each field.
    CompoundTable(ElementType, u8, Box<Constant>),
    /// The function at this position of the same [`Program::functions`].
    Function(usize),
    /// Such a function, which returns its result and a function from the gradient of that to those of its arguments.
    CustomGradient(usize),
    /// Something of `wave_gpu`, `math`, `numpy` or `builtins`, by its full path: `wave_gpu.random.uniform`,
    /// `wave_gpu.const`, `math.sqrt`, `numpy.float32`, `builtins.range`. Any path will do; an unknown one is an error
    /// where it is used.
    Builtin(Arc<str>),
    /// What the function at this position returns when called with nothing. Whole files define constants this way.
    Computed(usize),
    /// A name with no value. An intrinsic of that name is used if there is one.
    Undefined,
    /// A value that kernels cannot use, described as in "a dict". It is an error where it is used.
    Unsupported(String),
}

/// What made a [`Record`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Class {
    NamedTuple,
    Dataclass,
    /// A frozen dataclass.
    Frozen,
    /// A struct that is copied when it is assigned.
    Value,
    /// JavaScript's object. Those with the same fields are of one type, and an element of an array is a reference.
    Object,
}

/// The class of a named tuple or a dataclass, or the fields of an array of records.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    /// The name of the class.
    pub name: String,
    /// What made it.
    pub class: Class,
    /// The names of the classes that it derives from.
    pub ancestors: Vec<String>,
    /// The names of its members.
    pub fields: Vec<String>,
    /// The annotation of each member. Missing entries count as `None`.
    pub annotations: Vec<Constant>,
    /// The defaults of its last members.
    pub defaults: Vec<Constant>,
    /// The functions that its class defines.
    pub methods: Vec<Method>,
}

impl Record {
    /// One with nothing but fields.
    pub(crate) fn plain(name: &str, class: Class, fields: Vec<String>, annotations: Vec<Constant>) -> Self {
        let (ancestors, defaults, methods) = Default::default();
        Self { name: name.into(), class, ancestors, fields, annotations, defaults, methods }
    }

    /// Whether it has more fields than the limit, counting those inside them.
    pub(crate) fn is_too_large(&self) -> bool {
        let mut pending: Vec<_> = self.annotations.iter().collect();
        for _ in 0..=crate::limits::FIELDS {
            match pending.pop() {
                None => return false,
                Some(Constant::Tuple(items)) => pending.extend(items),
                Some(Constant::Record(inner) | Constant::ArrayType(ElementType::Struct(inner), _)) => {
                    pending.extend(&inner.annotations);
                }
                Some(_) => {}
            }
        }
        true
    }
}

/// A function of a class, whose first parameter is the instance.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    /// Its name, such as `dot` or `__add__`.
    pub name: String,
    /// The function.
    pub function: Constant,
    /// Whether reading the attribute calls it.
    pub is_property: bool,
}

/// The contents of a read-only array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    /// The type of its elements.
    pub element: DType,
    /// Its extents.
    pub shape: Vec<usize>,
    /// Its elements, little-endian, with the last axis varying fastest.
    pub bytes: Vec<u8>,
}

/// What a kernel is compiled for, as the argument of one parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ArgumentType {
    /// An array.
    Array {
        /// The type of its elements.
        element: DType,
        /// The number of axes.
        rank: u8,
    },
    /// An array, with the extents that it has in one launch where those are short. Its rows can then act as vectors.
    Shaped {
        /// The type of its elements.
        element: DType,
        /// An entry for each axis.
        extents: Vec<Option<u8>>,
    },
    /// The bytes of any contiguous array, as C++'s `void*` takes them.
    Untyped,
    /// An array of any elements, and its rank. The fields of a struct become parameters named `p.x`.
    Compound(ElementType, u8),
    /// A vector, a matrix, a quaternion or a complex number, whose parts become parameters as a tuple's members do.
    Tensor(Layout, Vec<ArgumentType>),
    /// After the function's own arguments: one more parameter, which [`Constant::Captured`] reads.
    Captured(String, Box<ArgumentType>),
    /// After the function's own arguments: the number of axes in the size of one launch, for `index()`.
    SizeAxes(u8),
    /// A number of this type.
    Scalar(DType),
    /// A Python `int`, with the first of `i32`, `u32`, `i64` and `u64` that holds it. Its arithmetic has 64 bits, and a
    /// `u32` is passed as an `i64`.
    Int(DType),
    /// A Python `float`: passed as `f64`, it takes the type of what it meets.
    Float,
    /// A tuple, with its class if it is a named one or a dataclass. Its members become parameters named `p.x` or `p.0`.
    Tuple(Option<Arc<Record>>, Vec<ArgumentType>),
    /// A value to compile in. The binary keeps its `Display` as a fixed parameter.
    Const(Constant),
}

impl Constant {
    /// The type of elements that it names.
    pub(crate) fn as_element(&self) -> Option<ElementType> {
        match *self {
            Self::DType(dtype) => Some(dtype.into()),
            Self::TensorType(layout, part) => Some(ElementType::Tensor(layout, part)),
            Self::Record(ref record) => Some(ElementType::Struct(record.clone())),
            _ => None,
        }
    }
}

impl From<ElementType> for Constant {
    fn from(element: ElementType) -> Self {
        match element {
            ElementType::Number(dtype) => Self::DType(dtype),
            ElementType::Tensor(layout, part) => Self::TensorType(layout, part),
            ElementType::Struct(record) => Self::Record(record),
        }
    }
}

impl From<f64> for Constant {
    fn from(value: f64) -> Self {
        Self::Float(value.to_bits())
    }
}

/// Python's `repr` of a float.
pub(crate) fn float_text(value: f64) -> String {
    if value.is_nan() {
        return "nan".into();
    }
    let text = format!("{value:?}");
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(bits) => f.write_str(&float_text(f64::from_bits(*bits))),
            Self::Scalar(dtype, bits) if dtype.is_float() => {
                write!(f, "{dtype}({})", float_text(wave_isa::scalar::decode_float(*bits, *dtype)))
            }
            Self::Scalar(dtype, bits) => write!(f, "{dtype}({})", wave_isa::scalar::decode_integer(*bits, *dtype)),
            Self::Str(text) => write!(f, "'{}'", text.escape_debug()),
            Self::Tuple(items) | Self::Named(_, items) | Self::Tensor(_, items) => {
                let comma = if items.len() == 1 { "," } else { "" };
                write!(f, "({}{comma})", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Dict(pairs) => {
                let pairs: Vec<_> = pairs.iter().map(|[key, value]| format!("{key}: {value}")).collect();
                write!(f, "{{{}}}", pairs.join(", "))
            }
            &Self::TensorType(layout, part) => ElementType::Tensor(layout, part).fmt(f),
            Self::Attributes(value, names) => {
                write!(f, "{value}{}", names.iter().flat_map(|name| [".", name]).collect::<String>())
            }
            Self::Captured(name) => f.write_str(name),
            Self::Record(record) => write!(f, "<class {}>", record.name),
            Self::DType(dtype) => write!(f, "{dtype}"),
            Self::ArrayType(dtype, rank) => write!(f, "{dtype}[{}]", vec![":"; usize::from(*rank)].join(", ")),
            Self::Table(table) => {
                // A saved module tells by this text whether it is given the table that it was compiled with.
                write!(f, "<table of {} {:?}, crc32 {:08x}>", table.element, table.shape, crc32fast::hash(&table.bytes))
            }
            Self::CompoundTable(element, _, parts) => write!(f, "<{element} in {parts}>"),
            Self::Function(_) | Self::CustomGradient(_) | Self::Computed(_) => f.write_str("<function>"),
            Self::Builtin(path) => f.write_str(path),
            Self::Undefined => f.write_str("<undefined>"),
            Self::Unsupported(description) => write!(f, "<{description}>"),
        }
    }
}
