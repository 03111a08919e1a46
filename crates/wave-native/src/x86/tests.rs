//! Every row of the table, with many operands, against a real decoder.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use super::encode::{Assembler, Fields, Place, condition};
use super::table::{Scheme, Width, X};
use crate::Isa;

fn decode(bytes: &[u8]) -> Vec<Instruction> {
    let all: Vec<_> = Decoder::new(64, bytes, DecoderOptions::NONE).into_iter().collect();
    assert!(all.iter().all(|each| !each.is_invalid()), "{bytes:02x?}");
    all
}

/// The mnemonic that a row's name stands for.
fn mnemonic(op: X, isa: Isa) -> String {
    let name = format!("{op:?}");
    let end = name[1..].find(char::is_uppercase).map_or(name.len(), |at| at + 1);
    match op {
        X::Vpand | X::Vpor | X::Vpxor if isa == Isa::Avx512 => name + "d",
        X::Vroundps | X::Vroundpd if isa == Isa::Avx512 => name.replace("round", "rndscale"),
        _ => name[..end].to_owned(),
    }
}

/// Scalar registers go by the number of the whole register.
fn number(register: Register) -> u8 {
    register.full_register().number() as u8
}

fn check(op: X, isa: Isa, fields: Fields) {
    let mut out = Assembler::new(isa, Vec::new(), 0);
    out.put(op, fields);
    let context = format!("{op:?} on {isa:?} with {fields:?}: {:02x?}", out.bytes);
    let [decoded] = decode(&out.bytes)[..] else { panic!("{context}") };
    assert_eq!(format!("{:?}", decoded.mnemonic()), mnemonic(op, isa), "{context}");
    let letters: Vec<u8> = op.row().operands.iter().copied().filter(|&letter| letter != b'k').collect();
    assert_eq!(decoded.op_count() as usize, letters.len(), "{context}");
    assert_eq!(number(decoded.op_mask()), fields.mask, "{context}");
    for (at, letter) in (0..).zip(letters) {
        let register = || (decoded.op_kind(at) == OpKind::Register).then(|| number(decoded.op_register(at)));
        let is_right = match (letter, fields.m) {
            (b'r', _) => register() == Some(fields.r),
            (b'v', _) => register() == Some(fields.v),
            (b'x', _) => register() == Some(fields.immediate as u8 >> 4),
            (b'b' | b'd', _) => decoded.immediate(at) as i32 == fields.immediate,
            (_, Place::Register(own)) => register() == Some(own),
            (_, Place::Own(position)) => decoded.ip_rel_memory_address() == position as u64,
            (_, Place::Memory { base, index, offset }) => {
                let scaled = Some(decoded.memory_index()).filter(|&index| index != Register::None);
                let scaled = scaled.map(|index| (number(index), decoded.memory_index_scale() as usize));
                (number(decoded.memory_base()), scaled, decoded.memory_displacement64() as i32) == (base, index, offset)
            }
        };
        assert!(is_right, "operand {at} of {context}");
    }
    let widest =
        (0..decoded.op_count()).map(|at| decoded.op_register(at).size()).chain([decoded.memory_size().size()]).max();
    let wanted = match op.row().scheme {
        Scheme::Whole | Scheme::Evex => isa.vector_bytes(),
        _ if op.row().width == Width::Either && op != X::Lea => 4 << u32::from(fields.wide),
        _ => return,
    };
    assert_eq!(widest, Some(wanted), "{context}");
}

#[test]
fn every_row_decodes_to_itself() {
    for &op in X::ALL {
        let (row, name) = (op.row(), format!("{op:?}"));
        let has = |letter: u8| row.operands.contains(&letter);
        for isa in [Isa::Avx2, Isa::Avx512].into_iter().skip((row.scheme == Scheme::Evex).into()) {
            let is_evex = isa == Isa::Avx512 && matches!(row.scheme, Scheme::Evex | Scheme::Whole | Scheme::Start);
            let count = if name.starts_with('K') { 8 } else { 16 << u32::from(is_evex) };
            let results = if is_evex && name.contains("cmp") { 8 } else { count };
            let others = if row.scheme == Scheme::Start || name.ends_with("Scalar") { count.min(16) } else { count };
            for turn in 0..64u8 {
                let offset = [0, 8, -128, 4096][usize::from(turn / 16)];
                let index = (turn % 3 > 0 && turn / 3 % 16 != 4).then_some((turn / 3 % 16, 1 << (turn % 4)));
                let registers = (!has(b'a')).then_some(Place::Register(turn.wrapping_mul(7) % others));
                let addresses = [Place::Memory { base: turn % 16, index, offset }, Place::Own(64)];
                for m in registers.into_iter().chain(addresses.into_iter().filter(|_| !has(b'n'))) {
                    let is_masked_store =
                        is_evex && row.scheme != Scheme::Start && name.contains("mov") && row.operands == b"mr";
                    let fields = Fields {
                        r: if has(b'r') { turn % results } else { 0 },
                        v: if has(b'v') { turn.wrapping_mul(5) % count } else { 0 },
                        immediate: if has(b'd') {
                            -70_000
                        } else {
                            (turn % 16 * if has(b'x') { 16 } else { 1 }).into()
                        },
                        wide: turn % 5 < 2,
                        mask: if has(b'k') || is_masked_store { turn % 8 } else { 0 },
                        ..Fields::new(0, m)
                    };
                    check(op, isa, fields);
                }
            }
        }
    }
}

#[test]
fn the_other_encodings_decode() {
    use crate::machine::Test::*;
    use Mnemonic::*;
    let mut out = Assembler::new(Isa::Avx2, Vec::new(), 0);
    let start = out.label();
    out.place(start);
    let tests = [Equal, Unequal, Less, AtLeast, Greater, AtMost, Below, NotBelow, Above, NotAbove, Disjoint, Overlap];
    tests.map(Some).into_iter().chain([None]).for_each(|test| out.jump(test, start));
    out.address_of(9, start);
    let constants = [7, u32::MAX.into(), u64::MAX, 1 << 40];
    constants.into_iter().for_each(|bits| out.constant(11, bits));
    out.put(X::Cmovo, Fields { condition: condition(Less), ..Fields::new(0, Place::Register(1)) });
    out.lock();
    out.put(X::Xadd, Fields::new(0, Place::at(1, 0)));
    out.leave();
    let all = decode(&out.finish());
    let expected = [
        Je, Jne, Jl, Jge, Jg, Jle, Jb, Jae, Ja, Jbe, Je, Jne, Jmp, Lea, Mov, Mov, Mov, Mov, Cmovl, Xadd, Vzeroupper,
        Ret,
    ];
    assert_eq!(all.iter().map(Instruction::mnemonic).collect::<Vec<_>>(), expected);
    assert!(all[..13].iter().all(|jump| jump.near_branch_target() == 0) && all[13].ip_rel_memory_address() == 0);
    assert!(
        all[14..18]
            .iter()
            .map(|each| (number(each.op0_register()), each.immediate(1)))
            .eq(constants.map(|bits| (11, bits)))
    );
    assert!(all[19].has_lock_prefix());
}
