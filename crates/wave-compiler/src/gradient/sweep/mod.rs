//! Writing the backward kernel: its parameters, what it prepares, and then the two sweeps.

mod checkpoints;
mod forward;
mod log;
mod loops;
mod memory;
mod reverse;
mod waves;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wave_ir::{ArrayId, Block, Builder, Exit, Function, Input, Operation, Value, Values, passes};
use wave_isa::{Array, DType, FixedExtent, Message, Op, Param, ParamKind, Piece, Role, Special, Storage, Type, limits};

use self::checkpoints::{Recall, Stack};
use self::forward::Run;
use self::log::Log;
use super::activity::Activity;
use super::needs::Plan;
use super::sums::Sums;
use super::tree::{Tree, Var};
use super::{Gradients, Refusal, arrays_among, given_params, refuse};

struct Sweep<'a> {
    tree: &'a Tree,
    activity: &'a Activity,
    plan: &'a Plan,
    sums: &'a Sums<'a>,
    builder: Builder,
    /// The latest copy of each value.
    values: Vec<Option<Value>>,
    /// The gradient of each value so far.
    adjoints: Vec<Option<Value>>,
    /// The array that holds the gradient of an array, and of a scalar parameter.
    shadows: FxHashMap<ArrayId, ArrayId>,
    totals: FxHashMap<u8, ArrayId>,
    /// Those of them that come in parts.
    spread: Vec<ArrayId>,
    /// Private arrays that stand for registers, by type.
    cells: FxHashMap<DType, ArrayId>,
    /// By the position of a load, the cells of its sum over a loop and of its offset.
    running: FxHashMap<usize, [(ArrayId, u32); 2]>,
    /// By the position of a loop, the checkpoints of its parameters, or the results that it gave in each iteration of the
    /// loop around it; and what is being done with those results.
    stacks: FxHashMap<usize, Stack>,
    recalls: FxHashMap<usize, (Recall, Vec<Var>)>,
    log: Option<Log>,
    /// The parameters that the host fills in stay last, so their numbers, which start at the first, move by the second.
    moved: (u8, u8),
}

pub(super) fn backward(
    source: &Function,
    tree: &Tree,
    activity: &Activity,
    plan: &Plan,
    sums: &Sums,
    wanted: &Gradients,
) -> Result<Function, Refusal> {
    let mut kernel = source.kernel.clone();
    let added = wanted.parameters.len() + if plan.logged.is_empty() { 0 } else { Log::PARAMETERS };
    if kernel.params.len() + added > limits::PARAMS || kernel.arrays.len() + added > limits::ARRAYS {
        return refuse(0, "its backward kernel would have too many parameters", "split it in two");
    }
    kernel.name += "_backward";
    let implied = kernel.params.split_off(given_params(&source.kernel).len());
    let (moved, unset) = ((kernel.params.len() as u8, added as u8), vec![None; tree.types.len()]);
    let (builder, (shadows, totals, spread, cells, running, stacks, recalls, log)) =
        (Builder::new(kernel), Default::default());
    let (values, adjoints) = (unset.clone(), unset);
    let mut sweep = Sweep {
        tree,
        activity,
        plan,
        sums,
        builder,
        values,
        adjoints,
        shadows,
        totals,
        spread,
        cells,
        running,
        stacks,
        recalls,
        log,
        moved,
    };
    wanted.parameters.iter().for_each(|&position| sweep.add_gradient(position, wanted.spread.contains(&position)));
    sweep.keep_apart(source, wanted);
    if !plan.logged.is_empty() {
        sweep.log = Some(sweep.open_log());
    }
    sweep.builder.function.kernel.params.extend(implied);
    sweep.keep_threads(source);
    sweep.prepare_scratch(source);

    sweep.forward(&tree.body, Run::First(&plan.first));
    sweep.close_log();
    sweep.reverse(&tree.body);

    let arrays = &sweep.builder.function.kernel.arrays;
    let private = arrays.iter().filter(|array| matches!(array.storage, Storage::Private { .. }));
    if private.map(Array::fixed_bytes).sum::<u64>() > limits::PRIVATE_BYTES || arrays.len() > limits::ARRAYS {
        let problem = "its private arrays, their gradients and its loops' checkpoints are too large together";
        return refuse(0, problem, "split it in two, or keep the state of its loops in an array argument");
    }
    Ok(sweep.builder.finish())
}

fn gradient_type(dtype: DType) -> DType {
    if dtype == DType::F64 { DType::F64 } else { DType::F32 }
}

