//! The top level of a file: functions, constants and aliases.

use super::lexer::{Kind, Token};
use super::types::{Declarator, Element, Specifiers, Type};
use super::{Global, Input, Operand, Parser};
use crate::Constant;
use crate::construct::{Builder, Result, definition, fail};
use crate::syntax::{Expr, Item, ItemKind, Span};

const DEVICE_WORDS: [&str; 5] = ["__global__", "__kernel", "__device__", "__shared__", "__constant__"];

struct Parameter<'s> {
    name: Option<Token<'s>>,
    input: Input,
    is_const: bool,
}

impl<'s> Parser<'s> {
    pub(super) fn file(&mut self) -> Result<()> {
        let mut open_linkages = 0;
        while self.peek().kind != Kind::End {
            match [0, 1, 2].map(|distance| self.ahead(distance).text) {
                [";", ..] => self.at += 1,
                ["extern", "\"C\"", "{"] => (self.at, open_linkages) = (self.at + 3, open_linkages + 1),
                ["extern", "\"C\"", _] => self.at += 2,
                ["}", ..] if open_linkages > 0 => (self.at, open_linkages) = (self.at + 1, open_linkages - 1),
                ["using", "namespace", "std" | "wave"] => self.at += 3,
                _ => self.item_or_host_code()?,
            }
        }
        if open_linkages > 0 { self.unexpected("`}`") } else { Ok(()) }
    }

    /// The name and the end of the next item, if that is a function which is not marked as device code.
    fn plain_function(&self) -> Option<(&'s str, usize)> {
        let rest = &self.tokens[self.at..];
        let end = rest.iter().position(|token| matches!(token.text, "{" | ";" | "="))?;
        let open = rest[..end].iter().position(|token| token.text == "(")?;
        let name = rest[open.checked_sub(1)?].text;
        if rest[end - 1].text != ")" || rest[..end].iter().any(|token| DEVICE_WORDS.contains(&token.text)) {
            return None;
        }
        let mut depth = 0;
        let length = rest[end..].iter().position(|token| {
            depth += i32::from(token.text == "{") - i32::from(token.text == "}");
            depth == 0
        })?;
        Some((name, self.at + end + length + 1))
    }

    fn item_or_host_code(&mut self) -> Result<()> {
        let (start, plain) = (self.at, self.plain_function());
        self.has_masks = false;
        (self.code, self.settings) = (Builder::default(), Vec::new());
        (self.loops, self.switches, self.operators, self.has_dynamic_shared) = (0, 0, 0, false);
        match (self.item(), plain) {
            (Err(error), Some((name, end))) => {
                self.globals.insert(name, Global::Host(error.clone()));
                // A call that came between a prototype and this definition must fail too.
                let kind = ItemKind::Known(Constant::Unsupported(format!("a function in which {}", error.message)));
                self.items.push(Item { name: name.into(), kind });
                self.host_words.extend(self.tokens[start..end].iter().map(|token| token.text.trim_matches('"')));
                self.at = end;
                Ok(())
            }
            (done, _) => done,
        }
    }

    fn item(&mut self) -> Result<()> {
        if self.eat("typedef") {
            let (ty, name) = (self.type_name()?, self.name()?);
            return self.alias(name, ty);
        }
        if self.eat("using") {
            let (name, _, ty) = (self.name()?, self.expect("=")?, self.type_name()?);
            return self.alias(name, ty);
        }
        self.attributes()?;
        let specifiers = self.specifiers()?;
        loop {
            let (declarator, name) = (self.declarator(&specifiers)?, self.name()?);
            if self.eat("(") {
                return self.function(&specifiers, declarator, name);
            }
            self.constant(&specifiers, declarator, name)?;
            if !self.eat(",") {
                return self.expect(";").map(drop);
            }
        }
    }

    fn define(&mut self, name: Token<'s>, global: Global) -> Result<()> {
        if self.globals.insert(name.text, global).is_some() {
            fail!(self, name.span, "`{}` is defined twice", name.text; "kernels do not support overloading");
        }
        Ok(())
    }

    fn alias(&mut self, name: Token<'s>, ty: Type) -> Result<()> {
        let (Type::Number(dtype), false) = (ty, self.tokens[self.at.saturating_sub(3)].text == "const") else {
            fail!(self, name.span, "an alias must name a plain type of number")
        };
        self.expect(";").and_then(|_| self.define(name, Global::Alias(dtype)))
    }

