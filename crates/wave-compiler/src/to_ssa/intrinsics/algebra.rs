//! NumPy's linear algebra and `cmath`, and what the libraries for them need of the checker.

use wave_isa::DType;

use super::Lowering::{Algebra, Rust};
use super::numbers::required_dtype;
use super::signature::{Intrinsic, rows};
use crate::to_ssa::iteration::text;
use crate::to_ssa::tensor::{is_complex, layout_of};
use crate::to_ssa::value::{Unit, Value};
use crate::to_ssa::{Checker, Flow};
use crate::{ElementType, Layout};

/// A function of `cmath`, which takes real numbers too.
macro_rules! cmath {
    ($name:ident) => {
        Rust(|c, a| c.as_layout(&a[0], Layout::Complex).and_then(|z| c.library(Unit::Complex, stringify!($name), &[z])))
    };
}

pub(super) static BORROWED: &[Intrinsic] = rows! {
    [NumPy] sum(a: Tensor) => Algebra("total");
    [NumPy] prod(a: Tensor) => Algebra("product");
    [NumPy] mean(a: Tensor) => Algebra("mean");
    [NumPy] min(a: Tensor) => Algebra("least");
    [NumPy] max(a: Tensor) => Algebra("greatest");
    [NumPy] var(a: Tensor) => Algebra("variance");
    [NumPy] std(a: Tensor) => Algebra("deviation");
    [NumPy] argmin(a: Tensor) => Algebra("first_least");
    [NumPy] argmax(a: Tensor) => Algebra("first_greatest");
    [NumPy] count_nonzero(a: Tensor) => Algebra("count_nonzero");
    [NumPy] nansum(a: Tensor) => Algebra("nansum");
    [NumPy] nanprod(a: Tensor) => Algebra("nanprod");
    [NumPy] nanmean(a: Tensor) => Algebra("nanmean");
    [NumPy] nanmin(a: Tensor) => Algebra("nanmin");
    [NumPy] nanmax(a: Tensor) => Algebra("nanmax");
    [NumPy] any(a: Tensor) => Algebra("any_part");
    [NumPy] all(a: Tensor) => Algebra("all_parts");
    [NumPy] dot(a: Tensor, b: Tensor) => Algebra("matmul");
    [NumPy] matmul(a: Tensor, b: Tensor) => Algebra("matmul");
    [NumPy] linalg.norm(x: Tensor) => Algebra("length");
    [NumPy] linalg.det(a: Tensor) => Algebra("determinant");
    [NumPy] linalg.inv(a: Tensor) => Algebra("inverse");
    [NumPy] linalg.solve(a: Tensor, b: Tensor) => Algebra("solve");
    [NumPy] linalg.svd(a: Tensor) => Algebra("svd");
    [NumPy] linalg.eigh(a: Tensor) => Algebra("eigh");
    [NumPy] zeros(shape, dtype = None) => Rust(|c, a| c.filled(&a[0], &Value::Float(0.0), &a[1]));
    [NumPy] ones(shape, dtype = None) => Rust(|c, a| c.filled(&a[0], &Value::Float(1.0), &a[1]));
    [NumPy] full(shape, fill_value, dtype = None) => Rust(|c, a| c.filled(&a[0], &a[1], &a[2]));
    [NumPy] eye(n, dtype = None) => Rust(|c, a| {
        let identity = c.library(Unit::Algebra, "identity", &a[..1])?;
        c.as_numpy(&identity, &a[1])
    });

    [Builtins] complex(real = Float(0.0), imag = None) => Rust(|c, a| match &a[1] {
        Value::None => c.as_layout(&a[0], Layout::Complex),
        _ => c.tensor(Layout::Complex, a.into(), Default::default()),
    });
    [NumPy] real(val) => Rust(|c, a| c.attribute(&a[0], "real"));
    [NumPy] imag(val) => Rust(|c, a| c.attribute(&a[0], "imag"));
    [NumPy] conjugate(x: Number) => Rust(|_, a| Ok(a[0].clone()));
    [NumPy] angle(z) => cmath!(phase);
    [Cmath] phase(z) => cmath!(phase);
    [Cmath] polar(z) => cmath!(polar);
    [Cmath] rect(r: Float, phi: Float) => Rust(|c, a| c.library(Unit::Complex, "rect", a));
    [Cmath] exp(z) => cmath!(exp);
    [Cmath] log(z, base = None) => Rust(|c, a| c.library(Unit::Complex, "log", a));
    [Cmath] log10(z) => cmath!(log10);
    [Cmath] sqrt(z) => cmath!(sqrt);
    [Cmath] sin(z) => cmath!(sin);
    [Cmath] cos(z) => cmath!(cos);
    [Cmath] tan(z) => cmath!(tan);
    [Cmath] sinh(z) => cmath!(sinh);
    [Cmath] cosh(z) => cmath!(cosh);
    [Cmath] tanh(z) => cmath!(tanh);
    [Cmath] asin(z) => cmath!(asin);
    [Cmath] acos(z) => cmath!(acos);
    [Cmath] atan(z) => cmath!(atan);
    [Cmath] asinh(z) => cmath!(asinh);
    [Cmath] acosh(z) => cmath!(acosh);
    [Cmath] atanh(z) => cmath!(atanh);
    [Cmath] isnan(z) => cmath!(isnan);
    [Cmath] isinf(z) => cmath!(isinf);
    [Cmath] isfinite(z) => cmath!(isfinite);

    [Wave] _tensor(rows) => Rust(|c, a| c.as_tensor(&a[0], None));
    [Wave] _is_complex(x) => Rust(|c, a| Ok(c.boolean(is_complex(&a[0])).into()));
    [Wave] _is_quaternion(x) => Rust(|c, a| Ok(c.boolean(a[0].layout() == Some(Layout::Quaternion)).into()));
    [Wave] _shape(x) => Rust(|c, a| match a[0].layout() {
        Some(_) => c.attribute(&a[0], "shape"),
        None => Ok(Value::tuple(Vec::new())),
    });
    [Wave] _parts(x) => Rust(|_, a| Ok(Value::tuple(a[0].items().into())));
    [Wave] _describe(x) => Rust(|_, a| Ok(text(&a[0].describe())));
    [Wave] _refuse(message) => Rust(|c, a| bail!("{}", c.text_of(a)?));
};

