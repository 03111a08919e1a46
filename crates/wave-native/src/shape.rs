//! How each value differs among the lanes of a gang, and where lanes may part.

use wave_ir::{Block, Exit, Function, Input, Inst, Operation, Value};
use wave_isa::{Op, Special, Storage, Type};

use crate::abi::Gangs;

/// Real kernels settle in a few sweeps.
const SWEEPS: usize = 48;
/// Alignment past the widest gang is of no use.
const ALIGNED: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Lane `n` has `base + n × step`, wrapping, and the base has this many low zero bits. Only integers have a step.
    Line {
        step: i64,
        zeros: u32,
    },
    Varying,
}

use Shape::{Line, Varying};

impl Shape {
    const UNIFORM: Self = Line { step: 0, zeros: 0 };

    pub fn step(self) -> Option<i64> {
        if let Line { step, .. } = self { Some(step) } else { None }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Line { step, zeros }, Line { step: same, zeros: theirs }) if step == same => {
                Line { step, zeros: zeros.min(theirs) }
            }
            _ => Varying,
        }
    }
}

/// Whether some of a loop's lanes may jump while others go on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Parting {
    pub breaks: bool,
    pub continues: bool,
}

#[derive(Clone, Copy)]
enum Open<'a> {
    Loop(Block, &'a Inst),
    VaryingIf,
}

pub(crate) struct Shapes<'a> {
    function: &'a Function,
    gangs: Gangs,
    shapes: Vec<Option<Shape>>,
    partings: rustc_hash::FxHashMap<Block, Parting>,
    open: Vec<Open<'a>>,
    changed: bool,
    parted_at_barrier: bool,
}

