//! Calls of the file's own functions, and the members of its `impl` blocks.
//!
//! Bounds are not read. A member is found by the type that its owner has in the instance being translated.

use super::items::{Code, Instance, type_parameters, written_of};
use super::tokens::{span, whole};
use super::types::{Kind, Type};
use super::written::{brackets_of, generic_arguments};
use super::{Rust, Scope, Typed, name_of};
use crate::construct::{Result, fail};
use crate::syntax::{Expr, Span};

/// A function, a constant or a type of an `impl` block.
#[derive(Clone)]
pub(super) struct Member<'a> {
    /// The function that holds the block, if one does.
    pub outer: String,
    pub block: &'a syn::ItemImpl,
    pub trait_name: Option<String>,
    /// The trait that gives it, if the block does not.
    pub provider: Option<&'a syn::ItemTrait>,
    /// Nothing for a type.
    pub code: Option<Code<'a>>,
}

impl<'a> Member<'a> {
    fn signature(&self) -> Option<&'a syn::Signature> {
        if let Some(Code::Function(signature, ..)) = self.code { Some(signature) } else { None }
    }

    pub fn takes_mutable_self(&self) -> bool {
        let receiver = self.signature().and_then(syn::Signature::receiver);
        receiver.is_some_and(|receiver| matches!(receiver.kind, syn::ReceiverKind::Reference(.., Some(_))))
    }
}

/// A call as it is written, but for what is called.
pub(super) struct Call<'e> {
    pub name: &'e str,
    pub brackets: Option<&'e syn::AngleBracketedGenericArguments>,
    /// Any receiver comes first.
    pub arguments: Vec<Typed>,
    pub at: Span,
}

/// The axis of a parameter whose length is written as this name.
fn axis_named(written: &syn::Type, name: &syn::Ident) -> Option<usize> {
    match written {
        syn::Type::Array(syn::TypeArray { len: syn::Expr::Path(length), .. }) if length.path.is_ident(name) => Some(0),
        syn::Type::Array(syn::TypeArray { elem, .. }) | syn::Type::Slice(syn::TypeSlice { elem, .. }) => {
            Some(axis_named(elem, name)? + 1)
        }
        syn::Type::Reference(reference) => axis_named(&reference.elem, name),
        _ => None,
    }
}

impl<'a> Rust<'a> {
    /// The scope inside a member, if its block is for this type. Inference remembers its types by `memo`.
    fn scope_of(&mut self, member: &Member<'a>, owner: Type, memo: Option<Span>) -> Option<Scope<'a>> {
        let (block, at) = (member.block, span(member.block.impl_token.span));
        let mut scope = Scope { outer: member.outer.clone(), generics: Vec::new(), block: Some(block) };
        for parameter in block.generics.type_params() {
            scope.generics.push((name_of(&parameter.ident), self.unknown(memo, scope.generics.len())));
        }
        // A block for a type that kernels lack is for no type of theirs.
        let own = self.within(scope.clone(), at, |this| this.written_type(&block.self_ty)).ok()?;
        self.types.unify(own, owner).then_some(())?;
        scope.generics.push(("Self".into(), own));
        if let Some(provider) = member.provider {
            let given = generic_arguments(brackets_of(block.trait_.as_ref()?.0.segments.last()?));
            let around = scope.clone();
            for (position, parameter) in provider.generics.type_params().enumerate() {
                let written = match given.get(position) {
                    Some(syn::GenericArgument::Type(written)) => written,
                    _ => &parameter.default.as_ref()?.1,
                };
                let ty = self.within(around.clone(), at, |this| this.written_type(written)).ok()?;
                scope.generics.push((name_of(&parameter.ident), ty));
            }
            // To the trait's own code, `Self` is a type parameter.
            scope.generics.push(("any Self".into(), own));
        }
        Some(scope)
    }

    fn instance_of(
        &mut self,
        member: &Member<'a>,
        name: &str,
        owner: Type,
        memo: Option<Span>,
    ) -> Option<Instance<'a>> {
        let name = format!("{name} of the impl at {}", span(member.block.impl_token.span).start);
        Some(Instance { name, scope: self.scope_of(member, owner, memo)?, code: member.code? })
    }

