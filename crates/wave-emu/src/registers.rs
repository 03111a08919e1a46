//! The registers of a workgroup, and pure instructions over them.
//!
//! A row holds one register of every lane. A row whose value is `base + step × lane` is only tagged so, and is not
//! written out until a lane loop needs it. That makes uniform work scalar, and index arithmetic O(1).
#![allow(unsafe_code)]

use crate::Error;
use crate::lanes::{Chunk, Compiled, Loops, Operands, Word};
use crate::mask::{Active, CHUNK, Mask};
use crate::memory::zeroed;
use crate::step::{Linearity, PREDICATES, Place, Shape, Step};

#[derive(Clone, Copy, Debug)]
struct Tag {
    base: u32,
    step: u32,
    /// Each lane holds `base + step × lane`, wrapping.
    linear: bool,
    /// The row's chunks hold its lanes.
    written: bool,
}

impl Tag {
    const VECTOR: Self = Self { base: 0, step: 0, linear: false, written: true };

    fn linear(base: u32, step: u32) -> Self {
        Self { base, step, linear: true, written: false }
    }
}

/// Bits that grow evenly over the lanes of a workgroup, without wrapping as either a signed or an unsigned number.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Line {
    pub base: u64,
    pub step: i64,
}

impl Line {
    #[inline]
    pub fn at(self, lane: usize) -> u64 {
        self.base.wrapping_add_signed(self.step.wrapping_mul(lane as i64))
    }
}

pub(crate) struct Registers {
    chunks: Vec<Chunk>,
    tags: Vec<Tag>,
    pub predicates: [Mask; PREDICATES],
    /// Chunks from one row to the next: odd, so that rows do not fight over cache sets.
    pitch: usize,
    lanes: usize,
    everyone: Active,
    loops: Loops,
}

impl Registers {
    pub fn new(rows: usize, lanes: usize, loops: Loops) -> Result<Self, Error> {
        let pitch = lanes.div_ceil(CHUNK) | 1;
        Ok(Self {
            chunks: zeroed(rows * pitch)?,
            tags: vec![Tag::linear(0, 0); rows],
            predicates: [Mask::EMPTY; _],
            pitch,
            lanes,
            everyone: Active::new(Mask::first(lanes), &Mask::EMPTY),
            loops,
        })
    }

    /// Clears the predicates and the first `rows` rows, then gives the first rows these values.
    pub fn reset(&mut self, rows: usize, values: &[u32]) {
        self.predicates = [Mask::EMPTY; _];
        self.tags[..rows].fill(Tag::linear(0, 0));
        self.tags.iter_mut().zip(values).for_each(|(tag, &value)| tag.base = value);
    }

    /// Gives every lane of a pair of rows one value.
    #[inline]
    pub fn provide(&mut self, row: usize, bits: u64) {
        self.tags[row] = Tag::linear(bits as u32, 0);
        self.tags[row + 1] = Tag::linear((bits >> 32) as u32, 0);
    }

    /// Gives each lane of a row its number times `step`.
    pub fn provide_line(&mut self, row: usize, step: u32) {
        self.tags[row] = Tag::linear(0, step);
    }

    /// Gives each lane of a row its own value.
    pub fn provide_each(&mut self, row: usize, value: impl Fn(usize) -> u32) {
        let (base, step) = (value(0), value(1.min(self.lanes - 1)).wrapping_sub(value(0)));
        let mut linear = true;
        for (lane, target) in self.words_mut(row).iter_mut().enumerate() {
            *target = value(lane);
            linear &= *target == base.wrapping_add(step.wrapping_mul(lane as u32));
        }
        self.tags[row] = Tag { base, step, linear, written: true };
    }

    #[inline]
    fn pointer(&mut self, row: usize) -> *mut Chunk {
        assert!(row < self.tags.len());
        self.chunks.as_mut_ptr().wrapping_add(row * self.pitch)
    }

    #[inline]
    fn words_mut(&mut self, row: usize) -> &mut [u32] {
        // SAFETY: a row is `pitch` chunks of plain words, which cover every lane.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(row).cast(), self.lanes) }
    }

    #[inline]
    fn write_out(&mut self, row: usize) {
        let Tag { base, step, written, .. } = self.tags[row];
        if !written {
            // SAFETY: a row holds the chunks of every lane.
            unsafe { (self.loops.fill)(self.pointer(row), base, step, &self.everyone) };
            self.tags[row].written = true;
        }
    }

