//! Names, with their qualifiers and their template arguments.

use super::specifiers::is_keyword;
use crate::cpp::sema::{Form, Found, GLOBAL, Meaning, Overloads, ScopeId, Type, Unit};
use crate::cpp::{Refusal, Result};
use crate::syntax::Span;

impl<'a> Unit<'a> {
    pub(super) fn starts_name(&self) -> bool {
        let text = self.peek().text;
        matches!(text, "::" | "operator") || self.tokens.is_word(self.cursor.at) && !is_keyword(text)
    }

    pub fn name(&mut self) -> Result<Found<'a>> {
        let key = (self.cursor.at, self.cursor.scope);
        if let Some((found, end)) = self.names.get(&key) {
            self.cursor.at = *end;
            return Ok(found.clone());
        }
        let within = self.eat("::").then_some(GLOBAL);
        let found = self.name_in(within, usize::MAX)?;
        self.names.insert(key, (found.clone(), self.cursor.at));
        Ok(found)
    }

    /// The rest of a name, from some scope on, up to a position at most.
    pub fn name_in(&mut self, mut within: Option<ScopeId>, end: usize) -> Result<Found<'a>> {
        loop {
            self.eat("template");
            let start = self.peek().span;
            let found = if self.peek().text == "decltype" {
                Found::Type(self.declared_type()?)
            } else {
                self.one_name(within)?
            };
            if self.peek().text != "::" || self.cursor.at + 1 >= end {
                return Ok(found);
            }
            within = Some(match found {
                Found::Namespace(scope) => scope,
                Found::Type(Type { form: Form::Class(class), .. }) => self.asserted_members(class)?,
                Found::Type(Type { form: Form::Enum(id), .. }) => self.enums[id].scope,
                Found::Functions(unknown) if unknown.items.is_empty() => return self.undefined(unknown.name, start),
                Found::Type(ty) => refuse!(self.since(start), "`{}` has no members", self.spell(ty)),
                _ => refuse!(self.since(start), "this is not a namespace or a class"),
            });
            self.advance();
        }
    }

    /// A name with no `::` in it.
    fn one_name(&mut self, within: Option<ScopeId>) -> Result<Found<'a>> {
        let (position, span) = (self.cursor.at, self.peek().span);
        let name = match self.tokens.operator_name(position).filter(|_| self.peek().text == "operator") {
            Some((name, end)) => {
                self.cursor.at = end;
                name
            }
            None => self.word().map(|at| self.tokens.text(at))?,
        };
        let found = match within {
            Some(scope) => self.lookup_in(scope, name, position)?,
            None => self.lookup(name, position, false)?,
        };
        let found = match found {
            Some(Found::Functions(overloads)) => self.with_intrinsic(overloads, within, position),
            Some(found) => found,
            None if within.is_none_or(|it| self.class_of(it).is_none()) && self.tokens.is_like_a_trait(position) => {
                let refusal = self.undefined::<()>(name, span).expect_err("it is a refusal");
                return Err(Box::new(Refusal { lacks_trait: true, ..*refusal }));
            }
            None => self.unknown(name, within, position, span)?,
        };
        let template = match &found {
            _ if self.peek().text != "<" => return Ok(found),
            Found::Template(item) => *item,
            // Inside a class template its own name means both the instance and the template.
            Found::Type(ty)
                if let Some((item, _)) = ty.class().and_then(|it| self.classes[it].template.as_ref())
                    && self.items[*item].name == name =>
            {
                *item
            }
            Found::Functions(all)
                if name.starts_with("bit") || all.items.iter().any(|&it| self.items[it].is_template()) =>
            {
                return Ok(Found::Functions(Overloads {
                    arguments: Some(self.template_arguments()?.into()),
                    ..all.clone()
                }));
            }
            _ => return Ok(found),
        };
        let arguments = self.template_arguments()?;
        self.instantiate(template, &arguments, self.since(span))
    }

    /// Whether the kernel language's own functions are in a namespace.
    fn has_intrinsics(&self, scope: ScopeId) -> bool {
        scope == GLOBAL || matches!(&*self.full_name(scope, ""), "std::" | "cuda::std::" | "wave::")
    }

    fn with_intrinsic(&self, overloads: Overloads<'a>, within: Option<ScopeId>, position: usize) -> Found<'a> {
        // A function of some other namespace hides them.
        let is_beside = overloads.items.iter().any(|&item| self.has_intrinsics(self.items[item].scope));
        let (has_intrinsic, unqualified_at) =
            (overloads.has_intrinsic || is_beside, within.is_none().then_some(position));
        Found::Functions(Overloads { has_intrinsic, unqualified_at, ..overloads })
    }

    fn unknown(
        &mut self,
        mut name: &'a str,
        within: Option<ScopeId>,
        position: usize,
        span: Span,
    ) -> Result<Found<'a>> {
        self.refuse_lacking(name, span)?;
        match within {
            Some(scope) if self.scopes[scope].name == "random" => {
                name = self.arena.alloc_concat_strs_array(["random.", name])
            }
            Some(scope) if self.has_intrinsics(scope) && (self.is_given(name) || scope == GLOBAL) => {
                if let Some(Found::Functions(global)) = self.lookup_in(GLOBAL, name, self.tokens.last_built_in())? {
                    return Ok(Found::Functions(Overloads { has_intrinsic: true, ..global }));
                }
            }
            Some(scope) if self.class_of(scope).is_some() => {
                refuse!(span, "`{}` has no member named `{name}`", self.scopes[scope].name)
            }
            Some(scope) => refuse!(span, "`{}` is not defined", self.full_name(scope, name)),
            None => {}
        }
        let unqualified_at = within.is_none().then_some(position);
        Ok(Found::Functions(Overloads { has_intrinsic: true, unqualified_at, ..Overloads::of(name, Vec::new()) }))
    }

    /// `using namespace a;` or `namespace a = b;`.
    pub(super) fn namespace_statement(&mut self) -> Result<()> {
        let (start, scope) = (self.cursor.at, self.cursor.scope);
        let is_alias = self.peek().text == "namespace";
        self.cursor.at += 2 + usize::from(is_alias);
        let span = self.peek().span;
        match self.name()? {
            found @ Found::Namespace(_) if is_alias => {
                self.add_name(scope, self.tokens.text(start + 1), start, Meaning::Known(found))
            }
            Found::Namespace(used) => self.scopes[scope].usings.push((start, used)),
            _ => refuse!(self.since(span), "this is not a namespace"),
        }
        self.expect(";").map(drop)
    }
}
