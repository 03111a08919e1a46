//! `#define`, `#ifdef` and the other directives.

use rustc_hash::FxHashMap;

use super::lexer::{self, Kind, Token};
use crate::construct::{Result, fail};
use crate::limits;
use crate::syntax::{Source, Span};

/// Headers that are often included with quotes, and whose contents are built in.
const KNOWN_HEADERS: &str = "cuda.h cuda_bf16.h cuda_fp16.h cuda_runtime.h cuda_runtime_api.h device_functions.h \
    device_launch_parameters.h math.h stdio.h wave.h wave/wave.h wave/wave.hpp";
const PREDEFINED: [(&str, &str); 4] =
    [("__WAVE__", "1"), ("__CUDACC__", "1"), ("__CUDA_ARCH__", "700"), ("__cplusplus", "201703")];

struct Macro<'s> {
    parameters: Option<Vec<&'s str>>,
    body: Vec<Token<'s>>,
}

/// An open `#if`.
struct Section {
    span: Span,
    is_active: bool,
    /// Whether no later branch may be taken.
    is_decided: bool,
}

struct Preprocessor<'s> {
    source: &'s Source,
    macros: FxHashMap<&'s str, Macro<'s>>,
    sections: Vec<Section>,
    /// The tokens that macros have given or taken so far.
    work: usize,
}

pub(super) fn tokens<'s>(source: &'s Source) -> Result<Vec<Token<'s>>> {
    let mut preprocessor = Preprocessor { source, macros: FxHashMap::default(), sections: Vec::new(), work: 0 };
    for (name, text) in PREDEFINED {
        let value = Token { kind: Kind::Number, text, span: Span::default(), starts_line: false };
        preprocessor.macros.insert(name, Macro { parameters: None, body: vec![value] });
    }
    let (mut output, mut pending) = (Vec::new(), Vec::new());
    for line in lexer::tokens(source)?.chunk_by(|_, next| !next.starts_line) {
        let is_directive = line[0].text == "#";
        if is_directive || line[0].kind == Kind::End {
            let expanded = preprocessor.expand(&std::mem::take(&mut pending), &mut Vec::new(), 0)?;
            let as_word =
                |token: Token<'s>| if token.kind == Kind::Spent { Token { kind: Kind::Word, ..token } } else { token };
            output.extend(expanded.into_iter().map(as_word));
        }
        match line {
            [end] if end.kind == Kind::End => output.push(*end),
            [_, name, rest @ ..] if is_directive => preprocessor.directive(*name, rest)?,
            _ if !is_directive && preprocessor.is_active() => pending.extend_from_slice(line),
            _ => {}
        }
    }
    match preprocessor.sections.last() {
        Some(open) => fail!(preprocessor, open.span, "this has no `#endif`"),
        None => Ok(output),
    }
}

impl<'s> Preprocessor<'s> {
    fn is_active(&self) -> bool {
        self.sections.last().is_none_or(|section| section.is_active)
    }

