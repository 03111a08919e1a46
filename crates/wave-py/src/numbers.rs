//! Python's numbers, and NumPy's.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyFloat, PyInt};
use pyo3::{IntoPyObjectExt, intern};
use wave_sdk::{DType, Scalar};

use crate::host::{HostArray, unsupported_elements};
use crate::interpreter::from_package;

pub fn dtype_named(name: &str) -> PyResult<DType> {
    DType::from_name(name).ok_or_else(|| PyTypeError::new_err(format!("'{name}' is not an element type")))
}

pub fn type_name(value: &Bound<'_, PyAny>) -> String {
    value.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string())
}

/// A number and its type. Python's own `int` and `float` have none.
pub type Number = (Scalar, Option<DType>);

/// Reads an exact `bool`, `int` or `float`, which is much quicker than [`number`] to refuse anything else.
pub fn plain_number(value: &Bound<'_, PyAny>) -> PyResult<Option<Number>> {
    if value.is_exact_instance_of::<PyInt>() {
        Ok(Some((integer(value)?, None)))
    } else if let Ok(float) = value.cast_exact::<PyFloat>() {
        Ok(Some((Scalar::Float(float.value()), None)))
    } else {
        Ok(value.cast::<PyBool>().ok().map(|truth| (Scalar::Bool(truth.is_true()), Some(DType::Bool))))
    }
}

/// Reads a number of Python's or NumPy's.
pub fn number(value: &Bound<'_, PyAny>) -> PyResult<Option<Number>> {
    static NUMPY_SCALAR: PyOnceLock<Py<pyo3::types::PyType>> = PyOnceLock::new();
    let py = value.py();
    if let Some(plain) = plain_number(value)? {
        return Ok(Some(plain));
    }
    if value.get_type().is_subclass(NUMPY_SCALAR.import(py, "numpy", "generic")?)? {
        let dtype = value.getattr(intern!(py, "dtype"))?;
        // The types of `ml_dtypes` count as a user's, and one of them has the kind of NumPy's own floats.
        let is_added = dtype.getattr(intern!(py, "isbuiltin"))?.eq(2)?;
        let dtype = match dtype.getattr(intern!(py, "kind"))?.extract()? {
            _ if is_added => match dtype.getattr(intern!(py, "name"))?.extract::<String>()?.as_str() {
                "bfloat16" => DType::BF16,
                "float8_e4m3fn" => DType::F8E4M3,
                "float8_e5m2" => DType::F8E5M2,
                _ => return Err(unsupported_elements(dtype)),
            },
            'b' | 'i' | 'u' | 'f' => HostArray::of_buffer(value, None)?.dtype(),
            'U' => return Ok(None),
            _ => return Err(unsupported_elements(dtype)),
        };
        let scalar = match dtype {
            DType::Bool => Scalar::Bool(value.is_truthy()?),
            _ if dtype.is_float() => Scalar::Float(value.extract()?),
            _ => integer(value)?,
        };
        Ok(Some((scalar, Some(dtype))))
    } else if value.is_instance_of::<PyInt>() {
        Ok(Some((integer(value)?, None)))
    } else if let Ok(float) = value.cast::<PyFloat>() {
        let is_narrow = value.is_instance(from_package!(py, "_dtypes", "NarrowFloat")?)?;
        let own = || dtype_named(&value.getattr(intern!(py, "element"))?.extract::<String>()?);
        Ok(Some((Scalar::Float(float.value()), is_narrow.then(own).transpose()?)))
    } else {
        Ok(None)
    }
}

fn integer(value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let integer = value.extract::<i64>().map(i128::from).or_else(|_| value.extract::<u64>().map(i128::from));
    integer.map(Scalar::Int).map_err(|_| PyValueError::new_err("the integer does not fit 64 bits"))
}

/// The type that a Python `int` is passed as.
pub fn width_of(integer: i128) -> DType {
    match integer {
        _ if i32::try_from(integer).is_ok() => DType::I32,
        _ if u32::try_from(integer).is_ok() => DType::U32,
        _ if i64::try_from(integer).is_ok() => DType::I64,
        _ => DType::U64,
    }
}

pub fn require_number(value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let refusal = || PyTypeError::new_err(format!("expected a number, not {}", type_name(value)));
    Ok(number(value)?.ok_or_else(refusal)?.0)
}

pub fn to_python(py: Python<'_>, scalar: Scalar) -> PyResult<Py<PyAny>> {
    match scalar {
        Scalar::Bool(value) => value.into_py_any(py),
        Scalar::Int(value) => value.into_py_any(py),
        Scalar::Float(value) => value.into_py_any(py),
    }
}

/// The nearest value of a float type.
#[pyfunction]
pub fn round_float(value: &Bound<'_, PyAny>, dtype: &str) -> PyResult<Py<PyAny>> {
    let dtype = dtype_named(dtype)?;
    let scalar = require_number(value).or_else(|_| value.extract().map(Scalar::Float))?;
    to_python(value.py(), scalar.to_bits(dtype).map_or(scalar, |bits| Scalar::from_bits(bits, dtype)))
}

/// The bits of that value.
#[pyfunction]
pub fn float_bits(value: f64, dtype: &str) -> PyResult<Option<u64>> {
    Ok(Scalar::Float(value).to_bits(dtype_named(dtype)?))
}

/// The reverse of [`float_bits`].
#[pyfunction]
pub fn float_value(py: Python<'_>, bits: u64, dtype: &str) -> PyResult<Py<PyAny>> {
    to_python(py, Scalar::from_bits(bits, dtype_named(dtype)?))
}
