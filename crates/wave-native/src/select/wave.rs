//! Wave operations. A kernel that has them runs a whole wave as one gang.

use wave_ir::{Inst, Operation};
use wave_isa::scalar::encode_float;
use wave_isa::{DType, Op, ReduceOp, Shuffle};

use super::Selector;
use crate::machine::{Address, Class, Code, Reg, Scalar, Test};
use crate::simd::Vectors;

/// What an inactive lane counts as, so that it changes no result.
fn identity(op: ReduceOp, dtype: DType) -> u64 {
    let ty = dtype.register();
    match op {
        ReduceOp::Add if dtype.is_float() => ty.sign_bit(),
        _ if dtype.is_float() => encode_float(wave_isa::scalar::NAN, dtype),
        ReduceOp::Min if dtype.is_signed() => ty.sign_bit() - 1,
        ReduceOp::Max if dtype.is_signed() => ty.sign_bit(),
        ReduceOp::Min => ty.mask(),
        ReduceOp::Add | ReduceOp::Max => 0,
    }
}

impl Selector<'_> {
    pub(super) fn wave(&mut self, inst: &Inst) {
        let Some(&result) = inst.results.first() else { return };
        let scalar = match inst.operation {
            Operation::Ballot => self.lanes_where(inst.args[0], true),
            Operation::Any | Operation::All => {
                let is_any = inst.operation == Operation::Any;
                let lanes = self.lanes_where(inst.args[0], is_any);
                let test = if is_any { Test::Unequal } else { Test::Equal };
                self.code.value(Class::Scalar, Code::Set(test, true), &[lanes, Reg::ZERO])
            }
            operation => {
                let vectors = match operation {
                    Operation::Shuffle(shuffle) => self.shuffle(inst, shuffle),
                    Operation::Reduce(op, dtype) => self.tree(inst, op, dtype).0,
                    Operation::Scan(dtype) => self.tree(inst, ReduceOp::Add, dtype).1,
                    other => unreachable!("lifting and expanding leave no {other:?}"),
                };
                return self.define_vectors(result, vectors);
            }
        };
        self.define_scalar(result, scalar);
    }

    /// Gives each lane the value of the one whose number differs from its own in these bits.
    fn exchanged(&mut self, vectors: &[Reg], wide: bool, bits: usize) -> Vectors {
        let width = self.width(wide);
        let within = (bits % width) << u32::from(wide);
        let part = |part: usize| match vectors[part ^ (bits / width)] {
            vector if within == 0 => vector,
            vector => self.simd().permute(&mut self.code, vector, &|word| word ^ within),
        };
        (0..vectors.len()).map(part).collect()
    }

    /// An instruction's first operand, with `filler` in the inactive lanes.
    fn filled(&mut self, inst: &Inst, filler: u64) -> Vectors {
        let wide = self.is_wide(inst.args[0]);
        let (values, mask, filler) = (self.vectors(inst.args[0]), self.active_masks(wide), self.splat(wide, filler)[0]);
        values.into_iter().zip(mask).map(|(value, mask)| self.lanes().blend(wide, mask, [value, filler])).collect()
    }

    /// The total and the exclusive prefixes, combined in the order of a balanced tree.
    fn tree(&mut self, inst: &Inst, op: ReduceOp, dtype: DType) -> (Vectors, Vectors) {
        let (wide, combine) = (self.is_wide(inst.args[0]), op.instruction(dtype));
        let (mut totals, mut prefixes) = (self.filled(inst, identity(op, dtype)), self.splat(wide, 0));
        for half in (0..self.gangs.lanes.ilog2()).map(|level| 1 << level) {
            let others = self.exchanged(&totals, wide, half);
            let upper =
                self.code.immediate((0..self.gangs.lanes).filter(|lane| lane & half != 0).map(|lane| 1 << lane).sum());
            let masks = self.simd().masks(&mut self.code, upper, self.gangs.lanes, wide);
            for (part, later) in self.on_vectors(combine, &[&others, &prefixes]).into_iter().enumerate() {
                prefixes[part] = self.lanes().blend(wide, masks[part], [later, prefixes[part]]);
            }
            totals = self.on_vectors(combine, &[&totals, &others]);
        }
        // The lanes could differ in the payload of a NaN.
        let total = self.simd().permute(&mut self.code, totals[0], &|word| word & usize::from(wide));
        (Vectors::from_elem(total, 1), prefixes)
    }

    /// Gathers from a row that has a zero after its last lane.
    fn shuffle(&mut self, inst: &Inst, shuffle: Shuffle) -> Vectors {
        let (lanes, row) = (self.gangs.lanes, Address { scale: 4, offset: self.gangs.row(0) });
        if let (Shuffle::Xor, Some(bits)) =
            (shuffle, self.function.constant(inst.args[1]).filter(|&bits| bits < lanes as u64))
        {
            let values = self.filled(inst, 0);
            return self.exchanged(&values, false, bits as usize);
        }
        let (mut operand, own, past) =
            (self.vectors(inst.args[1]), self.spread(false, Reg::ZERO, 1), self.splat(false, lanes as u64));
        if shuffle == Shuffle::Broadcast {
            self.write_row(0, &operand);
            let first = self.code.scalar(Scalar::TrailingZeros, true, &[self.active]);
            let chosen = self.code.value(Class::Scalar, Code::Load(row, 4, false), &[Reg::FRAME, first]);
            operand = self.spread(false, chosen, 0);
        }
        let operand = self.on_vectors(Op::Umin, &[&operand, &past]);
        let sources = match shuffle {
            Shuffle::Index | Shuffle::Broadcast => operand,
            Shuffle::Up => self.on_vectors(Op::Isub, &[&own, &operand]),
            Shuffle::Down => self.on_vectors(Op::Iadd, &[&own, &operand]),
            Shuffle::Xor => self.on_vectors(Op::Xor, &[&own, &operand]),
        };
        let (sources, values) = (self.on_vectors(Op::Umin, &[&sources, &past]), self.filled(inst, 0));
        self.write_row(0, &values);
        self.code.effect(Code::Store(Address::at(row.offset + 4 * lanes), 4), &[Reg::FRAME, Reg::ZERO, Reg::ZERO]);
        let results = self.new_vectors(false);
        self.write_row(1, &sources);
        self.gather(&results, row, Reg::FRAME, 1);
        results
    }
}
