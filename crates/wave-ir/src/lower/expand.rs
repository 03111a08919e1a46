//! Spelling out, once for all targets, what a target lacks or leaves undefined.

use smallvec::smallvec;
use wave_isa::float8::{E4M3, E5M2};
use wave_isa::{AtomicOp, DType, Op, Scope, Special, Storage, Type};

use super::divisors::divide_by_constant;
use super::{AtomicSupport, Target, float8};
use crate::passes::{Pass, Rewriter};
use crate::{ArrayId, Builder, Function, Input, Inst, Operation, Value};

/// Adding this much or more, a subnormal in memory cannot change the rounding, and the sum is not subnormal.
const SAFE_FROM_FLUSHING: f32 = f32::from_bits((127 - 101) << 23);

/// The pure instructions that every target must print: those that neither lifting nor [`expand`] takes away.
pub fn primitives() -> impl Iterator<Item = Op> {
    Op::ALL.iter().copied().filter(|&op| crate::lift::stays_pure(op) && !is_composite(op))
}

/// Whether [`expand`] spells an instruction in simpler ones for a target that lacks it.
fn is_composite(op: Op) -> bool {
    use Op::*;
    half_arithmetic(op).is_some()
        || matches!(op, Imad | Iclamp | Fclamp | Frsqrt | Frcp | Ffract | Fsat | Bitfind | Bfe | Bfi | UcmpEq | UcmpNe)
        || matches!(op, CvtF32Bf16 | CvtBf16F32 | CvtBf16F32Rn | CvtF32E4m3 | CvtE4m3F32 | CvtF32E5m2 | CvtE5m2F32)
}

/// Expands composite instructions, missing atomics and vectors, and global ids, and guards divisions and shifts.
pub fn expand(function: &Function, target: &impl Target) -> Function {
    Rewriter::new(function, true).run(&mut Expand(target))
}

struct Expand<'t, T>(&'t T);

impl<T: Target> Pass for Expand<'_, T> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let args = rewriter.args(inst);
        let builder = &mut rewriter.builder;
        let value = match inst.operation {
            Operation::Pure(op) if inst.operation.is_division() => (!self.0.reduces_divisions())
                .then(|| divide_by_constant(builder, op, args[0], args[1]))
                .flatten()
                .unwrap_or_else(|| divide(builder, op, args[0], args[1])),
            Operation::Pure(op) => self.pure(builder, op, &args),
            Operation::Atomic(array, op, scope) => self.atomic(builder, array, op, scope, &args),
            Operation::Load(array) if let Some(bits) = table_entry(&builder.function, array, args[0]) => {
                builder.constant(builder.function.array(array).element.register(), bits)
            }
            Operation::LoadVector { array, count } if !self.0.has_vectors(builder.function.array(array)) => {
                let load = |at| {
                    let offset = builder.offset_by(args[0], at);
                    builder.load(array, offset)
                };
                let elements: Vec<Value> = (0..count.into()).map(load).collect();
                return rewriter.bind_all(&inst.results, &elements);
            }
            Operation::StoreVector { array, .. } if !self.0.has_vectors(builder.function.array(array)) => {
                for (at, &element) in (0..).zip(&args[1..]) {
                    let offset = builder.offset_by(args[0], at);
                    builder.store(array, offset, element);
                }
                return;
            }
            Operation::Input(Input::GlobalId(axis)) if !self.0.has_global_ids() => {
                let ty = builder.function.kernel.index_type;
                let [group, size, thread] =
                    [Special::WORKGROUP_ID, Special::WORKGROUP_SIZE, Special::THREAD_ID].map(|triple| {
                        let value = builder.special(triple[usize::from(axis)]);
                        builder.widen(value, ty)
                    });
                let first = builder.pure(if ty.is_wide() { Op::Lmul } else { Op::Imul }, &[group, size]);
                builder.pure(if ty.is_wide() { Op::Ladd } else { Op::Iadd }, &[first, thread])
            }
            _ => return rewriter.copy(self, inst),
        };
        rewriter.bind(&inst.results, &[value]);
    }
}

/// The register bits of an element of a constant array, if the offset is a constant within it.
fn table_entry(function: &Function, array: ArrayId, offset: Value) -> Option<u64> {
    let (element, Storage::Constant { bytes }) = (function.array(array).element, &function.array(array).storage) else {
        return None;
    };
    Some(element.extend(element.element_at(bytes, function.integer(offset)?.try_into().ok()?)?))
}

