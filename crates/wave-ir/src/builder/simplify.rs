//! Constant folding and algebra. Every rule gives the bits that the instruction would, NaN payloads aside.

use wave_isa::scalar::decode_float;
use wave_isa::{DType, Op, Type};

use super::Builder;
use crate::{Input, Operation, Value, Values};

/// Each comparison of integers beside its negation.
const NEGATIONS: [(Op, Op); 12] = {
    use Op::*;
    [
        (IcmpEq, IcmpNe),
        (IcmpLt, IcmpGe),
        (IcmpGt, IcmpLe),
        (UcmpLt, UcmpGe),
        (UcmpGt, UcmpLe),
        (LcmpEq, LcmpNe),
        (LcmpLt, LcmpGe),
        (LcmpGt, LcmpLe),
        (UlcmpLt, UlcmpGe),
        (UlcmpGt, UlcmpLe),
        (FcmpEq, FcmpNe),
        (DcmpEq, DcmpNe),
    ]
};

fn commutes(op: Op) -> bool {
    use Op::*;
    matches!(op, Iadd | Imul | And | Or | Xor | Imin | Imax | Umin | Umax | IcmpEq | IcmpNe | Pand | Por | Pxor)
        || matches!(op, Ladd | Lmul | Land | Lor | Lxor | Lmin | Lmax | LcmpEq | LcmpNe | Fadd | Fmul | Dadd | Dmul)
}

impl Builder {
    /// A simpler value for a pure operation, if there is one. May reorder the arguments.
    pub(super) fn simplify(&mut self, operation: Operation, args: &mut Values, ty: Type) -> Option<Value> {
        let inner = |builder: &Self, operation| Some(Values::from(builder.function.defined_by(args[0], operation)?));
        let bits = args.first().and_then(|&arg| self.function.constant(arg));
        match operation {
            Operation::Pure(op) => self.simplify_pure(op, args, ty),
            Operation::Select => self.simplify_select(args[0], args[1], args[2]),
            Operation::Input(Input::Special(register)) => register.constant().map(|value| self.word(value)),
            Operation::Bitcast | Operation::Low if bits.is_some() => bits.map(|bits| self.constant(ty, bits)),
            Operation::High if bits.is_some() => bits.map(|bits| self.constant(ty, bits >> 32)),
            Operation::Bitcast => Some(inner(self, Operation::Bitcast)?[0]),
            Operation::Low => [Operation::Pack, Operation::Pure(Op::CvtI64I32), Operation::Pure(Op::CvtI64U32)]
                .into_iter()
                .find_map(|widening| Some(inner(self, widening)?[0])),
            Operation::High => Some(inner(self, Operation::Pack)?[1]),
            Operation::Pack => {
                if let (Some(low), Some(high)) = (bits, self.function.constant(args[1])) {
                    return Some(self.constant(ty, high << 32 | low));
                }
                let whole = inner(self, Operation::Low)?[0];
                (self.function.defined_by(args[1], Operation::High)? == [whole]).then_some(whole)
            }
            _ => None,
        }
    }