    /// Reads `[[wave::threads(16, 16)]]` and `__launch_bounds__(256)` as settings.
    pub(super) fn attributes(&mut self) -> Result<()> {
        loop {
            if self.peek().text == "__launch_bounds__" {
                let (word, _) = (self.advance(), self.expect("(")?);
                self.setting("threads", word.span, 1)?;
            } else if self.peek().text == "[" && self.ahead(1).text == "[" {
                self.at += 2;
                self.list("]", |this| {
                    let (_, _, name, _) = (this.expect("wave")?, this.expect("::")?, this.name()?, this.expect("(")?);
                    if name.text == "index_type" {
                        fail!(this, name.span, "in C++, `index_type` is an option of the whole compilation");
                    }
                    this.setting(name.text, name.span, usize::MAX)
                })?;
                self.expect("]")?;
            } else {
                return Ok(());
            }
        }
    }

    /// A setting from the first of some arguments, up to their closing parenthesis.
    fn setting(&mut self, name: &str, start: Span, most: usize) -> Result<()> {
        let outer = std::mem::take(&mut self.code);
        let mut values = self.list(")", |this| this.assignment().map(|operand| operand.value))?;
        values.truncate(most);
        let span = self.since(start);
        let value = if values.len() == 1 { Expr { span, ..values.remove(0) } } else { span.tuple(values) };
        let function = std::mem::replace(&mut self.code, outer).finish_with(name, &self.source, value);
        // A bound is only the default, where no attribute gives the size.
        self.settings.insert(if most == 1 { 0 } else { self.settings.len() }, (name.into(), function));
        Ok(())
    }

    fn constant(&mut self, specifiers: &Specifiers, declarator: Declarator, name: Token<'s>) -> Result<()> {
        if !declarator.is_const || declarator.is_reference || specifiers.has("__shared__") {
            fail!(self, name.span, "kernels do not support global variables";
                "make it `const`, pass it as an argument, or declare `__shared__` memory inside a function");
        }
        let extents = self.extents()?;
        if !matches!(self.peek().text, "=" | "{") {
            fail!(self, name.span, "a constant needs its value here"; "pass what the host sets as an argument");
        }
        let (value, ty) = if extents.is_empty() {
            self.initial_value(declarator.ty)?
        } else {
            let (element, rank) = (self.element_of(&declarator, name)?, extents.len() as u8);
            let (rows, shape) = self.rows(element, extents)?;
            let rows = name.span.intrinsic("_padded", [rows, shape]);
            (name.span.builtin("numpy.array", [rows, name.span.dtype(element.dtype)]), Type::Array(element, rank))
        };
        let function = std::mem::take(&mut self.code).finish_with(name.text, &self.source, value);
        self.items.push(Item { name: name.text.into(), kind: ItemKind::Value(function) });
        if specifiers.has("__constant__") || specifiers.has("__device__") && !specifiers.has("constexpr") {
            self.symbols.insert(name.text);
        }
        self.define(name, Global::Constant(ty))
    }

