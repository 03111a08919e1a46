//! Operations across the active lanes of each wave.

use wave_isa::Shuffle;

use super::Machine;
use crate::lanes::Compiled;
use crate::mask::{Active, Mask, bits};
use crate::step::Step;

const WIDEST: usize = 64;

/// The lane that a shuffle reads for `lane`, given the operand of each lane. It may be outside the wave.
#[inline(always)]
pub(crate) fn shuffle_source(shuffle: Shuffle, lanes: u64, lane: usize, operand: impl Fn(usize) -> u32) -> usize {
    match shuffle {
        Shuffle::Index => operand(lane) as usize,
        Shuffle::Broadcast => operand(lanes.trailing_zeros() as usize) as usize,
        Shuffle::Up => lane.checked_sub(operand(lane) as usize).unwrap_or(WIDEST),
        Shuffle::Down => lane.saturating_add(operand(lane) as usize),
        Shuffle::Xor => lane ^ operand(lane) as usize,
    }
}

impl Machine<'_, '_> {
    /// Writes the result of these lanes of the wave that starts at `first`.
    #[inline(always)]
    fn set_wave(&mut self, step: &Step, first: usize, lanes: u64, value: impl Fn(usize) -> u64) {
        for (half, row) in step.result.rows().enumerate() {
            let row = &mut self.registers.update(row)[first..];
            bits(lanes).for_each(|lane| row[lane] = (value(lane) >> (32 * half)) as u32);
        }
    }

    #[inline(never)]
    pub(super) fn shuffle(&mut self, step: &Step, shuffle: Shuffle, active: &Active) {
        let width = self.launch.wave_width;
        let mut copies = std::mem::take(&mut self.scratch);
        copies.clear();
        step.inputs[..2].iter().for_each(|input| copies.extend_from_slice(self.registers.row(input.row as usize)));
        let (values, operands) = copies.split_at(self.launch.lanes);
        for (wave, lanes) in active.mask.waves(width) {
            let (values, operands) = (&values[wave * width..], &operands[wave * width..]);
            self.set_wave(step, wave * width, lanes, |lane| {
                let source = shuffle_source(shuffle, lanes, lane, |lane| operands[lane]);
                if source < WIDEST && lanes >> source & 1 != 0 { values[source].into() } else { 0 }
            });
        }
        self.scratch = copies;
    }

    #[inline(never)]
    pub(super) fn ballot(&mut self, step: &Step, active: &Active) {
        let width = self.launch.wave_width;
        let set = active.mask & self.registers.predicates[step.inputs[0].row as usize];
        for (wave, lanes) in active.mask.waves(width) {
            let ballot = set.wave(wave, width);
            self.set_wave(step, wave * width, lanes, |_| ballot);
        }
    }

    #[inline(never)]
    pub(super) fn vote(&mut self, step: &Step, value: bool, active: &Active) {
        let predicates = &mut self.registers.predicates;
        let voters: Mask = active.mask & predicates[step.inputs[0].row as usize].when(value);
        let result = voters.whole_waves(self.launch.wave_width).when(value);
        predicates[step.result.row as usize].blend(&active.mask, &result);
    }

    /// A reduction or an exclusive scan, in the order that the instruction set fixes: a balanced tree over the lanes.
    #[inline(never)]
    pub(super) fn reduce(&mut self, step: &Step, combine: &Compiled, scan: bool, active: &Active) {
        let width = self.launch.wave_width;
        let combine = |low, high| (combine.scalar)(low, high, 0, 0);
        for (wave, lanes) in active.mask.waves(width) {
            // The total of each block is kept at its first lane.
            let (mut totals, mut prefixes) = ([0; WIDEST], [0; WIDEST]);
            for (half, row) in step.inputs[0].rows().enumerate() {
                let words = &self.registers.row(row)[wave * width..];
                totals[..width]
                    .iter_mut()
                    .zip(words)
                    .for_each(|(total, &word)| *total |= u64::from(word) << (32 * half));
            }
            for half in (0..width.ilog2()).map(|level| 1 << level) {
                for low in (0..width).step_by(2 * half) {
                    let high = low + half;
                    let occupied = |start: usize| lanes >> start & ((1 << half) - 1);
                    if occupied(low) == 0 {
                        totals[low] = totals[high];
                    } else if occupied(high) != 0 {
                        for lane in bits(if scan { occupied(high) << high } else { 0 }) {
                            prefixes[lane] = combine(totals[low], prefixes[lane]);
                        }
                        totals[low] = combine(totals[low], totals[high]);
                    }
                }
            }
            self.set_wave(step, wave * width, lanes, |lane| if scan { prefixes[lane] } else { totals[0] });
        }
    }
}
