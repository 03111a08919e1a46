//! Updates of one element by several threads, without an atomic.
//!
//! A race is reported only with two threads that are sure to make it. What depends on data, such as `counts[keys[i]]`
//! or an update under `if keys[i] == wanted`, may be right, and is left to the emulator's checker.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use smallvec::{SmallVec, smallvec};
use wave_ir::{ArrayId, Input, Operation};
use wave_isa::launch::{Geometry, Thread};
use wave_isa::scalar::decode_integer;
use wave_isa::{DType, Op, Type};

use super::formula::{CheckSlots, Formula, Passed, Situation, Slot};
use super::terms::{Coordinates, GROUP, Id, Kind, LOCAL, Sources, Terms, along, is_conversion, is_extreme};
use super::trace::{Access, Action, Trace};
use crate::error::thread_name;
use crate::{Failure, KernelError, Result, SourceLine};

/// The stores that are looked at, so that a long unrolled kernel takes linear time.
const MOST_UPDATES: usize = 64;
const MOST_PERIODS: usize = 4;
const MOST_RIVALS: usize = 4;

/// How a term depends on the old value of an element.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    None,
    /// As `max(old, 0)` or `old | 1` does: doing it twice is doing it once.
    Idempotent,
    Accumulates,
}

/// A store of something that was made from the element's old value, or chosen by comparing with it.
struct Update {
    array: ArrayId,
    is_shared: bool,
    instruction: usize,
    /// The barriers above it.
    barriers: u32,
    /// Whether a barrier lies between the load and the store, so that a workgroup's threads all see one old value.
    spans_barrier: bool,
    /// Whether it loses an update even between threads that bring the same value.
    accumulates: bool,
    offset_sources: Sources,
    /// Computes the offset and the periods.
    place: Formula,
    offset: Slot,
    /// Divisors and masks. Threads that are so far apart may well meet.
    periods: Vec<Slot>,
    path: Formula,
    reached: Slot,
    /// The conditions in the path that compare with the old value, as in `if x > best[0]`. They may go either way.
    contests: Vec<Slot>,
    /// In the path: the checks above it. A thread that fails one has an error of its own.
    checks: Vec<CheckSlots>,
    /// In the path, unless it accumulates: the [ingredients] of the new value.
    ingredients: Vec<(Option<ArrayId>, Slot)>,
}

pub struct Races {
    updates: Vec<Update>,
    /// The coordinates in which every update's offset is one-to-one; none if two updates of an array differ in how.
    distinct: Coordinates,
    /// The arrays that are updated.
    arrays: SmallVec<[ArrayId; 4]>,
    /// Launches where no threads share an element, and those where no threads that do can update it.
    passed: [Passed; 2],
}

impl Races {
    pub fn of(trace: &Trace) -> Option<Self> {
        let (mut updates, mut examined) = (Vec::new(), [0; 2]);
        let (mut owners, mut distinct) = (FxHashMap::default(), along(0));
        // For each element, its latest loads with no barrier between them.
        let mut loads: FxHashMap<(ArrayId, Id), (u32, Vec<Id>)> = FxHashMap::default();
        for access in &trace.accesses {
            let (element, examined) =
                ((access.array, access.offset), &mut examined[usize::from(access.is_second_iteration)]);
            match (access.action, loads.get_mut(&element)) {
                (Action::Load(old), Some((barriers, earlier))) if *barriers == access.barriers => earlier.push(old),
                (Action::Load(old), _) => _ = loads.insert(element, (access.barriers, vec![old])),
                (Action::Store(new), Some((barriers, old))) if *examined < MOST_UPDATES => {
                    *examined += 1;
                    let Some(update) = Update::of(trace, access, old, new, *barriers != access.barriers) else {
                        continue;
                    };
                    let owner = owning_part(&trace.terms, access.offset);
                    distinct &= match *owners.entry(access.array).or_insert(owner) == owner {
                        true => trace.terms[owner].sources.distinct | if access.is_shared { GROUP } else { 0 },
                        false => 0,
                    };
                    updates.push(update);
                }
                _ => {}
            }
        }
        if updates.is_empty() {
            return None;
        }
        let places = updates.iter().map(|update| &update.place);
        Some(Self {
            distinct,
            arrays: owners.into_keys().collect(),
            passed: [Passed::new(places.clone()), Passed::new(places.chain(updates.iter().map(|update| &update.path)))],
            updates,
        })
    }

