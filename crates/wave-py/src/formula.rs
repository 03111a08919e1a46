//! What the tile language reads from a function of elements that it has had compiled.

use pyo3::prelude::*;
use wave_sdk::isa::{Action, DType, Piece};

use crate::errors::OrRaise;
use crate::module::Module;

/// Facts about the one kernel of a module.
#[pyclass(frozen, get_all, module = "wave_gpu._native")]
pub struct FormulaFacts {
    /// Whether it has a check or an assertion.
    can_fault: bool,
    /// The positions of the parameters that it reads as `f64`.
    doubles: Vec<usize>,
    /// For each print, its pieces: whether each is a value, and then its type's name or else its text.
    prints: Vec<Vec<(bool, String)>>,
}

#[pymethods]
impl FormulaFacts {
    #[new]
    fn new(module: &Module) -> PyResult<Self> {
        let kernel = module.0.only_kernel().or_raise()?.code();
        let with = |action| kernel.code.iter().filter(move |instruction| instruction.op.action() == action);
        let doubles =
            with(Action::Param).filter(|read| read.stated_type() == DType::F64).map(|read| read.fields[1].into());
        let describe = |piece: &Piece| match piece {
            Piece::Text(text) => (false, text.clone()),
            Piece::Value { dtype, .. } => (true, dtype.to_string()),
        };
        let prints = with(Action::Print)
            .map(|print| kernel.messages[print.immediate as usize].pieces.iter().map(describe).collect());
        Ok(Self { can_fault: kernel.summary().can_fault, doubles: doubles.collect(), prints: prints.collect() })
    }
}
