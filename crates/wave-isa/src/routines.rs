//! The standard routines that `fsin`, `fcos`, `fexp2` and `flog2` stand for.
//!
//! `routines.wbin` holds the maths library's `f32` routines, one kernel for each instruction, named by its mnemonic.
//! A test in `wave-compiler` keeps the file current.

use std::sync::LazyLock;

use crate::{Action, Binary, Kind, Op, Type, ValidKernel, limits};

/// The instructions that stand for a routine.
pub const OPS: [Op; 4] = [Op::Fsin, Op::Fcos, Op::Fexp2, Op::Flog2];

static BINARY: LazyLock<Binary> =
    LazyLock::new(|| Binary::from_bytes(include_bytes!("routines.wbin")).expect("the routines are valid"));
static STEPS: LazyLock<[Vec<Step>; 4]> =
    LazyLock::new(|| OPS.map(|op| decode(kernel(op).expect("each routine is in the file"))));

/// The routine behind an instruction: a kernel that reads scalar parameter 0, uses only pure instructions, spills
/// and `if`, and ends by storing its result to array 0.
pub fn kernel(op: Op) -> Option<&'static ValidKernel> {
    OPS.contains(&op).then(|| BINARY.kernel(op.mnemonic()).map(|kernel| &**kernel))?
}

/// A routine's general registers, predicates and spill slots are kept in one array, in that order.
const FIRST_PREDICATE: usize = 32;
const FIRST_SLOT: usize = FIRST_PREDICATE + limits::PREDICATES as usize;
const WORDS: usize = FIRST_SLOT + 12;

/// Where a value is in [`Registers`].
#[derive(Clone, Copy, Default)]
struct Place {
    at: usize,
    is_wide: bool,
}

enum Step {
    Input(Place),
    Constant(Place, u32),
    Copy { to: Place, from: Place },
    Pure(Op, Place, Vec<Place>),
    JumpIf { predicate: Place, is: bool, to: usize },
    Jump(usize),
    Next,
    Output(Place),
}

fn decode(kernel: &ValidKernel) -> Vec<Step> {
    let steps = kernel.code.iter().enumerate().map(|(position, instruction)| {
        assert!(instruction.guard.is_none(), "a routine has no guards");
        let places = instruction.operands().filter_map(|(kind, number)| {
            let (Kind::Def(ty) | Kind::Use(ty)) = kind else { return None };
            let ty = kernel.operand_type(instruction, ty);
            let first = if ty == Type::Pred { FIRST_PREDICATE } else { 0 };
            Some(Place { at: first + number as usize, is_wide: ty.is_wide() })
        });
        let places: Vec<Place> = places.collect();
        let slot = || Place { at: FIRST_SLOT + instruction.immediate as usize, ..places[0] };
        match instruction.op.action() {
            Action::SpillLoad => Step::Copy { to: places[0], from: slot() },
            Action::SpillStore => Step::Copy { to: slot(), from: places[0] },
            Action::Param => Step::Input(places[0]),
            Action::Constant => Step::Constant(places[0], instruction.immediate),
            Action::Pure => Step::Pure(instruction.op, places[0], places[1..].to_vec()),
            Action::If(when) => Step::JumpIf { predicate: places[0], is: !when, to: kernel.partner(position) + 1 },
            Action::Else => Step::Jump(kernel.partner(position) + 1),
            Action::EndIf | Action::Halt => Step::Next,
            Action::Store => Step::Output(places[1]),
            _ => panic!("a routine cannot use {}", instruction.op.mnemonic()),
        }
    });
    steps.collect()
}

struct Registers([u32; WORDS]);

impl Registers {
    fn read(&self, place: Place) -> u64 {
        let high = if place.is_wide { self.0[place.at + 1] } else { 0 };
        u64::from(self.0[place.at]) | u64::from(high) << 32
    }

    fn write(&mut self, place: Place, bits: u64) {
        self.0[place.at] = bits as u32;
        if place.is_wide {
            self.0[place.at + 1] = (bits >> 32) as u32;
        }
    }
}

pub(crate) fn run(op: Op, x: f32) -> f32 {
    let steps = &STEPS[OPS.iter().position(|&other| other == op).expect("the instruction has a routine")];
    let mut registers = Registers([0; WORDS]);
    let mut position = 0;
    loop {
        position += 1;
        match steps[position - 1] {
            Step::Input(place) => registers.write(place, x.to_bits().into()),
            Step::Constant(place, bits) => registers.write(place, bits.into()),
            Step::Copy { to, from } => registers.write(to, registers.read(from)),
            Step::Pure(op, place, ref operands) => {
                let mut arguments = [0; 4];
                arguments.iter_mut().zip(operands).for_each(|(bits, &operand)| *bits = registers.read(operand));
                registers.write(place, op.evaluate(&arguments).expect("the instruction is pure"));
            }
            Step::JumpIf { predicate, is, to } if (registers.read(predicate) != 0) == is => position = to,
            Step::Jump(to) => position = to,
            Step::JumpIf { .. } | Step::Next => {}
            Step::Output(place) => return f32::from_bits(registers.read(place) as u32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routines_are_within_two_units_of_the_double_precision_result() {
        let references: [fn(f64) -> f64; 4] = [libm::sin, libm::cos, libm::exp2, libm::log2];
        let edges = [0.0, -0.0, 1.0, f32::MAX, f32::INFINITY, f32::NEG_INFINITY];
        for (op, reference) in OPS.into_iter().zip(references) {
            for x in (0..=u32::MAX).step_by(104_729).map(f32::from_bits).chain(edges) {
                let (actual, expected) = (run(op, x), reference(x.into()) as f32);
                let is_close = actual.to_bits().abs_diff(expected.to_bits()) <= 2;
                assert!(if expected.is_nan() { actual.is_nan() } else { is_close }, "{op:?}({x}) = {actual}");
            }
        }
    }
}
