//! Structs and enums: their fields and variants, and what `derive` would give them.

use super::items::{Code, Global, Instance};
use super::members::Call;
use super::tokens::{span, whole};
use super::types::{Kind, Type};
use super::{Rust, Scope, Typed, name_of};
use crate::Layout;
use crate::construct::{Result, balanced, fail};
use crate::syntax::{Argument, BinaryOp, CompareOp, Expr, ExprKind, Span, UnaryOp};

pub(super) fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name_of(name),
        syn::Member::Unnamed(number) => number.index.to_string(),
    }
}

impl<'a> Rust<'a> {
    fn field_names(&self, ty: Type) -> Vec<String> {
        match self.types.kind(ty) {
            Kind::Struct(name, _) if let Global::Struct(item) = self.globals[&*name] => {
                item.fields.members().map(|member| member_name(&member)).collect()
            }
            Kind::Tuple(items) => (0..items.len()).map(|position| position.to_string()).collect(),
            Kind::Tensor(layout @ (Layout::Vector(_) | Layout::Quaternion), _) => {
                ["x", "y", "z", "w"].into_iter().take(layout.parts()).map(String::from).collect()
            }
            _ => Vec::new(),
        }
    }

    fn field_type(&mut self, ty: Type, position: usize, at: Span) -> Result<Type> {
        match self.types.kind(ty) {
            Kind::Struct(name, arguments) if let Global::Struct(item) = self.globals[&*name] => {
                let names = item.generics.type_params().map(|parameter| name_of(&parameter.ident));
                let generics = names.zip(arguments).chain([("Self".into(), ty)]).collect();
                let field = item.fields.iter().nth(position).expect("it has a name");
                self.check_attributes(&field.attrs)?;
                self.within(Scope { generics, ..Scope::of_global(&name) }, at, |this| this.passed_type(&field.ty))
            }
            Kind::Tuple(items) => Ok(items[position]),
            Kind::Tensor(_, part) => Ok(part),
            _ => unreachable!("only those have fields"),
        }
    }

    pub(super) fn fields(&mut self, ty: Type, at: Span) -> Result<Vec<(String, Type)>> {
        let names = self.field_names(ty);
        self.spend(names.len(), at)?;
        names.into_iter().enumerate().map(|(position, name)| Ok((name, self.field_type(ty, position, at)?))).collect()
    }

    fn position_of(&self, ty: Type, name: &str, at: Span) -> Result<usize> {
        let (names, owner) = (self.field_names(ty), self.types.describe(ty));
        match names.iter().position(|field| field == name) {
            Some(position) => Ok(position),
            None if names.is_empty() => fail!(self, at, "`{owner}` has no field `{name}`"),
            None => fail!(self, at, "`{owner}` has no field `{name}`"; "it has {}", names.join(", ")),
        }
    }

    /// A field of a struct, a tuple or a vector.
    pub(super) fn field(&mut self, owner: Typed, name: &str, at: Span) -> Result<Typed> {
        let position = self.position_of(owner.ty, name, at)?;
        let value = match self.types.kind(owner.ty) {
            Kind::Tuple(_) => owner.value.member(position),
            _ => owner.value.attribute(name),
        };
        Ok(Typed { value: Expr { span: at, ..value }, ty: self.field_type(owner.ty, position, at)? })
    }

    /// A struct, a tuple or a vector from a value for each field, which are evaluated in the order given.
    fn made_of(&mut self, ty: Type, mut fields: Vec<(String, Expr)>, at: Span) -> Result<Typed> {
        let value = match self.types.kind(ty) {
            Kind::Struct(..) => {
                let arguments = fields.into_iter().map(|(name, value)| Argument::Keyword(name, value)).collect();
                at.expr(ExprKind::Call(self.spell(ty, at)?.into(), arguments))
            }
            Kind::Tuple(_) => at.tuple(fields.into_iter().map(|field| field.1).collect::<Vec<_>>()),
            _ => {
                fields = fields.into_iter().map(|(name, value)| (name, self.code.pin(value))).collect();
                fields.sort_by_key(|field| "xyzw".find(&field.0));
                at.call(self.spell(ty, at)?, fields.into_iter().map(|field| field.1).collect::<Vec<_>>())
            }
        };
        Ok(Typed { value, ty })
    }

