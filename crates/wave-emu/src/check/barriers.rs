//! Finds barriers that the threads of a workgroup do not reach together.

use super::Checker;
use crate::Finding;
use crate::decode::Code;
use crate::machine::Stepped;
use crate::mask::Mask;
use crate::step::{Memory, Step, Work};

pub(super) struct Barriers {
    lanes: usize,
    /// For each depth of loop that has a barrier, the turn that each lane is on.
    turns: Vec<Vec<u32>>,
    /// The step of the barrier that lanes wait at, and the first of them.
    pending: Option<(u32, usize)>,
    /// Lanes that went round it. That is harmless if they just end, for it is then an early return.
    past: Mask,
    /// For those of them that did more, the first instruction with an effect.
    effects: Vec<Option<u32>>,
}

impl Barriers {
    pub fn new(code: &Code, lanes: usize) -> Self {
        let depth = |step: &Step| if let Work::Barrier(depth) = step.work { usize::from(depth) } else { 0 };
        let turns = vec![vec![0; lanes]; code.steps.iter().map(depth).max().unwrap_or(0)];
        Self { lanes, turns, pending: None, past: Mask::EMPTY, effects: Vec::new() }
    }

    pub fn release(&mut self) {
        (self.pending, self.past) = (None, Mask::EMPTY);
        self.effects.clear();
    }
}

fn has_effect(work: Work) -> bool {
    match work {
        Work::Store(access) => access.memory != Memory::Private,
        Work::Atomic(..) | Work::Tile(..) | Work::Print => true,
        _ => false,
    }
}

impl Checker<'_> {
    pub(super) fn watch_barriers(&mut self, at: u32, step: &Step, lanes: &Mask, passing: &Mask) -> Stepped {
        let (code, state) = (&self.launch.program.code, &mut self.barriers);
        let mut culprit = None;
        match step.work {
            Work::Enter(depth) | Work::Repeat { depth, .. } => {
                let is_repeat = matches!(step.work, Work::Repeat { .. });
                if let Some(turns) = state.turns.get_mut(usize::from(depth)) {
                    lanes
                        .lanes()
                        .for_each(|lane| turns[lane] = if is_repeat { turns[lane].wrapping_add(1) } else { 0 });
                }
            }
            Work::Barrier(depth) if !passing.is_empty() => {
                let (barrier, first) = *state.pending.get_or_insert((at, passing.lowest()));
                let turns = &state.turns[..depth.into()];
                let is_apart = |&lane: &usize| barrier != at || turns.iter().any(|turns| turns[lane] != turns[first]);
                culprit = passing.lanes().find(is_apart).map(|lane| (step.instruction, lane));
            }
            Work::Halt if !state.effects.is_empty() => {
                culprit = passing.lanes().find_map(|lane| Some((state.effects[lane]?, lane)));
            }
            _ => {}
        }
        let Some((barrier, first)) = state.pending else { return Ok(()) };
        if at > barrier && code.blocks[step.block as usize].contains(&barrier) {
            state.past = state.past | *lanes;
        }
        if has_effect(step.work) {
            state.effects.resize(state.lanes, None);
            for lane in (*passing & state.past).lanes() {
                state.effects[lane].get_or_insert(step.instruction);
            }
        }
        let Some((instruction, lane)) = culprit else { return Ok(()) };
        let barrier = self.site(code.steps[barrier as usize].instruction, first);
        Err(Finding::DivergentBarrier { site: self.site(instruction, lane), barrier }.into())
    }
}
