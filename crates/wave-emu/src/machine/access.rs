//! Loads, stores and atomics.
//!
//! A kernel that races on several host threads makes plain accesses overlap, as it would on a GPU. They go through raw
//! pointers, and no address is ever used without passing [`Window::locate`], so a torn value harms only the results.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::ptr::{copy_nonoverlapping, null_mut};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use wave_isa::launch::Cause;
use wave_isa::{AtomicOp, DType, Op, Space, TileOp};

use super::{Machine, Stepped};
use crate::check::Touch;
use crate::lanes::Chunk;
use crate::mask::{Active, CHUNK, bits};
use crate::memory::Window;
use crate::step::{Access, Memory, Place, Shape, Step};
use crate::{AccessKind, Error};

/// The register words of one value, low first.
type Value = [u32; 4];

/// Reads `SIZE` bytes, which must be readable.
#[inline(always)]
unsafe fn read<const SIZE: usize>(pointer: *const u8, element: DType) -> Value {
    let mut value: Value = [0; 4];
    // SAFETY: the caller vouches for the pointer, and a value has room for the widest access.
    unsafe { copy_nonoverlapping(pointer, value.as_mut_ptr().cast(), SIZE) };
    if SIZE < 4 {
        value[0] = element.extend(value[0].into()) as u32;
    }
    value
}

/// What a load would give after this value is stored.
#[inline(always)]
fn as_stored<const SIZE: usize>(value: Value, element: DType) -> Value {
    if SIZE < 4 { [element.extend(value[0].into()) as u32, 0, 0, 0] } else { value }
}

/// Writes `SIZE` bytes, which must be writable.
#[inline(always)]
unsafe fn write<const SIZE: usize>(pointer: *mut u8, value: Value) {
    // SAFETY: as in `read`.
    unsafe { copy_nonoverlapping(value.as_ptr().cast(), pointer, SIZE) };
}

const _: () = assert!(cfg!(target_endian = "little"), "values are copied to and from memory as they lie");

/// Replaces an element, which must be writable and aligned, and gives its old bits.
#[inline(always)]
unsafe fn update(pointer: *mut u8, size: u8, is_contended: bool, new: impl Fn(u64) -> u64) -> u64 {
    macro_rules! through {
        ($atomic:ty) => {{
            // SAFETY: the caller vouches for the pointer.
            let atomic = unsafe { <$atomic>::from_ptr(pointer.cast()) };
            let mut old = atomic.load(Relaxed);
            if is_contended {
                while let Err(changed) = atomic.compare_exchange_weak(old, new(old.into()) as _, Relaxed, Relaxed) {
                    old = changed;
                }
            } else {
                atomic.store(new(old.into()) as _, Relaxed);
            }
            old.into()
        }};
    }
    match size {
        2 => through!(AtomicU16),
        4 => through!(AtomicU32),
        _ => through!(AtomicU64),
    }
}

/// The offset that the bits of an access's first input stand for.
#[inline(always)]
fn offset_of(step: &Step, access: Access, bits: u64) -> i64 {
    let is_signed_word = step.inputs[0].shape == Shape::Narrow && !matches!(access.memory, Memory::Flat(_));
    if is_signed_word { (bits as i32).into() } else { bits as i64 }
}

/// Calls `$method::<SIZE, ..>` for the size of an access.
macro_rules! by_size {
    ($access:expr, $machine:ident.$method:ident::<_, $($flag:literal),+>$arguments:tt) => {
        match $access.size {
            1 => $machine.$method::<1, $($flag),+>$arguments,
            2 => $machine.$method::<2, $($flag),+>$arguments,
            4 => $machine.$method::<4, $($flag),+>$arguments,
            8 => $machine.$method::<8, $($flag),+>$arguments,
            _ => $machine.$method::<16, $($flag),+>$arguments,
        }
    };
}

