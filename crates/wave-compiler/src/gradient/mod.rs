//! Reverse-mode differentiation of a thread-level kernel. The result is an ordinary kernel.
//!
//! It runs as much of the original as the derivatives read, and then the original's steps backwards. [`tree`] takes
//! the jumps out, [`activity`] finds what carries a gradient, [`needs`] finds what must be computed again, and
//! [`sweep`] writes the code.

mod activity;
mod needs;
mod sweep;
mod tree;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wave_ir::{Block, Function, Value};
use wave_isa::{Kernel, ParamKind};

use crate::CompileError;
use crate::syntax::{Source, Span};

/// Which backward kernel is wanted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gradients {
    /// The float parameters that have a gradient, outputs included, by position. Each member of a tuple counts.
    pub parameters: Vec<usize>,
    /// The array parameters that may share memory with one another.
    pub overlapping: Vec<usize>,
}

impl Gradients {
    /// Whether a kernel that was refused may store the bits of a float that has a gradient. One that was refused only
    /// for the order of its atomics has been seen not to.
    pub fn may_store_bits(refusal: &CompileError) -> bool {
        !refusal.hint.as_deref().is_some_and(|hint| [activity::FOR_KEEPING, activity::FOR_ORDER].contains(&hint))
    }
}

/// A derivative that stands in for that of the code which computed some values.
pub(crate) struct Rule {
    pub inputs: Vec<Value>,
    /// The values as they were computed, and the copies of them that the rest of the kernel reads.
    pub outputs: Vec<[Value; 2]>,
    /// A block that nothing holds. From its parameters, the outputs' gradients, it yields those of the inputs.
    pub block: Block,
}

/// What the type checker notes beside a function that is to be differentiated.
#[derive(Default)]
pub(crate) struct Notes {
    /// By the first of their copies.
    pub rules: FxHashMap<Value, Rule>,
    /// By origin.
    pub places: FxHashMap<u32, (Arc<Source>, Span)>,
}

/// Why there is no gradient, and the way out.
struct Refusal {
    origin: u32,
    problem: String,
    hint: &'static str,
}

fn refuse<T>(origin: u32, problem: impl Into<String>, hint: &'static str) -> Result<T, Refusal> {
    Err(Refusal { origin, problem: problem.into(), hint })
}

/// The backward kernel.
pub(crate) fn differentiate(function: &Function, notes: &Notes, wanted: &Gradients) -> Result<Function, CompileError> {
    require_floats(&function.kernel, wanted)?;
    let built = tree::Tree::of(function, notes).and_then(|tree| {
        let activity = activity::Activity::of(&tree, &function.kernel, wanted)?;
        let plan = needs::Plan::of(&tree, &activity, &function.kernel, wanted)?;
        sweep::backward(function, &tree, &activity, &plan, wanted)
    });
    built.map_err(|Refusal { origin, problem, hint }| {
        let error = CompileError::new(format!("`{}` has no gradient: {problem}", function.kernel.name)).hint(hint);
        match notes.places.get(&origin).filter(|(source, _)| !source.text.is_empty()) {
            Some((source, span)) => error.at(source, *span),
            None => error,
        }
    })
}

fn require_floats(kernel: &Kernel, wanted: &Gradients) -> Result<(), CompileError> {
    for &position in &wanted.parameters {
        let param = kernel.given_params().get(position);
        let is_float = match param.map(|param| &param.kind) {
            Some(ParamKind::Scalar(dtype)) => dtype.is_float(),
            Some(&ParamKind::Array(array)) => kernel.arrays[usize::from(array)].element.is_float(),
            _ => false,
        };
        if !is_float {
            let name = param.map_or(position.to_string(), |param| format!("`{}`", param.name));
            let problem = format!("parameter {name} of `{}` is not a float or an array of floats", kernel.name);
            return Err(CompileError::new(problem));
        }
    }
    Ok(())
}

/// The arrays among some parameters, as positions in the kernel's arrays.
fn arrays_among<'a>(kernel: &'a Kernel, positions: &'a [usize]) -> impl Iterator<Item = usize> + 'a {
    positions.iter().filter_map(|&position| match kernel.params.get(position)?.kind {
        ParamKind::Array(array) => Some(array.into()),
        _ => None,
    })
}
