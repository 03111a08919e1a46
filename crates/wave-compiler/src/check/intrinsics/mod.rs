//! The functions that kernels are given: `wave_gpu`'s own, and those of `math`, NumPy and Python that they know.

mod bits;
mod builtins;
mod dialects;
mod extremes;
mod numbers;
mod real;
mod threads;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::call::Arguments;
use super::names::dtype_named;
use super::value::{Unit, Value};
use super::{Checker, DIALECTS, Flow, library};

pub(super) use self::real::{CEIL, FLOOR, FMA, FMOD, POW, RINT, Real, TRUNC};

/// A function that is built in.
pub(super) struct Intrinsic {
    pub name: &'static str,
    /// The modules that have it, by their initials in [`MODULES`].
    modules: &'static str,
    /// Names, each with a `?` if it may be left out. A first `*` gathers the positional arguments into a tuple.
    parameters: &'static str,
    lowering: Lowering,
}

enum Lowering {
    Rust(fn(&mut Checker<'_>, &[Value]) -> Flow<Value>),
    /// The routine of this name in a library.
    Routine(Unit, &'static str),
    Real(&'static Real),
}

const MODULES: [(char, &str); 4] = [('b', "builtins"), ('w', "wave_gpu"), ('m', "math"), ('n', "numpy")];

const fn rust(
    modules: &'static str,
    name: &'static str,
    parameters: &'static str,
    lower: fn(&mut Checker<'_>, &[Value]) -> Flow<Value>,
) -> Intrinsic {
    Intrinsic { name, modules, parameters, lowering: Lowering::Rust(lower) }
}

const fn core(modules: &'static str, name: &'static str, parameters: &'static str, routine: &'static str) -> Intrinsic {
    Intrinsic { name, modules, parameters, lowering: Lowering::Routine(Unit::Core, routine) }
}

const fn generic(
    modules: &'static str,
    name: &'static str,
    parameters: &'static str,
    routine: &'static str,
) -> Intrinsic {
    Intrinsic { name, modules, parameters, lowering: Lowering::Routine(Unit::Generic, routine) }
}

fn all() -> impl Iterator<Item = &'static Intrinsic> {
    [bits::ALL, builtins::ALL, dialects::ALL, extremes::ALL, numbers::ALL, real::ALL, threads::ALL]
        .into_iter()
        .flatten()
}

/// NumPy's spellings, and the plain ones that they stand for.
const NUMPY_NAMES: [(&str, &str); 15] = [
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
    ("asarray", "array"),
];

fn find(module: char, name: &str) -> Option<Value> {
    static BY_NAME: LazyLock<FxHashMap<(char, &str), &Intrinsic>> = LazyLock::new(|| {
        all().flat_map(|intrinsic| intrinsic.modules.chars().map(move |at| ((at, intrinsic.name), intrinsic))).collect()
    });
    let name = NUMPY_NAMES.iter().find(|names| module == 'n' && names.0 == name).map_or(name, |names| names.1);
    let number = match name {
        _ if module == 'b' => None,
        "pi" => Some(std::f64::consts::PI),
        "tau" => Some(std::f64::consts::TAU),
        "e" => Some(std::f64::consts::E),
        "inf" => Some(f64::INFINITY),
        "nan" => Some(f64::NAN),
        _ => None,
    };
    let dtype = dtype_named(name).filter(|_| matches!(module, 'w' | 'n')).map(Value::DType);
    let function = BY_NAME.get(&(module, name)).map(|&intrinsic| Value::Intrinsic(intrinsic));
    function.or(dtype).or(number.map(super::fold::float))
}

fn split(path: &str) -> Option<(char, &str)> {
    let (module, name) = path.split_once('.')?;
    Some((MODULES.iter().find(|known| known.1 == module)?.0, name))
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
    let known = all().filter(|intrinsic| intrinsic.modules.contains(module)).map(|intrinsic| intrinsic.name);
    match (name, closest(name, known)) {
        ("zeros" | "ones" | "empty" | "array" | "full" | "list", _) => bail!("`{shown}` cannot be used in a kernel";
            "make an array with `wave_gpu.private(shape, dtype)`, or pass one in"),
        _ if name.starts_with("random.") && module == 'n' => {
            bail!("`{shown}` cannot be used in a kernel"; "use `wave_gpu.random.uniform(seed, counter)`")
        }
        (_, Some(close)) => bail!("`{shown}` cannot be used in a kernel"; "did you mean `{close}`?"),
        (_, None) => bail!("`{shown}` cannot be used in a kernel"),
    }
}

/// What a name means when nothing defines it: one of Python's builtins, or else one of ours.
pub(super) fn unimported(name: &str) -> Option<Value> {
    // A misspelt variable must not turn into a constant such as `e`.
    find('b', name).or_else(|| find('w', name)).filter(|value| !value.is_number())
}

/// The names under `wave_gpu` that a kernel may call, such as `thread_id` and `random.uniform`.
pub(crate) fn intrinsic_names() -> Vec<&'static str> {
    let is_public = |name: &&str| !name.starts_with('_') && *name != "const";
    all()
        .filter(|intrinsic| intrinsic.modules.contains('w'))
        .map(|intrinsic| intrinsic.name)
        .filter(is_public)
        .collect()
}

/// The candidate that a name is most likely a misspelling of.
pub(crate) fn closest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let comparable = candidates.filter(|candidate| name.len() <= 64 && candidate.len().abs_diff(name.len()) <= 3);
    let scored = comparable.map(|candidate| (strsim::levenshtein(name, candidate), candidate));
    scored.filter(|&(edits, _)| edits <= (name.len() + 1) / 3).min().map(|(_, candidate)| candidate)
}

impl Checker<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: &'static Intrinsic, mut given: Arguments) -> Flow<Value> {
        let written: Vec<_> = intrinsic.parameters.split_whitespace().collect();
        if written.first() == Some(&"*") {
            given.positional = vec![Value::tuple(given.positional)];
        }
        let parameters: Vec<_> = written.iter().map(|name| (name.trim_end_matches('?'), true, true)).collect();
        let arguments = given.bind(intrinsic.name, &parameters)?;
        let is_missing = |(name, value): &(&&str, &Value)| matches!(value, Value::Absent) && !name.ends_with('?');
        if let Some((name, _)) = written.iter().zip(&arguments).find(is_missing) {
            bail!("`{}` was not given `{name}`", intrinsic.name; "it takes ({})", written.join(", ").replace('?', "=..."));
        }
        match intrinsic.lowering {
            Lowering::Rust(lower) => lower(self, &arguments),
            Lowering::Routine(unit, routine) => self.library(unit, routine, &arguments),
            Lowering::Real(function) => self.real(function, &arguments),
        }
    }
}
