//! Calls: matching arguments to parameters, and inlining.

use std::rc::Rc;

use super::flow::Arms;
use super::liveness::{Analysis, always_returns, may_return};
use super::names::as_dtype;
use super::value::{Callee, Form, Unit, Value};
use super::view::View;
use super::{Checker, Flow, Frame, Site, Stop, address};
use crate::syntax::{Argument, Expr, Statement, StatementKind};
use crate::{Closure, Place, limits};

/// Early returns up to this many become nested branches, which later passes handle better than jumps.
const NESTED_RETURNS: usize = 16;

#[derive(Default)]
pub(super) struct Arguments<'a> {
    pub positional: Vec<Value>,
    pub keywords: Vec<(&'a str, Value)>,
}

/// A parameter's name, and whether an argument may reach it by position and by that name.
pub(super) type Accepts<'a> = (&'a str, bool, bool);

impl Arguments<'_> {
    /// The argument of each parameter, or `Absent`.
    pub fn bind(self, function: &str, parameters: &[Accepts]) -> Flow<Vec<Value>> {
        let (given, most) = (self.positional.len(), parameters.iter().filter(|parameter| parameter.1).count());
        if given > most {
            let plural = if most == 1 { "" } else { "s" };
            bail!("`{function}` takes at most {most} positional argument{plural}, but was given {given}");
        }
        let mut values = self.positional;
        values.resize(parameters.len(), Value::Absent);
        for (name, value) in self.keywords {
            match parameters.iter().position(|parameter| parameter.0 == name && parameter.2) {
                Some(at) if matches!(values[at], Value::Absent) => values[at] = value,
                Some(_) => bail!("`{function}` was given `{name}` twice"),
                None => bail!("`{function}` has no parameter named `{name}`"),
            }
        }
        Ok(values)
    }
}

/// Whether every `return` ends its path through nested branches, given room for this many more of those.
fn returns_in_tails(statements: &[Statement], room: usize) -> bool {
    let Some(at) = statements.iter().position(|statement| may_return(std::slice::from_ref(statement))) else {
        return true;
    };
    let rest = &statements[at + 1..];
    match &statements[at].kind {
        StatementKind::If { then, otherwise, .. } if room > 0 => {
            let fits = |arm: &[Statement]| match rest.is_empty() || always_returns(arm) {
                true => returns_in_tails(arm, room - 1),
                false => !may_return(arm) && returns_in_tails(rest, room - 1),
            };
            fits(then) && fits(otherwise)
        }
        kind => matches!(kind, StatementKind::Return(_)),
    }
}

