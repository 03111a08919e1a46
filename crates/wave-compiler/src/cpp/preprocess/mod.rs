//! The preprocessor: directives here, and macros, conditions and headers beside.

mod condition;
mod headers;
mod lexer;
mod macros;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use oxc_allocator::Allocator;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::lexer::{Kind, Token};
use self::macros::Macro;
use super::Result;
use crate::syntax::{Origin, Source, Span};
use crate::{Options, limits};

/// What every file is given: CUDA's and the standard library's types and functions.
const BUILT_IN: [&str; 5] = [
    include_str!("../../../library/standard.hpp"),
    include_str!("../../../library/cuda.hpp"),
    include_str!("../../../library/halves.hpp"),
    include_str!("../../../library/cooperative_groups.hpp"),
    include_str!("../../../library/accessors.hpp"),
];

pub(super) struct Preprocessed<'a> {
    /// Those of the built-in headers, of the file, and of each requested instantiation. All but the first have an `End`.
    pub tokens: Vec<Token<'a>>,
    /// Where the file's own start.
    pub first_own: usize,
    /// Each instantiation that the options ask for, and where its tokens start.
    pub requests: Vec<(&'a str, usize)>,
    /// Where `#pragma pack` comes into force, and where it ends, by turns.
    pub packing: Vec<usize>,
    /// The headers in angle brackets that were not found, and are no system's.
    pub missing: Vec<&'a str>,
}

/// A file that is being read.
struct OpenFile<'a> {
    tokens: Rc<[Token<'a>]>,
    at: usize,
    path: PathBuf,
    /// Its open `#if`s.
    sections: Vec<Section>,
}

struct Section {
    span: Span,
    is_active: bool,
    /// Whether no later branch may be taken.
    is_decided: bool,
}

struct Preprocessor<'a, 's> {
    source: &'s mut Source,
    options: &'a Options,
    arena: &'a Allocator,
    /// Where headers are looked for.
    folders: Vec<&'a Path>,
    files: Vec<OpenFile<'a>>,
    /// The tokens of each header, by its canonical path. One that is under `#pragma once` has none left.
    headers: FxHashMap<PathBuf, Rc<[Token<'a>]>>,
    macros: FxHashMap<&'a str, Rc<Macro<'a>>>,
    /// The macros whose expansions are being read.
    expanding: FxHashSet<&'a str>,
    /// What comes before the rest of the file, in reverse.
    pending: Vec<Token<'a>>,
    output: Preprocessed<'a>,
    /// Whether `#pragma pack` was in force at each `push`.
    saved_packing: Vec<bool>,
    counter: usize,
    depth: usize,
    macro_tokens: usize,
    file_tokens: usize,
}

pub(super) fn run<'a>(source: &mut Source, options: &'a Options, arena: &'a Allocator) -> Result<Preprocessed<'a>> {
    let (own, path) = (lexer::tokens(arena.alloc_str(&source.text), 0, arena)?, PathBuf::from(&source.file));
    let mut preprocessor = Preprocessor {
        source,
        options,
        arena,
        folders: options.include_dirs.iter().map(PathBuf::as_path).filter(|it| !headers::is_a_toolkits(it)).collect(),
        files: Vec::new(),
        headers: FxHashMap::default(),
        macros: FxHashMap::default(),
        expanding: FxHashSet::default(),
        pending: Vec::new(),
        output: Preprocessed { tokens: vec![], first_own: 0, requests: vec![], packing: vec![], missing: vec![] },
        saved_packing: Vec::new(),
        counter: 0,
        depth: 0,
        macro_tokens: 0,
        file_tokens: 0,
    };
    preprocessor.everything(own, path)?;
    Ok(preprocessor.output)
}

/// What one of C++'s words for an operator stands for.
fn operator_named(word: &str) -> Option<&'static str> {
    Some(match word {
        "and" => "&&",
        "or" => "||",
        "not" => "!",
        "bitand" => "&",
        "bitor" => "|",
        "xor" => "^",
        "compl" => "~",
        "not_eq" => "!=",
        _ => return None,
    })
}

