//! Arithmetic on IR values with Rust's operators, for either width.

use std::cell::RefCell;
use std::ops;

use wave_isa::Op::{self, *};
use wave_isa::{DType, Type, scalar};

use crate::{Builder, Exit, Operation, Value, Values};

/// The integer type that holds a value's bits.
pub(crate) fn bits_type(ty: Type) -> Type {
    if ty.is_wide() { Type::I64 } else { Type::I32 }
}

/// A value, and the builder that operations on it append to. Integers are unsigned unless a method says otherwise.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub builder: &'a RefCell<&'a mut Builder>,
    pub value: Value,
}

/// A term, or a number that takes the type it is used at.
pub(super) trait Operand: Copy {
    fn value(self, beside: Term, ty: Type) -> Value;
}

impl Operand for Term<'_> {
    fn value(self, _: Term, _: Type) -> Value {
        self.value
    }
}

impl Operand for u64 {
    fn value(self, beside: Term, ty: Type) -> Value {
        beside.builder.borrow_mut().constant(ty, self)
    }
}

impl Operand for f64 {
    fn value(self, beside: Term, ty: Type) -> Value {
        scalar::encode_float(self, if ty.is_wide() { DType::F64 } else { DType::F32 }).value(beside, ty)
    }
}

/// Defines methods from their instructions: for 32-bit and 64-bit integers, then for floats or predicates.
macro_rules! binary {
    ($($name:ident $ops:expr;)+) => {
        $(pub fn $name(self, other: impl Operand) -> Self {
            self.binary(&$ops, other)
        })+
    };
}

macro_rules! operators {
    ($($trait:ident $name:ident $ops:expr;)+) => {
        $(impl<T: Operand> ops::$trait<T> for Term<'_> {
            type Output = Self;

            fn $name(self, other: T) -> Self {
                self.binary(&$ops, other)
            }
        })+
    };
}

operators! {
    Add add [Iadd, Ladd, Fadd, Dadd];
    Sub sub [Isub, Lsub, Fsub, Dsub];
    Mul mul [Imul, Lmul, Fmul, Dmul];
    BitAnd bitand [And, Land, Pand];
    BitOr bitor [Or, Lor, Por];
    BitXor bitxor [Xor, Lxor, Pxor];
    Shl shl [Op::Shl, Lshl];
    Shr shr [Op::Shr, Lshr];
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(&[Ineg, Lneg, Fneg, Dneg])
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(&[Op::Not, Lnot, Pnot])
    }
}

impl<'a> Term<'a> {
    binary! {
        equals [IcmpEq, LcmpEq, FcmpEq, DcmpEq];
        differs [IcmpNe, LcmpNe, FcmpNe, DcmpNe];
        below [UcmpLt, UlcmpLt, FcmpLt, DcmpLt];
        above [UcmpGt, UlcmpGt, FcmpGt, DcmpGt];
        at_most [UcmpLe, UlcmpLe, FcmpLe, DcmpLe];
        at_least [UcmpGe, UlcmpGe, FcmpGe, DcmpGe];
        min [Umin, Ulmin];
        max [Umax, Ulmax];
        signed_below [IcmpLt, LcmpLt];
        signed_max [Imax, Lmax];
    }

    fn with(self, build: impl FnOnce(&mut Builder) -> Value) -> Self {
        Self { value: build(&mut self.builder.borrow_mut()), ..self }
    }

    pub fn ty(self) -> Type {
        self.builder.borrow().ty(self.value)
    }

    pub fn known_bits(self) -> Option<u64> {
        self.builder.borrow().function.constant(self.value)
    }

    /// A number of this term's type.
    pub fn like(self, number: impl Operand) -> Self {
        Self { value: number.value(self, self.ty()), ..self }
    }

    /// Applies whichever instruction takes this term first.
    fn apply(self, ops: &[Op], rest: &[Value]) -> Self {
        self.with(|builder| {
            let takes = |op: &&Op| op.argument_types().next() == Some(builder.ty(self.value));
            let op = *ops.iter().find(takes).expect("an instruction takes this type");
            builder.pure(op, &[&[self.value], rest].concat())
        })
    }

    pub fn unary(self, ops: &[Op]) -> Self {
        self.apply(ops, &[])
    }

