//! The Python front end, and the only user of Ruff's parser.

mod changes;
mod depth;
mod expression;
mod file;
mod nested;
mod statement;

use std::sync::Arc;

use ruff_python_ast as ast;
use ruff_python_parser::{LexicalErrorType, ParseErrorType};
use ruff_text_size::Ranged;
use rustc_hash::FxHashMap;

use crate::CompileError;
use crate::syntax::{Expr, Function, Parameter, Slot, Source, Span, Statement, StatementKind};

pub(crate) use file::{parse_file, parse_library};

type Parsed<T> = Result<T, CompileError>;

/// Put before an indented function, so that it parses with its columns and its strings unchanged.
const INDENTED_PREFIX: &str = "if 1:\n";

/// A source, and the bytes that were put before it for the parser.
#[derive(Clone, Copy)]
struct Text<'a> {
    source: &'a Arc<Source>,
    prefix: u32,
}

impl<'a> Text<'a> {
    fn parse(source: &'a Arc<Source>) -> Parsed<(Self, Vec<ast::Stmt>)> {
        let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
        let indented = source.text.lines().find(is_code).is_some_and(|line| line.starts_with([' ', '\t']));
        let prefix = if indented { INDENTED_PREFIX } else { "" };
        let text = Self { source, prefix: prefix.len() as u32 };
        let whole = format!("{prefix}{}", source.text);
        depth::check(&whole).map_err(|(range, message)| text.error(range, message))?;
        let parsed = ruff_python_parser::parse_module(&whole).map_err(|error| {
            // A character pasted from a web page may be invisible, or look like a plain one.
            let cause = match error.error {
                ParseErrorType::Lexical(LexicalErrorType::UnrecognizedToken { tok }) if !tok.is_ascii_graphic() => {
                    format!("the character U+{:04X} cannot be used here", u32::from(tok))
                }
                cause => cause.to_string(),
            };
            let error = text.error(error.location, format!("invalid syntax: {cause}"));
            // Python is the default, so source without a function is likely in another language.
            if source.text.split_whitespace().any(|word| word == "def") || source.text.contains("lambda") {
                error
            } else {
                error.hint("this was read as Python; for Rust, C++, TypeScript or assembly, name the language")
            }
        })?;
        let comments = parsed.tokens().iter().filter(|token| token.kind() == ast::token::TokenKind::Comment);
        source.require_decoded_around(comments.map(|comment| text.span(comment)))?;
        let mut statements: Vec<_> = parsed.into_suite().into_iter().collect();
        if indented && let ast::Stmt::If(wrapper) = statements.remove(0) {
            let after = statements.first().map(Ranged::range);
            if let Some(range) = wrapper.elif_else_clauses.first().map(Ranged::range).or(after) {
                return Err(text.error(range, "invalid syntax: this line is indented less than the first"));
            }
            statements = wrapper.body.into_iter().collect();
        }
        Ok((text, statements))
    }

    fn span(self, node: impl Ranged) -> Span {
        let [start, end] = [node.start(), node.end()].map(|offset| offset.to_u32().saturating_sub(self.prefix));
        Span { start, end }
    }

    fn error(self, node: impl Ranged, message: impl Into<String>) -> CompileError {
        CompileError::new(message).at(self.source, self.span(node))
    }

    fn definition(self, definition: &ast::StmtFunctionDef) -> Parsed<Function> {
        if definition.is_async {
            return Err(self.error(&definition.name, "kernels do not support `async def`"));
        }
        let mut scope = Scope::new(self, Some(&definition.parameters))?;
        statement::assigned_names(&definition.body).iter().for_each(|name| _ = scope.declare(name));
        let body = scope.block(&definition.body)?;
        Ok(scope.finish(&definition.name, self.span(&definition.name), body))
    }

    /// A function that returns one expression.
    fn returning(self, name: &str, parameters: Option<&ast::Parameters>, value: &ast::Expr) -> Parsed<Function> {
        let mut scope = Scope::new(self, parameters)?;
        scope.is_constant = parameters.is_none() && name != "lambda";
        let value = if scope.is_constant { scope.sequence(value)? } else { scope.expression(value)? };
        Ok(scope.finish_returning(name, value))
    }
}

