//! Matrix products: by `fma` on any device, or on matrix units.

use rustc_hash::FxHashMap;
use wave_ir::abi::{Fragment, Units};
use wave_ir::{Intrinsic, Value};
use wave_isa::tile::Instruction;
use wave_isa::{DType, Op, Type};

use super::exchange::Place;
use super::{Emitter, Tile};
use crate::analysis::Product;
use crate::layout::{Bits, Layout, counting, each, position, set_of, subsets};
use crate::matrix::Matrix;
use crate::registers::are_few;

/// The steps of a product are written out until they make this many `fma`, and the rest is a loop.
const UNROLLED: usize = 1024;
/// The same for the emulator, which gains little by a long loop, and for a GPU whose compiler would spill the operands
/// that it reads ahead.
const UNROLLED_SHORT: usize = 128;

/// The registers of an operand, by the register bits of their first elements. Narrow elements share a word.
type Words = FxHashMap<Bits, Value>;

impl Emitter<'_> {
    pub(super) fn product(&mut self, instruction: &Instruction) -> Tile {
        let plan = self.plan;
        let (at, method) = plan.product(instruction.results[0]);
        let (product, stagings) = (&plan.analysis.products[at], plan.stagings.operands[at]);
        let sums = self.get(product.c, method.accumulator);
        stagings.into_iter().flatten().for_each(|staging| self.before_read(self.staged[staging].0));
        // A barrier for the second operand has forgotten the read of the first.
        stagings.into_iter().flatten().for_each(|staging| self.before_read(self.staged[staging].0));
        self.builder.locate(instruction.location);
        let values = match (method.matrix, plan.schedule.units) {
            (Some(matrix), Some(Units::Hopper)) => self.warpgroup_product(product, &matrix, stagings, &sums),
            (Some(matrix), _) if plan.has_padded_operands() => self.padded_product(at, &matrix, &sums),
            (Some(matrix), _) => self.wave_product(product, &matrix, stagings, &sums),
            _ if plan.schedule.for_cpu => self.blocked_product(product, stagings.map(Option::unwrap_or_default), &sums),
            _ => self.plain_product(product, stagings.map(Option::unwrap_or_default), &sums),
        };
        Tile::new(sums.layout, values)
    }

    /// Adds the product to the sums only once it is whole, as BLAS does, which keeps a long float sum accurate.
    fn blocked_product(&mut self, product: &Product, stagings: [usize; 2], sums: &Tile) -> Vec<Value> {
        let (add, ty) = match self.element(product.result) {
            DType::F32 => (Op::Fadd, Type::F32),
            DType::F64 => (Op::Dadd, Type::F64),
            _ => return self.plain_product(product, stagings, sums),
        };
        let nothing = vec![self.builder.constant(ty, ty.sign_bit()); sums.values.len()];
        let block = self.plain_product(product, stagings, &Tile::new(sums.layout, nothing));
        sums.values.iter().zip(block).map(|(&sum, term)| self.builder.pure(add, &[sum, term])).collect()
    }

    fn plain_product(&mut self, product: &Product, stagings: [usize; 2], sums: &Tile) -> Vec<Value> {
        let (plan, layout) = (self.plan, sums.layout);
        let op = match self.element(product.result) {
            DType::F32 => Op::Fma,
            DType::F64 => Op::Dma,
            _ => Op::Imad,
        };
        let unfused = match op {
            _ if plan.analysis.program.reproducible => None,
            Op::Fma if self.slow_fma[0] => Some([Op::Fmul, Op::Fadd]),
            Op::Dma if self.slow_fma[1] => Some([Op::Dmul, Op::Dadd]),
            _ => None,
        };
        let depth: Vec<u8> = plan.shape.field(product.depth).collect();
        let most = if self.widest() == 0 || are_few(plan.schedule.registers) { UNROLLED_SHORT } else { UNROLLED };
        let (unrolled, looped) = depth.split_at(depth.len().min((most / layout.count()).max(1).ilog2() as usize));
        let operands = [(stagings[0], product.a), (stagings[1], product.b)];
        let steps = |this: &mut Self, round: Value, sums: &[Value]| {
            let places = operands.map(|(staging, _)| {
                let place = this.place(staging);
                let pitch = looped.first().map_or(0, |&bit| place.placement.image(bit));
                let further = this.builder.with_constant(Op::Imul, round, pitch.into());
                Place { base: this.builder.pure(Op::Iadd, &[place.base, further]), ..place }
            });
            counting(unrolled).fold(sums.to_vec(), |sums, step| {
                let [a, b] =
                    [0, 1].map(|at| this.read_shared(places[at], layout.project(plan.bits(operands[at].1)), step));
                let accumulate = |(at, sum)| match unfused {
                    Some([multiply, add]) => {
                        let term = this.builder.pure(multiply, &[a.at(at), b.at(at)]);
                        this.builder.pure(add, &[sum, term])
                    }
                    None => this.builder.pure(op, &[a.at(at), b.at(at), sum]),
                };
                layout.elements().zip(sums).map(accumulate).collect()
            })
        };
        let [zero, one, rounds] = [0, 1, 1 << looped.len()].map(|number| self.builder.word(number));
        if looped.is_empty() {
            return steps(self, zero, &sums.values);
        }
        let first = self.progress(zero, rounds, one);
        self.repeat(first, &sums.values, sums.values.len(), |this, _, progress, sums| {
            steps(this, progress.counter, sums)
        })
    }

    /// With `mma.sync`.
    fn wave_product(
        &mut self,
        product: &Product,
        matrix: &Matrix,
        stagings: [Option<usize>; 2],
        sums: &Tile,
    ) -> Vec<Value> {
        let (plan, unit, registers) = (self.plan, matrix.unit, sums.layout.registers());
        let steps = set_of(plan.shape.field(product.depth).skip(unit.shape.bits[2].into()));
        let (own, mut values) = (matrix.elements(&unit.sums), sums.values.to_vec());
        let operands =
            [(product.a, matrix.known_fragment(0), stagings[0]), (product.b, matrix.known_fragment(1), stagings[1])];
        let packed = matrix.packed_bits();
        let words_of = |this: &mut Self, tile: &Tile, fragment: &Fragment, layout: Layout, fixed: Bits| {
            this.pack(tile, &matrix.elements(fragment)[..packed], layout, fixed)
        };
        for step in subsets(steps) {
            let words = operands.map(|(value, fragment, staging)| {
                let whole = matrix.operand(fragment, plan.bits(value), &sums.layout);
                let layout = whole.project(!steps);
                match staging {
                    Some(staging) if packed > 0 => self.load_matrices(staging, matrix, fragment, layout, step),
                    Some(staging) => {
                        let tile = self.read_shared(self.place(staging), layout, step);
                        words_of(self, &tile, fragment, layout, 0)
                    }
                    None => {
                        let tile = self.get(value, whole);
                        words_of(self, &tile, fragment, layout, step)
                    }
                }
            });
            for block in subsets(registers & !set_of(own.iter().copied())) {
                let mut args = Vec::new();
                for ((value, fragment, _), words) in operands.iter().zip(&words) {
                    let numbered = matrix.elements(fragment).split_off(packed);
                    args.extend(counting(&numbered).map(|word| words[&(block & plan.bits(*value) | word)]));
                }
                self.accumulate(product, matrix, args, &mut values, registers, block);
            }
        }
        values
    }

    /// One matrix instruction, on the sums whose other register bits are `block`.
    pub(super) fn accumulate(
        &mut self,
        product: &Product,
        matrix: &Matrix,
        mut args: Vec<Value>,
        sums: &mut [Value],
        registers: Bits,
        block: Bits,
    ) {
        let (shape, own) = (matrix.unit.shape, matrix.elements(&matrix.unit.sums));
        let places: Vec<usize> = counting(&own).map(|element| position(block | element, registers)).collect();
        args.extend(places.iter().map(|&at| sums[at]));
        let types = vec![shape.accumulator.register(); places.len()];
        let operands = if matrix.transposed { [product.b, product.a] } else { [product.a, product.b] };
        let mma = match shape.operand.is_float8() {
            true => Intrinsic::Float8Mma(operands.map(|operand| self.element(operand))),
            false => Intrinsic::Mma(shape),
        };
        let results = self.builder.intrinsic(mma, &args, &types);
        places.into_iter().zip(results).for_each(|(at, result)| sums[at] = result);
    }

    /// Joins the elements that differ in some bits, of those that have the register bits `fixed` outside the layout's.
    pub(super) fn pack(&mut self, tile: &Tile, bits: &[u8], layout: Layout, fixed: Bits) -> Words {
        let words = subsets(layout.registers() & !set_of(bits.iter().copied())).map(|first| {
            let elements: Vec<Value> = counting(bits).map(|rest| tile.at(fixed | first | rest)).collect();
            (first, self.word_of(&elements))
        });
        words.collect()
    }

    /// The register that some elements fill.
    pub(super) fn word_of(&mut self, elements: &[Value]) -> Value {
        match elements {
            &[whole] => whole,
            [_, _] => self.builder.intrinsic(Intrinsic::PackHalves, elements, &[Type::I32])[0],
            _ => self.builder.intrinsic(Intrinsic::PackBytes, elements, &[Type::I32])[0],
        }
    }

    /// Reads NVIDIA fragments, up to four 8×8 matrices at a time.
    fn load_matrices(
        &mut self,
        staging: usize,
        matrix: &Matrix,
        fragment: &Fragment,
        layout: Layout,
        step: Bits,
    ) -> Words {
        let (place, own) = (self.place(staging), matrix.elements(fragment));
        let (fastest, packed) = (self.plan.stagings.all[staging].along[0], matrix.packed_bits());
        let transposed = fastest != own[0];
        let others = each(layout.registers() & !set_of(own.iter().copied()));
        let mut numbered: Vec<u8> = own[packed..].iter().copied().chain(others).collect();
        numbered.sort_by_key(|&bit| bit != fastest);
        let (together, apart) = numbered.split_at(numbered.len().min(2));
        // A lane gives the address of one row of one matrix.
        let mut rows = layout;
        rows.threads[..5].fill(None);
        let depths = [Some(own[0]), layout.threads[0], layout.threads[1]];
        rows.threads[..3].copy_from_slice(if transposed { &depths } else { &layout.threads[2..5] });
        // Transposed bytes come as two matrices that differ in depth, and leave as two words that differ in their row.
        let read = together.iter().map(|&bit| if bit == fastest { own[1] } else { bit });
        rows.threads[3..].iter_mut().zip(read).for_each(|(slot, bit)| *slot = Some(bit));
        let (load, mut words) = (Intrinsic::LoadMatrices { array: place.array, transposed }, Words::default());
        for first in counting(apart) {
            let offset = self.offset_in(place, &rows, step | first);
            let loaded = self.builder.intrinsic(load, &[offset], &vec![Type::I32; 1 << together.len()]);
            words.extend(counting(together).map(|rest| first | rest).zip(loaded));
        }
        words
    }
}