    fn directive(&mut self, name: Token<'s>, rest: &[Token<'s>]) -> Result<()> {
        match (name.text, rest) {
            ("if" | "ifdef" | "ifndef", _) => {
                let is_active = self.is_active() && self.holds(name, rest)?;
                self.sections.push(Section { span: name.span, is_active, is_decided: is_active || !self.is_active() });
            }
            ("elif" | "elifdef" | "elifndef" | "else" | "endif", _) => {
                let Some(Section { span, is_decided, .. }) = self.sections.pop() else {
                    fail!(self, name.span, "this has no `#if`")
                };
                if name.text != "endif" {
                    let is_active = !is_decided && (name.text == "else" || self.holds(name, rest)?);
                    self.sections.push(Section { span, is_active, is_decided: is_decided || is_active });
                }
            }
            _ if !self.is_active() => {}
            ("define", [word, rest @ ..]) if word.kind == Kind::Word => self.define(*word, rest)?,
            ("undef", [word]) => _ = self.macros.remove(word.text),
            ("pragma", _) => {}
            ("include", [first, ..]) if first.text == "<" => {}
            ("include", [file]) if KNOWN_HEADERS.split(' ').any(|known| known == file.text.trim_matches('"')) => {}
            ("include", _) => fail!(self, name.span, "kernels cannot include other files"; "paste its text here"),
            _ => fail!(self, name.span, "kernels do not support this `#{}`", name.text),
        }
        Ok(())
    }

    fn holds(&mut self, name: Token<'s>, test: &[Token<'s>]) -> Result<bool> {
        let words: Vec<_> = test.iter().map(|token| token.text).collect();
        Ok(match (name.text, &words[..]) {
            ("ifdef" | "elifdef", [word]) | ("if" | "elif", ["defined", word] | ["defined", "(", word, ")"]) => {
                self.macros.contains_key(word)
            }
            ("ifndef" | "elifndef", [word])
            | ("if" | "elif", ["!", "defined", word] | ["!", "defined", "(", word, ")"]) => {
                !self.macros.contains_key(word)
            }
            _ => match self.expand(test, &mut Vec::new(), 0)?[..] {
                [number] if let Ok(number) = number.text.parse::<u64>() => number != 0,
                [word] if word.kind == Kind::Word => word.text == "true",
                _ => fail!(self, name.span, "kernels do not support this condition";
                    "`#if` takes a number, a name, or `defined`; for more, use a plain `if`"),
            },
        })
    }

    fn define(&mut self, name: Token<'s>, mut body: &[Token<'s>]) -> Result<()> {
        let mut parameters = None;
        if body.first().is_some_and(|open| open.text == "(" && open.span.start == name.span.end) {
            let Some(close) = body.iter().position(|token| token.text == ")") else {
                fail!(self, name.span, "the parameters of this macro have no `)`")
            };
            parameters = Some(body[1..close].iter().map(|token| token.text).filter(|text| *text != ",").collect());
            body = &body[close + 1..];
        }
        self.macros.insert(name.text, Macro { parameters, body: body.into() });
        Ok(())
    }

    fn spend(&mut self, tokens: usize, at: Span) -> Result<()> {
        self.work += tokens + 1;
        if self.work > limits::MACRO_TOKENS {
            fail!(self, at, "macros expand to more than {} tokens", limits::MACRO_TOKENS);
        }
        Ok(())
    }

    /// `open` holds the macros that are being expanded, and so are not expanded again.
    fn expand(&mut self, mut input: &[Token<'s>], open: &mut Vec<&'s str>, depth: usize) -> Result<Vec<Token<'s>>> {
        let (mut output, mut again) = (Vec::new(), None);
        while let Some(name) = again.take().or_else(|| input.split_off_first().copied()) {
            let is_called = input.first().is_some_and(|next| next.text == "(");
            let is_spent = name.kind == Kind::Spent || open.contains(&name.text);
            let used = self.macros.get(name.text).filter(|it| it.parameters.is_none() || is_called);
            let Some(Macro { parameters, body }) = used.filter(|_| !is_spent) else {
                output.push(if is_spent { Token { kind: Kind::Spent, ..name } } else { name });
                continue;
            };
            if depth == limits::BRACKETS {
                fail!(self, name.span, "more than {} macros inside one another", limits::BRACKETS);
            }
            let (parameters, body) = (parameters.clone(), body.clone());
            let mut arguments = FxHashMap::default();
            if let Some(parameters) = parameters {
                let given = self.arguments(name, &mut input)?;
                if given.len() != parameters.len() && !(parameters.is_empty() && matches!(given[..], [[]])) {
                    fail!(self, name.span, "`{}` takes {} arguments", name.text, parameters.len());
                }
                for (parameter, argument) in parameters.into_iter().zip(given) {
                    self.spend(argument.len(), name.span)?;
                    arguments.insert(parameter, self.expand(argument, open, depth + 1)?);
                }
            }
            let mut replaced = Vec::new();
            for token in body {
                let own = [Token { span: name.span, ..token }];
                let tokens = arguments.get(token.text).map_or(&own[..], Vec::as_slice);
                self.spend(tokens.len(), name.span)?;
                replaced.extend_from_slice(tokens);
            }
            open.push(name.text);
            let mut expanded = self.expand(&replaced, open, depth + 1)?;
            self.spend(expanded.len(), name.span)?;
            // It may end with the name of a macro whose arguments follow it.
            again = expanded.pop();
            output.extend(expanded);
            open.pop();
        }
        Ok(output)
    }

    /// Takes a macro's arguments, and their parentheses, from the start of the input.
    fn arguments<'t>(&self, name: Token, input: &mut &'t [Token<'s>]) -> Result<Vec<&'t [Token<'s>]>> {
        let (tokens, mut arguments, mut start, mut depth) = (*input, Vec::new(), 1, 0);
        for (at, token) in tokens.iter().enumerate() {
            depth += i32::from(token.text == "(") - i32::from(token.text == ")");
            if depth == 0 || depth == 1 && token.text == "," {
                arguments.push(&tokens[std::mem::replace(&mut start, at + 1)..at]);
            }
            if depth == 0 {
                *input = &tokens[start..];
                return Ok(arguments);
            }
        }
        fail!(self, name.span, "the arguments of `{}` have no `)`", name.text)
    }
}
