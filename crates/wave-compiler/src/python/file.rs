//! The top level of a Python file: imports, constants, named tuples and functions.
//!
//! Other statements, such as those that launch a kernel, are never run. Any name that they set is an error to use.

use std::sync::Arc;

use ruff_python_ast::{self as ast, Expr as Py, Stmt};

use super::expression::dotted_name;
use super::statement::assigned_names;
use super::{Parsed, Scope, Text, named_parameters};
use crate::Constant;
use crate::syntax::{Decorator, Definition, Expr, ExprKind, Function, Item, ItemKind, Source, Span};

pub(crate) fn parse_file(source: &Arc<Source>) -> Parsed<Vec<Item>> {
    let (text, statements) = Text::parse(source)?;
    let mut file = File { text, items: Vec::new() };
    statements.iter().try_for_each(|statement| file.statement(statement))?;
    Ok(file.items)
}

struct File<'a> {
    text: Text<'a>,
    items: Vec<Item>,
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
            Stmt::Assign(assign) => {
                assign.targets.iter().try_for_each(|target| self.assign(target, &assign.value, &mut Vec::new()))?;
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assign(target, value, &mut Vec::new())?;
            }
            Stmt::AnnAssign(_) => return Ok(()),
            Stmt::FunctionDef(source) => {
                self.define(&source.name, ItemKind::Function(Box::new(self.function(source)?)))
            }
            Stmt::ClassDef(class) => self.class(class)?,
            _ => {}
        }
        if self.items.len() == first_new {
            for name in assigned_names(std::slice::from_ref(statement)) {
                self.unknown(name);
            }
        }
        Ok(())
    }

    fn unknown(&mut self, name: &str) {
        let description = "a value that only running the file would give";
        self.define(name, ItemKind::Known(Constant::Unsupported(description.into())));
    }

    /// Defines the names of a target, which is at `path` within the tuples of the whole target.
    fn assign(&mut self, target: &Py, value: &Py, path: &mut Vec<usize>) -> Parsed<()> {
        match target {
            Py::Name(name) => {
                if let Some(fields) = named_tuple_fields(value) {
                    self.define(&name.id, ItemKind::Record { fields, defaults: Vec::new(), methods: Vec::new() });
                    return Ok(());
                }
                let mut scope = Scope::new(self.text, None)?;
                let mut part = match value {
                    Py::Lambda(lambda) => return self.lambda(&name.id, lambda),
                    _ => scope.sequence(value)?,
                };
                let span = part.span;
                for &position in path.iter() {
                    let index = Expr { kind: ExprKind::Literal(Constant::Int(position as i128)), span };
                    part = Expr { kind: ExprKind::Index(Box::new(part), Box::new(index)), span };
                }
                let mut function = scope.finish_returning(&name.id, part);
                function.span = Span { start: self.text.span(target).start, ..function.span };
                self.define(&name.id, ItemKind::Value(function));
            }
            Py::Tuple(tuple) if !tuple.elts.iter().any(Py::is_starred_expr) => {
                for (position, item) in tuple.elts.iter().enumerate() {
                    path.push(position);
                    self.assign(item, value, path)?;
                    path.pop();
                }
            }
            Py::Subscript(ast::ExprSubscript { value: changed, .. }) => {
                dotted_name(changed).iter().for_each(|name| self.unknown(name));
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
        let methods = class.body.iter().filter_map(Stmt::as_function_def_stmt).map(|method| self.function(method));
        self.define(&class.name, ItemKind::Record { fields, defaults, methods: methods.collect::<Parsed<_>>()? });
        Ok(())
    }
}
