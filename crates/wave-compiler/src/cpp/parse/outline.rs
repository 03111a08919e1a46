//! Finds the extent and the names of each declaration in a namespace or a class, by its shape alone.

use std::ops::Range;

use super::specifiers::is_keyword;
use super::{CONSTRUCTOR, CONVERSION, DESTRUCTOR};
use crate::cpp::Result;
use crate::cpp::preprocess::Kind;
use crate::cpp::sema::{Found, Meaning, ScopeId, ScopeKind, Unit};

#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::cpp) enum ItemKind {
    /// A class or an enumeration.
    Tag,
    Enumerator,
    Typedef,
    /// `using name = type`.
    Alias,
    /// `using scope::name`.
    Using,
    Function,
    Lambda,
    #[default]
    Variable,
    Field,
    Assertion,
}

/// One name that a declaration declares. Its numbers are positions among the tokens.
#[derive(Clone, Default)]
pub(in crate::cpp) struct Item<'a> {
    pub name: &'a str,
    pub kind: ItemKind,
    pub scope: ScopeId,
    /// The `<` of each `template <...>`.
    pub headers: Vec<usize>,
    /// Each `auto` among a lambda's parameters.
    pub autos: Vec<usize>,
    pub start: usize,
    /// Where its declarator starts, unless that is the first.
    pub declarator: Option<usize>,
    /// Where its name starts, with its qualifiers, and where the last word of that is.
    pub name_start: usize,
    pub name_at: usize,
    /// The parenthesis of a function's parameters.
    pub parameters: usize,
    pub end: usize,
    /// Whether it has a body, members or a value.
    pub is_definition: bool,
    pub is_specialisation: bool,
    pub is_defaulted: bool,
    pub is_deleted: bool,
    pub is_friend: bool,
    pub is_for_device: bool,
    pub is_kernel: bool,
}

impl Item<'_> {
    pub fn is_template(&self) -> bool {
        !self.headers.is_empty() || !self.autos.is_empty()
    }
}

/// After a name, one of these starts another declaration. What came before was a macro from a header that is absent.
const STARTERS: [&str; 11] = [
    "__global__",
    "__kernel",
    "__device__",
    "__constant__",
    "template",
    "typedef",
    "namespace",
    "using",
    "static",
    "extern",
    "struct",
];

/// What a scan of one declaration has found so far.
#[derive(Default)]
struct Scan<'a> {
    item: Item<'a>,
    /// The last word that may be the name, and the word that qualifies it.
    last: Option<&'a str>,
    qualifier: Option<&'a str>,
    /// Whether the name is known, so that no later word can be it.
    is_settled: bool,
    is_typedef: bool,
    is_static: bool,
    /// Whether the declaration is `template` with no parameters, which declares nothing.
    is_instantiation: bool,
    has_specifier: bool,
}

impl<'a> Unit<'a> {
    pub fn outline(&mut self, tokens: Range<usize>, scope: ScopeId) -> Result<()> {
        let mut at = tokens.start;
        while at < tokens.end {
            at = self.outline_next(at, scope)?.max(at + 1);
        }
        Ok(())
    }

    /// Outlines the constants and the aliases in a block of host code.
    pub fn outline_constants(&mut self, brace: usize, scope: ScopeId) -> Result<()> {
        let (mut at, end) = (brace + 1, self.tokens.after(brace) - 1);
        while at < end {
            if matches!(self.tokens.text(at), "const" | "constexpr" | "static" | "typedef" | "using" | "enum") {
                self.outline_next(at, scope)?;
            }
            at = self.tokens.after(self.tokens.find(at, &[";", "{"]));
        }
        Ok(())
    }

    fn outline_next(&mut self, at: usize, scope: ScopeId) -> Result<usize> {
        Ok(match [0, 1, 2].map(|distance| self.tokens.text(at + distance)) {
            [";", ..] => at + 1,
            ["public" | "private" | "protected", ":", _] => at + 2,
            ["extern", _, "{"] if self.tokens.get(at + 1).kind == Kind::Text => {
                let end = self.tokens.after(at + 2);
                self.outline(at + 3..end - 1, scope).map(|()| end)?
            }
            ["namespace", _, "="] | ["using", "namespace", _] => {
                // A namespace that only host code has is not known, and is not needed.
                _ = self.reading(at, scope, Self::namespace_statement);
                self.tokens.find(at, &[";"]) + 1
            }
            ["inline", "namespace", _] => self.outline_namespace(at + 2, scope, true)?,
            ["namespace", next, _] => self.outline_namespace(at + 1, scope, next == "{")?,
            ["static_assert", ..] => {
                self.add_item(Item { kind: ItemKind::Assertion, scope, start: at, ..Item::default() }, None);
                self.tokens.find(at, &[";"]) + 1
            }
            _ => self.outline_declaration(at, scope),
        })
    }

