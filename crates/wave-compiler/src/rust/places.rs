//! Names, elements, fields, borrows and array literals.

use wave_isa::DType;

use super::items::{Global, Instance};
use super::structs::member_name;
use super::tokens::{place, whole};
use super::types::{Access, Kind, Type};
use super::{Rust, Typed, Variable, name_of, number_named};
use crate::Layout;
use crate::construct::{Result, fail, undefined};
use crate::syntax::{Argument, BinaryOp, Expr, ExprKind, Span};
use crate::to_ssa::range_of;

/// Constants such as `f32::MAX` and `std::f64::consts::PI`, before they are rounded to their type.
fn float_constant(dtype: DType, name: &str) -> Option<f64> {
    use std::f64::consts::*;
    let [greatest, least, epsilon] = match dtype {
        DType::F64 => [f64::MAX, f64::MIN_POSITIVE, f64::EPSILON],
        DType::F32 => [f32::MAX, f32::MIN_POSITIVE, f32::EPSILON].map(f64::from),
        DType::F16 => [65504.0, 1.0 / 16384.0, 1.0 / 1024.0],
        DType::F8E4M3 => [448.0, 1.0 / 64.0, 1.0 / 8.0],
        DType::F8E5M2 => [57344.0, 1.0 / 16384.0, 1.0 / 4.0],
        _ => [f32::from_bits(0x7F7F_0000).into(), f32::MIN_POSITIVE.into(), 1.0 / 128.0],
    };
    Some(match name {
        "MAX" => greatest,
        "MIN" => -greatest,
        "MIN_POSITIVE" => least,
        "EPSILON" => epsilon,
        "INFINITY" => f64::INFINITY,
        "NEG_INFINITY" => f64::NEG_INFINITY,
        "NAN" => wave_isa::scalar::NAN,
        "PI" => PI,
        "TAU" => TAU,
        "E" => E,
        "SQRT_2" => SQRT_2,
        "LN_2" => LN_2,
        "LN_10" => LN_10,
        "LOG2_E" => LOG2_E,
        "LOG10_E" => LOG10_E,
        "FRAC_PI_2" => FRAC_PI_2,
        "FRAC_PI_4" => FRAC_PI_4,
        "FRAC_1_PI" => FRAC_1_PI,
        "FRAC_2_PI" => FRAC_2_PI,
        "FRAC_1_SQRT_2" => FRAC_1_SQRT_2,
        "FRAC_2_SQRT_PI" => FRAC_2_SQRT_PI,
        _ => return None,
    })
}

/// An expression that names memory or a variable, and whether that may be written.
pub(super) struct Place {
    pub typed: Typed,
    is_mutable: bool,
    owner: Owner,
}

/// What a place is a part of.
#[derive(Clone, Copy)]
enum Owner {
    /// The variable that is declared here.
    Variable(Span),
    /// An array, or whatever a reference names.
    Elsewhere,
    Temporary,
}

impl Place {
    fn of_value(typed: Typed, is_mutable: bool) -> Self {
        Self { typed, is_mutable, owner: Owner::Temporary }
    }
}

/// A list of one value, which references to that can share.
pub(super) fn boxed(value: Expr) -> Expr {
    value.span.expr(ExprKind::List(vec![Argument::Positional(value)]))
}

/// Whether an item of an array literal is one number, however often it is repeated.
fn is_uniform(item: &syn::Expr) -> bool {
    match item {
        syn::Expr::Repeat(repeat) => is_uniform(&repeat.expr),
        _ => !matches!(item, syn::Expr::Array(_)),
    }
}