    /// Every lane of a row.
    #[inline]
    pub fn row(&mut self, row: usize) -> &[u32] {
        self.write_out(row);
        self.words_mut(row)
    }

    /// The full active chunks of a row in which the lanes grow by `step`, and those in which they are all alike.
    #[inline]
    pub fn regular_chunks(&mut self, row: usize, step: u32, active: &Active) -> [u64; 2] {
        // SAFETY: a row holds the active chunks.
        unsafe { (self.loops.regular_chunks)(self.written(row), step, active) }
    }

    /// A row to read, with every lane in it.
    #[inline]
    pub fn written(&mut self, row: usize) -> *mut Chunk {
        self.write_out(row);
        self.pointer(row)
    }

    /// A row whose active lanes the caller will write, without reading it first.
    #[inline]
    pub fn target(&mut self, row: usize, active: &Active) -> *mut Chunk {
        debug_assert!(active.chunks & !self.everyone.chunks == 0);
        if !active.whole {
            self.write_out(row);
        }
        self.tags[row] = Tag::VECTOR;
        self.pointer(row)
    }

    /// One lane of one row.
    #[inline]
    pub fn word(&self, row: usize, lane: usize) -> u32 {
        match self.tags[row] {
            Tag { written: true, .. } => self.chunks[row * self.pitch + lane / CHUNK].0[lane % CHUNK],
            Tag { base, step, .. } => base.wrapping_add(step.wrapping_mul(lane as u32)),
        }
    }

    /// A row of which the caller will change some lanes.
    #[inline]
    pub fn update(&mut self, row: usize) -> &mut [u32] {
        if self.tags[row].linear {
            self.write_out(row);
            self.tags[row] = Tag::VECTOR;
        }
        self.words_mut(row)
    }

    /// One lane of an operand; the low half of a quad.
    #[inline(always)]
    pub fn get(&self, place: Place, lane: usize) -> u64 {
        let row = place.row as usize;
        match place.shape {
            Shape::Absent => 0,
            Shape::Predicate => self.predicates[row].contains(lane).into(),
            Shape::Narrow => self.word(row, lane).into(),
            Shape::Wide | Shape::Quad => u64::from(self.word(row, lane)) | u64::from(self.word(row + 1, lane)) << 32,
        }
    }

    /// Writes one lane of a 32-bit or 64-bit result, if there is one.
    #[inline(always)]
    pub fn set(&mut self, place: Place, lane: usize, bits: u64) {
        if place.shape != Shape::Absent {
            self.update(place.row as usize)[lane] = bits as u32;
        }
        if place.shape == Shape::Wide {
            self.update(place.row as usize + 1)[lane] = (bits >> 32) as u32;
        }
    }

    /// The line that the active lanes of an operand lie on, if that is known.
    #[inline(always)]
    pub fn line(&self, place: Place, active: &Active) -> Option<Line> {
        let row = place.row as usize;
        let high = match place.shape {
            Shape::Absent => return Some(Line::default()),
            Shape::Predicate => return self.agreed(row, active).map(|value| Line { base: value.into(), step: 0 }),
            Shape::Narrow => 0,
            Shape::Wide => Some(self.tags[row + 1]).filter(|tag| tag.linear && tag.step == 0)?.base,
            Shape::Quad => return None,
        };
        let low = self.tags[row];
        let line = Line { base: u64::from(low.base) | u64::from(high) << 32, step: (low.step as i32).into() };
        (low.linear && self.stays_in_range(line)).then_some(line)
    }

    #[inline]
    fn stays_in_range(&self, line: Line) -> bool {
        line.base >> 31 == line.at(self.lanes - 1) >> 31
    }

    /// The value of a predicate, if the active lanes agree on it.
    fn agreed(&self, predicate: usize, active: &Active) -> Option<bool> {
        let set = self.predicates[predicate] & active.mask;
        if set.is_empty() { Some(false) } else { (active.mask & !set).is_empty().then_some(true) }
    }

    /// Gives the active lanes of an operand one value.
    #[inline]
    pub fn set_all(&mut self, place: Place, bits: u64, active: &Active) {
        self.set_line(place, bits, 0, active);
    }

