//! Which variables each branch and loop assigns, and which of those are read afterwards.
//!
//! Only those are joined, so a name may be reused for values of any kind, and the cost of a join does not grow with
//! the size of the function.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::address;
use crate::Constant;
use crate::syntax::{Argument, Expr, ExprKind, FormatPart, Function, Slot, Statement, StatementKind};

/// What a branch or a loop does to variables. Every list is a part of `assigned`.
#[derive(Default)]
pub(super) struct Effects {
    pub assigned: Vec<Slot>,
    /// Live after the statement.
    pub after: Rc<[Slot]>,
    /// Live at the top of a loop.
    pub head: Rc<[Slot]>,
    /// Live at the end of a loop's body.
    pub resume: Rc<[Slot]>,
    /// Live where a loop runs out.
    pub finish: Rc<[Slot]>,
}

#[derive(Default)]
pub(super) struct Analysis {
    effects: FxHashMap<usize, Effects>,
    /// The variables that are assigned inside expressions.
    pub bound_inline: Vec<Slot>,
    /// The variables that nested functions read, which they may do at any time.
    captured: Vec<Slot>,
    /// For each statement that only calls something or assigns to a part, the variables that it is the last to use.
    dying: FxHashMap<usize, Vec<Slot>>,
}

#[derive(Clone)]
struct Live(Vec<u64>);

impl Live {
    fn set(&mut self, slot: Slot, live: bool) {
        self.0[slot / 64] = self.0[slot / 64] & !(1 << (slot % 64)) | u64::from(live) << (slot % 64);
    }

    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    fn has(&self, slot: Slot) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 != 0
    }

    fn among(&self, slots: &[Slot], always: &Self) -> Rc<[Slot]> {
        slots.iter().copied().filter(|&slot| self.has(slot) || always.has(slot)).collect()
    }

    fn read(&mut self, expression: &Expr) {
        each_part(expression, &mut |part| {
            if let ExprKind::Local(slot) = part.kind {
                self.set(slot, true);
            }
        });
    }

    fn assign(&mut self, target: &Expr) {
        match &target.kind {
            ExprKind::Local(slot) => self.set(*slot, false),
            ExprKind::Tuple(targets) => targets.iter().rev().for_each(|target| self.assign(target)),
            _ => self.read(target),
        }
    }
}

/// What is live where `break` and `continue` lead, and where the function ends.
#[derive(Clone, Copy)]
struct Exits<'a> {
    leave: &'a Live,
    resume: &'a Live,
    nothing: &'a Live,
    /// The variables that count as live everywhere.
    always: &'a Live,
    /// Whether the sets are final. A loop is first scanned as if it never repeated, which gives its head.
    record: bool,
}

impl Analysis {
    pub fn of(function: &Function) -> Self {
        let mut analysis = Self::default();
        let nothing = Live(vec![0; function.locals.len().div_ceil(64)]);
        analysis.assignments(&function.body, &mut Vec::new());
        analysis.bound_inline.sort_unstable();
        analysis.bound_inline.dedup();
        // Every branch inside an expression joins these, so they must never be left holding a value that has ended.
        let mut always = nothing.clone();
        analysis.bound_inline.iter().chain(&analysis.captured).for_each(|&slot| always.set(slot, true));
        let exits = Exits { leave: &nothing, resume: &nothing, nothing: &nothing, always: &always, record: true };
        analysis.block(&function.body, &mut nothing.clone(), exits);
        analysis
    }

    pub fn effects(&self, statement: &Statement) -> &Effects {
        &self.effects[&address(statement)]
    }

    pub fn dying(&self, statement: &Statement) -> Option<&[Slot]> {
        self.dying.get(&address(statement)).map(Vec::as_slice)
    }

    fn note_dying(&mut self, statement: &Statement, after: &Live, always: &Live) {
        let (expressions, targets, _) = parts_of(statement);
        let is_part = matches!(targets, [Expr { kind: ExprKind::Attribute(..) | ExprKind::Index(..), .. }]);
        if !matches!(statement.kind, StatementKind::Evaluate(_)) && !is_part {
            return;
        }
        let mut dying = Vec::new();
        for expression in expressions.into_iter().chain(targets) {
            each_part(expression, &mut |part| match part.kind {
                ExprKind::Local(slot) if !after.has(slot) && !always.has(slot) => dying.push(slot),
                _ => {}
            });
        }
        self.dying.insert(address(statement), dying);
    }

    fn assignments(&mut self, statements: &[Statement], assigned: &mut Vec<Slot>) {
        for statement in statements {
            let (expressions, targets, blocks) = parts_of(statement);
            let mut own = Vec::new();
            for expression in expressions.into_iter().chain(targets) {
                each_part(expression, &mut |part| match &part.kind {
                    &ExprKind::Bind(slot, _) => {
                        own.push(slot);
                        self.bound_inline.push(slot);
                    }
                    ExprKind::Function(nested) => {
                        nested.captured.iter().for_each(|it| target_slots(it, &mut self.captured))
                    }
                    _ => {}
                });
            }
            targets.iter().for_each(|target| target_slots(target, &mut own));
            blocks.iter().for_each(|block| self.assignments(block, &mut own));
            own.sort_unstable();
            own.dedup();
            assigned.extend(&own);
            if !blocks.is_empty() {
                self.effects.insert(address(statement), Effects { assigned: own, ..Effects::default() });
            }
        }
    }

