//! What a thread does, and under what conditions, in the first iteration of each loop, and the second of some.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wave_ir::{ArrayId, Block, Exit, Function, Inst, Operation, Value};
use wave_isa::{AtomicOp, ReduceOp, Special, Storage, Summary, Type};

use super::terms::{Id, Kind, Sources, Terms};

/// The loops whose second iteration is traced, so that tracing takes linear time.
const MOST_REPEATS: usize = 16;

type Ids = SmallVec<[Id; 4]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// With its result.
    Load(Id),
    /// With what it writes.
    Store(Id),
    Atomic,
}

/// An access to an argument or a shared array.
pub struct Access {
    pub action: Action,
    pub array: ArrayId,
    pub is_shared: bool,
    pub offset: Id,
    /// Whether a thread gets here.
    pub reached: Id,
    /// The barriers above it.
    pub barriers: u32,
    /// How many of the trace's checks are above it.
    pub checks: usize,
    pub instruction: usize,
    pub is_second_iteration: bool,
}

/// A thread that gets here faults unless the index is below the extent. An assertion has 0 and its condition.
#[derive(Clone, Copy)]
pub struct Check {
    pub reached: Id,
    pub index: Id,
    pub extent: Id,
}

pub struct Trace {
    pub terms: Terms,
    pub accesses: Vec<Access>,
    /// For each wave operation and print, whether a thread gets there.
    pub other_effects: Vec<Id>,
    /// For each branch and selection, its condition and whether a thread takes each side.
    pub sides: Vec<(Id, [Id; 2])>,
    pub checks: Vec<Check>,
    /// What threads add to a sum that they share, atomically or across a wave.
    pub summands: Vec<Id>,
    /// Whether the number of workgroups steers a loop.
    pub loops_by_grid: bool,
}

impl Trace {
    pub fn of(function: &Function, summary: &Summary) -> Self {
        let trace = Self {
            terms: Terms::new(),
            accesses: Vec::new(),
            other_effects: Vec::new(),
            sides: Vec::new(),
            checks: Vec::new(),
            summands: Vec::new(),
            loops_by_grid: false,
        };
        let mut tracer = Tracer {
            function,
            summary,
            trace,
            values: vec![Terms::FALSE; function.value_count()],
            reached: Terms::TRUE,
            barriers: 0,
            open: Vec::new(),
            repeats_left: MOST_REPEATS,
            is_second_iteration: false,
        };
        tracer.block(Block::ENTRY);
        tracer.trace
    }

    /// Whether each of the chosen accesses is reached.
    pub fn reaching(&self, is_chosen: impl Fn(&Access, Sources) -> bool) -> impl Iterator<Item = Id> {
        let chosen = self.accesses.iter().filter(move |access| is_chosen(access, self.terms[access.offset].sources));
        chosen.map(|access| access.reached)
    }
}

/// A loop that is being traced.
struct Open {
    body: Block,
    /// Whether each break is reached, and its values.
    breaks: Vec<(Id, Ids)>,
    /// The same for each continue.
    continues: Vec<(Id, Ids)>,
    /// Whether a thread may leave it without reaching its end.
    leaks: bool,
    /// Whether it may be a wait for another thread, as for a lock.
    may_wait: bool,
}

struct Tracer<'a> {
    function: &'a Function,
    summary: &'a Summary,
    trace: Trace,
    values: Vec<Id>,
    reached: Id,
    barriers: u32,
    open: Vec<Open>,
    repeats_left: usize,
    is_second_iteration: bool,
}

