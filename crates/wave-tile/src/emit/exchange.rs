//! Moving elements between threads: shared memory, shuffles, and changes of layout.

use wave_ir::{ArrayId, Builder, Operation, Value};
use wave_isa::{DType, Op, Shuffle, Storage, Type};

use super::{Emitter, Shuffles, Tile, shared};
use crate::layout::{Bits, Layout, counting, each, has, position, set_of, subsets};
use crate::placement::Placement;

/// More words than this would cost more in occupancy than they save in barriers.
const MOST_WORDS: u32 = 8192;

/// The words through which threads exchange values. Each exchange takes the next ones, so that it need not wait for
/// the readers of the last.
pub(super) struct Scratch {
    array: ArrayId,
    pub capacity: u32,
    pub used: u32,
}

impl Scratch {
    pub fn new(builder: &mut Builder, spare_bytes: u32) -> Self {
        Self {
            array: shared(builder, "exchanged", DType::U32, 0),
            capacity: (spare_bytes / 4).min(MOST_WORDS),
            used: 0,
        }
    }
}

/// A tile's place in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Place<'p> {
    pub array: ArrayId,
    pub base: Value,
    pub placement: &'p Placement,
}

impl Emitter<'_> {
    /// The offset of the element that has the thread's bits in a layout, and these others.
    pub(super) fn offset_in(&mut self, place: Place, layout: &Layout, element: Bits) -> Value {
        let images = layout.threads.map(|bit| bit.map_or(0, |bit| place.placement.image(bit)));
        let own = self.thread_part(images, if place.placement.swizzled { Op::Xor } else { Op::Iadd });
        // Only the bits that both parts have need an exclusive or. The rest becomes the access's constant offset.
        let (further, varying) = (place.placement.offset(element), images.iter().fold(0, |all, image| all | image));
        let flipped = if place.placement.swizzled { further & varying } else { 0 };
        let own = self.builder.with_constant(Op::Xor, own, flipped.into());
        let first = self.builder.pure(Op::Iadd, &[own, place.base]);
        self.builder.offset_by(first, (further - flipped).into())
    }

    fn shared_vector(&self, place: Place, layout: &Layout) -> Vec<u8> {
        let size = self.builder.function.array(place.array).element.size();
        place.placement.vector(layout, self.widest().min(4 - size.ilog2() as usize)).into_vec()
    }

    /// Writes the elements that have the register bits `fixed` outside the layout's own.
    pub(super) fn write_shared(&mut self, place: Place, tile: &Tile, layout: &Layout, fixed: Bits) {
        let vector = self.shared_vector(place, layout);
        for first in subsets(layout.registers() & !set_of(vector.iter().copied())) {
            let offset = self.offset_in(place, layout, first);
            let values: Vec<Value> = counting(&vector).map(|rest| tile.at(fixed | first | rest)).collect();
            self.builder.store_vector(place.array, offset, &values);
        }
    }

    /// Reads the elements that have the bits `fixed` outside the layout's own.
    pub(super) fn read_shared(&mut self, place: Place, layout: Layout, fixed: Bits) -> Tile {
        let vector = self.shared_vector(place, &layout);
        let mut values = vec![self.thread; layout.count()];
        for first in subsets(layout.registers() & !set_of(vector.iter().copied())) {
            let offset = self.offset_in(place, &layout, fixed | first);
            let elements = self.builder.load_vector(place.array, offset, 1 << vector.len());
            for (rest, element) in counting(&vector).zip(elements) {
                values[position(first | rest, layout.registers())] = element;
            }
        }
        Tile::new(layout, values)
    }

    /// A value from the lane that the operand picks.
    pub(super) fn shuffle(&mut self, kind: Shuffle, value: Value, operand: u32) -> Value {
        let (operand, width) = (self.builder.word(operand), 1u32 << self.plan.lane_bits);
        let all = self.builder.all_lanes(width);
        let mut words = self.builder.words(value);
        for word in &mut words {
            *word = match self.shuffles {
                Shuffles::Raw => self.builder.value(Operation::RawShuffle(kind), &[*word, operand, all], Type::I32),
                Shuffles::Portable => self.builder.value(Operation::Shuffle(kind), &[*word, operand], Type::I32),
            };
        }
        self.builder.join_words(&words, self.builder.ty(value))
    }

    /// The same tile in another layout.
    pub(super) fn convert(&mut self, tile: &Tile, to: Layout) -> Tile {
        if !tile.layout.covers(&to) {
            return self.through_shared(tile, to);
        }
        let mut tile = tile.clone();
        for (at, bit) in to.threads.into_iter().enumerate() {
            let Some(bit) = bit.filter(|_| tile.layout.threads[at].is_none()) else { continue };
            let (is_low, mut layout) = (self.thread_matches(1 << at, 0), tile.layout);
            layout.threads[at] = Some(bit);
            let pick = |element| self.builder.select(is_low, tile.at(element), tile.at(element | 1 << bit));
            tile = Tile::new(layout, layout.elements().map(pick).collect::<Vec<_>>());
        }
        tile
    }

    /// The same tile in another layout, from the first thread that holds each element.
    pub(super) fn through_shared(&mut self, tile: &Tile, to: Layout) -> Tile {
        let (from, ty) = (tile.layout, self.builder.ty(tile.values[0]));
        let room = (self.scratch.capacity / ty.words()).ilog2();
        // What does not fit goes in rounds, best along bits that let every thread write in each.
        let mut spare: Vec<u8> = each(to.registers()).collect();
        spare.sort_by_key(|&bit| has(from.registers(), bit));
        let rounds = set_of(spare.into_iter().rev().take(from.bits.count_ones().saturating_sub(room) as usize));
        let (source, target) = (from.project(!rounds), to.project(!rounds));
        let placement = match self.plan.schedule.for_cpu {
            true => Placement::in_order_of(&source),
            false => Placement::between(&source, &target, source.bits),
        };
        let words: Vec<Vec<Value>> = tile.values.iter().map(|&value| self.words_of(value)).collect();
        let word = |at: usize| Tile::new(from, words.iter().map(|words| words[at]).collect::<Vec<_>>());
        let mut values = vec![self.thread; to.count()];
        for round in subsets(rounds) {
            let pitch = placement.len.next_multiple_of(if ty.is_wide() { 2 } else { 4 }).max(4);
            let first = self.take_scratch(pitch * ty.words());
            let bases: Vec<Value> = (0..ty.words()).map(|at| self.builder.word(first + at * pitch)).collect();
            let (array, placement) = (self.scratch.array, &placement);
            let places: Vec<Place> = bases.into_iter().map(|base| Place { array, base, placement }).collect();
            let of_thread =
                |bits: Bits| each(bits).filter_map(|bit| from.holder(bit)).map(|at| 1u32 << at).sum::<u32>();
            let writes = self.thread_matches(from.copies(self.plan.thread_bits) | of_thread(rounds), of_thread(round));
            self.when(writes, |this| {
                places.iter().enumerate().for_each(|(at, &place)| this.write_shared(place, &word(at), &source, round));
            });
            self.before_read(array);
            let read: Vec<Tile> = places.iter().map(|&place| self.read_shared(place, target, 0)).collect();
            for element in target.elements() {
                let words: Vec<Value> = read.iter().map(|tile| tile.at(element)).collect();
                values[position(element | round, to.registers())] = match ty {
                    Type::Pred => self.unspilled(DType::Bool, words[0]),
                    _ => self.builder.join_words(&words, ty),
                };
            }
        }
        Tile::new(to, values)
    }

    fn words_of(&mut self, value: Value) -> Vec<Value> {
        let value = self.builder.storable(value);
        self.builder.words(value)
    }

    pub(super) fn scratch_bytes(&self) -> u32 {
        self.builder.function.array(self.scratch.array).fixed_bytes() as u32
    }

    /// The offset of some words that may be written now.
    fn take_scratch(&mut self, words: u32) -> u32 {
        let array = self.scratch.array;
        // Only small exchanges are worth more memory.
        if self.scratch.used.saturating_add(words) > self.scratch.capacity.min(512) {
            self.before_write(array);
            self.scratch.used = 0;
        }
        self.note_write(array);
        let first = self.scratch.used;
        self.scratch.used += words;
        if let Storage::Shared { len } = &mut self.builder.function.kernel.arrays[array.index()].storage {
            *len = self.scratch.used.max(*len);
        }
        first
    }
}
