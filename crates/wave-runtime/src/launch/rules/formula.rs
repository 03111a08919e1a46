//! The part of a kernel that the host can compute for one thread, and a memory of launches that have passed.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::{FxHashMap, FxHasher};
use smallvec::{SmallVec, smallvec};
use wave_ir::{ArrayId, Input, Operation};
use wave_isa::launch::{Argument, Geometry, Thread, View};
use wave_isa::scalar::read_parameter;
use wave_isa::{Op, ParamKind, Special, ValidKernel};

use super::terms::{Id, Kind, Terms};
use super::trace::Check;

/// Past this many steps a formula computes no more numbers: they are unknown, as data is.
const MOST_STEPS: usize = 2048;

/// A launch whose arguments suit its kernel's parameters.
pub struct Situation<'a> {
    pub kernel: &'a ValidKernel,
    pub geometry: &'a Geometry,
    pub arguments: &'a [Argument],
    pub wave_width: u32,
}

impl Situation<'_> {
    /// The thread with this id, which may lie outside the launch.
    pub(super) fn thread(&self, global: [u64; 3]) -> Thread {
        let size = |axis: usize| u64::from(self.geometry.workgroup[axis]);
        let workgroup = [0, 1, 2].map(|axis| (global[axis] / size(axis)) as u32);
        Thread { workgroup, local: [0, 1, 2].map(|axis| (global[axis] % size(axis)) as u32), global }
    }

    /// The rank and the view of an array argument.
    pub(super) fn view(&self, array: ArrayId) -> Option<(usize, &View)> {
        self.kernel.views(self.arguments).find(|(own, ..)| *own == array.index()).map(|(_, rank, view)| (rank, view))
    }

    fn read(&self, input: Input, thread: &Thread) -> Option<u64> {
        let bits = match input {
            Input::GlobalId(axis) => thread.global[usize::from(axis)],
            Input::Special(register) => self.special(register, thread)?.into(),
            Input::Dim(array, axis) => self.view(array)?.1.shape[usize::from(axis)] as u64,
            Input::Stride(array, axis) => self.view(array)?.1.strides[usize::from(axis)] as u64,
            Input::Param(at, read) => {
                match (&self.kernel.params[usize::from(at)].kind, self.arguments[usize::from(at)]) {
                    (&ParamKind::Scalar(declared), Argument::Scalar(bits)) => read_parameter(bits, declared, read),
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(bits & input.ty(self.kernel).mask())
    }

    fn special(&self, register: Special, thread: &Thread) -> Option<u32> {
        let (size @ [width, height, depth], [x, y, z]) = (self.geometry.workgroup, thread.local);
        let index = x + width * (y + height * z);
        Some(match (register, register.axis()) {
            (Special::LaneId, _) => index % self.wave_width,
            (Special::WaveId, _) => index / self.wave_width,
            (Special::WaveWidth, _) => self.wave_width,
            (Special::NumWaves, _) => (width * height * depth).div_ceil(self.wave_width),
            (_, Some(axis)) if register == Special::THREAD_ID[axis] => thread.local[axis],
            (_, Some(axis)) if register == Special::WORKGROUP_ID[axis] => thread.workgroup[axis],
            (_, Some(axis)) if register == Special::WORKGROUP_SIZE[axis] => size[axis],
            (_, Some(axis)) => self.geometry.grid[axis],
            (_, None) => register.constant()?,
        })
    }
}

/// A position among a formula's steps.
pub type Slot = usize;

/// The bits of each step, where they do not depend on memory.
pub type Results = SmallVec<[Option<u64>; 64]>;

/// Whether any of these conditions may be true.
pub fn any_may_hold(results: &Results, conditions: &[Slot]) -> bool {
    conditions.iter().any(|&condition| results[condition] != Some(0))
}

/// A [`Check`] in a formula.
pub struct CheckSlots([Slot; 3]);

impl CheckSlots {
    /// Whether the thread may get there, and would then fault.
    pub fn fails(&self, results: &Results) -> bool {
        let [reached, index, extent] = self.0.map(|slot| results[slot]);
        reached != Some(0) && index.zip(extent).is_some_and(|(index, extent)| index >= extent)
    }

    pub fn is_reached(&self, results: &Results) -> bool {
        results[self.0[0]] == Some(1)
    }
}

/// Some terms and all that they are computed from, in order.
#[derive(Default)]
pub struct Formula {
    steps: Vec<(Kind, SmallVec<[Slot; 4]>)>,
    slots: FxHashMap<Id, Slot>,
}

impl Formula {
    /// Where a term's value will be. Add first what matters most, since the formula may be full.
    pub fn add(&mut self, terms: &Terms, id: Id) -> Slot {
        if let Some(slot) = self.find(id) {
            return slot;
        }
        let term = &terms[id];
        // Logic is always kept, so that `i < n and unknown` is still false past the bound.
        let is_dropped = self.steps.len() >= MOST_STEPS && !term.operands.is_empty() && !term.is_logic();
        let kind = if is_dropped { Kind::Unknown(id) } else { term.kind };
        let operands = if matches!(kind, Kind::Element(_) | Kind::Unknown(_)) { &[] } else { &term.operands[..] };
        let mut slots: SmallVec<_> = smallvec![0; operands.len()];
        // The shallowest operand goes first, so that a long one does not crowd it out.
        let mut order: SmallVec<[_; 4]> = (0..operands.len()).collect();
        order.sort_unstable_by_key(|&position| terms[operands[position]].sources.depth);
        for position in order {
            slots[position] = self.add(terms, operands[position]);
        }
        self.slots.insert(id, self.steps.len());
        self.steps.push((kind, slots));
        self.steps.len() - 1
    }

    /// The same for several terms, the shallowest first, with no slot twice.
    pub fn add_all(&mut self, terms: &Terms, ids: impl IntoIterator<Item = Id>) -> Vec<Slot> {
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable_by_key(|&id| (terms[id].sources.depth, id));
        ids.dedup();
        ids.into_iter().map(|id| self.add(terms, id)).collect()
    }

    /// The same for those checks whose outcome does not depend on data.
    pub fn add_checks<'a>(&mut self, terms: &Terms, checks: impl Iterator<Item = &'a Check>) -> Vec<CheckSlots> {
        let mut checks: Vec<_> =
            checks.filter(|check| !terms[check.index].sources.data && !terms[check.extent].sources.data).collect();
        checks.sort_by_key(|check| terms[check.index].sources.depth.max(terms[check.extent].sources.depth));
        let add = |check: &Check| CheckSlots([check.reached, check.index, check.extent].map(|id| self.add(terms, id)));
        checks.into_iter().map(add).collect()
    }

    pub fn find(&self, id: Id) -> Option<Slot> {
        self.slots.get(&id).copied()
    }

    /// The terms that it holds, in order.
    pub fn terms(&self) -> Vec<Id> {
        let mut ids: Vec<_> = self.slots.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    /// Runs it for a thread. Each `assumed` condition has the value given, or none, whatever its operands are.
    pub fn evaluate(&self, launch: &Situation<'_>, thread: &Thread, assumed: &[(Slot, Option<bool>)]) -> Results {
        self.evaluate_with(|input| launch.read(input, thread), assumed)
    }

    /// The same, with the inputs that `read` knows.
    pub fn evaluate_with(&self, read: impl Fn(Input) -> Option<u64>, assumed: &[(Slot, Option<bool>)]) -> Results {
        let mut results = Results::new();
        for (slot, (kind, operands)) in self.steps.iter().enumerate() {
            let operand = |position: usize| results[operands[position]];
            let result = match *kind {
                _ if let Some(&(_, truth)) = assumed.iter().find(|(own, _)| *own == slot) => truth.map(u64::from),
                Kind::Constant(bits) => Some(bits),
                Kind::Input(input) => read(input),
                Kind::Apply(operation) => apply(operation, operands.len(), operand),
                Kind::Carried(_) => operand(0),
                Kind::Element(_) | Kind::Unknown(_) => None,
            };
            results.push(result);
        }
        results
    }
}

fn apply(operation: Operation, count: usize, operand: impl Fn(usize) -> Option<u64>) -> Option<u64> {
    match operation {
        Operation::Select => match operand(0) {
            Some(condition) => operand(if condition != 0 { 1 } else { 2 }),
            None => operand(1).filter(|&both| Some(both) == operand(2)),
        },
        Operation::Pure(Op::Pand) if operand(0) == Some(0) || operand(1) == Some(0) => Some(0),
        Operation::Pure(Op::Por) if operand(0) == Some(1) || operand(1) == Some(1) => Some(1),
        Operation::Pure(op) => {
            let mut bits = [0; 4];
            for (position, bits) in bits.iter_mut().enumerate().take(count) {
                *bits = operand(position)?;
            }
            op.evaluate(&bits)
        }
        Operation::Low => Some(operand(0)? & u64::from(u32::MAX)),
        Operation::High => Some(operand(0)? >> 32),
        Operation::Pack => Some(operand(0)? | operand(1)? << 32),
        _ => None,
    }
}

/// Hashes of launches that a rule has passed. A launch like one of them costs no evaluation.
pub struct Passed {
    /// The arguments, extents and strides that the rule looks at.
    inputs: Vec<Input>,
    hashes: Box<[AtomicU64; 256]>,
}

impl Passed {
    pub fn new<'a>(formulas: impl IntoIterator<Item = &'a Formula>) -> Self {
        let read = |(kind, _): &(Kind, _)| match *kind {
            Kind::Input(input @ (Input::Param(..) | Input::Dim(..) | Input::Stride(..))) => Some(input),
            _ => None,
        };
        let mut inputs: Vec<_> = formulas.into_iter().flat_map(|formula| &formula.steps).filter_map(read).collect();
        inputs.sort_unstable();
        inputs.dedup();
        Self { inputs, hashes: Box::new([const { AtomicU64::new(0) }; _]) }
    }

    /// Whether `test` holds. It may depend on the launch's threads, on the formulas and on `size` alone.
    #[inline]
    pub fn or_test(&self, launch: &Situation<'_>, size: [u64; 3], test: impl FnOnce() -> bool) -> bool {
        let mut hasher = FxHasher::default();
        let words = launch.geometry.workgroup.into_iter().chain([launch.wave_width]).map(u64::from).chain(size);
        words.for_each(|word| word.hash(&mut hasher));
        self.inputs.iter().for_each(|&input| launch.read(input, &Thread::default()).unwrap_or(0).hash(&mut hasher));
        let hash = hasher.finish();
        let kept = &self.hashes[hash as usize % self.hashes.len()];
        // An unused entry is zero, which no launch may match.
        let mark = hash | 1;
        if kept.load(Ordering::Relaxed) == mark {
            return true;
        }
        let holds = test();
        if holds {
            kept.store(mark, Ordering::Relaxed);
        }
        holds
    }
}
