//! What a `for` runs over.

use super::tokens::place;
use super::types::{Access, Kind, Type};
use super::{Rust, Typed, name_of};
use crate::construct::{Result, fail};
use crate::syntax::{Expr, ExprKind};

impl Rust<'_> {
    /// Gives the numbers in a loop's item, or in a result, the types that Rust says they have.
    /// A reference comes as a position in the next of the arrays that were `lent`.
    pub(super) fn retyped(&self, item: Expr, ty: Type, lent: &mut impl Iterator<Item = Expr>) -> Expr {
        let at = item.span;
        match self.types.kind(ty) {
            Kind::Tuple(types) => {
                let members = types
                    .into_iter()
                    .enumerate()
                    .map(|(position, ty)| self.retyped(item.clone().member(position), ty, lent));
                at.tuple(members.collect::<Vec<_>>())
            }
            Kind::Reference(_) if let Some(array) = lent.next() => {
                at.expr(ExprKind::Borrow(at.index(array, item).into()))
            }
            _ => self.types.convert(item, ty),
        }
    }

    /// The sequence that a `for` runs over, and the type of its items. An array that it may write is added to `lent`.
    pub(super) fn iterator(&mut self, expression: &syn::Expr, lent: &mut Vec<Expr>) -> Result<(Expr, Type)> {
        let at = place(expression);
        match expression {
            syn::Expr::Paren(inner) => self.iterator(&inner.expr, lent),
            syn::Expr::Reference(reference) if reference.mutability.is_some() => self.lend(&reference.expr, lent),
            syn::Expr::Range(syn::ExprRange { start: Some(start), limits, end: Some(end), .. }) => {
                let (start, end) = self.pair(start, end)?;
                self.unify(start.ty, end.ty, end.value.span)?;
                self.require(&start, self.types.is_integer(start.ty), "an integer")?;
                let end = match limits {
                    syn::RangeLimits::HalfOpen(_) => end.value,
                    syn::RangeLimits::Closed(_) => at.routine("past", [end.value]),
                };
                Ok((at.builtin("builtins.range", [start.value, end]), start.ty))
            }
            syn::Expr::MethodCall(call) if call.method == "iter_mut" && call.args.is_empty() => {
                self.lend(&call.receiver, lent)
            }
            syn::Expr::MethodCall(call) if call.method == "iter" && call.args.is_empty() => {
                self.inspect(&call.receiver).and_then(|array| self.items_of(array))
            }
            syn::Expr::MethodCall(call) if call.turbofish.is_none() => {
                let (items, ty) = self.iterator(&call.receiver, lent)?;
                let items = self.code.pin(items);
                match (&*name_of(&call.method), &call.args.iter().collect::<Vec<_>>()[..]) {
                    ("into_iter" | "copied" | "cloned", []) => Ok((items, ty)),
                    ("rev", []) => Ok((at.builtin("builtins.reversed", [items]), ty)),
                    ("enumerate", []) => {
                        let pair = Kind::Tuple(vec![self.types.add(Kind::Usize), ty]);
                        Ok((at.builtin("builtins.enumerate", [items]), self.types.add(pair)))
                    }
                    ("zip", [other]) => {
                        let (others, other) = self.iterator(other, lent)?;
                        Ok((at.builtin("builtins.zip", [items, others]), self.types.add(Kind::Tuple(vec![ty, other]))))
                    }
                    ("step_by", [step]) => Ok((at.intrinsic("_step_by", [items, self.index(step)?]), ty)),
                    _ => fail!(self, at, "kernels do not support this iterator";
                        "they have iter, iter_mut, copied, rev, step_by, enumerate and zip"),
                }
            }
            _ => {
                // Rust would loop over a copy of an array that is not borrowed, which this refuses.
                let array = self.expression(expression)?;
                self.items_of(array)
            }
        }
    }

    fn lend(&mut self, array: &syn::Expr, lent: &mut Vec<Expr>) -> Result<(Expr, Type)> {
        let (array, element, is_mutable) = self.followed(array).and_then(|place| self.as_array(place))?;
        let at = array.span;
        self.require_mutable(is_mutable, at)?;
        if let Kind::Array(inner, _) = self.types.kind(element) {
            return Ok((array, self.types.add(Kind::Array(inner, Access::Mutable))));
        }
        let array = self.code.pin(array);
        lent.push(array.clone());
        Ok((
            at.builtin("builtins.range", [at.builtin("builtins.len", [array])]),
            self.types.add(Kind::Reference(element)),
        ))
    }

    fn items_of(&mut self, array: Typed) -> Result<(Expr, Type)> {
        let Kind::Array(element, _) = self.types.kind(array.ty) else {
            fail!(self, array.value.span, "kernels cannot loop over `{}`", self.types.describe(array.ty));
        };
        match self.types.kind(element) {
            Kind::Array(inner, _) => Ok((array.value, self.types.add(Kind::Array(inner, Access::Shared)))),
            _ => Ok((array.value, element)),
        }
    }
}
