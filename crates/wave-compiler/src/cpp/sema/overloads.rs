//! Overload resolution.

use std::cmp::Ordering;
use std::rc::Rc;

use super::builtins::Intrinsic;
use super::ranking::{Level, Rank};
use super::{Argument, CONST, Category, ClassId, Form, FunctionId, GLOBAL, ItemId, Kind, Node, Overloads, Type, Unit};
use crate::cpp::parse::{CONSTRUCTOR, CONVERSION, Item};
use crate::cpp::{Refusal, Result};
use crate::syntax::Span;

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub allows_explicit: bool,
    /// Whether an argument may go through a constructor or a conversion function.
    pub allows_user: bool,
}

impl Rules {
    pub const DIRECT: Self = Self { allows_explicit: true, allows_user: true };
}

#[derive(Clone)]
pub(super) enum Callee<'a> {
    Function(FunctionId),
    Intrinsic(Intrinsic<'a>),
}

#[derive(Clone)]
pub(super) struct Candidate<'a> {
    pub callee: Callee<'a>,
    /// For the object, if there is one, and then each argument. A static method has none for its object.
    pub ranks: Vec<Option<Rank<'a>>>,
    /// For a conversion: that of its result.
    result: Option<Rank<'a>>,
}

/// The functions that can take some arguments.
#[derive(Default)]
pub(super) struct Candidates<'a> {
    pub viable: Vec<Candidate<'a>>,
    /// Why the first template that could not be instantiated could not.
    pub failure: Option<Box<Refusal>>,
    /// Why a function of the device could not be read. It might have been the best.
    unread: Option<Box<Refusal>>,
    /// The same for a function with no `__device__`, which is a rival only of others like it.
    unmarked: Option<Box<Refusal>>,
}

impl<'a> Candidates<'a> {
    pub fn add(&mut self, callee: Callee<'a>, ranks: Vec<Option<Rank<'a>>>) {
        self.viable.push(Candidate { callee, ranks, result: None });
    }
}

