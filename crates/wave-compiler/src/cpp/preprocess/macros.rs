//! Defining and expanding macros.

use std::rc::Rc;

use super::Preprocessor;
use super::lexer::{self, Kind, Token};
use crate::cpp::Result;
use crate::limits;
use crate::syntax::Span;

pub(super) struct Macro<'a> {
    parameters: Option<Vec<&'a str>>,
    /// Whether the last parameter takes all the remaining arguments.
    is_variadic: bool,
    body: Vec<Token<'a>>,
}

/// Tokens as they were written, with one space where there was any.
pub(super) fn spelling(tokens: &[Token]) -> String {
    let parts = tokens.iter().flat_map(|token| [if token.follows_space { " " } else { "" }, token.text]);
    parts.skip(1).collect()
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl<'a> Preprocessor<'a, '_> {
    pub(super) fn define(&mut self, line: &[Token<'a>], at: Span) -> Result<()> {
        let Some((name, mut body)) = line.split_first().filter(|(name, _)| name.kind == Kind::Word) else {
            refuse!(at, "a macro needs a name")
        };
        let (mut parameters, mut is_variadic) = (None, false);
        if body.first().is_some_and(|open| open.text == "(" && !open.follows_space) {
            let Some(close) = body.iter().position(|token| token.text == ")") else {
                refuse!(name.span, "the parameters of this macro have no `)`")
            };
            let names = body[1..close].split(|token| token.text == ",").filter_map(|parameter| parameter.first());
            parameters = Some(names.map(|name| if name.text == "..." { "__VA_ARGS__" } else { name.text }).collect());
            is_variadic = body[close - 1].text == "...";
            body = &body[close + 1..];
        }
        if name.text == "NDEBUG" {
            self.macros.extend(self.macros.get("__WAVE_NO_ASSERT").cloned().map(|idle| ("assert", idle)));
        }
        self.macros.insert(name.text, Rc::new(Macro { parameters, is_variadic, body: body.into() }));
        Ok(())
    }

    fn spend(&mut self, tokens: usize, at: Span) -> Result<()> {
        self.macro_tokens += tokens + 1;
        if self.macro_tokens > limits::MACRO_TOKENS {
            refuse!(at, "macros expand to more than {} tokens", limits::MACRO_TOKENS);
        }
        Ok(())
    }

    pub(super) fn next_unexpanded(&mut self) -> Result<Token<'a>> {
        while let Some(token) = self.pending.pop() {
            match token.kind {
                Kind::MacroEnd => _ = self.expanding.remove(token.text),
                Kind::Word if self.expanding.contains(token.text) => return Ok(Token { kind: Kind::Spent, ..token }),
                _ => return Ok(token),
            }
        }
        self.next_in_files()
    }

    pub(super) fn next_expanded(&mut self) -> Result<Token<'a>> {
        loop {
            let name = self.next_unexpanded()?;
            let Some(used) = self.macros.get(name.text).filter(|_| name.kind == Kind::Word).cloned() else {
                return Ok(self.predefined(name));
            };
            let mut arguments = Vec::new();
            if used.parameters.is_some() {
                let next = self.next_unexpanded()?;
                if next.text != "(" {
                    self.pending.push(next);
                    return Ok(name);
                }
                arguments = self.arguments(name, &used)?;
            }
            let mut expansion =
                self.substitute(name, &used, &used.body, &arguments, &mut vec![None; arguments.len()])?;
            expansion.iter_mut().take(1).for_each(|first| first.follows_space = name.follows_space);
            self.expanding.insert(name.text);
            self.pending.push(Token { kind: Kind::MacroEnd, ..name });
            self.pending.extend(expansion.into_iter().rev());
        }
    }

    /// The value of a macro that depends on where it is. Any other token stays as it is.
    fn predefined(&mut self, token: Token<'a>) -> Token<'a> {
        let (kind, text) = match token.text {
            "__LINE__" => (Kind::Number, self.source.line_at(token.span.start).0.to_string()),
            "__FILE__" => (Kind::Text, quoted(self.source.base_name_at(token.span.start))),
            "__COUNTER__" => {
                self.counter += 1;
                (Kind::Number, (self.counter - 1).to_string())
            }
            _ => return token,
        };
        Token { kind, text: self.arena.alloc_str(&text), ..token }
    }

    /// Makes some tokens the input, up to an `End`.
    pub(super) fn push_alone(&mut self, tokens: &[Token<'a>], at: Span) {
        self.pending.push(Token::new(Kind::End, "", at));
        self.pending.extend(tokens.iter().rev());
    }

    pub(super) fn expand_alone(&mut self, tokens: &[Token<'a>], at: Span) -> Result<Vec<Token<'a>>> {
        self.push_alone(tokens, at);
        self.nested(at, |this| {
            let tokens = std::iter::repeat_with(|| this.next_expanded());
            tokens.take_while(|token| !matches!(token, Ok(Token { kind: Kind::End, .. }))).collect()
        })
    }

    /// Takes a macro's arguments and their closing parenthesis.
    fn arguments(&mut self, name: Token, used: &Macro) -> Result<Vec<Vec<Token<'a>>>> {
        let (wanted, mut arguments, mut argument, mut depth) =
            (used.parameters.iter().flatten().count(), vec![], vec![], 0);
        loop {
            let token = self.next_unexpanded()?;
            self.spend(0, name.span)?;
            match token.text {
                _ if token.kind == Kind::End => refuse!(name.span, "the arguments of `{}` have no `)`", name.text),
                ")" if depth == 0 => break,
                "," if depth == 0 && !(used.is_variadic && arguments.len() + 1 == wanted) => {
                    arguments.push(std::mem::take(&mut argument));
                }
                text => {
                    depth += i32::from(text == "(") - i32::from(text == ")");
                    argument.push(token);
                }
            }
        }
        arguments.extend((wanted > 0 || !argument.is_empty()).then_some(argument));
        arguments.extend((used.is_variadic && arguments.len() + 1 == wanted).then(Vec::new));
        if arguments.len() != wanted {
            refuse!(name.span, "`{}` takes {wanted} arguments, but was given {}", name.text, arguments.len());
        }
        Ok(arguments)
    }

    /// A part of a macro's body with its arguments in place. Each is expanded once, when it is first needed so.
    fn substitute(
        &mut self,
        name: Token<'a>,
        used: &Macro<'a>,
        mut body: &[Token<'a>],
        arguments: &[Vec<Token<'a>>],
        expanded: &mut [Option<Vec<Token<'a>>>],
    ) -> Result<Vec<Token<'a>>> {
        let position = |token: &Token| used.parameters.as_ref()?.iter().position(|name| *name == token.text);
        // Whether `##` came last, and whether what came before it was empty.
        let (mut output, mut pastes, mut was_empty) = (Vec::<Token>::new(), false, true);
        while let Some(&token) = body.split_off_first() {
            let own = Token { span: name.span, ..token };
            let mut part = match (token.text, position(&token)) {
                ("##", _) => {
                    pastes = true;
                    continue;
                }
                ("#", _) if let Some(at) = body.first().and_then(position) => {
                    body = &body[1..];
                    let text = self.arena.alloc_str(&quoted(&spelling(&arguments[at])));
                    self.spend(text.len(), name.span)?;
                    vec![Token { kind: Kind::Text, text, ..own }]
                }
                ("__VA_OPT__", _)
                    if used.is_variadic
                        && let Some(inner) = split_off_group(&mut body) =>
                {
                    match arguments.last().is_some_and(Vec::is_empty) {
                        true => Vec::new(),
                        false => {
                            self.nested(name.span, |this| this.substitute(name, used, inner, arguments, expanded))?
                        }
                    }
                }
                (_, Some(at)) if pastes || body.first().is_some_and(|next| next.text == "##") => {
                    // GNU's `, ## __VA_ARGS__` drops the comma before no arguments.
                    if pastes && used.is_variadic && output.last().is_some_and(|last| last.text == ",") {
                        output.truncate(output.len() - usize::from(arguments[at].is_empty()));
                        pastes = false;
                    }
                    arguments[at].clone()
                }
                (_, Some(at)) => match &expanded[at] {
                    Some(tokens) => tokens.clone(),
                    None => expanded[at].insert(self.expand_alone(&arguments[at], name.span)?).clone(),
                },
                _ => vec![own],
            };
            self.spend(part.len(), name.span)?;
            part.iter_mut().take(1).for_each(|first| first.follows_space = token.follows_space);
            let is_empty = part.is_empty() && (was_empty || !pastes);
            if pastes
                && !was_empty
                && let (Some(left), Some(&right)) = (output.last_mut(), part.first())
            {
                let whole = Some(*left).filter(|left| left.text.len() + right.text.len() <= lexer::SPLICED_BYTES);
                let Some(whole) = whole.and_then(|left| lexer::joined(left, right, self.arena)) else {
                    refuse!(name.span, "`##` cannot make one token of `{}` and `{}`", left.text, right.text)
                };
                *left = whole;
                part.remove(0);
            }
            output.append(&mut part);
            (pastes, was_empty) = (false, is_empty);
        }
        Ok(output)
    }
}

/// Takes parentheses from the start of some tokens, and gives what is inside them.
fn split_off_group<'t, 'a>(tokens: &mut &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth <= 0
    })?;
    let inner = tokens.get(1..close)?;
    *tokens = &tokens[close + 1..];
    Some(inner)
}
