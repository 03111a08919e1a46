//! Building a function.
//!
//! A plain builder records exactly what it is given, and may return to any block to append to it: a block's exit is
//! kept apart from its instructions, so casts can be added to an arm once the types at its join are known. A
//! simplifying builder must be given each block whole and in order; in return it folds constants, numbers values,
//! hoists out of loops and drops checks that it can prove.

mod bytes;
mod comparison;
mod facts;
mod multiples;
mod range;
mod shorthand;
mod simplify;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use wave_isa::{Kernel, Location, Op, Type};

pub(crate) use self::bytes::unsigned;
pub(crate) use self::comparison::{Comparison, Relation};
use self::facts::Facts;
pub(crate) use self::range::Range;
use crate::abi::Alignment;
use crate::function::Definition;
use crate::{Block, BlockData, Exit, Function, Inst, Operation, Value, Values};
pub(crate) use simplify::folded;

/// Appends instructions to a function.
#[derive(Clone, Debug)]
pub struct Builder {
    /// The function so far. Declare parameters, arrays and messages in its `kernel`.
    pub function: Function,
    /// The origin given to new instructions.
    pub origin: u32,
    current: Block,
    /// For each block, whether its exit has been set.
    closed: Vec<bool>,
    /// For each loop body that something breaks, the types of its results.
    break_types: FxHashMap<Block, Vec<Type>>,
    /// The blocks to return to from those opened with `open_arm` and `open_loop`.
    parents: Vec<Block>,
    facts: Option<Facts>,
}

impl Builder {
    /// A plain builder, at the start of the function's body.
    pub fn new(kernel: Kernel) -> Self {
        let function = Function {
            kernel,
            fixed_workgroup: None,
            extents: None,
            alignment: Alignment::default(),
            values: Vec::new(),
            blocks: Vec::new(),
            constants: FxHashMap::default(),
        };
        let mut builder = Self {
            function,
            origin: 0,
            current: Block::ENTRY,
            closed: Vec::new(),
            break_types: FxHashMap::default(),
            parents: Vec::new(),
            facts: None,
        };
        builder.new_block();
        builder
    }

    /// A simplifying builder.
    pub fn simplifying(kernel: Kernel) -> Self {
        Self { facts: Some(Facts::new()), ..Self::new(kernel) }
    }

    /// Whether this builder simplifies.
    pub(crate) fn simplifies(&self) -> bool {
        self.facts.is_some()
    }

    /// The function. Its body ends in a halt unless it was given another exit.
    pub fn finish(mut self) -> Function {
        if !self.closed[0] {
            self.set_exit(Block::ENTRY, Exit::Halt);
        }
        self.function
    }

    /// Attributes the next instructions to a source line.
    pub fn locate(&mut self, location: Location) {
        let locations = &mut self.function.kernel.lines.locations;
        if locations.get(self.origin as usize) != Some(&location) {
            self.origin = locations.len() as u32;
            locations.push(location);
        }
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// A constant from its bits; those that the type lacks are dropped.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let (bits, values) = (bits & ty.mask(), &mut self.function.values);
        *self.function.constants.entry((ty, bits)).or_insert_with(|| {
            values.push((ty, Definition::Constant(bits)));
            Value(values.len() as u32 - 1)
        })
    }

    /// Appends an operation other than `If` and `Loop`, with a result of this type or with none.
    pub fn push(&mut self, operation: Operation, args: &[Value], result: Option<Type>) -> Option<Value> {
        if self.simplifies() {
            return self.push_simplified(operation, args, result);
        }
        self.append(self.current, operation, args, result.as_slice()).first().copied()
    }

    fn append(&mut self, block: Block, operation: Operation, args: &[Value], types: &[Type]) -> Values {
        let at = self.function[block].insts.len() as u32;
        let results: Values = types.iter().map(|&ty| self.new_value(ty, Definition::Result(block, at))).collect();
        let inst = Inst { operation, args: args.into(), results: results.clone(), origin: self.origin };
        self.function.blocks[block.index()].insts.push(inst);
        results
    }

    fn new_value(&mut self, ty: Type, definition: Definition) -> Value {
        self.function.values.push((ty, definition));
        Value(self.function.values.len() as u32 - 1)
    }

    /// The block being appended to.
    pub fn current(&self) -> Block {
        self.current
    }

    /// An empty block that nothing holds yet. One that is never given to an `If` or a `Loop` is ignored.
    pub fn new_block(&mut self) -> Block {
        let data = BlockData { params: Values::new(), insts: Vec::new(), exit: Exit::Unreachable, repeats: false };
        self.function.blocks.push(data);
        self.closed.push(false);
        Block(self.closed.len() as u32 - 1)
    }

    /// Goes on at the end of another block, before its exit. For a plain builder only.
    pub fn switch_to(&mut self, block: Block) {
        debug_assert!(!self.simplifies());
        self.current = block;
    }

    /// Adds a parameter to a loop's body.
    pub fn add_param(&mut self, body: Block, ty: Type) -> Value {
        let param = self.new_value(ty, Definition::Param(body, self.function[body].params.len() as u32));
        self.function.blocks[body.index()].params.push(param);
        self.defined_here(&[param]);
        param
    }

