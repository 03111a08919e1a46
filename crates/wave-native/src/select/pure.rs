//! Pure operations: on scalars where the lanes are in line, and otherwise a group at a time.

use smallvec::SmallVec;
use wave_ir::{Inst, Operation, Value};
use wave_isa::{Op, Type};

use super::Selector;
use super::lane_by_lane::ByLane;
use crate::abi::Request;
use crate::machine::{Class, Code, Reg, Scalar, Test};
use crate::simd::{Group, Vectors};

pub(super) fn comparison(op: Op) -> Option<Test> {
    use Op::*;
    Some(match op {
        IcmpEq | LcmpEq => Test::Equal,
        IcmpNe | LcmpNe => Test::Unequal,
        IcmpLt | LcmpLt => Test::Less,
        IcmpLe | LcmpLe => Test::AtMost,
        IcmpGt | LcmpGt => Test::Greater,
        IcmpGe | LcmpGe => Test::AtLeast,
        UcmpLt | UlcmpLt => Test::Below,
        UcmpLe | UlcmpLe => Test::NotAbove,
        UcmpGt | UlcmpGt => Test::Above,
        UcmpGe | UlcmpGe => Test::NotBelow,
        _ => return None,
    })
}

fn group(vectors: &[Reg], wide: bool, at: usize) -> Group {
    if wide { [vectors[2 * at], vectors[2 * at + 1]] } else { [vectors[at]; 2] }
}

fn taken(group: &Group, wide: bool) -> &[Reg] {
    &group[..1 + usize::from(wide)]
}

fn gives_wide(op: Op) -> bool {
    op.result_type().is_some_and(Type::is_wide)
}