impl Tracer<'_> {
    fn terms_of(&mut self, values: &[Value]) -> Ids {
        let term = |&value: &Value| match self.function.constant(value) {
            Some(bits) => self.trace.terms.add(Kind::Constant(bits), &[]),
            None => self.values[value.index()],
        };
        values.iter().map(term).collect()
    }

    /// Gives what the block yields, if it does.
    fn block(&mut self, block: Block) -> Option<Ids> {
        let data = &self.function[block];
        for inst in &data.insts {
            let args = self.terms_of(&inst.args);
            let results = match inst.operation {
                Operation::If { then, otherwise } => self.branch(args[0], [then, otherwise]),
                Operation::Loop(body) => self.repeat(body, &args),
                _ => self.plain(inst, &args).into_iter().collect(),
            };
            for (position, result) in inst.results.iter().enumerate() {
                let term = results.get(position).copied();
                self.values[result.index()] = term.unwrap_or_else(|| self.trace.terms.unknown(&args));
            }
        }
        let values = self.terms_of(data.exit.values());
        match data.exit {
            Exit::Yield(_) => return Some(values),
            Exit::Unreachable => return None,
            _ => {}
        }
        for open in self.open.iter_mut().rev() {
            if Some(open.body) == data.exit.target() {
                match data.exit {
                    Exit::Break(..) => open.breaks.push((self.reached, values)),
                    _ => open.continues.push((self.reached, values)),
                }
                break;
            }
            open.leaks = true;
        }
        None
    }

    /// Whether a thread gets here with the condition true, and with it false.
    fn split(&mut self, condition: Id) -> [Id; 2] {
        let terms = &mut self.trace.terms;
        let sides = [condition, terms.not(condition)].map(|side| terms.and(self.reached, side));
        self.trace.sides.push((condition, sides));
        sides
    }

    fn branch(&mut self, condition: Id, arms: [Block; 2]) -> Ids {
        let (before, starts) = (self.reached, self.split(condition));
        let [(then, a), (otherwise, b)] = [0, 1].map(|arm| {
            self.reached = starts[arm];
            let yielded = self.block(arms[arm]);
            (if yielded.is_some() { self.reached } else { Terms::FALSE }, yielded)
        });
        let terms = &mut self.trace.terms;
        self.reached = if [then, otherwise] == starts { before } else { terms.or(then, otherwise) };
        match (a, b) {
            (Some(a), Some(b)) => {
                let select = |(a, b)| terms.add(Kind::Apply(Operation::Select), &[condition, a, b]);
                a.into_iter().zip(b).map(select).collect()
            }
            (a, b) => a.or(b).unwrap_or_default(),
        }
    }

    fn repeat(&mut self, body: Block, initial: &[Id]) -> Ids {
        let (before, barriers, data) = (self.reached, self.barriers, &self.function[body]);
        for (param, &first) in data.params.iter().zip(initial) {
            self.values[param.index()] = if data.repeats { self.trace.terms.carried(first) } else { first };
        }
        self.open.push(Open { body, breaks: Vec::new(), continues: Vec::new(), leaks: false, may_wait: false });
        let (accesses, effects) = (self.trace.accesses.len(), self.trace.other_effects.len());
        self.block(body);
        let is_unordered = self.barriers == barriers && self.trace.other_effects.len() == effects;
        // A later iteration's barrier comes between the end of the first and what follows the loop.
        self.barriers += u32::from(self.barriers != barriers);
        let carried = self.terms_of(&data.params);
        let Open { breaks, continues, leaks, may_wait, .. } = self.open.pop().expect("it was pushed above");
        let terms = &self.trace.terms;
        let steps_by_grid = |&next: &Id| {
            let Sources { grid, carried, unstable, .. } = terms[next].sources;
            grid && carried && (terms.bare(next).is_sum() || !unstable)
        };
        self.trace.loops_by_grid |=
            continues.iter().any(|(reached, values)| terms[*reached].sources.grid || values.iter().any(steps_by_grid));
        if is_unordered && !may_wait && self.may_race_with_next(accesses, &continues) {
            self.second_iteration(body, &continues);
        }
        let terms = &mut self.trace.terms;
        self.reached = match (data.repeats, leaks || may_wait) {
            (_, false) => before,
            (false, true) => breaks.iter().fold(Terms::FALSE, |any, (reached, _)| terms.or(any, *reached)),
            (true, true) => {
                let ends = terms.unknown(&[]);
                terms.and(before, ends)
            }
        };
        let result = |position: usize| {
            let mut sources: Ids = breaks.iter().map(|(_, values)| values[position]).collect();
            if let (&[only], false) = (&sources[..], data.repeats) {
                return only;
            }
            if let Some(param) = carried.iter().position(|param| sources.contains(param)) {
                sources.extend(continues.iter().map(|(_, values)| values[param]));
            }
            terms.unknown(&sources)
        };
        (0..breaks.first().map_or(0, |(_, values)| values.len())).map(result).collect()
    }

    /// Whether a loop, whose accesses start at `first`, updates an element and is no grid-stride loop.
    fn may_race_with_next(&self, first: usize, continues: &[(Id, Ids)]) -> bool {
        let (terms, mut loaded) = (&self.trace.terms, FxHashSet::default());
        let updates = |access: &Access| match access.action {
            Action::Load(_) => {
                loaded.insert((access.array, access.offset));
                false
            }
            Action::Store(_) => loaded.contains(&(access.array, access.offset)),
            Action::Atomic => false,
        };
        let strides = |&next: &Id| {
            let next = terms.bare(next);
            next.is_sum() && next.operands.iter().any(|&step| terms.is_in_threads(step, Special::GRID_SIZE[0]))
        };
        !continues.is_empty()
            && !self.is_second_iteration
            && self.repeats_left > 0
            && self.trace.accesses[first..].iter().any(updates)
            && !continues.iter().flat_map(|(_, values)| values).any(strides)
    }

    /// Traces a loop's body again, for the threads that go round. Only its accesses and checks are kept.
    fn second_iteration(&mut self, body: Block, continues: &[(Id, Ids)]) {
        let (values, open) = (self.values.clone(), std::mem::take(&mut self.open));
        let (sides, summands, terms) = (self.trace.sides.len(), self.trace.summands.len(), &mut self.trace.terms);
        self.reached = continues.iter().fold(Terms::FALSE, |any, (reached, _)| terms.or(any, *reached));
        for (position, param) in self.function[body].params.iter().enumerate() {
            let next = continues[1..].iter().fold(continues[0].1[position], |otherwise, (reached, values)| {
                terms.add(Kind::Apply(Operation::Select), &[*reached, values[position], otherwise])
            });
            self.values[param.index()] = terms.carried(next);
        }
        self.is_second_iteration = true;
        self.block(body);
        self.trace.sides.truncate(sides);
        self.trace.summands.truncate(summands);
        self.repeats_left -= 1;
        (self.values, self.open, self.is_second_iteration) = (values, open, false);
    }

    /// Gives the result, unless nothing is known of it.
    fn plain(&mut self, inst: &Inst, args: &[Id]) -> Option<Id> {
        let operation = inst.operation;
        let chooses_numbers = operation == Operation::Select && self.function.ty(inst.results[0]) != Type::Pred;
        if chooses_numbers || matches!(operation, Operation::Ballot | Operation::Any | Operation::All) {
            self.split(args[0]);
        }
        if matches!(operation, Operation::Atomic(..) | Operation::Fence(..)) {
            self.open.iter_mut().for_each(|open| open.may_wait = true);
        }
        if matches!(
            operation,
            Operation::Atomic(_, AtomicOp::Add | AtomicOp::Sub, _) | Operation::Reduce(ReduceOp::Add, _)
        ) {
            self.trace.summands.extend(args.last());
        }
        let (terms, reached) = (&mut self.trace.terms, self.reached);
        match operation {
            Operation::Input(input) => return Some(terms.add(Kind::Input(input), &[])),
            // Terms are bits, and have no types.
            Operation::Bitcast => return Some(args[0]),
            _ if operation.is_pure() => return Some(terms.add(Kind::Apply(operation), args)),
            Operation::Load(array) => {
                let is_written = self.summary.access.get(array.index()).is_none_or(|access| access.writes);
                let loaded = if is_written { terms.unknown(args) } else { terms.add(Kind::Element(array), args) };
                self.access(inst, array, args[0], Action::Load(loaded));
                return Some(loaded);
            }
            Operation::Store(array) => self.access(inst, array, args[0], Action::Store(args[1])),
            Operation::Atomic(array, ..) => self.access(inst, array, args[0], Action::Atomic),
            Operation::Check { .. } => self.trace.checks.push(Check { reached, index: args[0], extent: args[1] }),
            Operation::Assert(_) => self.trace.checks.push(Check { reached, index: Terms::FALSE, extent: args[0] }),
            Operation::Barrier | Operation::WaveBarrier => self.barriers += 1,
            _ if operation.is_wave() || matches!(operation, Operation::Print(_)) => {
                self.trace.other_effects.push(self.reached);
            }
            _ => {}
        }
        None
    }

    fn access(&mut self, inst: &Inst, array: ArrayId, offset: Id, action: Action) {
        let is_shared = match self.function.array(array).storage {
            Storage::Argument { .. } => false,
            Storage::Shared { .. } => true,
            Storage::Private { .. } | Storage::Constant { .. } => return,
        };
        self.trace.accesses.push(Access {
            action,
            array,
            is_shared,
            offset,
            reached: self.reached,
            barriers: self.barriers,
            checks: self.trace.checks.len(),
            instruction: inst.origin as usize,
            is_second_iteration: self.is_second_iteration,
        });
    }
}