    /// The high word is the same in every lane.
    #[inline(always)]
    fn set_line(&mut self, place: Place, base: u64, step: u32, active: &Active) {
        let row = place.row as usize;
        match place.shape {
            Shape::Predicate => self.predicates[row].blend(&active.mask, &Mask::EMPTY.when(base == 0)),
            Shape::Narrow => self.set_row(row, base as u32, step, active),
            _ => {
                self.set_row(row, base as u32, step, active);
                self.set_row(row + 1, (base >> 32) as u32, 0, active);
            }
        }
    }

    #[inline(always)]
    fn set_row(&mut self, row: usize, base: u32, step: u32, active: &Active) {
        if active.whole {
            self.tags[row] = Tag::linear(base, step);
        } else {
            self.blend_row(row, base, step, active);
        }
    }

    fn blend_row(&mut self, row: usize, base: u32, step: u32, active: &Active) {
        let old = self.tags[row];
        if !(old.linear && old.base == base && old.step == step) {
            // SAFETY: a row holds the chunks of every lane, and the active ones are among those.
            unsafe { (self.loops.fill)(self.target(row, active), base, step, active) };
        }
    }

    /// Runs a pure instruction.
    #[inline]
    pub fn compute(&mut self, step: &Step, compiled: &Compiled, linearity: Linearity, active: &Active) {
        if self.compute_line(step, compiled, linearity, active).is_none() {
            self.compute_lanes(step, compiled, active);
        }
    }

    /// Works out the result from one or two lanes, where they settle all the others.
    #[inline(always)]
    fn compute_line(&mut self, step: &Step, compiled: &Compiled, linearity: Linearity, active: &Active) -> Option<()> {
        let mut lines = [Line::default(); 4];
        let mut growth = 0;
        // From the last, so that a `select` on vectors gives up before its predicate is scanned.
        for (line, &place) in lines.iter_mut().zip(&step.inputs).rev() {
            *line = self.line(place, active)?;
            growth |= line.step;
        }
        let [b, c, d, e] = lines;
        let at = |lane| (compiled.scalar)(b.at(lane), c.at(lane), d.at(lane), e.at(lane));
        match linearity {
            _ if growth == 0 => self.set_line(step.result, at(0), 0, active),
            Linearity::Unknown => return None,
            Linearity::Product if lines[0].step != 0 && lines[1].step != 0 => return None,
            Linearity::Shift if lines[1].step != 0 => return None,
            Linearity::Ordering => {
                let span = active.span();
                let value = Some(at(span.start)).filter(|&first| first == at(span.end - 1))?;
                self.set_all(step.result, value, active);
            }
            Linearity::Sum | Linearity::Product | Linearity::Shift => {
                let base = at(0);
                let growth = at(1).wrapping_sub(base);
                if step.result.shape == Shape::Wide {
                    let step = i32::try_from(growth as i64).ok()?.into();
                    self.stays_in_range(Line { base, step }).then_some(())?;
                }
                self.set_line(step.result, base, growth as u32, active);
            }
        }
        Some(())
    }

    /// One row as an operand of a lane loop.
    #[inline(always)]
    fn source(&mut self, row: usize) -> Word {
        match self.tags[row] {
            Tag { linear: true, step: 0, base, .. } => Word { row: std::ptr::null(), value: base },
            _ => Word { row: self.written(row), value: 0 },
        }
    }

    /// Runs a pure instruction by its lane loop.
    #[inline(always)]
    pub fn compute_lanes(&mut self, step: &Step, compiled: &Compiled, active: &Active) {
        let mut operands = Operands::NONE;
        for (words, place) in operands.inputs.iter_mut().zip(&step.inputs) {
            let row = place.row as usize;
            match place.shape {
                Shape::Absent => break,
                Shape::Predicate => words[0].row = (&raw const self.predicates[row]).cast(),
                Shape::Narrow => words[0] = self.source(row),
                Shape::Wide | Shape::Quad => *words = [self.source(row), self.source(row + 1)],
            }
        }
        for (target, row) in operands.result.iter_mut().zip(step.result.rows()) {
            *target = self.target(row, active);
        }
        if step.result.shape == Shape::Predicate {
            operands.result[0] = (&raw mut self.predicates[step.result.row as usize]).cast();
        }

        // SAFETY: the step's shapes come from the same row of the table as the loop's types, and each row and
        // predicate holds the active chunks.
        unsafe { (compiled.vector)(&operands, active) };
    }
}