impl Checker<'_> {
    /// The vector or the matrix of a shape that is known at compile time.
    fn layout_named(&self, shape: &Value) -> Flow<Layout> {
        let extents = shape.as_tuple().unwrap_or(std::slice::from_ref(shape));
        match extents.iter().map(|extent| self.known_length(extent)).collect::<Option<Vec<_>>>() {
            Some(shape) => layout_of(&shape),
            None => bail!("the shape of a vector or a matrix must be known at compile time";
                "make a larger array with `wave_gpu.private(shape, dtype)`, or pass one in"),
        }
    }

    /// `vector(n, dtype)` or `matrix(shape, dtype)`.
    pub(super) fn tensor_type(&mut self, rank: usize, shape: &Value, dtype: &Value) -> Flow<Value> {
        match (self.layout_named(shape)?, self.element_type(dtype)?) {
            (layout, _) if layout.shape().len() != rank => {
                bail!("a vector has one length, and a matrix a pair of them")
            }
            (layout, ElementType::Number(part)) => Ok(Value::TensorType(layout, Some(part))),
            (layout, other) => bail!("a {layout} holds numbers, not {other}"),
        }
    }

    fn filled(&mut self, shape: &Value, value: &Value, dtype: &Value) -> Flow<Value> {
        let filled = self.as_layout(value, self.layout_named(shape)?)?;
        self.as_numpy(&filled, dtype)
    }

    /// A new NumPy array. With no type, its numbers stay as they are.
    pub(super) fn as_numpy(&mut self, value: &Value, dtype: &Value) -> Flow<Value> {
        let tensor = self.as_tensor(value, None)?;
        let part = match dtype {
            Value::None => None,
            Value::Intrinsic(builtin) if builtin.name == "float" => Some(self.frame.rules.default_float),
            Value::Intrinsic(builtin) if builtin.name == "int" => Some(DType::I64),
            _ => Some(required_dtype(dtype)?),
        };
        let layout = tensor.layout().expect("it was made a tensor");
        Ok(self.cast_tensor(&tensor, layout, part)?.with_identity(self.new_object()))
    }
}