    /// Turns what is live after the statements into what is live before them.
    fn block(&mut self, statements: &[Statement], live: &mut Live, exits: Exits) {
        for statement in statements.iter().rev() {
            if let Some(effects) = self.effects.get_mut(&address(statement)).filter(|_| exits.record) {
                effects.after = live.among(&effects.assigned, exits.always);
            } else if exits.record {
                self.note_dying(statement, live, exits.always);
            }
            match &statement.kind {
                StatementKind::Break => live.clone_from(exits.leave),
                StatementKind::Continue => live.clone_from(exits.resume),
                StatementKind::Return(_) => live.clone_from(exits.nothing),
                StatementKind::Assign { targets, .. } => targets.iter().rev().for_each(|target| live.assign(target)),

                StatementKind::If { then, otherwise, .. } => {
                    let mut other = live.clone();
                    self.block(then, live, exits);
                    self.block(otherwise, &mut other, exits);
                    live.add(&other);
                }
                StatementKind::While { .. } | StatementKind::For { .. } => self.repetition(statement, live, exits),
                StatementKind::Evaluate(_) | StatementKind::Update { .. } | StatementKind::Assert { .. } => {}
            }
            parts_of(statement).0.into_iter().for_each(|expression| live.read(expression));
        }
    }

    fn repetition(&mut self, statement: &Statement, live: &mut Live, exits: Exits) {
        let (condition, target, body, step, otherwise) = match &statement.kind {
            StatementKind::While { condition, body, step, otherwise } => {
                (Some(condition), None, body, &step[..], otherwise)
            }
            StatementKind::For { target, body, otherwise, .. } => (None, Some(target), body, &[][..], otherwise),
            _ => return,
        };
        let (after, mut finish) = (live.clone(), live.clone());
        self.block(otherwise, &mut finish, exits);
        let is_endless = condition.is_some_and(|test| matches!(test.kind, ExprKind::Literal(Constant::Bool(true))));
        let mut scan = |head: &Live, record: bool| {
            let mut resume = head.clone();
            self.block(step, &mut resume, Exits { record, ..exits });
            let mut live = resume.clone();
            self.block(body, &mut live, Exits { leave: &after, resume: &resume, record, ..exits });
            target.iter().for_each(|target| live.assign(target));
            live.add(if is_endless { exits.nothing } else { &finish });
            condition.iter().for_each(|condition| live.read(condition));
            (live, resume)
        };
        *live = scan(exits.nothing, false).0;
        if exits.record {
            let resume = scan(live, true).1;
            if let Some(effects) = self.effects.get_mut(&address(statement)) {
                let [head, resume, finish] =
                    [&*live, &resume, &finish].map(|live| live.among(&effects.assigned, exits.always));
                (effects.head, effects.resume, effects.finish) = (head, resume, finish);
            }
        }
    }
}

/// What a statement evaluates, what it assigns to, and the blocks that it holds.
fn parts_of(statement: &Statement) -> (Vec<&Expr>, &[Expr], Vec<&[Statement]>) {
    use std::slice::from_ref;
    match &statement.kind {
        StatementKind::Evaluate(value) => (vec![value], &[], vec![]),
        StatementKind::Assign { targets, value } => (vec![value], targets, vec![]),
        StatementKind::Update { target, value, .. } => (vec![value, target], from_ref(target), vec![]),
        StatementKind::If { condition, then, otherwise } => (vec![condition], &[], vec![then, otherwise]),
        StatementKind::While { condition, body, step, otherwise } => {
            (vec![condition], &[], vec![body, step, otherwise])
        }
        StatementKind::For { target, items, body, otherwise } => (vec![items], from_ref(target), vec![body, otherwise]),
        StatementKind::Break | StatementKind::Continue => (vec![], &[], vec![]),
        StatementKind::Return(value) => (value.iter().collect(), &[], vec![]),
        StatementKind::Assert { condition, message } => (message.iter().chain([condition]).collect(), &[], vec![]),
    }
}

fn target_slots(target: &Expr, slots: &mut Vec<Slot>) {
    match &target.kind {
        ExprKind::Local(slot) => slots.push(*slot),
        ExprKind::Tuple(targets) => targets.iter().for_each(|target| target_slots(target, slots)),
        // Assigning to a part of a vector gives its variable a new one.
        ExprKind::Attribute(whole, _) | ExprKind::Index(whole, _) => target_slots(whole, slots),
        _ => {}
    }
}

