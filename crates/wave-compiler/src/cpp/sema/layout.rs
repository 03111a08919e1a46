//! Where the parts of an object are, by the Itanium ABI that g++ and nvcc follow.

use std::rc::Rc;

use wave_isa::DType;

use super::{ClassId, Form, Frame, Length, Type, Unit};
use crate::cpp::Result;
use crate::cpp::parse::ItemKind;
use crate::limits;
use crate::syntax::Span;

const LARGEST_BYTES: u64 = 1 << 32;

#[derive(Clone, Copy)]
pub(in crate::cpp) struct Shape {
    pub size: u64,
    pub alignment: u64,
    /// The size of its largest number. A pointer to it counts its offset in these.
    pub unit: u64,
    /// The numbers and pointers in it.
    pub leaves: u64,
    /// The type of all of them, if they have one.
    pub element: Option<DType>,
    pub has_pointers: bool,
    pub has_union: bool,
    pub has_mutable: bool,
}

/// A number, or with no type a pointer, at an offset.
#[derive(Clone, Copy)]
pub(in crate::cpp) struct Leaf {
    pub offset: u64,
    pub dtype: Option<DType>,
}

/// A data member, or a base.
#[derive(Clone, Copy)]
pub(in crate::cpp) struct Field<'a> {
    /// Empty for a base, and for an anonymous struct or union.
    pub name: &'a str,
    pub ty: Type<'a>,
    pub offset: u64,
    pub alignment: u64,
    pub is_base: bool,
    pub is_mutable: bool,
    /// Where its default initialiser starts.
    pub initialiser: Option<usize>,
}

pub(in crate::cpp) struct Layout<'a> {
    pub shape: Shape,
    pub fields: Vec<Field<'a>>,
    /// Where its last field ends.
    used: u64,
    /// The empty classes that start where it does. No two of one type may share an address.
    empties: Vec<ClassId>,
}

impl Shape {
    fn scalar(dtype: Option<DType>) -> Self {
        let size = dtype.map_or(8, |dtype| dtype.size() as u64);
        Self {
            size,
            alignment: size,
            unit: size,
            leaves: 1,
            element: dtype,
            has_pointers: dtype.is_none(),
            has_union: false,
            has_mutable: false,
        }
    }

    /// The elements of an array that can hold it.
    pub fn word(self) -> DType {
        self.element.unwrap_or(unsigned(self.unit.min(4)))
    }
}

fn unsigned(size: u64) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][size.ilog2() as usize]
}

impl<'a> Field<'a> {
    pub fn new(name: &'a str, ty: Type<'a>) -> Self {
        Self { name, ty, offset: 0, alignment: 1, is_base: false, is_mutable: false, initialiser: None }
    }
}

impl<'a> Unit<'a> {
    pub fn shape(&mut self, ty: Type<'a>, at: Span) -> Result<Shape> {
        Ok(match ty.form {
            Form::Number { .. } | Form::Enum(_) | Form::Null | Form::Pointer(_) | Form::Reference { .. } => {
                Shape::scalar(self.dtype(ty))
            }
            Form::Class(class) => self.layout(class, at)?.shape,
            Form::Array(element, Length::Known(length)) => {
                let each = self.shape(*element, at)?;
                let Some(size) = each.size.checked_mul(length).filter(|&size| size < LARGEST_BYTES) else {
                    refuse!(at, "more than {LARGEST_BYTES} bytes are in this array")
                };
                Shape { size, leaves: each.leaves * length, ..each }
            }
            _ => refuse!(at, "`{}` has no size", self.spell(ty)),
        })
    }

    /// The bytes that a pointer to a type counts its offset in.
    pub fn unit_of(&mut self, ty: Type<'a>, at: Span) -> Result<u64> {
        match ty.form {
            Form::Void | Form::Function(..) => Ok(1),
            Form::Array(element, _) => self.unit_of(*element, at),
            Form::Class(class) if self.members(class).is_err() => Ok(1),
            _ => self.shape(ty, at).map(|shape| shape.unit),
        }
    }