    fn outline_namespace(&mut self, start: usize, mut scope: ScopeId, is_inline: bool) -> Result<usize> {
        let brace = self.tokens.find(start, &["{", ";"]);
        if self.tokens.text(brace) != "{" {
            return Ok(brace + 1);
        }
        let words = (start..brace).filter(|&at| self.tokens.is_word(at)).map(|at| self.tokens.text(at));
        for name in if start == brace { vec![""] } else { words.take(crate::limits::BRACKETS).collect() } {
            let known =
                self.scopes[scope].names.get(name).into_iter().flatten().find_map(|(_, meaning)| match meaning {
                    Meaning::Known(Found::Namespace(known)) => Some(*known),
                    _ => None,
                });
            scope = known.unwrap_or_else(|| {
                let inner = self.new_scope(ScopeKind::Namespace, name, scope);
                self.add_name(scope, name, start, Meaning::Known(Found::Namespace(inner)));
                self.scopes[scope].usings.extend(is_inline.then_some((start, inner)));
                inner
            });
        }
        let body = brace + 1..self.tokens.after(brace) - 1;
        self.namespaces.push((body.clone(), scope));
        self.outline(body.clone(), scope).map(|()| body.end + 1)
    }

    pub(super) fn add_item(&mut self, item: Item<'a>, qualifier: Option<&'a str>) {
        let (id, Item { name, kind, scope, name_at, is_friend, is_definition, .. }) = (self.items.len(), &item);
        if let (Some(class), ItemKind::Field | ItemKind::Assertion) = (self.class_of(*scope), kind) {
            self.classes[class].fields.push(id);
        }
        match qualifier {
            _ if *is_friend && *kind == ItemKind::Function && *is_definition => {
                let key = self.arena.alloc_concat_strs_array(["friend ", name]);
                self.add_name(*scope, key, *name_at, Meaning::Unread(id));
            }
            _ if *is_friend || name.is_empty() => {}
            Some(qualifier) => self.qualified.entry((qualifier, *name)).or_default().push(id),
            None => self.add_name(*scope, name, *name_at, Meaning::Unread(id)),
        }
        self.items.push(item);
    }