/// Visits an expression and all those inside it.
fn each_part(expression: &Expr, visit: &mut impl FnMut(&Expr)) {
    visit(expression);
    let mut inner = |part: &Expr| each_part(part, visit);
    match &expression.kind {
        ExprKind::Literal(_) | ExprKind::Local(_) | ExprKind::Free(_) | ExprKind::Unsupported { .. } => {}
        ExprKind::Unary(_, a) | ExprKind::Bind(_, a) | ExprKind::Cast(_, a) | ExprKind::Attribute(a, _) => inner(a),
        ExprKind::Borrow(a) | ExprKind::Dereference(a) => inner(a),
        ExprKind::Binary(_, a, b)
        | ExprKind::And(a, b)
        | ExprKind::Or(a, b)
        | ExprKind::Index(a, b)
        | ExprKind::Annotated { value: a, annotation: b } => [a, b].into_iter().for_each(|part| inner(part)),
        ExprKind::Compare(first, links) => links.iter().map(|link| &link.1).chain([&**first]).for_each(inner),
        ExprKind::Conditional { condition, then, otherwise } => {
            [condition, then, otherwise].into_iter().for_each(|part| inner(part));
        }
        ExprKind::Tuple(items) => items.iter().for_each(inner),
        ExprKind::Slice(bounds) => bounds.iter().flatten().for_each(inner),
        ExprKind::Call(callee, arguments) => {
            inner(callee);
            for Argument::Positional(value) | Argument::Spread(value) | Argument::Keyword(_, value) in arguments {
                inner(value);
            }
        }
        ExprKind::List(items) => {
            for Argument::Positional(value) | Argument::Spread(value) | Argument::Keyword(_, value) in items {
                inner(value);
            }
        }
        ExprKind::Function(nested) => {
            nested.captured.iter().chain(nested.defaults.iter().chain(&nested.annotations).flatten()).for_each(inner)
        }
        ExprKind::Generator(nested, first) => nested.captured.iter().chain([&**first]).for_each(inner),
        ExprKind::Format(parts) => parts.iter().for_each(|part| {
            if let FormatPart::Value(value, _) = part {
                inner(value);
            }
        }),
    }
}

/// Whether the statements hold a `return`.
pub(super) fn may_return(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| {
        matches!(statement.kind, StatementKind::Return(_)) || parts_of(statement).2.into_iter().any(may_return)
    })
}

/// Whether every path through the statements plainly ends in a `return`.
pub(super) fn always_returns(statements: &[Statement]) -> bool {
    statements.last().is_some_and(|statement| match &statement.kind {
        StatementKind::If { then, otherwise, .. } => always_returns(then) && always_returns(otherwise),
        kind => matches!(kind, StatementKind::Return(_)),
    })
}

/// Whether a loop's body holds a `break` or `continue` of this kind that belongs to that loop.
pub(super) fn has_jump(statements: &[Statement], is_wanted: fn(&StatementKind) -> bool) -> bool {
    statements.iter().any(|statement| match &statement.kind {
        StatementKind::If { then, otherwise, .. } => has_jump(then, is_wanted) || has_jump(otherwise, is_wanted),
        StatementKind::While { otherwise, .. } | StatementKind::For { otherwise, .. } => has_jump(otherwise, is_wanted),
        kind => is_wanted(kind),
    })
}

/// Whether the statements name a method that changes the length of a list.
pub(super) fn resizes_a_list(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| {
        let ((values, _, blocks), mut found) = (parts_of(statement), false);
        for value in values {
            each_part(value, &mut |part| {
                found |= matches!(&part.kind, ExprKind::Attribute(_, name) if ["append", "extend", "pop"].contains(&&**name));
            });
        }
        found || blocks.into_iter().any(resizes_a_list)
    })
}

/// The most indices that the statements give a variable at once, in `a[i, j]` or `a[i][j]`.
pub(super) fn most_indices(statements: &[Statement], slot: Slot) -> usize {
    fn given(expression: &Expr, slot: Slot) -> Option<usize> {
        let is_slice = |index: &Expr| matches!(index.kind, ExprKind::Slice(_));
        match &expression.kind {
            ExprKind::Local(found) => (*found == slot).then_some(0),
            ExprKind::Index(inner, index) => {
                let indices = if let ExprKind::Tuple(all) = &index.kind { all } else { std::slice::from_ref(&**index) };
                // The axis that a lone slice keeps is the one that the next index takes.
                given(inner, slot).map(|before| before + if is_slice(index) { 0 } else { indices.len() })
            }
            _ => None,
        }
    }
    let mut most = 0;
    for statement in statements {
        let (values, targets, blocks) = parts_of(statement);
        for expression in values.into_iter().chain(targets) {
            each_part(expression, &mut |part| {
                if let (ExprKind::Index(..), Some(count)) = (&part.kind, given(part, slot)) {
                    most = most.max(count.max(1));
                }
            });
        }
        most = blocks.into_iter().map(|block| most_indices(block, slot)).fold(most, usize::max);
    }
    most
}
