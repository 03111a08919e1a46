//! Products on the matrix units that read padded rows: AMD's, Apple's and Vulkan's.

use rustc_hash::FxHashMap;
use wave_ir::abi::{Operand, Units};
use wave_ir::{Intrinsic, Operation, Value};
use wave_isa::{DType, Op, Type};

use super::{Emitter, Tile};
use crate::layout::{Bits, Layout, counting, set_of, subsets};
use crate::matrix::Matrix;

impl Emitter<'_> {
    /// Each fragment is read just before its first use, so that only those of the shorter side are all live at once.
    pub(super) fn padded_product(&mut self, at: usize, matrix: &Matrix, sums: &Tile) -> Vec<Value> {
        let (plan, product) = (self.plan, &self.plan.analysis.products[at]);
        let (blocks, bits) = (matrix.blocks(&sums.layout), [product.a, product.b].map(|value| plan.bits(value)));
        let [rows, columns] = bits.map(|bits| blocks & bits);
        let outer = if rows.count_ones() > columns.count_ones() { rows } else { columns };
        let mut values = sums.values.to_vec();
        for step in subsets(self.steps(at, matrix)) {
            let mut read: FxHashMap<(usize, Bits), Vec<Value>> = FxHashMap::default();
            for block in subsets(outer).flat_map(|far| subsets(blocks & !outer).map(move |near| far | near)) {
                let mut args = Vec::new();
                for operand in if matrix.role(0) == Operand::A { [0, 1] } else { [1, 0] } {
                    let first = step | block & bits[operand];
                    let fragment = read.entry((operand, first));
                    args.extend(&*fragment.or_insert_with(|| self.fragment(at, matrix, operand, first)));
                }
                self.accumulate(product, matrix, args, &mut values, sums.layout.registers(), block);
            }
        }
        values
    }

    /// Makes the fragments of a product's first operand, which has just been defined, for the loop that follows.
    pub(super) fn hold(&mut self, at: usize) {
        let (plan, product, method) = (self.plan, &self.plan.analysis.products[at], &self.plan.methods[at]);
        let Some(matrix) = &method.matrix else { return };
        let layout = matrix.operand(matrix.known_fragment(0), plan.bits(product.a), &method.accumulator);
        // It is read once, so a detour through shared memory would not repay its barriers.
        let tile = match plan.analysis.as_load(product.a).filter(|_| plan.home(product.a).is_none()) {
            Some(view) => self.load_directly(view, layout, false),
            None => self.get(product.a, layout),
        };
        for first in subsets(self.steps(at, matrix) | matrix.blocks(&method.accumulator) & layout.bits) {
            let fragment = self.fragment_of(matrix, 0, &tile, first);
            self.held.insert((at, first), fragment);
        }
    }

    /// The bits of the depth that tell a product's instructions apart.
    fn steps(&self, at: usize, matrix: &Matrix) -> Bits {
        set_of(self.plan.shape.field(self.plan.analysis.products[at].depth).skip(matrix.bits()[2].into()))
    }

    fn is_cooperative(&self) -> bool {
        matches!(self.plan.schedule.units, Some(Units::Cooperative(_)))
    }

    /// One operand of one instruction, whose first element has the register bits `first`.
    fn fragment(&mut self, at: usize, matrix: &Matrix, operand: usize, first: Bits) -> Vec<Value> {
        let (plan, product) = (self.plan, &self.plan.analysis.products[at]);
        let (value, accumulator) = ([product.a, product.b][operand], plan.methods[at].accumulator);
        let in_registers = || matrix.operand(matrix.known_fragment(operand), plan.bits(value), &accumulator);
        let tile = match plan.stagings.operands[at][operand] {
            None if plan.stagings.held.contains(&at) => return self.held[&(at, first)].clone(),
            None => self.get(value, in_registers()),
            Some(staging) if self.is_cooperative() => {
                return vec![self.load_operand(staging, matrix, operand, accumulator.project(plan.bits(value)), first)];
            }
            Some(staging) => {
                let (whole, own) = (in_registers(), set_of(matrix.elements(matrix.known_fragment(operand))));
                self.read_shared(self.place(staging), whole.project(own | !whole.registers()), first)
            }
        };
        self.fragment_of(matrix, operand, &tile, first)
    }

    /// A cooperative matrix, from the part of a staging that this wave has in a layout.
    fn load_operand(&mut self, at: usize, matrix: &Matrix, operand: usize, mut waves: Layout, first: Bits) -> Value {
        let (staging, place) = (&self.plan.stagings.all[at], self.place(at));
        waves.threads[..self.plan.lane_bits].fill(None);
        let load = Intrinsic::LoadOperand {
            array: place.array,
            shape: matrix.unit.shape,
            operand: matrix.role(operand),
            stride: staging.placement.image(staging.across[0]),
            transposed: staging.along[0] != matrix.starts[2],
        };
        let offset = self.offset_in(place, &waves, first);
        self.builder.intrinsic(load, &[offset], &[Type::I32])[0]
    }

    /// What an instruction takes for some elements in registers: a handle, or words.
    fn fragment_of(&mut self, matrix: &Matrix, operand: usize, tile: &Tile, first: Bits) -> Vec<Value> {
        let (own, shape) = (matrix.elements(matrix.known_fragment(operand)), matrix.unit.shape);
        let mut elements: Vec<Value> = counting(&own).map(|rest| tile.at(first | rest)).collect();
        if !self.is_cooperative() {
            return elements.chunks(4 / shape.operand.size()).map(|group| self.word_of(group)).collect();
        }
        for element in elements.iter_mut().filter(|_| shape.operand == DType::BF16) {
            // The device rounds in one instruction what would otherwise take six.
            let unrounded = self.builder.function.defined_by(*element, Operation::Pure(Op::CvtBf16F32Rn));
            *element = match unrounded {
                Some(&[unrounded]) => unrounded,
                _ => self.builder.pure(Op::CvtF32Bf16, &[*element]),
            };
        }
        self.builder.intrinsic(Intrinsic::MakeOperand(shape, matrix.role(operand)), &elements, &[Type::I32]).into_vec()
    }
}
