//! Tensor cores, asynchronous copies and TMA.

use std::collections::HashSet;

use wave_ir::abi::MatrixShape;
use wave_ir::{ArrayId, Block, Exit, Inst, Intrinsic, Operation, Panels, Value};
use wave_isa::{DType, Type};

use crate::printer::{Printer, emit};

impl Printer<'_> {
    fn list(&self, values: &[Value]) -> String {
        format!("{{{}}}", values.iter().map(|&value| self.name(value)).collect::<Vec<_>>().join(", "))
    }

    /// Values as a vector of registers, for an instruction that takes no constants.
    fn registers(&mut self, values: &[Value]) -> String {
        let names = values.iter().map(|&value| {
            if self.function.constant(value).is_none() {
                return self.name(value);
            }
            let (ty, bits) = if self.function.ty(value).is_wide() { (Type::F64, 64) } else { (Type::I32, 32) };
            let register = self.temporary(ty);
            emit!(self, "mov.b{bits} {register}, {}", self.bits(value));
            register
        });
        format!("{{{}}}", names.collect::<Vec<_>>().join(", "))
    }

    fn at(&mut self, array: ArrayId, offset: Value) -> String {
        self.address(array, offset).1
    }

    /// A tensor map, and a position in it.
    fn in_tensor(&mut self, map: u8, positions: &[Value]) -> String {
        let (address, offset) = (self.temporary(Type::I64), usize::from(map) * wave_lower::TensorMap::BYTES);
        emit!(self, "mov.b64 {address}, {}$tensors; cvta.param.u64 {address}, {address}", self.entry);
        emit!(self, "add.s64 {address}, {address}, {offset}");
        format!("[{address}, {}]", self.registers(positions))
    }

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

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) {
        let (args, results) = (&inst.args[..], self.list(&inst.results));
        let statement = match intrinsic {
            Intrinsic::PackHalves => format!("mov.b32 {}, {}", self.name(inst.results[0]), self.pack(DType::F16, args)),
            Intrinsic::LoadOperand { .. } | Intrinsic::MakeOperand(..) => {
                unreachable!("PTX has no cooperative matrices")
            }
            Intrinsic::Mma(MatrixShape { operand: DType::F64, .. }) => return self.double_mma(inst),
            Intrinsic::Mma(MatrixShape { operand: element, bits: [.., depth_bits], .. }) => {
                let (depth, words) = (1 << depth_bits, 1 << (depth_bits - 2));
                let [a, b, c] = [&args[..words], &args[words..words * 3 / 2], &args[words * 3 / 2..]];
                let operands = [a, b, c].map(|values| self.registers(values)).join(", ");
                format!("mma.sync.aligned.m16n8k{depth}.row.col.f32.{element}.{element}.f32 {results}, {operands}")
            }
            Intrinsic::LoadMatrices { array, transposed } => {
                let (count, form) = (inst.results.len(), if transposed { ".trans" } else { "" });
                format!("ldmatrix.sync.aligned.m8n8.x{count}{form}.shared.b16 {results}, {}", self.at(array, args[0]))
            }
            Intrinsic::StoreMatrices(array) => {
                let (address, words) = (self.at(array, args[0]), self.registers(&args[1..]));
                format!("stmatrix.sync.aligned.m8n8.x{}.shared.b16 {address}, {words}", args.len() - 1)
            }
            Intrinsic::CopyAsync { to, from } => {
                let copy =
                    format!("cp.async.cg.shared.global {}, {}, 16", self.at(to, args[0]), self.at(from, args[1]));
                if self.function.constant(args[2]) == Some(1) {
                    return self.statement(&copy);
                }
                let bytes = self.temporary(Type::I32);
                format!("selp.b32 {bytes}, 16, 0, {}; {copy}, {bytes}", self.name(args[2]))
            }
            Intrinsic::CommitCopies => "cp.async.commit_group".into(),
            Intrinsic::AwaitCopies(groups) => format!("cp.async.wait_group {groups}"),
            Intrinsic::MbarrierInit(array) => {
                format!("mbarrier.init.shared.b64 {}, {}", self.at(array, args[0]), self.name(args[1]))
            }
            Intrinsic::MbarrierArrive(array) => match (self.at(array, args[0]), args.get(1)) {
                (address, None) => format!("mbarrier.arrive.shared.b64 _, {address}"),
                (address, Some(&bytes)) => {
                    format!("mbarrier.arrive.expect_tx.shared.b64 _, {address}, {}", self.name(bytes))
                }
            },
            Intrinsic::MbarrierWait(array) => {
                let (address, parity) = (self.at(array, args[0]), self.name(args[1]));
                let ended = self.temporary(Type::Pred);
                let label = format!("$await{}", self.counts[0]);
                format!(
                    "{label}: mbarrier.try_wait.parity.shared.b64 {ended}, {address}, {parity}; @!{ended} bra {label}"
                )
            }
            Intrinsic::TmaLoad { to, mbarriers, map } => {
                let (to, mbarrier, from) =
                    (self.at(to, args[0]), self.at(mbarriers, args[1]), self.in_tensor(map, &args[2..]));
                let form = "shared::cluster.global.mbarrier::complete_tx::bytes";
                format!("cp.async.bulk.tensor.{}d.{form} {to}, {from}, {mbarrier}", args.len() - 2)
            }
            Intrinsic::TmaPrefetch(map) => {
                format!("cp.async.bulk.prefetch.tensor.{}d.L2.global {}", args.len(), self.in_tensor(map, args))
            }
            Intrinsic::TmaStore { from, map } => {
                let (rank, from, to) = (args.len() - 1, self.at(from, args[0]), self.in_tensor(map, &args[1..]));
                format!(
                    "cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group {to}, {from}; cp.async.bulk.commit_group"
                )
            }
            Intrinsic::AwaitTmaStores(groups) => format!("cp.async.bulk.wait_group.read {groups}"),
            Intrinsic::FenceAsyncProxy => "fence.proxy.async.shared::cta".into(),
            Intrinsic::WarpgroupMma { element, columns, steps, a, b } => {
                return self.group_mma(inst, element, columns.into(), steps.into(), a, b);
            }
            Intrinsic::GiveRegisters(count) => format!("setmaxnreg.dec.sync.aligned.u32 {count}"),
            Intrinsic::TakeRegisters(count) => format!("setmaxnreg.inc.sync.aligned.u32 {count}"),
            Intrinsic::NamedBarrier(threads) => format!("barrier.sync.aligned {}, {threads}", self.name(args[0])),
        };
        self.statement(&statement);
    }

    /// `m16n8k8` on `f64`. Before sm_90, each eight rows take two steps of four.
    fn double_mma(&mut self, inst: &Inst) {
        let [a, b, c] = [&inst.args[..4], &inst.args[4..6], &inst.args[6..]];
        if self.target.sm >= 90 {
            let (results, operands) = (self.list(&inst.results), [a, b, c].map(|each| self.registers(each)).join(", "));
            return emit!(self, "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {results}, {operands}");
        }
        for half in 0..2 {
            let (results, mut sums) = (self.list(&inst.results[2 * half..][..2]), self.registers(&c[2 * half..][..2]));
            for step in 0..2 {
                let [a, b] = [a[2 * step + half], b[step]].map(|value| self.registers(&[value]));
                emit!(self, "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {results}, {a}, {b}, {sums}");
                sums.clone_from(&results);
            }
        }
    }

    /// A matrix descriptor, whose addresses and strides count 16 bytes.
    fn descriptor(&mut self, panels: Panels, offset: Value) -> String {
        self.is_accessed[panels.array.index()] = true;
        let (rest, further) = self.function.as_offset(offset).unwrap_or((offset, 0));
        let (low, descriptor) = (self.temporary(Type::I32), self.temporary(Type::I64));
        let row = i64::from(panels.row_bytes) / 16;
        let between_panels = if panels.transposed { i64::from(panels.rows) * row } else { 1 };
        let swizzle = i64::from(8 - panels.row_bytes.ilog2());
        emit!(self, "mad.lo.s32 {low}, {}, 2, %base{}; bfe.u32 {low}, {low}, 4, 14", self.name(rest), panels.array.0);
        emit!(self, "add.s32 {low}, {low}, {}", (between_panels << 16) + further / 8);
        emit!(self, "mov.b64 {descriptor}, {{{low}, {:#X}}}", swizzle << 30 | (8 * row));
        descriptor
    }

    fn group_mma(&mut self, inst: &Inst, element: DType, columns: usize, steps: usize, a: Option<Panels>, b: Panels) {
        let (operands, sums) = inst.args.split_at(inst.args.len() - inst.results.len());
        let (of_a, of_b) = operands.split_at(operands.len() - steps);
        let of_a = of_a.chunks(if a.is_some() { 1 } else { 4 }).map(|values| match a {
            Some(panels) => self.descriptor(panels, values[0]),
            None => self.registers(values),
        });
        let of_a: Vec<String> = of_a.collect();
        let of_b: Vec<String> = of_b.iter().map(|&offset| self.descriptor(b, offset)).collect();
        let starts_at_zero = sums.iter().all(|&sum| self.function.constant(sum) == Some(0));
        for (&result, &sum) in inst.results.iter().zip(sums).filter(|_| !starts_at_zero) {
            emit!(self, "mov.b32 {}, {}", self.name(result), self.bits(sum));
        }
        let flags = a.into_iter().chain([b]).map(|panels| format!(", {}", u8::from(panels.transposed)));
        let (flags, shape) = (flags.collect::<String>(), format!("m64n{columns}k16.f32.{element}.{element}"));
        self.statement("wgmma.fence.sync.aligned");
        for (step, of_b) in of_b.iter().enumerate() {
            let adds = if starts_at_zero && step == 0 { "%false" } else { "%true" };
            for (block, results) in inst.results.chunks(columns / 2).enumerate() {
                let (results, of_a) = (self.list(results), &of_a[block * steps + step]);
                emit!(self, "wgmma.mma_async.sync.aligned.{shape} {results}, {of_a}, {of_b}, {adds}, 1, 1{flags}");
            }
        }
        self.statement("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0");
    }
}