impl Machine<'_, '_> {
    /// A flat access outside its memory ends the thread; any other stops the launch.
    #[cold]
    fn refuse(&mut self, step: &Step, access: Access, offset: i64, lane: usize) -> Stepped {
        let Memory::Flat(space) = access.memory else {
            return Err(Error::OutOfBounds { site: self.site(step, lane), array: access.region.into(), offset }.into());
        };
        self.fail(step, lane, |_| Cause::Address { space, address: offset as u64 });
        Ok(())
    }

    #[inline(always)]
    fn is_watched(&mut self, access: Access) -> bool {
        self.checker.as_mut().is_some_and(|checker| checker.watches(access))
    }

    #[inline(always)]
    fn touch(&mut self, step: &Step, access: Access, touch: Touch, changes: impl Fn() -> bool) -> Stepped {
        self.checker.as_mut().map_or(Ok(()), |checker| checker.touch(step, access, touch, changes))
    }

    /// If the accesses of the lanes from the lowest active one to the highest are inside their region and evenly
    /// spaced: the first address, and the bytes from one to the next.
    #[inline(always)]
    fn spacing(&self, step: &Step, access: Access, active: &Active) -> Option<(*mut u8, i64)> {
        let (line, span) = (self.registers.line(step.inputs[0], active)?, active.span());
        let window = self.memories.window(access);
        let locate = |lane| window.locate(offset_of(step, access, line.at(lane)), lane);
        locate(span.end - 1)?;
        Some((locate(span.start)?, line.step * window.scale + window.lane_scale))
    }

    #[inline]
    pub(super) fn load(&mut self, step: &Step, access: Access, active: &Active) -> Stepped {
        if self.is_watched(access) {
            return by_size!(access, self.transfer::<_, false, true>(step, access, active));
        }
        match (self.spacing(step, access, active), access.size) {
            (Some((first, 0)), ..=8) => {
                // SAFETY: `spacing` located it.
                let [low, high, ..] = unsafe {
                    match access.size {
                        1 => read::<1>(first, access.element),
                        2 => read::<2>(first, access.element),
                        4 => read::<4>(first, access.element),
                        _ => read::<8>(first, access.element),
                    }
                };
                self.registers.set_all(step.result, u64::from(low) | u64::from(high) << 32, active);
            }
            (Some((first, 4)), 4) if active.whole => {
                let (row, span) = (self.registers.target(step.result.row as usize, active), active.span());
                // The next group will most likely want the next block.
                let (copy, bytes) = (self.launch.program.loops.copy, 4 * span.len());
                // SAFETY: `spacing` located both ends, a row holds every lane, and registers are in no region.
                unsafe { copy(first, row.cast::<u32>().add(span.start).cast(), bytes, bytes) };
            }
            _ => by_size!(access, self.transfer::<_, false, false>(step, access, active))?,
        }
        Ok(())
    }

    #[inline]
    pub(super) fn store(&mut self, step: &Step, access: Access, active: &Active) -> Stepped {
        if self.is_watched(access) {
            return by_size!(access, self.transfer::<_, true, true>(step, access, active));
        }
        match (self.spacing(step, access, active), access.size) {
            (Some((first, 4)), 4) if (self.everyone & !active.mask).is_empty() => {
                let row = self.registers.written(step.inputs[1].row as usize);
                // SAFETY: as in `load`.
                unsafe { (self.launch.program.loops.copy)(row.cast(), first, 4 * self.launch.lanes, 0) };
                Ok(())
            }
            _ => by_size!(access, self.transfer::<_, true, false>(step, access, active)),
        }
    }

