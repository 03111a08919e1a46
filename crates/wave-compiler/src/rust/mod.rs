//! The Rust front end.
//!
//! A literal's type may be decided by a later statement, so each function is translated twice: once to infer, and once
//! more with the types that were found.

mod calls;
mod expression;
mod macros;
mod places;
mod statement;
mod tokens;
mod types;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use wave_isa::DType;

use self::statement::Loop;
use self::tokens::{place, span, syntax_error, whole};
use self::types::{Access, Kind, Type, Types};
use crate::CompileError;
use crate::construct::{Builder, Result, definition, fail};
use crate::syntax::{Expr, Function, Item, ItemKind, Slot, Source, Span, StatementKind};

struct Typed {
    value: Expr,
    ty: Type,
}

#[derive(Clone, Copy)]
struct Variable {
    slot: Slot,
    ty: Type,
    is_mutable: bool,
}

#[derive(Clone)]
enum Global {
    Constant(Type),
    Function(Vec<Type>, Type),
}

struct Rust {
    source: Arc<Source>,
    types: Types,
    /// An item inside the function `f` is named `f::item`.
    globals: FxHashMap<String, Global>,
    /// The function at the top of the file that is being translated.
    outer: String,
    code: Builder<Variable>,
    /// The types that the source leaves to inference, by where they are needed.
    inferred: FxHashMap<Span, Type>,
    is_inferring: bool,
    returns: Type,
    loops: Vec<Loop>,
}

