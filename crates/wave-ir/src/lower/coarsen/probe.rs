//! Deciding, before any thread acts, the branches and checks that depend on positions and arguments alone.

use rustc_hash::{FxHashMap, FxHashSet};
use wave_isa::Op;

use super::position::{Position, are_same, step};
use crate::{ArrayId, Block, Builder, Function, Inst, Operation, Value};

/// How far a condition is taken apart. Its parts may be shared, so the work could double with each level.
const LOGIC_DEPTH: u32 = 8;

/// The accesses to arguments whose offsets follow from the position, and differ between threads.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    /// The largest element among them, in bytes.
    pub widest: Option<usize>,
    pub scalar_loads: usize,
    pub scalar_stores: usize,
    pub vectors: usize,
    /// Whether the threads together load at most half as many elements as they would apart, as in a stencil.
    pub shares_loads: bool,
}

impl Traffic {
    /// Side by side, the threads of a wave spread each scalar access over several times as many cache lines.
    pub fn suits_neighbours(self) -> bool {
        self.scalar_stores == 0 && (self.scalar_loads <= self.vectors || self.shares_loads)
    }
}

pub(super) struct Findings {
    /// True only if the threads agree at each branch among `settled`, and pass each check there.
    pub is_regular: Value,
    pub settled: FxHashSet<*const Inst>,
    /// As if no access became a vector.
    pub traffic: Traffic,
}

pub(super) fn run(source: &Function, builder: &mut Builder, positions: &[Position]) -> Findings {
    let always = builder.truth(true);
    let findings = Findings { is_regular: always, settled: FxHashSet::default(), traffic: Traffic::default() };
    let mut probe =
        Probe { source, builder, positions, known: FxHashMap::default(), loaded: FxHashSet::default(), findings };
    probe.block(Block::ENTRY, always);
    let traffic = &mut probe.findings.traffic;
    traffic.shares_loads = 2 * probe.loaded.len() <= traffic.scalar_loads * positions.len();
    probe.findings
}

struct Probe<'a> {
    source: &'a Function,
    builder: &'a mut Builder,
    positions: &'a [Position],
    known: FxHashMap<Value, Option<Vec<Value>>>,
    loaded: FxHashSet<(ArrayId, Value)>,
    findings: Findings,
}

