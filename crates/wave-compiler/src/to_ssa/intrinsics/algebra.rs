//! NumPy's linear algebra and `cmath`, and what the libraries for them need of the checker.

use wave_isa::DType;

use super::Lowering::{Algebra, Rust};
use super::numbers::required_dtype;
use super::signature::{Intrinsic, rows};
use crate::to_ssa::iteration::text;
use crate::to_ssa::names::as_dtype;
use crate::to_ssa::tensor::{is_array_like, is_complex, layout_of};
use crate::to_ssa::value::{Form, Unit, Value};
use crate::to_ssa::view::View;
use crate::to_ssa::{Checker, Flow, library};
use crate::{ElementType, Layout};

/// A function of `cmath`, which takes real numbers too.
macro_rules! cmath {
    ($name:ident) => {
        Rust(|c, a| c.as_layout(&a[0], Layout::Complex).and_then(|z| c.library(Unit::Complex, stringify!($name), &[z])))
    };
}

pub(super) static BORROWED: &[Intrinsic] = rows! {
    [NumPy] sum(a: Tensor, axis = None) => Rust(|c, a| c.reduce("total", a));
    [NumPy] prod(a: Tensor, axis = None) => Rust(|c, a| c.reduce("product", a));
    [NumPy] mean(a: Tensor, axis = None) => Rust(|c, a| c.reduce("mean", a));
    [NumPy] min(a: Tensor, axis = None) => Rust(|c, a| c.reduce("least", a));
    [NumPy] max(a: Tensor, axis = None) => Rust(|c, a| c.reduce("greatest", a));
    [NumPy] var(a: Tensor, axis = None) => Rust(|c, a| c.reduce("variance", a));
    [NumPy] std(a: Tensor, axis = None) => Rust(|c, a| c.reduce("deviation", a));
    [NumPy] argmin(a: Tensor, axis = None) => Rust(|c, a| c.reduce("first_least", a));
    [NumPy] argmax(a: Tensor, axis = None) => Rust(|c, a| c.reduce("first_greatest", a));
    [NumPy] count_nonzero(a: Tensor, axis = None) => Rust(|c, a| c.reduce("count_nonzero", a));
    [NumPy] nansum(a: Tensor, axis = None) => Rust(|c, a| c.reduce("nansum", a));
    [NumPy] nanprod(a: Tensor, axis = None) => Rust(|c, a| c.reduce("nanprod", a));
    [NumPy] nanmean(a: Tensor, axis = None) => Rust(|c, a| c.reduce("nanmean", a));
    [NumPy] nanmin(a: Tensor, axis = None) => Rust(|c, a| c.reduce("nanmin", a));
    [NumPy] nanmax(a: Tensor, axis = None) => Rust(|c, a| c.reduce("nanmax", a));
    [NumPy] any(a: Tensor, axis = None) => Rust(|c, a| c.reduce("any_part", a));
    [NumPy] all(a: Tensor, axis = None) => Rust(|c, a| c.reduce("all_parts", a));
    [NumPy] dot(a: Tensor, b: Tensor) => Algebra("matmul");
    [NumPy] matmul(a: Tensor, b: Tensor) => Algebra("matmul");
    [NumPy] diagonal(a: Tensor) => Algebra("diagonal");
    [NumPy] reshape(a: Tensor, shape) => Rust(|c, a| c.reshape(&a[0], &a[1]));
    [NumPy] ravel(a: Tensor) => Rust(|c, a| c.reshape(&a[0], &Value::Int(-1)));
    [NumPy] stack(arrays: Tensor) => Rust(|c, a| c.as_numpy(&a[0], &Value::None));
    [NumPy] column_stack(arrays: Tensor) => Rust(|c, a| {
        let columns = c.on_tensors("from_columns", a)?;
        c.as_numpy(&columns, &Value::None)
    });
    [NumPy] asarray(a, dtype = None) => Rust(|c, a| match (&a[1], View::of(&a[0])) {
        (Value::None, view) if view.is_some() || is_array_like(&a[0]) && a[0].identity().is_object() => Ok(a[0].clone()),
        (dtype, Some(view)) if as_dtype(dtype) == Some(view.memory.element()) => Ok(a[0].clone()),
        _ => c.constant_array(&a[0], &a[1]),
    });
    [NumPy] zeros_like(a: Tensor) => Algebra("zeros_like");
    [NumPy] linalg.norm(x: Tensor) => Algebra("length");
    [NumPy] linalg.cholesky(a: Tensor) => Algebra("cholesky");
    [NumPy] linalg.eigvalsh(a: Tensor) => Algebra("eigenvalues");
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

    /// `quaternion(dtype)`.
    pub(super) fn quaternion_type(&mut self, dtype: &Value) -> Flow<Value> {
        match self.element_type(dtype)? {
            ElementType::Number(part) if part.is_float() => Ok(Value::TensorType(Layout::Quaternion, Some(part))),
            other => bail!("a quaternion holds floats, not {other}"),
        }
    }

    /// A routine that gives one number of many, on all of the first argument or along the axis that the second names.
    fn reduce(&mut self, routine: &str, arguments: &[Value]) -> Flow<Value> {
        match library::routine(Unit::Algebra, routine).filter(|_| !matches!(arguments[1], Value::None)) {
            Some(function) => self.on_tensors("along", &[arguments, &[Value::Function(function)]].concat()),
            None => self.on_tensors(routine, &arguments[..1]),
        }
    }

    /// As in NumPy, that of a row of an array, or of one of NumPy's small arrays, is a view of it.
    pub(super) fn transpose(&mut self, matrix: &Value) -> Flow<Value> {
        let is_short = |view: View| view.axes.iter().all(|axis| self.likely_length(&axis.extent, false).is_some());
        match matrix.layout().is_some() || View::of(matrix).is_some_and(is_short) {
            true => self.attribute(matrix, "T"),
            false => self.on_tensors("transpose", std::slice::from_ref(matrix)),
        }
    }

    /// A view of an array, or the numbers of a vector or a matrix, in another shape.
    pub(super) fn reshape(&mut self, array: &Value, shape: &Value) -> Flow<Value> {
        let extents = shape.as_tuple().unwrap_or(std::slice::from_ref(shape));
        extents.iter().try_for_each(|extent| self.require_integer(extent))?;
        if extents.len() > wave_isa::limits::RANK {
            bail!("an array may have at most {} axes", wave_isa::limits::RANK);
        }
        let shape = Value::tuple(extents.into());
        if let Some(view) = View::of(array) {
            return self.reshape_view(view, &shape);
        }
        let tensor = self.as_tensor(array, None)?;
        let shape = self.library(Unit::Generic, "whole_shape", &[shape, Value::Int(tensor.items().len() as i128)])?;
        match self.layout_named(&shape)? {
            layout if layout.parts() == tensor.items().len() => {
                Ok(Value::group(Form::Tensor(layout, tensor.identity().part()), tensor.items().into()))
            }
            layout => bail!("{} cannot be reshaped as a {layout}", tensor.describe()),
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