    #[inline]
    pub fn check(&self, launch: &Situation<'_>) -> Result<()> {
        let Geometry { grid, workgroup, size } = *launch.geometry;
        let mut varying = 0;
        for axis in (0..3).filter(|&axis| size[axis] > 1) {
            varying |=
                along(axis) & (if workgroup[axis] > 1 { LOCAL } else { 0 } | if grid[axis] > 1 { GROUP } else { 0 });
        }
        let is_broadcast = |&array: &ArrayId| {
            launch
                .view(array)
                .is_some_and(|(rank, view)| (0..rank).any(|axis| view.strides[axis] == 0 && view.shape[axis] > 1))
        };
        if varying & !self.distinct == 0 && !self.arrays.iter().any(is_broadcast) {
            return Ok(());
        }
        let mut race = None;
        // Only a success is remembered, so the test that more launches pass goes outside.
        self.passed[1].or_test(launch, size, || {
            if !self.passed[0].or_test(launch, size, || self.find_pair(launch, |_, _| Some(None)).is_none()) {
                race = self.find_pair(launch, |update, thread| update.brought_by(launch, thread).map(Some));
            }
            race.is_none()
        });
        race.map_or(Ok(()), |pair| Err(describe(launch, pair).into()))
    }

    /// Two updates that would spoil each other. `brings` has a value for the threads that take part.
    fn find_pair(
        &self,
        launch: &Situation<'_>,
        brings: impl Fn(&Update, &Thread) -> Option<Option<u64>>,
    ) -> Option<[Probe<'_>; 2]> {
        let mut probes = SmallVec::<[Probe; 64]>::new();
        let start = |update: &Update| Some((update.array, update.offset_of(launch, 0)?));
        let starts: SmallVec<[_; 8]> = self.updates.iter().filter_map(start).collect();
        for update in &self.updates {
            let threads = update.threads_to_try(launch, &starts).into_iter().map(|global| launch.thread(global));
            probes.extend(threads.filter_map(|thread| {
                let brings = brings(update, &thread)?;
                Some(Probe {
                    update,
                    thread,
                    brings,
                    offset: update.place.evaluate(launch, &thread, &[])[update.offset],
                })
            }));
        }
        let element = |probe: &Probe| (probe.update.array, probe.offset);
        probes.sort_unstable_by_key(|probe @ Probe { thread: Thread { global: [x, y, z], .. }, .. }| {
            (element(probe), [*z, *y, *x], probe.update.instruction)
        });
        probes.chunk_by(|a, b| element(a) == element(b)).find_map(|run| {
            let mut pairs = run.iter().enumerate().flat_map(|(at, &b)| run[..at].iter().map(move |&a| [a, b]));
            pairs.find(|[a, b]| a.collides_with(b))
        })
    }
}

/// One thread's update, and its offset if that is known.
#[derive(Clone, Copy)]
struct Probe<'a> {
    update: &'a Update,
    thread: Thread,
    offset: Option<u64>,
    /// A hash of the ingredients of its value, if they were computed.
    brings: Option<u64>,
}

impl Probe<'_> {
    /// For two probes of one array, with equal offsets.
    fn collides_with(&self, other: &Self) -> bool {
        let ((a, b), (own, theirs)) = ((self.thread, other.thread), (self.update, other.update));
        let differing = (0..3).fold(0, |set, axis| {
            let local = if a.local[axis] == b.local[axis] { 0 } else { LOCAL };
            set | along(axis) & (local | if a.workgroup[axis] == b.workgroup[axis] { 0 } else { GROUP })
        });
        let Sources { unstable, varies, .. } = own.offset_sources;
        let is_one_offset = self.offset.is_some() || std::ptr::eq(own, theirs) && !unstable && varies & differing == 0;
        let is_ordered = own.barriers != theirs.barriers || own.spans_barrier || theirs.spans_barrier;
        let can_interleave = if differing & GROUP == 0 { differing != 0 && !is_ordered } else { !own.is_shared };
        let may_differ = match (self.brings, other.brings) {
            (Some(a), Some(b)) => a != b,
            _ => !own.ingredients.is_empty() || !theirs.ingredients.is_empty(),
        };
        is_one_offset && can_interleave && (own.accumulates || theirs.accumulates || may_differ)
    }
}

