//! Lambdas. Each is a class with a member for each capture, and an `operator()`.

use super::{Item, ItemKind};
use crate::cpp::Result;
use crate::cpp::sema::{Class, Field, Form, Found, Kind, Meaning, Node, ScopeKind, Type, Unit};

/// A name, what it is given, and whether by reference.
type Capture<'a> = (&'a str, Node<'a>, bool);

/// Whether an object is a local, or is reached through one that is a reference.
fn is_automatic(node: &Node) -> bool {
    match &*node.kind {
        Kind::Part(inner, _) | Kind::Dereference(inner) | Kind::Read(inner) => is_automatic(inner),
        kind => matches!(kind, Kind::Local(_)),
    }
}

impl<'a> Unit<'a> {
    pub(super) fn lambda(&mut self) -> Result<Node<'a>> {
        let (open, span, start) = (self.cursor.at, self.peek().span, self.tokens.after(self.cursor.at));
        let brace = self.tokens.find(start, &["{", ";"]);
        if self.tokens.text(brace) != "{" {
            return self.reading(start, self.cursor.scope, |this| this.unexpected("the body of a lambda"));
        }
        let end = self.tokens.after(brace);
        let captures = self.captures(start..end)?;
        let class = self.add_class(Class { is_closure: true, ..Class::new("lambda", self.cursor.scope, span) })?;
        let scope = self.new_scope(ScopeKind::Class(class), "", self.cursor.scope);
        self.classes[class].members = Some(scope);

        let parameters = (start..brace).find(|&at| !self.tokens.text(at).starts_with("__")).unwrap_or(brace);
        let is_auto = |&at: &usize| self.tokens.text(at).split(':').next() == Some("auto");
        let autos: Vec<_> = (parameters..self.tokens.after(parameters).min(brace)).filter(is_auto).collect();
        // Each stands for a template parameter of its own, so it is given a name that no source can have.
        autos.iter().for_each(|&at| self.tokens.rename(at, self.arena.alloc_str(&format!("auto:{at}"))));
        let item = Item {
            name: "()",
            kind: ItemKind::Lambda,
            scope,
            autos,
            start,
            name_at: open,
            parameters,
            end,
            ..Item::default()
        };
        self.add_item(Item { is_definition: true, is_for_device: true, ..item }, None);

        let (mut fields, mut values) = (Vec::new(), Vec::new());
        for (name, value, is_reference) in captures {
            let ty = if is_reference { self.reference_to(value.ty, false) } else { value.ty };
            let is_array = ty.element().is_some();
            values.push(if is_array {
                Node::value(Kind::Read(value), ty.plain(), span)
            } else {
                self.initialise(value, ty)?
            });
            fields.push(Field::new(name, ty));
            self.add_name(scope, name, open, Meaning::Known(Found::Field(class, name)));
        }
        let parts = self.lay_out(class, fields, span)?.fields.iter().map(|field| field.offset).zip(values).collect();
        self.cursor.at = end;
        Ok(Node::value(Kind::Aggregate { parts, is_zeroed: true }, Type::of(Form::Class(class)), self.since(span)))
    }

    /// A default takes every variable that the lambda's tokens name. That is at least those which it uses.
    fn captures(&mut self, tokens: std::ops::Range<usize>) -> Result<Vec<Capture<'a>>> {
        let (open, span, mut default) = (self.cursor.at, self.advance().span, None);
        let written = self.list("]", |this| {
            let is_reference = this.eat("&");
            if is_reference && matches!(this.peek().text, "," | "]") || this.eat("=") {
                default = Some(is_reference);
                return Ok(None);
            } else if this.eat("this") {
                return this.captured_this(span);
            }
            let name = this.word().map(|at| this.tokens.get(at))?;
            let value = match this.eat("=") {
                true if is_reference => Some(this.assignment()?),
                true => this
                    .assignment()
                    .and_then(|it| this.deduced(Type::AUTO, it, crate::cpp::sema::Style::Copy))
                    .map(|it| Some(it.1))?,
                false => this.capturable(name.text, open)?,
            };
            Ok(value.map(|value| (name.text, value.at(name.span), is_reference)))
        })?;
        let mut captures: Vec<_> = written.into_iter().flatten().collect();
        let Some(is_reference) = default else { return Ok(captures) };
        captures.extend(self.captured_this(span)?);
        for at in tokens {
            let (name, is_member) = (self.tokens.text(at), matches!(self.tokens.text(at - 1), "." | "->" | "::"));
            self.spend(1 + captures.len() / 8, span)?;
            if self.tokens.is_word(at) && !is_member && captures.iter().all(|capture| capture.0 != name) {
                // The name may be the lambda's own, and mean something that only host code can use here.
                let value = self.capturable(name, open).ok().flatten();
                captures.extend(value.map(|value| (name, value.at(span), is_reference)));
            }
        }
        Ok(captures)
    }

    fn captured_this(&mut self, span: crate::syntax::Span) -> Result<Option<Capture<'a>>> {
        Ok(self.this_object(None, span)?.map(|object| ("this", self.address(object), false)))
    }

    /// What a name means around a lambda, unless the lambda can reach that without capturing it.
    fn capturable(&mut self, name: &'a str, position: usize) -> Result<Option<Node<'a>>> {
        let span = self.tokens.get(position).span;
        Ok(match self.lookup(name, position, false)? {
            Some(Found::Value(node)) if is_automatic(&node) => Some(node),
            Some(Found::Field(class, name)) if self.classes[class].is_closure => {
                self.this_object(Some(class), span)?.map(|outer| self.field(outer, class, name, span)).transpose()?
            }
            _ => None,
        })
    }
}
