//! `struct`, `class`, `union` and `enum`.

use wave_isa::DType;

use super::Specifiers;
use crate::cpp::Result;
use crate::cpp::sema::{Class, ClassId, Enum, Field, Form, Found, GLOBAL, INT, ItemId, Meaning, Node, ScopeId};
use crate::cpp::sema::{ScopeKind, Type, Unit};
use crate::to_ssa::range_of;

/// The positions of the parts of `struct name : bases {...}`.
pub(super) struct Head {
    pub name_at: Option<usize>,
    /// The colon before its bases or its underlying type.
    colon: Option<usize>,
    pub body: Option<usize>,
    pub end: usize,
    /// Whether it is an `enum class`.
    pub is_scoped: bool,
}

impl<'a> Unit<'a> {
    pub(super) fn tag_head(&self, keyword: usize) -> Head {
        let is_scoped =
            self.tokens.text(keyword) == "enum" && matches!(self.tokens.text(keyword + 1), "class" | "struct");
        let (mut at, mut name_at) = (keyword + 1 + usize::from(is_scoped), None);
        while let Some(next) = self.tokens.after_attribute(at) {
            at = next;
        }
        while self.tokens.is_word(at) && (name_at.is_none() || self.tokens.text(at - 1) == "::") {
            name_at = Some(at);
            at =
                (self.tokens.text(at + 1) == "<").then(|| self.tokens.after_angles(at + 1)).flatten().unwrap_or(at + 1);
            at += usize::from(self.tokens.text(at) == "::");
        }
        at += usize::from(self.tokens.text(at) == "final" && matches!(self.tokens.text(at + 1), ":" | "{"));
        let colon = (self.tokens.text(at) == ":").then_some(at);
        let at = colon.map_or(at, |colon| self.tokens.find_outside_angles(colon, &["{", ";"]));
        let body = (self.tokens.text(at) == "{").then_some(at);
        Head { name_at, colon, body, end: body.map_or(at, |brace| self.tokens.after(brace)), is_scoped }
    }