impl<'a> Preprocessor<'a, '_> {
    fn everything(&mut self, own: Vec<Token<'a>>, path: PathBuf) -> Result<()> {
        for text in BUILT_IN {
            let tokens = self.add_text(text, "<built in>", Origin::BuiltIn, Span::default())?;
            self.read(tokens, PathBuf::new())?;
        }
        self.output.first_own = self.output.tokens.len();
        for (name, value) in &self.options.defines {
            let tokens = self.add_text(&format!("{name} {value}"), "<defines>", Origin::Option, Span::default())?;
            self.define(&tokens, tokens.first().map_or(Span::default(), |first| first.span))?;
        }
        self.read_to_end(own, path)?;
        for request in &self.options.instantiate {
            self.output.requests.push((request, self.output.tokens.len()));
            let tokens = self.add_text(request, "<instantiate>", Origin::Option, Span::default())?;
            self.read_to_end(tokens, PathBuf::new())?;
        }
        Ok(())
    }

    /// Adds a text to the source, and gives its tokens.
    fn add_text(&mut self, text: &str, name: &str, origin: Origin, at: Span) -> Result<Vec<Token<'a>>> {
        let start = self.source.append(text, name, origin).map_err(|error| super::Refusal::at(at, error))?;
        lexer::tokens(self.arena.alloc_str(&self.source.text[start as usize..]), start, self.arena)
    }

    fn read_to_end(&mut self, tokens: Vec<Token<'a>>, path: PathBuf) -> Result<()> {
        let end = tokens.last().map_or(0, |last| last.span.end);
        self.read(tokens, path)?;
        self.output.tokens.push(Token::new(Kind::End, "", Span { start: end, end }));
        Ok(())
    }

    fn read(&mut self, tokens: Vec<Token<'a>>, path: PathBuf) -> Result<()> {
        self.files.push(OpenFile { tokens: tokens.into(), at: 0, path, sections: Vec::new() });
        loop {
            let token = self.next_expanded()?;
            match (token.kind, token.text) {
                (Kind::End, _) => return Ok(()),
                (_, ">>") => {
                    let halves = [Kind::HalfShift, Kind::Mark].map(|kind| Token { kind, text: ">", ..token });
                    self.output.tokens.extend(halves);
                }
                (_, "_Pragma") => {
                    let [_, quoted, _] = [self.next_expanded()?, self.next_expanded()?, self.next_expanded()?];
                    let words = lexer::tokens(quoted.text.trim_matches('"'), quoted.span.start, self.arena)?;
                    self.pragma(&words);
                }
                (Kind::Word | Kind::Spent, word) => self.output.tokens.push(match operator_named(word) {
                    Some(text) => Token { kind: Kind::Mark, text, ..token },
                    None => Token { kind: Kind::Word, ..token },
                }),
                _ => self.output.tokens.push(token),
            }
        }
    }

    /// The next token that is neither in a directive nor skipped by one.
    fn next_in_files(&mut self) -> Result<Token<'a>> {
        while let Some(file) = self.files.last_mut() {
            let Some(&token) = file.tokens.get(file.at) else {
                if let Some(open) = file.sections.last() {
                    refuse!(open.span, "this has no `#endif`");
                }
                self.files.pop();
                continue;
            };
            file.at += 1;
            if token.starts_line && token.text == "#" {
                let (tokens, start) = (file.tokens.clone(), file.at);
                file.at += tokens[start..].iter().take_while(|token| !token.starts_line).count();
                if let [name, rest @ ..] = &tokens[start..file.at] {
                    self.directive(*name, rest)?;
                }
            } else if file.sections.last().is_none_or(|section| section.is_active) {
                return Ok(token);
            }
        }
        Ok(Token::new(Kind::End, "", Span::default()))
    }

    fn sections(&mut self) -> &mut Vec<Section> {
        &mut self.files.last_mut().expect("a directive is in a file").sections
    }

    fn directive(&mut self, name: Token<'a>, rest: &[Token<'a>]) -> Result<()> {
        let is_reached = self.sections().last().is_none_or(|section| section.is_active);
        match (name.text, rest) {
            ("if" | "ifdef" | "ifndef", _) => {
                let is_active = is_reached && self.holds(name, rest)?;
                self.sections().push(Section { span: name.span, is_active, is_decided: is_active || !is_reached });
            }
            ("elif" | "elifdef" | "elifndef" | "else" | "endif", _) => {
                let Some(Section { span, is_decided, .. }) = self.sections().pop() else {
                    refuse!(name.span, "this has no `#if`")
                };
                if name.text != "endif" {
                    let is_active = !is_decided && (name.text == "else" || self.holds(name, rest)?);
                    self.sections().push(Section { span, is_active, is_decided: is_decided || is_active });
                }
            }
            _ if !is_reached => {}
            ("define", _) => self.define(rest, name.span)?,
            ("undef", [word, ..]) if word.text == "NDEBUG" => {
                if self.macros.remove(word.text).is_some() {
                    self.macros.remove("assert");
                }
            }
            ("undef", [word, ..]) => _ = self.macros.remove(word.text),
            ("include", _) => self.include(name.span, rest)?,
            ("pragma", _) => self.pragma(rest),
            ("error", _) => refuse!(name.span, "#error {}", macros::spelling(rest)),
            ("warning" | "line" | "ident", _) => {}
            _ if name.kind == Kind::Number => {}
            _ => refuse!(name.span, "kernels do not support this `#{}`", name.text),
        }
        Ok(())
    }

    fn pragma(&mut self, words: &[Token<'a>]) {
        match words.first().map(|first| first.text) {
            Some("once") if let Some(path) = self.files.last().and_then(|file| file.path.canonicalize().ok()) => {
                self.headers.insert(path, Rc::default());
            }
            Some("pack") => {
                let (has, was_packed) =
                    (|text| words.iter().any(|it| it.text == text), self.output.packing.len() % 2 == 1);
                self.saved_packing.extend(has("push").then_some(was_packed));
                let restored = has("pop") && self.saved_packing.pop().unwrap_or(false);
                let is_packed = restored || has("push") && was_packed || words.iter().any(|it| it.kind == Kind::Number);
                self.output.packing.extend((is_packed != was_packed).then_some(self.output.tokens.len()));
            }
            _ => {}
        }
    }

    /// Every recursion of the preprocessor passes through here.
    fn nested<T>(&mut self, at: Span, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::BRACKETS {
            refuse!(at, "more than {} macros or brackets inside one another", limits::BRACKETS);
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }
}
