//! Where variables live.

use super::{CONST, Contents, Form, Kind, Length, Node, Statement, Type, Unit};
use crate::cpp::Result;
use crate::cpp::parse::Specifiers;
use crate::syntax::Span;

/// A variable that lasts for one call.
pub(in crate::cpp) struct Local<'a> {
    pub name: &'a str,
    pub ty: Type<'a>,
    pub span: Span,
    /// Whether anything takes its address, or binds a reference to it.
    pub escapes: bool,
}

/// A variable that every call shares.
pub(in crate::cpp) struct Static<'a> {
    pub name: String,
    pub ty: Type<'a>,
    pub span: Span,
    pub storage: Storage,
}

pub(in crate::cpp) enum Storage {
    Constant(Contents),
    Shared,
    /// The shared memory whose size the launch gives.
    ExternShared,
    /// One of the module's globals, with its first contents.
    Global(Contents),
}

impl<'a> Unit<'a> {
    /// A new local, and the expression that its name stands for.
    pub fn new_local(&mut self, name: &'a str, declared: Type<'a>, span: Span) -> Result<(usize, Node<'a>)> {
        let (local, ty) = (self.locals.len(), self.stored(declared));
        self.locals.push(Local { name, ty, span, escapes: false });
        Ok((local, self.followed(Node::object(Kind::Local(local), ty, span), declared)?))
    }

    /// Reads a variable's initialiser. Gives what its name stands for and, if it is a local, what gives it its value.
    pub fn variable(
        &mut self,
        specifiers: &Specifiers<'a>,
        name_at: usize,
        mut declared: Type<'a>,
    ) -> Result<(Node<'a>, Option<Statement<'a>>)> {
        let (name, span) = (self.tokens.text(name_at), self.tokens.get(name_at).span);
        let is_in_function = self.frame.function.is_some();
        if specifiers.has("constexpr") {
            declared = declared.with(CONST);
        }
        if specifiers.has("__shared__") {
            let is_sized = !matches!(declared.form, Form::Array(_, Length::Unknown));
            let storage = if specifiers.has("extern") && !is_sized { Storage::ExternShared } else { Storage::Shared };
            return self.new_static(name.into(), declared, storage, span).map(|node| (node, None));
        }
        let is_on_device = ["__device__", "__constant__", "__managed__"].iter().any(|word| specifiers.has(word));
        let has_value = matches!(self.peek().text, "=" | "{" | "(");
        let is_const = declared.cv == CONST && (has_value || specifiers.has("constexpr"));
        if !is_in_function && !is_on_device && !is_const || specifiers.has("extern") && !has_value && !is_on_device {
            refuse!(span, "`{name}` is a variable of the host"; "mark it `__device__` or `const`, or pass it as an argument");
        }
        let (ty, value) = self.initialiser(declared, span)?;
        let is_local = is_in_function && !specifiers.has("static") && !is_on_device;
        let is_const = is_const && (ty.is_reference() || !self.shape(ty, span)?.has_mutable);
        let contents = if is_const || !is_local { self.constant(&value)? } else { None };
        let storage = match contents {
            Some(contents) if is_const => Storage::Constant(contents),
            Some(contents) => Storage::Global(contents),
            None if is_local || is_in_function && is_const => {
                self.shape(ty, span)?;
                let (local, node) = self.new_local(name, ty, span)?;
                return Ok((node, Some(Statement::Declare(local, value))));
            }
            None if is_const => return Ok((Node::object(Kind::Temporary(value), ty, span), None)),
            None if !has_value && self.shape(ty, span)?.has_union => Storage::Global(Contents::new()),
            None => refuse!(value.span, "the first value of `{name}` must be known at compile time"),
        };
        let owner = self.frame.function.map_or(String::new(), |function| self.spell_function(function) + "::");
        let name = self.full_name(self.cursor.scope, &(owner + name));
        self.new_static(name, ty, storage, span).map(|node| (node, None))
    }

    fn new_static(&mut self, mut name: String, ty: Type<'a>, storage: Storage, span: Span) -> Result<Node<'a>> {
        let whole = if matches!(storage, Storage::ExternShared) { ty.element().unwrap_or(ty) } else { ty };
        self.shape(whole, span)?;
        // Two instances of a template, or two overloads, each have their own.
        let is_taken = |other: &Static| matches!(other.storage, Storage::Global(_)) && other.name == name;
        if matches!(storage, Storage::Global(_)) && self.statics.iter().any(is_taken) {
            name = format!("{name}#{}", self.statics.len());
        }
        self.statics.push(Static { name, ty, span, storage });
        Ok(Node::object(Kind::Static(self.statics.len() - 1), ty, span))
    }
}
