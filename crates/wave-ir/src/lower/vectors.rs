//! Joining a thread's accesses to neighbouring elements into vectors, where the first is known to be aligned.
//!
//! Loads move up to the first of their group or, past checks, down to the last. Stores move down. A check that a store
//! has passed makes that store before it faults, so memory ends as it would have.

use rustc_hash::FxHashMap;
use wave_isa::{Op, Storage};

use super::Target;
use crate::abi::{VECTOR_BYTES, Variant};
use crate::passes::{Pass, Rewriter, remove_dead_code};
use crate::{ArrayId, Block, Function, Inst, Operation, Value, Values};

/// The most instructions from the first access of a vector to its last.
const WINDOW: usize = 96;

/// Joins the accesses of a specialised function.
pub fn join_vectors(original: Function, target: &impl Target, variant: &Variant) -> Function {
    // A copy passes over a dead load, so none may be in a group.
    let function = remove_dead_code(&original);
    let is_aligned = |array: ArrayId| match function.array(array).storage {
        Storage::Argument { .. } => function.alignment.holds_for(array),
        Storage::Shared { .. } => target.has_vectors(function.array(function.root(array))),
        _ => false,
    };
    let arrays = (0..function.kernel.arrays.len() as u32).map(ArrayId);
    let suits = arrays.map(|array| is_aligned(array) && target.has_vectors(function.array(array))).collect();
    let search = Search { function: &function, suits, disjoint: variant.disjoint };
    let mut join = Join { groups: Vec::new(), members: FxHashMap::default(), waiting: Vec::new() };
    function.walk(Block::ENTRY, &mut |_, data| {
        for first in 0..data.insts.len() {
            let Some(group) = search.group(&data.insts[first..], &join.members) else { continue };
            join.members.extend(group.members.iter().map(|&member| (std::ptr::from_ref(member), join.groups.len())));
            join.groups.push(group);
        }
    });
    if join.groups.is_empty() { original } else { Rewriter::new(&function, true).run(&mut join) }
}

/// The elements that an instruction accesses: `count` of them, from a base and a constant.
#[derive(Clone, Copy, PartialEq)]
struct Span {
    array: ArrayId,
    base: Option<Value>,
    start: i64,
    count: i64,
}

impl Span {
    fn of(function: &Function, inst: &Inst) -> Option<Self> {
        let (array, count) = match inst.operation {
            Operation::Load(array) | Operation::Store(array) => (array, 1),
            Operation::LoadVector { array, count } | Operation::StoreVector { array, count } => (array, count.into()),
            _ => return None,
        };
        let offset = inst.args[0];
        let (base, start) = match (function.integer(offset), function.as_offset(offset)) {
            (Some(start), _) => (None, start),
            (_, Some((base, start))) => (Some(base), start),
            _ => (Some(offset), 0),
        };
        let is_near = start.unsigned_abs() <= Variant::HEADROOM as u64;
        Some(if is_near {
            Self { array, base, start, count }
        } else {
            Self { array, base: Some(offset), start: 0, count }
        })
    }
}

struct Group<'a> {
    /// In the order of their elements.
    members: Vec<&'a Inst>,
    /// The member in whose place the vector goes.
    place: &'a Inst,
}

/// By address, the group of each instruction that is in one.
type Members = FxHashMap<*const Inst, usize>;

struct Search<'a> {
    function: &'a Function,
    /// By array.
    suits: Vec<bool>,
    disjoint: bool,
}