    pub fn layout(&mut self, class: ClassId, at: Span) -> Result<Rc<Layout<'a>>> {
        if let Some(layout) = &self.classes[class].layout {
            return Ok(layout.clone());
        }
        let scope = self.members(class)?;
        let (done, _) = self.in_frame(Frame::default(), |this| {
            let as_field =
                |&(base, _): &(ClassId, bool)| Field { is_base: true, ..Field::new("", Type::of(Form::Class(base))) };
            let mut fields: Vec<_> = this.classes[class].bases.iter().map(as_field).collect();
            let (data, assertions): (Vec<_>, Vec<_>) =
                this.classes[class].fields.iter().partition(|&&item| this.items[item].kind == ItemKind::Field);
            for item in data {
                fields.push(this.data_member(item)?);
            }
            let layout = this.nested(at, |this| this.lay_out(class, fields, at))?;
            for item in assertions {
                this.reading(this.items[item].start, scope, Self::static_assertion)?;
            }
            Ok(layout)
        });
        done.map_err(|refusal| {
            self.classes[class].layout = None;
            self.inside(class, refusal)
        })
    }

    pub fn lay_out(&mut self, class: ClassId, mut fields: Vec<Field<'a>>, at: Span) -> Result<Rc<Layout<'a>>> {
        let (is_union, alignment) = (self.classes[class].is_union, self.classes[class].alignment);
        let mut whole = Shape {
            size: 0,
            alignment,
            unit: 1,
            leaves: 0,
            element: None,
            has_pointers: false,
            has_union: is_union,
            has_mutable: false,
        };
        let (mut used, mut empties, mut padded_base) = (0u64, Vec::new(), false);
        for field in &mut fields {
            let shape = self.shape(field.ty, at)?;
            let innermost = std::iter::successors(Some(field.ty), |ty| ty.element()).last().and_then(Type::class);
            let inner = innermost.map(|inner| self.layout(inner, at)).transpose()?;
            let is_empty_base = field.is_base && inner.as_ref().is_some_and(|inner| inner.used == 0);
            // Whether these take the padding, or move aside, depends on more of the ABI than is followed here.
            let own = inner.iter().filter(|_| used == 0 || is_empty_base || is_union).flat_map(|it| &it.empties);
            let collides = !is_union && own.clone().any(|empty| empties.contains(empty));
            if padded_base || collides && field.is_base {
                refuse!(at, "kernels do not support the layout of `{}`, whose members may overlap its bases",
                    self.classes[class].name; "make the base a member");
            }
            if collides {
                used = 1;
            } else {
                empties.extend(own);
            }
            self.spend(empties.len(), at)?;
            padded_base = field.is_base && !is_empty_base && inner.is_some_and(|inner| inner.used < shape.size);
            let alignment = shape.alignment.max(field.alignment);
            if !is_empty_base {
                field.offset = if is_union { 0 } else { used.next_multiple_of(alignment) };
                used = used.max(field.offset + shape.size);
            }
            if shape.leaves > 0 {
                whole.element = shape.element.filter(|_| whole.leaves == 0 || whole.element == shape.element);
            }
            (whole.alignment, whole.unit) = (whole.alignment.max(alignment), whole.unit.max(shape.unit));
            whole.leaves += shape.leaves;
            whole.has_pointers |= shape.has_pointers;
            whole.has_union |= shape.has_union;
            whole.has_mutable |= shape.has_mutable || field.is_mutable;
        }
        empties.extend((used == 0).then_some(class));
        whole.size = used.max(1).next_multiple_of(whole.alignment);
        if whole.size >= LARGEST_BYTES {
            refuse!(at, "more than {LARGEST_BYTES} bytes are in `{}`", self.classes[class].name);
        } else if is_union && whole.has_pointers {
            refuse!(at, "kernels do not support pointers in a union");
        } else if is_union {
            whole.leaves = whole.size / whole.word().size() as u64;
        }
        Ok(self.classes[class].layout.insert(Rc::new(Layout { shape: whole, fields, used, empties })).clone())
    }

    /// The numbers and pointers of an object, in order. A union is its words.
    pub fn leaves(&mut self, ty: Type<'a>, at: Span) -> Result<Vec<Leaf>> {
        let (count, mut leaves) = (self.shape(ty, at)?.leaves, Vec::new());
        if count > limits::OBJECT_PARTS as u64 {
            refuse!(at, "more than {} numbers are in this object", limits::OBJECT_PARTS; "pass a pointer or a reference");
        }
        self.spend(count as usize, at)?;
        self.add_leaves(ty, 0, &mut leaves, at).map(|()| leaves)
    }

    /// The type of the number that starts at an offset in an object with no union.
    pub fn number_at(&mut self, ty: Type<'a>, offset: u64, at: Span) -> Result<DType> {
        let shape = self.shape(ty, at)?;
        match (shape.element, ty.form) {
            (None, Form::Array(element, Length::Known(length))) => {
                self.number_at(*element, offset % (shape.size / length), at)
            }
            (None, Form::Class(class))
                if let Some(field) = self.layout(class, at)?.fields.iter().rfind(|it| it.offset <= offset) =>
            {
                self.number_at(field.ty, offset - field.offset, at)
            }
            _ => Ok(shape.word()),
        }
    }

    fn add_leaves(&mut self, ty: Type<'a>, offset: u64, leaves: &mut Vec<Leaf>, at: Span) -> Result<()> {
        let shape = self.shape(ty, at)?;
        match ty.form {
            _ if shape.leaves == 0 => {}
            Form::Class(class) if self.classes[class].is_union => {
                let offsets = (offset..offset + shape.size).step_by(shape.word().size());
                leaves.extend(offsets.map(|offset| Leaf { offset, dtype: Some(shape.word()) }));
            }
            Form::Class(class) => {
                for field in &self.layout(class, at)?.fields {
                    self.add_leaves(field.ty, offset + field.offset, leaves, at)?;
                }
            }
            Form::Array(element, Length::Known(length)) => {
                for position in 0..length {
                    self.add_leaves(*element, offset + position * (shape.size / length), leaves, at)?;
                }
            }
            _ => leaves.push(Leaf { offset, dtype: shape.element }),
        }
        Ok(())
    }
}
