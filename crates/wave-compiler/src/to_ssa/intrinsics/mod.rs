//! The functions that kernels are given: `wave_gpu`'s own, and those of `math`, NumPy and Python that they know.

mod algebra;
mod bits;
mod borrowed;
mod builtins;
mod dialects;
mod extremes;
mod lifting;
mod methods;
mod numbers;
mod real;
mod signature;
mod table;
mod threads;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::call::Arguments;
use super::names::dtype_named;
use super::value::{Unit, Value};
use super::{Checker, DIALECTS, Flow, library};

pub(super) use self::methods::method;
pub(super) use self::real::{CEIL, FLOOR, FMA, FMOD, LOG2, LOG10, POW, RINT, Real, SQRT, TRUNC};
pub use self::signature::{Group, Intrinsic, Kind, Literal, Module, Parameter, Returns};
pub use self::table::GROUPS;
pub(crate) use self::table::on_vectors;

/// How a call becomes instructions. It is given one argument for each parameter.
enum Lowering {
    Rust(fn(&mut Checker<'_>, &[Value]) -> Flow<Value>),
    /// The routine of this name in a library.
    Routine(Unit, &'static str),
    Real(&'static Real),
    /// The routine of this name in the linear algebra library, with its arguments as vectors and matrices.
    Algebra(&'static str),
}

const fn core(routine: &'static str) -> Lowering {
    Lowering::Routine(Unit::Core, routine)
}

const fn generic(routine: &'static str) -> Lowering {
    Lowering::Routine(Unit::Generic, routine)
}

const fn real(function: &'static Real) -> Lowering {
    Lowering::Real(function)
}

/// `wave_gpu`'s functions.
pub fn own() -> impl Iterator<Item = &'static Intrinsic> + Clone {
    GROUPS.iter().flat_map(|group| group.intrinsics)
}

/// Every intrinsic, those of other modules and those that only the libraries call included.
pub fn all() -> impl Iterator<Item = &'static Intrinsic> + Clone {
    own().chain(borrowed::ALL).chain(algebra::BORROWED).chain(methods::ALL).chain(dialects::ALL)
}

/// The intrinsics that Rust, C++ and TypeScript kernels can name too.
pub fn in_every_language() -> impl Iterator<Item = &'static Intrinsic> + Clone {
    all().filter(|intrinsic| intrinsic.returns.is_some_and(|returns| returns != Returns::Python))
}

/// NumPy's spellings, and the plain ones that they stand for.
const NUMPY_NAMES: [(&str, &str); 18] = [
    ("conj", "conjugate"),
    ("amin", "min"),
    ("amax", "max"),
    ("identity", "eye"),
    ("remainder", "mod"),
    ("true_divide", "divide"),
    ("arcsin", "asin"),
    ("arccos", "acos"),
    ("arctan", "atan"),
    ("arctan2", "atan2"),
    ("arcsinh", "asinh"),
    ("arccosh", "acosh"),
    ("arctanh", "atanh"),
    ("absolute", "abs"),
    ("power", "pow"),
    ("deg2rad", "radians"),
    ("rad2deg", "degrees"),
    ("around", "round"),
];

/// What Warp's users try first, and how WAVE says it.
const WARP_NAMES: [(&[&str], &str); 11] = [
    (&["tid"], "`wave_gpu.index()`"),
    (&["min", "max", "round", "print"], "Python's own, without `wave_gpu.`"),
    (&["select", "where"], "`x if condition else y`, or `numpy.where` for vectors"),
    (&["cw_mul", "cw_div"], "`a * b` or `a / b`, which work part by part"),
    (&["ddot"], "`(a * b).sum()`"),
    (
        &["vec2i", "vec3i", "vec4i", "vec2f", "vec3f", "vec4f"],
        "`wave_gpu.vec3(x, y, z)`, which keeps the types of its parts",
    ),
    (&["vec2d", "vec3d", "vec4d"], "`wave_gpu.vector(3, wave_gpu.f64)`"),
    (&["quatd"], "`wave_gpu.quaternion(wave_gpu.f64)`"),
    (&["quat_rotate_inv"], "`wave_gpu.quat_rotate(wave_gpu.quat_inverse(q), v)`"),
    (&["rand_init", "randf", "randn", "randi"], "`wave_gpu.random.Generator(seed, i).uniform()`"),
    (&["static"], "the expression alone: what is known at compile time is computed then"),
];

fn find(module: Module, name: &str) -> Option<Value> {
    static BY_NAME: LazyLock<FxHashMap<(Module, &str), &Intrinsic>> = LazyLock::new(|| {
        all().flat_map(|intrinsic| intrinsic.modules.iter().map(move |&at| ((at, intrinsic.name), intrinsic))).collect()
    });
    let name =
        NUMPY_NAMES.iter().find(|names| module == Module::NumPy && names.0 == name).map_or(name, |names| names.1);
    let number = match name {
        _ if matches!(module, Module::Builtins | Module::Itertools | Module::Dataclasses | Module::Operator) => None,
        "pi" => Some(std::f64::consts::PI),
        "tau" => Some(std::f64::consts::TAU),
        "e" => Some(std::f64::consts::E),
        "inf" => Some(f64::INFINITY),
        "nan" => Some(f64::NAN),
        _ => None,
    };
    let dtype = dtype_named(name).filter(|_| matches!(module, Module::Wave | Module::NumPy)).map(Value::DType);
    let function = BY_NAME.get(&(module, name)).map(|&intrinsic| Value::Intrinsic(intrinsic));
    let is_offered = module == Module::Wave || module == Module::NumPy && name.starts_with("complex");
    let tensor = crate::ElementType::of_tensor_name(name).filter(|_| is_offered).map(Value::from);
    function.or(dtype).or(tensor).or(number.map(super::fold::float))
}

fn split(path: &str) -> Option<(Module, &str)> {
    let (module, name) = path.split_once('.')?;
    Some((Module::ALL.into_iter().find(|known| known.name() == module)?, name))
}

/// Whether kernels know what a full path names.
pub(crate) fn is_builtin(path: &str) -> bool {
    split(path).is_some_and(|(module, name)| find(module, name).is_some())
}

/// What a full path such as `math.sqrt` names.
pub(super) fn builtin(path: &str) -> Flow<Value> {
    if let Some(routine) = path.strip_prefix(DIALECTS).and_then(|name| library::routine(Unit::Dialects, name)) {
        return Ok(Value::Function(routine));
    }
    let shown = path.strip_prefix("builtins.").unwrap_or(path);
    let Some((module, name)) = split(path) else { bail!("`{shown}` cannot be used in a kernel") };
    if let Some(value) = find(module, name) {
        return Ok(value);
    }
    let known = all().filter(|intrinsic| intrinsic.modules.contains(&module)).map(|intrinsic| intrinsic.name);
    match (name, closest(name, known)) {
        ("zeros" | "ones" | "empty" | "array" | "full", _) => bail!("`{shown}` cannot be used in a kernel";
            "make an array with `wave_gpu.private(shape, dtype)`, or pass one in"),
        _ if let Some((_, ours)) =
            WARP_NAMES.iter().find(|(names, _)| module == Module::Wave && names.contains(&name)) =>
        {
            bail!("`wave_gpu` has no `{name}`"; "write {ours}")
        }
        _ if name.starts_with("random.") && module == Module::NumPy => {
            bail!("`{shown}` cannot be used in a kernel"; "use `wave_gpu.random.uniform(seed, counter)`")
        }
        (_, Some(close)) => bail!("`{shown}` cannot be used in a kernel"; "did you mean `{close}`?"),
        (_, None) => bail!("`{shown}` cannot be used in a kernel"),
    }
}

/// What a name means when nothing defines it: one of Python's builtins, or else one of ours.
pub(super) fn unimported(name: &str) -> Option<Value> {
    // A misspelt variable must not turn into a constant such as `e`.
    find(Module::Builtins, name).or_else(|| find(Module::Wave, name)).filter(|value| !value.is_number())
}

/// The names under `wave_gpu` that a kernel may call, such as `thread_id` and `random.uniform`.
pub(crate) fn intrinsic_names() -> Vec<&'static str> {
    own().map(|intrinsic| intrinsic.name).collect()
}

/// The candidate that a name is most likely a misspelling of.
pub(crate) fn closest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let comparable = candidates.filter(|candidate| name.len() <= 64 && candidate.len().abs_diff(name.len()) <= 3);
    let scored = comparable.map(|candidate| (strsim::levenshtein(name, candidate), candidate));
    scored.filter(|&(edits, _)| edits <= (name.len() + 1) / 3).min().map(|(_, candidate)| candidate)
}

