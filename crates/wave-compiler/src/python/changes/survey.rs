//! Which names each top-level statement binds and reads, and which of them may be bound again out of sight.

use std::cmp::Reverse;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr as Py, Stmt};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::link::{library_of, own_path};
use crate::python::expression::dotted_name;
use crate::python::file::{imports_of, is_named, is_record};
use crate::python::statement::assigned_names;

/// Ways for a file to reach its own variables by their text.
const REFLECTIVE_NAMES: [&str; 6] = ["globals", "locals", "exec", "eval", "__import__", "__builtins__"];
const REFLECTIVE_ATTRIBUTES: [&str; 5] = ["__globals__", "f_globals", "f_locals", "import_module", "getmodule"];
/// The same, when they are imported or named in full.
const REFLECTIVE_PATHS: [&str; 6] =
    ["__main__", "sys.modules", "importlib.import_module", "inspect.getmodule", "builtins.exec", "builtins.globals"];

/// The special attributes that only describe a function or a module.
const DESCRIPTIONS: [&str; 5] = ["__name__", "__qualname__", "__doc__", "__file__", "__version__"];

/// One top-level statement.
#[derive(Default)]
pub(super) struct Unit<'a> {
    /// The module's names that it binds, other than by an import.
    binds: Vec<&'a str>,
    /// If it is a function, its own variables.
    pub locals: FxHashSet<&'a str>,
    reads: FxHashSet<&'a str>,
    /// Whether it is a function or a class, whose code runs when it is called.
    is_deferred: bool,
    is_kernel: bool,
    /// Whether the host may run it. The type checker refuses any change by code that only kernels run.
    pub is_for_host: bool,
    /// Whether the file marks its kernels, and none of them calls it.
    pub is_host_only: bool,
}

#[derive(Default)]
pub(super) struct Survey<'a> {
    pub units: Vec<Unit<'a>>,
    /// The statements that bind each name.
    binders: FxHashMap<&'a str, Vec<usize>>,
    /// What each imported name stands for, unless imports disagree.
    imports: FxHashMap<&'a str, Option<String>>,
    /// The statements that import each name.
    importers: FxHashMap<&'a str, Vec<usize>>,
    /// The names that a function or a class binds through `global`.
    pub shared: FxHashSet<&'a str>,
    /// The names whose attributes are set, each with whether the attribute is a special one.
    patched: Vec<(&'a str, bool)>,
    /// The names of the functions in the file's classes.
    pub methods: FxHashSet<&'a str>,
    pub reflects: bool,
    /// Whether a variable may hold a slice, so that `a[variable]` may be a view.
    pub has_slices: bool,
}

/// The name at the root of `a[i].b`.
pub(super) fn holder(expression: &Py) -> Option<&str> {
    match expression {
        Py::Name(name) => Some(&name.id),
        Py::Subscript(ast::ExprSubscript { value, .. }) | Py::Attribute(ast::ExprAttribute { value, .. }) => {
            holder(value)
        }
        _ => None,
    }
}

fn declared_global(body: &[Stmt]) -> Vec<&str> {
    struct Collector<'a>(Vec<&'a str>);
    impl<'a> Visitor<'a> for Collector<'a> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            match statement {
                Stmt::Global(global) => self.0.extend(global.names.iter().map(|name| name.as_str())),
                Stmt::FunctionDef(_) | Stmt::ClassDef(_) => {}
                _ => visitor::walk_stmt(self, statement),
            }
        }

        fn visit_expr(&mut self, _: &'a Py) {}
    }
    let mut collector = Collector(Vec::new());
    collector.visit_body(body);
    collector.0
}

struct Reader<'s, 'a> {
    survey: &'s mut Survey<'a>,
    module: &'s str,
    reads: FxHashSet<&'a str>,
}

