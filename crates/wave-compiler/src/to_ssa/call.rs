//! Calls: matching arguments to parameters, and inlining.

use std::rc::Rc;

use super::closure::{Surroundings, is_kept};
use super::compound::type_of;
use super::flow::Arms;
use super::liveness::{Analysis, always_returns, may_return};
use super::names::as_dtype;
use super::record::record_of;
use super::tensor::is_array_like;
use super::value::{Callee, Form, Unit, Value};
use super::view::View;
use super::{Checker, Flow, Frame, OpenCall, Site, Stop, address};
use crate::syntax::{Argument, Expr, Function, Statement, StatementKind};
use crate::{Closure, Constant, ElementType, Layout, Place, limits};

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

    pub(super) fn function(&self, callee: Callee) -> Flow<&'p Function> {
        let outermost = &*self.closure(callee)?.function;
        Ok(callee.nested.map_or(outermost, |position| &outermost.nested[position]))
    }

    pub(super) fn arguments<'a>(&mut self, arguments: &'a [Argument]) -> Flow<Arguments<'a>> {
        let values = self.in_order(arguments.iter().map(Argument::value))?;
        self.arrange(arguments, values)
    }

    fn arrange<'a>(&mut self, arguments: &'a [Argument], values: Vec<Value>) -> Flow<Arguments<'a>> {
        let mut given = Arguments::default();
        for (argument, value) in arguments.iter().zip(values) {
            match argument {
                Argument::Positional(_) => given.positional.push(value),
                Argument::Keyword(name, _) => given.keywords.push((name, value)),
                Argument::Spread(items) => {
                    if value.form().is_none() {
                        bail!("`*` needs a tuple, not {}", value.describe());
                    }
                    self.site = Site::Call(address(items));
                    let value = self.collected(value)?;
                    given.positional.extend_from_slice(self.collect_tuple(&value)?.items());
                }
            }
        }
        Ok(given)
    }

    pub(super) fn call(&mut self, call: &Expr, callee: &Expr, arguments: &[Argument]) -> Flow<Value> {
        let mut values = self.in_order([callee].into_iter().chain(arguments.iter().map(Argument::value)))?;
        let (function, given) = (values.remove(0), self.arrange(arguments, values)?);
        self.locate(call.span);
        self.site = Site::Call(address(call));
        let result = self.invoke(&function, given);
        self.locate(call.span);
        match result {
            Err(Stop::Error(mut error)) if error.place.is_some() && !self.is_ours(call.span) => {
                error.callers.push(Place::of(&self.frame.function.source, call.span));
                Err(Stop::Error(error))
            }
            result => result,
        }
    }

    /// Calls a value of any kind.
    pub(super) fn invoke(&mut self, function: &Value, mut given: Arguments) -> Flow<Value> {
        if let Value::Intrinsic(intrinsic) = function {
            return self.intrinsic(intrinsic, given);
        }
        self.collect_generators(&mut given)?;
        match function {
            _ if let Some([Value::Record(record), old]) = function.parts(Form::Method) => {
                self.construct(record, given, Some(old.items()))
            }
            _ if let Some([function, receiver]) = function.parts(Form::Method) => {
                given.positional.insert(0, receiver.clone());
                self.invoke(function, given)
            }
            _ if let Some(&Form::Closure(callee, _)) = function.form() => self.enter(callee, given, Some(function)),
            _ if record_of(function).is_some_and(|record| record.methods.iter().any(|it| it.name == "__call__")) => {
                self.attribute(function, "__call__").and_then(|method| self.invoke(&method, given))
            }
            Value::Function(callee) => self.inline(*callee, given),
            Value::Record(record) => self.construct(record, given, None),
            &Value::TensorType(layout, part) => match given.keywords.first() {
                Some((name, _)) => bail!("a {layout} takes its parts by position, not as `{name}=`"),
                None => self.construct_tensor(layout, part, &given.positional),
            },
            &Value::DType(dtype) => match &given.bind(dtype.name(), &[("x", true, false)])?[..] {
                [Value::Absent] => Ok(self.constant(dtype, 0).into()),
                [value] if !is_array_like(value) => self.convert(value, dtype).map(Value::from),
                whole => self.elementwise(whole, |this, part| this.convert(&part[0], dtype).map(Value::from)),
            },
            _ => bail!("{} cannot be called", function.describe()),
        }
    }

    pub(super) fn collect_generators(&mut self, given: &mut Arguments) -> Flow<()> {
        for argument in given.positional.iter_mut().chain(given.keywords.iter_mut().map(|keyword| &mut keyword.1)) {
            if matches!(argument.form(), Some(Form::Generator)) {
                let site = self.site;
                *argument = self.collected(argument.clone())?;
                self.site = site;
            }
        }
        Ok(())
    }

    pub(super) fn inline(&mut self, callee: Callee, given: Arguments) -> Flow<Value> {
        let Some(derivative) = self.derivative_of(callee) else { return self.enter(callee, given, None) };
        let arguments = given.positional.clone();
        let result = self.enter(callee, given, None)?;
        self.with_library_derivative(derivative, arguments, result)
    }

    /// The variables of a call as it starts, and the annotation of its result.
    fn bind_variables(
        &mut self,
        callee: Callee,
        mut given: Arguments,
        nested: Option<&Value>,
    ) -> Flow<(Vec<Value>, Value)> {
        let (closure, function) = (self.closure(callee)?, self.function(callee)?);
        let surroundings = nested.map(Surroundings::of);
        let annotation = |this: &mut Self, at: usize, constant: Option<&Constant>| match &surroundings {
            Some(own) => own.annotations.get(at).cloned().unwrap_or(Value::None),
            None => this.annotation(constant, callee.unit),
        };
        let parameters: Vec<_> = function.parameters.iter().map(|p| (&*p.name, p.positional, p.keyword)).collect();
        let mut variables = vec![Value::Unbound; function.locals.len()];
        let named = parameters.iter().filter(|parameter| parameter.1).count().min(given.positional.len());
        let rest =
            function.parameters.last().filter(|last| last.is_variadic()).map(|_| given.positional.split_off(named));
        let mut arguments = given.bind(&function.name, &parameters)?;
        if let Some(rest) = rest {
            arguments[parameters.len() - 1] = Value::tuple(rest);
        }
        for (at, argument) in arguments.into_iter().enumerate() {
            let name = parameters[at].0;
            let argument = match (argument, &surroundings, closure.defaults.get(at)) {
                (Value::Absent, Some(own), _) => own.defaults.get(at).cloned().unwrap_or(Value::Absent),
                (Value::Absent, None, Some(Some(default))) => self.value_of(default, callee.unit)?,
                (argument, ..) => argument,
            };
            if matches!(argument, Value::Absent) {
                bail!("`{}` was not given `{name}`", function.name);
            }
            let annotation = annotation(self, at, closure.annotations.get(at).and_then(Option::as_ref));
            variables[at] = self.annotate(argument, &annotation).map_err(|stop| about("parameter", name, stop))?;
        }
        if let Some(nested) = nested {
            function
                .captures
                .iter()
                .zip(self.captured(nested)?)
                .for_each(|(&(_, slot), value)| variables[slot] = value);
        }
        Ok((variables, annotation(self, parameters.len(), closure.returns.as_ref())))
    }

    fn enter(&mut self, callee: Callee, given: Arguments, nested: Option<&Value>) -> Flow<Value> {
        let function = self.function(callee)?;
        // The same code is another function when it is given, or has kept, other functions.
        let is_generic = given.positional.iter().any(Value::is_function) || nested.is_some_and(is_kept);
        if callee.unit == Unit::User && !is_generic && self.calls.iter().any(|call| call.callee == callee) {
            bail!("`{}` calls itself, and kernels do not support recursion", function.name;
                "write it as a loop, with `wave_gpu.private` for a stack");
        }
        if callee.unit == Unit::User && self.calls.len() > limits::CALL_DEPTH {
            bail!("more than {} calls inside one another", limits::CALL_DEPTH);
        }
        self.spend(1 + function.locals.len() / 8)?;
        // A library's call expression stands for many calls, and so does one that runs several generators.
        let is_shared = self.in_library() || function.parameters.first().is_some_and(|first| first.name == "<items>");
        let site = if is_shared { Site::Implied { steps: self.steps } } else { self.site };
        let copy = if callee.unit == Unit::User { self.copy_of(site) } else { 0 };
        let analysis = self.analyses.entry(callee).or_insert_with(|| Rc::new(Analysis::of(function))).clone();
        let number = self.steps;
        let (variables, returns) = self.bind_variables(callee, given, nested)?;
        let base = self.variables.len();
        let frame =
            Frame { base, number, returns, ..Frame::new(callee, function, analysis, copy, self.rules_of(callee.unit)) };
        for (slot, value) in variables.into_iter().enumerate() {
            self.variables.push(Value::Unbound);
            self.set_variable(base + slot, value);
        }

        let (caller, origin) = (std::mem::replace(&mut self.frame, frame), self.builder.origin);
        self.calls.push(OpenCall { callee, base, number });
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
        self.drop_variables(base);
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
                let slots: Vec<_> = (0..self.frame.function.locals.len()).collect();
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
            Value::ArrayType(ElementType::Number(element), rank) => (element, Some(usize::from(rank))),
            Value::ArrayType(ref element, rank) => return self.as_array_of(&value, element, rank.into()),
            Value::TensorType(layout, part) => {
                return match (&value, type_of(&value)) {
                    (Value::None, _) => Ok(value),
                    (_, Some((ElementType::Tensor(..), rank))) => {
                        self.as_array_of(&value, &ElementType::Tensor(layout, part), rank)
                    }
                    _ if value.is_number() && layout != Layout::Complex => {
                        bail!("expected a {layout}, not {}", value.describe())
                    }
                    _ => self.cast_tensor(&value, layout, part),
                };
            }
            Value::Record(ref record) if let Some((ElementType::Struct(_), rank)) = type_of(&value) => {
                return self.as_array_of(&value, &ElementType::Struct(record.clone()), rank);
            }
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
            (None, None) if is_array_like(&value) => {
                self.elementwise(&[value], |this, part| this.convert(&part[0], element).map(Value::from))
            }
            (None, None) if matches!(value, Value::None) => Ok(value),
            (_, None) => bail!("expected {element}, not {}", value.describe()),
            (_, Some(rank)) => bail!("expected a {rank}-d array of {element}, not {}", value.describe()),
        }
    }
}

/// Says which parameter or field an error is about.
pub(super) fn about(what: &str, name: &str, stop: Stop) -> Stop {
    let Stop::Error(mut error) = stop else { return stop };
    error.message = format!("{what} `{name}`: {}", error.message);
    Stop::Error(error)
}
