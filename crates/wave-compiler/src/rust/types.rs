//! Rust's types, and their inference by unification.

use std::rc::Rc;

use wave_isa::DType;

use crate::syntax::{Expr, Span};
use crate::{Constant, ElementType, Layout};

/// A type whose name is longer is taken to grow without end.
const NAME_BYTES: usize = 2000;

/// A position among the [`Types`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// An array itself, and not a reference to one.
    Owned,
    Shared,
    Mutable,
}

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Unknown,
    /// Some integer type, not yet known.
    Integer,
    /// Some float type, not yet known.
    Float,
    Number(DType),
    Usize,
    /// The elements of an array of several axes are arrays that are `Owned`.
    Array(Type, Access),
    Tuple(Vec<Type>),
    /// A vector, a matrix or a quaternion, and the type of its parts.
    Tensor(Layout, Type),
    /// The full name of its item, and its generic arguments.
    Struct(Rc<str>, Vec<Type>),
    /// The full name of its item, and the integer that holds it.
    Enum(Rc<str>, DType),
    /// `&mut` to what is not an array. A shared reference to such a thing has the type of the thing.
    Reference(Type),
    Same(Type),
}

#[derive(Default)]
pub(super) struct Types {
    kinds: Vec<Kind>,
    /// What each type was before unification decided it.
    trail: Vec<(Type, Kind)>,
    /// The parts of vectors, which are `f32` unless something decides.
    parts: Vec<Type>,
}

impl Types {
    pub fn add(&mut self, kind: Kind) -> Type {
        self.kinds.push(kind);
        Type(self.kinds.len() - 1)
    }

    pub fn count(&self) -> usize {
        self.kinds.len()
    }

    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    /// Takes back what has been unified since a mark.
    pub fn undo(&mut self, mark: usize) {
        self.trail.drain(mark..).rev().for_each(|(ty, kind)| self.kinds[ty.0] = kind);
    }

    pub fn prefer_single(&mut self, ty: Type) {
        self.parts.push(ty);
    }

    pub fn number(&mut self, dtype: DType) -> Type {
        self.add(Kind::Number(dtype))
    }

    pub fn unit(&mut self) -> Type {
        self.add(Kind::Tuple(Vec::new()))
    }

    fn root(&self, mut ty: Type) -> Type {
        while let Kind::Same(next) = self.kinds[ty.0] {
            ty = next;
        }
        ty
    }

    pub fn kind(&self, ty: Type) -> Kind {
        self.kinds[self.root(ty).0].clone()
    }