impl Update {
    fn of(trace: &Trace, store: &Access, old: &[Id], new: Id, spans_barrier: bool) -> Option<Self> {
        let terms = &trace.terms;
        let uses = uses_of(terms, old, new.max(store.reached));
        let use_of = |id: Id| uses.get(&id).copied().unwrap_or(Use::None);
        let (mut place, mut path) = (Formula::default(), Formula::default());
        let (offset, reached) = (place.add(terms, store.offset), path.add(terms, store.reached));

        let is_contest = |&id: &Id| {
            let is_rival = |side: Id| use_of(side) == Use::None && terms[side].sources.varies != 0;
            use_of(id) != Use::None
                && terms[id].as_order().is_some()
                && terms[id].operands.iter().any(|&side| is_rival(side))
        };
        let contests: Vec<_> = path.terms().into_iter().filter(is_contest).filter_map(|id| path.find(id)).collect();
        if use_of(new) == Use::None && contests.is_empty() {
            return None;
        }

        let period = |id: Id| {
            let divides = terms[id].op().is_some_and(|op| op.is_division() || matches!(op, Op::And | Op::Land));
            terms[id].operands.last().copied().filter(|&last| divides && terms[last].sources.varies == 0)
        };
        let periods = [place.terms(), path.terms()].concat().into_iter().filter_map(period).take(MOST_PERIODS);
        let accumulates = use_of(new) == Use::Accumulates;
        let ingredients = if accumulates { Vec::new() } else { ingredients(terms, old, new) };
        Some(Self {
            array: store.array,
            is_shared: store.is_shared,
            instruction: store.instruction,
            barriers: store.barriers,
            spans_barrier,
            accumulates,
            offset_sources: terms[store.offset].sources,
            periods: place.add_all(terms, periods),
            checks: path.add_checks(terms, trace.checks[..store.checks].iter()),
            ingredients: ingredients.into_iter().map(|(array, id)| (array, path.add(terms, id))).collect(),
            place,
            offset,
            path,
            reached,
            contests,
        })
    }

    /// Its offset for a thread along x.
    fn offset_of(&self, launch: &Situation<'_>, id: u64) -> Option<i128> {
        let offset = self.place.evaluate(launch, &launch.thread([id, 0, 0]), &[])[self.offset]?;
        Some(decode_offset(launch, offset))
    }

    /// The threads along x that would come to where other updates start, if its offset went on as it begins.
    fn meetings(&self, launch: &Situation<'_>, starts: &[(ArrayId, i128)]) -> Option<SmallVec<[u64; MOST_RIVALS]>> {
        let first = self.offset_of(launch, 0)?;
        let step = self.offset_of(launch, 1)? - first;
        let rivals = starts.iter().filter(|&&(array, start)| array == self.array && start != first);
        let ids = rivals.filter_map(|(_, start)| u64::try_from((start - first).checked_div(step)?).ok());
        Some(ids.take(MOST_RIVALS).collect())
    }

    /// Threads at the edges of waves, workgroups and the launch, on lines through its first thread and its middle one.
    fn threads_to_try(&self, launch: &Situation<'_>, starts: &[(ArrayId, i128)]) -> SmallVec<[[u64; 3]; 128]> {
        let meetings = self.meetings(launch, starts).unwrap_or_default();
        let (size, wave) = (launch.geometry.size, u64::from(launch.wave_width));
        let first = self.place.evaluate(launch, &Thread::default(), &[]);
        let periods = self.periods.iter().filter_map(|&period| first[period]).chain(meetings.iter().copied());
        let mut probes = SmallVec::new();
        for axis in (0..3).filter(|&axis| size[axis] > 1) {
            let (width, last) = (u64::from(launch.geometry.workgroup[axis]), size[axis] - 1);
            let edges = [0, 1, 2, 3, wave, width - 1, width, 2 * width - 1, size[axis] / 2, last - 1, last];
            let ids = edges.into_iter().chain(periods.clone().flat_map(|period| [period, period.wrapping_add(1)]));
            for id in ids.filter(|&id| id <= last) {
                for mut global in [[0; 3], size.map(|size| size / 2)] {
                    global[axis] = id;
                    probes.extend((!probes.contains(&global)).then_some(global));
                }
            }
        }
        probes
    }

    /// A hash of the ingredients of a thread's value, if it is sure to get here.
    fn brought_by(&self, launch: &Situation<'_>, thread: &Thread) -> Option<u64> {
        let evaluate = |&outcome: &bool| {
            let assumed: SmallVec<[_; 4]> = self.contests.iter().map(|&contest| (contest, Some(outcome))).collect();
            self.path.evaluate(launch, thread, &assumed)
        };
        let mut outcomes = [true, false][..if self.contests.is_empty() { 1 } else { 2 }].iter().map(evaluate);
        let results = outcomes.find(|results| {
            results[self.reached] == Some(1)
                && !self.checks.iter().any(|check| check.is_reached(results) && check.fails(results))
        })?;
        let mut hasher = FxHasher::default();
        for &(array, slot) in &self.ingredients {
            // What is too long to compute is taken to be the thread's own.
            (array, results[slot].ok_or(thread.global)).hash(&mut hasher);
        }
        Some(hasher.finish())
    }
}

