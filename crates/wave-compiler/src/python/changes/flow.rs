//! Follows lists and arrays through a file, and notes when each first meets a use that is not known to be harmless.
//!
//! Only the plain statements of the top level are taken in order. Elsewhere a variable holds all that it is ever given.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr as Py, Stmt};
use rustc_hash::FxHashMap;

use super::held::{Held, Sites};
use super::survey::{Survey, holder};

/// Each pass follows values one more call or assignment backwards in the text.
const MOST_PASSES: usize = 32;
/// The rest of the bits are for functions, whose many passing lists would otherwise be taken for tables.
const TABLE_SITES: u32 = 96;
/// The variable that holds a function's results.
const RESULT: &str = "return";
/// Attributes that describe an array, and lead nowhere.
const FACTS: [&str; 7] = ["shape", "size", "ndim", "dtype", "itemsize", "nbytes", "strides"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    /// The module, at any time.
    Module,
    /// The module, by a statement that may or may not run.
    Branches,
    /// The functions of one top-level statement.
    Statement(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    TopLevel,
    /// A function whose callers are all known.
    Function,
    /// Any other code that runs later.
    Closure,
    Class,
}

pub(super) struct Flow<'s, 'a> {
    pub survey: &'s Survey<'a>,
    pub statements: &'a [Stmt],
    /// The top-level statement, and the kind of code inside it.
    at: usize,
    place: Place,
    /// What the plain statements so far have bound.
    current: FxHashMap<&'a str, Held>,
    variables: FxHashMap<(Owner, &'a str), Held>,
    has_grown: bool,
    /// The site of each statement that has one, and how many tables and functions do.
    sites: FxHashMap<usize, Sites>,
    counts: [u32; 2],
    /// For each site, the first statement that may change what was made there.
    changed: [usize; Sites::BITS as usize],
    /// What the defaults of functions hold.
    defaults: Sites,
    bindings: Vec<(usize, &'a str, Sites)>,
}

/// The names whose contents may change, each with the position of the statement after which that is so.
pub(super) fn changed_in_place<'a>(survey: &Survey<'a>, statements: &'a [Stmt]) -> Vec<(usize, &'a str)> {
    let mut flow = Flow {
        survey,
        statements,
        at: 0,
        place: Place::TopLevel,
        current: FxHashMap::default(),
        variables: FxHashMap::default(),
        has_grown: false,
        sites: FxHashMap::default(),
        counts: [0; 2],
        changed: [usize::MAX; _],
        defaults: 0,
        bindings: Vec::new(),
    };
    if (0..MOST_PASSES).all(|_| flow.pass()) {
        flow.changed.fill(0);
    }
    let mut next_binding = FxHashMap::default();
    let spoiled = flow.bindings.iter().rev().filter_map(|&(bound, name, sites)| {
        // A default is read when its function is called, which may be at any time.
        let time = |bit: usize| {
            if flow.defaults >> bit & 1 == 1 && flow.changed[bit] < usize::MAX { 0 } else { flow.changed[bit] }
        };
        let until = next_binding.insert(name, bound).unwrap_or(usize::MAX);
        let changed = (0..flow.changed.len()).filter(|bit| sites >> bit & 1 == 1).map(time).min()?;
        // A statement may change a list, and then read it.
        (changed <= until && changed < usize::MAX).then_some((changed.saturating_sub(1).max(bound), name))
    });
    spoiled.collect()
}

impl<'a> Flow<'_, 'a> {
    /// Gives whether any variable came to hold more.
    fn pass(&mut self) -> bool {
        self.current.clear();
        self.bindings.clear();
        for (at, statement) in self.statements.iter().enumerate() {
            self.at = at;
            self.visit_stmt(statement);
        }
        std::mem::take(&mut self.has_grown)
    }

    /// Where the present statement makes its lists and arrays.
    pub fn site(&mut self) -> Sites {
        let is_table = self.is_plain();
        *self.sites.entry(self.at).or_insert_with(|| {
            let count = &mut self.counts[usize::from(is_table)];
            *count += 1;
            1 << if is_table { *count % TABLE_SITES } else { TABLE_SITES + *count % (Sites::BITS - TABLE_SITES) }
        })
    }

    fn is_plain(&self) -> bool {
        matches!(self.statements[self.at], Stmt::Assign(_) | Stmt::AnnAssign(_))
    }

    /// Notes that a value goes where anything may happen to it.
    pub fn escape(&mut self, value: Held) {
        let mut sites = value.sites;
        while sites != 0 {
            let first = &mut self.changed[sites.trailing_zeros() as usize];
            (*first, sites) = (self.at.min(*first), sites & (sites - 1));
        }
    }

    fn get(&self, owner: Owner, name: &'a str) -> Held {
        self.variables.get(&(owner, name)).copied().unwrap_or_default()
    }

    fn add(&mut self, owner: Owner, name: &'a str, value: Held) {
        if value != Held::default() {
            let held = self.variables.entry((owner, name)).or_default();
            self.has_grown |= std::mem::replace(held, held.or(value)) != *held;
        }
    }

    pub fn pass_argument(&mut self, function: usize, parameter: &'a str, value: Held) {
        self.add(Owner::Statement(function), parameter, value);
    }

    pub fn result_of(&self, function: usize) -> Held {
        self.get(Owner::Statement(function), RESULT)
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.place != Place::TopLevel && self.survey.units[self.at].locals.contains(name)
    }

    fn read(&mut self, name: &'a str) -> Held {
        let own = self.get(Owner::Statement(self.at), name);
        if self.is_local(name) || self.place != Place::TopLevel && !self.survey.units[self.at].is_for_host {
            return own;
        }
        if let Some((function, _)) = self.survey.function(name, self.statements) {
            self.escape(self.result_of(function));
        }
        match self.place {
            Place::TopLevel => self.current.get(name).copied().unwrap_or_default().or(self.get(Owner::Branches, name)),
            _ => own.or(self.get(Owner::Module, name)),
        }
    }

    fn bind(&mut self, name: &'a str, value: Held, is_certain: bool) {
        match self.place {
            Place::Class => self.escape(value),
            Place::TopLevel => {
                self.add(Owner::Module, name, value);
                if is_certain {
                    self.current.insert(name, value);
                    self.bindings.push((self.at, name, value.sites));
                } else {
                    self.add(Owner::Branches, name, value);
                }
            }
            _ if self.survey.shared.contains(name) => self.escape(value),
            _ => self.add(Owner::Statement(self.at), name, value),
        }
    }

    fn assign(&mut self, target: &'a Py, value: Held, is_certain: bool) {
        match target {
            Py::Name(name) => self.bind(&name.id, value, is_certain),
            Py::Tuple(ast::ExprTuple { elts, .. }) | Py::List(ast::ExprList { elts, .. }) => {
                elts.iter().for_each(|part| self.assign(part, value.item(), is_certain));
            }
            Py::Starred(rest) => self.assign(&rest.value, value.gathered(0), is_certain),
            _ => {
                self.escape(value);
                self.write_into(target);
            }
        }
    }

    /// An item or an attribute is set or deleted.
    fn write_into(&mut self, target: &'a Py) {
        match target {
            Py::Attribute(flag) if &flag.attr == "writeable" => _ = self.value(&flag.value),
            Py::Name(_) => {}
            _ => {
                visitor::walk_expr(&mut Reading(self), target);
                match target {
                    Py::Subscript(ast::ExprSubscript { value, .. })
                    | Py::Attribute(ast::ExprAttribute { value, .. }) => {
                        let root = holder(value).map(|name| self.read(name)).unwrap_or_default();
                        let container = self.value(value);
                        self.escape(container.or(root));
                    }
                    _ => visitor::walk_expr(self, target),
                }
            }
        }
    }

    fn within<T>(&mut self, place: Place, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.place, place);
        let result = work(self);
        self.place = outer;
        result
    }

    pub fn any_of(&mut self, expressions: impl IntoIterator<Item = &'a Py>) -> Held {
        expressions.into_iter().fold(Held::default(), |held, expression| held.or(self.value(expression)))
    }

    /// What an expression may hold.
    pub fn value(&mut self, expression: &'a Py) -> Held {
        match expression {
            Py::Name(name) => self.read(&name.id),
            Py::Tuple(tuple) => self.any_of(&tuple.elts).gathered(0),
            Py::List(list) => self.any_of(&list.elts).gathered(self.site()),
            Py::Dict(entries) => {
                let parts = entries.iter().flat_map(|entry| entry.key.iter().chain([&entry.value]));
                self.any_of(parts).gathered(self.site())
            }
            Py::DictComp(_) => {
                visitor::walk_expr(self, expression);
                Held::default().gathered(self.site())
            }
            Py::Starred(items) => self.value(&items.value).item(),
            Py::BoolOp(chain) => self.any_of(&chain.values),
            Py::If(choice) => {
                self.value(&choice.test);
                self.any_of([&*choice.body, &*choice.orelse])
            }
            Py::BinOp(binary) => {
                let [left, right] = [&binary.left, &binary.right].map(|operand| self.value(operand));
                let site = if left.or(right).sites == 0 { 0 } else { self.site() };
                left.copied(site).or(right.copied(site))
            }
            Py::Attribute(member) => match self.value(&member.value) {
                _ if FACTS.contains(&&*member.attr) => Held::default().gathered(0),
                whole => whole.hidden(),
            },
            Py::Subscript(subscript) => self.element(subscript),
            Py::Call(call) => self.call(call),
            Py::ListComp(ast::ExprListComp { elt, generators, .. }) => self.comprehension(elt, generators),
            Py::Generator(ast::ExprGenerator { elt, generators, .. }) => {
                self.within(Place::Closure, |this| this.comprehension(elt, generators))
            }
            Py::Compare(_) | Py::UnaryOp(_) | Py::Slice(_) | Py::FString(_) => {
                visitor::walk_expr(&mut Reading(self), expression);
                Held::default()
            }
            _ => {
                let place = if expression.is_lambda_expr() { Place::Closure } else { self.place };
                self.within(place, |this| visitor::walk_expr(this, expression));
                Held::default()
            }
        }
    }

    fn element(&mut self, subscript: &'a ast::ExprSubscript) -> Held {
        let (whole, _) = (self.value(&subscript.value), self.value(&subscript.slice));
        let indices = subscript.slice.as_tuple_expr().map_or(std::slice::from_ref(&*subscript.slice), |it| &it.elts);
        let site = if whole.sites == 0 { 0 } else { self.site() };
        indices.iter().fold(whole, |held, index| match index {
            Py::NumberLiteral(_) => held.item(),
            Py::Slice(_) | Py::EllipsisLiteral(_) | Py::Starred(_) => held.sliced(site),
            Py::NoneLiteral(_) => held.hidden(),
            _ if self.survey.has_slices => held.item().or(held.if_array()),
            _ => held.item(),
        })
    }

    fn comprehension(&mut self, item: &'a Py, loops: &'a [ast::Comprehension]) -> Held {
        loops.iter().for_each(|each| self.visit_comprehension(each));
        self.value(item).gathered(0)
    }

    fn assignment(&mut self, targets: &'a [Py], value: &'a Py) {
        let is_certain = self.is_plain();
        if let ([Py::Tuple(names)], Py::Tuple(parts)) = (targets, value)
            && names.len() == parts.len()
            && !names.iter().chain(parts).any(Py::is_starred_expr)
        {
            let parts: Vec<_> = parts.iter().map(|part| self.value(part)).collect();
            return names.iter().zip(parts).for_each(|(name, part)| self.assign(name, part, is_certain));
        }
        let value = self.value(value);
        targets.iter().for_each(|target| self.assign(target, value, is_certain));
    }

    fn definition(&mut self, function: &'a ast::StmtFunctionDef) {
        let known = self.survey.function(&function.name, self.statements);
        let is_known = known.is_some_and(|(_, known)| std::ptr::eq(known, function));
        function.decorator_list.iter().for_each(|decorator| _ = self.value(&decorator.expression));
        let mut held = 0;
        for parameter in function.parameters.iter() {
            let default = self.any_of(parameter.default());
            self.pass_argument(self.at, parameter.name(), default);
            held |= default.sites;
        }
        self.defaults |= held;
        if self.place == Place::TopLevel && self.statements[self.at].is_function_def_stmt() {
            self.bindings.push((self.at, &function.name, held));
        }
        self.within(if is_known { Place::Function } else { Place::Closure }, |this| this.visit_body(&function.body));
    }
}