impl<'a> Shapes<'a> {
    pub fn of(function: &'a Function, gangs: Gangs) -> Result<Self, &'static str> {
        let (shapes, partings) = (vec![None; function.value_count()], Default::default());
        let mut this =
            Self { function, gangs, shapes, partings, open: vec![], changed: false, parted_at_barrier: false };
        for _ in 0..SWEEPS {
            this.block(Block::ENTRY, &[]);
            if this.parted_at_barrier {
                return Err("the threads of a wave may reach a barrier apart");
            }
            if !std::mem::take(&mut this.changed) {
                return Ok(this);
            }
        }
        Err("its loops pass values along too long a chain")
    }

    pub fn get(&self, value: Value) -> Shape {
        match self.function.constant(value) {
            Some(bits) => Line { step: 0, zeros: bits.trailing_zeros().min(ALIGNED) },
            None => self.shapes[value.index()].unwrap_or(Varying),
        }
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.get(value).step() == Some(0)
    }

    /// Whether the lanes differ in their low bits alone, which are their own numbers.
    pub fn is_block(&self, value: Value) -> bool {
        matches!(self.get(value), Line { step: 1, zeros } if zeros >= self.gangs.lanes.ilog2())
    }

    /// Whether a varying value may count through the lanes, as a clamped or wrapped position mostly does.
    pub fn may_count(&self, value: Value, depth: usize) -> bool {
        let (Varying, Some(inst), 1..) = (self.get(value), self.function.definition(value), depth) else {
            return !self.is_uniform(value);
        };
        let is_scaled = || inst.args.iter().any(|&arg| matches!(self.function.integer(arg), Some(..=4)));
        match inst.operation {
            Operation::If { .. } | Operation::Loop(_) => true,
            Operation::Pure(Op::Imul | Op::Lmul) if !is_scaled() => false,
            operation if operation.is_pure() => inst.args.iter().any(|&arg| {
                let ty = self.function.ty(arg);
                ty != Type::Pred && !ty.is_float() && self.may_count(arg, depth - 1)
            }),
            _ => false,
        }
    }

    pub fn parting(&self, body: Block) -> Parting {
        self.partings.get(&body).copied().unwrap_or_default()
    }

    fn mark(&mut self, value: Value, shape: Shape) {
        let known = &mut self.shapes[value.index()];
        let joined = Some(known.map_or(shape, |known| known.join(shape)));
        self.changed |= std::mem::replace(known, joined) != joined;
    }

    fn pass(&mut self, values: &[Value], receivers: &[Value], apart: bool) {
        for (&value, &receiver) in values.iter().zip(receivers) {
            self.mark(receiver, if apart { Varying } else { self.get(value) });
        }
    }

    /// Whether lanes may be waiting for the end of a construct.
    fn holds_lanes(&self, open: Open) -> bool {
        match open {
            Open::Loop(body, _) => self.parting(body).breaks,
            Open::VaryingIf => true,
        }
    }

    fn block(&mut self, block: Block, results: &[Value]) {
        let (function, depth) = (self.function, self.open.len());
        for inst in &function[block].insts {
            match inst.operation {
                Operation::If { .. } if self.is_uniform(inst.args[0]) => {}
                Operation::If { .. } => {
                    self.open.push(Open::VaryingIf);
                    inst.results.iter().for_each(|&result| self.mark(result, Varying));
                }
                Operation::Loop(body) => {
                    self.pass(&inst.args, &function[body].params, false);
                    self.open.push(Open::Loop(body, inst));
                }
                Operation::Barrier => self.parted_at_barrier |= self.open.iter().any(|&open| self.holds_lanes(open)),
                _ => inst.results.iter().for_each(|&result| self.mark(result, self.result(inst, function.ty(result)))),
            }
            inst.operation.blocks().for_each(|inner| self.block(inner, &inst.results));
            self.open.truncate(depth);
        }
        let exit = &function[block].exit;
        let Some(target) = exit.target() else { return self.pass(exit.values(), results, false) };
        let mut apart = false;
        for open in self.open.clone().into_iter().rev() {
            match open {
                Open::Loop(body, inst) if body == target => {
                    let (old, repeats) = (self.parting(body), matches!(exit, Exit::Continue(..)));
                    let new = Parting { breaks: old.breaks || apart, continues: old.continues || apart && repeats };
                    self.changed |= old != new;
                    self.partings.insert(body, new);
                    return match repeats {
                        true => self.pass(exit.values(), &function[body].params, new.continues),
                        false => self.pass(exit.values(), &inst.results, new.breaks),
                    };
                }
                _ => apart |= self.holds_lanes(open),
            }
        }
    }

    fn result(&self, inst: &Inst, ty: Type) -> Shape {
        let plain = if inst.args.iter().all(|&arg| self.is_uniform(arg)) { Shape::UNIFORM } else { Varying };
        let shape = match inst.operation {
            _ if self.gangs.lanes == 1 => Shape::UNIFORM,
            Operation::Input(input) => self.input(input),
            Operation::Pure(op) => self.linear(op, &inst.args).unwrap_or(plain),
            Operation::Low => self.get(inst.args[0]),
            Operation::Select if self.is_uniform(inst.args[0]) => self.get(inst.args[1]).join(self.get(inst.args[2])),
            Operation::Load(array) if matches!(self.function.array(array).storage, Storage::Private { .. }) => Varying,
            Operation::Load(_) | Operation::AtomicLoad(..) => plain,
            Operation::Ballot | Operation::Any | Operation::All | Operation::Reduce(..) => Shape::UNIFORM,
            other if other.is_pure() => plain,
            _ => Varying,
        };
        match shape {
            Line { step, zeros } => {
                Line { step: if ty.is_wide() { step } else { (step as i32).into() }, zeros: zeros.min(ALIGNED) }
            }
            Varying => Varying,
        }
    }

    fn input(&self, input: Input) -> Shape {
        let Gangs { lanes, by_rows, workgroup, .. } = self.gangs;
        let (axis, zeros) = match input {
            Input::Special(Special::LaneId) => return Line { step: 1, zeros: lanes.ilog2() },
            Input::GlobalId(axis) if by_rows => (axis.into(), lanes.ilog2()),
            Input::GlobalId(axis) => (axis.into(), lanes.ilog2().min(workgroup[0].trailing_zeros())),
            Input::Special(id @ (Special::ThreadIdX | Special::ThreadIdY | Special::ThreadIdZ)) => {
                (id as usize - Special::ThreadIdX as usize, lanes.ilog2())
            }
            _ => return Shape::UNIFORM,
        };
        match axis {
            _ if !self.gangs.are_straight() => Varying,
            _ if axis == self.gangs.axis => Line { step: 1, zeros },
            _ => Shape::UNIFORM,
        }
    }

    /// The shape of a result whose base is the same instruction on its operands' bases.
    fn linear(&self, op: Op, args: &[Value]) -> Option<Shape> {
        use Op::*;
        let line = |at: usize| match self.get(*args.get(at)?) {
            Line { step, zeros } => Some((step, zeros)),
            Varying => None,
        };
        let constant = || self.function.integer(args[1]);
        let ((step, zeros), gang) = (line(0)?, self.gangs.lanes.ilog2());
        let is_block = self.is_block(args[0]);
        let (step, zeros) = match op {
            Iadd | Ladd => (step.wrapping_add(line(1)?.0), zeros.min(line(1)?.1)),
            Isub | Lsub => (step.wrapping_sub(line(1)?.0), zeros.min(line(1)?.1)),
            Imul | Lmul if step == 0 && line(1)?.0 == 0 => (0, zeros + line(1)?.1),
            Imul | Lmul => (step.wrapping_mul(constant()?), zeros + line(1)?.1),
            Shl | Lshl => {
                let count = constant()? as u32 % if op == Shl { 32 } else { 64 };
                (step << count, zeros + count)
            }
            CvtI64I32 | CvtI64U32 if step == 0 || is_block => (step, zeros),
            Shr | Sar if is_block && (gang.into()..32).contains(&constant()?) => (0, 0),
            Lshr | Lsar if is_block && (gang.into()..64).contains(&constant()?) => (0, 0),
            And | Land if is_block && constant()?.trailing_ones() >= gang => (1, zeros),
            And | Land if is_block && constant()?.trailing_zeros() >= gang => (0, zeros),
            _ => return None,
        };
        Some(Line { step, zeros })
    }
}
