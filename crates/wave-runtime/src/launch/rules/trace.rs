//! What a thread does, and under what conditions, in the first iteration of each loop.

use smallvec::SmallVec;
use wave_ir::{ArrayId, Block, Exit, Function, Inst, Operation, Value};
use wave_isa::{Storage, Summary, Type};

use super::terms::{Id, Kind, Terms};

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
    pub instruction: usize,
}

pub struct Trace {
    pub terms: Terms,
    pub accesses: Vec<Access>,
    /// For each wave operation and print, whether a thread gets there.
    pub other_effects: Vec<Id>,
    /// For each side of each branch and selection, whether a thread takes it.
    pub sides: Vec<Id>,
}

impl Trace {
    pub fn of(function: &Function, summary: &Summary) -> Self {
        let trace = Self { terms: Terms::new(), accesses: Vec::new(), other_effects: Vec::new(), sides: Vec::new() };
        let values = vec![Terms::FALSE; function.value_count()];
        let mut tracer =
            Tracer { function, summary, trace, values, reached: Terms::TRUE, barriers: 0, open: Vec::new() };
        tracer.block(Block::ENTRY);
        tracer.trace
    }
}

/// A loop that is being traced.
struct Open {
    body: Block,
    /// Whether each break is reached, and its values.
    breaks: Vec<(Id, Ids)>,
    /// What each continue carries round.
    continues: Vec<Ids>,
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
                    _ => open.continues.push(values),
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
        self.trace.sides.extend(sides);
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
        self.block(body);
        // A later iteration's barrier comes between the end of the first and what follows the loop.
        self.barriers += u32::from(self.barriers != barriers);
        let carried = self.terms_of(&data.params);
        let Open { breaks, continues, leaks, may_wait, .. } = self.open.pop().expect("it was pushed above");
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
                sources.extend(continues.iter().map(|values| values[param]));
            }
            terms.unknown(&sources)
        };
        (0..breaks.first().map_or(0, |(_, values)| values.len())).map(result).collect()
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
        let terms = &mut self.trace.terms;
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
        let (reached, barriers, instruction) = (self.reached, self.barriers, inst.origin as usize);
        self.trace.accesses.push(Access { action, array, is_shared, offset, reached, barriers, instruction });
    }
}
