//! The parameters and the arguments of templates.

use crate::cpp::Result;
use crate::cpp::sema::{Argument, Found, ItemId, ScopeId, Type, Unit};

pub(in crate::cpp) struct TemplateParameter<'a> {
    pub name: &'a str,
    /// Where it is declared, if it is a value. Its type may depend on the parameters before it.
    pub value_type: Option<usize>,
    /// Where its default starts.
    pub default: Option<usize>,
    /// Whether it stands for a template.
    pub is_template: bool,
}

impl<'a> Unit<'a> {
    /// The parameters in each `template <...>` of a declaration.
    pub fn template_headers(&self, item: ItemId) -> Result<Vec<Vec<TemplateParameter<'a>>>> {
        let header = |&open: &usize| {
            let (mut at, mut parameters) = (open + 1, Vec::new());
            while self.tokens.text(at) != ">" && !self.tokens.text(at).is_empty() {
                let (equals, end) =
                    [&["=", ",", ">"][..], &[",", ">"]].map(|it| self.tokens.find_outside_angles(at, it)).into();
                parameters.push(self.template_parameter(at, equals)?);
                at = if self.tokens.text(end) == "," { end + 1 } else { break };
            }
            Ok(parameters)
        };
        self.items[item].headers.iter().map(header).collect()
    }

    fn template_parameter(&self, start: usize, end: usize) -> Result<TemplateParameter<'a>> {
        let is_template = self.tokens.text(start) == "template";
        let start = is_template.then(|| self.tokens.after_angles(start + 1)).flatten().unwrap_or(start);
        if let Some(at) = (start..end).find(|&at| self.tokens.text(at) == "...") {
            refuse!(self.tokens.get(at).span, "kernels do not support variadic templates");
        }
        let is_type = matches!(self.tokens.text(start), "typename" | "class") && end <= start + 2;
        // The name of a pointer to a function is inside the first parenthesis.
        let group = self.tokens.find_outside_angles(start, &["(", "=", ",", ">"]);
        let name_at = if self.tokens.text(group + 1) == "*" { self.tokens.after(group) - 2 } else { end - 1 };
        let is_named = name_at > start && self.tokens.is_word(name_at) && self.tokens.text(name_at - 1) != "::";
        Ok(TemplateParameter {
            name: if is_named { self.tokens.text(name_at) } else { "_" },
            value_type: (!is_type).then_some(start),
            default: (self.tokens.text(end) == "=").then_some(end + 1),
            is_template,
        })
    }

    pub fn template_parameters(&self, item: ItemId) -> Result<Vec<TemplateParameter<'a>>> {
        let invented = |&at: &usize| TemplateParameter {
            name: self.tokens.text(at),
            value_type: None,
            default: None,
            is_template: false,
        };
        let written = self.template_headers(item)?.pop().unwrap_or_default();
        Ok(written.into_iter().chain(self.items[item].autos.iter().map(invented)).collect())
    }

    pub(super) fn template_arguments(&mut self) -> Result<Vec<Argument<'a>>> {
        self.expect("<").and_then(|_| self.list(">", Self::template_argument))
    }

    pub fn template_argument(&mut self) -> Result<Argument<'a>> {
        self.with_angles(true, |this| this.unless_undeduced(&[",", ">"], Self::type_or_constant))
    }

    /// In a pattern, what cannot be read for want of the real arguments is passed over.
    fn unless_undeduced(
        &mut self,
        ends: &[&str],
        read: impl FnOnce(&mut Self) -> Result<Argument<'a>>,
    ) -> Result<Argument<'a>> {
        let start = self.cursor;
        match read(self) {
            Err(refusal) if self.scopes[start.scope].in_pattern && !refusal.is_ours() => {
                self.cursor = super::Cursor { at: self.tokens.find_outside_angles(start.at, ends), ..start };
                Ok(Argument::Unknown)
            }
            argument => argument,
        }
    }

    fn type_or_constant(&mut self) -> Result<Argument<'a>> {
        let start = self.cursor.at;
        if self.starts_type()? {
            let ty = self.type_id()?;
            if matches!(self.peek().text, "," | ">") {
                return Ok(Argument::Type(ty));
            }
        } else if self.starts_name()
            && let Found::Template(item) = self.name()?
        {
            return Ok(Argument::Template(item));
        }
        self.cursor.at = start;
        let value = self.conditional().and_then(|value| self.as_built_in(value))?;
        Ok(Argument::Value(value.ty, self.required_constant(&value)?))
    }

    /// The arguments after the name of a specialisation.
    pub fn specialised_arguments(&mut self, item: ItemId, scope: ScopeId) -> Result<Vec<Argument<'a>>> {
        let open = self.items[item].name_at + 1;
        let is_operator = self.tokens.text(open - 1) == "operator";
        if self.tokens.text(open) != "<" || is_operator {
            Ok(Vec::new())
        } else {
            self.reading(open, scope, Self::template_arguments)
        }
    }

    /// The types of a function template's parameters, in a scope where its own are placeholders.
    pub fn parameter_patterns(&mut self, item: ItemId, scope: ScopeId) -> Result<Vec<Argument<'a>>> {
        self.reading(self.items[item].parameters + 1, scope, |this| {
            this.list(")", |this| {
                this.unless_undeduced(&[","], |this| Ok(Argument::Type(this.parameter_with_default()?.ty)))
            })
        })
    }

    /// The class before the last `::` in the name of a member that is defined outside it.
    pub fn qualifier(&mut self, item: ItemId, scope: ScopeId) -> Result<Type<'a>> {
        let (start, end) = (self.items[item].name_start, self.items[item].name_at);
        self.reading(start, scope, |this| match this.name_in(None, end)? {
            Found::Type(ty) => Ok(ty),
            _ => this.unexpected("a class"),
        })
    }
}
