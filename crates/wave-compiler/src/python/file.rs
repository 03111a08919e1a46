//! The top level of a Python file: imports, constants, named tuples, dataclasses and functions.
//!
//! Other statements, such as those that launch a kernel, are never run. Any name that they may set, and any constant
//! that the file may change, is an error to use.

use std::path::Path;
use std::sync::Arc;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr as Py, Stmt};
use rustc_hash::{FxHashMap, FxHashSet};

use super::changes::Changes;
use super::expression::dotted_name;
use super::statement::assigned_names;
use super::{Parsed, Scope, Text, named_parameters};
use crate::link::{library_of, own_path};
use crate::syntax::{Decorator, Definition, Expr, ExprKind, Function, Item, ItemKind, Source, Span};
use crate::{Class, Constant};

/// Holds the right side of an assignment to several names. No Python name is like it.
const WHOLE_VALUE: &str = "the right side";

pub(crate) fn parse_file(source: &Arc<Source>) -> Parsed<Vec<Item>> {
    let (text, statements) = Text::parse(source)?;
    let module = Path::new(&source.file).file_stem().unwrap_or_default().to_string_lossy();
    items(text, &statements, Changes::of(&statements, &module))
}

/// A file of our own, which changes nothing.
pub(crate) fn parse_library(source: &Arc<Source>) -> Parsed<Vec<Item>> {
    let (text, statements) = Text::parse(source)?;
    items(text, &statements, Changes::default())
}

fn items(text: Text, statements: &[Stmt], Changes { spoiled, reflects, is_host_only }: Changes) -> Parsed<Vec<Item>> {
    let mut file = File { text, items: Vec::new(), meanings: FxHashMap::default(), reflects };
    let mut spoiled = spoiled.into_iter().peekable();
    for (position, statement) in statements.iter().enumerate() {
        match (file.statement(statement), statement) {
            (Err(error), Stmt::FunctionDef(function)) if is_host_only.get(position) == Some(&true) => {
                let what = format!("a function that cannot be compiled ({})", error.message);
                file.define(&function.name, ItemKind::Known(Constant::Unsupported(what)));
            }
            (done, _) => done?,
        }
        while let Some((_, name)) = spoiled.next_if(|&(after, _)| after == position) {
            file.unknown(name);
        }
    }
    Ok(file.items)
}

struct File<'a> {
    text: Text<'a>,
    items: Vec<Item>,
    /// The names that kernels can now use: the path of each import, and nothing for what the file defines.
    meanings: FxHashMap<String, Option<Arc<str>>>,
    /// Whether any constant may be changed out of sight.
    reflects: bool,
}

/// The names that statements import, outside any function or class, with their paths. That of `*` is its module's.
pub(super) fn imports_of(statements: &[Stmt]) -> Vec<(&str, String)> {
    struct Collector<'a>(Vec<(&'a str, String)>);
    impl<'a> Visitor<'a> for Collector<'a> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            match statement {
                Stmt::Import(import) => self.0.extend(import.names.iter().map(|alias| {
                    let package = alias.name.split('.').next().unwrap_or_default();
                    alias.asname.as_deref().map_or((package, package.into()), |name| (name, alias.name.to_string()))
                })),
                Stmt::ImportFrom(import) => {
                    let module = ".".repeat(import.level as usize) + import.module.as_deref().unwrap_or_default();
                    self.0.extend(import.names.iter().map(|alias| match alias.name.as_str() {
                        "*" => ("*", module.clone()),
                        name => (alias.asname.as_deref().unwrap_or(name), format!("{module}.{name}")),
                    }));
                }
                Stmt::FunctionDef(_) | Stmt::ClassDef(_) => {}
                _ => visitor::walk_stmt(self, statement),
            }
        }

        fn visit_expr(&mut self, _: &'a Py) {}
    }

    let mut collector = Collector(Vec::new());
    collector.visit_body(statements);
    collector.0
}

pub(super) fn is_record(class: &ast::StmtClassDef) -> bool {
    class_of(class).is_some()
}

fn class_of(class: &ast::StmtClassDef) -> Option<Class> {
    match (class.bases(), &class.decorator_list[..]) {
        ([base], []) if is_named(base, "NamedTuple") => Some(Class::NamedTuple),
        ([], [decorator]) if is_named(&decorator.expression, "dataclass") => Some(Class::Dataclass),
        ([], [decorator]) => {
            let call = decorator.expression.as_call_expr().filter(|call| is_named(&call.func, "dataclass"))?;
            let flag =
                |keyword: &ast::Keyword| Some((keyword.arg.clone()?, keyword.value.as_boolean_literal_expr()?.value));
            let flags = call.arguments.keywords.iter().map(flag).collect::<Option<Vec<_>>>()?;
            let is_frozen = flags.iter().any(|(name, value)| name == "frozen" && *value);
            let are_known = flags.iter().all(|(name, _)| name == "frozen" || name == "slots");
            are_known.then_some(if is_frozen { Class::Frozen } else { Class::Dataclass })
        }
        _ => None,
    }
}

pub(super) fn is_named(expression: &Py, name: &str) -> bool {
    dotted_name(expression).is_some_and(|dotted| dotted.rsplit('.').next() == Some(name))
}

