//! Sorts a call's arguments into parameters and launch options.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString, PyTuple};
use smallvec::SmallVec;
use wave_sdk::{DType, Dims};

use super::INLINE;
use crate::numbers::{dtype_named, type_name};

/// What a parameter's annotation asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Annotation {
    None,
    Const,
    /// The type of a number, or of an array's elements.
    Element(DType),
    Array(DType, u8),
}

pub struct Parameter {
    pub name: String,
    pub positional: bool,
    pub keyword: bool,
    pub default: Option<Py<PyAny>>,
    pub annotation: Annotation,
}

impl Parameter {
    /// Reads a `wave_gpu._kernel.Parameter`.
    pub fn from_python(parameter: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (name, positional, keyword, mut default, is_const, element, rank): (_, _, _, Vec<_>, _, Option<String>, _) =
            parameter.extract()?;
        let annotation = match (element.as_deref().map(dtype_named).transpose()?, rank) {
            _ if is_const => Annotation::Const,
            (Some(element), Some(rank)) => Annotation::Array(element, rank),
            (Some(element), None) => Annotation::Element(element),
            (None, _) => Annotation::None,
        };
        Ok(Self { name, positional, keyword, default: default.pop(), annotation })
    }
}

/// How a launch runs, as the caller wrote it.
#[derive(Default)]
pub struct Settings<'py> {
    pub size: Option<Dims>,
    pub grid: Option<Dims>,
    pub workgroup: Option<Dims>,
    pub shared_bytes: Option<u64>,
    pub stream: Option<Bound<'py, PyAny>>,
}

impl<'py> Settings<'py> {
    /// Takes a keyword, if it is one of a launch's.
    pub fn take(&mut self, name: &str, value: Bound<'py, PyAny>) -> PyResult<bool> {
        let slot = match name {
            "size" => &mut self.size,
            "grid" => &mut self.grid,
            "workgroup" => &mut self.workgroup,
            "stream" => {
                self.stream = Some(value).filter(|stream| !stream.is_none());
                return Ok(true);
            }
            "shared_bytes" => {
                if !value.is_none() && self.shared_bytes.replace(byte_count(&value)?).is_some() {
                    return Err(PyTypeError::new_err("shared_bytes is given twice"));
                }
                return Ok(true);
            }
            _ => return Ok(false),
        };
        if !value.is_none() && slot.replace(extents(name, &value)?).is_some() {
            return Err(PyTypeError::new_err(format!("{name} is given twice")));
        }
        Ok(true)
    }
}

fn byte_count(value: &Bound<'_, PyAny>) -> PyResult<u64> {
    match value.extract::<u64>() {
        Ok(bytes) if !value.is_instance_of::<PyBool>() => Ok(bytes),
        Err(error) if !error.is_instance_of::<PyTypeError>(value.py()) => {
            Err(PyValueError::new_err(format!("shared_bytes must be from 0 to 2**64 - 1, not {value}")))
        }
        _ => Err(PyTypeError::new_err(format!("shared_bytes must be an integer, not {}", type_name(value)))),
    }
}

/// An integer, or a tuple of up to three. A size may have eight.
pub fn extents(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Dims> {
    let extent = |item: &Bound<'_, PyAny>| match item.extract::<u64>() {
        Ok(extent) if !item.is_instance_of::<PyBool>() => Ok(extent),
        Err(error) if !error.is_instance_of::<PyTypeError>(item.py()) => {
            Err(PyValueError::new_err(format!("{name} must be from 0 to 2**64 - 1 along each axis, not {value}")))
        }
        _ => {
            Err(PyTypeError::new_err(format!("{name} must be an integer or a tuple of them, not {}", type_name(item))))
        }
    };
    let extents: SmallVec<[u64; 3]> = match value.cast::<PyTuple>() {
        Ok(tuple) => tuple.iter().map(|item| extent(&item)).collect::<PyResult<_>>()?,
        Err(_) if let Ok(list) = value.cast::<PyList>() => {
            list.iter().map(|item| extent(&item)).collect::<PyResult<_>>()?
        }
        Err(_) => SmallVec::from_slice(&[extent(value)?]),
    };
    let axes = extents.len();
    let (most, in_words) = if name == "size" { (wave_sdk::isa::limits::RANK, "eight") } else { (3, "three") };
    let refusal = || PyValueError::new_err(format!("{name} must have one to {in_words} axes, not {axes}"));
    Dims::new(&extents).filter(|_| axes <= most).ok_or_else(refusal)
}

