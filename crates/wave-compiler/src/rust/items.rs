//! The items of a file. A generic function is translated once for each set of types that it is called with, and a
//! method only if something calls it.

use syn::punctuated::Punctuated;
use wave_isa::DType;

use super::members::Member;
use super::tokens::{place, span, syntax_error, whole};
use super::types::{Access, Kind, Type};
use super::{Rust, Scope, Typed, name_of};
use crate::construct::{Result, definition, fail};
use crate::limits;
use crate::syntax::{Expr, Function, Item, ItemKind, Span};

#[derive(Clone, Copy)]
pub(super) enum Global<'a> {
    Code(Code<'a>),
    Struct(&'a syn::ItemStruct),
    Enum(&'a syn::ItemEnum),
    Alias(&'a syn::ItemType),
    Trait(&'a syn::ItemTrait),
}

/// What becomes a function of the program.
#[derive(Clone, Copy)]
pub(super) enum Code<'a> {
    Function(&'a syn::Signature, &'a syn::Block, &'a [syn::Attribute]),
    Constant(&'a syn::Type, &'a syn::Expr),
    Discriminant(DType, &'a syn::Expr),
}

/// Some code, and the types that its generic parameters have.
#[derive(Clone)]
pub(super) struct Instance<'a> {
    pub name: String,
    pub scope: Scope<'a>,
    pub code: Code<'a>,
}

impl<'a> Instance<'a> {
    pub fn of_global(name: &str, code: Code<'a>) -> Self {
        Self { name: name.into(), scope: Scope::of_global(name), code }
    }
}

fn is_kernel(attribute: &syn::Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|segment| segment.ident == "kernel")
}

/// The names of a function's type parameters, and then of one for each `impl Trait` among its parameters.
pub(super) fn type_parameters(signature: &syn::Signature) -> Vec<String> {
    fn anonymous(written: &syn::Type) -> Option<String> {
        match written {
            syn::Type::ImplTrait(bounds) => Some(anonymous_name(bounds)),
            syn::Type::Reference(syn::TypeReference { elem, .. })
            | syn::Type::Slice(syn::TypeSlice { elem, .. })
            | syn::Type::Paren(syn::TypeParen { elem, .. }) => anonymous(elem),
            _ => None,
        }
    }
    let named = signature.generics.type_params().map(|parameter| name_of(&parameter.ident));
    named.chain(signature.inputs.iter().filter_map(|input| anonymous(written_of(input)?))).collect()
}

pub(super) fn anonymous_name(bounds: &syn::TypeImplTrait) -> String {
    format!("impl at {}", span(bounds.impl_token.span).start)
}

/// The type that a parameter is written with, unless it is `self`.
pub(super) fn written_of(input: &syn::FnArg) -> Option<&syn::Type> {
    if let syn::FnArg::Typed(input) = input { Some(&input.ty) } else { None }
}

impl<'a> Rust<'a> {
    pub(super) fn file(&mut self, file: &'a syn::File) -> Result<Vec<Item>> {
        let mut blocks = Vec::new();
        for item in &file.items {
            if let syn::Item::Fn(function) = item {
                for statement in &function.block.stmts {
                    if let syn::Stmt::Item(inner) = statement {
                        self.declare(inner, &name_of(&function.sig.ident), &mut blocks)?;
                    }
                }
            }
            self.declare(item, "", &mut blocks)?;
        }
        blocks.into_iter().try_for_each(|(outer, block)| self.declare_members(outer, block))?;
        let mut items = Vec::new();
        while let Some(instance) = self.pending.pop_front() {
            let first = self.types.count();
            (self.scope, self.inferred, self.borrowed) =
                (instance.scope.clone(), Default::default(), Default::default());
            self.is_inferring = true;
            self.item(&instance)?;
            self.types.settle(first);
            self.is_inferring = false;
            items.push(self.item(&instance)?);
        }
        Ok(items)
    }

    /// An item inside the function `outer` is named `outer::item`.
    fn declare(
        &mut self,
        item: &'a syn::Item,
        outer: &str,
        blocks: &mut Vec<(String, &'a syn::ItemImpl)>,
    ) -> Result<()> {
        let (ident, attributes, global) = match item {
            syn::Item::Use(_) => return Ok(()),
            syn::Item::Impl(block) => {
                blocks.push((outer.into(), block));
                return self.check_attributes(&block.attrs);
            }
            syn::Item::Const(it) => (&it.ident, &it.attrs, Global::Code(Code::Constant(&it.ty, &it.expr))),
            syn::Item::Fn(it) => {
                (&it.sig.ident, &it.attrs, Global::Code(Code::Function(&it.sig, &it.block, &it.attrs)))
            }
            syn::Item::Struct(it) => (&it.ident, &it.attrs, Global::Struct(it)),
            syn::Item::Enum(it) => {
                match it.variants.iter().find(|variant| !matches!(variant.fields, syn::Fields::Unit)) {
                    Some(variant) => fail!(self, whole(variant), "in a kernel, a variant of an enum cannot hold data";
                    "put the enum in a struct, beside the data"),
                    None => (&it.ident, &it.attrs, Global::Enum(it)),
                }
            }
            syn::Item::Type(it) => (&it.ident, &it.attrs, Global::Alias(it)),
            syn::Item::Trait(it) => (&it.ident, &it.attrs, Global::Trait(it)),
            _ => fail!(self, whole(item), "kernels do not support this item";
                "a file holds `fn`, `const`, `struct`, `enum`, `impl`, `trait`, `type` and `use`"),
        };
        let is_function = matches!(item, syn::Item::Fn(_));
        self.check_attributes(attributes.iter().filter(|attribute| !(is_function && is_kernel(attribute))))?;
        let name = if outer.is_empty() { name_of(ident) } else { format!("{outer}::{}", name_of(ident)) };
        if self.globals.insert(name.clone(), global).is_some() {
            fail!(self, span(ident.span()), "`{ident}` is defined twice");
        }
        if let syn::Item::Fn(function) = item {
            let has_types = !type_parameters(&function.sig).is_empty();
            if (has_types || function.sig.generics.const_params().next().is_some()) && attributes.iter().any(is_kernel)
            {
                fail!(self, span(ident.span()), "a kernel cannot be generic"; "call a generic function from a kernel for each type");
            } else if has_types {
                return Ok(());
            }
        }
        if let Global::Code(code) = global {
            self.queued.insert(name.clone());
            self.pending.push_back(Instance::of_global(&name, code));
        }
        Ok(())
    }

    fn declare_members(&mut self, outer: String, block: &'a syn::ItemImpl) -> Result<()> {
        self.scope = Scope { outer: outer.clone(), ..Scope::default() };
        self.refuse_const_parameters(&block.generics)?;
        let trait_name =
            block.trait_.as_ref().and_then(|(path, _)| path.segments.last()).map(|last| name_of(&last.ident));
        if trait_name.as_deref() == Some("Drop") {
            fail!(self, span(block.impl_token.span), "kernels do not support `Drop`");
        }
        let mut own = Vec::new();
        for item in &block.items {
            own.push(match item {
                syn::ImplItem::Fn(it) => (&it.sig.ident, &it.attrs, Some(Code::Function(&it.sig, &it.block, &it.attrs)), None),
                syn::ImplItem::Const(it) => (&it.ident, &it.attrs, Some(Code::Constant(&it.ty, &it.expr)), None),
                syn::ImplItem::Type(it) => (&it.ident, &it.attrs, None, None),
                _ => fail!(self, whole(item), "kernels do not support this item"; "an `impl` holds `fn`, `const` and `type`"),
            });
        }
        if let Some((_, Global::Trait(definition))) = trait_name.as_ref().and_then(|name| self.global(name)) {
            self.spend(definition.items.len() * own.len().max(64), span(block.impl_token.span))?;
            for item in &definition.items {
                let (ident, attributes, code) = match item {
                    syn::TraitItem::Fn(syn::TraitItemFn { sig, default: Some(body), attrs, .. }) => {
                        (&sig.ident, attrs, Code::Function(sig, body, attrs))
                    }
                    syn::TraitItem::Const(syn::TraitItemConst {
                        ident, ty, default: Some((_, value)), attrs, ..
                    }) => (ident, attrs, Code::Constant(ty, value)),
                    _ => continue,
                };
                if own.iter().all(|member| member.0 != ident) {
                    own.push((ident, attributes, Some(code), Some(definition)));
                }
            }
        }
        for (ident, attributes, code, provider) in own {
            self.check_attributes(attributes)?;
            let member = Member { outer: outer.clone(), block, trait_name: trait_name.clone(), provider, code };
            self.members.entry(name_of(ident)).or_default().push(member);
        }
        Ok(())
    }

    pub(super) fn refuse_const_parameters(&self, generics: &syn::Generics) -> Result<()> {
        if let Some(parameter) = generics.const_params().next() {
            fail!(self, whole(parameter), "in a kernel, only a function can have a `const` parameter");
        }
        Ok(())
    }

    /// Refuses the attributes that could change what code means.
    pub(super) fn check_attributes<'b>(&self, attributes: impl IntoIterator<Item = &'b syn::Attribute>) -> Result<()> {
        const HARMLESS: [&str; 12] = [
            "doc",
            "deprecated",
            "inline",
            "allow",
            "expect",
            "warn",
            "deny",
            "must_use",
            "cold",
            "rustfmt",
            "derive",
            "repr",
        ];
        for attribute in attributes {
            if attribute.path().segments.first().is_none_or(|first| !HARMLESS.iter().any(|name| first.ident == name)) {
                fail!(self, whole(attribute), "kernels do not support this attribute");
            }
        }
        Ok(())
    }

    /// The expression that names an instance, which will be translated if it is new.
    pub(super) fn refer_to(&mut self, mut instance: Instance<'a>, at: Span) -> Result<Expr> {
        if self.is_inferring {
            return Ok(at.none());
        }
        for &(_, ty) in &instance.scope.generics {
            instance.name += &format!("<{}>", self.full_name(ty, at)?);
        }
        let reference = self.code.global(&instance.name, at);
        if self.queued.insert(instance.name.clone()) {
            let text = match instance.code {
                Code::Function(signature, body, _) => {
                    span(signature.ident.span()).to(span(body.brace_token.span.close()))
                }
                Code::Constant(_, value) | Code::Discriminant(_, value) => whole(value),
            };
            self.spend((text.end - text.start) as usize + instance.name.len(), at)?;
            self.pending.push_back(instance);
        }
        Ok(reference)
    }

    /// Counts work that the length of the source does not bound.
    pub(super) fn spend(&mut self, bytes: usize, at: Span) -> Result<()> {
        self.work += bytes;
        if self.work > limits::INSTANCE_BYTES {
            fail!(self, at, "the file's generics and types expand to more than {} bytes", limits::INSTANCE_BYTES);
        }
        Ok(())
    }

    fn item(&mut self, instance: &Instance<'a>) -> Result<Item> {
        let value = match instance.code {
            Code::Function(signature, body, attributes) => {
                return self.function(&instance.name, signature, body, attributes);
            }
            Code::Constant(written, value) => {
                self.returns = self.written_type(written)?;
                let value = match self.types.kind(self.returns) {
                    Kind::Array(_, Access::Owned) => self.table(value, self.returns)?,
                    _ => self.expect(value, self.returns)?,
                };
                self.require_lengths(value, written)?
            }
            Code::Discriminant(dtype, value) => {
                self.returns = self.types.number(dtype);
                self.expect(value, self.returns)?
            }
        };
        Ok(Item { name: instance.name.clone(), kind: ItemKind::Value(self.finish_with(&instance.name, value)) })
    }

    fn finish_with(&mut self, name: &str, value: Expr) -> Function {
        std::mem::take(&mut self.code).finish_with(name, &self.source, value)
    }

    /// The types of a function's parameters, and of its result.
    pub(super) fn signature(&mut self, signature: &syn::Signature) -> Result<(Vec<Type>, Type)> {
        if signature.asyncness.is_some() || signature.variadic.is_some() {
            fail!(self, span(signature.ident.span()), "kernels do not support `async` or variadic functions");
        }
        let mut parameters = Vec::new();
        for input in &signature.inputs {
            parameters.push(match input {
                syn::FnArg::Typed(input) => {
                    self.check_attributes(&input.attrs).and_then(|()| self.passed_type(&input.ty))?
                }
                syn::FnArg::Receiver(receiver) => match (self.scope.generic("Self"), &receiver.kind) {
                    (Some(own), syn::ReceiverKind::Reference(.., Some(_))) => self.types.add(Kind::Reference(own)),
                    (Some(own), syn::ReceiverKind::Reference(..) | syn::ReceiverKind::Value) => own,
                    _ => fail!(self, whole(input), "kernels take `self`, `&self` or `&mut self`, inside an `impl`"),
                },
            });
        }
        let returns = match &signature.output {
            syn::ReturnType::Default => self.types.unit(),
            syn::ReturnType::Type(_, ty) => self.passed_type(ty)?,
        };
        Ok((parameters, returns))
    }

    /// Its `const` parameters come first, as ordinary ones: every call is inlined, so their values are still known.
    fn function(
        &mut self,
        name: &str,
        signature: &syn::Signature,
        body: &syn::Block,
        attributes: &[syn::Attribute],
    ) -> Result<Item> {
        let ((inputs, output), at) = (self.signature(signature)?, span(signature.ident.span()));
        let attribute = attributes.iter().find(|attribute| is_kernel(attribute));
        let settings = attribute.map(|attribute| self.settings(attribute)).transpose()?;
        if settings.is_some() && !self.types.is_unit(output) {
            fail!(self, whole(&signature.output), "a kernel cannot return a value"; "write it to an array");
        }
        let (mut annotations, mut constants, mut patterns) = (Vec::new(), Vec::new(), Vec::new());
        for constant in signature.generics.const_params() {
            let (name, at) = (name_of(&constant.ident), span(constant.ident.span()));
            constants.push((at.local(self.code.parameter(&name, at)), name, self.written_type(&constant.ty)?));
            annotations.push(None);
        }
        for (position, (input, &ty)) in signature.inputs.iter().zip(&inputs).enumerate() {
            let (name, at) = match input {
                syn::FnArg::Receiver(receiver) => ("self".into(), span(receiver.self_token.span)),
                syn::FnArg::Typed(input) => match &*input.pat {
                    syn::Pat::Ident(pattern) => (name_of(&pattern.ident), whole(&input.pat)),
                    _ => (format!("_{position}"), whole(&input.pat)),
                },
            };
            patterns.push((input, at.local(self.code.parameter(&name, at)), ty));
            annotations.push(Some(self.spell(ty, at)?));
        }
        for (argument, name, ty) in constants {
            let variable = self.variable(&name, argument.span, ty, false);
            self.code.assign(variable, argument);
        }
        for (input, argument, ty) in patterns {
            match input {
                syn::FnArg::Receiver(receiver) => {
                    let variable = self.variable("self", argument.span, ty, receiver.mutability.is_some());
                    self.code.assign(variable, argument);
                }
                syn::FnArg::Typed(input) => {
                    let value = self.require_lengths(argument, &input.ty)?;
                    self.bind(&input.pat, Typed { value, ty })?;
                }
            }
        }
        self.returns = output;
        let is_outer = name.split('<').next() == Some(&self.scope.outer);
        let statements = body.stmts.iter().filter(|it| !(is_outer && matches!(it, syn::Stmt::Item(_))));
        let result = self.statements(statements.collect(), span(body.brace_token.span.close()))?;
        self.give(result)?;
        let code = std::mem::take(&mut self.code).finish(&name_of(&signature.ident), &self.source, at);
        Ok(definition(name, code, annotations, settings))
    }

    fn settings(&mut self, attribute: &syn::Attribute) -> Result<Vec<(String, Function)>> {
        if matches!(attribute.meta, syn::Meta::Path(_)) {
            return Ok(Vec::new());
        }
        let pairs = attribute.parse_args_with(Punctuated::<syn::MetaNameValue, syn::Token![,]>::parse_terminated);
        let mut settings = Vec::new();
        for pair in &pairs.map_err(|error| syntax_error(&self.source, &error))? {
            let name = pair.path.get_ident().map(name_of).unwrap_or_default();
            let mut value = match &pair.value {
                syn::Expr::Path(path)
                    if let Some(dtype) = path.path.get_ident().and_then(|it| DType::from_name(&name_of(it))) =>
                {
                    place(&pair.value).dtype(dtype)
                }
                syn::Expr::Array(sizes) => {
                    let sizes = self.operands(&sizes.elems)?.into_iter().map(|size| size.value);
                    place(&pair.value).tuple(sizes.collect::<Vec<_>>())
                }
                value => self.expression(value)?.value,
            };
            value.span = whole(pair);
            settings.push((name.clone(), self.finish_with(&name, value)));
        }
        Ok(settings)
    }
}
