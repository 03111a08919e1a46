//! Comparisons and truth.

use std::cmp::Ordering;

use wave_isa::{DType, Op};

use super::convert::{for_integer, for_width};
use super::promote::{at_least_32_bits, holds, range_of};
use super::rounding::Rounding;
use super::tensor::is_complex;
use super::value::{Form, Scalar, Value};
use super::{Checker, Flow, divergence};
use crate::Layout;
use crate::syntax::CompareOp::{self, *};

fn holds_for(op: CompareOp, ordering: Option<Ordering>) -> bool {
    let Some(ordering) = ordering else { return op == NotEqual };
    match op {
        Less => ordering.is_lt(),
        LessEqual => ordering.is_le(),
        Greater => ordering.is_gt(),
        GreaterEqual => ordering.is_ge(),
        NotEqual => ordering.is_ne(),
        _ => ordering.is_eq(),
    }
}

/// The comparison that says the same with its sides exchanged.
fn mirrored(op: CompareOp) -> CompareOp {
    match op {
        Less => Greater,
        LessEqual => GreaterEqual,
        Greater => Less,
        GreaterEqual => LessEqual,
        other => other,
    }
}

fn instruction(op: CompareOp, dtype: DType) -> Op {
    use Op::*;
    let (integers, floats) = match op {
        Less => ([IcmpLt, UcmpLt, LcmpLt, UlcmpLt], [FcmpLt, DcmpLt]),
        LessEqual => ([IcmpLe, UcmpLe, LcmpLe, UlcmpLe], [FcmpLe, DcmpLe]),
        Greater => ([IcmpGt, UcmpGt, LcmpGt, UlcmpGt], [FcmpGt, DcmpGt]),
        GreaterEqual => ([IcmpGe, UcmpGe, LcmpGe, UlcmpGe], [FcmpGe, DcmpGe]),
        NotEqual => ([IcmpNe, IcmpNe, LcmpNe, LcmpNe], [FcmpNe, DcmpNe]),
        _ => ([IcmpEq, IcmpEq, LcmpEq, LcmpEq], [FcmpEq, DcmpEq]),
    };
    if dtype.is_float() { for_width(dtype, floats) } else { for_integer(dtype, integers) }
}

