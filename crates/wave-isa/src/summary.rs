//! Facts about a kernel that launches need. They come from its code, so a file cannot misstate them.

use crate::tile::{Operation, Program};
use crate::{Action, Capabilities, DType, Kernel, Kind, Scope, Space, Special, Storage, Type};

/// How a kernel uses an array. An atomic both reads and writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
    pub atomic: bool,
}

/// What a kernel's code does, in brief.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The use of each array. A view and its root each have that of them all.
    pub access: Vec<Access>,
    /// Whether it has shared or local memory, barriers, wave operations or tiles. Only whole workgroups of it run.
    pub cooperates: bool,
    /// Whether it reads the number of workgroups.
    pub reads_grid: bool,
    /// Whether it can tell how its threads are shared among workgroups.
    pub sees_workgroups: bool,
    /// The axes whose thread or workgroup position it reads.
    pub axes: [bool; 3],
    /// Whether it has a loop or a call, so that its length does not bound a thread's time.
    pub repeats: bool,
    /// Whether it has a `print`.
    pub prints: bool,
    /// Whether it has a check, an assertion or a flat access.
    pub can_fault: bool,
    /// Whether it touches flat local memory.
    pub uses_local: bool,
    /// What it declares, and what its instructions imply.
    pub capabilities: Capabilities,
    /// Bytes of shared arrays, each padded to 16, and of local memory if it is used.
    pub shared_bytes: u64,
    /// One more than the highest general register named.
    pub registers: u32,
}

impl Summary {
    /// The summary of a kernel whose instructions are valid.
    pub fn of(kernel: &Kernel) -> Self {
        let access = vec![Access::default(); kernel.arrays.len()];
        let mut summary =
            Self { access, capabilities: kernel.capabilities, registers: kernel.registers_named(), ..Self::default() };
        for instruction in &kernel.code {
            for (kind, _) in instruction.operands() {
                if matches!(kind, Kind::Def(ty) | Kind::Use(ty) if kernel.operand_type(instruction, ty) == Type::F64) {
                    summary.capabilities |= Capabilities::F64;
                }
            }
            if matches!(instruction.op.action(), Action::Print | Action::Assert)
                && kernel.messages[instruction.immediate as usize].values().any(|dtype| dtype == DType::F64)
            {
                summary.capabilities |= Capabilities::F64;
            }
            let b = usize::from(instruction.fields[1]);
            let has_scope =
                matches!(instruction.op.action(), Action::Atomic(_) | Action::FlatAtomic(..) | Action::Fence(_));
            summary.sees_workgroups |= has_scope && matches!(instruction.scope, Scope::Wave | Scope::Workgroup);
            match instruction.op.action() {
                Action::Load => summary.access[b].reads = true,
                Action::Store => summary.access[b].writes = true,
                Action::Atomic(_) => summary.add_atomic(kernel, b),
                Action::GlobalId => summary.axes[b] = true,
                Action::ReadSpecial => {
                    summary.reads_grid |= Special::GRID_SIZE.contains(&Special::ALL[b]);
                    summary.sees_workgroups = true;
                    for (axis, read) in summary.axes.iter_mut().enumerate() {
                        *read |= [Special::THREAD_ID[axis], Special::WORKGROUP_ID[axis]].contains(&Special::ALL[b]);
                    }
                }
                Action::FlatLoad(space, _) | Action::FlatStore(space, _) | Action::FlatAtomic(space, _) => {
                    summary.can_fault = true;
                    summary.uses_local |= space == Space::Local;
                }
                Action::Tile(_) => (summary.can_fault, summary.uses_local) = (true, true),
                Action::Check(_) | Action::Assert => summary.can_fault = true,
                Action::Loop | Action::Call => summary.repeats = true,
                Action::Print => summary.prints = true,
                Action::Barrier
                | Action::WaveBarrier
                | Action::Shuffle(_)
                | Action::Ballot
                | Action::Any
                | Action::All
                | Action::Reduce(_)
                | Action::Scan => summary.cooperates = true,
                _ => {}
            }
        }
        summary.share_access(kernel);
        for array in kernel.own_arrays().filter(|array| matches!(array.storage, Storage::Shared { .. })) {
            summary.shared_bytes += array.fixed_bytes().next_multiple_of(16);
            summary.cooperates = true;
        }
        if summary.uses_local {
            summary.shared_bytes += u64::from(kernel.local_bytes()).next_multiple_of(16);
            summary.cooperates = true;
        }
        if let Some(program) = &kernel.tiles {
            summary.add_tiles(kernel, program);
        }
        summary.sees_workgroups |= summary.cooperates;
        summary
    }

    /// Whether a launch's size is rounded up to whole workgroups. A grid-stride loop counts on all their threads.
    pub fn runs_whole_workgroups(&self) -> bool {
        self.cooperates || self.reads_grid
    }

    fn share_access(&mut self, kernel: &Kernel) {
        for (view, root) in kernel.aliases() {
            let (Access { reads, writes, atomic }, all) = (self.access[view], &mut self.access[root]);
            *all = Access { reads: all.reads || reads, writes: all.writes || writes, atomic: all.atomic || atomic };
        }
        kernel.aliases().for_each(|(view, root)| self.access[view] = self.access[root]);
    }

    fn add_atomic(&mut self, kernel: &Kernel, array: usize) {
        self.access[array] = Access { reads: true, writes: true, atomic: true };
        if kernel.arrays[array].element.size() == 8 {
            self.capabilities |= Capabilities::ATOMICS_64;
        }
    }

    fn add_tiles(&mut self, kernel: &Kernel, program: &Program) {
        self.cooperates = true;
        for function in &program.functions {
            self.capabilities |= Self::of(function).capabilities;
        }
        program.body.walk(&mut |instruction| {
            if instruction.results.iter().any(|&result| program.ty(result).element == DType::F64) {
                self.capabilities |= Capabilities::F64;
            }
            self.can_fault |= instruction.operation.can_fault();
            match &instruction.operation {
                Operation::Load(view) => self.access[usize::from(view.array)].reads = true,
                Operation::Store(view) => self.access[usize::from(view.array)].writes = true,
                Operation::Atomic(view, _) => self.add_atomic(kernel, view.array.into()),
                // Its parameter is declared, whether or not it is accessed.
                &(Operation::Dim { array, .. } | Operation::Check { array, .. })
                    if kernel.arrays[usize::from(array)].element == DType::F64 =>
                {
                    self.capabilities |= Capabilities::F64
                }
                _ => {}
            }
        });
    }
}