    /// A load or a store, chunk by chunk. Lanes go in ascending order, so the highest wins a store.
    #[inline(never)]
    fn transfer<const SIZE: usize, const STORE: bool, const WATCHED: bool>(
        &mut self,
        step: &Step,
        access: Access,
        active: &Active,
    ) -> Stepped {
        let (window, element, words) = (self.memories.window(access), access.element, SIZE.div_ceil(4));
        let offsets = step.inputs[0];
        let low = self.registers.written(offsets.row as usize);
        let high = (offsets.shape == Shape::Wide).then(|| self.registers.written(offsets.row as usize + 1));
        let mut rows = [null_mut::<Chunk>(); 4];
        for (word, row) in rows.iter_mut().enumerate().take(words) {
            *row = match STORE {
                true => self.registers.written(step.inputs[1].row as usize + word),
                false => self.registers.target(step.result.row as usize + word, active),
            };
        }
        // The growth of the offset that makes the lanes' accesses neighbours.
        let dense_step = match access.memory {
            Memory::Flat(_) => SIZE as u32,
            Memory::Private => 0,
            _ => 1,
        };
        let [mut dense, mut uniform] = self.registers.regular_chunks(offsets.row as usize, dense_step, active);
        if high.is_some() {
            let [_, alike] = self.registers.regular_chunks(offsets.row as usize + 1, 0, active);
            (dense, uniform) = (dense & alike, uniform & alike);
        }
        let kind = if STORE { AccessKind::Write } else { AccessKind::Read };
        let regular = match window.lane_scale {
            0 if !STORE => dense | uniform,
            apart if apart == 0 || apart == SIZE as i64 => dense,
            _ => 0,
        };
        for chunk in bits(active.chunks) {
            let rows = rows.map(|row| row.wrapping_add(chunk));
            // SAFETY: rows hold the active chunks.
            let word = |row: *mut Chunk, lane: usize| unsafe { (*row).0[lane] };
            let high = |lane| high.map_or(0, |high| u64::from(word(high.wrapping_add(chunk), lane)) << 32);
            let offset = |lane| offset_of(step, access, u64::from(word(low.wrapping_add(chunk), lane)) | high(lane));
            let get = |lane| from_fn(|part| if part < words { word(rows[part], lane) } else { 0 });
            let (lanes, first_lane) = (active.mask.0[chunk], chunk * CHUNK);

            if regular >> chunk & 1 != 0
                && let Some(first) = window.locate(offset(0), first_lane)
                && window.locate(offset(CHUNK - 1), first_lane + CHUNK - 1).is_some()
                && (!WATCHED
                    || self.checker.as_mut().is_some_and(|checker| {
                        let touch = Touch { kind, lane: first_lane, offset: offset(0), address: first.addr() };
                        checker.touch_chunk(step, access, touch, dense >> chunk & 1 != 0)
                    }))
            {
                // SAFETY: both ends have been located, and the rows hold this chunk.
                unsafe {
                    if SIZE == 4 && dense >> chunk & 1 != 0 {
                        let (from, to) = if STORE { (rows[0].cast(), first) } else { (first, rows[0].cast()) };
                        copy_nonoverlapping(from, to, size_of::<Chunk>());
                    } else if STORE {
                        let values: [Value; CHUNK] = from_fn(get);
                        (0..CHUNK).for_each(|lane| write::<SIZE>(first.add(lane * SIZE), values[lane]));
                    } else if dense >> chunk & 1 != 0 {
                        fill(&rows[..words], |lane| read::<SIZE>(first.add(lane * SIZE), element));
                    } else {
                        fill(&rows[..words], |_| read::<SIZE>(first, element));
                    }
                }
                continue;
            }
            for lane in bits(lanes.into()).map(|lane| lane % CHUNK) {
                let Some(pointer) = window.locate(offset(lane), first_lane + lane) else {
                    self.refuse(step, access, offset(lane), first_lane + lane)?;
                    continue;
                };
                if WATCHED {
                    let touch = Touch { kind, lane: first_lane + lane, offset: offset(lane), address: pointer.addr() };
                    // SAFETY: it has been located.
                    let old = || unsafe { read::<SIZE>(pointer, element) };
                    self.touch(step, access, touch, || old() != as_stored::<SIZE>(get(lane), element))?;
                }
                // SAFETY: it has been located, and the rows hold this chunk.
                unsafe {
                    if STORE {
                        write::<SIZE>(pointer, get(lane));
                    } else {
                        let value = read::<SIZE>(pointer, element);
                        rows.iter().zip(&value[..words]).for_each(|(&row, &word)| (*row).0[lane] = word);
                    }
                }
            }
        }
        Ok(())
    }

