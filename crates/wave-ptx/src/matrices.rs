//! Tensor cores: `mma.sync`, `ldmatrix` and `wgmma`.

use std::collections::HashSet;

use wave_ir::abi::MatrixShape;
use wave_ir::{ArrayId, Block, Exit, Inst, Intrinsic, Operation, Panels, Value};
use wave_isa::{DType, Type};

use crate::printer::{Printer, emit};

/// Sums of 8-bit floats keep only about 14 bits. So `wgmma` takes this many steps at most, 128 elements, before its sums
/// are added to the others in `f32`; and this many columns, whose sums fit in the registers beside the others.
const FLOAT8_STEPS: usize = 4;
const FLOAT8_COLUMNS: usize = 128;

/// The types of the operands and of the sums, as instructions spell them.
fn spelled(element: DType) -> (&'static str, &'static str) {
    match element {
        DType::I8 => ("s8", "s32"),
        DType::U8 => ("u8", "s32"),
        DType::F8E4M3 => ("e4m3", "f32"),
        DType::F8E5M2 => ("e5m2", "f32"),
        DType::F64 => ("f64", "f64"),
        _ => (element.name(), "f32"),
    }
}

impl Printer<'_> {
    /// Gives a `wgmma` that a loop carries on the registers of the parameters that it replaces. Left to itself, ptxas
    /// copies all of them in and out on each iteration when other arithmetic comes between.
    pub fn share_accumulators(&mut self) {
        let function = self.function;
        function.walk(Block::ENTRY, &mut |body, data| {
            for (at, inst) in data.insts.iter().enumerate().filter(|_| data.exit.target() == Some(body)) {
                let (Operation::Intrinsic(Intrinsic::WarpgroupMma { .. }), Exit::Continue(_, next)) =
                    (inst.operation, &data.exit)
                else {
                    continue;
                };
                let (operands, sums) = inst.args.split_at(inst.args.len() - inst.results.len());
                let mut needed: HashSet<Value> = next.iter().chain(operands).copied().collect();
                for later in &data.insts[at + 1..] {
                    needed.extend(&later.args);
                    for inner in later.operation.blocks() {
                        function.walk(inner, &mut |_, inner| {
                            needed.extend(inner.insts.iter().flat_map(|each| &each.args).chain(inner.exit.values()));
                        });
                    }
                }
                for (result, sum) in inst.results.iter().zip(sums) {
                    let param = next.iter().position(|value| value == result).map(|position| data.params[position]);
                    let is_free = |param: &Value| {
                        sums.iter().filter(|&other| other == param).count() == usize::from(sum == param)
                    };
                    if let Some(param) = param.filter(|param| !needed.contains(param) && is_free(param)) {
                        self.numbers[result.index()] = self.numbers[param.index()];
                    }
                }
            }
        });
    }

    pub fn load_matrices(&mut self, inst: &Inst, array: ArrayId, transposed: bool) {
        let (count, form) = (inst.results.len(), if transposed { ".trans" } else { "" });
        let (load, address) =
            (format!("ldmatrix.sync.aligned.m8n8.x{count}{form}.shared.b16"), self.at(array, inst.args[0]));
        if !transposed || self.function.array(array).element.size() == 2 {
            return emit!(self, "{load} {}, {address}", self.list(&inst.results));
        }
        let words: Vec<String> = (0..count).map(|_| self.temporary(Type::I32)).collect();
        emit!(self, "{load} {{{}}}, {address}", words.join(", "));
        for (at, &result) in inst.results.iter().enumerate() {
            let (pair, bytes) = (words[at & !1..][..2].join(", "), ["0x6420", "0x7531"][at % 2]);
            emit!(self, "prmt.b32 {}, {pair}, {bytes}", self.name(result));
        }
    }

    pub fn wave_mma(&mut self, inst: &Inst, shape: MatrixShape) {
        let ((element, sum), depth) = (spelled(shape.operand), 1 << shape.bits[2]);
        let types = format!("row.col.{sum}.{element}.{element}.{sum}");
        let (operands, c) = inst.args.split_at(inst.args.len() - 4);
        let (a, b) = operands.split_at(operands.len() * 2 / 3);
        let is_whole = match shape.operand {
            DType::F64 => self.target.sm >= 90,
            DType::I8 | DType::U8 => self.target.sm >= 80,
            _ => true,
        };
        if is_whole {
            let (results, operands) = (self.list(&inst.results), [a, b, c].map(|each| self.registers(each)).join(", "));
            return emit!(self, "mma.sync.aligned.m16n8k{depth}.{types} {results}, {operands}");
        }
        // Each eight rows take two steps.
        for half in 0..2 {
            let (results, mut sums) = (self.list(&inst.results[2 * half..][..2]), self.registers(&c[2 * half..][..2]));
            for step in 0..2 {
                let [a, b] = [a[2 * step + half], b[step]].map(|value| self.registers(&[value]));
                emit!(self, "mma.sync.aligned.m8n8k{}.{types} {results}, {a}, {b}, {sums}", depth / 2);
                sums.clone_from(&results);
            }
        }
    }

    /// `m16n8k32`, whose sums start at zero, and are added to the others in `f32`.
    pub fn float8_mma(&mut self, inst: &Inst, elements: [DType; 2]) {
        let [left, right] = elements.map(|element| spelled(element).0);
        let [a, b] = [&inst.args[..4], &inst.args[4..6]].map(|each| self.registers(each));
        let parts: Vec<String> = (0..4).map(|_| self.temporary(Type::F32)).collect();
        let (sums, zeros) = (parts.join(", "), ["0f00000000"; 4].join(", "));
        emit!(self, "mma.sync.aligned.m16n8k32.row.col.f32.{left}.{right}.f32 {{{sums}}}, {a}, {b}, {{{zeros}}}");
        for ((&result, &sum), part) in inst.results.iter().zip(&inst.args[6..]).zip(parts) {
            emit!(self, "add.rn.f32 {}, {}, {part}", self.name(result), self.name(sum));
        }
    }

    /// A matrix descriptor, whose addresses and strides count 16 bytes.
    fn descriptor(&mut self, panels: Panels, offset: Value, first_row: usize) -> String {
        self.is_accessed[panels.array.index()] = true;
        let (rest, further) = self.function.as_offset(offset).unwrap_or((offset, 0));
        let (low, descriptor) = (self.temporary(Type::I32), self.temporary(Type::I64));
        let row = i64::from(panels.row_bytes) / 16;
        let between_panels = if panels.transposed { i64::from(panels.rows) * row } else { 1 };
        let swizzle = i64::from(8 - panels.row_bytes.ilog2());
        let size = self.function.array(panels.array).element.size() as i64;
        emit!(
            self,
            "mad.lo.s32 {low}, {}, {size}, %base{}; bfe.u32 {low}, {low}, 4, 14",
            self.name(rest),
            panels.array.0
        );
        emit!(self, "add.s32 {low}, {low}, {}", (between_panels << 16) + further * size / 16 + first_row as i64 * row);
        emit!(self, "mov.b64 {descriptor}, {{{low}, {:#X}}}", swizzle << 30 | (8 * row));
        descriptor
    }

    pub fn group_mma(
        &mut self,
        inst: &Inst,
        elements: [DType; 2],
        columns: usize,
        steps: usize,
        a: Option<Panels>,
        b: Panels,
    ) {
        let (operands, sums) = inst.args.split_at(inst.args.len() - inst.results.len());
        let (of_a, of_b) = operands.split_at(operands.len() - steps);
        let of_a = of_a.chunks(if a.is_some() { 1 } else { 4 }).map(|values| match a {
            Some(panels) => self.descriptor(panels, values[0], 0),
            None => self.registers(values),
        });
        let (of_a, element): (Vec<String>, _) = (of_a.collect(), elements[0]);
        let width = if element.is_float8() { columns.min(FLOAT8_COLUMNS) } else { columns };
        let of_b = (0..columns).step_by(width).flat_map(|first| of_b.iter().map(move |&offset| (offset, first)));
        let of_b: Vec<String> = of_b.map(|(offset, first)| self.descriptor(b, offset, first)).collect();
        let starts_at_zero = sums.iter().all(|&sum| self.function.constant(sum) == Some(0));
        for (&result, &sum) in inst.results.iter().zip(sums).filter(|_| !starts_at_zero) {
            emit!(self, "mov.b32 {}, {}", self.name(result), self.bits(sum));
        }
        // Only floats take signs, and only 16-bit ones can be transposed.
        let transposed = a.into_iter().chain([b]).filter(|_| element.size() == 2).map(|panels| panels.transposed);
        let flags = [true; 2].into_iter().filter(|_| element.is_float()).chain(transposed);
        let flags: String = flags.map(|flag| format!(", {}", u8::from(flag))).collect();
        let ([(left, sum), (right, _)], depth) = (elements.map(spelled), 32 / element.size());
        let names: Vec<String> = inst.results.iter().map(|&result| self.name(result)).collect();
        let pieces = names.chunks(width / 2).enumerate();
        let multiply = |this: &mut Self, piece: usize, step: usize, sums: &[String], adds: bool| {
            let [of_a, of_b] = [(&of_a, piece / (columns / width)), (&of_b, piece % (columns / width))]
                .map(|(all, block)| &all[block * steps + step]);
            let (shape, sums) = (format!("m64n{width}k{depth}.{sum}.{left}.{right}"), sums.join(", "));
            emit!(this, "wgmma.mma_async.sync.aligned.{shape} {{{sums}}}, {of_a}, {of_b}, %{adds}{flags}");
        };
        let (begin, end) =
            ("wgmma.fence.sync.aligned", "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0");
        if !element.is_float8() || (starts_at_zero && steps <= FLOAT8_STEPS) {
            self.statement(begin);
            for step in 0..steps {
                pieces.clone().for_each(|(piece, sums)| multiply(self, piece, step, sums, !starts_at_zero || step > 0));
            }
            return self.statement(end);
        }
        let parts: Vec<String> = (0..width / 2).map(|_| self.temporary(Type::F32)).collect();
        for (piece, sums) in pieces {
            for first in (0..steps).step_by(FLOAT8_STEPS) {
                let is_direct = starts_at_zero && first == 0;
                self.statement(begin);
                for step in first..steps.min(first + FLOAT8_STEPS) {
                    multiply(self, piece, step, if is_direct { sums } else { &parts }, step > first);
                }
                self.statement(end);
                for (sum, part) in sums.iter().zip(&parts).filter(|_| !is_direct) {
                    emit!(self, "add.rn.f32 {sum}, {sum}, {part}");
                }
            }
        }
    }
}
