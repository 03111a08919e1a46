//! Ordering moves that must seem to happen at once.

use rustc_hash::FxHashMap;

use crate::allocate::Place;

/// What a move reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Place(Place),
    Constant(u32),
}

/// A move of one word or one predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Move {
    pub to: Place,
    pub from: Source,
    pub is_predicate: bool,
}

/// Puts moves with distinct destinations in an order where none overwrites what a later one reads. A cycle goes
/// through `spare`, which gives a place that no move names, for a predicate or for a word.
pub(crate) fn sequence(moves: Vec<Move>, spare: impl Fn(bool) -> Place) -> Vec<Move> {
    let mut pending: Vec<Option<Move>> =
        moves.into_iter().filter(|m| m.from != Source::Place(m.to)).map(Some).collect();
    let mut readers: FxHashMap<Place, usize> = FxHashMap::default();
    let mut writers: FxHashMap<Place, usize> = FxHashMap::default();
    for (at, planned) in pending.iter().flatten().enumerate() {
        writers.insert(planned.to, at);
        if let Source::Place(from) = planned.from {
            *readers.entry(from).or_default() += 1;
        }
    }
    let is_unread = |at: &usize| pending[*at].is_some_and(|planned| !readers.contains_key(&planned.to));
    let mut ready: Vec<usize> = (0..pending.len()).rev().filter(is_unread).collect();
    let mut ordered = Vec::new();
    let mut stuck = 0..pending.len();
    loop {
        let read = if let Some(at) = ready.pop() {
            let planned = pending[at].take().expect("a move becomes ready once");
            ordered.push(planned);
            planned.from
        } else if let Some(at) = stuck.find(|&at| pending[at].is_some()) {
            // Only cycles are left. Saving one source unwinds a whole cycle before the spare is needed again.
            let planned = pending[at].as_mut().expect("it was just found");
            let saved = Move { to: spare(planned.is_predicate), ..*planned };
            planned.from = Source::Place(saved.to);
            ordered.push(saved);
            saved.from
        } else {
            return ordered;
        };
        if let Source::Place(place) = read
            && let Some(count) = readers.get_mut(&place)
        {
            *count -= 1;
            ready.extend(writers.get(&place).filter(|_| *count == 0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_assignment_of_four_registers_is_carried_out() {
        for choice in 0..4u32.pow(4) {
            let sources = [0, 1, 2, 3].map(|digit| choice / 4u32.pow(digit) % 4);
            let moves = (0..).zip(sources).map(|(to, from)| Move {
                to: Place::Register(to),
                from: Source::Place(Place::Register(from)),
                is_predicate: false,
            });
            let mut registers = [0, 1, 2, 3, 99];
            for step in sequence(moves.collect(), |_| Place::Register(4)) {
                let (Place::Register(to), Source::Place(Place::Register(from))) = (step.to, step.from) else {
                    panic!("only registers were moved");
                };
                registers[to as usize] = registers[from as usize];
            }
            assert_eq!(registers[..4], sources);
        }
    }
}
