//! Scopes, and looking names up in them.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Argument, ClassId, Form, ItemId, Node, ScopeId, Type, Unit};
use crate::cpp::Result;
use crate::cpp::parse::ItemKind;

pub(in crate::cpp) const GLOBAL: ScopeId = 0;

#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::cpp) enum ScopeKind {
    #[default]
    Namespace,
    Class(ClassId),
    /// The arguments of a template.
    Template,
    Block,
}

#[derive(Default)]
pub(in crate::cpp) struct Scope<'a> {
    pub kind: ScopeKind,
    /// That of a namespace or a class.
    pub name: &'a str,
    pub parent: Option<ScopeId>,
    /// What each name has been declared as, and the position from which that is seen.
    pub names: FxHashMap<&'a str, Vec<(usize, Meaning<'a>)>>,
    /// The namespaces whose names it takes in, each from some position on.
    pub usings: Vec<(usize, ScopeId)>,
    pub in_template: bool,
    /// Whether it is inside a template whose arguments are placeholders.
    pub in_pattern: bool,
}

#[derive(Clone)]
pub(in crate::cpp) enum Meaning<'a> {
    /// A declaration that is read when it is needed.
    Unread(ItemId),
    Known(Found<'a>),
}

#[derive(Clone)]
pub(in crate::cpp) enum Found<'a> {
    Namespace(ScopeId),
    Type(Type<'a>),
    /// Of a class, an alias or a variable.
    Template(ItemId),
    Value(Node<'a>),
    Field(ClassId, &'a str),
    /// An unknown name has none, since its arguments may yet find some.
    Functions(Overloads<'a>),
}

#[derive(Clone)]
pub(in crate::cpp) struct Overloads<'a> {
    pub name: &'a str,
    pub items: Vec<ItemId>,
    pub arguments: Option<Rc<[Argument<'a>]>>,
    /// Where the name is, if it is not qualified, so that the namespaces of the arguments are searched too.
    pub unqualified_at: Option<usize>,
    /// Whether the kernel language's own function of this name is among them.
    pub has_intrinsic: bool,
    /// Whether the lookup reached the global namespace, where CUDA declares its own functions.
    pub is_global: bool,
}

impl<'a> Overloads<'a> {
    pub fn of(name: &'a str, items: Vec<ItemId>) -> Self {
        Self { name, items, arguments: None, unqualified_at: None, has_intrinsic: false, is_global: false }
    }
}

impl<'a> Unit<'a> {
    pub fn new_scope(&mut self, kind: ScopeKind, name: &'a str, parent: ScopeId) -> ScopeId {
        let Scope { in_template, in_pattern, .. } = self.scopes[parent];
        let in_template = in_template || kind == ScopeKind::Template;
        self.scopes.push(Scope { kind, name, parent: Some(parent), in_template, in_pattern, ..Scope::default() });
        self.scopes.len() - 1
    }

    pub fn add_name(&mut self, scope: ScopeId, name: &'a str, position: usize, meaning: Meaning<'a>) {
        self.scopes[scope].names.entry(name).or_default().push((position, meaning));
    }

    /// Declares the name at a position, in the current block.
    pub fn bind(&mut self, name_at: usize, found: Found<'a>) -> Result<()> {
        let (name, scope) = (self.tokens.get(name_at), self.cursor.scope);
        let is_value = |meaning: &Meaning| matches!(meaning, Meaning::Known(Found::Value(_)));
        if self.scopes[scope].names.get(name.text).is_some_and(|earlier| earlier.iter().any(|it| is_value(&it.1))) {
            refuse!(name.span, "`{}` is declared twice in this scope", name.text);
        }
        self.add_name(scope, name.text, name_at, Meaning::Known(found));
        Ok(())
    }

    /// A scope, and those around it.
    pub fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> + use<'_, 'a> {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent)
    }

    pub fn class_of(&self, scope: ScopeId) -> Option<ClassId> {
        if let ScopeKind::Class(class) = self.scopes[scope].kind { Some(class) } else { None }
    }

    /// A name with the namespaces and classes around it.
    pub fn full_name(&self, scope: ScopeId, name: &str) -> String {
        let outer = self.outwards(scope).map(|scope| self.scopes[scope].name).filter(|name| !name.is_empty());
        outer.fold(name.into(), |inner, outer| format!("{outer}::{inner}"))
    }

    /// Every declaration of a name in one scope, wherever it is.
    pub fn items_named(&self, scope: ScopeId, name: &str) -> Vec<ItemId> {
        let all = self.scopes[scope].names.get(name).into_iter().flatten();
        all.filter_map(|(_, meaning)| if let Meaning::Unread(item) = meaning { Some(*item) } else { None }).collect()
    }

    /// The same, with the definitions outside it, such as `A::f`. Those of a class may be of another that has its name.
    pub(super) fn declarations(&mut self, scope: ScopeId, name: &'a str) -> Vec<ItemId> {
        let mut all = self.items_named(scope, name);
        for item in self.qualified.get(&(self.scopes[scope].name, name)).cloned().into_iter().flatten() {
            let (end, outer) = (self.items[item].name_at, self.items[item].scope);
            let start = self.tokens.qualified_start(end);
            let is_own = self.class_of(scope).is_some()
                || matches!(self.reading(start, outer, |it| it.name_in(None, end)), Ok(Found::Namespace(it)) if it == scope);
            all.extend(is_own.then_some(item));
        }
        all
    }

    /// Adds the namespaces that a scope takes in, and those that they do.
    fn nominate(&self, scope: ScopeId, position: usize, nominated: &mut Vec<ScopeId>) {
        let (mut next, mut done) = (Some(scope), nominated.len());
        while let Some(scope) = next {
            for &(from, namespace) in &self.scopes[scope].usings {
                nominated.extend((from <= position && !nominated.contains(&namespace)).then_some(namespace));
            }
            (next, done) = (nominated.get(done).copied(), done + 1);
        }
    }

    /// The declarations of a name that a position sees in one scope. Those of a class are seen from all of it.
    fn own(&self, scope: ScopeId, name: &str, position: usize, only_tags: bool) -> Vec<(usize, Meaning<'a>)> {
        let is_seen = |(from, meaning): &&(usize, Meaning)| {
            let (is_tag, is_hidden) = match *meaning {
                Meaning::Unread(item) => (self.items[item].kind == ItemKind::Tag, self.items[item].is_specialisation),
                Meaning::Known(ref found) => (matches!(found, Found::Type(_)), false),
            };
            (*from <= position || self.class_of(scope).is_some()) && !is_hidden && (is_tag || !only_tags)
        };
        self.scopes[scope].names.get(name).into_iter().flatten().filter(is_seen).cloned().collect()
    }

    /// Unqualified lookup. With `only_tags`, it is for a name after `struct` or `enum`.
    pub fn lookup(&mut self, name: &'a str, position: usize, only_tags: bool) -> Result<Option<Found<'a>>> {
        let (mut nominated, mut next) = (Vec::new(), Some(self.cursor.scope));
        while let Some(scope) = next {
            self.nominate(scope, position, &mut nominated);
            let mut seen = self.own(scope, name, position, only_tags);
            // A nominated namespace's names act as those of the nearest scope that is around both.
            for &namespace in
                nominated.iter().filter(|&&it| it != scope && self.outwards(it).any(|outer| outer == scope))
            {
                seen.extend(self.own(namespace, name, position, only_tags));
            }
            let found = match self.class_of(scope) {
                Some(class) if seen.is_empty() => self.inherited(class, name, false)?,
                _ => self.meaning(name, seen)?,
            };
            match found {
                Some(Found::Functions(all)) if scope == GLOBAL => {
                    return Ok(Some(Found::Functions(Overloads { has_intrinsic: true, is_global: true, ..all })));
                }
                Some(found) => return Ok(Some(found)),
                None => {}
            }
            next = self.scopes[scope].parent;
        }
        Ok(None)
    }

    /// Qualified lookup.
    pub fn lookup_in(&mut self, scope: ScopeId, name: &'a str, position: usize) -> Result<Option<Found<'a>>> {
        let mut scopes = vec![scope];
        self.nominate(scope, position, &mut scopes);
        let seen: Vec<_> = scopes.into_iter().flat_map(|scope| self.own(scope, name, position, false)).collect();
        match self.class_of(scope) {
            Some(class) if seen.is_empty() => self.inherited(class, name, true),
            _ => self.meaning(name, seen),
        }
    }

    /// An unqualified name is not looked for in a base that depends on a template's arguments.
    fn inherited(&mut self, class: ClassId, name: &'a str, is_qualified: bool) -> Result<Option<Found<'a>>> {
        for (base, is_dependent) in self.classes[class].bases.clone() {
            if is_qualified || !is_dependent {
                let scope = self.members(base)?;
                let found = self.nested(self.classes[base].span, |this| this.lookup_in(scope, name, usize::MAX))?;
                if found.is_some() {
                    return Ok(found);
                }
            }
        }
        Ok(None)
    }

    /// What the declarations of a name mean together.
    fn meaning(&mut self, name: &'a str, mut seen: Vec<(usize, Meaning<'a>)>) -> Result<Option<Found<'a>>> {
        let kind = |this: &Self, meaning: &Meaning| match *meaning {
            Meaning::Unread(item) => Some(this.items[item].kind),
            Meaning::Known(_) => None,
        };
        let is_function = |it: &Meaning| matches!(kind(self, it), Some(ItemKind::Function | ItemKind::Using));
        // A file may have its own `uint` or `float3`. Its functions only overload ours.
        if seen.iter().any(|(from, meaning)| !self.tokens.is_built_in(*from) && !is_function(meaning)) {
            seen.retain(|(from, _)| !self.tokens.is_built_in(*from));
        } else if seen.iter().any(|(from, _)| !self.tokens.is_built_in(*from)) {
            seen.retain(|(from, meaning)| !self.tokens.is_built_in(*from) || is_function(meaning));
        }
        // A variable or a function hides a class, and a class is what a typedef of its name names.
        seen.sort_by_key(|(_, meaning)| match (kind(self, meaning), meaning) {
            (Some(ItemKind::Typedef), _) => 2,
            (Some(ItemKind::Tag), _) | (_, Meaning::Known(Found::Type(_))) => 1,
            _ => 0,
        });
        let mut overloads = None::<Overloads>;
        for (_, meaning) in seen {
            let found = match meaning {
                Meaning::Unread(item) if overloads.is_some() && self.items[item].kind == ItemKind::Tag => break,
                Meaning::Unread(item) => self.resolve(item)?,
                Meaning::Known(found) => found,
            };
            match (found, &mut overloads) {
                (Found::Functions(more), _) => {
                    let all = overloads.get_or_insert_with(|| Overloads::of(name, Vec::new()));
                    all.items.extend(more.items);
                    all.has_intrinsic |= more.has_intrinsic;
                }
                (other, None) => return Ok(Some(other)),
                _ => {}
            }
        }
        Ok(overloads.map(Found::Functions))
    }

    /// The functions of a name in the namespaces of some arguments' types, and the friends that their classes define.
    pub fn associated(&mut self, name: &str, position: usize, arguments: &[Node<'a>]) -> Result<Vec<ItemId>> {
        let (mut types, mut scopes): (Vec<_>, Vec<ScopeId>) = (arguments.iter().map(|it| it.ty).collect(), Vec::new());
        let mut visited = Vec::new();
        while let Some(ty) = types.pop() {
            let declared_in = match ty.form {
                Form::Pointer(inner) | Form::Array(inner, _) | Form::Reference { to: inner, .. } => {
                    types.push(*inner);
                    continue;
                }
                Form::Class(class) if !visited.contains(&class) => {
                    visited.push(class);
                    // A class that is not defined has no friends and no bases.
                    scopes.extend(self.members(class).ok());
                    types.extend(self.classes[class].bases.iter().map(|base| Type::of(Form::Class(base.0))));
                    let arguments = self.classes[class].template.iter().flat_map(|template| template.1.iter());
                    types.extend(arguments.filter_map(|it| if let Argument::Type(ty) = it { Some(*ty) } else { None }));
                    self.classes[class].declared_in
                }
                Form::Enum(id) => self.enums[id].scope,
                _ => continue,
            };
            scopes.extend(self.outwards(declared_in).find(|&scope| self.scopes[scope].kind == ScopeKind::Namespace));
        }
        // A template sees what is declared before it is used.
        let position = if self.scopes[self.cursor.scope].in_template { usize::MAX } else { position };
        let mut items = Vec::new();
        for scope in scopes {
            let key = if self.class_of(scope).is_some() { &format!("friend {name}") } else { name };
            items.extend(self.own(scope, key, position, false).into_iter().filter_map(|(_, meaning)| match meaning {
                Meaning::Unread(item) if self.items[item].kind == ItemKind::Function => Some(item),
                _ => None,
            }));
        }
        Ok(items)
    }
}
