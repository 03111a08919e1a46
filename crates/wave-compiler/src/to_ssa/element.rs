//! Checks a function of single elements.

use wave_ir::{Block, Function, Input, Operation};
use wave_isa::DType;

use super::call::Arguments;
use super::value::{Scalar, Value};
use super::view::View;
use super::{Checker, Flow, Stop};
use crate::element::{Element, Typing};
use crate::{ArgumentType, CompileError, Options, Program};

pub(crate) fn type_element(
    program: &Program,
    index: usize,
    operands: &[Element],
    options: &Options,
) -> Result<Typing, CompileError> {
    let mut checker = Checker::new(program, index, options);
    let result = checker.apply(operands).and_then(|value| {
        let Scalar { dtype, plain, .. } = checker.alone(&value)?;
        let is_plain = plain == Some(DType::I32) || matches!(value, Value::Weak(_) | Value::Float(_));
        Ok(Element { dtype, is_plain })
    });
    let (result, mut doubles, mut refused) = (finished(result)?, Vec::new(), None);
    checker.builder.finish().walk(Block::ENTRY, &mut |_, data| {
        for inst in &data.insts {
            match inst.operation {
                Operation::Input(Input::Param(position, DType::F64)) => doubles.push(position.into()),
                Operation::Input(Input::Param(..)) => {}
                Operation::Print(_) => refused = Some("print"),
                Operation::Input(_) => refused = Some("ask for a thread's position"),
                ref other
                    if other.is_wave()
                        || matches!(other, Operation::Barrier | Operation::DivergentBarrier | Operation::Fence(..)) =>
                {
                    refused = Some("work with other threads")
                }
                _ => {}
            }
        }
    });
    if let Some(what) = refused {
        return Err(CompileError::new(format!("a function of elements cannot {what}")));
    }
    Ok(Typing { result, doubles })
}

/// A kernel whose first parameter takes the result.
pub(crate) fn lower_element(
    program: &Program,
    index: usize,
    operands: &[Element],
    result: DType,
    options: &Options,
) -> Result<Function, CompileError> {
    let mut checker = Checker::new(program, index, options);
    let stored = checker.argument("out", &ArgumentType::Array { element: result, rank: 0 }).and_then(|out| {
        let value = checker.apply(operands)?;
        let value = checker.convert(&value, result)?;
        checker.store(&View::of(&out).expect("an array is a view"), &value.into())
    });
    finished(stored)?;
    Ok(checker.unbounded.check(checker.builder.finish()))
}

fn finished<T>(flow: Flow<T>) -> Result<T, CompileError> {
    flow.map_err(|stop| match stop {
        Stop::Ended => CompileError::new("this function always fails"),
        Stop::Error(error) => *error,
    })
}

impl Checker<'_> {
    /// Declares a parameter for each operand, and calls the function as a helper.
    fn apply(&mut self, operands: &[Element]) -> Flow<Value> {
        self.choose_default_float();
        let mut positional = Vec::new();
        for (position, &Element { dtype, is_plain }) in operands.iter().enumerate() {
            let kind = match (is_plain, dtype.is_float()) {
                (true, true) => ArgumentType::Float,
                (true, false) if dtype.is_integer() => ArgumentType::Int(dtype),
                _ => ArgumentType::Scalar(dtype),
            };
            positional.push(self.argument(&format!("x{position}"), &kind)?);
        }
        let callee = self.calls.remove(0).callee;
        match self.inline(callee, Arguments { positional, keywords: Vec::new() })? {
            value if value.is_number() => Ok(value),
            _ => bail!("a function of elements must return one number"),
        }
    }
}
