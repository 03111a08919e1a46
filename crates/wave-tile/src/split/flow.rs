//! Follows an accumulator through instructions, to show that they only combine it with values that do not depend on it.

use rustc_hash::FxHashMap;
use wave_isa::tile::{Body, Fold, Instruction, Operation, Program, Value};
use wave_isa::{Action, DType, Kernel, Kind, Op, ReduceOp, Ty, Type, limits};

/// How a value stands to an accumulator. Where a function here gives `None`, it depends on it in some other way.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Apart,
    Same,
    /// The accumulator, combined with values that are apart from it.
    Combined(Fold),
}

impl Flow {
    /// Two steps in a row, or a choice between two.
    fn and(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Apart, _) | (_, Self::Apart) => None,
            (Self::Same, only) | (only, Self::Same) => Some(only),
            _ => (self == other).then_some(self),
        }
    }
}

/// How a loop accumulates one of its carried values, if nothing else in it depends on that value.
pub(super) fn accumulation(program: &Program, body: &Body, carried: usize) -> Option<Fold> {
    if let Flow::Combined(op) = through_loop(program, body, carried)? { Some(op) } else { None }
}

fn through_loop(program: &Program, body: &Body, carried: usize) -> Option<Flow> {
    let accumulator = body.params[1 + carried];
    let mut flows = FxHashMap::from_iter([(accumulator, Flow::Same)]);
    for instruction in &body.code {
        let mut others = inner_uses(instruction);
        others.extend(instruction.operands().into_iter().rev().skip(instruction.args.len()));
        if instruction.operation == Operation::Break || others.iter().any(|value| flows.contains_key(value)) {
            return None;
        }
        let args: Vec<Flow> = instruction.args.iter().map(|arg| *flows.get(arg).unwrap_or(&Flow::Apart)).collect();
        if args.iter().all(|&flow| flow == Flow::Apart) {
            continue;
        }
        let (result, flow) = through_instruction(program, instruction, &args, program.ty(accumulator).element)?;
        if program.ty(result) != program.ty(accumulator) {
            return None;
        }
        flows.insert(result, flow);
    }
    let yields: Vec<Flow> = body.yields.iter().map(|value| *flows.get(value).unwrap_or(&Flow::Apart)).collect();
    only(&yields).filter(|&(position, _)| position == carried).map(|(_, flow)| flow)
}

/// What an instruction's bodies read and yield.
fn inner_uses(instruction: &Instruction) -> Vec<Value> {
    let mut uses = Vec::new();
    for body in instruction.operation.bodies() {
        uses.extend(&body.yields);
        for inner in &body.code {
            uses.extend(inner.operands().into_iter().chain(inner_uses(inner)));
        }
    }
    uses
}

/// The one operand that is not apart, with its position.
fn only(operands: &[Flow]) -> Option<(usize, Flow)> {
    let mut others = operands.iter().copied().enumerate().filter(|&(_, flow)| flow != Flow::Apart);
    others.next().filter(|_| others.next().is_none())
}

fn through_instruction(
    program: &Program,
    instruction: &Instruction,
    args: &[Flow],
    element: DType,
) -> Option<(Value, Flow)> {
    if let Operation::Apply(op) = instruction.operation {
        return Some((instruction.results[0], through_op(op, args, element)?));
    }
    let (operand, before) = only(args)?;
    let (result, step) = match (&instruction.operation, operand) {
        (Operation::Mma, 2) => (0, Flow::Combined(Fold::Simple(ReduceOp::Add))),
        (Operation::Minimum, _) => (0, Flow::Combined(Fold::Minimum)),
        (Operation::Maximum, _) => (0, Flow::Combined(Fold::Maximum)),
        (&Operation::Map(function), _) => {
            (0, through_function(&program.functions[usize::from(function)], operand, element)?)
        }
        (Operation::For(inner), 3..) => (operand - 3, through_loop(program, inner, operand - 3)?),
        _ => return None,
    };
    Some((instruction.results[result], before.and(step)?))
}

fn through_op(op: Op, operands: &[Flow], element: DType) -> Option<Flow> {
    if let (Op::Select | Op::Select64, &[Flow::Apart, yes, no]) = (op, operands) {
        return yes.and(no);
    }
    let (operand, before) = only(operands)?;
    let like = match (op, operand) {
        (Op::Mov | Op::Mov64, _) => return Some(before),
        (Op::Fma, 2) | (Op::Fsub, 0) => Op::Fadd,
        (Op::Dma, 2) | (Op::Dsub, 0) => Op::Dadd,
        (Op::Imad, 2) | (Op::Isub, 0) => Op::Iadd,
        (Op::Lsub, 0) => Op::Ladd,
        _ => op,
    };
    let found =
        [ReduceOp::Add, ReduceOp::Min, ReduceOp::Max].into_iter().find(|each| each.instruction(element) == like);
    before.and(Flow::Combined(Fold::Simple(found.filter(|_| element.size() >= 4)?)))
}

/// How a function's result stands to one of its operands. The accumulator may meet only instructions that always run.
fn through_function(function: &Kernel, operand: usize, element: DType) -> Option<Flow> {
    // For each register that holds part of the accumulator: the first register of that value, and its flow.
    let mut held = [None::<(u32, Flow)>; limits::REGISTERS as usize];
    let mut depth = 0;
    for instruction in &function.code {
        let action = instruction.op.action();
        depth += i32::from(matches!(action, Action::If(_) | Action::Loop));
        depth -= i32::from(matches!(action, Action::EndIf | Action::EndLoop));
        let (mut reads, mut written) = (Vec::new(), 0..0);
        for (kind, number) in instruction.operands() {
            let registers = function.operand_registers(instruction, kind, number);
            let parts = || registers.clone().map(|register| held[register as usize]);
            match kind {
                Kind::Def(Ty::Fixed(Type::Pred)) => {}
                Kind::Def(_) => written = registers,
                Kind::Use(_) if parts().all(|part| part.is_none()) => reads.push(Flow::Apart),
                Kind::Use(_) => {
                    let (first, flow) = held[number as usize]?;
                    let is_whole = first == number && registers.len() as u32 == element.register().words();
                    reads.push((is_whole && parts().all(|part| part == Some((first, flow)))).then_some(flow)?);
                }
                _ => {}
            }
        }
        let flow = match action {
            Action::Store if instruction.find(Kind::Array) == Some(0) => {
                return only(&reads).filter(|&(position, _)| position == 1).map(|(_, flow)| flow);
            }
            Action::Param if instruction.find(Kind::Param) == Some(1 + operand) => Flow::Same,
            _ if reads.iter().all(|&flow| flow == Flow::Apart) => Flow::Apart,
            Action::Pure => through_op(instruction.op, &reads, element)?,
            _ => return None,
        };
        let now = (flow != Flow::Apart).then_some((written.start, flow));
        for register in written {
            let before = std::mem::replace(&mut held[register as usize], now);
            if (depth > 0 || instruction.guard.is_some()) && before.or(now).is_some() {
                return None;
            }
        }
    }
    None
}
