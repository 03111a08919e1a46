//! The types of vectors, matrices and quaternions. Their arithmetic is the type checker's, as in Python.

use super::calls::renamed;
use super::members::Call;
use super::types::{Kind, Type};
use super::{Rust, Typed};
use crate::Layout;
use crate::construct::{Result, fail, signatures};
use crate::intrinsics::{self, Returns, on_vectors};
use crate::syntax::{BinaryOp, Span};

/// The functions that give integers when they are given integers.
const EXACT: [&str; 9] = ["dot", "cross", "outer", "length_sq", "trace", "determinant", "diag", "transpose", "clamp"];

/// What a type such as `Vec3` holds.
pub(super) fn tensor_named(name: &str) -> Option<Layout> {
    name.starts_with(['V', 'M', 'Q']).then(|| Layout::made_by(&(name[..1].to_ascii_lowercase() + &name[1..])))?
}

fn is_function(name: &str) -> bool {
    on_vectors().any(|intrinsic| intrinsic.name == name && name != "identity")
}

/// The shapes of what a function gives for arguments of these, with nothing for a number.
fn results_of(name: &str, given: &[Layout]) -> Vec<Option<Layout>> {
    use Layout::{Matrix, Quaternion, Vector};
    vec![match (name, given) {
        ("svd3", _) => return vec![Some(Matrix(3, 3)), Some(Vector(3)), Some(Matrix(3, 3))],
        ("eigh3", _) => return vec![Some(Vector(3)), Some(Matrix(3, 3))],
        ("dot" | "length" | "length_sq" | "trace" | "determinant", _) | ("cross", [Vector(2), ..]) => None,
        ("outer", &[Vector(rows), Vector(columns)]) | ("transpose", &[Matrix(columns, rows)]) => {
            Some(Matrix(rows, columns))
        }
        ("diag", &[Vector(side)]) => Some(Matrix(side, side)),
        ("diag", &[Matrix(rows, columns)]) => Some(Vector(rows.min(columns))),
        ("quat_identity" | "quat_from_axis_angle", _) => Some(Quaternion),
        ("quat_rotate", _) => Some(Vector(3)),
        ("quat_to_matrix", _) => Some(Matrix(3, 3)),
        _ => given.first().copied(),
    }]
}