    fn struct_at(&mut self, path: &syn::Path) -> Result<Type> {
        match self.type_at(path, true)?.map(|ty| (ty, self.types.kind(ty))) {
            Some((ty, Kind::Struct(..) | Kind::Tensor(Layout::Vector(_) | Layout::Quaternion, _))) => Ok(ty),
            _ => fail!(self, whole(path), "this is not a struct of this file"),
        }
    }

    pub(super) fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Result<Typed> {
        let (ty, at) = (self.struct_at(&literal.path)?, whole(&literal.path));
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for field in &literal.fields {
            let (name, at) = (member_name(&field.member), whole(&field.member));
            if names.contains(&name) {
                fail!(self, at, "`{name}` is given twice");
            }
            let wanted = self.position_of(ty, &name, at).and_then(|position| self.field_type(ty, position, at))?;
            values.push((self.expect(&field.expr, wanted)?, self.code.mark()));
            names.push(name);
        }
        let base =
            literal.rest.as_ref().map(|base| self.expect(base, ty).map(|base| self.code.pin(base))).transpose()?;
        let mut fields: Vec<_> = names.into_iter().zip(self.code.keep_all(values)).collect();
        for name in self.field_names(ty) {
            match &base {
                _ if fields.iter().any(|field| field.0 == name) => {}
                Some(base) => fields.push((name.clone(), base.clone().attribute(&name))),
                None => fail!(self, at, "this `{}` has no value for its field `{name}`", self.types.describe(ty)),
            }
        }
        self.made_of(ty, fields, at)
    }

    /// `Pair(a, b)`, or with no arguments a struct that has no fields.
    pub(super) fn tuple_struct(&mut self, ty: Type, arguments: Vec<Typed>, at: Span) -> Result<Typed> {
        let (fields, name) = (self.fields(ty, at)?, self.types.describe(ty));
        if !matches!(self.types.kind(ty), Kind::Struct(..)) || fields.first().is_some_and(|first| first.0 != "0") {
            fail!(self, at, "`{name}` is a type, and is not made like this");
        } else if fields.len() != arguments.len() {
            fail!(self, at, "`{name}` has {} fields, but was given {}", fields.len(), arguments.len());
        }
        let each = fields.into_iter().zip(arguments).map(|((name, ty), found)| Ok((name, self.coerce(found, ty)?)));
        each.collect::<Result<_>>().and_then(|fields| self.made_of(ty, fields, at))
    }

