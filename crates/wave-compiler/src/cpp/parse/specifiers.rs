//! The words that start a declaration, and attributes.

use wave_isa::DType;

use crate::cpp::Result;
use crate::cpp::preprocess::Kind;
use crate::cpp::sema::{CONST, Category, Form, Found, Type, Unit, VOID, VOLATILE};
use crate::syntax::Span;

fn is_basic(word: &str) -> bool {
    matches!(
        word,
        "void" | "auto" | "bool" | "signed" | "unsigned" | "char" | "short" | "int" | "long" | "float" | "double"
    ) || matches!(word, "__wave_half" | "__wave_bfloat16")
}

/// The specifiers that are no part of a type.
fn is_modifier(word: &str) -> bool {
    matches!(word, "constexpr" | "consteval" | "static" | "extern" | "typedef" | "inline" | "explicit" | "friend")
        || matches!(
            word,
            "virtual" | "mutable" | "register" | "typename" | "__inline" | "__inline__" | "__forceinline__"
        )
        || matches!(
            word,
            "__shared__" | "__constant__" | "__managed__" | "__device__" | "__host__" | "__global__" | "__kernel"
        )
        || matches!(word, "__noinline__" | "__grid_constant__" | "__restrict__" | "__restrict")
}

fn starts_specifier(word: &str) -> bool {
    is_basic(word) || is_modifier(word) || matches!(word, "const" | "volatile" | "struct" | "class" | "union" | "enum")
}

pub(super) fn is_keyword(word: &str) -> bool {
    starts_specifier(word)
        || matches!(word, "template" | "operator" | "using" | "namespace" | "this" | "sizeof" | "true" | "false")
        || matches!(
            word,
            "if" | "else" | "for" | "while" | "do" | "switch" | "case" | "default" | "break" | "continue" | "return"
        )
}

#[derive(Default)]
pub(in crate::cpp) struct Specifiers<'a> {
    /// A constructor and a conversion function have none.
    pub ty: Option<Type<'a>>,
    words: Vec<&'a str>,
    pub alignment: u64,
    /// The name of each of a kernel's settings, and where its arguments start.
    pub settings: Vec<(&'a str, usize)>,
}

impl Specifiers<'_> {
    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }
}

fn basic_type(mut words: Vec<&str>, span: Span) -> Result<Type<'static>> {
    let (is_unsigned, count) = (words.contains(&"unsigned"), words.len());
    words.retain(|word| !word.ends_with("signed"));
    words.sort_unstable();
    let integer =
        |types: [DType; 2], is_twin| Type::of(Form::Number { dtype: types[usize::from(is_unsigned)], is_twin });
    Ok(match (&words[..], words.len() < count) {
        (["auto"], false) => Type::AUTO,
        (["void"], false) => VOID,
        (["bool"], false) => Type::number(DType::Bool),
        (["float"], false) => Type::number(DType::F32),
        // nvcc too gives a `long double` 64 bits on the device.
        (["double"] | ["double", "long"], false) => Type::number(DType::F64),
        (["__wave_half"], false) => Type::number(DType::F16),
        (["__wave_bfloat16"], false) => Type::number(DType::BF16),
        (["char"], has_sign) => integer([DType::I8, DType::U8], !has_sign),
        (["short"] | ["int", "short"], _) => integer([DType::I16, DType::U16], false),
        ([] | ["int"], _) => integer([DType::I32, DType::U32], false),
        (["long"] | ["int", "long"], _) => integer([DType::I64, DType::U64], false),
        (["long", "long"] | ["int", "long", "long"], _) => integer([DType::I64, DType::U64], true),
        _ => refuse!(span, "these words make no type"),
    })
}

impl<'a> Unit<'a> {
    pub(super) fn starts_type(&mut self) -> Result<bool> {
        Ok(match self.peek() {
            token if starts_specifier(token.text) || self.tokens.after_attribute(self.cursor.at).is_some() => true,
            _ if self.starts_name() => {
                let start = self.cursor.at;
                let found = self.name();
                self.cursor.at = start;
                matches!(found?, Found::Type(_))
            }
            _ => false,
        })
    }