impl Checker<'_> {
    /// Python's `bool(value)`.
    pub(super) fn truth(&mut self, value: &Value) -> Flow<Scalar> {
        let known = match value {
            &Value::Scalar(scalar) if scalar.dtype == DType::Bool => return Ok(scalar),
            _ if value.is_number() => return self.compare(NotEqual, value, &Value::Int(0)),
            Value::None => false,
            Value::Str(text) => !text.is_empty(),
            Value::DType(_) => true,
            _ if value.is_function() && !matches!(value, Value::Intrinsic(_)) => true,
            _ if let Some(truth) = self.special_method(value, "__bool__", &[])? => return self.truth(&truth),
            _ if let Some(length) = self.special_method(value, "__len__", &[])? => return self.truth(&length),
            _ if let Some(items) = value.as_tuple() => !items.is_empty(),
            _ if let Some([keys, _]) = value.parts(Form::Dict) => return self.truth(keys),
            _ if matches!(value.form(), Some(Form::Struct(..))) => true,
            _ if is_complex(value) => return self.compare(NotEqual, value, &Value::Int(0)),
            _ if value.layout().is_some() => {
                bail!("{} is neither true nor false", value.describe(); "use `any` or `all`")
            }
            _ => bail!("{} is neither true nor false", value.describe(); "compare a number, or write `x is not None`"),
        };
        Ok(self.boolean(known))
    }

    pub(super) fn compare(&mut self, op: CompareOp, a: &Value, b: &Value) -> Flow<Scalar> {
        match op {
            IsNot | NotIn => {
                let opposite = self.compare(if op == IsNot { Is } else { In }, a, b)?;
                Ok(self.not(opposite))
            }
            In => self.contains(b, a),
            Is if a.dtype() == Some(DType::Bool) && b.dtype() == Some(DType::Bool) => self.compare(Equal, a, b),
            Is if [a, b].into_iter().all(super::record::is_enum_member) => self.equal(a, b),
            Is if [a, b].iter().all(|side| side.is_number() || matches!(side, Value::Group(_))) => {
                bail!("`is` cannot compare {} with {}", a.describe(), b.describe(); "use `==`")
            }
            Is => Ok(self.boolean(a.is(b))),
            _ if a.is_number() && b.is_number() => self.compare_numbers(op, a, b),
            Equal => self.equal(a, b),
            NotEqual => {
                let equal = self.equal(a, b)?;
                Ok(self.not(equal))
            }
            _ if let (Some(a), Some(b)) = (a.as_tuple(), b.as_tuple()) => {
                // The first items that differ decide.
                self.spend(a.len())?;
                let mut holds = self.boolean(holds_for(op, Some(a.len().cmp(&b.len()))));
                for (a, b) in a.iter().zip(b).rev() {
                    let (equal, ordered) = (self.compare(Equal, a, b)?, self.rich_compare(op, a, b)?);
                    let ordered = self.truth(&ordered)?;
                    holds.id = self.select(equal.id, holds.id, ordered.id);
                }
                Ok(holds)
            }
            _ => self.require_number(a).and(self.require_number(b)).and_then(|()| self.compare_numbers(op, a, b)),
        }
    }

    /// Equality where one side at least is not a number.
    fn equal(&mut self, a: &Value, b: &Value) -> Flow<Scalar> {
        if let Some(result) = self.overloaded_comparison(Equal, a, b)? {
            return self.truth(&result);
        }
        let has_parts = |side: &Value| side.is_number() || is_complex(side);
        if has_parts(a) && has_parts(b) {
            let (a, b) = (self.as_layout(a, Layout::Complex)?, self.as_layout(b, Layout::Complex)?);
            return self.equal(&Value::tuple(a.items().into()), &Value::tuple(b.items().into()));
        }
        let are_alike = match (a.form(), b.form()) {
            (Some(Form::Struct(one, _)), _) if one.class == crate::Class::Object => {
                bail!("kernels cannot tell whether two objects are the same one"; "compare their properties")
            }
            (Some(Form::Struct(one, _)), Some(Form::Struct(other, _))) => one == other,
            (Some(Form::Tensor(one, _)), Some(Form::Tensor(other, _))) => one == other,
            _ => a.as_tuple().is_some() && b.as_tuple().is_some(),
        };
        if are_alike {
            let (a, b) = (a.items(), b.items());
            self.spend(a.len())?;
            let mut all = self.boolean(a.len() == b.len());
            for (a, b) in a.iter().zip(b) {
                let equal = self.compare(Equal, a, b)?;
                all.id = self.select(all.id, equal.id, all.id);
            }
            return Ok(all);
        }
        for side in [a, b] {
            if matches!(side, Value::Group(_))
                && side.as_tuple().is_none()
                && !matches!(side.form(), Some(Form::Struct(..)))
            {
                self.require_number(side)?;
            }
        }
        let names_same_type = [(a, b), (b, a)].iter().any(
            |(dtype, other)| matches!(dtype, Value::DType(dtype) if super::names::as_dtype(other) == Some(*dtype)),
        );
        Ok(self.boolean(names_same_type || a.is(b)))
    }

    fn contains(&mut self, container: &Value, item: &Value) -> Flow<Scalar> {
        if let Some(truth) = self.special_method(container, "__contains__", std::slice::from_ref(item))? {
            return self.truth(&truth);
        }
        let container = container.parts(Form::Dict).map_or(container, |columns| &columns[0]);
        let Some(candidates) = container.as_tuple() else {
            bail!("`in` needs a tuple on its right, not {}", container.describe(); "compare with `<=` and `<`, or loop");
        };
        self.spend(candidates.len())?;
        let mut any = self.boolean(false);
        for candidate in candidates {
            let equal = self.compare(Equal, item, candidate)?;
            let yes = self.boolean(true);
            any.id = self.select(any.id, yes.id, equal.id);
        }
        Ok(any)
    }

    fn compare_numbers(&mut self, op: CompareOp, a: &Value, b: &Value) -> Flow<Scalar> {
        if a.is_integral() && b.is_integral() {
            return self.compare_integers(op, a, b);
        }
        match (a, b) {
            _ if a.is_integral() && self.frame.rules.has_plain_numbers() => self.compare_with_float(op, a, b),
            _ if b.is_integral() && self.frame.rules.has_plain_numbers() => self.compare_with_float(mirrored(op), b, a),
            _ if let (Some(a), Some(b)) = (a.as_float(), b.as_float()) => {
                Ok(self.boolean(holds_for(op, a.partial_cmp(&b))))
            }
            _ if self.mix([a, b]).real() == DType::F32
                && let (Some(a), Some(b)) = (self.argument_bits(a), self.argument_bits(b)) =>
            {
                let order = self.core("order_of_doubles", &[a, b])?;
                self.compare_floats(op, &order, &Value::Float(0.0), DType::F32)
            }
            _ => self.compare_floats(op, a, b, self.mix([a, b]).real()),
        }
    }

    fn compare_floats(&mut self, op: CompareOp, a: &Value, b: &Value, dtype: DType) -> Flow<Scalar> {
        let (a, b) = (self.convert(a, dtype)?, self.convert(b, dtype)?);
        let operands = [self.widen(a).id, self.widen(b).id];
        Ok(Scalar::new(DType::Bool, self.op(instruction(op, dtype), &operands)))
    }

    /// Exact, though the float's type may lack the integer's digits.
    fn compare_with_float(&mut self, op: CompareOp, integer: &Value, float: &Value) -> Flow<Scalar> {
        if let Value::Float(literal) = *float {
            let [down, up] = [literal.floor(), literal.ceil()].map(|whole| Value::Int(whole as i128));
            return match literal.is_nan() {
                true => Ok(self.boolean(op == NotEqual)),
                false => self.compare_between(op, integer, [down, up]),
            };
        }
        // With any other divisor, the quotient may be an infinity.
        if let Some(sides) = self.as_quotient(float).filter(|[a, b]| self.divides_safely(a, b)) {
            let down = self.round_quotient(Rounding::Down, sides.clone())?;
            let up = self.round_quotient(Rounding::Up, sides)?;
            return self.compare_between(op, integer, [down, up]);
        }
        let dtype = at_least_32_bits(self.mix([integer, float]).real());
        let exact_to = 1i128 << if dtype == DType::F64 { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
        let is_above = self.compare(Greater, integer, &Value::Int(exact_to))?;
        let is_below = self.compare(Less, integer, &Value::Int(-exact_to))?;
        let is_rounded = self.select(is_above.id, is_above.id, is_below.id);
        let is_exact = self.builder.function.constant(is_rounded) == Some(0);
        if dtype == DType::F32
            && !(is_exact && self.known_integer(integer).is_some())
            && let Some(bits) = self.argument_bits(float)
        {
            // An `f32` would round the argument, and an `f64` needs a device that has them.
            let order = self.core("order_with_double", &[integer.clone(), bits])?;
            return self.compare_floats(op, &order, &Value::Float(0.0), DType::F32);
        }
        let (rounded, float) = (self.convert(integer, dtype)?.into(), self.convert(float, dtype)?.into());
        let as_floats = self.compare_floats(op, &rounded, &float, dtype)?;
        if is_exact {
            return Ok(as_floats);
        }
        // Rounding keeps the order, so it can only make a false tie. The float is whole then.
        let own = self.unwidened(integer);
        let own = own.dtype().unwrap_or(if self.may_outgrow(integer, DType::I64) { DType::U64 } else { DType::I64 });
        let whole = self.convert(&float, own)?;
        let as_integers = self.compare_integers(op, integer, &whole.into())?;
        let past_type = Value::Float((range_of(own).end() + 1) as f64);
        let (is_past, below_it) = (self.compare_floats(Equal, &float, &past_type, dtype)?, Some(Ordering::Less));
        let below_it = self.boolean(holds_for(op, below_it));
        let on_a_tie = self.select(is_past.id, below_it.id, as_integers.id);
        let is_tie = self.compare_floats(Equal, &rounded, &float, dtype)?;
        let is_in_doubt = self.op(Op::Pand, &[is_rounded, is_tie.id]);
        Ok(Scalar::new(DType::Bool, self.select(is_in_doubt, on_a_tie, as_floats.id)))
    }

    pub(super) fn divides_safely(&self, dividend: &Value, divisor: &Value) -> bool {
        let was_checked = dividend.is_plain_integer() && divisor.is_plain_integer() && self.is_python();
        self.known_integer(divisor).map_or(was_checked, |known| known != 0)
    }

    /// Compares an integer with a number of which the floor and the ceiling are given.
    fn compare_between(&mut self, op: CompareOp, integer: &Value, [down, up]: [Value; 2]) -> Flow<Scalar> {
        match op {
            Less | GreaterEqual => self.compare_integers(op, integer, &up),
            LessEqual | Greater => self.compare_integers(op, integer, &down),
            _ => {
                let reaches = self.compare_integers(GreaterEqual, integer, &up)?;
                let stays = self.compare_integers(LessEqual, integer, &down)?;
                let equal = Scalar::new(DType::Bool, self.select(reaches.id, stays.id, reaches.id));
                let is_never = matches!((&down, &up), (Value::Int(down), Value::Int(up)) if down < up);
                let equal = if is_never { self.boolean(false) } else { equal };
                Ok(if op == Equal { equal } else { self.not(equal) })
            }
        }
    }

    /// Exact, whatever the two types.
    fn compare_integers(&mut self, op: CompareOp, a: &Value, b: &Value) -> Flow<Scalar> {
        self.need_whole(a);
        self.need_whole(b);
        let (a, b) = (&self.unwidened(a), &self.unwidened(b));
        let [left, right] = [a, b].map(|side| match (self.known_integer(side), side.dtype()) {
            (Some(value), _) => value..=value,
            (None, dtype) => range_of(dtype.unwrap_or(DType::I64)),
        });
        let (lowest, highest) = (left.start().cmp(right.end()), left.end().cmp(right.start()));
        let possible = [Ordering::Less, Ordering::Equal, Ordering::Greater].into_iter();
        let outcomes = possible.filter(|ordering| (lowest..=highest).contains(ordering));
        let outcomes: Vec<_> = outcomes.map(|ordering| holds_for(op, Some(ordering))).collect();
        // A plain `u64` may have gone below zero, which is checked only if it is read.
        let is_unsure = [a, b].iter().any(|side| side.is_plain_integer() && side.dtype() == Some(DType::U64));
        let is_zero = [&left, &right].contains(&&(0..=0));
        if outcomes.iter().all(|&outcome| outcome == outcomes[0]) && !(is_unsure && is_zero) {
            return Ok(self.boolean(outcomes[0]));
        }
        let has_both = |&dtype: &DType| {
            let range = range_of(dtype);
            [&left, &right].iter().all(|side| range.contains(side.start()) && range.contains(side.end()))
        };
        let natural = [a, b].iter().filter_map(|side| side.dtype()).find(|&dtype| !holds(DType::I32, dtype));
        let common = natural.into_iter().chain([DType::I32, DType::I64, DType::U64]).find(has_both);
        let dtype = common.unwrap_or(DType::U64);
        let (x, y) = (self.convert(a, dtype)?, self.convert(b, dtype)?);
        let mut id = self.op(instruction(op, dtype), &[x.id, y.id]);
        if common.is_none() {
            // One side is a `u64` and the other is signed: when that is negative, its bits say nothing.
            let (signed, ordering) = if *left.start() < 0 { (x, Ordering::Less) } else { (y, Ordering::Greater) };
            let (is_negative, outcome) = (self.op_with(Op::LcmpLt, signed.id, 0), holds_for(op, Some(ordering)));
            let outcome = self.boolean(outcome);
            id = self.select(is_negative, outcome.id, id);
        }
        let threads = self.options.workgroup().iter().map(|&size| i128::from(size)).max().unwrap_or(0);
        let is_beyond = [a, b].iter().any(|side| self.known_integer(side).is_some_and(|bound| bound >= threads));
        let spread = divergence::after_comparison(op, [x.spread, y.spread], is_beyond);
        Ok(Scalar { spread, ..Scalar::new(DType::Bool, id) })
    }
}
