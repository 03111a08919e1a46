//! Functions: their declarations, finding their definitions, and reading their bodies once each.

use std::rc::Rc;

use super::{Argument, Body, Form, FunctionId, ItemId, Kind, Node, ScopeId, ScopeKind, Type, Unit};
use crate::cpp::Result;
use crate::cpp::parse::{CONSTRUCTOR, CONVERSION, ItemKind, Parameter};
use crate::syntax::Span;

pub(in crate::cpp) struct Function<'a> {
    pub item: ItemId,
    /// Where its names are looked up, with its template's arguments.
    pub scope: ScopeId,
    pub arguments: Rc<[Argument<'a>]>,
    pub parameters: Rc<[Parameter<'a>]>,
    /// It has `auto` in it until the body has been read.
    pub result: Type<'a>,
    /// What `this` points to.
    pub this: Option<Type<'a>>,
    pub is_constexpr: bool,
    pub is_explicit: bool,
    /// The name of each of a kernel's settings, and where its arguments start.
    pub settings: Vec<(&'a str, usize)>,
    /// Where its body, or the list of a constructor's initialisers, starts.
    pub body_at: usize,
    /// The declaration that has its body, once that has been looked for.
    pub definition: Option<Option<FunctionId>>,
    /// It is `Some(None)` while it is being read.
    pub body: Option<Option<Rc<Body<'a>>>>,
}

/// The function whose body is being read.
#[derive(Default)]
pub(in crate::cpp) struct Frame<'a> {
    pub function: Option<FunctionId>,
    pub this: Option<Node<'a>>,
    pub loops: usize,
    pub switches: usize,
    /// Whether these statements are inside an expression, which nothing may jump out of.
    pub is_in_expression: bool,
    /// The operators so far in the current statement.
    pub operators: usize,
}

impl<'a> Unit<'a> {
    /// Does some work as another function, or as none, and gives that frame back.
    pub fn in_frame<T>(
        &mut self,
        frame: Frame<'a>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> (Result<T>, Frame<'a>) {
        let outer = std::mem::replace(&mut self.frame, frame);
        (work(self), std::mem::replace(&mut self.frame, outer))
    }

    pub fn spell_function(&self, function: FunctionId) -> String {
        let Function { item, arguments, .. } = &self.functions[function];
        let (name, scope) = (self.items[*item].name, self.items[*item].scope);
        let name = match name {
            CONSTRUCTOR => self.scopes[scope].name.into(),
            CONVERSION => format!("operator {}", self.spell(self.functions[function].result)),
            _ if name.starts_with(|first: char| first.is_alphabetic() || first == '_') => name.into(),
            _ => format!("operator{name}"),
        };
        self.spell_instance(&name, arguments)
    }

    /// The function that an item declares in a scope, which has these template arguments.
    pub(super) fn declare(
        &mut self,
        item: ItemId,
        scope: ScopeId,
        arguments: Rc<[Argument<'a>]>,
    ) -> Result<FunctionId> {
        let home = if self.scopes[scope].kind == ScopeKind::Template { self.scopes[scope].parent } else { None };
        let key = (item, home.unwrap_or(scope), arguments.clone());
        if let Some(&function) = self.declared.get(&key) {
            return Ok(function);
        }
        let at = self.tokens.get(self.items[item].name_at).span;
        self.require_room(at)?;
        let function = self.in_frame(Frame::default(), |this| this.function_head(item, scope, arguments)).0?;
        self.functions.push(function);
        self.declared.insert(key, self.functions.len() - 1);
        Ok(self.functions.len() - 1)
    }

    pub(super) fn has_signature_of(&self, a: FunctionId, b: FunctionId) -> bool {
        let [a, b] = [a, b].map(|function| &self.functions[function]);
        let types = |it: &Function<'a>| it.parameters.iter().map(|parameter| parameter.ty.plain()).collect::<Vec<_>>();
        let cv = |it: &Function| it.this.map_or(0, |this| this.cv);
        types(a) == types(b) && cv(a) == cv(b) && (self.items[a.item].name != CONVERSION || a.result == b.result)
    }

    /// The declaration of a function that has its body: a specialisation, or itself, or another declaration.
    pub fn definition(&mut self, function: FunctionId) -> Result<Option<FunctionId>> {
        if let Some(known) = self.functions[function].definition {
            return Ok(known);
        }
        let own = self.functions[function].item;
        let (name, home) = (self.items[own].name, self.items[own].scope);
        let mut others = self.declarations(home, name);
        let is_ours = |item: ItemId| self.tokens.is_built_in(self.items[item].start);
        others.retain(|&item| {
            item != own && self.items[item].kind == ItemKind::Function && is_ours(item) == is_ours(own)
        });
        others.retain(|&item| self.items[item].is_definition);
        let (special, plain): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|&item| self.items[item].is_specialisation);
        let mut found = None;
        for item in special.into_iter().chain(self.items[own].is_definition.then_some(own)).chain(plain) {
            found = match if item == own { Ok(Some(function)) } else { self.as_definition_of(function, item) } {
                Err(refusal) if refusal.is_ours() && self.items[item].is_specialisation => return Err(refusal),
                found => found.ok().flatten(),
            };
            if found.is_some() {
                break;
            }
        }
        if let Some(other) = found.filter(|&other| other != function) {
            (self.functions[other].this, self.functions[other].definition) =
                (self.functions[function].this, Some(found));
            let inherited = self.functions[function].settings.clone();
            let is_same_scope = !self.items[own].is_template() && self.functions[other].settings.is_empty();
            self.functions[other].settings.extend(inherited.into_iter().filter(|_| is_same_scope));
        }
        Ok(*self.functions[function].definition.insert(found))
    }

    /// The function that an item defines with the template arguments of another, if the two are one.
    fn as_definition_of(&mut self, function: FunctionId, item: ItemId) -> Result<Option<FunctionId>> {
        let (own, arguments) = (self.functions[function].item, self.functions[function].arguments.clone());
        let (home, is_member) = (self.items[own].scope, self.items[item].scope != self.items[own].scope);
        let class = self.class_of(home).filter(|_| is_member);
        let of_class =
            class.filter(|&class| self.classes[class].template.is_some()).map(|it| self.classes[it].bindings.clone());
        let mut headers = self.template_headers(item)?.into_iter();
        let scope = self.new_scope(ScopeKind::Template, "", home);
        for values in of_class.iter().chain(self.items[own].is_template().then_some(&arguments)) {
            match headers.next() {
                Some(header) if header.is_empty() || header.len() == values.len() => {
                    header.iter().zip(values.iter()).for_each(|(it, &value)| self.bind_argument(scope, it.name, value));
                }
                // The member of an explicit specialisation has no header for its class.
                None if values.is_empty() => {}
                _ => return Ok(None),
            }
        }
        let is_its_class =
            class.map_or(Ok(true), |class| self.qualifier(item, scope).map(|it| it.form == Form::Class(class)))?;
        let written = self.specialised_arguments(item, scope)?;
        let is_same = |(a, b): (&Argument, &Argument)| match (a, b) {
            (Argument::Value(_, a), Argument::Value(_, b)) => a == b,
            _ => a == b,
        };
        if headers.next().is_some() || !is_its_class || !written.iter().zip(arguments.iter()).all(is_same) {
            return Ok(None);
        }
        let other = self.declare(item, scope, arguments)?;
        let results = [function, other].map(|it| self.functions[it].result);
        let is_deduced = results.iter().any(|&result| self.is_dependent(Argument::Type(result)));
        let is_alike = self.has_signature_of(function, other) && (is_deduced || results[0] == results[1]);
        Ok((is_alike && !self.specialises_another(other, function, &written)?).then_some(other))
    }

    /// Whether a specialisation that has the type of an instance is yet of another template, or for other arguments.
    fn specialises_another(
        &mut self,
        special: FunctionId,
        instance: FunctionId,
        written: &[Argument<'a>],
    ) -> Result<bool> {
        let [item, own] = [special, instance].map(|function| self.functions[function].item);
        if !self.items[item].is_specialisation || !self.items[own].is_template() {
            return Ok(false);
        }
        let (name_at, mut best) = (self.items[item].name_at, None::<FunctionId>);
        let at = self.tokens.get(name_at).span;
        let stand_in = |ty: Type<'a>| match ty.form {
            Form::Reference { to, is_rvalue: false } => Node::object(Kind::TypeName, *to, at),
            _ => Node::value(Kind::TypeName, ty.referee(), at),
        };
        let arguments: Vec<_> = self.functions[special].parameters.iter().map(|it| stand_in(it.ty)).collect();
        for rival in self.items_named(self.items[own].scope, self.items[own].name) {
            let declared = &self.items[rival];
            if declared.is_template()
                && !declared.is_specialisation
                && declared.name_at < name_at
                && let Ok(Some(function)) = self.specialise(rival, Some(written), &arguments, at)
                && self.has_signature_of(function, special)
                && self.functions[function].result == self.functions[special].result
                && best.map_or(Ok(true), |best| self.is_more_specialised(rival, self.functions[best].item))?
            {
                best = Some(function);
            }
        }
        // With none, its arguments come from its result, which has been compared.
        Ok(best.is_some_and(|best| self.functions[best].arguments != self.functions[instance].arguments))
    }

    /// The body of a definition, unless that is being read.
    pub fn body(&mut self, function: FunctionId) -> Result<Option<Rc<Body<'a>>>> {
        if let Some(known) = &self.functions[function].body {
            return Ok(known.clone());
        }
        self.functions[function].body = Some(None);
        let Function { body_at, scope, .. } = self.functions[function];
        let (frame, scope) =
            (Frame { function: Some(function), ..Frame::default() }, self.new_scope(ScopeKind::Block, "", scope));
        let body = self
            .in_frame(frame, |this| this.reading(body_at, scope, |this| this.function_body(function)))
            .0
            .map(Rc::new);
        self.functions[function].body = body.clone().ok().map(Some);
        body.map(Some)
    }

    /// The type of a function's result. If it is `auto`, the body is read for it.
    pub fn result(&mut self, function: FunctionId, at: Span) -> Result<Type<'a>> {
        if !self.is_dependent(Argument::Type(self.functions[function].result)) {
            return Ok(self.functions[function].result);
        }
        let defined = self.required_definition(function, at)?;
        self.body(defined).map_err(|refusal| refusal.reached(self.call_label(defined), at))?;
        match self.functions[defined].result {
            result if !self.is_dependent(Argument::Type(result)) => Ok(result),
            _ => refuse!(at, "the result of `{}` is needed before it is known", self.spell_function(function)),
        }
    }

    pub fn required_definition(&mut self, function: FunctionId, at: Span) -> Result<FunctionId> {
        match self.definition(function)? {
            Some(defined) => Ok(defined),
            None => {
                refuse!(at, "`{}` has no definition", self.spell_function(function); "include the file that defines it")
            }
        }
    }

    /// Whether a function is `operator=`, `+=` or their like, whose right operand is evaluated first.
    pub fn is_assignment(&self, function: FunctionId) -> bool {
        let name = self.items[self.functions[function].item].name;
        name.ends_with('=') && !matches!(name, "==" | "!=" | "<=" | ">=")
    }

    /// How a chain of errors names a call.
    pub fn call_label(&self, function: FunctionId) -> String {
        match (self.functions[function].this, &*self.functions[function].arguments) {
            (Some(this), _) if self.scopes[self.functions[function].scope].in_template => {
                format!("`{}::{}` is called from", self.spell(this.plain()), self.spell_function(function))
            }
            (_, []) => "called from".into(),
            _ => format!("`{}` is called from", self.spell_function(function)),
        }
    }
}