    /// Where one lane's access goes. `None` means that the lane has faulted.
    #[inline(always)]
    fn locate(
        &mut self,
        step: &Step,
        access: Access,
        window: &Window,
        offset: i64,
        lane: usize,
    ) -> Stepped<Option<*mut u8>> {
        match window.locate(offset, lane) {
            None => self.refuse(step, access, offset, lane).map(|()| None),
            pointer => Ok(pointer),
        }
    }

    #[inline(never)]
    pub(super) fn atomic(&mut self, step: &Step, access: Access, op: AtomicOp, active: &Active) -> Stepped {
        let window = self.memories.window(access);
        // Another launch may be at work on the same memory, whatever this one's number of threads.
        let is_contended = matches!(access.memory, Memory::Argument | Memory::Flat(Space::Device));
        // On whole registers an atomic is just its instruction, which is looked up once here.
        let combine =
            op.instruction(access.element).filter(|_| access.size >= 4).and_then(self.launch.program.loops.compile);
        for lane in active.mask.lanes() {
            let input = |input: usize| self.registers.get(step.inputs[input], lane);
            let (offset, operand, new) = (offset_of(step, access, input(0)), input(1), input(2));
            let apply = |old| match combine {
                Some(combine) => (combine.scalar)(old, operand, 0, 0),
                None => op.apply(access.element, old, operand, new),
            };
            let Some(pointer) = self.locate(step, access, &window, offset, lane)? else { continue };
            self.touch(
                step,
                access,
                Touch { kind: AccessKind::Atomic, lane, offset, address: pointer.addr() },
                || true,
            )?;
            if pointer.addr() & (usize::from(access.size) - 1) != 0 {
                self.refuse(step, access, offset, lane)?;
                continue;
            }
            // SAFETY: it has been located, and is aligned.
            let old = unsafe { update(pointer, access.size, is_contended, apply) };
            self.registers.set(step.result, lane, access.element.extend(old));
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn tile(&mut self, step: &Step, op: TileOp, access: Access, active: &Active) -> Stepped {
        const SIDE: usize = 4;
        let window = self.memories.window(access);
        let element = |tile: Place, row: usize, column: usize| Place::narrow(tile.row + (row * SIDE + column) as u32);
        let [first, second, stored, _] = step.inputs;
        for lane in active.mask.lanes() {
            for (row, column) in (0..SIDE * SIDE).map(|at| (at / SIDE, at % SIDE)) {
                let target = element(step.result, row, column);
                let get = |place| self.registers.get(place, lane);
                if op == TileOp::Compute {
                    let sum = (0..SIDE).try_fold(get(target), |sum, inner| {
                        let factors = [element(first, row, inner), element(second, inner, column)].map(get);
                        Op::Fadd.evaluate(&[sum, Op::Fmul.evaluate(&factors)?])
                    });
                    self.registers.set(target, lane, sum.expect("the instructions are pure"));
                    continue;
                }
                let new = (op == TileOp::StoreC).then(|| [get(element(stored, row, column)) as u32, 0, 0, 0]);
                let offset = (get(first) + get(second) * row as u64 + 4 * column as u64) as u32 as i64;
                let Some(pointer) = self.locate(step, access, &window, offset, lane)? else { break };
                // SAFETY: it has been located.
                let old = unsafe { read::<4>(pointer, access.element) };
                let kind = if new.is_some() { AccessKind::Write } else { AccessKind::Read };
                self.touch(step, access, Touch { kind, lane, offset, address: pointer.addr() }, || new != Some(old))?;
                match new {
                    // SAFETY: as above.
                    Some(new) => unsafe { write::<4>(pointer, new) },
                    None => self.registers.set(target, lane, old[0].into()),
                }
            }
        }
        Ok(())
    }
}

/// Writes every lane of these chunks, one for each word of a value.
#[inline(always)]
unsafe fn fill(chunks: &[*mut Chunk], value: impl Fn(usize) -> Value) {
    let values: [Value; CHUNK] = from_fn(value);
    for (word, &chunk) in chunks.iter().enumerate() {
        // SAFETY: the caller vouches for the chunks.
        unsafe { *chunk = Chunk(from_fn(|lane| values[lane][word])) };
    }
}
