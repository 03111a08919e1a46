//! From workgroups to the positions of a program's grid, in an order that suits the cache.

use wave_ir::Value;
use wave_isa::tile::{self, Instruction};
use wave_isa::{Op, Special};

use super::{Emitter, TensorMap, Tile};
use crate::layout::Layout;

/// Workgroups that run together cover this many tiles of rows, so that they share both operands of a product.
const BAND: u32 = 16;

impl<'a> Emitter<'a> {
    /// Writes the program, for each position that this workgroup takes.
    pub(super) fn grid(&mut self) -> Vec<TensorMap> {
        let (groups, banded) = self.ordered_groups();
        let counts: Vec<Value> = groups.iter().map(|group| self.scalar(group.args[0])).collect();
        let counts: Vec<Value> =
            counts.into_iter().map(|count| self.builder.with_constant(Op::Imax, count, 0)).collect();
        let first = self.builder.special(Special::WorkgroupIdX);
        let run = |this: &mut Self, number: Value| {
            for (group, position) in groups.iter().zip(this.positions(number, &counts, banded)) {
                this.define(group.results[0], Tile::new(Layout::SCALAR, [position]));
            }
            this.body(&this.plan.analysis.program.body, None);
        };
        if self.plan.schedule.persistent {
            let one = self.builder.word(1);
            let total = counts.iter().fold(one, |total, &count| self.builder.pure(Op::Imul, &[total, count]));
            let step = self.builder.special(Special::GridSizeX);
            let progress = self.progress(first, total, step);
            self.settle();
            self.repeat(progress, &[], 0, |this, _, progress, _| {
                run(this, progress.counter);
                this.end_position();
                Vec::new()
            });
        } else {
            run(self, first);
        }
        self.tensor_maps()
    }

    /// The grid's dimensions, fastest first, and whether the first two are a product's rows and columns.
    fn ordered_groups(&self) -> (Vec<&'a Instruction>, bool) {
        let analysis = self.plan.analysis;
        let moves = |group: &Instruction, values: &[tile::Value]| {
            analysis.sources(values, |_| true).contains(&group.results[0])
        };
        let fastest: Vec<_> =
            analysis.stored_views().filter_map(|view| Some(analysis.fastest_span(view)?.start)).collect();
        let rank = |group: &&Instruction| match analysis.products.first() {
            Some(product) => match (moves(group, &[product.a]), moves(group, &[product.b])) {
                (true, false) => 0,
                (false, true) => 1,
                _ => 2,
            },
            None => 2 + u8::from(!moves(group, &fastest)),
        };
        let mut groups: Vec<&Instruction> = analysis.groups().collect();
        groups.sort_by_key(rank);
        let banded = groups.iter().take(2).map(rank).eq([0, 1]) && !analysis.is_chained;
        (groups, banded)
    }

    fn positions(&mut self, number: Value, counts: &[Value], banded: bool) -> Vec<Value> {
        let builder = &mut self.builder;
        let mut lengths = counts.to_vec();
        if banded {
            lengths.splice(..2, [builder.pure(Op::Imul, &counts[..2])]);
        }
        let (mut rest, mut positions) = (number, Vec::new());
        for (at, &length) in lengths.iter().enumerate() {
            let (quotient, position) =
                if at + 1 == lengths.len() { (rest, rest) } else { divide(builder, rest, length) };
            positions.push(position);
            rest = quotient;
        }
        if banded {
            // The size stops at 2^31, which is past every position. Other ways to keep it from wrapping made a 1024^3
            // product 6% slower on an H100.
            let columns = builder.with_constant(Op::Imax, counts[1], 1);
            let columns = builder.with_constant(Op::Imin, columns, ((1 << 31) / BAND).into());
            let size = builder.with_constant(Op::Imul, columns, BAND.into());
            let (band, within) = divide_unsigned(builder, positions[0], size);
            let top = builder.with_constant(Op::Imul, band, BAND.into());
            let below = builder.pure(Op::Isub, &[counts[0], top]);
            let height = builder.with_constant(Op::Imin, below, BAND.into());
            let (column, row) = divide(builder, within, height);
            positions.splice(..1, [builder.pure(Op::Iadd, &[top, row]), column]);
        } else if self.plan.analysis.is_uneven() && !counts.is_empty() {
            // Later positions tend to loop for longer, as in causal attention, and the longest should start first.
            let last = builder.offset_by(counts[0], -1);
            positions[0] = builder.pure(Op::Isub, &[last, positions[0]]);
        }
        positions
    }
}

/// The quotient and the remainder. A divisor below 1 counts as 1.
fn divide(builder: &mut wave_ir::Builder, value: Value, by: Value) -> (Value, Value) {
    let by = builder.with_constant(Op::Imax, by, 1);
    divide_unsigned(builder, value, by)
}

/// For a divisor that is not 0, and may be 2^31.
fn divide_unsigned(builder: &mut wave_ir::Builder, value: Value, by: Value) -> (Value, Value) {
    let quotient = builder.pure(Op::Udiv, &[value, by]);
    let whole = builder.pure(Op::Imul, &[quotient, by]);
    (quotient, builder.pure(Op::Isub, &[value, whole]))
}
