//! Updates of one element by several threads, without an atomic.
//!
//! A race is reported only with two threads that are sure to make it. What depends on data, such as `counts[keys[i]]`
//! or an update under `if keys[i] == wanted`, may be right, and is left to the emulator's checker.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wave_ir::{ArrayId, Operation};
use wave_isa::launch::{Geometry, Thread};
use wave_isa::scalar::decode_integer;
use wave_isa::{DType, Op, Type};

use super::formula::{Formula, Passed, Situation, Slot};
use super::terms::{Coordinates, GROUP, Id, Kind, LOCAL, Sources, Terms, along, is_conversion, is_extreme};
use super::trace::{Access, Action, Trace};
use crate::error::thread_name;
use crate::{Failure, KernelError, Result, SourceLine};

/// The stores that are looked at, so that a long unrolled kernel takes linear time.
const MOST_UPDATES: usize = 64;
const MOST_PERIODS: usize = 4;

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
    /// The coordinates that the new value depends on.
    value_varies: Coordinates,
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
}

pub struct Races {
    updates: Vec<Update>,
    /// The coordinates in which every update's offset is linear; none if an array is updated at two offsets.
    linear: Coordinates,
    /// Launches where no threads share an element, and those where the threads that do are kept from updating it.
    passed: [Passed; 2],
}

impl Races {
    pub fn of(trace: &Trace) -> Option<Self> {
        let (mut updates, mut examined) = (Vec::new(), 0);
        let (mut offsets, mut has_two_offsets) = (FxHashMap::default(), false);
        // For each element, its latest loads with no barrier between them.
        let mut loads: FxHashMap<(ArrayId, Id), (u32, Vec<Id>)> = FxHashMap::default();
        for access in &trace.accesses {
            let element = (access.array, access.offset);
            match (access.action, loads.get_mut(&element)) {
                (Action::Load(old), Some((barriers, earlier))) if *barriers == access.barriers => earlier.push(old),
                (Action::Load(old), _) => _ = loads.insert(element, (access.barriers, vec![old])),
                (Action::Store(new), Some((barriers, old))) if examined < MOST_UPDATES => {
                    examined += 1;
                    has_two_offsets |= *offsets.entry(access.array).or_insert(access.offset) != access.offset;
                    updates.extend(Update::of(&trace.terms, access, old, new, *barriers != access.barriers));
                }
                _ => {}
            }
        }
        let linear = |update: &Update| update.offset_sources.linear | if update.is_shared { GROUP } else { 0 };
        let places = updates.iter().map(|update| &update.place);
        Some(Self {
            linear: updates.iter().map(linear).reduce(|all, own| all & own)?
                & if has_two_offsets { 0 } else { LOCAL | GROUP },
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
        if varying & !(self.linear & along(0)) == 0 {
            return Ok(());
        }
        let mut race = None;
        _ = self.passed[0].or_test(launch, size, || self.find_pair(launch, |_, _| true).is_none())
            || self.passed[1].or_test(launch, size, || {
                race = self.find_pair(launch, |update, thread| update.is_reached(launch, thread));
                race.is_none()
            });
        race.map_or(Ok(()), |pair| Err(describe(launch, pair).into()))
    }

    /// Two updates that take part, and would spoil each other.
    fn find_pair(
        &self,
        launch: &Situation<'_>,
        takes_part: impl Fn(&Update, &Thread) -> bool,
    ) -> Option<[Probe<'_>; 2]> {
        let mut probes = SmallVec::<[Probe; 64]>::new();
        for update in &self.updates {
            let threads = update.threads_to_try(launch).into_iter().map(|global| launch.thread(global));
            probes.extend(threads.filter(|thread| takes_part(update, thread)).map(|thread| Probe {
                update,
                thread,
                offset: update.place.evaluate(launch, &thread, &[])[update.offset],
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
        let loses = |update: &Update| update.accumulates || update.value_varies & differing != 0;
        is_one_offset && can_interleave && (loses(own) || loses(theirs))
    }
}

impl Update {
    fn of(terms: &Terms, store: &Access, old: &[Id], new: Id, spans_barrier: bool) -> Option<Self> {
        let uses = uses_of(terms, old, new.max(store.reached));
        let use_of = |id: Id| uses.get(&id).copied().unwrap_or(Use::None);
        let (mut place, mut path) = (Formula::default(), Formula::default());
        let (offset, reached) = (place.add(terms, store.offset)?, path.add(terms, store.reached)?);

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
        Some(Self {
            array: store.array,
            is_shared: store.is_shared,
            instruction: store.instruction,
            barriers: store.barriers,
            spans_barrier,
            accumulates: use_of(new) == Use::Accumulates,
            value_varies: terms[new].sources.varies,
            offset_sources: terms[store.offset].sources,
            periods: place.add_all(terms, periods)?,
            place,
            offset,
            path,
            reached,
            contests,
        })
    }

    /// Threads at the edges of waves, workgroups and the launch, on lines through its first thread and its middle one.
    fn threads_to_try(&self, launch: &Situation<'_>) -> SmallVec<[[u64; 3]; 128]> {
        let (size, wave) = (launch.geometry.size, u64::from(launch.wave_width));
        let first = self.place.evaluate(launch, &Thread::default(), &[]);
        let periods = self.periods.iter().filter_map(|&period| first[period]);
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

    fn is_reached(&self, launch: &Situation<'_>, thread: &Thread) -> bool {
        [true, false][..if self.contests.is_empty() { 1 } else { 2 }].iter().any(|&outcome| {
            let assumed: SmallVec<[_; 4]> = self.contests.iter().map(|&contest| (contest, Some(outcome))).collect();
            self.path.evaluate(launch, thread, &assumed)[self.reached] == Some(1)
        })
    }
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

/// An offset as indices, where an array's axes do not interleave.
fn indices(launch: &Situation<'_>, array: ArrayId, offset: u64) -> String {
    let Some((rank, view)) = launch.view(array) else { return offset.to_string() };
    let dtype = if launch.kernel.index_type.is_wide() { DType::I64 } else { DType::I32 };
    // Counting from the lowest address makes every stride positive.
    let mut rest = (decode_integer(offset, dtype) - i128::from(view.reach(rank).start)).unsigned_abs();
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
