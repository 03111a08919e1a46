//! How many 32-bit registers a plan needs in each thread.

use wave_ir::abi::Units;
use wave_isa::DType;
use wave_isa::tile::Value;

use crate::analysis::Product;
use crate::layout::Bits;
use crate::plan::Plan;
use crate::staging::{Feed, first_operand};

/// The most registers that accumulators may take, of the 255 or so that a thread has at best.
const HELD_REGISTERS: usize = 168;
/// For addresses, masks, counters and the arithmetic in hand.
const OVERHEAD: usize = 32;

/// Whether a thread has half the registers of NVIDIA's and AMD's, or fewer.
pub(crate) fn are_few(registers: Option<u16>) -> bool {
    registers.is_some_and(|registers| registers <= 128)
}

impl Plan<'_> {
    /// Whether it should compile without spilling.
    pub fn is_within_registers(&self) -> bool {
        self.held_registers() <= HELD_REGISTERS
            && self.schedule.registers.is_none_or(|most| self.live_registers() <= most.into())
    }

    /// The most that a thread needs for what a loop carries and for the products beside it.
    pub fn held_registers(&self) -> usize {
        let of_scope = |scope| self.carried(scope).map(|value| self.words(value)).sum::<usize>() + self.fresh(scope);
        (0..self.analysis.scopes.len()).map(of_scope).max().unwrap_or(0)
    }

    /// An estimate of all that it needs during its most demanding product.
    fn live_registers(&self) -> usize {
        let analysis = self.analysis;
        let during = |(at, product): (usize, &Product)| {
            let scope = analysis.scope_of(product.result);
            let is_around = |value: Value| analysis.outward(scope).any(|outer| outer == analysis.scope_of(value));
            // An inner loop takes over the tiles of its own shapes from an outer one.
            let mut carried: Vec<Value> = Vec::new();
            for outer in analysis.outward(scope) {
                let inner: Vec<Bits> = carried.iter().map(|&value| self.bits(value)).collect();
                carried.extend(self.carried(outer).filter(|&value| !inner.contains(&self.bits(value))));
            }
            let ahead = self.stagings.all.iter().filter(|each| each.feed == Feed::Prefetched && is_around(each.value));
            let ahead = ahead.filter_map(|staging| {
                let view = analysis.as_load(staging.value)?;
                let words = staging.fetched(self, view).count() * analysis.element(view).size().div_ceil(4);
                Some(words >> staging.packed_bits(self, view).count_ones())
            });
            let held = self.stagings.held.iter().map(|&held| (&analysis.products[held], &self.methods[held]));
            let held = held.filter(|(other, _)| is_around(other.result));
            let held = held.filter_map(|(other, method)| {
                Some(first_operand(self, other, method)?.count() * other.element.size() / 4)
            });
            // Fresh sums are turned into another product's operand.
            let fresh = self.fresh(scope) * 3 / 2;
            let tiles: usize = carried.into_iter().map(|value| self.words(value)).chain(ahead).chain(held).sum();
            tiles + fresh + self.operand_registers(at) + OVERHEAD
        };
        let most = analysis.products.iter().enumerate().map(during).max().unwrap_or(0);
        // Around WMMA's runs of eight registers, LLVM takes this much more for attention.
        let is_fragmented = analysis.is_chained && matches!(self.schedule.units, Some(Units::Rdna3 | Units::Rdna4));
        if is_fragmented { most * 6 / 5 } else { most }
    }

    /// For one step of a product.
    fn operand_registers(&self, at: usize) -> usize {
        let (product, method) = (&self.analysis.products[at], &self.methods[at]);
        let operands = [product.a, product.b].map(|value| self.bits(value));
        let Some(matrix) = method.matrix else {
            let elements: usize = operands.iter().map(|&bits| method.accumulator.project(bits).count()).sum();
            // Compilers read the next step's operands during this one.
            return 2 * elements * product.accumulator.size().div_ceil(4);
        };
        let [a, b] = [0, 1].map(|operand| {
            // An operand whose layout is not known is most likely repeated in both halves of the wave.
            let repeated = (2usize << (matrix.bits()[operand] + matrix.bits()[2])) >> self.lane_bits;
            let elements = matrix.fragment(operand).map_or(repeated, |fragment| 1 << fragment.elements.len());
            let fragments = 1usize << (matrix.blocks(&method.accumulator) & operands[operand]).count_ones();
            (fragments, (elements * matrix.unit.shape.operand.size()).div_ceil(4))
        });
        let ((few, few_words), (many, many_words)) = (a.min(b), a.max(b));
        few * few_words + many_words * if self.has_padded_operands() { many.min(2) } else { many }
    }

    fn words(&self, value: Value) -> usize {
        self.layout(value).count() * self.analysis.program.ty(value).element.size().div_ceil(4)
    }

    fn carried(&self, scope: usize) -> impl Iterator<Item = Value> + '_ {
        self.analysis.scopes[scope].body.params.iter().skip(1).copied()
    }

    /// For the sums of a scope's products that go on neither from what it carries nor from other integer sums.
    fn fresh(&self, scope: usize) -> usize {
        let analysis = self.analysis;
        let is_fresh = |product: &&Product| {
            let is_carried = |value: &Value| analysis.definition(*value).is_none() && self.bits(*value) != 0;
            let same_shape = |value: Value| self.bits(value) == self.bits(product.c);
            let is_sum = |value: &Value| {
                let mut integers = analysis.products.iter().filter(|other| other.accumulator == DType::I32);
                integers.any(|other| other.result == *value && analysis.scope_of(*value) == scope)
            };
            !analysis.sources(&[product.c], same_shape).iter().any(|v| same_shape(*v) && (is_carried(v) || is_sum(v)))
        };
        let own = analysis.products.iter().filter(|product| analysis.scope_of(product.result) == scope);
        own.filter(is_fresh).map(|product| self.words(product.result)).sum()
    }
}
