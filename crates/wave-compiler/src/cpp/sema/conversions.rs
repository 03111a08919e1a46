//! Standard conversions, and casts.

use wave_isa::DType;

use super::ranking::is_null_constant;
use super::{BOOL, Category, Form, Kind, Node, Style, Type, Unit};
use crate::cpp::Result;
use crate::syntax::Span;

impl<'a> Unit<'a> {
    pub(super) fn inconvertible<T>(&self, from: &Node<'a>, to: Type<'a>) -> Result<T> {
        refuse!(from.span, "cannot convert `{}` to `{}`", self.spell(self.decayed(from.ty).plain()), self.spell(to))
    }

    /// An implicit conversion between types that are not classes.
    pub(super) fn convert(&mut self, from: Node<'a>, to: Type<'a>) -> Result<Node<'a>> {
        if let Kind::Functions(overloads, _) = &*from.kind {
            let function = self.only_function(overloads, to.pointee(), from.span)?;
            let pointer = self.function_pointer(function, from.span)?;
            return self.convert(pointer, to);
        }
        match self.rank_standard(&from, to)? {
            Some(_) if self.dtype(to).is_none() && is_null_constant(&from) => Ok(self.null(to, from.span)),
            Some(_) => self.read(from).and_then(|value| self.adjusted(value, to)),
            None => self.inconvertible(&from, to),
        }
    }

    /// A value in another type. A pointer to a class moves to its base.
    fn adjusted(&mut self, value: Node<'a>, to: Type<'a>) -> Result<Node<'a>> {
        let (Some((from, base)), span) = (value.ty.pointee().zip(to.pointee()), value.span) else {
            return Ok(value.converted(to));
        };
        if let Some(1..) = self.distance_to_base(from, base)? {
            let object = self.as_base(Node::object(Kind::Dereference(value), from, span), base)?;
            return Ok(Node { ty: to.plain(), ..self.address(object) });
        }
        if let (Some(1..), Some(derived)) = (self.distance_to_base(base, from)?, base.class()) {
            let path = self.path_to(derived, &|field| field.is_base && field.ty.form == from.form, span)?;
            if path.into_iter().flatten().any(|field| field.offset != 0) {
                refuse!(span, "kernels do not support a cast from a base that is not at the start of its object");
            }
        }
        Ok(value.converted(to))
    }

    /// The value of an operand of a built-in operator. An object goes through its conversion function.
    pub fn as_built_in(&mut self, node: Node<'a>) -> Result<Node<'a>> {
        let span = node.span;
        match self.built_in_conversion(&node)? {
            Some(conversion) => {
                self.call_function(conversion, Some(node), Vec::new(), span).and_then(|it| self.read(it))
            }
            None => self.read(node),
        }
    }

    /// A condition, which may use an `explicit operator bool`.
    pub fn truth(&mut self, node: Node<'a>) -> Result<Node<'a>> {
        match node.ty.form {
            Form::Null => Ok(Node::integer(0, BOOL, node.span)),
            _ => self.initialise_as(node, BOOL, Style::Direct),
        }
    }

    /// An integer, promoted.
    pub fn integer(&mut self, node: Node<'a>) -> Result<Node<'a>> {
        let value = self.as_built_in(node)?;
        match self.promoted(value.ty).filter(|&ty| self.dtype(ty).is_some_and(DType::is_integer)) {
            Some(ty) => Ok(value.converted(ty)),
            None => refuse!(value.span, "expected an integer, not `{}`", self.spell(value.ty)),
        }
    }

    /// A cast of any spelling. Only `reinterpret_cast` leaves a pointer to a base where it is.
    pub fn cast(&mut self, from: Node<'a>, to: Type<'a>, reinterprets: bool, span: Span) -> Result<Node<'a>> {
        let cast = match to.form {
            Form::Void => self.discarded(from).map(|from| Node::value(Kind::Convert(from), to.plain(), span))?,
            Form::Reference { to: &referee, is_rvalue } => {
                let is_bytes = reinterprets || self.rank(&from, to, true)?.is_none();
                let pointer = match is_bytes && !from.is_value() {
                    true => {
                        let address = self.address(from);
                        self.cast(address, self.pointer_to(referee), reinterprets, span)?
                    }
                    false => self.initialise(from, to)?,
                };
                let category = if is_rvalue { Category::Xvalue } else { Category::Lvalue };
                Node { category, ..Node::object(Kind::Dereference(pointer), referee, span) }
            }
            Form::Pointer(_) if from.ty.class().is_some() && self.rank(&from, to, true)?.is_none() => {
                self.as_built_in(from).and_then(|pointer| self.cast_value(pointer, to, reinterprets))?
            }
            _ if to.is_aggregate() || from.ty.class().is_some() || from.ty.form == Form::Untyped => {
                self.initialise_as(from, to, Style::Direct)?
            }
            _ => self.read(from).and_then(|value| self.cast_value(value, to, reinterprets))?,
        };
        Ok(cast.at(span))
    }

    fn cast_value(&mut self, value: Node<'a>, to: Type<'a>, reinterprets: bool) -> Result<Node<'a>> {
        let is_function = |ty: Type| matches!(ty.pointee().map(|it| it.form), Some(Form::Function(..)));
        match (self.dtype(value.ty), self.dtype(to)) {
            (Some(_), Some(_)) => Ok(value.converted(to)),
            (_, Some(DType::Bool)) => self.truth(value),
            (_, None) if is_null_constant(&value) || is_function(value.ty) || is_function(to) => {
                self.convert(value, to)
            }
            (None, None) if value.ty.pointee().is_some() && to.pointee().is_some() => match reinterprets {
                true => Ok(value.converted(to)),
                false => self.adjusted(value, to),
            },
            // Lowering refuses it, unless only its alignment is wanted.
            (None, Some(dtype)) if dtype.is_integer() && value.ty.pointee().is_some() => Ok(value.converted(to)),
            (Some(_), None) if to.pointee().is_some() => {
                refuse!(value.span, "kernels do not support casts from integers to pointers"; "add an offset to a pointer")
            }
            _ => self.inconvertible(&value, to),
        }
    }

    /// An expression whose value is not wanted.
    pub fn discarded(&mut self, node: Node<'a>) -> Result<Node<'a>> {
        if node.ty.form == Form::Untyped { self.read(node) } else { Ok(node) }
    }

    pub(super) fn comma(&mut self, left: Node<'a>, right: Node<'a>) -> Node<'a> {
        let right = if right.is_value() { right } else { self.as_object(right) };
        let Node { ty, category, span, .. } = right;
        Node { category, ..Node::value(Kind::Comma(left, right), ty, span) }
    }
}
