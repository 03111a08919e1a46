//! Spells out each instruction whose result Vulkan does not promise, in ones that it does.

mod quick;
mod soft;
mod term;

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use wave_ir::passes::{Pass, Rewriter};
use wave_ir::{Function, Inst, Operation, Value};
use wave_isa::Op::{self, *};
use wave_isa::Type;

use self::term::Term;
use crate::Target;

/// The most quick operations that share one test. Their operands stay in registers until it.
const SHARED_TEST: usize = 8;

pub(crate) fn expand(function: &Function, target: &Target) -> Function {
    // A simplifying builder would hoist the slow paths out of their branches.
    Rewriter::new(function, false).run(&mut Exact { target, copied: FxHashSet::default() })
}

struct Exact<'t> {
    target: &'t Target,
    /// The results of instructions that were copied early, as part of a run.
    copied: FxHashSet<Value>,
}

impl Pass for Exact<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        match inst.results.first() {
            Some(result) if self.copied.contains(result) => {}
            Some(&result) if self.is_quick(inst) => {
                let insts = &rewriter.source[rewriter.source.defining_block(result)].insts;
                let at = insts.element_offset(inst).expect("an instruction is in the block that defines its result");
                self.run(rewriter, &insts[at..]);
            }
            _ => self.exactly(rewriter, inst),
        }
    }
}

impl Exact<'_> {
    fn is_quick(&self, inst: &Inst) -> bool {
        match inst.operation {
            Operation::Pure(Fdiv | Fsqrt) => self.target.fuses[0],
            Operation::Pure(Ddiv | Dsqrt) => self.target.fuses[1],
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
        let fuses = self.target.fuses[usize::from(x.ty().is_wide())];
        Some(match op {
            Fma | Dma if !fuses => soft::fma(x, args[1], args[2]),
            Fdiv | Ddiv | Fsqrt | Dsqrt => {
                let slowly = || if args.len() == 2 { soft::divide(x, args[1]) } else { soft::square_root(x) };
                // A zero operand is no rarity, and should not slow down the rest of its run.
                let quickly = fuses.then(|| attempt(op, args));
                quickly.map_or_else(slowly, |[value, is_right]| is_right.branch(|| value, slowly))
            }
            Fmin | Dmin | Fmax | Dmax => extremum(op, x, args[1]),
            Dfloor | Dceil | Dround | Dtrunc => whole_number(op, x),
            FcmpOrd | DcmpOrd => !x.binary(&[FcmpUnord, DcmpUnord], args[1]),
            // Drivers form it from exponentials, which overflow.
            FastTanh => x.abs().above(10.0).select(x.below(0.0).select(x.like(-1.0), 1.0), x.unary(&[op])),
            CvtI32F32 | CvtI64F32 | CvtI32F64 | CvtI64F64 => saturate(op, x, true),
            CvtU32F32 | CvtU64F32 | CvtU32F64 | CvtU64F64 => saturate(op, x, false),
            CvtF32F16 if !self.target.converts_f16 => widen_f16(x),
            CvtF16F32 if !self.target.converts_f16 => round_f16(x),
            FastDiv => x * quick::inverse(args[1]),
            // Vulkan leaves a remainder undefined if an operand is negative.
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

/// Vulkan's own may give either of two zeros.
fn extremum<'a>(op: Op, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let either = a.binary(&[op], b);
    if [a, b].iter().any(|side| side.known_bits().is_some_and(|bits| bits & side.ty().mask() >> 1 != 0)) {
        return either;
    }
    let zero = if matches!(op, Fmin | Dmin) { a.bits() | b.bits() } else { a.bits() & b.bits() };
    a.equals(b).select(zero.cast(a.ty()), either)
}

/// Rounds an `f64` in integers. On a CPU without AVX-512, lavapipe's own rounding gives wrong numbers.
fn whole_number(op: Op, x: Term) -> Term {
    let (sign, magnitude) = (x.bits() & (1 << 63), x.bits() & (u64::MAX >> 1));
    let exponent = magnitude.high() >> 20;
    let places = (exponent.like(1023 + 52) - exponent.min(1023 + 52)).min(52);
    let (zero, fraction) = (sign.like(0), (sign.like(1) << places) - 1);
    let carry = match op {
        Dfloor => sign.equals(0).select(zero, fraction),
        Dceil => sign.equals(0).select(fraction, zero),
        Dround => (fraction >> 1) + ((magnitude >> places) & fraction & 1),
        _ => zero,
    };
    let one = 1f64.to_bits();
    let becomes_one = if op == Dround { magnitude.above(0.5f64.to_bits()) } else { magnitude.min(carry).differs(0) };
    let rounded = magnitude.below(one).select(becomes_one.select(zero.like(one), 0), (magnitude + carry) & !fraction);
    (rounded | sign).cast(Type::F64)
}

/// NVIDIA's compiler gets the signed form wrong for some negative operands.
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

/// The difference between the exponent biases of `f32` and `f16`, in place.
const REBIAS: u64 = (127 - 15) << 23;

fn widen_f16(bits: Term) -> Term {
    let magnitude = bits & 0x7FFF;
    let normal = (magnitude << 13) + magnitude.at_least(0x7C00).select(bits.like(2 * REBIAS), REBIAS);
    let subnormal = (magnitude.unary(&[CvtF32U32]) * 2f64.powi(-24)).bits();
    (magnitude.below(0x400).select(subnormal, normal) | ((bits & 0x8000) << 16)).cast(Type::F32)
}

fn round_f16(x: Term) -> Term {
    let magnitude = x.bits() & 0x7FFF_FFFF;
    let normal = ((magnitude - REBIAS + 0xFFF + ((magnitude >> 13) & 1)) >> 13).min(0x7C00);
    // Beside a half, the last bit of an `f32` is worth the least `f16`, so the addition does the rounding.
    let subnormal = (magnitude.cast(Type::F32) + 0.5).bits() - u64::from(0.5f32.to_bits());
    let number = magnitude.below(REBIAS + (1 << 23)).select(subnormal, normal);
    magnitude.above(0x7F80_0000).select(number.like(0x7E00), number) | ((x.bits() >> 16) & 0x8000)
}
