//! The form of the functions that `tile_map` applies.

use crate::error::require;
use crate::validate::{Checked, validate};
use crate::{Action, DType, FormatError, Instruction, Kernel, Kind, ParamKind, Storage};

/// The types of a valid function's operands.
pub(super) fn operands(function: &Kernel) -> impl Iterator<Item = DType> {
    function
        .params
        .iter()
        .filter_map(|param| if let ParamKind::Scalar(dtype) = param.kind { Some(dtype) } else { None })
}

pub(super) fn check(function: &Kernel, in_file: &mut u64) -> Checked {
    require!(function.tiles.is_none(), "a function is thread-level code, and holds no tile program");
    require!(function.roles.is_empty(), "a function has no views and no globals");
    validate(function, in_file)?;
    require!(
        function.params.first().is_some_and(|param| param.kind == ParamKind::Array(0)),
        "a function's first parameter is its first array, which takes the result"
    );
    for param in &function.params[1..] {
        require!(
            matches!(param.kind, ParamKind::Scalar(_)),
            "a function's parameter {:?} must be a scalar",
            param.name
        );
    }
    for array in &function.arrays {
        require!(
            !matches!(array.storage, Storage::Shared { .. }),
            "a function has no shared array, as {:?} is",
            array.name
        );
    }
    let is_result = |&at: &usize| {
        let last = &function.code[at];
        last.op.action() == Action::Store && last.find(Kind::Array) == Some(0) && last.guard.is_none()
    };
    let last = function.code.iter().rposition(|instruction| instruction.op.action() != Action::Halt);
    let result = last.filter(is_result).ok_or_else(|| {
        let cause = "a function ends by storing its result in its first array, with no guard";
        FormatError { instruction: last, ..FormatError::new(cause) }
    })?;
    for (at, instruction) in function.code[..result].iter().enumerate() {
        has_no_effect(function, instruction).map_err(|error| error.at(at))?;
    }
    Ok(())
}

fn has_no_effect(function: &Kernel, instruction: &Instruction) -> Checked {
    let mnemonic = instruction.op.mnemonic();
    match instruction.op.action() {
        Action::Pure | Action::Constant | Action::SpillLoad | Action::SpillStore | Action::Nop => {}
        Action::Assert => {}
        Action::If(_) | Action::Else | Action::EndIf => {}
        Action::Loop | Action::Break(_) | Action::Continue(_) | Action::EndLoop => {}
        Action::Load | Action::Store | Action::Check(_) => {
            require!(instruction.find(Kind::Array) != Some(0), "only a function's last store may name its first array");
        }
        Action::Param => {
            let (param, stated) = (&function.params[usize::from(instruction.fields[1])], instruction.stated_type());
            require!(
                param.kind == ParamKind::Scalar(stated),
                "a function reads parameter {:?} as its declared type, not as {stated}",
                param.name
            );
        }
        _ => return Err(FormatError::new(format!("a function may not hold {mnemonic}: it only computes a value"))),
    }
    Ok(())
}
