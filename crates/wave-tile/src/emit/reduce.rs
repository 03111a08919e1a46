//! Reductions and scans. Each combines along one coordinate bit at a time, in an order that the layout alone fixes,
//! so the wave width changes how a step is done and never what it gives.

use wave_ir::Value;
use wave_isa::scalar::encode_float;
use wave_isa::tile::{self, Fold};
use wave_isa::{DType, Op, ReduceOp, Shuffle};

use super::{Emitter, Tile};
use crate::layout::{Layout, has};

/// From this many bits across waves, it is quicker to put them on idle lanes than to read every wave's value.
const BITS_WORTH_SHUFFLING: usize = 3;

impl Emitter<'_> {
    /// Combines two elements.
    pub(super) fn fold(&mut self, fold: Fold, element: DType, pair: &[Value]) -> Value {
        let combined = self.builder.pure(fold.op().instruction(element), pair);
        if let Fold::Simple(_) = fold {
            return combined;
        }
        let has_nan = self.builder.pure(if element == DType::F64 { Op::DcmpUnord } else { Op::FcmpUnord }, pair);
        let nan = self.builder.constant(element.register(), encode_float(f64::NAN, element));
        self.builder.select(has_nan, nan, combined)
    }

    pub(super) fn reduce(&mut self, fold: Fold, axis: u8, value: tile::Value) -> Tile {
        let (element, mut tile) = (self.element(value), self.get(value, self.plan.layout(value)));
        let mut bits: Vec<u8> = self.plan.shape.field(axis).collect();
        bits.sort_by_key(|&bit| tile.layout.holder(bit));
        for (at, &bit) in bits.iter().enumerate() {
            if tile.layout.holder(bit) >= Some(self.plan.lane_bits) {
                tile = self.gather_waves(&tile, &bits[at..], true);
            }
            tile = self.combine(fold, element, &tile, bit).0;
        }
        tile
    }

    /// Brings some bits that tell waves apart into each wave: to its registers, or if allowed to idle lanes.
    pub(super) fn gather_waves(&mut self, tile: &Tile, bits: &[u8], may_use_lanes: bool) -> Tile {
        let mut layout = tile.layout;
        layout.threads = layout.threads.map(|slot| slot.filter(|bit| !bits.contains(bit)));
        if may_use_lanes && bits.len() >= BITS_WORTH_SHUFFLING {
            let idle = layout.threads[..self.plan.lane_bits].iter_mut().filter(|slot| slot.is_none());
            idle.zip(bits).for_each(|(slot, &bit)| *slot = Some(bit));
        }
        self.convert(tile, layout)
    }

    /// Combines the elements that differ in a bit of the register or the lane. Also gives the operand from the side
    /// where that bit is 0, as the other side sees it.
    fn combine(&mut self, fold: Fold, element: DType, tile: &Tile, bit: u8) -> (Tile, Tile) {
        let layout = tile.layout.project(!(1 << bit));
        let pairs = layout.elements().map(|at| {
            let (low, high) = match tile.layout.holder(bit) {
                Some(lane) => (self.shuffle(Shuffle::Xor, tile.at(at), 1 << lane), tile.at(at)),
                None => (tile.at(at), tile.at(at | 1 << bit)),
            };
            (self.fold(fold, element, &[low, high]), low)
        });
        let (totals, lows): (Vec<Value>, Vec<Value>) = pairs.unzip();
        (Tile::new(layout, totals), Tile::new(layout, lows))
    }

    pub(super) fn scan(&mut self, axis: u8, value: tile::Value) -> Tile {
        let (element, tile) = (self.element(value), self.get(value, self.plan.layout(value)));
        let (op, bits) = (ReduceOp::Add.instruction(element), self.plan.shape.field(axis).collect::<Vec<u8>>());
        let nothing = if element.is_float() { encode_float(-0.0, element) } else { 0 };
        let nothing = self.builder.constant(element.register(), nothing);
        let before = self.sums_before(element, &tile, &bits, nothing);
        let sums = tile.layout.elements().map(|at| self.builder.pure(op, &[before.at(at), tile.at(at)]));
        Tile::new(tile.layout, sums.collect::<Vec<_>>())
    }

    /// The exclusive sums along some bits, lowest first: those of the pairs, and then within each pair.
    fn sums_before(&mut self, element: DType, tile: &Tile, bits: &[u8], nothing: Value) -> Tile {
        let layout: Layout = tile.layout;
        let Some((&bit, higher)) = bits.split_first() else { return Tile::new(layout, vec![nothing; layout.count()]) };
        let in_waves = |bit: &u8| layout.holder(*bit) >= Some(self.plan.lane_bits);
        if in_waves(&bit) {
            let gathered = self.gather_waves(tile, &bits.iter().copied().filter(in_waves).collect::<Vec<_>>(), false);
            let before = self.sums_before(element, &gathered, bits, nothing);
            return self.convert(&before, layout);
        }
        let (totals, lows) = self.combine(Fold::Simple(ReduceOp::Add), element, tile, bit);
        let before = self.sums_before(element, &totals, higher, nothing);
        let sums = layout.elements().map(|at| {
            let is_low = match layout.holder(bit) {
                Some(lane) => self.thread_matches(1 << lane, 0),
                None => self.builder.truth(!has(at, bit)),
            };
            let later = self.builder.pure(ReduceOp::Add.instruction(element), &[before.at(at), lows.at(at)]);
            self.builder.select(is_low, before.at(at), later)
        });
        Tile::new(layout, sums.collect::<Vec<_>>())
    }
}