    /// Whether something could be done, leaving the types as they were.
    fn is_possible(&mut self, attempt: impl FnOnce(&mut Self) -> bool) -> bool {
        let mark = self.types.mark();
        let is_possible = attempt(self);
        self.types.undo(mark);
        is_possible
    }

    /// A type's members of a name: its own before those of traits, and the particular before the generic.
    pub(super) fn members_of(&mut self, owner: Type, name: &str, at: Span) -> Result<Vec<Member<'a>>> {
        let mut found = self.members.get(name).cloned().unwrap_or_default();
        self.spend(found.len().saturating_sub(1), at)?;
        found.retain(|member| self.is_possible(|this| this.scope_of(member, owner, None).is_some()));
        found.sort_by_key(|member| (member.trait_name.is_some(), member.block.generics.params.len()));
        Ok(found)
    }

    /// Whether a type may have come from a type parameter, where Rust sees only the members of traits.
    pub(super) fn may_be_parameter(&self, ty: Type) -> bool {
        let name = self.types.full_name(ty);
        self.scope.generics.iter().any(|generic| generic.0 != "Self" && self.types.full_name(generic.1) == name)
    }

    fn require_one_meaning(&self, members: &[Member], owner: Type, name: &str, at: Span) -> Result<()> {
        if let [first, rest @ ..] = members
            && rest.iter().any(|other| other.trait_name != first.trait_name)
            && (first.trait_name.is_some() || self.may_be_parameter(owner))
        {
            fail!(self, at, "`{}` has more than one `{name}`", self.types.describe(owner); "rename one of them");
        }
        Ok(())
    }

    pub(super) fn associated_type(&mut self, owner: Type, name: &syn::Ident) -> Result<Option<Type>> {
        let (at, mut found) = (span(name.span()), self.members_of(owner, &name_of(name), span(name.span()))?);
        let is_here = |member: &Member| self.scope.block.is_some_and(|block| std::ptr::eq(block, member.block));
        if found.iter().any(is_here) {
            found.retain(is_here);
        }
        let [member] = &found[..] else { return Ok(None) };
        let written = member.block.items.iter().find_map(|item| match item {
            syn::ImplItem::Type(alias) if alias.ident == *name => Some(&alias.ty),
            _ => None,
        });
        let Some((written, scope)) = written.zip(self.scope_of(member, owner, None)) else { return Ok(None) };
        self.within(scope, at, |this| this.written_type(written)).map(Some)
    }

    pub(super) fn associated_constant(&mut self, owner: Type, name: &str, at: Span) -> Result<Option<Typed>> {
        let found = self.members_of(owner, name, at)?;
        self.require_one_meaning(&found, owner, name, at)?;
        let instance = found.first().and_then(|member| self.instance_of(member, name, owner, None));
        instance.map(|instance| self.constant(instance, name, at)).transpose()
    }

    pub(super) fn constant(&mut self, instance: Instance<'a>, name: &str, at: Span) -> Result<Typed> {
        let Code::Constant(written, _) = instance.code else {
            fail!(self, at, "`{name}` is a function, which kernels can only call")
        };
        let ty = self.within(instance.scope.clone(), at, |this| this.written_type(written))?;
        Ok(Typed { value: self.refer_to(instance, at)?, ty })
    }

    /// Those of some members that can take a call's arguments.
    fn fitting(&mut self, members: &[Member<'a>], owner: Type, call: &Call) -> Vec<Member<'a>> {
        let fits = |member: &&Member<'a>| {
            self.is_possible(|this| {
                let instance = this.instance_of(member, call.name, owner, None);
                instance.is_some_and(|mut instance| this.fit(&mut instance, call, None).is_ok())
            })
        };
        members.iter().filter(fits).cloned().collect()
    }

    fn call_member(&mut self, member: &Member<'a>, owner: Type, call: &Call, memo: Option<Span>) -> Result<Typed> {
        match self.instance_of(member, call.name, owner, memo) {
            Some(instance) => self.call_function(instance, call, memo),
            None => fail!(self, call.at, "`{}` cannot be called like this", call.name),
        }
    }

    /// Calls a type's member, or else what kernels have built in. A number's own methods hide those of traits.
    pub(super) fn dispatch(
        &mut self,
        owner: Type,
        call: &Call,
        built_in: impl FnOnce(&mut Self) -> Result<Typed>,
    ) -> Result<Typed> {
        let members = self.members_of(owner, call.name, call.at)?;
        let Some(first) = members.first() else { return built_in(self) };
        let fitting = self.fitting(&members, owner, call);
        if fitting.is_empty() || !self.types.is_users(owner) && !self.may_be_parameter(owner) {
            let mark = self.types.mark();
            match built_in(self) {
                Ok(result) => return Ok(result),
                Err(_) => self.types.undo(mark),
            }
        }
        self.require_one_meaning(&fitting, owner, call.name, call.at)?;
        self.call_member(fitting.first().unwrap_or(first), owner, call, Some(call.at))
    }

    /// Calls the method of one trait, if the type has that.
    pub(super) fn call_trait(&mut self, trait_name: &str, owner: Type, call: &Call) -> Result<Option<Typed>> {
        let mut members = self.members_of(owner, call.name, call.at)?;
        members.retain(|member| member.trait_name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(trait_name)));
        let fitting = self.fitting(&members, owner, call);
        fitting.first().or(members.first()).map(|member| self.call_member(member, owner, call, None)).transpose()
    }

    /// An operator on a struct or an enum, by the name of its method.
    pub(super) fn overloaded(&mut self, name: &str, arguments: Vec<Typed>, at: Span) -> Result<Typed> {
        let owner = self.types.referent(arguments[0].ty);
        match self.call_trait(&name.replace('_', ""), owner, &Call { name, brackets: None, arguments, at })? {
            Some(result) => Ok(result),
            None => fail!(self, at, "`{}` does not have this operator", self.types.describe(owner);
                "implement the trait of `std::ops` that has `{name}`"),
        }
    }

    /// Gives an instance its function's own type parameters. Gives the arguments as it takes them, and its result.
    fn fit(&mut self, instance: &mut Instance<'a>, call: &Call, memo: Option<Span>) -> Result<(Vec<Expr>, Type)> {
        let (name, at) = (call.name, call.at);
        let Code::Function(signature, ..) = instance.code else { fail!(self, at, "`{name}` is not a function") };
        let first = instance.scope.generics.len();
        for parameter in type_parameters(signature) {
            instance.scope.generics.push((parameter, self.unknown(memo, instance.scope.generics.len())));
        }
        let mut types = instance.scope.generics[first..].iter();
        for (parameter, argument) in self.explicit(signature, call)? {
            match (parameter, argument) {
                (syn::GenericParam::Type(_), syn::GenericArgument::Type(written)) => {
                    let given = self.passed_type(written)?;
                    self.unify(types.next().expect("it has one for each").1, given, whole(written))?;
                }
                (syn::GenericParam::Type(_), _) => fail!(self, whole(argument), "expected a type"),
                _ => {}
            }
        }
        let (inputs, output) = self.within(instance.scope.clone(), at, |this| this.signature(signature))?;
        if inputs.len() != call.arguments.len() {
            let counting = if signature.receiver().is_some() { ", counting `self`" } else { "" };
            fail!(
                self,
                at,
                "`{name}` takes {} arguments{counting}, but was given {}",
                inputs.len(),
                call.arguments.len()
            );
        }
        let mut arguments = Vec::new();
        for ((found, wanted), input) in call.arguments.iter().cloned().zip(inputs).zip(&signature.inputs) {
            let is_shared = matches!(written_of(input), Some(syn::Type::Reference(it)) if it.mutability.is_none());
            arguments.push(self.coerce(if is_shared { self.dereferenced(found) } else { found }, wanted)?);
        }
        Ok((arguments, output))
    }

    /// The generic parameters that a call gives arguments, each with its own.
    fn explicit<'e>(
        &self,
        signature: &'a syn::Signature,
        call: &Call<'e>,
    ) -> Result<Vec<(&'a syn::GenericParam, &'e syn::GenericArgument)>> {
        let given = generic_arguments(call.brackets);
        let parameters = signature.generics.params.iter().filter(|it| !matches!(it, syn::GenericParam::Lifetime(_)));
        let count = parameters.clone().count();
        if !given.is_empty() && given.len() != count {
            fail!(self, call.at, "`{}` takes {count} generic arguments, but was given {}", call.name, given.len());
        }
        Ok(parameters.zip(given).collect())
    }

    pub(super) fn call_function(
        &mut self,
        mut instance: Instance<'a>,
        call: &Call,
        memo: Option<Span>,
    ) -> Result<Typed> {
        let ((mut arguments, ty), at) = (self.fit(&mut instance, call, memo)?, call.at);
        let Code::Function(signature, ..) = instance.code else { unreachable!("it has fitted") };
        let (explicit, mut constants) = (self.explicit(signature, call)?, Vec::new());
        for constant in signature.generics.const_params() {
            let is_own =
                |it: &syn::GenericParam| matches!(it, syn::GenericParam::Const(it) if it.ident == constant.ident);
            let length = signature
                .inputs
                .iter()
                .enumerate()
                .find_map(|(position, input)| Some((position, axis_named(written_of(input)?, &constant.ident)?)));
            let wanted = self.written_type(&constant.ty)?;
            let value = match (explicit.iter().find(|pair| is_own(pair.0)).map(|pair| pair.1), length) {
                (Some(syn::GenericArgument::Const(value)), _) => self.expect(value, wanted)?,
                (Some(syn::GenericArgument::Type(syn::Type::Path(path))), _)
                    if let Some(name) = path.path.get_ident() =>
                {
                    self.name(&name_of(name), span(name.span())).and_then(|named| self.coerce(named.typed, wanted))?
                }
                (None | Some(syn::GenericArgument::Type(syn::Type::Infer(_))), Some((position, axis))) => {
                    arguments = arguments.into_iter().map(|argument| self.code.pin(argument)).collect();
                    self.types.convert(
                        at.intrinsic("_property", [arguments[position].clone(), at.text("shape")]).member(axis),
                        wanted,
                    )
                }
                _ => {
                    fail!(self, at, "the value of `{}` is not known here", constant.ident; "write it, as in `{}::<4>`", call.name)
                }
            };
            constants.push(value);
        }
        constants.append(&mut arguments);
        Ok(Typed { value: at.call(self.refer_to(instance, at)?, constants), ty })
    }

    /// What every type has, unless its own `impl` says otherwise.
    pub(super) fn derived(&mut self, owner: Type, call: &Call) -> Result<Option<Typed>> {
        let at = call.at;
        Ok(Some(match (call.name, &call.arguments[..]) {
            ("default", []) => self.default_of(owner, at)?,
            ("clone", [own]) if !matches!(self.types.kind(owner), Kind::Array(..)) => self.dereferenced(own.clone()),
            ("into", [own]) => {
                let ty = self.infer(at, Kind::Unknown);
                let from = Call { name: "from", brackets: None, arguments: vec![own.clone()], at };
                match self.is_inferring || self.types.full_name(ty) == self.types.full_name(owner) {
                    true => Typed { value: own.value.clone(), ty },
                    false => self.associated_call(ty, &from)?,
                }
            }
            _ => return Ok(None),
        }))
    }
}
