//! Loads and stores. Each tries the quickest way that its offsets allow: a run of neighbours, a gather, or lane by lane.

use wave_ir::{ArrayId, Inst, Value};
use wave_isa::{DType, Op};

use super::Selector;
use super::access::Access;
use super::lane_by_lane::{ByLane, Lane};
use crate::machine::{Address, Class, Code, Label, Reg, Scalar, Test};
use crate::simd::{Location, Piece, Vectors};

impl Selector<'_> {
    /// Where one vector's elements are in a run.
    fn part(&self, access: Access, (start, operands): Location, part: usize) -> Location {
        let bytes = self.code.isa.lanes() * access.size().min(4);
        (Address::at(start.offset + part * bytes), operands)
    }

    pub(super) fn load_scalar(&mut self, access: Access, (address, operands): Location) -> Reg {
        self.code.value(Class::Scalar, Code::Load(address, access.size(), access.element.is_signed()), &operands)
    }

    pub(super) fn store_scalar(&mut self, size: usize, (address, [base, index]): Location, value: Reg) {
        self.code.effect(Code::Store(address, size), &[base, index, value]);
    }

    pub(super) fn load(&mut self, inst: &Inst, array: ArrayId) {
        let (access, result) = (self.access(inst, array), inst.results[0]);
        if self.shapes.is_uniform(result) {
            return self.load_uniform(access, result);
        }
        let mut vectors = self.new_vectors(access.is_wide());
        let load_run = |this: &mut Self, start| {
            for (part, &vector) in vectors.iter().enumerate() {
                if access.pitch > 1 {
                    this.load_interleaved(access, start, part, vector);
                    continue;
                }
                let from = this.part(access, start, part);
                this.simd().load(&mut this.code, vector, Piece::Run(access.element), from);
            }
        };
        if self.is_run(access) == Some(true) && access.pitch == 1 && !access.is_inside && !access.is_private {
            let start = self.run_or_copy(access);
            load_run(self, start);
        } else {
            self.as_run_or(
                access,
                |this, start, _| load_run(this, start),
                |this| this.load_scattered(access, &vectors),
            );
        }
        if access.element == DType::Bool {
            let ones = self.splat(false, 1);
            vectors = self.on_vectors(Op::Umin, &[&vectors, &ones]);
        }
        self.define_vectors(result, vectors);
    }

    /// A run, or at an end of its array a copy of what the active lanes want of it. So the loads come after the two
    /// paths have met, and each can wait until it is needed.
    fn run_or_copy(&mut self, access: Access) -> Location {
        let (at_an_end, row) = (self.code.label(), self.gangs.row(1));
        let start @ (_, [pointer, _]) = self.run(access, at_an_end);
        self.aside(at_an_end, |this| {
            this.each_lane_tested(access, |this, Lane { number: (lane, _), element }| {
                let value = this.load_scalar(access, element);
                this.store_scalar(
                    access.size(),
                    (Address { offset: row, ..access.address }, [Reg::FRAME, lane]),
                    value,
                );
            });
            this.code.assign(pointer, Code::Locate(Address::at(row)), &[Reg::FRAME, Reg::ZERO]);
        });
        start
    }

    /// A mask of the lanes of one vector for which something holds.
    fn mask_where(&mut self, wide: bool, holds: impl Fn(usize) -> bool) -> Reg {
        if self.code.predicate_class() == Class::Vector {
            return self.code.constant(wide, |lane| if holds(lane) { u64::MAX } else { 0 });
        }
        let bits = self.code.immediate((0..self.width(wide)).filter(|&lane| holds(lane)).map(|lane| 1 << lane).sum());
        self.code.value(Class::Mask, Code::Broadcast(false), &[bits])
    }

    /// Gives each lane the value of another.
    fn permute_lanes(&mut self, wide: bool, vector: Reg, source: impl Fn(usize) -> usize) -> Reg {
        let words = 1 + usize::from(wide);
        self.simd().permute(&mut self.code, vector, &|word| source(word / words) * words + word % words)
    }

    /// Loads all that one vector's lanes span, and picks out their elements.
    fn load_interleaved(&mut self, access: Access, start: Location, part: usize, result: Reg) {
        let (wide, width, pitch) = (access.is_wide(), self.width(access.is_wide()), access.pitch);
        let sort = |this: &mut Self, vector: Reg| this.permute_lanes(wide, vector, |lane| lane * pitch % width);
        // With an odd pitch no two elements come in the same lane, so they can be sorted all at once.
        let sorts_last = pitch % 2 == 1;
        let mut picked = None;
        for piece in 0..pitch {
            let loaded = self.load_piece(Piece::Run(access.element), self.part(access, start, part * pitch + piece));
            let (own, mask) = match sorts_last {
                true => (loaded, self.mask_where(wide, |lane| (piece * width + lane).is_multiple_of(pitch))),
                false => (sort(self, loaded), self.mask_where(wide, |lane| lane * pitch / width == piece)),
            };
            picked = Some(picked.map_or(own, |earlier| self.lanes().blend(wide, mask, [own, earlier])));
        }
        let picked = picked.map(|vector| if sorts_last { sort(self, vector) } else { vector });
        self.code.assign(result, Code::Move, picked.as_slice());
    }

    fn store_interleaved(&mut self, access: Access, start: Location, vectors: &[Reg]) {
        let (wide, width, pitch) = (access.is_wide(), self.width(access.is_wide()), access.pitch);
        // Masked stores are quick only with mask registers.
        if self.code.predicate_class() != Class::Mask {
            self.write_row(1, vectors);
            return (0..self.gangs.lanes).for_each(|lane| {
                let value = self.scalar_of_lane(ByLane::Row(1, wide), (Reg::ZERO, lane));
                let address = Address::at(start.0.offset + lane * pitch * access.size());
                self.store_scalar(access.size(), (address, start.1), value);
            });
        }
        for at in 0..vectors.len() * pitch {
            let position = |lane: usize| at % pitch * width + lane;
            let spread = self.permute_lanes(wide, vectors[at / pitch], |lane| position(lane) / pitch);
            let (mask, to) =
                (self.mask_where(wide, |lane| position(lane).is_multiple_of(pitch)), self.part(access, start, at));
            self.simd().store(&mut self.code, spread, Piece::Run(access.element), to, Some(mask));
        }
    }

    fn load_uniform(&mut self, access: Access, result: Value) {
        let element = self.common_element(access);
        if access.element.register().is_float() {
            let splat = self.load_piece(Piece::Splat(access.is_wide()), element);
            return self.define_vectors(result, Vectors::from_elem(splat, 1));
        }
        let mut scalar = self.load_scalar(access, element);
        if access.element == DType::Bool {
            let one = self.code.immediate(1);
            scalar = self.code.value(Class::Scalar, Code::Choose, &[scalar, one, Reg::ZERO]);
        }
        self.define_scalar(result, scalar);
    }

    fn load_scattered(&mut self, access: Access, results: &[Reg]) {
        let load = |this: &mut Self, lane: Lane| {
            let value = this.load_scalar(access, lane.element);
            this.set_lane(1, access.is_wide(), lane.number, value);
        };
        if access.size() < 4 {
            self.each_lane(access, load);
            return self.read_row(1, results);
        }
        let gather = |this: &mut Self, base: Reg| this.gather(results, access.address, base, 0);
        self.with_indices(access, true, gather, |this| {
            this.each_lane_tested(access, load);
            this.read_row(1, results);
        });
    }

    /// Loads by the indices in a row.
    pub(super) fn gather(&mut self, results: &[Reg], address: Address, base: Reg, row: usize) {
        for (part, &result) in results.iter().enumerate() {
            let indices = self.gangs.row(row) + 4 * part * self.width(address.scale == 8);
            self.code.assign(result, Code::Gather(address, indices), &[base]);
        }
    }

    pub(super) fn store(&mut self, inst: &Inst, array: ArrayId) {
        let (access, value) = (self.access(inst, array), inst.args[1]);
        if (!access.is_private || self.gangs.lanes == 1) && inst.args.iter().all(|&arg| self.shapes.is_uniform(arg)) {
            let (element, value) = (self.common_element(access), self.scalar(value));
            return self.store_scalar(access.size(), element, value);
        }
        let run = |this: &mut Self, start, by_lane| this.store_run(access, start, value, by_lane);
        self.as_run_or(access, run, |this| {
            let values = this.by_lane(value, 1);
            this.each_lane(access, |this, lane| {
                let value = this.scalar_of_lane(values, lane.number);
                this.store_scalar(access.size(), lane.element, value);
            });
        });
    }

    fn store_run(&mut self, access: Access, start: Location, value: Value, by_lane: Label) {
        let vectors = self.vectors(value);
        if access.pitch > 1 {
            self.jump_if_partial(by_lane);
            return self.store_interleaved(access, start, &vectors);
        }
        let partial = if self.simd().masks_stores(access.size()) { self.code.label() } else { by_lane };
        self.jump_if_partial(partial);
        for (part, &vector) in vectors.iter().enumerate() {
            self.store_part(access, start, part, vector, None);
        }
        if partial != by_lane {
            self.aside(partial, |this| this.store_some(access, start, &vectors));
        }
    }

    fn store_part(&mut self, access: Access, start: Location, part: usize, vector: Reg, mask: Option<Reg>) {
        let to = self.part(access, start, part);
        self.simd().store(&mut self.code, vector, Piece::Run(access.element), to, mask);
    }

    /// Stores the active lanes of a run.
    fn store_some(&mut self, access: Access, start: Location, vectors: &[Reg]) {
        let (wide, width) = (access.is_wide(), self.width(access.is_wide()));
        if self.code.predicate_class() == Class::Mask {
            let masks = self.active_masks(wide).into_iter().zip(vectors).enumerate();
            return masks.for_each(|(part, (mask, &vector))| self.store_part(access, start, part, vector, Some(mask)));
        }
        // Without mask registers a masked store is slow, so it is kept for a vector whose lanes differ.
        for (part, &vector) in vectors.iter().enumerate() {
            let (mixed, done, all) = (self.code.label(), self.code.label(), self.code.immediate((1 << width) - 1));
            let bits = self.code.scalar_with(Scalar::ShiftRight, self.active, (part * width) as u64);
            let bits = self.code.scalar(Scalar::And, true, &[bits, all]);
            self.code.branch(Test::Equal, bits, Reg::ZERO, done);
            self.code.branch(Test::Unequal, bits, all, mixed);
            self.store_part(access, start, part, vector, None);
            self.code.jump(done);
            self.code.place(mixed);
            let mask = self.simd().masks(&mut self.code, bits, width, wide)[0];
            if self.function.array(access.array).is_argument() {
                self.store_part(access, start, part, vector, Some(mask));
            } else {
                // No other host thread has this memory.
                let old = self.load_piece(Piece::WHOLE, self.part(access, start, part));
                let new = self.lanes().blend(wide, mask, [vector, old]);
                self.store_part(access, start, part, new, None);
            }
            self.code.place(done);
        }
    }
}