impl<'a> Visitor<'a> for Reader<'_, 'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(ast::StmtFunctionDef { body, .. }) | Stmt::ClassDef(ast::StmtClassDef { body, .. }) => {
                if let globals = declared_global(body)
                    && !globals.is_empty()
                {
                    let imported = imports_of(body).into_iter().map(|(name, _)| name);
                    let bound: FxHashSet<_> = assigned_names(body).into_iter().chain(imported).collect();
                    self.survey.shared.extend(globals.into_iter().filter(|name| bound.contains(name)));
                }
                let methods = body.iter().filter_map(Stmt::as_function_def_stmt);
                self.survey
                    .methods
                    .extend(methods.filter(|_| statement.is_class_def_stmt()).map(|it| it.name.as_str()));
            }
            Stmt::Import(_) | Stmt::ImportFrom(_) => {
                for (name, path) in imports_of(std::slice::from_ref(statement)) {
                    self.survey.reflects |= path == self.module || REFLECTIVE_PATHS.contains(&&*path);
                    self.survey.importers.entry(name).or_default().push(self.survey.units.len());
                    let path = own_path(&path).into_owned();
                    self.survey.imports.entry(name).or_insert(Some(path.clone())).take_if(|known| *known != path);
                }
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Py) {
        let survey = &mut *self.survey;
        match expression {
            Py::Name(name) => {
                self.reads.insert(&name.id);
                survey.has_slices |= matches!(&*name.id, "slice" | "Ellipsis" | "newaxis" | "s_");
            }
            Py::Attribute(member) => {
                survey.has_slices |= matches!(&*member.attr, "s_" | "index_exp" | "newaxis");
                survey.reflects |= REFLECTIVE_ATTRIBUTES.contains(&&*member.attr)
                    || member.value.is_name_expr()
                        && survey.path(expression).is_some_and(|path| REFLECTIVE_PATHS.contains(&&*path));
                let is_special = member.attr.starts_with("__");
                if !member.ctx.is_load() || is_special && !DESCRIPTIONS.contains(&&*member.attr) {
                    survey.patched.extend(holder(expression).map(|name| (name, is_special)));
                }
            }
            Py::Call(call) => match (call.func.as_name_expr().map(|name| &*name.id), &*call.arguments.args) {
                (Some("vars"), []) => survey.reflects = true,
                (Some("vars" | "setattr" | "delattr"), [Py::Name(name), ..]) => survey.patched.push((&name.id, true)),
                _ => {}
            },
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

impl<'a> Survey<'a> {
    pub fn of(statements: &'a [Stmt], module: &str) -> Self {
        let mut survey = Self::default();
        for (position, statement) in statements.iter().enumerate() {
            let mut reader = Reader { survey: &mut survey, module, reads: FxHashSet::default() };
            reader.visit_stmt(statement);
            let binds = assigned_names(std::slice::from_ref(statement));
            let mut unit = Unit { reads: reader.reads, binds, ..Unit::default() };
            unit.is_deferred = match statement {
                Stmt::FunctionDef(function) => {
                    let globals: FxHashSet<_> = declared_global(&function.body).into_iter().collect();
                    let parameters = function.parameters.iter().map(|parameter| parameter.name().as_str());
                    let variables = assigned_names(&function.body).into_iter().chain(parameters);
                    unit.locals = variables.filter(|name| !globals.contains(name)).collect();
                    unit.reads.retain(|name| !unit.locals.contains(name));
                    unit.is_kernel = function.decorator_list.iter().any(|decorator| {
                        let written = &decorator.expression;
                        let name = written.as_call_expr().map_or(written, |call| &call.func);
                        matches!(survey.path(name).as_deref(), Some("wave_gpu.kernel" | "builtins.kernel"))
                    });
                    true
                }
                Stmt::Assign(assign) => assign.value.is_lambda_expr(),
                _ => statement.is_class_def_stmt(),
            };
            unit.binds.iter().for_each(|name| survey.binders.entry(name).or_default().push(position));
            survey.units.push(unit);
        }
        // A function's `locals` are its own.
        let reflects = |unit: &Unit| {
            let mut names = REFLECTIVE_NAMES.into_iter().filter(|&name| name != "locals" || !unit.is_deferred);
            names.any(|name| unit.reads.contains(name) && !survey.binders.contains_key(name))
        };
        survey.reflects |= survey.units.iter().any(reflects);
        survey.find_host_code();
        survey
    }

    /// The full path of a name that comes from outside the file, such as `numpy.sum` or `builtins.len`.
    pub fn path(&self, expression: &Py) -> Option<String> {
        let dotted = dotted_name(expression)?;
        let (first, rest) = dotted.split_at(dotted.find('.').unwrap_or(dotted.len()));
        match (self.imports.get(first), library_of(first)) {
            _ if self.binders.contains_key(first) || self.shared.contains(first) => None,
            (Some(path), _) => Some(format!("{}{rest}", path.as_ref()?)),
            (None, Some(library)) => Some(format!("{library}{rest}")),
            (None, None) => Some(format!("builtins.{dotted}")),
        }
    }

    /// The position of the one statement that binds a name.
    fn binder(&self, name: &str) -> Option<usize> {
        let &[only] = &self.binders.get(name)?[..] else { return None };
        (!self.shared.contains(name) && !self.imports.contains_key(name)).then_some(only)
    }

    /// The `def` that a call of this name runs, with its position.
    pub fn function(&self, name: &str, statements: &'a [Stmt]) -> Option<(usize, &'a ast::StmtFunctionDef)> {
        let position = self.binder(name)?;
        let function = statements[position].as_function_def_stmt()?;
        (function.decorator_list.len() == usize::from(self.units[position].is_kernel)).then_some((position, function))
    }

    /// Whether calling this name makes a named tuple.
    pub fn is_record(&self, name: &str, statements: &[Stmt]) -> bool {
        self.binder(name).is_some_and(|position| match &statements[position] {
            Stmt::ClassDef(class) => is_record(class),
            Stmt::Assign(assign) => assign.value.as_call_expr().is_some_and(|call| is_named(&call.func, "namedtuple")),
            _ => false,
        })
    }

    /// Which statements lead to each from those that `is_start` picks, going only to those that `may_enter` picks.
    fn reached(&self, is_start: impl Fn(usize) -> bool, may_enter: impl Fn(&Unit) -> bool) -> Vec<bool> {
        let mut reached: Vec<_> = (0..self.units.len()).map(is_start).collect();
        let (mut pending, mut seen): (Vec<_>, _) =
            ((0..reached.len()).filter(|&at| reached[at]).collect(), FxHashSet::default());
        while let Some(at) = pending.pop() {
            let names = self.units[at].reads.iter().filter(|&name| seen.insert(name));
            for &next in names.filter_map(|name| self.binders.get(name)).flatten() {
                if may_enter(&self.units[next]) && !std::mem::replace(&mut reached[next], true) {
                    pending.push(next);
                }
            }
        }
        reached
    }

    fn find_host_code(&mut self) {
        let marks_kernels = self.units.iter().any(|unit| unit.is_kernel);
        let read: FxHashSet<_> = self.units.iter().flat_map(|unit| &unit.reads).collect();
        let is_uncalled = |unit: &Unit| unit.is_deferred && !unit.binds.iter().any(|name| read.contains(name));
        let is_kernel = |at: usize| if marks_kernels { self.units[at].is_kernel } else { is_uncalled(&self.units[at]) };
        let on_device = self.reached(is_kernel, |unit| unit.is_deferred);
        let on_host = self.reached(|at| !on_device[at], |unit| !unit.is_kernel);
        for (at, unit) in self.units.iter_mut().enumerate() {
            (unit.is_for_host, unit.is_host_only) = (on_host[at], marks_kernels && !on_device[at]);
        }
    }

    /// The names that may not mean what their statements say, each with the position after which that is so.
    pub fn rebound(&self, statements: &[Stmt]) -> Vec<(usize, &'a str)> {
        let is_patched = |&&(name, is_special): &&(&str, bool)| match self.binders.get(name) {
            Some(binders) => binders.iter().any(|&at| match statements[at] {
                Stmt::FunctionDef(_) => is_special,
                _ => self.units[at].is_deferred || self.is_record(name, statements),
            }),
            None => library_of(name).is_some() || self.imports.contains_key(name),
        };
        let patched = self.patched.iter().filter(is_patched).map(|&(name, _)| name);
        let mut spoiled = Vec::new();
        for name in self.shared.iter().copied().chain(patched).collect::<FxHashSet<_>>() {
            match self.binders.get(name) {
                Some(binders) => spoiled.extend(binders.iter().map(|&at| (at, name))),
                None => spoiled.extend(self.importers.get(name).unwrap_or(&vec![0]).iter().map(|&at| (at, name))),
            }
        }
        spoiled.extend(self.computed_too_early());
        spoiled
    }

    /// A function is compiled with the last value of each name, so what the file computed with it before then is
    /// unknown.
    fn computed_too_early(&self) -> Vec<(usize, &'a str)> {
        let mut readers = FxHashMap::<&str, Vec<usize>>::default();
        for (at, unit) in self.units.iter().enumerate() {
            unit.reads.iter().for_each(|name| readers.entry(name).or_default().push(at));
        }
        let mut names: Vec<_> = self.binders.iter().filter_map(|(&name, all)| Some((*all.last()?, name))).collect();
        names.sort_unstable_by_key(|&name| Reverse(name));
        let (mut spoiled, mut seen) = (Vec::new(), FxHashSet::default());
        for (last, name) in names {
            let mut callers = readers.get(name).cloned().unwrap_or_default();
            callers.retain(|&at| self.units[at].is_deferred);
            while let Some(at) = callers.pop() {
                let unit = &self.units[at];
                if unit.is_deferred {
                    let functions = unit.binds.iter().filter(|&name| seen.insert(name));
                    callers.extend(functions.filter_map(|name| readers.get(name)).flatten());
                } else if at <= last {
                    spoiled.extend(unit.binds.iter().map(|&name| (at, name)));
                }
            }
        }
        spoiled
    }
}
