//! Running several threads of the launch in one thread of the device.
//!
//! Threads that do not cooperate may run in any order, so neighbours may also run in lockstep: their loads overlap,
//! and side by side they become vectors. The coarsened kernel has two paths. A [`probe`] first finds out whether all
//! of its threads take the same way and pass their checks. If so they run in [`lockstep`]. If not, as at the end of an
//! array, they run one after another through the original code, so a fault is reported just as it would have been.

mod lockstep;
mod position;
mod probe;

use wave_isa::{Action, Convention, Op, Special, Storage, Type, ValidKernel};

use self::position::Position;
use self::probe::Traffic;
use super::magnitudes::lift_narrowed;
use super::reports::lower_reports;
use super::specialise::specialise_for;
use crate::abi::{Alignment, Coarsening, VECTOR_BYTES, Variant};
use crate::passes::{Pass, Rewriter, optimise};
use crate::{Block, Exit, Function, Inst, Operation, Value, Values, with_deep_stack};

/// The most instructions in lockstep, over all threads. A longer kernel is not bound by memory.
const MOST_INSTS: usize = 768;
/// The probe recurses along chains of operations, so no longer kernel is tried, however eagerly.
const MOST_PROBED_INSTS: usize = 16_384;
/// Interleaving only overlaps loads, which pays for its registers in kernels up to this long.
const MOST_INTERLEAVED_INSTS: usize = 64;

/// When to coarsen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eagerness {
    /// Where it is expected to be faster.
    Profitable,
    /// Wherever it is possible, for testing.
    Always,
}

/// The best way to coarsen a kernel for launches of a variant with this alignment, if there is one.
pub fn choose_coarsening(
    kernel: &ValidKernel,
    variant: &Variant,
    alignment: Alignment,
    eagerness: Eagerness,
) -> Option<Coarsening> {
    let width = variant.workgroup.filter(|_| has_independent_threads(kernel))?[0];
    let plan = |factor: usize, interleaved| Coarsening { factor: factor as u8, interleaved, alignment };
    with_deep_stack(|| {
        let variant = Variant { coarsening: Some(plan(2, true)), ..*variant };
        let function =
            optimise(&specialise_for(&lift_narrowed(kernel, &variant.magnitudes).ok()?, 1, false, &variant), 2);
        let size = Some(function.size(Block::ENTRY)).filter(|&size| size <= MOST_PROBED_INSTS)?;
        let size = if eagerness == Eagerness::Always { 1 } else { size };
        let attempt = |plan| fast_path(&function, plan).map(|(_, traffic)| traffic);
        let widest = attempt(plan(2, true))?.widest?;

        let mut factors = [16, 8, 4, 2].into_iter();
        let fits = |&factor: &usize| {
            factor * widest <= VECTOR_BYTES && factor * size <= MOST_INSTS && width.is_multiple_of(factor as u32)
        };
        let side_by_side = factors.find(fits).map(|factor| plan(factor, false));
        let pays =
            |traffic: Traffic| traffic.suits_neighbours() || eagerness == Eagerness::Always && traffic.vectors > 0;
        side_by_side.filter(|&plan| attempt(plan).is_some_and(pays)).or_else(|| {
            let interleaved = plan((VECTOR_BYTES / widest).min(8), true);
            (size <= MOST_INTERLEAVED_INSTS && attempt(interleaved).is_some()).then_some(interleaved)
        })
    })
}

/// Whether a thread can neither tell which device thread runs it, nor wait for another.
fn has_independent_threads(kernel: &ValidKernel) -> bool {
    use Special::{LaneId, NumWaves, WaveId, WaveWidth};
    let is_suitable = |instruction: &wave_isa::Instruction| match instruction.op.action() {
        Action::ReadSpecial => {
            ![LaneId, NumWaves, WaveId, WaveWidth].contains(&Special::ALL[usize::from(instruction.fields[1])])
        }
        Action::Atomic(_) | Action::Fence(_) | Action::Print => false,
        _ => true,
    };
    kernel.convention == Convention::Named
        && !kernel.summary().cooperates
        && kernel.code.iter().all(is_suitable)
        && !kernel.arrays.iter().any(|array| matches!(array.storage, Storage::Private { .. }))
}

/// Coarsens a function that was lifted from `kernel` and specialised, and lowers its reports.
pub fn coarsen(function: &Function, kernel: &ValidKernel, plan: Coarsening) -> Option<Function> {
    let (builder, _) = fast_path(function, plan).filter(|_| has_independent_threads(kernel))?;
    let (reporting, _) = lower_reports(function, kernel, false);
    let mut rewriter = Rewriter::new(&reporting, true);
    rewriter.builder = builder;
    if !rewriter.builder.is_closed() {
        one_by_one(&mut rewriter, plan);
    }
    Some(rewriter.finish())
}

/// Builds the probe and the lockstep path. What is built next runs where they give up.
fn fast_path(function: &Function, plan: Coarsening) -> Option<(crate::Builder, Traffic)> {
    function.fixed_workgroup.filter(|sizes| plan.suits(sizes[0]))?;
    let mut rewriter = Rewriter::new(function, true);
    let builder = &mut rewriter.builder;
    let (scope, _) = builder.open_loop(&[], false);
    let positions: Vec<Position> = (0..plan.factor.into())
        .map(|member| {
            let member = builder.word(member);
            Position::of(builder, plan, member)
        })
        .collect();
    let findings = probe::run(function, builder, &positions);
    let is_irregular = builder.pure(Op::Pnot, &[findings.is_regular]);
    builder.exit_if(is_irregular, Exit::Break(scope, Values::new()));
    let traffic = lockstep::run(&mut rewriter, &positions, findings, scope)?;
    rewriter.builder.close();
    rewriter.builder.push_loop(scope, &[]);
    Some((rewriter.builder, traffic))
}

fn one_by_one(rewriter: &mut Rewriter, plan: Coarsening) {
    let builder = &mut rewriter.builder;
    let first = builder.word(0);
    let (body, params) = builder.open_loop(&[Type::I32], true);
    let (scope, _) = builder.open_loop(&[], false);
    let position = Position::of(builder, plan, params[0]);
    rewriter.block(&mut OneThread { position, scope }, Block::ENTRY, &[]);
    let builder = &mut rewriter.builder;
    builder.close();
    builder.push_loop(scope, &[]);
    if !builder.is_closed() {
        let next: Value = builder.offset_by(params[0], 1);
        let is_done = builder.with_constant(Op::IcmpEq, next, plan.factor.into());
        builder.exit_if(is_done, Exit::Halt);
        builder.exit(Exit::Continue(body, Values::from_elem(next, 1)));
    }
    builder.close();
    builder.push_loop(body, &[first]);
}

/// Copies the whole kernel for one thread, which ends by leaving `scope`.
struct OneThread {
    position: Position,
    scope: Block,
}

impl Pass for OneThread {
    fn inst<'a>(&mut self, rewriter: &mut Rewriter<'a>, inst: &'a Inst) {
        let Operation::Input(input) = inst.operation else { return rewriter.copy(self, inst) };
        let value = self.position.read(&mut rewriter.builder, input);
        rewriter.bind(&inst.results, &[value]);
    }

    fn halt(&mut self, rewriter: &mut Rewriter) {
        rewriter.builder.exit(Exit::Break(self.scope, Values::new()));
    }
}
