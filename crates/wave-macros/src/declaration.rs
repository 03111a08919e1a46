//! What a Rust function says of itself that its `.wbin` does not.

use proc_macro::{Delimiter, TokenStream, TokenTree};

use crate::types::TypeItem;
use crate::{is_mark, is_word};

pub struct Declaration {
    pub name: String,
    /// Its `doc` and `allow` attributes, and others that mean the same on its launch function.
    pub attributes: String,
    pub visibility: String,
    parameters: Vec<TokenTree>,
}

impl Declaration {
    /// The functions among some items.
    pub fn all(items: TokenStream) -> Vec<Self> {
        items_of(items).iter().filter_map(|item| Self::of(item)).collect()
    }

    fn of(item: &[TokenTree]) -> Option<Self> {
        let (head, signature) = item.split_at(item.iter().position(|token| is_word(token, "fn"))?);
        let is_kept = |first: &TokenTree| ["doc", "allow", "deprecated"].iter().any(|name| is_word(first, name));
        let attributes = head.iter().filter(|token| {
            inside(token, Delimiter::Bracket).is_some_and(|tokens| tokens.first().is_some_and(is_kept))
        });
        let visibility = head.iter().skip_while(|token| !is_word(token, "pub")).take(2);
        let visibility = visibility.filter(|token| is_word(token, "pub") || matches!(token, TokenTree::Group(_)));
        Some(Self {
            name: unraw(signature.get(1)?),
            attributes: attributes.map(|attribute| format!("#{attribute}\n")).collect(),
            visibility: visibility.map(ToString::to_string).collect::<Vec<_>>().join(" "),
            parameters: signature.iter().find_map(|token| inside(token, Delimiter::Parenthesis))?,
        })
    }

    fn type_of(&self, parameter: &str) -> &[TokenTree] {
        let named = split_at_commas(&self.parameters).into_iter().find_map(|tokens| {
            let (pattern, kind) = tokens.split_at(tokens.iter().position(|token| is_mark(token, ':'))?);
            (unraw(pattern.last()?) == parameter).then_some(&kind[1..])
        });
        named.unwrap_or_default()
    }

    /// Whether a word, such as `mut`, is in the type of a parameter.
    pub fn type_has(&self, parameter: &str, word: &str) -> bool {
        self.type_of(parameter).iter().any(|token| is_word(token, word))
    }

    /// The host's type for a parameter's vectors, structs or enums if it has one, and the axes of the array that holds them.
    pub fn compound(&self, parameter: &str, types: &[TypeItem]) -> Option<(String, usize)> {
        let (mut tokens, mut rank) = (self.type_of(parameter).to_vec(), 0);
        while let Some(inner) =
            tokens.last().and_then(|last| inside(last, Delimiter::Bracket).or(inside(last, Delimiter::None)))
        {
            rank += usize::from(tokens.last().is_some_and(|last| inside(last, Delimiter::Bracket).is_some()));
            tokens = inner.into_iter().take_while(|token| !is_mark(token, ';')).collect();
        }
        let tokens = &tokens[tokens.iter().take_while(|token| !is_mark(token, '<')).count().checked_sub(1)?..];
        let name = tokens[0].to_string();
        let is_vector = |prefix| name.strip_prefix(prefix).is_some_and(|size| size.parse::<u8>().is_ok());
        match types.iter().find(|item| item.name == name) {
            Some(own) => own.is_compound().then(|| (text_of(tokens), rank)),
            None if name == "Quat" || is_vector("Vec") || is_vector("Mat") => {
                Some((format!("::wave_sdk::vectors::{}", text_of(tokens)), rank))
            }
            None => None,
        }
    }
}

/// Each item, with the semicolon or the braces that end it.
pub fn items_of(items: TokenStream) -> Vec<Vec<TokenTree>> {
    let tokens: Vec<_> = items.into_iter().collect();
    let ends_item = |token: &TokenTree| is_mark(token, ';') || inside(token, Delimiter::Brace).is_some();
    tokens.split_inclusive(ends_item).map(Vec::from).collect()
}

/// The items of a list. A comma between angle brackets parts nothing, but `<<` opens none.
pub fn split_at_commas(tokens: &[TokenTree]) -> Vec<&[TokenTree]> {
    let (mut depth, mut is_value) = (0u32, false);
    let parts = tokens.split(|token| {
        is_value |= depth == 0 && is_mark(token, '=');
        depth = (depth + u32::from(is_mark(token, '<') && !is_value)).saturating_sub(is_mark(token, '>').into());
        let ends = depth == 0 && is_mark(token, ',');
        is_value &= !ends;
        ends
    });
    parts.filter(|part| !part.is_empty()).collect()
}

pub fn text_of(tokens: &[TokenTree]) -> String {
    tokens.iter().cloned().collect::<TokenStream>().to_string()
}

pub fn inside(token: &TokenTree, delimiter: Delimiter) -> Option<Vec<TokenTree>> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group.stream().into_iter().collect()),
        _ => None,
    }
}

fn unraw(name: &TokenTree) -> String {
    name.to_string().trim_start_matches("r#").to_owned()
}
