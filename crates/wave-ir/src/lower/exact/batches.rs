//! For a compiler that copies a routine to each call, and would take minutes over a thousand copies.
//!
//! The additions and multiplications of `f64` in straight-line code become the rows of a table. A loop runs each row
//! through one call of `fma`, on the slots of a private array.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use wave_isa::Op::*;
use wave_isa::{Array, DType, Storage, Type};

use crate::passes::{Pass, Rewriter};
use crate::{ArrayId, Block, Builder, Exit, Function, Inst, Operation, Value};

/// A kernel with no more calls than this compiles soon enough, and runs faster as it is.
const FEW_CALLS: usize = 32;
/// The loop is as long as this many calls.
const SHORTEST_BATCH: usize = 3;
const SLOTS: usize = 256;
/// A row has 16 bits for each operand and then for the result: a slot, and in the top bit whether to negate it.
const NEGATED: u64 = 1 << 15;
const SIGN: u64 = 1 << 63;

pub(super) fn batch_calls(function: Function) -> Function {
    let (mut uses, mut calls) = (vec![0; function.value_count()], 0);
    function.walk(Block::ENTRY, &mut |_, data| {
        calls += data.insts.iter().filter(|inst| is_row(inst)).count();
        let used = data.insts.iter().flat_map(|inst| &inst.args).chain(data.exit.values());
        used.for_each(|value| uses[value.index()] += 1);
    });
    if calls <= FEW_CALLS {
        return function;
    }
    let mut rewriter = Rewriter::new(&function, false);
    let slots = declare(&mut rewriter.builder, Storage::Private { len: 1 });
    rewriter.run(&mut Batches { uses, slots, copied: FxHashSet::default() })
}

fn declare(builder: &mut Builder, storage: Storage) -> ArrayId {
    builder.declare(Array { name: "batch".to_owned(), element: DType::U64, storage })
}

fn is_row(inst: &Inst) -> bool {
    matches!(inst.operation, Operation::Call(Dadd | Dmul | Dma))
}

/// What a value is the negation of, and `true`; or else the value itself.
fn unnegated(function: &Function, value: Value) -> (Value, bool) {
    match function.defined_by(value, Operation::Pure(Lxor)) {
        Some(&[inner, mask]) if function.constant(mask) == Some(SIGN) => (inner, true),
        _ => (value, false),
    }
}

struct Batches {
    /// By value of the source: the uses that no row has taken yet.
    uses: Vec<u32>,
    slots: ArrayId,
    /// The first results of instructions that were copied early, as part of a run.
    copied: FxHashSet<Value>,
}

impl Pass for Batches {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        match inst.results.first() {
            Some(result) if self.copied.contains(result) => {}
            Some(_) if is_row(inst) => self.run(rewriter, super::onwards(rewriter.source, inst)),
            _ => rewriter.copy(self, inst),
        }
    }
}

