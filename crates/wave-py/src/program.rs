//! Converts what `wave_gpu._resolve` found into the compiler's types.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyString, PyType};
use wave_sdk::compiler::{Class, Closure, Constant, ElementType, Layout, Method, Program, Record, Table, syntax};

use crate::errors::OrRaise;
use crate::numbers::dtype_named;

/// One parsed Python function.
#[pyclass(frozen, module = "wave_gpu._native")]
pub struct Function {
    parsed: Arc<syntax::Function>,
    first_line: u32,
}

#[pymethods]
impl Function {
    #[new]
    fn new(text: &str, file: &str, first_line: u32) -> PyResult<Self> {
        Ok(Self { parsed: wave_sdk::compiler::parse_python(text, file, first_line).or_raise()?, first_line })
    }

    #[getter]
    fn free_names(&self) -> Vec<String> {
        self.parsed.free_names.clone()
    }

    #[getter]
    fn source(&self) -> (&str, &str, u32) {
        (&self.parsed.source.text, &self.parsed.source.file, self.first_line)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (&str, &str, u32)) {
        (py.get_type::<Self>(), self.source())
    }
}

pub fn program(closures: &Bound<'_, PyAny>) -> PyResult<Program> {
    Ok(Program { functions: each(closures, closure)? })
}

fn closure(value: &Bound<'_, PyAny>) -> PyResult<Closure> {
    let (function, globals, defaults, annotations): (Bound<Function>, Bound<PyAny>, Bound<PyDict>, Bound<PyDict>) =
        value.extract()?;
    let function = function.get().parsed.clone();
    let entry = |dict: &Bound<'_, PyDict>, name: &str| dict.get_item(name)?.as_ref().map(constant).transpose();
    let by_parameter = |dict| function.parameters.iter().map(|each| entry(dict, &each.name)).collect::<PyResult<_>>();
    Ok(Closure {
        globals: each(&globals, constant)?,
        defaults: by_parameter(&defaults)?,
        annotations: by_parameter(&annotations)?,
        returns: entry(&annotations, "return")?,
        function,
    })
}

pub fn constant(value: &Bound<'_, PyAny>) -> PyResult<Constant> {
    if value.is_none() {
        return Ok(Constant::None);
    } else if let Ok(truth) = value.cast::<PyBool>() {
        return Ok(Constant::Bool(truth.is_true()));
    } else if value.is_instance_of::<PyInt>() {
        return value.extract().map(Constant::Int);
    } else if let Ok(float) = value.cast::<PyFloat>() {
        return Ok(float.value().into());
    } else if let Ok(text) = value.cast::<PyString>() {
        return Ok(Constant::Str(text.to_string_lossy().into()));
    }
    let item = |position: usize| value.get_item(position);
    let dtype = || dtype_named(item(1)?.extract()?);
    Ok(match item(0)?.extract()? {
        "Scalar" => Constant::Scalar(dtype()?, dtype()?.extend(item(2)?.extract()?)),
        "Tuple" => Constant::Tuple(each(&item(1)?, constant)?),
        "Named" => Constant::Named(record(&item(1)?)?, each(&item(2)?, constant)?),
        "Record" => Constant::Record(record(value)?),
        "DType" => Constant::DType(dtype()?),
        "TensorType" => {
            let part: Option<String> = item(2)?.extract()?;
            Constant::TensorType(layout(&item(1)?)?, part.as_deref().map(dtype_named).transpose()?)
        }
        "Tensor" => Constant::Tensor(layout(&item(1)?)?, each(&item(2)?, constant)?),
        "ArrayType" => Constant::ArrayType(element_type(constant(&item(1)?)?)?, item(2)?.extract()?),
        "Dict" => {
            Constant::Dict(each(&item(1)?, |pair| Ok([constant(&pair.get_item(0)?)?, constant(&pair.get_item(1)?)?]))?)
        }
        "Attributes" => Constant::Attributes(Box::new(constant(&item(1)?)?), item(2)?.extract()?),
        "Captured" => Constant::Captured(item(1)?.extract()?),
        "Table" => {
            let bytes = item(3)?.cast::<PyBytes>()?.as_bytes().to_vec();
            Constant::Table(Arc::new(Table { element: dtype()?, shape: item(2)?.extract()?, bytes }))
        }
        "CompoundTable" => Constant::CompoundTable(
            element_type(constant(&item(1)?)?)?,
            item(2)?.extract()?,
            Box::new(constant(&item(3)?)?),
        ),
        "Function" => Constant::Function(item(1)?.extract()?),
        "CustomGradient" => Constant::CustomGradient(item(1)?.extract()?),
        "Builtin" => Constant::Builtin(item(1)?.extract::<&str>()?.into()),
        "Undefined" => Constant::Undefined,
        "Unsupported" => Constant::Unsupported(item(1)?.extract()?),
        tag => return Err(PyValueError::new_err(format!("`{tag}` is not a kind of constant"))),
    })
}

/// Reads `"complex"`, `"quaternion"` or a shape.
fn layout(value: &Bound<'_, PyAny>) -> PyResult<Layout> {
    match value.extract::<&str>() {
        Ok(name) => Ok(if name == "complex" { Layout::Complex } else { Layout::Quaternion }),
        Err(_) => Layout::of_shape(&value.extract::<Vec<usize>>()?)
            .ok_or_else(|| PyValueError::new_err(format!("no vector or matrix has the shape {value}"))),
    }
}

fn element_type(constant: Constant) -> PyResult<ElementType> {
    match constant {
        Constant::DType(dtype) => Ok(dtype.into()),
        Constant::TensorType(layout, part) => Ok(ElementType::Tensor(layout, part)),
        Constant::Record(record) => Ok(ElementType::Struct(record)),
        other => Err(PyValueError::new_err(format!("{other} is not an element type"))),
    }
}

pub fn record(value: &Bound<'_, PyAny>) -> PyResult<Arc<Record>> {
    let item = |position: usize| value.get_item(position);
    let class = match item(2)?.extract()? {
        "NamedTuple" => Class::NamedTuple,
        "Frozen" => Class::Frozen,
        _ => Class::Dataclass,
    };
    Ok(Arc::new(Record {
        name: item(1)?.extract()?,
        class,
        ancestors: item(3)?.extract()?,
        fields: item(4)?.extract()?,
        annotations: each(&item(5)?, constant)?,
        defaults: each(&item(6)?, constant)?,
        methods: each(&item(7)?, method)?,
    }))
}

fn method(value: &Bound<'_, PyAny>) -> PyResult<Method> {
    let (name, function, is_property): (_, Bound<PyAny>, _) = value.extract()?;
    Ok(Method { name, function: constant(&function)?, is_property })
}

fn each<T>(values: &Bound<'_, PyAny>, convert: fn(&Bound<'_, PyAny>) -> PyResult<T>) -> PyResult<Vec<T>> {
    values.try_iter()?.map(|value| convert(&value?)).collect()
}
