//! Linear-scan allocation. A variable lives in one place throughout: a register or, once spilled, a slot.

use std::collections::BTreeSet;

use wave_ir::Function;
use wave_isa::{Message, Type, limits};

use crate::intervals::{Intervals, Variable, VariableId};

/// Registers kept for constants and spilled operands: three 64-bit ones.
const SCRATCH_REGISTERS: u32 = 6;
pub(crate) const FEWEST_REGISTERS: u32 = SCRATCH_REGISTERS + 2;
/// The predicates from here on are kept for constants and spilled operands.
pub(crate) const SCRATCH_PREDICATE: u32 = 2;

/// Where a 32-bit word or a predicate is. A 64-bit value is in two neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Register(u32),
    Predicate(u32),
    Slot(u32),
}

impl Place {
    pub fn number(self) -> u32 {
        let (Self::Register(number) | Self::Predicate(number) | Self::Slot(number)) = self;
        number
    }

    pub fn offset(self, words: u32) -> Self {
        match self {
            Self::Register(number) => Self::Register(number + words),
            Self::Slot(number) => Self::Slot(number + words),
            predicate => predicate,
        }
    }
}

pub(crate) struct Allocation {
    /// By variable; `None` for a constant that lost its register.
    pub places: Vec<Option<Place>>,
    /// The first scratch register.
    pub scratch: u32,
    pub spill_slots: u32,
}

/// One kind of home, and the variables that hold its units now.
struct Bank {
    taken: Vec<bool>,
    /// The end, the identity and the first unit of each variable.
    active: BTreeSet<(u32, VariableId, u32)>,
    /// No unit below this is free.
    lowest_free: usize,
    high_water: u32,
}

impl Bank {
    fn new(units: u32) -> Self {
        Self { taken: vec![false; units as usize], active: BTreeSet::new(), lowest_free: 0, high_water: 0 }
    }

    fn release(&mut self, entry: (u32, VariableId, u32), variables: &[Variable]) {
        self.active.remove(&entry);
        self.taken[entry.2 as usize..][..variables[entry.1].ty.words() as usize].fill(false);
        self.lowest_free = self.lowest_free.min(entry.2 as usize);
    }

    /// Finds a variable a free home, if there is one. Pairs start at even units, so that they do not fragment.
    fn take(&mut self, id: VariableId, preferred: Option<u32>, variables: &[Variable]) -> Option<u32> {
        let variable = &variables[id];
        while let Some(&entry) = self.active.first().filter(|entry| entry.0 < variable.start) {
            self.release(entry, variables);
        }
        self.lowest_free += self.taken[self.lowest_free..].iter().take_while(|&&taken| taken).count();
        let words = variable.ty.words() as usize;
        let candidates = (self.lowest_free.next_multiple_of(words)..self.taken.len()).step_by(words);
        let is_free = |&unit: &usize| self.taken.get(unit..unit + words).is_some_and(|units| !units.contains(&true));
        let unit = preferred.map(|unit| unit as usize).into_iter().chain(candidates).find(is_free)?;
        self.taken[unit..unit + words].fill(true);
        self.active.insert((variable.end, id, unit as u32));
        self.high_water = self.high_water.max((unit + words) as u32);
        Some(unit as u32)
    }
}

pub(crate) fn allocate(function: &Function, intervals: &Intervals, limit: u32) -> Result<Allocation, String> {
    let variables = &intervals.variables[..];
    let mut places: Vec<Option<Place>> = vec![None; variables.len()];
    let (mut registers, mut predicates) = (Bank::new(limit - SCRATCH_REGISTERS), Bank::new(SCRATCH_PREDICATE));
    for (id, variable) in variables.iter().enumerate() {
        let (bank, place): (_, fn(u32) -> Place) = match variable.ty {
            Type::Pred => (&mut predicates, Place::Predicate),
            _ => (&mut registers, Place::Register),
        };
        let preferred = match variable.hint.and_then(|other| places[other]) {
            Some(Place::Register(unit) | Place::Predicate(unit)) => Some(unit),
            _ => None,
        };
        places[id] = loop {
            if let Some(unit) = bank.take(id, preferred, variables) {
                break Some(place(unit));
            }
            // Whichever is needed longest gives way.
            let Some(&victim) = bank.active.last().filter(|victim| victim.0 > variable.end) else { break None };
            bank.release(victim, variables);
            places[victim.1] = None;
        };
    }

    // The first slots carry the values of messages.
    let reserved = function.kernel.messages.iter().map(Message::words).max().unwrap_or(0);
    let mut slots = Bank::new(limits::SPILL_SLOTS.saturating_sub(reserved));
    for (id, variable) in variables.iter().enumerate() {
        if places[id].is_none() && !variable.is_constant {
            let preferred = match variable.hint.and_then(|other| places[other]) {
                Some(Place::Slot(slot)) => Some(slot - reserved),
                _ => None,
            };
            let too_many = || format!("the kernel keeps more than {} words of values at once", limits::SPILL_SLOTS);
            places[id] = Some(Place::Slot(reserved + slots.take(id, preferred, variables).ok_or_else(too_many)?));
        }
    }
    Ok(Allocation { places, scratch: registers.high_water, spill_slots: reserved + slots.high_water })
}
