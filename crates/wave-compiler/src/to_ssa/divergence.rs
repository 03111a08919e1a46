//! Finds barriers that only some threads of a workgroup can reach.
//!
//! Only conditions that plainly split a workgroup count, such as `local_id() < 16`. One that may hold for whole
//! workgroups, such as `thread_id() < n`, is left to the emulator's checker.

use wave_isa::DType;

use super::value::Scalar;
use super::{Checker, Flow};
use crate::CompileError;
use crate::syntax::{BinaryOp, CompareOp, Span};

/// How a value is known to differ among the threads of a workgroup.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spread {
    Unknown,
    /// It differs, around a base that depends on the workgroup.
    Global,
    /// It differs, in the same way in every workgroup.
    Local,
}

/// A condition that splits the workgroup.
#[derive(Clone, Copy)]
pub(super) struct Split {
    pub line: u32,
    /// The regions that were open when it was tested.
    pub regions: usize,
}

/// Each operand comes with its bits, if it is a constant.
pub(super) fn after_operator(op: BinaryOp, operands: [(Spread, Option<u64>); 2], dtype: DType) -> Spread {
    let (spread, other, on_left) = match operands {
        [(spread, _), (Spread::Unknown, other)] => (spread, other, true),
        [(Spread::Unknown, other), (spread, _)] => (spread, other, false),
        _ => return Spread::Unknown,
    };
    match (op, other) {
        _ if spread == Spread::Unknown => spread,
        _ if dtype == DType::Bool => Spread::Unknown,
        (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply, Some(1..)) => spread,
        (BinaryOp::Add | BinaryOp::Subtract, None) => Spread::Global,
        (BinaryOp::Modulo | BinaryOp::Remainder, Some(2..=32)) if on_left => Spread::Local,
        (BinaryOp::And, Some(1..32)) => Spread::Local,
        (BinaryOp::FloorDivide | BinaryOp::Quotient, Some(1..=32)) if on_left && spread == Spread::Local => spread,
        _ => Spread::Unknown,
    }
}

/// `is_beyond` says that one side is a constant that no position in the workgroup reaches.
pub(super) fn after_comparison(op: CompareOp, operands: [Spread; 2], is_beyond: bool) -> Spread {
    match operands {
        [Spread::Local, Spread::Unknown] | [Spread::Unknown, Spread::Local] if !is_beyond => Spread::Local,
        [Spread::Global, Spread::Unknown] | [Spread::Unknown, Spread::Global]
            if matches!(op, CompareOp::Equal | CompareOp::NotEqual) =>
        {
            Spread::Local
        }
        _ => Spread::Unknown,
    }
}

fn stranded(split: Split) -> CompileError {
    let message = format!("not every thread of the workgroup reaches this barrier: line {} splits them", split.line);
    CompileError::new(message).hint("move it out of the branch, or have the other threads `return` from the kernel")
}

impl Checker<'_> {
    pub(super) fn split(&self, condition: Scalar, span: Span) -> Option<Split> {
        let line = self.frame.function.source.line_at(span.start).0;
        (condition.spread == Spread::Local && !self.is_ours(span))
            .then_some(Split { line, regions: self.regions.len() })
    }

    /// Notes a barrier, and refuses it if some threads are known to be elsewhere.
    pub(super) fn admit_barrier(&mut self) -> Flow<()> {
        if let Some(split) = self.splits.last().copied().or(self.regions.iter().find_map(|region| region.left_by)) {
            return Err(stranded(split).into());
        }
        let line = self.builder.function.kernel.lines.locations[self.builder.origin as usize].line;
        self.regions.iter_mut().for_each(|region| region.barrier = Some(line));
        Ok(())
    }

    /// Notes that threads leave a region here. Those that stay in a loop would meet its barriers again.
    pub(super) fn admit_exit(&mut self, target: usize) -> Flow<()> {
        let Some(&split) = self.splits.iter().find(|split| split.regions > target) else { return Ok(()) };
        self.regions[target].left_by = Some(split);
        let left = self.regions[target..split.regions].iter();
        match left.filter(|region| region.repeats).find_map(|region| region.barrier) {
            Some(line) => {
                bail!("only some threads leave the loop here, and the rest go on to the barrier on line {line}";
                "keep every thread in the loop, and put the work under an `if`")
            }
            None => Ok(()),
        }
    }
}