    /// Sets or replaces a block's exit.
    pub fn set_exit(&mut self, block: Block, exit: Exit) {
        match &exit {
            Exit::Break(target, values) => {
                self.break_types.insert(*target, self.types(values));
            }
            Exit::Continue(target, _) => self.function.blocks[target.index()].repeats = true,
            _ => {}
        }
        self.function.blocks[block.index()].exit = exit;
        self.closed[block.index()] = true;
    }

    /// Ends the current block, unless it has ended.
    pub fn exit(&mut self, exit: Exit) {
        if !self.is_closed() {
            self.set_exit(self.current, exit);
        }
    }

    /// Whether the current block has ended, so that nothing appended to it would run.
    pub fn is_closed(&self) -> bool {
        self.closed[self.current.index()]
    }

    /// The types of some values.
    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// Appends an `If` whose arms have their exits, and gives its results. If neither yields, the block ends.
    pub fn push_if(&mut self, condition: Value, then: Block, otherwise: Block) -> Values {
        let yields = [then, otherwise].map(|arm| self.function[arm].yields());
        let types = match yields {
            [true, _] => Some(self.types(self.function[then].exit.values())),
            [_, true] => Some(self.types(self.function[otherwise].exit.values())),
            _ => None,
        };
        let results = self.push_control(Operation::If { then, otherwise }, &[condition], types);
        if yields[0] != yields[1] {
            self.assume(condition, yields[0]);
        }
        results
    }

    /// Appends a `Loop` whose breaks all have their values, and gives its results. If it has none, the block ends.
    pub fn push_loop(&mut self, body: Block, initial: &[Value]) -> Values {
        let types = self.break_types.get(&body).cloned();
        self.push_control(Operation::Loop(body), initial, types)
    }

    fn push_control(&mut self, operation: Operation, args: &[Value], types: Option<Vec<Type>>) -> Values {
        let results = self.append(self.current, operation, args, types.as_deref().unwrap_or_default());
        self.defined_here(&results);
        if types.is_none() {
            self.exit(Exit::Unreachable);
        }
        results
    }

    /// Starts the arm that runs where `condition` has this value. [`Builder::close`] returns from it.
    pub fn open_arm(&mut self, condition: Value, when: bool) -> Block {
        let arm = self.open(facts::Nest::Arm);
        self.assume(condition, when);
        arm
    }

    /// Starts a loop's body, and gives its parameters. `repeats` says whether hoisting out of it is worthwhile.
    pub fn open_loop(&mut self, params: &[Type], repeats: bool) -> (Block, Values) {
        let body = self.open(if repeats { facts::Nest::Loop } else { facts::Nest::Scope });
        (body, params.iter().map(|&ty| self.add_param(body, ty)).collect())
    }

    fn open(&mut self, nest: facts::Nest) -> Block {
        self.parents.push(self.current);
        self.current = self.new_block();
        if let Some(facts) = &mut self.facts {
            facts.enter(self.current, nest);
        }
        self.current
    }

    /// Returns from the block opened last.
    pub fn close(&mut self) {
        self.current = self.parents.pop().expect("a block is open");
        if let Some(facts) = &mut self.facts {
            facts.leave();
        }
    }

    /// Builds an `If`. Each arm gives what it yields, which is ignored if it has ended by itself.
    pub fn branch(&mut self, condition: Value, mut arm: impl FnMut(&mut Self, bool) -> Values) -> Values {
        if let Some(taken) = self.known(condition) {
            return arm(self, taken);
        }
        let [then, otherwise] = [true, false].map(|when| {
            let block = self.open_arm(condition, when);
            let values = arm(self, when);
            self.exit(Exit::Yield(values));
            self.close();
            block
        });
        self.push_if(condition, then, otherwise)
    }

    /// Builds an `If` with no results and nothing in its other arm.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let mut then = Some(then);
        self.branch(condition, |builder, taken| {
            if let Some(then) = then.take_if(|_| taken) {
                then(builder);
            }
            smallvec![]
        });
    }

    /// Takes an exit where the condition is true.
    pub fn exit_if(&mut self, condition: Value, exit: Exit) {
        self.when(condition, |builder| builder.exit(exit));
    }

    /// Builds a loop. `body` gets the loop and its parameters, and gives the next ones unless it has ended by itself.
    pub fn repeat(&mut self, initial: &[Value], body: impl FnOnce(&mut Self, Block, &[Value]) -> Values) -> Values {
        let (block, params) = self.open_loop(&self.types(initial), true);
        let next = body(self, block, &params);
        self.exit(Exit::Continue(block, next));
        self.close();
        self.push_loop(block, initial)
    }

    /// Applies a pure instruction of the table.
    pub fn pure(&mut self, op: Op, args: &[Value]) -> Value {
        match op {
            Op::Mov | Op::Mov64 | Op::Pmov => args[0],
            Op::Select | Op::Select64 => self.select(args[0], args[1], args[2]),
            _ => self.value(Operation::Pure(op), args, op.result_type().expect("a pure instruction has a result")),
        }
    }
}
