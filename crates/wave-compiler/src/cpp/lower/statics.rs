//! Shared variables, constants and the module's globals.

use std::sync::Arc;

use wave_isa::DType;

use super::Lowering;
use super::place::{Place, assembled};
use crate::construct::{Builder, definition};
use crate::cpp::Result;
use crate::cpp::sema::{Contents, Scalar, Static, Storage, Type};
use crate::syntax::{Expr, Span};
use crate::{Constant, Table};

fn table(element: DType, bytes: Vec<u8>, span: Span) -> Expr {
    let shape = vec![bytes.len() / element.size()];
    span.literal(Constant::Table(Arc::new(Table { element, shape, bytes })))
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn text_place(&mut self, bytes: &[u8], span: Span) -> Place {
        Place::Memory {
            pointer: span.intrinsic("_pointer", [table(DType::I8, [bytes, &[0]].concat(), span)]),
            unit: 1,
            bytes: 0,
        }
    }

    /// A constant that is not an array is read without an address.
    pub(super) fn static_place(&mut self, id: usize, span: Span) -> Result<Place> {
        let Static { ty, storage, .. } = &self.unit.statics[id];
        let (ty, Storage::Constant(contents)) = (*ty, storage) else { return self.static_memory(id, span) };
        let contents = contents.clone();
        if self.unit.shape(ty, span)?.leaves > crate::limits::VECTOR_LENGTH as u64 {
            return self.static_memory(id, span);
        }
        self.constant_leaves(&contents, ty, span).map(Place::Slots)
    }

    fn constant_leaves(&mut self, contents: &Contents, ty: Type<'a>, span: Span) -> Result<Vec<(u64, Expr)>> {
        let leaves = self.unit.leaves(ty, span)?.into_iter().map(|leaf| {
            let value = contents.get(&leaf.offset).copied().unwrap_or(Scalar::zero(leaf.dtype));
            Ok((leaf.offset, self.constant(value, leaf.dtype, span)?))
        });
        leaves.collect()
    }

    pub(super) fn static_memory(&mut self, id: usize, span: Span) -> Result<Place> {
        let (ty, name) = (self.unit.statics[id].ty, format!("variable {id}"));
        let unit = self.unit.unit_of(ty, span)?;
        if let Storage::Constant(contents) = &self.unit.statics[id].storage
            && let contents = contents.clone()
            && let shape = self.unit.shape(ty, span)?
            && (shape.has_pointers
                || shape.leaves == 0
                || self.current.is_brief && ty.element().is_none() && shape.leaves <= 16)
        {
            // A copy in registers, so that a constant which is passed by reference is still a constant.
            let leaves = self.constant_leaves(&contents, ty, span)?.into_iter().map(|leaf| leaf.1).collect();
            let pointer = self.pointed_to("this constant", ty, Some(assembled(ty, leaves, span)), span)?;
            return Ok(Place::Memory { pointer, unit, bytes: 0 });
        }
        if self.statics.insert(id) {
            // One function makes the array, so that it is one array wherever it is named.
            let (array, at, mut code) = (self.array(id)?, self.unit.statics[id].span, Builder::<()>::default());
            let holder = at.local(code.slot(self.unit.statics[id].name.rsplit(":").next().unwrap_or_default()));
            code.assign(holder.clone(), array);
            let function = code.finish_with(&name, self.source, at.intrinsic("_pointer", [holder]));
            self.items.push(definition(&name, function, Vec::new(), None));
        }
        Ok(Place::Memory { pointer: span.call(self.current.code.global(&name, span), []), unit, bytes: 0 })
    }

    fn array(&mut self, id: usize) -> Result<Expr> {
        let Static { ty, span, storage, .. } = &self.unit.statics[id];
        let (ty, span) =
            (if matches!(storage, Storage::ExternShared) { ty.element().unwrap_or(*ty) } else { *ty }, *span);
        let shape = self.unit.shape(ty, span)?;
        let (word, size) = (shape.word(), shape.word().size());
        let length = span.int(i128::from(shape.size) / size as i128);
        let (contents, is_constant) = match &self.unit.statics[id].storage {
            Storage::Shared => return Ok(span.intrinsic("shared", [length, span.dtype(word)])),
            Storage::ExternShared => return Ok(span.intrinsic("_extern_shared", [span.dtype(word)])),
            Storage::Constant(contents) => (contents.clone(), true),
            Storage::Global(contents) => (contents.clone(), false),
        };
        let used = if is_constant {
            shape.size
        } else {
            contents.last_key_value().map_or(0, |last| (last.0 + 8).min(shape.size))
        };
        if used > wave_isa::limits::CONSTANT_BYTES {
            refuse!(span, "more than {} bytes have a first value here", wave_isa::limits::CONSTANT_BYTES; "pass an array");
        }
        let mut bytes = vec![0; (used as usize).next_multiple_of(size)];
        for (offset, value) in contents {
            let dtype = self.unit.number_at(ty, offset, span)?;
            bytes[offset as usize..][..dtype.size()].copy_from_slice(&value.bits(dtype).to_le_bytes()[..dtype.size()]);
        }
        if is_constant {
            return Ok(table(word, bytes, span));
        }
        let numbers: Vec<_> = word.elements(&bytes).map(|bits| Constant::Scalar(word, word.extend(bits))).collect();
        let first = span.literal(if numbers.is_empty() { Constant::None } else { Constant::Tuple(numbers) });
        Ok(span.intrinsic("_global", [span.text(&self.unit.statics[id].name), span.dtype(word), length, first]))
    }
}
