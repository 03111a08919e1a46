//! C++'s types.

use wave_isa::DType;

use super::{Argument, ClassId, ItemId, Scalar, Unit};
use crate::cpp::Result;
use crate::limits;
use crate::syntax::Span;
use crate::to_ssa::promote;

pub(in crate::cpp) const CONST: u8 = 1;
pub(in crate::cpp) const VOLATILE: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::cpp) struct Type<'a> {
    pub form: Form<'a>,
    /// Its qualifiers. An array has those of its elements.
    pub cv: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::cpp) enum Form<'a> {
    Void,
    /// `char` is the twin of `signed char`, and `long long` of `long`: another type with the same values.
    Number {
        dtype: DType,
        is_twin: bool,
    },
    Enum(usize),
    Null,
    Pointer(&'a Type<'a>),
    Reference {
        to: &'a Type<'a>,
        is_rvalue: bool,
    },
    Array(&'a Type<'a>, Length),
    Class(ClassId),
    /// Its result, and its parameters.
    Function(&'a Type<'a>, &'a [Type<'a>]),
    /// A parameter of a template, which may stand for a value too, in a pattern that is deduced from.
    Placeholder(ItemId, usize),
    /// That of a list in braces, and of a function's name before overloads are resolved.
    Untyped,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::cpp) enum Length {
    Known(u64),
    Unknown,
    Placeholder(ItemId, usize),
}

pub(in crate::cpp) const VOID: Type = Type::of(Form::Void);
pub(in crate::cpp) const BOOL: Type = Type::number(DType::Bool);
pub(in crate::cpp) const INT: Type = Type::number(DType::I32);

impl<'a> Type<'a> {
    /// The template whose one parameter is `auto`.
    pub const AUTO_TEMPLATE: ItemId = ItemId::MAX;
    pub const AUTO: Self = Self::of(Form::Placeholder(Self::AUTO_TEMPLATE, 0));
    pub const CHAR: Self = Self::of(Form::Number { dtype: DType::I8, is_twin: true });

    pub const fn of(form: Form<'a>) -> Self {
        Self { form, cv: 0 }
    }

    pub const fn number(dtype: DType) -> Self {
        Self::of(Form::Number { dtype, is_twin: false })
    }

    pub fn with(self, cv: u8) -> Self {
        if matches!(self.form, Form::Reference { .. } | Form::Function(..)) {
            self
        } else {
            Self { cv: self.cv | cv, ..self }
        }
    }

    pub fn plain(self) -> Self {
        Self::of(self.form)
    }

    pub fn class(self) -> Option<ClassId> {
        if let Form::Class(class) = self.form { Some(class) } else { None }
    }

    pub fn pointee(self) -> Option<Self> {
        if let Form::Pointer(to) = self.form { Some(*to) } else { None }
    }

    pub fn element(self) -> Option<Self> {
        if let Form::Array(element, _) = self.form { Some(element.with(self.cv)) } else { None }
    }

    pub fn is_reference(self) -> bool {
        matches!(self.form, Form::Reference { .. })
    }

    pub fn referee(self) -> Self {
        if let Form::Reference { to, .. } = self.form { *to } else { self }
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.form, Form::Class(_) | Form::Array(..))
    }

    /// The types that it is written with, itself among them.
    fn size(self) -> usize {
        1 + match self.form {
            Form::Pointer(inner) | Form::Reference { to: inner, .. } | Form::Array(inner, _) => inner.size(),
            Form::Function(result, parameters) => parameters.iter().chain([result]).map(|it| it.size()).sum(),
            _ => 0,
        }
    }
}

