//! Spelling out each instruction that a target [lacks](Target::lacks) or may get wrong, `f64` as a whole included.

mod batches;
mod convert;
mod doubles;
mod format;
mod quick;
mod routines;
mod soft;
mod term;

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use wave_isa::Op::{self, *};

pub use self::routines::{called, routine};
use self::term::Term;
pub(crate) use self::term::bits_type;
use super::Target;
use crate::passes::{Pass, Rewriter};
use crate::{Block, Function, Inst, Operation, Value};

/// The most quick operations that share one test. Their operands stay in registers until it.
const SHARED_TEST: usize = 8;

/// The last step for any kernel, after which it may [call routines](called). No pass that simplifies may follow: it
/// would hoist the slow paths out of their branches.
pub fn make_exact(function: Function, target: &impl Target) -> Function {
    let mut function = if target.has_f64() { function } else { doubles::in_integers(function) };
    let is_lacking = |inst: &Inst| matches!(inst.operation, Operation::Pure(op) if target.lacks(op));
    if function.blocks_holding(is_lacking)[Block::ENTRY.index()] {
        function = Rewriter::new(&function, false).run(&mut Exact { target, copied: FxHashSet::default() });
    }
    if target.inlines_routines() && !target.has_f64() { batches::batch_calls(function) } else { function }
}

/// The rest of a block, from an instruction that has a result.
fn onwards<'a>(function: &'a Function, inst: &Inst) -> &'a [Inst] {
    let insts = &function[function.defining_block(inst.results[0])].insts;
    &insts[insts.element_offset(inst).expect("an instruction is in the block that defines its result")..]
}

struct Exact<'t, T> {
    target: &'t T,
    /// The results of instructions that were copied early, as part of a run.
    copied: FxHashSet<Value>,
}

impl<T: Target> Pass for Exact<'_, T> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        match inst.results.first() {
            Some(result) if self.copied.contains(result) => {}
            Some(_) if self.is_quick(inst) => self.run(rewriter, onwards(rewriter.source, inst)),
            _ => self.exactly(rewriter, inst),
        }
    }
}

impl<T: Target> Exact<'_, T> {
    fn is_quick(&self, inst: &Inst) -> bool {
        matches!(inst.operation, Operation::Pure(op) if self.target.lacks(op) && self.can_refine(op))
    }

    /// Whether the target's estimate of an instruction can be corrected with its `fma`.
    fn can_refine(&self, op: Op) -> bool {
        match op {
            Fdiv | Fsqrt => !self.target.lacks(Fma),
            Ddiv | Dsqrt => !self.target.lacks(Dma),
            _ => false,
        }
    }

    /// Copies instructions from a quick one onwards, for as long as a wrong result could do no harm, and then redoes
    /// what depends on the quick ones if any is in doubt. A branch after each would keep a GPU from overlapping them.
    fn run<'a>(&mut self, rewriter: &mut Rewriter<'a>, insts: &'a [Inst]) {
        let (mut tests, mut dependents, mut doubtful) = (Vec::new(), Vec::new(), FxHashSet::default());
        for inst in insts {
            let (is_quick, depends) = (self.is_quick(inst), inst.args.iter().any(|arg| doubtful.contains(arg)));
            let is_harmless = inst.operation.is_pure() || matches!(inst.operation, Operation::Load(_)) && !depends;
            if !is_harmless || is_quick && tests.len() == SHARED_TEST {
                break;
            }
            let Some(&result) = rewriter.live(&inst.results).first() else { continue };
            self.copied.insert(result);
            if is_quick || depends {
                doubtful.insert(result);
                dependents.push(inst);
            }
            if is_quick {
                let [value, is_right] = build(rewriter, inst, |op, args| Some(attempt(op, args))).expect("it is pure");
                rewriter.bind(&inst.results, &[value]);
                tests.push(is_right);
            } else {
                self.exactly(rewriter, inst);
            }
        }
        let results: Vec<Value> = dependents.iter().map(|inst| inst.results[0]).collect();
        let hoped = rewriter.passed(&results, &results);
        let all_right = tests[1..].iter().fold(tests[0], |all, &test| rewriter.builder.pure(Pand, &[all, test]));
        let settled = rewriter.branch(all_right, |rewriter, all_right| {
            if all_right {
                return hoped.clone();
            }
            dependents.iter().for_each(|inst| self.exactly(rewriter, inst));
            rewriter.passed(&results, &results)
        });
        rewriter.bind(&results, &settled);
    }

    fn exactly<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        match build(rewriter, inst, |op, args| self.spell(op, args).map(|term| [term])) {
            Some(value) => rewriter.bind(&inst.results, &value),
            None => rewriter.copy(self, inst),
        }
    }

    fn spell<'a>(&self, op: Op, args: &[Term<'a>]) -> Option<Term<'a>> {
        let x = args[0];
        let slowly = || Term::call(op, args).cast(x.ty());
        Some(match op {
            _ if !self.target.lacks(op) => return None,
            // A zero operand is no rarity, and should not slow down the rest of its run.
            _ if self.can_refine(op) => {
                let [value, is_right] = attempt(op, args);
                is_right.branch(|| value, slowly)
            }
            Fma | Dma | Fdiv | Ddiv | Fsqrt | Dsqrt | Dfloor | Dceil | Dround | Dtrunc => slowly(),
            Fmin | Dmin | Fmax | Dmax => extremum(op, x, args[1]),
            FcmpOrd | DcmpOrd => !x.binary(&[FcmpUnord, DcmpUnord], args[1]),
            FastTanh => x.abs().above(10.0).select(x.below(0.0).select(x.like(-1.0), 1.0), x.unary(&[op])),
            CvtI32F32 | CvtI64F32 | CvtI32F64 | CvtI64F64 => saturate(op, x, true),
            CvtU32F32 | CvtU64F32 | CvtU32F64 | CvtU64F64 => saturate(op, x, false),
            CvtF32F16 => convert::widen_f16(x),
            CvtF16F32 => convert::round_f16(x),
            FastDiv => x * quick::inverse(args[1]),
            Imod => x - x.binary(&[Idiv], args[1]) * args[1],
            Ldiv | Lmod => divide_magnitudes(op, x, args[1]),
            LmulHi => x.high_product(args[1]),
            Lclz => x.leading_zeros(),
            Lbitcount => x.low().unary(&[Bitcount]) + x.high().unary(&[Bitcount]),
            _ => return None,
        })
    }
}

