//! Finding elements. No address is used until it is known to be in its array, whether or not the kernel has checks.

use wave_ir::{ArrayId, Inst, Value};
use wave_isa::{DType, Op, Storage};

use super::Selector;
use crate::abi::context::{self, Field};
use crate::abi::{Request, frame};
use crate::machine::{Address, Class, Code, Label, Reg, Scalar, Test};
use crate::simd::Location;

/// How many instructions back an offset is searched for a position.
const SEARCHED: usize = 8;

/// How far ahead of a run the next gangs' elements are asked for. The processor's own prefetching stops at each page.
const PREFETCH_BYTES: usize = 4096;

/// One instruction's array and offset.
#[derive(Clone, Copy)]
pub(super) struct Access {
    instruction: usize,
    pub array: ArrayId,
    pub element: DType,
    pub offset: Value,
    /// The lanes of each element of a private array lie together.
    pub is_private: bool,
    /// Every lane's offset is known to be in the array.
    pub is_inside: bool,
    /// Every active lane's is.
    is_checked: bool,
    /// The array's offsets are from 0 to below 2³¹.
    is_natural: bool,
    /// From one lane's element to the next one's, in a run.
    pub pitch: usize,
    pub base: Reg,
    pub address: Address,
}

impl Access {
    pub fn size(&self) -> usize {
        self.element.size()
    }

    pub fn is_wide(&self) -> bool {
        self.size() == 8
    }
}

