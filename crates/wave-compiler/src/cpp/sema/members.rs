//! Objects and their parts: reading them, taking their addresses, and finding their members.

use super::{Category, ClassId, Field, Form, Found, Kind, Node, Scalar, Type, Unit};
use crate::cpp::Result;
use crate::syntax::Span;

impl<'a> Unit<'a> {
    /// The value of an expression. An array and a function give their addresses.
    pub fn read(&mut self, node: Node<'a>) -> Result<Node<'a>> {
        let (ty, span) = (node.ty.plain(), node.span);
        Ok(match &*node.kind {
            Kind::Functions(overloads, _) => {
                let function = self.only_function(overloads, None, span)?;
                self.function_pointer(function, span)?
            }
            Kind::List(_) | Kind::Designated(..) => refuse!(span, "a list in braces has no type here"),
            Kind::Dereference(pointer) if matches!(ty.form, Form::Function(..)) => pointer.clone(),
            _ if ty.element().is_some() => Node { ty: self.decayed(node.ty), ..self.address(node) },
            _ if node.is_value() => Node { ty, ..node },
            Kind::Temporary(value) => Node { ty, ..value.clone().at(span) },
            // Neither operand then needs an address.
            Kind::Conditional(test, then, otherwise) => Node::value(
                Kind::Conditional(test.clone(), self.read(then.clone())?, self.read(otherwise.clone())?),
                ty,
                span,
            ),
            _ => Node::value(Kind::Read(node), ty, span),
        })
    }

    /// An expression as one object. A value is put in a temporary.
    pub fn as_object(&mut self, node: Node<'a>) -> Node<'a> {
        let Node { ty, category, span, .. } = node;
        match &*node.kind {
            _ if node.is_value() => {
                Node { category: Category::Xvalue, ..Node::object(Kind::Temporary(node), ty, span) }
            }
            Kind::Conditional(..) => Node { category, ..Node::object(Kind::Dereference(self.address(node)), ty, span) },
            _ => node,
        }
    }

    pub fn address(&mut self, node: Node<'a>) -> Node<'a> {
        let (ty, span) = (self.pointer_to(node.ty), node.span);
        match &*node.kind {
            Kind::Conditional(test, then, otherwise) if !node.is_value() => Node::value(
                Kind::Conditional(test.clone(), self.address(then.clone()), self.address(otherwise.clone())),
                ty,
                span,
            ),
            _ => {
                let object = self.as_object(node);
                self.escape(&object);
                Node::value(Kind::Address(object), ty, span)
            }
        }
    }

    /// Notes that the variable which holds an object needs an address.
    pub(super) fn escape(&mut self, object: &Node<'a>) {
        match &*object.kind {
            Kind::Local(local) => self.locals[*local].escapes = true,
            Kind::Part(inner, _)
            | Kind::Assign(inner, _)
            | Kind::Update { target: inner, .. }
            | Kind::Comma(_, inner) => {
                self.escape(inner);
            }
            _ => {}
        }
    }

    /// What a variable, a member or a result of some declared type gives: a reference is followed.
    pub fn followed(&mut self, holder: Node<'a>, declared: Type<'a>) -> Result<Node<'a>> {
        let (Form::Reference { to, is_rvalue }, span) = (declared.form, holder.span) else { return Ok(holder) };
        let category = if is_rvalue && holder.is_value() { Category::Xvalue } else { Category::Lvalue };
        Ok(Node { category, ..Node::object(Kind::Dereference(self.read(holder)?), *to, span) })
    }

    /// The type that a variable or a member was declared with.
    pub fn as_declared(&mut self, name: &Node<'a>) -> Type<'a> {
        match &*name.kind {
            Kind::Dereference(_) => self.reference_to(name.ty, false),
            Kind::Part(whole, offset)
                if let Some(Ok(layout)) = whole.ty.class().map(|it| self.layout(it, name.span)) =>
            {
                let is_it = |field: &&Field| field.offset == *offset && field.ty.form == name.ty.form;
                layout.fields.iter().find(is_it).map_or(name.ty, |field| field.ty)
            }
            _ => name.ty,
        }
    }

    /// The storage of a field in an object.
    pub fn part(&mut self, object: Node<'a>, field: &Field<'a>, span: Span) -> Node<'a> {
        let (mut object, ty) = (self.as_object(object), self.stored(field.ty));
        let (ty, category) =
            (ty.with(object.ty.cv & if field.is_mutable { !super::CONST } else { !0 }), object.category);
        // `threadIdx.x` reads one axis. Only a constant that is computed at each use is such a temporary.
        if let (Kind::Temporary(value), Category::Lvalue) = (&*object.kind, category)
            && let Kind::Aggregate { parts, .. } = &*value.kind
            && let Some((_, part)) = parts.iter().find(|part| part.0 == field.offset && part.1.ty.form == ty.form)
        {
            return Node::object(Kind::Temporary(part.clone()), ty, span);
        }
        if object.ty.class().is_some_and(|class| self.classes[class].is_union) {
            let whole = object.ty;
            object = Node::object(Kind::Dereference(self.address(object)), whole, span);
        }
        Node { category, ..Node::object(Kind::Part(object, field.offset), ty, span) }
    }

    /// The fields that lead to one which passes a test, through bases and anonymous members.
    pub fn path_to(
        &mut self,
        class: ClassId,
        is_it: &impl Fn(&Field<'a>) -> bool,
        at: Span,
    ) -> Result<Option<Vec<Field<'a>>>> {
        let layout = self.layout(class, at)?;
        if let Some(field) = layout.fields.iter().find(|field| is_it(field)) {
            return Ok(Some(vec![*field]));
        }
        for field in layout.fields.iter().filter(|field| field.name.is_empty()) {
            let Some(inner) = field.ty.class() else { continue };
            if let Some(rest) = self.nested(at, |this| this.path_to(inner, is_it, at))? {
                return Ok(Some([&[*field], &rest[..]].concat()));
            }
        }
        Ok(None)
    }

    /// An object as one of its class's bases, or as itself.
    pub(super) fn as_base(&mut self, object: Node<'a>, base: Type<'a>) -> Result<Node<'a>> {
        let (Some(class), span) = (object.ty.class().filter(|_| object.ty.form != base.form), object.span) else {
            return Ok(object);
        };
        match self.path_to(class, &|field| field.is_base && field.ty.form == base.form, span)? {
            Some(path) => Ok(path.iter().fold(object, |object, field| self.part(object, field, span))),
            None => refuse!(span, "`{}` is not a `{}`", self.spell(object.ty), self.spell(base)),
        }
    }

    /// The data member that a class declares by some name, in an object of that class or one derived from it.
    pub fn field(&mut self, object: Node<'a>, class: ClassId, name: &str, span: Span) -> Result<Node<'a>> {
        let object = self.as_base(object, Type::of(Form::Class(class)))?;
        let Some(path) = self.path_to(class, &|field| field.name == name, span)? else {
            refuse!(span, "`{}` has no member named `{name}`", self.spell(object.ty.plain()))
        };
        let part = path.iter().fold(object, |object, field| self.part(object, field, span));
        self.followed(part, path[path.len() - 1].ty)
    }

    /// What a name that was found in an object's class gives.
    pub fn member(&mut self, object: Node<'a>, found: Found<'a>, span: Span) -> Result<Node<'a>> {
        match found {
            Found::Field(class, name) => self.field(object, class, name, span),
            Found::Functions(overloads) => {
                Ok(Node::value(Kind::Functions(overloads, Some(object)), Type::of(Form::Untyped), span))
            }
            Found::Value(value) => Ok(self.comma(object, value.at(span))),
            _ => refuse!(span, "this member is not a value"),
        }
    }

    /// `*this` for a member of a class, or with none the user's own `*this`, which a lambda has captured.
    pub fn this_object(&mut self, class: Option<ClassId>, span: Span) -> Result<Option<Node<'a>>> {
        let mut pointer = self.frame.this.clone();
        while let Some(this) = pointer.take() {
            let ty = this.ty.pointee().expect("`this` is a pointer");
            let (object, own) = (Node::object(Kind::Dereference(this), ty, span), ty.class().expect("to a class"));
            let fits = match class {
                Some(class) => self.distance_to_base(ty, Type::of(Form::Class(class)))?.is_some(),
                None => !self.classes[own].is_closure,
            };
            if fits {
                return Ok(Some(object));
            } else if self.classes[own].is_closure
                && let Ok(captured) = self.field(object, own, "this", span)
            {
                pointer = Some(self.read(captured)?);
            }
        }
        Ok(None)
    }

    pub(super) fn null(&self, ty: Type<'a>, span: Span) -> Node<'a> {
        Node::value(Kind::Constant(Scalar::Null), ty.plain(), span)
    }
}
