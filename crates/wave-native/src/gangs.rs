//! Choosing how many threads run together.

use wave_ir::abi::Variant;
use wave_ir::{Block, Function, Input, Inst, Operation, Value};
use wave_isa::{Special, Type, ValidKernel};

use crate::Isa;
use crate::abi::Gangs;
use crate::shape::Shapes;

/// The narrowest wave.
const FEWEST_LANES: usize = 8;
/// The vector registers that are left for what a loop does not carry.
const TEMPORARIES: usize = 4;

/// The instructions that it takes to start a row.
const ROW_COST: f32 = 100.0;

/// What a kernel does that bears on the choice.
#[derive(Default)]
struct Habits {
    has_waves: bool,
    sees_place: bool,
    sees_lane: bool,
    repeats: bool,
    reads_atomics: bool,
    /// It has barriers, atomics or loaded indices, which cost much for each gang, whatever its width.
    has_overheads: bool,
    doubles: usize,
    /// The most words of floats that a loop carries.
    carried: usize,
}

impl Habits {
    fn of(function: &Function) -> Self {
        let mut this = Self::default();
        let float_words =
            |&value: &Value| Some(function.ty(value)).filter(|ty| ty.is_float()).map(|ty| ty.words() as usize);
        function.walk(Block::ENTRY, &mut |_, data| {
            this.repeats |= data.repeats;
            this.carried = data.params.iter().filter_map(float_words).sum::<usize>().max(this.carried);
            let read = data.insts.iter().flat_map(|inst| &inst.args).chain(data.exit.values());
            this.reads_atomics |= read.filter_map(|&value| function.definition(value)).any(is_atomic);
            data.insts.iter().for_each(|inst| this.note(function, inst));
        });
        this
    }

    fn note(&mut self, function: &Function, inst: &Inst) {
        self.has_waves |= inst.operation.is_wave();
        self.doubles += inst.results.iter().filter(|&&result| function.ty(result) == Type::F64).count();
        match inst.operation {
            Operation::Input(Input::Special(special)) => {
                self.sees_lane |= special == Special::LaneId;
                self.sees_place |=
                    self.sees_lane || [Special::THREAD_ID, Special::WORKGROUP_ID].as_flattened().contains(&special);
            }
            Operation::Barrier | Operation::Atomic(..) => self.has_overheads = true,
            Operation::Check { .. } => {
                self.has_overheads |= function
                    .definition(inst.args[0])
                    .is_some_and(|index| matches!(index.operation, Operation::Load(_)));
            }
            _ => {}
        }
    }
}

fn is_atomic(inst: &Inst) -> bool {
    matches!(inst.operation, Operation::Atomic(..) | Operation::AtomicLoad(..))
}

/// Rough counts of machine instructions for each thread.
struct Costs {
    in_vectors: f32,
    as_scalars: f32,
    /// The atomics on arguments, which several host threads would have to lock.
    atomics: f32,
}

impl Costs {
    fn of(function: &Function, variant: &Variant, gangs: Gangs) -> Option<Self> {
        let useful = f32::from(variant.useful_lanes[gangs.axis]);
        let start = if useful < 16.0 { ROW_COST / 3.0 } else { ROW_COST / (4.0 * useful) };
        let mut costs = Self { in_vectors: start, as_scalars: start + 6.0, atomics: 0.0 };
        costs.add(function, &Shapes::of(function, gangs).ok()?, Block::ENTRY, 1.0, (useful / 8.0).min(1.0));
        Some(costs)
    }

    fn least(&self) -> f32 {
        self.in_vectors.min(self.as_scalars)
    }

    /// `turns` says how often the block runs, and `busy` the share of its lanes that are active.
    fn add(&mut self, function: &Function, shapes: &Shapes, block: Block, turns: f32, busy: f32) {
        for inst in &function[block].insts {
            let is_access = matches!(inst.operation, Operation::Load(_) | Operation::Store(_)) || is_atomic(inst);
            let is_by_lane = is_atomic(inst) || is_access && !matches!(shapes.get(inst.args[0]).step(), Some(0 | 1));
            self.in_vectors += turns / busy * if is_by_lane { 3.0 } else { 0.25 };
            self.as_scalars += turns * if is_access { 2.0 } else { 1.0 };
            match inst.operation {
                Operation::Atomic(array, ..) if function.array(array).is_argument() => self.atomics += turns,
                Operation::Loop(body) if function[body].repeats => {
                    let busy = if shapes.parting(body).breaks { busy.min(0.5) } else { busy };
                    self.add(function, shapes, body, (turns * 8.0).min(1e6), busy);
                }
                other => other.blocks().for_each(|inner| self.add(function, shapes, inner, turns, busy)),
            }
        }
    }

    /// The fewest host threads that beat one. A locked update of a line that they share costs about 60 instructions.
    fn fewest_threads(&self) -> usize {
        (1.0 + 60.0 * self.atomics / self.least().max(1.0)).ceil() as usize
    }
}

/// The gangs to try, of which each is twice as wide as the one before.
pub(crate) fn choose(
    kernel: &ValidKernel,
    function: &Function,
    variant: &Variant,
    isa: Isa,
    wave_width: u32,
    workgroup: [u32; 3],
) -> Vec<Gangs> {
    let habits = Habits::of(function);
    let may_wait = habits.repeats && habits.reads_atomics;
    let summary = kernel.summary();
    let by_rows = !(summary.cooperates || summary.prints || habits.sees_place || may_wait);
    let (lanes, prefetches) = (wave_width as usize, habits.has_overheads || habits.has_waves);
    let mut gangs = Gangs { lanes, by_rows, axis: 0, may_wait, prefetches, workgroup, wave_width, fewest_threads: 1 };
    if habits.has_waves {
        return vec![gangs];
    }
    let mut threads = workgroup.iter().product::<u32>().next_power_of_two() as usize;
    if by_rows {
        let along = |axis| Some((Costs::of(function, variant, Gangs { axis, ..gangs })?, axis));
        if let Some((costs, axis)) = (0..3).filter_map(along).min_by(|a, b| a.0.least().total_cmp(&b.0.least())) {
            (gangs.axis, gangs.fewest_threads) = (axis, costs.fewest_threads());
            if costs.as_scalars < 0.8 * costs.in_vectors {
                return vec![Gangs { lanes: 1, ..gangs }];
            }
        }
        threads = variant.useful_lanes[gangs.axis].into();
    }
    let widest = threads.clamp(FEWEST_LANES, if habits.sees_lane || may_wait { lanes } else { 64 });
    if summary.prints {
        return vec![Gangs { lanes: widest, ..gangs }];
    }
    // Several vectors for each value hide latency, if they stay in registers.
    let room = isa.registers()[1].count_ones() as usize - TEMPORARIES;
    let most = if isa == Isa::Neon || habits.has_overheads { 4 } else { 2 };
    let most = most >> u32::from(4 * habits.doubles > function.size(Block::ENTRY));
    let vectors = 1 << (room / habits.carried.max(1)).clamp(1, most).ilog2();
    let lanes = (vectors * isa.lanes()).clamp(FEWEST_LANES, widest);
    let with_bits = |bits: u32| Gangs { lanes: 1 << bits, ..gangs };
    let mut narrower = (FEWEST_LANES.ilog2()..=lanes.ilog2()).rev().map(with_bits);
    let first = narrower.find(Gangs::are_straight).unwrap_or(Gangs { lanes, ..gangs });
    let wider = (first.lanes.ilog2()..=widest.ilog2()).map(with_bits);
    wider.take_while(|each| each.are_straight() == first.are_straight()).collect()
}
