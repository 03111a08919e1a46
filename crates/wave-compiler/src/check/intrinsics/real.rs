//! Functions from floats to a float.

use wave_isa::{DType, Op};

use super::{Intrinsic, Lowering, generic, rust};
use crate::check::convert::for_width;
use crate::check::promote::at_least_32_bits;
use crate::check::value::{Scalar, Unit, Value};
use crate::check::weak::Step;
use crate::check::{Checker, Flow, fold, library};

/// A function whose result has the float type that its arguments have together, or no type yet if they have none.
pub(in crate::check) struct Real {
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

pub(in crate::check) static FMA: Real =
    Real { fold: |x| libm::fma(x[0], x[1], x[2]), routine: Routine::Exact([Op::Fma, Op::Dma]) };
pub(in crate::check) static FMOD: Real = Real { fold: |x| libm::fmod(x[0], x[1]), routine: Routine::Maths("fmod") };
pub(in crate::check) static POW: Real = Real { fold: |x| libm::pow(x[0], x[1]), routine: Routine::Maths("pow") };
pub(super) static ABS: Real = Real { fold: |x| x[0].abs(), routine: Routine::Exact([Op::Fabs, Op::Dabs]) };
pub(super) static MIN: Real =
    Real { fold: |x| wave_isa::scalar::min_f64(x[0], x[1]), routine: Routine::Exact([Op::Fmin, Op::Dmin]) };
pub(super) static MAX: Real =
    Real { fold: |x| wave_isa::scalar::max_f64(x[0], x[1]), routine: Routine::Exact([Op::Fmax, Op::Dmax]) };
pub(super) static LESSER: Real =
    Real { fold: |x| if x[1] < x[0] { x[1] } else { x[0] }, routine: Routine::Core("lesser", None) };
pub(super) static GREATER: Real =
    Real { fold: |x| if x[1] > x[0] { x[1] } else { x[0] }, routine: Routine::Core("greater", None) };
pub(in crate::check) static FLOOR: Real =
    Real { fold: |x| x[0].floor(), routine: Routine::Exact([Op::Ffloor, Op::Dfloor]) };
pub(in crate::check) static CEIL: Real =
    Real { fold: |x| x[0].ceil(), routine: Routine::Exact([Op::Fceil, Op::Dceil]) };
pub(in crate::check) static TRUNC: Real =
    Real { fold: |x| x[0].trunc(), routine: Routine::Exact([Op::Ftrunc, Op::Dtrunc]) };
pub(in crate::check) static RINT: Real =
    Real { fold: |x| x[0].round_ties_even(), routine: Routine::Exact([Op::Fround, Op::Dround]) };
static SQRT: Real = Real { fold: |x| x[0].sqrt(), routine: Routine::Exact([Op::Fsqrt, Op::Dsqrt]) };
static RSQRT: Real = Real { fold: |x| 1.0 / x[0].sqrt(), routine: Routine::Core("rsqrt", Some(Op::FastRsqrt)) };
static COPYSIGN: Real = Real { fold: |x| x[0].copysign(x[1]), routine: Routine::Core("copysign", None) };
static HYPOT: Real = Real { fold: |x| libm::hypot(x[0], x[1]), routine: Routine::Maths("hypot") };
static LOG: Real = Real { fold: |x| libm::log(x[0]), routine: Routine::Maths("log") };

const fn real(modules: &'static str, name: &'static str, parameters: &'static str, of: &'static Real) -> Intrinsic {
    Intrinsic { name, modules, parameters, lowering: Lowering::Real(of) }
}

/// A function of the maths library, which has the same name in `libm`.
macro_rules! maths {
    ($name:ident $parameters:literal $($at:literal)+) => {
        real("wmn", stringify!($name), $parameters,
            &Real { fold: |x| libm::$name($(x[$at]),+), routine: Routine::Maths(stringify!($name)) })
    };
    ($name:ident) => { maths!($name "x" 0) };
}

pub(super) static ALL: &[Intrinsic] = &[
    real("wmn", "sqrt", "x", &SQRT),
    real("w", "rsqrt", "x", &RSQRT),
    real("wm", "fma", "x y z", &FMA),
    real("wmn", "fabs", "x", &ABS),
    real("wmn", "copysign", "x y", &COPYSIGN),
    real("m", "fmod", "x y", &FMOD),
    rust("m", "pow", "x y", |c, a| {
        let base = c.float_beside(&a[0], &a[1])?;
        c.binary(crate::syntax::BinaryOp::Power, &base, &a[1])
    }),
    rust("wmn", "log", "x base?", |c, a| {
        if matches!(a[1], Value::Absent) {
            return c.real(&LOG, &a[..1]);
        }
        let logarithm = c.float_beside(&a[0], &a[1]).and_then(|x| c.real(&LOG, &[x]))?;
        let base = c.float_beside(&a[1], &a[0]).and_then(|base| c.real(&LOG, &[base]))?;
        c.binary(crate::syntax::BinaryOp::Divide, &logarithm, &base)
    }),
    maths!(exp),
    maths!(exp2),
    maths!(expm1),
    maths!(log2),
    maths!(log10),
    maths!(log1p),
    maths!(sin),
    maths!(cos),
    maths!(tan),
    maths!(asin),
    maths!(acos),
    maths!(atan),
    maths!(atan2 "y x" 0 1),
    maths!(sinh),
    maths!(cosh),
    maths!(tanh),
    maths!(asinh),
    maths!(acosh),
    maths!(atanh),
    maths!(erf),
    maths!(erfc),
    rust("wmn", "hypot", "*", |c, a| {
        let sides = a[0].as_tuple().unwrap_or_default();
        let first = c.real(&ABS, &[sides.first().cloned().unwrap_or(Value::Float(0.0))])?;
        sides.iter().skip(1).try_fold(first, |length, side| c.real(&HYPOT, &[length, side.clone()]))
    }),
    real(
        "m",
        "remainder",
        "x y",
        &Real { fold: |x| libm::remainder(x[0], x[1]), routine: Routine::Core("remainder", None) },
    ),
    real("wm", "gamma", "x", &Real { fold: |x| libm::tgamma(x[0]), routine: Routine::Core("gamma", None) }),
    real("wm", "lgamma", "x", &Real { fold: |x| libm::lgamma(x[0]), routine: Routine::Core("log_gamma", None) }),
    rust("wmn", "nextafter", "x y", |c, a| c.next_after(a)),
    maths!(cbrt),
    rust("wmn", "ldexp", "x n", |c, a| c.ldexp(&a[0], &a[1])),
    rust("wmn", "frexp", "x", |c, a| c.frexp(&a[0])),
    generic("wmn", "degrees", "x", "degrees"),
    generic("wmn", "radians", "x", "radians"),
    generic("wmn", "modf", "x", "modf"),
    rust("w", "random.bits", "seed counter", |c, a| c.random("random_bits", a)),
    rust("w", "random.uniform", "seed counter", |c, a| c.random("random_uniform", a)),
    rust("w", "random.normal", "seed counter", |c, a| c.random("random_normal", a)),
    rust("w", "_fast_div", "x y", |c, a| c.single(Op::FastDiv, a)),
    rust("w", "_fast_sin", "x", |c, a| c.single(Op::FastSin, a)),
    rust("w", "_fast_cos", "x", |c, a| c.single(Op::FastCos, a)),
    rust("w", "_fast_exp2", "x", |c, a| c.single(Op::FastExp2, a)),
    rust("w", "_fast_log2", "x", |c, a| c.single(Op::FastLog2, a)),
    rust("w", "_fast_tanh", "x", |c, a| c.single(Op::FastTanh, a)),
];

impl Checker<'_> {
    pub(in crate::check) fn real(&mut self, function: &'static Real, arguments: &[Value]) -> Flow<Value> {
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

    /// An instruction on `f32`.
    fn single(&mut self, op: Op, arguments: &[Value]) -> Flow<Value> {
        let ids =
            arguments.iter().map(|argument| Ok(self.convert(argument, DType::F32)?.id)).collect::<Flow<Vec<_>>>()?;
        Ok(Scalar::new(DType::F32, self.op(op, &ids)).into())
    }

    /// A number as a float of the type that it has together with another.
    fn float_beside(&mut self, value: &Value, other: &Value) -> Flow<Value> {
        self.require_number(value).and(self.require_number(other))?;
        match self.mix([value, other]) {
            mix if mix.gives_plain_float() => self.float(value),
            _ if value.dtype().is_none() => self.float(value),
            mix if value.is_integral() && mix.real().size() < 4 => self.float(value),
            mix => self.convert(value, mix.real()).map(Value::from),
        }
    }

    /// A step in the operands' own type, even if that is a half.
    fn next_after(&mut self, operands: &[Value]) -> Flow<Value> {
        operands.iter().try_for_each(|operand| self.require_number(operand))?;
        if let (Some(x), Some(y)) = (operands[0].as_float(), operands[1].as_float()) {
            return Ok(fold::float(libm::nextafter(x, y)));
        }
        let dtype = self.mix(operands).real();
        let operands = [self.convert(&operands[0], dtype)?.into(), self.convert(&operands[1], dtype)?.into()];
        self.core("next_after", &operands)
    }

    fn ldexp(&mut self, x: &Value, exponent: &Value) -> Flow<Value> {
        self.require_number(x)?;
        self.require_integer(exponent)?;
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

    fn frexp(&mut self, x: &Value) -> Flow<Value> {
        self.require_number(x)?;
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

    fn random(&mut self, routine: &str, arguments: &[Value]) -> Flow<Value> {
        arguments.iter().try_for_each(|argument| self.require_integer(argument))?;
        self.library(Unit::Maths, routine, arguments)
    }
}
