//! Instructions to 32-bit words and back.

use super::bytes::{Reader, Writer};
use crate::error::require;
use crate::{FormatError, Guard, Instruction, Kind, Op, Slot, Special, Version, limits};

/// Bits 2:0 of zero mean "no guard", so `@p0` has a bit of its own.
const GUARD_P0: u32 = 0b1000;
const GUARD_NEGATED: u32 = 0b100;

/// The word that holds a slot, its lowest bit there, and its mask.
fn position(slot: Slot) -> (usize, u32, u32) {
    match slot {
        Slot::A => (0, 16, 0xFF),
        Slot::B => (0, 8, 0xFF),
        Slot::C => (1, 24, 0xFF),
        Slot::D => (1, 16, 0xFF),
        Slot::E => (1, 8, 0xFF),
        Slot::S => (1, 0, 0b11),
        Slot::I => (1, 0, u32::MAX),
    }
}

/// The words of an instruction, of which the first [`Op::words`] count. A call's target is written as it stands.
pub fn encode_instruction(instruction: &Instruction) -> [u32; 2] {
    let info = instruction.op.info();
    let guard = match instruction.guard {
        None => 0,
        Some(Guard { predicate: 0, when: true }) => GUARD_P0,
        Some(Guard { predicate, when }) => u32::from(predicate & 3) | if when { 0 } else { GUARD_NEGATED },
    };
    let mut words = [u32::from(info.opcode) << 24 | u32::from(info.modifier) << 4 | guard, 0];
    for operand in info.operands {
        let (word, shift, _) = position(operand.slot);
        words[word] |= instruction.get(operand.slot) << shift;
    }
    words
}

/// The byte offset of each instruction from the first, and then that of the end.
pub fn byte_offsets(code: &[Instruction]) -> Vec<u32> {
    let mut offsets = vec![0];
    for (at, instruction) in code.iter().enumerate() {
        offsets.push(offsets[at] + 4 * instruction.op.words() as u32);
    }
    offsets
}

/// Encodes a kernel's code, where call targets give its first instruction the byte offset `base`.
pub(super) fn encode_code(code: &[Instruction], base: u32) -> Result<Vec<u8>, FormatError> {
    let offsets = byte_offsets(code);
    let mut out = Writer::default();
    for (at, mut instruction) in code.iter().copied().enumerate() {
        if let Some(target) = instruction.find(Kind::Label) {
            let outside = || FormatError::new("a call lands outside its kernel").at(at);
            instruction.immediate = base + offsets.get(target).ok_or_else(outside)?;
        }
        encode_instruction(&instruction)[..instruction.op.words()].iter().for_each(|&word| out.u32(word));
    }
    Ok(out.0)
}

/// The reverse of [`encode_code`].
pub(super) fn decode_code(bytes: &[u8], base: u32, version: Version) -> Result<Vec<Instruction>, FormatError> {
    let mut reader = Reader::new(bytes, "the last instruction");
    let mut code = Vec::new();
    while !reader.is_empty() {
        require!(code.len() < limits::INSTRUCTIONS, "the code is over the limit of {} instructions", code.len());
        code.push(decode_instruction(&mut reader, version).map_err(|error| error.at(code.len()))?);
    }
    let offsets = byte_offsets(&code);
    for (at, call) in code.iter_mut().enumerate().filter(|(_, other)| other.find(Kind::Label).is_some()) {
        let target = call.immediate.checked_sub(base).and_then(|offset| offsets.binary_search(&offset).ok());
        let cause = || format!("call target {:#x} is not the start of an instruction of this kernel", call.immediate);
        call.immediate = target.ok_or_else(|| FormatError::new(cause()).at(at))? as u32;
    }
    Ok(code)
}

fn decode_instruction(reader: &mut Reader, version: Version) -> Result<Instruction, FormatError> {
    let first = reader.u32()?;
    let (opcode, modifier) = ((first >> 24) as u8, (first >> 4 & 0xF) as u8);
    let op = match version {
        Version::V1 => version_1_op(opcode, modifier),
        Version::V2 => Op::from_encoding(opcode, modifier),
    };
    let unknown = || format!("opcode {opcode:#04x} with modifier {modifier} is not in version {}", version as u8);
    let op = op.ok_or_else(|| FormatError::new(unknown()))?;
    let words = [first, if op.words() == 2 { reader.u32()? } else { 0 }];
    let mut operands = [0; 6];
    for (value, operand) in operands.iter_mut().zip(op.info().operands) {
        let (word, shift, mask) = position(operand.slot);
        *value = words[word] >> shift & mask;
    }
    let mut instruction = Instruction::new(op, &operands[..op.info().operands.len()]);
    if version == Version::V1 && op == Op::MovSr && Special::from_code(instruction.fields[1]).is_none() {
        instruction = Instruction::new(Op::MovImm, &[operands[0], 0]);
    }
    if first & 0b111 != 0 || version == Version::V2 && first & GUARD_P0 != 0 {
        instruction.guard = Some(Guard { predicate: (first & 3) as u8, when: first & GUARD_NEGATED == 0 });
    }
    require!(
        version == Version::V1 || encode_instruction(&instruction) == words,
        "{} has unused bits set",
        op.mnemonic()
    );
    Ok(instruction)
}

/// The original ignores the modifier of an opcode that has none, and decodes comparisons that it has no name for.
fn version_1_op(opcode: u8, modifier: u8) -> Option<Op> {
    let has_modifiers = Op::from_encoding(opcode, 1).is_some();
    let op = Op::from_encoding(opcode, if has_modifiers { modifier } else { 0 })?;
    let unnamed = [Op::UcmpEq, Op::UcmpNe, Op::UcmpGt, Op::UcmpGe, Op::FcmpGe];
    (op.info().since == Version::V1 || unnamed.contains(&op)).then_some(op)
}