/// The `f32` instruction, the widening, the narrowing, and whether there are two values to a register.
fn half_arithmetic(op: Op) -> Option<(Op, Op, Op, bool)> {
    use Op::*;
    let inner = match op {
        Hadd | Badd | Hadd2 | Badd2 => Fadd,
        Hsub | Bsub => Fsub,
        Hmul | Bmul | Hmul2 | Bmul2 => Fmul,
        Hma | Bma | Hma2 | Bma2 => Fma,
        _ => return None,
    };
    let (widen, narrow) =
        if op.mnemonic().starts_with('h') { (CvtF32F16, CvtF16F32) } else { (CvtF32Bf16, CvtBf16F32) };
    Some((inner, widen, narrow, op.mnemonic().ends_with('2')))
}

pub(super) fn divide(builder: &mut Builder, op: Op, a: Value, b: Value) -> Value {
    use Op::*;
    let ty = builder.ty(a);
    let [add, multiply, at_most] = if ty.is_wide() { [Ladd, Lmul, UlcmpLe] } else { [Iadd, Imul, UcmpLe] };
    // The awkward divisors are 0 and, if signed, −1. For both, the product is the quotient that is wanted.
    let signed = u64::from(matches!(op, Idiv | Imod | Ldiv | Lmod));
    let shifted = builder.with_constant(add, b, signed);
    let awkward = builder.with_constant(at_most, shifted, signed);
    let one = builder.constant(ty, 1);
    let divisor = builder.select(awkward, one, b);
    let result = builder.pure(op, &[a, divisor]);
    if matches!(op, Imod | Umod | Lmod | Ulmod) {
        return result;
    }
    let product = if signed == 1 { builder.pure(multiply, &[a, b]) } else { builder.constant(ty, 0) };
    builder.select(awkward, product, result)
}