    pub fn is_integer(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Integer | Kind::Usize)
            || matches!(self.kind(ty), Kind::Number(dtype) if dtype.is_integer())
    }

    pub fn is_float(&self, ty: Type) -> bool {
        self.kind(ty) == Kind::Float || matches!(self.kind(ty), Kind::Number(dtype) if dtype.is_float())
    }

    pub fn is_bool(&self, ty: Type) -> bool {
        self.kind(ty) == Kind::Number(DType::Bool)
    }

    pub fn is_scalar(&self, ty: Type) -> bool {
        self.is_integer(ty) || self.is_float(ty) || self.is_bool(ty)
    }

    /// Whether it is a struct or an enum.
    pub fn is_users(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Struct(..) | Kind::Enum(..))
    }

    /// What a reference refers to. Any other type is itself.
    pub fn referent(&self, ty: Type) -> Type {
        if let Kind::Reference(target) = self.kind(ty) { target } else { ty }
    }

    /// The shape of a tensor and the type of its parts. Any other type is its own part.
    pub fn split(&self, ty: Type) -> (Option<Layout>, Type) {
        if let Kind::Tensor(layout, part) = self.kind(ty) { (Some(layout), part) } else { (None, ty) }
    }

    /// The number that holds it, if one does.
    pub fn dtype(&self, ty: Type) -> Option<DType> {
        match self.kind(ty) {
            Kind::Number(dtype) | Kind::Enum(_, dtype) => Some(dtype),
            Kind::Usize => Some(DType::U64),
            _ => None,
        }
    }

    pub fn is_unit(&self, ty: Type) -> bool {
        self.kind(ty) == Kind::Tuple(Vec::new())
    }

    /// Makes `found` fit where `wanted` is expected, if it can.
    pub fn unify(&mut self, wanted: Type, found: Type) -> bool {
        let mut pending = vec![(wanted, found)];
        // A type that contains itself would never be done.
        for _ in 0..crate::limits::TUPLE_ITEMS {
            let Some((wanted, found)) = pending.pop() else { return true };
            let (a, b) = (self.root(wanted), self.root(found));
            let (vague, precise) = match (self.kind(a), self.kind(b)) {
                _ if a == b => continue,
                // The newer type joins the older, which keeps chains short.
                (x @ (Kind::Unknown | Kind::Integer | Kind::Float), y) if x == y => {
                    (Type(a.0.max(b.0)), Type(a.0.min(b.0)))
                }
                (Kind::Unknown, _) => (a, b),
                (_, Kind::Unknown) => (b, a),
                (Kind::Integer, _) if self.is_integer(b) => (a, b),
                (_, Kind::Integer) if self.is_integer(a) => (b, a),
                (Kind::Float, _) if self.is_float(b) => (a, b),
                (_, Kind::Float) if self.is_float(a) => (b, a),
                // Kernels written for the original WAVE mix positions with `u32` counts.
                (Kind::Usize, Kind::Number(DType::U32)) | (Kind::Number(DType::U32), Kind::Usize) => continue,
                (Kind::Array(x, to), Kind::Array(y, from))
                    if to == from || (to, from) == (Access::Shared, Access::Mutable) =>
                {
                    pending.push((x, y));
                    continue;
                }
                (Kind::Tuple(x), Kind::Tuple(y)) if x.len() == y.len() => {
                    pending.extend(x.into_iter().zip(y));
                    continue;
                }
                (Kind::Struct(one, x), Kind::Struct(other, y)) if one == other => {
                    pending.extend(x.into_iter().zip(y));
                    continue;
                }
                (Kind::Tensor(one, x), Kind::Tensor(other, y)) if one == other => {
                    pending.push((x, y));
                    continue;
                }
                (Kind::Reference(x), Kind::Reference(y)) => {
                    pending.push((x, y));
                    continue;
                }
                (x, y) if x == y => continue,
                _ => return false,
            };
            self.trail.push((vague, std::mem::replace(&mut self.kinds[vague.0], Kind::Same(precise))));
        }
        false
    }

    /// Gives the types from `first` on that nothing constrains their defaults.
    pub fn settle(&mut self, first: usize) {
        for part in std::mem::take(&mut self.parts) {
            let root = self.root(part);
            if matches!(self.kinds[root.0], Kind::Unknown | Kind::Float) {
                self.kinds[root.0] = Kind::Number(DType::F32);
            }
        }
        for kind in &mut self.kinds[first..] {
            match kind {
                Kind::Integer => *kind = Kind::Number(DType::I32),
                Kind::Float => *kind = Kind::Number(DType::F64),
                _ => {}
            }
        }
    }

    pub fn describe(&self, ty: Type) -> String {
        let mut text = String::new();
        self.write(ty, &mut text, 100);
        text
    }

    /// Its whole name, if every part of it is known.
    pub fn full_name(&self, ty: Type) -> Option<String> {
        let mut text = String::new();
        self.write(ty, &mut text, NAME_BYTES).then_some(text)
    }

    /// Gives whether all of it was known, and fitted in about this many bytes.
    fn write(&self, ty: Type, text: &mut String, room: usize) -> bool {
        let kind = if text.len() < room { self.kind(ty) } else { Kind::Unknown };
        let is_known = !matches!(kind, Kind::Unknown | Kind::Integer | Kind::Float);
        let (before, inner, after) = match kind {
            Kind::Unknown | Kind::Same(_) => ("_".into(), Vec::new(), ""),
            Kind::Integer => ("{integer}".into(), Vec::new(), ""),
            Kind::Float => ("{float}".into(), Vec::new(), ""),
            Kind::Number(dtype) => (dtype.to_string(), Vec::new(), ""),
            Kind::Usize => ("usize".into(), Vec::new(), ""),
            Kind::Array(element, Access::Owned) => ("[".into(), vec![element], "; _]"),
            Kind::Array(element, Access::Shared) => ("&[".into(), vec![element], "]"),
            Kind::Array(element, Access::Mutable) => ("&mut [".into(), vec![element], "]"),
            Kind::Tuple(items) => ("(".into(), items, ")"),
            Kind::Tensor(layout, part) => {
                let name = ElementType::Tensor(layout, None).to_string();
                (format!("{}{}<", name[..1].to_uppercase(), &name[1..]), vec![part], ">")
            }
            Kind::Struct(name, arguments) if !arguments.is_empty() => (format!("{name}<"), arguments, ">"),
            Kind::Struct(name, _) | Kind::Enum(name, _) => (name.to_string(), Vec::new(), ""),
            Kind::Reference(target) => ("&mut ".into(), vec![target], ""),
        };
        *text += &before;
        let mut is_whole = is_known;
        for (position, ty) in inner.into_iter().enumerate() {
            *text += if position == 0 { "" } else { ", " };
            let is_full = text.len() >= room;
            is_whole &= self.write(ty, text, room);
            if is_full {
                break;
            }
        }
        *text += after;
        is_whole
    }

    /// The innermost element type of an array, and the number of its axes.
    pub fn leaf(&self, mut ty: Type) -> (Type, usize) {
        let mut rank = 0;
        while let Kind::Array(element, _) = self.kind(ty)
            && rank <= wave_isa::limits::RANK
        {
            (ty, rank) = (element, rank + 1);
        }
        (ty, rank)
    }

    /// The expression that names a type of number to the type checker.
    pub fn spell_number(&self, ty: Type, span: Span) -> Expr {
        self.dtype(ty).map_or(span.none(), |dtype| span.dtype(dtype))
    }

    /// Converts a number or a tensor to a type, and leaves anything else as it is.
    pub fn convert(&self, value: Expr, ty: Type) -> Expr {
        match (self.split(ty), value.span) {
            ((Some(layout), part), at) => at.call(at.literal(Constant::TensorType(layout, self.dtype(part))), [value]),
            _ if let Some(dtype) = self.dtype(ty) => value.cast(dtype),
            _ => value,
        }
    }
}