    fn simplify_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(truth) = self.known(condition) {
            return Some(if truth { a } else { b });
        }
        if let Some(&[negated]) = self.function.defined_by(condition, Operation::Pure(Op::Pnot)) {
            return Some(self.select(negated, b, a));
        }
        if a == b || self.ty(a) != Type::Pred {
            return (a == b).then_some(a);
        }
        let known = |side, itself| if side == condition { Some(itself) } else { self.known(side) };
        let (op, negate, other) = match (known(a, true), known(b, false)) {
            (Some(true), _) => (Op::Por, false, b),
            (_, Some(false)) => (Op::Pand, false, a),
            (Some(false), _) => (Op::Pand, true, b),
            (_, Some(true)) => (Op::Por, true, a),
            _ => return None,
        };
        let condition = if negate { self.pure(Op::Pnot, &[condition]) } else { condition };
        Some(self.pure(op, &[condition, other]))
    }

    fn simplify_pure(&mut self, op: Op, args: &mut Values, ty: Type) -> Option<Value> {
        if let Some(folded) = self.fold(op, args, ty) {
            return Some(folded);
        }
        let order = |value: Value| (self.function.constant(value).is_some(), value);
        if commutes(op) && order(args[0]) > order(args[1]) {
            args.swap(0, 1);
        }
        if let Some(truth) = self.decide(op, args) {
            return Some(self.truth(truth));
        }
        match args[..] {
            [a] => self.simplify_unary(op, a),
            [a, b] => match self.function.constant(b) {
                Some(bits) => self
                    .simplify_with_constant(op, a, bits, ty)
                    .or_else(|| self.mask_multiple(op, a, bits))
                    .or_else(|| self.divide_multiple(op, a, bits)),
                None => None,
            }
            .or_else(|| self.simplify_binary(op, a, b, ty)),
            _ => None,
        }
    }

    fn fold(&mut self, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        let bits =
            args.iter().map(|&arg| self.function.constant(arg)).collect::<Option<smallvec::SmallVec<[u64; 4]>>>()?;
        let result = folded(op, &bits)?;
        // Hosts differ in the NaN that they make, and the same source must give the same bytes on all of them.
        let exact = matches!(op, Op::Fneg | Op::Fabs | Op::Dneg | Op::Dabs);
        let result = match ty {
            Type::F32 if !exact && f32::from_bits(result as u32).is_nan() => 0x7FC0_0000,
            Type::F64 if !exact && f64::from_bits(result).is_nan() => wave_isa::scalar::NAN.to_bits(),
            _ => result,
        };
        Some(self.constant(ty, result))
    }

    fn simplify_unary(&mut self, op: Op, a: Value) -> Option<Value> {
        use Op::*;
        if matches!(op, Iabs | Labs) && self.range(a).is_natural() {
            return Some(a);
        }
        let inner = self.function.definition(a)?;
        let (Operation::Pure(inner), args) = (inner.operation, inner.args.clone()) else { return None };
        match (op, inner) {
            (Pnot | Not | Lnot | Ineg | Lneg | Fneg | Dneg, _) if op == inner => Some(args[0]),
            (Pnot, _) => {
                let &(x, y) = NEGATIONS.iter().find(|&&(x, y)| inner == x || inner == y)?;
                Some(self.pure(if inner == x { y } else { x }, &args))
            }
            _ => None,
        }
    }

    fn simplify_with_constant(&mut self, op: Op, a: Value, bits: u64, ty: Type) -> Option<Value> {
        use Op::*;
        let by_width = |narrow, wide| if ty.is_wide() { wide } else { narrow };
        let (ones, range) = (ty.mask(), self.range(a));
        let (add, shift_is_zero) = (by_width(Iadd, Ladd), bits.is_multiple_of(u64::from(32 * ty.words())));
        Some(match op {
            Iadd | Ladd | Or | Lor | Xor | Lxor | Por | Pxor if bits == 0 => a,
            Imul | Lmul | Idiv | Ldiv | Udiv | Uldiv if bits == 1 => a,
            Shl | Shr | Sar | Lshl | Lshr | Lsar if shift_is_zero => a,
            And | Land | Pand if bits == ones => a,
            And | Land if range.is_natural() && bits & bits.wrapping_add(1) == 0 && range.high <= bits.into() => a,
            Imul | Lmul | And | Land | Pand if bits == 0 => self.constant(ty, 0),
            Or | Lor | Por if bits == ones => self.constant(ty, ones),
            Imul | Lmul if bits == ones => self.pure(by_width(Ineg, Lneg), &[a]),
            Pxor => self.pure(Pnot, &[a]),
            Isub | Lsub => self.with_constant(add, a, bits.wrapping_neg()),
            Iadd | Ladd => {
                let (base, offset) = self.function.as_offset(a)?;
                self.with_constant(op, base, bits.wrapping_add(offset as u64))
            }
            // Constants move outward, where they can become the immediate offset of an address.
            Imul | Lmul => {
                let (base, offset) = self.function.as_offset(a)?;
                let product = self.with_constant(op, base, bits);
                self.with_constant(add, product, bits.wrapping_mul(offset as u64))
            }
            Udiv | Uldiv if bits.is_power_of_two() => self.with_constant(by_width(Shr, Lshr), a, bits.ilog2().into()),
            Umod | Ulmod if bits.is_power_of_two() => self.with_constant(by_width(And, Land), a, bits - 1),
            Fdiv | Ddiv => {
                let divisor = decode_float(bits, if ty.is_wide() { DType::F64 } else { DType::F32 });
                let is_power_of_two = divisor.to_bits() << 12 == 0 && (1e-30..1e30).contains(&divisor.abs());
                let inverse =
                    if ty.is_wide() { divisor.recip().to_bits() } else { (divisor.recip() as f32).to_bits().into() };
                return is_power_of_two.then(|| self.with_constant(by_width(Fmul, Dmul), a, inverse));
            }
            // A flag that was made from a condition is that condition again.
            IcmpEq | IcmpNe => {
                let &[condition, x, y] = self.function.defined_by(a, Operation::Select)? else { return None };
                let outcomes = [self.function.constant(x)?, self.function.constant(y)?];
                let [x, y] = outcomes.map(|side| self.truth((side == bits) == (op == IcmpEq)));
                self.select(condition, x, y)
            }
            _ => return None,
        })
    }

    fn simplify_binary(&mut self, op: Op, a: Value, b: Value, ty: Type) -> Option<Value> {
        use Op::*;
        let (left, right) = (self.range(a), self.range(b));
        let natural = left.is_natural() && right.is_natural();
        Some(match op {
            And | Or | Land | Lor | Pand | Por | Imin | Imax | Lmin | Lmax if a == b => a,
            Isub | Lsub | Xor | Lxor | Pxor if a == b => self.constant(ty, 0),
            Imin | Lmin | Imax | Lmax if left.high <= right.low || right.high <= left.low => {
                if (left.high <= right.low) == matches!(op, Imin | Lmin) { a } else { b }
            }
            Isub if self.function.constant(a) == Some(0) => self.pure(Ineg, &[b]),
            Lsub if self.function.constant(a) == Some(0) => self.pure(Lneg, &[b]),
            Umin if natural => self.pure(Imin, &[a, b]),
            Idiv if natural => self.pure(Udiv, &[a, b]),
            Imod if natural => self.pure(Umod, &[a, b]),
            Ldiv if natural => self.pure(Uldiv, &[a, b]),
            Lmod if natural => self.pure(Ulmod, &[a, b]),
            Umod | Ulmod if natural && left.high < right.low => a,
            Iadd | Ladd if self.function.constant(b).is_none() => {
                let split = |side, other| Some((self.function.as_offset(side)?, other));
                let ((base, offset), other) = split(a, b).or_else(|| split(b, a))?;
                let sum = self.pure(op, &[base, other]);
                self.with_constant(op, sum, offset as u64)
            }
            _ => return None,
        })
    }
}

/// An operation's result on constants. An approximation is the device's to choose, and a zero divisor is the checker's
/// to report.
pub(crate) fn folded(op: Op, bits: &[u64]) -> Option<u64> {
    let is_kept = op.mnemonic().starts_with("fast_") || op.is_division() && bits[1] == 0;
    if is_kept { None } else { op.evaluate(bits) }
}