    pub(super) fn tag(&mut self) -> Result<Type<'a>> {
        let (keyword, scope, head) = (self.cursor.at, self.cursor.scope, self.tag_head(self.cursor.at));
        let name = self.tokens.get(head.name_at.unwrap_or(keyword));
        let ty = match (head.body, head.name_at) {
            (Some(brace), _) if let Some(&known) = self.tags.get(&(brace, scope)) => known,
            (Some(brace), _) => {
                let ty =
                    match self.tokens.text(keyword) {
                        "enum" => self.enumeration(name.text, &head, brace)?,
                        _ => Type::of(Form::Class(self.add_class(Class {
                            definition: Some(keyword),
                            ..Class::new(name.text, scope, name.span)
                        })?)),
                    };
                if let (Some(name_at), ScopeKind::Block) = (head.name_at, self.scopes[scope].kind) {
                    self.bind(name_at, Found::Type(ty))?;
                }
                *self.tags.entry((brace, scope)).or_insert(ty)
            }
            (None, Some(name_at)) if head.end != name_at + 1 || self.tokens.text(name_at - 1) == "::" => {
                self.reading(keyword + 1, scope, Self::type_name)?
            }
            (None, Some(name_at)) => match self.lookup(name.text, name_at, true)? {
                Some(Found::Type(ty)) => ty,
                _ => {
                    self.refuse_lacking(name.text, name.span)?;
                    let ty = Type::of(Form::Class(self.add_class(Class::new(name.text, GLOBAL, name.span))?));
                    self.add_name(GLOBAL, name.text, name_at, Meaning::Known(Found::Type(ty)));
                    ty
                }
            },
            (None, None) => return self.reading(keyword + 1, scope, |this| this.unexpected("a name")),
        };
        self.cursor.at = head.end;
        Ok(ty)
    }

    fn enumeration(&mut self, name: &'a str, head: &Head, brace: usize) -> Result<Type<'a>> {
        let (outer, span) = (self.cursor.scope, self.tokens.get(brace).span);
        let fixed = head.colon.map(|colon| self.reading(colon + 1, outer, Self::type_id)).transpose()?;
        let (fixed, scope) = (fixed.or(head.is_scoped.then_some(INT)), self.new_scope(ScopeKind::Block, name, outer));
        if fixed.is_some_and(|ty| !matches!(ty.form, Form::Number { dtype, .. } if !dtype.is_float())) {
            refuse!(span, "an enumeration holds integers");
        }
        let holding = |values: &[i128], choices: &[DType]| {
            let fits = |dtype: &&DType| values.iter().all(|value| range_of(**dtype).contains(value));
            Type::number(choices.iter().find(fits).copied().unwrap_or(DType::U64))
        };
        let (promotions, mut next) = ([DType::I32, DType::U32, DType::I64], 0);
        let enumerators = self.reading(brace + 1, scope, |this| {
            this.list("}", |this| {
                let name_at = this.word()?;
                this.start_expression();
                let written =
                    this.eat("=").then(|| this.conditional().and_then(|it| this.as_built_in(it))).transpose()?;
                let own = written.as_ref().and_then(|written| this.promoted(written.ty));
                let value = written.map_or(Ok(next), |written| this.integer_constant(written))?;
                let ty = fixed.or(own).unwrap_or(holding(&[value], &promotions));
                next = value + 1;
                this.bind(name_at, Found::Value(Node::integer(value, ty, span))).map(|()| (name_at, value))
            })
        })?;
        let values: Vec<_> = enumerators.iter().map(|enumerator| enumerator.1).collect();
        let underlying = fixed.unwrap_or(holding(&values, &[DType::U32, DType::I32, DType::U64, DType::I64]));
        let promoted = fixed.unwrap_or(holding(&values, &promotions));
        self.enums.push(Enum { name, scope, is_scoped: head.is_scoped, underlying, promoted });
        let ty = Type::of(Form::Enum(self.enums.len() - 1));
        let is_local = !head.is_scoped && self.scopes[outer].kind == ScopeKind::Block;
        self.scopes[scope].names.clear();
        for (name_at, value) in enumerators {
            let meaning = Meaning::Known(Found::Value(Node::integer(value, ty, span)));
            for scope in [scope].into_iter().chain(is_local.then_some(outer)) {
                self.add_name(scope, self.tokens.text(name_at), name_at, meaning.clone());
            }
        }
        Ok(ty)
    }

    /// Reads a class's attributes and bases, and outlines its members.
    pub fn class_definition(&mut self, class: ClassId, scope: ScopeId) -> Result<()> {
        let (keyword, head, mut attributes) = (self.peek(), self.tag_head(self.cursor.at), Specifiers::default());
        let Some(brace) = head.body else { return self.unexpected("a definition") };
        if self.tokens.is_packed(brace) {
            refuse!(keyword.span, "kernels do not support `#pragma pack`");
        } else if let Some(at) = (self.cursor.at..head.end).find(|&at| self.tokens.text(at) == "virtual") {
            refuse!(self.tokens.get(at).span, "kernels do not support `virtual`"; "switch on a member that tells the kind");
        }
        for start in [self.cursor.at + 1, head.end] {
            self.cursor.at = start;
            self.attributes(&mut attributes)?;
        }
        (self.classes[class].is_union, self.classes[class].alignment) =
            (keyword.text == "union", attributes.alignment.max(1));
        self.cursor.at = head.colon.map_or(brace, |colon| colon + 1);
        let bases = self.list("{", |this| {
            _ = this.eat("public") || this.eat("protected") || this.eat("private");
            let (start, span, ty) = (this.cursor.at, this.peek().span, this.type_name()?);
            let Some(base) = ty.class() else { refuse!(this.since(span), "a base must be a class") };
            let is_parameter = |name| {
                let mut around = this.outwards(this.cursor.scope).map(|scope| &this.scopes[scope]);
                around.any(|scope| scope.kind == ScopeKind::Template && scope.names.contains_key(name))
            };
            Ok((base, (start..this.cursor.at).any(|at| is_parameter(this.tokens.text(at)))))
        })?;
        for at in (brace..head.end).filter(|&at| self.tokens.text(at) == "using") {
            let last = self.tokens.find(at, &[";"]) - 1;
            let name = self.tokens.get(last);
            let is_base = bases.iter().any(|base| self.classes[base.0].name == name.text);
            if self.tokens.text(at + 2) != "=" && (is_base || self.tokens.text(last - 2) == name.text) {
                refuse!(name.span, "kernels do not support inherited constructors"; "write one that calls the base's");
            }
        }
        self.classes[class].bases = bases;
        self.outline(brace + 1..head.end - 1, scope)
    }

    pub fn data_member(&mut self, item: ItemId) -> Result<Field<'a>> {
        let item = self.items[item].clone();
        self.reading(item.start, item.scope, |this| {
            let (mut specifiers, base) = this.specifiers()?;
            this.cursor.at = item.declarator.unwrap_or(this.cursor.at);
            let ty = this.declarator(base, true)?.ty;
            this.attributes(&mut specifiers)?;
            let initialiser = match this.peek().text {
                ":" => refuse!(this.peek().span, "kernels do not support bit-fields"; "use shifts and masks"),
                "=" | "{" => Some(this.cursor.at),
                "," | ";" => None,
                _ => this.unexpected("`;`")?,
            };
            Ok(Field {
                alignment: specifiers.alignment.max(1),
                initialiser,
                is_mutable: specifiers.has("mutable"),
                ..Field::new(item.name, ty)
            })
        })
    }
}
