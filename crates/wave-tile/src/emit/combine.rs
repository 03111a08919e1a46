//! Reductions and scans with a body of the program's own. It need not commute, so neighbours are combined first, then
//! neighbouring pairs and so on, whatever the layout.

use rustc_hash::FxHashMap;
use wave_ir::Value;
use wave_isa::tile::{Body, Instruction};
use wave_isa::{Shuffle, Type};

use super::{Emitter, Tile};
use crate::layout::{Bits, Layout, has};

/// One element of each of the tiles that are combined together.
type Row = Vec<Value>;

fn row(tiles: &[Tile], at: Bits) -> Row {
    tiles.iter().map(|tile| tile.at(at)).collect()
}

fn columns(layout: Layout, rows: &[Row]) -> Vec<Tile> {
    (0..rows[0].len()).map(|at| Tile::new(layout, rows.iter().map(|row| row[at]).collect::<Vec<_>>())).collect()
}

impl Emitter<'_> {
    pub(super) fn combine_with(&mut self, instruction: &Instruction, axis: u8, is_scan: bool, body: &Body) {
        // What the body takes from outside is computed once.
        let scope = self.plan.analysis.scope_of(body.params[0]);
        for &value in body.code.iter().flat_map(|each| &each.args).chain(&body.yields) {
            if self.plan.analysis.scope_of(value) != scope {
                self.scalar(value);
            }
        }
        let (layout, bits) = (self.plan.layout(instruction.args[0]), self.plan.shape.field(axis).collect::<Vec<u8>>());
        let mut tiles: Vec<Tile> = instruction.args.iter().map(|&arg| self.get(arg, layout)).collect();
        if is_scan {
            let before = self.prefixes(body, &tiles, &bits);
            let rows = layout.elements().map(|at| self.extend(body, &before, row(&tiles, at), &bits, at));
            tiles = columns(layout, &rows.collect::<Vec<_>>());
        } else {
            for (at, &bit) in bits.iter().enumerate() {
                tiles = self.gathered(&tiles, &bits[at..]);
                tiles = self.pair_up(body, &tiles, bit).0;
            }
        }
        instruction.results.iter().zip(tiles).for_each(|(&result, tile)| self.define(result, tile));
    }

    fn evaluate(&mut self, body: &Body, earlier: &[Value], later: &[Value]) -> Row {
        self.known.push(FxHashMap::default());
        for (&param, &value) in body.params.iter().zip(earlier.iter().chain(later)) {
            self.define(param, Tile::new(Layout::SCALAR, [value]));
        }
        // In order, so that a long chain needs no deep recursion.
        for instruction in &body.code {
            self.scalar(instruction.results[0]);
        }
        let results = body.yields.iter().map(|&value| self.scalar(value)).collect();
        self.known.pop();
        results
    }

    fn choose(&mut self, condition: Value, then: &[Value], otherwise: &[Value]) -> Row {
        then.iter().zip(otherwise).map(|(&then, &otherwise)| self.builder.select(condition, then, otherwise)).collect()
    }

    /// If the first of some bits tells waves apart, brings all of them that do into registers.
    fn gathered(&mut self, tiles: &[Tile], bits: &[u8]) -> Vec<Tile> {
        let (layout, lane_bits) = (tiles[0].layout, self.plan.lane_bits);
        let in_waves = |bit: &u8| layout.holder(*bit) >= Some(lane_bits);
        if !in_waves(&bits[0]) {
            return tiles.to_vec();
        }
        let gathered: Vec<u8> = bits.iter().copied().filter(in_waves).collect();
        tiles.iter().map(|tile| self.gather_waves(tile, &gathered, false)).collect()
    }

    /// Combines the elements that differ in a bit of the register or the lane. Also gives the earlier of each pair.
    fn pair_up(&mut self, body: &Body, tiles: &[Tile], bit: u8) -> (Vec<Tile>, Vec<Tile>) {
        let (layout, holder) = (tiles[0].layout.project(!(1 << bit)), tiles[0].layout.holder(bit));
        let pairs = layout.elements().map(|at| {
            let own = row(tiles, at);
            let (earlier, later) = match holder {
                Some(lane) => {
                    let other: Row = own.iter().map(|&value| self.neighbour(value, 1 << lane)).collect();
                    let is_low = self.thread_matches(1 << lane, 0);
                    (self.choose(is_low, &own, &other), self.choose(is_low, &other, &own))
                }
                None => (own, row(tiles, at | 1 << bit)),
            };
            (self.evaluate(body, &earlier, &later), earlier)
        });
        let (totals, earlier): (Vec<Row>, Vec<Row>) = pairs.unzip();
        (columns(layout, &totals), columns(layout, &earlier))
    }

    fn neighbour(&mut self, value: Value, lanes: u32) -> Value {
        let word = self.builder.storable(value);
        let other = self.shuffle(Shuffle::Xor, word, lanes);
        if self.builder.ty(value) == Type::Pred { self.unspilled(wave_isa::DType::Bool, other) } else { other }
    }

    /// What comes before each element along some bits, lowest first. For the first element it means nothing.
    fn prefixes(&mut self, body: &Body, tiles: &[Tile], bits: &[u8]) -> Vec<Tile> {
        let Some((&bit, higher)) = bits.split_first() else { return tiles.to_vec() };
        let near = self.gathered(tiles, bits);
        let layout = near[0].layout;
        let (totals, earlier) = self.pair_up(body, &near, bit);
        let before = self.prefixes(body, &totals, higher);
        let rows = layout.elements().map(|at| {
            let holder = layout.holder(bit);
            if holder.is_none() && !has(at, bit) {
                return row(&before, at);
            }
            let of_high = self.extend(body, &before, row(&earlier, at), higher, at);
            let Some(lane) = holder else { return of_high };
            let is_low = self.thread_matches(1 << lane, 0);
            self.choose(is_low, &row(&before, at), &of_high)
        });
        let found = columns(layout, &rows.collect::<Vec<_>>());
        found.iter().map(|tile| self.convert(tile, tiles[0].layout)).collect()
    }

    /// A row with its prefix combined into it, unless it is the first along some bits.
    fn extend(&mut self, body: &Body, before: &[Tile], own: Row, bits: &[u8], at: Bits) -> Row {
        let layout = before[0].layout;
        let threads: u32 = bits.iter().filter_map(|&bit| layout.holder(bit)).map(|holder| 1 << holder).sum();
        let may_be_first = !bits.iter().any(|&bit| layout.holder(bit).is_none() && has(at, bit));
        if may_be_first && threads == 0 {
            return own;
        }
        let combined = self.evaluate(body, &row(before, at), &own);
        if !may_be_first {
            return combined;
        }
        let is_first = self.thread_matches(threads, 0);
        self.choose(is_first, &own, &combined)
    }
}
