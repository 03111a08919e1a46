//! Objects: where they are, and reading, writing and making them.

use super::Lowering;
use crate::cpp::Result;
use crate::cpp::sema::{Kind, Leaf, Node, Type, VOLATILE};
use crate::syntax::{Expr, ExprKind, Span};

/// An object that is pointed to and has up to this many numbers is kept in registers, unless it is an array.
const LEAVES_IN_REGISTERS: u64 = 32;

/// No access needs more alignment than this, whatever its type asks for.
const WIDEST_ACCESS: u64 = 16;

#[derive(Clone)]
pub(super) enum Place {
    /// The offset of each number and pointer, and its slot or its constant.
    Slots(Vec<(u64, Expr)>),
    /// Some bytes past a pointer that counts its offset in a unit.
    Memory { pointer: Expr, unit: u64, bytes: u64 },
}

pub(super) fn zero(leaf: Leaf, span: Span) -> Expr {
    leaf.dtype.map_or_else(|| span.intrinsic("_null", []), |dtype| span.int(0).cast(dtype))
}

/// The value of a type from those of its leaves.
pub(super) fn assembled(ty: Type, mut leaves: Vec<Expr>, span: Span) -> Expr {
    if ty.is_aggregate() { span.tuple(leaves) } else { leaves.remove(0) }
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn place(&mut self, node: &Node<'a>) -> Result<Place> {
        let span = node.span;
        self.unit.spend(1, span)?;
        Ok(match &*node.kind {
            Kind::Local(local) => match self.current.places.get(local) {
                Some(place) => place.clone(),
                None => refuse!(span, "`{}` belongs to another function", self.unit.locals[*local].name; "capture it"),
            },
            Kind::Unborn => refuse!(span, "kernels do not support using a variable in its own initialiser"),
            Kind::Static(id) => self.static_place(*id, span)?,
            Kind::Text(bytes) => self.text_place(bytes, span),
            Kind::Temporary(value) => self.new_object("this value", value, false)?,
            Kind::Part(whole, offset) => {
                let whole = self.place(whole)?;
                self.part(whole, *offset, node.ty, span)?
            }
            Kind::Dereference(pointer)
                if let Kind::Address(object) = &*pointer.kind
                    && object.ty.form == node.ty.form =>
            {
                self.addressable(object)?
            }
            Kind::Dereference(pointer) => {
                Place::Memory { pointer: self.value(pointer)?, unit: self.unit_of(pointer.ty, span)?, bytes: 0 }
            }
            Kind::Assign(..) | Kind::Update { .. } => self.assignment(node, false)?.0,
            Kind::Comma(left, right) => self.discard(left).and_then(|()| self.place(right))?,
            _ => self.unit.read(node.clone()).and_then(|value| self.new_object("this value", &value, false))?,
        })
    }

    /// The same for an object whose address is taken. Only a temporary and a constant may not have one yet.
    fn addressable(&mut self, node: &Node<'a>) -> Result<Place> {
        match &*node.kind {
            Kind::Temporary(value) => self.new_object("this value", value, true),
            Kind::Static(id) => self.static_memory(*id, node.span),
            Kind::Part(whole, offset) => {
                self.addressable(whole).and_then(|whole| self.part(whole, *offset, node.ty, node.span))
            }
            Kind::Comma(left, right) => self.discard(left).and_then(|()| self.addressable(right)),
            _ => self.place(node),
        }
    }

    fn part(&mut self, whole: Place, offset: u64, ty: Type<'a>, span: Span) -> Result<Place> {
        Ok(match whole {
            Place::Memory { pointer, unit, bytes } => Place::Memory { pointer, unit, bytes: bytes + offset },
            Place::Slots(slots) => {
                let first = slots.partition_point(|slot| slot.0 < offset);
                let own = slots.into_iter().skip(first).take(self.unit.shape(ty, span)?.leaves as usize);
                Place::Slots(own.map(|(at, slot)| (at - offset, slot)).collect())
            }
        })
    }

    pub(super) fn address(&mut self, object: &Node<'a>) -> Result<Expr> {
        let place = self.addressable(object)?;
        self.pointer_to(place, object.ty, object.span)
    }

    fn pointer_to(&mut self, place: Place, ty: Type<'a>, span: Span) -> Result<Expr> {
        let own = self.unit.unit_of(ty, span)?;
        let Place::Memory { pointer, unit, bytes } = place else {
            let value = self.load(place, ty, span)?;
            return self.pointed_to("this value", ty, Some(value), span);
        };
        let pointer = rescaled(pointer, unit, own);
        Ok(if bytes == 0 { pointer } else { span.intrinsic("_moved", [pointer, span.int((bytes / own).into())]) })
    }

    /// The offset and the type of each leaf of an object, as the checker takes them.
    fn layout(&mut self, ty: Type<'a>, bytes: u64, span: Span) -> Result<Expr> {
        let describe = |leaf: Leaf| {
            let dtype = leaf.dtype.map_or(crate::Constant::None, crate::Constant::DType);
            crate::Constant::Tuple(vec![crate::Constant::Int((bytes + leaf.offset).into()), dtype])
        };
        Ok(span.literal(crate::Constant::Tuple(self.unit.leaves(ty, span)?.into_iter().map(describe).collect())))
    }

    /// What the checker needs to read or write a whole object.
    fn access(&mut self, pointer: Expr, unit: u64, bytes: u64, ty: Type<'a>, span: Span) -> Result<[Expr; 5]> {
        let alignment = self.unit.shape(ty, span)?.alignment.min(WIDEST_ACCESS);
        let [unit, alignment] = [unit, alignment].map(|bytes| span.int(bytes.into()));
        Ok([pointer, unit, self.layout(ty, bytes, span)?, span.boolean(ty.cv & VOLATILE != 0), alignment])
    }

    pub(super) fn load(&mut self, place: Place, ty: Type<'a>, span: Span) -> Result<Expr> {
        Ok(match place {
            Place::Slots(slots) => {
                assembled(ty, slots.into_iter().map(|(_, slot)| Expr { span, ..slot }).collect(), span)
            }
            Place::Memory { pointer, unit, bytes } => {
                let all = span.intrinsic("_load", self.access(pointer, unit, bytes, ty, span)?);
                if ty.is_aggregate() { all } else { all.member(0) }
            }
        })
    }

    pub(super) fn store(&mut self, place: Place, ty: Type<'a>, value: Expr, span: Span) -> Result<()> {
        match place {
            Place::Slots(slots) => {
                let target = assembled(ty, slots.into_iter().map(|(_, slot)| Expr { span, ..slot }).collect(), span);
                self.current.code.assign(target, value);
            }
            Place::Memory { pointer, unit, bytes } => {
                let values = if ty.is_aggregate() { value } else { span.tuple([value]) };
                let arguments = [&[values], &self.access(pointer, unit, bytes, ty, span)?[..]].concat();
                self.current.code.discard(span.intrinsic("_store", arguments));
            }
        }
        Ok(())
    }

    /// A place that may be used any number of times.
    pub(super) fn pinned(&mut self, place: Place) -> Place {
        match place {
            Place::Memory { pointer, unit, bytes } => {
                Place::Memory { pointer: self.current.code.pin(pointer), unit, bytes }
            }
            slots => slots,
        }
    }

    fn slots(&mut self, name: &str, ty: Type<'a>, span: Span) -> Result<Place> {
        let leaves = self.unit.leaves(ty, span)?.into_iter();
        Ok(Place::Slots(leaves.map(|leaf| (leaf.offset, span.local(self.current.code.slot(name)))).collect()))
    }

    fn needs_memory(&mut self, ty: Type<'a>, span: Span) -> Result<bool> {
        let shape = self.unit.shape(ty, span)?;
        Ok(!shape.has_pointers && shape.leaves > 0 && (shape.leaves > LEAVES_IN_REGISTERS || ty.element().is_some()))
    }

    /// Makes an object that can be pointed to, and gives a slot that holds its address.
    pub(super) fn pointed_to(&mut self, name: &str, ty: Type<'a>, value: Option<Expr>, span: Span) -> Result<Expr> {
        let (shape, holder) = (self.unit.shape(ty, span)?, span.local(self.current.code.slot(name)));
        if self.needs_memory(ty, span)? {
            let length = span.int((shape.size / shape.word().size() as u64).into());
            self.current.code.assign(holder.clone(), span.intrinsic("private", [length, span.dtype(shape.word())]));
            let pointer = self.current.code.pin(span.intrinsic("_pointer", [holder]));
            let place = Place::Memory { pointer: pointer.clone(), unit: shape.unit, bytes: 0 };
            return value.map_or(Ok(()), |value| self.store(place, ty.plain(), value, span)).map(|()| pointer);
        }
        let values = match value {
            Some(value) => {
                if ty.is_aggregate() {
                    value
                } else {
                    span.tuple([value])
                }
            }
            None => {
                span.tuple(self.unit.leaves(ty, span)?.into_iter().map(|leaf| zero(leaf, span)).collect::<Vec<_>>())
            }
        };
        let arguments = [span.text(name), span.int(shape.size.into()), self.layout(ty, 0, span)?, values];
        self.current.code.assign(holder.clone(), span.intrinsic("_variable", arguments));
        self.current.pointed_to.push(holder.clone());
        Ok(self.current.code.pin(span.intrinsic("_pointer", [holder])))
    }

    /// A variable or a temporary, with its first value.
    pub(super) fn new_object(&mut self, name: &str, value: &Node<'a>, escapes: bool) -> Result<Place> {
        let (ty, span) = (value.ty, value.span);
        let has_address = escapes || matches!(*value.kind, Kind::Construct(..));
        if !(has_address || ty.is_aggregate() && self.needs_memory(ty, span)?) {
            let (value, place) = (self.value(value)?, self.slots(name, ty, span)?);
            return self.store(place.clone(), ty, value, span).map(|()| place);
        }
        let is_built_in_place = matches!(*value.kind, Kind::Construct(..) | Kind::Aggregate { .. });
        let whole = (!is_built_in_place).then(|| self.value(value)).transpose()?;
        let (pointer, unit) = (self.pointed_to(name, ty, whole, span)?, self.unit.unit_of(ty, span)?);
        let place = Place::Memory { pointer, unit, bytes: 0 };
        if is_built_in_place {
            let is_zero = !self.needs_memory(ty, span)?;
            self.initialise(place.clone(), value, is_zero)?;
        }
        Ok(place)
    }

    /// Gives a parameter's local the value that is in a slot.
    pub(super) fn receive(&mut self, local: usize, value: Expr) -> Result<()> {
        let crate::cpp::sema::Local { name, ty, span, escapes } = self.unit.locals[local];
        let place = match (escapes, &value.kind) {
            (true, _) => Place::Memory {
                pointer: self.pointed_to(name, ty, Some(value), span)?,
                unit: self.unit.unit_of(ty, span)?,
                bytes: 0,
            },
            (false, ExprKind::Local(_)) if !ty.is_aggregate() => Place::Slots(vec![(0, value)]),
            (false, _) => {
                let place = self.slots(name, ty, span)?;
                self.store(place.clone(), ty, value, span).map(|()| place)?
            }
        };
        self.current.places.insert(local, place);
        Ok(())
    }

    /// Makes an object where it is to stay, in a place that is pinned.
    pub(super) fn initialise(&mut self, place: Place, value: &Node<'a>, is_zero: bool) -> Result<()> {
        let (ty, span) = (value.ty, value.span);
        match (&*value.kind, &place) {
            (Kind::Construct(constructor, arguments), Place::Memory { .. }) => {
                let (callee, this) = (self.function(*constructor, span)?, self.pointer_to(place, ty, span)?);
                let arguments = [vec![this], self.values(arguments)?].concat();
                self.current.code.discard(span.call(callee, arguments));
            }
            (Kind::Aggregate { parts, is_zeroed }, Place::Memory { .. }) => {
                let mut given = 0;
                for (_, part) in parts {
                    given += self.unit.shape(part.ty, span)?.leaves;
                }
                let is_cleared = *is_zeroed && !is_zero && given < self.unit.shape(ty, span)?.leaves;
                if is_cleared {
                    self.clear(place.clone(), ty, span)?;
                }
                for (offset, part) in parts {
                    let inner = self.part(place.clone(), *offset, part.ty, span)?;
                    self.nested(span, |this| this.initialise(inner, part, is_zero || is_cleared))?;
                }
            }
            _ => self.value(value).and_then(|value| self.store(place, ty, value, span))?,
        }
        Ok(())
    }

    fn clear(&mut self, place: Place, ty: Type<'a>, span: Span) -> Result<()> {
        let shape = self.unit.shape(ty, span)?;
        if shape.has_pointers || shape.leaves <= LEAVES_IN_REGISTERS {
            let zeros = self.unit.leaves(ty, span)?.into_iter().map(|leaf| zero(leaf, span)).collect();
            return self.store(place, ty, assembled(ty, zeros, span), span);
        }
        let size = shape.word().size() as u64;
        let pointer = rescaled(self.pointer_to(place, ty, span)?, shape.unit, size);
        self.current
            .code
            .discard(span.routine("clear", [pointer, span.int((shape.size / size).into()), span.dtype(shape.word())]));
        Ok(())
    }
}

/// A pointer that counts in other units.
pub(super) fn rescaled(pointer: Expr, from: u64, to: u64) -> Expr {
    let span = pointer.span;
    if from == to {
        pointer
    } else {
        span.intrinsic("_rescaled", [pointer, span.int(from.into()), span.int(to.into())])
    }
}
