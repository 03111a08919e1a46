//! Copying a function, with a pass choosing what becomes of each instruction.
//!
//! Every copy drops dead instructions, results and parameters, and puts an `If` with an arm that leaves into guard
//! form: the other arm follows the `If` instead of being inside it.

use super::liveness::Liveness;
use crate::{Block, Builder, Exit, Function, Inst, Operation, Value, Values};

/// A break or a continue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Jump {
    /// The loop, in the source.
    pub target: Block,
    /// Whether it starts the loop again.
    pub repeats: bool,
}

impl Jump {
    /// The jump that an exit makes, if any.
    pub fn of(exit: &Exit) -> Option<Self> {
        Some(Self { target: exit.target()?, repeats: matches!(exit, Exit::Continue(..)) })
    }
}

/// Decides what is built for the source's instructions. The defaults copy.
pub trait Pass: Sized {
    /// Builds what stands for a live instruction, and binds its results.
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        rewriter.copy(self, inst);
    }

    /// Builds what stands for a jump, whose live values have been mapped.
    fn jump(&mut self, rewriter: &mut Rewriter, jump: Jump, values: Values) {
        rewriter.copy_jump(jump, values);
    }

    /// Builds what stands for a halt.
    fn halt(&mut self, rewriter: &mut Rewriter) {
        rewriter.builder.exit(Exit::Halt);
    }

    /// Called at the start of each arm of an `If` whose condition, already mapped, has the value `when` there.
    fn enter_arm(&mut self, _rewriter: &mut Rewriter, _condition: Value, _when: bool) {}
}

/// The state of one copy.
pub struct Rewriter<'a> {
    /// What is being copied.
    pub source: &'a Function,
    /// The copy.
    pub builder: Builder,
    pub(crate) liveness: Liveness<'a>,
    values: Vec<Option<Value>>,
    loops: Vec<Block>,
}

impl<'a> Rewriter<'a> {
    /// Prepares a copy, through a simplifying builder or a plain one.
    pub fn new(source: &'a Function, simplify: bool) -> Self {
        let new = if simplify { Builder::simplifying } else { Builder::new };
        let mut builder = new(source.kernel.clone());
        builder.function.fixed_workgroup = source.fixed_workgroup;
        (builder.function.extents, builder.function.alignment) = (source.extents, source.alignment);
        Self {
            source,
            builder,
            liveness: Liveness::of(source),
            values: vec![None; source.value_count()],
            loops: vec![Block::ENTRY; source.block_count()],
        }
    }

    /// Copies the function's body, after whatever has been built already.
    pub fn run(mut self, pass: &mut impl Pass) -> Function {
        self.block(pass, Block::ENTRY, &[]);
        self.finish()
    }

    /// The copy. A build with debug assertions verifies it.
    pub fn finish(self) -> Function {
        let function = self.builder.finish();
        if cfg!(debug_assertions)
            && let Err(cause) = crate::verify(&function)
        {
            panic!("a pass broke the function: {cause}\nfrom {}", self.source);
        }
        function
    }

    /// The copy of a live value.
    pub fn map(&mut self, value: Value) -> Value {
        let mapped = match self.source.constant(value) {
            Some(bits) => self.builder.constant(self.source.ty(value), bits),
            None => self.values[value.index()].expect("a value is copied before its uses"),
        };
        self.builder.resolve(mapped)
    }

    /// The copy of a value that a loop uses, if the value is defined outside that loop.
    pub(crate) fn copied_before(&self, value: Value, body: Block) -> Option<Value> {
        self.values[value.index()]
            .filter(|_| self.liveness.depth_of(self.source, value) < self.liveness.depths[body.index()])
    }

    /// The copies of an instruction's arguments; for a loop, of those whose parameters are live.
    pub fn args(&mut self, inst: &Inst) -> Values {
        match inst.operation {
            Operation::Loop(body) => self.passed(&inst.args, &self.source[body].params),
            _ => inst.args.iter().map(|&arg| self.map(arg)).collect(),
        }
    }

    /// The copies of those values whose receivers are live.
    pub fn passed(&mut self, values: &[Value], receivers: &[Value]) -> Values {
        let mut passed = Values::new();
        for (&value, &receiver) in values.iter().zip(receivers) {
            if self.liveness.is_live(receiver) {
                passed.push(self.map(value));
            }
        }
        passed
    }

    /// The live ones among some results or parameters.
    pub fn live(&self, values: &[Value]) -> Values {
        values.iter().copied().filter(|&value| self.liveness.is_live(value)).collect()
    }

    /// Gives the live ones among some results or parameters their copies, in order.
    pub fn bind(&mut self, values: &[Value], copies: &[Value]) {
        for (value, &copy) in self.live(values).into_iter().zip(copies) {
            self.values[value.index()] = Some(copy);
        }
    }

    /// Gives each of some results its copy, whether or not it is live.
    pub fn bind_all(&mut self, values: &[Value], copies: &[Value]) {
        for (value, &copy) in values.iter().zip(copies) {
            self.values[value.index()] = Some(copy);
        }
    }

    /// Exchanges the copies of all values for another set, so that the source can be copied several times in step.
    pub(crate) fn swap_copies(&mut self, other: &mut Vec<Option<Value>>) {
        std::mem::swap(&mut self.values, other);
    }

    /// Makes jumps to a source loop go to a loop of the copy.
    pub(crate) fn bind_loop(&mut self, body: Block, copy: Block) {
        self.loops[body.index()] = copy;
    }