impl<'p> Checker<'p> {
    pub(super) fn closure(&self, callee: Callee) -> Flow<&'p Closure> {
        let program = if callee.unit == Unit::User { self.program } else { &super::library::of(callee.unit).program };
        match program.functions.get(callee.index) {
            Some(closure) => Ok(closure),
            None => bail!("the program has no function {}", callee.index),
        }
    }

    pub(super) fn call(&mut self, call: &Expr, callee: &Expr, arguments: &[Argument]) -> Flow<Value> {
        let function = self.expression(callee)?;
        let mut given = Arguments::default();
        for argument in arguments {
            match argument {
                Argument::Positional(value) => given.positional.push(self.expression(value)?),
                Argument::Keyword(name, value) => given.keywords.push((name, self.expression(value)?)),
                Argument::Spread(value) => {
                    let value = self.expression(value)?;
                    let Some(items) = value.as_tuple() else { bail!("`*` needs a tuple, not {}", value.describe()) };
                    given.positional.extend_from_slice(items);
                }
            }
        }
        self.locate(call.span);
        self.site = Site::Call(address(call));
        let result = match &function {
            _ if let Some([Value::Record(record), old]) = function.parts(Form::Method) => {
                self.construct(record, given, old.as_tuple())
            }
            _ if let Some([Value::Function(callee), receiver]) = function.parts(Form::Method) => {
                given.positional.insert(0, receiver.clone());
                self.inline(*callee, given)
            }
            Value::Function(callee) => self.inline(*callee, given),
            Value::Intrinsic(intrinsic) => self.intrinsic(intrinsic, given),
            Value::Record(record) => self.construct(record, given, None),
            Value::DType(dtype) => match &given.bind(dtype.name(), &[("x", true, false)])?[0] {
                Value::Absent => Ok(self.constant(*dtype, 0).into()),
                value => self.convert(value, *dtype).map(Value::from),
            },
            _ => bail!("{} cannot be called", function.describe()),
        };
        self.locate(call.span);
        match result {
            Err(Stop::Error(mut error)) if error.place.is_some() && !self.in_library() => {
                error.callers.push(Place::of(&self.frame.function.source, call.span));
                Err(Stop::Error(error))
            }
            result => result,
        }
    }

    pub(super) fn inline(&mut self, callee: Callee, given: Arguments) -> Flow<Value> {
        let closure = self.closure(callee)?;
        let function = &*closure.function;
        if callee.unit == Unit::User && self.calls.contains(&callee) {
            bail!("`{}` calls itself, and kernels do not support recursion", function.name;
                "write it as a loop, with `wave_gpu.private` for a stack");
        }
        if callee.unit == Unit::User && self.calls.len() > limits::CALL_DEPTH {
            bail!("more than {} calls inside one another", limits::CALL_DEPTH);
        }
        self.spend(function.locals.len() / 8)?;
        let copy = if callee.unit == Unit::User { self.copy_of(self.site) } else { 0 };
        let parameters: Vec<_> = function.parameters.iter().map(|p| (&*p.name, p.positional, p.keyword)).collect();
        let analysis = self.analyses.entry(callee).or_insert_with(|| Rc::new(Analysis::of(function))).clone();
        let mut frame = Frame::new(callee, function, analysis, copy, self.rules_of(callee.unit));
        for (at, argument) in given.bind(&function.name, &parameters)?.into_iter().enumerate() {
            let name = parameters[at].0;
            let argument = match (argument, closure.defaults.get(at)) {
                (Value::Absent, Some(Some(default))) => self.value_of(default, callee.unit)?,
                (Value::Absent, _) => bail!("`{}` was not given `{name}`", function.name),
                (argument, _) => argument,
            };
            let annotation = self.annotation(closure.annotations.get(at).and_then(Option::as_ref), callee.unit);
            frame.variables[at] = self.annotate(argument, &annotation).map_err(|stop| about(name, stop))?;
        }
        frame.returns = self.annotation(closure.returns.as_ref(), callee.unit);

        let (caller, origin) = (std::mem::replace(&mut self.frame, frame), self.builder.origin);
        self.calls.push(callee);
        let result = if returns_in_tails(&function.body, NESTED_RETURNS) {
            self.tails(&function.body).and_then(|arms| self.merge(arms, &[]))
        } else {
            self.scope(&Rc::default(), |this, region| {
                this.frame.exit = Some(region);
                this.block(&function.body).map(|()| Value::None)
            })
        };
        let result = self.placed(function.span, result);
        self.calls.pop();
        (self.frame, self.builder.origin) = (caller, origin);
        result
    }

    /// The paths through statements for which [`returns_in_tails`] holds, each with what it returns.
    fn tails(&mut self, statements: &[Statement]) -> Flow<Arms> {
        let at = statements.iter().position(|statement| may_return(std::slice::from_ref(statement)));
        let (plain, tail) = statements.split_at(at.unwrap_or(statements.len()));
        self.block(plain)?;
        let Some((statement, rest)) = tail.split_first() else { return Ok(self.leaf(&[], Value::None)) };
        self.locate(statement.span);
        match &statement.kind {
            StatementKind::If { condition, then, otherwise } => {
                let truth = self.condition(condition)?;
                let split = self.split(truth, condition.span);
                // The rest of the function runs inside one arm, and may assign to any variable.
                let slots: Vec<_> = (0..self.frame.variables.len()).collect();
                self.fork(truth, split, &slots, |this, taken| {
                    let arm = if taken { then } else { otherwise };
                    match rest.is_empty() || always_returns(arm) {
                        true => this.tails(arm),
                        false => this.block(arm).and_then(|()| this.tails(rest)),
                    }
                })
            }
            StatementKind::Return(value) => self.result(value.as_ref()).map(|value| self.leaf(&[], value)),
            _ => unreachable!("only branches hold returns in tails"),
        }
    }

    /// Converts a number to an annotated type, and checks anything else against it.
    pub(super) fn annotate(&mut self, value: Value, annotation: &Value) -> Flow<Value> {
        let (element, rank) = match *annotation {
            Value::ArrayType(element, rank) => (element, Some(usize::from(rank))),
            Value::Intrinsic(intrinsic) if intrinsic.name == "const" && !self.precedes(&value, 0) => {
                bail!("expected a value that is known at compile time")
            }
            // `int` and `float` convert nothing in Python, and name no width.
            Value::Intrinsic(_) => return Ok(value),
            _ => match as_dtype(annotation) {
                Some(element) => (element, None),
                None => return Ok(value),
            },
        };
        match (View::of(&value), rank) {
            (Some(view), _) if view.memory.element() == element && rank.is_none_or(|rank| rank == view.axes.len()) => {
                Ok(value)
            }
            (None, None) if value.is_number() => self.convert(&value, element).map(Value::from),
            (None, None) if matches!(value, Value::None) => Ok(value),
            (_, None) => bail!("expected {element}, not {}", value.describe()),
            (_, Some(rank)) => bail!("expected a {rank}-d array of {element}, not {}", value.describe()),
        }
    }
}

/// Says which parameter an error is about.
pub(super) fn about(parameter: &str, stop: Stop) -> Stop {
    let Stop::Error(mut error) = stop else { return stop };
    error.message = format!("parameter `{parameter}`: {}", error.message);
    Stop::Error(error)
}
