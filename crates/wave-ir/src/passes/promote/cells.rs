//! Which private arrays can become values, and the *cells* that they are cut into: one for each of their narrowest elements.

use std::ops::Range;

use wave_isa::{DType, Storage};

use crate::builder::unsigned;
use crate::function::Definition;
use crate::passes::liveness::Liveness;
use crate::{ArrayId, Block, Function, Inst, Operation, Value};

/// A larger array would not stay in registers anyway.
const MOST_PER_ARRAY: u64 = 512;
/// Branches and loops pass cells on, so their number bounds the work.
const MOST_CELLS: usize = 8192;

/// How a private array and its views are accessed.
#[derive(Clone, Copy)]
struct Usage {
    /// The type of its cells. That is a float only if nothing reads them as anything else.
    cell: DType,
    is_constant: bool,
}

fn usages(function: &Function) -> Vec<Option<Usage>> {
    let mut usages: Vec<Option<Usage>> = vec![None; function.kernel.arrays.len()];
    for (array, inst) in private_accesses(function) {
        let (declared, usage) = (function.array(array), &mut usages[function.root(array).index()]);
        let own =
            if declared.element.register().is_float() { declared.element } else { unsigned(declared.element.size()) };
        let usage = usage.get_or_insert(Usage { cell: own, is_constant: true });
        if usage.cell != own {
            usage.cell = unsigned(usage.cell.size().min(own.size()));
        }
        usage.is_constant &= matches!(inst.operation, Operation::Load(_) | Operation::Store(_))
            && function.constant(inst.args[0]).zip(declared.fixed_len()).is_some_and(|(offset, len)| offset < len);
    }
    for (usage, array) in usages.iter_mut().zip(&function.kernel.arrays) {
        usage.take_if(|usage| array.fixed_bytes() / usage.cell.size() as u64 > MOST_PER_ARRAY);
    }
    usages
}

fn private_accesses(function: &Function) -> Vec<(ArrayId, &Inst)> {
    let (mut accesses, is_private) =
        (Vec::new(), |&array: &ArrayId| matches!(function.array(array).storage, Storage::Private { .. }));
    function.for_each_inst(|inst| accesses.extend(inst.operation.accessed_array().filter(is_private).zip(Some(inst))));
    accesses
}

pub(super) struct Cells {
    /// By root, its first cell, if it is promoted.
    firsts: Vec<Option<usize>>,
    pub types: Vec<DType>,
    /// The small arrays that are accessed and stay in memory.
    pub arrays_left: usize,
}

impl Cells {
    pub fn of(function: &Function) -> Self {
        Self::number(function, &usages(function))
    }

    /// Without the roots that `refuse` marks.
    pub fn without(self, function: &Function, refuse: impl FnOnce(&Function, &Self) -> Vec<bool>) -> Self {
        if self.types.is_empty() {
            return self;
        }
        let mut usages = usages(function);
        for (at, (usage, is_refused)) in usages.iter_mut().zip(refuse(function, &self)).enumerate() {
            usage.iter_mut().for_each(|usage| usage.is_constant &= !is_refused && self.firsts[at].is_some());
        }
        Self::number(function, &usages)
    }

    fn number(function: &Function, usages: &[Option<Usage>]) -> Self {
        let mut cells = Self { firsts: vec![None; usages.len()], types: Vec::new(), arrays_left: 0 };
        for (root, usage) in usages.iter().enumerate().filter_map(|(root, &usage)| Some((root, usage?))) {
            let end = cells.types.len() + function.kernel.arrays[root].fixed_bytes() as usize / usage.cell.size();
            if usage.is_constant && end <= MOST_CELLS {
                cells.firsts[root] = Some(cells.types.len());
                cells.types.resize(end, usage.cell);
            } else {
                cells.arrays_left += 1;
            }
        }
        cells
    }

    /// The cells that an instruction loads or stores, if its array is promoted.
    pub fn accessed(&self, function: &Function, inst: &Inst) -> Option<Range<usize>> {
        let array = inst.operation.accessed_array()?;
        let first = self.firsts[function.root(array).index()]?;
        let count = function.array(array).element.size() / self.types[first].size();
        let start = first + count * function.constant(inst.args[0])? as usize;
        Some(start..start + count)
    }
}

/// By body, the loops whose counters index an array that would have constant offsets without them, if there are any.
pub(super) fn indexing_loops(function: &Function) -> Option<Vec<bool>> {
    let (usages, mut offsets) = (usages(function), rustc_hash::FxHashMap::<ArrayId, Vec<Value>>::default());
    for (array, inst) in private_accesses(function) {
        if usages[function.root(array).index()].is_some_and(|usage| !usage.is_constant) {
            offsets.entry(function.root(array)).or_default().push(inst.args[0]);
        }
    }
    let liveness = (!offsets.is_empty()).then(|| Liveness::of(function))?;
    let mut chosen = vec![false; function.block_count()];
    for body in offsets.into_values().filter_map(|offsets| counters_behind(function, &liveness, offsets)).flatten() {
        chosen[body.index()] = true;
    }
    chosen.contains(&true).then_some(chosen)
}

/// The loops whose parameters some values are computed from, unless they depend on more than those and constants.
fn counters_behind(function: &Function, liveness: &Liveness, mut pending: Vec<Value>) -> Option<Vec<Block>> {
    let (mut seen, mut loops) = (rustc_hash::FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        pending.extend(liveness.sources(function, value));
        if let Definition::Param(body, _) = function.values[value.index()].1 {
            loops.push(body);
        }
        let Some(inst) = function.definition(value) else { continue };
        match inst.operation {
            Operation::Loop(body) => loops.push(body),
            Operation::Input(_) => return None,
            operation if operation.is_pure() || matches!(operation, Operation::If { .. }) => pending.extend(&inst.args),
            _ => return None,
        }
    }
    Some(loops)
}
