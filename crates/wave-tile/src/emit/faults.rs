//! Checks and assertions. A thread that ended early would be missed at barriers and shuffles, so each keeps its first
//! failure in a private array, and faults with it at the end of the function.

use wave_ir::{ArrayId, Builder, Operation, Value};
use wave_isa::tile::{self, Instruction};
use wave_isa::{Array, DType, Location, Op, Storage, Type, ValidKernel};

use super::{Emitter, Shuffles, Tile};

/// The words of a 64-bit index and its extent.
const CHECK_WORDS: u32 = 4;

/// A tile instruction that can fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Watch {
    /// In the kernel as its file has it.
    position: u32,
    location: Location,
}

/// One way in which a tile instruction can fail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Site {
    pub watch: Watch,
    /// The word that [the report](wave_ir::abi::report) has before the values.
    pub detail: u32,
    /// A check or an assertion.
    pub operation: Operation,
}

pub(super) struct Faults {
    /// The number of the site that failed, from 1, and then the words of its values. Absent if none can fail.
    record: Option<ArrayId>,
    /// Each with the types of its values.
    sites: Vec<(Site, Vec<Type>)>,
    /// Whether the function becomes a thread-level kernel, whose own checks and assertions then report.
    is_portable: bool,
}

impl Faults {
    /// Call it before any array is declared, since the report buffer has a fixed place.
    pub fn new(builder: &mut Builder, kernel: &ValidKernel, shuffles: Shuffles) -> Self {
        let is_portable = shuffles == Shuffles::Portable;
        let record = kernel.summary().can_fault.then(|| {
            let mut declare =
                |name: &str, storage| builder.declare(Array { name: name.into(), element: DType::U32, storage });
            if !is_portable {
                declare("memory", Storage::Argument { rank: 1 });
                declare("report", Storage::Argument { rank: 1 });
            }
            let messages = kernel.with_functions().skip(1).flat_map(|function| &function.messages);
            let len = 1 + messages.map(|message| message.words()).fold(CHECK_WORDS, u32::max);
            let record = declare("fault", Storage::Private { len });
            let zeros = vec![builder.word(0); len as usize];
            store(builder, record, &zeros);
            record
        });
        Self { record, sites: Vec::new(), is_portable }
    }

    /// The emulator's checker reports every zero divisor, but a program that can fault knows which of them count.
    pub fn hides_zero_divisors(&self) -> bool {
        self.is_portable && self.record.is_some()
    }

    /// Keeps the values of a site's failure where `fails` is true, if it is the thread's first.
    pub fn note(&mut self, builder: &mut Builder, site: Site, fails: Value, values: &[Value]) {
        let Some(record) = self.record else { return };
        let number = 1 + self.sites.iter().position(|(other, _)| *other == site).unwrap_or_else(|| {
            self.sites.push((site, builder.types(values).to_vec()));
            self.sites.len() - 1
        });
        builder.when(fails, |builder| {
            let earlier = load(builder, record, 0);
            let is_first = builder.with_constant(Op::IcmpEq, earlier, 0);
            builder.when(is_first, |builder| {
                let mut words = vec![builder.word(number as u32)];
                words.extend(values.iter().flat_map(|&value| builder.words(value)));
                store(builder, record, &words);
            });
        });
    }

    /// Faults, if the thread has kept a failure.
    pub fn report(&self, builder: &mut Builder) {
        let Some(record) = self.record.filter(|_| !builder.is_closed()) else { return };
        for (number, (site, types)) in (1..).zip(&self.sites) {
            let (failed, mut next) = (load(builder, record, 0), 1..);
            let is_fine = builder.with_constant(Op::IcmpNe, failed, number);
            let values = types.iter().map(|&ty| {
                let words: Vec<Value> =
                    next.by_ref().take(ty.words() as usize).map(|at| load(builder, record, at)).collect();
                builder.join_words(&words, ty)
            });
            let values: Vec<Value> = values.collect();
            if !self.is_portable {
                let head = [is_fine, builder.word(site.detail)];
                builder.origin = site.watch.position;
                builder.effect(Operation::Require, &[&head, &values[..]].concat());
                continue;
            }
            builder.locate(site.watch.location);
            if let Operation::Check { .. } = site.operation {
                let fails = builder.pure(Op::Pnot, &[is_fine]);
                builder.when(fails, |builder| builder.effect(site.operation, &values));
            } else {
                builder.effect(site.operation, &[&[is_fine], &values[..]].concat());
            }
        }
    }
}

