//! Passes over a listing that leave fewer values alive at once.

use crate::machine::{Code, Inst, Listing, Reg};

/// The most loads that wait for their readers.
const DEFERRED: usize = 32;

pub(crate) fn tidy(listing: &mut Listing) {
    remove_dead_code(listing);
    defer_loads(listing);
    merge_carried(listing);
}

/// Selection makes each value in every form that might be wanted. This drops the forms that were not.
fn remove_dead_code(listing: &mut Listing) {
    let mut live = vec![false; listing.regs.len()];
    // The instructions that write each register, as linked lists.
    let (mut latest, mut earlier) = (vec![None; live.len()], vec![None; listing.insts.len()]);
    let mut pending = Vec::<Reg>::new();
    for (at, inst) in listing.insts.iter().enumerate() {
        match inst.result {
            Some(result) if !inst.has_effect() => earlier[at] = latest[result.index()].replace(at),
            _ => pending.extend(&inst.operands),
        }
    }
    while let Some(reg) = pending.pop() {
        if !std::mem::replace(&mut live[reg.index()], true) {
            for at in std::iter::successors(latest[reg.index()], |&at| earlier[at]) {
                pending.extend(&listing.insts[at].operands);
            }
        }
    }
    listing.insts.retain(|inst| inst.has_effect() || inst.result.is_some_and(|result| live[result.index()]));
}

/// Moves each vector load down to its first reader, but past no effect.
fn defer_loads(listing: &mut Listing) {
    let mut waiting: Vec<Inst> = Vec::new();
    for inst in std::mem::take(&mut listing.insts) {
        let is_load = matches!(inst.code, Code::VectorLoad(..));
        let finishes_load = matches!(inst.code, Code::Vector(..))
            && inst.result.as_slice() == &inst.operands[..]
            && waiting.last().is_some_and(|load| load.result == inst.result);
        let changes_address =
            inst.result.is_some_and(|result| waiting.iter().any(|load| load.operands.contains(&result)));
        if !finishes_load {
            let takes_all = inst.has_effect() || changes_address || waiting.len() >= DEFERRED;
            let is_needed = |load: &mut Inst| {
                takes_all
                    || load.result == inst.result
                    || load.result.is_some_and(|result| inst.operands.contains(&result))
            };
            listing.insts.extend(waiting.extract_if(.., is_needed));
        }
        if is_load || finishes_load { &mut waiting } else { &mut listing.insts }.push(inst);
    }
}

/// Computes a loop's next value, and the chain that leads to it, straight into its parameter, where the old value is
/// not needed after that.
fn merge_carried(listing: &mut Listing) {
    let count = listing.regs.len();
    let (mut writes, mut written, mut named, mut last_read) =
        (vec![0u32; count], vec![0; count], vec![0; count], vec![0; count]);
    let mut names: Vec<Reg> = (0..count as u32).map(Reg).collect();
    // The innermost loop of each register's latest write.
    let (mut loops, mut starts) = (vec![None; count], Vec::new());
    for (at, inst) in listing.insts.iter().enumerate() {
        inst.result.iter().for_each(|result| writes[result.index()] += 1);
        inst.operands.iter().for_each(|operand| last_read[operand.index()] = at);
    }
    for (at, inst) in listing.insts.iter().enumerate() {
        match (inst.code, inst.result) {
            (Code::LoopStart(_), _) => starts.push(at),
            (Code::LoopEnd, _) => _ = starts.pop(),
            (Code::Carry, Some(param)) => {
                let mut link = Some(inst.operands[0]);
                while let Some(next) = link.map(Reg::index) {
                    // An inner loop would read the parameter again in its next turn.
                    if loops[next] != starts.last().copied()
                        || writes[next] != 1
                        || named[param.index()] > written[next]
                    {
                        break;
                    }
                    (names[next], writes[next]) = (param, 0);
                    let is_spent = |&source: &Reg| {
                        last_read[source.index()] == written[next] && listing.class(source) == listing.class(param)
                    };
                    link = listing.insts[written[next]].source().filter(is_spent);
                }
            }
            _ => {}
        }
        if let Some(result) = inst.result {
            (written[result.index()], loops[result.index()]) = (at, starts.last().copied());
        }
        inst.operands.iter().chain(&inst.result).for_each(|reg| named[reg.index()] = at);
    }
    for inst in &mut listing.insts {
        inst.operands.iter_mut().chain(&mut inst.result).for_each(|reg| *reg = names[reg.index()]);
    }
}
