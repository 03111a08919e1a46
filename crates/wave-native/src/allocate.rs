//! Register allocation. Each value has one home for its whole life, and the most densely used choose first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::Isa;
use crate::abi::frame;
use crate::machine::{Class, Code, Home, Inst, Listing, Reg};

const MOST_WEIGHT: f32 = 16_777_216.0;

/// For each [`Class`], a bit for each register that may be given out.
pub(crate) type Registers = [u32; 3];

/// The lives of the values in one register: by their first position, their last.
type Occupancy = BTreeMap<usize, usize>;

pub(crate) struct Allocation {
    /// By class and number.
    occupancy: [[Occupancy; 32]; 3],
    pub frame_bytes: usize,
    pub cost: f32,
}

impl Allocation {
    /// The registers whose values outlive a request or a switch, each with the place in the frame where it waits.
    pub fn saved_at(&self, inst: usize, isa: Isa) -> impl Iterator<Item = (Class, u8, usize)> {
        let all =
            [Class::Vector, Class::Scalar, Class::Mask].into_iter().flat_map(|class| (0..32).map(move |n| (class, n)));
        let live = all
            .filter(move |&(class, n)| overlaps(&self.occupancy[class as usize][usize::from(n)], 2 * inst, 2 * inst));
        live.scan(frame::SAVED, move |next, (class, number)| {
            let bytes = if class == Class::Vector { isa.vector_bytes() } else { 8 };
            *next += bytes;
            Some((class, number, *next - bytes))
        })
    }
}

fn overlaps(occupancy: &Occupancy, first: usize, last: usize) -> bool {
    occupancy.range(..=last).next_back().is_some_and(|(_, &end)| end >= first)
}

/// Instruction `n` reads at position `2n`, and writes at `2n + 1`.
#[derive(Clone, Copy)]
struct Life {
    first: usize,
    last: usize,
    weight: f32,
    /// Values whose register would save a move.
    kin: [Option<Reg>; 2],
}

/// Gives every register a home, with those in the frame from `frame_bytes` on.
pub(crate) fn allocate(listing: &mut Listing, frame_bytes: usize) -> Allocation {
    let (registers, vector_bytes) = (listing.isa.registers(), listing.isa.vector_bytes());
    let weights = weights(listing);
    let lives = lives(listing, &weights);
    let mut order: Vec<(usize, Life)> = (lives.into_iter().enumerate())
        .filter_map(|(reg, life)| life.filter(|_| listing.regs[reg].1 == Home::Undecided).map(|life| (reg, life)))
        .collect();
    let density = |life: &Life| life.weight / ((life.last - life.first + 8) as f32).sqrt();
    order.sort_by(|a, b| density(&b.1).total_cmp(&density(&a.1)));

    let mut allocation = Allocation {
        occupancy: Default::default(),
        frame_bytes: frame_bytes.next_multiple_of(vector_bytes),
        cost: 0.0,
    };
    let (mut homeless, switches) = (Vec::new(), switches_before(listing, &weights));
    for (reg, life) in order {
        let class = listing.regs[reg].0;
        let occupancy = &mut allocation.occupancy[class as usize];
        let preferred = life.kin.into_iter().flatten().filter_map(|kin| match listing.regs[kin.index()] {
            (theirs, Home::Register(number)) if theirs == class => Some(number),
            _ => None,
        });
        let mut candidates = preferred.chain((0..32).filter(|number| registers[class as usize] >> number & 1 != 0));
        // In a register, it would be stored and loaded at each barrier that it outlives.
        let is_worthwhile = 2.0 * (switches[life.last / 2] - switches[life.first / 2]) <= f64::from(life.weight);
        let is_free = |&number: &u8| is_worthwhile && !overlaps(&occupancy[usize::from(number)], life.first, life.last);
        match candidates.find(is_free) {
            Some(number) => {
                occupancy[usize::from(number)].insert(life.first, life.last);
                listing.regs[reg].1 = Home::Register(number);
            }
            None => homeless.push((life.first, life.last, reg)),
        }
    }

    homeless.sort_unstable();
    for (class, bytes) in [(Class::Vector, vector_bytes), (Class::Scalar, 8), (Class::Mask, 8)] {
        let mut slots = BinaryHeap::new();
        for &(first, last, reg) in &homeless {
            if listing.regs[reg].0 != class {
                continue;
            }
            let slot = match slots.peek() {
                Some(&Reverse((end, slot))) if end < first => {
                    slots.pop();
                    slot
                }
                _ => {
                    allocation.frame_bytes += bytes;
                    allocation.frame_bytes - bytes
                }
            };
            slots.push(Reverse((last, slot)));
            listing.regs[reg].1 = Home::Frame(slot);
        }
    }
    Allocation { cost: cost(listing, &weights), ..allocation }
}