fn load(builder: &mut Builder, record: ArrayId, at: u64) -> Value {
    let offset = builder.constant(builder.function.offset_type(record), at);
    builder.load(record, offset)
}

fn store(builder: &mut Builder, record: ArrayId, words: &[Value]) {
    for (at, &word) in (0..).zip(words) {
        let offset = builder.constant(builder.function.offset_type(record), at);
        builder.store(record, offset, word);
    }
}

/// An integer division that gives the same 0 for a zero divisor, and never divides by it.
pub(super) fn divide_quietly(builder: &mut Builder, op: Op, args: &[Value]) -> Value {
    let ty = builder.ty(args[1]);
    let is_zero = builder.with_constant(if ty.is_wide() { Op::LcmpEq } else { Op::IcmpEq }, args[1], 0);
    let (zero, one) = (builder.constant(ty, 0), builder.constant(ty, 1));
    let divisor = builder.select(is_zero, one, args[1]);
    let result = builder.pure(op, &[args[0], divisor]);
    builder.select(is_zero, zero, result)
}

impl Emitter<'_> {
    pub(super) fn check(&mut self, instruction: &Instruction, array: u8, axis: u8) {
        let (index, length) = (self.element(instruction.args[1]), self.dim(array, axis));
        let extent = self.builder.widen(length, index.register());
        let operation = Operation::Check { array: ArrayId(array.into()), axis, index };
        let site = Site { watch: self.watch(instruction), detail: index as u32, operation };
        for row in self.masked_rows(instruction) {
            let is_outside = self.builder.is_outside(index, &[row[1], extent]);
            let fails = self.builder.pure(Op::Pand, &[row[0], is_outside]);
            self.faults.note(&mut self.builder, site, fails, &[row[1], extent]);
        }
    }

    pub(super) fn assert(&mut self, instruction: &Instruction, function: u16) {
        let rows = self.masked_rows(instruction);
        self.try_out(function, self.watch(instruction), rows);
    }

    /// Hoisting has moved instructions, but none that can fault past another.
    fn watch(&self, instruction: &Instruction) -> Watch {
        let analysis = self.plan.analysis;
        let faulting = analysis.instructions.iter().filter(|each| each.operation.can_fault());
        let earlier = faulting.take_while(|&&each| !std::ptr::eq(each, instruction)).count();
        let original = analysis.kernel.tiles.iter().flat_map(|program| program.body.instructions());
        let position = (0..).zip(original).filter(|(_, each)| each.operation.can_fault()).nth(earlier);
        Watch { position: position.map_or(0, |(at, _)| at), location: instruction.location }
    }

    /// The arguments, of which the first is a mask, at each of the thread's elements.
    fn masked_rows(&mut self, instruction: &Instruction) -> Vec<Vec<Value>> {
        let (plan, mask) = (self.plan, instruction.args[0]);
        let has_home = |arg: &&tile::Value| plan.home(**arg).is_some_and(|home| home.bits == plan.bits(mask));
        let layout = plan.layout(*instruction.args.iter().rfind(has_home).unwrap_or(&mask));
        let tiles: Vec<Tile> = instruction.args.iter().map(|&arg| self.get(arg, layout)).collect();
        layout.elements().map(|at| tiles.iter().map(|tile| tile.at(at)).collect()).collect()
    }
}