impl Selector<'_> {
    pub(super) fn access(&mut self, inst: &Inst, array: ArrayId) -> Access {
        let (declared, offset) = (self.function.array(array), inst.args[0]);
        let (element, is_private) = (declared.element, matches!(declared.storage, Storage::Private { .. }));
        let (base, start) = match is_private {
            true => (Reg::FRAME, self.private[array.index()]),
            false => (self.field(array, Field::Base), 0),
        };
        let is_inside = declared.fixed_len().is_some_and(|len| self.bounds.greatest(offset) < len);
        // A varying offset, such as a clamped one, most likely steps as its array does.
        let rank = if let Storage::Argument { rank } = declared.storage { rank } else { 0 };
        let own = (0..rank).find_map(|axis| self.variant.stride(array, rank, axis)).map(|stride| stride as i64);
        let step = self.shapes.get(offset).step().or(own);
        let pitch = step.filter(|step| !is_private && (2..=4).contains(step)).unwrap_or(1) as usize;
        let (instruction, address) = (inst.origin as usize, Address { scale: element.size(), offset: start });
        Access {
            instruction,
            array,
            element,
            offset,
            is_private,
            is_inside,
            is_natural: self.variant.natural_offsets || !declared.is_argument(),
            pitch,
            is_checked: is_inside || self.is_checked(array, offset),
            base,
            address,
        }
    }

    fn field(&mut self, array: ArrayId, field: Field) -> Reg {
        self.word(context::array(array.index(), field))
    }

    fn signed(&mut self, access: Access, offset: Reg) -> Reg {
        if self.is_wide(access.offset) { offset } else { self.code.scalar(Scalar::SignExtend, true, &[offset]) }
    }

    /// If the array's offsets are natural, a negative one is outside it whether or not it keeps its sign.
    fn widened(&mut self, access: Access, offset: Reg) -> Reg {
        if access.is_natural { offset } else { self.signed(access, offset) }
    }

    /// Widens an offset, and jumps away unless it is among the first so many of its array.
    fn index(&mut self, access: Access, offset: Reg, count: Field, outside: Label) -> Reg {
        let offset = self.widened(access, offset);
        self.require_within(access, offset, count, outside);
        offset
    }

    fn require_within(&mut self, access: Access, offset: Reg, count: Field, outside: Label) {
        let (first, count) = (self.field(access.array, Field::First), self.field(access.array, count));
        let from_first =
            if access.is_natural { offset } else { self.code.scalar(Scalar::Subtract, true, &[offset, first]) };
        self.code.branch(Test::NotBelow, from_first, count, outside);
    }

    /// Widens the offset of the lowest of some lanes, and stops the launch unless it is in its array.
    pub(super) fn index_or_stop(&mut self, access: Access, offset: Reg, lanes: Reg) -> Reg {
        let outside = self.code.label();
        let offset = self.index(access, offset, Field::Count, outside);
        self.aside(outside, |this| {
            this.identify(lanes);
            let offset = this.signed(access, offset);
            this.code.effect(Code::Store(Address::at(frame::OFFSET), 8), &[Reg::FRAME, Reg::ZERO, offset]);
            this.stop(Request::Outside { instruction: access.instruction, array: access.array.index() });
        });
        offset
    }

    /// An index, spaced out for a private array.
    pub(super) fn spaced(&mut self, access: Access, index: Reg) -> Reg {
        if !access.is_private {
            return index;
        }
        self.code.scalar_with(Scalar::ShiftLeft, index, self.gangs.lanes.ilog2().into())
    }

    fn pointer(&mut self, access: Access, index: Reg) -> Reg {
        let index = self.spaced(access, index);
        self.code.value(Class::Scalar, Code::Locate(Address { offset: 0, ..access.address }), &[access.base, index])
    }

    /// The first lane's element, which is known to be inside. Offsets that differ by constants share a pointer.
    fn known_element(&mut self, access: Access) -> Location {
        let (mut root, mut further) = (Some(access.offset), 0);
        if let Some(constant) = self.function.constant(access.offset) {
            (root, further) = (None, constant as usize);
        } else if let Some((rest, constant @ 0..)) = self.function.as_offset(access.offset) {
            (root, further) = (Some(rest), constant as usize);
        }
        let known = self.pointers.iter().rev().take(16).find(|known| known.0 == (access.array, root));
        let pointer = known.map(|known| known.1).unwrap_or_else(|| {
            let Some(value) = root else { return access.base };
            let index = self.scalar(value);
            let pointer = self.pointer(access, index);
            self.pointers.push(((access.array, root), pointer));
            pointer
        });
        let pitch = access.size() * if access.is_private { self.gangs.lanes } else { 1 };
        (Address::at(access.address.offset + further * pitch), [pointer, Reg::ZERO])
    }

    /// The one element that all lanes touch.
    pub(super) fn common_element(&mut self, access: Access) -> Location {
        if access.is_inside {
            return self.known_element(access);
        }
        let offset = self.scalar(access.offset);
        let index = match access.is_checked {
            true => self.widened(access, offset),
            false => self.index_or_stop(access, offset, self.active),
        };
        (access.address, [access.base, index])
    }

    /// Whether the lanes are known to touch neighbours, or known not to.
    pub(super) fn is_run(&self, access: Access) -> Option<bool> {
        match self.shapes.get(access.offset).step() {
            Some(step) => Some(step == if access.is_private { 0 } else { access.pitch as i64 }),
            None => (access.is_private || !self.shapes.may_count(access.offset, SEARCHED)).then_some(false),
        }
    }

    /// The start of a run with an element for every lane, of which the active lanes want their own. Or else it jumps.
    pub(super) fn run(&mut self, access: Access, otherwise: Label) -> Location {
        let wide = self.is_wide(access.offset);
        let first = match self.is_run(access) {
            Some(_) if access.is_inside && access.pitch == 1 => return self.known_element(access),
            Some(_) => self.scalar(access.offset),
            None => {
                let offsets = self.vectors(access.offset);
                let first = self.code.value(Class::Scalar, Code::FirstLane(wide), &offsets[..1]);
                let neighbours = self.spread(wide, first, access.pitch as i64);
                let equal = self.on_vectors(if wide { Op::LcmpEq } else { Op::IcmpEq }, &[&offsets, &neighbours]);
                let equal = self.bits(&equal);
                let differing = self.inverted_unless(false, equal);
                self.code.branch(Test::Overlap, differing, self.active, otherwise);
                first
            }
        };
        let has_margins = matches!(self.function.array(access.array).storage, Storage::Shared { .. });
        let index = match access.is_private {
            true => self.index(access, first, Field::Count, otherwise),
            false if has_margins && access.pitch == 1 && !wide => self.index_within_margins(access, first, otherwise),
            false => self.index(access, first, Field::Runs, otherwise),
        };
        if access.pitch > 1 {
            let further = self.code.immediate(((access.pitch - 1) * self.gangs.lanes) as u64);
            let last = self.code.scalar(Scalar::Add, true, &[index, further]);
            self.require_within(access, last, Field::Runs, otherwise);
        }
        let operands = [self.pointer(access, index), Reg::ZERO];
        if self.gangs.prefetches && self.loops_open == 0 && self.function.array(access.array).is_argument() {
            for line in (0..self.gangs.lanes * access.pitch * access.size()).step_by(64) {
                self.code.effect(Code::Prefetch(Address::at(PREFETCH_BYTES + line)), &operands);
            }
        }
        (Address::at(access.address.offset), operands)
    }

    /// The start of a run that may overhang its array, unless an active lane is outside.
    fn index_within_margins(&mut self, access: Access, first: Reg, outside: Label) -> Reg {
        let (index, overhangs) = (self.code.copy(first), self.code.label());
        self.require_within(access, index, Field::Runs, overhangs);
        self.aside(overhangs, |this| {
            let count = this.field(access.array, Field::Count);
            let sides = [this.spread(false, index, 1), this.spread(false, count, 0)];
            let beyond = this.on_vectors(Op::UcmpGe, &[&sides[0], &sides[1]]);
            let beyond = this.bits(&beyond);
            this.code.branch(Test::Overlap, beyond, this.active, outside);
            this.code.assign(index, Code::Scalar(Scalar::SignExtend, true), &[index]);
        });
        index
    }

    /// Tries an access as a run, which may itself give up by jumping to its label, and else does it in another way.
    pub(super) fn as_run_or(
        &mut self,
        access: Access,
        run: impl FnOnce(&mut Self, Location, Label),
        other: impl FnOnce(&mut Self),
    ) {
        if self.is_run(access) == Some(false) {
            return other(self);
        }
        let (otherwise, after, since) = (self.code.label(), self.code.label(), self.code.insts.len());
        let start = self.run(access, otherwise);
        run(self, start, otherwise);
        if self.is_run(access).is_none() {
            self.code.jump(after);
            self.code.place(otherwise);
            other(self);
            self.code.place(after);
        } else if self.code.insts[since..]
            .iter()
            .any(|inst| matches!(inst.code, Code::Branch(.., to) if to == otherwise))
        {
            self.aside(otherwise, other);
        }
    }

    /// Does an access with a base, and in row 0 a 32-bit index inside the array for each active lane, or for all. It falls
    /// back on `stray` for a gang with an active lane that cannot have one.
    pub(super) fn with_indices(
        &mut self,
        access: Access,
        for_all: bool,
        quick: impl FnOnce(&mut Self, Reg),
        stray: impl FnOnce(&mut Self),
    ) {
        if self.is_wide(access.offset) || self.code.coldness > 0 {
            return stray(self);
        }
        let (mut indices, mut base, doubt) = (self.vectors(access.offset), access.base, self.code.label());
        if !access.is_inside {
            let [lowest, last, count] = [Field::NearFirst, Field::NearLast, Field::NearCount].map(|field| {
                let scalar = self.field(access.array, field);
                self.spread(false, scalar, 0)
            });
            if !access.is_natural {
                (indices, base) =
                    (self.on_vectors(Op::Isub, &[&indices, &lowest]), self.field(access.array, Field::NearBase));
            }
            if !access.is_checked {
                let suspect = self.code.label();
                self.jump_if_any_reaches(&indices, count[0], false, suspect);
                self.aside(suspect, |this| {
                    let outside = this.on_vectors(Op::UcmpGe, &[&indices, &count]);
                    let outside = this.bits(&outside);
                    this.code.branch(Test::Overlap, outside, this.active, doubt);
                });
            }
            if for_all {
                indices = self.on_vectors(Op::Umin, &[&indices, &last]);
            }
        }
        if access.is_private {
            let (bits, own) = (self.splat(false, self.gangs.lanes.ilog2().into()), self.spread(false, Reg::ZERO, 1));
            let firsts = self.on_vectors(Op::Shl, &[&indices, &bits]);
            indices = self.on_vectors(Op::Iadd, &[&firsts, &own]);
        }
        self.write_row(0, &indices);
        let base = self.code.copy(base);
        quick(self, base);
        if !access.is_checked {
            self.aside(doubt, stray);
        }
    }
}
