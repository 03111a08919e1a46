//! Valid binaries that make no sense: each must end in a result or an error, and touch only what it was given.

use wave_emu::{Error, Options, Program, WAVE_WIDTHS};
use wave_isa::{Binary, Category, Guard, Instruction, Kernel, Kind, Module, Op, Ty, Type, Version};

use crate::{Random, launch, program, row, view};

const WORDS: usize = 300;
const CANARY: u64 = 0x5555_5555_5555_5555;

fn validate(kernel: Kernel) -> Option<Binary> {
    Binary::from_module(&Module { version: Version::V2, kernels: vec![kernel] }).ok()
}

fn random_instruction(random: &mut Random) -> Instruction {
    use Category::*;
    let category =
        random.pick(&[Integer, Compare, DeviceMemory, DeviceMemory, LocalMemory, Atomic, Wave, Sync, Register, Matrix]);
    let ops: Vec<Op> = Op::ALL.iter().copied().filter(|op| op.info().category == category).collect();
    let op = random.pick(&ops);
    let operand = |operand: &wave_isa::Operand| match operand.kind {
        Kind::Def(Ty::Fixed(Type::Pred)) | Kind::Use(Ty::Fixed(Type::Pred)) | Kind::Scope => random.below(4),
        Kind::Immediate => random.pick(&[0, 1, 4, 16, 299, 2400, 1 << 31, u32::MAX]),
        _ => random.below(8),
    };
    let operands: Vec<u32> = op.info().operands.iter().map(operand).collect();
    let guard = (random.below(4) == 0).then(|| Guard { predicate: random.below(4) as u8, when: random.below(2) == 0 });
    Instruction { guard, ..Instruction::new(op, &operands) }
}

#[test]
fn random_instructions_stay_inside_their_memory_and_the_checker_changes_nothing() {
    let start = ".spill_slots 9 | global_id r0, 0 | mov_imm r1, 4 | imul r2, r0, r1 | mov r4, r0 | icmp_gt p1, r0, r1";
    let arrays = ".param a, u64[:] | .param b, i16[:] | .param c, f32[:] | .shared s, u32[99] | .private p, u8[5] | .constant t, u32, 1, 2";
    let templates = [
        format!(".local_memory 512 | {start}"),
        format!("{arrays} | {start}"),
        format!("{arrays} | .index_type i64 | {start}"),
    ];
    let templates = templates.map(|body| Kernel::clone(program(&body).kernel()));
    let (mut random, mut agreements) = (Random(7), 0);
    for round in 0..1500 {
        let mut kernel = Kernel { lines: Default::default(), ..templates[round % 3].clone() };
        for _ in 0..random.below(16) {
            kernel.code.push(random_instruction(&mut random));
            if validate(kernel.clone()).is_none() {
                kernel.code.pop();
            }
        }
        let program = Program::new(validate(kernel).unwrap().kernels()[0].clone());
        let (geometry, wave_width) =
            (row(random.pick(&[1, 2]), random.pick(&[1, 16, 50, 128])), random.pick(&WAVE_WIDTHS));
        let [plain, checked] = [false, true].map(|check| {
            let options = Options { check, wave_width, ..Options::default() };
            let mut memory = vec![CANARY; 3 * WORDS];
            let result = if round % 3 == 0 {
                let mut bytes = [0x55; 8 * WORDS];
                let result = program.run_flat(&geometry, &mut bytes[64..8 * WORDS - 64], &[], options);
                memory[WORDS..]
                    .iter_mut()
                    .zip(bytes.as_chunks().0)
                    .for_each(|(word, &bytes)| *word = u64::from_le_bytes(bytes));
                result
            } else {
                let whole = view(&mut memory[WORDS + 8..2 * WORDS - 8]);
                launch(&program, geometry, &[whole; 3], options)
            };
            assert!(
                memory[..WORDS + 8].iter().chain(&memory[2 * WORDS - 8..]).all(|&word| word == CANARY),
                "round {round}"
            );
            result.inspect_err(|error| assert!(!error.describe(program.kernel()).is_empty())).map(|_| memory)
        });
        assert!(!matches!(plain, Err(Error::Launch(_) | Error::Finding(_))), "round {round}: {plain:?}");
        // The order of atomics is open, and it does depend on how threads are grouped.
        let has_atomics =
            program.kernel().code.iter().any(|instruction| instruction.op.info().category == Category::Atomic);
        if checked.is_ok() && !has_atomics {
            assert!(plain == checked, "round {round}");
            agreements += 1;
        }
    }
    assert!(agreements > 300, "only {agreements} kernels ran to their end");
}
