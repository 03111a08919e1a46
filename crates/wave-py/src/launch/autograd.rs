//! Keeps PyTorch's autograd right about the tensors that kernels use: it hears of each write, and no gradient is
//! dropped in silence.

use std::any::Any;
use std::sync::OnceLock;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use wave_sdk::Kernel;
use wave_sdk::isa::{Access, Convention, ParamKind, Role};

use super::INLINE;
use super::values::Value;
use crate::host::Owner;

struct Autograd {
    is_grad_enabled: Py<PyAny>,
    increment_version: Py<PyAny>,
}

static AUTOGRAD: OnceLock<Autograd> = OnceLock::new();

/// Notes `torch.is_grad_enabled`, and the function that moves the version counters of a tuple of tensors.
#[pyfunction]
pub fn meet_autograd(is_grad_enabled: Py<PyAny>, increment_version: Py<PyAny>) {
    AUTOGRAD.get_or_init(|| Autograd { is_grad_enabled, increment_version });
}

/// The owner of memory that is a tensor's. Every view of that memory shares it.
pub struct TensorLoan {
    pub tensor: Py<PyAny>,
    pub _memory: Owner,
}

/// The tensor that lent an array's memory, if one did.
#[inline]
pub fn lender<'a, 'py>(py: Python<'py>, owner: Option<&'a (dyn Any + Send + Sync)>) -> Option<&'a Bound<'py, PyAny>> {
    Some(owner?.downcast_ref::<TensorLoan>()?.tensor.bind(py))
}

/// Tells autograd that these tensors are about to be written.
pub fn note_writes(py: Python<'_>, tensors: &[&Bound<'_, PyAny>]) -> PyResult<()> {
    match AUTOGRAD.get() {
        Some(autograd) if !tensors.is_empty() => {
            autograd.increment_version.call1(py, (PyTuple::new(py, tensors)?,)).map(drop)
        }
        _ => Ok(()),
    }
}

/// The arrays among some values, in order, each with its tensor if it has one.
fn arrays<'a, 'py>(values: &'a [Value<'py>], found: &mut SmallVec<[Option<&'a Bound<'py, PyAny>>; INLINE]>) {
    for value in values {
        match value {
            Value::Device(array) | Value::Borrowed(array) => found.push(lender(array.py(), array.get().0.owner())),
            Value::Host(array) => found.push(lender(array.py(), Some(array.get().owner()))),
            Value::Lent(array) => found.push(array.tensor()),
            Value::Tuple(_, members) => arrays(members, found),
            Value::Parts(_, parts) => arrays(std::slice::from_ref(parts), found),
            Value::Number(..) | Value::Const(_) | Value::Text(_) | Value::Omitted => {}
        }
    }
}

/// Comes before each launch. If autograd must record that, gives the parameters whose tensors require a gradient.
#[inline]
pub fn announce(py: Python<'_>, kernel: &Kernel, values: &[Value<'_>]) -> PyResult<Vec<String>> {
    let mut tracked = Vec::new();
    let Some(autograd) = AUTOGRAD.get() else { return Ok(tracked) };
    let mut tensors = SmallVec::new();
    arrays(values, &mut tensors);
    if tensors.iter().all(Option::is_none) {
        return Ok(tracked);
    }
    let code = kernel.code();
    // A version 1 kernel does not say what it does with each array.
    let is_flat = code.convention != Convention::Named;
    let anything = std::iter::repeat(("", Access { reads: true, writes: true, atomic: false }));
    let declared = code.params.iter().filter_map(|param| match param.kind {
        ParamKind::Array(array) => Some((&*param.name, code.summary().access[usize::from(array)])),
        _ => None,
    });
    let uses = tensors.iter().zip(declared.chain(anything.take_while(|_| is_flat)));
    let uses = uses.filter_map(|(tensor, (name, access))| Some(((*tensor)?, name, access)));

    let may_hold_floats = |at: usize| code.arrays[at].element.is_float() || code.roles.get(&at) == Some(&Role::Untyped);
    let mut accesses = code.summary().access.iter().enumerate();
    let writes_floats =
        is_flat || accesses.any(|(at, access)| access.writes && code.arrays[at].is_argument() && may_hold_floats(at));
    if writes_floats && autograd.is_grad_enabled.bind(py).call0()?.is_truthy()? {
        for (tensor, name, access) in uses.clone().filter(|(_, _, access)| access.reads || access.writes) {
            // To overwrite a leaf is to initialise it. Any other tensor would keep a history that is no longer its own.
            if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()?
                && (access.reads || !tensor.getattr(intern!(py, "is_leaf"))?.is_truthy()?)
            {
                tracked.push(name.to_owned());
            }
        }
    }
    let written: SmallVec<[_; INLINE]> =
        uses.filter_map(|(tensor, _, access)| (access.writes && tracked.is_empty()).then_some(tensor)).collect();
    note_writes(py, &written).map(|()| tracked)
}