impl Sweep<'_> {
    fn add_argument(&mut self, name: &str, element: DType, rank: u8) -> ArrayId {
        let mut name = name.replace('.', "_");
        let is_named = |param: &Param, name: &str| param.name.split('.').next() == Some(name);
        while self.builder.function.kernel.params.iter().any(|param| is_named(param, &name)) {
            name.push('_');
        }
        let array = self.builder.declare(Array { name: name.clone(), element, storage: Storage::Argument { rank } });
        self.builder.function.kernel.params.push(Param { name, kind: ParamKind::Array(array.0 as u8) });
        array
    }

    fn add_gradient(&mut self, position: usize, is_spread: bool) {
        let Param { name, kind } = self.builder.function.kernel.params[position].clone();
        let ParamKind::Array(array) = kind else {
            let as_double = Some(Operation::Input(Input::Param(position as u8, DType::F64)));
            let is_double = self.tree.body.nodes.iter().any(|node| node.operation() == as_double);
            let total = self.add_argument(
                &format!("grad_{name}"),
                if is_double { DType::F64 } else { DType::F32 },
                is_spread.into(),
            );
            if is_spread {
                self.add_spread(total, None);
            }
            self.totals.insert(position as u8, total);
            return;
        };
        let primal = ArrayId(array.into());
        let &Array { element, storage: Storage::Argument { rank }, .. } = self.builder.function.array(primal) else {
            unreachable!("a parameter's array is an argument")
        };
        let shadow =
            self.add_argument(&format!("grad_{name}"), gradient_type(element), if is_spread { 1 } else { rank });
        self.shadows.insert(primal, shadow);
        if is_spread {
            return self.add_spread(shadow, Some((primal, rank)));
        }
        let fixed = &mut self.builder.function.kernel.shapes.fixed;
        let own = fixed.iter().filter(|each| each.array == array);
        fixed.extend(Vec::from_iter(own.map(|&each| FixedExtent { array: shadow.0 as u8, ..each })));

        // One offset then serves both arrays.
        let is_wide = self.builder.function.kernel.index_type.is_wide();
        let [equal, at_most] = if is_wide { [Op::LcmpEq, Op::LcmpLe] } else { [Op::IcmpEq, Op::IcmpLe] };
        let builder = &mut self.builder;
        let (mut same_shape, mut same_steps, mut is_empty) =
            (builder.truth(true), builder.truth(true), builder.truth(false));
        for axis in 0..rank {
            let extents = [primal, shadow].map(|each| builder.input(Input::Dim(each, axis)));
            let strides = [primal, shadow].map(|each| builder.input(Input::Stride(each, axis)));
            let (same_extent, same_stride) = (builder.pure(equal, &extents), builder.pure(equal, &strides));
            let [has_none, has_one] = [0, 1].map(|most| builder.with_constant(at_most, extents[0], most));
            let steps_alike = builder.pure(Op::Por, &[same_stride, has_one]);
            same_shape = builder.pure(Op::Pand, &[same_shape, same_extent]);
            same_steps = builder.pure(Op::Pand, &[same_steps, steps_alike]);
            is_empty = builder.pure(Op::Por, &[is_empty, has_none]);
        }
        let same_steps = builder.pure(Op::Por, &[same_steps, is_empty]);
        let is_alike = builder.pure(Op::Pand, &[same_shape, same_steps]);
        self.require(is_alike, &format!("the gradient of `{name}` must have its shape and its strides"));
    }

    /// What is computed again would be wrong if a written array overlapped another that it was not said to.
    fn keep_apart(&mut self, source: &Function, wanted: &Gradients) {
        let overlapping = Vec::from_iter(arrays_among(&source.kernel, &wanted.overlapping));
        for array in self.tree.written_arrays() {
            if source.kernel.arrays[array].is_argument() && !overlapping.contains(&array) {
                let both = [array].into_iter().chain(self.shadows.get(&ArrayId(array as u32)).map(|it| it.index()));
                self.builder.function.kernel.roles.extend(both.map(|each| (each, Role::Distinct)));
            }
        }
    }

    /// A launch rounds its size up for a kernel that cooperates or reads its grid, so this one must do as its original.
    fn keep_threads(&mut self, source: &Function) {
        if source.blocks_holding(|inst| inst.operation.is_wave())[Block::ENTRY.index()] {
            self.builder.effect(Operation::WaveBarrier, &[]);
        }
        let reads_grid = passes::remove_dead_code(source).blocks_holding(
            |inst| matches!(inst.operation, Operation::Input(Input::Special(it)) if Special::GRID_SIZE.contains(&it)),
        );
        if reads_grid[Block::ENTRY.index()] {
            let groups = self.builder.special(Special::GRID_SIZE[0]);
            let is_not_all = self.builder.with_constant(Op::IcmpNe, groups, u32::MAX.into());
            self.require(is_not_all, "the grid is too large");
        }
    }

    /// Declares the gradients of shared and private arrays. Clears them, and the arrays whose stores will be undone.
    fn prepare_scratch(&mut self, source: &Function) {
        let mut cleared = BTreeSet::new();
        self.tree.body.walk(&mut |node| {
            let array = node.operation().and_then(Operation::written_array);
            cleared.extend(array.filter(|_| self.plan.undone.contains(&node.position)));
        });
        for (primal, array) in (0..).map(ArrayId).zip(&source.kernel.arrays) {
            if !array.is_argument() && self.activity.has_array(primal) {
                let (name, element) = (format!("grad_{}", array.name), gradient_type(array.element));
                let shadow = self.builder.declare(Array { name, element, storage: array.storage.clone() });
                self.shadows.insert(primal, shadow);
                cleared.insert(shadow);
            }
        }
        let mut has_shared = false;
        for array in cleared {
            let Array { element, storage, .. } = self.builder.function.array(array).clone();
            let (Storage::Shared { len } | Storage::Private { len }) = storage else { continue };
            let is_shared = matches!(storage, Storage::Shared { .. });
            let (first, step) =
                if is_shared { self.place_in_workgroup() } else { (self.builder.word(0), self.builder.word(1)) };
            self.builder.repeat(&[first], |builder, body, at| {
                let is_done = builder.with_constant(Op::UcmpGe, at[0], len.into());
                builder.exit_if(is_done, Exit::Break(body, Values::new()));
                let zero = builder.constant(element.register(), 0);
                builder.store(array, at[0], zero);
                Values::from_elem(builder.pure(Op::Iadd, &[at[0], step]), 1)
            });
            has_shared |= is_shared;
        }
        if has_shared {
            self.builder.effect(Operation::Barrier, &[]);
        }
    }

    /// The thread's number in its workgroup, and how many it has. To read a position along y or z would make a launch
    /// ask for those axes.
    fn place_in_workgroup(&mut self) -> (Value, Value) {
        let builder = &mut self.builder;
        let lane = [Special::WaveId, Special::WaveWidth, Special::LaneId].map(|register| builder.special(register));
        let [x, y, z] = Special::WORKGROUP_SIZE.map(|register| builder.special(register));
        let (before, plane) = (builder.pure(Op::Imul, &lane[..2]), builder.pure(Op::Imul, &[x, y]));
        (builder.pure(Op::Iadd, &[before, lane[2]]), builder.pure(Op::Imul, &[plane, z]))
    }

    fn require(&mut self, condition: Value, text: &str) {
        let (message, messages) =
            (Message { pieces: vec![Piece::Text(text.into())] }, &mut self.builder.function.kernel.messages);
        let number = messages.iter().position(|known| *known == message).unwrap_or_else(|| {
            messages.push(message);
            messages.len() - 1
        });
        self.builder.effect(Operation::Assert(number as u32), &[condition]);
    }

    fn value(&mut self, var: Var) -> Value {
        match self.tree.constants[var] {
            Some(bits) => self.builder.constant(self.tree.types[var], bits),
            None => self.values[var].expect("what the way back reads has been computed"),
        }
    }

    fn values(&mut self, vars: &[Var]) -> Vec<Value> {
        vars.iter().map(|&var| self.value(var)).collect()
    }

    fn bind(&mut self, vars: &[Var], values: &[Value]) {
        vars.iter().zip(values).for_each(|(&var, &value)| self.values[var] = Some(value));
    }

    /// An `If`, whose arms are built for true and then for false.
    fn branch(&mut self, condition: Value, mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>) -> Vec<Value> {
        let origin = self.builder.origin;
        let [then, otherwise] = [true, false].map(|when| {
            let block = self.builder.open_arm(condition, when);
            let values = arm(self, when);
            self.builder.exit(Exit::Yield(values.into()));
            self.builder.close();
            block
        });
        self.builder.origin = origin;
        self.builder.push_if(condition, then, otherwise).to_vec()
    }

    fn when(&mut self, condition: Value, mut then: impl FnMut(&mut Self)) {
        self.branch(condition, |this, holds| {
            if holds {
                then(this);
            }
            Vec::new()
        });
    }

    /// A loop. `body` gets its block and its parameters, and gives the next ones.
    fn repeat(&mut self, initial: &[Value], body: impl FnOnce(&mut Self, Block, &[Value]) -> Vec<Value>) -> Vec<Value> {
        let (origin, types) = (self.builder.origin, self.builder.types(initial));
        let (block, params) = self.builder.open_loop(&types, true);
        let next = body(self, block, &params);
        self.builder.exit(Exit::Continue(block, next.into()));
        self.builder.close();
        self.builder.origin = origin;
        self.builder.push_loop(block, initial).to_vec()
    }

    /// Leaves a loop with some results if two words are equal.
    fn break_at(&mut self, body: Block, sides: [Value; 2], results: &[Value]) {
        let is_done = self.builder.pure(Op::IcmpEq, &sides);
        self.builder.exit_if(is_done, Exit::Break(body, results.into()));
    }

    /// A value of any type as words.
    fn as_words(&mut self, value: Value) -> Vec<Value> {
        let storable = self.builder.storable(value);
        self.builder.words(storable)
    }

    /// The value whose words `next` gives.
    fn join(&mut self, ty: Type, mut next: impl FnMut(&mut Self) -> Value) -> Value {
        let words: Vec<_> = (0..1 + u8::from(ty.is_wide())).map(|_| next(self)).collect();
        match ty {
            Type::Pred => self.builder.with_constant(Op::IcmpNe, words[0], 0),
            _ => self.builder.join_words(&words, ty),
        }
    }
}
