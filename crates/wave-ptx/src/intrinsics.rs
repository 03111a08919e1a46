//! The instructions that only tile kernels have: asynchronous copies, TMA, and the way to the tensor cores.

use wave_ir::{ArrayId, Inst, Intrinsic, Value};
use wave_isa::{DType, Type};

use crate::printer::{Printer, emit};

impl Printer<'_> {
    pub fn list(&self, values: &[Value]) -> String {
        format!("{{{}}}", values.iter().map(|&value| self.name(value)).collect::<Vec<_>>().join(", "))
    }

    /// Values as a vector of registers, for an instruction that takes no constants.
    pub fn registers(&mut self, values: &[Value]) -> String {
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

    pub fn at(&mut self, array: ArrayId, offset: Value) -> String {
        self.address(array, offset).1
    }

    /// A tensor map, and a position in it.
    fn in_tensor(&mut self, map: u8, positions: &[Value]) -> String {
        let (address, offset) = (self.temporary(Type::I64), usize::from(map) * wave_lower::TensorMap::BYTES);
        emit!(self, "mov.b64 {address}, {}$tensors; cvta.param.u64 {address}, {address}", self.entry);
        emit!(self, "add.s64 {address}, {address}, {offset}");
        format!("[{address}, {}]", self.registers(positions))
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) {
        let args = &inst.args[..];
        let statement = match intrinsic {
            Intrinsic::PackHalves => format!("mov.b32 {}, {}", self.name(inst.results[0]), self.pack(DType::F16, args)),
            Intrinsic::PackBytes => format!("mov.b32 {}, {}", self.name(inst.results[0]), self.pack(DType::U8, args)),
            Intrinsic::LoadOperand { .. } | Intrinsic::MakeOperand(..) => {
                unreachable!("PTX has no cooperative matrices")
            }
            Intrinsic::Mma(shape) => return self.wave_mma(inst, shape),
            Intrinsic::Float8Mma(elements) => return self.float8_mma(inst, elements),
            Intrinsic::LoadMatrices { array, transposed } => return self.load_matrices(inst, array, transposed),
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
            Intrinsic::WarpgroupMma { elements, columns, steps, a, b } => {
                return self.group_mma(inst, elements, columns.into(), steps.into(), a, b);
            }
            Intrinsic::GiveRegisters(count) => format!("setmaxnreg.dec.sync.aligned.u32 {count}"),
            Intrinsic::TakeRegisters(count) => format!("setmaxnreg.inc.sync.aligned.u32 {count}"),
            Intrinsic::NamedBarrier(threads) => format!("barrier.sync.aligned {}, {threads}", self.name(args[0])),
        };
        self.statement(&statement);
    }
}