/// By default an expression's value escapes.
impl<'a> Visitor<'a> for Flow<'_, 'a> {
    fn visit_expr(&mut self, expression: &'a Py) {
        let value = self.value(expression);
        self.escape(value);
    }

    fn visit_comprehension(&mut self, each: &'a ast::Comprehension) {
        let items = self.value(&each.iter);
        self.assign(&each.target, items.item(), false);
        self.any_of(&each.ifs);
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Assign(assign) => self.assignment(&assign.targets, &assign.value),
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value, .. }) => {
                value.iter().for_each(|value| self.assignment(std::slice::from_ref(&**target), value));
            }
            Stmt::AugAssign(update) => {
                let (target, added) = (self.value(&update.target), self.value(&update.value));
                self.escape(target.or(added.item()));
                self.write_into(&update.target);
            }
            Stmt::Delete(delete) => delete.targets.iter().for_each(|target| self.write_into(target)),
            Stmt::For(repeat) => {
                let items = self.value(&repeat.iter);
                self.assign(&repeat.target, items.item(), false);
                [&repeat.body, &repeat.orelse].into_iter().for_each(|body| self.visit_body(body));
            }
            Stmt::Return(exit) if self.place == Place::Function => {
                let result = self.any_of(exit.value.as_deref());
                self.add(Owner::Statement(self.at), RESULT, result);
            }
            Stmt::FunctionDef(function) => self.definition(function),
            Stmt::ClassDef(_) => self.within(Place::Class, |this| visitor::walk_stmt(this, statement)),
            Stmt::Expr(_) | Stmt::If(_) | Stmt::While(_) | Stmt::Assert(_) => {
                visitor::walk_stmt(&mut Reading(self), statement);
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }
}

/// Visits a node that only looks at its own expressions.
struct Reading<'f, 's, 'a>(&'f mut Flow<'s, 'a>);

impl<'a> Visitor<'a> for Reading<'_, '_, 'a> {
    fn visit_expr(&mut self, expression: &'a Py) {
        self.0.value(expression);
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.0.visit_stmt(statement);
    }
}