impl Batches {
    /// Copies instructions up to the first whose order matters. They go in stages, each of which ends with every row
    /// that is ready by then.
    fn run<'a>(&mut self, rewriter: &mut Rewriter<'a>, insts: &'a [Inst]) {
        let is_movable = |inst: &&Inst| {
            inst.operation.is_pure() || matches!(inst.operation, Operation::Load(_) | Operation::LoadVector { .. })
        };
        // Rows have odd places in the order, and all else even ones.
        let (mut places, mut order) = (FxHashMap::<Value, usize>::default(), Vec::new());
        for inst in insts.iter().take_while(is_movable).filter(|inst| !rewriter.live(&inst.results).is_empty()) {
            let needed = |&arg: &Value| if is_row(inst) { unnegated(rewriter.source, arg).0 } else { arg };
            let ready = inst.args.iter().filter_map(|arg| places.get(&needed(arg)).copied()).max().unwrap_or(0);
            let place = if is_row(inst) { ready | 1 } else { ready.next_multiple_of(2) };
            places.extend(inst.results.iter().map(|&result| (result, place)));
            self.copied.insert(inst.results[0]);
            order.push((place, inst));
        }
        order.sort_by_key(|&(place, _)| place);
        for stage in order.chunk_by(|a, b| a.0 == b.0) {
            let mut batch = Batch::default();
            for &(_, inst) in stage {
                if !is_row(inst) {
                    rewriter.copy(self, inst);
                } else if stage.len() <= SHORTEST_BATCH {
                    call(rewriter, inst);
                } else {
                    if batch.len + 4 > SLOTS {
                        self.finish(rewriter, std::mem::take(&mut batch));
                    }
                    self.add_row(rewriter, &mut batch, inst);
                }
            }
            if !batch.rows.is_empty() {
                self.finish(rewriter, batch);
            }
        }
    }

    fn add_row(&mut self, rewriter: &mut Rewriter, batch: &mut Batch, inst: &Inst) {
        let mut fields = Vec::new();
        for &arg in &inst.args {
            let (value, is_negated) = unnegated(rewriter.source, arg);
            let computed = batch.results.iter().find(|result| result.0 == value).map(|result| result.1);
            let slot = computed.unwrap_or_else(|| {
                let copy = rewriter.map(value);
                batch.input(&mut rewriter.builder, self.slots, copy)
            });
            fields.push(if is_negated { slot | NEGATED } else { slot });
            self.uses[arg.index()] -= 1;
        }
        let mut constant = |bits| {
            let value = rewriter.builder.constant(Type::I64, bits);
            batch.input(&mut rewriter.builder, self.slots, value)
        };
        match inst.operation {
            Operation::Call(Dadd) => fields.insert(1, constant(1f64.to_bits())),
            Operation::Call(Dmul) => fields.push(constant(SIGN)),
            _ => {}
        }
        let spent = batch.results.iter().position(|result| self.uses[result.0.index()] == 0);
        let slot = spent.map(|at| batch.results.swap_remove(at).1).unwrap_or_else(|| batch.new_slot());
        batch.results.push((inst.results[0], slot));
        batch.rows.push(fields.iter().rfold(slot, |row, field| row << 16 | field));
    }

    /// Builds a batch's loop, and reads the results that are still wanted.
    fn finish(&self, rewriter: &mut Rewriter, batch: Batch) {
        let builder = &mut rewriter.builder;
        if let Storage::Private { len } = &mut builder.function.kernel.arrays[self.slots.index()].storage {
            *len = (batch.len as u32).max(*len);
        }
        let bytes = batch.rows.iter().flat_map(|row| row.to_le_bytes()).collect();
        let (table, first) = (declare(builder, Storage::Constant { bytes }), builder.word(0));
        builder.repeat(&[first], |builder, body, params| {
            let row = builder.load(table, params[0]);
            let slot = |builder: &mut Builder, field: u64| {
                let shifted = builder.with_constant(Lshr, row, 16 * field);
                let low = builder.low(shifted);
                builder.with_constant(And, low, NEGATED - 1)
            };
            let operands = [0, 1, 2].map(|field| {
                let (slot, raised) = (slot(builder, field), builder.with_constant(Lshl, row, 48 - 16 * field));
                let signed = [builder.load(self.slots, slot), builder.with_constant(Land, raised, SIGN)];
                builder.pure(Lxor, &signed)
            });
            let (result, slot) = (builder.value(Operation::Call(Dma), &operands, Type::I64), slot(builder, 3));
            builder.store(self.slots, slot, result);
            let next = builder.offset_by(params[0], 1);
            let is_done = builder.with_constant(IcmpEq, next, batch.rows.len() as u64);
            builder.exit_if(is_done, Exit::Break(body, smallvec![]));
            smallvec![next]
        });
        for (value, slot) in batch.results.into_iter().filter(|result| self.uses[result.0.index()] > 0) {
            let slot = rewriter.builder.word(slot as u32);
            let copy = rewriter.builder.load(self.slots, slot);
            rewriter.bind(&[value], &[copy]);
        }
    }
}

/// Copies a row as a call. The negation of an operand may have been put in a later stage, so it is made here.
fn call(rewriter: &mut Rewriter, inst: &Inst) {
    let operand = |&arg: &Value| {
        let (value, is_negated) = unnegated(rewriter.source, arg);
        let copy = rewriter.map(value);
        if is_negated { rewriter.builder.with_constant(Lxor, copy, SIGN) } else { copy }
    };
    let operands: Vec<Value> = inst.args.iter().map(operand).collect();
    let result = rewriter.builder.value(inst.operation, &operands, Type::I64);
    rewriter.bind(&inst.results, &[result]);
}

#[derive(Default)]
struct Batch {
    rows: Vec<u64>,
    /// The slots in use.
    len: usize,
    /// The slot of each value of the copy that is stored before the loop.
    inputs: FxHashMap<Value, u64>,
    /// The values of the source that rows have left in slots.
    results: Vec<(Value, u64)>,
}

impl Batch {
    fn new_slot(&mut self) -> u64 {
        self.len += 1;
        self.len as u64 - 1
    }

    fn input(&mut self, builder: &mut Builder, slots: ArrayId, value: Value) -> u64 {
        if let Some(&slot) = self.inputs.get(&value) {
            return slot;
        }
        let slot = self.new_slot();
        let offset = builder.word(slot as u32);
        builder.store(slots, offset, value);
        self.inputs.insert(value, slot);
        slot
    }
}
