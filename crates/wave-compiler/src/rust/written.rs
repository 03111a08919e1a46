//! Types as the source writes them, and as the type checker knows them.

use std::sync::Arc;

use wave_isa::DType;

use super::items::{Global, anonymous_name};
use super::tokens::{span, whole};
use super::types::{Access, Kind, Type};
use super::vectors::tensor_named;
use super::{Rust, Scope, name_of, number_named};
use crate::construct::{Result, fail};
use crate::syntax::{Expr, Span};
use crate::{Class, Constant, Record, limits};

/// What is between the angle brackets of a segment, but for lifetimes.
pub(super) fn generic_arguments(brackets: Option<&syn::AngleBracketedGenericArguments>) -> Vec<&syn::GenericArgument> {
    let all = brackets.iter().flat_map(|brackets| &brackets.args);
    all.filter(|argument| !matches!(argument, syn::GenericArgument::Lifetime(_))).collect()
}

pub(super) fn brackets_of(segment: &syn::PathSegment) -> Option<&syn::AngleBracketedGenericArguments> {
    if let syn::PathArguments::AngleBracketed(brackets) = &segment.arguments { Some(brackets) } else { None }
}

/// The integer that holds an enum.
fn representation(item: &syn::ItemEnum) -> DType {
    let words =
        item.attrs.iter().filter(|it| it.path().is_ident("repr")).filter_map(|it| it.parse_args::<syn::Ident>().ok());
    words.filter_map(|word| DType::from_name(&word.to_string())).find(|dtype| dtype.is_integer()).unwrap_or(DType::I32)
}

impl<'a> Rust<'a> {
    pub(super) fn passed_type(&mut self, written: &syn::Type) -> Result<Type> {
        let ty = self.written_type(written)?;
        if matches!(self.types.kind(ty), Kind::Array(_, Access::Owned)) {
            fail!(self, whole(written), "kernels cannot pass or hold an array by value";
                "use a reference, a tuple, or a vector such as `Vec3`");
        }
        Ok(ty)
    }

    pub(super) fn written_type(&mut self, written: &syn::Type) -> Result<Type> {
        let kind = match written {
            syn::Type::Paren(inner) => return self.written_type(&inner.elem),
            syn::Type::Infer(_) => return Ok(self.infer(whole(written), Kind::Unknown)),
            syn::Type::ImplTrait(bounds) if let Some(ty) = self.scope.generic(&anonymous_name(bounds)) => {
                return Ok(ty);
            }
            syn::Type::Path(path)
                if path.qself.is_none()
                    && let Some(ty) = self.type_at(&path.path, false)? =>
            {
                return Ok(ty);
            }
            syn::Type::Array(syn::TypeArray { elem, .. }) | syn::Type::Slice(syn::TypeSlice { elem, .. }) => {
                let element = self.written_type(elem)?;
                self.require_element(element, whole(elem))?;
                Kind::Array(element, Access::Owned)
            }
            syn::Type::Reference(reference) => {
                let target = self.written_type(&reference.elem)?;
                match (self.types.kind(target), reference.mutability.is_some()) {
                    (Kind::Array(element, Access::Owned), true) => Kind::Array(element, Access::Mutable),
                    (Kind::Array(element, Access::Owned), false) => Kind::Array(element, Access::Shared),
                    (_, true) => Kind::Reference(target),
                    // Nothing can change while it is shared, so a copy serves.
                    (_, false) => return Ok(target),
                }
            }
            syn::Type::Tuple(tuple) => {
                Kind::Tuple(tuple.elems.iter().map(|item| self.passed_type(item)).collect::<Result<_>>()?)
            }
            _ => fail!(self, whole(written), "kernels do not support this type";
                "they have bool, numbers of up to 64 bits, arrays, slices, tuples, `Vec3` and its kin, and the file's own"),
        };
        Ok(self.types.add(kind))
    }

    /// The type that a whole path names.
    pub(super) fn type_at(&mut self, path: &syn::Path, infers: bool) -> Result<Option<Type>> {
        match path.segments.iter().collect::<Vec<_>>()[..] {
            [owner, name] if let Some(owner) = self.named_type(owner, infers)? => {
                self.associated_type(owner, &name.ident)
            }
            [.., last] => self.named_type(last, infers),
            [] => Ok(None),
        }
    }

