//! Barriers, fences and subgroup operations, under the Vulkan memory model.

use spirv::{Capability, GroupOperation, MemoryAccess, MemorySemantics, Op};
use wave_ir::{ArrayId, Block, Function, Operation};
use wave_isa::{DType, Order, ReduceOp, Scope, Shuffle, Type};

use super::Emitter;
use crate::module::Id;

/// Which accesses to device memory one thread may have to show to another.
pub(super) struct Ordering {
    /// By array: it is an argument that may change while the kernel runs.
    changes: Vec<bool>,
    /// By block: it accesses such an array, or has a fence.
    touches: Vec<bool>,
    /// Whether code that does may have run by now. Until then a barrier need order shared memory alone, which is
    /// much the cheaper.
    has_touched: bool,
    has_barrier: bool,
    /// The widest scope of any fence.
    fence: Option<Scope>,
}

impl Ordering {
    pub fn of(function: &Function, report: ArrayId, disjoint: bool) -> Self {
        let arrays = &function.kernel.arrays;
        let (mut written, mut has_barrier, mut fence) = (vec![false; arrays.len()], false, None);
        function.walk(Block::ENTRY, &mut |_, data| {
            for inst in &data.insts {
                match inst.operation {
                    other if let Some(array) = other.written_array() => written[function.root(array).index()] = true,
                    Operation::Barrier | Operation::WaveBarrier => has_barrier = true,
                    Operation::Fence(_, scope) => fence = fence.max(Some(scope)),
                    _ => {}
                }
            }
        });
        let changes = |(at, array): (usize, &wave_isa::Array)| {
            array.is_argument() && at != report.index() && (written[function.kernel.root(at)] || !disjoint)
        };
        let changes: Vec<bool> = arrays.iter().enumerate().map(changes).collect();
        let touches = function.blocks_holding(|inst| {
            matches!(inst.operation, Operation::Fence(..))
                || inst.operation.accessed_array().is_some_and(|array| changes[array.index()])
        });
        Self { changes, touches, has_touched: false, has_barrier, fence }
    }

    pub fn may_change(&self, array: ArrayId) -> bool {
        self.changes[array.index()]
    }

    pub fn note_access(&mut self, array: ArrayId) {
        self.has_touched |= self.may_change(array);
    }

    /// In a loop, later code is earlier code too.
    pub fn enter_loop(&mut self, body: Block) {
        self.has_touched |= self.touches[body.index()];
    }
}

impl Emitter<'_> {
    /// All our work is on one queue, so its family is the whole device.
    pub(super) fn scope(&mut self, scope: Scope) -> Id {
        self.module.word(match scope {
            Scope::Wave => spirv::Scope::Subgroup,
            Scope::Workgroup => spirv::Scope::Workgroup,
            Scope::Device | Scope::System => spirv::Scope::QueueFamily,
        } as u32)
    }

    /// The operands of a plain access that barriers and fences are to order. `publish` is how a load or a store
    /// reaches other workgroups by itself, since a chain through a barrier and then a fence is an optional feature.
    pub(super) fn access_operands(
        &mut self,
        array: ArrayId,
        alignment: Option<u32>,
        publish: MemoryAccess,
    ) -> Vec<u32> {
        let is_shared = matches!(self.function.array(array).storage, wave_isa::Storage::Shared { .. });
        let Ordering { has_barrier, fence, .. } = self.ordering;
        let is_ordered = (is_shared || self.ordering.may_change(array)) && (has_barrier || fence.is_some());
        let is_published = is_ordered && fence.is_some();
        let mut flags = if is_published { publish } else { MemoryAccess::NONE };
        flags.set(MemoryAccess::ALIGNED, alignment.is_some());
        flags.set(MemoryAccess::NON_PRIVATE_POINTER, is_ordered);
        let scope = if is_shared { Scope::Workgroup } else { fence.unwrap_or(Scope::Workgroup).max(Scope::Workgroup) };
        [flags.bits()].into_iter().chain(alignment).chain(is_published.then(|| self.scope(scope))).collect()
    }

    fn semantics(&mut self, order: Order) -> Id {
        use MemorySemantics as S;
        let mut semantics = match order {
            Order::Acquire => S::ACQUIRE | S::MAKE_VISIBLE,
            Order::Release => S::RELEASE | S::MAKE_AVAILABLE,
            Order::AcqRel => S::ACQUIRE_RELEASE | S::MAKE_VISIBLE | S::MAKE_AVAILABLE,
        };
        semantics.set(S::UNIFORM_MEMORY, self.ordering.has_touched);
        self.module.word((semantics | S::WORKGROUP_MEMORY).bits())
    }

    pub(super) fn barrier(&mut self, scope: Scope) {
        if scope == Scope::Wave {
            self.module.require(Capability::GroupNonUniform);
        }
        let operands = [self.scope(scope), self.scope(scope), self.semantics(Order::AcqRel)];
        self.statement(Op::ControlBarrier, &operands);
    }

    pub(super) fn fence(&mut self, order: Order, scope: Scope) {
        self.ordering.has_touched = true;
        let operands = [self.scope(scope.max(Scope::Workgroup)), self.semantics(order)];
        self.statement(Op::MemoryBarrier, &operands);
    }

    pub(super) fn ballot(&mut self, mask: Type, condition: Id) -> Id {
        self.module.require(Capability::GroupNonUniformBallot);
        let (quad, wave) = (self.module.word_vector(4), self.scope(Scope::Wave));
        let lanes = self.typed(Op::GroupNonUniformBallot, quad, &[wave, condition]);
        let words: Vec<Id> =
            (0..mask.words()).map(|at| self.op(Op::CompositeExtract, Type::I32, &[lanes, at])).collect();
        if mask.is_wide() { self.pack(&words) } else { words[0] }
    }

    pub(super) fn shuffle(&mut self, kind: Shuffle, value: Id, operand: Id) -> Id {
        self.module.require(Capability::GroupNonUniformShuffle);
        let source = match kind {
            Shuffle::Up | Shuffle::Down => {
                let lane = self.lane();
                self.op(if kind == Shuffle::Up { Op::ISub } else { Op::IAdd }, Type::I32, &[lane, operand])
            }
            _ => operand,
        };
        let source = self.with_constant(Op::BitwiseAnd, Type::I32, source, u64::from(self.target.wave_width - 1));
        let op = if kind == Shuffle::Xor { Op::GroupNonUniformShuffleXor } else { Op::GroupNonUniformShuffle };
        let wave = self.scope(Scope::Wave);
        self.op(op, Type::I32, &[wave, value, source])
    }

    pub(super) fn reduce(&mut self, op: ReduceOp, dtype: DType, value: Id) -> Id {
        self.module.require(Capability::GroupNonUniformArithmetic);
        let op = match (op, dtype.is_signed()) {
            (ReduceOp::Add, _) => Op::GroupNonUniformIAdd,
            (ReduceOp::Min, true) => Op::GroupNonUniformSMin,
            (ReduceOp::Min, false) => Op::GroupNonUniformUMin,
            (ReduceOp::Max, true) => Op::GroupNonUniformSMax,
            (ReduceOp::Max, false) => Op::GroupNonUniformUMax,
        };
        let wave = self.scope(Scope::Wave);
        self.op(op, dtype.register(), &[wave, GroupOperation::Reduce as u32, value])
    }
}