    fn parameter(&mut self) -> Result<Parameter<'s>> {
        let specifiers = self.specifiers()?;
        let Declarator { ty, is_const, is_reference } = self.declarator(&specifiers)?;
        let name = if self.peek().kind == Kind::Word { Some(self.name()?) } else { None };
        let outer = std::mem::take(&mut self.code);
        let rank = self.extents()?.len() as u8;
        self.code = outer;
        let (ty, is_const) = match (ty, rank, is_reference) {
            (Some(Type::Number(dtype)), 1, false) => (Type::Pointer(Element { dtype, is_const }), false),
            (Some(Type::Number(dtype)), 2.., false) => (Type::Array(Element { dtype, is_const }, rank), true),
            (Some(ty @ Type::Number(_)), 0, _) | (Some(ty @ Type::Pointer(_)), 0, false) => (ty, is_const),
            _ => fail!(self, self.since(specifiers.span), "kernels do not support a parameter of this type"),
        };
        if self.peek().text == "=" {
            fail!(self, self.peek().span, "kernels do not support default arguments");
        }
        Ok(Parameter {
            name,
            input: Input { ty, is_reference, is_const_reference: is_reference && is_const },
            is_const,
        })
    }

    fn function(&mut self, specifiers: &Specifiers, declarator: Declarator, name: Token<'s>) -> Result<()> {
        let is_kernel = specifiers.has("__global__") || specifiers.has("__kernel");
        let output = match declarator.ty {
            Some(Type::Void) => Type::Void,
            _ if is_kernel => fail!(self, specifiers.span, "a kernel must return `void`"; "write results to an array"),
            Some(ty) if !declarator.is_reference => ty,
            _ => fail!(self, specifiers.span, "a function must return a number, a pointer or `void`, and say which"),
        };
        self.at += usize::from(self.peek().text == "void" && self.ahead(1).text == ")");
        let parameters = self.list(")", Self::parameter)?;
        self.eat("noexcept");
        let inputs: Vec<_> = parameters.iter().map(|parameter| parameter.input).collect();
        let is_defined = !self.eat(";");
        if let Some(Global::Function { inputs: before, output: gave, is_defined: was_defined }) =
            self.globals.get(name.text)
            && (before, *gave) == (&inputs, output)
        {
            match (is_defined, was_defined) {
                (false, _) => return Ok(()),
                (true, false) => _ = self.globals.remove(name.text),
                (true, true) => {}
            }
        }
        self.define(name, Global::Function { inputs, output, is_defined })?;
        if !is_defined {
            // Its callers are translated before its body is seen.
            self.masked_functions.extend(self.names_masks.then_some(name.text));
            return Ok(());
        }
        let annotations = self.bind_parameters(&parameters, is_kernel, name.span)?;
        self.returns = output;
        self.expect("{")?;
        self.statements()?;
        if output != Type::Void {
            self.code.fail_without_result(name.text, self.tokens[self.at - 1].span);
        }
        if !self.has_masks {
            self.masked_functions.remove(name.text);
        } else if is_kernel {
            let body = self.code.since(0);
            self.code.discard(name.span.routine("warp_start", []));
            self.code.append(body);
        } else {
            self.masked_functions.insert(name.text);
        }
        let function = std::mem::take(&mut self.code).finish(name.text, &self.source, name.span);
        let settings = is_kernel.then(|| std::mem::take(&mut self.settings));
        self.items.push(definition(name.text, function, annotations, settings));
        // A kernel takes arrays where a helper takes pointers.
        if is_kernel {
            let error = crate::CompileError::new(format!("`{}` is a kernel, and cannot be called", name.text));
            self.globals.insert(name.text, Global::Host(error));
        }
        Ok(())
    }

    /// Gives the annotations of a kernel's parameters.
    fn bind_parameters(&mut self, parameters: &[Parameter], is_kernel: bool, at: Span) -> Result<Vec<Option<Expr>>> {
        let declare = |(position, parameter): (usize, &Parameter)| match parameter.name {
            Some(name) => name.span.local(self.code.parameter(name.text, name.span)),
            None => at.local(self.code.parameter(&format!("_{position}"), at)),
        };
        let variables: Vec<_> = parameters.iter().enumerate().map(declare).collect();
        let mut annotations = Vec::new();
        for (parameter, mut value) in parameters.iter().zip(variables) {
            let (Input { ty, is_reference, is_const_reference }, span) = (parameter.input, value.span);
            let is_reference = is_reference && !(is_kernel && is_const_reference);
            annotations.push(is_kernel.then_some(span.literal(match ty {
                _ if is_reference && is_kernel => {
                    fail!(self, span, "a kernel cannot take a reference"; "use a pointer")
                }
                Type::Pointer(element) => Constant::ArrayType(element.dtype.into(), 1),
                Type::Array(element, rank) => Constant::ArrayType(element.dtype.into(), rank),
                Type::Number(dtype) => Constant::DType(dtype),
                Type::Void => Constant::None,
            })));
            if is_reference {
                value = span.index(value.clone().member(0), value.member(1));
            } else if is_kernel && matches!(ty, Type::Pointer(_)) {
                self.code.assign(value.clone(), span.tuple([value.clone(), span.int(0)]));
            }
            if let Some(name) = parameter.name {
                self.bind(name, Operand { value, ty, is_mutable: !parameter.is_const })?;
            }
        }
        Ok(annotations)
    }
}
