//! Random kernels, against an interpreter that runs one thread at a time and has no masks, tags or vectors.

use wave_emu::{Options, Program};
use wave_isa::{Action, Binary, Convention, Guard, Instruction, Kernel, Kind, Module, Op, Type, ValidKernel, Version};

use crate::{Random, row};

const DATA_REGISTERS: u32 = 8;
/// `r10` holds 1, `r11` holds 3, and the loop counters follow.
const ONE: u32 = 10;
const VALUES: [u32; 10] = [0, 1, 2, 7, 40, u32::MAX, 0xFFFF_FFE0, 0x7FFF_FFF0, 0x8000_0010, 0x0100_0000];
/// Mostly the instructions whose results are worked out without visiting each lane.
const OPS: &[Op] = {
    use Op::*;
    &[
        Mov, Mov64, Iadd, Isub, Ineg, Imul, Imad, Shl, Ladd, Lsub, Lneg, Lmul, Lshl, CvtI64I32, CvtI64U32, IcmpLt,
        IcmpGe, UcmpLt, UcmpGt, LcmpLe, UlcmpLt, IcmpEq, And, Shr, Select, Select64, Pand, Por, Pxor, Pnot, Pmov,
    ]
};

struct Generator {
    random: Random,
    code: Vec<Instruction>,
}

impl Generator {
    fn emit(&mut self, op: Op, operands: &[u32]) {
        self.code.push(Instruction::new(op, operands));
    }

    fn guarded(&mut self, op: Op, operands: &[u32], one_in: u64) {
        let guard = Guard { predicate: self.random.below(4) as u8, when: self.random.below(2) == 0 };
        let guard = (self.random.below(one_in) == 0).then_some(guard);
        self.code.push(Instruction { guard, ..Instruction::new(op, operands) });
    }

    fn block(&mut self, depth: u32, in_loop: bool, may_call: bool) {
        for _ in 0..self.random.below(if depth == 0 { 30 } else { 8 }) + 1 {
            let (register, predicate) = (self.random.below(DATA_REGISTERS.into()), self.random.below(4));
            let (value, coin) = (self.random.pick(&VALUES), self.random.below(2) as usize);
            match self.random.below(40) {
                0..=2 if depth < 3 => {
                    self.emit([Op::If, Op::IfNot][coin], &[predicate]);
                    self.block(depth + 1, in_loop, may_call);
                    if value.is_multiple_of(2) {
                        self.emit(Op::Else, &[]);
                        self.block(depth + 1, in_loop, may_call);
                    }
                    self.emit(Op::Endif, &[]);
                }
                3 if depth < 3 => {
                    let counter = ONE + 2 + depth + 3 * u32::from(may_call);
                    self.emit(Op::MovImm, &[counter, 0]);
                    self.emit(Op::Loop, &[]);
                    self.emit(Op::Iadd, &[counter, counter, ONE]);
                    self.emit(Op::IcmpGt, &[predicate, counter, ONE + 1]);
                    self.emit(Op::Break, &[predicate]);
                    self.block(depth + 1, true, may_call);
                    self.emit(Op::Endloop, &[]);
                }
                4 if in_loop => self.guarded([Op::Break, Op::BreakNot][coin], &[predicate], 2),
                5 if in_loop => self.guarded([Op::Continue, Op::ContinueNot][coin], &[predicate], 2),
                6 if may_call => self.guarded(Op::Call, &[0], 2),
                7 if depth > 0 => self.guarded([Op::Return, Op::Halt][coin], &[], 2),
                8 => self.guarded(Op::Barrier, &[], 4),
                9..=13 => self.guarded(Op::MovImm, &[register, value], 9),
                14..=17 => self.guarded(Op::MovSr, &[register, 0], 9),
                _ => {
                    let op = self.random.pick(OPS);
                    let types = op.result_type().into_iter().chain(op.argument_types());
                    let ends = types.map(|ty| if ty == Type::Pred { 4 } else { DATA_REGISTERS.into() });
                    let operands: Vec<_> = ends.map(|end| self.random.below(end)).collect();
                    self.guarded(op, &operands, 9);
                }
            }
        }
    }
}

