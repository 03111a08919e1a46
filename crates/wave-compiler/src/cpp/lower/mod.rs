//! From the typed tree to the syntax tree that all the languages share.
//!
//! A value of a class or an array is a flat tuple of its numbers and pointers. A variable that nothing points to is a
//! slot for each of those. Any other object is reached through the checker's pointers.

mod entry;
mod expression;
mod place;
mod statement;
mod statics;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::place::Place;
use super::Result;
use super::sema::{Form, FunctionId, Kernel, Type, Unit};
use crate::construct::{Builder, definition};
use crate::syntax::{Expr, Item, Source, Span};

struct Lowering<'u, 'a> {
    unit: &'u mut Unit<'a>,
    source: &'u Arc<Source>,
    items: Vec<Item>,
    /// Each function that has been reached. One that is still being lowered recurses if it is reached again.
    functions: FxHashMap<FunctionId, Reaches>,
    statics: FxHashSet<usize>,
    current: Current,
    /// The values that are being lowered inside one another, counted through calls.
    depth: usize,
}

/// The function that is being lowered.
#[derive(Default)]
struct Current {
    code: Builder<()>,
    places: FxHashMap<usize, Place>,
    /// The slots that hold the variables which are pointed to, and whose lives have not ended.
    pointed_to: Vec<Expr>,
    /// Whether the value that is being lowered has no pointer, so that the addresses which it takes end with it.
    is_brief: bool,
    reaches: Reaches,
}

/// What a function, or one that it calls, does.
#[derive(Clone, Copy, Default)]
struct Reaches {
    /// A warp intrinsic with a mask.
    masks: bool,
    recursion: bool,
}

pub(super) fn kernels(unit: &mut Unit, kernels: &[Kernel], source: &Arc<Source>) -> Result<Vec<Item>> {
    let (functions, statics, current) = Default::default();
    let mut lowering = Lowering { unit, source, items: Vec::new(), functions, statics, current, depth: 0 };
    for kernel in kernels {
        lowering.kernel(kernel).map_err(|refusal| match kernel.request {
            Some(request) => refusal.reached(format!("`{}` is instantiated from", kernel.name), request),
            None => refusal,
        })?;
    }
    Ok(lowering.items)
}

impl<'a> Lowering<'_, 'a> {
    /// Builds another function, and comes back to this one.
    fn apart<T>(&mut self, at: Span, build: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Current)> {
        let outer = std::mem::take(&mut self.current);
        let built = self.nested(at, build);
        let inner = std::mem::replace(&mut self.current, outer);
        built.map(|built| (built, inner))
    }

    fn nested<T>(&mut self, at: Span, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.unit.enter(at)?;
        let result = work(self);
        self.unit.leave();
        result
    }

    fn briefly<T>(&mut self, is_brief: bool, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.current.is_brief, is_brief);
        let result = work(self);
        self.current.is_brief = outer;
        result
    }

    /// The expression that names a function, which is lowered if it has not been.
    fn function(&mut self, function: FunctionId, at: Span) -> Result<Expr> {
        let function = self.unit.required_definition(function, at)?;
        let name = format!("function {function}");
        if !self.functions.contains_key(&function) {
            self.functions.insert(function, Reaches { masks: false, recursion: true });
            let built = self.apart(at, |this| this.helper(function));
            let (span, inner) = built.map_err(|refusal| refusal.reached(self.unit.call_label(function), at))?;
            self.functions.insert(function, inner.reaches);
            let lowered = inner.code.finish(&self.unit.spell_function(function), self.source, span);
            self.items.push(definition(&name, lowered, Vec::new(), None));
        }
        self.current.reaches.masks |= self.functions[&function].masks;
        self.current.reaches.recursion |= self.functions[&function].recursion;
        Ok(self.current.code.global(&name, at))
    }

    /// Gives the span of its name.
    fn helper(&mut self, function: FunctionId) -> Result<Span> {
        let (body, span) = self.body(function)?;
        let slots = self.parameter_slots(&body.parameters);
        for (&local, slot) in body.parameters.iter().zip(slots) {
            self.receive(local, slot)?;
        }
        self.statements(&body.statements)?;
        if self.unit.functions[function].result.form != Form::Void {
            self.current.code.fail_without_result(&self.unit.spell_function(function), body.end);
        }
        Ok(span)
    }

    fn body(&mut self, function: FunctionId) -> Result<(std::rc::Rc<super::sema::Body<'a>>, Span)> {
        let body = self.unit.body(function)?.expect("no body is being read while one is lowered");
        Ok((body, self.unit.tokens.get(self.unit.items[self.unit.functions[function].item].name_at).span))
    }

    fn parameter_slots(&mut self, locals: &[usize]) -> Vec<Expr> {
        let slot = |(position, &local): (usize, &usize)| {
            let local = &self.unit.locals[local];
            let name = if local.name.is_empty() { &format!("_{position}") } else { local.name };
            local.span.local(self.current.code.parameter(name, local.span))
        };
        locals.iter().enumerate().map(slot).collect()
    }

    /// The bytes that a pointer counts its offset in.
    fn unit_of(&mut self, pointer: Type<'a>, at: Span) -> Result<u64> {
        pointer.pointee().map_or(Ok(1), |to| self.unit.unit_of(to, at))
    }
}