    /// The patterns inside that of a struct, each with its part of a value that may be read many times.
    pub(super) fn inner_patterns<'p>(
        &mut self,
        pattern: &'p syn::Pat,
        subject: &Typed,
    ) -> Result<Vec<(&'p syn::Pat, Typed)>> {
        let (path, inner): (_, Vec<_>) = match pattern {
            syn::Pat::Struct(it) => {
                (&it.path, it.fields.iter().map(|it| (member_name(&it.member), &*it.pat)).collect())
            }
            syn::Pat::TupleStruct(it) => {
                (&it.path, it.elems.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect())
            }
            _ => unreachable!("only those are of structs"),
        };
        let ty = self.struct_at(path)?;
        self.unify(subject.ty, ty, whole(path))?;
        inner.into_iter().map(|(name, inner)| Ok((inner, self.field(subject.clone(), &name, whole(inner))?))).collect()
    }

    pub(super) fn variant(&mut self, ty: Type, name: &str, at: Span) -> Result<Option<Typed>> {
        let Kind::Enum(owner, dtype) = self.types.kind(ty) else { return Ok(None) };
        let Global::Enum(item) = self.globals[&*owner] else { return Ok(None) };
        let Some(position) = item.variants.iter().position(|variant| name_of(&variant.ident) == name) else {
            return Ok(None);
        };
        let stated = (0..=position).rev().find_map(|from| Some((from, &item.variants[from].discriminant.as_ref()?.1)));
        let value = match stated {
            None => at.int(position as i128),
            Some((from, value)) => {
                let first = Instance::of_global(&format!("{owner}::{from}"), Code::Discriminant(dtype, value));
                at.binary(BinaryOp::Add, self.refer_to(first, at)?, at.int((position - from) as i128))
            }
        };
        Ok(Some(self.converted(value, ty)))
    }

    /// A variant that `use` has brought in, if only one enum has it.
    pub(super) fn bare_variant(&mut self, name: &str, at: Span) -> Result<Option<Typed>> {
        let owners = self.globals.values().filter_map(|&global| match global {
            Global::Enum(item) if item.variants.iter().any(|variant| variant.ident == name) => Some(&item.ident),
            _ => None,
        });
        let [owner] = owners.collect::<Vec<_>>()[..] else { return Ok(None) };
        match self.named_type(&owner.clone().into(), false)? {
            Some(ty) => self.variant(ty, name, at),
            None => Ok(None),
        }
    }

    pub(super) fn default_of(&mut self, ty: Type, at: Span) -> Result<Typed> {
        if self.is_inferring {
            return Ok(Typed { value: at.none(), ty });
        } else if let Some(own) =
            self.call_trait("Default", ty, &Call { name: "default", brackets: None, arguments: Vec::new(), at })?
        {
            return Ok(own);
        }
        match self.types.kind(ty) {
            Kind::Number(_) | Kind::Usize | Kind::Tensor(..) => Ok(self.converted(at.int(0), ty)),
            Kind::Enum(name, _)
                if let Global::Enum(item) = self.globals[&*name]
                    && let Some(marked) =
                        item.variants.iter().find(|it| it.attrs.iter().any(|it| it.path().is_ident("default"))) =>
            {
                self.variant(ty, &name_of(&marked.ident), span(marked.ident.span()))
                    .map(|found| found.expect("it is one"))
            }
            Kind::Struct(..) | Kind::Tuple(_) => self.deeper(at, |this| {
                let each =
                    this.fields(ty, at)?.into_iter().map(|(name, ty)| Ok((name, this.default_of(ty, at)?.value)));
                each.collect::<Result<_>>().and_then(|fields| this.made_of(ty, fields, at))
            }),
            _ => fail!(self, at, "`{}` has no default", self.types.describe(ty)),
        }
    }

    pub(super) fn comparison(&mut self, op: CompareOp, left: Typed, right: Typed, at: Span) -> Result<Expr> {
        let (left, right) = (self.dereferenced(left), self.dereferenced(right));
        let has_parts =
            matches!(self.types.kind(left.ty), Kind::Tuple(_) | Kind::Tensor(..)) || self.types.is_users(left.ty);
        match op {
            CompareOp::Equal if has_parts => return self.equal(left, right, at),
            CompareOp::NotEqual if has_parts => return Ok(at.unary(UnaryOp::Not, self.equal(left, right, at)?)),
            _ => self.unify(left.ty, right.ty, right.value.span)?,
        }
        let is_enum = matches!(self.types.kind(left.ty), Kind::Enum(..))
            && self.members_of(left.ty, "partial_cmp", at)?.is_empty();
        self.require(&left, is_enum || self.types.is_scalar(left.ty), "a number")?;
        Ok(at.compare(op, left.value, right.value))
    }

    fn equal(&mut self, left: Typed, right: Typed, at: Span) -> Result<Expr> {
        let call = Call { name: "eq", brackets: None, arguments: vec![left.clone(), right.clone()], at };
        if self.types.is_users(left.ty)
            && let Some(own) = self.call_trait("PartialEq", left.ty, &call)?
        {
            return Ok(own.value);
        }
        self.unify(left.ty, right.ty, right.value.span)?;
        match self.types.kind(left.ty) {
            Kind::Tensor(..) => {
                let [left, right] = [left, right].map(|side| at.intrinsic("_parts", [side.value]));
                Ok(at.compare(CompareOp::Equal, left, right))
            }
            Kind::Struct(..) | Kind::Tuple(_) => self.deeper(at, |this| {
                let [left, right] = [left, right].map(|side| Typed { value: this.code.pin(side.value), ty: side.ty });
                let mut tests = Vec::new();
                for (name, _) in this.fields(left.ty, at)? {
                    let (left, right) = (this.field(left.clone(), &name, at)?, this.field(right.clone(), &name, at)?);
                    tests.push(this.comparison(CompareOp::Equal, left, right, at)?);
                }
                Ok(balanced(tests, &|a, b| at.expr(ExprKind::And(a.into(), b.into()))).unwrap_or(at.boolean(true)))
            }),
            _ => Ok(at.compare(CompareOp::Equal, left.value, right.value)),
        }
    }
}