    pub fn binary(self, ops: &[Op], other: impl Operand) -> Self {
        let is_shift = matches!(ops[0], Op::Shl | Op::Shr);
        self.apply(ops, &[other.value(self, if is_shift { Type::I32 } else { self.ty() })])
    }

    /// The bits that an instruction's routine gives.
    pub fn call(op: Op, args: &[Self]) -> Self {
        let bits: Values = args.iter().map(|arg| arg.bits().value).collect();
        let ty = bits_type(op.result_type().expect("a pure instruction has a result"));
        args[0].with(|builder| builder.value(Operation::Call(op), &bits, ty))
    }

    pub fn fma(self, factor: impl Operand, addend: impl Operand) -> Self {
        self.apply(&[Fma, Dma], &[self.like(factor).value, self.like(addend).value])
    }

    pub fn abs(self) -> Self {
        self.unary(&[Iabs, Labs, Fabs, Dabs])
    }

    /// `then` where this predicate holds, else `otherwise`.
    pub fn select(self, then: Self, otherwise: impl Operand) -> Self {
        let otherwise = then.like(otherwise).value;
        self.with(|builder| builder.select(self.value, then.value, otherwise))
    }

    /// This predicate as 0 or 1, of another term's type.
    pub fn flag(self, like: Self) -> Self {
        self.select(like.like(1), 0)
    }

    pub fn cast(self, ty: Type) -> Self {
        self.with(|builder| builder.bitcast(self.value, ty))
    }

    pub fn bits(self) -> Self {
        self.cast(bits_type(self.ty()))
    }

    pub fn low(self) -> Self {
        if self.ty().is_wide() { self.with(|builder| builder.low(self.value)) } else { self }
    }

    pub fn high(self) -> Self {
        self.with(|builder| builder.high(self.value))
    }

    pub fn widen(self, ty: Type) -> Self {
        self.with(|builder| builder.widen(self.value, ty))
    }

    pub fn leading_zeros(self) -> Self {
        if !self.ty().is_wide() {
            return self.unary(&[Clz]);
        }
        let high = self.high();
        let is_small = high.equals(0);
        is_small.select(self.low(), high).leading_zeros() + is_small.select(high.like(32), 0)
    }

    /// Shifts right by less than the width, and sets the last bit if any was lost.
    pub fn shift_sticky(self, count: impl Operand) -> Self {
        let kept = self >> count;
        kept | (kept << count).differs(self).flag(self)
    }

    /// The high half of the unsigned product.
    pub fn high_product(self, other: Self) -> Self {
        if !self.ty().is_wide() {
            return self.binary(&[ImulHi], other);
        }
        let [[a0, a1], [b0, b1]] = [self, other].map(|side| [side & 0xFFFF_FFFF, side >> 32]);
        let first = a1 * b0 + ((a0 * b0) >> 32);
        let second = a0 * b1 + (first & 0xFFFF_FFFF);
        a1 * b1 + (first >> 32) + (second >> 32)
    }

    /// Like [`Term::select`], but only the side that is needed runs.
    pub fn branch(self, then: impl Fn() -> Self, otherwise: impl Fn() -> Self) -> Self {
        let [then, otherwise] = [true, false].map(|when| {
            let arm = self.builder.borrow_mut().open_arm(self.value, when);
            let result = if when { then() } else { otherwise() };
            let mut builder = self.builder.borrow_mut();
            builder.exit(Exit::Yield(Values::from_elem(result.value, 1)));
            builder.close();
            arm
        });
        self.with(|builder| builder.push_if(self.value, then, otherwise)[0])
    }

    /// Runs `turn`, which gives the next state and whether that is the last.
    pub fn repeat<const N: usize>(first: [Self; N], turn: impl FnOnce([Self; N]) -> ([Self; N], Self)) -> [Self; N] {
        let builder = first[0].builder;
        let terms = |values: Values| std::array::from_fn(|at| Self { builder, value: values[at] });
        let types = first.map(Self::ty);
        let (body, params) = builder.borrow_mut().open_loop(&types, true);
        let (next, is_last) = turn(terms(params));
        let (next, mut builder): (Values, _) = (next.iter().map(|term| term.value).collect(), builder.borrow_mut());
        builder.exit_if(is_last.value, Exit::Break(body, next.clone()));
        builder.exit(Exit::Continue(body, next));
        builder.close();
        terms(builder.push_loop(body, &first.map(|term| term.value)))
    }
}