impl Probe<'_> {
    /// No thread comes to the block unless `reached` is true.
    fn block(&mut self, block: Block, mut reached: Value) {
        let source = self.source;
        for inst in &source[block].insts {
            let holds = match inst.operation {
                Operation::Check { .. } => self.is_in_range(inst.args[0], inst.args[1]),
                Operation::Assert(_) => self.early(inst.args[0]).map(|conditions| self.all(conditions)),
                Operation::If { .. } => self.agree(inst.args[0], LOGIC_DEPTH),
                _ => None,
            };
            if let Some(holds) = holds {
                let is_passed_by = self.builder.pure(Op::Pnot, &[reached]);
                let is_fine = self.builder.pure(Op::Por, &[is_passed_by, holds]);
                self.findings.is_regular = self.all([self.findings.is_regular, is_fine]);
                self.findings.settled.insert(inst);
            }
            match inst.operation {
                Operation::If { then, otherwise } if let Some(conditions) = holds.and(self.early(inst.args[0])) => {
                    let ways = [conditions[0], self.builder.pure(Op::Pnot, &conditions[..1])];
                    let [taken, skipped] = ways.map(|way| self.all([reached, way]));
                    self.block(then, taken);
                    self.block(otherwise, skipped);
                    reached = match (source[then].yields(), source[otherwise].yields()) {
                        (true, true) => reached,
                        (true, false) => taken,
                        (false, _) => skipped,
                    };
                }
                Operation::Load(array) | Operation::Store(array) if source.array(array).is_argument() => {
                    let Some(offsets) = self.early(inst.args[0]).filter(|offsets| !are_same(offsets)) else { continue };
                    let traffic = &mut self.findings.traffic;
                    traffic.widest = traffic.widest.max(Some(source.array(array).element.size()));
                    if inst.results.is_empty() {
                        traffic.scalar_stores += 1;
                    } else {
                        traffic.scalar_loads += 1;
                        self.loaded.extend(offsets.into_iter().map(|offset| (array, offset)));
                    }
                }
                other => other.blocks().for_each(|inner| self.block(inner, reached)),
            }
        }
    }

    /// Each thread's copy of a value that depends on neither memory nor control flow.
    fn early(&mut self, value: Value) -> Option<Vec<Value>> {
        if !self.known.contains_key(&value) {
            let copies = self.compute(value);
            self.known.insert(value, copies);
        }
        self.known[&value].clone()
    }

    fn compute(&mut self, value: Value) -> Option<Vec<Value>> {
        let ty = self.source.ty(value);
        if let Some(bits) = self.source.constant(value) {
            return Some(vec![self.builder.constant(ty, bits); self.positions.len()]);
        }
        let inst = self.source.definition(value).filter(|inst| inst.operation.is_pure())?;
        let args = inst.args.iter().map(|&arg| self.early(arg)).collect::<Option<Vec<_>>>()?;
        let copy = |(member, position): (usize, &Position)| match inst.operation {
            Operation::Input(input) => position.read(self.builder, input),
            other => self.builder.value(other, &args.iter().map(|arg| arg[member]).collect::<Vec<_>>(), ty),
        };
        Some(self.positions.iter().enumerate().map(copy).collect())
    }

    fn all(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let always = self.builder.truth(true);
        conditions.into_iter().fold(always, |all, condition| self.builder.pure(Op::Pand, &[all, condition]))
    }

    /// Whether the values rise from thread to thread without wrapping, whether they are taken as signed or not.
    fn rise(&self, values: &[Value]) -> bool {
        step(&self.builder.function, values).is_some_and(|step| step >= 0)
            && [values[0], values[values.len() - 1]].iter().all(|&end| self.builder.range(end).is_natural())
    }

    fn is_in_range(&mut self, index: Value, extent: Value) -> Option<Value> {
        let (indices, extents) = (self.early(index)?, self.early(extent)?);
        let below = if self.source.ty(index).is_wide() { Op::UlcmpLt } else { Op::UcmpLt };
        let from = if are_same(&extents) && self.rise(&indices) { indices.len() - 1 } else { 0 };
        let tests: Vec<Value> =
            (from..indices.len()).map(|member| self.builder.pure(below, &[indices[member], extents[member]])).collect();
        Some(self.all(tests))
    }

    /// Whether a condition is the same in all the threads, for one that nearly always is: it compares their
    /// positions with a boundary.
    fn agree(&mut self, condition: Value, depth: u32) -> Option<Value> {
        use Op::*;
        let mut conditions = self.early(condition)?;
        if are_same(&conditions) {
            return Some(self.builder.truth(true));
        }
        let inst = self.source.definition(condition)?;
        if let Operation::Pure(Pnot | Pand | Por | Pxor) | Operation::Select = inst.operation {
            let parts =
                inst.args.iter().map(|&arg| self.agree(arg, depth.checked_sub(1)?)).collect::<Option<Vec<_>>>()?;
            return Some(self.all(parts));
        }
        let (Operation::Pure(op), &[a, b]) = (inst.operation, &inst.args[..]) else { return None };
        let (a, b) = (self.early(a)?, self.early(b)?);
        let moving = if are_same(&b) { a } else { are_same(&a).then_some(b)? };
        step(&self.builder.function, &moving)?;
        if self.rise(&moving) && !matches!(op, IcmpEq | IcmpNe | UcmpEq | UcmpNe | LcmpEq | LcmpNe) {
            conditions.drain(1..conditions.len() - 1);
        }
        let same_as_first = |&other: &Value| {
            let differs = self.builder.pure(Pxor, &[conditions[0], other]);
            self.builder.pure(Pnot, &[differs])
        };
        let tests: Vec<Value> = conditions[1..].iter().map(same_as_first).collect();
        Some(self.all(tests))
    }
}