impl<T: Target> Expand<'_, T> {
    fn with_constant(&self, builder: &mut Builder, op: Op, value: Value, bits: u32) -> Value {
        let constant = builder.word(bits);
        self.pure(builder, op, &[value, constant])
    }

    /// `outer(inner(a, b), c)`.
    fn chain(&self, builder: &mut Builder, [inner, outer]: [Op; 2], args: &[Value]) -> Value {
        let first = self.pure(builder, inner, &args[..2]);
        self.pure(builder, outer, &[first, args[2]])
    }

    fn low_bits(&self, builder: &mut Builder, width: Value) -> Value {
        let args = [builder.word(1), width, builder.word(u32::MAX)];
        self.chain(builder, [Op::Shl, Op::Iadd], &args)
    }

    fn pure(&self, builder: &mut Builder, op: Op, args: &[Value]) -> Value {
        use Op::*;
        if matches!(op, Shl | Shr | Sar | Lshl | Lshr | Lsar) {
            let count = builder.with_constant(And, args[1], u64::from(32 * builder.ty(args[0]).words() - 1));
            return builder.pure(op, &[args[0], count]);
        }
        if !is_composite(op) || self.0.has(op) {
            return builder.pure(op, args);
        }
        if let Some((inner, widen, narrow, is_pair)) = half_arithmetic(op) {
            let mut result = builder.word(0);
            for shift in [0, 16].into_iter().take(1 + usize::from(is_pair)) {
                let widened = args.iter().map(|&arg| {
                    let half = self.with_constant(builder, Shr, arg, shift);
                    self.pure(builder, widen, &[half])
                });
                let widened: Vec<Value> = widened.collect();
                let exact = builder.pure(inner, &widened);
                let parts = [self.pure(builder, narrow, &[exact]), builder.word(shift), result];
                result = self.chain(builder, [Shl, Or], &parts);
            }
            return result;
        }
        let x = args[0];
        match op {
            UcmpEq => builder.pure(IcmpEq, args),
            UcmpNe => builder.pure(IcmpNe, args),
            Imad => self.chain(builder, [Imul, Iadd], args),
            Iclamp => self.chain(builder, [Imax, Imin], args),
            Fclamp => self.chain(builder, [Fmax, Fmin], args),
            Frsqrt | Frcp => {
                let operands = [builder.float(1.0), if op == Frsqrt { builder.pure(Fsqrt, args) } else { x }];
                builder.pure(Fdiv, &operands)
            }
            Ffract => {
                let whole = builder.pure(Ffloor, args);
                builder.pure(Fsub, &[x, whole])
            }
            Fsat => {
                let operands = [x, builder.float(0.0), builder.float(1.0)];
                let (clamped, is_nan) = (self.pure(builder, Fclamp, &operands), builder.pure(FcmpNe, &[x, x]));
                builder.select(is_nan, x, clamped)
            }
            Bitfind => {
                let (is_zero, none) = (builder.with_constant(IcmpEq, x, 0), builder.word(u32::MAX));
                let zeros = builder.pure(Clz, args);
                builder.select(is_zero, none, zeros)
            }
            Bfe => {
                let mask = self.low_bits(builder, args[2]);
                self.chain(builder, [Shr, And], &[x, args[1], mask])
            }
            Bfi => {
                let width = self.low_bits(builder, args[3]);
                let mask = self.pure(builder, Shl, &[width, args[2]]);
                let difference = self.chain(builder, [Shl, Xor], &[args[1], args[2], x]);
                self.chain(builder, [And, Xor], &[difference, mask, x])
            }
            CvtF32E4m3 => float8::widen(builder, E4M3, x),
            CvtF32E5m2 => float8::widen(builder, E5M2, x),
            CvtE4m3F32 => float8::round(builder, E4M3, x),
            CvtE5m2F32 => float8::round(builder, E5M2, x),
            CvtF32Bf16 => {
                let bits = self.with_constant(builder, Shl, x, 16);
                builder.bitcast(bits, Type::F32)
            }
            _ => {
                let bits = builder.bitcast(x, Type::I32);
                let truncated = self.with_constant(builder, Shr, bits, 16);
                if op == CvtBf16F32 {
                    return truncated;
                }
                let parts = [builder.with_constant(And, truncated, 1), builder.word(0x7FFF), bits];
                let biased = self.chain(builder, [Iadd, Iadd], &parts);
                let (rounded, quiet) =
                    (builder.with_constant(Shr, biased, 16), builder.with_constant(Or, truncated, 0x40));
                let is_nan = builder.pure(FcmpNe, &[x, x]);
                builder.select(is_nan, quiet, rounded)
            }
        }
    }

    fn atomic(&self, builder: &mut Builder, array: ArrayId, op: AtomicOp, scope: Scope, args: &[Value]) -> Value {
        let (offset, operand, element) = (args[0], args[1], builder.function.array(array).element);
        if op == AtomicOp::Sub {
            let negated = match element {
                DType::F16 | DType::BF16 => builder.with_constant(Op::Xor, operand, 0x8000),
                DType::F32 => builder.pure(Op::Fneg, &[operand]),
                DType::F64 => builder.pure(Op::Dneg, &[operand]),
                _ => builder.pure(if element.size() == 8 { Op::Lneg } else { Op::Ineg }, &[operand]),
            };
            return self.atomic(builder, array, AtomicOp::Add, scope, &[offset, negated]);
        }
        let is_emulated = element == DType::F64 && !self.0.has_f64() && op.instruction(element).is_some();
        let mut guess = None;
        let is_native = match self.0.atomic(builder.function.array(array), op) {
            _ if is_emulated => builder.truth(false),
            AtomicSupport::FlushesSubnormals => {
                // ptxas lets the lanes of a loop with an atomic load drift apart, even if that load never runs.
                let zero = builder.float(0.0);
                let counts = builder.pure(Op::FcmpNe, &[operand, zero]);
                guess = (builder.known(counts) == Some(true)).then_some(zero);
                let sides = [builder.pure(Op::Fabs, &[operand]), builder.float(SAFE_FROM_FLUSHING)];
                builder.pure(Op::FcmpGe, &sides)
            }
            support => builder.truth(support == AtomicSupport::Native || op == AtomicOp::Cas),
        };
        builder.branch(is_native, |builder, is_native| {
            let new = |builder: &mut Builder, old| self.combine(builder, op, element, old, operand);
            smallvec![match (is_native, guess) {
                (true, _) => builder.atomic(array, op, scope, args),
                (false, Some(guess)) => builder.update_from(guess, array, scope, offset, new),
                (false, None) => builder.update(array, scope, offset, new),
            }]
        })[0]
    }

    /// [`AtomicOp::apply`], as instructions.
    fn combine(&self, builder: &mut Builder, op: AtomicOp, element: DType, old: Value, operand: Value) -> Value {
        let normalise = |builder: &mut Builder, value| match element {
            DType::U16 | DType::F16 | DType::BF16 => builder.with_constant(Op::And, value, 0xFFFF),
            DType::I16 => {
                let high = builder.with_constant(Op::Shl, value, 16);
                builder.with_constant(Op::Sar, high, 16)
            }
            _ => value,
        };
        let operand = normalise(builder, operand);
        let Some(instruction) = op.instruction(element) else { return operand };
        let [widen, narrow] = element.conversions().unwrap_or([Op::Mov; 2]);
        let sides = [old, operand].map(|side| self.pure(builder, widen, &[side]));
        let combined = builder.pure(instruction, &sides);
        let narrowed = self.pure(builder, narrow, &[combined]);
        normalise(builder, narrowed)
    }
}