pub(crate) fn parse_function(source: &Arc<Source>) -> Parsed<Function> {
    let (text, statements) = Text::parse(source)?;
    match statements.as_slice() {
        [ast::Stmt::FunctionDef(definition)] => text.definition(definition),
        [ast::Stmt::Expr(ast::StmtExpr { value, .. })] if let ast::Expr::Lambda(lambda) = &**value => {
            text.returning("lambda", lambda.parameters.as_deref(), &lambda.body)
        }
        _ => Err(CompileError::new("expected one function").at(source, Span::default())),
    }
}

/// The names of the function that is being converted.
struct Scope<'a> {
    text: Text<'a>,
    own: Level,
    /// The functions around it, the outermost first.
    outer: Vec<Level>,
    free: Names,
    nested: Vec<Function>,
    /// Open branches and loops.
    nesting: usize,
    /// Whether this is an expression at the top level of a file, whose lists nothing in a kernel can change.
    is_constant: bool,
}

/// The variables of one function.
#[derive(Default)]
struct Level {
    parameters: Vec<Parameter>,
    locals: Names,
    captures: Vec<(Slot, Slot)>,
    /// Open loops.
    loops: usize,
    is_comprehension: bool,
}

/// Names, numbered in order of appearance.
#[derive(Default)]
struct Names {
    list: Vec<String>,
    numbers: FxHashMap<String, usize>,
}

impl Names {
    fn number(&mut self, name: &str) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.numbers.insert(name.into(), self.list.len());
            self.list.push(name.into());
            self.list.len() - 1
        })
    }
}

/// The parameters that have names of their own, in order.
fn named_parameters(parameters: &ast::Parameters) -> impl Iterator<Item = &ast::ParameterWithDefault> {
    parameters.posonlyargs.iter().chain(&parameters.args).chain(&parameters.kwonlyargs)
}

impl<'a> Scope<'a> {
    fn new(text: Text<'a>, parameters: Option<&ast::Parameters>) -> Parsed<Self> {
        let (own, outer, free, nested) = Default::default();
        let mut scope = Self { text, own, outer, free, nested, nesting: 0, is_constant: false };
        scope.declare_parameters(parameters).map(|()| scope)
    }

    fn declare_parameters(&mut self, parameters: Option<&ast::Parameters>) -> Parsed<()> {
        let Some(parameters) = parameters else { return Ok(()) };
        if let Some(keywords) = &parameters.kwarg {
            let error = self.text.error(&**keywords, "kernels do not support `**kwargs`");
            return Err(error.hint("name each parameter"));
        }
        let (by_position_only, by_position) = (parameters.posonlyargs.len(), parameters.args.len());
        let named = named_parameters(parameters).map(|named| (&named.parameter.name, true));
        for (position, (name, is_named)) in
            named.chain(parameters.vararg.iter().map(|it| (&it.name, false))).enumerate()
        {
            if self.declare(name) != position {
                return Err(self.text.error(name, format!("two parameters are named `{name}`")));
            }
            self.own.parameters.push(Parameter {
                name: name.to_string(),
                span: self.text.span(name),
                positional: position < by_position_only + by_position,
                keyword: position >= by_position_only && is_named,
            });
        }
        Ok(())
    }

    fn declare(&mut self, name: &str) -> Slot {
        self.own.locals.number(name)
    }

    fn function(&self, level: Level, name: &str, span: Span, body: Vec<Statement>) -> Function {
        let (Level { parameters, locals, captures, .. }, (free_names, nested)) = (level, Default::default());
        let (name, source, locals) = (name.into(), self.text.source.clone(), locals.list);
        Function { name, source, span, parameters, locals, free_names, body, nested, captures }
    }

    fn finish(mut self, name: &str, span: Span, body: Vec<Statement>) -> Function {
        let own = std::mem::take(&mut self.own);
        let function = self.function(own, name, span, body);
        Function { free_names: self.free.list, nested: self.nested, ..function }
    }

    fn finish_returning(self, name: &str, value: Expr) -> Function {
        let span = value.span;
        self.finish(name, span, vec![Statement { kind: StatementKind::Return(Some(value)), span }])
    }
}