impl Selector<'_> {
    pub(super) fn pure(&mut self, inst: &Inst) {
        let (result, wide) = (inst.results[0], self.is_wide(inst.results[0]));
        if self.shapes.get(result).step().is_some() && !self.function.ty(result).is_float() {
            let args: Vectors = inst.args.iter().map(|&arg| self.scalar(arg)).collect();
            let scalar = match inst.operation {
                Operation::Pure(op) => self.on_scalars(op, &args),
                Operation::Select => Some(self.code.value(Class::Scalar, Code::Choose, &args)),
                Operation::Low => Some(self.code.scalar(Scalar::Truncate, false, &args)),
                Operation::High => Some(self.code.scalar_with(Scalar::ShiftRight, args[0], 32)),
                _ => None,
            };
            if let Some(scalar) = scalar {
                return self.define_scalar(result, scalar);
            }
        }
        if let Operation::Pure(op @ (Op::Idiv | Op::Imod | Op::Udiv | Op::Umod)) = inst.operation
            && self.shapes.get(inst.args[0]).step() == Some(1)
            && self.shapes.is_uniform(inst.args[1])
        {
            let vectors = self.divide_positions(op, [inst.args[0], inst.args[1]]);
            return self.define_vectors(result, vectors);
        }
        let args: SmallVec<[_; 3]> = inst.args.iter().map(|&arg| (self.vectors(arg), self.is_wide(arg))).collect();
        let (is_uniform, mut vectors) = (self.shapes.is_uniform(result), Vectors::new());
        for at in 0..if is_uniform { 1 } else { self.parts(false) } {
            let args: SmallVec<[Group; 3]> = args.iter().map(|(vectors, wide)| group(vectors, *wide, at)).collect();
            let group = match inst.operation {
                Operation::Pure(op) => self.on_group(op, &args, (!is_uniform).then_some(at)),
                Operation::Select => self.lanes().select(wide, args[0], args[1], args[2]),
                Operation::Low => self.lanes().low(args[0]),
                Operation::High => self.lanes().high(args[0]),
                Operation::Pack => self.lanes().pack(args[0], args[1]),
                Operation::Bitcast => args[0],
                other => unreachable!("lifting and expanding leave no {other:?}"),
            };
            vectors.extend_from_slice(taken(&group, wide));
        }
        self.define_vectors(result, vectors);
    }

    /// Consecutive positions mostly lie in one row of a grid, so that dividing the first is enough.
    fn divide_positions(&mut self, op: Op, sides: [Value; 2]) -> Vectors {
        let ([first, width], apart) = (sides.map(|side| self.scalar(side)), self.code.label());
        let (results, further) = (self.new_vectors(false), self.gangs.lanes as u64 - 1);
        // Past this, neither a sign nor wrapping matters.
        let (last, greatest) =
            (self.code.scalar_with(Scalar::Add, first, further), self.code.immediate(i32::MAX as u64));
        let either = self.code.scalar(Scalar::Or, true, &[last, width]);
        self.code.branch(Test::Above, either, greatest, apart);
        self.code.branch(Test::Equal, width, Reg::ZERO, apart);
        let row = self.code.scalar(Scalar::Divide, false, &[first, width]);
        let start = self.code.scalar(Scalar::Multiply, false, &[row, width]);
        let [column, last] =
            [first, last].map(|position| self.code.scalar(Scalar::Subtract, false, &[position, start]));
        self.code.branch(Test::NotBelow, last, width, apart);
        let give = |this: &mut Self, vectors: Vectors| {
            results.iter().zip(vectors).for_each(|(&to, from)| this.code.assign(to, Code::Move, &[from]));
        };
        let quick =
            if matches!(op, Op::Idiv | Op::Udiv) { self.spread(false, row, 0) } else { self.spread(false, column, 1) };
        give(self, quick);
        self.aside(apart, |this| {
            let sides = sides.map(|side| this.vectors(side));
            let exact = this.on_vectors(op, &[&sides[0], &sides[1]]);
            give(this, exact);
        });
        results
    }

    /// An instruction on every lane.
    pub(super) fn on_vectors(&mut self, op: Op, args: &[&[Reg]]) -> Vectors {
        let mut vectors = Vectors::new();
        for at in 0..self.parts(false) {
            let args: SmallVec<[Group; 3]> =
                args.iter().zip(op.argument_types()).map(|(vectors, ty)| group(vectors, ty.is_wide(), at)).collect();
            vectors.extend_from_slice(taken(&self.on_group(op, &args, Some(at)), gives_wide(op)));
        }
        vectors
    }

    /// `at` says which group of the gang this is, unless it stands for all.
    pub(super) fn on_group(&mut self, op: Op, args: &[Group], at: Option<usize>) -> Group {
        let (mut lanes, wide) = (self.lanes(), gives_wide(op));
        let (quick, doubtful) = (lanes.pure(op, args), lanes.doubtful);
        if let (Some(result), None) = (quick, doubtful) {
            return result;
        }
        let first = self.code.reg(Class::Vector);
        let result = [first, if wide { self.code.reg(Class::Vector) } else { first }];
        let evaluate = |this: &mut Self| {
            for (row, (arg, ty)) in args.iter().zip(op.argument_types()).enumerate() {
                this.write_row(row, taken(arg, ty.is_wide()));
            }
            if op.is_division() || op == Op::LmulHi {
                this.on_rows(op)
            } else {
                this.ask(Request::Evaluate(op))
            }
            this.read_row(0, taken(&result, wide));
        };
        let (Some(quick), Some(doubtful)) = (quick, doubtful) else {
            evaluate(self);
            return result;
        };
        for (&to, from) in taken(&result, wide).iter().zip(quick) {
            self.code.assign(to, Code::Move, &[from]);
        }
        let doubtful = self.bits(&[doubtful]);
        let wanted = at.map_or(doubtful, |at| {
            self.code.scalar_with(Scalar::ShiftRight, self.active, (at * self.width(false)) as u64)
        });
        self.rarely(Test::Overlap, doubtful, wanted, evaluate);
        result
    }

    /// Applies a 64-bit instruction to one group's lanes of rows 0 and 1, and leaves the results in row 0.
    fn on_rows(&mut self, op: Op) {
        let (lane, end) = (self.code.copy(Reg::ZERO), self.code.immediate(self.width(false) as u64));
        self.repeat(|this, again| {
            let operands = [0, 1].map(|row| this.scalar_of_lane(ByLane::Row(row, true), (lane, 0)));
            let (result, one) = (this.on_scalars(op, &operands).expect("it has a scalar form"), this.code.immediate(1));
            this.set_lane(0, true, (lane, 0), result);
            this.code.assign(lane, Code::Scalar(Scalar::Add, true), &[lane, one]);
            this.code.branch(Test::Below, lane, end, again);
        });
    }

    /// Lowering has dealt with the divisors on which a processor would trap, but only in the active lanes.
    fn divide(&mut self, op: Op, wide: bool, [a, b]: [Reg; 2]) -> Reg {
        use Op::*;
        let is_signed = matches!(op, Idiv | Imod | Ldiv | Lmod);
        let [shift, one] = [is_signed.into(), 1].map(|bits| self.code.immediate(bits));
        let (shifted, divisor) = (self.code.scalar(Scalar::Add, wide, &[b, shift]), self.code.copy(b));
        let awkward = self.code.label();
        self.code.effect(Code::Branch(Test::NotAbove, wide, awkward), &[shifted, shift]);
        self.aside(awkward, |this| this.code.assign(divisor, Code::Move, &[one]));
        let quotient =
            self.code.scalar(if is_signed { Scalar::DivideSigned } else { Scalar::Divide }, wide, &[a, divisor]);
        if matches!(op, Idiv | Udiv | Ldiv | Uldiv) {
            return quotient;
        }
        let product = self.code.scalar(Scalar::Multiply, wide, &[quotient, divisor]);
        self.code.scalar(Scalar::Subtract, wide, &[a, product])
    }

    /// Gives nothing for an instruction that has only a vector form.
    pub(super) fn on_scalars(&mut self, op: Op, args: &[Reg]) -> Option<Reg> {
        use Op::*;
        let wide = op.argument_types().next()?.is_wide();
        if let Some(test) = comparison(op) {
            return Some(self.code.value(Class::Scalar, Code::Set(test, wide), args));
        }
        let test = match op {
            Imin | Lmin => Test::Less,
            Imax | Lmax => Test::Greater,
            Umin | Ulmin => Test::Below,
            Umax | Ulmax => Test::Above,
            _ if op.is_division() => return Some(self.divide(op, wide, [args[0], args[1]])),
            CvtI64U32 => return Some(args[0]),
            ImulHi | SmulHi => {
                let widen = if op == SmulHi { Scalar::SignExtend } else { Scalar::Truncate };
                let sides = [args[0], args[1]].map(|side| self.code.scalar(widen, op == SmulHi, &[side]));
                let product = self.code.scalar(Scalar::Multiply, true, &sides);
                return Some(self.code.scalar_with(Scalar::ShiftRight, product, 32));
            }
            Ineg | Lneg => return Some(self.code.scalar(Scalar::Subtract, wide, &[Reg::ZERO, args[0]])),
            Not | Lnot | Pnot => {
                let ones = self.code.immediate(u64::MAX);
                return Some(self.code.scalar(Scalar::Xor, wide, &[args[0], ones]));
            }
            _ => {
                let scalar = match op {
                    Iadd | Ladd => Scalar::Add,
                    Isub | Lsub => Scalar::Subtract,
                    Imul | Lmul => Scalar::Multiply,
                    And | Land | Pand => Scalar::And,
                    Or | Lor | Por => Scalar::Or,
                    Xor | Lxor | Pxor => Scalar::Xor,
                    Shl | Lshl => Scalar::ShiftLeft,
                    Shr | Lshr => Scalar::ShiftRight,
                    Sar | Lsar => Scalar::ShiftSigned,
                    LmulHi => Scalar::MultiplyHigh,
                    CvtI64I32 => Scalar::SignExtend,
                    _ => return None,
                };
                return Some(self.code.scalar(scalar, wide, args));
            }
        };
        let is_first = self.code.value(Class::Scalar, Code::Set(test, wide), args);
        Some(self.code.value(Class::Scalar, Code::Choose, &[is_first, args[0], args[1]]))
    }
}
