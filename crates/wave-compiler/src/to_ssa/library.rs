//! The routines that are written in the kernel language, and embedded as source.

use std::sync::LazyLock;

use wave_isa::DType;

use super::call::Arguments;
use super::promote::{Numbers, Rules};
use super::value::{Callee, Unit, Value};
use super::{Checker, Flow};
use crate::link::{Linked, link};
use crate::syntax::Source;
use crate::{Constant, Language, python};

macro_rules! files {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("../../library/", $name)))),+] };
}

/// What operators and intrinsics expand to, where that works on the bits of numbers.
const CORE: &[(&str, &str)] = files!["core.py", "special.py"];

/// The maths library. Its files share one namespace.
const MATHS: &[(&str, &str)] = files![
    "constants.py",
    "floats.py",
    "exponential.py",
    "logarithm.py",
    "power.py",
    "trigonometric.py",
    "error_function.py",
    "philox.py",
    "fast.py",
    "entry_points.py",
];

/// How the path of a routine of `dialects.py` starts. No Python name does.
pub(crate) const DIALECTS: &str = "<dialects>.";

fn load(files: &[(&str, &str)]) -> Linked {
    let parse = |&(name, text): &(&str, &str)| {
        let items = Source::new(text, name, 1, Language::Python).and_then(|source| python::parse_library(&source));
        items.unwrap_or_else(|error| panic!("the embedded library does not parse: {error}"))
    };
    link(files.iter().flat_map(parse).collect(), false)
}

/// A library, parsed on first use.
pub(super) fn of(unit: Unit) -> &'static Linked {
    static LINKED_CORE: LazyLock<Linked> = LazyLock::new(|| load(CORE));
    static LINKED_GENERIC: LazyLock<Linked> = LazyLock::new(|| load(files!["generic.py"]));
    static LINKED_MATHS: LazyLock<Linked> = LazyLock::new(|| load(MATHS));
    static LINKED_DIALECTS: LazyLock<Linked> = LazyLock::new(|| load(files!["dialects.py"]));
    static LINKED_ALGEBRA: LazyLock<Linked> =
        LazyLock::new(|| load(files!["algebra.py", "decompositions.py", "quaternions.py", "derivatives.py"]));
    static LINKED_COMPLEX: LazyLock<Linked> = LazyLock::new(|| load(files!["complex_numbers.py"]));
    match unit {
        Unit::Algebra => &LINKED_ALGEBRA,
        Unit::Complex => &LINKED_COMPLEX,
        Unit::Core => &LINKED_CORE,
        Unit::Generic => &LINKED_GENERIC,
        Unit::Dialects => &LINKED_DIALECTS,
        _ => &LINKED_MATHS,
    }
}

pub(super) fn routine(unit: Unit, name: &str) -> Option<Callee> {
    match of(unit).names.get(name) {
        Some(&Constant::Function(index)) => Some(Callee::of(unit, index)),
        _ => None,
    }
}

impl Checker<'_> {
    /// The rules of a function that is called from here.
    pub(super) fn rules_of(&self, unit: Unit) -> Rules {
        let fixed = Rules { numbers: Numbers::Fixed, checks_operands: false, ..self.frame.rules };
        match unit {
            Unit::User => self.rules,
            Unit::Generic | Unit::Dialects | Unit::Algebra | Unit::Complex => self.frame.rules,
            Unit::Core => fixed,
            // Its bits are the same in every kernel.
            Unit::Maths => Rules { default_float: DType::F32, ..fixed },
        }
    }

    /// Inlines a routine. Arguments that are `Absent` take their defaults.
    pub(super) fn library(&mut self, unit: Unit, name: &str, arguments: &[Value]) -> Flow<Value> {
        let Some(callee) = routine(unit, name) else { bail!("the library has no routine `{name}`") };
        self.inline(callee, Arguments { positional: arguments.into(), keywords: Vec::new() })
    }

    pub(super) fn core(&mut self, name: &str, arguments: &[Value]) -> Flow<Value> {
        self.library(Unit::Core, name, arguments)
    }
}
