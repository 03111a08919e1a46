//! Every row of the table, with many registers, against a real decoder.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use super::table::{A, WIDE};

/// The mnemonic, and each register's number and kind: its arrangement, or else its letter.
fn decode(word: u32) -> (String, Vec<(u8, String)>) {
    let text = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())).unwrap().to_string();
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
    let register = |token: &str| {
        let (name, arrangement) = token.split_once('.').unwrap_or((token, token.get(..1)?));
        Some((name.strip_prefix(['w', 'x', 'v', 's', 'd', 'q'])?.parse().ok()?, arrangement.to_owned()))
    };
    (mnemonic.to_owned(), operands.split([' ', ',', '[', ']', '{', '}']).filter_map(register).collect())
}

#[test]
fn every_row_decodes_to_itself() {
    for &(op, text) in A::ALL {
        let (mnemonic, kind) = text.split_once(' ').unwrap_or((text, ""));
        // This decoder has another name for them.
        let mnemonic = if matches!(op, A::DupFirst32 | A::DupFirst64) { "mov" } else { mnemonic };
        for first in 0..31 {
            let registers = &[first, (first + 7) % 31, (first + 19) % 31][..op.operands().len()];
            let (decoded, operands) = decode(op.encode(registers));
            let numbers: Vec<u8> = operands.iter().map(|operand| operand.0).collect();
            // A prefetch has its kind where a load has its register.
            assert_eq!((&*decoded, &*numbers), (mnemonic, &registers[(op == A::Prfm).into()..]), "{op:?}");
            assert!(kind.is_empty() || operands[0].1 == kind, "{op:?} has {operands:?}");
        }
    }
}

#[test]
fn scalar_arithmetic_widens() {
    for &(op, text) in A::ALL.iter().take_while(|row| row.0 != A::Adr) {
        let (decoded, operands) = decode(op.encode(&[1, 2, 3]) | WIDE);
        assert!(text.starts_with(&decoded) && operands[0].1 == "x", "{op:?} is {decoded} {operands:?}");
    }
}