impl<'a> Unit<'a> {
    /// A function, or the instance of a function template that some arguments ask for.
    pub(super) fn specialise(
        &mut self,
        item: ItemId,
        explicit: Option<&[Argument<'a>]>,
        arguments: &[Node<'a>],
        at: Span,
    ) -> Result<Option<FunctionId>> {
        let outer = self.items[item].scope;
        if !self.items[item].is_template() {
            return explicit.is_none().then(|| self.declare(item, outer, Rc::default())).transpose();
        }
        let (template, explicit) = (self.template(item)?, explicit.unwrap_or_default());
        let mut deduced: Vec<_> = explicit.iter().copied().map(Some).collect();
        deduced.resize(template.parameters.len().max(explicit.len()), None);
        for (pattern, argument) in template.pattern.iter().zip(arguments) {
            if let Argument::Type(pattern) = *pattern
                && !self.deduce_from(pattern, argument, (item, explicit.len()), &mut deduced)?
            {
                return Ok(None);
            }
        }
        let (_, scope, values) = self.instance(item, &deduced, at)?;
        self.declare(item, scope, values).map(Some)
    }

    /// Adds those of some functions that can be called. One that is no member takes the object as its first argument.
    pub(super) fn consider(
        &mut self,
        overloads: &Overloads<'a>,
        (object, arguments): (Option<&Node<'a>>, &[Node<'a>]),
        (rules, at): (Rules, Span),
        found: &mut Candidates<'a>,
    ) -> Result<()> {
        let operands: Vec<_> = object.into_iter().chain(arguments).cloned().collect();
        let mut homes = overloads.items.iter().filter_map(|&item| self.class_of(self.items[item].scope));
        let has_several_homes = homes.next().is_some_and(|first| homes.any(|other| other != first));
        for &item in &overloads.items {
            let is_member = self.class_of(self.items[item].scope).is_some() && !self.items[item].is_friend;
            let own = if is_member { arguments } else { &operands };
            let function = match self.specialise(item, overloads.arguments.as_deref(), own, at) {
                Ok(Some(function)) => function,
                Ok(None) => continue,
                Err(refusal) if refusal.error.message.starts_with("more than") => return Err(refusal),
                Err(refusal) => {
                    let is_unread = !self.items[item].is_template() || refusal.is_ours();
                    let might_win = is_unread && self.may_take(item, own.len());
                    if might_win && refusal.is_ours() {
                        found.unmarked.get_or_insert(refusal.clone());
                    }
                    let is_rival = might_win && self.items[item].is_for_device;
                    if is_rival { &mut found.unread } else { &mut found.failure }.get_or_insert(refusal);
                    continue;
                }
            };
            let (parameters, this) = (self.functions[function].parameters.clone(), self.functions[function].this);
            let has_enough = parameters.get(own.len()..).is_some_and(|rest| rest.iter().all(|it| it.default.is_some()));
            if !has_enough || self.functions[function].is_explicit && !rules.allows_explicit {
                continue;
            }
            let mut ranks = Vec::new();
            match (object.filter(|_| is_member), this) {
                (Some(object), Some(this)) => {
                    // A method that `using` brings from a base counts as one of the derived class.
                    let this = if has_several_homes { object.ty.plain().with(this.cv) } else { this };
                    ranks.extend(self.rank_this(object, this)?.map(Some));
                }
                (Some(_), None) => ranks.push(None),
                (None, _) => {}
            }
            for (argument, parameter) in own.iter().zip(parameters.iter()) {
                ranks.extend(self.rank(argument, parameter.ty, rules.allows_user)?.map(Some));
            }
            if ranks.len() == operands.len() {
                found.add(Callee::Function(function), ranks);
            }
        }
        Ok(())
    }

    /// The best of some candidates, if there are any.
    pub(super) fn best(&mut self, found: &mut Candidates<'a>, name: &str, at: Span) -> Result<Option<Candidate<'a>>> {
        let mut best = None::<&Candidate>;
        for candidate in &found.viable {
            if best.map_or(Ok(true), |best| self.compare(candidate, best).map(|it| it == Some(Ordering::Less)))? {
                best = Some(candidate);
            }
        }
        for (best, other) in best.into_iter().flat_map(|best| found.viable.iter().map(move |other| (best, other))) {
            if !self.compare(best, other)?.is_some_and(Ordering::is_le) {
                let [a, b] = [best, other].map(|candidate| self.spell_callee(&candidate.callee, name));
                refuse!(at, "this is ambiguous: `{a}` and `{b}` suit it equally"; "cast the arguments");
            }
        }
        let is_unmarked = |best: &&Candidate| {
            self.item_of(&best.callee).is_some_and(|it| !it.is_for_device && !self.tokens.is_built_in(it.start))
        };
        match found.unread.take().or(best.filter(is_unmarked).and(found.unmarked.take())) {
            Some(unread) if !best.is_some_and(|best| best.ranks.iter().flatten().all(Rank::is_exact)) => {
                Err(unread.reached("called from", at))
            }
            _ => Ok(best.cloned()),
        }
    }

    /// `Less` if the first is the better, and `Equal` if they declare one function.
    fn compare(&mut self, a: &Candidate<'a>, b: &Candidate<'a>) -> Result<Option<Ordering>> {
        let orders: Vec<_> =
            a.ranks.iter().zip(&b.ranks).filter_map(|(a, b)| Some(a.as_ref()?.compare(b.as_ref()?))).collect();
        match [Ordering::Less, Ordering::Greater].map(|order| orders.contains(&order)) {
            [true, true] => return Ok(None),
            [true, false] => return Ok(Some(Ordering::Less)),
            [false, true] => return Ok(Some(Ordering::Greater)),
            [false, false] => {}
        }
        let by_result = a.result.zip(b.result).map_or(Ordering::Equal, |(a, b)| a.compare(&b));
        let standing = [self.standing(&a.callee, &b.callee)?, self.standing(&b.callee, &a.callee)?];
        let (order, pair) = (by_result.then(standing[0].cmp(&standing[1])), (&a.callee, &b.callee));
        let (Ordering::Equal, (&Callee::Function(a), &Callee::Function(b))) = (order, pair) else {
            return Ok(Some(order));
        };
        // A method hides the one of a base that has its signature.
        if let (Some(one), Some(other), true) =
            (self.functions[a].this, self.functions[b].this, self.has_signature_of(a, b))
            && one.form != other.form
        {
            let distances = (self.distance_to_base(one, other)?, self.distance_to_base(other, one)?);
            return Ok(distances.0.map(|_| Ordering::Less).or(distances.1.map(|_| Ordering::Greater)));
        }
        let items = [a, b].map(|function| self.functions[function].item);
        Ok(match items.map(|item| self.items[item].is_template()) {
            [false, true] => Some(Ordering::Less),
            [true, false] => Some(Ordering::Greater),
            [true, true] if self.is_more_specialised(items[0], items[1])? => Some(Ordering::Less),
            [true, true] if self.is_more_specialised(items[1], items[0])? => Some(Ordering::Greater),
            _ => (self.definition(a)? == self.definition(b)? && self.has_signature_of(a, b)).then_some(Ordering::Equal),
        })
    }

    fn item_of(&self, callee: &Callee) -> Option<&Item<'a>> {
        if let Callee::Function(function) = callee { Some(&self.items[self.functions[*function].item]) } else { None }
    }

    pub(super) fn is_built_in_template(&self, callee: &Callee) -> bool {
        self.item_of(callee).is_some_and(|item| item.is_template() && self.tokens.is_built_in(item.start))
    }

    /// Settles a tie between the file's function and ours. A mere prototype of the file's names ours, and a template
    /// yields to what in CUDA is no template.
    fn standing(&mut self, callee: &Callee, rival: &Callee) -> Result<u8> {
        let &Callee::Function(function) = callee else { return Ok(2) };
        let id = self.functions[function].item;
        let item = &self.items[id];
        if self.tokens.is_built_in(item.start) {
            return Ok(1);
        } else if self.class_of(item.scope).is_some() || !self.is_given(item.name) {
            return Ok(0);
        }
        let yields = item.is_template()
            && match rival {
                Callee::Intrinsic(intrinsic) => intrinsic.is_plain,
                Callee::Function(other) => {
                    let other = self.functions[*other].item;
                    let is_cudas =
                        self.tokens.is_built_in(self.items[other].start) && self.items[other].scope == GLOBAL;
                    is_cudas && !(self.items[other].is_template() && self.is_more_specialised(id, other)?)
                }
            };
        Ok(if yields || self.definition(function)?.is_none() { 3 } else { 0 })
    }

    /// Whether a constructor or an `operator=` of a class's own suits an object better than the implicit one that copies.
    pub(super) fn outranks_copy(&mut self, class: ClassId, name: &'a str, from: &Node<'a>) -> Result<bool> {
        let (mut items, mut found) = (self.own_functions(class, name)?, Candidates::default());
        items.retain(|&item| self.items[item].is_template() || from.ty.class() != Some(class));
        if items.is_empty() {
            return Ok(false);
        }
        let (ty, is_lvalue) = (Type::of(Form::Class(class)), from.category == Category::Lvalue);
        let parameter = self.reference_to(if is_lvalue { ty.with(CONST) } else { ty }, !is_lvalue);
        let Some(implicit) = self.rank(from, parameter, false)? else { return Ok(false) };
        let rules = Rules { allows_explicit: false, allows_user: false };
        self.consider(&Overloads::of(name, items), (None, std::slice::from_ref(from)), (rules, from.span), &mut found)?;
        Ok(found.viable.iter().any(|it| it.ranks[0].is_some_and(|rank| rank.compare(&implicit).is_lt())))
    }

    pub(super) fn spell_callee(&self, callee: &Callee, name: &str) -> String {
        let (name, types) = match callee {
            Callee::Function(id) => {
                (self.spell_function(*id), self.functions[*id].parameters.iter().map(|it| it.ty).collect())
            }
            Callee::Intrinsic(intrinsic) => (name.into(), intrinsic.parameters.clone()),
        };
        format!("{name}({})", types.into_iter().map(|ty| self.spell(ty)).collect::<Vec<_>>().join(", "))
    }

    fn best_function(&mut self, found: &mut Candidates<'a>, at: Span) -> Result<Option<(FunctionId, Rank<'a>)>> {
        Ok(self.best(found, "", at)?.and_then(|best| match best.callee {
            Callee::Function(function) => Some((function, best.result.unwrap_or_default())),
            Callee::Intrinsic(_) => None,
        }))
    }

    fn constructors(
        &mut self,
        class: ClassId,
        arguments: &[Node<'a>],
        rules: Rules,
        at: Span,
    ) -> Result<Candidates<'a>> {
        let (overloads, mut found) =
            (Overloads::of(CONSTRUCTOR, self.own_functions(class, CONSTRUCTOR)?), Candidates::default());
        self.consider(&overloads, (None, arguments), (rules, at), &mut found).map(|()| found)
    }

    pub(super) fn best_constructor(
        &mut self,
        class: ClassId,
        arguments: &[Node<'a>],
        rules: Rules,
        at: Span,
    ) -> Result<Option<FunctionId>> {
        let mut found = self.constructors(class, arguments, rules, at)?;
        Ok(self.best_function(&mut found, at)?.map(|best| best.0))
    }

    /// The conversion functions that can be called on an object, each with a stand-in for its result.
    fn conversions(&mut self, from: &Node<'a>, allows_explicit: bool) -> Result<Vec<(Candidate<'a>, Node<'a>)>> {
        let Some(class) = from.ty.class() else { return Ok(Vec::new()) };
        let (mut found, mut all) = (Candidates::default(), Vec::new());
        for (class, _) in [vec![(class, 0)], self.ancestors(class)?].concat() {
            let overloads = Overloads::of(CONVERSION, self.own_functions(class, CONVERSION)?);
            if overloads.items.iter().any(|&item| self.items[item].is_template()) {
                refuse!(from.span, "kernels do not support conversion functions that are templates");
            }
            self.consider(
                &overloads,
                (Some(from), &[]),
                (Rules { allows_explicit, allows_user: false }, from.span),
                &mut found,
            )?;
        }
        for candidate in found.viable {
            let Callee::Function(function) = candidate.callee else { continue };
            let result = self.result(function, from.span)?;
            let category = if result.is_reference() { Category::Lvalue } else { Category::Prvalue };
            all.push((candidate, Node { category, ..Node::value(Kind::TypeName, result.referee(), from.span) }));
        }
        Ok(all)
    }

    /// The constructor or the conversion function that leads to a type, and the conversion that follows it.
    pub(super) fn user_conversion(
        &mut self,
        from: &Node<'a>,
        to: Type<'a>,
        allows_explicit: bool,
    ) -> Result<Option<(FunctionId, Rank<'a>)>> {
        let rules = Rules { allows_explicit, allows_user: false };
        let mut found = match to.class() {
            Some(class) => self.constructors(class, std::slice::from_ref(from), rules, from.span)?,
            None => Candidates::default(),
        };
        for (candidate, result) in self.conversions(from, allows_explicit)? {
            let is_explicit = matches!(candidate.callee, Callee::Function(id) if self.functions[id].is_explicit);
            let rank = self.rank(&result, to, false)?.filter(|rank| !is_explicit || rank.level == Level::Exact);
            found.viable.extend(rank.map(|rank| Candidate { result: Some(rank), ..candidate }));
        }
        self.best_function(&mut found, from.span)
    }

    /// The conversion function that makes an object an operand of a built-in operator.
    pub(super) fn built_in_conversion(&mut self, from: &Node<'a>) -> Result<Option<FunctionId>> {
        let all = self.conversions(from, false)?.into_iter().filter(|it| !matches!(it.1.ty.form, Form::Class(_)));
        let mut found = Candidates { viable: all.map(|it| it.0).collect(), ..Candidates::default() };
        Ok(self.best_function(&mut found, from.span)?.map(|best| best.0))
    }
}