/// Builds terms from a pure instruction and the copies of its arguments.
fn build<const N: usize>(
    rewriter: &mut Rewriter,
    inst: &Inst,
    terms: impl for<'a> FnOnce(Op, &[Term<'a>]) -> Option<[Term<'a>; N]>,
) -> Option<[Value; N]> {
    let Operation::Pure(op) = inst.operation else { return None };
    let args = rewriter.args(inst);
    let builder = RefCell::new(&mut rewriter.builder);
    let args: Vec<Term> = args.iter().map(|&value| Term { builder: &builder, value }).collect();
    Some(terms(op, &args)?.map(|term| term.value))
}

fn attempt<'a>(op: Op, args: &[Term<'a>]) -> [Term<'a>; 2] {
    if matches!(op, Fdiv | Ddiv) { quick::divide(args[0], args[1]) } else { quick::square_root(args[0]) }.into()
}

/// From an instruction that may give either of two zeros.
fn extremum<'a>(op: Op, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let either = a.binary(&[op], b);
    if [a, b].iter().any(|side| side.known_bits().is_some_and(|bits| bits & side.ty().mask() >> 1 != 0)) {
        return either;
    }
    let zero = if matches!(op, Fmin | Dmin) { a.bits() | b.bits() } else { a.bits() & b.bits() };
    a.equals(b).select(zero.cast(a.ty()), either)
}

fn divide_magnitudes<'a>(op: Op, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let with_sign = |value: Term<'a>, sign: Term<'a>| sign.signed_below(0).select(-value, value);
    let magnitude = with_sign(a, a).binary(&[if op == Ldiv { Uldiv } else { Ulmod }], with_sign(b, b));
    with_sign(magnitude, if op == Ldiv { a ^ b } else { a })
}

fn saturate(op: Op, x: Term, is_signed: bool) -> Term {
    let ty = op.result_type().expect("a conversion has a result");
    let greatest = ty.mask() >> u32::from(is_signed);
    let end = 2f64.powi(greatest.count_ones() as i32);
    let (start, least) = if is_signed { (-end, !greatest) } else { (0.0, 0) };
    let converted = (x.above(start) & x.below(end)).select(x, 0.0).unary(&[op]);
    x.at_least(end).select(converted.like(greatest), x.at_most(start).select(converted.like(least), converted))
}
