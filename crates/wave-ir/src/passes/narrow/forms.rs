//! The 32-bit forms of 64-bit operations, and when they give the same result.

use wave_isa::{Action, DType, Op, ReduceOp};

use crate::Operation;

/// The operations whose low word follows from the low words of their operands; for a shift, if its count is below 32.
fn modular_form(op: Op) -> Option<Op> {
    use Op::*;
    Some(match op {
        Ladd => Iadd,
        Lsub => Isub,
        Lmul => Imul,
        Lneg => Ineg,
        Lnot => Not,
        Land => And,
        Lor => Or,
        Lxor => Xor,
        Lshl => Shl,
        _ => return None,
    })
}

/// For the rest: the form for operands that are all within `i32`, and the one for operands within `u32`.
///
/// Signed comparisons and extremes have no unsigned form here. Later passes know more about the signed ones, and the
/// ranges of a launch nearly always allow those.
fn exact_forms(op: Op) -> [Option<Op>; 2] {
    use Op::*;
    let (signed, unsigned, both) = (|op| [Some(op), None], |op| [None, Some(op)], |a, b| [Some(a), Some(b)]);
    match op {
        Ldiv => both(Idiv, Udiv),
        Lmod => both(Imod, Umod),
        Lsar => both(Sar, Shr),
        CvtF32I64 => both(CvtF32I32, CvtF32U32),
        CvtF64I64 => both(CvtF64I32, CvtF64U32),
        Labs => signed(Iabs),
        Lmin => signed(Imin),
        Lmax => signed(Imax),
        LcmpLt => signed(IcmpLt),
        LcmpLe => signed(IcmpLe),
        LcmpGt => signed(IcmpGt),
        LcmpGe => signed(IcmpGe),
        LcmpEq => both(IcmpEq, IcmpEq),
        LcmpNe => both(IcmpNe, IcmpNe),
        // Either extension keeps the unsigned order.
        UlcmpLt => both(UcmpLt, UcmpLt),
        UlcmpLe => both(UcmpLe, UcmpLe),
        UlcmpGt => both(UcmpGt, UcmpGt),
        UlcmpGe => both(UcmpGe, UcmpGe),
        Uldiv => unsigned(Udiv),
        Ulmod => unsigned(Umod),
        Ulmin => unsigned(Umin),
        Ulmax => unsigned(Umax),
        Lshr => unsigned(Shr),
        Lbitcount => unsigned(Bitcount),
        CvtF32U64 => unsigned(CvtF32U32),
        CvtF64U64 => unsigned(CvtF64U32),
        _ => [None, None],
    }
}

/// Whether an instruction of the table works on 64 bits, and might do with 32.
pub(crate) fn has_narrow_form(op: Op) -> bool {
    modular_form(op).is_some()
        || exact_forms(op) != [None, None]
        || matches!(op.action(), Action::Check(index) if index.size() == 8)
}

pub(super) fn is_modular(operation: Operation) -> bool {
    match operation {
        Operation::Pure(op) => modular_form(op).is_some(),
        Operation::Reduce(ReduceOp::Add, dtype) | Operation::Scan(dtype) => !dtype.is_float(),
        other => matches!(other, Operation::Select | Operation::Pack),
    }
}

/// The operation on words of this type, `I32` or `U32`.
pub(super) fn narrow_form(operation: Operation, word: DType) -> Option<Operation> {
    // A 64-bit type that is unsigned would show a negative word as a large number.
    let suits = |wide: DType| wide == DType::I64 || wide == DType::U64 && word == DType::U32;
    match operation {
        Operation::Pure(op) => {
            modular_form(op).or(exact_forms(op)[usize::from(word == DType::U32)]).map(Operation::Pure)
        }
        Operation::Select => Some(operation),
        Operation::Scan(_) => Some(Operation::Scan(word)),
        Operation::Reduce(op, wide) => (op == ReduceOp::Add || suits(wide)).then_some(Operation::Reduce(op, word)),
        Operation::Check { array, axis, index } => {
            suits(index).then_some(Operation::Check { array, axis, index: word })
        }
        _ => None,
    }
}
