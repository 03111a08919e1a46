//! Each vector extension that this CPU has, not only the one that launches use.

use super::*;

const EDGES: [u64; 12] = [
    0,
    1,
    31,
    0x7FFF_FFFF,
    0x8000_0000,
    u64::MAX,
    1 << 63,
    0x7F80_0000,
    0x3FC0_0000,
    0xC020_0000,
    0x4004_0000_0000_0000,
    0x7FF0_0000_0000_0000,
];

fn agree(op: Op, ours: u64, expected: u64) -> bool {
    let is_nan = |bits: u64| match op.result_type() {
        Some(Type::F32) => f32::from_bits(bits as u32).is_nan(),
        Some(Type::F64) => f64::from_bits(bits).is_nan(),
        _ => false,
    };
    ours == expected || is_nan(ours) && is_nan(expected)
}

#[test]
fn every_vector_extension_agrees_with_the_table_and_spares_inactive_lanes() {
    const CHUNKS: usize = 9;
    const UNTOUCHED: u32 = 0xAAAA_AAAA;
    let mut mask = Mask::first(CHUNKS * CHUNK);
    (0..CHUNKS * CHUNK).filter(|lane| lane % 13 == 5 || lane / CHUNK == 7).for_each(|lane| mask.set(lane, false));
    let active = Active::new(mask, &mask);
    for loops in Loops::supported() {
        for (op, compiled) in Op::ALL.iter().filter_map(|&op| Some((op, (loops.compile)(op)?))) {
            // Packed halves have NaNs of their own, whose payloads are open.
            let is_packed = op.info().category == wave_isa::Category::Float && op.result_type() == Some(Type::I32);
            let finite = if is_packed { 0x3BFF_3BFF } else { u64::MAX };
            let value =
                |input: usize, lane: usize| EDGES[[lane, lane / 12, lane * 5 / 7, lane / 5][input] % 12] & finite;
            let mut rows = [[[Chunk([0; CHUNK]); CHUNKS]; 2]; 4];
            let mut predicates = [Mask::EMPTY; 4];
            let mut operands = Operands::NONE;
            for (input, ty) in op.argument_types().enumerate() {
                for lane in 0..CHUNKS * CHUNK {
                    predicates[input].set(lane, value(input, lane) & 1 != 0);
                    rows[input][0][lane / CHUNK].0[lane % CHUNK] = value(input, lane) as u32;
                    rows[input][1][lane / CHUNK].0[lane % CHUNK] = (value(input, lane) >> 32) as u32;
                }
                operands.inputs[input] = [0, 1].map(|half| Word { row: rows[input][half].as_ptr(), value: 0 });
                if ty == Type::Pred {
                    operands.inputs[input][0].row = (&raw const predicates[input]).cast();
                }
            }
            let (mut result, mut predicate) = ([[Chunk([UNTOUCHED; CHUNK]); CHUNKS]; 2], !Mask::EMPTY);
            let ty = op.result_type().unwrap();
            operands.result = result.each_mut().map(|row| row.as_mut_ptr());
            if ty == Type::Pred {
                operands.result[0] = (&raw mut predicate).cast();
            }
            // SAFETY: every row holds the active chunks.
            unsafe { (compiled.vector)(&operands, &active) };
            for lane in 0..CHUNKS * CHUNK {
                let [low, high] = result.map(|row| u64::from(row[lane / CHUNK].0[lane % CHUNK]));
                let ours =
                    if ty == Type::Pred { predicate.contains(lane).into() } else { (low | high << 32) & ty.mask() };
                let expected = match ty {
                    _ if mask.contains(lane) => op.evaluate(&[0, 1, 2, 3].map(|input| value(input, lane))).unwrap(),
                    Type::Pred => 1,
                    _ => (u64::from(UNTOUCHED) * 0x1_0000_0001) & ty.mask(),
                };
                assert!(
                    agree(op, ours, expected),
                    "{op:?}, lane {lane}, {}: {ours:#x} is not {expected:#x}",
                    loops.name
                );
            }
        }
    }
}

#[test]
fn every_vector_extension_fills_copies_and_finds_regular_chunks() {
    let mut mask = Mask::first(5 * CHUNK);
    mask.set(4 * CHUNK + 1, false);
    let active = Active::new(mask, &mask);
    for loops in Loops::supported() {
        let (mut row, mut copy) = ([Chunk([7; CHUNK]); 5], [0u32; 5 * CHUNK]);
        // SAFETY: both hold five chunks.
        let regular = unsafe {
            // The second chunk crosses from the largest `i32` to the least.
            (loops.fill)(row.as_mut_ptr(), 0x8000_0000 - 40, 2, &active);
            (loops.copy)(row.as_ptr().cast(), copy.as_mut_ptr().cast(), 4 * 70, 4096);
            (row[2], row[3].0[15]) = (Chunk([9; CHUNK]), 0);
            (loops.regular_chunks)(row.as_ptr(), 2, &active)
        };
        assert_eq!(regular, [0b1, 0b100], "{}", loops.name);
        assert_eq!(
            copy,
            from_fn(|lane| match lane {
                65 => 7,
                70.. => 0,
                _ => 0x8000_0000 - 40 + 2 * lane as u32,
            })
        );
    }
}
