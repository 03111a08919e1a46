//! Names, elements, borrows and array literals.

use wave_isa::DType;

use super::tokens::{place, whole};
use super::types::{Access, Kind, Type};
use super::{Global, Rust, Typed, name_of, number_named};
use crate::construct::{Result, fail, undefined};
use crate::syntax::{BinaryOp, Expr, Span};
use crate::to_ssa::range_of;

/// Constants such as `f32::MAX` and `std::f64::consts::PI`, before they are rounded to their type.
fn float_constant(dtype: DType, name: &str) -> Option<f64> {
    use std::f64::consts::*;
    let [greatest, least, epsilon] = match dtype {
        DType::F64 => [f64::MAX, f64::MIN_POSITIVE, f64::EPSILON],
        DType::F32 => [f32::MAX, f32::MIN_POSITIVE, f32::EPSILON].map(f64::from),
        DType::F16 => [65504.0, 1.0 / 16384.0, 1.0 / 1024.0],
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
struct Place {
    typed: Typed,
    is_mutable: bool,
}

/// Whether an item of an array literal is one number, however often it is repeated.
fn is_uniform(item: &syn::Expr) -> bool {
    match item {
        syn::Expr::Repeat(repeat) => is_uniform(&repeat.expr),
        _ => !matches!(item, syn::Expr::Array(_)),
    }
}

impl Rust {
    /// The full name and the meaning of the item that a name refers to here.
    pub(super) fn global(&self, name: &str) -> Option<(String, Global)> {
        let candidates = [format!("{}::{name}", self.outer), name.into()];
        candidates.into_iter().find_map(|name| self.globals.get(&name).map(|global| (name, global.clone())))
    }

    pub(super) fn name(&mut self, name: &str, at: Span) -> Result<(Typed, bool)> {
        if let Some(&variable) = self.code.lookup(name) {
            return Ok((Typed { value: at.local(variable.slot), ty: variable.ty }, variable.is_mutable));
        }
        match self.global(name) {
            Some((name, Global::Constant(ty))) => Ok((Typed { value: self.code.global(&name, at), ty }, false)),
            Some(_) => fail!(self, at, "`{name}` is a function, which kernels can only call"),
            None => {
                let known = self.code.visible_names().chain(self.globals.keys().map(String::as_str));
                Err(undefined(name, known).at(&self.source, at))
            }
        }
    }

    /// A constant of a type of number.
    pub(super) fn associated(&mut self, path: &syn::Path) -> Result<Typed> {
        let at = whole(path);
        let words: Vec<_> = path.segments.iter().map(|segment| name_of(&segment.ident)).collect();
        let (kind, name) = (words.iter().find_map(|word| number_named(word)), words.last().map_or("", |name| name));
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

    fn place(&mut self, expression: &syn::Expr) -> Result<Place> {
        let at = place(expression);
        let (typed, is_mutable) = match expression {
            syn::Expr::Paren(inner) => return self.place(&inner.expr),
            syn::Expr::Path(path) if path.qself.is_none() => match path.path.get_ident() {
                Some(ident) => self.name(&name_of(ident), at)?,
                None => (self.associated(&path.path)?, false),
            },
            syn::Expr::Path(_) => fail!(self, at, "kernels do not support qualified paths"),
            syn::Expr::Index(index) => {
                let (array, element, is_mutable) = self.array_place(&index.expr)?;
                let mark = self.code.mark();
                if let syn::Expr::Range(range) = &*index.index {
                    let mut parts = vec![(array, mark)];
                    for bound in [&range.start, &range.end] {
                        parts.push((bound.as_ref().map_or(Ok(at.none()), |it| self.index(it))?, self.code.mark()));
                    }
                    let mut parts = self.code.keep_all(parts);
                    parts.push(at.boolean(matches!(range.limits, syn::RangeLimits::Closed(_))));
                    (self.typed(at.routine("subslice", parts), Kind::Array(element, Access::Owned)), is_mutable)
                } else {
                    let position = self.index(&index.index)?;
                    (Typed { value: at.index(self.code.keep(array, mark), position), ty: element }, is_mutable)
                }
            }
            syn::Expr::Field(field) => {
                let tuple = self.expression(&field.base)?;
                match (&field.member, self.types.kind(tuple.ty)) {
                    (syn::Member::Unnamed(number), Kind::Tuple(items))
                        if let Some(&ty) = items.get(number.index as usize) =>
                    {
                        (Typed { value: tuple.value.member(number.index as usize), ty }, false)
                    }
                    _ => fail!(self, at, "`{}` has no such field", self.types.describe(tuple.ty)),
                }
            }
            syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => {
                let target = self.expression(expr)?;
                match self.types.kind(target.ty) {
                    Kind::Array(element, access) => {
                        (self.typed(target.value, Kind::Array(element, Access::Owned)), access == Access::Mutable)
                    }
                    // Iterators give numbers where Rust's give references to them.
                    _ => (target, false),
                }
            }
            _ => (self.expression(expression)?, true),
        };
        Ok(Place { typed, is_mutable })
    }

    /// A value that is only looked at, so that an array need not be borrowed.
    pub(super) fn inspect(&mut self, expression: &syn::Expr) -> Result<Typed> {
        self.place(expression).map(|place| place.typed)
    }

    /// An array or a reference to one, the type of its elements, and whether they may be written.
    pub(super) fn array_place(&mut self, expression: &syn::Expr) -> Result<(Expr, Type, bool)> {
        let Place { typed, is_mutable } = self.place(expression)?;
        match self.types.kind(typed.ty) {
            Kind::Array(element, Access::Owned) => Ok((typed.value, element, is_mutable)),
            Kind::Array(element, access) => Ok((typed.value, element, access == Access::Mutable)),
            _ => fail!(self, typed.value.span, "expected an array, found `{}`", self.types.describe(typed.ty)),
        }
    }

    pub(super) fn require_mutable(&self, is_mutable: bool, at: Span) -> Result<()> {
        if !is_mutable {
            fail!(self, at, "this cannot be changed"; "a variable needs `mut`, and a slice `&mut`; a tuple is assigned whole");
        }
        Ok(())
    }

    pub(super) fn borrow(&mut self, expression: &syn::Expr, wants_mutable: bool) -> Result<Typed> {
        let (array, element, is_mutable) = self.array_place(expression)?;
        self.require_mutable(is_mutable || !wants_mutable, array.span)?;
        Ok(self.typed(array, Kind::Array(element, if wants_mutable { Access::Mutable } else { Access::Shared })))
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
            syn::Expr::Path(_) | syn::Expr::Index(_) | syn::Expr::Field(_) | syn::Expr::Paren(_) => {
                let Place { typed, is_mutable } = self.place(expression)?;
                self.require_mutable(is_mutable, at)?;
                if matches!(self.types.kind(typed.ty), Kind::Array(_, Access::Owned)) {
                    fail!(self, at, "kernels cannot assign a whole array"; "use `fill`, or a loop");
                }
                Ok(typed)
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
                self.require(&item, self.types.is_scalar(item.ty), "a number")?;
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
        Ok(at.builtin("numpy.array", [rows, self.types.spell(self.types.leaf(ty).0, at)]))
    }
}
