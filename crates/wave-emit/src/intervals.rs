//! The stretch of code over which each variable needs a home.
//!
//! A lane only ever writes its own registers, so one thread's view of liveness holds for a whole wave. The results of
//! an `If` or a loop start at its end: the moves that give them are the last thing on their paths.

use rustc_hash::FxHashMap;
use wave_ir::{Block, Exit, Function, Operation, Value};
use wave_isa::Type;

/// The constants that get registers of their own around one loop. Others are loaded where they are used.
const CONSTANTS_PER_LOOP: usize = 48;

/// A position in [`Intervals::variables`].
pub(crate) type VariableId = usize;

pub(crate) struct Variable {
    pub ty: Type,
    pub start: u32,
    pub end: u32,
    /// A variable whose home would save a move.
    pub hint: Option<VariableId>,
    /// A constant that is merely kept in a register needs no spill slot.
    pub is_constant: bool,
}

pub(crate) struct Intervals {
    /// In the order of their definitions.
    pub variables: Vec<Variable>,
    by_value: Vec<Option<VariableId>>,
    /// The constants held around each outermost loop, by its body.
    held: FxHashMap<Block, Vec<(Value, VariableId)>>,
}

impl Intervals {
    pub fn of(function: &Function) -> Self {
        let intervals =
            Self { variables: Vec::new(), by_value: vec![None; function.value_count()], held: FxHashMap::default() };
        let mut walk = Walk { function, intervals, position: 0, loops: Vec::new(), first_break: FxHashMap::default() };
        walk.block(Block::ENTRY);
        walk.intervals
    }

    /// The variable of a value that is not a constant.
    pub fn variable(&self, value: Value) -> Option<VariableId> {
        self.by_value[value.index()]
    }

    pub fn held_constants(&self, body: Block) -> &[(Value, VariableId)] {
        self.held.get(&body).map_or(&[], Vec::as_slice)
    }
}

struct Walk<'a> {
    function: &'a Function,
    intervals: Intervals,
    position: u32,
    /// Each open loop that repeats: where it starts, and the older variables that must outlast it.
    loops: Vec<(u32, Vec<VariableId>)>,
    first_break: FxHashMap<Block, &'a [Value]>,
}

impl<'a> Walk<'a> {
    fn add(&mut self, ty: Type, hint: Option<VariableId>, is_constant: bool) -> VariableId {
        self.intervals.variables.push(Variable { ty, start: self.position, end: self.position, hint, is_constant });
        self.intervals.variables.len() - 1
    }

    fn define(&mut self, values: &[Value], like: &[Value]) {
        self.position += 1;
        for (at, &value) in values.iter().enumerate() {
            let hint = like.get(at).and_then(|&other| self.intervals.variable(other));
            self.intervals.by_value[value.index()] = Some(self.add(self.function.ty(value), hint, false));
        }
    }

    fn read(&mut self, values: &[Value]) {
        self.position += 1;
        for id in values.iter().filter_map(|value| self.intervals.by_value[value.index()]) {
            let variable = &mut self.intervals.variables[id];
            variable.end = self.position;
            if let Some((_, outlasting)) = self.loops.iter_mut().find(|(start, _)| *start > variable.start) {
                outlasting.push(id);
            }
        }
    }

    fn prefer(&mut self, values: &[Value], like: &[Value]) {
        for (&value, &other) in values.iter().zip(like) {
            if let (Some(id), Some(other)) = (self.intervals.variable(value), self.intervals.variable(other))
                && other < id
            {
                self.intervals.variables[id].hint = Some(other);
            }
        }
    }

    fn block(&mut self, block: Block) {
        let function = self.function;
        for inst in &function[block].insts {
            match inst.operation {
                Operation::Bitcast if self.intervals.variable(inst.args[0]).is_some() => {
                    self.intervals.by_value[inst.results[0].index()] = self.intervals.variable(inst.args[0]);
                }
                Operation::If { then, otherwise } => {
                    self.read(&inst.args);
                    self.block(then);
                    self.block(otherwise);
                    let yielded = |arm: Block| if function[arm].yields() { function[arm].exit.values() } else { &[] };
                    self.prefer(yielded(otherwise), yielded(then));
                    self.define(&inst.results, yielded(if function[then].yields() { then } else { otherwise }));
                }
                Operation::Loop(body) => {
                    self.repeat(body, &inst.args);
                    self.define(&inst.results, self.first_break.get(&body).copied().unwrap_or_default());
                }
                _ => {
                    self.read(&inst.args);
                    self.define(&inst.results, &[]);
                }
            }
        }
        self.read(function[block].exit.values());
        match &function[block].exit {
            Exit::Continue(target, values) => self.prefer(values, &function[*target].params),
            Exit::Break(target, values) => drop(self.first_break.entry(*target).or_insert(values)),
            _ => {}
        }
    }

    fn repeat(&mut self, body: Block, initial: &[Value]) {
        let data = &self.function[body];
        let held = if data.repeats && self.loops.is_empty() { self.hold_constants(body) } else { Vec::new() };
        self.read(initial);
        self.define(&data.params, initial);
        if !data.repeats {
            return self.block(body);
        }
        self.loops.push((self.position, held));
        self.block(body);
        self.position += 1;
        for id in self.loops.pop().into_iter().flat_map(|(_, outlasting)| outlasting) {
            self.intervals.variables[id].end = self.position;
        }
    }

    fn hold_constants(&mut self, body: Block) -> Vec<VariableId> {
        let function = self.function;
        let mut constants: Vec<Value> = Vec::new();
        function.walk(body, &mut |_, data| {
            let computed = data.insts.iter().filter(|inst| inst.operation.blocks().next().is_none());
            for &arg in computed.flat_map(|inst| &inst.args) {
                let wanted = function.constant(arg).is_some() && function.ty(arg) != Type::Pred;
                if wanted && constants.len() < CONSTANTS_PER_LOOP && !constants.contains(&arg) {
                    constants.push(arg);
                }
            }
        });
        self.position += 1;
        let ids: Vec<VariableId> = constants.iter().map(|&value| self.add(function.ty(value), None, true)).collect();
        self.intervals.held.insert(body, constants.into_iter().zip(ids.iter().copied()).collect());
        ids
    }
}