fn generate(seed: u64) -> Binary {
    let mut generator = Generator { random: Random(seed), code: Vec::new() };
    generator.block(0, false, true);
    generator.emit(Op::Halt, &[]);
    let subroutine = generator.code.len() as u32;
    generator.code.iter_mut().filter(|call| call.op == Op::Call).for_each(|call| call.immediate = subroutine);
    generator.block(0, false, false);
    generator.emit(Op::Return, &[]);
    let kernel = Kernel { code: generator.code, ..Kernel::new("random", Convention::Flat { local_bytes: 0 }) };
    Binary::from_module(&Module { version: Version::V2, kernels: vec![kernel] }).unwrap()
}

fn interpret(kernel: &ValidKernel, thread: u32, first: &[u32]) -> ([u32; 20], [bool; 4]) {
    let (mut registers, mut predicates) = ([0; 20], [false; 4]);
    registers[..first.len()].copy_from_slice(first);
    let (mut next, mut returns) = (0, Vec::new());
    loop {
        let (at, instruction) = (next, &kernel.code[next]);
        next += 1;
        if instruction.guard.is_some_and(|guard| predicates[usize::from(guard.predicate)] != guard.when) {
            continue;
        }
        let [a, b, ..] = instruction.fields.map(usize::from);
        match instruction.op.action() {
            Action::If(when) if predicates[b] != when => next = kernel.partner(at) + 1,
            Action::Else | Action::EndLoop => next = kernel.partner(at),
            Action::Break(when) if predicates[b] == when => next = kernel.partner(kernel.partner(at)) + 1,
            Action::Continue(when) if predicates[b] == when => next = kernel.partner(at),
            Action::Call => returns.push(std::mem::replace(&mut next, instruction.immediate as usize)),
            Action::Return if !returns.is_empty() => next = returns.pop().unwrap(),
            Action::Return | Action::Halt => return (registers, predicates),
            Action::Constant => registers[a] = instruction.immediate,
            Action::ReadSpecial => registers[a] = thread,
            Action::Pure => {
                let sources = instruction.operands().filter(|(kind, _)| matches!(kind, Kind::Use(_)));
                let read = |((_, number), ty): ((Kind, u32), Type)| match ty {
                    Type::Pred => predicates[number as usize].into(),
                    _ => u64::from(registers[number as usize]) | u64::from(registers[number as usize + 1]) << 32,
                };
                let arguments: Vec<u64> = sources.zip(instruction.op.argument_types()).map(read).collect();
                let bits = instruction.op.evaluate(&arguments).unwrap();
                match instruction.op.result_type().unwrap() {
                    Type::Pred => predicates[a] = bits != 0,
                    Type::I64 => [registers[a], registers[a + 1]] = [bits as u32, (bits >> 32) as u32],
                    _ => registers[a] = bits as u32,
                }
            }
            _ => {}
        }
    }
}

#[test]
fn random_kernels_agree_with_a_plain_interpreter() {
    let first = [5, 0, 0xFFFF_FFF0, 0, 30, 0, 0, 1, 0, 0, 1, 3];
    for seed in 0..3000 {
        let kernel = generate(seed).kernels()[0].clone();
        let mut compare = |dump: wave_emu::RegisterDump| {
            let (registers, predicates) = interpret(&kernel, dump.thread.local[0], &first);
            let expected = (&registers[..dump.registers.len()], predicates);
            assert_eq!((&dump.registers[..], dump.predicates), expected, "seed {seed}, {:?}", dump.thread);
        };
        let options = Options { dump_registers: Some(&mut compare), ..Options::default() };
        let threads = [1, 2, 33, 48, 70][seed as usize % 5];
        Program::new(kernel.clone())
            .run_flat(&row(1 + u32::from(threads < 3), threads), &mut [], &first, options)
            .unwrap();
    }
}