    /// Reads specifiers, at most up to the name of a declaration that may have no type.
    pub(super) fn specifiers_until(&mut self, end: usize) -> Result<Specifiers<'a>> {
        let (start, mut all, mut basic, mut cv) = (self.peek().span, Specifiers::default(), Vec::new(), 0);
        loop {
            self.attributes(&mut all)?;
            let (token, has_type) = (self.peek(), all.ty.is_some() || !basic.is_empty());
            match token.text {
                _ if self.cursor.at >= end => break,
                "const" => cv |= CONST,
                "volatile" => cv |= VOLATILE,
                word if is_modifier(word) => all.words.push(word),
                word if is_basic(word) && all.ty.is_none() => basic.push(word),
                _ if token.kind == Kind::Text && all.words.pop_if(|word| *word == "extern").is_some() => {}
                "struct" | "class" | "union" | "enum" if !has_type => {
                    all.ty = Some(self.tag()?);
                    continue;
                }
                _ if !has_type && self.starts_name() => {
                    all.ty = Some(self.type_name()?);
                    continue;
                }
                _ => break,
            }
            self.advance();
        }
        let basic = (!basic.is_empty()).then(|| basic_type(basic, self.since(start))).transpose()?;
        Ok(Specifiers { ty: basic.or(all.ty).map(|ty| ty.with(cv)), ..all })
    }

    /// Specifiers, and the type that they must give.
    pub(super) fn specifiers(&mut self) -> Result<(Specifiers<'a>, Type<'a>)> {
        let specifiers = self.specifiers_until(usize::MAX)?;
        specifiers.ty.map_or_else(|| self.unexpected("a type"), |ty| Ok((specifiers, ty)))
    }

    pub(super) fn type_name(&mut self) -> Result<Type<'a>> {
        let start = self.peek().span;
        match self.name()? {
            Found::Type(ty) => Ok(ty),
            Found::Functions(unknown) if unknown.items.is_empty() => self.undefined(unknown.name, self.since(start)),
            Found::Template(item) => {
                refuse!(self.since(start), "`{}` needs its template arguments", self.items[item].name)
            }
            _ => refuse!(self.since(start), "this is not a type"),
        }
    }

    /// `decltype(...)`.
    pub(super) fn declared_type(&mut self) -> Result<Type<'a>> {
        let (_, open, first) = (self.advance(), self.expect("(")?, self.cursor.at);
        if self.peek().text == "auto" {
            refuse!(open.span, "kernels do not support `decltype(auto)`"; "write `auto` or `auto&`");
        }
        let (node, _) = (self.with_angles(false, Self::expression)?, self.expect(")")?);
        let last = self.cursor.at - 2;
        let is_name =
            self.tokens.is_word(last) && (last == first || matches!(self.tokens.text(last - 1), "." | "->" | "::"));
        let is_plain = is_name
            && (first..last).all(|at| !matches!(self.tokens.text(at), "*" | "&" | "=" | "," | "?" | "++" | "--"));
        match node.category {
            _ if node.ty.form == Form::Untyped => {
                self.read(node).map(|pointer| pointer.ty.pointee().unwrap_or(pointer.ty))
            }
            Category::Prvalue => Ok(node.ty),
            _ if is_plain => Ok(self.as_declared(&node)),
            category => Ok(self.reference_to(node.ty, category == Category::Xvalue)),
        }
    }

    pub(super) fn attributes(&mut self, into: &mut Specifiers<'a>) -> Result<()> {
        while let Some(end) = self.tokens.after_attribute(self.cursor.at) {
            let start = self.cursor.at;
            for at in start..end {
                let (token, has_arguments) = (self.tokens.get(at), self.tokens.text(at + 1) == "(");
                match token.text.trim_matches('_') {
                    "alignas" | "aligned" if has_arguments => {
                        into.alignment =
                            into.alignment.max(self.reading(at + 2, self.cursor.scope, Self::alignment)?);
                    }
                    // A bound is only the default, where no attribute gives the size.
                    "launch_bounds" => into.settings.insert(0, ("__launch_bounds__", at + 2)),
                    "index_type" => refuse!(token.span, "in C++, `index_type` is an option of the whole compilation"),
                    name if has_arguments && [self.tokens.text(at - 2), self.tokens.text(at - 1)] == ["wave", "::"] => {
                        into.settings.push((name, at + 2));
                    }
                    "packed" | "aligned" | "vector_size" | "ext_vector_type" | "mode" | "no_unique_address"
                    | "cluster_dims"
                        if at == start
                            || matches!(self.tokens.text(at - 1), "(" | "[" | "," | "::")
                                && self.tokens.text(start) != "alignas" =>
                    {
                        refuse!(token.span, "kernels do not support the attribute `{}`", token.text)
                    }
                    _ => {}
                }
            }
            self.cursor.at = end;
        }
        Ok(())
    }

    fn alignment(&mut self) -> Result<u64> {
        let span = self.peek().span;
        let alignment = match self.starts_type()? {
            true => self.type_id().and_then(|ty| self.shape(ty, span))?.alignment.into(),
            false => self.conditional().and_then(|value| self.integer_constant(value))?,
        };
        match u16::try_from(alignment) {
            Ok(alignment) if alignment.is_power_of_two() => Ok(alignment.into()),
            _ => refuse!(span, "an alignment must be a power of two, up to 32768"),
        }
    }
}