impl Rust<'_> {
    /// Where a variable's value is.
    pub(super) fn home_of(&self, variable: Variable, at: Span) -> Expr {
        if self.borrowed.contains(&variable.declared) {
            at.local(variable.slot).member(0)
        } else {
            at.local(variable.slot)
        }
    }

    pub(super) fn name(&mut self, name: &str, at: Span) -> Result<Place> {
        if let Some(&variable) = self.code.lookup(name) {
            let typed = Typed { value: self.home_of(variable, at), ty: variable.ty };
            return Ok(Place { typed, is_mutable: variable.is_mutable, owner: Owner::Variable(variable.declared) });
        }
        let typed = match self.global(name) {
            Some((full, Global::Code(code))) => self.constant(Instance::of_global(&full, code), name, at)?,
            _ if let Some(variant) = self.bare_variant(name, at)? => variant,
            Some(_) => fail!(self, at, "`{name}` is not a value"),
            None => {
                let known = self.code.visible_names().chain(self.globals.keys().map(String::as_str));
                return Err(undefined(name, known).at(&self.source, at));
            }
        };
        Ok(Place::of_value(typed, false))
    }

    /// A variant, or a constant of a type.
    pub(super) fn associated(&mut self, path: &syn::Path) -> Result<Typed> {
        let (at, segments) = (whole(path), path.segments.iter().collect::<Vec<_>>());
        let (owner, name) = match segments[..] {
            [.., owner, name] => (self.named_type(owner, true)?, name_of(&name.ident)),
            _ => (None, String::new()),
        };
        let Some(owner) = owner else { return self.number_constant(path, None) };
        if let Some(found) = self.variant(owner, &name, at)?.or_else(|| self.vector_constant(owner, &name, at)) {
            return Ok(found);
        }
        match (self.number_constant(path, Some(self.types.kind(owner))), self.may_be_parameter(owner)) {
            (own @ Ok(_), false) => own,
            (own, _) => self.associated_constant(owner, &name, at)?.map_or(own, Ok),
        }
    }

    fn number_constant(&mut self, path: &syn::Path, owner: Option<Kind>) -> Result<Typed> {
        let at = whole(path);
        let words: Vec<_> = path.segments.iter().map(|segment| name_of(&segment.ident)).collect();
        let (kind, name) =
            (owner.or_else(|| words.iter().find_map(|word| number_named(word))), words.last().map_or("", |name| name));
        let plain = kind.clone().map(|kind| if kind == Kind::Usize { Kind::Number(DType::U64) } else { kind });
        let value = match (&plain, name) {
            (&Some(Kind::Number(dtype)), _) if dtype.is_float() => {
                float_constant(dtype, name).map(|x| at.literal(x.into()))
            }
            (&Some(Kind::Number(dtype)), "BITS") => {
                return Ok(self.typed(at.int(dtype.bits().into()), Kind::Number(DType::U32)));
            }
            (&Some(Kind::Number(dtype)), "MIN") => Some(at.int(*range_of(dtype).start())),
            (&Some(Kind::Number(dtype)), "MAX") => Some(at.int(*range_of(dtype).end())),
            _ => None,
        };
        match value.zip(kind) {
            Some((value, kind)) => Ok(self.typed(value, kind)),
            None => fail!(self, at, "kernels do not know `{}`", words.join("::")),
        }
    }

    pub(super) fn place(&mut self, expression: &syn::Expr) -> Result<Place> {
        let at = place(expression);
        Ok(match expression {
            syn::Expr::Paren(inner) => self.place(&inner.expr)?,
            syn::Expr::Path(path) if path.qself.is_none() => match path.path.get_ident().map(name_of) {
                Some(name) if self.code.lookup(&name).is_some() => self.name(&name, at)?,
                _ if path.path.segments.len() == 1
                    && let Some(ty) = self.named_type(&path.path.segments[0], true)?
                    && matches!(self.types.kind(ty), Kind::Struct(..)) =>
                {
                    Place::of_value(self.tuple_struct(ty, Vec::new(), at)?, true)
                }
                Some(name) => self.name(&name, at)?,
                None => Place::of_value(self.associated(&path.path)?, false),
            },
            syn::Expr::Path(_) => fail!(self, at, "kernels do not support qualified paths"),
            syn::Expr::Index(index) => {
                self.followed(&index.expr).and_then(|whole| self.element(whole, &index.index, at))?
            }
            syn::Expr::Field(field) => {
                let whole = self.followed(&field.base)?;
                Place { typed: self.field(whole.typed, &member_name(&field.member), at)?, ..whole }
            }
            syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => {
                let target = self.expression(expr)?;
                let (typed, is_mutable) = match self.types.kind(target.ty) {
                    Kind::Array(element, access) => {
                        (self.typed(target.value, Kind::Array(element, Access::Owned)), access == Access::Mutable)
                    }
                    Kind::Reference(_) => (self.dereferenced(target), true),
                    // A shared reference is a copy.
                    _ => (target, false),
                };
                Place { typed, is_mutable, owner: Owner::Elsewhere }
            }
            _ => Place::of_value(self.expression(expression)?, true),
        })
    }

    /// A place, or the one that a reference there names.
    pub(super) fn followed(&mut self, expression: &syn::Expr) -> Result<Place> {
        let place = self.place(expression)?;
        Ok(match self.types.kind(place.typed.ty) {
            Kind::Reference(_) => {
                Place { typed: self.dereferenced(place.typed), is_mutable: true, owner: Owner::Elsewhere }
            }
            _ => place,
        })
    }

    /// What a reference names. Any other value is itself.
    pub(super) fn dereferenced(&self, typed: Typed) -> Typed {
        match self.types.kind(typed.ty) {
            Kind::Reference(ty) => {
                Typed { value: typed.value.span.expr(ExprKind::Dereference(typed.value.into())), ty }
            }
            _ => typed,
        }
    }

    fn element(&mut self, whole: Place, index: &syn::Expr, at: Span) -> Result<Place> {
        let mark = self.code.mark();
        if let Kind::Tensor(layout, part) = self.types.kind(whole.typed.ty) {
            let (position, later) = (self.index(index)?, self.code.since(mark));
            let tensor = if later.is_empty() { whole.typed.value } else { self.code.pin_target(whole.typed.value) };
            self.code.append(later);
            let ty = match layout {
                Layout::Matrix(_, columns) => self.types.add(Kind::Tensor(Layout::Vector(columns), part)),
                _ => part,
            };
            return Ok(Place { typed: Typed { value: at.index(tensor, position), ty }, ..whole });
        }
        let (array, element, is_mutable) = self.as_array(whole)?;
        let typed = if let syn::Expr::Range(range) = index {
            let mut parts = vec![(array, mark)];
            for bound in [&range.start, &range.end] {
                parts.push((bound.as_ref().map_or(Ok(at.none()), |it| self.index(it))?, self.code.mark()));
            }
            let mut parts = self.code.keep_all(parts);
            parts.push(at.boolean(matches!(range.limits, syn::RangeLimits::Closed(_))));
            self.typed(at.routine("subslice", parts), Kind::Array(element, Access::Owned))
        } else {
            let position = self.index(index)?;
            Typed { value: at.index(self.code.keep(array, mark), position), ty: element }
        };
        Ok(Place { typed, is_mutable, owner: Owner::Elsewhere })
    }

    /// A value that is only looked at, so that an array need not be borrowed.
    pub(super) fn inspect(&mut self, expression: &syn::Expr) -> Result<Typed> {
        self.place(expression).map(|place| place.typed)
    }

    /// An array or a reference to one, the type of its elements, and whether they may be written.
    pub(super) fn as_array(&self, Place { typed, is_mutable, .. }: Place) -> Result<(Expr, Type, bool)> {
        match self.types.kind(typed.ty) {
            Kind::Array(element, Access::Owned) => Ok((typed.value, element, is_mutable)),
            Kind::Array(element, access) => Ok((typed.value, element, access == Access::Mutable)),
            _ => fail!(self, typed.value.span, "expected an array, found `{}`", self.types.describe(typed.ty)),
        }
    }

    pub(super) fn require_mutable(&self, is_mutable: bool, at: Span) -> Result<()> {
        if !is_mutable {
            fail!(self, at, "this cannot be changed"; "a variable needs `mut`, and a slice or a reference `&mut`");
        }
        Ok(())
    }

    pub(super) fn borrow(&mut self, place: Place, wants_mutable: bool) -> Result<Typed> {
        let at = place.typed.value.span;
        if matches!(self.types.kind(place.typed.ty), Kind::Array(..)) {
            let (array, element, is_mutable) = self.as_array(place)?;
            self.require_mutable(is_mutable || !wants_mutable, at)?;
            return Ok(
                self.typed(array, Kind::Array(element, if wants_mutable { Access::Mutable } else { Access::Shared }))
            );
        } else if !wants_mutable {
            return Ok(self.dereferenced(place.typed));
        }
        self.require_mutable(place.is_mutable, at)?;
        let Typed { mut value, ty } = place.typed;
        match place.owner {
            Owner::Variable(declared) => _ = self.borrowed.insert(declared),
            Owner::Temporary => value = self.code.pin(boxed(value)).member(0),
            Owner::Elsewhere => {}
        }
        Ok(self.typed(at.expr(ExprKind::Borrow(value.into())), Kind::Reference(ty)))
    }

    /// A place that is about to be assigned to.
    pub(super) fn writable(&self, Place { typed, is_mutable, .. }: Place, at: Span) -> Result<Typed> {
        self.require_mutable(is_mutable, at)?;
        if matches!(self.types.kind(typed.ty), Kind::Array(_, Access::Owned)) {
            fail!(self, at, "kernels cannot assign a whole array"; "use `fill`, or a loop");
        }
        Ok(typed)
    }

    /// The left side of an assignment.
    pub(super) fn target(&mut self, expression: &syn::Expr) -> Result<Typed> {
        let at = place(expression);
        match expression {
            syn::Expr::Infer(_) => Ok(Typed { value: self.code.temporary(at), ty: self.infer(at, Kind::Unknown) }),
            syn::Expr::Tuple(tuple) => {
                let items = tuple.elems.iter().map(|item| self.target(item).map(|item| (item.value, item.ty)));
                let (values, types): (Vec<_>, _) = items.collect::<Result<_>>()?;
                Ok(self.typed(at.tuple(values), Kind::Tuple(types)))
            }
            syn::Expr::Path(_)
            | syn::Expr::Index(_)
            | syn::Expr::Field(_)
            | syn::Expr::Paren(_)
            | syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), .. }) => {
                self.place(expression).and_then(|place| self.writable(place, at))
            }
            _ => fail!(self, at, "this cannot be assigned to"; "assign to a variable, or to an element by its index"),
        }
    }

    /// An array literal as nested tuples, and its shape. Outside a table, one number stands for all its repeats.
    pub(super) fn array(&mut self, expression: &syn::Expr, is_table: bool) -> Result<(Typed, Vec<Expr>)> {
        let at = place(expression);
        let (value, element, length, mut shape) = match expression {
            syn::Expr::Repeat(repeat) => {
                let (item, shape) = self.array(&repeat.expr, is_table)?;
                let length = self.index(&repeat.len).map(|length| self.code.pin(length))?;
                let value = match is_table || !is_uniform(&repeat.expr) {
                    true => at.binary(BinaryOp::Multiply, at.tuple([item.value]), length.clone()),
                    false => item.value,
                };
                (value, item.ty, length, shape)
            }
            syn::Expr::Array(array) if !array.elems.is_empty() => {
                let (element, mut items, mut shape) = (self.infer(at, Kind::Unknown), Vec::new(), Vec::new());
                for item in &array.elems {
                    let (item, inner) = self.array(item, is_table)?;
                    items.push((self.coerce(item, element)?, self.code.mark()));
                    shape = inner;
                }
                (at.tuple(self.code.keep_all(items)), element, at.int(array.elems.len() as i128), shape)
            }
            syn::Expr::Array(_) => fail!(self, at, "an array cannot be empty"),
            _ => {
                let item = self.expression(expression)?;
                self.require(&item, !matches!(self.types.kind(item.ty), Kind::Array(..)), "a number")?;
                return Ok((item, Vec::new()));
            }
        };
        self.require_element(element, at)?;
        shape.insert(0, length);
        Ok((self.typed(value, Kind::Array(element, Access::Owned)), shape))
    }

    /// Requires an array to have the lengths that its type is written with.
    pub(super) fn require_lengths(&mut self, mut array: Expr, mut written: &syn::Type) -> Result<Expr> {
        let mut axis = 0;
        loop {
            if let syn::Type::Array(sized) = written
                && !matches!(sized.len, syn::Expr::Infer(_))
            {
                let (at, length) = (whole(written), self.index(&sized.len)?);
                array = at.intrinsic("_with_length", [array, at.int(axis), length]);
            }
            (written, axis) = match written {
                syn::Type::Paren(syn::TypeParen { elem, .. })
                | syn::Type::Reference(syn::TypeReference { elem, .. }) => (elem, axis),
                syn::Type::Array(syn::TypeArray { elem, .. }) | syn::Type::Slice(syn::TypeSlice { elem, .. }) => {
                    (elem, axis + 1)
                }
                _ => return Ok(array),
            };
        }
    }

    /// The value of a constant array.
    pub(super) fn table(&mut self, expression: &syn::Expr, ty: Type) -> Result<Expr> {
        let (at, (rows, _)) = (place(expression), self.array(expression, true)?);
        let rows = self.coerce(rows, ty)?;
        Ok(match self.types.dtype(self.types.leaf(ty).0) {
            Some(dtype) => at.builtin("numpy.array", [rows, at.dtype(dtype)]),
            None => at.intrinsic("_table", [rows, self.spell(ty, at)?]),
        })
    }
}