impl<'a> Search<'a> {
    /// The widest group that starts with the first of these instructions.
    fn group(&self, insts: &'a [Inst], taken: &Members) -> Option<Group<'a>> {
        let first =
            Span::of(self.function, &insts[0]).filter(|span| span.count == 1 && self.suits[span.array.index()])?;
        let aligned = first.base.map_or(u32::MAX, |base| self.function.zero_bits(base));
        let widest = (VECTOR_BYTES / self.function.array(first.array).element.size()).ilog2().min(aligned);
        (1..=widest).rev().find_map(|bits| {
            self.gather(insts, Span { start: first.start >> bits << bits, count: 1 << bits, ..first }, taken)
        })
    }

    fn gather(&self, insts: &'a [Inst], whole: Span, taken: &Members) -> Option<Group<'a>> {
        let (first, mut members) = (&insts[0], vec![None; whole.count as usize]);
        let (is_store, mut may_fault, mut is_used) = (first.results.is_empty(), false, false);
        for inst in insts.iter().take(WINDOW) {
            let loads = || members.iter().flatten().flat_map(|member: &&Inst| &member.results);
            is_used |= loads().any(|loaded| inst.args.contains(loaded));
            match Span::of(self.function, inst) {
                Some(span) if !self.may_overlap(span, whole) => {}
                Some(span) if inst.operation == first.operation && span.base == whole.base => {
                    let slot = &mut members[(span.start - whole.start) as usize];
                    if slot.replace(inst).is_some() || taken.contains_key(&std::ptr::from_ref(inst)) {
                        return None;
                    }
                }
                Some(_) if !is_store && !inst.results.is_empty() => {}
                None if inst.operation.is_pure() => {}
                None if matches!(inst.operation, Operation::Check { .. } | Operation::Assert(_)) => may_fault = true,
                _ => return None,
            }
            if members.iter().all(Option::is_some) {
                let place = if is_store || may_fault { inst } else { first };
                return (!(may_fault && is_used))
                    .then(|| Group { members: members.into_iter().flatten().collect(), place });
            }
        }
        None
    }

    fn may_overlap(&self, a: Span, b: Span) -> bool {
        let function = self.function;
        if (a.array, a.base) == (b.array, b.base) {
            return a.start < b.start + b.count && b.start < a.start + a.count;
        }
        let are_arguments = function.array(a.array).is_argument() && function.array(b.array).is_argument();
        function.root(a.array) == function.root(b.array) || are_arguments && !self.disjoint
    }
}

struct Join<'f> {
    groups: Vec<Group<'f>>,
    members: Members,
    /// The stores whose vectors are yet to come: the group, the array, and the offset and the value.
    waiting: Vec<(usize, ArrayId, Values)>,
}

impl Pass for Join<'_> {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let member = self.members.get(&std::ptr::from_ref(inst)).copied().zip(inst.operation.accessed_array());
        let Some((number, array)) = member else {
            return if inst.operation.can_fault() { self.check(rewriter, inst) } else { rewriter.copy(self, inst) };
        };
        let (Group { members, place }, args) = (&self.groups[number], rewriter.args(inst));
        if !std::ptr::eq(inst, *place) {
            return self.waiting.extend(inst.results.is_empty().then_some((number, array, args)));
        }
        let position = members.iter().take_while(|&&member| !std::ptr::eq(member, inst)).count();
        let offset = rewriter.builder.offset_by(args[0], -(position as i64));
        if inst.results.is_empty() {
            let values: Values = members.iter().map(|member| rewriter.map(member.args[1])).collect();
            rewriter.builder.store_vector(array, offset, &values);
            self.waiting.retain(|&(group, ..)| group != number);
        } else {
            let elements = rewriter.builder.load_vector(array, offset, members.len() as u8);
            members.iter().zip(elements).for_each(|(member, element)| rewriter.bind_all(&member.results, &[element]));
        }
    }
}

impl Join<'_> {
    fn check<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        if self.waiting.is_empty() {
            return rewriter.copy(self, inst);
        }
        let (args, builder) = (rewriter.args(inst), &mut rewriter.builder);
        let fails = match inst.operation {
            Operation::Check { index, .. } => builder.is_outside(index, &args),
            _ => builder.pure(Op::Pnot, &args[..1]),
        };
        builder.when(fails, |builder| {
            self.waiting.iter().for_each(|(_, array, stored)| builder.store(*array, stored[0], stored[1]));
            builder.effect(inst.operation, &args);
        });
    }
}
