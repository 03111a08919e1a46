//! Calls.

use super::overloads::{Callee, Candidates, Rules};
use super::{Form, Found, Frame, FunctionId, Kind, Node, Overloads, Scalar, Type, Unit};
use crate::cpp::Result;
use crate::syntax::Span;

impl<'a> Unit<'a> {
    pub fn call(&mut self, callee: Node<'a>, arguments: Vec<Node<'a>>, span: Span) -> Result<Node<'a>> {
        if let Kind::Functions(overloads, object) = &*callee.kind {
            return self.call_by_name(overloads.clone(), object.clone(), arguments, [callee.span, span]);
        }
        if let Some(class) = callee.ty.class()
            && let Some(Found::Functions(overloads)) = self.members(class).and_then(|it| self.lookup_in(it, "()", 0))?
        {
            return self.call_by_name(overloads, Some(callee), arguments, [span; 2]);
        }
        let pointer = self.as_built_in(callee)?;
        let Some(Form::Function(&result, parameters)) = pointer.ty.pointee().map(|to| to.form) else {
            refuse!(pointer.span, "`{}` cannot be called", self.spell(pointer.ty))
        };
        if parameters.len() != arguments.len() {
            refuse!(span, "this takes {} arguments, but was given {}", parameters.len(), arguments.len());
        }
        let values = arguments.into_iter().zip(parameters).map(|(argument, ty)| self.initialise(argument, *ty));
        let call = Kind::Call(pointer, values.collect::<Result<_>>()?);
        self.returned(call, result, span)
    }

    /// The result of a call. Only an object of a class stays `const`.
    fn returned(&mut self, call: Kind<'a>, result: Type<'a>, span: Span) -> Result<Node<'a>> {
        let ty = if result.class().is_some() { result } else { self.stored(result).plain() };
        self.followed(Node::value(call, ty, span), result)
    }

    fn call_by_name(
        &mut self,
        mut overloads: Overloads<'a>,
        mut object: Option<Node<'a>>,
        arguments: Vec<Node<'a>>,
        [name_span, span]: [Span; 2],
    ) -> Result<Node<'a>> {
        let class = overloads.items.first().and_then(|&item| self.class_of(self.items[item].scope));
        if let (Some(class), None) = (class, &object) {
            object = self.this_object(Some(class), name_span)?;
        } else if let (None, Some(position)) = (class, overloads.unqualified_at) {
            overloads.items.extend(self.associated(overloads.name, position, &arguments)?);
            overloads.items.sort_unstable();
            overloads.items.dedup();
        }
        if overloads.items.is_empty()
            && let Some(special) = self.special_form(&overloads, &arguments, span)?
        {
            return Ok(special);
        }
        let mut found = Candidates::default();
        self.consider(&overloads, (object.as_ref(), &arguments), (Rules::DIRECT, span), &mut found)?;
        if overloads.has_intrinsic && class.is_none() {
            self.consider_intrinsic(&overloads, &arguments, &mut found)?;
        }
        match self.best(&mut found, overloads.name, span)?.map(|best| best.callee) {
            Some(Callee::Function(function)) => self.call_function(function, object, arguments, span),
            Some(Callee::Intrinsic(intrinsic)) => self.call_intrinsic(intrinsic, arguments, span),
            None if let Some(failure) = found.failure => Err(failure.reached("called from", span)),
            None => self.explain_call(&overloads, arguments, [name_span, span]),
        }
    }

    /// Why nothing can take some arguments.
    fn explain_call<T>(&mut self, overloads: &Overloads<'a>, arguments: Vec<Node<'a>>, spans: [Span; 2]) -> Result<T> {
        let (name, types) =
            (overloads.name, arguments.iter().map(|it| self.spell(it.ty)).collect::<Vec<_>>().join(", "));
        match overloads.items[..] {
            [] if !self.is_given(name) => return self.undefined(name, spans[0]),
            [only]
                if let Ok(Some(function)) =
                    self.specialise(only, overloads.arguments.as_deref(), &arguments, spans[1]) =>
            {
                let (given, wanted) = (arguments.len(), self.functions[function].parameters.len());
                if given > wanted {
                    refuse!(spans[1], "`{name}` takes {wanted} arguments, but was given {given}");
                }
                self.pass(function, arguments, spans[1])?;
            }
            _ => {}
        }
        refuse!(spans[1], "no function named `{name}` takes `({types})`")
    }

    /// Converts the arguments of a function, and adds the defaults.
    pub(super) fn pass(&mut self, function: FunctionId, arguments: Vec<Node<'a>>, span: Span) -> Result<Vec<Node<'a>>> {
        let (parameters, scope) = (self.functions[function].parameters.clone(), self.functions[function].scope);
        let (given, mut arguments) = (arguments.len(), arguments.into_iter());
        if self.items[self.functions[function].item].is_deleted {
            refuse!(span, "`{}` is deleted", self.spell_function(function));
        }
        let mut pass = |parameter: &crate::cpp::parse::Parameter<'a>| {
            let argument = match (arguments.next(), parameter.default) {
                (Some(argument), _) => argument,
                (None, Some(default)) => {
                    self.in_frame(Frame::default(), |it| it.reading(default, scope, Self::clause)).0?
                }
                (None, None) => {
                    refuse!(
                        span,
                        "`{}` takes {} arguments, but was given {given}",
                        self.spell_function(function),
                        parameters.len()
                    )
                }
            };
            self.initialise(argument, parameter.ty)
        };
        parameters.iter().map(&mut pass).collect()
    }

    /// Calls a method on an object, or any other function. An operator that is no member has no object.
    pub(super) fn call_function(
        &mut self,
        function: FunctionId,
        object: Option<Node<'a>>,
        arguments: Vec<Node<'a>>,
        span: Span,
    ) -> Result<Node<'a>> {
        let (mut values, result) = (self.pass(function, arguments, span)?, self.result(function, span)?);
        let unused = match (self.functions[function].this, object) {
            (Some(this), Some(object)) => {
                let object = self.as_base(object, this)?;
                values.insert(0, self.address(object));
                None
            }
            (Some(_), None) => refuse!(span, "`{}` needs an object", self.spell_function(function)),
            (None, object) => object,
        };
        let call = Kind::Call(self.function_pointer(function, span)?, values);
        let call = self.returned(call, result, span)?;
        Ok(unused.into_iter().fold(call, |call, object| self.comma(object, call)))
    }

    pub(super) fn function_pointer(&mut self, function: FunctionId, span: Span) -> Result<Node<'a>> {
        if self.items[self.functions[function].item].is_kernel {
            refuse!(span, "`{}` is a kernel, and cannot be called", self.spell_function(function));
        }
        let (result, parameters) = (self.result(function, span)?, self.functions[function].parameters.clone());
        let ty = self.pointer_to(self.function_type(result, parameters.iter().map(|parameter| parameter.ty)));
        Ok(Node::value(Kind::Constant(Scalar::Function(function)), ty, span))
    }

    /// The one function that a name can mean without a call, or the one that has some type.
    pub(super) fn only_function(
        &mut self,
        overloads: &Overloads<'a>,
        wanted: Option<Type<'a>>,
        at: Span,
    ) -> Result<FunctionId> {
        let parameters = if let Some(Form::Function(_, all)) = wanted.map(|it| it.form) { all } else { &[] };
        let arguments: Vec<_> = parameters.iter().map(|ty| Node::object(Kind::TypeName, ty.referee(), at)).collect();
        let (mut functions, mut failure) = (Vec::new(), None);
        for &item in &overloads.items {
            match self.specialise(item, overloads.arguments.as_deref(), &arguments, at) {
                Ok(Some(function))
                    if wanted.is_none() || self.function_pointer(function, at)?.ty.pointee() == wanted =>
                {
                    functions.push(self.definition(function)?.unwrap_or(function));
                }
                other => failure = failure.or(other.err()),
            }
        }
        functions.dedup();
        match (&functions[..], failure) {
            (&[only], _) => Ok(only),
            ([], Some(failure)) => Err(failure),
            ([], None) if overloads.items.is_empty() => self.undefined(overloads.name, at),
            _ => refuse!(at, "cannot tell which function `{}` means here", overloads.name),
        }
    }
}
