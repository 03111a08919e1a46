//! The part of a kernel that the host can compute for one thread, and a memory of launches that have passed.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;
use wave_ir::{ArrayId, Input, Operation};
use wave_isa::launch::{Argument, Geometry, Thread, View};
use wave_isa::scalar::read_parameter;
use wave_isa::{Op, ParamKind, Special, ValidKernel};

use super::terms::{Id, Kind, Terms};

/// A rule gives up on a kernel sooner than evaluate more.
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

/// Some terms and all that they are computed from, in order.
#[derive(Default)]
pub struct Formula {
    steps: Vec<(Kind, SmallVec<[Slot; 4]>)>,
    slots: FxHashMap<Id, Slot>,
}

impl Formula {
    /// Where a term's value will be, or `None` if the formula has grown too long.
    pub fn add(&mut self, terms: &Terms, id: Id) -> Option<Slot> {
        if let Some(slot) = self.find(id) {
            return Some(slot);
        }
        let term = &terms[id];
        let operands = if matches!(term.kind, Kind::Element(_) | Kind::Unknown(_)) { &[] } else { &term.operands[..] };
        let operands = operands.iter().map(|&operand| self.add(terms, operand)).collect::<Option<_>>()?;
        let slot = Some(self.steps.len()).filter(|&slot| slot < MOST_STEPS)?;
        self.steps.push((term.kind, operands));
        self.slots.insert(id, slot);
        Some(slot)
    }

    /// The same for several terms, with no slot twice.
    pub fn add_all(&mut self, terms: &Terms, ids: impl IntoIterator<Item = Id>) -> Option<Vec<Slot>> {
        let mut slots: Vec<_> = ids.into_iter().map(|id| self.add(terms, id)).collect::<Option<_>>()?;
        slots.sort_unstable();
        slots.dedup();
        Some(slots)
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
        let mut results = Results::new();
        for (slot, (kind, operands)) in self.steps.iter().enumerate() {
            let operand = |position: usize| results[operands[position]];
            let result = match *kind {
                _ if let Some(&(_, truth)) = assumed.iter().find(|(own, _)| *own == slot) => truth.map(u64::from),
                Kind::Constant(bits) => Some(bits),
                Kind::Input(input) => launch.read(input, thread),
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
