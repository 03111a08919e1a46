//! Pointers. Each is an array and an offset, so that every access through one is checked against that array.

use wave_isa::DType;

use super::types::{Element, Type};
use super::{Operand, Parser};
use crate::construct::{Result, fail};
use crate::syntax::{BinaryOp, Expr, ExprKind, Span};

impl Parser<'_> {
    /// The array, the offset and the elements of a pointer.
    pub(super) fn pointee(&mut self, pointer: Operand) -> Result<(Expr, Expr, Element)> {
        let Operand { value, ty, .. } = self.decay(pointer);
        let Type::Pointer(element) = ty else { fail!(self, value.span, "expected a pointer, not `{ty}`") };
        let pair = match value.kind {
            ExprKind::Tuple(parts) => {
                let [array, offset] = parts.try_into().expect("a pointer is a pair");
                return Ok((array, offset, element));
            }
            ExprKind::Local(_) => value,
            _ => self.code.pin(value),
        };
        Ok((pair.clone().member(0), pair.member(1), element))
    }

    /// An integer as a distance, which is signed.
    fn signed(&self, count: Operand) -> Result<Expr> {
        let (count, dtype) = self.integer(count)?;
        Ok(count.cast(if dtype.size() == 8 { DType::I64 } else { self.index_type }))
    }

    /// `pointer + count` or `pointer - count`.
    pub(super) fn offset(&mut self, op: BinaryOp, pointer: Operand, count: Operand, span: Span) -> Result<Operand> {
        let ((array, offset, element), count) = (self.pointee(pointer)?, self.signed(count)?);
        Ok(Operand::of(span.tuple([array, span.binary(op, offset, count)]), Type::Pointer(element)))
    }

    /// `left - right`.
    pub(super) fn distance(&mut self, left: Operand, right: Operand, span: Span) -> Result<Operand> {
        let ((a, from_a, _), (b, from_b, _)) = (self.pointee(left)?, self.pointee(right)?);
        let within = span.binary(BinaryOp::Subtract, from_a.cast(DType::I64), from_b.cast(DType::I64));
        let between = span.intrinsic("_distance", [a, b]);
        Ok(Operand::of(span.binary(BinaryOp::Add, between, within), Type::Number(DType::I64)))
    }

    /// `pointer[index]`, or `*pointer`.
    pub(super) fn element(&mut self, pointer: Operand, index: Option<Operand>, span: Span) -> Result<Operand> {
        let index = index.map(|index| self.integer(index)).transpose()?.map(|(index, _)| index);
        let (array, position, element) = match pointer.ty {
            Type::Array(element, rank) => {
                let row = span.index(pointer.value, index.unwrap_or(span.int(0)));
                let ty = if rank == 1 { Type::Number(element.dtype) } else { Type::Array(element, rank - 1) };
                return Ok(Operand { value: row, ty, is_mutable: rank == 1 && !element.is_const });
            }
            _ => self.pointee(pointer)?,
        };
        let position = index.into_iter().fold(position, |offset, index| span.binary(BinaryOp::Add, offset, index));
        Ok(Operand {
            value: span.index(array, position),
            ty: Type::Number(element.dtype),
            is_mutable: !element.is_const,
        })
    }

    /// `&element`.
    pub(super) fn address(&mut self, target: Operand, span: Span) -> Result<Operand> {
        let (ExprKind::Index(array, index), Type::Number(dtype)) = (target.value.kind, target.ty) else {
            fail!(self, span, "kernels can point or refer only to an element of an array";
                "return the new value, or make the variable an array of one element");
        };
        let element = Element { dtype, is_const: !target.is_mutable };
        Ok(Operand::of(
            span.tuple([*array, span.routine("as_offset", [*index, span.dtype(self.index_type)])]),
            Type::Pointer(element),
        ))
    }
}
