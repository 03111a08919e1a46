//! Finds the constant arrays and objects that a file's other code may change.
//!
//! The type checker refuses a write to one in the code that kernels run. The rest of a file is never checked, so if it
//! writes any element, it may change each array of which it does more than read a number or the length.

use crate::Constant;
use crate::link::Linked;
use crate::syntax::{Argument, Expr, ExprKind, FormatPart, Function, Statement, StatementKind};

/// What one function does.
#[derive(Default)]
struct Uses {
    /// For each use of a free name, its position and the indices that are applied to it as it is read.
    reads: Vec<(usize, usize)>,
    writes: bool,
    /// The depth of its literals of arrays and objects.
    rank: usize,
}

impl Uses {
    fn of(function: &Function) -> Self {
        let mut uses = Self::default();
        uses.statements(&function.body);
        uses
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            let (value, blocks): (_, &[_]) = match &statement.kind {
                StatementKind::Assign { targets, value } => {
                    targets.iter().for_each(|target| self.target(target));
                    (Some(value), &[])
                }
                StatementKind::Update { target, value, .. } => {
                    self.target(target);
                    (Some(value), &[])
                }
                StatementKind::For { items, body, otherwise, .. } => {
                    self.read(items, 1);
                    (None, &[body, otherwise])
                }
                StatementKind::If { condition, then, otherwise } => (Some(condition), &[then, otherwise]),
                StatementKind::While { condition, body, step, otherwise } => {
                    (Some(condition), &[body, step, otherwise])
                }
                StatementKind::Assert { condition, message } => {
                    self.all(message);
                    (Some(condition), &[])
                }
                StatementKind::Evaluate(value) => (Some(value), &[]),
                StatementKind::Return(value) => (value.as_ref(), &[]),
                StatementKind::Break | StatementKind::Continue => (None, &[]),
            };
            self.all(value);
            blocks.iter().for_each(|block| self.statements(block));
        }
    }

    /// The front end has put an element's array in a variable, so that is a use of the whole of it.
    fn target(&mut self, target: &Expr) {
        match &target.kind {
            ExprKind::Tuple(targets) => targets.iter().for_each(|target| self.target(target)),
            kind => self.writes |= !matches!(kind, ExprKind::Local(_)),
        }
    }

    fn all<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr>) -> usize {
        expressions.into_iter().map(|expression| self.read(expression, 0)).max().unwrap_or(0)
    }

    /// Gives the depth of the literals in an expression.
    fn read(&mut self, expression: &Expr, indices: usize) -> usize {
        let depth = match &expression.kind {
            ExprKind::Free(position) => {
                self.reads.push((*position, indices));
                0
            }
            ExprKind::Index(array, index) => self.read(array, indices.saturating_add(1)).max(self.read(index, 0)),
            ExprKind::Attribute(whole, _) | ExprKind::Borrow(whole) | ExprKind::Dereference(whole) => {
                self.read(whole, 0)
            }
            ExprKind::Tuple(items) => 1 + self.all(items),
            ExprKind::Call(callee, arguments) => {
                let path = if let ExprKind::Literal(Constant::Builtin(path)) = &callee.kind { &**path } else { "" };
                self.writes |= path.ends_with("script_fill") || path.contains("atomic_");
                let names_a_number = |name: &Argument| matches!(&name.value().kind, ExprKind::Literal(Constant::Str(name)) if &**name == "length");
                let indices = match path {
                    "builtins.print" => usize::MAX,
                    "wave_gpu._property" if arguments.last().is_some_and(names_a_number) => usize::MAX,
                    "wave_gpu._property" => indices.saturating_add(1),
                    _ => 0,
                };
                let callee = self.read(callee, 0);
                let depth = arguments.iter().fold(callee, |depth, it| depth.max(self.read(it.value(), indices)));
                depth + usize::from(path == "wave_gpu._object")
            }
            ExprKind::Unary(_, value)
            | ExprKind::Bind(_, value)
            | ExprKind::Cast(_, value)
            | ExprKind::Annotated { value, .. } => self.read(value, 0),
            ExprKind::Binary(_, a, b) | ExprKind::And(a, b) | ExprKind::Or(a, b) => self.all([&**a, b]),
            ExprKind::Compare(first, links) => self.all(links.iter().map(|(_, operand)| operand).chain([&**first])),
            ExprKind::Conditional { condition, then, otherwise } => self.all([&**condition, then, otherwise]),
            ExprKind::Slice(bounds) => self.all(bounds.iter().flatten()),
            ExprKind::Format(parts) => self.all(parts.iter().filter_map(|part| match part {
                FormatPart::Value(value, _) => Some(value),
                FormatPart::Text(_) => None,
            })),
            ExprKind::Literal(_) | ExprKind::Local(_) | ExprKind::Unsupported { .. } => 0,
            ExprKind::List(_) | ExprKind::Function(_) | ExprKind::Generator(..) => {
                unreachable!("only Python has these")
            }
        };
        self.rank = self.rank.max(depth);
        depth
    }
}

/// Makes each such array an error to use.
pub(crate) fn refuse_changed(Linked { program, kernels, .. }: &mut Linked) {
    let target = |global: &Constant| match *global {
        Constant::Function(index) | Constant::Computed(index) => Some(index),
        _ => None,
    };
    let reached = |mut pending: Vec<usize>| {
        let mut reached = vec![false; program.functions.len()];
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut reached[index], true) {
                pending.extend(program.functions[index].globals.iter().filter_map(target));
            }
        }
        reached
    };
    let on_device = reached(kernels.iter().map(|entry| entry.function).collect());
    let on_host = reached((0..on_device.len()).filter(|&index| !on_device[index]).collect());
    let uses: Vec<_> = program.functions.iter().map(|closure| Uses::of(&closure.function)).collect();
    let host_code = || program.functions.iter().zip(&uses).zip(&on_host).filter_map(|(code, &is)| is.then_some(code));
    if !host_code().any(|(_, uses)| uses.writes) {
        return;
    }
    // A constant that a function makes may hold any literal of the file's functions.
    let callees = program.functions.iter().flat_map(|closure| &closure.globals);
    let made = callees
        .filter_map(|global| if let &Constant::Function(index) = global { Some(uses[index].rank) } else { None });
    let made = made.max().unwrap_or(0);
    let rank_of = |index: usize| {
        let calls = program.functions[index].globals.iter().any(|global| matches!(global, Constant::Function(_)));
        uses[index].rank + if calls { made } else { 0 }
    };
    let mut is_changed = vec![false; uses.len()];
    for (closure, uses) in host_code() {
        for &(position, indices) in &uses.reads {
            if let Constant::Computed(function) = closure.globals[position] {
                is_changed[function] |= indices < rank_of(function);
            }
        }
    }
    for global in program.functions.iter_mut().flat_map(|closure| &mut closure.globals) {
        if target(global).is_some_and(|index| is_changed[index]) {
            *global = Constant::Unsupported("an array or an object that the file's other functions may change".into());
        }
    }
}
