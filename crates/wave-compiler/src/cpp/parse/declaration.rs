//! Declarations of variables and aliases, in a block or outside one.

use super::declarator::Declarator;
use super::{ItemKind, Specifiers};
use crate::construct::signatures;
use crate::cpp::Result;
use crate::cpp::literal::unquote;
use crate::cpp::sema::{
    Argument, Class, Form, Found, ItemId, Kind, Length, Meaning, Node, ScopeId, Statement, Style, Type, Unit,
};
use crate::syntax::Span;

impl<'a> Unit<'a> {
    /// What a declaration of the outline means, other than a function or a field.
    pub fn read_item(&mut self, item: ItemId, scope: ScopeId) -> Result<Found<'a>> {
        let item = self.items[item].clone();
        self.reading(item.start, scope, |this| match item.kind {
            ItemKind::Tag if !item.is_definition => Ok(Found::Type(Type::of(Form::Class(
                this.add_class(Class::new(item.name, scope, this.peek().span))?,
            )))),
            ItemKind::Tag => this.tag().map(Found::Type),
            ItemKind::Enumerator => {
                let Form::Enum(id) = this.tag()?.form else { return this.unexpected("an enumeration") };
                this.lookup_in(this.enums[id].scope, item.name, usize::MAX)?
                    .map_or_else(|| this.unexpected("a name"), Ok)
            }
            ItemKind::Alias => Ok((Found::Type(this.type_id()?), this.expect(";")?).0),
            ItemKind::Using => {
                this.eat("typename");
                this.name()
            }
            _ => {
                let (mut specifiers, base) = this.specifiers()?;
                this.cursor.at = item.declarator.unwrap_or(this.cursor.at);
                let ty = this.declarator(base, true)?.ty;
                if item.is_specialisation && this.peek().text == "<" {
                    this.template_arguments()?;
                }
                this.declared(&mut specifiers, item.name_at, ty).map(|(found, _)| found)
            }
        })
    }

    /// The rest of a typedef or a variable, after its declarator.
    fn declared(
        &mut self,
        specifiers: &mut Specifiers<'a>,
        name_at: usize,
        ty: Type<'a>,
    ) -> Result<(Found<'a>, Option<Statement<'a>>)> {
        self.attributes(specifiers)?;
        if !specifiers.has("typedef") {
            return self.variable(specifiers, name_at, ty).map(|(node, statement)| (Found::Value(node), statement));
        }
        let span = self.tokens.get(name_at).span;
        if specifiers.alignment > 0 && self.shape(ty, span)?.alignment != specifiers.alignment {
            refuse!(span, "kernels do not support an alignment on a typedef"; "put it after `struct`");
        }
        let parameters = (self.peek().text == "(").then(|| self.in_block(Self::parameters)).transpose()?;
        let ty = parameters.map_or(ty, |parameters| self.function_type(ty, parameters.iter().map(|it| it.ty)));
        Ok((Found::Type(self.bounded(ty, span)?), None))
    }

    /// Whether a statement is a declaration, and not an expression such as `float(x)` or `T{}.f()`.
    pub(super) fn starts_declaration(&mut self) -> Result<bool> {
        let start = self.cursor.at;
        if !self.starts_type()? {
            return Ok(false);
        } else if !self.starts_name() && !matches!(self.ahead(1), "(" | "{") {
            return Ok(true);
        }
        let read = self.specifiers();
        let next = std::mem::replace(&mut self.cursor.at, start);
        let is_group = matches!(self.tokens.text(next + 1), "*" | "&")
            && matches!(self.tokens.text(self.tokens.after(next)), "[" | "(" | "=");
        read.map(|_| self.tokens.text(next) != "{" && (self.tokens.text(next) != "(" || is_group))
    }

    /// A declaration in a block, up to the mark that ends it.
    pub(super) fn declaration(&mut self, statements: &mut Vec<Statement<'a>>) -> Result<Option<Node<'a>>> {
        let (mut specifiers, base) = self.specifiers()?;
        if self.peek().text == ";" {
            return self.anonymous_union(&specifiers, base, statements).map(|()| None);
        }
        loop {
            let start = self.cursor.at;
            let reference = self.pointers(base)?;
            if self.peek().text == "[" {
                return self.structured_binding(reference, None, statements).map(|()| None);
            }
            self.cursor.at = start;
            let Declarator { ty, name_at: Some(name_at) } = self.declarator(base, true)? else {
                return self.unexpected("a name");
            };
            if !specifiers.has("typedef") && self.starts_parameters()? {
                // A prototype tells nothing that the outline has not found.
                self.skip();
                return Ok(None);
            }
            let (found, statement) = self.in_block(|this| {
                // `int lane_id = lane_id()` calls the intrinsic.
                let is_hidden = specifiers.has("typedef") || signatures::of(this.tokens.text(name_at)).is_some();
                if !is_hidden && !this.is_dependent(Argument::Type(ty)) {
                    let unborn = Node::object(Kind::Unborn, ty.referee(), this.tokens.get(name_at).span);
                    this.bind(name_at, Found::Value(unborn))?;
                }
                this.declared(&mut specifiers, name_at, ty)
            })?;
            statements.extend(statement);
            self.bind(name_at, found.clone())?;
            if !self.eat(",") {
                return Ok(if let Found::Value(node) = found { Some(node) } else { None });
            }
        }
    }

    /// A union with no name and no variable is a variable, whose members are names of the block.
    fn anonymous_union(
        &mut self,
        specifiers: &Specifiers<'a>,
        ty: Type<'a>,
        statements: &mut Vec<Statement<'a>>,
    ) -> Result<()> {
        let Some(class) = ty.class().filter(|&class| self.classes[class].name == "union") else { return Ok(()) };
        let (scope, Class { span, definition, .. }) = (self.members(class)?, &self.classes[class]);
        let (span, keyword) = (*span, definition.expect("its braces are here"));
        let (whole, statement) = self.variable(specifiers, keyword, ty)?;
        statements.extend(statement);
        for name in self.scopes[scope].names.keys().copied().collect::<Vec<_>>() {
            if let Some(Found::Field(..)) = self.lookup_in(scope, name, usize::MAX)? {
                let member = self.field(whole.clone(), class, name, span)?;
                self.add_name(self.cursor.scope, name, keyword, Meaning::Known(Found::Value(member)));
            }
        }
        Ok(())
    }

    fn starts_parameters(&mut self) -> Result<bool> {
        match [self.ahead(0), self.ahead(1)] {
            ["(", ")"] => Ok(true),
            ["(", _] => self.reading(self.cursor.at + 1, self.cursor.scope, Self::starts_declaration),
            _ => Ok(false),
        }
    }

    /// `[a, b] = value`, or without the value if that is given.
    pub(super) fn structured_binding(
        &mut self,
        declared: Type<'a>,
        value: Option<Node<'a>>,
        statements: &mut Vec<Statement<'a>>,
    ) -> Result<()> {
        let (span, names) = (self.advance().span, self.list("]", Self::word)?);
        let (ty, value) = match value {
            Some(value) => self.deduced(declared, value, Style::Copy)?,
            None => self.initialiser(declared, span)?,
        };
        let (local, whole) = self.new_local("", ty, span)?;
        statements.push(Statement::Declare(local, value));
        let layout = whole.ty.class().map(|class| self.layout(class, span)).transpose()?;
        let Some(layout) =
            layout.filter(|it| it.fields.len() == names.len() && it.fields.iter().all(|it| !it.name.is_empty()))
        else {
            refuse!(self.since(span), "`{}` is not a struct of {} members", self.spell(whole.ty), names.len())
        };
        for (name_at, field) in names.into_iter().zip(&layout.fields) {
            let part = self.part(whole.clone(), field, span);
            let part = self.followed(part, field.ty)?;
            self.bind(name_at, Found::Value(part))?;
        }
        Ok(())
    }

    /// A variable's first value, which may be left out, and its type with any `auto` or `[]` filled in.
    pub fn initialiser(&mut self, declared: Type<'a>, span: Span) -> Result<(Type<'a>, Node<'a>)> {
        match self.peek().text {
            "=" => {
                self.advance();
                self.clause().and_then(|value| self.deduced(declared, value, Style::Copy))
            }
            "{" => self.clause().and_then(|value| self.deduced(declared, value, Style::Direct)),
            "(" => match self.arguments()? {
                mut one if one.len() == 1 => self.deduced(declared, one.remove(0), Style::Direct),
                all => Ok((declared, self.initialise_with(all, declared, self.since(span))?)),
            },
            _ => Ok((declared, self.default_value(declared, false, span)?)),
        }
    }

    pub(super) fn deduced(
        &mut self,
        declared: Type<'a>,
        value: Node<'a>,
        style: Style,
    ) -> Result<(Type<'a>, Node<'a>)> {
        let ty = match &*value.kind {
            Kind::List(items) if items.len() == 1 && style == Style::Direct => self.deduce_auto(declared, &items[0])?,
            _ => self.deduce_auto(declared, &value)?,
        };
        let value = self.initialise_as(value, ty, style)?;
        Ok((if matches!(ty.form, Form::Array(_, Length::Unknown)) { value.ty.with(ty.cv) } else { ty }, value))
    }

    /// `using`, in a block.
    pub(super) fn using(&mut self) -> Result<()> {
        if self.ahead(1) == "namespace" {
            return self.namespace_statement();
        }
        self.advance();
        if self.ahead(1) == "=" {
            let (name_at, _, ty) = (self.word()?, self.advance(), self.type_id()?);
            self.bind(name_at, Found::Type(ty))?;
        } else {
            let found = self.name()?;
            self.add_name(
                self.cursor.scope,
                self.tokens.text(self.cursor.at - 1),
                self.cursor.at,
                Meaning::Known(found),
            );
        }
        self.expect(";").map(drop)
    }

    /// Reads the start of a `static_assert`. Gives the span of its test, if that fails.
    pub fn failed_test(&mut self) -> Result<Option<Span>> {
        let (_, _, test) = (self.advance(), self.expect("(")?, self.with_angles(false, Self::assignment)?);
        let test = self.truth(test)?;
        Ok((!self.required_constant(&test)?.is_true()).then_some(test.span))
    }

    pub fn static_assertion(&mut self) -> Result<()> {
        let open = self.cursor.at + 1;
        if let Some(test) = self.failed_test()? {
            let parts = (self.cursor.at..self.tokens.after(open)).filter_map(|at| unquote(self.tokens.text(at)));
            let message = String::from_utf8_lossy(&parts.flatten().collect::<Vec<_>>()).into_owned();
            match self.tokens.is_built_in(open) {
                true => refuse!(test, "{message}"),
                false => {
                    refuse!(test, "static assertion failed{}{message}", if message.is_empty() { "" } else { ": " })
                }
            }
        }
        self.cursor.at = self.tokens.after(open);
        self.expect(";").map(drop)
    }
}