impl<'a> Unit<'a> {
    pub fn pointer_to(&self, ty: Type<'a>) -> Type<'a> {
        Type::of(Form::Pointer(self.arena.alloc(ty)))
    }

    /// References collapse, and an lvalue reference wins.
    pub fn reference_to(&self, ty: Type<'a>, is_rvalue: bool) -> Type<'a> {
        match ty.form {
            Form::Reference { to, is_rvalue: inner } => Type::of(Form::Reference { to, is_rvalue: is_rvalue && inner }),
            _ => Type::of(Form::Reference { to: self.arena.alloc(ty), is_rvalue }),
        }
    }

    pub fn array_of(&self, element: Type<'a>, length: Length) -> Type<'a> {
        Type { form: Form::Array(self.arena.alloc(element.plain()), length), cv: element.cv }
    }

    pub fn function_type(&self, result: Type<'a>, parameters: impl Iterator<Item = Type<'a>>) -> Type<'a> {
        let parameters: Vec<_> = parameters.map(Type::plain).collect();
        Type::of(Form::Function(self.arena.alloc(result), self.arena.alloc_slice_copy(&parameters)))
    }

    /// Types are compared part by part, so one that aliases have doubled many times is refused.
    pub fn bounded(&self, ty: Type<'a>, at: Span) -> Result<Type<'a>> {
        if ty.size() > limits::BRACKETS {
            refuse!(at, "more than {} types make up this one", limits::BRACKETS);
        }
        Ok(ty)
    }

    /// An array or a function as a pointer, and anything else as it is.
    pub fn decayed(&self, ty: Type<'a>) -> Type<'a> {
        match (ty.form, ty.element()) {
            (_, Some(element)) => self.pointer_to(element),
            (Form::Function(..), _) => self.pointer_to(ty),
            _ => ty,
        }
    }

    /// What holds a variable of a type: a reference is kept as a pointer.
    pub fn stored(&self, ty: Type<'a>) -> Type<'a> {
        if ty.is_reference() { self.pointer_to(ty.referee()) } else { ty }
    }

    /// The type of a number, or of what an enumeration holds.
    pub fn dtype(&self, ty: Type) -> Option<DType> {
        match ty.form {
            Form::Number { dtype, .. } => Some(dtype),
            Form::Enum(id) => self.dtype(self.enums[id].underlying),
            _ => None,
        }
    }

    /// The integer promotions, of a type that takes part in arithmetic.
    pub fn promoted(&self, ty: Type<'a>) -> Option<Type<'a>> {
        match ty.form {
            Form::Number { dtype, .. } => Some(if dtype.is_float() || dtype.size() >= 4 { ty.plain() } else { INT }),
            Form::Enum(id) if !self.enums[id].is_scoped => self.promoted(self.enums[id].promoted),
            _ => None,
        }
    }

    /// The usual arithmetic conversions.
    pub fn common(&self, a: Type<'a>, b: Type<'a>) -> Option<Type<'a>> {
        let (a, b) = (self.promoted(a)?, self.promoted(b)?);
        let dtype = promote(self.dtype(a)?, self.dtype(b)?);
        let is_twin =
            !dtype.is_float() && [a, b].iter().any(|it| matches!(it.form, Form::Number { is_twin: true, .. }));
        Some(Type::of(Form::Number { dtype, is_twin }))
    }

    /// A type as C++ writes it, or the start of that if it is very long.
    pub fn spell(&self, ty: Type) -> String {
        let mut text = String::new();
        self.write_type(ty, &mut text);
        text
    }

    /// A name with its template arguments, if it has any.
    pub fn spell_instance(&self, name: &str, arguments: &[Argument]) -> String {
        let mut text = String::from(name);
        self.write_arguments(arguments, &mut text);
        text
    }

    fn write_arguments(&self, arguments: &[Argument], text: &mut String) {
        for (position, argument) in arguments.iter().enumerate() {
            *text += if position == 0 { "<" } else { ", " };
            match *argument {
                Argument::Type(ty) => self.write_type(ty, text),
                Argument::Value(BOOL, value) => *text += if value == Scalar::Integer(0) { "false" } else { "true" },
                Argument::Value(_, Scalar::Integer(value)) => *text += &value.to_string(),
                Argument::Value(_, Scalar::Function(function)) => {
                    *text += self.items[self.functions[function].item].name
                }
                Argument::Template(item) => *text += self.items[item].name,
                _ => *text += "_",
            }
        }
        *text += if arguments.is_empty() { "" } else { ">" };
    }

    fn write_type(&self, ty: Type, text: &mut String) {
        const LONGEST: usize = 400;
        if text.len() > LONGEST {
            return;
        }
        let qualifiers = ["", "const ", "volatile ", "const volatile "][usize::from(ty.cv)];
        *text += if ty.pointee().is_some() { "" } else { qualifiers };
        match ty.form {
            Form::Void => *text += "void",
            Form::Number { dtype, is_twin } => *text += number_name(dtype, is_twin),
            Form::Enum(id) => *text += self.enums[id].name,
            Form::Null => *text += "nullptr_t",
            Form::Pointer(to) => {
                self.write_type(*to, text);
                *text += format!("* {qualifiers}").trim_end();
            }
            Form::Reference { to, is_rvalue } => {
                self.write_type(*to, text);
                *text += if is_rvalue { "&&" } else { "&" };
            }
            Form::Array(..) => {
                let (mut rest, mut lengths) = (ty, String::new());
                while let Form::Array(element, length) = rest.form {
                    lengths += &if let Length::Known(length) = length { format!("[{length}]") } else { "[]".into() };
                    rest = *element;
                }
                self.write_type(rest, text);
                *text += &lengths;
            }
            Form::Class(id) => {
                *text += self.classes[id].name;
                self.classes[id].template.iter().for_each(|(_, arguments)| self.write_arguments(arguments, text));
            }
            Form::Function(..) => *text += "a function",
            Form::Placeholder(..) => *text += "auto",
            Form::Untyped => *text += "{...}",
        }
    }
}

fn number_name(dtype: DType, is_twin: bool) -> &'static str {
    let names = match dtype {
        DType::Bool => ["bool"; 2],
        DType::I8 => ["signed char", "char"],
        DType::U8 => ["unsigned char"; 2],
        DType::I16 => ["short"; 2],
        DType::U16 => ["unsigned short"; 2],
        DType::I32 => ["int"; 2],
        DType::U32 => ["unsigned"; 2],
        DType::I64 => ["long", "long long"],
        DType::U64 => ["unsigned long", "unsigned long long"],
        DType::F16 => ["half"; 2],
        DType::BF16 => ["nv_bfloat16"; 2],
        DType::F8E4M3 | DType::F8E5M2 => [dtype.name(); 2],
        DType::F32 => ["float"; 2],
        DType::F64 => ["double"; 2],
    };
    names[usize::from(is_twin)]
}
