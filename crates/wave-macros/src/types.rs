//! The `pub` structs and enums of a module of kernels, which the host gets too.

use proc_macro::{Delimiter, TokenStream, TokenTree};

use crate::declaration::{inside, items_of, split_at_commas, text_of};
use crate::{is_mark, is_word};

pub struct TypeItem {
    pub name: String,
    /// Its definition, and its `impl` of `Compound`, unless only kernels have it.
    pub exported: Option<(TokenStream, String)>,
}

impl TypeItem {
    pub fn all(items: TokenStream) -> Vec<Self> {
        items_of(items).iter().filter_map(|item| Self::of(item)).collect()
    }

    fn of(item: &[TokenTree]) -> Option<Self> {
        let keywords = ["struct", "enum", "type", "fn", "impl", "const", "trait", "use"];
        let (head, rest) = item.split_at(item.iter().position(|token| keywords.iter().any(|it| is_word(token, it)))?);
        let [keyword, name, rest @ ..] = rest else { return None };
        let body = rest.iter().position(|token| matches!(token, TokenTree::Group(_)) || is_mark(token, ';'))?;
        let members = [Delimiter::Brace, Delimiter::Parenthesis].into_iter().find_map(|it| inside(&rest[body], it));
        let (name, members) = (name.to_string(), members.unwrap_or_default());
        let members: Vec<_> = split_at_commas(&members).into_iter().map(without_head).collect();
        let implementation = match &*keyword.to_string() {
            "struct" => of_struct(&name, &rest[..body], &members, inside(&rest[body], Delimiter::Brace).is_some()),
            "enum" => Some(of_enum(&name, head, &members)),
            "type" => Some(String::new()),
            _ => return None,
        };
        let is_public = head.iter().any(|token| is_word(token, "pub"));
        Some(Self {
            name,
            exported: implementation.filter(|_| is_public).map(|text| (item.iter().cloned().collect(), text)),
        })
    }

    pub fn is_compound(&self) -> bool {
        self.exported.as_ref().is_some_and(|(_, implementation)| !implementation.is_empty())
    }
}

/// A field or a variant, less its attributes and its visibility.
fn without_head(mut tokens: &[TokenTree]) -> &[TokenTree] {
    let is_place = |token| {
        inside(token, Delimiter::Parenthesis).is_some_and(|words| {
            ["crate", "super", "self", "in"].iter().any(|it| words.first().is_some_and(|first| is_word(first, it)))
        })
    };
    loop {
        tokens = match tokens {
            [hash, _, rest @ ..] if is_mark(hash, '#') => rest,
            [word, place, rest @ ..] if is_word(word, "pub") && is_place(place) => rest,
            [word, rest @ ..] if is_word(word, "pub") => rest,
            _ => return tokens,
        }
    }
}

fn implementation(head: &str, fields: &str, take_apart: &str, put_together: &str) -> String {
    format!(
        "#[automatically_derived] #[allow(unused_variables)] {head} {{
            fn fields(all: &mut ::std::vec::Vec<(::wave_sdk::DType, ::std::vec::Vec<usize>)>) {{ {fields} }}
            fn take_apart(&self, visit: &mut impl FnMut(::wave_sdk::Scalar, &[u8])) {{ {take_apart} }}
            fn put_together(next: &mut impl FnMut(&mut [u8])) -> ::wave_sdk::Result<Self> {{ {put_together} }}
        }}"
    )
}

/// Nothing for a struct that borrows, or has a `where`.
fn of_struct(name: &str, generics: &[TokenTree], members: &[&[TokenTree]], is_named: bool) -> Option<String> {
    if generics.iter().any(|token| is_mark(token, '\'') || is_word(token, "where")) {
        return None;
    }
    let parameters = split_at_commas(generics.get(1..generics.len().max(1) - 1).unwrap_or_default());
    let declared = parameters
        .iter()
        .map(|tokens| text_of(tokens.split(|token| is_mark(token, '=')).next().unwrap_or_default()) + ",");
    let (declared, names): (String, String) =
        (declared.collect(), parameters.iter().map(|it| format!("{},", it[0])).collect());
    let [mut bounds, mut fields, mut take_apart, mut put_together] = [(); 4].map(|()| String::new());
    for (position, tokens) in members.iter().enumerate() {
        let (field, ty) =
            if is_named { (tokens.first()?.to_string(), tokens.get(2..)?) } else { (position.to_string(), *tokens) };
        let ty = text_of(ty);
        bounds += &format!("{ty}: ::wave_sdk::Compound, ");
        fields += &format!("<{ty} as ::wave_sdk::Compound>::fields(all);");
        take_apart += &format!("::wave_sdk::Compound::take_apart(&self.{field}, visit);");
        put_together += &format!("{field}: ::wave_sdk::Compound::put_together(next)?,");
    }
    let head = format!("impl<{declared}> ::wave_sdk::Compound for {name}<{names}> where {bounds}");
    Some(implementation(&head, &fields, &take_apart, &format!("Ok(Self {{ {put_together} }})")))
}

fn of_enum(name: &str, head: &[TokenTree], variants: &[&[TokenTree]]) -> String {
    let attributes = head.iter().filter_map(|token| inside(token, Delimiter::Bracket));
    let stated = attributes.filter(|tokens| tokens.first().is_some_and(|first| is_word(first, "repr")));
    let mut stated = stated
        .filter_map(|tokens| wave_isa::DType::from_name(&text_of(&inside(tokens.get(1)?, Delimiter::Parenthesis)?)));
    let integer = stated.next_back().unwrap_or(wave_isa::DType::I32);
    let each =
        |text: &dyn Fn(&TokenTree) -> String| variants.iter().filter_map(|it| it.first()).map(text).collect::<String>();
    let numbers = each(&|variant| format!("Self::{variant} => Self::{variant} as {integer},"));
    let tests = each(&|variant| format!("_ if number == Self::{variant} as {integer} => Ok(Self::{variant}),"));
    implementation(
        &format!("impl ::wave_sdk::Compound for {name}"),
        &format!("<{integer} as ::wave_sdk::Compound>::fields(all);"),
        &format!("<{integer} as ::wave_sdk::Compound>::take_apart(&match *self {{ {numbers} }}, visit);"),
        &format!(
            "let number = <{integer} as ::wave_sdk::Compound>::put_together(next)?;
            match () {{ {tests} _ => Err(::wave_sdk::Error::Value(::std::format!(\"{{number}} is no variant of `{name}`\"))) }}"
        ),
    )
}
