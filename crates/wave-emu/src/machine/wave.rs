//! Operations across the active lanes of each wave.

use wave_isa::Shuffle;

use super::Machine;
use crate::lanes::Compiled;
use crate::mask::{Active, Mask, bits};
use crate::registers::Registers;
use crate::step::Step;

const WIDEST: usize = 64;

/// The lane of its wave that a shuffle reads for `lane`, unless that is outside the wave.
#[inline]
pub(crate) fn shuffle_source(
    registers: &Registers,
    step: &Step,
    shuffle: Shuffle,
    (first, width): (usize, usize),
    lanes: u64,
    lane: usize,
) -> Option<usize> {
    let chooser = if shuffle == Shuffle::Broadcast { lanes.trailing_zeros() as usize } else { lane };
    let operand = registers.word(step.inputs[1].row as usize, first + chooser) as usize;
    let source = match shuffle {
        Shuffle::Index | Shuffle::Broadcast => operand,
        Shuffle::Up => lane.checked_sub(operand)?,
        Shuffle::Down => lane.checked_add(operand)?,
        Shuffle::Xor => lane ^ operand,
    };
    (source < width).then_some(source)
}

impl Machine<'_, '_> {
    pub(super) fn shuffle(&mut self, step: &Step, shuffle: Shuffle, active: &Active) {
        let width = self.launch.wave_width;
        for (wave, lanes) in active.mask.waves(width) {
            let first = wave * width;
            let mut values = [0; WIDEST];
            for lane in bits(lanes) {
                let source = shuffle_source(&self.registers, step, shuffle, (first, width), lanes, lane);
                if let Some(source) = source.filter(|source| lanes >> source & 1 != 0) {
                    values[lane] = self.registers.word(step.inputs[0].row as usize, first + source);
                }
            }
            let row = self.registers.update(step.result.row as usize);
            bits(lanes).for_each(|lane| row[first + lane] = values[lane]);
        }
    }

    pub(super) fn ballot(&mut self, step: &Step, active: &Active) {
        let width = self.launch.wave_width;
        let set = active.mask & self.registers.predicates[step.inputs[0].row as usize];
        for (wave, lanes) in active.mask.waves(width) {
            let ballot = set.wave(wave, width);
            bits(lanes).for_each(|lane| self.registers.set(step.result, wave * width + lane, ballot));
        }
    }

    pub(super) fn vote(&mut self, step: &Step, value: bool, active: &Active) {
        let predicates = &mut self.registers.predicates;
        let voters: Mask = active.mask & predicates[step.inputs[0].row as usize].when(value);
        let result = voters.whole_waves(self.launch.wave_width).when(value);
        predicates[step.result.row as usize].blend(&active.mask, &result);
    }

    /// A reduction or an exclusive scan, in the order that the instruction set fixes: a balanced tree over the lanes.
    pub(super) fn reduce(&mut self, step: &Step, combine: &Compiled, scan: bool, active: &Active) {
        let width = self.launch.wave_width;
        let combine = |low, high| (combine.scalar)(&[low, high, 0, 0]);
        for (wave, lanes) in active.mask.waves(width) {
            let first = wave * width;
            // The total of each block is kept at its first lane.
            let (mut totals, mut prefixes) = ([0; WIDEST], [0; WIDEST]);
            bits(lanes).for_each(|lane| totals[lane] = self.registers.get(step.inputs[0], first + lane));
            for half in (0..width.ilog2()).map(|level| 1 << level) {
                for low in (0..width).step_by(2 * half) {
                    let high = low + half;
                    let [in_low, in_high] = [low, high].map(|start| lanes >> start & ((1 << half) - 1));
                    if in_low == 0 {
                        totals[low] = totals[high];
                    } else if in_high != 0 {
                        for lane in bits(if scan { in_high << high } else { 0 }) {
                            prefixes[lane] = combine(totals[low], prefixes[lane]);
                        }
                        totals[low] = combine(totals[low], totals[high]);
                    }
                }
            }
            for lane in bits(lanes) {
                self.registers.set(step.result, first + lane, if scan { prefixes[lane] } else { totals[0] });
            }
        }
    }
}