/// What the host can compute of a new value that varies with the thread, apart from the `old` one, each with the array
/// that it indexes. Threads that agree in these write the same value.
fn ingredients(terms: &Terms, old: &[Id], new: Id) -> Vec<(Option<ArrayId>, Id)> {
    let (mut pending, mut seen, mut found) = (vec![(None, new)], FxHashSet::default(), Vec::new());
    while let Some(entry @ (_, id)) = pending.pop() {
        let term = &terms[id];
        if term.sources.varies == 0 || old.contains(&id) || !seen.insert(entry) {
            continue;
        }
        if term.sources.data {
            let array = if let Kind::Element(array) = term.kind { Some(array) } else { None };
            pending.extend(term.operands.iter().map(|&operand| (array, operand)));
        } else {
            found.push(entry);
        }
    }
    found
}

/// The part of an offset that gives each thread a slice of its own, as the row does in `a[i, k]`, or else all of it.
fn owning_part(terms: &Terms, offset: Id) -> Id {
    let stride = |id: Id| if let Kind::Input(Input::Stride(_, axis)) = terms.bare(id).kind { Some(axis) } else { None };
    let (mut pending, mut axes, mut owner): (SmallVec<[_; 8]>, _, _) = (smallvec![offset], 0u64, offset);
    while let Some(id) = pending.pop() {
        let term = &terms[id];
        let factors = if term.is_product() { &term.operands[..] } else { &[id] };
        match factors.iter().find_map(|&factor| stride(factor)) {
            None if term.is_sum() => pending.extend_from_slice(&term.operands),
            Some(axis) if axes & 1 << axis == 0 => {
                axes |= 1 << axis;
                owner = if term.sources.distinct != 0 { id } else { owner };
            }
            _ => return offset,
        }
    }
    owner
}

#[cold]
fn describe(launch: &Situation<'_>, pair @ [_, last]: [Probe<'_>; 2]) -> KernelError {
    let (kernel, array) = (launch.kernel, last.update.array);
    let name = &kernel.arrays[array.index()].name;
    let element = match last.offset {
        Some(offset) => format!("{name}[{}]", indices(launch, array, offset)),
        None => format!("an element of {name}"),
    };
    let [one, other] = pair.map(|Probe { update, thread, .. }| match SourceLine::of(kernel, update.instruction) {
        Some(SourceLine { file, line }) => format!("{} at {file}:{line}", thread_name(&thread)),
        None => format!("{} at instruction {}", thread_name(&thread), update.instruction),
    });
    let description = format!(
        "kernel '{}': data race on {element}: {one} and {other} both read and write it, so an update would be lost; \
         use atomic_add, atomic_max or another atomic, or leave the element to one thread",
        kernel.name
    );
    KernelError::new(kernel, last.update.instruction, last.thread, Failure::Diagnosis { description })
}

fn decode_offset(launch: &Situation<'_>, offset: u64) -> i128 {
    decode_integer(offset, if launch.kernel.index_type.is_wide() { DType::I64 } else { DType::I32 })
}

/// An offset as indices, where an array's axes do not interleave.
fn indices(launch: &Situation<'_>, array: ArrayId, offset: u64) -> String {
    let Some((rank, view)) = launch.view(array) else { return offset.to_string() };
    // Counting from the lowest address makes every stride positive.
    let mut rest = (decode_offset(launch, offset) - i128::from(view.reach(rank).start)).unsigned_abs();
    let (mut axes, mut indices) = (Vec::from_iter(0..rank), vec![String::new(); rank]);
    axes.sort_by_key(|&axis| (view.shape[axis] <= 1, std::cmp::Reverse(view.strides[axis].unsigned_abs())));
    for axis in axes {
        let stride = u128::from(view.strides[axis].unsigned_abs());
        let steps = rest.checked_div(stride).unwrap_or(0);
        rest -= steps * stride;
        let index =
            if view.strides[axis] < 0 { i128::from(view.shape[axis]) - 1 - steps as i128 } else { steps as i128 };
        indices[axis] = index.to_string();
    }
    indices.join(", ")
}

/// How each term up to `last` depends on the `old` values of an element, if it does.
fn uses_of(terms: &Terms, old: &[Id], last: Id) -> FxHashMap<Id, Use> {
    let mut uses: FxHashMap<Id, Use> = old.iter().map(|&id| (id, Use::Idempotent)).collect();
    for id in old[0]..=last {
        let term = &terms[id];
        let Some(most) = term.operands.iter().filter_map(|operand| uses.get(operand)).copied().max() else { continue };
        let is_idempotent = match term.kind {
            Kind::Apply(Operation::Pure(op)) => {
                use Op::*;
                is_extreme(op)
                    || is_conversion(op)
                    || op.result_type() == Some(Type::Pred)
                    || matches!(op, And | Or | Land | Lor | Iabs | Labs | Fabs | Dabs)
            }
            Kind::Element(_) => false,
            _ => true,
        };
        uses.insert(id, if is_idempotent { most } else { Use::Accumulates });
    }
    uses
}
