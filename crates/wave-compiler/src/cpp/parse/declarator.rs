//! Declarators: the pointers, the name and the brackets that follow the specifiers.

use super::Specifiers;
use crate::cpp::Result;
use crate::cpp::sema::{CONST, Form, Found, Length, Type, Unit, VOID, VOLATILE};

pub(super) struct Declarator<'a> {
    pub ty: Type<'a>,
    pub name_at: Option<usize>,
}

pub(in crate::cpp) struct Parameter<'a> {
    /// Where its name is, or else its type.
    pub at: usize,
    pub is_named: bool,
    pub ty: Type<'a>,
    /// The brackets that it was declared with, as in `float m[][4]`.
    pub axes: u8,
    /// Where its default starts.
    pub default: Option<usize>,
}

impl<'a> Unit<'a> {
    /// A type with no name, as in a cast.
    pub(super) fn type_id(&mut self) -> Result<Type<'a>> {
        let (_, base) = self.specifiers()?;
        self.declarator(base, false).map(|declarator| declarator.ty)
    }

    pub(super) fn pointers(&mut self, mut ty: Type<'a>) -> Result<Type<'a>> {
        loop {
            let token = self.peek();
            ty = match token.text {
                "*" if ty.is_reference() => refuse!(token.span, "a pointer cannot point to a reference"),
                "*" => self.pointer_to(ty),
                "&" | "&&" if ty.form == Form::Void => refuse!(token.span, "a reference cannot be to `void`"),
                "&" | "&&" => self.reference_to(ty, token.text == "&&"),
                "const" => ty.with(CONST),
                "volatile" => ty.with(VOLATILE),
                "__restrict__" | "__restrict" | "__grid_constant__" => ty,
                "restrict" if self.tokens.is_word(self.cursor.at + 1) => ty,
                _ => return Ok(ty),
            };
            ty = self.bounded(ty, token.span)?;
            self.advance();
        }
    }

    pub(super) fn declarator(&mut self, base: Type<'a>, may_have_name: bool) -> Result<Declarator<'a>> {
        let (mut ty, open) = (self.pointers(base)?, self.cursor.at);
        let end = self.tokens.after(open);
        let is_group = self.peek().text == "(" && matches!(self.ahead(1), "*" | "&");
        if is_group
            && (may_have_name || (open + 1..end - 1).all(|at| matches!(self.tokens.text(at), "*" | "&" | "const")))
        {
            self.cursor.at = end;
            if self.peek().text == "(" {
                let parameters = self.in_block(Self::parameters)?;
                ty = self.bounded(self.function_type(ty, parameters.iter().map(|it| it.ty)), self.peek().span)?;
            }
            let ty = self.brackets(ty)?;
            return self.reading(open + 1, self.cursor.scope, |this| {
                Ok((this.declarator(ty, may_have_name)?, this.expect(")")?).0)
            });
        }
        let is_named = may_have_name
            && self.tokens.is_word(self.cursor.at)
            && self.tokens.after_attribute(self.cursor.at).is_none();
        let name_at = is_named.then(|| self.word()).transpose()?;
        Ok(Declarator { ty: self.brackets(ty)?, name_at })
    }

    fn brackets(&mut self, element: Type<'a>) -> Result<Type<'a>> {
        let open = self.peek();
        if open.text != "[" || self.ahead(1) == "[" {
            return Ok(element);
        }
        self.advance();
        let length = self.with_angles(false, Self::length)?;
        let element = self.expect("]").and_then(|_| self.deeper(|this| this.brackets(element)))?;
        if element.is_reference() || matches!(element.form, Form::Void | Form::Function(..)) {
            refuse!(open.span, "an array cannot hold `{}`", self.spell(element));
        }
        self.bounded(self.array_of(element, length), open.span)
    }

    fn length(&mut self) -> Result<Length> {
        if self.peek().text == "]" {
            return Ok(Length::Unknown);
        } else if self.ahead(1) == "]"
            && self.starts_type()?
            && let Form::Placeholder(template, position) = self.type_id()?.form
        {
            return Ok(Length::Placeholder(template, position));
        }
        let length = self.assignment()?;
        let span = length.span;
        match self.integer_constant(length)? {
            length @ 1.. => Ok(Length::Known(length as u64)),
            length => refuse!(span, "an array cannot have a length of {length}"),
        }
    }

    pub fn parameter(&mut self) -> Result<Parameter<'a>> {
        let (start, (_, base)) = (self.cursor.at, self.specifiers()?);
        let Declarator { ty, name_at } = self.declarator(base, true)?;
        self.attributes(&mut Specifiers::default())?;
        let axes = std::iter::successors(ty.element(), |ty| ty.element()).count() as u8;
        Ok(Parameter {
            at: name_at.unwrap_or(start),
            is_named: name_at.is_some(),
            ty: self.decayed(ty),
            axes,
            default: None,
        })
    }

    pub(super) fn parameter_with_default(&mut self) -> Result<Parameter<'a>> {
        let (parameter, has_default) = (self.parameter()?, self.eat("="));
        let default = has_default.then_some(self.cursor.at);
        self.cursor.at = default.map_or(self.cursor.at, |start| self.tokens.find_outside_angles(start, &[","]));
        Ok(Parameter { default, ..parameter })
    }

    /// A list in parentheses. Its names are declared in the current scope, for the sake of `decltype`.
    pub(super) fn parameters(&mut self) -> Result<Vec<Parameter<'a>>> {
        let open = self.expect("(")?;
        let mut parameters = self.list(")", |this| {
            let parameter = this.parameter_with_default()?;
            this.bind_parameter(&parameter).map(|_| parameter)
        })?;
        parameters.pop_if(|only| only.ty == VOID && !only.is_named);
        if parameters.iter().any(|parameter| parameter.ty.form == Form::Void) {
            refuse!(open.span, "a parameter cannot be `void`");
        }
        Ok(parameters)
    }

    /// Gives the parameter's local.
    pub(super) fn bind_parameter(&mut self, parameter: &Parameter<'a>) -> Result<usize> {
        let token = self.tokens.get(parameter.at);
        let (local, node) =
            self.new_local(if parameter.is_named { token.text } else { "" }, parameter.ty, token.span)?;
        if parameter.is_named {
            self.bind(parameter.at, Found::Value(node))?;
        }
        Ok(local)
    }
}
