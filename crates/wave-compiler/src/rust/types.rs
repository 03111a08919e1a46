//! Rust's types, and their inference by unification.

use wave_isa::DType;

use crate::Constant;
use crate::syntax::{Expr, ExprKind, Span};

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
    Same(Type),
}

#[derive(Default)]
pub(super) struct Types(Vec<Kind>);

impl Types {
    pub fn add(&mut self, kind: Kind) -> Type {
        self.0.push(kind);
        Type(self.0.len() - 1)
    }

    pub fn number(&mut self, dtype: DType) -> Type {
        self.add(Kind::Number(dtype))
    }

    pub fn unit(&mut self) -> Type {
        self.add(Kind::Tuple(Vec::new()))
    }

    fn root(&self, mut ty: Type) -> Type {
        while let Kind::Same(next) = self.0[ty.0] {
            ty = next;
        }
        ty
    }

    pub fn kind(&self, ty: Type) -> Kind {
        self.0[self.root(ty).0].clone()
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
                (x, y) if x == y => continue,
                _ => return false,
            };
            self.0[vague.0] = Kind::Same(precise);
        }
        false
    }

    /// Gives the literals that nothing constrains their default types.
    pub fn settle(&mut self) {
        for kind in &mut self.0 {
            match kind {
                Kind::Integer => *kind = Kind::Number(DType::I32),
                Kind::Float => *kind = Kind::Number(DType::F64),
                _ => {}
            }
        }
    }

    pub fn describe(&self, ty: Type) -> String {
        self.describe_within(ty, 3)
    }

    fn describe_within(&self, ty: Type, depth: usize) -> String {
        let inner = |ty| if depth == 0 { "_".into() } else { self.describe_within(ty, depth - 1) };
        match self.kind(ty) {
            Kind::Unknown | Kind::Same(_) => "_".into(),
            Kind::Integer => "{integer}".into(),
            Kind::Float => "{float}".into(),
            Kind::Number(dtype) => dtype.to_string(),
            Kind::Usize => "usize".into(),
            Kind::Array(element, Access::Owned) => format!("[{}; _]", inner(element)),
            Kind::Array(element, Access::Shared) => format!("&[{}]", inner(element)),
            Kind::Array(element, Access::Mutable) => format!("&mut [{}]", inner(element)),
            Kind::Tuple(items) => format!("({})", items.into_iter().take(8).map(inner).collect::<Vec<_>>().join(", ")),
        }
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

    /// The expression that names a type to the type checker.
    pub fn spell(&self, ty: Type, span: Span) -> Expr {
        match self.kind(ty) {
            Kind::Number(dtype) => span.dtype(dtype),
            Kind::Usize => span.dtype(DType::U64),
            Kind::Array(..) => {
                let (element, rank) = self.leaf(ty);
                let whole = span.expr(ExprKind::Slice(Box::new([None, None, None])));
                span.index(self.spell(element, span), span.tuple(vec![whole; rank]))
            }
            Kind::Tuple(items) => span.tuple(items.iter().map(|&item| self.spell(item, span)).collect::<Vec<_>>()),
            _ => span.literal(Constant::None),
        }
    }

    /// Converts a number to a type, and leaves anything else as it is.
    pub fn convert(&self, value: Expr, ty: Type) -> Expr {
        match self.kind(ty) {
            Kind::Number(dtype) => value.cast(dtype),
            Kind::Usize => value.cast(DType::U64),
            _ => value,
        }
    }
}