    /// The results or parameters, in the source, that receive a jump's values.
    pub fn receivers(&self, jump: Jump) -> &'a [Value] {
        match self.liveness.edges[jump.target.index()].inst {
            Some(inst) if !jump.repeats => &inst.results,
            _ => &self.source[jump.target].params,
        }
    }

    /// Copies instructions into the current block. Gives whether that block is still open.
    pub fn insts(&mut self, pass: &mut impl Pass, insts: &'a [Inst]) -> bool {
        for inst in insts {
            if self.builder.is_closed() {
                break;
            }
            if self.liveness.keeps(self.source, inst) {
                self.builder.origin = inst.origin;
                pass.inst(self, inst);
            }
        }
        !self.builder.is_closed()
    }

    /// Copies a block's contents into the current block, and gives what it yields to the live ones of `results`.
    /// If it does not yield, the current block ends.
    pub fn block(&mut self, pass: &mut impl Pass, block: Block, results: &[Value]) -> Values {
        let data = &self.source[block];
        if self.insts(pass, &data.insts) { self.exit(pass, &data.exit, results) } else { Values::new() }
    }

    /// Copies an exit, like the end of [`Rewriter::block`].
    pub fn exit(&mut self, pass: &mut impl Pass, exit: &Exit, results: &[Value]) -> Values {
        match (exit, Jump::of(exit)) {
            (Exit::Yield(values), _) => return self.passed(values, results),
            (_, Some(jump)) => {
                let values = self.passed(exit.values(), self.receivers(jump));
                pass.jump(self, jump, values);
            }
            (Exit::Halt, _) => pass.halt(self),
            _ => self.builder.exit(Exit::Unreachable),
        }
        Values::new()
    }

    /// Ends the current block with a jump.
    pub(crate) fn copy_jump(&mut self, jump: Jump, values: Values) {
        let target = self.loops[jump.target.index()];
        self.builder.exit(if jump.repeats { Exit::Continue(target, values) } else { Exit::Break(target, values) });
    }

    /// Copies an instruction, handing those inside it to the pass.
    pub fn copy(&mut self, pass: &mut impl Pass, inst: &'a Inst) {
        let args = self.args(inst);
        let results = match inst.operation {
            Operation::If { then, otherwise } => self.copy_if(pass, inst, args[0], [otherwise, then]),
            Operation::Loop(body) => {
                let copy = self.open_loop(body, &args);
                self.block(pass, body, &[]);
                self.close_loop(inst, copy, &args)
            }
            Operation::LoadVector { array, count } => {
                let elements = self.builder.load_vector(array, args[0], count);
                return self.bind_all(&inst.results, &elements);
            }
            Operation::Intrinsic(intrinsic) => {
                let types: Vec<_> = inst.results.iter().map(|&result| self.source.ty(result)).collect();
                let results = self.builder.intrinsic(intrinsic, &args, &types);
                return self.bind_all(&inst.results, &results);
            }
            operation => {
                let ty = inst.results.first().map(|&result| self.source.ty(result));
                self.builder.push(operation, &args, ty).into_iter().collect()
            }
        };
        self.bind(&inst.results, &results);
    }

    /// Opens the copy of a loop, with its parameters bound.
    pub fn open_loop(&mut self, body: Block, initial: &[Value]) -> Block {
        let (copy, params) = self.builder.open_loop(&self.builder.types(initial), self.source[body].repeats);
        self.bind_loop(body, copy);
        self.bind(&self.source[body].params, &params);
        copy
    }

    /// Closes and appends the copy of a loop, and gives its results.
    pub fn close_loop(&mut self, inst: &Inst, copy: Block, initial: &[Value]) -> Values {
        self.builder.close();
        self.builder.origin = inst.origin;
        self.builder.push_loop(copy, initial)
    }

    /// Builds an `If` like [`Builder::branch`], with arms that can use this rewriter.
    pub fn branch(&mut self, condition: Value, mut arm: impl FnMut(&mut Self, bool) -> Values) -> Values {
        if let Some(taken) = self.builder.known(condition) {
            return arm(self, taken);
        }
        let origin = self.builder.origin;
        let [then, otherwise] = [true, false].map(|when| {
            let block = self.builder.open_arm(condition, when);
            let values = arm(self, when);
            self.builder.exit(Exit::Yield(values));
            self.builder.close();
            block
        });
        self.builder.origin = origin;
        if self.builder.simplifies() {
            self.builder.push_if_simplified(condition, then, otherwise)
        } else {
            self.builder.push_if(condition, then, otherwise)
        }
    }

    /// `arms` is indexed by the condition's value.
    fn copy_if(&mut self, pass: &mut impl Pass, inst: &Inst, condition: Value, arms: [Block; 2]) -> Values {
        let source = self.source;
        let mut arm = |this: &mut Self, when: bool| {
            pass.enter_arm(this, condition, when);
            this.block(pass, arms[usize::from(when)], &inst.results)
        };
        // If both arms leave, the one that goes on with a loop belongs in that loop's own body.
        let leaving = [true, false].into_iter().filter(|&when| !source[arms[usize::from(when)]].yields());
        let rank = |data: &crate::BlockData| (matches!(data.exit, Exit::Continue(..)), data.insts.len());
        let Some(guard) = leaving.min_by_key(|&when| rank(&source[arms[usize::from(when)]])) else {
            return self.branch(condition, arm);
        };
        self.branch(condition, |this, when| if when == guard { arm(this, when) } else { Values::new() });
        if self.builder.is_closed() { Values::new() } else { arm(self, !guard) }
    }
}