/// On a thread of its own, because `proc-macro2` keeps every text that it lexes until its thread ends, and on the
/// thread of a procedural macro it would make rustc's spans, which are not offsets in this source.
pub(crate) fn parse_file(source: &Arc<Source>) -> Result<Vec<Item>> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || wave_ir::with_deep_stack(|| translate(source)));
        let thread =
            thread.map_err(|error| CompileError::new(format!("cannot start a thread to read Rust: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn translate(source: &Arc<Source>) -> Result<Vec<Item>> {
    let file = tokens::parse(source)?;
    let mut types = Types::default();
    let mut rust = Rust {
        source: source.clone(),
        returns: types.unit(),
        types,
        globals: FxHashMap::default(),
        outer: String::new(),
        code: Builder::default(),
        inferred: FxHashMap::default(),
        is_inferring: true,
        loops: Vec::new(),
    };
    let mut named = Vec::new();
    for item in &file.items {
        let Some(outer) = rust.declare(item, "")? else { continue };
        if let syn::Item::Fn(function) = item {
            for statement in &function.block.stmts {
                if let syn::Stmt::Item(inner) = statement
                    && let Some(name) = rust.declare(inner, &format!("{outer}::"))?
                {
                    named.push((outer.clone(), name, inner));
                }
            }
        }
        named.push((outer.clone(), outer, item));
    }
    rust.items(&named)?;
    rust.types.settle();
    rust.is_inferring = false;
    rust.items(&named)
}

fn name_of(ident: &syn::Ident) -> String {
    ident.unraw().to_string()
}

fn is_kernel(attribute: &syn::Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|segment| segment.ident == "kernel")
}

/// The type of number that a word names.
fn number_named(name: &str) -> Option<Kind> {
    if name == "usize" { Some(Kind::Usize) } else { DType::from_name(name).map(Kind::Number) }
}

impl Rust {
    /// Notes an item's type, and gives its full name.
    fn declare(&mut self, item: &syn::Item, prefix: &str) -> Result<Option<String>> {
        let (ident, global) = match item {
            syn::Item::Use(_) => return Ok(None),
            syn::Item::Const(constant) => {
                self.check_attributes(&constant.attrs)?;
                (&constant.ident, Global::Constant(self.written_type(&constant.ty)?))
            }
            syn::Item::Fn(function) => {
                self.check_attributes(function.attrs.iter().filter(|attribute| !is_kernel(attribute)))?;
                (&function.sig.ident, self.signature(&function.sig)?)
            }
            _ => fail!(self, whole(item), "kernels do not support this item"; "a file holds `fn`, `const` and `use`"),
        };
        let name = format!("{prefix}{}", name_of(ident));
        if self.globals.insert(name.clone(), global).is_some() {
            fail!(self, span(ident.span()), "`{ident}` is defined twice");
        }
        Ok(Some(name))
    }

    /// Refuses the attributes that could change what code means.
    fn check_attributes<'a>(&self, attributes: impl IntoIterator<Item = &'a syn::Attribute>) -> Result<()> {
        const HARMLESS: [&str; 10] =
            ["doc", "deprecated", "inline", "allow", "expect", "warn", "deny", "must_use", "cold", "rustfmt"];
        for attribute in attributes {
            if attribute.path().segments.first().is_none_or(|first| !HARMLESS.iter().any(|name| first.ident == name)) {
                fail!(self, whole(attribute), "kernels do not support this attribute");
            }
        }
        Ok(())
    }

    fn signature(&mut self, signature: &syn::Signature) -> Result<Global> {
        if let Some(generic) = signature.generics.params.iter().find(|p| !matches!(p, syn::GenericParam::Lifetime(_))) {
            fail!(self, whole(generic), "kernels do not support generics"; "write a function for each type");
        }
        if signature.asyncness.is_some() || signature.variadic.is_some() {
            fail!(self, span(signature.ident.span()), "kernels do not support `async` or variadic functions");
        }
        let mut parameters = Vec::new();
        for input in &signature.inputs {
            let syn::FnArg::Typed(input) = input else { fail!(self, whole(input), "kernels do not support `self`") };
            self.check_attributes(&input.attrs)?;
            parameters.push(self.passed_type(&input.ty)?);
        }
        let returns = match &signature.output {
            syn::ReturnType::Default => self.types.unit(),
            syn::ReturnType::Type(_, ty) => self.passed_type(ty)?,
        };
        Ok(Global::Function(parameters, returns))
    }

    fn passed_type(&mut self, written: &syn::Type) -> Result<Type> {
        let ty = self.written_type(written)?;
        if matches!(self.types.kind(ty), Kind::Array(_, Access::Owned)) {
            fail!(self, whole(written), "kernels cannot pass an array by value"; "use a reference, or a tuple");
        }
        Ok(ty)
    }

    fn written_type(&mut self, written: &syn::Type) -> Result<Type> {
        let kind = match written {
            syn::Type::Paren(inner) => return self.written_type(&inner.elem),
            syn::Type::Path(path)
                if path.qself.is_none()
                    && let Some(last) = path.path.segments.last().filter(|last| last.arguments.is_none())
                    && let Some(kind) = number_named(&last.ident.to_string()) =>
            {
                kind
            }
            syn::Type::Array(syn::TypeArray { elem, .. }) | syn::Type::Slice(syn::TypeSlice { elem, .. }) => {
                let element = self.written_type(elem)?;
                self.require_element(element, whole(elem))?;
                Kind::Array(element, Access::Owned)
            }
            syn::Type::Reference(reference) => {
                let target = self.written_type(&reference.elem)?;
                let Kind::Array(element, Access::Owned) = self.types.kind(target) else {
                    fail!(self, whole(written), "kernels have references to arrays only"; "return the new value");
                };
                Kind::Array(element, if reference.mutability.is_some() { Access::Mutable } else { Access::Shared })
            }
            syn::Type::Tuple(tuple) => {
                Kind::Tuple(tuple.elems.iter().map(|item| self.passed_type(item)).collect::<Result<_>>()?)
            }
            _ => fail!(self, whole(written), "kernels do not support this type";
                "they have bool, integers of up to 64 bits, usize, f16, bf16, f32, f64, arrays, slices and tuples"),
        };
        Ok(self.types.add(kind))
    }

    fn require_element(&self, ty: Type, at: Span) -> Result<()> {
        let is_row = matches!(self.types.kind(ty), Kind::Array(_, Access::Owned));
        if !is_row && !self.types.is_scalar(ty) {
            fail!(self, at, "an array holds numbers or arrays, not `{}`", self.types.describe(ty));
        }
        if self.types.leaf(ty).1 >= wave_isa::limits::RANK {
            fail!(self, at, "an array may have at most {} axes", wave_isa::limits::RANK);
        }
        Ok(())
    }

    /// The type of whatever is at a place, which begins as `kind`.
    fn infer(&mut self, at: Span, kind: Kind) -> Type {
        *self.inferred.entry(at).or_insert_with(|| self.types.add(kind))
    }

    fn unify(&mut self, wanted: Type, found: Type, at: Span) -> Result<()> {
        if self.types.unify(wanted, found) {
            return Ok(());
        }
        let [wanted_text, found_text] = [wanted, found].map(|ty| self.types.describe(ty));
        if self.types.is_scalar(wanted) && self.types.is_scalar(found) {
            fail!(self, at, "expected `{wanted_text}`, found `{found_text}`"; "convert one of them with `as`");
        }
        fail!(self, at, "expected `{wanted_text}`, found `{found_text}`")
    }

    fn items(&mut self, named: &[(String, String, &syn::Item)]) -> Result<Vec<Item>> {
        let each = named.iter().map(|(outer, name, item)| {
            self.outer.clone_from(outer);
            match (item, self.globals[name].clone()) {
                (syn::Item::Fn(function), Global::Function(inputs, output)) => {
                    self.function(name, function, &inputs, output)
                }
                (syn::Item::Const(constant), Global::Constant(ty)) => self.constant(name, constant, ty),
                _ => unreachable!("each was declared from its item"),
            }
        });
        each.collect()
    }

    fn finish_with(&mut self, name: &str, value: Expr) -> Function {
        std::mem::take(&mut self.code).finish_with(name, &self.source, value)
    }

    fn constant(&mut self, name: &str, constant: &syn::ItemConst, ty: Type) -> Result<Item> {
        self.returns = ty;
        let value = match self.types.kind(ty) {
            Kind::Array(_, Access::Owned) => self.table(&constant.expr, ty)?,
            _ => self.expect(&constant.expr, ty)?,
        };
        let value = self.require_lengths(value, &constant.ty)?;
        Ok(Item { name: name.into(), kind: ItemKind::Value(self.finish_with(name, value)) })
    }

    fn function(&mut self, name: &str, function: &syn::ItemFn, inputs: &[Type], output: Type) -> Result<Item> {
        let at = span(function.sig.ident.span());
        let attribute = function.attrs.iter().find(|attribute| is_kernel(attribute));
        let settings = attribute.map(|attribute| self.settings(attribute)).transpose()?;
        if settings.is_some() && !self.types.is_unit(output) {
            fail!(self, whole(&function.sig.output), "a kernel cannot return a value"; "write it to an array");
        }
        let typed = function.sig.inputs.iter().filter_map(|input| match input {
            syn::FnArg::Typed(input) => Some(input),
            syn::FnArg::Receiver(_) => None,
        });
        let (mut annotations, mut patterns) = (Vec::new(), Vec::new());
        for (position, (input, &ty)) in typed.zip(inputs).enumerate() {
            let name = match &*input.pat {
                syn::Pat::Ident(pattern) => name_of(&pattern.ident),
                _ => format!("_{position}"),
            };
            let at = whole(&input.pat);
            patterns.push((input, at.local(self.code.parameter(&name, at)), ty));
            annotations.push(Some(self.types.spell(ty, at)));
        }
        for (input, argument, ty) in patterns {
            let value = self.require_lengths(argument, &input.ty)?;
            self.bind(&input.pat, Typed { value, ty })?;
        }
        self.returns = output;
        let is_outer = name == self.outer;
        let statements = function.block.stmts.iter().filter(|it| !(is_outer && matches!(it, syn::Stmt::Item(_))));
        let result = self.statements(statements.collect(), span(function.block.brace_token.span.close()))?;
        self.give(result)?;
        let code = std::mem::take(&mut self.code).finish(&name_of(&function.sig.ident), &self.source, at);
        Ok(definition(name, code, annotations, settings))
    }

    /// Returns from the current function.
    fn give(&mut self, result: Typed) -> Result<()> {
        let at = result.value.span;
        self.unify(self.returns, result.ty, at)?;
        if self.types.is_unit(self.returns) {
            self.code.discard(result.value);
        } else {
            self.code.emit(at, StatementKind::Return(Some(self.types.convert(result.value, self.returns))));
        }
        Ok(())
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
