//! The top level of a Python file: imports, constants, named tuples and functions.
//!
//! Other statements, such as those that launch a kernel, are never run. Any name that they set, and any
//! constant that they change in place, is an error to use.

use std::sync::Arc;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr as Py, Stmt};
use rustc_hash::FxHashSet;

use super::expression::dotted_name;
use super::statement::assigned_names;
use super::{Parsed, Scope, Text, named_parameters};
use crate::Constant;
use crate::syntax::{Decorator, Definition, Expr, ExprKind, Function, Item, ItemKind, Source, Span};

/// The methods by which a list or a NumPy array changes itself.
const MUTATORS: [&str; 12] =
    ["append", "clear", "extend", "fill", "insert", "partition", "pop", "put", "remove", "resize", "reverse", "sort"];
/// Holds the right side of an assignment to several names. No Python name is like it.
const WHOLE_VALUE: &str = "the right side";

pub(crate) fn parse_file(source: &Arc<Source>) -> Parsed<Vec<Item>> {
    let (text, statements) = Text::parse(source)?;
    let mut file = File { text, items: Vec::new(), constants: FxHashSet::default() };
    statements.iter().try_for_each(|statement| file.statement(statement))?;
    Ok(file.items)
}

struct File<'a> {
    text: Text<'a>,
    items: Vec<Item>,
    /// The names that now stand for the value of an expression.
    constants: FxHashSet<String>,
}

/// The names that a statement changes in place or imports, outside any function or class.
fn changed_names(statement: &Stmt) -> Vec<&str> {
    fn holder(expression: &Py) -> Option<&str> {
        match expression {
            Py::Name(name) => Some(&name.id),
            Py::Subscript(ast::ExprSubscript { value, .. }) | Py::Attribute(ast::ExprAttribute { value, .. }) => {
                holder(value)
            }
            _ => None,
        }
    }

    struct Collector<'a>(Vec<&'a str>);
    impl<'a> Visitor<'a> for Collector<'a> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            if !matches!(statement, Stmt::FunctionDef(_) | Stmt::ClassDef(_)) {
                visitor::walk_stmt(self, statement);
            }
        }

        fn visit_expr(&mut self, expression: &'a Py) {
            let changes = match expression {
                Py::Subscript(item) => !item.ctx.is_load(),
                Py::Attribute(member) => !member.ctx.is_load() && member.value.is_name_expr(),
                _ => false,
            };
            let method = expression.as_call_expr().and_then(|call| call.func.as_attribute_expr());
            let receiver = method.filter(|method| MUTATORS.contains(&method.attr.as_str())).map(|it| &*it.value);
            self.0.extend(receiver.or(changes.then_some(expression)).and_then(holder));
            visitor::walk_expr(self, expression);
        }

        fn visit_alias(&mut self, alias: &'a ast::Alias) {
            self.0.push(alias.asname.as_ref().unwrap_or(&alias.name));
        }
    }

    let mut collector = Collector(Vec::new());
    collector.visit_stmt(statement);
    collector.0
}

fn is_named(expression: &Py, name: &str) -> bool {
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
        match kind {
            ItemKind::Value(_) => self.constants.insert(name.into()),
            _ => self.constants.remove(name),
        };
        self.items.push(Item { name: name.into(), kind });
    }

    fn import(&mut self, name: &str, path: &str) {
        self.define(name, ItemKind::Known(Constant::Builtin(path.into())));
    }

    fn value(&self, value: &Py) -> Parsed<Function> {
        self.text.returning("<module>", None, value)
    }

    fn statement(&mut self, statement: &Stmt) -> Parsed<()> {
        let first_new = self.items.len();
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    let package = alias.name.split('.').next().unwrap_or_default();
                    match &alias.asname {
                        Some(name) => self.import(name, &alias.name),
                        None => self.import(package, package),
                    }
                }
            }
            Stmt::ImportFrom(import) => {
                let module = ".".repeat(import.level as usize) + import.module.as_deref().unwrap_or_default();
                for alias in &import.names {
                    match alias.name.as_str() {
                        "*" => self.define(&module, ItemKind::Everything),
                        name => self.import(alias.asname.as_deref().unwrap_or(name), &format!("{module}.{name}")),
                    }
                }
            }
            Stmt::Assign(assign) => self.assignment(&assign.targets, &assign.value)?,
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assignment(std::slice::from_ref(&**target), value)?;
            }
            Stmt::AnnAssign(_) => return Ok(()),
            Stmt::FunctionDef(source) => {
                self.define(&source.name, ItemKind::Function(Box::new(self.function(source)?)))
            }
            Stmt::ClassDef(class) => self.class(class)?,
            _ => {}
        }
        let defined: FxHashSet<&str> = self.items[first_new..].iter().map(|item| &*item.name).collect();
        let mut lost = assigned_names(std::slice::from_ref(statement));
        lost.retain(|name| !defined.contains(name));
        lost.extend(changed_names(statement).into_iter().filter(|&name| self.constants.contains(name)));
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
                self.define(name, ItemKind::Record { fields: fields.clone(), defaults: vec![], methods: vec![] });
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
        if !matches!(class.bases(), [base] if is_named(base, "NamedTuple")) {
            self.define(&class.name, ItemKind::Known(Constant::Unsupported("a class".into())));
            return Ok(());
        }
        let (mut fields, mut defaults) = (Vec::new(), Vec::new());
        for member in class.body.iter().filter_map(Stmt::as_ann_assign_stmt) {
            fields.extend(dotted_name(&member.target));
            match &member.value {
                Some(value) => defaults.push(self.value(value)?),
                None if defaults.is_empty() => {}
                None => return Err(self.text.error(member, "a member with no default follows one that has one")),
            }
        }
        self.define(&class.name, ItemKind::Record { fields, defaults, methods: self.methods(&class.body)? });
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
