//! What an array may hold: numbers, small groups of them such as vectors, and structs.

use std::fmt;
use std::sync::Arc;

use wave_isa::DType;

use crate::Record;

/// How a few numbers of one type make up one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// So many in a row.
    Vector(u8),
    /// So many rows and columns, row after row.
    Matrix(u8, u8),
    /// `x`, `y`, `z` and then the real part, `w`.
    Quaternion,
    /// The real part, and the imaginary one.
    Complex,
}

impl Layout {
    /// The axes that its parts take at the end of an array.
    pub fn shape(self) -> Vec<usize> {
        match self {
            Self::Vector(length) => vec![length.into()],
            Self::Matrix(rows, columns) => vec![rows.into(), columns.into()],
            Self::Quaternion => vec![4],
            Self::Complex => vec![2],
        }
    }

    /// The number of its parts.
    pub fn parts(self) -> usize {
        self.shape().iter().product()
    }

    /// What a function such as `vec3`, `mat44` or `quat` makes.
    pub(crate) fn made_by(name: &str) -> Option<Self> {
        if let Some(ElementType::Tensor(layout, None)) = ElementType::of_tensor_name(name) {
            Some(layout)
        } else {
            None
        }
    }

    /// The vector or the matrix of a shape.
    pub fn of_shape(shape: &[usize]) -> Option<Self> {
        let short = |extent: usize| (1..=crate::limits::VECTOR_LENGTH).contains(&extent).then_some(extent as u8);
        match *shape {
            [length] => Some(Self::Vector(short(length)?)),
            [rows, columns] => Some(Self::Matrix(short(rows)?, short(columns)?)),
            _ => None,
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vector(length) => write!(f, "vector of {length}"),
            Self::Matrix(rows, columns) => write!(f, "{rows} by {columns} matrix"),
            Self::Quaternion => f.write_str("quaternion"),
            Self::Complex => f.write_str("complex number"),
        }
    }
}

/// The type of an array's elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ElementType {
    /// A number.
    Number(DType),
    /// A vector, a matrix, a quaternion or a complex number. With no type for its parts, as in `vec3`, a value keeps
    /// those of the parts that it is made from, and an array holds `f32`.
    Tensor(Layout, Option<DType>),
    /// A class whose fields are all annotated with element types. Each field is an array of its own.
    Struct(Arc<Record>),
}

impl From<DType> for ElementType {
    fn from(dtype: DType) -> Self {
        Self::Number(dtype)
    }
}

impl ElementType {
    /// What a name such as `vec3`, `mat44`, `quat` or `complex64` stands for.
    pub(crate) fn of_tensor_name(name: &str) -> Option<Self> {
        let layout = match name.as_bytes() {
            b"complex64" => return Some(Self::Tensor(Layout::Complex, Some(DType::F32))),
            b"complex128" => return Some(Self::Tensor(Layout::Complex, Some(DType::F64))),
            b"quat" => Layout::Quaternion,
            &[b'v', b'e', b'c', length @ b'2'..=b'4'] => Layout::Vector(length - b'0'),
            &[b'm', b'a', b't', rows @ b'2'..=b'4', columns @ b'2'..=b'4'] => {
                Layout::Matrix(rows - b'0', columns - b'0')
            }
            _ => return None,
        };
        Some(Self::Tensor(layout, None))
    }
}

/// As a kernel writes it.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(dtype) => dtype.fmt(f),
            Self::Struct(record) => f.write_str(&record.name),
            Self::Tensor(Layout::Complex, part) => write!(f, "complex{}", 2 * part.unwrap_or(DType::F32).bits()),
            Self::Tensor(Layout::Quaternion, None | Some(DType::F32)) => f.write_str("quat"),
            Self::Tensor(Layout::Quaternion, Some(part)) => write!(f, "quaternion({part})"),
            Self::Tensor(Layout::Vector(length), None) => write!(f, "vec{length}"),
            Self::Tensor(Layout::Vector(length), Some(part)) => write!(f, "vector({length}, {part})"),
            Self::Tensor(Layout::Matrix(rows, columns), None) => write!(f, "mat{rows}{columns}"),
            Self::Tensor(Layout::Matrix(rows, columns), Some(part)) => write!(f, "matrix(({rows}, {columns}), {part})"),
        }
    }
}
