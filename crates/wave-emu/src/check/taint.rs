//! Follows values that a shuffle took from an inactive lane, and reports them where they are put to use.
//!
//! Reporting the shuffle itself would condemn correct reductions, in which the upper lanes compute values that nothing
//! reads.

use wave_isa::{Op, Shuffle};

use super::Checker;
use crate::Finding;
use crate::decode::Code;
use crate::machine::{Stepped, shuffle_source};
use crate::mask::{Mask, bits};
use crate::registers::Registers;
use crate::step::{PREDICATES, Place, Shape, Step, Work};

/// The shuffle that a value comes from.
#[derive(Clone, Copy)]
struct Origin {
    instruction: u32,
    lane: u16,
    source: u16,
}

pub(super) struct Taint {
    lanes: usize,
    /// For each predicate and then each row, the origin of each lane; empty if no lane has one.
    rows: Vec<Vec<Option<Origin>>>,
    is_clean: bool,
}

fn rows_of(place: Place) -> std::ops::Range<usize> {
    let row = place.row as usize;
    if place.shape == Shape::Predicate { row..row + 1 } else { row + PREDICATES..place.rows().end + PREDICATES }
}

impl Taint {
    pub fn new(code: &Code, lanes: usize) -> Self {
        Self { lanes, rows: vec![Vec::new(); PREDICATES + code.rows()], is_clean: true }
    }

    pub fn clear(&mut self) {
        if !std::mem::replace(&mut self.is_clean, true) {
            self.rows.iter_mut().for_each(Vec::clear);
        }
    }

    fn may_be_in(&self, place: Place) -> bool {
        !self.is_clean && rows_of(place).any(|row| !self.rows[row].is_empty())
    }

    fn get(&self, place: Place, lane: usize) -> Option<Origin> {
        rows_of(place).find_map(|row| *self.rows[row].get(lane)?)
    }

    fn in_any(&self, places: &[Place], lane: usize) -> Option<Origin> {
        places.iter().find_map(|&place| self.get(place, lane))
    }

    /// Taints these lanes of a result, and cleans the rest of `passing`.
    fn assign(&mut self, place: Place, passing: &Mask, tainted: &[(usize, Origin)]) {
        self.is_clean &= tainted.is_empty();
        for row in &mut self.rows[rows_of(place)] {
            if row.is_empty() && tainted.is_empty() {
                continue;
            }
            row.resize(self.lanes, None);
            passing.lanes().for_each(|lane| row[lane] = None);
            tainted.iter().for_each(|&(lane, origin)| row[lane] = Some(origin));
            if row.iter().all(Option::is_none) {
                row.clear();
            }
        }
    }

    /// The origin of a result that each lane works out from its own operands.
    fn through(&self, step: &Step, registers: &Registers, lane: usize) -> Option<Origin> {
        let [b, c, d, _] = step.inputs;
        let bit = |place| registers.get(place, lane) as usize;
        match step.work {
            Work::Pure(Op::Select | Op::Select64, ..) => self.in_any(&[b, if bit(b) == 1 { c } else { d }], lane),
            Work::Logic(table) => match (self.get(b, lane), self.get(c, lane)) {
                (origin, None) => origin.filter(|_| table[0][bit(c)] != table[1][bit(c)]),
                (None, origin) => origin.filter(|_| table[bit(b)][0] != table[bit(b)][1]),
                (origin, _) => origin,
            },
            _ => self.in_any(&step.inputs, lane),
        }
    }
}

impl Checker<'_> {
    pub(super) fn follow_shuffles(&mut self, step: &Step, passing: &Mask, registers: &Registers) -> Stepped {
        let (taint, width) = (&self.taint, self.launch.wave_width);
        if taint.is_clean && !matches!(step.work, Work::Shuffle(_)) {
            return Ok(());
        }
        let mut tainted = Vec::new();
        match step.work {
            Work::Shuffle(shuffle) => tainted = self.shuffled(step, shuffle, passing, registers),
            Work::Print => {
                let program = self.launch.program;
                let message =
                    &program.kernel.messages[program.kernel.code[step.instruction as usize].immediate as usize];
                let slots = (program.code.first_slot..).take(message.words() as usize).map(Place::narrow);
                self.forbid(step, &slots.collect::<Vec<_>>(), passing)?;
            }
            _ if !step.inputs.iter().any(|&input| taint.may_be_in(input)) => {}
            Work::Load(_) | Work::Store(_) | Work::Atomic(..) | Work::Tile(..) | Work::Check(..) | Work::Assert => {
                self.forbid(step, &step.inputs, passing)?;
            }
            Work::Pure(..) | Work::Logic(_) => {
                tainted.extend(passing.lanes().filter_map(|lane| Some((lane, taint.through(step, registers, lane)?))));
            }
            Work::Ballot | Work::Vote(_) | Work::Reduce(_) | Work::Scan(_) => {
                for (wave, lanes) in passing.waves(width) {
                    let lanes = bits(lanes).map(|lane| wave * width + lane);
                    let first = lanes.clone().find_map(|lane| Some((lane, taint.get(step.inputs[0], lane)?)));
                    if let Some((first, origin)) = first {
                        let reached = lanes.filter(|&lane| lane > first || !matches!(step.work, Work::Scan(_)));
                        tainted.extend(reached.map(|lane| (lane, origin)));
                    }
                }
            }
            _ => {}
        }
        self.taint.assign(step.result, passing, &tainted);
        Ok(())
    }

    fn shuffled(&self, step: &Step, shuffle: Shuffle, passing: &Mask, registers: &Registers) -> Vec<(usize, Origin)> {
        let width = self.launch.wave_width;
        let mut tainted = Vec::new();
        if self.taint.is_clean && passing.count() == self.launch.lanes as u64 {
            return tainted;
        }
        for (wave, lanes) in passing.waves(width) {
            let first = wave * width;
            for lane in bits(lanes) {
                let source =
                    shuffle_source(shuffle, lanes, lane, |lane| registers.get(step.inputs[1], first + lane) as u32);
                let source = (source < width).then_some(source);
                let lane = first + lane;
                // A lane that does not exist gives 0 on every device, and a partial last wave relies on it.
                let origin = source.map(|source| first + source).filter(|&source| source < self.launch.lanes).and_then(
                    |source| {
                        let fresh = Origin { instruction: step.instruction, lane: lane as u16, source: source as u16 };
                        if passing.contains(source) { self.taint.get(step.inputs[0], source) } else { Some(fresh) }
                    },
                );
                tainted.extend(origin.map(|origin| (lane, origin)));
            }
        }
        tainted
    }

    fn forbid(&self, step: &Step, places: &[Place], passing: &Mask) -> Stepped {
        let used = passing.lanes().find_map(|lane| Some((lane, self.taint.in_any(places, lane)?)));
        let Some((lane, origin)) = used else { return Ok(()) };
        Err(Finding::InactiveShuffle {
            site: self.site(step.instruction, lane),
            shuffle: self.site(origin.instruction, origin.lane.into()),
            source: self.launch.thread(self.workgroup, origin.source.into()),
        }
        .into())
    }
}
