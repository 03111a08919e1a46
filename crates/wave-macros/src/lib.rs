//! Compiles kernels while a crate builds. `wave-sdk` exports and documents these macros.
//!
//! They use the compiler's own tokens. `proc-macro2` must not learn that it is inside a macro, since the Rust front end
//! relies on its line numbers and calls it from another thread.

mod declaration;
mod launcher;
mod source;
mod types;

use std::path::Path;

use proc_macro::{Delimiter, Group, Literal, Span, TokenStream, TokenTree};
use wave_compiler::{Compiled, Language, Options, compile_with_headers};

use crate::declaration::Declaration;
use crate::source::Source;
use crate::types::TypeItem;

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn kernel(settings: TokenStream, item: TokenStream) -> TokenStream {
    expand_kernel(settings, item).unwrap_or_else(Refusal::into_tokens)
}

#[allow(missing_docs)]
#[proc_macro]
pub fn include_kernels(path: TokenStream) -> TokenStream {
    expand_include(path).unwrap_or_else(Refusal::into_tokens)
}

fn expand_kernel(settings: TokenStream, item: TokenStream) -> Result<TokenStream, Refusal> {
    let tokens: Vec<_> = item.clone().into_iter().collect();
    let mut source = Source::default();
    match &tokens[..] {
        [head @ .., keyword, name, TokenTree::Group(body)] if is_word(keyword, "mod") => {
            if let Some(setting) = settings.into_iter().next() {
                return Err(Refusal::at(setting.span(), "settings go on each `#[kernel]` inside the module"));
            }
            source.push_tokens(body.stream());
            let types = TypeItem::all(body.stream());
            let mut items = parse(&launcher::all(&source.compile()?, &Declaration::all(body.stream()), &types));
            items.extend(parse("#[allow(unused_imports)] use ::wave_sdk::{bf16, f8e4m3fn, f8e5m2, f16, vectors::*};"));
            for (definition, implementation) in types.into_iter().filter_map(|item| item.exported) {
                items.extend([parse("#[allow(dead_code)]"), definition, parse(&implementation)]);
            }
            let body = Group::new(Delimiter::Brace, items);
            Ok(head.iter().chain([keyword, name, &body.into()]).cloned().collect())
        }
        _ => {
            let [declaration] = &Declaration::all(item.clone())[..] else {
                return Err(Refusal::at(Span::call_site(), "`kernel` goes on a function, or on a module with a body"));
            };
            source.push_kernel_attribute(settings);
            let body = tokens.last().and_then(|body| declaration::inside(body, Delimiter::Brace)).unwrap_or_default();
            // The host cannot see the types inside a function.
            let types =
                TypeItem::all(body.into_iter().collect()).into_iter().map(|item| TypeItem { exported: None, ..item });
            source.push_tokens(item);
            Ok(parse(&launcher::single(&source.compile()?, declaration, &types.collect::<Vec<_>>())))
        }
    }
}

fn expand_include(input: TokenStream) -> Result<TokenStream, Refusal> {
    let span = input.clone().into_iter().next().map_or_else(Span::call_site, |token| token.span());
    let text = input.to_string();
    let path =
        text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|path| !path.contains(['"', '\\']));
    let path =
        path.ok_or_else(|| Refusal::at(span, "expected the path of a kernel file, as a string with no escapes"))?;

    let language = Path::new(path).extension().and_then(|extension| Language::from_name(extension.to_str()?));
    let language = language.ok_or_else(|| Refusal::at(span, "the file must end in .rs, .py, .cpp, .cu or .ts"))?;
    let file = Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(path);
    let bytes = std::fs::read(&file).map_err(|error| Refusal::at(span, format!("{path}: {error}")))?;
    let source = wave_isa::source::decode(&bytes);
    // C++ looks for its headers beside the file.
    let name = if language == Language::Cpp { &file.to_string_lossy() } else { path };
    let Compiled { binary, headers } =
        compile_with_headers(&source, name, language, &Options::default()).map_err(|error| Refusal::at(span, error))?;

    // Including a file makes a change to it rebuild the crate.
    let include = |file| format!("const _: &[u8] = ::core::include_bytes!({file:?});");
    Ok(parse(
        &(headers.iter().flatten().chain([&file]).map(include).collect::<String>() + &launcher::all(&binary, &[], &[])),
    ))
}

fn parse(code: &str) -> TokenStream {
    code.parse().expect("the generated code has balanced tokens")
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident.to_string() == word)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if *punct == mark)
}

/// An error for rustc to show, from one token to another.
struct Refusal {
    first: Span,
    last: Span,
    message: String,
}

impl Refusal {
    fn at(span: Span, message: impl ToString) -> Self {
        Self { first: span, last: span, message: message.to_string() }
    }

    /// rustc underlines a macro call from its name to its closing brace.
    fn into_tokens(self) -> TokenStream {
        let message = Group::new(Delimiter::Brace, TokenTree::from(Literal::string(&self.message)).into());
        let name = parse("::core::compile_error!").into_iter().map(|token| (token, self.first));
        let placed = name.chain([(message.into(), self.last)]).map(|(mut token, span)| {
            token.set_span(span);
            token
        });
        placed.collect()
    }
}
