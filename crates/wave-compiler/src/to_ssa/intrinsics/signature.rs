//! What a row of the table says about an intrinsic.

use std::fmt;

use wave_isa::DType;

use super::Lowering;

/// A function that is built in.
pub struct Intrinsic {
    /// Its name within each of its modules, such as `sqrt` or `random.uniform`.
    pub name: &'static str,
    /// The modules that have it.
    pub modules: &'static [Module],
    /// The parameter that gathers all positional arguments into a tuple, if there is one.
    pub variadic: Option<Parameter>,
    /// Its other parameters.
    pub parameters: &'static [Parameter],
    /// The rule for the type of its result. Rust, C++ and TypeScript kernels can name it only if it has one.
    pub returns: Option<Returns>,
    /// What it does, in a line of Markdown.
    pub meaning: &'static str,
    pub(super) lowering: Lowering,
}

impl Intrinsic {
    /// Every parameter, the variadic one first.
    pub fn all_parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.variadic.iter().chain(self.parameters)
    }

    /// Whether its first parameter is of this kind.
    pub(crate) fn takes(&self, kind: Kind) -> bool {
        self.all_parameters().next().is_some_and(|first| first.kind == kind)
    }

    /// How many arguments a call must give.
    pub(crate) fn required_count(&self) -> usize {
        self.parameters.iter().filter(|parameter| parameter.default.is_none()).count()
    }

    /// Its parameters as Python writes them, such as `value, lane=0`.
    pub fn parameter_list(&self) -> String {
        let variadic = self.variadic.iter().map(|parameter| format!("*{}", parameter.name));
        let others = self.parameters.iter().map(|parameter| match parameter.default {
            Some(default) => format!("{}={default}", parameter.name),
            None => parameter.name.to_owned(),
        });
        variadic.chain(others).collect::<Vec<_>>().join(", ")
    }
}

/// Intrinsics that the manual lists together.
pub struct Group {
    /// Their heading.
    pub title: &'static str,
    /// What holds for all of them, or nothing.
    pub note: &'static str,
    /// The rows.
    pub intrinsics: &'static [Intrinsic],
}

/// A Python module that has intrinsics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Module {
    Wave,
    Builtins,
    Math,
    NumPy,
    Cmath,
    Itertools,
    Dataclasses,
    Operator,
}

impl Module {
    /// All of them.
    pub const ALL: [Self; 8] = [
        Self::Wave,
        Self::Builtins,
        Self::Math,
        Self::NumPy,
        Self::Cmath,
        Self::Itertools,
        Self::Dataclasses,
        Self::Operator,
    ];

    /// The name that imports it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wave => "wave_gpu",
            Self::Builtins => "builtins",
            Self::Math => "math",
            Self::NumPy => "numpy",
            Self::Cmath => "cmath",
            Self::Itertools => "itertools",
            Self::Dataclasses => "dataclasses",
            Self::Operator => "operator",
        }
    }
}

/// A parameter of an intrinsic.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Its keyword.
    pub name: &'static str,
    /// What it takes.
    pub kind: Kind,
    /// What stands in for a missing argument, or for `None`.
    pub default: Option<Literal>,
}

/// What a parameter takes. The checker tests the first three kinds before it lowers a call, and the lowering the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A number of any type.
    Number,
    /// A number, which in Rust must be a float, and in C++ becomes one.
    Float,
    /// An integer.
    Integer,
    /// A number, or in Python also a tuple of numbers.
    Numbers,
    /// A vector, a matrix or a quaternion.
    Tensor,
    /// Anything that is true or false.
    Condition,
    /// 0, 1 or 2, known at compile time.
    Axis,
    /// The name of a scope.
    Scope,
    /// An element type.
    DType,
    /// An extent or a tuple of them, known at compile time.
    Shape,
    /// An array or a view.
    Array,
    /// An integer for each axis of the array before it.
    Index,
    /// Whatever the lowering accepts.
    Any,
}

/// A parameter's default. It is shown as Python writes it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Literal {
    None,
    Int(i128),
    Float(f64),
    Text(&'static str),
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => write!(f, "None"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

/// The rule for the type of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    /// It has no result.
    Nothing,
    /// The language's type for indices.
    Position,
    /// The language's type for a count of bits.
    Count,
    /// Always this type.
    Fixed(DType),
    /// The type that the arguments have together.
    Common,
    /// The type of the first argument.
    First,
    /// The type of the array's elements.
    Element,
    /// The type that an argument names.
    Named,
    /// A new array, of the shape and the type that the arguments name.
    Array,
    /// Two floats of the argument's type.
    TwoFloats,
    /// A float of the argument's type, and an integer.
    FloatAndExponent,
    /// What only a Python kernel can hold, or what follows from such a thing.
    Python,
}

/// Rows of the form `/// Meaning. [Modules] name(*variadic: Kind, parameter: Kind = Default) -> Returns => lowering;`.
/// A function that only Python kernels and the libraries call may leave out its meaning, its kinds and its result.
macro_rules! rows {
    ($(
        $(#[doc = $meaning:literal])?
        [$($module:ident),+] $name:ident $(. $member:ident)? (
            $(* $variadic:ident $(: $variadic_kind:ident)? $(,)?)?
            $($parameter:ident $(: $kind:ident)? $(= $default:ident $(($value:literal))?)?),*
        ) $(-> $returns:ident $(($dtype:expr))?)? => $lowering:expr;
    )+) => {
        &[$(super::Intrinsic {
            name: concat!(stringify!($name) $(, ".", stringify!($member))?),
            modules: &[$(super::Module::$module),+],
            variadic: [$(Some(rows!(@parameter $variadic $(: $variadic_kind)?)),)? None][0],
            parameters: &[$(rows!(@parameter $parameter $(: $kind)? $(= $default $(($value))?)?)),*],
            returns: [$(Some(super::Returns::$returns $(($dtype))?),)? None][0],
            meaning: concat!($($meaning)?).trim_ascii_start(),
            lowering: $lowering,
        }),+]
    };
    (@parameter $name:ident $(: $kind:ident)? $(= $default:ident $(($value:literal))?)?) => {
        super::Parameter {
            name: stringify!($name),
            kind: [$(super::Kind::$kind,)? super::Kind::Any][0],
            default: [$(Some(super::Literal::$default $(($value))?),)? None][0],
        }
    };
}
pub(super) use rows;
