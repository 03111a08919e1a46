//! What a Rust function says of itself that its `.wbin` does not.

use proc_macro::{Delimiter, TokenStream, TokenTree};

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
        let tokens: Vec<_> = items.into_iter().collect();
        let ends_item = |token: &TokenTree| is_mark(token, ';') || inside(token, Delimiter::Brace).is_some();
        tokens.split(ends_item).filter_map(Self::of).collect()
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

    /// Whether a word, such as `mut`, is in the type of a parameter.
    pub fn type_has(&self, parameter: &str, word: &str) -> bool {
        self.parameters.split(|token| is_mark(token, ',')).any(|tokens| {
            let (pattern, kind) = tokens.split_at(tokens.iter().position(|token| is_mark(token, ':')).unwrap_or(0));
            pattern.last().is_some_and(|name| unraw(name) == parameter) && kind.iter().any(|token| is_word(token, word))
        })
    }
}

fn inside(token: &TokenTree, delimiter: Delimiter) -> Option<Vec<TokenTree>> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group.stream().into_iter().collect()),
        _ => None,
    }
}

fn unraw(name: &TokenTree) -> String {
    name.to_string().trim_start_matches("r#").to_owned()
}
