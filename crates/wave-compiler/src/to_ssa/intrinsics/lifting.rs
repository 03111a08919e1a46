//! Calls whose arguments are not single real numbers: vectors, complex numbers and generators.

use super::{Intrinsic, Kind, Module};
use crate::to_ssa::call::Arguments;
use crate::to_ssa::tensor::{is_array_like, is_complex};
use crate::to_ssa::value::{Form, Unit, Value};
use crate::to_ssa::{Checker, Flow, library};

impl Checker<'_> {
    /// A function of numbers applied to each part of vectors, or its twin for complex numbers, if it is given those.
    pub(super) fn lifted(&mut self, intrinsic: &'static Intrinsic, arguments: &[Value]) -> Flow<Option<Value>> {
        let is_numeric = |kind| matches!(kind, Kind::Number | Kind::Float | Kind::Integer | Kind::Numbers);
        let operands: Vec<_> = match &intrinsic.variadic {
            // One argument of `min` is what it goes through.
            Some(parameter) if is_numeric(parameter.kind) && arguments[0].items().len() > 1 => {
                arguments[0].items().into()
            }
            None if !intrinsic.takes(Kind::Array) && intrinsic.parameters.iter().all(|it| it.kind != Kind::Tensor) => {
                let numeric = intrinsic.parameters.iter().zip(arguments).filter(|(it, _)| is_numeric(it.kind));
                numeric.map(|(_, argument)| argument.clone()).collect()
            }
            _ => return Ok(None),
        };
        if operands.iter().any(is_array_like) {
            let on_parts = |this: &mut Self, parts: &[Value]| {
                let mut given = parts.iter().cloned();
                let pick = |(parameter, argument): (&super::Parameter, &Value)| {
                    is_numeric(parameter.kind).then(|| given.next()).flatten().unwrap_or(argument.clone())
                };
                let arguments: Vec<_> = match intrinsic.variadic {
                    Some(_) => [&[Value::tuple(parts.into())], &arguments[1..]].concat(),
                    None => intrinsic.parameters.iter().zip(arguments).map(pick).collect(),
                };
                this.lower_intrinsic(intrinsic, &arguments)
            };
            return self.elementwise(&operands, on_parts).map(Some);
        }
        match operands.iter().any(is_complex) && library::routine(Unit::Complex, intrinsic.name).is_some() {
            true => self.library(Unit::Complex, intrinsic.name, &operands).map(Some),
            false => Ok(None),
        }
    }

    /// `sum` and its like of a generator, whose loops then need no known length.
    pub(super) fn reduce_generator(&mut self, intrinsic: &Intrinsic, given: &Arguments) -> Flow<Option<Value>> {
        let Some(generator) = given.positional.first().filter(|first| first.parts(Form::Generator).is_some()) else {
            return Ok(None);
        };
        let start = match (&given.positional[1..], &given.keywords[..]) {
            ([], []) => None,
            ([start], []) | ([], [("start", start)]) => Some(start.clone()),
            _ => return Ok(None),
        };
        let nothing_yet = Value::tuple(vec![self.boolean(false).into(), Value::Absent]);
        let (routines, state) = match (intrinsic.name, start) {
            _ if intrinsic.modules.contains(&Module::NumPy) => return Ok(None),
            ("sum", start) => (["plus", "never"], start.unwrap_or(Value::Int(0))),
            ("prod", start) => (["times", "never"], start.unwrap_or(Value::Int(1))),
            ("any", None) => (["truth_of_item", "unchanged"], self.boolean(false).into()),
            ("all", None) => (["truth_of_item", "negated"], self.boolean(true).into()),
            ("min", None) => (["least_so_far", "never"], nothing_yet),
            ("max", None) => (["greatest_so_far", "never"], nothing_yet),
            _ => return Ok(None),
        };
        let last = self.drain(generator, routines, state, false)?;
        match intrinsic.name {
            "min" | "max" => self.library(Unit::Generic, "found", &[last]).map(Some),
            _ => Ok(Some(last)),
        }
    }
}
