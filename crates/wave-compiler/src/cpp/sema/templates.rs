//! Reading declarations when they are needed, with the arguments of their templates if they have any.

use std::rc::Rc;

use super::{Class, ClassId, Form, Found, Frame, ItemId, Kind, Length, Meaning, Node, Overloads, Scalar, ScopeId};
use super::{ScopeKind, Type, Unit};
use crate::cpp::Result;
use crate::cpp::parse::{ItemKind, TemplateParameter};
use crate::limits;
use crate::syntax::Span;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::cpp) enum Argument<'a> {
    Type(Type<'a>),
    Value(Type<'a>, Scalar),
    Template(ItemId),
    /// A part of a pattern that nothing can be deduced from.
    Unknown,
}

pub(in crate::cpp) struct Template<'a> {
    pub parameters: Vec<TemplateParameter<'a>>,
    /// A function's parameter types, or a specialisation's arguments, in terms of placeholders.
    pub pattern: Vec<Argument<'a>>,
}

/// A declaration of a template, a scope with its parameters' values, and those values.
pub(super) type Instance<'a> = (ItemId, ScopeId, Rc<[Argument<'a>]>);

impl<'a> Unit<'a> {
    pub fn template(&mut self, item: ItemId) -> Result<Rc<Template<'a>>> {
        if let Some(template) = self.templates.get(&item) {
            return Ok(template.clone());
        }
        let (parameters, outer) = (self.template_parameters(item)?, self.items[item].scope);
        let scope = self.new_scope(ScopeKind::Template, "", outer);
        self.scopes[scope].in_pattern = true;
        for (position, parameter) in parameters.iter().enumerate() {
            self.bind_argument(scope, parameter.name, Argument::Type(Type::of(Form::Placeholder(item, position))));
        }
        let pattern = match self.items[item].kind {
            ItemKind::Function | ItemKind::Lambda => self.parameter_patterns(item, scope)?,
            _ => self.specialised_arguments(item, scope)?,
        };
        let template = Rc::new(Template { parameters, pattern });
        self.templates.insert(item, template.clone());
        Ok(template)
    }

    pub(super) fn bind_argument(&mut self, scope: ScopeId, name: &'a str, argument: Argument<'a>) {
        let found = match argument {
            Argument::Type(ty) => Found::Type(ty),
            Argument::Value(ty, value) => Found::Value(Node::value(Kind::Constant(value), ty, Span::default())),
            Argument::Template(item) => Found::Template(item),
            Argument::Unknown => Found::Type(Type::AUTO),
        };
        self.add_name(scope, name, 0, Meaning::Known(found));
    }

    /// Whether an argument has a placeholder that passes a test, or an unknown part.
    pub(super) fn depends(&self, argument: Argument, is_open: &impl Fn(ItemId, usize) -> bool) -> bool {
        let Argument::Type(ty) = argument else { return argument == Argument::Unknown };
        let depends = |ty: &Type| self.depends(Argument::Type(*ty), is_open);
        match ty.form {
            Form::Placeholder(template, position) => is_open(template, position),
            Form::Array(_, Length::Placeholder(template, position)) if is_open(template, position) => true,
            Form::Pointer(inner) | Form::Reference { to: inner, .. } | Form::Array(inner, _) => depends(inner),
            Form::Function(result, parameters) => parameters.iter().chain([result]).any(depends),
            Form::Class(class)
                if let Class { is_pattern: true, template: Some((_, all)), .. } = &self.classes[class] =>
            {
                all.iter().any(|&argument| self.depends(argument, is_open))
            }
            _ => false,
        }
    }

    pub fn is_dependent(&self, argument: Argument) -> bool {
        self.depends(argument, &|_, _| true)
    }

    /// Gives each parameter of a template its argument or its default.
    pub(super) fn instance(&mut self, item: ItemId, given: &[Option<Argument<'a>>], at: Span) -> Result<Instance<'a>> {
        let (template, name) = (self.template(item)?, self.items[item].name);
        if given.len() > template.parameters.len() {
            refuse!(
                at,
                "`{name}` takes {} template arguments, but was given {}",
                template.parameters.len(),
                given.len()
            );
        }
        let (scope, mut arguments) = (self.new_scope(ScopeKind::Template, "", self.items[item].scope), Vec::new());
        for (position, parameter) in template.parameters.iter().enumerate() {
            let argument = match (given.get(position).copied().flatten(), parameter.default) {
                (Some(argument), _) => argument,
                (None, Some(default)) => self.reading(default, scope, Self::template_argument)?,
                // C++ may find it in a `C<T>`, which is passed over here.
                (None, None) if template.parameters.iter().any(|it| it.is_template) => {
                    refuse!(at, "kernels do not support deducing `{}` of `{name}`, which takes a template", parameter.name;
                        "write the template arguments")
                }
                (None, None) => refuse!(at, "`{name}` needs a template argument for `{}`", parameter.name),
            };
            self.scopes[scope].in_pattern |= self.is_dependent(argument);
            arguments.push(match (argument, parameter.value_type) {
                _ if self.scopes[scope].in_pattern && self.is_dependent(argument) => argument,
                _ if parameter.is_template => match self.as_template(argument) {
                    Some(template) => Argument::Template(template),
                    None => refuse!(at, "`{}` of `{name}` must be a template", parameter.name),
                },
                (Argument::Type(_), None) => argument,
                (Argument::Value(from, value), Some(position)) => {
                    match self.reading(position, scope, Self::parameter) {
                        Err(_) if self.scopes[scope].in_pattern => Argument::Unknown,
                        declared => self.value_argument(Node::value(Kind::Constant(value), from, at), declared?.ty)?,
                    }
                }
                (_, None) => refuse!(at, "`{}` of `{name}` must be a type", parameter.name),
                (_, Some(_)) => refuse!(at, "`{}` of `{name}` must be a value", parameter.name),
            });
            self.bind_argument(scope, parameter.name, arguments[position]);
        }
        Ok((item, scope, arguments.into()))
    }

    /// Inside a class template its own name is found as the instance.
    fn as_template(&self, argument: Argument) -> Option<ItemId> {
        match argument {
            Argument::Template(item) => Some(item),
            Argument::Type(ty) => Some(self.classes[ty.class()?].template.as_ref()?.0),
            _ => None,
        }
    }

    fn value_argument(&mut self, value: Node<'a>, declared: Type<'a>) -> Result<Argument<'a>> {
        let (before, ty) = (self.required_constant(&value)?, self.deduce_auto(declared, &value)?.plain());
        let converted = self.initialise(value, ty)?;
        let after = self.required_constant(&converted)?;
        if after != before && ty != super::BOOL && after != Scalar::Null {
            refuse!(converted.span, "a template argument does not fit in `{}`", self.spell(ty));
        }
        Ok(Argument::Value(ty, after))
    }

    /// The specialisation of a class or a variable that suits some arguments best, if any does.
    fn specialisation(
        &mut self,
        primary: ItemId,
        arguments: &[Argument<'a>],
        at: Span,
    ) -> Result<Option<Instance<'a>>> {
        let (name, mut suited) = (self.items[primary].name, Vec::new());
        let mut all = self.declarations(self.items[primary].scope, name);
        all.retain(|&item| self.items[item].is_specialisation && self.items[item].is_definition);
        for item in all {
            match self.match_specialisation(primary, item, arguments, at) {
                Err(refusal) if refusal.is_ours() => return Err(refusal),
                matched => suited.extend(matched.ok().flatten()),
            }
        }
        for instance in &suited {
            let others = suited.iter().filter(|other| other.0 != instance.0);
            if { others }
                .try_fold(true, |all, other| self.is_more_specialised(instance.0, other.0).map(|it| all && it))?
            {
                return Ok(Some(instance.clone()));
            }
        }
        if !suited.is_empty() {
            refuse!(at, "several specialisations suit `{}`", self.spell_instance(name, arguments));
        }
        Ok(None)
    }

    fn match_specialisation(
        &mut self,
        primary: ItemId,
        item: ItemId,
        arguments: &[Argument<'a>],
        at: Span,
    ) -> Result<Option<Instance<'a>>> {
        let template = self.template(item)?;
        let mut deduced = vec![None; template.parameters.len()];
        if !template.pattern.iter().zip(arguments).all(|(&p, &a)| self.deduce_argument(p, a, item, &mut deduced)) {
            return Ok(None);
        }
        let instance = self.instance(item, &deduced, at)?;
        let written: Vec<_> = self.specialised_arguments(item, instance.1)?.into_iter().map(Some).collect();
        Ok((*self.instance(primary, &written, at)?.2 == *arguments).then_some(instance))
    }

    /// The declaration that defines a class template or a variable template for some arguments.
    pub(super) fn chosen(&mut self, primary: ItemId, arguments: &[Argument<'a>], at: Span) -> Result<Instance<'a>> {
        match self.specialisation(primary, arguments, at)? {
            Some(instance) => Ok(instance),
            None => self.instance(self.defining(primary), &arguments.iter().copied().map(Some).collect::<Vec<_>>(), at),
        }
    }

    /// The declaration that gives a class its members or a variable its value, or else this one.
    fn defining(&self, item: ItemId) -> ItemId {
        let (own, all) = (&self.items[item], self.items_named(self.items[item].scope, self.items[item].name));
        let is_it = |&other: &ItemId| {
            let is_alike = self.tokens.is_built_in(self.items[other].start) == self.tokens.is_built_in(own.start);
            let other = &self.items[other];
            is_alike && other.kind == own.kind && other.is_definition && !other.is_specialisation
        };
        all.into_iter().find(is_it).unwrap_or(item)
    }

    /// What a template of a class, an alias or a variable gives.
    pub fn instantiate(&mut self, item: ItemId, given: &[Argument<'a>], at: Span) -> Result<Found<'a>> {
        let given: Vec<_> = given.iter().copied().map(Some).collect();
        // Either declaration may have the defaults.
        let (_, scope, arguments) =
            self.instance(item, &given, at).or_else(|_| self.instance(self.defining(item), &given, at))?;
        let (name, is_pattern) = (self.items[item].name, self.scopes[scope].in_pattern);
        let found = self.once(item, arguments.clone(), |this| match this.items[item].kind {
            ItemKind::Tag => {
                let template = Some((item, arguments.clone()));
                let class = Class { template, is_pattern, ..Class::new(name, this.items[item].scope, at) };
                Ok(Found::Type(Type::of(Form::Class(this.add_class(class)?))))
            }
            ItemKind::Variable if is_pattern => refuse!(at, "`{name}` has no value until its arguments are known"),
            ItemKind::Variable => {
                this.chosen(item, &arguments, at).and_then(|(item, scope, _)| this.read_item(item, scope))
            }
            _ => this.read_item(item, scope),
        });
        found.map_err(|refusal| refusal.reached(format!("`{}` is used at", self.spell_instance(name, &arguments)), at))
    }

    pub fn add_class(&mut self, class: Class<'a>) -> Result<ClassId> {
        self.require_room(class.span)?;
        self.classes.push(class);
        Ok(self.classes.len() - 1)
    }

    pub(super) fn require_room(&self, at: Span) -> Result<()> {
        if self.classes.len() + self.functions.len() >= limits::INSTANTIATIONS {
            refuse!(at, "more than {} classes and functions are instantiated", limits::INSTANTIATIONS);
        }
        Ok(())
    }

    pub(super) fn resolve(&mut self, item: ItemId) -> Result<Found<'a>> {
        let declared = &self.items[item];
        match declared.kind {
            ItemKind::Function | ItemKind::Lambda => Ok(Found::Functions(Overloads::of(declared.name, vec![item]))),
            _ if declared.is_template() => Ok(Found::Template(item)),
            ItemKind::Field if let Some(class) = self.class_of(declared.scope) => {
                Ok(Found::Field(class, declared.name))
            }
            _ => {
                let item = self.defining(item);
                self.once(item, Rc::default(), |this| this.read_item(item, this.items[item].scope))
            }
        }
    }

    fn once(
        &mut self,
        item: ItemId,
        arguments: Rc<[Argument<'a>]>,
        read: impl FnOnce(&mut Self) -> Result<Found<'a>>,
    ) -> Result<Found<'a>> {
        let (key, name) = ((item, arguments), self.tokens.get(self.items[item].name_at));
        match self.resolved.get(&key) {
            Some(Some(found)) => return Ok(found.clone()),
            Some(None) => refuse!(name.span, "`{}` depends on itself", name.text),
            None => _ = self.resolved.insert(key.clone(), None),
        }
        let found = self.in_frame(Frame::default(), |this| this.nested(name.span, read)).0;
        match &found {
            Ok(found) => self.resolved.insert(key, Some(found.clone())),
            Err(_) => self.resolved.remove(&key),
        };
        found
    }
}
