//! Classes and enumerations. A class is read in steps: its name, then its members' names, and last its layout.

use std::rc::Rc;

use super::layout::Layout;
use super::{Argument, ClassId, Form, Found, ItemId, Meaning, ScopeId, ScopeKind, Type, Unit};
use crate::cpp::parse::{CONSTRUCTOR, DESTRUCTOR, Item, ItemKind};
use crate::cpp::{Refusal, Result};
use crate::syntax::Span;

pub(in crate::cpp) struct Class<'a> {
    pub name: &'a str,
    /// Its name, or where an instance was first named.
    pub span: Span,
    pub declared_in: ScopeId,
    /// Where its definition starts, unless it has none or a template gives it.
    pub definition: Option<usize>,
    pub template: Option<(ItemId, Rc<[Argument<'a>]>)>,
    /// The values of the parameters of the template, or of the specialisation, that defines it.
    pub bindings: Rc<[Argument<'a>]>,
    /// Whether its template's arguments have placeholders.
    pub is_pattern: bool,
    pub is_union: bool,
    pub is_closure: bool,
    /// Whether its assertions have been tried without its layout.
    pub is_asserted: bool,
    pub members: Option<ScopeId>,
    /// Each base, and whether it depends on a template's arguments.
    pub bases: Vec<(ClassId, bool)>,
    /// Its data members and assertions, in order.
    pub fields: Vec<ItemId>,
    /// The alignment that its attributes ask for.
    pub alignment: u64,
    pub layout: Option<Rc<Layout<'a>>>,
}

impl<'a> Class<'a> {
    pub fn new(name: &'a str, declared_in: ScopeId, span: Span) -> Self {
        Self {
            name,
            span,
            declared_in,
            definition: None,
            template: None,
            bindings: Rc::default(),
            is_pattern: false,
            is_union: false,
            is_closure: false,
            is_asserted: false,
            members: None,
            bases: Vec::new(),
            fields: Vec::new(),
            alignment: 1,
            layout: None,
        }
    }
}

pub(in crate::cpp) struct Enum<'a> {
    pub name: &'a str,
    /// Holds its enumerators.
    pub scope: ScopeId,
    pub is_scoped: bool,
    pub underlying: Type<'a>,
    /// What arithmetic first turns it into.
    pub promoted: Type<'a>,
}

impl<'a> Unit<'a> {
    /// Adds an instance of a template to the chain of an error inside it.
    pub(super) fn inside(&self, class: ClassId, refusal: Box<Refusal>) -> Box<Refusal> {
        let (name, span) = (self.spell(Type::of(Form::Class(class))), self.classes[class].span);
        let is_new = self.classes[class].template.is_some() && refusal.span != span;
        if is_new { refusal.reached(format!("`{name}` is used at"), span) } else { refusal }
    }

    /// The scope of a class's members.
    pub fn members(&mut self, class: ClassId) -> Result<ScopeId> {
        let Class { name, span, declared_in, definition, is_pattern, members, .. } = self.classes[class];
        if let Some(scope) = members {
            return Ok(scope);
        }
        let is_specialised =
            |&item: &ItemId| self.items[item].headers.first().is_some_and(|at| self.tokens.text(at + 1) == ">");
        if self.class_of(declared_in).is_some()
            && let Some(item) = self.qualified.get(&(">", name)).into_iter().flatten().copied().find(is_specialised)
        {
            let span = self.tokens.get(self.items[item].name_at).span;
            refuse!(span, "kernels do not support specialising a class inside a template"; "specialise the outer class");
        }
        let (start, outer) = match (self.classes[class].template.clone(), definition) {
            (Some((primary, arguments)), _) if !is_pattern => {
                let (item, scope, bindings) = self.nested(span, |this| this.chosen(primary, &arguments, span))?;
                self.classes[class].bindings = bindings;
                (Some(self.items[item].start).filter(|_| self.items[item].is_definition), scope)
            }
            _ => (definition, declared_in),
        };
        let Some(start) = start else {
            refuse!(span, "`{}` has no definition", self.spell(Type::of(Form::Class(class))))
        };
        let scope = self.new_scope(ScopeKind::Class(class), name, outer);
        self.add_name(scope, name, start, Meaning::Known(Found::Type(Type::of(Form::Class(class)))));
        self.classes[class].members = Some(scope);
        self.reading(start, outer, |this| this.class_definition(class, scope)).map(|()| scope).map_err(|refusal| {
            let unread = &mut self.classes[class];
            (unread.members, unread.bases, unread.fields) = Default::default();
            self.inside(class, refusal)
        })
    }

    /// The same for a class before `::`, which may never be laid out. An assertion that can be read now must hold.
    pub fn asserted_members(&mut self, class: ClassId) -> Result<ScopeId> {
        let scope = self.members(class)?;
        if std::mem::replace(&mut self.classes[class].is_asserted, true) {
            return Ok(scope);
        }
        for item in self.classes[class].fields.clone() {
            let Item { kind: ItemKind::Assertion, start, .. } = self.items[item] else { continue };
            if let Ok(Some(_)) = self.reading(start, scope, Self::failed_test) {
                let failure = self.reading(start, scope, Self::static_assertion);
                self.classes[class].is_asserted = false;
                failure.map_err(|refusal| self.inside(class, refusal))?;
            }
        }
        Ok(scope)
    }

    /// A class's bases at any depth, the nearest first, each with its distance.
    pub(super) fn ancestors(&mut self, class: ClassId) -> Result<Vec<(ClassId, u32)>> {
        let (mut all, mut done) = (vec![(class, 0)], 0);
        while let Some(&(next, distance)) = all.get(done) {
            self.members(next)?;
            self.spend(all.len(), self.classes[class].span)?;
            all.extend(self.classes[next].bases.iter().map(|&(base, _)| (base, distance + 1)));
            done += 1;
        }
        Ok(all.split_off(1))
    }

    /// How many steps lead from one type to another that is the same or its base.
    pub(super) fn distance_to_base(&mut self, derived: Type<'a>, base: Type<'a>) -> Result<Option<u32>> {
        Ok(match (derived.form, base.form) {
            (a, b) if a == b => Some(0),
            (Form::Class(derived), Form::Class(base)) if self.members(derived).is_ok() => {
                self.ancestors(derived)?.into_iter().find(|it| it.0 == base).map(|it| it.1)
            }
            _ => None,
        })
    }

    /// The functions of a name that a class declares itself.
    pub(super) fn own_functions(&mut self, class: ClassId, name: &str) -> Result<Vec<ItemId>> {
        self.members(class).map(|scope| self.items_named(scope, name))
    }

    pub(super) fn has_constructors(&mut self, class: ClassId) -> Result<bool> {
        Ok(self.own_functions(class, CONSTRUCTOR)?.into_iter().any(|item| !self.items[item].is_defaulted))
    }

    /// Braces choose a constructor that takes a `std::initializer_list`, whatever else suits them.
    pub(super) fn refuse_list_constructors(&mut self, class: ClassId, at: Span) -> Result<()> {
        for item in self.own_functions(class, CONSTRUCTOR)? {
            let open = self.items[item].parameters;
            if (open..self.tokens.after(open)).any(|at| self.tokens.text(at) == "initializer_list") {
                refuse!(at, "kernels do not support `std::initializer_list`"; "write the arguments in parentheses");
            }
        }
        Ok(())
    }

    /// Whether a class has a constructor, or an `operator=`, of its own that copies or moves one of its objects.
    pub(super) fn has_own_copy(&mut self, class: ClassId, name: &str) -> Result<bool> {
        Ok(self.own_functions(class, name)?.into_iter().any(|item| {
            let is_plain = !self.items[item].is_defaulted && !self.items[item].is_template();
            let function = if is_plain { self.declare(item, self.items[item].scope, Rc::default()).ok() } else { None };
            function.is_some_and(|function| match &self.functions[function].parameters[..] {
                [first, rest @ ..] => {
                    first.ty.referee().class() == Some(class) && rest.iter().all(|it| it.default.is_some())
                }
                [] => false,
            })
        }))
    }

    /// Refuses to copy an object's bytes if a part of it wants its own function called.
    pub(super) fn require_plain_parts(&mut self, class: ClassId, name: &str, at: Span) -> Result<()> {
        for mut ty in self.layout(class, at)?.fields.iter().map(|field| field.ty) {
            while let Some(element) = ty.element() {
                ty = element;
            }
            let Some(part) = ty.class() else { continue };
            if self.has_own_copy(part, name)? {
                refuse!(at, "kernels do not support copying a `{}` as a part of another object", self.spell(ty);
                    "give `{}` a function of its own for that", self.classes[class].name);
            }
            self.nested(at, |this| this.require_plain_parts(part, name, at))?;
        }
        Ok(())
    }

    /// Refuses a class whose destructor would do something on the device.
    pub(super) fn require_plain_end(&mut self, class: ClassId, at: Span) -> Result<()> {
        let acts = |item: &Item| {
            let is_empty = self.tokens.text(item.end - 2) == "{" && self.tokens.text(item.end - 1) == "}";
            !item.is_defaulted && !is_empty
        };
        let own = self.classes[class].members.map(|scope| self.items_named(scope, DESTRUCTOR));
        if own.into_iter().flatten().any(|item| acts(&self.items[item])) {
            refuse!(at, "kernels do not support destructors, and `{}` has one", self.classes[class].name);
        }
        Ok(())
    }
}