/// By instruction: how often it is taken to run.
fn weights(listing: &Listing) -> Vec<f32> {
    let mut turns = vec![1f32];
    let weight = |inst: &Inst| {
        let outer = turns[turns.len() - 1];
        match inst.code {
            Code::LoopStart(count) => turns.push((outer * f32::from(count)).min(MOST_WEIGHT)),
            Code::LoopEnd => _ = turns.pop(),
            _ => {}
        }
        if inst.coldness > 0 { 1e-3 } else { outer }
    };
    listing.insts.iter().map(weight).collect()
}

/// By instruction: the weight of the switches before it.
fn switches_before(listing: &Listing, weights: &[f32]) -> Vec<f64> {
    let mut total = 0.0;
    let before = |(inst, &weight): (&Inst, &f32)| {
        total += if inst.code == Code::Switch { f64::from(weight) } else { 0.0 };
        total
    };
    listing.insts.iter().zip(weights).map(before).collect()
}

/// Roughly the instructions that one pass through a listing takes, now that its values have homes.
fn cost(listing: &Listing, weights: &[f32]) -> f32 {
    let is_spilled = |&&reg: &&Reg| listing.class(reg) != Class::Scalar && matches!(listing.home(reg), Home::Frame(_));
    let count = |inst: &Inst| match inst.code {
        Code::Label(_) | Code::LoopStart(_) | Code::LoopEnd => 0,
        Code::Gather(address, _) => 2 * listing.isa.vector_bytes() / address.scale,
        Code::Switch => 12,
        _ => 1 + inst.operands.iter().filter(is_spilled).count() + 2 * inst.result.iter().filter(is_spilled).count(),
    };
    listing.insts.iter().zip(weights).map(|(inst, weight)| count(inst) as f32 * weight).sum()
}

fn lives(listing: &Listing, weights: &[f32]) -> Vec<Option<Life>> {
    let (mut ends, mut open) = (vec![0; listing.insts.len()], Vec::new());
    for (at, inst) in listing.insts.iter().enumerate() {
        match inst.code {
            Code::LoopStart(_) => open.push(at),
            Code::LoopEnd => ends[open.pop().expect("loops nest")] = at,
            _ => {}
        }
    }
    let mut lives: Vec<Option<Life>> = vec![None; listing.regs.len()];
    for (at, inst) in listing.insts.iter().enumerate() {
        match inst.code {
            Code::LoopStart(_) => open.push(at),
            Code::LoopEnd => _ = open.pop(),
            _ => {}
        }
        let reads = inst.operands.iter().map(|&reg| (reg, 2 * at));
        for (reg, position) in reads.chain(inst.result.map(|reg| (reg, 2 * at + 1))) {
            let fresh = Life { first: position, last: position, weight: 0.0, kin: [None; 2] };
            let life = lives[reg.index()].get_or_insert(fresh);
            // A value from before a loop lasts through all of it.
            let outermost = open.get(open.partition_point(|&start| 2 * start < life.first));
            life.last = life.last.max(outermost.map_or(position, |&start| 2 * ends[start]));
            life.weight += weights[at];
        }
        let (Some(result), Some(source)) = (inst.result, inst.source()) else { continue };
        for (side, own, other) in [(0, result, source), (1, source, result)] {
            lives[own.index()].iter_mut().for_each(|life| life.kin[side] = Some(other));
        }
    }
    lives
}
