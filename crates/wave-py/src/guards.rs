//! Checks that the Python values a kernel was compiled from are still the same.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use pyo3::{PyTraverseError, PyVisit};

enum Guard {
    /// The dictionary has this object under the key, or still has nothing.
    Item(Py<PyDict>, Py<PyString>, Option<Py<PyAny>>),
    Attribute(Py<PyAny>, Py<PyString>, Py<PyAny>),
    /// The list holds exactly these objects.
    Items(Py<PyList>, Vec<Py<PyAny>>),
    /// The dictionary holds exactly these keys and values, one after the other.
    Entries(Py<PyDict>, Vec<Py<PyAny>>),
    /// The function returns true.
    Check(Py<PyAny>),
}

impl Guard {
    fn holds(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(match self {
            Self::Item(dict, key, value) => {
                dict.bind(py).get_item(key)?.map(|now| now.as_ptr()) == value.as_ref().map(Py::as_ptr)
            }
            Self::Attribute(holder, name, value) => holder.bind(py).getattr(name).is_ok_and(|now| now.is(value)),
            Self::Items(list, items) => list.bind(py).iter().map(|now| now.as_ptr()).eq(items.iter().map(Py::as_ptr)),
            Self::Entries(dict, entries) => {
                entries_of(dict.bind(py)).map(|now| now.as_ptr()).eq(entries.iter().map(Py::as_ptr))
            }
            Self::Check(check) => check.bind(py).call0()?.is_truthy()?,
        })
    }
}

fn entries_of<'py>(dict: &Bound<'py, PyDict>) -> impl Iterator<Item = Bound<'py, PyAny>> {
    dict.iter().flat_map(<[_; 2]>::from)
}

/// Conditions that all hold while a compiled kernel is current.
#[pyclass(module = "wave_gpu._native")]
#[derive(Default)]
pub struct Guards(Vec<Guard>);

#[pymethods]
impl Guards {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    pub fn hold(&self, py: Python<'_>) -> PyResult<bool> {
        for guard in &self.0 {
            if !guard.holds(py)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn item(&mut self, dict: Bound<'_, PyDict>, key: &str) -> PyResult<()> {
        let key = PyString::intern(dict.py(), key);
        let value = dict.get_item(&key)?.map(Bound::unbind);
        self.0.push(Guard::Item(dict.unbind(), key.unbind(), value));
        Ok(())
    }

    fn attribute(&mut self, py: Python<'_>, holder: Py<PyAny>, name: &str, value: Py<PyAny>) {
        self.0.push(Guard::Attribute(holder, PyString::intern(py, name).unbind(), value));
    }

    fn items(&mut self, list: Bound<'_, PyList>) {
        let items = list.iter().map(Bound::unbind).collect();
        self.0.push(Guard::Items(list.unbind(), items));
    }

    fn entries(&mut self, dict: Bound<'_, PyDict>) {
        let entries = entries_of(&dict).map(Bound::unbind).collect();
        self.0.push(Guard::Entries(dict.unbind(), entries));
    }

    fn check(&mut self, check: Py<PyAny>) {
        self.0.push(Guard::Check(check));
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.iter().try_for_each(|guard| match guard {
            Guard::Item(dict, _, value) => visit.call(dict).and_then(|()| visit.call(value)),
            Guard::Attribute(holder, _, value) => visit.call(holder).and_then(|()| visit.call(value)),
            Guard::Items(list, items) => visit.call(list).and_then(|()| items.iter().try_for_each(|it| visit.call(it))),
            Guard::Entries(dict, all) => visit.call(dict).and_then(|()| all.iter().try_for_each(|it| visit.call(it))),
            Guard::Check(check) => visit.call(check),
        })
    }

    fn __clear__(&mut self) {
        self.0.clear();
    }
}
