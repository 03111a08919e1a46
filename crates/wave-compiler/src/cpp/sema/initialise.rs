//! Initialisation: of numbers, references, aggregates, and classes with constructors.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::overloads::Rules;
use super::{Category, ClassId, Field, Form, Frame, Kind, Length, Node, Scalar, Type, Unit};
use crate::cpp::Result;
use crate::cpp::parse::CONSTRUCTOR;
use crate::limits;
use crate::syntax::Span;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::cpp) enum Style {
    /// After `=`, and for an argument or a result.
    Copy,
    /// In parentheses or braces, and for a cast. It may use what is `explicit`.
    Direct,
}

type Items<'a> = Peekable<IntoIter<Node<'a>>>;

impl<'a> Unit<'a> {
    /// An implicit conversion. To a reference, it gives the pointer that stands for it.
    pub fn initialise(&mut self, from: Node<'a>, to: Type<'a>) -> Result<Node<'a>> {
        self.initialise_as(from, to, Style::Copy)
    }

    pub fn initialise_as(&mut self, from: Node<'a>, to: Type<'a>, style: Style) -> Result<Node<'a>> {
        let span = from.span;
        self.nested(span, |this| match (to.form, &*from.kind) {
            (Form::Reference { .. }, _) => this.bind_reference(from, to),
            (_, Kind::List(items)) => this.initialise_from_list(items.clone(), to.plain(), style, span),
            (Form::Array(element, length), Kind::Text(bytes))
                if this.dtype(*element).is_some_and(|it| it.size() == 1) =>
            {
                let letters =
                    bytes.iter().chain([&0]).map(|byte| Node::integer(byte.cast_signed().into(), Type::CHAR, span));
                let most = if length == Length::Known(bytes.len() as u64) { bytes.len() } else { usize::MAX };
                this.initialise_from_list(letters.take(most).collect(), to.plain(), style, span)
            }
            (Form::Class(class), _) if style == Style::Direct || this.distance_to_base(from.ty, to)?.is_some() => {
                this.construct(class, vec![from], style, span)
            }
            _ if to.class().is_some() || from.ty.class().is_some() => this.convert_by_user(from, to, style),
            _ => this.convert(from, to),
        })
    }

    /// `T(arguments)`, or the same for a variable or a member.
    pub fn initialise_with(&mut self, mut arguments: Vec<Node<'a>>, to: Type<'a>, span: Span) -> Result<Node<'a>> {
        match (to.class(), arguments.len()) {
            (_, 0) => self.default_value(to, true, span),
            (_, 1) => self.initialise_as(arguments.remove(0), to, Style::Direct),
            (Some(class), _) => self.construct(class, arguments, Style::Direct, span),
            (None, count) => refuse!(span, "{count} values cannot initialise `{}`", self.spell(to)),
        }
    }

    fn convert_by_user(&mut self, from: Node<'a>, to: Type<'a>, style: Style) -> Result<Node<'a>> {
        let span = from.span;
        match self.user_conversion(&from, to, style == Style::Direct)? {
            Some((function, _)) if self.is_constructor(function) => {
                self.call_constructor(function, to.plain(), vec![from], span)
            }
            Some((function, _)) => {
                let result = self.call_function(function, Some(from), Vec::new(), span)?;
                self.initialise(result, to)
            }
            None => self.inconvertible(&from, to),
        }
    }

    fn is_constructor(&self, function: usize) -> bool {
        self.items[self.functions[function].item].name == CONSTRUCTOR
    }

    fn bind_reference(&mut self, from: Node<'a>, reference: Type<'a>) -> Result<Node<'a>> {
        let to = reference.referee();
        let Some(rank) = self.rank(&from, reference, true)? else {
            if from.category != Category::Lvalue || from.ty.form == to.form {
                refuse!(from.span, "`{}` cannot refer to this `{}`", self.spell(reference), self.spell(from.ty);
                    "it needs a variable or an element that can be changed");
            }
            return self.inconvertible(&from, reference);
        };
        let object = match rank.through.filter(|&it| it < self.functions.len() && !self.is_constructor(it)) {
            _ if self.distance_to_base(from.ty, to)?.is_some() => self.as_base(from, to)?,
            Some(conversion) => {
                let span = from.span;
                let result = self.call_function(conversion, Some(from), Vec::new(), span)?;
                return self.initialise(result, reference);
            }
            None => self.initialise(from, to)?,
        };
        Ok(Node { ty: self.pointer_to(to), ..self.address(object) })
    }

    fn construct(
        &mut self,
        class: ClassId,
        mut arguments: Vec<Node<'a>>,
        style: Style,
        span: Span,
    ) -> Result<Node<'a>> {
        let ty = Type::of(Form::Class(class));
        match &arguments[..] {
            [only] if only.is_value() && only.ty.form == ty.form => return self.read(arguments.remove(0)),
            [only] if self.is_plain_copy(class, CONSTRUCTOR, only)? => {
                return self.copy(arguments.remove(0), class);
            }
            _ => {}
        }
        let rules = Rules { allows_explicit: style == Style::Direct, allows_user: true };
        match self.best_constructor(class, &arguments, rules, span)? {
            Some(constructor) => self.call_constructor(constructor, ty, arguments, span),
            None if arguments.len() == 1 => self.convert_by_user(arguments.remove(0), ty, style),
            None => {
                let types: Vec<_> = arguments.iter().map(|argument| self.spell(argument.ty)).collect();
                refuse!(span, "`{}` has no constructor that takes `({})`", self.spell(ty), types.join(", "))
            }
        }
    }

    /// Whether the implicit constructor or `operator=` is the one that takes a value.
    pub(super) fn is_plain_copy(&mut self, class: ClassId, name: &'a str, from: &Node<'a>) -> Result<bool> {
        Ok(self.distance_to_base(from.ty, Type::of(Form::Class(class)))?.is_some()
            && !self.has_own_copy(class, name)?
            && !self.outranks_copy(class, name, from)?)
    }

    /// What an implicit copy constructor does.
    fn copy(&mut self, from: Node<'a>, class: ClassId) -> Result<Node<'a>> {
        self.require_plain_parts(class, CONSTRUCTOR, from.span)?;
        let object = self.as_base(from, Type::of(Form::Class(class)))?;
        self.read(object)
    }

    fn call_constructor(
        &mut self,
        constructor: usize,
        ty: Type<'a>,
        mut arguments: Vec<Node<'a>>,
        span: Span,
    ) -> Result<Node<'a>> {
        let class = ty.class().expect("a constructor makes a class");
        self.require_plain_end(class, span)?;
        match (self.items[self.functions[constructor].item].is_defaulted, arguments.len()) {
            (true, 0) => self.default_fields(class, true, span),
            (true, _) if arguments[0].ty.class() == Some(class) => self.copy(arguments.remove(0), class),
            (true, _) => self.initialise(arguments.remove(0), ty),
            (false, _) => {
                Ok(Node::value(Kind::Construct(constructor, self.pass(constructor, arguments, span)?), ty, span))
            }
        }
    }

    /// What an object holds with no initialiser, or if it `is_zeroed` with an empty one.
    pub fn default_value(&mut self, ty: Type<'a>, is_zeroed: bool, span: Span) -> Result<Node<'a>> {
        let mut parts = Vec::new();
        match ty.form {
            Form::Reference { .. } => refuse!(span, "a reference needs something to refer to"),
            Form::Class(class) => {
                let is_plain = !self.has_constructors(class)?;
                return match if is_plain { None } else { self.best_constructor(class, &[], Rules::DIRECT, span)? } {
                    Some(it) if !self.items[self.functions[it].item].is_defaulted => {
                        self.call_constructor(it, ty.plain(), Vec::new(), span)
                    }
                    None if !is_plain => refuse!(span, "`{}` has no default constructor", self.spell(ty.plain())),
                    _ => self.nested(span, |this| this.default_fields(class, is_zeroed, span)),
                };
            }
            Form::Array(element, Length::Known(length)) => {
                self.fill(*element, 0..length, is_zeroed, &mut parts, span)?
            }
            _ if is_zeroed => {
                self.shape(ty, span)?;
                return Ok(Node::value(Kind::Constant(Scalar::zero(self.dtype(ty))), ty.plain(), span));
            }
            _ => _ = self.shape(ty, span)?,
        }
        Ok(Node::value(Kind::Aggregate { parts, is_zeroed }, ty.plain(), span))
    }

    /// Gives some elements of an array their default values.
    fn fill(
        &mut self,
        element: Type<'a>,
        positions: std::ops::Range<u64>,
        is_zeroed: bool,
        parts: &mut Vec<(u64, Node<'a>)>,
        span: Span,
    ) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let (each, size) = (self.default_value(element, is_zeroed, span)?, self.shape(element, span)?.size);
        if !is_blank(&each) {
            if positions.end > limits::OBJECT_PARTS as u64 {
                refuse!(span, "more than {} elements need a constructor", limits::OBJECT_PARTS);
            }
            parts.extend(positions.map(|position| (position * size, each.clone())));
        }
        Ok(())
    }

    fn default_fields(&mut self, class: ClassId, is_zeroed: bool, span: Span) -> Result<Node<'a>> {
        let (layout, mut parts) = (self.layout(class, span)?, Vec::new());
        self.require_plain_end(class, span)?;
        for field in &layout.fields {
            let value = self.in_frame(Frame::default(), |this| this.default_field(class, field, is_zeroed, span)).0?;
            parts.extend((field.initialiser.is_some() || !is_blank(&value)).then_some((field.offset, value)));
        }
        Ok(Node::value(Kind::Aggregate { parts, is_zeroed }, Type::of(Form::Class(class)), span))
    }

    /// What a member holds when nothing names it.
    pub fn default_field(
        &mut self,
        class: ClassId,
        field: &Field<'a>,
        is_zeroed: bool,
        span: Span,
    ) -> Result<Node<'a>> {
        let Some(position) = field.initialiser else { return self.default_value(field.ty, is_zeroed, span) };
        let scope = self.members(class)?;
        Ok(self.reading(position, scope, |this| this.initialiser(field.ty, span))?.1)
    }

    fn initialise_from_list(
        &mut self,
        mut items: Vec<Node<'a>>,
        to: Type<'a>,
        style: Style,
        span: Span,
    ) -> Result<Node<'a>> {
        let is_copy = match &items[..] {
            [only] if to.element().is_some() => {
                matches!(*only.kind, Kind::Text(_)) && to.element().is_some_and(|it| self.dtype(it).is_some())
            }
            [only] if matches!(*only.kind, Kind::Designated(..)) => false,
            [only] => to.class().is_none() || self.distance_to_base(only.ty, to)?.is_some(),
            _ => false,
        };
        match to.class() {
            _ if is_copy => self.initialise_as(items.remove(0), to, style),
            Some(class) if self.has_constructors(class)? && !items.is_empty() => {
                self.refuse_list_constructors(class, span)?;
                self.construct(class, items, Style::Direct, span)
            }
            _ if items.is_empty() => self.default_value(to, true, span),
            _ => {
                let (count, mut items) = (items.len(), items.into_iter().peekable());
                let value = if to.is_aggregate() { Some(self.aggregate(to, &mut items, span)?) } else { None };
                match value.filter(|_| items.peek().is_none()) {
                    Some(value) => Ok(value),
                    None if let Some(Node { kind, span, .. }) = items.peek()
                        && let Kind::Designated(name, _) = &**kind =>
                    {
                        refuse!(*span, "`{}` has no member named `{name}` after those before it", self.spell(to))
                    }
                    None => refuse!(span, "{count} values cannot initialise `{}`", self.spell(to)),
                }
            }
        }
    }

    /// Takes as many items as an array or a struct has room for.
    fn aggregate(&mut self, mut ty: Type<'a>, items: &mut Items<'a>, span: Span) -> Result<Node<'a>> {
        let mut parts = Vec::new();
        if let Form::Array(&element, length) = ty.form {
            let size = self.shape(element, span)?.size;
            while items.peek().is_some() && length != Length::Known(parts.len() as u64) {
                parts.push((parts.len() as u64 * size, self.next_part(element, items, span)?));
            }
            let length = if let Length::Known(length) = length { length } else { parts.len() as u64 };
            self.fill(element, parts.len() as u64..length, true, &mut parts, span)?;
            ty = self.array_of(element, Length::Known(length));
        } else if let Some(class) = ty.class() {
            self.require_plain_end(class, span)?;
            let is_union = self.classes[class].is_union;
            for field in &self.layout(class, span)?.fields {
                let value = match items.peek().map(|next| next.kind.clone()).as_deref() {
                    Some(Kind::Designated(name, value)) if *name == field.name => {
                        items.next();
                        self.initialise(value.clone(), field.ty)?
                    }
                    Some(Kind::Designated(..)) if is_union => continue,
                    Some(Kind::Designated(..)) | None => {
                        self.in_frame(Frame::default(), |this| this.default_field(class, field, true, span)).0?
                    }
                    Some(_) => self.next_part(field.ty, items, span)?,
                };
                parts.push((field.offset, value));
                if is_union {
                    break;
                }
            }
        }
        Ok(Node::value(Kind::Aggregate { parts, is_zeroed: true }, ty.plain(), span))
    }

    /// An element or a member. The braces of an inner aggregate may have been left out.
    fn next_part(&mut self, ty: Type<'a>, items: &mut Items<'a>, span: Span) -> Result<Node<'a>> {
        let next = items.peek().expect("an item is left").clone();
        let is_whole = match (ty.form, &*next.kind) {
            (_, Kind::List(_) | Kind::Designated(..)) => true,
            (Form::Array(element, _), kind) => matches!(kind, Kind::Text(_)) && self.dtype(*element).is_some(),
            (Form::Class(class), _) => {
                self.has_constructors(class)?
                    || self.shape(ty, span)?.leaves == 0
                    || self.rank(&next, ty, true)?.is_some()
            }
            _ => true,
        };
        if is_whole {
            items.next();
            return self.initialise(next, ty);
        }
        self.nested(span, |this| this.aggregate(ty, items, span))
    }
}

/// Whether a value adds nothing to an object that is zero, or has no value yet, as a whole.
fn is_blank(value: &Node) -> bool {
    match &*value.kind {
        Kind::Aggregate { parts, .. } => parts.is_empty(),
        kind => matches!(kind, Kind::Constant(Scalar::Integer(0) | Scalar::Float(0) | Scalar::Null)),
    }
}
