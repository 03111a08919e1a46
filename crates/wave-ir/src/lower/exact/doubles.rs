//! For a target with no `f64`: each such value and element becomes the integer of its bits.

use wave_isa::Op::{self, *};
use wave_isa::{DType, Type};

use super::build;
use super::format::Format;
use super::term::Term;
use crate::passes::{Pass, Rewriter};
use crate::{Function, Inst, Operation};

const DOUBLE: Format = Format::DOUBLE;

pub(super) fn in_integers(mut function: Function) -> Function {
    // Whatever only moves an `f64` is then right as it stands.
    for (ty, _) in function.values.iter_mut().filter(|(ty, _)| *ty == Type::F64) {
        *ty = Type::I64;
    }
    for array in function.kernel.arrays.iter_mut().filter(|array| array.element == DType::F64) {
        array.element = DType::U64;
    }
    Rewriter::new(&function, false).run(&mut InIntegers)
}

struct InIntegers;

impl Pass for InIntegers {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        if inst.operation == Operation::Bitcast && rewriter.source.ty(inst.args[0]).is_wide() {
            let same = rewriter.args(inst);
            return rewriter.bind(&inst.results, &same);
        }
        let is_on_doubles = |op: Op| op.argument_types().chain(op.result_type()).any(|ty| ty == Type::F64);
        match build(rewriter, inst, |op, args| is_on_doubles(op).then(|| [spell(op, args)])) {
            Some(value) => rewriter.bind(&inst.results, &value),
            None => rewriter.copy(self, inst),
        }
    }
}

fn spell<'a>(op: Op, args: &[Term<'a>]) -> Term<'a> {
    let x = args[0];
    match op {
        Dneg => x ^ DOUBLE.sign(),
        Dabs => DOUBLE.magnitude(x),
        Dsub => Term::call(Dadd, &[x, args[1] ^ DOUBLE.sign()]),
        Dmin | Dmax => {
            let (y, order) = (args[1], if op == Dmin { LcmpLt } else { LcmpGt });
            // Unlike `rank`, this puts −0 below +0.
            let [a, b] = [x, y].map(|side| side.signed_below(0).select(side ^ (DOUBLE.sign() - 1), side));
            ((is_number(x) & a.binary(&[order], b)) | !is_number(y)).select(x, y)
        }
        DcmpOrd => is_number(x) & is_number(args[1]),
        DcmpUnord => !spell(DcmpOrd, args),
        DcmpNe => !spell(DcmpEq, args),
        DcmpEq => compare(LcmpEq, args),
        DcmpLt => compare(LcmpLt, args),
        DcmpLe => compare(LcmpLe, args),
        DcmpGt => compare(LcmpGt, args),
        DcmpGe => compare(LcmpGe, args),
        CvtF32F64 => Term::call(op, args).cast(Type::F32),
        _ => Term::call(op, args),
    }
}

fn is_number(x: Term) -> Term {
    DOUBLE.magnitude(x).at_most(DOUBLE.infinity())
}

/// A signed integer that is ordered as the number is.
fn rank(x: Term) -> Term {
    x.signed_below(0).select(x.like(DOUBLE.sign()) - x, x)
}

fn compare<'a>(on_ranks: Op, args: &[Term<'a>]) -> Term<'a> {
    spell(DcmpOrd, args) & rank(args[0]).binary(&[on_ranks], rank(args[1]))
}
