//! Functions from floats to a float.

use wave_isa::{DType, Op};

use crate::ElementType;
use crate::syntax::BinaryOp;
use crate::to_ssa::convert::for_width;
use crate::to_ssa::promote::at_least_32_bits;
use crate::to_ssa::value::{Scalar, Unit, Value};
use crate::to_ssa::weak::Step;
use crate::to_ssa::{Checker, Flow, fold, library};

/// A function whose result has the float type that its arguments have together, or no type yet if they have none.
pub(in crate::to_ssa) struct Real {
    /// Its value on literals.
    fold: fn(&[f64]) -> f64,
    routine: Routine,
}

enum Routine {
    /// The instructions for `f32` and `f64`.
    Exact([Op; 2]),
    /// A routine of the maths library, less its `_f32`, `_f64` or `_fast`.
    Maths(&'static str),
    /// A routine of the core library, and the instruction that `fast_math` uses for `f32` instead.
    Core(&'static str, Option<Op>),
}

pub(in crate::to_ssa) static FMA: Real =
    Real { fold: |x| libm::fma(x[0], x[1], x[2]), routine: Routine::Exact([Op::Fma, Op::Dma]) };
pub(in crate::to_ssa) static FMOD: Real = Real { fold: |x| libm::fmod(x[0], x[1]), routine: Routine::Maths("fmod") };
pub(in crate::to_ssa) static POW: Real = Real { fold: |x| libm::pow(x[0], x[1]), routine: Routine::Maths("pow") };
pub(super) static ABS: Real = Real { fold: |x| x[0].abs(), routine: Routine::Exact([Op::Fabs, Op::Dabs]) };
pub(super) static MIN: Real =
    Real { fold: |x| wave_isa::scalar::min_f64(x[0], x[1]), routine: Routine::Exact([Op::Fmin, Op::Dmin]) };
pub(super) static MAX: Real =
    Real { fold: |x| wave_isa::scalar::max_f64(x[0], x[1]), routine: Routine::Exact([Op::Fmax, Op::Dmax]) };
pub(super) static LESSER: Real =
    Real { fold: |x| if x[1] < x[0] { x[1] } else { x[0] }, routine: Routine::Core("lesser", None) };
pub(super) static GREATER: Real =
    Real { fold: |x| if x[1] > x[0] { x[1] } else { x[0] }, routine: Routine::Core("greater", None) };
pub(in crate::to_ssa) static FLOOR: Real =
    Real { fold: |x| x[0].floor(), routine: Routine::Exact([Op::Ffloor, Op::Dfloor]) };
pub(in crate::to_ssa) static CEIL: Real =
    Real { fold: |x| x[0].ceil(), routine: Routine::Exact([Op::Fceil, Op::Dceil]) };
pub(in crate::to_ssa) static TRUNC: Real =
    Real { fold: |x| x[0].trunc(), routine: Routine::Exact([Op::Ftrunc, Op::Dtrunc]) };
pub(in crate::to_ssa) static RINT: Real =
    Real { fold: |x| x[0].round_ties_even(), routine: Routine::Exact([Op::Fround, Op::Dround]) };
pub(in crate::to_ssa) static SQRT: Real =
    Real { fold: |x| x[0].sqrt(), routine: Routine::Exact([Op::Fsqrt, Op::Dsqrt]) };
pub(super) static RSQRT: Real =
    Real { fold: |x| 1.0 / x[0].sqrt(), routine: Routine::Core("rsqrt", Some(Op::FastRsqrt)) };
pub(super) static STOP_GRADIENT: Real = Real { fold: |x| x[0], routine: Routine::Core("stop_gradient", None) };
pub(super) static COPYSIGN: Real = Real { fold: |x| x[0].copysign(x[1]), routine: Routine::Core("copysign", None) };
static HYPOT: Real = Real { fold: |x| libm::hypot(x[0], x[1]), routine: Routine::Maths("hypot") };
pub(in crate::to_ssa) static LOG2: Real = Real { fold: |x| libm::log2(x[0]), routine: Routine::Maths("log2") };
pub(in crate::to_ssa) static LOG10: Real = Real { fold: |x| libm::log10(x[0]), routine: Routine::Maths("log10") };
static LOG: Real = Real { fold: |x| libm::log(x[0]), routine: Routine::Maths("log") };
pub(super) static GAMMA: Real = Real { fold: |x| libm::tgamma(x[0]), routine: Routine::Core("gamma", None) };
pub(super) static LOG_GAMMA: Real = Real { fold: |x| libm::lgamma(x[0]), routine: Routine::Core("log_gamma", None) };
pub(super) static REMAINDER: Real =
    Real { fold: |x| libm::remainder(x[0], x[1]), routine: Routine::Core("remainder", None) };

impl Real {
    pub(super) const fn maths(name: &'static str, fold: fn(&[f64]) -> f64) -> Self {
        Self { fold, routine: Routine::Maths(name) }
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// A function of the maths library, which has the same name in `libm`, and the positions of its arguments.
macro_rules! maths {
    ($name:ident $($at:literal)+) => {
        super::real(&const { super::Real::maths(stringify!($name), |x| libm::$name($(x[$at]),+)) })
    };
    ($name:ident) => { maths!($name 0) };
}
pub(super) use maths;

impl Checker<'_> {
    pub(in crate::to_ssa) fn real(&mut self, function: &'static Real, arguments: &[Value]) -> Flow<Value> {
        arguments.iter().try_for_each(|argument| self.require_number(argument))?;
        if let Some(literals) = arguments.iter().map(Value::as_float).collect::<Option<Vec<_>>>() {
            return Ok(fold::float((function.fold)(&literals)));
        }
        let mix = self.mix(arguments);
        if mix.gives_plain_float() {
            return Ok(self.plain_float(Step::Real(function), arguments));
        }
        let (dtype, wide) = (mix.real(), at_least_32_bits(mix.real()));
        let scalars = arguments.iter().map(|argument| self.convert(argument, wide)).collect::<Flow<Vec<_>>>()?;
        let values: Vec<_> = scalars.iter().map(|&scalar| Value::from(scalar)).collect();
        let is_fast = self.is_fast() && wide == DType::F32;
        let result = match function.routine {
            Routine::Exact([Op::Fsqrt, _]) if is_fast => self.single(Op::FastSqrt, &values)?,
            Routine::Exact(forms) => {
                let ids: Vec<_> = scalars.iter().map(|scalar| scalar.id).collect();
                Scalar::new(wide, self.op(for_width(wide, forms), &ids)).into()
            }
            Routine::Core(_, Some(fast)) if is_fast => self.single(fast, &values)?,
            Routine::Core(name, _) => self.core(name, &values)?,
            Routine::Maths(name) => {
                let fast = Some(format!("{name}_fast"));
                let fast = fast.filter(|fast| is_fast && library::routine(Unit::Maths, fast).is_some());
                self.library(Unit::Maths, &fast.unwrap_or(format!("{name}_{wide}")), &values)?
            }
        };
        Ok(self.convert(&result, dtype)?.into())
    }

    /// A random float. As an `f32`, it would take the digits from the plain floats that it meets.
    pub(super) fn draw(&mut self, routine: &str, arguments: &[Value]) -> Flow<Value> {
        let drawn = self.library(Unit::Maths, routine, arguments)?;
        self.convert(&drawn, self.frame.rules.default_float).map(Value::from)
    }

    /// The next draw of a generator: `"bits"`, `"words"`, `"uniform"` or `"normal"`. A float has all its type's digits.
    pub(super) fn draw_from(&mut self, generator: &Value, kind: &Value, dtype: &Value) -> Flow<Value> {
        let ([seed, stream, counter], Value::Str(kind)) = (generator.items(), kind) else {
            bail!("expected a generator")
        };
        let routine = match (&**kind, self.element_type(dtype)?) {
            ("bits" | "words", _) => format!("random_{kind}"),
            (_, ElementType::Number(DType::F32)) => format!("random_{kind}"),
            (_, ElementType::Number(DType::F64)) => format!("random_{kind}_f64"),
            (_, other) => bail!("a random float is an f32 or an f64, not {other}"),
        };
        let count = self.fetch(counter)?;
        let next = self.binary(BinaryOp::Add, &count, &Value::Int(1))?;
        self.store_in_memory(counter, &next)?;
        self.library(Unit::Maths, &routine, &[seed.clone(), count, stream.clone()])
    }

    /// An instruction on `f32`.
    pub(super) fn single(&mut self, op: Op, arguments: &[Value]) -> Flow<Value> {
        let ids =
            arguments.iter().map(|argument| Ok(self.convert(argument, DType::F32)?.id)).collect::<Flow<Vec<_>>>()?;
        Ok(Scalar::new(DType::F32, self.op(op, &ids)).into())
    }

    /// A number as a float of the type that it has together with another.
    pub(super) fn float_beside(&mut self, value: &Value, other: &Value) -> Flow<Value> {
        self.require_number(value).and(self.require_number(other))?;
        match self.mix([value, other]) {
            mix if mix.gives_plain_float() => self.float(value),
            _ if value.dtype().is_none() => self.float(value),
            mix if value.is_integral() && mix.real().size() < 4 => self.float(value),
            mix => self.convert(value, mix.real()).map(Value::from),
        }
    }

    pub(super) fn logarithm(&mut self, x: &Value, base: &Value) -> Flow<Value> {
        if matches!(base, Value::None) {
            return self.real(&LOG, std::slice::from_ref(x));
        }
        let of_x = self.float_beside(x, base).and_then(|x| self.real(&LOG, &[x]))?;
        let of_base = self.float_beside(base, x).and_then(|base| self.real(&LOG, &[base]))?;
        self.binary(BinaryOp::Divide, &of_x, &of_base)
    }

    pub(super) fn hypot(&mut self, sides: &[Value]) -> Flow<Value> {
        let first = self.real(&ABS, &[sides.first().cloned().unwrap_or(Value::Float(0.0))])?;
        sides.iter().skip(1).try_fold(first, |length, side| self.real(&HYPOT, &[length, side.clone()]))
    }

    /// A step in the operands' own type, even if that is a half.
    pub(super) fn next_after(&mut self, operands: &[Value]) -> Flow<Value> {
        if let (Some(x), Some(y)) = (operands[0].as_float(), operands[1].as_float()) {
            return Ok(fold::float(libm::nextafter(x, y)));
        }
        let dtype = self.mix(operands).real();
        let operands = [self.convert(&operands[0], dtype)?.into(), self.convert(&operands[1], dtype)?.into()];
        self.core("next_after", &operands)
    }

    pub(super) fn ldexp(&mut self, x: &Value, exponent: &Value) -> Flow<Value> {
        if let (Some(x), &Value::Int(exponent)) = (x.as_float(), exponent) {
            return Ok(fold::float(libm::ldexp(x, exponent.clamp(-4096, 4096) as i32)));
        }
        let dtype = self.mix([x]).real();
        let exponent = self.integer_extreme(false, exponent, &Value::Int(4096))?;
        let exponent =
            self.convert(&exponent, if exponent.dtype() == Some(DType::I64) { DType::I64 } else { DType::I32 })?;
        let routine = format!("ldexp_{}", at_least_32_bits(dtype));
        let result = self.library(Unit::Maths, &routine, &[x.clone(), exponent.into()])?;
        Ok(self.convert(&result, dtype)?.into())
    }

    pub(super) fn frexp(&mut self, x: &Value) -> Flow<Value> {
        if let Some((fraction, exponent)) = x.as_float().map(libm::frexp) {
            return Ok(Value::tuple(vec![fold::float(fraction), Value::Int(exponent.into())]));
        }
        let dtype = self.mix([x]).real();
        let pair = self.library(Unit::Maths, &format!("frexp_{}", at_least_32_bits(dtype)), std::slice::from_ref(x))?;
        let mut parts = self.unpack(&pair, 2)?;
        parts[0] = self.convert(&parts[0], dtype)?.into();
        parts[1] = self.plain(parts[1].clone())?;
        Ok(Value::tuple(parts))
    }
}