impl Rust<'_> {
    /// A tensor whose parts are `f32` unless something else decides.
    pub(super) fn inferred_tensor(&mut self, layout: Layout, at: Span) -> Type {
        let part = self.inferred_part(at);
        self.types.add(Kind::Tensor(layout, part))
    }

    fn inferred_part(&mut self, at: Span) -> Type {
        let part = self.unknown(Some(at), 0);
        self.types.prefer_single(part);
        part
    }

    fn shaped(&mut self, layout: Option<Layout>, part: Type) -> Type {
        layout.map_or(part, |layout| self.types.add(Kind::Tensor(layout, part)))
    }

    /// Gives numbers and tensors one type of part, and gives the shapes of the tensors.
    fn share_parts(&mut self, part: Type, operands: &[Typed]) -> Result<Vec<Layout>> {
        for operand in operands {
            let (layout, own) = self.types.split(operand.ty);
            self.require(operand, layout.is_some() || self.types.is_scalar(own), "a number or a vector")?;
            let wanted = self.shaped(layout, part);
            self.unify(wanted, operand.ty, operand.value.span)?;
        }
        Ok(operands.iter().filter_map(|operand| self.types.split(operand.ty).0).collect())
    }

    fn require_float_parts(&self, part: Type, name: &str, at: Span) -> Result<()> {
        if !self.is_inferring && !self.types.is_float(part) {
            fail!(self, at, "`{name}` needs floats, not `{}`", self.types.describe(part); "convert with `cast::<f32>()`");
        }
        Ok(())
    }

    fn construct_tensor(&mut self, ty: Type, arguments: &[Typed], at: Span) -> Result<Typed> {
        self.share_parts(self.types.split(ty).1, arguments)?;
        let parts: Vec<_> = arguments.iter().map(|argument| argument.value.clone()).collect();
        Ok(Typed { value: at.call(self.spell(ty, at)?, parts), ty })
    }

    /// A call such as `vec3(x, y, z)`, `cross(a, b)` or `sqrt(v)`, if it is one of those.
    pub(super) fn vector_function(&mut self, name: &str, arguments: &[Typed], at: Span) -> Result<Option<Typed>> {
        if let Some(layout) = Layout::made_by(name) {
            let ty = self.inferred_tensor(layout, at);
            return self.construct_tensor(ty, arguments, at).map(Some);
        }
        let has_parts = arguments.iter().any(|argument| self.types.split(argument.ty).0.is_some());
        let on_parts =
            signatures::of(name).filter(|it| has_parts && matches!(it.returns, Some(Returns::Common | Returns::First)));
        if on_parts.is_none() && !is_function(name) {
            return Ok(None);
        }
        let count = if on_parts.is_some_and(|it| it.returns == Some(Returns::First)) { 1 } else { arguments.len() };
        let part = if has_parts || arguments.is_empty() { self.inferred_part(at) } else { arguments[0].ty };
        let shapes = self.share_parts(part, &arguments[..count])?;
        if on_parts.map_or(!EXACT.contains(&name), |intrinsic| intrinsic.takes(intrinsics::Kind::Float)) {
            self.require_float_parts(part, name, at)?;
        }
        let values: Vec<_> = arguments.iter().map(|argument| argument.value.clone()).collect();
        let mut value = match on_parts {
            Some(intrinsic) => signatures::call(at, name, intrinsic, values),
            None => at.intrinsic(name, values),
        };
        let results: Vec<_> = results_of(name, &shapes).into_iter().map(|shape| self.shaped(shape, part)).collect();
        let ty = if results.len() == 1 { results[0] } else { self.types.add(Kind::Tuple(results)) };
        if matches!(self.types.kind(ty), Kind::Tuple(_)) {
            value = self.code.pin(value);
        }
        Ok(Some(Typed { value: self.retyped(value, ty, &mut std::iter::empty()), ty }))
    }

    /// A method of a tensor, or a function of its type such as `Vec3::new`.
    pub(super) fn vector_member(&mut self, owner: Type, call: &Call) -> Result<Typed> {
        let ((layout, part), at) = (self.types.split(owner), call.at);
        let of_quaternion = format!("quat_{}", call.name);
        let name = match (call.name, &call.arguments[..]) {
            ("new", arguments @ [_, _, ..]) | ("splat", arguments @ [_]) => {
                return self.construct_tensor(owner, arguments, at);
            }
            ("cast", [own]) => {
                let target = match super::written::generic_arguments(call.brackets)[..] {
                    [syn::GenericArgument::Type(written)] => self.written_type(written)?,
                    _ => self.inferred_part(at),
                };
                self.require(&Typed { value: at.none(), ty: target }, self.types.is_scalar(target), "a number")?;
                let ty = self.shaped(layout, target);
                return Ok(self.converted(own.value.clone(), ty));
            }
            (name @ ("element_sum" | "min_element" | "max_element"), [own]) => {
                let path = format!("numpy.{}", name.replace("element", "").replace('_', ""));
                return Ok(self.converted(at.builtin(&path, [own.value.clone()]), part));
            }
            _ if layout == Some(Layout::Quaternion) && is_function(&of_quaternion) => &of_quaternion,
            (name @ ("clamp" | "signum"), _) => name,
            (name, _) => renamed(name),
        };
        match self.vector_function(name, &call.arguments, at)? {
            Some(result) if matches!(self.types.kind(result.ty), Kind::Tuple(_)) => Ok(result),
            Some(result) => self.unify(part, self.types.split(result.ty).1, at).map(|()| result),
            None => fail!(self, at, "in a kernel, `{}` has no method `{}`", self.types.describe(owner), call.name),
        }
    }

    /// `Vec3::ZERO` and its like.
    pub(super) fn vector_constant(&mut self, owner: Type, name: &str, at: Span) -> Option<Typed> {
        let value = match (name, self.types.split(owner).0?) {
            ("ZERO", _) => at.int(0),
            ("ONE", Layout::Vector(_)) => at.int(1),
            ("IDENTITY", Layout::Quaternion) => at.intrinsic("quat_identity", []),
            ("IDENTITY", Layout::Matrix(rows, columns)) if rows == columns => {
                at.intrinsic("identity", [at.int(rows.into())])
            }
            (_, Layout::Vector(length)) => {
                let axis = ["X", "Y", "Z", "W"].iter().take(length.into()).position(|axis| *axis == name)?;
                at.tuple(
                    (0..length.into()).map(|position: usize| at.int((position == axis).into())).collect::<Vec<_>>(),
                )
            }
            _ => return None,
        };
        Some(self.converted(value, owner))
    }

    /// An operator with a tensor on one side at least. With a matrix, `*` is the matrix product.
    pub(super) fn vector_arithmetic(&mut self, op: BinaryOp, left: Typed, right: Typed, at: Span) -> Result<Typed> {
        use BinaryOp::{Add, MatrixMultiply, Multiply, Quotient, Remainder, Subtract};
        use Layout::{Matrix, Quaternion, Vector};
        let ((a, part), (b, _), operands) = (self.types.split(left.ty), self.types.split(right.ty), [left, right]);
        self.share_parts(part, &operands)?;
        let (op, layout) = match (op, a, b) {
            (Multiply, Some(Matrix(rows, inner)), Some(Matrix(same, columns))) if inner == same => {
                (MatrixMultiply, Some(Matrix(rows, columns)))
            }
            (Multiply, Some(Matrix(length, inner)), Some(Vector(same)))
            | (Multiply, Some(Vector(same)), Some(Matrix(inner, length)))
                if inner == same =>
            {
                (MatrixMultiply, Some(Vector(length)))
            }
            (Multiply, Some(Quaternion), Some(Vector(3))) => {
                return self
                    .vector_function("quat_rotate", &operands, at)
                    .map(|rotated| rotated.expect("it is a function"));
            }
            (Multiply | Quotient | Remainder, Some(_), Some(Matrix(..)))
            | (Quotient | Remainder, _, Some(Quaternion)) => (op, None),
            (Add | Subtract | Multiply | Quotient | Remainder, ..) if a == b || a.is_none() || b.is_none() => {
                (op, a.or(b))
            }
            _ => (op, None),
        };
        if layout.is_none() || self.types.is_bool(part) {
            let [left, right] = operands.map(|operand| self.types.describe(operand.ty));
            fail!(self, at, "`{}` cannot take `{left}` and `{right}`", op.symbol());
        }
        let [left, right] = operands;
        Ok(Typed { value: at.binary(op, left.value, right.value), ty: self.shaped(layout, part) })
    }
}
