//! The Rust front end.
//!
//! A literal's type may be decided by a later statement, so each function is translated twice: once to infer, and once
//! more with the types that were found.

mod calls;
mod expression;
mod items;
mod iterators;
mod macros;
mod members;
mod places;
mod statement;
mod structs;
mod tokens;
mod types;
mod vectors;
mod written;

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use syn::ext::IdentExt;
use wave_isa::DType;

use self::items::{Global, Instance};
use self::members::Member;
use self::statement::Loop;
use self::types::{Kind, Type, Types};
use crate::construct::{Builder, Result, fail};
use crate::syntax::{Expr, Item, Slot, Source, Span, StatementKind};
use crate::{CompileError, Record, limits};

#[derive(Clone)]
struct Typed {
    value: Expr,
    ty: Type,
}

#[derive(Clone, Copy)]
struct Variable {
    slot: Slot,
    ty: Type,
    is_mutable: bool,
    declared: Span,
}

/// What gives names their meaning, apart from variables.
#[derive(Clone, Default)]
struct Scope<'a> {
    /// The item at the top of the file that holds this code.
    outer: String,
    /// The type parameters, and `Self`.
    generics: Vec<(String, Type)>,
    block: Option<&'a syn::ItemImpl>,
}

impl Scope<'_> {
    fn of_global(name: &str) -> Self {
        Self { outer: name.split("::").next().unwrap_or_default().into(), ..Self::default() }
    }

    fn generic(&self, name: &str) -> Option<Type> {
        self.generics.iter().rev().find(|generic| generic.0 == name).map(|generic| generic.1)
    }
}

struct Rust<'a> {
    source: Arc<Source>,
    types: Types,
    /// An item inside the function `f` is named `f::item`.
    globals: FxHashMap<String, Global<'a>>,
    /// What all the `impl` blocks have of each name.
    members: FxHashMap<String, Vec<Member<'a>>>,
    /// The structs, by their full names.
    records: FxHashMap<String, Arc<Record>>,
    pending: VecDeque<Instance<'a>>,
    /// The names of the instances that are pending or done.
    queued: FxHashSet<String>,
    /// What counts toward [`limits::INSTANCE_BYTES`].
    work: usize,
    /// The types that are being looked into, one inside another.
    depth: usize,
    scope: Scope<'a>,
    code: Builder<Variable>,
    /// The types that the source leaves to inference, by where they are needed and their order there.
    inferred: FxHashMap<(Span, usize), Type>,
    /// The declarations of the variables that `&mut` borrows. Each is kept in a list of one, which references share.
    borrowed: FxHashSet<Span>,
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
    let (globals, members, records, pending, queued, scope, code, inferred, borrowed, loops) = Default::default();
    let (source, returns, work, depth, is_inferring) = (source.clone(), types.unit(), 0, 0, true);
    Rust {
        source,
        types,
        globals,
        members,
        records,
        pending,
        queued,
        work,
        depth,
        scope,
        code,
        inferred,
        borrowed,
        is_inferring,
        returns,
        loops,
    }
    .file(&file)
}

fn name_of(ident: &syn::Ident) -> String {
    ident.unraw().to_string()
}

/// The type of number that a word names.
fn number_named(name: &str) -> Option<Kind> {
    if name == "usize" { Some(Kind::Usize) } else { DType::from_name(name).map(Kind::Number) }
}

impl<'a> Rust<'a> {
    /// The full name and the meaning of the item that a name refers to here.
    fn global(&self, name: &str) -> Option<(String, Global<'a>)> {
        let candidates = [format!("{}::{name}", self.scope.outer), name.into()];
        candidates.into_iter().find_map(|name| self.globals.get(&name).map(|&global| (name, global)))
    }

    /// Looks into a type, which might hold itself.
    fn deeper<T>(&mut self, at: Span, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::BRACKETS {
            fail!(self, at, "a type holds itself, or more than {} types inside one another", limits::BRACKETS);
        }
        self.spend(1, at)?;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// Reads types that are written somewhere else.
    fn within<T>(&mut self, scope: Scope<'a>, at: Span, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let around = std::mem::replace(&mut self.scope, scope);
        let result = self.deeper(at, work);
        self.scope = around;
        result
    }

    /// The type of whatever is at a place, which begins as `kind`.
    fn infer(&mut self, at: Span, kind: Kind) -> Type {
        *self.inferred.entry((at, 0)).or_insert_with(|| self.types.add(kind))
    }

    /// A generic argument that is left out. With a place, the second translation knows what the first found.
    fn unknown(&mut self, memo: Option<Span>, position: usize) -> Type {
        match memo {
            Some(at) => *self.inferred.entry((at, position + 1)).or_insert_with(|| self.types.add(Kind::Unknown)),
            None => self.types.add(Kind::Unknown),
        }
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

    /// Returns from the current function.
    fn give(&mut self, result: Typed) -> Result<()> {
        let (at, result) = (result.value.span, self.as_wanted(result, self.returns));
        self.unify(self.returns, result.ty, at)?;
        if self.types.is_unit(self.returns) {
            self.code.discard(result.value);
        } else {
            self.code.emit(at, StatementKind::Return(Some(self.types.convert(result.value, self.returns))));
        }
        Ok(())
    }
}