/// The members of `namedtuple("Name", fields)`.
fn named_tuple_fields(value: &Py) -> Option<Vec<String>> {
    let call = value.as_call_expr().filter(|call| is_named(&call.func, "namedtuple"))?;
    let text = |item: &Py| Some(item.as_string_literal_expr()?.value.to_str().to_owned());
    match (&*call.arguments.args, call.arguments.keywords.is_empty()) {
        ([_, Py::List(ast::ExprList { elts, .. }) | Py::Tuple(ast::ExprTuple { elts, .. })], true) => {
            elts.iter().map(text).collect()
        }
        ([_, fields], true) => Some(text(fields)?.replace(',', " ").split_whitespace().map(String::from).collect()),
        _ => None,
    }
}

impl File<'_> {
    fn define(&mut self, name: &str, kind: ItemKind) {
        match &kind {
            ItemKind::Value(_) if self.reflects => {
                let what = "a value that the file may change through `globals`, `exec` or their like";
                return self.define(name, ItemKind::Known(Constant::Unsupported(what.into())));
            }
            ItemKind::Known(Constant::Builtin(path)) => self.meanings.insert(name.into(), Some(path.clone())),
            ItemKind::Known(_) => self.meanings.remove(name),
            _ => self.meanings.insert(name.into(), None),
        };
        self.items.push(Item { name: name.into(), kind });
    }

    /// An import that is not certain to run leaves its name unknown, if that had another meaning.
    fn import(&mut self, name: &str, path: &str, is_certain: bool) {
        let path: Arc<str> = own_path(path).into();
        if name == "*" {
            // The libraries that kernels know have no names in capitals.
            let is_spared = |name: &str| library_of(&path).is_some() && name.contains(char::is_uppercase);
            let hidden = self.meanings.extract_if(|name, meaning| meaning.is_none() && !is_spared(name));
            hidden.collect::<Vec<_>>().iter().for_each(|(name, _)| self.unknown(name));
            self.items.extend(is_certain.then(|| Item { name: path.to_string(), kind: ItemKind::Everything }));
        } else if is_certain {
            self.define(name, ItemKind::Known(Constant::Builtin(path)));
        } else if self.meanings.get(name).is_some_and(|meaning| *meaning != Some(path)) {
            self.unknown(name);
        }
    }

    fn value(&self, value: &Py) -> Parsed<Function> {
        self.text.returning("<module>", None, value)
    }

    fn statement(&mut self, statement: &Stmt) -> Parsed<()> {
        let first_new = self.items.len();
        let is_import = matches!(statement, Stmt::Import(_) | Stmt::ImportFrom(_));
        imports_of(std::slice::from_ref(statement)).iter().for_each(|(name, path)| self.import(name, path, is_import));
        match statement {
            Stmt::Assign(assign) => self.assignment(&assign.targets, &assign.value)?,
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assignment(std::slice::from_ref(&**target), value)?;
            }
            Stmt::AnnAssign(_) => return Ok(()),
            // No name can refer to it, but the text of a function of elements may be just that.
            Stmt::Expr(ast::StmtExpr { value, .. }) if let Py::Lambda(lambda) = &**value => {
                self.lambda("lambda", lambda)?
            }
            Stmt::FunctionDef(source) => {
                self.define(&source.name, ItemKind::Function(Box::new(self.function(source)?)))
            }
            Stmt::ClassDef(class) => self.class(class)?,
            _ => {}
        }
        let defined: FxHashSet<&str> = self.items[first_new..].iter().map(|item| &*item.name).collect();
        let mut lost = assigned_names(std::slice::from_ref(statement));
        lost.retain(|name| !defined.contains(name));
        lost.into_iter().for_each(|name| self.unknown(name));
        Ok(())
    }

    fn unknown(&mut self, name: &str) {
        let description = "a value that only running the file would give";
        self.define(name, ItemKind::Known(Constant::Unsupported(description.into())));
    }

    fn assignment(&mut self, targets: &[Py], value: &Py) -> Parsed<()> {
        let mut names = targets.iter().filter_map(Py::as_name_expr).map(|name| name.id.as_str());
        match (targets, value) {
            _ if let Some(fields) = named_tuple_fields(value) => names.for_each(|name| {
                let (class, fields, (annotations, defaults, methods)) =
                    (Class::NamedTuple, fields.clone(), Default::default());
                self.define(name, ItemKind::Record { class, fields, annotations, defaults, methods });
            }),
            (_, Py::Lambda(lambda)) => names.try_for_each(|name| self.lambda(name, lambda))?,
            ([Py::Name(name)], _) => {
                let function = self.text.returning(&name.id, None, value)?;
                let span = Span { start: self.text.span(name).start, ..function.span };
                self.define(&name.id, ItemKind::Value(Function { span, ..function }));
            }
            _ if targets.iter().any(|target| target.is_name_expr() || target.is_tuple_expr()) => {
                // It is computed before any target is set, as `a, b = b, a` needs.
                self.define(WHOLE_VALUE, ItemKind::Value(self.text.returning(WHOLE_VALUE, None, value)?));
                targets.iter().try_for_each(|target| self.unpack(target, &mut Vec::new()))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Defines the names of a target, which is at `path` within the tuples of the whole value.
    fn unpack(&mut self, target: &Py, path: &mut Vec<usize>) -> Parsed<()> {
        match target {
            Py::Name(name) => {
                let (mut scope, span) = (Scope::new(self.text, None)?, self.text.span(target));
                let whole = span.expr(ExprKind::Free(scope.free.number(WHOLE_VALUE)));
                let part = path.iter().copied().fold(whole, Expr::member);
                self.define(&name.id, ItemKind::Value(scope.finish_returning(&name.id, part)));
            }
            Py::Tuple(tuple) if !tuple.elts.iter().any(Py::is_starred_expr) => {
                for (position, item) in tuple.elts.iter().enumerate() {
                    path.push(position);
                    self.unpack(item, path)?;
                    path.pop();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn lambda(&mut self, name: &str, lambda: &ast::ExprLambda) -> Parsed<()> {
        let function = self.text.returning(name, lambda.parameters.as_deref(), &lambda.body)?;
        let definition = self.signature(function, lambda.parameters.as_deref())?;
        self.define(name, ItemKind::Function(Box::new(definition)));
        Ok(())
    }

    fn signature(&self, function: Function, parameters: Option<&ast::Parameters>) -> Parsed<Definition> {
        let each = |part: fn(&ast::ParameterWithDefault) -> Option<&Py>| -> Parsed<Vec<_>> {
            let parts = parameters.into_iter().flat_map(named_parameters).map(part);
            parts.map(|value| value.map(|value| self.value(value)).transpose()).collect()
        };
        let defaults = each(|parameter| parameter.default.as_deref())?;
        let annotations = each(|parameter| parameter.parameter.annotation.as_deref())?;
        Ok(Definition { function, decorators: Vec::new(), defaults, annotations, returns: None })
    }

    fn function(&self, source: &ast::StmtFunctionDef) -> Parsed<Definition> {
        let mut definition = self.signature(self.text.definition(source)?, Some(&source.parameters))?;
        definition.returns = source.returns.as_deref().map(|value| self.value(value)).transpose()?;
        for decorator in &source.decorator_list {
            let call = decorator.expression.as_call_expr();
            let name = dotted_name(call.map_or(&decorator.expression, |call| &call.func)).unwrap_or_default();
            let positional = call.iter().flat_map(|call| &call.arguments.args).map(|value| ("", value));
            let keywords = call.iter().flat_map(|call| &call.arguments.keywords);
            let keywords = keywords.map(|keyword| (keyword.arg.as_deref().unwrap_or_default(), &keyword.value));
            let settings = positional.chain(keywords).map(|(name, value)| Ok((name.into(), self.value(value)?)));
            definition.decorators.push(Decorator { name, settings: settings.collect::<Parsed<_>>()? });
        }
        Ok(definition)
    }

    fn class(&mut self, class: &ast::StmtClassDef) -> Parsed<()> {
        let Some(kind) = class_of(class) else {
            self.define(&class.name, ItemKind::Known(Constant::Unsupported("a class".into())));
            return Ok(());
        };
        let (mut fields, mut annotations, mut defaults) = (Vec::new(), Vec::new(), Vec::new());
        for member in class.body.iter().filter_map(Stmt::as_ann_assign_stmt) {
            fields.extend(dotted_name(&member.target));
            annotations.push(self.value(&member.annotation)?);
            match &member.value {
                Some(value) => defaults.push(self.value(value)?),
                None if defaults.is_empty() => {}
                None => return Err(self.text.error(member, "a member with no default follows one that has one")),
            }
        }
        let methods = self.methods(&class.body)?;
        self.define(&class.name, ItemKind::Record { class: kind, fields, annotations, defaults, methods });
        Ok(())
    }

    /// A class's functions, each also under the names that it is assigned to, as in `__rmul__ = __mul__`.
    fn methods(&self, body: &[Stmt]) -> Parsed<Vec<Definition>> {
        let mut named: Vec<(&str, &ast::StmtFunctionDef)> = Vec::new();
        for statement in body {
            match statement {
                Stmt::FunctionDef(source) => named.push((&source.name, source)),
                Stmt::Assign(ast::StmtAssign { targets, value, .. }) => {
                    let source = named.iter().rfind(|(name, _)| is_just(value, name)).map(|&(_, source)| source);
                    for target in targets.iter().filter_map(Py::as_name_expr) {
                        match source {
                            Some(source) => named.push((&target.id, source)),
                            None if target.id.starts_with("__") => {
                                return Err(self.text.error(target, "a special method must be a `def` of its class"));
                            }
                            None => {}
                        }
                    }
                }
                _ => {}
            }
        }
        let define = |(name, source): (&str, _)| {
            let mut definition = self.function(source)?;
            definition.function.name = name.into();
            Ok(definition)
        };
        named.into_iter().map(define).collect()
    }
}

fn is_just(expression: &Py, name: &str) -> bool {
    expression.as_name_expr().is_some_and(|it| it.id == name)
}
