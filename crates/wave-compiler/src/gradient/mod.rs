//! Reverse-mode differentiation of a thread-level kernel. The result is an ordinary kernel.
//!
//! It runs as much of the original as the derivatives read, and then the original's steps backwards. [`tree`] takes
//! the jumps out, [`activity`] finds what carries a gradient, [`needs`] finds what must be computed again, [`sums`]
//! finds the atomics that can be saved, and [`sweep`] writes the code.

mod activity;
mod needs;
mod sums;
mod sweep;
mod tree;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wave_ir::{Block, Function, Operation, Value};
use wave_isa::{Action, AtomicOp, Kernel, Param, ParamKind, ValidKernel};

use crate::CompileError;
use crate::syntax::{Source, Span};

/// Which backward kernel is wanted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gradients {
    /// The float parameters that have a gradient, outputs included, by position. Each member of a tuple counts.
    pub parameters: Vec<usize>,
    /// The array parameters that may share memory with one another. A launch refuses any other overlap with an array
    /// that the original writes.
    pub overlapping: Vec<usize>,
    /// The parameters that are only read, and whose gradients are to come in [`Gradients::SHARES`] parts, so that threads
    /// contend less for them. Such a gradient has one axis, with the parts of the element at each offset side by side.
    pub spread: Vec<usize>,
}

impl Gradients {
    /// How many parts a spread gradient has.
    pub const SHARES: u32 = 256;

    /// Whether a second launch of a kernel gives the results of the first, but for the order of its sums.
    pub fn is_repeatable(kernel: &ValidKernel) -> bool {
        if kernel.tiles.is_some() {
            return !kernel.summary().access.iter().any(|access| access.atomic);
        }
        let has_atomics =
            kernel.code.iter().any(|it| matches!(it.op.action(), Action::Atomic(_) | Action::FlatAtomic(..)));
        !has_atomics || wave_ir::with_deep_stack(|| wave_ir::lift(kernel).is_ok_and(|lifted| !sees_order(&lifted)))
    }

    /// Whether a kernel that was refused may store the bits of a float that has a gradient. One that was refused only
    /// for the order of its atomics has been seen not to.
    pub fn may_store_bits(refusal: &CompileError) -> bool {
        !refusal.hint.as_deref().is_some_and(|hint| [activity::FOR_KEEPING, activity::FOR_ORDER].contains(&hint))
    }
}

/// Whether what a kernel computes may depend on which thread's atomic comes first.
fn sees_order(function: &Function) -> bool {
    let (function, mut used, mut sees) =
        (wave_ir::passes::remove_dead_code(function), FxHashSet::<Value>::default(), false);
    function.walk(Block::ENTRY, &mut |_, data| {
        used.extend(data.insts.iter().flat_map(|inst| &inst.args).chain(data.exit.values()));
    });
    function.for_each_inst(|inst| {
        if let Operation::Atomic(_, op, _) = inst.operation {
            let varies = inst.args[1..].iter().any(|&arg| function.constant(arg).is_none());
            sees |= used.contains(&inst.results[0]) || varies && matches!(op, AtomicOp::Exchange | AtomicOp::Cas);
        }
    });
    sees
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
    let built = tree::Tree::of(function, notes).and_then(|tree| {
        require_floats(&function.kernel, &tree, wanted)?;
        let activity = activity::Activity::of(&tree, &function.kernel, wanted)?;
        let plan = needs::Plan::of(&tree, &activity, &function.kernel, wanted)?;
        sweep::backward(function, &tree, &activity, &plan, &sums::Sums::of(function, &tree, &activity, wanted), wanted)
    });
    built.map_err(|Refusal { origin, problem, hint }| {
        let error = CompileError::new(format!("`{}` has no gradient: {problem}", function.kernel.name)).hint(hint);
        match notes.places.get(&origin).filter(|(source, _)| !source.text.is_empty()) {
            Some((source, span)) => error.at(source, *span),
            None => error,
        }
    })
}

/// The parameters that a caller gives. Those of globals and views are added only when the kernel is emitted.
fn given_params(kernel: &Kernel) -> &[Param] {
    &kernel.params[..kernel.params.len() - kernel.shapes.implied_params()]
}

fn require_floats(kernel: &Kernel, tree: &tree::Tree, wanted: &Gradients) -> Result<(), Refusal> {
    for &position in &wanted.parameters {
        let param = given_params(kernel).get(position);
        let is_float = match param.map(|param| &param.kind) {
            Some(ParamKind::Scalar(dtype)) => dtype.is_float(),
            Some(&ParamKind::Array(array)) => kernel.arrays[usize::from(array)].element.is_float(),
            _ => false,
        };
        if !is_float {
            let name = param.map_or(position.to_string(), |param| format!("`{}`", param.name));
            return refuse(0, format!("parameter {name} is not a float or an array of floats"), "leave it out");
        }
    }
    let written = tree.written_arrays();
    if arrays_among(kernel, &wanted.spread).any(|array| written.contains(&array))
        || wanted.spread.iter().any(|position| wanted.overlapping.contains(position))
    {
        return refuse(0, "an array that may be written cannot have a spread one", "ask for a plain one");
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