/// An argument for each parameter that was given one.
pub type Slots<'py> = SmallVec<[Option<Bound<'py, PyAny>>; INLINE]>;

pub struct Signature {
    pub kernel: String,
    pub parameters: Vec<Parameter>,
}

impl Signature {
    /// Adds keywords to the positional arguments. One that names a parameter still without a value goes to it, so a
    /// kernel may have a parameter called `size`.
    pub fn bind_keywords<'py>(
        &self,
        slots: &mut Slots<'py>,
        keywords: Option<&Bound<'py, PyDict>>,
        settings: &mut Settings<'py>,
    ) -> PyResult<()> {
        for (name, value) in keywords.into_iter().flatten() {
            let name = name.cast::<PyString>()?.to_str()?;
            let position = self.parameters.iter().position(|each| each.keyword && each.name == name);
            match position {
                Some(position) if slots.get(position).is_none_or(Option::is_none) => {
                    slots.resize(slots.len().max(self.parameters.len()), None);
                    slots[position] = Some(value);
                }
                _ if settings.take(name, value)? => {}
                Some(_) => return Err(self.refuse(format_args!("got two values for the argument '{name}'"))),
                None => return Err(self.refuse(format_args!("has no parameter '{name}' ({})", self.names()))),
            }
        }
        Ok(())
    }

    /// Binds as Python would, and gives every parameter a value.
    pub fn bind<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
        settings: &mut Settings<'py>,
    ) -> PyResult<SmallVec<[Bound<'py, PyAny>; INLINE]>> {
        let (most, given) = (self.parameters.iter().take_while(|each| each.positional).count(), arguments.len());
        if given > most {
            let noun = if most == 1 { "argument" } else { "arguments" };
            return Err(self.refuse(format_args!("takes {most} positional {noun} ({}), not {given}", self.names())));
        }
        if given == self.parameters.len() && keywords.is_none() {
            return Ok(arguments.iter().collect());
        }
        let mut slots = arguments.iter().map(Some).collect();
        self.bind_keywords(&mut slots, keywords, settings)?;
        let mut slots = slots.into_iter();
        let complete = |parameter: &Parameter| {
            let default = || parameter.default.as_ref().map(|default| default.bind(arguments.py()).clone());
            let missing = || self.refuse(format_args!("is missing the argument '{}'", parameter.name));
            slots.next().flatten().or_else(default).ok_or_else(missing)
        };
        self.parameters.iter().map(complete).collect()
    }

    /// Says which argument an error is about.
    pub fn blame(&self, py: Python<'_>, position: usize, error: PyErr) -> PyErr {
        let name = self.parameters.get(position).map_or_else(|| position.to_string(), |each| each.name.clone());
        let message = format!("kernel '{}': argument '{name}': {}", self.kernel, error.value(py));
        if error.is_instance_of::<PyTypeError>(py) {
            PyTypeError::new_err(message)
        } else if error.is_instance_of::<PyValueError>(py)
            || error.is_instance_of::<pyo3::exceptions::PyBufferError>(py)
        {
            PyValueError::new_err(message)
        } else {
            let _ = error.add_note(py, format!("while reading the argument '{name}' of kernel '{}'", self.kernel));
            error
        }
    }

    fn names(&self) -> String {
        self.parameters.iter().map(|each| each.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    fn refuse(&self, complaint: std::fmt::Arguments) -> PyErr {
        PyTypeError::new_err(format!("kernel '{}' {complaint}", self.kernel))
    }
}