    fn outline_declaration(&mut self, mut at: usize, scope: ScopeId) -> usize {
        let mut item = Item { scope, ..Item::default() };
        while let ("template", "<", Some(next)) =
            (self.tokens.text(at), self.tokens.text(at + 1), self.header_end(at + 1))
        {
            item.headers.push(at + 1);
            item.is_specialisation |= next == at + 3;
            at = next;
        }
        if self.tokens.text(at) == "using" {
            let end = self.tokens.find(at, &[";"]);
            let (kind, name, start) = match self.tokens.text(at + 2) {
                "=" => (ItemKind::Alias, at + 1, at + 3),
                _ => (ItemKind::Using, end - 1, at + 1),
            };
            // The name is not seen in its own definition.
            self.add_item(Item { name: self.tokens.text(name), kind, start, name_at: end, ..item }, None);
            return end + 1;
        }
        let mut scan = Scan { item: Item { start: at, ..item }, ..Scan::default() };
        loop {
            let (text, is_function) = (self.tokens.text(at), scan.item.kind == ItemKind::Function);
            at = match text {
                _ if let Some(next) = self.tokens.after_attribute(at) => next,
                ";" | ")" | "]" | "}" | "" => return self.finish(&mut scan, at + 1),
                _ if scan.is_settled && STARTERS.contains(&text) => return self.finish(&mut scan, at),
                "," => {
                    self.finish(&mut scan, at);
                    scan.item.declarator = Some(at + 1);
                    at + 1
                }
                "decltype" | "noexcept" | "throw" if self.tokens.text(at + 1) == "(" => {
                    scan.has_specifier = true;
                    self.tokens.after(at + 1)
                }
                "struct" | "class" | "union" | "enum" if !scan.is_settled => self.outline_tag(at, &mut scan),
                "<" if self.tokens.is_word(at - 1)
                    && let Some(next) = self.tokens.after_angles(at) =>
                {
                    next
                }
                "=" if is_function => {
                    scan.item.is_defaulted = self.tokens.text(at + 1) == "default";
                    scan.item.is_deleted = self.tokens.text(at + 1) == "delete";
                    at + 1
                }
                ":" | "{" if is_function => {
                    // A brace after a member's name holds its initialiser.
                    let is_value =
                        |at: usize| text == ":" && (self.tokens.is_word(at - 1) || self.tokens.text(at - 1) == ">");
                    at = self.tokens.find(at, &["{", ";"]);
                    while self.tokens.text(at) == "{" && is_value(at) {
                        at = self.tokens.find(self.tokens.after(at), &["{", ";"]);
                    }
                    scan.item.is_definition = true;
                    return self.finish(&mut scan, self.tokens.after(at));
                }
                "=" | ":" => {
                    (scan.is_settled, scan.item.is_definition) = (true, true);
                    self.tokens.find_outside_angles(at, &[",", ";"])
                }
                "[" | "{" => {
                    scan.item.is_definition |= text == "{";
                    scan.is_settled = true;
                    self.tokens.after(at)
                }
                _ if scan.is_settled => self.tokens.after(at),
                "(" => self.outline_parenthesis(at, &mut scan),
                _ => self.outline_word(at, &mut scan),
            };
        }
    }

    fn header_end(&self, open: usize) -> Option<usize> {
        (self.tokens.text(open) == "<").then(|| self.tokens.after_angles(open)).flatten()
    }

    fn outline_word(&mut self, at: usize, scan: &mut Scan<'a>) -> usize {
        let (mut name, mut next) = (self.tokens.text(at), at + 1);
        scan.is_typedef |= name == "typedef";
        scan.is_static |= name == "static";
        scan.is_instantiation |= name == "template" && self.tokens.text(at - 1) != "::";
        scan.item.is_friend |= name == "friend";
        scan.item.is_for_device |= name == "__device__";
        scan.item.is_kernel |= matches!(name, "__global__" | "__kernel");
        if name == "operator" {
            (name, next) =
                self.tokens.operator_name(at).unwrap_or_else(|| (CONVERSION, self.tokens.find(at, &["(", ";"])));
        } else if !self.tokens.is_word(at) || is_keyword(name) {
            scan.has_specifier |= self.tokens.is_word(at);
            return next;
        }
        let is_destructor = self.tokens.text(at - 1) == "~";
        let is_qualified = self.tokens.text(at - 1 - usize::from(is_destructor)) == "::" && scan.last.is_some();
        if !is_qualified {
            scan.has_specifier |= scan.last.is_some();
            scan.item.name_start = at - usize::from(is_destructor);
        }
        scan.qualifier = scan.last.filter(|_| is_qualified);
        (scan.last, scan.item.name_at) = (Some(if is_destructor { DESTRUCTOR } else { name }), at);
        next
    }

    fn outline_parenthesis(&mut self, at: usize, scan: &mut Scan<'a>) -> usize {
        if matches!(self.tokens.text(at + 1), "*" | "&") {
            (at..self.tokens.find(at + 1, &["[", "("])).for_each(|at| _ = self.outline_word(at, scan));
        } else if self.starts_value(at + 1, scan) {
            scan.item.is_definition = true;
        } else if scan.last.is_some() {
            (scan.item.kind, scan.item.parameters) = (ItemKind::Function, at);
        }
        scan.is_settled = scan.last.is_some();
        self.tokens.after(at)
    }

