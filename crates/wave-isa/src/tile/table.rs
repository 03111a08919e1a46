//! The table of tile instructions. The codec, the assembler, the disassembler and the specification read it.

use smallvec::{SmallVec, smallvec};

use super::Operation::{self, *};
use super::{Body, Fold, Span, Value, View};
use crate::{AtomicOp, Op, ReduceOp};

/// One row of the table.
#[derive(Debug)]
pub struct Row {
    /// The name in assembly.
    pub mnemonic: &'static str,
    /// The first byte of the encoding.
    pub opcode: u8,
    /// The second byte.
    pub modifier: u8,
    /// The values that it reads and defines.
    pub values: &'static str,
    /// One line of meaning.
    pub meaning: &'static str,
    /// The operation with placeholders in its [fields](Operation::fields) and empty bodies, for a reader to fill.
    pub blank: fn() -> Operation,
    describes: fn(&Operation) -> bool,
}

/// An operand that an operation holds itself, rather than among its instruction's arguments.
#[derive(Debug)]
pub enum Field<'a> {
    /// The register bits of a constant.
    Bits(&'a mut u64),
    /// One of the kernel's parameters.
    Param(&'a mut u8),
    /// One of the kernel's arrays.
    Array(&'a mut u8),
    /// An axis of that array.
    ArrayAxis(&'a mut u8),
    /// One of the program's axes.
    Axis(&'a mut u8),
    /// One of the program's functions.
    Function(&'a mut u16),
    /// One of the kernel's messages.
    Message(&'a mut u16),
    /// A pure thread-level instruction.
    Op(&'a mut Op),
    /// The elements of an array.
    View(&'a mut View),
    /// Positions along an axis.
    Span(&'a mut Span),
}

const VIEW: View = View { array: 0, indices: Vec::new(), mask: None };
const SPAN: Span = Span { axis: 0, start: Value(0), end: None };

macro_rules! rows {
    ($($mnemonic:literal [$opcode:literal $modifier:literal] $pattern:pat => $blank:expr, $values:literal $meaning:literal;)+) => {
        /// Every tile instruction.
        pub static ROWS: &[Row] = &[$(Row {
            mnemonic: $mnemonic,
            opcode: $opcode,
            modifier: $modifier,
            values: $values,
            meaning: $meaning,
            blank: || $blank,
            describes: |operation| matches!(operation, $pattern),
        }),+];
    };
}

rows! {
    "tile_constant" [0x80 0] Constant(_) => Constant(0), "→ tile" "Every element has these bits.";
    "tile_param" [0x81 0] Param(_) => Param(0), "→ scalar" "A scalar parameter, of its declared type.";
    "tile_dim" [0x82 0] Dim { .. } => Dim { array: 0, axis: 0 }, "→ i32" "The length of an array along one of its axes.";
    "tile_extent" [0x83 0] Extent(_) => Extent(0), "→ i32" "The extent of an axis.";
    "tile_group" [0x84 0] Group => Group, "count → i32"
        "Adds a dimension of `count` positions to the grid, and gives this workgroup's. A count below 1 empties the launch.";
    "tile_coordinate" [0x85 0] Coordinate(_) => Coordinate(0), "→ tile" "The `i32` values 0, 1, 2 and so on along the axis.";
    "tile_apply" [0x86 0] Apply(_) => Apply(Op::Mov), "operands… → tile"
        "A pure instruction on each element. It is written by that instruction's mnemonic alone.";
    "tile_map" [0x87 0] Map(_) => Map(0), "operands… → tile" "A function on each element.";
    "tile_broadcast" [0x88 0] Broadcast => Broadcast, "tile → tile" "Repeats a tile along the axes that the result adds.";
    "tile_load" [0x89 0] Load(_) => Load(VIEW), "→ tile" "The elements of a view; 0 for those left out.";
    "tile_store" [0x8A 0] Store(_) => Store(VIEW), "tile →" "Writes the elements of a view.";
    "tile_atomic_add" [0x8B 0] Atomic(_, AtomicOp::Add) => Atomic(VIEW, AtomicOp::Add), "tile → old"
        "`array_atomic_add` on each element of a view, at device scope; gives 0 for those left out.";
    "tile_atomic_sub" [0x8B 1] Atomic(_, AtomicOp::Sub) => Atomic(VIEW, AtomicOp::Sub), "tile → old"
        "Likewise `array_atomic_sub`.";
    "tile_atomic_min" [0x8B 2] Atomic(_, AtomicOp::Min) => Atomic(VIEW, AtomicOp::Min), "tile → old"
        "Likewise `array_atomic_min`.";
    "tile_atomic_max" [0x8B 3] Atomic(_, AtomicOp::Max) => Atomic(VIEW, AtomicOp::Max), "tile → old"
        "Likewise `array_atomic_max`.";
    "tile_atomic_and" [0x8B 4] Atomic(_, AtomicOp::And) => Atomic(VIEW, AtomicOp::And), "tile → old"
        "Likewise `array_atomic_and`.";
    "tile_atomic_or" [0x8B 5] Atomic(_, AtomicOp::Or) => Atomic(VIEW, AtomicOp::Or), "tile → old"
        "Likewise `array_atomic_or`.";
    "tile_atomic_xor" [0x8B 6] Atomic(_, AtomicOp::Xor) => Atomic(VIEW, AtomicOp::Xor), "tile → old"
        "Likewise `array_atomic_xor`.";
    "tile_atomic_exchange" [0x8B 7] Atomic(_, AtomicOp::Exchange) => Atomic(VIEW, AtomicOp::Exchange), "tile → old"
        "Likewise `array_atomic_exchange`.";
    "tile_fence" [0x8C 0] Fence => Fence, "→"
        "Orders the workgroup's earlier accesses before its later ones, for the whole device.";
    "tile_pad" [0x8D 0] Pad(_) => Pad(SPAN), "tile, scalar → tile"
        "The scalar replaces the elements whose position is at or past the span's end.";
    "tile_mma" [0x8E 0] Mma => Mma, "a, b, c → tile"
        "c + Σ a × b along the axis that c lacks. Without matrix units each step is one `fma`, in ascending order.";
    "tile_reduce_add" [0x8F 0] Reduce(Fold::Simple(ReduceOp::Add), _) => Reduce(Fold::Simple(ReduceOp::Add), 0), "tile → tile"
        "The sum along the axis.";
    "tile_reduce_min" [0x8F 1] Reduce(Fold::Simple(ReduceOp::Min), _) => Reduce(Fold::Simple(ReduceOp::Min), 0), "tile → tile"
        "The minimum along the axis; a NaN is skipped.";
    "tile_reduce_max" [0x8F 2] Reduce(Fold::Simple(ReduceOp::Max), _) => Reduce(Fold::Simple(ReduceOp::Max), 0), "tile → tile"
        "The maximum along the axis; a NaN is skipped.";
    "tile_reduce_minimum" [0x8F 3] Reduce(Fold::Minimum, _) => Reduce(Fold::Minimum, 0), "tile → tile"
        "The least float along the axis, or a NaN if there is one.";
    "tile_reduce_maximum" [0x8F 4] Reduce(Fold::Maximum, _) => Reduce(Fold::Maximum, 0), "tile → tile"
        "The greatest float along the axis, or a NaN if there is one.";
    "tile_scan" [0x90 0] Scan(_) => Scan(0), "tile → tile" "The inclusive sums along the axis.";
    "tile_for" [0x91 0] For(_) => For(Body::default()), "start, end, step, initial… → final…"
        "Runs the body while the counter is below `end`. A step below 1 runs nothing, and the counter does not wrap.";
    "tile_break" [0x92 0] Break => Break, "condition, final… →" "Leaves the loop with these values if the condition is true.";
    "tile_if" [0x93 0] If(_) => If(Box::default()), "condition → results…"
        "Runs the first body if the condition is true, and otherwise the second.";
    "tile_narrow" [0x94 0] Narrow => Narrow, "tile → tile" "The low 32 bits of each 64-bit integer.";
    "tile_minimum" [0x95 0] Minimum => Minimum, "a, b → tile" "The lesser of two floats, or a NaN if either is one.";
    "tile_maximum" [0x95 1] Maximum => Maximum, "a, b → tile" "The greater of two floats, or a NaN if either is one.";
    "tile_require" [0x96 0] Require(_) => Require(0), "condition, values… →"
        "Refuses the launch, with the message and its values, unless the condition is true.";
    "tile_check" [0x97 0] Check { .. } => Check { array: 0, axis: 0 }, "mask, index →"
        "Faults if, where the mask is true, an index is outside that axis of the array.";
    "tile_assert" [0x98 0] Assert(_) => Assert(0), "mask, operands… →"
        "Faults if, where the mask is true, a check or an assertion of the function fails on an element.";
    "tile_reduce_with" [0x99 0] Combine { is_scan: false, .. } => Combine { axis: 0, is_scan: false, body: Body::default() },
        "tiles… → tiles…" "Combines all the elements along the axis with the body, in order.";
    "tile_scan_with" [0x99 1] Combine { is_scan: true, .. } => Combine { axis: 0, is_scan: true, body: Body::default() },
        "tiles… → tiles…" "Likewise for each element and those before it.";
}

impl Row {
    /// The row with this name.
    pub fn from_mnemonic(mnemonic: &str) -> Option<&'static Self> {
        ROWS.iter().find(|row| row.mnemonic == mnemonic)
    }

    /// The row with this encoding.
    pub fn from_encoding(opcode: u8, modifier: u8) -> Option<&'static Self> {
        ROWS.iter().find(|row| (row.opcode, row.modifier) == (opcode, modifier))
    }
}

impl Operation {
    /// Its row. Compare-and-swap has none, and is invalid.
    pub fn row(&self) -> Option<&'static Row> {
        ROWS.iter().find(|row| (row.describes)(self))
    }

    /// The word that stands for it in assembly.
    pub fn mnemonic(&self) -> &'static str {
        match self {
            Apply(op) => op.mnemonic(),
            _ => self.row().map_or("tile_atomic_cas", |row| row.mnemonic),
        }
    }

    /// Its fields, in the order of text and of the encoding.
    pub fn fields(&mut self) -> SmallVec<[Field<'_>; 2]> {
        match self {
            Constant(bits) => smallvec![Field::Bits(bits)],
            Param(param) => smallvec![Field::Param(param)],
            Dim { array, axis } | Check { array, axis } => smallvec![Field::Array(array), Field::ArrayAxis(axis)],
            Extent(axis) | Coordinate(axis) | Reduce(_, axis) | Scan(axis) | Combine { axis, .. } => {
                smallvec![Field::Axis(axis)]
            }
            Apply(op) => smallvec![Field::Op(op)],
            Map(function) | Assert(function) => smallvec![Field::Function(function)],
            Require(message) => smallvec![Field::Message(message)],
            Load(view) | Store(view) | Atomic(view, _) => smallvec![Field::View(view)],
            Pad(span) => smallvec![Field::Span(span)],
            Group | Broadcast | Fence | Mma | For(_) | Break | If(_) | Narrow | Minimum | Maximum => SmallVec::new(),
        }
    }

    /// A copy whose bodies are empty, from which to read its [fields](Self::fields).
    pub fn head(&self) -> Self {
        match self {
            For(_) => For(Body::default()),
            If(_) => If(Box::default()),
            &Combine { axis, is_scan, .. } => Combine { axis, is_scan, body: Body::default() },
            other => other.clone(),
        }
    }

    /// The bodies that it holds.
    pub fn bodies_mut(&mut self) -> &mut [Body] {
        match self {
            For(body) | Combine { body, .. } => std::slice::from_mut(body),
            If(arms) => &mut arms[..],
            _ => &mut [],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_found_by_its_operation_name_and_encoding() {
        for row in ROWS {
            let by_operation = (row.blank)().row();
            for found in [by_operation, Row::from_mnemonic(row.mnemonic), Row::from_encoding(row.opcode, row.modifier)]
            {
                assert!(std::ptr::eq(found.unwrap(), row), "{}", row.mnemonic);
            }
            assert!(Op::ALL.iter().all(|op| op.info().opcode != row.opcode && op.mnemonic() != row.mnemonic));
        }
    }
}