impl Checker<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: &'static Intrinsic, mut given: Arguments) -> Flow<Value> {
        if let Some(result) = self.reduce_generator(intrinsic, &given)? {
            return Ok(result);
        }
        self.collect_generators(&mut given)?;
        if intrinsic.name == "replace" {
            return self.replace_fields(given);
        }
        let mut arguments = Vec::new();
        if intrinsic.variadic.is_some() {
            arguments.push(Value::tuple(std::mem::take(&mut given.positional)));
        }
        let accepted: Vec<_> = intrinsic.parameters.iter().map(|parameter| (parameter.name, true, true)).collect();
        for (parameter, argument) in intrinsic.parameters.iter().zip(given.bind(intrinsic.name, &accepted)?) {
            arguments.push(match (argument, parameter.default) {
                (Value::Absent | Value::None, Some(default)) => default.into(),
                (Value::Absent, None) => bail!("`{}` was not given `{}`", intrinsic.name, parameter.name;
                    "it takes ({})", intrinsic.parameter_list()),
                (argument, _) => argument,
            });
        }
        match self.lifted(intrinsic, &arguments)? {
            Some(result) => Ok(result),
            None => self.lower_intrinsic(intrinsic, &arguments),
        }
    }

    fn lower_intrinsic(&mut self, intrinsic: &'static Intrinsic, arguments: &[Value]) -> Flow<Value> {
        for (at, (parameter, argument)) in intrinsic.all_parameters().zip(arguments).enumerate() {
            let is_left_out = parameter.default.is_some() && matches!(argument, Value::None);
            let is_element = intrinsic.takes(Kind::Array) && argument.form().is_some();
            match at == 0 && intrinsic.variadic.is_some() {
                true => argument.items().iter().try_for_each(|item| self.require_kind(item, parameter.kind))?,
                false if is_left_out || is_element => {}
                false => self.require_kind(argument, parameter.kind)?,
            }
        }
        match intrinsic.lowering {
            Lowering::Rust(lower) => lower(self, arguments),
            Lowering::Routine(unit, routine) => self.library(unit, routine, arguments),
            Lowering::Real(function) => self.real(function, arguments),
            Lowering::Algebra(routine) => self.on_tensors(routine, arguments),
        }
    }

    fn require_kind(&self, argument: &Value, kind: Kind) -> Flow<()> {
        match kind {
            Kind::Number | Kind::Float => self.require_number(argument),
            Kind::Integer => self.require_integer(argument),
            Kind::Tensor if !super::tensor::is_array_like(argument) && argument.as_tuple().is_none() => {
                bail!("expected a vector or a matrix, not {}", argument.describe())
            }
            _ => Ok(()),
        }
    }
}

impl From<Literal> for Value {
    fn from(literal: Literal) -> Self {
        match literal {
            Literal::None => Self::None,
            Literal::Int(number) => Self::Int(number),
            Literal::Float(number) => Self::Float(number),
            Literal::Text(text) => Self::Str(text.into()),
        }
    }
}