    /// Whether a parenthesis after a name holds a variable's first value, and not a function's parameters.
    fn starts_value(&self, at: usize, scan: &Scan) -> bool {
        let (first, scope) = (self.tokens.get(at), scan.item.scope);
        let is_value = |(_, meaning): &(usize, Meaning)| matches!(*meaning, Meaning::Unread(item) if matches!(self.items[item].kind, ItemKind::Variable | ItemKind::Enumerator));
        // A template or a class may name a type of its own, which the scopes around it do not show.
        let is_plain = scan.item.headers.is_empty() && scan.qualifier.is_none() && self.class_of(scope).is_none();
        let names_value = || {
            let declared = self.outwards(scope).find_map(|scope| self.scopes[scope].names.get(first.text));
            let is_parameter = self.tokens.is_word(at + 1) || matches!(self.tokens.text(at + 1), "::" | "<");
            !is_parameter && declared.is_some_and(|all| all.iter().all(is_value))
        };
        matches!(first.kind, Kind::Number | Kind::Text | Kind::Character)
            || matches!(first.text, "(" | "-" | "+" | "~" | "!" | "sizeof" | "static_cast" | "true" | "false")
            || is_plain && names_value()
    }

    fn outline_tag(&mut self, at: usize, scan: &mut Scan<'a>) -> usize {
        let (head, scope) = (self.tag_head(at), scan.item.scope);
        let (item, name) = (Item { start: at, ..scan.item.clone() }, head.name_at.map(|at| self.tokens.text(at)));
        scan.has_specifier = true;
        if let Some(name_at) = head.name_at.filter(|_| head.body.is_some() || self.tokens.text(head.end) == ";") {
            let is_specialisation = self.tokens.text(name_at + 1) == "<";
            let qualifier = (self.tokens.text(name_at - 1) == "::").then(|| self.tokens.text(name_at - 2));
            let (name, is_definition) = (self.tokens.text(name_at), head.body.is_some());
            self.add_item(
                Item { name, kind: ItemKind::Tag, name_at, is_definition, is_specialisation, ..item.clone() },
                qualifier,
            );
        }
        match head.body {
            Some(brace) if self.tokens.text(at) == "enum" && !head.is_scoped => {
                let mut name_at = brace + 1;
                while self.tokens.is_word(name_at) {
                    let name = self.tokens.text(name_at);
                    self.add_item(Item { name, kind: ItemKind::Enumerator, name_at, ..item.clone() }, None);
                    name_at = (self.tokens.find_outside_angles(name_at, &[","]) + 1).min(head.end - 1);
                }
            }
            // The members of an anonymous struct or union are those of the class around it too.
            Some(brace)
                if name.is_none()
                    && self.tokens.text(head.end) == ";"
                    && let Some(class) = self.class_of(scope) =>
            {
                for at in brace..head.end {
                    let name = self.tokens.text(at);
                    let is_in_brackets = matches!(self.tokens.text(at - 1), "[" | "=" | "<" | "(");
                    if matches!(self.tokens.text(at + 1), ";" | "," | "[" | "=") && !is_in_brackets {
                        self.add_name(scope, name, at, Meaning::Known(Found::Field(class, name)));
                    }
                }
                self.add_item(Item { kind: ItemKind::Field, name_at: at, ..item }, None);
            }
            _ => {}
        }
        head.end
    }

    /// Adds the declarator that ends at a position, if it has a name, and makes ready for the next.
    fn finish(&mut self, scan: &mut Scan<'a>, end: usize) -> usize {
        let (mut item, last, qualifier) = (Item { end, ..scan.item.clone() }, scan.last.take(), scan.qualifier.take());
        (scan.is_settled, scan.item.is_definition, scan.item.kind) = Default::default();
        let Some(name) = last.filter(|_| !scan.is_instantiation) else { return end };
        let in_class = self.class_of(item.scope).is_some();
        let is_constructor = qualifier.or(in_class.then_some(self.scopes[item.scope].name)) == Some(name);
        item.name = if is_constructor && item.kind == ItemKind::Function { CONSTRUCTOR } else { name };
        item.is_specialisation |= item.kind == ItemKind::Variable && self.tokens.text(item.name_at + 1) == "<";
        item.kind = match item.kind {
            _ if scan.is_typedef => ItemKind::Typedef,
            // It may be a macro that would have declared members, so reading it must fail.
            ItemKind::Function if in_class && !scan.has_specifier && !item.name.starts_with('<') => ItemKind::Field,
            ItemKind::Variable if in_class && !scan.is_static && !item.is_friend => ItemKind::Field,
            kind => kind,
        };
        self.add_item(item, qualifier);
        end
    }
}