    /// The type that a word names. In an expression, it `infers` the generic arguments that are left out.
    pub(super) fn named_type(&mut self, segment: &syn::PathSegment, infers: bool) -> Result<Option<Type>> {
        let (name, at) = (name_of(&segment.ident), span(segment.ident.span()));
        let mut given = Vec::new();
        let global = self.global(&name).filter(|(_, global)| !matches!(global, Global::Code(_) | Global::Trait(_)));
        let tensor = tensor_named(&name);
        if global.is_none() && tensor.is_none() || self.scope.generic(&name).is_some() {
            let simple = self.scope.generic(&name).or_else(|| number_named(&name).map(|kind| self.types.add(kind)));
            return Ok(simple.filter(|_| segment.arguments.is_none()));
        }
        for argument in generic_arguments(brackets_of(segment)) {
            let syn::GenericArgument::Type(written) = argument else { fail!(self, whole(argument), "expected a type") };
            given.push(self.passed_type(written)?);
        }
        let kind = match (global, tensor) {
            (Some((name, Global::Struct(item))), _) => {
                let scope = self.bound(&name, &item.generics, given, infers, at)?;
                Kind::Struct(name.into(), scope.generics.into_iter().map(|generic| generic.1).collect())
            }
            (Some((name, Global::Alias(item))), _) => {
                let scope = self.bound(&name, &item.generics, given, infers, at)?;
                self.spend(1 + (whole(&item.ty).end - span(item.ident.span()).start) as usize, at)?;
                return self.within(scope, at, |this| this.written_type(&item.ty)).map(Some);
            }
            (Some((name, Global::Enum(item))), _) if given.is_empty() => Kind::Enum(name.into(), representation(item)),
            (None, Some(layout)) => match given[..] {
                [] if infers => return Ok(Some(self.inferred_tensor(layout, at))),
                [] => Kind::Tensor(layout, self.types.number(DType::F32)),
                [part] if self.types.is_scalar(part) || self.types.kind(part) == Kind::Unknown => {
                    Kind::Tensor(layout, part)
                }
                _ => fail!(self, whole(segment), "`{name}` takes one type of number"),
            },
            _ => fail!(self, whole(segment), "`{name}` takes no generic arguments"),
        };
        Ok(Some(self.types.add(kind)))
    }

    /// The scope inside a generic type.
    fn bound(
        &mut self,
        name: &str,
        generics: &syn::Generics,
        given: Vec<Type>,
        infers: bool,
        at: Span,
    ) -> Result<Scope<'a>> {
        self.refuse_const_parameters(generics)?;
        let (mut scope, count) = (Scope::of_global(name), generics.type_params().count());
        for (position, parameter) in generics.type_params().enumerate() {
            let ty = match (given.get(position), &parameter.default) {
                (Some(&ty), _) => ty,
                _ if infers && given.is_empty() => self.unknown(Some(at), position),
                (_, Some((_, default))) => self.within(scope.clone(), at, |this| this.passed_type(default))?,
                _ => break,
            };
            scope.generics.push((name_of(&parameter.ident), ty));
        }
        if given.len() > count || scope.generics.len() < count {
            fail!(self, at, "`{name}` takes {count} types, but was given {}", given.len());
        }
        Ok(scope)
    }

    pub(super) fn require_element(&self, ty: Type, at: Span) -> Result<()> {
        if matches!(
            self.types.kind(ty),
            Kind::Array(_, Access::Shared | Access::Mutable) | Kind::Tuple(_) | Kind::Reference(_)
        ) {
            fail!(
                self,
                at,
                "an array holds numbers, vectors, structs, enums or arrays, not `{}`",
                self.types.describe(ty)
            );
        }
        if self.types.leaf(ty).1 >= wave_isa::limits::RANK {
            fail!(self, at, "an array may have at most {} axes", wave_isa::limits::RANK);
        }
        Ok(())
    }

    /// Text that tells a type from every other.
    pub(super) fn full_name(&self, ty: Type, at: Span) -> Result<String> {
        let Some(name) = self.types.full_name(ty) else {
            fail!(self, at, "the type `{}` is not known here, or grows without end", self.types.describe(ty);
                "write it out, as in `f::<f32>(x)`")
        };
        Ok(name)
    }

    /// The expression that names a type to the type checker.
    pub(super) fn spell(&mut self, ty: Type, at: Span) -> Result<Expr> {
        Ok(if self.is_inferring { at.none() } else { at.literal(self.constant_of(ty, at)?) })
    }

    fn constant_of(&mut self, ty: Type, at: Span) -> Result<Constant> {
        Ok(match self.types.kind(ty) {
            _ if let Some(dtype) = self.types.dtype(ty) => Constant::DType(dtype),
            Kind::Tensor(layout, part) => Constant::TensorType(layout, self.types.dtype(part)),
            Kind::Array(..) => {
                let (leaf, rank) = self.types.leaf(ty);
                let element = self.constant_of(leaf, at)?.as_element();
                element.map_or(Constant::None, |element| Constant::ArrayType(element, rank as u8))
            }
            Kind::Tuple(items) => self.deeper(at, |this| {
                items.into_iter().map(|item| this.constant_of(item, at)).collect::<Result<_>>().map(Constant::Tuple)
            })?,
            Kind::Struct(..) => Constant::Record(self.record(ty, at)?),
            _ => Constant::None,
        })
    }

    fn record(&mut self, ty: Type, at: Span) -> Result<Arc<Record>> {
        let name = self.full_name(ty, at)?;
        if let Some(record) = self.records.get(&name) {
            return Ok(record.clone());
        }
        let (fields, types): (_, Vec<_>) = self.fields(ty, at)?.into_iter().unzip();
        let annotations = self.deeper(at, |this| types.into_iter().map(|ty| this.constant_of(ty, at)).collect())?;
        let record = Arc::new(Record::plain(&name, Class::Value, fields, annotations));
        if record.is_too_large() {
            fail!(self, at, "`{name}` has more than {} fields, counting those inside them", limits::FIELDS);
        }
        self.records.insert(name, record.clone());
        Ok(record)
    }
}
